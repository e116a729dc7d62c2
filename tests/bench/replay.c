/* Replays the GPU pods of Alibaba's cluster-trace-gpu-v2023 as requests, on a cluster that is small
 * enough for a queue to form. Usage: replay PLUGIN_DIR TRACE_FOLDER */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "rig.h"

#define PODS_FILE "openb_pod_list_gpuspec33.csv"
#define SPEC                                                                                       \
    "containers: [{name: c, resources: {limits: {cpu: %ldm, memory: %ldMi, x.io/gpu: %ld}}}]"

enum {
    NODES = 16,
    GPUS_PER_NODE = 8,
    LOAD_PERCENT = 90,
    LONGEST_RUN = 24 * 60 * 60, /* seconds */
};

enum column {
    CPU = 1,
    MEMORY,
    GPUS,
    CREATED = 8,
    DELETED,
    SCHEDULED,
    COLUMNS
};

struct job {
    long cpu, memory, gpus, seconds;
    pr_millis arrives, starts;
    json_t *pod; /* while it runs */
};

struct replay {
    struct rig rig;
    struct job *jobs;
    size_t count, arrived, done;
    bool has_deadlines;
};

/* Arrivals keep their order, and come evenly at the rate that gives the load. */
static void read_jobs(const char *folder, struct replay *replay)
{
    char *path = pr_format("%s/" PODS_FILE, folder), line[512];
    FILE *file = fopen(path, "re");
    double gpu_seconds = 0;

    while (file && fgets(line, sizeof line, file)) {
        long values[COLUMNS] = { 0 };
        char *rest = line;

        for (size_t i = 0; i < COLUMNS && rest; i++)
            values[i] = strtol(strsep(&rest, ","), NULL, 10);
        long seconds = PR_MIN(values[DELETED] - values[SCHEDULED], (long)LONGEST_RUN);

        if (!values[GPUS] || !values[SCHEDULED] || seconds <= 0)
            continue;
        PR_APPEND(replay->jobs, replay->count) = (struct job){
            .cpu = values[CPU], .memory = values[MEMORY], .gpus = values[GPUS], .seconds = seconds
        };
        gpu_seconds += (double)(values[GPUS] * seconds);
    }
    if (!file || fclose(file) != 0 || !replay->count) {
        (void)fprintf(stderr, "replay: no pods could be read from %s\n", path);
        exit(2);
    }
    double gap = gpu_seconds * 100 / (LOAD_PERCENT * NODES * GPUS_PER_NODE) / (double)replay->count;

    for (size_t i = 0; i < replay->count; i++)
        replay->jobs[i].arrives = (pr_millis)(gap * (double)i) * PR_SECOND;
    free(path);
}

/* The caller frees it. */
static char *spec_of(const struct replay *replay, const struct job *job)
{
    return replay->has_deadlines ? pr_format(SPEC ", activeDeadlineSeconds: %ld", job->cpu,
                                             job->memory, job->gpus, job->seconds)
                                 : pr_format(SPEC, job->cpu, job->memory, job->gpus);
}

/* The pod starts at once, and its request goes. Returns whether any was granted. */
static bool start_granted(struct replay *replay)
{
    struct rig *rig = &replay->rig;
    const struct pr_booking *booking = pr_ledger_first(pr_engine_ledger(rig->engine));

    if (!booking)
        return false;
    int number = (int)strtol(booking->namespace_name + 1, NULL, 10);
    struct job *job = &replay->jobs[number];
    char *spec = spec_of(replay, job);

    job->starts = rig->elapsed;
    job->pod = rig_parse(pr_format(
        "{metadata: {name: p, uid: p%d, namespace: s%d}, spec: {nodeName: %s, %s}, status: "
        "{startTime: '%s'}}",
        number, number, pr_node_name(pr_engine_cluster(rig->engine), booking->holds[0].node), spec,
        pr_time_text(RIG_EPOCH + rig->elapsed).text));
    rig_withdraw(rig, number);
    rig_put(rig, PR_KIND_POD, job->pod);
    free(spec);
    return true;
}

