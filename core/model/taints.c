/* Taints and tolerations from JSON, into the reader's pool. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "model/private.h"

static const char *const effects[] = { "", "NoSchedule", "PreferNoSchedule", "NoExecute", NULL };

const char *pr_effect_name(enum pr_effect effect)
{
    return effects[effect];
}

static struct pr_taint read_taint(const struct pr_field *item)
{
    int effect = pr_read_choice(item, "effect", effects, -1);
    struct pr_taint taint = { .effect =
                                  effect < 0 ? PR_EFFECT_NO_SCHEDULE : (enum pr_effect)effect };

    taint.key = pr_read_string(item, "key");
    taint.value = pr_read_string(item, "value");
    return taint;
}

static const char *taint_set_of(struct pr_pool *pool, const struct pr_node *node)
{
    const bool cordon[] = { node->unschedulable, node->cordon_implied };
    struct pr_buffer bytes = { 0 };

    pr_buffer_add(&bytes, cordon, sizeof cordon);
    for (size_t i = 0; i < node->taint_count; i++) {
        const struct pr_taint *taint = &node->taints[i];
        const char *texts[] = { taint->key, taint->value, pr_effect_name(taint->effect) };

        for (size_t k = 0; k < PR_COUNT(texts); k++)
            pr_buffer_add(&bytes, texts[k], strlen(texts[k]) + 1);
    }
    const char *set = pr_pool_intern_bytes(pool, bytes.data, bytes.length);

    pr_buffer_free(&bytes);
    return set;
}

void pr_read_taints(const struct pr_field *spec, struct pr_node *node)
{
    static const char cordon[] = "node.kubernetes.io/unschedulable";
    struct pr_pool *pool = spec->reader->pool;
    struct pr_field list = pr_field_list(spec, "taints");

    node->unschedulable = node->cordon_implied = pr_read_bool(spec, "unschedulable");
    node->taint_count = json_array_size(list.value);
    node->taints = NULL;
    node->taint_set = NULL;
    if (!node->taint_count && !node->unschedulable)
        return;
    struct pr_taint *taints = pr_pool_array(pool, node->taint_count + 1, sizeof *taints);
    PR_EACH_ITEM (item, &list) {
        struct pr_taint taint = taints[item.index] = read_taint(&item);

        if (strcmp(taint.key, cordon) == 0 && !*taint.value &&
            taint.effect == PR_EFFECT_NO_SCHEDULE)
            node->cordon_implied = false;
    }
    if (node->cordon_implied)
        taints[node->taint_count++] =
            (struct pr_taint){ pr_pool_intern(pool, cordon), pr_pool_intern(pool, ""),
                               PR_EFFECT_NO_SCHEDULE };
    node->taints = taints;
    node->taint_set = taint_set_of(pool, node);
}

static void add_default(struct pr_pool *pool, struct pr_toleration *tolerations, size_t *count,
                        const char *key)
{
    for (size_t i = 0; i < *count; i++)
        if ((!*tolerations[i].key || strcmp(tolerations[i].key, key) == 0) &&
            (tolerations[i].effect == PR_EFFECT_ANY ||
             tolerations[i].effect == PR_EFFECT_NO_EXECUTE))
            return;
    tolerations[(*count)++] =
        (struct pr_toleration){ pr_pool_intern(pool, key), pr_pool_intern(pool, ""),
                                PR_EFFECT_NO_EXECUTE, true };
}

const struct pr_toleration *pr_read_tolerations(const struct pr_field *parent, size_t *count)
{
    /* A pod with Gt or Lt is refused as unjudged before its tolerations are used. */
    static const char *const operators[] = { "Equal", "Exists", "Gt", "Lt", NULL };
    struct pr_pool *pool = parent->reader->pool;
    struct pr_field list = pr_field_list(parent, "tolerations");

    *count = json_array_size(list.value);
    struct pr_toleration *tolerations = pr_pool_array(pool, *count + 2, sizeof *tolerations);
    PR_EACH_ITEM (item, &list) {
        struct pr_toleration *toleration = &tolerations[item.index];

        toleration->key = pr_read_string(&item, "key");
        toleration->value = pr_read_string(&item, "value");
        toleration->effect =
            (enum pr_effect)pr_read_choice(&item, "effect", effects, PR_EFFECT_ANY);
        toleration->any_value = pr_read_choice(&item, "operator", operators, 0) == 1;
    }
    add_default(pool, tolerations, count, "node.kubernetes.io/not-ready");
    add_default(pool, tolerations, count, "node.kubernetes.io/unreachable");
    if (*count > PR_MAX_SCANNED)
        qsort(tolerations, *count, sizeof *tolerations, pr_compare_tolerations);
    return tolerations;
}
