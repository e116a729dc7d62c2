/* Works out the slots: which machine fills which, and whether each is coming, there or failed.
 *
 * Every instance deals the same machines to the same slots. Still, views differ for moments, so a
 * slot of an order resolves only once the note pins its machine. */
#include "supply/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How long a new node that matches no machine is withheld, for the provider to catch up. */
#define STRANGER_TIME (5 * PR_SECOND)

/* How long past its deadline a node that is there may wait for the note to pin it. */
#define PIN_TIME PR_MINUTE

static bool is_live(const struct pr_member *member)
{
    return member && member->machine->state != PR_MACHINE_DELETING;
}

static bool is_fresh(const struct pr_pool *pool, const struct pr_member *member)
{
    return is_live(member) && !member->ordered &&
           !pr_note_has_seen(&pool->note, member->mark, member->machine->created);
}

/* Returns the number of open slots. One whose machine has gone is open again, for the
 * replacement. */
static int64_t deal_pinned(struct pr_supply *supply, struct pr_pool *pool)
{
    int64_t open = 0;

    for (size_t o = 0; o < pool->note.order_count; o++) {
        const struct pr_note_order *order = &pool->note.orders[o];

        for (size_t i = 0; i < order->slot_count; i++) {
            struct pr_note_slot *noted = &order->slots[i];
            struct pr_member *member = pr_pool_member(pool, noted->machine);

            if (noted->gone)
                continue;
            noted->slot = pr_slot_visit(supply, pr_slot_name(pool->id, order->id, i));
            if (is_live(member) && !member->ordered) {
                noted->slot->member = member;
                member->ordered = true;
            } else {
                open++;
            }
        }
    }
    return open;
}

/* Machines newer than the note go first to those who were waiting before it was written, then to
 * the open slots. Returns how many machines that do not exist yet are other people's. */
static int64_t deal_machines(struct pr_supply *supply, struct pr_pool *pool)
{
    int64_t open = deal_pinned(supply, pool), vacancies = PR_MAX(pool->vacancies, 0);
    int64_t fresh = 0, owed;
    size_t next = 0, count = pool->group.machine_count;

    for (size_t i = 0; open > 0 && i < count; i++)
        fresh += is_fresh(pool, &pool->members[i]);
    owed = PR_MIN(pool->note.owed, PR_MAX(fresh + pool->vacancies - open, 0));
    for (size_t o = 0; o < pool->note.order_count; o++) {
        for (size_t i = 0; i < pool->note.orders[o].slot_count; i++) {
            struct pr_slot *slot = pool->note.orders[o].slots[i].slot;

            if (!slot || slot->member)
                continue;
            while (next < count && (!is_fresh(pool, &pool->members[next]) || owed-- > 0))
                next++;
            if (next < count) {
                slot->member = &pool->members[next++];
                slot->member->ordered = true;
            } else if (vacancies > 0) {
                vacancies--;
            } else {
                slot->unfunded = true;
            }
        }
    }
    return vacancies;
}

static bool has_lasted(struct pr_supply *supply, struct pr_slot *slot, bool amiss, pr_millis time)
{
    slot->doubt = amiss ? PR_MIN(slot->doubt, supply->now.steady) : PR_NEVER;
    return amiss && pr_supply_steady_passed(supply, slot->doubt + time);
}

static enum pr_slot_state judge(struct pr_supply *supply, const struct pr_pool *pool,
                                struct pr_slot *slot, bool pinned, struct pr_error *why)
{
    const struct pr_member *member = slot->member;
    bool there =
        member && !slot->obstacle && pr_node_has_arrived(supply, pool, member->node, slot->id);
    bool lasted = has_lasted(supply, slot, there ? !pinned : slot->unfunded,
                             there ? PIN_TIME : PR_DOUBT_TIME);

    if (member && member->machine->state == PR_MACHINE_FAILED)
        pr_fail(why, "machine %s of node group %s failed", member->machine->id, pool->id);
    else if (there && pinned)
        return PR_SLOT_RESOLVED;
    else if (!there && lasted)
        pr_fail(why, "node group %s was shrunk by somebody else", pool->id);
    else if ((there && !lasted) || slot->untried || !pr_supply_wall_passed(supply, slot->deadline))
        return PR_SLOT_COMING;
    else if (member && member->node_name && slot->obstacle)
        pr_fail(why, "node group %s did not deliver within %s: its node %s %s", pool->id,
                pr_duration_text(pool->group.provision_time).text, member->node_name,
                slot->obstacle);
    else
        pr_fail(why, "node group %s did not deliver within %s", pool->id,
                pr_duration_text(pool->group.provision_time).text);
    return PR_SLOT_FAILED;
}

