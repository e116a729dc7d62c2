/* Requests that wait, and which of them a change in the cluster is worth waking. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "engine/internal.h"

/* Those that any change may help are woken in rounds, the rarer the more of them there are. */
static const pr_millis SHORTEST_ROUND = 100;
static const pr_millis ROUND_PER_WAITER = 5;

enum {
    MOST_SCREENS = 3,
    MOST_IDLE_COLUMNS = 16
};

/* Flat, so that thousands are passed over without touching their requests. */
struct waiter {
    struct pr_request *request;
    enum pr_wait wait;
    bool restless;
    bool counts;        /* only resources keep its one pod set out, so gains can be added up */
    int64_t missing;    /* pods, less those gains */
    uint64_t templates; /* a bit for each template's name */
    /* What every one of its pods asks for, of the resources that most often say no. */
    size_t screen_count;
    struct {
        size_t resource;
        int64_t amount;
    } screens[MOST_SCREENS];
};

struct pr_waiting {
    struct waiter *waiters;
    size_t count;
    size_t restless_count;

    struct pr_bitmap touched;
    struct pr_bitmap freed;
    struct pr_bitmap changed;
    const char **names; /* of the templates that changed; interned */
    size_t name_count;
    uint64_t templates; /* their bits */
    bool storage_changed;
    bool objects_changed;
    bool stirred;
    pr_millis next_round;

    /* Free room by node, as of the last run, for the resources that somebody has waited for. */
    struct column {
        const char *resource; /* interned */
        int64_t *before;
        size_t node_count;
        int64_t was, is; /* on the node at hand */
    } * columns;
    size_t column_count;
};

struct pr_waiting *pr_waiting_create(void)
{
    return pr_alloc(sizeof(struct pr_waiting));
}

static void drop_columns(struct pr_waiting *waiting)
{
    for (size_t i = 0; i < waiting->column_count; i++) {
        pr_unintern(waiting->columns[i].resource);
        free(waiting->columns[i].before);
    }
    waiting->column_count = 0;
}

void pr_waiting_destroy(struct pr_waiting *waiting)
{
    drop_columns(waiting);
    while (waiting->name_count)
        pr_unintern(waiting->names[--waiting->name_count]);
    free(waiting->names);
    pr_bitmap_free(&waiting->touched);
    pr_bitmap_free(&waiting->freed);
    pr_bitmap_free(&waiting->changed);
    free(waiting->columns);
    free(waiting->waiters);
    free(waiting);
}

static int64_t free_room(const struct pr_cluster *cluster, pr_node_id node, const char *resource)
{
    struct pr_room room = pr_node_room(cluster, node, resource);
    int64_t unused = PR_MAX(room.allocatable - room.used, 0);

    return PR_MAX(unused - room.held, 0);
}

static int64_t *remembered(struct column *column, pr_node_id node)
{
    while (column->node_count <= node)
        PR_APPEND(column->before, column->node_count) = 0;
    return &column->before[node];
}

static size_t column_of(const struct pr_engine *engine, const char *resource)
{
    struct pr_waiting *waiting = engine->waiting;
    struct column column = { 0 };

    for (size_t i = 0; i < waiting->column_count; i++)
        if (waiting->columns[i].resource == resource)
            return i;
    column.resource = pr_intern_again(resource);
    PR_BITMAP_EACH (node, pr_cluster_nodes(engine->cluster))
        *remembered(&column, node) = free_room(engine->cluster, node, resource);
    PR_APPEND(waiting->columns, waiting->column_count) = column;
    return waiting->column_count - 1;
}

static void add_screens(const struct pr_engine *engine, struct waiter *waiter)
{
    const struct pr_request *request = waiter->request;
    const struct pr_footprint *first = request->shapes[0]->footprint;

    for (size_t i = 0; i < first->request_count; i++) {
        const char *resource = first->requests[i].resource;
        size_t column = column_of(engine, resource);
        int64_t least = first->requests[i].value;

        for (size_t set = 1; set < request->spec.set_count; set++) {
            int64_t amount = pr_footprint_request(request->shapes[set]->footprint, resource);

            least = PR_MIN(least, amount);
        }
        if (!least || strcmp(resource, "pods") == 0)
            continue;
        /* Names are sorted, and the later ones are the scarce ones, such as GPUs. */
        size_t at = PR_MIN(waiter->screen_count, (size_t)MOST_SCREENS - 1);
        waiter->screens[at].resource = column;
        waiter->screens[at].amount = least;
        waiter->screen_count = at + 1;
    }
}

