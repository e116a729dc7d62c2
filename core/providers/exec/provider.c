/* Node groups behind an operator's program. */
#include "providers/exec/provider.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/json.h"
#include "os/clock.h"
#include "providers/exec/format.h"

#define OUTPUT_LIMIT ((size_t)32 << 20)
#define LEAST_PAUSE (PR_SECOND / 10) /* between lists, however many refreshes are asked for */

struct pr_exec_call {
    struct pr_exec *exec;
    uint64_t ticket;
    struct pr_process *process;
    struct pr_exec_call *prev, *next;
};

struct pr_process *pr_exec_run(struct pr_exec *exec, const char *verb, const char *input,
                               void (*done)(void *, const struct pr_process_result *),
                               void *context)
{
    exec->argv[json_array_size(exec->command)] = verb;
    return pr_process_start(exec->host.base,
                            &(struct pr_process_spec){ .argv = exec->argv,
                                                       .input = input,
                                                       .time_limit = exec->time_limit,
                                                       .output_limit = OUTPUT_LIMIT,
                                                       .done = done,
                                                       .context = context });
}

static void describe_failure(const struct pr_exec *exec, const char *verb,
                             const struct pr_process_result *result, struct pr_error *err)
{
    size_t length = strlen(result->errors);

    while (length > 0 && result->errors[length - 1] == '\n')
        length--;
    pr_fail(err, "%s %s: %s%s%.*s", exec->argv[0], verb, result->failure, length ? ": " : "",
            (int)length, result->errors);
}

static bool is_listed(const struct pr_group *groups, size_t count, const char *id)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(groups[i].id, id) == 0)
            return true;
    return false;
}

static void read_groups(struct pr_exec *exec, const json_t *listed)
{
    json_t *complaints = json_object();
    struct pr_group *groups = pr_alloc_array(json_array_size(listed), sizeof(*groups));
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *item = json_array_get(listed, i);
        struct pr_error err;

        if (pr_exec_read_group(item, &groups[count], &err) == 0) {
            if (!is_listed(groups, count, groups[count].id)) {
                count++;
                continue;
            }
            pr_group_clear(&groups[count]);
            pr_fail(&err, "its id is taken");
        }
        pr_fail_at(&err, "%s list: groups[%zu] (%s) is skipped", exec->argv[0], i,
                   pr_json_text_or(item, "id", "no id"));
        pr_complain_once(exec->complaints, complaints, err.text);
    }
    json_decref(exec->complaints);
    exec->complaints = complaints;
    pr_exec_notes_take(exec->notes, groups, count);
}

/* After a failure, the groups stay as they were last seen. */
void pr_exec_end_round(struct pr_exec *exec, const char *failure)
{
    pr_millis pause = exec->list_again ? LEAST_PAUSE : exec->poll_interval;

    exec->failures = failure ? exec->failures + 1 : 0;
    if (failure) {
        pr_provider_report_outage(&exec->host, failure);
        pr_exec_notes_fail(exec->notes, failure);
        pause = pr_backoff(exec->failures, exec->poll_interval);
    }
    exec->in_round = false;
    pr_timer_after(exec->timer, pause);
}

static void listed(void *context, const struct pr_process_result *result)
{
    struct pr_exec *exec = context;
    json_t *answer = NULL;
    struct pr_error err;
    json_error_t syntax;

    exec->listing = NULL;
    if (result->failure)
        describe_failure(exec, "list", result, &err);
    else if (!(answer = json_loadb(result->output, result->output_length, 0, &syntax)))
        pr_fail(&err, "%s list: line %d of its output: %s", exec->argv[0], syntax.line,
                syntax.text);
    else
        pr_fail(&err, "%s list: its output has no array \"groups\"", exec->argv[0]);
    if (json_is_array(pr_json_at(answer, "groups")))
        read_groups(exec, pr_json_at(answer, "groups"));
    else
        pr_exec_end_round(exec, err.text);
    json_decref(answer);
}

