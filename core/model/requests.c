#include "model/requests.h"

#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/pod_info.h"

#define UNREADABLE ((pr_quantity)INT64_MAX * 1000)

enum part {
    CONTAINER,
    SIDECAR,
    INIT_CONTAINER,
};

bool pr_next_container(struct pr_containers *walk)
{
    static const char *const lists[] = { "containers", "initContainers" };

    for (;;) {
        while (walk->next_index < json_array_size(walk->list.value)) {
            walk->container = pr_field_map_item(&walk->list, walk->next_index++);
            if (walk->container.value)
                return true;
        }
        if (walk->next_list == PR_COUNT(lists))
            return false;
        walk->list = pr_field_list(walk->spec, lists[walk->next_list++]);
        walk->next_index = 0;
    }
}

void pr_fill_resources(json_t *parent, const char *side, json_t *defaults)
{
    const char *resource;
    json_t *quantity;

    json_object_foreach (defaults, resource, quantity) {
        json_t *map = pr_json_ensure_object(pr_json_ensure_object(parent, "resources"), side);

        if (!json_object_get(map, resource))
            pr_json_set(map, resource, json_incref(quantity));
    }
}

const struct pr_sum *pr_sums_find(const struct pr_sums *sums, const char *resource)
{
    for (size_t i = 0; i < sums->count; i++)
        if (strcmp(sums->items[i].resource, resource) == 0)
            return &sums->items[i];
    return NULL;
}

/* The sum that a map's entry belongs to, or NULL if there is no room for one more. */
static struct pr_sum *sum_of(struct pr_sums *sums, const struct pr_field *entry)
{
    const struct pr_sum *known = pr_sums_find(sums, entry->key);

    if (known)
        return &sums->items[known - sums->items];
    if (sums->count == PR_MAX_RESOURCES) {
        pr_field_fail(entry, "a pod may name at most %d resources", PR_MAX_RESOURCES);
        return NULL;
    }
    sums->items[sums->count] = (struct pr_sum){ .resource = entry->key };
    return &sums->items[sums->count++];
}

static bool may_be_pod_level(const char *resource)
{
    return strcmp(resource, "cpu") == 0 || strcmp(resource, "memory") == 0 ||
           pr_starts_with(resource, "hugepages-");
}

bool pr_is_pod_resource(const char *resource)
{
    return may_be_pod_level(resource) || strchr(resource, '/') ||
           strcmp(resource, "ephemeral-storage") == 0 ||
           pr_starts_with(resource, "attachable-volumes-");
}

bool pr_is_extended_resource(const char *resource)
{
    return strchr(resource, '/') && !strstr(resource, "kubernetes.io/");
}

bool pr_is_sidecar(const struct pr_field *init_container)
{
    return pr_read_is(init_container, "restartPolicy", "Always");
}

/* Raises each sum to the map's figure, leaving out the keys of `except`. */
static void raise_to(struct pr_sums *sums, const struct pr_field *map, const json_t *except)
{
    PR_EACH_ENTRY (entry, map) {
        pr_quantity value = pr_field_quantity(&entry, UNREADABLE);
        struct pr_sum *sum = json_object_get(except, entry.key) ? NULL : sum_of(sums, &entry);

        if (sum)
            sum->value = PR_MAX(sum->value, value);
    }
}

void pr_sum_map(const struct pr_field *map, struct pr_sums *sums)
{
    sums->count = 0;
    raise_to(sums, map, NULL);
}

static void add_part(struct pr_sums *sums, const struct pr_field *container,
                     const struct pr_sums *own, enum part part)
{
    for (size_t i = 0; i < own->count; i++) {
        struct pr_field entry = { .reader = container->reader,
                                  .parent = container,
                                  .key = own->items[i].resource };
        struct pr_sum *sum = sum_of(sums, &entry);
        pr_quantity value = own->items[i].value;

        if (!sum)
            return;
        if (part == INIT_CONTAINER)
            sum->peak = PR_MAX(sum->peak, sum->sidecars + value);
        else
            sum->value += value;
        if (part == SIDECAR)
            sum->sidecars += value;
    }
}

static bool resize_is_infeasible(const struct pr_field *status)
{
    struct pr_field conditions = pr_field_list(status, "conditions");

    PR_EACH_ITEM (condition, &conditions)
        if (pr_read_is(&condition, "type", "PodResizePending"))
            return pr_read_is(&condition, "reason", "Infeasible");
    return false;
}

/* `own` is what the spec asks for, and `state` the status of that container or of the pod. */
static void raise_to_state(struct pr_sums *own, const struct pr_field *state, bool infeasible)
{
    struct pr_field resources = pr_field_map(state, "resources");
    struct pr_field actual = pr_field_map(&resources, "requests");
    struct pr_field allocated = pr_field_map(state, "allocatedResources");

    if (!resources.value)
        return;
    if (infeasible)
        own->count = 0;
    raise_to(own, &actual, NULL);
    raise_to(own, &allocated, NULL);
}

/* The statuses of one list of containers. */
struct states {
    struct pr_field list;
    json_t *positions; /* by name, if they are many */
    bool infeasible;
};

static struct states read_states(const struct pr_field *status, const char *key)
{
    struct states states = { 0 };

