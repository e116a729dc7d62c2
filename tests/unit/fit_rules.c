/* Rules, ranks, topology keys and refusals, one behaviour at a time. */
#include <stdlib.h>

#include "fit_snapshot.h"
#include "runner.h"

#define ONE_CPU ASKS("cpu: 1") ","
#define GPUS(count) "containers: [{name: main, resources: {limits: {nvidia.com/gpu: " #count "}}}],"
#define APP(app) "labelSelector: {matchLabels: {app: " app "}}"
#define TERM(kind, key, app)                                                                       \
    "affinity: {" kind ": {" REQUIRED ": [{topologyKey: " key ", " APP(app) "}]}},"
#define NEAR(key, app) TERM("podAffinity", key, app)
#define APART(key, app) TERM("podAntiAffinity", key, app)
#define SKEW(key, skew)                                                                            \
    "{topologyKey: " key ", maxSkew: " #skew ", whenUnsatisfiable: DoNotSchedule, " APP("job") "}" \
                                                                                               ","
#define SPREAD(list) "topologySpreadConstraints: [" list "],"
#define PORT "containers: [{name: main, ports: [{containerPort: 80, hostPort: 80}]}],"
#define BILLIONS 2000000000

static struct snapshot snapshot;

static void start(void)
{
    snapshot_start(&snapshot);
}

static void end(void)
{
    snapshot_end(&snapshot);
}

static void two_zones(const char *room)
{
    snapshot_node(&snapshot, "a1", "zone: a", room, "");
    snapshot_node(&snapshot, "a2", "zone: a", room, "");
    snapshot_node(&snapshot, "b1", "zone: b", room, "");
    snapshot_node(&snapshot, "b2", "zone: b", room, "");
}

static void expect_assignments(const char *assignments)
{
    ck_assert_msg(snapshot_place(&snapshot), "%s", snapshot_refusal(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), assignments);
}

static void expect_refusal(const char *text)
{
    ck_assert_msg(!snapshot_place(&snapshot), "granted %s", snapshot_assignments(&snapshot));
    ck_assert_str_eq(snapshot_refusal(&snapshot), text);
}

static bool still_holds(void)
{
    return pr_fit_verify(snapshot.cluster, &snapshot.job, snapshot.placement.assignments,
                         snapshot.placement.assignment_count);
}

/* Something comes to a1 or b1 after the job of two pods was placed on a1, or on a1 and b1. */
static const struct {
    const char *job;
    enum {
        RUNS,
        IS_BOOKED,
        IS_NOMINATED
    } how;
    const char *node, *labels, *spec;
    bool holds;
} arrivals[] = {
    { ONE_CPU, RUNS, "a1", "", ASKS("cpu: 2"), true },
    { ONE_CPU, RUNS, "a1", "", ASKS("cpu: 3"), false },
    { ONE_CPU, IS_BOOKED, "a1", "", ASKS("cpu: 3"), false },
    { ONE_CPU, IS_NOMINATED, "a1", "", ASKS("cpu: 3"), false },
    { ONE_CPU, IS_NOMINATED, "a1", "", ASKS("cpu: 3") ", priority: -1", true },
    { ONE_CPU, IS_BOOKED, "a2", "", APART("zone", "job"), false },
    { ONE_CPU, IS_BOOKED, "b1", "", APART("zone", "job"), true },
    { ONE_CPU, IS_NOMINATED, "a1", "", APART("zone", "job"), false },
    { ONE_CPU, IS_NOMINATED, "a2", "", APART("zone", "job"), true },
    { PORT, IS_BOOKED, "a1", "", PORT, false },
    { APART("zone", "db"), IS_BOOKED, "a2", "app: db", "", false },
    { NEAR("zone", "job"), RUNS, "a2", "app: job", "", true },
    { NEAR("zone", "job"), RUNS, "b1", "app: job", "", false },
    { SPREAD(SKEW("zone", 1)), RUNS, "a2", "app: job", "", true },
    { SPREAD(SKEW("zone", 1)), RUNS, "a2", "app: db", "", true },
};

