/* Answers the scheduler's calls, and counts them. */
#include <stdlib.h>

#include "base/json.h"
#include "base/metrics.h"
#include "http/extender_internal.h"
#include "os/clock.h"

static const struct pr_metric CALLS = {
    "provreq_extender_calls_total",
    "Calls from the scheduler, by verb and result.",
    PR_COUNTER,
    { "verb", "result" },
};
static const struct pr_metric CALL_TIME = {
    "provreq_extender_seconds",
    "Time taken to work out a filter or preempt call's answer, or to bind.",
    PR_HISTOGRAM,
    { "verb" },
};

void pr_verb_reply(const struct pr_verb_call *call, int status, const char *result, char *json)
{
    pr_http_reply(call->exchange, status, "application/json", json);
    free(json);
    pr_metric_add(&CALLS, PR_LABELS(call->verb, result), 1);
    pr_metric_add(&CALL_TIME, PR_LABELS(call->verb),
                  (double)(pr_clock_micros() - call->began) / 1e6);
}

void pr_verb_reply_error(const struct pr_verb_call *call, int status, const char *result,
                         const char *error)
{
    json_t *reply = json_pack("{s:o}", "Error", pr_json_string(error));

    pr_verb_reply(call, status, result, pr_json_dump(reply));
    json_decref(reply);
}
