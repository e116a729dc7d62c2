#include "cli/plan/verdicts.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "requests/kind.h"

struct pr_plan_row {
    char *key;
    enum pr_kind kind;
    json_t *object; /* its latest state, even after it was collected */
    json_t *places; /* of its booking, even after that ended */
    int64_t pods, fit;
    const char *was; /* its state in the cluster; NULL for one from the files */
    bool arrived, own, holds_room, awaits_template, frozen;
    UT_hash_handle hh;
};

static void free_row(struct pr_plan_row *row)
{
    json_decref(row->object);
    json_decref(row->places);
    free(row->key);
    free(row);
}

void pr_plan_free(struct pr_plan *plan)
{
    struct pr_plan_row *row = plan->rows, *next;

    HASH_CLEAR(hh, plan->rows);
    for (; row; row = next) {
        next = row->hh.next;
        free_row(row);
    }
    json_decref(plan->transitions);
    json_decref(plan->purchases);
}

static char *key_of(const char *namespace_name, const char *name)
{
    return pr_format("%s/%s", namespace_name, name);
}

static struct pr_plan_row *find_row(const struct pr_plan *plan, const char *namespace_name,
                                    const char *name)
{
    char *key = key_of(namespace_name, name);
    struct pr_plan_row *row;

    HASH_FIND_STR(plan->rows, key, row);
    free(key);
    return row;
}

static const char *namespace_of(const json_t *object)
{
    return pr_json_text_or(object, "metadata.namespace", "");
}

static const char *name_of(const json_t *object)
{
    return pr_json_text_or(object, "metadata.name", "");
}

static void replace(json_t **kept, json_t *value)
{
    json_decref(*kept);
    *kept = value;
}

static void add_row(struct pr_plan *plan, enum pr_kind kind, const json_t *object, bool from_file)
{
    struct pr_plan_row *row = find_row(plan, namespace_of(object), name_of(object));
    const json_t *sets = pr_json_at(object, "spec.podSets");

    if (row && row->was) {
        HASH_DEL(plan->rows, row);
        free_row(row);
        row = NULL;
    }
    if (!row) {
        row = pr_alloc(sizeof *row);
        row->key = key_of(namespace_of(object), name_of(object));
        HASH_ADD_KEYPTR(hh, plan->rows, row->key, strlen(row->key), row);
    }
    replace(&row->object, json_incref((json_t *)object));
    row->was = from_file ? NULL : pr_outcome_name(PR_OUTCOME_UNDECIDED);
    row->kind = kind;
    row->fit = -1;
    row->pods = pr_request_kind(kind)->names_node;
    for (size_t i = 0; i < json_array_size(sets); i++)
        row->pods += pr_json_integer_or(json_array_get(sets, i), "count", 0);
}

static void note_seen(void *context, enum pr_kind kind, const json_t *object, bool from_file)
{
    struct pr_plan *plan = context;

    plan->shows_cluster |= from_file && kind == PR_KIND_NODE;
    if (!pr_kind_info(kind)->is_request)
        return;
    plan->has_asked |= from_file;
    add_row(plan, kind, object, from_file);
}

static void note_stored(void *context, enum pr_kind kind PR_UNUSED, json_t *object)
{
    struct pr_plan_row *row = find_row(context, namespace_of(object), name_of(object));

    if (row && !row->frozen) {
        replace(&row->object, json_incref(object));
        row->arrived = true;
    }
}

static void note_transition(void *context, pr_millis time, const struct pr_transition *transition)
{
    struct pr_plan *plan = context;

    if (!find_row(plan, transition->namespace_name, transition->name))
        return;
    json_t *entry = json_pack("{so}", "time", pr_time_or_null(time));
    json_t *name = pr_report_name(transition->kind, transition->namespace_name, transition->name);

    if (json_object_update_new(entry, name) != 0)
        pr_out_of_memory();
    pr_json_set_text(entry, "stage", pr_stage_name(transition->stage));
    pr_json_set_text(entry, "type", transition->condition);
    pr_json_set_text(entry, "status", transition->status ? "True" : "False");
    pr_json_set(entry, "reason", pr_text_or_null(transition->reason));
    pr_json_set(entry, "message", pr_text_or_null(transition->message));
    pr_json_append(plan->transitions, entry);
}

