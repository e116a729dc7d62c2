/* One step of one order: a placeholder for each pod that lacks a place, until the time is up. */
#include <inttypes.h>
#include <stdlib.h>

#include "holds/placeholders/orders.h"
#include "model/placeholder.h"
#include "plugin/call.h"
#include "requests/job.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"

static const pr_millis POLL = PR_SECOND;
/* The watches of pods, nodes and storage lag behind one another, and another booking may move. */
static const pr_millis MISFIT_TIME = 5 * PR_SECOND;
static const pr_millis SETTLE_TIME = 5 * PR_MINUTE;
static const pr_millis FIRST_ROUND_PAUSE = 500;
enum {
    MAX_DOUBLINGS = 6,
    MAX_REFUSED_ROUNDS = 5,
    MAX_MISFIT_ROUNDS = 4,
    MAX_LOOKUPS = 4,
};

static const struct pr_metric ORDERS = {
    "provreq_autoscaler_orders_total",
    "Orders through placeholder pods that have ended, by result.",
    PR_COUNTER,
    { "result" },
};

static const struct pr_api_resource EVENTS = { "", "v1", "events" };

struct order_step {
    struct pr_placeholders *all;
    struct pr_order_progress *progress;
    struct pr_request *request;
    const struct pr_record *record; /* the newest: sent, or else stored */
    struct pr_pod_order order;
    struct pr_placeholder_list unbound, spares;
    int64_t shortage[PR_MAX_POD_SETS]; /* of placeholders; negative if there are too many */
    pr_millis now;                     /* steady */
    pr_millis time_left;
    bool goes_on; /* it has made work for the engine, or for the next step */
};

void pr_order_progress_clear(struct pr_order_progress *order)
{
    free(order->id);
    free(order->autoscaler_said);
    free(order->failure);
    *order = (struct pr_order_progress){ 0 };
}

static struct pr_buyer *answered(const struct pr_placeholders *all, uint64_t ticket)
{
    for (struct pr_buyer *buyer = all->buyers; buyer; buyer = buyer->hh.next)
        if (buyer->order.querying && pr_stable_hash(buyer->order.id) == ticket) {
            buyer->order.querying = false;
            buyer->due = 0;
            return buyer;
        }
    return NULL;
}

static void on_lease(struct pr_engine *engine, uint64_t ticket, const struct pr_write_reply *reply)
{
    struct pr_placeholders *all = pr_placeholders_written(engine);
    struct pr_buyer *buyer = answered(all, ticket);
    struct pr_error why;

    if (!buyer)
        return;
    if (reply->result == PR_WRITE_DONE)
        pr_order_back_offs_load(all, reply->object);
    if (reply->status == PR_FORBIDDEN) {
        pr_fail(&why, "the Lease " PR_BACK_OFF_LEASE " cannot be read: %s", reply->message);
        pr_order_back_off_begin(all, buyer->order.back_off_key, 0, why.text);
    }
    buyer->order.checked = reply->result == PR_WRITE_DONE || reply->result == PR_WRITE_STALE ||
                           reply->status == PR_FORBIDDEN;
    buyer->order.creates_at = buyer->order.checked ? 0 : pr_placeholders_now(all) + POLL;
}

/* Karpenter refuses with the scheduler's reason, so only the source tells them apart. */
static bool is_refusal(const json_t *event)
{
    const char *reason = pr_json_text(event, "reason");
    const char *source = pr_json_text_or(event, "source.component", "");

    if (!*source)
        source = pr_json_text_or(event, "reportingComponent", "");
    return pr_same_text(reason, "NotTriggerScaleUp") ||
           (pr_same_text(reason, "FailedScheduling") && !strstr(source, "scheduler"));
}

static void on_events(struct pr_engine *engine, uint64_t ticket, const struct pr_write_reply *reply)
{
    struct pr_buyer *buyer = answered(pr_placeholders_written(engine), ticket);
    const json_t *events = json_object_get(reply->object, "items");

    /* Events are listed by name, which ends in their time. */
    for (size_t i = 0; buyer && i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *reason = pr_json_text(event, "reason");
        bool promises =
            pr_same_text(reason, "TriggeredScaleUp") || pr_same_text(reason, "Nominated");

        if (!is_refusal(event) && (!promises || buyer->order.was_refused))
            continue;
        buyer->order.was_refused |= !promises;
        free(buyer->order.autoscaler_said);
        buyer->order.autoscaler_said = pr_strdup(pr_json_text_or(event, "message", ""));
    }
}

static void query(struct order_step *step, struct pr_write write)
{
    write.verb = PR_WRITE_GET;
    write.ticket = pr_stable_hash(step->progress->id);
    step->progress->querying = true;
    pr_placeholders_write(step->all, write);
}

