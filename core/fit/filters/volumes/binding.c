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

static bool is_reserved_for(const struct pr_volume *volume, const struct pr_unbound_claim *unbound)
{
    const struct pr_claim *claim = unbound->claim;

    return !unbound->per_pod && volume->claim_name == claim->meta.name &&
           volume->claim_namespace == claim->meta.namespace_name &&
           (!volume->claim_uid || volume->claim_uid == claim->uid);
}

static bool could_hold(const struct pr_volume *volume, const struct pr_claim *claim)
{
    return volume->class_name == claim->class_name && volume->capacity >= claim->request &&
           volume->block == claim->block && volume->attributes_class == claim->attributes_class &&
           !volume->deleting;
}

static bool is_free_for(const struct pr_volume *volume, const struct pr_claim *claim)
{
    return volume->available && !volume->claim_name &&
           (volume->access_modes & claim->access_modes) == claim->access_modes &&
           (!claim->selector || pr_selector_matches(claim->selector, volume->labels));
}

static struct pr_required_label required_label_of(const struct pr_selector *selector)
{
    const struct pr_requirement *first = selector->count ? selector->requirements : NULL;

    if (first && first->op == PR_OP_IN && first->value_count == 1)
        return (struct pr_required_label){ first->key, first->values[0] };
    return (struct pr_required_label){ NULL, NULL };
}

/* `known` is the node's label that was last looked up; start from two NULLs. */
static bool has_label(const struct pr_node *node, struct pr_required_label label,
                      struct pr_required_label *known)
{
    if (label.key != known->key)
        *known = (struct pr_required_label){ label.key, pr_labels_get(node->labels, label.key) };
    return label.value == known->value;
}

static void add_candidate(struct pr_unbound_claim *unbound, const struct pr_volume *volume,
                          size_t index)
{
    struct pr_volume_candidate candidate = { .volume = volume, .index = index };

    if (volume->node_affinity && volume->node_affinity->count == 1)
        candidate.label = required_label_of(&volume->node_affinity->terms[0].labels);
    PR_APPEND(unbound->candidates, unbound->candidate_count) = candidate;
}

