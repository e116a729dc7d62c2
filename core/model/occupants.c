/* What stands on each node, and the sums and indexes that follow from it. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "model/private.h"

#define MOST_OCCUPANTS ((INT64_C(1) << 55) - 1)

enum {
    CACHE_LINE = 64
};

enum roles {
    HELD = 1 << PR_ROLE_BOOKED,
    DAEMONS = 1 << PR_ROLE_DAEMON | 1 << PR_ROLE_PLANNED,
    USED = DAEMONS | 1 << PR_ROLE_RUNNING | 1 << PR_ROLE_TERMINATING,
};

static int64_t total(const struct pr_node *node, const char *resource, enum roles roles)
{
    int64_t sum = 0;

    for (size_t i = 0; i < node->occupant_count; i++) {
        const struct pr_occupant *occupant = &node->occupants[i];

        if (roles & 1 << occupant->role)
            sum = pr_add_capped(
                sum, pr_multiply_capped(pr_footprint_request(occupant->footprint, resource),
                                        occupant->count));
    }
    return sum;
}

static void recount(struct pr_column *column, const struct pr_node *node, size_t id)
{
    column->used[id] = total(node, column->resource, USED);
    column->held[id] = total(node, column->resource, HELD);
    column->daemons[id] = total(node, column->resource, DAEMONS);
}

static void resize_column(struct pr_column *column, size_t old_capacity, size_t capacity)
{
    int64_t **arrays[] = { &column->allocatable, &column->used, &column->held, &column->daemons };

    for (size_t i = 0; i < PR_COUNT(arrays); i++)
        *arrays[i] = pr_lengthen_array(*arrays[i], old_capacity, capacity, sizeof(int64_t));
    pr_outline_resize(&column->outline, capacity);
}

void pr_columns_resize(struct pr_cluster *cluster, size_t old_capacity, size_t capacity)
{
    for (size_t i = 0; i < cluster->column_count; i++)
        resize_column(&cluster->columns[i], old_capacity, capacity);
}

static void note_free(struct pr_column *column, pr_node_id id)
{
    pr_outline_set_free(
        &column->outline, id,
        pr_amount_free(column->allocatable[id], column->used[id], column->held[id]));
}

static int64_t allocatable_of(const struct pr_cluster *cluster, pr_node_id id, const char *resource)
{
    const struct pr_column *column = pr_cluster_column(cluster, pr_interned(resource));

    return column ? column->allocatable[id] : 0;
}

void pr_columns_note_allocatable(struct pr_cluster *cluster, pr_node_id id)
{
    int64_t cpu = allocatable_of(cluster, id, "cpu");
    int64_t memory = allocatable_of(cluster, id, "memory");

    for (size_t i = 0; i < cluster->column_count; i++) {
        struct pr_column *column = &cluster->columns[i];

        pr_outline_set_machine(&column->outline, id, column->allocatable[id],
                               pr_machine_model(column->allocatable[id], cpu, memory));
        note_free(column, id);
    }
}

struct pr_column *pr_column_for(struct pr_cluster *cluster, const char *resource)
{
    size_t at = 0;

    while (at < cluster->column_count && strcmp(cluster->columns[at].resource, resource) < 0)
        at++;
    if (at < cluster->column_count && strcmp(cluster->columns[at].resource, resource) == 0)
        return &cluster->columns[at];
    cluster->columns =
        pr_grow_array(cluster->columns, cluster->column_count, sizeof *cluster->columns);

    struct pr_column *column = &cluster->columns[at];
    memmove(column + 1, column, (cluster->column_count++ - at) * sizeof *column);
    *column = (struct pr_column){ .resource = pr_intern(resource) };
    resize_column(column, 0, cluster->books->node_capacity);
    for (size_t id = 0; id < cluster->node_limit; id++)
        recount(column, &cluster->nodes[id], id);
    return column;
}

/* False if the sum is, or would be, at its cap, where what it stands for is lost. */
static bool add_exactly(int64_t *sum, int64_t value, int64_t count)
{
    int64_t change;

    return *sum != INT64_MAX && !__builtin_mul_overflow(value, count, &change) &&
           !__builtin_add_overflow(*sum, change, sum);
}

