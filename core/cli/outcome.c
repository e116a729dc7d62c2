#include "cli/outcome.h"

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

static struct pr_outcome told_by(enum pr_outcome_state state, const json_t *condition)
{
    return (struct pr_outcome){ state, pr_json_text(condition, "reason"),
                                pr_json_text(condition, "message") };
}

static bool is_true(const json_t *condition)
{
    return pr_same_text(pr_json_text(condition, "status"), "True");
}

static struct pr_outcome of_request(const json_t *status)
{
    const json_t *failed = pr_json_condition(status, "Failed");
    const json_t *provisioned = pr_json_condition(status, "Provisioned");
    const json_t *expired = pr_json_condition(status, "BookingExpired");
    const json_t *revoked = pr_json_condition(status, "CapacityRevoked");

    if (is_true(failed))
        return told_by(PR_OUTCOME_FAILED, failed);
    if (is_true(revoked) || is_true(expired))
        return told_by(PR_OUTCOME_ENDED, is_true(revoked) ? revoked : expired);
    if (!is_true(provisioned))
        return told_by(provisioned ? PR_OUTCOME_REFUSED : PR_OUTCOME_UNDECIDED, provisioned);
    return told_by(PR_OUTCOME_GRANTED, provisioned);
}

static struct pr_outcome of_reservation(const json_t *status)
{
    const char *phase = pr_json_text(status, "phase");
    const json_t *scheduled = pr_json_condition(status, "Scheduled");
    const json_t *ready = pr_json_condition(status, "Ready");
    bool placed = *pr_json_text_or(status, "nodeName", "");

    if (pr_same_text(phase, "Available"))
        return told_by(PR_OUTCOME_GRANTED, ready);
    if (pr_same_text(phase, "Succeeded") || pr_same_text(phase, "Failed"))
        return told_by(placed ? PR_OUTCOME_ENDED : PR_OUTCOME_FAILED, ready ? ready : scheduled);
    return told_by(scheduled ? PR_OUTCOME_REFUSED : PR_OUTCOME_UNDECIDED, scheduled);
}

struct pr_outcome pr_outcome_of(enum pr_kind kind, const json_t *status, bool holds_room,
                                bool unserved)
{
    struct pr_outcome outcome =
        kind == PR_KIND_RESERVATION ? of_reservation(status) : of_request(status);

    if (holds_room &&
        (outcome.state == PR_OUTCOME_UNDECIDED || outcome.state == PR_OUTCOME_REFUSED))
        outcome.state = PR_OUTCOME_PENDING;
    if (unserved && outcome.state == PR_OUTCOME_UNDECIDED)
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
