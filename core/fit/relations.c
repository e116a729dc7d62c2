#include "fit/relations.h"

#include <stdlib.h>
#include <string.h>

#include "model/quantity.h"

enum {
    OCCUPANTS_PER_EFFORT = 4 /* in the budget's units */
};

/* Which pods a rule counts. `detail` is a term, a constraint, a key or a claim's name. */
struct query {
    struct pr_cycle *cycle;
    uint32_t set;
    enum pr_reason kind;
    const void *detail;
    const struct pr_bitmap *among; /* footprint ids, or NULL for all */
};

static const struct pr_pod_info *pod_info_of(const struct query *query)
{
    return query->cycle->sets[query->set].pod_info;
}

/* kube-scheduler 1.34 also tests an incoming pod's namespace selector against no labels. */
static bool term_matches(const struct pr_cluster *cluster, const struct pr_pod_term *term,
                         const struct pr_footprint *pod, bool incoming)
{
    if (!term->namespace_selector)
        return pr_pod_term_matches(term, pod, NULL);
    if (!pr_selector_matches(term->selector, pod->labels))
        return false;
    return (incoming && pr_selector_matches(term->namespace_selector, NULL)) ||
           pr_pod_term_matches(term, pod,
                               pr_cluster_namespace_labels(cluster, pod->namespace_name));
}

static bool attracts(const struct query *query, const struct pr_footprint *pod)
{
    const struct pr_pod_info *pod_info = pod_info_of(query);

    for (size_t i = 0; i < pod_info->affinity_count; i++)
        if (!term_matches(query->cycle->cluster, &pod_info->affinity[i], pod, true))
            return false;
    return true;
}

static bool repels(const struct query *query, const struct pr_footprint *pod, bool incoming)
{
    for (size_t i = 0; i < pod->traits->anti_affinity_count; i++) {
        const struct pr_pod_term *term = &pod->traits->anti_affinity[i];

        if (term->topology_key == query->detail &&
            term_matches(query->cycle->cluster, term, pod_info_of(query)->footprint, incoming))
            return true;
    }
    return false;
}

static bool spread_counts(const struct pr_spread *spread, const struct pr_footprint *own,
                          const struct pr_footprint *pod)
{
    return pod->namespace_name == own->namespace_name &&
           pr_selector_matches(spread->selector, pod->labels);
}

static bool disks_clash(const struct pr_traits *a, const struct pr_traits *b)
{
    for (size_t i = 0; i < a->mount_count; i++)
        for (size_t j = 0; j < b->mount_count; j++)
            if (pr_mounts_clash(&a->mounts[i], &b->mounts[j]))
                return true;
    return false;
}

static bool mounts_claim(const struct pr_traits *traits, const char *name)
{
    for (size_t i = 0; i < traits->mount_count; i++)
        if (traits->mounts[i].kind == PR_MOUNT_CLAIM && traits->mounts[i].name == name)
            return true;
    return false;
}

/* `of_job`: the pod is one of the job's own, which may come before or after the set's. */
static bool matches(const struct query *query, const struct pr_footprint *pod, bool of_job)
{
    const struct pr_footprint *own = pod_info_of(query)->footprint;

    switch (query->kind) {
    case PR_CAUSE_AFFINITY:
        return attracts(query, pod);
    case PR_CAUSE_ANTI_AFFINITY:
        return term_matches(query->cycle->cluster, query->detail, pod, true);
    case PR_CAUSE_REPELLED:
        return repels(query, pod, of_job);
    case PR_CAUSE_SPREAD:
        return spread_counts(query->detail, own, pod);
    case PR_CAUSE_PORT:
        return pr_host_ports_clash(own->traits, pod->traits);
    case PR_CAUSE_DISK:
        return disks_clash(own->traits, pod->traits);
    default:
        return pod->namespace_name == own->namespace_name &&
               mounts_claim(pod->traits, query->detail);
    }
}

/* Arrays by node are made on first use, since most rules meet no pod. */
static void count_on(const struct query *query, int64_t **counts, pr_node_id node, int64_t count)
{
    if (!*counts)
        *counts = pr_alloc_array(query->cycle->cluster->node_limit, sizeof **counts);
    (*counts)[node] = pr_add_capped((*counts)[node], count);
}

/* The footprints that a query matches. */
struct matched {
    struct pr_bitmap footprints;
    size_t presences; /* pairs of such a footprint and a node */
};

static void match_footprint(const struct query *query, uint32_t id, struct matched *matched)
{
    const struct pr_presence *presence = &query->cycle->cluster->presences[id];

    if (presence->footprint && matches(query, presence->footprint, false)) {
        pr_bitmap_set(&matched->footprints, id);
        matched->presences += presence->node_count;
    }
}

