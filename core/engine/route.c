#include "engine/route.h"

#include "base/json.h"
#include "engine/internal.h"
#include "requests/ledger_sync.h"
#include "requests/order.h"

void pr_request_route(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_request_route route =
        pr_request_kind_of(request)->route(&engine->settings, &request->spec);

    request->class = pr_classes_match(engine->settings.classes, route.routed);
    request->booking.class_name = route.class_name;
    request->booking.own = request->class != NULL;
    pr_ledger_sync_touch(engine->requests, request);
}

struct pr_call pr_call_for(struct pr_engine *engine, struct pr_request *request,
                           const struct pr_task *task)
{
    const struct pr_request_kind *kind = pr_request_kind_of(request);
    const json_t *object = pr_request_object(request);
    const struct pr_booking *booking = &request->booking;
    json_t *details = request->stored.state.details;

    return (struct pr_call){
        .class = request->class,
        .request = {
            .uid = booking->uid,
            .namespace_name = booking->namespace_name,
            .name = booking->name,
            .class_name = kind->route(&engine->settings, &request->spec).routed,
            .created = request->created,
            .parameters = pr_json_at(object, "parameters"),
            .labels = pr_json_at(object, "labels"),
            .annotations = pr_json_at(object, "annotations"),
            .owner = pr_json_controller(pr_json_at(object, "ownerReferences")),
            .inline_template = kind->inline_template ? pr_json_at(object, "spec.template") : NULL,
            .priority = request->queued.priority,
            .sets = task->sets,
            .set_count = task->job.set_count,
            .topology_key = request->spec.topology_key,
            .no_retry = request->spec.no_retry,
            .granted = request->stored.state.stage == PR_STAGE_GRANTED,
        },
        .cluster = engine->cluster,
        .ledger = engine->ledger,
        .supply = engine->supply,
        .queue = pr_call_queue_of(engine->requests),
        .candidates = &task->candidates,
        .spares_expendables = task->job.spares_expendables,
        .now = engine->now.wall,
        .seed = pr_engine_random(engine) ^ pr_stable_hash(booking->uid),
        .may_buy = true,
        .clock_context = engine->io.context,
        .micros = engine->io.micros,
        .details = details ? json_copy(details) : json_object(),
        .booking_time = pr_booking_time(request),
    };
}

void pr_call_end(struct pr_call *call)
{
    json_decref(call->details);
    pr_record_destroy(call->record);
    pr_call_clear(call);
}
