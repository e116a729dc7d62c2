#include "files/workload_kinds.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "files/check.h"
#include "files/schema_parts.h"
#include "files/workload_fields.h"
#include "fit/fit.h"
#include "model/selectors.h"
#include "model/topology_request.h"

#define JOBSET "jobset.sigs.k8s.io/"
#define EXCLUSIVE_TOPOLOGY "alpha." JOBSET "exclusive-topology"

static void set_metadata(json_t *template, const char *map, const char *key, const char *value)
{
    pr_json_set_text(pr_json_ensure_object(pr_json_ensure_object(template, "metadata"), map), key,
                     value);
}

/* Takes `template` over. `step` is the place to blame. */
static void add_set(struct pr_walk *walk, const struct pr_path_step *step, json_t *sets,
                    const char *name, int64_t count, json_t *template)
{
    char *lower = pr_strdup(name);

    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (pr_json_find(sets, "name", lower))
        pr_walk_fail(walk, step, "there is a set of pods named \"%.60s\" already", lower);
    if (count > INT32_MAX)
        pr_walk_fail(walk, step, "that is %" PRId64 " pods, and a set takes %d at most", count,
                     INT32_MAX);
    if (count && json_array_size(sets) == PR_MAX_POD_SETS)
        pr_walk_fail(walk, step, "a request takes %d sets of pods at most", PR_MAX_POD_SETS);
    if (count && !walk->failed)
        pr_json_append(sets, json_pack("{so sI sO}", "name", pr_json_string(lower), "count",
                                       (json_int_t)count, "template", template));
    json_decref(template);
    free(lower);
}

/* The job's deadline ends its pods too, which start estimates and backfill go by. */
static void pass_deadline(struct pr_walk *walk, const struct pr_path_step *spec, json_t *template)
{
    int64_t seconds = pr_walk_count(walk, spec, "activeDeadlineSeconds", 0);
    json_t *pod_spec = json_object_get(template, "spec");

    if (seconds && seconds < pr_json_integer_or(pod_spec, "activeDeadlineSeconds", INT64_MAX))
        pr_json_set(pod_spec, "activeDeadlineSeconds", json_integer(seconds));
}

/* A Job runs `parallelism` pods at once, but no more than it needs completions. */
static json_t *read_job_spec(struct pr_walk *walk, const struct pr_path_step *spec, int64_t *count)
{
    int64_t parallelism = pr_walk_count(walk, spec, "parallelism", 1);
    int64_t completions = pr_walk_count(walk, spec, "completions", parallelism);
    json_t *template = pr_walk_template(walk, spec, "template");

    pass_deadline(walk, spec, template);
    *count = PR_MIN(parallelism, completions);
    return template;
}

static void read_job(struct pr_walk *walk, const struct pr_path_step *spec, json_t *sets)
{
    int64_t count;
    json_t *template = read_job_spec(walk, spec, &count);

    set_metadata(template, "labels", "batch.kubernetes.io/job-name", walk->name);
    add_set(walk, spec, sets, "main", count, template);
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
    pr_append_to(pr_json_ensure_object(affinity, "podAffinity"), PR_REQUIRED,
                 json_pack("{so s{} s{s{ss}}}", "topologyKey", pr_json_string(topology),
                           "namespaceSelector", "labelSelector", "matchLabels", JOBSET "job-key",
                           key));
    pr_append_to(pr_json_ensure_object(affinity, "podAntiAffinity"), PR_REQUIRED,
                 json_pack("{so s{} s{s[{ss ss} {ss ss s[s]}]}}", "topologyKey",
                           pr_json_string(topology), "namespaceSelector", "labelSelector",
                           "matchExpressions", "key", JOBSET "job-key", "operator", "Exists", "key",
                           JOBSET "job-key", "operator", "NotIn", "values", key));
    free(key);
    return template;
}

static void read_replicated_job(struct pr_walk *walk, const struct pr_path_step *item, json_t *sets)
{
    const char *name = pr_walk_text(walk, pr_walk_needed(walk, item, "name"), LABEL, "main");
    int64_t replicas = pr_walk_count(walk, item, "replicas", 1), count;
    struct pr_path_step job = pr_walk_needed(walk, item, "template"),
                        spec = pr_walk_needed(walk, &job, "spec");
    json_t *template = read_job_spec(walk, &spec, &count);
    const char *topology = exclusive_topology(&job);

    topology = topology ? topology : exclusive_topology(&walk->root);
    set_metadata(template, "labels", JOBSET "jobset-name", walk->name);
    set_metadata(template, "labels", JOBSET "replicatedjob-name", name);
    if (!topology)
        add_set(walk, item, sets, name, replicas * count, json_incref(template));
    for (int64_t i = 0; topology && count && i < replicas && !walk->failed; i++) {
        char *set = pr_format("%s-%" PRId64, name, i), *key = pr_format("%s-%s", walk->name, set);

        add_set(walk, item, sets, set, count, exclusive_template(template, topology, key));
        free(key);
        free(set);
    }
    json_decref(template);
}

