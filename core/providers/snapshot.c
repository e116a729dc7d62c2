/* Lists a real provider's groups once, for `plan` to go on with in simulation. */
#include "providers/provider_type.h"

#include <stdlib.h>

#include "os/clock.h"
#include "providers/simulated/provider.h"

#define LIST_TIMEOUT (30 * PR_SECOND) /* beyond the provider's own list_time */

struct snapshot {
    const struct pr_cluster *cluster;
    struct pr_groups_settings *simulated;
    struct pr_error failure;
    bool over;
};

static const struct pr_cluster *tell_cluster(void *context)
{
    return ((const struct snapshot *)context)->cluster;
}

static void listed(void *context, struct pr_group *groups, size_t count, const char *failure)
{
    struct snapshot *snapshot = context;

    if (snapshot->over) {
        pr_groups_free(groups, count);
        return;
    }
    snapshot->over = true;
    if (failure) {
        pr_fail(&snapshot->failure, "%s", failure);
        return;
    }
    struct pr_simulated_settings *settings = pr_alloc(sizeof *settings);

    *snapshot->simulated = (struct pr_groups_settings){ &pr_simulated_provider, settings };
    settings->listed = groups;
    settings->listed_count = count;
}

static void time_out(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    listed(context, NULL, 0, "the provider did not answer in time");
}

int pr_provider_snapshot(const struct pr_groups_settings *settings, struct pr_client *client,
                         const struct pr_cluster *cluster, struct pr_groups_settings *simulated,
                         struct pr_error *err)
{
    struct snapshot snapshot = { .cluster = cluster, .simulated = simulated };
    const struct pr_provider_host host = { .context = &snapshot,
                                           .base = pr_client_base(client),
                                           .client = client,
                                           .cluster = tell_cluster,
                                           .listed = listed };
    struct pr_provider *provider;
    struct event *timer;

    if (pr_provider_start(settings, &host, &provider, err) < 0)
        return -1;
    timer = pr_timer_create(host.base, time_out, &snapshot);
    pr_timer_after(timer, LIST_TIMEOUT + provider->list_time);
    while (!snapshot.over)
        if (event_base_loop(host.base, EVLOOP_ONCE) < 0)
            listed(&snapshot, NULL, 0, "the event loop failed");
    event_free(timer);
    pr_provider_stop(provider);
    return *snapshot.failure.text ? pr_fail(err, "%s", snapshot.failure.text) : 0;
}
