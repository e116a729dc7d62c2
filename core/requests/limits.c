#include "requests/limits.h"

#include "base/json.h"

enum {
    MAX_TEMPLATE_MIB = 2, /* any one object that etcd stores is smaller */
    MAX_FIELDS = 3,
};

static size_t count_rules(const struct pr_pod_info *pod_info)
{
    return pod_info->affinity_count + pod_info->footprint->traits->anti_affinity_count +
           pod_info->spread_count;
}

static size_t count_node_expressions(const struct pr_pod_info *pod_info)
{
    return pr_node_selector_cost(pod_info->node_affinity);
}

static size_t count_mounts(const struct pr_pod_info *pod_info)
{
    return pod_info->footprint->traits->mount_count;
}

static size_t count_ephemeral_volumes(const struct pr_pod_info *pod_info)
{
    return pod_info->ephemeral_claim_count;
}

/* Each thing counted costs some work on every node. */
static const struct limit {
    size_t (*count)(const struct pr_pod_info *pod_info);
    size_t most; /* over all pod sets */
    const char *what;
    const char *fields[MAX_FIELDS]; /* of the spec, or of its affinity */
} LIMITS[] = {
    { count_rules,
      128,
      "required pod affinity terms, anti-affinity terms and topology spread constraints",
      { "podAffinity", "podAntiAffinity", "topologySpreadConstraints" } },
    { count_node_expressions,
      512,
      "node affinity expressions that must be tried on every node",
      { "nodeAffinity" } },
    { count_mounts, 256, "volume claims and disks", { "volumes" } },
    { count_ephemeral_volumes, 32, "generic ephemeral volumes", { "volumes" } },
};

static size_t total(const struct pr_request *request, size_t (*count)(const struct pr_pod_info *))
{
    size_t sum = 0;

    for (size_t i = 0; request->pod_infos && i < request->spec.set_count; i++)
        sum += count(request->pod_infos[i]);
    return sum;
}

size_t pr_request_rule_count(const struct pr_request *request)
{
    return total(request, count_rules);
}

int pr_check_template_sizes(const struct pr_requests *requests, const struct pr_request *request,
                            struct pr_error *err)
{
    size_t bytes = 0;

    for (size_t i = 0; request->spec.set_count > 1 && i < request->spec.set_count; i++)
        bytes += pr_template_terms(requests->cluster, request->booking.namespace_name,
                                   request->spec.sets[i].template_name)
                     .bytes;
    if (bytes <= (size_t)MAX_TEMPLATE_MIB << 20)
        return 0;
    return pr_fail(err,
                   "its pod sets' templates have %zu bytes of scheduling fields in all, and "
                   "provreq judges at most %d MiB",
                   bytes, MAX_TEMPLATE_MIB);
}

int pr_check_limits(const struct pr_request *request, struct pr_error *err)
{
    for (const struct limit *limit = LIMITS; limit < LIMITS + PR_COUNT(LIMITS); limit++) {
        size_t count = total(request, limit->count);

        if (count > limit->most)
            return pr_fail(err, "its pod sets have %zu %s in all, and provreq judges at most %zu",
                           count, limit->what, limit->most);
    }
    return 0;
}

bool pr_drop_excess(json_t *spec, const struct pr_pod_info *pod_info, size_t set_count)
{
    bool dropped = false;

    for (const struct limit *limit = LIMITS; limit < LIMITS + PR_COUNT(LIMITS); limit++) {
        if (limit->count(pod_info) <= limit->most / set_count)
            continue;
        for (size_t i = 0; i < MAX_FIELDS && limit->fields[i]; i++) {
            (void)json_object_del(spec, limit->fields[i]);
            (void)json_object_del(json_object_get(spec, "affinity"), limit->fields[i]);
        }
        dropped = true;
    }
    return dropped;
}
