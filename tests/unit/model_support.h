/* What the model's tests share. JSON is written with ' for ", to be readable in C. */
#ifndef PR_TESTS_MODEL_SUPPORT_H
#define PR_TESTS_MODEL_SUPPORT_H

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "dice.h"
#include "model/internal.h"
#include "runner.h"

#define REQUIRED "'requiredDuringSchedulingIgnoredDuringExecution'"
#define ASKS(requests) "'resources':{'requests':{" requests "}}"
#define CAPPED(limits) "'resources':{'limits':{" limits "}}"

PR_PRINTF(1, 0) static inline json_t *vparse(const char *format, va_list args)
{
    char *text = pr_vformat(format, args);
    json_error_t error;

    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(text, JSON_DECODE_ANY, &error);
    if (!value)
        ck_abort_msg("%s in %s", error.text, text);
    free(text);
    return value;
}

PR_PRINTF(1, 2) static inline json_t *parse(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    json_t *value = vparse(format, args);
    va_end(args);
    return value;
}

PR_PRINTF(3, 4)
static inline void put(struct pr_cluster *cluster, enum pr_kind kind, const char *format, ...)
{
    struct pr_error err;
    va_list args;

    va_start(args, format);
    json_t *object = vparse(format, args);
    va_end(args);
    if (pr_cluster_put(cluster, kind, object, &err) != 0)
        ck_abort_msg("%s", err.text);
    json_decref(object);
}

/* Takes over `got`. */
static inline void expect_json(const char *why, json_t *got, const char *want)
{
    json_t *wanted = parse("%s", want);
    char *text = pr_json_dump(got);

    ck_assert_msg(json_equal(got, wanted), "%s: got %s", why, text);
    free(text);
    json_decref(wanted);
    json_decref(got);
}

static inline void expect_within(const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part);
}

static inline void destroy_leaving_nothing(struct pr_cluster *cluster)
{
    pr_cluster_destroy(cluster);
    ck_assert_uint_eq(pr_intern_count(), 0);
}

#endif
