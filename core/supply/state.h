/* What the files of the supply share. Nearly all of it is derived afresh, by a sync, from the
 * provider's groups, the requests' orders, the cluster and the ledger. */
#ifndef PR_SUPPLY_STATE_H
#define PR_SUPPLY_STATE_H

#include "base/hash.h"
#include "supply/autoscaler.h"
#include "supply/note.h"

/* Watches lag behind one another, so a contradiction between them is acted on only after this
 * long. */
#define PR_DOUBT_TIME (10 * PR_SECOND)

/* A request's scale-up order. */
struct pr_scale_up {
    char *key; /* "group#id" */
    const char *group;
    const char *id;
    size_t count;
    enum pr_orders_state state;
    bool own;
    bool placed;
    bool dropped;    /* it was granted, and is remembered until the note no longer lists it */
    bool was_noted;  /* the group's note has listed it */
    bool sent;       /* it is in the group's latest call */
    pr_millis since; /* steady: when state or `placed` last changed */
    char *failure;   /* or NULL */
    UT_hash_handle hh;
};

/* A machine of a group. */
struct pr_member {
    const struct pr_machine *machine;
    uint64_t hash;
    pr_node_id node;       /* or PR_NO_NODE */
    const char *node_name; /* interned, or NULL */
    bool arrived;          /* its node is, or for a machine of no order once was, fully there */
    struct pr_upcoming_node *upcoming; /* for a machine that somebody else asked for; or NULL */
    bool ordered;                      /* it fills a slot of the note */
};

enum pr_upcoming_state {
    PR_UPCOMING_PENDING,
    PR_UPCOMING_FAILED,
    PR_UPCOMING_RESOLVED,
};

/* What uses an upcoming node, or the node that arrived for it. */
enum pr_upcoming_use {
    PR_USE_WAITING = 1, /* a booking that is not granted */
    PR_USE_GRANTED = 2,
    PR_USE_OWN = 4,
    PR_USE_NAMED = 8, /* a booking old enough for its record to name the upcoming node */
    PR_USE_OCCUPIED = 16,
};

struct pr_upcoming_node {
    const char *name; /* interned */
    pr_node_id id;    /* pinned */
    bool planned;
    uint64_t edition; /* of the template that it was planned from */
    uint64_t sync;    /* the latest sync that found it */
    pr_millis since;  /* wall: when it was first found */
    pr_millis doubt;  /* steady: since when the caches disagree about it, or PR_NEVER */
    enum pr_upcoming_state state;
    bool served;  /* its node has held a granted booking */
    bool untried; /* it is unready only because it is too early to tell */
    char *failure;
    char *unready; /* why its node cannot take the booked pods yet; or NULL */

    /* Set by each sync. */
    struct pr_member *member; /* or NULL */
    pr_millis deadline;       /* wall */
    unsigned use;
    bool accepted;
    bool unfunded;  /* open, but the group's size has no room for its machine */
    bool abandoned; /* its order's request has gone or ended, and it is not kept */
    UT_hash_handle hh;
};

enum pr_call_state {
    PR_CALL_NONE,
    PR_CALL_SENT,
    PR_CALL_ANSWERED, /* and its effect has not been seen yet */
};

enum {
    PR_MAX_SAMPLE = 5
};

/* What is remembered of the members that a template was copied from. */
struct pr_sampling {
    uint64_t digest;                 /* 0 if they must be read again */
    pr_node_id nodes[PR_MAX_SAMPLE]; /* the model's first */
    size_t count;
    uint64_t newest; /* the hash of the newest that was seen */
    pr_millis newest_created;
    json_t *first_taints; /* those that it had then; or NULL */
    bool several;         /* more than one member has shown the taints */
};

struct pr_node_group {
    char *id;
    struct pr_group reported; /* as last reported; zeroes once it is gone */
    uint64_t sync;            /* the one that took that report */
    struct pr_note note;
    char *note_error;          /* or NULL */
    struct pr_member *members; /* oldest first; as many as machines */
    struct pr_member **by_hash;
    int64_t vacancies; /* size less live machines */
    int64_t unsent;    /* nodes of orders that the size does not include yet */