START_TEST(verify_sees_what_came_since)
{
    two_zones("cpu: 4");
    snapshot_set(&snapshot, "job", 2, "app: job", arrivals[_i].job);
    ck_assert(snapshot_place(&snapshot));
    if (arrivals[_i].how == RUNS)
        snapshot_pod(&snapshot, arrivals[_i].node, arrivals[_i].labels, arrivals[_i].spec);
    else if (arrivals[_i].how == IS_BOOKED)
        snapshot_hold(&snapshot, arrivals[_i].node, 1, arrivals[_i].labels, arrivals[_i].spec);
    else
        snapshot_nominee(&snapshot, arrivals[_i].node, arrivals[_i].labels, arrivals[_i].spec);
    ck_assert_int_eq(still_holds(), arrivals[_i].holds);
}
END_TEST

START_TEST(verify_rejects_what_no_order_reaches)
{
    static const struct pr_bitmap none;

    two_zones("cpu: 4");
    snapshot_set(&snapshot, "spread", 2, "app: job", SPREAD(SKEW("zone", 1)));
    snapshot_set(&snapshot, "close", 2, "app: db", NEAR("zone", "db"));
    expect_assignments("a1:1 b1:1 | a1:2");
    struct pr_assignment *assignments = snapshot.placement.assignments;

    assignments[0].count = 3;
    ck_assert(!still_holds());
    assignments[0].count = 1;
    assignments[1].set = 1;
    ck_assert(!still_holds());
    assignments[1].set = 0;
    ck_assert(still_holds());
    snapshot.job.topology_key = "zone";
    ck_assert(!still_holds());
    snapshot.job.topology_key = NULL;
    snapshot.job.candidates = &none;
    ck_assert(!still_holds());
}
END_TEST

static const struct {
    const char *spec;
    const char *assignments; /* or NULL where several are right */
} crowds[] = {
    { "", "a1:2000000000" },
    { SPREAD(SKEW("zone", 1)), "a1:1000000000 b1:1000000000" },
    { SPREAD(SKEW(HOST, 1)), "a1:500000000 a2:500000000 b1:500000000 b2:500000000" },
    { SPREAD(SKEW("zone", 1) SKEW(HOST, 1)),
      "a1:500000000 a2:500000000 b1:500000000 b2:500000000" },
    { SPREAD(SKEW("zone", 1) SKEW(HOST, 1000)), NULL },
    { SPREAD(SKEW("zone", 1000) SKEW(HOST, 3)), NULL },
    { SPREAD(SKEW("zone", 1) SKEW(HOST, 2000000000)), "a1:1000000000 b1:1000000000" },
    { NEAR("zone", "job") SPREAD(SKEW(HOST, 1000000000)), "a1:1000000000 a2:1000000000" },
};

/* Pod by pod, any of these would run into the limit on work and be refused. */
START_TEST(billions_are_placed_in_bulk)
{
    two_zones("pods: 4G");
    snapshot_set(&snapshot, "job", BILLIONS, "app: job", crowds[_i].spec);
    ck_assert_msg(snapshot_place(&snapshot), "%s", snapshot_refusal(&snapshot));
    if (crowds[_i].assignments)
        ck_assert_str_eq(snapshot_assignments(&snapshot), crowds[_i].assignments);
}
END_TEST

START_TEST(sets_that_share_a_spread_take_turns)
{
    two_zones("pods: 4G");
    for (int zone = 0; zone < 2; zone++) {
        char *spec = pr_format("nodeSelector: {zone: %c}, topologySpreadConstraints: [{topologyKey:"
                               " zone, maxSkew: 1, nodeAffinityPolicy: Ignore,"
                               " whenUnsatisfiable: DoNotSchedule, " APP("job") "}]",
                               'a' + zone);

        snapshot_set(&snapshot, "half", BILLIONS, "app: job", spec);
        free(spec);
    }
    expect_assignments("a1:2000000000 | b1:2000000000");
}
END_TEST

static void many_nodes(int count, const char *room)
{
    for (int i = 0; i < count; i++) {
        char *name = pr_format("n%03d", i), *labels = pr_format("rack: r%02d", i / 5);

        snapshot_node(&snapshot, name, labels, room, "");
        free(name);
        free(labels);
    }
}