static uint64_t template_bit(const char *name)
{
    return UINT64_C(1) << (pr_stable_hash(name) >> 32 & 63);
}

static bool only_resources_count(const struct pr_request *request, const struct pr_refusal *refusal)
{
    const struct pr_traits *traits = request->shapes[0]->footprint->traits;

    return refusal && !refusal->relational && request->spec.set_count == 1 &&
           !request->spec.topology_key && !traits->port_count && !traits->mount_count;
}

void pr_wait(struct pr_engine *engine, struct pr_request *request, enum pr_wait wait,
             const struct pr_refusal *refusal)
{
    struct pr_waiting *waiting = engine->waiting;
    struct waiter waiter = { .request = request, .wait = wait };

    pr_stop_waiting(engine, request);
    for (size_t i = 0; i < request->spec.set_count; i++)
        waiter.templates |= template_bit(request->spec.sets[i].template_name);
    waiter.restless = wait == PR_WAIT_ANYTHING || (refusal && refusal->relational);
    if (wait == PR_WAIT_ROOM && !(refusal && refusal->never)) {
        add_screens(engine, &waiter);
        waiter.counts = only_resources_count(request, refusal);
        waiter.missing = refusal ? PR_MAX(refusal->wanted - refusal->fit, 1) : 1;
    }
    PR_APPEND(waiting->waiters, waiting->count) = waiter;
    waiting->restless_count += waiter.restless;
    request->waiter = waiting->count;
}

void pr_stop_waiting(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_waiting *waiting = engine->waiting;

    if (!request->waiter)
        return;
    struct waiter *waiter = &waiting->waiters[request->waiter - 1];
    waiting->restless_count -= waiter->restless;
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
    engine->waiting->objects_changed = true;
}

void pr_waiting_note_node(struct pr_engine *engine, pr_node_id node, enum pr_node_change change)
{
    struct pr_waiting *waiting = engine->waiting;

    pr_bitmap_set(&waiting->touched, node);
    if (change != PR_NODE_POD_CAME)
        pr_bitmap_set(change == PR_NODE_CHANGED ? &waiting->changed : &waiting->freed, node);
    waiting->stirred |= waiting->restless_count > 0;
}

void pr_waiting_note_object(struct pr_engine *engine, enum pr_kind kind, const char *name)
{
    struct pr_waiting *waiting = engine->waiting;

    if (kind == PR_KIND_POD_TEMPLATE)
        waiting->templates |= template_bit(name);
    else if (kind == PR_KIND_LIMIT_RANGE || kind == PR_KIND_RUNTIME_CLASS ||
             kind == PR_KIND_PRIORITY_CLASS)
        waiting->objects_changed = true;
    else if (kind != PR_KIND_NAMESPACE)
        waiting->storage_changed = true;
    waiting->stirred |= waiting->restless_count > 0 && kind != PR_KIND_POD_TEMPLATE;
    if (kind == PR_KIND_POD_TEMPLATE && waiting->count)
        PR_APPEND(waiting->names, waiting->name_count) = pr_intern(name);
}

void pr_waiting_note_supply(struct pr_engine *engine)
{
    engine->waiting->objects_changed = true;
}

static bool fits_any_pod(const struct pr_engine *engine, const struct pr_request *request,
                         pr_node_id node)
{
    for (size_t i = 0; i < request->spec.set_count; i++)
        if (pr_fit_most_on_node(engine->cluster, request->shapes[i], node) > 0)
            return true;
    return false;
}

