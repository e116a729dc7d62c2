#include "files/workload_kinds.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "files/schema_parts.h"
#include "files/walk.h"
#include "files/words.h"
#include "fit/fit.h"
#include "model/selectors.h"

#define JOBSET "jobset.sigs.k8s.io/"
#define EXCLUSIVE_TOPOLOGY "alpha." JOBSET "exclusive-topology"
#define KUEUE_POD_SET "kueue.x-k8s.io/podset-"

/* After the first failure every field reads as absent, so that the kinds need not test each. */
struct pr_pod_set_reader {
    struct pr_walk walk;
    const struct pr_path_step *root;
    const char *name;
    json_t *sets;
    bool failed;
};

static const struct pr_schema unchecked = { .form = PR_FORM_ANY };

#define FAIL(reader, step, ...)                                                                    \
    ((reader)->failed = (reader)->failed || pr_walk_fail(&(reader)->walk, step, __VA_ARGS__) != 0)

static bool is_a(struct pr_pod_set_reader *reader, const struct pr_path_step *step,
                 enum pr_value_type type)
{
    if (step->value && step->value->type != type)
        FAIL(reader, step, "expected %s, found %s", pr_value_type_name(type),
             pr_value_type_name(step->value->type));
    return step->value && !reader->failed;
}

/* The step's value is NULL if the field is absent. A misspelt one must not read as its default. */
static struct pr_path_step field(struct pr_pod_set_reader *reader, const struct pr_path_step *map,
                                 const char *key)
{
    struct pr_path_step step = { map, NULL, &unchecked };

    if (!is_a(reader, map, PR_VALUE_MAP))
        return step;
    const struct pr_value *value = pr_value_get(map->value, key);
    for (size_t i = 0; !value && !reader->walk.exported && i < map->value->count; i++) {
        struct pr_path_step other = { map, &map->value->members[i], NULL };

        if (!pr_is_among(other.value->key, "minReplicas maxReplicas") &&
            pr_guess_among(&(struct pr_guess){ .word = other.value->key }, key))
            FAIL(reader, &other, "unknown field; did you mean \"%s\"?", key);
    }
    bool counts_pods = pr_is_among(key, "parallelism completions replicas");
    for (const struct pr_path_step *above = map->parent; !value && counts_pods && above;
         above = above->parent) {
        struct pr_path_step stray = { above, pr_value_get(above->value, key), NULL };
        char *proper = pr_step_path(map);

        if (stray.value)
            FAIL(reader, &stray, "unknown field here; did you mean %s.%s?", proper, key);
        free(proper);
    }
    step.value = value && value->type != PR_VALUE_NULL ? value : NULL;
    return step;
}

static struct pr_path_step needed(struct pr_pod_set_reader *reader, const struct pr_path_step *map,
                                  const char *key)
{
    struct pr_path_step step = field(reader, map, key);

    if (!step.value)
        FAIL(reader, map, "the field \"%s\" is missing", key);
    return step;
}

/* Steps through a list, which may be absent. Start from { .parent = list }. */
static bool next_item(struct pr_pod_set_reader *reader, struct pr_path_step *item)
{
    const struct pr_value *list = item->parent->value;

    if (!is_a(reader, item->parent, PR_VALUE_LIST) || !list->count)
        return false;
    item->schema = &unchecked;
    item->value = item->value ? item->value + 1 : list->members;
    return item->value < list->members + list->count;
}

/* A new reference, or NULL. */
static json_t *checked(struct pr_pod_set_reader *reader, struct pr_path_step step,
                       const struct pr_schema *schema)
{
    if (!step.value || reader->failed)
        return NULL;
    step.schema = schema;
    json_t *json = pr_walk_read(&reader->walk, &step);
    reader->failed = !json;
    return json;
}

static int64_t count_at(struct pr_pod_set_reader *reader, const struct pr_path_step *map,
                        const char *key, int64_t fallback)
{
    json_t *json = checked(reader, field(reader, map, key),
                           SCHEMA(.form = PR_FORM_INTEGER, .most = INT32_MAX));
    int64_t count = json ? json_integer_value(json) : fallback;

    json_decref(json);
    return count;
}

static bool flag_at(struct pr_pod_set_reader *reader, const struct pr_path_step *map,
                    const char *key)
{
    json_t *json = checked(reader, field(reader, map, key), BOOLEAN);

    return json_is_true(json);
}