static void count_presence(const struct query *query, const struct pr_presence *presence,
                           int64_t **counts)
{
    const struct pr_cluster *cluster = query->cycle->cluster;
    const pr_node_id *nodes = pr_presence_nodes(cluster, presence);

    for (size_t i = 0; i < presence->node_count; i++) {
        const struct pr_node *node = &cluster->nodes[nodes[i]];

        for (size_t j = 0; j < node->occupant_count; j++) {
            const struct pr_occupant *occupant = &node->occupants[j];

            if (occupant->footprint == presence->footprint &&
                pr_cycle_counts_role(query->cycle, occupant->role) &&
                !(query->kind == PR_CAUSE_SPREAD && occupant->role == PR_ROLE_TERMINATING))
                count_on(query, counts, nodes[i], occupant->count);
        }
    }
}

static void list_occupants(struct pr_cycle *cycle)
{
    for (pr_node_id id = 0; id < cycle->cluster->node_limit; id++) {
        const struct pr_node *node = &cycle->cluster->nodes[id];

        for (size_t i = 0; i < node->occupant_count; i++) {
            const struct pr_occupant *occupant = &node->occupants[i];

            if (pr_cycle_counts_role(cycle, occupant->role))
                PR_APPEND(cycle->occupants, cycle->occupant_count) =
                    (struct pr_listed_occupant){ occupant->footprint->id, id,
                                                 (uint32_t)PR_MIN(occupant->count, UINT32_MAX),
                                                 occupant->role == PR_ROLE_TERMINATING };
        }
    }
}

/* For a rule that matches much of the cluster: one pass over a list that all such rules share. */
static int64_t *count_listed(const struct query *query, const struct pr_bitmap *footprints)
{
    struct pr_cycle *cycle = query->cycle;
    int64_t *counts = pr_alloc_array(cycle->cluster->node_limit, sizeof *counts);
    uint8_t *is_matched = pr_alloc(cycle->cluster->presence_limit);
    bool skips_terminating = query->kind == PR_CAUSE_SPREAD;

    if (!cycle->occupant_count)
        list_occupants(cycle);
    PR_BITMAP_EACH (id, footprints)
        is_matched[id] = 1;
    for (size_t i = 0; i < cycle->occupant_count;) {
        pr_node_id node = cycle->occupants[i].node;
        size_t first = i;
        int64_t sum = 0;

        for (; i < cycle->occupant_count && cycle->occupants[i].node == node; i++) {
            const struct pr_listed_occupant *occupant = &cycle->occupants[i];

            sum += (int64_t)occupant->count *
                   (is_matched[occupant->footprint] & !(skips_terminating & occupant->terminating));
        }
        counts[node] = sum;
        (void)pr_cycle_spend(cycle, (i - first) / OCCUPANTS_PER_EFFORT);
    }
    free(is_matched);
    return counts;
}

static int64_t *count_occupants(const struct query *query)
{
    const struct pr_cluster *cluster = query->cycle->cluster;
    struct matched matched = { 0 };
    int64_t *counts = NULL;

    if (query->among) {
        PR_BITMAP_EACH (id, query->among)
            match_footprint(query, id, &matched);
    } else {
        for (uint32_t id = 0; id < cluster->presence_limit; id++)
            match_footprint(query, id, &matched);
    }
    if (matched.presences > cluster->node_limit)
        counts = count_listed(query, &matched.footprints);
    else
        PR_BITMAP_EACH (id, &matched.footprints)
            count_presence(query, &cluster->presences[id], &counts);
    pr_bitmap_free(&matched.footprints);
    return counts;
}

static int64_t *count_nominees(const struct query *query)
{
    const struct pr_cluster *cluster = query->cycle->cluster;
    int64_t *counts = NULL;

    PR_BITMAP_EACH (id, &cluster->nominated) {
        const struct pr_node *node = &cluster->nodes[id];

        for (size_t i = 0; i < node->nominee_count; i++)
            if (pr_cycle_counts_nominee(query->cycle, query->set, &node->nominees[i]) &&
                matches(query, node->nominees[i].footprint, false))
                count_on(query, &counts, id, 1);
    }
    return counts;
}

static pr_set_mask find_matching_sets(const struct query *query)
{
    const struct pr_cycle *cycle = query->cycle;
    pr_set_mask matching_sets = 0;

    for (uint32_t set = 0; set < cycle->set_count; set++)
        if (cycle->sets[set].pod_info && matches(query, cycle->sets[set].pod_info->footprint, true))
            matching_sets |= PR_SET_BIT(set);
    return matching_sets;
}

