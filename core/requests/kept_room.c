#include "requests/kept_room.h"

#include <stdlib.h>

#include "model/lifetimes.h"
#include "model/quantity.h"
#include "requests/consumers.h"
#include "requests/ledger_sync.h"
#include "requests/order.h"

/* The room is kept so long for a preemptor that does not come, and so much longer each time that
 * the victim's pods are still there. */
static const pr_millis KEEP_TIME = 5 * PR_MINUTE;
static const pr_millis LONGEST_KEEP_TIME = PR_HOUR;

/* Kueue evicts a job some time before it makes the preemptor's request. Meanwhile the victim's
 * nodes are kept from all other requests, or the first to be retried would take them. */
struct pr_preempted_room {
    struct pr_preempted_room *next;
    char *victim_namespace, *victim;
    uint64_t preemptor;          /* as in struct pr_workload */
    char *namespace_name, *name; /* the preemptor's; NULL until the next run */
    pr_millis since, until;      /* wall */
    struct pr_bitmap nodes;
};

struct victim {
    uint32_t jobs[2];
    struct pr_bitmap *nodes;
    bool has_pods;
};

static void note_pod(void *context, PR_UNUSED const struct pr_bound_pod *pod, pr_node_id node,
                     struct pr_lifetime lifetime)
{
    struct victim *victim = context;

    if (lifetime.job && (lifetime.job == victim->jobs[0] || lifetime.job == victim->jobs[1])) {
        pr_bitmap_set(victim->nodes, node);
        victim->has_pods = true;
    }
}

/* Returns whether the victim has pods left. */
static bool find_nodes(const struct pr_requests *requests, struct pr_preempted_room *room)
{
    struct victim victim = { { pr_job_key(PR_KIND_WORKLOAD, room->victim_namespace, room->victim) },
                             &room->nodes,
                             false };

    for (const struct pr_request *request = requests->by_uid; request; request = request->hh.next) {
        const struct pr_booking *booking = &request->booking;

        if (!pr_same_text(request->spec.workload, room->victim) ||
            !pr_same_text(booking->namespace_name, room->victim_namespace))
            continue;
        victim.jobs[1] = pr_job_key(PR_KIND_REQUEST, booking->namespace_name, booking->name);
        for (size_t i = 0; i < booking->hold_count; i++)
            pr_bitmap_set(&room->nodes, booking->holds[i].node);
    }
    (void)pr_cluster_each_pod(requests->cluster, note_pod, &victim);
    return victim.has_pods;
}

void pr_preemptions_note_workload(struct pr_requests *requests, const char *namespace_name,
                                  const char *name)
{
    const struct pr_workload *workload =
        pr_cluster_workload(requests->cluster, namespace_name, name);
    struct pr_preempted_room *room = NULL;

    if (!workload || !workload->preemptor ||
        workload->preempted_at + KEEP_TIME <= requests->now->wall)
        return;
    for (room = requests->preemptions; room; room = room->next)
        if (room->preemptor == workload->preemptor && pr_same_text(room->victim, name) &&
            pr_same_text(room->victim_namespace, namespace_name))
            return;
    room = pr_alloc(sizeof *room);
    *room = (struct pr_preempted_room){ .victim_namespace = pr_strdup(namespace_name),
                                        .victim = pr_strdup(name),
                                        .preemptor = workload->preemptor,
                                        .since = workload->preempted_at,
                                        .until = workload->preempted_at + KEEP_TIME };
    LL_APPEND(requests->preemptions, room);
    /* Now, since its pods may be gone by the next run; and then too, if they are not listed yet. */
    (void)find_nodes(requests, room);
}

static void drop(struct pr_requests *requests, struct pr_preempted_room *room)
{
    LL_DELETE(requests->preemptions, room);
    free(room->victim_namespace);
    free(room->victim);
    free(room->namespace_name);
    free(room->name);
    pr_bitmap_free(&room->nodes);
    free(room);
}

void pr_preemptions_free(struct pr_requests *requests)
{
    while (requests->preemptions)
        drop(requests, requests->preemptions);
}

static void find_preemptor(const struct pr_requests *requests, struct pr_preempted_room *room)
{
    const struct pr_workload *workload = NULL;

    for (size_t i = 0; !room->name && (workload = pr_cluster_workload_at(requests->cluster, i));
         i++) {
        if (workload->uid == room->preemptor) {
            room->namespace_name = pr_strdup(workload->meta.namespace_name);
            room->name = pr_strdup(workload->meta.name);
            (void)find_nodes(requests, room);
        }
    }
}

static bool is_awaited(const struct pr_requests *requests, struct pr_preempted_room *room)
{
    find_preemptor(requests, room);
    const struct pr_workload *workload =
        pr_cluster_workload(requests->cluster, room->namespace_name, room->name);

    if (!workload || !workload->pending)
        return false;
    const struct pr_request *request =
        pr_request_of_workload(requests, room->namespace_name, room->name);

    if (request && !request->deleted && !pr_awaits_grant(request->stored.state.stage))
        return false;
    if (room->until <= requests->now->wall && room->until < room->since + LONGEST_KEEP_TIME &&
        find_nodes(requests, room))
        room->until += KEEP_TIME;
    return room->until > requests->now->wall;
}

pr_millis pr_preemptions_run(struct pr_requests *requests)
{
    struct pr_preempted_room *room = NULL, *next = NULL;
    pr_millis again = PR_NEVER;

    for (room = requests->preemptions; room; room = next) {
        next = room->next;
        if (is_awaited(requests, room)) {
            again = PR_MIN(again, requests->now->steady + (room->until - requests->now->wall));
        } else {
            drop(requests, room);
            pr_queue_requeue_held_back(requests->queue);
        }
    }
    return again;
}

static bool is_preempted_for(const struct pr_preempted_room *room, const struct pr_request *request)
{
    return room->name && pr_same_text(room->name, request->spec.workload) &&
           pr_same_text(room->namespace_name, request->booking.namespace_name);
}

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
        if (is_preempted_for(room, request))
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
        if (is_preempted_for(room, request))
            return request->created;
    return limit ? pr_add_capped(request->created, limit) : PR_NEVER;
}
