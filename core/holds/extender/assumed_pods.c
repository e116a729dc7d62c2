/* Assumed pods: admitted, and not yet seen bound. A bind intent is an annotation of the
 * pod, "NODE TOKEN" or "NODE TOKEN RESERVATION-UID", so the pod watch orders it for every replica.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "engine/searches.h"
#include "holds/extender/internal.h"
#include "requests/consumers.h"
#include "requests/ledger_sync.h"

static char *copy_or_null(const char *text)
{
    return text ? pr_strdup(text) : NULL;
}

static struct pr_assumed_pod *find(struct pr_assumed_pod *table, const char *uid)
{
    struct pr_assumed_pod *assumed_pod = NULL;

    HASH_FIND_STR(table, uid, assumed_pod);
    return assumed_pod;
}

static void drop(struct pr_holds *holds, struct pr_assumed_pod **table,
                 struct pr_assumed_pod *assumed_pod)
{
    if (!assumed_pod)
        return;
    HASH_DELETE(hh, *table, assumed_pod);
    DL_DELETE(holds->on_node[assumed_pod->node], assumed_pod);
    pr_cluster_unpin_node(holds->cluster, assumed_pod->node);
    pr_footprint_unref(assumed_pod->footprint);
    free(assumed_pod->uid);
    free(assumed_pod->consumer_set);
    free(assumed_pod->intent);
    free(assumed_pod->version);
    free(assumed_pod);
}

/* Replaces the table's entry for the pod. */
static struct pr_assumed_pod *add(struct pr_holds *holds, struct pr_assumed_pod **table,
                                  const char *uid, const char *node,
                                  const struct pr_footprint *footprint)
{
    struct pr_assumed_pod *assumed_pod = pr_alloc(sizeof *assumed_pod);

    drop(holds, table, find(*table, uid));
    assumed_pod->uid = pr_strdup(uid);
    assumed_pod->node = pr_cluster_pin_node(holds->cluster, node);
    assumed_pod->footprint = pr_footprint_ref(footprint);
    assumed_pod->lapses = holds->requests->now->steady + PR_ASSUMED_POD_LAPSE;
    while (holds->node_count <= assumed_pod->node)
        PR_APPEND(holds->on_node, holds->node_count) = NULL;
    DL_APPEND(holds->on_node[assumed_pod->node], assumed_pod);
    HASH_ADD_KEYPTR(hh, *table, assumed_pod->uid, strlen(uid), assumed_pod);
    return assumed_pod;
}

void pr_assumed_pods_free(struct pr_holds *holds)
{
    while (holds->admitted)
        drop(holds, &holds->admitted, holds->admitted);
    while (holds->intents)
        drop(holds, &holds->intents, holds->intents);
    free(holds->on_node);
}

/* Borrowed from the intent, or NULL. */
static const char *intended_reservation(const char *intent)
{
    const char *token = strchr(intent, ' '), *uid = token ? strchr(token + 1, ' ') : NULL;

    return uid && !strchr(uid, '/') ? uid + 1 : NULL;
}

static struct pr_assumed_pod *add_intent(struct pr_holds *holds, const json_t *pod, const char *uid,
                                         const char *intent)
{
    const struct pr_footprint *footprint = pr_footprint_of_pod(pod, NULL);

    /* No replica admits such a pod to a node with holds. */
    if (!footprint)
        return NULL;
    char *node = pr_strndup(intent, strcspn(intent, " "));

    pr_engine_read_clock(holds->engine);
    struct pr_assumed_pod *assumed_pod = add(holds, &holds->intents, uid, node, footprint);
    assumed_pod->intent = pr_strdup(intent);
    assumed_pod->order = ++*holds->requests->sequence;
    assumed_pod->consumer_set = pr_consumer_set_of_pod(holds->requests, pod);
    if (!assumed_pod->consumer_set)
        assumed_pod->consumer_set = copy_or_null(intended_reservation(intent));
    pr_footprint_unref(footprint);
    free(node);
    return assumed_pod;
}

