#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.h"

enum {
    ERRORS_KEPT = 2048,
    MAX_POLL_PAUSE = 50,
};

struct output {
    struct pr_process *process;
    struct event *readable; /* NULL once closed */
    struct pr_buffer text;
    size_t limit;
    bool overflowed;
};

struct pr_process {
    pid_t pid; /* 0 once reaped, or if it never ran */
    bool started;
    struct output out, errors;
    /* The exit is polled for: SIGCHLD belongs to the whole program, plugins included. */
    struct event *poll;
    pr_millis poll_pause, time_limit, deadline;
    struct pr_error failure;
    void (*done)(void *context, const struct pr_process_result *result);
    void *context;
};

static void close_output(struct output *output)
{
    if (!output->readable)
        return;
    int fd = event_get_fd(output->readable);

    event_free(output->readable);
    (void)close(fd);
    output->readable = NULL;
}

/* Returns whether there may be more to read now. */
static bool read_output(struct output *output)
{
    char bytes[65536];

    if (!output->readable)
        return false;
    ssize_t got = read(event_get_fd(output->readable), bytes, sizeof(bytes));
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            close_output(output);
        return false;
    }
    size_t room = output->limit - output->text.length;
    pr_buffer_add(&output->text, bytes, PR_MIN((size_t)got, room));
    output->overflowed |= (size_t)got > room;
    return !output->overflowed;
}

static void on_readable(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct output *output = context;
    struct pr_process *process = output->process;

    (void)read_output(output);
    if (!output->readable || process->out.overflowed) {
        process->poll_pause = 1;
        event_active(process->poll, EV_TIMEOUT, 0);
    }
}

static void kill_and_reap(struct pr_process *process)
{
    if (!process->pid)
        return;
    (void)kill(-process->pid, SIGKILL);
    (void)kill(process->pid, SIGKILL); /* it may be in another group */
    while (waitpid(process->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    process->pid = 0;
}

void pr_process_cancel(struct pr_process *process)
{
    if (!process)
        return;
    kill_and_reap(process);
    close_output(&process->out);
    close_output(&process->errors);
    pr_buffer_free(&process->out.text);
    pr_buffer_free(&process->errors.text);
    event_free(process->poll);
    free(process);
}

static void finish(struct pr_process *process, int exit_code)
{
    kill_and_reap(process);
    struct pr_process_result result = {
        .started = process->started,
        .exit_code = exit_code,
        .failure = exit_code ? process->failure.text : NULL,
        .output = pr_buffer_text(&process->out.text),
        .output_length = process->out.text.length,
        .errors = pr_buffer_text(&process->errors.text),
    };
    process->done(process->context, &result);
    pr_process_cancel(process);
}

static void on_poll(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_process *process = context;
    struct pr_error *why = &process->failure;
    int status = 0;

    if (!process->started) {
        finish(process, -1);
        return;
    }
    pid_t ended = waitpid(process->pid, &status, WNOHANG);
    int wait_error = errno;
    if (ended) {
        process->pid = 0;
        while (read_output(&process->out) || read_output(&process->errors))
            continue;
    }
    if (process->out.overflowed) {
        finish(process, pr_fail(why, "printed more than %zu bytes", process->out.limit));
    } else if (ended < 0) {
        finish(process, pr_fail(why, "could not be waited for: %s", strerror(wait_error)));
    } else if (ended && WIFEXITED(status)) {
        (void)pr_fail(why, "exited with %d", WEXITSTATUS(status));
        finish(process, WEXITSTATUS(status));
    } else if (ended) {
        finish(process, pr_fail(why, "was killed by signal %d", WTERMSIG(status)));
    } else if (pr_clock_steady() >= process->deadline) {
        finish(process,
               pr_fail(why, "did not end within %s", pr_duration_text(process->time_limit).text));
    } else {
        pr_timer_after(process->poll, process->poll_pause);
        process->poll_pause = PR_MIN(2 * process->poll_pause, MAX_POLL_PAUSE);
    }
}

/* Returns the child's end, or -1. */
static int open_output(struct event_base *base, struct output *output)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    output->readable = event_new(base, ends[0], EV_READ | EV_PERSIST, on_readable, output);
    if (!output->readable)
        pr_out_of_memory();
    if (evutil_make_socket_nonblocking(ends[0]) != 0 || event_add(output->readable, NULL) != 0) {
        (void)close(ends[1]);
        return -1;
    }
    return ends[1];
}

/* A file in memory, so that a child that does not read can neither block nor signal us. */
static int open_input(const char *text)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    size_t length = text ? strlen(text) : 0;

    if (fd >= 0 && length && pwrite(fd, text, length, 0) != (ssize_t)length) {
        (void)close(fd);
        return -1;
    }
    return fd;
}

