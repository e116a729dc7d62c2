#include "requests/ledger_sync.h"

#include "requests/consumption.h"
#include "requests/job.h"
#include "requests/queueing.h"
#include "requests/quotas.h"

/* A booking's end is normally seen stored. This is for when it is not, and for unequal clocks. */
static const pr_millis END_GRACE = PR_CLOCK_SLACK;
/* What Cluster Autoscaler's grants, which store no time, are good for. */
static const pr_millis FOREIGN_BOOKING_TIME = 10 * PR_MINUTE;

void pr_ledger_sync_touch(struct pr_requests *requests, struct pr_request *request)
{
    if (!request->dirty_prev)
        DL_APPEND2(requests->dirty, request, dirty_prev, dirty_next);
}

void pr_ledger_sync_flush(struct pr_requests *requests)
{
    while (requests->dirty)
        pr_ledger_sync_update(requests, requests->dirty, PR_UNVERIFIED);
    pr_nominees_sync(requests);
}

static const struct pr_record *base_record(const struct pr_request *request)
{
    return request->local ? request->local : request->stored.state.record;
}

static pr_millis ends_on_wall(const struct pr_request *request)
{
    const struct pr_reading *stored = &request->stored;

    if (pr_request_kind_of(request)->end_time && !pr_awaits_grant(stored->state.stage))
        return pr_request_kind_of(request)->end_time(request);
    if (base_record(request) && base_record(request)->until)
        return base_record(request)->until;
    if (!request->class)
        return stored->settled + FOREIGN_BOOKING_TIME;
    return stored->settled + pr_booking_time(request);
}

pr_millis pr_booking_time(const struct pr_request *request)
{
    const struct pr_class_settings *settings = pr_class_settings(request->class);

    return request->spec.booking_time
               ? PR_MIN(request->spec.booking_time, settings->max_booking_time)
               : settings->booking_time;
}

pr_millis pr_booking_ends(const struct pr_requests *requests, struct pr_request *request)
{
    return pr_due_at(requests, &request->until, ends_on_wall(request));
}

pr_millis pr_booking_lapses(const struct pr_requests *requests, struct pr_request *request)
{
    pr_millis ends = pr_booking_ends(requests, request);
    const struct pr_record *record = base_record(request);

    if (ends == PR_NEVER)
        return PR_NEVER;
    if (pr_awaits_grant(request->stored.state.stage) && record && record->tentative)
        return PR_MIN(ends + END_GRACE, request->tentative_seen + PR_TENTATIVE_LAPSE);
    return ends + END_GRACE;
}

static bool has_running_pods(const struct pr_request *request)
{
    for (const struct pr_consumer *c = pr_first_consumer(request); c; c = c->next)
        if (pr_consumer_is_running(c))
            return true;
    return false;
}

static struct pr_record *reserved_record(struct pr_request *request, const struct pr_record *base)
{
    bool available = request->stored.state.stage == PR_STAGE_GRANTED;

    /* An owner that has ended may never be seen by the shard that would store the end. */
    if (available && !has_running_pods(request))
        return pr_record_copy(base);
    struct pr_record *remainder = pr_request_kind_of(request)->remainder(request, base);

    if (!remainder && !available) {
        pr_record_destroy(request->local);
        request->local = NULL;
    }
    return remainder;
}

static struct pr_record *counted_record(struct pr_requests *requests, struct pr_request *request)
{
    const struct pr_record *base = base_record(request);
    enum pr_stage stage = request->stored.state.stage;

    request->has_strays = false;
    if (!base || request->deleted || (pr_stage_is_final(stage) && !request->local) ||
        pr_has_come(requests, request, pr_booking_lapses(requests, request)))
        return NULL;
    if (pr_request_kind_of(request)->remainder && !pr_awaits_grant(stage))
        return reserved_record(request, base);
    if (pr_stage_is_final(stage))
        return NULL;
    /* Only the owner says which place a pod elsewhere frees, so that all instances agree. */
    struct pr_record *record = pr_record_copy(base);
    request->has_strays = pr_consume_places(requests, request, record, request->local != NULL);
    return record;
}

static struct pr_record *sent_record(const struct pr_requests *requests,
                                     const struct pr_request *request)
{
    const struct pr_state *sent = request->in_flight ? &request->in_flight->state : NULL;

    if (!sent || !sent->record || pr_stage_is_final(sent->stage) ||
        (pr_request_kind_of(request)->names_node &&
         request->stored.state.stage == PR_STAGE_GRANTED))
        return NULL;
    struct pr_record *record = pr_record_copy(sent->record);
    (void)pr_consume_places(requests, request, record, false);
    return record;
}

