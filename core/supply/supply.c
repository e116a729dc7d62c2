/* Creating the supply, its event handlers, and when it syncs. */
#include "supply/state.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/metrics.h"
#include "base/table.h"
#include "model/internal.h"

#define FIRST_LIST_TIMEOUT (5 * PR_SECOND)

static const struct pr_metric group_size = {
    "provreq_node_group_size", "Nodes that a group is set to have.", PR_GAUGE, { "group" }
};
static const struct pr_metric group_backed_off = { "provreq_node_group_backed_off",
                                                   "Whether a group is left alone after a failure.",
                                                   PR_GAUGE,
                                                   { "group" } };
static const struct pr_metric nodes_coming = {
    "provreq_nodes_coming", "Nodes on their way that may be booked.", PR_GAUGE, { NULL }
};

struct pr_supply *pr_supply_create(struct pr_cluster *cluster, struct pr_ledger *ledger,
                                   const char *shard, const struct pr_supply_owner *owner)
{
    struct pr_supply *supply = pr_alloc(sizeof(*supply));

    supply->cluster = cluster;
    supply->ledger = ledger;
    supply->shard = pr_strdup(shard ? shard : "");
    supply->owner = *owner;
    supply->keys_by_request = json_object();
    supply->daemons_stale = true;
    supply->next = PR_NEVER;
    return supply;
}

void pr_supply_destroy(struct pr_supply *supply)
{
    if (!supply)
        return;
    pr_upcoming_nodes_sweep(supply, true);
    pr_daemon_sets_free(supply);
    pr_scale_ups_free(supply);
    pr_node_groups_free(supply);
    pr_groups_free(supply->report, supply->report_count);
    pr_bitmap_free(&supply->coming);
    pr_bitmap_free(&supply->withheld);
    pr_bitmap_free(&supply->counted_twice);
    pr_bitmap_free(&supply->known);
    pr_bitmap_free(&supply->arrived);
    pr_bitmap_free(&supply->matched);
    pr_bitmap_free(&supply->watched);
    pr_bitmap_free(&supply->rebooked);
    free(supply->unmatched_nodes);
    free(supply->outage);
    free(supply->shard);
    free(supply);
}

void pr_supply_connect(struct pr_supply *supply, const struct pr_provider_calls *calls)
{
    supply->provider = *calls;
    supply->connected = true;
}

void pr_supply_set_groups(struct pr_supply *supply, struct pr_group *groups, size_t count)
{
    pr_groups_free(supply->report, supply->report_count);
    supply->report = groups;
    supply->report_count = count;
    supply->has_report = supply->dirty = true;
    pr_supply_set_outage(supply, NULL);
}

void pr_supply_set_outage(struct pr_supply *supply, const char *why)
{
    if (pr_same_text(supply->outage, why))
        return;
    if (why)
        pr_log(PR_WARNING, "no nodes can be bought: %s", why);
    else
        pr_log(PR_INFO, "the node groups are listed again");
    free(supply->outage);
    supply->outage = why ? pr_strdup(why) : NULL;
    supply->outage_changed = true;
}

const char *pr_supply_outage(const struct pr_supply *supply)
{
    if (supply->outage || pr_supply_is_ready(supply))
        return supply->outage;
    return "the provider has not answered yet";
}

bool pr_supply_is_starting(struct pr_supply *supply, pr_millis now, pr_millis *again)
{
    if (pr_supply_is_ready(supply) || supply->outage)
        return false;
    if (!supply->first_list_due)
        supply->first_list_due = now + FIRST_LIST_TIMEOUT;
    if (now < supply->first_list_due)
        *again = PR_MIN(*again, supply->first_list_due);
    return now < supply->first_list_due;
}

void pr_supply_withhold(struct pr_supply *supply, const struct pr_bitmap *nodes)
{
    supply->outage_changed |= pr_bitmap_count(nodes) < pr_bitmap_count(&supply->withheld);
    pr_bitmap_copy(&supply->withheld, nodes);
}

const json_t *pr_supply_template(const struct pr_supply *supply, const char *group)
{
    const struct pr_node_group *node_group = pr_node_group_find(supply, group);

    return node_group ? node_group->template : NULL;
}

