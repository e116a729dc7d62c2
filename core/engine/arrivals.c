/* Pods between the last check and the news that they are bound. A claim is an annotation of the
 * pod, "NODE TOKEN" or "NODE TOKEN RESERVATION-UID", so the pod watch orders it for every replica.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "engine/consumers.h"
#include "engine/holds_internal.h"

static char *copy_or_null(const char *text)
{
    return text ? pr_strdup(text) : NULL;
}

static struct pr_arrival *find(struct pr_arrival *table, const char *uid)
{
    struct pr_arrival *arrival = NULL;

    HASH_FIND_STR(table, uid, arrival);
    return arrival;
}

static void drop(struct pr_holds *holds, struct pr_arrival **table, struct pr_arrival *arrival)
{
    if (!arrival)
        return;
    HASH_DELETE(hh, *table, arrival);
    DL_DELETE(holds->on_node[arrival->node], arrival);
    pr_cluster_unpin_node(holds->engine->cluster, arrival->node);
    pr_footprint_unref(arrival->footprint);
    free(arrival->uid);
    free(arrival->party);
    free(arrival->claim);
    free(arrival->version);
    free(arrival);
}

/* Replaces the table's entry for the pod. */
static struct pr_arrival *add(struct pr_holds *holds, struct pr_arrival **table, const char *uid,
                              const char *node, const struct pr_footprint *footprint)
{
    struct pr_arrival *arrival = pr_alloc(sizeof *arrival);

    drop(holds, table, find(*table, uid));
    arrival->uid = pr_strdup(uid);
    arrival->node = pr_cluster_pin_node(holds->engine->cluster, node);
    arrival->footprint = pr_footprint_ref(footprint);
    arrival->lapses = holds->engine->now.steady + PR_ARRIVAL_LAPSE;
    while (holds->node_count <= arrival->node)
        PR_APPEND(holds->on_node, holds->node_count) = NULL;
    DL_APPEND(holds->on_node[arrival->node], arrival);
    HASH_ADD_KEYPTR(hh, *table, arrival->uid, strlen(uid), arrival);
    return arrival;
}

/* A lapsed claim is kept while its pod bears it, or the pod's next change would renew it. */
void pr_arrivals_drop_lapsed(struct pr_holds *holds)
{
    while (holds->admitted && holds->admitted->lapses <= holds->engine->now.steady)
        drop(holds, &holds->admitted, holds->admitted);
}

void pr_arrivals_free(struct pr_holds *holds)
{
    while (holds->admitted)
        drop(holds, &holds->admitted, holds->admitted);
    while (holds->claims)
        drop(holds, &holds->claims, holds->claims);
    free(holds->on_node);
}

/* Borrowed from the claim, or NULL. */
static const char *claimed_reservation(const char *claim)
{
    const char *token = strchr(claim, ' '), *uid = token ? strchr(token + 1, ' ') : NULL;

    return uid && !strchr(uid, '/') ? uid + 1 : NULL;
}

static struct pr_arrival *add_claim(struct pr_holds *holds, const json_t *pod, const char *uid,
                                    const char *claim)
{
    const struct pr_footprint *footprint = pr_footprint_of_pod(pod, NULL);

    /* No replica admits such a pod to a node with holds. */
    if (!footprint)
        return NULL;
    char *node = pr_strndup(claim, strcspn(claim, " "));

    pr_engine_read_clock(holds->engine);
    struct pr_arrival *arrival = add(holds, &holds->claims, uid, node, footprint);
    arrival->claim = pr_strdup(claim);
    arrival->order = ++holds->engine->sequence;
    arrival->party = pr_party_of_pod(holds->engine, pod);
    if (!arrival->party)
        arrival->party = copy_or_null(claimed_reservation(claim));
    pr_footprint_unref(footprint);
    free(node);
    return arrival;
}

static void see_claim(struct pr_holds *holds, const json_t *pod, const char *uid, const char *claim)
{
    struct pr_arrival *seen = find(holds->claims, uid), *own = find(holds->admitted, uid);

    if (!seen || !pr_same_text(seen->claim, claim)) {
        drop(holds, &holds->claims, seen);
        seen = claim && *claim ? add_claim(holds, pod, uid, claim) : NULL;
        if (seen)
            pr_applicant_destroy(pr_holds_recall(holds, uid));
    }
    if (!seen)
        return;
    seen->listed = ++holds->engine->sequence;
    free(seen->version);
    seen->version = copy_or_null(pr_json_text(pod, "metadata.resourceVersion"));
    if (own && pr_same_text(own->claim, claim))
        drop(holds, &holds->admitted, own);
}

void pr_holds_see_pod(struct pr_holds *holds, const json_t *pod, bool gone)
{
    const char *uid = pr_json_text_or(pod, "metadata.uid", "");

    if (!gone && !*pr_json_text_or(pod, "spec.nodeName", "")) {
        see_claim(holds, pod, uid, pr_json_annotation(pod, PR_CLAIM_ANNOTATION));
        return;
    }
    drop(holds, &holds->claims, find(holds->claims, uid));
    drop(holds, &holds->admitted, find(holds->admitted, uid));
    pr_applicant_destroy(pr_holds_recall(holds, uid));
}

