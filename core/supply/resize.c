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
    struct pr_pool *pool;
    struct pr_note note;
    int64_t size;
    int64_t open; /* slots of the new note that wait for a machine within the present size */
    const char **remove;
    size_t remove_count;
    bool needed;
};

static void give_back(struct change *change, const struct pr_slot *slot, struct pr_note_slot *noted)
{
    const struct pr_group *group = &change->pool->group;
    const struct pr_member *member = slot->member;

    /* A machine that others' lagging views may still account for is not written off at once. */
    if (slot->unfunded ? slot->state != PR_SLOT_FAILED : !group->can_shrink || group->shrinking)
        return;
    noted->gone = change->needed = true;
    if (slot->unfunded || change->size <= group->min || (member && member->machine->unremovable))
        return;
    change->size--;
    if (member)
        PR_APPEND(change->remove, change->remove_count) = member->machine->id;
    else
        change->open++; /* it is not owed to others either */
}

/* Decides one slot of an order of this shard. Returns whether the note must go on listing it. */
static bool tend(struct change *change, const struct pr_note_order *order,
                 const struct pr_wish *wish, struct pr_note_slot *noted)
{
    struct pr_slot *slot = noted->slot;
    bool granted = wish && wish->state >= PR_ORDERS_GRANTED;
    /* Once a granted node has gone, the next machine in its slot may be anybody's. */
    bool replaced = granted && (!slot->member || slot->member->mark != noted->machine);

    if (!noted->kept &&
        ((wish && wish->state == PR_ORDERS_KEPT) || replaced || (slot->use & PR_USE_TENANTS)))
        noted->kept = change->needed = true;
    if (slot->state == PR_SLOT_RESOLVED && (slot->use & PR_USE_GRANTED)) {
        slot->served = true;
        pr_pool_count_used(change->supply, change->pool, order->time);
    }
    if (noted->kept)
        return slot->state == PR_SLOT_COMING || (slot->use & PR_USE_NAMED) || (wish && !granted);
    if (slot->abandoned && !slot->use) {
        if (!granted && !slot->served)
            pr_pool_count_unused(change->supply, change->pool, order->time);
        give_back(change, slot, noted);
    }
    return !noted->gone;
}

static void carry_order(struct change *change, const struct pr_note_order *order)
{
    const struct pr_wish *wish = pr_wish_find(change->supply, change->pool->id, order->id);
    bool own = strcmp(order->shard, change->supply->shard) == 0, listed = !own;
    struct pr_note_slot *slots = pr_copy_array(order->slots, order->slot_count, sizeof(*slots));
    struct pr_note_order *carried;
    int64_t open = 0;

    for (size_t i = 0; i < order->slot_count; i++) {
        const struct pr_slot *slot = slots[i].slot;
        const struct pr_member *member;

        if (!slot)
            continue;
        member = slot->member;
        /* Pins wait for the first node, so that one call does for the whole order. */
        if (member && member->mark != slots[i].machine && member->node != PR_NO_NODE &&
            (own || (slot->use & PR_USE_OWN)))
            change->needed = true;
        if (own)
            listed |= tend(change, order, wish, &slots[i]);
        slots[i].machine = member ? member->mark : 0;
        open += !member && !slots[i].gone;
    }
    if (!listed) {
        change->needed = true;
        free(slots);
        return;
    }
    change->open += open;
    carried = pr_note_add(&change->note, order->id, order->shard, order->time);
    carried->slots = slots;
    carried->slot_count = order->slot_count;
}

static void add_order(struct change *change, const char *id, pr_millis time, size_t count,
                      bool kept)
{
    struct pr_note_order *order = pr_note_add(&change->note, id, change->supply->shard, time);

    order->slots = pr_alloc_array(count, sizeof(*order->slots));
    order->slot_count = count;
    for (size_t i = 0; i < count; i++)
        order->slots[i].kept = kept;
}

/* Slots of other people's machines get lasting names once somebody has booked one. */
static void adopt_spares(struct change *change)
{
    const struct pr_pool *pool = change->pool;
    unsigned use = 0;

    for (size_t i = 0; i < pool->spare_count; i++)
        if (pool->spares[i]->state == PR_SLOT_COMING)
            use |= pool->spares[i]->use;
    if (!use || pr_note_find(&pool->note, pool->spare_id))
        return;
    add_order(change, pool->spare_id, pool->spares[0]->since, pool->spare_count, true);
    change->open += (int64_t)pool->spare_count;
    change->needed |= (use & PR_USE_OWN) != 0;
}

/* Both may have changed since the order was drawn up. */
static bool can_grow(const struct change *change, size_t count, struct pr_error *why)
{
    const struct pr_pool *pool = change->pool;

    if (change->size + (int64_t)count > pool->group.max)
        pr_fail(why, "node group %s would pass its maximum size of %" PRId64, pool->id,
                pool->group.max);
    else if (pool->backed_off_until > change->supply->now.steady)
        pr_fail(why, "node group %s is backed off (%s)", pool->id, pool->back_off_cause);
    else
        return true;
    return false;
}

static void add_wishes(struct change *change, bool sending)
{
    const struct pr_pool *pool = change->pool;
    bool may_grow = change->size == pool->group.size && !pool->group.shrinking;

    for (struct pr_wish *wish = change->supply->wishes; wish; wish = wish->hh.next) {
        struct pr_error why;

        if (strcmp(wish->group, pool->id) != 0)
            continue;
        wish->sent = false;
        if (!may_grow || !wish->own || wish->state != PR_ORDERS_WANTED || !wish->count ||
            !pr_wish_is_unsent(wish))
            continue;
        if (!can_grow(change, wish->count, &why)) {
            pr_wish_fail(wish, why.text);
            change->supply->dirty = true;
            continue;
        }
        add_order(change, wish->id, change->supply->now.wall, wish->count, false);
        change->size += (int64_t)wish->count;
        change->needed = true;
        wish->sent = sending;
    }
}

