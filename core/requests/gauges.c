/* The metrics that describe the own requests and their bookings as they stand. */
#include "base/metrics.h"
#include "requests/requests.h"

static const struct pr_metric REQUESTS = {
    "provreq_requests",
    "Requests that this instance owns, by kind and stage.",
    PR_GAUGE,
    { "kind", "stage" },
};
static const struct pr_metric QUEUE_DEPTH = {
    "provreq_queue_depth",
    "Own requests that have no verdict yet.",
    PR_GAUGE,
    { NULL },
};
static const struct pr_metric QUEUE_AGE = {
    "provreq_queue_age_seconds",
    "Age of the oldest own request that has no verdict yet.",
    PR_GAUGE,
    { NULL },
};
static const struct pr_metric WAITING_AGE = {
    "provreq_waiting_age_seconds",
    "Age of the oldest own request that is refused or pending.",
    PR_GAUGE,
    { NULL },
};
static const struct pr_metric UNSERVED = {
    "provreq_unserved_requests",
    "ProvisioningRequests of other classes that no instance has accepted in 30 seconds.",
    PR_GAUGE,
    { NULL },
};
static const struct pr_metric BOOKED = {
    "provreq_booked_resources",
    "Room held by this instance's bookings: cores for cpu, else bytes or units.",
    PR_GAUGE,
    { "class", "resource" },
};
/* A metric of its own, so that the limit on series cannot cut into the totals above. */
static const struct pr_metric BOOKED_BY_NAMESPACE = {
    "provreq_namespace_booked_resources",
    "Room held by this instance's bookings, by namespace; Reservations have none.",
    PR_GAUGE,
    { "namespace", "resource" },
};

static void count_booked(const struct pr_request *request)
{
    const char *class = pr_class_settings(request->class)->prefix;

    for (size_t i = 0; request->effective && i < request->effective->set_count; i++) {
        const struct pr_footprint *pod = request->effective->sets[i].footprint;
        double places = (double)pr_record_places_of(request->effective, i);

        for (size_t k = 0; places > 0 && k < pod->request_count; k++) {
            const struct pr_amount *amount = &pod->requests[k];
            double unit = pr_same_text(amount->resource, "cpu") ? 1000 : 1;
            double booked = places * (double)amount->value / unit;

            pr_metric_add(&BOOKED, PR_LABELS(class, amount->resource), booked);
            pr_metric_add(&BOOKED_BY_NAMESPACE,
                          PR_LABELS(request->booking.namespace_name, amount->resource), booked);
        }
    }
}

static bool is_unserved(const struct pr_request *request, pr_millis now)
{
    return pr_request_kind_of(request)->accepts && !request->class && !request->deleted &&
           !request->stored.accepted && request->stored.state.stage == PR_STAGE_NEW &&
           now - request->created >= PR_UNSERVED_AFTER;
}

void pr_requests_set_gauges(const struct pr_requests *requests, pr_millis now)
{
    static const char *const stages[] = { "new", "waiting", "granted", "ended", "failed" };
    size_t counts[PR_KIND_COUNT][PR_COUNT(stages)] = { { 0 } }, depth = 0, unserved = 0;
    pr_millis ages[PR_COUNT(stages)] = { 0 };

    pr_metric_clear(&BOOKED);
    pr_metric_clear(&BOOKED_BY_NAMESPACE);
    for (const struct pr_request *request = requests->by_uid; request; request = request->hh.next) {
        enum pr_stage stage = request->stored.state.stage;

        unserved += is_unserved(request, now);
        if (!request->class || request->deleted)
            continue;
        counts[request->booking.kind][stage]++;
        ages[stage] = PR_MAX(ages[stage], now - request->created);
        count_booked(request);
    }
    PR_REQUEST_KINDS_EACH (row) {
        for (size_t stage = 0; stage < PR_COUNT(stages); stage++)
            pr_metric_set(&REQUESTS, PR_LABELS(pr_kind_info(row->kind)->name, stages[stage]),
                          (double)counts[row->kind][stage]);
        depth += counts[row->kind][PR_STAGE_NEW];
    }
    pr_metric_set(&UNSERVED, NULL, (double)unserved);
    pr_metric_set(&QUEUE_DEPTH, NULL, (double)depth);
    pr_metric_set(&QUEUE_AGE, NULL, (double)ages[PR_STAGE_NEW] / PR_SECOND);
    pr_metric_set(&WAITING_AGE, NULL, (double)ages[PR_STAGE_WAITING] / PR_SECOND);
}
