#include "supply/note.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/json.h"

enum {
    HASH_DIGITS = 12
};

uint64_t pr_machine_hash(const char *id)
{
    uint64_t hash = pr_stable_hash(id);

    hash = (hash ^ hash >> 48) & ((UINT64_C(1) << 4 * HASH_DIGITS) - 1);

    return hash ? hash : 1;
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

/* Parses a machine's hash and moves past it. Gives 0 if none stands there. */
static uint64_t read_hash(const char **text)
{
    uint64_t hash;

    if (strspn(*text, "0123456789abcdef") != HASH_DIGITS)
        return 0;
    hash = strtoull(*text, NULL, 16);
    *text += HASH_DIGITS;
    return hash;
}

static int read_seen(const char *text, struct pr_note *note, struct pr_error *err)
{
    while (*text) {
        uint64_t hash = read_hash(&text);

        if (!hash || (*text && *text++ != ' '))
            return pr_fail(err, "\"seen\" is not a list of hashes");
        PR_APPEND(note->seen, note->seen_count) = hash;
    }
    if (note->seen)
        qsort(note->seen, note->seen_count, sizeof(*note->seen), compare_hashes);
    return 0;
}

static int read_upcoming_nodes(const char *text, struct pr_note_order *order, struct pr_error *err)
{
    while (*text) {
        struct pr_note_upcoming upcoming = { .gone = *text == '-' };
        bool valid = true;

        if (*text == '-' || *text == '?')
            text++;
        else
            valid = (upcoming.machine = read_hash(&text)) != 0;
        upcoming.kept = *text == '+';
        text += upcoming.kept;
        if (!valid || (*text && *text++ != ' ') || order->upcoming_count == PR_MAX_NEW_NODES)
            return pr_fail(err, "slot %zu of order %s is malformed", order->upcoming_count,
                           order->id);
        PR_APPEND(order->upcoming_nodes, order->upcoming_count) = upcoming;
    }
    return 0;
}

static int read_order(const json_t *stored, struct pr_note *note, struct pr_error *err)
{
    const char *id = pr_json_text(stored, "id"), *shard = pr_json_text(stored, "shard");
    const char *upcoming_nodes = pr_json_text(stored, "slots");
    pr_millis time = pr_time_parse_or(pr_json_text(stored, "time"), -1);

    if (!id || !shard || !upcoming_nodes || time < 0)
        return pr_fail(err, "an order lacks its id, shard, time or slots");
    return read_upcoming_nodes(upcoming_nodes, pr_note_add(note, id, shard, time), err);
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp((*(struct pr_note_order *const *)a)->id, (*(struct pr_note_order *const *)b)->id);
}

static int index_orders(struct pr_note *note, struct pr_error *err)
{
    note->by_id = pr_alloc_array(note->order_count, sizeof(struct pr_note_order *));
    for (size_t i = 0; i < note->order_count; i++)
        note->by_id[i] = &note->orders[i];
    qsort(note->by_id, note->order_count, sizeof(struct pr_note_order *), compare_ids);
    for (size_t i = 1; i < note->order_count; i++)
        if (compare_ids(&note->by_id[i - 1], &note->by_id[i]) == 0)
            return pr_fail(err, "order %s is listed twice", note->by_id[i]->id);
    return 0;
}

static int read_note(const json_t *stored, struct pr_note *note, struct pr_error *err)
{
    int64_t version = pr_json_integer_or(stored, "version", 0);
    const json_t *orders = pr_json_at(stored, "orders");
    const char *seen = pr_json_text(stored, "seen");

    if (version > PR_NOTE_VERSION)
        return pr_fail(err, "its version is %" PRId64 ", and this provreq knows %d", version,
                       PR_NOTE_VERSION);
    note->newest = pr_json_integer_or(stored, "newest", -1);
    note->owed = pr_json_integer_or(stored, "owed", -1);
    if (version < 1 || !json_is_array(orders) || !seen || note->newest < 0 || note->owed < 0)
        return pr_fail(err, "it is not a JSON object with version, newest, seen, owed and orders");
    for (size_t i = 0; i < json_array_size(orders); i++)
        if (read_order(json_array_get(orders, i), note, err) < 0)
            return -1;
    if (index_orders(note, err) < 0)
        return -1;
    note->back_off = pr_back_off_from_json(pr_json_at(stored, "backOff"));
    return read_seen(seen, note, err);
}

int pr_note_read(const char *text, struct pr_note *note, struct pr_error *err)
{
    json_t *stored;
    int rc;

    *note = (struct pr_note){ 0 };
    if (!text || !*text)
        return 0;
    stored = json_loads(text, 0, NULL);
    rc = read_note(stored, note, err);
    json_decref(stored);
    if (rc < 0)
        pr_note_free(note);
    return rc;
}

static json_t *order_to_json(const struct pr_note_order *order)
{
    struct pr_buffer upcoming_nodes = { 0 };

    for (size_t i = 0; i < order->upcoming_count; i++) {
        const struct pr_note_upcoming *upcoming = &order->upcoming_nodes[i];

        pr_buffer_puts(&upcoming_nodes, i ? " " : "");
        if (upcoming->gone || !upcoming->machine)
            pr_buffer_puts(&upcoming_nodes, upcoming->gone ? "-" : "?");
        else
            pr_buffer_printf(&upcoming_nodes, "%0*" PRIx64, HASH_DIGITS, upcoming->machine);
        pr_buffer_puts(&upcoming_nodes, upcoming->kept && !upcoming->gone ? "+" : "");
    }
    json_t *stored = json_pack(
        "{so so ss ss}", "id", pr_json_string(order->id), "shard", pr_json_string(order->shard),
        "time", pr_micro_time_text(order->time).text, "slots", pr_buffer_text(&upcoming_nodes));

    pr_buffer_free(&upcoming_nodes);
    return stored;
}

char *pr_note_text(const struct pr_note *note)
{
    struct pr_buffer seen = { 0 };
    json_t *stored, *orders;
    char *text;

    if (note->order_count == 0 && !note->back_off.time)
        return NULL;
    orders = json_array();
    for (size_t i = 0; i < note->order_count; i++)
        pr_json_append(orders, order_to_json(&note->orders[i]));
    for (size_t i = 0; i < note->seen_count; i++)
        pr_buffer_printf(&seen, "%s%0*" PRIx64, i ? " " : "", HASH_DIGITS, note->seen[i]);
    stored = json_pack("{si sI ss sI so so*}", "version", PR_NOTE_VERSION, "newest",
                       (json_int_t)note->newest, "seen", pr_buffer_text(&seen), "owed",
                       (json_int_t)note->owed, "orders", orders, "backOff",
                       note->back_off.time ? pr_back_off_to_json(&note->back_off) : NULL);
    text = pr_json_dump(stored);
    json_decref(stored);
    pr_buffer_free(&seen);
    return text;
}

bool pr_note_has_seen(const struct pr_note *note, uint64_t hash, pr_millis created)
{
    if (created > 0 && created < note->newest)
        return true;
    return note->seen && bsearch(&hash, note->seen, note->seen_count, sizeof(hash), compare_hashes);
}

struct pr_note_order *pr_note_find(const struct pr_note *note, const char *id)
{
    const struct pr_note_order wanted = { .id = (char *)id }, *key = &wanted;
    struct pr_note_order **found = note->by_id
                                       ? bsearch(&key, note->by_id, note->order_count,
                                                 sizeof(struct pr_note_order *), compare_ids)
                                       : NULL;

    return found ? *found : NULL;
}

struct pr_note_order *pr_note_add(struct pr_note *note, const char *id, const char *shard,
                                  pr_millis time)
{
    PR_APPEND(note->orders, note->order_count) =
        (struct pr_note_order){ .id = pr_strdup(id), .shard = pr_strdup(shard), .time = time };
    return &note->orders[note->order_count - 1];
}

void pr_note_free(struct pr_note *note)
{
    for (size_t i = 0; i < note->order_count; i++) {
        free(note->orders[i].id);
        free(note->orders[i].shard);
        free(note->orders[i].upcoming_nodes);
    }
    free(note->orders);
    free(note->by_id);
    free(note->seen);
    *note = (struct pr_note){ 0 };
}
