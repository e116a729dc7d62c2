/* Nodes that take time to settle or never do, and nodes that a booking leaves unused. */
#include "cloud.h"
#include "plugin_puppet.h"

#define GROUP "{ name='a'; cpu=4; memory='16Gi'; max=9; labels=['driver=yes']; }"
#define TAINTED "'spec':{'taints':[{'key':'example.com/preparing','effect':'NoSchedule'}]}"
#define UNLABELLED "'metadata':{'labels':{'driver':null}}"
#define WITH_VOLUME "'volumes':[{'name':'v','persistentVolumeClaim':{'claimName':'data'}}]"
#define ON_DRIVER                                                                                  \
    "'nodeSelectorTerms':[{'matchExpressions':[{'key':'driver','operator':'Exists'}]}]"

static struct start_up start_up;

static struct start_up upon_join(void)
{
    return start_up;
}

static void start(const char *early, pr_millis time, const char *pod_spec)
{
    cloud_start(GROUP);
    start_up = (struct start_up){ early, time };
    cloud_start_up = upon_join;
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("whole", 4), "'template':{'spec':{%s}}", pod_spec));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    rig_put(PR_KIND_VOLUME,
            parse("{'metadata':{'name':'data'},'spec':{'csi':{'driver':'d','volumeHandle':'1'},"
                  "'nodeAffinity':{'required':{" ON_DRIVER "}}},'status':{'phase':'Bound'}}"));
    rig_put(PR_KIND_VOLUME_CLAIM,
            parse("{'metadata':{'name':'data','namespace':'default','annotations':{"
                  "'pv.kubernetes.io/bind-completed':'yes'}},"
                  "'spec':{'volumeName':'data'},'status':{'phase':'Bound'}}"));
}

static const struct {
    const char *early, *pod_spec, *cause;
} late[] = {
    { TAINTED, "", "a-000 has the taint example.com/preparing" },
    { UNLABELLED, "'nodeSelector':{'driver':'yes'}", "a-000 lacks the labels" },
    { UNLABELLED, WITH_VOLUME, "a-000 cannot have the pods' volumes" },
    { UNLABELLED,
      "'topologySpreadConstraints':[{'maxSkew':1,'topologyKey':'driver',"
      "'whenUnsatisfiable':'DoNotSchedule','labelSelector':{}}]",
      "a-000 lacks the label driver" },
};

START_TEST(a_node_is_waited_for_across_a_restart)
{
    bool atomic = _i % 2;

    start(late[_i / 2].early, 10 * PR_MINUTE, late[_i / 2].pod_spec);
    ask("job", atomic ? ATOMIC : BEST_EFFORT_ATOMIC, "whole", 2);
    rig_advance(3 * PR_MINUTE);
    ask("probe", CHECK_CAPACITY, "small", 1);
    rig_restart(PR_MINUTE);
    rig_advance(5 * PR_MINUTE);
    EXPECT_VERDICT("job", atomic ? "Provisioned=False WaitingForNodes" : PROVISIONED);
    rig_advance(PR_HOUR);
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_PLACES("job", "a-000:1 a-001:1");
    EXPECT_VERDICT("probe", REFUSED);
    ck_assert_int_eq(cloud_joined, 2);
    cloud_stop();
}
END_TEST

START_TEST(a_useless_node_backs_its_group_off_for_the_next_request_and_process)
{
    start(late[_i].early, PR_NEVER, late[_i].pod_spec);
    ask("job", ATOMIC, "whole", 1);
    rig_advance(16 * PR_MINUTE);
    EXPECT_SIZES("a=0");
    rig_remove(PR_KIND_REQUEST, "job");
    rig_restart(0);
    ask("again", ATOMIC, "whole", 1);
    rig_advance(3 * PR_MINUTE);
    EXPECT_MESSAGE("again", late[_i].cause);
    EXPECT_SIZES("a=0");
    start_up.early = NULL;
    rig_advance(3 * PR_MINUTE);
    EXPECT_VERDICT("again", PROVISIONED);
    ck_assert_int_eq(cloud_joined, 2);
    cloud_stop();
}
END_TEST

