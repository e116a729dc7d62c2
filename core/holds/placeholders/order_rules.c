/* A job's placement rules, carried onto its unbound placeholders. These bear none of the job's
 * labels, so a rule that selects the job's pods selects the placeholders of their sets. */
#include <stdlib.h>

#include "fit/filters/filter.h"
#include "holds/placeholders/orders.h"
#include "model/internal.h"
#include "model/placeholder.h"
#include "model/selectors.h"

enum {
    MAX_REPELLING_TERMS = 32 /* the scheduler tries each on every pod */
};

typedef uint64_t set_mask;
#define SET_BIT(set) ((set_mask)1 << (set))

struct carrier {
    const struct pr_cluster *cluster;
    const struct pr_job *job;
    const char *uid;
    json_t *rules;
    bool selects_own;
};

static json_t *own_selector(struct carrier *carrier, set_mask sets)
{
    json_t *values = json_array();

    for (size_t i = 0; i < carrier->job->set_count; i++)
        if (sets & SET_BIT(i))
            pr_json_append(values, json_sprintf("%zu", i));
    carrier->selects_own = true;
    return json_pack("{s:{s:o}, s:[{s:s, s:s, s:o}]}", "matchLabels", PR_PLACEHOLDER_LABEL,
                     pr_json_string(carrier->uid), "matchExpressions", "key", PR_POD_SET_LABEL,
                     "operator", "In", "values", values);
}

static void add_term(struct carrier *carrier, const char *kind, json_t *term)
{
    pr_append_to(pr_json_ensure_object(json_object_get(carrier->rules, "affinity"), kind),
                 PR_REQUIRED, term);
}

static void add_own_term(struct carrier *carrier, const char *kind, const char *key, set_mask sets)
{
    if (sets)
        add_term(carrier, kind,
                 json_pack("{s:o, s:o}", "topologyKey", pr_json_string(key), "labelSelector",
                           own_selector(carrier, sets)));
}

static bool selects(const struct pr_cluster *cluster, const struct pr_pod_term *term,
                    const struct pr_footprint *pod)
{
    return pr_pod_term_matches(term, pod,
                               pr_cluster_namespace_labels(cluster, pod->namespace_name));
}

static set_mask selected_by(const struct carrier *carrier, const struct pr_pod_term *term)
{
    set_mask sets = 0;

    for (size_t i = 0; i < carrier->job->set_count; i++)
        if (selects(carrier->cluster, term, carrier->job->sets[i].pod_info->footprint))
            sets |= SET_BIT(i);
    return sets;
}

static bool runs(const struct pr_cluster *cluster, const struct pr_presence *presence)
{
    const pr_node_id *nodes = pr_presence_nodes(cluster, presence);

    for (size_t i = 0; i < presence->node_count; i++) {
        const struct pr_node *node = &cluster->nodes[nodes[i]];

        for (size_t k = 0; k < node->occupant_count; k++)
            if (node->occupants[k].footprint == presence->footprint &&
                node->occupants[k].role != PR_ROLE_BOOKED)
                return true;
    }
    return false;
}

static bool selects_a_running_pod(const struct pr_cluster *cluster, const struct pr_pod_term *term)
{
    for (size_t id = 0; id < cluster->presence_limit; id++) {
        const struct pr_footprint *pod = cluster->presences[id].footprint;

        if (pod && selects(cluster, term, pod) && runs(cluster, &cluster->presences[id]))
            return true;
    }
    return false;
}

static void carry_pod_terms(struct carrier *carrier, const struct pr_pod_info *pod_info)
{
    const struct pr_traits *traits = pod_info->footprint->traits;

    for (size_t i = 0; i < pod_info->affinity_count; i++) {
        const struct pr_pod_term *term = &pod_info->affinity[i];
        set_mask sets = selected_by(carrier, term);

        add_own_term(carrier, "podAffinity", term->topology_key, sets);
        if (!sets)
            add_term(carrier, "podAffinity", pr_pod_term_to_json(term));
    }
    /* As it is written, such a term would repel the job's own consumers too. So it is kept only if
     * there are other pods for it to select. */
    for (size_t i = 0; i < traits->anti_affinity_count; i++) {
        const struct pr_pod_term *term = &traits->anti_affinity[i];
        set_mask sets = selected_by(carrier, term);

        add_own_term(carrier, "podAntiAffinity", term->topology_key, sets);
        if (!sets || selects_a_running_pod(carrier->cluster, term))
            add_term(carrier, "podAntiAffinity", pr_pod_term_to_json(term));
    }
}

