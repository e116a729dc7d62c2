#include <malloc.h>

#include "base/buffer.h"
#include "model/quantity.h"
#include "model/template_node.h"
#include "model_support.h"

#define NODE(metadata, spec, status)                                                               \
    "{'metadata':{'name':'n'" metadata "},'spec':{" spec                                           \
    "},'status':{'allocatable':{'cpu':'4'}" status "}}"
#define POD(metadata, node, cpu, status)                                                           \
    "{'metadata':{'uid':'u'" metadata "},'spec':{'nodeName':'" node                                \
    "','containers':[{" ASKS("'cpu':'" cpu "'") "}]},'status':{" status "}}"
#define DELETED ",'deletionTimestamp':'2026-01-01T00:00:00Z'"
#define READY(status, beat)                                                                        \
    ",'conditions':[{'type':'Ready','status':'" status "','lastHeartbeatTime':'" beat "'}]"
#define TAINT(key) "'taints':[{'key':'" key "','effect':'NoSchedule'}]"
#define OF_DAEMON_SET ",'ownerReferences':[{'kind':'DaemonSet'}]"
#define TEMPLATE(fields)                                                                           \
    "{'metadata':{'name':'t'},'template':{'spec':{'containers':[{" fields "}]}}}"

static struct pr_cluster *cluster;
static struct pr_buffer heard;

static void hear_node(PR_UNUSED void *context, pr_node_id node, enum pr_node_change change)
{
    static const char *const words[] = { "came",  "left",    "withdrawn",
                                         "freed", "changed", "annotated" };

    pr_buffer_printf(&heard, "%s %s;", words[change], pr_node_name(cluster, node));
}

static void hear_object(PR_UNUSED void *context, enum pr_kind kind, const char *namespace_name,
                        const char *name)
{
    pr_buffer_printf(&heard, "%s %s/%s;", pr_kind_info(kind)->name, namespace_name, name);
}

static void set_up(void)
{
    cluster = pr_cluster_create(
        &(struct pr_cluster_observer){ .node = hear_node, .object = hear_object });
}

static void tear_down(void)
{
    pr_buffer_free(&heard);
    destroy_leaving_nothing(cluster);
}

static const struct {
    enum pr_kind kind;
    const char *before, *after, *want;
} updates[] = {
    { PR_KIND_NODE, NODE("", "", READY("True", "1")),
      NODE(",'resourceVersion':'2'", "", READY("True", "2")), "" },
    { PR_KIND_NODE, NODE(",'labels':{'a':'1','b':'2'}", "", ""),
      NODE(",'labels':{'b':'2','a':'1'}", "", ""), "" },
    { PR_KIND_NODE, NODE(",'labels':{'a':'1','b':'2'}", "", ""),
      NODE(",'labels':{'a':'2','b':'1'}", "", ""), "changed n;" },
    { PR_KIND_NODE, NODE("", "", READY("True", "1")), NODE("", "", READY("False", "1")),
      "changed n;" },
    { PR_KIND_NODE, NODE("", "", ""), NODE("", "'unschedulable':true", ""), "changed n;" },
    { PR_KIND_NODE, NODE("", "", ""), NODE(",'annotations':{'" PR_KEPT_BY_PROVREQ "':''}", "", ""),
      "annotated n;" },
    { PR_KIND_POD, POD("", "n", "1", "'phase':'Pending'"),
      POD("", "n", "1000m", "'phase':'Running'"), "" },
    { PR_KIND_POD, POD("", "", "1", ""), POD("", "n", "1", ""), "came n;" },
    { PR_KIND_POD, POD("", "n", "1", ""), POD("", "n", "2", ""), "came n;" },
    { PR_KIND_POD, POD("", "n", "2", ""), POD("", "n", "1", ""), "left n;" },
    { PR_KIND_POD, POD("", "n", "1", ""), POD(DELETED, "n", "1", ""), "left n;" },
    { PR_KIND_POD, POD("", "n", "1", ""), POD("", "n", "1", "'phase':'Failed'"), "left n;" },
    { PR_KIND_POD, POD("", "n", "1", ""), POD(",'labels':{'a':'b'}", "n", "1", ""),
      "left n;came n;" },
    { PR_KIND_POD, POD("", "", "1", "'nominatedNodeName':'n'"), POD("", "n", "1", ""), "came n;" },
    { PR_KIND_POD, POD("", "", "1", "'nominatedNodeName':'m'"), POD("", "n", "1", ""),
      "withdrawn m;came n;" },
    { PR_KIND_POD_TEMPLATE, TEMPLATE("'image':'a'"), TEMPLATE("'image':'a'"), "" },
    { PR_KIND_POD_TEMPLATE, TEMPLATE("'image':'a'"), TEMPLATE("'image':'b'"),
      "PodTemplate default/t;" },
    { PR_KIND_POD_TEMPLATE, TEMPLATE(""), TEMPLATE(ASKS("'cpu':'1'")), "PodTemplate default/t;" },
    { PR_KIND_DAEMON_SET, "{'metadata':{'name':'d'}}",
      "{'metadata':{'name':'d'},'status':{'numberReady':1}}", "" },
    { PR_KIND_VOLUME, "{'metadata':{'name':'v'}}",
      "{'metadata':{'name':'v'},'status':{'phase':'Bound'}}", "PersistentVolume /v;" },
};

