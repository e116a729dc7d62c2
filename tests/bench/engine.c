/* The engine alone: how its time and memory grow with the cluster, and what pod churn costs while
 * many requests wait. Usage: engine PLUGIN_DIR */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "rig.h"

#define POD(cpu, gpus)                                                                             \
    "containers: [{name: c, resources: {limits: {cpu: " cpu ", memory: 8Gi, x.io/gpu: " gpus "}}}" \
    "],"
#define OWN_PODS "labelSelector: {matchLabels: {app: job}}"

enum {
    LARGEST = 50000,
    REQUESTS = 100,
    PODS_ASKED = 8,
    CHURN_NODES = 5000,
    WAITING = 10000,
    CHURN = 2000,
};

static const struct {
    const char *title, *spec;
} kinds[] = {
    { "plain", POD("4", "1") },
    { "affinity",
      POD("4", "1") "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:"
                    " [{topologyKey: " RIG_HOST ", " OWN_PODS "}]}}" },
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
    double before = heap_mib();
    struct rig rig;

    rig_start(&rig, plugin_dir, nodes);
    printf("%6d %8d %9.1f %8.0f", nodes, nodes * RIG_PODS_PER_NODE, heap_mib() - before,
           lap(&rig) / 1e3);
    for (size_t k = 0; k < PR_COUNT(kinds); k++) {
        for (int i = 0; i < REQUESTS; i++) {
            rig_ask(&rig, kinds[k].spec, PODS_ASKED);
            rig_settle(&rig);
        }
        printf(" %12.0f", lap(&rig) / REQUESTS);
    }
    printf("\n");
    expect_grants(&rig, rig.requests);
    rig_stop(&rig);
}

/* The engine runs after every single event, which is its worst case. */
static void measure_churn(struct rig *rig, double *update, double *event)
{
    (void)lap(rig);
    for (int i = 0; i < CHURN; i++) {
        rig_put_pod(rig, i);
        rig_settle(rig);
    }
    *update = lap(rig) / CHURN;
    for (int i = 0; i < CHURN; i++) {
        rig_remove_pod(rig, i);
        rig_settle(rig);
        rig_put_pod(rig, i);
        rig_settle(rig);
    }
    *event = lap(rig) / (2 * CHURN);
}

static void measure_waiting(const char *plugin_dir)
{
    /* Short of GPUs; of cores on every node; and of cores over the whole cluster. */
    static const struct {
        const char *spec;
        int count;
    } waits[] = { { POD("4", "8"), 2 }, { POD("60", "0"), 1 }, { POD("2", "0"), 1000000 } };
    double update[2], event[2];
    struct rig rig;

    rig_start(&rig, plugin_dir, CHURN_NODES);
    rig_ask(&rig, POD("1", "8"), CHURN_NODES);
    rig_settle(&rig);
    measure_churn(&rig, &update[0], &event[0]);
    for (size_t i = 0; i < WAITING; i++)
        rig_ask(&rig, waits[i % PR_COUNT(waits)].spec, waits[i % PR_COUNT(waits)].count);
    rig_settle(&rig);
    measure_churn(&rig, &update[1], &event[1]);
    expect_grants(&rig, 1);
    printf("\n%-34s %12s %14s %6s\n", "us a pod event, on 5,000 nodes", "none waiting",
           "10,000 waiting", "ratio");
    printf("%-34s %12.1f %14.1f %6.1f\n", "an update that changes nothing", update[0], update[1],
           update[1] / update[0]);
    printf("%-34s %12.1f %14.1f %6.1f\n", "a pod comes or goes", event[0], event[1],
           event[1] / event[0]);
    rig_stop(&rig);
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
        measure_size(argv[1], nodes);
    measure_waiting(argv[1]);
    return 0;
}
