/* The parts of the JSON that `explain` and `status` print, which docs/commands.md promises. Their
 * tables are made from the same JSON. Each call that returns JSON returns a new reference. */
#ifndef PR_CLI_REPORT_H
#define PR_CLI_REPORT_H

#include "base/json.h"
#include "cli/snapshot_command.h"
#include "cli/table.h"
#include "engine/inspect.h"

/* Where a request stands, in one word, as its status tells. */
enum pr_outcome_state {
    PR_OUTCOME_UNDECIDED,
    PR_OUTCOME_UNSERVED, /* undecided, and no class of this configuration would take it */
    PR_OUTCOME_REFUSED,
    PR_OUTCOME_PENDING, /* it holds room while its class waits for something */
    PR_OUTCOME_GRANTED,
    PR_OUTCOME_ENDED, /* it was granted, and its booking is over */
    PR_OUTCOME_FAILED,
};

static inline bool pr_outcome_waits(enum pr_outcome_state state)
{
    return state != PR_OUTCOME_GRANTED && state != PR_OUTCOME_ENDED && state != PR_OUTCOME_FAILED;
}

/* The strings are borrowed from the status, and NULL if it has none. */
struct pr_outcome {
    enum pr_outcome_state state;
    const char *reason;
    const char *message;
};

struct pr_outcome pr_outcome_of(enum pr_kind kind, const json_t *status, bool holds_room,
                                bool unserved);

const char *pr_outcome_name(enum pr_outcome_state state);
enum pr_colour pr_outcome_colour(const char *name);

json_t *pr_report_begin(const struct pr_snapshot *snapshot, const char *kind);
json_t *pr_report_request(const struct pr_snapshot *snapshot,
                          const struct pr_request_summary *request);
json_t *pr_report_booking(const struct pr_snapshot *snapshot, const struct pr_booking *booking);

/* Null unless nodes were added or drained. */
json_t *pr_report_what_if(const struct pr_snapshot *snapshot);
void pr_print_what_if(const json_t *what_if);

/* Add to the sums in a JSON object: one, or what so many pods ask for, by resource. */
void pr_count(json_t *sums, const char *key, int64_t amount);
void pr_count_requests(json_t *sums, const struct pr_footprint *pod, int64_t count);

/* Pods that were counted by node name, as an array in that order. */
json_t *pr_report_places(const json_t *places);

/* The `kind`, `namespace` and `name` with which the report of any request begins. */
json_t *pr_report_name(enum pr_kind kind, const char *namespace_name, const char *name);

/* An integer of a report; 0 where it is null. */
static inline int64_t pr_number(const json_t *report, const char *path)
{
    return pr_json_integer_or(report, path, 0);
}

json_t *pr_text_or_null(const char *text);
json_t *pr_time_or_null(pr_millis time);

/* Prints the report if -o asks for JSON or YAML, and returns whether it did. */
bool pr_report_print(const struct pr_arguments *arguments, const json_t *report);

/* "NAMESPACE/NAME", or "kind/NAME" as kubectl writes it if the namespace is "". To be freed. */
char *pr_object_label(const char *kind, const char *namespace_name, const char *name);
char *pr_request_label(const json_t *request); /* of what pr_report_name() began */

/* The time from one of a report's times to a later one; 0 if either is NULL. */
struct pr_time_text pr_time_between(const char *from, const char *to);

/* Prints the first `most` items of the array at `path` as a table and a gap, unless it is empty. */
void pr_print_rows(const json_t *report, const char *path, size_t most, const char *headings,
                   void (*add_row)(struct pr_columns *table, const json_t *item,
                                   const json_t *report));

/* Cells from what the calls above reported. */
void pr_cell_request(struct pr_columns *table, const json_t *request);
void pr_cell_places(struct pr_columns *table, const json_t *places);
void pr_cell_time_left(struct pr_columns *table, const json_t *booking);

#endif
