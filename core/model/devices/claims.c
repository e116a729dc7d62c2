/* ResourceClaims: what their allocations use, and which are ahead of or behind their pods. */
#include "base/buffer.h"
#include "base/intern.h"
#include "base/json.h"
#include "model/devices/private.h"
#include "model/placeholder.h"

#define EXTENDED_CLAIM "resource.kubernetes.io/extended-resource-claim"

static void read_results(const struct pr_field *allocation, struct pr_resource_claim *claim)
{
    struct pr_field list = pr_field_list(allocation, "devices.results");
    struct pr_device_result *results = pr_array_for(&list, sizeof *results);

    PR_EACH_ITEM (item, &list) {
        struct pr_field consumed = pr_field_map(&item, "consumedCapacity");

        if (pr_read_bool(&item, "adminAccess"))
            continue;
        struct pr_device_result *result = &results[claim->result_count++];

        result->driver = pr_read_string(&item, "driver");
        result->pool_name = pr_read_string(&item, "pool");
        result->device_name = pr_read_string(&item, "device");
        result->consumed = pr_read_device_amounts(&consumed, &result->consumed_count);
        result->is_share = pr_read_text(&item, "shareID") != NULL;
    }
    claim->results = results;
}

/* Nearly every allocation selects one node by its name, which is then all that is kept. */
static struct pr_device_reach read_reach(const struct pr_field *allocation)
{
    const json_t *terms = pr_json_at(allocation->value, "nodeSelector.nodeSelectorTerms");
    const json_t *fields = pr_json_at(json_array_get(terms, 0), "matchFields");
    const json_t *names = pr_json_at(json_array_get(fields, 0), "values");
    const char *name = json_string_value(json_array_get(names, 0));

    if (name && json_array_size(terms) == 1 && json_array_size(fields) == 1 &&
        json_array_size(names) == 1 && !pr_json_at(json_array_get(terms, 0), "matchExpressions") &&
        pr_same_text(pr_json_text(json_array_get(fields, 0), "operator"), "In"))
        return (struct pr_device_reach){ pr_pool_intern(allocation->reader->pool, name), NULL };
    return (struct pr_device_reach){ NULL, pr_read_node_selector(allocation, "nodeSelector") };
}

static void read_claim(const struct pr_field *root, void *object)
{
    struct pr_resource_claim *claim = object;
    struct pr_field devices = pr_field_map(root, "spec.devices");
    struct pr_field allocation = pr_field_map(root, "status.allocation");
    struct pr_field owners = pr_field_list(root, "metadata.ownerReferences");

    claim->spec = pr_read_device_claim_spec(&devices);
    claim->allocated = allocation.value != NULL;
    if (claim->allocated) {
        read_results(&allocation, claim);
        claim->reach = read_reach(&allocation);
    }
    claim->reserved_count =
        (uint32_t)json_array_size(pr_field_list(root, "status.reservedFor").value);
    claim->deleting = pr_read_text(root, "metadata.deletionTimestamp") != NULL;
    claim->for_extended_resource = pr_json_annotation(root->value, EXTENDED_CLAIM) != NULL;
    PR_EACH_ITEM (owner, &owners)
        if (!claim->owner && pr_read_is(&owner, "kind", "Pod"))
            claim->owner = pr_read_name(&owner, "uid");
}

static uint32_t hash_uid(const char *interned)
{
    return (uint32_t)pr_hash_mix(0, (uintptr_t)interned);
}

static uint32_t hash_claim(const void *claim)
{
    return hash_uid(((const struct pr_resource_claim *)claim)->owner);
}

static void set_in_flight(struct pr_devices *all, struct pr_resource_claim *claim, bool in_flight)
{
    if (in_flight && !claim->in_flight) {
        PR_APPEND(all->in_flight, all->in_flight_count) = claim;
        claim->in_flight = (uint32_t)all->in_flight_count;
    } else if (!in_flight && claim->in_flight) {
        struct pr_resource_claim *last = all->in_flight[--all->in_flight_count];

        all->in_flight[claim->in_flight - 1] = last;
        last->in_flight = claim->in_flight;
        claim->in_flight = 0;
    }
}

static void follow_owner(struct pr_cluster *cluster, struct pr_resource_claim *claim)
{
    struct pr_devices *all = pr_devices_of(cluster);
    bool bound = pr_cluster_find_pod(cluster, claim->owner) != NULL;

    claim->settled = bound && claim->allocated;
    set_in_flight(all, claim, bound != claim->allocated);
    all->unsettled.hash = hash_claim;
    if (!claim->settled)
        pr_table_add(&all->unsettled, claim);
}

/* A claim of this owner that has not been followed since the owner was bound. */
static bool awaits_owner(const void *item, const void *uid)
{
    const struct pr_resource_claim *claim = item;

    return claim->owner == uid && (claim->allocated || !claim->in_flight);
}

