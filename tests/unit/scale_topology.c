/* Topology annotations hold for nodes that are bought. */
#include "cloud.h"
#include "runner.h"

#define GROUP(name, more) "{ name='" name "'; cpu=4; memory='16Gi'; " more " }"
#define IN(rack, more) GROUP(rack, more " labels=['rack=" rack "'];")
#define KUEUE(key, value) "'kueue.x-k8s.io/podset-" key "':'" value "'"
#define IN_RACK KUEUE("required-topology", "rack")
#define SLICES(level, size) KUEUE("slice-required-topology", level) "," KUEUE("slice-size", #size)

static const struct {
    const char *groups, *annotations, *class_name;
    int count;
    const char *sizes;
    const char *verdict, *message;
} purchases[] = {
    { IN("a", "max=2; size=1;") "," IN("b", "max=9;"), IN_RACK, ATOMIC, 12, "a=1 b=3", PROVISIONED,
      "12 pods" },
    { IN("a", "max=9;") "," IN("b", "max=9; size=2;"), IN_RACK, ATOMIC, 12, "a=0 b=3", PROVISIONED,
      "12 pods" },
    { IN("a", "max=2; size=1;") "," IN("b", "max=2;"), IN_RACK, ATOMIC, 12, "a=1 b=0", REFUSED,
      "within one value of rack" },
    { GROUP("a", "max=9;"), IN_RACK, ATOMIC, 4, "a=0", REFUSED, "has no label rack" },
    { IN("a", "max=2; size=2;") "," IN("b", "max=9;"), KUEUE("preferred-topology", "rack"), ATOMIC,
      12, "a=2 b=1", PROVISIONED, "12 pods" },
    { IN("a", "max=3;") "," IN("b", "max=3;"), SLICES("rack", 8), ATOMIC, 16, "a=2 b=2",
      PROVISIONED, "16 pods" },
    { IN("a", "max=9;"), SLICES("kubernetes.io/hostname", 3), ATOMIC, 12, "a=4", PROVISIONED,
      "12 pods" },
    { IN("a", "max=2;") "," IN("b", "max=1;"), IN_RACK, BEST_EFFORT, 12, "a=2 b=0", PROVISIONED,
      "8 " },
    { IN("a", "max=3;") "," IN("b", "max=1;"), SLICES("rack", 8), BEST_EFFORT, 16, "a=2 b=0",
      PROVISIONED, "8 " },
};

START_TEST(the_fewest_nodes_that_keep_the_rules)
{
    cloud_start(purchases[_i].groups);
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("pods", 1), "'template':{'metadata':{'annotations':{%s}}}",
                 purchases[_i].annotations));
    ask("job", purchases[_i].class_name, "pods", purchases[_i].count);
    rig_advance(5 * PR_MINUTE);
    EXPECT_SIZES(purchases[_i].sizes);
    EXPECT_VERDICT("job", purchases[_i].verdict);
    EXPECT_MESSAGE("job", purchases[_i].message);
    cloud_stop();
}
END_TEST

static struct start_up without_its_rack(void)
{
    return (struct start_up){ "'metadata':{'labels':{'rack':null}}", 2 * PR_MINUTE };
}

START_TEST(a_new_node_is_awaited_until_it_has_the_level)
{
    cloud_start(IN("a", "max=9;"));
    cloud_start_up = without_its_rack;
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("pods", 1), "'template':{'metadata':{'annotations':{" IN_RACK "}}}"));
    ask("job", ATOMIC, "pods", 8);
    rig_advance(2 * PR_MINUTE);
    EXPECT_MESSAGE("job", "0 of 2");
    rig_advance(2 * PR_MINUTE);
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_SIZES("a=2");
    cloud_stop();
}
END_TEST

static struct start_up in_its_own_rack(void)
{
    static const char *const racks[] = { "'metadata':{'labels':{'rack':'r0'}}",
                                         "'metadata':{'labels':{'rack':'r1'}}" };

    return (struct start_up){ racks[cloud_joined % 2], PR_NEVER };
}

/* The cheaper group, a, declares no rack. */
static const struct {
    const char *groups;
    struct start_up (*start_up)(void);
    const char *at_once, *sizes;
} levels[] = {
    { GROUP("a", "max=9; price=1.0; size=2;") "," IN("b", "max=9; price=2.0;"), NULL, PROVISIONED,
      "a=2 b=3" },
    { GROUP("a", "max=9; price=1.0; size=2;") "," IN("b", "max=9; price=2.0;"), in_its_own_rack,
      NULL, "a=3 b=0" },
    { GROUP("a", "max=9; price=1.0;") "," IN("b", "max=9; price=2.0;"), in_its_own_rack, NULL,
      "a=3 b=0" },
    { IN("b", "max=9;"), NULL, PROVISIONED, "b=3" },
};

START_TEST(a_new_node_needs_every_level_of_the_topology)
{
    cloud_start(levels[_i / 2].groups);
    cloud_start_up = levels[_i / 2].start_up;
    for (int i = 0; cloud_start_up && i < cloud_joined; i++)
        rig_put(PR_KIND_NODE, with(json_deep_copy(rig_get(PR_KIND_NODE, i ? "a-001" : "a-000")),
                                   "'metadata':{'labels':{'rack':'r%d'}}", i));
    rig_put(
        PR_KIND_TOPOLOGY,
        with(json_object(), "'metadata':{'name':'t'},'spec':{'levels':[{'nodeLabel':'rack'}]}"));
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("pods", 1), "'template':{'metadata':{'annotations':{%s}}}",
                 _i % 2 ? KUEUE("preferred-topology", "rack")
                        : KUEUE("unconstrained-topology", "true")));
    ask("job", BEST_EFFORT_ATOMIC, "pods", 12);
    rig_advance(10 * PR_SECOND);
    if (levels[_i / 2].at_once)
        EXPECT_VERDICT("job", levels[_i / 2].at_once);
    else
        EXPECT_MESSAGE("job", "the new nodes' label rack");
    rig_advance(5 * PR_MINUTE);
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_SIZES(levels[_i / 2].sizes);
    cloud_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, the_fewest_nodes_that_keep_the_rules, purchases);
    tcase_add_loop_test(tests, a_new_node_needs_every_level_of_the_topology, 0,
                        2 * PR_COUNT(levels));
    tcase_add_test(tests, a_new_node_is_awaited_until_it_has_the_level);
}