static void see_intent(struct pr_holds *holds, const json_t *pod, const char *uid,
                       const char *intent)
{
    struct pr_assumed_pod *seen = find(holds->intents, uid), *own = find(holds->admitted, uid);

    if (!seen || !pr_same_text(seen->intent, intent)) {
        drop(holds, &holds->intents, seen);
        seen = intent && *intent ? add_intent(holds, pod, uid, intent) : NULL;
        if (seen)
            pr_pending_pod_destroy(pr_holds_recall(holds, uid));
    }
    if (!seen)
        return;
    seen->listed = ++*holds->requests->sequence;
    free(seen->version);
    seen->version = copy_or_null(pr_json_text(pod, "metadata.resourceVersion"));
    if (own && pr_same_text(own->intent, intent))
        drop(holds, &holds->admitted, own);
}

void pr_holds_see_pod(struct pr_holds *holds, const json_t *pod, bool gone)
{
    const char *uid = pr_json_text_or(pod, "metadata.uid", "");

    if (!gone && !*pr_json_text_or(pod, "spec.nodeName", "")) {
        see_intent(holds, pod, uid, pr_json_annotation(pod, PR_BIND_INTENT_ANNOTATION));
        return;
    }
    drop(holds, &holds->intents, find(holds->intents, uid));
    drop(holds, &holds->admitted, find(holds->admitted, uid));
    pr_pending_pod_destroy(pr_holds_recall(holds, uid));
}

void pr_holds_end_list(void *state, enum pr_kind kind, uint64_t began)
{
    if (kind != PR_KIND_POD)
        return;
    struct pr_holds *holds = state;
    struct pr_assumed_pod *intent = NULL, *next = NULL;
    uint64_t end = ++*holds->requests->sequence;

    HASH_ITER (hh, holds->intents, intent, next) {
        /* A list does not tell in which order intents were made, so none of them is the later. */
        if (intent->order > began)
            intent->order = end;
        if (intent->listed < began)
            drop(holds, &holds->intents, intent);
    }
}

/* It asks less than pr_engine_is_ready(), since a failure here stops all scheduling. */
int pr_holds_refresh(struct pr_holds *holds, struct pr_error *err)
{
    struct pr_engine *engine = holds->engine;

    pr_engine_read_clock(engine);
    holds->selector_budget = pr_searches_budget(engine);
    /* A lapsed intent is kept while its pod bears it, or the pod's next change would renew it. */
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): drop() moves the head */
    while (holds->admitted && holds->admitted->lapses <= holds->requests->now->steady)
        drop(holds, &holds->admitted, holds->admitted);
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        if ((kind == PR_KIND_NODE || kind == PR_KIND_POD || pr_kind_info(kind)->is_request) &&
            (!holds->requests->caches[kind].listed || holds->requests->caches[kind].stale))
            return pr_fail(err, "provreq is not ready: it is catching up with the cluster");
    pr_ledger_sync_flush(holds->requests);
    pr_recent_nodes_refresh(holds);
    return 0;
}

static int check_entry(const struct pr_node_filter *node_filter, const struct pr_request *request,
                       bool steered, struct pr_error *err)
{
    const char *why = request ? NULL : pr_node_filter_bars_non_owner(node_filter);

    pr_holds_drop_devices(node_filter->holds);
    if (!why && !request && steered)
        why = "the pod's booked place on this node is taken";
    return why ? pr_fail(err, "%s", why) : 0;
}

static void expect(struct pr_holds *holds, const char *node, const struct pr_request *reservation,
                   struct pr_pass *pass)
{
    struct pr_assumed_pod *assumed_pod =
        add(holds, &holds->admitted, pass->pod->uid, node, pass->pod->footprint);

