/* The reconciler's loop: what it hears from the engine, and which node or pod has the next step. */
#include <inttypes.h>
#include <stdlib.h>

#include "holds/placeholders/orders.h"
#include "model/placeholder.h"
#include "requests/consumption.h"

enum {
    STEPS_PER_RUN = 256,
    ROUNDS_PER_ORDER_ROUND = 4,
};

static const struct pr_metric PLACEHOLDERS = {
    "provreq_placeholders",
    "This shard's placeholder pods, by state.",
    PR_GAUGE,
    { "state" },
};
static const struct pr_metric LONGEST_WAIT = {
    "provreq_placeholder_wait_seconds",
    "The age of the oldest placeholder that is pinned to a node and not bound.",
    PR_GAUGE,
    { NULL },
};
static const struct pr_metric UNHELD = {
    "provreq_unheld_bookings",
    "This shard's granted bookings that no method of holding keeps other pods out of.",
    PR_GAUGE,
    { NULL },
};

static void see(void *state, enum pr_kind kind, const json_t *object, bool gone)
{
    struct pr_placeholders *all = state;
    enum pr_hold_method configured = all->requests->settings->hold_method;

    if (kind == PR_KIND_NODE && !gone)
        pr_orders_see_node(all, object);
    if (kind != PR_KIND_POD)
        return;
    bool is_placeholder = pr_is_placeholder(object);

    if (all->by_key || is_placeholder) {
        const char *name = pr_json_text(object, "spec.nodeName");
        pr_node_id id = name ? pr_cluster_find_node(all->cluster, name) : PR_NO_NODE;

        pr_engine_read_clock(all->engine);
        if (pr_same_text(pr_json_text(object, "metadata.namespace"), all->own_namespace))
            pr_placeholder_see(all, object, gone);
        if (pr_held_node_find(all, id))
            pr_bitmap_set(&all->changed_nodes, id);
    }
    /* The PriorityClass may be listed after the pods, or created later. */
    if (is_placeholder)
        pr_orders_see_placeholder(all, object);
    else if (configured == PR_HOLD_BY_PODS || configured == PR_HOLD_IF_INSTALLED || all->consumers)
        pr_pending_consumer_see(all, object, gone);
}

static void end_list(void *state, enum pr_kind kind, uint64_t began)
{
    if (kind != PR_KIND_POD)
        return;
    pr_placeholders_sweep(state, began);
    pr_pending_consumers_sweep(state, began);
}

static void review_node(void *state, pr_node_id node)
{
    struct pr_placeholders *all = state;

    if (all->method == PR_HOLD_BY_PODS || pr_held_node_find(all, node))
        pr_bitmap_set(&all->changed_nodes, node);
}

static void take_changes(struct pr_placeholders *all)
{
    const struct pr_bitmap *booked = pr_ledger_booked_nodes(all->ledger);

    if (all->method != pr_hold_method(all->requests)) {
        all->method = pr_hold_method(all->requests);
        pr_bitmap_or(&all->changed_nodes, booked);
    }
    PR_BITMAP_EACH (id, &all->changed_nodes) {
        bool is_booked = all->method == PR_HOLD_BY_PODS && pr_bitmap_has(booked, id) &&
                         pr_bitmap_has(pr_cluster_nodes(all->cluster), id);

        if (is_booked || pr_held_node_find(all, id))
            pr_held_node_due(all, pr_held_node_named(all, pr_node_name(all->cluster, id)), 0);
        all->may_have_room |= is_booked;
    }
    pr_bitmap_clear_all(&all->changed_nodes);
}

static void step_nodes(struct pr_placeholders *all)
{
    struct pr_heap *due = &all->due_nodes;
    int64_t began = pr_work_micros(all->engine);

    for (int steps = 0; due->count && due->entries[0]->key <= pr_placeholders_now(all) &&
                        steps < STEPS_PER_RUN && pr_placeholders_may_write(all);
         steps++) {
        struct pr_held_node *node = due->entries[0]->owner;

        pr_heap_remove(due, &node->due);
        pr_held_node_step(all, node);
        if (node != &all->nowhere && !node->placeholders && !node->consumers &&
            !node->due.position && !pr_bitmap_has(pr_ledger_booked_nodes(all->ledger), node->id))
            pr_held_node_free(all, node);
        if (pr_slice_is_over(all, began))
            break;
    }
}

static pr_millis try_consumers(struct pr_placeholders *all)
{
    return all->method == PR_HOLD_BY_PODS ? pr_pending_consumers_run(all) : PR_NEVER;
}

/* Consumers and nodes share a time slice: if the first use it up, the second wait for a run. */
static pr_millis run_holds(struct pr_placeholders *all, bool nodes_first)
{
    int64_t began = pr_work_micros(all->engine);

    take_changes(all);
    if (nodes_first) {
        step_nodes(all);
        return pr_slice_is_over(all, began) ? 0 : try_consumers(all);
    }
    pr_millis again = try_consumers(all);

    if (!pr_slice_is_over(all, began))
        step_nodes(all);
    return again;
}

