/* Keeps a conformance run in a child process, so that a plugin's crash or hang is only a report. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/check_plugin/conformance.h"
#include "os/clock.h"

static _Noreturn void be_child(const struct pr_conformance *conformance,
                               struct pr_conformance_report *report)
{
    /* No core files, no hung orphan, and what the plugin prints stays out of the report. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) != 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        _exit(1);
    pr_conformance_run_in_child(conformance, report);
    report->finished = true;
    (void)fflush(stdout);
    _exit(0);
}

/* False if it had to be killed. Each call of the plugin starts the time limit afresh. */
static bool await(pid_t child, const struct pr_conformance *conformance,
                  const struct pr_conformance_report *report, int *status)
{
    pr_millis since = pr_clock_now().steady;
    unsigned calls = 0;

    while (waitpid(child, status, WNOHANG) == 0) {
        pr_millis now = pr_clock_now().steady;

        if (report->calls != calls) {
            calls = report->calls;
            since = now;
        }
        if (now - since - conformance->wait > conformance->time_limit) {
            if (kill(child, SIGKILL) == 0)
                (void)waitpid(child, status, 0);
            return false;
        }
        (void)poll(NULL, 0, 2);
    }
    return true;
}

static void supervise(const struct pr_conformance *conformance,
                      struct pr_conformance_report *report, struct pr_error *end)
{
    int status = 0;

    (void)fflush(NULL); /* main() checks the stream */
    pid_t child = fork();
    if (child == 0)
        be_child(conformance, report);
    if (child < 0) {
        pr_fail(end, "cannot start a process: %s", strerror(errno));
        return;
    }
    bool ended = await(child, conformance, report, &status);
    report->doing[sizeof report->doing - 1] = '\0';
    if (!ended)
        pr_fail(end, "it hung for %s %s", pr_duration_text(conformance->time_limit).text,
                report->doing);
    else if (WIFSIGNALED(status))
        pr_fail(end, "it crashed %s: %s", report->doing, strsignal(WTERMSIG(status)));
    else if (!report->finished)
        pr_fail(end, "it crashed %s: exit status %d", report->doing, WEXITSTATUS(status));
}

void pr_conformance_run(const struct pr_conformance *conformance,
                        struct pr_conformance_report *report)
{
    struct pr_conformance_report *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct pr_error end = { "" };

    if (shared == MAP_FAILED)
        pr_out_of_memory();
    supervise(conformance, shared, &end);
    memcpy(report, shared, sizeof *report);
    (void)munmap(shared, sizeof *shared);
    report->problem[sizeof report->problem - 1] = '\0';
    if (!*report->problem)
        (void)snprintf(report->problem, sizeof report->problem, "%s", end.text);
}