static void carry_spread(struct carrier *carrier, const struct pr_spread *spread)
{
    set_mask sets = 0;

    for (size_t i = 0; i < carrier->job->set_count; i++)
        if (pr_selector_matches(spread->selector,
                                carrier->job->sets[i].pod_info->footprint->labels))
            sets |= SET_BIT(i);
    pr_append_to(carrier->rules, "topologySpreadConstraints",
                 json_pack("{s:o, s:i, s:o*, s:s, s:s, s:s, s:o*}", "topologyKey",
                           pr_json_string(spread->topology_key), "maxSkew", spread->max_skew,
                           "minDomains",
                           spread->min_domains > 1 ? json_integer(spread->min_domains) : NULL,
                           "whenUnsatisfiable", "DoNotSchedule", "nodeAffinityPolicy",
                           spread->honor_affinity ? "Honor" : "Ignore", "nodeTaintsPolicy",
                           spread->honor_taints ? "Honor" : "Ignore", "labelSelector",
                           sets ? own_selector(carrier, sets) : NULL));
}

/* The level `restricted` allows no host ports, so those that would clash repel each other. */
static void carry_ports(struct carrier *carrier, const struct pr_traits *traits)
{
    set_mask sets = 0;

    for (size_t i = 0; i < carrier->job->set_count; i++)
        if (pr_host_ports_clash(traits, carrier->job->sets[i].pod_info->footprint->traits))
            sets |= SET_BIT(i);
    add_own_term(carrier, "podAntiAffinity", PR_HOSTNAME_LABEL, sets);
}

/* `uid` is that of the other pod's booking, or NULL if it runs. */
static void keep_away(struct carrier *carrier, const char *key, const struct pr_footprint *other,
                      const char *uid)
{
    const json_t *terms = pr_json_at(carrier->rules, "affinity.podAntiAffinity." PR_REQUIRED);
    json_t *labels = json_object();
    bool is_needed = json_array_size(terms) < MAX_REPELLING_TERMS;

    if (uid)
        pr_json_set_text(labels, PR_PLACEHOLDER_LABEL, uid);
    for (const struct pr_labels *label = uid ? NULL : other->labels; label; label = label->next)
        pr_json_set_text(labels, label->key, label->value);
    json_t *term =
        json_pack("{s:s, s:{s:o}, s:o*}", "topologyKey", key, "labelSelector", "matchLabels",
                  labels, "namespaces", uid ? NULL : pr_strings_to_json(&other->namespace_name, 1));

    for (size_t i = 0; is_needed && i < json_array_size(terms); i++)
        is_needed = !json_equal(term, json_array_get(terms, i));
    if (is_needed)
        add_term(carrier, "podAntiAffinity", json_incref(term));
    json_decref(term);
}

static void avoid(struct carrier *carrier, const struct pr_footprint *pod,
                  const struct pr_footprint *other, const char *uid)
{
    const struct pr_cluster *cluster = carrier->cluster;
    const struct pr_traits *own = pod->traits, *theirs = other->traits;

    if (pr_host_ports_clash(own, theirs))
        keep_away(carrier, PR_HOSTNAME_LABEL, other, uid);
    for (size_t i = 0; i < theirs->anti_affinity_count; i++)
        if (selects(cluster, &theirs->anti_affinity[i], pod))
            keep_away(carrier, theirs->anti_affinity[i].topology_key, other, uid);
    for (size_t i = 0; uid && i < own->anti_affinity_count; i++)
        if (selects(cluster, &own->anti_affinity[i], other))
            keep_away(carrier, own->anti_affinity[i].topology_key, other, uid);
}

/* Other pods' ports and anti-affinity do not apply to a placeholder, so it repels those pods, and
 * the placeholders of such pods. Else it would be bound beside them, and nothing bought. */
static void avoid_other_pods(struct carrier *carrier, const struct pr_ledger *ledger,
                             const struct pr_footprint *pod)
{
    const struct pr_cluster *cluster = carrier->cluster;

    for (const struct pr_booking *other = pr_ledger_first(ledger); other; other = other->next)
        for (size_t i = 0; i < other->hold_count && !pr_same_text(other->uid, carrier->uid); i++)
            if (!i || other->holds[i].footprint != other->holds[i - 1].footprint)
                avoid(carrier, pod, other->holds[i].footprint, other->uid);
    PR_BITMAP_EACH (id, &cluster->with_ports)
        if (runs(cluster, &cluster->presences[id]))
            avoid(carrier, pod, cluster->presences[id].footprint, NULL);
    PR_BITMAP_EACH (id, &cluster->with_anti_affinity)
        if (runs(cluster, &cluster->presences[id]))
            avoid(carrier, pod, cluster->presences[id].footprint, NULL);
}

static void carry_topology(struct carrier *carrier, size_t set)
{
    const struct pr_job *job = carrier->job;
    const struct pr_topology_request *request = job->sets[set].pod_info->topology;
    set_mask group = SET_BIT(set);

    if (job->topology_key)
        add_own_term(carrier, "podAffinity", job->topology_key, SET_BIT(job->set_count) - 1);
    if (job->topology_key && job->topology_value)
        pr_json_set_text(pr_json_ensure_object(carrier->rules, "nodeSelector"), job->topology_key,
                         job->topology_value);
    if (!request || !request->required)
        return;
    for (size_t i = 0; request->group && i < job->set_count; i++)
        if (job->sets[i].pod_info->topology &&
            job->sets[i].pod_info->topology->group == request->group)
            group |= SET_BIT(i);
    add_own_term(carrier, "podAffinity", request->required, group);
}

