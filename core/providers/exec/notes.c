/* Keeps the journal of journal.h in a ConfigMap, and makes the changes that it lists.
 *
 * A round is: list, read the ConfigMap, store what the list has settled, report the groups, and
 * then make at most one change. The list counts only if the ConfigMap is as it was before the list
 * began, so a note is never reported beside a size from another time. */
#include "providers/exec/provider.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "os/clock.h"
#include "providers/exec/format.h"
#include "providers/exec/journal.h"

#define CONFIG_MAP "provreq-node-groups"
#define API_TIMEOUT (5 * PR_SECOND)

struct journal_change {
    uint64_t ticket;
    uint64_t round; /* in which it was asked for; it needs the list of a later one */
    json_t *json;
    struct journal_change *prev, *next;
};

struct pr_exec_notes {
    struct pr_exec *exec;
    char *namespace_name;
    json_t *ids;     /* of the groups whose notes are kept here */
    json_t *stored;  /* the ConfigMap; an empty object if there is none; NULL if unknown */
    json_t *journal; /* what it says, and the program's answers since */
    uint64_t round;
    pr_millis began; /* wall */
    struct pr_group *groups;
    size_t group_count;
    struct journal_change *queue;
    struct journal_change *making;
    pr_millis until; /* wall */
    struct pr_exchange *exchange;
    struct pr_process *process;
    const char *verb; /* that process's */
};

static void answer(struct pr_exec_notes *notes, struct journal_change *change,
                   enum pr_resize_result result, const char *message)
{
    DL_DELETE(notes->queue, change);
    pr_provider_answer(&notes->exec->host, change->ticket, result, message);
    json_decref(change->json);
    free(change);
}

void pr_exec_notes_fail(struct pr_exec_notes *notes, const char *why)
{
    while (notes->queue)
        answer(notes, notes->queue, PR_RESIZE_UNSURE, why);
}

static void end_round(struct pr_exec_notes *notes, const char *failure)
{
    pr_groups_free(notes->groups, notes->group_count);
    notes->groups = NULL;
    notes->group_count = 0;
    pr_exec_end_round(notes->exec, failure);
}

static void start_over(struct pr_exec_notes *notes)
{
    pr_exec_refresh(notes->exec);
    end_round(notes, NULL);
}

static const char *describe(const struct pr_exec_notes *notes, const char *problem,
                            struct pr_error *err)
{
    pr_fail(err, "ConfigMap %s/" CONFIG_MAP ", which keeps the notes: %s", notes->namespace_name,
            problem);
    return err->text;
}

static void remember(struct pr_exec_notes *notes, json_t *stored)
{
    json_decref(notes->stored);
    notes->stored = stored;
}

/* With no body it reads. */
static void call_api(struct pr_exec_notes *notes, const json_t *body,
                     void (*done)(void *, const struct pr_api_reply *))
{
    bool creates = body && !pr_json_text(body, "metadata.resourceVersion");
    char *path =
        pr_api_path("", "v1", notes->namespace_name, "configmaps", creates ? NULL : CONFIG_MAP);
    struct pr_api_request request = {
        .path = path, .body = body, .timeout = API_TIMEOUT, .done = done, .context = notes
    };

    if (body)
        request.method = creates ? "POST" : "PUT";
    notes->exchange = pr_client_send(notes->exec->host.client, &request);
    free(path);
}

/* A compare-and-set, by resourceVersion. Until its reply, what is stored is unknown. */
static void store(struct pr_exec_notes *notes, void (*done)(void *, const struct pr_api_reply *))
{
    char *text = pr_json_dump(notes->journal);
    json_t *metadata = pr_json_at(notes->stored, "metadata");
    json_t *body =
        json_pack("{ss ss so s{ss}}", "apiVersion", "v1", "kind", "ConfigMap", "metadata",
                  metadata ? json_incref(metadata) : json_pack("{ss}", "name", CONFIG_MAP), "data",
                  "journal", text);

    call_api(notes, body, done);
    remember(notes, NULL);
    json_decref(body);
    free(text);
}

