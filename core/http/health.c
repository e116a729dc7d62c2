#include "http/health.h"

#include <stdlib.h>

#include "base/metrics.h"

static const struct pr_metric build_info = {
    .name = "provreq_build_info",
    .help = "Always 1; the label is the version that is running.",
    .type = PR_GAUGE,
    .labels = { "version" },
};

static const struct pr_metric ready = {
    .name = "provreq_ready",
    .help = "1 while the view of the cluster is whole and current, as /readyz says.",
    .type = PR_GAUGE,
};

static void answer_health(PR_UNUSED void *context, struct pr_http_exchange *exchange)
{
    pr_http_reply(exchange, HTTP_OK, PR_HTTP_TEXT, "ok\n");
}

static void answer_readiness(void *context, struct pr_http_exchange *exchange)
{
    const struct pr_health *health = context;
    const char *cause = health->why_not_ready(health->context);
    char *text = pr_format("%s\n", cause ? cause : "ok");

    pr_http_reply(exchange, cause ? HTTP_SERVUNAVAIL : HTTP_OK, PR_HTTP_TEXT, text);
    free(text);
}

static void answer_metrics(void *context, struct pr_http_exchange *exchange)
{
    const struct pr_health *health = context;
    struct pr_buffer text = { 0 };

    if (health->update_metrics)
        health->update_metrics(health->context);
    pr_metric_set(&build_info, PR_LABELS(PACKAGE_VERSION), 1);
    pr_metric_set(&ready, NULL, !health->why_not_ready(health->context));
    pr_metrics_render(&text);
    pr_http_reply(exchange, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                  pr_buffer_text(&text));
    pr_buffer_free(&text);
}

void pr_health_serve(struct pr_http_server *server, struct pr_health *health)
{
    pr_http_route(server, PR_HTTP_GET, "/healthz", answer_health, health);
    pr_http_route(server, PR_HTTP_GET, "/readyz", answer_readiness, health);
    pr_http_route(server, PR_HTTP_GET, "/metrics", answer_metrics, health);
}