START_TEST(unlike_sets_share_nodes)
{
    many_nodes(200, "cpu: 10, memory: 10");
    snapshot_set(&snapshot, "compute", 400, "", ASKS("cpu: 4, memory: 1"));
    snapshot_set(&snapshot, "cache", 400, "", ASKS("cpu: 1, memory: 4"));
    ck_assert_msg(snapshot_place(&snapshot), "%s", snapshot_refusal(&snapshot));
}
END_TEST

START_TEST(a_leader_goes_where_its_workers_fit)
{
    many_nodes(200, "cpu: 4");
    snapshot_node(&snapshot, "n200", "rack: r17", "cpu: 4", "");
    snapshot_set(&snapshot, "workers", 20, "app: worker", ONE_CPU NEAR("rack", "leader"));
    snapshot_set(&snapshot, "leader", 1, "app: leader", ONE_CPU);
    expect_assignments("n085:3 n086:4 n087:4 n088:4 n089:4 n200:1 | n085:1");
}
END_TEST

START_TEST(packing_keeps_whole_gpu_nodes_free)
{
    snapshot_node(&snapshot, "big", "", "cpu: 64, nvidia.com/gpu: 8", "");
    snapshot_node(&snapshot, "plain", "", "cpu: 128", "");
    snapshot_node(&snapshot, "small", "", "cpu: 16, nvidia.com/gpu: 2", "");
    snapshot_node(&snapshot, "used", "", "cpu: 64, nvidia.com/gpu: 8", "");
    snapshot_pod(&snapshot, "used", "", GPUS(5));
    snapshot_set(&snapshot, "gpus", 4, "", GPUS(1));
    snapshot_set(&snapshot, "helpers", 3, "", ONE_CPU);
    expect_assignments("small:1 used:3 | used:3");
    snapshot.sets[0].count = 0;
    expect_assignments("plain:3");
}
END_TEST

START_TEST(lower_ranks_are_used_up_first)
{
    const int32_t ranks[] = { 7, 0, -3, 0 };

    two_zones("cpu: 2");
    snapshot.job.ranks = ranks;
    snapshot_set(&snapshot, "job", 5, "", ONE_CPU);
    expect_assignments("a2:2 b1:2 b2:1");
}
END_TEST

static const struct {
    const char *spec;
    const char *assignments;
} purchases[] = {
    { ONE_CPU, "a#1:3 old:2 | a#1:1" },
    { ONE_CPU SPREAD(SKEW("zone", 1)), "b#1:3 old:2 | b#1:1" },
};

START_TEST(a_new_node_is_filled_before_another_is_opened)
{
    static const char *const names[] = { "a#1", "a#2", "b#1", "b#2" };
    int32_t ranks[PR_COUNT(names) + 1] = { 0 };
    struct pr_bitmap candidates = { 0 };

    snapshot_node(&snapshot, "old", "zone: a", "cpu: 2", "");
    pr_bitmap_copy(&candidates, snapshot.job.candidates);
    for (size_t i = 0; i < PR_COUNT(names); i++) {
        pr_node_id node =
            snapshot_planned_node(&snapshot, names[i], i < 2 ? "zone: a" : "zone: b", "cpu: 4");

        ranks[node] = 1;
        pr_bitmap_set(&candidates, node);
    }
    snapshot.job.candidates = &candidates;
    snapshot.job.ranks = ranks;
    snapshot_set(&snapshot, "job", 5, "app: job", purchases[_i].spec);
    snapshot_set(&snapshot, "helper", 1, "", ONE_CPU);
    expect_assignments(purchases[_i].assignments);
    pr_bitmap_free(&candidates);
}
END_TEST

START_TEST(others_planned_nodes_count_only_through_what_they_hold)
{
    two_zones("cpu: 4");
    snapshot_planned_node(&snapshot, "c#1", "zone: c", "cpu: 4");
    snapshot_set(&snapshot, "job", 6, "app: job", ONE_CPU SPREAD(SKEW("zone", 1)));
    expect_assignments("a1:3 b1:3");
    snapshot_hold(&snapshot, "c#1", 1, "app: job", "");
    expect_refusal("Only 4 of 6 pods of pod set \"job\" fit now: topology spread over zone at its "
                   "skew on 4 nodes.");
}
END_TEST

