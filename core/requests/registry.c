/* The kinds of request. Each also has a row in model/kind.c, with is_request set. */
#include "requests/kind.h"

const struct pr_request_kind *const pr_request_kinds[] = {
    &pr_provisioning_request_kind,
    &pr_reservation_kind,
    NULL,
};

const struct pr_request_kind *pr_request_kind(enum pr_kind kind)
{
    PR_REQUEST_KINDS_EACH (row)
        if (row->kind == kind)
            return row;
    return NULL;
}
