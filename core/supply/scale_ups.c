/* Scale-up orders by request, and the state of their delivery. */
#include "supply/state.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/table.h"

/* A request that has orders. It knows them by key, since a copied record may repeat one. */
struct pr_requester {
    char *uid;
    char **keys;
    size_t key_count;
    UT_hash_handle hh;
};

static struct pr_scale_up *find_by_key(const struct pr_supply *supply, const char *key)
{
    struct pr_scale_up *scale_up;

    HASH_FIND_STR(supply->scale_ups, key, scale_up);
    return scale_up;
}

struct pr_scale_up *pr_scale_up_find(const struct pr_supply *supply, const char *group,
                                     const char *id)
{
    char *key = pr_format("%s#%s", group, id);
    struct pr_scale_up *scale_up = find_by_key(supply, key);

    free(key);
    return scale_up;
}

void pr_scale_up_fail(struct pr_scale_up *scale_up, const char *why)
{
    if (!scale_up->failure)
        scale_up->failure = pr_strdup(why);
}

bool pr_scale_up_is_unsent(const struct pr_scale_up *scale_up)
{
    return scale_up->state < PR_ORDERS_GRANTED && !scale_up->placed && !scale_up->was_noted &&
           !scale_up->failure;
}

void pr_scale_up_destroy(struct pr_supply *supply, struct pr_scale_up *scale_up)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference,clang-analyzer-unix.Malloc): uthash */
    HASH_DEL(supply->scale_ups, scale_up);
    pr_unintern(scale_up->group);
    pr_unintern(scale_up->id);
    free(scale_up->failure);
    free(scale_up->key);
    free(scale_up);
}

static void destroy_requester(struct pr_supply *supply, struct pr_requester *requester)
{
    HASH_DEL(supply->requesters, requester);
    for (size_t i = 0; i < requester->key_count; i++)
        free(requester->keys[i]);
    free(requester->keys);
    free(requester->uid);
    free(requester);
}

void pr_scale_ups_free(struct pr_supply *supply)
{
    struct pr_requester *requester, *next_requester;
    struct pr_scale_up *scale_up, *next;

    HASH_ITER (hh, supply->requesters, requester, next_requester)
        destroy_requester(supply, requester);
    HASH_ITER (hh, supply->scale_ups, scale_up, next)
        pr_scale_up_destroy(supply, scale_up);
}

/* The count is clamped, since a stored record is untrusted input. */
static size_t size_of(const struct pr_order *order)
{
    if (order->from < 0 || order->to <= order->from)
        return 0;
    return (size_t)PR_MIN(order->to - order->from, PR_MAX_NEW_NODES);
}

static struct pr_scale_up *put_scale_up(struct pr_supply *supply, const struct pr_order *order,
                                        bool own, enum pr_orders_state state)
{
    struct pr_scale_up *scale_up = pr_scale_up_find(supply, order->group, order->id);
    bool is_new = !scale_up,
         was_unsent = is_new || (scale_up->own && pr_scale_up_is_unsent(scale_up));

    if (!is_new && scale_up->state == PR_ORDERS_KEPT && state >= PR_ORDERS_GRANTED)
        state = PR_ORDERS_KEPT;
    if (is_new) {
        scale_up = pr_alloc(sizeof(*scale_up));
        scale_up->key = pr_format("%s#%s", order->group, order->id);
        scale_up->group = pr_intern(order->group);
        scale_up->id = pr_intern(order->id);
        scale_up->count = size_of(order);
        HASH_ADD_KEYPTR(hh, supply->scale_ups, scale_up->key, strlen(scale_up->key), scale_up);
    } else if (scale_up->state == state && scale_up->own == own &&
               scale_up->placed == order->placed && !scale_up->dropped) {
        return scale_up;
    }
    scale_up->state = state;
    scale_up->own = own;
    scale_up->placed = order->placed;
    scale_up->dropped = false;
    scale_up->since = supply->owner.now(supply->owner.context).steady;
    /* An unsent order of this shard changes only its own upcoming nodes, so a burst of them shares
     * the sync that comes before the resize. */
    if (own && was_unsent && pr_scale_up_is_unsent(scale_up) &&
        (!is_new || pr_supply_sync_new_order(supply, scale_up)))
        supply->could_resize = false;
    else
        supply->dirty = true;
    return scale_up;
}

static void drop_scale_up(struct pr_supply *supply, struct pr_scale_up *scale_up)
{
    if (!scale_up)
        return;
    if (scale_up->state == PR_ORDERS_GRANTED) {
        scale_up->state = PR_ORDERS_ENDED;
        scale_up->since = supply->owner.now(supply->owner.context).steady;
    }
    if (scale_up->state >= PR_ORDERS_GRANTED && supply->connected)
        scale_up->dropped = true;
    else
        pr_scale_up_destroy(supply, scale_up);
    supply->dirty = true;
}

