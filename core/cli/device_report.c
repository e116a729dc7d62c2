#include "cli/device_report.h"

#include <stdlib.h>

#include "cli/report.h"
#include "fit/filters/devices/devices.h"
#include "fit/filters/devices/one_node.h"
#include "model/devices/devices.h"
#include "model/quantity.h"

/* Sets of device ids. The last three have none in common. */
struct usage {
    struct pr_bitmap all, used, booked, unused;
};

static struct usage usage_on(const struct pr_cluster *cluster, const struct pr_bitmap *nodes,
                             const struct pr_bitmap *usable)
{
    struct pr_device_list list = { 0 };
    struct usage usage = { 0 };

    pr_booked_devices(cluster, &usage.booked);
    PR_BITMAP_EACH (node, nodes) {
        pr_node_list_devices(cluster, node, &list);
        for (size_t i = 0; i < list.count; i++) {
            const struct pr_device *device = list.items[i];

            pr_bitmap_set(&usage.all, device->id);
            if (pr_device_in_use(device))
                pr_bitmap_set(&usage.used, device->id);
            else if (pr_bitmap_has(usable, node) && !pr_bitmap_has(&usage.booked, device->id) &&
                     pr_device_is_tolerated(cluster, device, NULL, 0))
                pr_bitmap_set(&usage.unused, device->id);
        }
    }
    free((void *)list.items);
    return usage;
}

static json_t *report_class(const struct pr_device_class *class, const struct usage *usage)
{
    struct pr_bitmap members = { 0 };
    json_int_t total = 0, used = 0, booked = 0, unused = 0;

    if (!class->faulty)
        pr_bitmap_copy(&members, &usage->all);
    pr_devices_select(class->selectors, &members, NULL);
    PR_BITMAP_EACH (id, &members) {
        total++;
        used += pr_bitmap_has(&usage->used, id);
        booked += pr_bitmap_has(&usage->booked, id);
        unused += pr_bitmap_has(&usage->unused, id);
    }
    pr_bitmap_free(&members);
    return json_pack("{so ss sI sI sI sI sI}", "name", pr_json_string(class->meta.name), "unit",
                     "count", "allocatable", total, "used", used, "booked", booked, "free", unused,
                     "unusable", total - used - booked - unused);
}

static int64_t needed_of(const struct pr_cluster *cluster, const struct pr_job *job,
                         const char *class_name)
{
    int64_t needed = 0;

    for (size_t i = 0; i < job->set_count; i++)
        needed = pr_add_capped(needed, pr_devices_asked(cluster, job->sets[i].pod_info->footprint,
                                                        job->sets[i].count, class_name));
    return needed;
}

json_t *pr_report_device_classes(const struct pr_cluster *cluster, const struct pr_bitmap *nodes,
                                 const struct pr_bitmap *usable, const struct pr_job *job)
{
    const struct pr_objects *classes = &cluster->objects[PR_KIND_DEVICE_CLASS];
    json_t *rooms = json_array();

    if (!classes->count)
        return rooms;
    struct usage usage = usage_on(cluster, nodes, usable);

    for (size_t i = 0; i < classes->count; i++) {
        const struct pr_device_class *class = (const struct pr_device_class *)classes->items[i];
        int64_t needed = job ? needed_of(cluster, job, class->meta.name) : 0;

        if (job && !needed)
            continue;
        json_t *room = report_class(class, &usage);

        if (job)
            pr_json_set(room, "needed", json_integer(needed));
        pr_json_append(rooms, room);
    }
    pr_bitmap_free(&usage.all);
    pr_bitmap_free(&usage.used);
    pr_bitmap_free(&usage.booked);
    pr_bitmap_free(&usage.unused);
    return rooms;
}

void pr_print_device_classes(const json_t *rooms)
{
    bool has_needs = json_object_get(json_array_get(rooms, 0), "needed") != NULL;
    bool with_unusable = pr_has_unusable_room(rooms);
    struct pr_columns table = { 0 };
    json_t *room;
    size_t i;

    if (!json_array_size(rooms))
        return;
    pr_print_gap();
    pr_head_rooms(&table, has_needs ? "DEVICE CLASS\tNEEDED" : "DEVICE CLASS", with_unusable);
    json_array_foreach (rooms, i, room) {
        bool is_short = pr_json_integer_or(room, "needed", 0) > pr_json_integer_or(room, "free", 0);

        pr_columns_cell(&table, is_short ? PR_RED : PR_PLAIN, "%s", pr_json_text(room, "name"));
        if (has_needs)
            pr_cell_amount(&table, room, "needed");
        pr_cells_room(&table, room, with_unusable);
    }
    pr_columns_print(&table);
}
