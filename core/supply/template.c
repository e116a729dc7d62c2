/* A group's template node: what a sample of its members share, without what is particular to one;
 * or else what the group declares. */
#include "supply/state.h"

#include <string.h>

#include "base/json.h"
#include "base/table.h"
#include "model/template_node.h"

struct sample {
    /* The model member first. The others are old enough to have their labels and static pods. */
    const struct pr_member *members[PR_MAX_SAMPLE];
    json_t *nodes[PR_MAX_SAMPLE];
    size_t count;
    const struct pr_member *newest; /* it may be among them */
    json_t *newest_node;
};

static bool can_be_copied(const struct pr_supply *supply, const struct pr_node_group *node_group,
                          const struct pr_member *member)
{
    if (!member || !member->arrived || member->machine->state == PR_MACHINE_DELETING)
        return false;
    /* Where only an earlier member tells of devices, one without them may still be starting. */
    if (member->hash != node_group->model && !node_group->reported.template &&
        pr_node_lacks_device(supply->cluster, member->node, node_group->copied))
        return false;
    if (member->hash != node_group->model && member->ordered &&
        pr_node_lacks_driver(supply->cluster, member->node, node_group->copied))
        return false;
    return pr_node_has_arrived(supply, node_group, member->node, PR_NO_NODE);
}

static bool is_established(const struct pr_supply *supply, const struct pr_node_group *node_group,
                           const struct pr_member *member, const struct pr_member *model)
{
    pr_millis created = member->machine->created;

    if (!created)
        return !member->ordered;
    return member < model || created + node_group->reported.provision_time < supply->now.wall;
}

/* Returns a digest of all that is read of the sample. */
static uint64_t choose(struct pr_supply *supply, const struct pr_node_group *node_group,
                       const struct pr_member *model, struct sample *sample)
{
    uint64_t digest = pr_hash_mix(1, model->ordered);

    *sample = (struct sample){ .members = { model }, .count = 1, .newest = model };
    for (size_t i = node_group->reported.machine_count; sample->count < PR_MAX_SAMPLE && i-- > 0;) {
        const struct pr_member *member = &node_group->members[i];
        bool established = is_established(supply, node_group, member, model);

        if (member == model || (!established && member < sample->newest) ||
            !can_be_copied(supply, node_group, member))
            continue;
        if (member > sample->newest)
            sample->newest = member;
        if (established)
            sample->members[sample->count++] = member;
    }
    for (size_t i = 0; i <= sample->count; i++) {
        const struct pr_member *member = i < sample->count ? sample->members[i] : sample->newest;

        digest = pr_hash_mix(pr_hash_mix(digest, member->hash),
                             pr_node_template_digest(supply->cluster, member->node));
    }
    return digest;
}

/* Whether all members have the label, but for one of three or more. A NULL `value` is any. */
static bool is_shared(const struct sample *sample, const char *key, const char *value)
{
    size_t count = 0;

    for (size_t i = 0; i < sample->count; i++) {
        const char *own = pr_json_label(sample->nodes[i], key);

        count += own && (!value || strcmp(own, value) == 0);
    }
    return count + (sample->count > 2) >= sample->count;
}

/* Labels by majority vote: one odd member is outvoted. Where more differ, the next node's value is
 * known only if the group declares it. A zone is guessed all the same, since many pods need one but
 * not which. */
static json_t *shared_labels(const struct sample *sample, const json_t *declared)
{
    json_t *labels = json_object(), *value;
    const char *key;

    for (size_t i = PR_MIN(sample->count, 2); i-- > 0;) {
        json_object_foreach (pr_json_at(sample->nodes[i], "metadata.labels"), key, value) {
            const char *promised = pr_json_label(declared, key);
            bool shared = is_shared(sample, key, json_string_value(value));

            if (shared || (pr_is_zone_label(key) && !promised && !json_object_get(labels, key)))
                pr_json_set(labels, key, json_incref(value));
            else if (promised && !json_object_get(labels, key))
                pr_json_set_text(labels, key, promised);
        }
    }
    return labels;
}

/* Lists, as PR_UNKNOWN_LABELS does, the labels that the members have with different values. */
static void add_varying_labels(const struct sample *sample, json_t *template)
{
    struct pr_buffer keys = { 0 };
    const char *key;
    json_t *value;

    for (size_t i = PR_MIN(sample->count, 2); i-- > 0;)
        json_object_foreach (pr_json_at(sample->nodes[i], "metadata.labels"), key, value)
            if (!pr_json_label(template, key) && is_shared(sample, key, NULL) &&
                !(i && pr_json_label(sample->nodes[0], key)))
                pr_buffer_printf(&keys, " %s ", key);
    if (keys.data)
        pr_json_set_text(template, "varyingLabels", keys.data);
    pr_buffer_free(&keys);
}

static bool lists_taint(const json_t *taints, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(taints); i++) {
        const json_t *taint = json_array_get(taints, i);

        if (pr_same_text(pr_json_text(taint, "key"), pr_json_text(wanted, "key")) &&
            pr_same_text(pr_json_text(taint, "effect"), pr_json_text(wanted, "effect")))
            return true;
    }
    return false;
}

