/* Groups as the supply keeps them: their back-off, their machines and those machines' nodes. */
#include "supply/state.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/log.h"

struct pr_node_group *pr_node_group_find(const struct pr_supply *supply, const char *id)
{
    struct pr_node_group *node_group;

    HASH_FIND_STR(supply->node_groups, id, node_group);
    return node_group;
}

static int compare_ages(const void *a, const void *b)
{
    const struct pr_machine *left = ((const struct pr_member *)a)->machine;
    const struct pr_machine *right = ((const struct pr_member *)b)->machine;

    if (left->created != right->created)
        return left->created < right->created ? -1 : 1;
    return strcmp(left->id, right->id);
}

static int compare_hashes(const void *a, const void *b)
{
    uint64_t left = (*(struct pr_member *const *)a)->hash;
    uint64_t right = (*(struct pr_member *const *)b)->hash;

    return (left > right) - (left < right);
}

struct pr_member *pr_node_group_member(const struct pr_node_group *node_group, uint64_t hash)
{
    const struct pr_member wanted = { .hash = hash }, *key = &wanted;
    struct pr_member **found = NULL;

    if (node_group->reported.machine_count)
        found = bsearch(&key, node_group->by_hash, node_group->reported.machine_count,
                        sizeof(struct pr_member *), compare_hashes);
    return found ? *found : NULL;
}

static void forget_group(struct pr_node_group *node_group)
{
    for (size_t i = 0; i < node_group->reported.machine_count; i++)
        pr_unintern(node_group->members[i].node_name);
    free(node_group->members);
    free(node_group->by_hash);
    node_group->members = NULL;
    node_group->by_hash = NULL;
    pr_note_free(&node_group->note);
    pr_group_clear(&node_group->reported);
}

static void destroy_node_group(struct pr_supply *supply, struct pr_node_group *node_group)
{
    HASH_DEL(supply->node_groups, node_group);
    forget_group(node_group);
    json_decref(node_group->template);
    json_decref(node_group->planned);
    json_decref(node_group->copied);
    json_decref(node_group->sampling.first_taints);
    free(node_group->note_error);
    free(node_group->spares);
    free(node_group->sent_version);
    free(node_group->leaving);
    free(node_group->id);
    free(node_group);
}

void pr_node_groups_free(struct pr_supply *supply)
{
    struct pr_node_group *node_group, *next;

    HASH_ITER (hh, supply->node_groups, node_group, next)
        destroy_node_group(supply, node_group);
}

void pr_node_group_back_off(struct pr_supply *supply, struct pr_node_group *node_group,
                            const char *cause)
{
    if (node_group->backed_off_until > supply->now.steady)
        return;
    pr_back_off_double(&node_group->back_off, supply->now.wall, cause);
    node_group->backed_off_until = supply->now.steady + node_group->back_off.duration;
    pr_log(PR_WARNING, "node group %s is backed off for %s: %s", node_group->id,
           pr_duration_text(node_group->back_off.duration).text, cause);
}

void pr_node_group_count_unused(struct pr_supply *supply, struct pr_node_group *node_group,
                                pr_millis ordered)
{
    struct pr_error why;

    if (!pr_back_off_count(&node_group->back_off, supply->now.wall, ordered, false) ||
        node_group->back_off.unused < PR_MAX_UNUSED_ORDERS)
        return;
    pr_fail(&why, "%d orders in a row from node group %s went unused", PR_MAX_UNUSED_ORDERS,
            node_group->id);
    pr_node_group_back_off(supply, node_group, why.text);
    supply->dirty = true;
}

/* The note stores the back-off, for restarts and other shards. The later of the two counts. */
static void load_back_off(const struct pr_supply *supply, struct pr_node_group *node_group)
{
    const struct pr_back_off *noted = &node_group->note.back_off;
    pr_millis now = supply->now.wall;

    if (!pr_back_off_is_remembered(noted, now) || noted->time < node_group->back_off.time)
        return;
    node_group->back_off_stored = noted->time;
    if (noted->time == node_group->back_off.time)
        return;
    node_group->back_off = *noted;
    if (noted->until > now)
        node_group->backed_off_until =
            supply->now.steady + PR_MIN(noted->until - now, PR_LONGEST_BACK_OFF);
}