START_TEST(observer_hears_of_real_changes_only)
{
    put(cluster, updates[_i].kind, "%s", updates[_i].before);
    pr_buffer_free(&heard);
    put(cluster, updates[_i].kind, "%s", updates[_i].after);
    ck_assert_str_eq(pr_buffer_text(&heard), updates[_i].want);
}
END_TEST

static const struct {
    const char *node;
    enum pr_node_state want;
} states[] = {
    { NODE("", "", ""), PR_NODE_READY },
    { NODE("", "'unschedulable':true," TAINT("any"), READY("True", "")), PR_NODE_READY },
    { NODE("", "", READY("Unknown", "")), PR_NODE_NOT_READY },
    { NODE(DELETED, "", ""), PR_NODE_LEAVING },
    { NODE("", TAINT("ToBeDeletedByClusterAutoscaler"), ""), PR_NODE_LEAVING },
    { NODE("", TAINT("karpenter.sh/disrupted"), ""), PR_NODE_LEAVING },
    { NODE(",'labels':{'a':1}", "", ""), PR_NODE_UNREADABLE },
};

START_TEST(only_sound_nodes_are_ready)
{
    json_t *node = parse("%s", states[_i].node);

    for (int again = 0; again < 2; again++) {
        ck_assert_int_eq(pr_cluster_put(cluster, PR_KIND_NODE, node, NULL),
                         -(states[_i].want == PR_NODE_UNREADABLE));
        ck_assert_int_eq(cluster->nodes[0].state, states[_i].want);
        ck_assert(pr_bitmap_has(pr_cluster_nodes(cluster), 0));
        ck_assert(pr_bitmap_has(pr_cluster_ready_nodes(cluster), 0) ==
                  (states[_i].want == PR_NODE_READY));
    }
    ck_assert_str_eq(pr_buffer_text(&heard), "changed n;");
    json_decref(node);
}
END_TEST

START_TEST(pod_counts_before_its_node_is_known)
{
    put(cluster, PR_KIND_POD, POD(OF_DAEMON_SET, "n", "1", ""));
    ck_assert(pr_bitmap_is_empty(pr_cluster_nodes(cluster)));
    ck_assert_int_eq(pr_node_room(cluster, 0, "cpu").used, 1000);
    put(cluster, PR_KIND_NODE, NODE(",'resourceVersion':'7'", "'providerID':'p'", ""));
    ck_assert_int_eq(cluster->columns[0].daemons[0], 1000);
    ck_assert_int_eq(pr_node_room(cluster, 0, "cpu").allocatable, 4000);
    ck_assert_uint_eq(pr_node_facts(cluster, 0).workload_pods, 0);
    ck_assert_str_eq(pr_node_facts(cluster, 0).resource_version, "7");
    ck_assert_str_eq(pr_node_facts(cluster, 0).provider_id, "p");
}
END_TEST