START_TEST(a_topology_key_takes_the_tightest_value)
{
    const int32_t ranks[] = { 0, 1, 1, 1, 0 };

    snapshot_node(&snapshot, "large", "rack: r1", "cpu: 9", "");
    snapshot_node(&snapshot, "left", "rack: r2", "cpu: 2", "");
    snapshot_node(&snapshot, "right", "rack: r2", "cpu: 3", "");
    snapshot_node(&snapshot, "small", "rack: r3", "cpu: 3", "");
    snapshot_node(&snapshot, "unracked", "", "cpu: 4", "");
    snapshot_set(&snapshot, "job", 4, "", ONE_CPU);
    snapshot.job.topology_key = "rack";
    expect_assignments("left:2 right:2");
    ck_assert_str_eq(snapshot.placement.topology_value, "r2");
    snapshot.job.topology_value = "r1";
    expect_assignments("large:4");
    snapshot.job.topology_value = NULL;
    snapshot.job.ranks = ranks;
    expect_assignments("large:4");
    snapshot.sets[0].count = 10;
    expect_refusal("Only 9 of 10 pods of pod set \"job\" fit now within one value of rack: "
                   "insufficient cpu on 1 node, another value of rack on 3 nodes, "
                   "no label rack on 1 node.");
    snapshot.job.topology_key = "unheard-of";
    expect_refusal(
        "0 of 10 pods of pod set \"job\" fit within one value of unheard-of, and no node "
        "could ever take this pod: no label unheard-of on 5 nodes.");
}
END_TEST

START_TEST(a_refusal_lists_its_causes)
{
    snapshot_node(&snapshot, "busy", "pool: x", "nvidia.com/gpu: 2", "");
    snapshot_node(&snapshot, "closed", "pool: x", "nvidia.com/gpu: 2", "unschedulable: true");
    snapshot_node(&snapshot, "other", "pool: z", "nvidia.com/gpu: 2", "");
    snapshot_node(&snapshot, "spot1", "pool: x", "", "taints: [{key: spot, effect: NoSchedule}]");
    snapshot_node(&snapshot, "spot2", "pool: x", "", "taints: [{key: spot, effect: NoExecute}]");
    snapshot_put(&snapshot, "{kind: Node, metadata: {name: down, labels: {pool: x}}, status:"
                            " {conditions: [{type: Ready, status: 'False'}]}}");
    snapshot_set(&snapshot, "first", 1, "", "");
    snapshot_set(&snapshot, "gpus", 3, "", GPUS(1) "nodeSelector: {pool: x}");
    expect_refusal("Only 2 of 3 pods of pod set \"gpus\" fit now: insufficient nvidia.com/gpu on 1 "
                   "node, node selector or affinity not matched on 1 node, untolerated taint spot "
                   "on 2 nodes, cordon on 1 node, node not ready on 1 node.");
}
END_TEST

static const struct {
    const char *node, *resident, *job;
    bool never, relational, fits_when_empty;
} outlooks[] = {
    { "", ASKS("cpu: 2"), ASKS("cpu: 3"), false, false, true },
    { "", "", ASKS("cpu: 5"), true, false, false },
    { "", "", GPUS(1), true, false, false },
    { "", "", "nodeName: elsewhere", true, false, false },
    { "", "", SPREAD(SKEW("zone", 1)), true, true, false },
    { "", PORT, PORT, false, false, true },
    { "", APART(HOST, "job"), "", false, true, true },
    { "", "", NEAR(HOST, "db"), false, true, false },
    { "unschedulable: true", "", "", false, false, false },
    { "taints: [{key: spot, effect: NoSchedule}]", "", "", true, false, false },
};

