/* The reconciles of a request, from its arrival to its garbage collection. */
#include "plugin_puppet.h"
#include "rig.h"

#define UNCHECKED "Failed=True FailedToCheckCapacity"
#define NO_PODS "Failed=True FailedToCreatePods"
#define EXPIRED "Failed=True Expired"

static void begin(bool shared)
{
    rig_start(NULL, 0);
    rig_furnish(shared);
}

static void expect_condition(const char *name, const char *type, const char *status)
{
    const json_t *condition = pr_json_condition(pr_json_at(rig_request(name), "status"), type);

    ck_assert_pstr_eq(pr_json_text(condition, "status"), status);
}

START_TEST(a_grant_is_held_for_its_time)
{
    begin(_i);
    rig_ask("job", 3, "");
    EXPECT_VERDICT("job", GRANTED);
    EXPECT_PLACES("job", "n1:3");
    expect_condition("job", "Accepted", "True");
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], rig.shared ? 2 : 1);
    rig_advance(4 * PR_MINUTE);
    rig_restart(PR_MINUTE);
    rig_advance(5 * PR_MINUTE - 1);
    ck_assert_int_eq(rig_held("n1"), 3);
    rig_advance(1);
    EXPECT_VERDICT("job", TIMED_OUT);
    expect_condition("job", "Provisioned", "True");
    ck_assert_int_eq(rig_held(NULL), 0);
    ck_assert_str_eq(rig.transitions.data, "job Provisioned CapacityIsFound\n"
                                           "job BookingExpired CapacityReservationTimeExpired\n");
    rig_stop();
}
END_TEST

static const struct {
    const char *parameters;
    int count;
    const char *verdict, *message;
} answers[] = {
    { "", 4, GRANTED, "" },
    { "", 5, REFUSED, "4 of 5" },
    { "", 2000000000, REFUSED, "insufficient cpu" },
    { "", 0, NO_PODS, "podSets[0]" },
    { "'unknown':'is ignored','noRetry':'false'", 5, REFUSED, "4 of 5" },
    { "'noRetry':'true'", 4, GRANTED, "" },
    { "'noRetry':'true'", 5, "Failed=True CapacityIsNotFound", "4 of 5" },
    { "'noRetry':'yes'", 1, UNCHECKED, "noRetry is \"yes\"" },
    { "'ValidUntilSeconds':'0'", 1, EXPIRED, "No room was found by" },
    { "'ValidUntilSeconds':'99999999999999999999'", 1, GRANTED, "" },
    { "'ValidUntilSeconds':'-1'", 1, UNCHECKED, "ValidUntilSeconds" },
    { "'ValidUntilSeconds':'5m'", 1, UNCHECKED, "ValidUntilSeconds" },
    { "'ValidUntilSeconds':''", 1, UNCHECKED, "ValidUntilSeconds" },
    { "'bookingTime':'0s'", 1, UNCHECKED, "bookingTime" },
    { "'bookingTime':'600'", 1, UNCHECKED, "bookingTime" },
    { "'topologyKey':'a b'", 1, UNCHECKED, "topologyKey" },
    { "'topologyKey':'rack'", 1, REFUSED, "rack" },
    { "'processorInstance':'another'", 1, "", "" },
};

START_TEST(parameters_decide_the_answer)
{
    begin(false);
    rig_ask("job", answers[_i].count, answers[_i].parameters);
    EXPECT_VERDICT("job", answers[_i].verdict);
    expect_within(message_of(rig_request("job")), answers[_i].message);
    ck_assert_int_eq(rig_held(NULL) > 0, strcmp(answers[_i].verdict, GRANTED) == 0);
    rig_stop();
}
END_TEST