static bool is_set_in(const char *const *env, const char *entry)
{
    for (; env && *env; env++)
        if (strncmp(*env, entry, strcspn(entry, "=") + 1) == 0)
            return true;
    return false;
}

/* The caller frees the array, but not its strings. */
static const char **merge_environment(const char *const *added)
{
    const char **env = NULL;
    size_t count = 0;

    for (char **entry = environ; entry && *entry; entry++)
        if (!is_set_in(added, *entry))
            PR_APPEND(env, count) = *entry;
    for (; added && *added; added++)
        if (!is_set_in(added + 1, *added))
            PR_APPEND(env, count) = *added;
    PR_APPEND(env, count) = NULL;
    return env;
}

bool pr_is_our_terminal(int fd)
{
    return tcgetpgrp(fd) == getpgrp();
}

static bool is_in_foreground(void)
{
    int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool foreground = fd >= 0 && pr_is_our_terminal(fd);

    if (fd >= 0)
        (void)close(fd);
    return foreground;
}

/* Returns an errno value. A program outside the foreground group is stopped when it prompts. In a
 * session of its own it has no terminal, and fails at once instead. */
static int spawn(pid_t *pid, const struct pr_process_spec *spec, const int fds[3])
{
    const short flags = (spec->may_prompt && is_in_foreground() ? 0 : POSIX_SPAWN_SETSID) |
                        POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
    const char **env = merge_environment(spec->env);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all, none;

    if (posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&attributes))
        pr_out_of_memory();
    for (int i = spec->share_input ? 1 : 0; i < 3; i++)
        if (fds[i] >= 0 && posix_spawn_file_actions_adddup2(&actions, fds[i], i))
            pr_out_of_memory();
    if (sigfillset(&all) || sigemptyset(&none) ||
        posix_spawnattr_setsigdefault(&attributes, &all) ||
        posix_spawnattr_setsigmask(&attributes, &none) ||
        posix_spawnattr_setflags(&attributes, flags))
        abort();
    int error = posix_spawnp(pid, spec->argv[0], &actions, &attributes, (char *const *)spec->argv,
                             (char *const *)env);
    (void)posix_spawn_file_actions_destroy(&actions);
    (void)posix_spawnattr_destroy(&attributes);
    free(env);
    return error;
}

static bool run_function(const struct pr_process_spec *spec, pid_t parent, int output_fd)
{
    struct pr_buffer output = { 0 };

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        dup2(output_fd, STDOUT_FILENO) < 0)
        return false;
    /* A copy of a socket would keep it open after the parent has closed it. */
    closefrom(STDERR_FILENO + 1);
    spec->function(spec->data, &output);
    FILE *stream = fdopen(STDOUT_FILENO, "w");

    return stream && fwrite(pr_buffer_text(&output), 1, output.length, stream) == output.length &&
           fclose(stream) == 0;
}

/* Returns an errno value. */
static int fork_function(pid_t *pid, const struct pr_process_spec *spec, const int fds[3])
{
    pid_t parent = getpid();

    *pid = fork();
    if (*pid == 0)
        _exit(run_function(spec, parent, fds[1]) ? EXIT_SUCCESS : EXIT_FAILURE);
    return *pid < 0 ? errno : 0;
}

struct pr_process *pr_process_start(struct event_base *base, const struct pr_process_spec *spec)
{
    struct pr_process *process = pr_alloc(sizeof(*process));

    *process = (struct pr_process){
        .out = { .process = process, .limit = spec->output_limit },
        .errors = { .process = process, .limit = ERRORS_KEPT },
        .poll = pr_timer_create(base, on_poll, process),
        .poll_pause = MAX_POLL_PAUSE,
        .time_limit = spec->time_limit,
        .deadline = pr_clock_steady() + spec->time_limit,
        .done = spec->done,
        .context = spec->context,
    };
    int fds[3] = { open_input(spec->input), -1, -1 };
    fds[1] = open_output(base, &process->out);
    if (!spec->share_errors)
        fds[2] = open_output(base, &process->errors);
    bool opened = fds[0] >= 0 && fds[1] >= 0 && (spec->share_errors || fds[2] >= 0);
    int error = opened ? (spec->function ? fork_function : spawn)(&process->pid, spec, fds) : errno;

    for (int i = 0; i < 3; i++)
        if (fds[i] >= 0)
            (void)close(fds[i]);
    process->started = opened && !error;
    if (!process->started) {
        process->pid = 0;
        (void)pr_fail(&process->failure, "could not be started: %s", strerror(error));
    }
    pr_timer_after(process->poll, 0);
    return process;
}
