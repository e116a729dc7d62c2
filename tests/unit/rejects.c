#include "kube/rejects.h"

#include "base/log.h"
#include "base/metrics.h"
#include "runner.h"

static void count(void *context, enum pr_log_level level PR_UNUSED, const char *message PR_UNUSED)
{
    ++*(int *)context;
}

/* Each letter is a step: object a or b is bad, a is good again, a list begins, or it ends. */
static const struct {
    const char *steps;
    int logged;
} histories[] = {
    { "aaa", 1 }, { "abab", 2 }, { "agaa", 2 }, { "a[a]a", 1 }, { "ab[b]ab", 3 }, { "g[]", 0 },
};

START_TEST(a_bad_object_is_logged_once_until_it_is_good_or_gone)
{
    json_t *a = json_pack("{s:{s:s}}", "metadata", "name", "x");
    json_t *b = json_pack("{s:{s:s,s:s}}", "metadata", "name", "x", "namespace", "other");
    struct pr_rejects rejects = { .name = "things" };
    int logged = 0;

    pr_log_to(count, &logged, PR_WARNING);
    for (const char *step = histories[_i].steps; *step; step++) {
        if (*step == '[')
            rejects.list++;
        else if (*step == ']')
            pr_rejects_sweep(&rejects);
        else if (*step == 'g')
            pr_rejects_remove(&rejects, a);
        else
            pr_rejects_add(&rejects, *step == 'a' ? a : b, "bad");
    }
    pr_log_to(NULL, NULL, PR_WARNING);
    ck_assert_int_eq(logged, histories[_i].logged);
    pr_rejects_free(&rejects);
    pr_metrics_free();
    json_decref(a);
    json_decref(b);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_bad_object_is_logged_once_until_it_is_good_or_gone, histories);
}
