/* check-capacity: all pods fit on nodes that are ready now, or none is booked. */
#include "../common/policy.h"

#define ONLY_READY "This class buys no nodes; "
#define CLASS_THAT_BUYS "a class of the plugin atomic-scale-up"

/* Karpenter's nodes, and the pools of EKS, GKE and AKS. */
static const char *const POOL_LABELS[] = {
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
};

/* Such a cluster labels nearly all of its nodes, and a refusal must stay cheap. */
enum {
    NODES_TO_SAMPLE = 16
};

static int has_node_pools(const struct provreq_host *host, provreq_call *call)
{
    provreq_node node = host->next_node(call, PROVREQ_NO_NODE);

    for (int seen = 0; node != PROVREQ_NO_NODE && seen < NODES_TO_SAMPLE; seen++) {
        for (size_t i = 0; i < sizeof POOL_LABELS / sizeof *POOL_LABELS; i++)
            if (host->node_label(call, node, POOL_LABELS[i]))
                return 1;
        node = host->next_node(call, node);
    }
    return 0;
}

/* No pod exists before the grant, so users wait in vain for their autoscaler to act. */
static const char *how_to_buy(const struct provreq_host *host, provreq_call *call)
{
    if (host->delivery(call)->buys != PROVREQ_BUYS_NOTHING)
        return ONLY_READY CLASS_THAT_BUYS " asks node_groups.provider for them.";
    if (has_node_pools(host, call))
        return ONLY_READY CLASS_THAT_BUYS " would, with node_groups.provider = \"pods\".";
    return "";
}

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    if (host->place(call, PROVREQ_WHOLE) != PROVREQ_OK)
        return policy_refuse_with(host, call, state, how_to_buy(host, call));
    return PROVREQ_GRANTED;
}

static int expire(const struct provreq_host *host, provreq_call *call, void *state, int ending)
{
    (void)state;
    (void)ending;
    return policy_report_unused(host, call);
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "check-capacity",
    .summary = "Books free room for all pods, or for none",
    .init = policy_init,
    .fini = policy_fini,
    .filter = policy_choose_nodes,
    .book = book,
    .expire = expire,
};
