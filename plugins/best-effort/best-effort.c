/* best-effort: buys what is missing, and grants once the provider has accepted the order. Under the
 * class name best-effort-atomic-scale-up.* it needs all pods; under any other it takes as many as
 * can be had, and at least the parameter minCount. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "../common/policy.h"

static const char WHOLE_CLASS[] = "best-effort-atomic-scale-up.";

struct tally {
    int64_t asked;
    int64_t placed;
    int64_t granted; /* placed, or on a node already */
    char counts[PROVREQ_MOST_DETAIL_BYTES];
};

static void count_pods(const struct provreq_host *host, provreq_call *call, struct tally *tally)
{
    size_t length = 0;

    *tally = (struct tally){ 0 };
    for (size_t i = 0; i < host->request(call)->pod_set_count; i++) {
        const struct provreq_pod_set *set = host->pod_set(call, i);
        int64_t placed = host->placed(call, i, PROVREQ_NO_NODE);

        tally->asked += set->count + set->bound;
        tally->placed += placed;
        tally->granted += placed + set->bound;
        /* The 32 sets that a request can have need far less than the buffer. */
        length += (size_t)snprintf(tally->counts + length, sizeof tally->counts - length,
                                   "%s%" PRId64, i ? "," : "", placed + set->bound);
    }
}

static int needs_all_pods(const struct provreq_host *host, provreq_call *call)
{
    return strncmp(host->request(call)->class_name, WHOLE_CLASS, strlen(WHOLE_CLASS)) == 0;
}

static int read_min_count(const struct provreq_host *host, provreq_call *call, struct tally *tally,
                          int64_t *least)
{
    *least = 1;
    count_pods(host, call, tally);
    return host->parameter_integer(call, "minCount", 1, tally->asked, least);
}

static int filter(const struct provreq_host *host, provreq_call *call, void *state)
{
    struct tally tally;
    int64_t least;

    /* A grant that moves shows only the pods that move, which may be fewer than minCount. */
    if (!needs_all_pods(host, call) && !host->request(call)->granted &&
        read_min_count(host, call, &tally, &least) != PROVREQ_OK)
        return PROVREQ_FAILED;
    return policy_choose_nodes(host, call, state);
}

static int take_part(const struct provreq_host *host, provreq_call *call, const void *state)
{
    struct tally tally;
    int64_t least;

    if (read_min_count(host, call, &tally, &least) != PROVREQ_OK)
        return PROVREQ_FAILED;
    /* Places from an earlier turn stand: their order is on its way to the provider. */
    if (tally.placed == 0 && host->grow(call, PROVREQ_PARTIAL) == PROVREQ_FAILED)
        return PROVREQ_FAILED;
    count_pods(host, call, &tally);
    if (tally.placed == 0 && tally.granted < tally.asked)
        return policy_refuse(host, call, state);
    if (tally.granted < least) {
        host->set_message(call, "%" PRId64 " can be had in all, and minCount is %" PRId64 ".",
                          tally.granted, least);
        return PROVREQ_REFUSED;
    }
    return host->set_detail(call, "grantedCounts", tally.counts);
}

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    int whole = needs_all_pods(host, call);

    /* The group that failed is now passed over, so growing again tries the next. */
    if (host->delivery(call)->failure)
        host->release(call);
    int result = whole ? host->grow(call, PROVREQ_WHOLE) : take_part(host, call, state);
    if (whole && result == PROVREQ_REFUSED)
        return policy_refuse(host, call, state);
    if (result != PROVREQ_OK)
        return result;

    const struct provreq_delivery *delivery = host->delivery(call);
    if (delivery->accepted == delivery->nodes && !delivery->failure)
        return PROVREQ_GRANTED;
    if (delivery->buys != PROVREQ_BUYS_FOR_PODS)
        host->set_message(call, "%zu of %zu nodes accepted by the provider", delivery->accepted,
                          delivery->nodes);
    return PROVREQ_PENDING;
}

/* As in Cluster Autoscaler, the nodes are left to the pods, which may come after the booking. */
static int expire(const struct provreq_host *host, provreq_call *call, void *state, int ending)
{
    (void)state;
    (void)ending;
    if (host->set_unused_nodes(call, PROVREQ_NODES_KEEP) != PROVREQ_OK)
        return PROVREQ_FAILED;
    return policy_report_unused(host, call);
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "best-effort",
    .summary = "Buys what is missing, and grants when the provider accepts",
    .init = policy_init,
    .fini = policy_fini,
    .filter = filter,
    .book = book,
    .expire = expire,
};
