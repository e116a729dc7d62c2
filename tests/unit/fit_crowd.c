/* On many nodes, placement asks one node of each equivalence class, reads indexes that follow each
 * change, and counts pods for many rules at once. Seeded clusters check these against asking every
 * node and pod, and against a cluster that is built anew. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "dice.h"
#include "fit/pod_counts.h"
#include "fit_snapshot.h"
#include "runner.h"

#define NODE_AFFINITY(terms)                                                                       \
    "affinity: {nodeAffinity: {" REQUIRED ": {nodeSelectorTerms: [" terms "]}}},"
#define TERM(key, op, values)                                                                      \
    "{matchExpressions: [{key: " key ", operator: " op ", values: [" values "]}]},"
#define POD ASKS("cpu: 2, x.io/gpu: 1") ","
#define SPREAD                                                                                     \
    "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, nodeTaintsPolicy: Honor,"         \
    " whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: job}}}]"

enum {
    NODES = 120,
    ZONES = 3,
    ROUNDS = 12,
    CHANGES = 25,
    VAST = 1000000,
};

static const char *const rules[] = {
    "",
    "nodeSelector: {model: m1},",
    "nodeSelector: {model: m1, zone: z0}, tolerations: [{key: gpu, operator: Exists}],",
    "tolerations: [{key: gpu, value: a}],",
    "tolerations: [{operator: Exists}],",
    NODE_AFFINITY(TERM("model", "NotIn", "m0") TERM("size", "Gt", "'5'")),
    NODE_AFFINITY(TERM("model", "DoesNotExist", "")),
    NODE_AFFINITY(TERM(HOST, "NotIn", "n100, n101") TERM("zone", "In", "z1")),
    NODE_AFFINITY("{matchFields: [{key: metadata.name, operator: NotIn, values: [n110]}]}"),
};

static struct machine {
    bool exists;
    char labels[64], room[64];
    const char *spec;
    int pods;
} machines[NODES];

static uint64_t state;

static char *name_of(int number)
{
    static char name[16];

    (void)snprintf(name, sizeof name, "n%03d", number);
    return name;
}

static void put_node(struct snapshot *snapshot, int number)
{
    const struct machine *machine = &machines[number];

    snapshot_node(snapshot, name_of(number), machine->labels, machine->room, machine->spec);
}

static void change_node(struct snapshot *snapshot, int number)
{
    static const char *const models[] = { "", "model: m0", "model: m1", "model: m2" };
    static const char *const specs[] = {
        "",
        "",
        "unschedulable: true",
        "taints: [{key: gpu, value: a, effect: NoSchedule}]",
        "taints: [{key: gpu, value: b, effect: NoSchedule}]",
        "taints: [{key: gpu, value: b, effect: PreferNoSchedule}]",
    };
    struct machine *machine = &machines[number];
    uint32_t zone = pick(&state, ZONES), size = pick(&state, 9), cpus = 4 + pick(&state, 12);

    machine->exists = true;
    machine->spec = specs[pick(&state, PR_COUNT(specs))];
    (void)snprintf(machine->labels, sizeof machine->labels, "zone: z%u, size: '%u', %s", zone, size,
                   models[pick(&state, PR_COUNT(models))]);
    (void)snprintf(machine->room, sizeof machine->room, "cpu: %u, x.io/gpu: %u", cpus,
                   pick(&state, 5));
    put_node(snapshot, number);
}

static void change_something(struct snapshot *snapshot)
{
    int number = (int)pick(&state, NODES);
    uint32_t change = pick(&state, 4);

    if (change == 0) {
        json_t *node = snapshot_parse("{metadata: {name: %s}}", name_of(number));

        pr_cluster_remove(snapshot->cluster, PR_KIND_NODE, node);
        json_decref(node);
        machines[number].exists = false;
    } else if (change == 1) {
        snapshot_pod(snapshot, name_of(number), "", POD);
        machines[number].pods++;
    } else {
        change_node(snapshot, number);
    }
}

static void build_anew(struct snapshot *snapshot)
{
    snapshot_start(snapshot);
    for (int number = NODES; number--;) {
        for (int i = 0; i < machines[number].pods; i++)
            snapshot_pod(snapshot, name_of(number), "", POD);
        if (machines[number].exists)
            put_node(snapshot, number);
    }
}

static void ask(struct snapshot *snapshot, int64_t count, const char *rule, const char *more)
{
    char *spec = pr_format(POD "%s%s", rule, more);

    pr_pod_info_destroy(snapshot->pod_infos[0]);
    snapshot->job.set_count = 0;
    snapshot_set(snapshot, "job", count, "app: job", spec);
    (void)snapshot_place(snapshot);
    free(spec);
}

static int64_t room_node_by_node(const struct snapshot *snapshot, bool spread)
{
    int64_t rooms[ZONES] = { 0 }, lowest = VAST, total = 0;
    bool counts[ZONES] = { false };

    PR_BITMAP_EACH (id, pr_cluster_nodes(snapshot->cluster)) {
        const struct pr_node *node = &snapshot->cluster->nodes[id];
        int zone = pr_node_label(snapshot->cluster, id, "zone")[1] - '0';

        rooms[zone] += pr_fit_most_on_node(snapshot->cluster, snapshot->pod_infos[0], id);
        counts[zone] |= pr_pod_info_selects(snapshot->pod_infos[0], node) &&
                        !pr_untolerated_taint(snapshot->pod_infos[0], node, PR_TAINTS_WRITTEN);
    }
    for (int zone = 0; spread && zone < ZONES; zone++)
        lowest = counts[zone] ? PR_MIN(lowest, rooms[zone]) : lowest;
    for (int zone = 0; zone < ZONES; zone++)
        total += PR_MIN(rooms[zone], lowest + 1);
    return total;
}

static void expect_cause(struct snapshot *snapshot, enum pr_reason reason, const char *cause)
{
    size_t nodes = 0;

    PR_BITMAP_EACH (id, pr_cluster_nodes(snapshot->cluster))
        nodes +=
            pr_node_status(snapshot->pod_infos[0], &snapshot->cluster->nodes[id], PR_TAINTS_ALL)
                .reason == reason;
    char *part = nodes ? pr_format("%s on %zu node", cause, nodes) : pr_strdup(cause);
    const char *refusal = snapshot_refusal(snapshot);

    ck_assert_msg(!strstr(refusal, part) == !nodes, "%zu of \"%s\" in %s", nodes, cause, refusal);
    free(part);
}

static void check_rule(struct snapshot *snapshot, struct snapshot *anew, const char *rule)
{
    ask(snapshot, VAST, rule, "");
    ck_assert_int_eq(snapshot->placement.placed[0], room_node_by_node(snapshot, false));
    expect_cause(snapshot, PR_CAUSE_SELECTOR, "node selector or affinity not matched");
    expect_cause(snapshot, PR_CAUSE_TAINT, "untolerated taint gpu");
    expect_cause(snapshot, PR_CAUSE_CORDON, "cordon");
    ask(snapshot, VAST, rule, SPREAD);
    ck_assert_int_eq(snapshot->placement.placed[0], room_node_by_node(snapshot, true));
    for (int64_t count = 1; count < 40; count += 6) {
        ask(snapshot, count, rule, SPREAD);
        ck_assert_int_eq(snapshot->placement.placed[0],
                         PR_MIN(count, room_node_by_node(snapshot, true)));
    }
    ask(snapshot, 7, rule, "");
    ask(anew, 7, rule, "");
    ck_assert_str_eq(snapshot_assignments(snapshot), snapshot_assignments(anew));
}

START_TEST(indexes_give_what_each_node_would_say)
{
    struct snapshot snapshot, anew;

    state = (uint64_t)_i;
    memset(machines, 0, sizeof machines);
    snapshot_start(&snapshot);
    for (int number = 0; number < NODES / 2; number++)
        change_node(&snapshot, number);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < CHANGES; i++)
            change_something(&snapshot);
        build_anew(&anew);
        for (size_t i = 0; i < PR_COUNT(rules); i++)
            check_rule(&snapshot, &anew, rules[i]);
        snapshot_end(&anew);
    }
    snapshot_end(&snapshot);
}
END_TEST

START_TEST(more_keys_are_asked_for_than_are_indexed)
{
    struct snapshot snapshot;

    snapshot_start(&snapshot);
    for (int number = 0; number < NODES; number++) {
        char *labels = pr_format("key%d: v", number % 40);

        snapshot_node(&snapshot, name_of(number), labels, "cpu: 2, x.io/gpu: 1", "");
        free(labels);
    }
    for (int i = 0; i < 100; i++) {
        char *rule = pr_format("nodeSelector: {key%d: v}", i % 40);

        ask(&snapshot, VAST, rule, "");
        ck_assert_int_eq(snapshot.placement.placed[0], NODES / 40);
        free(rule);
    }
    snapshot_end(&snapshot);
}
END_TEST

static const char *const keys[] = { "a", "b", "c", "d" };

static void add_labels(struct pr_buffer *text)
{
    for (size_t i = 0; i < PR_COUNT(keys); i++)
        if (pick(&state, 4))
            pr_buffer_printf(text, "%s: v%u,", keys[i], pick(&state, 3));
}

/* Its requirements may share a key, and contradict each other. */
static void add_term(struct pr_buffer *text)
{
    static const char *const operators[] = { "In", "In", "In", "NotIn", "Exists", "DoesNotExist" };

    pr_buffer_puts(text, "topologyKey: " HOST ", labelSelector: {matchExpressions: [");
    for (uint32_t left = pick(&state, 4); left; left--) {
        uint32_t op = pick(&state, PR_COUNT(operators));

        pr_buffer_printf(text, "{key: %s, operator: %s, values: [",
                         keys[pick(&state, PR_COUNT(keys))], operators[op]);
        for (uint32_t values = op < 4 ? 1 + pick(&state, 3) : 0; values; values--)
            pr_buffer_printf(text, "v%u,", pick(&state, 4));
        pr_buffer_puts(text, "]},");
    }
    pr_buffer_puts(text, "]}");
}

