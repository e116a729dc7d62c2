/* Which Machines belong to which group, and the delete marks on them. */
#include "providers/cluster-api/objects.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"

const char *pr_capi_owner_name(const json_t *object, enum pr_capi_kind kind)
{
    const json_t *owners = pr_json_at(object, "metadata.ownerReferences");

    return pr_json_text(pr_json_find(owners, "kind", pr_capi_kinds[kind].name), "name");
}

static const json_t *owner_of(const struct pr_capi_view *view, const json_t *object,
                              enum pr_capi_kind kind)
{
    const char *name = pr_capi_owner_name(object, kind);
    const json_t *owner;
    char *key;

    if (!name)
        return NULL;
    key = pr_format("%s/%s", pr_capi_namespace(object), name);
    owner = json_object_get(view->objects[kind], key);
    free(key);
    return owner;
}

static bool meets(const json_t *expression, const json_t *machine)
{
    const char *value = pr_json_label(machine, pr_json_text_or(expression, "key", ""));
    const char *how = pr_json_text_or(expression, "operator", "");
    bool among = false;
    json_t *listed;
    size_t i;

    json_array_foreach (pr_json_at(expression, "values"), i, listed)
        among |= value && pr_same_text(json_string_value(listed), value);
    if (strcmp(how, "In") == 0 || strcmp(how, "NotIn") == 0)
        return among == (*how == 'I');
    return strcmp(how, value ? "Exists" : "DoesNotExist") == 0;
}

static bool selects(const json_t *selector, const json_t *machine)
{
    json_t *labels = pr_json_at(selector, "matchLabels"), *value;
    json_t *expressions = pr_json_at(selector, "matchExpressions");
    const char *key;
    size_t i;

    json_object_foreach (labels, key, value)
        if (!pr_same_text(pr_json_label(machine, key), json_string_value(value)))
            return false;
    json_array_foreach (expressions, i, value)
        if (!meets(value, machine))
            return false;
    return json_object_size(labels) + json_array_size(expressions) > 0;
}

/* The caller frees it. NULL if no group counts the Machine: a MachineSet counts only those that
 * it both owns and selects. */
static char *group_of(const struct pr_capi_view *view, const json_t *machine)
{
    const json_t *set = owner_of(view, machine, PR_CAPI_SET);
    enum pr_capi_kind kind = PR_CAPI_POOL;
    const char *name = pr_capi_owner_name(machine, kind);

    if (set && selects(pr_json_at(set, "spec.selector"), machine)) {
        name = pr_capi_owner_name(set, PR_CAPI_DEPLOYMENT);
        kind = name ? PR_CAPI_DEPLOYMENT : PR_CAPI_SET;
        name = name ? name : pr_json_text(set, "metadata.name");
    }
    return name ? pr_format("%s/%s/%s", pr_capi_kinds[kind].name, pr_capi_namespace(machine), name)
                : NULL;
}

json_t *pr_capi_members(const struct pr_capi_view *view)
{
    json_t *members = json_object(), *machine;
    const char *key;

    json_object_foreach (view->objects[PR_CAPI_MACHINE], key, machine) {
        char *group = group_of(view, machine);
        bool pooled = group && pr_starts_with(group, pr_capi_kinds[PR_CAPI_POOL].name);
        const char *id = pr_json_text(machine, pooled ? "spec.providerID" : "metadata.name");

        if (group && id)
            pr_json_set(pr_json_ensure_object(members, group), id, json_incref(machine));
        free(group);
    }
    return members;
}

int64_t pr_capi_live_count(json_t *machines)
{
    int64_t live = 0;
    const char *id;
    json_t *machine;

    json_object_foreach (machines, id, machine)
        live += !pr_json_text(machine, "metadata.deletionTimestamp");
    return live;
}

enum pr_capi_mark pr_capi_mark_of(const json_t *machine, const char *group_version)
{
    const char *mark = pr_json_text_or(machine, "mark", "");

    if (!pr_starts_with(mark, PR_MARK_PREFIX) ||
        pr_json_text(machine, "metadata.deletionTimestamp"))
        return PR_MARK_NONE;
    return strtoull(mark + strlen(PR_MARK_PREFIX), NULL, 10) < strtoull(group_version, NULL, 10)
               ? PR_MARK_PAST
               : PR_MARK_PENDING;
}
