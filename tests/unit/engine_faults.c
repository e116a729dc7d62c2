/* Clocks that step, records that cannot be read, writes that fail, and other shards' tentative
 * bookings. */
#include "base/metrics.h"
#include "rig.h"

static void begin(bool shared)
{
    rig_start(NULL, 0);
    rig_furnish(shared);
}

START_TEST(a_clock_step_moves_no_timer)
{
    begin(_i % 2);
    rig_ask("job", 3, "");
    rig_ask("waiter", 5, "'ValidUntilSeconds':'600'");
    rig_advance(PR_MINUTE);
    rig.now.wall += _i / 2 ? PR_DAY : -PR_DAY;
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    rig_put(PR_KIND_POD, a_pod("other-pod", "n1", 4));
    rig_relist(PR_KIND_REQUEST);
    rig_advance(9 * PR_MINUTE - 1);
    EXPECT_PLACES("job", "n2:3");
    EXPECT_VERDICT("waiter", REFUSED);
    rig_advance(1);
    EXPECT_VERDICT("job", TIMED_OUT);
    EXPECT_VERDICT("waiter", "Failed=True Expired");
    rig_stop();
}
END_TEST

#define ONE_SET                                                                                    \
    "'podSets':[{'pod':{'namespace':'default','requests':{'cpu':'1'}},'nodes':{'n1':%d}}]"

/* `record` is given its times, and released. */
static void put_record(const char *name, const char *class_name, bool granted, json_t *record)
{
    json_t *request =
        with(a_request(name, "small", 3),
             "'spec':{'provisioningClassName':'%s'},'status':{'conditions':[{'type':"
             "'%s','status':'True','reason':'%s','message':'','lastTransitionTime':"
             "'%s'}],'provisioningClassDetails':{}}",
             class_name, granted ? "Provisioned" : "Accepted",
             granted ? "CapacityIsFound" : "Accepted", pr_time_text(rig.now.wall).text);
    char *text =
        pr_json_dump(with(record, "'since':'%s','until':'%s'", pr_time_text(rig.now.wall).text,
                          pr_time_text(rig.now.wall + 10 * PR_MINUTE).text));

    pr_json_set_text(pr_json_at(request, "status.provisioningClassDetails"), PR_RECORD_KEY, text);
    rig_put(PR_KIND_REQUEST, request);
    json_decref(record);
    free(text);
}

static const struct {
    const char *record;
    int held;
    const char *log, *metric;
} unreadable[] = {
    { "{'version':1,'podSets':'torn'}", 3, "counting its pods afresh", "cause=\"corrupt\"} 1" },
    { "{'podSets':[]}", 3, "no format version", "cause=\"corrupt\"} 1" },
    { "{'version':2,'blocks':[]}", 3, "format version 2 is newer", "cause=\"newer\"} 1" },
    { "{'version':2,'podSets':[{'pod':{'namespace':'default','requests':{'cpu':'1'}},"
      "'nodes':{'n1':2},'consumed':1}]}",
      2, "counting the places it names", "cause=\"newer\"} 1" },
};

static const json_t *details_of(const char *name)
{
    return pr_json_at(rig_request(name), "status.provisioningClassDetails");
}

START_TEST(an_unreadable_record_is_counted_reported_and_kept)
{
    struct pr_buffer metrics = { 0 };
    bool own = _i % 2;

    begin(true);
    put_record("job", own ? CHECK_CAPACITY : "other.io", true,
               parse("%s", unreadable[_i / 2].record));
    json_t *details = json_deep_copy(details_of("job"));

    ck_assert_int_eq(rig_held("n1"), unreadable[_i / 2].held);
    rig_put(PR_KIND_POD, a_consumer("p1", "n1", 1, "job"));
    ck_assert_int_eq(rig_held("n1"), unreadable[_i / 2].held - 1);
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 0);
    expect_within(pr_buffer_text(&rig.log), unreadable[_i / 2].log);
    pr_metrics_render(&metrics);
    expect_within(metrics.data, unreadable[_i / 2].metric);
    rig_advance(11 * PR_MINUTE);
    EXPECT_VERDICT("job", own ? TIMED_OUT : GRANTED);
    ck_assert(json_equal(details, details_of("job")));
    ck_assert_int_eq(rig_held(NULL), 0);
    json_decref(details);
    pr_buffer_free(&metrics);
    rig_stop();
}
END_TEST

