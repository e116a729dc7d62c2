#include "model/topology_request.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/private.h"

#define REQUIRED PR_PODSET_PREFIX "required-topology"
#define PREFERRED PR_PODSET_PREFIX "preferred-topology"
#define UNCONSTRAINED PR_PODSET_PREFIX "unconstrained-topology"
#define SLICE_LEVEL PR_PODSET_PREFIX "slice-required-topology"
#define SLICE_SIZE PR_PODSET_PREFIX "slice-size"
#define SLICE_LAYERS PR_PODSET_PREFIX "slice-required-topology-constraints"
#define GROUP PR_PODSET_PREFIX "group-name"

/* Lists end with NULL. The booleans are those of Go's ParseBool. */
static const char *const KNOWN[] = { REQUIRED,   PREFERRED,    UNCONSTRAINED, SLICE_LEVEL,
                                     SLICE_SIZE, SLICE_LAYERS, GROUP,         NULL };
static const char *const TRUE_WORDS[] = { "1", "t", "T", "true", "True", "TRUE", NULL };
static const char *const FALSE_WORDS[] = { "0", "f", "F", "false", "False", "FALSE", NULL };

struct reading {
    const json_t *annotations;
    struct pr_pool *pool;
    struct pr_error *err;
    struct pr_topology_request request;
};

bool pr_is_label_key(const char *text)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789-_./";

    return *text && !text[strspn(text, allowed)] && strchr(text, '/') == strrchr(text, '/');
}

/* One that a later Kueue adds is to fail the request, not to be passed over. */
static bool is_topology_annotation(const char *key)
{
    return pr_starts_with(key, PR_PODSET_PREFIX) &&
           (pr_name_index(KNOWN, key) >= 0 || strstr(key, "topology") || strstr(key, "slice"));
}

static const char *value_of(const struct reading *reading, const char *key)
{
    return json_string_value(json_object_get(reading->annotations, key));
}

static int refuse(struct pr_error *err, const char *key, const char *why)
{
    return pr_fail(err, "provreq cannot judge the annotation %s: %s", key, why);
}

static int check_keys(const struct reading *reading)
{
    static const char *const exclusive[][2] = {
        { REQUIRED, PREFERRED },       { REQUIRED, UNCONSTRAINED }, { PREFERRED, UNCONSTRAINED },
        { SLICE_LAYERS, SLICE_LEVEL }, { GROUP, SLICE_LEVEL },      { GROUP, SLICE_LAYERS },
    };
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)reading->annotations, key, value) {
        if (!is_topology_annotation(key))
            continue;
        if (pr_name_index(KNOWN, key) < 0)
            return refuse(reading->err, key, "it is not known");
        if (!json_is_string(value))
            return refuse(reading->err, key, "it must be a string");
    }
    for (size_t i = 0; i < PR_COUNT(exclusive); i++)
        if (value_of(reading, exclusive[i][0]) && value_of(reading, exclusive[i][1]))
            return pr_fail(reading->err, "provreq cannot judge the annotation %s beside %s",
                           exclusive[i][0], exclusive[i][1]);
    if (value_of(reading, SLICE_LEVEL) && !value_of(reading, SLICE_SIZE))
        return refuse(reading->err, SLICE_LEVEL, "it needs " SLICE_SIZE);
    if (value_of(reading, SLICE_SIZE) && !value_of(reading, SLICE_LEVEL))
        return refuse(reading->err, SLICE_SIZE, "it needs " SLICE_LEVEL);
    return 0;
}

static int read_level(const struct reading *reading, const char *key, const char **level)
{
    const char *value = value_of(reading, key);

    if (value && !pr_is_label_key(value))
        return refuse(reading->err, key, "it must be the key of a node label");
    *level = pr_pool_intern(reading->pool, value);
    return 0;
}

static int read_slice(struct reading *reading)
{
    struct pr_slice_layer *layer = &reading->request.slices[0];
    const char *size = value_of(reading, SLICE_SIZE);

    if (!size)
        return 0;
    if (!pr_label_number(size, &layer->size) || layer->size < 1 || layer->size > INT32_MAX)
        return refuse(reading->err, SLICE_SIZE, "it must be a whole number above zero");
    reading->request.slice_count = 1;
    reading->request.slice_annotation = SLICE_SIZE;
    return read_level(reading, SLICE_LEVEL, &layer->level);
}

