/* Syncs the upcoming nodes: which machine each stands for, and whether it is pending, resolved or
 * failed. Every instance assigns machines in the same order. Still, caches differ for moments, so
 * an ordered node resolves only once the note pins its machine. */
#include "supply/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How long a new node that matches no machine is withheld, for the provider to catch up. */
#define UNMATCHED_TIME (5 * PR_SECOND)

/* How long past its deadline a node that is there may wait for the note to pin it. */
#define PIN_TIME PR_MINUTE

static bool is_live(const struct pr_member *member)
{
    return member && member->machine->state != PR_MACHINE_DELETING;
}

static bool is_fresh(const struct pr_node_group *node_group, const struct pr_member *member)
{
    return is_live(member) && !member->ordered &&
           !pr_note_has_seen(&node_group->note, member->hash, member->machine->created);
}

/* Assigns the machines that the note pins. Returns the number of open slots. One whose machine has
 * gone is open again, for the replacement. */
static int64_t assign_pinned(struct pr_supply *supply, struct pr_node_group *node_group)
{
    int64_t open = 0;

    for (size_t o = 0; o < node_group->note.order_count; o++) {
        const struct pr_note_order *order = &node_group->note.orders[o];

        for (size_t i = 0; i < order->upcoming_count; i++) {
            struct pr_note_upcoming *noted = &order->upcoming_nodes[i];
            struct pr_member *member = pr_node_group_member(node_group, noted->machine);

            if (noted->gone)
                continue;
            noted->upcoming =
                pr_upcoming_visit(supply, pr_upcoming_name(node_group->id, order->id, i));
            if (is_live(member) && !member->ordered) {
                noted->upcoming->member = member;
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
static int64_t assign_machines(struct pr_supply *supply, struct pr_node_group *node_group)
{
    int64_t open = assign_pinned(supply, node_group), vacancies = PR_MAX(node_group->vacancies, 0);
    int64_t fresh = 0, owed;
    size_t next = 0, count = node_group->reported.machine_count;

    for (size_t i = 0; open > 0 && i < count; i++)
        fresh += is_fresh(node_group, &node_group->members[i]);
    owed = PR_MIN(node_group->note.owed, PR_MAX(fresh + node_group->vacancies - open, 0));
    for (size_t o = 0; o < node_group->note.order_count; o++) {
        for (size_t i = 0; i < node_group->note.orders[o].upcoming_count; i++) {
            struct pr_upcoming_node *upcoming =
                node_group->note.orders[o].upcoming_nodes[i].upcoming;

            if (!upcoming || upcoming->member)
                continue;
            while (next < count &&
                   (!is_fresh(node_group, &node_group->members[next]) || owed-- > 0))
                next++;
            if (next < count) {
                upcoming->member = &node_group->members[next++];
                upcoming->member->ordered = true;
            } else if (vacancies > 0) {
                vacancies--;
            } else {
                upcoming->unfunded = true;
            }
        }
    }
    return vacancies;
}

static bool has_lasted(struct pr_supply *supply, struct pr_upcoming_node *upcoming, bool amiss,
                       pr_millis time)
{
    upcoming->doubt = amiss ? PR_MIN(upcoming->doubt, supply->now.steady) : PR_NEVER;
    return amiss && pr_supply_steady_passed(supply, upcoming->doubt + time);
}

static enum pr_upcoming_state judge(struct pr_supply *supply,
                                    const struct pr_node_group *node_group,
                                    struct pr_upcoming_node *upcoming, bool pinned,
                                    struct pr_error *why)
{
    const struct pr_member *member = upcoming->member;
    bool there = member && !upcoming->unready &&
                 pr_node_has_arrived(supply, node_group, member->node, upcoming->id);
    bool lasted = has_lasted(supply, upcoming, there ? !pinned : upcoming->unfunded,
                             there ? PIN_TIME : PR_DOUBT_TIME);

    if (member && member->machine->state == PR_MACHINE_FAILED)
        pr_fail(why, "machine %s of node group %s failed", member->machine->id, node_group->id);
    else if (there && pinned)
        return PR_UPCOMING_RESOLVED;
    else if (!there && lasted)
        pr_fail(why, "node group %s was shrunk by somebody else", node_group->id);
    else if ((there && !lasted) || upcoming->untried ||
             !pr_supply_wall_passed(supply, upcoming->deadline))
        return PR_UPCOMING_PENDING;
    else if (member && member->node_name && upcoming->unready)
        pr_fail(why, "node group %s did not deliver within %s: its node %s %s", node_group->id,
                pr_duration_text(node_group->reported.provision_time).text, member->node_name,
                upcoming->unready);
    else
        pr_fail(why, "node group %s did not deliver within %s", node_group->id,
                pr_duration_text(node_group->reported.provision_time).text);
    return PR_UPCOMING_FAILED;
}

/* Returns whether the upcoming node has just failed. */
static bool sync_upcoming(struct pr_supply *supply, struct pr_node_group *node_group,
                          struct pr_upcoming_node *upcoming, bool pinned)
{
    enum pr_upcoming_state before = upcoming->state, state;
    struct pr_error why;

    state = judge(supply, node_group, upcoming, pinned, &why);
    pr_upcoming_settle(supply, node_group, upcoming, state,
                       state == PR_UPCOMING_FAILED ? why.text : NULL);
    if (upcoming->member && upcoming->member->node != PR_NO_NODE) {
        pr_bitmap_set(&supply->watched, upcoming->member->node);
        pr_daemon_room_keep(supply, upcoming->member->node,
                            upcoming->deadline + node_group->reported.provision_time);
        if (state == PR_UPCOMING_PENDING || upcoming->planned)
            pr_bitmap_set(&supply->counted_twice, upcoming->member->node);
    }
    return state == PR_UPCOMING_FAILED && before != PR_UPCOMING_FAILED;
}

/* After a booking's end, other requests have a moment to take its nodes. */
static bool is_wanted(struct pr_supply *supply, const struct pr_scale_up *scale_up)
{
    return scale_up && (scale_up->state != PR_ORDERS_ENDED ||
                        !pr_supply_steady_passed(supply, scale_up->since + PR_DOUBT_TIME));
}

static void try_ordered_nodes(struct pr_supply *supply, struct pr_node_group *node_group,
                              const struct pr_note_order *order)
{
    bool wanted = is_wanted(supply, pr_scale_up_find(supply, node_group->id, order->id));

    for (size_t i = 0; i < order->upcoming_count; i++) {
        struct pr_upcoming_node *upcoming = order->upcoming_nodes[i].upcoming;

        if (!upcoming)
            continue;
        upcoming->deadline = order->time + node_group->reported.provision_time;
        upcoming->abandoned = !wanted && !order->upcoming_nodes[i].kept;
        /* Other unused orders are counted when their nodes go back. */
        if (pr_upcoming_try_node(supply, upcoming) && order->upcoming_nodes[i].kept)
            pr_node_group_count_unused(supply, node_group, order->time);
        pr_upcoming_try_unused_node(supply, node_group, upcoming);
    }
}

static void sync_order(struct pr_supply *supply, struct pr_node_group *node_group,
                       const struct pr_note_order *order)
{
    struct pr_scale_up *scale_up = pr_scale_up_find(supply, node_group->id, order->id);
    /* What happens to a node after its delivery is no failure of the group. */
    bool delivered =
        scale_up && (scale_up->state == PR_ORDERS_GRANTED || scale_up->state == PR_ORDERS_ENDED);
    pr_millis deadline = order->time + node_group->reported.provision_time;
    /* A shard that has been retired gives nothing back, and its nodes must not idle for ever. */
    bool is_managed =
        strcmp(order->shard, supply->shard) == 0 ||
        !pr_supply_wall_passed(supply, deadline + node_group->reported.provision_time);

    if (scale_up)
        scale_up->was_noted = true;
    for (size_t i = 0; i < order->upcoming_count; i++) {
        const struct pr_note_upcoming *noted = &order->upcoming_nodes[i];
        struct pr_upcoming_node *upcoming = noted->upcoming;

        if (!upcoming)
            continue;
        upcoming->accepted = true;
        if (sync_upcoming(supply, node_group, upcoming,
                          upcoming->member && upcoming->member->hash == noted->machine) &&
            !delivered && (scale_up || upcoming->use))
            pr_node_group_back_off(supply, node_group, upcoming->failure);
        if (scale_up && !delivered && upcoming->state == PR_UPCOMING_FAILED)
            pr_scale_up_fail(scale_up, upcoming->failure);
    }
    for (size_t i = 0; i < order->upcoming_count; i++) {
        const struct pr_upcoming_node *upcoming = order->upcoming_nodes[i].upcoming;

        if (!upcoming)
            continue;
        if (upcoming->abandoned && !upcoming->use) {
            if (is_managed && upcoming->member && upcoming->member->node != PR_NO_NODE)
                pr_bitmap_set(&supply->withheld, upcoming->member->node);
        } else if (!scale_up || !scale_up->failure) {
            pr_upcoming_offer(supply, upcoming);
        }
    }
}

/* An upcoming node that somebody else asked for. */
static void sync_foreign(struct pr_supply *supply, struct pr_node_group *node_group,
                         struct pr_upcoming_node *upcoming, pr_millis since)
{
    upcoming->deadline = since + node_group->reported.provision_time;
    if (sync_upcoming(supply, node_group, upcoming, true) && upcoming->use)
        pr_node_group_back_off(supply, node_group, upcoming->failure);
    if (node_group->backed_off_until <= supply->now.steady)
        pr_upcoming_offer(supply, upcoming);
}

static bool is_booked(const struct pr_supply *supply, const char *place)
{
    return pr_bitmap_has(pr_ledger_booked_nodes(supply->ledger),
                         pr_cluster_find_node(supply->cluster, place));
}

/* A machine of no order counts as an upcoming node for as long as it is starting. */
static void visit_member(struct pr_supply *supply, struct pr_node_group *node_group,
                         struct pr_member *member)
{
    const struct pr_machine *machine = member->machine;
    struct pr_upcoming_node *upcoming;
    char *name;

    if (!is_live(member) && member->node != PR_NO_NODE)
        pr_bitmap_set(&supply->withheld, member->node);
    if (!is_live(member) || member->ordered || node_group->note_error)
        return;
    if (member->arrived && !supply->upcoming_nodes && supply->ready)
        return;
    name = pr_format("%s#m.%" PRIx64, node_group->id, member->hash);
    upcoming = pr_upcoming_find(supply, name);
    /* Without a creation time, only the provider's state tells a starting machine from a broken
     * one. After a restart, a booking on it shows that its node had not settled. */
    if (upcoming
            ? upcoming->state == PR_UPCOMING_RESOLVED
            : (member->arrived || (!machine->created && machine->state != PR_MACHINE_PENDING)) &&
                  !is_booked(supply, name)) {
        free(name);
        return;
    }
    upcoming = pr_upcoming_visit(supply, name);
    upcoming->member = member;
    upcoming->accepted = true;
    member->upcoming = upcoming;
    (void)pr_upcoming_try_node(supply, upcoming);
}

/* These upcoming nodes' names hold only until the group changes, unless a booking makes the note
 * adopt them first. */
static void sync_spares(struct pr_supply *supply, struct pr_node_group *node_group, int64_t count)
{
    uint64_t hash = pr_stable_hash(node_group->reported.note ? node_group->reported.note : "");

    node_group->spare_count = node_group->note_error ? 0 : (size_t)PR_MIN(count, PR_MAX_NEW_NODES);
    node_group->spares = pr_resize_array(node_group->spares, node_group->spare_count + 1,
                                         sizeof(struct pr_upcoming_node *));
    for (size_t i = 0; i < node_group->reported.machine_count; i++)
        hash += node_group->members[i].hash;
    (void)snprintf(node_group->spare_id, sizeof(node_group->spare_id), "x%08" PRIx32,
                   (uint32_t)(hash ^ hash >> 32));
    for (size_t i = 0; i < node_group->spare_count; i++) {
        node_group->spares[i] =
            pr_upcoming_visit(supply, pr_upcoming_name(node_group->id, node_group->spare_id, i));
        sync_foreign(supply, node_group, node_group->spares[i], node_group->spares[i]->since);
    }
}

static void withhold_leaving(struct pr_supply *supply, struct pr_node_group *node_group)
{
    if (node_group->leaving_count && pr_supply_steady_passed(supply, node_group->leaving_until))
        node_group->leaving_count = 0;
    for (size_t i = 0; i < node_group->leaving_count; i++) {
        const struct pr_member *member = pr_node_group_member(node_group, node_group->leaving[i]);

        if (member && member->node != PR_NO_NODE)
            pr_bitmap_set(&supply->withheld, member->node);
    }
}

static void sync_node_group(struct pr_supply *supply, struct pr_node_group *node_group)
{
    int64_t spare = assign_machines(supply, node_group);

    /* A node that has not settled is no template. */
    for (size_t i = 0; i < node_group->note.order_count; i++)
        try_ordered_nodes(supply, node_group, &node_group->note.orders[i]);
    for (size_t i = 0; i < node_group->reported.machine_count; i++)
        visit_member(supply, node_group, &node_group->members[i]);
    pr_node_group_choose_template(supply, node_group);
    for (size_t i = 0; i < node_group->note.order_count; i++)
        sync_order(supply, node_group, &node_group->note.orders[i]);
    for (size_t i = 0; i < node_group->reported.machine_count; i++) {
        struct pr_upcoming_node *upcoming = node_group->members[i].upcoming;
        pr_millis created = node_group->members[i].machine->created;

        if (upcoming)
            sync_foreign(supply, node_group, upcoming, created ? created : upcoming->since);
    }
    sync_spares(supply, node_group, spare);
    withhold_leaving(supply, node_group);
}

static bool awaits_a_node(const struct pr_supply *supply)
{
    for (const struct pr_upcoming_node *upcoming = supply->upcoming_nodes; upcoming;
         upcoming = upcoming->hh.next)
        if (upcoming->state == PR_UPCOMING_PENDING && upcoming->use &&
            (!upcoming->member || upcoming->member->node == PR_NO_NODE))
            return true;
    return false;
}

static void withhold_unmatched_nodes(struct pr_supply *supply)
{
    const struct pr_bitmap *nodes = pr_cluster_nodes(supply->cluster);
    size_t before = supply->unmatched_count, left = 0;
    bool awaited = supply->ready && awaits_a_node(supply);

    if (awaited)
        PR_BITMAP_EACH (node, nodes)
            if (!pr_bitmap_has(&supply->known, node) && !pr_bitmap_has(&supply->matched, node))
                PR_APPEND(supply->unmatched_nodes, supply->unmatched_count) =
                    (struct pr_unmatched_node){ node, supply->now.steady + UNMATCHED_TIME };
    if (supply->unmatched_count > before && supply->provider.refresh)
        supply->provider.refresh(supply->provider.context);
    pr_bitmap_copy(&supply->known, nodes);
    for (size_t i = 0; awaited && i < supply->unmatched_count; i++) {
        struct pr_unmatched_node unmatched = supply->unmatched_nodes[i];

        if (!pr_bitmap_has(nodes, unmatched.node) ||
            pr_bitmap_has(&supply->matched, unmatched.node) ||
            pr_supply_steady_passed(supply, unmatched.until))
            continue;
        pr_bitmap_set(&supply->counted_twice, unmatched.node);
        supply->unmatched_nodes[left++] = unmatched;
    }
    supply->unmatched_count = left;
}

void pr_supply_sync(struct pr_supply *supply)
{
    supply->sync++;
    supply->awaits_settling = false;
    pr_bitmap_clear_all(&supply->coming);
    pr_bitmap_clear_all(&supply->withheld);
    pr_bitmap_clear_all(&supply->counted_twice);
    pr_bitmap_clear_all(&supply->watched);
    pr_bitmap_clear_all(&supply->rebooked);
    pr_node_groups_apply_report(supply);
    if (supply->daemons_stale)
        pr_daemon_sets_load(supply);
    pr_node_groups_match_nodes(supply);
    for (struct pr_node_group *node_group = supply->node_groups; node_group;
         node_group = node_group->hh.next) {
        node_group->unsent = 0;
        if (node_group->reported.paused)
            pr_node_group_choose_template(supply, node_group);
        else if (pr_node_group_exists(node_group))
            sync_node_group(supply, node_group);
        (void)pr_supply_steady_passed(supply, node_group->backed_off_until);
    }
    pr_scale_ups_sync(supply);
    pr_upcoming_nodes_sweep(supply, false);
    pr_daemon_room_update(supply);
    withhold_unmatched_nodes(supply);
    pr_bitmap_or(&supply->withheld, &supply->counted_twice);
    pr_cluster_set_counted_twice(supply->cluster, &supply->counted_twice);
}
