/* What nodes offer, and how much of it is taken. Each node lists its own resources. Only the most
 * widely offered also get a column, so that names which differ on each node cost no array each. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "model/private.h"

enum roles {
    HELD = 1 << PR_ROLE_BOOKED,
    DAEMONS = 1 << PR_ROLE_DAEMON | 1 << PR_ROLE_PLANNED,
};

/* Kept while a node offers it, or while it has a column. */
struct resource {
    const char *name; /* interned */
    size_t node_count;
};

static void release_if_unused(struct pr_cluster *cluster, struct resource *resource)
{
    if (resource->node_count || pr_cluster_column(cluster, resource->name))
        return;
    pr_table_remove(&cluster->indexes->resources, resource);
    pr_unintern(resource->name);
    free(resource);
}

int64_t pr_node_allocatable(const struct pr_node *node, const char *resource)
{
    return pr_amount_of(node->allocatable, node->allocatable_count, resource);
}

static struct pr_room count_room(const struct pr_node *node, const char *resource)
{
    struct pr_room room = { .allocatable = pr_node_allocatable(node, resource) };

    for (size_t i = 0; i < node->occupant_count; i++) {
        const struct pr_occupant *occupant = &node->occupants[i];
        const struct pr_footprint *pod = occupant->footprint;
        int64_t *sum = HELD & 1 << occupant->role ? &room.held : &room.used;
        int64_t amount = pr_multiply_capped(
            pr_amount_of(pod->requests, pod->request_count, resource), occupant->count);

        *sum = pr_add_capped(*sum, amount);
        if (DAEMONS & 1 << occupant->role)
            room.daemons = pr_add_capped(room.daemons, amount);
    }
    return room;
}

static void recount(struct pr_column *column, const struct pr_node *node, size_t id)
{
    struct pr_room room = count_room(node, column->resource);

    column->used[id] = room.used;
    column->held[id] = room.held;
    column->daemons[id] = room.daemons;
}

static void note_free(struct pr_column *column, pr_node_id id)
{
    pr_score_cache_set_free(
        &column->score_cache, id,
        pr_amount_free(column->allocatable[id], column->used[id], column->held[id]));
}

/* For `count` columns from `first` on. */
static void note_allocatable(struct pr_column *first, size_t count, const struct pr_node *node,
                             pr_node_id id)
{
    int64_t cpu = pr_node_allocatable(node, pr_interned("cpu"));
    int64_t memory = pr_node_allocatable(node, pr_interned("memory"));

    for (size_t i = 0; i < count; i++) {
        struct pr_column *column = &first[i];
        int64_t amount = column->allocatable[id] = pr_node_allocatable(node, column->resource);

        pr_score_cache_set_machine(&column->score_cache, id, amount,
                                   pr_machine_model(amount, cpu, memory));
        note_free(column, id);
    }
}

static void resize_column(struct pr_column *column, size_t old_capacity, size_t capacity)
{
    int64_t **arrays[] = { &column->allocatable, &column->used, &column->held, &column->daemons };

    for (size_t i = 0; i < PR_COUNT(arrays); i++)
        *arrays[i] = pr_lengthen_array(*arrays[i], old_capacity, capacity, sizeof(int64_t));
    pr_score_cache_resize(&column->score_cache, capacity);
}

void pr_columns_resize(struct pr_cluster *cluster, size_t old_capacity, size_t capacity)
{
    for (size_t i = 0; i < cluster->column_count; i++)
        resize_column(&cluster->columns[i], old_capacity, capacity);
}

static void add_column(struct pr_cluster *cluster, const char *resource)
{
    size_t at = 0;

    while (at < cluster->column_count && strcmp(cluster->columns[at].resource, resource) < 0)
        at++;
    struct pr_column *column = &cluster->columns[at];

    memmove(column + 1, column, (cluster->column_count++ - at) * sizeof *column);
    *column = (struct pr_column){ .resource = resource };
    resize_column(column, 0, cluster->indexes->node_capacity);
    for (pr_node_id id = 0; id < cluster->node_limit; id++) {
        recount(column, &cluster->nodes[id], id);
        note_allocatable(column, 1, &cluster->nodes[id], id);
    }
}

static void drop_column(struct pr_cluster *cluster, size_t at)
{
    struct pr_column *column = &cluster->columns[at];
    struct resource *resource = pr_find_by_pointer(&cluster->indexes->resources, column->resource);

    free(column->allocatable);
    free(column->used);
    free(column->held);
    free(column->daemons);
    pr_score_cache_free(&column->score_cache);
    memmove(column, column + 1, (--cluster->column_count - at) * sizeof *column);
    release_if_unused(cluster, resource);
}

/* Scoring cannot do without cpu and memory. */
static size_t rank_of(const struct resource *resource)
{
    bool is_basic = strcmp(resource->name, "cpu") == 0 || strcmp(resource->name, "memory") == 0;

    return is_basic ? SIZE_MAX : resource->node_count;
}

static bool outranks(const struct resource *a, const struct resource *b)
{
    return rank_of(a) != rank_of(b) ? rank_of(a) > rank_of(b) : strcmp(a->name, b->name) < 0;
}

