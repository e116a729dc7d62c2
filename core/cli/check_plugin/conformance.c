/* The steps of a conformance run, inside its child process. */
#include <inttypes.h>
#include <poll.h>
#include <provreq/plugin.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/json.h"
#include "cli/check_plugin/proxy.h"

#define FIRST_ROUND INT64_C(1893931200000) /* a Sunday noon in 2030 */
#define ROUND_SPACING (2 * PR_DAY)
#define ROUND_LENGTH (25 * PR_HOUR) /* any time of day comes round */

enum {
    ROUNDS = 3,
    MAX_STEPS = 2000, /* of a round, for a plugin that polls */
    MAX_RESTARTS = 20,
    MAX_WAITS = 6,
};

struct run {
    const struct pr_conformance *conformance;
    struct pr_conformance_report *report;
    struct pr_simulation *simulation;
    struct pr_engine_settings settings;
    json_t *objects[PR_CONFORMANCE_REQUESTS]; /* as last stored */
    int waits;                                /* these two are counted by round */
    int restarts;
};

static pr_millis start_of(int round)
{
    return FIRST_ROUND + round * ROUND_SPACING;
}

static void note_stored(void *context, enum pr_kind kind PR_UNUSED, json_t *object)
{
    struct run *run = context;
    size_t index = pr_conformance_request_named(pr_json_text_or(object, "metadata.name", ""));

    json_decref(run->objects[index]);
    run->objects[index] = json_incref(object);
}

static void note_transition(void *context, pr_millis time, const struct pr_transition *transition)
{
    struct run *run = context;
    size_t index = pr_conformance_request_named(transition->name);
    struct pr_conformance_result *outcome = &run->report->outcomes[index];
    bool failed = transition->stage == PR_STAGE_FAILED;

    outcome->ended |= failed || transition->stage == PR_STAGE_ENDED;
    if (transition->stage == PR_STAGE_NEW || transition->stage == PR_STAGE_ENDED)
        return;
    outcome->decided = transition->stage != PR_STAGE_WAITING;
    if (transition->stage == PR_STAGE_GRANTED)
        (void)snprintf(outcome->verdict, sizeof outcome->verdict,
                       "granted %" PRId64 " pods for %" PRId64 "m", outcome->pods,
                       (outcome->booking_time + PR_MINUTE / 2) / PR_MINUTE);
    else
        (void)snprintf(outcome->verdict, sizeof outcome->verdict, "%s (%.80s)",
                       failed ? "failed" : "left waiting", transition->reason);
    time -= start_of(pr_conformance_requests[index].round);
    outcome->minute = outcome->decided ? (time + PR_MINUTE / 2) / PR_MINUTE : 0;
    (void)snprintf(outcome->message, sizeof outcome->message, "%.*s",
                   (int)pr_utf8_prefix(transition->message, sizeof outcome->message - 1),
                   transition->message);
}

static pr_millis now(const struct run *run)
{
    return pr_simulation_now(run->simulation);
}

static bool is_sound(const struct run *run)
{
    return !*run->report->problem;
}

static void run_to(struct run *run, pr_millis time)
{
    struct pr_error err;

    if (is_sound(run) && pr_simulation_run_to(run->simulation, time, &err) != 0)
        pr_conformance_problem(err.text);
}

/* Only a thread can call `wake` between calls. Each thread has a folder here, besides "." and
 * "..". */
static bool has_threads(void)
{
    struct stat tasks;

    return stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink != 3;
}

/* Simulated time would run away from a plugin's thread, so it stands still for a while. */
static void await_wakes(struct run *run)
{
    struct pollfd wake = { pr_classes_wake_fd(run->settings.classes), POLLIN, 0 };
    bool may_wake = run->report->may_wake;

    run->report->may_wake = false;
    if (!may_wake || !has_threads() || run->waits++ >= MAX_WAITS)
        return;
    for (int left = PR_CONFORMANCE_REQUESTS; left > 0; left--) {
        if (poll(&wake, 1, (int)PR_MIN(run->conformance->wait, INT32_MAX)) <= 0)
            return;
        run_to(run, now(run) + 1);
    }
}

static void restart(struct run *run)
{
    struct pr_classes *old = run->settings.classes;
    struct pr_classes *fresh = pr_conformance_load(PR_LOAD_AFRESH);

    if (!fresh)
        return;
    run->restarts++;
    run->settings.classes = fresh;
    pr_engine_reconfigure(pr_simulation_engine(run->simulation), &run->settings);
    pr_conformance_unload(old);
    run_to(run, now(run) + 1);
}

static void step(struct run *run, pr_millis end)
{
    run_to(run, PR_MAX(PR_MIN(pr_simulation_next(run->simulation), end), now(run) + 1));
    await_wakes(run);
}

