#include "kube/events.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"

/* The API server's limits, in bytes. */
enum {
    NAME_STEM_LIMIT = 253 - 17,
    WORD_LIMIT = 128,
    NOTE_LIMIT = 1024,
};

struct pr_pending_event *pr_pending_event_create(const struct pr_transition *transition,
                                                 pr_millis wall)
{
    struct pr_transition copy = *transition;
    const char **texts[] = { &copy.namespace_name, &copy.name,   &copy.uid,
                             &copy.condition,      &copy.reason, &copy.message };
    size_t size = sizeof(struct pr_pending_event);

    for (size_t i = 0; i < PR_COUNT(texts); i++)
        size += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    struct pr_pending_event *pending = pr_alloc(size);
    char *at = pending->texts;

    for (size_t i = 0; i < PR_COUNT(texts); i++) {
        if (*texts[i]) {
            size_t length = strlen(*texts[i]) + 1;

            *texts[i] = memcpy(at, *texts[i], length);
            at += length;
        }
    }
    pending->transition = copy;
    pending->wall = wall;
    pending->size = size;
    return pending;
}

static json_t *cut(const char *text, size_t limit)
{
    char *prefix = pr_strndup(text, pr_utf8_prefix(text, limit));
    json_t *string = pr_json_string(prefix);

    free(prefix);
    return string;
}

static json_t *event_name(const char *stem, uint64_t serial)
{
    size_t length = pr_utf8_prefix(stem, NAME_STEM_LIMIT);

    while (length && (stem[length - 1] == '.' || stem[length - 1] == '-'))
        length--;
    return json_sprintf("%.*s.%016" PRIx64, (int)length, stem, serial);
}

json_t *pr_event_create(const struct pr_transition *transition, const char *api_version,
                        const char *instance, pr_millis wall, uint64_t serial)
{
    const char *namespace_name = *transition->namespace_name ? transition->namespace_name : NULL;
    bool has_reason = transition->reason && *transition->reason;
    json_t *event =
        json_pack("{ss ss s{so ss} s{ss ss ss* ss ss}}", "apiVersion", "events.k8s.io/v1", "kind",
                  "Event", "metadata", "name", event_name(transition->name, serial), "namespace",
                  namespace_name ? namespace_name : "default", "regarding", "apiVersion",
                  api_version, "kind", pr_kind_info(transition->kind)->name, "namespace",
                  namespace_name, "name", transition->name, "uid", transition->uid);

    pr_json_set_text(event, "eventTime", pr_micro_time_text(wall).text);
    pr_json_set_text(event, "type", transition->warning ? "Warning" : "Normal");
    pr_json_set_text(event, "reportingController", "provreq.x-k8s.io/controller");
    pr_json_set(event, "reportingInstance", cut(instance, WORD_LIMIT));
    pr_json_set(event, "action", cut(transition->condition, WORD_LIMIT));
    pr_json_set(event, "reason",
                cut(has_reason ? transition->reason : transition->condition, WORD_LIMIT));
    pr_json_set(event, "note", cut(transition->message ? transition->message : "", NOTE_LIMIT));
    return event;
}
