/* Finds the rules between pods that bind a job's sets, and counts the cluster's pods for each. */
#include <stdlib.h>
#include <string.h>

#include "fit/pod_counts.h"
#include "fit/spread_domains.h"

enum {
    RECENT_TRAITS = 251
};

struct relations {
    struct pr_cycle *cycle;
    struct pr_pod_counts *batches;
    size_t batch_count;
    size_t open_batches[2]; /* by labels and by traits: an index plus 1, or 0 */
    struct batched_query {
        size_t batch, index;
    } * queries; /* in the order of the sets' rules */
    size_t query_count;
    /* For each set, the topology keys by which other pods' anti-affinity repels it. They are sorted
     * by name, so that rules do not depend on the order of arrival. */
    struct keys {
        const char **items;
        size_t count;
    } repelling[PR_MAX_POD_SETS];
    struct pr_spread_domains spread_domains;
};

static void add_key(struct keys *keys, const char *key)
{
    size_t at = 0;

    while (at < keys->count && keys->items[at] != key)
        at++;
    if (at < keys->count)
        return;
    PR_APPEND(keys->items, keys->count) = key;
    for (; at > 0 && strcmp(keys->items[at - 1], key) > 0; at--)
        keys->items[at] = keys->items[at - 1];
    keys->items[at] = key;
}

/* `own` is the bit of the pod's set if it is one of the job's, else 0. */
static void note_repelling_keys(struct relations *relations, const struct pr_traits *traits,
                                pr_set_mask own)
{
    const struct pr_cycle *cycle = relations->cycle;

    for (size_t i = 0; i < traits->anti_affinity_count; i++) {
        const struct pr_pod_term *term = &traits->anti_affinity[i];

        for (uint32_t set = 0; set < cycle->set_count; set++)
            if (cycle->sets[set].pod_info && PR_SET_BIT(set) != own &&
                pr_term_selects(cycle->cluster, term, cycle->sets[set].pod_info->footprint, own))
                add_key(&relations->repelling[set], term->topology_key);
    }
}

static void find_repelling_keys(struct relations *relations)
{
    const struct pr_cycle *cycle = relations->cycle;
    const struct pr_cluster *cluster = cycle->cluster;
    /* A workload's pods share their traits, even if each has labels of its own. */
    const struct pr_traits *recent[RECENT_TRAITS] = { 0 };

    PR_BITMAP_EACH (id, &cluster->with_anti_affinity) {
        const struct pr_traits *traits = cluster->presences[id].footprint->traits;

        if (recent[(uintptr_t)traits % RECENT_TRAITS] != traits)
            note_repelling_keys(relations, traits, 0);
        recent[(uintptr_t)traits % RECENT_TRAITS] = traits;
    }
    PR_BITMAP_EACH (id, &cluster->nominated)
        for (size_t i = 0; i < cluster->nodes[id].nominee_count; i++)
            note_repelling_keys(relations, cluster->nodes[id].nominees[i].footprint->traits, 0);
    for (uint32_t set = 0; set < cycle->set_count; set++)
        if (cycle->sets[set].pod_info)
            note_repelling_keys(relations, cycle->sets[set].pod_info->footprint->traits,
                                PR_SET_BIT(set));
}

static void add_query(struct relations *relations, uint32_t set, struct pr_pod_query query)
{
    if (pr_cycle_spend(relations->cycle, 0))
        return;
    /* The first of several spreads needs the topologies of all, which could overrun the budget. */
    if (query.spread && relations->cycle->sets[set].pod_info->spread_count > 1)
        (void)pr_cycle_topology(relations->cycle, query.subject);
    /* A key that no node has keeps nobody apart, and a pod may name any number of those. */
    if ((query.kind == PR_CAUSE_ANTI_AFFINITY || query.kind == PR_CAUSE_REPELLED) &&
        !pr_cycle_topology(relations->cycle, query.subject)->domain_count)
        return;
    size_t *open =
        &relations->open_batches[pr_query_footprints(relations->cycle->cluster, &query) != NULL];

    if (!*open || relations->batches[*open - 1].query_count == PR_QUERIES_PER_BATCH) {
        PR_APPEND(relations->batches, relations->batch_count) = (struct pr_pod_counts){ 0 };
        *open = relations->batch_count;
    }
    struct pr_pod_counts *batch = &relations->batches[*open - 1];

    query.set = set;
    query.pod_info = relations->cycle->sets[set].pod_info;
    PR_APPEND(relations->queries, relations->query_count) =
        (struct batched_query){ *open - 1, batch->query_count };
    batch->queries[batch->query_count++] = query;
}

