/* The plugin being checked, loaded behind a proxy that records each call and injects the faults.
 * There is one conformance run to a process. */
#ifndef PR_CLI_CHECK_PLUGIN_PROXY_H
#define PR_CLI_CHECK_PLUGIN_PROXY_H

#include "cli/check_plugin/conformance.h"

void pr_conformance_begin(const struct pr_conformance *conformance,
                          struct pr_conformance_report *report);

/* The first problem is the one reported. */
void pr_conformance_problem(const char *problem);

enum pr_conformance_loading {
    PR_LOAD_SUBJECT,
    PR_LOAD_AFRESH, /* the subject again, with static variables as a new process has them */
    PR_LOAD_NEIGHBOUR,
};

/* NULL after reporting a problem. Unloading accepts NULL. */
struct pr_classes *pr_conformance_load(enum pr_conformance_loading loading);
void pr_conformance_unload(struct pr_classes *classes);

/* The index in pr_conformance_requests. */
size_t pr_conformance_request_named(const char *name);

#endif
