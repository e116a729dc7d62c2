#include "fit/filters/topology/filter.h"

#include <stdlib.h>

#include "fit/filters/topology/levels.h"

/* The one slice of a required level: more pods than any group has. */
#define ALL_PODS (INT64_C(1) << 60)

enum {
    LEVELS_EFFORT = 16 /* of looking for each level of a Topology, which has at most so many */
};

static const struct pr_filter_reason CORDONED = {
    .key = "topology/cordon",
    .cure = PR_CURE_ROOM,
    .in_refusal = { "cordon", " (Kueue uses no cordoned node)" },
    .of_new_node = { "is cordoned", "" },
};
static const struct pr_filter_reason NO_LEVEL = {
    .key = "topology/label",
    .cure = PR_CURE_NONE,
    .in_refusal = { "no label ", "" },
    .of_new_node = { "has no label ", "" },
};
static const struct pr_filter_reason OTHER_DOMAIN = {
    .key = "topology/domain",
    .cure = PR_CURE_ROOM,
    .in_refusal = { "another value of ", "" },
    .of_new_node = { "has another value of ", " than the pods that are bound" },
};

struct state {
    struct pr_cycle *cycle;
    struct pr_layers sets[PR_MAX_POD_SETS];
    struct pr_pool pool; /* owns the layers, which sets may share */
};

static void tally(struct pr_layer *layer, int64_t count, int64_t sign)
{
    if (!count)
        return;
    int64_t last = count % layer->size;

    layer->begun += sign * (count / layer->size + (last > 0));
    layer->unfinished += sign * (last > 0);
    layer->may_be_short += sign * (last > 0 && last <= layer->rest);
}

static void add_pods(struct pr_layer *layer, pr_node_id node, int64_t count)
{
    uint32_t domain = layer->topology->domain_of[node];

    if (domain == PR_NO_DOMAIN)
        return;
    tally(layer, layer->counts[domain], -1);
    layer->counts[domain] += count;
    tally(layer, layer->counts[domain], 1);
}

static bool can_be_finished(const struct pr_layer *layer)
{
    return layer->begun <= layer->whole + (layer->may_be_short > 0);
}

/* The domain may have the slices that no other has begun, the short one included. */
static int64_t layer_room(const struct pr_layer *layer, pr_node_id node)
{
    uint32_t domain = layer->topology->domain_of[node];
    struct pr_layer others = *layer;

    if (domain == PR_NO_DOMAIN)
        return 0;
    tally(&others, layer->counts[domain], -1);
    int64_t most = (layer->whole - others.begun) * layer->size +
                   (others.may_be_short ? layer->size : layer->rest);

    return PR_MAX(most - layer->counts[domain], 0);
}

int64_t pr_layers_admit(const struct pr_layers *layers, pr_node_id node, int64_t count,
                        struct pr_status *status)
{
    for (size_t i = 0; i < layers->count && count; i++) {
        int64_t room = layer_room(layers->items[i], node);

        count = PR_MIN(count, room);
        if (!room)
            *status = pr_filter_status(&OTHER_DOMAIN, layers->items[i]->level);
    }
    return count;
}

/* By the job, since a set whose pods are all bound has no pod info in the cycle. */
static pr_set_mask group_of(const struct pr_cycle *cycle, uint32_t set)
{
    const char *group = pr_topology_request_of(cycle, set)->group;
    pr_set_mask sets = PR_SET_BIT(set);

    for (uint32_t other = 0; group && other < cycle->set_count; other++) {
        const struct pr_pod_info *pod_info = cycle->job->sets[other].pod_info;

        if (pod_info && pod_info->topology && pod_info->topology->group == group)
            sets |= PR_SET_BIT(other);
    }
    return sets;
}

pr_set_mask pr_topology_group(const struct pr_cycle *cycle, uint32_t set)
{
    return group_of(cycle, set) & pr_cycle_unfinished(cycle);
}

static void count_bound_pods(const struct pr_cycle *cycle, pr_set_mask sets, struct pr_layer *layer)
{
    for (; sets; sets &= sets - 1) {
        const struct pr_bound_pods *bound = cycle->job->sets[__builtin_ctz(sets)].bound;

        for (size_t i = 0; bound && i < bound->node_count; i++)
            add_pods(layer, bound->nodes[i], 1);
    }
}

static void add_layer(struct state *state, uint32_t set, struct pr_slice_layer slice, int64_t pods)
{
    struct pr_cycle *cycle = state->cycle;
    struct pr_layers *layers = &state->sets[set];
    struct pr_layer *layer = pr_pool_array(&state->pool, 1, sizeof *layer);
    const struct pr_topology *topology = pr_level_domains(cycle, slice.level);
    const struct pr_topology *outer =
        layers->count ? layers->items[layers->count - 1]->topology : NULL;

    (void)pr_cycle_spend(cycle, cycle->cluster->node_limit);
    if (outer && !pr_topology_is_within(cycle->cluster, topology, outer))
        topology =
            pr_cycle_keep_topology(cycle, pr_topology_within(cycle->cluster, topology, outer));
    *layer = (struct pr_layer){
        .level = slice.level,
        .topology = topology,
        .size = slice.size,
        .whole = pods / slice.size,
        .rest = pods % slice.size,
        .counts = pr_pool_array(&state->pool, topology->domain_count + 1, sizeof *layer->counts),
    };
    count_bound_pods(cycle, group_of(cycle, set), layer);
    layers->items[layers->count++] = layer;
}

