/* The plugin being checked, loaded behind a proxy that notes each call and adds the twists. There
 * is one drill to a process. */
#ifndef PR_CLI_DRILL_PLUGIN_H
#define PR_CLI_DRILL_PLUGIN_H

#include "cli/drill.h"

/* What the proxy has seen of one request. */
struct pr_drill_progress {
    int answer; /* the latest, as a PROVREQ_ value; 0 before the first */
    int answers;
    bool expiring; /* `expire` answered pending */
    int64_t pods;
    pr_millis booking_time;
};

void pr_drill_begin(const struct pr_drill *drill, struct pr_drill_report *report);

/* The first problem is the one reported. */
void pr_drill_problem(const char *problem);

enum pr_drill_loading {
    PR_LOAD_SUBJECT,
    PR_LOAD_AFRESH, /* the subject again, with static variables as a new process has them */
    PR_LOAD_NEIGHBOUR,
};

/* NULL after reporting a problem. Unloading accepts NULL. */
struct pr_classes *pr_drill_load(enum pr_drill_loading loading);
void pr_drill_unload(struct pr_classes *classes);

const struct pr_drill_progress *pr_drill_progress(size_t request);

/* Whether a call has answered pending since this was last asked. */
bool pr_drill_take_pending(void);

/* The index in pr_drill_requests. */
size_t pr_drill_request_named(const char *name);

#endif
