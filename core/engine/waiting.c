/* Requests that wait, and which of them a change in the cluster is worth waking. */
#include <stdlib.h>

#include "base/intern.h"
#include "engine/demands.h"
#include "engine/internal.h"
#include "engine/movers.h"

/* A try that is likely to fail again is rationed, so that churn cannot crowd out new requests.
 * Those on a hunch are made at once while there is credit, and else in rounds like the rest. */
static const pr_millis TIME_PER_TRY = 5;
static const pr_millis MOST_CREDIT = PR_SECOND;
static const pr_millis SHORTEST_ROUND = 100;
enum {
    WAITERS_PER_MILLISECOND = 10 /* that a round may look at */
};

/* A refusal's counts change with every node that joins. Each request's message is replaced at most
 * once in the first time, and all requests' at most once in the second, after a short burst. */
static const pr_millis REWORD_PAUSE = 10 * PR_SECOND;
static const pr_millis TIME_PER_REWORDING = 50;

/* Which departures of pods can help a request that waits for room. A changed node always can. */
enum help {
    HELP_NONE,    /* no node could take its pod even when empty */
    HELP_COUNTED, /* only resources keep its one pod set out, so gains are added up */
    HELP_ROOM,    /* any gain in resources */
    HELP_ANY,     /* ports or volumes may have been freed too */
};

/* What makes a round try a request. */
enum unrest {
    UNREST_NONE,
    UNREST_RELATED,  /* a node changed, or a pod moved that its rules count */
    UNREST_ANYTHING, /* any change at all */
};

/* Flat, so that thousands are passed over without touching their requests. */
struct waiter {
    struct pr_request *request;
    struct pr_demand *demand; /* what each of its pods asks for at least; NULL if not for room */
    int64_t missing;          /* pods, less the gains so far */
    int64_t enough;           /* more room than for so many on one node is no use; 0 if unknown */
    uint64_t templates;       /* a bit for each template's name */
    enum help help;
    enum unrest unrest;
};

struct pr_waiting {
    struct waiter *waiters;
    size_t count;
    size_t restless_count;
    size_t uncounted; /* of HELP_ROOM and HELP_ANY */
    struct pr_demands *demands;
    pr_millis next_round;
    pr_millis credit_from;   /* steady; the time since then pays for tries on a hunch */
    struct pr_movers movers; /* since the last round */
    pr_millis next_rewording;
    uint64_t *gained_at; /* by node */
    size_t gained_count;

    /* What has happened since the last run. */
    struct pr_bitmap touched;
    struct pr_bitmap freed;
    struct pr_bitmap changed;
    const char **names; /* of templates; interned */
    size_t name_count;
    uint64_t templates; /* their bits */
    bool storage_changed;
    bool supply_changed;
    bool wake_all;
    bool stirred; /* anything at all, since the last round */
};

struct pr_waiting *pr_waiting_create(void)
{
    struct pr_waiting *waiting = pr_alloc(sizeof *waiting);

    waiting->demands = pr_demands_create();
    waiting->credit_from = -MOST_CREDIT;
    return waiting;
}

static void forget_changes(struct pr_waiting *waiting)
{
    while (waiting->name_count)
        pr_unintern(waiting->names[--waiting->name_count]);
    waiting->templates = 0;
    waiting->wake_all = waiting->storage_changed = waiting->supply_changed = false;
    pr_bitmap_clear_all(&waiting->touched);
    pr_bitmap_clear_all(&waiting->freed);
    pr_bitmap_clear_all(&waiting->changed);
}

void pr_waiting_destroy(struct pr_waiting *waiting)
{
    forget_changes(waiting);
    pr_demands_destroy(waiting->demands);
    pr_movers_clear(&waiting->movers);
    pr_bitmap_free(&waiting->touched);
    pr_bitmap_free(&waiting->freed);
    pr_bitmap_free(&waiting->changed);
    free(waiting->gained_at);
    free(waiting->names);
    free(waiting->waiters);
    free(waiting);
}

