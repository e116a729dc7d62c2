/* The pods that the scheduler has asked about, kept until they are bound or worth another try. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "engine/consumers.h"
#include "engine/holds_internal.h"

enum {
    MOST_APPLICANTS = 4096, /* one that is dropped waits for the scheduler's own retry */
    DOORS_PER_REVIEW = 20000,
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
static json_t *kept_part(const json_t *pod)
{
    static const char *const keys[] = { "uid", "name", "namespace", "ownerReferences" };
    json_t *kept = json_object(), *metadata = json_object();

    for (size_t i = 0; i < PR_COUNT(keys); i++) {
        json_t *value = json_object_get(json_object_get(pod, "metadata"), keys[i]);

        if (value)
            pr_json_set(metadata, keys[i], json_incref(value));
    }
    pr_json_set(kept, "metadata", metadata);
    return kept;
}

struct pr_applicant *pr_applicant_create(const struct pr_holds *holds, const json_t *pod)
{
    struct pr_applicant *applicant = pr_alloc(sizeof *applicant);
    const struct pr_footprint *footprint = pr_footprint_of_pod(pod, NULL);
    struct pr_error fault;

    applicant->pod = kept_part(pod);
    applicant->uid = pr_json_text_or(applicant->pod, "metadata.uid", "");
    applicant->footprint = footprint;
    applicant->exempt = is_exempt(holds, pod);
    applicant->party = pr_party_of_pod(holds->engine, pod);
    applicant->names_reservation = pr_json_annotation(pod, PR_ALLOCATED_ANNOTATION) != NULL;
    if (pr_wish_read(pod, footprint, &applicant->wish, &fault) < 0)
        applicant->fault = pr_strdup(fault.text);
    else if (applicant->party && applicant->wish.insists)
        applicant->fault =
            pr_strdup("a pod cannot both consume a ProvisioningRequest and use a Reservation");
    applicant->wish.metadata = json_object_get(applicant->pod, "metadata");
    if (footprint)
        applicant->shortage = pr_alloc_array(footprint->request_count, sizeof(char *));
    for (size_t i = 0; footprint && i < footprint->request_count; i++) {
        const char *resource = footprint->requests[i].resource;

        applicant->shortage[i] = pr_format("provreq holds the remaining %s for a booking",
                                           strcmp(resource, "pods") ? resource : "pod slots");
    }
    return applicant;
}

void pr_applicant_destroy(struct pr_applicant *applicant)
{
    if (!applicant)
        return;
    for (size_t i = 0; applicant->footprint && i < applicant->footprint->request_count; i++)
        free(applicant->shortage[i]);
    free(applicant->shortage);
    free(applicant->fault);
    free(applicant->party);
    pr_bitmap_free(&applicant->turned_from);
    pr_wish_clear(&applicant->wish);
    pr_footprint_unref(applicant->footprint);
    json_decref(applicant->pod);
    free(applicant);
}

struct pr_applicant *pr_holds_recall(struct pr_holds *holds, const char *uid)
{
    struct pr_applicant *applicant = NULL;

    HASH_FIND_STR(holds->applicants, uid, applicant);
    if (!applicant)
        return NULL;
    HASH_DELETE(hh, holds->applicants, applicant);
    if (applicant->prev)
        DL_DELETE(holds->turned_away, applicant);
    if (holds->expected == applicant)
        holds->expected = NULL;
    return applicant;
}

void pr_applicant_remember(struct pr_holds *holds, struct pr_applicant *applicant)
{
    pr_applicant_destroy(pr_holds_recall(holds, applicant->uid));
    if (HASH_COUNT(holds->applicants) == MOST_APPLICANTS)
        pr_applicant_destroy(pr_holds_recall(holds, holds->applicants->uid));
    HASH_ADD_KEYPTR(hh, holds->applicants, applicant->uid, strlen(applicant->uid), applicant);
}

void pr_applicant_turn_away(struct pr_holds *holds, struct pr_applicant *applicant)
{
    DL_APPEND(holds->turned_away, applicant);
}

bool pr_holds_expect_bind(const struct pr_holds *holds, const json_t *pod)
{
    return holds->expected &&
           !pr_same_text(holds->expected->uid, pr_json_text_or(pod, "metadata.uid", ""));
}

static bool would_pass(struct pr_holds *holds, const struct pr_applicant *applicant, size_t *doors)
{
    PR_BITMAP_EACH (node, &applicant->turned_from) {
        struct pr_door door = {
            .holds = holds, .applicant = applicant, .node = node, .order = PR_LAST_IN_ORDER
        };

        ++*doors;
        if (!pr_door_bars_stranger(&door) || pr_door_find_place(&door, NULL))
            return true;
    }
    return false;
}

/* Asking the rule again finds every cause: a booking that ended, moved or was granted, a claim that
 * lapsed, and a view that was behind the scheduler's. */
bool pr_holds_review(struct pr_holds *holds, size_t most, pr_nudge *nudge, void *context)
{
    const struct pr_applicant *last = holds->turned_away ? holds->turned_away->prev : NULL;
    bool more = last && pr_holds_refresh(holds, NULL) == 0;

    for (size_t doors = 0; more && most && doors < DOORS_PER_REVIEW;) {
        struct pr_applicant *applicant = holds->turned_away;

        more = applicant != last;
        if (!would_pass(holds, applicant, &doors)) {
            DL_DELETE(holds->turned_away, applicant);
            DL_APPEND(holds->turned_away, applicant);
            continue;
        }
        nudge(context, pr_json_text_or(applicant->pod, "metadata.namespace", "default"),
              pr_json_text_or(applicant->pod, "metadata.name", ""), applicant->uid);
        pr_applicant_destroy(pr_holds_recall(holds, applicant->uid));
        most--;
    }
    return holds->turned_away != NULL;
}
