/* Whether one pod may go to one node, given its holds and the pods that are on their way to it. */
#include <stdlib.h>
#include <string.h>

#include "engine/consumers.h"
#include "engine/holds_internal.h"
#include "engine/unlisted.h"
#include "ledger/consume.h"
#include "model/quantity.h"

/* The scheduler tries a pod again whenever its message changes, so these name nothing that does. */
static const char PORT_HELD[] = "provreq holds a host port for a booking";
static const char UNREADABLE[] = "provreq holds room here, and cannot read the pod's requests";
static const char MAY_BE_BOUGHT[] = "provreq waits to hear whether this node came for a booking";
static const char NO_RESERVATION[] = "no Reservation that the pod may use has room here";

/* A pod, and the place that it takes. Both of the last are NULL for a stranger. */
struct guest {
    const struct pr_footprint *footprint;
    struct pr_request *request;
    const struct pr_hold *place;
};

struct guests {
    struct guest *items;
    size_t count;
};

/* `resource` is interned. */
static int64_t amount_of(const struct pr_footprint *footprint, const char *resource)
{
    for (size_t i = 0; i < footprint->request_count; i++)
        if (footprint->requests[i].resource == resource)
            return footprint->requests[i].value;
    return 0;
}

static bool is_slot(const char *resource)
{
    return strcmp(resource, "pods") == 0;
}

static const struct pr_hold *first_hold(const struct pr_booking *booking, pr_node_id node)
{
    size_t low = 0, high = booking->hold_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (booking->holds[middle].node < node)
            low = middle + 1;
        else
            high = middle;
    }
    return booking->holds + low;
}

#define EACH_HOLD(hold, booking, on)                                                               \
    for (const struct pr_hold *hold = first_hold((booking), (on));                                 \
         (hold) < (booking)->holds + (booking)->hold_count && (hold)->node == (on); (hold)++)

static struct pr_booking *const *bookings_at(const struct pr_door *door, size_t *count)
{
    return pr_ledger_on_node(door->holds->engine->ledger, door->node, count);
}

bool pr_node_is_held(const struct pr_holds *holds, pr_node_id node)
{
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(holds->engine->ledger, node, &count);

    for (size_t i = 0; i < count; i++)
        if (!bookings[i]->open)
            return true;
    return false;
}

/* The request's place for this pod, unless the guests have taken them all. */
static const struct pr_hold *free_place(const struct pr_door *door, const struct guests *guests,
                                        const struct pr_request *request,
                                        const struct pr_footprint *pod)
{
    const struct pr_hold *hold = pr_hold_for_pod(door->holds->engine, request, pod, door->node);

    if (!hold || request->booking.open)
        return NULL;
    int64_t left = hold->count;

    for (size_t i = 0; i < guests->count && !request->spec.reusable; i++)
        left -= guests->items[i].place == hold;
    return left > 0 ? hold : NULL;
}

static struct guest seat(const struct pr_door *door, const struct guests *guests,
                         const struct pr_arrival *arrival)
{
    struct pr_request *request = pr_party_request(door->holds->engine, arrival->party);
    const struct pr_hold *place = NULL;

    /* The request's watch may be ahead of the pod's, and have given it its place already. */
    if (request && request->effective &&
        !pr_record_has_consumer(request->effective, pr_consumer_mark(arrival->uid)))
        place = free_place(door, guests, request, arrival->footprint);
    return (struct guest){ arrival->footprint, place ? request : NULL, place };
}

/* The caller frees the items. */
static struct guests guests_at(const struct pr_door *door)
{
    const struct pr_holds *holds = door->holds;
    const struct pr_arrival *arrival =
        door->node < holds->node_count ? holds->on_node[door->node] : NULL;
    struct guests guests = { 0 };

    for (; arrival; arrival = arrival->next) {
        if (arrival->order > door->order || arrival->lapses <= holds->engine->now.steady ||
            strcmp(arrival->uid, door->applicant->uid) == 0)
            continue;
        struct guest guest = seat(door, &guests, arrival);

        PR_APPEND(guests.items, guests.count) = guest;
    }
    return guests;
}

