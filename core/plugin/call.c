#include "plugin/call.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "plugin/turn.h"

enum {
    MAX_MESSAGE_BYTES = 32768, /* the API server's limit */
    SLOW_MICROS = 100000,
};

static const struct pr_metric CALL_TIME = {
    "provreq_plugin_call_seconds",
    "Time spent in one call of a plugin, less the placements that it asked for.",
    PR_HISTOGRAM,
    { "class", "call" },
};

static int64_t begin_phase(struct pr_turn *turn, enum pr_phase phase)
{
    turn->phase = phase;
    turn->host_micros = 0;
    return pr_turn_micros(turn);
}

static void end_phase(struct pr_turn *turn, const char *name, int64_t start)
{
    const struct pr_call *call = turn->call;
    int64_t micros = pr_turn_micros(turn) - start - turn->host_micros;

    pr_metric_add(&CALL_TIME, PR_LABELS(call->class->settings.prefix, name), (double)micros / 1e6);
    if (micros >= SLOW_MICROS)
        pr_log(PR_WARNING, "%s/%s: %s of plugin \"%s\" took %" PRId64 " ms, and held up all else",
               call->request.namespace_name, call->request.name, name, call->class->plugin->name,
               micros / 1000);
}

static int run_filter(struct pr_turn *turn)
{
    const struct pr_class *class = turn->call->class;

    if (!class->plugin->filter)
        return PROVREQ_OK;
    int64_t start = begin_phase(turn, PR_IN_FILTER);
    int result = class->plugin->filter(&pr_host, turn->handle, class->state);
    end_phase(turn, "filter", start);
    if (result != PROVREQ_OK && result != PROVREQ_REFUSED && result != PROVREQ_FAILED)
        pr_turn_fault(turn, "returned %d from filter", result);
    return turn->failure ? PROVREQ_FAILED : result;
}

static bool needs_places(const struct pr_call_request *request)
{
    for (size_t i = 0; i < request->set_count; i++)
        if (request->sets[i].count > 0)
            return true;
    return false;
}

/* Puts a message, or NULL for the usual one, in place of the class's words. Takes it over. */
static int overrule(struct pr_call *call, int result, char *message)
{
    free(call->reason);
    free(call->message);
    call->reason = NULL;
    call->message = message;
    return result;
}

/* No class can grant ahead of an autoscaler's nodes, since it promises nothing; nor ahead of new
 * nodes on which the grant would hold only if the cloud puts them in a certain zone. */
static int check_grant(struct pr_turn *turn)
{
    struct pr_call *call = turn->call;
    const struct pr_job job = { .sets = call->request.sets,
                                .set_count = call->request.set_count,
                                .topology_key = call->request.topology_key };
    struct pr_pod_order order;
    struct pr_delivery delivery;

    if (pr_turn_awaits_autoscaler(turn, &order)) {
        pr_supply_delivery(call->supply, call->record, &delivery);
        if (!delivery.failed)
            return overrule(call, PROVREQ_PENDING, NULL);
        return overrule(call, PROVREQ_REFUSED,
                        pr_format("The new nodes did not all come: %s", delivery.why.text));
    }
    const char *key = call->supply && !call->request.granted
                          ? pr_supply_guessed_label(call->supply, &job, call->record)
                          : NULL;
    if (!key)
        return PROVREQ_GRANTED;
    return overrule(call, PROVREQ_PENDING,
                    pr_format("The pods depend on the new nodes' label %s, which is known only "
                              "once they have come.",
                              key));
}

static int run_book(struct pr_turn *turn)
{
    const struct pr_call *call = turn->call;

    pr_turn_follow_autoscaler(turn);
    int64_t start = begin_phase(turn, PR_IN_BOOK);
    int result = call->class->plugin->book(&pr_host, turn->handle, call->class->state);

    end_phase(turn, "book", start);
    if (result < PROVREQ_GRANTED || result > PROVREQ_FAILED)
        pr_turn_fault(turn, "returned %d from book", result);
    if (result == PROVREQ_GRANTED)
        result = check_grant(turn);
    if (result == PROVREQ_GRANTED && needs_places(&call->request) &&
        pr_record_places(call->record) == 0)
        pr_turn_fault(turn, "granted the request without placing a pod");
    return turn->failure ? PROVREQ_FAILED : result;
}

static const char *default_reason(const struct pr_turn *turn, int result)
{
    if (result == PROVREQ_FAILED)
        return "FailedToCheckCapacity";
    if (result == PROVREQ_REFUSED)
        return turn->call->over_quota ? "FailedToCreatePods" : "CapacityIsNotFound";
    bool grows = turn->call->record->order_count > 0 || pr_turn_waits_for_nodes(turn);
    if (result == PROVREQ_GRANTED)
        return grows ? "CapacityIsProvisioned" : "CapacityIsFound";
    return grows ? "WaitingForNodes" : "Pending";
}

