/* Lists a real provider's groups once: for `plan` to go on with in simulation, or for `cleanup`. */
#include "providers/provider_type.h"

#include <stdlib.h>

#include "base/log.h"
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

/* Returns the provider, still running, once its groups or a failure are in the snapshot. */
static struct pr_provider *list_once(const struct pr_groups_settings *settings,
                                     struct pr_client *client, struct snapshot *snapshot,
                                     struct pr_error *err)
{
    const struct pr_provider_host host = { .context = snapshot,
                                           .base = pr_client_base(client),
                                           .client = client,
                                           .cluster = tell_cluster,
                                           .read_only = true,
                                           .listed = listed };
    struct pr_provider *provider;
    struct event *timer;

    if (pr_provider_start(settings, &host, &provider, err) < 0)
        return NULL;
    timer = pr_timer_create(host.base, time_out, snapshot);
    pr_timer_after(timer, LIST_TIMEOUT + provider->list_time);
    while (!snapshot->over)
        if (event_base_loop(host.base, EVLOOP_ONCE) < 0)
            listed(snapshot, NULL, 0, "the event loop failed");
    event_free(timer);
    return provider;
}

int pr_provider_snapshot(const struct pr_groups_settings *settings, struct pr_client *client,
                         const struct pr_cluster *cluster, struct pr_groups_settings *simulated,
                         struct pr_error *err)
{
    struct snapshot snapshot = { .cluster = cluster, .simulated = simulated };
    struct pr_provider *provider = list_once(settings, client, &snapshot, err);

    if (!provider)
        return -1;
    pr_provider_stop(provider);
    return *snapshot.failure.text ? pr_fail(err, "%s", snapshot.failure.text) : 0;
}

int pr_provider_clean_up(const struct pr_groups_settings *settings, struct pr_client *client,
                         const struct pr_cluster *cluster, size_t *count, struct pr_error *err)
{
    struct pr_groups_settings unused = { 0 };
    struct snapshot snapshot = { .cluster = cluster, .simulated = &unused };

    if (!settings->type || !settings->type->clean_up)
        return 0;
    struct pr_provider *provider = list_once(settings, client, &snapshot, err);

    if (*snapshot.failure.text)
        pr_log(PR_WARNING, "%s", snapshot.failure.text);
    int rc = provider ? settings->type->clean_up(provider, count, err) : -1;

    pr_provider_stop(provider);
    pr_groups_settings_free(&unused);
    return rc;
}
