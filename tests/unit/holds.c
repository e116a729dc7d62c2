/* Which nodes the hold rule lets a pod go to. */
#include "holds_rig.h"

#define ALL "n1 n2 n3"
#define PORT(number)                                                                               \
    "'spec':{'containers':[{'name':'main','ports':[{'containerPort':1,'hostPort':" #number         \
    "}]," ASKS("'cpu':'1'") "}]}"

START_TEST(a_non_owner_gets_the_rest_of_a_node)
{
    holds_start(NULL);
    book("job", 2, 1);
    EXPECT_NODES(non_owner("a", 2), ALL);
    EXPECT_NODES(non_owner("a", 3), "n2 n3");
    ck_assert_str_eq(last_reason, "provreq holds the remaining cpu for a booking");
    rig_put(PR_KIND_POD, a_pod("tenant", "n1", 3));
    rig_put(PR_KIND_POD, a_pod("other", "n2", 4));
    EXPECT_NODES(non_owner("a", 1), "n2 n3");
    EXPECT_NODES(non_owner("a", 0), ALL);
    holds_stop();
}
END_TEST

START_TEST(pod_slots_and_ports_are_held)
{
    holds_start(NULL);
    reserve("r", 1, "'spec':{'allocateOnce':false,'template':{" PORT(80) "}}");
    EXPECT_NODES(with(non_owner("a", 1), PORT(81)), ALL);
    EXPECT_NODES(with(non_owner("a", 1), PORT(80)), "n2 n3");
    expect_within(last_reason, "host port");
    rig_patch(PR_KIND_NODE, "n1", "'status':{'allocatable':{'pods':'1'}}");
    EXPECT_NODES(non_owner("a", 0), "n2 n3");
    expect_within(last_reason, "pod slots");
    EXPECT_NODES(with(owner("a", 1, "r"), PORT(80)), "n1");
    holds_stop();
}
END_TEST

START_TEST(its_own_anti_affinity_keeps_no_owner_out)
{
    holds_start(NULL);
    reserve("r", 4,
            "'spec':{'allocateOnce':false,'template':{'spec':{'affinity':{'podAntiAffinity':"
            "{" REQUIRED ":[{'topologyKey':'kubernetes.io/hostname','labelSelector':{}}]}}}}}");
    rig_put(PR_KIND_POD, with(owner("a", 1, "r"), ON_N1));
    EXPECT_VERDICT("r", "Available");
    EXPECT_NODES(owner("b", 1, "r"), "n1");
    holds_stop();
}
END_TEST

static const struct {
    const char *why, *pod, *nodes;
} pods[] = {
    { "a DaemonSet's", "'metadata':{'ownerReferences':[{'kind':'DaemonSet'}]}", ALL },
    { "critical", "'spec':{'priority':2000000000}", ALL },
    { "critical by class", "'spec':{'priorityClassName':'system-node-critical'}", ALL },
    { "provreq's",
      "'metadata':{'namespace':'provreq-system','labels':{'app.kubernetes.io/name':'provreq'}}",
      ALL },
    { "its label alone", "'metadata':{'labels':{'app.kubernetes.io/name':'provreq'}}", "n2 n3" },
    { "merely important", "'spec':{'priority':1000000000}", "n2 n3" },
    { "unreadable", "'spec':{'containers':7}", "n2 n3" },
    { "a consumer", "'metadata':{'annotations':{'" CONSUMES "':'job'}}", "n1" },
    { "in the old spelling",
      "'metadata':{'annotations':{'cluster-autoscaler.kubernetes.io/"
      "consume-provisioning-request':'job'}}",
      "n1" },
    { "of another namespace", "'metadata':{'namespace':'x','annotations':{'" CONSUMES "':'job'}}",
      "n2 n3" },
    { "of no request", "'metadata':{'annotations':{'" CONSUMES "':'other'}}", "n2 n3" },
    { "one that ignores Reservations only",
      "'metadata':{'labels':{'" PR_KOORDINATOR "reservation-ignored':'true'}}", "n2 n3" },
};

START_TEST(who_gets_into_a_full_booking)
{
    holds_start(NULL);
    book("job", 4, 1);
    struct text got = filter_from(0, with(non_owner("a", 1), "%s", pods[_i].pod));

    ck_assert_msg(strcmp(got.text, pods[_i].nodes) == 0, "%s: %s", pods[_i].why, got.text);
    pr_engine_set_stale(rig.engine, PR_KIND_REQUEST, true);
    EXPECT_NODES(with(non_owner("a", 1), "%s", pods[_i].pod),
                 strcmp(pods[_i].nodes, ALL) == 0 ? ALL : "error");
    holds_stop();
}
END_TEST