static bool has_key(const struct pr_requester *requester, const char *key)
{
    for (size_t i = 0; i < requester->key_count; i++)
        if (strcmp(requester->keys[i], key) == 0)
            return true;
    return false;
}

void pr_supply_set_orders(struct pr_supply *supply, const char *uid, bool own,
                          const struct pr_order *orders, size_t count, enum pr_orders_state state)
{
    struct pr_requester *before, after = { 0 }, *stored;

    if (count == 1 && pr_is_pod_order(orders))
        count = 0;
    HASH_FIND_STR(supply->requesters, uid, before);
    for (size_t i = 0; i < count; i++) {
        char *key = pr_strdup(put_scale_up(supply, &orders[i], own, state)->key);

        PR_APPEND(after.keys, after.key_count) = key;
    }
    if (before) {
        for (size_t i = 0; i < before->key_count; i++)
            if (!has_key(&after, before->keys[i]))
                drop_scale_up(supply, find_by_key(supply, before->keys[i]));
        destroy_requester(supply, before);
    }
    if (count == 0)
        return;
    after.uid = pr_strdup(uid);
    stored = pr_copy_array(&after, 1, sizeof(after));
    HASH_ADD_KEYPTR(hh, supply->requesters, stored->uid, strlen(stored->uid), stored);
}

bool pr_supply_order_is_placed(const struct pr_supply *supply, const struct pr_order *order)
{
    const struct pr_node_group *node_group = pr_node_group_find(supply, order->group);

    return order->placed || (node_group && pr_note_find(&node_group->note, order->id));
}

static void report_failure(struct pr_delivery *delivery, const char *why)
{
    if (!delivery->failed)
        pr_fail(&delivery->why, "%s", why);
    delivery->failed = true;
}

static void count_upcoming(const struct pr_upcoming_node *upcoming, struct pr_delivery *delivery)
{
    delivery->nodes++;
    delivery->accepted += upcoming->accepted;
    delivery->ready += upcoming->state == PR_UPCOMING_RESOLVED;
    if (upcoming->state == PR_UPCOMING_FAILED)
        report_failure(delivery, upcoming->failure);
}

static void count_order(const struct pr_supply *supply, const struct pr_order *order,
                        struct pr_bitmap *counted, struct pr_delivery *delivery)
{
    const struct pr_scale_up *scale_up = pr_scale_up_find(supply, order->group, order->id);
    size_t size = size_of(order), ready_before = delivery->ready;

    for (size_t i = 0; i < size; i++) {
        char *name = pr_upcoming_name(order->group, order->id, i);
        const struct pr_upcoming_node *upcoming = pr_upcoming_find(supply, name);

        free(name);
        if (upcoming) {
            pr_bitmap_set(counted, upcoming->id);
            count_upcoming(upcoming, delivery);
        } else {
            bool closed = scale_up && scale_up->state >= PR_ORDERS_GRANTED && !scale_up->failure;

            delivery->nodes++;
            delivery->accepted += order->placed || closed;
            delivery->ready += closed;
        }
    }
    if (scale_up && scale_up->failure && delivery->ready - ready_before < size)
        report_failure(delivery, scale_up->failure);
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
    const struct pr_upcoming_node *upcoming = pr_upcoming_find(supply, place);

    if (upcoming) {
        if (!pr_bitmap_has(counted, upcoming->id))
            count_upcoming(upcoming, delivery);
        pr_bitmap_set(counted, upcoming->id);
    } else if (pr_supply_resolve(supply, place) == place) {
        delivery->nodes++;
        report_failure(delivery, "a node that it waited for is no longer on its way");
    }
}

void pr_supply_delivery(struct pr_supply *supply, const struct pr_record *record,
                        struct pr_delivery *delivery)
{
    struct pr_bitmap counted = { 0 };

    if (pr_supply_pod_delivery(supply, record, delivery))
        return;
    *delivery = (struct pr_delivery){ 0 };
    for (size_t i = 0; i < record->order_count; i++)
        count_order(supply, &record->orders[i], &counted, delivery);
    for (size_t set = 0; set < record->set_count; set++) {
        for (size_t i = 0; i < record->sets[set].place_count; i++) {
            const char *place = record->sets[set].places[i].node;

            if (pr_is_upcoming_node(place) && !is_of_order(place, record))
                count_place(supply, place, &counted, delivery);
        }
    }
    pr_bitmap_free(&counted);
}

static uint64_t digest_of_upcoming(const struct pr_supply *supply, const char *place)
{
    const struct pr_upcoming_node *upcoming = pr_upcoming_find(supply, place);
    uint64_t digest = pr_stable_hash(pr_supply_resolve(supply, place));

    return upcoming ? pr_hash_mix(pr_hash_mix(digest, upcoming->state),
                                  upcoming->planned ? upcoming->edition : 0)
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

            if (pr_is_upcoming_node(place))
                digest = pr_hash_mix(digest, digest_of_upcoming(supply, place));
        }
    }
    return digest;
}
