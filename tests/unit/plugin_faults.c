/* The host's distrust: each way to break the contract fails that request, and nothing else. */
#include <pthread.h>

#include "plugin_bench.h"

#define MISDEED(name, deed)                                                                        \
    static int name(TURN)                                                                          \
    {                                                                                              \
        deed;                                                                                      \
        return PROVREQ_OK;                                                                         \
    }

static provreq_call *earlier;
static int (*misdeed)(TURN);

static int32_t any_node(const struct provreq_host *host PR_UNUSED, provreq_call *call PR_UNUSED,
                        provreq_node node PR_UNUSED, const void *data PR_UNUSED)
{
    return 1;
}

static int32_t nests(const struct provreq_host *host, provreq_call *call,
                     provreq_node node PR_UNUSED, const void *data PR_UNUSED)
{
    return host->narrow(call, nests, NULL, 0);
}

static const char *text_of_length(size_t length)
{
    static char text[PROVREQ_MOST_DETAIL_BYTES + 2];

    memset(text, 'x', length);
    text[length] = '\0';
    return text;
}

static void set_details(const struct provreq_host *host, provreq_call *call, int count)
{
    for (char key[] = "a"; count > 0; count--, key[0]++)
        host->set_detail(call, key, text_of_length(PROVREQ_MOST_DETAIL_BYTES));
}

MISDEED(stale_call, host->now(earlier))
MISDEED(null_call, ck_assert_str_eq(host->request(NULL)->name, ""))
MISDEED(foreign_call, host->place((provreq_call *)&state, 0))
MISDEED(class_for_call, host->release((provreq_call *)host->class_of(call)))
MISDEED(call_for_class, host->wake((provreq_class *)call, "u1"))
MISDEED(late_option, host->option_flag(host->class_of(call), "on", &(int){ 0 }))
MISDEED(bad_level, host->log(host->class_of(call), 0, "text"))
MISDEED(bad_node, ck_assert_str_eq(host->node_name(call, 2), ""))
MISDEED(no_node, host->node_label(call, PROVREQ_NO_NODE, "zone"))
MISDEED(bad_next, ck_assert_uint_eq(host->next_node(call, 99999), PROVREQ_NO_NODE))
MISDEED(bad_measure, host->node_room(call, 0, "cpu", 9))
MISDEED(bad_set, ck_assert_int_eq(host->pod_set(call, 1)->count, 0))
MISDEED(bad_booking, ck_assert_str_eq(host->booking(call, 0)->uid, ""))
MISDEED(null_key, host->parameter(call, NULL))
MISDEED(bad_flags, host->place(call, 2))
MISDEED(empty_reason, host->set_reason(call, ""))
MISDEED(spaced_reason, host->set_reason(call, "No room"))
MISDEED(digit_reason, host->set_reason(call, "1st"))
MISDEED(open_reason, host->set_reason(call, "Room:"))
MISDEED(long_reason, host->set_reason(call, text_of_length(1025)))
MISDEED(bad_message, host->set_message(call, "%s", "\xff"))
MISDEED(bad_value, host->set_detail(call, "k", "\xc3"))
MISDEED(long_value, host->set_detail(call, "k", text_of_length(PROVREQ_MOST_DETAIL_BYTES + 1)))
MISDEED(bad_key, host->set_detail(call, "a b", "v"))
MISDEED(record_key, host->set_detail(call, "provreq.record", NULL))
MISDEED(topology_key, host->set_detail(call, "topologyValue", "a"))
MISDEED(many_details, set_details(host, call, PROVREQ_MOST_DETAILS + 1))
MISDEED(bad_time, host->set_booking_time(call, 0))
MISDEED(bad_event, host->count(call, "a\"b", 1))
MISDEED(narrows, host->narrow(call, any_node, NULL, 0))
MISDEED(ranks, host->rank(call, any_node, NULL, 0))
MISDEED(releases, host->release(call))
MISDEED(places, host->place(call, 0))
MISDEED(grows, host->grow(call, 0))
MISDEED(sets_detail, host->set_detail(call, "k", "v"))
MISDEED(sets_time, host->set_booking_time(call, 1))
MISDEED(no_judge, host->narrow(call, NULL, NULL, 0))
MISDEED(huge_data, host->rank(call, any_node, "", SIZE_MAX))
MISDEED(nested_judge, host->narrow(call, nests, NULL, 0))
MISDEED(gives_minus_one, return -1)
MISDEED(gives_pending, return PROVREQ_PENDING)