START_TEST(unreadable_request_fills_the_node_until_it_is_mended)
{
    json_t *pod = parse(POD("", "n", "lots", ""));

    put(cluster, PR_KIND_NODE, NODE("", "", ""));
    ck_assert_int_eq(pr_cluster_put(cluster, PR_KIND_POD, pod, NULL), -1);
    ck_assert_int_eq(pr_node_room(cluster, 0, "cpu").used, INT64_MAX);
    put(cluster, PR_KIND_POD, POD("", "n", "1", ""));
    ck_assert_int_eq(pr_node_room(cluster, 0, "cpu").used, 1000);
    ck_assert_uint_eq(pr_node_facts(cluster, 0).workload_pods, 1);
    json_decref(pod);
}
END_TEST

START_TEST(planned_node_comes_and_goes_unheard)
{
    json_t *like = parse(NODE(",'labels':{'kubernetes.io/hostname':'n'}", TAINT("gpu"), "")),
           *pod = parse(POD("", "", "1", ""));
    const struct pr_footprint *footprint = pr_footprint_of_pod(pod, NULL);
    pr_node_id id = pr_cluster_plan_node(cluster, "new", like, NULL);

    ck_assert_uint_eq(pr_cluster_plan_node(cluster, "new", like, NULL), PR_NO_NODE);
    pr_cluster_plan_pod(cluster, id, footprint);
    ck_assert(pr_bitmap_has(pr_cluster_planned_nodes(cluster), id) &&
              pr_bitmap_is_empty(pr_cluster_nodes(cluster)));
    ck_assert_int_eq(pr_node_room(cluster, id, "cpu").used, 1000);
    expect_json("planned", pr_node_to_json(cluster, id),
                "{'apiVersion':'v1','kind':'Node','metadata':{'name':'new','labels':{'kubernetes."
                "io/hostname':'new'}},"
                "'spec':{" TAINT("gpu") "},'status':{'allocatable':{'cpu':'4'}}}");
    pr_cluster_unplan_node(cluster, id);
    ck_assert_uint_eq(pr_cluster_find_node(cluster, "new"), PR_NO_NODE);
    ck_assert_uint_eq(heard.length, 0);

    id = pr_cluster_plan_node(cluster, "n", like, NULL);
    pr_cluster_plan_pod(cluster, id, footprint);
    put(cluster, PR_KIND_NODE, NODE("", "", ""));
    pr_cluster_unplan_node(cluster, id);
    ck_assert(pr_bitmap_has(pr_cluster_ready_nodes(cluster), id));
    ck_assert_int_eq(pr_node_room(cluster, id, "cpu").used, 0);
    pr_footprint_unref(footprint);
    json_decref(like);
    json_decref(pod);
}
END_TEST

START_TEST(list_removes_what_it_did_not_bring)
{
    static const enum pr_kind kinds[] = { PR_KIND_NODE, PR_KIND_POD, PR_KIND_NAMESPACE };
    static const char *const want[] = { "changed b;", "left b;", "Namespace /b;" };
    static const char *const names[] = { "a", "b", "a" };

    for (size_t i = 0; i < PR_COUNT(names); i++) {
        if (i == 2) {
            pr_buffer_free(&heard);
            pr_cluster_begin_list(cluster, kinds[_i]);
        }
        put(cluster, kinds[_i], "{'metadata':{'name':'%s','uid':'%s'},'spec':{'nodeName':'%s'}}",
            names[i], names[i], names[i]);
    }
    pr_cluster_end_list(cluster, kinds[_i]);
    ck_assert_str_eq(pr_buffer_text(&heard), want[_i]);
    ck_assert_uint_eq(pr_cluster_find_node(cluster, "b"), PR_NO_NODE);
}
END_TEST

#define BAD_DEVICE(count) "{'name':'d" count "','capacity':{'c':{'value':'-" count "'}}}"
static const struct {
    enum pr_kind kind;
    const char *spec, *fault;
} faulty_objects[] = {
    { PR_KIND_TOPOLOGY, "'level':[{'nodeLabel':'a'}]", "spec.levels: " },
    { PR_KIND_TOPOLOGY, "'levels':[]", "spec.levels: " },
    { PR_KIND_RESOURCE_SLICE,
      "'driver':'d','nodeName':'n','pool':{'name':'p','resourceSliceCount':1},'devices':"
      "[" BAD_DEVICE("1") "," BAD_DEVICE("2") "]",
      "spec.devices[0]" },
};

