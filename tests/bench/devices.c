/* What devices cost on 5,000 nodes with 8 each, half of them in use: memory, and a verdict's CPU.
 */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#include "fit/fit.h"
#include "manifests.h"
#include "stopwatch.h"

#define DRIVER "gpu.nvidia.com"
#define ATTRIBUTE(name) "device.attributes['" DRIVER "']." name
#define GPUS(fields) "{name: gpu, exactly: {deviceClassName: gpu, " fields "}}"
#define SELECT(expression) "selectors: [{cel: {expression: \"" expression "\"}}]"

enum {
    NODES = 5000,
    DEVICES = 8,
    RUNS = 15,
};

static const struct request {
    const char *title;
    int64_t count;
    const char *devices; /* of its claim; NULL for none */
} requests[] = {
    { "no devices", 8, NULL },
    { "1 device", 8, "requests: [" GPUS("count: 1") "]" },
    { "8 devices", 8, "requests: [" GPUS("count: 8") "]" },
    { "1 by product name", 8,
      "requests: [" GPUS(SELECT(ATTRIBUTE("productName") ".lowerAscii().matches('h100')")) "]" },
    { "1 by uuid", 8, "requests: [" GPUS(SELECT(ATTRIBUTE("uuid") ".endsWith('7')")) "]" },
    { "2 on one PCIe root", 8,
      "requests: [" GPUS(
          "count: 2") "], "
                      "constraints: [{matchAttribute: resource.kubernetes.io/pcieRoot}]" },
    { "1 device", 1000, "requests: [" GPUS("count: 1") "]" },
    { "1 device, refused", 30000, "requests: [" GPUS("count: 1") "]" },
};

/* A third of the nodes are full, a third half full and a third empty. */
static int devices_in_use(int node)
{
    return node % 3 * DEVICES / 2;
}

static void add_nodes_and_pods(struct pr_cluster *cluster)
{
    for (int node = 0; node < NODES; node++) {
        put(cluster, PR_KIND_NODE,
            pr_format("{metadata: {name: n%04d}, status: {allocatable: {cpu: 96, memory: 1Ti, "
                      "pods: 110}}}",
                      node));
        for (int i = 0; i < devices_in_use(node); i++)
            put(cluster, PR_KIND_POD,
                pr_format("{metadata: {name: p, uid: %08d-0000-4000-8000-%012d}, spec: {nodeName: "
                          "n%04d, containers: [{name: c, resources: {requests: {cpu: 4}}}]}}",
                          node, i, node));
    }
}

/* With the attributes that NVIDIA's driver publishes. */
static void add_slice(struct pr_cluster *cluster, int node)
{
    struct pr_buffer text = { 0 };

    pr_buffer_printf(&text,
                     "{metadata: {name: n%04d-" DRIVER "-x7k2p}, spec: {driver: " DRIVER
                     ", nodeName: "
                     "n%04d, pool: {name: n%04d, generation: 1, resourceSliceCount: 1}, devices: [",
                     node, node, node);
    for (int i = 0; i < DEVICES; i++)
        pr_buffer_printf(
            &text,
            "{name: gpu-%d, capacity: {memory: {value: 80Gi}}, attributes: {type: {string: gpu}, "
            "uuid: {string: GPU-%08d-0000-4000-8000-%012d}, brand: {string: Nvidia}, "
            "productName: {string: NVIDIA %s 80GB}, architecture: {string: Hopper}, "
            "cudaComputeCapability: {version: 9.0.0}, driverVersion: {version: 580.1.2}, "
            "cudaDriverVersion: {version: 13.0.0}, "
            "resource.kubernetes.io/pciBusID: {string: '0000:%02d:00.0'}, "
            "resource.kubernetes.io/pcieRoot: {string: 'pci0000:%02d'}}},",
            i, node, i, node % 4 ? "A100" : "H100", i, i / 2);
    pr_buffer_puts(&text, "]}}");
    put(cluster, PR_KIND_RESOURCE_SLICE, pr_buffer_take(&text));
}