static int64_t pods_gained(const struct pr_engine *engine, const struct pr_footprint *pod)
{
    int64_t before = INT64_MAX, now = INT64_MAX;

    for (size_t i = 0; i < pod->request_count; i++) {
        const struct column *column =
            &engine->waiting->columns[column_of(engine, pod->requests[i].resource)];

        before = PR_MIN(before, column->was / pod->requests[i].value);
        now = PR_MIN(now, column->is / pod->requests[i].value);
    }
    return now - before;
}

/* `by_resources`: the node differs in nothing but free resources, and some of them have risen. */
static bool node_helps(const struct pr_engine *engine, struct waiter *waiter, pr_node_id node,
                       bool by_resources)
{
    const struct column *columns = engine->waiting->columns;

    if (waiter->wait != PR_WAIT_ROOM || (by_resources && !waiter->missing))
        return false;
    for (size_t i = 0; i < waiter->screen_count; i++)
        if (columns[waiter->screens[i].resource].is < waiter->screens[i].amount)
            return false;
    bool counts = by_resources && waiter->counts;
    int64_t gained = counts ? pods_gained(engine, waiter->request->shapes[0]->footprint) : 1;

    if (gained <= 0 || !fits_any_pod(engine, waiter->request, node))
        return false;
    waiter->missing -= gained;
    return !counts || waiter->missing <= 0;
}

static void look_at_node(struct pr_engine *engine, pr_node_id node)
{
    struct pr_waiting *waiting = engine->waiting;
    bool changed = pr_bitmap_has(&waiting->changed, node), rose = false;

    for (size_t i = 0; i < waiting->column_count; i++) {
        struct column *column = &waiting->columns[i];
        int64_t *before = remembered(column, node);

        column->was = *before;
        column->is = *before = free_room(engine->cluster, node, column->resource);
        rose |= column->is > column->was;
    }
    if (!changed && !pr_bitmap_has(&waiting->freed, node))
        return;
    for (size_t i = waiting->count; i-- > 0;)
        if (node_helps(engine, &waiting->waiters[i], node, rose && !changed))
            pr_wake(engine, waiting->waiters[i].request);
}

static bool objects_help(const struct pr_waiting *waiting, const struct waiter *waiter)
{
    const struct pr_request *request = waiter->request;

    for (size_t i = 0; waiting->storage_changed && request->shapes && i < request->spec.set_count;
         i++)
        if (request->shapes[i]->footprint->traits->mount_count)
            return true;
    for (size_t i = 0; waiter->templates & waiting->templates && i < request->spec.set_count; i++)
        for (size_t k = 0; k < waiting->name_count; k++)
            if (request->spec.sets[i].template_name == waiting->names[k])
                return true;
    return waiting->objects_changed;
}

static void forget_changes(struct pr_waiting *waiting)
{
    while (waiting->name_count)
        pr_unintern(waiting->names[--waiting->name_count]);
    waiting->templates = 0;
    waiting->objects_changed = waiting->storage_changed = false;
    pr_bitmap_clear_all(&waiting->touched);
    pr_bitmap_clear_all(&waiting->freed);
    pr_bitmap_clear_all(&waiting->changed);
}

pr_millis pr_waiting_run(struct pr_engine *engine)
{
    struct pr_waiting *waiting = engine->waiting;
    bool round = waiting->stirred && engine->now.steady >= waiting->next_round;

    if (!waiting->count && waiting->column_count > MOST_IDLE_COLUMNS)
        drop_columns(waiting);
    PR_BITMAP_EACH (node, &waiting->touched)
        look_at_node(engine, node);
    if (round) {
        waiting->stirred = false;
        waiting->next_round = engine->now.steady + SHORTEST_ROUND +
                              ROUND_PER_WAITER * (pr_millis)waiting->restless_count;
    }
    if (round || waiting->name_count || waiting->objects_changed || waiting->storage_changed)
        for (size_t i = waiting->count; i-- > 0;)
            if ((round && waiting->waiters[i].restless) ||
                objects_help(waiting, &waiting->waiters[i]))
                pr_wake(engine, waiting->waiters[i].request);
    forget_changes(waiting);
    return waiting->stirred ? waiting->next_round : PR_NEVER;
}
