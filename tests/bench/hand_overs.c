/* The longest turn of the loop while placeholders hold a booking's room and hand it over. The
 * program plays the API server, the scheduler and the autoscaler.
 * Usage: hand_overs PLUGIN_DIR [PART_OF_A_TITLE] */
#include <event2/event.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "engine/internal.h"
#include "holds/placeholders/placeholders.h"
#include "loop.h"
#include "model/placeholder.h"
#include "stopwatch.h"
#include "supply/autoscaler.h"

#define POD(cpu) "containers: [{name: c, resources: {requests: {cpu: " cpu "}}}],"
#define OWN_PODS "labelSelector: {matchLabels: {app: job}}"
#define ALL_PODS "labelSelector: {matchExpressions: [{key: app, operator: Exists}]}"
#define OVER(key, skew, pods)                                                                      \
    "{topologyKey: " key ", maxSkew: " skew ", whenUnsatisfiable: DoNotSchedule, " pods "},"
#define SPREADS(skew, pods)                                                                        \
    "topologySpreadConstraints: [" OVER("zone", skew, pods) OVER(RIG_HOST, skew, pods) "],"
#define REPELS(key)                                                                                \
    "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: ["               \
    "{topologyKey: " key ", " OWN_PODS "}]}},"
#define CLAIM "resourceClaims: [{name: c, resourceClaimTemplateName: t}],"

enum {
    NODES = 5000,
    APPS = 997, /* as in the rig */
    NOT_FOUND = 404,
};

static const struct load {
    const char *title;
    const char *spec;
    int pods; /* of each set */
    int sets; /* 0 for 1 */
    int consumers;
    const char *added_rules; /* or NULL: the consumers have them, and their template does not */
    int distinct_rules;      /* likewise: see add_distinct_rules() */
    bool devices;
    bool distinct_pods; /* see loop_index_pods() */
    bool buys;          /* and the first node that comes has a taint */
} loads[] = {
    { "placeholders on 5,000 nodes", POD("40"), 5000, .consumers = 0 },
    { "400 consumers", POD("40"), 400, .consumers = 400 },
    { "4,000 consumers", POD("40"), 4000, .consumers = 4000 },
    { "400 consumers, 2 spreads", POD("40") SPREADS("1", OWN_PODS), 400, .consumers = 400 },
    { "4,000 consumers, 2 spreads", POD("40") SPREADS("1", OWN_PODS), 4000, .consumers = 4000 },
    { "400 consumers with device claims", POD("40") CLAIM, 400, .consumers = 400, .devices = true },
    { "4,000 consumers with device claims", POD("40") CLAIM, 4000, .consumers = 4000,
      .devices = true },
    { "8 with 128 rules of their own", POD("40"), 8, .consumers = 8, .distinct_rules = 128,
      .distinct_pods = true },
    { "400 that count 150,000 distinct pods", POD("1") SPREADS("100", ALL_PODS), 400,
      .consumers = 400, .distinct_pods = true },
    { "4 consumers that 4,000 places repel", POD("40"), 4000, .consumers = 4,
      .added_rules = REPELS("zone") },
    { "an order of 32 sets, with a misfit", POD("80") SPREADS("9000", ALL_PODS), 125, .sets = 32,
      .buys = true },
};

static struct loop loop;
static void (*store_status)(void *context, const struct pr_write *write);
static struct pr_write *writes; /* that await their answers */
static size_t write_count;
static json_t *unbound;  /* placeholders that wait for a new node */
static json_t *admitted; /* by node: the name of the consumer that may pass its guard */
static int bound_consumers;

static void count_time(double start)
{
    static double unspent;
    double took = cpu_micros() - start;

    loop.rig.micros += took;
    loop.longest_turn = PR_MAX(loop.longest_turn, took);
    pr_millis whole = (pr_millis)((unspent + took) / 1e3);

    loop.rig.elapsed += whole;
    unspent += took - 1e3 * (double)whole;
}

static void show(enum pr_kind kind, const json_t *object, bool gone)
{
    double start = cpu_micros();

    if (gone)
        pr_engine_remove(loop.rig.engine, kind, object);
    else if (pr_engine_put(loop.rig.engine, kind, object, NULL) != 0)
        abort();
    count_time(start);
}

/* Takes over the object. */
static void create(enum pr_kind kind, json_t *object)
{
    show(kind, pr_store_put(loop.rig.store, kind, object), false);
    json_decref(object);
}

static void remove_object(enum pr_kind kind, const char *name)
{
    json_t *object = pr_store_remove(loop.rig.store, kind, "default", name);

    if (object)
        show(kind, object, true);
    json_decref(object);
}

