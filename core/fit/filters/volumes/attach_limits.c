#include "fit/filters/volumes/attach_limits.h"

#include <stdlib.h>

#include "model/quantity.h"

static const struct pr_filter_reason ATTACH_LIMIT = {
    "AttachLimit",
    PR_CURE_ROOM,
    { "volume attach limit of ", " reached" },
    .of_new_node = { "can attach too few volumes of ", "" },
};
static const struct pr_filter_reason NO_DRIVER = {
    "NoCSIDriver",
    PR_CURE_ROOM,
    { "CSI driver ", " not installed" },
    .of_new_node = { "has no CSI driver ", "" },
};

struct pr_attached_volume {
    const char *driver;
    const void *identity; /* a handle, or the claim that has no volume yet */
    bool ephemeral;
};

/* The volumes of one driver on one node. */
struct volume_count {
    const char *driver;
    bool exact;  /* else a volume that is met twice counts twice */
    size_t most; /* of `known`: past it, the answer is sure */
    const void **known;
    size_t known_count;
    int64_t unnamed; /* the ephemeral volumes of pods to come, and those attached without a pod */
};

void pr_attacher_free(struct pr_attacher *attacher)
{
    for (size_t set = 0; set < PR_MAX_POD_SETS; set++)
        free(attacher->of_set[set]);
    free(attacher->first_attachment);
    free(attacher->next_attachment);
}

static void chain_attachments(struct pr_attacher *attacher)
{
    const struct pr_cluster *cluster = attacher->cycle->cluster;
    size_t count = attacher->cycle->emptied ? 0 : cluster->objects[PR_KIND_VOLUME_ATTACHMENT].count;

    attacher->first_attachment = pr_alloc_array(cluster->node_limit, sizeof(uint32_t));
    attacher->next_attachment = pr_alloc_array(count + 1, sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        const struct pr_attachment *attachment =
            cluster->objects[PR_KIND_VOLUME_ATTACHMENT].items[i];
        pr_node_id node = pr_cluster_find_node(cluster, attachment->node_name);

        if (node == PR_NO_NODE)
            continue;
        attacher->next_attachment[i] = attacher->first_attachment[node];
        attacher->first_attachment[node] = (uint32_t)i + 1;
    }
}

/* `pods` is how many pods mount it. */
static void count_volume(struct volume_count *counted, struct pr_attached_volume volume,
                         int64_t pods)
{
    if (volume.driver != counted->driver || counted->known_count > counted->most)
        return;
    if (volume.ephemeral || !counted->exact) {
        counted->unnamed = pr_add_capped(counted->unnamed, volume.ephemeral ? pods : 1);
        return;
    }
    for (size_t i = 0; i < counted->known_count; i++)
        if (counted->known[i] == volume.identity)
            return;
    PR_APPEND(counted->known, counted->known_count) = volume.identity;
}

static const char *driver_of_class(const struct pr_cluster *cluster, const char *name)
{
    const struct pr_storage_class *found =
        pr_cluster_object(cluster, PR_KIND_STORAGE_CLASS, "", name);

    return found ? found->driver : NULL;
}

static struct pr_attached_volume volume_of(const struct pr_cluster *cluster,
                                           const struct pr_footprint *pod, size_t index)
{
    const struct pr_mount *mount = &pod->traits->mounts[index];

    if (mount->kind == PR_MOUNT_EPHEMERAL)
        return (struct pr_attached_volume){ driver_of_class(cluster, mount->name), NULL, true };
    if (mount->kind != PR_MOUNT_CLAIM)
        return (struct pr_attached_volume){ mount->driver, mount->name, false };
    const struct pr_claim *claim =
        pr_cluster_object(cluster, PR_KIND_VOLUME_CLAIM, pod->namespace_name, mount->name);

    if (!claim)
        return (struct pr_attached_volume){ 0 };
    const struct pr_volume *volume =
        pr_cluster_object(cluster, PR_KIND_VOLUME, "", claim->volume_name);

    if (volume)
        return (struct pr_attached_volume){ volume->driver, volume->handle, false };
    return (struct pr_attached_volume){ driver_of_class(cluster, claim->class_name), claim, false };
}

static void count_pods(struct volume_count *counted, const struct pr_cluster *cluster,
                       const struct pr_footprint *pod, int64_t count)
{
    for (size_t i = 0; i < pod->traits->mount_count; i++)
        count_volume(counted, volume_of(cluster, pod, i), count);
}

/* The job's own volumes are met on every node, so they are looked up once. */
static void count_set(struct volume_count *counted, struct pr_attacher *attacher, uint32_t set,
                      int64_t count)
{
    const struct pr_footprint *pod = attacher->cycle->sets[set].pod_info->footprint;
    size_t mounts = pod->traits->mount_count;

    if (mounts && !attacher->of_set[set]) {
        attacher->of_set[set] = pr_alloc_array(mounts, sizeof **attacher->of_set);
        for (size_t i = 0; i < mounts; i++)
            attacher->of_set[set][i] = volume_of(attacher->cycle->cluster, pod, i);
    }
    for (size_t i = 0; i < mounts; i++)
        count_volume(counted, attacher->of_set[set][i], count);
}

/* The scheduler counts a volume that is attached without a pod, and counts it again as new for the
 * pod that wants it. So these are not remembered by name. */
