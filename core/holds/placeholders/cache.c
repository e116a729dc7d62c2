/* This shard's placeholder and guard pods as the watch shows them, and the writes that make and
 * remove them. A write is done when the watch shows it; its answer only says how long to wait. */
#include <stdlib.h>
#include <string.h>

#include "fit/filters/devices/one_node.h"
#include "holds/placeholders/internal.h"
#include "model/placeholder.h"
#include "requests/queueing.h"

static const pr_millis WATCH_TIMEOUT = 30 * PR_SECOND;
static const pr_millis UNSURE_TIMEOUT = 2 * PR_SECOND;
enum {
    REFUSALS_OF_GUARD = 3,
    HEXADECIMAL = 16,
};

struct pr_placeholder *pr_placeholder_find(const struct pr_placeholders *all, uint64_t key)
{
    struct pr_placeholder *placeholder = NULL;

    HASH_FIND(hh, all->by_key, &key, sizeof key, placeholder);
    return placeholder;
}

struct pr_placeholder_group *pr_placeholders_of(const struct pr_placeholders *all, const char *uid)
{
    struct pr_placeholder_group *group = NULL;

    HASH_FIND_STR(all->groups, uid, group);
    return group;
}

struct pr_placeholder *pr_first_placeholder(const struct pr_placeholders *all, const char *uid)
{
    const struct pr_placeholder_group *group = pr_placeholders_of(all, uid);

    return group ? group->first : NULL;
}

struct pr_request *pr_placeholder_request(const struct pr_placeholders *all,
                                          const struct pr_placeholder *placeholder)
{
    return placeholder->group ? pr_request_find(all->requests, placeholder->group->uid) : NULL;
}

static void join_group(struct pr_placeholders *all, struct pr_placeholder *placeholder,
                       const char *uid)
{
    struct pr_placeholder_group *group = pr_placeholders_of(all, uid);

    if (!group) {
        group = pr_alloc(sizeof *group);
        group->uid = pr_strdup(uid);
        group->latest_node = PR_NO_NODE;
        HASH_ADD_KEYPTR(hh, all->groups, group->uid, strlen(uid), group);
    }
    placeholder->group = group;
    DL_APPEND2(group->first, placeholder, prev_of_booking, next_of_booking);
}

static void leave_group(struct pr_placeholders *all, struct pr_placeholder *placeholder)
{
    struct pr_placeholder_group *group = placeholder->group;

    DL_DELETE2(group->first, placeholder, prev_of_booking, next_of_booking);
    if (group->first)
        return;
    HASH_DELETE(hh, all->groups, group);
    free(group->uid);
    free(group);
}

/* `sign` is 1 or -1. */
static void count_in_group(struct pr_placeholders *all, const struct pr_placeholder *placeholder,
                           int sign)
{
    struct pr_placeholder_group *group = placeholder->group;

    if (!group)
        return;
    group->count += (size_t)sign;
    group->not_bound += placeholder->state != PR_PLACEHOLDER_BOUND ? (size_t)sign : 0;
    group->nowhere += placeholder->node == &all->nowhere ? (size_t)sign : 0;
}

static int64_t number_in(const char *text)
{
    int64_t number = 0;

    return text && pr_label_number(text, &number) && number > 0 ? number : 0;
}

static struct pr_placeholder *add(struct pr_placeholders *all, const json_t *pod)
{
    struct pr_placeholder *placeholder = pr_alloc(sizeof *placeholder);
    const char *node = pr_json_annotation(pod, PR_NODE_ANNOTATION);
    const char *size = pr_json_annotation(pod, PR_SIZE_ANNOTATION);
    const char *claims = pr_json_annotation(pod, PR_CLAIMS_ANNOTATION);
    const char *owner = pr_json_label(pod, PR_PLACEHOLDER_LABEL);
    const char *name = pr_json_text_or(pod, "metadata.name", "");

