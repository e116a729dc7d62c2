/* Exponential back-off of orders. An autoscaler's pools are unknown, so a back-off key stands in
 * for the node group. A Lease's annotations store the back-offs, since requests come and go. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "holds/placeholders/orders.h"
#include "model/placeholder.h"
#include "supply/back_off.h"

#define KEY_PREFIX "provreq.x-k8s.io/back-off-"

static const pr_millis SAVE_PAUSE = 5 * PR_SECOND;
enum {
    MAX_ENTRIES = 200, /* the server allows 256 KiB of annotations */
};

const struct pr_api_resource pr_lease_resource = { "coordination.k8s.io", "v1", "leases" };

struct annotation_key {
    char text[48];
};

static struct annotation_key key_of(uint64_t back_off_key)
{
    struct annotation_key key;

    (void)snprintf(key.text, sizeof key.text, KEY_PREFIX "%016" PRIx64, back_off_key);
    return key;
}

uint64_t pr_namespace_back_off_key(const struct pr_job *job)
{
    return pr_stable_hash(job->sets->pod_info->footprint->namespace_name);
}

uint64_t pr_back_off_key(const struct pr_cluster *cluster, const struct pr_job *job)
{
    uint64_t hash = pr_namespace_back_off_key(job);

    for (size_t i = 0; i < job->set_count; i++) {
        json_t *rules = pr_carried_node_rules(cluster, job->sets[i].pod_info, NULL);
        char *text = rules ? pr_json_dump(rules) : pr_strdup("");

        hash += pr_stable_hash(text) ^ pr_place_size(job->sets[i].pod_info->footprint);
        free(text);
        json_decref(rules);
    }
    return hash;
}

static struct pr_back_off read_entry(const struct pr_placeholders *all, const json_t *stored)
{
    struct pr_back_off entry = pr_back_off_from_json(stored);

    return pr_back_off_is_remembered(&entry, pr_placeholders_wall(all)) ? entry
                                                                        : (struct pr_back_off){ 0 };
}

static struct pr_back_off find(const struct pr_placeholders *all, const char *key)
{
    return read_entry(all, json_object_get(all->back_offs.entries, key));
}

static int64_t placed_of(const struct pr_placeholders *all, const char *key)
{
    return pr_json_integer_or(json_object_get(all->back_offs.entries, key), "placed", 0);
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

static void store(struct pr_placeholders *all, const char *key, const struct pr_back_off *entry,
                  int64_t placed)
{
    json_t *stored = pr_back_off_to_json(entry);

    pr_json_set(stored, "placed", json_integer(placed));
    char *text = pr_json_dump(stored);

    pr_json_set_text(all->back_offs.unsaved, key, text);
    remember(all, key, stored);
    free(text);
}

void pr_order_back_offs_load(struct pr_placeholders *all, const json_t *lease)
{
    json_t *annotations = pr_json_at(lease, "metadata.annotations"), *text = NULL;
    const char *key = NULL;

    json_object_foreach (annotations, key, text) {
        if (!pr_starts_with(key, KEY_PREFIX) || !json_is_string(text))
            continue;
        json_t *stored = json_loads(json_string_value(text), 0, NULL);
        pr_millis time = read_entry(all, stored).time;

        if (time > find(all, key).time)
            remember(all, key, json_incref(stored));
        else if (!time && !find(all, key).time)
            pr_json_set(all->back_offs.unsaved, key, json_null());
        json_decref(stored);
    }
}

int pr_order_back_off_check(const struct pr_placeholders *all, const struct pr_job *job,
                            int64_t pods, struct pr_error *why)
{
    const struct annotation_key keys[] = { key_of(pr_back_off_key(all->cluster, job)),
                                           key_of(pr_namespace_back_off_key(job)) };

    for (size_t i = 0; i < PR_COUNT(keys); i++) {
        struct pr_back_off entry = find(all, keys[i].text);

        if (entry.until > pr_placeholders_wall(all) && pods > placed_of(all, keys[i].text))
            return pr_fail(why, "orders for such pods are backed off until %s, since %s",
                           pr_time_text(entry.until).text, entry.cause);
    }
    return 0;
}

/* A failure during a back-off does not lengthen it. */
void pr_order_back_off_begin(struct pr_placeholders *all, uint64_t back_off_key, int64_t placed,
                             const char *cause)
{
    struct annotation_key key = key_of(back_off_key);
    struct pr_back_off last = find(all, key.text), entry = last;

    pr_back_off_double(&entry, pr_placeholders_wall(all), cause);
    if (last.until > pr_placeholders_wall(all)) {
        entry.until = last.until;
        entry.duration = last.duration;
        placed = PR_MIN(placed, placed_of(all, key.text));
    } else {
        pr_log(PR_WARNING, "some orders through placeholders are backed off for %s: %s",
               pr_duration_text(entry.duration).text, cause);
    }
    store(all, key.text, &entry, placed);
}

void pr_order_back_off_count(struct pr_placeholders *all, uint64_t back_off_key, pr_millis ordered,
                             bool used)
{
    struct annotation_key key = key_of(back_off_key);
    struct pr_back_off entry = find(all, key.text);
    struct pr_error why;

    if (!pr_back_off_count(&entry, pr_placeholders_wall(all), ordered, used))
        return;
    store(all, key.text, &entry, placed_of(all, key.text));
    if (entry.unused < PR_MAX_UNUSED_ORDERS)
        return;
    pr_fail(&why, "%d orders in a row went unused", PR_MAX_UNUSED_ORDERS);
    pr_order_back_off_begin(all, back_off_key, 0, why.text);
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
        back_offs->saves_at = pr_requests_of(engine)->now->steady + SAVE_PAUSE;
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

pr_millis pr_order_back_offs_run(struct pr_placeholders *all)
{
    struct pr_back_offs *back_offs = &all->back_offs;
    struct pr_instant now = *all->requests->now;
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
