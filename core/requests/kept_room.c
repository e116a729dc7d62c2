#include "requests/kept_room.h"

#include "model/quantity.h"
#include "requests/ledger_sync.h"
#include "requests/order.h"
#include "requests/preemptions.h"

/* Only nodes with room are left out, so that most refusals do not change with what is kept. */
static bool leave(const struct pr_cluster *cluster, const struct pr_bitmap *nodes,
                  const struct pr_bitmap *own, struct pr_task *task)
{
    bool matters = false;

    PR_BITMAP_EACH (node, nodes) {
        for (size_t i = 0; i < task->job.set_count; i++) {
            if (pr_bitmap_has(&task->candidates, node) && !pr_bitmap_has(own, node) &&
                pr_fit_most_on_node(cluster, task->sets[i].pod_info, node) > 0) {
                pr_bitmap_clear(&task->candidates, node);
                matters = true;
            }
        }
    }
    return matters;
}

static bool ends_in_time(const struct pr_requests *requests, const struct pr_request *request,
                         const struct pr_starving *starving, pr_millis booking_time)
{
    return pr_may_backfill(&starving->kept, requests->now->wall,
                           pr_request_span(requests, request, booking_time));
}

/* Those that are freed for it, and those on which it holds room already. */
static void find_own_nodes(const struct pr_requests *requests, const struct pr_request *request,
                           struct pr_bitmap *own)
{

    for (const struct pr_preempted_room *room = requests->preemptions; room; room = room->next)
        if (pr_is_preempted_for(room, request))
            pr_bitmap_or(own, &room->nodes);
    for (size_t i = 0; i < request->booking.hold_count; i++)
        pr_bitmap_set(own, request->booking.holds[i].node);
}

void pr_leave_preempted_nodes(const struct pr_requests *requests, const struct pr_request *request,
                              struct pr_bitmap *candidates)
{
    struct pr_bitmap own = { 0 };

    find_own_nodes(requests, request, &own);
    pr_bitmap_and(&own, candidates);
    for (const struct pr_preempted_room *room = requests->preemptions; room; room = room->next)
        pr_bitmap_and_not(candidates, &room->nodes);
    pr_bitmap_or(candidates, &own);
    pr_bitmap_free(&own);
}

char *pr_leave_kept_room(const struct pr_requests *requests, const struct pr_request *request,
                         struct pr_task *task)
{
    const struct pr_starving *starving = pr_queue_held_back_by(requests->queue, &request->queued);
    const struct pr_preempted_room *in_the_way = NULL;
    struct pr_bitmap own = { 0 };
    char *sentence = NULL;

    find_own_nodes(requests, request, &own);
    for (const struct pr_preempted_room *room = requests->preemptions; room; room = room->next)
        if (room->name && leave(requests->cluster, &room->nodes, &own, task))
            in_the_way = room;
    if (starving &&
        (request->overstays ||
         !ends_in_time(requests, request, starving, pr_booking_time(request))) &&
        leave(requests->cluster, &starving->kept.nodes, &own, task)) {
        struct pr_request_title title = pr_request_title(starving->entry->work.owner);

        sentence =
            starving->entry->priority > request->queued.priority
                ? pr_format("Room is being kept for %s, which has a higher priority.", title.text)
                : pr_format("Room is being kept for the older %s.", title.text);
    } else if (in_the_way) {
        sentence =
            pr_format("Room that a pre-emption frees is being kept for Workload %.63s/%.253s.",
                      in_the_way->namespace_name, in_the_way->name);
    }
    pr_bitmap_free(&own);
    return sentence;
}

bool pr_overstays(const struct pr_requests *requests, const struct pr_request *request,
                  const struct pr_record *record, pr_millis booking_time)
{
    const struct pr_starving *starving = pr_queue_held_back_by(requests->queue, &request->queued);

    if (!starving || request->overstays || request->booking.hold_count ||
        ends_in_time(requests, request, starving, booking_time))
        return false;
    for (size_t set = 0; set < record->set_count; set++)
        for (size_t i = 0; i < record->sets[set].place_count; i++)
            if (pr_bitmap_has(
                    &starving->kept.nodes,
                    pr_cluster_find_node(requests->cluster, record->sets[set].places[i].node)))
                return true;
    return false;
}

pr_millis pr_starves_at(const struct pr_requests *requests, const struct pr_request *request)
{
    pr_millis limit = pr_class_settings(request->class)->starvation_time;

    for (const struct pr_preempted_room *room = requests->preemptions; room; room = room->next)
        if (pr_is_preempted_for(room, request))
            return request->created;
    return limit ? pr_add_capped(request->created, limit) : PR_NEVER;
}
