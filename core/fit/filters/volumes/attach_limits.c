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

/* The volumes of one driver on one node. */
struct volume_count {
    const struct pr_cluster *cluster;
    const char *driver;
    const void **known; /* a handle, or the claim that has no volume yet */
    size_t known_count;
    int64_t unnamed; /* the ephemeral volumes of pods to come, and those attached without a pod */
};

void pr_attacher_free(struct pr_attacher *attacher)
{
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

static void count_volume(struct volume_count *counted, const char *driver, const void *identity)
{
    if (driver != counted->driver)
        return;
    for (size_t i = 0; i < counted->known_count; i++)
        if (counted->known[i] == identity)
            return;
    PR_APPEND(counted->known, counted->known_count) = identity;
}

static const char *driver_of_class(const struct pr_cluster *cluster, const char *name)
{
    const struct pr_storage_class *found =
        pr_cluster_object(cluster, PR_KIND_STORAGE_CLASS, "", name);

    return found ? found->driver : NULL;
}

static void count_claim(struct volume_count *counted, const char *namespace_name, const char *name)
{
    const struct pr_claim *claim =
        pr_cluster_object(counted->cluster, PR_KIND_VOLUME_CLAIM, namespace_name, name);
    const struct pr_volume *volume;

    if (!claim)
        return;
    volume = pr_cluster_object(counted->cluster, PR_KIND_VOLUME, "", claim->volume_name);
    if (volume)
        count_volume(counted, volume->driver, volume->handle);
    else
        count_volume(counted, driver_of_class(counted->cluster, claim->class_name), claim);
}

static void count_pods(struct volume_count *counted, const struct pr_footprint *pod, int64_t count)
{
    for (size_t i = 0; i < pod->traits->mount_count; i++) {
        const struct pr_mount *mount = &pod->traits->mounts[i];

        if (mount->kind == PR_MOUNT_CLAIM)
            count_claim(counted, pod->namespace_name, mount->name);
        else if (mount->kind != PR_MOUNT_EPHEMERAL)
            count_volume(counted, mount->driver, mount->name);
        else if (driver_of_class(counted->cluster, mount->name) == counted->driver)
            counted->unnamed = pr_add_capped(counted->unnamed, count);
    }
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
            count_volume(counted, attachment->driver, volume->handle);
    }
    counted->unnamed = pr_add_capped(counted->unnamed, (int64_t)(counted->known_count - of_pods));
    counted->known_count = of_pods;
}

static void count_node(struct volume_count *counted, const struct pr_attacher *attacher,
                       uint32_t set, pr_node_id id)
{
    const struct pr_cycle *cycle = attacher->cycle;
    const struct pr_node *node = &cycle->cluster->nodes[id];

    for (size_t i = 0; i < node->occupant_count; i++)
        if (pr_cycle_counts_role(cycle, node->occupants[i].role))
            count_pods(counted, node->occupants[i].footprint, node->occupants[i].count);
    for (size_t i = 0; i < node->nominee_count; i++)
        if (pr_cycle_counts_nominee(cycle, set, &node->nominees[i]))
            count_pods(counted, node->nominees[i].footprint, 1);
    count_attachments(counted, attacher, id);
    for (uint32_t assumed = cycle->first_assumed[id]; assumed;
         assumed = cycle->assumed_pods[assumed - 1].next) {
        const struct pr_assignment *assignment = &cycle->assumed_pods[assumed - 1].assignment;

        count_pods(counted, cycle->sets[assignment->set].pod_info->footprint, assignment->count);
    }
}

static int64_t room_for_driver(const struct pr_attacher *attacher, struct pr_assignment assignment,
                               const struct pr_attach_limit *limit)
{
    const struct pr_footprint *pod = attacher->cycle->sets[assignment.set].pod_info->footprint;
    struct volume_count counted = { .cluster = attacher->cycle->cluster, .driver = limit->driver };
    int64_t per_pod, left;
    size_t before;

    count_pods(&counted, pod, 1);
    per_pod = counted.unnamed;
    if (!per_pod && !counted.known_count)
        return assignment.count;
    counted.known_count = 0;
    counted.unnamed = 0;
    count_node(&counted, attacher, assignment.set, assignment.node);
    before = counted.known_count;
    count_pods(&counted, pod, 0);
    free((void *)counted.known);
    /* A pod that adds no volume passes even on a node that is over its limit. */
    if (!per_pod && counted.known_count == before)
        return assignment.count;
    left = limit->count - pr_add_capped((int64_t)counted.known_count, counted.unnamed);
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
    struct volume_count counted = { .cluster = cluster, .driver = driver };

    count_pods(&counted, pod, 1);
    free((void *)counted.known);
    return counted.known_count || counted.unnamed;
}

/* A driver of the pod's volumes that must be on the node and is not, or NULL. */
static const char *missing_driver(const struct pr_cycle *cycle, struct pr_assignment assignment,
                                  const struct pr_csi_node *node)
{
    const struct pr_objects *drivers = &cycle->cluster->objects[PR_KIND_CSI_DRIVER];

    /* A node that is yet to come gets its drivers when it starts. */
    if (cycle->cluster->nodes[assignment.node].state == PR_NODE_PLANNED)
        return NULL;
    for (size_t i = 0; i < drivers->count; i++) {
        const struct pr_csi_driver *driver = drivers->items[i];
        const char *name = driver->meta.name;

        if (driver->required_on_node && !lists_driver(node, name) &&
            uses_driver(cycle->cluster, cycle->sets[assignment.set].pod_info->footprint, name))
            return name;
    }
    return NULL;
}

int64_t pr_attach_room(struct pr_attacher *attacher, struct pr_assignment assignment,
                       struct pr_status *status)
{
    const struct pr_csi_node *node = pr_node_csi(attacher->cycle->cluster, assignment.node);
    const char *missing =
        assignment.count ? missing_driver(attacher->cycle, assignment, node) : NULL;

    if (missing) {
        *status = pr_filter_status(&NO_DRIVER, missing);
        return 0;
    }
    for (size_t i = 0; node && i < node->limit_count && assignment.count; i++) {
        if (node->limits[i].count < 0 || !node->limits[i].driver)
            continue;
        if (!attacher->first_attachment)
            chain_attachments(attacher);
        assignment.count = room_for_driver(attacher, assignment, &node->limits[i]);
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
