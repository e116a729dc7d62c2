/* It stands between the simulated provider and the supply, to delay and spoil what passes. */
#include "cloud.h"

#include "config/config.h"
#include "providers/exec/format.h"

struct cloud_faults cloud_faults;
struct start_up (*cloud_start_up)(void);
int cloud_joined;

static struct pr_provider *cloud;
static struct pr_group *listed; /* by the provider */
static size_t listed_count;
static bool changed; /* since the supply was last told */

static struct call {
    uint64_t ticket; /* 0 once its caller has gone */
    json_t *resize;
    struct call_fate fate;
    pr_millis due;
} * calls;
static size_t call_count;

/* The machines that have a boot fate. `state` replaces the provider's. */
static struct machine {
    json_t *node; /* NULL once it has gone */
    struct boot_fate fate;
    enum pr_machine_state state;
    pr_millis due;
    size_t group;
    pr_millis created;
} * machines;
static size_t machine_count;

static json_t *unsettled; /* by name: [when it settles, the Node as it is then] */

static struct pr_instant tell_time(void *context PR_UNUSED)
{
    return rig.now;
}

static void join(const json_t *node)
{
    struct start_up start_up = cloud_start_up ? cloud_start_up() : (struct start_up){ 0 };

    cloud_joined++;
    if (start_up.early && start_up.time != PR_NEVER)
        pr_json_set(
            unsettled, pr_json_text(node, "metadata.name"),
            json_pack("[Io]", (json_int_t)rig.now.steady + start_up.time, json_deep_copy(node)));
    rig_put(PR_KIND_NODE, with(json_deep_copy(node), "%s", start_up.early ? start_up.early : ""));
}

static void leave(const json_t *node)
{
    (void)json_object_del(unsettled, pr_json_text(node, "metadata.name"));
    rig_remove(PR_KIND_NODE, pr_json_text(node, "metadata.name"));
}

static struct machine *find_machine(const char *name)
{
    for (size_t i = 0; i < machine_count; i++)
        if (pr_same_text(pr_json_text(machines[i].node, "metadata.name"), name))
            return &machines[i];
    return NULL;
}

static void put_node(void *context PR_UNUSED, const json_t *node)
{
    struct boot_fate fate = { 0 };

    if (!cloud_faults.boot) {
        join(node);
        return;
    }
    cloud_faults.boot(&fate);
    PR_APPEND(machines, machine_count) = (struct machine){ .node = json_deep_copy(node),
                                                           .fate = fate,
                                                           .due = rig.now.steady + fate.time };
}

static void forget(struct machine *machine)
{
    json_decref(machine->node);
    *machine = (struct machine){ .due = PR_NEVER };
}

static void remove_node(void *context PR_UNUSED, const json_t *node)
{
    struct machine *machine = find_machine(pr_json_text(node, "metadata.name"));

    if (!machine) {
        leave(node);
    } else if (machine->state != PR_MACHINE_RUNNING) {
        forget(machine);
    } else {
        machine->state = PR_MACHINE_DELETING;
        machine->due = rig.now.steady + machine->fate.drain_time;
    }
}

static void take_groups(void *context PR_UNUSED, struct pr_group *groups, size_t count,
                        const char *failure PR_UNUSED)
{
    pr_groups_free(listed, listed_count);
    listed = groups;
    listed_count = count;
    changed = true;
    for (size_t g = 0; g < count; g++) {
        for (size_t i = 0; i < groups[g].machine_count; i++) {
            struct machine *machine = find_machine(groups[g].machines[i].id);

            if (machine) {
                machine->group = g;
                machine->created = groups[g].machines[i].created;
            }
        }
    }
}

static void show_fate(struct pr_group *group, const struct machine *machine)
{
    const char *name = pr_json_text(machine->node, "metadata.name");

    if (machine->state == PR_MACHINE_DELETING)
        PR_APPEND(group->machines, group->machine_count) = (struct pr_machine){
            .id = pr_strdup(name), .node_name = pr_strdup(name), .created = machine->created
        };
    for (size_t i = 0; i < group->machine_count; i++) {
        struct pr_machine *shown = &group->machines[i];

        if (strcmp(shown->id, name) != 0)
            continue;
        shown->state = machine->state;
        if (shown->state == PR_MACHINE_PENDING || shown->state == PR_MACHINE_FAILED) {
            free(shown->node_name);
            shown->node_name = NULL;
        }
    }
}

struct pr_group *cloud_groups(size_t *count)
{
    struct pr_group *groups = pr_alloc_array(listed_count, sizeof(*groups));

    for (size_t i = 0; i < listed_count; i++)
        groups[i] = pr_group_copy(&listed[i]);
    for (size_t i = 0; i < machine_count; i++)
        if (machines[i].node)
            show_fate(&groups[machines[i].group], &machines[i]);
    *count = listed_count;
    return groups;
}

