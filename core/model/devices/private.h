/* What the files that keep devices share with each other and with the rest of core/model. */
#ifndef PR_MODEL_DEVICES_PRIVATE_H
#define PR_MODEL_DEVICES_PRIVATE_H

#include "model/devices/devices.h"
#include "model/pod_info.h"
#include "model/private.h"

enum {
    PR_MAX_ATTRIBUTES = 64 /* twice the API server's limit */
};

/* fields.c. A map of quantities; and a list of counter sets, each named by its `name_key`. */
int64_t pr_read_thousandths(const struct pr_field *field);
const struct pr_device_amount *pr_read_device_amounts(const struct pr_field *map, size_t *count);
const struct pr_device_amount *pr_read_counters(const struct pr_field *sets, const char *name_key,
                                                size_t *count);
/* False for an effect that bars nothing. */
bool pr_read_device_taint(const struct pr_field *field, struct pr_taint *taint);
/* A key that `known` lacks, interned in the reader's pool; or NULL. */
const char *pr_unknown_key(const struct pr_field *map, const char *const *known);

/* selectors.c. Ids are handed out here, since the cached verdicts go by them. */
struct pr_device_selectors pr_read_device_selectors(const struct pr_field *parent);
void pr_device_register(struct pr_device *device);
void pr_device_unregister(const struct pr_device *device);
bool pr_device_may_pass(struct pr_device_selectors selectors, const struct pr_device *device);

/* slices.c. Fills in all but `meta`, `pool` and `node`. */
void pr_read_slice_spec(const struct pr_field *spec, struct pr_resource_slice *slice);

/* claim_specs.c: the spec at `devices`, which the reader's pool holds. */
const struct pr_claim_spec *pr_read_device_claim_spec(const struct pr_field *devices);
json_t *pr_devices_of_class(const char *class_name, int64_t count); /* a new spec.devices */

/* devices.c */
struct pr_devices *pr_devices_of(struct pr_cluster *cluster);
struct pr_node_devices *pr_node_devices_to_change(struct pr_cluster *cluster, pr_node_id node);
/* In the scheduler's order. */
bool pr_pool_comes_before(const struct pr_device_pool *a, const struct pr_device_pool *b);
/* A new object that has the attributes whose bits are set. */
json_t *pr_device_to_json(const struct pr_device *device, uint64_t attributes);
/* Makes such an object stand for another device of the same type. */
void pr_device_update_json(const struct pr_device *device, uint64_t attributes, json_t *object);
/* Has the observer look again at every node with a booking. */
void pr_tell_booked_nodes(const struct pr_cluster *cluster);

/* offer.c. The first derives all else of a pool from its slices and results. */
void pr_pool_make_offer(struct pr_device_pool *pool);
void pr_pool_clear_offer(struct pr_device_pool *pool);
void pr_pool_apply_result(struct pr_device_pool *pool, const struct pr_device_result *result,
                          int change);

/* pools.c. A slice's `node` is set before it is added. */
void pr_pool_add_slice(struct pr_cluster *cluster, struct pr_resource_slice *slice);
void pr_pool_remove_slice(struct pr_cluster *cluster, const struct pr_resource_slice *slice);
/* Returns the node of the pool, if it has exactly one. */
pr_node_id pr_pool_count_result(struct pr_cluster *cluster, const struct pr_device_result *result,
                                int change);
void pr_pools_mark_tainted(struct pr_cluster *cluster);
void pr_pools_free(struct pr_devices *all);

/* taints.c: by driver, pool and name alone. */
bool pr_taint_rules_may_match(const struct pr_cluster *cluster, const struct pr_device *device);

/* extended_resources.c. The first is for a node that is not absent. */
void pr_node_serve_extended(struct pr_cluster *cluster, pr_node_id id);
void pr_nodes_serve_extended(struct pr_cluster *cluster);

/* node_devices.c. The first is for a node whose allocatable has just been read or cleared. */
void pr_node_reset_devices(struct pr_cluster *cluster, pr_node_id id, bool present);
void pr_node_plan_devices(struct pr_cluster *cluster, pr_node_id id, const json_t *specs);
void pr_devices_free(struct pr_cluster *cluster);

/* pod_claims.c. From a stored footprint, into the reader's pool; and back, as a new reference. */
const struct pr_pod_claim *pr_read_pod_claims(const struct pr_field *stored, size_t *count);
json_t *pr_pod_claim_to_json(const struct pr_pod_claim *claim);

/* Notes the faults in a pod's spec.resourceClaims. */
void pr_check_pod_claims(const struct pr_field *pod);

/* Replaces the footprint by one with the pod's claims. Fails with PR_POD_INFO_UNJUDGED if they use
 * a field or function that is not known here. A missing object is left for the filter to name. */
enum pr_pod_info_result pr_pod_info_add_claims(const struct pr_cluster *cluster,
                                               const struct pr_field *spec,
                                               struct pr_pod_info *pod_info);

/* claims.c */
void pr_claims_note_bound_pod(struct pr_cluster *cluster, const char *uid);

extern const struct pr_decoder pr_slice_decoder, pr_device_class_decoder, pr_resource_claim_decoder,
    pr_claim_template_decoder, pr_taint_rule_decoder;

#endif
