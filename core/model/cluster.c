#include "model/cluster.h"

#include <stdlib.h>

#include "model/devices/private.h"

struct pr_cluster *pr_cluster_create(const struct pr_cluster_observer *observer)
{
    struct pr_cluster *cluster = pr_alloc(sizeof *cluster);

    cluster->indexes = pr_alloc(sizeof *cluster->indexes);
    if (observer)
        cluster->indexes->observer = *observer;
    cluster->expendable_cutoff = PR_DEFAULT_EXPENDABLE_CUTOFF;
    return cluster;
}

void pr_cluster_destroy(struct pr_cluster *cluster)
{
    if (!cluster)
        return;
    pr_devices_free(cluster);
    pr_objects_free(cluster);
    pr_pods_free(cluster);
    pr_columns_free(cluster);
    pr_occupants_free(cluster);
    pr_node_ids_free(cluster);
    pr_bitmap_free(&cluster->existing);
    pr_bitmap_free(&cluster->ready);
    pr_bitmap_free(&cluster->planned);
    pr_bitmap_free(&cluster->counted_twice);
    free(cluster->indexes);
    free(cluster);
}

int pr_cluster_put(struct pr_cluster *cluster, enum pr_kind kind, const json_t *object,
                   struct pr_error *err)
{
    struct pr_reader reader = { .err = err };
    struct pr_field root = pr_field_root(&reader, object, "");

    if (kind == PR_KIND_NODE)
        pr_nodes_put(cluster, &root);
    else if (kind == PR_KIND_POD)
        pr_pods_put(cluster, &root);
    else if (!pr_kind_info(kind)->is_request)
        pr_objects_put(cluster, kind, &root);
    else
        return pr_fail(err, "the cluster does not keep this kind");
    return reader.failed ? -1 : 0;
}

void pr_cluster_remove(struct pr_cluster *cluster, enum pr_kind kind, const json_t *object)
{
    if (kind == PR_KIND_NODE)
        pr_nodes_remove(cluster, object);
    else if (kind == PR_KIND_POD)
        pr_pods_remove(cluster, object);
    else
        pr_objects_remove(cluster, kind, object);
}

void pr_cluster_begin_list(struct pr_cluster *cluster, enum pr_kind kind)
{
    cluster->indexes->lists[kind]++;
    if (kind == PR_KIND_POD)
        pr_pods_unmark(cluster);
}

void pr_cluster_end_list(struct pr_cluster *cluster, enum pr_kind kind)
{
    if (kind == PR_KIND_NODE)
        pr_nodes_sweep(cluster);
    else if (kind == PR_KIND_POD)
        pr_pods_sweep(cluster);
    else
        pr_objects_sweep(cluster, kind);
}

const struct pr_bitmap *pr_cluster_nodes(const struct pr_cluster *cluster)
{
    return &cluster->existing;
}

const struct pr_bitmap *pr_cluster_ready_nodes(const struct pr_cluster *cluster)
{
    return &cluster->ready;
}

void pr_cluster_set_counted_twice(struct pr_cluster *cluster, const struct pr_bitmap *nodes)
{
    pr_bitmap_copy(&cluster->counted_twice, nodes);
}

const struct pr_bitmap *pr_cluster_planned_nodes(const struct pr_cluster *cluster)
{
    return &cluster->planned;
}
