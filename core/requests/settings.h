/* The settings that say which requests are served, and how. */
#ifndef PR_REQUESTS_SETTINGS_H
#define PR_REQUESTS_SETTINGS_H

#include "plugin/class.h"

enum pr_hold_method {
    PR_HOLD_IF_INSTALLED, /* by pods if their PriorityClass exists, else by nothing */
    PR_HOLD_BY_PODS,
    PR_HOLD_BY_EXTENDER,
    PR_HOLD_BY_NOTHING,
};

/* Copied, but for `classes`, which must live until it is replaced. */
struct pr_engine_settings {
    const char *class_prefix;
    struct pr_classes *classes;
    bool keep_nodes;           /* annotate booked nodes against scale-down */
    int32_t expendable_cutoff; /* read only at creation */
    bool serve_reservations;
    const char *reservation_class;
    pr_millis reservation_keep_time;
    enum pr_hold_method hold_method;
    const char *placeholder_image;
    int64_t max_placeholders; /* of one request */
};

#endif
