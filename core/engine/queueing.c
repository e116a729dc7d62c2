#include "engine/queueing.h"

#include "engine/internal.h"

bool pr_asks_for_room(const struct pr_request *request)
{
    return request->class && request->stored.state.stage < PR_STAGE_GRANTED && !request->deleted &&
           !request->stored.state.record &&
           !(request->in_flight && request->in_flight->state.record);
}

static struct pr_queued_request describe(void *context, const void *queued)
{
    const struct pr_engine *engine = context;
    const struct pr_request *request = queued;

    return (struct pr_queued_request){
        .sets = request->spec.sets,
        .pod_infos = request->pod_infos,
        .set_count = request->spec.set_count,
        .asks_for_room = pr_asks_for_room(request),
        .is_new = request->stored.state.stage == PR_STAGE_NEW,
        .is_due = request->undecided || request->retry_at <= engine->now.steady,
        .has_booking = request->effective != NULL,
    };
}

static void requeued(void *queued, bool reread)
{
    struct pr_request *request = queued;

    request->undecided = true;
    if (reread)
        pr_request_drop_pod_infos(request);
}

static void retry_queued_by(void *engine, void *request, pr_millis steady)
{
    pr_retry_by(engine, request, steady);
}

struct pr_queue *pr_queueing_create(struct pr_engine *engine)
{
    return pr_queue_create(
        engine->cluster,
        &(struct pr_queue_owner){ engine, &engine->now, describe, requeued, retry_queued_by });
}

void pr_enqueue(struct pr_engine *engine, struct pr_request *request)
{
    pr_queue_push(engine->queue, &request->queued);
}

void pr_requeue(struct pr_engine *engine, struct pr_request *request)
{
    pr_queue_requeue(engine->queue, &request->queued);
}

void pr_reconcile_by(struct pr_engine *engine, struct pr_request *request, pr_millis steady)
{
    pr_queue_push_by(engine->queue, &request->queued, steady);
}

void pr_retry_by(struct pr_engine *engine, struct pr_request *request, pr_millis steady)
{
    request->retry_at = PR_MIN(request->retry_at, PR_MAX(steady, engine->now.steady + 1));
    pr_reconcile_by(engine, request, request->retry_at);
}

bool pr_has_come(struct pr_engine *engine, struct pr_request *request, pr_millis steady)
{
    if (steady <= engine->now.steady)
        return true;
    pr_reconcile_by(engine, request, steady);
    return false;
}