    *placeholder = (struct pr_placeholder){
        .key = pr_stable_hash(name),
        .node = node ? pr_held_node_named(all, node) : &all->nowhere,
        .name = pr_strdup(name),
        .claims = claims ? pr_strdup(claims) : NULL,
        .footprint = pr_footprint_of_pod(pod, NULL),
        .size = size ? strtoull(size, NULL, HEXADECIMAL) : 0,
        .places = number_in(pr_json_annotation(pod, PR_PLACES_ANNOTATION)),
        .pod_set = (size_t)number_in(pr_json_label(pod, PR_POD_SET_LABEL)),
        .created = pr_time_parse_or(pr_json_text(pod, "metadata.creationTimestamp"),
                                    pr_placeholders_wall(all)),
        .expires = pr_time_parse_or(pr_json_annotation(pod, PR_UNTIL_ANNOTATION), PR_NEVER),
        .changed = pr_placeholders_now(all),
        .write_lapses = PR_NEVER,
        .pinned = node != NULL,
        .admitted = pr_json_label(pod, PR_ADMIT_LABEL) != NULL,
    };
    placeholder->has_devices =
        claims ||
        (placeholder->footprint && pr_pod_uses_devices(all->cluster, placeholder->footprint));
    HASH_ADD(hh, all->by_key, key, sizeof placeholder->key, placeholder);
    DL_APPEND(placeholder->node->placeholders, placeholder);
    if (!pr_same_text(owner, PR_GUARD))
        join_group(all, placeholder, owner);
    else if (node && !placeholder->node->guard)
        placeholder->node->guard = placeholder;
    count_in_group(all, placeholder, 1);
    return placeholder;
}

/* A grant waits for all of its placeholders, and whoever buys nodes for each unpinned one. */
static void tell_request(struct pr_placeholders *all, const struct pr_placeholder *placeholder)
{
    struct pr_request *request = pr_placeholder_request(all, placeholder);

    if (request && pr_awaits_grant(request->stored.state.stage) &&
        (!placeholder->pinned || !placeholder->group->not_bound))
        pr_requeue(all->requests, request);
}

static void forget(struct pr_placeholders *all, struct pr_placeholder *placeholder)
{
    struct pr_held_node *node = placeholder->node;

    if (node->guard == placeholder) {
        pr_hand_over_close(all, node, "failed");
        node->guard = NULL;
    } else if (node->open && node->guard->state == PR_PLACEHOLDER_BOUND &&
               placeholder->state == PR_PLACEHOLDER_BOUND && placeholder->footprint) {
        pr_credit_add(node, placeholder->footprint, 1);
    }
    count_in_group(all, placeholder, -1);
    if (!placeholder->pinned)
        tell_request(all, placeholder);
    if (placeholder->group)
        leave_group(all, placeholder);
    DL_DELETE(node->placeholders, placeholder);
    HASH_DELETE(hh, all->by_key, placeholder);
    pr_held_node_due(all, node, 0);
    pr_footprint_unref(placeholder->footprint);
    free(placeholder->name);
    free(placeholder->uid);
    free(placeholder->claims);
    free(placeholder);
}

static enum pr_placeholder_state state_of(const json_t *pod, bool is_bound)
{
    const char *phase = pr_json_text(pod, "status.phase");

    if (pr_same_text(phase, "Failed") || pr_same_text(phase, "Succeeded"))
        return PR_PLACEHOLDER_ENDED;
    if (is_bound)
        return PR_PLACEHOLDER_BOUND;
    return pr_same_text(pr_scheduling_reason(pod), "Unschedulable") ? PR_PLACEHOLDER_UNSCHEDULABLE
                                                                    : PR_PLACEHOLDER_PENDING;
}

