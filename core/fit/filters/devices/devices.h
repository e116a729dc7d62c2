/* Dynamic Resource Allocation: whether a pod's claims can be allocated on a node. */
#ifndef PR_FIT_FILTERS_DEVICES_DEVICES_H
#define PR_FIT_FILTERS_DEVICES_DEVICES_H

#include "fit/filters/filter.h"

extern const struct pr_filter pr_device_filter;

/* Adds the ids of the devices that no claim uses yet, and that booked pods would be given. */
void pr_booked_devices(const struct pr_cluster *cluster, struct pr_bitmap *ids);

#endif
