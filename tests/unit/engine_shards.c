/* Up to three shards of two replicas, with real engines and elections. Watches lag and break,
 * writes are delayed, refused or left unanswered, and instances pause, crash, join and resign. The
 * judge checks every stored write for overbooking, and at the end that no request waits for room
 * that is free. fleet.h says how to run more seeds, or trace one. */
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

/* Long enough for stalls and pauses to end, and for Leases and tentative bookings to lapse. */
static void settle(void)
{
    fleet.weather = (struct weather){ .skew = fleet.weather.skew };
    fleet_run(3 * PR_MINUTE);
}

static void stick(struct instance *instance, enum pr_kind kind, pr_millis time)
{
    trace("#%u is stuck on watch %d for %d ms", instance->serial, kind, (int)time);
    instance->streams[kind].stuck_until = fleet.now + time;
}

static void mishap(size_t shards)
{
    struct instance *instance = &fleet.instances[roll(2 * (uint32_t)shards)];
    size_t shard = roll((uint32_t)shards);
    uint32_t lot = roll(13);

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
    } else if (lot < 10) {
        stick(instance, roll(2) ? roll_request_kind() : PR_KIND_POD, roll(40 * PR_SECOND));
    } else {
        size_t stream = roll(3) ? roll_request_kind() : roll_cluster_kind();

        fleet_break_watch(instance, roll(4) ? stream : FLEET_LEASES);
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
    settle();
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
    ck_assert(fleet.instances[0].step.sole_leader == joins);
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
    settle();
    judge_rest();
    ck_assert_uint_eq(judge.grants, WHOLE_PLACES);
    ck_assert(fleet.instances[0].step.sole_leader == !joins);
    traffic_stop();
}
END_TEST

/* Two shards want the last place. The first is the one that things happen to. */
static struct instance *begin_duel(int seed, bool with_rival)
{
    traffic_start(seed, SHARDS, 2);
    fleet.weather = (struct weather){ .delay = 20 };
    struct instance *first = launch(0);

    if (with_rival)
        (void)launch(1);
    traffic_ask(SHARDS[0], 4, WHOLE_PLACES - 1);
    fleet_run(5 * PR_SECOND);
    return first;
}

static void ask_and_send(size_t shard, pr_millis write_lag)
{
    fleet.weather.write_lag = write_lag;
    traffic_ask(SHARDS[shard], 4, 1);
    fleet_run(2 * fleet.weather.delay);
}

static void end_duel(void)
{
    fleet_run(2 * PR_MINUTE);
    settle();
    judge_rest();
    ck_assert_uint_eq(judge.grants, 2);
    traffic_stop();
}

START_TEST(tentative_bookings_in_a_list_have_no_order)
{
    struct instance *first = begin_duel(_i, true);

    /* The rival's tentative booking is stored first, and is being confirmed during the list. */
    ask_and_send(0, 500);
    stick(first, PR_KIND_REQUEST, PR_MINUTE);
    ask_and_send(1, 0);
    fleet.weather.write_lag = 2 * PR_SECOND;
    fleet_run(PR_SECOND);
    fleet_break_watch(first, PR_KIND_REQUEST);
    end_duel();
}
END_TEST

START_TEST(a_tentative_that_comes_back_late_is_not_confirmed)
{
    struct instance *first = begin_duel(_i, true);

    /* It comes back just after it has lapsed for the rival, whose writes are slow. */
    ask_and_send(0, 500);
    stick(first, PR_KIND_REQUEST, 63 * PR_SECOND);
    fleet_run(PR_SECOND);
    ask_and_send(1, 2 * PR_SECOND);
    end_duel();
}
END_TEST

START_TEST(one_that_is_left_sole_leader_sees_what_the_others_wrote)
{
    struct instance *first = begin_duel(_i, true);

    stick(first, PR_KIND_REQUEST, PR_MINUTE);
    traffic_ask(SHARDS[1], 4, 1);
    fleet_run(PR_SECOND);
    pr_election_resign(fleet.instances[1].election);
    fleet_run(5 * PR_SECOND);
    fleet_put(PR_KIND_RESERVATION, with(a_reservation("seat", 4), "'spec':{'ttl':'999s'}"));
    end_duel();
}
END_TEST

START_TEST(a_used_reservation_is_held_until_its_owner_is_seen)
{
    (void)begin_duel(_i, true);
    stick(&fleet.instances[1], PR_KIND_RESERVATION, 30 * PR_SECOND);
    stick(&fleet.instances[1], PR_KIND_POD, 30 * PR_SECOND);
    fleet_put(PR_KIND_RESERVATION, with(a_reservation("seat", 4), "'spec':{'ttl':'999s'}"));
    fleet_run(PR_SECOND);
    const json_t *seat = pr_store_get(fleet.store, PR_KIND_RESERVATION, "", "seat");

    fleet_put(PR_KIND_POD, with(a_pod("owner", pr_json_text(seat, "status.nodeName"), 4),
                                "'metadata':{'labels':{'owner':'seat'}}"));
    fleet_run(PR_SECOND);
    traffic_ask(SHARDS[1], 4, 1);
    end_duel();
}
END_TEST

/* The first shard's one-step grant is slow to land when the second joins. */
START_TEST(a_newcomer_waits_for_one_step_writes)
{
    struct instance *first = begin_duel(_i, false);

    ck_assert(first->step.sole_leader);
    ask_and_send(0, 4 * PR_SECOND);
    fleet.weather.write_lag = 0;
    traffic_ask(SHARDS[1], 4, 1);
    (void)launch(1);
    end_duel();
}
END_TEST

void add_tests(TCase *tests)
{
    add_seeded_test(tests, shards_never_book_the_same_room, 24);
    add_seeded_test(tests, a_burst_fills_the_room_exactly, 24);
    add_seeded_test(tests, tentative_bookings_in_a_list_have_no_order, 6);
    add_seeded_test(tests, a_tentative_that_comes_back_late_is_not_confirmed, 2);
    add_seeded_test(tests, one_that_is_left_sole_leader_sees_what_the_others_wrote, 2);
    add_seeded_test(tests, a_used_reservation_is_held_until_its_owner_is_seen, 2);
    add_seeded_test(tests, a_newcomer_waits_for_one_step_writes, 2);
}