static void put_tentative(const char *name, const char *class_name)
{
    put_record(name, class_name, false, parse("{'version':1,'claim':'abc'," ONE_SET "}", 3));
}

START_TEST(a_tentative_that_nobody_confirms_lapses)
{
    begin(true);
    put_tentative("theirs", "other.io");
    rig_ask("job", 3, "");
    rig_advance(PR_MINUTE - 1);
    EXPECT_VERDICT("job", REFUSED);
    rig_advance(1);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_tentative_from_before_a_restart_is_decided_again)
{
    begin(_i);
    put_tentative("job", CHECK_CAPACITY);
    rig_remove(PR_KIND_NODE, "n1");
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    rig_restart(0);
    EXPECT_VERDICT("job", GRANTED);
    EXPECT_PLACES("job", "n2:3");
    rig_stop();
}
END_TEST

/* The other shard's tentative booking is stored while this one's is under way. */
static void lose_a_race(const char *parameters)
{
    rig.writes_wait = true;
    rig_ask("job", 3, parameters);
    rig_settle();
    put_tentative("theirs", "other.io");
    rig.writes_wait = false;
    rig_advance(PR_SECOND);
}

START_TEST(the_later_tentative_places_again)
{
    begin(true);
    rig_put(PR_KIND_NODE, a_node("n2", 8));
    lose_a_race("");
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_int_le(rig_held("n1"), 4);
    ck_assert_int_eq(rig_held(NULL), 6);
    rig_stop();
}
END_TEST

START_TEST(no_retry_waits_for_the_outcome_of_a_race)
{
    begin(true);
    lose_a_race("'noRetry':'true'");
    EXPECT_VERDICT("job", ACCEPTED);
    EXPECT_PLACES("job", "");
    if (_i)
        rig_remove(PR_KIND_REQUEST, "theirs");
    rig_advance(5 * PR_SECOND);
    EXPECT_VERDICT("job", _i ? GRANTED : "Failed=True CapacityIsNotFound");
    rig_stop();
}
END_TEST

static enum pr_write_result fault;
static struct pr_write delayed;

static enum pr_write_result fail_writes(const struct pr_write *write)
{
    if (!delayed.body)
        delayed.body = json_incref(write->body);
    return fault;
}

static void fail_with(enum pr_write_result result)
{
    json_decref(delayed.body);
    delayed =
        (struct pr_write){ .kind = PR_KIND_REQUEST, .namespace_name = "default", .name = "job" };
    fault = result;
    rig.intercept = result == PR_WRITE_DONE ? NULL : fail_writes;
}

START_TEST(failed_writes_are_tried_again_at_a_gentle_pace)
{
    begin(_i % 2);
    fail_with(PR_WRITE_STALE + (unsigned)_i / 2);
    rig_ask("job", 3, "");
    rig_advance(10 * PR_MINUTE);
    EXPECT_VERDICT("job", "");
    ck_assert_uint_lt(rig.writes[PR_KIND_REQUEST], 300);
    fail_with(PR_WRITE_DONE);
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    rig_advance(8 * PR_MINUTE);
    ck_assert_int_eq(rig_held("n1"), 3);
    rig_stop();
}
END_TEST

