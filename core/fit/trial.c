#include "fit/trial.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/sort.h"
#include "fit/relations.h"
#include "fit/volumes.h"
#include "fit/waste.h"

/* More pods than any cluster takes, and few enough that sums over sets cannot overflow. */
#define MOST_WANTED (INT64_C(1) << 52)

int64_t pr_gauge_free_without_column(const struct pr_trial *trial, const struct pr_gauge *gauge,
                                     pr_node_id node)
{
    if (!pr_gauge_allocatable(trial, gauge, node))
        return 0;
    struct pr_room room = pr_node_room(trial->cluster, node, gauge->resource);

    return trial->emptied ? pr_less(room.allocatable, room.daemons)
                          : pr_amount_free(room.allocatable, room.used, room.held);
}

struct pr_gauge pr_trial_gauge(struct pr_trial *trial, const char *resource)
{
    struct pr_gauge gauge = { .resource = resource,
                              .column = pr_cluster_column(trial->cluster, resource) };

    for (uint32_t set = 0; resource && set < trial->set_count; set++)
        if (trial->sets[set].shape)
            gauge.asks[set] = pr_footprint_request(trial->sets[set].shape->footprint, resource);
    return gauge;
}

static void add_gauge(struct pr_trial *trial, const char *resource)
{
    size_t at = 0;

    while (at < trial->gauge_count && strcmp(trial->gauges[at].resource, resource) < 0)
        at++;
    if (at < trial->gauge_count && trial->gauges[at].resource == resource)
        return;
    trial->gauges = pr_grow_array(trial->gauges, trial->gauge_count, sizeof *trial->gauges);
    memmove(&trial->gauges[at + 1], &trial->gauges[at],
            (trial->gauge_count++ - at) * sizeof *trial->gauges);
    trial->gauges[at] = pr_trial_gauge(trial, resource);
}

static int32_t preempts_below(struct pr_trial *trial, uint32_t set)
{
    if (trial->emptied || trial->job->spares_expendables ||
        pr_bitmap_is_empty(&trial->cluster->with_expendables) ||
        pr_relations_depend_on_expendables(trial, set))
        return PR_PREEMPTS_NONE;
    return pr_shape_preempts_below(trial->cluster, trial->sets[set].shape);
}

void pr_trial_start(struct pr_trial *trial, const struct pr_cluster *cluster,
                    const struct pr_job *job, bool emptied)
{
    *trial = (struct pr_trial){ .cluster = cluster, .job = job, .emptied = emptied };
    trial->budget = job->budget;
    pr_cluster_choose_columns(cluster);
    trial->set_count = (uint32_t)PR_MIN(job->set_count, PR_MOST_POD_SETS);
    trial->first_lot = pr_alloc_array(cluster->node_limit + 1, sizeof *trial->first_lot);
    for (uint32_t set = 0; set < trial->set_count; set++) {
        /* A set with no pods is left without a shape, so that it sets up no rule. */
        if (job->sets[set].count <= 0)
            continue;
        trial->sets[set].shape = job->sets[set].shape;
        trial->sets[set].wanted = PR_MIN(job->sets[set].count, MOST_WANTED);
        trial->sets[set].kin = pr_kin_start(cluster, job->sets[set].shape);
    }
    for (uint32_t set = 0; set < trial->set_count; set++) {
        const struct pr_shape *shape = trial->sets[set].shape;

        if (!shape)
            continue;
        for (size_t i = 0; i < shape->footprint->request_count; i++)
            add_gauge(trial, shape->footprint->requests[i].resource);
        trial->sets[set].preempts_below = preempts_below(trial, set);
        trial->preempts |= trial->sets[set].preempts_below != PR_PREEMPTS_NONE;
        pr_relations_add_rules(trial, set);
    }
    trial->volumes = pr_volumes_create(trial);
}

void pr_trial_free(struct pr_trial *trial)
{
    for (uint32_t set = 0; set < trial->set_count; set++) {
        for (size_t i = 0; i < trial->sets[set].rule_count; i++)
            pr_rule_free(&trial->sets[set].rules[i]);
        free(trial->sets[set].rules);
        pr_scales_destroy(trial->sets[set].scales);
        free(trial->sets[set].volume_verdicts);
        pr_kin_free(&trial->sets[set].kin);
    }
    for (size_t i = 0; i < trial->topology_count; i++)
        pr_topology_destroy(trial->topologies[i]);
    pr_volumes_destroy(trial->volumes);
    free((void *)trial->topologies);
    free(trial->gauges);
    free(trial->occupants);
    free(trial->lots);
    free(trial->first_lot);
    free(trial->steps);
}

struct pr_scope pr_trial_scope(const struct pr_trial *trial)
{
    const struct pr_cluster *cluster = trial->cluster;
    const struct pr_job *job = trial->job;
    const char *key = job->topology_key ? pr_interned(job->topology_key) : NULL;
    const char *wanted = job->topology_value ? pr_interned(job->topology_value) : NULL;
    struct pr_scope scope = { pr_resize_array(NULL, cluster->named_count + 1, sizeof(pr_node_id)),
                              0 };

    for (size_t i = 0; i < cluster->named_count; i++) {
        pr_node_id node = cluster->by_name[i];

        if (!pr_bitmap_has(job->candidates, node))
            continue;
        if (job->topology_key) {
            const char *value = pr_labels_get(cluster->nodes[node].labels, key);

            if (!value || (job->topology_value && value != wanted))
                continue;
        }
        scope.nodes[scope.count++] = node;
    }
    return scope;
}