START_TEST(a_node_that_settled_during_a_long_outage_is_kept)
{
    start(TAINTED, 5 * PR_MINUTE, "");
    ask("job", ATOMIC, "whole", 1);
    rig_advance(2 * PR_MINUTE);
    rig_patch(PR_KIND_NODE, "a-000", "'spec':{'taints':null}");
    rig_restart(PR_HOUR);
    rig_advance(PR_SECOND);
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_PLACES("job", "a-000:1");
    cloud_stop();
}
END_TEST

static void install_driver(const char *node)
{
    rig_put(PR_KIND_CSI_NODE,
            with(parse("{'spec':{'drivers':[{'name':'d'}]}}"), "'metadata':{'name':'%s'}", node));
}

START_TEST(a_csi_driver_is_waited_for_by_the_pods_that_use_it)
{
    start(NULL, 0, _i ? WITH_VOLUME : "");
    ask("first", ATOMIC, "whole", 1);
    rig_advance(2 * PR_MINUTE);
    install_driver("a-000");
    ask("job", ATOMIC, "whole", 1);
    rig_advance(2 * PR_MINUTE);
    rig_restart(0);
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", _i ? "Provisioned=False WaitingForNodes" : PROVISIONED);
    install_driver("a-001");
    EXPECT_VERDICT("job", PROVISIONED);
    cloud_stop();
}
END_TEST

static const struct {
    const char *early, *pod_spec;
    int nodes;
} not_awaited[] = {
    { TAINTED, "'tolerations':[{'operator':'Exists'}]", 1 },
    { UNLABELLED, "", 1 },
    { "'status':{'allocatable':{'cpu':'3900m'}}", "", 2 },
};

START_TEST(what_the_pods_do_not_need_or_cannot_get_is_not_waited_for)
{
    start(not_awaited[_i].early, PR_NEVER, "");
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("one", 1), "'template':{'spec':{%s}}", not_awaited[_i].pod_spec));
    ask("job", ATOMIC, "one", 4);
    rig_advance(3 * PR_MINUTE);
    ck_assert(pr_starts_with(verdict_of(rig_request("job")).text, "Provisioned=True"));
    ck_assert_int_eq(cloud_joined, not_awaited[_i].nodes);
    cloud_stop();
}
END_TEST

START_TEST(a_client_that_gives_up_and_asks_anew_gets_three_tries)
{
    start(TAINTED, PR_NEVER, "");
    for (int i = 0; i < 6; i++) {
        ask("job", _i ? ATOMIC : BEST_EFFORT_ATOMIC, "whole", 1);
        rig_advance(65 * PR_SECOND);
        if (i == 5 && _i)
            EXPECT_MESSAGE("job", "3 orders in a row from node group a went unused");
        rig_remove(PR_KIND_REQUEST, "job");
        rig_advance(PR_SECOND);
        rig_restart(0);
    }
    ck_assert_int_le(cloud_joined, 3);
    cloud_stop();
}
END_TEST

static const struct {
    pr_millis asked, idle; /* how long the request lives, and until the next */
    pr_millis taint_time;
    const char *sizes;
} abandoned[] = {
    { 2 * PR_MINUTE, PR_MINUTE, 10 * PR_MINUTE, "a=2" },
    { 10 * PR_SECOND, 2 * PR_MINUTE, 10 * PR_MINUTE, "a=2" },
    { 2 * PR_MINUTE, PR_HOUR, PR_NEVER, "a=3" },
    { 10 * PR_SECOND, PR_HOUR, PR_NEVER, "a=3" },
};