/* Borrowed from the document. */
static const char *text_of(struct pr_pod_set_reader *reader, struct pr_path_step step,
                           const struct pr_schema *schema, const char *fallback)
{
    json_t *json = checked(reader, step, schema);
    const char *text = json_string_length(json) ? step.value->text : fallback;

    json_decref(json);
    return text;
}

/* Never NULL: after a failure it is empty. */
static json_t *template_in(struct pr_pod_set_reader *reader, const struct pr_path_step *map,
                           const char *key)
{
    static const char of_pod[] = "affinity containers initContainers nodeSelector tolerations "
                                 "priorityClassName runtimeClassName topologySpreadConstraints "
                                 "volumes";
    struct pr_path_step step = needed(reader, map, key);

    for (size_t i = 0; !reader->failed && !reader->walk.exported && i < map->value->count; i++) {
        struct pr_path_step other = { map, &map->value->members[i], NULL };

        if (pr_is_among(other.value->key, of_pod))
            FAIL(reader, &other, "unknown field here; did you mean %s.spec.%s?", key,
                 other.value->key);
    }
    json_t *template = checked(reader, step, &pr_template_schema);
    return template ? template : json_pack("{s{}}", "spec");
}

static void set_metadata(json_t *template, const char *map, const char *key, const char *value)
{
    pr_json_set_text(pr_json_ensure_object(pr_json_ensure_object(template, "metadata"), map), key,
                     value);
}

/* Takes `item` over. */
static void append_to(json_t *object, const char *key, json_t *item)
{
    if (!json_object_get(object, key))
        pr_json_set(object, key, json_array());
    pr_json_append(json_object_get(object, key), item);
}

/* Takes `template` over. `step` is the place to blame. */
static void add_set(struct pr_pod_set_reader *reader, const struct pr_path_step *step,
                    const char *name, int64_t count, json_t *template)
{
    char *lower = pr_strdup(name);

    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < json_array_size(reader->sets); i++)
        if (pr_same_text(pr_json_text(json_array_get(reader->sets, i), "name"), lower))
            FAIL(reader, step, "there is a set of pods named \"%.60s\" already", lower);
    if (count > INT32_MAX)
        FAIL(reader, step, "that is %" PRId64 " pods, and a set takes %d at most", count,
             INT32_MAX);
    if (count && json_array_size(reader->sets) == PR_MAX_POD_SETS)
        FAIL(reader, step, "a request takes %d sets of pods at most", PR_MAX_POD_SETS);
    if (count && !reader->failed)
        pr_json_append(reader->sets, json_pack("{so sI sO}", "name", pr_json_string(lower), "count",
                                               (json_int_t)count, "template", template));
    json_decref(template);
    free(lower);
}

/* The job's deadline ends its pods too, which start estimates and backfill go by. */
static void pass_deadline(struct pr_pod_set_reader *reader, const struct pr_path_step *spec,
                          json_t *template)
{
    int64_t seconds = count_at(reader, spec, "activeDeadlineSeconds", 0);
    json_t *pod_spec = json_object_get(template, "spec");

    if (seconds && seconds < pr_json_integer_or(pod_spec, "activeDeadlineSeconds", INT64_MAX))
        pr_json_set(pod_spec, "activeDeadlineSeconds", json_integer(seconds));
}

/* A Job runs `parallelism` pods at once, but no more than it needs completions. */
static json_t *read_job_spec(struct pr_pod_set_reader *reader, const struct pr_path_step *spec,
                             int64_t *count)
{
    int64_t parallelism = count_at(reader, spec, "parallelism", 1);
    int64_t completions = count_at(reader, spec, "completions", parallelism);
    json_t *template = template_in(reader, spec, "template");

    pass_deadline(reader, spec, template);
    *count = PR_MIN(parallelism, completions);
    return template;
}

static void read_job(struct pr_pod_set_reader *reader, const struct pr_path_step *spec)
{
    int64_t count;
    json_t *template = read_job_spec(reader, spec, &count);

    set_metadata(template, "labels", "batch.kubernetes.io/job-name", reader->name);
    add_set(reader, spec, "main", count, template);
}

