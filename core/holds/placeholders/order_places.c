/* A pod's place is where the scheduler has bound its placeholder, once the model agrees that the
 * pod itself can run there: a placeholder cannot carry all of its rules. */
#include <stdlib.h>

#include "fit/room.h"
#include "holds/placeholders/orders.h"

/* Of a node's unpinned placeholders, the first ones stand for the places that pinned ones leave. */
static bool has_place(const struct pr_placeholders *all, const struct pr_placeholder *placeholder,
                      const struct pr_record *record)
{
    const char *node = pr_node_name(all->cluster, placeholder->node->id);
    int64_t open = 0, alike[PR_MAX_POD_SETS] = { 0 };
    bool is_before = true;

    if (!record || placeholder->pod_set >= record->set_count)
        return false;
    for (size_t i = 0; i < record->set_count; i++)
        if (pr_place_size(record->sets[i].footprint) == placeholder->size)
            open += alike[i] = pr_record_places_on(record, i, node);
    for (const struct pr_placeholder *p = placeholder->node->placeholders; p; p = p->next) {
        is_before &= p != placeholder;
        if (p->group != placeholder->group || p->size != placeholder->size ||
            !pr_placeholder_stands(p))
            continue;
        if (p->pinned)
            open -= p->places;
        else if (is_before && p->pod_set < record->set_count)
            open -= alike[p->pod_set]-- > 0;
    }
    return open > 0 && alike[placeholder->pod_set] > 0;
}

struct pr_placeholder_list pr_spare_placeholders(const struct pr_placeholders *all, const char *uid,
                                                 const struct pr_record *record)
{
    struct pr_placeholder_list spares = { 0 };

    for (struct pr_placeholder *p = pr_first_placeholder(all, uid); p; p = p->next_of_booking)
        if (!p->pinned && pr_placeholder_stands(p) && !has_place(all, p, record))
            PR_APPEND(spares.items, spares.count) = p;
    return spares;
}

static void list_places(const struct pr_cluster *cluster, const struct pr_record *record,
                        struct pr_placement *placement)
{
    for (uint32_t set = 0; set < record->set_count; set++)
        for (size_t i = 0; i < record->sets[set].place_count; i++) {
            const struct pr_place *place = &record->sets[set].places[i];

            PR_APPEND(placement->assignments, placement->assignment_count) =
                (struct pr_assignment){ set, pr_cluster_find_node(cluster, place->node),
                                        place->count };
        }
}

static void add_places(const struct pr_cluster *cluster, struct pr_record *record,
                       const struct pr_assignment *assignments, size_t count, int64_t sign)
{
    for (size_t i = 0; i < count; i++)
        pr_record_place(record, assignments[i].set, pr_node_name(cluster, assignments[i].node),
                        sign * assignments[i].count);
}

/* Adds all of them to the record, or none. */
static bool try_places(struct pr_cluster *cluster, const struct pr_job *job,
                       struct pr_record *record, const struct pr_assignment *more, size_t count)
{
    struct pr_placement placement = { 0 };

    add_places(cluster, record, more, count, 1);
    list_places(cluster, record, &placement);
    bool fits = pr_fit_verify(cluster, job, placement.assignments, placement.assignment_count);

    if (!fits)
        add_places(cluster, record, more, count, -1);
    free(placement.assignments);
    return fits;
}

/* `domain` is the value of the job's topology key, once some pod has chosen it. */
static bool assume(struct pr_cycle *cycle, struct pr_assignment place, enum pr_waiver waiver,
                   const char **domain)
{
    const struct pr_job *job = cycle->job;

    if (!cycle->sets[place.set].pod_info || !pr_bitmap_has(job->candidates, place.node))
        return false;
    const char *value =
        job->topology_key ? pr_node_label(cycle->cluster, place.node, job->topology_key) : NULL;

    if ((job->topology_key && (!value || (*domain && !pr_same_text(*domain, value)))) ||
        pr_room(cycle, place.set, place.node, place.count, waiver) < place.count)
        return false;
    pr_cycle_put_vouched(cycle, place.set, place.node, place.count);
    *domain = value;
    return true;
}

/* Keeps those of `more` that have room one after the other, beside the record's places, and returns
 * their number. One cycle serves for all, since setting one up may count every pod. */
