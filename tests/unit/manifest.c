#include <stdlib.h>
#include <string.h>

#include "../yaml_text.h"
#include "files/manifest.h"
#include "runner.h"

#define POD "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\n"
#define EXPORTED "apiVersion: v1\nkind: Pod\nmetadata: {name: p, uid: u, resourceVersion: '5'}\n"
#define WANTS(resources) POD "spec:\n  overhead: " resources
#define REQUEST                                                                                    \
    "apiVersion: autoscaling.x-k8s.io/v1\nkind: ProvisioningRequest\nmetadata: {name: r}\n"        \
    "spec:\n  provisioningClassName: c\n"
#define COUNT(count) REQUEST "  podSets: [{podTemplateRef: {name: t}, count: " count "}]\n"
#define NAMESPACE(name)                                                                            \
    "{\"apiVersion\":\"v1\",\"kind\":\"Namespace\",\"metadata\":{\"name\":\"" name "\"}}"

struct reading {
    struct pr_buffer names, warnings;
    json_t *last;
    struct pr_error err;
    int rc;
};

static int take(void *context, enum pr_kind kind PR_UNUSED, json_t *object,
                struct pr_error *err PR_UNUSED)
{
    struct reading *reading = context;

    pr_buffer_printf(&reading->names, "%s:%s ", pr_json_text(object, "kind"),
                     pr_json_text(object, "metadata.name"));
    json_decref(reading->last);
    reading->last = json_incref(object);
    return 0;
}

static void warn(void *context, const char *message)
{
    pr_buffer_puts(&((struct reading *)context)->warnings, message);
}

static struct reading read_all(const char *input)
{
    struct reading reading = { 0 };
    struct pr_manifest_sink sink = { .context = &reading, .object = take, .warn = warn };
    struct pr_manifests *manifests = pr_manifests_create(&sink, "team");
    struct pr_text *text = text_from_bytes("f", input, strlen(input));

    reading.rc = pr_manifests_read(manifests, text, &reading.err);
    pr_text_close(text);
    pr_manifests_destroy(manifests);
    return reading;
}

static void forget(struct reading *reading)
{
    pr_buffer_free(&reading->names);
    pr_buffer_free(&reading->warnings);
    json_decref(reading->last);
}

static const char *const two_namespaces[] = {
    NAMESPACE("a") NAMESPACE("b"),
    NAMESPACE("a") "\n---\n---\n" NAMESPACE("b") "\n---\n",
    "[" NAMESPACE("a") "," NAMESPACE("b") "]",
    "{\"apiVersion\":\"v1\",\"items\":[" NAMESPACE("a") ",null," NAMESPACE(
        "b") "],\"kind\":\"List\"}",
    "{\"items\":[" NAMESPACE("a") ", # JSON until here\n" NAMESPACE("b") "]}",
    "items:\n- items: [" NAMESPACE("a") "]\n- " NAMESPACE("b"),
    "apiVersion: v1\nkind: NamespaceList\nitems: [{metadata: {name: a}}, {metadata: {name: b}}]",
    "items: [{metadata: {name: a}}, " NAMESPACE("b") "]\nkind: NamespaceList\napiVersion: v1",
    "items:\n- &a " NAMESPACE("a") "\n- {<<: *a, metadata: {name: b}}",
    "items: &all [" NAMESPACE("a") "," NAMESPACE("b") "]",
    NAMESPACE(
        "a") "{\"apiVersion\":\"longhorn.io/v1beta2\",\"kind\":\"Node\"}"
             "{\"apiVersion\":\"apps/"
             "v1\",\"kind\":\"Deployment\"}{\"kind\":\"List\",\"apiVersion\":\"v1\"}" NAMESPACE(
                 "b"),
};

START_TEST(finds_each_object_once)
{
    struct reading reading = read_all(two_namespaces[_i]);

    ck_assert_msg(reading.rc == 0, "%s", reading.err.text);
    ck_assert_str_eq(pr_buffer_text(&reading.names), "Namespace:a Namespace:b ");
    ck_assert_str_eq(pr_buffer_text(&reading.warnings), "");
    forget(&reading);
}
END_TEST

static const char *const kinds_named_like_ours[] = {
    "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding}",
    "{apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingAdmissionPolicyBinding}",
    "{apiVersion: v1, kind: PersistentVolumeClaimList, items: null}",
    "{apiVersion: scheduling.k8s.io/v1alpha1, kind: Workload}",
};

START_TEST(skips_other_kinds_of_kubernetes)
{
    struct reading reading = read_all(kinds_named_like_ours[_i]);

    ck_assert_msg(reading.rc == 0, "%s", reading.err.text);
    ck_assert_str_eq(pr_buffer_text(&reading.names), "");
    forget(&reading);
}
END_TEST

