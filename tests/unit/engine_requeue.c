/* Freed room requeues the requests that it could help, at once, and no others. */
#include <stdio.h>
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

#define EXPENDABLE "'spec':{'priority':-11}"

/* Even then no CPU is free, so only the room after evictions shows the gain. */
START_TEST(room_beside_expendable_pods_requeues_and_lasts)
{
    rig_start(NULL, 0);
    rig_furnish(_i);
    rig_put(PR_KIND_POD, with(a_pod("filler", "n1", 3), EXPENDABLE));
    rig_put(PR_KIND_POD, a_pod("other", "n1", 1));
    rig_put(PR_KIND_REQUEST, a_request("job", "large", 2));
    EXPECT_VERDICT("job", REFUSED);
    rig_remove(PR_KIND_POD, "other");
    rig_put(PR_KIND_POD, with(a_pod("more", "n1", 1), EXPENDABLE));
    EXPECT_VERDICT("job", GRANTED);
    rig_patch(PR_KIND_POD, "filler", "'metadata':{'deletionTimestamp':'2027-01-15T08:00:00Z'}");
    rig_restart(PR_SECOND);
    rig_advance(60 * PR_SECOND);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_pod_that_never_preempts_waits_for_the_expendable_to_leave)
{
    rig_start(NULL, 0);
    rig_furnish(false);
    rig_patch(PR_KIND_POD_TEMPLATE, "large", "'template':{'spec':{'preemptionPolicy':'Never'}}");
    rig_put(PR_KIND_POD, with(a_pod("filler", "n1", 3), EXPENDABLE));
    rig_put(PR_KIND_REQUEST, a_request("job", "large", 1));
    EXPECT_VERDICT("job", REFUSED);
    rig_remove(PR_KIND_POD, "filler");
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(what_frees_nothing_usable_requeues_nobody)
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

START_TEST(a_gain_beside_a_nominated_pod_counts)
{
    rig_start(NULL, 0);
    rig_put(PR_KIND_NODE, a_node("n1", 3));
    rig_put(PR_KIND_POD, a_pod("runs", "n1", 1));
    rig_put(PR_KIND_POD, with(a_pod("nominee", NULL, 1), "'status':{'nominatedNodeName':'n1'}"));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("pair", 2));
    rig_put(PR_KIND_REQUEST, a_request("job", "pair", 1));
    EXPECT_VERDICT("job", REFUSED);
    rig_remove(PR_KIND_POD, "runs");
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

#define OF_APP(app) "'topologyKey':'zone','labelSelector':{'matchLabels':{'app':'" app "'}}"
#define NEAR(app) "'affinity':{'podAffinity':{" REQUIRED ":[{" OF_APP(app) "}]}}"
#define AWAY_FROM(app) "'affinity':{'podAntiAffinity':{" REQUIRED ":[{" OF_APP(app) "}]}}"
#define SPREAD_WITH(app)                                                                           \
    "'topologySpreadConstraints':[{'maxSkew':1,'whenUnsatisfiable':'DoNotSchedule'," OF_APP(       \
        app) "}]"

static void put_zoned_node(const char *name, int cpus, const char *zone)
{
    rig_put(PR_KIND_NODE, with(a_node(name, cpus), "'metadata':{'labels':{'zone':'%s'}}", zone));
}

static void put_app_pod(const char *name, const char *node, const char *app, const char *spec)
{
    rig_put(PR_KIND_POD, with(a_pod(name, node, 1),
                              "'metadata':{'labels':{'app':'%s'}},'spec':{%s}", app, spec));
}

static void ask_with_rule(const char *name, int count, const char *rule)
{
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template(name, 2),
                 "'template':{'metadata':{'labels':{'app':'job'}},'spec':{%s}}", rule));
    rig_put(PR_KIND_REQUEST, a_request(name, name, count));
}

/* The pod "key" is on the small node, so its room is of no use to the job. */
static const struct {
    const char *rule, *app, *spec;
    bool leaves;
} keys[] = {
    { NEAR("db"), "db", "", false },
    { AWAY_FROM("db"), "db", "", true },
    { "", "db", AWAY_FROM("job"), true },
    { SPREAD_WITH("job"), "job", "", true },
};

