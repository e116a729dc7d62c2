/* Scale-up orders by request, and the upcoming nodes of those that no note lists. */
#include "supply/state.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"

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
    return !pr_orders_were_granted(scale_up->state) && !scale_up->placed && !scale_up->was_noted &&
           !scale_up->failure;
}

static void destroy_scale_up(struct pr_supply *supply, struct pr_scale_up *scale_up)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference,clang-analyzer-unix.Malloc): uthash */
    HASH_DEL(supply->scale_ups, scale_up);
    pr_unintern(scale_up->group);
    pr_unintern(scale_up->id);
    free(scale_up->failure);
    free(scale_up->key);
    free(scale_up);
}

void pr_scale_ups_free(struct pr_supply *supply)
{
    struct pr_scale_up *scale_up, *next;

    json_decref(supply->keys_by_request);
    HASH_ITER (hh, supply->scale_ups, scale_up, next)
        destroy_scale_up(supply, scale_up);
}

/* The count is clamped, since a stored record is untrusted input. */
size_t pr_order_size(const struct pr_order *order)
{
    if (order->from < 0 || order->to <= order->from)
        return 0;
    return (size_t)PR_MIN(order->to - order->from, PR_MAX_NEW_NODES);
}

static void check_unnoted(struct pr_supply *supply, const struct pr_node_group *node_group,
                          struct pr_scale_up *scale_up)
{
    struct pr_error why;

    if (!pr_node_group_exists(node_group))
        pr_fail(&why, "node group %s is gone", scale_up->group);
    else if (node_group->reported.paused)
        pr_fail(&why, "node group %s is paused", node_group->id);
    else if (node_group->note_error)
        pr_fail(&why, "the note of node group %s cannot be read", node_group->id);
    else if (scale_up->was_noted ||
             (scale_up->placed && pr_supply_steady_passed(supply, scale_up->since + PR_DOUBT_TIME)))
        pr_fail(&why, "the note of node group %s no longer lists the order", node_group->id);
    else if (pr_supply_steady_passed(supply, scale_up->since + node_group->reported.provision_time))
        pr_fail(&why, "node group %s did not take the order within %s", node_group->id,
                pr_duration_text(node_group->reported.provision_time).text);
    else
        return;
    pr_scale_up_fail(scale_up, why.text);
}

/* An order that the note does not list: not bought yet, or bought and not seen yet, or over. */
static void sync_unnoted(struct pr_supply *supply, struct pr_node_group *node_group,
                         struct pr_scale_up *scale_up)
{
    bool granted = pr_orders_were_granted(scale_up->state);

    if (granted &&
        (scale_up->was_noted || pr_supply_steady_passed(supply, scale_up->since + PR_DOUBT_TIME)))
        return;
    if (!granted)
        check_unnoted(supply, node_group, scale_up);
    if (node_group && pr_scale_up_is_unsent(scale_up))
        node_group->unsent += (int64_t)scale_up->count;
    for (size_t i = 0; i < scale_up->count; i++) {
        char *name = pr_upcoming_name(scale_up->group, scale_up->id, i);
        struct pr_upcoming_node *upcoming;

        if (granted && !pr_upcoming_find(supply, name)) {
            free(name);
            continue;
        }
        upcoming = pr_upcoming_visit(supply, name);
        upcoming->accepted = scale_up->placed;
        pr_upcoming_settle(supply, node_group, upcoming,
                           scale_up->failure ? PR_UPCOMING_FAILED : PR_UPCOMING_PENDING,
                           scale_up->failure);
        /* Only this shard's unsent orders count: another shard may never buy its own. */
        if (scale_up->own && pr_scale_up_is_unsent(scale_up))
            pr_upcoming_offer(supply, upcoming);
    }
}

/* Plans the upcoming nodes of a new order. False if that takes a whole sync. */
static bool sync_new_order(struct pr_supply *supply, struct pr_scale_up *scale_up)
{
    struct pr_node_group *node_group = pr_node_group_find(supply, scale_up->group);

    if (supply->dirty || !pr_node_group_exists(node_group) ||
        pr_note_find(&node_group->note, scale_up->id))
        return false;
    sync_unnoted(supply, node_group, scale_up);
    return true;
}

void pr_scale_ups_sync(struct pr_supply *supply)
{
    struct pr_scale_up *scale_up, *next;

    HASH_ITER (hh, supply->scale_ups, scale_up, next) {
        struct pr_node_group *node_group = pr_node_group_find(supply, scale_up->group);

        if (node_group && pr_note_find(&node_group->note, scale_up->id))
            continue;
        if (scale_up->dropped)
            destroy_scale_up(supply, scale_up);
        else
            sync_unnoted(supply, node_group, scale_up);
    }
}

static struct pr_scale_up *put_scale_up(struct pr_supply *supply, const struct pr_order *order,
                                        bool own, enum pr_orders_state state)
{
    struct pr_scale_up *scale_up = pr_scale_up_find(supply, order->group, order->id);
    bool is_new = !scale_up,
         was_unsent = is_new || (scale_up->own && pr_scale_up_is_unsent(scale_up));

    if (!is_new && scale_up->state == PR_ORDERS_KEPT && pr_orders_were_granted(state))
        state = PR_ORDERS_KEPT;
    if (is_new) {
        scale_up = pr_alloc(sizeof(*scale_up));
        scale_up->key = pr_format("%s#%s", order->group, order->id);
        scale_up->group = pr_intern(order->group);
        scale_up->id = pr_intern(order->id);
        scale_up->count = pr_order_size(order);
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
        (!is_new || sync_new_order(supply, scale_up)))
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
    if (pr_orders_were_granted(scale_up->state) && supply->connected)
        scale_up->dropped = true;
    else
        destroy_scale_up(supply, scale_up);
    supply->dirty = true;
}

static bool has_key(const json_t *keys, const json_t *key)
{
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (json_equal(json_array_get(keys, i), key))
            return true;
    return false;
}

void pr_supply_set_orders(struct pr_supply *supply, const char *uid, bool own,
                          const struct pr_order *orders, size_t count, enum pr_orders_state state)
{
    json_t *keys = count && !(count == 1 && pr_is_pod_order(orders)) ? json_array() : NULL, *key;
    json_t *before = json_object_get(supply->keys_by_request, uid);
    size_t i;

    for (i = 0; keys && i < count; i++)
        pr_json_append(keys,
                       json_string_nocheck(put_scale_up(supply, &orders[i], own, state)->key));
    json_array_foreach (before, i, key)
        if (!has_key(keys, key))
            drop_scale_up(supply, find_by_key(supply, json_string_value(key)));
    if (keys)
        pr_json_set(supply->keys_by_request, uid, keys);
    else if (before)
        (void)json_object_del(supply->keys_by_request, uid);
}