static const char *exclusive_topology(const struct pr_path_step *object)
{
    const struct pr_value *metadata = pr_value_get(object->value, "metadata");

    return pr_value_string(pr_value_get(metadata, "annotations"), EXCLUSIVE_TOPOLOGY);
}

/* The rules by which JobSet gives one Job a domain to itself. */
static json_t *exclusive_template(const json_t *shared, const char *topology, const char *job)
{
    json_t *template = json_deep_copy(shared);
    json_t *affinity = pr_json_ensure_object(json_object_get(template, "spec"), "affinity");
    char *key = pr_format("%" PRIx64, pr_stable_hash(job));

    set_metadata(template, "labels", JOBSET "job-key", key);
    append_to(pr_json_ensure_object(affinity, "podAffinity"), PR_REQUIRED,
              json_pack("{so s{} s{s{ss}}}", "topologyKey", pr_json_string(topology),
                        "namespaceSelector", "labelSelector", "matchLabels", JOBSET "job-key",
                        key));
    append_to(pr_json_ensure_object(affinity, "podAntiAffinity"), PR_REQUIRED,
              json_pack("{so s{} s{s[{ss ss} {ss ss s[s]}]}}", "topologyKey",
                        pr_json_string(topology), "namespaceSelector", "labelSelector",
                        "matchExpressions", "key", JOBSET "job-key", "operator", "Exists", "key",
                        JOBSET "job-key", "operator", "NotIn", "values", key));
    free(key);
    return template;
}

static void read_replicated_job(struct pr_pod_set_reader *reader, const struct pr_path_step *item)
{
    const char *name = text_of(reader, needed(reader, item, "name"), LABEL, "main");
    int64_t replicas = count_at(reader, item, "replicas", 1), count;
    struct pr_path_step job = needed(reader, item, "template"), spec = needed(reader, &job, "spec");
    json_t *template = read_job_spec(reader, &spec, &count);
    const char *topology = exclusive_topology(&job);

    topology = topology ? topology : exclusive_topology(reader->root);
    set_metadata(template, "labels", JOBSET "jobset-name", reader->name);
    set_metadata(template, "labels", JOBSET "replicatedjob-name", name);
    if (!topology)
        add_set(reader, item, name, replicas * count, json_incref(template));
    for (int64_t i = 0; topology && count && i < replicas && !reader->failed; i++) {
        char *set = pr_format("%s-%" PRId64, name, i), *key = pr_format("%s-%s", reader->name, set);

        add_set(reader, item, set, count, exclusive_template(template, topology, key));
        free(key);
        free(set);
    }
    json_decref(template);
}

static void read_job_set(struct pr_pod_set_reader *reader, const struct pr_path_step *spec)
{
    struct pr_path_step jobs = needed(reader, spec, "replicatedJobs");

    for (struct pr_path_step item = { .parent = &jobs }; next_item(reader, &item);)
        read_replicated_job(reader, &item);
}

/* `revision_label` tells a rollout's pods from older ones, as matchLabelKeys often asks. */
static json_t *read_replicas(struct pr_pod_set_reader *reader, const struct pr_path_step *spec,
                             const char *revision_label)
{
    json_t *template = template_in(reader, spec, "template");

    set_metadata(template, "labels", revision_label, reader->name);
    add_set(reader, spec, "main", count_at(reader, spec, "replicas", 1), json_incref(template));
    return template;
}

static void read_deployment(struct pr_pod_set_reader *reader, const struct pr_path_step *spec)
{
    json_decref(read_replicas(reader, spec, "pod-template-hash"));
}

/* Each pod gets a new claim from each claim template, as it would for an ephemeral volume. */
static void read_stateful_set(struct pr_pod_set_reader *reader, const struct pr_path_step *spec)
{
    json_t *template = read_replicas(reader, spec, "controller-revision-hash");
    json_t *pod_spec = json_object_get(template, "spec");
    struct pr_path_step claims = field(reader, spec, "volumeClaimTemplates");

    for (struct pr_path_step item = { .parent = &claims }; next_item(reader, &item);) {
        json_t *metadata = checked(reader, needed(reader, &item, "metadata"), &pr_metadata_schema);
        json_t *claim = checked(reader, needed(reader, &item, "spec"), &pr_claim_spec_schema);
        json_t *volumes = json_object_get(pod_spec, "volumes");
        const char *name = pr_json_text_or(metadata, "name", "");

        for (size_t i = json_array_size(volumes); i--;)
            if (pr_same_text(pr_json_text(json_array_get(volumes, i), "name"), name))
                (void)json_array_remove(volumes, i);
        if (claim)
            append_to(pod_spec, "volumes",
                      json_pack("{ss s{s{sO so}}}", "name", name, "ephemeral",
                                "volumeClaimTemplate", "metadata", metadata, "spec", claim));
        json_decref(metadata);
    }
    json_decref(template);
}

