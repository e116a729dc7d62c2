/* What goes to the API server, and what its replies are taken to mean. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "kube/events.h"
#include "kube/writer.h"
#include "os/clock.h"
#include "runner.h"

static const struct {
    const char *group, *namespace_name, *name, *want;
} paths[] = {
    { "", NULL, NULL, "/api/v1/things" },
    { "a.io", "", "x", "/apis/a.io/v1/things/x" },
    { "", "n/s", "a b?c#%\xc3\xa9", "/api/v1/namespaces/n%2Fs/things/a%20b%3Fc%23%25%C3%A9" },
    { "", "..", ".", "/api/v1/namespaces/%2E%2E/things/%2E" },
};

START_TEST(a_name_stays_one_segment)
{
    char *path =
        pr_api_path(paths[_i].group, "v1", paths[_i].namespace_name, "things", paths[_i].name);

    ck_assert_str_eq(path, paths[_i].want);
    free(path);
}
END_TEST

START_TEST(a_query_value_stays_one_value)
{
    struct pr_buffer path = { 0 };

    pr_api_add_query(&path, "a", "x=1&y");
    pr_api_add_query(&path, "b", "+");
    ck_assert_str_eq(path.data, "?a=x%3D1%26y&b=%2B");
    pr_buffer_free(&path);
}
END_TEST

static const struct {
    struct pr_api_reply reply;
    enum pr_write_result want;
} replies[] = {
    { { .status = 200 }, PR_WRITE_DONE },     { { .status = 404 }, PR_WRITE_STALE },
    { { .status = 409 }, PR_WRITE_STALE },    { { .status = 401 }, PR_WRITE_UNSENT },
    { { .status = 403 }, PR_WRITE_UNSENT },   { { .status = 429 }, PR_WRITE_UNSENT },
    { { .unsent = true }, PR_WRITE_UNSENT },  { { .status = 413 }, PR_WRITE_REJECTED },
    { { .status = 422 }, PR_WRITE_REJECTED }, { { .status = 0 }, PR_WRITE_UNSURE },
    { { .status = 408 }, PR_WRITE_UNSURE },   { { .status = 504 }, PR_WRITE_UNSURE },
};

START_TEST(a_reply_says_whether_a_write_may_have_been_applied)
{
    ck_assert_int_eq(pr_write_result_of(&replies[_i].reply), replies[_i].want);
}
END_TEST

START_TEST(an_event_keeps_to_the_limits)
{
    char *name = pr_format("%0235d-%017d", 0, 0), *message = pr_format("%1023s\xc3\xa9", "");
    const struct pr_transition transition = {
        PR_KIND_RESERVATION, "", name, "uid", PR_STAGE_FAILED, "Failed", true, true, "", message,
    };
    json_t *event = pr_event_create(&transition, "group/v1", "me", 1500, 0xab);

    ck_assert_str_eq(pr_json_text(event, "metadata.name") + 234, "0.00000000000000ab");
    ck_assert_str_eq(pr_json_text(event, "metadata.namespace"), "default");
    ck_assert_ptr_null(pr_json_at(event, "regarding.namespace"));
    ck_assert_uint_eq(strlen(pr_json_text(event, "note")), 1023);
    ck_assert_str_eq(pr_json_text(event, "reason"), "Failed");
    ck_assert_str_eq(pr_json_text(event, "type"), "Warning");
    ck_assert_str_eq(pr_json_text(event, "eventTime"), "1970-01-01T00:00:01.500000Z");
    json_decref(event);
    free(name);
    free(message);
}
END_TEST

START_TEST(backoff_starts_quick_and_stops_growing)
{
    pr_millis first = pr_backoff(1, PR_MINUTE), late = pr_backoff(1000, PR_MINUTE);

    ck_assert(first >= 50 && first <= 100);
    ck_assert(late >= PR_MINUTE / 2 && late <= PR_MINUTE);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_name_stays_one_segment, paths);
    tcase_add_test(tests, a_query_value_stays_one_value);
    ADD_TABLE_TEST(tests, a_reply_says_whether_a_write_may_have_been_applied, replies);
    tcase_add_test(tests, an_event_keeps_to_the_limits);
    tcase_add_test(tests, backoff_starts_quick_and_stops_growing);
}
