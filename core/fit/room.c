#include "fit/room.h"

#include "fit/volumes.h"
#include "model/quantity.h"

enum volume_verdict {
    NOT_ASKED,
    ADMITTED,
    REFUSED,
};

/* The scheduler gives free room to whichever pod comes first. So where the job's pods share a
 * resource, only the evictions count that each of them could bring about. */
static int64_t free_after_evictions(const struct pr_trial *trial, const struct pr_gauge *gauge,
                                    uint32_t set, pr_node_id node)
{
    int32_t below = trial->sets[set].preempts_below;

    for (uint32_t lot = trial->first_lot[node]; lot; lot = trial->lots[lot - 1].next) {
        uint32_t other = trial->lots[lot - 1].spot.set;

        if (gauge->asks[other])
            below = PR_MIN(below, trial->sets[other].preempts_below);
    }
    return pr_node_free(trial->cluster, node, gauge->resource, below);
}

int64_t pr_room_left_among_others(const struct pr_trial *trial, const struct pr_gauge *gauge,
                                  uint32_t set, pr_node_id node)
{
    int64_t left = pr_trial_preempts_on(trial, node) ? free_after_evictions(trial, gauge, set, node)
                                                     : pr_gauge_free(trial, gauge, node);

    for (uint32_t lot = trial->first_lot[node]; lot; lot = trial->lots[lot - 1].next) {
        const struct pr_spot *spot = &trial->lots[lot - 1].spot;

        left = pr_less(left, pr_multiply_capped(gauge->asks[spot->set], spot->count));
    }
    if (!pr_bitmap_has(&trial->cluster->nominated, node) || !left)
        return left;
    for (size_t i = 0; i < trial->cluster->nodes[node].nominee_count; i++) {
        const struct pr_nominee *nominee = &trial->cluster->nodes[node].nominees[i];

        if (pr_trial_counts_nominee(trial, set, nominee))
            left = pr_less(left, pr_footprint_request(nominee->footprint, gauge->resource));
    }
    return left;
}

static int64_t room_by_resources(const struct pr_trial *trial, uint32_t set, pr_node_id node,
                                 int64_t limit)
{
    for (size_t i = 0; i < trial->gauge_count; i++) {
        int64_t ask = trial->gauges[i].asks[set];
        int64_t left;

        if (!ask)
            continue;
        left = pr_room_left(trial, &trial->gauges[i], set, node);
        if (left < ask)
            return 0;
        if (left < pr_multiply_capped(ask, limit) || left == INT64_MAX)
            limit = PR_MIN(limit, left / ask);
    }
    return limit;
}

/* By the node's name, labels and taints. */
static inline enum pr_obstacle own_obstacle(struct pr_trial *trial, uint32_t set, pr_node_id node)
{
    struct pr_trial_set *pods = &trial->sets[set];
    uint8_t answer = pr_kin_recall(&pods->kin, node);

    if (!answer) {
        struct pr_block block =
            pr_node_block(pods->shape, &trial->cluster->nodes[node], PR_TAINTS_ALL);

        answer = pr_kin_remember(&pods->kin, node, (uint8_t)(PR_KIN_ADMITS + block.obstacle));
    }
    return (enum pr_obstacle)(answer - PR_KIN_ADMITS);
}

static bool reaches_volumes(struct pr_trial *trial, uint32_t set, pr_node_id node)
{
    struct pr_trial_set *pods = &trial->sets[set];

    if (!pods->volume_verdicts)
        pods->volume_verdicts = pr_alloc(trial->cluster->node_limit);
    if (pods->volume_verdicts[node] == NOT_ASKED)
        pods->volume_verdicts[node] =
            pr_volumes_fixed_block(trial->volumes, set, node).obstacle ? REFUSED : ADMITTED;
    return pods->volume_verdicts[node] == ADMITTED;
}

bool pr_set_is_unseeded(const struct pr_trial *trial, uint32_t set)
{
    bool unseeded = false;

    for (size_t i = 0; i < trial->sets[set].rule_count; i++) {
        const struct pr_rule *rule = &trial->sets[set].rules[i];

        if (rule->kind != PR_OBSTACLE_AFFINITY)
            continue;
        if (rule->total || !rule->feeds_itself)
            return false;
        unseeded = true;
    }
    return unseeded;
}

