#include "requests/consumption.h"

#include "ledger/consume.h"
#include "requests/consumers.h"
#include "requests/holding.h"
#include "requests/queueing.h"

/* A write costs as much as the booking is large. So pods are stored when they make up a share of
 * it, or after a delay that grows with it, and the writes do not grow in number with the pods. */
static const pr_millis STORE_DELAY = PR_SECOND;
static const pr_millis STORE_DELAY_PER_POD = 1;
enum {
    BATCHES_PER_BOOKING = 8
};

static bool has_lost_room(const struct pr_requests *requests, const struct pr_booked_set *set,
                          size_t place)
{
    pr_node_id node = pr_cluster_find_node(requests->cluster, set->places[place].node);

    if (node == PR_NO_NODE)
        return false;
    if (pr_bitmap_has(pr_cluster_nodes(requests->cluster), node) &&
        !pr_bitmap_has(pr_cluster_ready_nodes(requests->cluster), node))
        return true;
    for (size_t i = 0; i < set->footprint->request_count; i++) {
        struct pr_room room =
            pr_node_room(requests->cluster, node, set->footprint->requests[i].resource);

        if (room.held > room.allocatable - room.used)
            return true;
    }
    return false;
}

/* The place to give up for a pod bound elsewhere: one that has lost its room, if there is any.
 * `*cursor` skips those that earlier calls have found intact. */
static const char *spare_place(const struct pr_requests *requests, const struct pr_booked_set *set,
                               size_t *cursor, bool only_lost)
{
    while (*cursor < set->place_count && !has_lost_room(requests, set, *cursor))
        ++*cursor;
    if (only_lost && *cursor >= set->place_count)
        return NULL;
    return set->places[PR_MIN(*cursor, set->place_count - 1)].node;
}

/* The set in which the pod has a place still to take, or PR_NO_SET. Notes whom the pod serves,
 * since the pods of an earlier request of the same name are not this one's. */
static size_t set_owed_to(struct pr_consumer *consumer, const struct pr_request *request,
                          const struct pr_record *record, uint64_t identity)
{
    if (pr_record_has_consumer(record, consumer->mark)) {
        consumer->served = identity;
        return PR_NO_SET;
    }
    if (consumer->served ? consumer->served != identity : consumer->bound_at < request->created)
        return PR_NO_SET;
    size_t set = pr_record_set_of(record, consumer->footprint, consumer->node);

    if (set == PR_NO_SET || !record->sets[set].place_count)
        return PR_NO_SET;
    consumer->served = identity;
    return set;
}

static bool consume_places(const struct pr_requests *requests, const struct pr_request *request,
                           struct pr_record *record, bool anywhere, bool only_lost)
{
    struct pr_consumer *first =
        pr_request_kind_of(request)->shares_room ? NULL : pr_first_consumer(request);
    uint64_t identity = first ? pr_stable_hash(request->booking.uid) : 0;
    size_t cursors[PR_MAX_POD_SETS] = { 0 };
    bool strays = false;

    /* Pods that stand on a place take it before any other pod can. */
    for (int pass = 0; pass <= anywhere; pass++) {
        for (struct pr_consumer *consumer = first; consumer; consumer = consumer->next) {
            size_t set = set_owed_to(consumer, request, record, identity);
            const char *place = consumer->node;

            if (set == PR_NO_SET)
                continue;
            if (!pr_record_places_on(record, set, place))
                place = pass ? spare_place(requests, &record->sets[set], &cursors[set], only_lost)
                             : NULL;
            /* A pod that has ended may never be seen by the owner, who then keeps the place. */
            if (!anywhere && !pr_consumer_is_running(consumer))
                place = NULL;
            strays |= !place && !anywhere;
            if (place)
                pr_record_consume(record, set, place, consumer->mark, consumer->version);
        }
    }
    return strays;
}

static int64_t places_left_in(const struct pr_requests *requests, const struct pr_request *request,
                              const struct pr_record *record)
{
    struct pr_record *copy = pr_record_copy(record);

    (void)consume_places(requests, request, copy, true, false);
    int64_t places = pr_record_places(copy);
    pr_record_destroy(copy);
    return places;
}

int64_t pr_places_unclaimed(const struct pr_requests *requests, const struct pr_request *request)
{
    return places_left_in(requests, request, request->effective);
}

bool pr_consume_places(const struct pr_requests *requests, const struct pr_request *request,
                       struct pr_record *record, bool anywhere)
{
    /* Until all have come, Kueue may have pinned one of the rest to the place that would go. */
    bool only_lost = anywhere && pr_is_starting_pinned(requests, request) &&
                     places_left_in(requests, request, record);

