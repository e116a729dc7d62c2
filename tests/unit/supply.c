/* The supply under the real engine, with a provider that the test plays by hand. */
#include "cloud.h"

#include "providers/exec/format.h"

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
    groups->paused = json_is_true(pr_json_at(group, "paused"));
    pr_supply_set_groups(pr_engine_supply(rig.engine), groups, group ? 1 : 0);
}

static void resize(void *context PR_UNUSED, const struct pr_resize *wanted)
{
    ck_assert_ptr_null(call);
    call = pr_exec_resize_json(wanted);
    ticket = wanted->ticket;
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
    rig_advance(3 * PR_HOUR);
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
    { "'paused':true", "g is paused" },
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

START_TEST(a_paused_group_is_named_and_bought_from_afterwards)
{
    start();
    change("'paused':true");
    order(1);
    EXPECT_MESSAGE("job", "node group g is paused");
    ck_assert_ptr_null(strstr(message_of(rig_request("job")), "could ever"));
    ck_assert_int_eq(calls, 0);
    change("'paused':false");
    ck_assert_int_eq(size(), 1);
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

#define TAINT(key) "'spec':{'taints':[{'key':'" key "','effect':'NoSchedule'}]}"
#define LABEL(key, value) "'metadata':{'labels':{'" key "':'" value "'}}"
#define SELECTS(key, value) "'nodeSelector':{'" key "':'" value "'}"
#define PLAIN "'spec':{}"

/* Members m1, m2 and so on, oldest first, each with a patch and no room left. */
static void add_members(const char *const *patches, size_t most)
{
    json_t *machines = pr_json_at(group, "machines");

    for (size_t i = 0; i < most && patches[i]; i++) {
        char name[] = { 'm', (char)('1' + i), 0 };

        rig_put(PR_KIND_NODE, with(with(a_node(name, 4), GPUS(8)), "%s", patches[i]));
        rig_put(PR_KIND_POD, a_pod(name, name, 4));
        pr_json_append(machines, with(json_object(),
                                      "'id':'%s','node':'%s','state':'running',"
                                      "'created':'2020-01-0%zuT00:00:00Z'",
                                      name, name, i + 1));
    }
    pr_json_set(group, "size", json_integer((json_int_t)json_array_size(machines)));
    change("'version':'1'");
}

static const struct {
    const char *members[3];
    const char *pod;
    const char *refusal; /* NULL if a node is bought */
} likenesses[] = {
    { { PLAIN, TAINT("repair") }, "", NULL },
    { { TAINT("repair"), PLAIN }, "", NULL },
    { { TAINT("team"), TAINT("team") }, "", "g has the untolerated taint team" },
    { { PLAIN, LABEL("debug", "1") }, SELECTS("debug", "1"), "g has no label debug" },
    { { LABEL("a", "1"), LABEL("a", "1"), PLAIN }, SELECTS("a", "1"), NULL },
    { { LABEL("rack", "1"), LABEL("rack", "2") }, SELECTS("rack", "2"), "has no label rack" },
    { { LABEL("disk/node", "m1") }, SELECTS("disk/node", "m1"), "has the wrong label disk/node" },
    { { NULL }, SELECTS("a", "1"), "g, as declared, has no label a for the node selector" },
    { { NULL },
      "'containers':[{'name':'c','resources':{'requests':{'ephemeral-storage':1}}}]",
      "g, as declared, has no ephemeral-storage" },
    { { NULL },
      "'volumes':[{'name':'v','persistentVolumeClaim':{'claimName':'data'}}]",
      "cannot mount claim data" },
};

START_TEST(a_new_node_is_like_its_group)
{
    start();
    add_members(likenesses[_i].members, PR_COUNT(likenesses[_i].members));
    int64_t before = size();

    rig_patch(PR_KIND_POD_TEMPLATE, "whole", "'template':{'spec':{%s}}", likenesses[_i].pod);
    order(1);
    ck_assert_int_eq(size(), before + !likenesses[_i].refusal);
    if (likenesses[_i].refusal)
        EXPECT_MESSAGE("job", likenesses[_i].refusal);
    stop();
}
END_TEST

#define ZONE "topology.kubernetes.io/zone"
#define DECLARES_ZONE "'template':{'labels':{'" ZONE "':'b'}}"
#define ONE_ZONE                                                                                   \
    "'affinity':{'podAffinity':{'requiredDuringSchedulingIgnoredDuringExecution':["                \
    "{'topologyKey':'" ZONE "','labelSelector':{}}]}}"

static const struct {
    const char *members[2], *declared, *pod;
    bool waits;
} zones[] = {
    { { LABEL(ZONE, "b"), LABEL(ZONE, "a") }, "", "", false },
    { { LABEL(ZONE, "b"), LABEL(ZONE, "a") }, "", SELECTS(ZONE, "b"), true },
    { { LABEL(ZONE, "b"), LABEL(ZONE, "a") }, "", ONE_ZONE, true },
    { { LABEL(ZONE, "b"), LABEL(ZONE, "a") }, DECLARES_ZONE, SELECTS(ZONE, "b"), true },
    { { LABEL(ZONE, "b") }, "", SELECTS(ZONE, "b"), true },
    { { LABEL(ZONE, "b") }, DECLARES_ZONE, SELECTS(ZONE, "b"), false },
};

START_TEST(no_early_grant_rests_on_a_guessed_zone)
{
    bool lucky = _i % 2, waits = zones[_i / 2].waits;

    start();
    with(group, "%s", zones[_i / 2].declared);
    add_members(zones[_i / 2].members, 2);
    rig_patch(PR_KIND_POD_TEMPLATE, "whole", "'template':{'spec':{%s}}", zones[_i / 2].pod);
    ask("job", BEST_EFFORT_ATOMIC, "whole", 1);
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", waits ? "Provisioned=False WaitingForNodes" : PROVISIONED);
    if (waits) {
        EXPECT_MESSAGE("job", "label " ZONE ", which is known only");
        rig_put(PR_KIND_NODE,
                with(a_node("new", 4), GPUS(8) "," LABEL(ZONE, "%s"), lucky ? "b" : "c"));
        pr_json_append(pr_json_at(group, "machines"), parse(RUNNING("new")));
        change("");
        rig_advance(PR_MINUTE);
        ck_assert_int_eq(pr_starts_with(verdict_of(rig_request("job")).text, "Provisioned=True"),
                         lucky);
    }
    stop();
}
END_TEST

START_TEST(the_only_members_taint_is_not_remembered)
{
    start();
    add_members((const char *[]){ _i ? TAINT("retired") : PLAIN }, 1);
    rig_patch(PR_KIND_NODE, "m1", TAINT("retired"));
    rig_advance(PR_SECOND);
    if (_i) {
        rig_remove(PR_KIND_NODE, "m1");
        change("'size':0,'machines':[]");
    }
    order(1);
    ck_assert_int_eq(size(), _i ? 1 : 2);
    stop();
}
END_TEST

START_TEST(a_new_node_runs_the_static_pods)
{
    start();
    add_members((const char *[]){ PLAIN }, 1);
    rig_put(PR_KIND_POD, with(a_pod("proxy", "m1", 1),
                              "'metadata':{'annotations':{'kubernetes.io/config.mirror':'x'}}"));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("one", 1));
    ask("job", ATOMIC, "one", 4);
    rig_advance(PR_SECOND);
    ck_assert_int_eq(size(), 3);
    stop();
}
END_TEST

START_TEST(a_new_node_has_its_own_storage_and_attach_limit)
{
    start();
    add_members((const char *[]){ LABEL("disk/node", "m1") }, 1);
    rig_put(PR_KIND_CSI_DRIVER,
            parse("{'metadata':{'name':'disk'},'spec':{'storageCapacity':true}}"));
    rig_put(PR_KIND_STORAGE_CLASS, parse("{'metadata':{'name':'local'},'provisioner':'disk',"
                                         "'volumeBindingMode':'WaitForFirstConsumer'}"));
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("one", 1), "'template':{'spec':{'volumes':[{'name':'v','ephemeral':{"
                                       "'volumeClaimTemplate':{'spec':{'storageClassName':'local',"
                                       "'resources':{'requests':{'storage':'5Gi'}}}}}}]}}"));
    rig_put(PR_KIND_CSI_NODE, parse("{'metadata':{'name':'m1'},'spec':{'drivers':["
                                    "{'name':'disk','allocatable':{'count':2}}]}}"));
    ask("job", ATOMIC, "one", 4);
    rig_advance(PR_SECOND);
    EXPECT_MESSAGE("job", "g has no storage for claim v");
    /* The member's disk is full, but it has shown what it can give. */
    rig_put(PR_KIND_VOLUME,
            parse("{'metadata':{'name':'used'},'status':{'phase':'Bound'},'spec':{"
                  "'storageClassName':'local','capacity':{'storage':'5Gi'},'nodeAffinity':{"
                  "'required':{'nodeSelectorTerms':[{'matchExpressions':["
                  "{'key':'disk/node','operator':'In','values':['m1']}]}]}}}}"));
    rig_put(PR_KIND_STORAGE_CAPACITY,
            parse("{'metadata':{'name':'m1','namespace':'default'},'storageClassName':'local',"
                  "'capacity':'0','nodeTopology':{'matchLabels':{'disk/node':'m1'}}}"));
    rig_advance(PR_MINUTE);
    ck_assert_int_eq(size(), 3);
    stop();
}
END_TEST