static void resize(void *context PR_UNUSED, const struct pr_resize *wanted)
{
    struct call_fate fate = { .applied = true, .answer = PR_RESIZE_DONE };

    if (cloud_faults.call)
        cloud_faults.call(&fate);
    PR_APPEND(calls, call_count) = (struct call){ wanted->ticket, pr_exec_resize_json(wanted), fate,
                                                  rig.now.steady + fate.delay };
}

static enum pr_resize_result apply(const struct call *call)
{
    const json_t *ids = pr_json_at(call->resize, "remove");
    const char **remove = pr_alloc_array(json_array_size(ids), sizeof(*remove));
    struct pr_resize wanted = { .group = pr_json_text(call->resize, "group"),
                                .version = pr_json_text(call->resize, "version"),
                                .from = pr_json_integer_or(call->resize, "from", 0),
                                .to = pr_json_integer_or(call->resize, "to", 0),
                                .note = pr_json_text(call->resize, "note"),
                                .remove = remove,
                                .remove_count = json_array_size(ids) };
    bool fresh = false;

    for (size_t i = 0; i < wanted.remove_count; i++)
        remove[i] = json_string_value(json_array_get(ids, i));
    for (size_t i = 0; i < listed_count; i++)
        fresh |= strcmp(listed[i].id, wanted.group) == 0 &&
                 strcmp(listed[i].version, wanted.version) == 0;
    if (fresh && cloud_faults.applied)
        cloud_faults.applied(&wanted);
    pr_simulated_provider.resize(cloud, &wanted);
    (void)pr_provider_run(cloud);
    free(remove);
    return fresh || call->fate.answer != PR_RESIZE_DONE ? call->fate.answer : PR_RESIZE_STALE;
}

static pr_millis answer_calls(void)
{
    pr_millis next = PR_NEVER;
    size_t left = 0;

    for (size_t i = 0; i < call_count; i++) {
        struct call call = calls[i];

        if (call.due > rig.now.steady) {
            next = PR_MIN(next, call.due);
            calls[left++] = call;
            continue;
        }
        enum pr_resize_result result = call.fate.applied ? apply(&call) : call.fate.answer;

        if (call.ticket)
            pr_supply_resized(pr_engine_supply(rig.engine), call.ticket, result, "bad luck");
        json_decref(call.resize);
        changed = true;
    }
    call_count = left;
    return next;
}

static pr_millis meet_fate(struct machine *machine)
{
    if (machine->due > rig.now.steady)
        return machine->due;
    changed = true;
    machine->due = PR_NEVER;
    if (machine->state == PR_MACHINE_DELETING) {
        leave(machine->node);
        forget(machine);
    } else if (machine->fate.fails) {
        machine->state = PR_MACHINE_FAILED;
    } else {
        machine->state = PR_MACHINE_RUNNING;
        join(machine->node);
    }
    return PR_NEVER;
}

static pr_millis run_machines(void)
{
    pr_millis call = answer_calls(), next = pr_provider_run(cloud);

    for (size_t i = 0; i < machine_count; i++) {
        pr_millis due = meet_fate(&machines[i]);

        next = PR_MIN(next, due);
    }
    return PR_MIN(call, next);
}

static pr_millis run(void)
{
    pr_millis next = run_machines();
    const char *name;
    json_t *entry;
    void *rest;
    size_t count;

    if (changed) {
        struct pr_group *groups = cloud_groups(&count);

        pr_supply_set_groups(pr_engine_supply(rig.engine), groups, count);
        changed = false;
        next = rig.now.steady;
    }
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

/* The groups went on while the controller was down. Calls under way go on, unanswered. */
static void reconnect(void)
{
    for (size_t i = 0; i < call_count; i++)
        calls[i].ticket = 0;
    (void)run_machines();
    changed = true;
    pr_supply_connect(pr_engine_supply(rig.engine),
                      &(struct pr_provider_calls){ .resize = resize });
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
                                     .read_only = true,
                                     .listed = take_groups,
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
    cloud_faults = (struct cloud_faults){ 0 };
    cloud_joined = 0;
    start_scale_up_rig();
    ck_assert_int_eq(pr_provider_start(&config->node_groups, &host, &cloud, &err), 0);
    reconnect();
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
    take_groups(NULL, NULL, 0, NULL);
    while (machine_count)
        forget(&machines[--machine_count]);
    while (call_count)
        json_decref(calls[--call_count].resize);
    rig_stop();
}

struct text cloud_sizes(void)
{
    struct text sizes = { "" };
    size_t count, length = 0;
    struct pr_group *groups = cloud_groups(&count);

    for (size_t i = 0; i < count; i++)
        length += (size_t)snprintf(sizes.text + length, sizeof(sizes.text) - length, "%s%s=%d",
                                   i ? " " : "", groups[i].id, (int)groups[i].size);
    pr_groups_free(groups, count);
    return sizes;
}

bool cloud_has_notes(void)
{
    size_t count;
    struct pr_group *groups = cloud_groups(&count);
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