static struct pr_demand *least_demand(const struct pr_engine *engine,
                                      const struct pr_request *request)
{
    const struct pr_footprint *first = request->shapes[0]->footprint;
    struct pr_amount *amounts = pr_alloc_array(first->request_count, sizeof *amounts);
    int32_t preempts_below = PR_PREEMPTS_NONE;
    size_t count = 0;

    for (size_t set = 0; set < request->spec.set_count; set++)
        preempts_below =
            PR_MAX(preempts_below, pr_shape_preempts_below(engine->cluster, request->shapes[set]));
    for (size_t i = 0; i < first->request_count; i++) {
        struct pr_amount least = first->requests[i];

        for (size_t set = 1; set < request->spec.set_count; set++) {
            int64_t value = pr_footprint_request(request->shapes[set]->footprint, least.resource);

            least.value = PR_MIN(least.value, value);
        }
        if (least.value)
            amounts[count++] = least;
    }
    struct pr_demand *demand =
        pr_demand_take(engine->waiting->demands, engine->cluster, amounts, count, preempts_below);
    free(amounts);
    return demand;
}

static enum help help_for(const struct pr_request *request, const struct pr_refusal *refusal)
{
    if (refusal && refusal->never)
        return HELP_NONE;
    for (size_t i = 0; i < request->spec.set_count; i++) {
        const struct pr_traits *traits = request->shapes[i]->footprint->traits;

        if (traits->port_count || traits->mount_count)
            return HELP_ANY;
    }
    return refusal && !refusal->relational && request->spec.set_count == 1 ? HELP_COUNTED
                                                                           : HELP_ROOM;
}

static uint64_t template_bit(const char *name)
{
    return UINT64_C(1) << (pr_stable_hash(name) >> 32 & 63);
}

void pr_wait(struct pr_engine *engine, struct pr_request *request, enum pr_wait wait,
             const struct pr_refusal *refusal)
{
    struct pr_waiting *waiting = engine->waiting;
    struct waiter waiter = { .request = request };

    pr_stop_waiting(engine, request);
    request->tried = ++engine->sequence;
    for (size_t i = 0; i < request->spec.set_count; i++)
        waiter.templates |= template_bit(request->spec.sets[i].template_name);
    if (wait == PR_WAIT_ANYTHING)
        waiter.unrest = UNREST_ANYTHING;
    else if (refusal && refusal->relational)
        waiter.unrest = UNREST_RELATED;
    if (wait == PR_WAIT_ROOM) {
        waiter.demand = least_demand(engine, request);
        waiter.help = help_for(request, refusal);
        waiter.missing = refusal ? refusal->wanted - refusal->fit : 0;
        waiter.enough = request->spec.set_count == 1 ? request->spec.sets[0].count : 0;
    }
    PR_APPEND(waiting->waiters, waiting->count) = waiter;
    waiting->restless_count += waiter.unrest != UNREST_NONE;
    waiting->uncounted += waiter.help >= HELP_ROOM;
    request->waiter = waiting->count;
}

void pr_stop_waiting(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_waiting *waiting = engine->waiting;

    if (!request->waiter)
        return;
    struct waiter *waiter = &waiting->waiters[request->waiter - 1];
    waiting->restless_count -= waiter->unrest != UNREST_NONE;
    waiting->uncounted -= waiter->help >= HELP_ROOM;
    pr_demand_release(waiting->demands, waiter->demand);
    *waiter = waiting->waiters[--waiting->count];
    waiter->request->waiter = request->waiter;
    request->waiter = 0;
}

void pr_wake(struct pr_engine *engine, struct pr_request *request)
{
    pr_stop_waiting(engine, request);
    request->undecided = true;
    pr_enqueue(engine, request);
}

void pr_stop_starving(struct pr_engine *engine, const struct pr_request *request)
{
    if (!request || engine->starving != request)
        return;
    engine->starving = NULL;
    engine->waiting->wake_all = true;
}

/* For changes that are not told apart. */
static void stir_all(struct pr_waiting *waiting)
{
    if (waiting->restless_count)
        waiting->stirred = waiting->movers.unknown = true;
}

void pr_waiting_note_node(struct pr_engine *engine, pr_node_id node, enum pr_node_change change)
{
    struct pr_waiting *waiting = engine->waiting;
    /* A nominated pod's room never shows as used, so no gain beside one can be counted. */
    bool countable = change == PR_NODE_POD_LEFT && !pr_node_has_nominees(engine->cluster, node);

    pr_bitmap_set(&waiting->touched, node);
    if (change == PR_NODE_POD_CAME)
        return;
    pr_bitmap_set(countable ? &waiting->freed : &waiting->changed, node);
    while (waiting->gained_count <= node)
        PR_APPEND(waiting->gained_at, waiting->gained_count) = 0;
    waiting->gained_at[node] = ++engine->sequence;
    if (change == PR_NODE_CHANGED)
        stir_all(waiting);
}

