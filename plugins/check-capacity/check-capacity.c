/* check-capacity: all pods fit on nodes that are ready now, or none is booked. */
#include "../common/policy.h"

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    if (host->place(call, PROVREQ_WHOLE) != PROVREQ_OK)
        return policy_refuse(host, call, state);
    return PROVREQ_GRANTED;
}

static int expire(const struct provreq_host *host, provreq_call *call, void *state, int ending)
{
    (void)state;
    (void)ending;
    return policy_report_unused(host, call);
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "check-capacity",
    .summary = "Books free room for all pods, or for none",
    .init = policy_init,
    .fini = policy_fini,
    .filter = policy_choose_nodes,
    .book = book,
    .expire = expire,
};
