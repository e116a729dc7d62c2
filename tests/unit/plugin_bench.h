/* A small cluster on which a test gives the puppet turns, as the engine would. */
#ifndef PR_TESTS_PLUGIN_BENCH_H
#define PR_TESTS_PLUGIN_BENCH_H

#include "base/intern.h"
#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "plugin/call.h"
#include "plugin_puppet.h"

#define NOW INT64_C(1800000000000)

/* What a plugin's filter and book are given. */
#define TURN                                                                                       \
    const struct provreq_host *host PR_UNUSED, provreq_call *call PR_UNUSED, void *state PR_UNUSED

static struct {
    struct pr_cluster *cluster;
    struct pr_ledger *ledger;
    struct pr_classes *classes;
    struct pr_pod_info *pod_info;
    struct pr_pod_set set;
    json_t *parameters;
    struct pr_call call;
    struct pr_buffer log;
    int64_t micros;
} bench;

static inline void keep_log(void *context PR_UNUSED, enum pr_log_level level, const char *message)
{
    pr_buffer_printf(&bench.log, "%d %s\n", level, message);
}

static inline int64_t read_micros(void *context PR_UNUSED)
{
    return bench.micros;
}

static inline json_t *node_object(const char *name, const char *zone)
{
    return json_pack("{s{ss s{ss}} s{s{ss ss} s[{ss ss}]}}", "metadata", "name", name, "labels",
                     "zone", zone, "status", "allocatable", "cpu", "4", "pods", "110", "conditions",
                     "type", "Ready", "status", "True");
}

static inline void add_node(const char *name, const char *zone)
{
    json_t *node = node_object(name, zone);

    ck_assert_int_eq(pr_cluster_put(bench.cluster, PR_KIND_NODE, node, NULL), 0);
    json_decref(node);
}

static inline struct pr_record *new_record(void)
{
    struct pr_record *record = pr_record_create(1);

    record->sets[0].footprint = pr_footprint_ref(bench.pod_info->footprint);
    return record;
}

/* Nodes n1 and n2 in zones a and b, each with room for four of the request's pods. */
static inline void set_up(void)
{
    struct pr_class_settings settings = puppet_class("test.", NULL);
    json_t *pod = json_pack("{s{s[{ss s{s{ss}}}]}}", "spec", "containers", "name", "main",
                            "resources", "requests", "cpu", "1");

    memset(&bench, 0, sizeof bench);
    pr_log_to(keep_log, NULL, PR_DEBUG);
    set_puppet((struct provreq_plugin){ 0 });
    bench.classes = pr_classes_load(&settings, 1, NULL, NULL);
    bench.cluster = pr_cluster_create(NULL);
    bench.ledger = pr_ledger_create(bench.cluster, NULL);
    add_node("n1", "a");
    add_node("n2", "b");
    ck_assert_int_eq(pr_pod_info_of_spec(bench.cluster, "team", pod, &bench.pod_info, NULL),
                     PR_POD_INFO_OK);
    json_decref(pod);
    bench.set = (struct pr_pod_set){ .name = "workers", .pod_info = bench.pod_info, .count = 3 };
    bench.parameters = json_object();
    bench.call = (struct pr_call){
        .class = pr_classes_at(bench.classes, 0),
        .request = { .uid = "u1",
                     .namespace_name = "team",
                     .name = "job",
                     .class_name = "test.io",
                     .parameters = bench.parameters,
                     .sets = &bench.set,
                     .set_count = 1 },
        .cluster = bench.cluster,
        .ledger = bench.ledger,
        .candidates = pr_cluster_ready_nodes(bench.cluster),
        .now = NOW,
        .may_buy = true,
        .micros = read_micros,
        .record = new_record(),
        .details = json_object(),
        .booking_time = 10 * PR_MINUTE,
    };
}

static inline void tear_down(void)
{
    pr_call_clear(&bench.call);
    pr_record_destroy(bench.call.record);
    json_decref(bench.call.details);
    json_decref(bench.parameters);
    pr_pod_info_destroy(bench.pod_info);
    if (bench.call.supply)
        pr_supply_destroy(bench.call.supply);
    pr_ledger_destroy(bench.ledger);
    pr_cluster_destroy(bench.cluster);
    pr_classes_destroy(bench.classes);
    pr_buffer_free(&bench.log);
    pr_metrics_free();
}

static inline enum pr_answer decide(int (*filter)(TURN), int (*book)(TURN))
{
    set_puppet((struct provreq_plugin){ .filter = filter, .book = book });
    pr_call_clear(&bench.call);
    if (pr_call_filter(&bench.call))
        pr_call_book(&bench.call);
    return pr_call_answer(&bench.call);
}

static inline void assert_metric(const char *line)
{
    struct pr_buffer text = { 0 };

    pr_metrics_render(&text);
    ASSERT_HAS(pr_buffer_text(&text), line);
    pr_buffer_free(&text);
}

#endif