START_TEST(the_taint_of_an_abandoned_node_is_not_the_groups)
{
    start(TAINTED, abandoned[_i / 2].taint_time, "");
    ask("job", BEST_EFFORT_ATOMIC, "whole", 1);
    rig_advance(abandoned[_i / 2].asked);
    rig_remove(PR_KIND_REQUEST, "job");
    rig_advance(abandoned[_i / 2].idle);
    if (_i % 2)
        rig_restart(0);
    start_up.early = NULL;
    ask("next", ATOMIC, "whole", 2);
    rig_advance(PR_SECOND);
    ck_assert_ptr_null(strstr(message_of(rig_request("next")), "untolerated taint"));
    rig_advance(12 * PR_MINUTE);
    EXPECT_VERDICT("next", PROVISIONED);
    EXPECT_SIZES(abandoned[_i / 2].sizes);
    cloud_stop();
}
END_TEST

START_TEST(a_taint_that_outlasts_two_orders_is_the_groups)
{
    start(TAINTED, PR_NEVER, "");
    for (int i = 0; i < 3; i++) {
        ask("job", BEST_EFFORT_ATOMIC, "whole", 1);
        rig_advance(2 * PR_MINUTE);
        if (i == 2)
            EXPECT_MESSAGE("job", "has the untolerated taint example.com/preparing");
        rig_remove(PR_KIND_REQUEST, "job");
        rig_advance(PR_HOUR);
    }
    EXPECT_SIZES("a=2");
    cloud_stop();
}
END_TEST

START_TEST(cancelling_between_grants_or_all_at_once_backs_nothing_off)
{
    start(NULL, 0, "");
    for (char kept[] = "0"; kept[0] < '4'; kept[0]++) {
        for (char name[] = "a"; name[0] < 'e'; name[0]++)
            ask(name, ATOMIC, "whole", 1);
        rig_advance(PR_SECOND);
        for (char name[] = "a"; name[0] < 'e'; name[0]++) {
            rig_remove(PR_KIND_REQUEST, name);
            rig_advance(PR_SECOND);
        }
        ask(kept, ATOMIC, "whole", 1);
        rig_advance(2 * PR_MINUTE);
        EXPECT_VERDICT(kept, PROVISIONED);
    }
    cloud_stop();
}
END_TEST

START_TEST(room_stays_a_daemon_sets_until_its_pod_is_bound)
{
    json_t *template = with(a_template("agent", 1), "'template':{'metadata':{'labels':{'a':'b'}}}");
    json_t *daemon_set = parse("{'metadata':{'name':'agent','namespace':'default'},'spec':{}}");

    start(NULL, 0, "");
    pr_json_set(pr_json_at(daemon_set, "spec"), "template",
                json_incref(pr_json_at(template, "template")));
    json_decref(template);
    rig_put(PR_KIND_DAEMON_SET, daemon_set);
    ask("job", ATOMIC, "small", 2);
    rig_advance(2 * PR_MINUTE);
    rig_restart(0);
    ask("two", CHECK_CAPACITY, "small", 2);
    EXPECT_VERDICT("two", REFUSED);
    if (_i) {
        rig_advance(30 * PR_MINUTE);
        EXPECT_VERDICT("two", GRANTED);
    } else {
        rig_put(PR_KIND_POD, with(a_pod("agent-x", "a-000", 1),
                                  "'metadata':{'labels':{'a':'b','revision':'1'},"
                                  "'ownerReferences':[{'kind':'DaemonSet','controller':true}]}"));
        ask("one", CHECK_CAPACITY, "small", 1);
        EXPECT_VERDICT("one", GRANTED);
        EXPECT_VERDICT("two", REFUSED);
    }
    EXPECT_PLACES("job", "a-000:2");
    cloud_stop();
}
END_TEST

enum ending {
    TIME_IS_UP,
    DELETED,
    DELETED_WHILE_DOWN,
    ENDING_COUNT
};

