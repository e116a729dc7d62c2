#include "fit/domains.h"

#include <stdlib.h>

#include "base/sort.h"
#include "fit/score.h"
#include "model/quantity.h"

/* Stable. `keys` are by node id; `bias` turns signed ones into unsigned. */
static void sort_by(struct pr_scope scope, const uint32_t *keys, uint32_t bias)
{
    struct pr_keyed *keyed;
    size_t sorted = 1;

    while (sorted < scope.count &&
           (keys[scope.nodes[sorted - 1]] ^ bias) <= (keys[scope.nodes[sorted]] ^ bias))
        sorted++;
    if (sorted >= scope.count)
        return;
    keyed = pr_resize_array(NULL, scope.count, sizeof *keyed);
    for (size_t i = 0; i < scope.count; i++)
        keyed[i] =
            (struct pr_keyed){ (uint64_t)(keys[scope.nodes[i]] ^ bias) << 32 | i, scope.nodes[i] };
    pr_sort_keyed(keyed, scope.count);
    for (size_t i = 0; i < scope.count; i++)
        scope.nodes[i] = keyed[i].item;
    free(keyed);
}

struct pr_scope pr_scope_by_rank(const struct pr_cycle *cycle, struct pr_scope scope)
{
    scope.nodes = pr_copy_array(scope.nodes, scope.count, sizeof *scope.nodes);
    if (cycle->job->ranks)
        sort_by(scope, (const uint32_t *)cycle->job->ranks, UINT32_C(1) << 31);
    return scope;
}

struct domain_demand {
    struct pr_cycle *cycle;
    pr_set_mask sets;
    int64_t missing;
    const struct pr_weights *weights; /* of the first set */
};

/* The domain's nodes are in the order of their ranks. */
static void measure(const struct domain_demand *demand, struct pr_domain *domain)
{
    struct pr_cycle *cycle = demand->cycle;
    int64_t rooms[PR_MAX_POD_SETS] = { 0 };

    domain->score = PR_NO_FIT;
    for (size_t i = 0; i < domain->scope.count; i++) {
        pr_node_id node = domain->scope.nodes[i];
        int32_t rank = pr_cycle_rank(cycle, node);
        int64_t gain = 0;

        if (rank != domain->rank && domain->reach == demand->missing)
            break;
        for (pr_set_mask sets = demand->sets; sets; sets &= sets - 1) {
            uint32_t set = (uint32_t)__builtin_ctz(sets);
            int64_t room = pr_room(cycle, set, node, INT64_MAX, PR_WAIVE_OPENING);
            int64_t useful = PR_MIN(room, pr_cycle_missing(cycle, set) - rooms[set]);

            rooms[set] += useful;
            gain += useful;
            domain->capacity = pr_add_capped(domain->capacity, room);
        }
        if (gain) {
            uint32_t score = pr_score(demand->weights, node);

            domain->at_rank = gain + (rank == domain->rank ? domain->at_rank : 0);
            domain->rank = rank;
            domain->reach += gain;
            domain->score = PR_MIN(domain->score, score);
        }
    }
}

static int compare_domains(const void *left, const void *right)
{
    const struct pr_domain *a = left, *b = right;

    if (a->reach != b->reach)
        return a->reach > b->reach ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->at_rank != b->at_rank)
        return a->at_rank < b->at_rank ? -1 : 1;
    if (a->capacity != b->capacity)
        return a->capacity < b->capacity ? -1 : 1;
    if (a->score != b->score)
        return a->score < b->score ? -1 : 1;
    return a->position < b->position ? -1 : a->position > b->position;
}

static bool share_domains(const struct pr_topology *const *topologies, size_t count, pr_node_id a,
                          pr_node_id b)
{
    for (size_t i = 0; i < count; i++)
        if (topologies[i]->domain_of[a] != topologies[i]->domain_of[b] ||
            topologies[i]->domain_of[a] == PR_NO_DOMAIN)
            return false;
    return true;
}

struct pr_domains pr_domains_make(struct pr_cycle *cycle, pr_set_mask sets, struct pr_scope scope,
                                  const struct pr_topology *const *topologies,
                                  size_t topology_count, enum pr_style style)
{
    struct pr_domains domains = { 0 };
    struct domain_demand demand = { .cycle = cycle, .sets = sets };

    if (!scope.count || !sets)
        return domains;
    scope = pr_scope_by_rank(cycle, scope);
    domains.nodes = scope.nodes;
    for (size_t i = 0; i < topology_count; i++)
        sort_by(scope, topologies[i]->domain_of, 0);
    for (uint32_t set = 0; set < cycle->set_count; set++)
        demand.missing += sets & PR_SET_BIT(set) ? pr_cycle_missing(cycle, set) : 0;
    demand.weights = pr_weights_of(cycle, (uint32_t)__builtin_ctz(sets));
    for (size_t start = 0, end = 0; start < scope.count; start = PR_MAX(end, start + 1)) {
        struct pr_domain domain = { .position = (uint32_t)start };

        for (end = start; end < scope.count && share_domains(topologies, topology_count,
                                                             scope.nodes[start], scope.nodes[end]);)
            end++;
        domain.scope = (struct pr_scope){ scope.nodes + start, end - start };
        measure(&demand, &domain);
        if (style == PR_STYLE_ROOMY)
            domain.capacity = -domain.capacity;
        if (domain.reach)
            PR_APPEND(domains.items, domains.count) = domain;
    }
    if (domains.count)
        qsort(domains.items, domains.count, sizeof *domains.items, compare_domains);
    return domains;
}

void pr_domains_free(struct pr_domains *domains)
{
    free(domains->items);
    free(domains->nodes);
}
