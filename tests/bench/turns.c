/* The longest turn of the loop under dear requests, and what ten times the work costs.
 * Usage: turns PLUGIN_DIR [PART_OF_A_TITLE] */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/internal.h"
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
#define KUEUE(key, value) "kueue.x-k8s.io/podset-" key ": '" value "',"
#define PREFERS(level) KUEUE("preferred-topology", level)
#define REQUIRES(level) KUEUE("required-topology", level)
#define SLICE(level, size) "{\"topology\": \"" level "\", \"size\": " #size "}"
#define SLICES_IN(wide, middle, narrow)                                                            \
    KUEUE("slice-required-topology-constraints",                                                   \
          "[" SLICE(wide, 16) "," SLICE(middle, 8) "," SLICE(narrow, 4) "]")
#define SLICES SLICES_IN("k7", "k3", "k1")
#define TOPOLOGY(text) .job.annotations = (text), .topologies = 8
#define JOB(class, pod, pods, set_count)                                                           \
    .job.class_name = (class), .job.spec = (pod), .job.count = (pods), .job.sets = (set_count)

enum {
    NODES = 5000,
    FACTOR = 10,
    STARVING_ROUNDS = 4,
    RULES_PER_SET = 4,
    NODE_KEYS = 20,
    APPS = 997, /* as in the rig */
    /* More nodes than this at once, and their bookings are queued without a first check. */
    CHANGED_NODES = 64,
};

struct load {
    const char *title;
    struct loop_job job;
    int requests; /* 0 for 1 */
    int groups;
    int group_max;
    int resource_names;
    int node_keys;
    int topologies;
    int volumes;              /* of each set; see loop_add_storage() */
    const char *selector;     /* of the claim template; NULL for no devices */
    const char *indexed_pods; /* or NULL; see loop_index_pods() */
    bool taints;              /* each node has its own */
    bool starves;
    bool rechecks; /* pods start on booked nodes afterwards */
};

/* Each of a job's 128 rules has one of 20 keys, and selects its own half of the cluster's pods. */
static void add_distinct_rule(struct pr_buffer *spec, int rule)
{
    pr_buffer_printf(spec,
                     "topologyKey: k%d, labelSelector: {matchExpressions: [{key: app,"
                     " operator: In, values: [job",
                     rule % NODE_KEYS);
    for (int app = 0; app < APPS; app++)
        if (app * (rule + 1) % APPS % 2)
            pr_buffer_printf(spec, ", a%d", app);
    pr_buffer_puts(spec, "]}]}},");
}

static void add_distinct_spreads(struct pr_buffer *spec, int set)
{
    pr_buffer_puts(spec, "topologySpreadConstraints: [");
    for (int i = 0; i < RULES_PER_SET; i++) {
        pr_buffer_puts(spec, "{maxSkew: 9000, whenUnsatisfiable: DoNotSchedule, ");
        add_distinct_rule(spec, set * RULES_PER_SET + i);
    }
    pr_buffer_puts(spec, "]");
}

static void add_distinct_terms(struct pr_buffer *spec, int set)
{
    pr_buffer_puts(
        spec, "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [");
    for (int i = 0; i < RULES_PER_SET; i++) {
        pr_buffer_puts(spec, "{");
        add_distinct_rule(spec, set * RULES_PER_SET + i);
    }
    pr_buffer_puts(spec, "]}}");
}

/* Each set is spread by itself, so every pod has a node of its own in the record. */
static void add_spread_of_set(struct pr_buffer *spec, int set)
{
    pr_buffer_printf(spec, SPREADS(OVER(RIG_HOST, "1", "labelSelector: {matchLabels: {set: s%d}}")),
                     set);
}

/* Repeats `before`, a node's name and `after`, for all nodes but the first. */
static void add_each_node(struct pr_buffer *spec, const char *before, const char *after)
{
    for (int node = 1; node < NODES; node++)
        pr_buffer_printf(spec, "%sn%05d%s,", before, node, after);
}