/* What the guest's place has left for it, after the first `before` guests. */
static int64_t credit(const struct guests *guests, size_t before, const struct guest *guest,
                      const char *resource)
{
    int64_t left = guest->place ? amount_of(guest->place->footprint, resource) : 0;

    if (!left || !guest->request->spec.reusable)
        return left;
    /* A reusable Reservation keeps its pod slot, which only the pod at the door may count on. */
    if (is_slot(resource))
        return before == guests->count;
    for (size_t i = 0; i < before; i++)
        if (guests->items[i].place == guest->place)
            left -= PR_MIN(left, amount_of(guests->items[i].footprint, resource));
    return left;
}

static bool keeps_out(const struct pr_door *door, const struct pr_booking *booking,
                      const struct pr_request *own)
{
    return !booking->open && !(own && booking == &own->booking) &&
           !(door->applicant->wish.ignores && booking->kind == PR_KIND_RESERVATION);
}

static int64_t held_by_others(const struct pr_door *door, const struct pr_request *own,
                              const char *resource)
{
    size_t count = 0;
    struct pr_booking *const *bookings = bookings_at(door, &count);
    int64_t held = 0;

    for (size_t i = 0; i < count; i++) {
        if (!keeps_out(door, bookings[i], own))
            continue;
        EACH_HOLD (hold, bookings[i], door->node)
            held = pr_add_capped(
                held, pr_multiply_capped(hold->count, amount_of(hold->footprint, resource)));
    }
    return held;
}

/* What the guests add to the room that is used, or held by others. */
static int64_t taken_by_guests(const struct pr_door *door, const struct guests *guests,
                               const struct pr_request *own, const char *resource)
{
    int64_t taken = 0;

    for (size_t i = 0; i < guests->count; i++) {
        const struct guest *guest = &guests->items[i];
        int64_t asked = amount_of(guest->footprint, resource);
        bool counted = guest->place && keeps_out(door, &guest->request->booking, own);
        int64_t covered = counted ? credit(guests, i, guest, resource) : 0;

        taken = pr_add_capped(taken, PR_MAX(asked - covered, 0));
    }
    return taken;
}

static bool lacks(const struct pr_door *door, const struct guests *guests, const struct guest *pod,
                  const struct pr_amount *asked)
{
    struct pr_room room = pr_node_room(door->holds->engine->cluster, door->node, asked->resource);

    for (size_t i = 0; i < door->victim_count; i++)
        room.used -= PR_MIN(room.used, amount_of(door->victims[i], asked->resource));
    if (!room.held ||
        (!guests->count && pr_add_capped(room.held, asked->value) <= room.allocatable - room.used))
        return false;
    /* On a node that is overbooked, its bookings would otherwise all keep each other out. */
    if (pod->place && pod->request->booking.standing == PR_STANDING_GRANTED &&
        asked->value <= credit(guests, guests->count, pod, asked->resource))
        return false;
    int64_t held = held_by_others(door, pod->request, asked->resource);
    int64_t coming = taken_by_guests(door, guests, pod->request, asked->resource);

    /* Where nothing is held, whether the pod fits is for the scheduler to say. */
    return held &&
           pr_add_capped(pr_add_capped(held, coming), asked->value) > room.allocatable - room.used;
}

static bool ports_clash(const struct pr_traits *a, const struct pr_traits *b)
{
    for (size_t i = 0; i < a->port_count; i++)
        for (size_t k = 0; k < b->port_count; k++)
            if (pr_ports_clash(&a->ports[i], &b->ports[k]))
                return true;
    return false;
}

static bool wants_held_port(const struct pr_door *door, const struct guest *pod)
{
    size_t count = 0;
    struct pr_booking *const *bookings = bookings_at(door, &count);

    for (size_t i = 0; i < count; i++) {
        if (!keeps_out(door, bookings[i], pod->request))
            continue;
        EACH_HOLD (hold, bookings[i], door->node)
            if (ports_clash(pod->footprint->traits, hold->footprint->traits))
                return true;
    }
    return false;
}

