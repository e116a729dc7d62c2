#include "fit/filters/volumes/binding.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"

#define NO_VOLUME SIZE_MAX

static const struct pr_filter_reason UNBINDABLE = {
    "NoVolume",
    PR_CURE_ROOM,
    { "no volume for claim ", "" },
    .of_new_node = { "has no storage for claim ", "" },
};

struct pr_binding {
    size_t step;
    size_t volume;                   /* an index, or NO_VOLUME */
    struct pr_unbound_claim *shared; /* or NULL */
};

static const struct {
    const char *key;
    const char *fallback; /* the node's label that stands in for it */
} zone_labels[] = {
    { "topology.kubernetes.io/zone", NULL },
    { "topology.kubernetes.io/region", NULL },
    { "failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone" },
    { "failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region" },
};

static const char *label_value(const struct pr_labels *labels, const char *key)
{
    return labels && key ? pr_labels_get(labels, pr_interned(key)) : NULL;
}

/* `list` is values joined by "__". */
static bool lists(const char *list, const char *value)
{
    for (;;) {
        const char *end = strstr(list, "__");
        size_t length = end ? (size_t)(end - list) : strlen(list);

        if (strncmp(list, value, length) == 0 && !value[length])
            return true;
        if (!end)
            return false;
        list = end + 2;
    }
}

static bool has_zone_label(const struct pr_labels *labels)
{
    for (size_t i = 0; i < PR_COUNT(zone_labels); i++)
        if (label_value(labels, zone_labels[i].key))
            return true;
    return false;
}

bool pr_volume_reaches(const struct pr_volume *volume, const struct pr_node *node)
{
    if (!pr_node_selector_matches(volume->node_affinity, node->name, node->labels))
        return false;
    for (size_t i = 0; i < PR_COUNT(zone_labels); i++) {
        const char *values = label_value(volume->labels, zone_labels[i].key);
        const char *value;

        if (!values)
            continue;
        value = label_value(node->labels, zone_labels[i].key);
        if (!value)
            value = label_value(node->labels, zone_labels[i].fallback);
        if (!value || !lists(values, value))
            return !has_zone_label(node->labels);
    }
    return true;
}

static bool is_reserved_for(const struct pr_volume *volume, const struct pr_claim *claim)
{
    return volume->claim_name == claim->meta.name &&
           volume->claim_namespace == claim->meta.namespace_name &&
           (!volume->claim_uid || volume->claim_uid == claim->uid);
}

static bool could_hold(const struct pr_volume *volume, const struct pr_claim *claim)
{
    return volume->class_name == claim->class_name && volume->capacity >= claim->request &&
           volume->block == claim->block && volume->attributes_class == claim->attributes_class &&
           !volume->deleting;
}

static bool is_selected(const struct pr_volume *volume, const struct pr_claim *claim)
{
    return (volume->access_modes & claim->access_modes) == claim->access_modes &&
           (!claim->selector || pr_selector_matches(claim->selector, volume->labels));
}

static void add_volume(struct pr_storage_list *list, const struct pr_volume *volume, size_t index)
{
    const struct pr_node_selector *nodes = volume->node_affinity;

    pr_storage_list_add(list, nodes && nodes->count == 1 ? &nodes->terms->labels : NULL, volume,
                        index);
}

/* Once for all claims, whose own lists then need no sorting. */
static void list_storage(struct pr_binder *binder)
{
    const struct pr_objects *volumes = &binder->cluster->objects[PR_KIND_VOLUME];
    const struct pr_objects *capacities = &binder->cluster->objects[PR_KIND_STORAGE_CAPACITY];

    for (size_t i = 0; i < volumes->count; i++) {
        const struct pr_volume *volume = volumes->items[i];

        if (volume->available && !volume->claim_name)
            add_volume(&binder->free_volumes, volume, i);
    }
    for (size_t i = 0; i < capacities->count; i++) {
        const struct pr_storage_capacity *capacity = capacities->items[i];

        if (capacity->nodes)
            pr_storage_list_add(&binder->capacities, capacity->nodes, NULL, i);
    }
    pr_storage_list_sort(&binder->free_volumes);
    pr_storage_list_sort(&binder->capacities);
}

static void find_volumes(const struct pr_binder *binder, struct pr_unbound_claim *unbound)
{
    const struct pr_objects *all = &binder->cluster->objects[PR_KIND_VOLUME];

    for (size_t i = 0; !unbound->per_pod && i < all->count; i++) {
        if (is_reserved_for(all->items[i], unbound->claim) &&
            could_hold(all->items[i], unbound->claim)) {
            unbound->provisions = false;
            add_volume(&unbound->volumes, all->items[i], i);
            return;
        }
    }
    for (size_t i = 0; i < binder->free_volumes.count; i++) {
        const struct pr_storage_item *item = &binder->free_volumes.items[i];

        if (could_hold(item->volume, unbound->claim) && is_selected(item->volume, unbound->claim))
            PR_APPEND(unbound->volumes.items, unbound->volumes.count) = *item;
    }
}