START_TEST(a_consumer_may_use_its_own_room_but_not_anothers)
{
    holds_start(NULL);
    book("job", 2, 1);
    book("other", 1, 1);
    EXPECT_NODES(consumer("a", 3, "job"), "n1");
    EXPECT_NODES(consumer("a", 4, "job"), "n2 n3");
    struct text elsewhere = filter_from(1, consumer("a", 1, "job"));

    ck_assert_str_eq(elsewhere.text, "n2 n3");
    rig_put(PR_KIND_POD, with(consumer("a", 1, "job"), ON_N1));
    rig_put(PR_KIND_POD, with(consumer("b", 1, "job"), ON_N1));
    EXPECT_NODES(consumer("c", 1, "job"), ALL);
    EXPECT_NODES(consumer("c", 2, "job"), "n2 n3");
    holds_stop();
}
END_TEST

START_TEST(each_pod_set_is_steered_to_its_own_places)
{
    holds_start(NULL);
    rig_put(PR_KIND_POD_TEMPLATE, with(a_template("head", 1), "'template':{" ON_N1 "}"));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("worker", 4));
    rig_put(PR_KIND_REQUEST, with(a_request("job", "head", 1),
                                  "'spec':{'podSets':[{'podTemplateRef':{'name':'head'},'count':1},"
                                  "{'podTemplateRef':{'name':'worker'},'count':2}]}"));
    EXPECT_VERDICT("job", GRANTED);
    EXPECT_NODES(consumer("a", 1, "job"), "n1");
    EXPECT_NODES(consumer("b", 4, "job"), "n2 n3");
    holds_stop();
}
END_TEST

START_TEST(bookings_on_an_overbooked_node_do_not_block_each_other)
{
    holds_start(NULL);
    reserve("r", 2, "");
    reserve("s", 2, "");
    rig_put(PR_KIND_POD, a_pod("daemon", "n1", 1));
    EXPECT_NODES(owner("a", 2, "r"), "n1");
    EXPECT_NODES(owner("a", 3, "r"), "n2 n3");
    holds_stop();
}
END_TEST

START_TEST(an_open_booking_neither_holds_nor_steers)
{
    struct pr_class_settings class = a_class("check-capacity.", "check-capacity");

    class.hold = false;
    holds_start(&class);
    book("job", 4, 1);
    EXPECT_NODES(non_owner("a", 4), ALL);
    EXPECT_NODES(consumer("a", 1, "job"), ALL);
    holds_stop();
}
END_TEST

START_TEST(another_shards_booking_is_held)
{
    holds_start(NULL);
    book("job", 4, 1);
    rig.settings.class_prefix = "other-";
    rig.started = attach_holds;
    rig_restart(0);
    EXPECT_NODES(non_owner("a", 1), "n2 n3");
    EXPECT_NODES(consumer("a", 1, "job"), "n1");
    rig_advance(11 * PR_MINUTE);
    EXPECT_NODES(non_owner("a", 1), ALL);
    holds_stop();
}
END_TEST

START_TEST(a_grant_is_held_while_it_is_being_written)
{
    holds_start(NULL);
    rig.writes_wait = true;
    rig_put(PR_KIND_POD_TEMPLATE, a_template("whole", 4));
    rig_put(PR_KIND_REQUEST, a_request("job", "whole", 3));
    EXPECT_VERDICT("job", "");
    EXPECT_NODES(non_owner("a", 1), "");
    holds_stop();
}
END_TEST

START_TEST(the_policy_says_how_much_an_owner_may_take)
{
    holds_start(NULL);
    reserve("r", 2,
            _i ? "'spec':{'allocateOnce':false,'allocatePolicy':'Restricted'}"
               : "'spec':{'allocateOnce':false}");
    rig_put(PR_KIND_POD, with(owner("a", 1, "r"), ON_N1));
    EXPECT_NODES(owner("b", 1, "r"), "n1");
    EXPECT_NODES(owner("b", 2, "r"), _i ? ALL : "n1");
    EXPECT_NODES(owner("b", 3, "r"), _i ? "n2 n3" : "n1");
    EXPECT_NODES(with(non_owner("c", 3),
                      "'metadata':{'labels':{'" PR_KOORDINATOR "reservation-ignored':'true'}}"),
                 ALL);
    holds_stop();
}
END_TEST

