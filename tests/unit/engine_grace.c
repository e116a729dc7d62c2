/* A booking that cannot move outlasts trouble on its nodes that passes. */
#include "rig.h"

#define GPU "example.com/gpu"
#define READY(status) "'status':{'conditions':[{'type':'Ready','status':'" status "'}]}"
#define TAINT(key) "'spec':{'taints':[{'key':'node.kubernetes.io/" key "','effect':'NoSchedule'}]}"

static const char *const troubles[] = {
    READY("False"),         READY("Unknown") "," TAINT("unreachable"),  TAINT("not-ready"),
    TAINT("disk-pressure"), "'status':{'allocatable':{'" GPU "':'0'}}",
};

static void put_healthy_node(const char *name)
{
    rig_put(PR_KIND_NODE, with(a_node(name, 4), "'status':{'allocatable':{'" GPU "':'1'}}"));
}

/* One pod on each of n1 and n2, spread over hosts. */
static void begin(bool shared)
{
    rig_start(NULL, 0);
    rig_furnish(shared);
    put_healthy_node("n1");
    put_healthy_node("n2");
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("gpu", 0),
                 "'template':{'metadata':{'labels':{'app':'job'}},'spec':{'containers':[{'name':"
                 "'main','resources':{'limits':{'cpu':'2','" GPU "':'1'}}}],"
                 "'topologySpreadConstraints':[{'topologyKey':'kubernetes.io/hostname','maxSkew':1,"
                 "'whenUnsatisfiable':'DoNotSchedule','labelSelector':{'matchLabels':{'app':'job'}}"
                 "}]}}"));
    rig_put(PR_KIND_REQUEST, a_request("job", "gpu", 2));
    EXPECT_PLACES("job", "n1:1 n2:1");
    rig.writes[PR_KIND_REQUEST] = 0;
}

START_TEST(each_short_trouble_is_outlasted)
{
    begin(_i % 2);
    for (int round = 0; round < 3; round++) {
        rig_patch(PR_KIND_NODE, "n1", "%s", troubles[_i / 2]);
        rig_advance(50 * PR_SECOND);
        put_healthy_node("n1");
        rig_advance(6 * PR_SECOND);
    }
    rig_advance(2 * PR_MINUTE);
    EXPECT_PLACES("job", "n1:1 n2:1");
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 0);
    rig_stop();
}
END_TEST

START_TEST(trouble_that_lasts_ends_the_booking)
{
    begin(_i % 2);
    rig_patch(PR_KIND_NODE, "n1", "%s", troubles[_i / 2]);
    rig_advance(PR_MINUTE - 1);
    EXPECT_VERDICT("job", GRANTED);
    rig_advance(1);
    EXPECT_VERDICT("job", LOST);
    rig_stop();
}
END_TEST

START_TEST(it_moves_once_there_is_room)
{
    begin(_i);
    rig_patch(PR_KIND_NODE, "n1", READY("False"));
    rig_advance(10 * PR_SECOND);
    put_healthy_node("n3");
    rig_advance(5 * PR_SECOND);
    EXPECT_PLACES("job", "n2:1 n3:1");
    rig_advance(2 * PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(its_other_places_are_still_looked_after)
{
    begin(_i);
    rig_patch(PR_KIND_NODE, "n1", READY("False"));
    rig_settle();
    put_healthy_node("n3");
    rig_put(PR_KIND_POD, a_pod("other-pod", "n2", 4));
    EXPECT_PLACES("job", "n1:1 n3:1");
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 1 + (size_t)_i);
    rig_remove(PR_KIND_NODE, "n3");
    EXPECT_VERDICT("job", LOST);
    rig_stop();
}
END_TEST

START_TEST(a_preemption_beside_it_ends_nothing)
{
    begin(_i);
    rig_put(PR_KIND_POD, a_pod("victim", "n1", 2));
    rig_put(PR_KIND_POD, with(a_pod("urgent", NULL, 2),
                              "'spec':{'priority':100},'status':{'nominatedNodeName':'n1'}"));
    rig_advance(30 * PR_SECOND);
    rig_remove(PR_KIND_POD, "victim");
    rig_patch(PR_KIND_POD, "urgent", "'spec':{'nodeName':'n1'}");
    rig_advance(2 * PR_MINUTE);
    EXPECT_PLACES("job", "n1:1 n2:1");
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_short_trouble_is_outlasted, 0, 2 * PR_COUNT(troubles));
    tcase_add_loop_test(tests, trouble_that_lasts_ends_the_booking, 0, 2 * PR_COUNT(troubles));
    ADD_TEST_BOTH_WAYS(tests, it_moves_once_there_is_room);
    ADD_TEST_BOTH_WAYS(tests, its_other_places_are_still_looked_after);
    ADD_TEST_BOTH_WAYS(tests, a_preemption_beside_it_ends_nothing);
}