static const struct {
    bool in_filter;
    int (*misdeed)(TURN);
    const char *want;
} misdeeds[] = {
    { false, stale_call, "called now with a stale or foreign call handle" },
    { false, null_call, "called request with a stale or foreign call handle" },
    { false, foreign_call, "called place with a stale or foreign call handle" },
    { false, class_for_call, "called release with a stale or foreign call handle" },
    { false, call_for_class, "called wake with a stale or foreign class handle" },
    { false, late_option, "called option_flag outside init" },
    { false, bad_level, "called log with a bad level" },
    { false, bad_node, "called node_name with a bad node index" },
    { false, no_node, "called node_label with a bad node index" },
    { false, bad_next, "called next_node with a bad node index" },
    { false, bad_measure, "unknown measure" },
    { false, bad_set, "bad pod set index" },
    { false, bad_booking, "bad booking index" },
    { false, null_key, "called parameter with NULL" },
    { false, bad_flags, "unknown flags" },
    { false, empty_reason, "called set_reason" },
    { false, spaced_reason, "called set_reason" },
    { false, digit_reason, "called set_reason" },
    { false, open_reason, "called set_reason" },
    { false, long_reason, "called set_reason" },
    { false, bad_message, "called set_message with text that is not UTF-8" },
    { false, bad_value, "\"k\" to text that is not UTF-8" },
    { false, long_value, "more than 4096 bytes" },
    { false, bad_key, "bad key" },
    { false, record_key, "reserved" },
    { false, topology_key, "reserved" },
    { false, many_details, "more than 16 details" },
    { false, bad_time, "not above 0" },
    { false, bad_event, "called count with a bad name" },
    { false, narrows, "called narrow in book" },
    { false, ranks, "called rank in book" },
    { false, releases, "granted the request without placing a pod" },
    { false, gives_minus_one, "returned -1 from book" },
    { true, places, "called place in filter" },
    { true, grows, "called grow in filter" },
    { true, releases, "called release in filter" },
    { true, sets_detail, "called set_detail in filter" },
    { true, sets_time, "called set_booking_time in filter" },
    { true, no_judge, "called narrow with NULL" },
    { true, huge_data, "more than 1 MiB" },
    { true, nested_judge, "called narrow while judging a node" },
    { true, gives_minus_one, "returned -1 from filter" },
    { true, gives_pending, "returned 2 from filter" },
};

static int behave(TURN)
{
    earlier = call;
    return host->place(call, PROVREQ_WHOLE) == PROVREQ_OK ? PROVREQ_GRANTED : PROVREQ_REFUSED;
}

static int place_and_misbehave(TURN)
{
    ck_assert_int_eq(host->place(call, PROVREQ_WHOLE), PROVREQ_OK);
    host->set_reason(call, "AllIsWell");
    int result = misdeed(host, call, state);
    return result == PROVREQ_OK ? PROVREQ_GRANTED : result;
}

static void drop_places(void)
{
    pr_record_clear_places(bench.call.record);
}

START_TEST(a_misdeed_fails_the_request)
{
    ck_assert_int_eq(decide(NULL, behave), PR_ANSWER_GRANTED);
    drop_places();
    misdeed = misdeeds[_i].misdeed;
    ck_assert_int_eq(misdeeds[_i].in_filter ? decide(misdeed, behave)
                                            : decide(NULL, place_and_misbehave),
                     PR_ANSWER_FAILED);
    ck_assert_str_eq(bench.call.reason, "FailedToCheckCapacity");
    ASSERT_HAS(bench.call.message, "Plugin \"puppet\" is broken");
    ASSERT_HAS(bench.call.message, misdeeds[_i].want);
    ASSERT_HAS(pr_buffer_text(&bench.log), misdeeds[_i].want);
    assert_metric("provreq_plugin_faults_total{class=\"test.\"} 1\n");

    /* All the room is still there for the next request. */
    ck_assert_ptr_null(pr_ledger_first(bench.ledger));
    drop_places();
    bench.set.count = 8;
    ck_assert_int_eq(decide(NULL, behave), PR_ANSWER_GRANTED);
}
END_TEST