static void end_order(struct pr_placeholders *all, struct pr_order_progress *progress, bool granted)
{
    if (progress->asked && !progress->failure) {
        pr_metric_add(&ORDERS, PR_LABELS(granted ? "granted" : "unused"), 1);
        pr_order_back_off_count(all, progress->back_off_key, progress->time, granted);
    }
    /* An order that failed and bought nothing is no reason to hold up other pods. */
    if (progress->asked && (!progress->failure || progress->got_nodes))
        pr_order_back_off_count(all, progress->namespace_key, progress->time, granted);
    pr_order_progress_clear(progress);
}

static void fail(struct order_step *step, const char *cause)
{
    step->progress->failure = pr_strdup(cause);
    pr_requeue(step->all->requests, step->request);
    step->goes_on = true;
}

static void fail_and_back_off(struct order_step *step, const char *cause)
{
    pr_metric_add(&ORDERS, PR_LABELS("failed"), 1);
    step->progress->got_nodes =
        step->order.missing < step->order.ordered || step->progress->misfit_rounds;
    pr_order_back_off_begin(step->all, step->progress->back_off_key,
                            step->order.pods - step->order.missing, cause);
    fail(step, cause);
}

/* An autoscaler gives its reason in events on the pods, though not on each. */
static void time_out(struct order_step *step)
{
    struct pr_order_progress *progress = step->progress;
    size_t lookups = PR_MIN(step->unbound.count, (size_t)MAX_LOOKUPS);
    struct pr_buffer cause = { 0 };

    if (!progress->was_refused && progress->lookups < lookups) {
        size_t index =
            step->unbound.count - 1 - step->unbound.count / lookups * progress->lookups++;

        query(step, (struct pr_write){ .done = on_events,
                                       .resource = &EVENTS,
                                       .involved_object = step->unbound.items[index]->name });
        return;
    }
    pr_buffer_printf(&cause, "%" PRId64 " of %" PRId64 " pods got no node within %s. ",
                     step->order.missing, step->order.pods,
                     pr_duration_text(pr_supply_provision_time(step->all->supply)).text);
    if (progress->autoscaler_said)
        pr_buffer_printf(&cause, "The autoscaler said: %s", progress->autoscaler_said);
    else
        pr_buffer_puts(&cause, "No autoscaler's event on their placeholders could be found");
    fail_and_back_off(step, pr_buffer_text(&cause));
    pr_buffer_free(&cause);
}

static bool remove_placeholder(struct order_step *step, struct pr_placeholder *placeholder)
{
    if (!placeholder->uid || !pr_placeholders_may_write(step->all))
        return false;
    pr_placeholder_delete(step->all, placeholder);
    return true;
}

/* A new node gets its drivers and storage only after a while. */
static bool may_yet_fit(const struct order_step *step, const struct pr_placeholder *spare)
{
    const struct pr_placeholders *all = step->all;
    pr_node_id node = spare->node->id;
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(all->ledger, node, &count);

    if (spare->changed > step->now - MISFIT_TIME / 2)
        return true;
    if (!pr_bitmap_has(pr_cluster_nodes(all->cluster), node))
        return false;
    for (size_t i = 0; i < count; i++)
        if (bookings[i]->standing != PR_STANDING_GRANTED && bookings[i] != &step->request->booking)
            return false;
    return pr_placeholders_wall(all) < pr_node_facts(all->cluster, node).created + SETTLE_TIME;
}

/* A misfit is a placeholder that is bound where its pod cannot run: another booking was there
 * first, or the pod has a rule that its placeholder lacks. */
static void remove_misfits(struct order_step *step)
{
    struct pr_order_progress *progress = step->progress;
    const char *node = NULL;
    struct pr_error why;

    for (size_t i = 0; i < step->spares.count; i++) {
        struct pr_placeholder *spare = step->spares.items[i];

        if (!may_yet_fit(step, spare) && remove_placeholder(step, spare))
            node = pr_node_name(step->all->cluster, spare->node->id);
    }
    progress->misfits_since = 0;
    /* The next decision tries those that are left again. */
    pr_requeue(step->all->requests, step->request);
    step->goes_on = true;
    if (!node)
        return;
    progress->creatable = 0;
    /* The pause lets another booking's placeholders into the room. */
    progress->creates_at = PR_MAX(progress->creates_at, step->now + MISFIT_TIME);
    if (++progress->misfit_rounds < MAX_MISFIT_ROUNDS)
        return;
    pr_fail(&why, "the scheduler keeps binding placeholders where the pods cannot run, as on %s",
            node);
    fail_and_back_off(step, why.text);
}