/* Returns whether the slot has just failed. */
static bool survey_slot(struct pr_supply *supply, struct pr_pool *pool, struct pr_slot *slot,
                        bool pinned)
{
    enum pr_slot_state before = slot->state, state;
    struct pr_error why;

    state = judge(supply, pool, slot, pinned, &why);
    pr_slot_settle(supply, pool, slot, state, state == PR_SLOT_FAILED ? why.text : NULL);
    if (slot->member && slot->member->node != PR_NO_NODE) {
        pr_bitmap_set(&supply->watched, slot->member->node);
        pr_daemon_room_keep(supply, slot->member->node,
                            slot->deadline + pool->group.provision_time);
        if (state == PR_SLOT_COMING || slot->planned)
            pr_bitmap_set(&supply->doubled, slot->member->node);
    }
    return state == PR_SLOT_FAILED && before != PR_SLOT_FAILED;
}

static void offer(struct pr_supply *supply, const struct pr_slot *slot)
{
    if (slot->state == PR_SLOT_COMING && slot->planned && !slot->unfunded)
        pr_bitmap_set(&supply->coming, slot->id);
}

/* After a booking's end, other requests have a moment to take its nodes. */
static bool is_wanted(struct pr_supply *supply, const struct pr_wish *wish)
{
    return wish && (wish->state != PR_ORDERS_ENDED ||
                    !pr_supply_steady_passed(supply, wish->since + PR_DOUBT_TIME));
}

static void try_ordered_nodes(struct pr_supply *supply, struct pr_pool *pool,
                              const struct pr_note_order *order)
{
    bool wanted = is_wanted(supply, pr_wish_find(supply, pool->id, order->id));

    for (size_t i = 0; i < order->slot_count; i++) {
        struct pr_slot *slot = order->slots[i].slot;

        if (!slot)
            continue;
        slot->abandoned = !wanted && !order->slots[i].kept;
        /* The others are counted when they go back. */
        if (pr_slot_try_node(supply, slot) && order->slots[i].kept)
            pr_pool_count_unused(supply, pool, order->time);
    }
}

static void survey_order(struct pr_supply *supply, struct pr_pool *pool,
                         const struct pr_note_order *order)
{
    struct pr_wish *wish = pr_wish_find(supply, pool->id, order->id);
    /* What befalls a node after its delivery is no failure of the group. */
    bool delivered = wish && (wish->state == PR_ORDERS_GRANTED || wish->state == PR_ORDERS_ENDED);
    pr_millis deadline = order->time + pool->group.provision_time;
    /* A shard that has been retired gives nothing back, and its nodes must not idle for ever. */
    bool tended = strcmp(order->shard, supply->shard) == 0 ||
                  !pr_supply_wall_passed(supply, deadline + pool->group.provision_time);

    if (wish)
        wish->was_noted = true;
    for (size_t i = 0; i < order->slot_count; i++) {
        const struct pr_note_slot *noted = &order->slots[i];
        struct pr_slot *slot = noted->slot;

        if (!slot)
            continue;
        slot->accepted = true;
        slot->deadline = deadline;
        if (survey_slot(supply, pool, slot, slot->member && slot->member->mark == noted->machine) &&
            !delivered && (wish || slot->use))
            pr_pool_back_off(supply, pool, slot->failure);
        if (wish && !delivered && slot->state == PR_SLOT_FAILED)
            pr_wish_fail(wish, slot->failure);
    }
    for (size_t i = 0; i < order->slot_count; i++) {
        const struct pr_slot *slot = order->slots[i].slot;

        if (!slot)
            continue;
        if (slot->abandoned && !slot->use) {
            if (tended && slot->member && slot->member->node != PR_NO_NODE)
                pr_bitmap_set(&supply->withheld, slot->member->node);
        } else if (!wish || !wish->failure) {
            offer(supply, slot);
        }
    }
}

/* A slot for a node that somebody else asked for. */
static void survey_foreign(struct pr_supply *supply, struct pr_pool *pool, struct pr_slot *slot,
                           pr_millis since)
{
    slot->deadline = since + pool->group.provision_time;
    if (survey_slot(supply, pool, slot, true) && slot->use)
        pr_pool_back_off(supply, pool, slot->failure);
    if (pool->backed_off_until <= supply->now.steady)
        offer(supply, slot);
}

static bool is_booked(const struct pr_supply *supply, const char *place)
{
    return pr_bitmap_has(pr_ledger_booked_nodes(supply->ledger),
                         pr_cluster_find_node(supply->cluster, place));
}

