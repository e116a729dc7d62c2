#include "cli/report.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "files/yaml.h"
#include "model/quantity.h"
#include "requests/kind.h"
#include "supply/supply.h"

enum {
    NAMES_WIDTH = 16 /* no node is named after those before it have taken so much */
};

static const struct {
    const char *name;
    enum pr_colour colour;
} states[] = {
    [PR_OUTCOME_UNDECIDED] = { "undecided", PR_YELLOW },
    [PR_OUTCOME_UNSERVED] = { "unserved", PR_RED },
    [PR_OUTCOME_REFUSED] = { "refused", PR_YELLOW },
    [PR_OUTCOME_PENDING] = { "pending", PR_YELLOW },
    [PR_OUTCOME_GRANTED] = { "granted", PR_GREEN },
    [PR_OUTCOME_ENDED] = { "ended", PR_PLAIN },
    [PR_OUTCOME_FAILED] = { "failed", PR_RED },
};

struct pr_outcome pr_outcome_of(enum pr_kind kind, const json_t *status, bool holds_room,
                                bool unserved)
{
    static const enum pr_outcome_state of_stage[] = {
        [PR_STAGE_NEW] = PR_OUTCOME_UNDECIDED,   [PR_STAGE_WAITING] = PR_OUTCOME_REFUSED,
        [PR_STAGE_GRANTED] = PR_OUTCOME_GRANTED, [PR_STAGE_ENDED] = PR_OUTCOME_ENDED,
        [PR_STAGE_FAILED] = PR_OUTCOME_FAILED,
    };
    const json_t *why;
    enum pr_stage stage = pr_request_kind(kind)->read_stage(status, &why);
    struct pr_outcome outcome = { of_stage[stage], pr_json_text(why, "reason"),
                                  pr_json_text(why, "message") };

    if (holds_room && pr_awaits_grant(stage))
        outcome.state = PR_OUTCOME_PENDING;
    else if (unserved && stage == PR_STAGE_NEW)
        outcome.state = PR_OUTCOME_UNSERVED;
    return outcome;
}

const char *pr_outcome_name(enum pr_outcome_state state)
{
    return states[state].name;
}

enum pr_colour pr_outcome_colour(const char *name)
{
    for (size_t i = 0; i < PR_COUNT(states); i++)
        if (pr_same_text(states[i].name, name))
            return states[i].colour;
    return PR_PLAIN;
}

json_t *pr_text_or_null(const char *text)
{
    return text && *text ? pr_json_string(text) : json_null();
}

json_t *pr_time_or_null(pr_millis time)
{
    return time == PR_NEVER ? json_null() : json_string(pr_time_text(time).text);
}

json_t *pr_report_begin(const struct pr_snapshot *snapshot, const char *kind)
{
    return json_pack("{ss ss so}", "apiVersion", "provreq.x-k8s.io/v1", "kind", kind, "time",
                     pr_time_or_null(pr_simulation_now(snapshot->simulation)));
}

json_t *pr_report_name(enum pr_kind kind, const char *namespace_name, const char *name)
{
    return json_pack("{ss so so}", "kind", pr_kind_info(kind)->name, "namespace",
                     pr_text_or_null(namespace_name), "name", pr_json_string(name));
}

void pr_count(json_t *sums, const char *key, int64_t amount)
{
    int64_t sum = pr_add_capped(json_integer_value(json_object_get(sums, key)), amount);

    pr_json_set(sums, key, json_integer(sum));
}

void pr_count_requests(json_t *sums, const struct pr_footprint *pod, int64_t count)
{
    for (size_t i = 0; i < pod->request_count; i++)
        pr_count(sums, pod->requests[i].resource,
                 pr_multiply_capped(pod->requests[i].value, count));
}

json_t *pr_report_places(const json_t *places)
{
    const char **names = pr_alloc_array(json_object_size(places) + 1, sizeof *names), *name;
    json_t *reported = json_array(), *pods;
    size_t count = 0;

    json_object_foreach ((json_t *)places, name, pods)
        names[count++] = name;
    qsort(names, count, sizeof *names, pr_compare_texts);
    for (size_t i = 0; i < count; i++) {
        name = pr_is_upcoming_node(names[i]) ? NULL : names[i];
        pr_json_append(reported, json_pack("{so sO}", "name", pr_text_or_null(name), "pods",
                                           json_object_get(places, names[i])));
    }
    free(names);
    return reported;
}

