/* Node groups that exist only here, on the host's clock. */
#include "providers/simulated/provider.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "providers/provider_type.h"

struct lifetime {
    pr_millis boots_at; /* steady; PR_NEVER while the machine waits for stock */
    bool removed;
};

struct group {
    struct pr_group listed;
    struct lifetime *lifetimes; /* one for each machine */
    int64_t first_size;
    int64_t stock;
    pr_millis boot_time;
    bool real; /* it was listed by a real provider */
    size_t serial;
};

struct resize_answer {
    uint64_t ticket;
    enum pr_resize_result result;
};

struct simulated {
    struct pr_provider provider;
    struct pr_provider_host host;
    struct group *groups;
    size_t group_count;
    struct resize_answer *answers; /* for the next run, since a resize may not call back */
    size_t answer_count;
    bool changed;
};

static void tell(const struct simulated *cloud, const struct group *group,
                 const struct pr_machine *machine, void (*call)(void *, const json_t *))
{
    /* NULL for a real group of which nothing tells what its nodes are like. */
    json_t *node =
        json_deep_copy(group->real ? pr_supply_template(cloud->host.supply, group->listed.id)
                                   : group->listed.template);
    json_t *labels = pr_json_at(node, "metadata.labels"), *value;
    const char *key;

    if (!node)
        return;
    json_object_foreach (pr_json_at(node, "ownLabels"), key, value)
        pr_json_set_text(labels, key, machine->id);
    pr_json_set_text(labels, "kubernetes.io/hostname", machine->id);
    pr_json_set_text(pr_json_at(node, "metadata"), "name",
                     machine->node_name ? machine->node_name : machine->id);
    pr_drop_passing_taints(node);
    call(cloud->host.context, node);
    json_decref(node);
}

static bool is_live(const struct group *group, size_t machine)
{
    return !group->lifetimes[machine].removed &&
           group->listed.machines[machine].state != PR_MACHINE_DELETING;
}

/* How many machines the group has beyond its size. */
static int64_t excess_of(const struct group *group)
{
    int64_t excess = -group->listed.size;

    for (size_t i = 0; i < group->listed.machine_count; i++)
        excess += is_live(group, i);
    return excess;
}

static void add_machines(struct group *group, pr_millis created, pr_millis boots_at)
{
    struct pr_group *listed = &group->listed;
    const char *slash = strrchr(listed->id, '/');

    for (int64_t excess = excess_of(group); excess < 0; excess++) {
        size_t count = listed->machine_count;

        PR_APPEND(group->lifetimes, count) = (struct lifetime){ .boots_at = boots_at };
        PR_APPEND(listed->machines, listed->machine_count) = (struct pr_machine){
            .id = pr_format("%s-%s%03zu", slash ? slash + 1 : listed->id, group->real ? "new-" : "",
                            group->serial++),
            .created = PR_MAX(created, 1),
        };
    }
}

/* As a MachineSet chooses: those named, then those without a node, then the newest. */
static void choose_removed(struct group *group, const struct pr_resize *resize)
{
    int64_t excess = excess_of(group);

    for (int pass = 0; pass < 3; pass++) {
        for (size_t i = group->listed.machine_count; excess > 0 && i-- > 0;) {
            const struct pr_machine *machine = &group->listed.machines[i];
            bool chosen = pass == 2 || (pass == 1 && machine->state != PR_MACHINE_RUNNING);

            for (size_t r = 0; pass == 0 && r < resize->remove_count; r++)
                chosen |= strcmp(resize->remove[r], machine->id) == 0;
            if (chosen && is_live(group, i)) {
                group->lifetimes[i].removed = true;
                excess--;
            }
        }
    }
}

static enum pr_resize_result apply(struct simulated *cloud, const struct pr_resize *resize)
{
    struct group *group = cloud->groups, *end = group + cloud->group_count;

    while (group < end && strcmp(group->listed.id, resize->group) != 0)
        group++;
    if (group == end || resize->to > PR_MAX(group->listed.size, group->listed.max))
        return PR_RESIZE_REFUSED;
    struct pr_group *listed = &group->listed;

    if (strcmp(resize->version, listed->version) != 0)
        return PR_RESIZE_STALE;
    char *version = pr_format("%llu", strtoull(listed->version, NULL, 10) + 1);

    free(listed->version);
    free(listed->note);
    listed->version = version;
    listed->note = pr_copy_text(resize->note);
    listed->size = resize->to;
    choose_removed(group, resize);
    add_machines(group, cloud->host.now(cloud->host.context).wall, PR_NEVER);
    return PR_RESIZE_DONE;
}

static void resize(void *context, const struct pr_resize *wanted)
{
    struct simulated *cloud = context;
    struct resize_answer answer = { wanted->ticket, apply(cloud, wanted) };

    PR_APPEND(cloud->answers, cloud->answer_count) = answer;
    cloud->changed = true;
}

static void drop_removed(const struct simulated *cloud, struct group *group)
{
    size_t left = 0;

    for (size_t i = 0; i < group->listed.machine_count; i++) {
        struct pr_machine *machine = &group->listed.machines[i];

        if (!group->lifetimes[i].removed) {
            group->lifetimes[left] = group->lifetimes[i];
            group->listed.machines[left++] = *machine;
            continue;
        }
        if (machine->state == PR_MACHINE_RUNNING)
            tell(cloud, group, machine, cloud->host.remove_node);
        pr_machine_free(machine);
    }
    group->listed.machine_count = left;
}