START_TEST(only_pods_that_its_rules_count_requeue_a_request)
{
    rig_start(NULL, 0);
    put_zoned_node("large", 16, "a");
    put_zoned_node("small", 1, "a");
    put_zoned_node("tiny", 1, "b");
    if (keys[_i].leaves)
        put_app_pod("key", "small", keys[_i].app, keys[_i].spec);
    ask_with_rule("job", 1, keys[_i].rule);
    EXPECT_VERDICT("job", REFUSED);
    long before = decisions();
    for (int i = 0; i < 10; i++) {
        put_app_pod("other-pod", "large", "web", "");
        rig_advance(PR_SECOND);
        rig_remove(PR_KIND_POD, "other-pod");
        rig_advance(PR_SECOND);
    }
    ck_assert_int_eq(decisions(), before);
    if (keys[_i].leaves)
        rig_remove(PR_KIND_POD, "key");
    else
        put_app_pod("key", "small", keys[_i].app, keys[_i].spec);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(tries_that_keep_failing_are_rationed_but_not_lost)
{
    enum {
        JOBS = 50,
        DEPARTURES = 100
    };

    rig_start(NULL, 0);
    put_zoned_node("lonely", 2, "a");
    put_zoned_node("wanted", 3, "b");
    put_app_pod("db", "wanted", "db", "");
    put_app_pod("in-the-way", "wanted", "web", "");
    for (int i = 0; i < JOBS; i++) {
        char *name = pr_format("job%d", i);

        ask_with_rule(name, 1, NEAR("db"));
        free(name);
    }
    long before = decisions();
    for (int i = 0; i < DEPARTURES; i++) {
        put_app_pod("other-pod", "lonely", "web", "");
        rig_settle();
        rig_remove(PR_KIND_POD, "other-pod");
        rig_advance(10);
    }
    ck_assert_int_lt(decisions() - before, JOBS * DEPARTURES / 5);
    rig_remove(PR_KIND_POD, "in-the-way");
    rig_advance(PR_SECOND);
    ck_assert_int_eq(rig_held("wanted"), 2);
    rig_stop();
}
END_TEST

static void move_a_pod(uint64_t *state)
{
    static const char *const apps[] = { "job", "db", "web" };
    char name[8], node[8];

    (void)snprintf(name, sizeof name, "p%u", pick(state, 12));
    (void)snprintf(node, sizeof node, "n%u", pick(state, 4));
    const char *app = apps[pick(state, PR_COUNT(apps))];

    if (rig_get(PR_KIND_POD, name))
        rig_remove(PR_KIND_POD, name);
    else
        put_app_pod(name, node, app, pick(state, 8) ? "" : AWAY_FROM("job"));
}

/* A restart tries every request, so it grants what should have been requeued. */
START_TEST(no_request_that_fits_is_left_waiting)
{
    static const char *const rules[] = { NEAR("db"), AWAY_FROM("db"), AWAY_FROM("job"),
                                         SPREAD_WITH("job"), SPREAD_WITH("db") };
    uint64_t state = (uint64_t)_i;

    rig_start(NULL, 0);
    for (char name[] = "n0"; name[1] < '4'; name[1]++)
        put_zoned_node(name, 2 + (int)pick(&state, 3), name[1] < '2' ? "a" : "b");
    for (int i = 0; i < 20; i++)
        move_a_pod(&state);
    for (int i = 0; i < 60; i++) {
        if (!rig_request("job"))
            ask_with_rule("job", 1 + (int)pick(&state, 3), rules[(size_t)_i % PR_COUNT(rules)]);
        rig_settle();
        move_a_pod(&state);
        rig_advance(PR_SECOND);
        struct text verdict = verdict_of(rig_request("job"));

        if (strcmp(verdict.text, REFUSED) != 0) {
            rig_remove(PR_KIND_REQUEST, "job");
            continue;
        }
        rig_restart(0);
        EXPECT_VERDICT("job", REFUSED);
    }
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_gain_beside_a_nominated_pod_counts);
    ADD_TABLE_TEST(tests, only_pods_that_its_rules_count_requeue_a_request, keys);
    tcase_add_test(tests, tries_that_keep_failing_are_rationed_but_not_lost);
    tcase_add_loop_test(tests, no_request_that_fits_is_left_waiting, 0, 20);
    tcase_add_test(tests, gains_add_up_before_a_request_is_tried_again);
    ADD_TEST_BOTH_WAYS(tests, room_beside_expendable_pods_requeues_and_lasts);
    tcase_add_test(tests, a_pod_that_never_preempts_waits_for_the_expendable_to_leave);
    tcase_add_test(tests, what_frees_nothing_usable_requeues_nobody);
    tcase_add_test(tests, a_nominated_pod_that_leaves_frees_its_room);
    tcase_add_test(tests, a_freed_host_port_counts_though_no_resource_does);
    tcase_add_test(tests, a_class_that_takes_a_part_is_woken_for_a_part);
}
