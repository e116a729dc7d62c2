#include "base/metrics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

/* Label values can come from users' objects, so their number must be bounded. */
enum {
    MAX_SERIES = 1000
};

static const double BOUNDS[] = { 0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 10 };
static const char *const TYPE_NAMES[] = {
    [PR_COUNTER] = "counter",
    [PR_GAUGE] = "gauge",
    [PR_HISTOGRAM] = "histogram",
};

struct series {
    UT_hash_handle hh;
    char *labels; /* as exposed, without the braces */
    double value;
    uint64_t observations;
    uint64_t at_most[PR_COUNT(BOUNDS)];
};

struct family {
    const struct pr_metric *metric;
    struct series *series;
};

static struct family *families;
static size_t family_count;

static struct family *family_of(const struct pr_metric *metric)
{
    for (size_t i = 0; i < family_count; i++)
        if (families[i].metric == metric)
            return &families[i];
    PR_APPEND(families, family_count) = (struct family){ .metric = metric };
    return &families[family_count - 1];
}

static char *label_text(const struct pr_metric *metric, const char *const *values)
{
    struct pr_buffer text = { 0 };

    for (size_t i = 0; i < PR_METRIC_LABELS && metric->labels[i]; i++) {
        pr_buffer_puts(&text, i ? "," : "");
        pr_buffer_puts(&text, metric->labels[i]);
        pr_buffer_puts(&text, "=\"");
        for (const char *c = values && values[i] ? values[i] : ""; *c; c++) {
            if (*c == '\n' || *c == '"' || *c == '\\')
                pr_buffer_puts(&text, "\\");
            pr_buffer_add(&text, *c == '\n' ? "n" : c, 1);
        }
        pr_buffer_puts(&text, "\"");
    }
    return pr_buffer_take(&text);
}

static struct series *series_of(const struct pr_metric *metric, const char *const *values)
{
    struct family *family = family_of(metric);
    struct series *series = NULL;

    /* Past the limit, new label values share the series whose labels are all empty. */
    char *labels = label_text(metric, values);
    HASH_FIND_STR(family->series, labels, series);
    if (!series && HASH_COUNT(family->series) >= MAX_SERIES) {
        free(labels);
        labels = label_text(metric, NULL);
        HASH_FIND_STR(family->series, labels, series);
    }
    if (series) {
        free(labels);
        return series;
    }
    series = pr_alloc(sizeof *series);
    series->labels = labels;
    HASH_ADD_KEYPTR(hh, family->series, labels, strlen(labels), series);
    return series;
}

void pr_metric_add(const struct pr_metric *metric, const char *const *values, double amount)
{
    struct series *series = series_of(metric, values);

    series->value += amount;
    series->observations++;
    for (size_t i = 0; metric->type == PR_HISTOGRAM && i < PR_COUNT(BOUNDS); i++)
        series->at_most[i] += amount <= BOUNDS[i];
}

void pr_metric_set(const struct pr_metric *metric, const char *const *values, double value)
{
    series_of(metric, values)->value = value;
}

void pr_metric_clear(const struct pr_metric *metric)
{
    struct family *family = family_of(metric);
    struct series *series = family->series;

    HASH_CLEAR(hh, family->series);
    while (series) {
        struct series *next = series->hh.next;

        free(series->labels);
        free(series);
        series = next;
    }
}

static void render_sample(struct pr_buffer *out, const char *name, const char *suffix,
                          const char *labels, double value)
{
    pr_buffer_printf(out, *labels ? "%s%s{%s}" : "%s%s%s", name, suffix, labels);
    pr_buffer_printf(out, " %.17g\n", value);
}

static void render_histogram(struct pr_buffer *out, const char *name, const struct series *series)
{
    const char *comma = *series->labels ? "," : "";

    for (size_t i = 0; i < PR_COUNT(BOUNDS); i++)
        pr_buffer_printf(out, "%s_bucket{%s%sle=\"%g\"} %" PRIu64 "\n", name, series->labels, comma,
                         BOUNDS[i], series->at_most[i]);
    pr_buffer_printf(out, "%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, series->labels, comma,
                     series->observations);
    render_sample(out, name, "_sum", series->labels, series->value);
    render_sample(out, name, "_count", series->labels, (double)series->observations);
}

void pr_metrics_render(struct pr_buffer *out)
{
    for (size_t i = 0; i < family_count; i++) {
        const struct pr_metric *metric = families[i].metric;

        pr_buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help,
                         metric->name, TYPE_NAMES[metric->type]);
        for (const struct series *series = families[i].series; series; series = series->hh.next) {
            if (metric->type == PR_HISTOGRAM)
                render_histogram(out, metric->name, series);
            else
                render_sample(out, metric->name, "", series->labels, series->value);
        }
    }
}

void pr_metrics_free(void)
{
    for (size_t i = 0; i < family_count; i++)
        pr_metric_clear(families[i].metric);
    free(families);
    families = NULL;
    family_count = 0;
}
