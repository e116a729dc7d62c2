#include "queue/precedence.h"

#include <stdlib.h>

#include "engine/internal.h"

/* Added to a request's creation time: after the upkeep of bookings, and before every retry. */
static const int64_t FRONT = INT64_MIN / 4;

static bool is_due_retry(const struct pr_engine *engine, const struct pr_request *request,
                         int64_t key)
{
    return key == request->created &&
           (request->undecided || request->retry_at <= engine->now.steady);
}

int64_t pr_precedence_key(struct pr_engine *engine, const struct pr_request *request)
{
    int64_t key = request->created + (request->stored.state.stage == PR_STAGE_NEW ? FRONT : 0);

    engine->may_have_retries |= is_due_retry(engine, request, key);
    return key;
}

static void enter_front(struct pr_engine *engine, struct pr_request *request)
{
    if (request->in_front_since <= request->tried)
        request->in_front_since = ++engine->sequence;
}

/* An older request that was refused while this one stood in line has had its chance, except at
 * room that has come since. Without that rule, a stream of changes would starve the younger. */
static bool could_use(const struct pr_engine *engine, const struct pr_request *older,
                      const struct pr_request *request, const struct pr_record *record)
{
    bool had_its_try = older->tried > request->in_front_since;

    if (record->order_count && !had_its_try)
        return true;
    for (size_t set = 0; set < record->set_count; set++) {
        for (size_t i = 0; i < record->sets[set].place_count; i++) {
            pr_node_id node =
                pr_cluster_find_node(engine->cluster, record->sets[set].places[i].node);

            if (node != PR_NO_NODE &&
                (!had_its_try || pr_unschedulable_gained_at(engine, node) > older->tried) &&
                (!older->pod_infos || pr_fits_any_pod(engine, older, node)))
                return true;
        }
    }
    return false;
}

bool pr_gives_way(struct pr_engine *engine, struct pr_request *request,
                  const struct pr_record *record)
{
    struct pr_request **ahead = NULL;
    size_t count = 0;

    if (!engine->may_have_retries || request->work.key != request->created + FRONT)
        return false;
    enter_front(engine, request);
    engine->may_have_retries = false;
    for (size_t i = 0; i < engine->work.count; i++) {
        struct pr_request *other = engine->work.entries[i]->owner;

        if (!is_due_retry(engine, other, other->work.key))
            continue;
        /* The queue's own order, since the other has to come out first. */
        bool older = other->created != request->created ? other->created < request->created
                                                        : other->work.tie < request->work.tie;
        if (older && could_use(engine, other, request, record))
            PR_APPEND(ahead, count) = other;
        else
            engine->may_have_retries = true;
    }
    for (size_t i = 0; i < count; i++) {
        enter_front(engine, ahead[i]);
        pr_heap_put(&engine->work, &ahead[i]->work, ahead[i]->created + FRONT);
    }
    free(ahead);
    if (count) {
        request->undecided = true;
        pr_heap_put(&engine->work, &request->work, request->created + FRONT);
    }
    return count > 0;
}