/* A pod's claim is named after it, and gets the first device of its node. */
static void allocate_claim(const json_t *pod, const char *node)
{
    const char *name = pr_json_text(pod, "metadata.name");

    if (!pr_json_at(pod, "spec.resourceClaims"))
        return;
    create(PR_KIND_RESOURCE_CLAIM,
           rig_parse(pr_format(
               "{metadata: {name: %s-0, namespace: default, ownerReferences: [{kind: Pod, name: %s,"
               " uid: '%s', controller: true}]}, spec: {devices: {requests: [{name: gpu, exactly:"
               " {deviceClassName: gpu}}]}}, status: {reservedFor: [{resource: pods, name: %s}],"
               " allocation: {devices: {results: [{request: gpu, driver: x.io, pool: p%ld,"
               " device: gpu-0}]}}}}",
               name, name, pr_json_text(pod, "metadata.uid"), name, strtol(node + 1, NULL, 10))));
}

static void bind_pod(const json_t *pod, const char *node)
{
    json_t *bound = json_deep_copy(pod);

    pr_json_set_text(json_object_get(bound, "spec"), "nodeName", node);
    create(PR_KIND_POD, bound);
}

/* The scheduler gives the room of a placeholder to the consumer that is admitted there. */
static void delete_pod(const json_t *pod)
{
    char *node = pr_strdup(pr_json_text_or(pod, "spec.nodeName", ""));
    char *claim = pr_format("%s-0", pr_json_text_or(pod, "metadata.name", ""));
    const char *consumer = json_string_value(json_object_get(admitted, node));

    remove_object(PR_KIND_POD, pr_json_text_or(pod, "metadata.name", ""));
    remove_object(PR_KIND_RESOURCE_CLAIM, claim);
    if (consumer) {
        pod = pr_store_get(loop.rig.store, PR_KIND_POD, "default", consumer);
        allocate_claim(pod, node);
        bind_pod(pod, node);
        bound_consumers++;
        (void)json_object_del(admitted, node);
    }
    free(claim);
    free(node);
}

static void take_write(void *context, const struct pr_write *write)
{
    if (!write->resource && write->kind == PR_KIND_REQUEST) {
        store_status(context, write);
        return;
    }
    struct pr_write *kept = &PR_APPEND(writes, write_count);

    *kept = *write;
    kept->name = pr_strdup(write->name ? write->name : "");
    json_incref(kept->body);
}

static void answer(const struct pr_write *write)
{
    json_t *pod = pr_store_get(loop.rig.store, PR_KIND_POD, "default", write->name);
    const char *pin = pr_json_annotation(write->body, "provreq.x-k8s.io/node");
    struct pr_write_reply reply = { PR_WRITE_DONE, 200, "", pod };
    double start = cpu_micros();

    if (write->resource && write->verb == PR_WRITE_GET)
        reply = (struct pr_write_reply){ PR_WRITE_STALE, NOT_FOUND, "", NULL };
    pr_engine_written(loop.rig.engine, write->done, write->ticket, &reply);
    count_time(start);
    if (write->resource)
        return;
    if (write->kind == PR_KIND_RESOURCE_CLAIM) {
        allocate_claim(pod, pr_json_text(pod, "spec.nodeName"));
    } else if (write->verb == PR_WRITE_CREATE && pin) {
        bind_pod(write->body, pin);
    } else if (write->verb == PR_WRITE_CREATE) {
        create(PR_KIND_POD, json_incref(write->body));
        pr_json_append(unbound, json_incref(write->body));
    } else if (write->verb == PR_WRITE_BIND) {
        bind_pod(pod, pr_json_text(write->body, "target.name"));
        bound_consumers++;
    } else if (write->verb == PR_WRITE_DELETE) {
        delete_pod(pod);
    } else if (write->verb == PR_WRITE_PATCH) {
        const json_t *guard = pr_store_get(loop.rig.store, PR_KIND_POD, "default",
                                           pr_json_label(write->body, "provreq.x-k8s.io/admit"));

        pr_json_set_text(admitted, pr_json_text(guard, "spec.nodeName"), write->name);
    }
}

/* Until nothing is due within `quiet`. The engine's clock moves with the processor time used. */
static void settle(pr_millis quiet)
{
    struct rig *rig = &loop.rig;

    for (pr_millis until = rig->elapsed + PR_MINUTE; rig->elapsed < until;) {
        double start = cpu_micros(), before = rig->micros;
        pr_millis due = pr_engine_run(rig->engine) - rig->engine->now.steady;
        bool is_busy = write_count || json_array_size(rig->echoes);
        double in_store = before - rig->micros;

        rig->micros = before;
        count_time(start + in_store);
        for (size_t i = 0; i < json_array_size(rig->echoes); i++)
            show(PR_KIND_REQUEST, json_array_get(rig->echoes, i), false);
        (void)json_array_clear(rig->echoes);
        for (size_t i = 0; i < write_count; i++) {
            answer(&writes[i]);
            json_decref(writes[i].body);
            free((void *)writes[i].name);
        }
        free(writes);
        writes = NULL;
        write_count = 0;
        if (is_busy || due <= 0 || event_base_loop(loop.base, EVLOOP_ONCE) == 0)
            continue;
        if (due > quiet)
            return;
        rig->elapsed += due;
    }
}