static void find_capacities(const struct pr_cluster *cluster, struct pr_unbound_claim *unbound)
{
    const struct pr_objects *all = &cluster->objects[PR_KIND_STORAGE_CAPACITY];

    for (size_t i = 0; i < all->count; i++) {
        const struct pr_storage_capacity *capacity = all->items[i];

        if (capacity->class_name == unbound->claim->class_name && capacity->nodes &&
            capacity->largest >= unbound->claim->request)
            PR_APPEND(unbound->capacities, unbound->capacity_count) =
                (struct pr_usable_capacity){ capacity->nodes, required_label_of(capacity->nodes) };
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const struct pr_volume_candidate *a = left, *b = right;

    if (a->volume->capacity != b->volume->capacity)
        return a->volume->capacity < b->volume->capacity ? -1 : 1;
    return a->index < b->index ? -1 : a->index > b->index;
}

static void find_candidates(const struct pr_binder *binder, struct pr_unbound_claim *unbound)
{
    for (size_t i = 0; i < binder->cluster->objects[PR_KIND_VOLUME].count; i++) {
        const struct pr_volume *volume = binder->cluster->objects[PR_KIND_VOLUME].items[i];

        if (!could_hold(volume, unbound->claim))
            continue;
        if (is_reserved_for(volume, unbound)) {
            unbound->candidate_count = 0;
            unbound->provisions = false;
            add_candidate(unbound, volume, i);
            return;
        }
        if (is_free_for(volume, unbound->claim))
            add_candidate(unbound, volume, i);
    }
    if (unbound->candidate_count)
        qsort(unbound->candidates, unbound->candidate_count, sizeof *unbound->candidates,
              compare_candidates);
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
    *unbound = (struct pr_unbound_claim){ claim, storage_class, per_pod, .node = PR_NO_NODE };
    if (storage_class) {
        const struct pr_csi_driver *driver =
            pr_cluster_object(binder->cluster, PR_KIND_CSI_DRIVER, "", storage_class->provisioner);

        unbound->provisions = storage_class->provisions;
        unbound->tracks_capacity = driver && driver->tracks_capacity;
    }
    if (unbound->tracks_capacity)
        find_capacities(binder->cluster, unbound);
    /* A claim that is bound at once takes its volume with no regard to the pod's node. */
    if (!claim->selected_node && storage_class && storage_class->waits_for_consumer)
        find_candidates(binder, unbound);
    PR_APPEND(binder->claims, binder->claim_count) = unbound;
    return unbound;
}

void pr_binder_free(struct pr_binder *binder)
{
    for (size_t i = 0; i < binder->claim_count; i++) {
        free(binder->claims[i]->candidates);
        free(binder->claims[i]->capacities);
        free(binder->claims[i]);
    }
    free((void *)binder->claims);
    free(binder->log);
    pr_bitmap_free(&binder->taken);
}

static bool has_capacity(const struct pr_unbound_claim *unbound, const struct pr_node *node)
{
    struct pr_required_label known = { NULL, NULL };

    for (size_t i = 0; node->storage && i < node->storage->capacity_count; i++)
        if (node->storage->capacities[i].class_name == unbound->claim->class_name &&
            node->storage->capacities[i].largest >= unbound->claim->request)
            return true;
    for (size_t i = 0; i < unbound->capacity_count; i++)
        if (has_label(node, unbound->capacities[i].label, &known) &&
            pr_selector_matches(unbound->capacities[i].nodes, node->labels))
            return true;
    return false;
}

static bool can_provision(const struct pr_unbound_claim *unbound, const struct pr_node *node)
{
    return unbound->provisions &&
           (!unbound->claim->selected_node || unbound->claim->selected_node == node->name) &&
           pr_node_selector_matches(unbound->storage_class->topologies, node->name, node->labels) &&
           (!unbound->tracks_capacity || has_capacity(unbound, node));
}

static inline bool is_available(const struct pr_binder *binder,
                                const struct pr_volume_candidate *candidate,
                                const struct pr_node *node, struct pr_required_label *known)
{
    return has_label(node, candidate->label, known) &&
           !pr_bitmap_has(&binder->taken, (uint32_t)candidate->index) &&
           pr_node_selector_matches(candidate->volume->node_affinity, node->name, node->labels);
}

static const struct pr_volume_candidate *best_candidate(const struct pr_binder *binder,
                                                        const struct pr_unbound_claim *unbound,
                                                        const struct pr_node *node)
{
    struct pr_required_label known = { NULL, NULL };

    for (size_t i = 0; i < unbound->candidate_count; i++)
        if (is_available(binder, &unbound->candidates[i], node, &known))
            return &unbound->candidates[i];
    return NULL;
}

static bool bind_claim(struct pr_binder *binder, struct pr_unbound_claim *unbound, pr_node_id id,
                       size_t step)
{
    const struct pr_node *node = &binder->cluster->nodes[id];
    struct pr_binding binding = { step, NO_VOLUME, NULL };
    const struct pr_volume_candidate *candidate;

    /* Which other nodes a provisioned volume will reach is not known until it exists. */
    if (unbound->node != PR_NO_NODE)
        return unbound->node == id || (unbound->volume && pr_volume_reaches(unbound->volume, node));
    candidate = best_candidate(binder, unbound, node);
    if (candidate ? !unbound->per_pod && !pr_volume_reaches(candidate->volume, node)
                  : !can_provision(unbound, node))
        return false;
    if (candidate) {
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
    struct pr_required_label known = { NULL, NULL };

    for (size_t i = 0; i < binder->claim_count; i++)
        if (binder->claims[i]->claim->class_name == class_name &&
            (!widest || binder->claims[i]->candidate_count > widest->candidate_count))
            widest = binder->claims[i];
    for (size_t i = widest ? widest->candidate_count : 0; i > 0 && count > 0; i--) {
        if (is_available(binder, &widest->candidates[i - 1], node, &known)) {
            pr_bitmap_set(&binder->taken, (uint32_t)widest->candidates[i - 1].index);
            count--;
        }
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
