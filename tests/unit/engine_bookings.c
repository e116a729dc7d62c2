/* What becomes of a granted booking: its pods come, its room goes, or another controller made it.
 */
#include "rig.h"

#define OLD_SPELLING "cluster-autoscaler.kubernetes.io/consume-provisioning-request"

static void begin(bool shared)
{
    rig_start(NULL, 0);
    rig_furnish(shared);
}

/* Three of n1's four CPUs are booked, and n2 is empty. */
static void begin_booked(bool shared)
{
    begin(shared);
    rig_ask("job", 3, "");
    EXPECT_PLACES("job", "n1:3");
    rig_put(PR_KIND_NODE, a_node("n2", 4));
}

START_TEST(a_booking_shrinks_pod_by_pod)
{
    begin_booked(_i);
    rig_put(PR_KIND_POD, a_consumer("p1", NULL, 1, "job"));
    EXPECT_PLACES("job", "n1:3");
    rig_patch(PR_KIND_POD, "p1", "'spec':{'nodeName':'n1'}");
    ck_assert_int_eq(rig_held("n1"), 2);
    rig_patch(PR_KIND_POD, "p1", "'status':{'phase':'Running'}");
    rig_relist(PR_KIND_POD);
    rig_restart(0);
    ck_assert_int_eq(rig_held("n1"), 2);
    rig_put(PR_KIND_POD,
            with(a_pod("p2", "n2", 1), "'metadata':{'annotations':{'" OLD_SPELLING "':'job'}}"));
    EXPECT_PLACES("job", "n1:1");
    rig_ask("rest", 5, "");
    EXPECT_PLACES("rest", "n1:2 n2:3");
    rig_put(PR_KIND_POD, a_consumer("p3", "n1", 1, "job"));
    EXPECT_VERDICT("job", CONSUMED);
    EXPECT_PLACES("rest", "n1:2 n2:3");
    rig_stop();
}
END_TEST

START_TEST(a_place_stays_consumed_when_its_pod_ends)
{
    begin_booked(true);
    rig_put(PR_KIND_POD, a_consumer("p1", "n1", 1, "job"));
    if (_i & 1)
        rig_settle();
    if (_i & 2)
        rig_remove(PR_KIND_POD, "p1");
    else
        rig_patch(PR_KIND_POD, "p1", "'status':{'phase':'Succeeded'}");
    ck_assert_int_eq(rig_held("n1"), 2);
    rig_restart(PR_SECOND);
    ck_assert_int_eq(rig_held("n1"), 2);
    rig_stop();
}
END_TEST

START_TEST(pods_bound_during_a_restart_count_once)
{
    begin_booked(_i);
    rig_put(PR_KIND_POD, a_consumer("p1", "n1", 1, "job"));
    rig_put(PR_KIND_POD, a_consumer("p2", "n2", 1, "job"));
    rig_restart(PR_SECOND);
    EXPECT_PLACES("job", "n1:1");
    ck_assert_int_eq(rig_held(NULL), 1);
    rig_stop();
}
END_TEST

START_TEST(only_its_own_pods_consume)
{
    begin_booked(false);
    rig_put(PR_KIND_POD, a_consumer("p1", "n2", 1, "other"));
    rig_put(PR_KIND_POD,
            with(a_consumer("p2", "n2", 1, "job"), "'metadata':{'namespace':'elsewhere'}"));
    EXPECT_PLACES("job", "n1:3");
    rig_stop();
}
END_TEST

START_TEST(a_pod_takes_a_place_of_its_own_set)
{
    json_t *request = a_request("job", "small", 2);

    begin(_i);
    pr_json_append(pr_json_at(request, "spec.podSets"),
                   parse("{'podTemplateRef':{'name':'large'},'count':1}"));
    rig_put(PR_KIND_REQUEST, request);
    EXPECT_PLACES("job", "n1:2 | n1:1");
    rig_put(PR_KIND_NODE, a_node("n2", 8));
    rig_put(PR_KIND_POD, a_consumer("leader", "n2", 2, "job"));
    EXPECT_PLACES("job", "n1:2 | ");
    rig_put(PR_KIND_POD, a_consumer("surplus", "n2", 2, "job"));
    rig_put(PR_KIND_POD, a_consumer("worker", "n1", 1, "job"));
    EXPECT_PLACES("job", "n1:1 | ");
    rig_stop();
}
END_TEST

