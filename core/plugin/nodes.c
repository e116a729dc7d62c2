/* The host calls that read, narrow and rank nodes. */
#include <stdlib.h>

#include "base/intern.h"
#include "model/quantity.h"
#include "model/rules.h"
#include "plugin/turn.h"

/* A larger size is surely a mistake, and copying it could take the process down. */
enum {
    MAX_JUDGE_BYTES = 1 << 20
};

static struct pr_turn *enter_with_node(const provreq_call *handle, const char *function,
                                       provreq_node node)
{
    struct pr_turn *turn = pr_turn_enter(handle, function, PR_IN_ANY);

    return turn && pr_turn_check_node(turn, node) ? turn : NULL;
}

/* A node group's template node is freed before the turn ends, so its strings are copied. */
static const char *lasting(struct pr_turn *turn, provreq_node node, const char *text)
{
    bool exists = pr_bitmap_has(pr_cluster_nodes(turn->call->cluster), node);

    return exists ? text : pr_turn_keep_text(turn, text);
}

static provreq_node host_next_node(provreq_call *handle, provreq_node node)
{
    struct pr_turn *turn = pr_turn_enter(handle, "next_node", PR_IN_ANY);

    if (!turn || (node != PROVREQ_NO_NODE && !pr_turn_check_node(turn, node)))
        return PROVREQ_NO_NODE;
    return pr_bitmap_next(turn->candidates, node == PROVREQ_NO_NODE ? 0 : node + 1);
}

static const char *host_node_name(provreq_call *handle, provreq_node node)
{
    struct pr_turn *turn = enter_with_node(handle, "node_name", node);

    return turn ? lasting(turn, node, pr_node_name(turn->call->cluster, node)) : "";
}

static const char *host_node_label(provreq_call *handle, provreq_node node, const char *key)
{
    struct pr_turn *turn = enter_with_node(handle, "node_label", node);

    if (!turn || !pr_turn_check(turn, key, "with NULL"))
        return NULL;
    return lasting(turn, node, pr_node_label(turn->call->cluster, node, key));
}

static const struct provreq_taint *host_node_taint(provreq_call *handle, provreq_node node,
                                                   size_t index)
{
    struct pr_turn *turn = enter_with_node(handle, "node_taint", node);
    const struct pr_taint *taint = turn ? pr_node_taint(turn->call->cluster, node, index) : NULL;

    if (!taint)
        return NULL;
    turn->taint = (struct provreq_taint){
        .key = lasting(turn, node, taint->key),
        .value = lasting(turn, node, taint->value),
        .effect = pr_effect_name(taint->effect),
    };
    return &turn->taint;
}

static size_t host_tainted_count(provreq_call *handle, const char *key)
{
    struct pr_turn *turn = pr_turn_enter(handle, "tainted_count", PR_IN_ANY);
    size_t count = 0;

    if (!turn || !pr_turn_check(turn, key, "with NULL"))
        return 0;
    /* Taint keys are interned, so one lookup rules out a key that no node has. */
    key = pr_interned(key);
    if (!key)
        return 0;
    PR_BITMAP_EACH (node, turn->candidates) {
        const struct pr_taint *taint;
        size_t i = 0;

        while ((taint = pr_node_taint(turn->call->cluster, node, i)) && taint->key != key)
            i++;
        count += taint != NULL;
    }
    return count;
}

static int64_t host_node_room(provreq_call *handle, provreq_node node, const char *resource,
                              int measure)
{
    struct pr_turn *turn = enter_with_node(handle, "node_room", node);

    if (!turn || !pr_turn_check(turn, resource, "with NULL"))
        return 0;
    struct pr_room room = pr_node_room(turn->call->cluster, node, resource);
    switch (measure) {
    case PROVREQ_ROOM_FREE:
        return pr_amount_free(room.allocatable, room.used, room.held);
    case PROVREQ_ROOM_ALLOCATABLE:
        return room.allocatable;
    case PROVREQ_ROOM_USED:
        return room.used;
    case PROVREQ_ROOM_BOOKED:
        return room.held;
    default:
        pr_turn_check(turn, false, "with an unknown measure");
        return 0;
    }
}

static int32_t ask(struct pr_turn *turn, const struct pr_judge *judge, pr_node_id node)
{
    enum pr_phase phase = turn->phase;

    if (turn->failure)
        return 0;
    turn->phase = PR_IN_JUDGE;
    int32_t verdict = judge->function(&pr_host, turn->handle, node, judge->data);
    turn->phase = phase;
    return verdict;
}

static bool make_judge(struct pr_turn *turn, provreq_node_fn *function, const void *data,
                       size_t size, struct pr_judge *judge)
{
    if (!function || (!data && size > 0)) {
        pr_turn_check(turn, false, "with NULL");
        return false;
    }
    if (!pr_turn_check(turn, size <= MAX_JUDGE_BYTES, "with more than 1 MiB of data") ||
        !pr_turn_check(turn, !data || size > 0, "with data of size 0"))
        return false;
    *judge = (struct pr_judge){ function, data ? pr_copy_array(data, size, 1) : NULL };
    return true;
}

struct pr_bitmap *pr_turn_own_candidates(struct pr_turn *turn)
{
    if (turn->candidates != &turn->narrowed)
        pr_bitmap_copy(&turn->narrowed, turn->candidates);
    turn->candidates = &turn->narrowed;
    return &turn->narrowed;
}

static int host_narrow(provreq_call *handle, provreq_node_fn *judge, const void *data, size_t size)
{
    struct pr_turn *turn = pr_turn_enter(handle, "narrow", PR_IN_FILTER);
    struct pr_judge narrower;

    if (!turn || !make_judge(turn, judge, data, size, &narrower))
        return PROVREQ_FAILED;
    PR_APPEND(turn->narrowers, turn->narrower_count) = narrower;
    struct pr_bitmap *candidates = pr_turn_own_candidates(turn);
    PR_BITMAP_EACH (node, candidates)
        if (!ask(turn, &narrower, node))
            pr_bitmap_clear(candidates, node);
    return turn->failure ? PROVREQ_FAILED : PROVREQ_OK;
}

static int host_rank(provreq_call *handle, provreq_node_fn *judge, const void *data, size_t size)
{
    struct pr_turn *turn = pr_turn_enter(handle, "rank", PR_IN_FILTER);
    struct pr_judge ranker;

    if (!turn || !make_judge(turn, judge, data, size, &ranker))
        return PROVREQ_FAILED;
    free(turn->ranker.data);
    free(turn->ranks);
    turn->ranker = ranker;
    turn->ranks = pr_alloc_array(turn->candidates->word_count * 64, sizeof *turn->ranks);
    PR_BITMAP_EACH (node, turn->candidates)
        turn->ranks[node] = ask(turn, &ranker, node);
    return turn->failure ? PROVREQ_FAILED : PROVREQ_OK;
}

bool pr_turn_allows(void *context, pr_node_id sample, int32_t *rank)
{
    struct pr_turn *turn = context;

    for (size_t i = 0; i < turn->narrower_count; i++)
        if (!ask(turn, &turn->narrowers[i], sample))
            return false;
    *rank = turn->ranker.function ? ask(turn, &turn->ranker, sample) : 0;
    return !turn->failure;
}

void pr_host_add_nodes(struct provreq_host *host)
{
    host->next_node = host_next_node;
    host->node_name = host_node_name;
    host->node_label = host_node_label;
    host->node_taint = host_node_taint;
    host->tainted_count = host_tainted_count;
    host->node_room = host_node_room;
    host->narrow = host_narrow;
    host->rank = host_rank;
}
