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

struct play {
    const struct pr_conformance *conformance;
    struct pr_conformance_report *report;
    struct pr_simulation *simulation;
    struct pr_engine_settings settings;
    json_t *objects[PR_CONFORMANCE_REQUESTS]; /* as last stored */
    bool decided[PR_CONFORMANCE_REQUESTS];
    bool ended[PR_CONFORMANCE_REQUESTS];
    int waits; /* these two are counted by round */
    int restarts;
};

static pr_millis start_of(int round)
{
    return FIRST_ROUND + round * ROUND_SPACING;
}

static void note_stored(void *context, enum pr_kind kind PR_UNUSED, json_t *object)
{
    struct play *play = context;
    size_t index = pr_conformance_request_named(pr_json_text_or(object, "metadata.name", ""));

    json_decref(play->objects[index]);
    play->objects[index] = json_incref(object);
}

static void note_transition(void *context, pr_millis time, const struct pr_transition *transition)
{
    struct play *play = context;
    size_t index = pr_conformance_request_named(transition->name);
    const struct pr_conformance_progress *progress = pr_conformance_progress(index);
    struct pr_conformance_result *outcome = &play->report->outcomes[index];
    bool failed = strcmp(transition->condition, "Failed") == 0;

    play->ended[index] |= failed || strcmp(transition->condition, "BookingExpired") == 0;
    if (!failed && strcmp(transition->condition, "Provisioned") != 0)
        return;
    play->decided[index] = transition->status;
    if (transition->status && !failed)
        (void)snprintf(outcome->verdict, sizeof outcome->verdict,
                       "granted %" PRId64 " pods for %" PRId64 "m", progress->pods,
                       (progress->booking_time + PR_MINUTE / 2) / PR_MINUTE);
    else
        (void)snprintf(outcome->verdict, sizeof outcome->verdict, "%s (%.80s)",
                       failed ? "failed" : "left waiting", transition->reason);
    time -= start_of(pr_conformance_requests[index].round);
    outcome->minute = transition->status ? (time + PR_MINUTE / 2) / PR_MINUTE : 0;
    (void)snprintf(outcome->message, sizeof outcome->message, "%.*s",
                   (int)pr_utf8_prefix(transition->message, sizeof outcome->message - 1),
                   transition->message);
}

static pr_millis now(const struct play *play)
{
    return pr_simulation_now(play->simulation);
}

static bool is_sound(const struct play *play)
{
    return !*play->report->problem;
}

