/* What nodes offer: resources that few of them have, declared features and CSI drivers. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "fit_scene.h"
#include "model/internal.h"
#include "runner.h"

#define RESTARTS_ALL "[{name: main, restartPolicyRules: [{action: RestartAllContainers}]}],"
#define OWN(number) ASKS("own.example/n" #number ": 1")

enum {
    NODE_COUNT = 100
};

static struct scene scene;

static void start(void)
{
    scene_start(&scene);
}

static void end(void)
{
    scene_end(&scene);
    ck_assert_uint_eq(pr_intern_count(), 0);
}

/* Each offers three of a resource of its own. */
static void add_nodes(bool backwards)
{
    for (int i = 0; i < NODE_COUNT; i++) {
        char *name = pr_format("n%d", backwards ? NODE_COUNT - 1 - i : i);
        char *room = pr_format("cpu: 4, own.example/%s: 3", name);

        scene_node(&scene, name, "", room, "");
        free(name);
        free(room);
    }
}

START_TEST(a_rare_resource_is_counted_exactly)
{
    struct pr_bitmap usable = { 0 };

    add_nodes(_i);
    scene_pod(&scene, "n77", "", OWN(77));
    scene_hold(&scene, "n77", 1, "", OWN(77));
    scene_set(&scene, "job", 3, "", OWN(77));
    ck_assert(!scene_place(&scene));
    ck_assert_str_eq(scene_assignments(&scene), "n77:1");
    ck_assert_ptr_null(pr_cluster_column(scene.cluster, pr_interned("own.example/n77")));
    ck_assert(pr_fit_when_empty(scene.cluster, &scene.job, &usable));
    ck_assert_uint_eq(pr_bitmap_count(&usable), 1);
    pr_bitmap_free(&usable);
}
END_TEST

START_TEST(columns_go_to_the_widely_offered_in_any_order)
{
    add_nodes(_i);
    scene_node(&scene, "g1", "", "z.example/gpu: 8", "");
    scene_node(&scene, "g2", "", "z.example/gpu: 8", "");
    scene_pod(&scene, "g2", "", ASKS("z.example/gpu: 5"));
    scene_set(&scene, "job", 1, "", ASKS("z.example/gpu: 3"));
    ck_assert(scene_place(&scene));
    ck_assert_str_eq(scene_assignments(&scene), "g2:1");
    ck_assert_uint_eq(scene.cluster->column_count, 32);
    ck_assert_ptr_nonnull(pr_cluster_column(scene.cluster, pr_interned("z.example/gpu")));
    ck_assert_ptr_nonnull(pr_cluster_column(scene.cluster, pr_interned("own.example/n0")));
    ck_assert_ptr_null(pr_cluster_column(scene.cluster, pr_interned("own.example/n99")));
}
END_TEST

START_TEST(names_leave_with_their_nodes)
{
    add_nodes(false);
    ck_assert_uint_eq(pr_cluster_resource_count(scene.cluster), NODE_COUNT + 2);
    pr_cluster_begin_list(scene.cluster, PR_KIND_NODE);
    pr_cluster_end_list(scene.cluster, PR_KIND_NODE);
    ck_assert_uint_eq(pr_cluster_resource_count(scene.cluster), scene.cluster->column_count);
}
END_TEST

START_TEST(a_restart_rule_needs_the_declared_feature)
{
    add_nodes(false);
    scene_set(&scene, "job", 1, "",
              _i ? "initContainers: " RESTARTS_ALL : "containers: " RESTARTS_ALL);
    ck_assert(!scene_place(&scene));
    ck_assert_ptr_nonnull(strstr(scene_refusal(&scene), "not declared on 100 nodes"));
    scene_put(&scene, "{kind: Node, metadata: {name: n88}, status: {allocatable: {pods: 9},"
                      " declaredFeatures: [Other, RestartAllContainersOnContainerExits]}}");
    ck_assert(scene_place(&scene));
    ck_assert_str_eq(scene_assignments(&scene), "n88:1");
}
END_TEST

static const struct {
    const char *why, *driver, *csi_node;
    bool fits;
} drivers[] = {
    { "not asked for", "", "", true },
    { "no CSINode", "preventPodSchedulingIfMissing: true", "", false },
    { "another driver", "preventPodSchedulingIfMissing: true", "other.example", false },
    { "installed", "preventPodSchedulingIfMissing: true", "disk.example", true },
};

START_TEST(a_driver_may_insist_on_being_there)
{
    char *objects = pr_format(
        "{kind: CSIDriver, metadata: {name: disk.example}, spec: {%s}},"
        "{kind: CSIDriver, metadata: {name: unused}, spec: {preventPodSchedulingIfMissing: true}},"
        "{kind: CSINode, metadata: {name: %s}, spec: {drivers: [{name: '%s'}]}},"
        "{kind: StorageClass, metadata: {name: disk}, provisioner: disk.example,"
        " volumeBindingMode: WaitForFirstConsumer}",
        drivers[_i].driver, *drivers[_i].csi_node ? "a" : "b", drivers[_i].csi_node);

    scene_put(&scene, objects);
    free(objects);
    scene_node(&scene, "a", "", "cpu: 1", "");
    scene_set(&scene, "job", 1, "",
              "volumes: [{name: v, ephemeral: {volumeClaimTemplate:"
              " {spec: {storageClassName: disk}}}}]");
    ck_assert_msg(scene_place(&scene) == drivers[_i].fits, "%s", drivers[_i].why);
    if (!drivers[_i].fits)
        ck_assert_ptr_nonnull(strstr(scene_refusal(&scene), "disk.example not installed"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, end);
    tcase_add_loop_test(tests, a_rare_resource_is_counted_exactly, 0, 2);
    tcase_add_loop_test(tests, columns_go_to_the_widely_offered_in_any_order, 0, 2);
    tcase_add_test(tests, names_leave_with_their_nodes);
    tcase_add_loop_test(tests, a_restart_rule_needs_the_declared_feature, 0, 2);
    ADD_TABLE_TEST(tests, a_driver_may_insist_on_being_there, drivers);
}