START_TEST(the_first_fault_of_an_object_is_named)
{
    struct pr_cluster *own = pr_cluster_create(NULL);
    json_t *object = parse("{'metadata':{'name':'o'},'spec':{%s}}", faulty_objects[_i].spec);
    struct pr_error err = { "" };

    ck_assert_int_eq(pr_cluster_put(own, faulty_objects[_i].kind, object, &err), -1);
    expect_within(err.text, faulty_objects[_i].fault);
    json_decref(object);
    pr_cluster_destroy(own);
}
END_TEST

START_TEST(an_older_class_serves_once_the_newer_is_gone)
{
    json_t *newer = parse("{'metadata':{'name':'new'}}");

    put(cluster, PR_KIND_NODE, "{'metadata':{'name':'n'}}");
    put(cluster, PR_KIND_RESOURCE_SLICE,
        "{'metadata':{'name':'s'},'spec':{'driver':'d','nodeName':'n',"
        "'pool':{'name':'p','resourceSliceCount':1},'devices':[{'name':'a'}]}}");
    pr_node_id node = pr_cluster_find_node(cluster, "n");

    put(cluster, PR_KIND_DEVICE_CLASS,
        "{'metadata':{'name':'old'},'spec':{'extendedResourceName':'x.io/g'}}");
    put(cluster, PR_KIND_DEVICE_CLASS,
        "{'metadata':{'name':'new','creationTimestamp':'2026-01-01T00:00:00Z'},"
        "'spec':{'extendedResourceName':'x.io/g','selectors':[{'cel':{'expression':'false'}}]}}");
    ck_assert_int_eq(pr_node_room(cluster, node, "x.io/g").allocatable, 0);
    pr_cluster_remove(cluster, PR_KIND_DEVICE_CLASS, newer);
    ck_assert_int_eq(pr_node_room(cluster, node, "x.io/g").allocatable, 1);
    json_decref(newer);
}
END_TEST

START_TEST(storage_objects_are_decoded)
{
    put(cluster, PR_KIND_VOLUME,
        "{'metadata':{'name':'v'},'spec':{'capacity':{'storage':'1Ki'},"
        "'accessModes':['ReadWriteOncePod'],'awsElasticBlockStore':{'volumeID':'id'}}}");
    put(cluster, PR_KIND_VOLUME_CLAIM,
        "{'metadata':{'name':'c','namespace':'ns'},'spec':{'volumeName':'v'}}");
    put(cluster, PR_KIND_CSI_NODE,
        "{'metadata':{'name':'n'},'spec':{'drivers':[{'name':'a'},{'name':'b','allocatable':{'"
        "count':0}}]}}");
    put(cluster, PR_KIND_STORAGE_CAPACITY,
        "{'metadata':{'name':'s'},'capacity':'9','maximumVolumeSize':'3'}");

    const struct pr_volume *volume = pr_cluster_object(cluster, PR_KIND_VOLUME, "ignored", "v");
    const struct pr_claim *claim = pr_cluster_object(cluster, PR_KIND_VOLUME_CLAIM, "ns", "c");
    const struct pr_csi_node *node = pr_cluster_object(cluster, PR_KIND_CSI_NODE, "", "n");
    const struct pr_storage_capacity *capacity =
        pr_cluster_object(cluster, PR_KIND_STORAGE_CAPACITY, "default", "s");
    ck_assert_str_eq(volume->driver, "ebs.csi.aws.com");
    ck_assert(volume->capacity == 1024 && volume->access_modes == PR_READ_WRITE_ONCE_POD &&
              volume->available);
    ck_assert(claim->volume_name == volume->meta.name && !claim->bound);
    ck_assert(node->limits[0].count == -1 && node->limits[1].count == 0);
    ck_assert(capacity->largest == 3 && !capacity->nodes);
    ck_assert_ptr_null(pr_cluster_object(cluster, PR_KIND_VOLUME_CLAIM, "default", "c"));
}
END_TEST

enum {
    NODES = 6,
    PODS = 60,
    SIZES = 3
};

/* What the cluster was told, kept in the plainest way. */
struct truth {
    struct {
        bool counts;
        uint32_t node, size;
    } pods[PODS];
    int64_t held[NODES][SIZES];
    const struct pr_footprint *footprints[SIZES];
};

static const char *const node_names[NODES] = { "e", "a", "d", "b", "f", "c" };
static const char *const sizes[SIZES] = { "1", "1Gi", "5Ei" };

