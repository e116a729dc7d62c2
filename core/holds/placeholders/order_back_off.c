/* Exponential back-off of orders for one shape of pods. An autoscaler's pools are unknown, so the
 * shape stands in for the group. A Lease's annotations store it, since requests come and go. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "holds/placeholders/orders.h"
#include "model/placeholder.h"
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

static struct shape_back_off find(const struct pr_placeholders *all, const char *key)
{
    return read_entry(json_object_get(all->back_offs.entries, key), pr_placeholders_wall(all));
}

static void note_end(struct pr_placeholders *all, pr_millis until)
{
    pr_millis *next = &all->back_offs.next_end;

    if (until > pr_placeholders_wall(all) && (!*next || until < *next))
        *next = until;
}

/* Takes over `stored`. */
static void remember(struct pr_placeholders *all, const char *key, json_t *stored)
{
    struct pr_back_offs *back_offs = &all->back_offs;
    const char *each = NULL, *oldest = key;
    json_t *value = NULL;

    pr_json_set(back_offs->entries, key, stored);
    note_end(all, find(all, key).until);
    if (json_object_size(back_offs->entries) <= MAX_ENTRIES)
        return;
    json_object_foreach (back_offs->entries, each, value)
        if (find(all, each).time < find(all, oldest).time)
            oldest = each;
    pr_json_set(back_offs->unsaved, oldest, json_null());
    (void)json_object_del(back_offs->entries, oldest);
}

static void store(struct pr_placeholders *all, const char *key, struct shape_back_off entry)
{
    char *cause = pr_strndup(entry.cause, pr_utf8_prefix(entry.cause, PR_MAX_CAUSE_BYTES));
    json_t *stored = json_pack("{s:I, s:I, s:I, s:I, s:I, s:o}", "time",
                               (json_int_t)PR_MAX(pr_placeholders_wall(all), entry.time + 1),
                               "until", (json_int_t)entry.until, "duration",
                               (json_int_t)entry.duration, "unused", (json_int_t)entry.unused,
                               "placed", (json_int_t)entry.placed, "cause", pr_json_string(cause));
    char *text = pr_json_dump(stored);

    pr_json_set(all->back_offs.unsaved, key, pr_json_string(text));
    remember(all, key, stored);
    free(text);
    free(cause);
}

void pr_shape_back_offs_load(struct pr_placeholders *all, const json_t *lease)
{
    json_t *annotations = pr_json_at(lease, "metadata.annotations"), *text = NULL;
    const char *key = NULL;

    json_object_foreach (annotations, key, text) {
        if (!pr_starts_with(key, KEY_PREFIX) || !json_is_string(text))
            continue;
        json_t *stored = json_loads(json_string_value(text), 0, NULL);
        pr_millis time = read_entry(stored, pr_placeholders_wall(all)).time;

        if (time > find(all, key).time)
            remember(all, key, json_incref(stored));
        else if (!time && !find(all, key).time)
            pr_json_set(all->back_offs.unsaved, key, json_null());
        json_decref(stored);
    }
}

int pr_shape_back_off_check(const struct pr_placeholders *all, const struct pr_shape_key *shape,
                            int64_t pods, struct pr_error *why)
{
    struct shape_back_off entry = find(all, shape->text);

    if (entry.until <= pr_placeholders_wall(all) || pods <= entry.placed)
        return 0;
    return pr_fail(why, "orders for such pods are backed off until %s, since %s",
                   pr_time_text(entry.until).text, entry.cause);
}

static void begin(struct pr_placeholders *all, const char *key, struct shape_back_off entry,
                  int64_t placed, const char *cause)
{
    if (entry.until > pr_placeholders_wall(all)) {
        placed = PR_MIN(placed, entry.placed);
    } else {
        entry.duration = pr_next_back_off(entry.duration);
        entry.until = pr_placeholders_wall(all) + entry.duration;
        pr_log(PR_WARNING, "orders for one shape of pods are backed off for %s: %s",
               pr_duration_text(entry.duration).text, cause);
    }
    entry.placed = placed;
    entry.cause = cause;
    store(all, key, entry);
}

