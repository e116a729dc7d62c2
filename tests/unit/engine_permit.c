/* What follows a permit that has timed out. */
#include "engine/observer.h"
#include "plugin_puppet.h"
#include "rig.h"

static bool timed_out, expire_waits;
static int books, expires;

static void permit(void *state PR_UNUSED, struct pr_permit *answer)
{
    answer->result = timed_out ? PR_PERMIT_TIMED_OUT : PR_PERMIT_WAIT;
    answer->reason = "WaitingForPlaceholders";
    answer->message = pr_strdup(timed_out ? "It gave up." : "It waits.");
}

static int book(const struct provreq_host *host, provreq_call *call, void *state PR_UNUSED)
{
    books++;
    return host->place(call, PROVREQ_WHOLE) == PROVREQ_OK ? PROVREQ_GRANTED : PROVREQ_REFUSED;
}

static int expire(const struct provreq_host *host PR_UNUSED, provreq_call *call PR_UNUSED,
                  void *state PR_UNUSED, int ending PR_UNUSED)
{
    expires++;
    return expire_waits ? PROVREQ_PENDING : PROVREQ_OK;
}

static enum pr_write_result conflict(const struct pr_write *write PR_UNUSED)
{
    return PR_WRITE_STALE;
}

/* With _i & 1 the write that drops the record meets a conflict; with _i & 2 `expire` is pending. */
START_TEST(only_the_next_attempt_waits_for_the_back_off)
{
    static const struct pr_observer observer = { .permit = permit };
    struct pr_class_settings class = puppet_class("check-capacity.", NULL);

    timed_out = false;
    expire_waits = _i & 2;
    set_puppet((struct provreq_plugin){ .book = book, .expire = expire });
    rig_start(&class, 1);
    rig_furnish(false);
    pr_engine_observe(rig.engine, &observer, NULL);
    rig_ask("job", 4, "");
    ck_assert_int_eq(rig_held(NULL), 4);
    timed_out = true;
    rig.intercept = _i & 1 ? conflict : NULL;
    rig_advance(6 * PR_SECOND);
    rig.intercept = NULL;
    rig_patch(PR_KIND_REQUEST, "job", "'metadata':{'labels':{'edited':'yes'}}");
    ck_assert_int_eq(rig_held(NULL), 0);
    books = expires = 0;
    rig_advance(PR_MINUTE);
    ck_assert_int_eq(expires, expire_waits);
    expire_waits = false;
    rig_advance(3 * PR_MINUTE);
    ck_assert_int_eq(books, 0);
    rig_advance(2 * PR_MINUTE);
    ck_assert_int_eq(books, 1);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_the_next_attempt_waits_for_the_back_off, 0, 4);
}
