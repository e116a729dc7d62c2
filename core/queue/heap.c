#include "queue/heap.h"

#include "base/alloc.h"

static bool precedes(const struct pr_heap *heap, const struct pr_heap_entry *a,
                     const struct pr_heap_entry *b)
{
    return a->key == b->key && heap->breaks_tie ? heap->breaks_tie(a, b) : a->key < b->key;
}

static struct pr_heap_entry *at(const struct pr_heap *heap, size_t position)
{
    return heap->entries[position - 1];
}

static void put_at(struct pr_heap *heap, struct pr_heap_entry *entry, size_t position)
{
    heap->entries[position - 1] = entry;
    entry->position = position;
}

static void sift(struct pr_heap *heap, struct pr_heap_entry *entry, size_t position)
{
    for (; position > 1 && precedes(heap, entry, at(heap, position / 2)); position /= 2)
        put_at(heap, at(heap, position / 2), position);
    for (size_t child = 2 * position; child <= heap->count; child = 2 * position) {
        if (child < heap->count && precedes(heap, at(heap, child + 1), at(heap, child)))
            child++;
        if (!precedes(heap, at(heap, child), entry))
            break;
        put_at(heap, at(heap, child), position);
        position = child;
    }
    put_at(heap, entry, position);
}

void pr_heap_put(struct pr_heap *heap, struct pr_heap_entry *entry, int64_t key)
{
    entry->key = key;
    if (!entry->position) {
        PR_APPEND(heap->entries, heap->count) = entry;
        entry->position = heap->count;
    }
    sift(heap, entry, entry->position);
}

void pr_heap_remove(struct pr_heap *heap, struct pr_heap_entry *entry)
{
    if (!entry->position)
        return;
    struct pr_heap_entry *last = heap->entries[--heap->count];

    if (last != entry)
        sift(heap, last, entry->position);
    entry->position = 0;
}
