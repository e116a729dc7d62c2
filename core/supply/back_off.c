/* Exponential back-off of a node group. The group's note stores it, for restarts and other
 * shards. */
#include "supply/back_off.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/log.h"
#include "supply/state.h"

/* A back-off dated in the far future is ignored: it would never be replaced. */
static bool is_remembered(struct pr_supply *supply, const struct pr_back_off *back_off)
{
    return back_off->time > 0 && back_off->time < supply->now.wall + PR_LONGEST_BACK_OFF &&
           !pr_supply_wall_passed(supply, back_off->time + PR_BACK_OFF_MEMORY);
}

static void set_cause(struct pr_node_group *node_group, const char *cause)
{
    free(node_group->back_off_cause);
    node_group->back_off_cause = pr_strndup(cause, pr_utf8_prefix(cause, PR_MAX_CAUSE_BYTES));
}

static void begin_change(struct pr_supply *supply, struct pr_node_group *node_group)
{
    if (!is_remembered(supply, &node_group->back_off))
        node_group->back_off = (struct pr_back_off){ 0 };
    node_group->back_off.time = PR_MAX(supply->now.wall, node_group->back_off.time + 1);
    node_group->back_off_unsaved = true;
}

void pr_node_group_back_off(struct pr_supply *supply, struct pr_node_group *node_group,
                            const char *cause)
{
    struct pr_back_off *back_off = &node_group->back_off;

    if (node_group->backed_off_until > supply->now.steady)
        return;
    begin_change(supply, node_group);
    back_off->duration = pr_next_back_off(back_off->duration);
    back_off->until = supply->now.wall + back_off->duration;
    node_group->backed_off_until = supply->now.steady + back_off->duration;
    set_cause(node_group, cause);
    pr_log(PR_WARNING, "node group %s is backed off for %s: %s", node_group->id,
           pr_duration_text(back_off->duration).text, cause);
}

/* Only an order from after the last count is a new try, so a burst that is cancelled counts once.
 */
void pr_node_group_count_unused(struct pr_supply *supply, struct pr_node_group *node_group,
                                pr_millis ordered)
{
    struct pr_error why;

    if (ordered <= node_group->back_off.time || ordered > supply->now.wall)
        return;
    begin_change(supply, node_group);
    node_group->back_off.unused = PR_MIN(node_group->back_off.unused + 1, PR_MAX_UNUSED_ORDERS);
    if (node_group->back_off.unused < PR_MAX_UNUSED_ORDERS)
        return;
    pr_fail(&why, "%d orders in a row from node group %s went unused", PR_MAX_UNUSED_ORDERS,
            node_group->id);
    pr_node_group_back_off(supply, node_group, why.text);
    supply->dirty = true;
}

void pr_node_group_count_used(struct pr_supply *supply, struct pr_node_group *node_group,
                              pr_millis ordered)
{
    if (!node_group->back_off.unused || ordered <= node_group->back_off.time)
        return;
    begin_change(supply, node_group);
    node_group->back_off.unused = 0;
}

void pr_node_group_load_back_off(struct pr_supply *supply, struct pr_node_group *node_group)
{
    const struct pr_back_off *noted = &node_group->note.back_off;

    if (!is_remembered(supply, noted) || noted->time < node_group->back_off.time)
        return;
    node_group->back_off_unsaved = false;
    if (noted->time == node_group->back_off.time)
        return;
    node_group->back_off = *noted;
    node_group->back_off.duration = PR_MIN(noted->duration, PR_LONGEST_BACK_OFF);
    node_group->back_off.unused = PR_MIN(noted->unused, PR_MAX_UNUSED_ORDERS);
    if (noted->until <= supply->now.wall)
        return;
    node_group->backed_off_until =
        supply->now.steady + PR_MIN(noted->until - supply->now.wall, PR_LONGEST_BACK_OFF);
    set_cause(node_group, node_group->note.back_off_cause);
}

bool pr_node_group_save_back_off(struct pr_supply *supply, const struct pr_node_group *node_group,
                                 struct pr_note *note)
{
    if (!is_remembered(supply, &node_group->back_off))
        return node_group->note.back_off.time != 0;
    note->back_off = node_group->back_off;
    note->back_off_cause = pr_strdup(node_group->back_off_cause ? node_group->back_off_cause : "");
    return node_group->back_off_unsaved;
}