/* Just before a timer is the worst moment: whatever was kept in memory alone starts over. */
static bool restart_before_next(struct run *run, size_t index, pr_millis end)
{
    int answer = run->report->outcomes[index].answer;

    if (run->restarts >= MAX_RESTARTS || (answer != PROVREQ_PENDING && answer != PROVREQ_GRANTED))
        return false;
    if (run->restarts > 0)
        run_to(run, PR_MIN(pr_simulation_next(run->simulation), end) - 2);
    restart(run);
    await_wakes(run);
    return true;
}

struct round_state {
    bool live, expiring; /* some request of the round is */
};

static struct round_state state_of(const struct run *run, int round)
{
    struct round_state state = { 0 };

    for (size_t i = 0; i < PR_CONFORMANCE_REQUESTS; i++)
        if (pr_conformance_requests[i].round == round) {
            state.live |= !run->report->outcomes[i].ended;
            state.expiring |= run->report->outcomes[i].expiring;
        }
    return state;
}

static void delete_round(struct run *run, int round)
{
    pr_millis end = now(run) + 12 * PR_HOUR;

    for (size_t i = 0; i < PR_CONFORMANCE_REQUESTS; i++)
        if (pr_conformance_requests[i].round == round && run->objects[i])
            pr_engine_remove(pr_simulation_engine(run->simulation), PR_KIND_REQUEST,
                             run->objects[i]);
    run->waits = 0;
    run_to(run, now(run) + 1);
    await_wakes(run);
    for (int steps = 0;
         steps < MAX_STEPS && is_sound(run) && now(run) < end && state_of(run, round).expiring;
         steps++)
        step(run, end);
    if (state_of(run, round).expiring)
        pr_conformance_problem("its expire kept answering pending, and never finished");
}

static void run_round(struct run *run, int round)
{
    const struct pr_conformance *conformance = run->conformance;
    enum pr_injected_fault injected =
        round < PR_CONFORMANCE_LONE_REQUESTS ? conformance->injected : PR_FAULT_NONE;
    const struct pr_conformance_result *lone = &run->report->outcomes[round];
    pr_millis end = start_of(round) + ROUND_LENGTH;

    run->waits = run->restarts = 0;
    run_to(run, start_of(round));
    run->report->was_pending |=
        round < PR_CONFORMANCE_LONE_REQUESTS && lone->answer == PROVREQ_PENDING;
    for (int steps = 0;
         steps < MAX_STEPS && is_sound(run) && now(run) < end && state_of(run, round).live;
         steps++) {
        if (injected == PR_FAULT_DELETE && lone->answers > conformance->delete_step)
            break;
        if (injected == PR_FAULT_RESTART && restart_before_next(run, (size_t)round, end))
            continue;
        if (steps == 0)
            await_wakes(run);
        else
            step(run, end);
    }
    if (round < PR_CONFORMANCE_LONE_REQUESTS && lone->decided)
        run->report->steps = PR_MAX(run->report->steps, lone->answers);
    delete_round(run, round);
}

static int set_up(struct run *run, struct pr_error *err)
{
    struct pr_simulation_settings settings = {
        .engine = run->settings,
        .groups = pr_conformance_groups(),
        .now = FIRST_ROUND - PR_HOUR,
        .late_arrivals = true,
        .observer = { run, note_stored, note_transition },
    };

    run->simulation = pr_simulation_create(&settings);
    int result = pr_conformance_add_cluster(run->simulation, err);
    for (size_t i = 0; i < PR_CONFORMANCE_REQUESTS && result == 0; i++) {
        json_t *request = pr_conformance_request_object(run->conformance, i,
                                                        start_of(pr_conformance_requests[i].round));

        result = pr_simulation_add(run->simulation, PR_KIND_REQUEST, request, err);
        json_decref(request);
    }
    return result == 0 ? pr_simulation_start(run->simulation, true, err) : result;
}

static void run_rounds(struct run *run)
{
    struct pr_classes *neighbour = run->conformance->injected == PR_FAULT_NEIGHBOUR
                                       ? pr_conformance_load(PR_LOAD_NEIGHBOUR)
                                       : NULL;
    struct pr_error err;

    if (set_up(run, &err) != 0)
        pr_conformance_problem(err.text);
    for (int round = 0; round < ROUNDS && is_sound(run); round++) {
        run_round(run, round);
        /* The other class is there for the first round, and gone for the rest. */
        pr_conformance_unload(neighbour);
        neighbour = NULL;
    }
    pr_conformance_unload(neighbour);
    pr_simulation_destroy(run->simulation);
    for (size_t i = 0; i < PR_CONFORMANCE_REQUESTS; i++)
        json_decref(run->objects[i]);
}

void pr_conformance_run_in_child(const struct pr_conformance *conformance,
                                 struct pr_conformance_report *report)
{
    struct run run = { .conformance = conformance, .report = report, .settings.class_prefix = "" };

    pr_conformance_begin(conformance, report);
    run.settings.classes = pr_conformance_load(PR_LOAD_SUBJECT);
    if (run.settings.classes && conformance->injected != PR_FAULT_LOAD_ONLY)
        run_rounds(&run);
    pr_conformance_unload(run.settings.classes);
}
