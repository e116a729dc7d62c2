/* Priority, pre-emption, kept nodes, estimates and failIfNeverFits. */
#include <stdio.h>

#include "order_rig.h"
#include "queue/estimates.h"

#define AT(minutes) (RIG_EPOCH + (minutes)*PR_MINUTE)
#define NEVER_FITS "Failed=True CapacityIsNotFound"

static void begin(pr_millis starvation_time)
{
    order_start(starvation_time);
    rig_put(PR_KIND_NODE, a_node("n1", 4));
    rig_put(PR_KIND_PRIORITY_CLASS, parse("{'metadata':{'name':'high'},'value':100}"));
}

static void ask(json_t *request)
{
    rig_put(PR_KIND_REQUEST, request);
    rig_advance(PR_SECOND);
}

static json_t *a_workload(const char *name, int priority)
{
    return parse("{'metadata':{'namespace':'default','name':'%s'},'spec':{'priority':%d}}", name,
                 priority);
}

static json_t *owned_by(const char *workload, json_t *request)
{
    return with(request,
                "'metadata':{'ownerReferences':[{'apiVersion':'kueue.x-k8s.io/"
                "v1beta2','kind':'Workload','name':'%s'}]}",
                workload);
}

static json_t *pod_of(const char *workload, json_t *pod)
{
    return with(pod, "'metadata':{'annotations':{'kueue.x-k8s.io/workload':'%s'}}", workload);
}

static void set_condition(const char *workload, const char *type, const char *message)
{
    rig_patch(PR_KIND_WORKLOAD, workload,
              "'status':{'conditions':[{'type':'%s','status':'True','message':'%s','"
              "lastTransitionTime':'%s'}]}",
              type, message, pr_time_text(rig.now.wall).text);
}

static const struct {
    const char *spec; /* of the later request's template */
    int workload;     /* the priority of its Workload, which is set while it waits; or 0 */
    const char *first;
} priorities[] = {
    { "", 0, "old" }, { "'priorityClassName':'high'", 0, "new" },  { "'priority':100", 0, "old" },
    { "", 5, "new" }, { "'priorityClassName':'high'", -5, "old" },
};

START_TEST(priority_comes_before_age)
{
    begin(0);
    rig_put(PR_KIND_POD, a_pod("filler", "n1", 4));
    ask(a_job("old", 1, 4, 0));
    json_t *request = a_job("new", 1, 4, 0);

    rig_patch(PR_KIND_POD_TEMPLATE, "new", "'template':{'spec':{%s}}", priorities[_i / 2].spec);
    ask(owned_by("w", request));
    if (priorities[_i / 2].workload)
        rig_put(PR_KIND_WORKLOAD, a_workload("w", priorities[_i / 2].workload));
    rig_remove(PR_KIND_POD, "filler");
    if (_i % 2)
        rig_restart(0);
    EXPECT_VERDICT(priorities[_i / 2].first, GRANTED);
    ck_assert_int_eq(rig_held(NULL), 4);
    rig_stop();
}
END_TEST

START_TEST(a_reservation_has_its_templates_priority_and_no_grant_is_taken_back)
{
    begin(0);
    rig_put(PR_KIND_POD, a_pod("filler", "n1", 4));
    ask(a_job("old", 1, 4, 0));
    rig_put(PR_KIND_RESERVATION, with(a_reservation("kept", 4),
                                      "'spec':{'template':{'spec':{'priorityClassName':'high'}}}"));
    rig_settle();
    rig_remove(PR_KIND_POD, "filler");
    EXPECT_VERDICT("kept", "Available");
    rig_put(PR_KIND_WORKLOAD, a_workload("w", 1000));
    ask(owned_by("w", a_job("urgent", 1, 4, 0)));
    EXPECT_VERDICT("urgent", REFUSED);
    rig_stop();
}
END_TEST

