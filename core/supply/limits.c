/* Why new nodes cannot make up what a job lacks, and whether they ever could. */
#include "supply/market.h"

#include <inttypes.h>
#include <stdlib.h>

#include "fit/misfit.h"

enum {
    MAX_NAMED_GROUPS = 8
};

/* One planned node of each group that has a template. */
struct samples {
    struct pr_supply *supply;
    const struct pr_job *job;
    const struct pr_pool **pools;
    pr_node_id *nodes;
    size_t count;
    struct pr_misfit *misfits;
};

static struct samples take_samples(struct pr_supply *supply, const struct pr_job *job)
{
    size_t most = HASH_COUNT(supply->pools);
    struct samples samples = { supply,
                               job,
                               pr_alloc_array(most, sizeof(struct pr_pool *)),
                               pr_alloc_array(most, sizeof(pr_node_id)),
                               0,
                               NULL };

    for (const struct pr_pool *pool = supply->pools; pool; pool = pool->hh.next) {
        char *name = pr_format("%s#sample", pool->id);
        pr_node_id node =
            pr_pool_exists(pool) ? pr_pool_plan_node(supply, pool, name, NULL) : PR_NO_NODE;

        free(name);
        if (node == PR_NO_NODE)
            continue;
        samples.pools[samples.count] = pool;
        samples.nodes[samples.count++] = node;
    }
    samples.misfits = pr_fit_misfits(supply->cluster, job, samples.nodes, samples.count);
    return samples;
}

static void free_samples(struct samples *samples)
{
    for (size_t i = samples->count; i-- > 0;)
        pr_cluster_unplan_node(samples->supply->cluster, samples->nodes[i]);
    pr_misfits_free(samples->misfits, samples->count * samples->job->set_count);
    free((void *)samples->pools);
    free(samples->nodes);
}

bool pr_supply_could_serve(struct pr_supply *supply, const struct pr_job *job, size_t set,
                           const struct pr_buy_filter *filter)
{
    bool served = false;
    int32_t rank;

    /* Groups that were never listed may be of any kind. */
    if (!supply->connected || !supply->ready)
        return supply->connected;
    struct samples samples = take_samples(supply, job);

    for (size_t i = 0; i < samples.count && !served; i++)
        served = !samples.misfits[i * job->set_count + set].lasting &&
                 (!filter || filter->allows(filter->context, samples.nodes[i], &rank));
    free_samples(&samples);
    return served;
}

/* NULL if the group's nodes suit the set, or nothing is known of them. */
static const char *cause_for(const struct samples *samples, const struct pr_pool *pool, size_t set)
{
    for (size_t i = 0; i < samples->count; i++)
        if (samples->pools[i] == pool)
            return samples->misfits[i * samples->job->set_count + set].cause;
    return NULL;
}

static bool suits(const struct samples *samples, const struct pr_offer *offer, size_t set)
{
    return offer->state != PR_OFFER_UNFIT && offer->state != PR_OFFER_SHAPELESS &&
           samples->job->sets[set].count > 0 && !cause_for(samples, offer->pool, set);
}

/* The first set that is short and that no group suits, or SIZE_MAX. */
static size_t unsuited_set(const struct pr_market *market, const struct samples *samples,
                           const struct pr_placement *placement)
{
    for (size_t set = 0; set < market->job->set_count; set++) {
        bool suited = placement->placed[set] >= market->job->sets[set].count;

        for (size_t i = 0; i < market->offer_count && !suited; i++)
            suited = suits(samples, &market->offers[i], set);
        if (!suited)
            return set;
    }
    return SIZE_MAX;
}

static void describe_limit(const struct pr_offer *offer, int64_t pods, struct pr_buffer *why)
{
    const struct pr_pool *pool = offer->pool;

    if (offer->state == PR_OFFER_SHAPELESS)
        pr_buffer_puts(why, "has no node to copy and declares no usable capacity");
    else if (offer->state == PR_OFFER_UNFIT)
        pr_buffer_puts(why, "is not offered to this request");
    else if (offer->state == PR_OFFER_UNREADABLE)
        pr_buffer_puts(why, "has a note that cannot be read");
    else if (offer->state == PR_OFFER_BACKED_OFF)
        pr_buffer_printf(why, "is backed off (%s)", pool->back_off_cause);
    else if (offer->state == PR_OFFER_FULL)
        pr_buffer_printf(why, "is at its maximum size of %" PRId64, pool->group.max);
    else if ((int64_t)offer->headroom >= pods)
        pr_buffer_puts(why, "can grow, but affinity, spread or shared volumes keep pods off it");
    else if (offer->headroom == PR_MOST_NEW_NODES)
        pr_buffer_printf(why, "can add at most %d nodes at once", PR_MOST_NEW_NODES);
    else
        pr_buffer_printf(why, "can add %zu before its maximum size of %" PRId64, offer->headroom,
                         pool->group.max);
}

static bool is_relevant(const struct samples *samples, const struct pr_offer *offer)
{
    for (size_t set = 0; set < samples->job->set_count; set++)
        if (suits(samples, offer, set))
            return true;
    return offer->state == PR_OFFER_SHAPELESS;
}

static void describe_groups(const struct pr_market *market, const struct samples *samples,
                            size_t unsuited, struct pr_buffer *why)
{
    int64_t pods = 0;
    size_t named = 0;

    for (size_t set = 0; set < market->job->set_count; set++)
        pods += market->job->sets[set].count;
    for (size_t i = 0; i < market->offer_count; i++) {
        const struct pr_offer *offer = &market->offers[i];
        const char *cause = unsuited == SIZE_MAX ? NULL : cause_for(samples, offer->pool, unsuited);

        if ((unsuited == SIZE_MAX && !is_relevant(samples, offer)) || named++ >= MAX_NAMED_GROUPS)
            continue;
        pr_buffer_printf(why, "%s%s", named == 1 ? ": node group " : "; ", offer->pool->id);
        pr_buffer_puts(why, cause && !offer->pool->copied ? ", as declared, " : " ");
        if (cause)
            pr_buffer_puts(why, cause);
        else
            describe_limit(offer, pods, why);
    }
    if (named > MAX_NAMED_GROUPS)
        pr_buffer_printf(why, "; and %zu more", named - MAX_NAMED_GROUPS);
}

void pr_market_describe_limits(const struct pr_market *market, const struct pr_placement *placement,
                               struct pr_buffer *why)
{
    if (!market->offer_count) {
        pr_buffer_puts(why, "There is no node group to grow");
        return;
    }
    struct samples samples = take_samples(market->supply, market->job);
    size_t unsuited = unsuited_set(market, &samples, placement);

    pr_buffer_puts(why, unsuited == SIZE_MAX
                            ? "New nodes cannot make up the rest"
                            : "No node group has nodes that could take these pods");
    describe_groups(market, &samples, unsuited, why);
    free_samples(&samples);
}
