/* Decoders of the storage kinds. An object with a fault is kept in a form that admits no pod. */
#include <string.h>

#include "base/buffer.h"
#include "base/times.h"
#include "model/label_set.h"
#include "model/mounts.h"
#include "model/private.h"

static const struct pr_node_selector no_node;

static int64_t read_bytes(const struct pr_field *parent, const char *path, int64_t if_absent)
{
    struct pr_field field = pr_field_at(parent, path);

    return field.value ? pr_quantity_amount("storage", pr_field_quantity(&field, 0)) : if_absent;
}

static unsigned read_access_modes(const struct pr_field *spec)
{
    static const char *const names[] = { "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany",
                                         "ReadWriteOncePod", NULL };
    struct pr_field list = pr_field_list(spec, "accessModes");
    unsigned modes = 0;

    for (size_t i = 0; i < json_array_size(list.value); i++) {
        struct pr_field item = pr_field_item(&list, i);
        const char *name = pr_field_text(&item);
        int mode = pr_name_index(names, name);

        if (mode < 0)
            pr_field_fail(&item, "\"%s\" is not an access mode", name);
        else
            modes |= 1U << mode;
    }
    return modes;
}

static bool read_is_block(const struct pr_field *spec)
{
    static const char *const modes[] = { "Filesystem", "Block", NULL };

    return pr_read_choice(spec, "volumeMode", modes, 0) == 1;
}

static const char *read_class(const struct pr_field *root)
{
    const char *name = pr_read_class_name(root);

    return name && *name ? pr_pool_intern(root->reader->pool, name) : NULL;
}

static void read_volume(const struct pr_field *root, void *object)
{
    struct pr_field spec = pr_field_map(root, "spec");
    const char *phase = pr_read_text(root, "status.phase");
    struct pr_volume *volume = object;
    struct pr_mount disk;

    volume->labels = pr_read_labels(root, "metadata.labels", NULL, NULL);
    volume->node_affinity = pr_read_node_selector(&spec, "nodeAffinity.required");
    volume->class_name = read_class(root);
    volume->attributes_class = pr_read_name(&spec, "volumeAttributesClassName");
    volume->driver = pr_read_name(&spec, "csi.driver");
    volume->handle = pr_read_name(&spec, "csi.volumeHandle");
    if (!volume->driver && pr_read_mount(&spec, &disk) && disk.driver) {
        volume->driver = disk.driver;
        volume->handle = disk.name;
    }
    volume->claim_namespace = pr_read_name(&spec, "claimRef.namespace");
    volume->claim_name = pr_read_name(&spec, "claimRef.name");
    volume->claim_uid = pr_read_name(&spec, "claimRef.uid");
    volume->capacity = read_bytes(&spec, "capacity.storage", 0);
    volume->access_modes = read_access_modes(&spec);
    volume->block = read_is_block(&spec);
    volume->available = phase ? strcmp(phase, "Available") == 0 : !volume->claim_name;
    volume->deleting = pr_read_text(root, "metadata.deletionTimestamp") != NULL;
    if (root->reader->failed)
        volume->node_affinity = &no_node;
}

const struct pr_decoder pr_volume_decoder = {
    .size = sizeof(struct pr_volume),
    .paths = PR_PATHS("metadata.labels", "metadata.annotations", "metadata.deletionTimestamp",
                      "spec", "status.phase"),
    .read = read_volume,
};

void pr_read_claim_spec(const struct pr_field *root, struct pr_claim *claim)
{
    struct pr_field spec = pr_field_map(root, "spec");

    claim->class_name = read_class(root);
    claim->attributes_class = pr_read_name(&spec, "volumeAttributesClassName");
    claim->volume_name = pr_read_name(&spec, "volumeName");
    claim->selector = pr_read_selector(&spec, "selector");
    claim->request = read_bytes(&spec, "resources.requests.storage", 0);
    claim->access_modes = read_access_modes(&spec);
    claim->block = read_is_block(&spec);
}

static void read_claim(const struct pr_field *root, void *object)
{
    struct pr_field annotations = pr_field_map(root, "metadata.annotations");
    const char *node = pr_read_entry(&annotations, "volume.kubernetes.io/selected-node");
    struct pr_claim *claim = object;

    pr_read_claim_spec(root, claim);
    claim->uid = pr_read_name(root, "metadata.uid");
    if (node && *node)
        claim->selected_node = pr_pool_intern(root->reader->pool, node);
    claim->bound =
        claim->volume_name && pr_field_entry(&annotations, "pv.kubernetes.io/bind-completed").value;
    claim->deleting = pr_read_text(root, "metadata.deletionTimestamp") != NULL;
    claim->lost = pr_read_is(root, "status.phase", "Lost") || root->reader->failed;
}

