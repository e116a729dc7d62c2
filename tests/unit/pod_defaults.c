/* The labels that a job's controller will add, and what a namespace adds to its pods. */
#include "model/job_labels.h"

#include "base/buffer.h"
#include "base/json.h"
#include "model/label_set.h"
#include "model/pod_info.h"
#include "model_support.h"

#define JOB_NAME "batch.kubernetes.io/job-name"
#define JOBSET_NAME "jobset.sigs.k8s.io/jobset-name"
#define JOB_KEY "jobset.sigs.k8s.io/job-key"
#define RULE(kind, term) "'affinity':{'" kind "':{" REQUIRED ":[{" term "}]}}"
#define REPELS(term) RULE("podAntiAffinity", term)
#define LABELLED(key, value) "'labelSelector':{'matchLabels':{'" key "':'" value "'}}"
#define WHERE(expressions) "'labelSelector':{'matchExpressions':[" expressions "]}"
#define MADE_UP "?"

static const struct {
    const char *template_name, *labels, *spec, *key, *want;
} cases[] = {
    { "t", "'" JOB_NAME "':'a'", "", "job-name", "a" },
    { "t", "", "", "job-name", NULL },
    { "t", "'" JOB_NAME "':'a'", REPELS(LABELLED("job-name", "b")), "job-name", "a" },
    { "t", "", REPELS(LABELLED("job-name", "a")), JOB_NAME, "a" },
    { "t", "", REPELS(LABELLED("app", "a")), "app", NULL },
    { "t", "", RULE("podAffinity", LABELLED(JOBSET_NAME, "a")), JOBSET_NAME, "a" },
    { "t", "", "'topologySpreadConstraints':[{" LABELLED("ray.io/cluster", "a") "}]",
      "ray.io/cluster", "a" },
    { "t", "", REPELS("'matchLabelKeys':['controller-uid']"), "controller-uid", MADE_UP },
    { "t", "", REPELS(WHERE("{'key':'job-name','operator':'Exists'}")), "job-name", MADE_UP },
    { "t", "",
      REPELS(WHERE("{'key':'job-name','operator':'Exists'},{'key':'job-name','operator':'NotIn','"
                   "values':['a']}")),
      "job-name", "a" },
    /* Kueue's name for the template shows the kind and the name of the job. */
    { "ppt-jobset-train-1f2e3-check-1-w", "", REPELS(LABELLED(JOBSET_NAME, "train")), JOBSET_NAME,
      "train" },
    { "ppt-jobset-train-1f2e3-check-1-w", "", REPELS(LABELLED(JOBSET_NAME, "serve")), JOBSET_NAME,
      NULL },
    { "ppt-job-train-1f2e3-check-1-main", "", REPELS(LABELLED(JOBSET_NAME, "train")), JOBSET_NAME,
      NULL },
    { "t", "'" JOB_NAME "':'a'", REPELS(LABELLED("ray.io/cluster", "a")), "ray.io/cluster", NULL },
    { "ppt-statefulset-db-1f2e3-check-1-main", "", REPELS(LABELLED("job-name", "a")), "job-name",
      NULL },
    { "ppt-sparkapplication-x-1f2e3-check-1-main", "", REPELS(LABELLED("job-name", "a")),
      "job-name", NULL },
    { "ppt-appwrapper-aw-1f2e3-check-1-aw-0", "", REPELS(LABELLED(JOBSET_NAME, "inner")),
      JOBSET_NAME, "inner" },
    /* Another JobSet's exclusive placement selects by this one. */
    { "ppt-jobset-train-1f2e3-check-1-w", "", "", JOB_KEY, MADE_UP },
    { "ppt-trainjob-train-1f2e3-check-1-w", "", REPELS(LABELLED(JOB_KEY, "a")), JOB_KEY, "a" },
    { "ppt-appwrapper-aw-1f2e3-check-1-aw-0", "", "", JOB_KEY, NULL },
    /* A prebuilt Workload's name shows neither. */
    { "ppt-job-42-check-1-w", "", REPELS(LABELLED(JOBSET_NAME, "train")), JOBSET_NAME, "train" },
    { "ppt-job-12345-check-1-w", "", REPELS(LABELLED(JOBSET_NAME, "train")), JOBSET_NAME, "train" },
    { "ppt-run-a-12345-check-1-w", "", REPELS(LABELLED(JOBSET_NAME, "train")), JOBSET_NAME,
      "train" },
    { "ppt-nightly-check-1-w", "", REPELS(LABELLED(JOBSET_NAME, "train")), JOBSET_NAME, "train" },
    { "ppt-nightly-check-1-w", "'" JOB_NAME "':'a'", REPELS("'matchLabelKeys':['controller-uid']"),
      "controller-uid", MADE_UP },
};

