/* The `timings` section of the configuration. */
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "runner.h"

static const struct {
    const char *settings, *message;
} cases[] = {
    { "", NULL },
    { "lease_duration = \"2s\"; renew_deadline = \"1s\"; retry_period = \"100ms\";", NULL },
    { "lease_duration = \"15.5s\";", "whole seconds" },
    { "lease_duration = \"10s\";", "renew_deadline (10s) must be less than lease_duration (10s)" },
    { "retry_period = \"6s\";", "half of renew_deadline" },
    { "retry_period = \"0s\";", "from 100ms" },
    { "silence_limit = \"2h\";", "from 1s to 1h" },
};

START_TEST(timings_must_leave_a_leader_time_to_stop)
{
    char *text = pr_format("timings = { %s };", cases[_i].settings);
    struct pr_error err = { "" };
    struct pr_config *config = pr_config_parse("test.conf", text, &err);

    if (cases[_i].message)
        ck_assert_msg(!config && strstr(err.text, "test.conf:1") &&
                          strstr(err.text, cases[_i].message),
                      "%s", err.text);
    else
        ck_assert_msg(config, "%s", err.text);
    pr_config_destroy(config);
    free(text);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, timings_must_leave_a_leader_time_to_stop, cases);
}
