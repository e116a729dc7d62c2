/* Node groups that exist only here, on the host's clock. */
#include "providers/simulated/provider.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "providers/provider_type.h"

struct machine {
    char *name;
    char *node_name;    /* or NULL */
    char *provider_id;  /* a real machine's, or NULL */
    pr_millis created;  /* wall */
    pr_millis boots_at; /* steady; PR_NEVER while it waits for stock */
    pr_millis drain_time;
    pr_millis drained_at; /* steady */
    bool fails;
    bool doomed;
    enum pr_machine_state state;
};

struct group {
    struct pr_simulated_group settings; /* `size` is the first one */
    int64_t size;
    bool real; /* it was listed by a real provider */
    bool cannot_shrink;
    char *note;
    uint64_t version;
    size_t serial;
    struct machine *machines;
    size_t machine_count;
    struct machine *draining; /* beside the size */
    size_t draining_count;
};

struct queued_resize {
    struct pr_resize resize; /* owns its strings */
    struct pr_call_fate fate;
    pr_millis due;
    bool orphaned;
};

struct simulated {
    struct pr_provider provider;
    struct pr_provider_host host;
    struct pr_simulated_faults faults;
    struct group *groups;
    size_t group_count;
    struct queued_resize *calls;
    size_t call_count;
    bool started;
    bool changed;
};

static void free_machine(const struct machine *machine)
{
    free(machine->name);
    free(machine->node_name);
    free(machine->provider_id);
}

/* NULL for a real group of which nothing tells what its nodes are like. */
static const json_t *template_of(const struct simulated *cloud, const struct group *group)
{
    return group->real ? pr_supply_template(cloud->host.supply, group->settings.name)
                       : group->settings.node;
}

static json_t *node_of(const json_t *template, const struct machine *machine)
{
    json_t *node = json_deep_copy(template), *value;
    const char *key;

    json_object_foreach (pr_json_at(template, "ownLabels"), key, value)
        pr_json_set_text(pr_json_at(node, "metadata.labels"), key, machine->name);
    pr_json_set_text(pr_json_at(node, "metadata"), "name",
                     machine->node_name ? machine->node_name : machine->name);
    pr_json_set_text(pr_json_at(node, "metadata.labels"), "kubernetes.io/hostname", machine->name);
    pr_drop_passing_taints(node);
    return node;
}

static void tell(const struct simulated *cloud, const struct group *group,
                 const struct machine *machine, void (*call)(void *, const json_t *))
{
    const json_t *template = template_of(cloud, group);
    json_t *node = template ? node_of(template, machine) : NULL;

    if (node)
        call(cloud->host.context, node);
    json_decref(node);
}

static void add_machines(struct group *group, pr_millis created, pr_millis boots_at)
{
    const char *slash = strrchr(group->settings.name, '/');

    while ((int64_t)group->machine_count < group->size)
        PR_APPEND(group->machines, group->machine_count) = (struct machine){
            .name = pr_format("%s-%s%03zu", slash ? slash + 1 : group->settings.name,
                              group->real ? "new-" : "", group->serial++),
            .created = PR_MAX(created, 1),
            .boots_at = boots_at,
        };
}

/* As a MachineSet chooses: those named, then those without a node, then the newest. */
static void remove_machines(struct simulated *cloud, struct group *group,
                            const struct pr_resize *resize)
{
    int64_t excess = (int64_t)group->machine_count - group->size;
    size_t left = 0;

    for (int pass = 0; pass < 3; pass++) {
        for (size_t i = group->machine_count; excess > 0 && i-- > 0;) {
            struct machine *machine = &group->machines[i];
            bool chosen = pass == 2 || (pass == 1 && machine->state != PR_MACHINE_RUNNING);

            for (size_t r = 0; pass == 0 && r < resize->remove_count; r++)
                chosen |= strcmp(resize->remove[r], machine->name) == 0;
            excess -= chosen && !machine->doomed;
            machine->doomed |= chosen;
        }
    }
    for (size_t i = 0; i < group->machine_count; i++) {
        struct machine machine = group->machines[i];

        if (!machine.doomed) {
            group->machines[left++] = machine;
            continue;
        }
        if (machine.state != PR_MACHINE_RUNNING) {
            free_machine(&machine);
            continue;
        }
        machine.state = PR_MACHINE_DELETING;
        machine.drained_at = cloud->host.now(cloud->host.context).steady + machine.drain_time;
        PR_APPEND(group->draining, group->draining_count) = machine;
    }
    group->machine_count = left;
}