/* The preemptor comes, also after a restart; is admitted without a request; goes; never comes. */
START_TEST(pre_empted_room_goes_to_the_preemptor)
{
    begin(0);
    rig_put(PR_KIND_POD, pod_of("victim", a_pod("filler", "n1", 4)));
    rig_put(PR_KIND_WORKLOAD, a_workload("victim", 0));
    rig_put(PR_KIND_WORKLOAD, a_workload("w", 0));
    ask(a_job("old", 1, 1, 0));
    char *message = pr_format("Preempted to accommodate a workload (UID: %s, JobUID: 1) due to",
                              pr_json_text(rig_get(PR_KIND_WORKLOAD, "w"), "metadata.uid"));

    set_condition("victim", "Preempted", message);
    free(message);
    rig_patch(PR_KIND_POD, "filler", "'metadata':{'deletionTimestamp':'%s'}",
              pr_time_text(AT(8)).text);
    ck_assert_int_eq(estimate_of("old"), 0);
    if (_i == 1) {
        rig_restart(0);
        rig_advance(7 * PR_MINUTE); /* the victim is slow to stop */
    }
    rig_remove(PR_KIND_POD, "filler");
    rig_advance(20 * PR_SECOND);
    expect_within(message_of(rig_request("old")), "kept for Workload default/w.");
    if (_i <= 1)
        ask(owned_by("w", a_job("urgent", 1, 3, 0)));
    else if (_i == 2)
        set_condition("w", "Admitted", "");
    else if (_i == 3)
        rig_remove(PR_KIND_WORKLOAD, "w");
    else
        rig_advance(5 * PR_MINUTE);
    EXPECT_VERDICT("old", GRANTED);
    ck_assert_int_eq(rig_held(NULL), _i <= 1 ? 4 : 1);
    rig_stop();
}
END_TEST

START_TEST(the_node_that_is_free_soonest_is_kept)
{
    begin(PR_MINUTE);
    rig_put(PR_KIND_POD, started(a_pod("late", "n1", 1), 90));
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    rig_put(PR_KIND_POD, started(a_pod("soon", "n2", 3), 60));
    ask(a_job("big", 1, 4, 0));
    rig_advance(PR_MINUTE);
    ask(a_job("small", 1, 1, 0));
    EXPECT_PLACES("small", "n1:1");
    ask(with(a_job("rest", 3, 1, 0), "'spec':{'parameters':{'failIfNeverFits':'true'}}"));
    expect_within(message_of(rig_request("rest")), "kept for the older");
    rig_stop();
}
END_TEST

START_TEST(the_next_starving_request_takes_over)
{
    begin(PR_MINUTE);
    rig_put(PR_KIND_POD, a_pod("filler", "n1", 2));
    ask(a_job("first", 1, 4, 0));
    ask(a_job("second", 1, 4, 0));
    rig_advance(2 * PR_MINUTE);
    rig_remove(PR_KIND_REQUEST, "first");
    if (_i)
        rig_restart(0);
    ask(a_job("small", 1, 1, 0));
    expect_within(message_of(rig_request("small")), "older ProvisioningRequest default/second");
    rig_stop();
}
END_TEST

START_TEST(a_workloads_execution_time_ends_its_pods)
{
    begin(0);
    rig_put(PR_KIND_POD, pod_of("w", a_pod("filler", "n1", 4)));
    rig_put(PR_KIND_WORKLOAD,
            with(a_workload("w", 0), "'spec':{'maximumExecutionTimeSeconds':3600},'status':{'"
                                     "accumulatedPastExecutionTimeSeconds':600}"));
    set_condition("w", "Admitted", "");
    rig_put(PR_KIND_WORKLOAD,
            with(a_workload("next", 0), "'spec':{'maximumExecutionTimeSeconds':600}"));
    ask(owned_by("next", a_job("first", 1, 4, 0)));
    ask(a_job("second", 1, 4, 0));
    ask(a_job("third", 1, 4, 0));
    ck_assert_int_eq(estimate_of("first"), AT(50));
    expect_within(message_of(rig_request("first")), pr_time_text(AT(50)).text);
    ck_assert_int_eq(estimate_of("second"), AT(60));
    expect_within(message_of(rig_request("third")),
                  "waits for ProvisioningRequest default/second, which has no known end");
    rig_restart(0);
    rig_advance(30 * PR_MINUTE);
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 3);
    rig_remove(PR_KIND_POD, "filler");
    EXPECT_VERDICT("first", GRANTED);
    ck_assert_int_eq(estimate_of("first"), 0);
    rig_stop();
}
END_TEST

