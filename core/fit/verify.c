/* Checks a placement without knowing the order of its pods. Rules that only close nodes need none.
 * For affinity and spread it checks what every order must end in, so that a good booking is never
 * given up because its order could not be found again. */
#include <stdlib.h>

#include "base/intern.h"
#include "fit/fit.h"
#include "fit/room.h"

enum {
    MAX_FIRST_ASSIGNMENTS = 64
};

struct check {
    struct pr_cycle cycle;
    const struct pr_assignment *assignments;
    size_t count;
};

static bool are_in_scope(const struct pr_cluster *cluster, const struct pr_job *job,
                         const struct pr_assignment *assignments, size_t count)
{
    const char *key = job->topology_key ? pr_interned(job->topology_key) : NULL;
    const char *wanted = job->topology_value;

    for (size_t i = 0; i < count; i++) {
        pr_node_id node = assignments[i].node;

        if (assignments[i].count <= 0)
            continue;
        if (assignments[i].set >= PR_MIN(job->set_count, PR_MAX_POD_SETS) ||
            node >= cluster->node_limit || !pr_bitmap_has(job->candidates, node))
            return false;
        if (!job->topology_key)
            continue;
        if (pr_label_reason(&cluster->nodes[node], key, wanted))
            return false;
        wanted = pr_labels_get(cluster->nodes[node].labels, key);
    }
    return true;
}

static bool meets_affinity(const struct pr_cycle *cycle, const struct pr_assignment *assignment)
{
    const struct pr_cycle_set *pods = &cycle->sets[assignment->set];

    for (size_t i = 0; i < pods->rule_count; i++)
        if (pods->rules[i].kind == PR_CAUSE_AFFINITY &&
            !pr_rule_room(&pods->rules[i], assignment->node))
            return false;
    return true;
}

static bool put_checked(struct pr_cycle *cycle, const struct pr_assignment *assignment)
{
    if (pr_room(cycle, assignment->set, assignment->node, assignment->count, PR_WAIVE_OPENING) <
        assignment->count)
        return false;
    pr_cycle_put_vouched(cycle, assignment->set, assignment->node, assignment->count);
    return true;
}

/* Assumes each assignment once its affinity is met, from `first` on. The `unseeded` sets need none.
 */
static bool put_all(struct check *check, size_t first, pr_set_mask unseeded)
{
    size_t *waiting = pr_alloc_array(check->count, sizeof *waiting);
    size_t count = 0, before = 0;
    bool fine = true;

    for (size_t i = 0; i < check->count; i++)
        if (check->assignments[(first + i) % check->count].count > 0)
            waiting[count++] = (first + i) % check->count;
    while (fine && count && count != before) {
        before = count;
        count = 0;
        for (size_t i = 0; fine && i < before; i++) {
            const struct pr_assignment *assignment = &check->assignments[waiting[i]];

            if (unseeded & PR_SET_BIT(assignment->set) || meets_affinity(&check->cycle, assignment))
                fine = put_checked(&check->cycle, assignment);
            else
                waiting[count++] = waiting[i];
        }
    }
    free(waiting);
    return fine && !count;
}

/* By domain. The caller frees it. */
static int64_t *count_set(const struct pr_cycle *cycle, pr_set_mask sets,
                          const struct pr_topology *topology)
{
    int64_t *counts = pr_alloc_array(topology->domain_count, sizeof *counts);

    for (size_t i = 0; sets && i < cycle->assumed_count; i++) {
        const struct pr_assignment *assignment = &cycle->assumed_pods[i].assignment;

        if (sets & PR_SET_BIT(assignment->set) &&
            topology->domain_of[assignment->node] != PR_NO_DOMAIN)
            counts[topology->domain_of[assignment->node]] += assignment->count;
    }
    return counts;
}

/* Self-affinity exempts only the first pod, so at most one domain holds the set's pods alone. */
static bool has_one_first_domain(const struct pr_cycle *cycle, uint32_t set,
                                 const struct pr_rule *rule)
{
    int64_t *own = count_set(cycle, PR_SET_BIT(set), rule->topology);
    size_t alone = 0;

    for (size_t domain = 0; domain < rule->topology->domain_count; domain++)
        alone += own[domain] && own[domain] == rule->counts[domain];
    free(own);
    return alone <= 1;
}

