#include "kube/rejects.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"

static const struct pr_metric bad_objects = {
    .name = "provreq_bad_objects_total",
    .help = "Objects from the API server that could not be used.",
    .type = PR_COUNTER,
    .labels = { "resource" },
};

static char *key_of(const json_t *object)
{
    const char *namespace_name = pr_json_text_or(object, "metadata.namespace", "");

    return pr_format("%s%s%s", namespace_name, *namespace_name ? "/" : "",
                     pr_json_text_or(object, "metadata.name", ""));
}

void pr_rejects_add(struct pr_rejects *rejects, const json_t *object, const char *why)
{
    char *key = key_of(object);

    if (!rejects->last_lists)
        rejects->last_lists = json_object();
    if (!json_object_get(rejects->last_lists, key)) {
        pr_log(PR_WARNING, "%s %s cannot be used as it is: %s", rejects->name, key, why);
        pr_metric_add(&bad_objects, PR_LABELS(rejects->name), 1);
    }
    pr_json_set(rejects->last_lists, key, json_integer(rejects->list));
    rejects->total++;
    free(key);
}

void pr_rejects_remove(struct pr_rejects *rejects, const json_t *object)
{
    if (!json_object_size(rejects->last_lists))
        return;
    char *key = key_of(object);

    (void)json_object_del(rejects->last_lists, key);
    free(key);
}

void pr_rejects_sweep(struct pr_rejects *rejects)
{
    const char *key;
    json_t *list;
    void *next;

    json_object_foreach_safe (rejects->last_lists, next, key, list)
        if (json_integer_value(list) != rejects->list)
            (void)json_object_del(rejects->last_lists, key);
}

void pr_rejects_free(struct pr_rejects *rejects)
{
    json_decref(rejects->last_lists);
}
