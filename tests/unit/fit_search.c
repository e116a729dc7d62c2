/* Placement against a brute force that shares no code with it, on seeded jobs at the very edge of
 * what fits: each is found by scheduling at random until no pod fits, and some get one pod more.
 * PROVREQ_FIT_TIMES=15 runs 15 times as many. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fit_oracle.h"
#include "fit_snapshot.h"
#include "runner.h"

static const struct family {
    const char *name;
    int cases;
    int fewest_sets, most_sets;
    int most_nodes;
    int node_size;
    int most_pods;     /* of a set */
    int rule_percent;  /* the chance of each rule between pods */
    bool decide_all;   /* else brute force only confirms the order of what was placed */
    int least_granted; /* percent of the feasible */
} families[] = {
    { "several sets, resources only", 1000, 2, 4, 4, 8, 3, 0, true, 99 },
    { "several sets, all rules", 2000, 2, 3, 5, 8, 3, 25, true, 99 },
    { "one set, many rules", 1500, 1, 1, 6, 8, 12, 50, true, 100 },
    { "one large set", 300, 1, 1, 4, 60, 60, 50, false, 100 },
    { "several larger sets", 300, 2, 2, 3, 24, 12, 30, false, 99 },
    { "several sets on up to 16 nodes, resources only", 300, 2, 4, 16, 12, 40, 0, false, 99 },
};

static const char *const keys[TOY_KEYS] = { "", HOST, "zone", "rack" };
static const char *const names[TOY_NODES] = { "a", "b", "c", "d", "e", "f", "g", "h",
                                              "i", "j", "k", "l", "m", "n", "o", "p" };

static uint64_t dice;

static int roll(int low, int high)
{
    dice = dice * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return low + (int)((dice >> 33) % (uint64_t)(high - low + 1));
}

static bool chance(int percent)
{
    return roll(0, 99) < percent;
}

static struct toy_term make_term(int percent, int own_app)
{
    struct toy_term term = { TOY_NO_KEY, 0, 0, 0 };

    if (chance(percent)) {
        term.key = roll(TOY_HOST, TOY_RACK);
        term.app = chance(70) ? own_app : roll(1, 3);
        term.max_skew = chance(60) ? 1 : roll(2, 9);
        term.min_domains = chance(10) ? 3 : 1;
    }
    return term;
}

static struct toy_pod make_pod(int percent)
{
    struct toy_pod pod = { .app = roll(1, 3) };

    pod.asks[0] = roll(1, 4);
    pod.asks[1] = roll(0, 4);
    pod.asks[2] = chance(25);
    pod.zone = chance(20) ? roll(1, 2) : 0;
    pod.tolerant = chance(50);
    pod.has_port = chance(percent / 4);
    pod.affinity = make_term(percent / 2, pod.app);
    pod.anti_affinity = make_term(percent / 2, pod.app);
    pod.spreads[0] = make_term(percent * 3 / 2, pod.app);
    pod.spreads[1] = make_term(percent * 3 / 2, pod.app);
    if (pod.spreads[0].key == pod.spreads[1].key)
        pod.spreads[1].key = TOY_NO_KEY;
    return pod;
}

/* Schedules at random until nothing fits, so the counts are feasible, and barely so. */
static void choose_counts(struct toy *toy, int most)
{
    struct toy_layout placed = { 0 };

    for (int misses = 0; misses < 60; misses++) {
        int set = roll(0, toy->set_count - 1), node = roll(0, toy->node_count - 1);

        if (toy->counts[set] < most && toy_admits(toy, &placed, set, node)) {
            placed.pods[set][node]++;
            toy->counts[set]++;
            misses = 0;
        }
    }
}

static struct toy make_toy(const struct family *family)
{
    struct toy toy = { .node_count = roll(2, family->most_nodes) };

