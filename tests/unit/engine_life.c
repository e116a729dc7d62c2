/* A request's life, from its arrival to its collection. */
#include "rig.h"

START_TEST(a_grant_is_held_for_its_time)
{
    rig_start(NULL, 0);
    rig.shared = _i;
    rig_restart(0);
    rig_put(PR_KIND_NODE, a_node("n1", 4));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    rig_put(PR_KIND_REQUEST, a_request("job", "small", 3));
    EXPECT_VERDICT("job", GRANTED);
    EXPECT_PLACES("job", "n1:3");
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], rig.shared ? 2 : 1);
    rig_advance(10 * PR_MINUTE - 1);
    ck_assert_int_eq(rig_held("n1"), 3);
    rig_advance(1);
    EXPECT_VERDICT("job", TIMED_OUT);
    ck_assert_int_eq(rig_held(NULL), 0);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_grant_is_held_for_its_time, 0, 2);
}