#define NODE_TERMS                                                                                 \
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:"                    \
    " {nodeSelectorTerms: ["

static void add_terms_by_label(struct pr_buffer *spec, int set PR_UNUSED)
{
    pr_buffer_puts(spec, NODE_TERMS);
    add_each_node(spec, "{matchExpressions: [{key: " RIG_HOST ", operator: In, values: [", "]}]}");
    pr_buffer_puts(spec, "]}}}");
}

static void add_terms_by_name(struct pr_buffer *spec, int set PR_UNUSED)
{
    pr_buffer_puts(spec, NODE_TERMS);
    add_each_node(spec, "{matchFields: [{key: metadata.name, operator: In, values: [", "]}]}");
    pr_buffer_puts(spec, "]}}}");
}

static void add_excluded_names(struct pr_buffer *spec, int set PR_UNUSED)
{
    pr_buffer_puts(spec, NODE_TERMS "{matchFields: [");
    add_each_node(spec, "{key: metadata.name, operator: NotIn, values: [", "]}");
    pr_buffer_puts(spec, "]}]}}}");
}

static void add_listed_hosts(struct pr_buffer *spec, int set PR_UNUSED)
{
    pr_buffer_puts(spec,
                   NODE_TERMS "{matchExpressions: [{key: " RIG_HOST ", operator: In, values: [");
    add_each_node(spec, "", "");
    pr_buffer_puts(spec, "]}]}]}}}");
}

/* Terms that the index cannot tell apart. Only the last one matches. */
static void add_unindexed_terms(struct pr_buffer *spec, const char *before, const char *after)
{
    pr_buffer_puts(spec, NODE_TERMS);
    for (int term = 1; term < 128; term++)
        pr_buffer_printf(spec, "{matchExpressions: [%s%d%s]},", before, NODES + term, after);
    pr_buffer_puts(spec, "{matchExpressions: [{key: k0, operator: NotIn, values: [v0]}]}]}}}");
}

static void add_terms_by_number(struct pr_buffer *spec, int set PR_UNUSED)
{
    add_unindexed_terms(spec, "{key: number, operator: Gt, values: ['", "']}");
}

static void add_negative_terms(struct pr_buffer *spec, int set PR_UNUSED)
{
    add_unindexed_terms(spec, "{key: " RIG_HOST ", operator: NotIn, values: [n",
                        "]}, {key: number, operator: DoesNotExist}");
}

/* Of each set, in the load that is being measured. */
static int volume_count;

static void add_claims(struct pr_buffer *spec, int set)
{
    pr_buffer_puts(spec, "volumes: [");
    for (int i = 0; i < volume_count; i++)
        pr_buffer_printf(spec, "{name: v%d, persistentVolumeClaim: {claimName: c%d}},", i,
                         set * volume_count + i);
    pr_buffer_puts(spec, "]");
}

/* The first is a local volume, and the others are provisioned. */
static void add_ephemeral_volumes(struct pr_buffer *spec, int set PR_UNUSED)
{
    pr_buffer_puts(spec, "volumes: [");
    for (int i = 0; i < volume_count; i++)
        pr_buffer_printf(spec,
                         "{name: v%d, ephemeral: {volumeClaimTemplate: {spec: {storageClassName:"
                         " %s, accessModes: [ReadWriteOnce], resources: {requests: {storage:"
                         " 1Gi}}}}}},",
                         i, i ? "lvm" : "local");
    pr_buffer_puts(spec, "]");
}

static void add_tolerations(struct pr_buffer *spec, int set PR_UNUSED)
{
    pr_buffer_puts(spec, "tolerations: [");
    add_each_node(spec, "{key: owner, value: ", "}");
    pr_buffer_puts(spec, "]");
}

/* Four levels, which differ from set to set. */
static void add_own_levels(struct pr_buffer *annotations, int set)
{
    pr_buffer_printf(annotations, REQUIRES("k%d") SLICES_IN("k%d", "k%d", "k%d"), 12 + set % 3,
                     8 + set % 4, 4 + set / 4 % 4, set / 8);
}

#define COUNTING_SPREADS POD("1") SPREADS(TWICE(TWICE(OVER(RIG_HOST, "100", ALL_PODS))))
#define COUNTING_TERMS POD("1") REPELS(TWICE(TWICE(TERM(RIG_HOST, ALL_PODS))))
#define ZONE_SPREADS SPREADS(TWICE(TWICE(TWICE(TWICE(TWICE(OVER("zone", "9000", ALL_PODS)))))))

static const struct load dear[] = {
    { "400 pods, 2 spreads, 60 groups", JOB("buy", POD("3") NEW_NODES TWO_SPREADS, 400, 1),
      .groups = 60, .group_max = 25 },
    { "16,384 pods, 2 spreads, 60 groups", JOB("buy", POD("3") NEW_NODES TWO_SPREADS, 16384, 1),
      .groups = 60, .group_max = 1000 },
    { "5,000 new nodes from 600 groups", JOB("buy", POD("3") NEW_NODES ONE_A_NODE, 5000, 1),
      .groups = 600, .group_max = 25 },
    { "32 sets of 16,384 pods, too many", JOB("check", POD("1"), 16384, 32) },
    { "32 sets of 2,048 pods", JOB("check", POD("1"), 2048, 32) },
    { "32 sets of 2,048, each on as many nodes", JOB("check", POD("1"), 2048, 32),
      .job.add_to_spec = add_spread_of_set },
    { "the largest record, rechecked", JOB("check", POD("1"), 2944, 32),
      .job.add_to_spec = add_spread_of_set, .rechecks = true },
    { "32 sets of 5,000, each on every node", JOB("check", POD("1"), 5000, 32),
      .job.add_to_spec = add_spread_of_set },
    { "32 sets of 512, 3 spreads", JOB("check", POD("1") THREE_SPREADS("1", OWN_PODS), 512, 32) },
    { "32 sets, 3 spreads that count all pods",
      JOB("check", POD("1") THREE_SPREADS("100", ALL_PODS), 512, 32) },
    { "20 at once of 32 sets that repel", JOB("check", POD("1") ONE_A_NODE TWO_SPREADS, 200, 32),
      .requests = 20 },
    { "128 rules that count all pods, granted", JOB("check", COUNTING_SPREADS, 512, 32) },
    { "128 rules that count all pods, refused", JOB("check", COUNTING_TERMS, 512, 32) },
    { "128 rules, 150,000 pods to evict", JOB("check", COUNTING_TERMS, 512, 32),
      .indexed_pods = "priority: -100" },
    { "128 distinct rules, granted", JOB("check", POD("1"), 512, 32),
      .job.add_to_spec = add_distinct_spreads, .node_keys = NODE_KEYS },
    { "128 distinct rules, refused", JOB("check", POD("1"), 512, 32),
      .job.add_to_spec = add_distinct_terms, .node_keys = NODE_KEYS },
    { "128 distinct rules, distinct pods", JOB("check", POD("1"), 512, 32),
      .job.add_to_spec = add_distinct_spreads, .node_keys = NODE_KEYS, .indexed_pods = "" },
    { "32 sets that 150,000 distinct pods repel", JOB("check", POD("1"), 512, 32),
      .indexed_pods = ONE_A_NODE },
    { "100 bookings of 32 rules, rechecked", JOB("check", POD("100m") ZONE_SPREADS, 8, 1),
      .requests = 100, .rechecks = true },
    { "foreign grant of 16,384, 2 spreads", JOB(NULL, POD("1") TWO_SPREADS, 16384, 1) },
    { "foreign grant of 32 sets, 3 spreads",
      JOB(NULL, POD("1") THREE_SPREADS("1", OWN_PODS), 512, 32), .rechecks = true },
    { "32 rules that count all pods, starving", JOB("check", POD("60") ZONE_SPREADS, 8, 1),
      .starves = true },
    { "4,000 whole nodes, starving", JOB("check", POD("60"), 4000, 1), .starves = true },
    { "800 whole nodes, starving", JOB("check", POD("60"), 800, 1), .starves = true },
    { "5,000 node terms by label, granted", JOB("check", POD("1") TWO_SPREADS, 4000, 1),
      .job.add_to_spec = add_terms_by_label, .rechecks = true },
    { "5,000 node terms by name, starving", JOB("check", POD("60"), 4000, 1),
      .job.add_to_spec = add_terms_by_name, .starves = true },
    { "5,000 nodes excluded by name", JOB("check", POD("1"), 4000, 1),
      .job.add_to_spec = add_excluded_names },
    { "8 sets that list 5,000 hosts", JOB("check", POD("8"), 4000, 8),
      .job.add_to_spec = add_listed_hosts },
    { "5,000 tolerations, 5,000 taints", JOB("check", POD("8"), 16384, 2),
      .job.add_to_spec = add_tolerations, .taints = true },
    { "4 sets of 5,000 node terms", JOB("check", POD("1"), 512, 4),
      .job.add_to_spec = add_terms_by_name },
    { "32 sets of 5,000 node terms", JOB("check", POD("1"), 512, 32),
      .job.add_to_spec = add_terms_by_name },
    { "4 sets of 128 Gt terms, granted", JOB("check", POD("8"), 4000, 4),
      .job.add_to_spec = add_terms_by_number, .node_keys = 1, .rechecks = true },
    { "4 sets of 128 Gt terms, starving", JOB("check", POD("60"), 1000, 4),
      .job.add_to_spec = add_terms_by_number, .node_keys = 1, .starves = true },
    { "2 sets of 128 NotIn terms, starving", JOB("check", POD("8"), 16384, 2),
      .job.add_to_spec = add_negative_terms, .node_keys = 1, .starves = true },
    { "2 sets of 128 NotIn terms, granted",
      JOB("check", POD("8") SPREADS(OVER(RIG_HOST, "1", OWN_PODS)), 4000, 2),
      .job.add_to_spec = add_negative_terms, .node_keys = 1, .rechecks = true },
    { "2 sets of 128 NotIn terms, refused", JOB("check", POD("30"), 4000, 2),
      .job.add_to_spec = add_negative_terms, .node_keys = 1 },
    { "topology: 32 sets require, granted", JOB("check", POD("1"), 512, 32),
      TOPOLOGY(REQUIRES("k14")), .rechecks = true },
    { "topology: 32 sets require, starving", JOB("check", POD("60"), 2, 32),
      TOPOLOGY(REQUIRES("k1")), .starves = true },
    { "topology: 32 sets prefer, granted", JOB("check", POD("8"), 512, 32), TOPOLOGY(PREFERS("k1")),
      .rechecks = true },
    { "topology: 32 sets prefer, refused", JOB("check", POD("30"), 200, 32),
      TOPOLOGY(PREFERS("k1")) },
    { "topology: 3 sets prefer, topologyKey", JOB("check", POD("30"), 1, 3),
      TOPOLOGY(PREFERS("k1")), .job.parameters = "topologyKey: k1" },
    { "topology: 32 sets in slices, granted", JOB("check", POD("4"), 1024, 32),
      TOPOLOGY(PREFERS("k14") SLICES), .rechecks = true },
    { "topology: 32 sets in slices, refused", JOB("check", POD("12"), 1024, 32), TOPOLOGY(SLICES) },
    { "topology: all levels, granted", JOB("check", POD("4"), 1024, 32), TOPOLOGY(NULL),
      .job.annotate = add_own_levels, .rechecks = true },
    { "topology: all levels, starving", JOB("check", POD("15"), 512, 32), TOPOLOGY(NULL),
      .job.annotate = add_own_levels, .starves = true },
    { "topology: required slices, 2 spreads",
      JOB("check", POD("1") SPREADS(OVER("k14", "1", OWN_PODS) OVER(RIG_HOST, "1", OWN_PODS)), 32,
          32),
      TOPOLOGY(REQUIRES("k14") SLICES) },
    { "topology: foreign grant in slices", JOB(NULL, POD("4"), 1024, 32), TOPOLOGY(SLICES),
      .rechecks = true },
    { "topology: 4,000 new nodes, preferred", JOB("buy", POD("3") NEW_NODES ONE_A_NODE, 4000, 1),
      TOPOLOGY(PREFERS("k1")), .groups = 60, .group_max = 100 },
    { "volumes: 4 claims, on every node", JOB("check", POD("30"), 5000, 1),
      .job.add_to_spec = add_claims, .volumes = 4, .rechecks = true },
    { "volumes: 256 claims, on every node", JOB("check", POD("30"), 5000, 1),
      .job.add_to_spec = add_claims, .volumes = 256, .rechecks = true },
    { "volumes: 32 sets of 8 claims, granted", JOB("check", POD("1"), 2048, 32),
      .job.add_to_spec = add_claims, .volumes = 8, .rechecks = true },
    { "volumes: 32 sets of 8 claims, starving", JOB("check", POD("30"), 200, 32),
      .job.add_to_spec = add_claims, .volumes = 8, .starves = true },
    { "volumes: 2 ephemeral, granted", JOB("check", POD("1"), 10000, 1),
      .job.add_to_spec = add_ephemeral_volumes, .volumes = 2, .rechecks = true },
    { "volumes: 32 ephemeral, granted", JOB("check", POD("1"), 10000, 1),
      .job.add_to_spec = add_ephemeral_volumes, .volumes = 32, .rechecks = true },
    { "volumes: 8 sets of 4 ephemeral, starving", JOB("check", POD("1"), 1600, 8),
      .job.add_to_spec = add_ephemeral_volumes, .volumes = 4, .starves = true },
    { "selector on 40,000 uuids", JOB("check", POD("1") CLAIM, 8, 1),
      .selector = UUID ".endsWith('7')" },
    { "costly selector on 40,000 uuids", JOB("check", POD("1") CLAIM, 8, 1),
      .selector = DIGITS ".all(a, [1, 2].all(b, " UUID ".size() > a + b))" },
    { "2,000 starve, 150,000 pods end", JOB("check", POD("60"), 8, 1), .requests = 2000,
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
    { REQUESTS, { "requests: 200", JOB("check", POD("1"), 8, 1), .requests = 200 } },
    { REQUESTS,
      { "requests that buy: 200", JOB("buy", POD("4") NEW_NODES, 1, 1), .requests = 200,
        .groups = 1, .group_max = 5000 } },
    { PODS, { "pods, 2 spreads: 1,600", JOB("check", POD("1") TWO_SPREADS, 1600, 1) } },
    { PODS,
      { "pods that buy, 2 spreads: 400", JOB("buy", POD("3") NEW_NODES TWO_SPREADS, 400, 1),
        .groups = 12, .group_max = 50 } },
    { GROUPS,
      { "groups: 60", JOB("buy", POD("3") NEW_NODES, 400, 1), .groups = 60, .group_max = 25 } },
    { GROUPS,
      { "groups, 2 spreads: 60", JOB("buy", POD("3") NEW_NODES TWO_SPREADS, 400, 1), .groups = 60,
        .group_max = 25 } },
    { RESOURCE_NAMES,
      { "resource names: 500", JOB("check", POD("1"), 8, 1), .requests = 100,
        .resource_names = 500 } },
};

struct cost {
    double total_ms, longest_ms;
    char reason[64];
};

static void prepare_cluster(struct loop *loop, const struct load *load)
{
    volume_count = load->volumes;
    if (load->groups)
        loop_add_groups(loop, load->groups, load->group_max);
    if (load->node_keys)
        loop_label_nodes(loop, load->node_keys);
    if (load->topologies)
        loop_add_topologies(loop, load->topologies);
    if (load->volumes)
        loop_add_storage(loop, load->volumes * load->job.sets);
    if (load->taints)
        loop_taint_nodes(loop);
    if (load->selector)
        loop_add_devices(loop, load->selector);
    if (load->indexed_pods)
        loop_index_pods(loop, load->indexed_pods);
    if (load->starves)
        loop_time_pods(loop);
}

static struct cost measure(const char *plugin_dir, const struct load *load, bool in_background)
{
    int requests = PR_MAX(load->requests, 1);
    struct loop loop;

    loop_start(&loop, plugin_dir, NODES, in_background);
    prepare_cluster(&loop, load);
    loop.rig.micros = 0;
    if (load->resource_names)
        loop_name_resources(&loop, load->resource_names);
    for (int i = 0; i < requests; i++)
        loop_ask(&loop, &load->job);
    loop_settle(&loop);
    for (int round = 0; load->starves && round < STARVING_ROUNDS; round++) {
        loop.rig.elapsed += 2 * PR_MINUTE;
        loop_settle(&loop);
    }
    if (load->rechecks) {
        loop_start_pods(&loop, CHANGED_NODES);
        loop_settle(&loop);
    }
    if (load->job.class_name ? loop.verdicts < requests
                             : !pr_ledger_first(loop.rig.engine->ledger)) {
        (void)fprintf(stderr, "turns: %s: a request was not judged\n", load->title);
        exit(1);
    }
    struct cost cost = { .total_ms = loop.rig.micros / 1e3, .longest_ms = loop.longest_turn / 1e3 };

    (void)snprintf(cost.reason, sizeof cost.reason, "%s", loop.reason);
    loop_stop(&loop);
    return cost;
}

static void print_row(const char *title, struct cost cost)
{
    printf("%-40s %16.0f %10.0f  %s\n", title, cost.longest_ms, cost.total_ms, cost.reason);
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
