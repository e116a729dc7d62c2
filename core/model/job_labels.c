#include "model/job_labels.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/json.h"
#include "model/selectors.h"

#define JOB "batch.kubernetes.io/"
#define JOBSET "jobset.sigs.k8s.io/"
#define KUBEFLOW "training.kubeflow.org/"
#define LWS "leaderworkerset.sigs.k8s.io/"

/* Kueue names a template "ppt-KIND-NAME-...", after the job, unless its Workload was prebuilt. */
#define KUEUE_PREFIX "ppt-"
#define JOBSET_KINDS "jobset trainjob appwrapper "
#define JOB_KINDS "job " JOBSET_KINDS
#define KUBEFLOW_KINDS "pytorchjob tfjob xgboostjob paddlejob jaxjob mpijob appwrapper "
#define RAY_KINDS "rayjob raycluster rayservice appwrapper "
#define LWS_KINDS "leaderworkerset appwrapper "
#define ALL_KINDS "pod statefulset " JOB_KINDS KUBEFLOW_KINDS RAY_KINDS LWS_KINDS

/* Only labels that a whole pod set can share: an index differs from pod to pod. */
static const struct job_label {
    const char *key;
    const char *kinds; /* whose pods get it; each ends in a space */
    bool is_name;      /* of the job or pod set, and so part of the name of Kueue's template */
} job_labels[] = {
    { JOB "job-name", JOB_KINDS, false }, /* a JobSet's Jobs have longer names */
    { "job-name", JOB_KINDS, false },
    { JOB "controller-uid", JOB_KINDS, false },
    { "controller-uid", JOB_KINDS, false },
    { JOBSET "jobset-name", JOBSET_KINDS, true },
    { JOBSET "jobset-uid", JOBSET_KINDS, false },
    { JOBSET "replicatedjob-name", JOBSET_KINDS, true },
    { JOBSET "job-key", JOBSET_KINDS, false },
    { KUBEFLOW "job-name", KUBEFLOW_KINDS, true },
    { KUBEFLOW "replica-type", KUBEFLOW_KINDS, true },
    { KUBEFLOW "operator-name", KUBEFLOW_KINDS, false },
    { "ray.io/cluster", RAY_KINDS, false },
    { "ray.io/group", RAY_KINDS, false },
    { LWS "name", LWS_KINDS, true },
    { LWS "group-key", LWS_KINDS, false },
};

/* A value that attracts is likelier to be the job's own than one that repels, hence the order. */
static const struct {
    const char *path;
    bool repels;
    bool selects_peers; /* as a rule, the pods of the same job */
} lists[] = {
    { "spec.affinity.podAffinity." PR_REQUIRED, false, false },
    { "spec.topologySpreadConstraints", false, true },
    { "spec.affinity.podAntiAffinity." PR_REQUIRED, true, true },
};

static void add_label(json_t *pod, const char *key, const char *value)
{
    if (!value || pr_json_label(pod, key))
        return;
    pr_json_set_text(pr_json_ensure_object(pr_json_ensure_object(pod, "metadata"), "labels"), key,
                     value);
}

void pr_restore_job_labels(json_t *pod)
{
    static const char *const keys[] = { JOB "job-name", JOB "controller-uid" };

    for (size_t i = 0; i < PR_COUNT(keys); i++) {
        add_label(pod, keys[i] + strlen(JOB), pr_json_label(pod, keys[i]));
        add_label(pod, keys[i], pr_json_label(pod, keys[i] + strlen(JOB)));
    }
}

/* `kind` ends at its first hyphen. */
static bool is_among(const char *kind, const char *kinds)
{
    size_t length = strcspn(kind, "-");

    for (const char *at = kinds; *at; at = strchr(at, ' ') + 1)
        if (strcspn(at, " ") == length && strncmp(at, kind, length) == 0)
            return true;
    return false;
}

/* "KIND-NAME-...", or NULL if the template is not named after its job. */
static const char *job_in_name(const char *template_name)
{
    if (!pr_starts_with(template_name, KUEUE_PREFIX))
        return NULL;
    const char *rest = template_name + strlen(KUEUE_PREFIX);

    return is_among(rest, ALL_KINDS) ? rest : NULL;
}

struct search {
    const struct job_label *label;
    const char *named_job; /* see job_in_name() */
    const char *own;       /* a value that the rules keep apart from all others */
    const char *named;     /* the first value that they select */
    bool selects_by_key;   /* whatever the value is */
};

