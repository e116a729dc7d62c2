#include "config/config.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/json.h"
#include "config/installation.h"
#include "runner.h"

#define CLASS(settings) "classes = ({ prefix = \"a.\"; plugin = \"p\"; " settings " });"

static struct pr_config *parse(const char *text)
{
    struct pr_error err;
    struct pr_config *config = pr_config_parse("/etc/p/f.conf", text, &err);

    ck_assert_msg(config, "%s", err.text);
    return config;
}

static void assert_refused(const char *text, const char *message)
{
    struct pr_error err;

    ck_assert_msg(!pr_config_parse("f", text, &err), "accepted: %.200s", text);
    ck_assert_msg(pr_starts_with(err.text, message), "want %s, got %s", message, err.text);
}

START_TEST(an_empty_file_gives_the_defaults)
{
    struct pr_config *config = parse("# nothing, and no newline");

    ck_assert_uint_eq(config->class_count, 1);
    ck_assert_str_eq(config->classes[0].plugin, "check-capacity");
    ck_assert(config->classes[0].hold && config->classes[0].starvation_time == 30 * PR_MINUTE);
    ck_assert_str_eq(config->class_prefix, "");
    ck_assert_str_eq(config->health.listen, "127.0.0.1:8085");
    ck_assert(config->health_is_default && !config->extender.listen && !config->keep_nodes);
    ck_assert(!config->reservations.enabled);
    ck_assert_int_eq(pr_config_engine_settings(config, NULL).expendable_cutoff, -10);
    ck_assert_str_eq(config->reservations.class_name, "check-capacity.autoscaling.x-k8s.io");
    ck_assert_int_eq(config->reservations.keep_time, 24 * PR_HOUR);
    ck_assert(config->log.level == PR_INFO && config->log.format == PR_LOG_TEXT);
    pr_config_destroy(config);
}
END_TEST

START_TEST(starvation_protection_can_be_turned_off)
{
    struct pr_config *config = parse(CLASS("starvation_time = \"off\";"));

    ck_assert_int_eq(config->classes[0].starvation_time, 0);
    pr_config_destroy(config);
}
END_TEST

START_TEST(reads_every_setting)
{
    struct pr_config *config = parse(
        "class_prefix = \"a-\"; listen = \"\"; plugin_dir = \"lib\"; keep_nodes = true;\n"
        "classes = (\n"
        "  { prefix = \"x.\"; plugin = \"./x.so\"; starvation_time = \"1h30m\"; hold = false;\n"
        "    options = { big = 5000000000; list = [ 1.5, 2.5, ]; inner = { s = \"@, )\"; }; }; },\n"
        "); /* @include \"nothing\" */\n"
        "reservations = { enabled = true; class = \"x.y\"; keep_time = \"90s\"; };\n"
        "extender = { listen = \":1\"; tls_cert = \"c\"; tls_key = \"/k\"; client_ca = \"../a\"; "
        "};\n"
        "log = { level = \"debug\"; format = \"json\"; };\n");
    const struct pr_class_settings *class = config->classes;
    char *options = pr_json_dump(class->options);

    ck_assert_str_eq(config->class_prefix, "a-");
    ck_assert(!config->health.listen && config->keep_nodes && config->class_count == 1);
    ck_assert_str_eq(config->plugin_dir, "/etc/p/lib");
    ck_assert_str_eq(class->plugin, "/etc/p/./x.so");
    ck_assert_str_eq(class->origin, "/etc/p/f.conf:3");
    ck_assert(!class->hold && class->starvation_time == 90 * PR_MINUTE);
    ck_assert_str_eq(options, "{\"big\":5000000000,\"inner\":{\"s\":\"@, )\"},\"list\":[1.5,2.5]}");
    ck_assert_str_eq(pr_json_text(class->option_origins, "big"), "/etc/p/f.conf:4");
    ck_assert(config->reservations.enabled && config->reservations.keep_time == 90 * PR_SECOND);
    ck_assert_str_eq(config->extender.tls_cert, "/etc/p/c");
    ck_assert_str_eq(config->extender.tls_key, "/k");
    ck_assert_str_eq(config->extender.client_ca, "/etc/p/../a");
    ck_assert(config->log.level == PR_DEBUG && config->log.format == PR_LOG_JSON);
    free(options);
    pr_config_destroy(config);
}
END_TEST

