/* atomic-scale-up: buys the nodes that are missing, and grants once all of them are ready. The
 * host gives back what was bought and is released, never granted or left unused. No options. */
#include <provreq/plugin.h>

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    const char *failure = host->delivery(call)->failure;

    (void)state;
    if (failure) {
        if (host->request(call)->no_retry) {
            host->set_message(call, "The new nodes did not all come: %s", failure);
            return PROVREQ_REFUSED;
        }
        /* The group that failed is now passed over, so growing again tries the next. */
        host->release(call);
    }
    if (host->grow(call, PROVREQ_WHOLE) != PROVREQ_OK)
        return PROVREQ_REFUSED;

    const struct provreq_delivery *delivery = host->delivery(call);
    if (delivery->ready == delivery->nodes && !delivery->failure)
        return PROVREQ_GRANTED;
    host->set_message(call, "%zu of %zu nodes ready", delivery->ready, delivery->nodes);
    return PROVREQ_PENDING;
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "atomic-scale-up",
    .summary = "Buys what is missing, and grants when every node is ready",
    .book = book,
};
