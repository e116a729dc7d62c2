/* One run of a plugin on a small simulated cluster, under the real engine, for check-plugin.
 *
 * A drill has three rounds, two days apart: a request that fits, one that needs new nodes, and a
 * crowd. A twist disturbs the first two, and the crowd shows whether the plugin was left changed.
 */
#ifndef PR_CLI_DRILL_H
#define PR_CLI_DRILL_H

#include <stdatomic.h>

#include "cli/simulation.h"

enum pr_twist {
    PR_TWIST_NONE,
    PR_TWIST_LOAD_ONLY,
    PR_TWIST_FILTER_AGAIN,
    PR_TWIST_EXPIRE_AGAIN,
    PR_TWIST_RESTART,
    PR_TWIST_DELETE,
    PR_TWIST_NEIGHBOUR,
};

struct pr_drill {
    const struct pr_class_settings *class;     /* its `plugin` is a path */
    const struct pr_class_settings *neighbour; /* for PR_TWIST_NEIGHBOUR */
    enum pr_twist twist;
    int delete_step; /* for PR_TWIST_DELETE: how many further answers come first */
    json_t *parameters;
    pr_millis wait;       /* real time for a plugin's thread to call `wake` */
    pr_millis time_limit; /* real time for one call */
};

enum {
    PR_DRILL_LONE_REQUESTS = 2, /* those of the first two rounds */
    PR_DRILL_REQUESTS = 11,
};

struct pr_outcome {
    char verdict[128]; /* "granted, CapacityIsFound, 2 pods, for 10m" */
    int64_t minute;    /* of the verdict, from the start of its round */
    char message[256];
};

/* Written by the child as it goes, so that it is there after a crash. */
struct pr_drill_report {
    atomic_uint calls;
    char doing[64];    /* "book" */
    char problem[800]; /* "" if there was none */
    bool finished;
    bool was_pending;
    int steps; /* the most answers that one of the lone requests got before it ended */
    struct pr_outcome outcomes[PR_DRILL_REQUESTS];
};

/* Runs the drill in a child process. A crash, an exit or a hang becomes the report's problem. */
void pr_drill_run(const struct pr_drill *drill, struct pr_drill_report *report);

/* The child's part. */
void pr_drill_play(const struct pr_drill *drill, struct pr_drill_report *report);

/* The cluster: two nodes of 8 GPUs, a group that can add four, and the requests' templates. */
const struct pr_groups_settings *pr_drill_groups(void);
int pr_drill_add_cluster(struct pr_simulation *simulation, struct pr_error *err);

struct pr_drill_request {
    const char *name; /* and uid */
    int round;
    const char *template_name;
    int pods;
};

extern const struct pr_drill_request pr_drill_requests[PR_DRILL_REQUESTS];

/* A new reference. */
json_t *pr_drill_request_object(const struct pr_drill *drill, size_t index, pr_millis created);

#endif
