/* Reading node groups: Cluster API's objects, an exec program's answers, and the settings. */
#include "objects.h"

#include "config/config.h"
#include "providers/cluster-api/objects.h"
#include "providers/exec/format.h"

#define LIMIT(which, value)                                                                        \
    "'cluster.x-k8s.io/cluster-api-autoscaler-node-group-" which "-size':'" value "'"
#define CAPACITY(key, value) "'capacity.cluster-autoscaler.kubernetes.io/" key "':'" value "'"
#define ANNOTATED(annotations) "'metadata':{'annotations':{" annotations "}}"

static char api_group[] = "cluster.x-k8s.io", served_cluster[] = "n/c";

static const json_t *no_infrastructure(void *context PR_UNUSED, const char *space PR_UNUSED,
                                       const json_t *ref PR_UNUSED)
{
    return NULL;
}

static void note_complaint(void *context, const char *message)
{
    pr_buffer_puts(context, message);
}

static json_t *a_group(const char *name)
{
    return parse(
        "{'metadata':{'name':'%s','namespace':'n','annotations':{" LIMIT(
            "max",
            "5") "}},"
                 "'spec':{'clusterName':'c','replicas':1,'selector':{'matchLabels':{'of':'%s'}}}}",
        name, name);
}

/* Takes the objects over; each may be NULL. A good deployment is always there, and comes first. */
static struct pr_group *read_groups(json_t *deployment, json_t *sets, json_t *machine,
                                    struct pr_buffer *complaints, size_t *count)
{
    struct pr_capi_view view = { .api_group = api_group,
                                 .cluster = served_cluster,
                                 .objects = { json_object(), sets ? sets : json_object(),
                                              json_object(), json_object(), json_object() },
                                 .context = complaints,
                                 .infrastructure = no_infrastructure,
                                 .complain = note_complaint };
    struct pr_group *groups;

    pr_json_set(view.objects[PR_CAPI_DEPLOYMENT], "n/good", a_group("good"));
    if (deployment)
        pr_json_set(view.objects[PR_CAPI_DEPLOYMENT], "n/other", deployment);
    if (machine)
        pr_json_set(view.objects[PR_CAPI_MACHINE], "n/m", pr_capi_trim_machine(&view, machine));
    groups = pr_capi_groups(&view, count);
    for (size_t i = 0; i < PR_CAPI_KINDS; i++)
        json_decref(view.objects[i]);
    json_decref(machine);
    return groups;
}

static const struct {
    const char *patch;
    size_t groups; /* that are not paused */
    const char *complaint;
} deployments[] = {
    { "", 2, "" },
    { ANNOTATED(LIMIT("max", "many")), 1, "\"many\" is not a whole number" },
    { ANNOTATED(LIMIT("min", "-1")), 1, "0 or more" },
    { ANNOTATED(LIMIT("min", "6")), 1, "below its minimum" },
    { ANNOTATED(LIMIT("max", "0")), 1, "" },
    { ANNOTATED("'cluster.x-k8s.io/paused':''"), 1, "" },
    { "'spec':{'clusterName':'another'}", 1, "" },
    { "'metadata':{'namespace':'another'}", 1, "" },
    { "'status':{'conditions':[{'type':'Paused','status':'True'}]}", 1, "" },
    { "'status':{'conditions':[{'type':'Paused','status':'False'}]}", 2, "" },
    { "'status':{'v1beta2':{'conditions':[{'type':'Paused','status':'True'}]}}", 1, "" },
    { ANNOTATED(CAPACITY("cpu", "lots")), 2, "cannot grow from zero" },
    { ANNOTATED("'provreq.x-k8s.io/price':'nan'"), 2, "has no price" },
};

START_TEST(a_bad_group_hides_no_other)
{
    struct pr_buffer complaints = { 0 };
    size_t count;
    struct pr_group *groups = read_groups(with(a_group("other"), "%s", deployments[_i].patch), NULL,
                                          NULL, &complaints, &count);

    bool paused = groups[count - 1].paused;

    ck_assert_uint_eq(count - paused, deployments[_i].groups);
    ck_assert(paused == (deployments[_i].groups == 1 && strstr(deployments[_i].patch, "aused")));
    ck_assert_str_eq(groups[0].id, "MachineDeployment/n/good");
    ck_assert_msg(*deployments[_i].complaint
                      ? strstr(pr_buffer_text(&complaints), deployments[_i].complaint) != NULL
                      : !complaints.length,
                  "got: %s", pr_buffer_text(&complaints));
    pr_groups_free(groups, count);
    pr_buffer_free(&complaints);
}
END_TEST

