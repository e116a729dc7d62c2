/* How far a record's orders and upcoming nodes have been delivered. */
#include "supply/state.h"

#include <stdlib.h>

#include "base/table.h"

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
    size_t size = pr_order_size(order), ready_before = delivery->ready;

    for (size_t i = 0; i < size; i++) {
        char *name = pr_upcoming_name(order->group, order->id, i);
        const struct pr_upcoming_node *upcoming = pr_upcoming_find(supply, name);

        free(name);
        if (upcoming) {
            pr_bitmap_set(counted, upcoming->id);
            count_upcoming(upcoming, delivery);
        } else {
            bool closed = scale_up && pr_orders_were_granted(scale_up->state) && !scale_up->failure;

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

/* `orders` has the keys "group#id". */
static bool is_of_order(const char *place, const json_t *orders)
{
    const char *dot = strrchr(place, '.');

    return dot && json_object_getn(orders, place, (size_t)(dot - place));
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
    json_t *orders = json_object();

    for (size_t i = 0; i < record->order_count; i++) {
        char *key = pr_format("%s#%s", record->orders[i].group, record->orders[i].id);

        count_order(supply, &record->orders[i], &counted, delivery);
        (void)json_object_set_new_nocheck(orders, key, json_true());
        free(key);
    }
    for (size_t set = 0; set < record->set_count; set++) {
        for (size_t i = 0; i < record->sets[set].place_count; i++) {
            const char *place = record->sets[set].places[i].node;

            if (pr_is_upcoming_node(place) && !is_of_order(place, orders))
                count_place(supply, place, &counted, delivery);
        }
    }
    pr_bitmap_free(&counted);
    json_decref(orders);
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
