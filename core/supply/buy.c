/* Choosing what to buy. Each plausible group gets a turn as the preferred one; the purchase that
 * results is trimmed, and the best of them is ordered. */
#include "supply/market.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "fit/background.h"

enum {
    MOST_TURNS = 12,
    FIRST_WIDTH = 16,
    MAX_VAIN_TRIMS = 12, /* in a row; the offers that are used last have the spare nodes */
    SPARE_DIVISOR = 8,
};

/* What purchases are compared by, in this order. */
struct score {
    int64_t placed;
    double rank;     /* the mean over the pods on new nodes */
    double priority; /* likewise */
    double price;    /* 0 if that of some node is unknown */
    double waste;
    size_t nodes;
};

static void replace_trial(struct pr_trial *trial, struct pr_trial *better)
{
    pr_market_free_trial(trial);
    *trial = *better;
    *better = (struct pr_trial){ 0 };
}

/* Tries the preferred offer with the first `width`, and keeps the result if it places more. With
 * `generous` there is a node for each pod, since rules between pods may need more than resources
 * do. */
static void try_offers(struct pr_market *market, size_t preferred, size_t width, bool generous,
                       struct pr_trial *best)
{
    struct pr_trial trial = pr_market_new_trial(market);
    bool is_new = !generous;

    for (size_t i = 0; i < market->open_count; i++) {
        const struct pr_offer *offer = &market->offers[i];

        if (i < width || i == preferred) {
            trial.bought[i] = generous ? offer->most : offer->enough;
            is_new |= offer->most > offer->enough;
        }
    }
    if (is_new && !best->whole)
        (void)pr_market_improve(market, preferred, &trial, best->placed + 1, best);
    else
        pr_market_free_trial(&trial);
}

/* Planning the nodes of every group is dear, and the best few usually do. */
static void try_ever_more_offers(struct pr_market *market, size_t preferred, bool generous,
                                 struct pr_trial *best)
{
    for (size_t width = FIRST_WIDTH;; width *= 2) {
        try_offers(market, preferred, width, generous, best);
        if (best->whole || width >= market->open_count)
            return;
    }
}

static bool try_fewer(struct pr_market *market, size_t preferred, size_t offer, size_t count,
                      struct pr_trial *best)
{
    struct pr_trial trial = pr_market_new_trial(market);

    memcpy(trial.bought, best->bought, market->open_count * sizeof(*trial.bought));
    trial.bought[offer] = count;
    return pr_market_improve(market, preferred, &trial, best->placed, best);
}

/* Spreading uses every node that it is offered, and pods may fit beside those of another set.
 * Returns whether a node was saved. */
static bool trim(struct pr_market *market, size_t preferred, size_t offer, struct pr_trial *best)
{
    size_t low = 0;

    if (!best->bought[offer] || !try_fewer(market, preferred, offer, best->bought[offer] - 1, best))
        return false;
    while (low < best->bought[offer]) {
        size_t middle = (low + best->bought[offer]) / 2;

        if (!try_fewer(market, preferred, offer, middle, best))
            low = middle + 1;
    }
    return true;
}

static void take_turn(struct pr_market *market, size_t preferred, struct pr_trial *trial)
{
    size_t vain = 0;

    try_offers(market, preferred, 0, false, trial);
    try_offers(market, preferred, 0, true, trial);
    if (market->open_count > 1) {
        pr_market_balance(market, preferred, trial);
        try_ever_more_offers(market, preferred, false, trial);
        try_ever_more_offers(market, preferred, true, trial);
    }
    if (!trial->bought || (!trial->whole && !market->job->partial))
        return;
    for (size_t i = market->open_count; i-- > 0 && vain < MAX_VAIN_TRIMS;)
        if (i != preferred && trial->bought[i])
            vain = trim(market, preferred, i, trial) ? 0 : vain + 1;
    (void)trim(market, preferred, preferred, trial);
}

static struct score score_of(struct pr_market *market, struct pr_trial *trial)
{
    struct score score = { .placed = trial->placed };
    bool priced = true;
    double pods = 0;
    size_t offer;

    if (!pr_market_drop_unused(market, trial))
        return (struct score){ 0 };
    for (size_t i = 0; i < trial->placement.spot_count; i++) {
        const struct pr_spot *spot = &trial->placement.spots[i];

        if (pr_market_locate(market, spot->node, &offer) == SIZE_MAX)
            continue;
        pods += (double)spot->count;
        score.rank += (double)spot->count * market->offers[offer].rank;
        score.priority += (double)spot->count * (double)market->offers[offer].pool->group.priority;
    }
    for (size_t i = 0; i < market->open_count; i++) {
        double price = market->offers[i].pool->group.price;

        score.nodes += trial->bought[i];
        score.price += (double)trial->bought[i] * price;
        priced &= trial->bought[i] == 0 || price > 0;
    }
    score.rank /= PR_MAX(pods, 1);
    score.priority /= PR_MAX(pods, 1);
    score.price = priced ? score.price : 0;
    score.waste = pr_market_waste(market, trial);
    return score;
}

