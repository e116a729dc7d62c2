#include "providers/provider_type.h"

#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "providers/simulated/provider.h"

static const struct pr_metric provider_up = {
    "provreq_node_group_provider_up", "Whether the provider lists its groups.", PR_GAUGE, { NULL }
};

int pr_provider_start(const struct pr_groups_settings *settings,
                      const struct pr_provider_host *host, struct pr_provider **provider,
                      struct pr_error *err)
{
    bool simulated = settings->provider == PR_PROVIDER_SIMULATED;

    *provider = NULL;
    if (settings->provider == PR_PROVIDER_NONE)
        return 0;
    if (simulated && !host->put_node)
        return pr_fail(err, "node_groups: the simulated provider makes no real nodes, so only "
                            "`provreq plan` can use it");
    if (!simulated && !host->base)
        return pr_fail(err, "node_groups: the %s provider needs a cluster",
                       pr_provider_name(settings->provider));
    if (simulated)
        *provider = pr_simulated_start(settings, host);
    else if (settings->provider == PR_PROVIDER_EXEC)
        *provider = pr_exec_start(&settings->exec, host, err);
    else
        *provider = pr_cluster_api_start(&settings->cluster_api, host, err);
    return *provider ? 0 : pr_fail_at(err, "node_groups");
}

pr_millis pr_provider_run(struct pr_provider *provider)
{
    return provider && provider->run ? provider->run(provider) : PR_NEVER;
}

json_t *pr_provider_changes(const struct pr_provider *provider)
{
    return provider && provider->changes ? provider->changes(provider) : json_array();
}

void pr_provider_stop(struct pr_provider *provider)
{
    if (provider)
        provider->stop(provider);
}

void pr_provider_connect(const struct pr_provider_host *host, const struct pr_provider_calls *calls)
{
    if (!host->listed)
        pr_supply_connect(host->supply, calls);
}

void pr_provider_report(const struct pr_provider_host *host, struct pr_group *groups, size_t count)
{
    if (host->listed) {
        host->listed(host->context, groups, count, NULL);
        return;
    }
    pr_metric_set(&provider_up, NULL, 1);
    pr_supply_set_groups(host->supply, groups, count);
    host->wake(host->context);
}

void pr_provider_report_outage(const struct pr_provider_host *host, const char *why)
{
    if (host->listed) {
        host->listed(host->context, NULL, 0, why);
        return;
    }
    pr_metric_set(&provider_up, NULL, 0);
    pr_supply_set_outage(host->supply, why);
    host->wake(host->context);
}

/* A retriable error counts as unsure too, since a refusal backs the group off. */
enum pr_resize_result pr_resize_result_of(const struct pr_api_reply *reply)
{
    if (pr_api_succeeded(reply))
        return PR_RESIZE_DONE;
    if (reply->status == PR_HTTP_CONFLICT || reply->status == PR_HTTP_NOT_FOUND)
        return PR_RESIZE_STALE;
    if (pr_api_is_cut_off(reply) || reply->status == PR_HTTP_REQUEST_TIMEOUT ||
        reply->status == PR_HTTP_TOO_MANY_REQUESTS || reply->status >= PR_HTTP_SERVER_ERROR)
        return PR_RESIZE_UNSURE;
    return PR_RESIZE_REFUSED;
}

void pr_complain_once(const json_t *before, json_t *now, const char *message)
{
    json_t *text = pr_json_string(message);

    if (!json_object_get(before, json_string_value(text)))
        pr_log(PR_WARNING, "%s", message);
    pr_json_set(now, json_string_value(text), json_true());
    json_decref(text);
}
