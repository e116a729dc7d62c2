/* What nodes offer: resources that few of them have, declared features and CSI drivers. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "fit_snapshot.h"
#include "model/internal.h"
#include "runner.h"

#define RESTARTS_ALL "[{name: main, restartPolicyRules: [{action: RestartAllContainers}]}],"
#define OWN(number) ASKS("own.example/n" #number ": 1")

enum {
    NODE_COUNT = 100
};

static struct snapshot snapshot;

static void start(void)
{
    snapshot_start(&snapshot);
}

static void end(void)
{
    snapshot_end(&snapshot);
    ck_assert_uint_eq(pr_intern_count(), 0);
}

/* Each offers three of a resource of its own. */
static void add_nodes(bool backwards)
{
    for (int i = 0; i < NODE_COUNT; i++) {
        char *name = pr_format("n%d", backwards ? NODE_COUNT - 1 - i : i);
        char *room = pr_format("cpu: 4, own.example/%s: 3", name);

        snapshot_node(&snapshot, name, "", room, "");
        free(name);
        free(room);
    }
}

START_TEST(a_rare_resource_is_counted_exactly)
{
    struct pr_bitmap usable = { 0 };

    add_nodes(_i);
    snapshot_pod(&snapshot, "n77", "", OWN(77));
    snapshot_hold(&snapshot, "n77", 1, "", OWN(77));
    snapshot_set(&snapshot, "job", 3, "", OWN(77));
    ck_assert(!snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), "n77:1");
    ck_assert_ptr_null(pr_cluster_column(snapshot.cluster, pr_interned("own.example/n77")));
    ck_assert(pr_fit_when_empty(snapshot.cluster, &snapshot.job, &usable));
    ck_assert_uint_eq(pr_bitmap_count(&usable), 1);
    pr_bitmap_free(&usable);
}
END_TEST

START_TEST(columns_go_to_the_widely_offered_in_any_order)
{
    add_nodes(_i);
    snapshot_node(&snapshot, "g1", "", "z.example/gpu: 8", "");
    snapshot_node(&snapshot, "g2", "", "z.example/gpu: 8", "");
    snapshot_pod(&snapshot, "g2", "", ASKS("z.example/gpu: 5"));
    snapshot_set(&snapshot, "job", 1, "", ASKS("z.example/gpu: 3"));
    ck_assert(snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), "g2:1");
    ck_assert_uint_eq(snapshot.cluster->column_count, 32);
    ck_assert_ptr_nonnull(pr_cluster_column(snapshot.cluster, pr_interned("z.example/gpu")));
    ck_assert_ptr_nonnull(pr_cluster_column(snapshot.cluster, pr_interned("own.example/n0")));
    ck_assert_ptr_null(pr_cluster_column(snapshot.cluster, pr_interned("own.example/n99")));
}
END_TEST

START_TEST(names_leave_with_their_nodes)
{
    add_nodes(false);
    ck_assert_uint_eq(pr_cluster_resource_count(snapshot.cluster), NODE_COUNT + 2);
    pr_cluster_begin_list(snapshot.cluster, PR_KIND_NODE);
    pr_cluster_end_list(snapshot.cluster, PR_KIND_NODE);
    ck_assert_uint_eq(pr_cluster_resource_count(snapshot.cluster), snapshot.cluster->column_count);
}
END_TEST

START_TEST(a_restart_rule_needs_the_declared_feature)
{
    add_nodes(false);
    snapshot_set(&snapshot, "job", 1, "",
                 _i ? "initContainers: " RESTARTS_ALL : "containers: " RESTARTS_ALL);
    ck_assert(!snapshot_place(&snapshot));
    ck_assert_ptr_nonnull(strstr(snapshot_refusal(&snapshot), "not declared on 100 nodes"));
    snapshot_put(&snapshot, "{kind: Node, metadata: {name: n88}, status: {allocatable: {pods: 9},"
                            " declaredFeatures: [Other, RestartAllContainersOnContainerExits]}}");
    ck_assert(snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), "n88:1");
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

    snapshot_put(&snapshot, objects);
    free(objects);
    snapshot_node(&snapshot, "a", "", "cpu: 1", "");
    snapshot_set(&snapshot, "job", 1, "",
                 "volumes: [{name: v, ephemeral: {volumeClaimTemplate:"
                 " {spec: {storageClassName: disk}}}}]");
    ck_assert_msg(snapshot_place(&snapshot) == drivers[_i].fits, "%s", drivers[_i].why);
    if (!drivers[_i].fits)
        ck_assert_ptr_nonnull(strstr(snapshot_refusal(&snapshot), "disk.example not installed"));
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
