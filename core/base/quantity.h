/* Reads the text of a Kubernetes quantity. */
#ifndef PR_BASE_QUANTITY_H
#define PR_BASE_QUANTITY_H

#include "base/error.h"

__extension__ typedef __int128 pr_quantity;

/* Counts in units of 10^-decimals, rounds away from zero, and caps the size at `largest`. */
int pr_quantity_scan(const char *text, int decimals, pr_quantity largest, pr_quantity *quantity,
                     struct pr_error *err);

#endif
