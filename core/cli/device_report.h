/* Devices by class, for the reports of `explain` and `status`. */
#ifndef PR_CLI_DEVICE_REPORT_H
#define PR_CLI_DEVICE_REPORT_H

#include "fit/fit.h"

/* A new array with a room for each DeviceClass, over the devices that these nodes can use. Only
 * those of `usable` nodes can be free. With a job, only the classes that it asks for, each with
 * `needed`. */
json_t *pr_report_device_classes(const struct pr_cluster *cluster, const struct pr_bitmap *nodes,
                                 const struct pr_bitmap *usable, const struct pr_job *job);

/* Prints such an array as a table, unless it is empty. */
void pr_print_device_classes(const json_t *rooms);

#endif
