/* The engine and its classes: answers that are pending, expiry, starvation and reloading. */
#include "base/metrics.h"
#include "plugin_puppet.h"
#include "rig.h"

#define PENDING "Provisioned=False Pending"

static struct {
    int book, expire; /* what it answers */
    int expiries, ending;
    const struct provreq_host *host;
    provreq_class *class;
} puppet;

static int book(const struct provreq_host *host, provreq_call *call, void *state PR_UNUSED)
{
    puppet.host = host;
    puppet.class = host->class_of(call);
    return host->place(call, PROVREQ_WHOLE) == PROVREQ_OK ? puppet.book : PROVREQ_REFUSED;
}

static int expire(const struct provreq_host *host PR_UNUSED, provreq_call *call PR_UNUSED,
                  void *state PR_UNUSED, int ending)
{
    puppet.expiries++;
    puppet.ending = ending;
    return puppet.expire;
}

static void begin(bool shared, int answer)
{
    struct pr_class_settings class = a_class("check-capacity.", PUPPET);

    memset(&puppet, 0, sizeof puppet);
    puppet.book = answer;
    set_puppet((struct provreq_plugin){ .book = book, .expire = expire });
    rig_start(&class, 1);
    rig_furnish(shared);
}

static void answer_now(int answer)
{
    puppet.book = answer;
    ck_assert_int_eq(puppet.host->wake(puppet.class, NULL), PROVREQ_OK);
    rig_settle();
}

START_TEST(a_pending_answer_holds_its_room_until_the_grant)
{
    begin(_i, PROVREQ_PENDING);
    rig_ask("job", 3, "");
    rig_ask("other", 3, "");
    EXPECT_VERDICT("job", PENDING);
    rig_restart(PR_MINUTE);
    rig_advance(3 * PR_HOUR);
    EXPECT_VERDICT("other", REFUSED);
    ck_assert_int_eq(rig_held("n1"), 3);
    answer_now(PROVREQ_GRANTED);
    rig_advance(10 * PR_MINUTE - 1);
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_int_eq(puppet.expiries, 0);
    rig_stop();
}
END_TEST

static void end_by(int ending)
{
    if (ending == PROVREQ_END_TIME || ending == PROVREQ_END_DEADLINE)
        rig_advance(10 * PR_MINUTE);
    else if (ending == PROVREQ_END_CONSUMED)
        rig_put(PR_KIND_POD, a_consumer("p1", "n1", 1, "job"));
    else if (ending == PROVREQ_END_LOST)
        rig_remove(PR_KIND_NODE, "n1");
    else if (ending == PROVREQ_END_DELETED)
        rig_remove(PR_KIND_REQUEST, "job");
    else
        answer_now(PROVREQ_REFUSED);
}

START_TEST(the_class_hears_of_each_ending_once)
{
    begin(true, _i >= PROVREQ_END_DEADLINE ? PROVREQ_PENDING : PROVREQ_GRANTED);
    rig_ask("job", 1, "'ValidUntilSeconds':'600'");
    rig_settle();
    rig_restart(0);
    ck_assert_int_eq(rig_held(NULL), 1);
    end_by(_i);
    ck_assert_int_eq(rig_held(NULL), 0);
    rig_restart(0);
    rig_advance(8 * PR_DAY);
    ck_assert_int_eq(puppet.expiries, 1);
    ck_assert_int_eq(puppet.ending, _i);
    rig_stop();
}
END_TEST

START_TEST(a_pending_expiry_frees_the_room_and_outlives_a_restart)
{
    begin(_i, PROVREQ_GRANTED);
    puppet.expire = PROVREQ_PENDING;
    rig_ask("job", 1, "");
    rig_advance(10 * PR_MINUTE);
    EXPECT_VERDICT("job", TIMED_OUT);
    ck_assert_int_eq(rig_held(NULL), 0);
    puppet.expiries = 0;
    rig_restart(7 * PR_DAY);
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", TIMED_OUT);
    ck_assert_int_eq(puppet.expiries, 2);
    ck_assert_int_eq(puppet.ending, PROVREQ_END_TIME);
    puppet.expire = PROVREQ_OK;
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", "gone");
    rig_stop();
}
END_TEST