static void read_note(struct pr_node_group *node_group)
{
    struct pr_error err;
    /* A paused group delivers none of the orders in its note. */
    const char *text = node_group->reported.paused ? NULL : node_group->reported.note;
    bool readable = pr_note_read(text, &node_group->note, &err) == 0;

    if (!readable && !pr_same_text(node_group->note_error, err.text))
        pr_log(PR_ERROR, "node group %s is left alone, as its note cannot be read: %s",
               node_group->id, err.text);
    free(node_group->note_error);
    node_group->note_error = readable ? NULL : pr_strdup(err.text);
}

static void list_members(struct pr_node_group *node_group)
{
    size_t count = node_group->reported.machine_count;

    node_group->members = pr_alloc_array(count, sizeof(*node_group->members));
    node_group->by_hash = pr_alloc_array(count, sizeof(struct pr_member *));
    node_group->vacancies = node_group->reported.size;
    for (size_t i = 0; i < count; i++) {
        const struct pr_machine *machine = &node_group->reported.machines[i];

        node_group->members[i] =
            (struct pr_member){ .machine = machine, .hash = pr_machine_hash(machine->id) };
        node_group->by_hash[i] = &node_group->members[i];
        node_group->vacancies -= machine->state != PR_MACHINE_DELETING;
    }
    qsort(node_group->members, count, sizeof(*node_group->members), compare_ages);
    qsort(node_group->by_hash, count, sizeof(struct pr_member *), compare_hashes);
}

static void take_group(struct pr_supply *supply, struct pr_group *group)
{
    struct pr_node_group *node_group = pr_node_group_find(supply, group->id);

    if (!node_group) {
        node_group = pr_alloc(sizeof(*node_group));
        node_group->id = pr_strdup(group->id);
        node_group->due = PR_NEVER;
        HASH_ADD_KEYPTR(hh, supply->node_groups, node_group->id, strlen(node_group->id),
                        node_group);
    }
    if (group->template && !json_equal(group->template, node_group->reported.template)) {
        /* The group's machine type has changed, so the copied template is stale. */
        json_decref(node_group->copied);
        node_group->copied = NULL;
        node_group->model = 0;
    }
    forget_group(node_group);
    node_group->sync = supply->sync;
    node_group->reported = *group;
    *group = (struct pr_group){ 0 };
    if (node_group->reported.provision_time <= 0)
        node_group->reported.provision_time = PR_DEFAULT_PROVISION_TIME;
    read_note(node_group);
    load_back_off(supply, node_group);
    list_members(node_group);
}

static int compare_ids(const struct pr_node_group *a, const struct pr_node_group *b)
{
    return strcmp(a->id, b->id);
}

