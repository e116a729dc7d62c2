/* Node ids: which name has which, and when an id is reused. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/sort.h"
#include "model/private.h"

static uint32_t hash_name(const char *name)
{
    return (uint32_t)pr_hash_bytes(0, name, strlen(name));
}

static uint32_t hash_record(const void *record)
{
    return hash_name(((const struct pr_node_record *)record)->name);
}

static bool has_name(const void *record, const void *name)
{
    return strcmp(((const struct pr_node_record *)record)->name, name) == 0;
}

void pr_node_record_clear(struct pr_node_record *record)
{
    struct pr_node_facts *facts = &record->facts;

    pr_pool_free(&record->pool);
    free((char *)facts->resource_version);
    pr_unintern(facts->provider_id);
    pr_unintern(facts->keep_from_autoscaler);
    pr_unintern(facts->keep_from_karpenter);
    pr_unintern(facts->kept_by_provreq);
    *facts = (struct pr_node_facts){ .workload_pods = facts->workload_pods };
}

static void free_ranked_pods(struct pr_ranked_pod *pods, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pr_footprint_unref(pods[i].footprint);
    free(pods);
}

static void free_node(struct pr_node *node)
{
    free_ranked_pods(node->nominees, node->nominee_count);
    free_ranked_pods(node->expendables, node->expendable_count);
    free(node->occupants);
    pr_node_record_clear(node->record);
    free_ranked_pods(node->record->static_pods, node->record->static_pod_count);
    free(node->record);
    pr_unintern(node->name);
    *node = (struct pr_node){ 0 };
}

void pr_node_ids_free(struct pr_cluster *cluster)
{
    for (size_t i = 0; i < cluster->named_count; i++)
        free_node(&cluster->nodes[cluster->by_name[i]]);
    pr_node_codes_free(cluster);
    pr_table_free(&cluster->indexes->records);
    pr_bitmap_free(&cluster->indexes->free_nodes);
    free(cluster->indexes->ranks);
    free(cluster->by_name);
    free(cluster->nodes);
}

pr_node_id pr_cluster_find_node(const struct pr_cluster *cluster, const char *name)
{
    const struct pr_node_record *record =
        name ? pr_table_find(&cluster->indexes->records, hash_name(name), has_name, name) : NULL;

    return record ? record->id : PR_NO_NODE;
}

static size_t position_of(const struct pr_cluster *cluster, const char *name)
{
    size_t at = 0;

    PR_LOWER_BOUND(at, cluster->named_count,
                   strcmp(cluster->nodes[cluster->by_name[at]].name, name) < 0);
    return at;
}

static void forget_ranks(struct pr_cluster_indexes *indexes)
{
    free(indexes->ranks);
    indexes->ranks = NULL;
}

const uint32_t *pr_cluster_name_ranks(const struct pr_cluster *cluster)
{
    struct pr_cluster_indexes *indexes = cluster->indexes;

    if (!indexes->ranks) {
        indexes->ranks = pr_alloc_array(cluster->node_limit, sizeof *indexes->ranks);
        for (uint32_t i = 0; i < cluster->named_count; i++)
            indexes->ranks[cluster->by_name[i]] = i;
    }
    return indexes->ranks;
}

static pr_node_id unused_id(struct pr_cluster *cluster)
{
    struct pr_cluster_indexes *indexes = cluster->indexes;

    if (cluster->named_count < cluster->node_limit) {
        pr_node_id id = pr_bitmap_next(&indexes->free_nodes, 0);

        pr_bitmap_clear(&indexes->free_nodes, id);
        return id;
    }
    if (cluster->node_limit == indexes->node_capacity) {
        indexes->node_capacity += indexes->node_capacity / 4 + 16;
        cluster->nodes =
            pr_resize_array(cluster->nodes, indexes->node_capacity, sizeof *cluster->nodes);
        cluster->by_name =
            pr_resize_array(cluster->by_name, indexes->node_capacity, sizeof *cluster->by_name);
        pr_columns_resize(cluster, cluster->node_limit, indexes->node_capacity);
        pr_node_codes_free(cluster);
    }
    return (pr_node_id)cluster->node_limit++;
}

static pr_node_id add_name(struct pr_cluster *cluster, const char *name)
{
    struct pr_node_record *record = pr_alloc(sizeof *record);
    size_t at = position_of(cluster, name);

    record->name = pr_intern(name);
    record->id = unused_id(cluster);
    cluster->nodes[record->id] = (struct pr_node){ .name = record->name, .record = record };
    memmove(cluster->by_name + at + 1, cluster->by_name + at,
            (cluster->named_count++ - at) * sizeof *cluster->by_name);
    cluster->by_name[at] = record->id;
    cluster->indexes->records.hash = hash_record;
    pr_table_add(&cluster->indexes->records, record);
    forget_ranks(cluster->indexes);
    return record->id;
}

void pr_node_release_if_unused(struct pr_cluster *cluster, pr_node_id id)
{
    struct pr_node *node = &cluster->nodes[id];

    if (node->state != PR_NODE_ABSENT || node->record->pins || node->occupant_count ||
        node->nominee_count)
        return;
    size_t at = position_of(cluster, node->name);
    memmove(cluster->by_name + at, cluster->by_name + at + 1,
            (--cluster->named_count - at) * sizeof *cluster->by_name);
    pr_table_remove(&cluster->indexes->records, node->record);
    free_node(node);
    pr_bitmap_set(&cluster->indexes->free_nodes, id);
    forget_ranks(cluster->indexes);
}

pr_node_id pr_cluster_pin_node(struct pr_cluster *cluster, const char *name)
{
    pr_node_id id = pr_cluster_find_node(cluster, name);

    if (id == PR_NO_NODE)
        id = add_name(cluster, name);
    cluster->nodes[id].record->pins++;
    return id;
}

void pr_cluster_unpin_node(struct pr_cluster *cluster, pr_node_id node)
{
    cluster->nodes[node].record->pins--;
    pr_node_release_if_unused(cluster, node);
}

const char *pr_node_name(const struct pr_cluster *cluster, pr_node_id node)
{
    return cluster->nodes[node].name;
}
