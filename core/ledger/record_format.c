/* The record as text in a request's details. What one release writes, every later one must read. */
#include "ledger/record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"

enum {
    PART_LENGTH = 32768, /* the CRD's limit on one detail */
    MAX_PARTS = 32,      /* 1 MiB, which leaves room under etcd's limit on an object */
    MAX_SETS = 32,
};

struct part_key {
    char text[sizeof PR_RECORD_KEY + 24];
};

static struct part_key part_key(size_t index)
{
    struct part_key key = { PR_RECORD_KEY };

    if (index)
        (void)snprintf(key.text, sizeof key.text, PR_RECORD_KEY ".%zu", index);
    return key;
}

/* A record may have 100,000 places, and a JSON tree of them would hold up the loop. So only its
 * other parts go through jansson. */
struct record_text {
    struct pr_buffer buffer;
    bool failed;
};

/* Takes over `value`, and writes it in ASCII, so that a part may end anywhere. */
static void add_json(struct record_text *text, const char *before, json_t *value)
{
    char *dumped = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);

    text->failed |= !dumped;
    pr_buffer_puts(&text->buffer, before);
    pr_buffer_puts(&text->buffer, dumped ? dumped : "");
    free(dumped);
    json_decref(value);
}

static void add_place(struct record_text *text, const struct pr_place *place)
{
    size_t length = 0;

    while (place->node[length] >= '#' && place->node[length] <= 'z' && place->node[length] != '\\')
        length++;
    if (place->node[length]) {
        add_json(text, "", json_string_nocheck(place->node));
    } else {
        pr_buffer_add(&text->buffer, "\"", 1);
        pr_buffer_add(&text->buffer, place->node, length);
        pr_buffer_add(&text->buffer, "\"", 1);
    }
    if (place->count < 10)
        pr_buffer_add(&text->buffer, (char[]){ ':', (char)('0' + place->count) }, 2);
    else
        pr_buffer_printf(&text->buffer, ":%" PRId64, place->count);
}

static void add_set(struct record_text *text, const struct pr_booked_set *set)
{
    add_json(text, "{\"pod\":", pr_footprint_to_json(set->footprint));
    pr_buffer_puts(&text->buffer, ",\"nodes\":{");
    for (size_t i = 0; i < set->place_count; i++) {
        pr_buffer_add(&text->buffer, ",", i > 0);
        add_place(text, &set->places[i]);
    }
    pr_buffer_puts(&text->buffer, "}");
    if (set->consumed)
        pr_buffer_printf(&text->buffer, ",\"consumed\":%" PRId64, set->consumed);
    pr_buffer_puts(&text->buffer, "}");
}

static json_t *orders_to_json(const struct pr_record *record)
{
    json_t *orders = json_array();

    for (size_t i = 0; i < record->order_count; i++) {
        const struct pr_order *order = &record->orders[i];

        pr_json_append(orders,
                       json_pack("{s:o, s:o, s:I, s:I, s:b}", "group", pr_json_string(order->group),
                                 "id", pr_json_string(order->id), "from", (json_int_t)order->from,
                                 "to", (json_int_t)order->to, "placed", order->placed));
    }
    return orders;
}

static void add_record(struct record_text *text, const struct pr_record *record)
{
    struct pr_buffer *buffer = &text->buffer;

    pr_buffer_printf(buffer, "{\"version\":%d,\"since\":\"%s\",\"until\":\"%s\"", PR_RECORD_VERSION,
                     pr_micro_time_text(record->since).text,
                     pr_micro_time_text(record->until).text);
    if (record->tentative)
        pr_buffer_printf(buffer, ",\"claim\":\"%" PRIx64 "\"", record->tentative);
    if (record->open)
        pr_buffer_puts(buffer, ",\"open\":true");
    if (record->not_held)
        pr_buffer_puts(buffer, ",\"notHeld\":true");
    pr_buffer_puts(buffer, ",\"podSets\":[");
    for (size_t i = 0; i < record->set_count; i++) {
        pr_buffer_add(buffer, ",", i > 0);
        add_set(text, &record->sets[i]);
    }
    pr_buffer_puts(buffer, "]");
    if (record->order_count)
        add_json(text, ",\"orders\":", orders_to_json(record));
    if (record->pod_version)
        pr_buffer_printf(buffer, ",\"podVersion\":\"%" PRIu64 "\"", record->pod_version);
    for (size_t i = 0; i < record->consumer_count; i++)
        pr_buffer_printf(buffer, "%s%0*" PRIx64, i ? "" : ",\"consumers\":\"", PR_MARK_DIGITS,
                         record->consumers[i]);
    pr_buffer_puts(buffer, record->consumer_count ? "\"}" : "}");
}

