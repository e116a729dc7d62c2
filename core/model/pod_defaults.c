/* The admission plugins that a cluster may or may not have on: PodNodeSelector,
 * PodTolerationRestriction and ExtendedResourceToleration. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/admission.h"
#include "model/private.h"

void pr_add_node_selector(const struct pr_field *spec, const char *key, const char *value,
                          const char *kind, const char *name)
{
    struct pr_field selector = pr_field_map(spec, "nodeSelector");
    struct pr_field own = pr_field_entry(&selector, key);

    if (own.value && strcmp(pr_field_text(&own), value) != 0)
        pr_field_fail(&own, "conflicts with %s \"%s\", which wants \"%s\"", kind, name, value);
    pr_json_set_text(pr_json_ensure_object(spec->value, "nodeSelector"), key, value);
}

void pr_add_toleration(const struct pr_field *spec, json_t *toleration)
{
    if (!pr_field_list(spec, "tolerations").value)
        pr_json_set(spec->value, "tolerations", json_array());
    pr_json_append(json_object_get(spec->value, "tolerations"), toleration);
}

static char *trim(char *text)
{
    char *end = text + strlen(text);

    while (end > text && strchr(" \t\n", end[-1]))
        *--end = '\0';
    return text + strspn(text, " \t\n");
}

static void apply_node_selector(const struct pr_namespace *space, const struct pr_field *spec)
{
    char *text = pr_strdup(space->node_selector), *rest = NULL;

    for (char *pair = strtok_r(text, ",", &rest); pair; pair = strtok_r(NULL, ",", &rest)) {
        char *value = strchr(pair, '=');

        if (!value) {
            pr_field_fail(spec, "the node selector of Namespace \"%s\" is not key=value,key=value",
                          space->meta.name);
            break;
        }
        *value++ = '\0';
        pr_add_node_selector(spec, trim(pair), trim(value), "Namespace", space->meta.name);
    }
    free(text);
}

static void apply_tolerations(const struct pr_namespace *space, const struct pr_field *spec)
{
    json_t *list = json_loadb(space->tolerations, strlen(space->tolerations), 0, NULL);

    if (!json_is_array(list))
        pr_field_fail(spec, "the default tolerations of Namespace \"%s\" are not a JSON list",
                      space->meta.name);
    for (size_t i = 0; i < json_array_size(list); i++)
        pr_add_toleration(spec, json_incref(json_array_get(list, i)));
    json_decref(list);
}

void pr_apply_namespace_defaults(const struct pr_cluster *cluster, const char *namespace_name,
                                 const struct pr_field *spec)
{
    const struct pr_namespace *space =
        pr_cluster_object(cluster, PR_KIND_NAMESPACE, "", namespace_name);

    if (space && space->node_selector)
        apply_node_selector(space, spec);
    if (space && space->tolerations)
        apply_tolerations(space, spec);
}

bool pr_is_extended_resource(const char *resource)
{
    return strchr(resource, '/') && !strstr(resource, "kubernetes.io/");
}

static void tolerate_requests(const struct pr_field *container, const void *spec)
{
    struct pr_field requests = pr_field_map(container, "resources.requests");

    PR_EACH_ENTRY (request, &requests)
        if (pr_is_extended_resource(request.key))
            pr_add_toleration(spec, json_pack("{s:o, s:s, s:s}", "key", pr_json_string(request.key),
                                              "operator", "Exists", "effect", "NoSchedule"));
}

void pr_tolerate_extended_resources(const struct pr_field *spec)
{
    pr_each_container(spec, tolerate_requests, spec);
}