bool pr_supply_is_connected(const struct pr_supply *supply)
{
    return supply->connected;
}

bool pr_supply_is_ready(const struct pr_supply *supply)
{
    return !supply->connected || supply->ready;
}

void pr_supply_node_changed(struct pr_supply *supply, pr_node_id node)
{
    bool exists;

    if (!supply->connected)
        return;
    exists = pr_bitmap_has(pr_cluster_nodes(supply->cluster), node);
    if (exists != pr_bitmap_has(&supply->known, node) || pr_bitmap_has(&supply->watched, node))
        supply->dirty = true;
    if (!exists) {
        /* The node's id may be reused before the next sync. */
        pr_bitmap_clear(&supply->known, node);
        pr_bitmap_clear(&supply->arrived, node);
        if (pr_upcoming_find(supply, pr_node_name(supply->cluster, node)))
            pr_bitmap_set(&supply->rebooked, node);
    }
}

/* The nodes that a CSINode or a CSIStorageCapacity tells of. */
struct storage_scope {
    pr_node_id node;
    const struct pr_selector *selector; /* or NULL */
};

static bool is_in_scope(const struct pr_supply *supply, struct storage_scope scope, pr_node_id node)
{
    return node != PR_NO_NODE &&
           (node == scope.node ||
            pr_selector_matches(scope.selector, supply->cluster->nodes[node].labels));
}

/* A sync reads every machine, so it follows only for a node that is sampled or is settling. */
static void storage_changed(struct pr_supply *supply, struct storage_scope scope)
{
    for (struct pr_node_group *node_group = supply->node_groups; node_group;
         node_group = node_group->hh.next) {
        for (size_t i = 0; i < node_group->sampling.count; i++) {
            if (is_in_scope(supply, scope, node_group->sampling.nodes[i])) {
                node_group->sampling.digest = 0;
                supply->dirty = true;
            }
        }
    }
    for (const struct pr_upcoming_node *upcoming = supply->upcoming_nodes;
         supply->awaits_settling && upcoming; upcoming = upcoming->hh.next)
        supply->dirty |= upcoming->unready && upcoming->member &&
                         is_in_scope(supply, scope, upcoming->member->node);
}

void pr_supply_note_object(struct pr_supply *supply, enum pr_kind kind, const char *namespace_name,
                           const char *name)
{
    supply->daemons_stale |= kind == PR_KIND_DAEMON_SET;
    if (!supply->connected)
        return;
    if (kind == PR_KIND_CSI_NODE) {
        storage_changed(
            supply, (struct storage_scope){ pr_cluster_find_node(supply->cluster, name), NULL });
    } else if (kind == PR_KIND_STORAGE_CAPACITY) {
        const struct pr_storage_capacity *capacity =
            pr_cluster_object(supply->cluster, kind, namespace_name, name);

        storage_changed(supply,
                        (struct storage_scope){ PR_NO_NODE, capacity ? capacity->nodes : NULL });
    } else {
        supply->dirty |= supply->awaits_settling || supply->daemons_stale;
    }
}

const struct pr_bitmap *pr_supply_coming(const struct pr_supply *supply)
{
    return &supply->coming;
}

const struct pr_bitmap *pr_supply_withheld(const struct pr_supply *supply)
{
    return &supply->withheld;
}