/* KubeRay's defaults for the containers that it adds. */
static json_t *ray_container(const char *name, const char *memory, const char *cpu_limit,
                             const char *memory_limit)
{
    return json_pack("{ss s{s{ss ss} s{ss ss}}}", "name", name, "resources", "requests", "cpu",
                     "500m", "memory", memory, "limits", "cpu", cpu_limit, "memory", memory_limit);
}

static json_t *ray_submitter(void)
{
    return ray_container("ray-job-submitter", "200Mi", "1", "1Gi");
}

static json_t *ray_autoscaler(struct pr_pod_set_reader *reader, const struct pr_path_step *spec)
{
    struct pr_path_step options = field(reader, spec, "autoscalerOptions");
    json_t *container = ray_container("autoscaler", "512Mi", "500m", "512Mi");
    json_t *resources =
        checked(reader, field(reader, &options, "resources"),
                STRUCT(FIELD("requests", POD_RESOURCES), FIELD("limits", POD_RESOURCES)));

    if (resources)
        pr_json_set(container, "resources", resources);
    return container;
}

static json_t *ray_template(struct pr_pod_set_reader *reader, const struct pr_path_step *group,
                            const char *node_type, const char *group_name)
{
    json_t *template = template_in(reader, group, "template");

    set_metadata(template, "labels", "ray.io/node-type", node_type);
    set_metadata(template, "labels", "ray.io/group", group_name);
    return template;
}

static void read_ray_workers(struct pr_pod_set_reader *reader, const struct pr_path_step *group)
{
    const char *name = text_of(reader, needed(reader, group, "groupName"), LABEL, "workers");
    int64_t replicas = count_at(reader, group, "replicas", 0);
    int64_t least = count_at(reader, group, "minReplicas", 0);
    int64_t most = count_at(reader, group, "maxReplicas", INT32_MAX);
    int64_t hosts = count_at(reader, group, "numOfHosts", 1);

    replicas = flag_at(reader, group, "suspend") ? 0 : PR_MIN(PR_MAX(replicas, least), most);
    add_set(reader, group, name, replicas * PR_MAX(hosts, 1),
            ray_template(reader, group, "worker", name));
}

/* Takes `sidecar` over, which may be NULL. */
static void read_ray(struct pr_pod_set_reader *reader, const struct pr_path_step *spec,
                     json_t *sidecar)
{
    struct pr_path_step head = needed(reader, spec, "headGroupSpec");
    struct pr_path_step groups = field(reader, spec, "workerGroupSpecs");
    json_t *template = ray_template(reader, &head, "head", "headgroup");

    if (sidecar)
        append_to(json_object_get(template, "spec"), "containers", sidecar);
    if (flag_at(reader, spec, "enableInTreeAutoscaling"))
        append_to(json_object_get(template, "spec"), "containers", ray_autoscaler(reader, spec));
    add_set(reader, &head, "head", 1, template);
    for (struct pr_path_step group = { .parent = &groups }; next_item(reader, &group);)
        read_ray_workers(reader, &group);
}

static void read_ray_cluster(struct pr_pod_set_reader *reader, const struct pr_path_step *spec)
{
    read_ray(reader, spec, NULL);
}

/* With a clusterSelector it runs in a cluster that exists, and only its submitter needs room. */
static void read_ray_job(struct pr_pod_set_reader *reader, const struct pr_path_step *spec)
{
    const char *mode =
        text_of(reader, field(reader, spec, "submissionMode"),
                WORD("K8sJobMode HTTPMode InteractiveMode SidecarMode"), "K8sJobMode");
    const struct pr_value *selector = field(reader, spec, "clusterSelector").value;

    if (!selector || !selector->count) {
        struct pr_path_step cluster = needed(reader, spec, "rayClusterSpec");

        read_ray(reader, &cluster, pr_same_text(mode, "SidecarMode") ? ray_submitter() : NULL);
    }
    if (pr_same_text(mode, "K8sJobMode"))
        add_set(reader, spec, "submitter", 1,
                field(reader, spec, "submitterPodTemplate").value
                    ? template_in(reader, spec, "submitterPodTemplate")
                    : json_pack("{s{s[o]}}", "spec", "containers", ray_submitter()));
}

