/* What a ResourceClaim or its template asks for. All claims of a job share one decoded spec. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/devices/private.h"

enum {
    MAX_CONSTRAINTS = 32
};

struct owned_spec {
    struct pr_claim_spec spec;
    bool faulty;
    struct pr_pool pool;
};

static struct pr_shared_table shared_specs = { .clear = pr_clear_last_pool };

static void note_unknown(struct pr_claim_spec *spec, const struct pr_field *map,
                         const char *const *known)
{
    if (!spec->unjudged)
        spec->unjudged = pr_unknown_key(map, known);
}

static void read_tolerations(const struct pr_field *field, struct pr_device_request *request)
{
    static const char *const operators[] = { "Equal", "Exists", NULL };
    struct pr_field list = pr_field_list(field, "tolerations");
    struct pr_toleration *tolerations = pr_array_for(&list, sizeof *tolerations);

    PR_EACH_ITEM (item, &list) {
        struct pr_taint taint = { .effect = PR_EFFECT_ANY };

        /* One for an effect that bars nothing tolerates nothing that does. */
        if (pr_read_text(&item, "effect") && !pr_read_device_taint(&item, &taint))
            continue;
        tolerations[request->toleration_count++] = (struct pr_toleration){
            pr_read_string(&item, "key"),
            pr_read_string(&item, "value"),
            taint.effect,
            pr_read_choice(&item, "operator", operators, 0) == 1,
        };
    }
    request->tolerations = tolerations;
}

static struct pr_device_request read_request(const struct pr_field *field, const char *name,
                                             struct pr_claim_spec *spec)
{
    static const char *const modes[] = { "ExactCount", "All", NULL };
    struct pr_field capacity = pr_field_map(field, "capacity");
    struct pr_field capacities = pr_field_map(&capacity, "requests");
    struct pr_device_request request = {
        .name = name,
        .class_name = pr_read_needed_string(field, "deviceClassName"),
        .selectors = pr_read_device_selectors(field),
        .admin_access = pr_read_bool(field, "adminAccess"),
    };
    int32_t count = pr_read_int32(field, "count", 0);

    if (count < 0)
        pr_field_fail_at(field, "count", "must not be negative");
    if (pr_read_choice(field, "allocationMode", modes, 0) == 0)
        request.count = (size_t)PR_MAX(count, 1);
    request.capacities = pr_read_device_amounts(&capacities, &request.capacity_count);
    read_tolerations(field, &request);
    note_unknown(spec, field,
                 PR_PATHS("name", "deviceClassName", "selectors", "allocationMode", "count",
                          "adminAccess", "tolerations", "capacity"));
    note_unknown(spec, &capacity, PR_PATHS("requests"));
    return request;
}

static struct pr_device_request *read_requests(const struct pr_field *devices,
                                               struct pr_claim_spec *spec)
{
    struct pr_field list = pr_field_list(devices, "requests");
    size_t most = 0;

    PR_EACH_ITEM (item, &list)
        most += 1 + json_array_size(pr_field_list(&item, "firstAvailable").value);
    struct pr_device_request *requests =
        pr_pool_array(devices->reader->pool, most, sizeof *requests);

    PR_EACH_ITEM (item, &list) {
        struct pr_field exactly = pr_field_map(&item, "exactly");
        struct pr_field alternatives = pr_field_list(&item, "firstAvailable");
        const char *name = pr_read_string(&item, "name");
        size_t first = spec->request_count;

        if (!exactly.value == !json_array_size(alternatives.value))
            pr_field_fail(&item, "needs either exactly or firstAvailable");
        if (exactly.value)
            requests[spec->request_count++] = read_request(&exactly, name, spec);
        PR_EACH_ITEM (alternative, &alternatives) {
            const char *both = pr_pool_format(list.reader->pool, "%s/%s", name,
                                              pr_read_string(&alternative, "name"));

            requests[spec->request_count++] = read_request(&alternative, both, spec);
        }
        for (size_t i = first; i < spec->request_count; i++)
            requests[i].end = spec->request_count;
        note_unknown(spec, &item, PR_PATHS("name", "exactly", "firstAvailable"));
    }
    return requests;
}

