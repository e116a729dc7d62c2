/* The JSON that an operator's program reads and writes. docs/node-groups.md describes it. */
#ifndef PR_PROVIDERS_EXEC_FORMAT_H
#define PR_PROVIDERS_EXEC_FORMAT_H

#include "supply/group.h"

/* On failure the group is left empty. */
int pr_exec_read_group(const json_t *listed, struct pr_group *group, struct pr_error *err);

/* The caller frees it. */
json_t *pr_exec_resize_json(const struct pr_resize *resize);

/* Anything that is not a clear answer is PR_RESIZE_UNSURE. */
enum pr_resize_result pr_exec_read_answer(const char *output, struct pr_error *message);

#endif