static void add_terms(struct pr_buffer *spec, const char *field, size_t count)
{
    pr_buffer_printf(spec, ASKS("cpu: 1") ", affinity: {%s: {" REQUIRED ": [", field);
    while (count--) {
        pr_buffer_puts(spec, pick(&state, 8) ? "{" : "{namespaces: [other], ");
        add_term(spec);
        pr_buffer_puts(spec, "},");
    }
    pr_buffer_puts(spec, "]}}");
}

static void add_labelled_pods(struct snapshot *snapshot, int pods)
{
    for (int number = 0; number < NODES / 4; number++)
        snapshot_node(snapshot, name_of(number), "", "cpu: 64", "");
    while (pods--) {
        struct pr_buffer labels = { 0 }, spec = { 0 };
        const char *node = name_of((int)pick(&state, NODES / 4));

        add_labels(&labels);
        add_terms(&spec, "podAntiAffinity", pick(&state, 4) == 0);
        if (pick(&state, 4))
            snapshot_pod(snapshot, node, pr_buffer_text(&labels), spec.data);
        else
            snapshot_hold(snapshot, node, 1 + pick(&state, 1000), pr_buffer_text(&labels),
                          spec.data);
        pr_buffer_free(&labels);
        pr_buffer_free(&spec);
    }
}