void pr_shape_back_off_begin(struct pr_placeholders *all, const struct pr_shape_key *shape,
                             int64_t placed, const char *cause)
{
    begin(all, shape->text, find(all, shape->text), placed, cause);
}

/* Only an order from after the last change is a new try, so a cancelled burst counts once. */
void pr_shape_back_off_count_unused(struct pr_placeholders *all,
                                    const struct pr_order_progress *order)
{
    struct shape_back_off entry = find(all, order->shape.text);
    struct pr_error why;

    if (order->time <= entry.time)
        return;
    entry.unused = PR_MIN(entry.unused + 1, (int64_t)PR_MAX_UNUSED_ORDERS);
    pr_fail(&why, "%d orders in a row went unused", PR_MAX_UNUSED_ORDERS);
    if (entry.unused < PR_MAX_UNUSED_ORDERS)
        store(all, order->shape.text, entry);
    else
        begin(all, order->shape.text, entry, 0, why.text);
}

void pr_shape_back_off_count_used(struct pr_placeholders *all,
                                  const struct pr_order_progress *order)
{
    struct shape_back_off entry = find(all, order->shape.text);

    if (!entry.unused || order->time <= entry.time)
        return;
    entry.unused = 0;
    store(all, order->shape.text, entry);
}

static void on_saved(struct pr_engine *engine, uint64_t ticket PR_UNUSED,
                     const struct pr_write_reply *reply)
{
    struct pr_back_offs *back_offs = &pr_placeholders_written(engine)->back_offs;
    bool was_create = back_offs->lacks_lease;
    json_t *value = NULL;
    const char *key = NULL;

    back_offs->lacks_lease = reply->result == PR_WRITE_STALE && !was_create;
    if (reply->result != PR_WRITE_DONE && !back_offs->lacks_lease)
        back_offs->saves_at = pr_engine_now(engine).steady + SAVE_PAUSE;
    json_object_foreach (back_offs->saving, key, value)
        if (reply->result != PR_WRITE_DONE && !json_is_null(value) &&
            !json_object_get(back_offs->unsaved, key))
            pr_json_set(back_offs->unsaved, key, json_incref(value));
    json_decref(back_offs->saving);
    back_offs->saving = NULL;
}

/* A patch names only what changed, so shards that share the Lease never conflict. */
static void save(struct pr_placeholders *all)
{
    struct pr_back_offs *back_offs = &all->back_offs;
    json_t *body = json_pack("{s:s, s:s, s:{s:s, s:O}}", "apiVersion", "coordination.k8s.io/v1",
                             "kind", "Lease", "metadata", "name", PR_BACK_OFF_LEASE, "annotations",
                             back_offs->unsaved);

    back_offs->saving = back_offs->unsaved;
    back_offs->unsaved = json_object();
    pr_placeholders_write(all,
                          (struct pr_write){
                              .done = on_saved,
                              .verb = back_offs->lacks_lease ? PR_WRITE_CREATE : PR_WRITE_PATCH,
                              .resource = &pr_lease_resource,
                              .name = PR_BACK_OFF_LEASE,
                              .body = body,
                          });
}

pr_millis pr_shape_back_offs_run(struct pr_placeholders *all)
{
    struct pr_back_offs *back_offs = &all->back_offs;
    struct pr_instant now = pr_engine_now(all->engine);
    const char *key = NULL;
    json_t *value = NULL;

    if (json_object_size(back_offs->unsaved) && !back_offs->saving &&
        now.steady >= back_offs->saves_at)
        save(all);
    if (back_offs->next_end && now.wall >= back_offs->next_end) {
        back_offs->next_end = 0;
        json_object_foreach (back_offs->entries, key, value)
            note_end(all, find(all, key).until);
        pr_queue_note_supply(all->requests->queue);
        return now.steady;
    }
    pr_millis again =
        json_object_size(back_offs->unsaved) && !back_offs->saving ? back_offs->saves_at : PR_NEVER;

    return back_offs->next_end ? PR_MIN(again, now.steady + back_offs->next_end - now.wall) : again;
}