static const struct {
    const char *parameters;
    int count;
    pr_millis time;
    const char *before, *after;
} times[] = {
    { "'bookingTime':'90s'", 1, 90 * PR_SECOND, GRANTED, TIMED_OUT },
    { "'bookingTime':'30h'", 1, PR_HOUR, GRANTED, TIMED_OUT },
    { "'ValidUntilSeconds':'30'", 1, 10 * PR_MINUTE, GRANTED, TIMED_OUT },
    { "'ValidUntilSeconds':'30'", 5, 30 * PR_SECOND, REFUSED, EXPIRED },
    { "", 5, 7 * PR_DAY, REFUSED, EXPIRED },
    { "", 1, 7 * PR_DAY, TIMED_OUT, "gone" },
    { "'ValidUntilSeconds':'60'", 5, 7 * PR_DAY + PR_MINUTE, EXPIRED, "gone" },
};

START_TEST(each_time_is_kept_across_a_restart)
{
    begin(true);
    rig_ask("job", times[_i].count, times[_i].parameters);
    rig_advance(times[_i].time / 2);
    rig_restart(0);
    rig_advance(times[_i].time / 2 - 1);
    EXPECT_VERDICT("job", times[_i].before);
    rig_advance(1);
    EXPECT_VERDICT("job", times[_i].after);
    rig_stop();
}
END_TEST

