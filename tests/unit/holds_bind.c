/* Pods on their way to a node: the last check, claims, and attempts that fail. */
#include "holds_rig.h"

#define ALL "n1 n2 n3"

/* One at a time is followed through; others are only admitted. */
static struct {
    json_t *pod;
    struct pr_pass pass;
} attempt;

static void end_attempt(void)
{
    json_decref(attempt.pod);
    pr_pass_clear(&attempt.pass);
    attempt.pod = NULL;
    attempt.pass.pod = NULL;
}

static void stop(void)
{
    end_attempt();
    holds_stop();
}

static enum pr_entry admit(json_t *pod, const char *node)
{
    end_attempt();
    attempt.pod = pod;
    attempt.pass.pod = pr_holds_recall(holds, pr_json_text(pod, "metadata.uid"));
    if (!attempt.pass.pod)
        attempt.pass.pod = pr_pending_pod_create(holds, pod);
    return pr_holds_admit(holds, node, &attempt.pass, NULL);
}

static enum pr_entry confirm(void)
{
    return pr_holds_confirm(holds, &attempt.pass, NULL);
}

static json_t *claiming(json_t *pod, const char *intent)
{
    return with(pod, "'metadata':{'annotations':{'" PR_BIND_INTENT_ANNOTATION "':'%s'}}", intent);
}

static void show_own_intent(void)
{
    rig_put(PR_KIND_POD, claiming(json_deep_copy(attempt.pod), attempt.pass.intent));
}

START_TEST(an_admitted_pod_counts_once_until_it_is_seen_bound)
{
    holds_start(NULL);
    book("job", 1, 1);
    ck_assert_int_eq(admit(non_owner("a", 2), "n1"), PR_ENTRY_INTENT);
    for (int stage = 0; stage < 3; stage++) {
        EXPECT_NODES(non_owner("b", 1), ALL);
        EXPECT_NODES(non_owner("b", 2), "n2 n3");
        if (stage == 0) {
            ck_assert_int_eq(confirm(), PR_ENTRY_INTENT);
            show_own_intent();
            ck_assert_int_eq(confirm(), PR_ENTRY_BIND);
            ck_assert_str_eq(attempt.pass.version,
                             pr_json_text(rig_get(PR_KIND_POD, "a"), "metadata.resourceVersion"));
        } else {
            rig_patch(PR_KIND_POD, "a", ON_N1);
        }
    }
    ck_assert_int_eq(admit(non_owner("b", 2), "n1"), PR_ENTRY_REFUSED);
    ck_assert_int_eq(admit(non_owner("b", 2), "n2"), PR_ENTRY_BIND);
    ck_assert_ptr_null(attempt.pass.intent);
    stop();
}
END_TEST

enum ending {
    RELEASED,
    RELEASED_AFTER_ITS_INTENT,
    WITHDRAWN,
    DELETED,
    LAPSED,
    LAPSED_AFTER_ITS_INTENT,
    ENDINGS
};

START_TEST(a_failed_bind_leaks_nothing)
{
    holds_start(NULL);
    book("job", 1, 1);
    ck_assert_int_eq(admit(non_owner("a", 3), "n1"), PR_ENTRY_INTENT);
    if (_i != RELEASED && _i != LAPSED)
        show_own_intent();
    rig_advance(PR_ASSUMED_POD_LAPSE - 1);
    EXPECT_NODES(non_owner("b", 1), "n2 n3");
    EXPECT_NODES(non_owner("a", 3), ALL);
    if (_i <= RELEASED_AFTER_ITS_INTENT)
        pr_holds_release(holds, &attempt.pass);
    else if (_i == WITHDRAWN)
        rig_patch(PR_KIND_POD, "a", "'metadata':{'annotations':null}");
    else if (_i == DELETED)
        rig_remove(PR_KIND_POD, "a");
    else
        rig_advance(1);
    rig_relist(PR_KIND_POD);
    EXPECT_NODES(non_owner("b", 3), ALL);
    stop();
}
END_TEST

START_TEST(of_two_replicas_the_earlier_intent_wins)
{
    enum {
        FIRST,
        SECOND,
        UNKNOWN
    };

    holds_start(NULL);
    book("job", 1, 1);
    ck_assert_int_eq(admit(non_owner("a", 2), "n1"), PR_ENTRY_INTENT);
    if (_i == UNKNOWN)
        pr_engine_begin_list(rig.engine, PR_KIND_POD);
    if (_i != SECOND)
        show_own_intent();
    rig_put(PR_KIND_POD, claiming(non_owner("b", 2), "n1 1"));
    if (_i == SECOND)
        show_own_intent();
    if (_i == UNKNOWN) {
        ck_assert_int_eq(confirm(), PR_ENTRY_INTENT);
        pr_engine_end_list(rig.engine, PR_KIND_POD, NULL);
    }
    ck_assert_int_eq(confirm(), _i == FIRST ? PR_ENTRY_BIND : PR_ENTRY_REFUSED);
    stop();
}
END_TEST

START_TEST(a_booking_that_comes_before_the_confirmation_wins)
{
    holds_start(NULL);
    book("job", 1, 1);
    ck_assert_int_eq(admit(non_owner("a", 3), "n1"), PR_ENTRY_INTENT);
    book("other", 1, 1);
    show_own_intent();
    ck_assert_int_eq(confirm(), PR_ENTRY_REFUSED);
    stop();
}
END_TEST

