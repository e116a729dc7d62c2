/* Seeded runs of placeholders against other pods that want the same room, with writes that are lost
 * or unanswered, and a kill after any of them. It judges by the store alone. No node may be
 * over its allocatable, no other pod in granted room, no node bought twice, no quota exceeded, and
 * no placeholder left. */
#include <stdio.h>
#include <stdlib.h>

#include "fleet.h"
#include "holds/placeholders/placeholders.h"
#include "supply/autoscaler.h"
#include "toy_scheduler.h"

enum {
    SEEDS = 24,
    STEPS = 60,
    JOBS = 8,
    NODES = 3,
    NODE_CPUS = 4,
    QUOTA_CPUS = 16,
};

#define POD_SET_LABEL "provreq.x-k8s.io/pod-set"

static const pr_millis BOOT_TIME = 20 * PR_SECOND;
static const pr_millis PROVISION_TIME = 2 * PR_HOUR;
static const char BOOKING_TIME[] = "30m";

static struct world {
    uint64_t random;
    bool buys, faulty, dead;
    struct job {
        struct text name;
        int cpus, count, started;
        bool granted, deleted;
    } jobs[JOBS];
    int job_count, other_pods, nodes, bought;
    pr_millis boots_at; /* steady: when the autoscaler's next node comes; or 0 */
} world;

static int below(int limit)
{
    world.random = world.random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((world.random >> 33) % (uint64_t)limit);
}

static bool one_in(int many)
{
    return world.faulty && below(many) == 0;
}

static struct text numbered(const char *prefix, int number)
{
    struct text name;

    (void)snprintf(name.text, sizeof name.text, "%.900s%d", prefix, number);
    return name;
}

static json_t *request_of(const struct job *job)
{
    return pr_store_get(rig.store, PR_KIND_REQUEST, "default", job->name.text);
}

static bool is_granted(const struct job *job)
{
    return pr_starts_with(verdict_of(request_of(job)).text, "Provisioned=True");
}

static bool is_pod_of(const json_t *pod, const struct job *job)
{
    return pr_same_text(pr_json_annotation(pod, CONSUMES), job->name.text);
}

static bool is_placeholder_of(const json_t *pod, const struct job *job)
{
    return pr_same_text(pr_json_label(pod, PR_PLACEHOLDER_LABEL),
                        pr_json_text_or(request_of(job), "metadata.uid", ""));
}

/* The server carries out the write, but nobody hears of it. */
static void apply_unheard(const struct pr_write *write)
{
    struct pr_store_event event = { 0 };

    (void)rig_apply(write, &event, NULL);
    if (event.removed)
        pr_engine_remove(rig.engine, event.kind, event.object);
    else if (event.changed)
        (void)pr_engine_put(rig.engine, event.kind, event.object, NULL);
    json_decref(event.object);
}

static enum pr_write_result upon_write(const struct pr_write *write)
{
    if (world.dead || one_in(25))
        return PR_WRITE_UNSURE;
    world.dead = rig.writes_wait = one_in(10);
    if (!one_in(25))
        return PR_WRITE_DONE;
    apply_unheard(write);
    return PR_WRITE_UNSURE;
}

/* No Lease holds a back-off, and no Event exists. */
static struct pr_write_reply serve(const struct pr_write *write)
{
    if (write->verb == PR_WRITE_GET)
        return (struct pr_write_reply){ PR_WRITE_STALE, 404, "not found", NULL };
    return (struct pr_write_reply){ PR_WRITE_DONE, 200, "", write->body };
}

static void attach(void)
{
    pr_placeholders_start(rig.engine, "default");
    if (world.buys)
        pr_supply_use_autoscaler(pr_engine_supply(rig.engine), PROVISION_TIME);
}

static void add_node(void)
{
    rig_put(PR_KIND_NODE, a_node(numbered("n", world.nodes++).text, NODE_CPUS));
}