void pr_claims_note_bound_pod(struct pr_cluster *cluster, const char *uid)
{
    struct pr_table *unsettled = &cluster->devices->unsettled;
    struct pr_resource_claim *claim;

    uid = unsettled->count ? pr_interned(uid) : NULL;
    while (uid && (claim = pr_table_find(unsettled, hash_uid(uid), awaits_owner, uid))) {
        pr_table_remove(unsettled, claim);
        follow_owner(cluster, claim);
    }
}

static bool same_devices(const struct pr_resource_claim *a, const struct pr_resource_claim *b)
{
    if (!a || !b || a->result_count != b->result_count)
        return false;
    for (uint32_t i = 0; i < a->result_count; i++)
        if (a->results[i].device_name != b->results[i].device_name ||
            a->results[i].pool_name != b->results[i].pool_name ||
            a->results[i].driver != b->results[i].driver)
            return false;
    return true;
}

/* Returns whether other nodes than the allocation's own may be concerned. */
static bool count_results(struct pr_cluster *cluster, const struct pr_resource_claim *claim,
                          int change, bool tell)
{
    bool spans = false;

    for (uint32_t i = 0; claim && i < claim->result_count; i++) {
        pr_node_id node = pr_pool_count_result(cluster, &claim->results[i], change);

        spans |= node == PR_NO_NODE;
        if (tell && node != PR_NO_NODE && pr_bitmap_has(&cluster->existing, node))
            pr_tell_node(cluster, node, change > 0 ? PR_NODE_POD_CAME : PR_NODE_DEVICE_FREED);
    }
    return tell && spans;
}

static bool is_placeholder_namespace(const struct pr_cluster *cluster, const char *interned)
{
    const struct pr_pool *names = &cluster->placeholder_namespaces;

    return pr_is_listed(interned, names->strings, names->string_count);
}

/* Pods' own claims come and go with every pod, so only their nodes are told of them. */
static bool index_claim(struct pr_cluster *cluster, void *before, void *after)
{
    struct pr_resource_claim *old = before, *claim = after;
    const struct pr_object *meta = claim ? &claim->meta : &old->meta;

    /* Its booking counts instead. Anybody can use such a name, but not in that namespace. */
    if (pr_is_placeholder_claim(meta->name) &&
        is_placeholder_namespace(cluster, meta->namespace_name))
        return false;
    struct pr_devices *all = pr_devices_of(cluster);
    bool moved = !same_devices(old, claim);
    bool took_widely = count_results(cluster, claim, 1, moved);
    bool freed_widely = count_results(cluster, old, -1, moved);
    bool has_owner = claim ? claim->owner : old->owner;

    if (old && old->owner && !old->settled) {
        set_in_flight(all, old, false);
        pr_table_remove(&all->unsettled, old);
    }
    if (claim && old && old->settled && old->owner == claim->owner)
        claim->settled = true;
    else if (claim && claim->owner)
        follow_owner(cluster, claim);
    if (has_owner) {
        if (took_widely)
            pr_tell_booked_nodes(cluster);
        return freed_widely;
    }
    if (!moved && claim->deleting == old->deleting && claim->spec == old->spec &&
        claim->allocated == old->allocated)
        return claim->reserved_count < old->reserved_count;
    pr_tell_booked_nodes(cluster);
    return true;
}

void pr_cluster_add_placeholder_namespace(struct pr_cluster *cluster, const char *name)
{
    const struct pr_objects *claims = &cluster->objects[PR_KIND_RESOURCE_CLAIM];

    if (is_placeholder_namespace(cluster, pr_interned(name)))
        return;
    /* The watch of claims may have been ahead. */
    for (size_t i = 0; i < claims->count; i++) {
        struct pr_object *claim = claims->items[i];

        if (pr_same_text(claim->namespace_name, name) && pr_is_placeholder_claim(claim->name) &&
            index_claim(cluster, claim, NULL))
            pr_tell_object(cluster, PR_KIND_RESOURCE_CLAIM, claim);
    }
    (void)pr_pool_intern(&cluster->placeholder_namespaces, name);
}

void pr_cluster_set_takes_place(struct pr_cluster *cluster,
                                bool (*takes_place)(void *context, const char *pod_uid,
                                                    pr_node_id node),
                                void *context)
{
    cluster->takes_place = takes_place;
    cluster->takes_place_context = context;
}

const struct pr_decoder pr_resource_claim_decoder = {
    .size = sizeof(struct pr_resource_claim),
    .paths = PR_PATHS("spec.devices", "status.allocation", "status.reservedFor",
                      "metadata.deletionTimestamp", "metadata.ownerReferences"),
    .read = read_claim,
    .index = index_claim,
};