size_t pr_set_ties(const struct pr_trial *trial, uint32_t set)
{
    size_t ties = trial->volumes && pr_volumes_are_shared_out(trial->volumes, set);

    for (size_t i = 0; i < trial->sets[set].rule_count; i++) {
        const struct pr_rule *rule = &trial->sets[set].rules[i];

        /* Once it has begun, a set's affinity to itself admits no new domain. */
        if (rule->feeds_itself && rule->kind != PR_OBSTACLE_AFFINITY)
            ties += rule->kind == PR_OBSTACLE_SPREAD || !rule->topology->single_nodes;
    }
    return ties;
}

static int64_t room_by_rule(const struct pr_trial *trial, uint32_t set, const struct pr_rule *rule,
                            pr_node_id node, enum pr_waiver waiver)
{
    bool waived = false;

    if (waiver == PR_WAIVE_OPENING)
        waived = pr_rule_may_open(rule);
    else if (rule->kind == PR_OBSTACLE_SPREAD)
        waived = waiver == PR_WAIVE_OWN_SPREAD && rule->feeds_itself;
    else if (rule->kind == PR_OBSTACLE_AFFINITY)
        waived = !rule->total && pr_set_is_unseeded(trial, set);
    if (waived)
        return rule->topology->domain_of[node] == PR_NO_DOMAIN ? 0 : INT64_MAX;
    return pr_rule_room(rule, node);
}

int64_t pr_room(struct pr_trial *trial, uint32_t set, pr_node_id node, int64_t limit,
                enum pr_waiver waiver)
{
    const struct pr_trial_set *pods = &trial->sets[set];
    struct pr_block block;

    trial->work++;
    if (pr_trial_spend(trial, 1 + pods->rule_count + trial->gauge_count) ||
        own_obstacle(trial, set, node))
        return 0;
    for (size_t i = 0; i < pods->rule_count && limit > 0; i++) {
        int64_t room = room_by_rule(trial, set, &pods->rules[i], node, waiver);

        limit = PR_MIN(limit, room);
    }
    if (limit <= 0)
        return 0;
    limit = room_by_resources(trial, set, node, limit);
    if (!limit || !trial->volumes)
        return limit;
    if (!reaches_volumes(trial, set, node))
        return 0;
    return pr_volumes_room(trial->volumes, (struct pr_spot){ set, node, limit }, &block);
}

static struct pr_block rule_block(const struct pr_trial *trial, uint32_t set, pr_node_id node)
{
    for (size_t i = 0; i < trial->sets[set].rule_count; i++) {
        const struct pr_rule *rule = &trial->sets[set].rules[i];

        if (room_by_rule(trial, set, rule, node, PR_WAIVE_NOTHING))
            continue;
        if (rule->topology->domain_of[node] != PR_NO_DOMAIN)
            return (struct pr_block){ rule->kind, rule->subject };
        /* A node is outside every spread topology if it lacks the label of any. */
        if (!pr_labels_get(trial->cluster->nodes[node].labels, rule->subject))
            return (struct pr_block){ PR_OBSTACLE_NO_LABEL, rule->subject };
    }
    return PR_NO_BLOCK;
}

struct pr_block pr_room_block(struct pr_trial *trial, uint32_t set, pr_node_id node)
{
    struct pr_block block = { own_obstacle(trial, set, node), NULL };

    if (block.obstacle == PR_OBSTACLE_TAINT)
        return pr_node_block(trial->sets[set].shape, &trial->cluster->nodes[node], PR_TAINTS_ALL);
    if (!block.obstacle && trial->volumes)
        block = pr_volumes_fixed_block(trial->volumes, set, node);
    if (block.obstacle)
        return block;
    for (const struct pr_gauge *gauge = trial->gauges; gauge < trial->gauges + trial->gauge_count;
         gauge++)
        if (pr_room_left(trial, gauge, set, node) < gauge->asks[set])
            return (struct pr_block){ PR_OBSTACLE_RESOURCES, NULL };
    block = rule_block(trial, set, node);
    if (!block.obstacle && trial->volumes)
        pr_volumes_room(trial->volumes, (struct pr_spot){ set, node, 1 }, &block);
    return block;
}
