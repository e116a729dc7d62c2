#include "fit/pod_query.h"

#include "fit/fit.h"

/* kube-scheduler 1.34 also tests an incoming pod's namespace selector against no labels. */
static bool selects_namespace(const struct pr_cluster *cluster, const struct pr_pod_term *term,
                              const char *namespace_name, bool incoming)
{
    for (size_t i = 0; i < term->namespace_count; i++)
        if (term->namespaces[i] == namespace_name)
            return true;
    return term->namespace_selector &&
           ((incoming && pr_selector_matches(term->namespace_selector, NULL)) ||
            pr_selector_matches(term->namespace_selector,
                                pr_cluster_namespace_labels(cluster, namespace_name)));
}

bool pr_term_selects(const struct pr_cluster *cluster, const struct pr_pod_term *term,
                     const struct pr_footprint *pod, bool incoming)
{
    /* Looking up a namespace's labels is the dearest step, and comparing its name the cheapest. */
    if (!term->namespace_selector)
        return pr_pod_term_matches(term, pod, NULL);
    return pr_selector_matches(term->selector, pod->labels) &&
           selects_namespace(cluster, term, pod->namespace_name, incoming);
}

static bool repels(const struct pr_cluster *cluster, const struct pr_traits *traits,
                   const struct pr_pod_query *query, bool incoming)
{
    for (size_t i = 0; i < traits->anti_affinity_count; i++) {
        const struct pr_pod_term *term = &traits->anti_affinity[i];

        if (term->topology_key == query->subject &&
            pr_term_selects(cluster, term, query->pod_info->footprint, incoming))
            return true;
    }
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

bool pr_query_matches_traits(const struct pr_cluster *cluster, const struct pr_pod_query *query,
                             const struct pr_traits *traits, bool of_job)
{
    switch (query->kind) {
    case PR_CAUSE_REPELLED:
        return repels(cluster, traits, query, of_job);
    case PR_CAUSE_PORT:
        return pr_host_ports_clash(query->pod_info->footprint->traits, traits);
    case PR_CAUSE_DISK:
        return disks_clash(query->pod_info->footprint->traits, traits);
    case PR_CAUSE_CLAIM_IN_USE:
        return mounts_claim(traits, query->subject);
    default:
        return true;
    }
}

const struct pr_bitmap *pr_query_footprints(const struct pr_cluster *cluster,
                                            const struct pr_pod_query *query)
{
    switch (query->kind) {
    case PR_CAUSE_REPELLED:
        return &cluster->with_anti_affinity;
    case PR_CAUSE_PORT:
        return &cluster->with_ports;
    case PR_CAUSE_DISK:
    case PR_CAUSE_CLAIM_IN_USE:
        return &cluster->with_mounts;
    default:
        return NULL;
    }
}

bool pr_query_matches_namespace(const struct pr_cluster *cluster, const struct pr_pod_query *query,
                                const char *namespace_name)
{
    if (query->kind == PR_CAUSE_SPREAD || query->kind == PR_CAUSE_CLAIM_IN_USE)
        return namespace_name == query->pod_info->footprint->namespace_name;
    for (size_t i = 0; i < query->term_count; i++)
        if (!selects_namespace(cluster, &query->terms[i], namespace_name, true))
            return false;
    return true;
}

bool pr_query_matches(const struct pr_cluster *cluster, const struct pr_pod_query *query,
                      const struct pr_footprint *pod, bool of_job)
{
    for (size_t i = 0; i < query->term_count; i++)
        if (!pr_selector_matches(query->terms[i].selector, pod->labels))
            return false;
    return (!query->spread || pr_selector_matches(query->spread->selector, pod->labels)) &&
           pr_query_matches_namespace(cluster, query, pod->namespace_name) &&
           pr_query_matches_traits(cluster, query, pod->traits, of_job);
}

static bool any_term_selects(const struct pr_cluster *cluster, const struct pr_pod_term *terms,
                             size_t count, const struct pr_footprint *pod)
{
    for (size_t i = 0; i < count; i++)
        if (pr_term_selects(cluster, &terms[i], pod, true))
            return true;
    return false;
}

bool pr_fit_are_related(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                        const struct pr_footprint *pod)
{
    const struct pr_footprint *own = pod_info->footprint;
    const struct pr_traits *ours = own->traits, *theirs = pod->traits;

    for (size_t i = 0; pod->namespace_name == own->namespace_name && i < pod_info->spread_count;
         i++)
        if (pr_selector_matches(pod_info->spreads[i].selector, pod->labels))
            return true;
    return (ours->mount_count && theirs->mount_count) ||
           (ours->claim_count && theirs->claim_count) ||
           any_term_selects(cluster, pod_info->affinity, pod_info->affinity_count, pod) ||
           any_term_selects(cluster, ours->anti_affinity, ours->anti_affinity_count, pod) ||
           any_term_selects(cluster, theirs->anti_affinity, theirs->anti_affinity_count, own);
}
