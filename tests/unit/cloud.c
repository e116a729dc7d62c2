#include "cloud.h"

#include "config/config.h"

struct pr_provider *cloud;
struct start_up (*cloud_start_up)(void);
int cloud_joined;

static json_t *unsettled; /* by name: [when it settles, the Node as it is then] */

static struct pr_instant tell_time(void *context PR_UNUSED)
{
    return rig.now;
}

static void put_node(void *context PR_UNUSED, const json_t *node)
{
    struct start_up start_up = cloud_start_up ? cloud_start_up() : (struct start_up){ 0 };

    cloud_joined++;
    if (start_up.early && start_up.time != PR_NEVER)
        pr_json_set(
            unsettled, pr_json_text(node, "metadata.name"),
            json_pack("[Io]", (json_int_t)rig.now.steady + start_up.time, json_deep_copy(node)));
    rig_put(PR_KIND_NODE, with(json_deep_copy(node), "%s", start_up.early ? start_up.early : ""));
}

static void remove_node(void *context PR_UNUSED, const json_t *node)
{
    (void)json_object_del(unsettled, pr_json_text(node, "metadata.name"));
    rig_remove(PR_KIND_NODE, pr_json_text(node, "metadata.name"));
}

static pr_millis run(void)
{
    pr_millis next = pr_provider_run(cloud);
    const char *name;
    json_t *entry;
    void *rest;

    json_object_foreach_safe (unsettled, rest, name, entry) {
        pr_millis time = json_integer_value(json_array_get(entry, 0));

        if (time > rig.now.steady) {
            next = PR_MIN(next, time);
            continue;
        }
        rig_put(PR_KIND_NODE, json_incref(json_array_get(entry, 1)));
        (void)json_object_del(unsettled, name);
    }
    return next;
}

/* The groups went on while the controller was down. */
static void reconnect(void)
{
    pr_simulated_reconnect(cloud, NULL);
    (void)pr_provider_run(cloud);
    pr_simulated_reconnect(cloud, pr_engine_supply(rig.engine));
}

void start_scale_up_rig(void)
{
    struct pr_class_settings classes[] = {
        a_class("check-capacity.", "check-capacity"),
        a_class("atomic-scale-up.", "atomic-scale-up"),
        a_class("best-effort", "best-effort"),
    };

    for (size_t i = 0; i < PR_COUNT(classes); i++)
        classes[i].booking_time = PR_DAY;
    rig_start(classes, PR_COUNT(classes));
}

void cloud_start(const char *groups)
{
    char *text = pr_format("node_groups = { provider = 'simulated'; groups = ( %s ); };", groups);
    struct pr_provider_host host = { .now = tell_time,
                                     .put_node = put_node,
                                     .remove_node = remove_node };
    struct pr_config *config;
    struct pr_error err;

    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    config = pr_config_parse("test.conf", text, &err);
    ck_assert_msg(config, "%s", err.text);
    unsettled = json_object();
    cloud_start_up = NULL;
    cloud_joined = 0;
    start_scale_up_rig();
    host.supply = pr_engine_supply(rig.engine);
    ck_assert_int_eq(pr_provider_start(&config->node_groups, &host, &cloud, &err), 0);
    rig.run = run;
    rig.started = reconnect;
    pr_config_destroy(config);
    free(text);
    rig_settle();
}

void cloud_stop(void)
{
    pr_provider_stop(cloud);
    json_decref(unsettled);
    rig_stop();
}

struct text cloud_sizes(void)
{
    struct text sizes = { "" };
    size_t count, length = 0;
    struct pr_group *groups = pr_simulated_groups(cloud, &count);

    for (size_t i = 0; i < count; i++)
        length += (size_t)snprintf(sizes.text + length, sizeof(sizes.text) - length, "%s%s=%d",
                                   i ? " " : "", groups[i].id, (int)groups[i].size);
    pr_groups_free(groups, count);
    return sizes;
}

bool cloud_has_notes(void)
{
    size_t count;
    struct pr_group *groups = pr_simulated_groups(cloud, &count);
    bool found = false;

    for (size_t i = 0; i < count; i++)
        found |= groups[i].note != NULL;
    pr_groups_free(groups, count);
    return found;
}

void ask(const char *name, const char *class_name, const char *template_name, int count)
{
    rig_put(PR_KIND_REQUEST, with(a_request(name, template_name, count),
                                  "'spec':{'provisioningClassName':'%s'}", class_name));
}