static json_t *sized_pod(uint32_t index, const char *node, uint32_t size, const char *metadata)
{
    return parse("{'metadata':{'uid':'%u'%s},'spec':{'nodeName':'%s','containers':[{" ASKS(
                     "'memory':'%s'") "}]}}",
                 index, metadata, node, sizes[size]);
}

static void random_event(struct truth *truth, uint64_t *seed)
{
    static const char *const roles[] = { "", DELETED, OF_DAEMON_SET };
    uint32_t event = pick(seed, 10), node = pick(seed, NODES), pod = pick(seed, PODS),
             size = pick(seed, SIZES);
    enum pr_kind kind = event < 6 ? PR_KIND_POD : PR_KIND_NODE;

    if (event >= 8) {
        int64_t change = (int64_t)pick(seed, 6) - 3;
        pr_node_id id = pr_cluster_pin_node(cluster, node_names[node]);

        pr_cluster_hold(cluster, id, truth->footprints[size], change);
        pr_cluster_unpin_node(cluster, id);
        truth->held[node][size] = PR_MAX(truth->held[node][size] + change, 0);
        return;
    }
    json_t *object = kind == PR_KIND_POD
                         ? sized_pod(pod, node_names[node], size, roles[pick(seed, 3)])
                         : parse("{'metadata':{'name':'%s'},'status':{'capacity':{'memory':'1'}}}",
                                 node_names[node]);
    if (event % 2)
        pr_cluster_remove(cluster, kind, object);
    else
        ck_assert_int_eq(pr_cluster_put(cluster, kind, object, NULL), 0);
    if (kind == PR_KIND_POD) {
        truth->pods[pod].counts = event % 2 == 0;
        truth->pods[pod].node = node;
        truth->pods[pod].size = size;
    }
    json_decref(object);
}

static bool agrees_on_node(const struct truth *truth, uint32_t node)
{
    pr_node_id id = pr_cluster_find_node(cluster, node_names[node]);
    struct pr_room want = { 0 },
                   got = id == PR_NO_NODE ? want : pr_node_room(cluster, id, "memory");

    for (uint32_t size = 0; size < SIZES; size++) {
        const struct pr_footprint *footprint = truth->footprints[size];
        const struct pr_presence *presence =
            footprint->id < cluster->presence_limit ? &cluster->presences[footprint->id] : NULL;
        int64_t each = pr_footprint_request(footprint, "memory"), running = 0;
        int listed = 0;

        for (size_t i = 0; i < PODS; i++)
            running +=
                truth->pods[i].counts && truth->pods[i].node == node && truth->pods[i].size == size;
        want.used = pr_add_capped(want.used, pr_multiply_capped(each, running));
        want.held = pr_add_capped(want.held, pr_multiply_capped(each, truth->held[node][size]));
        for (size_t i = 0; presence && i < presence->node_count; i++)
            listed += pr_presence_nodes(cluster, presence)[i] == id;
        if (listed != (running + truth->held[node][size] > 0))
            return false;
    }
    return got.used == want.used && got.held == want.held;
}

START_TEST(sums_and_indexes_follow_random_events)
{
    struct truth truth = { 0 };
    uint64_t seed = (uint64_t)_i;

    for (uint32_t size = 0; size < SIZES; size++) {
        json_t *pod = sized_pod(0, "", size, "");

        truth.footprints[size] = pr_footprint_of_pod(pod, NULL);
        json_decref(pod);
    }
    for (int step = 0; step < 2000; step++) {
        random_event(&truth, &seed);
        if (step % 200 == 199) {
            pr_cluster_begin_list(cluster, PR_KIND_POD);
            pr_cluster_end_list(cluster, PR_KIND_POD);
            memset(truth.pods, 0, sizeof truth.pods);
        }
        for (uint32_t node = 0; node < NODES; node++)
            if (!agrees_on_node(&truth, node))
                ck_abort_msg("node %s is wrong after step %d", node_names[node], step);
        for (size_t i = 1; i < cluster->named_count; i++)
            if (pr_cluster_name_ranks(cluster)[cluster->by_name[i]] != i ||
                strcmp(pr_node_name(cluster, cluster->by_name[i - 1]),
                       pr_node_name(cluster, cluster->by_name[i])) >= 0)
                ck_abort_msg("names are out of order after step %d", step);
    }
    ck_assert_uint_le(cluster->node_limit, NODES);
    for (uint32_t size = 0; size < SIZES; size++)
        pr_footprint_unref(truth.footprints[size]);
}
END_TEST

