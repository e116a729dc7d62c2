#include "supply/expander.h"

#include <stdlib.h>
#include <string.h>

#include "base/sort.h"
#include "fit/filters/devices/one_node.h"

enum {
    EFFORT_PER_NODE = 64 /* of planning one, in the budget's units */
};

/* Replaces the class's ranks, which may be any numbers, with 0, 1 and so on. Returns how many. */
static int32_t number_ranks(const struct pr_job *job, int32_t *ranks)
{
    struct pr_keyed *runs = NULL; /* of neighbouring candidates with one rank */
    size_t count = 0;
    int32_t distinct = 0;

    PR_BITMAP_EACH (node, job->candidates) {
        uint64_t key = (uint64_t)((int64_t)job->ranks[node] - INT32_MIN);

        if (count == 0 || runs[count - 1].key != key)
            PR_APPEND(runs, count) = (struct pr_keyed){ key, node };
    }
    pr_sort_keyed(runs, count);
    for (size_t i = 0; i < count; i++) {
        distinct += i == 0 || runs[i].key != runs[i - 1].key;
        for (pr_node_id node = runs[i].item;
             node != PR_BITMAP_END && job->ranks[node] == job->ranks[runs[i].item];
             node = pr_bitmap_next(job->candidates, node + 1))
            ranks[node] = distinct - 1;
    }
    free(runs);
    return distinct;
}

/* Free room comes before upcoming nodes; the class's ranks order each of the two. */
void pr_expander_open(struct pr_expander *expander, struct pr_supply *supply,
                      const struct pr_job *job)
{
    size_t count = 64 * job->candidates->word_count;
    int32_t *ranks = pr_alloc_array(count, sizeof(*ranks));
    int32_t distinct = job->ranks ? number_ranks(job, ranks) : 1;

    PR_BITMAP_EACH (node, pr_cluster_planned_nodes(supply->cluster))
        if (node < count)
            ranks[node] += distinct;
    *expander = (struct pr_expander){ .supply = supply,
                                      .job = job,
                                      .base_ranks = ranks,
                                      .base_rank_count = count,
                                      .first_new_rank = 2 * distinct };
}

/* Plans exactly the option's first `count` nodes; fewer if its template is unusable. */
static void plan_nodes(struct pr_expander *expander, struct pr_expansion_option *option,
                       size_t count)
{
    struct pr_cluster *cluster = expander->supply->cluster;

    while (option->planned > count)
        pr_cluster_unplan_node(cluster, option->nodes[--option->planned]);
    while (option->planned < count) {
        /* The cluster keeps its nodes sorted by name, and "~" puts these where few must move. */
        char *name = pr_format("~%s#new.%04zu", option->node_group->id, option->planned);
        pr_node_id node = pr_node_group_plan_node(expander->supply, option->node_group, name);

        if (node != PR_NO_NODE && option->planned == option->node_count)
            PR_APPEND(option->nodes, option->node_count) = pr_cluster_pin_node(cluster, name);
        free(name);
        if (node == PR_NO_NODE)
            return;
        option->planned++;
    }
}

size_t pr_expander_locate(const struct pr_expander *expander, pr_node_id node, size_t *option)
{
    if (node >= expander->origin_count || !expander->origins[node].option)
        return SIZE_MAX;
    *option = expander->origins[node].option - 1;
    return expander->origins[node].index;
}

static size_t headroom_of(const struct pr_node_group *node_group)
{
    int64_t room = node_group->reported.max - node_group->reported.size - node_group->unsent;

    return (size_t)PR_MAX(PR_MIN(room, PR_MAX_NEW_NODES), 0);
}

