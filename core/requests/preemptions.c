#include "requests/preemptions.h"

#include <stdlib.h>

#include "model/lifetimes.h"
#include "model/workloads.h"
#include "requests/consumers.h"

/* The room is kept so long for a preemptor that does not come, and so much longer each time that
 * the victim's pods are still there. */
static const pr_millis KEEP_TIME = 5 * PR_MINUTE;
static const pr_millis LONGEST_KEEP_TIME = PR_HOUR;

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

    if (request && !request->deleted && request->stored.state.stage >= PR_STAGE_GRANTED)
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

bool pr_is_preempted_for(const struct pr_preempted_room *room, const struct pr_request *request)
{
    return room->name && pr_same_text(room->name, request->spec.workload) &&
           pr_same_text(room->namespace_name, request->booking.namespace_name);
}