static const struct {
    const char *input, *path, *want;
} values[] = {
    { WANTS("{cpu: 0.5}"), "spec.overhead.cpu", "0.5" },
    { WANTS("{cpu: 1e3}"), "spec.overhead.cpu", "1e3" },
    { WANTS("{memory: 9007199254740993.5}"), "spec.overhead.memory", "9007199254740993.5" },
    { WANTS("{memory: 0x10}"), "spec.overhead.memory", "16" },
    { WANTS("{memory: 1_024}"), "spec.overhead.memory", "1024" },
    { POD "spec: {}", "metadata.namespace", "team" },
    { POD "spec: {nodeName: }", "spec.nodeName", NULL },
    { EXPORTED "spec: {futureThing: {name: w}}\nstatus: {phase: Hibernating}", "metadata.uid",
      "u" },
    { EXPORTED "spec: {nodeName: a, nodeNames: [b]}", "spec.nodeName", "a" },
    { "{apiVersion: v1, kind: Namespace, metadata: {generateName: a-}}", "metadata.name",
      "a-00001" },
    { "{apiVersion: v1, kind: Namespace, metadata: {name: a, creationTimestamp: 2030-01-01 "
      "02:00:00+02:00}}",
      "metadata.creationTimestamp", "2030-01-01T00:00:00Z" },
    { "{apiVersion: v1, kind: Node, metadata: {name: a}, status: {capacity: {pods: 9}, conditions: "
      "[{type: Ready, status: 'True'}]}}",
      "status.allocatable.pods", "9" },
};

START_TEST(gives_what_a_server_would)
{
    struct reading reading = read_all(values[_i].input);

    ck_assert_msg(reading.rc == 0, "%s", reading.err.text);
    ck_assert_pstr_eq(pr_json_text(reading.last, values[_i].path), values[_i].want);
    ck_assert_str_eq(pr_buffer_text(&reading.warnings), "");
    forget(&reading);
}
END_TEST

static const struct {
    const char *input, *want;
} mistakes[] = {
    { POD "spec:\n  nodeselector: {}",
      "f:5: Pod \"p\": spec.nodeselector: unknown field; did you mean \"nodeSelector\"?" },
    { EXPORTED "spec:\n  tolerattions: []", "did you mean \"tolerations\"?" },
    { POD "spec:\n  node_name: a", "did you mean \"nodeName\"?" },
    { POD "spec:\n  containers:\n  - requests: {}",
      "did you mean spec.containers[0].resources.requests?" },
    { POD "spec:\n  containers:\n  - nodeSelector: {}", "did you mean spec.nodeSelector?" },
    { POD "spec: {affinity: {nodeAffinity: {requiredDuringScheduling: {}}}}",
      "IgnoredDuringExecution\"?" },
    { POD "spec: {tolerations: [{effect: noSchedule}]}", "did you mean \"NoSchedule\"?" },
    { POD "spec: {tolerations: [{effect: Always}]}", "it takes one of" },
    { POD "spec: {tolerations: {key: a}}", "expected a list, found a map" },
    { POD "spec: {nodeSelector: {spot: no}}", "no is a boolean; write \"no\" in quotes" },
    { POD "spec: {nodeSelector: {v: 1.10}}", "1.10 is a number; write \"1.10\" in quotes" },
    { WANTS("{memroy: 1}"), "did you mean \"memory\"?" },
    { WANTS("{CPU: 1}"), "did you mean \"cpu\"?" },
    { WANTS("{gpu: 1}"), "need a domain" },
    { WANTS("{memory: 4GB}"), "f:5: Pod \"p\": spec.overhead.memory: " },
    { WANTS("{cpu: -1}"), "-1 is negative" },
    { COUNT("0"), "spec.podSets[0].count: must be at least 1, not 0" },
    { COUNT("2147483648"), "must be at most 2147483647" },
    { COUNT("1.5"), "expected a whole number, found 1.5" },
    { COUNT("'3'"), "drop the quotes" },
    { COUNT("1") "  parameters: {noRetry: true}", "write \"true\" in quotes" },
    { REQUEST, "spec: the field \"podSets\" is missing" },
    { REQUEST "  podSets: []", "must have at least 1" },
    { REQUEST "  podSets: [{podTemplateRef: {name: My_Pod}, count: 1}]", "not a valid name" },
    { "apiVersion: v1\nkind: Podtemplate",
      "f:2: unknown kind \"Podtemplate\"; did you mean \"PodTemplate\"?" },
    { "apiVersion: autoscaling.k8s.io/v1\nkind: ProvisioningRequest",
      "did you mean \"autoscaling.x-k8s.io/v1\"?" },
    { "apiVersion: autoscaling.x-k8s.io/v2\nkind: ProvisioningRequest",
      "did you mean \"autoscaling.x-k8s.io/v1\"?" },
    { "apiVersion: v1\nkind: PersistentVolumeClaims", "did you mean \"PersistentVolumeClaim\"?" },
    { "apiVersion: kueue.k8s.io/v1beta2\nkind: Workload",
      "did you mean \"kueue.x-k8s.io/v1beta2\"?" },
    { "apiVersion: v1\nkind: DaemonSet", "did you mean \"apps/v1\"?" },
    { "apiVersion: v1\nKind: Pod", "f:2: unknown field \"Kind\"; did you mean \"kind\"?" },
    { "apiVersion: v1\nkind: List\nItems: []", "did you mean \"items\"?" },
    { "apiVersion: v1\nkind: List\nitems: {}", "items: expected a list, found a map" },
    { "apiVersion: v1\nkind: List\nitems: [{metadata: {}}]", "\"kind\" is missing" },
    { "apiVersion: v1\nkind: Pod\nmetadata: {}\nspec: {}", "\"name\" is missing" },
    { POD "spec: {}\napiVersion: v1\nkind: Pod\nmetadata: {name: q}", "is a --- missing" },
    { "apiVersion: v1\nkind: 'Node '", "\"Node \" is not a kind" },
    { "apiVersion: v1\nkind: Node\nmetadata: {name: GPU 1}", "not a valid name" },
    { POD "spec: {nodeName: 'n0 '}", "not a valid name" },
    { POD "spec: {nodeSelector: {zone: 'a '}}", "not a label value" },
    { WANTS("{'nvidia.com/gpu ': 1}"), "not a valid key" },
    { POD "spec:\n  nodeSelector:\u00a0{}", "line 5 has a no-break space" },
    { "```yaml\n" POD, "f:1: bad YAML: found a backquote" },
    { "// exported\n{}", "a comment begins with #" },
    { "No resources found", "f:1: expected a Kubernetes object" },
};

