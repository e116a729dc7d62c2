/* Which of the nodes that the scheduler offers a pod may go to, and when to have it tried again. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "holds/extender/internal.h"
#include "model/internal.h"
#include "model/quantity.h"
#include "requests/consumers.h"

enum {
    CHECKS_PER_REVIEW = 20000
};

const char pr_steered_elsewhere[] = "the pod has a booked place on another node";

static void see(void *holds, enum pr_kind kind, const json_t *object, bool gone)
{
    if (kind == PR_KIND_POD)
        pr_holds_see_pod(holds, object, gone);
    else if (kind == PR_KIND_NODE && !gone)
        pr_holds_see_node(holds, object);
}

static void destroy(void *state)
{
    struct pr_holds *holds = state;

    while (holds->pending_pods)
        pr_pending_pod_destroy(pr_holds_recall(holds, holds->pending_pods->uid));
    pr_assumed_pods_free(holds);
    pr_recent_nodes_drop(holds, PR_NEVER);
    pr_bitmap_free(&holds->new_nodes);
    free(holds->own_namespace);
    free(holds);
}

static const struct pr_observer OBSERVER = { .see = see,
                                             .end_list = pr_holds_end_list,
                                             .destroy = destroy };

struct pr_holds *pr_holds_create(struct pr_engine *engine, const char *own_namespace)
{
    struct pr_holds *holds = pr_alloc(sizeof *holds);

    holds->engine = engine;
    holds->cluster = pr_engine_cluster(engine);
    holds->requests = pr_requests_of(engine);
    holds->ledger = pr_engine_ledger(engine);
    holds->supply = pr_engine_supply(engine);
    holds->own_namespace = pr_strdup(own_namespace);
    pr_engine_observe(engine, &OBSERVER, holds);
    return holds;
}

static void mark_nodes(const struct pr_booking *booking, struct pr_bitmap *nodes)
{
    for (size_t i = 0; i < booking->hold_count; i++)
        pr_bitmap_set(nodes, booking->holds[i].node);
}

/* The nodes on which it is worth looking for a place. */
static void find_own_nodes(const struct pr_holds *holds, const struct pr_pending_pod *pending_pod,
                           struct pr_bitmap *nodes)
{
    const struct pr_request *request =
        pr_consumer_set_request(holds->requests, pending_pod->consumer_set);

    if (request)
        mark_nodes(&request->booking, nodes);
    if (pending_pod->consumer_set || !pending_pod->footprint)
        return;
    for (struct pr_booking *b = pr_ledger_first(holds->ledger); b; b = b->next)
        if (pr_reservation_takes(holds->requests, pr_request_of(b),
                                 &pending_pod->reservation_affinity, holds->requests->now->wall))
            mark_nodes(b, nodes);
}

/* Returns whether the pod has a place on any of the nodes. */
static bool steer(struct pr_node_filter *node_filter, const pr_node_id *nodes, size_t count,
                  const char **why)
{
    struct pr_bitmap own = { 0 };
    bool found = false;

    find_own_nodes(node_filter->holds, node_filter->pending_pod, &own);
    for (size_t i = 0; i < count && own.word_count; i++) {
        node_filter->node = nodes[i];
        bool has_place =
            pr_bitmap_has(&own, nodes[i]) && pr_node_filter_find_place(node_filter, NULL);

        why[i] = has_place ? NULL : pr_steered_elsewhere;
        found |= has_place;
    }
    pr_bitmap_free(&own);
    return found;
}

/* The nodes on which a non-owner pod may be in the way. It passes on the others, whoever holds
 * them, and a sweep of the columns finds that far sooner than a visit to each. */
static void find_tight_nodes(const struct pr_holds *holds, const struct pr_footprint *pod,
                             struct pr_bitmap *tight)
{
    const struct pr_bitmap *booked = pr_ledger_booked_nodes(holds->ledger);

    for (size_t i = 0; i < pod->request_count; i++) {
        const struct pr_amount *asked = &pod->requests[i];
        const struct pr_column *column = pr_cluster_column(holds->cluster, asked->resource);

        PR_BITMAP_EACH (node, booked)
            if (!column || pr_add_capped(column->held[node], asked->value) >
                               column->allocatable[node] - column->used[node])
                pr_bitmap_set(tight, node);
    }
    for (pr_node_id node = 0; node < holds->node_count; node++)
        if (holds->on_node[node])
            pr_bitmap_set(tight, node);
    pr_bitmap_or(tight, &holds->new_nodes);
    pr_bitmap_or(tight, pr_supply_withheld(holds->supply));
}

static void bar_non_owner(struct pr_node_filter *node_filter, const pr_node_id *nodes, size_t count,
                          const char **why)
{
    const struct pr_pending_pod *pending_pod = node_filter->pending_pod;
    bool plain = pending_pod->footprint && !pending_pod->footprint->traits->port_count &&
                 !pending_pod->fault && !pending_pod->reservation_affinity.insists &&
                 !pr_pod_uses_devices(node_filter->holds->cluster, pending_pod->footprint);
    struct pr_bitmap tight = { 0 };

    if (plain)
        find_tight_nodes(node_filter->holds, pending_pod->footprint, &tight);
    for (size_t i = 0; i < count; i++) {
        node_filter->node = nodes[i];
        why[i] = plain && !pr_bitmap_has(&tight, nodes[i])
                     ? NULL
                     : pr_node_filter_bars_non_owner(node_filter);
    }
    pr_bitmap_free(&tight);
}