static void remove_parts(json_t *details)
{
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;

    json_object_foreach_safe (details, next, key, value)
        if (pr_starts_with(key, PR_RECORD_KEY))
            (void)json_object_del(details, key);
}

int pr_record_write(const struct pr_record *record, json_t *details, struct pr_error *err)
{
    struct record_text text = { 0 };
    int rc = 0;

    if (record)
        add_record(&text, record);
    size_t length = text.buffer.length;

    if (text.failed)
        rc = pr_fail(err, "the booking record holds text that is not UTF-8");
    else if (length > (size_t)PART_LENGTH * MAX_PARTS)
        rc = pr_fail(err, "the booking record would take %zu bytes, and at most %d can be stored",
                     length, PART_LENGTH * MAX_PARTS);
    else
        remove_parts(details);
    for (size_t at = 0; rc == 0 && at < length; at += PART_LENGTH)
        pr_json_set(
            details, part_key(at / PART_LENGTH).text,
            json_stringn_nocheck(text.buffer.data + at, PR_MIN(length - at, (size_t)PART_LENGTH)));
    pr_buffer_free(&text.buffer);
    return rc;
}

static bool is_count(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0 &&
           json_integer_value(value) <= INT32_MAX;
}

static bool read_digits(const char *text, int base, uint64_t *number)
{
    if (!text || !*text || text[strspn(text, base == 16 ? "0123456789abcdef" : "0123456789")])
        return false;
    errno = 0;
    *number = strtoull(text, NULL, base);
    return errno == 0;
}

static int read_number(const json_t *object, const char *key, int base, uint64_t *number,
                       struct pr_error *err)
{
    const json_t *value = json_object_get(object, key);

    if (value && !read_digits(json_string_value(value), base, number))
        return pr_fail(err, "%s is not a string of digits", key);
    return 0;
}

static int read_set(const json_t *object, struct pr_record *record, size_t index,
                    struct pr_error *err)
{
    json_t *nodes = json_object_get(object, "nodes"), *count = NULL;
    const json_t *pod = json_object_get(object, "pod");
    const json_t *consumed = json_object_get(object, "consumed");
    const char *node = NULL;

    if (!json_is_object(pod) || !json_is_object(nodes) || (consumed && !is_count(consumed)))
        return pr_fail(err, "needs the objects pod and nodes, and a count as consumed");
    record->sets[index].consumed = json_integer_value(consumed);
    record->sets[index].footprint = pr_footprint_from_json(pod, err);
    if (!record->sets[index].footprint)
        return -1;
    json_object_foreach (nodes, node, count) {
        if (!*node || !is_count(count))
            return pr_fail(err, "nodes[\"%.64s\"] is not a count on a node", node);
        pr_record_place(record, index, node, json_integer_value(count));
    }
    return 0;
}

static int read_orders(const json_t *orders, struct pr_record *record, struct pr_error *err)
{
    if (orders && !json_is_array(orders))
        return pr_fail(err, "orders is not a list");
    for (size_t i = 0; i < json_array_size(orders); i++) {
        const json_t *entry = json_array_get(orders, i);
        struct pr_order order = {
            .group = pr_json_text(entry, "group"),
            .id = pr_json_text(entry, "id"),
            .from = pr_json_integer_or(entry, "from", -1),
            .to = pr_json_integer_or(entry, "to", -1),
            .placed = json_is_true(json_object_get(entry, "placed")),
        };

        if (!order.group || !order.id || order.from < 0 || order.to < order.from ||
            order.to > INT32_MAX)
            return pr_fail(err, "orders[%zu] needs a group, an id and two rising sizes", i);
        pr_record_add_order(record, &order);
    }
    return 0;
}