static const struct {
    const char *text;
    int64_t minutes, max_minutes;
} times[] = {
    { CLASS(""), 10, 60 },
    { CLASS("booking_time = \"20m\";"), 20, 60 },
    { CLASS("booking_time = \"2h\";"), 120, 120 },
    { CLASS("max_booking_time = \"5m\";"), 5, 5 },
    { CLASS("max_booking_time = \"3h\";"), 10, 180 },
};

START_TEST(booking_times_default_to_fit_each_other)
{
    struct pr_config *config = parse(times[_i].text);

    ck_assert_int_eq(config->classes[0].booking_time, times[_i].minutes * PR_MINUTE);
    ck_assert_int_eq(config->classes[0].max_booking_time, times[_i].max_minutes * PR_MINUTE);
    pr_config_destroy(config);
}
END_TEST

START_TEST(nodes_are_kept_when_there_are_node_groups)
{
    struct pr_config *unsaid = parse("node_groups = { provider = \"cluster-api\"; };");
    struct pr_config *off =
        parse("node_groups = { provider = \"cluster-api\"; }; keep_nodes = false;");

    ck_assert(unsaid->keep_nodes && !off->keep_nodes);
    pr_config_destroy(unsaid);
    pr_config_destroy(off);
}
END_TEST

static const struct {
    const char *text, *message;
} refusals[] = {
    { "node_groups = { provider = \"pods\"; }; holds = { method = \"none\"; };",
      "f:1: method: must be \"pods\", as node_groups.provider is" },
    { "\nclases = ();", "f:2: clases: unknown key; did you mean \"classes\"?" },
    { CLASS("\nbookingTime = \"1m\";"),
      "f:2: bookingTime: unknown key; did you mean \"booking_time\"?" },
    { "log = { colour = true; };", "f:1: colour: unknown key; expected one of level, format" },
    { "log = { level = \"warnign\"; };", "f:1: level: unknown value; did you mean \"warning\"?" },
    { "log = \"json\";", "f:1: log: must be a group { ... }, not a string" },
    { "listen = 8085;", "f:1: listen: must be a string in double quotes, not a whole number" },
    { "listen = \"8085\";", "f:1: listen: \"8085\" is not HOST:PORT" },
    { "keep_nodes = \"true\";", "f:1: keep_nodes: must be true or false, not a string" },
    { "class_prefix = \"Team A\";", "f:1: class_prefix: no class name can begin with \"Team A\"" },
    { "plugin_dir = \"\";", "f:1: plugin_dir: must not be empty" },
    { "classes = { prefix = \"a\"; };", "f:1: classes: must be a list of groups" },
    { "classes = ( \"a\" );", "f:1: classes: each entry must be a group" },
    { "classes = (\n{ prefix = \"a\"; });", "f:2: classes: \"plugin\" is missing" },
    { "classes = ({ prefix = \"a\"; plugin = \"p\"; },\n{ prefix = \"a\"; plugin = \"q\"; });",
      "f:2: prefix: \"a\" is repeated; it is first at f:1" },
    { CLASS("booking_time = 600;"), "f:1: booking_time: must be a duration" },
    { CLASS("booking_time = 10m;"), "f:1: put 10m in double quotes" },
    { CLASS("booking_time = \"ten\";"), "f:1: booking_time: " },
    { CLASS("booking_time = \"0s\";"), "f:1: booking_time: must be at least 1s" },
    { CLASS("booking_time = \"1h\"; max_booking_time = \"1m\";"),
      "f:1: max_booking_time: must be at least" },
    { CLASS("options = 1;"), "f:1: options: must be a group" },
    { CLASS("options = { a = 1e999; };"), "f:1: options: has a number that is too large" },
    { CLASS("options = { a = \"\\xff\"; };"),
      "f:1: options: has a number that is too large or a string" },
    { CLASS("options = { a = 99999999999999999999; };"), "f:1: this number is too large" },
    { CLASS("") "\nreservations = { enabled = true; };",
      "f:2: reservations: the class \"check-capacity" },
    { "extender = { };", "f:1: extender: \"listen\" is missing" },
    { "extender = { listen = \":8086\"; };", "f:1: listen: beyond loopback" },
    { "extender = { listen = \"0.0.0.0:1\"; tls_cert = \"c\"; tls_key = \"k\"; };",
      "f:1: listen: beyond loopback" },
    { "extender = { listen = \"[::1]:1\"; tls_cert = \"c\"; };", "f:1: extender: set all of" },
    { "\n\n@include \"folder\"\n", "f:3: @include is not supported" },
    { "keep_nodes = true;\nkeep_nodes = false;",
      "f:2: duplicate setting name at: keep_nodes = false;" },
    { "listen =\n# on\nkeep_nodes = true;", "f:1: this setting has no value" },
    { "keep_nodes = true\nlog = 1", "f:2: log: must be a group" },
    { "keep_nodes = yes;", "f:1: syntax error at: keep_nodes = yes;" },
    { "log =\xc2\xa0{ };", "f:1: only strings and comments may hold more than ASCII" },
    { "log = {\n", "f:2: the file ends too soon" },
    { "\nlisten = \":1;\nkeep_nodes = true;", "f:2: this string is not closed" },
    { "class_prefix = \"a\\x00b\";", "f:1: a string cannot hold" },
    { "\n/* keep_nodes = true;", "f:2: this comment is never closed" },
    { "listen \"stray\";", "f:1: a string is out of place" },
    { "log = { \"level\": \"info\" };", "f:1: a string is out of place" },
    { "keep_nodes = true, \"stray\"", "f:1: a string is out of place" },
    { ") ) a = ( 1, \"b\" );", "f:1: syntax error" },
    { "a = [ 1, \"b\" ];", "f:1: mismatched element type" },
};