START_TEST(a_name_that_recurs_starts_afresh)
{
    begin_booked(false);
    rig_put(PR_KIND_POD, a_consumer("p1", "n1", 1, "job"));
    rig_advance(_i ? PR_SECOND : 0);
    rig_remove(PR_KIND_REQUEST, "job");
    rig_ask("job", 2, "");
    if (_i)
        rig_restart(0);
    ck_assert_int_eq(rig_held(NULL), 2);
    rig_put(PR_KIND_POD, a_consumer("p2", "n2", 1, "job"));
    ck_assert_int_eq(rig_held(NULL), 1);
    rig_stop();
}
END_TEST

START_TEST(a_list_shows_a_name_under_another_uid)
{
    json_t *successor = with(a_request("job", "small", 4), "'metadata':{'uid':'second'}");

    begin_booked(true);
    rig_remove(PR_KIND_NODE, "n2");
    (void)pr_store_put(rig.store, PR_KIND_REQUEST, successor);
    rig_relist(PR_KIND_REQUEST);
    EXPECT_PLACES("job", "n1:4");
    rig_put(PR_KIND_POD, a_consumer("p1", "n1", 1, "job"));
    EXPECT_PLACES("job", "n1:3");
    json_decref(successor);
    rig_stop();
}
END_TEST

START_TEST(pods_bound_before_the_grant_need_no_place)
{
    begin(_i);
    rig_ask("job", 5, "");
    EXPECT_VERDICT("job", REFUSED);
    rig_put(PR_KIND_POD, a_consumer("p1", "n2", 1, "job"));
    EXPECT_PLACES("job", "n1:4");
    rig_stop();
}
END_TEST

enum {
    NOT_READY = 2 /* the one way that gets a grace period */
};

static void spoil_n1(int way)
{
    static const char *const patches[] = {
        "'status':{'conditions':[{'type':'Ready','status':'False'}]}",
        "'spec':{'unschedulable':true}",
        "'spec':{'taints':[{'key':'broken','effect':'NoSchedule'}]}",
        "'status':{'allocatable':{'cpu':'0'}}",
    };

    if (way == 0)
        rig_remove(PR_KIND_NODE, "n1");
    else if (way == 1)
        rig_put(PR_KIND_POD, a_pod("other-pod", "n1", 4));
    else
        rig_patch(PR_KIND_NODE, "n1", "%s", patches[way - 2]);
}

START_TEST(a_booking_moves_and_keeps_its_time)
{
    begin_booked(_i % 2);
    rig_advance(PR_MINUTE);
    spoil_n1(_i / 2);
    EXPECT_PLACES("job", "n2:3");
    ck_assert_int_eq(rig_held(NULL), 3);
    rig_advance(9 * PR_MINUTE - 1);
    EXPECT_VERDICT("job", GRANTED);
    rig_advance(1);
    EXPECT_VERDICT("job", TIMED_OUT);
    rig_stop();
}
END_TEST

START_TEST(a_booking_with_nowhere_to_go_is_lost)
{
    begin_booked(_i % 2);
    rig_put(PR_KIND_POD, a_pod("filler", "n2", 2));
    spoil_n1(_i / 2);
    if (_i / 2 == NOT_READY)
        rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", LOST);
    ck_assert_int_eq(rig_held(NULL), 0);
    rig_stop();
}
END_TEST

START_TEST(a_place_that_replaces_a_consumed_one_is_tentative)
{
    begin(true);
    rig_put(PR_KIND_NODE, a_node("n2", 1));
    rig_ask("job", 5, "");
    EXPECT_PLACES("job", "n1:4 n2:1");
    rig.writes[PR_KIND_REQUEST] = 0;
    rig_put(PR_KIND_NODE, a_node("n1", 5));
    rig_put(PR_KIND_POD, a_consumer("p1", "n1", 1, "job"));
    rig_remove(PR_KIND_NODE, "n2");
    EXPECT_PLACES("job", "n1:4");
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 2);
    rig_stop();
}
END_TEST

START_TEST(the_younger_booking_gives_way)
{
    begin(_i);
    rig_ask("senior", 2, "");
    rig_advance(PR_SECOND);
    rig_ask("younger", 2, "");
    rig_advance(PR_SECOND);
    rig_put(PR_KIND_POD, a_pod("other-pod", "n1", 1));
    rig_restart(0);
    EXPECT_VERDICT("younger", LOST);
    EXPECT_PLACES("senior", "n1:2");
    rig_stop();
}
END_TEST