/* Plays what is due, and returns when something next is. */
static pr_millis step(struct replay *replay)
{
    struct rig *rig = &replay->rig;

    for (struct job *job = replay->jobs; job < replay->jobs + replay->arrived; job++) {
        if (job->pod && job->starts + job->seconds * PR_SECOND <= rig->elapsed) {
            pr_engine_remove(rig->engine, PR_KIND_POD, job->pod);
            json_decref(job->pod);
            job->pod = NULL;
            replay->done++;
        }
    }
    while (replay->arrived < replay->count &&
           replay->jobs[replay->arrived].arrives <= rig->elapsed) {
        char *spec = spec_of(replay, &replay->jobs[replay->arrived++]);

        rig_ask(rig, spec, 1);
        free(spec);
    }
    do
        rig_settle(rig);
    while (start_granted(replay));
    pr_millis next =
        replay->arrived < replay->count ? replay->jobs[replay->arrived].arrives : PR_NEVER;

    for (const struct job *job = replay->jobs; job < replay->jobs + replay->arrived; job++)
        if (job->pod)
            next = PR_MIN(next, job->starts + job->seconds * PR_SECOND);
    return next;
}

/* GPU use is that of the time in which jobs arrive. */
static void report(const struct replay *replay, const char *title)
{
    pr_millis end = replay->jobs[replay->count - 1].arrives;
    double used = 0, waits[2] = { 0 }, counts[2] = { 0 }, longest = 0;

    for (const struct job *job = replay->jobs; job < replay->jobs + replay->count; job++) {
        bool is_large = job->gpus == GPUS_PER_NODE;
        double wait = (double)(job->starts - job->arrives) / PR_HOUR;

        used +=
            (double)(job->gpus * PR_MAX(PR_MIN(job->seconds * PR_SECOND, end - job->starts), 0));
        waits[is_large] += wait;
        counts[is_large]++;
        longest = is_large ? PR_MAX(longest, wait) : longest;
    }
    printf("%-26s %9.1f %12.1f %10.1f %12.2f %13.2f\n", title,
           100 * used / (double)(end * NODES * GPUS_PER_NODE), waits[true] / counts[true], longest,
           waits[false] / counts[false], replay->rig.writes / (double)replay->count);
}

static void measure(char **argv, const char *title, pr_millis starvation_time, bool has_deadlines)
{
    struct replay replay = { .has_deadlines = has_deadlines };

    read_jobs(argv[2], &replay);
    rig_start_with(&replay.rig, argv[1], 0, starvation_time);
    for (int i = 0; i < NODES; i++) {
        json_t *node = rig_parse(
            pr_format("{metadata: {name: n%02d}, status: {allocatable: {cpu: 128, memory: 768Gi, "
                      "x.io/gpu: %d, pods: 110}, conditions: [{type: Ready, status: 'True'}]}}",
                      i, GPUS_PER_NODE));

        rig_put(&replay.rig, PR_KIND_NODE, node);
        json_decref(node);
    }
    for (pr_millis next = 0; next != PR_NEVER; next = step(&replay))
        replay.rig.elapsed = next;
    if (replay.done != replay.count) {
        (void)fprintf(stderr, "replay: only %zu of %zu jobs ran\n", replay.done, replay.count);
        exit(1);
    }
    report(&replay, title);
    rig_stop(&replay.rig);
    free(replay.jobs);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("usage: replay PLUGIN_DIR TRACE_FOLDER\n", stderr);
        return 2;
    }
    pr_alloc_init();
    printf("%-26s %9s %12s %10s %12s %13s\n", "waits in hours", "GPU use %", "8 GPUs: mean",
           "longest", "others: mean", "writes a job");
    measure(argv, "no protection", 0, false);
    measure(argv, "protection", 30 * PR_MINUTE, false);
    measure(argv, "protection and backfill", 30 * PR_MINUTE, true);
    return 0;
}
