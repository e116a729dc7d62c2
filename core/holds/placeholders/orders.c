/* Where unbound placeholders join the supply: which requests buy, and which nodes came for them. */
#include "holds/placeholders/orders.h"

#include <inttypes.h>
#include <stdlib.h>

#include "model/placeholder.h"

/* Long enough for the scheduler to bind what waits for a node. */
static const pr_millis FRESH_TIME = 5 * PR_SECOND;

static struct pr_buyer *find_buyer(const struct pr_placeholders *all, const char *uid)
{
    struct pr_buyer *buyer = NULL;

    HASH_FIND_STR(all->buyers, uid, buyer);
    return buyer;
}

static struct pr_buyer *wake_buyer(struct pr_placeholders *all, const char *uid)
{
    struct pr_buyer *buyer = find_buyer(all, uid);

    if (!buyer) {
        buyer = pr_alloc(sizeof *buyer);
        buyer->uid = pr_strdup(uid);
        HASH_ADD_KEYPTR(hh, all->buyers, buyer->uid, strlen(uid), buyer);
    }
    buyer->due = 0;
    return buyer;
}

static void free_buyer(struct pr_placeholders *all, struct pr_buyer *buyer)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DELETE moves the head */
    HASH_DELETE(hh, all->buyers, buyer);
    pr_order_progress_clear(&buyer->order);
    free(buyer->uid);
    free(buyer);
}

static int admit(void *context, const char *uid, const struct pr_purchase *purchase,
                 struct pr_record *record, struct pr_error *why)
{
    struct pr_placeholders *all = context;
    struct pr_cluster *cluster = all->cluster;
    const struct pr_job *job = purchase->job;
    int64_t most = all->requests->settings->max_placeholders;
    int64_t pods = 0, placeholders = 0;

    if (pr_check_carried_rules(cluster, purchase, why) < 0)
        return -1;
    /* A pinned placeholder may stand for several pods, so no rule between pods could count it. */
    bool pins = !pr_has_rules_within(cluster, job);

    for (size_t i = 0; i < job->set_count; i++) {
        const struct pr_booked_set *set = &record->sets[i];

        pods += job->sets[i].count + set->consumed;
        placeholders +=
            job->sets[i].count - (pins ? set->remaining - (int64_t)set->place_count : 0);
    }
    if (placeholders > most)
        return pr_fail(why,
                       "that takes %" PRId64 " placeholder pods, and holds.max_placeholders "
                       "allows %" PRId64,
                       placeholders, most);
    if (pr_order_back_off_check(all, job, pods, why) < 0)
        return -1;
    if (!pins)
        pr_record_clear_places(record);
    (void)wake_buyer(all, uid);
    return 0;
}

static void follow(void *context, const char *uid, const struct pr_purchase *purchase,
                   struct pr_record *record)
{
    struct pr_placeholders *all = context;
    struct pr_order_progress *progress = &wake_buyer(all, uid)->order;

    if (!pr_adopt_placeholders(all, pr_request_find(all->requests, uid), purchase, record))
        progress->misfits_since = 0;
    else if (!progress->misfits_since)
        progress->misfits_since = pr_placeholders_now(all) + 1;
}

static const char *failure(void *context, const struct pr_pod_order *order)
{
    const struct pr_buyer *buyer = find_buyer(context, order->uid);

    return buyer && pr_same_text(buyer->order.id, order->id) ? buyer->order.failure : NULL;
}

static void withhold_fresh_nodes(const struct pr_placeholders *all)
{
    struct pr_bitmap nodes = { 0 };

    for (size_t i = 0; i < all->fresh_count; i++)
        pr_bitmap_set(&nodes, all->fresh_nodes[i].id);
    pr_supply_withhold(all->supply, &nodes);
    pr_bitmap_free(&nodes);
}

static bool may_be_for_an_order(const struct pr_placeholders *all, const json_t *node)
{
    pr_millis created = pr_time_parse_or(pr_json_text(node, "metadata.creationTimestamp"), 0);

    for (const struct pr_buyer *buyer = all->buyers; buyer; buyer = buyer->hh.next)
        if (buyer->order.asked && created + PR_SECOND > buyer->order.time)
            return true;
    return false;
}

/* A node shows as free before the placeholders that it was bought for are bound to it. Any change
 * may be the one that opens it, so after each no new booking takes it for a moment. */
void pr_orders_see_node(struct pr_placeholders *all, const json_t *node)
{
    const char *name = pr_json_text(node, "metadata.name");

    if (!name || !all->nowhere.placeholders || !may_be_for_an_order(all, node))
        return;
    pr_engine_read_clock(all->engine);
    PR_APPEND(all->fresh_nodes, all->fresh_count) =
        (struct pr_fresh_node){ pr_cluster_pin_node(all->cluster, name),
                                pr_placeholders_now(all) + FRESH_TIME };
    withhold_fresh_nodes(all);
}

static pr_millis release_fresh_nodes(struct pr_placeholders *all, pr_millis now)
{
    size_t over = 0;

    while (over < all->fresh_count && (all->fresh_nodes[over].until <= now || !all->buyers))
        pr_cluster_unpin_node(all->cluster, all->fresh_nodes[over++].id);
    if (!over)
        return all->fresh_count ? all->fresh_nodes->until : PR_NEVER;
    all->fresh_count -= over;
    memmove(all->fresh_nodes, all->fresh_nodes + over, all->fresh_count * sizeof *all->fresh_nodes);
    withhold_fresh_nodes(all);
    return now;
}

void pr_orders_see_placeholder(struct pr_placeholders *all, const json_t *pod)
{
    const char *uid = pr_json_label(pod, PR_PLACEHOLDER_LABEL);

    if (pr_json_label(pod, PR_POD_SET_LABEL) || find_buyer(all, uid))
        (void)wake_buyer(all, uid);
}

pr_millis pr_orders_run(struct pr_placeholders *all)
{
    pr_millis now = pr_placeholders_now(all), again = PR_NEVER;
    struct pr_buyer *buyer = NULL, *next = NULL;

    HASH_ITER (hh, all->buyers, buyer, next) {
        const struct pr_request *request = pr_request_find(all->requests, buyer->uid);
        uint64_t version = request && !request->deleted ? pr_stable_hash(request->version) : 0;

        /* The answer to a write brings another run. */
        if (!pr_placeholders_may_write(all))
            break;
        if (buyer->due <= now || version != buyer->version)
            buyer->due = pr_buyer_step(all, buyer);
        buyer->version = version;
        if (!buyer->due)
            free_buyer(all, buyer);
        else if (pr_placeholders_may_write(all))
            again = PR_MIN(again, buyer->due);
    }
    pr_millis back_offs_due = pr_order_back_offs_run(all),
              nodes_due = release_fresh_nodes(all, now);

    return PR_MIN(again, PR_MIN(back_offs_due, nodes_due));
}

void pr_orders_start(struct pr_placeholders *all)
{
    all->back_offs.entries = json_object();
    all->back_offs.unsaved = json_object();
    pr_supply_set_autoscaler_calls(all->supply,
                                   &(struct pr_autoscaler_calls){ all, admit, follow, failure });
}

void pr_orders_free(struct pr_placeholders *all)
{
    struct pr_buyer *buyer = NULL, *next = NULL;

    HASH_ITER (hh, all->buyers, buyer, next)
        free_buyer(all, buyer);
    json_decref(all->back_offs.entries);
    json_decref(all->back_offs.unsaved);
    json_decref(all->back_offs.saving);
    free(all->fresh_nodes);
}