static size_t drop_misfits(const struct pr_cluster *cluster, struct pr_job job,
                           const struct pr_record *record, struct pr_assignment *more, size_t count,
                           enum pr_waiver waiver)
{
    struct pr_placement booked = { 0 };
    const char *domain = job.topology_value;
    struct pr_cycle cycle;
    size_t kept = 0;

    job.verifying = true;
    pr_cycle_start(&cycle, cluster, &job, false);
    list_places(cluster, record, &booked);
    for (size_t i = 0; i < booked.assignment_count; i++)
        (void)assume(&cycle, booked.assignments[i], PR_WAIVE_OPENING, &domain);
    for (size_t i = 0; i < count; i++)
        if (assume(&cycle, more[i], waiver, &domain))
            more[kept++] = more[i];
    free(booked.assignments);
    pr_cycle_free(&cycle);
    return kept;
}

/* Returns how many it added. Spread and affinity depend on the order in which the scheduler bound
 * the placeholders, which is unknown. So they are judged pod by pod only as the last resort. */
static size_t add_those_that_fit(struct pr_cluster *cluster, const struct pr_job *job,
                                 struct pr_record *record, struct pr_assignment *more, size_t count)
{
    if (!count || try_places(cluster, job, record, more, count))
        return count;
    count = drop_misfits(cluster, *job, record, more, count, PR_WAIVE_OPENING);
    if (try_places(cluster, job, record, more, count))
        return count;
    count = drop_misfits(cluster, *job, record, more, count, PR_WAIVE_NOTHING);
    return try_places(cluster, job, record, more, count) ? count : 0;
}

/* Adds those that the class and the rules allow, up to each set's count. Returns whether any was
 * turned down. */
static bool take_places(struct pr_cluster *cluster, const struct pr_purchase *purchase,
                        struct pr_record *record, const struct pr_placement *offered)
{
    const struct pr_buy_filter *filter = purchase->filter;
    struct pr_assignment *wanted = pr_alloc_array(offered->assignment_count + 1, sizeof *wanted);
    int64_t taken[PR_MAX_POD_SETS] = { 0 };
    bool turned_down = false;
    size_t count = 0;
    int32_t rank = 0;

    for (size_t i = 0; i < offered->assignment_count; i++) {
        struct pr_assignment one = offered->assignments[i];

        if (one.set >= record->set_count ||
            pr_record_places_of(record, one.set) + taken[one.set] + one.count >
                purchase->job->sets[one.set].count)
            continue;
        if (!pr_bitmap_has(purchase->job->candidates, one.node) ||
            (filter && !filter->allows(filter->context, one.node, &rank))) {
            turned_down = true;
            continue;
        }
        taken[one.set] += one.count;
        wanted[count++] = one;
    }
    turned_down |= add_those_that_fit(cluster, purchase->job, record, wanted, count) < count;
    free(wanted);
    return turned_down;
}

/* The engine drops all places when one is lost. Giving up the rest would buy nodes for them. */
static void keep_earlier_places(struct pr_placeholders *all, const struct pr_record *earlier,
                                const struct pr_purchase *purchase, struct pr_record *record)
{
    struct pr_bitmap usable = { 0 };
    struct pr_placement places = { 0 };
    struct pr_job job = *purchase->job;

    pr_bitmap_copy(&usable, job.candidates);
    pr_leave_out_withheld(all->requests, &usable);
    job.candidates = &usable;
    list_places(all->cluster, earlier, &places);
    (void)take_places(all->cluster,
                      &(struct pr_purchase){ .job = &job, .filter = purchase->filter }, record,
                      &places);
    free(places.assignments);
    pr_bitmap_free(&usable);
}

bool pr_adopt_placeholders(struct pr_placeholders *all, const struct pr_request *request,
                           const struct pr_purchase *purchase, struct pr_record *record)
{
    struct pr_placement bound = { 0 };

    if (request->effective && !pr_record_places(record))
        keep_earlier_places(all, request->effective, purchase, record);
    struct pr_placeholder_list spares = pr_spare_placeholders(all, request->booking.uid, record);

    for (size_t i = 0; i < spares.count; i++)
        PR_APPEND(bound.assignments, bound.assignment_count) =
            (struct pr_assignment){ (uint32_t)spares.items[i]->pod_set, spares.items[i]->node->id,
                                    1 };
    bool turned_down = take_places(all->cluster, purchase, record, &bound);

    free(bound.assignments);
    free(spares.items);
    return turned_down;
}