static const struct {
    const char *patch;
    enum pr_machine_state state;
} machines[] = {
    { "", PR_MACHINE_PENDING },
    { "'status':{'nodeRef':{'name':'x'}}", PR_MACHINE_RUNNING },
    { "'status':{'failureMessage':'no'}", PR_MACHINE_FAILED },
    { "'status':{'deprecated':{'v1beta1':{'failureMessage':'no'}}}", PR_MACHINE_FAILED },
    { "'metadata':{'deletionTimestamp':'2026-01-01T00:00:00Z'}", PR_MACHINE_DELETING },
    /* The group has none too many, so a mark removes nothing. */
    { ANNOTATED("'cluster.x-k8s.io/delete-machine':''"), PR_MACHINE_PENDING },
};

#define OWNER(kind, name) "'metadata':{'ownerReferences':[{'kind':'" kind "','name':'" name "'}]}"

static struct pr_group *read_with_machine(const char *patch, size_t *count)
{
    json_t *set = with(a_group("good"), OWNER("MachineDeployment", "good"));
    json_t *machine = parse("{'metadata':{'name':'m','namespace':'n','labels':{'of':'good'}}}");

    return read_groups(NULL, json_pack("{so}", "n/good", set),
                       with(with(machine, OWNER("MachineSet", "good")), "%s", patch), NULL, count);
}

static const char *const outsiders[] = {
    OWNER("KubeadmControlPlane", "good"),
    OWNER("MachineSet", "another"),
    "'metadata':{'ownerReferences':[]}",
    "'metadata':{'labels':{'of':'another'}}",
};

START_TEST(a_member_is_both_owned_and_selected)
{
    size_t count;
    struct pr_group *groups = read_with_machine(outsiders[_i], &count);

    ck_assert_uint_eq(groups[0].machine_count, 0);
    pr_groups_free(groups, count);
}
END_TEST

START_TEST(a_pool_shrinks_only_if_its_owner_opts_in)
{
    struct pr_capi_view view = { .api_group = api_group,
                                 .cluster = served_cluster,
                                 .infrastructure = no_infrastructure };
    json_t *pool =
        with(a_group("p"), ANNOTATED("'provreq.x-k8s.io/allow-shrink':'%s'"), _i ? "true" : "no");
    size_t count;

    view.objects[PR_CAPI_POOL] = json_pack("{so}", "n/p", pool);
    struct pr_group *groups = pr_capi_groups(&view, &count);
    ck_assert_int_eq(groups[0].min, _i ? 0 : groups[0].size);
    pr_groups_free(groups, count);
    json_decref(view.objects[PR_CAPI_POOL]);
}
END_TEST

/* The served cluster has one node, "x", with provider ID cloud://here/x. */
#define MACHINE(space, cluster, more)                                                              \
    "'" space "/m-" cluster "':{'metadata':{'namespace':'" space                                   \
    "'},'spec':{'clusterName':'" cluster "'" more "}"
#define PENDING "}"
#define JOINED(where) ",'providerID':'cloud://" where "/x'},'status':{'nodeRef':{'name':'x'}}"

static const struct {
    const char *machines, *name;
    enum pr_capi_evidence evidence;
    const char *key;
} workloads[] = {
    { "", NULL, PR_CLUSTER_NONE, NULL },
    { MACHINE("n", "a", PENDING), NULL, PR_CLUSTER_SOLE, "n/a" },
    { MACHINE("n", "a", JOINED("far")), NULL, PR_CLUSTER_ELSEWHERE, "n/a" },
    { MACHINE("n", "a", JOINED("far")), "a", PR_CLUSTER_SHOWN, "n/a" },
    { MACHINE("n", "a", JOINED("far")) "," MACHINE("n", "b", JOINED("here")), NULL,
      PR_CLUSTER_SHOWN, "n/b" },
    { MACHINE("n", "a", JOINED("far")) "," MACHINE("n", "b", PENDING), NULL, PR_CLUSTER_UNKNOWN,
      NULL },
    { MACHINE("n", "a", PENDING) "," MACHINE("o", "a", PENDING), "a", PR_CLUSTER_UNKNOWN, NULL },
    { MACHINE("n", "a", PENDING) "," MACHINE("o", "a", JOINED("here")), "a", PR_CLUSTER_SHOWN,
      "o/a" },
};

