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
    pr_node_id *nodes; /* pinned; the first `planned` are planned */
    size_t node_count;
    size_t planned;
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

/* Places the job on its candidates and on the nodes in trial->bought, those of the `preferred`
 * offer first. No other new node is planned meanwhile. */
void pr_market_try(struct pr_market *market, size_t preferred, struct pr_trial *trial);

/* Drops the new nodes that hold nothing. Returns whether the placement is valid without them. */
bool pr_market_drop_unused(struct pr_market *market, struct pr_trial *trial);

/* The share of the bought nodes that stays idle, summed over resources. */
double pr_market_waste(const struct pr_market *market, const struct pr_trial *trial);

/* The index of a new node among its offer's, or SIZE_MAX for a node that is not new. */
size_t pr_market_locate(const struct pr_market *market, pr_node_id node, size_t *offer);

void pr_market_free_trial(struct pr_trial *trial);

#endif
