/* Whether one pod may go to one node, given its holds and the pods that are on their way to it. */
#include <stdlib.h>
#include <string.h>

#include "holds/extender/internal.h"
#include "ledger/consume.h"
#include "model/quantity.h"
#include "requests/consumers.h"
#include "requests/consumption.h"
#include "requests/kind.h"
#include "requests/unlisted_groups.h"

/* The scheduler tries a pod again whenever its message changes, so these name nothing that does. */
static const char PORT_HELD[] = "provreq holds a host port for a booking";
static const char DEVICES_HELD[] = "provreq holds the remaining devices for a booking";
static const char EVALUATING[] = "provreq is still evaluating device selectors";
static const char UNREADABLE[] = "provreq holds room here, and cannot read the pod's requests";
static const char MAY_BE_BOUGHT[] = "provreq waits to hear whether this node came for a booking";
static const char KEPT_FOR_MOVE[] = "provreq keeps this node for a booking that is moving";
static const char NO_RESERVATION[] = "no Reservation that the pod may use has room here";

/* A pod, and the place that it takes. Both of the last are NULL for a non-owner. */
struct assumed {
    const struct pr_footprint *footprint;
    struct pr_request *request;
    const struct pr_hold *place;
    const char *uid; /* NULL for the pod that is being filtered */
};

/* `resource` is interned. */
static int64_t amount_of(const struct pr_footprint *footprint, const char *resource)
{
    return pr_amount_of(footprint->requests, footprint->request_count, resource);
}

bool pr_node_is_held(const struct pr_holds *holds, pr_node_id node)
{
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(holds->ledger, node, &count);

    for (size_t i = 0; i < count; i++)
        if (!bookings[i]->open)
            return true;
    return false;
}

/* The request's place for this pod, unless assumed pods have taken them all. */
static const struct pr_hold *free_place(const struct pr_node_filter *filter,
                                        const struct pr_request *request,
                                        const struct pr_footprint *pod)
{
    const struct pr_hold *hold =
        pr_hold_for_pod(filter->holds->requests, request, pod, filter->node);

    if (!hold || request->booking.open)
        return NULL;
    int64_t left = hold->count;

    for (size_t i = 0; i < filter->assumed_count && !request->spec.reusable; i++)
        left -= filter->assumed[i].place == hold;
    return left > 0 ? hold : NULL;
}

static struct assumed assign(const struct pr_node_filter *filter,
                             const struct pr_assumed_pod *assumed_pod)
{
    struct pr_request *request =
        pr_consumer_set_request(filter->holds->requests, assumed_pod->consumer_set);
    const struct pr_hold *place = NULL;

    /* The request's watch may be ahead of the pod's, and have given it its place already. */
    if (request && request->effective &&
        !pr_record_has_consumer(request->effective, pr_consumer_mark(assumed_pod->uid)))
        place = free_place(filter, request, assumed_pod->footprint);
    return (struct assumed){ assumed_pod->footprint, place ? request : NULL, place,
                             assumed_pod->uid };
}

/* A copy that knows its node's bookings and assumed pods. The caller frees `assumed`. */
static struct pr_node_filter read_node(const struct pr_node_filter *given)
{
    struct pr_node_filter filter = *given;
    const struct pr_holds *holds = filter.holds;
    const struct pr_assumed_pod *pod =
        filter.node < holds->node_count ? holds->on_node[filter.node] : NULL;

    filter.bookings = pr_ledger_on_node(holds->ledger, filter.node, &filter.booking_count);
    for (; pod; pod = pod->next) {
        if (pod->order > filter.order || pod->lapses <= holds->requests->now->steady ||
            strcmp(pod->uid, filter.pending_pod->uid) == 0)
            continue;
        struct assumed assumed = assign(&filter, pod);

        PR_APPEND(filter.assumed, filter.assumed_count) = assumed;
    }
    return filter;
}