static void describe_grant(const struct pr_call *call, struct pr_buffer *text)
{
    int64_t placed = pr_record_places(call->record);
    int64_t wanted = 0;

    for (size_t i = 0; i < call->request.set_count; i++)
        wanted += call->request.sets[i].count;
    pr_buffer_printf(text, "Room is booked for %" PRId64, placed);
    if (placed < wanted)
        pr_buffer_printf(text, " of %" PRId64, wanted);
    pr_buffer_puts(text, wanted == 1 ? " pod." : " pods.");
    if (call->over_quota)
        pr_add_sentence(text, call->quota.message);
}

static void describe(struct pr_turn *turn, int result, struct pr_buffer *text)
{
    static const char *const VERBS[] = {
        [PROVREQ_PENDING] = "has not decided yet",
        [PROVREQ_REFUSED] = "refused the request",
        [PROVREQ_FAILED] = "failed the request",
    };
    const struct pr_call *call = turn->call;
    struct pr_pod_order order;
    bool roomless = result == PROVREQ_REFUSED ||
                    (result == PROVREQ_PENDING && pr_record_places(call->record) == 0);

    if (turn->failure) {
        pr_buffer_puts(text, turn->failure);
        return;
    }
    if (turn->fell_short && roomless && !pr_is_deferred(call->background))
        pr_turn_explain(turn, text);
    if (call->message && *call->message)
        pr_buffer_printf(text, "%s%s", text->length > 0 ? " " : "", call->message);
    if (text->length > 0)
        return;
    if (result == PROVREQ_GRANTED)
        describe_grant(call, text);
    else if (result == PROVREQ_PENDING && pr_turn_awaits_autoscaler(turn, &order))
        pr_buffer_printf(
            text, "%" PRId64 " of %" PRId64 " pods wait for the autoscaler's nodes, until %s.",
            order.missing, order.pods,
            pr_time_text(order.time + pr_supply_provision_time(call->supply)).text);
    else
        pr_buffer_printf(text, "Plugin \"%s\" %s.", call->class->plugin->name, VERBS[result]);
}

static void set_reason_and_message(struct pr_turn *turn, int result)
{
    struct pr_call *call = turn->call;
    struct pr_buffer text = { 0 };

    if (turn->failure || !call->reason) {
        free(call->reason);
        call->reason = pr_strdup(default_reason(turn, result));
    }
    describe(turn, result, &text);
    /* A plugin's name and a provider's words have not been checked for UTF-8. */
    json_t *valid = pr_json_string(pr_buffer_text(&text));
    const char *message = json_string_value(valid);
    free(call->message);
    call->message = pr_strndup(message, pr_utf8_prefix(message, MAX_MESSAGE_BYTES));
    json_decref(valid);
    pr_buffer_free(&text);
}

bool pr_call_filter(struct pr_call *call)
{
    call->turn = pr_alloc(sizeof *call->turn);
    pr_turn_begin(call->turn, call);
    call->result = run_filter(call->turn);
    return call->result == PROVREQ_OK;
}

void pr_call_book(struct pr_call *call)
{
    call->result = run_book(call->turn);
}

enum pr_answer pr_call_answer(struct pr_call *call)
{
    set_reason_and_message(call->turn, call->result);
    pr_turn_end(call->turn);
    free(call->turn);
    call->turn = NULL;
    return (enum pr_answer)call->result;
}

void pr_call_narrow(struct pr_call *call, struct pr_bitmap *candidates)
{
    struct pr_turn turn;

    pr_turn_begin(&turn, call);
    turn.candidates = candidates;
    /* A filter that refused or failed may not have narrowed yet, so no node is feasible. */
    if (run_filter(&turn) != PROVREQ_OK)
        pr_bitmap_clear_all(candidates);
    else if (turn.candidates != candidates)
        pr_bitmap_copy(candidates, turn.candidates);
    pr_turn_end(&turn);
}

bool pr_call_expire(struct pr_call *call, enum pr_ending ending)
{
    const struct pr_class *class = call->class;
    struct pr_turn turn;

    if (!class->plugin->expire)
        return true;
    pr_turn_begin(&turn, call);
    int64_t start = begin_phase(&turn, PR_IN_EXPIRE);
    int result = class->plugin->expire(&pr_host, turn.handle, class->state, (int)ending);
    end_phase(&turn, "expire", start);
    if (result != PROVREQ_OK && result != PROVREQ_PENDING)
        pr_turn_fault(&turn, "returned %d from expire", result);
    if (call->message && (turn.failure || !*call->message)) {
        free(call->message);
        call->message = NULL;
    } else if (call->message) {
        /* The host's own sentence comes first in the condition. */
        call->message[pr_utf8_prefix(call->message, MAX_MESSAGE_BYTES / 2)] = '\0';
    }
    /* A fault in expire is not retried, since it would recur. */
    bool done = result == PROVREQ_OK || turn.failure;
    pr_turn_end(&turn);
    return done;
}

void pr_call_clear(struct pr_call *call)
{
    free(call->reason);
    free(call->message);
    free(call->quota.message);
    call->quota.message = NULL;
    call->over_quota = false;
    pr_refusal_free(&call->refusal);
    call->reason = call->message = NULL;
    call->refusal = (struct pr_refusal){ 0 };
    call->again_at = 0;
    call->no_room = call->may_grow = call->takes_part = call->keeps_nodes = false;
}