/* Gives a machine of no order a slot for as long as it is starting. */
static void visit_member(struct pr_supply *supply, struct pr_pool *pool, struct pr_member *member)
{
    const struct pr_machine *machine = member->machine;
    struct pr_slot *slot;
    char *name;

    if (!is_live(member) && member->node != PR_NO_NODE)
        pr_bitmap_set(&supply->withheld, member->node);
    if (!is_live(member) || member->ordered || pool->note_error)
        return;
    if (member->arrived && !supply->slots && supply->ready)
        return;
    name = pr_format("%s#m.%" PRIx64, pool->id, member->mark);
    slot = pr_slot_find(supply, name);
    /* Without a time, only the provider's word tells a starting machine from a broken one. After a
     * restart, a booking tells that its node had not settled. */
    if (slot ? slot->state == PR_SLOT_RESOLVED
             : (member->arrived || (!machine->created && machine->state != PR_MACHINE_PENDING)) &&
                   !is_booked(supply, name)) {
        free(name);
        return;
    }
    slot = pr_slot_visit(supply, name);
    slot->member = member;
    slot->accepted = true;
    member->slot = slot;
    (void)pr_slot_try_node(supply, slot);
}

/* These slots' names hold only until the group changes, unless a booking makes the note adopt
 * them first. */
static void survey_spares(struct pr_supply *supply, struct pr_pool *pool, int64_t count)
{
    uint64_t hash = pr_stable_hash(pool->group.note ? pool->group.note : "");

    pool->spare_count = pool->note_error ? 0 : (size_t)PR_MIN(count, PR_MOST_NEW_NODES);
    pool->spares = pr_resize_array(pool->spares, pool->spare_count + 1, sizeof(struct pr_slot *));
    for (size_t i = 0; i < pool->group.machine_count; i++)
        hash += pool->members[i].mark;
    (void)snprintf(pool->spare_id, sizeof(pool->spare_id), "x%08" PRIx32,
                   (uint32_t)(hash ^ hash >> 32));
    for (size_t i = 0; i < pool->spare_count; i++) {
        pool->spares[i] = pr_slot_visit(supply, pr_slot_name(pool->id, pool->spare_id, i));
        survey_foreign(supply, pool, pool->spares[i], pool->spares[i]->since);
    }
}

static void withhold_leaving(struct pr_supply *supply, struct pr_pool *pool)
{
    if (pool->leaving_count && pr_supply_steady_passed(supply, pool->leaving_until))
        pool->leaving_count = 0;
    for (size_t i = 0; i < pool->leaving_count; i++) {
        const struct pr_member *member = pr_pool_member(pool, pool->leaving[i]);

        if (member && member->node != PR_NO_NODE)
            pr_bitmap_set(&supply->withheld, member->node);
    }
}

static void survey_pool(struct pr_supply *supply, struct pr_pool *pool)
{
    int64_t spare = deal_machines(supply, pool);

    /* A node that has not settled is no template. */
    for (size_t i = 0; i < pool->note.order_count; i++)
        try_ordered_nodes(supply, pool, &pool->note.orders[i]);
    for (size_t i = 0; i < pool->group.machine_count; i++)
        visit_member(supply, pool, &pool->members[i]);
    pr_pool_choose_template(supply, pool);
    for (size_t i = 0; i < pool->note.order_count; i++)
        survey_order(supply, pool, &pool->note.orders[i]);
    for (size_t i = 0; i < pool->group.machine_count; i++) {
        struct pr_slot *slot = pool->members[i].slot;
        pr_millis created = pool->members[i].machine->created;

        if (slot)
            survey_foreign(supply, pool, slot, created ? created : slot->since);
    }
    survey_spares(supply, pool, spare);
    withhold_leaving(supply, pool);
}

static void check_unnoted(struct pr_supply *supply, const struct pr_pool *pool,
                          struct pr_wish *wish)
{
    struct pr_error why;

    if (!pr_pool_exists(pool))
        pr_fail(&why, "node group %s is gone", wish->group);
    else if (pool->note_error)
        pr_fail(&why, "the note of node group %s cannot be read", pool->id);
    else if (wish->was_noted ||
             (wish->placed && pr_supply_steady_passed(supply, wish->since + PR_DOUBT_TIME)))
        pr_fail(&why, "the note of node group %s no longer lists the order", pool->id);
    else if (pr_supply_steady_passed(supply, wish->since + pool->group.provision_time))
        pr_fail(&why, "node group %s did not take the order within %s", pool->id,
                pr_duration_text(pool->group.provision_time).text);
    else
        return;
    pr_wish_fail(wish, why.text);
}