static struct pr_outcome outcome_of(const struct pr_plan_row *row)
{
    struct pr_outcome outcome = pr_outcome_of(row->kind, json_object_get(row->object, "status"),
                                              row->holds_room, row->arrived && !row->own);

    if (!pr_request_kind(row->kind)->inline_template && outcome.state == PR_OUTCOME_REFUSED &&
        row->awaits_template)
        outcome.state = PR_OUTCOME_UNDECIDED;
    /* Its stored refusal says nothing of the changes. */
    if (row->was && !row->own && outcome.state == PR_OUTCOME_REFUSED)
        outcome.state = PR_OUTCOME_UNSERVED;
    return outcome;
}

static bool was_granted(enum pr_outcome_state state)
{
    return state == PR_OUTCOME_GRANTED || state == PR_OUTCOME_ENDED;
}

static void update_row(struct pr_plan_row *row, const struct pr_snapshot *snapshot,
                       const struct pr_request_summary *request)
{
    json_t *booking = pr_report_booking(snapshot, request->booking);

    row->own = request->own;
    row->awaits_template = request->awaits_template;
    row->holds_room = request->record != NULL;
    if (request->fit >= 0)
        row->fit = request->fit;
    if (json_is_object(booking) || !was_granted(outcome_of(row).state))
        replace(&row->places, json_incref(json_object_get(booking, "nodes")));
    json_decref(booking);
}

void pr_plan_update(struct pr_plan *plan)
{
    size_t count;
    struct pr_request_summary *requests = pr_engine_requests(plan->snapshot.engine, &count);

    for (size_t i = 0; i < count; i++) {
        struct pr_plan_row *row = find_row(plan, requests[i].namespace_name, requests[i].name);

        if (row && !row->frozen)
            update_row(row, &plan->snapshot, &requests[i]);
    }
    free(requests);
}

static bool is_on_drained_node(const struct pr_plan_row *row, const struct pr_snapshot *snapshot)
{
    for (size_t i = 0; i < json_array_size(row->places); i++)
        if (json_object_get(snapshot->what_if.drained,
                            pr_json_text_or(json_array_get(row->places, i), "name", "")))
            return true;
    return false;
}

/* Of the cluster's requests, those that the changes concern: they wait, or lose a booked node. */
static void choose_cluster_rows(void *context)
{
    struct pr_plan *plan = context;
    const struct pr_snapshot *snapshot = &plan->snapshot;
    struct pr_plan_row *row, *next;

    plan->shows_cluster |= pr_what_if_is_asked(&snapshot->what_if);
    plan->shows_cluster &= snapshot->client != NULL;
    pr_plan_update(plan);
    HASH_ITER (hh, plan->rows, row, next) {
        enum pr_outcome_state state =
            pr_outcome_of(row->kind, json_object_get(row->object, "status"), row->holds_room, false)
                .state;

        if (!row->was)
            continue;
        row->was = pr_outcome_name(state);
        if (!plan->shows_cluster ||
            (!pr_outcome_waits(state) && !is_on_drained_node(row, snapshot))) {
            HASH_DEL(plan->rows, row);
            free_row(row);
        }
    }
}

void pr_plan_observe(struct pr_plan *plan, bool timeline)
{
    plan->transitions = json_array();
    plan->snapshot.settings.late_arrivals = timeline;
    plan->snapshot.settings.observer =
        (struct pr_simulation_observer){ plan, note_stored, timeline ? note_transition : NULL };
    plan->snapshot.seen = note_seen;
    plan->snapshot.before_changes = choose_cluster_rows;
}

