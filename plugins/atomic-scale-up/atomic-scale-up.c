/* atomic-scale-up: buys the nodes that are missing, and grants once all of them are ready. */
#include "../common/policy.h"

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    const char *failure = host->delivery(call)->failure;

    if (failure) {
        if (host->request(call)->no_retry) {
            host->set_message(call, "The new nodes did not all come: %s", failure);
            return PROVREQ_REFUSED;
        }
        /* The group that failed is now passed over, so growing again tries the next. */
        host->release(call);
    }
    if (host->grow(call, PROVREQ_WHOLE) != PROVREQ_OK)
        return policy_refuse(host, call, state);

    const struct provreq_delivery *delivery = host->delivery(call);
    if (delivery->ready == delivery->nodes && !delivery->failure)
        return PROVREQ_GRANTED;
    if (delivery->buys != PROVREQ_BUYS_FOR_PODS)
        host->set_message(call, "%zu of %zu nodes ready", delivery->ready, delivery->nodes);
    return PROVREQ_PENDING;
}

/* The nodes were bought for this job alone, so those that it left empty go back. */
static int expire(const struct provreq_host *host, provreq_call *call, void *state, int ending)
{
    (void)state;
    (void)ending;
    if (host->set_unused_nodes(call, PROVREQ_NODES_GIVE_BACK) != PROVREQ_OK)
        return PROVREQ_FAILED;
    return policy_report_unused(host, call);
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "atomic-scale-up",
    .summary = "Buys what is missing, and grants when every node is ready",
    .init = policy_init,
    .fini = policy_fini,
    .filter = policy_choose_nodes,
    .book = book,
    .expire = expire,
};