/* Notes what may come next for the pod: a bind to a node with holds, or a wait. */
static void note_prospects(struct pr_holds *holds, struct pr_pending_pod *pending_pod,
                           const pr_node_id *nodes, size_t count, const char *const *why)
{
    bool passes = false, allocates = !pending_pod->steered && pending_pod->footprint &&
                                     pr_pod_uses_devices(holds->cluster, pending_pod->footprint);

    for (size_t i = 0; i < count && (allocates || !holds->expected); i++) {
        passes |= !why[i];
        if (why[i] || !pr_node_is_held(holds, nodes[i]))
            continue;
        holds->expected = pending_pod;
        if (allocates)
            pr_bitmap_set(&pending_pod->passed, nodes[i]);
    }
    if (allocates && holds->expected) {
        pending_pod->lapses = holds->requests->now->steady + PR_ASSUMED_POD_LAPSE;
        holds->allocating[holds->allocating_count++ % PR_MAX_ALLOCATING] = pending_pod;
    }
    if (passes || pending_pod->fault)
        return;
    for (size_t i = 0; i < count; i++)
        if (nodes[i] != PR_NO_NODE)
            pr_bitmap_set(&pending_pod->turned_from, nodes[i]);
    DL_APPEND(holds->turned_away, pending_pod);
}

int pr_holds_filter(struct pr_holds *holds, const json_t *pod, const char *const *names,
                    size_t count, const char **why, struct pr_error *err)
{
    struct pr_pending_pod *pending_pod = pr_pending_pod_create(holds, pod);
    struct pr_node_filter node_filter = pr_node_filter_at(holds, pending_pod, PR_NO_NODE);

    pr_pending_pod_remember(holds, pending_pod);
    holds->expected = NULL;
    for (size_t i = 0; i < count; i++)
        why[i] = NULL;
    if (pending_pod->exempt)
        return 0;
    if (pr_holds_refresh(holds, err) < 0)
        return -1;
    pr_node_id *nodes = pr_alloc_array(count, sizeof *nodes);

    for (size_t i = 0; i < count; i++)
        nodes[i] = holds->awaits_nodes ? pr_recent_nodes_note(holds, names[i])
                                       : pr_cluster_find_node(holds->cluster, names[i]);
    pending_pod->steered = steer(&node_filter, nodes, count, why);
    if (!pending_pod->steered)
        bar_non_owner(&node_filter, nodes, count, why);
    note_prospects(holds, pending_pod, nodes, count, why);
    pr_holds_drop_devices(holds);
    free(nodes);
    return 0;
}

static bool passes_without(struct pr_node_filter node_filter, const json_t *victims)
{
    /* A victim that is not known here is not counted as using room either. */
    for (size_t i = 0; i < json_array_size(victims); i++) {
        const struct pr_footprint *victim = pr_cluster_find_pod(
            node_filter.holds->cluster, pr_json_text(json_array_get(victims, i), "UID"));

        if (victim)
            PR_APPEND(node_filter.victims, node_filter.victim_count) = victim;
    }
    bool passes = pr_node_filter_passes(&node_filter);

    free(node_filter.victims);
    return passes;
}

int pr_holds_preempt(struct pr_holds *holds, const json_t *pod, json_t *candidates,
                     struct pr_error *err)
{
    struct pr_pending_pod *pending_pod = pr_pending_pod_create(holds, pod);
    int rc = pending_pod->exempt ? 0 : pr_holds_refresh(holds, err);
    const char *node = NULL;
    json_t *victims = NULL;
    void *next = NULL;

    json_object_foreach_safe (candidates, next, node, victims)
        if (rc == 0 && !pending_pod->exempt &&
            !passes_without(
                pr_node_filter_at(holds, pending_pod, pr_cluster_find_node(holds->cluster, node)),
                json_object_get(victims, "Pods")))
            (void)json_object_del(candidates, node);
    pr_holds_drop_devices(holds);
    pr_pending_pod_destroy(pending_pod);
    return rc;
}

bool pr_holds_expect_bind(const struct pr_holds *holds, const json_t *pod)
{
    return holds->expected &&
           !pr_same_text(holds->expected->uid, pr_json_text_or(pod, "metadata.uid", ""));
}

static bool would_pass(struct pr_holds *holds, const struct pr_pending_pod *pending_pod,
                       size_t *checks)
{
    PR_BITMAP_EACH (node, &pending_pod->turned_from) {
        struct pr_node_filter node_filter = pr_node_filter_at(holds, pending_pod, node);

        ++*checks;
        if (pr_node_filter_passes(&node_filter))
            return true;
    }
    return false;
}

/* Asking the rule again finds every cause: a booking that ended, moved or was granted, an intent
 * that lapsed, and a view that was behind the scheduler's. */
bool pr_holds_review(struct pr_holds *holds, size_t most, pr_activate *activate, void *context)
{
    const struct pr_pending_pod *last = holds->turned_away ? holds->turned_away->prev : NULL;
    bool more = last && pr_holds_refresh(holds, NULL) == 0;

    for (size_t checks = 0; more && most && checks < CHECKS_PER_REVIEW;) {
        struct pr_pending_pod *pending_pod = holds->turned_away;
        bool passes = would_pass(holds, pending_pod, &checks);

        pr_holds_drop_devices(holds);
        more = pending_pod != last;
        if (!passes) {
            DL_DELETE(holds->turned_away, pending_pod);
            DL_APPEND(holds->turned_away, pending_pod);
            continue;
        }
        activate(context, pr_json_text_or(pending_pod->metadata, "namespace", "default"),
                 pr_json_text_or(pending_pod->metadata, "name", ""), pending_pod->uid);
        pr_pending_pod_destroy(pr_holds_recall(holds, pending_pod->uid));
        most--;
    }
    return holds->turned_away != NULL;
}