static void update(struct pr_placeholders *all, struct pr_placeholder *placeholder,
                   const json_t *pod)
{
    const char *node = pr_json_text_or(pod, "spec.nodeName", "");
    enum pr_placeholder_state state = state_of(pod, *node);

    placeholder->listed = ++*all->requests->sequence;
    placeholder->gated = pr_same_text(pr_scheduling_reason(pod), "SchedulingGated");
    if (!placeholder->uid)
        placeholder->uid = pr_strdup(pr_json_text_or(pod, "metadata.uid", ""));
    if (state == placeholder->state)
        return;
    count_in_group(all, placeholder, -1);
    if (*node && placeholder->node == &all->nowhere) {
        DL_DELETE(all->nowhere.placeholders, placeholder);
        pr_held_node_due(all, &all->nowhere, 0);
        placeholder->node = pr_held_node_named(all, node);
        DL_APPEND(placeholder->node->placeholders, placeholder);
    }
    /* A node without a free pod slot fails each guard, and hand-overs must go on all the same. */
    if (state == PR_PLACEHOLDER_ENDED && pr_placeholders_wall(all) < placeholder->expires &&
        !placeholder->deleting && placeholder->group)
        pr_held_node_back_off(all, placeholder->node, "ended");
    placeholder->state = state;
    placeholder->changed = pr_placeholders_now(all);
    count_in_group(all, placeholder, 1);
    all->may_have_room |= state == PR_PLACEHOLDER_BOUND && placeholder->group;
    pr_held_node_due(all, placeholder->node, 0);
    tell_request(all, placeholder);
}

/* Two guards on a node would turn away each other's consumers and placeholders. */
static void see_other_guard(struct pr_placeholders *all, const json_t *pod, bool gone)
{
    const char *name = pr_json_annotation(pod, PR_NODE_ANNOTATION);

    if (!name || !pr_same_text(pr_json_label(pod, PR_PLACEHOLDER_LABEL), PR_GUARD))
        return;
    struct pr_held_node *node = pr_held_node_named(all, name);
    bool stands = !gone && state_of(pod, true) == PR_PLACEHOLDER_BOUND;

    node->other_guard_until = stands ? pr_placeholders_now(all) + PR_GUARD_LIFETIME : 0;
    pr_held_node_due(all, node, node->other_guard_until);
}

void pr_placeholder_see(struct pr_placeholders *all, const json_t *pod, bool gone)
{
    struct pr_placeholder *placeholder =
        pr_placeholder_find(all, pr_stable_hash(pr_json_text_or(pod, "metadata.name", "")));

    /* One whose labels somebody has changed is still this shard's to remove. */
    if (!placeholder && !pr_is_placeholder(pod))
        return;
    if (!placeholder && !pr_same_text(pr_json_label(pod, PR_SHARD_LABEL), all->shard))
        see_other_guard(all, pod, gone);
    else if (!gone)
        update(all, placeholder ? placeholder : add(all, pod), pod);
    if (!placeholder || !gone)
        return;
    if (!placeholder->deleting && placeholder->state != PR_PLACEHOLDER_ENDED &&
        placeholder->node->failures++)
        pr_held_node_back_off(all, placeholder->node, "deleted");
    forget(all, placeholder);
}

void pr_placeholders_sweep(struct pr_placeholders *all, uint64_t listed_before)
{
    struct pr_placeholder *placeholder = NULL, *next = NULL;

    /* A list does not show whether the guard stood all the while. */
    for (size_t id = 0; id < all->node_limit; id++)
        if (all->nodes[id])
            pr_hand_over_close(all, all->nodes[id], NULL);
    HASH_ITER (hh, all->by_key, placeholder, next)
        if (listed_before == UINT64_MAX ||
            (placeholder->state != PR_PLACEHOLDER_CREATING && placeholder->listed < listed_before))
            forget(all, placeholder);
}

static void await_watch(struct pr_placeholders *all, struct pr_placeholder *placeholder,
                        pr_millis time)
{
    placeholder->write_lapses = pr_placeholders_now(all) + time;
    pr_held_node_due(all, placeholder->node, placeholder->write_lapses);
}