static void add_mount_queries(struct relations *relations, uint32_t set)
{
    const struct pr_footprint *pod = relations->cycle->sets[set].pod_info->footprint;
    bool has_disk = false;

    for (size_t i = 0; i < pod->traits->mount_count; i++) {
        const struct pr_mount *mount = &pod->traits->mounts[i];

        if (mount->kind != PR_MOUNT_CLAIM) {
            has_disk |= mount->kind != PR_MOUNT_EPHEMERAL;
            continue;
        }
        const struct pr_claim *claim = pr_cluster_object(
            relations->cycle->cluster, PR_KIND_VOLUME_CLAIM, pod->namespace_name, mount->name);

        if (claim && (claim->access_modes & PR_READ_WRITE_ONCE_POD))
            add_query(
                relations, set,
                (struct pr_pod_query){ .kind = PR_CAUSE_CLAIM_IN_USE, .subject = mount->name });
    }
    if (has_disk)
        add_query(relations, set, (struct pr_pod_query){ .kind = PR_CAUSE_DISK });
}

static void add_queries(struct relations *relations, uint32_t set)
{
    const struct pr_pod_info *pod_info = relations->cycle->sets[set].pod_info;
    const struct pr_traits *traits = pod_info->footprint->traits;

    if (traits->port_count)
        add_query(relations, set, (struct pr_pod_query){ .kind = PR_CAUSE_PORT });
    add_mount_queries(relations, set);
    if (pod_info->affinity_count)
        add_query(relations, set,
                  (struct pr_pod_query){ .kind = PR_CAUSE_AFFINITY,
                                         .terms = pod_info->affinity,
                                         .term_count = pod_info->affinity_count });
    for (size_t i = 0; i < traits->anti_affinity_count; i++)
        add_query(relations, set,
                  (struct pr_pod_query){ .kind = PR_CAUSE_ANTI_AFFINITY,
                                         .subject = traits->anti_affinity[i].topology_key,
                                         .terms = &traits->anti_affinity[i],
                                         .term_count = 1 });
    for (size_t i = 0; i < relations->repelling[set].count; i++)
        add_query(relations, set,
                  (struct pr_pod_query){ .kind = PR_CAUSE_REPELLED,
                                         .subject = relations->repelling[set].items[i] });
    for (size_t i = 0; i < pod_info->spread_count; i++)
        add_query(relations, set,
                  (struct pr_pod_query){ .kind = PR_CAUSE_SPREAD,
                                         .subject = pod_info->spreads[i].topology_key,
                                         .spread = &pod_info->spreads[i] });
}

/* By node; NULL if there are none. */
static int64_t *count_nominees(const struct pr_cycle *cycle, const struct pr_pod_query *query)
{
    const struct pr_cluster *cluster = cycle->cluster;
    int64_t *counts = NULL;

    PR_BITMAP_EACH (id, &cluster->nominated) {
        for (size_t i = 0; i < cluster->nodes[id].nominee_count; i++) {
            const struct pr_ranked_pod *nominee = &cluster->nodes[id].nominees[i];

            if (!pr_cycle_counts_nominee(cycle, query->set, nominee) ||
                !pr_query_matches(cluster, query, nominee->footprint, false))
                continue;
            if (!counts)
                counts = pr_alloc_array(cluster->node_limit, sizeof *counts);
            counts[id]++;
        }
    }
    return counts;
}

static pr_set_mask find_matching_sets(const struct pr_cycle *cycle,
                                      const struct pr_pod_query *query)
{
    pr_set_mask sets = 0;

    for (uint32_t set = 0; set < cycle->set_count; set++)
        if (cycle->sets[set].pod_info &&
            pr_query_matches(cycle->cluster, query, cycle->sets[set].pod_info->footprint, true))
            sets |= PR_SET_BIT(set);
    return sets;
}

static const struct pr_topology *topology_of(struct relations *relations,
                                             const struct pr_pod_query *query, const char *subject,
                                             const int64_t *counts)
{
    struct pr_cycle *cycle = relations->cycle;

    switch (query->kind) {
    case PR_CAUSE_PORT:
    case PR_CAUSE_DISK:
        return pr_cycle_keep_topology(cycle, pr_topology_by_node(cycle->cluster));
    case PR_CAUSE_CLAIM_IN_USE:
        return pr_cycle_keep_topology(cycle, pr_topology_of_one_domain(cycle->cluster));
    case PR_CAUSE_SPREAD:
        return pr_spread_domains_of(&relations->spread_domains, query->set, query->spread, counts);
    default:
        return pr_cycle_topology(cycle, subject);
    }
}

