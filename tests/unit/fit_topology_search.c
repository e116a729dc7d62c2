/* Topology annotations against a brute force that shares no code with the search. */
#include <string.h>

#include "dice.h"
#include "fit_topology.h"
#include "runner.h"

enum {
    MAX_NODES = 6,
    MAX_SETS = 3,
    MAX_PODS = 8,
    BATCHES = 10,
    CASES_PER_BATCH = 200,
    NONE = -1,
};

/* The widest first. A rack's name recurs in other blocks. */
static const char *const levels[] = { "block", "rack", HOST };
static const char *const names[] = { "a", "b", "c", "d", "e", "f" };

struct set {
    int count, cpu;
    int required, preferred; /* levels, or NONE */
    int slice_levels[2], slice_sizes[2], slice_count;
    bool grouped;
    bool one_per_node;
};

struct problem {
    int node_count, set_count;
    int cpus[MAX_NODES];
    int values[MAX_NODES][PR_COUNT(levels)]; /* NONE if it lacks the label */
    struct set sets[MAX_SETS];
    int key; /* the level of the parameter topologyKey, or NONE */
    int pods[MAX_SETS][MAX_NODES];
    int bound[MAX_SETS][MAX_NODES]; /* they take no more room */
};

static bool share_one_value(const struct problem *problem, unsigned sets, int level)
{
    int value = NONE;

    for (int set = 0; set < problem->set_count; set++) {
        for (int node = 0; sets >> set & 1 && node < problem->node_count; node++) {
            int here = problem->values[node][level];

            if (!problem->pods[set][node] && !problem->bound[set][node])
                continue;
            if (here == NONE || (value != NONE && here != value))
                return false;
            value = here;
        }
    }
    return true;
}

static bool are_together(const struct problem *problem, const struct set *set, int depth, int a,
                         int b)
{
    for (int i = 0; i <= depth; i++)
        if (problem->values[a][set->slice_levels[i]] != problem->values[b][set->slice_levels[i]])
            return false;
    return true;
}

/* How many domains hold a run that is not whole; more than any limit if a label is missing. */
static int short_runs(const struct problem *problem, int set, int depth)
{
    const struct set *asked = &problem->sets[set];
    int found = 0;

    for (int node = 0; node < problem->node_count; node++) {
        int pods = 0, first = NONE;

        if (problem->pods[set][node] && problem->values[node][asked->slice_levels[depth]] == NONE)
            return MAX_NODES;
        for (int other = problem->node_count; other-- > 0;) {
            if (are_together(problem, asked, depth, node, other)) {
                pods += problem->pods[set][other] + problem->bound[set][other];
                first = other;
            }
        }
        found += first == node && pods % asked->slice_sizes[depth];
    }
    return found;
}

/* Only a set that is complete may end in a short run. */
static bool is_valid(const struct problem *problem, int set, bool complete)
{
    const struct set *asked = &problem->sets[set];

    if (problem->key != NONE && !share_one_value(problem, ~0U, problem->key))
        return false;
    if (asked->required != NONE &&
        !share_one_value(problem, asked->grouped ? 3U : 1U << set, asked->required))
        return false;
    for (int depth = 0; depth < asked->slice_count; depth++)
        if (short_runs(problem, set, depth) > complete)
            return false;
    return true;
}

static int room_on(const struct problem *problem, int set, int node)
{
    int left = problem->cpus[node];

    for (int other = 0; other < problem->set_count; other++)
        left -= problem->pods[other][node] * problem->sets[other].cpu;
    if (left < 0)
        return -1;
    left /= problem->sets[set].cpu;
    return problem->sets[set].one_per_node ? PR_MIN(left, 1 - problem->pods[set][node]) : left;
}

/* Leaves the placement that it finds in problem->pods. */
static bool brute_force(struct problem *problem, int set, int node, int missing)
{
    if (!missing)
        return is_valid(problem, set, true) &&
               (set + 1 == problem->set_count ||
                brute_force(problem, set + 1, 0, problem->sets[set + 1].count));
    if (node == problem->node_count)
        return false;
    for (int pods = PR_MIN(room_on(problem, set, node), missing); pods >= 0; pods--) {
        problem->pods[set][node] = pods;
        if (brute_force(problem, set, node + 1, missing - pods))
            return true;
    }
    return false;
}