/* Unbound placeholders are deleted first, since they would take the room of bound ones. */
static void remove_excess(struct order_step *step)
{
    const struct pr_placeholder_group *group =
        pr_placeholders_of(step->all, step->request->booking.uid);

    for (size_t i = 0; i < step->unbound.count + step->spares.count; i++) {
        bool is_bound = i >= step->unbound.count;
        struct pr_placeholder *placeholder =
            is_bound ? step->spares.items[i - step->unbound.count] : step->unbound.items[i];
        int64_t *shortage = &step->shortage[placeholder->pod_set % PR_MAX_POD_SETS];

        if (*shortage < 0 && !placeholder->deleting && !(is_bound && group->nowhere))
            *shortage += remove_placeholder(step, placeholder);
    }
}

/* An unbound placeholder would take booked room in which no placeholder stands yet. */
static bool places_are_held(const struct order_step *step)
{
    int64_t standing = 0;

    for (const struct pr_placeholder *p =
             pr_first_placeholder(step->all, step->request->booking.uid);
         p; p = p->next_of_booking)
        standing += pr_placeholder_stands(p) ? p->places : 0;
    return step->record->open || standing >= pr_record_places(step->record);
}

static void create_for_set(struct order_step *step, const struct pr_job *job, size_t set)
{
    struct pr_placeholders *all = step->all;
    json_t *rules = pr_carried_rules(all, job, set, step->request->booking.uid);
    struct pr_placeholder_spec spec = {
        .request = step->request,
        .footprint = step->record->sets[set].footprint,
        .places = 1,
        .pod_set = set,
        .lifetime = step->time_left + pr_booking_time(step->request) + PR_LIFETIME_SLACK,
    };

    for (; rules && step->shortage[set] > 0 && step->progress->creatable > 0 &&
           pr_placeholders_may_write(all);
         step->shortage[set]--, step->progress->creatable--) {
        json_t *pod = pr_placeholder_manifest(all, &spec);

        (void)json_object_update(json_object_get(pod, "spec"), rules);
        pr_placeholder_create(all, pod);
        step->progress->asked = true;
    }
    json_decref(rules);
}

/* Rounds come ever more slowly, so placeholders that are refused or deleted cost few writes. */
static void create_missing(struct order_step *step, const struct pr_job *job)
{
    struct pr_order_progress *progress = step->progress;
    int64_t shortage = 0;
    struct pr_error why;

    for (size_t i = 0; i < job->set_count; i++)
        shortage += PR_MAX(step->shortage[i], 0);
    progress->creatable = PR_MIN(progress->creatable, shortage);
    if (!shortage || (!progress->creatable && step->now < progress->creates_at))
        return;
    bool is_held = places_are_held(step);
    const char *refusal = is_held ? NULL : pr_lasting_refusal(step->all, step->request);

    if (is_held && !progress->creatable && progress->rounds >= MAX_REFUSED_ROUNDS)
        refusal = step->all->nowhere.refusal;
    if (refusal) {
        pr_fail(&why, "its placeholder pods cannot be created: %s", refusal);
        fail_and_back_off(step, why.text);
    }
    if (refusal || !is_held)
        return;
    if (!progress->creatable) {
        progress->creatable = shortage;
        progress->creates_at =
            step->now + (FIRST_ROUND_PAUSE << PR_MIN(progress->rounds, (unsigned)MAX_DOUBLINGS));
        progress->rounds++;
    }
    for (size_t i = 0; i < job->set_count; i++)
        if (step->shortage[i] > 0)
            create_for_set(step, job, i);
}

static void pursue(struct order_step *step, const struct pr_job *job)
{
    struct pr_order_progress *progress = step->progress;
    struct pr_error why;

    if (progress->querying || !step->order.missing)
        return;
    bool may_create = pr_placeholders_may_create(step->all);

    if (!progress->checked && step->now >= progress->creates_at)
        query(step, (struct pr_write){ .done = on_lease,
                                       .resource = &pr_lease_resource,
                                       .name = PR_BACK_OFF_LEASE });
    else if (step->time_left <= 0)
        time_out(step);
    else if (!progress->checked)
        return;
    else if (!progress->asked &&
             pr_order_back_off_check(step->all, job, step->order.pods, &why) < 0)
        fail(step, why.text);
    else if (progress->misfits_since && step->now >= progress->misfits_since + MISFIT_TIME)
        remove_misfits(step);
    else if (may_create)
        create_missing(step, job);
    else if (step->all->right_to_delete == PR_RIGHT_DENIED)
        fail_and_back_off(step, "its placeholder pods cannot be created: " PR_NO_RIGHT_TO_DELETE);
}