static int read_consumers(const json_t *hashes, struct pr_record *record, struct pr_error *err)
{
    size_t length = json_string_length(hashes);

    if ((hashes && !json_is_string(hashes)) || length % PR_MARK_DIGITS)
        return pr_fail(err, "consumers is not a run of hashes");
    for (size_t at = 0; at < length; at += PR_MARK_DIGITS) {
        char digits[PR_MARK_DIGITS + 1] = { 0 };
        uint64_t hash = 0;

        memcpy(digits, json_string_value(hashes) + at, PR_MARK_DIGITS);
        if (!read_digits(digits, 16, &hash))
            return pr_fail(err, "consumers is not a run of hashes");
        pr_record_add_consumer(record, hash);
    }
    return 0;
}

static int read_fields(const json_t *object, struct pr_record *record, struct pr_error *err)
{
    const json_t *sets = json_object_get(object, "podSets");

    for (size_t i = 0; i < record->set_count; i++)
        if (read_set(json_array_get(sets, i), record, i, err) < 0)
            return pr_fail_at(err, "podSets[%zu]", i);
    if (pr_time_parse(pr_json_text_or(object, "since", ""), &record->since, err) < 0)
        return pr_fail_at(err, "since");
    if (pr_time_parse(pr_json_text_or(object, "until", ""), &record->until, err) < 0)
        return pr_fail_at(err, "until");
    record->open = json_is_true(json_object_get(object, "open"));
    record->not_held = json_is_true(json_object_get(object, "notHeld"));
    if (read_number(object, "claim", 16, &record->tentative, err) < 0 ||
        read_number(object, "podVersion", 10, &record->pod_version, err) < 0 ||
        read_orders(json_object_get(object, "orders"), record, err) < 0)
        return -1;
    return read_consumers(json_object_get(object, "consumers"), record, err);
}

static struct pr_record *record_from_json(const json_t *object, struct pr_error *err)
{
    size_t set_count = json_array_size(json_object_get(object, "podSets"));

    if (set_count < 1 || set_count > MAX_SETS) {
        pr_fail(err, "podSets must list 1 to %d sets", MAX_SETS);
        return NULL;
    }
    struct pr_record *record = pr_record_create(set_count);
    if (read_fields(object, record, err) == 0)
        return record;
    pr_record_destroy(record);
    return NULL;
}

enum pr_record_result pr_record_read(const json_t *details, struct pr_record **record,
                                     struct pr_error *err)
{
    struct pr_buffer text = { 0 };
    const json_t *part = NULL;
    json_error_t syntax;
    size_t parts = 0;

    *record = NULL;
    for (; (part = json_object_get(details, part_key(parts).text)); parts++)
        pr_buffer_add(&text, json_string_value(part), json_string_length(part));
    if (!parts)
        return PR_RECORD_ABSENT;
    json_t *object = pr_json_parse(pr_buffer_text(&text), text.length, 0, &syntax);
    int64_t version = pr_json_integer_or(object, "version", 0);

    pr_buffer_free(&text);
    if (!object)
        pr_fail(err, "not JSON at character %d: %s", syntax.position, syntax.text);
    else if (version < 1)
        pr_fail(err, "no format version");
    else
        *record = record_from_json(object, err);
    json_decref(object);
    if (version > PR_RECORD_VERSION) {
        pr_fail(err, "format version %" PRId64 " is newer than this program's %d", version,
                PR_RECORD_VERSION);
        return PR_RECORD_NEWER;
    }
    return *record ? PR_RECORD_OK : PR_RECORD_CORRUPT;
}
