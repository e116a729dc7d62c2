/* provreq check-plugin: each check is a conformance run with an injected fault, compared with one
 * that has none. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/check_plugin/conformance.h"
#include "cli/commands.h"
#include "cli/table.h"
#include "config/config.h"

enum {
    MAX_DELETE_STEPS = 5
};

struct checker {
    struct pr_conformance plain;
    struct pr_conformance faulty;          /* the same, with the fault of the check under way */
    const struct pr_class_settings *other; /* the same as plain.class if there is no second */
    struct pr_conformance_report reference;
    bool repeatable; /* else a difference proves nothing */
};

static bool is_same(const struct pr_conformance_result *usual,
                    const struct pr_conformance_result *got, bool may_lag)
{
    /* A restart may shift a plugin's polling, but must not start its waiting over. */
    bool on_time = may_lag ? got->minute <= 2 * usual->minute + 1 : got->minute == usual->minute;

    return on_time && strcmp(usual->verdict, got->verdict) == 0;
}

static void put_outcome(struct pr_buffer *text, const struct pr_conformance_result *outcome)
{
    pr_buffer_puts(text, *outcome->verdict ? outcome->verdict : "not answered");
    if (outcome->minute > 0)
        pr_buffer_printf(text, " after %s", pr_duration_text(outcome->minute * PR_MINUTE).text);
}

static bool agrees(const struct pr_conformance_report *usual,
                   const struct pr_conformance_report *report, enum pr_injected_fault injected,
                   struct pr_buffer *note)
{
    for (size_t i = injected == PR_FAULT_DELETE ? PR_CONFORMANCE_LONE_REQUESTS : 0;
         i < PR_CONFORMANCE_REQUESTS; i++) {
        if (is_same(&usual->outcomes[i], &report->outcomes[i],
                    injected == PR_FAULT_RESTART && i < PR_CONFORMANCE_LONE_REQUESTS))
            continue;
        pr_buffer_printf(note, "request \"%s\" was ", pr_conformance_requests[i].name);
        put_outcome(note, &report->outcomes[i]);
        pr_buffer_puts(note, "; otherwise it is ");
        put_outcome(note, &usual->outcomes[i]);
        return false;
    }
    return true;
}

static bool runs(const struct pr_conformance *conformance, struct pr_conformance_report *report,
                 struct pr_buffer *note)
{
    pr_conformance_run(conformance, report);
    pr_buffer_puts(note, report->problem);
    return !*report->problem;
}

static bool withstands(const struct checker *checker, const struct pr_conformance_report *usual,
                       struct pr_buffer *note)
{
    struct pr_conformance_report report;

    return runs(&checker->faulty, &report, note) &&
           (!checker->repeatable || agrees(usual, &report, checker->faulty.injected, note));
}

static bool check_loading(struct checker *checker, struct pr_buffer *note)
{
    return runs(&checker->faulty, &checker->reference, note);
}

static bool check_answers(struct checker *checker, struct pr_buffer *note)
{
    struct pr_conformance_report again;
    struct pr_buffer difference = { 0 };

    if (!runs(&checker->plain, &checker->reference, note) || !runs(&checker->plain, &again, note))
        return false;
    checker->repeatable = agrees(&checker->reference, &again, PR_FAULT_NONE, &difference);
    pr_buffer_free(&difference);

    const struct pr_conformance_result *first = &checker->reference.outcomes[0];
    pr_buffer_puts(note, "a request that fits was ");
    put_outcome(note, first);
    if (!pr_starts_with(first->verdict, "granted"))
        pr_buffer_printf(note, ": %s", first->message);
    if (!checker->repeatable)
        pr_buffer_puts(note,
                       "; answers vary from run to run, so only faults and crashes will show");
    return true;
}

static bool check_fault(struct checker *checker, struct pr_buffer *note)
{
    return withstands(checker, &checker->reference, note);
}

static bool check_restart(struct checker *checker, struct pr_buffer *note)
{
    if (!check_fault(checker, note))
        return false;
    if (!checker->reference.was_pending)
        pr_buffer_puts(note, "it never answered pending; restarted during bookings only");
    return true;
}

static bool check_deletion(struct checker *checker, struct pr_buffer *note)
{
    int steps = PR_MIN(PR_MAX(checker->reference.steps, 1), MAX_DELETE_STEPS);

    /* Of many steps, the last is tried too: that is the one after the grant. */
    for (int i = 0; i < steps; i++) {
        checker->faulty.delete_step = i + 1 < steps ? i : PR_MAX(checker->reference.steps - 1, 0);
        if (!check_fault(checker, note)) {
            pr_buffer_printf(note, " (deleted after answer %d)", checker->faulty.delete_step + 1);
            return false;
        }
    }
    return true;
}

static bool check_instances(struct checker *checker, struct pr_buffer *note)
{
    struct pr_conformance conformance = checker->plain;
    struct pr_conformance_report alone;

    checker->faulty.neighbour = checker->other;
    if (!check_fault(checker, note))
        return false;
    if (checker->other == checker->plain.class) {
        pr_buffer_puts(note, "both had the same options; --config can give two classes");
        return true;
    }
    checker->faulty.neighbour = checker->plain.class;
    checker->faulty.class = conformance.class = checker->other;
    return runs(&conformance, &alone, note) && withstands(checker, &alone, note);
}