static void follow_order(struct order_step *step)
{
    struct pr_order_progress *progress = step->progress;
    pr_millis wall = pr_placeholders_wall(step->all);
    struct pr_task task;

    pr_task_for_request(step->all->requests, step->request, step->record, &task);
    /* Pods that are bound already tie the rest to their rack or zone. */
    for (size_t i = 0; i < step->record->set_count; i++)
        if (step->record->sets[i].consumed)
            task.job.topology_value =
                pr_json_text(step->request->stored.state.details, PR_TOPOLOGY_DETAIL);
    if (!progress->id) {
        progress->id = pr_strdup(step->order.id);
        progress->back_off_key = pr_back_off_key(step->all->cluster, &task.job);
        progress->namespace_key = pr_namespace_back_off_key(&task.job);
        progress->time = PR_MIN(step->order.time, wall);
        progress->asked = step->unbound.count > 0;
    }
    step->time_left = progress->time + pr_supply_provision_time(step->all->supply) - wall;
    for (size_t i = 0; i < task.job.set_count; i++)
        step->shortage[i] += pr_booked_or_ordered(step->request, step->record, i) -
                             pr_record_places_of(step->record, i);
    pursue(step, &task.job);
    pr_task_clear(&task);
}

static void take_stock(struct order_step *step)
{
    const char *uid = step->request->booking.uid;
    for (struct pr_placeholder *p = pr_first_placeholder(step->all, uid); p; p = p->next_of_booking)
        if (!p->pinned && pr_placeholder_is_unbound(p) && !p->deleting) {
            PR_APPEND(step->unbound.items, step->unbound.count) = p;
            step->shortage[p->pod_set % PR_MAX_POD_SETS]--;
        }
    step->spares = pr_spare_placeholders(step->all, uid, step->record);
    for (size_t i = 0; i < step->spares.count; i++)
        step->shortage[step->spares.items[i]->pod_set % PR_MAX_POD_SETS]--;
}

static bool has_order(const struct pr_record *record, const char *id)
{
    struct pr_pod_order order;

    return pr_pod_order_of(record, &order) && pr_same_text(order.id, id);
}

static bool can_follow(struct order_step *step)
{
    struct pr_request *request = step->request;

    return step->record->set_count == request->spec.set_count &&
           (request->pod_infos ||
            pr_request_load_pod_infos(step->all->requests, request, NULL) == PR_POD_INFO_OK);
}

static pr_millis step_waiting(struct order_step *step)
{
    struct pr_request *request = step->request;
    const struct pr_record *stored = request->stored.state.record;
    bool is_ordered = pr_pod_order_of(step->record, &step->order);

    /* Nothing is bought or let go on a decision that may yet be undone. */
    if ((stored && stored->tentative) ||
        (is_ordered ? !has_order(stored, step->order.id) : request->in_flight != NULL))
        return step->now + POLL;
    if (step->progress->id && !has_order(step->record, step->progress->id))
        end_order(step->all, step->progress, false);
    take_stock(step);
    if (is_ordered && !step->progress->failure && pr_supply_has_autoscaler(step->all->supply)) {
        pr_millis ends = step->order.time + pr_supply_provision_time(step->all->supply);

        /* Pods that cannot be made now keep their placeholders in the order's time. */
        if (can_follow(step))
            follow_order(step);
        else if (pr_placeholders_wall(step->all) < ends)
            step->unbound.count = step->spares.count = 0;
    }
    /* The class may yet take the part that came. */
    if (step->progress->failure)
        step->spares.count = 0;
    remove_excess(step);
    bool is_done = !is_ordered && !step->unbound.count && !step->spares.count;

    free(step->unbound.items);
    free(step->spares.items);
    if (step->goes_on || !pr_placeholders_may_write(step->all))
        return PR_MAX(step->now, 1);
    return is_done ? 0 : step->now + (step->time_left > 0 ? PR_MIN(POLL, step->time_left) : POLL);
}

pr_millis pr_buyer_step(struct pr_placeholders *all, struct pr_buyer *buyer)
{
    struct pr_request *request = pr_request_find(all->requests, buyer->uid);
    enum pr_stage stage = request ? request->stored.state.stage : PR_STAGE_FAILED;

    /* What is left of its placeholders is then surplus on their nodes. */
    if (!pr_awaits_grant(stage) || request->deleted || !request->class) {
        end_order(all, &buyer->order, stage == PR_STAGE_GRANTED || stage == PR_STAGE_ENDED);
        return 0;
    }
    return step_waiting(&(struct order_step){
        .all = all,
        .progress = &buyer->order,
        .request = request,
        .record = request->in_flight ? request->in_flight->state.record : request->effective,
        .now = pr_placeholders_now(all),
    });
}