    /* Upcoming nodes for machines that somebody else asked for and that do not exist yet. */
    char spare_id[16];
    struct pr_upcoming_node **spares;
    size_t spare_count;

    json_t *template; /* or NULL */
    json_t *copied;   /* from a member, now or earlier; or NULL */
    uint64_t model;   /* that member's hash */
    struct pr_sampling sampling;
    json_t *planned; /* the template as its planned nodes have it */
    uint64_t edition;

    pr_millis backed_off_until; /* steady */
    struct pr_back_off back_off;
    pr_millis back_off_stored; /* the `time` of the last one that a note has shown */

    enum pr_call_state call;
    uint64_t ticket;
    char *sent_version;
    bool sent_growth;
    pr_millis due;        /* steady: when the batched changes are sent, or PR_NEVER */
    pr_millis not_before; /* steady */
    pr_millis retry_delay;
    uint64_t *leaving; /* hashes of the machines last given back */
    size_t leaving_count;
    pr_millis leaving_until;
    UT_hash_handle hh;
};

/* A new node that matches no machine yet. */
struct pr_unmatched_node {
    pr_node_id node;
    pr_millis until;
};

/* A node whose DaemonSets have not all got their pods. */
struct pr_new_node {
    pr_node_id node; /* pinned */
    pr_millis until; /* wall */
    size_t missing;
};

struct pr_supply {
    struct pr_cluster *cluster;
    struct pr_ledger *ledger;
    char *shard;
    struct pr_supply_owner owner;
    struct pr_provider_calls provider;
    struct pr_autoscaler_calls autoscaler;
    bool makes_placeholders;  /* `autoscaler` is set, which it is not in a simulation */
    pr_millis provision_time; /* of the autoscaler; 0 without one */
    bool connected;           /* to a provider of groups */
    bool ready;
    char *outage; /* why the provider cannot list, or NULL */
    bool outage_changed;
    pr_millis first_list_due; /* steady; 0 until somebody has waited for it */

    bool has_report;
    struct pr_group *report;
    size_t report_count;

    struct pr_node_group *node_groups;
    struct pr_scale_up *scale_ups; /* oldest first */
    json_t *keys_by_request;       /* of its scale-ups, by uid; a copied record may repeat one */
    struct pr_upcoming_node *upcoming_nodes;

    struct pr_pod_info **daemons;
    size_t daemon_count;
    bool daemons_stale;

    struct pr_bitmap coming;
    struct pr_bitmap withheld;
    struct pr_bitmap
        counted_twice;         /* withheld nodes that a planned upcoming node stands for, or may */
    struct pr_bitmap known;    /* nodes that a sync has seen */
    struct pr_bitmap arrived;  /* nodes that have been fully there */
    struct pr_bitmap matched;  /* nodes that match a machine */
    struct pr_bitmap watched;  /* nodes whose changes call for a sync */
    struct pr_bitmap rebooked; /* upcoming nodes whose holds have changed since they were read */
    struct pr_unmatched_node *unmatched_nodes;
    size_t unmatched_count;
    struct pr_new_node *new_nodes;
    size_t new_node_count;
    struct pr_bitmap new_node_ids;

    bool dirty;
    bool awaits_settling; /* some upcoming node has arrived but is unready */
    bool could_resize;
    struct pr_instant now; /* of the sync */
    pr_millis next;        /* steady */
    uint64_t sync;
    uint64_t digest; /* of all that the owner is told about */
    uint64_t serial; /* for tickets and editions */
};

/* Each tells whether the time has come, and if not, asks for a sync then. */
static inline bool pr_supply_steady_passed(struct pr_supply *supply, pr_millis steady)
{
    if (steady <= supply->now.steady)
        return true;
    supply->next = PR_MIN(supply->next, steady);
    return false;
}

