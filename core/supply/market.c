#include "supply/market.h"

#include <stdlib.h>
#include <string.h>

#define NEW_NODE "#new."

enum {
    EFFORT_PER_NODE = 64 /* of planning one, in the budget's units */
};

static int compare_keys(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;

    return (left > right) - (left < right);
}

static int64_t key_of(const struct pr_market *market, pr_node_id node)
{
    bool coming = pr_bitmap_has(pr_cluster_planned_nodes(market->supply->cluster), node);

    return (coming ? INT64_C(1) << 33 : 0) + (market->job->ranks ? market->job->ranks[node] : 0);
}

/* Free room comes before nodes on their way; the class's ranks order each of the two. */
void pr_market_open(struct pr_market *market, struct pr_supply *supply, const struct pr_job *job)
{
    int64_t *keys = NULL;
    size_t count = 0, distinct = 0;

    *market = (struct pr_market){ .supply = supply, .job = job };
    PR_BITMAP_EACH (node, job->candidates) {
        int64_t key = key_of(market, node);

        if (count == 0 || keys[count - 1] != key)
            PR_APPEND(keys, count) = key;
        market->base_rank_count = (size_t)node + 1;
    }
    market->base_ranks = pr_alloc_array(market->base_rank_count, sizeof(int32_t));
    if (!keys)
        return;
    qsort(keys, count, sizeof(*keys), compare_keys);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || keys[i] != keys[distinct - 1])
            keys[distinct++] = keys[i];
    PR_BITMAP_EACH (node, job->candidates) {
        int64_t key = key_of(market, node);
        const int64_t *found = bsearch(&key, keys, distinct, sizeof(key), compare_keys);

        market->base_ranks[node] = (int32_t)(found - keys);
    }
    market->first_new_rank = (int32_t)distinct;
    free(keys);
}

/* Plans exactly the offer's first `count` nodes; fewer if its template is unusable. */
static void plan_nodes(struct pr_market *market, struct pr_offer *offer, size_t count)
{
    struct pr_cluster *cluster = market->supply->cluster;

    while (offer->planned > count)
        pr_cluster_unplan_node(cluster, offer->nodes[--offer->planned]);
    while (offer->planned < count) {
        char *name = pr_format("%s" NEW_NODE "%04zu", offer->pool->id, offer->planned);
        pr_node_id node = pr_pool_plan_node(market->supply, offer->pool, name, NULL);

        if (node != PR_NO_NODE && offer->planned == offer->node_count)
            PR_APPEND(offer->nodes, offer->node_count) = pr_cluster_pin_node(cluster, name);
        free(name);
        if (node == PR_NO_NODE)
            return;
        offer->planned++;
    }
}

size_t pr_market_locate(const struct pr_market *market, pr_node_id node, size_t *offer)
{
    if (node >= market->origin_count || !market->origins[node].offer)
        return SIZE_MAX;
    *offer = market->origins[node].offer - 1;
    return market->origins[node].index;
}

static bool is_asked_for(const struct pr_job *job, const char *resource)
{
    for (size_t set = 0; set < job->set_count; set++)
        if (pr_footprint_request(job->sets[set].shape->footprint, resource) > 0)
            return true;
    return false;
}

/* An idle accelerator is worse than idle cores and memory together. Other devices that nobody
 * asks for, such as network interfaces, come with any machine. */
static double weight_of(const struct pr_job *job, const char *resource)
{
    static const char *const accelerators[] = { "gpu", "tpu", "neuron", "gaudi", "/mig-" };

    if (strcmp(resource, "cpu") == 0 || strcmp(resource, "memory") == 0)
        return 1;
    if (!strchr(resource, '/'))
        return 0;
    for (size_t i = 0; i < PR_COUNT(accelerators); i++)
        if (strstr(resource, accelerators[i]))
            return 3;
    return is_asked_for(job, resource);
}

struct total {
    const char *resource;
    double amount;
};

static void add_total(struct total **totals, size_t *count, struct total added)
{
    size_t at = 0;

    while (at < *count && (*totals)[at].resource != added.resource)
        at++;
    if (at == *count)
        PR_APPEND(*totals, *count) = added;
    else
        (*totals)[at].amount += added.amount;
}

/* `pods` are by set, on `bought[i]` nodes of each of the offers. */
static double waste_of(const struct pr_market *market, const struct pr_offer *offers,
                       const size_t *bought, size_t count, const int64_t *pods)
{
    const struct pr_job *job = market->job;
    struct total *totals = NULL;
    size_t total_count = 0;
    double waste = 0;

    for (size_t i = 0; i < count; i++) {
        size_t length = 0;
        const struct pr_amount *amounts =
            bought[i] ? pr_node_resources(market->supply->cluster, offers[i].nodes[0], &length)
                      : NULL;

        for (size_t r = 0; r < length; r++)
            if (amounts[r].value > 0 && weight_of(job, amounts[r].resource) > 0)
                add_total(&totals, &total_count,
                          (struct total){ amounts[r].resource,
                                          (double)bought[i] * (double)amounts[r].value });
    }
    for (size_t r = 0; r < total_count; r++) {
        double used = 0;

        for (size_t set = 0; set < job->set_count; set++)
            used += (double)pods[set] * (double)pr_footprint_request(
                                            job->sets[set].shape->footprint, totals[r].resource);
        waste += weight_of(job, totals[r].resource) * (1 - PR_MIN(used / totals[r].amount, 1));
    }
    free(totals);
    return waste;
}