START_TEST(an_overdue_pod_has_no_known_end)
{
    begin(0);
    rig_put(PR_KIND_POD, with(started(a_pod("filler", "n1", 4), 10),
                              "'metadata':{'labels':{'batch.kubernetes.io/job-name':'stuck'}}"));
    ask(a_job("job", 1, 4, 0));
    rig_advance(15 * PR_MINUTE);
    ck_assert_int_eq(estimate_of("job"), 0);
    expect_within(message_of(rig_request("job")), "a pod of Job default/stuck on node n1");
    rig_stop();
}
END_TEST

/* Both nodes are full of CPU, but only the first is full for the job. */
START_TEST(an_estimate_counts_the_room_of_expendable_pods)
{
    begin(0);
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    rig_put(PR_KIND_POD, started(a_pod("filler", "n1", 4), 10));
    rig_put(PR_KIND_POD, with(a_pod("spare", "n2", 4), "'spec':{'priority':-100}"));
    ask(a_job("job", 2, 4, 0));
    ck_assert_int_eq(estimate_of("job"), AT(10));
    rig_stop();
}
END_TEST

static const struct {
    uint64_t max_work;
    pr_millis first, second;
} budgets[] = {
    { 100000, AT(10), AT(10) },
    { 1500, AT(10), PR_NEVER },
    { 300, PR_NEVER, PR_NEVER },
};

/* Counting one job's room reads 100 pods for each of its 8 sets. */
START_TEST(reading_expendable_pods_counts_as_work)
{
    json_t *pod = a_pod("wanted", NULL, 1);
    struct pr_pod_info *pod_info = NULL;
    struct pr_pod_set sets[8] = { 0 };

    begin(0);
    rig_put(PR_KIND_NODE, a_node("n2", 0));
    rig_put(PR_KIND_POD, started(a_pod("filler", "n1", 4), 10));
    for (int i = 0; i < 100; i++) {
        char name[32];

        (void)snprintf(name, sizeof name, "spare%d", i);
        rig_put(PR_KIND_POD, with(a_pod(name, "n2", 0), "'spec':{'priority':-100}"));
    }
    rig_advance(0);
    struct pr_cluster *cluster = pr_engine_cluster(rig.engine);
    struct pr_timeline timeline = { .cluster = cluster, .now = RIG_EPOCH };
    struct pr_job job = { sets, PR_COUNT(sets), .candidates = pr_cluster_ready_nodes(cluster) };
    struct pr_estimate estimate = { &job, { PR_NEVER }, .starves_at = PR_NEVER };
    struct pr_estimate estimates[] = { estimate, estimate };

    ck_assert_int_eq(pr_pod_info_of_spec(cluster, "default", pod, &pod_info, NULL), PR_POD_INFO_OK);
    for (size_t i = 0; i < PR_COUNT(sets); i++)
        sets[i] = (struct pr_pod_set){ "set", pod_info, .count = i == 0 };
    pr_timeline_open(&timeline);
    pr_estimate_starts(&timeline, estimates, 2, timeline.work + budgets[_i].max_work);
    pr_timeline_close(&timeline);
    ck_assert_int_eq(estimates[0].start, budgets[_i].first);
    ck_assert_int_eq(estimates[1].start, budgets[_i].second);
    pr_pod_info_destroy(pod_info);
    json_decref(pod);
    rig_stop();
}
END_TEST

