#include "model/rules.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/sort.h"
#include "base/table.h"
#include "model/footprint.h"
#include "model/pool.h"

enum {
    LOAD_COUNTERS = 1024,
    HALF = 32, /* of a hash's bits */
};

/* Each term is filed under one thing that it needs of a node: see hash_label(). */
struct pr_term_index {
    size_t cost; /* see pr_node_selector_cost() */
    size_t count;
    struct pr_keyed entries[];
};

static int compare_name(const void *name, const void *requirement)
{
    return strcmp(name, ((const struct pr_requirement *)requirement)->values[0]);
}

/* Each requirement has one value. They are sorted: In, then NotIn by value, with any malformed ones
 * at the two ends. */
static bool name_matches(const struct pr_selector *names, const char *name)
{
    const struct pr_requirement *next = names->requirements, *end = next + names->count;

    for (; next < end && (next->op != PR_OP_NOT_IN || end[-1].op != PR_OP_NOT_IN); next++)
        if (!pr_requirement_holds(next, name))
            return false;
    return !name || !bsearch(name, next, (size_t)(end - next), sizeof *next, compare_name);
}

static bool term_matches(const struct pr_node_term *term, const char *node_name,
                         const struct pr_labels *labels)
{
    return (term->names.count ? name_matches(&term->names, node_name) : term->labels.count > 0) &&
           pr_selector_matches(&term->labels, labels);
}

/* A NULL key stands for the node's name, a NULL value for any, and both for any node. The values of
 * one key share the upper half, so that they are sorted together. */
static uint64_t hash_label(const char *key, const char *value)
{
    uint64_t of_key = pr_hash_mix(value != NULL, (uintptr_t)key);

    return of_key << HALF | pr_hash_mix(of_key, (uintptr_t)value) >> HALF;
}

/* A node has one value of a key, so each key adds the cost of its dearest value. */
static size_t cost_of(const struct pr_term_index *index, const struct pr_node_selector *selector)
{
    size_t total = 0, of_key = 0, of_value = 0;

    for (size_t i = 0; i < index->count; i++) {
        uint64_t change = i ? index->entries[i].key ^ index->entries[i - 1].key : 0;

        if (change >> HALF) {
            total += of_key;
            of_key = 0;
        }
        of_value = (change ? 0 : of_value) +
                   PR_MAX(selector->terms[index->entries[i].item].labels.count, 1);
        of_key = PR_MAX(of_key, of_value);
    }
    return total + of_key;
}

/* The term's name, else the label under which the fewest terms are filed so far, by `loads`. */
static struct pr_requirement choose_need(const struct pr_node_term *term, uint32_t *loads)
{
    struct pr_requirement need = { 0 };
    uint32_t *least = NULL;

    if (term->names.count && term->names.requirements->op == PR_OP_IN)
        return (struct pr_requirement){ .values = term->names.requirements->values,
                                        .value_count = 1 };
    for (size_t i = 0; i < term->labels.count; i++) {
        struct pr_requirement other = term->labels.requirements[i];

        other.value_count = other.op == PR_OP_IN ? other.value_count : 0;
        uint32_t *load = &loads[hash_label(other.key, other.value_count ? other.values[0] : NULL) %
                                LOAD_COUNTERS];

        if (!pr_requirement_holds(&term->labels.requirements[i], NULL) &&
            other.op != PR_OP_MALFORMED && (!least || *load < *least)) {
            least = load;
            need = other;
        }
    }
    if (least)
        ++*least;
    return need;
}

const struct pr_term_index *pr_index_terms(const struct pr_node_selector *selector,
                                           struct pr_pool *pool)
{
    uint32_t loads[LOAD_COUNTERS] = { 0 };
    struct pr_keyed *entries = NULL;
    size_t count = 0;

    for (uint32_t term = 0; term < selector->count; term++) {
        struct pr_requirement need = choose_need(&selector->terms[term], loads);

        for (size_t i = 0; i < PR_MAX(need.value_count, 1); i++)
            PR_APPEND(entries, count) =
                (struct pr_keyed){ hash_label(need.key, need.value_count ? need.values[i] : NULL),
                                   term };
    }
    struct pr_term_index *index = pr_pool_array(pool, 1, sizeof *index + count * sizeof *entries);

    for (; index->count < count; index->count++)
        index->entries[index->count] = entries[index->count];
    pr_sort_keyed(index->entries, count);
    index->cost = cost_of(index, selector);
    free(entries);
    return index;
}

size_t pr_node_selector_cost(const struct pr_node_selector *selector)
{
    size_t cost = 0;

    if (selector && selector->index)
        return selector->index->cost;
    for (size_t i = 0; selector && i < selector->count; i++)
        cost += PR_MAX(selector->terms[i].labels.count, 1);
    return cost;
}