void pr_holds_end_pod_list(struct pr_holds *holds, uint64_t began)
{
    struct pr_arrival *claim = NULL, *next = NULL;
    uint64_t end = ++holds->engine->sequence;

    HASH_ITER (hh, holds->claims, claim, next) {
        /* A list does not tell in which order claims were made, so none of them is the later. */
        if (claim->order > began)
            claim->order = end;
        if (claim->listed < began)
            drop(holds, &holds->claims, claim);
    }
}

static int check_entry(const struct pr_door *door, const struct pr_request *request, bool steered,
                       struct pr_error *err)
{
    const char *why = request ? NULL : pr_door_bars_stranger(door);

    if (!why && !request && steered)
        why = "the pod's booked place on this node is taken";
    return why ? pr_fail(err, "%s", why) : 0;
}

static void expect(struct pr_holds *holds, const struct pr_applicant *applicant, const char *node,
                   const struct pr_request *reservation, struct pr_pass *pass)
{
    struct pr_arrival *arrival =
        add(holds, &holds->admitted, applicant->uid, node, applicant->footprint);

    arrival->party = copy_or_null(reservation ? reservation->booking.uid : applicant->party);
    arrival->claim = copy_or_null(pass->claim);
    arrival->order = pass->claim ? PR_LAST_IN_ORDER : 0;
    arrival->ticket = pass->ticket = ++holds->engine->sequence;
}

enum pr_entry pr_holds_admit(struct pr_holds *holds, const struct pr_applicant *applicant,
                             const char *node, struct pr_pass *pass, struct pr_error *err)
{
    if (pr_holds_refresh(holds, err) < 0 && !applicant->exempt)
        return PR_ENTRY_REFUSED;
    struct pr_door door = { .holds = holds,
                            .applicant = applicant,
                            .node = pr_cluster_find_node(holds->engine->cluster, node),
                            .order = PR_LAST_IN_ORDER };
    const struct pr_request *request = applicant->exempt ? NULL : pr_door_find_place(&door, NULL);
    const struct pr_request *reservation = request && pr_is_reservation(request) ? request : NULL;

    if (!applicant->exempt && check_entry(&door, request, applicant->steered, err) < 0)
        return PR_ENTRY_REFUSED;
    if (!applicant->exempt && pr_node_is_held(holds, door.node))
        pass->claim = pr_format("%s %016" PRIx64 "%s%s", node, pr_engine_random(holds->engine),
                                reservation ? " " : "", reservation ? request->booking.uid : "");
    /* An annotation that the pod was created with would use up a Reservation not meant for it. */
    if (reservation || applicant->names_reservation)
        pass->allocated = reservation ? pr_allocated_annotation(reservation) : pr_strdup("");
    if (applicant->footprint)
        expect(holds, applicant, node, reservation, pass);
    return pass->claim ? PR_ENTRY_CLAIM : PR_ENTRY_BIND;
}

enum pr_entry pr_holds_confirm(struct pr_holds *holds, const struct pr_applicant *applicant,
                               struct pr_pass *pass, struct pr_error *err)
{
    const struct pr_arrival *own = find(holds->admitted, applicant->uid);

    if ((own && own->ticket == pass->ticket) || holds->engine->views[PR_KIND_POD].listing)
        return PR_ENTRY_CLAIM;
    const struct pr_arrival *seen = find(holds->claims, applicant->uid);

    if (!seen || !pr_same_text(seen->claim, pass->claim)) {
        (void)pr_fail(err, "the pod was bound, deleted or claimed again meanwhile");
        return PR_ENTRY_REFUSED;
    }
    if (pr_holds_refresh(holds, err) < 0)
        return PR_ENTRY_REFUSED;
    /* Those who claimed later count on it to use what its claim says, and nothing else. */
    const char *reservation = claimed_reservation(pass->claim);
    struct pr_door door = {
        .holds = holds, .applicant = applicant, .node = seen->node, .order = seen->order
    };
    const struct pr_request *request = seen->party ? pr_door_find_place(&door, seen->party) : NULL;

    if (check_entry(&door, request, applicant->steered || reservation, err) < 0)
        return PR_ENTRY_REFUSED;
    pass->version = copy_or_null(seen->version);
    return PR_ENTRY_BIND;
}

void pr_holds_release(struct pr_holds *holds, const struct pr_applicant *applicant,
                      const struct pr_pass *pass)
{
    struct pr_arrival *own = find(holds->admitted, applicant->uid);
    struct pr_arrival *seen = find(holds->claims, applicant->uid);

    if (own && own->ticket == pass->ticket)
        drop(holds, &holds->admitted, own);
    if (seen && pr_same_text(seen->claim, pass->claim))
        seen->lapses = 0;
}

void pr_pass_clear(struct pr_pass *pass)
{
    free(pass->claim);
    free(pass->allocated);
    free(pass->version);
    *pass = (struct pr_pass){ 0 };
}