uint64_t pr_waiting_gained_at(const struct pr_engine *engine, pr_node_id node)
{
    return node < engine->waiting->gained_count ? engine->waiting->gained_at[node] : 0;
}

bool pr_may_reword(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_waiting *waiting = engine->waiting;

    if (!request->reword_at) {
        waiting->next_rewording =
            PR_MAX(waiting->next_rewording, engine->now.steady - MOST_CREDIT) + TIME_PER_REWORDING;
        request->reword_at = PR_MAX(waiting->next_rewording,
                                    request->reworded ? request->reworded + REWORD_PAUSE : 1);
    }
    if (pr_has_come(engine, request, request->reword_at))
        return true;
    request->retry_at = PR_MIN(request->retry_at, request->reword_at);
    return false;
}

void pr_waiting_note_pod(struct pr_engine *engine, const struct pr_footprint *pod)
{
    struct pr_waiting *waiting = engine->waiting;

    if (!waiting->restless_count)
        return;
    pr_movers_add(&waiting->movers, pod);
    waiting->stirred = true;
}

void pr_waiting_note_object(struct pr_engine *engine, enum pr_kind kind, const char *name)
{
    struct pr_waiting *waiting = engine->waiting;
    enum pr_requeues requeues = pr_kind_info(kind)->requeues;

    if (!waiting->count)
        return;
    if (requeues == PR_REQUEUES_BY_NAME) {
        waiting->templates |= template_bit(name);
        PR_APPEND(waiting->names, waiting->name_count) = pr_intern(name);
        return;
    }
    waiting->wake_all |= requeues == PR_REQUEUES_ALL;
    waiting->storage_changed |= requeues == PR_REQUEUES_MOUNTING;
    stir_all(waiting);
}

void pr_waiting_note_supply(struct pr_engine *engine)
{
    engine->waiting->supply_changed = true;
    stir_all(engine->waiting);
}

bool pr_fits_any_pod(const struct pr_engine *engine, const struct pr_request *request,
                     pr_node_id node)
{
    for (size_t i = 0; i < request->spec.set_count; i++)
        if (pr_fit_most_on_node(engine->cluster, request->shapes[i], node) > 0)
            return true;
    return false;
}

struct news {
    pr_node_id node;
    bool changed; /* in more than its pods */
    bool rose;    /* some free resource */
};

/* A node that came or changed may have room for it once its pods leave, if not now. */
static void doubt_never(struct pr_waiting *waiting, struct waiter *waiter)
{
    waiter->help = help_for(waiter->request, &(struct pr_refusal){ 0 });
    waiter->missing = 0;
    waiting->uncounted += waiter->help >= HELP_ROOM;
}

static bool has_hunch(const struct waiter *waiter, struct news news)
{
    const struct pr_demand *demand = waiter->demand;

    if (waiter->help != HELP_ROOM)
        return waiter->help == HELP_ANY;
    if (!waiter->enough)
        return news.rose;
    return demand->gained > 0 && demand->fit - demand->gained < waiter->enough;
}

static bool follows_hunch(const struct pr_engine *engine, struct waiter *waiter, pr_node_id node)
{
    struct pr_waiting *waiting = engine->waiting;
    pr_millis paid_until = PR_MAX(waiting->credit_from, engine->now.steady - MOST_CREDIT);
    bool has_credit = paid_until < engine->now.steady;

    if ((!has_credit && waiter->unrest == UNREST_ANYTHING) ||
        !pr_fits_any_pod(engine, waiter->request, node))
        return false;
    if (has_credit) {
        waiting->credit_from = paid_until + TIME_PER_TRY;
        return true;
    }
    waiting->restless_count += waiter->unrest == UNREST_NONE;
    waiter->unrest = UNREST_ANYTHING;
    waiting->stirred = true;
    return false;
}