double pr_market_waste(const struct pr_market *market, const struct pr_trial *trial)
{
    int64_t pods[PR_MOST_POD_SETS] = { 0 };
    size_t offer;

    for (size_t i = 0; i < trial->placement.spot_count; i++) {
        const struct pr_spot *spot = &trial->placement.spots[i];

        if (pr_market_locate(market, spot->node, &offer) != SIZE_MAX)
            pods[spot->set] += spot->count;
    }
    return waste_of(market, market->offers, trial->bought, market->open_count, pods);
}

static size_t headroom_of(const struct pr_pool *pool)
{
    int64_t room = pool->group.max - pool->group.size - pool->unsent;

    return (size_t)PR_MAX(PR_MIN(room, PR_MOST_NEW_NODES), 0);
}

static void size_up(const struct pr_market *market, struct pr_offer *offer)
{
    const struct pr_job *job = market->job;
    int64_t enough = 0, most = 0;

    offer->waste = 1e9;
    offer->domains = pr_market_domains(market, offer->nodes[0]);
    for (size_t set = 0; set < job->set_count; set++) {
        int64_t count = job->sets[set].count, pods[PR_MOST_POD_SETS] = { 0 }, each;

        each = pr_fit_most_on_node(market->supply->cluster, job->sets[set].shape, offer->nodes[0]);
        if (each <= 0 || count <= 0)
            continue;
        offer->per_node[set] = pods[set] = PR_MIN(each, count);
        enough += (count + pods[set] - 1) / pods[set];
        most += count;
        offer->waste = PR_MIN(offer->waste, waste_of(market, offer, &(size_t){ 1 }, 1, pods));
    }
    offer->enough = (size_t)PR_MIN(enough, (int64_t)offer->headroom);
    offer->most = (size_t)PR_MIN(most, (int64_t)offer->headroom);
    offer->state = most > 0 ? PR_OFFER_OPEN : PR_OFFER_UNFIT;
}

static enum pr_offer_state appraise(struct pr_market *market, struct pr_offer *offer,
                                    const struct pr_buy_filter *filter)
{
    const struct pr_pool *pool = offer->pool;

    plan_nodes(market, offer, 1);
    if (offer->planned == 0)
        return PR_OFFER_SHAPELESS;
    size_up(market, offer);
    if (offer->state != PR_OFFER_OPEN ||
        (filter && !filter->allows(filter->context, offer->nodes[0], &offer->rank)))
        return PR_OFFER_UNFIT;
    if (pool->note_error)
        return PR_OFFER_UNREADABLE;
    if (pool->backed_off_until > market->supply->now.steady)
        return PR_OFFER_BACKED_OFF;
    return offer->headroom > 0 ? PR_OFFER_OPEN : PR_OFFER_FULL;
}

static int compare_offers(const void *a, const void *b)
{
    const struct pr_offer *left = a, *right = b;
    const struct pr_group *first = &left->pool->group, *second = &right->pool->group;

    if (left->state != right->state)
        return left->state < right->state ? -1 : 1;
    if (left->rank != right->rank)
        return left->rank < right->rank ? -1 : 1;
    if (first->priority != second->priority)
        return first->priority > second->priority ? -1 : 1;
    if (left->waste != right->waste)
        return left->waste < right->waste ? -1 : 1;
    if (first->price != second->price)
        return first->price < second->price ? -1 : 1;
    return strcmp(first->id, second->id);
}

void pr_market_gather_offers(struct pr_market *market, const struct pr_buy_filter *filter)
{
    for (const struct pr_pool *pool = market->supply->pools; pool; pool = pool->hh.next) {
        struct pr_offer offer = { .pool = pool };

        if (!pr_pool_exists(pool))
            continue;
        offer.headroom = headroom_of(pool);
        offer.state = appraise(market, &offer, filter);
        plan_nodes(market, &offer, 0);
        market->open_count += offer.state == PR_OFFER_OPEN;
        PR_APPEND(market->offers, market->offer_count) = offer;
    }
    if (market->offers)
        qsort(market->offers, market->offer_count, sizeof(*market->offers), compare_offers);
}

void pr_market_close(struct pr_market *market)
{
    for (size_t i = 0; i < market->offer_count; i++) {
        struct pr_offer *offer = &market->offers[i];

        plan_nodes(market, offer, 0);
        for (size_t n = 0; n < offer->node_count; n++)
            pr_cluster_unpin_node(market->supply->cluster, offer->nodes[n]);
        free(offer->nodes);
    }
    free(market->offers);
    free(market->base_ranks);
    free(market->origins);
}

struct pr_trial pr_market_new_trial(const struct pr_market *market)
{
    return (struct pr_trial){ .bought = pr_alloc_array(market->open_count, sizeof(size_t)) };
}

