/* Runs a program, with no shell, without blocking the event loop. */
#ifndef PR_OS_PROCESS_H
#define PR_OS_PROCESS_H

#include <event2/event.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/times.h"

struct pr_process;

/* Borrowed for the call. */
struct pr_process_result {
    bool started;        /* false: it certainly did nothing */
    int exit_code;       /* -1 unless it exited by itself, within the limits */
    const char *failure; /* NULL if it exited with 0, else what happened: "exited with 3" */
    const char *output;  /* standard output; ends in a NUL */
    size_t output_length;
    const char *errors; /* the start of its standard error, or "" */
};

/* Copied. */
struct pr_process_spec {
    const char *const *argv; /* ends in NULL; argv[0] is looked up in PATH unless it has a slash */
    const char *const *env;  /* "NAME=value", over the inherited ones; ends in NULL; or NULL */
    const char *input;       /* standard input, or NULL for none */
    pr_millis time_limit;    /* past either limit, it is killed together with its children */
    size_t output_limit;
    bool share_errors; /* it writes to our standard error, and `errors` stays empty */
    bool share_input;  /* it reads our standard input, and not `input` */
    /* It may use our terminal, if we are in its foreground. Then its children are not killed. */
    bool may_prompt;
    /* If set, a copy of this process runs it in a program's stead, and prints `output`. The copy
     * has no other thread and no open file, and ends with this process. */
    void (*function)(void *data, struct pr_buffer *output);
    void *data;
    void (*done)(void *context, const struct pr_process_result *result);
    void *context;
};

/* `done` is called once, from the loop, also if the program cannot be started. From then on the
 * handle is gone. */
struct pr_process *pr_process_start(struct event_base *base, const struct pr_process_spec *spec);

/* Whether the descriptor is a terminal that has this process in its foreground. */
bool pr_is_our_terminal(int fd);

/* Kills it; `done` is not called. May be NULL. */
void pr_process_cancel(struct pr_process *process);

#endif
