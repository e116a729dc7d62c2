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

static void set_cut(json_t *object, const char *key, const char *text, size_t limit)
{
    char *cut = pr_strndup(text, pr_utf8_prefix(text, limit));

    pr_json_set_text(object, key, cut);
    free(cut);
}

static json_t *metadata_of(const struct pr_transition *transition, uint64_t serial)
{
    const char *stem = transition->name;
    size_t length = pr_utf8_prefix(stem, NAME_STEM_LIMIT);
    json_t *metadata = json_object();

    while (length && (stem[length - 1] == '.' || stem[length - 1] == '-'))
        length--;
    char *name = pr_format("%.*s.%016" PRIx64, (int)length, stem, serial);
    pr_json_set_text(metadata, "name", name);
    pr_json_set_text(metadata, "namespace",
                     *transition->namespace_name ? transition->namespace_name : "default");
    free(name);
    return metadata;
}

json_t *pr_event_create(const struct pr_transition *transition, const char *api_version,
                        const char *instance, pr_millis wall, uint64_t serial)
{
    json_t *event = json_object(), *regarding = json_object();
    bool has_reason = transition->reason && *transition->reason;

    pr_json_set_text(regarding, "apiVersion", api_version);
    pr_json_set_text(regarding, "kind", pr_kind_info(transition->kind)->name);
    if (*transition->namespace_name)
        pr_json_set_text(regarding, "namespace", transition->namespace_name);
    pr_json_set_text(regarding, "name", transition->name);
    pr_json_set_text(regarding, "uid", transition->uid);

    pr_json_set_text(event, "apiVersion", "events.k8s.io/v1");
    pr_json_set_text(event, "kind", "Event");
    pr_json_set(event, "metadata", metadata_of(transition, serial));
    pr_json_set(event, "regarding", regarding);
    pr_json_set_text(event, "eventTime", pr_micro_time_text(wall).text);
    pr_json_set_text(event, "type", transition->warning ? "Warning" : "Normal");
    pr_json_set_text(event, "reportingController", "provreq.x-k8s.io/controller");
    set_cut(event, "reportingInstance", instance, WORD_LIMIT);
    set_cut(event, "action", transition->condition, WORD_LIMIT);
    set_cut(event, "reason", has_reason ? transition->reason : transition->condition, WORD_LIMIT);
    set_cut(event, "note", transition->message ? transition->message : "", NOTE_LIMIT);
    return event;
}
