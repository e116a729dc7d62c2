/* Exponential back-off of orders for one shape of pods. An autoscaler's pools are unknown, so the
 * shape stands in for the group. A Lease's annotations store it, since requests come and go. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "holds/placeholders/orders.h"
#include "supply/back_off.h"

#define KEY_PREFIX "provreq.x-k8s.io/shape-"

static const pr_millis SAVE_PAUSE = 5 * PR_SECOND;
enum {
    MAX_ENTRIES = 200, /* the server allows 256 KiB of annotations */
};

const struct pr_api_resource pr_lease_resource = { "coordination.k8s.io", "v1", "leases" };

struct shape_back_off {
    pr_millis time; /* wall, like the next: of the last change */
    pr_millis until;
    pr_millis duration;
    int64_t unused;
    int64_t placed;
    const char *cause;
};

struct pr_shape_key pr_shape_key(const struct pr_cluster *cluster, const struct pr_job *job)
{
    uint64_t hash = pr_stable_hash(job->sets->pod_info->footprint->namespace_name);
    struct pr_shape_key key;

    for (size_t i = 0; i < job->set_count; i++) {
        json_t *rules = pr_carried_node_rules(cluster, job->sets[i].pod_info, NULL);
        char *text = rules ? pr_json_dump(rules) : pr_strdup("");

        hash += pr_stable_hash(text) ^ pr_place_size(job->sets[i].pod_info->footprint);
        free(text);
        json_decref(rules);
    }
    (void)snprintf(key.text, sizeof key.text, KEY_PREFIX "%016" PRIx64, hash);
    return key;
}

static pr_millis wall_of(const struct pr_orders *orders)
{
    return pr_engine_now(orders->all->engine).wall;
}

static int64_t bounded(const json_t *stored, const char *key, int64_t most)
{
    int64_t value = pr_json_integer_or(stored, key, 0);

    return PR_MIN(PR_MAX(value, 0), most);
}

/* One dated in the far future is ignored: it would never be replaced. */
static struct shape_back_off read_entry(const json_t *stored, pr_millis wall)
{
    pr_millis time = pr_json_integer_or(stored, "time", 0);

    if (time <= wall - PR_BACK_OFF_MEMORY || time >= wall + PR_LONGEST_BACK_OFF)
        return (struct shape_back_off){ .cause = "" };
    return (struct shape_back_off){
        .time = time,
        .until = bounded(stored, "until", time + PR_LONGEST_BACK_OFF),
        .duration = bounded(stored, "duration", PR_LONGEST_BACK_OFF),
        .unused = bounded(stored, "unused", PR_MAX_UNUSED_ORDERS),
        .placed = bounded(stored, "placed", INT32_MAX),
        .cause = pr_json_text_or(stored, "cause", ""),
    };
}

static struct shape_back_off find(const struct pr_orders *orders, const char *key)
{
    return read_entry(json_object_get(orders->back_offs.entries, key), wall_of(orders));
}

static void note_end(struct pr_orders *orders, pr_millis until)
{
    pr_millis *next = &orders->back_offs.next_end;

    if (until > wall_of(orders) && (!*next || until < *next))
        *next = until;
}

static void save_later(struct pr_back_offs *back_offs, const char *key, json_t *value)
{
    if (!back_offs->unsaved)
        back_offs->unsaved = json_object();
    pr_json_set(back_offs->unsaved, key, value);
}

/* Takes over `stored`. */
static void remember(struct pr_orders *orders, const char *key, json_t *stored)
{
    struct pr_back_offs *back_offs = &orders->back_offs;
    const char *each = NULL, *oldest = key;
    json_t *value = NULL;

    if (!back_offs->entries)
        back_offs->entries = json_object();
    pr_json_set(back_offs->entries, key, stored);
    note_end(orders, find(orders, key).until);
    if (json_object_size(back_offs->entries) <= MAX_ENTRIES)
        return;
    json_object_foreach (back_offs->entries, each, value)
        if (find(orders, each).time < find(orders, oldest).time)
            oldest = each;
    save_later(back_offs, oldest, json_null());
    (void)json_object_del(back_offs->entries, oldest);
}

static void store(struct pr_orders *orders, const char *key, struct shape_back_off entry)
{
    char *cause = pr_strndup(entry.cause, pr_utf8_prefix(entry.cause, PR_MAX_CAUSE_BYTES));
    json_t *stored = json_pack("{s:I, s:I, s:I, s:I, s:I, s:o}", "time",
                               (json_int_t)PR_MAX(wall_of(orders), entry.time + 1), "until",
                               (json_int_t)entry.until, "duration", (json_int_t)entry.duration,
                               "unused", (json_int_t)entry.unused, "placed",
                               (json_int_t)entry.placed, "cause", pr_json_string(cause));
    char *text = pr_json_dump(stored);

    save_later(&orders->back_offs, key, pr_json_string(text));
    remember(orders, key, stored);
    free(text);
    free(cause);
}

void pr_back_offs_load(struct pr_orders *orders, const json_t *lease)
{
    json_t *annotations = pr_json_at(lease, "metadata.annotations"), *text = NULL;
    const char *key = NULL;

    json_object_foreach (annotations, key, text) {
        if (!pr_starts_with(key, KEY_PREFIX) || !json_is_string(text))
            continue;
        json_t *stored = json_loads(json_string_value(text), 0, NULL);
        pr_millis time = read_entry(stored, wall_of(orders)).time;

        if (time > find(orders, key).time)
            remember(orders, key, json_incref(stored));
        else if (!time && !find(orders, key).time)
            save_later(&orders->back_offs, key, json_null());
        json_decref(stored);
    }
}