    for (int i = 0; i < toy.node_count; i++) {
        struct toy_node *node = &toy.nodes[i];

        node->room[0] = roll(2, family->node_size);
        node->room[1] = roll(2, family->node_size);
        node->room[2] = roll(0, family->node_size / 3);
        node->labels[TOY_HOST] = i + 1;
        node->labels[TOY_ZONE] = chance(7) ? 0 : roll(1, 3);
        node->labels[TOY_RACK] = chance(7) ? 0 : roll(1, 3);
        node->tainted = chance(12);
    }
    toy.resident_count = roll(0, TOY_RESIDENTS);
    for (int i = 0; i < toy.resident_count; i++) {
        toy.residents[i].pod = make_pod(family->rule_percent / 2);
        toy.residents[i].pod.asks[0] = toy.residents[i].pod.asks[1] = 1;
        toy.residents[i].node = roll(0, toy.node_count - 1);
        toy.residents[i].role = roll(TOY_RUNNING, TOY_NOMINATED);
    }
    toy.set_count = roll(family->fewest_sets, family->most_sets);
    for (int set = 0; set < toy.set_count; set++)
        toy.sets[set] = make_pod(family->rule_percent);
    choose_counts(&toy, family->most_pods);
    return toy;
}

static void write_term(struct pr_buffer *spec, const char *field, struct toy_term term)
{
    if (term.key)
        pr_buffer_printf(spec,
                         "%s: {" REQUIRED ": [{topologyKey: %s,"
                         " labelSelector: {matchLabels: {app: a%d}}}]}, ",
                         field, keys[term.key], term.app);
}

struct pod_text {
    char labels[16];
    char spec[1024];
};

static struct pod_text write_pod(const struct toy_pod *pod)
{
    struct pr_buffer spec = { 0 };
    struct pod_text text;

    pr_buffer_printf(&spec,
                     "containers: [{name: main, ports: [%s], resources: {requests: {cpu: %d,"
                     " memory: %d, x.io/gpu: %d}, limits: {x.io/gpu: %d}}}], affinity: {",
                     pod->has_port ? "{containerPort: 80, hostPort: 80}" : "", pod->asks[0],
                     pod->asks[1], pod->asks[2], pod->asks[2]);
    write_term(&spec, "podAffinity", pod->affinity);
    write_term(&spec, "podAntiAffinity", pod->anti_affinity);
    pr_buffer_puts(&spec, "}, topologySpreadConstraints: [");
    for (const struct toy_term *term = pod->spreads; term < pod->spreads + TOY_SPREADS; term++)
        if (term->key)
            pr_buffer_printf(&spec,
                             "{topologyKey: %s, maxSkew: %d, minDomains: %d, whenUnsatisfiable:"
                             " DoNotSchedule, labelSelector: {matchLabels: {app: a%d}}}, ",
                             keys[term->key], term->max_skew, term->min_domains, term->app);
    pr_buffer_printf(&spec, "], tolerations: [%s]", pod->tolerant ? "{operator: Exists}" : "");
    if (pod->zone)
        pr_buffer_printf(&spec, ", nodeSelector: {zone: v%d}", pod->zone);
    (void)snprintf(text.labels, sizeof text.labels, "app: a%d", pod->app);
    (void)snprintf(text.spec, sizeof text.spec, "%s", pr_buffer_text(&spec));
    pr_buffer_free(&spec);
    return text;
}

static void stage_node(struct snapshot *snapshot, const struct toy *toy, int index)
{
    const struct toy_node *node = &toy->nodes[index];
    char *room =
        pr_format("cpu: %d, memory: %d, x.io/gpu: %d", node->room[0], node->room[1], node->room[2]);
    struct pr_buffer labels = { 0 };

    for (enum toy_key key = TOY_ZONE; key < TOY_KEYS; key++)
        if (node->labels[key])
            pr_buffer_printf(&labels, "%s: v%d, ", keys[key], node->labels[key]);
    snapshot_node(snapshot, names[index], pr_buffer_text(&labels), room,
                  node->tainted ? "taints: [{key: special, effect: NoSchedule}]" : "");
    pr_buffer_free(&labels);
    free(room);
}

