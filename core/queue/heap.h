/* A priority queue whose entries live inside their owners, so any of them can be moved or removed.
 */
#ifndef PR_QUEUE_HEAP_H
#define PR_QUEUE_HEAP_H

#include <stddef.h>
#include <stdint.h>

/* The least key comes first; among equals, the least tie. */
struct pr_heap_entry {
    void *owner;
    int64_t key;
    uint64_t tie;
    size_t position; /* counted from 1; 0 outside a heap */
};

struct pr_heap {
    struct pr_heap_entry **entries;
    size_t count;
};

/* Adds the entry, or moves it if it is there. */
void pr_heap_put(struct pr_heap *heap, struct pr_heap_entry *entry, int64_t key);
void pr_heap_remove(struct pr_heap *heap, struct pr_heap_entry *entry); /* it may be outside */
struct pr_heap_entry *pr_heap_first(const struct pr_heap *heap);        /* or NULL */

#endif