/* A consumer that competes for its room is better off than one that its placeholder locks out. */
static bool must_go_unguarded(const struct pr_placeholder *placeholder,
                              const struct pr_write_reply *reply)
{
    const struct pr_held_node *node = placeholder->node;

    return node->guard == placeholder && node->consumers && node->failures >= REFUSALS_OF_GUARD &&
           pr_is_refused(reply);
}

static void on_created(struct pr_engine *engine, uint64_t key, const struct pr_write_reply *reply)
{
    struct pr_placeholders *all = pr_placeholders_written(engine);
    struct pr_placeholder *placeholder = pr_placeholder_find(all, key);

    if (placeholder)
        pr_held_node_note_reply(placeholder->node, reply);
    if (!placeholder || placeholder->state != PR_PLACEHOLDER_CREATING)
        return;
    if (reply->result == PR_WRITE_DONE || reply->result == PR_WRITE_UNSURE) {
        await_watch(all, placeholder,
                    reply->result == PR_WRITE_DONE ? WATCH_TIMEOUT : UNSURE_TIMEOUT);
    } else if (must_go_unguarded(placeholder, reply)) {
        pr_metric_add(&pr_placeholder_failures, PR_LABELS("refused"), 1);
        placeholder->state = PR_PLACEHOLDER_ENDED;
        pr_held_node_due(all, placeholder->node, 0);
    } else {
        pr_held_node_back_off(all, placeholder->node, "refused");
        forget(all, placeholder);
    }
}

void pr_placeholder_create(struct pr_placeholders *all, json_t *manifest)
{
    struct pr_placeholder *placeholder = add(all, manifest);

    pr_placeholders_write(all, (struct pr_write){ .done = on_created,
                                                  .ticket = placeholder->key,
                                                  .verb = PR_WRITE_CREATE,
                                                  .kind = PR_KIND_POD,
                                                  .name = placeholder->name,
                                                  .body = manifest });
}

static void on_deleted(struct pr_engine *engine, uint64_t key, const struct pr_write_reply *reply)
{
    struct pr_placeholders *all = pr_placeholders_written(engine);
    struct pr_placeholder *placeholder = pr_placeholder_find(all, key);
    bool is_gone = reply->result == PR_WRITE_DONE || reply->result == PR_WRITE_STALE;

    if (reply->status == PR_FORBIDDEN && all->right_to_delete == PR_RIGHT_GRANTED)
        all->right_to_delete = PR_RIGHT_UNKNOWN;
    if (placeholder)
        await_watch(all, placeholder, is_gone ? WATCH_TIMEOUT : UNSURE_TIMEOUT);
}

void pr_placeholder_delete(struct pr_placeholders *all, struct pr_placeholder *placeholder)
{
    if (!placeholder->uid && placeholder->state == PR_PLACEHOLDER_ENDED) {
        forget(all, placeholder);
        return;
    }
    if (placeholder->deleting || !placeholder->uid)
        return;
    placeholder->deleting = true;
    placeholder->write_lapses = PR_NEVER;
    pr_placeholders_write(
        all, (struct pr_write){
                 .done = on_deleted,
                 .ticket = placeholder->key,
                 .verb = PR_WRITE_DELETE,
                 .kind = PR_KIND_POD,
                 .name = placeholder->name,
                 .body = json_pack("{s:i, s:{s:o}}", "gracePeriodSeconds", 0, "preconditions",
                                   "uid", pr_json_string(placeholder->uid)),
             });
}

bool pr_placeholders_are_settled(struct pr_placeholders *all, struct pr_held_node *node)
{
    struct pr_placeholder *placeholder = NULL, *next = NULL;
    bool settled = true;

    DL_FOREACH_SAFE (node->placeholders, placeholder, next) {
        if (placeholder->state != PR_PLACEHOLDER_CREATING && !placeholder->deleting)
            continue;
        if (!pr_held_node_has_come(all, node, placeholder->write_lapses)) {
            settled = false;
        } else if (placeholder->deleting) {
            placeholder->deleting = false;
        } else {
            pr_held_node_back_off(all, node, "refused");
            forget(all, placeholder);
        }
    }
    return settled;
}