static int64_t count_one_by_one(const struct pr_cluster *cluster, const struct pr_pod_query *query,
                                const struct pr_node *node)
{
    int64_t count = 0;

    for (size_t i = 0; i < node->occupant_count; i++)
        if (pr_query_matches(cluster, query, node->occupants[i].footprint, false))
            count += node->occupants[i].count;
    return count;
}

/* Few or many queries, on few or many pods: each takes another path. */
START_TEST(a_batch_counts_what_each_query_would)
{
    size_t count = _i % 4 ? PR_QUERIES_PER_BATCH : 1;
    struct pr_pod_counts counts = { .query_count = count };
    struct pr_buffer spec = { 0 };
    struct snapshot snapshot;
    struct pr_cycle cycle;

    state = (uint64_t)_i;
    snapshot_start(&snapshot);
    add_labelled_pods(&snapshot, _i % 3 ? 300 : 20);
    add_terms(&spec, "podAffinity", count + 1);
    snapshot_set(&snapshot, "set", 1, "a: v0, b: v1", spec.data);
    for (size_t i = 0; i < count; i++)
        counts.queries[i] = (struct pr_pod_query){ snapshot.pod_infos[0], .kind = PR_CAUSE_AFFINITY,
                                                   .terms = &snapshot.pod_infos[0]->affinity[i],
                                                   .term_count = 1 + pick(&state, 2) };
    if (_i % 8 == 4)
        counts.queries[0] = (struct pr_pod_query){ snapshot.pod_infos[0], .kind = PR_CAUSE_REPELLED,
                                                   .subject = pr_interned(HOST) };
    pr_cycle_start(&cycle, snapshot.cluster, &snapshot.job, false);
    ck_assert_uint_eq(pr_pod_counts_match(&counts, &cycle), 0);
    pr_pod_counts_count(&counts, &cycle, 0);
    for (size_t i = 0; i < count; i++) {
        int64_t *by_node = pr_pod_counts_of(&counts, snapshot.cluster, i);

        for (pr_node_id id = 0; id < snapshot.cluster->node_limit; id++)
            ck_assert_int_eq(by_node ? by_node[id] : 0,
                             count_one_by_one(snapshot.cluster, &counts.queries[i],
                                              &snapshot.cluster->nodes[id]));
        free(by_node);
    }
    pr_pod_counts_free(&counts);
    pr_cycle_free(&cycle);
    pr_buffer_free(&spec);
    snapshot_end(&snapshot);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, indexes_give_what_each_node_would_say, 0, 8);
    tcase_add_test(tests, more_keys_are_asked_for_than_are_indexed);
    tcase_add_loop_test(tests, a_batch_counts_what_each_query_would, 0, 16);
}
