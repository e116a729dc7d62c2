/* Groups as the supply keeps them: their machines and those machines' nodes. */
#include "supply/state.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/log.h"

void pr_group_clear(struct pr_group *group)
{
    for (size_t i = 0; i < group->machine_count; i++) {
        free(group->machines[i].id);
        free(group->machines[i].node_name);
        free(group->machines[i].provider_id);
    }
    free(group->machines);
    free(group->id);
    free(group->version);
    free(group->note);
    json_decref(group->template);
    *group = (struct pr_group){ 0 };
}

void pr_groups_free(struct pr_group *groups, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pr_group_clear(&groups[i]);
    free(groups);
}

struct pr_pool *pr_pool_find(const struct pr_supply *supply, const char *id)
{
    struct pr_pool *pool;

    HASH_FIND_STR(supply->pools, id, pool);
    return pool;
}

static int compare_ages(const void *a, const void *b)
{
    const struct pr_machine *left = ((const struct pr_member *)a)->machine;
    const struct pr_machine *right = ((const struct pr_member *)b)->machine;

    if (left->created != right->created)
        return left->created < right->created ? -1 : 1;
    return strcmp(left->id, right->id);
}

static int compare_marks(const void *a, const void *b)
{
    uint64_t left = (*(struct pr_member *const *)a)->mark;
    uint64_t right = (*(struct pr_member *const *)b)->mark;

    return (left > right) - (left < right);
}

struct pr_member *pr_pool_member(const struct pr_pool *pool, uint64_t mark)
{
    const struct pr_member wanted = { .mark = mark }, *key = &wanted;
    struct pr_member **found = NULL;

    if (pool->group.machine_count)
        found = bsearch(&key, pool->by_mark, pool->group.machine_count, sizeof(struct pr_member *),
                        compare_marks);
    return found ? *found : NULL;
}

static void forget_group(struct pr_pool *pool)
{
    for (size_t i = 0; i < pool->group.machine_count; i++)
        pr_unintern(pool->members[i].node_name);
    free(pool->members);
    free(pool->by_mark);
    pool->members = NULL;
    pool->by_mark = NULL;
    pr_note_free(&pool->note);
    pr_group_clear(&pool->group);
}

static void destroy_pool(struct pr_supply *supply, struct pr_pool *pool)
{
    HASH_DEL(supply->pools, pool);
    forget_group(pool);
    json_decref(pool->template);
    json_decref(pool->copied);
    json_decref(pool->sampling.first_taints);
    free(pool->note_error);
    free(pool->spares);
    free(pool->back_off_cause);
    free(pool->sent_version);
    free(pool->leaving);
    free(pool->id);
    free(pool);
}

void pr_pools_free(struct pr_supply *supply)
{
    struct pr_pool *pool, *next;

    HASH_ITER (hh, supply->pools, pool, next)
        destroy_pool(supply, pool);
}

static void read_note(struct pr_pool *pool)
{
    struct pr_error err;
    bool readable = pr_note_read(pool->group.note, &pool->note, &err) == 0;

    if (!readable && !pr_same_text(pool->note_error, err.text))
        pr_log(PR_ERROR, "node group %s is left alone, as its note cannot be read: %s", pool->id,
               err.text);
    free(pool->note_error);
    pool->note_error = readable ? NULL : pr_strdup(err.text);
}

static void list_members(struct pr_pool *pool)
{
    size_t count = pool->group.machine_count;

    pool->members = pr_alloc_array(count, sizeof(*pool->members));
    pool->by_mark = pr_alloc_array(count, sizeof(struct pr_member *));
    pool->vacancies = pool->group.size;
    for (size_t i = 0; i < count; i++) {
        const struct pr_machine *machine = &pool->group.machines[i];

        pool->members[i] =
            (struct pr_member){ .machine = machine, .mark = pr_machine_mark(machine->id) };
        pool->by_mark[i] = &pool->members[i];
        pool->vacancies -= machine->state != PR_MACHINE_DELETING;
    }
    qsort(pool->members, count, sizeof(*pool->members), compare_ages);
    qsort(pool->by_mark, count, sizeof(struct pr_member *), compare_marks);
}

