#include "fit/filters/topology/fill.h"

#include <stdlib.h>

#include "base/intern.h"
#include "fit/domains.h"
#include "fit/fill.h"
#include "fit/filters/topology/levels.h"
#include "model/quantity.h"

/* Stands in for the levels above a preferred one, with or without a Topology object. */
#define WIDER_LEVEL "topology.kubernetes.io/zone"

struct filling {
    struct pr_cycle *cycle;
    uint32_t set;
    pr_set_mask group; /* with the set itself */
    const struct pr_layers *layers;
    enum pr_style style;
};

static int64_t fill_layer(const struct filling *filling, size_t depth, struct pr_scope scope,
                          int64_t quota);

/* Makes the set lack only `quota` pods. Returns its `wanted`, for the caller to put back. */
static int64_t limit_to(const struct filling *filling, int64_t quota)
{
    struct pr_cycle_set *pods = &filling->cycle->sets[filling->set];
    int64_t wanted = pods->wanted;

    pods->wanted = pods->placed + quota;
    return wanted;
}

/* The scope lies in one domain of every layer. The fills do not ask the filter again between
 * nodes, so its limit becomes their quota. */
static int64_t fill_nodes(const struct filling *filling, struct pr_scope scope, int64_t quota)
{
    struct pr_cycle_set *pods = &filling->cycle->sets[filling->set];
    struct pr_status status;
    int64_t before = pods->placed;
    int64_t wanted =
        limit_to(filling, pr_layers_admit(filling->layers, scope.nodes[0], quota, &status));

    pr_fill_anywhere(filling->cycle, filling->set, scope, filling->style);
    pods->wanted = wanted;
    return pods->placed - before;
}

/* Places a multiple of `size`, up to `quota`, in one domain of the layer. */
static int64_t fill_multiple(const struct filling *filling, size_t depth, struct pr_scope scope,
                             int64_t quota, int64_t size)
{
    size_t mark = filling->cycle->step_count;

    while (quota >= size) {
        quota = fill_layer(filling, depth + 1, scope, quota - quota % size);
        if (quota % size == 0)
            return quota;
        pr_cycle_undo(filling->cycle, mark);
    }
    return 0;
}

/* The domains in the order in which they suit `pods` more pods. */
static struct pr_domains domains_for(const struct filling *filling, size_t depth,
                                     struct pr_scope scope, int64_t pods)
{
    int64_t wanted = limit_to(filling, pods);
    struct pr_domains domains =
        pr_domains_make(filling->cycle, PR_SET_BIT(filling->set), scope,
                        &filling->layers->items[depth]->topology, 1, filling->style);

    filling->cycle->sets[filling->set].wanted = wanted;
    return domains;
}

/* The slices that bound pods have begun. */
static int64_t finish_slices(const struct filling *filling, size_t depth, struct pr_scope scope,
                             int64_t quota)
{
    const struct pr_layer *layer = filling->layers->items[depth];
    struct pr_domains domains = domains_for(filling, depth, scope, 1);
    int64_t left = quota;

    for (size_t i = 0; i < domains.count && left; i++) {
        struct pr_scope nodes = domains.items[i].scope;
        int64_t last = layer->counts[layer->topology->domain_of[nodes.nodes[0]]] % layer->size;

        if (last)
            left -= fill_layer(filling, depth + 1, nodes, PR_MIN(left, layer->size - last));
    }
    pr_domains_free(&domains);
    return quota - left;
}

/* The nodes up to the rank that the domain's first slice needs. */
static struct pr_scope best_ranked(const struct pr_cycle *cycle, const struct pr_domain *domain)
{
    struct pr_scope scope = domain->scope;

    while (pr_cycle_rank(cycle, scope.nodes[scope.count - 1]) > domain->rank)
        scope.count--;
    return scope;
}

/* With ranks, a first pass keeps one domain's worse nodes from coming before another's best. */
static int64_t add_slices(const struct filling *filling, size_t depth, struct pr_scope scope,
                          int64_t quota, int64_t size)
{
    struct pr_domains domains = domains_for(filling, depth, scope, size);
    int64_t left = quota;

    for (int pass = filling->cycle->job->ranks ? 0 : 1; pass < 2; pass++) {
        for (size_t i = 0; i < domains.count && domains.items[i].reach == size && left >= size;
             i++) {
            const struct pr_domain *domain = &domains.items[i];

            if (!pass && domain->rank > domains.items[0].rank)
                break;
            left -= fill_multiple(filling, depth,
                                  pass ? domain->scope : best_ranked(filling->cycle, domain), left,
                                  size);
        }
    }
    pr_domains_free(&domains);
    return quota - left;
}

