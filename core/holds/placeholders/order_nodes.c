/* What a pod asks of a node, as an unbound placeholder can ask it. Claims do not cross namespaces,
 * so volumes become node affinity. */
#include <stdlib.h>

#include "base/intern.h"
#include "holds/placeholders/orders.h"
#include "model/internal.h"
#include "model/selectors.h"

enum {
    MAX_TERMS = 64 /* selectors multiply when they are joined */
};

static const char *const VOLUME_PLACES[][2] = {
    { "topology.kubernetes.io/zone", "topology.kubernetes.io/zone" },
    { "topology.kubernetes.io/region", "topology.kubernetes.io/region" },
    { "failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone" },
    { "failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region" },
};

static bool lists_hostnames(const struct pr_requirement *requirement)
{
    return requirement->op == PR_OP_IN && pr_same_text(requirement->key, PR_HOSTNAME_LABEL);
}

/* NULL if no new node can meet it. Exclusions by name are left out: a new node meets them, and
 * Karpenter serves no pod that has one. */
static json_t *expressions_for(const struct pr_node_term *term)
{
    if (!term->labels.count && !term->names.count)
        return NULL;
    for (size_t i = 0; i < term->names.count; i++)
        if (term->names.requirements[i].op != PR_OP_NOT_IN)
            return NULL;
    json_t *expressions = json_array();

    for (size_t i = 0; i < term->labels.count; i++) {
        const struct pr_requirement *requirement = &term->labels.requirements[i];

        if (requirement->op == PR_OP_MALFORMED || lists_hostnames(requirement)) {
            json_decref(expressions);
            return NULL;
        }
        if (!pr_same_text(requirement->key, PR_HOSTNAME_LABEL))
            pr_json_append(expressions, pr_requirement_to_json(requirement));
    }
    return expressions;
}

/* `terms` and `more` are alternatives, each a list of expressions. Takes over `more`. */
static void require_one_of(json_t **terms, json_t *more)
{
    json_t *joined = json_array();

    for (size_t i = 0; i < json_array_size(*terms); i++)
        for (size_t k = 0; k < json_array_size(more) && json_array_size(joined) <= MAX_TERMS; k++) {
            json_t *both = json_copy(json_array_get(*terms, i));

            (void)json_array_extend(both, json_array_get(more, k));
            pr_json_append(joined, both);
        }
    json_decref(more);
    json_decref(*terms);
    *terms = joined;
}

/* Returns whether a new node can still qualify. */
static bool require(json_t **terms, const struct pr_node_selector *selector)
{
    if (!selector)
        return true;
    json_t *more = json_array();

    for (size_t i = 0; i < selector->count; i++) {
        json_t *expressions = expressions_for(&selector->terms[i]);

        if (expressions)
            pr_json_append(more, expressions);
    }
    require_one_of(terms, more);
    return json_array_size(*terms) > 0;
}

/* Such a label joins several values by "__". */
static void require_volume_places(json_t **terms, const struct pr_volume *volume)
{
    for (size_t i = 0; i < PR_COUNT(VOLUME_PLACES); i++) {
        const char *rest = pr_labels_get(volume->labels, pr_interned(VOLUME_PLACES[i][0]));

        if (!rest)
            continue;
        json_t *values = json_array();

        for (const char *end = strstr(rest, "__"); end; rest = end + 2, end = strstr(rest, "__"))
            pr_json_append(values, json_stringn(rest, (size_t)(end - rest)));
        pr_json_append(values, pr_json_string(rest));
        require_one_of(terms, json_pack("[[{s:s, s:s, s:o}]]", "key", VOLUME_PLACES[i][1],
                                        "operator", "In", "values", values));
    }
}