static bool take_reply(struct pr_exec_notes *notes, const struct pr_api_reply *reply)
{
    notes->exchange = NULL;
    remember(notes, pr_api_json(reply));
    return notes->stored != NULL;
}

static void finish_change(struct pr_exec_notes *notes, enum pr_resize_result result,
                          const char *message)
{
    pr_journal_answer(notes->journal, pr_json_text(notes->making->json, "group"), result);
    answer(notes, notes->making, result, message);
    notes->making = NULL;
    start_over(notes);
}

static void program_ended(void *context, const struct pr_process_result *result);

/* Takes the input over. */
static void call_program(struct pr_exec_notes *notes, const char *verb, json_t *input)
{
    char *text = pr_json_dump(input);

    notes->verb = verb;
    if (pr_clock_now().wall + notes->exec->time_limit > notes->until)
        finish_change(notes, PR_RESIZE_UNSURE, "its time ran out before the program was called");
    else
        notes->process = pr_exec_run(notes->exec, verb, text, program_ended, notes);
    json_decref(input);
    free(text);
}

static void terminate(struct pr_exec_notes *notes)
{
    const json_t *change = notes->making->json;
    json_t *remove = pr_json_at(change, "remove");

    if (json_array_size(remove) == 0)
        finish_change(notes, PR_RESIZE_DONE, "");
    else
        call_program(
            notes, "terminate",
            json_pack("{sO sO}", "group", pr_json_at(change, "group"), "machines", remove));
}

static void program_ended(void *context, const struct pr_process_result *result)
{
    struct pr_exec_notes *notes = context;
    struct pr_error message;
    enum pr_resize_result outcome = pr_exec_result(notes->exec, notes->verb, result, &message);

    notes->process = NULL;
    if (outcome == PR_RESIZE_DONE && strcmp(notes->verb, "set-size") == 0)
        terminate(notes);
    else
        finish_change(notes, outcome, message.text);
}

static void change_stored(void *context, const struct pr_api_reply *reply)
{
    struct pr_exec_notes *notes = context;
    const json_t *change = notes->making->json;
    int64_t size = pr_journal_size_to_set(change);
    struct pr_error err;

    if (!take_reply(notes, reply))
        finish_change(notes,
                      reply->status == PR_HTTP_NOT_FOUND ? PR_RESIZE_REFUSED /* no namespace */
                                                         : pr_resize_result_of(reply),
                      describe(notes, reply->message, &err));
    else if (size == pr_json_integer_or(change, "from", 0))
        terminate(notes);
    else
        call_program(notes, "set-size",
                     json_pack("{sO sO sI}", "group", pr_json_at(change, "group"), "from",
                               pr_json_at(change, "from"), "to", (json_int_t)size));
}

static bool begin_change(struct pr_exec_notes *notes, struct journal_change *change)
{
    const char *id = pr_json_text(change->json, "group");
    int calls = json_array_size(pr_json_at(change->json, "remove")) ? 2 : 1;

    notes->until = pr_clock_now().wall + API_TIMEOUT + calls * notes->exec->time_limit;
    for (size_t i = 0; i < notes->group_count; i++)
        if (strcmp(notes->groups[i].id, id) == 0 && json_object_get(notes->ids, id))
            return pr_journal_begin(notes->journal, &notes->groups[i], change->json, notes->until);
    return false;
}

static void report(struct pr_exec_notes *notes)
{
    for (size_t i = 0; i < notes->group_count; i++)
        if (json_object_get(notes->ids, notes->groups[i].id))
            pr_journal_annotate(notes->journal, &notes->groups[i]);
    while (!notes->making && notes->queue && notes->queue->round < notes->round) {
        if (begin_change(notes, notes->queue))
            notes->making = notes->queue;
        else
            answer(notes, notes->queue, PR_RESIZE_STALE, "");
    }
    pr_provider_report(&notes->exec->host, notes->groups, notes->group_count);
    notes->groups = NULL;
    notes->group_count = 0;
    if (notes->making)
        store(notes, change_stored);
    else
        end_round(notes, NULL);
}

