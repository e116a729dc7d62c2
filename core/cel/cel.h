/* Device selectors: the part of the Common Expression Language that Kubernetes offers them. Types
 * are checked as values meet, since the API server stores only expressions that are well typed. */
#ifndef PR_CEL_CEL_H
#define PR_CEL_CEL_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct pr_cel_program;

enum pr_cel_compilation {
    PR_CEL_COMPILED,
    PR_CEL_INVALID,     /* an API server would reject it */
    PR_CEL_UNSUPPORTED, /* it calls a function that is not here, which err names */
};

/* On success the caller owns *program. */
enum pr_cel_compilation pr_cel_compile(const char *expression, struct pr_cel_program **program,
                                       struct pr_error *err);
void pr_cel_destroy(struct pr_cel_program *program); /* may be NULL */

enum pr_cel_match {
    PR_CEL_MATCH,
    PR_CEL_NO_MATCH,
    PR_CEL_FAILED, /* err says why; the scheduler then places the pod nowhere */
};

/* `device` is one entry of a ResourceSlice's spec.devices. Sets *cost, unless that is NULL, in the
 * units of the limit on one evaluation. */
enum pr_cel_match pr_cel_match(struct pr_cel_program *program, const char *driver,
                               const json_t *device, int64_t *cost, struct pr_error *err);

/* Whether the result can depend on the attribute or capacity of this name, which has no domain.
 * Devices that differ only in others, such as a uuid, need one evaluation between them. */
bool pr_cel_may_read(const struct pr_cel_program *program, const char *name);

#endif
