/* The host calls that place pods, order nodes and follow their delivery. */
#include "base/hash.h"
#include "base/intern.h"
#include "base/json.h"
#include "base/table.h"
#include "plugin/turn.h"

bool pr_turn_waits_for_nodes(const struct pr_turn *turn)
{
    const struct pr_record *record = turn->call->record;

    for (size_t set = 0; set < record->set_count; set++)
        for (size_t i = 0; i < record->sets[set].place_count; i++)
            if (pr_is_upcoming_node(record->sets[set].places[i].node))
                return true;
    return false;
}

static bool has_all_places(const struct pr_call *call)
{
    for (size_t set = 0; set < call->request.set_count; set++)
        if (pr_record_places_of(call->record, set) != call->request.sets[set].count)
            return false;
    return true;
}

/* Pods that are bound already tie the rest to their rack or zone. */
static const char *fixed_topology_value(struct pr_turn *turn)
{
    const struct pr_call *call = turn->call;

    for (size_t set = 0; call->request.topology_key && set < call->record->set_count; set++)
        if (call->record->sets[set].consumed > 0)
            return pr_turn_keep(turn, json_object_get(call->details, PR_TOPOLOGY_DETAIL));
    return NULL;
}

/* An upcoming node's hostname is made up, and would select no real node. */
static void note_topology_value(struct pr_call *call, const char *value)
{
    if (call->request.topology_key && value && pr_is_upcoming_node(value))
        (void)json_object_del(call->details, PR_TOPOLOGY_DETAIL);
    else if (call->request.topology_key && value)
        pr_json_set_text(call->details, PR_TOPOLOGY_DETAIL, value);
}

/* Rereads the topology value from the booked nodes, which may have registered since. */
static void renew_topology_value(struct pr_call *call)
{
    const char *key = call->request.topology_key;

    for (size_t set = 0; key && set < call->record->set_count; set++) {
        const struct pr_booked_set *booked = &call->record->sets[set];
        pr_node_id node = booked->place_count > 0
                              ? pr_cluster_find_node(call->cluster, booked->places[0].node)
                              : PR_NO_NODE;

        if (pr_bitmap_has(pr_cluster_nodes(call->cluster), node))
            note_topology_value(call, pr_node_label(call->cluster, node, key));
    }
}

static const struct pr_bitmap *ready_candidates(struct pr_turn *turn)
{
    const struct pr_bitmap *planned = pr_cluster_planned_nodes(turn->call->cluster);

    if (pr_bitmap_is_empty(planned))
        return turn->candidates;
    pr_bitmap_copy(&turn->ready, turn->candidates);
    pr_bitmap_and_not(&turn->ready, planned);
    return &turn->ready;
}

static bool fit(struct pr_turn *turn, bool partial)
{
    struct pr_call *call = turn->call;
    const struct pr_placement *placement = &turn->placement;
    bool whole = pr_fit_place(call->cluster, &turn->job, &turn->placement);

    if (!whole && (!partial || pr_is_deferred(call->background)))
        return false;
    pr_record_clear_places(call->record);
    for (size_t i = 0; i < placement->assignment_count; i++) {
        const struct pr_assignment *assignment = &placement->assignments[i];

        pr_record_place(call->record, assignment->set,
                        pr_node_name(call->cluster, assignment->node), assignment->count);
    }
    if (placement->assignment_count > 0)
        note_topology_value(call, placement->topology_value);
    return whole;
}

static bool judges_nodes(const struct pr_turn *turn)
{
    return turn->narrower_count > 0 || turn->ranker.function;
}

static int buys(const struct pr_call *call)
{
    if (call->supply && pr_supply_has_autoscaler(call->supply))
        return PROVREQ_BUYS_FOR_PODS;
    return call->supply && pr_supply_is_connected(call->supply) ? PROVREQ_BUYS_FROM_GROUPS
                                                                : PROVREQ_BUYS_NOTHING;
}