static void note_origin(struct pr_market *market, pr_node_id node, struct pr_origin origin)
{
    if (node >= market->origin_count) {
        size_t count = 2 * (size_t)node + 1;

        market->origins = pr_lengthen_array(market->origins, market->origin_count, count,
                                            sizeof(*market->origins));
        market->origin_count = count;
    }
    market->origins[node] = origin;
}

void pr_market_stage(struct pr_market *market, struct pr_trial *trial, struct pr_bitmap *candidates)
{
    pr_bitmap_copy(candidates, market->job->candidates);
    for (uint32_t i = 0; i < market->open_count; i++) {
        struct pr_offer *offer = &market->offers[i];

        plan_nodes(market, offer, PR_MIN(trial->bought[i], offer->planned));
        while (offer->planned < trial->bought[i] &&
               !pr_budget_spend(market->job->budget, EFFORT_PER_NODE)) {
            size_t before = offer->planned;

            plan_nodes(market, offer, before + 1);
            if (offer->planned == before)
                break;
        }
        trial->bought[i] = offer->planned;
        for (uint32_t n = 0; n < offer->planned; n++) {
            pr_bitmap_set(candidates, offer->nodes[n]);
            note_origin(market, offer->nodes[n], (struct pr_origin){ i + 1, n });
        }
    }
}

void pr_market_tally(struct pr_trial *trial)
{
    trial->placed = 0;
    for (size_t set = 0; set < PR_MOST_POD_SETS; set++)
        trial->placed += trial->placement.placed[set];
    free(trial->topology_value);
    trial->topology_value =
        trial->placement.topology_value ? pr_strdup(trial->placement.topology_value) : NULL;
}

void pr_market_try(struct pr_market *market, size_t preferred, struct pr_trial *trial)
{
    struct pr_bitmap candidates = { 0 };
    struct pr_job job = *market->job;
    int32_t *ranks;

    pr_market_stage(market, trial, &candidates);
    ranks =
        pr_alloc_array(PR_MAX(64 * candidates.word_count, market->base_rank_count), sizeof(*ranks));
    memcpy(ranks, market->base_ranks, market->base_rank_count * sizeof(*ranks));
    for (size_t i = 0; i < market->open_count; i++)
        for (size_t n = 0; n < trial->bought[i]; n++)
            ranks[market->offers[i].nodes[n]] =
                market->first_new_rank + (i == preferred ? 0 : (int32_t)i + 1);
    job.candidates = &candidates;
    job.ranks = ranks;
    trial->whole = pr_fit_place(market->supply->cluster, &job, &trial->placement);
    pr_market_tally(trial);
    free(ranks);
    pr_bitmap_free(&candidates);
}

/* An offer's nodes are alike, so the pods move to its first ones, and only those stay bought. */
static void close_ranks(const struct pr_market *market, struct pr_trial *trial)
{
    const struct pr_cluster *cluster = market->supply->cluster;
    size_t *moved = pr_alloc_array(market->origin_count, sizeof(*moved)), offer;
    bool renamed = false;

    memset(trial->bought, 0, market->open_count * sizeof(*trial->bought));
    for (size_t i = 0; i < trial->placement.spot_count; i++) {
        struct pr_spot *spot = &trial->placement.spots[i];
        pr_node_id node = spot->node;

        if (pr_market_locate(market, node, &offer) == SIZE_MAX)
            continue;
        if (!moved[node])
            moved[node] = ++trial->bought[offer];
        spot->node = market->offers[offer].nodes[moved[node] - 1];
        if (!renamed && pr_same_text(trial->topology_value, pr_node_name(cluster, node))) {
            free(trial->topology_value);
            trial->topology_value = pr_strdup(pr_node_name(cluster, spot->node));
            renamed = true;
        }
    }
    free(moved);
}

bool pr_market_drop_unused(struct pr_market *market, struct pr_trial *trial)
{
    struct pr_bitmap candidates = { 0 };
    struct pr_job job = *market->job;
    bool valid;

    close_ranks(market, trial);
    pr_market_stage(market, trial, &candidates);
    job.candidates = &candidates;
    job.ranks = NULL;
    valid = pr_fit_verify(market->supply->cluster, &job, trial->placement.spots,
                          trial->placement.spot_count);
    pr_bitmap_free(&candidates);
    return valid;
}

bool pr_market_improve(struct pr_market *market, size_t preferred, struct pr_trial *trial,
                       int64_t least, struct pr_trial *best)
{
    bool better = false;

    if (!pr_budget_spend(market->job->budget, 0)) {
        pr_market_try(market, preferred, trial);
        better = trial->placed >= least && pr_market_drop_unused(market, trial);
    }
    pr_market_free_trial(better ? best : trial);
    if (better)
        *best = *trial;
    return better;
}

void pr_market_free_trial(struct pr_trial *trial)
{
    pr_placement_free(&trial->placement);
    free(trial->topology_value);
    free(trial->bought);
    *trial = (struct pr_trial){ 0 };
}
