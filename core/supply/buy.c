/* Choosing what to buy. Each plausible group is tried as the preferred one; the resulting expansion
 * is trimmed, and the best by score is ordered. */
#include "supply/expander.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "fit/background.h"

enum {
    MAX_PREFERRED_OPTIONS = 12,
    FIRST_WIDTH = 16,
    MAX_FAILED_TRIMS = 12, /* in a row; the options that are used last have the spare nodes */
    SPARE_DIVISOR = 8,
};

/* What expansions are compared by, in this order. */
struct score {
    int64_t placed;
    double rank;     /* the mean over the pods on new nodes */
    double priority; /* likewise */
    double price;    /* 0 if that of some node is unknown */
    double waste;
    size_t nodes;
};

/* Tries the preferred option with the first `width`, and keeps the result if it places more. With
 * `generous` there is a node for each pod, since rules between pods may need more than resources
 * do. */
static void try_options(struct pr_expander *expander, size_t preferred, size_t width, bool generous,
                        struct pr_expansion *best)
{
    struct pr_expansion expansion = pr_expander_new_expansion(expander);
    bool is_new = !generous;

    for (size_t i = 0; i < expander->open_count; i++) {
        const struct pr_expansion_option *option = &expander->options[i];

        if (i < width || i == preferred) {
            expansion.bought[i] = generous ? option->most : option->enough;
            is_new |= option->most > option->enough;
        }
    }
    if (is_new && !best->whole)
        (void)pr_expander_improve(expander, preferred, &expansion, best->placed + 1, best);
    else
        pr_expander_free_expansion(&expansion);
}

/* Planning the nodes of every group is slow, so the search widens from the best few options. */
static void try_ever_more_options(struct pr_expander *expander, size_t preferred, bool generous,
                                  struct pr_expansion *best)
{
    for (size_t width = FIRST_WIDTH;; width *= 2) {
        try_options(expander, preferred, width, generous, best);
        if (best->whole || width >= expander->open_count)
            return;
    }
}

static bool try_fewer(struct pr_expander *expander, size_t preferred, size_t option, size_t count,
                      struct pr_expansion *best)
{
    struct pr_expansion expansion = pr_expander_new_expansion(expander);

    memcpy(expansion.bought, best->bought, expander->open_count * sizeof(*expansion.bought));
    expansion.bought[option] = count;
    for (size_t i = 0; i < expander->open_count; i++)
        if (expansion.bought[i])
            return pr_expander_improve(expander, preferred, &expansion, best->placed, best);
    /* The search began with no new node, and that placed fewer. */
    pr_expander_free_expansion(&expansion);
    return false;
}

/* Removes spare nodes: spreading uses every node that it is given, and pods may fit beside those of
 * another set. Returns whether a node was saved. */
static bool trim(struct pr_expander *expander, size_t preferred, size_t option,
                 struct pr_expansion *best)
{
    size_t low = 0;

    if (!best->bought[option] ||
        !try_fewer(expander, preferred, option, best->bought[option] - 1, best))
        return false;
    while (low < best->bought[option]) {
        size_t middle = (low + best->bought[option]) / 2;

        if (!try_fewer(expander, preferred, option, middle, best))
            low = middle + 1;
    }
    return true;
}

static void try_preferred(struct pr_expander *expander, size_t preferred,
                          struct pr_expansion *expansion)
{
    size_t vain = 0;

    try_options(expander, preferred, 0, false, expansion);
    try_options(expander, preferred, 0, true, expansion);
    if (expander->open_count > 1) {
        pr_expander_balance(expander, preferred, expansion);
        try_ever_more_options(expander, preferred, false, expansion);
        try_ever_more_options(expander, preferred, true, expansion);
    }
    if (!expansion->bought || (!expansion->whole && !expander->job->partial))
        return;
    for (size_t i = expander->open_count; i-- > 0 && vain < MAX_FAILED_TRIMS;)
        if (i != preferred && expansion->bought[i])
            vain = trim(expander, preferred, i, expansion) ? 0 : vain + 1;
    (void)trim(expander, preferred, preferred, expansion);
}