static void carry_rules_between_pods(struct carrier *carrier, size_t set)
{
    const struct pr_pod_info *pod_info = carrier->job->sets[set].pod_info;

    carry_pod_terms(carrier, pod_info);
    for (size_t i = 0; i < pod_info->spread_count; i++)
        carry_spread(carrier, &pod_info->spreads[i]);
    carry_ports(carrier, pod_info->footprint->traits);
    carry_topology(carrier, set);
}

json_t *pr_carried_rules(const struct pr_placeholders *all, const struct pr_job *job, size_t set,
                         const char *uid)
{
    const struct pr_pod_info *pod_info = job->sets[set].pod_info;
    struct carrier carrier = { all->cluster, job, uid,
                               .rules = pr_carried_node_rules(all->cluster, pod_info, NULL) };

    if (!carrier.rules)
        return NULL;
    carry_rules_between_pods(&carrier, set);
    avoid_other_pods(&carrier, all->ledger, pod_info->footprint);
    return carrier.rules;
}

bool pr_has_rules_within(const struct pr_cluster *cluster, const struct pr_job *job)
{
    struct carrier carrier = { cluster, job, "", .rules = json_pack("{s:{}}", "affinity") };

    for (size_t i = 0; i < job->set_count; i++)
        carry_rules_between_pods(&carrier, i);
    json_decref(carrier.rules);
    return carrier.selects_own;
}

/* A class judges nodes with code, so it is tried on one that has just what the pod asks for. */
static bool class_allows(struct pr_cluster *cluster, const struct pr_buy_filter *filter,
                         const struct pr_footprint *pod, const json_t *rules)
{
    json_t *node = json_pack("{s:{s:O*}, s:{s:{}}}", "metadata", "labels",
                             json_object_get(rules, "nodeSelector"), "status", "allocatable");
    int32_t rank = 0;

    for (size_t i = 0; i < pod->request_count; i++)
        pr_json_set_text(pr_json_at(node, "status.allocatable"), pod->requests[i].resource,
                         pr_amount_text(pod->requests[i].resource, pod->requests[i].value).text);
    pr_node_id sample = pr_cluster_plan_node(cluster, "#sample", node, NULL);
    bool allows = sample != PR_NO_NODE && filter->allows(filter->context, sample, &rank);

    if (sample != PR_NO_NODE)
        pr_cluster_unplan_node(cluster, sample);
    json_decref(node);
    return allows;
}

static bool is_carried(const struct pr_filter *filter, const struct pr_pod_info *pod_info)
{
    return filter->carried_as == PR_CARRIED_AS_AFFINITY ||
           (filter->carried_as == PR_CARRIED_AS_CLAIMS &&
            pr_placeholder_can_claim(pod_info->footprint));
}

static int check_set(struct pr_cluster *cluster, const struct pr_buy_filter *filter,
                     const struct pr_pod_set *set, struct pr_error *why)
{
    const struct pr_pod_info *pod_info = set->pod_info;
    const struct pr_topology_request *topology = pod_info->topology;

    for (const struct pr_filter *const *row = pr_filters; *row; row++)
        if (!is_carried(*row, pod_info) && (*row)->concerns(cluster, pod_info))
            return pr_fail(why, "a placeholder cannot claim the pods' %s", (*row)->name);
    if (topology && topology->slice_count)
        return pr_fail(why,
                       "a placeholder cannot express " PR_PODSET_PREFIX "slice-required-topology");
    if (topology && pr_same_text(topology->required, PR_HOSTNAME_LABEL) && set->count > 1)
        return pr_fail(why, "a placeholder cannot express " PR_PODSET_PREFIX
                            "required-topology at the level " PR_HOSTNAME_LABEL);
    json_t *rules = pr_carried_node_rules(cluster, pod_info, why);
    int rc = rules ? 0 : -1;

    if (rules && filter && !class_allows(cluster, filter, pod_info->footprint, rules))
        rc = pr_fail(why, "its class allows only some nodes, and the pods' nodeSelector does not "
                          "ask the autoscaler for those");
    json_decref(rules);
    return rc;
}

int pr_check_carried_rules(struct pr_cluster *cluster, const struct pr_purchase *purchase,
                           struct pr_error *why)
{
    const struct pr_job *job = purchase->job;

    /* The first placeholder would choose a node that is large enough for itself alone. */
    if (pr_same_text(job->topology_key, PR_HOSTNAME_LABEL) &&
        (job->set_count > 1 || job->sets->count > 1))
        return pr_fail(why, "a placeholder cannot express the topology key " PR_HOSTNAME_LABEL);
    for (size_t i = 0; i < job->set_count; i++)
        if (check_set(cluster, purchase->filter, &job->sets[i], why) < 0)
            return job->set_count > 1 ? pr_fail_at(why, "pod set \"%s\"", job->sets[i].name) : -1;
    return 0;
}
