/* The engine alone: how its time and memory grow with the cluster, what pod churn costs while many
 * requests wait, and what it costs to consume a booking. Usage: engine PLUGIN_DIR */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define POD(cpu, gpus)                                                                             \
    "containers: [{name: c, resources: {limits: {cpu: " cpu ", memory: 8Gi, x.io/gpu: " gpus "}}}" \
    "],"
#define DEADLINE "activeDeadlineSeconds: 7200"
#define OWN_PODS "labelSelector: {matchLabels: {app: job}}"
#define POD_TERM(kind, key, pods)                                                                  \
    "affinity: {" kind ": {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " key    \
    ", " pods "}]}}"

enum {
    LARGEST = 50000,
    REQUESTS = 100,
    PODS_ASKED = 8,
    CHURN_NODES = 5000,
    WAITING = 10000,
    CHURN = 2000,
    CONSUMERS = 1600,
    EVENT_GAP = 5, /* ms. All of them pass before the first retry by time. */
};

static const struct {
    const char *title, *spec;
} kinds[] = {
    { "plain", POD("4", "1") },
    { "affinity", POD("4", "1") POD_TERM("podAntiAffinity", RIG_HOST, OWN_PODS) },
    { "spread", POD("4", "1") "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1,"
                              " whenUnsatisfiable: DoNotSchedule, " OWN_PODS "}]" },
};

static double heap_mib(void)
{
    struct mallinfo2 heap = mallinfo2();

    return (double)(heap.uordblks + heap.hblkhd) / (1 << 20);
}

static double lap(struct rig *rig)
{
    double micros = rig->micros;

    rig->micros = 0;
    return micros;
}

static void expect_grants(const struct rig *rig, int grants)
{
    if (rig->grants != grants) {
        (void)fprintf(stderr, "engine: %d requests were granted, not %d\n", rig->grants, grants);
        exit(1);
    }
}

static void measure_size(const char *plugin_dir, int nodes)
{
    double before = heap_mib(), verdicts[PR_COUNT(kinds)];
    int loads = LARGEST / nodes; /* so that each size is timed for about as long */
    struct rig rig;

    rig_start(&rig, plugin_dir, nodes);
    double heap = heap_mib() - before, loading = lap(&rig);
    for (size_t k = 0; k < PR_COUNT(kinds); k++) {
        for (int i = 0; i < REQUESTS; i++) {
            rig_ask(&rig, kinds[k].spec, PODS_ASKED);
            rig_settle(&rig);
        }
        verdicts[k] = lap(&rig) / REQUESTS;
    }
    expect_grants(&rig, rig.requests);
    rig_stop(&rig);
    for (int i = 1; i < loads; i++) {
        rig_start(&rig, plugin_dir, nodes);
        loading += lap(&rig);
        rig_stop(&rig);
    }
    printf("%6d %8d %9.1f %8.0f", nodes, nodes * RIG_PODS_PER_NODE, heap, loading / loads / 1e3);
    for (size_t k = 0; k < PR_COUNT(kinds); k++)
        printf(" %12.0f", verdicts[k]);
    printf("\n");
}

/* In a process of its own, so that it finds no memory that another size has left. */
static void measure_size_apart(const char *plugin_dir, int nodes)
{
    pid_t child = fflush(stdout) == 0 ? fork() : -1;
    int status = 0;

    if (child == 0) {
        measure_size(plugin_dir, nodes);
        exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
        (void)fprintf(stderr, "engine: %d nodes could not be measured\n", nodes);
        exit(1);
    }
}

/* The engine runs after every single event, which is its worst case. */
static void after_event(struct rig *rig)
{
    rig->elapsed += EVENT_GAP;
    rig_settle(rig);
}

static void measure_churn(struct rig *rig, const char *title)
{
    (void)lap(rig);
    for (int i = 0; i < CHURN; i++) {
        rig_put_pod(rig, i);
        after_event(rig);
    }
    printf("%-34s %16.1f", title, lap(rig) / CHURN);
    for (int i = 0; i < CHURN; i++) {
        rig_remove_pod(rig, i);
        after_event(rig);
        rig_put_pod(rig, i);
        after_event(rig);
    }
    printf(" %14.1f\n", lap(rig) / (2 * CHURN));
}

struct wait {
    const char *spec;
    int count;
};

