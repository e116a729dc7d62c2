#include "model_support.h"

#define CPU(amount) ASKS("'cpu':'" amount "'")
#define SIDECAR(amount) "{'name':'s','restartPolicy':'Always'," CPU(amount) "}"
#define MAIN(amount) "'containers':[{'name':'c'," CPU(amount) "}]"
#define RESIZED(key, name)                                                                         \
    "'" key "':[{'name':'" name "'," CPU("2") ",'allocatedResources':{'cpu':'3'}}]"
#define POD_RESIZED CPU("2") ",'allocatedResources':{'cpu':'3','memory':'1'}"
#define SHUNS(term) "'affinity':{'podAntiAffinity':{" REQUIRED ":[{'topologyKey':'z'," term "}]}}"

static const struct pr_footprint *footprint_of(const char *spec, const char *status,
                                               struct pr_error *err)
{
    json_t *pod = parse(
        "{'metadata':{'name':'p','namespace':'ns','labels':{'app':'a'}},'spec':{%s},'status':{%s}}",
        spec, status);
    const struct pr_footprint *footprint = pr_footprint_of_pod(pod, err);

    json_decref(pod);
    return footprint;
}

static const struct {
    const char *why, *spec, *status, *want;
} sums[] = {
    { "nothing", "'containers':[{}]", "", "{}" },
    { "zero is left out", MAIN("0"), "", "{}" },
    { "numbers", "'containers':[{" ASKS("'cpu':0.1,'memory':1024") "}]", "",
      "{'cpu':'100m','memory':'1Ki'}" },
    { "rounded once", "'containers':[{" ASKS("'memory':'500m'") "},{" ASKS("'memory':'500m'") "}]",
      "", "{'memory':'1'}" },
    { "a limit stands in",
      "'containers':[{'resources':{'requests':{'cpu':'0'},'limits':{'cpu':'2','a.io/b':'3'}}}]", "",
      "{'a.io/b':'3'}" },
    { "init is a maximum", MAIN("1") ",'initContainers':[{" CPU("3") "},{" CPU("2") "}]", "",
      "{'cpu':'3'}" },
    { "a sidecar adds", MAIN("2") ",'initContainers':[" SIDECAR("1") "]", "", "{'cpu':'3'}" },
    { "init after a sidecar", MAIN("1") ",'initContainers':[" SIDECAR("1") ",{" CPU("4") "}]", "",
      "{'cpu':'5'}" },
    { "init before a sidecar", MAIN("1") ",'initContainers':[{" CPU("4") "}," SIDECAR("1") "]", "",
      "{'cpu':'4'}" },
    { "pod level, then overhead",
      MAIN("1") "," ASKS("'cpu':'4','a.io/b':'1'") ",'overhead':{'cpu':'250m'}", "",
      "{'cpu':'4250m'}" },
    { "pod-level limits", MAIN("1") "," CAPPED("'cpu':'4','memory':'1Gi'"), "",
      "{'cpu':'1','memory':'1Gi'}" },
    { "pod-level hugepages",
      "'containers':[{" ASKS("'hugepages-2Mi':'2Mi'") "}]," CAPPED("'hugepages-2Mi':'8Mi'"), "",
      "{'hugepages-2Mi':'8Mi'}" },
    { "shrinking", MAIN("1"), RESIZED("containerStatuses", "c"), "{'cpu':'3'}" },
    { "growing", MAIN("8"), RESIZED("containerStatuses", "c"), "{'cpu':'8'}" },
    { "infeasible", MAIN("8"),
      RESIZED("containerStatuses",
              "c") ",'conditions':[{'type':'PodResizePending','reason':'Infeasible'}]",
      "{'cpu':'3'}" },
    { "a sidecar's resize", "'initContainers':[" SIDECAR("1") "]",
      RESIZED("initContainerStatuses", "s"), "{'cpu':'3'}" },
    { "an init container's resize", "'initContainers':[{'name':'i'," CPU("1") "}]",
      RESIZED("initContainerStatuses", "i"), "{'cpu':'3'}" },
    { "a pod that shrinks", CPU("1"), POD_RESIZED, "{'cpu':'3'}" },
    { "a pod that grows", CPU("8"), POD_RESIZED, "{'cpu':'8'}" },
    { "a pod that cannot grow", CPU("8"),
      POD_RESIZED ",'conditions':[{'type':'PodResizePending','reason':'Infeasible'}]",
      "{'cpu':'3'}" },
    { "a pod's sums beside containers' requests", MAIN("1"), POD_RESIZED, "{'cpu':'1'}" },
    { "a status with no resources", MAIN("1"),
      "'containerStatuses':[{'name':'c','allocatedResources':{'cpu':'3'}}]", "{'cpu':'1'}" },
    { "no overflow", "'containers':[{" ASKS("'memory':'7Ei'") "},{" ASKS("'memory':'7Ei'") "}]", "",
      "{'memory':'9223372036854775807'}" },
};

