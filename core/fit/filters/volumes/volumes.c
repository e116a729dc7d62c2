/* Where a job's volume claims let its pods go. Rules between pods' volumes are in relations.c. */
#include <stdlib.h>

#include "fit/filters/volumes/attach_limits.h"
#include "fit/filters/volumes/binding.h"

/* Later than any step of a cycle. */
#define DRY_RUN SIZE_MAX

/* In the budget's units, on one node. */
enum {
    EFFORT_PER_NODE = 8,
    EFFORT_PER_UNBOUND_CLAIM = 16,
};

static const struct pr_node_selector *affinity_of_volume(const struct pr_cluster *cluster,
                                                         const struct pr_pod_info *pod_info,
                                                         const char *claim_name)
{
    const struct pr_claim *claim = pr_cluster_object(
        cluster, PR_KIND_VOLUME_CLAIM, pod_info->footprint->namespace_name, claim_name);
    const struct pr_volume *volume =
        claim ? pr_cluster_object(cluster, PR_KIND_VOLUME, "", claim->volume_name) : NULL;

    return volume ? volume->node_affinity : NULL;
}

static const struct pr_filter_reason UNUSABLE_CLAIM = {
    "UnusableVolumeClaim",
    PR_CURE_OBJECT,
    { "volume claim ", " missing or not bound" },
    .of_new_node = { "cannot mount claim ", ", which is missing or not bound" },
};
static const struct pr_filter_reason OUT_OF_REACH = {
    "VolumeOutOfReach",
    PR_CURE_NONE,
    { "volume of claim ", " out of reach" },
    { "the volume of claim ", "" },
    affinity_of_volume,
};

struct bound_claim {
    const char *name;
    const struct pr_volume *volume;
};

struct set_claims {
    bool any;
    const char *unusable; /* the name of a claim that keeps the pod off every node */
    struct bound_claim *bound;
    size_t bound_count;
    struct pr_unbound_claim **unbound; /* smallest first */
    size_t unbound_count;
};

struct volumes {
    const struct pr_cluster *cluster;
    struct pr_cycle *cycle;
    struct set_claims sets[PR_MAX_POD_SETS];
    struct pr_binder binder;
    struct pr_attacher attacher;
};

static bool add_unbound(struct set_claims *claims, struct pr_unbound_claim *unbound)
{
    size_t at = claims->unbound_count;

    if (!unbound)
        return false;
    PR_APPEND(claims->unbound, claims->unbound_count) = unbound;
    for (; at > 0 && claims->unbound[at - 1]->claim->request > unbound->claim->request; at--)
        claims->unbound[at] = claims->unbound[at - 1];
    claims->unbound[at] = unbound;
    return true;
}

static bool add_claim(struct volumes *volumes, struct set_claims *claims,
                      const struct pr_claim *claim)
{
    const struct pr_volume *volume;

    if (!claim || claim->lost || claim->deleting)
        return false;
    if (!claim->bound)
        return add_unbound(claims, pr_binder_add_claim(&volumes->binder, claim, false));
    volume = pr_cluster_object(volumes->cluster, PR_KIND_VOLUME, "", claim->volume_name);
    if (volume)
        PR_APPEND(claims->bound, claims->bound_count) =
            (struct bound_claim){ claim->meta.name, volume };
    return volume != NULL;
}

static void read_claims(struct volumes *volumes, struct set_claims *claims,
                        const struct pr_pod_info *pod_info)
{
    const struct pr_footprint *pod = pod_info->footprint;

    claims->any = true;
    for (size_t i = 0; i < pod->traits->mount_count && !claims->unusable; i++) {
        const struct pr_mount *mount = &pod->traits->mounts[i];

        if (mount->kind == PR_MOUNT_CLAIM &&
            !add_claim(volumes, claims,
                       pr_cluster_object(volumes->cluster, PR_KIND_VOLUME_CLAIM,
                                         pod->namespace_name, mount->name)))
            claims->unusable = mount->name;
    }
    for (size_t i = 0; i < pod_info->ephemeral_claim_count && !claims->unusable; i++)
        if (!add_unbound(claims, pr_binder_add_claim(&volumes->binder,
                                                     &pod_info->ephemeral_claims[i], true)))
            claims->unusable = pod_info->ephemeral_claims[i].meta.name;
}

static bool has_mounts(const struct pr_cluster *cluster PR_UNUSED,
                       const struct pr_pod_info *pod_info)
{
    return pod_info->footprint->traits->mount_count > 0;
}