/* Of the assumed pods: all of one set's are within it. */
struct span {
    size_t start, end;
};

/* Spread in the best order: other sets' pods came early to other domains, late to the pod's own. */
static bool is_within_skew(const struct pr_cycle *cycle, uint32_t set, const struct pr_rule *rule,
                           struct span span)
{
    int64_t *others = count_set(cycle, rule->matching_sets & ~PR_SET_BIT(set), rule->topology);
    int64_t *own = count_set(cycle, rule->nominated ? PR_SET_BIT(set) : 0, rule->topology);
    bool within = true;

    for (size_t i = span.start; within && i < span.end; i++) {
        const struct pr_assignment *assignment = &cycle->assumed_pods[i].assignment;
        uint32_t domain = rule->topology->domain_of[assignment->node];
        int64_t height;

        if (assignment->set != set)
            continue;
        height = rule->counts[domain] - others[domain];
        if (rule->nominated) {
            int64_t elsewhere = rule->feeds_itself ? own[domain] - assignment->count : 0;

            height = PR_MAX(height, height - elsewhere + rule->nominated[assignment->node]);
        }
        within = height <= pr_spread_ceiling(rule, domain);
    }
    free(others);
    free(own);
    return within;
}

static bool is_reachable(const struct pr_cycle *cycle, pr_set_mask unseeded)
{
    struct span spans[PR_MAX_POD_SETS] = { 0 };

    for (size_t i = 0; i < cycle->assumed_count; i++) {
        struct span *span = &spans[cycle->assumed_pods[i].assignment.set];

        *span = (struct span){ span->end ? span->start : i, i + 1 };
    }
    for (uint32_t set = 0; set < cycle->set_count; set++) {
        for (size_t i = 0; i < cycle->sets[set].rule_count; i++) {
            const struct pr_rule *rule = &cycle->sets[set].rules[i];

            if (rule->kind == PR_CAUSE_SPREAD && rule->matching_sets &&
                !is_within_skew(cycle, set, rule, spans[set]))
                return false;
            if (rule->kind == PR_CAUSE_AFFINITY && unseeded & PR_SET_BIT(set) &&
                !has_one_first_domain(cycle, set, rule))
                return false;
        }
    }
    return true;
}

static bool holds(struct check *check)
{
    struct pr_cycle *cycle = &check->cycle;
    pr_set_mask unseeded = 0;
    size_t tries = 1;

    for (uint32_t set = 0; set < cycle->set_count; set++) {
        if (pr_set_is_unseeded(cycle, set))
            unseeded |= PR_SET_BIT(set);
        /* What a filter gives each pod, such as a volume, depends on which comes first. */
        if (pr_filters_have_trait(cycle, set, PR_ORDER_MATTERS))
            tries = PR_MIN(check->count, MAX_FIRST_ASSIGNMENTS);
    }
    for (size_t i = 0; i < tries; i++) {
        if (put_all(check, i * check->count / tries, unseeded))
            return is_reachable(cycle, unseeded);
        pr_cycle_undo(cycle, 0);
    }
    return false;
}

bool pr_fit_verify(struct pr_cluster *cluster, const struct pr_job *job,
                   const struct pr_assignment *assignments, size_t assignment_count)
{
    struct pr_pod_set sets[PR_MAX_POD_SETS] = { 0 };
    int64_t counts[PR_MAX_POD_SETS] = { 0 };
    struct pr_job present = *job;
    struct check check = { .assignments = assignments, .count = assignment_count };
    bool fine;

    if (!are_in_scope(cluster, job, assignments, assignment_count))
        return false;
    for (size_t i = 0; i < assignment_count; i++)
        if (assignments[i].count > 0)
            counts[assignments[i].set] =
                pr_add_capped(counts[assignments[i].set], assignments[i].count);
    /* A set that has no assignment sets up no rule, but its bound pods still bind its group. */
    for (size_t set = 0; set < PR_MIN(job->set_count, PR_MAX_POD_SETS); set++) {
        sets[set] = job->sets[set];
        sets[set].count = counts[set] ? PR_MAX(counts[set], sets[set].count) : 0;
    }
    present.sets = sets;
    present.verifying = true;
    pr_cycle_start(&check.cycle, cluster, &present, false);
    fine = holds(&check);
    pr_cycle_free(&check.cycle);
    return fine;
}