void pr_plan_freeze(struct pr_plan *plan)
{
    const struct pr_provider *provider = pr_simulation_provider(plan->snapshot.simulation);

    for (struct pr_plan_row *row = plan->rows; row; row = row->hh.next)
        row->frozen = outcome_of(row).state != PR_OUTCOME_UNDECIDED;
    plan->purchases = provider ? pr_provider_changes(provider) : NULL;
    plan->end = pr_simulation_now(plan->snapshot.simulation);
}

struct pr_plan_counts pr_plan_count(const struct pr_plan *plan)
{
    struct pr_plan_counts counts = { 0 };

    for (const struct pr_plan_row *row = plan->rows; row; row = row->hh.next) {
        if (row->was && plan->has_asked)
            continue;
        enum pr_outcome_state state = outcome_of(row).state;

        counts.all++;
        counts.pending += state == PR_OUTCOME_PENDING;
        counts.undecided += state == PR_OUTCOME_UNDECIDED;
        counts.granted += was_granted(state);
    }
    return counts;
}

/* The caller frees it. */
static char *cause_of(const struct pr_plan_row *row, const struct pr_snapshot *snapshot)
{
    struct pr_outcome outcome = outcome_of(row);

    if (outcome.state == PR_OUTCOME_UNSERVED)
        return pr_request_kind(row->kind)->why_unserved(
            &snapshot->settings.engine,
            pr_json_text_or(row->object, "spec.provisioningClassName", ""));
    if (is_on_drained_node(row, snapshot) && outcome.state == PR_OUTCOME_GRANTED)
        return pr_strdup("Its booking has not moved off a drained node, and may be lost.");
    if (!row->arrived)
        return pr_format("It is created at %s, after this plan ends.",
                         pr_json_text(row->object, "metadata.creationTimestamp"));
    if (outcome.state == PR_OUTCOME_UNDECIDED && !outcome.message)
        return pr_strdup("It is still waiting for its templates, or for its class to answer.");
    if (outcome.message && *outcome.message)
        return pr_strdup(outcome.message);
    return pr_strdup(outcome.reason ? outcome.reason : "");
}

static json_t *report_verdict(const struct pr_plan_row *row, const struct pr_snapshot *snapshot)
{
    struct pr_outcome outcome = outcome_of(row);
    int64_t fit = row->fit < 0 && was_granted(outcome.state) ? row->pods : row->fit;
    char *cause = cause_of(row, snapshot);
    json_t *verdict = pr_report_name(row->kind, namespace_of(row->object), name_of(row->object));

    pr_json_set_text(verdict, "state", pr_outcome_name(outcome.state));
    pr_json_set(verdict, "reason", pr_text_or_null(outcome.reason));
    pr_json_set(verdict, "message", pr_text_or_null(cause));
    pr_json_set(verdict, "pods", json_integer(row->pods));
    pr_json_set(verdict, "fit", fit < 0 ? json_null() : json_integer(fit));
    pr_json_set(verdict, "nodes", row->places ? json_incref(row->places) : json_array());
    if (row->was)
        pr_json_set_text(verdict, "was", row->was);
    free(cause);
    return verdict;
}

json_t *pr_plan_report(const struct pr_plan *plan)
{
    json_t *items = json_array(), *verdicts = json_array(), *of_cluster = json_array();

    for (const struct pr_plan_row *row = plan->rows; row; row = row->hh.next) {
        if (!row->was)
            pr_json_append(items, json_incref(row->object));
        pr_json_append(row->was ? of_cluster : verdicts, report_verdict(row, &plan->snapshot));
    }
    return json_pack("{ss ss so s{so so so so so so so}}", "apiVersion", "v1", "kind", "List",
                     "items", items, "plan", "start", pr_time_or_null(plan->snapshot.settings.now),
                     "end", pr_time_or_null(plan->end), "verdicts", verdicts, "clusterRequests",
                     of_cluster, "whatIf", pr_report_what_if(&plan->snapshot), "transitions",
                     json_incref(plan->transitions), "nodeGroups",
                     plan->purchases ? json_incref(plan->purchases) : json_array());
}