#define AFFINITY PR_AFFINITY_ANNOTATION
#define EXACT PR_KOORDINATOR "exact-match-reservation"
#define TERMS(value)                                                                               \
    "{" REQUIRED ":{'reservationSelectorTerms':[{'matchExpressions':"                              \
    "[{'key':'tier','operator':'In','values':['" value "']}]}]}}"
#define CLOSED "'spec':{'unschedulable':true}"

static const struct {
    const char *key, *value, *reservation, *nodes, *reason;
} affinities[] = {
    { AFFINITY, "{}", "", "n1", "" },
    { AFFINITY, "{'name':'r'}", CLOSED, "n1", "" },
    { AFFINITY, "{'name':'s'}", "", "", "no Reservation" },
    { AFFINITY, "{'name':'r'}", "'spec':{'owners':[{'object':{'name':'b'}}]}", "", "no Res" },
    { AFFINITY, "{'reservationSelector':{'tier':'gold','kubernetes.io/hostname':'n1'}}", "", "n1",
      "" },
    { AFFINITY, "{'reservationSelector':{'tier':'tin'}}", "", "", "no Reservation" },
    { AFFINITY, "{'reservationSelector':{'tier':'gold'}}", CLOSED, "", "no Reservation" },
    { AFFINITY, TERMS("gold"), "", "n1", "" },
    { AFFINITY, TERMS("tin"), "", "", "no Reservation" },
    { AFFINITY, "{'tolerations':[]}", "", "", "tolerations: provreq does not serve" },
    { AFFINITY, "[]", "", "", "must be a JSON object" },
    { EXACT, "{'resourceNames':['cpu']}", "", ALL, "" },
    { EXACT, "{'resourceNames':['memory']}", "", "n1", "" },
};

START_TEST(a_pod_may_choose_its_reservation)
{
    json_t *pod = with(owner("a", 1, "r"), "'metadata':{'annotations':{}}");
    json_t *value = parse("%s", affinities[_i].value);
    char *text = pr_json_dump(value);

    holds_start(NULL);
    rig_patch(PR_KIND_NODE, "n1", "'metadata':{'labels':{'tier':'tin'}}");
    reserve("r", 2, "'metadata':{'labels':{'tier':'gold'}}");
    rig_patch(PR_KIND_RESERVATION, "r", "%s", affinities[_i].reservation);
    pr_json_set_text(pr_json_at(pod, "metadata.annotations"), affinities[_i].key, text);
    EXPECT_NODES(pod, affinities[_i].nodes);
    expect_within(last_reason, affinities[_i].reason);
    free(text);
    json_decref(value);
    holds_stop();
}
END_TEST

static void count_activate(void *count, const char *namespace_name, const char *name,
                           const char *uid)
{
    ck_assert_str_eq(namespace_name, "default");
    ck_assert_str_eq(name, uid);
    ++*(int *)count;
}

static int activations(size_t most)
{
    int count = 0;

    (void)pr_holds_review(holds, most, count_activate, &count);
    return count;
}

START_TEST(pods_that_were_turned_away_are_activated_once_they_would_pass)
{
    holds_start(NULL);
    rig_put(PR_KIND_POD_TEMPLATE, a_template("whole", 4));
    rig_put(PR_KIND_REQUEST, a_request("job", "whole", 3));
    EXPECT_VERDICT("job", GRANTED);
    for (char name[] = "a"; *name <= 'e'; ++*name)
        EXPECT_NODES(non_owner(name, 1), "");
    EXPECT_NODES(non_owner("passes", 0), ALL);
    ck_assert_int_eq(activations(9), 0);
    rig_put(PR_KIND_POD, non_owner("e", 1));
    rig_remove(PR_KIND_POD, "e");
    rig_advance(10 * PR_MINUTE);
    ck_assert_int_eq(activations(3), 3);
    ck_assert_int_eq(activations(3), 1);
    ck_assert(!pr_holds_review(holds, 3, count_activate, NULL));
    holds_stop();
}
END_TEST