static pr_millis drain_machines(struct simulated *cloud, struct group *group, pr_millis now)
{
    pr_millis next = PR_NEVER;
    size_t left = 0;

    for (size_t i = 0; i < group->draining_count; i++) {
        struct machine machine = group->draining[i];

        if (machine.drained_at > now) {
            next = PR_MIN(next, machine.drained_at);
            group->draining[left++] = machine;
            continue;
        }
        tell(cloud, group, &machine, cloud->host.remove_node);
        free_machine(&machine);
        cloud->changed = true;
    }
    group->draining_count = left;
    return next;
}

static enum pr_resize_result apply(struct simulated *cloud, const struct queued_resize *call,
                                   pr_millis wall)
{
    const struct pr_resize *resize = &call->resize;
    struct group *group = cloud->groups, *end = group + cloud->group_count;

    while (group < end && strcmp(group->settings.name, resize->group) != 0)
        group++;
    if (!call->fate.applied)
        return call->fate.answer;
    if (group == end || (resize->to > group->size && resize->to > group->settings.max))
        return PR_RESIZE_REFUSED;
    if (strtoull(resize->version, NULL, 10) != group->version)
        return call->fate.answer == PR_RESIZE_DONE ? PR_RESIZE_STALE : call->fate.answer;
    if (cloud->faults.applied)
        cloud->faults.applied(cloud->faults.context, resize);
    group->version++;
    group->size = resize->to;
    free(group->note);
    group->note = pr_copy_text(resize->note);
    remove_machines(cloud, group, resize);
    add_machines(group, wall, PR_NEVER);
    return call->fate.answer;
}

static void free_call(struct queued_resize *call)
{
    for (size_t i = 0; i < call->resize.remove_count; i++)
        free((char *)call->resize.remove[i]);
    free((char **)call->resize.remove);
    free((char *)call->resize.group);
    free((char *)call->resize.version);
    free((char *)call->resize.note);
}

static pr_millis answer_calls(struct simulated *cloud, struct pr_instant now)
{
    pr_millis next = PR_NEVER;
    size_t left = 0;

    for (size_t i = 0; i < cloud->call_count; i++) {
        struct queued_resize call = cloud->calls[i];
        enum pr_resize_result result;

        if (call.due > now.steady) {
            next = PR_MIN(next, call.due);
            cloud->calls[left++] = call;
            continue;
        }
        result = apply(cloud, &call, now.wall);
        if (!call.orphaned)
            pr_supply_resized(cloud->host.supply, call.resize.ticket, result,
                              "the simulated provider says so");
        free_call(&call);
        cloud->changed = true;
    }
    cloud->call_count = left;
    return next;
}

static void start_boot(struct simulated *cloud, const struct group *group, struct machine *machine,
                       pr_millis now)
{
    struct pr_boot_fate fate = { .time = group->settings.boot_time };

    if (cloud->faults.boot)
        cloud->faults.boot(cloud->faults.context, group->settings.name, &fate);
    machine->boots_at = now + fate.time;
    machine->fails = fate.fails;
    machine->drain_time = fate.drain_time;
}

static pr_millis boot_machines(struct simulated *cloud, struct group *group, pr_millis now)
{
    int64_t stock = group->settings.stock;
    pr_millis next = PR_NEVER;

    for (size_t i = 0; i < group->machine_count; i++)
        stock -= group->machines[i].boots_at != PR_NEVER;
    for (size_t i = 0; i < group->machine_count; i++) {
        struct machine *machine = &group->machines[i];

        if (machine->boots_at == PR_NEVER && stock-- > 0)
            start_boot(cloud, group, machine, now);
        if (machine->state != PR_MACHINE_PENDING)
            continue;
        if (machine->boots_at > now) {
            next = PR_MIN(next, machine->boots_at);
            continue;
        }
        machine->state = machine->fails ? PR_MACHINE_FAILED : PR_MACHINE_RUNNING;
        if (!machine->fails && !machine->node_name) {
            machine->node_name = pr_strdup(machine->name);
            tell(cloud, group, machine, cloud->host.put_node);
        }
        cloud->changed = true;
    }
    return next;
}

