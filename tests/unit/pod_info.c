#include "model/pod_info.h"

#include "model_support.h"

#define ONE(fields) "'containers':[{" fields "}]"
#define PER(type, fields) "{'type':'" type "'," fields "}"
#define SCRATCH(spec)                                                                              \
    ONE("") ",'volumes':[{'name':'v','ephemeral':{'volumeClaimTemplate':{'spec':{" spec "}}}}]"

static struct pr_cluster *cluster;

static void set_up(void)
{
    cluster = pr_cluster_create(NULL);
    put(cluster, PR_KIND_RUNTIME_CLASS,
        "{'metadata':{'name':'vm'},'overhead':{'podFixed':{'cpu':'250m'}},"
        "'scheduling':{'nodeSelector':{'vm':'yes'},'tolerations':[{'key':'vm','operator':'Exists'}]"
        "}}");
    put(cluster, PR_KIND_PRIORITY_CLASS, "{'metadata':{'name':'high'},'value':100}");
    put(cluster, PR_KIND_PRIORITY_CLASS,
        "{'metadata':{'name':'a'},'value':9,'globalDefault':true}");
    put(cluster, PR_KIND_PRIORITY_CLASS,
        "{'metadata':{'name':'b'},'value':5,'globalDefault':true}");
    put(cluster, PR_KIND_LIMIT_RANGE,
        "{'metadata':{'name':'r','namespace':'other'},'spec':{'limits':[" PER(
            "Container", "'default':{'cpu':'9'}") "]}}");
}

static void tear_down(void)
{
    destroy_leaving_nothing(cluster);
}

static enum pr_pod_info_result try_pod_info(const char *spec, struct pr_pod_info **pod_info,
                                            struct pr_error *err)
{
    put(cluster, PR_KIND_POD_TEMPLATE,
        "{'metadata':{'name':'t'},'template':{'metadata':{'labels':{'app':'a'}},'spec':{%s}}}",
        spec);
    return pr_pod_info_as_admitted(cluster, "default", "t", &(struct pr_admission){ 0 }, pod_info,
                                   err);
}

static struct pr_pod_info *pod_info_of(const char *spec)
{
    struct pr_pod_info *pod_info = NULL;
    struct pr_error err;

    ck_assert_msg(try_pod_info(spec, &pod_info, &err) == PR_POD_INFO_OK, "%s", err.text);
    return pod_info;
}

