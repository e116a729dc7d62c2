/* Loading classes: options, routing and wakes. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>

#include "base/buffer.h"
#include "plugin_puppet.h"

static const struct provreq_host *the_host;
static provreq_class *handles[4];
static int started, finished;

static int remember(const struct provreq_host *host, provreq_class *cls, void **state PR_UNUSED)
{
    the_host = host;
    handles[started++] = cls;
    return PROVREQ_OK;
}

static void count_fini(void *state PR_UNUSED)
{
    finished++;
}

static struct pr_classes *load_three(void)
{
    struct pr_class_settings settings[] = { puppet_class("gpu", NULL),
                                            puppet_class("gpu.big.", NULL),
                                            puppet_class("cpu.", NULL) };
    struct pr_error err;

    started = finished = 0;
    set_puppet((struct provreq_plugin){ .init = remember, .fini = count_fini });
    struct pr_classes *classes = pr_classes_load(settings, PR_COUNT(settings), NULL, &err);
    ck_assert_msg(classes, "%s", err.text);
    return classes;
}

static const struct {
    const char *shard, *class_name, *instance, *want;
} routes[] = {
    { "", "gpu.small.io", NULL, "gpu" }, { "", "gpu.big.io", NULL, "gpu.big." },
    { "", "tpu.io", NULL, NULL },        { "", "a.cpu.io", NULL, NULL },
    { "a.", "a.cpu.io", NULL, "cpu." },  { "a.", "cpu.io", NULL, NULL },
    { "a.", "b.cpu.io", NULL, NULL },    { "a.", "cpu.io", "a.", "cpu." },
    { "a.", "a.cpu.io", "a.", "cpu." },  { "a.", "a.cpu.io", "b.", NULL },
    { "", "cpu.io", "b.", NULL },        { "", "cpu.io", "", "cpu." },
    { "a.", "a.cpu.io", "", "cpu." },    { "a.", "cpu.io", "", NULL },
};

START_TEST(routing)
{
    struct pr_classes *classes = load_three();
    const char *name =
        pr_classes_route(classes, routes[_i].shard, routes[_i].class_name, routes[_i].instance);
    struct pr_class *class = pr_classes_match(classes, name);

    ck_assert_msg(!name || !pr_starts_with(name, "a."), "the shard's prefix stays on %s", name);
    ck_assert_pstr_eq(class ? pr_class_settings(class)->prefix : NULL, routes[_i].want);
    pr_classes_destroy(classes);
    ck_assert_int_eq(finished, 3);
}
END_TEST

static char seen[256];

static int read_options(const struct provreq_host *host, provreq_class *cls, void **state PR_UNUSED)
{
    const char *text = "none", *zone = "none", *path;
    int64_t size = 7;
    provreq_millis wait = 1;
    double ratio = 0.5;
    int on = 0;

    started++;
    host->option_text(cls, "text", &text);
    host->option_integer(cls, "limits.size", 1, 9, &size);
    host->option_duration(cls, "wait", &wait);
    host->option_number(cls, "ratio", &ratio);
    host->option_flag(cls, "on", &on);
    for (size_t i = 0; (path = host->option_member(cls, "zones", i)); i++)
        host->option_text(cls, path, &zone);
    if (strcmp(text, "veto") == 0)
        host->reject(cls, "text", "is %s", "vetoed");
    (void)snprintf(seen, sizeof seen, "%s %d %d %g %d %s", text, (int)size, (int)wait, ratio, on,
                   zone);
    return PROVREQ_OK;
}

static const struct {
    const char *options, *want;
} option_cases[] = {
    { "{}", "none 7 1 0.5 0 none" },
    { "{\"text\":\"t\",\"limits\":{\"size\":9},\"wait\":\"1m\",\"ratio\":2,\"on\":true,"
      "\"zones\":[\"a\",\"b\"]}",
      "t 9 60000 2 1 b" },
    { "{\"zones\":[],\"limits\":{}}", "none 7 1 0.5 0 none" },
    { "{\"text\":1}", "my.conf:5: option \"text\" of plugin \"" PUPPET "\": must be text" },
    { "{\"text\":\"veto\"}", "my.conf:5: option \"text\" of plugin \"" PUPPET "\": is vetoed" },
    { "{\"limits\":{\"size\":10}}", "my.conf:6: option \"limits.size\"" },
    { "{\"limits\":{\"size\":\"1\"}}", "must be a whole number from 1 to 9" },
    { "{\"limits\":{\"sise\":1}}", "my.conf:6: option \"limits.sise\"" },
    { "{\"limits\":3}", "my.conf:6: option \"limits\"" },
    { "{\"wait\":60}", "must be a duration" },
    { "{\"wait\":\"soon\"}", "soon" },
    { "{\"ratio\":\"2\"}", "must be a number" },
    { "{\"on\":1}", "must be true or false" },
    { "{\"zones\":\"a\"}", "must be a group or a list" },
    { "{\"zones\":[1]}", "option \"zones.0\"" },
    { "{\"colour\":\"red\"}", "my.conf:3: option \"colour\"" },
    { "{\"colours\":[]}", "has no such option" },
};

START_TEST(options)
{
    struct pr_class_settings settings =
        puppet_class("a.", json_loads(option_cases[_i].options, 0, NULL));
    struct pr_error err;

    started = finished = 0;
    settings.option_origins = json_pack("{ss ss}", "text", "my.conf:5", "limits", "my.conf:6");
    set_puppet((struct provreq_plugin){ .init = read_options, .fini = count_fini });
    struct pr_classes *classes = pr_classes_load(&settings, 1, NULL, &err);
    ASSERT_HAS(classes ? seen : err.text, option_cases[_i].want);
    pr_classes_destroy(classes);
    ck_assert_int_eq(finished, 1);
    json_decref(settings.options);
    json_decref(settings.option_origins);
}
END_TEST

static int fail_second(const struct provreq_host *host, provreq_class *cls, void **state)
{
    return started == 1 ? -1 : remember(host, cls, state);
}

static int use_first_handle(const struct provreq_host *host, provreq_class *cls, void **state)
{
    int on;

    remember(host, cls, state);
    host->option_flag(handles[0], "on", &on);
    return PROVREQ_OK;
}

static const struct {
    int (*init)(const struct provreq_host *host, provreq_class *cls, void **state);
    const char *want;
    int finished;
} bad_starts[] = {
    { fail_second, "its init failed", 1 },
    { use_first_handle, "called option_flag with a stale or foreign class handle", 2 },
};

START_TEST(one_bad_class_loads_none)
{
    struct pr_class_settings settings[] = { puppet_class("a.", NULL), puppet_class("b.", NULL) };
    struct pr_error err;

    started = finished = 0;
    settings[1].origin = "my.conf:9";
    set_puppet((struct provreq_plugin){ .init = bad_starts[_i].init, .fini = count_fini });
    ck_assert_ptr_null(pr_classes_load(settings, 2, NULL, &err));
    ASSERT_HAS(err.text, "my.conf:9: ");
    ASSERT_HAS(err.text, bad_starts[_i].want);
    ck_assert_int_eq(finished, bad_starts[_i].finished);
}
END_TEST

static void list_wake(void *context, struct pr_class *class, const char *uid)
{
    pr_buffer_printf(context, "%s:%s ", pr_class_settings(class)->prefix, uid ? uid : "all");
}

static void assert_wakes(struct pr_classes *classes, const char *want)
{
    struct pollfd wake = { pr_classes_wake_fd(classes), POLLIN, 0 };
    struct pr_buffer woken = { 0 };

    ck_assert_int_eq(poll(&wake, 1, 0), *want != '\0');
    pr_classes_take_wakes(classes, list_wake, &woken);
    ck_assert_str_eq(pr_buffer_text(&woken), want);
    ck_assert_int_eq(poll(&wake, 1, 0), 0);
    pr_buffer_free(&woken);
}

static void *wake_often(void *context PR_UNUSED)
{
    for (int i = 0; i < 1000; i++)
        the_host->wake(handles[1], "u1");
    return NULL;
}

START_TEST(wakes_come_from_any_thread_and_are_merged)
{
    struct pr_classes *classes = load_three();
    pthread_t threads[3];

    assert_wakes(classes, "");
    for (size_t i = 0; i < PR_COUNT(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, wake_often, NULL), 0);
    the_host->wake(handles[2], "u2");
    the_host->wake(handles[2], NULL);
    for (size_t i = 0; i < PR_COUNT(threads); i++)
        ck_assert_int_eq(pthread_join(threads[i], NULL), 0);
    assert_wakes(classes, "gpu.big.:u1 cpu.:all ");

    for (int i = 0; i < 5000; i++) {
        (void)snprintf(seen, sizeof seen, "u%d", i);
        the_host->wake(handles[0], seen);
    }
    assert_wakes(classes, "gpu:all ");
    pr_classes_destroy(classes);
}
END_TEST

START_TEST(a_handle_dies_with_its_class)
{
    pr_classes_destroy(load_three());
    provreq_class *stale = handles[0];
    struct pr_classes *classes = load_three();

    ck_assert_int_eq(the_host->wake(stale, "u"), PROVREQ_FAILED);
    ck_assert_int_eq(the_host->wake(NULL, "u"), PROVREQ_FAILED);
    assert_wakes(classes, "");
    pr_classes_destroy(classes);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, routing, routes);
    ADD_TABLE_TEST(tests, options, option_cases);
    ADD_TABLE_TEST(tests, one_bad_class_loads_none, bad_starts);
    tcase_add_test(tests, wakes_come_from_any_thread_and_are_merged);
    tcase_add_test(tests, a_handle_dies_with_its_class);
}