START_TEST(the_oldest_goes_first_and_a_refusal_holds_up_nobody)
{
    begin(_i);
    rig_ask("young", 3, "");
    rig_put(PR_KIND_REQUEST,
            with(a_request("old", "small", 3), "'metadata':{'creationTimestamp':'%s'}",
                 pr_time_text(RIG_EPOCH - PR_MINUTE).text));
    rig_ask("tiny", 1, "");
    EXPECT_VERDICT("old", GRANTED);
    EXPECT_VERDICT("young", REFUSED);
    EXPECT_VERDICT("tiny", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(the_oldest_keeps_its_turn_while_its_refusal_is_under_way)
{
    begin(_i);
    rig_put(PR_KIND_POD, a_pod("filler", "n1", 4));
    rig.writes_wait = true;
    rig_ask("old", 3, "");
    rig_advance(100);
    rig_remove(PR_KIND_POD, "filler");
    rig_ask("young", 3, "");
    rig_advance(100);
    rig.writes_wait = false;
    EXPECT_VERDICT("old", GRANTED);
    EXPECT_VERDICT("young", REFUSED);
    rig_stop();
}
END_TEST

START_TEST(room_is_taken_before_its_write_lands_and_freed_after)
{
    begin(_i);
    rig.writes_wait = true;
    rig_ask("first", 3, "'bookingTime':'1m'");
    rig_ask("second", 3, "");
    ck_assert_int_eq(rig_held("n1"), 3);
    rig.writes_wait = false;
    EXPECT_VERDICT("second", REFUSED);
    rig.writes_wait = true;
    rig_advance(PR_MINUTE);
    ck_assert_int_eq(rig_held("n1"), 3);
    rig.writes_wait = false;
    EXPECT_VERDICT("first", TIMED_OUT);
    EXPECT_VERDICT("second", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(freed_room_is_granted_at_once)
{
    begin(true);
    rig_put(PR_KIND_POD, a_pod("filler", "n1", 1));
    rig_ask("first", 1, "");
    rig_ask("job", 3, "");
    EXPECT_VERDICT("job", REFUSED);
    if (_i == 0)
        rig_remove(PR_KIND_POD, "filler");
    else if (_i == 1)
        rig_patch(PR_KIND_POD, "filler", "'status':{'phase':'Failed'}");
    else if (_i == 2)
        rig_remove(PR_KIND_REQUEST, "first");
    else if (_i == 3)
        rig_put(PR_KIND_NODE, a_node("n2", 1));
    else if (_i == 4)
        rig_put(PR_KIND_NODE, a_node("n1", 5));
    else
        rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 0));
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

static struct pr_buffer minutes;

static int note_the_minute(const struct provreq_host *host, provreq_call *call,
                           void *state PR_UNUSED)
{
    pr_buffer_printf(&minutes, "%d ", (int)((host->now(call) - RIG_EPOCH) / PR_MINUTE));
    return PROVREQ_OK;
}

START_TEST(retries_back_off_and_write_nothing_new)
{
    struct pr_class_settings class = a_class("check-capacity.", PUPPET);

    set_puppet((struct provreq_plugin){ .filter = note_the_minute });
    rig_start(&class, 1);
    rig_furnish(false);
    rig_ask("job", 9, "");
    rig_advance(40 * PR_MINUTE);
    ck_assert_str_eq(minutes.data, "0 1 3 7 15 25 35 ");
    /* Only the number of nodes that are too full changes. */
    rig_put(PR_KIND_POD, a_pod("filler", "n2", 4));
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    rig_restart(0);
    rig_advance(20 * PR_MINUTE);
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 1);
    rig_put(PR_KIND_POD, a_pod("another", "n1", 1));
    rig_advance(10 * PR_MINUTE);
    expect_within(message_of(rig_request("job")), "3 of 9");
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 2);
    pr_buffer_free(&minutes);
    rig_stop();
}
END_TEST

START_TEST(a_template_may_be_a_minute_late)
{
    begin(_i);
    rig_put(PR_KIND_REQUEST, a_request("late", "slow", 1));
    rig_put(PR_KIND_REQUEST, a_request("never", "absent", 1));
    EXPECT_VERDICT("late", "");
    rig_advance(PR_MINUTE - 1);
    EXPECT_VERDICT("never", "Provisioned=False FailedToCreatePods");
    expect_within(message_of(rig_request("never")), "absent");
    rig_put(PR_KIND_POD_TEMPLATE, a_template("slow", 1));
    EXPECT_VERDICT("late", GRANTED);
    rig_advance(1);
    EXPECT_VERDICT("never", NO_PODS);
    expect_within(message_of(rig_request("never")), "absent");
    rig_stop();
}
END_TEST

static const struct {
    const char *spec, *verdict, *message;
} templates[] = {
    { "'containers':[]", NO_PODS, "containers" },
    { "'containers':[{'name':'c'," ASKS("'cpu':'lots'") "}]", NO_PODS, "lots" },
    { "'workloadRef':{'name':'gang'}", UNCHECKED, "workloadRef" },
};

START_TEST(a_template_that_cannot_be_judged_fails_alone)
{
    begin(false);
    rig_patch(PR_KIND_POD_TEMPLATE, "large", "'template':{'spec':{%s}}", templates[_i].spec);
    rig_put(PR_KIND_REQUEST, a_request("job", "large", 1));
    rig_ask("other", 1, "");
    EXPECT_VERDICT("job", templates[_i].verdict);
    expect_within(message_of(rig_request("job")), templates[_i].message);
    EXPECT_VERDICT("other", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_grant_never_fails_and_an_end_never_changes)
{
    begin(_i);
    rig_ask("job", 3, "'ValidUntilSeconds':'5'");
    rig_ask("failed", 3, "'noRetry':'true'");
    EXPECT_VERDICT("job", GRANTED);
    rig_remove(PR_KIND_POD_TEMPLATE, "small");
    rig_restart(PR_MINUTE);
    rig_advance(2 * PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_int_eq(rig_held("n1"), 3);
    rig_remove(PR_KIND_NODE, "n1");
    EXPECT_VERDICT("job", LOST);
    size_t writes = rig.writes[PR_KIND_REQUEST];

    rig_furnish(_i);
    rig_put(PR_KIND_POD, a_consumer("late", "n1", 1, "job"));
    rig_advance(6 * PR_DAY);
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], writes);
    ck_assert_int_eq(rig_held(NULL), 0);
    rig_stop();
}
END_TEST

START_TEST(a_request_that_a_finalizer_keeps_is_not_deleted_again)
{
    begin(false);
    rig_ask("job", 5, "'noRetry':'true'");
    rig_advance(PR_DAY);
    rig_patch(PR_KIND_REQUEST, "job", "'metadata':{'deletionTimestamp':'%s'}",
              pr_time_text(rig.now.wall).text);
    rig_advance(7 * PR_DAY);
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 1);
    rig_stop();
}
END_TEST

