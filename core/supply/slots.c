/* Slots: their names, who is on them, and their planned nodes. */
#include "supply/state.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"

char *pr_slot_name(const char *group, const char *order, size_t index)
{
    return pr_format("%s#%s.%zu", group, order, index);
}

struct pr_slot *pr_slot_find(const struct pr_supply *supply, const char *name)
{
    struct pr_slot *slot;

    HASH_FIND_STR(supply->slots, name, slot);
    return slot;
}

struct pr_slot *pr_slot_visit(struct pr_supply *supply, char *name)
{
    struct pr_slot *slot = pr_slot_find(supply, name);

    if (!slot) {
        slot = pr_alloc(sizeof(*slot));
        slot->name = pr_intern(name);
        slot->id = pr_cluster_pin_node(supply->cluster, name);
        slot->since = supply->now.wall;
        slot->doubt = PR_NEVER;
        HASH_ADD_KEYPTR(hh, supply->slots, slot->name, strlen(slot->name), slot);
    }
    free(name);
    slot->survey = supply->survey;
    slot->member = NULL;
    slot->accepted = slot->unfunded = slot->abandoned = false;
    return slot;
}

static unsigned bookings_on(const struct pr_supply *supply, pr_node_id node, pr_millis deadline)
{
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(supply->ledger, node, &count);
    unsigned use = 0;

    for (size_t i = 0; i < count; i++) {
        use |= bookings[i]->standing == PR_STANDING_GRANTED ? PR_USE_GRANTED : PR_USE_WAITING;
        use |= bookings[i]->own ? PR_USE_OWN : 0;
        use |= bookings[i]->since <= deadline ? PR_USE_NAMED : 0;
    }
    return use;
}

/* Besides pods, somebody else's annotation against scale-down claims a node. */
static bool has_tenants(const struct pr_cluster *cluster, pr_node_id node)
{
    struct pr_node_facts facts = pr_node_facts(cluster, node);

    return facts.tenants > 0 || pr_node_has_nominees(cluster, node) ||
           (pr_same_text(facts.keep_from_autoscaler, "true") &&
            !(facts.kept_by_provreq && strstr(facts.kept_by_provreq, "autoscaler")));
}

unsigned pr_slot_use(const struct pr_supply *supply, const struct pr_slot *slot)
{
    unsigned use = bookings_on(supply, slot->id, PR_NEVER);
    pr_node_id node = slot->member ? slot->member->node : PR_NO_NODE;

    if (node == PR_NO_NODE)
        return use;
    if (slot->abandoned && has_tenants(supply->cluster, node))
        use |= PR_USE_TENANTS;
    return use | bookings_on(supply, node, slot->deadline);
}

static void unplan(struct pr_supply *supply, struct pr_slot *slot)
{
    if (slot->planned)
        pr_cluster_unplan_node(supply->cluster, slot->id);
    slot->planned = false;
}

/* A failed slot stays planned while a request waits on it, which is then told why it failed
 * instead of merely finding its room gone. `pool` may be NULL. */
void pr_slot_settle(struct pr_supply *supply, const struct pr_pool *pool, struct pr_slot *slot,
                    enum pr_slot_state state, const char *failure)
{
    slot->state = state;
    slot->use = pr_slot_use(supply, slot);
    if (!pr_same_text(slot->failure, failure)) {
        free(slot->failure);
        slot->failure = failure ? pr_strdup(failure) : NULL;
    }
    if (state == PR_SLOT_RESOLVED || (state == PR_SLOT_FAILED && !(slot->use & PR_USE_WAITING))) {
        unplan(supply, slot);
    } else if (pool && pool->template && (!slot->planned || slot->edition != pool->edition)) {
        unplan(supply, slot);
        slot->planned = pr_pool_plan_node(supply, pool, slot->name, NULL) != PR_NO_NODE;
        slot->edition = pool->edition;
    }
}

void pr_slots_sweep(struct pr_supply *supply, bool all)
{
    struct pr_slot *slot, *next;

    HASH_ITER (hh, supply->slots, slot, next) {
        if (!all && slot->survey == supply->survey)
            continue;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head */
        HASH_DEL(supply->slots, slot);
        unplan(supply, slot);
        pr_cluster_unpin_node(supply->cluster, slot->id);
        pr_unintern(slot->name);
        free(slot->failure);
        free(slot->obstacle);
        free(slot);
    }
}

/* "group#m.MARK" stands for a machine that somebody else asked for. It needs no note: it resolves
 * for as long as the machine exists. */
static const struct pr_member *member_named(const struct pr_supply *supply, const char *place)
{
    const char *hash = strrchr(place, '#');
    const struct pr_pool *pool;

    if (!pr_starts_with(hash, "#m."))
        return NULL;
    HASH_FIND(hh, supply->pools, place, (size_t)(hash - place), pool);
    return pool ? pr_pool_member(pool, strtoull(hash + 3, NULL, 16)) : NULL;
}

const char *pr_supply_resolve(const struct pr_supply *supply, const char *place)
{
    const struct pr_member *member;
    const struct pr_slot *slot;

    if (!supply->connected || !pr_is_slot(place))
        return place;
    slot = pr_slot_find(supply, place);
    if (slot)
        return slot->state == PR_SLOT_RESOLVED ? slot->member->node_name : place;
    member = member_named(supply, place);
    return member && member->arrived && !member->ordered ? member->node_name : place;
}