static bool differ(double a, double b)
{
    return fabs(a - b) > 1e-9 * PR_MAX(fabs(a), 1);
}

static bool is_better(const struct score *a, const struct score *b)
{
    if (a->placed != b->placed)
        return a->placed > b->placed;
    if (differ(a->rank, b->rank))
        return a->rank < b->rank;
    if (differ(a->priority, b->priority))
        return a->priority > b->priority;
    if (a->price > 0 && b->price > 0 && differ(a->price, b->price))
        return a->price < b->price;
    if (differ(a->waste, b->waste))
        return a->waste < b->waste;
    return a->nodes < b->nodes;
}

/* By resources alone: spares the trials for a job that is far too large. */
static bool could_fit(const struct pr_market *market)
{
    const struct pr_job *job = market->job;

    for (size_t set = 0; set < job->set_count; set++) {
        int64_t missing = job->sets[set].count;

        for (size_t i = 0; i < market->open_count; i++)
            missing -= (int64_t)market->offers[i].headroom * market->offers[i].per_node[set];
        PR_BITMAP_EACH (node, job->candidates) {
            if (missing <= 0 || pr_budget_spend(job->budget, 1))
                break;
            missing -= pr_fit_most_on_node(market->supply->cluster, job->sets[set].shape, node);
        }
        if (missing > 0)
            return false;
    }
    return true;
}

/* `best` comes in as the placement without new nodes. */
static void shop(struct pr_market *market, bool partial, struct pr_trial *best)
{
    struct score best_score = { .placed = best->placed };
    int64_t without = best->placed;

    free(best->bought);
    best->bought = pr_alloc_array(market->open_count, sizeof(size_t));
    if (!partial && !could_fit(market))
        return;
    for (size_t turn = 0; turn < PR_MIN(market->open_count, MOST_TURNS); turn++) {
        struct pr_trial trial = { .placed = without };

        take_turn(market, turn, &trial);
        if (trial.bought && (trial.whole || partial)) {
            struct score score = score_of(market, &trial);

            if (score.placed > without && is_better(&score, &best_score)) {
                best_score = score;
                replace_trial(best, &trial);
            }
        }
        pr_market_free_trial(&trial);
    }
}

struct order_id {
    char text[12];
};

