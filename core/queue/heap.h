/* An intrusive binary heap: any entry can be moved or removed. */
#ifndef PR_QUEUE_HEAP_H
#define PR_QUEUE_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pr_heap_entry {
    void *owner;
    int64_t key;
    size_t position; /* counted from 1; 0 outside a heap */
};

/* entries[0] has the least key. */
struct pr_heap {
    bool (*breaks_tie)(const struct pr_heap_entry *a, const struct pr_heap_entry *b); /* or NULL */
    struct pr_heap_entry **entries;
    size_t count;
};

/* Adds the entry, or moves it if it is there. */
void pr_heap_put(struct pr_heap *heap, struct pr_heap_entry *entry, int64_t key);
void pr_heap_remove(struct pr_heap *heap, struct pr_heap_entry *entry); /* it may be outside */

#endif
