/* The rig under a loop like that of `serve`: with a class that buys, node groups that take no
 * order, and long searches in child processes. */
#ifndef PR_BENCH_LOOP_H
#define PR_BENCH_LOOP_H

#include "rig.h"

enum {
    LOOP_LEVELS = 15 /* with the hostname, the most that Kueue allows */
};

struct loop {
    struct rig rig; /* first, so that the engine's context is the loop too */
    struct event_base *base;
    int verdicts;
    char reason[64];     /* of the latest */
    double longest_turn; /* in microseconds of CPU */
};

struct loop_job {
    const char *class_name; /* "check" or "buy"; NULL for one that another controller has granted */
    const char *spec;       /* as for rig_ask() */
    void (*add_to_spec)(struct pr_buffer *spec, int set); /* or NULL */
    const char *annotations;                              /* of each template, in YAML; or NULL */
    void (*annotate)(struct pr_buffer *annotations, int set); /* or NULL */
    const char *parameters;                                   /* of the request, in YAML; or NULL */
    int count;
    int sets;
};

/* Without `in_background`, every search runs to its end at once. */
void loop_start(struct loop *loop, const char *plugin_dir, int nodes, bool in_background);
void loop_stop(struct loop *loop);

/* Their nodes have 4 to 20 cores, the label "pool: new", and one of three zones. */
void loop_add_groups(struct loop *loop, int count, int max);

/* Gives the nodes so many resource names between them. */
void loop_name_resources(struct loop *loop, int names);

/* Gives each node 8 devices of the class "gpu", and adds the claim template "t" for one that passes
 * the selector. Each has a uuid of its own. */
void loop_add_devices(struct loop *loop, const char *selector);

/* Gives each node an attach limit, a CSIStorageCapacity of the class "lvm" and two volumes of the
 * class "local". Adds so many claims, c0 and on, each bound to a volume that reaches every node. */
void loop_add_storage(struct loop *loop, int claims);

/* Gives every pod a deadline, the first in an hour and the others a second apart. */
void loop_time_pods(struct loop *loop);

/* Gives every pod a label of its own, as a StatefulSet does, and these fields of a spec. */
void loop_index_pods(struct loop *loop, const char *spec);

/* Gives the nodes the labels k0, k1 and so on, each with 5,000 values or fewer, and their
 * number as the label "number". */
void loop_label_nodes(struct loop *loop, int keys);

/* Adds so many of Kueue's Topologies, with the levels k14 to k0 and the hostname. A domain of kN
 * has 2 << N / 2 nodes, whose names are far apart. */
void loop_add_topologies(struct loop *loop, int count);

/* Gives each node the taint "owner", with its name as the value. */
void loop_taint_nodes(struct loop *loop);

/* Starts one more pod on each of the first nodes. */
void loop_start_pods(struct loop *loop, int nodes);

void loop_ask(struct loop *loop, const struct loop_job *job);

/* Runs until nothing is due and no search runs. The rig's time then includes the children's. */
void loop_settle(struct loop *loop);

#endif
