/* Judges the fleet by what is stored, with arithmetic of its own and nothing of the engine's. Only
 * CPUs count, and the pod sets of one request differ in size. */
#ifndef PR_TESTS_JUDGE_H
#define PR_TESTS_JUDGE_H

#include "fleet.h"

/* Nodes are named n0, n1 and so on; a template is named after its CPUs, as in "cpu2". */
enum {
    JUDGE_NODES = 10,
    JUDGE_SETS = 2,
};

enum phase {
    ASKING,
    HOLDING, /* granted, or Available */
    OVER,
};

struct job {
    json_t *object;
    const char *name;
    enum pr_kind kind;
    enum phase phase;
    bool granted, tentative;
    pr_millis until;
    json_t *record;
    struct job_set {
        int cpus, count, bound;
        int places[JUDGE_NODES]; /* confirmed ones */
    } sets[JUDGE_SETS];
};

struct pod {
    json_t *object;
    int node, cpus;
    uint64_t version; /* at which it was bound */
    bool runs;
    bool on_place;    /* it was bound to room that was booked for it... */
    bool handed_over; /* ...and that booking has since let go of the room */
    char *job_uid;    /* or NULL */
};

struct judge {
    bool current; /* no watch lags, so a grant must also be on nodes that are ready */
    int cpus[JUDGE_NODES];
    bool exists[JUDGE_NODES];
    bool ready[JUDGE_NODES];
    struct {
        uint64_t version, pods_seen;
    } taken[JUDGE_NODES]; /* of the latest write that took room there */
    struct job *jobs;
    size_t job_count;
    struct pod *pods;
    size_t pod_count;
    size_t grants;
};

extern struct judge judge;

/* From now on, fails the test at the write that overbooks a node or breaks a lifecycle rule. */
void judge_start(void);
void judge_stop(void);

int judge_unused(int node); /* CPUs that no pod uses */

/* Whether it is a Reservation that has just Succeeded and whose owner cannot be found. Whoever has
 * missed that pod goes on holding its room for a minute. */
bool judge_may_linger(const char *name);

/* For a fleet at rest: no running shard's request waits though it fits, is tentative, or keeps a
 * place that has no room. */
void judge_rest(void);

/* Whether a request has a place on a node that is not ready, as it may for its grace period. */
bool judge_has_unready_places(void);

#endif
