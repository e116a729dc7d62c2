/* A write-ahead journal for groups whose size and note cannot be set in one step. No I/O.
 *
 * It is a JSON object with an entry for each group: { "note": TEXT, "change": CHANGE }. A change
 * is stored before the program is asked to make it. A later list shows whether it was made; only
 * then does its note replace the old one. Nothing is ever replayed: what was not made is dropped,
 * and the supply decides afresh. */
#ifndef PR_PROVIDERS_EXEC_JOURNAL_H
#define PR_PROVIDERS_EXEC_JOURNAL_H

#include "supply/group.h"

/* Gives the group its note and a version. */
void pr_journal_annotate(const json_t *journal, struct pr_group *group);

/* Enters a change from pr_exec_resize_json(), unless the freshly listed and annotated group no
 * longer allows it. No call for it may run past the wall time `until`. */
bool pr_journal_begin(json_t *journal, const struct pr_group *group, json_t *change,
                      pr_millis until);

/* The size to set before any machine is terminated. */
int64_t pr_journal_size_to_set(const json_t *change);

/* Notes what the program answered, to be stored with the next write. */
void pr_journal_answer(json_t *journal, const char *group, enum pr_resize_result answer);

/* Ends the group's change if a list that began at the wall time `listed` tells how it went.
 * Returns whether it did. */
bool pr_journal_settle(json_t *journal, const struct pr_group *group, pr_millis listed);

#endif