static void stage(struct snapshot *snapshot, const struct toy *toy, bool backwards)
{
    snapshot_start(snapshot);
    for (int i = 0; i < toy->node_count; i++)
        stage_node(snapshot, toy, backwards ? toy->node_count - 1 - i : i);
    for (int i = 0; i < toy->resident_count; i++) {
        const struct toy_resident *resident =
            &toy->residents[backwards ? toy->resident_count - 1 - i : i];
        struct pod_text text = write_pod(&resident->pod);

        if (resident->role == TOY_RUNNING)
            snapshot_pod(snapshot, names[resident->node], text.labels, text.spec);
        else if (resident->role == TOY_BOOKED)
            snapshot_hold(snapshot, names[resident->node], 1, text.labels, text.spec);
        else
            snapshot_nominee(snapshot, names[resident->node], text.labels, text.spec);
    }
    for (int set = 0; set < toy->set_count; set++) {
        struct pod_text text = write_pod(&toy->sets[set]);

        snapshot_set(snapshot, "set", toy->counts[set], text.labels, text.spec);
    }
}

static int node_index(const struct snapshot *snapshot, const struct pr_assignment *assignment)
{
    return pr_node_name(snapshot->cluster, assignment->node)[0] - 'a';
}

static void check_order_of_arrival(struct snapshot *snapshot, const struct toy *toy, int seed)
{
    struct snapshot mirror;

    stage(&mirror, toy, true);
    snapshot_place(&mirror);
    ck_assert_msg(strcmp(snapshot_assignments(snapshot), snapshot_assignments(&mirror)) == 0,
                  "seed %d", seed);
    snapshot_end(&mirror);
}

/* The scheduler can reach the placement, and halfway there the rest still verifies. */
static void check_placement(struct snapshot *snapshot, const struct toy *toy, int seed)
{
    struct pr_placement *placement = &snapshot->placement;
    struct toy_layout layout = { 0 }, halfway;
    int counts[TOY_SETS] = { 0 };

    for (size_t i = 0; i < placement->assignment_count; i++) {
        const struct pr_assignment *assignment = &placement->assignments[i];

        layout.pods[assignment->set][node_index(snapshot, assignment)] = (int)assignment->count;
        counts[assignment->set] += (int)assignment->count;
    }
    ck_assert_msg(toy_reaches(toy, counts, &layout, &halfway), "seed %d: no order reaches %s", seed,
                  snapshot_assignments(snapshot));
    for (size_t i = 0; i < placement->assignment_count; i++) {
        struct pr_assignment *assignment = &placement->assignments[i];
        struct pod_text text = write_pod(&toy->sets[assignment->set]);
        int node = node_index(snapshot, assignment);

        for (int bound = 0; bound < halfway.pods[assignment->set][node];
             bound++, assignment->count--)
            snapshot_pod(snapshot, names[node], text.labels, text.spec);
    }
    ck_assert_msg(pr_fit_verify(snapshot->cluster, &snapshot->job, placement->assignments,
                                placement->assignment_count),
                  "seed %d: the rest, %s, does not verify", seed, snapshot_assignments(snapshot));
}

START_TEST(search_matches_brute_force)
{
    const struct family *family = &families[_i];
    const char *times = getenv("PROVREQ_FIT_TIMES");
    int cases = family->cases * (times ? (int)strtol(times, NULL, 10) : 1);
    int feasible = 0, granted = 0;

    for (int seed = 0; seed < cases; seed++) {
        struct snapshot snapshot;

        dice = (uint64_t)seed * 1000003 + (uint64_t)_i;
        struct toy toy = make_toy(family);
        bool stretched = family->decide_all && chance(50);

        toy.counts[roll(0, toy.set_count - 1)] += stretched;
        stage(&snapshot, &toy, false);
        bool placed = snapshot_place(&snapshot);

        granted += placed;
        feasible += placed || !stretched || toy_reaches(&toy, toy.counts, NULL, NULL);
        if (seed % 4 == 0)
            check_order_of_arrival(&snapshot, &toy, seed);
        check_placement(&snapshot, &toy, seed);
        snapshot_end(&snapshot);
    }
    printf("%s: %d cases, %d feasible, %d granted (%.2f%%), none wrongly\n", family->name, cases,
           feasible, granted, 100.0 * granted / feasible);
    ck_assert_int_eq(fflush(stdout), 0);
    ck_assert_int_ge(100 * granted, family->least_granted * feasible);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, search_matches_brute_force, families);
}
