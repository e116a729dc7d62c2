/* A conformance run: a plugin on a small simulated cluster, under the real engine. It has three
 * rounds, two days apart: a request that fits, one that needs new nodes, and many at once. A fault
 * is injected into the first two, and the third shows whether the plugin was left changed. */
#ifndef PR_CLI_CHECK_PLUGIN_CONFORMANCE_H
#define PR_CLI_CHECK_PLUGIN_CONFORMANCE_H

#include <stdatomic.h>

#include "sim/simulation.h"

enum pr_injected_fault {
    PR_FAULT_NONE,
    PR_FAULT_LOAD_ONLY,
    PR_FAULT_FILTER_AGAIN,
    PR_FAULT_EXPIRE_AGAIN,
    PR_FAULT_RESTART,
    PR_FAULT_DELETE,
    PR_FAULT_NEIGHBOUR,
};

struct pr_conformance {
    const struct pr_class_settings *class;     /* its `plugin` is a path */
    const struct pr_class_settings *neighbour; /* for PR_FAULT_NEIGHBOUR */
    enum pr_injected_fault injected;
    int delete_step; /* for PR_FAULT_DELETE: how many further answers come first */
    json_t *parameters;
    pr_millis wait;       /* real time for a plugin's thread to call `wake` */
    pr_millis time_limit; /* real time for one call */
};

enum {
    PR_CONFORMANCE_LONE_REQUESTS = 2, /* those of the first two rounds */
    PR_CONFORMANCE_REQUESTS = 11,
};

/* What has become of one request. */
struct pr_conformance_result {
    char verdict[128]; /* "granted 2 pods for 10m" */
    int64_t minute;    /* of the verdict, from the start of its round */
    char message[256];
    bool decided, ended;

    /* The rest is as the proxy saw it. */
    int answer; /* the latest, as a PROVREQ_ value; 0 before the first */
    int answers;
    bool expiring; /* `expire` answered pending */
    int64_t pods;
    pr_millis booking_time;
};

/* Written by the child as it goes, so that it is there after a crash. */
struct pr_conformance_report {
    atomic_uint calls;
    char doing[64];    /* "in book" */
    char problem[800]; /* "" if there was none */
    bool finished;
    bool was_pending; /* a lone request was, at the start of its round */
    bool may_wake;    /* a call has answered pending since the last wait for a wake */
    int steps;        /* the most answers that one of the lone requests got before it ended */
    struct pr_conformance_result outcomes[PR_CONFORMANCE_REQUESTS];
};

/* Does the run in a child process. A crash, an exit or a hang becomes the report's problem. */
void pr_conformance_run(const struct pr_conformance *conformance,
                        struct pr_conformance_report *report);
void pr_conformance_run_in_child(const struct pr_conformance *conformance,
                                 struct pr_conformance_report *report);

/* The cluster: two nodes of 8 GPUs, a group that can add four, and the requests' templates. */
const struct pr_groups_settings *pr_conformance_groups(void);
int pr_conformance_add_cluster(struct pr_simulation *simulation, struct pr_error *err);

struct pr_conformance_request {
    const char *name; /* and uid */
    int round;
    const char *template_name;
    int pods;
};

extern const struct pr_conformance_request pr_conformance_requests[PR_CONFORMANCE_REQUESTS];

/* A new reference. */
json_t *pr_conformance_request_object(const struct pr_conformance *conformance, size_t index,
                                      pr_millis created);

#endif