json_t *pr_report_booking(const struct pr_snapshot *snapshot, const struct pr_booking *booking)
{
    const struct pr_cluster *cluster = pr_engine_cluster(snapshot->engine);
    pr_millis left = PR_MAX(booking->until - pr_simulation_now(snapshot->simulation), 0);
    int64_t pods = 0;

    if (!booking->hold_count)
        return json_null();
    json_t *places = json_object(), *resources = json_object();
    for (size_t i = 0; i < booking->hold_count; i++) {
        const struct pr_hold *hold = &booking->holds[i];

        pods = pr_add_capped(pods, hold->count);
        pr_count(places, pr_node_name(cluster, hold->node), hold->count);
        pr_count_requests(resources, hold->footprint, hold->count);
    }
    json_t *report = json_pack(
        "{sI so so so so}", "pods", (json_int_t)pods, "until", pr_time_or_null(booking->until),
        "secondsLeft", booking->until == PR_NEVER ? json_null() : json_integer(left / PR_SECOND),
        "resources", resources, "nodes", pr_report_places(places));
    json_decref(places);
    return report;
}

/* Only the lack of an answer shows that, since an instance does not publish its classes. */
static char *why_unanswered(const struct pr_request_summary *request, pr_millis age)
{
    return pr_format(age < PR_UNSERVED_AFTER
                         ? "No instance has accepted it in %s. It may be that none serves the "
                           "class \"%s\"."
                         : "No instance has accepted it in %s: none serves the class \"%s\", or "
                           "the one that does is down or far behind.",
                     pr_duration_text(PR_MAX(age, 0)).text, request->class_name);
}

json_t *pr_report_request(const struct pr_snapshot *snapshot,
                          const struct pr_request_summary *request)
{
    const struct pr_request_kind *kind = pr_request_kind(request->kind);
    pr_millis age = pr_simulation_now(snapshot->simulation) - request->created;
    bool unanswered = !snapshot->decides && kind->accepts &&
                      !json_array_size(json_object_get(request->status, "conditions"));
    struct pr_outcome outcome =
        pr_outcome_of(request->kind, request->status, request->record,
                      snapshot->decides ? !request->own : unanswered && age >= PR_UNSERVED_AFTER);
    json_t *report = pr_report_name(request->kind, request->namespace_name, request->name);
    char *unserved = NULL;

    if (unanswered)
        unserved = why_unanswered(request, age);
    else if (outcome.state == PR_OUTCOME_UNSERVED)
        unserved = kind->why_unserved(&snapshot->settings.engine, request->class_name);
    pr_json_set_text(report, "uid", request->uid);
    pr_json_set(report, "class", pr_text_or_null(request->class_name));
    pr_json_set(report, "created", pr_time_or_null(request->created));
    pr_json_set(report, "pods", json_integer(request->pods));
    pr_json_set_text(report, "state", pr_outcome_name(outcome.state));
    pr_json_set(report, "reason", pr_text_or_null(outcome.reason));
    pr_json_set(report, "message", pr_text_or_null(unserved ? unserved : outcome.message));
    pr_json_set(report, "estimatedStart",
                pr_time_or_null(request->estimated_start ? request->estimated_start : PR_NEVER));
    pr_json_set(report, "notHeld", json_boolean(request->not_held));
    pr_json_set(report, "booking", pr_report_booking(snapshot, request->booking));
    free(unserved);
    return report;
}

json_t *pr_report_what_if(const struct pr_snapshot *snapshot)
{
    const struct pr_what_if *what_if = &snapshot->what_if;

    if (!pr_what_if_is_asked(what_if))
        return json_null();
    return json_pack("{sI sI sI sI}", "addedNodes", (json_int_t)what_if->added, "drainedNodes",
                     (json_int_t)json_object_size(what_if->drained), "evictedPods",
                     (json_int_t)what_if->evicted, "podsWithoutRoom",
                     (json_int_t)what_if->without_room);
}

