#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../yaml_text.h"
#include "base/json.h"
#include "holds/scale_down.h"
#include "stopwatch.h"

enum {
    APPS = 997
};

static void must(bool succeeded, const struct pr_error *err)
{
    if (!succeeded) {
        (void)fprintf(stderr, "bench: %s\n", err->text);
        exit(2);
    }
}

json_t *rig_parse(char *text)
{
    struct pr_error err;
    json_t *value = yaml_parse("bench", text, strlen(text), &err);

    must(value, &err);
    free(text);
    return value;
}

static int64_t stopped_clock(void *context PR_UNUSED)
{
    return 0;
}

static struct pr_instant now(void *context)
{
    const struct rig *rig = context;

    return (struct pr_instant){ .wall = RIG_EPOCH + rig->elapsed,
                                .steady = PR_HOUR + rig->elapsed };
}

static void on_write(void *context, const struct pr_write *write)
{
    struct rig *rig = context;
    double start = cpu_micros();
    struct pr_store_event event;
    struct pr_error err;

    must(pr_store_apply(rig->store, write, &event, &err) == PR_WRITE_DONE, &err);
    pr_json_append(rig->echoes, event.object);
    rig->writes++;
    rig->micros -= cpu_micros() - start;
}

static void on_transition(void *context, const struct pr_transition *transition)
{
    ((struct rig *)context)->grants +=
        transition->status && strcmp(transition->condition, "Provisioned") == 0;
}

void rig_put(struct rig *rig, enum pr_kind kind, const json_t *object)
{
    double start = cpu_micros();
    struct pr_error err;

    must(pr_engine_put(rig->engine, kind, object, &err) == 0, &err);
    rig->micros += cpu_micros() - start;
}

static void put_text(struct rig *rig, enum pr_kind kind, char *text)
{
    json_t *object = rig_parse(text);

    rig_put(rig, kind, kind == PR_KIND_REQUEST ? pr_store_put(rig->store, kind, object) : object);
    json_decref(object);
}

static void set_text(json_t *object, const char *path, char *text)
{
    if (json_string_set(pr_json_at(object, path), text))
        abort();
    free(text);
}

static const json_t *pod_numbered(struct rig *rig, int number)
{
    set_text(rig->pod, "metadata.uid", pr_format("u%d", number));
    set_text(rig->pod, "metadata.labels.app", pr_format("a%d", number % APPS));
    set_text(rig->pod, "spec.nodeName", pr_format("n%05d", number % rig->nodes));
    return rig->pod;
}

void rig_put_pod(struct rig *rig, int number)
{
    rig_put(rig, PR_KIND_POD, pod_numbered(rig, number));
}

void rig_put_consumer(struct rig *rig, int number, const char *node)
{
    put_text(rig, PR_KIND_POD,
             pr_format("{metadata: {name: c%d, uid: c%d, namespace: s%d, labels: {app: job},"
                       " annotations: {autoscaling.x-k8s.io/consume-provisioning-request: r}},"
                       " spec: {nodeName: %s, " RIG_CONSUMER "}}",
                       number, number, rig->requests - 1, node));
}

void rig_remove_pod(struct rig *rig, int number)
{
    const json_t *pod = pod_numbered(rig, number);
    double start = cpu_micros();

    pr_engine_remove(rig->engine, PR_KIND_POD, pod);
    rig->micros += cpu_micros() - start;
}

void rig_ask(struct rig *rig, const char *spec, int count)
{
    int number = rig->requests++;

    put_text(rig, PR_KIND_POD_TEMPLATE,
             pr_format("{metadata: {name: t, namespace: s%d},"
                       " template: {metadata: {labels: {app: job}}, spec: {%s}}}",
                       number, spec));
    put_text(rig, PR_KIND_REQUEST,
             pr_format("{metadata: {name: r, namespace: s%d}, spec: {provisioningClassName: check,"
                       " podSets: [{count: %d, podTemplateRef: {name: t}}]}}",
                       number, count));
}

void rig_withdraw(struct rig *rig, int number)
{
    char *namespace_name = pr_format("s%d", number);

    pr_engine_remove(rig->engine, PR_KIND_REQUEST,
                     pr_store_get(rig->store, PR_KIND_REQUEST, namespace_name, "r"));
    free(namespace_name);
}

void rig_settle(struct rig *rig)
{
    for (bool busy = true; busy;) {
        double start = cpu_micros();

        busy = pr_engine_run(rig->engine) <= now(rig).steady || json_array_size(rig->echoes);
        double took = cpu_micros() - start;
        rig->micros += took;
        for (size_t i = 0; i < json_array_size(rig->echoes); i++)
            rig_put(rig, PR_KIND_REQUEST, json_array_get(rig->echoes, i));
        (void)json_array_clear(rig->echoes);
    }
}

static void start_engine(struct rig *rig, const char *plugin_dir, pr_millis starvation_time)
{
    json_t *none = json_object();
    const struct pr_class_settings class = {
        "check", "check-capacity", "bench", PR_HOUR, PR_HOUR, starvation_time, true, none, none,
    };
    struct pr_error err;

    rig->classes = pr_classes_load(&class, 1, plugin_dir, &err);
    must(rig->classes, &err);
    json_decref(none);
    rig->engine = pr_engine_create(&(struct pr_engine_settings){ .classes = rig->classes },
                                   &(struct pr_engine_io){ .context = rig,
                                                           .now = now,
                                                           .micros = stopped_clock,
                                                           .write = on_write,
                                                           .transition = on_transition });
    pr_scale_down_protect(rig->engine);
    pr_engine_lead_until(rig->engine, PR_NEVER);
    pr_engine_set_sole_leader(rig->engine, true);
}

void rig_start(struct rig *rig, const char *plugin_dir, int nodes)
{
    rig_start_with(rig, plugin_dir, nodes, 30 * PR_MINUTE);
}

void rig_start_with(struct rig *rig, const char *plugin_dir, int nodes, pr_millis starvation_time)
{
    *rig = (struct rig){ .store = pr_store_create(), .echoes = json_array(), .nodes = nodes };
    rig->pod = rig_parse(pr_strdup(
        "{metadata: {name: p, uid: u, namespace: default, labels: {app: a}}, spec: {nodeName: m,"
        " containers: [{name: c, resources: {requests: {cpu: 500m, memory: 1Gi}}}]}}"));
    start_engine(rig, plugin_dir, starvation_time);
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        pr_engine_begin_list(rig->engine, kind);
    for (int i = 0; i < nodes; i++)
        put_text(
            rig, PR_KIND_NODE,
            pr_format("{metadata: {name: n%05d, labels: {" RIG_HOST ": n%05d, zone: z%d,"
                      " rack: r%d}}, status: {allocatable: {cpu: 64, memory: 512Gi,"
                      " x.io/gpu: 8, pods: 110}, conditions: [{type: Ready, status: 'True'}]}}",
                      i, i, i % 4, i / 20));
    for (int i = 0; i < nodes * RIG_PODS_PER_NODE; i++)
        rig_put_pod(rig, i);
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        pr_engine_end_list(rig->engine, kind, NULL);
    rig_settle(rig);
}

void rig_stop(struct rig *rig)
{
    pr_engine_destroy(rig->engine);
    pr_classes_destroy(rig->classes);
    pr_store_destroy(rig->store);
    json_decref(rig->echoes);
    json_decref(rig->pod);
}