static const struct {
    const char *limits, *spec;
    enum pr_pod_info_result result;
    const char *want; /* the requests, or part of the message */
} admissions[] = {
    { "", ONE(""), PR_POD_INFO_OK, "{}" },
    { "", ONE("") ",'schedulingGates':[{'name':'g'}],'schedulerName':'other','resourceClaims':[]",
      PR_POD_INFO_OK, "{}" },
    { PER("Container", "'defaultRequest':{'cpu':'1'},'default':{'cpu':'2','memory':'1Gi'}"),
      ONE(""), PR_POD_INFO_OK, "{'cpu':'1','memory':'1Gi'}" },
    { PER("Container", "'defaultRequest':{'cpu':'1'}"), ONE(CAPPED("'cpu':'3'")), PR_POD_INFO_OK,
      "{'cpu':'3'}" },
    { PER("Container", "'max':{'cpu':'4'},'min':{'memory':'1Mi'}"),
      ONE(ASKS("'cpu':'1'")) ",'initContainers':[{}]", PR_POD_INFO_OK,
      "{'cpu':'4','memory':'1Mi'}" },
    { PER("Container", "'defaultRequest':{'cpu':'1'}"), ONE("") "," CAPPED("'cpu':'4'"),
      PR_POD_INFO_OK, "{'cpu':'4'}" },
    /* From Kubernetes 1.37 the pod-level request takes in the second container's default. */
    { PER("Container", "'defaultRequest':{'cpu':'1'}"),
      "'containers':[{" ASKS("'cpu':'1'") "},{}]," CAPPED("'cpu':'4'"), PR_POD_INFO_OK,
      "{'cpu':'2'}" },
    { "", ONE(ASKS("'cpu':'1'")) ",'runtimeClassName':'vm'", PR_POD_INFO_OK, "{'cpu':'1250m'}" },
    { "", ONE("") ",'runtimeClassName':'vm','overhead':{'cpu':'0.25'}", PR_POD_INFO_OK,
      "{'cpu':'250m'}" },
    { PER("Container", "'default':{'cpu':'1'}"), ONE(ASKS("'cpu':'2'")), PR_POD_INFO_INVALID,
      "requests.cpu: 2 is above the limit of 1" },
    { PER("Container", "'min':{'cpu':'1'}"), ONE(ASKS("'cpu':'500m'")), PR_POD_INFO_INVALID,
      "spec.containers[0]: LimitRange \"r\" wants a request of at least 1 of cpu" },
    { PER("Container", "'maxLimitRequestRatio':{'cpu':'2'}"),
      ONE("'resources':{'requests':{'cpu':'1'},'limits':{'cpu':'3'}}"), PR_POD_INFO_INVALID,
      "at most 2 times" },
    { PER("Pod", "'max':{'cpu':'3'}"),
      "'containers':[{" CAPPED("'cpu':'2'") "},{" CAPPED("'cpu':'2'") "}]", PR_POD_INFO_INVALID,
      "at most 3 of cpu" },
    { PER("PersistentVolumeClaim", "'max':{'storage':'1Gi'}"), SCRATCH(ASKS("'storage':'2Gi'")),
      PR_POD_INFO_INVALID, "spec.volumes[0]: LimitRange" },
    { "", "", PR_POD_INFO_INVALID, "PodTemplate \"t\": spec.containers: a pod needs at least one" },
    { "", ONE(ASKS("'gpu':'1'")), PR_POD_INFO_INVALID, "requests.gpu: is neither" },
    { "", ONE(ASKS("'cpu':'2'")) "," ASKS("'cpu':'1'"), PR_POD_INFO_INVALID, "is below the 2" },
    { "", ONE("") ",'runtimeClassName':'vm','overhead':{'cpu':'1'}", PR_POD_INFO_INVALID,
      "spec.overhead: is not that of" },
    { "", ONE("") ",'runtimeClassName':'vm','nodeSelector':{'vm':'no'}", PR_POD_INFO_INVALID,
      "spec.nodeSelector.vm: conflicts" },
    { "", ONE("") ",'priorityClassName':'high','priority':1", PR_POD_INFO_INVALID,
      "spec.priority: is 1" },
    { "", ONE("") ",'runtimeClassName':'x'", PR_POD_INFO_MISSING,
      "RuntimeClass \"x\" does not exist" },
    { "", ONE("") ",'priorityClassName':'x'", PR_POD_INFO_MISSING,
      "PriorityClass \"x\" does not exist" },
    { "", ONE("") ",'resourceClaims':[{'name':'gpu','resourceClaimName':'c'}]", PR_POD_INFO_OK,
      "{}" },
    { "", ONE("") ",'workloadRef':{'name':'gang'}", PR_POD_INFO_UNJUDGED, "workloadRef" },
    { "", ONE("") ",'tolerations':[{'key':'k','operator':'Gt','value':'1'}]", PR_POD_INFO_UNJUDGED,
      "Gt or Lt" },
};

START_TEST(pod_is_made_as_admission_makes_it)
{
    struct pr_pod_info *pod_info = NULL;
    struct pr_error err = { "" };

    put(cluster, PR_KIND_LIMIT_RANGE, "{'metadata':{'name':'r'},'spec':{'limits':[%s]}}",
        admissions[_i].limits);
    ck_assert_msg(try_pod_info(admissions[_i].spec, &pod_info, &err) == admissions[_i].result, "%s",
                  err.text);
    if (!pod_info) {
        expect_within(err.text, admissions[_i].want);
        return;
    }
    json_t *stored = pr_footprint_to_json(pod_info->footprint);
    expect_json("requests", json_incref(json_object_get(stored, "requests")), admissions[_i].want);
    json_decref(stored);
    pr_pod_info_destroy(pod_info);
}
END_TEST

static const struct {
    const char *kubelet;
    int64_t millicores;
} versions[] = { { "v1.36.3-eks-4f2a", 4000 }, { "v1.37.0", 1000 }, { "", 4000 } };

START_TEST(kubelets_tell_when_pod_level_requests_are_defaulted)
{
    put(cluster, PR_KIND_NODE,
        "{'metadata':{'name':'n'},'status':{'nodeInfo':{'kubeletVersion':'%s'}}}",
        versions[_i].kubelet);
    put(cluster, PR_KIND_LIMIT_RANGE,
        "{'metadata':{'name':'r'},'spec':{'limits':[" PER("Container",
                                                          "'defaultRequest':{'cpu':'1'}") "]}}");
    struct pr_pod_info *pod_info = pod_info_of(ONE("") "," CAPPED("'cpu':'4'"));
    const char *cpu = pr_intern("cpu");

    ck_assert_int_eq(pr_footprint_request(pod_info->footprint, cpu), versions[_i].millicores);
    pr_unintern(cpu);
    pr_pod_info_destroy(pod_info);
}
END_TEST

