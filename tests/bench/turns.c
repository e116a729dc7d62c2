/* The longest turn of the loop under dear requests, and what ten times the work costs.
 * Usage: turns PLUGIN_DIR [PART_OF_A_TITLE] */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loop.h"

#define POD(cpu) "containers: [{name: c, resources: {requests: {cpu: " cpu "}}}],"
#define OWN_PODS "labelSelector: {matchLabels: {app: job}}"
#define ALL_PODS "labelSelector: {matchExpressions: [{key: app, operator: Exists}]}"
#define OVER(key, skew, pods)                                                                      \
    "{topologyKey: " key ", maxSkew: " skew ", whenUnsatisfiable: DoNotSchedule, " pods "},"
#define SPREADS(list) "topologySpreadConstraints: [" list "],"
#define TWO_SPREADS SPREADS(OVER("zone", "1", OWN_PODS) OVER(RIG_HOST, "1", OWN_PODS))
#define THREE_SPREADS(skew, pods)                                                                  \
    SPREADS(OVER("zone", skew, pods) OVER("rack", skew, pods) OVER(RIG_HOST, skew, pods))
#define ONE_A_NODE REPELS(TERM(RIG_HOST, OWN_PODS))
#define TERM(key, pods) "{topologyKey: " key ", " pods "},"
#define REPELS(terms)                                                                              \
    "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" terms "]}},"
#define TWICE(text) text text
#define CLAIM "resourceClaims: [{name: c, resourceClaimTemplateName: t}],"
#define UUID "device.attributes['x.io'].uuid"
#define DIGITS "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
#define NEW_NODES "nodeSelector: {pool: new},"

enum {
    NODES = 5000,
    FACTOR = 10,
    STARVING_ROUNDS = 4,
};

struct load {
    const char *title;
    struct loop_job job;
    int requests;
    int groups;
    int group_max;
    int resource_names;
};

static const struct load dear[] = {
    { "400 pods, 2 spreads, 60 groups",
      { "buy", POD("3") NEW_NODES TWO_SPREADS, 400, 1 },
      1,
      60,
      25,
      0 },
    { "16,384 pods, 2 spreads, 60 groups",
      { "buy", POD("3") NEW_NODES TWO_SPREADS, 16384, 1 },
      1,
      60,
      1000,
      0 },
    { "5,000 new nodes from 600 groups",
      { "buy", POD("3") NEW_NODES ONE_A_NODE, 5000, 1 },
      1,
      600,
      25,
      0 },
    { "32 sets of 16,384 pods, too many", { "check", POD("1"), 16384, 32 }, 1, 0, 0, 0 },
    { "32 sets of 2,048 pods", { "check", POD("1"), 2048, 32 }, 1, 0, 0, 0 },
    { "32 sets of 512, 3 spreads",
      { "check", POD("1") THREE_SPREADS("1", OWN_PODS), 512, 32 },
      1,
      0,
      0,
      0 },
    { "32 sets, 3 spreads that count all pods",
      { "check", POD("1") THREE_SPREADS("100", ALL_PODS), 512, 32 },
      1,
      0,
      0,
      0 },
    { "20 at once of 32 sets that repel",
      { "check", POD("1") ONE_A_NODE TWO_SPREADS, 200, 32 },
      20,
      0,
      0,
      0 },
};

/* Loads that need more than the plain cluster, or more than one round. */
static const struct staged {
    const char *title;
    struct loop_job job;
    int requests;
    const char *selector; /* of the claim template; NULL for no devices */
    bool starves;
} staged[] = {
    { .title = "128 rules that count all pods, granted",
      .job = { "check", POD("1") SPREADS(TWICE(TWICE(OVER(RIG_HOST, "100", ALL_PODS)))), 512, 32 },
      .requests = 1 },
    { .title = "128 rules that count all pods, refused",
      .job = { "check", POD("1") REPELS(TWICE(TWICE(TERM(RIG_HOST, ALL_PODS)))), 512, 32 },
      .requests = 1 },
    { .title = "32 rules that count all pods, starving",
      .job = { "check",
               POD("60") SPREADS(TWICE(TWICE(TWICE(TWICE(TWICE(OVER("zone", "9000", ALL_PODS))))))),
               8, 1 },
      .requests = 1,
      .starves = true },
    { .title = "selector on 40,000 uuids",
      .job = { "check", POD("1") CLAIM, 8, 1 },
      .requests = 1,
      .selector = UUID ".endsWith('7')" },
    { .title = "costly selector on 40,000 uuids",
      .job = { "check", POD("1") CLAIM, 8, 1 },
      .requests = 1,
      .selector = DIGITS ".all(a, [1, 2].all(b, " UUID ".size() > a + b))" },
    { .title = "2,000 starve, 150,000 pods end",
      .job = { "check", POD("60"), 8, 1 },
      .requests = 2000,
      .starves = true },
};

enum dimension {
    REQUESTS,
    PODS,
    GROUPS,
    RESOURCE_NAMES,
};

