/* Objects for a benchmark's cluster, written in YAML's flow style. A fault ends the program. */
#ifndef PR_BENCH_MANIFESTS_H
#define PR_BENCH_MANIFESTS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../yaml_text.h"
#include "model/cluster.h"

static inline _Noreturn void give_up(const struct pr_error *err)
{
    (void)fprintf(stderr, "bench: %s\n", err->text);
    exit(2);
}

/* Frees `text`. */
static inline json_t *parse(char *text)
{
    struct pr_error err;
    json_t *value = yaml_parse("bench", text, strlen(text), &err);

    if (!value)
        give_up(&err);
    free(text);
    return value;
}

static inline void put(struct pr_cluster *cluster, enum pr_kind kind, char *text)
{
    json_t *object = parse(text);
    struct pr_error err;

    if (pr_cluster_put(cluster, kind, object, &err))
        give_up(&err);
    json_decref(object);
}

#endif