static struct pr_group describe(const struct group *group)
{
    const struct pr_simulated_group *settings = &group->settings;
    size_t count = group->machine_count + group->draining_count;
    struct pr_machine *machines = pr_alloc_array(count, sizeof(*machines));

    for (size_t i = 0; i < count; i++) {
        bool draining = i >= group->machine_count;
        const struct machine *machine =
            draining ? &group->draining[i - group->machine_count] : &group->machines[i];

        machines[i] = (struct pr_machine){
            .id = pr_strdup(machine->name),
            .node_name = pr_copy_text(machine->node_name),
            .provider_id = pr_copy_text(machine->provider_id),
            .created = machine->created,
            .state = machine->state,
        };
    }
    return (struct pr_group){
        .id = pr_strdup(settings->name),
        .version = pr_format("%" PRIu64, group->version),
        .note = pr_copy_text(group->note),
        .size = group->size,
        .min = settings->min,
        .max = settings->max,
        .priority = settings->priority,
        .price = settings->price,
        .provision_time = settings->provision_time,
        .can_shrink = !group->cannot_shrink,
        .template = json_incref(settings->node),
        .machines = machines,
        .machine_count = count,
    };
}

struct pr_group *pr_simulated_groups(const struct pr_provider *provider, size_t *count)
{
    const struct simulated *cloud = (const struct simulated *)provider;
    struct pr_group *groups = pr_alloc_array(cloud->group_count, sizeof(*groups));

    for (size_t i = 0; i < cloud->group_count; i++)
        groups[i] = describe(&cloud->groups[i]);
    *count = cloud->group_count;
    return groups;
}

static pr_millis run(struct pr_provider *provider)
{
    struct simulated *cloud = (struct simulated *)provider;
    struct pr_instant now = cloud->host.now(cloud->host.context);
    struct pr_group *groups;
    pr_millis next;
    size_t count;

    for (size_t i = 0; !cloud->started && i < cloud->group_count; i++)
        if (cloud->groups[i].real)
            add_machines(&cloud->groups[i], now.wall, PR_NEVER);
        else
            add_machines(&cloud->groups[i], now.wall - PR_DAY, now.steady);
    cloud->started = true;
    next = answer_calls(cloud, now);
    for (size_t i = 0; i < cloud->group_count; i++) {
        pr_millis boot = boot_machines(cloud, &cloud->groups[i], now.steady);
        pr_millis drain = drain_machines(cloud, &cloud->groups[i], now.steady);

        next = PR_MIN(next, PR_MIN(boot, drain));
    }
    if (!cloud->changed || !cloud->host.supply)
        return next;
    cloud->changed = false;
    groups = pr_simulated_groups(provider, &count);
    pr_supply_set_groups(cloud->host.supply, groups, count);
    return now.steady;
}

static void resize(void *context, const struct pr_resize *wanted)
{
    struct simulated *cloud = context;
    struct queued_resize call = { .resize = *wanted,
                                  .fate = { .applied = true, .answer = PR_RESIZE_DONE } };
    const char **remove = pr_alloc_array(wanted->remove_count, sizeof(*remove));

    for (size_t i = 0; i < wanted->remove_count; i++)
        remove[i] = pr_strdup(wanted->remove[i]);
    call.resize.remove = remove;
    call.resize.group = pr_strdup(wanted->group);
    call.resize.version = pr_strdup(wanted->version);
    call.resize.note = pr_copy_text(wanted->note);
    if (cloud->faults.call)
        cloud->faults.call(cloud->faults.context, wanted, &call.fate);
    call.due = cloud->host.now(cloud->host.context).steady + call.fate.delay;
    PR_APPEND(cloud->calls, cloud->call_count) = call;
}

/* Every change is reported as it happens. */
static void refresh(PR_UNUSED void *context)
{
}