static inline bool pr_supply_wall_passed(struct pr_supply *supply, pr_millis wall)
{
    return pr_supply_steady_passed(supply, supply->now.steady + (wall - supply->now.wall));
}

/* node_groups.c */
struct pr_node_group *pr_node_group_find(const struct pr_supply *supply, const char *id);
struct pr_member *pr_node_group_member(const struct pr_node_group *node_group, uint64_t hash);
void pr_node_groups_apply_report(struct pr_supply *supply);
void pr_node_groups_match_nodes(struct pr_supply *supply);
void pr_node_groups_free(struct pr_supply *supply);
void pr_node_group_back_off(struct pr_supply *supply, struct pr_node_group *node_group,
                            const char *cause);
/* `ordered` is the order's time in the note. */
void pr_node_group_count_unused(struct pr_supply *supply, struct pr_node_group *node_group,
                                pr_millis ordered);

static inline bool pr_node_group_exists(const struct pr_node_group *node_group)
{
    return node_group && node_group->reported.id;
}

/* guessed_labels.c */
bool pr_is_zone_label(const char *key);

/* template.c */
void pr_node_group_choose_template(struct pr_supply *supply, struct pr_node_group *node_group);

/* arrival.c. The last two set upcoming->unready; the first of them returns whether the last booking
 * left the node unsettled. */
bool pr_node_lacks_device(const struct pr_cluster *cluster, pr_node_id node, const json_t *like);
bool pr_node_has_arrived(const struct pr_supply *supply, const struct pr_node_group *node_group,
                         pr_node_id node, pr_node_id upcoming);
bool pr_upcoming_try_node(struct pr_supply *supply, struct pr_upcoming_node *upcoming);
void pr_upcoming_try_unused_node(struct pr_supply *supply, const struct pr_node_group *node_group,
                                 struct pr_upcoming_node *upcoming);

/* daemon_sets.c. `until` is on the wall clock. */
void pr_daemon_sets_load(struct pr_supply *supply);
void pr_daemon_sets_free(struct pr_supply *supply);
void pr_daemon_room_keep(struct pr_supply *supply, pr_node_id node, pr_millis until);
void pr_daemon_room_update(struct pr_supply *supply);

/* scale_ups.c */
struct pr_scale_up *pr_scale_up_find(const struct pr_supply *supply, const char *group,
                                     const char *id);
void pr_scale_up_fail(struct pr_scale_up *scale_up, const char *why);
bool pr_scale_up_is_unsent(const struct pr_scale_up *scale_up);
size_t pr_order_size(const struct pr_order *order);
void pr_scale_ups_sync(struct pr_supply *supply);
void pr_scale_ups_free(struct pr_supply *supply);

/* upcoming_nodes.c */
char *pr_upcoming_name(const char *group, const char *order, size_t index);
struct pr_upcoming_node *pr_upcoming_find(const struct pr_supply *supply, const char *name);
struct pr_upcoming_node *pr_upcoming_visit(struct pr_supply *supply,
                                           char *name); /* takes the name over */
unsigned pr_upcoming_use(const struct pr_supply *supply, const struct pr_upcoming_node *upcoming);
void pr_upcoming_settle(struct pr_supply *supply, const struct pr_node_group *node_group,
                        struct pr_upcoming_node *upcoming, enum pr_upcoming_state state,
                        const char *failure);
void pr_upcoming_offer(struct pr_supply *supply, const struct pr_upcoming_node *upcoming);
pr_node_id pr_node_group_plan_node(struct pr_supply *supply, const struct pr_node_group *node_group,
                                   const char *name);
void pr_upcoming_nodes_sweep(struct pr_supply *supply, bool all);

/* sync.c */
void pr_supply_sync(struct pr_supply *supply);

/* resize.c */
void pr_node_group_send_due(struct pr_supply *supply, struct pr_node_group *node_group);

#endif