/* What an assumed pod's place has left for it, after the first `before` of them. */
static int64_t credit(const struct pr_node_filter *filter, size_t before,
                      const struct assumed *assumed, const char *resource)
{
    int64_t left = assumed->place ? amount_of(assumed->place->footprint, resource) : 0;

    if (!left || !assumed->request->spec.reusable)
        return left;
    /* A reusable Reservation keeps its pod slot, which only the pod being filtered may count on. */
    if (pr_same_text(resource, "pods"))
        return before == filter->assumed_count;
    for (size_t i = 0; i < before; i++)
        if (filter->assumed[i].place == assumed->place)
            left -= PR_MIN(left, amount_of(filter->assumed[i].footprint, resource));
    return left;
}

/* Kueue knows nothing of bookings, so two of its jobs may each be sent to the other's room. */
static bool gives_way(const struct pr_node_filter *filter, struct pr_booking *booking)
{
    const struct pr_requests *requests = filter->holds->requests;
    const struct pr_request *own =
        pr_consumer_set_request(requests, filter->pending_pod->consumer_set);

    return own && own->stored.state.stage == PR_STAGE_GRANTED &&
           pr_kueue_picks_nodes(requests, own) &&
           pr_kueue_picks_nodes(requests, pr_request_of(booking));
}

static bool keeps_out(const struct pr_node_filter *filter, struct pr_booking *booking,
                      const struct pr_request *own)
{
    if (filter->pending_pod->pinned_by_kueue && gives_way(filter, booking))
        return false;
    return !booking->open && !(own && booking == &own->booking) &&
           !(filter->pending_pod->reservation_affinity.ignores &&
             pr_request_kind(booking->kind)->shares_room);
}

static int64_t held_by_others(const struct pr_node_filter *filter, const struct pr_request *own,
                              const char *resource)
{
    int64_t held = 0;

    for (size_t i = 0; i < filter->booking_count; i++) {
        if (!keeps_out(filter, filter->bookings[i], own))
            continue;
        PR_EACH_HOLD (hold, filter->bookings[i], filter->node)
            held = pr_add_capped(
                held, pr_multiply_capped(hold->count, amount_of(hold->footprint, resource)));
    }
    return held;
}

/* What the assumed pods add to the room that is used, or held by others. */
static int64_t taken_by_assumed(const struct pr_node_filter *filter, const struct pr_request *own,
                                const char *resource)
{
    int64_t taken = 0;

    for (size_t i = 0; i < filter->assumed_count; i++) {
        const struct assumed *assumed = &filter->assumed[i];
        int64_t asked = amount_of(assumed->footprint, resource);
        bool counted = assumed->place && keeps_out(filter, &assumed->request->booking, own);
        int64_t covered = counted ? credit(filter, i, assumed, resource) : 0;

        taken = pr_add_capped(taken, PR_MAX(asked - covered, 0));
    }
    return taken;
}

static bool lacks(const struct pr_node_filter *filter, const struct assumed *pod,
                  const struct pr_amount *asked)
{
    struct pr_room room = pr_node_room(filter->holds->cluster, filter->node, asked->resource);

    for (size_t i = 0; i < filter->victim_count; i++)
        room.used -= PR_MIN(room.used, amount_of(filter->victims[i], asked->resource));
    if (!room.held || (!filter->assumed_count &&
                       pr_add_capped(room.held, asked->value) <= room.allocatable - room.used))
        return false;
    /* On a node that is overbooked, its bookings would otherwise all keep each other out. */
    if (pod->place && pod->request->booking.standing == PR_STANDING_GRANTED &&
        asked->value <= credit(filter, filter->assumed_count, pod, asked->resource))
        return false;
    int64_t held = held_by_others(filter, pod->request, asked->resource);
    int64_t coming = taken_by_assumed(filter, pod->request, asked->resource);

    /* Where nothing is held, whether the pod fits is for the scheduler to say. */
    return held &&
           pr_add_capped(pr_add_capped(held, coming), asked->value) > room.allocatable - room.used;
}