/* Kueue makes these fields from the annotations. A Workload that is written by hand has only them.
 */
static void pass_topology_request(struct pr_pod_set_reader *reader, const struct pr_path_step *set,
                                  json_t *template)
{
    static const char *const annotations[][2] = {
        { "required", KUEUE_POD_SET "required-topology" },
        { "preferred", KUEUE_POD_SET "preferred-topology" },
        { "podSetGroupName", KUEUE_POD_SET "group-name" },
        { "podSetSliceRequiredTopology", KUEUE_POD_SET "slice-required-topology" },
    };
    struct pr_path_step request = field(reader, set, "topologyRequest");
    int64_t slice_size = count_at(reader, &request, "podSetSliceSize", 0);

    if (pr_json_annotation(template, KUEUE_POD_SET "slice-required-topology-constraints"))
        return;
    for (size_t i = 0; i < PR_COUNT(annotations); i++) {
        const char *value = text_of(reader, field(reader, &request, annotations[i][0]), TEXT, NULL);

        if (value)
            set_metadata(template, "annotations", annotations[i][1], value);
    }
    if (slice_size) {
        char *size = pr_format("%" PRId64, slice_size);

        set_metadata(template, "annotations", KUEUE_POD_SET "slice-size", size);
        free(size);
    }
}

static void read_kueue_workload(struct pr_pod_set_reader *reader, const struct pr_path_step *spec)
{
    struct pr_path_step sets = needed(reader, spec, "podSets");

    for (struct pr_path_step set = { .parent = &sets }; next_item(reader, &set);) {
        const char *name = text_of(reader, field(reader, &set, "name"), LABEL, "main");
        json_t *template = template_in(reader, &set, "template");

        pass_topology_request(reader, &set, template);
        add_set(reader, &set, name, count_at(reader, &set, "count", 1), template);
    }
}

static const struct pr_workload_kind kinds[] = {
    { "Job", "batch/v1", read_job },
    { "JobSet", "jobset.x-k8s.io/v1alpha2", read_job_set },
    { "Deployment", "apps/v1", read_deployment },
    { "StatefulSet", "apps/v1", read_stateful_set },
    { "RayCluster", "ray.io/v1", read_ray_cluster },
    { "RayJob", "ray.io/v1", read_ray_job },
    { "Workload", "kueue.x-k8s.io/v1beta2", read_kueue_workload },
};

const struct pr_workload_kind *pr_workload_kind_named(const char *api_version, const char *name,
                                                      struct pr_error *slip)
{
    for (const struct pr_workload_kind *kind = kinds; kind < kinds + PR_COUNT(kinds); kind++) {
        bool in_group =
            strncmp(api_version, kind->api_version, strcspn(kind->api_version, "/") + 1) == 0;

        /* Other projects have a Job or a Workload too, but in groups with a domain. */
        if (strcasecmp(name, kind->name) != 0 || (!in_group && strchr(api_version, '.')))
            continue;
        if (!in_group || strcmp(name, kind->name) != 0)
            pr_fail(slip, "there is no %.80s in apiVersion \"%.80s\"; did you mean %s in \"%s\"?",
                    name, api_version, kind->name, kind->api_version);
        return kind;
    }
    return NULL;
}

json_t *pr_read_pod_sets(struct pr_checker *checker, const struct pr_workload_kind *kind,
                         const struct pr_value *object, const char *name, struct pr_error *err)
{
    struct pr_path_step root = { .value = object, .schema = &unchecked };
    struct pr_pod_set_reader reader = {
        .walk = { .checker = checker, .err = err, .exported = pr_is_exported(object) },
        .root = &root,
        .name = name,
        .sets = json_array(),
    };
    struct pr_path_step spec = needed(&reader, &root, "spec");

    kind->read(&reader, &spec);
    if (!reader.failed)
        return reader.sets;
    json_decref(reader.sets);
    return NULL;
}
