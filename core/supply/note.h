/* A group's note: its open orders, with a slot for each ordered node that names the machine in it.
 * docs/node-groups.md gives the format. */
#ifndef PR_SUPPLY_NOTE_H
#define PR_SUPPLY_NOTE_H

#include "supply/back_off.h"

enum {
    PR_NOTE_VERSION = 1,
    PR_MAX_NEW_NODES = 5000, /* in one order */
};

struct pr_upcoming_node;

struct pr_note_upcoming {
    uint64_t machine; /* the machine's hash, or 0 while the slot is open */
    bool kept;        /* never to be given back */
    bool gone;        /* given back; a tombstone that keeps the later slots' numbers */

    struct pr_upcoming_node *upcoming; /* not stored: its upcoming node */
};

struct pr_note_order {
    char *id;
    char *shard;
    pr_millis time;
    struct pr_note_upcoming *upcoming_nodes;
    size_t upcoming_count;
};

/* Start from { 0 }. Arrays grow with PR_APPEND. */
struct pr_note {
    pr_millis newest; /* machines made before this were there at the last write... */
    uint64_t *seen;   /* ...as were those with these hashes */
    size_t seen_count;
    int64_t owed; /* machines that others were still waiting for */
    struct pr_note_order *orders;
    size_t order_count;
    struct pr_note_order **by_id; /* of a note that was read */
    struct pr_back_off back_off;
};

/* A short hash of a machine's id. Never 0. */
uint64_t pr_machine_hash(const char *id);

/* NULL and "" are the empty note. On failure the note is empty. */
int pr_note_read(const char *text, struct pr_note *note, struct pr_error *err);

/* The caller frees it. NULL for a note without orders or a back-off. */
char *pr_note_text(const struct pr_note *note);

/* For a note that was read. */
bool pr_note_has_seen(const struct pr_note *note, uint64_t hash, pr_millis created);
struct pr_note_order *pr_note_find(const struct pr_note *note, const char *id);

/* Adds an order without slots, to a note that was not read. The result is valid until the next one
 * is added. */
struct pr_note_order *pr_note_add(struct pr_note *note, const char *id, const char *shard,
                                  pr_millis time);
void pr_note_free(struct pr_note *note);

#endif