/* Affinity has a rule for each term, all with the same pods; any other query has one. */
static void add_rules(struct relations *relations, const struct pr_pod_query *query,
                      const int64_t *counts)
{
    struct pr_cycle *cycle = relations->cycle;
    struct pr_cycle_set *set = &cycle->sets[query->set];
    pr_set_mask matching_sets = find_matching_sets(cycle, query);

    for (pr_set_mask sets = matching_sets; sets; sets &= sets - 1)
        cycle->sets[__builtin_ctz(sets)].counted_by |= PR_SET_BIT(query->set);
    for (size_t i = 0; i < PR_MAX(query->term_count, 1); i++) {
        struct pr_rule rule = {
            .kind = query->kind,
            .subject = query->terms ? query->terms[i].topology_key : query->subject,
            .matching_sets = pr_query_counts_pods(query) ? matching_sets : 0,
        };

        rule.topology = topology_of(relations, query, rule.subject, counts);
        rule.feeds_itself = rule.matching_sets & PR_SET_BIT(query->set);
        /* A node must pass without its nominees too, so they never satisfy affinity. */
        if (query->kind != PR_CAUSE_AFFINITY)
            rule.nominated = count_nominees(cycle, query);
        if (query->spread) {
            rule.max_skew = query->spread->max_skew;
            rule.self_weight = (matching_sets & PR_SET_BIT(query->set)) != 0;
            rule.too_few_domains = rule.topology->domain_count < (size_t)query->spread->min_domains;
        }
        pr_rule_start(&rule, counts, cycle->cluster->node_limit);
        PR_APPEND(set->rules, set->rule_count) = rule;
    }
}

/* The scheduler evicts only on the node that the pod is to take. */
static bool eviction_helps(struct pr_cycle *cycle, const struct pr_pod_query *query)
{
    if (cycle->sets[query->set].preempts_below == PR_PREEMPTS_NONE)
        return false;
    if (query->kind == PR_CAUSE_ANTI_AFFINITY || query->kind == PR_CAUSE_REPELLED)
        return pr_cycle_topology(cycle, query->subject)->single_nodes;
    return query->kind == PR_CAUSE_PORT || query->kind == PR_CAUSE_DISK;
}

static void count_pods(struct relations *relations)
{
    struct pr_cycle *cycle = relations->cycle;
    pr_set_mask sparing = 0;

    for (size_t i = 0; i < relations->batch_count; i++)
        sparing |= pr_pod_counts_match(&relations->batches[i], cycle);
    for (; sparing; sparing &= sparing - 1)
        cycle->sets[__builtin_ctz(sparing)].preempts_below = PR_PREEMPTS_NONE;
    for (size_t i = 0; i < relations->batch_count; i++) {
        struct pr_pod_counts *batch = &relations->batches[i];
        uint64_t evicting = 0;

        for (size_t k = 0; k < batch->query_count; k++)
            evicting |= (uint64_t)eviction_helps(cycle, &batch->queries[k]) << k;
        pr_pod_counts_count(batch, cycle, evicting);
    }
}

void pr_relations_add_rules(struct pr_cycle *cycle)
{
    const struct pr_cluster *cluster = cycle->cluster;
    struct relations relations = { .cycle = cycle, .spread_domains = { .cycle = cycle } };

    find_repelling_keys(&relations);
    for (uint32_t set = 0; set < cycle->set_count; set++) {
        if (cycle->sets[set].pod_info)
            add_queries(&relations, set);
        free((void *)relations.repelling[set].items);
    }
    count_pods(&relations);
    /* No node has room once the budget is spent, so rules may then be left out. */
    for (size_t i = 0; i < relations.query_count && !pr_cycle_spend(cycle, cluster->node_limit);
         i++) {
        const struct pr_pod_counts *batch = &relations.batches[relations.queries[i].batch];
        int64_t *counts = pr_pod_counts_of(batch, cluster, relations.queries[i].index);

        add_rules(&relations, &batch->queries[relations.queries[i].index], counts);
        free(counts);
    }
    for (size_t i = 0; i < relations.batch_count; i++)
        pr_pod_counts_free(&relations.batches[i]);
    pr_spread_domains_free(&relations.spread_domains);
    free(relations.batches);
    free(relations.queries);
}
