#include "kube/election.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "runner.h"

enum {
    INSTANCES = 4,
    TICK = 100,
};

struct instance {
    struct pr_election *election; /* NULL when it is not running */
    const char *prefix;
    size_t seen;  /* how many changes its watch has brought */
    json_t *held; /* a write on its way */
    bool paused, deaf, mute, direct_writes, loses_replies;
    pr_millis wall_offset;
    struct pr_election_step step;
};

/* An API server that has only Leases, and the instances that use it. */
static struct world {
    json_t *leases;  /* by name */
    json_t *changes; /* each is a Lease, with "deleted" set if it was */
    struct instance at[INSTANCES];
    pr_millis now;
    unsigned started, writes;
} world;

static struct instance *const a = &world.at[0], *const b = &world.at[1];

static void set_up(void)
{
    world = (struct world){ .leases = json_object(), .changes = json_array(), .now = PR_SECOND };
}

static void kill_instance(struct instance *instance)
{
    pr_election_destroy(instance->election);
    json_decref(instance->held);
    *instance = (struct instance){ 0 };
}

static void tear_down(void)
{
    for (size_t i = 0; i < INSTANCES; i++)
        kill_instance(&world.at[i]);
    json_decref(world.leases);
    json_decref(world.changes);
}

static void list(struct instance *instance)
{
    const char *name;
    json_t *lease;

    pr_election_begin_list(instance->election);
    json_object_foreach (world.leases, name, lease)
        pr_election_put(instance->election, lease, world.now);
    pr_election_end_list(instance->election, world.now);
    instance->seen = json_array_size(world.changes);
}

static void start(struct instance *instance, const char *prefix)
{
    char *identity = pr_format("process-%u", ++world.started);

    instance->prefix = prefix;
    instance->election = pr_election_create(&(struct pr_election_settings){
        "system", prefix, identity, { 15 * PR_SECOND, 10 * PR_SECOND, 2 * PR_SECOND } });
    free(identity);
    list(instance);
}

static json_t *lease_of(const struct instance *instance)
{
    return json_object_get(world.leases, pr_election_lease_name(instance->election));
}

static bool store(json_t *lease)
{
    const char *name = pr_json_text(lease, "metadata.name");
    const char *key = "metadata.resourceVersion";

    world.writes++;
    if (!pr_same_text(pr_json_text(json_object_get(world.leases, name), key),
                      pr_json_text(lease, key)))
        return false;
    pr_json_append(world.changes, json_incref(lease));
    pr_json_set(pr_json_at(lease, "metadata"), "resourceVersion",
                json_sprintf("%zu", json_array_size(world.changes)));
    pr_json_set(world.leases, name, json_incref(lease));
    return true;
}

static void delete_lease_of(const struct instance *instance)
{
    json_t *last = json_deep_copy(lease_of(instance));

    pr_json_set(last, "deleted", json_true());
    pr_json_append(world.changes, last);
    ck_assert_int_eq(json_object_del(world.leases, pr_json_text(last, "metadata.name")), 0);
}

static bool leads(const struct instance *instance)
{
    return instance->step.lead_until > world.now;
}

static bool is_sole_leader(const struct instance *instance)
{
    return leads(instance) && instance->step.sole_leader;
}

static void check_promises(void)
{
    for (const struct instance *x = world.at; x < world.at + INSTANCES; x++)
        for (const struct instance *y = world.at; y < world.at + INSTANCES; y++)
            if (x != y && leads(x) && leads(y) &&
                (is_sole_leader(x) || !strcmp(x->prefix, y->prefix)))
                ck_abort_msg("at %ld, \"%s\" and \"%s\" both lead", (long)world.now, x->prefix,
                             y->prefix);
}

/* Returns whether anything happened. It steps only when the header says that it must. */
static bool turn(struct instance *instance)
{
    bool news = false;

    if (instance->held && !instance->mute) {
        bool stored = store(instance->held);

        json_decref(instance->held);
        instance->held = NULL;
        pr_election_written(instance->election, stored && !instance->loses_replies);
        news = true;
    }
    if (!instance->election || instance->paused)
        return false;
    if (!instance->deaf && instance->seen < json_array_size(world.changes)) {
        json_t *change = json_array_get(world.changes, instance->seen++);

        if (json_object_get(change, "deleted"))
            pr_election_remove(instance->election, change);
        else
            pr_election_put(instance->election, change, world.now);
        news = true;
    }
    if (!news && world.now < instance->step.next)
        return false;
    struct pr_instant now = { PR_DAY + world.now + instance->wall_offset, world.now };
    instance->step = pr_election_step(instance->election, now, instance->direct_writes);
    if (instance->step.write)
        instance->held = instance->step.write;
    check_promises();
    return true;
}