void pr_node_groups_apply_report(struct pr_supply *supply)
{
    struct pr_node_group *node_group, *next;

    if (!supply->has_report)
        return;
    for (size_t i = 0; i < supply->report_count; i++)
        take_group(supply, &supply->report[i]);
    HASH_ITER (hh, supply->node_groups, node_group, next) {
        if (node_group->sync == supply->sync)
            continue;
        forget_group(node_group);
        if (node_group->call != PR_CALL_SENT && node_group->backed_off_until <= supply->now.steady)
            destroy_node_group(supply, node_group);
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head */
    HASH_SORT(supply->node_groups, compare_ids);
    free(supply->report);
    supply->report = NULL;
    supply->report_count = 0;
    supply->has_report = false;
}

/* Nodes by provider ID. Clouds spell the front of one ID in several ways, so the text after the
 * last slash decides where it is unique. */
struct provider_id {
    const char *tail;
    const char *whole;
    pr_node_id node;
};

struct provider_ids {
    struct provider_id *items;
    size_t count;
    bool listed;
};

static const char *tail_of(const char *id)
{
    const char *slash = strrchr(id, '/');

    /* An instance of an Azure scale set ends in a mere number. */
    return slash && !strcasestr(id, "/virtualMachineScaleSets/") ? slash + 1 : id;
}

static int compare_tails(const void *a, const void *b)
{
    return strcasecmp(((const struct provider_id *)a)->tail, ((const struct provider_id *)b)->tail);
}

static void list_provider_ids(const struct pr_cluster *cluster, struct provider_ids *ids)
{
    PR_BITMAP_EACH (node, pr_cluster_nodes(cluster)) {
        const char *id = pr_node_facts(cluster, node).provider_id;

        if (id && *id)
            PR_APPEND(ids->items, ids->count) = (struct provider_id){ tail_of(id), id, node };
    }
    if (ids->items)
        qsort(ids->items, ids->count, sizeof(*ids->items), compare_tails);
    ids->listed = true;
}

static pr_node_id find_by_provider_id(const struct provider_ids *ids, const char *id)
{
    const struct provider_id key = { .tail = tail_of(id) }, *first, *at;

    first = ids->items ? bsearch(&key, ids->items, ids->count, sizeof(key), compare_tails) : NULL;
    if (!first)
        return PR_NO_NODE;
    while (first > ids->items && compare_tails(first - 1, &key) == 0)
        first--;
    for (at = first; at < ids->items + ids->count && compare_tails(at, &key) == 0; at++)
        if (strcmp(at->whole, id) == 0)
            return at->node;
    return at - first == 1 ? first->node : PR_NO_NODE;
}

static pr_node_id node_of(const struct pr_cluster *cluster, const struct pr_machine *machine,
                          struct provider_ids *ids)
{
    if (machine->node_name) {
        pr_node_id node = pr_cluster_find_node(cluster, machine->node_name);

        return pr_bitmap_has(pr_cluster_nodes(cluster), node) ? node : PR_NO_NODE;
    }
    if (!machine->provider_id)
        return PR_NO_NODE;
    if (!ids->listed)
        list_provider_ids(cluster, ids);
    return find_by_provider_id(ids, machine->provider_id);
}

static void match_member(struct pr_supply *supply, const struct pr_node_group *node_group,
                         struct pr_member *member, struct provider_ids *ids)
{
    pr_node_id node = node_of(supply->cluster, member->machine, ids);

    /* One node must never match two machines, whatever the provider says. */
    if (pr_bitmap_has(&supply->matched, node))
        node = PR_NO_NODE;
    pr_unintern(member->node_name);
    *member = (struct pr_member){ .machine = member->machine, .hash = member->hash, .node = node };
    if (node == PR_NO_NODE)
        return;
    member->node_name = pr_intern_again(pr_node_name(supply->cluster, node));
    pr_bitmap_set(&supply->matched, node);
    member->arrived = pr_bitmap_has(&supply->arrived, node) ||
                      pr_node_has_arrived(supply, node_group, node, PR_NO_NODE);
    pr_bitmap_set(member->arrived ? &supply->arrived : &supply->watched, node);
}

void pr_node_groups_match_nodes(struct pr_supply *supply)
{
    struct provider_ids ids = { 0 };

    pr_bitmap_clear_all(&supply->matched);
    for (struct pr_node_group *node_group = supply->node_groups; node_group;
         node_group = node_group->hh.next)
        for (size_t i = 0; i < node_group->reported.machine_count; i++)
            match_member(supply, node_group, &node_group->members[i], &ids);
    /* A node may get its provider ID late. */
    if (ids.listed)
        PR_BITMAP_EACH (node, pr_cluster_nodes(supply->cluster))
            if (!pr_node_facts(supply->cluster, node).provider_id)
                pr_bitmap_set(&supply->watched, node);
    free(ids.items);
}
