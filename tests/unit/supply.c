/* The supply under the real engine, with a provider that the test plays by hand. */
#include "cloud.h"

#include "groups/exec_format.h"

#define GPUS(count) "'status':{'allocatable':{'nvidia.com/gpu':'" #count "'}}"
#define PENDING(id) "{'id':'" id "','state':'pending'}"
#define RUNNING(id) "{'id':'" id "','state':'running','node':'" id "'}"

static json_t *group;   /* as an exec program would list it; NULL once it is deleted */
static json_t *call;    /* the resize that awaits its answer */
static json_t *removed; /* by the latest */
static uint64_t ticket;
static int calls, refreshes;

static void report(void)
{
    struct pr_group *groups = pr_alloc(sizeof(*groups));
    struct pr_error err;

    ck_assert_msg(!group || pr_exec_read_group(group, groups, &err) == 0, "%s", err.text);
    pr_supply_set_groups(pr_engine_supply(rig.engine), groups, group ? 1 : 0);
}

static void resize(void *context PR_UNUSED, const struct pr_resize *wanted)
{
    char *text = pr_exec_resize_text(wanted);

    ck_assert_ptr_null(call);
    call = json_loads(text, 0, NULL);
    ticket = wanted->ticket;
    free(text);
}

static void refresh(void *context PR_UNUSED)
{
    refreshes++;
}

static pr_millis answer(void)
{
    if (!call)
        return PR_NEVER;
    with(group, "'version':'%d'", ++calls);
    pr_json_set(group, "size", json_incref(pr_json_at(call, "to")));
    pr_json_set(group, "note", json_incref(pr_json_at(call, "note")));
    json_decref(removed);
    removed = json_incref(pr_json_at(call, "remove"));
    json_decref(call);
    call = NULL;
    pr_supply_resized(pr_engine_supply(rig.engine), ticket, PR_RESIZE_DONE, NULL);
    report();
    return rig.now.steady;
}

static void connect_provider(void)
{
    pr_supply_connect(pr_engine_supply(rig.engine),
                      &(struct pr_provider_calls){ NULL, resize, refresh });
    report();
}

static void change(const char *patch)
{
    with(group, "%s", patch);
    report();
    rig_advance(PR_SECOND);
}

static void start(void)
{
    calls = refreshes = 0;
    group = parse("{'id':'g','version':'0','size':0,'max':9,'machines':[],'template':{"
                  "'resources':{'cpu':4,'memory':'16Gi','nvidia.com/gpu':8}}}");
    start_scale_up_rig();
    rig.run = answer;
    rig.started = connect_provider;
    connect_provider();
    rig_put(PR_KIND_POD_TEMPLATE, a_template("whole", 4));
}

static void stop(void)
{
    rig_stop();
    json_decref(group);
    json_decref(removed);
    removed = NULL;
}

static void order(int count)
{
    ask("job", ATOMIC, "whole", count);
    rig_advance(PR_SECOND);
}

static void boot(const char *name)
{
    rig_put(PR_KIND_NODE, with(a_node(name, 4), GPUS(8)));
}

static int64_t size(void)
{
    rig_advance(PR_SECOND);
    return pr_json_integer_or(group, "size", -1);
}

static const struct {
    const char *early, *late;
} starts[] = {
    { GPUS(0), GPUS(8) },
    { "'spec':{'taints':[{'key':'node.cluster.x-k8s.io/uninitialized','effect':'NoSchedule'}]}",
      "'spec':{'taints':[]}" },
    { "'status':{'conditions':[{'type':'Ready','status':'False'}]}",
      "'status':{'conditions':[{'type':'Ready','status':'True'}]}" },
};

START_TEST(a_node_counts_once_it_is_fully_there)
{
    start();
    order(1);
    rig_put(PR_KIND_NODE, with(with(a_node("m1", 4), GPUS(8)), "%s", starts[_i].early));
    change("'machines':[" RUNNING("m1") "]");
    ask("probe", CHECK_CAPACITY, "whole", 1);
    rig_advance(PR_MINUTE);
    EXPECT_MESSAGE("job", "0 of 1 nodes ready");
    rig_patch(PR_KIND_NODE, "m1", "%s", starts[_i].late);
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_PLACES("job", "m1:1");
    EXPECT_VERDICT("probe", REFUSED);
    stop();
}
END_TEST

START_TEST(a_node_ahead_of_its_machine_is_withheld_for_a_while)
{
    start();
    order(1);
    ask("probe", CHECK_CAPACITY, "whole", 1);
    refreshes = 0;
    rig_put(PR_KIND_NODE,
            with(a_node("m1", 4), GPUS(8) ",'spec':{'providerID':'cloud:///zone/i-1'}"));
    EXPECT_VERDICT("probe", REFUSED);
    ck_assert_int_eq(refreshes, 1);
    if (_i)
        change("'machines':[{'id':'1','state':'running','providerID':'cloud://i-1'}]");
    rig_advance(10 * PR_SECOND);
    EXPECT_PLACES(_i ? "job" : "probe", "m1:1");
    stop();
}
END_TEST

