/* Tells which of a management cluster's workload clusters is the one that is served. Node names
 * repeat between clusters, so only provider IDs count. */
#include "providers/cluster-api/objects.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"

enum {
    MAX_NAMED_CLUSTERS = 5
};

/* Each is a set of "namespace/name". */
struct cluster_tally {
    json_t *eligible;   /* not ruled out by the settings */
    json_t *with_nodes; /* anywhere */
    json_t *here;       /* with a node in the served cluster */
};

static json_t *provider_ids_of(const struct pr_cluster *nodes)
{
    json_t *ids = json_object();

    PR_BITMAP_EACH (node, pr_cluster_nodes(nodes)) {
        const char *id = pr_node_facts(nodes, node).provider_id;

        if (id && *id)
            (void)json_object_set_new_nocheck(ids, id, json_true());
    }
    return ids;
}

static void count_nodes(struct cluster_tally *tally, const char *cluster, const json_t *object,
                        const json_t *ids)
{
    const char *own = pr_json_text(object, "spec.providerID");
    bool here = own && json_object_get(ids, own);
    json_t *listed;
    size_t i;

    json_array_foreach (pr_json_at(object, "spec.providerIDList"), i, listed)
        here |= json_is_string(listed) && json_object_get(ids, json_string_value(listed));
    if (here)
        pr_json_set(tally->here, cluster, json_true());
    if ((own && pr_json_at(object, "status.nodeRef")) ||
        json_array_size(pr_json_at(object, "status.nodeRefs")))
        pr_json_set(tally->with_nodes, cluster, json_true());
}

static void count_clusters(const struct pr_capi_view *view, const char *name, const json_t *ids,
                           struct cluster_tally *tally)
{
    const char *key;
    json_t *object;

    for (enum pr_capi_kind kind = 0; kind < PR_CAPI_KINDS; kind++) {
        json_object_foreach (view->objects[kind], key, object) {
            char *cluster =
                kind == PR_CAPI_CLUSTER ? pr_strdup(key) : pr_capi_cluster_key(view, object);
            bool selected = !view->selected_sets ||
                            (pr_capi_kinds[kind].scales && pr_capi_is_selected(view, kind, key));

            if (!cluster)
                continue;
            if (selected && (!name || strcmp(strchr(cluster, '/') + 1, name) == 0))
                pr_json_set(tally->eligible, cluster, json_true());
            count_nodes(tally, cluster, object, ids);
            free(cluster);
        }
    }
}

static void name_choices(json_t *clusters, struct pr_error *why)
{
    struct pr_buffer names = { 0 };
    size_t count = 0;
    const char *key;
    json_t *value;

    json_object_foreach (clusters, key, value)
        if (count++ < MAX_NAMED_CLUSTERS)
            pr_buffer_printf(&names, "%s%s", count > 1 ? ", " : "", key);
    pr_fail(why,
            "no provider ID tells which Cluster API cluster this is; set cluster_name in "
            "node_groups, and namespace if names repeat (there are %s%s)",
            pr_buffer_text(&names), count > MAX_NAMED_CLUSTERS ? " and more" : "");
    pr_buffer_free(&names);
}

static char *first_of(json_t *set)
{
    return pr_strdup(json_object_iter_key(json_object_iter(set)));
}

static enum pr_capi_evidence judge(const struct cluster_tally *tally, bool named, char **key,
                                   struct pr_error *why)
{
    size_t eligible = json_object_size(tally->eligible);

    if (eligible == 0)
        return PR_CLUSTER_NONE;
    if (eligible == 1 && named) {
        *key = first_of(tally->eligible);
        return PR_CLUSTER_SHOWN;
    }
    if (json_object_size(tally->here) == 1 &&
        json_object_get(tally->eligible, json_object_iter_key(json_object_iter(tally->here)))) {
        *key = first_of(tally->here);
        return PR_CLUSTER_SHOWN;
    }
    if (eligible > 1) {
        name_choices(tally->eligible, why);
        return PR_CLUSTER_UNKNOWN;
    }
    *key = first_of(tally->eligible);
    if (!json_object_get(tally->with_nodes, *key))
        return PR_CLUSTER_SOLE;
    pr_fail(why,
            "no node here has a provider ID of Cluster API cluster %s; if it is this cluster, set "
            "cluster_name in node_groups",
            *key);
    return PR_CLUSTER_ELSEWHERE;
}

enum pr_capi_evidence pr_capi_find_cluster(const struct pr_capi_view *view, const char *name,
                                           const struct pr_cluster *nodes, char **key,
                                           struct pr_error *why)
{
    struct cluster_tally tally = { json_object(), json_object(), json_object() };
    json_t *ids = provider_ids_of(nodes);
    enum pr_capi_evidence evidence;

    *key = NULL;
    count_clusters(view, name, ids, &tally);
    evidence = judge(&tally, name || view->selected_sets, key, why);
    json_decref(tally.eligible);
    json_decref(tally.with_nodes);
    json_decref(tally.here);
    json_decref(ids);
    return evidence;
}
