/* What a request's author is told beside the verdict: parameters that did not work as written. */
#ifndef PR_REQUESTS_REMARKS_H
#define PR_REQUESTS_REMARKS_H

#include "plugin/call.h"
#include "requests/request.h"

/* Appends them to the message of a call that has its answer. */
void pr_add_remarks(const struct pr_request *request, struct pr_call *call, enum pr_answer answer);

#endif
