/* What an order reads from the API server: the stored back-offs, and the autoscaler's events. */
#include <stdlib.h>

#include "holds/placeholders/orders.h"
#include "model/placeholder.h"

static const pr_millis RETRY = PR_SECOND;

static const struct pr_api_resource EVENTS = { "", "v1", "events" };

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
        pr_shape_back_offs_load(all, reply->object);
    if (reply->status == PR_FORBIDDEN) {
        pr_fail(&why, "the Lease " PR_BACK_OFF_LEASE " cannot be read: %s", reply->message);
        pr_shape_back_off_begin(all, buyer->order.shape, 0, why.text);
    }
    buyer->order.checked = reply->result == PR_WRITE_DONE || reply->result == PR_WRITE_STALE ||
                           reply->status == PR_FORBIDDEN;
    buyer->order.creates_at = buyer->order.checked ? 0 : pr_engine_now(engine).steady + RETRY;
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

static void query(struct pr_placeholders *all, struct pr_order_progress *progress,
                  struct pr_write write)
{
    write.verb = PR_WRITE_GET;
    write.ticket = pr_stable_hash(progress->id);
    progress->querying = true;
    pr_placeholders_write(all, write);
}

void pr_order_read_lease(struct pr_placeholders *all, struct pr_order_progress *progress)
{
    query(all, progress,
          (struct pr_write){
              .done = on_lease, .resource = &pr_lease_resource, .name = PR_BACK_OFF_LEASE });
}

void pr_order_read_events(struct pr_placeholders *all, struct pr_order_progress *progress,
                          const char *pod)
{
    query(all, progress,
          (struct pr_write){ .done = on_events, .resource = &EVENTS, .involved_object = pod });
}
