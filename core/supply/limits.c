/* Why new nodes cannot make up what a job lacks, and whether they ever could. */
#include "supply/expander.h"

#include <inttypes.h>
#include <stdlib.h>

#include "fit/misfit.h"

enum {
    MAX_NAMED_GROUPS = 8
};

/* One planned node of each group that has a template. */
struct samples {
    struct pr_supply *supply;
    const struct pr_job *job;
    const struct pr_node_group **node_groups;
    pr_node_id *nodes;
    size_t count;
    struct pr_misfit *misfits;
};

static struct samples take_samples(struct pr_supply *supply, const struct pr_job *job)
{
    struct samples samples = { .supply = supply, .job = job };

    for (const struct pr_node_group *node_group = supply->node_groups; node_group;
         node_group = node_group->hh.next) {
        char *name = pr_format("%s#sample", node_group->id);
        pr_node_id node = pr_node_group_exists(node_group)
                              ? pr_node_group_plan_node(supply, node_group, name)
                              : PR_NO_NODE;

        free(name);
        if (node == PR_NO_NODE)
            continue;
        size_t count = samples.count;

        PR_APPEND(samples.node_groups, count) = node_group;
        PR_APPEND(samples.nodes, samples.count) = node;
    }
    samples.misfits = pr_fit_misfits(supply->cluster, job, samples.nodes, samples.count);
    return samples;
}

static void free_samples(struct samples *samples)
{
    for (size_t i = samples->count; i-- > 0;)
        pr_cluster_unplan_node(samples->supply->cluster, samples->nodes[i]);
    pr_misfits_free(samples->misfits, samples->count * samples->job->set_count);
    free((void *)samples->node_groups);
    free(samples->nodes);
}

bool pr_supply_could_serve(struct pr_supply *supply, const struct pr_job *job, size_t set,
                           const struct pr_buy_filter *filter)
{
    bool served = false;
    int32_t rank;

    /* Before the provider has listed its groups, any of them might suit. */
    if (!supply->connected || !supply->ready)
        return supply->connected || pr_supply_has_autoscaler(supply);
    struct samples samples = take_samples(supply, job);

    for (size_t i = 0; i < samples.count && !served; i++)
        served = !samples.misfits[i * job->set_count + set].lasting &&
                 (!filter || filter->allows(filter->context, samples.nodes[i], &rank));
    free_samples(&samples);
    return served;
}

/* NULL if the group's nodes suit the set, or nothing is known of them. */
static const char *cause_for(const struct samples *samples, const struct pr_node_group *node_group,
                             size_t set)
{
    for (size_t i = 0; i < samples->count; i++)
        if (samples->node_groups[i] == node_group)
            return samples->misfits[i * samples->job->set_count + set].cause;
    return NULL;
}

static bool suits(const struct samples *samples, const struct pr_expansion_option *option,
                  size_t set)
{
    return option->state != PR_OPTION_UNFIT && option->state != PR_OPTION_NO_TEMPLATE &&
           samples->job->sets[set].count > 0 && !cause_for(samples, option->node_group, set);
}

/* The first set that is short and that no group suits, or SIZE_MAX. */
static size_t unsuited_set(const struct pr_expander *expander, const struct samples *samples,
                           const struct pr_placement *placement)
{
    for (size_t set = 0; set < expander->job->set_count; set++) {
        bool suited = placement->placed[set] >= expander->job->sets[set].count;

        for (size_t i = 0; i < expander->option_count && !suited; i++)
            suited = suits(samples, &expander->options[i], set);
        if (!suited)
            return set;
    }
    return SIZE_MAX;
}

static void describe_limit(const struct pr_expansion_option *option, int64_t pods,
                           struct pr_buffer *why)
{
    const struct pr_node_group *node_group = option->node_group;

    if (node_group->reported.paused)
        pr_buffer_puts(why, "is paused");
    else if (option->state == PR_OPTION_NO_TEMPLATE)
        pr_buffer_puts(why, "has no node to copy and declares no usable capacity");
    else if (option->state == PR_OPTION_UNFIT)
        pr_buffer_puts(why, "is not offered to this request");
    else if (option->state == PR_OPTION_UNREADABLE)
        pr_buffer_puts(why, "has a note that cannot be read");
    else if (option->state == PR_OPTION_BACKED_OFF)
        pr_buffer_printf(why, "is backed off (%s)", node_group->back_off.cause);
    else if (option->state == PR_OPTION_FULL)
        pr_buffer_printf(why, "is at its maximum size of %" PRId64, node_group->reported.max);
    else if ((int64_t)option->headroom >= pods)
        pr_buffer_puts(
            why, "can grow, but affinity, spread, topology or shared volumes keep pods off it");
    else if (option->headroom == PR_MAX_NEW_NODES)
        pr_buffer_printf(why, "can add at most %d nodes at once", PR_MAX_NEW_NODES);
    else
        pr_buffer_printf(why, "can add %zu before its maximum size of %" PRId64, option->headroom,
                         node_group->reported.max);
}

static bool is_relevant(const struct samples *samples, const struct pr_expansion_option *option)
{
    for (size_t set = 0; set < samples->job->set_count; set++)
        if (suits(samples, option, set))
            return true;
    return option->state == PR_OPTION_NO_TEMPLATE;
}

static void describe_groups(const struct pr_expander *expander, const struct samples *samples,
                            size_t unsuited, struct pr_buffer *why)
{
    int64_t pods = 0;
    size_t named = 0;

    for (size_t set = 0; set < expander->job->set_count; set++)
        pods += expander->job->sets[set].count;
    for (size_t i = 0; i < expander->option_count; i++) {
        const struct pr_expansion_option *option = &expander->options[i];
        const char *cause =
            unsuited == SIZE_MAX ? NULL : cause_for(samples, option->node_group, unsuited);

        if ((unsuited == SIZE_MAX && !is_relevant(samples, option)) || named++ >= MAX_NAMED_GROUPS)
            continue;
        pr_buffer_printf(why, "%s%s", named == 1 ? ": node group " : "; ", option->node_group->id);
        pr_buffer_puts(why, cause && !option->node_group->copied ? ", as declared, " : " ");
        if (cause)
            pr_buffer_puts(why, cause);
        else
            describe_limit(option, pods, why);
    }
    if (named > MAX_NAMED_GROUPS)
        pr_buffer_printf(why, "; and %zu more", named - MAX_NAMED_GROUPS);
}

void pr_expander_describe_limits(const struct pr_expander *expander,
                                 const struct pr_placement *placement, struct pr_buffer *why)
{
    if (!expander->option_count) {
        pr_buffer_puts(why, "There is no node group to grow");
        return;
    }
    struct samples samples = take_samples(expander->supply, expander->job);
    size_t unsuited = unsuited_set(expander, &samples, placement);

    pr_buffer_puts(why, unsuited == SIZE_MAX
                            ? "New nodes cannot make up the rest"
                            : "No node group has nodes that could take these pods");
    describe_groups(expander, &samples, unsuited, why);
    free_samples(&samples);
}
