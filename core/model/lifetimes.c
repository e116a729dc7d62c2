#include "model/lifetimes.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "base/json.h"
#include "model/private.h"
#include "model/workloads.h"

uint32_t pr_job_key(enum pr_kind kind, const char *namespace_name, const char *name)
{
    uint64_t hash = pr_hash_mix(pr_stable_hash(namespace_name) + kind, pr_stable_hash(name));

    return (uint32_t)(hash ^ hash >> 32) | 1;
}

static uint32_t job_of(const struct pr_field *metadata)
{
    const json_t *annotations = json_object_get(metadata->value, "annotations");
    const char *workload = json_string_value(json_object_get(annotations, PR_WORKLOAD_ANNOTATION));
    const char *request = json_string_value(
        json_object_get(annotations, "autoscaling.x-k8s.io/consume-provisioning-request"));

    if (workload)
        return pr_job_key(PR_KIND_WORKLOAD, pr_read_namespace(metadata), workload);
    return request ? pr_job_key(PR_KIND_REQUEST, pr_read_namespace(metadata), request) : 0;
}

static bool is_endless(const struct pr_field *metadata)
{
    struct pr_field owners = pr_field_list(metadata, "ownerReferences");

    PR_EACH_ITEM (owner, &owners) {
        const char *kind = pr_read_text(&owner, "kind");

        if (pr_same_text(kind, "ReplicaSet") || pr_same_text(kind, "StatefulSet") ||
            pr_same_text(kind, "ReplicationController"))
            return true;
    }
    return false;
}

static int64_t seconds_at(const struct pr_field *parent, const char *key)
{
    return pr_time_parse_or(pr_read_text(parent, key), 0) / PR_SECOND;
}

struct pr_lifetime pr_read_lifetime(const struct pr_field *metadata, const struct pr_field *spec,
                                    const struct pr_field *status)
{
    int64_t deadline = pr_json_integer_or(spec->value, "activeDeadlineSeconds", 0);
    int64_t end = seconds_at(metadata, "deletionTimestamp");
    struct pr_lifetime lifetime = { .job = job_of(metadata), .endless = is_endless(metadata) };

    if (!end && deadline > 0 && deadline <= INT32_MAX) {
        int64_t start = seconds_at(status, "startTime");

        lifetime.unstarted = !start;
        end = start + deadline;
    }
    lifetime.end = end > 0 && end <= UINT32_MAX ? (uint32_t)end : 0;
    return lifetime;
}
