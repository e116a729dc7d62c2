/* One step towards what a node should have. Room that is still booked is freed only behind a guard
 * pod: guard, admit, delete, bind, make the rest again, remove the guard. */
#include <stdlib.h>

#include "holds/placeholders/internal.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"

/* Well within the guard's lifetime, since a write may take long to land. */
static const pr_millis OPEN_TIME = 12 * PR_SECOND;
/* More places are likely to go while a job starts, and then nothing need be made again. */
static const pr_millis SHRINK_DELAY = PR_SECOND;
/* What a guard must have left, for placeholders to be deleted and made again behind it. */
static const pr_millis REPLACE_TIME = 5 * PR_SECOND;
static const pr_millis POLL = 100;
static const pr_millis STABLE_TIME = PR_MINUTE;
enum {
    FAILURES_TO_AVOID_NODE = 3
};

static pr_millis lifetime_for(const struct pr_placeholders *all, const struct pr_request *request)
{
    bool has_deadline = pr_request_kind_of(request)->end_time != NULL;
    pr_millis until = has_deadline ? request->spec.deadline : request->booking.until;
    pr_millis wall = pr_placeholders_wall(all), left = request->permit_booking_time;

    if (has_deadline || request->stored.state.stage == PR_STAGE_GRANTED)
        left = until == PR_NEVER ? PR_NEVER : PR_MAX(until - wall, 0);
    else if (!left)
        left = pr_booking_time(request);
    return left > PR_NEVER - PR_LIFETIME_SLACK ? PR_NEVER : left + PR_LIFETIME_SLACK;
}

/* To avoid deadlock, a shard that has a guard on the node does not wait for another's. */
static bool may_create(struct pr_placeholders *all, struct pr_held_node *node)
{
    if (!pr_placeholders_may_create(all)) {
        pr_held_node_due(all, node, all->reviews_at);
        return false;
    }
    return pr_held_node_has_come(
        all, node, PR_MAX(node->creates_at, node->guard ? 0 : node->other_guard_until));
}

static void create_missing(struct pr_placeholders *all, struct pr_held_node *node,
                           const struct pr_node_diff *diff)
{
    if (!diff->lacks || !may_create(all, node))
        return;
    for (size_t i = 0; i < diff->wanted_count; i++) {
        const struct pr_wanted_places *wanted = &diff->wanted[i];
        struct pr_placeholder_spec spec = {
            .request = wanted->request,
            .footprint = wanted->footprint,
            .places = wanted->merged ? wanted->missing : 1,
            .node = node,
            .lifetime = lifetime_for(all, wanted->request),
        };

        for (int64_t left = wanted->missing; left && pr_held_node_may_write(all, node);
             left -= spec.places)
            pr_placeholder_create(all, pr_placeholder_manifest(all, &spec));
    }
}

/* The scheduler or the kubelet knows something of this node that the model does not. */
static void note_failure(struct pr_placeholders *all, struct pr_held_node *node,
                         const struct pr_placeholder *placeholder)
{
    struct pr_request *request = pr_placeholder_request(all, placeholder);

    if (!request || !placeholder->pinned || !request->booking.hold_count ||
        placeholder->state == PR_PLACEHOLDER_PENDING)
        return;
    if (placeholder->state == PR_PLACEHOLDER_UNSCHEDULABLE)
        pr_held_node_back_off(all, node, "unschedulable");
    if (node->failures >= FAILURES_TO_AVOID_NODE && pr_awaits_grant(request->stored.state.stage)) {
        pr_avoid_node(all->requests, node->id);
        pr_requeue(all->requests, request);
    }
}

/* Those that are bound, or all the others. Returns whether there were any. */
static bool delete_surplus(struct pr_placeholders *all, struct pr_held_node *node, bool bound)
{
    struct pr_placeholder *placeholder = NULL, *next = NULL;
    bool any = false;

    DL_FOREACH_SAFE (node->placeholders, placeholder, next) {
        if (!placeholder->surplus || (placeholder->state == PR_PLACEHOLDER_BOUND) != bound)
            continue;
        any = true;
        if (!pr_held_node_may_write(all, node))
            break;
        if (!bound && !node->open)
            note_failure(all, node, placeholder);
        pr_placeholder_delete(all, placeholder);
    }
    return any;
}