START_TEST(only_a_pod_that_no_group_suits_can_never_fit)
{
    start();
    change("'max':0");
    rig_put(PR_KIND_POD_TEMPLATE, a_template("huge", 5));
    ask("huge", ATOMIC, "huge", 1);
    order(1);
    EXPECT_MESSAGE("huge", "could ever");
    EXPECT_MESSAGE("huge", "has too little cpu");
    EXPECT_MESSAGE("job", "fit now: the cluster has no nodes");
    EXPECT_MESSAGE("job", "is at its maximum size");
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
    tcase_add_test(tests, a_paused_group_is_named_and_bought_from_afterwards);
    tcase_add_test(tests, the_maximum_is_checked_again_when_sending);
    ADD_TABLE_TEST(tests, a_new_node_is_like_its_group, likenesses);
    tcase_add_loop_test(tests, no_early_grant_rests_on_a_guessed_zone, 0, 2 * PR_COUNT(zones));
    tcase_add_loop_test(tests, the_only_members_taint_is_not_remembered, 0, 2);
    tcase_add_test(tests, a_new_node_runs_the_static_pods);
    tcase_add_test(tests, a_new_node_has_its_own_storage_and_attach_limit);
    tcase_add_test(tests, only_a_pod_that_no_group_suits_can_never_fit);
    tcase_add_test(tests, another_shards_order_is_left_alone);
}