START_TEST(a_controllers_label_is_predicted)
{
    json_t *pod =
        parse("{'metadata':{'labels':{%s}},'spec':{%s}}", cases[_i].labels, cases[_i].spec);

    pr_predict_job_labels(pod, cases[_i].template_name, "job");
    const char *got = pr_json_label(pod, cases[_i].key);

    ck_assert_pstr_eq(got && strstr(got, "unknown") ? MADE_UP : got, cases[_i].want);
    json_decref(pod);
}
END_TEST

static const struct {
    const char *key, *value, *fault;
    size_t selectors, tolerations;
} annotations[] = {
    { "node-selector", "", NULL, 1, 2 },
    { "node-selector", "pool = a, zone=b", NULL, 2, 2 },
    { "node-selector", "pool=b", "conflicts with Namespace \"team\"", 0, 0 },
    { "node-selector", "pool", "is not key=value", 0, 0 },
    { "defaultTolerations", "[{\"key\":\"k\",\"operator\":\"Exists\"}]", NULL, 1, 3 },
    { "defaultTolerations", "k", "not a JSON list", 0, 0 },
};

START_TEST(a_namespace_adds_its_defaults)
{
    struct pr_cluster *cluster = pr_cluster_create(NULL);
    char *key = pr_format("scheduler.alpha.kubernetes.io/%s", annotations[_i].key);
    json_t *namespace = json_pack("{s:{s:s, s:{s:s}}}", "metadata", "name", "team", "annotations",
                                  key, annotations[_i].value);
    json_t *pod = parse("{'spec':{'containers':[{}],'nodeSelector':{'pool':'a'}}}");
    struct pr_pod_info *pod_info = NULL;
    struct pr_error err = { "" };

    ck_assert_int_eq(pr_cluster_put(cluster, PR_KIND_NAMESPACE, namespace, NULL), 0);
    ck_assert_int_eq(pr_pod_info_of_spec(cluster, "team", pod, &pod_info, &err),
                     annotations[_i].fault ? PR_POD_INFO_INVALID : PR_POD_INFO_OK);
    if (pod_info) {
        ck_assert_uint_eq(pod_info->node_selector.count, annotations[_i].selectors);
        ck_assert_uint_eq(pod_info->toleration_count, annotations[_i].tolerations);
    } else {
        expect_within(err.text, annotations[_i].fault);
    }
    pr_pod_info_destroy(pod_info);
    json_decref(pod);
    json_decref(namespace);
    free(key);
    destroy_leaving_nothing(cluster);
}
END_TEST

#define ZONE ",'topologyKey':'zone'"
#define IS(op, key, value) WHERE("{'key':'" key "','operator':'" op "','values':['" value "']}")

#define EXISTS(key) "{'key':'" key "','operator':'Exists'}"
#define EITHER WHERE("{'key':'app','operator':'In','values':['a','b']}")
#define NEXT_TERM ZONE "},{"
#define OWN(key) ",'matchLabelKeys':['" key "']"

static const struct {
    const char *labels, *rules, *want;
} gated_pods[] = {
    { "", REPELS(LABELLED("app", "a") ZONE), "{'app':'a'}" },
    { "", REPELS(IS("In", "app", "a") ZONE), "{'app':'a'}" },
    { "", REPELS(IS("NotIn", "app", "a") ZONE), "{}" },
    { "", REPELS(IS("NotIn", "app", "a") ZONE ",'mismatchLabelKeys':['app']"), "{'app':'a'}" },
    { "", "'topologySpreadConstraints':[{'maxSkew':1," LABELLED("app", "a") ZONE "}]",
      "{'app':'a'}" },
    { "", RULE("podAffinity", LABELLED("app", "db") ZONE), "{}" },
    { "", RULE("podAffinity", IS("In", "app", "db") ZONE), "{}" },
    { "", RULE("podAffinity", IS("In", "app", "a") ZONE ",'matchLabelKeys':['app']"),
      "{'app':'a'}" },
    { "'tier':'b'", REPELS(LABELLED("app", "a") ZONE), "{'tier':'b'}" },
    { "", REPELS(EITHER ZONE), "{'app':'a'}" },
    { "", REPELS(WHERE(EXISTS("app")) ZONE), "{'app':'unknown'}" },
    { "", "'topologySpreadConstraints':[{'maxSkew':1," WHERE(EXISTS("app")) ZONE "}]",
      "{'app':'unknown'}" },
    { "", REPELS(WHERE(EXISTS("app") ",{'key':'app','operator':'NotIn','values':['a']}") ZONE),
      "{}" },
    { "", RULE("podAffinity", LABELLED(JOB_NAME, "other") ZONE), "{}" },
    { "",
      REPELS(WHERE(EXISTS(JOB_KEY) ",{'key':'" JOB_KEY "','operator':'NotIn','values':['a']}")
                 ZONE),
      "{'" JOB_KEY "':'a'}" },
    /* The surer value wins, whatever the order. */
    { "", REPELS(LABELLED("app", "db") NEXT_TERM IS("In", "app", "a") ZONE OWN("app")),
      "{'app':'a'}" },
    { "", REPELS(EITHER NEXT_TERM LABELLED("app", "b") ZONE), "{'app':'b'}" },
    { "", REPELS(WHERE(EXISTS("app")) NEXT_TERM EITHER ZONE), "{'app':'a'}" },
    { "", REPELS(LABELLED("app", "a") ZONE ",'namespaces':['other']"), "{}" },
    { "", REPELS(LABELLED("app", "a") ZONE ",'namespaces':['other','default']"), "{'app':'a'}" },
    { "", REPELS(LABELLED("app", "a") ZONE ",'namespaceSelector':{}"), "{'app':'a'}" },
};