START_TEST(only_a_provider_id_or_the_operator_tells_the_cluster)
{
    struct pr_capi_view view = { .api_group = api_group };
    struct pr_cluster *nodes = pr_cluster_create(NULL);
    json_t *node = parse("{'metadata':{'name':'x'},'spec':{'providerID':'cloud://here/x'}}");
    struct pr_error why;
    char *key;

    ck_assert_int_eq(pr_cluster_put(nodes, PR_KIND_NODE, node, &why), 0);
    view.objects[PR_CAPI_MACHINE] = parse("{%s}", workloads[_i].machines);
    ck_assert_int_eq(pr_capi_find_cluster(&view, workloads[_i].name, nodes, &key, &why),
                     workloads[_i].evidence);
    ck_assert_pstr_eq(key, workloads[_i].key);
    if (workloads[_i].evidence == PR_CLUSTER_UNKNOWN)
        ck_assert_ptr_nonnull(strstr(why.text, "set cluster_name"));
    free(key);
    json_decref(view.objects[PR_CAPI_MACHINE]);
    json_decref(node);
    pr_cluster_destroy(nodes);
}
END_TEST

START_TEST(machine_states)
{
    size_t count;
    struct pr_group *groups = read_with_machine(machines[_i].patch, &count);

    ck_assert_uint_eq(groups[0].machine_count, 1);
    ck_assert_int_eq(groups[0].machines[0].state, machines[_i].state);
    pr_groups_free(groups, count);
}
END_TEST

static json_t *an_owned_set(int revision, int replicas)
{
    return with(a_group("set"),
                "'status':{'replicas':%d},'spec':{'replicas':0},'metadata':{"
                "'ownerReferences':[{'kind':'MachineDeployment','name':'good'}],"
                "'annotations':{'machinedeployment.clusters.x-k8s.io/revision':'%d'}}",
                replicas, revision);
}

START_TEST(an_old_set_with_machines_is_a_rollout)
{
    json_t *sets = json_pack("{so so}", "n/old", an_owned_set(9, _i), "n/new", an_owned_set(10, 1));
    size_t count;
    struct pr_group *groups = read_groups(NULL, sets, NULL, NULL, &count);

    ck_assert_uint_eq(count, 1);
    ck_assert_int_eq(groups[0].can_shrink, !_i);
    pr_groups_free(groups, count);
}
END_TEST

START_TEST(annotations_override_the_infrastructure_template)
{
    json_t *infrastructure = parse(
        "{'capacity':{'cpu':'2','memory':'8Gi','pods':'9'},'nodeInfo':{'architecture':'arm64'}}");
    json_t *group =
        parse("{" ANNOTATED(CAPACITY("cpu", "4") "," CAPACITY("memory", "0") "," CAPACITY(
            "labels",
            "a=b,bad") "," CAPACITY("taints",
                                    "k=new:NoSchedule,bad")) ",'spec':{'template':{'metadata':{'"
                                                             "labels':{'stays':'x','a.node.cluster."
                                                             "x-k8s.io/b':'c'}},"
                                                             "'spec':{'taints':[{'key':'k','value':"
                                                             "'old','effect':'NoSchedule'}]}}}}");
    json_t *want = parse("[{'cpu':'4','memory':'8Gi','pods':'110'},[{'key':'k','value':'new','"
                         "effect':'NoSchedule'}],"
                         "{'a':'b','a.node.cluster.x-k8s.io/b':'c','kubernetes.io/"
                         "arch':'arm64','kubernetes.io/os':'linux'}]");
    struct pr_error err;
    json_t *node = pr_capi_template(group, infrastructure, "s390x", &err);

    ck_assert(json_equal(pr_json_at(node, "status.allocatable"), json_array_get(want, 0)));
    ck_assert(json_equal(pr_json_at(node, "spec.taints"), json_array_get(want, 1)));
    ck_assert(json_equal(pr_json_at(node, "metadata.labels"), json_array_get(want, 2)));
    json_decref(node);
    json_decref(want);
    json_decref(group);
    json_decref(infrastructure);
}
END_TEST

#define DOMAIN(name) "'spec':{'template':{'spec':{'failureDomain':'" name "'}}}"
#define ZONE "topology.kubernetes.io/zone"