static bool buy(struct pr_turn *turn, bool partial)
{
    struct pr_call *call = turn->call;
    struct pr_buy_filter filter = { turn, pr_turn_allows };
    struct pr_purchase purchase = {
        .job = &turn->job,
        .filter = judges_nodes(turn) ? &filter : NULL,
        /* A second purchase in one turn must not repeat the order ids of the first. */
        .seed = call->seed + turn->purchases++ * UINT64_C(0x9e3779b97f4a7c15),
        .partial = partial,
    };
    struct pr_record *tentative = pr_record_copy(call->record);
    const char *value = NULL;

    turn->bought = true;
    pr_record_clear_places(tentative);
    bool whole = pr_supply_buy(call->supply, &purchase, tentative, &value, &turn->limit);
    if (whole || (partial && !pr_is_deferred(call->background))) {
        struct pr_record before = *call->record;

        *call->record = *tentative;
        *tentative = before;
        note_topology_value(call, value);
    }
    pr_unintern(value);
    pr_record_destroy(tentative);
    return whole;
}

/* Takes what free room there is, and leaves the other pods to the cluster's autoscaler. */
static bool order_pods(struct pr_turn *turn, bool partial)
{
    struct pr_call *call = turn->call;
    struct pr_buy_filter filter = { turn, pr_turn_allows };
    struct pr_purchase purchase = { .job = &turn->job,
                                    .filter = turn->narrower_count ? &filter : NULL };
    struct pr_record *spare = pr_record_copy(call->record), before = *spare;

    turn->bought = turn->job.partial = true;
    bool whole = fit(turn, true) || (!pr_is_deferred(call->background) &&
                                     pr_supply_order_pods(call->supply, call->request.uid,
                                                          &purchase, call->record, &turn->limit));
    if (!whole && !partial) {
        *spare = *call->record;
        *call->record = before;
    }
    pr_record_destroy(spare);
    return whole;
}

bool pr_turn_awaits_autoscaler(const struct pr_turn *turn, struct pr_pod_order *order)
{
    return !turn->call->request.granted && pr_pod_order_of(turn->call->record, order) &&
           order->missing;
}

static struct pr_job job_on(struct pr_turn *turn, const struct pr_bitmap *candidates)
{
    const struct pr_call *call = turn->call;

    return (struct pr_job){
        .sets = call->request.sets,
        .set_count = call->request.set_count,
        .candidates = candidates,
        .topology_key = call->request.topology_key,
        .topology_value = fixed_topology_value(turn),
        .spares_expendables = call->spares_expendables,
    };
}

/* The scheduler has chosen already, so nodes that are withheld or kept for others count too. */
void pr_turn_follow_autoscaler(struct pr_turn *turn)
{
    struct pr_call *call = turn->call;
    struct pr_buy_filter filter = { turn, pr_turn_allows };
    struct pr_pod_order order;

    if (!call->supply || !pr_pod_order_of(call->record, &order))
        return;
    struct pr_job job = job_on(turn, pr_cluster_ready_nodes(call->cluster));

    pr_supply_follow_pods(
        call->supply, call->request.uid,
        &(struct pr_purchase){ .job = &job, .filter = turn->narrower_count ? &filter : NULL },
        call->record);
    renew_topology_value(call);
}

static bool fit_or_buy(struct pr_turn *turn, bool partial)
{
    const struct pr_call *call = turn->call;

    if (buys(call) == PROVREQ_BUYS_NOTHING)
        pr_buffer_puts(&turn->limit, "No node_groups provider is configured");
    else if (!call->may_buy)
        pr_buffer_puts(&turn->limit, "No nodes can be bought now");
    else
        return (buys(call) == PROVREQ_BUYS_FOR_PODS ? order_pods : buy)(turn, partial);
    return fit(turn, partial);
}

/* Cuts the job down to what the quota allows. Returns whether any of it is left to place. An order
 * for pods stores only their number, so it is for the job's first pods. */