/* An order that the note does not list: not bought yet, or bought and not seen yet, or over. */
static void survey_unnoted(struct pr_supply *supply, struct pr_pool *pool, struct pr_wish *wish)
{
    bool granted = wish->state >= PR_ORDERS_GRANTED;

    if (granted &&
        (wish->was_noted || pr_supply_steady_passed(supply, wish->since + PR_DOUBT_TIME)))
        return;
    if (!granted)
        check_unnoted(supply, pool, wish);
    if (pool && pr_wish_is_unsent(wish))
        pool->unsent += (int64_t)wish->count;
    for (size_t i = 0; i < wish->count; i++) {
        char *name = pr_slot_name(wish->group, wish->id, i);
        struct pr_slot *slot;

        if (granted && !pr_slot_find(supply, name)) {
            free(name);
            continue;
        }
        slot = pr_slot_visit(supply, name);
        slot->accepted = wish->placed;
        pr_slot_settle(supply, pool, slot, wish->failure ? PR_SLOT_FAILED : PR_SLOT_COMING,
                       wish->failure);
        /* Whether another shard will buy what it wants is not for this one to promise. */
        if (wish->own && pr_wish_is_unsent(wish))
            offer(supply, slot);
    }
}

bool pr_supply_survey_new_order(struct pr_supply *supply, struct pr_wish *wish)
{
    struct pr_pool *pool = pr_pool_find(supply, wish->group);

    if (supply->dirty || !pr_pool_exists(pool) || pr_note_find(&pool->note, wish->id))
        return false;
    survey_unnoted(supply, pool, wish);
    return true;
}

static void survey_wishes(struct pr_supply *supply)
{
    struct pr_wish *wish, *next;

    HASH_ITER (hh, supply->wishes, wish, next) {
        struct pr_pool *pool = pr_pool_find(supply, wish->group);

        if (pool && pr_note_find(&pool->note, wish->id))
            continue;
        if (wish->dropped)
            pr_wish_destroy(supply, wish);
        else
            survey_unnoted(supply, pool, wish);
    }
}

static bool awaits_a_node(const struct pr_supply *supply)
{
    for (const struct pr_slot *slot = supply->slots; slot; slot = slot->hh.next)
        if (slot->state == PR_SLOT_COMING && slot->use &&
            (!slot->member || slot->member->node == PR_NO_NODE))
            return true;
    return false;
}

static void withhold_strangers(struct pr_supply *supply)
{
    const struct pr_bitmap *nodes = pr_cluster_nodes(supply->cluster);
    size_t before = supply->stranger_count, left = 0;
    bool awaited = supply->ready && awaits_a_node(supply);

    if (awaited)
        PR_BITMAP_EACH (node, nodes)
            if (!pr_bitmap_has(&supply->known, node) && !pr_bitmap_has(&supply->claimed, node))
                PR_APPEND(supply->strangers, supply->stranger_count) =
                    (struct pr_stranger){ node, supply->now.steady + STRANGER_TIME };
    if (supply->stranger_count > before)
        supply->provider.refresh(supply->provider.context);
    pr_bitmap_copy(&supply->known, nodes);
    for (size_t i = 0; awaited && i < supply->stranger_count; i++) {
        struct pr_stranger stranger = supply->strangers[i];

        if (!pr_bitmap_has(nodes, stranger.node) ||
            pr_bitmap_has(&supply->claimed, stranger.node) ||
            pr_supply_steady_passed(supply, stranger.until))
            continue;
        pr_bitmap_set(&supply->doubled, stranger.node);
        supply->strangers[left++] = stranger;
    }
    supply->stranger_count = left;
}

void pr_supply_survey(struct pr_supply *supply)
{
    supply->survey++;
    supply->awaits_settling = false;
    pr_bitmap_clear_all(&supply->coming);
    pr_bitmap_clear_all(&supply->withheld);
    pr_bitmap_clear_all(&supply->doubled);
    pr_bitmap_clear_all(&supply->watched);
    pr_pools_take_news(supply);
    if (supply->daemons_stale)
        pr_daemons_load(supply);
    pr_pools_match_nodes(supply);
    for (struct pr_pool *pool = supply->pools; pool; pool = pool->hh.next) {
        pool->unsent = 0;
        if (pr_pool_exists(pool))
            survey_pool(supply, pool);
        (void)pr_supply_steady_passed(supply, pool->backed_off_until);
    }
    survey_wishes(supply);
    pr_slots_sweep(supply, false);
    pr_daemon_room_update(supply);
    withhold_strangers(supply);
    pr_bitmap_or(&supply->withheld, &supply->doubled);
    pr_cluster_set_doubled(supply->cluster, &supply->doubled);
}