static struct pr_pod_info *gated_pod(struct pr_cluster *cluster, const char *labels,
                                     const char *rules)
{
    struct pr_pod_info *pod_info = NULL;

    put(cluster, PR_KIND_POD_TEMPLATE,
        "{'metadata':{'name':'t'},'template':{'metadata':{'labels':{%s}},'spec':{%s,%s}}}", labels,
        "'containers':[{}],'schedulingGates':[{'name':'kueue.x-k8s.io/admission'}]", rules);
    ck_assert_int_eq(pr_pod_info_as_admitted(cluster, "default", "t", &(struct pr_admission){ 0 },
                                             &pod_info, NULL),
                     PR_POD_INFO_OK);
    return pod_info;
}

START_TEST(a_gated_pods_labels_are_inferred_from_its_rules)
{
    struct pr_cluster *cluster = pr_cluster_create(NULL);
    struct pr_pod_info *pod_info = gated_pod(cluster, gated_pods[_i].labels, gated_pods[_i].rules);

    expect_json(gated_pods[_i].rules, pr_labels_to_json(pod_info->footprint->labels),
                gated_pods[_i].want);
    pr_pod_info_destroy(pod_info);
    destroy_leaving_nothing(cluster);
}
END_TEST

static const struct {
    const char *term;
    bool selects_itself, selects_real_pod;
} attractions[] = {
    { LABELLED("app", "a"), false, true },
    { EITHER, false, true },
    { WHERE(EXISTS("app")), false, true },
    { LABELLED("app", "db"), false, false },
    { IS("NotIn", "app", "db"), true, true },
    { IS("In", "app", "a") OWN("app"), true, true },
    { IS("In", "group", "g") OWN("group"), true, false },
};

START_TEST(a_guessed_label_repels_but_does_not_attract)
{
    struct pr_cluster *cluster = pr_cluster_create(NULL);
    char *rules = pr_format("'affinity':{'podAffinity':{" REQUIRED ":[{%s" ZONE "}]},"
                            "'podAntiAffinity':{" REQUIRED ":[{" LABELLED("app", "a") ZONE "}]}}",
                            attractions[_i].term);
    struct pr_pod_info *pod_info = gated_pod(cluster, "", rules);
    json_t *pod = parse("{'metadata':{'labels':{'app':'a'}},'spec':{}}");
    const struct pr_footprint *own = pod_info->footprint, *real = pr_footprint_of_pod(pod, NULL);

    ck_assert(pr_pod_term_matches(own->traits->anti_affinity, own, NULL));
    ck_assert(pr_pod_term_matches(pod_info->affinity, own, NULL) == attractions[_i].selects_itself);
    ck_assert(pr_pod_term_matches(pod_info->affinity, real, NULL) ==
              attractions[_i].selects_real_pod);
    pr_footprint_unref(real);
    json_decref(pod);
    pr_pod_info_destroy(pod_info);
    free(rules);
    destroy_leaving_nothing(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_controllers_label_is_predicted, cases);
    ADD_TABLE_TEST(tests, a_namespace_adds_its_defaults, annotations);
    ADD_TABLE_TEST(tests, a_gated_pods_labels_are_inferred_from_its_rules, gated_pods);
    ADD_TABLE_TEST(tests, a_guessed_label_repels_but_does_not_attract, attractions);
}
