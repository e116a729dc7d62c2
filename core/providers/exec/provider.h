/* What the files of the exec provider share. */
#ifndef PR_PROVIDERS_EXEC_PROVIDER_H
#define PR_PROVIDERS_EXEC_PROVIDER_H

#include "os/process.h"
#include "providers/provider_type.h"

struct pr_exec_settings {
    json_t *command; /* an array of strings */
    pr_millis time_limit;
    pr_millis poll_interval;
    char *namespace_name; /* of the notes' ConfigMap; NULL: provreq-system */
};

struct pr_exec {
    struct pr_provider provider;
    struct pr_provider_host host;
    json_t *command;
    const char **argv; /* its words, a place for the verb, and NULL */
    pr_millis time_limit;
    pr_millis poll_interval;
    struct event *timer;
    struct pr_process *listing;
    bool in_round; /* a list, or what the notes do with it, is under way */
    bool list_again;
    unsigned failures;
    json_t *complaints;
    struct pr_exec_call *calls;
    struct pr_exec_notes *notes;
};

/* settings.c */
int pr_exec_read_config(const struct pr_section *section, void *own);
bool pr_exec_same_settings(const void *left, const void *right);
void pr_exec_clear_settings(void *own);

/* provider.c */
struct pr_process *pr_exec_run(struct pr_exec *exec, const char *verb, const char *input,
                               void (*done)(void *, const struct pr_process_result *),
                               void *context);
enum pr_resize_result pr_exec_result(const struct pr_exec *exec, const char *verb,
                                     const struct pr_process_result *result,
                                     struct pr_error *message);
void pr_exec_refresh(void *context);
void pr_exec_end_round(struct pr_exec *exec, const char *failure); /* NULL if all went well */

/* notes.c: groups that are listed without a version. Their notes are in a ConfigMap. */
struct pr_exec_notes *pr_exec_notes_create(struct pr_exec *exec, const char *namespace_name);
void pr_exec_notes_destroy(struct pr_exec_notes *notes);
void pr_exec_notes_begin_round(struct pr_exec_notes *notes);

/* Takes the listed groups over, reports them with their notes, and ends the round. */
void pr_exec_notes_take(struct pr_exec_notes *notes, struct pr_group *groups, size_t count);

/* Returns false, and does nothing, if the group's program keeps the note itself. */
bool pr_exec_notes_resize(struct pr_exec_notes *notes, const struct pr_resize *resize);
void pr_exec_notes_fail(struct pr_exec_notes *notes, const char *why); /* the resizes that wait */

#endif
