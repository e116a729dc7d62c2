/* check-capacity: all pods fit on nodes that are ready now, or none is booked. No options. */
#include <provreq/plugin.h>

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    (void)state;
    return host->place(call, PROVREQ_WHOLE) == PROVREQ_OK ? PROVREQ_GRANTED : PROVREQ_REFUSED;
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "check-capacity",
    .summary = "Books free room for all pods, or for none",
    .book = book,
};