static const struct {
    const char *class_name, *parameters, *verdict;
} routes[] = {
    { "a." CHECK_CAPACITY, "", GRANTED },
    { CHECK_CAPACITY, "'processorInstance':'a.'", GRANTED },
    { CHECK_CAPACITY, "", "" },
    { "b." CHECK_CAPACITY, "", "" },
    { "a.queued-provisioning.gke.io", "", "" },
    { "a." CHECK_CAPACITY, "'processorInstance':'b.'", "" },
};

START_TEST(only_own_requests_are_written_or_collected)
{
    rig_start(NULL, 0);
    rig.settings.class_prefix = "a.";
    rig_furnish(true);
    rig_put(PR_KIND_REQUEST, with(a_request("job", "small", 1),
                                  "'spec':{'provisioningClassName':'%s','parameters':{%s}}",
                                  routes[_i].class_name, routes[_i].parameters));
    EXPECT_VERDICT("job", routes[_i].verdict);
    rig_advance(30 * PR_DAY);
    EXPECT_VERDICT("job", *routes[_i].verdict ? "gone" : "");
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], *routes[_i].verdict ? 4 : 0);
    rig_stop();
}
END_TEST

START_TEST(nothing_is_decided_on_a_stale_cache)
{
    begin(false);
    rig_ask("job", 1, "");
    pr_engine_set_stale(rig.engine, PR_KIND_POD, true);
    EXPECT_VERDICT("job", "");
    pr_engine_set_stale(rig.engine, PR_KIND_POD, false);
    pr_engine_begin_list(rig.engine, PR_KIND_NODE);
    EXPECT_VERDICT("job", "");
    rig_relist(PR_KIND_NODE);
    pr_engine_lead_until(rig.engine, rig.now.steady);
    EXPECT_VERDICT("job", "");
    pr_engine_lead_until(rig.engine, PR_NEVER);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_status_that_differs_only_in_its_details_is_written_once)
{
    begin(false);
    rig_ask("job", 5, "");
    EXPECT_VERDICT("job", REFUSED);
    rig_patch(PR_KIND_REQUEST, "job",
              "'status':{'provisioningClassDetails':{'estimatedStart':'2020-01-01T00:00:00Z'}}");
    rig_advance(PR_HOUR);
    ck_assert_ptr_null(
        pr_json_at(rig_request("job"), "status.provisioningClassDetails.estimatedStart"));
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 2);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TEST_BOTH_WAYS(tests, a_grant_is_held_for_its_time);
    ADD_TABLE_TEST(tests, parameters_decide_the_answer, answers);
    ADD_TABLE_TEST(tests, each_time_is_kept_across_a_restart, times);
    ADD_TEST_BOTH_WAYS(tests, the_oldest_goes_first_and_a_refusal_holds_up_nobody);
    ADD_TEST_BOTH_WAYS(tests, the_oldest_keeps_its_turn_while_its_refusal_is_under_way);
    ADD_TEST_BOTH_WAYS(tests, room_is_taken_before_its_write_lands_and_freed_after);
    tcase_add_loop_test(tests, freed_room_is_granted_at_once, 0, 6);
    tcase_add_test(tests, retries_back_off_and_write_nothing_new);
    tcase_add_test(tests, a_status_that_differs_only_in_its_details_is_written_once);
    ADD_TEST_BOTH_WAYS(tests, a_template_may_be_a_minute_late);
    ADD_TABLE_TEST(tests, a_template_that_cannot_be_judged_fails_alone, templates);
    ADD_TEST_BOTH_WAYS(tests, a_grant_never_fails_and_an_end_never_changes);
    tcase_add_test(tests, a_request_that_a_finalizer_keeps_is_not_deleted_again);
    ADD_TABLE_TEST(tests, only_own_requests_are_written_or_collected, routes);
    tcase_add_test(tests, nothing_is_decided_on_a_stale_cache);
}