/* Places up to `quota` pods in slices of this layer and of those within. Returns how many. */
static int64_t fill_layer(const struct filling *filling, size_t depth, struct pr_scope scope,
                          int64_t quota)
{
    if (depth == filling->layers->count)
        return fill_nodes(filling, scope, quota);
    const struct pr_layer *layer = filling->layers->items[depth];
    int64_t left = quota;

    if (layer->unfinished)
        left -= finish_slices(filling, depth, scope, left);
    if (left >= layer->size)
        left -= add_slices(filling, depth, scope, left, layer->size);
    if (left && left < layer->size)
        left -= add_slices(filling, depth, scope, left, left);
    return quota - left;
}

static int64_t missing_pods(const struct filling *filling)
{
    int64_t missing = 0;

    for (pr_set_mask sets = filling->group; sets; sets &= sets - 1)
        missing += pr_cycle_missing(filling->cycle, (uint32_t)__builtin_ctz(sets));
    return missing;
}

/* Puts one pod of `leader` where it leaves the most room for `workers`. */
static void place_leader(struct pr_cycle *cycle, uint32_t leader, uint32_t workers,
                         struct pr_scope scope)
{
    size_t mark = cycle->step_count;
    pr_node_id best = PR_NO_NODE;
    int64_t least = INT64_MAX;

    for (size_t i = 0; i < scope.count && least; i++) {
        pr_node_id node = scope.nodes[i];

        if (!pr_room(cycle, leader, node, 1, PR_WAIVE_NOTHING))
            continue;
        int64_t loss = pr_room(cycle, workers, node, INT32_MAX, PR_WAIVE_OPENING);

        pr_cycle_put(cycle, leader, node, 1);
        loss -= pr_room(cycle, workers, node, INT32_MAX, PR_WAIVE_OPENING);
        pr_cycle_undo(cycle, mark);
        if (loss < least) {
            least = loss;
            best = node;
        }
    }
    if (best != PR_NO_NODE)
        pr_cycle_put(cycle, leader, best, 1);
}

/* A group has no slices, and the scope lies in one domain if it requires one. */
static void fill_group(const struct filling *filling, struct pr_scope scope)
{
    struct pr_cycle *cycle = filling->cycle;
    uint32_t other = (uint32_t)__builtin_ctz(filling->group & ~PR_SET_BIT(filling->set));
    uint32_t leader = cycle->sets[other].wanted == 1 ? other : filling->set;
    uint32_t workers = leader == other ? filling->set : other;
    size_t mark = cycle->step_count;

    pr_fill_anywhere(cycle, workers, scope, filling->style);
    pr_fill_anywhere(cycle, leader, scope, filling->style);
    if (!pr_cycle_missing(cycle, leader))
        return;
    pr_cycle_undo(cycle, mark);
    place_leader(cycle, leader, workers, scope);
    pr_fill_anywhere(cycle, workers, scope, filling->style);
}

static void fill_scope(const struct filling *filling, struct pr_scope scope)
{
    if (filling->group != PR_SET_BIT(filling->set))
        fill_group(filling, scope);
    else if (scope.count && missing_pods(filling))
        fill_layer(filling, filling->layers->first_slices, scope, missing_pods(filling));
}

/* Fills the domain that takes the most pods, if it takes at least `least`. */
static void fill_one_domain(const struct filling *filling, struct pr_scope scope,
                            const struct pr_topology *topology, int64_t least)
{
    struct pr_cycle *cycle = filling->cycle;
    struct pr_domains domains =
        pr_domains_make(cycle, filling->group, scope, &topology, 1, filling->style);
    const struct pr_domain *best = NULL;
    int64_t missing = missing_pods(filling);
    size_t mark = cycle->step_count;

    for (size_t i = 0; i < domains.count && domains.items[i].reach >= least; i++) {
        fill_scope(filling, domains.items[i].scope);
        int64_t placed = missing - missing_pods(filling);

        if (placed == missing)
            break;
        if (placed >= least) {
            least = placed + 1;
            best = &domains.items[i];
        }
        pr_cycle_undo(cycle, mark);
    }
    if (best && missing_pods(filling))
        fill_scope(filling, best->scope);
    pr_domains_free(&domains);
}

