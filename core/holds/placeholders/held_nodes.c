/* What every step needs: the nodes that have placeholders, their timers, and writes. */
#include <stdlib.h>

#include "holds/placeholders/internal.h"

const struct pr_metric pr_placeholder_failures = {
    "provreq_placeholder_failures_total",
    "Placeholder and guard pods that could not be created, were not scheduled, or ended early.",
    PR_COUNTER,
    { "cause" },
};

void pr_placeholders_write(struct pr_placeholders *all, struct pr_write write)
{
    if (!write.namespace_name)
        write.namespace_name = all->own_namespace;
    all->writes++;
    pr_engine_write(all->engine, write);
    json_decref(write.body);
}

struct pr_placeholders *pr_placeholders_written(struct pr_engine *engine)
{
    struct pr_placeholders *all = pr_engine_observer_state(engine, &pr_placeholders_observer);

    all->writes--;
    return all;
}

struct pr_held_node *pr_held_node_find(const struct pr_placeholders *all, pr_node_id id)
{
    return id < all->node_limit ? all->nodes[id] : NULL;
}

struct pr_held_node *pr_held_node_named(struct pr_placeholders *all, const char *name)
{
    struct pr_held_node *node = pr_held_node_find(all, pr_cluster_find_node(all->cluster, name));

    if (node)
        return node;
    node = pr_alloc(sizeof *node);
    node->id = pr_cluster_pin_node(all->cluster, name);
    node->due.owner = node;
    while (all->node_limit <= node->id)
        PR_APPEND(all->nodes, all->node_limit) = NULL;
    return all->nodes[node->id] = node;
}

void pr_held_node_free(struct pr_placeholders *all, struct pr_held_node *node)
{
    all->nodes[node->id] = NULL;
    pr_cluster_unpin_node(all->cluster, node->id);
    free(node->refusal);
    free(node);
}

/* A hand-over goes before all else, since a pod waits for it and its guard keeps others waiting. */
void pr_held_node_due(struct pr_placeholders *all, struct pr_held_node *node, pr_millis steady)
{
    if (steady <= pr_placeholders_now(all))
        steady = node->guard || node->consumers ? 0 : pr_placeholders_now(all);
    if (steady != PR_NEVER && (!node->due.position || steady < node->due.key))
        pr_heap_put(&all->due_nodes, &node->due, steady);
}

bool pr_held_node_has_come(struct pr_placeholders *all, struct pr_held_node *node, pr_millis steady)
{
    if (steady > pr_placeholders_now(all))
        pr_held_node_due(all, node, steady);
    return steady <= pr_placeholders_now(all);
}

bool pr_held_node_may_write(struct pr_placeholders *all, struct pr_held_node *node)
{
    if (!pr_placeholders_may_write(all))
        pr_held_node_due(all, node, 0);
    return pr_placeholders_may_write(all);
}

void pr_held_node_note_reply(struct pr_held_node *node, const struct pr_write_reply *reply)
{
    free(node->refusal);
    node->refusal = reply->result == PR_WRITE_DONE ? NULL : pr_strdup(reply->message);
    node->is_refused = pr_is_refused(reply);
}

void pr_held_node_back_off(struct pr_placeholders *all, struct pr_held_node *node,
                           const char *cause)
{
    pr_metric_add(&pr_placeholder_failures, PR_LABELS(cause), 1);
    if (node->creates_at > pr_placeholders_now(all))
        return;
    node->creates_at = pr_placeholders_now(all) + pr_retry_pause(node->failures++);
}
