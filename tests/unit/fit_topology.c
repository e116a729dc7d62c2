/* Kueue's topology annotations: the domains that are chosen, and the words of a refusal. */
#include "fit_topology.h"

#include <string.h>

#include "base/intern.h"
#include "fit/background.h"
#include "runner.h"

#define IN_RACK KUEUE("required-topology", "rack")
#define NEAR KUEUE("preferred-topology", "rack")
#define SLICES(size) KUEUE("slice-required-topology", "rack") KUEUE("slice-size", #size)
#define NESTED                                                                                     \
    KUEUE("slice-required-topology-constraints",                                                   \
          "[{\"topology\": \"" ZONE "\", \"size\": 4}, {\"topology\": \"rack\", \"size\": 2}]")
#define ZONE "topology.kubernetes.io/zone"
#define TEAM KUEUE("group-name", "team")

static struct snapshot snapshot;

static void start(void)
{
    snapshot_start(&snapshot);
}

static void end(void)
{
    snapshot_end(&snapshot);
    ck_assert_uint_eq(pr_intern_count(), 0);
}

/* "xa4 xb2": a node of 4 CPUs in zone x and rack a, and so on; "-" for no rack. They are named n0,
 * n1... */
static void add_nodes(const char *nodes)
{
    for (size_t i = 0; 4 * i < strlen(nodes); i++) {
        const char *node = nodes + 4 * i;
        char *name = pr_format("n%zu", i), *room = pr_format("cpu: %c", node[2]);
        char *labels =
            pr_format(ZONE ": z%c, %s: r%c", node[0], node[1] == '-' ? "no" : "rack", node[1]);

        snapshot_node(&snapshot, name, labels, room, "");
        free(name);
        free(room);
        free(labels);
    }
}

static const struct {
    const char *why, *nodes, *annotations;
    int count;
    const char *places;
    const char *refusal; /* or NULL */
} cases[] = {
    { "the tightest rack", "xa9 xb2 xb2 xc3", IN_RACK, 4, "n1:2 n2:2", NULL },
    { "the best rack's count", "xa3 xb2 xb2 x-9", IN_RACK, 5, "n1:2 n2:2",
      "Only 4 of 5 pods of pod set \"job\" fit now within one value of rack: insufficient cpu on 2 "
      "nodes, another value of rack on 1 node, no label rack on 1 node." },
    { "no node has the level", "x-9", IN_RACK, 1, "",
      "0 of 1 pods of pod set \"job\" fit within one value of rack, and no node could ever take "
      "this pod: no label rack on 1 node." },
    { "one rack if possible", "xa1 xb1 xc4", NEAR, 2, "n2:2", NULL },
    { "else one zone", "xa3 yb2 yc2", NEAR, 4, "n1:2 n2:2", NULL },
    { "else few racks", "wa1 xb1 yc3 zd2", NEAR, 5, "n2:3 n3:2", NULL },
    { "else any node", "xa1 x-2", NEAR, 3, "n0:1 n1:2", NULL },
    { "slices may share a rack", "xa8 xb3", SLICES(4), 8, "n0:8", NULL },
    { "a part is whole slices", "xa6 xb3", SLICES(4), 8, "n0:4",
      "Only 4 of 8 pods of pod set \"job\" fit now in slices of 4 by rack, whose best value has "
      "room for 3 more." },
    { "a short last slice stays together", "xa4 xb1 xc2", SLICES(4), 6, "n0:4 n2:2", NULL },
    { "slices in the required zone", "xa2 yb2 yc3", KUEUE("required-topology", ZONE) SLICES(2), 4,
      "n1:2 n2:2", NULL },
    { "slices within slices", "xa3 xb1 yc2 yd3", NESTED, 4, "n2:2 n3:2", NULL },
    { "a rack's name in two zones", "xa3 xb1 ya1 yb3", NESTED, 4, "",
      "0 of 4 pods of pod set \"job\" fit now in slices of 4 by " ZONE ", whose best value has "
      "room for 2." },
    { "unconstrained", "xa1 y-1", KUEUE("unconstrained-topology", "true"), 2, "n0:1 n1:1", NULL },
};

