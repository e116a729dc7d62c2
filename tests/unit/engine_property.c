/* Random events, relists and restarts on a network that is instant, so that every grant can be
 * judged by all that is stored. */
#include <inttypes.h>

#include "traffic.h"

enum {
    EVENTS = 300
};

static const char *const SHARDS[] = { "a.", "b." };

/* Every hold, by booking and node. */
static char *ledger_text(const struct pr_engine *engine)
{
    const struct pr_cluster *cluster = pr_engine_cluster(engine);
    json_t *holds = json_object();
    int64_t lingering[JUDGE_NODES] = { 0 }; /* by node id */

    for (struct pr_booking *b = pr_ledger_first(pr_engine_ledger(engine)); b; b = b->next) {
        for (const struct pr_hold *hold = b->holds; hold < b->holds + b->hold_count; hold++) {
            char *key = pr_format("%s %s %" PRId64 "m", b->name, pr_node_name(cluster, hold->node),
                                  pr_footprint_request(hold->footprint, "cpu"));

            if (judge_may_linger(b->name))
                lingering[hold->node] += pr_footprint_request(hold->footprint, "cpu");
            else
                pr_json_set(holds, key, json_integer(hold->count));
            free(key);
        }
    }
    PR_BITMAP_EACH (node, pr_cluster_nodes(cluster)) {
        struct pr_room room = pr_node_room(cluster, node, "cpu");

        pr_json_set(holds, pr_node_name(cluster, node),
                    json_sprintf("%" PRId64 "+%" PRId64, room.used, room.held - lingering[node]));
    }
    char *text = pr_json_dump(holds);
    json_decref(holds);
    return text;
}

static void expect_rebuilt_ledger(const struct instance *instance)
{
    struct pr_engine *onlooker = fleet_onlooker(instance);
    char *kept = ledger_text(instance->engine), *rebuilt = ledger_text(onlooker);

    ck_assert_msg(strcmp(kept, rebuilt) == 0, "kept %s\nrebuilt %s", kept, rebuilt);
    free(kept);
    free(rebuilt);
    pr_engine_destroy(onlooker);
}

/* For far less time than the first back-off: freed room must requeue those that it helps. */
static void rest(size_t shards)
{
    for (size_t i = 0; i < shards; i++) {
        for (int seconds = 0; !fleet.instances[i].step.lead_until; seconds++) {
            ck_assert_int_lt(seconds, 20);
            fleet_run(PR_SECOND);
        }
    }
    fleet_rest();
    if (judge_has_unready_places()) {
        fleet_run(PR_MINUTE);
        fleet_rest();
    }
    judge_rest();
    for (size_t i = 0; i < shards; i++)
        expect_rebuilt_ledger(&fleet.instances[i]);
}

START_TEST(no_grant_overbooks_and_the_ledger_can_be_rebuilt)
{
    size_t shards = _i % 2 ? 2 : 1;

    traffic_start(_i, SHARDS, shards);
    judge.current = true;
    for (size_t i = 0; i < shards; i++)
        (void)fleet_launch(SHARDS[i], i == 0);
    for (int event = 0; event < EVENTS; event++) {
        size_t shard = roll((uint32_t)shards);

        traffic_event();
        if (roll(3))
            fleet_run(roll(2) * roll(2 * PR_SECOND));
        if (!roll(20))
            fleet_break_watch(&fleet.instances[shard],
                              roll(2) ? roll_request_kind() : roll_cluster_kind());
        if (!roll(60)) {
            fleet_crash(&fleet.instances[shard]);
            (void)fleet_launch(SHARDS[shard], shard == 0);
        }
        if (!roll(10))
            rest(shards);
    }
    rest(shards);
    ck_assert_uint_gt(judge.grants, 10);
    traffic_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    add_seeded_test(tests, no_grant_overbooks_and_the_ledger_can_be_rebuilt, 20);
}