/* Like a real one it buys for any pod that cannot be scheduled, one node at a time. */
static pr_millis autoscale(const json_t *pods)
{
    bool is_wanted = false;

    for (size_t i = 0; i < json_array_size(pods); i++)
        is_wanted |= pr_json_label(json_array_get(pods, i), POD_SET_LABEL) &&
                     !pr_json_at(json_array_get(pods, i), "spec.nodeName");
    if (world.boots_at && world.boots_at <= rig.now.steady) {
        world.boots_at = 0;
        world.bought++;
        add_node();
        return rig.now.steady;
    }
    if (is_wanted && !world.boots_at)
        world.boots_at = rig.now.steady + BOOT_TIME;
    return world.boots_at ? world.boots_at : PR_NEVER;
}

/* A granted job's room is what its placeholders and its own pods have. A guard keeps all of its
 * node's free room, so that counts too. */
static void check_room(const json_t *pods, const json_t *nodes, const struct job *job)
{
    int64_t kept = 0;

    for (size_t k = 0; k < json_array_size(nodes); k++) {
        const json_t *node = json_array_get(nodes, k);
        bool guarded = false;

        for (size_t i = 0; i < json_array_size(pods); i++) {
            const json_t *pod = json_array_get(pods, i);

            if (!toy_runs_on(pod, node))
                continue;
            guarded |= toy_is_guard(pod);
            if (is_pod_of(pod, job) || is_placeholder_of(pod, job))
                kept += toy_request(pod, "cpu");
        }
        kept += guarded ? toy_free(pods, node, "cpu") : 0;
    }
    ck_assert_msg(kept >= (int64_t)job->count * job->cpus * 1000, "%s has only %jdm, at %s",
                  job->name.text, (intmax_t)kept, places_of(request_of(job)).text);
}

/* Placeholders that buy are never more than the pods, and so never more than the quota. */
static void check_orders(const json_t *pods)
{
    int64_t all = 0;

    for (const struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        int64_t cpus = 0;

        for (size_t i = 0; i < json_array_size(pods); i++) {
            const json_t *pod = json_array_get(pods, i);

            if (is_placeholder_of(pod, job) && pr_json_label(pod, POD_SET_LABEL) &&
                !pr_json_at(pod, "status.phase"))
                cpus += toy_request(pod, "cpu") / 1000;
        }
        ck_assert_int_le(cpus, (int64_t)job->count * job->cpus);
        /* A pod that exists is for the quota's usage to count, which stays 0 here. */
        all += PR_MIN(cpus, (int64_t)(job->count - job->started) * job->cpus);
    }
    ck_assert_int_le(all, QUOTA_CPUS);
}

static pr_millis run(void)
{
    pr_millis scheduler_due = toy_run();
    json_t *pods = pr_store_list(rig.store, PR_KIND_POD);
    json_t *nodes = pr_store_list(rig.store, PR_KIND_NODE);
    int granted_cpus = 0;

    for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        ck_assert_str_ne(verdict_of(request_of(job)).text, LOST);
        if (!is_granted(job))
            continue;
        job->granted = true;
        granted_cpus += (job->count - job->started) * job->cpus;
        check_room(pods, nodes, job);
    }
    ck_assert_int_le(granted_cpus, QUOTA_CPUS);
    check_orders(pods);
    pr_millis autoscaler_due = autoscale(pods);

    json_decref(pods);
    json_decref(nodes);
    return PR_MIN(scheduler_due, autoscaler_due);
}

/* A successor comes before a guard's deadline, as it does when the Lease lapses. */
static void pass(pr_millis time)
{
    for (pr_millis end = rig.now.steady + time; rig.now.steady < end;) {
        rig_advance(PR_MIN(end - rig.now.steady, world.faulty ? PR_SECOND : PR_HOUR));
        if (!world.dead)
            continue;
        rig_advance(below(3) * PR_SECOND);
        world.dead = rig.writes_wait = false;
        rig_restart(0);
    }
}

static void ask(void)
{
    struct job *job = &world.jobs[world.job_count];

    *job = (struct job){ numbered("job", world.job_count++), 1 + below(2), .count = 1 + below(4) };
    rig_put(PR_KIND_REQUEST,
            with(a_request(job->name.text, job->cpus > 1 ? "large" : "small", job->count),
                 "'spec':{'provisioningClassName':'%s','parameters':{'bookingTime':'%s'}}",
                 world.buys && below(3) ? "atomic-scale-up.x" : CHECK_CAPACITY, BOOKING_TIME));
}

