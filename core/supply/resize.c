/* What to ask of the provider: each call sets a group's size and its note in one step. */
#include "supply/state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/metrics.h"

#define GATHER_TIME (PR_SECOND / 4)
#define ECHO_TIME (5 * PR_SECOND) /* how long a call's effect is awaited before trying again */
#define FIRST_RETRY PR_SECOND
#define LONGEST_RETRY PR_MINUTE
#define LEAVING_TIME PR_MINUTE /* until the provider surely lists a machine as deleting */

static const struct pr_metric calls = { "provreq_node_group_calls_total",
                                        "Calls that set a group's size or note.",
                                        PR_COUNTER,
                                        { "group", "result" } };

/* The next call to one group. */
struct change {
    struct pr_supply *supply;
    struct pr_node_group *node_group;
    struct pr_note note;
    int64_t size;
    int64_t open; /* slots of the new note that wait for a machine within the present size */
    const char **remove;
    size_t remove_count;
    bool needed;
};

static void give_back(struct change *change, const struct pr_upcoming_node *upcoming,
                      struct pr_note_upcoming *noted)
{
    const struct pr_group *group = &change->node_group->reported;
    const struct pr_member *member = upcoming->member;

    /* A missing machine is not written off at once: other instances' caches may lag. */
    if (upcoming->unfunded ? upcoming->state != PR_UPCOMING_FAILED
                           : !group->can_shrink || group->shrinking)
        return;
    noted->gone = change->needed = true;
    if (upcoming->unfunded || change->size <= group->min ||
        (member && member->machine->unremovable))
        return;
    change->size--;
    if (member)
        PR_APPEND(change->remove, change->remove_count) = member->machine->id;
    else
        change->open++; /* nor is the machine counted in `owed` */
}

/* Reconciles one slot of an order of this shard. Returns whether the note must go on listing it. */
static bool reconcile_slot(struct change *change, const struct pr_note_order *order,
                           const struct pr_scale_up *scale_up, struct pr_note_upcoming *noted)
{
    struct pr_upcoming_node *upcoming = noted->upcoming;
    bool granted = scale_up && pr_orders_were_granted(scale_up->state);
    /* Once a granted node has gone, the next machine in its slot may be anybody's. */
    bool replaced = granted && (!upcoming->member || upcoming->member->hash != noted->machine);

    if (!noted->kept && ((scale_up && scale_up->state == PR_ORDERS_KEPT) || replaced ||
                         (upcoming->use & PR_USE_OCCUPIED)))
        noted->kept = change->needed = true;
    if (upcoming->state == PR_UPCOMING_RESOLVED && (upcoming->use & PR_USE_GRANTED)) {
        upcoming->served = true;
        (void)pr_back_off_count(&change->node_group->back_off, change->supply->now.wall,
                                order->time, true);
    }
    if (noted->kept)
        return upcoming->state == PR_UPCOMING_PENDING || upcoming->unready ||
               (upcoming->use & PR_USE_NAMED) || (scale_up && !granted);
    if (upcoming->abandoned && !upcoming->use) {
        if (!granted && !upcoming->served)
            pr_node_group_count_unused(change->supply, change->node_group, order->time);
        give_back(change, upcoming, noted);
    }
    return !noted->gone;
}

static void carry_order(struct change *change, const struct pr_note_order *order)
{
    const struct pr_scale_up *scale_up =
        pr_scale_up_find(change->supply, change->node_group->id, order->id);
    bool own = strcmp(order->shard, change->supply->shard) == 0, listed = !own;
    struct pr_note_upcoming *upcoming_nodes =
        pr_copy_array(order->upcoming_nodes, order->upcoming_count, sizeof(*upcoming_nodes));
    struct pr_note_order *carried;
    int64_t open = 0;

    for (size_t i = 0; i < order->upcoming_count; i++) {
        const struct pr_upcoming_node *upcoming = upcoming_nodes[i].upcoming;
        const struct pr_member *member;

        if (!upcoming)
            continue;
        member = upcoming->member;
        /* Machines are pinned in the note only once the first node is there, so that one call
         * covers the whole order. */
        if (member && member->hash != upcoming_nodes[i].machine && member->node != PR_NO_NODE &&
            (own || (upcoming->use & PR_USE_OWN)))
            change->needed = true;
        if (own)
            listed |= reconcile_slot(change, order, scale_up, &upcoming_nodes[i]);
        upcoming_nodes[i].machine = member ? member->hash : 0;
        open += !member && !upcoming_nodes[i].gone;
    }
    if (!listed) {
        change->needed = true;
        free(upcoming_nodes);
        return;
    }
    change->open += open;
    carried = pr_note_add(&change->note, order->id, order->shard, order->time);
    carried->upcoming_nodes = upcoming_nodes;
    carried->upcoming_count = order->upcoming_count;
}