/* The occupants have changed already. */
static void update_columns(struct pr_cluster *cluster, pr_node_id id,
                           const struct pr_footprint *footprint, enum pr_role role, int64_t count)
{
    for (size_t i = 0; i < footprint->request_count; i++) {
        const struct pr_amount *amount = &footprint->requests[i];
        struct pr_column *column = (struct pr_column *)pr_cluster_column(cluster, amount->resource);

        if (!column)
            continue;
        int64_t *sums = role == PR_ROLE_BOOKED ? column->held : column->used;
        if (!add_exactly(&sums[id], amount->value, count) ||
            (DAEMONS & 1 << role && !add_exactly(&column->daemons[id], amount->value, count)))
            recount(column, &cluster->nodes[id], id);
        note_free(column, id);
    }
}

static void index_traits(struct pr_cluster *cluster, const struct pr_footprint *footprint,
                         void (*mark)(struct pr_bitmap *, uint32_t))
{
    if (footprint->traits->anti_affinity_count)
        mark(&cluster->with_anti_affinity, footprint->id);
    if (footprint->traits->port_count)
        mark(&cluster->with_ports, footprint->id);
    if (footprint->traits->mount_count)
        mark(&cluster->with_mounts, footprint->id);
}

static uint32_t new_list(struct pr_cluster *cluster, pr_node_id first)
{
    struct pr_cluster_books *books = cluster->books;
    uint32_t index = pr_bitmap_next(&books->free_lists, 0);

    if (index == PR_BITMAP_END) {
        index = (uint32_t)books->list_count;
        PR_APPEND(cluster->node_lists, books->list_count) = NULL;
    }
    pr_bitmap_clear(&books->free_lists, index);
    cluster->node_lists[index] = pr_copy_array(&first, 1, sizeof first);
    return index;
}

static void arrive(struct pr_cluster *cluster, const struct pr_footprint *footprint,
                   pr_node_id node)
{
    if (footprint->id >= cluster->presence_limit) {
        size_t old = cluster->presence_limit,
               limit = (size_t)footprint->id + footprint->id / 8 + 16;

        cluster->presences =
            pr_lengthen_array(cluster->presences, old, limit, sizeof *cluster->presences);
        cluster->presence_limit = limit;
    }
    struct pr_presence *presence = &cluster->presences[footprint->id];
    if (!presence->footprint) {
        *presence = (struct pr_presence){ pr_footprint_ref(footprint), 1, node };
        index_traits(cluster, footprint, pr_bitmap_set);
        return;
    }
    if (presence->node_count == 1)
        presence->place = new_list(cluster, presence->place);
    PR_APPEND(cluster->node_lists[presence->place], presence->node_count) = node;
}

static void depart(struct pr_cluster *cluster, const struct pr_footprint *footprint,
                   pr_node_id node)
{
    struct pr_presence *presence = &cluster->presences[footprint->id];

    if (presence->node_count == 1) {
        *presence = (struct pr_presence){ 0 };
        index_traits(cluster, footprint, pr_bitmap_clear);
        pr_footprint_unref(footprint);
        return;
    }
    /* From the end, since trial placements are undone last first. */
    pr_node_id *list = cluster->node_lists[presence->place];
    size_t at = --presence->node_count;
    while (list[at] != node)
        at--;
    list[at] = list[presence->node_count];
    if (presence->node_count == 1) {
        cluster->node_lists[presence->place] = NULL;
        pr_bitmap_set(&cluster->books->free_lists, presence->place);
        presence->place = list[0];
        free(list);
    }
}

void pr_occupants_prefetch(const struct pr_node *node)
{
    for (size_t i = 0; i < node->occupant_count; i += CACHE_LINE / sizeof *node->occupants)
        __builtin_prefetch(&node->occupants[i]);
}

void pr_occupy(struct pr_cluster *cluster, pr_node_id id, const struct pr_footprint *footprint,
               enum pr_role role, int64_t count)
{
    struct pr_node *node = &cluster->nodes[id];
    struct pr_occupant *occupant = NULL;
    bool in_other_role = false;