void pr_print_what_if(const json_t *what_if)
{
    int64_t added = pr_number(what_if, "addedNodes");
    int64_t drained = pr_number(what_if, "drainedNodes");
    int64_t without_room = pr_number(what_if, "podsWithoutRoom");

    if (added)
        pr_print_line(PR_PLAIN, "Nodes added: %" PRId64, added);
    if (drained)
        pr_print_line(without_room ? PR_RED : PR_PLAIN,
                      "Nodes drained: %" PRId64 "; pods evicted: %" PRId64
                      "; of those, left without room: %" PRId64,
                      drained, pr_number(what_if, "evictedPods"), without_room);
    if (added || drained)
        pr_print_gap();
}

bool pr_report_print(const struct pr_arguments *arguments, const json_t *report)
{
    const char *form = pr_option_value(arguments, "output");
    struct pr_buffer yaml = { 0 };

    if (pr_same_text(form, "json")) {
        (void)json_dumpf(report, stdout,
                         JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
        pr_print_gap();
        return true;
    }
    if (!pr_same_text(form, "yaml"))
        return false;
    pr_yaml_dump(report, &yaml);
    (void)fputs(yaml.data, stdout);
    pr_buffer_free(&yaml);
    return true;
}

char *pr_object_label(const char *kind, const char *namespace_name, const char *name)
{
    char *label = pr_format("%s/%s", *namespace_name ? namespace_name : kind, name);

    for (size_t i = 0; !*namespace_name && kind[i]; i++)
        label[i] = (char)tolower((unsigned char)kind[i]);
    return label;
}

char *pr_request_label(const json_t *request)
{
    return pr_object_label(pr_json_text(request, "kind"), pr_json_text_or(request, "namespace", ""),
                           pr_json_text(request, "name"));
}

struct pr_time_text pr_time_between(const char *from, const char *to)
{
    pr_millis end = pr_time_parse_or(to, 0), start = pr_time_parse_or(from, end);

    return pr_duration_text(PR_MAX(end - start, 0));
}

void pr_print_rows(const json_t *report, const char *path, size_t most, const char *headings,
                   void (*add_row)(struct pr_columns *table, const json_t *item,
                                   const json_t *report))
{
    const json_t *items = pr_json_at(report, path);
    size_t count = json_array_size(items);
    struct pr_columns table = { 0 };

    if (!count)
        return;
    pr_columns_head(&table, "%s", headings);
    for (size_t i = 0; i < PR_MIN(count, most); i++)
        add_row(&table, json_array_get(items, i), report);
    pr_columns_print(&table);
    if (count > most)
        pr_print_line(PR_PLAIN, "and %zu more, which -o json lists", count - most);
    pr_print_gap();
}

void pr_cell_request(struct pr_columns *table, const json_t *request)
{
    char *label = pr_request_label(request);

    pr_columns_text(table, label);
    free(label);
}

void pr_cell_places(struct pr_columns *table, const json_t *places)
{
    struct pr_buffer text = { 0 };
    size_t named = 0, shown = 0, coming = 0;

    for (size_t i = 0; i < json_array_size(places); i++) {
        const char *name = pr_json_text(json_array_get(places, i), "name");

        coming += !name;
        named += !!name;
        if (name && text.length < NAMES_WIDTH)
            pr_buffer_printf(&text, "%s%s", shown++ ? "," : "", name);
    }
    if (named > shown)
        pr_buffer_printf(&text, " +%zu more", named - shown);
    if (coming)
        pr_buffer_printf(&text, "%s%zu on the way", named ? " +" : "", coming);
    pr_columns_text(table, text.data);
    pr_buffer_free(&text);
}

void pr_cell_time_left(struct pr_columns *table, const json_t *booking)
{
    int64_t seconds = pr_json_integer_or(booking, "secondsLeft", -1);

    if (seconds >= 0)
        pr_columns_text(table, pr_duration_text(seconds * PR_SECOND).text);
    else
        pr_columns_text(table, json_is_object(booking) ? "no limit" : NULL);
}
