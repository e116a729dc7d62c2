/* A loaded class, as the files of this folder see it. */
#ifndef PR_PLUGIN_LOADED_H
#define PR_PLUGIN_LOADED_H

#include <provreq/plugin.h>

#include "plugin/class.h"

struct pr_class {
    struct pr_class_settings settings;
    char *path;
    const struct provreq_plugin *plugin;
    void *state;
    bool started;         /* fini is due */
    json_t *option_paths; /* its keys are the paths that option_member has lent out */

    /* Set by pr_handle_open(). The last three are under the lock of handles.c. */
    provreq_class *handle;
    int wake_fd;
    json_t *woken; /* its keys are uids */
    bool all_woken;
    struct pr_class *next;
};

/* The host table, filled before the first class is loaded. Each file of host calls adds its own;
 * <provreq/plugin.h> says what they do. */
extern struct provreq_host pr_host;
void pr_host_add_answer(struct provreq_host *host);
void pr_host_add_handles(struct provreq_host *host);
void pr_host_add_nodes(struct provreq_host *host);
void pr_host_add_options(struct provreq_host *host);
void pr_host_add_others(struct provreq_host *host);
void pr_host_add_place(struct provreq_host *host);
void pr_host_add_pods(struct provreq_host *host);
void pr_host_add_request(struct provreq_host *host);

/* Runs `init`, and checks that it read every option. A failure names the line. */
int pr_class_start(struct pr_class *class, struct pr_error *err);

/* Records a fault of the `init` that runs on this thread. False if none does. */
bool pr_class_start_fault(const char *fault);

/* Handles are serial numbers, not pointers, so a stale one is detected without a dereference. */
void *pr_handle_new(void);

/* Between these two the class's handle is good on any thread, and a wake signals wake_fd. */
void pr_handle_open(struct pr_class *class, int wake_fd);
void pr_handle_close(struct pr_class *class);
void pr_handle_take_wakes(struct pr_class *class, pr_woken *woken, void *context);

#endif
