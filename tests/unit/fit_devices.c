/* The device filter, where the recorded clusters of fit_cases.c do not reach. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "fit_snapshot.h"
#include "model/devices/devices.h"
#include "runner.h"

#define CLAIMS(template)                                                                           \
    ASKS("cpu: 1") ", resourceClaims: [{name: c, resourceClaimTemplateName: " template "}]"
#define MODEL(name, model) "{name: " name ", attributes: {model: {string: " model "}}}"
#define BIG "selectors: [{cel: {expression: \"device.attributes['x.io'].model == 'big'\"}}]"
#define LOCAL(node) "nodeName: " node ", pool: {name: " node ", resourceSliceCount: 1}"
#define SLICE(name, spec)                                                                          \
    "{kind: ResourceSlice, metadata: {name: " name "}, spec: {driver: x.io, " spec "}}"
#define TEMPLATE(name, fields)                                                                     \
    "{kind: ResourceClaimTemplate, metadata: {name: " name                                         \
    "}, spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu, " fields      \
    "}}]}}}}"

static void start(struct snapshot *snapshot, const char *objects)
{
    snapshot_start(snapshot);
    snapshot_node(snapshot, "a", "", "cpu: 8", "");
    snapshot_put(snapshot, "{kind: DeviceClass, metadata: {name: gpu}}, " TEMPLATE(
                               "any", "") ", " TEMPLATE("big", BIG));
    snapshot_put(snapshot, objects);
}

static const struct {
    const char *why, *objects, *pod;
    int64_t fits;
    const char *cause;
} cases[] = {
    { "an incomplete pool offers nothing",
      SLICE("s", "nodeName: a, pool: {name: a, resourceSliceCount: 2}, devices: [{name: d}]"),
      CLAIMS("any"), 0, "fit now: no free device" },
    { "counter sets may have a slice of their own",
      SLICE("s",
            "nodeName: a, pool: {name: a, resourceSliceCount: 2}, sharedCounters: [{name: c, "
            "counters: {m: {value: 3}}}]") ", " SLICE("t",
                                                      "nodeName: a, pool: {name: a, "
                                                      "resourceSliceCount: 2}, devices: [{name: d, "
                                                      "consumesCounters: [{counterSet: c, "
                                                      "counters: {m: {value: 2}}}]}, {name: e, "
                                                      "consumesCounters: [{counterSet: c, "
                                                      "counters: {m: {value: 2}}}]}]"),
      CLAIMS("any"), 1, "no free device" },
    { "an unknown counter spoils its pool",
      SLICE("s", LOCAL("a") ", devices: [{name: d}, {name: e, consumesCounters: [{counterSet: c, "
                            "counters: {m: {value: 1}}}]}]"),
      CLAIMS("any"), 0, "no free device" },
    { "a taint of effect None bars nothing",
      SLICE("s", LOCAL("a") ", devices: [{name: d, taints: [{key: k, effect: None}]}]"),
      CLAIMS("any"), 1, "no free device" },
    { "a rule may select by class and selector",
      SLICE("s",
            LOCAL("a") ", devices: [" MODEL("d", "big") ", " MODEL(
                "e",
                "small") "]") ", {kind: DeviceTaintRule, metadata: {name: r}, spec: {taint: {key: "
                              "k, effect: NoExecute}, deviceSelector: {deviceClassName: gpu, " BIG
                              "}}}",
      CLAIMS("any"), 1, "no free device" },
    { "a device field that is not judged is named",
      SLICE("s", LOCAL("a") ", devices: [{name: d, attributes: {numa: {ints: [0, 1]}}}]"),
      CLAIMS("any"), 0, "cannot judge the device field ints" },
    { "so is one of a counter that it consumes",
      SLICE("s",
            LOCAL("a") ", devices: [{name: d, consumesCounters: [{compatibilityGroups: [g]}]}]"),
      CLAIMS("any"), 0, "cannot judge the device field compatibilityGroups" },
    { "a class can be asked for by its name",
      SLICE("s", LOCAL("a") ", devices: [{name: d}, {name: e}, {name: f}]"),
      "containers: [{name: c, resources: {limits: {deviceclass.resource.kubernetes.io/gpu: 2}}}]",
      1, "no free device of class gpu" },
    { "the newest class serves a resource",
      SLICE("s",
            LOCAL("a") ", devices: [" MODEL("d", "big") ", " MODEL(
                "e",
                "small") "]") ", {kind: DeviceClass, metadata: {name: old, creationTimestamp: "
                              "'2026-01-01T00:00:00Z'}, spec: {extendedResourceName: x.io/gpu}}"
                              ", {kind: DeviceClass, metadata: {name: recent, creationTimestamp: "
                              "'2026-02-01T00:00:00Z'}, spec: {extendedResourceName: x.io/gpu, " BIG
                              "}}",
      "containers: [{name: c, resources: {limits: {x.io/gpu: 1}}}]", 1, "x.io/gpu" },
    { "admin access needs the namespace's label",
      SLICE("s", LOCAL("a") ", devices: [{name: d}]") ", {kind: Namespace, metadata: {name: "
                                                      "default}}, " TEMPLATE("admin",
                                                                             "adminAccess: true"),
      CLAIMS("admin"), 0, "lacks the label resource.kubernetes.io/admin-access" },
};

START_TEST(so_many_pods_fit)
{
    struct snapshot snapshot;

    start(&snapshot, cases[_i].objects);
    snapshot_set(&snapshot, "set", 100, "", cases[_i].pod);
    ck_assert(!snapshot_place(&snapshot));
    ck_assert_msg(snapshot.placement.placed[0] == cases[_i].fits &&
                      strstr(snapshot_refusal(&snapshot), cases[_i].cause),
                  "%s: %s", cases[_i].why, snapshot_refusal(&snapshot));
    snapshot_end(&snapshot);
}
END_TEST

START_TEST(sets_that_compete_for_one_model_are_placed_as_they_verify)
{
    struct snapshot snapshot;

    start(&snapshot,
          SLICE("s", LOCAL("a") ", devices: [" MODEL("d", "big") ", " MODEL("e", "small") "]"));
    snapshot_node(&snapshot, "b", "", "cpu: 8", "");
    snapshot_put(&snapshot, SLICE("t", LOCAL("b") ", devices: [" MODEL("d", "small") "]"));
    snapshot_set(&snapshot, "first", 1, "", _i ? CLAIMS("big") : CLAIMS("any"));
    snapshot_set(&snapshot, "second", 1, "", _i ? CLAIMS("any") : CLAIMS("big"));
    ck_assert_msg(snapshot_place(&snapshot), "%s", snapshot_refusal(&snapshot));
    if (!_i)
        ck_assert_str_eq(snapshot_assignments(&snapshot), "b:1 | a:1");
    snapshot_end(&snapshot);
}
END_TEST

START_TEST(a_booking_holds_network_devices_on_every_node)
{
    struct snapshot snapshot;

    start(&snapshot, SLICE("s", "allNodes: true, pool: {name: p, resourceSliceCount: 1}, devices: "
                                "[{name: d}, {name: e}, {name: f}]"));
    snapshot_node(&snapshot, "b", "", "cpu: 2", "");
    snapshot_set(&snapshot, "set", 3, "", CLAIMS("any"));
    pr_cluster_hold(snapshot.cluster, pr_cluster_find_node(snapshot.cluster, "b"),
                    snapshot.pod_infos[0]->footprint, 2);
    ck_assert(!snapshot_place(&snapshot));
    ck_assert_int_eq(snapshot.placement.placed[0], 1);
    snapshot_end(&snapshot);
}
END_TEST

START_TEST(another_bookings_selector_keeps_to_the_budget)
{
    struct pr_budget budget = { .spent = true };
    struct snapshot snapshot;

    start(&snapshot,
          SLICE("s", LOCAL("a") ", devices: [" MODEL("d", "big") ", " MODEL("e", "small") "]"));
    snapshot_set(&snapshot, "set", 1, "", CLAIMS("any"));
    snapshot_set(&snapshot, "booked", 0, "", CLAIMS("big"));
    const struct pr_assignment place = { 0, pr_cluster_find_node(snapshot.cluster, "a"), 1 };

    pr_cluster_hold(snapshot.cluster, place.node, snapshot.pod_infos[1]->footprint, 1);
    snapshot.job.candidates = pr_cluster_ready_nodes(snapshot.cluster);
    snapshot.job.cache_budget = &budget;
    (void)pr_fit_verify(snapshot.cluster, &snapshot.job, &place, 1);
    ck_assert(budget.resumable);
    budget = (struct pr_budget){ 0 };
    ck_assert(pr_fit_verify(snapshot.cluster, &snapshot.job, &place, 1));
    ck_assert(!budget.spent);
    snapshot_end(&snapshot);
}
END_TEST

START_TEST(a_planned_node_has_its_own_copy_of_a_members_devices)
{
    struct snapshot snapshot;
    struct pr_bitmap candidates = { 0 };

    start(&snapshot,
          SLICE("s", LOCAL("a") ", devices: [" MODEL("d", "big") ", " MODEL("e", "small") "]"));
    pr_node_id member = pr_cluster_find_node(snapshot.cluster, "a");
    json_t *like = pr_node_to_json(snapshot.cluster, member);

    pr_json_set(like, "resourceSlices", pr_node_slices_to_json(snapshot.cluster, member));
    pr_bitmap_set(&candidates, member);
    pr_bitmap_set(&candidates, pr_cluster_plan_node(snapshot.cluster, "new-1", like, NULL));
    pr_bitmap_set(&candidates, pr_cluster_plan_node(snapshot.cluster, "new-2", like, NULL));
    snapshot.job.candidates = &candidates;
    snapshot_set(&snapshot, "set", 4, "", CLAIMS("big"));
    ck_assert(!snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), "a:1 new-1:1 new-2:1");
    json_decref(like);
    pr_bitmap_free(&candidates);
    snapshot_end(&snapshot);
}
END_TEST

START_TEST(a_cached_verdict_does_not_outlive_its_device)
{
    struct snapshot snapshot;

    start(&snapshot, SLICE("s", LOCAL("a") ", devices: [" MODEL("d", "big") "]"));
    snapshot_set(&snapshot, "set", 1, "", CLAIMS("big"));
    for (int round = 0; round < 3; round++) {
        ck_assert(snapshot_place(&snapshot));
        snapshot_put(&snapshot, SLICE("s", LOCAL("a") ", devices: [" MODEL("d", "small") "]"));
        snapshot_put(&snapshot, SLICE("s", LOCAL("a") ", devices: [" MODEL("d", "tiny") "]"));
        ck_assert(!snapshot_place(&snapshot));
        snapshot_put(&snapshot, SLICE("s", LOCAL("a") ", devices: [" MODEL("d", "big") "]"));
    }
    snapshot_end(&snapshot);
}
END_TEST

START_TEST(a_selector_that_is_costly_on_many_devices_is_named)
{
    struct snapshot snapshot;
    struct pr_buffer text = { 0 };

    start(&snapshot, "");
    pr_buffer_puts(&text, "{kind: ResourceSlice, metadata: {name: s}, spec: {driver: x.io, " LOCAL(
                              "a") ", devices: [");
    for (int i = 0; i < 128; i++)
        pr_buffer_printf(&text, MODEL("d%d", "m%d") ",", i, i);
    pr_buffer_puts(
        &text,
        "]}}, {kind: ResourceClaimTemplate, metadata: {name: costly}, spec: {spec: {devices: "
        "{requests: [{name: r, exactly: {deviceClassName: gpu, selectors: [{cel: {expression: \"");
    for (int i = 0; i < 5; i++)
        pr_buffer_printf(&text, "[0, 1, 2, 3, 4, 5, 6, 7].all(x%d, ", i);
    pr_buffer_puts(&text, "device.attributes['x.io'].model != '')))))\"}}]}}]}}}}");
    snapshot_put(&snapshot, text.data);
    snapshot_set(&snapshot, "set", 1, "", CLAIMS("costly"));
    ck_assert(!snapshot_place(&snapshot));
    ck_assert_msg(strstr(snapshot_refusal(&snapshot), "over the cluster's devices"), "%s",
                  snapshot_refusal(&snapshot));
    pr_buffer_free(&text);
    snapshot_end(&snapshot);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_selector_that_is_costly_on_many_devices_is_named);
    tcase_add_loop_test(tests, so_many_pods_fit, 0, PR_COUNT(cases));
    tcase_add_loop_test(tests, sets_that_compete_for_one_model_are_placed_as_they_verify, 0, 2);
    tcase_add_test(tests, a_booking_holds_network_devices_on_every_node);
    tcase_add_test(tests, another_bookings_selector_keeps_to_the_budget);
    tcase_add_test(tests, a_planned_node_has_its_own_copy_of_a_members_devices);
    tcase_add_test(tests, a_cached_verdict_does_not_outlive_its_device);
}