static void post_guard(struct pr_placeholders *all, struct pr_held_node *node)
{
    if (!may_create(all, node))
        return;
    pr_placeholder_create(all, pr_guard_manifest(all, node));
    node->open = true;
    node->credit = json_object();
    node->closes_at = pr_placeholders_now(all) + OPEN_TIME;
    node->lingers_until = node->shrinks_at = 0;
}

/* Whether the surplus must stay: its room is about to go to a displaced booking, or would go to an
 * unbound placeholder that is to be deleted too. */
static bool must_stay_a_moment(const struct pr_placeholders *all, const struct pr_held_node *node)
{
    for (const struct pr_placeholder *p = node->placeholders; p; p = p->next) {
        const struct pr_request *request = pr_placeholder_request(all, p);

        if (p->surplus && p->group && p->group->nowhere &&
            (!request || request->deleted || !pr_awaits_grant(request->stored.state.stage)))
            return true;
    }
    return pr_is_kept_for_displaced(all->requests, node->id);
}

/* All of the surplus is bound. */
static void step_unguarded(struct pr_placeholders *all, struct pr_held_node *node,
                           const struct pr_node_diff *diff)
{
    pr_millis now = pr_placeholders_now(all);

    if (node->consumers) {
        post_guard(all, node);
    } else if (!diff->has_surplus) {
        node->shrinks_at = 0;
        create_missing(all, node, diff);
    } else if (diff->lacks) {
        if (!node->shrinks_at)
            node->shrinks_at = now + SHRINK_DELAY;
        if (diff->grows || pr_held_node_has_come(all, node, node->shrinks_at))
            post_guard(all, node);
    } else if (must_stay_a_moment(all, node)) {
        pr_held_node_due(all, node, now + POLL);
    } else {
        (void)delete_surplus(all, node, true);
    }
}

static bool awaits_scheduler(const struct pr_held_node *node)
{
    for (const struct pr_placeholder *p = node->placeholders; p; p = p->next)
        if (p->admitted && (p->state == PR_PLACEHOLDER_PENDING ||
                            (p->has_devices && p->state == PR_PLACEHOLDER_UNSCHEDULABLE)))
            return true;
    return false;
}

static void step_guarded(struct pr_placeholders *all, struct pr_held_node *node,
                         const struct pr_node_diff *diff)
{
    bool stands = node->guard->state == PR_PLACEHOLDER_BOUND;
    bool lasts = node->guard->expires > pr_placeholders_wall(all) + REPLACE_TIME;

    if (node->open) {
        if (!pr_hand_over_admit(all, node) || delete_surplus(all, node, true) ||
            !pr_hand_over_bind(all, node) ||
            (diff->lacks && !pr_held_node_has_come(all, node, node->lingers_until)))
            return;
        pr_hand_over_close(all, node, NULL);
    } else if (stands && diff->lacks && (!diff->has_surplus || lasts)) {
        if (!delete_surplus(all, node, true))
            create_missing(all, node, diff);
    } else if (!stands || !awaits_scheduler(node) ||
               pr_held_node_has_come(all, node, node->guard->changed + PR_GUARD_LIFETIME)) {
        pr_placeholder_delete(all, node->guard);
    }
}

void pr_held_node_step(struct pr_placeholders *all, struct pr_held_node *node)
{
    if (node->open && pr_held_node_has_come(all, node, node->closes_at))
        pr_hand_over_close(all, node, "timed_out");
    pr_placeholders_create_claims(all, node);
    if (!pr_placeholders_are_settled(all, node))
        return;
    if (pr_placeholders_now(all) >= node->creates_at + STABLE_TIME)
        node->failures = 0;
    struct pr_node_diff diff = pr_node_diff(all, node);

    if (!delete_surplus(all, node, false))
        (node->guard ? step_guarded : step_unguarded)(all, node, &diff);
    free(diff.wanted);
}
