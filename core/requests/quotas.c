#include "requests/quotas.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "model/admission_scope.h"
#include "model/quota.h"
#include "requests/admission.h"
#include "requests/consumption.h"
#include "requests/job.h"
#include "requests/queueing.h"
#include "requests/unbound_pods.h"
#include "supply/autoscaler.h"

/* A quota's usage changes with every pod, so its waiters are not requeued for each change. */
static const pr_millis REQUEUE_INTERVAL = PR_SECOND;

/* One item of one quota, while a request is judged. */
struct account {
    const struct pr_quota *quota;
    const struct pr_quota_item *item;
    int64_t used;
    int64_t booked;    /* by other requests */
    int64_t requested; /* for all of this one's pods that are still to be made */
    int64_t taken;     /* for those that it is allowed so far */
};

struct accounts {
    struct account *items;
    size_t count;
};

/* A pod set's pods, as quotas see them. */
struct charged_pods {
    const struct pr_footprint *footprint;
    const struct pr_quota_facts *facts; /* NULL if the template is gone */
    int64_t count;
    int64_t existing; /* of those */
};

static struct charged_pods pods_of(struct pr_requests *requests, struct pr_request *request,
                                   const struct pr_record *record, size_t set, int64_t count)
{
    struct charged_pods pods = { .footprint = record->sets[set].footprint, .count = count };
    bool gated = false;

    if (!request->pod_infos)
        (void)pr_request_load_pod_infos(requests, request, NULL);
    if (request->pod_infos && set < request->spec.set_count) {
        pods.facts = &request->pod_infos[set]->quota;
        gated = pr_template_is_of_real_pod(requests->cluster, request->booking.namespace_name,
                                           request->spec.sets[set].template_name);
    }
    pods.existing = pr_unbound_pods_take(requests, request, pods.footprint, gated, count);
    return pods;
}

static int64_t charge_of_one(const struct account *account, const struct charged_pods *pods)
{
    return pr_quota_selects(account->quota, pods->facts)
               ? pr_quota_charge(account->item, pods->footprint, pods->facts)
               : 0;
}

/* `sum` and the charge for the first `count` pods. Usage that was not read from the quota's status
 * leaves out unbound pods. */
static int64_t plus_charge(int64_t sum, const struct account *account,
                           const struct charged_pods *pods, int64_t count)
{
    int64_t unpaid = account->item->used < 0 ? count : pr_less(count, pods->existing);

    return pr_add_capped(sum, pr_multiply_capped(unpaid, charge_of_one(account, pods)));
}

/* Once a grant is stored, a write under way can only move or give up its places. */
static void charge_booking(struct pr_requests *requests, struct pr_request *other,
                           const struct accounts *accounts)
{
    const struct pr_record *sent = other->in_flight && pr_awaits_grant(other->stored.state.stage)
                                       ? other->in_flight->state.record
                                       : NULL;
    const struct pr_record *record = other->effective;

    if (!record ||
        (sent && (sent->order_count || pr_record_places(sent) > pr_record_places(record))))
        record = sent;
    /* A pod that was bound away from its place is in the quota's usage too. */
    struct pr_record *without_strays = other->has_strays ? pr_record_copy(record) : NULL;

    if (without_strays) {
        (void)pr_consume_places(requests, other, without_strays, true);
        record = without_strays;
    }
    for (size_t set = 0; record && set < record->set_count; set++) {
        struct charged_pods pods =
            pods_of(requests, other, record, set, pr_booked_or_ordered(other, record, set));

        for (struct account *at = accounts->items; at < accounts->items + accounts->count; at++)
            at->booked = plus_charge(at->booked, at, &pods, pods.count);
    }
    pr_record_destroy(without_strays);
}

/* None if the namespace has no quota for pods. The caller frees the items. `yields` may be NULL. */
static struct accounts open_accounts(struct pr_requests *requests, const struct pr_request *request,
                                     bool (*yields)(const struct pr_request *,
                                                    const struct pr_request *))
{
    const struct pr_cluster *cluster = requests->cluster;
    const char *namespace_name = request->booking.namespace_name;
    const struct pr_quota *quota = NULL;
    struct accounts accounts = { 0 };

    for (size_t i = 0; (quota = pr_quota_at(cluster, namespace_name, i)); i++)
        for (size_t k = 0; k < quota->item_count; k++)
            PR_APPEND(accounts.items, accounts.count) = (struct account){
                .quota = quota,
                .item = &quota->items[k],
                .used = pr_quota_used(cluster, quota, &quota->items[k]),
            };
    requests->quota_tally++;
    for (struct pr_request *other = requests->by_uid; other && accounts.count;
         other = other->hh.next)
        if (other->booking.namespace_name == namespace_name && other != request &&
            (other->booking.hold_count || other->has_orders) && !(yields && yields(other, request)))
            charge_booking(requests, other, &accounts);
    return accounts;
}

static int64_t left_in(const struct account *account)
{
    return pr_amount_free(account->item->hard, account->used, account->booked);
}

static const struct account *first_exceeded(const struct accounts *accounts)
{
    for (size_t i = 0; i < accounts->count; i++)
        if (accounts->items[i].requested > left_in(&accounts->items[i]))
            return &accounts->items[i];
    return NULL;
}

/* Such an order was charged whole when it was confirmed, before any of its pods had a node. */
static bool has_delivered_pods(const struct pr_record *record)
{
    struct pr_pod_order order;

    return pr_pod_order_of(record, &order) && order.missing < order.ordered;
}