START_TEST(no_pod_need_be_expendable)
{
    struct pr_config *config = parse("expendable_priority_cutoff = -2147483648;");

    ck_assert_int_eq(pr_config_engine_settings(config, NULL).expendable_cutoff, INT32_MIN);
    pr_config_destroy(config);
}
END_TEST

START_TEST(refuses_with_line_and_cause)
{
    assert_refused(refusals[_i].text, refusals[_i].message);
}
END_TEST

static const struct {
    const char *piece;
    int count;
    const char *message;
} floods[] = {
    { "a = {", 100, "f:1: nested more than 32 deep" },
    { "a = 1;", 20000, "f:1: more than 10000 settings" },
    { "# comment\n", 110000, "f: a configuration may have at most 1 MiB" },
};

START_TEST(refuses_a_flood)
{
    struct pr_buffer text = { 0 };

    for (int i = 0; i < floods[_i].count; i++)
        pr_buffer_puts(&text, floods[_i].piece);
    assert_refused(text.data, floods[_i].message);
    pr_buffer_free(&text);
}
END_TEST

static const struct {
    const char *bin, *plugins, *moved;
} layouts[] = {
    { "/usr/bin", "/usr/lib/provreq", "/new/../lib/provreq" },
    { "/usr//bin/", "/usr/./lib/x86_64/provreq", "/new/../lib/x86_64/provreq" },
    { "/opt/lib", "/opt/lib64/provreq", "/new/../lib64/provreq" },
    { "/usr/local/bin", "/lib/provreq", "/new/../../../lib/provreq" },
    { "/app", "/app/provreq", "/new/provreq" },
};

START_TEST(plugins_move_with_the_program)
{
    char *moved = pr_moved_dir(layouts[_i].bin, layouts[_i].plugins, "/new");

    ck_assert_str_eq(moved, layouts[_i].moved);
    free(moved);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, no_pod_need_be_expendable);
    tcase_add_test(tests, an_empty_file_gives_the_defaults);
    tcase_add_test(tests, reads_every_setting);
    tcase_add_test(tests, starvation_protection_can_be_turned_off);
    ADD_TABLE_TEST(tests, booking_times_default_to_fit_each_other, times);
    tcase_add_test(tests, nodes_are_kept_when_there_are_node_groups);
    ADD_TABLE_TEST(tests, refuses_with_line_and_cause, refusals);
    ADD_TABLE_TEST(tests, refuses_a_flood, floods);
    ADD_TABLE_TEST(tests, plugins_move_with_the_program, layouts);
}
