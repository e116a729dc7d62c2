#include "cli/outcome.h"

#include "requests/kind.h"

static const struct {
    const char *name;
    enum pr_colour colour;
} states[] = {
    [PR_OUTCOME_UNDECIDED] = { "undecided", PR_YELLOW },
    [PR_OUTCOME_UNSERVED] = { "unserved", PR_RED },
    [PR_OUTCOME_REFUSED] = { "refused", PR_YELLOW },
    [PR_OUTCOME_PENDING] = { "pending", PR_YELLOW },
    [PR_OUTCOME_GRANTED] = { "granted", PR_GREEN },
    [PR_OUTCOME_ENDED] = { "ended", PR_PLAIN },
    [PR_OUTCOME_FAILED] = { "failed", PR_RED },
};

struct pr_outcome pr_outcome_of(enum pr_kind kind, const json_t *status, bool holds_room,
                                bool unserved)
{
    static const enum pr_outcome_state of_stage[] = {
        [PR_STAGE_NEW] = PR_OUTCOME_UNDECIDED,   [PR_STAGE_WAITING] = PR_OUTCOME_REFUSED,
        [PR_STAGE_GRANTED] = PR_OUTCOME_GRANTED, [PR_STAGE_ENDED] = PR_OUTCOME_ENDED,
        [PR_STAGE_FAILED] = PR_OUTCOME_FAILED,
    };
    const json_t *why;
    enum pr_stage stage = pr_request_kind(kind)->read_stage(status, &why);
    struct pr_outcome outcome = { of_stage[stage], pr_json_text(why, "reason"),
                                  pr_json_text(why, "message") };

    if (holds_room && stage < PR_STAGE_GRANTED)
        outcome.state = PR_OUTCOME_PENDING;
    else if (unserved && stage == PR_STAGE_NEW)
        outcome.state = PR_OUTCOME_UNSERVED;
    return outcome;
}

const char *pr_outcome_name(enum pr_outcome_state state)
{
    return states[state].name;
}

enum pr_colour pr_outcome_colour(const char *name)
{
    for (size_t i = 0; i < PR_COUNT(states); i++)
        if (pr_same_text(states[i].name, name))
            return states[i].colour;
    return PR_PLAIN;
}
