/* Random queues on small clusters, whose pods run to their deadlines. */
#include <stdio.h>

#include "ledger/record.h"
#include "order_rig.h"

enum {
    SEEDS = 12,
    JOBS = 14,
    MAX_PODS = 256,
    LONGEST_RUN = 5000, /* minutes */
    BOOKING_MINUTES = 10,
};

struct job {
    char name[16];
    int count, cpus, minutes;
    int arrives, delay; /* its pods start so long after the grant */
    int granted;        /* or -1 */
    bool bound;
    pr_millis earliest_estimate; /* since the last arrival; or 0 */
};

static struct world {
    struct job jobs[JOBS];
    int job_count, nodes;
    struct {
        char name[16];
        int ends;
    } pods[MAX_PODS];
    int pod_count;
} world;

static void start_pod(const char *node, int cpus, int minutes, const char *request)
{
    ck_assert_int_lt(world.pod_count, MAX_PODS);
    char *name = world.pods[world.pod_count].name;

    (void)snprintf(name, sizeof world.pods[0].name, "p%d", world.pod_count);
    world.pods[world.pod_count++].ends = minutes_now() + minutes;
    rig_put(PR_KIND_POD,
            started(request ? a_consumer(name, node, cpus, request) : a_pod(name, node, cpus),
                    minutes));
}

/* Nodes of 8 CPUs, each with at least one pod. */
static void build_world(uint64_t *dice, pr_millis starvation_time)
{
    world = (struct world){ .nodes = 2 + (int)pick(dice, 3) };
    order_start(starvation_time);
    for (int i = 0; i < world.nodes; i++) {
        char node[16];

        (void)snprintf(node, sizeof node, "n%d", i);
        rig_put(PR_KIND_NODE, a_node(node, 8));
        for (uint32_t k = 1 + pick(dice, 2); k; k--) {
            int cpus = 1 + (int)pick(dice, 4);

            start_pod(node, cpus, 20 + (int)pick(dice, 120), NULL);
        }
    }
}

static struct job *add_job(uint64_t *dice, int arrives)
{
    struct job *job = &world.jobs[world.job_count];

    *job = (struct job){ .arrives = arrives, .granted = -1 };
    (void)snprintf(job->name, sizeof job->name, "j%d", world.job_count++);
    job->cpus = 1 << pick(dice, 4);
    job->count = 1 + (int)pick(dice, 2);
    job->minutes = 5 + (int)pick(dice, 60);
    return job;
}

static void bind_pods(struct job *job)
{
    struct pr_record *record = NULL;

    ck_assert_int_eq(
        pr_record_read(pr_json_at(rig_request(job->name), "status.provisioningClassDetails"),
                       &record, NULL),
        PR_RECORD_OK);
    for (size_t i = 0; i < record->sets[0].place_count; i++)
        for (int64_t k = 0; k < record->sets[0].places[i].count; k++)
            start_pod(record->sets[0].places[i].node, job->cpus, job->minutes, job->name);
    pr_record_destroy(record);
    job->bound = true;
}

static void watch_job(struct job *job, bool all_arrived)
{
    if (job->granted < 0 && strcmp(verdict_of(rig_request(job->name)).text, GRANTED) == 0)
        job->granted = minutes_now();
    if (job->granted >= 0 && minutes_now() == job->granted + job->delay)
        bind_pods(job);
    pr_millis estimate = all_arrived ? estimate_of(job->name) : 0;

    if (estimate && (!job->earliest_estimate || estimate < job->earliest_estimate))
        job->earliest_estimate = estimate;
}

/* A minute at a time, until the first `awaited` jobs have started. */
static void play(int awaited)
{
    int last_arrival = 0, started_jobs = 0;

    for (int i = 0; i < world.job_count; i++)
        last_arrival = PR_MAX(last_arrival, world.jobs[i].arrives);
    for (int now = 0; started_jobs < awaited; now++) {
        ck_assert_int_lt(now, LONGEST_RUN);
        for (int i = 0; i < world.pod_count; i++)
            if (world.pods[i].ends == now)
                rig_remove(PR_KIND_POD, world.pods[i].name);
        for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++)
            if (job->arrives == now)
                rig_put(PR_KIND_REQUEST, a_job(job->name, job->count, job->cpus, job->minutes));
        started_jobs = 0;
        for (int i = 0; i < world.job_count; i++) {
            if (world.jobs[i].arrives <= now && !world.jobs[i].bound)
                watch_job(&world.jobs[i], now > last_arrival);
            started_jobs += i < awaited && world.jobs[i].bound;
        }
        rig_settle();
        /* Not rig_advance(): the pods that end then must be gone before the engine runs. */
        rig.now.wall += PR_MINUTE;
        rig.now.steady += PR_MINUTE;
    }
    rig_stop();
}

/* When a job of whole nodes is granted, alone or with later ones. Adds how many passed it. */
static int grant_of_the_first(uint64_t seed, int later_jobs, int *passed)
{
    uint64_t dice = seed;

    build_world(&dice, PR_MINUTE);
    struct job *first = add_job(&dice, 0);

    first->cpus = 8;
    first->count = pick(&dice, 2) ? world.nodes : world.nodes - 1;
    for (int i = 0; i < later_jobs; i++) {
        struct job *job = add_job(&dice, 2 + (int)pick(&dice, 90));

        job->delay = (int)pick(&dice, BOOKING_MINUTES);
    }
    play(1);
    for (int i = 1; i < world.job_count; i++)
        *passed += world.jobs[i].granted >= 0 && world.jobs[i].granted < first->granted &&
                   first->count == world.nodes;
    return first->granted;
}

START_TEST(backfill_never_delays_the_protected_request)
{
    int backfilled = 0;

    for (uint64_t seed = (uint64_t)_i * SEEDS; seed < (uint64_t)(_i + 1) * SEEDS; seed++) {
        int alone = grant_of_the_first(seed, 0, &backfilled);
        int in_company = grant_of_the_first(seed, JOBS - 1, &backfilled);

        ck_assert_msg(in_company == alone, "seed %d: at %d, but alone at %d", (int)seed, in_company,
                      alone);
    }
    ck_assert_int_gt(backfilled, SEEDS / 2);
}
END_TEST

START_TEST(no_estimate_is_earlier_than_the_grant)
{
    static const pr_millis starvation_times[] = { 0, PR_MINUTE, 30 * PR_MINUTE };
    int estimated = 0;

    for (uint64_t seed = (uint64_t)_i * SEEDS; seed < (uint64_t)(_i + 1) * SEEDS; seed++) {
        uint64_t dice = seed;

        build_world(&dice, starvation_times[seed % PR_COUNT(starvation_times)]);
        for (int i = 0; i < JOBS; i++)
            (void)add_job(&dice, (int)pick(&dice, 15));
        play(JOBS);
        for (const struct job *job = world.jobs; job < world.jobs + JOBS; job++) {
            int estimate = (int)((job->earliest_estimate - RIG_EPOCH) / PR_MINUTE);

            ck_assert_msg(!job->earliest_estimate || estimate >= job->granted,
                          "seed %d: %s was told %d, and granted at %d", (int)seed, job->name,
                          estimate, job->granted);
            ck_assert_msg(job->earliest_estimate || job->granted <= 15,
                          "seed %d: %s had no estimate", (int)seed, job->name);
            estimated += job->earliest_estimate != 0;
        }
    }
    ck_assert_int_gt(estimated, SEEDS * JOBS / 3);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, backfill_never_delays_the_protected_request, 0, 3);
    tcase_add_loop_test(tests, no_estimate_is_earlier_than_the_grant, 0, 3);
}