static struct set random_set(uint64_t *dice, int most)
{
    struct set set = { .required = NONE, .preferred = NONE };
    int level = (int)pick(dice, 2), mode = (int)pick(dice, 4);

    set.count = 1 + (int)pick(dice, (uint32_t)most);
    set.cpu = 1 + !pick(dice, 3);
    set.one_per_node = !pick(dice, 8);
    if (mode < 2)
        set.required = level;
    else if (mode == 2)
        set.preferred = level;
    set.slice_count = (int)pick(dice, 3);
    set.slice_levels[0] = set.required == 1 || level ? 1 : (int)pick(dice, 2);
    set.slice_levels[1] = set.slice_levels[0] ? 2 : 1 + (int)pick(dice, 2);
    set.slice_sizes[0] = 1 + (int)pick(dice, (uint32_t)PR_MIN(set.count, 4));
    set.slice_sizes[1] = set.slice_sizes[0] == 4 ? 2 : set.slice_sizes[0];
    return set;
}

static struct problem random_problem(uint64_t *dice)
{
    struct problem problem = { .node_count = 3 + (int)pick(dice, MAX_NODES - 2) };

    problem.set_count = 1 + (int)pick(dice, MAX_SETS);
    problem.key = pick(dice, 6) ? NONE : 0;
    for (int node = 0; node < problem.node_count; node++) {
        problem.cpus[node] = 1 + (int)pick(dice, 5);
        problem.values[node][0] = pick(dice, 12) ? (int)pick(dice, 2) : NONE;
        problem.values[node][1] = pick(dice, 12) ? (int)pick(dice, 3) : NONE;
        problem.values[node][2] = node;
    }
    for (int set = 0; set < problem.set_count; set++)
        problem.sets[set] = random_set(dice, problem.set_count == 1 ? MAX_PODS : 5);
    if (problem.set_count > 1 && !pick(dice, 3)) {
        struct set *leader = &problem.sets[0], *workers = &problem.sets[1];

        if (workers->required == NONE)
            workers->preferred = 1;
        workers->grouped = true;
        workers->slice_count = 0;
        *leader = *workers;
        leader->count = 1;
        leader->cpu = 1 + (int)pick(dice, 3);
    }
    return problem;
}

static void add_set(struct snapshot *snapshot, const struct set *set, const char *name)
{
    struct pr_buffer notes = { 0 }, spec = { 0 };

    if (set->required != NONE)
        pr_buffer_printf(&notes, KUEUE("required-topology", "%s"), levels[set->required]);
    if (set->preferred != NONE)
        pr_buffer_printf(&notes, KUEUE("preferred-topology", "%s"), levels[set->preferred]);
    if (set->grouped)
        pr_buffer_puts(&notes, KUEUE("group-name", "team"));
    for (int i = 0; i < set->slice_count; i++)
        pr_buffer_printf(&notes, "%s{\"topology\": \"%s\", \"size\": %d}%s",
                         i ? "," : PR_PODSET_PREFIX "slice-required-topology-constraints: '[",
                         levels[set->slice_levels[i]], set->slice_sizes[i],
                         i + 1 == set->slice_count ? "]'" : "");
    pr_buffer_printf(&spec, ASKS("cpu: %d"), set->cpu);
    if (set->one_per_node)
        pr_buffer_printf(&spec,
                         ", affinity: {podAntiAffinity: {" REQUIRED ": [{topologyKey: " HOST
                         ", labelSelector: {matchLabels: {set: %s}}}]}}",
                         name);
    snapshot_annotated_set(snapshot, name, set->count, pr_buffer_text(&notes),
                           pr_buffer_text(&spec));
    pr_buffer_free(&notes);
    pr_buffer_free(&spec);
}

