#include "providers/cluster-api/objects.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"

#define PRIORITY_ANNOTATION "provreq.x-k8s.io/priority"
#define PRICE_ANNOTATION "provreq.x-k8s.io/price"
#define SHRINK_ANNOTATION "provreq.x-k8s.io/allow-shrink"
#define MIN_SIZE "cluster-api-autoscaler-node-group-min-size"
#define MAX_SIZE "cluster-api-autoscaler-node-group-max-size"

const struct pr_capi_kind_info pr_capi_kinds[] = {
    [PR_CAPI_DEPLOYMENT] = { "MachineDeployment", "machinedeployments", true },
    [PR_CAPI_SET] = { "MachineSet", "machinesets", true },
    [PR_CAPI_POOL] = { "MachinePool", "machinepools", true },
    [PR_CAPI_MACHINE] = { "Machine", "machines", false },
    [PR_CAPI_CLUSTER] = { "Cluster", "clusters", false },
};

const char *pr_capi_namespace(const json_t *object)
{
    return pr_json_text_or(object, "metadata.namespace", "");
}

char *pr_capi_key(const json_t *object)
{
    return pr_format("%s/%s", pr_capi_namespace(object),
                     pr_json_text_or(object, "metadata.name", ""));
}

char *pr_capi_mark_key(const struct pr_capi_view *view)
{
    return pr_format("%s/delete-machine", view->api_group);
}

/* Looks up "API_GROUP/name" with pr_json_annotation or pr_json_label. */
static const char *under_group(const struct pr_capi_view *view, const json_t *object,
                               const char *name, const char *(*look)(const json_t *, const char *))
{
    char *key = pr_format("%s/%s", view->api_group, name);
    const char *value = look(object, key);

    free(key);
    return value;
}

static void copy_path(json_t *into, const json_t *from, const char *part, const char *key)
{
    json_t *value = json_object_get(json_object_get(from, part), key);

    if (value)
        pr_json_set(pr_json_ensure_object(into, part), key, json_incref(value));
}

json_t *pr_capi_trim_machine(const struct pr_capi_view *view, const json_t *machine)
{
    static const char *const kept[] = {
        "name",   "namespace",      "resourceVersion", "creationTimestamp", "deletionTimestamp",
        "labels", "ownerReferences"
    };
    json_t *trimmed = json_object();
    char *mark = pr_capi_mark_key(view);
    const char *failure = pr_json_text_or(machine, "status.failureMessage", "");

    for (size_t i = 0; i < PR_COUNT(kept); i++)
        copy_path(trimmed, machine, "metadata", kept[i]);
    copy_path(trimmed, machine, "spec", "clusterName");
    copy_path(trimmed, machine, "spec", "providerID");
    copy_path(trimmed, machine, "status", "nodeRef");
    if (!*failure)
        failure = pr_json_text_or(machine, "status.deprecated.v1beta1.failureMessage", "");
    if (*failure || pr_same_text(pr_json_text(machine, "status.phase"), "Failed"))
        pr_json_set(trimmed, "failed", json_true());
    if (pr_json_annotation(machine, mark))
        pr_json_set_text(trimmed, "mark", pr_json_annotation(machine, mark));
    free(mark);
    return trimmed;
}

json_t *pr_capi_find_group(const struct pr_capi_view *view, const char *id, enum pr_capi_kind *kind)
{
    for (*kind = 0; *kind < PR_CAPI_KINDS; ++*kind) {
        size_t length = strlen(pr_capi_kinds[*kind].name);

        if (pr_capi_kinds[*kind].scales && pr_starts_with(id, pr_capi_kinds[*kind].name) &&
            id[length] == '/')
            return json_object_get(view->objects[*kind], id + length + 1);
    }
    return NULL;
}

static void add_machine(struct pr_group *group, const char *id, const json_t *machine, bool pooled)
{
    struct pr_machine added = {
        .id = pr_strdup(id),
        .node_name = pr_copy_text(pr_json_text(machine, "status.nodeRef.name")),
        .provider_id = pr_copy_text(pooled ? id : pr_json_text(machine, "spec.providerID")),
        .unremovable = !machine,
    };

    /* A MachinePool's Machines may come long after their instances, so their times tell nothing. */
    if (!pooled)
        added.created = pr_time_parse_or(pr_json_text(machine, "metadata.creationTimestamp"), 0);
    if (pr_json_text(machine, "metadata.deletionTimestamp"))
        added.state = PR_MACHINE_DELETING;
    else if (pr_json_at(machine, "failed"))
        added.state = PR_MACHINE_FAILED;
    else
        added.state = pooled || added.node_name ? PR_MACHINE_RUNNING : PR_MACHINE_PENDING;
    PR_APPEND(group->machines, group->machine_count) = added;
}