static const struct {
    const char *spec;
    int32_t want;
} priorities[] = {
    { ONE(""), 5 },
    { ONE("") ",'priorityClassName':'high'", 100 },
    { ONE("") ",'priorityClassName':'system-node-critical'", 2000001000 },
};

START_TEST(priority_comes_from_its_class)
{
    struct pr_pod_info *pod_info = pod_info_of(priorities[_i].spec);

    ck_assert_int_eq(pod_info->priority, priorities[_i].want);
    pr_pod_info_destroy(pod_info);
}
END_TEST

#define TERMS(terms)                                                                               \
    ONE("") ",'affinity':{'nodeAffinity':{" REQUIRED ":{'nodeSelectorTerms':[" terms "]}}}"
#define TEST(list, key, op, values)                                                                \
    "{'" list "':[{'key':'" key "','operator':'" op "','values':[" values "]}]}"
#define LABEL(key, op, values) TEST("matchExpressions", key, op, values)
#define TOLERATES(fields) ONE("") ",'tolerations':[{" fields "}]"
static const struct {
    const char *spec, *taint;
    bool admitted;
} nodes[] = {
    { TERMS(""), "", false },
    { TERMS("{}"), "", false },
    { TERMS("{}," LABEL("cores", "Gt", "'7'")), "", true },
    { TERMS(LABEL("cores", "Lt", "'8'")), "", false },
    { TERMS(LABEL("vm", "Lt", "'8'")), "", false },
    { TERMS(LABEL("cores", "Gt", "'x'")), "", false },
    { TERMS(LABEL("cores", "NotIn", "")), "", false },
    { TERMS(LABEL("cores", "NotIn", "'not a value'")), "", false },
    { TERMS(TEST("matchFields", "metadata.name", "In", "'n'")), "", true },
    { TERMS(TEST("matchFields", "metadata.name", "In", "'n','m'")), "", false },
    { ONE("") ",'nodeSelector':{'cores':'9'}", "", false },
    { ONE("") ",'runtimeClassName':'vm'", "{'key':'vm','effect':'NoSchedule'}", true },
    { ONE(""), "{'key':'node.kubernetes.io/not-ready','effect':'NoExecute'}", true },
    { ONE(""), "{'key':'node.kubernetes.io/not-ready','effect':'NoSchedule'}", false },
    { TOLERATES("'key':'node.kubernetes.io/not-ready','value':'x'"),
      "{'key':'node.kubernetes.io/not-ready','effect':'NoExecute'}", false },
    { TOLERATES("'operator':'Exists'"), "{'key':'k','value':'v','effect':'NoExecute'}", true },
    { TOLERATES("'key':'k'"), "{'key':'k','value':'v','effect':'NoExecute'}", false },
    { TOLERATES("'key':'k','value':'v','effect':'NoSchedule'"),
      "{'key':'k','value':'v','effect':'NoExecute'}", false },
};

START_TEST(selectors_and_tolerations_match_a_node)
{
    struct pr_pod_info *pod_info = pod_info_of(nodes[_i].spec);

    put(cluster, PR_KIND_NODE,
        "{'metadata':{'name':'n','labels':{'cores':'8','vm':'yes'}},'spec':{'taints':[%s]}}",
        nodes[_i].taint);
    const struct pr_node *node = &cluster->nodes[0];
    bool admitted = pr_selector_matches(&pod_info->node_selector, node->labels) &&
                    pr_node_selector_matches(pod_info->node_affinity, node->name, node->labels) &&
                    (!node->taint_count ||
                     pr_tolerates(pod_info->tolerations, pod_info->toleration_count, node->taints));
    ck_assert(admitted == nodes[_i].admitted);
    pr_pod_info_destroy(pod_info);
}
END_TEST

START_TEST(only_hard_spreads_are_kept_with_their_defaults)
{
    struct pr_pod_info *pod_info =
        pod_info_of(ONE("") ",'topologySpreadConstraints':[{'whenUnsatisfiable':'ScheduleAnyway'},"
                            "{'whenUnsatisfiable':'DoNotSchedule','topologyKey':'z','maxSkew':2,'"
                            "labelSelector':{},'matchLabelKeys':['app']}]");
    const struct pr_spread *spread = pod_info->spreads;

    ck_assert_uint_eq(pod_info->spread_count, 1);
    ck_assert(spread->max_skew == 2 && spread->min_domains == 1 && spread->honor_affinity &&
              !spread->honor_taints);
    ck_assert(pr_selector_matches(spread->selector, pod_info->footprint->labels));
    ck_assert(!pr_selector_matches(spread->selector, NULL));
    pr_pod_info_destroy(pod_info);
}
END_TEST

