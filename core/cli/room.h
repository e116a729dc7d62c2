/* What is free, booked and used of each resource and DeviceClass, for `explain` and `status`. */
#ifndef PR_CLI_ROOM_H
#define PR_CLI_ROOM_H

#include "cli/table.h"
#include "fit/fit.h"

/* A new room: one resource, summed over `nodes`. It is free only on those that are `usable` too. */
json_t *pr_report_room(const struct pr_cluster *cluster, const struct pr_bitmap *nodes,
                       const struct pr_bitmap *usable, const char *resource);

/* A new array with the same for each DeviceClass, over the devices that these nodes can use. With a
 * job, only the classes that it asks for, each with `needed`. */
json_t *pr_report_device_classes(const struct pr_cluster *cluster, const struct pr_bitmap *nodes,
                                 const struct pr_bitmap *usable, const struct pr_job *job);

/* Prints a table each for the `resources` and the `deviceClasses` of a report, if it has any. */
void pr_print_rooms(const json_t *report);

/* An amount in the unit of `room`. */
void pr_cell_amount(struct pr_columns *table, const json_t *room, int64_t amount);

#endif