static void build(struct snapshot *snapshot, const struct problem *problem)
{
    snapshot_start(snapshot);
    for (int node = 0; node < problem->node_count; node++) {
        struct pr_buffer labels = { 0 };
        char *room = pr_format("cpu: %d", problem->cpus[node]);

        for (int level = 0; level < 2; level++)
            if (problem->values[node][level] != NONE)
                pr_buffer_printf(&labels, "%s: v%d, ", levels[level], problem->values[node][level]);
        snapshot_node(snapshot, names[node], pr_buffer_text(&labels), room, "");
        pr_buffer_free(&labels);
        free(room);
    }
    for (int set = 0; set < problem->set_count; set++)
        add_set(snapshot, &problem->sets[set], names[set]);
    snapshot->job.topology_key = problem->key == NONE ? NULL : levels[problem->key];
}

/* Also a placement that falls short must keep the rules, since a class may grant it. */
static void check_placement(struct snapshot *snapshot, struct problem *problem, int seed)
{
    const struct pr_placement *placement = &snapshot->placement;

    memset(problem->pods, 0, sizeof problem->pods);
    for (size_t i = 0; i < placement->assignment_count; i++) {
        const struct pr_assignment *assignment = &placement->assignments[i];

        problem->pods[assignment->set][*pr_node_name(snapshot->cluster, assignment->node) - 'a'] =
            (int)assignment->count;
    }
    for (int set = 0; set < problem->set_count; set++) {
        bool valid = is_valid(problem, set, placement->placed[set] == problem->sets[set].count);

        for (int node = 0; node < problem->node_count; node++)
            valid = valid && room_on(problem, set, node) >= 0;
        if (!valid)
            ck_abort_msg("seed %d: set %d of %s", seed, set, snapshot_assignments(snapshot));
    }
}

/* Binds some pods of the brute force's placement. The rest must then find a place again. */
static void check_with_bound_pods(struct problem problem, uint64_t *dice, int seed)
{
    struct pr_bound_pods bound[MAX_SETS] = { 0 };
    pr_node_id nodes[MAX_SETS][MAX_PODS];
    struct snapshot snapshot;

    problem.key = NONE;
    for (int set = 0; set < problem.set_count; set++) {
        for (int node = 0; node < problem.node_count; node++) {
            int pods = (int)pick(dice, (uint32_t)problem.pods[set][node] + 1);

            problem.bound[set][node] = pods;
            problem.sets[set].count -= pods;
            problem.cpus[node] -= pods * problem.sets[set].cpu;
        }
    }
    build(&snapshot, &problem);
    for (int set = 0; set < problem.set_count; set++) {
        for (int node = 0; node < problem.node_count; node++)
            for (int pod = 0; pod < problem.bound[set][node]; pod++)
                nodes[set][bound[set].count++] =
                    pr_cluster_find_node(snapshot.cluster, names[node]);
        bound[set].nodes = nodes[set];
        bound[set].node_count = (size_t)bound[set].count;
        snapshot.sets[set].bound = &bound[set];
    }
    if (!snapshot_place(&snapshot))
        ck_abort_msg("seed %d, with bound pods: %s", seed, snapshot_refusal(&snapshot));
    check_placement(&snapshot, &problem, seed);
    snapshot_end(&snapshot);
}

START_TEST(the_search_agrees_with_brute_force)
{
    int feasible = 0;

    for (int seed = _i * CASES_PER_BATCH; seed < (_i + 1) * CASES_PER_BATCH; seed++) {
        uint64_t dice = (uint64_t)seed;
        struct problem problem = random_problem(&dice);
        bool fits = brute_force(&problem, 0, 0, problem.sets[0].count);
        int32_t ranks[MAX_NODES];
        struct snapshot snapshot;

        if (fits)
            check_with_bound_pods(problem, &dice, seed);
        build(&snapshot, &problem);
        for (int node = 0; node < MAX_NODES; node++)
            ranks[node] = (int32_t)pick(&dice, 3);
        snapshot.job.ranks = seed % 2 ? ranks : NULL;
        if (snapshot_place(&snapshot) != fits)
            ck_abort_msg("seed %d: a wrong %s", seed, fits ? "refusal" : "grant");
        check_placement(&snapshot, &problem, seed);
        snapshot_end(&snapshot);
        feasible += fits;
    }
    ck_assert_int_gt(feasible, CASES_PER_BATCH / 4);
    ck_assert_int_lt(feasible, CASES_PER_BATCH * 3 / 4);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_search_agrees_with_brute_force, 0, BATCHES);
}
