/* The node that a Cluster API group says it makes, for scaling from zero. */
#include "providers/cluster-api/objects.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "model/labels.h"
#include "providers/declared_node.h"

#define CAPACITY "capacity.cluster-autoscaler.kubernetes.io/"

static int add_capacity(json_t *node, const json_t *group, const json_t *infrastructure,
                        struct pr_error *err)
{
    const char *gpu_type = pr_json_annotation(group, CAPACITY "gpu-type");
    const struct {
        const char *annotation;
        const char *resource;
    } declared[] = {
        { CAPACITY "cpu", "cpu" },
        { CAPACITY "memory", "memory" },
        { CAPACITY "ephemeral-disk", "ephemeral-storage" },
        { CAPACITY "maxPods", "pods" },
        { CAPACITY "gpu-count", gpu_type && *gpu_type ? gpu_type : NULL },
    };

    if (pr_declared_node_resources(node, pr_json_at(infrastructure, "capacity"), err) < 0)
        return pr_fail_at(err, "the infrastructure template's capacity");
    /* As for Cluster Autoscaler, even the default overrides the infrastructure template. */
    pr_json_set_text(pr_json_at(node, "status.allocatable"), "pods", "110");
    for (size_t i = 0; i < PR_COUNT(declared); i++) {
        const char *quantity = pr_json_annotation(group, declared[i].annotation);

        if (quantity && declared[i].resource &&
            pr_declared_node_resource(node, declared[i].resource, quantity, err) < 0)
            return pr_fail_at(err, "annotation %s", declared[i].annotation);
    }
    return 0;
}

/* Bad entries are skipped, as Cluster Autoscaler skips them. */
static void add_each(json_t *node, const char *list, pr_declared_node_reader *read)
{
    char *copy = pr_strdup(list ? list : ""), *rest = copy;

    while (rest)
        (void)read(node, strsep(&rest, ","), NULL);
    free(copy);
}

static void add_devices(json_t *node, const json_t *group)
{
    const char *driver = pr_json_annotation(group, CAPACITY "dra-driver");
    const char *text = pr_json_annotation(group, CAPACITY "gpu-count");
    int64_t count = 0;

    if (driver && text && pr_label_number(text, &count))
        (void)pr_declared_node_devices(node, driver, count, NULL);
}

static bool is_within(const char *key, const char *domain, bool subdomains)
{
    size_t length = strcspn(key, "/"), tail = strlen(domain);

    return length >= tail && strncmp(key + length - tail, domain, tail) == 0 &&
           (length == tail || (subdomains && key[length - tail - 1] == '.'));
}

/* Cluster API copies only these labels of a Machine to its node. */
static bool reaches_the_node(const char *key)
{
    return is_within(key, "node-role.kubernetes.io", false) ||
           is_within(key, "node-restriction.kubernetes.io", true) ||
           is_within(key, "node.cluster.x-k8s.io", true);
}

/* A failure domain that is a bare number, as on Azure, is only a part of the zone's name. */
static void add_zone(json_t *node, const json_t *spec)
{
    const json_t *of_pool = pr_json_at(spec, "failureDomains");
    const char *domain = json_array_size(of_pool) == 1
                             ? json_string_value(json_array_get(of_pool, 0))
                             : pr_json_text(spec, "template.spec.failureDomain");

    if (domain && domain[strspn(domain, "0123456789")])
        pr_declared_node_label(node, "topology.kubernetes.io/zone", domain);
}

static void add_labels(json_t *node, const json_t *group, const json_t *infrastructure)
{
    const char *architecture = pr_json_text_or(infrastructure, "nodeInfo.architecture", "");
    const char *system = pr_json_text_or(infrastructure, "nodeInfo.operatingSystem", "");
    const char *key;
    json_t *value;

    if (*architecture)
        pr_declared_node_label(node, "kubernetes.io/arch", architecture);
    if (*system)
        pr_declared_node_label(node, "kubernetes.io/os", system);
    json_object_foreach (pr_json_at(group, "spec.template.metadata.labels"), key, value)
        if (json_is_string(value) && reaches_the_node(key))
            pr_declared_node_label(node, key, json_string_value(value));
    add_each(node, pr_json_annotation(group, CAPACITY "labels"), pr_declared_node_read_label);
}

json_t *pr_capi_template(const json_t *group, const json_t *infrastructure,
                         const char *default_architecture, struct pr_error *err)
{
    json_t *node = pr_declared_node_create(), *taint;
    size_t i;

    err->text[0] = '\0';
    if (add_capacity(node, group, infrastructure, err) < 0 || !pr_declared_node_is_usable(node)) {
        json_decref(node);
        return NULL;
    }
    if (default_architecture)
        pr_declared_node_label(node, "kubernetes.io/arch", default_architecture);
    add_zone(node, pr_json_at(group, "spec"));
    add_labels(node, group, infrastructure);
    add_devices(node, group);
    add_each(node, pr_json_annotation(group, CAPACITY "csi-driver"),
             pr_declared_node_read_attach_limit);
    json_array_foreach (pr_json_at(group, "spec.template.spec.taints"), i, taint)
        (void)pr_declared_node_taint(node, taint, NULL);
    add_each(node, pr_json_annotation(group, CAPACITY "taints"), pr_declared_node_read_taint);
    return node;
}