START_TEST(reports_mistakes)
{
    struct reading reading = read_all(mistakes[_i].input);

    ck_assert_msg(reading.rc != 0, "accepted: %s", mistakes[_i].input);
    ck_assert_msg(strstr(reading.err.text, mistakes[_i].want), "got %s", reading.err.text);
    forget(&reading);
}
END_TEST

static const struct {
    const char *input, *want;
} warnings[] = {
    { POD "spec: {}\n---\n" POD "spec: {}", "f:6: Pod \"p\": given more than once" },
    { POD "spec: {futureThing: {}}", "spec.futureThing: unknown field, ignored" },
    { POD "spec: {containers: [{comand: []}]}", "ignored; did you mean \"command\"?" },
    { COUNT("1") "  parameters: {noretry: 'true'}", "did you mean \"noRetry\"?" },
    { "{apiVersion: v1, kind: Node, metadata: {name: a}}", "no \"pods\" in status.allocatable" },
    { "{apiVersion: scheduling.koordinator.sh/v1alpha1, kind: Reservation, metadata: {name: r}, "
      "spec: {owners: [{}], template: {namespace: a, spec: {}}}}",
      "spec.template.namespace: unknown field, ignored" },
};

START_TEST(warns_of_what_may_be_right)
{
    struct reading reading = read_all(warnings[_i].input);
    const char *got = pr_buffer_text(&reading.warnings);

    ck_assert_msg(reading.rc == 0, "%s", reading.err.text);
    ck_assert_msg(strstr(got, warnings[_i].want), "got %s", got);
    forget(&reading);
}
END_TEST

/* Each item is within the limits, and all of them together are far beyond those of one object. */
START_TEST(a_list_has_no_limit_but_aliases_do)
{
    struct pr_buffer text = { 0 };
    bool aliased = _i;

    pr_buffer_puts(&text, "items:\n");
    for (int item = 0; item < (aliased ? 3000 : 60); item++) {
        pr_buffer_puts(&text, "- {apiVersion: v1, kind: ConfigMap, data: ");
        pr_buffer_puts(&text, aliased && item ? "*a" : "&a [");
        for (int i = 0; i < 10000 && !(aliased && item); i++)
            pr_buffer_puts(&text, "a,");
        pr_buffer_puts(&text, aliased && item ? "}\n" : "]}\n");
    }
    struct reading reading = read_all(text.data);
    ck_assert_int_eq(reading.rc, aliased ? -1 : 0);
    ck_assert(!aliased || strstr(reading.err.text, "aliases expand the input"));
    forget(&reading);
    pr_buffer_free(&text);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, finds_each_object_once, two_namespaces);
    ADD_TABLE_TEST(tests, skips_other_kinds_of_kubernetes, kinds_named_like_ours);
    ADD_TABLE_TEST(tests, gives_what_a_server_would, values);
    ADD_TABLE_TEST(tests, reports_mistakes, mistakes);
    ADD_TABLE_TEST(tests, warns_of_what_may_be_right, warnings);
    tcase_add_loop_test(tests, a_list_has_no_limit_but_aliases_do, 0, 2);
}
