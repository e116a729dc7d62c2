/* Where a request or a Reservation stands, in one word, as its status tells. */
#ifndef PR_CLI_OUTCOME_H
#define PR_CLI_OUTCOME_H

#include "base/json.h"
#include "cli/table.h"
#include "model/kind.h"

enum pr_state {
    PR_STATE_UNDECIDED,
    PR_STATE_UNSERVED, /* undecided, and no class of this configuration would take it */
    PR_STATE_REFUSED,
    PR_STATE_PENDING, /* it holds room while its class waits for something */
    PR_STATE_GRANTED,
    PR_STATE_ENDED, /* it was granted, and its booking is over */
    PR_STATE_FAILED,
};

/* The strings are borrowed from the status, and NULL if it has none. */
struct pr_outcome {
    enum pr_state state;
    const char *reason;
    const char *message;
};

struct pr_outcome pr_outcome_of(enum pr_kind kind, const json_t *status, bool holds_room,
                                bool unserved);

const char *pr_state_name(enum pr_state state);
enum pr_colour pr_state_colour(const char *name);

#endif