START_TEST(a_start_that_creeps_costs_few_writes)
{
    begin(0);
    rig_put(PR_KIND_POD, started(a_pod("filler", "n1", 4), 600));
    ask(a_job("job", 1, 4, 0));
    for (int i = 1; i <= 100; i++) {
        rig_patch(PR_KIND_POD, "filler", "'spec':{'activeDeadlineSeconds':%d}", 600 * 60 + 20 * i);
        rig_advance(2 * PR_MINUTE);
        ck_assert_int_ge(estimate_of("job"), AT(600) + 20 * i * PR_SECOND);
    }
    ck_assert_uint_le(rig.writes[PR_KIND_REQUEST], 3);
    rig_stop();
}
END_TEST

static const struct {
    int count, cpus;
    const char *node; /* a patch of a second node */
    const char *verdict;
} sizes[] = {
    { 1, 4, "", REFUSED },
    { 1, 9, "", NEVER_FITS },
    { 4, 4, "", NEVER_FITS },
    { 3, 4, "'spec':{'unschedulable':true}", REFUSED },
    { 1, 8, "'spec':{'unschedulable':true}", REFUSED },
    { 1, 8, "'status':{'conditions':[{'type':'Ready','status':'False'}]}", REFUSED },
    { 1, 8, "'spec':{'taints':[{'key':'own','effect':'NoSchedule'}]}", NEVER_FITS },
};

START_TEST(only_what_can_never_fit_fails_at_once)
{
    begin(0);
    rig_put(PR_KIND_POD, a_pod("filler", "n1", 4));
    rig_put(PR_KIND_NODE, with(a_node("n2", 8), "%s", sizes[_i].node));
    rig_put(PR_KIND_POD, a_pod("other", "n2", 8));
    ask(with(a_job("job", sizes[_i].count, sizes[_i].cpus, 0),
             "'spec':{'parameters':{'failIfNeverFits':'true'}}"));
    EXPECT_VERDICT("job", sizes[_i].verdict);
    rig_stop();
}
END_TEST

START_TEST(another_blocker_is_named_only_after_a_pause)
{
    begin(0);
    rig_put(PR_KIND_POD, with(a_pod("one", "n1", 4), "'metadata':{'labels':{'app':'one'}}"));
    ask(a_job("job", 1, 4, 0));
    expect_within(message_of(rig_request("job")), "app default/one");
    if (_i)
        rig_restart(0);
    rig_put(PR_KIND_POD, with(a_pod("two", "n1", 4), "'metadata':{'labels':{'app':'two'}}"));
    rig_remove(PR_KIND_POD, "one");
    rig_advance(9 * PR_MINUTE);
    expect_within(message_of(rig_request("job")), "app default/one");
    rig_advance(PR_HOUR);
    expect_within(message_of(rig_request("job")), "app default/two");
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 2);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, priority_comes_before_age, 0, 2 * PR_COUNT(priorities));
    tcase_add_test(tests, a_reservation_has_its_templates_priority_and_no_grant_is_taken_back);
    tcase_add_loop_test(tests, pre_empted_room_goes_to_the_preemptor, 0, 5);
    tcase_add_test(tests, the_node_that_is_free_soonest_is_kept);
    tcase_add_loop_test(tests, the_next_starving_request_takes_over, 0, 2);
    tcase_add_test(tests, a_workloads_execution_time_ends_its_pods);
    tcase_add_test(tests, an_overdue_pod_has_no_known_end);
    tcase_add_test(tests, an_estimate_counts_the_room_of_expendable_pods);
    ADD_TABLE_TEST(tests, reading_expendable_pods_counts_as_work, budgets);
    tcase_add_test(tests, a_start_that_creeps_costs_few_writes);
    ADD_TABLE_TEST(tests, only_what_can_never_fit_fails_at_once, sizes);
    tcase_add_loop_test(tests, another_blocker_is_named_only_after_a_pause, 0, 2);
}
