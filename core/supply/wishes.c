/* The orders that requests have, and how their delivery stands. */
#include "supply/state.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/table.h"

/* A request that has orders. It knows them by key, since a copied record may repeat one. */
struct pr_wisher {
    char *uid;
    char **keys;
    size_t key_count;
    UT_hash_handle hh;
};

static struct pr_wish *find_by_key(const struct pr_supply *supply, const char *key)
{
    struct pr_wish *wish;

    HASH_FIND_STR(supply->wishes, key, wish);
    return wish;
}

struct pr_wish *pr_wish_find(const struct pr_supply *supply, const char *group, const char *id)
{
    char *key = pr_format("%s#%s", group, id);
    struct pr_wish *wish = find_by_key(supply, key);

    free(key);
    return wish;
}

void pr_wish_fail(struct pr_wish *wish, const char *why)
{
    if (!wish->failure)
        wish->failure = pr_strdup(why);
}

bool pr_wish_is_unsent(const struct pr_wish *wish)
{
    return wish->state < PR_ORDERS_GRANTED && !wish->placed && !wish->was_noted && !wish->failure;
}

void pr_wish_destroy(struct pr_supply *supply, struct pr_wish *wish)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference,clang-analyzer-unix.Malloc): uthash */
    HASH_DEL(supply->wishes, wish);
    pr_unintern(wish->group);
    pr_unintern(wish->id);
    free(wish->failure);
    free(wish->key);
    free(wish);
}

static void destroy_wisher(struct pr_supply *supply, struct pr_wisher *wisher)
{
    HASH_DEL(supply->wishers, wisher);
    for (size_t i = 0; i < wisher->key_count; i++)
        free(wisher->keys[i]);
    free(wisher->keys);
    free(wisher->uid);
    free(wisher);
}

void pr_wishes_free(struct pr_supply *supply)
{
    struct pr_wisher *wisher, *next_wisher;
    struct pr_wish *wish, *next;

    HASH_ITER (hh, supply->wishers, wisher, next_wisher)
        destroy_wisher(supply, wisher);
    HASH_ITER (hh, supply->wishes, wish, next)
        pr_wish_destroy(supply, wish);
}

/* A stored record may say anything. */
static size_t size_of(const struct pr_order *order)
{
    if (order->from < 0 || order->to <= order->from)
        return 0;
    return (size_t)PR_MIN(order->to - order->from, PR_MOST_NEW_NODES);
}

static struct pr_wish *put_wish(struct pr_supply *supply, const struct pr_order *order, bool own,
                                enum pr_orders_state state)
{
    struct pr_wish *wish = pr_wish_find(supply, order->group, order->id);
    bool is_new = !wish, was_unsent = is_new || (wish->own && pr_wish_is_unsent(wish));

    if (!is_new && wish->state == PR_ORDERS_KEPT && state >= PR_ORDERS_GRANTED)
        state = PR_ORDERS_KEPT;
    if (is_new) {
        wish = pr_alloc(sizeof(*wish));
        wish->key = pr_format("%s#%s", order->group, order->id);
        wish->group = pr_intern(order->group);
        wish->id = pr_intern(order->id);
        wish->count = size_of(order);
        HASH_ADD_KEYPTR(hh, supply->wishes, wish->key, strlen(wish->key), wish);
    } else if (wish->state == state && wish->own == own && wish->placed == order->placed &&
               !wish->dropped) {
        return wish;
    }
    wish->state = state;
    wish->own = own;
    wish->placed = order->placed;
    wish->dropped = false;
    wish->since = supply->owner.now(supply->owner.context).steady;
    /* An own order that is yet to be sent changes no slot but its own, so a burst of them shares
     * the survey that comes before the resize. */
    if (own && was_unsent && pr_wish_is_unsent(wish) &&
        (!is_new || pr_supply_survey_new_order(supply, wish)))
        supply->could_resize = false;
    else
        supply->dirty = true;
    return wish;
}

static void drop_wish(struct pr_supply *supply, struct pr_wish *wish)
{
    if (!wish)
        return;
    if (wish->state == PR_ORDERS_GRANTED) {
        wish->state = PR_ORDERS_ENDED;
        wish->since = supply->owner.now(supply->owner.context).steady;
    }
    if (wish->state >= PR_ORDERS_GRANTED && supply->connected)
        wish->dropped = true;
    else
        pr_wish_destroy(supply, wish);
    supply->dirty = true;
}

static bool has_key(const struct pr_wisher *wisher, const char *key)
{
    for (size_t i = 0; i < wisher->key_count; i++)
        if (strcmp(wisher->keys[i], key) == 0)
            return true;
    return false;
}

void pr_supply_set_orders(struct pr_supply *supply, const char *uid, bool own,
                          const struct pr_order *orders, size_t count, enum pr_orders_state state)
{
    struct pr_wisher *before, after = { 0 }, *stored;

    HASH_FIND_STR(supply->wishers, uid, before);
    for (size_t i = 0; i < count; i++) {
        char *key = pr_strdup(put_wish(supply, &orders[i], own, state)->key);

        PR_APPEND(after.keys, after.key_count) = key;
    }
    if (before) {
        for (size_t i = 0; i < before->key_count; i++)
            if (!has_key(&after, before->keys[i]))
                drop_wish(supply, find_by_key(supply, before->keys[i]));
        destroy_wisher(supply, before);
    }
    if (count == 0)
        return;
    after.uid = pr_strdup(uid);
    stored = pr_copy_array(&after, 1, sizeof(after));
    HASH_ADD_KEYPTR(hh, supply->wishers, stored->uid, strlen(stored->uid), stored);
}