static uint64_t digest_of(const struct pr_supply *supply)
{
    uint64_t digest = 1;

    for (const struct pr_node_group *node_group = supply->node_groups; node_group;
         node_group = node_group->hh.next) {
        digest = pr_hash_mix(digest, node_group->edition);
        digest = pr_hash_mix(digest, (uint64_t)(node_group->reported.max -
                                                node_group->reported.size - node_group->unsent));
        digest = pr_hash_mix(digest, node_group->backed_off_until > supply->now.steady);
        digest = pr_hash_mix(digest, node_group->note_error != NULL);
        digest = pr_hash_mix(digest, node_group->reported.paused);
    }
    for (const struct pr_scale_up *scale_up = supply->scale_ups; scale_up;
         scale_up = scale_up->hh.next)
        digest = pr_hash_mix(pr_hash_mix(digest, scale_up->was_noted), scale_up->failure != NULL);
    for (const struct pr_upcoming_node *upcoming = supply->upcoming_nodes; upcoming;
         upcoming = upcoming->hh.next) {
        digest = pr_hash_mix(pr_hash_mix(digest, pr_stable_hash(upcoming->name)), upcoming->state);
        digest = pr_hash_mix(pr_hash_mix(digest, upcoming->planned), upcoming->accepted);
        digest = pr_hash_mix(digest, pr_bitmap_has(&supply->coming, upcoming->id));
        digest = pr_hash_mix(digest,
                             upcoming->state == PR_UPCOMING_RESOLVED ? upcoming->member->node : 0);
    }
    for (size_t i = 0; i < supply->new_node_count; i++)
        digest = pr_hash_mix(pr_hash_mix(digest, supply->new_nodes[i].node),
                             supply->new_nodes[i].missing);
    PR_BITMAP_EACH (node, &supply->withheld)
        digest = pr_hash_mix(digest, node);
    return digest;
}

/* Bookings change their standing without an event, so all uses are polled before a resize. Between
 * decisions, only those of the upcoming nodes whose holds have changed are. */
static bool uses_changed(struct pr_supply *supply, bool all)
{
    const struct pr_upcoming_node *upcoming;

    for (upcoming = supply->upcoming_nodes; all && upcoming; upcoming = upcoming->hh.next)
        if (pr_upcoming_use(supply, upcoming) != upcoming->use)
            return true;
    PR_BITMAP_EACH (node, &supply->rebooked) {
        upcoming = pr_upcoming_find(supply, pr_node_name(supply->cluster, node));
        if (pr_upcoming_use(supply, upcoming) != upcoming->use)
            return true;
        pr_bitmap_clear(&supply->rebooked, node);
    }
    return false;
}

static void set_gauges(const struct pr_supply *supply)
{
    pr_metric_clear(&group_size);
    pr_metric_clear(&group_backed_off);
    for (const struct pr_node_group *node_group = supply->node_groups; node_group;
         node_group = node_group->hh.next) {
        if (!pr_node_group_exists(node_group))
            continue;
        pr_metric_set(&group_size, PR_LABELS(node_group->id), (double)node_group->reported.size);
        pr_metric_set(&group_backed_off, PR_LABELS(node_group->id),
                      node_group->backed_off_until > supply->now.steady);
    }
    pr_metric_set(&nodes_coming, NULL, (double)pr_bitmap_count(&supply->coming));
}

/* Returns whether the owner was told of a change. */
static bool sync_and_tell(struct pr_supply *supply)
{
    uint64_t before = supply->digest;

    supply->dirty = false;
    supply->next = PR_NEVER;
    pr_supply_sync(supply);
    supply->ready = true;
    supply->digest = digest_of(supply);
    set_gauges(supply);
    if (supply->digest == before)
        return false;
    supply->owner.changed(supply->owner.context);
    return true;
}

pr_millis pr_supply_update(struct pr_supply *supply, bool may_resize)
{
    enum {
        MAX_ROUNDS = 4
    };
    bool settled = false;

    if (supply->outage_changed && !supply->ready && !supply->has_report)
        supply->owner.changed(supply->owner.context);
    if (supply->outage_changed && supply->ready) {
        supply->digest = 0;
        supply->dirty = true;
    }
    supply->outage_changed = false;
    if (!supply->connected || (!supply->ready && !supply->has_report))
        return PR_NEVER;
    supply->now = supply->owner.now(supply->owner.context);
    if (!supply->dirty && supply->now.steady < supply->next &&
        (supply->could_resize || !may_resize) && !uses_changed(supply, may_resize))
        return supply->next;

    /* The owner moves its holds when told, and only then is it known what may be given back. */
    for (int round = 0; round < MAX_ROUNDS && !settled; round++)
        settled = !sync_and_tell(supply) || (!supply->dirty && !uses_changed(supply, true));
    supply->dirty |= !settled;
    supply->could_resize = may_resize;
    if (may_resize && settled)
        for (struct pr_node_group *node_group = supply->node_groups; node_group;
             node_group = node_group->hh.next)
            pr_node_group_send_due(supply, node_group);
    return supply->dirty ? supply->now.steady : supply->next;
}
