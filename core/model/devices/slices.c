/* ResourceSlices, from JSON and back. A cluster has tens of thousands of devices but few types of
 * them, so a device keeps only its name and one pointer for each attribute. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/json.h"
#include "model/devices/private.h"

struct owned_type {
    struct pr_device_type type;
    bool faulty;
    struct pr_pool pool;
};

struct attribute {
    char *name;
    struct pr_field field;
};

/* The devices of a slice, and after them their attributes' values. */
struct device_block {
    size_t count;
    struct pr_device devices[];
};

static struct pr_shared_table shared_types = { .clear = pr_clear_last_pool };

static struct pr_device_reach read_reach(const struct pr_field *parent)
{
    return (struct pr_device_reach){ pr_read_name(parent, "nodeName"),
                                     pr_read_node_selector(parent, "nodeSelector") };
}

static int64_t read_amount(const struct pr_field *parent, const char *path)
{
    struct pr_field field = pr_field_at(parent, path);

    return pr_read_thousandths(&field);
}

static struct pr_device_capacity read_capacity(const struct pr_field *entry)
{
    struct pr_pool *pool = entry->reader->pool;
    struct pr_field policy = pr_field_map(entry, "requestPolicy");
    struct pr_field list = pr_field_list(&policy, "validValues");
    struct pr_device_capacity capacity = {
        .name = pr_pool_intern(pool, entry->key),
        .value = read_amount(entry, "value"),
        .min = read_amount(&policy, "validRange.min"),
        .max = read_amount(&policy, "validRange.max"),
        .step = read_amount(&policy, "validRange.step"),
        .valid_count = json_array_size(list.value),
    };
    int64_t *values = pr_pool_array(pool, capacity.valid_count, sizeof *values);

    for (size_t i = 0; i < capacity.valid_count; i++) {
        struct pr_field item = pr_field_item(&list, i);

        values[i] = pr_read_thousandths(&item);
    }
    capacity.valid_values = values;
    capacity.unasked =
        pr_field_at(&policy, "default").value ? read_amount(&policy, "default") : capacity.value;
    return capacity;
}

static void read_type(const struct pr_field *device, const struct attribute *attributes,
                      struct pr_device_type *type)
{
    struct pr_pool *pool = device->reader->pool;
    struct pr_field capacity = pr_field_map(device, "capacity");
    struct pr_field counters = pr_field_list(device, "consumesCounters");
    struct pr_field taint_list = pr_field_list(device, "taints");
    const char **names = pr_pool_array(pool, type->attribute_count, sizeof *names);
    struct pr_device_capacity *capacities = pr_array_for(&capacity, sizeof *capacities);
    struct pr_taint *taints = pr_array_for(&taint_list, sizeof *taints);

    for (size_t i = 0; i < type->attribute_count; i++)
        names[i] = pr_pool_intern(pool, attributes[i].name);
    PR_EACH_ENTRY (entry, &capacity)
        capacities[type->capacity_count++] = read_capacity(&entry);
    PR_EACH_ITEM (item, &taint_list)
        type->taint_count += pr_read_device_taint(&item, &taints[type->taint_count]);
    type->attributes = names;
    type->capacities = capacities;
    type->taints = taints;
    type->counters = pr_read_counters(&counters, "counterSet", &type->counter_count);
    type->reach = read_reach(device);
    type->shareable = pr_read_bool(device, "allowMultipleAllocations");
    type->binds_to_node = pr_read_bool(device, "bindsToNode");
    type->has_binding_conditions =
        json_array_size(pr_field_list(device, "bindingConditions").value);
}

static const char *unjudged_field(const struct pr_field *device, const struct attribute *attributes,
                                  size_t count)
{
    struct pr_field consumptions = pr_field_list(device, "consumesCounters");
    struct pr_field capacities = pr_field_map(device, "capacity");
    const char *key = pr_unknown_key(
        device, PR_PATHS("name", "attributes", "capacity", "consumesCounters", "nodeName",
                         "nodeSelector", "allNodes", "taints", "bindsToNode", "bindingConditions",
                         "bindingFailureConditions", "allowMultipleAllocations"));

    PR_EACH_ITEM (consumption, &consumptions)
        key = key ? key : pr_unknown_key(&consumption, PR_PATHS("counterSet", "counters"));
    PR_EACH_ENTRY (capacity, &capacities) {
        struct pr_field policy = pr_field_map(&capacity, "requestPolicy");

        key = key ? key : pr_unknown_key(&capacity, PR_PATHS("value", "requestPolicy"));
        key = key ? key : pr_unknown_key(&policy, PR_PATHS("default", "validValues", "validRange"));
    }
    for (size_t i = 0; !key && i < count; i++)
        key = pr_unknown_key(&attributes[i].field, PR_PATHS("int", "bool", "string", "version"));
    return key;
}

