/* The process's Prometheus metrics. Main thread only. */
#ifndef PR_BASE_METRICS_H
#define PR_BASE_METRICS_H

#include "base/buffer.h"

enum {
    PR_METRIC_LABELS = 3
};

enum pr_metric_type {
    PR_COUNTER,
    PR_GAUGE,
    PR_HISTOGRAM, /* of seconds */
};

/* Each is a static constant in the file that updates it. */
struct pr_metric {
    const char *name;
    const char *help;
    enum pr_metric_type type;
    const char *labels[PR_METRIC_LABELS];
};

/* Label values, in the order of the metric's labels; they are copied. */
#define PR_LABELS(...) ((const char *const[PR_METRIC_LABELS]){ __VA_ARGS__ })

/* Adds to a counter or gauge, or records one observation in a histogram. `values` may be NULL. */
void pr_metric_add(const struct pr_metric *metric, const char *const *values, double amount);
void pr_metric_set(const struct pr_metric *metric, const char *const *values, double value);

/* Forgets all series of a gauge, before they are set afresh. */
void pr_metric_clear(const struct pr_metric *metric);

/* Appends every metric in the text exposition format. */
void pr_metrics_render(struct pr_buffer *out);
void pr_metrics_free(void);

#endif