START_TEST(requests_are_summed_as_the_scheduler_does)
{
    const struct pr_footprint *footprint = footprint_of(sums[_i].spec, sums[_i].status, NULL);
    json_t *stored = pr_footprint_to_json(footprint);

    expect_json(sums[_i].why, json_incref(json_object_get(stored, "requests")), sums[_i].want);
    ck_assert_int_eq(pr_footprint_request(footprint, "pods"), 1);
    json_decref(stored);
    pr_footprint_unref(footprint);
    ck_assert_uint_eq(pr_intern_count(), 0);
}
END_TEST

/* Booking records hold these forms, so a row may be added but never changed. */
#define STORED(rest) "{'namespace':'ns','labels':{'app':'a'},'requests':{}" rest "}"
static const struct {
    const char *why, *spec, *want;
} forms[] = {
    { "what does not matter",
      "'containers':[{'ports':[{'containerPort':80}]}],'initContainers':[{'ports':[{'hostPort':1}]}"
      "],'volumes':[{'emptyDir':{}}]",
      STORED("") },
    { "ports",
      "'containers':[{'ports':[{'hostPort':80,'hostIP':'0.0.0.0'},{'hostPort':53,'protocol':'UDP','"
      "hostIP':'::'}]}]",
      STORED(",'ports':[{'hostPort':53,'protocol':'UDP','hostIP':'::'},{'hostPort':80}]") },
    { "the host's network",
      "'hostNetwork':true,'initContainers':[{'restartPolicy':'Always','ports':[{'containerPort':80}"
      "]}]",
      STORED(",'ports':[{'hostPort':80}]") },
    { "no selector", SHUNS("'matchLabelKeys':['app']"),
      STORED(",'antiAffinity':[{'topologyKey':'z','namespaces':['ns']}]") },
    { "label keys",
      SHUNS("'labelSelector':{},'namespaceSelector':{},'matchLabelKeys':['app','none']"),
      STORED(",'antiAffinity':[{'topologyKey':'z','namespaceSelector':{},'labelSelector':{'"
             "matchLabels':{'app':'a'}}}]") },
    { "keys merged before a relabelling",
      SHUNS("'namespaces':['y','x'],'mismatchLabelKeys':['app'],'labelSelector':{'matchExpressions'"
            ":[{'key':'app','operator':'NotIn','values':['old']}]}"),
      STORED(",'antiAffinity':[{'topologyKey':'z','namespaces':['x','y'],'labelSelector':{'"
             "matchExpressions':[{'key':'app','operator':'NotIn','values':['old']}]}}]") },
    { "claims",
      "'volumes':[{'persistentVolumeClaim':{'claimName':'data'}},{'name':'v','ephemeral':{}}]",
      STORED(",'volumes':[{'persistentVolumeClaim':{'claimName':'data'}},{'persistentVolumeClaim':{"
             "'claimName':'p-v'}}]") },
    { "disks",
      "'volumes':[{'gcePersistentDisk':{'pdName':'d','readOnly':true}},{'rbd':{'image':'i','"
      "monitors':['m']}}]",
      STORED(",'volumes':[{'gcePersistentDisk':{'pdName':'d','readOnly':true}},{'rbd':{'pool':'rbd'"
             ",'image':'i','monitors':['m']}}]") },
};

START_TEST(stored_form_gives_the_same_footprint)
{
    const struct pr_footprint *footprint = footprint_of(forms[_i].spec, "", NULL);
    json_t *stored = parse("%s", forms[_i].want);
    const struct pr_footprint *again = pr_footprint_from_json(stored, NULL);

    expect_json(forms[_i].why, pr_footprint_to_json(footprint), forms[_i].want);
    ck_assert_ptr_eq(again, footprint);
    json_decref(stored);
    pr_footprint_unref(footprint);
    pr_footprint_unref(again);
    ck_assert_uint_eq(pr_intern_count(), 0);
}
END_TEST

