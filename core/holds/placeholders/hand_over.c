/* The state of a hand-over: which consumers wait for a try, and the room freed for a node's. */
#include "base/intern.h"
#include "holds/placeholders/internal.h"

/* A job's pods come in a burst, and one guard serves for as many as arrive. Kueue's pinned pods
 * get longer, since nothing else would hold the rest of a displaced booking's room for them. */
static const pr_millis LINGER = 200;
static const pr_millis LINGER_FOR_PINNED = 3 * PR_SECOND;

static const struct pr_metric HAND_OVERS = {
    "provreq_hand_overs_total",
    "Attempts to hand a placeholder's room to a consumer, by result.",
    PR_COUNTER,
    { "result" },
};

struct pr_pending_consumer *pr_pending_consumer_find(const struct pr_placeholders *all,
                                                     uint64_t key)
{
    struct pr_pending_consumer *consumer = NULL;

    HASH_FIND(hh, all->consumers, &key, sizeof key, consumer);
    return consumer;
}

void pr_pending_consumer_due(struct pr_placeholders *all, struct pr_pending_consumer *consumer,
                             pr_millis steady)
{
    steady = PR_MAX(steady, consumer->not_before);
    if (consumer->step == PR_HAND_OVER_WAITING &&
        (!consumer->due.position || steady < consumer->due.key))
        pr_heap_put(&all->due_consumers, &consumer->due, steady);
}

void pr_pending_consumer_retry(struct pr_placeholders *all, struct pr_pending_consumer *consumer)
{
    pr_pod_info_destroy(consumer->pod_info);
    consumer->pod_info = NULL;
    consumer->step = PR_HAND_OVER_WAITING;
    consumer->not_before = pr_placeholders_now(all) + pr_retry_pause(consumer->failures++);
    pr_pending_consumer_due(all, consumer, 0);
}

int64_t pr_credit_of(const struct pr_held_node *node, const char *resource)
{
    return json_integer_value(json_object_get(node->credit, resource));
}

void pr_credit_add(struct pr_held_node *node, const struct pr_footprint *pod, int64_t sign)
{
    for (const struct pr_amount *a = pod->requests; a < pod->requests + pod->request_count; a++)
        pr_json_set(node->credit, a->resource,
                    json_integer(pr_credit_of(node, a->resource) + sign * a->value));
}

void pr_hand_over_end(struct pr_placeholders *all, struct pr_pending_consumer *consumer,
                      const char *result)
{
    struct pr_held_node *node = consumer->node;

    if (result)
        pr_metric_add(&HAND_OVERS, PR_LABELS(result), 1);
    /* After a failure too, since the scheduler may have chosen the pod all the same. */
    if (result && node->open)
        pr_credit_add(node, consumer->footprint, -1);
    node->lingers_until =
        pr_placeholders_now(all) + (consumer->displaces ? LINGER_FOR_PINNED : LINGER);
    DL_DELETE(node->consumers, consumer);
    pr_held_node_due(all, node, 0);
    pr_unintern(consumer->request_uid);
    consumer->node = NULL;
    all->may_have_room = true;
    pr_pending_consumer_retry(all, consumer);
}

void pr_hand_over_close(struct pr_placeholders *all, struct pr_held_node *node, const char *result)
{
    struct pr_pending_consumer *consumer, *next;

    DL_FOREACH_SAFE (node->consumers, consumer, next)
        pr_hand_over_end(all, consumer, result);
    json_decref(node->credit);
    node->credit = NULL;
    node->open = false;
    pr_held_node_due(all, node, 0);
}