static void describe_booking(struct pr_request *request, const struct pr_record *sent)
{
    struct pr_booking *booking = &request->booking;
    const struct pr_record *record = sent ? sent : request->effective;
    enum pr_stage stage = sent ? request->in_flight->state.stage : request->stored.state.stage;

    if (!record)
        return;
    if (record->tentative)
        booking->standing = PR_STANDING_TENTATIVE;
    else
        booking->standing = !pr_awaits_grant(stage) ? PR_STANDING_GRANTED : PR_STANDING_PENDING;
    booking->open = record->open;
    booking->since = record->since;
    booking->until = sent ? sent->until : ends_on_wall(request);
}

static void tell_orders(struct pr_requests *requests, struct pr_request *request,
                        const struct pr_record *record, enum pr_orders_state state)
{
    size_t count = record ? record->order_count : 0;

    if (count || request->has_orders)
        pr_supply_set_orders(requests->supply, request->booking.uid, request->class != NULL,
                             count ? record->orders : NULL, count, state);
    if (request->has_orders && (!count || state != PR_ORDERS_WANTED))
        pr_quotas_note_change(requests, request->booking.namespace_name);
    request->has_orders = count > 0;
}

/* Unused nodes go back at a booking's end, unless the class's `expire` chose to keep them, or it
 * granted before they were there. A booking that no class here can end is over when it lapses. */
static enum pr_orders_state granted_orders_state(const struct pr_request *request)
{
    const struct pr_state *stored = &request->stored.state;
    const struct pr_record *record = stored->record;
    bool ended = stored->stage == PR_STAGE_ENDED || (!request->class && !request->effective);

    if (request->keeps_nodes || json_object_get(stored->details, PR_KEEP_NODES_DETAIL) ||
        (record && record->order_count && pr_record_has_upcoming_nodes(record)))
        return PR_ORDERS_KEPT;
    return ended ? PR_ORDERS_ENDED : PR_ORDERS_GRANTED;
}

static void update_orders(struct pr_requests *requests, struct pr_request *request,
                          const struct pr_record *sent)
{
    const struct pr_state *stored = &request->stored.state;
    bool granted = stored->stage == PR_STAGE_GRANTED || stored->stage == PR_STAGE_ENDED;
    const struct pr_record *record = sent && sent->order_count ? sent : stored->record;

    if (granted)
        tell_orders(requests, request, stored->record, granted_orders_state(request));
    if (request->deleted || stored->stage == PR_STAGE_FAILED ||
        (!granted && !request->class && !request->effective && !sent))
        tell_orders(requests, request, NULL, PR_ORDERS_DRAFT);
    else if (!granted)
        tell_orders(requests, request, record,
                    record && !record->tentative && pr_record_has_orders_of(stored->record, record)
                        ? PR_ORDERS_WANTED
                        : PR_ORDERS_DRAFT);
}

void pr_ledger_sync_update(struct pr_requests *requests, struct pr_request *request,
                           enum pr_verification verification)
{
    if (request->dirty_prev) {
        DL_DELETE2(requests->dirty, request, dirty_prev, dirty_next);
        request->dirty_prev = NULL;
    }
    struct pr_record *sent = sent_record(requests, request);

    pr_record_destroy(request->effective);
    request->effective = counted_record(requests, request);
    const struct pr_booking before = request->booking;
    describe_booking(request, sent);
    bool changed = before.standing != request->booking.standing ||
                   before.until != request->booking.until || before.open != request->booking.open;
    for (size_t i = 0; changed && i < request->booking.hold_count; i++)
        requests->review_node(requests->engine, request->booking.holds[i].node);
    pr_ledger_set(requests->ledger, &request->booking, request->effective, sent, verification);
    update_orders(requests, request, sent);
    pr_record_destroy(sent);
}

static bool depends_on_supply(const struct pr_record *record)
{
    return record && (record->order_count || pr_record_has_upcoming_nodes(record));
}

void pr_ledger_sync_follow_supply(struct pr_requests *requests)
{
    for (struct pr_request *request = requests->by_uid; request; request = request->hh.next) {
        const struct pr_record *sent = request->in_flight ? request->in_flight->state.record : NULL;

        if (!depends_on_supply(request->effective) && !depends_on_supply(sent))
            continue;
        uint64_t digest = pr_supply_digest(requests->supply, request->effective) +
                          2 * pr_supply_digest(requests->supply, sent);

        if (digest == request->supply_digest)
            continue;
        request->supply_digest = digest;
        pr_ledger_sync_update(requests, request, PR_UNVERIFIED);
        pr_recheck(requests, request);
    }
}
