/* Freed room wakes the requests that it could help, at once, and no others. */
#include <stdlib.h>

#include "base/metrics.h"
#include "rig.h"

static long decisions(void)
{
    struct pr_buffer text = { 0 };

    rig_settle();
    pr_metrics_render(&text);
    const char *line = strstr(pr_buffer_text(&text), "provreq_decision_seconds_count");
    ck_assert_ptr_nonnull(line);
    long count = strtol(strchr(line, ' '), NULL, 10);
    pr_buffer_free(&text);
    return count;
}

/* n1 has 6 CPUs, taken by the pods a to f. */
static void fill_a_node(void)
{
    rig_put(PR_KIND_NODE, a_node("n1", 6));
    for (char name[] = "a"; *name <= 'f'; ++*name)
        rig_put(PR_KIND_POD, a_pod(name, "n1", 1));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("pair", 2));
}

START_TEST(gains_add_up_before_a_request_is_tried_again)
{
    rig_start(NULL, 0);
    fill_a_node();
    rig_put(PR_KIND_REQUEST, a_request("job", "pair", 2));
    EXPECT_VERDICT("job", REFUSED);
    long before = decisions();
    for (char name[] = "a"; *name <= 'c'; ++*name) {
        rig_remove(PR_KIND_POD, name);
        ck_assert_int_eq(decisions(), before);
    }
    rig_remove(PR_KIND_POD, "d");
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(what_frees_nothing_usable_wakes_nobody)
{
    rig_start(NULL, 0);
    fill_a_node();
    rig_remove(PR_KIND_POD, "a");
    rig_remove(PR_KIND_POD, "b");
    rig_put(PR_KIND_NODE, with(a_node("n2", 8), "'spec':{'unschedulable':true}"));
    rig_put(PR_KIND_POD, a_pod("cordoned", "n2", 8));
    rig_put(PR_KIND_REQUEST, a_request("job", "pair", 2));
    long before = decisions();
    rig_remove(PR_KIND_POD, "cordoned");
    rig_patch(PR_KIND_POD, "c", "'metadata':{'deletionTimestamp':'2027-01-15T08:00:00Z'}");
    rig_patch(PR_KIND_POD, "d", "'metadata':{'labels':{'new':'label'}}");
    rig_put(PR_KIND_POD_TEMPLATE, a_template("unrelated", 1));
    ck_assert_int_eq(decisions(), before);
    rig_patch(PR_KIND_NODE, "n2", "'spec':{'unschedulable':false}");
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_nominated_pod_that_leaves_frees_its_room)
{
    rig_start(NULL, 0);
    rig_put(PR_KIND_NODE, a_node("n1", 2));
    rig_put(PR_KIND_POD, with(a_pod("nominee", NULL, 2), "'status':{'nominatedNodeName':'n1'}"));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("pair", 2));
    rig_put(PR_KIND_REQUEST, a_request("job", "pair", 1));
    EXPECT_VERDICT("job", REFUSED);
    rig_remove(PR_KIND_POD, "nominee");
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_freed_host_port_counts_though_no_resource_does)
{
    static const char port[] =
        "'containers':[{'name':'c','ports':[{'containerPort':80,'hostPort':80}]}]";

    rig_start(NULL, 0);
    rig_put(PR_KIND_NODE, a_node("n1", 2));
    rig_put(PR_KIND_POD, with(a_pod("web", "n1", 0), "'spec':{%s}", port));
    rig_put(PR_KIND_POD_TEMPLATE, with(a_template("web", 0), "'template':{'spec':{%s}}", port));
    rig_put(PR_KIND_REQUEST, a_request("job", "web", 1));
    EXPECT_VERDICT("job", REFUSED);
    rig_remove(PR_KIND_POD, "web");
    rig_put(PR_KIND_POD, a_pod("other", "n1", 0));
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_class_that_takes_a_part_is_woken_for_a_part)
{
    struct pr_class_settings class = a_class("check-capacity.", "best-effort");

    rig_start(&class, 1);
    fill_a_node();
    rig_put(PR_KIND_REQUEST, a_request("job", "pair", 3));
    EXPECT_VERDICT("job", REFUSED);
    rig_remove(PR_KIND_POD, "a");
    rig_remove(PR_KIND_POD, "b");
    EXPECT_PLACES("job", "n1:1");
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, gains_add_up_before_a_request_is_tried_again);
    tcase_add_test(tests, what_frees_nothing_usable_wakes_nobody);
    tcase_add_test(tests, a_nominated_pod_that_leaves_frees_its_room);
    tcase_add_test(tests, a_freed_host_port_counts_though_no_resource_does);
    tcase_add_test(tests, a_class_that_takes_a_part_is_woken_for_a_part);
}
