#include "fit/filters/volumes/volumes.h"

#include <stdlib.h>

#include "fit/filters/volumes/attach_limits.h"
#include "fit/filters/volumes/binding.h"

/* Later than any step of a trial. */
#define REHEARSAL SIZE_MAX

struct bound_claim {
    const char *name;
    const struct pr_volume *volume;
};

struct set_claims {
    bool any;
    const char *unusable; /* the name of a claim that keeps the pod off every node */
    struct bound_claim *bound;
    size_t bound_count;
    struct pr_open_claim **open; /* smallest first */
    size_t open_count;
};

struct pr_volumes {
    const struct pr_cluster *cluster;
    struct set_claims sets[PR_MAX_POD_SETS];
    struct pr_binder binder;
    struct pr_attacher attacher;
};

static bool add_open(struct set_claims *claims, struct pr_open_claim *open)
{
    size_t at = claims->open_count;

    if (!open)
        return false;
    PR_APPEND(claims->open, claims->open_count) = open;
    for (; at > 0 && claims->open[at - 1]->claim->request > open->claim->request; at--)
        claims->open[at] = claims->open[at - 1];
    claims->open[at] = open;
    return true;
}

static bool add_claim(struct pr_volumes *volumes, struct set_claims *claims,
                      const struct pr_claim *claim)
{
    const struct pr_volume *volume;

    if (!claim || claim->lost || claim->deleting)
        return false;
    if (!claim->bound)
        return add_open(claims, pr_binder_open(&volumes->binder, claim, false));
    volume = pr_cluster_object(volumes->cluster, PR_KIND_VOLUME, "", claim->volume_name);
    if (volume)
        PR_APPEND(claims->bound, claims->bound_count) =
            (struct bound_claim){ claim->meta.name, volume };
    return volume != NULL;
}

static void read_claims(struct pr_volumes *volumes, struct set_claims *claims,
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
        if (!add_open(claims,
                      pr_binder_open(&volumes->binder, &pod_info->ephemeral_claims[i], true)))
            claims->unusable = pod_info->ephemeral_claims[i].meta.name;
}

struct pr_volumes *pr_volumes_create(const struct pr_cycle *cycle)
{
    struct pr_volumes *volumes = NULL;
    bool shared_out = false;

    for (uint32_t set = 0; set < cycle->set_count; set++) {
        const struct pr_pod_info *pod_info = cycle->sets[set].pod_info;

        if (!pod_info || !pod_info->footprint->traits->mount_count)
            continue;
        if (!volumes) {
            volumes = pr_alloc(sizeof *volumes);
            volumes->cluster = volumes->binder.cluster = cycle->cluster;
            volumes->attacher.cycle = cycle;
        }
        read_claims(volumes, &volumes->sets[set], pod_info);
        shared_out |= pr_volumes_are_shared_out(volumes, set);
    }
    if (shared_out && !cycle->emptied)
        pr_binder_serve_bookings(&volumes->binder);
    return volumes;
}

void pr_volumes_destroy(struct pr_volumes *volumes)
{
    if (!volumes)
        return;
    for (size_t set = 0; set < PR_MAX_POD_SETS; set++) {
        free(volumes->sets[set].bound);
        free((void *)volumes->sets[set].open);
    }
    pr_binder_free(&volumes->binder);
    pr_attacher_free(&volumes->attacher);
    free(volumes);
}

struct pr_status pr_volumes_fixed_status(const struct pr_volumes *volumes, uint32_t set,
                                         pr_node_id node)
{
    const struct set_claims *claims = &volumes->sets[set];

    if (claims->unusable)
        return (struct pr_status){ PR_CAUSE_CLAIM, claims->unusable };
    for (size_t i = 0; i < claims->bound_count; i++)
        if (!pr_volume_reaches(claims->bound[i].volume, &volumes->cluster->nodes[node]))
            return (struct pr_status){ PR_CAUSE_VOLUME_ELSEWHERE, claims->bound[i].name };
    return PR_STATUS_OK;
}

int64_t pr_volumes_room(struct pr_volumes *volumes, struct pr_assignment assignment,
                        struct pr_status *status)
{
    const struct set_claims *claims = &volumes->sets[assignment.set];

    if (!claims->any)
        return assignment.count;
    assignment.count = pr_binder_bind(&volumes->binder, claims->open, claims->open_count,
                                      assignment, REHEARSAL, status);
    pr_binder_undo(&volumes->binder, REHEARSAL);
    return pr_attach_room(&volumes->attacher, assignment, status);
}

void pr_volumes_bind(struct pr_volumes *volumes, struct pr_assignment assignment, size_t step)
{
    const struct set_claims *claims = &volumes->sets[assignment.set];
    struct pr_status status;

    pr_binder_bind(&volumes->binder, claims->open, claims->open_count, assignment, step, &status);
}

void pr_volumes_undo(struct pr_volumes *volumes, size_t mark)
{
    pr_binder_undo(&volumes->binder, mark);
}

bool pr_volumes_are_shared_out(const struct pr_volumes *volumes, uint32_t set)
{
    const struct set_claims *claims = &volumes->sets[set];

    for (size_t i = 0; i < claims->open_count; i++)
        if (!claims->open[i]->per_pod || claims->open[i]->candidate_count)
            return true;
    return false;
}

bool pr_volumes_await_first_pod(const struct pr_volumes *volumes, uint32_t set)
{
    const struct set_claims *claims = &volumes->sets[set];

    for (size_t i = 0; i < claims->open_count; i++)
        if (!claims->open[i]->per_pod && claims->open[i]->node == PR_NO_NODE)
            return true;
    return false;
}
