#include "requests/holding.h"

#include "model/admission.h"
#include "model/placeholder.h"
#include "requests/consumers.h"
#include "requests/order.h"
#include "requests/queueing.h"

static const pr_millis AVOID_TIME = PR_MINUTE;
static const pr_millis DISPLACED_POLL = 200;
/* Each poll renews it, so it ends soon after the last displaced booking has moved. */
static const pr_millis KEEP_TIME = PR_SECOND;

enum pr_hold_method pr_hold_method(const struct pr_requests *requests)
{
    int32_t priority = 0;

    if (requests->settings->hold_method != PR_HOLD_IF_INSTALLED)
        return requests->settings->hold_method;
    return pr_class_priority(requests->cluster, PR_PLACEHOLDER_CLASS, &priority)
               ? PR_HOLD_BY_PODS
               : PR_HOLD_BY_NOTHING;
}

const char *pr_why_open(const struct pr_requests *requests, const struct pr_request *request)
{
    /* A status that only names a node could not say that it is open. */
    if (pr_request_kind_of(request)->names_node)
        return NULL;
    if (!pr_class_settings(request->class)->hold)
        return "its class has hold = false";
    /* A pod with a nodeName pre-empts no placeholder, so the kubelet would reject it for lack of
     * room. */
    for (size_t i = 0; request->pod_infos && i < request->spec.set_count; i++)
        if (request->pod_infos[i]->node_name && pr_hold_method(requests) == PR_HOLD_BY_PODS)
            return "its pods have a nodeName, and so bypass the scheduler";
    return NULL;
}

bool pr_spares_expendables(const struct pr_requests *requests, const struct pr_request *request)
{
    return request->class && pr_hold_method(requests) == PR_HOLD_BY_PODS &&
           !pr_why_open(requests, request);
}

void pr_avoid_node(struct pr_requests *requests, pr_node_id node)
{
    if (pr_bitmap_is_empty(&requests->avoided.nodes))
        requests->avoided.until = requests->now->steady + AVOID_TIME;
    pr_bitmap_set(&requests->avoided.nodes, node);
}

bool pr_has_avoided_place(const struct pr_requests *requests, const struct pr_request *request)
{
    for (size_t i = 0; i < request->booking.hold_count; i++)
        if (pr_bitmap_has(&requests->avoided.nodes, request->booking.holds[i].node))
            return true;
    return false;
}

void pr_describe_avoided(const struct pr_requests *requests, struct pr_buffer *message)
{
    size_t count = pr_bitmap_count(&requests->avoided.nodes);

    if (count)
        pr_buffer_printf(message,
                         " %zu %s left out for a minute, since placeholder pods keep failing "
                         "there: see the events in provreq's namespace.",
                         count, count == 1 ? "node is" : "nodes are");
}

void pr_leave_out_withheld(const struct pr_requests *requests, struct pr_bitmap *candidates)
{
    pr_bitmap_and_not(candidates, &requests->avoided.nodes);
    pr_bitmap_and_not(candidates, &requests->kept.nodes);
}

static pr_millis release_when_due(struct pr_requests *requests, struct pr_withheld_nodes *withheld)
{
    if (requests->now->steady < withheld->until)
        return withheld->until;
    PR_BITMAP_EACH (node, &withheld->nodes)
        if (pr_bitmap_has(pr_cluster_nodes(requests->cluster), node))
            pr_queue_note_node(requests->queue, node, PR_NODE_CHANGED);
    pr_bitmap_free(&withheld->nodes);
    return PR_NEVER;
}

pr_millis pr_holding_run(struct pr_requests *requests)
{
    pr_millis avoided = release_when_due(requests, &requests->avoided);
    pr_millis kept = release_when_due(requests, &requests->kept);

    return PR_MIN(avoided, kept);
}

/* An unknown Workload is assumed to use topology-aware scheduling, since Kueue retries that second
 * pass forever if it finds no room. */
bool pr_kueue_picks_nodes(const struct pr_requests *requests, const struct pr_request *request)
{
    const struct pr_workload *workload = pr_request_workload(requests, request);

    return workload ? workload->picks_nodes : request->spec.workload != NULL;
}

bool pr_is_pinned_by_kueue(const json_t *pod)
{
    json_t *annotations = pr_json_at(pod, "metadata.annotations"), *value = NULL;
    const char *key = NULL;

    json_object_foreach (annotations, key, value)
        if (pr_starts_with(key, PR_PODSET_PREFIX) && strstr(key, "topology"))
            return true;
    return false;
}

bool pr_is_starting_pinned(const struct pr_requests *requests, const struct pr_request *request)
{
    if (request->stored.state.stage != PR_STAGE_GRANTED || !pr_kueue_picks_nodes(requests, request))
        return false;
    for (const struct pr_consumer *c = pr_first_consumer(request); c; c = c->next)
        if (c->pinned_by_kueue)
            return true;
    return false;
}

bool pr_waits_as_displaced(struct pr_requests *requests, struct pr_request *request)
{
    bool waits = false;

    if (!pr_kueue_picks_nodes(requests, request))
        return false;
    for (struct pr_booking *b = pr_ledger_first(requests->ledger); b; b = b->next) {
        if (b == &request->booking || !pr_is_starting_pinned(requests, pr_request_of(b)))
            continue;
        for (size_t i = 0; i < b->hold_count; i++)
            pr_bitmap_set(&requests->kept.nodes, b->holds[i].node);
        waits = true;
    }
    if (waits) {
        requests->kept.until = requests->now->steady + KEEP_TIME;
        pr_mark_for_recheck(request);
        pr_reconcile_by(requests, request, requests->now->steady + DISPLACED_POLL);
    }
    return waits;
}

bool pr_is_kept_for_displaced(const struct pr_requests *requests, pr_node_id node)
{
    return requests->now->steady < requests->kept.until &&
           pr_bitmap_has(&requests->kept.nodes, node);
}
