/* Dictionary encoding of the nodes' values of a label, or their taints: small numbers in one array.
 * An array is made when it is first asked for, and then follows each change to a node. */
#include <stdlib.h>

#include "base/intern.h"
#include "base/slab.h"
#include "model/private.h"

enum {
    SPARE_CODES = 16
};

/* A value is only compared, never read, so it does no harm when its address is used again. */
struct code {
    const char *value;
    uint32_t number;
};

struct pr_dictionary {
    const char *key; /* interned; NULL for taints */
    uint32_t *by_node;
    struct pr_table codes;
    size_t most_codes; /* values that are gone keep their codes, so past this it starts afresh */
};

static uint32_t number_of(struct pr_dictionary *dictionary, const struct pr_node *node)
{
    const char *value =
        dictionary->key ? pr_labels_get(node->labels, dictionary->key) : node->taint_set;

    if (!value)
        return 0;
    struct code *code = pr_find_by_pointer(&dictionary->codes, value);
    if (!code) {
        code = pr_slab_alloc(sizeof *code);
        *code = (struct code){ value, (uint32_t)dictionary->codes.count + 1 };
        pr_add_by_pointer(&dictionary->codes, code);
    }
    return code->number;
}

static struct pr_dictionary *create(const struct pr_cluster *cluster, const char *key)
{
    struct pr_dictionary *dictionary = pr_alloc(sizeof *dictionary);

    dictionary->key = pr_intern_again(key);
    dictionary->by_node =
        pr_alloc_array(cluster->indexes->node_capacity, sizeof *dictionary->by_node);
    for (size_t id = 0; id < cluster->node_limit; id++)
        dictionary->by_node[id] = number_of(dictionary, &cluster->nodes[id]);
    dictionary->most_codes = 2 * dictionary->codes.count + SPARE_CODES;
    return dictionary;
}

static void drop(struct pr_cluster_indexes *indexes, size_t at)
{
    struct pr_dictionary *dictionary = indexes->dictionaries[at];

    for (size_t i = 0; i < dictionary->codes.size; i++)
        if (dictionary->codes.slots[i])
            pr_slab_free(dictionary->codes.slots[i], sizeof(struct code));
    pr_table_free(&dictionary->codes);
    pr_unintern(dictionary->key);
    free(dictionary->by_node);
    free(dictionary);
    for (indexes->dictionary_count--; at < indexes->dictionary_count; at++)
        indexes->dictionaries[at] = indexes->dictionaries[at + 1];
}

/* Dictionaries are evicted least recently used first. */
struct pr_node_codes pr_cluster_label_codes(const struct pr_cluster *cluster, const char *key)
{
    struct pr_cluster_indexes *indexes = cluster->indexes;
    size_t at = 0;

    while (at < indexes->dictionary_count && indexes->dictionaries[at]->key != key)
        at++;
    if (at == PR_MAX_DICTIONARIES)
        drop(indexes, --at);
    if (at == indexes->dictionary_count)
        indexes->dictionaries[indexes->dictionary_count++] = create(cluster, key);

    struct pr_dictionary *dictionary = indexes->dictionaries[at];
    for (; at > 0; at--)
        indexes->dictionaries[at] = indexes->dictionaries[at - 1];
    indexes->dictionaries[0] = dictionary;
    return (struct pr_node_codes){ dictionary->by_node, dictionary->codes.count + 1 };
}

struct pr_node_codes pr_cluster_taint_codes(const struct pr_cluster *cluster)
{
    return pr_cluster_label_codes(cluster, NULL);
}

void pr_node_codes_update(struct pr_cluster *cluster, pr_node_id id)
{
    for (size_t at = cluster->indexes->dictionary_count; at--;) {
        struct pr_dictionary *dictionary = cluster->indexes->dictionaries[at];

        dictionary->by_node[id] = number_of(dictionary, &cluster->nodes[id]);
        if (dictionary->codes.count > dictionary->most_codes)
            drop(cluster->indexes, at);
    }
}

void pr_node_codes_free(struct pr_cluster *cluster)
{
    while (cluster->indexes->dictionary_count)
        drop(cluster->indexes, cluster->indexes->dictionary_count - 1);
}