static json_t *taints_of(const json_t *node)
{
    return pr_json_at(node, "spec.taints");
}

/* A taint that a node gets later in its life, as for a repair, is not one that new nodes have. */
static void note_first_taints(struct pr_sampling *sampling, const struct sample *sample)
{
    const struct pr_member *newest = sample->newest;
    pr_millis created = newest->machine->created;
    json_t *taints = taints_of(sample->newest_node);

    if (sample->count > 1 || newest != sample->members[0])
        sampling->several = true;
    if (newest->hash == sampling->newest || (created && created <= sampling->newest_created))
        return;
    sampling->several = sample->count > 1 || newest != sample->members[0] ||
                        (taints && json_equal(taints, sampling->first_taints));
    sampling->newest = newest->hash;
    sampling->newest_created = created;
    json_decref(sampling->first_taints);
    sampling->first_taints = json_incref(taints);
}

/* The taints that the newest member came with and all have, and declared ones that any has. */
static json_t *shared_taints(const struct pr_node_group *node_group, const struct sample *sample)
{
    json_t *taints = json_array(), *taint;
    size_t index;

    for (size_t i = 0; i < sample->count; i++) {
        json_array_foreach (taints_of(sample->nodes[i]), index, taint) {
            bool shared = lists_taint(node_group->sampling.first_taints, taint) &&
                          lists_taint(taints_of(sample->newest_node), taint);

            for (size_t other = 0; other < sample->count; other++)
                shared &= lists_taint(taints_of(sample->nodes[other]), taint);
            if ((shared || lists_taint(taints_of(node_group->reported.template), taint)) &&
                !lists_taint(taints, taint))
                pr_json_append(taints, json_incref(taint));
        }
    }
    return taints;
}

/* `value` is borrowed. An empty one removes the key, so that equal templates compare equal. */
static void set_part(json_t *object, const char *key, json_t *value)
{
    if (json_array_size(value) || json_object_size(value))
        pr_json_set(object, key, json_incref(value));
    else
        (void)json_object_del(object, key);
}

static json_t *fewest_static_pods(const struct sample *sample)
{
    json_t *fewest = pr_json_at(sample->nodes[0], "staticPods");

    for (size_t i = 1; i < sample->count; i++) {
        json_t *pods = pr_json_at(sample->nodes[i], "staticPods");

        if (json_array_size(pods) < json_array_size(fewest))
            fewest = pods;
    }
    return fewest;
}

/* A member may have lost a device, or its driver may be restarting. */
static json_t *most_devices(const struct sample *sample)
{
    json_t *best = sample->nodes[0];

    for (size_t i = 1; i < sample->count; i++)
        if (pr_template_device_count(sample->nodes[i]) > pr_template_device_count(best))
            best = sample->nodes[i];
    return pr_json_at(best, "resourceSlices");
}

static void add_missing(json_t *object, const json_t *template, const char *key)
{
    json_t *more = pr_json_at(template, key);

    if (more && json_object_update_missing(object, more) < 0)
        pr_out_of_memory();
}

/* A driver may be down on a member, and its disks full, so what was seen before still counts. */
static void add_storage(const struct pr_supply *supply, const struct pr_node_group *node_group,
                        const struct sample *sample, json_t *template)
{
    json_t *limits = json_object(), *local = json_object();

    add_missing(local, node_group->copied, "localStorage");
    pr_node_add_local_storage(supply->cluster, sample->members[0]->node, local);
    for (size_t i = 0; i < sample->count; i++)
        add_missing(limits, sample->nodes[i], "attachLimits");
    add_missing(limits, node_group->copied, "attachLimits");
    add_missing(limits, node_group->reported.template, "attachLimits");
    set_part(template, "attachLimits", limits);
    set_part(template, "localStorage", local);
    json_decref(limits);
    json_decref(local);
}

static json_t *template_of(const struct pr_supply *supply, const struct pr_node_group *node_group,
                           const struct sample *sample)
{
    json_t *template = json_deep_copy(sample->nodes[0]), *value;
    json_t *labels = shared_labels(sample, node_group->reported.template);
    json_t *taints = shared_taints(node_group, sample);
    const char *key;

    /* A node that was just bought may not have all its labels yet. */
    if (sample->members[0]->ordered)
        add_missing(labels, node_group->reported.template, "metadata.labels");
    json_object_foreach (pr_json_at(template, "ownLabels"), key, value)
        (void)json_object_del(labels, key);
    pr_json_set(pr_json_at(template, "metadata"), "labels", labels);
    add_varying_labels(sample, template);
    pr_json_set(template, "spec", json_object());
    set_part(pr_json_at(template, "spec"), "taints", taints);
    json_decref(taints);
    set_part(template, "staticPods", fewest_static_pods(sample));
    set_part(template, "resourceSlices", most_devices(sample));
    add_storage(supply, node_group, sample, template);
    return template;
}