const struct pr_decoder pr_claim_decoder = {
    .size = sizeof(struct pr_claim),
    .paths = PR_PATHS("metadata.uid", "metadata.annotations", "metadata.deletionTimestamp", "spec",
                      "status.phase"),
    .read = read_claim,
};

static bool says_true(const struct pr_field *annotations, const char *key)
{
    return pr_same_text(pr_read_entry(annotations, key), "true");
}

static void read_storage_class(const struct pr_field *root, void *object)
{
    static const char *const modes[] = { "Immediate", "WaitForFirstConsumer", NULL };
    struct pr_field annotations = pr_field_map(root, "metadata.annotations");
    struct pr_storage_class *class = object;

    class->provisioner = pr_read_name(root, "provisioner");
    class->driver = pr_pool_intern(root->reader->pool, pr_provisioner_driver(class->provisioner));
    class->topologies = pr_read_topologies(root, "allowedTopologies");
    class->created = pr_time_parse_or(pr_read_text(root, "metadata.creationTimestamp"), 0);
    class->waits_for_consumer = pr_read_choice(root, "volumeBindingMode", modes, 0) == 1;
    class->is_default = says_true(&annotations, "storageclass.kubernetes.io/is-default-class") ||
                        says_true(&annotations, "storageclass.beta.kubernetes.io/is-default-class");
    class->provisions = class->provisioner && !root->reader->failed &&
                        strcmp(class->provisioner, "kubernetes.io/no-provisioner") != 0;
}

const struct pr_decoder pr_storage_class_decoder = {
    .size = sizeof(struct pr_storage_class),
    .paths = PR_PATHS("metadata.annotations", "metadata.creationTimestamp", "provisioner",
                      "allowedTopologies", "volumeBindingMode"),
    .read = read_storage_class,
};

static void read_csi_node(const struct pr_field *root, void *object)
{
    struct pr_field drivers = pr_field_list(root, "spec.drivers");
    struct pr_csi_node *node = object;

    node->limit_count = json_array_size(drivers.value);
    struct pr_attach_limit *limits = pr_array_for(&drivers, sizeof *limits);
    PR_EACH_ITEM (driver, &drivers) {
        int32_t count = pr_read_int32(&driver, "allocatable.count", -1);

        limits[driver.index].driver = pr_read_string(&driver, "name");
        limits[driver.index].count = root->reader->failed ? 0 : PR_MAX(count, -1);
    }
    node->limits = limits;
}

const struct pr_decoder pr_csi_node_decoder = {
    .size = sizeof(struct pr_csi_node),
    .paths = PR_PATHS("spec"),
    .read = read_csi_node,
};

static void read_csi_driver(const struct pr_field *root, void *object)
{
    struct pr_csi_driver *driver = object;

    driver->tracks_capacity = pr_read_bool(root, "spec.storageCapacity") || root->reader->failed;
    driver->required_on_node = pr_read_bool(root, "spec.preventPodSchedulingIfMissing");
}

const struct pr_decoder pr_csi_driver_decoder = {
    .size = sizeof(struct pr_csi_driver),
    .paths = PR_PATHS("spec"),
    .read = read_csi_driver,
};

static void read_capacity(const struct pr_field *root, void *object)
{
    struct pr_storage_capacity *capacity = object;

    capacity->class_name = pr_read_name(root, "storageClassName");
    capacity->nodes = pr_read_selector(root, "nodeTopology");
    capacity->largest = read_bytes(root, "maximumVolumeSize", read_bytes(root, "capacity", -1));
    if (root->reader->failed)
        capacity->nodes = NULL;
}

const struct pr_decoder pr_capacity_decoder = {
    .size = sizeof(struct pr_storage_capacity),
    .paths = PR_PATHS("storageClassName", "nodeTopology", "capacity", "maximumVolumeSize"),
    .read = read_capacity,
};

static void read_attachment(const struct pr_field *root, void *object)
{
    struct pr_attachment *attachment = object;

    attachment->node_name = pr_read_name(root, "spec.nodeName");
    attachment->driver = pr_read_name(root, "spec.attacher");
    attachment->volume_name = pr_read_name(root, "spec.source.persistentVolumeName");
}

const struct pr_decoder pr_attachment_decoder = {
    .size = sizeof(struct pr_attachment),
    .paths = PR_PATHS("spec"),
    .read = read_attachment,
};
