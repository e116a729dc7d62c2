/* The pods without a node that may be a booking's own. One that the scheduler finds no room for is
 * read whole, since the watch keeps too little to say where it can run. */
#include <stdlib.h>

#include "fit/filters/devices/one_node.h"
#include "holds/placeholders/internal.h"
#include "model/internal.h"
#include "requests/consumption.h"
#include "requests/reservation/owners.h"

static const pr_millis WAKE_INTERVAL = 50;
/* For changes that wake nobody, such as a taint that goes. */
static const pr_millis RETRY = 5 * PR_SECOND;
static const pr_millis GATHER_TIME = 500;
static const pr_millis RESUME_INTERVAL = 2 * PR_SLICE_MICROS / 1000;
enum {
    TRIES_PER_RUN = 64,
    TRIES_PER_MILLISECOND = 100,
};

/* `node` is where it is bound, or "". */
static void forget(struct pr_placeholders *all, struct pr_pending_consumer *consumer,
                   const char *node)
{
    if (consumer->node)
        pr_hand_over_end(
            all, consumer,
            pr_same_text(node, pr_node_name(all->cluster, consumer->node->id)) ? "bound" : NULL);
    pr_heap_remove(&all->due_consumers, &consumer->due);
    HASH_DELETE(hh, all->consumers, consumer);
    pr_pod_info_destroy(consumer->pod_info);
    pr_footprint_unref(consumer->footprint);
    free(consumer->uid);
    free(consumer->name);
    free(consumer->consumer_set);
    free(consumer->text);
    free(consumer);
}

static struct pr_pending_consumer *add(struct pr_placeholders *all, const json_t *pod,
                                       const char *uid, bool unschedulable)
{
    char *key = pr_consumer_set_of_pod(all->requests, pod);
    bool may_match_later = unschedulable && (all->requests->settings->serve_reservations ||
                                             pr_json_annotation(pod, "kueue.x-k8s.io/workload"));
    const struct pr_footprint *footprint =
        key || may_match_later ? pr_footprint_of_pod(pod, NULL) : NULL;

    if (!footprint) {
        free(key);
        return NULL;
    }
    struct pr_pending_consumer *consumer = pr_alloc(sizeof *consumer);

    *consumer = (struct pr_pending_consumer){
        .key = pr_stable_hash(uid),
        .due.owner = consumer,
        .uid = pr_strdup(uid),
        .name = pr_strdup(pr_json_text_or(pod, "metadata.name", "")),
        .consumer_set = key,
        .footprint = footprint,
        .step = PR_HAND_OVER_WAITING,
    };
    HASH_ADD(hh, all->consumers, key, sizeof consumer->key, consumer);
    return consumer;
}

void pr_pending_consumer_see(struct pr_placeholders *all, const json_t *pod, bool gone)
{
    const char *node = gone ? "" : pr_json_text_or(pod, "spec.nodeName", "");

    if (*node && !all->consumers)
        return;
    const char *uid = pr_json_text_or(pod, "metadata.uid", "");
    const char *reason = pr_scheduling_reason(pod);
    bool unschedulable = pr_same_text(reason, "Unschedulable");
    struct pr_pending_consumer *consumer = pr_pending_consumer_find(all, pr_stable_hash(uid));

    if (gone || *node || pr_json_at(pod, "metadata.deletionTimestamp") ||
        !pr_same_text(pr_json_text_or(pod, "status.phase", "Pending"), "Pending") ||
        pr_same_text(reason, "SchedulingGated")) {
        if (consumer)
            forget(all, consumer, node);
        return;
    }
    if (!consumer && !(consumer = add(all, pod, uid, unschedulable)))
        return;
    free(consumer->text);
    consumer->text = consumer->consumer_set ? NULL : pr_json_dump(pod);
    consumer->listed = ++*all->requests->sequence;
    consumer->unschedulable = unschedulable;
    pr_pending_consumer_due(all, consumer, pr_placeholders_now(all));
}

void pr_pending_consumers_sweep(struct pr_placeholders *all, uint64_t listed_before)
{
    struct pr_pending_consumer *consumer = NULL, *next = NULL;

    HASH_ITER (hh, all->consumers, consumer, next)
        if (consumer->listed < listed_before)
            forget(all, consumer, "");
}