/* The largest domains first, so that they are few. All of the pods are placed, or none. */
static void fill_few_domains(const struct filling *filling, struct pr_scope scope,
                             const struct pr_topology *topology)
{
    struct pr_domains domains =
        pr_domains_make(filling->cycle, filling->group, scope, &topology, 1, filling->style);
    size_t mark = filling->cycle->step_count;

    for (size_t i = 0; i < domains.count && missing_pods(filling); i++)
        fill_scope(filling, domains.items[i].scope);
    if (missing_pods(filling))
        pr_cycle_undo(filling->cycle, mark);
    pr_domains_free(&domains);
}

static void fill_preferred(const struct filling *filling, struct pr_scope scope, const char *level)
{
    struct pr_cycle *cycle = filling->cycle;
    const struct pr_topology *topology = pr_level_domains(cycle, level);
    const char *wider_level = pr_interned(WIDER_LEVEL);
    int64_t missing = missing_pods(filling);

    fill_one_domain(filling, scope, topology, missing);
    if (missing_pods(filling) && wider_level && wider_level != level) {
        const struct pr_topology *wider = pr_cycle_topology(cycle, wider_level);
        struct pr_domains zones =
            pr_domains_make(cycle, filling->group, scope, &wider, 1, filling->style);

        for (size_t i = 0; i < zones.count && zones.items[i].reach == missing_pods(filling); i++)
            fill_few_domains(filling, zones.items[i].scope, topology);
        pr_domains_free(&zones);
    }
    if (missing_pods(filling))
        fill_few_domains(filling, scope, topology);
}

void pr_topology_fill(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                      enum pr_style style)
{
    const struct pr_topology_request *request = pr_topology_request_of(cycle, set);
    const struct pr_layers *layers = pr_topology_layers(cycle, set);
    struct filling filling = { cycle, set, pr_topology_group(cycle, set), layers, style };

    if (layers->first_slices) {
        fill_one_domain(&filling, scope, layers->items[0]->topology, 1);
        return;
    }
    if (request->preferred && !cycle->ignores_preferences)
        fill_preferred(&filling, scope, request->preferred);
    if (missing_pods(&filling))
        fill_scope(&filling, scope);
}

bool pr_topology_fill_is_exact(const struct pr_cycle *cycle, uint32_t set)
{
    const struct pr_layers *layers = pr_topology_layers(cycle, set);

    return layers->count == layers->first_slices ||
           (!cycle->job->sets[set].bound && !pr_set_ties(cycle, set) &&
            !pr_set_is_unseeded(cycle, set));
}

/* `rooms` are by position in the scope. Each domain's sum goes to its first node with any. */
static void gather_rooms(const struct pr_topology *topology, struct pr_scope scope, int64_t *rooms)
{
    size_t *firsts = pr_alloc_array(topology->domain_count + 1, sizeof *firsts); /* plus 1 */

    for (size_t i = 0; i < scope.count; i++) {
        uint32_t domain = topology->domain_of[scope.nodes[i]];

        if (!rooms[i]) /* as on every node that is in no domain */
            continue;
        if (!firsts[domain]) {
            firsts[domain] = i + 1;
        } else {
            rooms[firsts[domain] - 1] = pr_add_capped(rooms[firsts[domain] - 1], rooms[i]);
            rooms[i] = 0;
        }
    }
    free(firsts);
}

int64_t pr_layer_best_room(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                           size_t depth, size_t innermost)
{
    const struct pr_layers *layers = pr_topology_layers(cycle, set);
    int64_t *rooms = pr_alloc_array(scope.count + 1, sizeof *rooms), best = 0;

    for (size_t i = 0; i < scope.count; i++)
        rooms[i] = pr_room(cycle, set, scope.nodes[i], INT64_MAX, PR_WAIVE_OPENING);
    for (size_t at = innermost + 1; at-- > depth;) {
        const struct pr_layer *layer = layers->items[at];

        gather_rooms(layer->topology, scope, rooms);
        for (size_t i = 0; at > depth && i < scope.count; i++)
            rooms[i] -= rooms[i] % layer->size;
    }
    for (size_t i = 0; i < scope.count; i++)
        best = PR_MAX(best, rooms[i]);
    free(rooms);
    return best;
}
