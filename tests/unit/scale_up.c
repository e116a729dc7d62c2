/* Buying and giving back, with the real engine and plugins on the simulated provider. */
#include "cloud.h"

#define GROUP(name, cpu, more) "{ name='" name "'; cpu=" #cpu "; memory='16Gi'; " more " }"
#define ZONE(zone) "labels=['zone=" zone "'];"
#define OVER(key)                                                                                  \
    "{'maxSkew':1,'topologyKey':'" key "',"                                                        \
    "'whenUnsatisfiable':'DoNotSchedule','labelSelector':{'matchLabels':{'app':'job'}}}"
#define SPREAD(key) "'topologySpreadConstraints':[" OVER(key) "]"
#define TWO_SPREADS                                                                                \
    "'topologySpreadConstraints':[" OVER("zone") "," OVER("kubernetes.io/hostname") "]"
#define IN_ZONE(name, zone, more) GROUP(name, 2, more ZONE(zone))
#define THREE_ZONES(more)                                                                          \
    IN_ZONE("a", "a", more) "," IN_ZONE("b", "b", more) "," IN_ZONE("c", "c", more)
#define ONE_A_NODE                                                                                 \
    "'affinity':{'podAntiAffinity':{'requiredDuringSchedulingIgnoredDuringExecution':[{"           \
    "'topologyKey':'kubernetes.io/hostname','labelSelector':{'matchLabels':{'app':'job'}}}]}}"

static const struct {
    const char *why, *groups;
    int count;
    const char *pod_spec, *parameters, *sizes, *refusal;
} purchases[] = {
    { "free room comes first", GROUP("a", 4, "max=9; size=1;"), 10, "", "", "a=3", NULL },
    { "least waste", GROUP("a", 16, "max=9;") "," GROUP("b", 4, "max=9;"), 12, "", "", "a=0 b=3",
      NULL },
    { "then fewest nodes", GROUP("a", 4, "max=9;") "," GROUP("b", 16, "max=9;"), 16, "", "",
      "a=0 b=1", NULL },
    { "no idle GPUs",
      GROUP("a", 4, "max=9; resources=['nvidia.com/gpu=1'];") "," GROUP("b", 32, "max=9;"), 4, "",
      "", "a=0 b=1", NULL },
    { "price beats waste", GROUP("a", 16, "max=9; price=2;") "," GROUP("b", 4, "max=9; price=1;"),
      12, "", "", "a=1 b=0", NULL },
    { "priority beats price",
      GROUP("a", 4, "max=9; price=1;") "," GROUP("b", 4, "max=2; price=5; priority=1;"), 12, "", "",
      "a=1 b=2", NULL },
    { "taints apply",
      GROUP("a", 4, "max=9; taints=['k=v:NoSchedule'];") "," GROUP("b", 8, "max=9;"), 4, "", "",
      "a=0 b=1", NULL },
    { "anti-affinity applies", GROUP("a", 4, "max=9;"), 5, ONE_A_NODE, "", "a=5", NULL },
    { "spreading buys no extra node", GROUP("a", 4, "max=9;"), 8, SPREAD("kubernetes.io/hostname"),
      "", "a=2", NULL },
    { "zones stay level",
      GROUP("a", 4, "max=9; size=1;" ZONE("a")) "," GROUP("b", 4, "max=9; size=1;" ZONE("b")), 16,
      SPREAD("zone"), "", "a=2 b=2", NULL },
    { "two spreads buy no spare node", THREE_ZONES("max=12;"), 30, TWO_SPREADS, "", "a=5 b=5 c=5",
      NULL },
    { "nor for many pods", THREE_ZONES("max=400;"), 996, TWO_SPREADS, "", "a=166 b=166 c=166",
      NULL },
    { "nor beside nodes that exist",
      IN_ZONE("a", "a", "max=12; size=4;") "," IN_ZONE("b", "b", "max=12; size=1;") "," IN_ZONE(
          "c", "c", "max=12;"),
      30, TWO_SPREADS, "", "a=5 b=5 c=5", NULL },
    { "nor with two groups in a zone",
      IN_ZONE("a", "a", "max=3;") "," IN_ZONE("b", "a", "max=4;") "," IN_ZONE("c", "c", "max=12;"),
      20, TWO_SPREADS, "", "a=3 b=2 c=5", NULL },
    { "one zone for all",
      GROUP("a", 4, "max=2; size=1;" ZONE("a")) "," GROUP("b", 4, "max=9;" ZONE("b")), 12, "",
      "'topologyKey':'zone'", "a=1 b=3", NULL },
    { "the maximum holds", GROUP("a", 4, "max=2; size=1;"), 9, "", "", "a=1",
      "node group a can add 1 before its maximum size of 2" },
    { "a huge count", GROUP("a", 4, "max=2000000000;"), 2000000000, "", "", "a=0",
      "at most 5000 nodes" },
    { "no group suits", GROUP("a", 4, "max=9;"), 1, "'nodeSelector':{'x':'y'}", "", "a=0",
      "No node group has nodes" },
};

