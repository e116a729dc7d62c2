#include "supply/autoscaler.h"

#include <stdlib.h>

#include "supply/state.h"

static int64_t pods_with_places(const struct pr_record *record)
{
    int64_t pods = pr_record_places(record);

    for (size_t i = 0; i < record->set_count; i++)
        pods += record->sets[i].consumed;
    return pods;
}

bool pr_pod_order_of(const struct pr_record *record, struct pr_pod_order *order)
{
    if (!record || record->order_count != 1 || !pr_is_pod_order(record->orders))
        return false;
    const struct pr_order *stored = record->orders;
    size_t length = strcspn(stored->id, "/");
    char *time = pr_strndup(stored->id, length);

    *order = (struct pr_pod_order){
        .id = stored->id,
        .uid = stored->id + length + (stored->id[length] != '\0'),
        .time = pr_time_parse_or(time, 0),
        .pods = stored->to,
        .ordered = stored->to - stored->from,
        .missing = PR_MAX(stored->to - pods_with_places(record), 0),
    };
    free(time);
    return true;
}

void pr_supply_use_autoscaler(struct pr_supply *supply, pr_millis provision_time)
{
    supply->provision_time = provision_time;
}

void pr_supply_set_autoscaler_calls(struct pr_supply *supply,
                                    const struct pr_autoscaler_calls *calls)
{
    supply->autoscaler = *calls;
    supply->makes_placeholders = true;
}

bool pr_supply_has_autoscaler(const struct pr_supply *supply)
{
    return supply->provision_time > 0;
}

pr_millis pr_supply_provision_time(const struct pr_supply *supply)
{
    return supply->provision_time;
}

bool pr_supply_order_pods(struct pr_supply *supply, const char *uid,
                          const struct pr_purchase *purchase, struct pr_record *record,
                          struct pr_buffer *why)
{
    const struct pr_autoscaler_calls *calls = &supply->autoscaler;
    struct pr_error err;

    if (!supply->makes_placeholders) {
        pr_buffer_puts(why, "The cluster's autoscaler would be asked for the rest, and what it "
                            "would buy cannot be foreseen");
        return false;
    }
    if (calls->admit(calls->context, uid, purchase, record, &err) < 0) {
        pr_buffer_printf(why, "No nodes are bought for it: %s", err.text);
        return false;
    }
    pr_millis now = supply->owner.now(supply->owner.context).wall;
    char *id = pr_format("%s/%s", pr_micro_time_text(now).text, uid);
    struct pr_order order = { .group = "", .id = id, .from = pods_with_places(record) };

    for (size_t i = 0; i < record->set_count; i++)
        order.to += purchase->job->sets[i].count + record->sets[i].consumed;
    pr_record_clear_orders(record);
    pr_record_add_order(record, &order);
    free(id);
    return true;
}

void pr_supply_follow_pods(struct pr_supply *supply, const char *uid,
                           const struct pr_purchase *purchase, struct pr_record *record)
{
    if (supply->makes_placeholders)
        supply->autoscaler.follow(supply->autoscaler.context, uid, purchase, record);
}

bool pr_supply_pod_delivery(const struct pr_supply *supply, const struct pr_record *record,
                            struct pr_delivery *delivery)
{
    const struct pr_autoscaler_calls *calls = &supply->autoscaler;
    const char *failure = NULL;
    struct pr_pod_order order;

    if (!pr_pod_order_of(record, &order))
        return false;
    if (order.missing && !pr_supply_has_autoscaler(supply))
        failure = "node_groups.provider is no longer \"pods\"";
    else if (order.missing && supply->makes_placeholders)
        failure = calls->failure(calls->context, &order);
    *delivery = (struct pr_delivery){ .nodes = (size_t)PR_MAX(order.ordered, order.missing),
                                      .failed = failure != NULL };
    /* An autoscaler promises nothing, so only what has come counts as accepted. */
    delivery->accepted = delivery->ready = delivery->nodes - (size_t)order.missing;
    if (failure)
        pr_fail(&delivery->why, "%s", failure);
    return true;
}
