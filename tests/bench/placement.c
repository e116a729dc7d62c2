/* What one placement costs on 5,000 nodes with 150,000 pods, each beside the plainest request. */
#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "fit/fit.h"
#include "manifests.h"
#include "stopwatch.h"

#define HOST "kubernetes.io/hostname"
#define GPUS "containers: [{name: c, resources: {limits: {cpu: 4, memory: 8Gi, x.io/gpu: 1}}}],"
#define TINY "containers: [{name: c}],"
#define OWN_PODS "labelSelector: {matchLabels: {app: job}}"
#define SPREAD(key)                                                                                \
    "{topologyKey: " key ", maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " OWN_PODS "}"
#define SPREADS(list) "topologySpreadConstraints: [" list "],"
#define TERM(kind, key)                                                                            \
    "affinity: {" kind ": {requiredDuringSchedulingIgnoredDuringExecution: "                       \
    "[{topologyKey: " key ", " OWN_PODS "}]}},"

enum {
    NODES = 5000,
    PODS = 150000,
    APPS = 997,
    RUNS = 15,
};

static const struct request {
    const char *title;
    int64_t count;
    const char *spec;
    const char *topology_key;
} requests[] = {
    { "plain", 2, GPUS, NULL },
    { "plain", 1000, GPUS, NULL },
    { "plain, refused", 2000000000, GPUS, NULL },
    { "plain", 2000000000, TINY, NULL },
    { "node selector", 2, GPUS "nodeSelector: {rack: r7}", NULL },
    { "topologyKey: rack", 16, GPUS, "rack" },
    { "topologyKey: hostname", 4, GPUS, HOST },
    { "affinity by rack", 100, GPUS TERM("podAffinity", "rack"), NULL },
    { "anti-affinity and spread", 1000, GPUS TERM("podAntiAffinity", HOST) SPREADS(SPREAD("zone")),
      NULL },
    { "one spread", 2, TINY SPREADS(SPREAD("zone")), NULL },
    { "one spread", 2000000000, TINY SPREADS(SPREAD("zone")), NULL },
    { "two spreads", 1000, GPUS SPREADS(SPREAD("zone") "," SPREAD(HOST)), NULL },
    { "two spreads", 2000000000, TINY SPREADS(SPREAD("zone") "," SPREAD(HOST)), NULL },
    { "two spreads, refused", 2000000000, GPUS SPREADS(SPREAD("zone") "," SPREAD(HOST)), NULL },
    { "three spreads", 1000, GPUS SPREADS(SPREAD("zone") "," SPREAD("rack") "," SPREAD(HOST)),
      NULL },
};

static void populate(struct pr_cluster *cluster)
{
    for (int i = 0; i < NODES; i++)
        put(cluster, PR_KIND_NODE,
            pr_format("{metadata: {name: n%04d, labels: {" HOST ": n%04d, zone: z%d, rack: r%d}},"
                      " status: {allocatable: {cpu: %d, memory: 512Gi, x.io/gpu: 8, pods: 1G},"
                      " conditions: [{type: Ready, status: 'True'}]}}",
                      i, i, i % 4, i % 100, 64 + 32 * (i % 3)));
    for (int i = 0; i < PODS; i++)
        put(cluster, PR_KIND_POD,
            pr_format("{metadata: {name: p%d, uid: u%d, namespace: default, labels: {app: a%d}},"
                      " spec: {nodeName: n%04d, containers: [{name: c, resources: {requests:"
                      " {cpu: %dm, memory: 1Gi, x.io/gpu: %d}}}]}}",
                      i, i, i % APPS, i % NODES, 100 + i % APPS, i % APPS < 100));
}

/* The best of several runs. A refusal includes its explanation. */
static double measure(struct pr_cluster *cluster, const struct request *request, int64_t *placed)
{
    json_t *pod = parse(pr_format("{metadata: {labels: {app: job}}, spec: {%s}}", request->spec));
    struct pr_placement placement = { 0 };
    struct pr_refusal refusal = { 0 };
    struct pr_pod_info *pod_info;
    struct pr_error err;
    double best = 0;

    if (pr_pod_info_of_spec(cluster, "default", pod, &pod_info, &err) != PR_POD_INFO_OK)
        give_up(&err);
    struct pr_pod_set set = { .name = "job", .pod_info = pod_info, .count = request->count };
    struct pr_job job = { .sets = &set, .set_count = 1, .topology_key = request->topology_key };

    job.candidates = pr_cluster_ready_nodes(cluster);
    for (int run = 0; run < RUNS; run++) {
        double start = cpu_micros(), took;

        if (!pr_fit_place(cluster, &job, &placement))
            pr_fit_explain(cluster, &job, &placement, &refusal);
        took = cpu_micros() - start;
        best = run ? PR_MIN(best, took) : took;
    }
    *placed = placement.placed[0];
    pr_refusal_free(&refusal);
    pr_placement_free(&placement);
    pr_pod_info_destroy(pod_info);
    json_decref(pod);
    return best;
}

int main(void)
{
    struct pr_cluster *cluster;
    double plain = 0;

    pr_alloc_init();
    cluster = pr_cluster_create(NULL);
    populate(cluster);
    printf("%-26s %11s %11s %13s %8s\n", "request", "pods", "placed", "microseconds", "ratio");
    for (size_t i = 0; i < PR_COUNT(requests); i++) {
        int64_t placed;
        double took = measure(cluster, &requests[i], &placed);

        plain = i ? plain : took;
        printf("%-26s %11" PRId64 " %11" PRId64 " %13.0f %8.1f\n", requests[i].title,
               requests[i].count, placed, took, took / plain);
    }
    pr_cluster_destroy(cluster);
    return 0;
}