static pr_millis boot_machines(struct simulated *cloud, struct group *group, pr_millis now)
{
    int64_t stock = group->stock;
    pr_millis next = PR_NEVER;

    for (size_t i = 0; i < group->listed.machine_count; i++)
        stock -= group->lifetimes[i].boots_at != PR_NEVER;
    for (size_t i = 0; i < group->listed.machine_count; i++) {
        struct pr_machine *machine = &group->listed.machines[i];
        pr_millis *boots_at = &group->lifetimes[i].boots_at;

        if (*boots_at == PR_NEVER && stock-- > 0)
            *boots_at = now + group->boot_time;
        if (machine->state != PR_MACHINE_PENDING)
            continue;
        if (*boots_at > now) {
            next = PR_MIN(next, *boots_at);
            continue;
        }
        machine->state = PR_MACHINE_RUNNING;
        if (!machine->node_name) {
            machine->node_name = pr_strdup(machine->id);
            tell(cloud, group, machine, cloud->host.put_node);
        }
        cloud->changed = true;
    }
    return next;
}

static pr_millis run(struct pr_provider *provider)
{
    struct simulated *cloud = (struct simulated *)provider;
    pr_millis now = cloud->host.now(cloud->host.context).steady, next = PR_NEVER;

    for (size_t i = 0; i < cloud->answer_count; i++)
        pr_provider_answer(&cloud->host, cloud->answers[i].ticket, cloud->answers[i].result,
                           "the simulated provider says so");
    cloud->answer_count = 0;
    for (size_t i = 0; i < cloud->group_count; i++) {
        drop_removed(cloud, &cloud->groups[i]);
        pr_millis boot = boot_machines(cloud, &cloud->groups[i], now);

        next = PR_MIN(next, boot);
    }
    if (!cloud->changed)
        return next;
    struct pr_group *groups = pr_alloc_array(cloud->group_count, sizeof(*groups));

    for (size_t i = 0; i < cloud->group_count; i++)
        groups[i] = pr_group_copy(&cloud->groups[i].listed);
    cloud->changed = false;
    pr_provider_report(&cloud->host, groups, cloud->group_count);
    return now;
}

static json_t *changes(const struct pr_provider *provider)
{
    const struct simulated *cloud = (const struct simulated *)provider;
    json_t *list = json_array();

    for (size_t i = 0; i < cloud->group_count; i++) {
        const struct group *group = &cloud->groups[i];

        if (group->listed.size != group->first_size)
            pr_json_append(list,
                           json_pack("{ss sI sI sf}", "group", group->listed.id, "from",
                                     (json_int_t)group->first_size, "to",
                                     (json_int_t)group->listed.size, "price", group->listed.price));
    }
    return list;
}

static void stop(struct pr_provider *provider)
{
    struct simulated *cloud = (struct simulated *)provider;

    for (size_t i = 0; i < cloud->group_count; i++) {
        pr_group_clear(&cloud->groups[i].listed);
        free(cloud->groups[i].lifetimes);
    }
    free(cloud->answers);
    free(cloud->groups);
    free(cloud);
}

/* A real group's simulation starts from its listed size and machines. */
static struct group real_group(const struct pr_group *real, struct pr_instant now)
{
    struct group group = { .listed = pr_group_copy(real),
                           .first_size = real->size,
                           .stock = real->paused ? 0 : INT32_MAX,
                           .boot_time = PR_DEFAULT_BOOT_TIME,
                           .real = true };

    group.listed.shrinking = false;
    for (size_t count = 0; count < group.listed.machine_count;)
        PR_APPEND(group.lifetimes, count) = (struct lifetime){ .boots_at = PR_NEVER };
    add_machines(&group, now.wall, PR_NEVER);
    return group;
}

static struct group configured_group(const struct pr_simulated_group *settings,
                                     struct pr_instant now)
{
    struct group group = {
        .listed = { .id = pr_strdup(settings->name),
                    .version = pr_strdup("0"),
                    .size = settings->size,
                    .min = settings->min,
                    .max = settings->max,
                    .priority = settings->priority,
                    .price = settings->price,
                    .provision_time = settings->provision_time,
                    .can_shrink = true,
                    .template = json_incref(settings->node) },
        .first_size = settings->size,
        .stock = settings->stock,
        .boot_time = settings->boot_time,
    };

    add_machines(&group, now.wall - PR_DAY, now.steady);
    return group;
}

static struct pr_provider *start(const void *own, const struct pr_provider_host *host,
                                 struct pr_error *err PR_UNUSED)
{
    const struct pr_simulated_settings *settings = own;
    struct simulated *cloud = pr_alloc(sizeof(*cloud));
    struct pr_instant now = host->now(host->context);

    cloud->host = *host;
    for (size_t i = 0; i < settings->count; i++)
        PR_APPEND(cloud->groups, cloud->group_count) = configured_group(&settings->groups[i], now);
    for (size_t i = 0; i < settings->listed_count; i++)
        PR_APPEND(cloud->groups, cloud->group_count) = real_group(&settings->listed[i], now);
    cloud->changed = true;
    return &cloud->provider;
}

const struct pr_provider_type pr_simulated_provider = {
    .name = "simulated",
    .simulated = true,
    .settings_size = sizeof(struct pr_simulated_settings),
    .read_config = pr_simulated_read_config,
    .same_settings = pr_simulated_same_settings,
    .clear_settings = pr_simulated_clear_settings,
    .start = start,
    .stop = stop,
    .resize = resize,
    .run = run,
    .changes = changes,
};
