/* Which room a pending consumer gets: one of its booking's places on which the scheduler would run
 * it, or, if Kueue has pinned it elsewhere, the room of a booking that can give way. */
#include "base/intern.h"
#include "fit/filters/devices/one_node.h"
#include "fit/fit.h"
#include "holds/placeholders/internal.h"
#include "ledger/consume.h"
#include "requests/consumption.h"

/* Negative caching: for this long after one of a booking's consumers was Unschedulable, the others
 * are handed room without waiting for the scheduler's attempt. */
static const pr_millis CROWDED_TIME = 2 * PR_SECOND;
/* A verification that takes longer is left to the scheduler. */
static const int64_t VERIFY_MICROS = 40000;
/* In a scan, other bookings' nodes come after every node of the pod's own. */
static const uint64_t FIRST_OTHER_POSITION = UINT64_C(1) << 32;

struct choice {
    struct pr_placeholders *all;
    struct pr_pending_consumer *consumer;
    struct pr_request *request;
    pr_node_id node;
    const struct pr_footprint *place; /* NULL if it displaces */
};

static bool gives_way(const struct choice *choice, const struct pr_request *other)
{
    return other && other != choice->request && other->booking.own &&
           pr_kueue_picks_nodes(choice->all->requests, other);
}

/* The pods that are about to take the node's other places may have a host port, a label or an
 * anti-affinity that their template lacks. So they stand in the model instead of those places. */
static void shift_assigned(const struct choice *choice, const struct pr_held_node *node,
                           int64_t sign)
{
    const struct pr_booking *booking = &choice->request->booking;
    const struct pr_hold *hold = pr_booking_find_hold(booking, node->id, choice->place);
    int64_t others = hold->count - 1;

    for (const struct pr_pending_consumer *c = node->consumers; c && others > 0; c = c->next) {
        if (c == choice->consumer || c->request_uid != booking->uid || c->displaces ||
            c->has_devices ||
            pr_hold_for_pod(choice->all->requests, choice->request, c->footprint, node->id) != hold)
            continue;
        pr_cluster_hold(choice->all->cluster, node->id, choice->place, sign);
        pr_cluster_hold(choice->all->cluster, node->id, c->footprint, -sign);
        others--;
    }
}

