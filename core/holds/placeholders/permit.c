/* A grant waits until placeholders stand in all of its room. As with the scheduler's Permit plugins
 * the wait has a timeout, since nobody else can book that room meanwhile. */
#include <inttypes.h>
#include <stdlib.h>

#include "holds/placeholders/internal.h"

static const pr_millis TIMEOUT = 5 * PR_MINUTE;
/* After a refusal or a gate. It outlasts a node's back-off, so each booking there has had a try. */
static const pr_millis SHORT_TIMEOUT = PR_MINUTE;
enum {
    LASTING_FAILURES = 8 /* a node's back-off spreads them over half a minute */
};

struct placeholder_tally {
    int64_t pods;    /* placeholders that the record takes */
    int64_t lacking; /* places without one that is bound */
};

static int64_t bound_places(const struct pr_placeholders *all, const char *uid, pr_node_id id,
                            uint64_t size)
{
    const struct pr_held_node *node = pr_held_node_find(all, id);
    int64_t places = 0;

    for (const struct pr_placeholder *p = node ? node->placeholders : NULL; p; p = p->next)
        if (pr_placeholder_stands(p) && p->size == size && p->group &&
            pr_same_text(p->group->uid, uid))
            places += p->places;
    return places;
}

static void tally_set(const struct pr_placeholders *all, const struct pr_permit *permit,
                      size_t index, struct placeholder_tally *tally)
{
    const struct pr_record *record = permit->record;
    const struct pr_booked_set *set = &record->sets[index];
    uint64_t size = pr_place_size(set->footprint);
    bool is_alike[PR_MAX_POD_SETS] = { 0 };

    for (size_t k = 0; k < index; k++)
        is_alike[k] = pr_place_size(record->sets[k].footprint) == size;
    for (size_t i = 0; i < set->place_count; i++) {
        const struct pr_place *place = &set->places[i];
        pr_node_id node = pr_cluster_find_node(all->cluster, place->node);

        /* A node that is still to come gets its placeholders when it is there. */
        if (!pr_takes_placeholders(all, node)) {
            tally->pods++;
            continue;
        }
        int64_t bound = bound_places(all, permit->request->booking.uid, node, size);

        for (size_t k = 0; k < index; k++)
            bound -= is_alike[k] ? pr_record_places_on(record, k, place->node) : 0;
        bool is_booked = pr_booking_find_hold(&permit->request->booking, node, set->footprint);

        tally->pods += pr_may_merge(all, set->footprint, node, is_booked ? 0 : place->count)
                           ? 1
                           : place->count;
        tally->lacking += PR_MAX(place->count - PR_MAX(bound, 0), 0);
    }
}

/* Of the booking's nodes, the one with the most failures in a row; NULL if none has any. */
static const struct pr_held_node *worst_node(const struct pr_placeholders *all,
                                             const struct pr_booking *booking)
{
    const struct pr_held_node *worst = NULL;

    for (size_t i = 0; i < booking->hold_count; i++) {
        const struct pr_held_node *node = pr_held_node_find(all, booking->holds[i].node);

        if (node && node->failures > (worst ? worst->failures : 0))
            worst = node;
    }
    return worst;
}

static pr_millis time_booked(const struct pr_placeholders *all, const struct pr_request *request)
{
    const struct pr_record *record = request->stored.state.record;

    return record ? pr_placeholders_wall(all) - record->since : 0;
}

const char *pr_lasting_refusal(const struct pr_placeholders *all, const struct pr_request *request)
{
    const struct pr_held_node *node = worst_node(all, &request->booking);
    const struct pr_placeholder_group *group = pr_placeholders_of(all, request->booking.uid);

    /* While some of its own await the scheduler, the refusal may be another booking's. */
    if (time_booked(all, request) < SHORT_TIMEOUT || (group && group->not_bound))
        return NULL;
    if (all->right_to_delete == PR_RIGHT_DENIED)
        return PR_NO_RIGHT_TO_DELETE;
    return node && node->is_refused && node->failures >= LASTING_FAILURES ? node->refusal : NULL;
}

/* The booking's age alone does not tell: it may have waited long for nodes that have just come. */
static bool has_timed_out(const struct pr_placeholders *all, const struct pr_request *request)
{
    const struct pr_held_node *node = worst_node(all, &request->booking);

    for (const struct pr_placeholder *p = pr_first_placeholder(all, request->booking.uid); p;
         p = p->next_of_booking)
        if (p->pinned && pr_placeholder_is_unbound(p) &&
            pr_placeholders_wall(all) - p->created >= (p->gated ? SHORT_TIMEOUT : TIMEOUT))
            return true;
    return pr_lasting_refusal(all, request) ||
           (node && node->failures >= LASTING_FAILURES && time_booked(all, request) >= TIMEOUT);
}

static char *why_waiting(const struct pr_placeholders *all, const struct pr_request *request)
{
    const struct pr_held_node *node = worst_node(all, &request->booking);
    const char *refusal = node ? node->refusal : NULL;

    if (all->right_to_delete == PR_RIGHT_DENIED)
        refusal = PR_NO_RIGHT_TO_DELETE;
    for (const struct pr_placeholder *p = pr_first_placeholder(all, request->booking.uid); p;
         p = p->next_of_booking)
        if (p->gated)
            return pr_format("There is room, but its placeholder pods have a scheduling gate. If "
                             "it is Kueue's, leave the namespace %s out of its "
                             "managedJobsNamespaceSelector.",
                             all->own_namespace);
    if (refusal)
        return pr_format("There is room, but its placeholder pods cannot be created: %.2000s",
                         refusal);
    return pr_format("There is room, and it waits for the scheduler to bind its placeholder pods "
                     "in the namespace %s.",
                     all->own_namespace);
}

void pr_placeholders_permit(void *state, struct pr_permit *permit)
{
    struct pr_placeholders *all = state;
    enum pr_hold_method method = pr_hold_method(all->requests);
    int64_t most = all->requests->settings->max_placeholders;
    struct placeholder_tally tally = { 0 };
    const char *why = method == PR_HOLD_BY_NOTHING ? "holds.method is none"
                                                   : pr_why_open(all->requests, permit->request);

    if (why)
        permit->message = pr_format(PR_NOT_HELD ": %s.", why);
    if (permit->record->open || method != PR_HOLD_BY_PODS)
        return;
    for (size_t i = 0; i < permit->record->set_count; i++)
        tally_set(all, permit, i, &tally);
    if (tally.pods > most) {
        permit->result = PR_PERMIT_REJECT;
        permit->reason = "TooManyPlaceholders";
        permit->message = pr_format("Holding its room takes %" PRId64 " placeholder pods, and "
                                    "holds.max_placeholders allows %" PRId64 ".",
                                    tally.pods, most);
    } else if (tally.lacking) {
        permit->result = has_timed_out(all, permit->request) ? PR_PERMIT_TIMED_OUT : PR_PERMIT_WAIT;
        permit->reason = "WaitingForPlaceholders";
        permit->message = why_waiting(all, permit->request);
    }
    if (permit->result == PR_PERMIT_TIMED_OUT) {
        char *cause = permit->message;

        permit->message =
            pr_format("It waited too long for placeholders, and gave up its room. %s", cause);
        free(cause);
    }
}
