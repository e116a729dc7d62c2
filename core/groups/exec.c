/* Node groups behind an operator's program. */
#include "groups/kinds.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/json.h"
#include "groups/exec_format.h"
#include "kube/clock.h"
#include "kube/process.h"

#define OUTPUT_LIMIT ((size_t)32 << 20)
#define LEAST_PAUSE (PR_SECOND / 10) /* between lists, however many refreshes are asked for */

struct call {
    struct exec *exec;
    uint64_t ticket;
    struct pr_process *process;
    struct call *prev, *next;
};

struct exec {
    struct pr_provider provider;
    struct pr_provider_host host;
    char **argv; /* the command, a place for the verb, and NULL */
    size_t word_count;
    pr_millis time_limit;
    pr_millis poll_interval;
    struct event *timer;
    struct pr_process *listing;
    bool list_again;
    unsigned failures;
    json_t *complaints;
    struct call *calls;
};

static struct pr_process *run(struct exec *exec, const char *verb, const char *input,
                              void (*done)(void *, const struct pr_process_result *), void *context)
{
    exec->argv[exec->word_count] = (char *)verb;
    return pr_process_start(exec->host.base,
                            &(struct pr_process_spec){ .argv = (const char *const *)exec->argv,
                                                       .input = input,
                                                       .time_limit = exec->time_limit,
                                                       .output_limit = OUTPUT_LIMIT,
                                                       .done = done,
                                                       .context = context });
}

static void describe_failure(const struct exec *exec, const char *verb,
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

static void publish(struct exec *exec, const json_t *listed, json_t *complaints)
{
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
    pr_supply_set_groups(exec->host.supply, groups, count);
    exec->host.wake(exec->host.context);
}

/* After a failed list, the groups stay as they were last seen. */
static void listed(void *context, const struct pr_process_result *result)
{
    struct exec *exec = context;
    json_t *complaints = json_object(), *answer = NULL;
    pr_millis pause = exec->list_again ? LEAST_PAUSE : exec->poll_interval;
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
    if (json_is_array(pr_json_at(answer, "groups"))) {
        exec->failures = 0;
        publish(exec, pr_json_at(answer, "groups"), complaints);
    } else {
        pr_complain_once(exec->complaints, complaints, err.text);
        pause = pr_backoff(++exec->failures, exec->poll_interval);
    }
    json_decref(answer);
    json_decref(exec->complaints);
    exec->complaints = complaints;
    pr_timer_after(exec->timer, pause);
}

static void list(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    struct exec *exec = context;

    exec->list_again = false;
    exec->listing = run(exec, "list", "{}", listed, exec);
}

static void refresh(void *context)
{
    struct exec *exec = context;

    if (!exec->listing && !exec->list_again)
        pr_timer_after(exec->timer, 0);
    exec->list_again = true;
}

static void resized(void *context, const struct pr_process_result *result)
{
    enum pr_resize_result answer = result->started ? PR_RESIZE_UNSURE : PR_RESIZE_REFUSED;
    struct call *call = context;
    struct exec *exec = call->exec;
    struct pr_error message;

    if (result->failure)
        describe_failure(exec, "resize", result, &message);
    else
        answer = pr_exec_read_answer(result->output, &message);
    DL_DELETE(exec->calls, call);
    pr_supply_resized(exec->host.supply, call->ticket, answer, message.text);
    free(call);
    exec->host.wake(exec->host.context);
}

static void resize(void *context, const struct pr_resize *wanted)
{
    struct call *call = pr_alloc(sizeof(*call));
    char *input = pr_exec_resize_text(wanted);

    call->exec = context;
    call->ticket = wanted->ticket;
    call->process = run(call->exec, "resize", input, resized, call);
    DL_APPEND(call->exec->calls, call);
    free(input);
}

static void stop(struct pr_provider *provider)
{
    struct exec *exec = (struct exec *)provider;
    struct call *call, *next;

    DL_FOREACH_SAFE (exec->calls, call, next) {
        pr_process_cancel(call->process);
        free(call);
    }
    pr_process_cancel(exec->listing);
    event_free(exec->timer);
    json_decref(exec->complaints);
    for (size_t i = 0; i < exec->word_count; i++)
        free(exec->argv[i]);
    free(exec->argv);
    free(exec);
}

struct pr_provider *pr_exec_start(const struct pr_exec_settings *settings,
                                  const struct pr_provider_host *host, struct pr_error *err)
{
    struct exec *exec;

    if (strchr(settings->command[0], '/') && access(settings->command[0], X_OK) != 0) {
        pr_fail(err, "command: %s cannot be run: %s", settings->command[0], strerror(errno));
        return NULL;
    }
    exec = pr_alloc(sizeof(*exec));
    exec->provider.stop = stop;
    exec->host = *host;
    exec->time_limit = settings->time_limit;
    exec->poll_interval = settings->poll_interval;
    while (settings->command[exec->word_count])
        exec->word_count++;
    exec->argv = pr_alloc_array(exec->word_count + 2, sizeof(*exec->argv));
    for (size_t i = 0; i < exec->word_count; i++)
        exec->argv[i] = pr_strdup(settings->command[i]);
    exec->timer = pr_timer_create(host->base, list, exec);
    pr_supply_connect(host->supply, &(struct pr_provider_calls){ exec, resize, refresh });
    refresh(exec);
    return &exec->provider;
}