START_TEST(two_jobs_may_land_on_each_others_places)
{
    begin_booked(_i);
    rig_put(PR_KIND_POD, a_pod("filler", "n1", 1));
    rig_ask("other", 4, "");
    EXPECT_PLACES("other", "n2:4");
    rig_put(PR_KIND_POD, a_consumer("p1", "n2", 1, "job"));
    rig_advance(10 * PR_SECOND);
    EXPECT_VERDICT("job", GRANTED);
    EXPECT_VERDICT("other", GRANTED);
    ck_assert_int_eq(rig_held("n1"), 3);
    ck_assert_int_eq(rig_held("n2"), 3);
    rig_stop();
}
END_TEST

static void put_racked_node(const char *name, const char *rack)
{
    rig_put(PR_KIND_NODE, with(a_node(name, 4), "'metadata':{'labels':{'rack':'%s'}}", rack));
}

START_TEST(a_move_stays_inside_the_topology_value)
{
    begin(_i);
    put_racked_node("n1", "r1");
    rig_ask("job", 3, "'topologyKey':'rack'");
    ck_assert_pstr_eq(
        pr_json_text(rig_request("job"), "status.provisioningClassDetails.topologyValue"), "r1");
    put_racked_node("n2", "r2");
    put_racked_node("n3", "r1");
    rig_remove(PR_KIND_NODE, "n1");
    EXPECT_PLACES("job", "n3:3");
    rig_remove(PR_KIND_NODE, "n3");
    EXPECT_VERDICT("job", LOST);
    rig_stop();
}
END_TEST

START_TEST(a_pod_off_its_place_leaves_a_spread_that_can_be_met)
{
    begin(false);
    put_racked_node("n1", "r1");
    put_racked_node("n2", "r2");
    rig_patch(PR_KIND_POD_TEMPLATE, "small",
              "'template':{'metadata':{'labels':{'app':'a'}},'spec':{'topologySpreadConstraints':[{"
              "'topologyKey':'rack','maxSkew':1,'whenUnsatisfiable':'DoNotSchedule',"
              "'labelSelector':{'matchLabels':{'app':'a'}}}]}}");
    rig_ask("job", 2, "");
    EXPECT_PLACES("job", "n1:1 n2:1");
    put_racked_node("n3", _i ? "r2" : "r1");
    rig_settle();
    rig_put(PR_KIND_POD,
            with(a_consumer("p1", "n3", 1, "job"), "'metadata':{'labels':{'app':'a'}}"));
    EXPECT_PLACES("job", _i ? "n1:1" : "n2:1");
    rig_stop();
}
END_TEST

/* As Cluster Autoscaler writes it, four minutes ago. */
static void put_grant(const char *class_name, int count)
{
    rig_put(PR_KIND_REQUEST,
            with(a_request("job", "small", count),
                 "'spec':{'provisioningClassName':'%s'},'status':{'conditions':[{'type':"
                 "'Provisioned','status':'True','reason':'CapacityIsFound','message':'',"
                 "'lastTransitionTime':'%s'}]}",
                 class_name, pr_time_text(rig.now.wall - 4 * PR_MINUTE).text));
}

