/* Topology annotations through a request's life: its verdict, its moves and its bound pods. */
#include "rig.h"
#include "runner.h"

#define KUEUE(key, value) "'kueue.x-k8s.io/podset-" key "':'" value "'"
#define IN_RACK KUEUE("required-topology", "rack")
#define SLICES(size) KUEUE("slice-required-topology", "rack") "," KUEUE("slice-size", size)
#define LAYERS(text) KUEUE("slice-required-topology-constraints", text)
#define LAYER(level, size) "{\\'topology\\':\\'" level "\\',\\'size\\':" #size "}"
#define TEAM KUEUE("group-name", "team")
#define UNJUDGED "Failed=True FailedToCheckCapacity"

static void put_node(const char *name, char rack, int cpus)
{
    rig_put(PR_KIND_NODE, with(a_node(name, cpus), "'metadata':{'labels':{'rack':'%c'}}", rack));
}

static void put_template(const char *name, const char *annotations)
{
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template(name, 1), "'template':{'metadata':{'annotations':{%s}}}", annotations));
}

/* Four pods on a1 and a2. Rack b is larger, so it is not the first choice. */
static void begin(const char *annotations)
{
    rig_start(NULL, 0);
    put_node("a1", 'a', 2);
    put_node("a2", 'a', 2);
    put_node("b1", 'b', 5);
    put_template("pods", annotations);
    rig_put(PR_KIND_REQUEST, a_request("job", "pods", 4));
    EXPECT_PLACES("job", "a1:2 a2:2");
}

static void ask_for_two_sets(int first, int second)
{
    rig_put(PR_KIND_REQUEST, with(a_request("job", "one", 1),
                                  "'spec':{'podSets':[{'count':%d,'podTemplateRef':{'name':'one'}},"
                                  "{'count':%d,'podTemplateRef':{'name':'two'}}]}",
                                  first, second));
}

static const struct {
    const char *first, *second; /* of sets of 2 pods and of `count` */
    int count;
    const char *message;
} faults[] = {
    { KUEUE("required-topology", ""), "", 1, "required-topology: it must be the key of a node" },
    { KUEUE("preferred-topology", "a b"), "", 1, "preferred-topology: it must be the key" },
    { IN_RACK "," KUEUE("preferred-topology", "rack"), "", 1, "required-topology beside" },
    { KUEUE("unconstrained-topology", "yes"), "", 1, "unconstrained-topology: it must be" },
    { KUEUE("slice-size", "2"), "", 1, "slice-size: it needs" },
    { KUEUE("slice-required-topology", "rack"), "", 1, "slice-required-topology: it needs" },
    { SLICES("0"), "", 1, "slice-size: it must be a whole number" },
    { SLICES("two"), "", 1, "slice-size: it must be a whole number" },
    { SLICES("3"), "", 1, "slice-size: a slice of 3 pods is larger than the pod set of 2" },
    { LAYERS("[" LAYER("rack", 3) "]"), "", 1, "constraints: a slice of 3 pods is larger" },
    { LAYERS("[oops"), "", 1, "constraints: it must be a JSON list" },
    { LAYERS("[7]"), "", 1, "constraints: each topology must be" },
    { LAYERS("[" LAYER("zone", 2) "," LAYER("rack", 3) "]"), "", 1, "must divide the one before" },
    { LAYERS("[" LAYER("rack", 2) "," LAYER("rack", 1) "]"), "", 1, "named twice" },
    { KUEUE("diagonal-topology", "rack"), "", 1, "diagonal-topology: it is not known" },
    { TEAM, "", 1, "group-name: it needs" },
    { IN_RACK "," KUEUE("group-name", "7"), "", 1, "group-name: it must not be a number" },
    { IN_RACK "," TEAM "," SLICES("2"), "", 1, "group-name beside" },
    { IN_RACK "," TEAM, IN_RACK "," TEAM, 2, "one of them of a single pod" },
    { IN_RACK "," TEAM, KUEUE("required-topology", "zone") "," TEAM, 1, "the same level" },
};

START_TEST(a_bad_annotation_fails_by_name)
{
    rig_start(NULL, 0);
    put_node("a1", 'a', 8);
    put_template("one", faults[_i].first);
    put_template("two", faults[_i].second);
    ask_for_two_sets(2, faults[_i].count);
    EXPECT_VERDICT("job", UNJUDGED);
    ck_assert_msg(strstr(message_of(rig_request("job")), faults[_i].message), "%s",
                  message_of(rig_request("job")));
    rig_stop();
}
END_TEST

START_TEST(a_booking_moves_as_a_whole)
{
    begin(IN_RACK);
    rig_put(PR_KIND_POD, a_pod("non-owner", "a1", 1));
    EXPECT_PLACES("job", "b1:4");
    rig_stop();
}
END_TEST

START_TEST(a_relabelled_node_moves_it)
{
    begin(IN_RACK);
    put_node("a2", 'c', 2);
    EXPECT_PLACES("job", "b1:4");
    rig_stop();
}
END_TEST

