/* Takes off delete marks of ours that are left over: a crash came before the group was shrunk, or
 * a draining machine absorbed the decrement. Such a mark would decide who goes in the next shrink,
 * however busy its node has become. All is derived from the objects, so a restart loses nothing. */
#include "providers/cluster-api/provider.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/blocking.h"
#include "os/clock.h"

#define WATCH_LAG (3 * PR_SECOND) /* the Machines' watch may be behind the groups' */
#define WRITE_TIMEOUT PR_MINUTE   /* the longest that marking and then shrinking can take */
#define RETRY_TIME (30 * PR_SECOND)

struct pr_capi_leftover {
    struct pr_capi *capi;
    char *key; /* the Machine's key and the mark */
    char *machine;
    enum pr_capi_mark state;
    uint64_t round;
    struct event *timer;
    struct pr_exchange *exchange;
    UT_hash_handle hh;
};

static void unmarked(void *context, const struct pr_api_reply *reply)
{
    struct pr_capi_leftover *leftover = context;
    bool changed = reply->status == PR_HTTP_CONFLICT || reply->status == PR_HTTP_NOT_FOUND;

    if (!pr_api_succeeded(reply) && !changed)
        pr_log(PR_WARNING, "cannot take the delete mark off machine %s: %s", leftover->machine,
               reply->message);
    leftover->exchange = NULL;
    pr_timer_after(leftover->timer, changed ? WATCH_LAG : RETRY_TIME);
}

static void unmark(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    struct pr_capi_leftover *leftover = context;
    struct pr_capi *capi = leftover->capi;
    const json_t *machine = json_object_get(capi->view.objects[PR_CAPI_MACHINE], leftover->machine);
    json_t *patch;
    char *path;

    /* While watch events are unprocessed, the Machine may carry a new delete mark. */
    if (!machine || leftover->exchange || capi->timer_set || !pr_capi_is_current(capi) ||
        !capi->view.cluster) {
        pr_timer_after(leftover->timer, PR_SECOND);
        return;
    }
    patch = pr_capi_mark_patch(capi, NULL, pr_json_text(machine, "metadata.resourceVersion"));
    path = pr_capi_path(capi, PR_CAPI_MACHINE, machine);
    leftover->exchange = pr_client_send(capi->client, &(struct pr_api_request){
                                                          .method = "PATCH",
                                                          .path = path,
                                                          .body = patch,
                                                          .content_type = PR_MERGE_PATCH,
                                                          .done = unmarked,
                                                          .context = leftover,
                                                      });
    json_decref(patch);
    free(path);
}

static void note_leftover(struct pr_capi *capi, const json_t *machine, enum pr_capi_mark state)
{
    char *name = pr_capi_key(machine);
    char *key = pr_format("%s %s", name, pr_json_text(machine, "mark"));
    struct pr_capi_leftover *leftover;

    HASH_FIND_STR(capi->leftovers, key, leftover);
    if (!leftover) {
        leftover = pr_alloc(sizeof(*leftover));
        leftover->capi = capi;
        leftover->key = pr_strdup(key);
        leftover->machine = pr_strdup(name);
        leftover->timer = pr_timer_create(capi->host.base, unmark, leftover);
        HASH_ADD_KEYPTR(hh, capi->leftovers, leftover->key, strlen(leftover->key), leftover);
    }
    if (leftover->state != state)
        pr_timer_after(leftover->timer, state == PR_MARK_PAST ? WATCH_LAG : WRITE_TIMEOUT);
    leftover->state = state;
    leftover->round = capi->round;
    free(name);
    free(key);
}

void pr_capi_drop_leftovers(struct pr_capi *capi, bool all)
{
    struct pr_capi_leftover *leftover, *next;

    HASH_ITER (hh, capi->leftovers, leftover, next) {
        if (!all && leftover->round == capi->round)
            continue;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head */
        HASH_DEL(capi->leftovers, leftover);
        pr_exchange_cancel(leftover->exchange);
        event_free(leftover->timer);
        free(leftover->machine);
        free(leftover->key);
        free(leftover);
    }
}

/* A delete mark is needed for as long as the group has surplus machines. */
static bool is_shrinking(const json_t *group, json_t *machines)
{
    return pr_capi_live_count(machines) > pr_json_integer_or(group, "spec.replicas", 0);
}

static void sweep_group(struct pr_capi *capi, const json_t *group, json_t *machines)
{
    const char *version = pr_json_text_or(group, "metadata.resourceVersion", ""), *id;
    json_t *machine;

    if (!group || !pr_capi_is_ours(&capi->view, group) || is_shrinking(group, machines))
        return;
    json_object_foreach (machines, id, machine) {
        enum pr_capi_mark state = pr_capi_mark_of(machine, version);

        if (state != PR_MARK_NONE)
            note_leftover(capi, machine, state);
    }
}

void pr_capi_sweep_marks(struct pr_capi *capi)
{
    json_t *members = pr_capi_members(&capi->view), *machines;
    enum pr_capi_kind kind;
    const char *id;

    json_object_foreach (members, id, machines)
        sweep_group(capi, pr_capi_find_group(&capi->view, id, &kind), machines);
    json_decref(members);
    pr_capi_drop_leftovers(capi, false);
}

static int remove_marks_of(struct pr_capi *capi, const char *id, json_t *machines, size_t *count,
                           struct pr_error *err)
{
    enum pr_capi_kind kind;
    const json_t *group = pr_capi_find_group(&capi->view, id, &kind);
    const char *key;
    json_t *machine;

    if (!group || !pr_capi_is_ours(&capi->view, group))
        return 0;
    bool shrinking = is_shrinking(group, machines);

    json_object_foreach (machines, key, machine) {
        if (pr_capi_mark_of(machine, "") == PR_MARK_NONE)
            continue;
        if (shrinking)
            return pr_fail(err, "node group %s is still shrinking; try again when it is done", id);
        if (pr_client_patch(
                capi->client, pr_capi_path(capi, PR_CAPI_MACHINE, machine),
                pr_capi_mark_patch(capi, NULL, pr_json_text(machine, "metadata.resourceVersion")),
                err) != 0)
            return pr_fail_at(err, "machine %s", key);
        ++*count;
    }
    return 0;
}

int pr_capi_remove_marks(struct pr_provider *provider, size_t *count, struct pr_error *err)
{
    struct pr_capi *capi = (struct pr_capi *)provider;
    json_t *members = pr_capi_members(&capi->view), *machines;
    int rc = pr_capi_is_current(capi) ? 0 : pr_fail(err, "Cluster API's objects cannot be read");
    const char *id;

    json_object_foreach (members, id, machines)
        if (remove_marks_of(capi, id, machines, count, err) != 0)
            rc = -1;
    json_decref(members);
    return rc;
}