int pr_back_off_check(const struct pr_orders *orders, const struct pr_shape_key *shape,
                      int64_t pods, struct pr_error *why)
{
    struct shape_back_off entry = find(orders, shape->text);

    if (entry.until <= wall_of(orders) || pods <= entry.placed)
        return 0;
    return pr_fail(why, "orders for such pods are backed off until %s, since %s",
                   pr_time_text(entry.until).text, entry.cause);
}

static void begin(struct pr_orders *orders, const char *key, struct shape_back_off entry,
                  int64_t placed, const char *cause)
{
    if (entry.until > wall_of(orders)) {
        placed = PR_MIN(placed, entry.placed);
    } else {
        entry.duration = pr_next_back_off(entry.duration);
        entry.until = wall_of(orders) + entry.duration;
        pr_log(PR_WARNING, "orders for one shape of pods are backed off for %s: %s",
               pr_duration_text(entry.duration).text, cause);
    }
    entry.placed = placed;
    entry.cause = cause;
    store(orders, key, entry);
}

void pr_back_off_begin(struct pr_orders *orders, const struct pr_shape_key *shape, int64_t placed,
                       const char *cause)
{
    begin(orders, shape->text, find(orders, shape->text), placed, cause);
}

/* Only an order from after the last change is a new try, so a cancelled burst counts once. */
void pr_back_off_count_unused(struct pr_orders *orders, const struct pr_order_progress *order)
{
    struct shape_back_off entry = find(orders, order->shape.text);
    struct pr_error why;

    if (order->time <= entry.time)
        return;
    entry.unused = PR_MIN(entry.unused + 1, (int64_t)PR_MAX_UNUSED_ORDERS);
    pr_fail(&why, "%d orders in a row went unused", PR_MAX_UNUSED_ORDERS);
    if (entry.unused < PR_MAX_UNUSED_ORDERS)
        store(orders, order->shape.text, entry);
    else
        begin(orders, order->shape.text, entry, 0, why.text);
}

void pr_back_off_count_used(struct pr_orders *orders, const struct pr_order_progress *order)
{
    struct shape_back_off entry = find(orders, order->shape.text);

    if (!entry.unused || order->time <= entry.time)
        return;
    entry.unused = 0;
    store(orders, order->shape.text, entry);
}

static void on_saved(struct pr_engine *engine, uint64_t ticket PR_UNUSED,
                     const struct pr_write_reply *reply)
{
    struct pr_back_offs *back_offs = &pr_orders_of(engine)->back_offs;
    bool was_create = back_offs->lacks_lease;
    json_t *value = NULL;
    const char *key = NULL;

    back_offs->lacks_lease = reply->result == PR_WRITE_STALE && !was_create;
    if (reply->result != PR_WRITE_DONE && !back_offs->lacks_lease)
        back_offs->saves_at = pr_engine_now(engine).steady + SAVE_PAUSE;
    json_object_foreach (back_offs->saving, key, value)
        if (reply->result != PR_WRITE_DONE && !json_is_null(value) &&
            !json_object_get(back_offs->unsaved, key))
            save_later(back_offs, key, json_incref(value));
    json_decref(back_offs->saving);
    back_offs->saving = NULL;
}

/* A patch names only what changed, so shards that share the Lease never conflict. */
static void save(struct pr_orders *orders)
{
    struct pr_back_offs *back_offs = &orders->back_offs;
    json_t *body = json_pack("{s:s, s:s, s:{s:s, s:O}}", "apiVersion", "coordination.k8s.io/v1",
                             "kind", "Lease", "metadata", "name", PR_BACK_OFF_LEASE, "annotations",
                             back_offs->unsaved);

    back_offs->saving = back_offs->unsaved;
    back_offs->unsaved = NULL;
    pr_engine_write(orders->all->engine,
                    (struct pr_write){
                        .done = on_saved,
                        .verb = back_offs->lacks_lease ? PR_WRITE_CREATE : PR_WRITE_PATCH,
                        .resource = &pr_lease_resource,
                        .namespace_name = orders->all->own_namespace,
                        .name = PR_BACK_OFF_LEASE,
                        .body = body,
                    });
    json_decref(body);
}

pr_millis pr_back_offs_run(struct pr_orders *orders)
{
    struct pr_back_offs *back_offs = &orders->back_offs;
    struct pr_instant now = pr_engine_now(orders->all->engine);
    const char *key = NULL;
    json_t *value = NULL;

    if (back_offs->unsaved && !back_offs->saving && now.steady >= back_offs->saves_at)
        save(orders);
    if (back_offs->next_end && now.wall >= back_offs->next_end) {
        back_offs->next_end = 0;
        json_object_foreach (back_offs->entries, key, value)
            note_end(orders, find(orders, key).until);
        pr_queue_note_supply(orders->all->requests->queue);
        return now.steady;
    }
    pr_millis again = back_offs->unsaved && !back_offs->saving ? back_offs->saves_at : PR_NEVER;

    return back_offs->next_end ? PR_MIN(again, now.steady + back_offs->next_end - now.wall) : again;
}

void pr_back_offs_free(struct pr_back_offs *back_offs)
{
    json_decref(back_offs->entries);
    json_decref(back_offs->unsaved);
    json_decref(back_offs->saving);
}
