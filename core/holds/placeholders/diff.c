/* Compares a node's placeholders with the ledger's holds on it. */
#include "fit/filters/devices/one_node.h"
#include "holds/placeholders/internal.h"
#include "model/internal.h"
#include "model/quantity.h"

/* One pod for several places leaves their pod slots open. With fewer free slots than this, other
 * pods might take them all before it is split. */
enum {
    SPARE_POD_SLOTS = 32
};

static const pr_millis RENEW_AHEAD = 10 * PR_SECOND;
/* The scheduler does not try a pod again when the guard that turned it away goes. */
static const pr_millis UNSCHEDULABLE_TIME = PR_SECOND;
/* The controller manager frees a device some time after its pod has gone. */
static const pr_millis DEALLOCATION_TIME = 10 * PR_SECOND;
/* Unpinned placeholders are polled: a request without a place on their node ends unnoticed. */
static const pr_millis UNPINNED_POLL = PR_SECOND;

/* A cordoned node takes no placeholders, since a drain would evict them again. */
bool pr_takes_placeholders(const struct pr_placeholders *all, pr_node_id node)
{
    return pr_bitmap_has(pr_cluster_ready_nodes(all->cluster), node) &&
           !all->cluster->nodes[node].unschedulable;
}

bool pr_has_late_volume(const struct pr_cluster *cluster, const struct pr_footprint *pod)
{
    for (size_t i = 0; i < pod->traits->mount_count; i++) {
        const struct pr_mount *mount = &pod->traits->mounts[i];
        const struct pr_claim *claim =
            mount->kind == PR_MOUNT_CLAIM
                ? pr_cluster_object(cluster, PR_KIND_VOLUME_CLAIM, pod->namespace_name, mount->name)
                : NULL;

        if (mount->kind == PR_MOUNT_EPHEMERAL ||
            (mount->kind == PR_MOUNT_CLAIM && (!claim || !claim->bound)))
            return true;
    }
    return false;
}

/* A consumer that needs the scheduler must find the node full, not guarded, until its turn: only
 * then does the scheduler try it again. */
bool pr_may_merge(const struct pr_placeholders *all, const struct pr_footprint *footprint,
                  pr_node_id node, int64_t unbooked)
{
    struct pr_room slots = pr_node_room(all->cluster, node, "pods");

    return pr_amount_free(slots.allocatable, slots.used, slots.held) - unbooked >=
               SPARE_POD_SLOTS &&
           !pr_has_late_volume(all->cluster, footprint) &&
           !pr_pod_uses_devices(all->cluster, footprint);
}

static struct pr_wanted_places *find_wanted(const struct pr_node_diff *diff, const char *uid,
                                            uint64_t size)
{
    for (size_t i = 0; i < diff->wanted_count; i++)
        if (diff->wanted[i].size == size && pr_same_text(diff->wanted[i].request->booking.uid, uid))
            return &diff->wanted[i];
    return NULL;
}

static void add_holds(const struct pr_placeholders *all, struct pr_node_diff *diff,
                      struct pr_request *request, pr_node_id node)
{
    PR_EACH_HOLD (hold, &request->booking, node) {
        uint64_t size = pr_place_size(hold->footprint);
        struct pr_wanted_places *wanted = find_wanted(diff, request->booking.uid, size);

        if (!wanted) {
            wanted = &PR_APPEND(diff->wanted, diff->wanted_count);
            *wanted = (struct pr_wanted_places){ request, hold->footprint, size, .merged = true };
        }
        wanted->missing += hold->count;
        wanted->merged &= pr_may_merge(all, hold->footprint, node, 0);
    }
}

static void leave_room_for(const struct pr_placeholders *all, struct pr_node_diff *diff,
                           const struct pr_pending_consumer *consumer)
{
    for (size_t i = 0; i < diff->wanted_count; i++) {
        struct pr_wanted_places *wanted = &diff->wanted[i];
        bool is_own = wanted->request->booking.uid == consumer->request_uid;

        if (consumer->displaces && !is_own && pr_kueue_picks_nodes(all->requests, wanted->request))
            wanted->missing = 0;
        else if (!consumer->displaces && is_own && wanted->size == consumer->size)
            wanted->missing = pr_less(wanted->missing, 1);
    }
}

static void find_places(struct pr_placeholders *all, struct pr_held_node *node,
                        struct pr_node_diff *diff)
{
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(all->ledger, node->id, &count);

    if (all->method != PR_HOLD_BY_PODS || !pr_bitmap_has(pr_cluster_nodes(all->cluster), node->id))
        return;
    for (size_t i = 0; i < count; i++) {
        struct pr_request *request = pr_request_of(bookings[i]);

        if (bookings[i]->own && !bookings[i]->open &&
            !pr_stage_is_final(request->stored.state.stage) &&
            pr_held_node_has_come(all, node, pr_hold_resumes_at(all, bookings[i])))
            add_holds(all, diff, request, node->id);
    }
    for (const struct pr_pending_consumer *c = node->consumers; c && node->open; c = c->next)
        if (!pr_waits_for_wider_choice(all, c))
            leave_room_for(all, diff, c);
}

