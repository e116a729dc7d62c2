#include "ledger/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/sort.h"

struct node_bookings {
    struct pr_booking **bookings;
    size_t count;
};

struct pr_ledger {
    struct pr_cluster *cluster;
    struct pr_ledger_observer observer;
    struct pr_booking *bookings;
    struct node_bookings *on_node; /* by node id */
    size_t node_count;
    struct pr_bitmap booked;
};

enum source {
    STORED,
    SENT,
    BEFORE,
    SOURCE_COUNT
};

/* One pair of node and footprint, while a booking changes. */
struct tally {
    pr_node_id node;
    const struct pr_footprint *footprint;
    int64_t counts[SOURCE_COUNT];
};

struct tallies {
    struct tally *items;
    size_t count;
};

struct pr_ledger *pr_ledger_create(struct pr_cluster *cluster,
                                   const struct pr_ledger_observer *observer)
{
    struct pr_ledger *ledger = pr_alloc(sizeof *ledger);

    ledger->cluster = cluster;
    if (observer)
        ledger->observer = *observer;
    return ledger;
}

void pr_ledger_destroy(struct pr_ledger *ledger)
{
    if (!ledger)
        return;
    ledger->observer = (struct pr_ledger_observer){ 0 };
    while (ledger->bookings)
        pr_ledger_set(ledger, ledger->bookings, NULL, NULL, PR_UNVERIFIED);
    for (size_t i = 0; i < ledger->node_count; i++)
        free(ledger->on_node[i].bookings);
    free(ledger->on_node);
    pr_bitmap_free(&ledger->booked);
    free(ledger);
}

static void index_add(struct pr_ledger *ledger, pr_node_id node, struct pr_booking *booking)
{
    while (ledger->node_count <= node)
        PR_APPEND(ledger->on_node, ledger->node_count) = (struct node_bookings){ 0 };
    PR_APPEND(ledger->on_node[node].bookings, ledger->on_node[node].count) = booking;
    pr_bitmap_set(&ledger->booked, node);
}

static void index_remove(struct pr_ledger *ledger, pr_node_id node,
                         const struct pr_booking *booking)
{
    struct node_bookings *here = &ledger->on_node[node];
    size_t at = 0;

    while (here->bookings[at] != booking)
        at++;
    here->bookings[at] = here->bookings[--here->count];
    if (!here->count)
        pr_bitmap_clear(&ledger->booked, node);
}

/* Every tally holds a pin on its node and a reference to its footprint. */
static void tally_record(struct pr_ledger *ledger, struct tallies *tallies,
                         const struct pr_record *record, enum source source)
{
    for (size_t i = 0; record && i < record->set_count; i++) {
        const struct pr_booked_set *set = &record->sets[i];

        for (size_t k = 0; k < set->place_count; k++) {
            const char *name = set->places[k].node;

            if (ledger->observer.resolve)
                name = ledger->observer.resolve(ledger->observer.context, name);
            struct tally tally = { .node = pr_cluster_pin_node(ledger->cluster, name),
                                   .footprint = pr_footprint_ref(set->footprint) };
            tally.counts[source] = set->places[k].count;
            PR_APPEND(tallies->items, tallies->count) = tally;
        }
    }
}

static void release(struct pr_ledger *ledger, pr_node_id node, const struct pr_footprint *footprint)
{
    pr_cluster_unpin_node(ledger->cluster, node);
    pr_footprint_unref(footprint);
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;

    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    return (a->footprint->id > b->footprint->id) - (a->footprint->id < b->footprint->id);
}

static void change_hold(struct pr_ledger *ledger, struct pr_hold change,
                        enum pr_verification verification)
{
    pr_cluster_hold(ledger->cluster, change.node, change.footprint, change.count);
    if (ledger->observer.changed)
        ledger->observer.changed(ledger->observer.context, change, verification);
}

static void update_list(struct pr_ledger *ledger, struct pr_booking *booking, bool was_listed)
{
    if (booking->hold_count && !was_listed)
        DL_APPEND(ledger->bookings, booking);
    else if (!booking->hold_count && was_listed)
        DL_DELETE(ledger->bookings, booking);
}

static void apply_tally(struct pr_ledger *ledger, struct pr_booking *booking,
                        const struct tally *tally, enum pr_verification verification)
{
    int64_t count = PR_MAX(tally->counts[STORED], tally->counts[SENT]);
    int64_t rise = count - tally->counts[BEFORE];

    if (rise)
        change_hold(ledger, (struct pr_hold){ tally->node, tally->footprint, rise }, verification);
    if (!count) {
        release(ledger, tally->node, tally->footprint);
        return;
    }
    if (!booking->hold_count || booking->holds[booking->hold_count - 1].node != tally->node)
        index_add(ledger, tally->node, booking);
    PR_APPEND(booking->holds, booking->hold_count) =
        (struct pr_hold){ tally->node, tally->footprint, count };
}

void pr_ledger_set(struct pr_ledger *ledger, struct pr_booking *booking,
                   const struct pr_record *stored, const struct pr_record *sent,
                   enum pr_verification verification)
{
    struct tallies tallies = { 0 };
    bool was_listed = booking->hold_count > 0;

