/* A job may have a hundred rules that each match most of 150,000 pods. So each footprint is matched
 * once, to a mask of queries, and each node adds up its pods' masks in bit-sliced counters: word n
 * holds binary digit n of all 64 counts, and one addition serves every query. */
#include "fit/pod_counts.h"

#include <stdlib.h>

#include "fit/selector_set.h"

/* Far above any skew, and low enough that a node's sum fits in the digits. */
#define MAX_OCCUPANT_COUNT (INT64_C(1) << 40)

enum {
    /* In the budget's units, an occupant costs 1 for so many queries, and no more for further ones.
     */
    QUERIES_PER_EFFORT = 4,
    MAX_DIGITS = 63,
    CACHE_BITS = 8,
    PREFETCH_DISTANCE = 8,
};

struct pr_counted_node {
    pr_node_id id;
    uint32_t digit_count;
};

struct matcher {
    struct pr_pod_counts *counts;
    const struct pr_cluster *cluster;
    struct pr_selector_set *selectors; /* NULL if the queries go by traits */
    /* Direct-mapped caches of the queries that a namespace, or shared traits, pass. */
    struct cached_mask {
        const void *key;
        uint64_t mask;
    } namespaces[1 << CACHE_BITS], traits[1 << CACHE_BITS];
};

static uint64_t bit_of(size_t query)
{
    return UINT64_C(1) << query;
}