static int require_claim(json_t **terms, const struct pr_cluster *cluster,
                         const struct pr_claim *claim, const char *name, struct pr_error *why)
{
    if (!claim || claim->lost || claim->deleting)
        return pr_fail(why, "the volume claim %s is missing or unusable", name);
    const struct pr_volume *volume =
        pr_cluster_object(cluster, PR_KIND_VOLUME, "", claim->volume_name);
    const struct pr_storage_class *class =
        pr_cluster_object(cluster, PR_KIND_STORAGE_CLASS, "", claim->class_name);

    if (volume)
        require_volume_places(terms, volume);
    else if (claim->volume_name || !class || !class->provisions ||
             (claim->uid && !class->waits_for_consumer))
        return pr_fail(why, "a new node would bring no volume for the claim %s", name);
    if (!require(terms, volume ? volume->node_affinity : class->topologies))
        return pr_fail(why, "the volume of the claim %s is tied to nodes by name", name);
    return 0;
}

static int require_all(json_t **terms, const struct pr_cluster *cluster,
                       const struct pr_pod_info *pod_info, struct pr_error *why)
{
    const struct pr_footprint *pod = pod_info->footprint;
    bool is_tied = pod_info->node_name || !require(terms, pod_info->node_affinity);

    for (size_t i = 0; i < pod_info->node_selector.count; i++)
        is_tied |= lists_hostnames(&pod_info->node_selector.requirements[i]);
    if (is_tied)
        return pr_fail(why, "its pods are tied to nodes by name");
    for (size_t i = 0; i < pod->traits->mount_count; i++) {
        const char *name = pod->traits->mounts[i].name;

        if (pod->traits->mounts[i].kind == PR_MOUNT_CLAIM &&
            require_claim(
                terms, cluster,
                pr_cluster_object(cluster, PR_KIND_VOLUME_CLAIM, pod->namespace_name, name), name,
                why) < 0)
            return -1;
    }
    for (size_t i = 0; i < pod_info->ephemeral_claim_count; i++)
        if (require_claim(terms, cluster, &pod_info->ephemeral_claims[i],
                          pod_info->ephemeral_claims[i].meta.name, why) < 0)
            return -1;
    if (json_array_size(*terms) > MAX_TERMS)
        return pr_fail(why, "its node affinity and its volumes make more than %d terms", MAX_TERMS);
    return 0;
}

/* NULL if some term asks for nothing. */
static json_t *node_affinity_of(const json_t *terms)
{
    json_t *list = json_array();

    for (size_t i = 0; i < json_array_size(terms); i++) {
        if (!json_array_size(json_array_get(terms, i))) {
            json_decref(list);
            return NULL;
        }
        pr_json_append(list, json_pack("{s:O}", "matchExpressions", json_array_get(terms, i)));
    }
    return json_pack("{s:{s:o}}", PR_REQUIRED, "nodeSelectorTerms", list);
}

static json_t *tolerations_of(const struct pr_pod_info *pod_info)
{
    json_t *list = json_array();

    for (size_t i = 0; i < pod_info->toleration_count; i++) {
        const struct pr_toleration *toleration = &pod_info->tolerations[i];

        pr_json_append(list,
                       json_pack("{s:s*, s:s, s:s*, s:s*}", "key",
                                 *toleration->key ? toleration->key : NULL, "operator",
                                 toleration->any_value ? "Exists" : "Equal", "value",
                                 toleration->any_value ? NULL : toleration->value, "effect",
                                 toleration->effect ? pr_effect_name(toleration->effect) : NULL));
    }
    return list;
}

json_t *pr_carried_node_rules(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                              struct pr_error *why)
{
    json_t *terms = json_pack("[[]]"), *rules = NULL;

    if (require_all(&terms, cluster, pod_info, why) == 0) {
        json_t *selector = pr_selector_to_json(&pod_info->node_selector);

        rules = json_pack("{s:O*, s:o, s:{s:o*}}", "nodeSelector",
                          json_object_get(selector, "matchLabels"), "tolerations",
                          tolerations_of(pod_info), "affinity", "nodeAffinity",
                          node_affinity_of(terms));
        json_decref(selector);
    }
    json_decref(terms);
    return rules;
}