START_TEST(what_is_bought)
{
    cloud_start(purchases[_i].groups);
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("pod", 1),
                 "'template':{'metadata':{'labels':{'app':'job'}},'spec':{%s}}",
                 purchases[_i].pod_spec));
    rig_put(PR_KIND_REQUEST, with(a_request("job", "pod", purchases[_i].count),
                                  "'spec':{'provisioningClassName':'" ATOMIC "','parameters':{%s}}",
                                  purchases[_i].parameters));
    rig_advance(2 * PR_MINUTE);
    struct text sizes = cloud_sizes();
    ck_assert_msg(strcmp(sizes.text, purchases[_i].sizes) == 0, "%s: got %s", purchases[_i].why,
                  sizes.text);
    EXPECT_VERDICT("job", purchases[_i].refusal ? REFUSED : PROVISIONED);
    if (purchases[_i].refusal)
        EXPECT_MESSAGE("job", purchases[_i].refusal);
    cloud_stop();
}
END_TEST

static void start(const char *groups)
{
    cloud_start(groups);
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("whole", 4));
}

static int calls;

static void count_call(const struct pr_resize *resize PR_UNUSED)
{
    calls++;
}

START_TEST(a_burst_shares_nodes_and_one_call)
{
    calls = 0;
    start(GROUP("a", 4, "max=20;"));
    cloud_faults.applied = count_call;
    for (char name[] = "a"; name[0] < 'a' + 20; name[0]++)
        ask(name, ATOMIC, "small", 1);
    rig_advance(30 * PR_SECOND);
    EXPECT_SIZES("a=5");
    ck_assert_int_eq(calls, 1);
    EXPECT_MESSAGE("t", "0 of 1 nodes ready");
    rig_advance(PR_MINUTE);
    ck_assert_int_eq(rig_held(NULL), 20);
    EXPECT_PLACES("t", "a-004:1");
    rig_advance(PR_DAY + PR_MINUTE);
    EXPECT_SIZES("a=0");
    ck_assert(!cloud_has_notes());
    cloud_stop();
}
END_TEST

START_TEST(a_stock_out_moves_on_to_the_next_group)
{
    start(GROUP("a", 4, "max=9; stock=0; priority=1; provision_time='3m';") "," GROUP("b", 4,
                                                                                      "max=9;"));
    ask("job", ATOMIC, "whole", 3);
    rig_advance(2 * PR_MINUTE);
    EXPECT_SIZES("a=3 b=0");
    rig_advance(3 * PR_MINUTE);
    EXPECT_SIZES("a=0 b=3");
    EXPECT_VERDICT("job", PROVISIONED);
    cloud_stop();
}
END_TEST

START_TEST(back_off_doubles)
{
    start(GROUP("a", 4, "max=9; stock=0; provision_time='1m';"));
    ask("job", ATOMIC, "whole", 1);
    rig_advance(5 * PR_MINUTE);
    EXPECT_SIZES("a=0");
    EXPECT_MESSAGE("job", "a is backed off (node group a did not deliver within 1m");
    rig_advance(90 * PR_SECOND);
    EXPECT_SIZES("a=1");
    rig_advance(10 * PR_MINUTE);
    EXPECT_SIZES("a=0");
    rig_advance(PR_MINUTE);
    EXPECT_SIZES("a=1");
    cloud_stop();
}
END_TEST

START_TEST(a_node_with_a_tenant_stays)
{
    start(GROUP("a", 4, "max=9; stock=2;"));
    ask("job", ATOMIC, "whole", 3);
    rig_advance(2 * PR_MINUTE);
    EXPECT_MESSAGE("job", "2 of 3 nodes ready");
    rig_remove(PR_KIND_REQUEST, "job");
    rig_put(PR_KIND_POD, a_pod("tenant", "a-001", 1));
    rig_advance(4 * PR_HOUR);
    EXPECT_SIZES("a=1");
    ck_assert(rig_get(PR_KIND_NODE, "a-001") && !cloud_has_notes());
    cloud_stop();
}
END_TEST

