/* The processor time of a filter call over 5,000 node names, from its bytes to those of its answer,
 * beside what jansson takes only to parse it. Run it in the build folder, where the plugins are. */
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "holds/extender/holds.h"
#include "http/filter_call.h"
#include "os/clock.h"
#include "sim/simulation.h"
#include "stopwatch.h"

#define NODE_NAME "ip-10-0-%04d.compute.internal"
#define CLASS "check-capacity."

enum {
    NODES = 5000,
    JOBS = 500,
    RESERVATIONS = 500,
    RUNS = 201,
};

static const struct pod {
    const char *title, *cpu, *request, *owner;
} pods[] = {
    { "non-owner, fits beside the holds", "1", NULL, "none" },
    { "non-owner, fits on no node", "7", NULL, "none" },
    { "consumer of a request", "6", "job-7", "none" },
    { "owner of a Reservation", "6", NULL, "r-7" },
};

static void need(bool done, const struct pr_error *err)
{
    if (done)
        return;
    (void)fprintf(stderr, "%s\n", err->text);
    exit(1);
}

static json_t *pod_spec(const char *cpu)
{
    return json_pack("{s[{ss s{s{ss ss}}}]}", "containers", "name", "main", "resources", "requests",
                     "cpu", cpu, "memory", "1Gi");
}

static void add(struct pr_simulation *simulation, enum pr_kind kind, char *name, json_t *object)
{
    struct pr_error err;

    pr_json_set(object, "metadata", json_pack("{ss}", "name", name));
    if (pr_kind_info(kind)->namespaced)
        pr_json_set_text(json_object_get(object, "metadata"), "namespace", "default");
    need(pr_simulation_add(simulation, kind, object, &err) == 0, &err);
    json_decref(object);
    free(name);
}

/* Each node has 8 CPUs, and 6 of them are booked. */
static void populate(struct pr_simulation *simulation)
{
    for (int i = 0; i < NODES; i++)
        add(simulation, PR_KIND_NODE, pr_format(NODE_NAME, i),
            json_pack("{s{s{ss ss ss} s[{ss ss}]}}", "status", "allocatable", "cpu", "8", "memory",
                      "32Gi", "pods", "110", "conditions", "type", "Ready", "status", "True"));
    add(simulation, PR_KIND_POD_TEMPLATE, pr_strdup("worker"),
        json_pack("{s{so}}", "template", "spec", pod_spec("6")));
    for (int i = 0; i < JOBS; i++)
        add(simulation, PR_KIND_REQUEST, pr_format("job-%d", i),
            json_pack("{s{ss s[{s{ss} si}]}}", "spec", "provisioningClassName", CLASS, "podSets",
                      "podTemplateRef", "name", "worker", "count", (NODES - RESERVATIONS) / JOBS));
    for (int i = 0; i < RESERVATIONS; i++) {
        char *name = pr_format("r-%d", i);

        add(simulation, PR_KIND_RESERVATION, name,
            json_pack("{s{s{so} s[{s{s{ss}}}]}}", "spec", "template", "spec", pod_spec("6"),
                      "owners", "labelSelector", "matchLabels", "owner", name));
    }
}

static struct pr_buffer body_for(const struct pod *pod)
{
    json_t *object = json_pack("{s{ss ss ss s{ss} s{ss*}} so}", "metadata", "name", "p", "uid", "p",
                               "namespace", "default", "labels", "owner", pod->owner, "annotations",
                               "autoscaling.x-k8s.io/consume-provisioning-request", pod->request,
                               "spec", pod_spec(pod->cpu));
    char *text = pr_json_dump(object);
    struct pr_buffer body = { 0 };

    pr_buffer_printf(&body, "{\"Pod\":%s,\"Nodes\":null,\"NodeNames\":[", text);
    for (int i = 0; i < NODES; i++)
        pr_buffer_printf(&body, "%s\"" NODE_NAME "\"", i ? "," : "", i);
    pr_buffer_puts(&body, "]}");
    free(text);
    json_decref(object);
    return body;
}

static size_t filter(struct pr_holds *holds, const struct pr_buffer *body)
{
    struct pr_buffer answer = { 0 };
    struct pr_filter_call call;
    struct pr_error err;

    need(pr_filter_call_read(body->data, body->length, &call, &err) == 0, &err);
    const char **why = pr_alloc_array(call.count, sizeof *why);

    need(pr_holds_filter(holds, call.pod, call.names, call.count, why, &err) == 0, &err);
    size_t passing = pr_filter_call_answer(&call, why, &answer);

    free(why);
    pr_buffer_free(&answer);
    pr_filter_call_clear(&call);
    return passing;
}

static int compare_times(const void *left, const void *right)
{
    const double *a = left, *b = right;

    return (*a > *b) - (*a < *b);
}

static double median_ms(double *micros)
{
    size_t middle = RUNS / 2;

    qsort(micros, RUNS, sizeof *micros, compare_times);
    return micros[middle] / 1000;
}

static void measure(struct pr_holds *holds, const struct pod *pod)
{
    struct pr_buffer body = body_for(pod);
    double ours[RUNS], tree[RUNS];
    size_t passing = 0;

    for (size_t run = 0; run < RUNS; run++) {
        double began = cpu_micros();

        passing = filter(holds, &body);
        ours[run] = cpu_micros() - began;
    }
    for (size_t run = 0; run < RUNS; run++) {
        double began = cpu_micros();

        json_decref(json_loadb(body.data, body.length, 0, NULL));
        tree[run] = cpu_micros() - began;
    }
    (void)printf("%-32s %6zu %9.3f %9.3f %6.2f\n", pod->title, passing, median_ms(ours),
                 median_ms(tree), median_ms(ours) / median_ms(tree));
    pr_buffer_free(&body);
}

int main(void)
{
    struct pr_class_settings class = { .prefix = CLASS,
                                       .plugin = "check-capacity",
                                       .origin = "benchmark",
                                       .booking_time = PR_HOUR,
                                       .max_booking_time = PR_HOUR,
                                       .hold = true };
    struct pr_error err;

    pr_alloc_init();
    struct pr_classes *classes = pr_classes_load(&class, 1, "plugins/.libs", &err);

    need(classes, &err);
    struct pr_simulation *simulation = pr_simulation_create(&(struct pr_simulation_settings){
        .engine = { .classes = classes, .serve_reservations = true, .reservation_class = CLASS },
        .now = pr_clock_now().wall });
    struct pr_engine *engine = pr_simulation_engine(simulation);
    struct pr_holds *holds = pr_holds_create(engine, "provreq-system");

    populate(simulation);
    need(pr_simulation_start(simulation, true, &err) == 0, &err);
    (void)printf(
        "%d nodes, %zu with holds of %d requests and %d Reservations\n%-32s %6s %9s %9s %6s\n",
        NODES, pr_bitmap_count(pr_ledger_booked_nodes(pr_engine_ledger(engine))), JOBS,
        RESERVATIONS, "pod", "pass", "call ms", "parse ms", "ratio");
    for (size_t i = 0; i < PR_COUNT(pods); i++)
        measure(holds, &pods[i]);
    pr_simulation_destroy(simulation);
    pr_classes_destroy(classes);
    return 0;
}
