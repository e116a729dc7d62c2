#include "queue/size_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"

/* One resource that somebody waits for. */
struct pr_size_column {
    const char *resource; /* interned; NULL if the column is spare */
    int32_t preempts_below;
    size_t references;
    int64_t *free; /* by node id */
    size_t node_count;
    int64_t was, is; /* on the node last noted */
};

static void clear_column(struct pr_size_column *column)
{
    pr_unintern(column->resource);
    free(column->free);
    *column = (struct pr_size_column){ 0 };
}

void pr_size_index_free(struct pr_size_index *size_index)
{
    for (size_t i = 0; i < size_index->column_count; i++)
        clear_column(&size_index->columns[i]);
    free(size_index->columns);
    free(size_index->items);
}

static void note(struct pr_size_column *column, const struct pr_cluster *cluster, pr_node_id node)
{
    while (column->node_count <= node)
        PR_APPEND(column->free, column->node_count) = 0;
    column->was = column->free[node];
    column->is = column->free[node] =
        pr_node_free(cluster, node, column->resource, column->preempts_below);
}

/* A column is cached until another resource needs it, since filling one is costly. */
static size_t take_column(struct pr_size_index *size_index, const struct pr_cluster *cluster,
                          const char *resource, int32_t preempts_below)
{
    size_t at = size_index->column_count;

    for (size_t i = 0; i < size_index->column_count; i++) {
        if (size_index->columns[i].resource == resource &&
            size_index->columns[i].preempts_below == preempts_below) {
            size_index->columns[i].references++;
            return i;
        }
        if (!size_index->columns[i].references)
            at = i;
    }
    if (at == size_index->column_count)
        PR_APPEND(size_index->columns, size_index->column_count) = (struct pr_size_column){ 0 };
    struct pr_size_column *column = &size_index->columns[at];

    clear_column(column);
    *column = (struct pr_size_column){ .resource = pr_intern_again(resource),
                                       .preempts_below = preempts_below,
                                       .references = 1 };
    PR_BITMAP_EACH (node, pr_cluster_nodes(cluster))
        note(column, cluster, node);
    return at;
}

static void destroy_request_size(struct pr_size_index *size_index,
                                 struct pr_request_size *request_size)
{
    for (size_t i = 0; i < request_size->count; i++)
        size_index->columns[request_size->needs[i].column].references--;
    free(request_size);
}

struct pr_request_size *pr_request_size_take(struct pr_size_index *size_index,
                                             const struct pr_cluster *cluster,
                                             const struct pr_amount *amounts, size_t count,
                                             int32_t preempts_below)
{
    size_t size = count * sizeof(struct pr_need);
    struct pr_request_size *request_size = pr_alloc(sizeof *request_size + size);

    *request_size = (struct pr_request_size){ .references = 1, .count = count };
    for (size_t i = 0; i < count; i++)
        request_size->needs[i] =
            (struct pr_need){ take_column(size_index, cluster, amounts[i].resource, preempts_below),
                              amounts[i].value };
    for (size_t i = 0; i < size_index->count; i++) {
        struct pr_request_size *known = size_index->items[i];

        if (known->count == count && memcmp(known->needs, request_size->needs, size) == 0) {
            destroy_request_size(size_index, request_size);
            known->references++;
            return known;
        }
    }
    PR_APPEND(size_index->items, size_index->count) = request_size;
    return request_size;
}

void pr_request_size_release(struct pr_size_index *size_index, struct pr_request_size *request_size)
{
    size_t at = 0;

    if (!request_size || --request_size->references)
        return;
    while (size_index->items[at] != request_size)
        at++;
    size_index->items[at] = size_index->items[--size_index->count];
    destroy_request_size(size_index, request_size);
}

bool pr_size_index_note(struct pr_size_index *size_index, const struct pr_cluster *cluster,
                        pr_node_id node)
{
    bool rose = false;

    for (size_t i = 0; i < size_index->column_count; i++) {
        note(&size_index->columns[i], cluster, node);
        rose |= size_index->columns[i].is > size_index->columns[i].was;
    }
    return rose;
}

bool pr_size_index_weigh(struct pr_size_index *size_index)
{
    bool any = false;

    for (size_t i = 0; i < size_index->count; i++) {
        struct pr_request_size *request_size = size_index->items[i];
        int64_t before = INT64_MAX, now = INT64_MAX;

        for (size_t k = 0; k < request_size->count; k++) {
            const struct pr_size_column *column =
                &size_index->columns[request_size->needs[k].column];

            before = PR_MIN(before, column->was / request_size->needs[k].amount);
            now = PR_MIN(now, column->is / request_size->needs[k].amount);
        }
        request_size->fit = now;
        request_size->gained = now - before;
        any |= now > before;
    }
    return any;
}
