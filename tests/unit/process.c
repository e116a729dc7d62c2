#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "runner.h"

static void note(void *context, const struct pr_process_result *result)
{
    pr_buffer_printf(context, "%d|%d|%s|%s|%s", result->started, result->exit_code,
                     result->failure ? result->failure : "", result->output, result->errors);
}

static char *run(struct pr_process_spec spec)
{
    struct event_base *base = event_base_new();
    struct pr_buffer result = { 0 };

    spec.done = note;
    spec.context = &result;
    (void)pr_process_start(base, &spec);
    ck_assert_uint_eq(result.length, 0);
    ck_assert_int_eq(event_base_dispatch(base), 1);
    event_base_free(base);
    ck_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    return pr_buffer_take(&result);
}

static const struct {
    const char *argv[4];
    const char *input;
    pr_millis time_limit;
    const char *want;
} runs[] = {
    { { "cat" }, "text", PR_MINUTE, "1|0||text|" },
    { { "cat" }, NULL, PR_MINUTE, "1|0|||" },
    { { "echo", "$HOME;*" }, NULL, PR_MINUTE, "1|0||$HOME;*\n|" },
    { { "printenv", "ADDED", "KEPT" }, NULL, PR_MINUTE, "1|0||new\nold\n|" },
    { { "sh", "-c", "printf why >&2; exit 3" }, NULL, PR_MINUTE, "1|3|exited with 3||why" },
    { { "sh", "-c", "kill -9 $$" }, NULL, PR_MINUTE, "1|-1|was killed by signal 9||" },
    { { "sleep", "1000" }, NULL, PR_SECOND / 10, "1|-1|did not end within 100ms||" },
    { { "yes", "abcdefg" }, NULL, PR_MINUTE, "1|-1|printed more than 8 bytes|abcdefg\n|" },
    { { "/no/such/program" },
      NULL,
      PR_MINUTE,
      "0|-1|could not be started: No such file or directory||" },
};

START_TEST(a_program_is_run_within_its_limits)
{
    ck_assert(setenv("ADDED", "old", 1) == 0 && setenv("KEPT", "old", 1) == 0);
    char *got = run((struct pr_process_spec){
        .argv = runs[_i].argv,
        .env = (const char *const[]){ "ADDED=new", NULL },
        .input = runs[_i].input,
        .time_limit = runs[_i].time_limit,
        .output_limit = 8,
    });

    ck_assert_str_eq(got, runs[_i].want);
    free(got);
}
END_TEST

START_TEST(more_than_a_pipe_holds_passes_both_ways)
{
    char *input = pr_format("%1000000s", "end");
    char *got = run((struct pr_process_spec){ .argv = (const char *const[]){ "cat", NULL },
                                              .input = input,
                                              .time_limit = PR_MINUTE,
                                              .output_limit = strlen(input) });

    ck_assert_uint_eq(strlen(got), strlen(input) + strlen("1|0|||"));
    free(got);
    free(input);
}
END_TEST

static void change_and_print(void *data, struct pr_buffer *output)
{
    int *fd = data;

    pr_buffer_printf(output, "%s%100000s", fcntl(*fd, F_GETFD) < 0 ? "closed" : "open", "");
    *fd = -1;
}

START_TEST(a_function_runs_on_a_copy_without_our_files)
{
    int fd = open("/dev/null", O_RDONLY);
    char *got = run((struct pr_process_spec){ .function = change_and_print,
                                              .data = &fd,
                                              .time_limit = PR_MINUTE,
                                              .output_limit = SIZE_MAX });

    ck_assert(pr_starts_with(got, "1|0||closed "));
    ck_assert_uint_eq(strlen(got), 100000 + strlen("1|0||closed|"));
    ck_assert_int_eq(close(fd), 0);
    free(got);
}
END_TEST

START_TEST(a_cancelled_program_leaves_nothing_behind)
{
    struct event_base *base = event_base_new();
    const struct pr_process_spec spec = { .argv = (const char *const[]){ "sleep", "1000", NULL },
                                          .time_limit = PR_HOUR };

    pr_process_cancel(pr_process_start(base, &spec));
    ck_assert_int_eq(event_base_dispatch(base), 1);
    ck_assert(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    event_base_free(base);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_program_is_run_within_its_limits, runs);
    tcase_add_test(tests, more_than_a_pipe_holds_passes_both_ways);
    tcase_add_test(tests, a_function_runs_on_a_copy_without_our_files);
    tcase_add_test(tests, a_cancelled_program_leaves_nothing_behind);
}