static bool may_be_own(const struct search *search, const char *value)
{
    return value &&
           (!search->label->is_name || !search->named_job || strstr(search->named_job, value));
}

static void search_values(const struct search *search, const json_t *values, const char **found)
{
    for (size_t i = 0; !*found && i < json_array_size(values); i++)
        if (may_be_own(search, json_string_value(json_array_get(values, i))))
            *found = json_string_value(json_array_get(values, i));
}

static void search_rule(struct search *search, const json_t *rule, bool repels)
{
    const char *key = search->label->key;
    const json_t *expressions = pr_json_at(rule, "labelSelector.matchExpressions");
    const char *value =
        json_string_value(json_object_get(pr_json_at(rule, "labelSelector.matchLabels"), key));

    if (!search->named && may_be_own(search, value))
        search->named = value;
    for (size_t i = 0; i < json_array_size(expressions); i++) {
        const json_t *expression = json_array_get(expressions, i);
        const char *op = pr_json_text(expression, "operator");

        if (!pr_same_text(pr_json_text(expression, "key"), key))
            continue;
        if (pr_same_text(op, "In"))
            search_values(search, json_object_get(expression, "values"), &search->named);
        else if (pr_same_text(op, "NotIn") && repels)
            search_values(search, json_object_get(expression, "values"), &search->own);
        else
            search->selects_by_key = true;
    }
    search->selects_by_key |= pr_list_has(json_object_get(rule, "matchLabelKeys"), key) ||
                              pr_list_has(json_object_get(rule, "mismatchLabelKeys"), key);
}

static void predict(json_t *pod, const struct job_label *label, const char *named_job,
                    const char *job)
{
    struct search search = { .label = label, .named_job = named_job };

    for (size_t i = 0; i < PR_COUNT(lists); i++) {
        const json_t *rules = pr_json_at(pod, lists[i].path);

        for (size_t k = 0; k < json_array_size(rules); k++)
            search_rule(&search, json_array_get(rules, k), lists[i].repels);
    }
    add_label(pod, label->key, search.own ? search.own : search.named);
    if (search.selects_by_key) {
        char *value = pr_format("unknown-%" PRIx64, pr_stable_hash(job));

        add_label(pod, label->key, value);
        free(value);
    }
    pr_restore_job_labels(pod);
}

void pr_predict_job_labels(json_t *pod, const char *template_name, const char *job)
{
    const char *named_job = job_in_name(template_name), *kind = named_job;

    pr_restore_job_labels(pod);
    if (!kind && pr_json_label(pod, JOB "job-name"))
        kind = "job";
    if (!pr_json_at(pod, "spec.affinity") && !pr_json_at(pod, "spec.topologySpreadConstraints"))
        return;
    for (size_t i = 0; i < PR_COUNT(job_labels); i++)
        if (!kind || is_among(kind, job_labels[i].kinds))
            predict(pod, &job_labels[i], named_job, job);
}

/* The API server has merged the pod's own values of (mis)matchLabelKeys into the selector. */
static void infer_from_rule(json_t *pod, const json_t *rule, bool selects_peers)
{
    json_t *labels = selects_peers ? pr_json_at(rule, "labelSelector.matchLabels") : NULL, *item;
    const char *key;
    size_t i;

    json_object_foreach (labels, key, item)
        add_label(pod, key, json_string_value(item));
    json_array_foreach (pr_json_at(rule, "labelSelector.matchExpressions"), i, item) {
        const json_t *values = json_object_get(item, "values");
        bool is_in = pr_same_text(pr_json_text(item, "operator"), "In");
        const json_t *merged =
            json_object_get(rule, is_in ? "matchLabelKeys" : "mismatchLabelKeys");

        key = pr_json_text_or(item, "key", "");
        if (json_array_size(values) == 1 && ((is_in && selects_peers) || pr_list_has(merged, key)))
            add_label(pod, key, json_string_value(json_array_get(values, 0)));
    }
}

void pr_infer_own_labels(json_t *pod)
{
    if (json_object_size(pr_json_at(pod, "metadata.labels")))
        return;
    for (size_t i = 0; i < PR_COUNT(lists); i++) {
        const json_t *rules = pr_json_at(pod, lists[i].path);

        for (size_t k = 0; k < json_array_size(rules); k++)
            infer_from_rule(pod, json_array_get(rules, k), lists[i].selects_peers);
    }
}