/* Each spread has a key of its own, and selects its own half of the cluster's pods. */
static void add_distinct_rules(struct pr_buffer *spec, int count)
{
    pr_buffer_puts(spec, "topologySpreadConstraints: [");
    for (int rule = 0; rule < count; rule++) {
        pr_buffer_printf(
            spec,
            "{topologyKey: k%d, maxSkew: 9000, whenUnsatisfiable: DoNotSchedule,"
            " labelSelector: {matchExpressions: [{key: app, operator: In, values: [job",
            rule);
        for (int app = 0; app < APPS; app++)
            if (app * (rule + 1) % APPS % 2)
                pr_buffer_printf(spec, ", a%d", app);
        pr_buffer_puts(spec, "]}]}},");
    }
    pr_buffer_puts(spec, "],");
}

static void start_consumers(const struct load *load)
{
    struct pr_buffer rules = { 0 };

    pr_buffer_puts(&rules, load->added_rules ? load->added_rules : "");
    if (load->distinct_rules)
        add_distinct_rules(&rules, load->distinct_rules);
    for (int i = 0; i < load->consumers; i++)
        create(PR_KIND_POD,
               rig_parse(pr_format(
                   "{metadata: {name: c%d, namespace: default, labels: {app: job, set: s0},"
                   " annotations: {autoscaling.x-k8s.io/consume-provisioning-request: r0}},"
                   " spec: {%s %s}, status: {conditions: [{type: PodScheduled, status: 'False',"
                   " reason: Unschedulable}]}}",
                   i, load->spec, pr_buffer_text(&rules))));
    pr_buffer_free(&rules);
}

static void deliver_nodes(void)
{
    for (size_t i = 0; i < json_array_size(unbound); i++) {
        json_t *node = rig_parse(pr_format(
            "{metadata: {name: m%05zu, creationTimestamp: '%s', labels: {" RIG_HOST ": m%05zu,"
            " zone: z%zu}}, spec: {%s}, status: {allocatable: {cpu: 96, pods: 110},"
            " conditions: [{type: Ready, status: 'True'}]}}",
            i, pr_time_text(RIG_EPOCH + loop.rig.elapsed).text, i, i % 4,
            i ? "" : "taints: [{key: late, effect: NoSchedule}]"));

        create(PR_KIND_NODE, json_incref(node));
        bind_pod(json_array_get(unbound, i), pr_json_text(node, "metadata.name"));
        json_decref(node);
    }
}

static void measure(const char *plugin_dir, const struct load *load)
{
    loop_start(&loop, plugin_dir, NODES, true);
    struct pr_engine *engine = loop.rig.engine;

    pr_engine_reconfigure(engine, &(struct pr_engine_settings){ .classes = loop.rig.classes,
                                                                .hold_method = PR_HOLD_BY_PODS,
                                                                .placeholder_image = "pause",
                                                                .max_placeholders = NODES });
    pr_placeholders_start(engine, "default");
    pr_supply_use_autoscaler(pr_engine_supply(engine), PR_HOUR);
    if (load->devices)
        loop_add_devices(&loop, "device.driver == 'x.io'");
    if (load->distinct_rules)
        loop_label_nodes(&loop, load->distinct_rules);
    if (load->distinct_pods)
        loop_index_pods(&loop, "");
    store_status = engine->io.write;
    engine->io.write = take_write;
    unbound = json_array();
    admitted = json_object();
    bound_consumers = 0;
    loop.rig.micros = 0;
    loop_ask(&loop, &(struct loop_job){ .class_name = load->buys ? "buy" : "check",
                                        .spec = load->spec,
                                        .count = load->pods,
                                        .sets = PR_MAX(load->sets, 1) });
    settle(PR_SECOND / 2);
    deliver_nodes();
    settle(PR_SECOND / 2);
    if (load->consumers)
        loop.rig.micros = loop.longest_turn = 0;
    start_consumers(load);
    settle(PR_SECOND / 2);
    if (!loop.verdicts || bound_consumers != (load->added_rules ? 0 : load->consumers)) {
        (void)fprintf(stderr, "hand_overs: %s: %d pods were bound, after %d verdicts\n",
                      load->title, bound_consumers, loop.verdicts);
        exit(1);
    }
    printf("%-40s %16.0f %10.0f %6d  %s\n", load->title, loop.longest_turn / 1e3,
           loop.rig.micros / 1e3, bound_consumers, loop.reason);
    json_decref(unbound);
    json_decref(admitted);
    loop_stop(&loop);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        (void)fputs("usage: hand_overs PLUGIN_DIR [PART_OF_A_TITLE]\n", stderr);
        return 2;
    }
    pr_alloc_init();
    printf("%-40s %16s %10s %6s  %s\n", "on 5,000 nodes, with placeholders", "longest turn ms",
           "total ms", "bound", "verdict");
    for (size_t i = 0; i < PR_COUNT(loads); i++)
        if (strstr(loads[i].title, argc == 3 ? argv[2] : ""))
            measure(argv[1], &loads[i]);
    return 0;
}