/* Takes out what only the scheduler can arrange, so that the rest can be judged. Returns whether
 * there was any. */
static bool remove_scheduler_work(json_t *spec)
{
    static const char *const keys[] = { "resourceClaims", "workloadRef", "schedulingGroup" };
    json_t *volumes = json_object_get(spec, "volumes");
    bool any = !pr_same_text(pr_json_text_or(spec, "schedulerName", "default-scheduler"),
                             "default-scheduler");

    for (size_t i = 0; i < PR_COUNT(keys); i++)
        any |= json_object_del(spec, keys[i]) == 0;
    for (size_t i = json_array_size(volumes); i-- > 0;)
        if (json_object_get(json_array_get(volumes, i), "ephemeral"))
            any |= json_array_remove(volumes, i) == 0;
    return any;
}

static void on_read(struct pr_engine *engine, uint64_t key, const struct pr_write_reply *reply)
{
    struct pr_placeholders *all = pr_placeholders_written(engine);
    struct pr_pending_consumer *consumer = pr_pending_consumer_find(all, key);

    if (!consumer || consumer->step != PR_HAND_OVER_READING)
        return;
    json_t *pod = json_deep_copy(reply->object), *spec = json_object_get(pod, "spec");
    bool is_same_pod = pr_same_text(pr_json_text(pod, "metadata.uid"), consumer->uid);

    consumer->step = PR_HAND_OVER_WAITING;
    /* The server also refuses a label if the pod has been made again under its name. */
    consumer->locked_out =
        reply->status == PR_FORBIDDEN || (consumer->label_refused && is_same_pod);
    consumer->label_refused = false;
    consumer->has_devices = json_array_size(json_object_get(spec, "resourceClaims")) ||
                            pr_pod_uses_devices(all->cluster, consumer->footprint);
    consumer->needs_scheduler = remove_scheduler_work(spec) || consumer->has_devices ||
                                pr_has_late_volume(all->cluster, consumer->footprint);
    consumer->pinned_by_kueue = pr_is_pinned_by_kueue(pod);
    if (is_same_pod && !json_array_size(json_object_get(spec, "schedulingGates")) &&
        !*pr_json_text_or(spec, "nodeName", "") &&
        pr_pod_info_of_pod(all->cluster, pod, &consumer->pod_info) == PR_POD_INFO_OK)
        pr_pending_consumer_due(all, consumer, 0);
    else
        pr_pending_consumer_retry(all, consumer);
    json_decref(pod);
}

static bool is_granted_here(const struct pr_request *request)
{
    return request && request->booking.own && !request->booking.open && request->effective &&
           request->booking.hold_count && request->booking.standing != PR_STANDING_PENDING &&
           !pr_stage_is_final(request->stored.state.stage);
}

static bool is_handing_over(const struct pr_placeholders *all,
                            const struct pr_placeholder_group *group)
{
    const struct pr_held_node *node = pr_held_node_find(all, group->latest_node);

    return node && node->open;
}

/* The scheduler looks at anti-affinity before devices, and before Kubernetes 1.36 it does not try
 * a pod again that only a guard has turned away. So a burst of pods is tried before any guard. */
static bool is_gathering(struct pr_placeholder_group *group, pr_millis now)
{
    if (!group->gathers_until || now > group->gathers_until + 2 * GATHER_TIME)
        group->gathers_until = now + GATHER_TIME;
    return now < group->gathers_until;
}

/* Returns whether the pod got a place. Paused scans go on in turn and at a limited rate, so that
 * however many there are, they hold up no other consumer. */
static bool scan_for_place(struct pr_placeholders *all, struct pr_pending_consumer *consumer,
                           struct pr_request *request)
{
    enum pr_scan_result result = pr_choose_place(all, consumer, request);
    pr_millis now = pr_placeholders_now(all);

    if (result == PR_SCAN_PAUSED) {
        consumer->not_before = all->resumes_at = PR_MAX(all->resumes_at, now) + RESUME_INTERVAL;
        pr_pending_consumer_due(all, consumer, now);
    } else if (result == PR_SCAN_NO_PLACE) {
        all->futile_tries += request->booking.hold_count;
        pr_pending_consumer_due(all, consumer, now + RETRY);
    }
    return result == PR_SCAN_FOUND;
}