START_TEST(an_own_grant_without_a_record_is_adopted)
{
    begin(_i);
    rig_ask("older", 2, "");
    put_grant(CHECK_CAPACITY, 3);
    rig_put(PR_KIND_POD, a_consumer("p1", "n1", 1, "job"));
    EXPECT_PLACES("job", "n1:2");
    EXPECT_VERDICT("older", REFUSED);
    rig_advance(6 * PR_MINUTE - 1);
    EXPECT_VERDICT("job", GRANTED);
    rig_advance(1);
    EXPECT_VERDICT("job", TIMED_OUT);
    EXPECT_VERDICT("older", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(an_own_grant_without_room_is_lost)
{
    begin(_i);
    put_grant(CHECK_CAPACITY, 5);
    EXPECT_VERDICT("job", LOST);
    rig_stop();
}
END_TEST

START_TEST(a_foreign_grant_is_counted_and_left_alone)
{
    begin(_i);
    put_grant("other.example.com", 6);
    ck_assert_int_eq(rig_held(NULL), 4);
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    ck_assert_int_eq(rig_held(NULL), 6);
    rig_put(PR_KIND_POD, a_consumer("p1", "n2", 1, "job"));
    ck_assert_int_eq(rig_held(NULL), 5);
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 0);
    rig_ask("own", 3, "");
    rig_advance(6 * PR_MINUTE);
    EXPECT_VERDICT("own", REFUSED);
    rig_advance(5 * PR_SECOND);
    EXPECT_VERDICT("own", GRANTED);
    EXPECT_VERDICT("job", GRANTED);
    EXPECT_PLACES("job", "");
    rig_stop();
}
END_TEST

static void expect_annotations(const char *node, const char *want)
{
    json_t *annotations = pr_json_at(rig_get(PR_KIND_NODE, node), "metadata.annotations");

    expect_json(node, annotations ? json_incref(annotations) : json_object(), want);
}

START_TEST(booked_nodes_are_kept_and_the_marks_of_others_stay)
{
    rig_start(NULL, 0);
    rig.settings.keep_nodes = true;
    rig_furnish(_i);
    rig_put(PR_KIND_NODE, with(a_node("n2", 4),
                               "'metadata':{'annotations':{'" PR_KEEP_FROM_KARPENTER "':'true'}}"));
    rig_ask("job", 8, "");
    expect_annotations("n1", "{'" PR_KEEP_FROM_AUTOSCALER "':'true','" PR_KEEP_FROM_KARPENTER
                             "':'true','" PR_KEPT_BY_PROVREQ "':'autoscaler,karpenter'}");
    rig_remove(PR_KIND_REQUEST, "job");
    rig_restart(0);
    rig_advance(5 * PR_SECOND);
    expect_annotations("n1", "{}");
    expect_annotations("n2", "{'" PR_KEEP_FROM_KARPENTER "':'true'}");
    ck_assert_uint_eq(rig.writes[PR_KIND_NODE], 4);
    rig_stop();
}
END_TEST

START_TEST(annotations_go_once_keep_nodes_is_off)
{
    rig_start(NULL, 0);
    rig.settings.keep_nodes = true;
    rig_furnish(_i % 2);
    rig_ask("job", 1, "");
    ck_assert_ptr_nonnull(pr_json_annotation(rig_get(PR_KIND_NODE, "n1"), PR_KEPT_BY_PROVREQ));
    rig.settings.keep_nodes = false;
    if (_i / 2)
        rig_restart(0);
    else
        rig_reconfigure(NULL, 0);
    rig_advance(5 * PR_SECOND);
    expect_annotations("n1", "{}");
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TEST_BOTH_WAYS(tests, a_booking_shrinks_pod_by_pod);
    tcase_add_loop_test(tests, a_place_stays_consumed_when_its_pod_ends, 0, 4);
    ADD_TEST_BOTH_WAYS(tests, pods_bound_during_a_restart_count_once);
    tcase_add_test(tests, only_its_own_pods_consume);
    ADD_TEST_BOTH_WAYS(tests, a_pod_takes_a_place_of_its_own_set);
    tcase_add_loop_test(tests, a_name_that_recurs_starts_afresh, 0, 2);
    tcase_add_test(tests, a_list_shows_a_name_under_another_uid);
    ADD_TEST_BOTH_WAYS(tests, pods_bound_before_the_grant_need_no_place);
    tcase_add_loop_test(tests, a_booking_moves_and_keeps_its_time, 0, 12);
    tcase_add_loop_test(tests, a_booking_with_nowhere_to_go_is_lost, 0, 12);
    tcase_add_test(tests, a_place_that_replaces_a_consumed_one_is_tentative);
    ADD_TEST_BOTH_WAYS(tests, the_younger_booking_gives_way);
    ADD_TEST_BOTH_WAYS(tests, two_jobs_may_land_on_each_others_places);
    ADD_TEST_BOTH_WAYS(tests, a_move_stays_inside_the_topology_value);
    ADD_TEST_BOTH_WAYS(tests, an_own_grant_without_a_record_is_adopted);
    ADD_TEST_BOTH_WAYS(tests, an_own_grant_without_room_is_lost);
    tcase_add_loop_test(tests, a_pod_off_its_place_leaves_a_spread_that_can_be_met, 0, 2);
    ADD_TEST_BOTH_WAYS(tests, a_foreign_grant_is_counted_and_left_alone);
    ADD_TEST_BOTH_WAYS(tests, booked_nodes_are_kept_and_the_marks_of_others_stay);
    tcase_add_loop_test(tests, annotations_go_once_keep_nodes_is_off, 0, 4);
}