static struct score score_of(struct pr_expander *expander, struct pr_expansion *expansion)
{
    struct score score = { .placed = expansion->placed };
    int64_t by_set[PR_MAX_POD_SETS] = { 0 };
    bool priced = true;
    double pods = 0;
    size_t option;

    if (!pr_expander_drop_unused(expander, expansion))
        return (struct score){ 0 };
    for (size_t i = 0; i < expansion->placement.assignment_count; i++) {
        const struct pr_assignment *assignment = &expansion->placement.assignments[i];

        if (pr_expander_locate(expander, assignment->node, &option) == SIZE_MAX)
            continue;
        by_set[assignment->set] += assignment->count;
        pods += (double)assignment->count;
        score.rank += (double)assignment->count * expander->options[option].rank;
        score.priority += (double)assignment->count *
                          (double)expander->options[option].node_group->reported.priority;
    }
    for (size_t i = 0; i < expander->open_count; i++) {
        double price = expander->options[i].node_group->reported.price;

        score.nodes += expansion->bought[i];
        score.price += (double)expansion->bought[i] * price;
        priced &= expansion->bought[i] == 0 || price > 0;
    }
    score.rank /= PR_MAX(pods, 1);
    score.priority /= PR_MAX(pods, 1);
    score.price = priced ? score.price : 0;
    score.waste = pr_expander_waste(expander, expander->options, expansion->bought,
                                    expander->open_count, by_set);
    return score;
}

static bool differ(double a, double b)
{
    return fabs(a - b) > 1e-9 * PR_MAX(fabs(a), 1);
}

static bool is_better(const struct score *a, const struct score *b)
{
    if (a->placed != b->placed)
        return a->placed > b->placed;
    if (differ(a->rank, b->rank))
        return a->rank < b->rank;
    if (differ(a->priority, b->priority))
        return a->priority > b->priority;
    if (a->price > 0 && b->price > 0 && differ(a->price, b->price))
        return a->price < b->price;
    if (differ(a->waste, b->waste))
        return a->waste < b->waste;
    return a->nodes < b->nodes;
}

/* A bound by resources alone, which spares the search for a job that is far too large. */
static bool could_fit(const struct pr_expander *expander)
{
    const struct pr_job *job = expander->job;

    for (size_t set = 0; set < job->set_count; set++) {
        int64_t missing = job->sets[set].count;

        for (size_t i = 0; i < expander->open_count; i++)
            missing -= (int64_t)expander->options[i].headroom * expander->options[i].per_node[set];
        PR_BITMAP_EACH (node, job->candidates) {
            if (missing <= 0 || pr_budget_spend(job->budget, 1))
                break;
            missing -=
                pr_fit_most_on_node(expander->supply->cluster, job->sets[set].pod_info, node);
        }
        if (missing > 0)
            return false;
    }
    return true;
}

/* `best` comes in as the placement without new nodes. */
static void expand(struct pr_expander *expander, bool partial, struct pr_expansion *best)
{
    struct score best_score = { .placed = best->placed };
    int64_t without = best->placed;

    free(best->bought);
    best->bought = pr_alloc_array(expander->open_count, sizeof(size_t));
    if (!partial && !could_fit(expander))
        return;
    for (size_t preferred = 0; preferred < PR_MIN(expander->open_count, MAX_PREFERRED_OPTIONS);
         preferred++) {
        struct pr_expansion expansion = { .placed = without };
        struct score score = { 0 };

        try_preferred(expander, preferred, &expansion);
        if (expansion.bought && (expansion.whole || partial))
            score = score_of(expander, &expansion);
        bool better = score.placed > without && is_better(&score, &best_score);

        pr_expander_free_expansion(better ? best : &expansion);
        if (better) {
            best_score = score;
            *best = expansion;
        }
    }
}

struct order_id {
    char text[12];
};