static const struct pr_device_type *share_type(const struct pr_field *device, const char *driver,
                                               const struct attribute *attributes, size_t count)
{
    const char *unjudged = unjudged_field(device, attributes, count);
    json_t *rest = device->value ? json_copy(device->value) : json_object();
    struct pr_buffer key = { 0 };
    bool fresh;

    (void)json_object_del(rest, "name");
    (void)json_object_del(rest, "attributes");
    char *text = pr_json_dump(rest);

    pr_buffer_printf(&key, "%s %s %s", text, driver, unjudged ? unjudged : "");
    for (size_t i = 0; i < count; i++)
        pr_buffer_add(&key, attributes[i].name, strlen(attributes[i].name) + 1);
    struct owned_type *owned =
        pr_shared_take(&shared_types, key.data, key.length, sizeof *owned, &fresh);

    if (fresh) {
        struct pr_reader reader = pr_reader_within(device->reader, &owned->pool);
        struct pr_field field = *device;

        field.reader = &reader;
        owned->type = (struct pr_device_type){ .text = pr_pool_intern(reader.pool, text),
                                               .attribute_count = count,
                                               .unjudged = pr_pool_intern(reader.pool, unjudged) };
        read_type(&field, attributes, &owned->type);
        owned->faulty = reader.failed;
        device->reader->failed |= reader.failed;
    } else if (owned->faulty) {
        pr_field_fail(device, "is invalid, as another like it was");
    }
    pr_buffer_free(&key);
    free(text);
    json_decref(rest);
    return &owned->type;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct attribute *)a)->name, ((const struct attribute *)b)->name);
}

/* `device` has its slice and the room for its values. */
static void read_device(const struct pr_field *field, struct pr_device *device)
{
    struct pr_field map = pr_field_map(field, "attributes");
    struct attribute attributes[PR_MAX_ATTRIBUTES];
    const char *driver = device->slice->driver, *name = pr_read_needed_text(field, "name");
    size_t count = 0;

    PR_EACH_ENTRY (entry, &map) {
        if (count == PR_MAX_ATTRIBUTES || !json_is_object(entry.value)) {
            pr_field_fail(&entry, "must be one of at most %d mappings, such as {string: a}",
                          PR_MAX_ATTRIBUTES);
            break;
        }
        attributes[count].field = entry;
        attributes[count++].name =
            strchr(entry.key, '/') ? pr_strdup(entry.key) : pr_format("%s/%s", driver, entry.key);
    }
    qsort(attributes, count, sizeof *attributes, by_name);
    device->name = pr_intern(name ? name : "");
    device->type = share_type(field, driver, attributes, count);
    for (size_t i = 0; i < count; i++) {
        char *text = pr_json_dump(attributes[i].field.value);

        device->values[i] = pr_intern(text);
        free(text);
        free(attributes[i].name);
    }
    pr_device_register(device);
}

static void clear_devices(void *data)
{
    const struct device_block *block = data;

    for (size_t at = block->count; at--;) {
        const struct pr_device *device = &block->devices[at];

        pr_device_unregister(device);
        pr_unintern(device->name);
        for (size_t i = 0; i < device->type->attribute_count; i++)
            pr_unintern(device->values[i]);
        pr_shared_drop(device->type);
    }
}

static void read_devices(const struct pr_field *list, struct pr_resource_slice *slice)
{
    size_t count = json_array_size(list->value), value_count = 0;

    PR_EACH_ITEM (item, list)
        value_count += json_object_size(pr_json_at(item.value, "attributes"));
    struct device_block *block = pr_pool_block(list->reader->pool,
                                               sizeof *block + count * sizeof *block->devices +
                                                   value_count * sizeof(const char *),
                                               clear_devices);
    const char **values = (const char **)(void *)(block->devices + count);

    PR_EACH_ITEM (item, list) {
        struct pr_device *device = &block->devices[block->count++];

        *device = (struct pr_device){ .values = values, .slice = slice };
        read_device(&item, device);
        values += device->type->attribute_count;
    }
    slice->devices = block->devices;
    slice->device_count = count;
}