/* Returns what is wrong with them, or NULL. */
static const char *take_layers(struct reading *reading, const json_t *layers)
{
    struct pr_slice_layer *slices = reading->request.slices;
    size_t count = json_array_size(layers);

    if (count < 1 || count > PR_MAX_SLICE_LAYERS)
        return "it must be a JSON list of 1 to 3 objects";
    for (size_t i = 0; i < count; i++) {
        const char *level = pr_json_text_or(json_array_get(layers, i), "topology", "");
        int64_t size = json_integer_value(json_object_get(json_array_get(layers, i), "size"));

        if (!pr_is_label_key(level))
            return "each topology must be the key of a node label";
        if (size < 1 || size > INT32_MAX)
            return "each size must be a whole number above zero";
        if (i && slices[i - 1].size % size)
            return "each size must divide the one before";
        slices[i] = (struct pr_slice_layer){ pr_pool_intern(reading->pool, level), size };
        for (size_t wider = 0; wider < i; wider++)
            if (slices[wider].level == slices[i].level)
                return "no topology may be named twice";
    }
    reading->request.slice_count = count;
    reading->request.slice_annotation = SLICE_LAYERS;
    return NULL;
}

static int read_layers(struct reading *reading)
{
    const char *text = value_of(reading, SLICE_LAYERS);
    json_t *layers = text ? json_loads(text, 0, NULL) : NULL;
    const char *fault = text ? take_layers(reading, layers) : NULL;

    json_decref(layers);
    return fault ? refuse(reading->err, SLICE_LAYERS, fault) : 0;
}

static int read_group(struct reading *reading)
{
    const char *name = value_of(reading, GROUP);

    if (!name)
        return 0;
    if (*name && !name[strspn(name, "0123456789")])
        return refuse(reading->err, GROUP, "it must not be a number");
    if (!reading->request.required && !reading->request.preferred)
        return refuse(reading->err, GROUP, "it needs " REQUIRED " or " PREFERRED);
    reading->request.group = pr_pool_intern(reading->pool, name);
    return 0;
}

int pr_topology_request_read(const json_t *annotations, struct pr_pool *pool,
                             const struct pr_topology_request **request, struct pr_error *err)
{
    struct reading reading = { .annotations = annotations, .pool = pool, .err = err };
    struct pr_topology_request *read = &reading.request;
    const char *unconstrained = value_of(&reading, UNCONSTRAINED);

    *request = NULL;
    if (check_keys(&reading) || read_level(&reading, REQUIRED, &read->required) ||
        read_level(&reading, PREFERRED, &read->preferred) || read_slice(&reading) ||
        read_layers(&reading) || read_group(&reading))
        return -1;
    if (unconstrained && pr_name_index(TRUE_WORDS, unconstrained) < 0 &&
        pr_name_index(FALSE_WORDS, unconstrained) < 0)
        return refuse(err, UNCONSTRAINED, "it must be \"true\" or \"false\"");
    if (read->required || read->preferred || read->slice_count ||
        pr_name_index(TRUE_WORDS, unconstrained) >= 0)
        *request = memcpy(pr_pool_array(pool, 1, sizeof *read), read, sizeof *read);
    return 0;
}

/* A group may have one set here: Kueue leaves out those that ask for no managed resource. */
static int check_set(const struct pr_topology_set *sets, size_t at, struct pr_error *err)
{
    const struct pr_topology_request *request = sets[at].request;
    size_t earlier = 0;

    if (request->slice_count && request->slices[0].size > sets[at].count)
        return pr_fail(err,
                       "provreq cannot judge the annotation %s: a slice of %" PRId64
                       " pods is larger than the pod set of %" PRId64,
                       request->slice_annotation, request->slices[0].size, sets[at].count);
    for (size_t i = 0; request->group && i < at; i++) {
        const struct pr_topology_request *other = sets[i].request;

        if (!other || other->group != request->group)
            continue;
        if (earlier++ || (sets[i].count != 1 && sets[at].count != 1))
            return refuse(err, GROUP, "it must join two pod sets, one of them of a single pod");
        if (other->required != request->required || other->preferred != request->preferred)
            return refuse(err, GROUP, "its pod sets must require or prefer the same level");
    }
    return 0;
}

int pr_topology_check_sets(const struct pr_topology_set *sets, size_t count, struct pr_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (sets[i].request && check_set(sets, i, err))
            return pr_fail_at(err, "PodTemplate \"%s\"", sets[i].template_name);
    return 0;
}

static void read_topology(const struct pr_field *root, void *object)
{
    struct pr_kueue_topology *topology = object;
    struct pr_field list = pr_field_list(root, "spec.levels");
    const char **levels = pr_array_for(&list, sizeof *levels);

    if (!json_array_size(list.value))
        pr_field_fail(&list, "a Topology needs at least one");
    PR_EACH_ITEM (item, &list) {
        const char *level = pr_read_needed_string(&item, "nodeLabel");

        if (*level)
            levels[topology->level_count++] = level;
    }
    topology->levels = levels;
}

const struct pr_decoder pr_topology_decoder = {
    .size = sizeof(struct pr_kueue_topology),
    .paths = PR_PATHS("spec.levels"),
    .read = read_topology,
};