static unsigned traits(const void *state, uint32_t set)
{
    const struct set_claims *claims = &((const struct volumes *)state)->sets[set];
    unsigned found = 0;

    for (size_t i = 0; i < claims->unbound_count; i++) {
        const struct pr_unbound_claim *unbound = claims->unbound[i];

        if (!unbound->per_pod || unbound->volumes.count)
            found |= PR_ORDER_MATTERS;
        if (!unbound->per_pod && unbound->node == PR_NO_NODE)
            found |= PR_FIRST_POD_DECIDES;
    }
    return found;
}

static void *prefilter(struct pr_cycle *cycle)
{
    struct volumes *volumes = pr_alloc(sizeof *volumes);
    unsigned found = 0;

    volumes->cluster = volumes->binder.cluster = cycle->cluster;
    volumes->attacher.cycle = volumes->cycle = cycle;
    for (uint32_t set = 0; set < cycle->set_count; set++) {
        const struct pr_pod_info *pod_info = cycle->sets[set].pod_info;

        if (pod_info && has_mounts(cycle->cluster, pod_info))
            read_claims(volumes, &volumes->sets[set], pod_info);
        found |= traits(volumes, set);
    }
    (void)pr_cycle_spend(cycle, volumes->binder.claim_count *
                                    cycle->cluster->objects[PR_KIND_VOLUME].count);
    if (found & PR_ORDER_MATTERS && !cycle->emptied)
        pr_binder_assume_bookings(&volumes->binder);
    return volumes;
}

static void destroy(void *state)
{
    struct volumes *volumes = state;

    for (size_t set = 0; set < PR_MAX_POD_SETS; set++) {
        free(volumes->sets[set].bound);
        free((void *)volumes->sets[set].unbound);
    }
    pr_binder_free(&volumes->binder);
    pr_attacher_free(&volumes->attacher);
    free(volumes);
}

static struct pr_status unresolvable(void *state, uint32_t set, pr_node_id node)
{
    const struct volumes *volumes = state;
    const struct set_claims *claims = &volumes->sets[set];

    if (claims->unusable)
        return pr_filter_status(&UNUSABLE_CLAIM, claims->unusable);
    for (size_t i = 0; i < claims->bound_count; i++)
        if (!pr_volume_reaches(claims->bound[i].volume, &volumes->cluster->nodes[node]))
            return pr_filter_status(&OUT_OF_REACH, claims->bound[i].name);
    return PR_STATUS_OK;
}

static int64_t filter(void *state, struct pr_assignment assignment, struct pr_status *status)
{
    struct volumes *volumes = state;
    const struct set_claims *claims = &volumes->sets[assignment.set];

    if (!claims->any)
        return assignment.count;
    (void)pr_cycle_spend(volumes->cycle, EFFORT_PER_NODE + claims->bound_count +
                                             EFFORT_PER_UNBOUND_CLAIM * claims->unbound_count);
    assignment.count = pr_binder_bind(&volumes->binder, claims->unbound, claims->unbound_count,
                                      assignment, DRY_RUN, status);
    pr_binder_undo(&volumes->binder, DRY_RUN);
    return pr_attach_room(&volumes->attacher, assignment, status);
}

static void reserve(void *state, struct pr_assignment assignment, size_t step)
{
    struct volumes *volumes = state;
    const struct set_claims *claims = &volumes->sets[assignment.set];
    struct pr_status status;

    pr_binder_bind(&volumes->binder, claims->unbound, claims->unbound_count, assignment, step,
                   &status);
}

static void unreserve(void *state, size_t mark)
{
    pr_binder_undo(&((struct volumes *)state)->binder, mark);
}

const struct pr_filter pr_volume_filter = {
    .name = "volumes",
    .requeue_on = PR_KIND_BIT(PR_KIND_VOLUME) | PR_KIND_BIT(PR_KIND_VOLUME_CLAIM) |
                  PR_KIND_BIT(PR_KIND_STORAGE_CLASS) | PR_KIND_BIT(PR_KIND_CSI_NODE) |
                  PR_KIND_BIT(PR_KIND_CSI_DRIVER) | PR_KIND_BIT(PR_KIND_STORAGE_CAPACITY) |
                  PR_KIND_BIT(PR_KIND_VOLUME_ATTACHMENT),
    .carried_as = PR_CARRIED_AS_AFFINITY,
    .concerns = has_mounts,
    .prefilter = prefilter,
    .destroy = destroy,
    .unresolvable = unresolvable,
    .filter = filter,
    .reserve = reserve,
    .unreserve = unreserve,
    .traits = traits,
    .awaited = pr_awaited_driver,
};