static struct cached_mask *slot_of(struct cached_mask *cache, const void *key)
{
    return &cache[(uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
}

static uint64_t match_namespace(struct matcher *matcher, const char *name)
{
    struct cached_mask *slot = slot_of(matcher->namespaces, name);

    if (slot->key != name) {
        *slot = (struct cached_mask){ name, 0 };
        for (size_t i = 0; i < matcher->counts->query_count; i++)
            if (pr_query_matches_namespace(matcher->cluster, &matcher->counts->queries[i], name))
                slot->mask |= bit_of(i);
    }
    return slot->mask;
}

static uint64_t match_traits(struct matcher *matcher, const struct pr_traits *traits)
{
    struct cached_mask *slot = slot_of(matcher->traits, traits);

    if (slot->key != traits) {
        *slot = (struct cached_mask){ traits, 0 };
        for (size_t i = 0; i < matcher->counts->query_count; i++)
            if (pr_query_matches_traits(matcher->cluster, &matcher->counts->queries[i], traits,
                                        false))
                slot->mask |= bit_of(i);
    }
    return slot->mask;
}

static void match_footprint(struct matcher *matcher, uint32_t id)
{
    struct pr_pod_counts *counts = matcher->counts;
    const struct pr_cluster *cluster = matcher->cluster;
    const struct pr_footprint *pod = cluster->presences[id].footprint;
    uint64_t mask = pod ? match_namespace(matcher, pod->namespace_name) : 0;

    if (mask)
        mask &= matcher->selectors ? ~pr_selector_set_failed(matcher->selectors, pod->labels)
                                   : match_traits(matcher, pod->traits);
    if (!mask)
        return;
    if (!counts->masks)
        counts->masks = pr_alloc_array(cluster->presence_limit, sizeof *counts->masks);
    counts->masks[id] = mask;
    if (counts->presences <= cluster->node_limit) {
        pr_bitmap_set(&counts->matched, id);
        counts->presences += cluster->presences[id].node_count;
    }
}

/* Distinct footprints, and their labels, miss the processor's cache. */
static void prefetch_after(const struct pr_cluster *cluster, uint32_t id)
{
    if (id + 2 * PREFETCH_DISTANCE >= cluster->presence_limit)
        return;
    const struct pr_footprint *near = cluster->presences[id + PREFETCH_DISTANCE].footprint;

    __builtin_prefetch(cluster->presences[id + 2 * PREFETCH_DISTANCE].footprint);
    __builtin_prefetch(near ? near->labels : NULL);
}

static void match_by_labels(struct matcher *matcher)
{
    struct pr_masked_selector *selectors = NULL;
    size_t count = 0;

    for (size_t i = 0; i < matcher->counts->query_count; i++) {
        const struct pr_pod_query *query = &matcher->counts->queries[i];

        for (size_t k = 0; k < query->term_count; k++)
            PR_APPEND(selectors, count) =
                (struct pr_masked_selector){ query->terms[k].selector, bit_of(i) };
        if (query->spread)
            PR_APPEND(selectors, count) =
                (struct pr_masked_selector){ query->spread->selector, bit_of(i) };
    }
    matcher->selectors = pr_selector_set_create(selectors, count);
    for (uint32_t id = 0; id < matcher->cluster->presence_limit; id++) {
        prefetch_after(matcher->cluster, id);
        match_footprint(matcher, id);
    }
    pr_selector_set_destroy(matcher->selectors);
    free(selectors);
}

static void match_by_traits(struct matcher *matcher)
{
    struct pr_bitmap footprints = { 0 };

    for (size_t i = 0; i < matcher->counts->query_count; i++)
        pr_bitmap_or(&footprints,
                     pr_query_footprints(matcher->cluster, &matcher->counts->queries[i]));
    PR_BITMAP_EACH (id, &footprints)
        match_footprint(matcher, id);
    pr_bitmap_free(&footprints);
}

static pr_set_mask sets_on_expendables(const struct pr_pod_counts *counts,
                                       const struct pr_cycle *cycle)
{
    const struct pr_cluster *cluster = cycle->cluster;
    uint64_t unmet = 0;
    pr_set_mask sets = 0;

    for (size_t i = 0; counts->masks && i < counts->query_count; i++)
        if ((counts->queries[i].spread || counts->queries[i].kind == PR_CAUSE_AFFINITY) &&
            cycle->sets[counts->queries[i].set].preempts_below != PR_PREEMPTS_NONE)
            unmet |= bit_of(i);
    PR_BITMAP_EACH (id, &cluster->with_expendables) {
        for (size_t i = 0; unmet && i < cluster->nodes[id].expendable_count; i++) {
            uint64_t met = unmet & counts->masks[cluster->nodes[id].expendables[i].footprint->id];

            for (unmet &= ~met; met; met &= met - 1)
                sets |= PR_SET_BIT(counts->queries[__builtin_ctzll(met)].set);
        }
    }
    return sets;
}

pr_set_mask pr_pod_counts_match(struct pr_pod_counts *counts, struct pr_cycle *cycle)
{
    struct matcher matcher = { .counts = counts, .cluster = cycle->cluster };

    if (pr_cycle_spend(cycle, cycle->cluster->presence_limit))
        return 0;
    if (pr_query_footprints(cycle->cluster, &counts->queries[0]))
        match_by_traits(&matcher);
    else
        match_by_labels(&matcher);
    return sets_on_expendables(counts, cycle);
}

/* One node's counts. */
struct counter {
    uint64_t digits[MAX_DIGITS];
    uint32_t digit_count; /* enough for `total` */
    int64_t total;        /* no count is higher */
};

/* Adds `count` to the count of each query in the mask. */
static void add(struct counter *counter, uint64_t mask, int64_t count)
{
    uint64_t carry = 0;

    for (counter->total += count; counter->total >> counter->digit_count;)
        counter->digits[counter->digit_count++] = 0;
    for (uint32_t digit = 0; digit < counter->digit_count; digit++) {
        uint64_t old = counter->digits[digit], added = mask * (uint64_t)(count >> digit & 1);

        counter->digits[digit] = old ^ added ^ carry;
        carry = (old & added) | (carry & (old ^ added));
    }
}

static void decrement(struct counter *counter, uint64_t mask)
{
    for (uint32_t digit = 0; digit < counter->digit_count; digit++) {
        counter->digits[digit] ^= mask;
        mask &= counter->digits[digit];
    }
}

/* All but `priority` are masks of queries. */
struct counting_pass {
    struct pr_pod_counts *counts;
    struct pr_cycle *cycle;
    uint64_t counting, spreads, evicting;
    int32_t priority;       /* of the latest expendable pod */
    uint64_t evicting_such; /* pods of that priority */
};

static uint64_t queries_that_evict(struct counting_pass *pass, int32_t priority)
{
    if (priority != pass->priority) {
        pass->priority = priority;
        pass->evicting_such = 0;
        for (size_t i = 0; i < pass->counts->query_count; i++)
            if (priority < pass->cycle->sets[pass->counts->queries[i].set].preempts_below)
                pass->evicting_such |= pass->evicting & bit_of(i);
    }
    return pass->evicting_such;
}

static void count_node(struct counting_pass *pass, pr_node_id id)
{
    struct pr_pod_counts *counts = pass->counts;
    const struct pr_node *node = &pass->cycle->cluster->nodes[id];
    struct counter counter;
    uint64_t run_mask = 0; /* adjacent occupants with one mask are added together */
    int64_t run_count = 0;

    counter.total = counter.digit_count = 0;
    /* Each node's occupants miss the processor's cache, and a job's nodes tend to be neighbors. */
    if (id + PREFETCH_DISTANCE < pass->cycle->cluster->node_limit)
        pr_occupants_prefetch(node + PREFETCH_DISTANCE);
    /* With distinct footprints, each of these reads misses the processor's cache. */
    for (size_t i = 0; i < node->occupant_count; i++)
        __builtin_prefetch(&counts->masks[node->occupants[i].footprint->id]);
    for (size_t i = 0; i < node->occupant_count; i++) {
        const struct pr_occupant *occupant = &node->occupants[i];
        uint64_t mask = counts->masks[occupant->footprint->id] & pass->counting;

        if (occupant->role == PR_ROLE_TERMINATING)
            mask &= ~pass->spreads;
        if (!mask || !pr_cycle_counts_role(pass->cycle, occupant->role))
            continue;
        if (mask != run_mask) {
            add(&counter, run_mask, run_count);
            run_mask = mask;
            run_count = 0;
            counts->met |= mask;
        }
        run_count += PR_MIN(occupant->count, MAX_OCCUPANT_COUNT);
    }
    add(&counter, run_mask, run_count);
    if (!counter.total)
        return;
    for (size_t i = 0; pass->evicting && i < node->expendable_count; i++)
        decrement(&counter, counts->masks[node->expendables[i].footprint->id] &
                                queries_that_evict(pass, node->expendables[i].priority));
    PR_APPEND(counts->nodes, counts->node_count) =
        (struct pr_counted_node){ id, counter.digit_count };
    for (uint32_t digit = 0; digit < counter.digit_count; digit++)
        PR_APPEND(counts->digits, counts->digit_count) = counter.digits[digit];
}

void pr_pod_counts_count(struct pr_pod_counts *counts, struct pr_cycle *cycle, uint64_t evicting)
{
    const struct pr_cluster *cluster = cycle->cluster;
    struct counting_pass pass = { counts, cycle, .evicting = evicting, .priority = INT32_MAX };
    struct pr_bitmap nodes = { 0 };

    for (size_t i = 0; i < counts->query_count; i++) {
        pass.counting |= pr_query_counts_pods(&counts->queries[i]) ? bit_of(i) : 0;
        pass.spreads |= counts->queries[i].spread ? bit_of(i) : 0;
    }
    if (!pass.counting)
        return;
    if (counts->presences > cluster->node_limit) {
        size_t weight = PR_MIN(counts->query_count, QUERIES_PER_EFFORT);

        for (pr_node_id id = 0; id < cluster->node_limit; id++)
            if (!pr_cycle_spend(cycle,
                                cluster->nodes[id].occupant_count * weight / QUERIES_PER_EFFORT))
                count_node(&pass, id);
        return;
    }
    PR_BITMAP_EACH (id, &counts->matched)
        for (size_t i = 0; i < cluster->presences[id].node_count; i++)
            pr_bitmap_set(&nodes, pr_presence_nodes(cluster, &cluster->presences[id])[i]);
    PR_BITMAP_EACH (id, &nodes)
        count_node(&pass, id);
    pr_bitmap_free(&nodes);
}

int64_t *pr_pod_counts_of(const struct pr_pod_counts *counts, const struct pr_cluster *cluster,
                          size_t query)
{
    if (!(counts->met & bit_of(query)))
        return NULL;
    int64_t *by_node = pr_alloc_array(cluster->node_limit, sizeof *by_node);
    const uint64_t *digits = counts->digits;

    for (size_t i = 0; i < counts->node_count; i++) {
        uint64_t count = 0;

        for (uint32_t digit = counts->nodes[i].digit_count; digit--;)
            count = 2 * count + ((digits[digit] & bit_of(query)) != 0);
        by_node[counts->nodes[i].id] = (int64_t)count;
        digits += counts->nodes[i].digit_count;
    }
    return by_node;
}

void pr_pod_counts_free(struct pr_pod_counts *counts)
{
    pr_bitmap_free(&counts->matched);
    free(counts->masks);
    free(counts->nodes);
    free(counts->digits);
}
