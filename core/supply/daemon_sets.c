/* The pods that DaemonSets give a new node, and keeping its room for them until they are bound. */
#include "supply/state.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"

static void free_daemons(struct pr_supply *supply)
{
    for (size_t i = 0; i < supply->daemon_count; i++)
        pr_pod_info_destroy(supply->daemons[i]);
    free(supply->daemons);
    supply->daemons = NULL;
    supply->daemon_count = 0;
}

/* A DaemonSet whose rules cannot be judged is taken to run everywhere. */
static struct pr_pod_info *daemon_pod_info(const struct pr_cluster *cluster,
                                           const json_t *daemon_set)
{
    const char *namespace_name = pr_json_text_or(daemon_set, "namespace", "");
    const json_t *template = pr_json_at(daemon_set, "template");
    const struct pr_footprint *footprint;
    struct pr_pod_info *pod_info = NULL;
    struct pr_error err;

    if (pr_pod_info_of_spec(cluster, namespace_name, template, &pod_info, &err) == PR_POD_INFO_OK)
        return pod_info;
    pr_log(PR_DEBUG, "DaemonSet %s/%s: %s", namespace_name, pr_json_text_or(daemon_set, "name", ""),
           err.text);
    footprint = pr_footprint_of_pod(template, NULL);
    pod_info = footprint ? pr_pod_info_of_footprint(footprint) : NULL;
    pr_footprint_unref(footprint);
    return pod_info;
}

void pr_daemon_sets_load(struct pr_supply *supply)
{
    json_t *daemon_sets = pr_cluster_daemon_sets(supply->cluster), *daemon_set;
    size_t i;

    free_daemons(supply);
    supply->daemons = pr_alloc_array(json_array_size(daemon_sets), sizeof(struct pr_pod_info *));
    json_array_foreach (daemon_sets, i, daemon_set) {
        struct pr_pod_info *pod_info = daemon_pod_info(supply->cluster, daemon_set);

        if (pod_info)
            supply->daemons[supply->daemon_count++] = pod_info;
    }
    json_decref(daemon_sets);
    supply->daemons_stale = false;
    for (struct pr_node_group *node_group = supply->node_groups; node_group;
         node_group = node_group->hh.next)
        node_group->edition = ++supply->serial;
}

void pr_daemon_room_keep(struct pr_supply *supply, pr_node_id node, pr_millis until)
{
    if (pr_supply_wall_passed(supply, until) || pr_bitmap_has(&supply->new_node_ids, node))
        return;
    pr_bitmap_set(&supply->new_node_ids, node);
    PR_APPEND(supply->new_nodes, supply->new_node_count) = (struct pr_new_node){
        .node = pr_cluster_pin_node(supply->cluster, pr_node_name(supply->cluster, node)),
        .until = until,
    };
}

static void forget(struct pr_supply *supply, pr_node_id node)
{
    (void)pr_cluster_expect_daemon_pods(supply->cluster, node, NULL, 0);
    pr_bitmap_clear(&supply->new_node_ids, node);
    pr_cluster_unpin_node(supply->cluster, node);
}

static size_t expect_pods(struct pr_supply *supply, pr_node_id node)
{
    const struct pr_footprint **templates =
        pr_alloc_array(supply->daemon_count, sizeof(struct pr_footprint *));
    size_t count = 0, missing;

    for (size_t i = 0; i < supply->daemon_count; i++)
        if (pr_fit_node_admits(supply->cluster, supply->daemons[i], node))
            templates[count++] = supply->daemons[i]->footprint;
    missing = pr_cluster_expect_daemon_pods(supply->cluster, node, templates, count);
    free(templates);
    return missing;
}

/* A node that still stands for an upcoming one comes back with the next sync, as a late label may
 * bring it another DaemonSet. */
void pr_daemon_room_update(struct pr_supply *supply)
{
    size_t left = 0;

    for (size_t i = 0; i < supply->new_node_count; i++) {
        struct pr_new_node entry = supply->new_nodes[i];
        bool is_new = pr_bitmap_has(pr_cluster_nodes(supply->cluster), entry.node) &&
                      !pr_supply_wall_passed(supply, entry.until);

        entry.missing = is_new ? expect_pods(supply, entry.node) : 0;
        if (entry.missing) {
            pr_bitmap_set(&supply->watched, entry.node);
            supply->new_nodes[left++] = entry;
        } else {
            forget(supply, entry.node);
        }
    }
    supply->new_node_count = left;
}

void pr_daemon_sets_free(struct pr_supply *supply)
{
    for (size_t i = 0; i < supply->new_node_count; i++)
        forget(supply, supply->new_nodes[i].node);
    free(supply->new_nodes);
    free_daemons(supply);
    pr_bitmap_free(&supply->new_node_ids);
}
