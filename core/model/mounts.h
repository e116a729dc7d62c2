/* A pod's volumes from JSON and back, and the CSI drivers that in-tree disks are migrated to. */
#ifndef PR_MODEL_MOUNTS_H
#define PR_MODEL_MOUNTS_H

#include "model/selectors.h"

/* Reads the parent's `volumes` into the reader's pool, less those that do not matter. */
const struct pr_mount *pr_read_mounts(const struct pr_field *parent, const struct pr_owner *owner,
                                      size_t *count);
json_t *pr_mount_to_json(const struct pr_mount *mount);

/* Whether a volume with this key, such as "persistentVolumeClaim", matters. */
bool pr_is_mount_source(const char *key);

/* From a volume, or a PersistentVolume's spec. False if it has no source that matters. */
bool pr_read_mount(const struct pr_field *volume, struct pr_mount *mount);

/* Borrowed. Any other provisioner is its own driver. */
const char *pr_provisioner_driver(const char *provisioner);

/* Of a claim or a claim template. NULL if it names none, which differs from "". Borrowed. */
const char *pr_read_class_name(const struct pr_field *claim);

#endif
