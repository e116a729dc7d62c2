/* Upcoming nodes: their names, what uses them, and their planned nodes. */
#include "supply/state.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"

char *pr_upcoming_name(const char *group, const char *order, size_t index)
{
    return pr_format("%s#%s.%zu", group, order, index);
}

struct pr_upcoming_node *pr_upcoming_find(const struct pr_supply *supply, const char *name)
{
    struct pr_upcoming_node *upcoming;

    HASH_FIND_STR(supply->upcoming_nodes, name, upcoming);
    return upcoming;
}

struct pr_upcoming_node *pr_upcoming_visit(struct pr_supply *supply, char *name)
{
    struct pr_upcoming_node *upcoming = pr_upcoming_find(supply, name);

    if (!upcoming) {
        upcoming = pr_alloc(sizeof(*upcoming));
        upcoming->name = pr_intern(name);
        upcoming->id = pr_cluster_pin_node(supply->cluster, name);
        upcoming->since = supply->now.wall;
        upcoming->doubt = PR_NEVER;
        HASH_ADD_KEYPTR(hh, supply->upcoming_nodes, upcoming->name, strlen(upcoming->name),
                        upcoming);
    }
    free(name);
    upcoming->sync = supply->sync;
    upcoming->member = NULL;
    upcoming->accepted = upcoming->unfunded = upcoming->abandoned = false;
    return upcoming;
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

/* A node is in use if it has pods, or somebody else's annotation against scale-down. */
static bool is_in_use(const struct pr_cluster *cluster, pr_node_id node)
{
    struct pr_node_facts facts = pr_node_facts(cluster, node);

    return facts.workload_pods > 0 || pr_node_has_nominees(cluster, node) ||
           (pr_same_text(facts.keep_from_autoscaler, "true") &&
            !(facts.kept_by_provreq && strstr(facts.kept_by_provreq, "autoscaler")));
}

unsigned pr_upcoming_use(const struct pr_supply *supply, const struct pr_upcoming_node *upcoming)
{
    unsigned use = bookings_on(supply, upcoming->id, PR_NEVER);
    pr_node_id node = upcoming->member ? upcoming->member->node : PR_NO_NODE;

    if (node == PR_NO_NODE)
        return use;
    if (upcoming->abandoned && is_in_use(supply->cluster, node))
        use |= PR_USE_OCCUPIED;
    return use | bookings_on(supply, node, upcoming->deadline);
}

pr_node_id pr_node_group_plan_node(struct pr_supply *supply, const struct pr_node_group *node_group,
                                   const char *name)
{
    if (!node_group->template)
        return PR_NO_NODE;
    pr_node_id node = pr_cluster_plan_node(supply->cluster, name, node_group->planned, NULL);

    for (size_t i = 0; node != PR_NO_NODE && i < supply->daemon_count; i++)
        if (pr_fit_node_admits(supply->cluster, supply->daemons[i], node))
            pr_cluster_plan_pod(supply->cluster, node, supply->daemons[i]->footprint);
    return node;
}

static void unplan(struct pr_supply *supply, struct pr_upcoming_node *upcoming)
{
    if (upcoming->planned)
        pr_cluster_unplan_node(supply->cluster, upcoming->id);
    upcoming->planned = false;
}

/* A failed upcoming node stays planned while a request waits on it, which is then told why it
 * failed instead of merely finding its room gone. `node_group` may be NULL. */
void pr_upcoming_settle(struct pr_supply *supply, const struct pr_node_group *node_group,
                        struct pr_upcoming_node *upcoming, enum pr_upcoming_state state,
                        const char *failure)
{
    upcoming->state = state;
    upcoming->use = pr_upcoming_use(supply, upcoming);
    if (!pr_same_text(upcoming->failure, failure)) {
        free(upcoming->failure);
        upcoming->failure = failure ? pr_strdup(failure) : NULL;
    }
    if (state == PR_UPCOMING_RESOLVED ||
        (state == PR_UPCOMING_FAILED && !(upcoming->use & PR_USE_WAITING))) {
        unplan(supply, upcoming);
    } else if (node_group && node_group->template &&
               (!upcoming->planned || upcoming->edition != node_group->edition)) {
        unplan(supply, upcoming);
        upcoming->planned =
            pr_node_group_plan_node(supply, node_group, upcoming->name) != PR_NO_NODE;
        upcoming->edition = node_group->edition;
    }
}

void pr_upcoming_offer(struct pr_supply *supply, const struct pr_upcoming_node *upcoming)
{
    if (upcoming->state == PR_UPCOMING_PENDING && upcoming->planned && !upcoming->unfunded)
        pr_bitmap_set(&supply->coming, upcoming->id);
}

void pr_upcoming_nodes_sweep(struct pr_supply *supply, bool all)
{
    struct pr_upcoming_node *upcoming, *next;

    HASH_ITER (hh, supply->upcoming_nodes, upcoming, next) {
        if (!all && upcoming->sync == supply->sync)
            continue;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head */
        HASH_DEL(supply->upcoming_nodes, upcoming);
        unplan(supply, upcoming);
        pr_cluster_unpin_node(supply->cluster, upcoming->id);
        pr_unintern(upcoming->name);
        free(upcoming->failure);
        free(upcoming->unready);
        free(upcoming);
    }
}

/* "group#m.HASH" stands for a machine that somebody else asked for. It needs no note: it resolves
 * for as long as the machine exists. */
static const struct pr_member *member_named(const struct pr_supply *supply, const char *place)
{
    const char *hash = strrchr(place, '#');
    const struct pr_node_group *node_group;

    if (!pr_starts_with(hash, "#m."))
        return NULL;
    HASH_FIND(hh, supply->node_groups, place, (size_t)(hash - place), node_group);
    return node_group ? pr_node_group_member(node_group, strtoull(hash + 3, NULL, 16)) : NULL;
}

const char *pr_supply_resolve(const struct pr_supply *supply, const char *place)
{
    const struct pr_member *member;
    const struct pr_upcoming_node *upcoming;

    if (!supply->connected || !pr_is_upcoming_node(place))
        return place;
    upcoming = pr_upcoming_find(supply, place);
    if (upcoming)
        return upcoming->state == PR_UPCOMING_RESOLVED ? upcoming->member->node_name : place;
    member = member_named(supply, place);
    return member && member->arrived && !member->ordered ? member->node_name : place;
}