/* Lets everything happen that takes no time, and then `time` more. */
static void run(pr_millis time)
{
    for (pr_millis end = world.now + time;; world.now += TICK) {
        bool busy = true;

        for (unsigned rounds = 0; busy; rounds++) {
            if (rounds > 10000)
                ck_abort_msg("the election never comes to rest");
            busy = false;
            for (size_t i = 0; i < INSTANCES; i++)
                busy |= turn(&world.at[i]);
        }
        if (world.now >= end)
            return;
    }
}

static void set_direct_writes(struct instance *instance, bool direct_writes)
{
    instance->direct_writes = direct_writes;
    instance->step.next = 0;
}

static void resign(struct instance *instance)
{
    pr_election_resign(instance->election);
    instance->step.next = 0;
}

START_TEST(a_first_start_is_sole_leader_after_one_write)
{
    start(a, "");
    run(0);
    ck_assert(is_sole_leader(a));
    ck_assert_uint_eq(world.writes, 1);
    ck_assert_str_eq(pr_json_text(lease_of(a), "spec.renewTime"), "1970-01-02T00:00:01.000000Z");
    ck_assert_ptr_nonnull(pr_json_label(lease_of(a), PR_LEASE_LABEL));
    run(PR_MINUTE);
    ck_assert(is_sole_leader(a));
    ck_assert_uint_eq(world.writes, 31);
}
END_TEST

START_TEST(the_deadline_counts_from_sending_and_needs_the_echo)
{
    pr_millis sent = world.now;

    start(a, "");
    a->mute = a->deaf = true;
    run(PR_SECOND);
    a->mute = false;
    run(500);
    ck_assert(!leads(a));
    a->deaf = false;
    run(0);
    ck_assert_int_eq(a->step.lead_until, sent + 10 * PR_SECOND);
}
END_TEST

START_TEST(a_standby_takes_over_when_the_lease_has_run_out)
{
    start(a, "");
    run(0);
    start(b, "");
    b->wall_offset = 100 * PR_DAY;
    run(PR_MINUTE);
    ck_assert(is_sole_leader(a) && !leads(b));
    kill_instance(a);
    run(15 * PR_SECOND - TICK);
    ck_assert(!leads(b));
    run(TICK);
    ck_assert(is_sole_leader(b));
    ck_assert_int_eq(pr_json_integer_or(lease_of(b), "spec.leaseTransitions", -1), 1);
}
END_TEST

START_TEST(resigning_hands_over_as_soon_as_no_direct_write_is_open)
{
    start(a, "");
    run(0);
    start(b, "");
    set_direct_writes(a, true);
    resign(a);
    run(14 * PR_SECOND);
    ck_assert(!leads(a) && !leads(b) && !a->step.resigned);
    set_direct_writes(a, false);
    run(0);
    ck_assert(a->step.resigned && is_sole_leader(b));
}
END_TEST

START_TEST(a_standby_resigns_without_a_write)
{
    start(a, "");
    run(0);
    start(b, "");
    resign(b);
    run(0);
    ck_assert(b->step.resigned);
    ck_assert_uint_eq(world.writes, 1);
}
END_TEST

START_TEST(a_joining_shard_waits_for_the_direct_writes)
{
    start(a, "a-");
    run(0);
    set_direct_writes(a, true);
    start(b, "b-");
    run(20 * PR_SECOND);
    ck_assert(leads(a) && !is_sole_leader(a) && !leads(b));
    set_direct_writes(a, false);
    run(0);
    ck_assert(leads(a) && leads(b));
    kill_instance(b);
    run(15 * PR_SECOND - TICK);
    ck_assert(!is_sole_leader(a));
    run(TICK);
    ck_assert(is_sole_leader(a));
}
END_TEST

START_TEST(unsettled_direct_writes_do_not_block_two_shards_for_ever)
{
    start(a, "a-");
    run(0);
    set_direct_writes(a, true);
    a->paused = true;
    start(b, "b-");
    run(20 * PR_SECOND);
    ck_assert(is_sole_leader(b));
    set_direct_writes(b, true);
    a->paused = false;
    run(0);
    ck_assert(leads(b) && !leads(a));
    set_direct_writes(b, false);
    run(0);
    ck_assert(leads(a) && leads(b));
}
END_TEST

START_TEST(shards_that_start_together_both_lead_at_once)
{
    start(a, "a-");
    start(b, "b-");
    run(0);
    ck_assert(leads(a) && leads(b));
}
END_TEST

START_TEST(a_leader_that_hears_nothing_lapses_before_another_starts)
{
    start(a, "a-");
    run(0);
    a->deaf = true;
    start(b, "b-");
    run(10 * PR_SECOND);
    ck_assert(!leads(a) && !leads(b));
    run(7 * PR_SECOND);
    ck_assert(is_sole_leader(b));
    a->deaf = false;
    run(2 * PR_SECOND);
    ck_assert(leads(a) && leads(b));
}
END_TEST

