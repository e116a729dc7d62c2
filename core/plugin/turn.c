#include "plugin/turn.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"

static const struct pr_metric FAULTS = {
    "provreq_plugin_faults_total",
    "Turns in which a plugin broke its contract.",
    PR_COUNTER,
    { "class" },
};

/* The running turn is thread-local, so that a plugin's own threads find no turn and touch nothing.
 */
static _Thread_local struct pr_turn *running;

static void (*fault_listener)(const char *fault);

void pr_plugin_on_fault(void (*told)(const char *fault))
{
    fault_listener = told;
}

static void tell_fault(const char *fault)
{
    if (fault_listener)
        fault_listener(fault);
}

void pr_turn_begin(struct pr_turn *turn, struct pr_call *call)
{
    static const struct pr_bitmap NONE;

    *turn = (struct pr_turn){
        .call = call,
        .handle = pr_handle_new(),
        .candidates = call->candidates ? call->candidates : &NONE,
    };
    running = turn;
}

void pr_turn_end(struct pr_turn *turn)
{
    running = NULL;
    free(turn->failure);
    free(turn->bookings);
    free(turn->waiting);
    for (size_t i = 0; i < PR_MAX_POD_SETS; i++)
        json_decref(turn->templates[i]);
    json_decref(turn->kept);
    pr_bitmap_free(&turn->narrowed);
    for (size_t i = 0; i < turn->narrower_count; i++)
        free(turn->narrowers[i].data);
    free(turn->narrowers);
    free(turn->ranker.data);
    free(turn->ranks);
    pr_bitmap_free(&turn->ready);
    pr_placement_free(&turn->placement);
    pr_buffer_free(&turn->limit);
}

int pr_turn_fail(struct pr_turn *turn, const char *format, ...)
{
    va_list args;

    if (turn->failure)
        return PROVREQ_FAILED;
    va_start(args, format);
    turn->failure = pr_vformat(format, args);
    va_end(args);
    return PROVREQ_FAILED;
}

int pr_turn_fault(struct pr_turn *turn, const char *format, ...)
{
    const struct pr_call *call = turn->call;
    va_list args;

    if (turn->failure)
        return PROVREQ_FAILED;
    va_start(args, format);
    char *fault = pr_vformat(format, args);
    va_end(args);
    pr_turn_fail(turn, "Plugin \"%s\" is broken: it %s.", call->class->plugin->name, fault);
    pr_log(PR_ERROR, "%s/%s: %s", call->request.namespace_name, call->request.name, turn->failure);
    pr_metric_add(&FAULTS, PR_LABELS(call->class->settings.prefix), 1);
    tell_fault(fault);
    free(fault);
    return PROVREQ_FAILED;
}

void pr_stray_fault(const char *function, const char *how)
{
    char *fault = pr_format("called %s %s", function, how);

    if (running) {
        pr_turn_fault(running, "%s", fault);
    } else if (!pr_class_start_fault(fault)) {
        pr_log(PR_ERROR, "a plugin %s", fault);
        tell_fault(fault);
    }
    free(fault);
}

static const char *phase_text(enum pr_phase phase)
{
    return phase == PR_IN_FILTER   ? "in filter"
           : phase == PR_IN_BOOK   ? "in book"
           : phase == PR_IN_EXPIRE ? "in expire"
                                   : "while judging a node";
}

struct pr_turn *pr_turn_enter(const provreq_call *handle, const char *function, unsigned phases)
{
    if (!running)
        pr_stray_fault(function, "outside a turn, or from another thread");
    else if (handle != running->handle)
        pr_stray_fault(function, "with a stale or foreign call handle");
    else if (!(phases & running->phase))
        pr_stray_fault(function, phase_text(running->phase));
    if (!running || running->failure)
        return NULL;
    running->function = function;
    return running;
}

bool pr_turn_check(struct pr_turn *turn, bool good, const char *how)
{
    if (!good)
        pr_turn_fault(turn, "called %s %s", turn->function, how);
    return good;
}

bool pr_turn_check_set(struct pr_turn *turn, size_t set)
{
    return pr_turn_check(turn, set < turn->call->request.set_count, "with a bad pod set index");
}

bool pr_turn_check_node(struct pr_turn *turn, provreq_node node)
{
    const struct pr_cluster *cluster = turn->call->cluster;

    return pr_turn_check(turn,
                         pr_bitmap_has(pr_cluster_nodes(cluster), node) ||
                             pr_bitmap_has(pr_cluster_planned_nodes(cluster), node),
                         "with a bad node index");
}

const char *pr_turn_keep(struct pr_turn *turn, json_t *string)
{
    if (!string)
        return NULL;
    if (!turn->kept)
        turn->kept = json_array();
    pr_json_append(turn->kept, json_incref(string));
    return json_string_value(string);
}

const char *pr_turn_keep_text(struct pr_turn *turn, const char *text)
{
    json_t *string = text ? pr_json_string(text) : NULL;
    const char *kept = pr_turn_keep(turn, string);

    json_decref(string);
    return kept;
}

int64_t pr_turn_micros(const struct pr_turn *turn)
{
    return turn->call->micros ? turn->call->micros(turn->call->clock_context) : 0;
}