/* Returns whether the pod has left PR_HAND_OVER_WAITING. */
static bool try_request(struct pr_placeholders *all, struct pr_pending_consumer *consumer,
                        struct pr_request *request)
{
    /* The ledger calls it granted while that is still being stored. */
    if (request->stored.state.stage != PR_STAGE_GRANTED) {
        pr_pending_consumer_due(all, consumer, pr_placeholders_now(all) + pr_retry_pause(0));
        return false;
    }
    if (consumer->locked_out && consumer->unschedulable) {
        consumer->locked_out = false;
        pr_suspend_hold(all, request);
        pr_pending_consumer_retry(all, consumer);
        return false;
    }
    struct pr_placeholder_group *group = pr_placeholders_of(all, request->booking.uid);

    if (!consumer->unschedulable &&
        (consumer->needs_scheduler || !group || group->crowded_until <= pr_placeholders_now(all)))
        return false;
    if (consumer->pod_info && consumer->has_devices && group && !is_handing_over(all, group) &&
        is_gathering(group, pr_placeholders_now(all))) {
        pr_pending_consumer_due(all, consumer, group->gathers_until);
        return false;
    }
    if (consumer->pod_info && !scan_for_place(all, consumer, request))
        return false;
    pr_heap_remove(&all->due_consumers, &consumer->due);
    if (!consumer->pod_info) {
        consumer->step = PR_HAND_OVER_READING;
        pr_placeholders_write(
            all, (struct pr_write){ .done = on_read,
                                    .ticket = consumer->key,
                                    .verb = PR_WRITE_GET,
                                    .kind = PR_KIND_POD,
                                    .namespace_name = consumer->footprint->namespace_name,
                                    .name = consumer->name });
    }
    return true;
}

static void try_reservations(struct pr_placeholders *all, struct pr_pending_consumer *consumer,
                             const json_t *pod)
{
    for (struct pr_booking *b = pr_ledger_first(all->ledger); b; b = b->next) {
        struct pr_request *request = pr_request_of(b);

        if (pr_request_kind(b->kind)->shares_room && is_granted_here(request) &&
            (request->stored.state.stage != PR_STAGE_GRANTED ||
             pr_reservation_for(all->requests, pod, b->holds[0].node, PR_NEVER) == request) &&
            try_request(all, consumer, request))
            return;
    }
}

static void try_consumer(struct pr_placeholders *all, struct pr_pending_consumer *consumer)
{
    if (!consumer->consumer_set && all->groups) {
        json_t *pod = json_loads(consumer->text, JSON_ALLOW_NUL, NULL);

        consumer->consumer_set = pr_consumer_set_of_pod(all->requests, pod);
        if (!consumer->consumer_set)
            try_reservations(all, consumer, pod);
        json_decref(pod);
    }
    struct pr_request *request = pr_consumer_set_request(all->requests, consumer->consumer_set);

    if (is_granted_here(request))
        (void)try_request(all, consumer, request);
}

pr_millis pr_pending_consumers_run(struct pr_placeholders *all)
{
    pr_millis now = pr_placeholders_now(all);
    /* Wake-ups are rate-limited in proportion to the futile tries of the last round. */
    pr_millis pause =
        (pr_millis)(HASH_COUNT(all->consumers) + all->futile_tries) / TRIES_PER_MILLISECOND;
    pr_millis wake_at = all->consumers_woken + WAKE_INTERVAL + PR_MIN(pause, RETRY);
    struct pr_heap *due = &all->due_consumers;
    int64_t began = pr_work_micros(all->engine);

    if (all->may_have_room && (now >= wake_at || !all->consumers)) {
        for (struct pr_pending_consumer *c = all->consumers; c; c = c->hh.next)
            pr_pending_consumer_due(all, c, now);
        all->may_have_room = false;
        all->consumers_woken = now;
        all->futile_tries = 0;
    }
    for (int tries = 0; due->count && due->entries[0]->key <= now && tries < TRIES_PER_RUN &&
                        pr_placeholders_may_write(all);
         tries++) {
        struct pr_pending_consumer *consumer = due->entries[0]->owner;

        pr_heap_remove(due, &consumer->due);
        try_consumer(all, consumer);
        if (pr_slice_is_over(all, began))
            break;
    }
    return PR_MIN(all->may_have_room ? wake_at : PR_NEVER,
                  due->count ? due->entries[0]->key : PR_NEVER);
}
