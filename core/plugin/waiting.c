/* The host calls that read the requests that wait ahead. */
#include "plugin/turn.h"

/* They are listed lazily, so a plugin that reads none pays nothing. */
static struct pr_turn *enter(const provreq_call *handle, const char *function)
{
    struct pr_turn *turn = pr_turn_enter(handle, function, PR_IN_ANY);

    if (turn && !turn->waiting && turn->call->queue.list_ahead)
        turn->waiting = turn->call->queue.list_ahead(turn->call, &turn->waiting_count);
    return turn;
}

static bool check_index(struct pr_turn *turn, size_t index)
{
    return pr_turn_check(turn, index < turn->waiting_count, "with a bad index");
}

size_t pr_host_waiting_count(provreq_call *handle)
{
    const struct pr_turn *turn = enter(handle, "waiting_count");

    return turn ? turn->waiting_count : 0;
}

const struct provreq_waiting *pr_host_waiting(provreq_call *handle, size_t index)
{
    static const struct provreq_waiting EMPTY = {
        .uid = "", .namespace_name = "", .name = "", .class_name = ""
    };
    struct pr_turn *turn = enter(handle, "waiting");

    return turn && check_index(turn, index) ? &turn->waiting[index] : &EMPTY;
}

int64_t pr_host_waiting_amount(provreq_call *handle, size_t index, const char *resource)
{
    struct pr_turn *turn = enter(handle, "waiting_amount");

    if (!turn || !check_index(turn, index) || !pr_turn_check(turn, resource, "with NULL"))
        return 0;
    return turn->call->queue.amount(turn->call, turn->waiting[index].uid, resource);
}