static void set_baseline(struct change *change)
{
    const struct pr_pool *pool = change->pool;
    struct pr_note *note = &change->note;

    for (size_t i = 0; i < pool->group.machine_count; i++)
        note->newest = PR_MAX(note->newest, pool->members[i].machine->created);
    for (size_t i = 0; i < pool->group.machine_count; i++) {
        pr_millis created = pool->members[i].machine->created;

        if (created <= 0 || created == note->newest)
            PR_APPEND(note->seen, note->seen_count) = pool->members[i].mark;
    }
    note->owed = PR_MAX(pool->vacancies - change->open, 0);
}

static void send_change(struct change *change)
{
    struct pr_supply *supply = change->supply;
    struct pr_pool *pool = change->pool;
    char *note;

    set_baseline(change);
    note = pr_note_text(&change->note);
    pool->call = PR_CALL_SENT;
    pool->ticket = ++supply->serial;
    pool->due = PR_NEVER;
    pool->sent_growth = change->size > pool->group.size;
    free(pool->sent_version);
    pool->sent_version = pr_strdup(pool->group.version);
    for (size_t i = 0; i < change->remove_count; i++) {
        PR_APPEND(pool->leaving, pool->leaving_count) = pr_machine_mark(change->remove[i]);
        pool->leaving_until = supply->now.steady + LEAVING_TIME;
    }
    if (change->size != pool->group.size)
        pr_log(PR_INFO, "%s node group %s from %" PRId64 " to %" PRId64,
               pool->sent_growth ? "growing" : "shrinking", pool->id, pool->group.size,
               change->size);
    supply->provider.resize(supply->provider.context,
                            &(struct pr_resize){ .ticket = pool->ticket,
                                                 .group = pool->id,
                                                 .version = pool->group.version,
                                                 .from = pool->group.size,
                                                 .to = change->size,
                                                 .note = note,
                                                 .remove = change->remove,
                                                 .remove_count = change->remove_count });
    free(note);
}

/* Trying again on an old view would be safe, as the version guards it, but in vain. */
static bool is_free(struct pr_supply *supply, struct pr_pool *pool)
{
    if (pool->call == PR_CALL_ANSWERED && (!pr_same_text(pool->group.version, pool->sent_version) ||
                                           pr_supply_steady_passed(supply, pool->not_before)))
        pool->call = PR_CALL_NONE;
    return pool->call == PR_CALL_NONE;
}

void pr_pool_send_due(struct pr_supply *supply, struct pr_pool *pool)
{
    struct change change = { .supply = supply, .pool = pool, .size = pool->group.size };
    bool due = pool->due <= supply->now.steady;

    if (!pr_pool_exists(pool) || pool->note_error || !is_free(supply, pool))
        return;
    for (size_t i = 0; i < pool->note.order_count; i++)
        carry_order(&change, &pool->note.orders[i]);
    adopt_spares(&change);
    add_wishes(&change, due);
    change.needed |= pr_pool_save_back_off(supply, pool, &change.note);
    if (!change.needed) {
        pool->due = PR_NEVER;
    } else if (due) {
        send_change(&change);
    } else {
        if (pool->due == PR_NEVER)
            pool->due = supply->now.steady + PR_MAX(GATHER_TIME, pool->retry_delay);
        (void)pr_supply_steady_passed(supply, pool->due);
    }
    pr_note_free(&change.note);
    free(change.remove);
}

static void fail_sent_orders(struct pr_supply *supply, struct pr_pool *pool, const char *message)
{
    struct pr_error why;

    pr_fail(&why, "node group %s refused to grow: %s", pool->id, message);
    for (struct pr_wish *wish = supply->wishes; wish; wish = wish->hh.next)
        if (wish->sent && strcmp(wish->group, pool->id) == 0)
            pr_wish_fail(wish, why.text);
    pr_pool_back_off(supply, pool, why.text);
}

void pr_supply_resized(struct pr_supply *supply, uint64_t ticket, enum pr_resize_result result,
                       const char *message)
{
    static const char *const results[] = { "done", "stale", "refused", "unsure" };
    struct pr_pool *pool = supply->pools;

    while (pool && (pool->call != PR_CALL_SENT || pool->ticket != ticket))
        pool = pool->hh.next;
    if (!pool)
        return;
    message = message && *message ? message : "no reason was given";
    pr_metric_add(&calls, PR_LABELS(pool->id, results[result]), 1);
    supply->now = supply->owner.now(supply->owner.context);
    supply->dirty = true;
    pool->call = result == PR_RESIZE_REFUSED ? PR_CALL_NONE : PR_CALL_ANSWERED;
    pool->not_before = supply->now.steady + ECHO_TIME;
    if (result == PR_RESIZE_DONE || result == PR_RESIZE_STALE) {
        pool->retry_delay = 0;
    } else {
        pr_log(PR_WARNING, "node group %s: the call %s: %s", pool->id,
               result == PR_RESIZE_REFUSED ? "was refused" : "may have failed", message);
        pool->retry_delay = PR_MIN(PR_MAX(2 * pool->retry_delay, FIRST_RETRY), LONGEST_RETRY);
    }
    if (result == PR_RESIZE_REFUSED && pool->sent_growth)
        fail_sent_orders(supply, pool, message);
    supply->provider.refresh(supply->provider.context);
}