    for (size_t i = 0; i < node->occupant_count; i++) {
        if (node->occupants[i].footprint != footprint)
            continue;
        if (node->occupants[i].role == role)
            occupant = &node->occupants[i];
        else
            in_other_role = true;
    }
    int64_t before = occupant ? occupant->count : 0;
    count = count < 0 ? PR_MAX(count, -before) : PR_MIN(count, MOST_OCCUPANTS - before);
    if (!count)
        return;
    if (!occupant)
        PR_APPEND(node->occupants, node->occupant_count) =
            (struct pr_occupant){ footprint, count, role };
    else if (before + count)
        occupant->count = before + count;
    else
        *occupant = node->occupants[--node->occupant_count];
    update_columns(cluster, id, footprint, role, count);
    if (!in_other_role && !before)
        arrive(cluster, footprint, id);
    else if (!in_other_role && !(before + count))
        depart(cluster, footprint, id);
}

void pr_cluster_hold(struct pr_cluster *cluster, pr_node_id node,
                     const struct pr_footprint *footprint, int64_t count)
{
    pr_occupy(cluster, node, footprint, PR_ROLE_BOOKED, count);
    pr_node_release_if_unused(cluster, node);
}

void pr_nominate(struct pr_cluster *cluster, pr_node_id id, struct pr_nominee nominee)
{
    struct pr_node *node = &cluster->nodes[id];

    nominee.footprint = pr_footprint_ref(nominee.footprint);
    PR_APPEND(node->nominees, node->nominee_count) = nominee;
    pr_bitmap_set(&cluster->nominated, id);
}

void pr_unnominate(struct pr_cluster *cluster, pr_node_id id, struct pr_nominee nominee)
{
    struct pr_node *node = &cluster->nodes[id];
    struct pr_nominee *found = node->nominees;

    while (found->footprint != nominee.footprint || found->priority != nominee.priority)
        found++;
    *found = node->nominees[--node->nominee_count];
    if (!node->nominee_count)
        pr_bitmap_clear(&cluster->nominated, id);
    pr_footprint_unref(nominee.footprint);
}

struct pr_room pr_node_room(const struct pr_cluster *cluster, pr_node_id node, const char *resource)
{
    const struct pr_column *column = pr_cluster_column(cluster, resource);

    if (!column)
        column = pr_cluster_column(cluster, pr_interned(resource));
    if (column)
        return (struct pr_room){ column->allocatable[node], column->used[node],
                                 column->held[node] };
    return (struct pr_room){ 0, total(&cluster->nodes[node], resource, USED),
                             total(&cluster->nodes[node], resource, HELD) };
}

bool pr_node_has_nominees(const struct pr_cluster *cluster, pr_node_id node)
{
    return pr_bitmap_has(&cluster->nominated, node);
}

size_t pr_cluster_resource_count(const struct pr_cluster *cluster)
{
    return cluster->column_count;
}

const char *pr_cluster_resource_name(const struct pr_cluster *cluster, size_t index)
{
    return cluster->columns[index].resource;
}

void pr_occupants_free(struct pr_cluster *cluster)
{
    for (size_t id = 0; id < cluster->node_limit; id++) {
        for (size_t i = 0; i < cluster->nodes[id].nominee_count; i++)
            pr_footprint_unref(cluster->nodes[id].nominees[i].footprint);
        free(cluster->nodes[id].nominees);
        free(cluster->nodes[id].occupants);
    }
    for (size_t i = 0; i < cluster->presence_limit; i++)
        pr_footprint_unref(cluster->presences[i].footprint);
    for (size_t i = 0; i < cluster->books->list_count; i++)
        free(cluster->node_lists[i]);
    for (size_t i = 0; i < cluster->column_count; i++) {
        pr_unintern(cluster->columns[i].resource);
        free(cluster->columns[i].allocatable);
        free(cluster->columns[i].used);
        free(cluster->columns[i].held);
        free(cluster->columns[i].daemons);
        pr_outline_free(&cluster->columns[i].outline);
    }
    free(cluster->presences);
    free(cluster->node_lists);
    free(cluster->columns);
    pr_bitmap_free(&cluster->books->free_lists);
    pr_bitmap_free(&cluster->nominated);
    pr_bitmap_free(&cluster->with_anti_affinity);
    pr_bitmap_free(&cluster->with_ports);
    pr_bitmap_free(&cluster->with_mounts);
}
