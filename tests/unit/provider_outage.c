/* A provider that cannot list, with the real engine and plugins. */
#include "cloud.h"

#define CAUSE "the token has expired"

static pr_millis (*run_cloud)(void);

/* Node a-000 is there from the start, and full unless "first" is deleted. */
static void start(void)
{
    cloud_start("{ name='a'; cpu=4; memory='16Gi'; max=9; size=1; }");
    run_cloud = rig.run;
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("whole", 4));
    rig_advance(PR_SECOND);
    ask("first", CHECK_CAPACITY, "whole", 1);
}

static void break_provider(void)
{
    rig.run = NULL;
    pr_supply_set_outage(pr_engine_supply(rig.engine), CAUSE);
}

static void mend_provider(void)
{
    rig.run = run_cloud;
    rig.started();
    rig_advance(2 * PR_MINUTE);
}

static const struct {
    const char *class_name;
    pr_millis down;
    bool hangs, granted;
} orders[] = {
    { ATOMIC, 2 * PR_MINUTE, false, false },
    { ATOMIC, 2 * PR_MINUTE, true, false },
    { ATOMIC, PR_HOUR, false, false },
    { BEST_EFFORT_ATOMIC, 2 * PR_MINUTE, false, true },
};

START_TEST(a_node_that_came_for_an_order_is_kept_for_it)
{
    start();
    ask("job", orders[_i].class_name, "whole", 1);
    rig_advance(5 * PR_SECOND);
    rig_remove(PR_KIND_REQUEST, "first");
    rig.run = NULL;
    rig_restart(orders[_i].down);
    if (!orders[_i].hangs)
        break_provider();
    ask("old-room", CHECK_CAPACITY, "whole", 1);
    rig_advance(10 * PR_SECOND);
    ask("new-room", CHECK_CAPACITY, "small", 1);
    rig_advance(2 * PR_HOUR);
    ck_assert(pr_engine_is_ready(rig.engine));
    EXPECT_PLACES("old-room", "a-000:1");
    EXPECT_VERDICT("new-room", REFUSED);
    if (orders[_i].granted)
        EXPECT_VERDICT("job", PROVISIONED);
    else
        EXPECT_MESSAGE("job", orders[_i].hangs ? "has not answered" : CAUSE);
    mend_provider();
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_PLACES("job", "a-001:1");
    EXPECT_VERDICT("new-room", REFUSED);
    EXPECT_SIZES("a=2");
    cloud_stop();
}
END_TEST

START_TEST(a_node_from_the_second_of_the_request_stays_kept_when_its_status_changes)
{
    start();
    ask("job", ATOMIC, "whole", 1);
    rig_advance(5 * PR_SECOND);
    rig.run = NULL;
    rig_put(PR_KIND_NODE, with(a_node("new", 2), "'metadata':{'creationTimestamp':'%s'}",
                               pr_json_text(rig_request("job"), "metadata.creationTimestamp")));
    rig_restart(0);
    break_provider();
    rig_advance(10 * PR_SECOND);
    EXPECT_MESSAGE("job", CAUSE);
    ask("other", CHECK_CAPACITY, "small", 1);
    EXPECT_VERDICT("other", REFUSED);
    cloud_stop();
}
END_TEST

START_TEST(a_request_that_would_buy_neither_fails_nor_takes_a_part)
{
    start();
    rig_remove(PR_KIND_REQUEST, "first");
    break_provider();
    ask("fits", ATOMIC, "small", 1);
    rig_put(PR_KIND_REQUEST,
            with(a_request("job", "small", 7), "'spec':{'provisioningClassName':'" BEST_EFFORT "',"
                                               "'parameters':{'noRetry':'true'}}"));
    rig_advance(PR_HOUR);
    EXPECT_VERDICT("fits", GRANTED);
    EXPECT_MESSAGE("job", CAUSE);
    mend_provider();
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_SIZES("a=2");
    cloud_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_node_that_came_for_an_order_is_kept_for_it, orders);
    tcase_add_test(tests, a_node_from_the_second_of_the_request_stays_kept_when_its_status_changes);
    tcase_add_test(tests, a_request_that_would_buy_neither_fails_nor_takes_a_part);
}