static bool apply_quota(struct pr_turn *turn, bool orders_pods)
{
    struct pr_call *call = turn->call;
    int64_t allowed = 0;

    for (size_t i = 1; orders_pods && i < turn->job.set_count; i++)
        if (call->quota.sets[i - 1].count < call->request.sets[i - 1].count)
            call->quota.sets[i].count = 0;
    turn->job.sets = call->quota.sets;
    for (size_t i = 0; i < turn->job.set_count; i++)
        allowed += turn->job.sets[i].count;
    return turn->job.partial && allowed > 0;
}

static int place(const provreq_call *handle, const char *function, unsigned flags, bool grow)
{
    struct pr_turn *turn = pr_turn_enter(handle, function, PR_IN_BOOK);

    if (!turn || !pr_turn_check(turn, flags <= PROVREQ_PARTIAL, "with unknown flags"))
        return PROVREQ_FAILED;
    struct pr_call *call = turn->call;
    struct pr_pod_order order;

    call->may_grow |= grow;
    turn->fell_short = turn->bought = call->over_quota = false;
    pr_buffer_free(&turn->limit);
    if ((grow && pr_turn_awaits_autoscaler(turn, &order)) ||
        (has_all_places(call) && (grow || !pr_turn_waits_for_nodes(turn)))) {
        renew_topology_value(call);
        return PROVREQ_OK;
    }

    int64_t start = pr_turn_micros(turn);
    bool partial = flags == PROVREQ_PARTIAL;
    turn->job = job_on(turn, grow ? turn->candidates : ready_candidates(turn));
    turn->job.ranks = turn->ranks;
    turn->job.partial = partial;
    turn->job.background = call->background;
    call->takes_part |= partial;
    if (call->quota.message && !apply_quota(turn, grow && buys(call) == PROVREQ_BUYS_FOR_PODS)) {
        call->may_grow = false;
        turn->fell_short = call->over_quota = true;
        return PROVREQ_REFUSED;
    }
    bool placed = grow ? fit_or_buy(turn, partial) : fit(turn, partial);

    call->over_quota = placed && call->quota.message;
    turn->fell_short = !placed || call->over_quota;
    turn->host_micros += pr_turn_micros(turn) - start;
    return turn->failure ? PROVREQ_FAILED : turn->fell_short ? PROVREQ_REFUSED : PROVREQ_OK;
}

static int host_place(provreq_call *handle, unsigned flags)
{
    return place(handle, "place", flags, false);
}

static int host_grow(provreq_call *handle, unsigned flags)
{
    return place(handle, "grow", flags, true);
}

/* The supply learns only after the turn that the orders are dropped, so it still offers their
 * upcoming nodes, which will never come. */
static void exclude_upcoming_nodes(struct pr_turn *turn)
{
    const struct pr_record *record = turn->call->record;

    for (size_t set = 0; set < record->set_count; set++)
        for (size_t i = 0; i < record->sets[set].place_count; i++) {
            const char *name = record->sets[set].places[i].node;

            if (pr_is_upcoming_node(name))
                pr_bitmap_clear(pr_turn_own_candidates(turn),
                                pr_cluster_find_node(turn->call->cluster, name));
        }
}

static int host_release(provreq_call *handle)
{
    struct pr_turn *turn = pr_turn_enter(handle, "release", PR_IN_BOOK);

    if (!turn)
        return PROVREQ_FAILED;
    struct pr_call *call = turn->call;
    if (call->record->order_count > 0)
        exclude_upcoming_nodes(turn);
    if (!fixed_topology_value(turn))
        (void)json_object_del(call->details, PR_TOPOLOGY_DETAIL);
    pr_record_clear_places(call->record);
    pr_record_clear_orders(call->record);
    return PROVREQ_OK;
}

