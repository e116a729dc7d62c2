/* The parts of the JSON that `explain` and `status` print, which docs/commands.md promises. Their
 * tables are made from the same JSON. Each call that returns JSON returns a new reference. */
#ifndef PR_CLI_REPORT_H
#define PR_CLI_REPORT_H

#include "cli/outcome.h"
#include "cli/snapshot_command.h"
#include "engine/inspect.h"

json_t *pr_report_begin(const struct pr_snapshot *snapshot, const char *kind);
json_t *pr_report_request(const struct pr_snapshot *snapshot,
                          const struct pr_request_summary *request);
json_t *pr_report_booking(const struct pr_snapshot *snapshot, const struct pr_booking *booking);

/* Null unless nodes were added or drained. */
json_t *pr_report_what_if(const struct pr_snapshot *snapshot);
void pr_print_what_if(const json_t *what_if);

/* One resource, summed over `nodes`. It is free only on those that are `usable` too. */
json_t *pr_report_room(const struct pr_cluster *cluster, const struct pr_bitmap *nodes,
                       const struct pr_bitmap *usable, const char *resource);

/* Adds what so many pods ask for to a JSON object, by resource. */
void pr_count_requests(json_t *sums, const struct pr_footprint *pod, int64_t count);

/* Places are counted in a JSON object by node name, and reported as an array in that order. */
void pr_count_place(json_t *places, const char *node, int64_t count);
json_t *pr_report_places(const json_t *places);

json_t *pr_text_or_null(const char *text);
json_t *pr_time_or_null(pr_millis time);

/* Prints the report if -o asks for JSON or YAML, and returns whether it did. */
bool pr_report_print(const struct pr_arguments *arguments, const json_t *report);

/* The caller frees it. */
char *pr_request_label(const char *kind, const char *namespace_name, const char *name);

/* Cells from what the calls above reported. */
void pr_cell_request(struct pr_columns *table, const json_t *request);
void pr_cell_places(struct pr_columns *table, const json_t *places);
void pr_cell_time_left(struct pr_columns *table, const json_t *booking);
void pr_cell_amount(struct pr_columns *table, const json_t *room, const char *field);

/* The columns for an array of rooms, after the caller's own `headings`. */
void pr_head_rooms(struct pr_columns *table, const char *headings, bool with_unusable);
void pr_cells_room(struct pr_columns *table, const json_t *room, bool with_unusable);
bool pr_has_unusable_room(const json_t *rooms);

#endif