START_TEST(consumers_on_their_way_take_places_and_no_more)
{
    holds_start(NULL);
    book("job", 2, 1);
    EXPECT_NODES(consumer("c", 1, "job"), "n1");
    ck_assert_int_eq(admit(consumer("a", 1, "job"), "n1"), PR_ENTRY_INTENT);
    rig_put(PR_KIND_POD, claiming(consumer("b", 1, "job"), "n1 1"));
    EXPECT_NODES(non_owner("s", 2), ALL);
    EXPECT_NODES(non_owner("s", 3), "n2 n3");
    /* It was steered to a place that is gone, so the scheduler should choose again. */
    ck_assert_int_eq(admit(consumer("c", 1, "job"), "n1"), PR_ENTRY_REFUSED);
    EXPECT_NODES(consumer("c", 1, "job"), ALL);
    ck_assert_int_eq(admit(consumer("c", 1, "job"), "n1"), PR_ENTRY_INTENT);
    EXPECT_NODES(non_owner("s", 2), "n2 n3");
    stop();
}
END_TEST

START_TEST(a_reservation_for_one_is_given_to_one)
{
    holds_start(NULL);
    reserve("r", 4, "");
    const char *uid = pr_json_text(rig_request("r"), "metadata.uid");

    ck_assert_int_eq(admit(owner("a", 1, "r"), "n1"), PR_ENTRY_INTENT);
    expect_within(attempt.pass.allocated, uid);
    EXPECT_NODES(owner("b", 1, "r"), "n2 n3");
    char *intent = pr_format("n1 1 %s", uid);

    rig_put(PR_KIND_POD, claiming(owner("b", 1, "r"), intent));
    free(intent);
    show_own_intent();
    ck_assert_int_eq(confirm(), PR_ENTRY_REFUSED);
    stop();
}
END_TEST

START_TEST(owners_on_their_way_share_a_reusable_one)
{
    holds_start(NULL);
    reserve("r", 3, "'spec':{'allocateOnce':false,'allocatePolicy':'Restricted'}");
    ck_assert_int_eq(admit(owner("a", 1, "r"), "n1"), PR_ENTRY_INTENT);
    ck_assert_int_eq(admit(owner("b", 1, "r"), "n1"), PR_ENTRY_INTENT);
    EXPECT_NODES(owner("c", 1, "r"), "n1");
    EXPECT_NODES(owner("c", 2, "r"), "n2 n3");
    EXPECT_NODES(non_owner("s", 1), ALL);
    stop();
}
END_TEST

START_TEST(a_non_owner_loses_an_annotation_that_it_came_with)
{
    holds_start(NULL);
    json_t *pod =
        with(non_owner("a", 1), "'metadata':{'annotations':{'" PR_ALLOCATED_ANNOTATION "':'{}'}}");

    ck_assert_int_eq(admit(pod, "n1"), PR_ENTRY_BIND);
    ck_assert_str_eq(attempt.pass.allocated, "");
    stop();
}
END_TEST

START_TEST(only_exempt_pods_are_bound_on_a_stale_view)
{
    holds_start(NULL);
    book("job", 4, 1);
    pr_engine_set_stale(rig.engine, PR_KIND_POD, true);
    ck_assert_int_eq(admit(non_owner("a", 1), "n2"), PR_ENTRY_REFUSED);
    ck_assert_int_eq(admit(with(non_owner("a", 1), "'spec':{'priority':2000001000}"), "n1"),
                     PR_ENTRY_BIND);
    stop();
}
END_TEST

START_TEST(a_bind_is_expected_only_where_it_matters)
{
    json_t *next = non_owner("b", 1);

    holds_start(NULL);
    book("job", 2, 1);
    EXPECT_NODES(non_owner("a", 3), "n2 n3");
    ck_assert(!pr_holds_expect_bind(holds, next));
    EXPECT_NODES(non_owner("a", 2), ALL);
    ck_assert(pr_holds_expect_bind(holds, next));
    ck_assert_int_eq(admit(non_owner("a", 2), "n3"), PR_ENTRY_BIND);
    ck_assert(!pr_holds_expect_bind(holds, next));
    json_decref(next);
    stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_admitted_pod_counts_once_until_it_is_seen_bound);
    tcase_add_loop_test(tests, a_failed_bind_leaks_nothing, 0, ENDINGS);
    tcase_add_loop_test(tests, of_two_replicas_the_earlier_intent_wins, 0, 3);
    tcase_add_test(tests, a_booking_that_comes_before_the_confirmation_wins);
    tcase_add_test(tests, consumers_on_their_way_take_places_and_no_more);
    tcase_add_test(tests, a_reservation_for_one_is_given_to_one);
    tcase_add_test(tests, owners_on_their_way_share_a_reusable_one);
    tcase_add_test(tests, a_non_owner_loses_an_annotation_that_it_came_with);
    tcase_add_test(tests, only_exempt_pods_are_bound_on_a_stale_view);
    tcase_add_test(tests, a_bind_is_expected_only_where_it_matters);
}
