#include "kube/pace.h"

#include "runner.h"

static struct pr_pace after_replies(pr_millis latency)
{
    struct pr_pace pace = { 0 };

    for (int i = 0; i < 50; i++)
        pr_pace_note_reply(&pace, latency);
    return pace;
}

static const struct {
    const char *why;
    pr_millis latency;
    size_t in_flight;
    pr_millis least, most;
} rests[] = {
    { "single requests are read at once", 150, 1, 0, 0 },
    { "a quick server is never kept waiting", 4, 80, 0, 0 },
    { "a rest leaves the server most of its work", 30, 80, 5, 10 },
    { "a slow server does not make it deaf", 10000, 80, 64, 64 },
};

START_TEST(a_rest_follows_the_servers_speed)
{
    struct pr_pace pace = after_replies(rests[_i].latency);
    pr_millis rest = pr_pace_rest(&pace, rests[_i].in_flight, 1000);

    ck_assert_msg(rest >= rests[_i].least && rest <= rests[_i].most, "%s: got %d", rests[_i].why,
                  (int)rest);
}
END_TEST

START_TEST(it_reads_between_two_rests)
{
    struct pr_pace pace = after_replies(150);
    pr_millis rest = pr_pace_rest(&pace, 80, 1000);

    ck_assert_int_gt(rest, 0);
    ck_assert_int_eq(pr_pace_rest(&pace, 80, 5000), 0);
    pr_pace_note_reply(&pace, 150);
    ck_assert_int_eq(pr_pace_rest(&pace, 80, 1000 + rest), 0);
    ck_assert_int_gt(pr_pace_rest(&pace, 80, 1010 + rest), 0);
}
END_TEST

START_TEST(a_write_that_hung_is_soon_forgotten)
{
    struct pr_pace pace = after_replies(2);

    pr_pace_note_reply(&pace, 10 * PR_SECOND);
    for (int i = 0; i < 16; i++)
        pr_pace_note_reply(&pace, 2);
    ck_assert_int_eq(pr_pace_rest(&pace, 80, 1000), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_rest_follows_the_servers_speed, rests);
    tcase_add_test(tests, it_reads_between_two_rests);
    tcase_add_test(tests, a_write_that_hung_is_soon_forgotten);
}
