/* Where a job's volume claims let its pods go. Rules between pods' volumes are in relations.c. */
#ifndef PR_FIT_FILTERS_VOLUMES_VOLUMES_H
#define PR_FIT_FILTERS_VOLUMES_VOLUMES_H

#include "fit/filters/filter.h"

#endif
