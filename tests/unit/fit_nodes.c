/* What nodes offer: resources that few of them have, declared features and CSI drivers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "dice.h"
#include "fit_snapshot.h"
#include "model/private.h"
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
    ck_assert_uint_eq(snapshot.cluster->indexes->resources.count, NODE_COUNT + 2);
    pr_cluster_begin_list(snapshot.cluster, PR_KIND_NODE);
    pr_cluster_end_list(snapshot.cluster, PR_KIND_NODE);
    ck_assert_uint_eq(snapshot.cluster->indexes->resources.count, snapshot.cluster->column_count);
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

static void add_random_term(struct pr_buffer *spec, uint64_t *dice)
{
    static const char *const tests[] = {
        "In, values: ['1', '5']", "NotIn, values: ['2']", "Exists",
        "DoesNotExist",           "Gt, values: ['7']",    "In, values: []"
    };

    pr_buffer_puts(spec, "{matchExpressions: [");
    for (uint32_t i = pick(dice, 5); i > 0; i--)
        pr_buffer_printf(spec, "{key: k%u, operator: %s},", pick(dice, 4),
                         tests[pick(dice, PR_COUNT(tests))]);
    pr_buffer_puts(spec, "{key: " HOST ", operator: ");
    pr_buffer_puts(spec, pick(dice, 8) ? "In, values: [" : "NotIn, values: [");
    for (uint32_t i = pick(dice, 8) ? 1 : 40; i > 0; i--)
        pr_buffer_printf(spec, "n%u,", pick(dice, NODE_COUNT));
    pr_buffer_puts(spec, "]}], matchFields: [");
    for (uint32_t i = pick(dice, 2) * pick(dice, 6); i > 0; i--)
        pr_buffer_printf(spec, "{key: metadata.name, operator: %s, values: [n%u]},",
                         pick(dice, 5)   ? "NotIn"
                         : pick(dice, 4) ? "In"
                                         : "Exists",
                         pick(dice, NODE_COUNT));
    pr_buffer_puts(spec, "]},");
}

static bool holds_one_by_one(const struct pr_selector *selector, const struct pr_node *node,
                             bool by_name)
{
    for (size_t i = 0; i < selector->count; i++) {
        const struct pr_requirement *test = &selector->requirements[i];
        const char *value = by_name ? node->name : pr_labels_get(node->labels, test->key);
        bool listed = pr_is_listed(value, test->values, test->value_count);

        if (test->op == PR_OP_IN || test->op == PR_OP_NOT_IN ? listed != (test->op == PR_OP_IN)
                                                             : !pr_requirement_holds(test, value))
            return false;
    }
    return true;
}

START_TEST(indexed_terms_and_tolerations_match_as_if_each_were_tried)
{
    static const char *const effects[] = { "NoSchedule", "NoExecute", "''" };
    struct pr_buffer spec = { 0 };
    uint64_t dice = (uint64_t)_i;

    for (int i = 0; i < NODE_COUNT; i++) {
        char name[16], labels[64], taints[80];

        (void)snprintf(name, sizeof name, "n%d", i);
        (void)snprintf(labels, sizeof labels, "k%u: '%u', k%u: '%u'", pick(&dice, 2),
                       pick(&dice, 10), 2 + pick(&dice, 2), pick(&dice, 10));
        (void)snprintf(taints, sizeof taints, "taints: [{key: t%u, value: v%u, effect: %s}]",
                       pick(&dice, 12), pick(&dice, 3), effects[pick(&dice, 2)]);
        snapshot_node(&snapshot, name, labels, "cpu: 1", taints);
    }
    pr_buffer_puts(&spec, "affinity: {nodeAffinity: {" REQUIRED ": {nodeSelectorTerms: [");
    for (int i = 0; i < 2 * PR_MAX_SCANNED; i++)
        add_random_term(&spec, &dice);
    pr_buffer_puts(&spec, "]}}}, tolerations: [");
    for (int i = 0; i < PR_MAX_SCANNED; i++) {
        pr_buffer_printf(&spec, "{key: t%u, effect: %s, ", pick(&dice, 12),
                         effects[pick(&dice, 3)]);
        pr_buffer_printf(&spec, pick(&dice, 4) ? "value: v%u}," : "operator: Exists},",
                         pick(&dice, 3));
    }
    pr_buffer_puts(&spec, _i % 4 ? "]" : "{operator: Exists, effect: NoExecute}]");
    snapshot_set(&snapshot, "job", 1, "", spec.data);
    pr_buffer_free(&spec);
    const struct pr_pod_info *pod = snapshot.pod_infos[0];

    ck_assert_ptr_nonnull(pod->node_affinity->index);
    PR_BITMAP_EACH (id, pr_cluster_nodes(snapshot.cluster)) {
        const struct pr_node *node = &snapshot.cluster->nodes[id];
        bool matches = false;

        for (size_t i = 0; i < pod->node_affinity->count; i++)
            matches |= holds_one_by_one(&pod->node_affinity->terms[i].names, node, true) &&
                       holds_one_by_one(&pod->node_affinity->terms[i].labels, node, false);
        ck_assert_int_eq(pr_node_selector_matches(pod->node_affinity, node->name, node->labels),
                         matches);
        ck_assert_int_eq(pr_pod_tolerates(pod->tolerations, pod->toleration_count, node->taints),
                         pr_tolerates(pod->tolerations, pod->toleration_count, node->taints));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, end);
    tcase_add_loop_test(tests, a_rare_resource_is_counted_exactly, 0, 2);
    tcase_add_loop_test(tests, columns_go_to_the_widely_offered_in_any_order, 0, 2);
    tcase_add_test(tests, names_leave_with_their_nodes);
    tcase_add_loop_test(tests, a_restart_rule_needs_the_declared_feature, 0, 2);
    tcase_add_loop_test(tests, indexed_terms_and_tolerations_match_as_if_each_were_tried, 0, 40);
    ADD_TABLE_TEST(tests, a_driver_may_insist_on_being_there, drivers);
}