static const struct {
    const char *spec, *want;
} faults[] = {
    { "'containers':{}", "spec.containers: must be a list, not a map" },
    { "'containers':[{},'x']", "spec.containers[1]: must be a map, not a string" },
    { MAIN("2 cores"), "spec.containers[0].resources.requests.cpu: \"2 cores\" is not a quantity" },
    { MAIN("-1"), "requests.cpu: must not be negative" },
    { "'overhead':{'cpu':[]}", "spec.overhead.cpu: must be a quantity, not a list" },
    { "'hostNetwork':'yes'", "spec.hostNetwork: must be a boolean, not a string" },
    { "'affinity':{'podAntiAffinity':3}",
      "spec.affinity.podAntiAffinity: must be a map, not an integer" },
    { "'containers':[{'ports':[{'hostPort':70000}]}]", "ports[0]: 70000 is not a port" },
    { "'containers':[{'ports':[{'hostPort':1,'protocol':'tcp'}]}]",
      "protocol: must be TCP, UDP or SCTP, not \"tcp\"" },
    { SHUNS("'labelSelector':{'matchExpressions':[{'key':'a','operator':'In'}]}"),
      "matchExpressions[0].values: must be given" },
    { SHUNS("'labelSelector':{'matchLabels':{'v':1}}"),
      "matchLabels.v: must be a string, not an integer" },
};

START_TEST(fault_names_its_field)
{
    struct pr_error err;

    ck_assert_ptr_null(footprint_of(faults[_i].spec, "", &err));
    expect_within(err.text, faults[_i].want);
    ck_assert_uint_eq(pr_intern_count(), 0);
}
END_TEST

START_TEST(labels_are_a_set_however_they_are_stored)
{
    static const char *const labels[] = { "'a':'x','b':'x','c':'7'", "'c':'7','b':'x','a':'x'",
                                          "'a':'x','b':'y'" };
    const struct pr_footprint *footprints[3];

    for (size_t i = 0; i < 3; i++) {
        json_t *stored = parse("{'labels':{%s}}", labels[i]);

        footprints[i] = pr_footprint_from_json(stored, NULL);
        json_decref(stored);
    }
    ck_assert_ptr_eq(footprints[0], footprints[1]);
    ck_assert_uint_ne(footprints[0]->id, footprints[2]->id);
    ck_assert_uint_eq(pr_footprint_labels_missing(footprints[0], footprints[2]), 1);
    ck_assert_uint_eq(pr_footprint_labels_missing(footprints[2], footprints[0]), 2);
    for (size_t i = 0; i < 3; i++)
        pr_footprint_unref(footprints[i]);
    ck_assert_uint_eq(pr_intern_count(), 0);
}
END_TEST

START_TEST(a_label_is_found_among_many)
{
    json_t *stored = parse("{'labels':{}}"), *map = json_object_get(stored, "labels"), *value;
    const char *key;

    for (int i = 0; i < PR_MANY_LABELS + _i; i++) {
        char *text = pr_format("%d", i);

        pr_json_set_text(map, text, i % 2 ? text : "common");
        free(text);
    }
    const struct pr_footprint *pod = pr_footprint_from_json(stored, NULL),
                              *same = pr_footprint_from_json(stored, NULL);
    struct pr_labels longer = { pod->namespace_name, "own", pod->labels };

    ck_assert_ptr_eq(pod, same);
    json_object_foreach (map, key, value) {
        ck_assert_pstr_eq(pr_labels_get(pod->labels, pr_interned(key)), json_string_value(value));
        ck_assert_pstr_eq(pr_labels_get(&longer, pr_interned(key)), json_string_value(value));
    }
    ck_assert_ptr_null(pr_labels_get(&longer, pr_interned("common")));
    ck_assert_ptr_null(pr_labels_get(&longer, NULL));
    pr_footprint_unref(pod);
    pr_footprint_unref(same);
    json_decref(stored);
    ck_assert_uint_eq(pr_intern_count(), 0);
}
END_TEST

START_TEST(a_containers_status_is_found_among_many)
{
    json_t *pod = parse("{'spec':{'containers':[]},'status':{'containerStatuses':[]}}");

    for (int i = 0; i < 40; i++) {
        pr_json_append(pr_json_at(pod, "spec.containers"),
                       parse("{'name':'c%d'," CPU("%d") "}", i, i));
        pr_json_append(pr_json_at(pod, "status.containerStatuses"),
                       parse("{'name':'c%d'," CPU("%d") "}", 40 - i, 41 - i));
    }
    const struct pr_footprint *footprint = pr_footprint_of_pod(pod, NULL);

    /* All but c0 have a status with one CPU more. */
    ck_assert_int_eq(pr_footprint_request(footprint, "cpu"), (39 * 40 / 2 + 39) * 1000);
    pr_footprint_unref(footprint);
    json_decref(pod);
}
END_TEST