static void start_set(struct state *state, uint32_t set)
{
    const struct pr_cycle *cycle = state->cycle;
    const struct pr_topology_request *request = pr_topology_request_of(cycle, set);
    const struct pr_bound_pods *bound = cycle->job->sets[set].bound;
    struct pr_layers *layers = &state->sets[set];
    uint32_t first = (uint32_t)__builtin_ctz(pr_topology_group(cycle, set));

    if (first != set) {
        *layers = state->sets[first];
        return;
    }
    if (request->required)
        add_layer(state, set, (struct pr_slice_layer){ request->required, ALL_PODS }, ALL_PODS);
    layers->first_slices = layers->count;
    for (size_t i = 0; i < request->slice_count; i++)
        add_layer(state, set, request->slices[i],
                  cycle->sets[set].wanted + (bound ? bound->count : 0));
    /* Nothing steered such pods, and giving up the rest of the booking would mend nothing. */
    for (size_t i = 0; i < layers->count; i++)
        if (!can_be_finished(layers->items[i]))
            *layers = (struct pr_layers){ 0 };
}

static bool concerns(PR_UNUSED const struct pr_cluster *cluster, const struct pr_pod_info *pod_info)
{
    return pod_info->topology != NULL;
}

static void *prefilter(struct pr_cycle *cycle)
{
    struct state *state = pr_alloc(sizeof *state);

    state->cycle = cycle;
    for (uint32_t set = 0; set < cycle->set_count; set++)
        if (pr_topology_request_of(cycle, set))
            start_set(state, set);
    return state;
}

static void destroy(void *data)
{
    struct state *state = data;

    pr_pool_free(&state->pool);
    free(state);
}

static struct pr_status unresolvable(void *data, uint32_t set, pr_node_id id)
{
    const struct state *state = data;
    const struct pr_topology_request *request = pr_topology_request_of(state->cycle, set);
    const struct pr_node *node = &state->cycle->cluster->nodes[id];
    const char *level =
        request ? pr_missing_level(state->cycle->cluster, request, node, true) : NULL;

    (void)pr_cycle_spend(state->cycle, request ? LEVELS_EFFORT : 0);
    if (level)
        return pr_filter_status(&NO_LEVEL, level);
    return request && node->unschedulable ? pr_filter_status(&CORDONED, NULL) : PR_STATUS_OK;
}

static int64_t filter(void *data, struct pr_assignment assignment, struct pr_status *status)
{
    const struct state *state = data;
    const struct pr_layers *layers = &state->sets[assignment.set];

    (void)pr_cycle_spend(state->cycle, layers->count);
    return pr_layers_admit(layers, assignment.node, assignment.count, status);
}

static void reserve(void *data, struct pr_assignment assignment, PR_UNUSED size_t step)
{
    const struct pr_layers *layers = &((struct state *)data)->sets[assignment.set];

    for (size_t i = 0; i < layers->count; i++)
        add_pods(layers->items[i], assignment.node, assignment.count);
}

static void unreserve(void *data, size_t mark)
{
    const struct pr_cycle *cycle = ((struct state *)data)->cycle;

    for (size_t step = mark; step < cycle->step_count; step++) {
        struct pr_assignment undone = cycle->assumed_pods[cycle->steps[step].assumed].assignment;

        undone.count = -cycle->steps[step].count;
        reserve(data, undone, step);
    }
}

static unsigned traits(PR_UNUSED const void *state, PR_UNUSED uint32_t set)
{
    return 0;
}

static char *awaited(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                     PR_UNUSED pr_node_id template_node, pr_node_id node)
{
    const char *level = pr_missing_level(cluster, pod_info->topology, &cluster->nodes[node], false);

    return level ? pr_format("lacks the label %s", level) : NULL;
}

const struct pr_filter pr_topology_filter = {
    .name = "topology",
    .carried_as = PR_CARRIED_AS_AFFINITY,
    .concerns = concerns,
    .prefilter = prefilter,
    .destroy = destroy,
    .unresolvable = unresolvable,
    .filter = filter,
    .reserve = reserve,
    .unreserve = unreserve,
    .traits = traits,
    .awaited = awaited,
};

static const struct state *state_of(const struct pr_cycle *cycle)
{
    for (size_t i = 0; i < cycle->filter_count; i++)
        if (cycle->filters[i].filter == &pr_topology_filter)
            return cycle->filters[i].state;
    return NULL;
}

const struct pr_layers *pr_topology_layers(const struct pr_cycle *cycle, uint32_t set)
{
    static const struct pr_layers NONE;
    const struct state *state = state_of(cycle);

    return state ? &state->sets[set] : &NONE;
}

bool pr_topology_has_whole_slices(const struct pr_cycle *cycle)
{
    const struct state *state = state_of(cycle);

    for (uint32_t set = 0; state && set < cycle->set_count; set++) {
        const struct pr_layers *layers = &state->sets[set];

        if (!cycle->sets[set].placed || !pr_cycle_missing(cycle, set))
            continue;
        for (size_t i = layers->first_slices; i < layers->count; i++)
            if (layers->items[i]->unfinished)
                return false;
    }
    return true;
}