START_TEST(one_set)
{
    add_nodes(cases[_i].nodes);
    snapshot_annotated_set(&snapshot, "job", cases[_i].count, cases[_i].annotations,
                           ASKS("cpu: 1"));
    ck_assert_msg(snapshot_place(&snapshot) == !cases[_i].refusal, "%s", cases[_i].why);
    ck_assert_str_eq(snapshot_assignments(&snapshot), cases[_i].places);
    if (cases[_i].refusal)
        ck_assert_str_eq(snapshot_refusal(&snapshot), cases[_i].refusal);
}
END_TEST

#define TOPOLOGY(name, levels)                                                                     \
    "{kind: Topology, metadata: {name: " name "}, spec: {levels: [" levels "]}}, "
#define LEVEL(key) "{nodeLabel: " key "}, "
#define ZONES_AND_RACKS TOPOLOGY("t", LEVEL(ZONE) LEVEL("rack") LEVEL(HOST))

static const struct {
    const char *why, *topologies, *nodes, *annotations;
    const char *places; /* of 4 pods, or NULL if they are refused */
} with_topologies[] = {
    { "without one, a rack is its name", "", "xa2 ya2", IN_RACK, "n0:2 n1:2" },
    { "racks of one name in two zones", ZONES_AND_RACKS, "xa2 ya2", IN_RACK, NULL },
    { "one of them is enough", ZONES_AND_RACKS, "xa3 ya2 ya2", IN_RACK, "n1:2 n2:2" },
    { "nor does a slice span them", ZONES_AND_RACKS, "xa2 ya2", SLICES(4), NULL },
    { "a preferred rack", ZONES_AND_RACKS, "xa2 ya2 zb3 zb2", NEAR, "n2:2 n3:2" },
    { "lower levels split nothing", ZONES_AND_RACKS, "xa2 xb2", KUEUE("required-topology", ZONE),
      "n0:2 n1:2" },
    { "a node needs every level", ZONES_AND_RACKS, "xa2 x-2", KUEUE("required-topology", ZONE),
      NULL },
    { "also if none is named", ZONES_AND_RACKS, "xa2 x-2", KUEUE("unconstrained-topology", "true"),
      NULL },
    { "of any one Topology", TOPOLOGY("a", LEVEL("block") LEVEL("rack")) ZONES_AND_RACKS, "xa2 xa2",
      IN_RACK, "n0:2 n1:2" },
    { "that lists the level", TOPOLOGY("a", LEVEL(ZONE) LEVEL("block")), "xa2 ya2", IN_RACK,
      "n0:2 n1:2" },
};

START_TEST(a_topology_object_defines_the_domains)
{
    const char *places = with_topologies[_i].places;

    snapshot_put(&snapshot, with_topologies[_i].topologies);
    add_nodes(with_topologies[_i].nodes);
    snapshot_annotated_set(&snapshot, "job", 4, with_topologies[_i].annotations, ASKS("cpu: 1"));
    ck_assert_msg(snapshot_place(&snapshot) == (places != NULL), "%s", with_topologies[_i].why);
    if (places)
        ck_assert_str_eq(snapshot_assignments(&snapshot), places);
}
END_TEST

START_TEST(a_leader_goes_where_it_costs_no_worker)
{
    add_nodes("xa4 xa3 xa2 xb9");
    snapshot_annotated_set(&snapshot, "leader", 1, IN_RACK TEAM, ASKS("cpu: 3"));
    snapshot_annotated_set(&snapshot, "workers", 3, IN_RACK TEAM, ASKS("cpu: 2"));
    snapshot_pod(&snapshot, "n3", "", ASKS("cpu: 1"));
    ck_assert(snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), "n1:1 | n0:2 n2:1");
}
END_TEST