START_TEST(nodes_that_an_ended_booking_left_unused_go_back)
{
    start(NULL, 0, "");
    ask("job", ATOMIC, "whole", 4);
    rig_advance(PR_HOUR);
    rig_put(PR_KIND_POD, a_consumer("p", "a-001", 4, "job"));
    rig_patch(PR_KIND_NODE, "a-003",
              "'metadata':{'annotations':{'" PR_KEEP_FROM_AUTOSCALER "':'true'}}");
    rig_restart(0);
    rig_advance(PR_HOUR);
    EXPECT_SIZES("a=4");
    if (_i == DELETED_WHILE_DOWN) {
        json_decref(pr_store_remove(rig.store, PR_KIND_REQUEST, "default", "job"));
        rig_restart(0);
    } else if (_i == DELETED) {
        rig_remove(PR_KIND_REQUEST, "job");
    }
    rig_advance(_i == TIME_IS_UP ? PR_DAY : PR_MINUTE);
    EXPECT_SIZES("a=2");
    ck_assert(rig_get(PR_KIND_NODE, "a-001") && rig_get(PR_KIND_NODE, "a-003"));
    cloud_stop();
}
END_TEST

START_TEST(a_waiting_request_takes_a_node_over_and_gives_it_back_in_turn)
{
    start(NULL, 0, "");
    ask("job", ATOMIC, "whole", 2);
    rig_advance(2 * PR_MINUTE);
    ask("next", CHECK_CAPACITY, "whole", 1);
    EXPECT_VERDICT("next", REFUSED);
    rig_remove(PR_KIND_REQUEST, "job");
    rig_advance(PR_HOUR);
    EXPECT_VERDICT("next", GRANTED);
    EXPECT_SIZES("a=1");
    rig_advance(PR_DAY);
    EXPECT_SIZES("a=0");
    ck_assert(!cloud_has_notes());
    cloud_stop();
}
END_TEST

START_TEST(nodes_of_an_early_grant_stay)
{
    start(NULL, 0, "");
    ask("job", BEST_EFFORT_ATOMIC, "whole", 2);
    rig_advance(PR_HOUR);
    rig_restart(0);
    rig_advance(2 * PR_DAY);
    EXPECT_VERDICT("job", TIMED_OUT);
    EXPECT_SIZES("a=2");
    cloud_stop();
}
END_TEST

START_TEST(the_end_counts_the_pods_that_came_since_the_last_write)
{
    start(NULL, 0, "");
    ask("job", ATOMIC, "whole", 4);
    rig_advance(PR_DAY);
    rig_put(PR_KIND_POD, a_consumer("p", "a-001", 4, "job"));
    rig_advance(PR_HOUR);
    EXPECT_MESSAGE("job", "3 of 4 places went unused.");
    cloud_stop();
}
END_TEST

/* The class says, in `expire`, what becomes of its unused nodes. 0 is no choice. */
static const struct {
    int choice;
    const char *sizes;
} choices[] = { { PROVREQ_NODES_KEEP, "a=2" }, { PROVREQ_NODES_GIVE_BACK, "a=0" }, { 0, "a=0" } };

enum interruption {
    UNINTERRUPTED,
    KILLED_BEFORE_THE_END_IS_STORED,
    KILLED_AFTER_THE_END_IS_STORED,
    REQUEST_DELETED,
    INTERRUPTION_COUNT
};

static int choice, expiries;

static int book_when_ready(const struct provreq_host *host, provreq_call *call,
                           void *state PR_UNUSED)
{
    if (host->grow(call, PROVREQ_WHOLE) != PROVREQ_OK)
        return PROVREQ_REFUSED;
    const struct provreq_delivery *delivery = host->delivery(call);
    return delivery->ready == delivery->nodes ? PROVREQ_GRANTED : PROVREQ_PENDING;
}

static int choose(const struct provreq_host *host, provreq_call *call, void *state PR_UNUSED,
                  int ending PR_UNUSED)
{
    expiries++;
    return choice ? host->set_unused_nodes(call, choice) : PROVREQ_OK;
}

