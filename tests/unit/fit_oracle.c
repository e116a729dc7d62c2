#include "fit_oracle.h"

#include <limits.h>
#include <stdlib.h>

#include "base/hash.h"

/* Everybody who counts for one filter run, as `count` pods on a node. */
struct crowd {
    struct {
        const struct toy_pod *pod;
        int node, count;
    } groups[TOY_RESIDENTS + TOY_SETS * TOY_NODES];
    int size;
};

static void join(struct crowd *crowd, const struct toy_pod *pod, int node, int count)
{
    crowd->groups[crowd->size].pod = pod;
    crowd->groups[crowd->size].node = node;
    crowd->groups[crowd->size].count = count;
    crowd->size += count > 0;
}

static bool together(const struct toy *toy, enum toy_key key, int a, int b)
{
    return toy->nodes[a].labels[key] && toy->nodes[a].labels[key] == toy->nodes[b].labels[key];
}

static bool has_room(const struct toy *toy, const struct crowd *crowd, const struct toy_pod *pod,
                     int node)
{
    for (int resource = 0; resource < TOY_RESOURCES; resource++) {
        int used = pod->asks[resource];

        for (int i = 0; i < crowd->size; i++)
            if (crowd->groups[i].node == node)
                used += crowd->groups[i].count * crowd->groups[i].pod->asks[resource];
        if (pod->asks[resource] && used > toy->nodes[node].room[resource])
            return false;
    }
    return true;
}

static bool gets_along(const struct toy *toy, const struct crowd *crowd, const struct toy_pod *pod,
                       int node)
{
    bool near = false, anywhere = false;

    for (int i = 0; i < crowd->size; i++) {
        const struct toy_pod *other = crowd->groups[i].pod;
        int there = crowd->groups[i].node;

        if ((there == node && pod->has_port && other->has_port) ||
            (pod->anti_affinity.app == other->app &&
             together(toy, pod->anti_affinity.key, node, there)) ||
            (other->anti_affinity.app == pod->app &&
             together(toy, other->anti_affinity.key, node, there)))
            return false;
        if (pod->affinity.app == other->app) {
            near |= together(toy, pod->affinity.key, node, there);
            anywhere |= toy->nodes[there].labels[pod->affinity.key] != 0;
        }
    }
    return !pod->affinity.key || near ||
           (!anywhere && pod->affinity.app == pod->app &&
            toy->nodes[node].labels[pod->affinity.key]);
}

static bool counts_for_spread(const struct toy_node *node, const struct toy_pod *pod)
{
    for (int i = 0; i < TOY_SPREADS; i++)
        if (pod->spreads[i].key && !node->labels[pod->spreads[i].key])
            return false;
    return !pod->zone || pod->zone == node->labels[TOY_ZONE];
}

static bool keeps_skew(const struct toy *toy, const struct crowd *crowd, const struct toy_pod *pod,
                       const struct toy_term *spread, int node)
{
    int counts[TOY_NODES + 1] = { 0 }, lowest = INT_MAX, domains = 0;
    bool exists[TOY_NODES + 1] = { false };

    if (!counts_for_spread(&toy->nodes[node], pod))
        return false;
    for (int i = 0; i < toy->node_count; i++)
        exists[toy->nodes[i].labels[spread->key]] |= counts_for_spread(&toy->nodes[i], pod);
    for (int i = 0; i < crowd->size; i++) {
        const struct toy_node *there = &toy->nodes[crowd->groups[i].node];

        if (crowd->groups[i].pod->app == spread->app && counts_for_spread(there, pod))
            counts[there->labels[spread->key]] += crowd->groups[i].count;
    }
    for (int domain = 1; domain <= TOY_NODES; domain++) {
        domains += exists[domain];
        lowest = exists[domain] ? PR_MIN(lowest, counts[domain]) : lowest;
    }
    if (domains < spread->min_domains)
        lowest = 0;
    return counts[toy->nodes[node].labels[spread->key]] + (spread->app == pod->app) - lowest <=
           spread->max_skew;
}

