/* The host calls that read other requests' bookings. */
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

/* The bookings are listed lazily, so a plugin that reads none pays nothing. */
static struct pr_turn *enter(const provreq_call *handle, const char *function)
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

static bool check_index(struct pr_turn *turn, size_t index)
{
    return pr_turn_check(turn, index < turn->booking_count, "with a bad booking index");
}

size_t pr_host_booking_count(provreq_call *handle)
{
    const struct pr_turn *turn = enter(handle, "booking_count");

    return turn ? turn->booking_count : 0;
}

const struct provreq_booking *pr_host_booking(provreq_call *handle, size_t index)
{
    static const struct provreq_booking EMPTY = {
        .uid = "", .namespace_name = "", .name = "", .class_name = ""
    };
    struct pr_turn *turn = enter(handle, "booking");

    return turn && check_index(turn, index) ? &turn->bookings[index].shown : &EMPTY;
}

int64_t pr_host_booking_amount(provreq_call *handle, size_t index, const char *resource)
{
    struct pr_turn *turn = enter(handle, "booking_amount");
    int64_t total = 0;

    if (!turn || !check_index(turn, index) || !pr_turn_check(turn, resource, "with NULL"))
        return 0;
    const struct pr_booking *booking = turn->bookings[index].booking;
    for (size_t i = 0; i < booking->hold_count; i++) {
        const struct pr_hold *hold = &booking->holds[i];
        int64_t each = pr_footprint_request(hold->footprint, resource);

        total = pr_add_capped(total, pr_multiply_capped(each, hold->count));
    }
    return total;
}