static void measure_waiting(const char *plugin_dir, const char *title, const struct wait *waits,
                            size_t kind_count, bool starving)
{
    struct rig rig;

    rig_start_with(&rig, plugin_dir, CHURN_NODES, starving ? 1 : 30 * PR_MINUTE);
    rig_ask(&rig, starving ? POD("1", "8") DEADLINE : POD("1", "8"), CHURN_NODES);
    for (size_t i = 0; kind_count && i < WAITING; i++)
        rig_ask(&rig, waits[i % kind_count].spec, waits[i % kind_count].count);
    rig.elapsed += starving;
    rig_settle(&rig);
    measure_churn(&rig, title);
    expect_grants(&rig, 1);
    rig_stop(&rig);
}

static void measure_steady_state(const char *plugin_dir)
{
    /* Short of GPUs; of cores on every node; and of cores over the whole cluster. */
    static const struct wait for_room[] = {
        { POD("4", "8"), 2 },
        { POD("60", "0"), 1 },
        { POD("2", "0"), 1000000 },
    };
    /* For a pod that is not there; and for more zones than there are. */
    static const struct wait for_rules[] = {
        { POD("2", "0")
              POD_TERM("podAffinity", RIG_HOST, "labelSelector: {matchLabels: {app: db}}"),
          2 },
        { POD("2", "0") POD_TERM("podAntiAffinity", "zone", OWN_PODS), 8 },
    };

    printf("\n%-34s %16s %14s\n", "us a pod event, on 5,000 nodes", "changes nothing",
           "comes or goes");
    measure_waiting(plugin_dir, "no request waits", NULL, 0, false);
    measure_waiting(plugin_dir, "10,000 wait for resources", for_room, PR_COUNT(for_room), false);
    measure_waiting(plugin_dir, "the same, starving, with estimates", for_room, PR_COUNT(for_room),
                    true);
    measure_waiting(plugin_dir, "10,000 wait on pod affinity", for_rules, PR_COUNT(for_rules),
                    false);
}

/* The booking fills half of the nodes. Its pods come one by one, to these or to the others. */
static void measure_consumption(const char *plugin_dir, int pods, bool on_place)
{
    int nodes = pods / 2, bound = 0;
    struct pr_bitmap targets = { 0 };
    struct rig rig;

    rig_start(&rig, plugin_dir, nodes);
    rig_ask(&rig, RIG_CONSUMER, pods);
    rig_settle(&rig);
    expect_grants(&rig, 1);
    const struct pr_cluster *cluster = pr_engine_cluster(rig.engine);

    pr_bitmap_copy(&targets, pr_cluster_nodes(cluster));
    (on_place ? pr_bitmap_and
              : pr_bitmap_and_not)(&targets, pr_ledger_booked_nodes(pr_engine_ledger(rig.engine)));
    (void)lap(&rig);
    rig.writes = 0;
    PR_BITMAP_EACH (node, &targets) {
        for (int i = 0; i < 4; i++) {
            rig_put_consumer(&rig, bound++, pr_node_name(cluster, node));
            after_event(&rig);
        }
    }
    if (pr_ledger_first(pr_engine_ledger(rig.engine))) {
        (void)fprintf(stderr, "engine: %d pods did not consume a booking of %d\n", bound, pods);
        exit(1);
    }
    printf(" %12.1f %7d", lap(&rig) / 1e3, rig.writes);
    pr_bitmap_free(&targets);
    rig_stop(&rig);
}

static void measure_consumptions(const char *plugin_dir)
{
    printf("\n%-20s %12s %7s %12s %7s\n", "consuming a booking", "on places ms", "writes",
           "elsewhere ms", "writes");
    for (int pods = CONSUMERS; pods <= 10 * CONSUMERS; pods *= 10) {
        printf("%15d pods", pods);
        measure_consumption(plugin_dir, pods, true);
        measure_consumption(plugin_dir, pods, false);
        printf("\n");
    }
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        (void)fputs("usage: engine PLUGIN_DIR\n", stderr);
        return 2;
    }
    pr_alloc_init();
    printf("%6s %8s %9s %8s", "nodes", "pods", "heap MiB", "load ms");
    for (size_t k = 0; k < PR_COUNT(kinds); k++)
        printf(" %9s us", kinds[k].title);
    printf("\n");
    for (int nodes = 500; nodes <= LARGEST; nodes *= 10)
        measure_size_apart(argv[1], nodes);
    measure_steady_state(argv[1]);
    measure_consumptions(argv[1]);
    return 0;
}
