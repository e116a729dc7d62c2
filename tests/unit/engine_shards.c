/* Shards on a network that delays and loses. The judge checks every write as it is stored. */
#include "traffic.h"

static const char *const SHARDS[] = { "a.", "b.", "c." };

static const struct weather WEATHERS[] = {
    { .delay = 20, .stall = PR_SECOND, .stalls = 20, .faults = 20 },
    { .delay = 300, .stall = 4 * PR_SECOND, .stalls = 20, .faults = 100, .skew = PR_SECOND },
    { .delay = 50, .stall = 40 * PR_SECOND, .stalls = 5, .faults = 30, .skew = 2 * PR_SECOND },
    { .delay = 100, .stall = 8 * PR_SECOND, .stalls = 10, .faults = 400 },
};

static struct instance *launch(size_t shard)
{
    return fleet_launch(SHARDS[shard], shard == 0);
}

static size_t replicas_of(size_t shard)
{
    size_t count = 0;

    for (size_t i = 0; i < FLEET_SIZE; i++)
        count += fleet.instances[i].engine && fleet.instances[i].prefix == SHARDS[shard];
    return count;
}

/* Long enough for stalls and pauses to end, Leases to run out and claims to lapse. */
static void calm_down(void)
{
    fleet.weather = (struct weather){ .skew = fleet.weather.skew };
    fleet_run(3 * PR_MINUTE);
}

static void mishap(size_t shards)
{
    struct instance *instance = &fleet.instances[roll(2 * (uint32_t)shards)];
    size_t shard = roll((uint32_t)shards);
    uint32_t lot = roll(10);

    if (lot < 3) {
        if (replicas_of(shard) < 2)
            (void)launch(shard);
    } else if (!instance->engine) {
        return;
    } else if (lot < 4) {
        fleet_crash(instance);
    } else if (lot < 5) {
        pr_election_resign(instance->election);
    } else if (lot < 7) {
        instance->paused_until = fleet.now + roll(roll(3) ? 12 * PR_SECOND : 90 * PR_SECOND);
        trace("#%u is paused for %d ms", instance->serial,
              (int)(instance->paused_until - fleet.now));
    } else {
        fleet_break_watch(instance, roll(3) ? PR_KIND_REQUEST + roll(3) : roll(3));
    }
}

START_TEST(shards_never_book_the_same_room)
{
    size_t shards = 1 + (size_t)_i % PR_COUNT(SHARDS);

    traffic_start(_i, SHARDS, shards);
    fleet.weather = WEATHERS[(size_t)_i % PR_COUNT(WEATHERS)];
    for (size_t i = 0; i < 2 * shards; i++)
        (void)launch(i % shards);
    for (int event = 0; event < 400; event++) {
        traffic_event();
        if (!roll(10))
            mishap(shards);
        fleet_run(roll(roll(4) ? 100 : 4 * PR_SECOND));
    }
    calm_down();
    for (size_t shard = 0; shard < shards; shard++)
        if (!replicas_of(shard))
            (void)launch(shard);
    for (int event = 0; event < 20; event++)
        traffic_event();
    fleet_run(20 * PR_SECOND);
    fleet_rest();
    judge_rest();
    traffic_stop();
}
END_TEST

enum {
    BURST = 30,
    WHOLE_PLACES = 9 /* of four CPUs, on the first nodes */
};

/* The first shard begins alone. A second joins, or is there and vanishes, amid a burst. */
START_TEST(a_burst_fills_the_room_exactly)
{
    bool joins = _i % 2;

    traffic_start(_i, SHARDS, 2);
    (void)launch(0);
    struct instance *other = joins ? NULL : launch(1);
    fleet_run(5 * PR_SECOND);
    ck_assert(fleet.instances[0].step.alone == joins);
    fleet.weather = WEATHERS[(size_t)_i / 2 % PR_COUNT(WEATHERS)];
    for (uint32_t i = 0, moment = roll(WHOLE_PLACES); i < BURST; i++) {
        if (i == moment && joins)
            (void)launch(1);
        else if (i == moment)
            fleet_crash(other);
        traffic_ask(SHARDS[i % 2], 4, 1);
        fleet_run(roll((uint32_t)fleet.weather.delay));
    }
    fleet_run(30 * PR_SECOND);
    calm_down();
    judge_rest();
    ck_assert_uint_eq(judge.grants, WHOLE_PLACES);
    ck_assert(fleet.instances[0].step.alone == !joins);
    traffic_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    add_seeded_test(tests, shards_never_book_the_same_room, 24);
    add_seeded_test(tests, a_burst_fills_the_room_exactly, 24);
}