START_TEST(not_now_is_told_from_never)
{
    struct pr_refusal refusal = { 0 };
    struct pr_bitmap usable = { 0 };

    snapshot_node(&snapshot, "only", "", "cpu: 4", outlooks[_i].node);
    snapshot_pod(&snapshot, "only", "", outlooks[_i].resident);
    snapshot_set(&snapshot, "job", 1, "app: job", outlooks[_i].job);
    ck_assert(!snapshot_place(&snapshot));
    pr_fit_explain(snapshot.cluster, &snapshot.job, &snapshot.placement, &refusal);
    ck_assert_int_eq(refusal.never, outlooks[_i].never);
    ck_assert_int_eq(refusal.relational, outlooks[_i].relational);
    ck_assert_uint_eq(refusal.cause_count, 1);
    ck_assert_int_eq(pr_fit_when_empty(snapshot.cluster, &snapshot.job, &usable),
                     outlooks[_i].fits_when_empty);
    ck_assert_uint_eq(pr_bitmap_count(&usable), outlooks[_i].fits_when_empty);
    pr_refusal_free(&refusal);
    pr_bitmap_free(&usable);
}
END_TEST

START_TEST(an_empty_cluster_keeps_its_daemons)
{
    struct pr_bitmap usable = { 0 };

    snapshot_node(&snapshot, "only", "", "cpu: 4", "");
    snapshot_put(&snapshot,
                 "{kind: Pod, metadata: {name: agent, namespace: default, ownerReferences:"
                 " [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]},"
                 " spec: {nodeName: only, " ONE_CPU "}}");
    snapshot_hold(&snapshot, "only", 2, "", ONE_CPU);
    snapshot_set(&snapshot, "job", 3, "", ONE_CPU);
    ck_assert_int_eq(pr_fit_most_on_node(snapshot.cluster, snapshot.pod_infos[0], 0), 1);
    ck_assert(pr_fit_when_empty(snapshot.cluster, &snapshot.job, &usable));
    snapshot.sets[0].count = 4;
    ck_assert(!pr_fit_when_empty(snapshot.cluster, &snapshot.job, &usable));
    pr_bitmap_free(&usable);
}
END_TEST

START_TEST(edge_cases_get_an_answer)
{
    expect_assignments("");
    snapshot_set(&snapshot, "job", 1, "app: job", SPREAD(SKEW("zone", 1)) NEAR("zone", "job"));
    expect_refusal("0 of 1 pods of pod set \"job\" fit, and no node could ever take this pod: "
                   "the cluster has no nodes.");
    snapshot_node(&snapshot, "vast", "zone: a", "pods: 8Ei, memory: 8Ei", "");
    while (snapshot.job.set_count < PR_MAX_POD_SETS)
        snapshot_set(&snapshot, "more", BILLIONS, "app: job", ASKS("memory: 1Mi"));
    ck_assert(snapshot_place(&snapshot));
    snapshot.sets[0].count = INT64_MAX;
    ck_assert(!snapshot_place(&snapshot));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, end);
    ADD_TABLE_TEST(tests, verify_sees_what_came_since, arrivals);
    tcase_add_test(tests, verify_rejects_what_no_order_reaches);
    ADD_TABLE_TEST(tests, billions_are_placed_in_bulk, crowds);
    tcase_add_test(tests, sets_that_share_a_spread_take_turns);
    tcase_add_test(tests, unlike_sets_share_nodes);
    tcase_add_test(tests, a_leader_goes_where_its_workers_fit);
    tcase_add_test(tests, packing_keeps_whole_gpu_nodes_free);
    tcase_add_test(tests, lower_ranks_are_used_up_first);
    ADD_TABLE_TEST(tests, a_new_node_is_filled_before_another_is_opened, purchases);
    tcase_add_test(tests, others_planned_nodes_count_only_through_what_they_hold);
    tcase_add_test(tests, a_topology_key_takes_the_tightest_value);
    tcase_add_test(tests, a_refusal_lists_its_causes);
    ADD_TABLE_TEST(tests, not_now_is_told_from_never, outlooks);
    tcase_add_test(tests, an_empty_cluster_keeps_its_daemons);
    tcase_add_test(tests, edge_cases_get_an_answer);
}
