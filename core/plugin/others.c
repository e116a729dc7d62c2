/* The host calls that read other requests: those that hold room, and those that wait ahead. They
 * are listed lazily, so a plugin that reads none pays nothing. */
#include "model/quantity.h"
#include "plugin/turn.h"

static struct provreq_booking show(const struct pr_booking *booking)
{
    static const int STANDINGS[] = {
        [PR_STANDING_TENTATIVE] = PROVREQ_STANDING_CLAIMED,
        [PR_STANDING_PENDING] = PROVREQ_STANDING_PENDING,
        [PR_STANDING_GRANTED] = PROVREQ_STANDING_GRANTED,
    };

    return (struct provreq_booking){
        .uid = booking->uid,
        .namespace_name = booking->namespace_name ? booking->namespace_name : "",
        .name = booking->name,
        .class_name = booking->class_name ? booking->class_name : "",
        .since = booking->since,
        .until = booking->until,
        .standing = STANDINGS[booking->standing],
    };
}

static struct pr_turn *enter_bookings(const provreq_call *handle, const char *function)
{
    struct pr_turn *turn = pr_turn_enter(handle, function, PR_IN_ANY);

    if (!turn || turn->bookings_listed)
        return turn;
    turn->bookings_listed = true;
    for (const struct pr_booking *at = pr_ledger_first(turn->call->ledger); at; at = at->next)
        if (!pr_same_text(at->uid, turn->call->request.uid))
            PR_APPEND(turn->bookings, turn->booking_count) =
                (struct pr_seen_booking){ show(at), at };
    return turn;
}

static bool check_booking(struct pr_turn *turn, size_t index)
{
    return pr_turn_check(turn, index < turn->booking_count, "with a bad booking index");
}

static size_t host_booking_count(provreq_call *handle)
{
    const struct pr_turn *turn = enter_bookings(handle, "booking_count");

    return turn ? turn->booking_count : 0;
}

static const struct provreq_booking *host_booking(provreq_call *handle, size_t index)
{
    static const struct provreq_booking EMPTY = {
        .uid = "", .namespace_name = "", .name = "", .class_name = ""
    };
    struct pr_turn *turn = enter_bookings(handle, "booking");

    return turn && check_booking(turn, index) ? &turn->bookings[index].shown : &EMPTY;
}

static int64_t host_booking_amount(provreq_call *handle, size_t index, const char *resource)
{
    struct pr_turn *turn = enter_bookings(handle, "booking_amount");
    int64_t total = 0;

    if (!turn || !check_booking(turn, index) || !pr_turn_check(turn, resource, "with NULL"))
        return 0;
    const struct pr_booking *booking = turn->bookings[index].booking;
    for (size_t i = 0; i < booking->hold_count; i++) {
        const struct pr_hold *hold = &booking->holds[i];
        int64_t each = pr_footprint_request(hold->footprint, resource);

        total = pr_add_capped(total, pr_multiply_capped(each, hold->count));
    }
    return total;
}

static struct pr_turn *enter_waiting(const provreq_call *handle, const char *function)
{
    struct pr_turn *turn = pr_turn_enter(handle, function, PR_IN_ANY);

    if (turn && !turn->waiting && turn->call->queue.list_ahead)
        turn->waiting = turn->call->queue.list_ahead(turn->call, &turn->waiting_count);
    return turn;
}

static bool check_waiting(struct pr_turn *turn, size_t index)
{
    return pr_turn_check(turn, index < turn->waiting_count, "with a bad index");
}

static size_t host_waiting_count(provreq_call *handle)
{
    const struct pr_turn *turn = enter_waiting(handle, "waiting_count");

    return turn ? turn->waiting_count : 0;
}

static const struct provreq_waiting *host_waiting(provreq_call *handle, size_t index)
{
    static const struct provreq_waiting EMPTY = {
        .uid = "", .namespace_name = "", .name = "", .class_name = ""
    };
    struct pr_turn *turn = enter_waiting(handle, "waiting");

    return turn && check_waiting(turn, index) ? &turn->waiting[index] : &EMPTY;
}

static int64_t host_waiting_amount(provreq_call *handle, size_t index, const char *resource)
{
    struct pr_turn *turn = enter_waiting(handle, "waiting_amount");

    if (!turn || !check_waiting(turn, index) || !pr_turn_check(turn, resource, "with NULL"))
        return 0;
    return turn->call->queue.amount(turn->call, turn->waiting[index].uid, resource);
}

void pr_host_add_others(struct provreq_host *host)
{
    host->booking_count = host_booking_count;
    host->booking = host_booking;
    host->booking_amount = host_booking_amount;
    host->waiting_count = host_waiting_count;
    host->waiting = host_waiting;
    host->waiting_amount = host_waiting_amount;
}