bool pr_supply_order_is_placed(const struct pr_supply *supply, const struct pr_order *order)
{
    const struct pr_pool *pool = pr_pool_find(supply, order->group);

    return order->placed || (pool && pr_note_find(&pool->note, order->id));
}

static void report_failure(struct pr_delivery *delivery, const char *why)
{
    if (!delivery->failed)
        pr_fail(&delivery->why, "%s", why);
    delivery->failed = true;
}

static void count_slot(const struct pr_slot *slot, struct pr_delivery *delivery)
{
    delivery->nodes++;
    delivery->accepted += slot->accepted;
    delivery->ready += slot->state == PR_SLOT_RESOLVED;
    if (slot->state == PR_SLOT_FAILED)
        report_failure(delivery, slot->failure);
}

static void count_order(const struct pr_supply *supply, const struct pr_order *order,
                        struct pr_bitmap *counted, struct pr_delivery *delivery)
{
    const struct pr_wish *wish = pr_wish_find(supply, order->group, order->id);
    size_t size = size_of(order), ready_before = delivery->ready;

    for (size_t i = 0; i < size; i++) {
        char *name = pr_slot_name(order->group, order->id, i);
        const struct pr_slot *slot = pr_slot_find(supply, name);

        free(name);
        if (slot) {
            pr_bitmap_set(counted, slot->id);
            count_slot(slot, delivery);
        } else {
            bool closed = wish && wish->state >= PR_ORDERS_GRANTED && !wish->failure;

            delivery->nodes++;
            delivery->accepted += order->placed || closed;
            delivery->ready += closed;
        }
    }
    if (wish && wish->failure && delivery->ready - ready_before < size)
        report_failure(delivery, wish->failure);
    if (!supply->connected)
        report_failure(delivery, "no provider of node groups is configured");
}

static bool is_of_order(const char *place, const struct pr_record *record)
{
    for (size_t i = 0; i < record->order_count; i++) {
        const struct pr_order *order = &record->orders[i];
        size_t length = strlen(order->group);

        if (pr_starts_with(place, order->group) && place[length] == '#' &&
            pr_starts_with(place + length + 1, order->id))
            return true;
    }
    return false;
}

static void count_place(const struct pr_supply *supply, const char *place,
                        struct pr_bitmap *counted, struct pr_delivery *delivery)
{
    const struct pr_slot *slot = pr_slot_find(supply, place);

    if (slot) {
        if (!pr_bitmap_has(counted, slot->id))
            count_slot(slot, delivery);
        pr_bitmap_set(counted, slot->id);
    } else if (pr_supply_resolve(supply, place) == place) {
        delivery->nodes++;
        report_failure(delivery, "a node that it waited for is no longer on its way");
    }
}

void pr_supply_delivery(struct pr_supply *supply, const struct pr_record *record,
                        struct pr_delivery *delivery)
{
    struct pr_bitmap counted = { 0 };

    *delivery = (struct pr_delivery){ 0 };
    for (size_t i = 0; i < record->order_count; i++)
        count_order(supply, &record->orders[i], &counted, delivery);
    for (size_t set = 0; set < record->set_count; set++) {
        for (size_t i = 0; i < record->sets[set].place_count; i++) {
            const char *place = record->sets[set].places[i].node;

            if (pr_is_slot(place) && !is_of_order(place, record))
                count_place(supply, place, &counted, delivery);
        }
    }
    pr_bitmap_free(&counted);
}

static uint64_t digest_of_slot(const struct pr_supply *supply, const char *place)
{
    const struct pr_slot *slot = pr_slot_find(supply, place);
    uint64_t digest = pr_stable_hash(pr_supply_resolve(supply, place));

    return slot ? pr_hash_mix(pr_hash_mix(digest, slot->state), slot->planned ? slot->edition : 0)
                : digest;
}

uint64_t pr_supply_digest(struct pr_supply *supply, const struct pr_record *record)
{
    struct pr_delivery delivery;
    uint64_t digest = 1;

    if (!record)
        return digest;
    pr_supply_delivery(supply, record, &delivery);
    digest = pr_hash_mix(pr_hash_mix(digest, delivery.nodes), delivery.accepted);
    digest = pr_hash_mix(pr_hash_mix(digest, delivery.ready), delivery.failed);
    for (size_t i = 0; i < record->order_count; i++)
        digest = pr_hash_mix(digest, pr_supply_order_is_placed(supply, &record->orders[i]));
    for (size_t set = 0; set < record->set_count; set++) {
        for (size_t i = 0; i < record->sets[set].place_count; i++) {
            const char *place = record->sets[set].places[i].node;

            if (pr_is_slot(place))
                digest = pr_hash_mix(digest, digest_of_slot(supply, place));
        }
    }
    return digest;
}
