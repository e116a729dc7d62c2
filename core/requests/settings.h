/* The settings that say which requests are served, and how. */
#ifndef PR_REQUESTS_SETTINGS_H
#define PR_REQUESTS_SETTINGS_H

#include "plugin/class.h"

/* Copied, but for `classes`, which must live until it is replaced. */
struct pr_engine_settings {
    const char *class_prefix;
    struct pr_classes *classes;
    bool keep_nodes;           /* annotate booked nodes against scale-down */
    int32_t expendable_cutoff; /* read only at creation */
    bool serve_reservations;
    const char *reservation_class;
    pr_millis reservation_keep_time;
};

#endif