START_TEST(a_paused_leader_comes_back_as_a_standby)
{
    start(a, "");
    run(0);
    start(b, "");
    a->paused = true;
    run(16 * PR_SECOND);
    a->paused = false;
    run(PR_MINUTE);
    ck_assert(!leads(a) && is_sole_leader(b));
}
END_TEST

START_TEST(a_deleted_lease_is_made_again_by_its_holder)
{
    start(b, "");
    run(0);
    start(a, "");
    run(PR_SECOND);
    delete_lease_of(b);
    run(0);
    ck_assert(is_sole_leader(b) && !leads(a));
}
END_TEST

START_TEST(a_deleted_lease_counts_until_it_would_have_run_out)
{
    start(a, "a-");
    run(0);
    a->paused = true;
    start(b, "b-");
    delete_lease_of(a);
    run(15 * PR_SECOND - TICK);
    ck_assert(!leads(b));
    run(TICK);
    ck_assert(is_sole_leader(b));
}
END_TEST

START_TEST(lost_replies_and_clock_steps_cost_nothing)
{
    start(a, "");
    a->loses_replies = true;
    for (int i = 0; i < 20; i++) {
        run(2 * PR_SECOND);
        ck_assert(is_sole_leader(a));
        a->wall_offset -= 2 * PR_SECOND;
    }
}
END_TEST

static const char *const prefixes[][2] = {
    { "a-", "a." },
    { "A", "a" },
    { "-", "--" },
    { "", "\xc3\xa9/" },
    { "a-very-long-prefix-that-goes-on-past-the-limit-of-any-name-in-kubernetes-1",
      "a-very-long-prefix-that-goes-on-past-the-limit-of-any-name-in-kubernetes-2" },
};

START_TEST(every_prefix_has_its_own_valid_name)
{
    start(a, prefixes[_i][0]);
    start(b, prefixes[_i][1]);
    const char *name = pr_election_lease_name(b->election);
    ck_assert_str_ne(name, pr_election_lease_name(a->election));
    ck_assert_uint_eq(strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-"), strlen(name));
    ck_assert(strlen(name) <= 63 && name[strlen(name) - 1] != '-');
}
END_TEST

static unsigned roll(uint64_t *seed, unsigned sides)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(*seed >> 33) % sides;
}

static void disturb(struct instance *instance, uint64_t *seed)
{
    bool *const faults[] = { &instance->paused, &instance->deaf, &instance->mute,
                             &instance->loses_replies };
    unsigned choice = roll(seed, 10);

    if (!instance->election)
        start(instance, (instance - world.at) % 2 ? "a-" : "b-");
    else if (choice < PR_COUNT(faults))
        *faults[choice] = !*faults[choice];
    else if (choice == 4 || instance->step.resigned)
        kill_instance(instance);
    else if (choice == 5)
        resign(instance);
    else if (choice == 6)
        list(instance);
    else
        set_direct_writes(instance, is_sole_leader(instance));
    instance->step.next = 0;
}

START_TEST(no_fault_makes_two_leaders_and_all_recover)
{
    uint64_t seed = (uint64_t)_i;

    for (int i = 0; i < 150; i++) {
        disturb(&world.at[roll(&seed, INSTANCES)], &seed);
        run(roll(&seed, 3) ? roll(&seed, 60) * TICK : 0);
    }
    for (size_t i = 0; i < INSTANCES; i++)
        kill_instance(&world.at[i]);
    start(a, "a-");
    start(b, "b-");
    run(16 * PR_SECOND);
    ck_assert(leads(a) && leads(b));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_first_start_is_sole_leader_after_one_write);
    tcase_add_test(tests, the_deadline_counts_from_sending_and_needs_the_echo);
    tcase_add_test(tests, a_standby_takes_over_when_the_lease_has_run_out);
    tcase_add_test(tests, resigning_hands_over_as_soon_as_no_direct_write_is_open);
    tcase_add_test(tests, a_standby_resigns_without_a_write);
    tcase_add_test(tests, a_joining_shard_waits_for_the_direct_writes);
    tcase_add_test(tests, unsettled_direct_writes_do_not_block_two_shards_for_ever);
    tcase_add_test(tests, shards_that_start_together_both_lead_at_once);
    tcase_add_test(tests, a_leader_that_hears_nothing_lapses_before_another_starts);
    tcase_add_test(tests, a_paused_leader_comes_back_as_a_standby);
    tcase_add_test(tests, a_deleted_lease_is_made_again_by_its_holder);
    tcase_add_test(tests, a_deleted_lease_counts_until_it_would_have_run_out);
    tcase_add_test(tests, lost_replies_and_clock_steps_cost_nothing);
    ADD_TABLE_TEST(tests, every_prefix_has_its_own_valid_name, prefixes);
    tcase_add_loop_test(tests, no_fault_makes_two_leaders_and_all_recover, 0, 40);
}