static const struct {
    const char *name;
    bool (*passes)(struct checker *checker, struct pr_buffer *note);
    enum pr_injected_fault injected;
    bool needed; /* by those after it */
} CHECKS[] = {
    { "loads", check_loading, PR_FAULT_LOAD_ONLY, true },
    { "answers", check_answers, PR_FAULT_NONE, true },
    { "filter has no effects", check_fault, PR_FAULT_FILTER_AGAIN, false },
    { "expire twice", check_fault, PR_FAULT_EXPIRE_AGAIN, false },
    { "restart while pending", check_restart, PR_FAULT_RESTART, false },
    { "deletion at each step", check_deletion, PR_FAULT_DELETE, false },
    { "two instances", check_instances, PR_FAULT_NEIGHBOUR, false },
};

static int run_checks(struct checker *checker)
{
    int status = PR_EXIT_OK;
    bool skipping = false;

    for (size_t i = 0; i < PR_COUNT(CHECKS); i++) {
        struct pr_buffer note = { 0 };

        checker->faulty = checker->plain;
        checker->faulty.injected = CHECKS[i].injected;
        bool failed = !skipping && !CHECKS[i].passes(checker, &note);
        const char *result = skipping ? "skip" : failed ? "FAIL" : "ok";

        pr_print_line(PR_PLAIN, "%-5s%s%s%s", result, CHECKS[i].name, note.length > 0 ? ": " : "",
                      pr_buffer_text(&note));
        pr_buffer_free(&note);
        skipping |= failed && CHECKS[i].needed;
        status = failed ? PR_EXIT_FAILED : status;
    }
    return status;
}

/* A configuration may name the plugin as it will be installed, so the folder is not compared. */
static bool names_file(const char *plugin, const char *path)
{
    char *file = strchr(plugin, '/') ? pr_strdup(basename(plugin)) : pr_format("%s.so", plugin);
    bool same = strcmp(file, basename(path)) == 0;

    free(file);
    return same;
}

/* Fills in the first two classes that use the file, borrowing from `config`. Returns how many. */
static size_t choose_classes(const struct pr_config *config, char *path,
                             struct pr_class_settings *classes)
{
    size_t count = 0;

    for (size_t i = 0; i < config->class_count && count < 2; i++)
        if (!config->path || names_file(config->classes[i].plugin, path)) {
            classes[count] = config->classes[i];
            classes[count++].plugin = path;
        }
    return count;
}

static int read_options(const struct pr_arguments *arguments, struct pr_conformance *conformance,
                        struct pr_error *err)
{
    for (size_t i = 0; i < arguments->given_count; i++) {
        const char *text = arguments->given[i].value;
        size_t length = strcspn(text, "=");

        if (strcmp(arguments->given[i].option->name, "parameter") != 0)
            continue;
        if (length == 0 || !text[length])
            return pr_fail(err, "--parameter: \"%s\" is not KEY=VALUE", text);
        char *key = pr_strndup(text, length);
        pr_json_set_text(conformance->parameters, key, text + length + 1);
        free(key);
    }
    if (pr_option_duration(arguments, "wait", &conformance->wait, err) != 0)
        return -1;
    return pr_option_duration(arguments, "time-limit", &conformance->time_limit, err);
}

static int check(struct checker *checker, const struct pr_config *config, const char *file)
{
    static char origin[] = "with no options";
    char *path = pr_format("%s%s", strchr(file, '/') ? "" : "./", file);
    struct pr_class_settings classes[2];
    size_t count = choose_classes(config, path, classes);
    int status;

    if (access(path, R_OK) != 0) {
        status = pr_complain(PR_EXIT_BAD_INPUT, "%s: %s", file, strerror(errno));
    } else if (count == 0) {
        status = pr_complain(PR_EXIT_BAD_INPUT, "%s has no class whose plugin is %s", config->path,
                             basename(path));
    } else {
        classes[0].origin = config->path ? classes[0].origin : origin;
        checker->plain.class = &classes[0];
        checker->other = &classes[count - 1];
        status = run_checks(checker);
    }
    free(path);
    return status;
}

static int run(const struct pr_arguments *arguments)
{
    struct checker checker = {
        .plain = { .parameters = json_object(), .wait = 250, .time_limit = 5 * PR_SECOND },
    };
    struct pr_config *config = NULL;
    struct pr_error err;
    int status;

    if (read_options(arguments, &checker.plain, &err) != 0)
        status = pr_usage_error(arguments->command, "%s", err.text);
    else if (!(config = pr_config_for(arguments, &err)))
        status = pr_complain(PR_EXIT_BAD_INPUT, "%s", err.text);
    else
        status = check(&checker, config, arguments->operands[0]);
    pr_config_destroy(config);
    json_decref(checker.plain.parameters);
    return status;
}

const struct pr_command pr_check_plugin_command = {
    .name = "check-plugin",
    .operands = "FILE.so",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "check that a plugin keeps the contract",
    .description = "Runs the plugin on a simulated cluster, in child processes: with extra calls\n"
                   "of filter and expire, restarts, deletions, and a second instance beside it.\n"
                   "Options come from the first two classes in --config that use the file. The\n"
                   "plugin runs with your rights, and its outside effects are real.\n"
                   "Exit status: 0 if all checks pass, 1 if one fails, 2 for bad input.\n",
    .examples = "provreq check-plugin my.so\n"
                "provreq check-plugin -c provreq.conf -p zone=a my.so\n",
    .options =
        (const struct pr_option[]){
            PR_OPTION_CONFIG,
            { "parameter", 'p', "KEY=VALUE", "a parameter for the requests; may be repeated" },
            { "wait", 0, "DURATION", "how long a plugin's thread gets to call wake (250ms)" },
            { "time-limit", 0, "DURATION", "how long one call may take (5s)" },
            { 0 },
        },
    .run = run,
};