static void size_up(const struct pr_expander *expander, struct pr_expansion_option *option)
{
    const struct pr_job *job = expander->job;
    int64_t enough = 0, most = 0;

    option->waste = 1e9;
    option->domains = pr_expander_domains(expander, option->nodes[0]);
    for (size_t set = 0; set < job->set_count; set++) {
        int64_t count = job->sets[set].count, pods[PR_MAX_POD_SETS] = { 0 }, each;

        each = pr_fit_most_on_node(expander->supply->cluster, job->sets[set].pod_info,
                                   option->nodes[0]);
        each = pr_devices_suffice_for(expander->supply->cluster, job->sets[set].pod_info->footprint,
                                      option->nodes[0], PR_MIN(each, count));
        if (each <= 0)
            continue;
        option->per_node[set] = pods[set] = each;
        enough += (count + pods[set] - 1) / pods[set];
        most += count;
        option->waste =
            PR_MIN(option->waste, pr_expander_waste(expander, option, &(size_t){ 1 }, 1, pods));
    }
    option->enough = (size_t)PR_MIN(enough, (int64_t)option->headroom);
    option->most = (size_t)PR_MIN(most, (int64_t)option->headroom);
    option->state = most > 0 ? PR_OPTION_OPEN : PR_OPTION_UNFIT;
}

static enum pr_option_state appraise(struct pr_expander *expander,
                                     struct pr_expansion_option *option,
                                     const struct pr_buy_filter *filter)
{
    const struct pr_node_group *node_group = option->node_group;

    plan_nodes(expander, option, 1);
    if (option->planned == 0)
        return PR_OPTION_NO_TEMPLATE;
    size_up(expander, option);
    if (option->state != PR_OPTION_OPEN ||
        (filter && !filter->allows(filter->context, option->nodes[0], &option->rank)))
        return PR_OPTION_UNFIT;
    if (node_group->reported.paused)
        return PR_OPTION_PAUSED;
    if (node_group->note_error)
        return PR_OPTION_UNREADABLE;
    if (node_group->backed_off_until > expander->supply->now.steady)
        return PR_OPTION_BACKED_OFF;
    return option->headroom > 0 ? PR_OPTION_OPEN : PR_OPTION_FULL;
}