static bool filed_term_matches(const struct pr_node_selector *selector, uint64_t hash,
                               const char *node_name, const struct pr_labels *labels)
{
    const struct pr_term_index *index = selector->index;
    size_t at = 0;

    PR_LOWER_BOUND(at, index->count, index->entries[at].key < hash);
    for (; at < index->count && index->entries[at].key == hash; at++)
        if (term_matches(&selector->terms[index->entries[at].item], node_name, labels))
            return true;
    return false;
}

static bool matches_by_index(const struct pr_node_selector *selector, const char *name,
                             const struct pr_labels *labels)
{
    for (const struct pr_labels *label = labels; label; label = label->next)
        if (filed_term_matches(selector, hash_label(label->key, label->value), name, labels) ||
            filed_term_matches(selector, hash_label(label->key, NULL), name, labels))
            return true;
    return filed_term_matches(selector, hash_label(NULL, name), name, labels) ||
           filed_term_matches(selector, hash_label(NULL, NULL), name, labels);
}

bool pr_node_selector_matches(const struct pr_node_selector *selector, const char *node_name,
                              const struct pr_labels *labels)
{
    if (!selector)
        return true;
    if (selector->index)
        return matches_by_index(selector, node_name, labels);
    for (size_t i = 0; i < selector->count; i++)
        if (term_matches(&selector->terms[i], node_name, labels))
            return true;
    return false;
}

bool pr_tolerates(const struct pr_toleration *tolerations, size_t count,
                  const struct pr_taint *taint)
{
    for (size_t i = 0; i < count; i++) {
        const struct pr_toleration *toleration = &tolerations[i];

        if ((toleration->effect == PR_EFFECT_ANY || toleration->effect == taint->effect) &&
            (!*toleration->key || toleration->key == taint->key) &&
            (toleration->any_value || toleration->value == taint->value))
            return true;
    }
    return false;
}

int pr_compare_tolerations(const void *left, const void *right)
{
    const struct pr_toleration *a = left, *b = right;
    int order = strcmp(a->key, b->key);

    if (!order)
        order = a->any_value - b->any_value;
    if (!order && !a->any_value)
        order = strcmp(a->value, b->value);
    return order ? order : (int)a->effect - (int)b->effect;
}

bool pr_pod_tolerates(const struct pr_toleration *tolerations, size_t count,
                      const struct pr_taint *taint)
{
    if (count <= PR_MAX_SCANNED)
        return pr_tolerates(tolerations, count, taint);
    /* A toleration names the taint's key, value and effect, or leaves each open. */
    for (unsigned open = 0; open < 8; open++) {
        struct pr_toleration wanted = { open & 1 ? "" : taint->key, taint->value,
                                        open & 2 ? PR_EFFECT_ANY : taint->effect, open & 4 };

        if (bsearch(&wanted, tolerations, count, sizeof wanted, pr_compare_tolerations))
            return true;
    }
    return false;
}

static bool ports_clash(const struct pr_host_port *a, const struct pr_host_port *b)
{
    return a->port == b->port && a->protocol == b->protocol &&
           (!a->address || !b->address || a->address == b->address);
}

int pr_compare_host_ports(const void *left, const void *right)
{
    const struct pr_host_port *a = left, *b = right;
    int order = a->port != b->port ? a->port - b->port : (int)a->protocol - (int)b->protocol;

    return order ? order : strcmp(a->address ? a->address : "", b->address ? b->address : "");
}

/* A merge of the two sorted lists. The address 0.0.0.0 comes first, so it meets every other. */
bool pr_host_ports_clash(const struct pr_traits *a, const struct pr_traits *b)
{
    for (size_t i = 0, k = 0; i < a->port_count && k < b->port_count;) {
        if (ports_clash(&a->ports[i], &b->ports[k]))
            return true;
        if (pr_compare_host_ports(&a->ports[i], &b->ports[k]) < 0)
            i++;
        else
            k++;
    }
    return false;
}

bool pr_pod_term_matches(const struct pr_pod_term *term, const struct pr_footprint *pod,
                         const struct pr_labels *namespace_labels)
{
    return (pr_is_listed(pod->namespace_name, term->namespaces, term->namespace_count) ||
            pr_selector_matches(term->namespace_selector, namespace_labels)) &&
           pr_selector_matches(term->selector, pod->labels);
}

static bool share_a_monitor(const struct pr_mount *a, const struct pr_mount *b)
{
    for (size_t i = 0; i < a->monitor_count; i++)
        if (pr_is_listed(a->monitors[i], b->monitors, b->monitor_count))
            return true;
    return false;
}

bool pr_mounts_clash(const struct pr_mount *a, const struct pr_mount *b)
{
    bool written = !a->read_only || !b->read_only;

    if (a->kind != b->kind || a->name != b->name)
        return false;
    switch (a->kind) {
    case PR_MOUNT_EBS:
        return true;
    case PR_MOUNT_GCE:
    case PR_MOUNT_ISCSI:
        return written;
    case PR_MOUNT_RBD:
        return written && share_a_monitor(a, b);
    default:
        return false;
    }
}
