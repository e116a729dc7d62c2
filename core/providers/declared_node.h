/* Builds the Node object that a group declares: its template until it has members to copy. */
#ifndef PR_PROVIDERS_DECLARED_NODE_H
#define PR_PROVIDERS_DECLARED_NODE_H

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

/* A Ready linux/amd64 node with room for 110 pods, and no name. */
json_t *pr_declared_node_create(void);

/* Each replaces an earlier setting. A quantity that is zero or empty sets nothing. */
int pr_declared_node_resource(json_t *node, const char *name, const char *quantity,
                              struct pr_error *err);
int pr_declared_node_resources(json_t *node, const json_t *resources, struct pr_error *err);
void pr_declared_node_label(json_t *node, const char *key, const char *value);
int pr_declared_node_taint(json_t *node, const json_t *taint, struct pr_error *err);

/* The same from "name=quantity", "key=value", and "key=value:Effect" or "key:Effect". */
typedef int pr_declared_node_reader(json_t *node, const char *text, struct pr_error *err);
pr_declared_node_reader pr_declared_node_read_resource, pr_declared_node_read_label,
    pr_declared_node_read_taint;

/* From "driver=count": how many volumes of a CSI driver the node can attach. */
pr_declared_node_reader pr_declared_node_read_attach_limit;

/* Adds devices gpu-0, gpu-1 and so on, whose only attribute is `type: gpu`, as Cluster Autoscaler
 * does. The second is from "driver=count". */
int pr_declared_node_devices(json_t *node, const char *driver, int64_t count, struct pr_error *err);
pr_declared_node_reader pr_declared_node_read_devices;

/* Whether it has cpu and memory. */
bool pr_declared_node_is_usable(const json_t *node);

#endif