static void add_order(struct change *change, const char *id, pr_millis time, size_t count,
                      bool kept)
{
    struct pr_note_order *order = pr_note_add(&change->note, id, change->supply->shard, time);

    order->upcoming_nodes = pr_alloc_array(count, sizeof(*order->upcoming_nodes));
    order->upcoming_count = count;
    for (size_t i = 0; i < count; i++)
        order->upcoming_nodes[i].kept = kept;
}

/* Upcoming nodes that others asked for get stable names once one of them is booked. */
static void adopt_spares(struct change *change)
{
    const struct pr_node_group *node_group = change->node_group;
    unsigned use = 0;

    for (size_t i = 0; i < node_group->spare_count; i++)
        if (node_group->spares[i]->state == PR_UPCOMING_PENDING)
            use |= node_group->spares[i]->use;
    if (!use || pr_note_find(&node_group->note, node_group->spare_id))
        return;
    add_order(change, node_group->spare_id, node_group->spares[0]->since, node_group->spare_count,
              true);
    change->open += (int64_t)node_group->spare_count;
    change->needed |= (use & PR_USE_OWN) != 0;
}

/* The group may have changed since the order was drawn up. */
static bool can_grow(const struct change *change, size_t count, struct pr_error *why)
{
    const struct pr_node_group *node_group = change->node_group;

    if (change->size + (int64_t)count > node_group->reported.max)
        pr_fail(why, "node group %s would pass its maximum size of %" PRId64, node_group->id,
                node_group->reported.max);
    else if (node_group->backed_off_until > change->supply->now.steady)
        pr_fail(why, "node group %s is backed off (%s)", node_group->id,
                node_group->back_off.cause);
    else
        return true;
    return false;
}

static void add_scale_ups(struct change *change, bool sending)
{
    const struct pr_node_group *node_group = change->node_group;
    bool may_grow = change->size == node_group->reported.size && !node_group->reported.shrinking;

    for (struct pr_scale_up *scale_up = change->supply->scale_ups; scale_up;
         scale_up = scale_up->hh.next) {
        struct pr_error why;

        if (strcmp(scale_up->group, node_group->id) != 0)
            continue;
        scale_up->sent = false;
        if (!may_grow || !scale_up->own || scale_up->state != PR_ORDERS_WANTED ||
            !scale_up->count || !pr_scale_up_is_unsent(scale_up))
            continue;
        if (!can_grow(change, scale_up->count, &why)) {
            pr_scale_up_fail(scale_up, why.text);
            change->supply->dirty = true;
            continue;
        }
        add_order(change, scale_up->id, change->supply->now.wall, scale_up->count, false);
        change->size += (int64_t)scale_up->count;
        change->needed = true;
        scale_up->sent = sending;
    }
}

static void carry_back_off(struct change *change)
{
    const struct pr_node_group *node_group = change->node_group;

    if (!pr_back_off_is_remembered(&node_group->back_off, change->supply->now.wall)) {
        change->needed |= node_group->note.back_off.time != 0;
        return;
    }
    change->note.back_off = node_group->back_off;
    change->needed |= node_group->back_off.time != node_group->back_off_stored;
    (void)pr_supply_wall_passed(change->supply, node_group->back_off.time + PR_BACK_OFF_MEMORY);
}

static void set_baseline(struct change *change)
{
    const struct pr_node_group *node_group = change->node_group;
    struct pr_note *note = &change->note;

    for (size_t i = 0; i < node_group->reported.machine_count; i++)
        note->newest = PR_MAX(note->newest, node_group->members[i].machine->created);
    for (size_t i = 0; i < node_group->reported.machine_count; i++) {
        pr_millis created = node_group->members[i].machine->created;

        if (created <= 0 || created == note->newest)
            PR_APPEND(note->seen, note->seen_count) = node_group->members[i].hash;
    }
    note->owed = PR_MAX(node_group->vacancies - change->open, 0);
}

