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
#define ONE_A_NODE                                                                                 \
    "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:"                 \
    " [{topologyKey: " RIG_HOST ", " OWN_PODS "}]}},"
#define NEW_NODES "nodeSelector: {pool: new},"

enum {
    NODES = 5000,
    FACTOR = 10,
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

static struct cost measure(const char *plugin_dir, const struct load *load, bool in_background)
{
    struct cost cost;
    struct loop loop;

    loop_start(&loop, plugin_dir, NODES, in_background);
    if (load->groups)
        loop_add_groups(&loop, load->groups, load->group_max);
    loop.rig.micros = 0;
    if (load->resource_names)
        loop_name_resources(&loop, load->resource_names);
    for (int i = 0; i < load->requests; i++)
        loop_ask(&loop, &load->job);
    loop_settle(&loop);
    if (loop.verdicts < load->requests) {
        (void)fprintf(stderr, "turns: %s: only %d verdicts\n", load->title, loop.verdicts);
        exit(1);
    }
    cost =
        (struct cost){ .total_ms = loop.rig.micros / 1e3, .longest_ms = loop.longest_turn / 1e3 };
    (void)snprintf(cost.reason, sizeof cost.reason, "%s", loop.reason);
    loop_stop(&loop);
    return cost;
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
    for (size_t i = 0; i < PR_COUNT(dear); i++) {
        if (!strstr(dear[i].title, only))
            continue;
        struct cost cost = measure(argv[1], &dear[i], true);

        printf("%-40s %16.0f %10.0f  %s\n", dear[i].title, cost.longest_ms, cost.total_ms,
               cost.reason);
    }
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
