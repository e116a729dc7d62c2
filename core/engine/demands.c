#include "engine/demands.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "model/quantity.h"

/* One resource that somebody waits for. */
struct column {
    const char *resource; /* interned; NULL if the column is spare */
    int32_t preempts_below;
    size_t references;
    int64_t *free; /* by node id */
    size_t node_count;
    int64_t was, is; /* on the node last noted */
};

struct pr_demands {
    struct pr_demand **items;
    size_t count;
    struct column *columns;
    size_t column_count;
};

struct pr_demands *pr_demands_create(void)
{
    return pr_alloc(sizeof(struct pr_demands));
}

static void clear_column(struct column *column)
{
    pr_unintern(column->resource);
    free(column->free);
    *column = (struct column){ 0 };
}

void pr_demands_destroy(struct pr_demands *demands)
{
    for (size_t i = 0; i < demands->column_count; i++)
        clear_column(&demands->columns[i]);
    free(demands->columns);
    free(demands->items);
    free(demands);
}

static void note(struct column *column, const struct pr_cluster *cluster, pr_node_id node)
{
    while (column->node_count <= node)
        PR_APPEND(column->free, column->node_count) = 0;
    column->was = column->free[node];
    column->is = column->free[node] =
        pr_node_free(cluster, node, column->resource, column->preempts_below);
}

/* A column outlives its demands until another resource needs its place: filling one is dear. */
static size_t take_column(struct pr_demands *demands, const struct pr_cluster *cluster,
                          const char *resource, int32_t preempts_below)
{
    size_t at = demands->column_count;

    for (size_t i = 0; i < demands->column_count; i++) {
        if (demands->columns[i].resource == resource &&
            demands->columns[i].preempts_below == preempts_below) {
            demands->columns[i].references++;
            return i;
        }
        if (!demands->columns[i].references)
            at = i;
    }
    if (at == demands->column_count)
        PR_APPEND(demands->columns, demands->column_count) = (struct column){ 0 };
    struct column *column = &demands->columns[at];

    clear_column(column);
    *column = (struct column){ .resource = pr_intern_again(resource),
                               .preempts_below = preempts_below,
                               .references = 1 };
    PR_BITMAP_EACH (node, pr_cluster_nodes(cluster))
        note(column, cluster, node);
    return at;
}

static void destroy_demand(struct pr_demands *demands, struct pr_demand *demand)
{
    for (size_t i = 0; i < demand->count; i++)
        demands->columns[demand->needs[i].column].references--;
    free(demand);
}

struct pr_demand *pr_demand_take(struct pr_demands *demands, const struct pr_cluster *cluster,
                                 const struct pr_amount *amounts, size_t count,
                                 int32_t preempts_below)
{
    size_t size = count * sizeof(struct pr_need);
    struct pr_demand *demand = pr_alloc(sizeof *demand + size);

    *demand = (struct pr_demand){ .references = 1, .count = count };
    for (size_t i = 0; i < count; i++)
        demand->needs[i] =
            (struct pr_need){ take_column(demands, cluster, amounts[i].resource, preempts_below),
                              amounts[i].value };
    for (size_t i = 0; i < demands->count; i++) {
        struct pr_demand *known = demands->items[i];

        if (known->count == count && memcmp(known->needs, demand->needs, size) == 0) {
            destroy_demand(demands, demand);
            known->references++;
            return known;
        }
    }
    PR_APPEND(demands->items, demands->count) = demand;
    return demand;
}

void pr_demand_release(struct pr_demands *demands, struct pr_demand *demand)
{
    size_t at = 0;

    if (!demand || --demand->references)
        return;
    while (demands->items[at] != demand)
        at++;
    demands->items[at] = demands->items[--demands->count];
    destroy_demand(demands, demand);
}

bool pr_demands_note(struct pr_demands *demands, const struct pr_cluster *cluster, pr_node_id node)
{
    bool rose = false;

    for (size_t i = 0; i < demands->column_count; i++) {
        note(&demands->columns[i], cluster, node);
        rose |= demands->columns[i].is > demands->columns[i].was;
    }
    return rose;
}

bool pr_demands_weigh(struct pr_demands *demands)
{
    bool any = false;

    for (size_t i = 0; i < demands->count; i++) {
        struct pr_demand *demand = demands->items[i];
        int64_t before = INT64_MAX, now = INT64_MAX;

        for (size_t k = 0; k < demand->count; k++) {
            const struct column *column = &demands->columns[demand->needs[k].column];

            before = PR_MIN(before, column->was / demand->needs[k].amount);
            now = PR_MIN(now, column->is / demand->needs[k].amount);
        }
        demand->fit = now;
        demand->gained = now - before;
        any |= now > before;
    }
    return any;
}