static void send_change(struct change *change)
{
    struct pr_supply *supply = change->supply;
    struct pr_node_group *node_group = change->node_group;
    char *note;

    set_baseline(change);
    note = pr_note_text(&change->note);
    node_group->call = PR_CALL_SENT;
    node_group->ticket = ++supply->serial;
    node_group->due = PR_NEVER;
    node_group->sent_growth = change->size > node_group->reported.size;
    free(node_group->sent_version);
    node_group->sent_version = pr_strdup(node_group->reported.version);
    for (size_t i = 0; i < change->remove_count; i++) {
        PR_APPEND(node_group->leaving, node_group->leaving_count) =
            pr_machine_hash(change->remove[i]);
        node_group->leaving_until = supply->now.steady + LEAVING_TIME;
    }
    if (change->size != node_group->reported.size)
        pr_log(PR_INFO, "%s node group %s from %" PRId64 " to %" PRId64,
               node_group->sent_growth ? "growing" : "shrinking", node_group->id,
               node_group->reported.size, change->size);
    supply->provider.resize(supply->provider.context,
                            &(struct pr_resize){ .ticket = node_group->ticket,
                                                 .group = node_group->id,
                                                 .version = node_group->reported.version,
                                                 .from = node_group->reported.size,
                                                 .to = change->size,
                                                 .note = note,
                                                 .remove = change->remove,
                                                 .remove_count = change->remove_count });
    free(note);
}

/* A retry on a stale version would be safe (compare-and-swap), but would fail. */
static bool is_free(struct pr_supply *supply, struct pr_node_group *node_group)
{
    if (node_group->call == PR_CALL_ANSWERED &&
        (!pr_same_text(node_group->reported.version, node_group->sent_version) ||
         pr_supply_steady_passed(supply, node_group->not_before)))
        node_group->call = PR_CALL_NONE;
    return node_group->call == PR_CALL_NONE;
}

void pr_node_group_send_due(struct pr_supply *supply, struct pr_node_group *node_group)
{
    struct change change = { .supply = supply,
                             .node_group = node_group,
                             .size = node_group->reported.size };
    bool due = node_group->due <= supply->now.steady;

    if (!pr_node_group_exists(node_group) || node_group->reported.paused ||
        node_group->note_error || !is_free(supply, node_group))
        return;
    for (size_t i = 0; i < node_group->note.order_count; i++)
        carry_order(&change, &node_group->note.orders[i]);
    adopt_spares(&change);
    add_scale_ups(&change, due);
    carry_back_off(&change);
    if (!change.needed) {
        node_group->due = PR_NEVER;
    } else if (due) {
        send_change(&change);
    } else {
        if (node_group->due == PR_NEVER)
            node_group->due = supply->now.steady + PR_MAX(GATHER_TIME, node_group->retry_delay);
        (void)pr_supply_steady_passed(supply, node_group->due);
    }
    pr_note_free(&change.note);
    free(change.remove);
}

static void fail_sent_orders(struct pr_supply *supply, struct pr_node_group *node_group,
                             const char *message)
{
    struct pr_error why;

    pr_fail(&why, "node group %s refused to grow: %s", node_group->id, message);
    for (struct pr_scale_up *scale_up = supply->scale_ups; scale_up; scale_up = scale_up->hh.next)
        if (scale_up->sent && strcmp(scale_up->group, node_group->id) == 0)
            pr_scale_up_fail(scale_up, why.text);
    pr_node_group_back_off(supply, node_group, why.text);
}

void pr_supply_resized(struct pr_supply *supply, uint64_t ticket, enum pr_resize_result result,
                       const char *message)
{
    static const char *const results[] = { "done", "stale", "refused", "unsure" };
    struct pr_node_group *node_group = supply->node_groups;

    while (node_group && (node_group->call != PR_CALL_SENT || node_group->ticket != ticket))
        node_group = node_group->hh.next;
    if (!node_group)
        return;
    message = message && *message ? message : "no reason was given";
    pr_metric_add(&calls, PR_LABELS(node_group->id, results[result]), 1);
    supply->now = supply->owner.now(supply->owner.context);
    supply->dirty = true;
    node_group->call = result == PR_RESIZE_REFUSED ? PR_CALL_NONE : PR_CALL_ANSWERED;
    node_group->not_before = supply->now.steady + ECHO_TIME;
    if (result == PR_RESIZE_DONE || result == PR_RESIZE_STALE) {
        node_group->retry_delay = 0;
    } else {
        pr_log(PR_WARNING, "node group %s: the call %s: %s", node_group->id,
               result == PR_RESIZE_REFUSED ? "was refused" : "may have failed", message);
        node_group->retry_delay =
            PR_MIN(PR_MAX(2 * node_group->retry_delay, FIRST_RETRY), LONGEST_RETRY);
    }
    if (result == PR_RESIZE_REFUSED && node_group->sent_growth)
        fail_sent_orders(supply, node_group, message);
    if (supply->provider.refresh)
        supply->provider.refresh(supply->provider.context);
}