const struct pr_topology *pr_trial_keep_topology(struct pr_trial *trial,
                                                 struct pr_topology *topology)
{
    topology->key = NULL;
    PR_APPEND(trial->topologies, trial->topology_count) = topology;
    return topology;
}

const struct pr_topology *pr_trial_topology(struct pr_trial *trial, const char *key)
{
    struct pr_topology *topology;

    for (size_t i = 0; key && i < trial->topology_count; i++)
        if (trial->topologies[i]->key == key)
            return trial->topologies[i];
    topology = pr_topology_by_label(trial->cluster, key, NULL);
    PR_APPEND(trial->topologies, trial->topology_count) = topology;
    return topology;
}

static void count_pods(struct pr_trial *trial, struct pr_spot *spot, int64_t count)
{
    spot->count += count;
    trial->sets[spot->set].placed += count;
    for (uint32_t set = 0; set < trial->set_count; set++)
        for (size_t i = 0; i < trial->sets[set].rule_count; i++)
            if (trial->sets[set].rules[i].feeders & PR_SET_BIT(spot->set))
                pr_rule_add(&trial->sets[set].rules[i], spot->node, count);
}

/* The log shrinks and grows all the time, which PR_APPEND would answer with a realloc. */
static void *with_room(void *array, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return array;
    *capacity = PR_MAX(2 * *capacity, 16);
    return pr_resize_array(array, *capacity, size);
}

static uint32_t lot_for(struct pr_trial *trial, uint32_t set, pr_node_id node)
{
    for (uint32_t lot = trial->first_lot[node]; lot; lot = trial->lots[lot - 1].next)
        if (trial->lots[lot - 1].spot.set == set)
            return lot - 1;
    trial->lots =
        with_room(trial->lots, trial->lot_count, &trial->lot_capacity, sizeof *trial->lots);
    trial->lots[trial->lot_count++] = (struct pr_lot){ { set, node, 0 }, trial->first_lot[node] };
    trial->first_lot[node] = (uint32_t)trial->lot_count;
    return trial->first_lot[node] - 1;
}

static void put(struct pr_trial *trial, struct pr_spot spot, bool vouched)
{
    uint32_t lot;

    if (spot.count <= 0)
        return;
    if (trial->volumes)
        pr_volumes_bind(trial->volumes, spot, trial->step_count);
    lot = lot_for(trial, spot.set, spot.node);
    trial->steps =
        with_room(trial->steps, trial->step_count, &trial->step_capacity, sizeof *trial->steps);
    trial->steps[trial->step_count++] = (struct pr_step){ lot, vouched, spot.count };
    count_pods(trial, &trial->lots[lot].spot, spot.count);
    trial->work++;
}

void pr_trial_put(struct pr_trial *trial, uint32_t set, pr_node_id node, int64_t count)
{
    put(trial, (struct pr_spot){ set, node, count }, false);
}

void pr_trial_put_vouched(struct pr_trial *trial, uint32_t set, pr_node_id node, int64_t count)
{
    put(trial, (struct pr_spot){ set, node, count }, true);
}

void pr_trial_undo(struct pr_trial *trial, size_t mark)
{
    while (trial->step_count > mark) {
        const struct pr_step *step = &trial->steps[--trial->step_count];
        struct pr_lot *lot = &trial->lots[step->lot];

        count_pods(trial, &lot->spot, -step->count);
        /* The step that empties a lot made it, so it is the newest lot. */
        if (lot->spot.count == 0) {
            trial->first_lot[lot->spot.node] = lot->next;
            trial->lot_count--;
        }
    }
    if (trial->volumes)
        pr_volumes_undo(trial->volumes, mark);
}

int64_t pr_trial_placed(const struct pr_trial *trial)
{
    int64_t placed = 0;

    for (uint32_t set = 0; set < trial->set_count; set++)
        placed += trial->sets[set].placed;
    return placed;
}

pr_set_mask pr_trial_unfinished(const struct pr_trial *trial)
{
    pr_set_mask sets = 0;

    for (uint32_t set = 0; set < trial->set_count; set++)
        if (pr_trial_missing(trial, set) > 0)
            sets |= PR_SET_BIT(set);
    return sets;
}

void pr_trial_save(const struct pr_trial *trial, struct pr_placement *placement)
{
    const uint32_t *name_ranks = pr_cluster_name_ranks(trial->cluster);
    struct pr_keyed *order = pr_resize_array(NULL, trial->lot_count, sizeof *order);

    for (uint32_t i = 0; i < trial->lot_count; i++) {
        const struct pr_spot *spot = &trial->lots[i].spot;

        order[i] = (struct pr_keyed){ (uint64_t)spot->set << 32 | name_ranks[spot->node], i };
    }
    pr_sort_keyed(order, trial->lot_count);
    free(placement->spots);
    placement->spots = pr_alloc_array(trial->lot_count + 1, sizeof *placement->spots);
    placement->spot_count = trial->lot_count;
    for (size_t i = 0; i < trial->lot_count; i++)
        placement->spots[i] = trial->lots[order[i].item].spot;
    for (uint32_t set = 0; set < trial->set_count; set++)
        placement->placed[set] = trial->sets[set].placed;
    free(order);
}