/* Returns whether the budget is spent. No node has room then, so rules may be left out. */
static bool spend_on_rule(struct pr_cycle *cycle)
{
    return pr_cycle_spend(cycle, cycle->cluster->node_limit + cycle->cluster->presence_limit);
}

static struct pr_rule *add_rule(const struct query *query, const char *subject,
                                const struct pr_topology *topology, const int64_t *counts)
{
    struct pr_cycle_set *set = &query->cycle->sets[query->set];
    struct pr_rule *rule = &PR_APPEND(set->rules, set->rule_count);

    *rule = (struct pr_rule){ .kind = query->kind, .subject = subject, .topology = topology };
    rule->matching_sets = find_matching_sets(query);
    rule->feeds_itself = rule->matching_sets & PR_SET_BIT(query->set);
    /* A node must pass without its nominees too, so they never satisfy affinity. */
    if (query->kind != PR_CAUSE_AFFINITY)
        rule->nominated = count_nominees(query);
    pr_rule_start(rule, counts, query->cycle->cluster->node_limit);
    return rule;
}

static void discount_evicted(const struct query *query, int64_t *counts)
{
    const struct pr_cluster *cluster = query->cycle->cluster;
    int32_t below = query->cycle->sets[query->set].preempts_below;

    PR_BITMAP_EACH (id, &cluster->with_expendables) {
        const struct pr_node *node = &cluster->nodes[id];

        for (size_t i = 0; counts[id] && i < node->expendable_count; i++)
            counts[id] -= node->expendables[i].priority < below &&
                          matches(query, node->expendables[i].footprint, false);
    }
}

static void add_counted_rule(const struct query *query, const char *subject,
                             const struct pr_topology *topology)
{
    /* A key that no node has keeps nobody apart, and a pod may name any number of those. */
    if (!topology->domain_count || spend_on_rule(query->cycle))
        return;
    int64_t *counts = count_occupants(query);

    /* The scheduler evicts only on the node that the pod is to take. */
    if (counts && query->cycle->preempts && topology->single_nodes)
        discount_evicted(query, counts);
    add_rule(query, subject, topology, counts);
    free(counts);
}

static void add_affinity(struct pr_cycle *cycle, uint32_t set)
{
    const struct pr_pod_info *pod_info = cycle->sets[set].pod_info;
    struct query query = { cycle, set, PR_CAUSE_AFFINITY, NULL, NULL };
    int64_t *counts = pod_info->affinity_count ? count_occupants(&query) : NULL;

    for (size_t i = 0; i < pod_info->affinity_count && !spend_on_rule(cycle); i++) {
        const char *key = pod_info->affinity[i].topology_key;

        add_rule(&query, key, pr_cycle_topology(cycle, key), counts);
    }
    free(counts);
}

static void add_anti_affinity(struct pr_cycle *cycle, uint32_t set)
{
    const struct pr_traits *traits = cycle->sets[set].pod_info->footprint->traits;

    for (size_t i = 0; i < traits->anti_affinity_count; i++) {
        const struct pr_pod_term *term = &traits->anti_affinity[i];
        struct query query = { cycle, set, PR_CAUSE_ANTI_AFFINITY, term, NULL };

        add_counted_rule(&query, term->topology_key, pr_cycle_topology(cycle, term->topology_key));
    }
}

struct keys {
    const char **items; /* by name, so that rules do not depend on the order of arrival */
    size_t count;
};

static void note_repelling_keys(struct query *query, const struct pr_footprint *pod, bool of_job,
                                struct keys *keys)
{
    for (size_t i = 0; i < pod->traits->anti_affinity_count; i++) {
        const char *key = pod->traits->anti_affinity[i].topology_key;
        size_t at = 0;

        while (at < keys->count && keys->items[at] != key)
            at++;
        query->detail = key;
        if (at < keys->count || !repels(query, pod, of_job))
            continue;
        PR_APPEND(keys->items, keys->count) = key;
        for (; at > 0 && strcmp(keys->items[at - 1], key) > 0; at--)
            keys->items[at] = keys->items[at - 1];
        keys->items[at] = key;
    }
}