START_TEST(a_shared_slot_stays_for_the_other_request)
{
    start(GROUP("a", 4, "max=9;"));
    ask("first", ATOMIC, "small", 5);
    rig_advance(PR_SECOND);
    ask("second", ATOMIC, "small", 2);
    rig_advance(PR_SECOND);
    EXPECT_SIZES("a=2");
    rig_remove(PR_KIND_REQUEST, "first");
    rig_advance(PR_SECOND);
    EXPECT_SIZES("a=1");
    if (_i)
        rig_remove(PR_KIND_REQUEST, "second");
    rig_advance(2 * PR_MINUTE);
    EXPECT_VERDICT("second", _i ? "gone" : GRANTED);
    EXPECT_SIZES(_i ? "a=0" : "a=1");
    rig_advance(2 * PR_DAY);
    EXPECT_SIZES("a=0");
    ck_assert(!cloud_has_notes());
    cloud_stop();
}
END_TEST

START_TEST(a_restart_keeps_arrived_nodes_for_their_order)
{
    start(GROUP("a", 4, "max=9; stock=2;"));
    ask("job", ATOMIC, "whole", 3);
    rig_advance(PR_SECOND);
    ask("probe", CHECK_CAPACITY, "small", 1);
    rig_restart(2 * PR_MINUTE);
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("probe", REFUSED);
    EXPECT_MESSAGE("job", "2 of 3 nodes ready");
    EXPECT_SIZES("a=3");
    cloud_stop();
}
END_TEST

START_TEST(only_an_ungranted_order_goes_with_a_request_deleted_while_down)
{
    start(GROUP("a", 4, "max=9; size=1;"));
    ask("job", _i ? BEST_EFFORT_ATOMIC : ATOMIC, "whole", 3);
    rig_advance(5 * PR_SECOND);
    json_decref(pr_store_remove(rig.store, PR_KIND_REQUEST, "default", "job"));
    rig_restart(PR_HOUR);
    rig_advance(PR_MINUTE);
    EXPECT_SIZES(_i ? "a=3" : "a=1");
    rig_advance(3 * PR_HOUR);
    ck_assert(rig_get(PR_KIND_NODE, "a-000") && !cloud_has_notes());
    cloud_stop();
}
END_TEST

START_TEST(best_effort_takes_what_can_be_had)
{
    start(GROUP("a", 4, "max=2;") "," GROUP("b", 4, "max=1;"));
    ask("job", BEST_EFFORT, "small", 2000000000);
    rig_advance(2 * PR_MINUTE);
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_SIZES("a=2 b=1");
    ck_assert_int_eq(rig_held("b-000"), 4);
    cloud_stop();
}
END_TEST

static void boot_in_turn(struct boot_fate *fate)
{
    static pr_millis delay;

    fate->time = delay += 200;
}

/* The nodes join within 4 s. With a restart, they do so before the stored record names them. */
START_TEST(nodes_that_join_together_cost_few_writes)
{
    start(GROUP("a", 4, "max=20;"));
    cloud_faults.boot = boot_in_turn;
    ask("job", ATOMIC, "whole", 20);
    rig_advance(PR_SECOND);
    size_t writes = rig.writes[PR_KIND_REQUEST];

    while (cloud_joined < 10)
        rig_advance(100);
    if (_i)
        rig_restart(0);
    ck_assert_int_eq(rig_held("a-005"), 4);
    while (cloud_joined < 20)
        rig_advance(100);
    EXPECT_VERDICT("job", PROVISIONED);
    ck_assert_uint_le(rig.writes[PR_KIND_REQUEST] - writes, 2 + _i);
    EXPECT_SIZES("a=20");
    cloud_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, what_is_bought, purchases);
    tcase_add_test(tests, a_burst_shares_nodes_and_one_call);
    tcase_add_test(tests, a_stock_out_moves_on_to_the_next_group);
    tcase_add_test(tests, back_off_doubles);
    tcase_add_test(tests, a_node_with_a_tenant_stays);
    tcase_add_loop_test(tests, a_shared_slot_stays_for_the_other_request, 0, 2);
    tcase_add_test(tests, a_restart_keeps_arrived_nodes_for_their_order);
    tcase_add_loop_test(tests, only_an_ungranted_order_goes_with_a_request_deleted_while_down, 0,
                        2);
    tcase_add_test(tests, best_effort_takes_what_can_be_had);
    tcase_add_loop_test(tests, nodes_that_join_together_cost_few_writes, 0, 2);
}
