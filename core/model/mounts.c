#include "model/mounts.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"

static const struct volume_source {
    const char *key;
    const char *name_path;
    const char *provisioner;
    const char *driver;
} sources[] = {
    [PR_MOUNT_CLAIM] = { "persistentVolumeClaim", "claimName", NULL, NULL },
    [PR_MOUNT_EPHEMERAL] = { "ephemeral", "storageClassName", NULL, NULL },
    [PR_MOUNT_EBS] = { "awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs",
                       "ebs.csi.aws.com" },
    [PR_MOUNT_GCE] = { "gcePersistentDisk", "pdName", "kubernetes.io/gce-pd",
                       "pd.csi.storage.gke.io" },
    [PR_MOUNT_ISCSI] = { "iscsi", "iqn", NULL, NULL },
    [PR_MOUNT_RBD] = { "rbd", "image", NULL, NULL },
    [PR_MOUNT_AZURE_DISK] = { "azureDisk", "diskURI", "kubernetes.io/azure-disk",
                              "disk.csi.azure.com" },
    [PR_MOUNT_CINDER] = { "cinder", "volumeID", "kubernetes.io/cinder",
                          "cinder.csi.openstack.org" },
    [PR_MOUNT_VSPHERE] = { "vsphereVolume", "volumePath", "kubernetes.io/vsphere-volume",
                           "csi.vsphere.vmware.com" },
    [PR_MOUNT_PORTWORX] = { "portworxVolume", "volumeID", "kubernetes.io/portworx-volume",
                            "pxd.portworx.com" },
};

static const struct volume_source *source_named(const char *key)
{
    for (size_t i = 0; i < PR_COUNT(sources); i++)
        if (strcmp(sources[i].key, key) == 0)
            return &sources[i];
    return NULL;
}

bool pr_is_mount_source(const char *key)
{
    return source_named(key) != NULL;
}

const char *pr_provisioner_driver(const char *provisioner)
{
    for (size_t i = 0; provisioner && i < PR_COUNT(sources); i++)
        if (pr_same_text(sources[i].provisioner, provisioner))
            return sources[i].driver;
    return provisioner;
}

const char *pr_read_class_name(const struct pr_field *claim)
{
    struct pr_field annotations = pr_field_map(claim, "metadata.annotations");
    struct pr_field name = pr_field_entry(&annotations, "volume.beta.kubernetes.io/storage-class");

    if (!name.value)
        name = pr_field_at(claim, "spec.storageClassName");
    return name.value ? pr_field_text(&name) : NULL;
}

static void read_source(const struct pr_field *field, struct pr_mount *mount)
{
    const struct volume_source *source = &sources[mount->kind];
    struct pr_pool *pool = field->reader->pool;

    mount->name = pr_read_string(field, source->name_path);
    mount->driver = pr_pool_intern(pool, source->driver);
    /* The read-only flag is kept only where it decides a clash, so that it splits no footprints
     * elsewhere. */
    if (mount->kind == PR_MOUNT_GCE || mount->kind == PR_MOUNT_ISCSI || mount->kind == PR_MOUNT_RBD)
        mount->read_only = pr_read_bool(field, "readOnly");
    if (mount->kind == PR_MOUNT_RBD) {
        const char *rados_pool = pr_read_text(field, "pool");

        mount->name = pr_pool_format(pool, "%s/%s", rados_pool ? rados_pool : "rbd", mount->name);
        mount->monitors = pr_read_strings(field, "monitors", &mount->monitor_count);
    } else if (mount->kind == PR_MOUNT_EPHEMERAL) {
        struct pr_field claim = pr_field_map(field, "volumeClaimTemplate");
        const char *class_name = pr_read_class_name(&claim);

        if (class_name)
            mount->name = pr_pool_intern(pool, class_name);
    }
}

bool pr_read_mount(const struct pr_field *volume, struct pr_mount *mount)
{
    PR_EACH_ENTRY (entry, volume) {
        const struct volume_source *source = entry.value ? source_named(entry.key) : NULL;

        if (source) {
            struct pr_field field = pr_field_map(volume, source->key);

            *mount = (struct pr_mount){ .kind = (enum pr_mount_kind)(source - sources) };
            read_source(&field, mount);
            return true;
        }
    }
    return false;
}

const struct pr_mount *pr_read_mounts(const struct pr_field *parent, const struct pr_owner *owner,
                                      size_t *count)
{
    struct pr_field volumes = pr_field_list(parent, "volumes");
    struct pr_pool *pool = parent->reader->pool;
    struct pr_mount *mounts = NULL, mount;

    *count = 0;
    PR_EACH_ITEM (volume, &volumes) {
        if (!pr_read_mount(&volume, &mount))
            continue;
        if (mount.kind == PR_MOUNT_EPHEMERAL && owner->name) {
            mount.kind = PR_MOUNT_CLAIM;
            mount.name =
                pr_pool_format(pool, "%s-%s", owner->name, pr_read_string(&volume, "name"));
        }
        if (!mounts)
            mounts =
                pr_pool_array(pool, json_array_size(volumes.value) - volume.index, sizeof *mounts);
        mounts[(*count)++] = mount;
    }
    return mounts;
}

json_t *pr_mount_to_json(const struct pr_mount *mount)
{
    json_t *volume = json_object(), *source = json_object();
    const char *name = mount->name;

    if (mount->kind == PR_MOUNT_RBD) {
        /* A pool's name is never empty, so it has at least the first character. */
        char *rados_pool = pr_strndup(name, 1 + strcspn(name + 1, "/"));

        pr_json_set_text(source, "pool", rados_pool);
        pr_json_set(source, "monitors", pr_strings_to_json(mount->monitors, mount->monitor_count));
        name += strlen(rados_pool) + 1;
        free(rados_pool);
    }
    pr_json_set_text(source, sources[mount->kind].name_path, name);
    if (mount->read_only)
        pr_json_set(source, "readOnly", json_true());
    pr_json_set(volume, sources[mount->kind].key, source);
    return volume;
}