static void settled_stored(void *context, const struct pr_api_reply *reply)
{
    struct pr_exec_notes *notes = context;
    struct pr_error err;

    if (take_reply(notes, reply))
        report(notes);
    else if (reply->status == PR_HTTP_CONFLICT)
        start_over(notes);
    else
        end_round(notes, describe(notes, reply->message, &err));
}

static void settle(struct pr_exec_notes *notes)
{
    bool settled = false;

    for (size_t i = 0; i < notes->group_count; i++)
        settled |= pr_journal_settle(notes->journal, &notes->groups[i], notes->began);
    if (settled && !notes->exec->host.read_only)
        store(notes, settled_stored);
    else
        report(notes);
}

/* Takes the ConfigMap over. The program's answer to a change that it still lists is kept. */
static void adopt(struct pr_exec_notes *notes, json_t *stored)
{
    json_t *journal = json_loads(pr_json_text_or(stored, "data.journal", "{}"), 0, NULL), *entry;
    struct pr_error err;
    const char *id;

    if (!json_is_object(journal)) {
        json_decref(journal);
        json_decref(stored);
        end_round(notes, describe(notes, "its journal is not a JSON object", &err));
        return;
    }
    json_object_foreach (journal, id, entry) {
        json_t *known = pr_json_at(json_object_get(notes->journal, id), "change");

        if (known && json_equal(pr_json_at(known, "until"), pr_json_at(entry, "change.until")))
            pr_json_set(entry, "change", json_incref(known));
    }
    json_decref(notes->journal);
    notes->journal = journal;
    remember(notes, stored);
    start_over(notes);
}

static void fetched(void *context, const struct pr_api_reply *reply)
{
    struct pr_exec_notes *notes = context;
    json_t *stored = reply->status == PR_HTTP_NOT_FOUND ? json_object() : pr_api_json(reply);
    struct pr_error err;

    notes->exchange = NULL;
    if (!stored) {
        end_round(notes, describe(notes, reply->message, &err));
    } else if (notes->stored &&
               pr_same_text(pr_json_text(stored, "metadata.resourceVersion"),
                            pr_json_text(notes->stored, "metadata.resourceVersion"))) {
        json_decref(stored);
        settle(notes);
    } else {
        adopt(notes, stored);
    }
}

void pr_exec_notes_begin_round(struct pr_exec_notes *notes)
{
    notes->round++;
    notes->began = pr_clock_now().wall;
}

void pr_exec_notes_take(struct pr_exec_notes *notes, struct pr_group *groups, size_t count)
{
    notes->groups = groups;
    notes->group_count = count;
    (void)json_object_clear(notes->ids);
    for (size_t i = 0; i < count; i++)
        if (!groups[i].version)
            pr_json_set(notes->ids, groups[i].id, json_true());
    if (json_object_size(notes->ids))
        call_api(notes, NULL, fetched);
    else
        report(notes);
}

bool pr_exec_notes_resize(struct pr_exec_notes *notes, const struct pr_resize *resize)
{
    struct journal_change *change;

    if (!json_object_get(notes->ids, resize->group))
        return false;
    change = pr_alloc(sizeof(*change));
    change->ticket = resize->ticket;
    change->round = notes->round;
    change->json = pr_exec_resize_json(resize);
    DL_APPEND(notes->queue, change);
    pr_exec_refresh(notes->exec);
    return true;
}

struct pr_exec_notes *pr_exec_notes_create(struct pr_exec *exec, const char *namespace_name)
{
    struct pr_exec_notes *notes = pr_alloc(sizeof(*notes));

    notes->exec = exec;
    notes->namespace_name = pr_strdup(namespace_name ? namespace_name : "provreq-system");
    notes->ids = json_object();
    return notes;
}

void pr_exec_notes_destroy(struct pr_exec_notes *notes)
{
    struct journal_change *change, *next;

    DL_FOREACH_SAFE (notes->queue, change, next) {
        json_decref(change->json);
        free(change);
    }
    pr_exchange_cancel(notes->exchange);
    pr_process_cancel(notes->process);
    pr_groups_free(notes->groups, notes->group_count);
    json_decref(notes->ids);
    json_decref(notes->stored);
    json_decref(notes->journal);
    free(notes->namespace_name);
    free(notes);
}