START_TEST(nodes_that_others_ordered_are_used_and_never_given_back)
{
    start();
    change(_i ? "'size':2,'machines':[" PENDING("m1") "," PENDING("m2") "]" : "'size':2");
    order(3);
    ck_assert_int_eq(size(), 3);
    boot("m1");
    boot("m2");
    change("'machines':[" RUNNING("m1") "," RUNNING("m2") "," PENDING("m3") "]");
    rig_restart(0);
    rig_advance(PR_SECOND);
    ck_assert_int_eq(rig_held("m1") + rig_held("m2"), 8);
    rig_remove(PR_KIND_REQUEST, "job");
    ck_assert_int_eq(size(), 2);
    ck_assert_uint_eq(json_array_size(removed), 1);
    ck_assert_str_eq(json_string_value(json_array_get(removed, 0)), "m3");
    stop();
}
END_TEST

START_TEST(giving_back_waits_for_a_rollout_and_stops_at_the_minimum)
{
    start();
    order(3);
    boot("m1");
    change("'canShrink':false,'min':1,'machines':[" RUNNING("m1") "]");
    rig_remove(PR_KIND_REQUEST, "job");
    ask("probe", CHECK_CAPACITY, "whole", 1);
    ck_assert_int_eq(size(), 3);
    EXPECT_VERDICT("probe", REFUSED);
    change("'canShrink':true");
    ck_assert_int_eq(size(), 1);
    ck_assert_str_eq(pr_json_text(group, "note"), "");
    stop();
}
END_TEST

static const struct {
    const char *patch, *message;
} failures[] = {
    { "'machines':[{'id':'m1','state':'failed'}]", "machine m1 of node group g failed" },
    { "'size':0", "shrunk by somebody else" },
    { "'provisionTime':'5s'", "did not deliver within 5s" },
    { "'note':''", "no longer lists the order" },
    { NULL, "node group g is gone" },
};

START_TEST(a_failure_is_named)
{
    start();
    rig_put(PR_KIND_REQUEST,
            with(a_request("job", "whole", 1),
                 "'spec':{'provisioningClassName':'" ATOMIC "','parameters':{'noRetry':'true'}}"));
    ck_assert_int_eq(size(), 1);
    if (failures[_i].patch) {
        change(failures[_i].patch);
    } else {
        json_decref(group);
        group = NULL;
        report();
    }
    rig_advance(20 * PR_SECOND);
    ck_assert(pr_starts_with(verdict_of(rig_request("job")).text, "Failed=True"));
    EXPECT_MESSAGE("job", failures[_i].message);
    stop();
}
END_TEST

static const char *const unreadable[] = {
    "not JSON",
    "{\"version\":2,\"newest\":0,\"seen\":\"\",\"owed\":0,\"orders\":[]}",
    "{\"version\":1,\"newest\":0,\"seen\":\"12\",\"owed\":0,\"orders\":[]}",
    "{\"version\":1,\"newest\":0,\"seen\":\"\",\"owed\":0,\"orders\":[{\"id\":\"a\"}]}",
};

START_TEST(an_unreadable_note_is_never_overwritten)
{
    start();
    pr_json_set_text(group, "note", unreadable[_i]);
    report();
    order(1);
    EXPECT_MESSAGE("job", "g has a note that cannot be read");
    ck_assert_int_eq(calls, 0);
    stop();
}
END_TEST

START_TEST(the_maximum_is_checked_again_when_sending)
{
    start();
    ask("job", ATOMIC, "whole", 3);
    rig_settle();
    change("'max':2");
    ck_assert_int_eq(calls, 0);
    EXPECT_VERDICT("job", REFUSED);
    stop();
}
END_TEST

START_TEST(another_shards_order_is_left_alone)
{
    start();
    order(2);
    json_decref(pr_store_remove(rig.store, PR_KIND_REQUEST, "default", "job"));
    rig.settings.class_prefix = "other-";
    rig_restart(0);
    rig_advance(PR_HOUR);
    ck_assert_int_eq(size(), 2);
    rig.settings.class_prefix = "";
    rig_restart(0);
    ck_assert_int_eq(size(), 0);
    stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_node_counts_once_it_is_fully_there, starts);
    tcase_add_loop_test(tests, a_node_ahead_of_its_machine_is_withheld_for_a_while, 0, 2);
    tcase_add_loop_test(tests, nodes_that_others_ordered_are_used_and_never_given_back, 0, 2);
    tcase_add_test(tests, giving_back_waits_for_a_rollout_and_stops_at_the_minimum);
    ADD_TABLE_TEST(tests, a_failure_is_named, failures);
    ADD_TABLE_TEST(tests, an_unreadable_note_is_never_overwritten, unreadable);
    tcase_add_test(tests, the_maximum_is_checked_again_when_sending);
    tcase_add_test(tests, another_shards_order_is_left_alone);
}
