/* The preempt verb: of the nodes on which the scheduler could evict, those that respect holds. */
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

static json_t *meta_victims(const struct pr_preemption *candidate, const json_t *nodes)
{
    json_t *pods = json_array();
    json_int_t violations =
        pr_json_integer_or(json_object_get(nodes, candidate->node), "NumPDBViolations", 0);

    for (size_t i = 0; i < candidate->victim_count; i++)
        pr_json_append(pods, json_pack("{s:s}", "UID", candidate->victims[i]));
    return json_pack("{s:o, s:I}", "Pods", pods, "NumPDBViolations", violations);
}

static void reply(const struct pr_verb_call *verb, const struct candidates *candidates,
                  const json_t *nodes)
{
    json_t *result = json_object();
    json_t *allowed = pr_json_ensure_object(result, "NodeNameToMetaVictims");

    for (size_t i = 0; i < candidates->count; i++)
        if (candidates->items[i].allowed)
            pr_json_set(allowed, candidates->items[i].node,
                        meta_victims(&candidates->items[i], nodes));
    pr_verb_reply(verb, HTTP_OK, json_object_size(allowed) ? "passed" : "refused",
                  pr_json_dump(result));
    json_decref(result);
}

/* The reply has no field for an error, so its status tells. */
void pr_extender_on_preempt(void *context, struct pr_http_exchange *exchange)
{
    const struct pr_extender *extender = context;
    struct pr_verb_call verb = { exchange, "preempt", pr_clock_micros() };
    struct candidates candidates = { 0 };
    struct pr_error err;
    size_t length = 0;
    const char *body = pr_http_body(exchange, &length);
    json_t *arguments = json_loadb(body, length, JSON_ALLOW_NUL, NULL);
    const json_t *pod = json_object_get(arguments, "Pod");
    json_t *nodes = json_object_get(arguments, "NodeNameToMetaVictims");

    if (!json_is_object(nodes))
        nodes = json_object_get(arguments, "NodeNameToVictims");
    if (!json_is_object(pod) || !json_is_object(nodes))
        pr_verb_reply_error(
            &verb, HTTP_BADREQUEST, "malformed",
            "the body must be JSON with Pod, and NodeNameToMetaVictims or NodeNameToVictims");
    else if (read_candidates(nodes, &candidates, &err) < 0)
        pr_verb_reply_error(&verb, HTTP_BADREQUEST, "malformed", err.text);
    else if (pr_holds_preempt(extender->holds, pod, candidates.items, candidates.count, &err) < 0)
        pr_verb_reply_error(&verb, HTTP_SERVUNAVAIL, "not_ready", err.text);
    else
        reply(&verb, &candidates, nodes);
    for (size_t i = 0; i < candidates.count; i++)
        free(candidates.items[i].victims);
    free(candidates.items);
    json_decref(arguments);
}