void pr_read_slice_spec(const struct pr_field *spec, struct pr_resource_slice *slice)
{
    struct pr_field devices = pr_field_list(spec, "devices");
    struct pr_field counters = pr_field_list(spec, "sharedCounters");

    slice->driver = pr_read_needed_string(spec, "driver");
    slice->pool_name = pr_read_needed_string(spec, "pool.name");
    slice->generation = pr_json_integer_or(spec->value, "pool.generation", 0);
    slice->slice_count = pr_read_int32(spec, "pool.resourceSliceCount", 0);
    if (slice->slice_count < 1)
        pr_field_fail_at(spec, "pool.resourceSliceCount", "must be at least 1");
    slice->reach = read_reach(spec);
    if (!slice->reach.node_name && !slice->reach.selector && !pr_read_bool(spec, "allNodes") &&
        !pr_read_bool(spec, "perDeviceNodeSelection"))
        pr_field_fail(spec, "needs nodeName, nodeSelector, allNodes or perDeviceNodeSelection");
    slice->counters = pr_read_counters(&counters, "name", &slice->counter_count);
    read_devices(&devices, slice);
    slice->faulty = spec->reader->failed;
}

static json_t *slice_to_json(const struct pr_resource_slice *slice)
{
    json_t *devices = json_array(), *sets = json_array(), *counters = NULL;

    for (size_t i = 0; i < slice->device_count; i++)
        pr_json_append(devices, pr_device_to_json(&slice->devices[i], UINT64_MAX));
    for (size_t i = 0; i < slice->counter_count; i++) {
        const struct pr_device_amount *counter = &slice->counters[i];

        if (!i || counter[-1].set != counter->set) {
            counters = json_object();
            pr_json_append(sets, json_pack("{ss so}", "name", counter->set, "counters", counters));
        }
        pr_json_set(counters, counter->name,
                    json_pack("{so}", "value", json_sprintf("%lldm", (long long)counter->value)));
    }
    return json_pack("{ss s{ss sI} so so}", "driver", slice->driver, "pool", "name",
                     slice->pool_name, "resourceSliceCount", (json_int_t)slice->slice_count,
                     "devices", devices, "sharedCounters", sets);
}

json_t *pr_node_slices_to_json(const struct pr_cluster *cluster, pr_node_id node)
{
    const struct pr_node_devices *here = pr_node_devices(cluster, node);
    json_t *specs = json_array();

    for (uint32_t i = 0; i < here->pool_count; i++) {
        const struct pr_device_pool *pool = here->pools[i];

        for (size_t k = 0; !pool->fault && !pool->spans_nodes && k < pool->current_count; k++)
            pr_json_append(specs, slice_to_json(pool->slices[k]));
    }
    return specs;
}

static void read_slice(const struct pr_field *root, void *object)
{
    struct pr_field spec = pr_field_map(root, "spec");

    pr_read_slice_spec(&spec, object);
}

/* `spans`: its pool reaches other nodes too, which lose their devices if it is incomplete. */
static void tell_nodes(struct pr_cluster *cluster, pr_node_id node, bool spans)
{
    if (spans)
        pr_tell_booked_nodes(cluster);
    if (node != PR_NO_NODE && pr_bitmap_has(&cluster->existing, node))
        pr_tell_node(cluster, node, PR_NODE_CHANGED);
}

static bool index_slice(struct pr_cluster *cluster, void *before, void *after)
{
    struct pr_resource_slice *old = before, *slice = after;
    bool spans = old && old->pool->spans_nodes;

    if (old)
        pr_pool_remove_slice(cluster, old);
    if (slice) {
        const char *name = slice->reach.node_name;

        slice->node = name ? pr_cluster_pin_node(cluster, name) : PR_NO_NODE;
        pr_pool_add_slice(cluster, slice);
        tell_nodes(cluster, slice->node, spans || slice->pool->spans_nodes);
    }
    if (old && (!slice || slice->node != old->node))
        tell_nodes(cluster, old->node, spans);
    if (old && old->node != PR_NO_NODE)
        pr_cluster_unpin_node(cluster, old->node);
    return true;
}

const struct pr_decoder pr_slice_decoder = {
    .size = sizeof(struct pr_resource_slice),
    .paths = PR_PATHS("spec"),
    .read = read_slice,
    .index = index_slice,
};
