/* /healthz, /readyz and /metrics. */
#ifndef PR_HTTP_HEALTH_H
#define PR_HTTP_HEALTH_H

#include "http/server.h"

struct pr_health {
    void *context;
    const char *(*why_not_ready)(void *context); /* NULL when ready; borrowed */
    void (*update_metrics)(void *context);       /* sets the gauges; may be NULL */
};

/* `health` must outlive the server. /healthz answers for as long as the event loop runs. */
void pr_health_serve(struct pr_http_server *server, struct pr_health *health);

#endif
