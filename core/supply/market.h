/* One purchase: what each group offers, and trials of the job on new nodes. */
#ifndef PR_SUPPLY_MARKET_H
#define PR_SUPPLY_MARKET_H

#include "supply/state.h"

enum pr_offer_state {
    PR_OFFER_OPEN,
    PR_OFFER_UNFIT, /* its nodes take none of the pods, or the class does not allow them */
    PR_OFFER_SHAPELESS,
    PR_OFFER_UNREADABLE,
    PR_OFFER_BACKED_OFF,
    PR_OFFER_FULL,
};

struct pr_offer {
    const struct pr_pool *pool;
    enum pr_offer_state state;
    int32_t rank; /* the class's */
    int64_t per_node[PR_MOST_POD_SETS];
    size_t headroom;
    size_t enough; /* nodes for all the pods that it can take, by resources alone */
    size_t most;   /* one for each such pod */
    double waste;
    uint64_t domains;  /* see pr_market_domains() */
    pr_node_id *nodes; /* pinned; the first `planned` are planned */
    size_t node_count;
    size_t planned;
};

/* Which new node a node id is. */
struct pr_origin {
    uint32_t offer; /* plus 1; 0 for a node that is not new */
    uint32_t index;
};

struct pr_market {
    struct pr_supply *supply;
    const struct pr_job *job;
    struct pr_offer *offers; /* the open ones first, best first */
    size_t offer_count;
    size_t open_count;
    int32_t *base_ranks; /* by node id */
    size_t base_rank_count;
    int32_t first_new_rank;
    struct pr_origin *origins; /* by node id */
    size_t origin_count;
};

/* Start from { 0 }. */
struct pr_trial {
    size_t *bought; /* by open offer: so many of its first nodes */
    struct pr_placement placement;
    char *topology_value; /* the placement's would not outlive the planned nodes */
    int64_t placed;
    bool whole;
};

void pr_market_open(struct pr_market *market, struct pr_supply *supply, const struct pr_job *job);
void pr_market_gather_offers(struct pr_market *market, const struct pr_buy_filter *filter);
void pr_market_close(struct pr_market *market);

/* A trial that buys nothing yet. */
struct pr_trial pr_market_new_trial(const struct pr_market *market);

/* Plans the trial's nodes and no other new one, and gives all its candidates. */
void pr_market_stage(struct pr_market *market, struct pr_trial *trial,
                     struct pr_bitmap *candidates);

/* Sets the trial's count of pods and its topology value from its placement. */
void pr_market_tally(struct pr_trial *trial);

/* Places the job on its candidates and on the nodes in trial->bought, those of the `preferred`
 * offer first. No other new node is planned meanwhile. */
void pr_market_try(struct pr_market *market, size_t preferred, struct pr_trial *trial);

/* Drops the new nodes that hold nothing. Returns whether the placement is valid without them. */
bool pr_market_drop_unused(struct pr_market *market, struct pr_trial *trial);

/* Takes the trial over and tries it. If it places at least `least` pods it replaces `best`, less
 * its unused nodes. Returns whether it did. */
bool pr_market_improve(struct pr_market *market, size_t preferred, struct pr_trial *trial,
                       int64_t least, struct pr_trial *best);

/* The share of the bought nodes that stays idle, summed over resources. */
double pr_market_waste(const struct pr_market *market, const struct pr_trial *trial);

/* The index of a new node among its offer's, or SIZE_MAX for a node that is not new. */
size_t pr_market_locate(const struct pr_market *market, pr_node_id node, size_t *offer);

/* limits.c: why the offers cannot make up what the placement lacks. */
void pr_market_describe_limits(const struct pr_market *market, const struct pr_placement *placement,
                               struct pr_buffer *why);

void pr_market_free_trial(struct pr_trial *trial);

/* balance.c. A digest of the node's domains in the job's spreads other than by host; 0 if the job
 * has no spread. */
uint64_t pr_market_domains(const struct pr_market *market, pr_node_id node);

/* For a job with spreads: improves `best` by buying alike in all domains. */
void pr_market_balance(struct pr_market *market, size_t preferred, struct pr_trial *best);

#endif
