/* The room of pods below the priority cutoff. */
#include "fit_scene.h"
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

static struct scene scene;

static void start(void)
{
    scene_start(&scene);
    scene_put(&scene, "{kind: PriorityClass, metadata: {name: polite}, value: 5, " NEVER "},"
                      "{kind: PriorityClass, metadata: {name: idle}, value: -100}");
    scene_node(&scene, "a", "zone: z", "cpu: 4", "");
    scene_node(&scene, "b", "zone: z", "cpu: 4", "unschedulable: true");
}

static void end(void)
{
    scene_end(&scene);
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
    scene_pod(&scene, pairs[_i].node, "app: filler", pairs[_i].running);
    scene_set(&scene, "job", 1, "", pairs[_i].job);
    ck_assert_msg(scene_place(&scene) == pairs[_i].fits, "%s", pairs[_i].why);
}
END_TEST

START_TEST(the_cutoff_is_a_setting)
{
    pr_cluster_set_expendable_cutoff(scene.cluster, _i ? 0 : INT32_MIN);
    scene_pod(&scene, "a", "", CPUS(2) FILLER);
    scene_pod(&scene, "a", "", CPUS(2) "priority: -1");
    scene_set(&scene, "job", 4, "", CPUS(1));
    (void)scene_place(&scene);
    ck_assert_int_eq(scene.placement.placed[0], _i ? 4 : 0);
}
END_TEST

START_TEST(a_daemon_pod_is_never_expendable)
{
    scene_put(&scene, "{kind: Pod, metadata: {name: d, ownerReferences: [{kind: DaemonSet}]},"
                      " spec: {nodeName: a, " CPUS(4) FILLER "}}");
    scene_set(&scene, "job", 1, "", CPUS(1));
    ck_assert(!scene_place(&scene));
}
END_TEST

START_TEST(bookings_do_not_share_one_eviction)
{
    scene_pod(&scene, "a", "", CPUS(4) FILLER);
    scene_hold(&scene, "a", 3, "", CPUS(1));
    scene_set(&scene, "job", 2, "", CPUS(1));
    ck_assert(!scene_place(&scene));
    ck_assert_str_eq(scene_assignments(&scene), "a:1");
}
END_TEST

START_TEST(free_room_comes_before_evictions)
{
    scene_node(&scene, "c", "", "cpu: 64", "");
    scene_pod(&scene, "a", "", CPUS(4) FILLER);
    scene_set(&scene, "job", 4, "", CPUS(1));
    ck_assert(scene_place(&scene));
    ck_assert_str_eq(scene_assignments(&scene), "c:4");
}
END_TEST

START_TEST(evictions_come_before_new_nodes)
{
    struct pr_bitmap candidates = { 0 };

    pr_bitmap_copy(&candidates, scene.job.candidates);
    pr_bitmap_set(&candidates, scene_planned_node(&scene, "new", "", "cpu: 4"));
    scene.job.candidates = &candidates;
    scene_pod(&scene, "a", "", CPUS(4) FILLER);
    scene_set(&scene, "job", 4, "", CPUS(1));
    ck_assert(scene_place(&scene));
    ck_assert_str_eq(scene_assignments(&scene), "a:4");
    pr_bitmap_free(&candidates);
}
END_TEST

/* The pod that may pre-empt could come first, and take the free room of the one that may not. */
START_TEST(unlike_sets_share_no_evictions)
{
    scene_pod(&scene, "a", "", CPUS(2) FILLER);
    scene_set(&scene, "first", 1, "", _i ? CPUS(2) NEVER : CPUS(2));
    scene_set(&scene, "second", 1, "", _i ? CPUS(2) : CPUS(2) NEVER);
    ck_assert(!scene_place(&scene));
    scene_node(&scene, "c", "", "cpu: 4", "");
    scene_pod(&scene, "c", "", CPUS(4) FILLER);
    ck_assert(scene_place(&scene));
    ck_assert_str_eq(scene_assignments(&scene), _i ? "a:1 | c:1" : "c:1 | a:1");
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
