#include "fit/relations.h"

#include <stdlib.h>
#include <string.h>

#include "model/quantity.h"

/* Which pods a rule counts. `detail` is a term, a constraint, a key or a claim's name. */
struct query {
    struct pr_trial *trial;
    uint32_t set;
    enum pr_obstacle kind;
    const void *detail;
    const struct pr_bitmap *among; /* footprint ids, or NULL for all */
};

static const struct pr_shape *shape_of(const struct query *query)
{
    return query->trial->sets[query->set].shape;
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
    const struct pr_shape *shape = shape_of(query);

    for (size_t i = 0; i < shape->affinity_count; i++)
        if (!term_matches(query->trial->cluster, &shape->affinity[i], pod, true))
            return false;
    return true;
}

static bool repels(const struct query *query, const struct pr_footprint *pod, bool incoming)
{
    for (size_t i = 0; i < pod->traits->anti_affinity_count; i++) {
        const struct pr_pod_term *term = &pod->traits->anti_affinity[i];

        if (term->topology_key == query->detail &&
            term_matches(query->trial->cluster, term, shape_of(query)->footprint, incoming))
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

static bool ports_clash(const struct pr_traits *a, const struct pr_traits *b)
{
    for (size_t i = 0; i < a->port_count; i++)
        for (size_t j = 0; j < b->port_count; j++)
            if (pr_ports_clash(&a->ports[i], &b->ports[j]))
                return true;
    return false;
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
    const struct pr_footprint *own = shape_of(query)->footprint;

    switch (query->kind) {
    case PR_OBSTACLE_AFFINITY:
        return attracts(query, pod);
    case PR_OBSTACLE_ANTI_AFFINITY:
        return term_matches(query->trial->cluster, query->detail, pod, true);
    case PR_OBSTACLE_REPELLED:
        return repels(query, pod, of_job);
    case PR_OBSTACLE_SPREAD:
        return spread_counts(query->detail, own, pod);
    case PR_OBSTACLE_PORT:
        return ports_clash(own->traits, pod->traits);
    case PR_OBSTACLE_DISK:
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
        *counts = pr_alloc_array(query->trial->cluster->node_limit, sizeof **counts);
    (*counts)[node] = pr_add_capped((*counts)[node], count);
}

/* The footprints that a query matches. */
struct matched {
    struct pr_bitmap footprints;
    size_t presences; /* pairs of such a footprint and a node */
};

static void match_footprint(const struct query *query, uint32_t id, struct matched *matched)
{
    const struct pr_presence *presence = &query->trial->cluster->presences[id];

    if (presence->footprint && matches(query, presence->footprint, false)) {
        pr_bitmap_set(&matched->footprints, id);
        matched->presences += presence->node_count;
    }
}

static void count_presence(const struct query *query, const struct pr_presence *presence,
                           int64_t **counts)
{
    const struct pr_cluster *cluster = query->trial->cluster;
    const pr_node_id *nodes = pr_presence_nodes(cluster, presence);

    for (size_t i = 0; i < presence->node_count; i++) {
        const struct pr_node *node = &cluster->nodes[nodes[i]];

        for (size_t j = 0; j < node->occupant_count; j++) {
            const struct pr_occupant *occupant = &node->occupants[j];

            if (occupant->footprint == presence->footprint &&
                pr_trial_counts_role(query->trial, occupant->role) &&
                !(query->kind == PR_OBSTACLE_SPREAD && occupant->role == PR_ROLE_TERMINATING))
                count_on(query, counts, nodes[i], occupant->count);
        }
    }
}

static void list_occupants(struct pr_trial *trial)
{
    for (pr_node_id id = 0; id < trial->cluster->node_limit; id++) {
        const struct pr_node *node = &trial->cluster->nodes[id];

        for (size_t i = 0; i < node->occupant_count; i++) {
            const struct pr_occupant *occupant = &node->occupants[i];

            if (pr_trial_counts_role(trial, occupant->role))
                PR_APPEND(trial->occupants, trial->occupant_count) =
                    (struct pr_listed_occupant){ occupant->footprint->id, id,
                                                 (uint32_t)PR_MIN(occupant->count, UINT32_MAX),
                                                 occupant->role == PR_ROLE_TERMINATING };
        }
    }
}

/* For a rule that matches much of the cluster: one pass over a list that all such rules share. */
static int64_t *count_listed(const struct query *query, const struct pr_bitmap *footprints)
{
    struct pr_trial *trial = query->trial;
    int64_t *counts = pr_alloc_array(trial->cluster->node_limit, sizeof *counts);
    uint8_t *is_matched = pr_alloc(trial->cluster->presence_limit);
    bool skips_terminating = query->kind == PR_OBSTACLE_SPREAD;

    if (!trial->occupant_count)
        list_occupants(trial);
    PR_BITMAP_EACH (id, footprints)
        is_matched[id] = 1;
    for (size_t i = 0; i < trial->occupant_count;) {
        pr_node_id node = trial->occupants[i].node;
        int64_t sum = 0;

        for (; i < trial->occupant_count && trial->occupants[i].node == node; i++) {
            const struct pr_listed_occupant *occupant = &trial->occupants[i];

            sum += (int64_t)occupant->count *
                   (is_matched[occupant->footprint] & !(skips_terminating & occupant->terminating));
        }
        counts[node] = sum;
    }
    free(is_matched);
    return counts;
}

static int64_t *count_occupants(const struct query *query)
{
    const struct pr_cluster *cluster = query->trial->cluster;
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
    const struct pr_cluster *cluster = query->trial->cluster;
    int64_t *counts = NULL;

    PR_BITMAP_EACH (id, &cluster->nominated) {
        const struct pr_node *node = &cluster->nodes[id];

        for (size_t i = 0; i < node->nominee_count; i++)
            if (pr_trial_counts_nominee(query->trial, query->set, &node->nominees[i]) &&
                matches(query, node->nominees[i].footprint, false))
                count_on(query, &counts, id, 1);
    }
    return counts;
}

static pr_set_mask find_feeders(const struct query *query)
{
    const struct pr_trial *trial = query->trial;
    pr_set_mask feeders = 0;

    for (uint32_t set = 0; set < trial->set_count; set++)
        if (trial->sets[set].shape && matches(query, trial->sets[set].shape->footprint, true))
            feeders |= PR_SET_BIT(set);
    return feeders;
}

/* Returns whether the budget is spent. No node has room then, so rules may be left out. */
static bool spend_on_rule(struct pr_trial *trial)
{
    return pr_trial_spend(trial, trial->cluster->node_limit + trial->cluster->presence_limit);
}

static struct pr_rule *add_rule(const struct query *query, const char *subject,
                                const struct pr_topology *topology, const int64_t *counts)
{
    struct pr_trial_set *set = &query->trial->sets[query->set];
    struct pr_rule *rule = &PR_APPEND(set->rules, set->rule_count);

    *rule = (struct pr_rule){ .kind = query->kind, .subject = subject, .topology = topology };
    rule->feeders = find_feeders(query);
    rule->feeds_itself = rule->feeders & PR_SET_BIT(query->set);
    /* A node must pass without its nominees too, so they never satisfy affinity. */
    if (query->kind != PR_OBSTACLE_AFFINITY)
        rule->nominated = count_nominees(query);
    pr_rule_start(rule, counts, query->trial->cluster->node_limit);
    return rule;
}

static void discount_evicted(const struct query *query, int64_t *counts)
{
    const struct pr_cluster *cluster = query->trial->cluster;
    int32_t below = query->trial->sets[query->set].preempts_below;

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
    if (spend_on_rule(query->trial))
        return;
    int64_t *counts = count_occupants(query);

    /* The scheduler evicts only on the node that the pod is to take. */
    if (counts && query->trial->preempts && topology->single_nodes)
        discount_evicted(query, counts);
    add_rule(query, subject, topology, counts);
    free(counts);
}

static void add_affinity(struct pr_trial *trial, uint32_t set)
{
    const struct pr_shape *shape = trial->sets[set].shape;
    struct query query = { trial, set, PR_OBSTACLE_AFFINITY, NULL, NULL };
    int64_t *counts = shape->affinity_count ? count_occupants(&query) : NULL;

    for (size_t i = 0; i < shape->affinity_count && !spend_on_rule(trial); i++) {
        const char *key = shape->affinity[i].topology_key;

        add_rule(&query, key, pr_trial_topology(trial, key), counts);
    }
    free(counts);
}

static void add_anti_affinity(struct pr_trial *trial, uint32_t set)
{
    const struct pr_traits *traits = trial->sets[set].shape->footprint->traits;

    for (size_t i = 0; i < traits->anti_affinity_count; i++) {
        const struct pr_pod_term *term = &traits->anti_affinity[i];
        struct query query = { trial, set, PR_OBSTACLE_ANTI_AFFINITY, term, NULL };

        add_counted_rule(&query, term->topology_key, pr_trial_topology(trial, term->topology_key));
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
static void add_repulsion(struct pr_trial *trial, uint32_t set)
{
    const struct pr_cluster *cluster = trial->cluster;
    struct query query = { trial, set, PR_OBSTACLE_REPELLED, NULL, &cluster->with_anti_affinity };
    struct keys keys = { 0 };

    PR_BITMAP_EACH (id, &cluster->with_anti_affinity)
        note_repelling_keys(&query, cluster->presences[id].footprint, false, &keys);
    PR_BITMAP_EACH (id, &cluster->nominated)
        for (size_t i = 0; i < cluster->nodes[id].nominee_count; i++)
            note_repelling_keys(&query, cluster->nodes[id].nominees[i].footprint, false, &keys);
    for (uint32_t other = 0; other < trial->set_count; other++)
        if (other != set && trial->sets[other].shape)
            note_repelling_keys(&query, trial->sets[other].shape->footprint, true, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        query.detail = keys.items[i];
        add_counted_rule(&query, keys.items[i], pr_trial_topology(trial, keys.items[i]));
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
    struct pr_kin kin = pr_kin_start(query->trial->cluster, shape_of(query));

    PR_BITMAP_EACH (id, members) {
        const struct pr_node *node = &kin.cluster->nodes[id];
        uint8_t answer = pr_kin_recall(&kin, id);

        if (!answer) {
            bool left_out =
                (spread->honor_affinity && !pr_shape_selects(kin.shape, node)) ||
                (spread->honor_taints && pr_untolerated_taint(kin.shape, node, PR_TAINTS_WRITTEN));

            answer = pr_kin_remember(&kin, id, left_out ? IS_LEFT_OUT : COUNTS);
        }
        if (answer == IS_LEFT_OUT)
            pr_bitmap_clear(members, id);
    }
    pr_kin_free(&kin);
}

static void drop_unlabelled(const struct query *query, const char *key, struct pr_bitmap *members)
{
    struct pr_node_codes codes = pr_cluster_label_codes(query->trial->cluster, key);

    PR_BITMAP_EACH (id, members)
        if (!codes.by_node[id])
            pr_bitmap_clear(members, id);
}

static void drop_unused(const struct query *query, const struct pr_bitmap *nodes,
                        const int64_t *counts, struct pr_bitmap *members)
{
    PR_BITMAP_EACH (id, nodes)
        if (pr_bitmap_has(members, id) && !pr_bitmap_has(query->trial->job->candidates, id) &&
            !(counts && counts[id]))
            pr_bitmap_clear(members, id);
}

static const struct pr_topology *spread_topology(const struct query *query, const int64_t *counts)
{
    const struct pr_cluster *cluster = query->trial->cluster;
    const struct pr_shape *shape = shape_of(query);
    const struct pr_spread *spread = query->detail;
    struct pr_bitmap members = { 0 };
    struct pr_topology *topology;

    pr_bitmap_copy(&members, &cluster->existing);
    pr_bitmap_or(&members, &cluster->planned);
    drop_unused(query, &cluster->planned, counts, &members);
    drop_unused(query, &cluster->doubled, counts, &members);
    for (size_t i = 0; i < shape->spread_count; i++)
        if (&shape->spreads[i] != spread)
            drop_unlabelled(query, shape->spreads[i].topology_key, &members);
    drop_unhonored(query, &members);
    topology = pr_topology_by_label(cluster, spread->topology_key, &members);
    pr_bitmap_free(&members);
    return pr_trial_keep_topology(query->trial, topology);
}

static void add_spread(struct pr_trial *trial, uint32_t set, const struct pr_spread *spread)
{
    struct query query = { trial, set, PR_OBSTACLE_SPREAD, spread, NULL };
    /* The scheduler counts no pod for a selector of {}, although it matches them all. */
    bool counting = spread->selector && spread->selector->count;
    int64_t *counts = counting ? count_occupants(&query) : NULL;
    struct pr_rule *rule =
        add_rule(&query, spread->topology_key, spread_topology(&query, counts), counts);

    rule->max_skew = spread->max_skew;
    rule->self_weight = rule->feeds_itself;
    rule->too_few_domains = rule->topology->domain_count < (size_t)spread->min_domains;
    if (!counting) {
        rule->feeders = 0;
        rule->feeds_itself = false;
    }
    free(counts);
}

static void add_node_rule(struct pr_trial *trial, uint32_t set, enum pr_obstacle kind,
                          const struct pr_bitmap *among)
{
    struct query query = { trial, set, kind, NULL, among };

    add_counted_rule(&query, NULL,
                     pr_trial_keep_topology(trial, pr_topology_by_node(trial->cluster)));
}

static void add_mount_rules(struct pr_trial *trial, uint32_t set)
{
    const struct pr_cluster *cluster = trial->cluster;
    const struct pr_footprint *pod = trial->sets[set].shape->footprint;
    bool has_disk = false;

    for (size_t i = 0; i < pod->traits->mount_count; i++) {
        const struct pr_mount *mount = &pod->traits->mounts[i];
        struct query query = { trial, set, PR_OBSTACLE_CLAIM_IN_USE, mount->name,
                               &cluster->with_mounts };
        const struct pr_claim *claim;

        if (mount->kind != PR_MOUNT_CLAIM) {
            has_disk |= mount->kind != PR_MOUNT_EPHEMERAL;
            continue;
        }
        claim = pr_cluster_object(cluster, PR_KIND_VOLUME_CLAIM, pod->namespace_name, mount->name);
        if (claim && (claim->access_modes & PR_READ_WRITE_ONCE_POD))
            add_counted_rule(&query, mount->name,
                             pr_trial_keep_topology(trial, pr_topology_of_one_domain(cluster)));
    }
    if (has_disk)
        add_node_rule(trial, set, PR_OBSTACLE_DISK, &cluster->with_mounts);
}

void pr_relations_add_rules(struct pr_trial *trial, uint32_t set)
{
    const struct pr_shape *shape = trial->sets[set].shape;

    if (shape->footprint->traits->port_count)
        add_node_rule(trial, set, PR_OBSTACLE_PORT, &trial->cluster->with_ports);
    add_mount_rules(trial, set);
    add_affinity(trial, set);
    add_anti_affinity(trial, set);
    add_repulsion(trial, set);
    for (size_t i = 0; i < shape->spread_count && !spend_on_rule(trial); i++)
        add_spread(trial, set, &shape->spreads[i]);
}

static bool is_depended_on(const struct query *query, const struct pr_footprint *pod)
{
    const struct pr_shape *shape = shape_of(query);

    for (size_t i = 0; i < shape->spread_count; i++)
        if (spread_counts(&shape->spreads[i], shape->footprint, pod))
            return true;
    return shape->affinity_count && attracts(query, pod);
}

bool pr_relations_depend_on_expendables(struct pr_trial *trial, uint32_t set)
{
    const struct pr_cluster *cluster = trial->cluster;
    const struct query query = { .trial = trial, .set = set };

    if (!shape_of(&query)->affinity_count && !shape_of(&query)->spread_count)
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

bool pr_fit_are_related(const struct pr_cluster *cluster, const struct pr_shape *shape,
                        const struct pr_footprint *pod)
{
    const struct pr_footprint *own = shape->footprint;
    const struct pr_traits *ours = own->traits, *theirs = pod->traits;

    for (size_t i = 0; i < shape->spread_count; i++)
        if (spread_counts(&shape->spreads[i], own, pod))
            return true;
    return (ours->mount_count && theirs->mount_count) ||
           any_term_matches(cluster, shape->affinity, shape->affinity_count, pod) ||
           any_term_matches(cluster, ours->anti_affinity, ours->anti_affinity_count, pod) ||
           any_term_matches(cluster, theirs->anti_affinity, theirs->anti_affinity_count, own);
}