static void take_group(struct pr_supply *supply, struct pr_group *group)
{
    struct pr_pool *pool = pr_pool_find(supply, group->id);

    if (!pool) {
        pool = pr_alloc(sizeof(*pool));
        pool->id = pr_strdup(group->id);
        pool->due = PR_NEVER;
        HASH_ADD_KEYPTR(hh, supply->pools, pool->id, strlen(pool->id), pool);
    }
    if (group->template && !json_equal(group->template, pool->group.template)) {
        /* Its machines are of another kind now. */
        json_decref(pool->copied);
        pool->copied = NULL;
        pool->model = 0;
    }
    forget_group(pool);
    pool->group = *group;
    *group = (struct pr_group){ 0 };
    if (pool->group.provision_time <= 0)
        pool->group.provision_time = PR_DEFAULT_PROVISION_TIME;
    read_note(pool);
    pr_pool_load_back_off(supply, pool);
    list_members(pool);
}

static bool is_news(const struct pr_supply *supply, const char *id)
{
    for (size_t i = 0; i < supply->news_count; i++)
        if (strcmp(supply->news[i].id, id) == 0)
            return true;
    return false;
}

static int compare_ids(const struct pr_pool *a, const struct pr_pool *b)
{
    return strcmp(a->id, b->id);
}

void pr_pools_take_news(struct pr_supply *supply)
{
    struct pr_pool *pool, *next;

    if (!supply->has_news)
        return;
    HASH_ITER (hh, supply->pools, pool, next) {
        if (is_news(supply, pool->id))
            continue;
        forget_group(pool);
        if (pool->call != PR_CALL_SENT && pool->backed_off_until <= supply->now.steady)
            destroy_pool(supply, pool);
    }
    for (size_t i = 0; i < supply->news_count; i++)
        take_group(supply, &supply->news[i]);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head */
    HASH_SORT(supply->pools, compare_ids);
    free(supply->news);
    supply->news = NULL;
    supply->news_count = 0;
    supply->has_news = false;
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

static void match_member(struct pr_supply *supply, const struct pr_pool *pool,
                         struct pr_member *member, struct provider_ids *ids)
{
    pr_node_id node = node_of(supply->cluster, member->machine, ids);

    /* One node must never fill two slots, whatever the provider says. */
    if (pr_bitmap_has(&supply->claimed, node))
        node = PR_NO_NODE;
    pr_unintern(member->node_name);
    *member = (struct pr_member){ .machine = member->machine, .mark = member->mark, .node = node };
    if (node == PR_NO_NODE)
        return;
    member->node_name = pr_intern_again(pr_node_name(supply->cluster, node));
    pr_bitmap_set(&supply->claimed, node);
    member->arrived = pr_bitmap_has(&supply->arrived, node) ||
                      pr_node_has_arrived(supply, pool, node, PR_NO_NODE);
    pr_bitmap_set(member->arrived ? &supply->arrived : &supply->watched, node);
}

void pr_pools_match_nodes(struct pr_supply *supply)
{
    struct provider_ids ids = { 0 };

    pr_bitmap_clear_all(&supply->claimed);
    for (struct pr_pool *pool = supply->pools; pool; pool = pool->hh.next)
        for (size_t i = 0; i < pool->group.machine_count; i++)
            match_member(supply, pool, &pool->members[i], &ids);
    /* A node may get its provider ID late. */
    if (ids.listed)
        PR_BITMAP_EACH (node, pr_cluster_nodes(supply->cluster))
            if (!pr_node_facts(supply->cluster, node).provider_id)
                pr_bitmap_set(&supply->watched, node);
    free(ids.items);
}
