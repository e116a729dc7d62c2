/* A grant waits until placeholders stand in all of its room. */
#include <inttypes.h>

#include "holds/placeholders/internal.h"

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

static char *why_waiting(const struct pr_placeholders *all, const struct pr_request *request)
{
    for (const struct pr_placeholder *p = pr_first_placeholder(all, request->booking.uid); p;
         p = p->next_of_booking)
        if (p->gated)
            return pr_format("There is room, but its placeholder pods have a scheduling gate. If "
                             "it is Kueue's, leave the namespace %s out of its "
                             "managedJobsNamespaceSelector.",
                             all->own_namespace);
    if (all->refusal || all->right_to_delete == PR_RIGHT_DENIED)
        return pr_format("There is room, but its placeholder pods cannot be created: %.2000s",
                         all->right_to_delete == PR_RIGHT_DENIED ? PR_NO_RIGHT_TO_DELETE
                                                                 : all->refusal);
    return pr_format("There is room, and it waits for the scheduler to bind its placeholder pods "
                     "in the namespace %s.",
                     all->own_namespace);
}

void pr_placeholders_permit(void *state, struct pr_permit *permit)
{
    struct pr_placeholders *all = state;
    enum pr_hold_method method = pr_hold_method(all->requests);
    int64_t most = pr_engine_settings(all->engine)->max_placeholders;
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
        permit->result = PR_PERMIT_WAIT;
        permit->reason = "WaitingForPlaceholders";
        permit->message = why_waiting(all, permit->request);
    }
}