#define PORT(fields) "'containers':[{'ports':[{'hostPort':80" fields "}]}]"
#define PORTS(a, b, c)                                                                             \
    "'containers':[{'ports':[{'hostPort':" a "},{'hostPort':" b "},{'hostPort':" c "}]}]"
#define AT(host) ",'hostIP':'10.0.0." host "'"
#define DISK(source, fields) "'volumes':[{'" source "':{" fields "}}]"
static const struct {
    const char *a, *b;
    bool clash;
} clashes[] = {
    { PORT(""), PORT(",'hostIP':'10.0.0.1'"), true },
    { PORT(",'hostIP':'::'"), PORT(",'hostIP':'10.0.0.1'"), false },
    { PORT(""), PORT(",'protocol':'UDP'"), false },
    { PORTS("90", "70", "80"), PORTS("85", "95", "70"), true },
    { PORTS("90", "70", "80"), PORTS("85", "95", "75"), false },
    { PORTS("80" AT("3"), "80" AT("1"), "70"), PORTS("80" AT("2"), "80" AT("3"), "90"), true },
    { PORTS("80" AT("3"), "80" AT("1"), "70"), PORTS("80" AT("2"), "80" AT("4"), "90"), false },
    { PORTS("80" AT("3"), "80" AT("1"), "70"), PORTS("80" AT("4"), "90", "80"), true },
    { DISK("awsElasticBlockStore", "'volumeID':'v','readOnly':true"),
      DISK("awsElasticBlockStore", "'volumeID':'v','readOnly':true"), true },
    { DISK("iscsi", "'iqn':'v','readOnly':true"), DISK("iscsi", "'iqn':'v','readOnly':true"),
      false },
    { DISK("iscsi", "'iqn':'v','readOnly':true"), DISK("iscsi", "'iqn':'v'"), true },
    { DISK("rbd", "'image':'i','monitors':['a','b']"), DISK("rbd", "'image':'i','monitors':['b']"),
      true },
    { DISK("rbd", "'image':'i','monitors':['a']"), DISK("rbd", "'image':'i','monitors':['b']"),
      false },
    { DISK("persistentVolumeClaim", "'claimName':'c'"),
      DISK("persistentVolumeClaim", "'claimName':'c'"), false },
};

START_TEST(ports_and_disks_clash)
{
    const struct pr_footprint *a = footprint_of(clashes[_i].a, "", NULL),
                              *b = footprint_of(clashes[_i].b, "", NULL);
    bool clash = a->traits->port_count ? pr_host_ports_clash(a->traits, b->traits)
                                       : pr_mounts_clash(a->traits->mounts, b->traits->mounts);

    ck_assert(clash == clashes[_i].clash);
    pr_footprint_unref(a);
    pr_footprint_unref(b);
}
END_TEST

#define EXPRESSION(text) "'labelSelector':{'matchExpressions':[{" text "}]}"
static const struct {
    const char *spec;
    bool matches;
} terms[] = {
    { SHUNS("'labelSelector':{}"), true },
    { SHUNS("'labelSelector':null"), false },
    { SHUNS("'labelSelector':{},'namespaces':['other']"), false },
    { SHUNS("'labelSelector':{},'namespaces':['other'],'namespaceSelector':{}"), true },
    { SHUNS("'labelSelector':{},'namespaceSelector':{'matchLabels':{'team':'x'}}"), false },
    { SHUNS("'labelSelector':{},'mismatchLabelKeys':['app']"), false },
    { SHUNS(EXPRESSION("'key':'none','operator':'NotIn','values':['a']")), true },
    { SHUNS(EXPRESSION("'key':'app','operator':'In','values':['b','a']")), true },
    { SHUNS(EXPRESSION("'key':'app','operator':'DoesNotExist'")), false },
};

START_TEST(term_matches_its_own_pod)
{
    const struct pr_footprint *pod = footprint_of(terms[_i].spec, "", NULL);

    ck_assert(pr_pod_term_matches(pod->traits->anti_affinity, pod, NULL) == terms[_i].matches);
    pr_footprint_unref(pod);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, requests_are_summed_as_the_scheduler_does, sums);
    ADD_TABLE_TEST(tests, stored_form_gives_the_same_footprint, forms);
    ADD_TABLE_TEST(tests, fault_names_its_field, faults);
    tcase_add_test(tests, labels_are_a_set_however_they_are_stored);
    tcase_add_loop_test(tests, a_label_is_found_among_many, 0, 4);
    tcase_add_test(tests, a_containers_status_is_found_among_many);
    ADD_TABLE_TEST(tests, ports_and_disks_clash, clashes);
    ADD_TABLE_TEST(tests, term_matches_its_own_pod, terms);
}