void pr_cluster_choose_columns(const struct pr_cluster *cluster)
{
    struct pr_cluster *writable = (struct pr_cluster *)cluster;
    const struct pr_table *resources = &cluster->indexes->resources;
    struct resource best[PR_MAX_COLUMNS + 1];
    size_t count = 0;

    if (!cluster->indexes->columns_are_stale)
        return;
    cluster->indexes->columns_are_stale = false;
    for (size_t i = 0; i < resources->size; i++) {
        const struct resource *resource = resources->slots[i];
        size_t at = count;

        if (!resource)
            continue;
        for (; at > 0 && outranks(resource, &best[at - 1]); at--)
            best[at] = best[at - 1];
        best[at] = *resource;
        count += count < PR_MAX_COLUMNS;
    }
    for (size_t i = cluster->column_count; count && i--;)
        if (outranks(&best[count - 1], pr_find_by_pointer(&cluster->indexes->resources,
                                                          cluster->columns[i].resource)))
            drop_column(writable, i);
    for (size_t i = 0; i < count; i++)
        if (!pr_cluster_column(cluster, best[i].name))
            add_column(writable, best[i].name);
}

/* Returns the name, interned. */
static const char *add_offer(struct pr_cluster *cluster, const char *name)
{
    struct resource *resource = pr_find_by_pointer(&cluster->indexes->resources, pr_interned(name));

    if (!resource) {
        resource = pr_alloc(sizeof *resource);
        resource->name = pr_intern(name);
        pr_add_by_pointer(&cluster->indexes->resources, resource);
        if (cluster->column_count < PR_MAX_COLUMNS)
            add_column(cluster, resource->name);
    }
    resource->node_count++;
    return resource->name;
}

static int by_resource(const void *a, const void *b)
{
    return strcmp(((const struct pr_amount *)a)->resource, ((const struct pr_amount *)b)->resource);
}

void pr_node_set_allocatable(struct pr_cluster *cluster, pr_node_id id, const struct pr_field *map)
{
    struct pr_node *node = &cluster->nodes[id];
    struct pr_amount *amounts = NULL;
    size_t count = 0;

    if (map) {
        amounts = pr_alloc_array(json_object_size(map->value), sizeof *amounts);
        PR_EACH_ENTRY (entry, map) {
            int64_t value = pr_quantity_amount(entry.key, pr_field_quantity(&entry, 0));

            if (value)
                amounts[count++] = (struct pr_amount){ add_offer(cluster, entry.key), value };
        }
        qsort(amounts, count, sizeof *amounts, by_resource);
    }
    for (size_t i = 0; i < node->allocatable_count; i++) {
        struct resource *resource =
            pr_find_by_pointer(&cluster->indexes->resources, node->allocatable[i].resource);

        resource->node_count--;
        release_if_unused(cluster, resource);
    }
    free(node->allocatable);
    node->allocatable = amounts;
    node->allocatable_count = count;
    note_allocatable(cluster->columns, cluster->column_count, node, id);
    cluster->indexes->columns_are_stale = cluster->indexes->resources.count > cluster->column_count;
}

/* False if the sum is, or would be, saturated: its true value is then lost. */
static bool add_exactly(int64_t *sum, int64_t value, int64_t count)
{
    int64_t change;

    return *sum != INT64_MAX && !__builtin_mul_overflow(value, count, &change) &&
           !__builtin_add_overflow(*sum, change, sum);
}

void pr_columns_add(struct pr_cluster *cluster, pr_node_id id, const struct pr_footprint *footprint,
                    enum pr_role role, int64_t count)
{
    for (size_t i = 0; i < footprint->request_count; i++) {
        const struct pr_amount *amount = &footprint->requests[i];
        struct pr_column *column = (struct pr_column *)pr_cluster_column(cluster, amount->resource);

        if (!column)
            continue;
        int64_t *sums = HELD & 1 << role ? column->held : column->used;
        if (!add_exactly(&sums[id], amount->value, count) ||
            (DAEMONS & 1 << role && !add_exactly(&column->daemons[id], amount->value, count)))
            recount(column, &cluster->nodes[id], id);
        note_free(column, id);
    }
}

struct pr_room pr_node_room(const struct pr_cluster *cluster, pr_node_id node, const char *resource)
{
    const struct pr_column *column = pr_cluster_column(cluster, resource);

    if (!column) {
        resource = pr_interned(resource);
        column = pr_cluster_column(cluster, resource);
    }
    if (!column)
        return count_room(&cluster->nodes[node], resource);
    return (struct pr_room){ column->allocatable[node], column->used[node], column->held[node],
                             column->daemons[node] };
}

const struct pr_amount *pr_node_resources(const struct pr_cluster *cluster, pr_node_id node,
                                          size_t *count)
{
    *count = cluster->nodes[node].allocatable_count;
    return cluster->nodes[node].allocatable;
}

void pr_columns_free(struct pr_cluster *cluster)
{
    while (cluster->column_count)
        drop_column(cluster, cluster->column_count - 1);
    for (pr_node_id id = 0; id < cluster->node_limit; id++)
        pr_node_set_allocatable(cluster, id, NULL);
    pr_table_free(&cluster->indexes->resources);
}