    return consume_places(requests, request, record, anywhere, only_lost);
}

const struct pr_hold *pr_hold_for_pod(const struct pr_requests *requests,
                                      const struct pr_request *request,
                                      const struct pr_footprint *pod, pr_node_id node)
{
    const struct pr_record *record = request->effective;

    if (!record || !request->booking.hold_count)
        return NULL;
    size_t set = pr_request_kind_of(request)->shares_room
                     ? 0
                     : pr_record_set_of(record, pod, pr_node_name(requests->cluster, node));

    return set == PR_NO_SET
               ? NULL
               : pr_booking_find_hold(&request->booking, node, record->sets[set].footprint);
}

static void adjust_hold(struct pr_requests *requests, struct pr_request *request, size_t set,
                        const char *node, int64_t change)
{
    pr_ledger_adjust(requests->ledger, &request->booking,
                     (struct pr_hold){ pr_cluster_find_node(requests->cluster, node),
                                       request->effective->sets[set].footprint, change });
}

static void take_place(struct pr_requests *requests, struct pr_request *request,
                       struct pr_consumer *consumer)
{
    struct pr_record *record = request->effective;
    size_t set = set_owed_to(consumer, request, record, pr_stable_hash(request->booking.uid));

    if (set == PR_NO_SET)
        return;
    if (pr_consumer_is_running(consumer) && pr_record_places_on(record, set, consumer->node)) {
        pr_record_consume(record, set, consumer->node, consumer->mark, consumer->version);
        adjust_hold(requests, request, set, consumer->node, -1);
    } else {
        request->has_strays = true;
    }
    if (--request->pods_until_reconcile <= 0)
        pr_enqueue(requests, request);
}

/* A restart would forget a pod that has ended unstored, so its place is held until it is stored. */
static bool return_place(struct pr_requests *requests, struct pr_request *request,
                         const struct pr_consumer *consumer)
{
    const struct pr_record *stored = request->stored.state.record;
    struct pr_record *record = request->effective;

    if (pr_record_has_consumer(stored, consumer->mark) ||
        !pr_record_has_consumer(record, consumer->mark))
        return true;
    size_t set = pr_record_set_of(stored, consumer->footprint, consumer->node);

    if (set == PR_NO_SET || pr_cluster_find_node(requests->cluster, consumer->node) == PR_NO_NODE ||
        pr_record_places_on(record, set, consumer->node) >=
            pr_record_places_on(stored, set, consumer->node))
        return false;
    pr_record_unconsume(record, set, consumer->node, consumer->mark);
    adjust_hold(requests, request, set, consumer->node, 1);
    request->has_strays = true;
    return true;
}

bool pr_consume_one(struct pr_requests *requests, struct pr_request *request,
                    struct pr_consumer *consumer, bool is_new)
{
    if (pr_request_kind_of(request)->shares_room ||
        request->stored.state.stage != PR_STAGE_GRANTED || !request->effective || request->local ||
        request->dirty_prev || pr_is_upcoming_node(consumer->node))
        return false;
    if (!is_new)
        return return_place(requests, request, consumer);
    take_place(requests, request, consumer);
    return true;
}

bool pr_consumption_can_wait(struct pr_requests *requests, struct pr_request *request,
                             const struct pr_record *record)
{
    const struct pr_record *stored = request->stored.state.record;

    if (!stored || record->tentative || record->consumer_count <= stored->consumer_count ||
        !pr_record_same_orders(record, stored) || pr_record_takes_more(record, request->effective))
        return false;
    int64_t places = pr_record_places(record), pods = places + (int64_t)record->consumer_count;
    int64_t unstored = (int64_t)(record->consumer_count - stored->consumer_count);
    int64_t batch = (pods + BATCHES_PER_BOOKING - 1) / BATCHES_PER_BOOKING;

    if (request->record_is_full) {
        request->pods_until_reconcile = places;
        return true;
    }
    if (!request->store_at)
        request->store_at = requests->now->steady + STORE_DELAY + pods * STORE_DELAY_PER_POD;
    if (unstored >= batch || pr_has_come(requests, request, request->store_at))
        return false;
    request->pods_until_reconcile = PR_MIN(batch - unstored, places);
    return true;
}

void pr_consumption_hurry(struct pr_requests *requests, struct pr_request *request)
{
    if (!request->has_strays || request->store_at <= requests->now->steady)
        return;
    request->store_at = requests->now->steady;
    pr_enqueue(requests, request);
}