struct pr_unbound_claim *pr_binder_add_claim(struct pr_binder *binder, const struct pr_claim *claim,
                                             bool per_pod)
{
    const struct pr_storage_class *storage_class =
        pr_cluster_object(binder->cluster, PR_KIND_STORAGE_CLASS, "", claim->class_name);
    struct pr_unbound_claim *unbound;

    if (claim->volume_name || (!per_pod && !(storage_class && storage_class->waits_for_consumer)))
        return NULL;
    for (size_t i = 0; !per_pod && i < binder->claim_count; i++)
        if (binder->claims[i]->claim == claim)
            return binder->claims[i];
    unbound = pr_alloc(sizeof *unbound);
    *unbound = (struct pr_unbound_claim){ claim, storage_class, per_pod,
                                          .provisionable = PR_NO_NODE, .node = PR_NO_NODE };
    if (storage_class) {
        const struct pr_csi_driver *driver =
            pr_cluster_object(binder->cluster, PR_KIND_CSI_DRIVER, "", storage_class->provisioner);

        unbound->provisions = storage_class->provisions;
        unbound->tracks_capacity = driver && driver->tracks_capacity;
    }
    if (!binder->claim_count)
        list_storage(binder);
    /* A claim that is bound at once takes its volume with no regard to the pod's node. */
    if (!claim->selected_node && storage_class && storage_class->waits_for_consumer)
        find_volumes(binder, unbound);
    PR_APPEND(binder->claims, binder->claim_count) = unbound;
    return unbound;
}

void pr_binder_free(struct pr_binder *binder)
{
    for (size_t i = 0; i < binder->claim_count; i++) {
        free(binder->claims[i]->volumes.items);
        free(binder->claims[i]);
    }
    free((void *)binder->claims);
    free(binder->free_volumes.items);
    free(binder->capacities.items);
    free(binder->log);
    pr_bitmap_free(&binder->taken);
}

static bool has_capacity(const struct pr_binder *binder, const struct pr_unbound_claim *unbound,
                         const struct pr_node *node)
{
    struct pr_storage_range range = { 0 };

    for (size_t i = 0; node->storage && i < node->storage->capacity_count; i++)
        if (node->storage->capacities[i].class_name == unbound->claim->class_name &&
            node->storage->capacities[i].largest >= unbound->claim->request)
            return true;
    while (pr_storage_list_next(&binder->capacities, node, &range)) {
        for (size_t i = range.start; i < range.end; i++) {
            const struct pr_storage_capacity *capacity =
                binder->cluster->objects[PR_KIND_STORAGE_CAPACITY]
                    .items[binder->capacities.items[i].index];

            if (capacity->class_name == unbound->claim->class_name &&
                capacity->largest >= unbound->claim->request &&
                pr_selector_matches(capacity->nodes, node->labels))
                return true;
        }
    }
    return false;
}

static bool can_provision(const struct pr_binder *binder, const struct pr_unbound_claim *unbound,
                          const struct pr_node *node)
{
    return unbound->provisions &&
           (!unbound->claim->selected_node || unbound->claim->selected_node == node->name) &&
           pr_node_selector_matches(unbound->storage_class->topologies, node->name, node->labels) &&
           (!unbound->tracks_capacity || has_capacity(binder, unbound, node));
}

/* The smallest volume, or the largest, that is not taken and that the node's labels allow. */
static const struct pr_storage_item *choose_volume(const struct pr_binder *binder,
                                                   const struct pr_storage_list *volumes,
                                                   const struct pr_node *node, bool largest)
{
    size_t best = NO_VOLUME;
    struct pr_storage_range range = { 0 };

    while (volumes->items && pr_storage_list_next(volumes, node, &range)) {
        for (size_t i = 0; i < range.end - range.start; i++) {
            size_t at = largest ? range.end - 1 - i : range.start + i;
            const struct pr_storage_item *item = &volumes->items[at];

            if (pr_bitmap_has(&binder->taken, (uint32_t)item->index) ||
                !pr_node_selector_matches(item->volume->node_affinity, node->name, node->labels))
                continue;
            if (best == NO_VOLUME ||
                pr_storage_item_is_smaller(item, &volumes->items[best]) != largest)
                best = at;
            break;
        }
    }
    return best == NO_VOLUME ? NULL : &volumes->items[best];
}