static void list(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    struct pr_exec *exec = context;

    exec->list_again = false;
    exec->in_round = true;
    pr_exec_notes_begin_round(exec->notes);
    exec->listing = pr_exec_run(exec, "list", "{}", listed, exec);
}

void pr_exec_refresh(void *context)
{
    struct pr_exec *exec = context;

    if (!exec->in_round && !exec->list_again)
        pr_timer_after(exec->timer, 0);
    exec->list_again = true;
}

enum pr_resize_result pr_exec_result(const struct pr_exec *exec, const char *verb,
                                     const struct pr_process_result *result,
                                     struct pr_error *message)
{
    if (!result->failure)
        return pr_exec_read_answer(result->output, message);
    describe_failure(exec, verb, result, message);
    return result->started ? PR_RESIZE_UNSURE : PR_RESIZE_REFUSED;
}

static void resized(void *context, const struct pr_process_result *result)
{
    struct pr_exec_call *call = context;
    struct pr_exec *exec = call->exec;
    struct pr_error message;
    enum pr_resize_result answer = pr_exec_result(exec, "resize", result, &message);

    DL_DELETE(exec->calls, call);
    pr_provider_answer(&exec->host, call->ticket, answer, message.text);
    free(call);
}

static void resize(void *context, const struct pr_resize *wanted)
{
    struct pr_exec *exec = context;

    if (pr_exec_notes_resize(exec->notes, wanted))
        return;
    struct pr_exec_call *call = pr_alloc(sizeof(*call));
    json_t *json = pr_exec_resize_json(wanted);
    char *input = pr_json_dump(json);

    call->exec = exec;
    call->ticket = wanted->ticket;
    call->process = pr_exec_run(exec, "resize", input, resized, call);
    DL_APPEND(exec->calls, call);
    json_decref(json);
    free(input);
}

static void stop(struct pr_provider *provider)
{
    struct pr_exec *exec = (struct pr_exec *)provider;
    struct pr_exec_call *call, *next;

    DL_FOREACH_SAFE (exec->calls, call, next) {
        pr_process_cancel(call->process);
        free(call);
    }
    pr_process_cancel(exec->listing);
    pr_exec_notes_destroy(exec->notes);
    event_free(exec->timer);
    json_decref(exec->complaints);
    json_decref(exec->command);
    free(exec->argv);
    free(exec);
}

static struct pr_provider *start(const void *own, const struct pr_provider_host *host,
                                 struct pr_error *err)
{
    const struct pr_exec_settings *settings = own;
    const char *program = json_string_value(json_array_get(settings->command, 0));
    struct pr_exec *exec;

    if (strchr(program, '/') && access(program, X_OK) != 0) {
        pr_fail(err, "command: %s cannot be run: %s", program, strerror(errno));
        return NULL;
    }
    exec = pr_alloc(sizeof(*exec));
    exec->provider.list_time = settings->time_limit;
    exec->host = *host;
    exec->time_limit = settings->time_limit;
    exec->poll_interval = settings->poll_interval;
    exec->command = json_incref(settings->command);
    exec->argv = pr_alloc_array(json_array_size(exec->command) + 2, sizeof(*exec->argv));
    for (size_t i = 0; i < json_array_size(exec->command); i++)
        exec->argv[i] = json_string_value(json_array_get(exec->command, i));
    exec->timer = pr_timer_create(host->base, list, exec);
    exec->notes = pr_exec_notes_create(exec, settings->namespace_name);
    pr_exec_refresh(exec);
    return &exec->provider;
}

const struct pr_provider_type pr_exec_provider = {
    .name = "exec",
    .settings_size = sizeof(struct pr_exec_settings),
    .read_config = pr_exec_read_config,
    .same_settings = pr_exec_same_settings,
    .clear_settings = pr_exec_clear_settings,
    .start = start,
    .stop = stop,
    .resize = resize,
    .refresh = pr_exec_refresh,
};