static bool wants_held_port(const struct pr_node_filter *filter, const struct assumed *pod)
{
    for (size_t i = 0; i < filter->booking_count; i++) {
        if (!keeps_out(filter, filter->bookings[i], pod->request))
            continue;
        PR_EACH_HOLD (hold, filter->bookings[i], filter->node)
            if (pr_host_ports_clash(pod->footprint->traits, hold->footprint->traits))
                return true;
    }
    return false;
}

static bool has_booked_devices(const struct pr_cluster *cluster, const struct assumed *pod)
{
    return pod->place && pr_pod_uses_devices(cluster, pod->place->footprint);
}

/* How many booked pods would get their devices after the assumed pods and, with `admitted`, after
 * the pod. None does after a pod whose claims cannot be judged. */
static int64_t served_after(const struct pr_node_filter *filter, const struct assumed *pod,
                            bool admitted)
{
    const struct pr_cluster *cluster = filter->holds->cluster;
    struct pr_device_trial *trial = filter->holds->devices;
    pr_node_id node = filter->node;
    int64_t served = 0;

    pr_device_trial_reset(trial);
    for (size_t i = 0; i < filter->assumed_count; i++)
        if (!has_booked_devices(cluster, &filter->assumed[i]))
            (void)pr_device_trial_add_pending(trial, filter->assumed[i].footprint,
                                              filter->assumed[i].uid, node);
    for (size_t i = 0; i < PR_MAX_ALLOCATING; i++) {
        const struct pr_pending_pod *other = filter->holds->allocating[i];

        if (other && other->lapses > filter->holds->requests->now->steady &&
            pr_bitmap_has(&other->passed, node) &&
            strcmp(other->uid, filter->pending_pod->uid) != 0)
            (void)pr_device_trial_add_pending(trial, other->footprint, other->uid, node);
    }
    if (admitted &&
        !pr_device_trial_add_pending(trial, pod->footprint, filter->pending_pod->uid, node))
        return 0;
    for (size_t i = 0; i < filter->booking_count; i++) {
        if (!keeps_out(filter, filter->bookings[i], pod->request))
            continue;
        PR_EACH_HOLD (hold, filter->bookings[i], node)
            if (pr_pod_uses_devices(cluster, hold->footprint))
                served += pr_device_trial_add_booked(trial, hold->footprint, node, hold->count);
    }
    return served;
}

/* The scheduler does not say which devices it would pick, so they are picked here as it does. The
 * verdicts of selectors are cached, so each review of a pod that had to wait gets further. */
static const char *device_refusal(const struct pr_node_filter *filter, const struct assumed *pod)
{
    struct pr_holds *holds = filter->holds;

    if (!pr_pod_uses_devices(holds->cluster, pod->footprint) ||
        has_booked_devices(holds->cluster, pod))
        return NULL;
    if (holds->selector_budget.resumable)
        return EVALUATING;
    if (!holds->devices)
        holds->devices = pr_device_trial_within(holds->cluster, &holds->selector_budget);
    int64_t without = served_after(filter, pod, false);
    bool wants = without && served_after(filter, pod, true) < without;

    if (holds->selector_budget.resumable)
        return EVALUATING;
    return wants ? DEVICES_HELD : NULL;
}

void pr_holds_drop_devices(struct pr_holds *holds)
{
    pr_device_trial_destroy(holds->devices);
    holds->devices = NULL;
}

static const char *refusal_of(const struct pr_node_filter *filter, const struct assumed *pod)
{
    for (size_t i = 0; i < pod->footprint->request_count; i++)
        if (lacks(filter, pod, &pod->footprint->requests[i]))
            return filter->pending_pod->shortage[i];
    const char *why = device_refusal(filter, pod);

    return !why && pod->footprint->traits->port_count && wants_held_port(filter, pod) ? PORT_HELD
                                                                                      : why;
}

