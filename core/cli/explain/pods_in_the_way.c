/* The running pods that use what a job lacks, by their owners. */
#include <stdlib.h>
#include <string.h>

#include "cli/explain/explain.h"

struct blocker {
    const struct pr_named_pod *pod;
    const struct pr_footprint *footprint;
    double places; /* how many of the job's pods its room would take */
};

struct owner {
    json_t *report;
    double places;
    size_t order;
};

/* By the resources that run out first on the node: other pods there are not in the way. */
static double places_taken(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                           pr_node_id node, const struct pr_footprint *other)
{
    const struct pr_footprint *own = pod_info->footprint;
    int32_t preempts_below = pr_pod_info_preempts_below(cluster, pod_info);
    int64_t now = pr_fit_most_on_node(cluster, pod_info, node);
    double places = 0;

    for (const struct pr_amount *need = own->requests; need < own->requests + own->request_count;
         need++) {
        struct pr_room room = pr_node_room(cluster, node, need->resource);
        double share = (double)pr_footprint_request(other, need->resource) / (double)need->value;

        if ((room.allocatable - room.daemons) / need->value <= now)
            return 0;
        if (pr_node_free(cluster, node, need->resource, preempts_below) / need->value <= now)
            places = PR_MAX(places, share);
    }
    return places;
}

static bool shares_domain(const struct pr_cluster *cluster, const struct pr_bitmap *usable,
                          pr_node_id node, const char *key)
{
    const char *value = pr_node_label(cluster, node, key);

    PR_BITMAP_EACH (other, usable)
        if (value && pr_same_text(pr_node_label(cluster, other, key), value))
            return true;
    return false;
}

/* Whether an anti-affinity term of `a` selects the labels of `b`, in a domain that the job could
 * use. */
static bool repels(const struct pr_cluster *cluster, const struct pr_footprint *a,
                   const struct pr_footprint *b, const struct pr_bitmap *usable, pr_node_id node)
{
    for (size_t i = 0; i < a->traits->anti_affinity_count; i++) {
        const struct pr_pod_term *term = &a->traits->anti_affinity[i];

        if (pr_selector_matches(term->selector, b->labels) &&
            shares_domain(cluster, usable, node, term->topology_key))
            return true;
    }
    return false;
}

static double weigh(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                    const struct pr_bitmap *usable, pr_node_id node,
                    const struct pr_footprint *other)
{
    const struct pr_footprint *own = pod_info->footprint;
    bool is_usable = pr_bitmap_has(usable, node);
    double places = is_usable ? places_taken(cluster, pod_info, node, other) : 0;

    if ((is_usable && pr_host_ports_clash(own->traits, other->traits)) ||
        (pr_fit_are_related(cluster, pod_info, other) &&
         (repels(cluster, own, other, usable, node) || repels(cluster, other, own, usable, node))))
        return PR_MAX(places, 1);
    return places;
}

static int by_owner(const void *a, const void *b)
{
    const struct pr_named_pod *x = ((const struct blocker *)a)->pod;
    const struct pr_named_pod *y = ((const struct blocker *)b)->pod;
    int order = strcmp(x->namespace_name, y->namespace_name);

    order = order ? order : strcmp(x->owner, y->owner);
    return order ? order : strcmp(x->name, y->name);
}

static int by_places(const void *a, const void *b)
{
    const struct owner *x = a, *y = b;

    if (x->places != y->places)
        return x->places > y->places ? -1 : 1;
    return (x->order > y->order) - (x->order < y->order);
}

/* Of the blockers from `*at` on that have one owner. */
static struct owner sum_owner(const struct blocker *blockers, size_t count, size_t *at)
{
    const struct pr_named_pod *first = blockers[*at].pod;
    json_t *pods = json_array(), *places = json_object(), *resources = json_object();
    struct owner owner = { .order = *at };

    for (; *at < count && blockers[*at].pod->owner == first->owner &&
           blockers[*at].pod->namespace_name == first->namespace_name;
         ++*at) {
        const struct blocker *blocker = &blockers[*at];

        pr_json_append(
            pods, json_pack("{ss ss}", "name", blocker->pod->name, "node", blocker->pod->node));
        pr_count(places, blocker->pod->node, 1);
        pr_count_requests(resources, blocker->footprint, 1);
        owner.places += blocker->places;
    }
    owner.report =
        json_pack("{ss ss so so so}", "owner", first->owner, "namespace", first->namespace_name,
                  "pods", pods, "nodes", pr_report_places(places), "resources", resources);
    json_decref(places);
    return owner;
}

static json_t *report_by_owner(struct blocker *blockers, size_t count)
{
    struct owner *owners = NULL;
    size_t owner_count = 0;
    json_t *reports = json_array();

    if (!count)
        return reports;
    qsort(blockers, count, sizeof *blockers, by_owner);
    for (size_t at = 0; at < count;) {
        struct owner owner = sum_owner(blockers, count, &at);

        PR_APPEND(owners, owner_count) = owner;
    }
    qsort(owners, owner_count, sizeof *owners, by_places);
    for (size_t i = 0; i < owner_count; i++)
        pr_json_append(reports, owners[i].report);
    free(owners);
    return reports;
}

json_t *pr_report_pods_in_the_way(struct pr_cluster *cluster, const struct pr_owners *owners,
                                  const char *request, const struct pr_job *job,
                                  const struct pr_placement *placement)
{
    struct pr_bitmap usable[PR_MAX_POD_SETS] = { 0 };
    struct blocker *blockers = NULL;
    size_t count = 0;

    for (size_t i = 0; i < job->set_count; i++) {
        struct pr_pod_set one = { .name = job->sets[i].name,
                                  .pod_info = job->sets[i].pod_info,
                                  .count = 1 };

        if (placement->placed[i] < job->sets[i].count)
            (void)pr_fit_when_empty(
                cluster, &(struct pr_job){ &one, 1, .candidates = job->candidates }, &usable[i]);
    }
    for (const struct pr_named_pod *pod = owners->pods; pod; pod = pod->hh.next) {
        struct blocker blocker = { pod, pr_cluster_find_pod(cluster, pod->uid), 0 };
        pr_node_id node = pr_cluster_find_node(cluster, pod->node);

        if (!blocker.footprint || node == PR_NO_NODE || pr_same_text(pod->request, request))
            continue;
        for (size_t i = 0; i < job->set_count; i++)
            if (placement->placed[i] < job->sets[i].count)
                blocker.places +=
                    weigh(cluster, job->sets[i].pod_info, &usable[i], node, blocker.footprint);
        if (blocker.places > 0)
            PR_APPEND(blockers, count) = blocker;
    }
    json_t *report = report_by_owner(blockers, count);
    for (size_t i = 0; i < job->set_count; i++)
        pr_bitmap_free(&usable[i]);
    free(blockers);
    return report;
}