START_TEST(an_unsure_grant_keeps_its_room_and_may_land_late)
{
    struct pr_store_event event = { 0 };

    begin(false);
    fail_with(PR_WRITE_UNSURE);
    rig_ask("job", 3, "");
    rig_advance(30 * PR_SECOND);
    ck_assert_int_eq(rig_held("n1"), 3);
    ck_assert(pr_engine_has_direct_writes(rig.engine));
    ck_assert_int_eq(pr_store_apply(rig.store, &delayed, &event, NULL), PR_WRITE_DONE);
    json_decref(event.object);
    fail_with(PR_WRITE_DONE);
    rig_relist(PR_KIND_REQUEST);
    EXPECT_VERDICT("job", GRANTED);
    ck_assert(!pr_engine_has_direct_writes(rig.engine));
    ck_assert_pstr_eq(rig.transitions.data, "job Provisioned CapacityIsFound\n");
    rig_stop();
}
END_TEST

START_TEST(an_unsure_grant_that_is_too_old_becomes_a_tentative)
{
    begin(false);
    fail_with(PR_WRITE_UNSURE);
    rig_ask("job", 3, "");
    rig_advance(20 * PR_SECOND);
    ck_assert_ptr_nonnull(pr_json_condition(pr_json_at(delayed.body, "status"), "Provisioned"));
    fail_with(PR_WRITE_UNSURE);
    rig_advance(10 * PR_SECOND);
    ck_assert_str_eq(verdict_of(delayed.body).text, ACCEPTED);
    ck_assert_str_eq(places_of(delayed.body).text, "n1:3");
    fail_with(PR_WRITE_DONE);
    rig_advance(10 * PR_SECOND);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_rejected_write_holds_up_no_other_request)
{
    begin(false);
    rig_ask("job", 2, "'bookingTime':'30s'");
    rig_settle();
    fail_with(PR_WRITE_REJECTED);
    rig_put(PR_KIND_POD, a_consumer("p1", "n1", 1, "job"));
    rig_settle();
    fail_with(PR_WRITE_DONE);
    expect_within(pr_buffer_text(&rig.log), "rejects its status");
    rig_advance(40 * PR_SECOND);
    rig_ask("other", 3, "");
    EXPECT_VERDICT("other", GRANTED);
    rig_advance(20 * PR_SECOND);
    EXPECT_VERDICT("job", TIMED_OUT);
    rig_stop();
}
END_TEST

START_TEST(a_burst_larger_than_the_writes_under_way_is_answered)
{
    begin(_i);
    rig_put(PR_KIND_NODE, with(a_node("n1", 250), "'status':{'allocatable':{'pods':'999'}}"));
    for (int i = 0; i < 300; i++) {
        char *name = pr_format("job%d", i);

        rig_ask(name, 1, "");
        free(name);
    }
    EXPECT_VERDICT("job249", GRANTED);
    EXPECT_VERDICT("job250", REFUSED);
    ck_assert_int_eq(rig_held(NULL), 250);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_clock_step_moves_no_timer, 0, 4);
    tcase_add_loop_test(tests, an_unreadable_record_is_counted_reported_and_kept, 0,
                        2 * PR_COUNT(unreadable));
    tcase_add_test(tests, a_tentative_that_nobody_confirms_lapses);
    ADD_TEST_BOTH_WAYS(tests, a_tentative_from_before_a_restart_is_decided_again);
    tcase_add_test(tests, the_later_tentative_places_again);
    tcase_add_loop_test(tests, no_retry_waits_for_the_outcome_of_a_race, 0, 2);
    tcase_add_loop_test(tests, failed_writes_are_tried_again_at_a_gentle_pace, 0, 8);
    tcase_add_test(tests, an_unsure_grant_keeps_its_room_and_may_land_late);
    tcase_add_test(tests, an_unsure_grant_that_is_too_old_becomes_a_tentative);
    tcase_add_test(tests, a_rejected_write_holds_up_no_other_request);
    ADD_TEST_BOTH_WAYS(tests, a_burst_larger_than_the_writes_under_way_is_answered);
}