static bool node_helps(struct pr_engine *engine, struct waiter *waiter, struct news news)
{
    const struct pr_demand *demand = waiter->demand;

    if (demand && news.changed && waiter->help == HELP_NONE)
        doubt_never(engine->waiting, waiter);
    if (!demand || !demand->fit)
        return false;
    if (waiter->help != HELP_COUNTED)
        return news.changed ? pr_fits_any_pod(engine, waiter->request, news.node)
                            : has_hunch(waiter, news) && follows_hunch(engine, waiter, news.node);
    /* All the room of a node that has changed may be new to the request. */
    int64_t gained = news.changed ? demand->fit : demand->gained;

    if (gained <= 0 || !pr_fits_any_pod(engine, waiter->request, news.node))
        return false;
    waiter->missing -= gained;
    return waiter->missing <= 0 || (news.changed && pr_may_reword(engine, waiter->request));
}

static void look_at_node(struct pr_engine *engine, pr_node_id node)
{
    struct pr_waiting *waiting = engine->waiting;
    struct news news = {
        .node = node,
        .changed = pr_bitmap_has(&waiting->changed, node),
        .rose = pr_demands_note(waiting->demands, engine->cluster, node),
    };

    if (!news.changed && !pr_bitmap_has(&waiting->freed, node))
        return;
    if (!pr_demands_weigh(waiting->demands) && !news.changed && !waiting->uncounted)
        return;
    for (size_t i = waiting->count; i-- > 0;)
        if (node_helps(engine, &waiting->waiters[i], news))
            pr_wake(engine, waiting->waiters[i].request);
}

static bool objects_help(const struct pr_waiting *waiting, const struct waiter *waiter)
{
    const struct pr_request *request = waiter->request;
    size_t sets = waiting->storage_changed && request->shapes ? request->spec.set_count : 0;

    for (size_t i = 0; i < sets; i++)
        if (request->shapes[i]->footprint->traits->mount_count)
            return true;
    sets = waiter->templates & waiting->templates ? request->spec.set_count : 0;
    for (size_t i = 0; i < sets; i++)
        for (size_t k = 0; k < waiting->name_count; k++)
            if (request->spec.sets[i].template_name == waiting->names[k])
                return true;
    /* One that holds a record is woken when its own new nodes change. */
    return waiting->wake_all || (waiting->supply_changed && !request->effective);
}

static void wake_for_objects(struct pr_engine *engine)
{
    struct pr_waiting *waiting = engine->waiting;

    for (size_t i = waiting->count; i-- > 0;) {
        struct pr_request *request = waiting->waiters[i].request;

        if (!objects_help(waiting, &waiting->waiters[i]))
            continue;
        pr_wake(engine, request);
        if (waiting->name_count || waiting->wake_all)
            pr_request_drop_shapes(request); /* its pods may be different now */
    }
}

static bool is_stirred(const struct pr_engine *engine, const struct waiter *waiter)
{
    const struct pr_request *request = waiter->request;

    for (size_t i = 0; waiter->unrest == UNREST_RELATED && i < request->spec.set_count; i++)
        if (pr_movers_concern(&engine->waiting->movers, engine->cluster, request->shapes[i]))
            return true;
    return waiter->unrest == UNREST_ANYTHING;
}

static void run_round(struct pr_engine *engine)
{
    struct pr_waiting *waiting = engine->waiting;
    size_t before = waiting->count;

    for (size_t i = waiting->count; i-- > 0;)
        if (is_stirred(engine, &waiting->waiters[i]))
            pr_wake(engine, waiting->waiters[i].request);
    pr_millis tries = (pr_millis)(before - waiting->count);

    pr_movers_clear(&waiting->movers);
    waiting->stirred = false;
    waiting->next_round = engine->now.steady + (pr_millis)(before / WAITERS_PER_MILLISECOND) +
                          (tries ? SHORTEST_ROUND + TIME_PER_TRY * tries : 0);
}

pr_millis pr_waiting_run(struct pr_engine *engine)
{
    struct pr_waiting *waiting = engine->waiting;

    PR_BITMAP_EACH (node, &waiting->touched)
        look_at_node(engine, node);
    if (waiting->stirred && engine->now.steady >= waiting->next_round)
        run_round(engine);
    if (waiting->name_count || waiting->wake_all || waiting->storage_changed ||
        waiting->supply_changed)
        wake_for_objects(engine);
    forget_changes(waiting);
    return waiting->stirred ? waiting->next_round : PR_NEVER;
}