static bool exceeds_reserved(const struct pr_node_filter *filter, const struct assumed *pod)
{
    const struct pr_footprint *reserved = pod->request->stored.state.record->sets[0].footprint;

    for (size_t i = 0; i < reserved->request_count; i++) {
        const char *resource = reserved->requests[i].resource;

        if (amount_of(pod->footprint, resource) >
            credit(filter, filter->assumed_count, pod, resource))
            return true;
    }
    return false;
}

static bool may_take_place(const struct pr_node_filter *filter, struct pr_request *request)
{
    struct assumed pod = { .footprint = filter->pending_pod->footprint,
                           .request = request,
                           .place = free_place(filter, request, filter->pending_pod->footprint) };

    if (!pod.place || (pr_request_kind_of(request)->shares_room &&
                       request->spec.owner_matchers->restricted && exceeds_reserved(filter, &pod)))
        return false;
    return !refusal_of(filter, &pod);
}

static struct pr_request *best_reservation(const struct pr_node_filter *filter, const char *only)
{
    const struct pr_holds *holds = filter->holds;
    struct pr_request *best = NULL;

    for (size_t i = 0; i < filter->booking_count; i++) {
        struct pr_request *request = pr_request_of(filter->bookings[i]);

        if ((!only || strcmp(only, filter->bookings[i]->uid) == 0) &&
            pr_reservation_takes(holds->requests, request,
                                 &filter->pending_pod->reservation_affinity,
                                 holds->requests->now->wall) &&
            (!best || pr_reservation_is_preferred(request, best)) &&
            may_take_place(filter, request))
            best = request;
    }
    return best;
}

struct pr_request *pr_node_filter_find_place(const struct pr_node_filter *filter, const char *only)
{
    const struct pr_pending_pod *pending_pod = filter->pending_pod;
    const struct pr_holds *holds = filter->holds;

    if (pending_pod->fault || !pending_pod->footprint ||
        !pr_bitmap_has(pr_ledger_booked_nodes(holds->ledger), filter->node))
        return NULL;
    struct pr_node_filter at_node = read_node(filter);
    struct pr_request *request =
        pr_consumer_set_request(holds->requests, pending_pod->consumer_set);

    if (!pending_pod->consumer_set)
        request = best_reservation(&at_node, only);
    else if (request && !may_take_place(&at_node, request))
        request = NULL;
    free(at_node.assumed);
    return request;
}

static bool may_be_bought(const struct pr_node_filter *filter)
{
    const struct pr_holds *holds = filter->holds;

    return holds->awaits_nodes &&
           (pr_bitmap_has(&holds->new_nodes, filter->node) ||
            pr_is_withheld_for_other(
                holds->requests, filter->node,
                pr_consumer_set_request(holds->requests, filter->pending_pod->consumer_set)));
}

static const char *bars_unbooked_node(const struct pr_node_filter *filter)
{
    if (!filter->pending_pod->pinned_by_kueue &&
        pr_is_kept_for_displaced(filter->holds->requests, filter->node))
        return KEPT_FOR_MOVE;
    return may_be_bought(filter) ? MAY_BE_BOUGHT : NULL;
}

const char *pr_node_filter_bars_non_owner(const struct pr_node_filter *filter)
{
    const struct pr_pending_pod *pending_pod = filter->pending_pod;

    if (pending_pod->fault || pending_pod->reservation_affinity.insists)
        return pending_pod->fault ? pending_pod->fault : NO_RESERVATION;
    if (!pr_bitmap_has(pr_ledger_booked_nodes(filter->holds->ledger), filter->node))
        return bars_unbooked_node(filter);
    if (!pending_pod->footprint)
        return pr_node_is_held(filter->holds, filter->node) ? UNREADABLE : NULL;
    struct pr_node_filter at_node = read_node(filter);
    const char *why =
        refusal_of(&at_node, &(struct assumed){ .footprint = pending_pod->footprint });

    free(at_node.assumed);
    return why;
}

bool pr_node_filter_passes(const struct pr_node_filter *filter)
{
    return !pr_node_filter_bars_non_owner(filter) || pr_node_filter_find_place(filter, NULL);
}