    for (size_t i = 0; i < booking->hold_count; i++) {
        const struct pr_hold *hold = &booking->holds[i];

        if (!i || hold[-1].node != hold->node)
            index_remove(ledger, hold->node, booking);
        PR_APPEND(tallies.items, tallies.count) =
            (struct tally){ hold->node, hold->footprint, { [BEFORE] = hold->count } };
    }
    free(booking->holds);
    booking->holds = NULL;
    booking->hold_count = 0;

    tally_record(ledger, &tallies, stored, STORED);
    tally_record(ledger, &tallies, sent, SENT);
    if (tallies.count)
        qsort(tallies.items, tallies.count, sizeof *tallies.items, compare_tallies);
    for (size_t i = 0; i < tallies.count; i++) {
        struct tally *tally = &tallies.items[i], *next = tally + 1;

        if (i + 1 == tallies.count || compare_tallies(tally, next) != 0) {
            apply_tally(ledger, booking, tally, verification);
            continue;
        }
        for (size_t source = 0; source < SOURCE_COUNT; source++)
            next->counts[source] += tally->counts[source];
        release(ledger, tally->node, tally->footprint);
    }
    free(tallies.items);
    update_list(ledger, booking, was_listed);
}

/* Where the hold is, or would go. */
static size_t hold_index(const struct pr_booking *booking, pr_node_id node,
                         const struct pr_footprint *footprint)
{
    const struct pr_hold *holds = booking->holds;
    size_t at;

    PR_LOWER_BOUND(at, booking->hold_count,
                   holds[at].node != node ? holds[at].node < node
                                          : holds[at].footprint->id < footprint->id);
    return at;
}

const struct pr_hold *pr_booking_find_hold(const struct pr_booking *booking, pr_node_id node,
                                           const struct pr_footprint *footprint)
{
    size_t at = hold_index(booking, node, footprint);
    const struct pr_hold *hold = at < booking->hold_count ? &booking->holds[at] : NULL;

    return hold && hold->node == node && hold->footprint == footprint ? hold : NULL;
}

const struct pr_hold *pr_booking_holds_from(const struct pr_booking *booking, pr_node_id node)
{
    return booking->holds + hold_index(booking, node, &(struct pr_footprint){ .id = 0 });
}

static bool is_only_hold_on_node(const struct pr_booking *booking, size_t at)
{
    const struct pr_hold *hold = &booking->holds[at];

    return (!at || hold[-1].node != hold->node) &&
           (at + 1 == booking->hold_count || hold[1].node != hold->node);
}

void pr_ledger_adjust(struct pr_ledger *ledger, struct pr_booking *booking, struct pr_hold change)
{
    size_t at = hold_index(booking, change.node, change.footprint);
    bool was_listed = booking->hold_count > 0;

    if (!pr_booking_find_hold(booking, change.node, change.footprint)) {
        booking->holds = pr_grow_array(booking->holds, booking->hold_count, sizeof change);
        memmove(&booking->holds[at + 1], &booking->holds[at],
                (booking->hold_count++ - at) * sizeof change);
        booking->holds[at] = (struct pr_hold){
            pr_cluster_pin_node(ledger->cluster, pr_node_name(ledger->cluster, change.node)),
            pr_footprint_ref(change.footprint),
            0,
        };
        if (is_only_hold_on_node(booking, at))
            index_add(ledger, change.node, booking);
    }
    booking->holds[at].count += change.count;
    change_hold(ledger, change, PR_UNVERIFIED);
    if (!booking->holds[at].count) {
        if (is_only_hold_on_node(booking, at))
            index_remove(ledger, change.node, booking);
        memmove(&booking->holds[at], &booking->holds[at + 1],
                (--booking->hold_count - at) * sizeof change);
        release(ledger, change.node, change.footprint);
    }
    update_list(ledger, booking, was_listed);
}

/* Last first, since the cluster looks for a footprint's node from the end of its list. */
void pr_ledger_lift(struct pr_ledger *ledger, const struct pr_booking *booking)
{
    for (size_t i = booking->hold_count; i--;)
        pr_cluster_hold(ledger->cluster, booking->holds[i].node, booking->holds[i].footprint,
                        -booking->holds[i].count);
}

void pr_ledger_restore(struct pr_ledger *ledger, const struct pr_booking *booking)
{
    for (size_t i = 0; i < booking->hold_count; i++)
        pr_cluster_hold(ledger->cluster, booking->holds[i].node, booking->holds[i].footprint,
                        booking->holds[i].count);
}

struct pr_booking *pr_ledger_first(const struct pr_ledger *ledger)
{
    return ledger->bookings;
}

struct pr_booking *const *pr_ledger_on_node(const struct pr_ledger *ledger, pr_node_id node,
                                            size_t *count)
{
    *count = node < ledger->node_count ? ledger->on_node[node].count : 0;
    return *count ? ledger->on_node[node].bookings : NULL;
}

const struct pr_bitmap *pr_ledger_booked_nodes(const struct pr_ledger *ledger)
{
    return &ledger->booked;
}