/* Some name another scheduler, and so cannot be bound directly. */
static void start_pods(struct job *job, int count)
{
    for (; count > 0 && is_granted(job) && job->started < job->count; count--) {
        char *name = pr_format("%s-%d", job->name.text, job->started++);

        rig_put(PR_KIND_POD, with(a_consumer(name, NULL, job->cpus, job->name.text), "%s",
                                  below(4) ? "" : "'spec':{'schedulerName':'other'}"));
        free(name);
    }
}

/* Those of the job; with NULL, some of those of no job. */
static void end_pods(const struct job *job)
{
    json_t *pods = pr_store_list(rig.store, PR_KIND_POD);

    for (size_t i = 0; i < json_array_size(pods); i++) {
        const json_t *pod = json_array_get(pods, i);
        const char *name = pr_json_text(pod, "metadata.name");

        if (job ? is_pod_of(pod, job) : pr_starts_with(name, "other") && !below(3))
            rig_remove(PR_KIND_POD, name);
    }
    json_decref(pods);
}

static void delete_job(struct job *job)
{
    if (job->deleted)
        return;
    job->deleted = true;
    rig_remove(PR_KIND_REQUEST, job->name.text);
    end_pods(job);
}

static void step(void)
{
    struct job *job = world.job_count ? &world.jobs[below(world.job_count)] : NULL;
    int choice = below(12);

    if (!job || (choice < 2 && world.job_count < JOBS))
        ask();
    else if (choice < 7)
        start_pods(job, 1 + below(3));
    else if (choice < 9)
        rig_put(PR_KIND_POD, a_pod(numbered("other", world.other_pods++).text, NULL, 1));
    else if (choice < 10)
        end_pods(NULL);
    else if (choice < 11 && job->granted)
        delete_job(job);
    else
        rig_relist(PR_KIND_POD);
    pass(below(4) ? below(500) : below(10) * PR_SECOND);
}

static void start(int seed)
{
    struct pr_class_settings classes[] = { a_class("check-capacity.", "check-capacity"),
                                           a_class("atomic-scale-up.", "atomic-scale-up") };

    world = (struct world){ .random = (uint64_t)seed, .buys = seed / 2 % 2, .faulty = true };
    rig_start(classes, PR_COUNT(classes));
    rig.settings.hold_method = PR_HOLD_BY_PODS;
    rig.settings.placeholder_image = "pause";
    rig.settings.max_placeholders = 50;
    rig.shared = seed % 2;
    rig.started = attach;
    rig.run = run;
    rig.intercept = upon_write;
    rig.serve = serve;
    while (world.nodes < (world.buys ? below(2) : NODES))
        add_node();
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("large", 2));
    rig_put(PR_KIND_RESOURCE_QUOTA,
            with(parse("{'metadata':{'name':'team','namespace':'default'}}"),
                 "'status':{'hard':{'cpu':'%d'},'used':{'cpu':'0'}}", QUOTA_CPUS));
    rig_restart(0);
}

static void expect_no_placeholder(void)
{
    json_t *pods = pr_store_list(rig.store, PR_KIND_POD);

    for (size_t i = 0; i < json_array_size(pods); i++)
        ck_assert_msg(!pr_is_placeholder(json_array_get(pods, i)), "%s is left",
                      pr_json_text(json_array_get(pods, i), "metadata.name"));
    json_decref(pods);
}

START_TEST(granted_room_is_kept_and_nothing_is_left)
{
    int grants = 0, nodes_needed = 0;

    start(_i);
    for (int i = 0; i < STEPS; i++)
        step();
    world.faulty = false;
    pass(2 * PR_MINUTE);
    for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        grants += job->granted;
        nodes_needed += (job->count * job->cpus + NODE_CPUS - 1) / NODE_CPUS;
        if (!is_granted(job))
            continue;
        start_pods(job, job->count);
        pass(PR_MINUTE);
        EXPECT_VERDICT(job->name.text, CONSUMED);
    }
    ck_assert_int_gt(grants, 0);
    ck_assert_int_le(world.bought, nodes_needed);
    /* The last deletions are missed, and left to a successor. */
    for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++)
        delete_job(job);
    rig_restart(PR_SECOND);
    pass(5 * PR_SECOND);
    expect_no_placeholder();
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    add_seeded_test(tests, granted_room_is_kept_and_nothing_is_left, SEEDS);
}
