#include "files/workloads.h"

#include <stdlib.h>
#include <string.h>

#include "files/check.h"
#include "files/identity.h"
#include "files/schema_parts.h"
#include "files/words.h"
#include "files/workload_kinds.h"
#include "model/selectors.h"

#define PARAMETER_PREFIX "provreq.kueue.x-k8s.io/"

struct workload {
    const struct pr_workload_kind *kind;
    char *key;        /* see pr_object_key() */
    char *place;      /* job.yaml:1: Job "train" */
    char *fault;      /* with its place; or NULL */
    json_t *metadata; /* NULL if that is at fault */
    json_t *sets;
    bool has_run;
};

struct pr_workloads {
    struct workload *items;
    size_t count;
    json_t *latest;   /* by key, the index of the last item that has it */
    json_t *asked_by; /* the keys of the owners of the input's requests */
    bool has_request;
};

struct pr_workloads *pr_workloads_create(void)
{
    struct pr_workloads *workloads = pr_alloc(sizeof *workloads);

    workloads->latest = json_object();
    workloads->asked_by = json_object();
    return workloads;
}

void pr_workloads_destroy(struct pr_workloads *workloads)
{
    if (!workloads)
        return;
    for (size_t i = 0; i < workloads->count; i++) {
        free(workloads->items[i].key);
        free(workloads->items[i].place);
        free(workloads->items[i].fault);
        json_decref(workloads->items[i].metadata);
        json_decref(workloads->items[i].sets);
    }
    free(workloads->items);
    json_decref(workloads->latest);
    json_decref(workloads->asked_by);
    free(workloads);
}

static char *owner_key(const json_t *metadata, size_t index)
{
    const json_t *owner = json_array_get(json_object_get(metadata, "ownerReferences"), index);

    return owner ? pr_object_key(pr_json_text_or(owner, "kind", ""), metadata, owner) : NULL;
}

static bool is_positive(const struct pr_value *map, const char *key)
{
    const struct pr_value *value = pr_value_get(map, key);
    int64_t number;

    return value && pr_value_whole_number(value, &number) && number > 0;
}

/* The pods of such a workload count as pods, or need no room any more. */
static bool has_run(const struct pr_value *status)
{
    const struct pr_value *conditions = pr_value_get(status, "conditions");
    const struct pr_value *jobs = pr_value_get(status, "replicatedJobsStatus");
    const char *ray_job = pr_value_string(status, "jobDeploymentStatus");

    for (size_t i = 0; conditions && i < conditions->count; i++) {
        const char *type = pr_value_string(&conditions->members[i], "type");

        if (type && pr_is_among(type, "Complete Completed Failed Finished Admitted") &&
            pr_same_text(pr_value_string(&conditions->members[i], "status"), "True"))
            return true;
    }
    for (size_t i = 0; jobs && i < jobs->count; i++)
        if (is_positive(&jobs->members[i], "ready"))
            return true;
    return is_positive(status, "ready") || is_positive(status, "readyReplicas") ||
           pr_same_text(pr_value_string(status, "state"), "ready") ||
           (ray_job && pr_is_among(ray_job, "Running Complete Failed"));
}

/* A new reference, or NULL if the walk has failed. Every workload is namespaced, as a pod is. */
static json_t *read_metadata(struct pr_walk *walk)
{
    json_t *head = pr_check_value(walk, walk->root, SCHEMA(OBJECT({ 0 }), .unread = "spec status"));
    json_t *metadata = json_object_get(head, "metadata");

    if (head)
        pr_complete_names(walk, PR_KIND_POD, metadata);
    metadata = walk->failed ? NULL : json_incref(metadata);
    json_decref(head);
    return metadata;
}

void pr_workloads_add(struct pr_workloads *workloads, struct pr_walk walk, const char *api_version)
{
    struct pr_error fault;

    walk.err = &fault;
    struct workload workload = { .kind = pr_workload_kind_of(&walk, api_version) };
    if (!workload.kind)
        return;
    workload.metadata = read_metadata(&walk);
    walk.name = pr_json_text_or(workload.metadata, "name", walk.name);
    workload.has_run = has_run(pr_value_get(walk.root.value, "status"));
    if (!walk.failed && !workload.has_run && !workloads->has_request)
        workload.sets = pr_read_pod_sets(&walk, workload.kind);
    workload.fault = walk.failed ? pr_strdup(fault.text) : NULL;
    workload.place = pr_walk_place(&walk, &walk.root);
    workload.key = pr_object_key(workload.kind->name, workload.metadata, workload.metadata);
    pr_json_set(workloads->latest, workload.key, json_integer((json_int_t)workloads->count));
    PR_APPEND(workloads->items, workloads->count) = workload;
}

void pr_workloads_note_request(struct pr_workloads *workloads, const json_t *request)
{
    char *key;

    workloads->has_request = true;
    for (size_t i = 0; (key = owner_key(json_object_get(request, "metadata"), i)); i++) {
        pr_json_set(workloads->asked_by, key, json_true());
        free(key);
    }
}

static bool has_owner_in_input(const struct pr_workloads *workloads, const struct workload *part)
{
    bool found = false;
    char *key;

    for (size_t i = 0; !found && (key = owner_key(part->metadata, i)); i++) {
        found = json_object_get(workloads->latest, key) && strcmp(key, part->key) != 0;
        free(key);
    }
    return found;
}