static void add_devices(struct pr_cluster *cluster)
{
    put(cluster, PR_KIND_DEVICE_CLASS,
        pr_strdup("{metadata: {name: gpu}, spec: {" SELECT(
            "device.driver == '" DRIVER "' && " ATTRIBUTE("type") " == 'gpu'") "}}"));
    for (int node = 0; node < NODES; node++) {
        add_slice(cluster, node);
        for (int i = 0; i < devices_in_use(node); i++)
            put(cluster, PR_KIND_RESOURCE_CLAIM,
                pr_format(
                    "{metadata: {name: train-%04d-%d-gpu-x7k2p, ownerReferences: [{kind: Pod, "
                    "uid: %08d-0000-4000-8000-%012d}]}, spec: {devices: {requests: [" GPUS(
                        "count: 1") "]}}, "
                                    "status: {reservedFor: [{resource: pods}], allocation: "
                                    "{devices: {results: [{request: gpu, "
                                    "driver: " DRIVER ", pool: n%04d, device: gpu-%d}]}, "
                                    "nodeSelector: {nodeSelectorTerms: "
                                    "[{matchFields: [{key: metadata.name, operator: In, values: "
                                    "[n%04d]}]}]}}}}",
                    node, i, node, i, node, i, node));
    }
}

/* The first run evaluates selectors that are new. A refusal includes its explanation. */
static void measure(struct pr_cluster *cluster, const struct request *request, double *plain)
{
    json_t *pod =
        parse(pr_format("{spec: {containers: [{name: c, resources: {requests: {cpu: 4}}}], "
                        "resourceClaims: [%s]}}",
                        request->devices ? "{name: c, resourceClaimTemplateName: t}" : ""));
    struct pr_placement placement = { 0 };
    struct pr_refusal refusal = { 0 };
    struct pr_pod_info *pod_info;
    struct pr_error err;
    double first = 0, best = 0;

    if (request->devices)
        put(cluster, PR_KIND_CLAIM_TEMPLATE,
            pr_format("{metadata: {name: t}, spec: {spec: {devices: {%s}}}}", request->devices));
    if (pr_pod_info_of_spec(cluster, "default", pod, &pod_info, &err) != PR_POD_INFO_OK)
        give_up(&err);
    struct pr_pod_set set = { .name = "job", .pod_info = pod_info, .count = request->count };
    struct pr_job job = { .sets = &set,
                          .set_count = 1,
                          .candidates = pr_cluster_ready_nodes(cluster) };

    for (int run = 0; run < RUNS; run++) {
        double start = cpu_micros();

        if (!pr_fit_place(cluster, &job, &placement))
            pr_fit_explain(cluster, &job, &placement, &refusal);
        double took = cpu_micros() - start;

        first = run ? first : took;
        best = run ? PR_MIN(best, took) : took;
    }
    *plain = request->devices ? *plain : best;
    printf("%-20s %6" PRId64 " %7" PRId64 " %13.0f %8.1f %11.0f\n", request->title, request->count,
           placement.placed[0], best, best / *plain, first);
    pr_refusal_free(&refusal);
    pr_placement_free(&placement);
    pr_pod_info_destroy(pod_info);
    json_decref(pod);
}

static double heap_mebibytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return (double)(heap.arena + heap.hblkhd) / (1 << 20);
}

int main(void)
{
    pr_alloc_init();
    struct pr_cluster *cluster = pr_cluster_create(NULL);
    double plain = 0;

    add_nodes_and_pods(cluster);
    double before = heap_mebibytes();

    add_devices(cluster);
    printf("%d devices and their claims add %.1f MiB of heap\n", NODES * DEVICES,
           heap_mebibytes() - before);
    printf("%-20s %6s %7s %13s %8s %11s\n", "each pod claims", "pods", "placed", "microseconds",
           "ratio", "first time");
    for (size_t i = 0; i < PR_COUNT(requests); i++)
        measure(cluster, &requests[i], &plain);
    pr_cluster_destroy(cluster);
    return 0;
}
