/* The table of providers, and the calls that go through its rows. */
#include "providers/provider_type.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "providers/simulated/provider.h"

static const struct pr_provider_type *const TYPES[] = {
    &pr_cluster_api_provider,
    &pr_exec_provider,
    &pr_pods_provider,
    &pr_simulated_provider,
};

static const struct pr_metric provider_up = {
    "provreq_node_group_provider_up", "Whether the provider lists its groups.", PR_GAUGE, { NULL }
};

int pr_groups_settings_read(const struct pr_section *section, struct pr_groups_settings *settings)
{
    const char *names[PR_COUNT(TYPES) + 2] = { "none" };
    int chosen = 0;

    for (size_t i = 0; i < PR_COUNT(TYPES); i++)
        names[i + 1] = TYPES[i]->name;
    pr_groups_settings_free(settings);
    if (pr_section_require(section, "provider") < 0 ||
        pr_section_choice(section, "provider", names, &chosen) < 0)
        return -1;
    if (!chosen)
        return pr_section_allow(section, PR_WORDS("provider"));
    settings->type = TYPES[chosen - 1];
    settings->own = pr_alloc(settings->type->settings_size);
    return settings->type->read_config(section, settings->own);
}

void pr_groups_settings_free(struct pr_groups_settings *settings)
{
    if (settings->type && settings->type->clear_settings)
        settings->type->clear_settings(settings->own);
    free(settings->own);
    *settings = (struct pr_groups_settings){ 0 };
}

bool pr_groups_settings_equal(const struct pr_groups_settings *a,
                              const struct pr_groups_settings *b)
{
    return a->type == b->type && (!a->type || a->type->same_settings(a->own, b->own));
}

int pr_provider_start(const struct pr_groups_settings *settings,
                      const struct pr_provider_host *host, struct pr_provider **provider,
                      struct pr_error *err)
{
    const struct pr_provider_type *type = settings->type;

    *provider = NULL;
    if (!type)
        return 0;
    if (type->simulated && !host->put_node)
        return pr_fail(err,
                       "node_groups: the %s provider makes no real nodes, so only "
                       "`provreq plan` can use it",
                       type->name);
    if (pr_provider_is_real(type) && !host->base)
        return pr_fail(err, "node_groups: the %s provider needs a cluster", type->name);
    *provider = type->start(settings->own, host, err);
    if (!*provider)
        return pr_fail_at(err, "node_groups");
    (*provider)->type = type;
    if (host->supply && type->resize)
        pr_supply_connect(host->supply,
                          &(struct pr_provider_calls){ *provider, type->resize, type->refresh });
    return 0;
}

pr_millis pr_provider_run(struct pr_provider *provider)
{
    return provider && provider->type->run ? provider->type->run(provider) : PR_NEVER;
}

json_t *pr_provider_changes(const struct pr_provider *provider)
{
    return provider && provider->type->changes ? provider->type->changes(provider) : json_array();
}

void pr_provider_stop(struct pr_provider *provider)
{
    if (provider)
        provider->type->stop(provider);
}

static void wake(const struct pr_provider_host *host)
{
    if (host->wake)
        host->wake(host->context);
}

void pr_provider_report(const struct pr_provider_host *host, struct pr_group *groups, size_t count)
{
    if (host->read_only) {
        host->listed(host->context, groups, count, NULL);
        return;
    }
    pr_metric_set(&provider_up, NULL, 1);
    pr_supply_set_groups(host->supply, groups, count);
    wake(host);
}

void pr_provider_report_outage(const struct pr_provider_host *host, const char *why)
{
    if (host->read_only) {
        host->listed(host->context, NULL, 0, why);
        return;
    }
    pr_metric_set(&provider_up, NULL, 0);
    pr_supply_set_outage(host->supply, why);
    wake(host);
}

void pr_provider_answer(const struct pr_provider_host *host, uint64_t ticket,
                        enum pr_resize_result result, const char *message)
{
    if (host->supply)
        pr_supply_resized(host->supply, ticket, result, message);
    wake(host);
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
