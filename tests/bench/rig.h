/* An engine with the real check-capacity plugin on a made-up cluster, with a stopwatch that runs
 * only while the engine does. */
#ifndef PR_BENCH_RIG_H
#define PR_BENCH_RIG_H

#include "engine/engine.h"
#include "sim/store.h"

#define RIG_EPOCH INT64_C(1800000000000)
#define RIG_HOST "kubernetes.io/hostname"
#define RIG_CONSUMER "containers: [{name: c, resources: {requests: {cpu: 12}}}]"

enum {
    RIG_PODS_PER_NODE = 30
};

struct rig {
    struct pr_engine *engine;
    struct pr_classes *classes;
    struct pr_store *store;
    json_t *echoes;
    json_t *pod; /* changed in place for each pod */
    int nodes;
    int requests;
    int grants;
    int writes;
    pr_millis elapsed; /* on the engine's clock, which only the caller moves */
    double micros;     /* of CPU, inside the engine */
};

/* Nodes have 64 cores and 8 GPUs, in 4 zones and racks of 20. Each runs 30 small pods. */
void rig_start(struct rig *rig, const char *plugin_dir, int nodes);
void rig_start_with(struct rig *rig, const char *plugin_dir, int nodes, pr_millis starvation_time);
void rig_stop(struct rig *rig);

/* `spec` is the inside of a pod spec in YAML, in which "app: job" selects the request's pods. */
void rig_ask(struct rig *rig, const char *spec, int count);
void rig_withdraw(struct rig *rig, int number); /* requests are numbered from 0 */
void rig_put(struct rig *rig, enum pr_kind kind, const json_t *object);
void rig_put_pod(struct rig *rig, int number);
void rig_remove_pod(struct rig *rig, int number);

/* Binds a pod like RIG_CONSUMER, of which four fit a node, that consumes the latest request. */
void rig_put_consumer(struct rig *rig, int number, const char *node);

/* Runs the engine, and stores its writes, until it has nothing to do. */
void rig_settle(struct rig *rig);

/* Frees `text`. Exits if it is not YAML. */
json_t *rig_parse(char *text);

#endif