/* A delete mark only sets the order: a marked machine goes only if the group has too many. */
static void add_machines(struct pr_group *group, enum pr_capi_kind kind, const json_t *object,
                         json_t *machines)
{
    int64_t excess = -group->size;
    const char *id;
    json_t *item;
    size_t i;

    if (kind == PR_CAPI_POOL) {
        json_array_foreach (pr_json_at(object, "spec.providerIDList"), i, item)
            if ((id = json_string_value(item)) && *id)
                add_machine(group, id, json_object_get(machines, id), true);
    } else {
        json_object_foreach (machines, id, item)
            add_machine(group, id, item, false);
    }
    for (i = 0; i < group->machine_count; i++)
        excess += group->machines[i].state != PR_MACHINE_DELETING;
    group->shrinking = excess > 0 && group->can_shrink;
    for (i = 0; excess > 0 && i < group->machine_count; i++)
        if (pr_json_at(json_object_get(machines, group->machines[i].id), "mark"))
            group->machines[i].state = PR_MACHINE_DELETING;
}

static bool is_rolling_out(const struct pr_capi_view *view, const json_t *deployment)
{
    const char *name = pr_json_text(deployment, "metadata.name"), *key;
    long long top = -1, lowest_in_use = LLONG_MAX;
    json_t *set;

    json_object_foreach (view->objects[PR_CAPI_SET], key, set) {
        const char *owner = pr_capi_owner_name(set, PR_CAPI_DEPLOYMENT), *text;
        long long revision;

        if (!pr_same_text(owner ? owner : under_group(view, set, "deployment-name", pr_json_label),
                          name) ||
            strcmp(pr_capi_namespace(set), pr_capi_namespace(deployment)) != 0)
            continue;
        text = pr_json_annotation(set, "machinedeployment.clusters.x-k8s.io/revision");
        revision = text ? strtoll(text, NULL, 10) : 0;
        top = PR_MAX(top, revision);
        if (pr_json_integer_or(set, "spec.replicas", 0) > 0 ||
            pr_json_integer_or(set, "status.replicas", 0) > 0)
            lowest_in_use = PR_MIN(lowest_in_use, revision);
    }
    return lowest_in_use < top;
}

static int read_integer(const char *text, const char *name, int64_t least, int64_t *value,
                        struct pr_error *err)
{
    char *end;

    if (!text)
        return 0;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (errno || end == text || *end || *value < least || *value > INT32_MAX) {
        *value = 0;
        return pr_fail(err, "annotation %s: \"%s\" is not a whole number%s", name, text,
                       least ? "" : ", 0 or more");
    }
    return 0;
}

static int read_limits(const struct pr_capi_view *view, const json_t *object,
                       struct pr_group *group, struct pr_error *err)
{
    if (read_integer(under_group(view, object, MIN_SIZE, pr_json_annotation), MIN_SIZE, 0,
                     &group->min, err) < 0 ||
        read_integer(under_group(view, object, MAX_SIZE, pr_json_annotation), MAX_SIZE, 0,
                     &group->max, err) < 0)
        return -1;
    if (group->max < group->min)
        return pr_fail(err, "its maximum size is below its minimum");
    group->size = pr_json_integer_or(object, "spec.replicas", -1);
    if (group->max > 0 && (group->size < 0 || group->size > INT32_MAX))
        return pr_fail(err, "it has no valid spec.replicas");
    return 0;
}

static void complain(const struct pr_capi_view *view, const struct pr_group *group,
                     const char *effect, struct pr_error *err)
{
    pr_fail_at(err, "node group %s %s", group->id, effect);
    view->complain(view->context, err->text);
}

static void read_options(const struct pr_capi_view *view, const json_t *object,
                         struct pr_group *group)
{
    const char *price = pr_json_annotation(object, PRICE_ANNOTATION);
    const char *time =
        under_group(view, object, "autoscaling-options-maxnodeprovisiontime", pr_json_annotation);
    struct pr_error err;
    char *end;

    if (read_integer(pr_json_annotation(object, PRIORITY_ANNOTATION), PRIORITY_ANNOTATION,
                     INT32_MIN, &group->priority, &err) < 0)
        complain(view, group, "has no priority", &err);
    if (price && (!isfinite(group->price = strtod(price, &end)) || group->price < 0 || *end)) {
        group->price = 0;
        pr_fail(&err, "annotation %s: \"%s\" is not a number, 0 or more", PRICE_ANNOTATION, price);
        complain(view, group, "has no price", &err);
    }
    if (time && pr_duration_parse(time, &group->provision_time, &err) < 0)
        complain(view, group, "has the default provision time", &err);
}