START_TEST(ephemeral_volume_takes_the_newest_default_class)
{
    for (int year = 2020; year < 2022; year++)
        put(cluster, PR_KIND_STORAGE_CLASS,
            "{'metadata':{'name':'c%d','creationTimestamp':'%d-01-01T00:00:00Z',"
            "'annotations':{'storageclass.kubernetes.io/is-default-class':'true'}}}",
            year, year);
    struct pr_pod_info *pod_info = pod_info_of(SCRATCH(ASKS("'storage':'1Ki'"))),
                       *classless = pod_info_of(SCRATCH("'storageClassName':''"));
    json_t *stored = pr_footprint_to_json(pod_info->footprint);
    const struct pr_footprint *again = pr_footprint_from_json(stored, NULL);
    struct pr_pod_info *stand_in = pr_pod_info_of_footprint(again);

    ck_assert_ptr_eq(again, pod_info->footprint);
    ck_assert_int_eq(pod_info->ephemeral_claims[0].request, 1024);
    ck_assert_str_eq(pod_info->ephemeral_claims[0].class_name, "c2021");
    ck_assert_str_eq(stand_in->ephemeral_claims[0].class_name, "c2021");
    ck_assert_ptr_null(classless->ephemeral_claims[0].class_name);
    expect_json("stored", stored,
                "{'namespace':'default','labels':{'app':'a'},'requests':{},'volumes':[{'ephemeral':"
                "{'storageClassName':'c2021'}}]}");
    pr_footprint_unref(again);
    pr_pod_info_destroy(stand_in);
    pr_pod_info_destroy(classless);
    pr_pod_info_destroy(pod_info);
}
END_TEST

START_TEST(bad_template_is_reported_and_kept_as_invalid)
{
    json_t *template =
        parse("{'metadata':{'name':'t'},'template':{'spec':{" ONE("") ",'nodeSelector':'gpu'}}}");
    struct pr_pod_info *pod_info = NULL;
    struct pr_error err;

    ck_assert_int_eq(pr_pod_info_as_admitted(cluster, "default", "t", &(struct pr_admission){ 0 },
                                             &pod_info, &err),
                     PR_POD_INFO_MISSING);
    for (int again = 0; again < 2; again++) {
        ck_assert_int_eq(pr_cluster_put(cluster, PR_KIND_POD_TEMPLATE, template, &err), -1);
        ck_assert_str_eq(err.text, "template.spec.nodeSelector: must be a map, not a string");
    }
    ck_assert_int_eq(pr_pod_info_as_admitted(cluster, "default", "t", &(struct pr_admission){ 0 },
                                             &pod_info, &err),
                     PR_POD_INFO_INVALID);
    json_decref(template);
}
END_TEST

START_TEST(admission_leaves_the_callers_json_alone)
{
    static const char text[] = "{'spec':{" ONE(CAPPED("'memory':'1'")) ",'runtimeClassName':'vm'}}";
    json_t *pod = parse("%s", text);
    struct pr_pod_info *pod_info = NULL;

    ck_assert_int_eq(pr_pod_info_of_spec(cluster, "other", pod, &pod_info, NULL), PR_POD_INFO_OK);
    ck_assert_int_eq(pr_footprint_request(pod_info->footprint, "cpu"), 9250);
    expect_json("the pod", pod, text);
    pr_pod_info_destroy(pod_info);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, pod_is_made_as_admission_makes_it, admissions);
    ADD_TABLE_TEST(tests, kubelets_tell_when_pod_level_requests_are_defaulted, versions);
    ADD_TABLE_TEST(tests, priority_comes_from_its_class, priorities);
    ADD_TABLE_TEST(tests, selectors_and_tolerations_match_a_node, nodes);
    tcase_add_test(tests, only_hard_spreads_are_kept_with_their_defaults);
    tcase_add_test(tests, ephemeral_volume_takes_the_newest_default_class);
    tcase_add_test(tests, bad_template_is_reported_and_kept_as_invalid);
    tcase_add_test(tests, admission_leaves_the_callers_json_alone);
}