/* Takes what the pod is to get off the model if `sign` is -1, and puts it back if it is 1. */
static void shift_room(const struct choice *choice, int64_t sign)
{
    struct pr_cluster *cluster = choice->all->cluster;
    const struct pr_held_node *node = pr_held_node_find(choice->all, choice->node);
    size_t count = 0;
    struct pr_booking *const *bookings =
        pr_ledger_on_node(choice->all->ledger, choice->node, &count);

    if (choice->place) {
        pr_cluster_hold(cluster, choice->node, choice->place, sign);
        shift_assigned(choice, node, sign);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (gives_way(choice, pr_request_of(bookings[i])))
            PR_EACH_HOLD (hold, bookings[i], choice->node)
                pr_cluster_hold(cluster, choice->node, hold->footprint, sign * hold->count);
    for (const struct pr_pending_consumer *c = node->consumers; c; c = c->next)
        if (c != choice->consumer && c->displaces)
            pr_cluster_hold(cluster, choice->node, c->footprint, -sign);
}

static int64_t work_micros(void *engine)
{
    return pr_work_micros(engine);
}

/* Also true if the pod's rules turn out `too_slow`. */
static bool fits(const struct choice *choice, const struct pr_pod_info *pod_info)
{
    struct pr_cluster *cluster = choice->all->cluster;
    struct pr_budget budget = { choice->all->engine, work_micros, .limit = VERIFY_MICROS };
    const struct pr_job job = {
        .sets = &(struct pr_pod_set){ .name = "", .pod_info = pod_info, .count = 1 },
        .set_count = 1,
        .candidates = pr_cluster_ready_nodes(cluster),
        .spares_expendables = true,
        .budget = &budget,
    };

    shift_room(choice, -1);
    bool result = pr_bitmap_has(job.candidates, choice->node) &&
                  pr_fit_verify(cluster, &job, &(struct pr_assignment){ 0, choice->node, 1 }, 1);
    shift_room(choice, 1);
    choice->consumer->too_slow |= budget.spent;
    return result || budget.spent;
}

/* Spreads are counted before a Binding in any case, and the place was booked with the template's.
 * So the first choice for a pod that has no more than those is optimistic. */
static bool may_fit(const struct choice *choice)
{
    const struct pr_pending_consumer *consumer = choice->consumer;
    const struct pr_request *request = choice->request;
    struct pr_pod_info pod_info = *consumer->pod_info;
    size_t set = pr_record_set_of(request->effective, consumer->footprint, "");

    if (!consumer->failures && !consumer->needs_scheduler && consumer->consumer_set &&
        request->pod_infos && set < request->spec.set_count &&
        request->pod_infos[set]->spread_count == pod_info.spread_count)
        pod_info.spread_count = 0;
    return fits(choice, &pod_info);
}

static bool is_larger(const struct pr_footprint *pod, const struct pr_footprint *place)
{
    for (size_t i = 0; i < pod->request_count; i++)
        if (pod->requests[i].value > pr_footprint_request(place, pod->requests[i].resource))
            return true;
    return false;
}

static bool would_be_freed(const struct choice *choice, const struct pr_placeholder *placeholder)
{
    const struct pr_request *owner = pr_placeholder_request(choice->all, placeholder);

    return placeholder->footprint && placeholder->state == PR_PLACEHOLDER_BOUND &&
           (choice->place ? owner == choice->request : gives_way(choice, owner));
}

/* Whether placeholders stand in that much room for the pod, or stood in it when the guard came. */
static bool is_held(const struct choice *choice, const struct pr_held_node *node,
                    const struct pr_footprint *room)
{
    for (size_t i = 0; i < room->request_count; i++) {
        const char *resource = room->requests[i].resource;
        int64_t held = pr_credit_of(node, resource);

        for (const struct pr_placeholder *p = node->placeholders; p; p = p->next)
            if (would_be_freed(choice, p))
                held += pr_footprint_request(p->footprint, resource);
        for (const struct pr_pending_consumer *c = node->consumers; c; c = c->next)
            if (c->request_uid == choice->request->booking.uid)
                held -= pr_footprint_request(c->footprint, resource);
        if (held < room->requests[i].value && !pr_same_text(resource, "pods"))
            return false;
    }
    return true;
}

static bool frees_anything(const struct choice *choice, const struct pr_held_node *node)
{
    const struct pr_placeholder *placeholder = node->placeholders;

    while (placeholder && !would_be_freed(choice, placeholder))
        placeholder = placeholder->next;
    return placeholder || json_object_size(node->credit);
}

static int64_t assigned_on(const struct pr_held_node *node, const struct pr_request *request,
                           uint64_t size)
{
    int64_t count = 0;

    for (const struct pr_pending_consumer *c = node->consumers; c; c = c->next)
        count += c->request_uid == request->booking.uid && !c->displaces && c->size == size;
    return count;
}

static void assign(const struct choice *choice, struct pr_pending_consumer *consumer,
                   struct pr_held_node *node)
{
    struct pr_placeholders *all = choice->all;
    struct pr_placeholder_group *group = pr_placeholders_of(all, choice->request->booking.uid);

    consumer->by_scheduler = consumer->needs_scheduler || consumer->too_slow ||
                             !is_held(choice, node, consumer->footprint);
    consumer->step = PR_HAND_OVER_ASSIGNED;
    consumer->node = node;
    consumer->request_uid = pr_intern(choice->request->booking.uid);
    consumer->displaces = !choice->place;
    consumer->size = choice->place ? pr_place_size(choice->place) : 0;
    DL_APPEND(node->consumers, consumer);
    pr_held_node_due(all, node, 0);
    if (!group)
        return;
    group->latest_node = node->id;
    if (consumer->unschedulable) {
        all->may_have_room |= group->crowded_until <= pr_placeholders_now(all);
        group->crowded_until = pr_placeholders_now(all) + CROWDED_TIME;
    }
}

/* NULL unless a hand-over can begin there, or be joined. */
static struct pr_held_node *node_for(const struct pr_placeholders *all,
                                     const struct pr_pending_consumer *consumer, pr_node_id id)
{
    struct pr_held_node *node = pr_held_node_find(all, id);

    return node && (!node->guard || node->open) &&
                   pr_fit_node_admits(all->cluster, consumer->pod_info, id)
               ? node
               : NULL;
}

/* The place that an assigned consumer takes; NULL if it displaces, or that place is gone. */
static const struct pr_footprint *place_of(const struct pr_placeholders *all,
                                           const struct pr_pending_consumer *consumer)
{
    const struct pr_request *request = pr_request_find(all->requests, consumer->request_uid);
    const struct pr_hold *hold =
        request && !consumer->displaces
            ? pr_hold_for_pod(all->requests, request, consumer->footprint, consumer->node->id)
            : NULL;

    return hold ? hold->footprint : NULL;
}

bool pr_waits_for_wider_choice(const struct pr_placeholders *all,
                               const struct pr_pending_consumer *consumer)
{
    const struct pr_footprint *own = consumer->has_devices ? place_of(all, consumer) : NULL;

    for (const struct pr_pending_consumer *c = consumer->node->consumers; own && c; c = c->next) {
        const struct pr_footprint *other = c->has_devices && !c->failures ? place_of(all, c) : NULL;

        if (other && c->size != consumer->size &&
            pr_has_wider_device_choice(all->cluster, c->node->id, other, own))
            return true;
    }
    return false;
}

/* Whether the pod could take a device that has been freed for another consumer. */
static bool would_take_freed_device(const struct choice *choice, const struct pr_held_node *node)
{
    for (const struct pr_pending_consumer *c = node->consumers; c; c = c->next) {
        const struct pr_footprint *other =
            c->has_devices && c->step == PR_HAND_OVER_LABELLED ? place_of(choice->all, c) : NULL;

        if (other && c->size != pr_place_size(choice->place) &&
            pr_has_wider_device_choice(choice->all->cluster, node->id, choice->place, other))
            return true;
    }
    return false;
}

static bool take_place(struct pr_placeholders *all, struct pr_pending_consumer *consumer,
                       struct pr_request *request, pr_node_id id)
{
    struct pr_held_node *node = node_for(all, consumer, id);
    const struct pr_hold *hold =
        node ? pr_hold_for_pod(all->requests, request, consumer->footprint, id) : NULL;

    if (!hold || assigned_on(node, request, pr_place_size(hold->footprint)) >= hold->count)
        return false;
    const struct choice choice = { all, consumer, request, id, hold->footprint };
    bool larger = is_larger(consumer->footprint, hold->footprint);

    /* The owner of a Reservation may take the rest from the node. */
    if ((larger && consumer->consumer_set) || would_take_freed_device(&choice, node) ||
        !is_held(&choice, node, larger ? hold->footprint : consumer->footprint) ||
        !may_fit(&choice))
        return false;
    assign(&choice, consumer, node);
    return true;
}

/* Whether the booking has a place for the pod anywhere, after those that are bound or assigned. */
static bool has_place_left(const struct pr_placeholders *all,
                           const struct pr_pending_consumer *consumer,
                           const struct pr_request *request)
{
    size_t set = pr_record_set_of(request->effective, consumer->footprint, "");
    int64_t left = pr_places_unclaimed(all->requests, request);

    for (const struct pr_pending_consumer *c = all->consumers; c; c = c->hh.next)
        left -= c->node && c->request_uid == request->booking.uid;
    return left > 0 && set != PR_NO_SET &&
           !is_larger(consumer->footprint, request->effective->sets[set].footprint);
}

static enum pr_scan_result displace(struct pr_placeholders *all,
                                    struct pr_pending_consumer *consumer,
                                    struct pr_request *request, int64_t began)
{
    if (!consumer->pinned_by_kueue || !consumer->unschedulable ||
        !pr_kueue_picks_nodes(all->requests, request) || !has_place_left(all, consumer, request))
        return PR_SCAN_NO_PLACE;
    PR_BITMAP_EACH (id, pr_ledger_booked_nodes(all->ledger)) {
        if (FIRST_OTHER_POSITION + id < consumer->scan_next)
            continue;
        struct pr_held_node *node = node_for(all, consumer, id);
        const struct choice choice = { all, consumer, request, id, NULL };

        if (node && frees_anything(&choice, node) && fits(&choice, consumer->pod_info)) {
            assign(&choice, consumer, node);
            return PR_SCAN_FOUND;
        }
        consumer->scan_next = FIRST_OTHER_POSITION + id + 1;
        if (pr_slice_is_over(all, began))
            return PR_SCAN_PAUSED;
    }
    return PR_SCAN_NO_PLACE;
}

/* Next fit: it goes round the booking's nodes from that of the latest hand-over, so a burst of pods
 * passes each node once. Positions come from node ids, since holds come and go during a pause. */
static enum pr_scan_result scan_own_places(struct pr_placeholders *all,
                                           struct pr_pending_consumer *consumer,
                                           struct pr_request *request, int64_t began)
{
    const struct pr_booking *booking = &request->booking;
    size_t first = (size_t)(pr_booking_holds_from(booking, consumer->scan_first) - booking->holds);

    for (size_t i = 0; i < booking->hold_count; i++) {
        pr_node_id id = booking->holds[(first + i) % booking->hold_count].node;
        uint64_t position = (pr_node_id)(id - consumer->scan_first);

        if (position < consumer->scan_next)
            continue;
        if (take_place(all, consumer, request, id))
            return PR_SCAN_FOUND;
        consumer->scan_next = position + 1;
        /* A Reservation has one hold and never pauses, so a pod may try several in one go. */
        if (i + 1 < booking->hold_count && pr_slice_is_over(all, began))
            return PR_SCAN_PAUSED;
    }
    return PR_SCAN_NO_PLACE;
}

enum pr_scan_result pr_choose_place(struct pr_placeholders *all,
                                    struct pr_pending_consumer *consumer,
                                    struct pr_request *request)
{
    const struct pr_placeholder_group *group = pr_placeholders_of(all, request->booking.uid);
    int64_t began = pr_work_micros(all->engine);

    /* A pod that was not verified may have failed on the latest node, so it begins after that. */
    if (!consumer->scan_next)
        consumer->scan_first = group ? group->latest_node + consumer->too_slow : PR_NO_NODE;
    enum pr_scan_result result = scan_own_places(all, consumer, request, began);

    if (result == PR_SCAN_NO_PLACE)
        result = displace(all, consumer, request, began);
    if (result != PR_SCAN_PAUSED)
        consumer->scan_next = 0;
    return result;
}

bool pr_consumer_still_fits(struct pr_placeholders *all, struct pr_pending_consumer *consumer)
{
    const struct choice choice = { all, consumer,
                                   pr_request_find(all->requests, consumer->request_uid),
                                   consumer->node->id, place_of(all, consumer) };

    return choice.request && (choice.place || consumer->displaces) &&
           fits(&choice, consumer->pod_info);
}