bool pr_quotas_admit(struct pr_requests *requests, struct pr_request *request,
                     const struct pr_record *record,
                     bool (*yields)(const struct pr_request *other, const struct pr_request *))
{
    if (has_delivered_pods(record))
        return true;
    struct accounts accounts = open_accounts(requests, request, yields);

    for (size_t set = 0; accounts.count && set < record->set_count; set++) {
        struct charged_pods pods =
            pods_of(requests, request, record, set, pr_booked_or_ordered(request, record, set));

        for (struct account *at = accounts.items; at < accounts.items + accounts.count; at++)
            at->requested = plus_charge(at->requested, at, &pods, pods.count);
    }
    bool admits = !first_exceeded(&accounts);

    free(accounts.items);
    return admits;
}

/* Takes as many of the pods as the accounts allow, beyond the `held` that are taken already. */
static int64_t take_pods(const struct accounts *accounts, const struct charged_pods *pods,
                         int64_t held, int64_t most)
{
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *at = &accounts->items[i];
        int64_t charge = charge_of_one(at, pods);
        int64_t paid = at->item->used < 0 ? held : PR_MAX(held, pods->existing);

        if (charge)
            most = PR_MIN(most, pr_add_capped(paid, pr_less(left_in(at), at->taken) / charge));
    }
    for (size_t i = 0; i < accounts->count; i++) {
        struct account *at = &accounts->items[i];

        at->taken = plus_charge(pr_less(at->taken, plus_charge(0, at, pods, held)), at, pods, most);
    }
    return most;
}

static char *describe(const struct account *account)
{
    const struct pr_quota_item *item = account->item;

    return pr_format("Its pods would exceed quota: %s limits %s to %s, with %s used, %s booked "
                     "and %s requested.",
                     account->quota->meta.name, item->name,
                     pr_amount_text(item->resource, item->hard).text,
                     pr_amount_text(item->resource, account->used).text,
                     pr_amount_text(item->resource, account->booked).text,
                     pr_amount_text(item->resource, account->requested).text);
}

/* The API server may know better: of a webhook's sidecar, or of a quota that cannot be read. */
static int64_t most_after_dry_run(struct pr_requests *requests, struct pr_request *request,
                                  size_t set, const struct charged_pods *pods,
                                  struct pr_call_quota *limit)
{
    struct pr_error why;

    if (pods->existing == pods->count || !pr_admission_over_quota(requests, request, set, &why))
        return pods->count;
    pr_retry_by(requests, request, pr_admission_retry_at(requests, request));
    if (!limit->message)
        limit->message = pr_strdup(why.text);
    return pods->existing;
}

void pr_quotas_limit(struct pr_requests *requests, struct pr_request *request, struct pr_call *call)
{
    const struct pr_record *stored = request->stored.state.record;
    struct pr_pod_order order;

    /* An order for pods that was never confirmed has bought nothing. */
    if (pr_pod_order_of(stored, &order) && stored->tentative &&
        !pr_quotas_admit(requests, request, stored, NULL)) {
        pr_record_clear_orders(call->record);
        pr_record_clear_places(call->record);
    }
    struct accounts accounts = open_accounts(requests, request, NULL);
    struct pr_call_quota *limit = &call->quota;
    size_t set_count = call->request.set_count;
    struct charged_pods pods[PR_MAX_POD_SETS];
    bool limited = false;

    for (size_t set = 0; set < set_count; set++) {
        pods[set] = pods_of(requests, request, call->record, set, call->request.sets[set].count);
        limit->sets[set] = call->request.sets[set];
        limit->sets[set].count =
            PR_MIN(pr_booked_or_ordered(request, call->record, set), pods[set].count);
        for (size_t i = 0; i < accounts.count; i++) {
            struct account *at = &accounts.items[i];

            at->requested = plus_charge(at->requested, at, &pods[set], pods[set].count);
            at->taken = plus_charge(at->taken, at, &pods[set], limit->sets[set].count);
        }
    }
    const struct account *exceeded = first_exceeded(&accounts);

    if (exceeded) {
        limit->message = describe(exceeded);
        limit->cause = pr_hash_mix(exceeded->quota->terms, pr_stable_hash(exceeded->item->name));
    }
    for (size_t set = 0; set < set_count; set++) {
        int64_t held = limit->sets[set].count;
        int64_t most = most_after_dry_run(requests, request, set, &pods[set], limit);

        limit->sets[set].count = take_pods(&accounts, &pods[set], held, PR_MAX(most, held));
        limited |= limit->sets[set].count < pods[set].count;
    }
    free(accounts.items);
    if (limited) {
        pr_json_set(requests->quota_awaited, request->booking.namespace_name, json_true());
    } else {
        free(limit->message);
        limit->message = NULL;
    }
}

void pr_quotas_note_change(struct pr_requests *requests, const char *namespace_name)
{
    if (!json_object_size(requests->quota_awaited) ||
        json_object_del(requests->quota_awaited, namespace_name) != 0)
        return;
    bool is_due = requests->now->steady >= requests->next_quota_requeue;

    if (is_due)
        requests->next_quota_requeue = requests->now->steady + REQUEUE_INTERVAL;
    for (struct pr_request *request = requests->by_uid; request; request = request->hh.next) {
        if (!request->queued.waiter || strcmp(request->booking.namespace_name, namespace_name) != 0)
            continue;
        if (is_due)
            pr_requeue(requests, request);
        else
            pr_retry_by(requests, request, requests->next_quota_requeue);
    }
}
