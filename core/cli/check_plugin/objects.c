/* The objects of a conformance run's cluster. */
#include <stdlib.h>

#include "cli/check_plugin/conformance.h"
#include "providers/simulated/provider.h"

const struct pr_conformance_request pr_conformance_requests[PR_CONFORMANCE_REQUESTS] = {
    { "small", 0, "pinned", 2 },   { "large", 1, "anywhere", 24 }, { "crowd-1", 2, "pinned", 2 },
    { "crowd-2", 2, "pinned", 2 }, { "crowd-3", 2, "pinned", 2 },  { "crowd-4", 2, "pinned", 2 },
    { "crowd-5", 2, "pinned", 1 }, { "crowd-6", 2, "pinned", 3 },  { "crowd-7", 2, "pinned", 4 },
    { "crowd-8", 2, "pinned", 8 }, { "huge", 2, "pinned", 1000 },
};

static json_t *packed(json_t *object)
{
    if (!object)
        abort();
    return object;
}

static json_t *node(const char *name, const char *pool, const char *zone)
{
    return packed(json_pack("{ss ss s{ss s{ss ss ss}} s{s{ss ss ss ss} s[{ss ss}]}}", "apiVersion",
                            "v1", "kind", "Node", "metadata", "name", name, "labels",
                            "kubernetes.io/hostname", name, "pool", pool,
                            "topology.kubernetes.io/zone", zone, "status", "allocatable", "cpu",
                            "32", "memory", "128Gi", "pods", "110", "nvidia.com/gpu", "8",
                            "conditions", "type", "Ready", "status", "True"));
}

/* Pinned pods keep off bought nodes, so the last round fares the same whatever was bought before
 * it. */
static json_t *pod_template(const char *name, const char *pool)
{
    return packed(json_pack("{s{ss ss ss} s{s{s{ss*} s[{ss s{s{ss ss} s{ss}}}]}}}", "metadata",
                            "name", name, "uid", name, "namespace", "default", "template", "spec",
                            "nodeSelector", "pool", pool, "containers", "name", "main", "resources",
                            "requests", "cpu", "1", "nvidia.com/gpu", "1", "limits",
                            "nvidia.com/gpu", "1"));
}

const struct pr_groups_settings *pr_conformance_groups(void)
{
    static char name[] = "bought";
    static struct pr_simulated_group group = {
        .name = name,
        .max = 4,
        .stock = 4,
        .boot_time = 2 * PR_MINUTE,
        .provision_time = 15 * PR_MINUTE,
    };
    static struct pr_simulated_settings simulated = { .groups = &group, .count = 1 };
    static const struct pr_groups_settings GROUPS = { &pr_simulated_provider, &simulated };

    if (!group.node)
        group.node = node(name, name, "a");
    return &GROUPS;
}

int pr_conformance_add_cluster(struct pr_simulation *simulation, struct pr_error *err)
{
    const struct {
        enum pr_kind kind;
        json_t *object;
    } objects[] = {
        { PR_KIND_NODE, node("node-a", "fixed", "a") },
        { PR_KIND_NODE, node("node-b", "fixed", "b") },
        { PR_KIND_POD_TEMPLATE, pod_template("pinned", "fixed") },
        { PR_KIND_POD_TEMPLATE, pod_template("anywhere", NULL) },
    };
    int result = 0;

    for (size_t i = 0; i < PR_COUNT(objects); i++) {
        if (result == 0)
            result = pr_simulation_add(simulation, objects[i].kind, objects[i].object, err);
        json_decref(objects[i].object);
    }
    return result;
}

json_t *pr_conformance_request_object(const struct pr_conformance *conformance, size_t index,
                                      pr_millis created)
{
    const struct pr_conformance_request *request = &pr_conformance_requests[index];

    return packed(json_pack("{s{ss ss ss ss} s{ss+ sO s[{s{ss} si}]}}", "metadata", "name",
                            request->name, "uid", request->name, "namespace", "default",
                            "creationTimestamp", pr_time_text(created).text, "spec",
                            "provisioningClassName", conformance->class->prefix, "example.com",
                            "parameters", conformance->parameters, "podSets", "podTemplateRef",
                            "name", request->template_name, "count", request->pods));
}
