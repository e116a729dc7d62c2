/* A template node: a Node object that stands for nodes that do not exist yet. These fields, beside
 * `metadata`, `spec` and `status`, tell what other objects will tell of the real node. Each is
 * optional.
 *
 *   ownLabels       by key, the labels whose value is the node's own, like its hostname
 *   staticPods      stored footprints of the pods that its kubelet will start
 *   attachLimits    by CSI driver, how many volumes it can attach
 *   localStorage    by storage class, the bytes of the largest volume that its own disks can give
 *   resourceSlices  the specs of the ResourceSlices that its drivers will publish */
#ifndef PR_MODEL_TEMPLATE_NODE_H
#define PR_MODEL_TEMPLATE_NODE_H

#include "model/cluster.h"

/* A new template of nodes like this one. It has neither a name nor localStorage. */
json_t *pr_node_template(const struct pr_cluster *cluster, pr_node_id id);

/* Changes whenever the node's template does, but for its attachLimits. Cheap. */
uint64_t pr_node_template_digest(const struct pr_cluster *cluster, pr_node_id id);

/* Raises the entries of a localStorage object to what the node shows. */
void pr_node_add_local_storage(const struct pr_cluster *cluster, pr_node_id id, json_t *storage);

/* How many devices the template's resourceSlices have. */
size_t pr_template_device_count(const json_t *template);

/* Whether some driver has devices in the template, and has published none for the node. */
bool pr_node_lacks_driver(const struct pr_cluster *cluster, pr_node_id id, const json_t *template);

/* For a simulated node, which is a template with a name and a hostname: a new array of the objects
 * that a real one would bring for the last four fields. */
json_t *pr_template_node_objects(const json_t *node);

#endif