    if (status)
        states.list = pr_field_list(status, key);
    if (!states.list.value)
        return states;
    states.infeasible = resize_is_infeasible(status);
    if (json_array_size(states.list.value) > PR_MAX_SCANNED) {
        states.positions = json_object();
        PR_EACH_ITEM (state, &states.list) {
            struct pr_field name = pr_field_at(&state, "name");

            pr_json_set(states.positions, pr_field_text(&name),
                        json_integer((json_int_t)state.index));
        }
    }
    return states;
}

static void apply_resize(const struct pr_field *container, const struct states *states,
                         struct pr_sums *own)
{
    const char *name = pr_read_text(container, "name");
    const json_t *position = json_object_get(states->positions, name);

    if (states->positions && !position)
        return;
    for (size_t i = (size_t)json_integer_value(position); i < json_array_size(states->list.value);
         i++) {
        struct pr_field state = pr_field_map_item(&states->list, i);

        if (pr_read_is(&state, "name", name)) {
            raise_to_state(own, &state, states->infeasible);
            return;
        }
    }
}

static void add_container(struct pr_sums *sums, const struct pr_field *container, enum part part,
                          const struct states *states, bool of_limits)
{
    struct pr_field resources = pr_field_map(container, "resources"), requests = { 0 };
    struct pr_field limits = pr_field_map(&resources, "limits");
    struct pr_sums own;

    if (!of_limits)
        requests = pr_field_map(&resources, "requests");
    pr_sum_map(&requests, &own);
    raise_to(&own, &limits, requests.value);
    if (states->list.value)
        apply_resize(container, states, &own);
    add_part(sums, container, &own, part);
}

static void sum_containers(const struct pr_field *spec, const struct pr_field *status,
                           bool of_limits, struct pr_sums *sums)
{
    struct pr_field containers = pr_field_list(spec, "containers");
    struct pr_field inits = pr_field_list(spec, "initContainers");
    struct states states = read_states(status, "containerStatuses");
    struct states init_states = read_states(status, "initContainerStatuses");

    sums->count = 0;
    PR_EACH_ITEM (container, &containers)
        add_container(sums, &container, CONTAINER, &states, of_limits);
    PR_EACH_ITEM (init, &inits)
        add_container(sums, &init, pr_is_sidecar(&init) ? SIDECAR : INIT_CONTAINER, &init_states,
                      of_limits);
    json_decref(states.positions);
    json_decref(init_states.positions);
    for (size_t i = 0; i < sums->count; i++)
        sums->items[i].value = PR_MAX(sums->items[i].value, sums->items[i].peak);
}

void pr_sum_containers(const struct pr_field *spec, struct pr_sums *sums)
{
    sum_containers(spec, NULL, false, sums);
}

static void replace_with(struct pr_sums *sums, const struct pr_field *entry)
{
    pr_quantity value = pr_field_quantity(entry, UNREADABLE);
    struct pr_sum *sum = may_be_pod_level(entry->key) ? sum_of(sums, entry) : NULL;

    if (sum) {
        sum->value = value;
        sum->pod_level = true;
    }
}

static void apply_pod_resize(struct pr_sums *sums, const struct pr_field *requests,
                             const struct pr_field *status)
{
    struct pr_sums own;

    pr_sum_map(requests, &own);
    raise_to_state(&own, status, resize_is_infeasible(status));
    for (size_t i = 0; i < sums->count; i++) {
        struct pr_sum *sum = &sums->items[i];
        const struct pr_sum *resized = pr_sums_find(&own, sum->resource);

        if (sum->pod_level && json_object_get(requests->value, sum->resource))
            sum->value = resized ? resized->value : 0;
    }
}

void pr_sum_requests(const struct pr_field *spec, const struct pr_field *status,
                     struct pr_sums *sums)
{
    struct pr_field resources = pr_field_map(spec, "resources");
    struct pr_field requests = pr_field_map(&resources, "requests");
    struct pr_field limits = pr_field_map(&resources, "limits");

    sum_containers(spec, status, false, sums);
    PR_EACH_ENTRY (limit, &limits)
        if (!pr_sums_find(sums, limit.key) || pr_starts_with(limit.key, "hugepages-"))
            replace_with(sums, &limit);
    PR_EACH_ENTRY (request, &requests)
        replace_with(sums, &request);
    if (requests.value && status && status->value)
        apply_pod_resize(sums, &requests, status);
}

void pr_sum_with_overhead(const struct pr_field *spec, const struct pr_field *status,
                          struct pr_sums *sums)
{
    struct pr_field overhead = pr_field_map(spec, "overhead");

    pr_sum_requests(spec, status, sums);
    PR_EACH_ENTRY (entry, &overhead) {
        struct pr_sum *sum = sum_of(sums, &entry);

        if (sum)
            sum->value += pr_field_quantity(&entry, UNREADABLE);
    }
}

void pr_sum_limits(const struct pr_field *spec, struct pr_sums *sums)
{
    struct pr_field limits = pr_field_map(spec, "resources.limits");

    sum_containers(spec, NULL, true, sums);
    PR_EACH_ENTRY (limit, &limits)
        replace_with(sums, &limit);
}
