#include "loop.h"

#include <stdio.h>
#include <sys/resource.h>

#include "base/json.h"
#include "engine/internal.h"
#include "os/process.h"
#include "stopwatch.h"

static int64_t tell_micros(void *context PR_UNUSED)
{
    return (int64_t)cpu_micros();
}

static double children_micros(void)
{
    struct rusage usage;

    if (getrusage(RUSAGE_CHILDREN, &usage) != 0)
        abort();
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e6 +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

static void on_searched(void *context, const struct pr_process_result *result)
{
    pr_engine_searched(context, result->failure, result->output, result->output_length);
}

static void *start_search(void *context, struct pr_long_search *search, pr_background_fn *function,
                          void *data)
{
    return pr_process_start(((struct loop *)context)->base,
                            &(struct pr_process_spec){ .function = function,
                                                       .data = data,
                                                       .time_limit = PR_HOUR,
                                                       .output_limit = SIZE_MAX,
                                                       .done = on_searched,
                                                       .context = search });
}

static void cancel_search(void *handle)
{
    pr_process_cancel(handle);
}

static void on_transition(void *context, const struct pr_transition *transition)
{
    struct loop *loop = context;

    if (strcmp(transition->condition, "Provisioned") != 0 &&
        strcmp(transition->condition, "Failed") != 0)
        return;
    loop->verdicts++;
    (void)snprintf(loop->reason, sizeof loop->reason, "%s", transition->reason);
}

static struct pr_classes *load_classes(const char *plugin_dir)
{
    json_t *none = json_object();
    const struct pr_class_settings settings[] = {
        { "check", "check-capacity", "bench", PR_HOUR, PR_HOUR, PR_MINUTE, true, none, none },
        { "buy", "atomic-scale-up", "bench", PR_HOUR, PR_HOUR, 0, true, none, none },
    };
    struct pr_classes *classes = pr_classes_load(settings, PR_COUNT(settings), plugin_dir, NULL);

    if (!classes)
        abort();
    json_decref(none);
    return classes;
}

void loop_start(struct loop *loop, const char *plugin_dir, int nodes, bool in_background)
{
    struct pr_classes *classes = load_classes(plugin_dir);

    *loop = (struct loop){ .base = event_base_new() };
    if (!loop->base)
        pr_out_of_memory();
    rig_start(&loop->rig, plugin_dir, nodes);
    struct pr_engine *engine = loop->rig.engine;

    pr_engine_reconfigure(engine, &(struct pr_engine_settings){ .classes = classes });
    pr_classes_destroy(loop->rig.classes);
    loop->rig.classes = classes;
    engine->io.transition = on_transition;
    if (in_background) {
        engine->io.micros = tell_micros;
        engine->io.start_search = start_search;
        engine->io.searches_in_background = true;
        engine->io.cancel_search = cancel_search;
    }
}

void loop_stop(struct loop *loop)
{
    rig_stop(&loop->rig);
    event_base_free(loop->base);
}

static void ignore_resize(void *context PR_UNUSED, const struct pr_resize *resize PR_UNUSED)
{
}

static void ignore_refresh(void *context PR_UNUSED)
{
}

void loop_add_groups(struct loop *loop, int count, int max)
{
    struct pr_supply *supply = pr_engine_supply(loop->rig.engine);
    struct pr_group *groups = pr_alloc_array((size_t)count, sizeof *groups);

    for (int i = 0; i < count; i++)
        groups[i] = (struct pr_group){
            .id = pr_format("g%d", i),
            .version = pr_strdup("1"),
            .max = max,
            .provision_time = PR_HOUR,
            .template = rig_parse(pr_format("{metadata: {labels: {pool: new, zone: z%d}}, status:"
                                            " {allocatable: {cpu: %d, memory: 64Gi, pods: 110}}}",
                                            i % 3, 4 + 4 * (i % 5))),
        };
    pr_supply_connect(
        supply, &(struct pr_provider_calls){ .resize = ignore_resize, .refresh = ignore_refresh });
    pr_supply_set_groups(supply, groups, (size_t)count);
    loop_settle(loop);
}

static void put(struct loop *loop, enum pr_kind kind, const json_t *object)
{
    double start = cpu_micros();

    if (pr_engine_put(loop->rig.engine, kind, object, NULL) != 0)
        abort();
    double took = cpu_micros() - start;

    loop->rig.micros += took;
    loop->longest_turn = PR_MAX(loop->longest_turn, took);
}

static void put_text(struct loop *loop, enum pr_kind kind, char *text)
{
    json_t *object = rig_parse(text);

    put(loop, kind, kind == PR_KIND_REQUEST ? pr_store_put(loop->rig.store, kind, object) : object);
    json_decref(object);
}

void loop_name_resources(struct loop *loop, int names)
{
    for (int i = 0; i < loop->rig.nodes; i++)
        put_text(loop, PR_KIND_NODE,
                 pr_format("{metadata: {name: n%05d}, status: {allocatable: {cpu: 64,"
                           " memory: 512Gi, pods: 110, x.io/r%d: 1}}}",
                           i, i % names));
}

void loop_add_devices(struct loop *loop, const char *selector)
{
    put_text(loop, PR_KIND_DEVICE_CLASS, pr_strdup("{metadata: {name: gpu}, spec: {}}"));
    put_text(loop, PR_KIND_CLAIM_TEMPLATE,
             pr_format("{metadata: {name: t, namespace: default}, spec: {spec: {devices:"
                       " {requests: [{name: gpu, exactly: {deviceClassName: gpu,"
                       " selectors: [{cel: {expression: \"%s\"}}]}}]}}}}",
                       selector));
    for (int node = 0; node < loop->rig.nodes; node++) {
        struct pr_buffer slice = { 0 };

        pr_buffer_printf(&slice,
                         "{metadata: {name: s%d}, spec: {driver: x.io, nodeName: n%05d,"
                         " pool: {name: p%d, generation: 1, resourceSliceCount: 1}, devices: [",
                         node, node, node);
        for (int i = 0; i < 8; i++)
            pr_buffer_printf(&slice,
                             "{name: gpu-%d, capacity: {memory: {value: 80Gi}},"
                             " attributes: {uuid: {string: GPU-%08d-%d}}},",
                             i, node, i);
        pr_buffer_puts(&slice, "]}}");
        put_text(loop, PR_KIND_RESOURCE_SLICE, pr_buffer_take(&slice));
    }
}

static void add_node_storage(struct loop *loop, int node)
{
    put_text(loop, PR_KIND_CSI_NODE,
             pr_format("{metadata: {name: n%05d}, spec: {drivers: [{name: x.io, nodeID: n,"
                       " allocatable: {count: 9000}}]}}",
                       node));
    put_text(loop, PR_KIND_STORAGE_CAPACITY,
             pr_format("{metadata: {name: s%05d, namespace: default}, storageClassName: lvm,"
                       " capacity: 1Ti, nodeTopology: {matchLabels: {" RIG_HOST ": n%05d}}}",
                       node, node));
    for (int i = 0; i < 2; i++)
        put_text(loop, PR_KIND_VOLUME,
                 pr_format("{metadata: {name: l%05d-%d}, spec: {storageClassName: local,"
                           " capacity: {storage: 1Ti}, accessModes: [ReadWriteOnce], nodeAffinity:"
                           " {required: {nodeSelectorTerms: [{matchExpressions: [{key: " RIG_HOST
                           ", operator: In, values: [n%05d]}]}]}}}, status: {phase: Available}}",
                           node, i, node));
}

void loop_add_storage(struct loop *loop, int claims)
{
    put_text(loop, PR_KIND_CSI_DRIVER,
             pr_strdup("{metadata: {name: x.io}, spec: {storageCapacity: true}}"));
    for (int i = 0; i < 2; i++)
        put_text(loop, PR_KIND_STORAGE_CLASS,
                 pr_format("{metadata: {name: %s}, provisioner: %s,"
                           " volumeBindingMode: WaitForFirstConsumer}",
                           i ? "lvm" : "local", i ? "x.io" : "kubernetes.io/no-provisioner"));
    for (int node = 0; node < loop->rig.nodes; node++)
        add_node_storage(loop, node);
    for (int i = 0; i < claims; i++) {
        put_text(loop, PR_KIND_VOLUME,
                 pr_format("{metadata: {name: v%d}, spec: {capacity: {storage: 1Ti}, csi:"
                           " {driver: x.io, volumeHandle: h%d}}, status: {phase: Bound}}",
                           i, i));
        put_text(loop, PR_KIND_VOLUME_CLAIM,
                 pr_format("{metadata: {name: c%d, namespace: default, annotations:"
                           " {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: v%d,"
                           " accessModes: [ReadWriteMany]}, status: {phase: Bound}}",
                           i, i));
    }
}

void loop_time_pods(struct loop *loop)
{
    struct rig *rig = &loop->rig;

    for (int i = 0; i < rig->nodes * RIG_PODS_PER_NODE; i++) {
        pr_json_set(pr_json_at(rig->pod, "spec"), "activeDeadlineSeconds", json_integer(3600 + i));
        rig_put_pod(rig, i);
    }
}

void loop_index_pods(struct loop *loop, const char *spec)
{
    struct rig *rig = &loop->rig;
    json_t *fields = rig_parse(pr_format("{%s}", spec));

    if (json_object_update_new(pr_json_at(rig->pod, "spec"), fields) != 0)
        abort();
    for (int i = 0; i < rig->nodes * RIG_PODS_PER_NODE; i++) {
        pr_json_set(pr_json_at(rig->pod, "metadata.labels"), "index", json_sprintf("%d", i));
        rig_put_pod(rig, i);
    }
}

static void label_nodes(struct loop *loop, int keys, int (*value)(int node, int key))
{
    for (int i = 0; i < loop->rig.nodes; i++) {
        struct pr_buffer node = { 0 };

        pr_buffer_printf(&node, "{metadata: {name: n%05d, labels: {" RIG_HOST ": n%05d,", i, i);
        pr_buffer_printf(&node, " number: '%d',", i);
        for (int key = 0; key < keys; key++)
            pr_buffer_printf(&node, " k%d: v%d,", key, value(i, key));
        pr_buffer_puts(&node, "}}, status: {allocatable: {cpu: 64, memory: 512Gi, pods: 110},"
                              " conditions: [{type: Ready, status: 'True'}]}}");
        put_text(loop, PR_KIND_NODE, pr_buffer_take(&node));
    }
}

static int overlapping_value(int node, int key)
{
    return node / (key + 1);
}

void loop_label_nodes(struct loop *loop, int keys)
{
    label_nodes(loop, keys, overlapping_value);
}

static int nested_value(int node, int key)
{
    return node * 2039 % 5000 >> (1 + key / 2);
}

void loop_add_topologies(struct loop *loop, int count)
{
    label_nodes(loop, LOOP_LEVELS, nested_value);
    for (int i = 0; i < count; i++) {
        struct pr_buffer topology = { 0 };

        pr_buffer_printf(&topology, "{metadata: {name: t%d}, spec: {levels: [", i);
        for (int key = LOOP_LEVELS; key-- > 0;)
            pr_buffer_printf(&topology, "{nodeLabel: k%d},", key);
        pr_buffer_puts(&topology, "{nodeLabel: " RIG_HOST "}]}}");
        put_text(loop, PR_KIND_TOPOLOGY, pr_buffer_take(&topology));
    }
}

void loop_taint_nodes(struct loop *loop)
{
    for (int i = 0; i < loop->rig.nodes; i++)
        put_text(loop, PR_KIND_NODE,
                 pr_format("{metadata: {name: n%05d}, spec: {taints: [{key: owner, value: n%05d,"
                           " effect: NoSchedule}]}, status: {allocatable: {cpu: 64, memory: 512Gi,"
                           " pods: 110}, conditions: [{type: Ready, status: 'True'}]}}",
                           i, i));
}

void loop_start_pods(struct loop *loop, int nodes)
{
    for (int i = 0; i < nodes; i++)
        rig_put_pod(&loop->rig, loop->rig.nodes * RIG_PODS_PER_NODE + i);
}

void loop_ask(struct loop *loop, const struct loop_job *job)
{
    int number = loop->rig.requests++;
    struct pr_buffer request = { 0 };

    pr_buffer_printf(&request,
                     "{metadata: {name: r%d, namespace: default},"
                     " spec: {provisioningClassName: %s, parameters: {%s}, podSets: [",
                     number, job->class_name ? job->class_name : "foreign",
                     job->parameters ? job->parameters : "");
    for (int set = 0; set < job->sets; set++) {
        struct pr_buffer spec = { 0 }, annotations = { 0 };

        pr_buffer_puts(&annotations, job->annotations ? job->annotations : "");
        if (job->annotate)
            job->annotate(&annotations, set);
        pr_buffer_puts(&spec, job->spec);
        if (job->add_to_spec)
            job->add_to_spec(&spec, set);
        put_text(loop, PR_KIND_POD_TEMPLATE,
                 pr_format("{metadata: {name: t%d-%d, namespace: default},"
                           " template: {metadata: {labels: {app: job, set: s%d},"
                           " annotations: {%s}}, spec: {%s}}}",
                           number, set, set, annotations.data, spec.data));
        pr_buffer_free(&annotations);
        pr_buffer_free(&spec);
        pr_buffer_printf(&request, "{count: %d, podTemplateRef: {name: t%d-%d}},", job->count,
                         number, set);
    }
    pr_buffer_puts(&request,
                   job->class_name
                       ? "]}}"
                       : "]}, status: {conditions: [{type: Provisioned, status: 'True'}]}}");
    put_text(loop, PR_KIND_REQUEST, pr_buffer_take(&request));
}

/* Returns whether more is due now. */
static bool turn(struct loop *loop)
{
    struct rig *rig = &loop->rig;
    double start = cpu_micros(), before = rig->micros;
    pr_millis due = pr_engine_run(rig->engine);
    size_t echoes = json_array_size(rig->echoes);

    rig->micros += cpu_micros() - start;
    loop->longest_turn = PR_MAX(loop->longest_turn, rig->micros - before);
    for (size_t i = 0; i < echoes; i++)
        put(loop, PR_KIND_REQUEST, json_array_get(rig->echoes, i));
    (void)json_array_clear(rig->echoes);
    return echoes || due <= rig->engine->now.steady;
}

void loop_settle(struct loop *loop)
{
    double children = children_micros();

    do {
        while (turn(loop))
            continue;
    } while (event_base_loop(loop->base, EVLOOP_ONCE) == 0);
    loop->rig.micros += children_micros() - children;
}
