#include "model/label_set.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"

/* A heuristic for labels that few pods share; only memory use depends on it. A number is most often
 * a pod's index. */
static bool is_rare(const struct pr_labels *cell)
{
    return pr_intern_references(cell->value) == 1 ||
           (*cell->value && !cell->value[strspn(cell->value, "0123456789")]) ||
           strcmp(cell->key, "kubernetes.io/hostname") == 0;
}

static void add(struct pr_label_draft *draft, const char *key, const char *value, bool rare)
{
    struct pr_labels cell = { pr_intern(key), pr_intern(value), NULL };

    draft->cells[draft->count] = cell;
    if (rare || is_rare(&cell)) {
        draft->cells[draft->count] = draft->cells[draft->rare_count];
        draft->cells[draft->rare_count++] = cell;
    }
    draft->count++;
}

void pr_label_draft_read(struct pr_label_draft *draft, const struct pr_field *map,
                         const char *own_key, const char *own_value)
{
    size_t most = json_object_size(map->value) + 1;

    draft->cells =
        most <= PR_COUNT(draft->few) ? draft->few : pr_alloc_array(most, sizeof *draft->cells);
    draft->count = draft->rare_count = 0;
    if (own_key)
        add(draft, own_key, own_value, true);
    PR_EACH_ENTRY (entry, map)
        if (!own_key || strcmp(entry.key, own_key) != 0)
            add(draft, entry.key, pr_field_text(&entry), false);
    if (draft->count > PR_MANY_LABELS)
        draft->rare_count = 0;
}

bool pr_label_draft_equals(const struct pr_label_draft *draft, const struct pr_labels *labels)
{
    size_t count = 0;

    for (const struct pr_labels *cell = labels; cell; cell = cell->next)
        count++;
    if (count != draft->count)
        return false;
    for (size_t i = 0; i < count; i++)
        if (pr_labels_get(labels, draft->cells[i].key) != draft->cells[i].value)
            return false;
    return true;
}

static void clear_cells(void *block, size_t size)
{
    const struct pr_labels *cells = block;

    for (size_t i = 0; i < size / sizeof *cells; i++) {
        pr_unintern(cells[i].key);
        pr_unintern(cells[i].value);
    }
}

/* One of more than PR_MANY_LABELS cells. */
struct long_tail {
    const struct pr_labels *cells;
    size_t count;
};

static struct pr_table long_tails;

static void clear_tail(void *block, size_t size)
{
    struct long_tail *long_tail = pr_find_by_pointer(&long_tails, block);

    if (long_tail)
        pr_table_remove(&long_tails, long_tail);
    free(long_tail);
    clear_cells(block, size);
}

static struct pr_shared_table tails = { .clear = clear_tail };

void pr_label_draft_free(struct pr_label_draft *draft)
{
    clear_cells(draft->cells, draft->count * sizeof *draft->cells);
    if (draft->cells != draft->few)
        free(draft->cells);
}

static const struct pr_labels *link_cells(struct pr_labels *to, const struct pr_labels *from,
                                          size_t count, const struct pr_labels *next)
{
    while (count--) {
        to[count] = (struct pr_labels){ pr_intern_again(from[count].key),
                                        pr_intern_again(from[count].value), next };
        next = &to[count];
    }
    return next;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct pr_labels *)a)->key, ((const struct pr_labels *)b)->key);
}

const char *pr_labels_search(const struct pr_labels *labels, const char *key)
{
    const struct long_tail *tail = NULL;

    while (labels && labels->key != key && !(tail = pr_find_by_pointer(&long_tails, labels)))
        labels = labels->next;
    if (tail)
        labels = key ? bsearch(&(struct pr_labels){ .key = key }, tail->cells, tail->count,
                               sizeof *tail->cells, compare_keys)
                     : NULL;
    return labels ? labels->value : NULL;
}

const struct pr_labels *pr_labels_store(struct pr_label_draft *draft, struct pr_labels *own)
{
    struct pr_labels *common = draft->cells + draft->rare_count, *tail = NULL;
    size_t count = draft->count - draft->rare_count;
    bool fresh = false;

    if (count) {
        qsort(common, count, sizeof *common, compare_keys);
        tail = pr_shared_take(&tails, common, count * sizeof *common, count * sizeof *tail, &fresh);
    }
    if (fresh)
        link_cells(tail, common, count, NULL);
    if (fresh && count > PR_MANY_LABELS) {
        struct long_tail *long_tail = pr_alloc(sizeof *long_tail);

        *long_tail = (struct long_tail){ tail, count };
        pr_add_by_pointer(&long_tails, long_tail);
    }
    return link_cells(own, draft->cells, draft->rare_count, tail);
}

size_t pr_labels_release(const struct pr_labels *labels, const struct pr_labels *own)
{
    size_t count = 0;

    for (; labels && labels == own + count; labels = labels->next, count++) {
        pr_unintern(labels->key);
        pr_unintern(labels->value);
    }
    if (labels)
        pr_shared_drop(labels);
    return count;
}

struct pooled {
    const struct pr_labels *labels;
    struct pr_labels own[];
};

static void clear_pooled(void *block)
{
    const struct pooled *pooled = block;

    pr_labels_release(pooled->labels, pooled->own);
}

const struct pr_labels *pr_read_labels(const struct pr_field *parent, const char *path,
                                       const char *own_key, const char *own_value)
{
    struct pr_field map = pr_field_map(parent, path);
    struct pr_label_draft draft;

    pr_label_draft_read(&draft, &map, own_key, own_value);
    struct pooled *pooled =
        pr_pool_block(parent->reader->pool, sizeof *pooled + draft.rare_count * sizeof *pooled->own,
                      clear_pooled);
    pooled->labels = pr_labels_store(&draft, pooled->own);
    pr_label_draft_free(&draft);
    return pooled->labels;
}

json_t *pr_labels_to_json(const struct pr_labels *labels)
{
    json_t *map = json_object();
    struct pr_labels *sorted = NULL;
    size_t count = 0;

    for (; labels; labels = labels->next)
        PR_APPEND(sorted, count) = *labels;
    if (count)
        qsort(sorted, count, sizeof *sorted, compare_keys);
    for (size_t i = 0; i < count; i++)
        pr_json_set_text(map, sorted[i].key, sorted[i].value);
    free(sorted);
    return map;
}