static void read_job_set(struct pr_walk *walk, const struct pr_path_step *spec, json_t *sets)
{
    struct pr_path_step jobs = pr_walk_needed(walk, spec, "replicatedJobs");

    for (struct pr_path_step item = { .parent = &jobs }; pr_walk_next(walk, &item);)
        read_replicated_job(walk, &item, sets);
}

/* `revision_label` tells a rollout's pods from older ones, as matchLabelKeys often asks. */
static json_t *read_replicas(struct pr_walk *walk, const struct pr_path_step *spec, json_t *sets,
                             const char *revision_label)
{
    json_t *template = pr_walk_template(walk, spec, "template");

    set_metadata(template, "labels", revision_label, walk->name);
    add_set(walk, spec, sets, "main", pr_walk_count(walk, spec, "replicas", 1),
            json_incref(template));
    return template;
}

static void read_deployment(struct pr_walk *walk, const struct pr_path_step *spec, json_t *sets)
{
    json_decref(read_replicas(walk, spec, sets, "pod-template-hash"));
}

/* Each pod gets a new claim from each claim template, as it would for an ephemeral volume. */
static void read_stateful_set(struct pr_walk *walk, const struct pr_path_step *spec, json_t *sets)
{
    json_t *template = read_replicas(walk, spec, sets, "controller-revision-hash");
    json_t *pod_spec = json_object_get(template, "spec");
    struct pr_path_step claims = pr_walk_field(walk, spec, "volumeClaimTemplates");

    for (struct pr_path_step item = { .parent = &claims }; pr_walk_next(walk, &item);) {
        json_t *metadata =
            pr_check_value(walk, pr_walk_needed(walk, &item, "metadata"), &pr_metadata_schema);
        json_t *claim =
            pr_check_value(walk, pr_walk_needed(walk, &item, "spec"), &pr_claim_spec_schema);
        json_t *volumes = json_object_get(pod_spec, "volumes");
        const char *name = pr_json_text_or(metadata, "name", "");

        for (size_t i = json_array_size(volumes); i--;)
            if (pr_same_text(pr_json_text(json_array_get(volumes, i), "name"), name))
                (void)json_array_remove(volumes, i);
        if (claim)
            pr_append_to(pod_spec, "volumes",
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

static json_t *ray_autoscaler(struct pr_walk *walk, const struct pr_path_step *spec)
{
    struct pr_path_step options = pr_walk_field(walk, spec, "autoscalerOptions");
    json_t *container = ray_container("autoscaler", "512Mi", "500m", "512Mi");
    json_t *resources =
        pr_check_value(walk, pr_walk_field(walk, &options, "resources"),
                       STRUCT(FIELD("requests", POD_RESOURCES), FIELD("limits", POD_RESOURCES)));

    if (resources)
        pr_json_set(container, "resources", resources);
    return container;
}

static json_t *ray_template(struct pr_walk *walk, const struct pr_path_step *group,
                            const char *node_type, const char *group_name)
{
    json_t *template = pr_walk_template(walk, group, "template");

    set_metadata(template, "labels", "ray.io/node-type", node_type);
    set_metadata(template, "labels", "ray.io/group", group_name);
    return template;
}

static void read_ray_workers(struct pr_walk *walk, const struct pr_path_step *group, json_t *sets)
{
    const char *name =
        pr_walk_text(walk, pr_walk_needed(walk, group, "groupName"), LABEL, "workers");
    int64_t replicas = pr_walk_count(walk, group, "replicas", 0);
    int64_t least = pr_walk_count(walk, group, "minReplicas", 0);
    int64_t most = pr_walk_count(walk, group, "maxReplicas", INT32_MAX);
    int64_t hosts = pr_walk_count(walk, group, "numOfHosts", 1);

    replicas = pr_walk_flag(walk, group, "suspend") ? 0 : PR_MIN(PR_MAX(replicas, least), most);
    add_set(walk, group, sets, name, replicas * PR_MAX(hosts, 1),
            ray_template(walk, group, "worker", name));
}

/* Takes `sidecar` over, which may be NULL. */
static void read_ray(struct pr_walk *walk, const struct pr_path_step *spec, json_t *sets,
                     json_t *sidecar)
{
    struct pr_path_step head = pr_walk_needed(walk, spec, "headGroupSpec");
    struct pr_path_step groups = pr_walk_field(walk, spec, "workerGroupSpecs");
    json_t *template = ray_template(walk, &head, "head", "headgroup");

    if (sidecar)
        pr_append_to(json_object_get(template, "spec"), "containers", sidecar);
    if (pr_walk_flag(walk, spec, "enableInTreeAutoscaling"))
        pr_append_to(json_object_get(template, "spec"), "containers", ray_autoscaler(walk, spec));
    add_set(walk, &head, sets, "head", 1, template);
    for (struct pr_path_step group = { .parent = &groups }; pr_walk_next(walk, &group);)
        read_ray_workers(walk, &group, sets);
}

static void read_ray_cluster(struct pr_walk *walk, const struct pr_path_step *spec, json_t *sets)
{
    read_ray(walk, spec, sets, NULL);
}

/* With a clusterSelector it runs in a cluster that exists, and only its submitter needs room. */
static void read_ray_job(struct pr_walk *walk, const struct pr_path_step *spec, json_t *sets)
{
    const char *mode =
        pr_walk_text(walk, pr_walk_field(walk, spec, "submissionMode"),
                     WORD("K8sJobMode HTTPMode InteractiveMode SidecarMode"), "K8sJobMode");
    const struct pr_value *selector = pr_walk_field(walk, spec, "clusterSelector").value;

    if (!selector || !selector->count) {
        struct pr_path_step cluster = pr_walk_needed(walk, spec, "rayClusterSpec");

        read_ray(walk, &cluster, sets, pr_same_text(mode, "SidecarMode") ? ray_submitter() : NULL);
    }
    if (pr_same_text(mode, "K8sJobMode"))
        add_set(walk, spec, sets, "submitter", 1,
                pr_walk_field(walk, spec, "submitterPodTemplate").value
                    ? pr_walk_template(walk, spec, "submitterPodTemplate")
                    : json_pack("{s{s[o]}}", "spec", "containers", ray_submitter()));
}

/* Kueue makes these fields from the annotations. A hand-written Workload has only the fields. */
static void pass_topology_request(struct pr_walk *walk, const struct pr_path_step *set,
                                  json_t *template)
{
    static const char *const annotations[][2] = {
        { "required", PR_PODSET_PREFIX "required-topology" },
        { "preferred", PR_PODSET_PREFIX "preferred-topology" },
        { "podSetGroupName", PR_PODSET_PREFIX "group-name" },
        { "podSetSliceRequiredTopology", PR_PODSET_PREFIX "slice-required-topology" },
    };
    struct pr_path_step request = pr_walk_field(walk, set, "topologyRequest");
    int64_t slice_size = pr_walk_count(walk, &request, "podSetSliceSize", 0);

    if (pr_json_annotation(template, PR_PODSET_PREFIX "slice-required-topology-constraints"))
        return;
    for (size_t i = 0; i < PR_COUNT(annotations); i++) {
        const char *value =
            pr_walk_text(walk, pr_walk_field(walk, &request, annotations[i][0]), TEXT, NULL);

        if (value)
            set_metadata(template, "annotations", annotations[i][1], value);
    }
    if (slice_size) {
        char *size = pr_format("%" PRId64, slice_size);

        set_metadata(template, "annotations", PR_PODSET_PREFIX "slice-size", size);
        free(size);
    }
}

static void read_kueue_workload(struct pr_walk *walk, const struct pr_path_step *spec, json_t *sets)
{
    struct pr_path_step pod_sets = pr_walk_needed(walk, spec, "podSets");

    for (struct pr_path_step set = { .parent = &pod_sets }; pr_walk_next(walk, &set);) {
        const char *name = pr_walk_text(walk, pr_walk_field(walk, &set, "name"), LABEL, "main");
        json_t *template = pr_walk_template(walk, &set, "template");

        pass_topology_request(walk, &set, template);
        add_set(walk, &set, sets, name, pr_walk_count(walk, &set, "count", 1), template);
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

const struct pr_workload_kind *pr_workload_kind_of(struct pr_walk *walk, const char *api_version)
{
    for (const struct pr_workload_kind *kind = kinds; kind < kinds + PR_COUNT(kinds); kind++) {
        bool in_group =
            strncmp(api_version, kind->api_version, strcspn(kind->api_version, "/") + 1) == 0;

        /* Other projects have a Job or a Workload too, but in groups with a domain. */
        if (strcasecmp(walk->kind, kind->name) != 0 || (!in_group && strchr(api_version, '.')))
            continue;
        if (!in_group || strcmp(walk->kind, kind->name) != 0)
            pr_walk_fail(walk, &walk->root,
                         "there is no %s in apiVersion \"%.80s\"; did you mean %s in \"%s\"?",
                         walk->kind, api_version, kind->name, kind->api_version);
        return kind;
    }
    return NULL;
}

json_t *pr_read_pod_sets(struct pr_walk *walk, const struct pr_workload_kind *kind)
{
    struct pr_path_step spec = pr_walk_needed(walk, &walk->root, "spec");
    json_t *sets = json_array();

    kind->read(walk, &spec, sets);
    return sets;
}