/* Nodes, consumers and orders go first by weighted round robin, as the first takes the free slots
 * for writes. */
static pr_millis run(void *state)
{
    struct pr_placeholders *all = state;
    const struct pr_heap *due = &all->due_nodes;

    all->rounds += pr_placeholders_may_write(all);
    bool orders_first = all->rounds % ROUNDS_PER_ORDER_ROUND == 0;
    pr_millis orders_due = orders_first ? pr_orders_run(all) : PR_NEVER;
    pr_millis again = run_holds(all, all->rounds % 2);

    if (!orders_first)
        orders_due = pr_orders_run(all);
    /* The answer to a write brings another run. */
    if (!pr_placeholders_may_write(all))
        return orders_due;
    again = PR_MIN(again, due->count ? due->entries[0]->key : PR_NEVER);
    return PR_MIN(orders_due, PR_MAX(again, pr_placeholders_now(all)));
}

static void update_metrics(void *state, pr_millis wall)
{
    static const char *const names[] = {
        [PR_PLACEHOLDER_CREATING] = "pending",
        [PR_PLACEHOLDER_PENDING] = "pending",
        [PR_PLACEHOLDER_UNSCHEDULABLE] = "unschedulable",
        [PR_PLACEHOLDER_BOUND] = "bound",
        [PR_PLACEHOLDER_ENDED] = "ended",
    };
    const struct pr_placeholders *all = state;
    bool holds = pr_hold_method(all->requests) != PR_HOLD_BY_NOTHING;
    pr_millis oldest = wall;
    double unheld = 0;

    for (size_t i = 0; i < PR_COUNT(names); i++)
        pr_metric_set(&PLACEHOLDERS, PR_LABELS(names[i]), 0);
    for (const struct pr_placeholder *p = all->by_key; p; p = p->hh.next) {
        pr_metric_add(&PLACEHOLDERS, PR_LABELS(names[p->state]), p->group != NULL);
        if (p->pinned && pr_placeholder_is_unbound(p))
            oldest = PR_MIN(oldest, p->created);
    }
    for (const struct pr_booking *b = pr_ledger_first(all->ledger); b; b = b->next)
        unheld += b->own && b->standing == PR_STANDING_GRANTED &&
                  (b->open || !holds || pr_hold_resumes_at(all, b) > pr_placeholders_now(all));
    pr_metric_set(&LONGEST_WAIT, NULL, (double)(wall - oldest) / (double)PR_SECOND);
    pr_metric_set(&UNHELD, NULL, unheld);
}

static void destroy(void *state)
{
    struct pr_placeholders *all = state;

    pr_orders_free(all);
    end_list(all, PR_KIND_POD, UINT64_MAX);
    for (size_t id = 0; id < all->node_limit; id++)
        if (all->nodes[id])
            pr_held_node_free(all, all->nodes[id]);
    pr_bitmap_free(&all->changed_nodes);
    free(all->due_nodes.entries);
    free(all->due_consumers.entries);
    free(all->nodes);
    free(all->nowhere.refusal);
    json_decref(all->suspended);
    free(all->shard);
    free(all->own_namespace);
    free(all);
}

const struct pr_observer pr_placeholders_observer = {
    .see = see,
    .end_list = end_list,
    .review_node = review_node,
    .permit = pr_placeholders_permit,
    .run = run,
    .update_metrics = update_metrics,
    .destroy = destroy,
};

/* Only a consumer's claim may stand in for a booked one. Other methods keep no consumers here. */
static bool takes_place(void *context, const char *pod_uid, pr_node_id node)
{
    const struct pr_placeholders *all = context;
    const struct pr_pending_consumer *consumer =
        pr_pending_consumer_find(all, pr_stable_hash(pod_uid));
    struct pr_request *request =
        consumer ? pr_consumer_set_request(all->requests, consumer->consumer_set) : NULL;

    return all->method != PR_HOLD_BY_PODS ||
           (request && pr_hold_for_pod(all->requests, request, consumer->footprint, node));
}

void pr_placeholders_start(struct pr_engine *engine, const char *own_namespace)
{
    struct pr_placeholders *all = pr_alloc(sizeof *all);

    *all = (struct pr_placeholders){
        .engine = engine,
        .requests = pr_requests_of(engine),
        .cluster = pr_engine_cluster(engine),
        .ledger = pr_engine_ledger(engine),
        .supply = pr_engine_supply(engine),
        .own_namespace = pr_strdup(own_namespace),
        /* A prefix need not be a valid label value. */
        .shard = pr_format("%016" PRIx64,
                           pr_stable_hash(pr_requests_of(engine)->settings->class_prefix)),
        .suspended = json_object(),
        .nowhere = { .id = PR_NO_NODE, .due.owner = &all->nowhere },
    };
    pr_cluster_add_placeholder_namespace(all->cluster, own_namespace);
    pr_cluster_set_takes_place(all->cluster, takes_place, all);
    pr_engine_observe(engine, &pr_placeholders_observer, all);
    pr_orders_start(all);
}