START_TEST(kueue_uses_no_cordoned_node)
{
    snapshot_node(&snapshot, "n0", "rack: a", "cpu: 4", "unschedulable: true");
    snapshot_annotated_set(&snapshot, "job", 1, NEAR,
                           ASKS("cpu: 1") ", tolerations: [{operator: Exists}]");
    ck_assert(!snapshot_place(&snapshot));
    ck_assert_ptr_nonnull(strstr(snapshot_refusal(&snapshot), "fit now: cordon"));
}
END_TEST

START_TEST(slices_take_the_lowest_ranks_of_every_rack)
{
    add_nodes("xa2 xa2 xb2 xb2");
    snapshot_annotated_set(&snapshot, "job", 4, SLICES(2), ASKS("cpu: 1"));
    snapshot.job.ranks = (const int32_t[]){ 0, 1, 1, 0 };
    ck_assert(snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), "n0:2 n3:2");
}
END_TEST

/* Too large for backtracking: every rack is needed, and each set fits only some. */
START_TEST(many_sets_find_their_racks)
{
    static const char *const names[] = { "a", "b", "c", "d", "e", "f", "g", "h" };

    for (int rack = 0; rack < 8; rack++) {
        for (int i = 0; i < 20 + rack; i++) {
            char *name = pr_format("n%d-%d", i, rack), *labels = pr_format("rack: r%d", rack);

            snapshot_node(&snapshot, name, labels, "cpu: 4", "");
            free(name);
            free(labels);
        }
        snapshot_annotated_set(&snapshot, names[rack], INT64_C(4) * (20 + rack * 3 % 8), IN_RACK,
                               ASKS("cpu: 1"));
    }
    ck_assert(snapshot_place(&snapshot));
}
END_TEST

static const struct {
    const char *nodes, *annotations;
    const char *places; /* NULL if only a new search can tell */
} resumed[] = {
    { "xa2 xa2 xb2 xa2 xa9", IN_RACK, "n1:2 n3:2" },
    { "xa2 xa2 xb3", IN_RACK, NULL },
    { "xa2 xb2 xc1 xc1 xd1", SLICES(2), "n1:2 n2:1 n3:1" },
};

START_TEST(a_background_result_is_mended_within_the_rules)
{
    struct pr_buffer saved = { 0 };
    bool whole = false;

    add_nodes(resumed[_i].nodes);
    snapshot_annotated_set(&snapshot, "job", 4, resumed[_i].annotations, ASKS("cpu: 1"));
    snapshot.job.ranks = (const int32_t[]){ 0, 0, 1, 1, 1 };
    ck_assert(snapshot_place(&snapshot));
    pr_placement_save(snapshot.cluster, &snapshot.placement, true, &saved);
    snapshot_pod(&snapshot, "n0", "", ASKS("cpu: 2"));
    ck_assert(pr_placement_resume(snapshot.cluster, &snapshot.job, pr_buffer_text(&saved),
                                  &snapshot.placement, &whole) == (resumed[_i].places != NULL));
    if (resumed[_i].places)
        ck_assert_str_eq(snapshot_assignments(&snapshot), resumed[_i].places);
    pr_buffer_free(&saved);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, end);
    ADD_TABLE_TEST(tests, one_set, cases);
    ADD_TABLE_TEST(tests, a_topology_object_defines_the_domains, with_topologies);
    tcase_add_test(tests, a_leader_goes_where_it_costs_no_worker);
    tcase_add_test(tests, kueue_uses_no_cordoned_node);
    tcase_add_test(tests, slices_take_the_lowest_ranks_of_every_rack);
    tcase_add_test(tests, many_sets_find_their_racks);
    ADD_TABLE_TEST(tests, a_background_result_is_mended_within_the_rules, resumed);
}