START_TEST(a_new_node_is_kept_free_for_a_moment_while_one_is_awaited)
{
    json_t *like = a_node("like", 4), *pod = non_owner("booked", 4);
    struct pr_record *record = pr_record_create(1);
    struct pr_request waiting = { .booking = { .kind = PR_KIND_REQUEST } };

    holds_start(NULL);
    EXPECT_NODES(non_owner("a", 1), ALL);
    rig_remove(PR_KIND_NODE, "n2");
    rig_advance(PR_MINUTE);
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    rig_remove(PR_KIND_NODE, "n3");
    pr_node_id slot = pr_cluster_plan_node(pr_engine_cluster(rig.engine), "pool#1", like, NULL);

    record->sets[0].footprint = pr_footprint_of_pod(pod, NULL);
    pr_record_place(record, 0, "pool#1", 1);
    pr_ledger_set(pr_engine_ledger(rig.engine), &waiting.booking, record, NULL, PR_UNVERIFIED);
    EXPECT_NODES(non_owner("a", 1), "n1");
    rig_put(PR_KIND_NODE, a_node("n3", 4));
    rig.now.steady += 10 * PR_SECOND - 1;
    EXPECT_NODES(non_owner("a", 1), "n1");
    rig.now.steady++;
    EXPECT_NODES(non_owner("a", 1), ALL);
    pr_ledger_set(pr_engine_ledger(rig.engine), &waiting.booking, NULL, NULL, PR_UNVERIFIED);
    pr_cluster_unplan_node(pr_engine_cluster(rig.engine), slot);
    pr_record_destroy(record);
    json_decref(like);
    json_decref(pod);
    holds_stop();
}
END_TEST

/* Takes over the pod. */
static bool may_preempt(json_t *pod, const char **victims, size_t count)
{
    json_t *candidates = with(json_object(), "'n1':{'Pods':[]}");

    for (size_t i = 0; i < count; i++)
        pr_json_append(pr_json_at(candidates, "n1.Pods"), json_pack("{s:s}", "UID", victims[i]));
    ck_assert_int_eq(pr_holds_preempt(holds, pod, candidates, NULL), 0);
    bool allowed = json_object_get(candidates, "n1") != NULL;

    json_decref(candidates);
    json_decref(pod);
    return allowed;
}

START_TEST(a_preemption_must_leave_the_held_room)
{
    const char *victims[] = { "small", "large", "unknown" };

    holds_start(NULL);
    book("job", 1, 1);
    rig_put(PR_KIND_POD, with(non_owner("small", 1), ON_N1));
    rig_put(PR_KIND_POD, with(non_owner("large", 2), ON_N1));
    ck_assert(!may_preempt(non_owner("a", 2), victims, 1));
    ck_assert(may_preempt(non_owner("a", 2), victims + 1, 2));
    ck_assert(!may_preempt(non_owner("a", 4), victims, 3));
    ck_assert(may_preempt(consumer("a", 4, "job"), victims, 2));
    ck_assert(may_preempt(with(non_owner("a", 4), "'spec':{'priority':2000000000}"), victims, 2));
    holds_stop();
}
END_TEST

START_TEST(pods_of_merged_sets_are_steered_and_a_launcher_is_not)
{
    holds_start(NULL);
    book("job", 2, 2);
    rig_patch(PR_KIND_REQUEST, "job",
              "'metadata':{'ownerReferences':[{'apiVersion':'kueue.x-k8s.io/v1beta2',"
              "'kind':'Workload','name':'train'}]}");
    EXPECT_NODES(
        with(non_owner("a", 2), "'metadata':{'annotations':{'kueue.x-k8s.io/workload':'train'}}"),
        "n1");
    EXPECT_NODES(consumer("launcher", 0, "job"), ALL);
    holds_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_preemption_must_leave_the_held_room);
    tcase_add_test(tests, pods_of_merged_sets_are_steered_and_a_launcher_is_not);
    tcase_add_test(tests, a_non_owner_gets_the_rest_of_a_node);
    tcase_add_test(tests, pod_slots_and_ports_are_held);
    tcase_add_test(tests, its_own_anti_affinity_keeps_no_owner_out);
    ADD_TABLE_TEST(tests, who_gets_into_a_full_booking, pods);
    tcase_add_test(tests, a_consumer_may_use_its_own_room_but_not_anothers);
    tcase_add_test(tests, each_pod_set_is_steered_to_its_own_places);
    tcase_add_test(tests, bookings_on_an_overbooked_node_do_not_block_each_other);
    tcase_add_test(tests, an_open_booking_neither_holds_nor_steers);
    tcase_add_test(tests, another_shards_booking_is_held);
    tcase_add_test(tests, a_grant_is_held_while_it_is_being_written);
    tcase_add_loop_test(tests, the_policy_says_how_much_an_owner_may_take, 0, 2);
    ADD_TABLE_TEST(tests, a_pod_may_choose_its_reservation, affinities);
    tcase_add_test(tests, a_new_node_is_kept_free_for_a_moment_while_one_is_awaited);
    tcase_add_test(tests, pods_that_were_turned_away_are_activated_once_they_would_pass);
}
