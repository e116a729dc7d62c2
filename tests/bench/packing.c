/* Books a manifest's requests in order, as provreq packs them and by first fit, and prints how
 * much each way grants. The manifest is a JSON List, as `tests/live/load.py --export` prints.
 * The weights were chosen on the trace that its --trace reads, which flatters them there. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "fit/fit.h"
#include "model/internal.h"

#define GPU "nvidia.com/gpu"

struct tally {
    int requests, granted;
    int64_t pods, gpus;
};

static _Noreturn void give_up(const char *message)
{
    (void)fprintf(stderr, "packing: %s\n", message);
    exit(2);
}

static enum pr_kind kind_of(const json_t *object)
{
    return pr_kind_named(pr_json_text_or(object, "apiVersion", ""),
                         pr_json_text_or(object, "kind", ""));
}

static void book(struct pr_cluster *cluster, const struct pr_job *job, struct tally *tally)
{
    struct pr_placement placement = { 0 };
    bool granted = pr_fit_place(cluster, job, &placement);

    tally->requests++;
    tally->granted += granted;
    for (size_t i = 0; granted && i < placement.assignment_count; i++) {
        const struct pr_assignment *assignment = &placement.assignments[i];
        const struct pr_footprint *pod = job->sets[assignment->set].pod_info->footprint;

        pr_cluster_hold(cluster,
                        pr_cluster_pin_node(cluster, pr_node_name(cluster, assignment->node)), pod,
                        assignment->count);
        tally->pods += assignment->count;
        tally->gpus += assignment->count * pr_footprint_request(pod, GPU);
    }
    pr_placement_free(&placement);
}

static void decide(struct pr_cluster *cluster, const json_t *request, const int32_t *ranks,
                   struct tally *tally)
{
    const json_t *asked = pr_json_at(request, "spec.podSets");
    struct pr_pod_info *pod_infos[PR_MAX_POD_SETS] = { 0 };
    struct pr_pod_set sets[PR_MAX_POD_SETS];
    struct pr_job job = { .sets = sets, .set_count = json_array_size(asked), .ranks = ranks };
    struct pr_error err;

    if (job.set_count > PR_MAX_POD_SETS)
        give_up("a request has too many pod sets");
    job.candidates = pr_cluster_ready_nodes(cluster);
    for (size_t i = 0; i < job.set_count; i++) {
        const char *name = pr_json_text_or(json_array_get(asked, i), "podTemplateRef.name", "");

        if (pr_pod_info_as_admitted(
                cluster, pr_json_text_or(request, "metadata.namespace", "default"), name,
                &(struct pr_admission){ 0 }, &pod_infos[i], &err) != PR_POD_INFO_OK)
            give_up(err.text);
        sets[i] = (struct pr_pod_set){ .name = name,
                                       .pod_info = pod_infos[i],
                                       .count = pr_json_integer_or(json_array_get(asked, i),
                                                                   "count", 0) };
    }
    book(cluster, &job, tally);
    for (size_t i = 0; i < job.set_count; i++)
        pr_pod_info_destroy(pod_infos[i]);
}

static int count_whole_gpu_nodes(const struct pr_cluster *cluster)
{
    int whole = 0;

    PR_BITMAP_EACH (node, pr_cluster_ready_nodes(cluster)) {
        struct pr_room room = pr_node_room(cluster, node, GPU);

        whole += room.allocatable && !room.used && !room.held;
    }
    return whole;
}

static void run(const json_t *items, const char *title, bool first_fit)
{
    struct pr_cluster *cluster = pr_cluster_create(NULL);
    struct tally tally = { 0 };
    int32_t *ranks = NULL;
    struct pr_error err;

    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);

        if (kind_of(item) == PR_KIND_POD && !pr_json_text(item, "metadata.uid"))
            pr_json_set(pr_json_at(item, "metadata"), "uid", json_sprintf("pod-%zu", i));
        if (kind_of(item) != PR_KIND_COUNT && !pr_kind_info(kind_of(item))->is_request &&
            pr_cluster_put(cluster, kind_of(item), item, &err))
            give_up(err.text);
    }
    if (first_fit)
        ranks = pr_copy_array(pr_cluster_name_ranks(cluster), cluster->node_limit, sizeof *ranks);
    for (size_t i = 0; i < json_array_size(items); i++)
        if (kind_of(json_array_get(items, i)) == PR_KIND_REQUEST)
            decide(cluster, json_array_get(items, i), ranks, &tally);
    printf("%-10s %8d %8d %8" PRId64 " %8" PRId64 " %16d\n", title, tally.requests, tally.granted,
           tally.pods, tally.gpus, count_whole_gpu_nodes(cluster));
    free(ranks);
    pr_cluster_destroy(cluster);
}

int main(int argc, char **argv)
{
    json_error_t err;
    json_t *manifest;

    pr_alloc_init();
    if (argc != 2)
        give_up("usage: packing MANIFEST.json");
    manifest = json_load_file(argv[1], 0, &err);
    if (!manifest)
        give_up(err.text);
    printf("%-10s %8s %8s %8s %8s %16s\n", "", "requests", "granted", "pods", "GPUs",
           "whole GPU nodes");
    run(pr_json_at(manifest, "items"), "provreq", false);
    run(pr_json_at(manifest, "items"), "first fit", true);
    json_decref(manifest);
    return 0;
}
