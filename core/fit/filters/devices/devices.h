/* Dynamic Resource Allocation: whether a pod's claims can be allocated on a node. */
#ifndef PR_FIT_FILTERS_DEVICES_DEVICES_H
#define PR_FIT_FILTERS_DEVICES_DEVICES_H

#include "fit/filters/filter.h"

#endif
