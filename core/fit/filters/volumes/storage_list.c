#include "fit/filters/volumes/storage_list.h"

#include <stdlib.h>

#include "base/sort.h"

void pr_storage_list_add(struct pr_storage_list *list, const struct pr_selector *nodes,
                         const struct pr_volume *volume, size_t index)
{
    const struct pr_requirement *first = nodes && nodes->count ? nodes->requirements : NULL;
    bool is_label = first && first->op == PR_OP_IN && first->value_count == 1;

    PR_APPEND(list->items, list->count) =
        (struct pr_storage_item){ is_label ? first->key : NULL, is_label ? first->values[0] : NULL,
                                  volume, index };
}

bool pr_storage_item_is_smaller(const struct pr_storage_item *a, const struct pr_storage_item *b)
{
    if (a->volume && a->volume->capacity != b->volume->capacity)
        return a->volume->capacity < b->volume->capacity;
    return a->index < b->index;
}

/* Labels are interned, so their addresses do for an order. */
static bool precedes(const struct pr_storage_item *item, const char *key, uintptr_t value)
{
    return item->key != key ? (uintptr_t)item->key < (uintptr_t)key
                            : (uintptr_t)item->value < value;
}

static int compare_items(const void *left, const void *right)
{
    const struct pr_storage_item *a = left, *b = right;

    if (a->key == b->key && a->value == b->value)
        return pr_storage_item_is_smaller(a, b) ? -1 : a->index != b->index;
    return precedes(a, b->key, (uintptr_t)b->value) ? -1 : 1;
}

void pr_storage_list_sort(struct pr_storage_list *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_items);
}

static size_t position_of(const struct pr_storage_list *list, const char *key, uintptr_t value)
{
    size_t at = 0;

    PR_LOWER_BOUND(at, list->count, precedes(&list->items[at], key, value));
    return at;
}

bool pr_storage_list_next(const struct pr_storage_list *list, const struct pr_node *node,
                          struct pr_storage_range *range)
{
    while (range->next_key < list->count) {
        const char *key = list->items[range->next_key].key;
        uintptr_t value = (uintptr_t)(key ? pr_labels_get(node->labels, key) : NULL);

        *range = (struct pr_storage_range){ position_of(list, key, value),
                                            position_of(list, key, value + 1),
                                            list->items[list->count - 1].key == key
                                                ? list->count
                                                : position_of(list, key, UINTPTR_MAX) };
        if (range->start < range->end)
            return true;
    }
    return false;
}
