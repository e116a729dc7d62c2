/* Balancing node groups for pods with topology spread. Spread over zones and hosts at once, a host
 * takes its second pod only when all have one, and no zone may get ahead. Trimming one group at a
 * time then gets stuck, so the search is for one number of nodes that holds for every zone. */
#include "supply/expander.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"

/* The options that lie in the same topology domains and take the same pod sets. */
struct zone {
    uint64_t domains;
    uint32_t sets;
    size_t present; /* candidates there that can take a pod */
    size_t wanted;  /* nodes that the current expansion has yet to buy there */
};

struct balance {
    struct pr_expander *expander;
    size_t preferred;
    struct zone *zones;
    size_t zone_count;
    size_t *zone_of; /* by option */
    size_t pods;
};

uint64_t pr_expander_domains(const struct pr_expander *expander, pr_node_id node)
{
    const struct pr_job *job = expander->job;
    uint64_t digest = 0;

    for (size_t set = 0; set < job->set_count; set++) {
        for (size_t i = 0; i < job->sets[set].pod_info->spread_count; i++) {
            const char *key = job->sets[set].pod_info->spreads[i].topology_key;
            const char *value = strcmp(key, "kubernetes.io/hostname") == 0
                                    ? NULL
                                    : pr_node_label(expander->supply->cluster, node, key);

            digest = pr_hash_mix(digest + 1, value ? pr_stable_hash(value) : 0);
        }
    }
    return digest;
}

static size_t zone_for(struct balance *balance, const struct pr_expansion_option *option)
{
    struct zone zone = { .domains = option->domains };

    for (size_t set = 0; set < balance->expander->job->set_count; set++)
        zone.sets |= (uint32_t)(option->per_node[set] > 0) << set;
    for (size_t i = 0; i < balance->zone_count; i++)
        if (balance->zones[i].domains == zone.domains && balance->zones[i].sets == zone.sets)
            return i;
    balance->zones[balance->zone_count] = zone;
    return balance->zone_count++;
}

static void count_present(struct balance *balance)
{
    const struct pr_expander *expander = balance->expander;
    const struct pr_job *job = expander->job;

    PR_BITMAP_EACH (node, job->candidates) {
        uint32_t sets = 0;

        if (pr_budget_spend(job->budget, job->set_count + balance->zone_count))
            return;
        for (size_t set = 0; set < job->set_count; set++)
            if (pr_fit_most_on_node(expander->supply->cluster, job->sets[set].pod_info, node) > 0)
                sets |= UINT32_C(1) << set;
        uint64_t domains = sets ? pr_expander_domains(expander, node) : 0;

        for (size_t i = 0; i < balance->zone_count; i++)
            balance->zones[i].present +=
                balance->zones[i].domains == domains && balance->zones[i].sets & sets;
    }
}

/* Brings each zone to `level` nodes, from its best options. Returns whether a higher level would
 * buy more. */
static bool buy_to_level(struct balance *balance, size_t level, size_t *bought)
{
    const struct pr_expander *expander = balance->expander;
    bool more = false;

    for (struct zone *zone = balance->zones; zone < balance->zones + balance->zone_count; zone++)
        zone->wanted = PR_MIN(level - PR_MIN(level, zone->present), balance->pods);
    for (size_t step = 0; step < expander->open_count; step++) {
        size_t i = step == 0 ? balance->preferred : step - (step <= balance->preferred);
        struct zone *zone = &balance->zones[balance->zone_of[i]];

        bought[i] = PR_MIN(zone->wanted, expander->options[i].most);
        zone->wanted -= bought[i];
        more |= bought[i] < expander->options[i].most && level < zone->present + balance->pods;
    }
    return more;
}

/* Keeps the expansion at that level if it places at least `least` pods, and returns whether it
 * did. */
static bool try_level(struct balance *balance, size_t level, int64_t least,
                      struct pr_expansion *best, bool *more)
{
    struct pr_expansion expansion = pr_expander_new_expansion(balance->expander);

    *more = buy_to_level(balance, level, expansion.bought);
    return pr_expander_improve(balance->expander, balance->preferred, &expansion, least, best);
}

static void search_levels(struct balance *balance, struct pr_expansion *best)
{
    struct pr_budget *budget = balance->expander->job->budget;
    size_t low = 0, high = 0, tried = SIZE_MAX;
    bool more = true;

    for (size_t i = 0; i < balance->zone_count; i++)
        tried = PR_MIN(tried, balance->zones[i].present);
    for (size_t step = 1; more && !best->whole && !pr_budget_spend(budget, 0); step *= 2) {
        if (try_level(balance, tried + step, best->placed + 1, best, &more)) {
            low = tried + 1;
            high = tried + step;
        }
        tried += step;
    }
    while (low < high && !pr_budget_spend(budget, 0)) {
        size_t middle = low + (high - low) / 2;

        if (try_level(balance, middle, best->placed, best, &more))
            high = middle;
        else
            low = middle + 1;
    }
}

void pr_expander_balance(struct pr_expander *expander, size_t preferred, struct pr_expansion *best)
{
    struct balance balance = { .expander = expander, .preferred = preferred };

    if (best->whole || !expander->options[preferred].domains)
        return;
    balance.zones = pr_alloc_array(expander->open_count, sizeof(*balance.zones));
    balance.zone_of = pr_alloc_array(expander->open_count, sizeof(*balance.zone_of));
    for (size_t i = 0; i < expander->open_count; i++)
        balance.zone_of[i] = zone_for(&balance, &expander->options[i]);
    for (size_t set = 0; set < expander->job->set_count; set++)
        balance.pods += (size_t)PR_MAX(expander->job->sets[set].count, 0);
    count_present(&balance);
    search_levels(&balance, best);
    free(balance.zones);
    free(balance.zone_of);
}
