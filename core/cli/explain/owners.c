#include "cli/explain/owners.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/json.h"
#include "cli/report.h"
#include "requests/kind.h"
#include "requests/reservation/owners.h"

#define REQUEST "provisioningrequest"

enum {
    MAX_OWNER_DEPTH = 4,   /* request, Workload, pod, Deployment; it also ends a cycle */
    KUEUE_HASH_LENGTH = 5, /* at the end of a Workload's name */
};

static char *label_of(const char *kind, const char *name)
{
    return pr_object_label(kind, "", name);
}

static char *label_of_reference(const json_t *reference)
{
    return label_of(pr_json_text_or(reference, "kind", ""), pr_json_text_or(reference, "name", ""));
}

static void add_owner(struct pr_owners *owners, const json_t *object, const char *kind,
                      const char *name, const char *owner)
{
    char *label = label_of(kind, name);
    char *key = pr_format("%s/%s", pr_json_text_or(object, "metadata.namespace", ""), label);

    if (!owners->of_object)
        owners->of_object = json_object();
    pr_json_set(pr_json_ensure_object(owners->of_object, key), owner, json_true());
    free(key);
    free(label);
}

static void add_references(struct pr_owners *owners, const json_t *object, const char *kind,
                           const char *name)
{
    json_t *reference;
    size_t i;

    json_array_foreach (pr_json_at(object, "metadata.ownerReferences"), i, reference) {
        char *owner = label_of_reference(reference);

        add_owner(owners, object, kind, name, owner);
        free(owner);
    }
}

/* A pod's labels tell of the JobSet above its Job, and of the Deployment above its ReplicaSet. */
static char *owner_of_pod(const json_t *pod)
{
    const json_t *controller = pr_json_controller(pr_json_at(pod, "metadata.ownerReferences"));
    const char *job_set = pr_json_label(pod, "jobset.sigs.k8s.io/jobset-name");
    const char *name = pr_json_text_or(controller, "name", ""), *dash = strrchr(name, '-');

    if (job_set)
        return label_of("JobSet", job_set);
    if (!controller)
        return label_of("Pod", pr_json_text_or(pod, "metadata.name", ""));
    if (pr_same_text(pr_json_text(controller, "kind"), "ReplicaSet") && dash &&
        pr_same_text(dash + 1, pr_json_label(pod, "pod-template-hash")))
        return pr_format("deployment/%.*s", (int)(dash - name), name);
    return label_of_reference(controller);
}

static void free_pod(struct pr_named_pod *pod)
{
    free(pod->uid);
    free(pod->name);
    pr_unintern(pod->namespace_name);
    pr_unintern(pod->node);
    pr_unintern(pod->owner);
    pr_unintern(pod->request);
    free(pod);
}

static void keep_pod(struct pr_owners *owners, const json_t *object, const char *owner,
                     const char *request)
{
    struct pr_named_pod *pod = pr_alloc(sizeof *pod), *older;

    pod->uid = pr_strdup(pr_json_text_or(object, "metadata.uid", ""));
    pod->name = pr_strdup(pr_json_text_or(object, "metadata.name", ""));
    pod->namespace_name = pr_intern(pr_json_text_or(object, "metadata.namespace", ""));
    pod->node = pr_intern(pr_json_text(object, "spec.nodeName"));
    pod->owner = pr_intern(owner);
    pod->request = pr_intern(request);
    HASH_FIND_STR(owners->pods, pod->uid, older);
    if (older) {
        HASH_DEL(owners->pods, older);
        free_pod(older);
    }
    HASH_ADD_KEYPTR(hh, owners->pods, pod->uid, strlen(pod->uid), pod);
}

static void see_pod(struct pr_owners *owners, const json_t *pod)
{
    char *owner = owner_of_pod(pod), *request = pr_consumed_consumer_set(pod);
    const char *name = pr_json_text_or(pod, "metadata.name", "");

    if (request) {
        add_owner(owners, pod, REQUEST, strchr(request, '/') + 1, owner);
        add_references(owners, pod, REQUEST, strchr(request, '/') + 1);
    }
    /* Kueue makes a Workload for each pod of a Deployment. */
    if (pr_json_label(pod, "kueue.x-k8s.io/managed"))
        add_owner(owners, pod, "Pod", name, owner);
    if (*pr_json_text_or(pod, "spec.nodeName", "") && !pr_starts_with(owner, "daemonset/") &&
        !pr_json_annotation(pod, "kubernetes.io/config.mirror"))
        keep_pod(owners, pod, owner, request);
    free(request);
    free(owner);
}

void pr_owners_see(struct pr_owners *owners, enum pr_kind kind, const json_t *object)
{
    const struct pr_request_kind *request_kind = pr_request_kind(kind);

    if (kind == PR_KIND_POD)
        see_pod(owners, object);
    else if (kind == PR_KIND_WORKLOAD || (request_kind && request_kind->follows_workload))
        add_references(owners, object, pr_kind_info(kind)->name,
                       pr_json_text_or(object, "metadata.name", ""));
}

void pr_owners_free(struct pr_owners *owners)
{
    struct pr_named_pod *pod = owners->pods, *next;

    HASH_CLEAR(hh, owners->pods);
    for (; pod; pod = next) {
        next = pod->hh.next;
        free_pod(pod);
    }
    json_decref(owners->of_object);
}

char *pr_owner_as_written(const char *text)
{
    static const char *const short_names[][2] = {
        { "deploy", "deployment" }, { "sts", "statefulset" }, { "wl", "workload" },
        { "kwl", "workload" },      { "po", "pod" },          { "provreq", REQUEST },
        { "provreqs", REQUEST },
    };
    const char *slash = strchr(text, '/');
    size_t length = strcspn(text, "./");

    if (!slash || !length)
        return NULL;
    for (size_t i = 0; i < PR_COUNT(short_names); i++)
        if (strlen(short_names[i][0]) == length && !strncasecmp(text, short_names[i][0], length))
            return label_of(short_names[i][1], slash + 1);
    char *kind = pr_strndup(text, length - (length > 1 && text[length - 1] == 's'));
    char *label = label_of(kind, slash + 1);

    free(kind);
    return label;
}

/* Kueue names a Workload "KIND-NAME-HASH", which serves where Workloads cannot be read. */
static bool is_named_after(const char *label, const char *owner)
{
    char *stem = pr_format("workload/%s-", owner);

    stem[strlen("workload/") + strcspn(owner, "/")] = '-';
    const char *hash = pr_starts_with(label, stem) ? label + strlen(stem) : "";
    bool named = strlen(hash) == KUEUE_HASH_LENGTH && !hash[strspn(hash, "0123456789abcdef")];

    free(stem);
    return named;
}

static bool leads_to(const struct pr_owners *owners, const char *namespace_name, const char *label,
                     const char *owner, int depth)
{
    char *key = pr_format("%s/%s", namespace_name, label);
    json_t *above = json_object_get(owners->of_object, key), *unused;
    bool found = pr_same_text(label, owner) || (!above && is_named_after(label, owner));
    const char *next;

    free(key);
    json_object_foreach (above, next, unused)
        found = found || (depth < MAX_OWNER_DEPTH && !pr_same_text(next, label) &&
                          leads_to(owners, namespace_name, next, owner, depth + 1));
    return found;
}

bool pr_owners_lead_to(const struct pr_owners *owners, const char *namespace_name,
                       const char *request_name, const char *owner)
{
    char *label = label_of(REQUEST, request_name);
    bool found = leads_to(owners, namespace_name, label, owner, 0);

    free(label);
    return found;
}