static struct order_id new_order_id(const struct pr_supply *supply, const struct pr_pool *pool,
                                    uint64_t seed)
{
    uint64_t hash = seed ^ pr_stable_hash(pool->id) ^ pr_stable_hash(supply->shard) << 1;
    struct order_id id;

    do {
        hash = (hash ^ hash >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
        (void)snprintf(id.text, sizeof(id.text), "%010" PRIx64, hash >> 24);
    } while (pr_wish_find(supply, pool->id, id.text) || pr_note_find(&pool->note, id.text));
    return id;
}

static bool uses_all_slots(const struct pr_supply *supply, const struct pr_order *order,
                           const struct pr_bitmap *used)
{
    const struct pr_wish *wish = pr_wish_find(supply, order->group, order->id);
    bool all = wish != NULL;

    for (size_t i = 0; all && i < wish->count; i++) {
        char *name = pr_slot_name(order->group, order->id, i);

        all = pr_bitmap_has(used,
                            pr_cluster_find_node(supply->cluster, pr_supply_resolve(supply, name)));
        free(name);
    }
    return all;
}

/* A grant keeps all of its orders' nodes. So an earlier order that the job, placed anew, no longer
 * fills leaves the record: its slots that are still booked stay, and the rest go back. */
static void drop_spare_orders(const struct pr_supply *supply, const struct pr_placement *placement,
                              struct pr_record *record)
{
    struct pr_bitmap used = { 0 };
    size_t left = 0;

    for (size_t i = 0; record->order_count > 0 && i < placement->spot_count; i++)
        pr_bitmap_set(&used, placement->spots[i].node);
    for (size_t i = 0; i < record->order_count; i++) {
        struct pr_order order = record->orders[i];

        if (uses_all_slots(supply, &order, &used)) {
            record->orders[left++] = order;
        } else {
            pr_unintern(order.group);
            pr_unintern(order.id);
        }
    }
    record->order_count = left;
    pr_bitmap_free(&used);
}

static void write_record(const struct pr_market *market, const struct pr_trial *trial,
                         uint64_t seed, struct pr_record *record, const char **topology_value)
{
    struct order_id *ids = pr_alloc_array(market->open_count, sizeof(*ids));
    char *value = trial->topology_value ? pr_strdup(trial->topology_value) : NULL;

    drop_spare_orders(market->supply, &trial->placement, record);
    for (size_t i = 0; i < market->open_count; i++) {
        const struct pr_pool *pool = market->offers[i].pool;
        struct pr_order order = { .from = pool->group.size + pool->unsent };

        if (trial->bought[i] == 0)
            continue;
        ids[i] = new_order_id(market->supply, pool, seed);
        order.group = pr_intern(pool->id);
        order.id = pr_intern(ids[i].text);
        order.to = order.from + (int64_t)trial->bought[i];
        pr_record_add_order(record, &order);
        pr_unintern(order.group);
        pr_unintern(order.id);
    }
    for (size_t i = 0; i < trial->placement.spot_count; i++) {
        const struct pr_spot *spot = &trial->placement.spots[i];
        const char *name = pr_node_name(market->supply->cluster, spot->node), *place;
        size_t offer, index = pr_market_locate(market, spot->node, &offer);
        char *slot = index == SIZE_MAX
                         ? NULL
                         : pr_slot_name(market->offers[offer].pool->id, ids[offer].text, index);

        place = pr_intern(slot ? slot : name);
        pr_record_place(record, spot->set, place, spot->count);
        if (pr_same_text(value, name)) { /* the key is the hostname */
            free(value);
            value = pr_strdup(place);
        }
        pr_unintern(place);
        free(slot);
    }
    if (topology_value && market->job->topology_key)
        *topology_value = pr_intern(value);
    free(value);
    free(ids);
}

struct shopping {
    struct pr_market market;
    const struct pr_purchase *purchase;
    struct pr_job job; /* the market's, with the budget of the moment */
    struct pr_trial best;
    bool gathered;
};

static void gather(struct shopping *shopping)
{
    if (!shopping->gathered && shopping->market.supply->connected)
        pr_market_gather_offers(&shopping->market, shopping->purchase->filter);
    shopping->gathered = true;
}

static void run_shopping(void *data, const struct pr_job *job)
{
    struct shopping *shopping = data;
    struct pr_market *market = &shopping->market;

    shopping->job.budget = job->budget;
    pr_market_free_trial(&shopping->best);
    shopping->best = pr_market_new_trial(market);
    pr_market_try(market, 0, &shopping->best);
    /* Gathering calls the plugin, which must not be left to the background. */
    if (!shopping->best.whole || pr_budget_spend(job->budget, 0)) {
        gather(shopping);
        shop(market, job->partial, &shopping->best);
    }
    shopping->job.budget = NULL;
}

static void save_shopping(void *data, struct pr_buffer *output)
{
    const struct shopping *shopping = data;
    const struct pr_market *market = &shopping->market;

    for (size_t i = 0; i < market->open_count; i++) {
        if (shopping->best.bought[i]) {
            pr_save_number(output, (int64_t)shopping->best.bought[i]);
            pr_save_text(output, market->offers[i].pool->id);
        }
    }
    pr_save_number(output, 0);
    pr_placement_save(market->supply->cluster, &shopping->best.placement, shopping->best.whole,
                      output);
}

/* With `spare`, some more new nodes stand by for the pods that have lost their room. */
static bool resume_with(struct shopping *shopping, struct pr_job job, const char *saved, bool spare)
{
    struct pr_market *market = &shopping->market;
    struct pr_trial *trial = &shopping->best;
    struct pr_bitmap candidates = { 0 };
    size_t count;

    pr_market_free_trial(trial);
    *trial = pr_market_new_trial(market);
    while ((count = (size_t)pr_load_number(&saved))) {
        const char *id = pr_load_text(&saved);

        count += spare ? count / SPARE_DIVISOR + 1 : 0;
        for (size_t i = 0; i < market->open_count; i++)
            if (strcmp(market->offers[i].pool->id, id) == 0)
                trial->bought[i] = PR_MIN(count, market->offers[i].headroom);
    }
    pr_market_stage(market, trial, &candidates);
    job.candidates = &candidates;
    job.ranks = NULL;
    bool resumed =
        pr_placement_resume(market->supply->cluster, &job, saved, &trial->placement, &trial->whole);

    pr_market_tally(trial);
    pr_bitmap_free(&candidates);
    return resumed && ((!trial->whole && !job.partial) || pr_market_drop_unused(market, trial));
}

static bool resume_shopping(void *data, const struct pr_job *job, const char *saved)
{
    gather(data);
    return resume_with(data, *job, saved, false) || resume_with(data, *job, saved, true);
}

bool pr_supply_buy(struct pr_supply *supply, const struct pr_purchase *purchase,
                   struct pr_record *record, const char **topology_value, struct pr_buffer *why)
{
    struct shopping shopping = { .purchase = purchase, .job = *purchase->job };
    struct pr_market *market = &shopping.market;
    struct pr_trial *best = &shopping.best;
    struct pr_job job = *purchase->job;

    job.partial = shopping.job.partial = purchase->partial;
    shopping.job.background = NULL;
    pr_market_open(market, supply, &shopping.job);
    bool answered = pr_background_search(
        &(struct pr_resumable){ job.partial ? PR_SEARCH_BUY_PART : PR_SEARCH_BUY, &job, &shopping,
                                run_shopping, save_shopping, resume_shopping });
    bool whole = answered && best->whole;

    if (answered && !whole && supply->connected && why)
        pr_market_describe_limits(market, &best->placement, why);
    if (whole || (answered && purchase->partial))
        write_record(market, best, purchase->seed, record, topology_value);
    pr_market_free_trial(best);
    pr_market_close(market);
    return whole;
}
