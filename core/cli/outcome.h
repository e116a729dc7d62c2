/* Where a request or a Reservation stands, in one word, as its status tells. */
#ifndef PR_CLI_OUTCOME_H
#define PR_CLI_OUTCOME_H

#include "base/json.h"
#include "cli/table.h"
#include "model/kind.h"

enum pr_outcome_state {
    PR_OUTCOME_UNDECIDED,
    PR_OUTCOME_UNSERVED, /* undecided, and no class of this configuration would take it */
    PR_OUTCOME_REFUSED,
    PR_OUTCOME_PENDING, /* it holds room while its class waits for something */
    PR_OUTCOME_GRANTED,
    PR_OUTCOME_ENDED, /* it was granted, and its booking is over */
    PR_OUTCOME_FAILED,
};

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

#endif