static void count_attachments(struct volume_count *counted, const struct pr_attacher *attacher,
                              pr_node_id id)
{
    const struct pr_cycle *cycle = attacher->cycle;
    size_t of_pods = counted->known_count;

    for (uint32_t i = attacher->first_attachment[id]; i; i = attacher->next_attachment[i - 1]) {
        const struct pr_attachment *attachment =
            cycle->cluster->objects[PR_KIND_VOLUME_ATTACHMENT].items[i - 1];
        const struct pr_volume *volume =
            pr_cluster_object(cycle->cluster, PR_KIND_VOLUME, "", attachment->volume_name);

        if (volume && volume->driver)
            count_volume(counted,
                         (struct pr_attached_volume){ attachment->driver, volume->handle, false },
                         1);
    }
    counted->unnamed = pr_add_capped(counted->unnamed, (int64_t)(counted->known_count - of_pods));
    counted->known_count = of_pods;
}

static void count_node(struct volume_count *counted, struct pr_attacher *attacher, uint32_t set,
                       pr_node_id id)
{
    const struct pr_cycle *cycle = attacher->cycle;
    const struct pr_node *node = &cycle->cluster->nodes[id];

    for (size_t i = 0; i < node->occupant_count; i++)
        if (pr_cycle_counts_role(cycle, node->occupants[i].role))
            count_pods(counted, cycle->cluster, node->occupants[i].footprint,
                       node->occupants[i].count);
    for (size_t i = 0; i < node->nominee_count; i++)
        if (pr_cycle_counts_nominee(cycle, set, &node->nominees[i]))
            count_pods(counted, cycle->cluster, node->nominees[i].footprint, 1);
    count_attachments(counted, attacher, id);
    for (uint32_t assumed = cycle->first_assumed[id]; assumed;
         assumed = cycle->assumed_pods[assumed - 1].next) {
        const struct pr_assignment *assignment = &cycle->assumed_pods[assumed - 1].assignment;

        count_set(counted, attacher, assignment->set, assignment->count);
    }
}

/* Without `exact` it is a lower bound, which is enough for a node that is far from its limit. */
static int64_t room_for_driver(struct pr_attacher *attacher, struct pr_assignment assignment,
                               const struct pr_attach_limit *limit, bool exact)
{
    struct volume_count named = { limit->driver, .most = SIZE_MAX }, all = named, counted = named;

    count_set(&named, attacher, assignment.set, 0);
    count_set(&all, attacher, assignment.set, 1);
    if (!all.unnamed)
        return assignment.count;
    int64_t per_pod = all.unnamed - named.unnamed;

    counted.exact = exact;
    count_node(&counted, attacher, assignment.set, assignment.node);
    size_t before = counted.known_count;

    counted.most = PR_MAX(before, (size_t)limit->count);
    count_set(&counted, attacher, assignment.set, 0);
    free((void *)counted.known);
    /* A pod that adds no volume passes even on a node that is over its limit. */
    if (exact && !per_pod && counted.known_count == before)
        return assignment.count;
    int64_t left = limit->count - pr_add_capped((int64_t)counted.known_count, counted.unnamed);

    if (left < 0)
        return 0;
    return per_pod ? PR_MIN(assignment.count, left / per_pod) : assignment.count;
}

static bool lists_driver(const struct pr_csi_node *node, const char *driver)
{
    for (size_t i = 0; node && i < node->limit_count; i++)
        if (node->limits[i].driver == driver)
            return true;
    return false;
}

static bool uses_driver(const struct pr_cluster *cluster, const struct pr_footprint *pod,
                        const char *driver)
{
    struct volume_count counted = { .driver = driver };

    count_pods(&counted, cluster, pod, 1);
    return counted.unnamed;
}

/* A driver of the pod's volumes that must be on the node and is not, or NULL. */
static const char *missing_driver(struct pr_attacher *attacher, struct pr_assignment assignment,
                                  const struct pr_csi_node *node)
{
    const struct pr_cycle *cycle = attacher->cycle;
    const struct pr_objects *drivers = &cycle->cluster->objects[PR_KIND_CSI_DRIVER];

    /* A node that is yet to come gets its drivers when it starts. */
    if (cycle->cluster->nodes[assignment.node].state == PR_NODE_PLANNED)
        return NULL;
    for (size_t i = 0; i < drivers->count; i++) {
        const struct pr_csi_driver *driver = drivers->items[i];
        struct volume_count counted = { .driver = driver->meta.name };

        if (driver->required_on_node && !lists_driver(node, counted.driver))
            count_set(&counted, attacher, assignment.set, 1);
        if (counted.unnamed)
            return counted.driver;
    }
    return NULL;
}

int64_t pr_attach_room(struct pr_attacher *attacher, struct pr_assignment assignment,
                       struct pr_status *status)
{
    const struct pr_csi_node *node = pr_node_csi(attacher->cycle->cluster, assignment.node);
    const char *missing = assignment.count ? missing_driver(attacher, assignment, node) : NULL;

    if (missing) {
        *status = pr_filter_status(&NO_DRIVER, missing);
        return 0;
    }
    for (size_t i = 0; node && i < node->limit_count && assignment.count; i++) {
        if (node->limits[i].count < 0 || !node->limits[i].driver)
            continue;
        if (!attacher->first_attachment)
            chain_attachments(attacher);
        if (room_for_driver(attacher, assignment, &node->limits[i], false) < assignment.count)
            assignment.count = room_for_driver(attacher, assignment, &node->limits[i], true);
        if (!assignment.count)
            *status = pr_filter_status(&ATTACH_LIMIT, node->limits[i].driver);
    }
    return assignment.count;
}

/* The scheduler takes a node without the driver to have no attach limit. */
char *pr_awaited_driver(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                        pr_node_id template_node, pr_node_id node)
{
    const struct pr_csi_node *expected = pr_node_csi(cluster, template_node);

    for (size_t i = 0; expected && i < expected->limit_count; i++) {
        const char *name = expected->limits[i].driver;

        if (!lists_driver(pr_node_csi(cluster, node), name) &&
            uses_driver(cluster, pod_info->footprint, name))
            return pr_format("lacks the CSI driver %s", name);
    }
    return NULL;
}
