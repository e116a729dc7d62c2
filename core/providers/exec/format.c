#include "providers/exec/format.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "providers/declared_node.h"

/* Absent and null are the same. */
static json_t *field(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

static int read_text(const json_t *object, const char *key, char **text, struct pr_error *err)
{
    const json_t *value = field(object, key);

    if (value && !json_is_string(value))
        return pr_fail(err, "\"%s\" must be a string", key);
    *text = pr_copy_text(json_string_value(value));
    return 0;
}

static int read_count(const json_t *object, const char *key, int64_t *count, struct pr_error *err)
{
    const json_t *value = field(object, key);

    *count = json_integer_value(value);
    if (!json_is_integer(value) || *count < 0 || *count > INT32_MAX)
        return pr_fail(err, "\"%s\" must be a whole number, 0 or more", key);
    return 0;
}

static int read_machine(const json_t *listed, struct pr_machine *machine, struct pr_error *err)
{
    static const char *const states[] = { "pending", "running", "failed", "deleting" };
    const char *state = pr_json_text_or(listed, "state", "");
    size_t i = 0;

    if (read_text(listed, "id", &machine->id, err) < 0 ||
        read_text(listed, "node", &machine->node_name, err) < 0 ||
        read_text(listed, "providerID", &machine->provider_id, err) < 0)
        return -1;
    if (!machine->id)
        return pr_fail(err, "\"id\" is missing");
    while (i < PR_COUNT(states) && strcmp(state, states[i]) != 0)
        i++;
    if (i == PR_COUNT(states))
        return pr_fail(err, "\"state\" must be pending, running, failed or deleting");
    machine->state = (enum pr_machine_state)i;
    if (field(listed, "created") &&
        pr_time_parse(pr_json_text_or(listed, "created", ""), &machine->created, err) < 0)
        return pr_fail_at(err, "created");
    return 0;
}

static int read_machines(const json_t *listed, struct pr_group *group, struct pr_error *err)
{
    json_t *ids = json_object();
    int rc = json_is_array(listed) ? 0 : pr_fail(err, "\"machines\" must be an array");
    int64_t live = 0;

    group->machines = pr_alloc_array(json_array_size(listed), sizeof(*group->machines));
    for (size_t i = 0; rc == 0 && i < json_array_size(listed); i++) {
        struct pr_machine *machine = &group->machines[group->machine_count++];

        if (read_machine(json_array_get(listed, i), machine, err) < 0)
            rc = pr_fail_at(err, "machines[%zu]", i);
        else if (json_object_get(ids, machine->id))
            rc = pr_fail(err, "machine %s is listed twice", machine->id);
        else
            pr_json_set(ids, machine->id, json_true());
        live += machine->state != PR_MACHINE_DELETING;
    }
    group->shrinking = group->can_shrink && live > group->size;
    json_decref(ids);
    return rc;
}

static int read_template(const json_t *listed, json_t *node, struct pr_error *err)
{
    const char *key;
    json_t *value;
    size_t i;

    if (pr_declared_node_resources(node, field(listed, "resources"), err) < 0)
        return -1;
    if (!pr_declared_node_is_usable(node))
        return pr_fail(err, "\"resources\" must have cpu and memory");
    if ((field(listed, "labels") && !json_is_object(field(listed, "labels"))) ||
        (field(listed, "taints") && !json_is_array(field(listed, "taints"))))
        return pr_fail(err, "\"labels\" must be an object, and \"taints\" an array");
    json_object_foreach (field(listed, "labels"), key, value) {
        if (!json_is_string(value))
            return pr_fail(err, "label %s must be a string", key);
        pr_declared_node_label(node, key, json_string_value(value));
    }
    if (field(listed, "devices") && !json_is_object(field(listed, "devices")))
        return pr_fail(err, "\"devices\" must be an object");
    json_object_foreach (field(listed, "devices"), key, value)
        if (pr_declared_node_devices(
                node, key, json_is_integer(value) ? json_integer_value(value) : -1, err) < 0)
            return -1;
    json_array_foreach (field(listed, "taints"), i, value)
        if (pr_declared_node_taint(node, value, err) < 0)
            return -1;
    return 0;
}

static int read_options(const json_t *listed, struct pr_group *group, struct pr_error *err)
{
    const json_t *priority = field(listed, "priority"), *price = field(listed, "price");
    const json_t *can_shrink = field(listed, "canShrink");

    if (priority && !json_is_integer(priority))
        return pr_fail(err, "\"priority\" must be a whole number");
    if (price && (!json_is_number(price) || json_number_value(price) < 0))
        return pr_fail(err, "\"price\" must be a number, 0 or more");
    if (can_shrink && !json_is_boolean(can_shrink))
        return pr_fail(err, "\"canShrink\" must be true or false");
    group->priority = json_integer_value(priority);
    group->price = json_number_value(price);
    group->can_shrink = !json_is_false(can_shrink);
    if (field(listed, "provisionTime") &&
        pr_duration_parse(pr_json_text_or(listed, "provisionTime", ""), &group->provision_time,
                          err) < 0)
        return pr_fail_at(err, "provisionTime");
    return field(listed, "min") ? read_count(listed, "min", &group->min, err) : 0;
}

static int read_group(const json_t *listed, struct pr_group *group, struct pr_error *err)
{
    if (read_text(listed, "id", &group->id, err) < 0 ||
        read_text(listed, "version", &group->version, err) < 0 ||
        read_text(listed, "note", &group->note, err) < 0)
        return -1;
    if (!group->id)
        return pr_fail(err, "\"id\" is required");
    if (field(listed, "note") && !group->version)
        return pr_fail(err, "\"note\" needs a \"version\"");
    if (strchr(group->id, '#'))
        return pr_fail(err, "\"id\" must not contain #");
    if (read_count(listed, "size", &group->size, err) < 0 ||
        read_count(listed, "max", &group->max, err) < 0 || read_options(listed, group, err) < 0)
        return -1;
    if (group->max < group->min)
        return pr_fail(err, "\"max\" is less than \"min\"");
    if (field(listed, "template")) {
        group->template = pr_declared_node_create();
        if (read_template(field(listed, "template"), group->template, err) < 0)
            return pr_fail_at(err, "template");
    }
    return read_machines(field(listed, "machines"), group, err);
}

int pr_exec_read_group(const json_t *listed, struct pr_group *group, struct pr_error *err)
{
    *group = (struct pr_group){ 0 };
    if (read_group(listed, group, err) == 0)
        return 0;
    pr_group_clear(group);
    return -1;
}

json_t *pr_exec_resize_json(const struct pr_resize *resize)
{
    json_t *remove = json_array();

    for (size_t i = 0; i < resize->remove_count; i++)
        pr_json_append(remove, pr_json_string(resize->remove[i]));
    return json_pack("{ss ss sI sI ss so}", "group", resize->group, "version", resize->version,
                     "from", (json_int_t)resize->from, "to", (json_int_t)resize->to, "note",
                     resize->note ? resize->note : "", "remove", remove);
}

enum pr_resize_result pr_exec_read_answer(const char *output, struct pr_error *message)
{
    json_t *answer = json_loads(output, 0, NULL);
    const char *word = pr_json_text_or(answer, "result", "");
    enum pr_resize_result result = strcmp(word, "done") == 0      ? PR_RESIZE_DONE
                                   : strcmp(word, "stale") == 0   ? PR_RESIZE_STALE
                                   : strcmp(word, "refused") == 0 ? PR_RESIZE_REFUSED
                                                                  : PR_RESIZE_UNSURE;

    pr_fail(message, "%s",
            result == PR_RESIZE_UNSURE
                ? "the program's answer is not JSON with a \"result\" of done, stale or refused"
                : pr_json_text_or(answer, "message", ""));
    json_decref(answer);
    return result;
}