/* Other pods' anti-affinity: one rule for each topology key by which some pod repels the set. */
static void add_repulsion(struct pr_cycle *cycle, uint32_t set)
{
    const struct pr_cluster *cluster = cycle->cluster;
    struct query query = { cycle, set, PR_CAUSE_REPELLED, NULL, &cluster->with_anti_affinity };
    struct keys keys = { 0 };

    PR_BITMAP_EACH (id, &cluster->with_anti_affinity)
        note_repelling_keys(&query, cluster->presences[id].footprint, false, &keys);
    PR_BITMAP_EACH (id, &cluster->nominated)
        for (size_t i = 0; i < cluster->nodes[id].nominee_count; i++)
            note_repelling_keys(&query, cluster->nodes[id].nominees[i].footprint, false, &keys);
    for (uint32_t other = 0; other < cycle->set_count; other++)
        if (other != set && cycle->sets[other].pod_info)
            note_repelling_keys(&query, cycle->sets[other].pod_info->footprint, true, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        query.detail = keys.items[i];
        add_counted_rule(&query, keys.items[i], pr_cycle_topology(cycle, keys.items[i]));
    }
    free((void *)keys.items);
}

/* By the constraint's two node policies. */
static void drop_unhonored(const struct query *query, struct pr_bitmap *members)
{
    enum {
        COUNTS = 1,
        IS_LEFT_OUT
    };
    const struct pr_spread *spread = query->detail;
    struct pr_node_classes node_classes =
        pr_node_classes_start(query->cycle->cluster, pod_info_of(query));

    PR_BITMAP_EACH (id, members) {
        const struct pr_node *node = &node_classes.cluster->nodes[id];
        uint8_t answer = pr_node_classes_recall(&node_classes, id);

        if (!answer) {
            bool left_out =
                (spread->honor_affinity && !pr_pod_info_selects(node_classes.pod_info, node)) ||
                (spread->honor_taints &&
                 pr_untolerated_taint(node_classes.pod_info, node, PR_TAINTS_WRITTEN));

            answer = pr_node_classes_remember(&node_classes, id, left_out ? IS_LEFT_OUT : COUNTS);
        }
        if (answer == IS_LEFT_OUT)
            pr_bitmap_clear(members, id);
    }
    pr_node_classes_free(&node_classes);
}

static void drop_unlabelled(const struct pr_cluster *cluster, const char *key,
                            struct pr_bitmap *members)
{
    struct pr_node_codes codes = pr_cluster_label_codes(cluster, key);

    PR_BITMAP_EACH (id, members)
        if (!codes.by_node[id])
            pr_bitmap_clear(members, id);
}

static void drop_unused(const struct query *query, const struct pr_bitmap *nodes,
                        const int64_t *counts, struct pr_bitmap *members)
{
    PR_BITMAP_EACH (id, nodes)
        if (pr_bitmap_has(members, id) && !pr_bitmap_has(query->cycle->job->candidates, id) &&
            !(counts && counts[id]))
            pr_bitmap_clear(members, id);
}

static const struct pr_topology *spread_topology(const struct query *query, const int64_t *counts,
                                                 const struct pr_bitmap *labelled)
{
    const struct pr_cluster *cluster = query->cycle->cluster;
    const struct pr_spread *spread = query->detail;
    struct pr_bitmap members = { 0 };
    struct pr_topology *topology;

    pr_bitmap_copy(&members, labelled);
    drop_unused(query, &cluster->planned, counts, &members);
    drop_unused(query, &cluster->doubled, counts, &members);
    drop_unhonored(query, &members);
    topology = pr_topology_by_label(cluster, spread->topology_key, &members);
    pr_bitmap_free(&members);
    return pr_cycle_keep_topology(query->cycle, topology);
}

static void add_spread(struct pr_cycle *cycle, uint32_t set, const struct pr_spread *spread,
                       const struct pr_bitmap *labelled)
{
    struct query query = { cycle, set, PR_CAUSE_SPREAD, spread, NULL };
    /* The scheduler counts no pod for a selector of {}, although it matches them all. */
    bool counting = spread->selector && spread->selector->count;
    int64_t *counts = counting ? count_occupants(&query) : NULL;
    struct pr_rule *rule =
        add_rule(&query, spread->topology_key, spread_topology(&query, counts, labelled), counts);

    rule->max_skew = spread->max_skew;
    rule->self_weight = rule->feeds_itself;
    rule->too_few_domains = rule->topology->domain_count < (size_t)spread->min_domains;
    if (!counting) {
        rule->matching_sets = 0;
        rule->feeds_itself = false;
    }
    free(counts);
}

