#include "cli/room.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "fit/filters/devices/one_node.h"
#include "model/devices/devices.h"
#include "model/quantity.h"

struct sums {
    json_int_t total, used, booked, unused, unusable;
};

static json_t *room_of(const char *name, const char *unit, struct sums sums)
{
    return json_pack("{so ss sI sI sI sI sI}", "name", pr_json_string(name), "unit", unit,
                     "allocatable", sums.total, "used", sums.used, "booked", sums.booked, "free",
                     sums.unused, "unusable", sums.unusable);
}

static const char *unit_of(const char *resource)
{
    if (strcmp(resource, "cpu") == 0)
        return "millicores";
    bool in_bytes = strcmp(resource, "memory") == 0 || strcmp(resource, "ephemeral-storage") == 0 ||
                    pr_starts_with(resource, "hugepages-");
    return in_bytes ? "bytes" : "count";
}

json_t *pr_report_room(const struct pr_cluster *cluster, const struct pr_bitmap *nodes,
                       const struct pr_bitmap *usable, const char *resource)
{
    struct sums sums = { 0 };

    PR_BITMAP_EACH (node, nodes) {
        struct pr_room room = pr_node_room(cluster, node, resource);
        int64_t beside_pods = PR_MAX(room.allocatable - room.used, 0);
        json_int_t *left = pr_bitmap_has(usable, node) ? &sums.unused : &sums.unusable;

        sums.total = pr_add_capped(sums.total, room.allocatable);
        sums.used = pr_add_capped(sums.used, room.used);
        sums.booked = pr_add_capped(sums.booked, room.held);
        *left = pr_add_capped(*left, PR_MAX(beside_pods - room.held, 0));
    }
    return room_of(resource, unit_of(resource), sums);
}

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
    struct sums sums = { 0 };

    if (!class->faulty)
        pr_bitmap_copy(&members, &usage->all);
    pr_devices_select(class->selectors, &members, NULL);
    PR_BITMAP_EACH (id, &members) {
        sums.total++;
        sums.used += pr_bitmap_has(&usage->used, id);
        sums.booked += pr_bitmap_has(&usage->booked, id);
        sums.unused += pr_bitmap_has(&usage->unused, id);
    }
    pr_bitmap_free(&members);
    sums.unusable = sums.total - sums.used - sums.booked - sums.unused;
    return room_of(class->meta.name, "count", sums);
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

/* Sums of real machines' memory are never round, so tables round them. */
void pr_cell_amount(struct pr_columns *table, const json_t *room, int64_t amount)
{
    static const char *const suffixes[] = { "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei" };
    const char *unit = pr_json_text(room, "unit");
    double scaled = (double)amount;
    size_t step = 0;

    if (pr_same_text(unit, "millicores")) {
        pr_columns_cell(table, PR_PLAIN, "%.15g", scaled / 1000);
    } else if (pr_same_text(unit, "bytes")) {
        for (; scaled >= 1024; step++)
            scaled /= 1024;
        pr_columns_cell(table, PR_PLAIN, "%.4g%s", scaled, suffixes[step]);
    } else {
        pr_columns_cell(table, PR_PLAIN, "%" PRId64, amount);
    }
}

static void print_table(const json_t *rooms, const char *heading)
{
    bool has_needs = json_object_get(json_array_get(rooms, 0), "needed"), has_unusable = false;
    struct pr_columns table = { 0 };
    json_t *room;
    size_t i;

    json_array_foreach (rooms, i, room)
        has_unusable |= pr_number(room, "unusable") != 0;
    pr_columns_head(&table, "%s\t%sFREE\tBOOKED\tUSED\t%sTOTAL\t# USED, + BOOKED%s", heading,
                    has_needs ? "NEEDED\t" : "", has_unusable ? "UNUSABLE\t" : "",
                    has_unusable ? ", x UNUSABLE" : "");
    json_array_foreach (rooms, i, room) {
        int64_t needed = pr_number(room, "needed"), unused = pr_number(room, "free");
        int64_t booked = pr_number(room, "booked"), used = pr_number(room, "used");
        int64_t unusable = pr_number(room, "unusable"), total = pr_number(room, "allocatable");

        pr_columns_cell(&table, needed > unused ? PR_RED : PR_PLAIN, "%s",
                        pr_json_text(room, "name"));
        if (has_needs)
            pr_cell_amount(&table, room, needed);
        pr_cell_amount(&table, room, unused);
        pr_cell_amount(&table, room, booked);
        pr_cell_amount(&table, room, used);
        if (has_unusable)
            pr_cell_amount(&table, room, unusable);
        pr_cell_amount(&table, room, total);
        pr_columns_bar(&table, used, booked, unusable, total);
    }
    pr_columns_print(&table);
}

void pr_print_rooms(const json_t *report)
{
    const json_t *resources = json_object_get(report, "resources");
    const json_t *classes = json_object_get(report, "deviceClasses");

    if (!json_array_size(resources))
        return;
    print_table(resources, "RESOURCE");
    if (json_array_size(classes)) {
        pr_print_gap();
        print_table(classes, "DEVICE CLASS");
    }
}