static json_t *changes(const struct pr_provider *provider)
{
    const struct simulated *cloud = (const struct simulated *)provider;
    json_t *list = json_array();

    for (size_t i = 0; i < cloud->group_count; i++) {
        const struct group *group = &cloud->groups[i];

        if (group->size != group->settings.size)
            pr_json_append(list,
                           json_pack("{ss sI sI sf}", "group", group->settings.name, "from",
                                     (json_int_t)group->settings.size, "to",
                                     (json_int_t)group->size, "price", group->settings.price));
    }
    return list;
}

static void stop(struct pr_provider *provider)
{
    struct simulated *cloud = (struct simulated *)provider;

    for (size_t i = 0; i < cloud->group_count; i++) {
        struct group *group = &cloud->groups[i];

        for (size_t m = 0; m < group->machine_count; m++)
            free_machine(&group->machines[m]);
        for (size_t m = 0; m < group->draining_count; m++)
            free_machine(&group->draining[m]);
        free(group->machines);
        free(group->draining);
        free(group->note);
        free(group->settings.name);
        json_decref(group->settings.node);
    }
    for (size_t i = 0; i < cloud->call_count; i++)
        free_call(&cloud->calls[i]);
    free(cloud->calls);
    free(cloud->groups);
    free(cloud);
}

void pr_simulated_set_faults(struct pr_provider *provider, const struct pr_simulated_faults *faults)
{
    ((struct simulated *)provider)->faults = *faults;
}

void pr_simulated_reconnect(struct pr_provider *provider, struct pr_supply *supply)
{
    struct simulated *cloud = (struct simulated *)provider;

    for (size_t i = 0; i < cloud->call_count; i++)
        cloud->calls[i].orphaned = true;
    cloud->host.supply = supply;
    cloud->changed = true;
    if (supply)
        pr_supply_connect(supply, &(struct pr_provider_calls){ cloud, resize, refresh });
}

static void copy_real_group(struct group *group, const struct pr_group *real)
{
    group->settings = (struct pr_simulated_group){
        .name = pr_strdup(real->id),
        .node = json_incref(real->template),
        .size = real->size,
        .min = real->min,
        .max = real->max,
        .stock = INT32_MAX,
        .priority = real->priority,
        .price = real->price,
        .boot_time = PR_DEFAULT_BOOT_TIME,
        .provision_time = real->provision_time,
    };
    group->size = real->size;
    group->real = true;
    group->cannot_shrink = !real->can_shrink;
    group->note = pr_copy_text(real->note);
    for (size_t i = 0; i < real->machine_count; i++) {
        const struct pr_machine *machine = &real->machines[i];
        struct machine copy = {
            .name = pr_strdup(machine->id),
            .node_name = pr_copy_text(machine->node_name),
            .provider_id = pr_copy_text(machine->provider_id),
            .created = machine->created,
            .boots_at = PR_NEVER,
            .drained_at = PR_NEVER,
            .state = machine->state,
        };

        if (copy.state == PR_MACHINE_DELETING)
            PR_APPEND(group->draining, group->draining_count) = copy;
        else
            PR_APPEND(group->machines, group->machine_count) = copy;
    }
}

static struct pr_provider *start(const void *own, const struct pr_provider_host *host,
                                 struct pr_error *err PR_UNUSED)
{
    const struct pr_simulated_settings *settings = own;
    struct simulated *cloud = pr_alloc(sizeof(*cloud));

    cloud->host = *host;
    cloud->group_count = settings->count + settings->listed_count;
    cloud->groups = pr_alloc_array(cloud->group_count, sizeof(*cloud->groups));
    for (size_t i = 0; i < settings->listed_count; i++)
        copy_real_group(&cloud->groups[settings->count + i], &settings->listed[i]);
    for (size_t i = 0; i < settings->count; i++) {
        struct group *group = &cloud->groups[i];

        group->settings = settings->groups[i];
        group->settings.name = pr_strdup(group->settings.name);
        json_incref(group->settings.node);
        group->size = group->settings.size;
    }
    cloud->changed = true;
    return &cloud->provider;
}

const struct pr_provider_type pr_simulated_provider = {
    .name = "simulated",
    .settings_size = sizeof(struct pr_simulated_settings),
    .read_config = pr_simulated_read_config,
    .same_settings = pr_simulated_same_settings,
    .clear_settings = pr_simulated_clear_settings,
    .start = start,
    .stop = stop,
    .resize = resize,
    .refresh = refresh,
    .run = run,
    .changes = changes,
};
