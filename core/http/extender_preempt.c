/* The preempt verb: of the nodes on which the scheduler could evict, those that respect holds. */
#include <event2/http.h>
#include <stdlib.h>

#include "base/json.h"
#include "http/extender_internal.h"
#include "os/clock.h"

/* Owns its arrays. The texts are borrowed from the call's JSON. */
struct candidates {
    struct pr_preemption *items;
    size_t count;
};

/* With nodeCacheCapable a victim is { "UID": ... }, and without it a whole pod. */
static int read_candidates(json_t *nodes, struct candidates *candidates, struct pr_error *err)
{
    const char *node = NULL;
    json_t *victims = NULL;

    json_object_foreach (nodes, node, victims) {
        const json_t *pods = json_object_get(victims, "Pods");

        PR_APPEND(candidates->items, candidates->count) = (struct pr_preemption){ .node = node };
        struct pr_preemption *candidate = &candidates->items[candidates->count - 1];

        for (size_t i = 0; i < json_array_size(pods); i++) {
            const json_t *pod = json_array_get(pods, i);
            const char *uid = pr_json_text_or(pod, "UID", pr_json_text(pod, "metadata.uid"));

            if (!uid)
                return pr_fail(err, "victim %zu on the node %.253s has no uid", i, node);
            PR_APPEND(candidate->victims, candidate->victim_count) = uid;
        }
    }
    return 0;
}

static json_t *meta_victims(const struct pr_preemption *candidate, const json_t *offered)
{
    json_t *victims = json_object(), *pods = json_array();

    for (size_t i = 0; i < candidate->victim_count; i++)
        pr_json_append(pods, json_pack("{s:s}", "UID", candidate->victims[i]));
    pr_json_set(victims, "Pods", pods);
    pr_json_set(victims, "NumPDBViolations",
                json_integer(pr_json_integer_or(offered, "NumPDBViolations", 0)));
    return victims;
}

/* Returns whether any node is left. */
static bool reply(struct pr_http_exchange *exchange, const struct candidates *candidates,
                  const json_t *nodes)
{
    json_t *result = json_object(), *allowed = json_object();

    for (size_t i = 0; i < candidates->count; i++) {
        const struct pr_preemption *candidate = &candidates->items[i];

        if (candidate->allowed)
            pr_json_set(allowed, candidate->node,
                        meta_victims(candidate, json_object_get(nodes, candidate->node)));
    }
    bool any = json_object_size(allowed) > 0;

    pr_json_set(result, "NodeNameToMetaVictims", allowed);
    char *text = pr_json_dump(result);

    pr_http_reply(exchange, HTTP_OK, PR_JSON_TYPE, text);
    free(text);
    json_decref(result);
    return any;
}

/* Returns the result to count. The reply has no field for an error, so its status tells. */
static const char *answer(struct pr_extender *extender, struct pr_http_exchange *exchange,
                          const json_t *arguments, struct candidates *candidates)
{
    const json_t *pod = json_object_get(arguments, "Pod");
    json_t *nodes = json_object_get(arguments, "NodeNameToMetaVictims");
    struct pr_error err;

    if (!json_is_object(nodes))
        nodes = json_object_get(arguments, "NodeNameToVictims");
    if (!json_is_object(pod) || !json_is_object(nodes)) {
        pr_extender_reply_error(
            exchange, HTTP_BADREQUEST,
            "the body must be JSON with Pod, and NodeNameToMetaVictims or NodeNameToVictims");
        return "malformed";
    }
    if (read_candidates(nodes, candidates, &err) < 0) {
        pr_extender_reply_error(exchange, HTTP_BADREQUEST, err.text);
        return "malformed";
    }
    if (pr_holds_preempt(extender->holds, pod, candidates->items, candidates->count, &err) < 0) {
        pr_extender_reply_error(exchange, HTTP_SERVUNAVAIL, err.text);
        return "not_ready";
    }
    return reply(exchange, candidates, nodes) ? "passed" : "refused";
}

void pr_extender_on_preempt(void *context, struct pr_http_exchange *exchange)
{
    int64_t began = pr_clock_micros();
    struct candidates candidates = { 0 };
    size_t length = 0;
    const char *body = pr_http_body(exchange, &length);
    json_t *arguments = json_loadb(body, length, JSON_ALLOW_NUL, NULL);

    pr_extender_count("preempt", answer(context, exchange, arguments, &candidates), began);
    for (size_t i = 0; i < candidates.count; i++)
        free(candidates.items[i].victims);
    free(candidates.items);
    json_decref(arguments);
}