    assumed_pod->consumer_set =
        copy_or_null(reservation ? reservation->booking.uid : pass->pod->consumer_set);
    assumed_pod->intent = copy_or_null(pass->intent);
    assumed_pod->order = pass->intent ? PR_LAST_IN_ORDER : 0;
    assumed_pod->ticket = pass->ticket = ++*holds->requests->sequence;
}

enum pr_entry pr_holds_admit(struct pr_holds *holds, const char *node, struct pr_pass *pass,
                             struct pr_error *err)
{
    if (pr_holds_refresh(holds, err) < 0 && !pass->pod->exempt)
        return PR_ENTRY_REFUSED;
    struct pr_node_filter node_filter =
        pr_node_filter_at(holds, pass->pod, pr_cluster_find_node(holds->cluster, node));
    const struct pr_request *request =
        pass->pod->exempt ? NULL : pr_node_filter_find_place(&node_filter, NULL);
    const struct pr_request *reservation =
        request && pr_request_kind_of(request)->shares_room ? request : NULL;

    if (!pass->pod->exempt && check_entry(&node_filter, request, pass->pod->steered, err) < 0)
        return PR_ENTRY_REFUSED;
    if (!pass->pod->exempt && pr_node_is_held(holds, node_filter.node))
        pass->intent = pr_format("%s %016" PRIx64 "%s%s", node, pr_engine_random(holds->engine),
                                 reservation ? " " : "", reservation ? request->booking.uid : "");
    /* An annotation that the pod was created with would use up a Reservation not meant for it. */
    if (reservation || pass->pod->names_reservation)
        pass->allocated = reservation ? pr_allocated_annotation(reservation) : pr_strdup("");
    if (pass->pod->footprint)
        expect(holds, node, reservation, pass);
    return pass->intent ? PR_ENTRY_INTENT : PR_ENTRY_BIND;
}

enum pr_entry pr_holds_confirm(struct pr_holds *holds, struct pr_pass *pass, struct pr_error *err)
{
    const struct pr_assumed_pod *own = find(holds->admitted, pass->pod->uid);

    if ((own && own->ticket == pass->ticket) || holds->requests->caches[PR_KIND_POD].listing)
        return PR_ENTRY_INTENT;
    const struct pr_assumed_pod *seen = find(holds->intents, pass->pod->uid);

    if (!seen || !pr_same_text(seen->intent, pass->intent)) {
        (void)pr_fail(err, "the pod was bound, deleted or claimed again meanwhile");
        return PR_ENTRY_REFUSED;
    }
    if (pr_holds_refresh(holds, err) < 0)
        return PR_ENTRY_REFUSED;
    /* Pods with a later intent count on it to use what its own says, and nothing else. */
    const char *reservation = intended_reservation(pass->intent);
    struct pr_node_filter node_filter = {
        .holds = holds, .pending_pod = pass->pod, .node = seen->node, .order = seen->order
    };
    const struct pr_request *request =
        seen->consumer_set ? pr_node_filter_find_place(&node_filter, seen->consumer_set) : NULL;

    if (check_entry(&node_filter, request, pass->pod->steered || reservation, err) < 0)
        return PR_ENTRY_REFUSED;
    pass->version = copy_or_null(seen->version);
    return PR_ENTRY_BIND;
}

void pr_holds_release(struct pr_holds *holds, const struct pr_pass *pass)
{
    struct pr_assumed_pod *own = find(holds->admitted, pass->pod->uid);
    struct pr_assumed_pod *seen = find(holds->intents, pass->pod->uid);

    if (own && own->ticket == pass->ticket)
        drop(holds, &holds->admitted, own);
    if (seen && pr_same_text(seen->intent, pass->intent))
        seen->lapses = 0;
}

void pr_pass_clear(struct pr_pass *pass)
{
    pr_pending_pod_destroy(pass->pod);
    free(pass->intent);
    free(pass->allocated);
    free(pass->version);
    *pass = (struct pr_pass){ 0 };
}