static bool bind_claim(struct pr_binder *binder, struct pr_unbound_claim *unbound, pr_node_id id,
                       size_t step)
{
    const struct pr_node *node = &binder->cluster->nodes[id];
    struct pr_binding binding = { step, NO_VOLUME, NULL };
    const struct pr_storage_item *candidate;

    /* Which other nodes a provisioned volume will reach is not known until it exists. */
    if (unbound->node != PR_NO_NODE)
        return unbound->node == id || (unbound->volume && pr_volume_reaches(unbound->volume, node));
    candidate = choose_volume(binder, &unbound->volumes, node, false);
    if (candidate ? !unbound->per_pod && !pr_volume_reaches(candidate->volume, node)
                  : id != unbound->provisionable && !can_provision(binder, unbound, node))
        return false;
    if (!candidate) {
        unbound->provisionable = id;
    } else {
        binding.volume = candidate->index;
        pr_bitmap_set(&binder->taken, (uint32_t)candidate->index);
    }
    if (!unbound->per_pod) {
        binding.shared = unbound;
        unbound->node = id;
        unbound->volume = candidate ? candidate->volume : NULL;
    }
    if (candidate || binding.shared)
        PR_APPEND(binder->log, binder->log_count) = binding;
    return true;
}

int64_t pr_binder_bind(struct pr_binder *binder, struct pr_unbound_claim *const *claims,
                       size_t count, struct pr_assignment assignment, size_t step,
                       struct pr_status *status)
{
    for (int64_t pod = 0; pod < assignment.count; pod++) {
        size_t before = binder->log_count;

        for (size_t i = 0; i < count; i++) {
            if (bind_claim(binder, claims[i], assignment.node, step))
                continue;
            *status = pr_filter_status(&UNBINDABLE, claims[i]->claim->meta.name);
            return pod;
        }
        /* A pod whose claims used up no volume shows that the other pods fit too. */
        if (binder->log_count == before)
            break;
    }
    return assignment.count;
}

void pr_binder_undo(struct pr_binder *binder, size_t mark)
{
    while (binder->log_count && binder->log[binder->log_count - 1].step >= mark) {
        const struct pr_binding *binding = &binder->log[--binder->log_count];

        if (binding->volume != NO_VOLUME)
            pr_bitmap_clear(&binder->taken, (uint32_t)binding->volume);
        if (binding->shared)
            binding->shared->node = PR_NO_NODE;
    }
}

/* A booking records only the class of an ephemeral volume. So each booked pod is given the largest
 * volume that the least choosy known claim of that class could take. */
static void assume_ephemeral(struct pr_binder *binder, const char *class_name,
                             const struct pr_node *node, int64_t count)
{
    const struct pr_unbound_claim *widest = NULL;

    for (size_t i = 0; i < binder->claim_count; i++)
        if (binder->claims[i]->claim->class_name == class_name &&
            (!widest || binder->claims[i]->volumes.count > widest->volumes.count))
            widest = binder->claims[i];
    for (; widest && count > 0; count--) {
        const struct pr_storage_item *largest = choose_volume(binder, &widest->volumes, node, true);

        if (!largest)
            return;
        pr_bitmap_set(&binder->taken, (uint32_t)largest->index);
    }
}

static void assume_booked(struct pr_binder *binder, const struct pr_occupant *booked, pr_node_id id)
{
    const struct pr_footprint *pod = booked->footprint;

    for (size_t i = 0; i < pod->traits->mount_count; i++) {
        const struct pr_mount *mount = &pod->traits->mounts[i];
        const struct pr_claim *claim;
        struct pr_unbound_claim *unbound;

        if (mount->kind == PR_MOUNT_EPHEMERAL)
            assume_ephemeral(binder, mount->name, &binder->cluster->nodes[id], booked->count);
        if (mount->kind != PR_MOUNT_CLAIM)
            continue;
        claim = pr_cluster_object(binder->cluster, PR_KIND_VOLUME_CLAIM, pod->namespace_name,
                                  mount->name);
        unbound = claim ? pr_binder_add_claim(binder, claim, false) : NULL;
        if (unbound)
            bind_claim(binder, unbound, id, 0);
    }
}

void pr_binder_assume_bookings(struct pr_binder *binder)
{
    const struct pr_cluster *cluster = binder->cluster;

    for (size_t i = 0; i < cluster->named_count; i++) {
        const struct pr_node *node = &cluster->nodes[cluster->by_name[i]];

        for (size_t j = 0; j < node->occupant_count; j++)
            if (node->occupants[j].role == PR_ROLE_BOOKED)
                assume_booked(binder, &node->occupants[j], cluster->by_name[i]);
    }
    binder->log_count = 0; /* never undone */
}