/* Takes the Node over. */
static json_t *without_passing_taints(json_t *node)
{
    pr_drop_passing_taints(node);
    return node;
}

static json_t *read_node(const struct pr_supply *supply, pr_node_id node)
{
    return without_passing_taints(pr_node_template(supply->cluster, node));
}

static void copy_sample(const struct pr_supply *supply, struct pr_node_group *node_group,
                        struct sample *sample)
{
    json_t *template;

    for (size_t i = 0; i < sample->count; i++)
        sample->nodes[i] = read_node(supply, sample->members[i]->node);
    sample->newest_node = read_node(supply, sample->newest->node);
    note_first_taints(&node_group->sampling, sample);
    template = template_of(supply, node_group, sample);
    json_decref(node_group->copied);
    node_group->copied = template;
    for (size_t i = 0; i < sample->count; i++)
        json_decref(sample->nodes[i]);
    json_decref(sample->newest_node);
}

static void copy_members(struct pr_supply *supply, struct pr_node_group *node_group,
                         const struct pr_member *model)
{
    struct sample sample;
    uint64_t digest = choose(supply, node_group, model, &sample);

    if (!node_group->copied || digest != node_group->sampling.digest)
        copy_sample(supply, node_group, &sample);
    node_group->sampling.digest = digest;
    node_group->sampling.count = sample.count;
    for (size_t i = 0; i < sample.count; i++)
        node_group->sampling.nodes[i] = sample.members[i]->node;
    node_group->model = model->hash;
    /* Each pod that comes to a watched node costs a sync, so the others are watched only while one
     * of them could clear the group of a taint. */
    for (size_t i = 0; i < (taints_of(node_group->copied) ? sample.count : 1); i++)
        pr_bitmap_set(&supply->watched, sample.members[i]->node);
}

/* An undeclared taint that only one member ever showed goes with that member. Were it kept in
 * error, no node would be bought that could show the error. */
static json_t *remembered_template(const struct pr_node_group *node_group)
{
    json_t *template, *taints;

    if (node_group->sampling.several || !node_group->reported.template ||
        !taints_of(node_group->copied))
        return json_incref(node_group->copied);
    template = json_deep_copy(node_group->copied);
    taints = taints_of(template);
    for (size_t i = json_array_size(taints); i-- > 0;)
        if (!lists_taint(taints_of(node_group->reported.template), json_array_get(taints, i)))
            (void)json_array_remove(taints, i);
    return without_passing_taints(template);
}

/* The member copied before, so that planned nodes stay as they are; else the newest that was not
 * just bought; else the one that has had the longest to settle. */
static const struct pr_member *model_of(const struct pr_supply *supply,
                                        const struct pr_node_group *node_group)
{
    const struct pr_member *model = pr_node_group_member(node_group, node_group->model);

    if (can_be_copied(supply, node_group, model))
        return model;
    model = NULL;
    for (size_t i = node_group->reported.machine_count; i-- > 0 && (!model || model->ordered);)
        if (can_be_copied(supply, node_group, &node_group->members[i]))
            model = &node_group->members[i];
    return model;
}

static json_t *best_template(struct pr_supply *supply, struct pr_node_group *node_group)
{
    const struct pr_member *model = model_of(supply, node_group);
    pr_node_id node = PR_NO_NODE;

    if (model) {
        copy_members(supply, node_group, model);
        return json_incref(node_group->copied);
    }
    for (size_t i = 0; i < node_group->reported.machine_count && node == PR_NO_NODE; i++)
        node = node_group->members[i].node;
    if (node_group->copied)
        return node == PR_NO_NODE ? remembered_template(node_group)
                                  : json_incref(node_group->copied);
    if (node_group->reported.template)
        return without_passing_taints(json_deep_copy(node_group->reported.template));
    return node == PR_NO_NODE ? NULL : read_node(supply, node);
}

/* The template with PR_UNKNOWN_LABELS. A group need not declare the labels that its cloud adds. */
static json_t *planned_template(const struct pr_node_group *node_group)
{
    const char *unknown = !node_group->copied && node_group->reported.template
                              ? PR_ANY_LABEL
                              : pr_json_text(node_group->template, "varyingLabels");

    if (!unknown || !node_group->template)
        return json_incref(node_group->template);
    json_t *template = json_pack("{s:{s:{s:s}}}", "metadata", "labels", PR_UNKNOWN_LABELS, unknown);

    if (json_object_update_recursive(template, node_group->template) < 0)
        pr_out_of_memory();
    return template;
}

void pr_node_group_choose_template(struct pr_supply *supply, struct pr_node_group *node_group)
{
    json_t *before = node_group->template;

    node_group->template = best_template(supply, node_group);
    if (before != node_group->template && !json_equal(before, node_group->template)) {
        node_group->edition = ++supply->serial;
        json_decref(node_group->planned);
        node_group->planned = planned_template(node_group);
    }
    json_decref(before);
}