/* "request" also names each "request/alternative". */
static bool is_named(const struct pr_device_request *request, const char *const *names,
                     size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (request->name == names[i] ||
            (pr_starts_with(request->name, names[i]) && request->name[strlen(names[i])] == '/'))
            return true;
    return !count;
}

static void read_spec(const struct pr_field *devices, struct pr_claim_spec *spec)
{
    struct pr_device_request *requests = read_requests(devices, spec);
    struct pr_field list = pr_field_list(devices, "constraints");
    struct pr_device_constraint *constraints = pr_array_for(&list, sizeof *constraints);

    spec->requests = requests;
    spec->constraints = constraints;
    note_unknown(spec, devices, PR_PATHS("requests", "constraints"));
    PR_EACH_ITEM (item, &list) {
        const char *distinct = pr_read_name(&item, "distinctAttribute");
        const char *attribute = distinct ? distinct : pr_read_name(&item, "matchAttribute");
        size_t name_count = 0;
        const char *const *names = pr_read_strings(&item, "requests", &name_count);

        note_unknown(spec, &item, PR_PATHS("requests", "matchAttribute", "distinctAttribute"));
        if (item.index == MAX_CONSTRAINTS) {
            pr_field_fail(&list, "may have at most %d items", MAX_CONSTRAINTS);
            break;
        }
        if (!spec->unjudged && !(attribute && strchr(attribute, '/')))
            pr_field_fail(&item, "needs a matchAttribute or distinctAttribute with a domain");
        constraints[spec->constraint_count++] =
            (struct pr_device_constraint){ attribute, distinct != NULL };
        for (size_t i = 0; i < spec->request_count; i++)
            requests[i].constraints |= (uint32_t)is_named(&requests[i], names, name_count)
                                       << item.index;
    }
}

/* `config` is left out: it does not bear on fit, and may be large. */
const struct pr_claim_spec *pr_read_device_claim_spec(const struct pr_field *devices)
{
    struct pr_field field = *devices;
    bool fresh;

    field.value = devices->value ? json_copy(devices->value) : json_object();
    (void)json_object_del(field.value, "config");
    char *text = pr_json_dump(field.value);
    struct owned_spec *owned =
        pr_shared_take(&shared_specs, text, strlen(text), sizeof *owned, &fresh);

    if (fresh) {
        struct pr_reader reader = pr_reader_within(devices->reader, &owned->pool);

        field.reader = &reader;
        owned->spec.text = pr_pool_intern(reader.pool, text);
        read_spec(&field, &owned->spec);
        owned->faulty = reader.failed;
        devices->reader->failed |= reader.failed;
        if (owned->faulty)
            owned->spec.unjudged = pr_pool_intern(reader.pool, "spec.devices");
    } else if (owned->faulty) {
        pr_field_fail(devices, "is invalid, as another like it was");
    }
    pr_shared_drop_with(devices->reader->pool, owned);
    free(text);
    json_decref(field.value);
    return &owned->spec;
}

json_t *pr_devices_of_class(const char *class_name, int64_t count)
{
    return json_pack("{s[{ss s{so sI}}]}", "requests", "name", "extended-resource", "exactly",
                     "deviceClassName", pr_json_string(class_name), "count",
                     (json_int_t)PR_MIN(count, INT32_MAX));
}

const struct pr_claim_spec *pr_claim_spec_for_class(struct pr_pool *pool, const char *class_name,
                                                    int64_t count)
{
    json_t *devices = pr_devices_of_class(class_name, count);
    struct pr_field root = pr_field_root(&(struct pr_reader){ .pool = pool }, devices, "");
    const struct pr_claim_spec *spec = pr_read_device_claim_spec(&root);

    json_decref(devices);
    return spec;
}

static void read_template(const struct pr_field *root, void *object)
{
    struct pr_field devices = pr_field_map(root, "spec.spec.devices");

    if (!pr_field_map(root, "spec.spec").value)
        pr_field_fail_at(root, "spec.spec", "is missing");
    ((struct pr_claim_template *)object)->spec = pr_read_device_claim_spec(&devices);
}

const struct pr_decoder pr_claim_template_decoder = {
    .size = sizeof(struct pr_claim_template),
    .paths = PR_PATHS("spec.spec.devices"),
    .read = read_template,
};