/* Sanitizers bring their own allocator, of which mallinfo2() knows nothing. */
#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__)
#define HEAP_IS_MEASURABLE

START_TEST(largest_cluster_with_a_label_a_pod_is_small)
{
    struct pr_cluster *large = pr_cluster_create(NULL);
    struct mallinfo2 before = mallinfo2();

    for (int i = 0; i < 5000; i++)
        put(large, PR_KIND_NODE,
            "{'metadata':{'name':'node-%d','labels':{'kubernetes.io/"
            "hostname':'node-%d','zone':'z%d','os':'linux'}},"
            "'status':{'allocatable':{'cpu':'96','memory':'1Ti','pods':'110','a.io/gpu':'8'}}}",
            i, i, i % 3);
    for (int i = 0; i < 150000; i++)
        put(large, PR_KIND_POD,
            "{'metadata':{'uid':'%d','labels':{'app':'job-%d','team':'t','tier':'batch','pod':'"
            "worker-%d'}},"
            "'spec':{'nodeName':'node-%d','containers':[{" ASKS("'cpu':'%d','memory':'1Gi'") "}]}}",
            i, i / 100, i, i % 5000, i % 7);
    struct mallinfo2 after = mallinfo2();
    ck_assert_uint_lt(after.uordblks + after.hblkhd - before.uordblks - before.hblkhd,
                      (size_t)35 << 20);
    pr_cluster_destroy(large);
}
END_TEST
#endif

START_TEST(a_simulated_node_brings_what_its_template_tells)
{
    json_t *node = parse("{'metadata':{'name':'n','labels':{'kubernetes.io/hostname':'n'}},"
                         "'attachLimits':{'d':2,'e':-1},'localStorage':{'fast':5000},"
                         "'staticPods':[{'namespace':'a','requests':{'cpu':'100m'}}]}");
    json_t *objects = pr_template_node_objects(node), *storage = json_object(), *object;
    size_t i;

    ck_assert_int_eq(pr_cluster_put(cluster, PR_KIND_NODE, node, NULL), 0);
    json_array_foreach (objects, i, object)
        ck_assert_int_eq(pr_cluster_put(cluster,
                                        pr_kind_named(pr_json_text(object, "apiVersion"),
                                                      pr_json_text(object, "kind")),
                                        object, NULL),
                         0);
    json_t *copy = pr_node_template(cluster, pr_cluster_find_node(cluster, "n"));

    pr_node_add_local_storage(cluster, pr_cluster_find_node(cluster, "n"), storage);
    ck_assert(json_equal(storage, pr_json_at(node, "localStorage")));
    ck_assert(json_equal(pr_json_at(copy, "attachLimits"), pr_json_at(node, "attachLimits")));
    ck_assert(json_equal(pr_json_at(copy, "staticPods"), pr_json_at(node, "staticPods")));
    json_decref(copy);
    json_decref(storage);
    json_decref(objects);
    json_decref(node);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, observer_hears_of_real_changes_only, updates);
    ADD_TABLE_TEST(tests, only_sound_nodes_are_ready, states);
    tcase_add_test(tests, pod_counts_before_its_node_is_known);
    tcase_add_test(tests, unreadable_request_fills_the_node_until_it_is_mended);
    tcase_add_test(tests, planned_node_comes_and_goes_unheard);
    tcase_add_loop_test(tests, list_removes_what_it_did_not_bring, 0, 3);
    tcase_add_test(tests, storage_objects_are_decoded);
    tcase_add_loop_test(tests, sums_and_indexes_follow_random_events, 0, 4);
#ifdef HEAP_IS_MEASURABLE
    tcase_add_test(tests, largest_cluster_with_a_label_a_pod_is_small);
#endif
    tcase_add_test(tests, a_simulated_node_brings_what_its_template_tells);
    tcase_add_test(tests, an_older_class_serves_once_the_newer_is_gone);
    ADD_TABLE_TEST(tests, the_first_fault_of_an_object_is_named, faulty_objects);
}
