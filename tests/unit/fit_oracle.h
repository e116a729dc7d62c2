/* The scheduler's filters once more, on a toy cluster, pod by pod and with no code of the product:
 * the yardstick for its search. */
#ifndef PR_TESTS_FIT_ORACLE_H
#define PR_TESTS_FIT_ORACLE_H

#include <stdbool.h>

enum {
    TOY_NODES = 16,
    TOY_SETS = 4,
    TOY_RESIDENTS = 4,
    TOY_RESOURCES = 3,
    TOY_SPREADS = 2,
};

enum toy_key {
    TOY_NO_KEY,
    TOY_HOST,
    TOY_ZONE,
    TOY_RACK, /* racks cut across zones */
    TOY_KEYS,
};

struct toy_node {
    int room[TOY_RESOURCES];
    int labels[TOY_KEYS]; /* from 1; 0 is missing */
    bool tainted;
};

struct toy_term {
    enum toy_key key;
    int app;
    int max_skew; /* these two are of spread */
    int min_domains;
};

struct toy_pod {
    int app;
    int asks[TOY_RESOURCES];
    int zone; /* its node selector, or 0 */
    bool tolerant;
    bool has_port;
    struct toy_term affinity, anti_affinity, spreads[TOY_SPREADS];
};

struct toy_resident {
    struct toy_pod pod;
    int node;
    enum {
        TOY_RUNNING,
        TOY_BOOKED,
        TOY_NOMINATED,
    } role;
};

struct toy_layout {
    int pods[TOY_SETS][TOY_NODES];
};

struct toy {
    struct toy_node nodes[TOY_NODES];
    struct toy_resident residents[TOY_RESIDENTS];
    struct toy_pod sets[TOY_SETS];
    int counts[TOY_SETS];
    int node_count, resident_count, set_count;
};

bool toy_admits(const struct toy *toy, const struct toy_layout *placed, int set, int node);

/* Whether some order of pods places `counts` of each set, and no more on a node than `caps`, which
 * may be NULL. *halfway, which may be NULL too, becomes the state in the middle of that order. */
bool toy_reaches(const struct toy *toy, const int *counts, const struct toy_layout *caps,
                 struct toy_layout *halfway);

#endif
