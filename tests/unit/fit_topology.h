/* Pod sets with Kueue's topology annotations, for a snapshot. */
#ifndef PR_TESTS_FIT_TOPOLOGY_H
#define PR_TESTS_FIT_TOPOLOGY_H

#include <check.h>
#include <stdlib.h>

#include "fit_snapshot.h"

#define KUEUE(key, value) PR_PODSET_PREFIX key ": '" value "', "

/* `annotations` and `spec` are the insides of mappings. The pods are labelled set=NAME. */
static inline void snapshot_annotated_set(struct snapshot *snapshot, const char *name,
                                          int64_t count, const char *annotations, const char *spec)
{
    size_t set = snapshot->job.set_count++;
    struct pr_error err;
    char *template = pr_format("{kind: PodTemplate, metadata: {name: %s, namespace: default},"
                               " template: {metadata: {labels: {set: %s}, annotations: {%s}},"
                               " spec: {%s}}}",
                               name, name, annotations, spec);

    snapshot_put(snapshot, template);
    free(template);
    if (pr_pod_info_as_admitted(snapshot->cluster, "default", name, &(struct pr_admission){ 0 },
                                &snapshot->pod_infos[set], &err) != PR_POD_INFO_OK)
        ck_abort_msg("%s", err.text);
    snapshot->sets[set] =
        (struct pr_pod_set){ .name = name, .pod_info = snapshot->pod_infos[set], .count = count };
}

#endif