static const char *obstacle(const struct pr_door *door, const struct guests *guests,
                            const struct guest *pod)
{
    for (size_t i = 0; i < pod->footprint->request_count; i++)
        if (lacks(door, guests, pod, &pod->footprint->requests[i]))
            return door->applicant->shortage[i];
    return pod->footprint->traits->port_count && wants_held_port(door, pod) ? PORT_HELD : NULL;
}

static bool exceeds_reserved(const struct guests *guests, const struct guest *pod)
{
    const struct pr_footprint *reserved = pod->request->stored.state.record->sets[0].footprint;

    for (size_t i = 0; i < reserved->request_count; i++) {
        const char *resource = reserved->requests[i].resource;

        if (amount_of(pod->footprint, resource) > credit(guests, guests->count, pod, resource))
            return true;
    }
    return false;
}

static bool may_take_place(const struct pr_door *door, const struct guests *guests,
                           struct pr_request *request)
{
    struct guest pod = { door->applicant->footprint, request,
                         free_place(door, guests, request, door->applicant->footprint) };

    if (!pod.place || (pr_is_reservation(request) && request->spec.offer->restricted &&
                       exceeds_reserved(guests, &pod)))
        return false;
    return !obstacle(door, guests, &pod);
}

static struct pr_request *best_reservation(const struct pr_door *door, const struct guests *guests,
                                           const char *only)
{
    const struct pr_engine *engine = door->holds->engine;
    size_t count = 0;
    struct pr_booking *const *bookings = bookings_at(door, &count);
    struct pr_request *best = NULL;

    for (size_t i = 0; i < count; i++) {
        struct pr_request *request = pr_request_of(bookings[i]);

        if ((!only || strcmp(only, bookings[i]->uid) == 0) &&
            pr_reservation_takes(engine, request, &door->applicant->wish, engine->now.wall) &&
            (!best || pr_reservation_is_preferred(request, best)) &&
            may_take_place(door, guests, request))
            best = request;
    }
    return best;
}

struct pr_request *pr_door_find_place(const struct pr_door *door, const char *only)
{
    const struct pr_applicant *applicant = door->applicant;
    const struct pr_engine *engine = door->holds->engine;

    if (applicant->fault || !applicant->footprint ||
        !pr_bitmap_has(pr_ledger_booked_nodes(engine->ledger), door->node))
        return NULL;
    struct guests guests = guests_at(door);
    struct pr_request *request = pr_party_request(engine, applicant->party);

    if (!applicant->party)
        request = best_reservation(door, &guests, only);
    else if (request && !may_take_place(door, &guests, request))
        request = NULL;
    free(guests.items);
    return request;
}

static bool may_be_bought(const struct pr_door *door)
{
    const struct pr_holds *holds = door->holds;

    return holds->awaits_nodes &&
           (pr_bitmap_has(&holds->new_nodes, door->node) ||
            pr_is_withheld_for_another(holds->engine, door->node,
                                       pr_party_request(holds->engine, door->applicant->party)));
}

const char *pr_door_bars_stranger(const struct pr_door *door)
{
    const struct pr_applicant *applicant = door->applicant;

    if (applicant->fault || applicant->wish.insists)
        return applicant->fault ? applicant->fault : NO_RESERVATION;
    if (!pr_bitmap_has(pr_ledger_booked_nodes(door->holds->engine->ledger), door->node))
        return may_be_bought(door) ? MAY_BE_BOUGHT : NULL;
    if (!applicant->footprint)
        return pr_node_is_held(door->holds, door->node) ? UNREADABLE : NULL;
    struct guests guests = guests_at(door);
    const char *why = obstacle(door, &guests, &(struct guest){ .footprint = applicant->footprint });

    free(guests.items);
    return why;
}