static const char *why_skipped(const struct pr_workloads *workloads, size_t index)
{
    const struct workload *workload = &workloads->items[index];

    if (workloads->has_request)
        return "the input has a request";
    if (workload->metadata &&
        json_integer_value(json_object_get(workloads->latest, workload->key)) != (json_int_t)index)
        return "it is given again later";
    if (workload->has_run)
        return "it has started already";
    if (has_owner_in_input(workloads, workload))
        return "its owner is in the input too";
    return workload->fault || json_array_size(workload->sets) ? NULL : "it has no pods";
}

/* Takes `object` over, and gives it what every object from a file has. */
static int deliver(const struct pr_manifest_sink *sink, enum pr_kind kind, json_t *object,
                   struct pr_error *err)
{
    json_t *metadata = json_object_get(object, "metadata");

    pr_json_set_text(object, "kind", pr_kind_info(kind)->name);
    pr_json_set(metadata, "uid", pr_uid_for(pr_kind_info(kind)->name, metadata));
    int rc = sink->object(sink->context, kind, object, err);
    json_decref(object);
    return rc;
}

/* Kueue passes these annotations of a job on to its request. */
static void add_parameters(json_t *spec, const json_t *metadata)
{
    const char *key;
    json_t *value;

    json_object_foreach (json_object_get(metadata, "annotations"), key, value)
        if (pr_starts_with(key, PARAMETER_PREFIX))
            pr_json_set(pr_json_ensure_object(spec, "parameters"), key + strlen(PARAMETER_PREFIX),
                        json_incref(value));
}

static json_t *request_metadata(const struct workload *workload, const char *name)
{
    const json_t *own = workload->metadata;
    json_t *uid = json_object_get(own, "uid");

    return json_pack("{ss sO sO* s[{ss ss sO so}]}", "name", name, "namespace",
                     json_object_get(own, "namespace"), "creationTimestamp",
                     json_object_get(own, "creationTimestamp"), "ownerReferences", "apiVersion",
                     workload->kind->api_version, "kind", workload->kind->name, "name",
                     json_object_get(own, "name"), "uid",
                     uid ? json_incref(uid) : pr_uid_for(workload->kind->name, own));
}

static int deliver_request(const struct workload *workload, const char *name,
                           const struct pr_manifest_sink *sink, struct pr_error *err)
{
    json_t *references = json_array(), *set;
    json_t *spec = json_pack("{so so}", "provisioningClassName",
                             pr_json_string(sink->workload_class), "podSets", references);
    size_t i;

    json_array_foreach (workload->sets, i, set) {
        json_t *template_name = json_sprintf("%s.%s", name, pr_json_text(set, "name"));

        pr_json_append(references, json_pack("{s{so} sO}", "podTemplateRef", "name", template_name,
                                             "count", json_object_get(set, "count")));
        if (deliver(sink, PR_KIND_POD_TEMPLATE,
                    json_pack("{ss s{sO sO} sO}", "apiVersion", "v1", "metadata", "name",
                              template_name, "namespace",
                              json_object_get(workload->metadata, "namespace"), "template",
                              json_object_get(set, "template")),
                    err) != 0) {
            json_decref(spec);
            return -1;
        }
    }
    add_parameters(spec, workload->metadata);
    return deliver(sink, PR_KIND_REQUEST,
                   json_pack("{ss so so}", "apiVersion", "autoscaling.x-k8s.io/v1", "metadata",
                             request_metadata(workload, name), "spec", spec),
                   err);
}

/* Workloads of two kinds may share a name, which two requests cannot. The caller frees it. */
static char *unused_name(json_t *taken, const json_t *metadata)
{
    const char *own = pr_json_text(metadata, "name");
    json_t *names = pr_json_ensure_object(taken, pr_json_text(metadata, "namespace"));
    char *name = pr_strdup(own);

    for (int serial = 2; json_object_get(names, name); serial++) {
        free(name);
        name = pr_format("%s-%d", own, serial);
    }
    pr_json_set(names, name, json_true());
    return name;
}

/* One warning for each reason, as an export may have thousands of workloads. */
static void warn_of_skipped(const struct pr_workloads *workloads,
                            const struct pr_manifest_sink *sink)
{
    json_t *places = json_object(), *list;
    const char *why;

    for (size_t i = 0; i < workloads->count; i++) {
        why = why_skipped(workloads, i);
        if (why && !json_object_get(workloads->asked_by, workloads->items[i].key))
            pr_append_to(places, why, pr_json_string(workloads->items[i].place));
    }
    json_object_foreach (places, why, list) {
        struct pr_buffer text = { 0 };

        pr_buffer_printf(&text, "%s: skipped, since %s", json_string_value(json_array_get(list, 0)),
                         why);
        if (json_array_size(list) > 1)
            pr_buffer_printf(&text, "; likewise %zu more", json_array_size(list) - 1);
        sink->warn(sink->context, text.data);
        pr_buffer_free(&text);
    }
    json_decref(places);
}

int pr_workloads_finish(struct pr_workloads *workloads, const struct pr_manifest_sink *sink,
                        struct pr_error *err)
{
    json_t *taken = json_object();
    int rc = 0;

    warn_of_skipped(workloads, sink);
    for (size_t i = 0; rc == 0 && i < workloads->count; i++) {
        const struct workload *workload = &workloads->items[i];

        if (why_skipped(workloads, i))
            continue;
        if (workload->fault) {
            rc = pr_fail(err, "%s", workload->fault);
            continue;
        }
        char *name = unused_name(taken, workload->metadata);
        if (deliver_request(workload, name, sink, err) != 0)
            rc = pr_fail_at(err, "%s", workload->place);
        free(name);
    }
    json_decref(taken);
    return rc;
}
