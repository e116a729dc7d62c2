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

#define AFFINITY "spec.affinity.podAffinity." PR_REQUIRED
#define ANTI_AFFINITY "spec.affinity.podAntiAffinity." PR_REQUIRED
#define UNKNOWN "unknown"
#define GUESSED "provreq.x-k8s.io/guessed-labels"

/* Kueue names a template "ppt-KIND-NAME-HASH-...", unless its Workload was prebuilt. */
#define KUEUE_PREFIX "ppt-"
#define KUEUE_HASH_LENGTH 5
#define JOBSET_KINDS "jobset trainjob appwrapper "
#define JOB_KINDS "job " JOBSET_KINDS
#define KUBEFLOW_KINDS "pytorchjob tfjob xgboostjob paddlejob jaxjob mpijob appwrapper "
#define RAY_KINDS "rayjob raycluster rayservice appwrapper "
#define LWS_KINDS "leaderworkerset appwrapper "
#define ALL_KINDS "pod statefulset sparkapplication " JOB_KINDS KUBEFLOW_KINDS RAY_KINDS LWS_KINDS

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
} lists[] = {
    { AFFINITY, false },
    { "spec.topologySpreadConstraints", false },
    { ANTI_AFFINITY, true },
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
    const char *hyphen = is_among(rest, ALL_KINDS) ? strchr(rest, '-') : NULL;

    while (hyphen && (hyphen = strchr(hyphen + 1, '-')))
        if (strspn(hyphen + 1, "0123456789abcdef") == KUEUE_HASH_LENGTH &&
            hyphen[1 + KUEUE_HASH_LENGTH] == '-')
            return rest;
    return NULL;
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

static struct search search_rules(const json_t *pod, const struct job_label *label,
                                  const char *named_job)
{
    struct search search = { .label = label, .named_job = named_job };

    for (size_t i = 0; i < PR_COUNT(lists); i++) {
        const json_t *rules = pr_json_at(pod, lists[i].path);

        for (size_t k = 0; k < json_array_size(rules); k++)
            search_rule(&search, json_array_get(rules, k), lists[i].repels);
    }
    return search;
}

static void predict(json_t *pod, const struct job_label *label, const char *named_job,
                    const char *job)
{
    struct search search = search_rules(pod, label, named_job);

    add_label(pod, label->key, search.own ? search.own : search.named);
    if (search.selects_by_key) {
        char *value = pr_format(UNKNOWN "-%" PRIx64, pr_stable_hash(job));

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
    /* What an AppWrapper wraps has a name of its own. */
    if (kind && is_among(kind, "appwrapper "))
        named_job = NULL;
    bool has_rules =
        pr_json_at(pod, "spec.affinity") || pr_json_at(pod, "spec.topologySpreadConstraints");

    for (size_t i = 0; has_rules && i < PR_COUNT(job_labels); i++)
        if (!kind || is_among(kind, job_labels[i].kinds))
            predict(pod, &job_labels[i], named_job, job);
    /* Another JobSet's exclusive placement repels every pod that has this label. */
    if (kind && is_among(kind, "jobset trainjob "))
        add_label(pod, JOBSET "job-key", UNKNOWN);
}

/* The API server has appended the pod's own values of (mis)matchLabelKeys to the selector. */
static void add_merged_values(json_t *pod, const json_t *rule, const char *list, const char *op)
{
    json_t *last = json_object(), *item;
    size_t i;

    json_array_foreach (pr_json_at(rule, "labelSelector.matchExpressions"), i, item) {
        const json_t *values = json_object_get(item, "values");

        if (json_array_size(values) == 1 && pr_same_text(pr_json_text(item, "operator"), op))
            pr_json_set(last, pr_json_text_or(item, "key", ""),
                        json_incref(json_array_get(values, 0)));
    }
    json_array_foreach (json_object_get(rule, list), i, item) {
        const char *key = json_string_value(item);

        add_label(pod, key, json_string_value(json_object_get(last, key)));
    }
    json_decref(last);
}

/* Surest first. */
enum guess {
    GUESS_ONLY_VALUE,
    GUESS_FIRST_VALUE,
    GUESS_ANY_VALUE,
    GUESS_COUNT
};

static void guess_from(json_t *pod, const struct pr_selector *selector, enum guess guess)
{
    for (size_t i = 0; selector && i < selector->count; i++) {
        const struct pr_requirement *at = &selector->requirements[i];

        if (at->op == PR_OP_IN && (at->value_count == 1 || guess != GUESS_ONLY_VALUE))
            add_label(pod, at->key, at->values[0]);
        /* After a NotIn of the same key, Exists selects the pods of other jobs. */
        else if (at->op == PR_OP_EXISTS && guess == GUESS_ANY_VALUE &&
                 (!i || at[-1].key != at->key))
            add_label(pod, at->key, UNKNOWN);
    }
}

/* As a rule, anti-affinity and spread select the pods of the same job. */
static void guess_labels(json_t *pod, const char *namespace_name)
{
    struct pr_pool pool = { 0 };
    struct pr_reader reader = { .pool = &pool };
    struct pr_field root = pr_field_root(&reader, pod, ""), spec = pr_field_map(&root, "spec");
    struct pr_field labels = pr_field_map(&root, "metadata.labels");
    struct pr_owner owner = { .namespace_name = pr_pool_intern(&pool, namespace_name),
                              .labels = &labels };
    size_t term_count, spread_count;
    const struct pr_pod_term *terms = pr_read_pod_terms(&root, ANTI_AFFINITY, &owner, &term_count);
    const struct pr_spread *spreads = pr_read_spreads(&spec, &owner, &spread_count);

    for (enum guess guess = GUESS_ONLY_VALUE; guess < GUESS_COUNT; guess++) {
        for (size_t i = 0; i < spread_count; i++)
            guess_from(pod, spreads[i].selector, guess);
        for (size_t i = 0; i < term_count; i++)
            if (terms[i].namespace_selector ||
                pr_is_listed(owner.namespace_name, terms[i].namespaces, terms[i].namespace_count))
                guess_from(pod, terms[i].selector, guess);
    }
    pr_pool_free(&pool);
    pr_restore_job_labels(pod);
}

static bool selects_a_guess(const json_t *selector, const json_t *guesses)
{
    const char *key;
    json_t *item;
    size_t i;

    json_object_foreach (json_object_get(selector, "matchLabels"), key, item)
        if (json_equal(item, json_object_get(guesses, key)))
            return true;
    json_array_foreach (json_object_get(selector, "matchExpressions"), i, item) {
        const char *op = pr_json_text(item, "operator");
        const char *value =
            json_string_value(json_object_get(guesses, pr_json_text_or(item, "key", "")));

        if (value &&
            (pr_same_text(op, "Exists") ||
             (pr_same_text(op, "In") && pr_list_has(json_object_get(item, "values"), value))))
            return true;
    }
    return false;
}

/* A guess must not satisfy the pod's own affinity. Such a pod gets a label that the term excludes,
 * and keeps the guess for its anti-affinity and spread. */
static void exclude_from_affinity(json_t *pod, const json_t *guesses)
{
    json_t *term;
    size_t i;

    json_array_foreach (pr_json_at(pod, AFFINITY), i, term) {
        json_t *selector = json_object_get(term, "labelSelector");

        if (!selects_a_guess(selector, guesses))
            continue;
        add_label(pod, GUESSED, "true");
        pr_append_to(selector, "matchExpressions",
                     json_pack("{ss ss}", "key", GUESSED, "operator", "DoesNotExist"));
    }
}

void pr_infer_own_labels(json_t *pod, const char *namespace_name)
{
    json_t *labels = pr_json_ensure_object(pr_json_ensure_object(pod, "metadata"), "labels"), *item;
    const char *key;
    size_t k;

    for (size_t i = 0; i < PR_COUNT(lists); i++)
        json_array_foreach (pr_json_at(pod, lists[i].path), k, item) {
            add_merged_values(pod, item, "matchLabelKeys", "In");
            add_merged_values(pod, item, "mismatchLabelKeys", "NotIn");
        }
    for (size_t i = 0; i < PR_COUNT(job_labels); i++)
        add_label(pod, job_labels[i].key, search_rules(pod, &job_labels[i], NULL).own);
    pr_restore_job_labels(pod);
    json_t *sure = json_copy(labels);

    guess_labels(pod, namespace_name);
    json_t *guesses = json_copy(labels);

    json_object_foreach (sure, key, item)
        (void)json_object_del(guesses, key);
    exclude_from_affinity(pod, guesses);
    json_decref(guesses);
    json_decref(sure);
}