static const struct {
    enum dimension grows;
    struct load load;
} growing[] = {
    { REQUESTS, { "requests: 200", { "check", POD("1"), 8, 1 }, 200, 0, 0, 0 } },
    { REQUESTS,
      { "requests that buy: 200", { "buy", POD("4") NEW_NODES, 1, 1 }, 200, 1, 5000, 0 } },
    { PODS, { "pods, 2 spreads: 1,600", { "check", POD("1") TWO_SPREADS, 1600, 1 }, 1, 0, 0, 0 } },
    { PODS,
      { "pods that buy, 2 spreads: 400",
        { "buy", POD("3") NEW_NODES TWO_SPREADS, 400, 1 },
        1,
        12,
        50,
        0 } },
    { GROUPS, { "groups: 60", { "buy", POD("3") NEW_NODES, 400, 1 }, 1, 60, 25, 0 } },
    { GROUPS,
      { "groups, 2 spreads: 60",
        { "buy", POD("3") NEW_NODES TWO_SPREADS, 400, 1 },
        1,
        60,
        25,
        0 } },
    { RESOURCE_NAMES, { "resource names: 500", { "check", POD("1"), 8, 1 }, 100, 0, 0, 500 } },
};

struct cost {
    double total_ms, longest_ms;
    char reason[64];
};

/* Stops the loop. */
static struct cost finish(struct loop *loop, const char *title, int requests)
{
    struct cost cost;

    loop_settle(loop);
    if (loop->verdicts < requests) {
        (void)fprintf(stderr, "turns: %s: only %d verdicts\n", title, loop->verdicts);
        exit(1);
    }
    cost =
        (struct cost){ .total_ms = loop->rig.micros / 1e3, .longest_ms = loop->longest_turn / 1e3 };
    (void)snprintf(cost.reason, sizeof cost.reason, "%s", loop->reason);
    loop_stop(loop);
    return cost;
}

static struct cost measure_staged(const char *plugin_dir, const struct staged *load)
{
    struct loop loop;

    loop_start(&loop, plugin_dir, NODES, true);
    if (load->selector)
        loop_add_devices(&loop, load->selector);
    if (load->starves)
        loop_time_pods(&loop);
    loop.rig.micros = 0;
    for (int i = 0; i < load->requests; i++)
        loop_ask(&loop, &load->job);
    for (int round = 0; load->starves && round < STARVING_ROUNDS; round++) {
        loop_settle(&loop);
        loop.rig.elapsed += 2 * PR_MINUTE;
    }
    return finish(&loop, load->title, load->requests);
}

static void print_row(const char *title, struct cost cost)
{
    printf("%-40s %16.0f %10.0f  %s\n", title, cost.longest_ms, cost.total_ms, cost.reason);
}

static struct cost measure(const char *plugin_dir, const struct load *load, bool in_background)
{
    struct loop loop;

    loop_start(&loop, plugin_dir, NODES, in_background);
    if (load->groups)
        loop_add_groups(&loop, load->groups, load->group_max);
    loop.rig.micros = 0;
    if (load->resource_names)
        loop_name_resources(&loop, load->resource_names);
    for (int i = 0; i < load->requests; i++)
        loop_ask(&loop, &load->job);
    return finish(&loop, load->title, load->requests);
}

static struct load grown(struct load load, enum dimension grows)
{
    int *sizes[] = { [REQUESTS] = &load.requests,
                     [PODS] = &load.job.count,
                     [GROUPS] = &load.groups,
                     [RESOURCE_NAMES] = &load.resource_names };

    *sizes[grows] *= FACTOR;
    /* So that the job spans as many groups. */
    if (grows == PODS)
        load.group_max *= FACTOR;
    return load;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        (void)fputs("usage: turns PLUGIN_DIR [PART_OF_A_TITLE]\n", stderr);
        return 2;
    }
    const char *only = argc == 3 ? argv[2] : "";

    pr_alloc_init();
    printf("%-40s %16s %10s  %s\n", "on 5,000 nodes", "longest turn ms", "total ms", "verdict");
    for (size_t i = 0; i < PR_COUNT(dear); i++)
        if (strstr(dear[i].title, only))
            print_row(dear[i].title, measure(argv[1], &dear[i], true));
    for (size_t i = 0; i < PR_COUNT(staged); i++)
        if (strstr(staged[i].title, only))
            print_row(staged[i].title, measure_staged(argv[1], &staged[i]));
    printf("\n%-40s %16s %10s %6s\n", "on 5,000 nodes", "ms", "ten times", "ratio");
    for (size_t i = 0; i < PR_COUNT(growing); i++) {
        if (!strstr(growing[i].load.title, only))
            continue;
        struct load large = grown(growing[i].load, growing[i].grows);
        double small_ms = measure(argv[1], &growing[i].load, false).total_ms;
        double large_ms = measure(argv[1], &large, false).total_ms;

        printf("%-40s %16.1f %10.1f %6.1f\n", large.title, small_ms, large_ms, large_ms / small_ms);
    }
    return 0;
}
