/* Carries out the engine's writes and records its Events, many at once. Verdicts go first. */
#ifndef PR_KUBE_WRITER_H
#define PR_KUBE_WRITER_H

#include "kube/informers.h"

struct pr_writer;

/* The informers tell at which version to write. `instance` names us in Events, and is copied. */
struct pr_writer *pr_writer_create(struct pr_client *client, const struct pr_informers *informers,
                                   const char *instance, struct pr_engine *engine);
void pr_writer_destroy(struct pr_writer *writer); /* answers nothing more; may be NULL */

void pr_writer_write(struct pr_writer *writer, const struct pr_write *write);
void pr_writer_record(struct pr_writer *writer, const struct pr_transition *transition);

/* No write is sent after `until`, and the server is told to give each up before `successor`, when
 * another instance may take over. Both are steady, and 0 at first. Events are not held back. */
void pr_writer_set_term(struct pr_writer *writer, pr_millis until, pr_millis successor);

bool pr_writer_has_writes(const struct pr_writer *writer);
bool pr_writer_has_events(const struct pr_writer *writer);

/* For other writers too: what a reply means, and counting it in the write metrics. */
enum pr_write_result pr_write_result_of(const struct pr_api_reply *reply);
void pr_count_write(const char *resource, const struct pr_api_reply *reply);

#endif
