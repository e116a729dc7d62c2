#include "kube/rejects.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"

struct pr_reject {
    UT_hash_handle hh;
    char *key;
    unsigned list;
};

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

static struct pr_reject *find(const struct pr_rejects *rejects, const json_t *object)
{
    struct pr_reject *reject = NULL;
    char *key = key_of(object);

    HASH_FIND_STR(rejects->table, key, reject);
    free(key);
    return reject;
}

static void insert(struct pr_rejects *rejects, struct pr_reject *reject)
{
    HASH_ADD_KEYPTR(hh, rejects->table, reject->key, strlen(reject->key), reject);
}

static void free_reject(struct pr_reject *reject)
{
    free(reject->key);
    free(reject);
}

void pr_rejects_add(struct pr_rejects *rejects, const json_t *object, const char *why)
{
    struct pr_reject *reject = find(rejects, object);

    if (!reject) {
        reject = pr_alloc(sizeof(*reject));
        reject->key = key_of(object);
        insert(rejects, reject);
        pr_log(PR_WARNING, "%s %s cannot be used as it is: %s", rejects->name, reject->key, why);
        pr_metric_add(&bad_objects, PR_LABELS(rejects->name), 1);
    }
    reject->list = rejects->list;
    rejects->total++;
}

void pr_rejects_remove(struct pr_rejects *rejects, const json_t *object)
{
    struct pr_reject *reject = rejects->table ? find(rejects, object) : NULL;

    if (!reject)
        return;
    HASH_DEL(rejects->table, reject);
    free_reject(reject);
}

void pr_rejects_sweep(struct pr_rejects *rejects)
{
    struct pr_reject *reject = rejects->table;

    HASH_CLEAR(hh, rejects->table);
    for (struct pr_reject *next; reject; reject = next) {
        next = reject->hh.next;
        if (reject->list == rejects->list)
            insert(rejects, reject);
        else
            free_reject(reject);
    }
}

void pr_rejects_free(struct pr_rejects *rejects)
{
    rejects->list++;
    pr_rejects_sweep(rejects);
}
