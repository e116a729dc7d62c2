#include "files/seen.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct pr_seen_slot {
    uint64_t identity; /* 0 while the slot is free */
    const char *uid;
};

static struct pr_seen_slot *slot_for(const struct pr_seen *seen, uint64_t identity)
{
    size_t at = (size_t)(identity ^ identity >> 32) % seen->size;

    while (seen->slots[at].identity && seen->slots[at].identity != identity)
        at = (at + 1) % seen->size;
    return &seen->slots[at];
}

static void grow(struct pr_seen *seen)
{
    struct pr_seen_slot *old = seen->slots;
    size_t old_size = seen->size;

    seen->size = old_size * 2 + 61;
    seen->slots = pr_alloc_array(seen->size, sizeof *seen->slots);
    for (size_t i = 0; i < old_size; i++)
        if (old[i].identity)
            *slot_for(seen, old[i].identity) = old[i];
    free(old);
}

bool pr_seen_before(struct pr_seen *seen, uint64_t identity, const char **uid)
{
    if (seen->count * 3 >= seen->size * 2)
        grow(seen);
    struct pr_seen_slot *slot = slot_for(seen, identity);
    if (slot->identity) {
        *uid = slot->uid;
        return true;
    }
    size_t size = *uid ? strlen(*uid) + 1 : 0;
    slot->identity = identity;
    slot->uid = size ? memcpy(pr_arena_take(&seen->uids, size), *uid, size) : NULL;
    seen->count++;
    return false;
}

void pr_seen_free(struct pr_seen *seen)
{
    pr_arena_free(&seen->uids);
    free(seen->slots);
}