/* A node counts only if it has the keys of all the pod's constraints. */
static void add_spreads(struct pr_cycle *cycle, uint32_t set)
{
    const struct pr_pod_info *pod_info = cycle->sets[set].pod_info;
    struct pr_bitmap labelled = { 0 };

    if (!pod_info->spread_count)
        return;
    pr_bitmap_copy(&labelled, &cycle->cluster->existing);
    pr_bitmap_or(&labelled, &cycle->cluster->planned);
    /* A lone constraint's topology leaves such nodes out by itself. */
    for (size_t i = 0; pod_info->spread_count > 1 && i < pod_info->spread_count; i++)
        drop_unlabelled(cycle->cluster, pod_info->spreads[i].topology_key, &labelled);
    for (size_t i = 0; i < pod_info->spread_count && !spend_on_rule(cycle); i++)
        add_spread(cycle, set, &pod_info->spreads[i], &labelled);
    pr_bitmap_free(&labelled);
}

static void add_node_rule(struct pr_cycle *cycle, uint32_t set, enum pr_reason kind,
                          const struct pr_bitmap *among)
{
    struct query query = { cycle, set, kind, NULL, among };

    add_counted_rule(&query, NULL,
                     pr_cycle_keep_topology(cycle, pr_topology_by_node(cycle->cluster)));
}

static void add_mount_rules(struct pr_cycle *cycle, uint32_t set)
{
    const struct pr_cluster *cluster = cycle->cluster;
    const struct pr_footprint *pod = cycle->sets[set].pod_info->footprint;
    bool has_disk = false;

    for (size_t i = 0; i < pod->traits->mount_count; i++) {
        const struct pr_mount *mount = &pod->traits->mounts[i];
        struct query query = { cycle, set, PR_CAUSE_CLAIM_IN_USE, mount->name,
                               &cluster->with_mounts };
        const struct pr_claim *claim;

        if (mount->kind != PR_MOUNT_CLAIM) {
            has_disk |= mount->kind != PR_MOUNT_EPHEMERAL;
            continue;
        }
        claim = pr_cluster_object(cluster, PR_KIND_VOLUME_CLAIM, pod->namespace_name, mount->name);
        if (claim && (claim->access_modes & PR_READ_WRITE_ONCE_POD))
            add_counted_rule(&query, mount->name,
                             pr_cycle_keep_topology(cycle, pr_topology_of_one_domain(cluster)));
    }
    if (has_disk)
        add_node_rule(cycle, set, PR_CAUSE_DISK, &cluster->with_mounts);
}

void pr_relations_add_rules(struct pr_cycle *cycle, uint32_t set)
{
    const struct pr_pod_info *pod_info = cycle->sets[set].pod_info;

    if (pod_info->footprint->traits->port_count)
        add_node_rule(cycle, set, PR_CAUSE_PORT, &cycle->cluster->with_ports);
    add_mount_rules(cycle, set);
    add_affinity(cycle, set);
    add_anti_affinity(cycle, set);
    add_repulsion(cycle, set);
    add_spreads(cycle, set);
}

static bool is_depended_on(const struct query *query, const struct pr_footprint *pod)
{
    const struct pr_pod_info *pod_info = pod_info_of(query);

    for (size_t i = 0; i < pod_info->spread_count; i++)
        if (spread_counts(&pod_info->spreads[i], pod_info->footprint, pod))
            return true;
    return pod_info->affinity_count && attracts(query, pod);
}

bool pr_relations_depend_on_expendables(struct pr_cycle *cycle, uint32_t set)
{
    const struct pr_cluster *cluster = cycle->cluster;
    const struct query query = { .cycle = cycle, .set = set };

    if (!pod_info_of(&query)->affinity_count && !pod_info_of(&query)->spread_count)
        return false;
    PR_BITMAP_EACH (id, &cluster->with_expendables)
        for (size_t i = 0; i < cluster->nodes[id].expendable_count; i++)
            if (is_depended_on(&query, cluster->nodes[id].expendables[i].footprint))
                return true;
    return false;
}

static bool any_term_matches(const struct pr_cluster *cluster, const struct pr_pod_term *terms,
                             size_t count, const struct pr_footprint *pod)
{
    for (size_t i = 0; i < count; i++)
        if (term_matches(cluster, &terms[i], pod, true))
            return true;
    return false;
}

bool pr_fit_are_related(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                        const struct pr_footprint *pod)
{
    const struct pr_footprint *own = pod_info->footprint;
    const struct pr_traits *ours = own->traits, *theirs = pod->traits;

    for (size_t i = 0; i < pod_info->spread_count; i++)
        if (spread_counts(&pod_info->spreads[i], own, pod))
            return true;
    return (ours->mount_count && theirs->mount_count) ||
           (ours->claim_count && theirs->claim_count) ||
           any_term_matches(cluster, pod_info->affinity, pod_info->affinity_count, pod) ||
           any_term_matches(cluster, ours->anti_affinity, ours->anti_affinity_count, pod) ||
           any_term_matches(cluster, theirs->anti_affinity, theirs->anti_affinity_count, own);
}
