/* The room of pods below the priority cutoff. */
#include "fit_snapshot.h"
#include "runner.h"

#define CPUS(count) ASKS("cpu: " #count) ","
#define FILLER "priority: -11,"
#define NEVER "preemptionPolicy: Never,"
#define PORT "containers: [{name: main, ports: [{containerPort: 80, hostPort: 80}]}],"
#define OF_FILLER(key) "topologyKey: " key ", labelSelector: {matchLabels: {app: filler}}"
#define TERM(kind, key) "affinity: {" kind ": {" REQUIRED ": [{" OF_FILLER(key) "}]}},"
#define SPREAD                                                                                     \
    "topologySpreadConstraints: [{maxSkew: 9, whenUnsatisfiable: DoNotSchedule, " OF_FILLER(       \
        "zone") "}],"

static struct snapshot snapshot;

static void start(void)
{
    snapshot_start(&snapshot);
    snapshot_put(&snapshot, "{kind: PriorityClass, metadata: {name: polite}, value: 5, " NEVER "},"
                            "{kind: PriorityClass, metadata: {name: idle}, value: -100}");
    snapshot_node(&snapshot, "a", "zone: z", "cpu: 4", "");
    snapshot_node(&snapshot, "b", "zone: z", "cpu: 4", "unschedulable: true");
}

static void end(void)
{
    snapshot_end(&snapshot);
}

/* One pod runs, and one pod is to go to the node a. */
static const struct {
    const char *why, *node, *running, *job;
    bool fits;
} pairs[] = {
    { "below the cutoff", "a", CPUS(4) FILLER, CPUS(4), true },
    { "at the cutoff", "a", CPUS(4) "priority: -10", CPUS(1), false },
    { "by its class", "a", CPUS(4) "priorityClassName: idle", CPUS(4), true },
    { "no more than the node has", "a", CPUS(4) FILLER, CPUS(5), false },
    { "a job that never pre-empts", "a", CPUS(4) FILLER, CPUS(1) NEVER, false },
    { "a class that never does", "a", CPUS(4) FILLER, CPUS(1) "priorityClassName: polite", false },
    { "a job of equal priority", "a", CPUS(4) FILLER, CPUS(1) FILLER, false },
    { "a low job over a lower pod", "a", CPUS(4) "priority: -12", CPUS(1) FILLER, true },
    { "its host port is freed", "a", PORT FILLER, PORT, true },
    { "but not for every job", "a", PORT FILLER, PORT NEVER, false },
    { "it repels on its node", "a", FILLER, TERM("podAntiAffinity", HOST), true },
    { "it repels from another", "b", FILLER, TERM("podAntiAffinity", "zone"), false },
    { "affinity needs it", "a", CPUS(4) FILLER, CPUS(1) TERM("podAffinity", HOST), false },
    { "affinity beside it", "a", CPUS(3) FILLER, CPUS(1) TERM("podAffinity", HOST), true },
    { "spread counts it", "a", CPUS(4) FILLER, CPUS(1) SPREAD, false },
};

START_TEST(room_counts_for_a_pod_that_may_evict)
{
    snapshot_pod(&snapshot, pairs[_i].node, "app: filler", pairs[_i].running);
    snapshot_set(&snapshot, "job", 1, "", pairs[_i].job);
    ck_assert_msg(snapshot_place(&snapshot) == pairs[_i].fits, "%s", pairs[_i].why);
}
END_TEST

START_TEST(the_cutoff_is_a_setting)
{
    pr_cluster_set_expendable_cutoff(snapshot.cluster, _i ? 0 : INT32_MIN);
    snapshot_pod(&snapshot, "a", "", CPUS(2) FILLER);
    snapshot_pod(&snapshot, "a", "", CPUS(2) "priority: -1");
    snapshot_set(&snapshot, "job", 4, "", CPUS(1));
    (void)snapshot_place(&snapshot);
    ck_assert_int_eq(snapshot.placement.placed[0], _i ? 4 : 0);
}
END_TEST

START_TEST(a_daemon_pod_is_never_expendable)
{
    snapshot_put(&snapshot, "{kind: Pod, metadata: {name: d, ownerReferences: [{kind: DaemonSet}]},"
                            " spec: {nodeName: a, " CPUS(4) FILLER "}}");
    snapshot_set(&snapshot, "job", 1, "", CPUS(1));
    ck_assert(!snapshot_place(&snapshot));
}
END_TEST

START_TEST(bookings_do_not_share_one_eviction)
{
    snapshot_pod(&snapshot, "a", "", CPUS(4) FILLER);
    snapshot_hold(&snapshot, "a", 3, "", CPUS(1));
    snapshot_set(&snapshot, "job", 2, "", CPUS(1));
    ck_assert(!snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), "a:1");
}
END_TEST

START_TEST(free_room_comes_before_evictions)
{
    snapshot_node(&snapshot, "c", "", "cpu: 64", "");
    snapshot_pod(&snapshot, "a", "", CPUS(4) FILLER);
    snapshot_set(&snapshot, "job", 4, "", CPUS(1));
    ck_assert(snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), "c:4");
}
END_TEST

START_TEST(evictions_come_before_new_nodes)
{
    struct pr_bitmap candidates = { 0 };

    pr_bitmap_copy(&candidates, snapshot.job.candidates);
    pr_bitmap_set(&candidates, snapshot_planned_node(&snapshot, "new", "", "cpu: 4"));
    snapshot.job.candidates = &candidates;
    snapshot_pod(&snapshot, "a", "", CPUS(4) FILLER);
    snapshot_set(&snapshot, "job", 4, "", CPUS(1));
    ck_assert(snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), "a:4");
    pr_bitmap_free(&candidates);
}
END_TEST

/* The pod that may pre-empt could come first, and take the free room of the one that may not. */
START_TEST(unlike_sets_share_no_evictions)
{
    snapshot_pod(&snapshot, "a", "", CPUS(2) FILLER);
    snapshot_set(&snapshot, "first", 1, "", _i ? CPUS(2) NEVER : CPUS(2));
    snapshot_set(&snapshot, "second", 1, "", _i ? CPUS(2) : CPUS(2) NEVER);
    ck_assert(!snapshot_place(&snapshot));
    snapshot_node(&snapshot, "c", "", "cpu: 4", "");
    snapshot_pod(&snapshot, "c", "", CPUS(4) FILLER);
    ck_assert(snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), _i ? "a:1 | c:1" : "c:1 | a:1");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, end);
    ADD_TABLE_TEST(tests, room_counts_for_a_pod_that_may_evict, pairs);
    tcase_add_loop_test(tests, the_cutoff_is_a_setting, 0, 2);
    tcase_add_test(tests, a_daemon_pod_is_never_expendable);
    tcase_add_test(tests, bookings_do_not_share_one_eviction);
    tcase_add_test(tests, free_room_comes_before_evictions);
    tcase_add_test(tests, evictions_come_before_new_nodes);
    tcase_add_loop_test(tests, unlike_sets_share_no_evictions, 0, 2);
}