static int host_set_unused_nodes(provreq_call *handle, int choice)
{
    struct pr_turn *turn = pr_turn_enter(handle, "set_unused_nodes", PR_IN_EXPIRE);
    bool known = choice == PROVREQ_NODES_GIVE_BACK || choice == PROVREQ_NODES_KEEP;

    if (!turn || !pr_turn_check(turn, known, "with an unknown choice"))
        return PROVREQ_FAILED;
    turn->call->keeps_nodes = choice == PROVREQ_NODES_KEEP;
    return PROVREQ_OK;
}

static int64_t host_placed(provreq_call *handle, size_t set, provreq_node node)
{
    struct pr_turn *turn = pr_turn_enter(handle, "placed", PR_IN_ANY);

    if (!turn || !pr_turn_check_set(turn, set) ||
        (node != PROVREQ_NO_NODE && !pr_turn_check_node(turn, node)))
        return 0;
    const struct pr_record *record = turn->call->record;
    if (!record || set >= record->set_count)
        return 0;
    struct pr_pod_order order;

    if (node == PROVREQ_NO_NODE && turn->phase != PR_IN_EXPIRE &&
        pr_turn_awaits_autoscaler(turn, &order))
        return turn->call->request.sets[set].count;
    return node == PROVREQ_NO_NODE
               ? pr_record_places_of(record, set)
               : pr_record_places_on(record, set, pr_node_name(turn->call->cluster, node));
}

static const struct provreq_delivery *host_delivery(provreq_call *handle)
{
    static const struct provreq_delivery EMPTY;
    struct pr_turn *turn = pr_turn_enter(handle, "delivery", PR_IN_ANSWER);
    struct pr_delivery delivery = { 0 };

    if (!turn)
        return &EMPTY;
    if (turn->call->supply && turn->call->record)
        pr_supply_delivery(turn->call->supply, turn->call->record, &delivery);
    turn->delivery = (struct provreq_delivery){
        .nodes = delivery.nodes,
        .accepted = delivery.accepted,
        .ready = delivery.ready,
        .failure = delivery.failed ? pr_turn_keep_text(turn, delivery.why.text) : NULL,
        .buys = buys(turn->call),
    };
    return &turn->delivery;
}

/* Ignores size limits and back-off: a refusal for those is not unresolvable. */
static bool new_node_could_take(struct pr_turn *turn, size_t set)
{
    struct pr_buy_filter filter = { turn, pr_turn_allows };

    return turn->call->may_grow && turn->call->supply &&
           pr_supply_could_serve(turn->call->supply, &turn->job, set,
                                 judges_nodes(turn) ? &filter : NULL);
}

void pr_turn_explain(struct pr_turn *turn, struct pr_buffer *text)
{
    struct pr_call *call = turn->call;

    if (call->over_quota) {
        pr_add_sentence(text, call->quota.message);
        call->cause = call->quota.cause;
        return;
    }
    turn->job.partial = false;
    bool fits = turn->bought && pr_fit_place(call->cluster, &turn->job, &turn->placement);

    if (!fits && !pr_is_deferred(call->background)) {
        call->no_room = true;
        call->narrowed = turn->candidates != call->candidates;
        pr_fit_explain(call->cluster, &turn->job, &turn->placement, &call->refusal);
        if (call->refusal.never &&
            (call->held_back || new_node_could_take(turn, call->refusal.set)))
            call->refusal.never = false;
        pr_refusal_describe(&call->refusal, &turn->job, text);
        call->cause = pr_hash_mix(call->refusal.key, call->refusal.never);
        call->cause = pr_hash_mix(call->cause, pr_stable_hash(pr_buffer_text(&turn->limit)));
        call->cause = pr_hash_mix(call->cause, pr_stable_hash(call->message ? call->message : ""));
    }
    pr_add_sentence(text, pr_buffer_text(&turn->limit));
}

void pr_host_add_place(struct provreq_host *host)
{
    host->place = host_place;
    host->grow = host_grow;
    host->release = host_release;
    host->set_unused_nodes = host_set_unused_nodes;
    host->placed = host_placed;
    host->delivery = host_delivery;
}
