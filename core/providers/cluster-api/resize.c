/* Resizes a Cluster API group: marks the machines that are to go, then writes replicas and note
 * under the group's resourceVersion, and takes the marks off again if that certainly failed. */
#include "providers/cluster-api/provider.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "os/clock.h"

enum step {
    STEP_MARK,
    STEP_WRITE,
    STEP_UNMARK,
};

struct patch {
    struct pr_capi_change *change;
    char *path;
    json_t *body;
    bool vital; /* the change fails if it does */
    bool undo;  /* it puts on a mark that was not there */
    struct pr_exchange *exchange;
};

struct pr_capi_change {
    struct pr_capi *capi;
    uint64_t ticket;
    enum step step;
    struct patch write;
    struct patch *marks;
    size_t mark_count;
    size_t waiting;
    enum pr_resize_result result;
    struct pr_error message;
    struct event *timer;
    struct pr_capi_change *prev, *next;
};

/* `value` NULL removes the annotation; `version` NULL makes the patch unconditional. */
static json_t *annotation_patch(const char *key, const char *value, const char *version)
{
    return json_pack("{s{s{so} ss*}}", "metadata", "annotations", key,
                     value ? pr_json_string(value) : json_null(), "resourceVersion", version);
}

json_t *pr_capi_mark_patch(const struct pr_capi *capi, const char *value, const char *version)
{
    char *key = pr_capi_mark_key(&capi->view);
    json_t *patch = annotation_patch(key, value, version);

    free(key);
    return patch;
}

static void clear_patch(struct patch *patch)
{
    pr_exchange_cancel(patch->exchange);
    json_decref(patch->body);
    free(patch->path);
}

static void destroy_change(struct pr_capi_change *change)
{
    DL_DELETE(change->capi->changes, change);
    for (size_t i = 0; i < change->mark_count; i++)
        clear_patch(&change->marks[i]);
    clear_patch(&change->write);
    event_free(change->timer);
    free(change->marks);
    free(change);
}

void pr_capi_cancel_changes(struct pr_capi *capi)
{
    struct pr_capi_change *change, *next;

    DL_FOREACH_SAFE (capi->changes, change, next)
        destroy_change(change);
}

static void patched(void *context, const struct pr_api_reply *reply)
{
    struct patch *patch = context;
    struct pr_capi_change *change = patch->change;

    patch->exchange = NULL;
    if (patch->vital && change->result == PR_RESIZE_DONE) {
        change->result = pr_resize_result_of(reply);
        pr_fail(&change->message, "%s", reply->message);
    }
    if (--change->waiting == 0)
        pr_timer_after(change->timer, 0);
}

static void send_patch(struct patch *patch)
{
    patch->change->waiting++;
    patch->exchange = pr_client_send(patch->change->capi->client,
                                     &(struct pr_api_request){ .method = "PATCH",
                                                               .path = patch->path,
                                                               .body = patch->body,
                                                               .content_type = PR_MERGE_PATCH,
                                                               .done = patched,
                                                               .context = patch });
}

static void take_marks_off(struct pr_capi_change *change)
{
    for (size_t i = 0; i < change->mark_count; i++) {
        struct patch *patch = &change->marks[i];

        if (!patch->undo)
            continue;
        json_decref(patch->body);
        patch->body = pr_capi_mark_patch(change->capi, NULL, NULL);
        send_patch(patch);
    }
}

static void advance(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    struct pr_capi_change *change = context;
    bool may_be_made = change->step == STEP_WRITE &&
                       (change->result == PR_RESIZE_DONE || change->result == PR_RESIZE_UNSURE);

    if (change->step == STEP_MARK && change->result == PR_RESIZE_DONE) {
        change->step = STEP_WRITE;
        send_patch(&change->write);
    } else if (change->step != STEP_UNMARK && !may_be_made) {
        change->step = STEP_UNMARK;
        take_marks_off(change);
    }
    if (change->waiting > 0)
        return;
    pr_provider_answer(&change->capi->host, change->ticket, change->result, change->message.text);
    destroy_change(change);
}

static void add_mark(struct pr_capi_change *change, const json_t *machine, struct patch patch)
{
    patch.change = change;
    patch.path = pr_capi_path(change->capi, PR_CAPI_MACHINE, machine);
    PR_APPEND(change->marks, change->mark_count) = patch;
}

/* A delete mark left by a shrink that never happened would decide the next one. That of another
 * shard for this or a later version of the group may still count. */
static void plan_sweep(struct pr_capi_change *change, json_t *machines,
                       const struct pr_resize *resize)
{
    const char *id;
    json_t *machine;

    if (pr_capi_live_count(machines) + (int64_t)resize->remove_count > resize->from)
        return;
    json_object_foreach (machines, id, machine) {
        const char *version = pr_json_text(machine, "metadata.resourceVersion");

        if (pr_capi_mark_of(machine, resize->version) == PR_MARK_PAST)
            add_mark(change, machine,
                     (struct patch){ .body = pr_capi_mark_patch(change->capi, NULL, version) });
    }
}

static void plan_marks(struct pr_capi_change *change, const struct pr_resize *resize)
{
    json_t *members = pr_capi_members(&change->capi->view);
    json_t *machines = json_object_get(members, resize->group);
    char *value = pr_format(PR_MARK_PREFIX "%s", resize->version);

    for (size_t i = 0; i < resize->remove_count; i++) {
        const json_t *machine = json_object_get(machines, resize->remove[i]);
        const char *mark = pr_json_text(machine, "mark");

        if (!machine)
            change->result = PR_RESIZE_STALE;
        else if (!mark || pr_starts_with(mark, PR_MARK_PREFIX))
            /* An earlier mark stays even on failure: its own write may have been made. */
            add_mark(change, machine,
                     (struct patch){ .body = pr_capi_mark_patch(change->capi, value, NULL),
                                     .vital = true,
                                     .undo = !mark });
        (void)json_object_del(machines, resize->remove[i]);
    }
    plan_sweep(change, machines, resize);
    json_decref(members);
    free(value);
}

void pr_capi_resize(void *context, const struct pr_resize *resize)
{
    struct pr_capi_change *change = pr_alloc(sizeof(*change));
    struct pr_capi *capi = context;
    enum pr_capi_kind kind;
    const json_t *group = pr_capi_find_group(&capi->view, resize->group, &kind);

    change->capi = capi;
    change->ticket = resize->ticket;
    change->timer = pr_timer_create(capi->host.base, advance, change);
    DL_APPEND(capi->changes, change);
    if (!pr_capi_is_current(capi)) {
        change->result = PR_RESIZE_UNSURE;
        pr_fail(&change->message, "Cluster API's objects cannot be watched");
    } else if (!pr_same_text(pr_json_text(group, "metadata.resourceVersion"), resize->version) ||
               !pr_capi_is_ours(&capi->view, group)) {
        change->result = PR_RESIZE_STALE;
    } else {
        change->write = (struct patch){
            .change = change,
            .path = pr_capi_path(capi, kind, group),
            .body = annotation_patch(PR_NOTE_ANNOTATION, resize->note, resize->version),
            .vital = true,
        };
        if (resize->to != resize->from)
            pr_json_set(change->write.body, "spec",
                        json_pack("{sI}", "replicas", (json_int_t)resize->to));
        plan_marks(change, resize);
    }
    if (change->result != PR_RESIZE_DONE)
        change->step = STEP_UNMARK;
    for (size_t i = 0; change->step == STEP_MARK && i < change->mark_count; i++)
        send_patch(&change->marks[i]);
    if (change->waiting == 0)
        pr_timer_after(change->timer, 0);
}