static const struct {
    const char *patch, *label, *value;
} declared_labels[] = {
    { DOMAIN("north-b"), ZONE, "north-b" },
    { DOMAIN("2"), ZONE, NULL },
    { DOMAIN("b") "," ANNOTATED(CAPACITY("labels", ZONE "=c")), ZONE, "c" },
    { "'spec':{'failureDomains':['a']}", ZONE, "a" },
    { "'spec':{'failureDomains':['a','b']}", ZONE, NULL },
    { "'spec':{}", "kubernetes.io/arch", "arm64" },
};

START_TEST(a_template_has_its_zone_architecture_and_attach_limits)
{
    json_t *group = parse("{" ANNOTATED(CAPACITY("csi-driver", "a=25,b=x,c=-1,d")) "}");
    json_t *infrastructure = parse("{'capacity':{'cpu':'2','memory':'8Gi'}}");
    json_t *limits = parse("{'a':25}");
    struct pr_error err;
    json_t *node = pr_capi_template(with(group, "%s", declared_labels[_i].patch), infrastructure,
                                    "arm64", &err);

    ck_assert_pstr_eq(pr_json_label(node, declared_labels[_i].label), declared_labels[_i].value);
    ck_assert(json_equal(pr_json_at(node, "attachLimits"), limits));
    json_decref(node);
    json_decref(limits);
    json_decref(infrastructure);
    json_decref(group);
}
END_TEST

static const struct {
    const char *text, *error;
} listings[] = {
    { "'version':7", "\"version\" must be a string" },
    { "'id':'a#b'", "must not contain #" },
    { "'template':{'resources':{'cpu':1,'memory':1},'devices':{'d':129}}", "from 0 to 128" },
    { "'template':{'resources':{'cpu':1,'memory':1},'devices':{'d':'8'}}", "from 0 to 128" },
    { "'template':{'resources':{'cpu':1,'memory':1},'devices':['d']}", "must be an object" },
    { "'size':-1", "\"size\" must be a whole number" },
    { "'template':{'resources':{'cpu':'4'}}", "template: \"resources\" must have cpu and memory" },
    { "'machines':[{'id':'m','state':'up'}]", "machines[0]: \"state\" must be" },
    { "'machines':[{'id':'m','state':'running'},{'id':'m','state':'running'}]", "listed twice" },
}, settings[] = {
    { "provider='exec'; command='a b';", "must be a list of strings" },
    { "provider='exec'; command=[];", "names no program" },
    { "provider='cluster-api'; command=['a'];", "command" },
    { "provider='simulated'; groups=({name='a'; max=1; cpu=1;});", "needs cpu and memory" },
    { "provider='simulated'; groups=({name='a'; max=1; cpu=1; memory=1; taints=['k'];});", "a taint needs" },
    { "provider='simulated'; groups=({name='a'; max=1; cpu=1; memory=1;},{name='a';});", "already" },
};

START_TEST(a_bad_listing_names_its_field)
{
    json_t *listed = with(parse("{'id':'g','version':'1','size':0,'max':1,'machines':[]}"), "%s",
                          listings[_i].text);
    struct pr_group group;
    struct pr_error err;

    ck_assert_int_eq(pr_exec_read_group(listed, &group, &err), -1);
    ck_assert_msg(strstr(err.text, listings[_i].error), "got: %s", err.text);
    json_decref(listed);
}
END_TEST

START_TEST(a_bad_setting_names_its_place)
{
    char *text = pr_format("\nnode_groups = { %s };", settings[_i].text);
    struct pr_error err;

    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    ck_assert_ptr_null(pr_config_parse("x.conf", text, &err));
    ck_assert_msg(pr_starts_with(err.text, "x.conf:2") && strstr(err.text, settings[_i].error),
                  "got: %s", err.text);
    free(text);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_bad_group_hides_no_other, deployments);
    ADD_TABLE_TEST(tests, machine_states, machines);
    ADD_TABLE_TEST(tests, a_member_is_both_owned_and_selected, outsiders);
    tcase_add_loop_test(tests, a_pool_shrinks_only_if_its_owner_opts_in, 0, 2);
    ADD_TABLE_TEST(tests, only_a_provider_id_or_the_operator_tells_the_cluster, workloads);
    tcase_add_loop_test(tests, an_old_set_with_machines_is_a_rollout, 0, 2);
    tcase_add_test(tests, annotations_override_the_infrastructure_template);
    ADD_TABLE_TEST(tests, a_template_has_its_zone_architecture_and_attach_limits, declared_labels);
    ADD_TABLE_TEST(tests, a_bad_listing_names_its_field, listings);
    ADD_TABLE_TEST(tests, a_bad_setting_names_its_place, settings);
}
