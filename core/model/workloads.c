#include "model/workloads.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/json.h"
#include "model/private.h"

static const json_t *true_condition(const json_t *object, const char *type)
{
    const json_t *condition = pr_json_condition(json_object_get(object, "status"), type);

    return pr_same_text(pr_json_text(condition, "status"), "True") ? condition : NULL;
}

static pr_millis since(const json_t *condition)
{
    return pr_time_parse_or(pr_json_text(condition, "lastTransitionTime"), 0);
}

/* Kueue names the preemptor only in prose: "... accommodate a workload (UID: %s, JobUID: ...". */
static uint64_t preemptor_of(const json_t *preempted)
{
    const char *at = strstr(pr_json_text_or(preempted, "message", ""), "(UID: ");

    if (!at)
        return 0;
    at += strlen("(UID: ");
    char *uid = pr_strndup(at, strcspn(at, ",)"));
    uint64_t hash = pr_stable_hash(uid);

    free(uid);
    return hash;
}

static bool delays_topology(const json_t *object)
{
    const json_t *sets = pr_json_at(object, "status.admission.podSetAssignments");

    for (size_t i = 0; i < json_array_size(sets); i++)
        if (pr_json_text(json_array_get(sets, i), "delayedTopologyRequest"))
            return true;
    return false;
}

static void read_workload(const struct pr_field *root, void *object)
{
    struct pr_workload *workload = object;
    const json_t *admitted = true_condition(root->value, "Admitted");
    const json_t *preempted = true_condition(root->value, "Preempted");
    int64_t limit = pr_read_int32(root, "spec.maximumExecutionTimeSeconds", 0);
    /* v1beta1 misspells it. */
    int64_t spent =
        pr_read_int32(root, "status.accumulatedPastExecutionTimeSeconds",
                      pr_read_int32(root, "status.accumulatedPastExexcutionTimeSeconds", 0));

    workload->uid = pr_stable_hash(pr_json_text_or(root->value, "metadata.uid", ""));
    workload->preemptor = preemptor_of(preempted);
    workload->preempted_at = since(preempted);
    workload->run_time = limit > 0 ? PR_MAX(limit - spent, 1) * PR_SECOND : PR_NEVER;
    workload->ends = limit > 0 && since(admitted) ? since(admitted) + workload->run_time : PR_NEVER;
    workload->priority = pr_read_int32(root, "spec.priority", 0);
    workload->picks_nodes = delays_topology(root->value);
    workload->pending = !admitted && !true_condition(root->value, "Finished") &&
                        !json_is_false(pr_json_at(root->value, "spec.active"));
}

/* Of what is read, since Kueue rewrites the messages of other conditions often. */
static uint64_t digest_workload(const json_t *object)
{
    struct pr_reader reader = { 0 };
    struct pr_field root = pr_field_root(&reader, object, "");
    struct pr_workload read;

    memset(&read, 0, sizeof read);
    read_workload(&root, &read);
    return pr_hash_bytes(reader.failed, &read, sizeof read);
}

const struct pr_decoder pr_workload_decoder = {
    .size = sizeof(struct pr_workload),
    .digest = digest_workload,
    .read = read_workload,
};

const struct pr_workload *pr_cluster_workload(const struct pr_cluster *cluster,
                                              const char *namespace_name, const char *name)
{
    return pr_cluster_object(cluster, PR_KIND_WORKLOAD, namespace_name, name);
}

const struct pr_workload *pr_cluster_workload_at(const struct pr_cluster *cluster, size_t index)
{
    return pr_cluster_object_at(cluster, PR_KIND_WORKLOAD, NULL, index);
}