static void run_to(struct play *play, pr_millis time)
{
    struct pr_error err;

    if (is_sound(play) && pr_simulation_run_to(play->simulation, time, &err) != 0)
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
static void await_wakes(struct play *play)
{
    struct pollfd wake = { pr_classes_wake_fd(play->settings.classes), POLLIN, 0 };

    if (!pr_conformance_take_pending() || !has_threads() || play->waits++ >= MAX_WAITS)
        return;
    for (int left = PR_CONFORMANCE_REQUESTS; left > 0; left--) {
        if (poll(&wake, 1, (int)PR_MIN(play->conformance->wait, INT32_MAX)) <= 0)
            return;
        run_to(play, now(play) + 1);
    }
}

static void restart(struct play *play)
{
    struct pr_classes *old = play->settings.classes;
    struct pr_classes *fresh = pr_conformance_load(PR_LOAD_AFRESH);

    if (!fresh)
        return;
    play->restarts++;
    play->settings.classes = fresh;
    pr_engine_reconfigure(pr_simulation_engine(play->simulation), &play->settings);
    pr_conformance_unload(old);
    run_to(play, now(play) + 1);
}

static void step(struct play *play, pr_millis end)
{
    run_to(play, PR_MAX(PR_MIN(pr_simulation_next(play->simulation), end), now(play) + 1));
    await_wakes(play);
}

/* Just before a timer is the worst moment: whatever was kept in memory alone starts over. */
static bool restart_before_next(struct play *play, size_t index, pr_millis end)
{
    int answer = pr_conformance_progress(index)->answer;

    if (play->restarts >= MAX_RESTARTS || (answer != PROVREQ_PENDING && answer != PROVREQ_GRANTED))
        return false;
    if (play->restarts > 0)
        run_to(play, PR_MIN(pr_simulation_next(play->simulation), end) - 2);
    restart(play);
    await_wakes(play);
    return true;
}

static bool any_in_round(const struct play *play, int round,
                         bool (*is)(const struct play *play, size_t index))
{
    for (size_t i = 0; i < PR_CONFORMANCE_REQUESTS; i++)
        if (pr_conformance_requests[i].round == round && is(play, i))
            return true;
    return false;
}

static bool is_live(const struct play *play, size_t index)
{
    return !play->ended[index];
}

static bool is_expiring(const struct play *play PR_UNUSED, size_t index)
{
    return pr_conformance_progress(index)->expiring;
}

static void delete_round(struct play *play, int round)
{
    pr_millis end = now(play) + 12 * PR_HOUR;

    for (size_t i = 0; i < PR_CONFORMANCE_REQUESTS; i++)
        if (pr_conformance_requests[i].round == round && play->objects[i])
            pr_engine_remove(pr_simulation_engine(play->simulation), PR_KIND_REQUEST,
                             play->objects[i]);
    play->waits = 0;
    run_to(play, now(play) + 1);
    await_wakes(play);
    for (int steps = 0; steps < MAX_STEPS && is_sound(play) && now(play) < end &&
                        any_in_round(play, round, is_expiring);
         steps++)
        step(play, end);
    if (any_in_round(play, round, is_expiring))
        pr_conformance_problem("its expire kept answering pending, and never finished");
}

static void play_round(struct play *play, int round)
{
    const struct pr_conformance *conformance = play->conformance;
    enum pr_injected_fault injected =
        round < PR_CONFORMANCE_LONE_REQUESTS ? conformance->injected : PR_FAULT_NONE;
    const struct pr_conformance_progress *lone = pr_conformance_progress((size_t)round);
    pr_millis end = start_of(round) + ROUND_LENGTH;

    play->waits = play->restarts = 0;
    run_to(play, start_of(round));
    play->report->was_pending |=
        round < PR_CONFORMANCE_LONE_REQUESTS && lone->answer == PROVREQ_PENDING;
    for (int steps = 0; steps < MAX_STEPS && is_sound(play) && now(play) < end &&
                        any_in_round(play, round, is_live);
         steps++) {
        if (injected == PR_FAULT_DELETE && lone->answers > conformance->delete_step)
            break;
        if (injected == PR_FAULT_RESTART && restart_before_next(play, (size_t)round, end))
            continue;
        if (steps == 0)
            await_wakes(play);
        else
            step(play, end);
    }
    if (round < PR_CONFORMANCE_LONE_REQUESTS && play->decided[round])
        play->report->steps = PR_MAX(play->report->steps, lone->answers);
    delete_round(play, round);
}

static int set_up(struct play *play, struct pr_error *err)
{
    struct pr_simulation_settings settings = {
        .engine = play->settings,
        .groups = pr_conformance_groups(),
        .now = FIRST_ROUND - PR_HOUR,
        .late_arrivals = true,
        .observer = { play, note_stored, note_transition },
    };

    play->simulation = pr_simulation_create(&settings);
    int result = pr_conformance_add_cluster(play->simulation, err);
    for (size_t i = 0; i < PR_CONFORMANCE_REQUESTS && result == 0; i++) {
        json_t *request = pr_conformance_request_object(play->conformance, i,
                                                        start_of(pr_conformance_requests[i].round));

        result = pr_simulation_add(play->simulation, PR_KIND_REQUEST, request, err);
        json_decref(request);
    }
    return result == 0 ? pr_simulation_start(play->simulation, true, err) : result;
}

static void play_rounds(struct play *play)
{
    struct pr_classes *neighbour = play->conformance->injected == PR_FAULT_NEIGHBOUR
                                       ? pr_conformance_load(PR_LOAD_NEIGHBOUR)
                                       : NULL;
    struct pr_error err;

    if (set_up(play, &err) != 0)
        pr_conformance_problem(err.text);
    for (int round = 0; round < ROUNDS && is_sound(play); round++) {
        play_round(play, round);
        /* The other class is there for the first round, and gone for the rest. */
        pr_conformance_unload(neighbour);
        neighbour = NULL;
    }
    pr_conformance_unload(neighbour);
    pr_simulation_destroy(play->simulation);
    for (size_t i = 0; i < PR_CONFORMANCE_REQUESTS; i++)
        json_decref(play->objects[i]);
}

void pr_conformance_play(const struct pr_conformance *conformance,
                         struct pr_conformance_report *report)
{
    struct play play = { .conformance = conformance,
                         .report = report,
                         .settings.class_prefix = "" };

    pr_conformance_begin(conformance, report);
    play.settings.classes = pr_conformance_load(PR_LOAD_SUBJECT);
    if (play.settings.classes && conformance->injected != PR_FAULT_LOAD_ONLY)
        play_rounds(&play);
    pr_conformance_unload(play.settings.classes);
}