/* Whether it can go on standing for these places. If so, the node gets a step when that ends. */
static bool is_fit_for(struct pr_placeholders *all, const struct pr_placeholder *placeholder,
                       const struct pr_wanted_places *wanted)
{
    struct pr_instant now = *all->requests->now;
    const struct pr_booking *booking = &wanted->request->booking;
    pr_millis until = PR_NEVER;

    if (placeholder->state == PR_PLACEHOLDER_ENDED || !placeholder->places ||
        placeholder->places > wanted->missing || (placeholder->places > 1 && !wanted->merged))
        return false;
    if (placeholder->state == PR_PLACEHOLDER_UNSCHEDULABLE)
        until = placeholder->changed + (placeholder->has_devices && placeholder->admitted
                                            ? DEALLOCATION_TIME
                                            : UNSCHEDULABLE_TIME);
    /* A deadline runs only once the pod is bound, and renewal would restart the grant's timeout. */
    else if (placeholder->state == PR_PLACEHOLDER_BOUND && placeholder->expires < booking->until)
        until = now.steady + (placeholder->expires - RENEW_AHEAD - now.wall);
    return !pr_held_node_has_come(all, placeholder->node, until);
}

/* Until the grant, an unpinned placeholder is its order's to delete, and is never surplus. */
static bool is_buying(const struct pr_placeholders *all, const struct pr_placeholder *placeholder)
{
    const struct pr_request *request = pr_placeholder_request(all, placeholder);

    return request && !placeholder->pinned && request->class && !request->deleted &&
           pr_awaits_grant(request->stored.state.stage) &&
           placeholder->state != PR_PLACEHOLDER_ENDED;
}

static void sort_out(struct pr_placeholders *all, struct pr_node_diff *diff,
                     struct pr_placeholder *placeholder)
{
    struct pr_wanted_places *wanted =
        placeholder->group ? find_wanted(diff, placeholder->group->uid, placeholder->size) : NULL;

    placeholder->surplus = false;
    if (wanted && is_fit_for(all, placeholder, wanted)) {
        wanted->missing -= placeholder->places;
    } else if ((!wanted || !wanted->missing) && is_buying(all, placeholder)) {
        pr_held_node_due(all, placeholder->node, pr_placeholders_now(all) + UNPINNED_POLL);
    } else {
        placeholder->surplus = diff->has_surplus = true;
        if (wanted && placeholder->state == PR_PLACEHOLDER_BOUND)
            wanted->standing += placeholder->places;
    }
}

/* The grant was checked against the cap, but a booking may wait long for it, move, or be split. */
static bool is_at_cap(const struct pr_placeholders *all, const struct pr_request *request)
{
    const struct pr_placeholder_group *group = pr_placeholders_of(all, request->booking.uid);

    return group && (int64_t)group->count >= all->requests->settings->max_placeholders;
}

/* Clamps the missing places to the node's room: a larger placeholder would never be bound. */
static void fit_to_room(const struct pr_placeholders *all, const struct pr_held_node *node,
                        struct pr_node_diff *diff, size_t index)
{
    struct pr_wanted_places *wanted = &diff->wanted[index];

    for (size_t i = 0; wanted->missing && i < wanted->footprint->request_count; i++) {
        const struct pr_amount *asked = &wanted->footprint->requests[i];
        struct pr_room room = pr_node_room(all->cluster, node->id, asked->resource);
        int64_t left = pr_less(room.allocatable, room.used);

        for (const struct pr_placeholder *p = node->placeholders; p; p = p->next)
            if (p->group && p->footprint && !p->surplus)
                left = pr_less(left, pr_footprint_request(p->footprint, asked->resource));
        for (size_t k = 0; k < index; k++)
            left =
                pr_less(left, diff->wanted[k].missing *
                                  pr_footprint_request(diff->wanted[k].footprint, asked->resource));
        wanted->missing = PR_MIN(wanted->missing, left / asked->value);
    }
    if (!pr_takes_placeholders(all, node->id) ||
        (!wanted->standing && is_at_cap(all, wanted->request)))
        wanted->missing = 0;
    diff->lacks |= wanted->missing > 0;
    diff->grows |= wanted->missing > wanted->standing;
}

struct pr_node_diff pr_node_diff(struct pr_placeholders *all, struct pr_held_node *node)
{
    struct pr_node_diff diff = { 0 };

    find_places(all, node, &diff);
    /* Placeholders are matched to places in two passes, so that bound ones are kept first. */
    for (int bound = 1; bound >= 0; bound--)
        for (struct pr_placeholder *p = node->placeholders; p; p = p->next)
            if (p != node->guard && (p->state == PR_PLACEHOLDER_BOUND) == bound)
                sort_out(all, &diff, p);
    for (size_t i = 0; i < diff.wanted_count; i++)
        fit_to_room(all, node, &diff, i);
    return diff;
}