static int answer_ok(TURN)
{
    return host->place(call, PROVREQ_WHOLE);
}

START_TEST(ok_is_no_answer_of_book)
{
    ck_assert_int_eq(decide(NULL, answer_ok), PR_ANSWER_FAILED);
    ASSERT_HAS(bench.call.message, "returned 0 from book");
}
END_TEST

MISDEED(fills_details, set_details(host, call, PROVREQ_MOST_DETAILS))

START_TEST(the_most_details_leave_room_for_the_record)
{
    misdeed = fills_details;
    bench.call.request.topology_key = "zone";
    ck_assert_int_eq(decide(NULL, place_and_misbehave), PR_ANSWER_GRANTED);
    ck_assert_uint_eq(json_object_size(bench.call.details), PROVREQ_MOST_DETAILS + 1);
    ck_assert_int_eq(pr_record_write(bench.call.record, bench.call.details, NULL), 0);
}
END_TEST

static void *release_from_thread(void *host)
{
    ck_assert_int_eq(((const struct provreq_host *)host)->release(earlier), PROVREQ_FAILED);
    return NULL;
}

static int lend_to_thread(TURN)
{
    int answer = behave(host, call, state);
    pthread_t thread;

    ck_assert_int_eq(pthread_create(&thread, NULL, release_from_thread, (void *)host), 0);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    return answer;
}

START_TEST(another_thread_cannot_touch_a_turn)
{
    ck_assert_int_eq(decide(NULL, lend_to_thread), PR_ANSWER_GRANTED);
    ck_assert_int_eq(pr_record_places(bench.call.record), 3);
    ASSERT_HAS(pr_buffer_text(&bench.log), "called release outside a turn, or from another thread");
}
END_TEST

static int bad_expire(TURN, int ending)
{
    if (ending == PROVREQ_END_TIME)
        return PROVREQ_GRANTED;
    host->place(call, PROVREQ_WHOLE);
    return PROVREQ_PENDING;
}

START_TEST(a_broken_expire_is_logged_and_not_repeated)
{
    set_puppet((struct provreq_plugin){ .expire = bad_expire });
    ck_assert(pr_call_expire(&bench.call, PR_ENDING_TIME));
    ASSERT_HAS(pr_buffer_text(&bench.log), "returned 1 from expire");
    ck_assert(pr_call_expire(&bench.call, PR_ENDING_DELETED));
    ASSERT_HAS(pr_buffer_text(&bench.log), "called place in expire");
    ck_assert_int_eq(pr_record_places(bench.call.record), 0);
}
END_TEST

static int dawdle(TURN)
{
    bench.micros += 250000;
    return behave(host, call, state);
}

START_TEST(a_slow_call_is_logged_and_measured)
{
    ck_assert_int_eq(decide(NULL, behave), PR_ANSWER_GRANTED);
    ck_assert_str_eq(pr_buffer_text(&bench.log), "");
    ck_assert_int_eq(decide(NULL, dawdle), PR_ANSWER_GRANTED);
    ASSERT_HAS(pr_buffer_text(&bench.log), "team/job: book of plugin \"puppet\" took 250 ms");
    assert_metric("provreq_plugin_call_seconds_sum{class=\"test.\",call=\"book\"} 0.25\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, a_misdeed_fails_the_request, misdeeds);
    tcase_add_test(tests, ok_is_no_answer_of_book);
    tcase_add_test(tests, the_most_details_leave_room_for_the_record);
    tcase_add_test(tests, another_thread_cannot_touch_a_turn);
    tcase_add_test(tests, a_broken_expire_is_logged_and_not_repeated);
    tcase_add_test(tests, a_slow_call_is_logged_and_measured);
}