char *pr_capi_cluster_key(const struct pr_capi_view *view, const json_t *object)
{
    const char *name = pr_json_text(object, "spec.clusterName");

    if (!name || !*name)
        name = under_group(view, object, "cluster-name", pr_json_label);
    return name ? pr_format("%s/%s", pr_capi_namespace(object), name) : NULL;
}

bool pr_capi_is_selected(const struct pr_capi_view *view, enum pr_capi_kind kind, const char *key)
{
    return kind != PR_CAPI_SET || !view->selected_sets || json_object_get(view->selected_sets, key);
}

static bool has_paused_condition(const json_t *status)
{
    return pr_same_text(pr_json_text(pr_json_condition(status, "Paused"), "status"), "True");
}

static bool is_paused(const struct pr_capi_view *view, const json_t *object)
{
    const json_t *cluster = json_object_get(view->objects[PR_CAPI_CLUSTER], view->cluster);

    return under_group(view, object, "paused", pr_json_annotation) ||
           json_is_true(pr_json_at(cluster, "spec.paused")) ||
           has_paused_condition(pr_json_at(object, "status")) ||
           has_paused_condition(pr_json_at(object, "status.v1beta2"));
}

static bool is_of_cluster(const struct pr_capi_view *view, const json_t *object)
{
    char *cluster = pr_capi_cluster_key(view, object);
    bool same = cluster && pr_same_text(cluster, view->cluster);

    free(cluster);
    return same;
}

bool pr_capi_is_ours(const struct pr_capi_view *view, const json_t *object)
{
    return is_of_cluster(view, object) && !is_paused(view, object);
}

static bool is_candidate(const struct pr_capi_view *view, enum pr_capi_kind kind, const char *key,
                         const json_t *object)
{
    return is_of_cluster(view, object) && pr_capi_is_selected(view, kind, key) &&
           !(kind == PR_CAPI_SET && pr_capi_owner_name(object, PR_CAPI_DEPLOYMENT)) &&
           !pr_json_text(object, "metadata.deletionTimestamp");
}

static bool read_group(const struct pr_capi_view *view, const json_t *members,
                       enum pr_capi_kind kind, const json_t *object, struct pr_group *group)
{
    const json_t *ref = pr_json_at(object, "spec.template.spec.infrastructureRef");
    struct pr_error err;

    if (read_limits(view, object, group, &err) < 0) {
        complain(view, group, "is skipped", &err);
        return false;
    }
    if (group->max == 0)
        return false;
    read_options(view, object, group);
    group->version = pr_strdup(pr_json_text_or(object, "metadata.resourceVersion", ""));
    group->note = pr_copy_text(pr_json_annotation(object, PR_NOTE_ANNOTATION));
    group->paused = is_paused(view, object);
    group->can_shrink = kind != PR_CAPI_DEPLOYMENT || !is_rolling_out(view, object);
    group->template = pr_capi_template(
        object, view->infrastructure(view->context, pr_capi_namespace(object), ref),
        view->default_architecture, &err);
    if (*err.text)
        complain(view, group, "cannot grow from zero", &err);
    /* The cloud picks which instance of a MachinePool goes, and may pick a busy one. */
    if (kind == PR_CAPI_POOL &&
        !pr_same_text(pr_json_annotation(object, SHRINK_ANNOTATION), "true"))
        group->min = PR_MAX(group->min, group->size);
    add_machines(group, kind, object, json_object_get(members, group->id));
    return true;
}

struct pr_group *pr_capi_groups(const struct pr_capi_view *view, size_t *count)
{
    json_t *members = pr_capi_members(view), *object;
    struct pr_group *groups = NULL;
    const char *key;

    *count = 0;
    for (enum pr_capi_kind kind = 0; kind < PR_CAPI_KINDS; kind++) {
        if (!pr_capi_kinds[kind].scales)
            continue;
        json_object_foreach (view->objects[kind], key, object) {
            struct pr_group group = { 0 };

            if (!is_candidate(view, kind, key, object))
                continue;
            group.id = pr_format("%s/%s", pr_capi_kinds[kind].name, key);
            if (read_group(view, members, kind, object, &group))
                PR_APPEND(groups, *count) = group;
            else
                pr_group_clear(&group);
        }
    }
    json_decref(members);
    return groups;
}
