/* Volumes or storage capacities, found by node. Local storage has an object for each node, so the
 * list is sorted by one label that an object needs on a node, and searched by the node's value of
 * it. */
#ifndef PR_FIT_FILTERS_VOLUMES_STORAGE_LIST_H
#define PR_FIT_FILTERS_VOLUMES_STORAGE_LIST_H

#include "fit/fit.h"
#include "fit/status.h"

/* A free volume, or else a CSIStorageCapacity. */
struct pr_storage_item {
    const char *key, *value; /* the label, or two NULLs */
    const struct pr_volume *volume;
    size_t index; /* among the cluster's objects of its kind */
};

struct pr_storage_list {
    struct pr_storage_item *items;
    size_t count;
};

/* Items that need the same label, the smallest volume first. */
struct pr_storage_range {
    size_t start, end;
    size_t next_key; /* the position of the first item that needs another key */
};

/* `nodes` is a selector that the item's nodes must match, or NULL. Sort after the last. */
void pr_storage_list_add(struct pr_storage_list *list, const struct pr_selector *nodes,
                         const struct pr_volume *volume, size_t index);
void pr_storage_list_sort(struct pr_storage_list *list);

/* Moves to the next range whose label the node has, if there is one. Start from { 0 }. */
bool pr_storage_list_next(const struct pr_storage_list *list, const struct pr_node *node,
                          struct pr_storage_range *range);

/* By capacity, then by index. */
bool pr_storage_item_is_smaller(const struct pr_storage_item *a, const struct pr_storage_item *b);

#endif
