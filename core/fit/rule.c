#include "fit/rule.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "model/quantity.h"

/* Far above any real count, and far enough below the largest to add a job's pods to. */
#define MAX_COUNTED (INT64_MAX / 4)

static void settle(int64_t *lows, size_t entry)
{
    lows[entry] = PR_MIN(lows[2 * entry], lows[2 * entry + 1]);
}

static int64_t add_counted(int64_t a, int64_t b)
{
    int64_t sum = pr_add_capped(a, b);

    return PR_MIN(sum, MAX_COUNTED);
}

void pr_rule_start(struct pr_rule *rule, const int64_t *counts, size_t node_limit)
{
    size_t domains = rule->topology->domain_count;

    if (rule->kind == PR_CAUSE_SPREAD) {
        rule->lows = pr_alloc_array(2 * domains + 2, sizeof *rule->lows);
        rule->counts = rule->lows + domains;
    } else {
        rule->counts = pr_alloc_array(domains, sizeof *rule->counts);
    }
    for (size_t node = 0; counts && node < node_limit; node++) {
        uint32_t domain = rule->topology->domain_of[node];

        if (counts[node] && domain != PR_NO_DOMAIN) {
            rule->counts[domain] = add_counted(rule->counts[domain], counts[node]);
            rule->total = add_counted(rule->total, counts[node]);
        }
    }
    for (size_t entry = domains; rule->lows && entry > 1; entry--)
        settle(rule->lows, entry - 1);
}

void pr_rule_free(struct pr_rule *rule)
{
    free(rule->lows ? rule->lows : rule->counts);
    free(rule->nominated);
}

void pr_rule_add(struct pr_rule *rule, pr_node_id node, int64_t count)
{
    uint32_t domain = rule->topology->domain_of[node];

    if (domain == PR_NO_DOMAIN)
        return;
    rule->counts[domain] += count;
    rule->total += count;
    if (!rule->lows)
        return;
    for (size_t entry = (rule->topology->domain_count + domain) / 2; entry; entry /= 2) {
        int64_t before = rule->lows[entry];

        settle(rule->lows, entry);
        if (rule->lows[entry] == before)
            break;
    }
}

int64_t pr_spread_floor(const struct pr_rule *rule)
{
    return rule->too_few_domains ? 0 : rule->lows[1];
}

int64_t pr_spread_ceiling(const struct pr_rule *rule, uint32_t domain)
{
    int64_t floor = pr_spread_floor(rule);
    int64_t others = INT64_MAX;

    if (rule->too_few_domains || rule->counts[domain] > floor)
        return floor + rule->max_skew;
    for (size_t entry = rule->topology->domain_count + domain; entry > 1 && others > floor;
         entry /= 2)
        others = PR_MIN(others, rule->lows[entry ^ 1]);
    return pr_add_capped(others, rule->max_skew);
}

int64_t pr_rule_room(const struct pr_rule *rule, pr_node_id node)
{
    uint32_t domain = rule->topology->domain_of[node];
    bool needs_domain = rule->kind == PR_CAUSE_AFFINITY || rule->kind == PR_CAUSE_SPREAD;
    int64_t count;

    if (domain == PR_NO_DOMAIN)
        return needs_domain ? 0 : INT64_MAX;
    if (rule->kind == PR_CAUSE_AFFINITY)
        return rule->counts[domain] ? INT64_MAX : 0;
    count = rule->counts[domain] + (rule->nominated ? rule->nominated[node] : 0);
    if (rule->kind == PR_CAUSE_SPREAD) {
        int64_t slack = pr_spread_ceiling(rule, domain) - count;

        if (slack < rule->self_weight)
            return 0;
        return rule->feeds_itself ? slack : INT64_MAX;
    }
    if (count)
        return 0;
    return rule->feeds_itself ? 1 : INT64_MAX;
}
