/* Water-filling. Under one spread rule, an end state can be reached exactly when every domain that
 * gained pods is within the skew of the lowest: the scheduler gets there by always serving the
 * lowest domain that is not done. So it is enough to choose that lowest count, the level. */
#include <stdlib.h>
#include <string.h>

#include "fit/fill.h"

/* The room that the chosen nodes have in each domain of the spread. */
struct domain_rooms {
    const struct pr_rule *spread;
    int64_t wanted;
    int64_t *rooms; /* by domain */
    int64_t top;    /* the highest level that every domain can reach */
};

static void add_up_rooms(struct domain_rooms *domains, const struct pr_choice *choices,
                         size_t count)
{
    const struct pr_rule *spread = domains->spread;
    size_t domain_count = spread->topology->domain_count;

    memset(domains->rooms, 0, domain_count * sizeof *domains->rooms);
    for (size_t i = 0; i < count; i++) {
        int64_t *room = &domains->rooms[spread->topology->domain_of[choices[i].node]];

        *room = PR_MIN(*room + choices[i].room, domains->wanted);
    }
    domains->top = spread->too_few_domains ? 0 : INT64_MAX;
    for (size_t domain = 0; domain < domain_count; domain++)
        domains->top = PR_MIN(domains->top, spread->counts[domain] + domains->rooms[domain]);
}

static bool holds_all(const struct domain_rooms *domains, int64_t level)
{
    const struct pr_rule *spread = domains->spread;
    int64_t pods = 0;

    for (size_t domain = 0; domain < spread->topology->domain_count && pods < domains->wanted;
         domain++)
        pods += PR_MIN(pr_less(level + spread->max_skew, spread->counts[domain]),
                       domains->rooms[domain]);
    return pods >= domains->wanted;
}

/* The lowest level at which all pods fit, since it leaves the most to packing; else the highest. */
static int64_t find_level(const struct domain_rooms *domains)
{
    int64_t low = pr_spread_floor(domains->spread), high = domains->top;

    if (!holds_all(domains, high))
        return high;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;

        if (holds_all(domains, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* How many of the choices there are up to the lowest rank that will do. */
static size_t count_needed(struct domain_rooms *domains, const struct pr_cycle *cycle,
                           struct pr_choices choices)
{
    size_t low = 1, high = choices.count;
    int32_t rank;

    while (cycle->job->ranks && low < high) {
        size_t middle = low + (high - low) / 2;

        add_up_rooms(domains, choices.items, middle);
        if (holds_all(domains, domains->top))
            high = middle;
        else
            low = middle + 1;
    }
    rank = pr_cycle_rank(cycle, choices.items[high - 1].node);
    while (high < choices.count && pr_cycle_rank(cycle, choices.items[high].node) == rank)
        high++;
    return high;
}

static void raise_to(struct pr_cycle *cycle, uint32_t set, const struct pr_rule *spread,
                     struct pr_choices choices, int64_t height)
{
    for (size_t i = 0; i < choices.count && pr_cycle_missing(cycle, set) > 0; i++) {
        struct pr_choice *choice = &choices.items[i];
        int64_t count = pr_less(height, spread->counts[spread->topology->domain_of[choice->node]]);

        count = PR_MIN(count, PR_MIN(choice->room, pr_cycle_missing(cycle, set)));
        pr_cycle_put_vouched(cycle, set, choice->node, count);
        choice->room -= count;
    }
}

/* Fills the nodes that are in use before it opens others. */
static void top_up(struct pr_cycle *cycle, uint32_t set, const struct pr_rule *spread,
                   struct pr_choices choices, int64_t height)
{
    for (size_t start = 0, end = 0; start < choices.count; start = end) {
        int32_t rank = pr_cycle_rank(cycle, choices.items[start].node);

        for (; end < choices.count && pr_cycle_rank(cycle, choices.items[end].node) == rank; end++)
            if (cycle->first_assumed[choices.items[end].node])
                raise_to(cycle, set, spread, (struct pr_choices){ choices.items + end, 1 }, height);
        raise_to(cycle, set, spread, (struct pr_choices){ choices.items + start, end - start },
                 height);
    }
}

void pr_fill_to_level(struct pr_cycle *cycle, uint32_t set, const struct pr_rule *spread,
                      struct pr_scope scope, enum pr_style style)
{
    struct pr_choices choices =
        pr_packing_order(cycle, set, scope, style, PR_WAIVE_OWN_SPREAD, spread->topology);
    struct domain_rooms domains = { .spread = spread, .wanted = pr_cycle_missing(cycle, set) };
    int64_t level;

    if (choices.count) {
        domains.rooms = pr_alloc_array(spread->topology->domain_count, sizeof *domains.rooms);
        choices.count = count_needed(&domains, cycle, choices);
        add_up_rooms(&domains, choices.items, choices.count);
        level = find_level(&domains);
        raise_to(cycle, set, spread, choices, level);
        top_up(cycle, set, spread, choices, level + spread->max_skew);
        cycle->work += spread->topology->domain_count;
    }
    free(domains.rooms);
    free(choices.items);
}