static bool passes(const struct toy *toy, const struct crowd *crowd, const struct toy_pod *pod,
                   int node)
{
    if (!has_room(toy, crowd, pod, node) || !gets_along(toy, crowd, pod, node))
        return false;
    for (int i = 0; i < TOY_SPREADS; i++)
        if (pod->spreads[i].key && !keeps_skew(toy, crowd, pod, &pod->spreads[i], node))
            return false;
    return true;
}

bool toy_admits(const struct toy *toy, const struct toy_layout *placed, int set, int node)
{
    const struct toy_pod *pod = &toy->sets[set];
    struct crowd crowd;

    if ((toy->nodes[node].tainted && !pod->tolerant) ||
        (pod->zone && pod->zone != toy->nodes[node].labels[TOY_ZONE]))
        return false;
    crowd.size = 0;
    for (int i = 0; i < toy->set_count; i++)
        for (int j = 0; j < toy->node_count; j++)
            join(&crowd, &toy->sets[i], j, placed->pods[i][j]);
    for (int i = 0; i < toy->resident_count; i++)
        join(&crowd, &toy->residents[i].pod, toy->residents[i].node,
             toy->residents[i].role != TOY_NOMINATED);
    if (!passes(toy, &crowd, pod, node))
        return false;
    int without_nominees = crowd.size;
    for (int i = 0; i < toy->resident_count; i++)
        if (toy->residents[i].role == TOY_NOMINATED && toy->residents[i].node == node)
            join(&crowd, &toy->residents[i].pod, node, 1);
    return crowd.size == without_nominees || passes(toy, &crowd, pod, node);
}

struct dead_end {
    struct toy_layout layout;
    UT_hash_handle hh;
};

struct walk {
    const struct toy *toy;
    const struct toy_layout *caps;
    struct toy_layout placed, halfway;
    int missing[TOY_SETS];
    int total;
    struct dead_end *dead_ends;
};

static bool walk_on(struct walk *walk, int depth)
{
    struct dead_end *dead_end;

    if (depth == walk->total / 2)
        walk->halfway = walk->placed;
    if (depth == walk->total)
        return true;
    HASH_FIND(hh, walk->dead_ends, &walk->placed, sizeof walk->placed, dead_end);
    if (dead_end)
        return false;
    for (int set = 0; set < walk->toy->set_count; set++) {
        for (int node = 0; walk->missing[set] && node < walk->toy->node_count; node++) {
            if ((walk->caps && walk->placed.pods[set][node] == walk->caps->pods[set][node]) ||
                !toy_admits(walk->toy, &walk->placed, set, node))
                continue;
            walk->placed.pods[set][node]++;
            walk->missing[set]--;
            if (walk_on(walk, depth + 1))
                return true;
            walk->placed.pods[set][node]--;
            walk->missing[set]++;
        }
    }
    dead_end = pr_alloc(sizeof *dead_end);
    dead_end->layout = walk->placed;
    HASH_ADD(hh, walk->dead_ends, layout, sizeof dead_end->layout, dead_end);
    return false;
}

bool toy_reaches(const struct toy *toy, const int *counts, const struct toy_layout *caps,
                 struct toy_layout *halfway)
{
    struct walk walk = { .toy = toy, .caps = caps };

    for (int set = 0; set < toy->set_count; set++) {
        walk.missing[set] = counts[set];
        walk.total += counts[set];
    }
    bool reached = walk_on(&walk, 0);
    struct dead_end *dead_end = walk.dead_ends;

    HASH_CLEAR(hh, walk.dead_ends);
    while (dead_end) {
        struct dead_end *next = dead_end->hh.next;

        free(dead_end);
        dead_end = next;
    }
    if (halfway)
        *halfway = walk.halfway;
    return reached;
}