static struct order_id new_order_id(const struct pr_supply *supply,
                                    const struct pr_node_group *node_group, uint64_t seed)
{
    uint64_t hash = seed ^ pr_stable_hash(node_group->id) ^ pr_stable_hash(supply->shard) << 1;
    struct order_id id;

    do {
        hash = (hash ^ hash >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
        (void)snprintf(id.text, sizeof(id.text), "%010" PRIx64, hash >> 24);
    } while (pr_scale_up_find(supply, node_group->id, id.text) ||
             pr_note_find(&node_group->note, id.text));
    return id;
}

static bool uses_all_upcoming_nodes(const struct pr_supply *supply, const struct pr_order *order,
                                    const struct pr_bitmap *used)
{
    const struct pr_scale_up *scale_up = pr_scale_up_find(supply, order->group, order->id);
    bool all = scale_up != NULL;

    for (size_t i = 0; all && i < scale_up->count; i++) {
        char *name = pr_upcoming_name(order->group, order->id, i);

        all = pr_bitmap_has(used,
                            pr_cluster_find_node(supply->cluster, pr_supply_resolve(supply, name)));
        free(name);
    }
    return all;
}

/* A grant keeps all of its orders' nodes. So an earlier order that the job, placed anew, no longer
 * fills leaves the record: its upcoming nodes that are still booked stay, and the rest go back. */
static void drop_spare_orders(const struct pr_supply *supply, const struct pr_placement *placement,
                              struct pr_record *record)
{
    struct pr_bitmap used = { 0 };
    size_t left = 0;

    for (size_t i = 0; record->order_count > 0 && i < placement->assignment_count; i++)
        pr_bitmap_set(&used, placement->assignments[i].node);
    for (size_t i = 0; i < record->order_count; i++) {
        struct pr_order order = record->orders[i];

        if (uses_all_upcoming_nodes(supply, &order, &used)) {
            record->orders[left++] = order;
        } else {
            pr_unintern(order.group);
            pr_unintern(order.id);
        }
    }
    record->order_count = left;
    pr_bitmap_free(&used);
}

static void write_record(const struct pr_expander *expander, const struct pr_expansion *expansion,
                         uint64_t seed, struct pr_record *record, const char **topology_value)
{
    struct order_id *ids = pr_alloc_array(expander->open_count, sizeof(*ids));
    const char *value = pr_intern(expansion->topology_value);

    drop_spare_orders(expander->supply, &expansion->placement, record);
    for (size_t i = 0; i < expander->open_count; i++) {
        const struct pr_node_group *node_group = expander->options[i].node_group;
        struct pr_order order = { .from = node_group->reported.size + node_group->unsent };

        if (expansion->bought[i] == 0)
            continue;
        ids[i] = new_order_id(expander->supply, node_group, seed);
        order.group = node_group->id;
        order.id = ids[i].text;
        order.to = order.from + (int64_t)expansion->bought[i];
        pr_record_add_order(record, &order);
    }
    for (size_t i = 0; i < expansion->placement.assignment_count; i++) {
        const struct pr_assignment *assignment = &expansion->placement.assignments[i];
        const char *name = pr_node_name(expander->supply->cluster, assignment->node), *place;
        size_t option, index = pr_expander_locate(expander, assignment->node, &option);
        char *upcoming = index == SIZE_MAX
                             ? NULL
                             : pr_upcoming_name(expander->options[option].node_group->id,
                                                ids[option].text, index);

        place = pr_intern(upcoming ? upcoming : name);
        pr_record_place(record, assignment->set, place, assignment->count);
        if (value == name) { /* the key is the hostname */
            pr_unintern(value);
            value = pr_intern_again(place);
        }
        pr_unintern(place);
        free(upcoming);
    }
    if (topology_value && expander->job->topology_key)
        *topology_value = pr_intern_again(value);
    pr_unintern(value);
    free(ids);
}

struct purchase_search {
    struct pr_expander expander;
    const struct pr_purchase *purchase;
    struct pr_job job; /* the expander's, with the current budget */
    struct pr_expansion best;
    bool gathered;
};

static void gather(struct purchase_search *search)
{
    if (!search->gathered && search->expander.supply->connected)
        pr_expander_gather_options(&search->expander, search->purchase->filter);
    search->gathered = true;
}

static void run_search(void *data, const struct pr_job *job)
{
    struct purchase_search *search = data;
    struct pr_expander *expander = &search->expander;

    search->job.budget = job->budget;
    pr_expander_free_expansion(&search->best);
    search->best = pr_expander_new_expansion(expander);
    pr_expander_try(expander, 0, &search->best);
    /* Gathering calls the plugin, which must not be left to the background. */
    if (!search->best.whole || pr_budget_spend(job->budget, 0)) {
        gather(search);
        expand(expander, job->partial, &search->best);
    }
    search->job.budget = NULL;
}

static void save_search(void *data, struct pr_buffer *output)
{
    const struct purchase_search *search = data;
    const struct pr_expander *expander = &search->expander;

    for (size_t i = 0; i < expander->open_count; i++) {
        if (search->best.bought[i]) {
            pr_save_number(output, (int64_t)search->best.bought[i]);
            pr_save_text(output, expander->options[i].node_group->id);
        }
    }
    pr_save_number(output, 0);
    pr_placement_save(expander->supply->cluster, &search->best.placement, search->best.whole,
                      output);
}

/* With `spare`, some more new nodes stand by for the pods that have lost their room. */
static bool resume_with(struct purchase_search *search, struct pr_job job, const char *saved,
                        bool spare)
{
    struct pr_expander *expander = &search->expander;
    struct pr_expansion *expansion = &search->best;
    struct pr_bitmap candidates = { 0 };
    size_t count;

    pr_expander_free_expansion(expansion);
    *expansion = pr_expander_new_expansion(expander);
    while ((count = (size_t)pr_load_number(&saved))) {
        const char *id = pr_load_text(&saved);

        count += spare ? count / SPARE_DIVISOR + 1 : 0;
        for (size_t i = 0; i < expander->open_count; i++)
            if (strcmp(expander->options[i].node_group->id, id) == 0)
                expansion->bought[i] = PR_MIN(count, expander->options[i].headroom);
    }
    pr_expander_stage(expander, expansion, &candidates);
    job.candidates = &candidates;
    job.ranks = NULL;
    bool resumed = pr_placement_resume(expander->supply->cluster, &job, saved,
                                       &expansion->placement, &expansion->whole);

    pr_expander_tally(expansion);
    pr_bitmap_free(&candidates);
    return resumed &&
           ((!expansion->whole && !job.partial) || pr_expander_drop_unused(expander, expansion));
}

static bool resume_search(void *data, const struct pr_job *job, const char *saved)
{
    gather(data);
    return resume_with(data, *job, saved, false) || resume_with(data, *job, saved, true);
}

bool pr_supply_buy(struct pr_supply *supply, const struct pr_purchase *purchase,
                   struct pr_record *record, const char **topology_value, struct pr_buffer *why)
{
    struct purchase_search search = { .purchase = purchase, .job = *purchase->job };
    struct pr_expander *expander = &search.expander;
    struct pr_expansion *best = &search.best;
    struct pr_job job = *purchase->job;

    job.partial = search.job.partial = purchase->partial;
    search.job.background = NULL;
    pr_expander_open(expander, supply, &search.job);
    bool answered = pr_background_search(
        &(struct pr_resumable){ job.partial ? PR_SEARCH_BUY_PART : PR_SEARCH_BUY, &job, &search,
                                run_search, save_search, resume_search, NULL });
    bool whole = answered && best->whole;

    if (answered && !whole && supply->connected && why)
        pr_expander_describe_limits(expander, &best->placement, why);
    if (whole || (answered && purchase->partial))
        write_record(expander, best, purchase->seed, record, topology_value);
    pr_expander_free_expansion(best);
    pr_expander_close(expander);
    return whole;
}
