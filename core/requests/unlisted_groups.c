#include "requests/unlisted_groups.h"

#include "requests/job.h"

bool pr_awaits_groups(const struct pr_requests *requests, const struct pr_request *request)
{
    const struct pr_state *stored = &request->stored.state;
    const struct pr_record *record = stored->record;

    if (pr_supply_is_ready(requests->supply) || !record || request->deleted ||
        pr_stage_is_final(stored->stage))
        return false;
    return pr_record_has_upcoming_nodes(record) ||
           (record->order_count && pr_awaits_grant(stored->stage));
}

/* Both times are the API server's, in whole seconds. Within one second, versions tell. */
static bool may_be_newer(const struct pr_node_facts *node, const struct pr_request *request)
{
    if (node->created != request->created)
        return !node->created || node->created > request->created;
    return pr_version_number(node->resource_version) > request->first_version;
}

bool pr_withhold_new_nodes(struct pr_requests *requests)
{
    const struct pr_request *oldest = NULL;
    struct pr_bitmap nodes = { 0 };

    if (pr_supply_is_ready(requests->supply))
        return false;
    for (const struct pr_request *request = requests->by_uid; request; request = request->hh.next)
        if (pr_awaits_groups(requests, request) &&
            (!oldest || pr_queue_is_older(&request->queued, &oldest->queued)))
            oldest = request;
    PR_BITMAP_EACH (node, pr_cluster_nodes(requests->cluster)) {
        struct pr_node_facts facts = pr_node_facts(requests->cluster, node);

        if (oldest && may_be_newer(&facts, oldest))
            pr_bitmap_set(&nodes, node);
    }
    pr_supply_withhold(requests->supply, &nodes);
    pr_bitmap_free(&nodes);
    return oldest != NULL;
}

bool pr_is_withheld_for_other(const struct pr_requests *requests, pr_node_id node,
                              const struct pr_request *request)
{
    if (pr_supply_is_ready(requests->supply) ||
        !pr_bitmap_has(pr_supply_withheld(requests->supply), node))
        return false;
    struct pr_node_facts facts = pr_node_facts(requests->cluster, node);

    for (const struct pr_request *other = requests->by_uid; other; other = other->hh.next)
        if (other != request && pr_awaits_groups(requests, other) && may_be_newer(&facts, other))
            return true;
    return false;
}
