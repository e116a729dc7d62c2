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

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, the_fewest_nodes_that_keep_the_rules, purchases);
    tcase_add_test(tests, a_new_node_is_awaited_until_it_has_the_level);
}