START_TEST(a_deleted_request_is_expired_until_that_is_done)
{
    begin(false, PROVREQ_GRANTED);
    puppet.expire = PROVREQ_PENDING;
    rig_ask("job", 4, "");
    rig_settle();
    rig_remove(PR_KIND_REQUEST, "job");
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    rig_advance(PR_SECOND);
    puppet.expire = PROVREQ_OK;
    puppet.expiries = 0;
    rig_advance(5 * PR_MINUTE);
    ck_assert_int_eq(puppet.expiries, 1);
    rig_stop();
}
END_TEST

START_TEST(a_peers_grant_is_not_ended_for_an_earlier_refusal)
{
    begin(false, PROVREQ_PENDING);
    rig_ask("job", 1, "");
    rig_settle();
    answer_now(PROVREQ_REFUSED);
    ck_assert_int_eq(puppet.expiries, 1);
    rig_patch(PR_KIND_REQUEST, "job",
              "'status':{'conditions':[{'type':'Provisioned','status':'True','reason':"
              "'CapacityIsFound','message':'','lastTransitionTime':'%s'}]}",
              pr_time_text(rig.now.wall).text);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

/* Half of n1 is in use, and "big" has just been refused. */
static void begin_starving(pr_millis limit, int count)
{
    struct pr_class_settings class = a_class("check-capacity.", "check-capacity");

    class.starvation_time = limit;
    rig_start(&class, 1);
    rig_furnish(true);
    rig_put(PR_KIND_POD, a_pod("filler", "n1", 2));
    rig_ask("big", count, "");
    EXPECT_VERDICT("big", REFUSED);
}

static const struct {
    pr_millis limit, waited;
    int count;
    const char *younger;
} hungers[] = {
    { 0, PR_HOUR, 4, GRANTED },
    { 5 * PR_MINUTE, 5 * PR_MINUTE - PR_SECOND, 4, GRANTED },
    { 5 * PR_MINUTE, 5 * PR_MINUTE, 4, REFUSED },
    { 5 * PR_MINUTE, PR_HOUR, 5, GRANTED }, /* it would not fit an empty cluster */
};

START_TEST(a_starving_request_keeps_younger_ones_out)
{
    begin_starving(hungers[_i].limit, hungers[_i].count);
    rig_advance(hungers[_i].waited);
    rig_ask("young", 1, "");
    EXPECT_VERDICT("young", hungers[_i].younger);
    rig_stop();
}
END_TEST

START_TEST(starvation_ends_with_the_starving)
{
    begin_starving(PR_MINUTE, 4);
    rig_advance(PR_MINUTE);
    rig_ask("young", 1, "");
    rig_restart(0);
    expect_within(message_of(rig_request("young")), "older ProvisioningRequest default/big");
    if (_i == 0) {
        rig_remove(PR_KIND_REQUEST, "big");
    } else if (_i == 1) {
        rig_put(PR_KIND_NODE, a_node("n1", 7));
    } else if (_i == 2) {
        rig_reconfigure((struct pr_class_settings[]){ a_class("check-", "check-capacity") }, 1);
    } else {
        rig_put(PR_KIND_NODE, a_node("n1", 3)); /* it can never fit again */
    }
    EXPECT_VERDICT("young", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(room_that_the_starving_cannot_use_stays_open)
{
    begin_starving(PR_MINUTE, 4);
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("tolerant", 1),
                 "'template':{'spec':{'tolerations':[{'operator':'Exists'}]}}"));
    rig_put(PR_KIND_NODE,
            with(a_node("n2", 4), "'spec':{'taints':[{'key':'own','effect':'NoSchedule'}]}"));
    rig_advance(PR_MINUTE);
    rig_put(PR_KIND_REQUEST, a_request("young", "tolerant", 1));
    EXPECT_PLACES("young", "n2:1");
    rig_stop();
}
END_TEST

START_TEST(a_new_node_that_the_starving_does_not_need_stays_open)
{
    begin_starving(PR_MINUTE, 4);
    rig_advance(PR_MINUTE);
    rig_put(PR_KIND_NODE, a_node("n2", 1));
    rig_ask("young", 1, "");
    EXPECT_PLACES("young", "n2:1");
    rig_stop();
}
END_TEST

START_TEST(classes_come_and_go_and_bookings_stay)
{
    struct pr_class_settings both[] = { a_class("extra.", "check-capacity"),
                                        a_class("check-capacity.", "check-capacity") };

    begin(_i, PROVREQ_GRANTED);
    rig_ask("job", 3, "");
    rig_put(PR_KIND_REQUEST,
            with(a_request("extra", "small", 2), "'spec':{'provisioningClassName':'extra.io'}"));
    EXPECT_VERDICT("extra", "");
    both[0].booking_time = PR_HOUR;
    rig_reconfigure(both, 1);
    EXPECT_VERDICT("extra", REFUSED);
    rig_advance(11 * PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED); /* nobody's now, so its room lapsed unwritten */
    EXPECT_VERDICT("extra", GRANTED);
    both[0].booking_time = PR_SECOND;
    rig_reconfigure(both, 2);
    EXPECT_VERDICT("job", TIMED_OUT);
    rig_advance(50 * PR_MINUTE);
    EXPECT_VERDICT("extra", GRANTED);
    rig_stop();
}
END_TEST

static enum pr_write_result never_say(const struct pr_write *write PR_UNUSED)
{
    return PR_WRITE_UNSURE;
}

START_TEST(a_class_that_goes_amid_a_write_leaves_nothing_held)
{
    begin(_i, PROVREQ_GRANTED);
    rig.intercept = never_say;
    rig_ask("job", 3, "");
    rig_settle();
    rig_reconfigure((struct pr_class_settings[]){ a_class("extra.", "check-capacity") }, 1);
    ck_assert_int_eq(rig_held(NULL), 3);
    rig_advance(2 * PR_MINUTE);
    ck_assert_int_eq(rig_held(NULL), 0);
    ck_assert(!pr_engine_has_direct_writes(rig.engine));
    rig_stop();
}
END_TEST

static void expect_metric(const char *line)
{
    struct pr_buffer text = { 0 };

    pr_engine_update_metrics(rig.engine);
    pr_metrics_render(&text);
    ck_assert_msg(strstr(pr_buffer_text(&text), line), "there is no line %s", line);
    pr_buffer_free(&text);
}

START_TEST(a_request_that_nobody_accepts_counts_as_unserved)
{
    begin(false, PROVREQ_OK);
    rig_ask("own", 9, "");
    rig_put(PR_KIND_REQUEST, with(a_request("other", "small", 1),
                                  "'spec':{'provisioningClassName':'other.example.com'}"));
    rig_advance(29 * PR_SECOND);
    expect_metric("provreq_unserved_requests 0\n");
    rig_advance(PR_SECOND);
    expect_metric("provreq_unserved_requests 1\n");
    rig_patch(PR_KIND_REQUEST, "other",
              "'status':{'conditions':[{'type':'Accepted','status':'True'}]}");
    rig_settle();
    expect_metric("provreq_unserved_requests 0\n");
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TEST_BOTH_WAYS(tests, a_pending_answer_holds_its_room_until_the_grant);
    tcase_add_loop_test(tests, the_class_hears_of_each_ending_once, PROVREQ_END_TIME,
                        PROVREQ_END_REFUSED + 1);
    ADD_TEST_BOTH_WAYS(tests, a_pending_expiry_frees_the_room_and_outlives_a_restart);
    tcase_add_test(tests, a_deleted_request_is_expired_until_that_is_done);
    tcase_add_test(tests, a_peers_grant_is_not_ended_for_an_earlier_refusal);
    ADD_TABLE_TEST(tests, a_starving_request_keeps_younger_ones_out, hungers);
    tcase_add_loop_test(tests, starvation_ends_with_the_starving, 0, 4);
    tcase_add_test(tests, room_that_the_starving_cannot_use_stays_open);
    tcase_add_test(tests, a_new_node_that_the_starving_does_not_need_stays_open);
    tcase_add_test(tests, a_request_that_nobody_accepts_counts_as_unserved);
    ADD_TEST_BOTH_WAYS(tests, classes_come_and_go_and_bookings_stay);
    ADD_TEST_BOTH_WAYS(tests, a_class_that_goes_amid_a_write_leaves_nothing_held);
}