START_TEST(a_refusal_follows_the_topology_object)
{
    rig_start(NULL, 0);
    for (int i = 0; i < 2; i++)
        rig_put(PR_KIND_NODE, with(a_node(i ? "n1" : "n0", 2),
                                   "'metadata':{'labels':{'block':'b%d','rack':'a'}}", i));
    rig_put(PR_KIND_TOPOLOGY, with(json_object(), "'metadata':{'name':'t'},'spec':{'levels':[{'"
                                                  "nodeLabel':'block'},{'nodeLabel':'rack'}]}"));
    put_template("pods", IN_RACK);
    rig_put(PR_KIND_REQUEST, a_request("job", "pods", 4));
    EXPECT_VERDICT("job", REFUSED);
    rig_remove(PR_KIND_TOPOLOGY, "t");
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(bound_pods_keep_the_rest_in_their_rack)
{
    begin(_i % 2 ? IN_RACK : SLICES("4"));
    rig_put(PR_KIND_POD, a_consumer("first", "a1", 1, "job"));
    rig_advance(5 * PR_SECOND);
    if (_i / 2)
        rig_restart(0);
    put_node("a3", 'a', 2);
    rig_put(PR_KIND_POD, a_pod("non-owner", "a2", 2));
    EXPECT_PLACES("job", "a1:1 a3:2");
    rig_remove(PR_KIND_NODE, "a3");
    EXPECT_VERDICT("job", LOST);
    rig_stop();
}
END_TEST

START_TEST(the_rest_follows_a_pod_that_went_to_another_rack)
{
    begin(IN_RACK);
    rig_put(PR_KIND_POD, a_consumer("first", "b1", 1, "job"));
    rig_advance(5 * PR_SECOND);
    EXPECT_PLACES("job", "b1:3");
    rig_stop();
}
END_TEST

START_TEST(pods_in_two_racks_do_not_end_the_booking)
{
    begin(IN_RACK);
    rig_put(PR_KIND_POD, a_consumer("first", "a1", 1, "job"));
    rig_put(PR_KIND_POD, a_consumer("second", "b1", 1, "job"));
    rig_advance(5 * PR_SECOND);
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_int_eq(rig_held(NULL), 2);
    rig_stop();
}
END_TEST

START_TEST(alike_sets_keep_their_own_racks)
{
    rig_start(NULL, 0);
    put_node("a1", 'a', 1);
    put_node("a2", 'a', 1);
    put_node("b1", 'b', 1);
    put_node("b2", 'b', 1);
    put_template("one", IN_RACK);
    put_template("two", IN_RACK);
    ask_for_two_sets(2, 2);
    EXPECT_PLACES("job", "a1:1 a2:1 | b1:1 b2:1");
    rig_put(PR_KIND_POD, a_consumer("first", "b1", 1, "job"));
    rig_put(PR_KIND_POD, a_consumer("second", "a1", 1, "job"));
    rig_advance(5 * PR_SECOND);
    put_node("a3", 'a', 1);
    put_node("b3", 'b', 1);
    rig_remove(PR_KIND_NODE, "b2");
    EXPECT_PLACES("job", "a2:1 | b3:1");
    rig_stop();
}
END_TEST

START_TEST(places_in_their_grace_period_keep_the_rest_near)
{
    begin(IN_RACK);
    put_node("b1", 'b', 2);
    rig_patch(PR_KIND_NODE, "a1", "'status':{'conditions':[{'type':'Ready','status':'False'}]}");
    EXPECT_PLACES("job", "a1:2 a2:2");
    rig_put(PR_KIND_POD, a_pod("non-owner", "a2", 2));
    EXPECT_VERDICT("job", LOST);
    rig_stop();
}
END_TEST

START_TEST(one_pod_that_leaves_may_free_a_slice)
{
    rig_start(NULL, 0);
    put_node("a1", 'a', 4);
    rig_put(PR_KIND_POD, a_pod("non-owner", "a1", 1));
    put_template("pods", SLICES("4"));
    rig_put(PR_KIND_REQUEST, a_request("job", "pods", 4));
    EXPECT_VERDICT("job", REFUSED);
    rig_remove(PR_KIND_POD, "non-owner");
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_bad_annotation_fails_by_name, faults);
    tcase_add_test(tests, a_booking_moves_as_a_whole);
    tcase_add_test(tests, a_relabelled_node_moves_it);
    tcase_add_test(tests, a_refusal_follows_the_topology_object);
    tcase_add_loop_test(tests, bound_pods_keep_the_rest_in_their_rack, 0, 4);
    tcase_add_test(tests, the_rest_follows_a_pod_that_went_to_another_rack);
    tcase_add_test(tests, pods_in_two_racks_do_not_end_the_booking);
    tcase_add_test(tests, alike_sets_keep_their_own_racks);
    tcase_add_test(tests, places_in_their_grace_period_keep_the_rest_near);
    tcase_add_test(tests, one_pod_that_leaves_may_free_a_slice);
}