static int compare_options(const void *a, const void *b)
{
    const struct pr_expansion_option *left = a, *right = b;
    const struct pr_group *first = &left->node_group->reported,
                          *second = &right->node_group->reported;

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

void pr_expander_gather_options(struct pr_expander *expander, const struct pr_buy_filter *filter)
{
    for (const struct pr_node_group *node_group = expander->supply->node_groups; node_group;
         node_group = node_group->hh.next) {
        struct pr_expansion_option option = { .node_group = node_group };

        if (!pr_node_group_exists(node_group))
            continue;
        option.headroom = headroom_of(node_group);
        option.state = appraise(expander, &option, filter);
        plan_nodes(expander, &option, 0);
        expander->open_count += option.state == PR_OPTION_OPEN;
        PR_APPEND(expander->options, expander->option_count) = option;
    }
    if (expander->options)
        qsort(expander->options, expander->option_count, sizeof(*expander->options),
              compare_options);
}

void pr_expander_close(struct pr_expander *expander)
{
    for (size_t i = 0; i < expander->option_count; i++) {
        struct pr_expansion_option *option = &expander->options[i];

        plan_nodes(expander, option, 0);
        for (size_t n = 0; n < option->node_count; n++)
            pr_cluster_unpin_node(expander->supply->cluster, option->nodes[n]);
        free(option->nodes);
    }
    free(expander->options);
    free(expander->base_ranks);
    free(expander->origins);
}

struct pr_expansion pr_expander_new_expansion(const struct pr_expander *expander)
{
    return (struct pr_expansion){ .bought = pr_alloc_array(expander->open_count, sizeof(size_t)) };
}

static void note_origin(struct pr_expander *expander, pr_node_id node, struct pr_origin origin)
{
    if (node >= expander->origin_count) {
        size_t count = 2 * (size_t)node + 1;

        expander->origins = pr_lengthen_array(expander->origins, expander->origin_count, count,
                                              sizeof(*expander->origins));
        expander->origin_count = count;
    }
    expander->origins[node] = origin;
}

void pr_expander_stage(struct pr_expander *expander, struct pr_expansion *expansion,
                       struct pr_bitmap *candidates)
{
    pr_bitmap_copy(candidates, expander->job->candidates);
    for (uint32_t i = 0; i < expander->open_count; i++) {
        struct pr_expansion_option *option = &expander->options[i];

        plan_nodes(expander, option, PR_MIN(expansion->bought[i], option->planned));
        while (option->planned < expansion->bought[i] &&
               !pr_budget_spend(expander->job->budget, EFFORT_PER_NODE)) {
            size_t before = option->planned;

            plan_nodes(expander, option, before + 1);
            if (option->planned == before)
                break;
        }
        expansion->bought[i] = option->planned;
        for (uint32_t n = 0; n < option->planned; n++) {
            pr_bitmap_set(candidates, option->nodes[n]);
            note_origin(expander, option->nodes[n], (struct pr_origin){ i + 1, n });
        }
    }
}

void pr_expander_tally(struct pr_expansion *expansion)
{
    expansion->placed = 0;
    for (size_t set = 0; set < PR_MAX_POD_SETS; set++)
        expansion->placed += expansion->placement.placed[set];
    free(expansion->topology_value);
    expansion->topology_value =
        expansion->placement.topology_value ? pr_strdup(expansion->placement.topology_value) : NULL;
}

void pr_expander_try(struct pr_expander *expander, size_t preferred, struct pr_expansion *expansion)
{
    struct pr_bitmap candidates = { 0 };
    struct pr_job job = *expander->job;
    int32_t *ranks;

    pr_expander_stage(expander, expansion, &candidates);
    ranks = pr_alloc_array(PR_MAX(64 * candidates.word_count, expander->base_rank_count),
                           sizeof(*ranks));
    memcpy(ranks, expander->base_ranks, expander->base_rank_count * sizeof(*ranks));
    for (size_t i = 0; i < expander->open_count; i++)
        for (size_t n = 0; n < expansion->bought[i]; n++)
            ranks[expander->options[i].nodes[n]] =
                expander->first_new_rank + (i == preferred ? 0 : (int32_t)i + 1);
    job.candidates = &candidates;
    job.ranks = ranks;
    expansion->whole = pr_fit_place(expander->supply->cluster, &job, &expansion->placement);
    pr_expander_tally(expansion);
    free(ranks);
    pr_bitmap_free(&candidates);
}

/* Compaction: an option's nodes are alike, so the pods move to its first ones, and only those stay
 * bought. */
static void compact(const struct pr_expander *expander, struct pr_expansion *expansion)
{
    const struct pr_cluster *cluster = expander->supply->cluster;
    size_t *moved = pr_alloc_array(expander->origin_count, sizeof(*moved)), option;
    bool renamed = false;

    memset(expansion->bought, 0, expander->open_count * sizeof(*expansion->bought));
    for (size_t i = 0; i < expansion->placement.assignment_count; i++) {
        struct pr_assignment *assignment = &expansion->placement.assignments[i];
        pr_node_id node = assignment->node;

        if (pr_expander_locate(expander, node, &option) == SIZE_MAX)
            continue;
        if (!moved[node])
            moved[node] = ++expansion->bought[option];
        assignment->node = expander->options[option].nodes[moved[node] - 1];
        if (!renamed && pr_same_text(expansion->topology_value, pr_node_name(cluster, node))) {
            free(expansion->topology_value);
            expansion->topology_value = pr_strdup(pr_node_name(cluster, assignment->node));
            renamed = true;
        }
    }
    free(moved);
}

bool pr_expander_drop_unused(struct pr_expander *expander, struct pr_expansion *expansion)
{
    struct pr_bitmap candidates = { 0 };
    struct pr_job job = *expander->job;
    bool valid;

    compact(expander, expansion);
    pr_expander_stage(expander, expansion, &candidates);
    job.candidates = &candidates;
    job.ranks = NULL;
    valid = pr_fit_verify(expander->supply->cluster, &job, expansion->placement.assignments,
                          expansion->placement.assignment_count);
    pr_bitmap_free(&candidates);
    return valid;
}

bool pr_expander_improve(struct pr_expander *expander, size_t preferred,
                         struct pr_expansion *expansion, int64_t least, struct pr_expansion *best)
{
    bool better = false;

    if (!pr_budget_spend(expander->job->budget, 0)) {
        pr_expander_try(expander, preferred, expansion);
        better = expansion->placed >= least && pr_expander_drop_unused(expander, expansion);
    }
    pr_expander_free_expansion(better ? best : expansion);
    if (better)
        *best = *expansion;
    return better;
}

void pr_expander_free_expansion(struct pr_expansion *expansion)
{
    pr_placement_free(&expansion->placement);
    free(expansion->topology_value);
    free(expansion->bought);
    *expansion = (struct pr_expansion){ 0 };
}