START_TEST(the_class_chooses_whether_unused_nodes_go_back)
{
    struct pr_class_settings class = a_class("atomic-scale-up.", PUPPET);
    enum interruption interruption = _i % INTERRUPTION_COUNT;

    choice = choices[_i / INTERRUPTION_COUNT].choice;
    expiries = 0;
    set_puppet((struct provreq_plugin){ .book = book_when_ready, .expire = choose });
    start(NULL, 0, "");
    rig_reconfigure(&class, 1);
    ask("job", ATOMIC, "whole", 2);
    rig_advance(5 * PR_MINUTE);
    EXPECT_SIZES("a=2");
    rig.writes_wait = interruption == KILLED_BEFORE_THE_END_IS_STORED;
    if (interruption == REQUEST_DELETED)
        rig_remove(PR_KIND_REQUEST, "job");
    for (int second = 0; second < 600 && !expiries; second++)
        rig_advance(PR_SECOND);
    ck_assert_int_eq(expiries, 1);
    if (interruption == KILLED_BEFORE_THE_END_IS_STORED ||
        interruption == KILLED_AFTER_THE_END_IS_STORED)
        rig_restart(PR_MINUTE);
    rig.writes_wait = false;
    rig_advance(PR_HOUR);
    ck_assert_int_eq(expiries, 1 + (interruption == KILLED_BEFORE_THE_END_IS_STORED));
    EXPECT_SIZES(choices[_i / INTERRUPTION_COUNT].sizes);
    if (interruption != REQUEST_DELETED) {
        const json_t *details = pr_json_at(rig_request("job"), "status.provisioningClassDetails");

        ck_assert_int_eq(json_object_get(details, "provreq.keepNodes") != NULL,
                         choice == PROVREQ_NODES_KEEP);
    }
    cloud_stop();
}
END_TEST

START_TEST(unused_nodes_go_back_when_their_class_is_removed)
{
    struct pr_class_settings class = a_class("check-capacity.", "check-capacity");

    start(NULL, 0, "");
    ask("job", ATOMIC, "whole", 2);
    rig_advance(PR_HOUR);
    rig_reconfigure(&class, 1);
    if (_i)
        rig_restart(0);
    rig_advance(PR_HOUR);
    EXPECT_SIZES("a=2");
    rig_advance(PR_DAY);
    EXPECT_SIZES("a=0");
    cloud_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_node_is_waited_for_across_a_restart, 0, 2 * PR_COUNT(late));
    ADD_TABLE_TEST(tests, a_useless_node_backs_its_group_off_for_the_next_request_and_process,
                   late);
    tcase_add_test(tests, a_node_that_settled_during_a_long_outage_is_kept);
    ADD_TEST_BOTH_WAYS(tests, a_csi_driver_is_waited_for_by_the_pods_that_use_it);
    ADD_TABLE_TEST(tests, what_the_pods_do_not_need_or_cannot_get_is_not_waited_for, not_awaited);
    ADD_TEST_BOTH_WAYS(tests, a_client_that_gives_up_and_asks_anew_gets_three_tries);
    tcase_add_loop_test(tests, the_taint_of_an_abandoned_node_is_not_the_groups, 0,
                        2 * PR_COUNT(abandoned));
    tcase_add_test(tests, a_taint_that_outlasts_two_orders_is_the_groups);
    tcase_add_test(tests, cancelling_between_grants_or_all_at_once_backs_nothing_off);
    ADD_TEST_BOTH_WAYS(tests, room_stays_a_daemon_sets_until_its_pod_is_bound);
    tcase_add_loop_test(tests, nodes_that_an_ended_booking_left_unused_go_back, 0, ENDING_COUNT);
    tcase_add_test(tests, a_waiting_request_takes_a_node_over_and_gives_it_back_in_turn);
    tcase_add_test(tests, nodes_of_an_early_grant_stay);
    tcase_add_test(tests, the_end_counts_the_pods_that_came_since_the_last_write);
    tcase_add_loop_test(tests, the_class_chooses_whether_unused_nodes_go_back, 0,
                        INTERRUPTION_COUNT * PR_COUNT(choices));
    ADD_TEST_BOTH_WAYS(tests, unused_nodes_go_back_when_their_class_is_removed);
}
