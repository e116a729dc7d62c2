/* While nodes join, new requests come first, the older keep their right, and counts cost few
 * writes. */
#include <stdio.h>

#include "cloud.h"

#define ONE_A_NODE                                                                                 \
    "'metadata':{'labels':{'app':'job'}},'spec':{'affinity':{'podAntiAffinity':{" REQUIRED         \
    ":[{'topologyKey':'kubernetes.io/hostname','labelSelector':{'matchLabels':{'app':'job'}}}]}}}"

enum {
    CROWD = 200 /* several runs' worth of reconciles */
};

static struct text numbered(const char *stem, int number)
{
    struct text name;

    (void)snprintf(name.text, sizeof name.text, "%s%d", stem, number);
    return name;
}

static void join(int number)
{
    rig_put(PR_KIND_NODE, a_node(numbered("joined", number).text, 4));
}

/* The requests old0, old1, ... are refused. */
static void start_with_a_crowd(const char *template, int pods)
{
    rig_start(NULL, 0);
    rig_put(PR_KIND_POD_TEMPLATE, with(a_template("whole", 4), "'template':{%s}", template));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    rig_put(PR_KIND_NODE, a_node("tiny", 1));
    for (int i = 0; i < CROWD; i++)
        rig_put(PR_KIND_REQUEST, a_request(numbered("old", i).text, "whole", pods));
    rig_advance(PR_SECOND);
}

static bool answered;

static enum pr_write_result note_answer(const struct pr_write *write)
{
    answered |= strcmp(write->name, "new") == 0;
    return PR_WRITE_DONE;
}

static int runs_left, joined;

/* A node joins at every run, so that the retries never end by themselves. */
static pr_millis keep_joining(void)
{
    if (answered || !runs_left)
        return PR_NEVER;
    runs_left--;
    if (runs_left % 2)
        join(++joined);
    return rig.now.steady;
}

static const struct {
    const char *why;
    int pods;
    bool free_node; /* the old ones could use some of its room, and so are tried first */
    const char *verdict;
} newcomers[] = {
    { "it is refused", 5000, false, REFUSED },
    { "no older one can use its room", 1, false, GRANTED },
    { "the older ones have had their try", 2, true, GRANTED },
};

START_TEST(joining_nodes_do_not_starve_a_new_request)
{
    start_with_a_crowd(ONE_A_NODE, 500);
    if (newcomers[_i].free_node) {
        rig_put(PR_KIND_NODE, with(a_node("first", 4), "'metadata':{'labels':{'first':'yes'}}"));
        rig_patch(PR_KIND_POD_TEMPLATE, "small",
                  "'template':{'spec':{'nodeSelector':{'first':'yes'}}}");
    }
    answered = false;
    runs_left = 80;
    joined = 0;
    rig.intercept = note_answer;
    rig.run = keep_joining;
    rig_ask("new", newcomers[_i].pods, "");
    EXPECT_VERDICT("new", newcomers[_i].verdict);
    ck_assert_msg(joined <= (newcomers[_i].free_node ? 20 : 2), "%s: it waited for %d nodes",
                  newcomers[_i].why, joined);
    rig_stop();
}
END_TEST

START_TEST(a_new_request_takes_no_room_that_an_older_one_can_use)
{
    start_with_a_crowd(_i % 2 ? ONE_A_NODE : "", 2);
    if (_i / 2)
        rig_restart(0);
    join(1);
    join(2);
    rig_put(PR_KIND_REQUEST, a_request("new", "whole", 1));
    EXPECT_PLACES("old0", "joined1:1 joined2:1");
    EXPECT_VERDICT("new", REFUSED);
    rig_stop();
}
END_TEST

START_TEST(room_that_comes_during_the_retries_goes_to_the_oldest)
{
    start_with_a_crowd(ONE_A_NODE, 2);
    join(1);
    rig_put(PR_KIND_REQUEST, a_request("new", "whole", 1));
    (void)pr_engine_run(rig.engine);
    join(2);
    EXPECT_PLACES("old0", "joined1:1 joined2:1");
    EXPECT_VERDICT("new", REFUSED);
    rig_stop();
}
END_TEST

START_TEST(a_changing_count_is_rewritten_seldom_and_ends_up_true)
{
    start_with_a_crowd(_i ? ONE_A_NODE : "", 500);
    size_t before = rig.writes[PR_KIND_REQUEST];

    for (int i = 0; i < 25; i++) {
        join(i);
        rig_advance(200);
    }
    /* 20 at once, and 20 in each of 5 seconds. */
    ck_assert_uint_le(rig.writes[PR_KIND_REQUEST] - before, 120);
    rig_advance(20 * PR_SECOND);
    for (int i = 0; i < CROWD; i++)
        EXPECT_MESSAGE(numbered("old", i).text, "Only 25 of 500");
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, joining_nodes_do_not_starve_a_new_request, newcomers);
    tcase_add_loop_test(tests, a_new_request_takes_no_room_that_an_older_one_can_use, 0, 4);
    tcase_add_test(tests, room_that_comes_during_the_retries_goes_to_the_oldest);
    tcase_add_loop_test(tests, a_changing_count_is_rewritten_seldom_and_ends_up_true, 0, 2);
}
