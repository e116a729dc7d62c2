/* The pods that the scheduler has asked about, kept until they are bound or worth another try. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "holds/extender/internal.h"
#include "model/placeholder.h"
#include "requests/consumers.h"

enum {
    MAX_PENDING_PODS = 4096, /* one that is dropped waits for the scheduler's own retry */
    SYSTEM_CRITICAL_PRIORITY = 2000000000,
};

static bool is_exempt(const struct pr_holds *holds, const json_t *pod)
{
    const json_t *owners = pr_json_at(pod, "metadata.ownerReferences");
    const char *class = pr_json_text(pod, "spec.priorityClassName");

    for (size_t i = 0; i < json_array_size(owners); i++)
        if (pr_same_text(pr_json_text(json_array_get(owners, i), "kind"), "DaemonSet"))
            return true;
    if (pr_json_integer_or(pod, "spec.priority", 0) >= SYSTEM_CRITICAL_PRIORITY ||
        pr_same_text(class, "system-node-critical") ||
        pr_same_text(class, "system-cluster-critical"))
        return true;
    return pr_same_text(pr_json_text(pod, "metadata.namespace"), holds->own_namespace) &&
           pr_same_text(pr_json_label(pod, "app.kubernetes.io/name"), "provreq");
}

/* A new reference to what is read of a pod later on. Annotations can be large. */
static json_t *kept_metadata(const json_t *pod)
{
    return json_pack("{s:O*, s:O*, s:O*, s:O*}", "uid", pr_json_at(pod, "metadata.uid"), "name",
                     pr_json_at(pod, "metadata.name"), "namespace",
                     pr_json_at(pod, "metadata.namespace"), "ownerReferences",
                     pr_json_at(pod, "metadata.ownerReferences"));
}

struct pr_pending_pod *pr_pending_pod_create(const struct pr_holds *holds, const json_t *pod)
{
    struct pr_pending_pod *pending_pod = pr_alloc(sizeof *pending_pod);
    const struct pr_footprint *footprint = pr_footprint_of_pending_pod(pod);
    struct pr_error fault;

    pending_pod->metadata = kept_metadata(pod);
    pending_pod->uid = pr_json_text_or(pending_pod->metadata, "uid", "");
    pending_pod->footprint = footprint;
    pending_pod->exempt = is_exempt(holds, pod) || pr_is_placeholder(pod);
    pending_pod->pinned_by_kueue = pr_is_pinned_by_kueue(pod);
    pending_pod->consumer_set = pr_consumer_set_of_pod(holds->requests, pod);
    pending_pod->names_reservation = pr_json_annotation(pod, PR_ALLOCATED_ANNOTATION) != NULL;
    if (pr_reservation_affinity_read(pod, footprint, &pending_pod->reservation_affinity, &fault) <
        0)
        pending_pod->fault = pr_strdup(fault.text);
    else if (pending_pod->consumer_set && pending_pod->reservation_affinity.insists)
        pending_pod->fault =
            pr_strdup("a pod cannot both consume a ProvisioningRequest and use a Reservation");
    pending_pod->reservation_affinity.metadata = pending_pod->metadata;
    if (footprint)
        pending_pod->shortage = pr_alloc_array(footprint->request_count, sizeof(char *));
    for (size_t i = 0; footprint && i < footprint->request_count; i++) {
        const char *resource = footprint->requests[i].resource;

        pending_pod->shortage[i] = pr_format("provreq holds the remaining %s for a booking",
                                             strcmp(resource, "pods") ? resource : "pod slots");
    }
    return pending_pod;
}

void pr_pending_pod_destroy(struct pr_pending_pod *pending_pod)
{
    if (!pending_pod)
        return;
    for (size_t i = 0; pending_pod->footprint && i < pending_pod->footprint->request_count; i++)
        free(pending_pod->shortage[i]);
    free(pending_pod->shortage);
    free(pending_pod->fault);
    free(pending_pod->consumer_set);
    pr_bitmap_free(&pending_pod->turned_from);
    pr_bitmap_free(&pending_pod->passed);
    pr_reservation_affinity_clear(&pending_pod->reservation_affinity);
    pr_footprint_unref(pending_pod->footprint);
    json_decref(pending_pod->metadata);
    free(pending_pod);
}

struct pr_pending_pod *pr_holds_recall(struct pr_holds *holds, const char *uid)
{
    struct pr_pending_pod *pending_pod = NULL;

    HASH_FIND_STR(holds->pending_pods, uid, pending_pod);
    if (!pending_pod)
        return NULL;
    HASH_DELETE(hh, holds->pending_pods, pending_pod);
    if (pending_pod->prev)
        DL_DELETE(holds->turned_away, pending_pod);
    if (holds->expected == pending_pod)
        holds->expected = NULL;
    for (size_t i = 0; i < PR_MAX_ALLOCATING; i++)
        if (holds->allocating[i] == pending_pod)
            holds->allocating[i] = NULL;
    return pending_pod;
}

void pr_pending_pod_remember(struct pr_holds *holds, struct pr_pending_pod *pending_pod)
{
    pr_pending_pod_destroy(pr_holds_recall(holds, pending_pod->uid));
    if (HASH_COUNT(holds->pending_pods) == MAX_PENDING_PODS)
        pr_pending_pod_destroy(pr_holds_recall(holds, holds->pending_pods->uid));
    HASH_ADD_KEYPTR(hh, holds->pending_pods, pending_pod->uid, strlen(pending_pod->uid),
                    pending_pod);
}
