#include "engine/verify.h"

#include <stdlib.h>

#include "base/table.h"
#include "engine/internal.h"
#include "engine/searches.h"
#include "requests/job.h"
#include "requests/quotas.h"

static uint32_t hash_address(const void *item)
{
    return (uint32_t)pr_hash_mix(0, (uintptr_t)item);
}

static bool is_same_address(const void *item, const void *key)
{
    return item == key;
}

static void lift(struct pr_engine *engine, struct pr_table *lifted, struct pr_booking *booking)
{
    if (pr_table_find(lifted, hash_address(booking), is_same_address, booking))
        return;
    pr_ledger_lift(engine->ledger, booking);
    pr_table_add(lifted, booking);
}

/* Fails if a place is on no node that could be used. */
static bool find_assignments(const struct pr_engine *engine, const struct pr_record *record,
                             struct pr_placement *placement, struct pr_bitmap *candidates)
{
    pr_bitmap_copy(candidates, pr_cluster_ready_nodes(engine->cluster));
    for (uint32_t set = 0; set < record->set_count; set++) {
        for (size_t i = 0; i < record->sets[set].place_count; i++) {
            const struct pr_place *place = &record->sets[set].places[i];
            pr_node_id node = pr_cluster_find_node(engine->cluster,
                                                   pr_supply_resolve(engine->supply, place->node));

            if (pr_bitmap_has(pr_cluster_planned_nodes(engine->cluster), node))
                pr_bitmap_set(candidates, node);
            if (!pr_bitmap_has(candidates, node))
                return false;
            PR_APPEND(placement->assignments, placement->assignment_count) =
                (struct pr_assignment){ set, node, place->count };
        }
    }
    return true;
}

bool pr_room_holds(struct pr_engine *engine, struct pr_request *request,
                   const struct pr_record *record, pr_yields *yields)
{
    struct pr_placement placement = { 0 };
    struct pr_table lifted = { .hash = hash_address };
    struct pr_budget budget = pr_searches_budget(engine);
    struct pr_task task;

    /* Another instance may have booked the same quota meanwhile. */
    if (record->tentative && pr_awaits_grant(request->stored.state.stage) &&
        !pr_quotas_admit(engine->requests, request, record, yields))
        return false;
    pr_task_for_places(engine->requests, request, record, &task);
    task.job.cache_budget = engine->io.searches_in_background ? &budget : NULL;
    bool found = find_assignments(engine, record, &placement, &task.candidates);
    lift(engine, &lifted, &request->booking);
    bool holds = found && pr_fit_verify(engine->cluster, &task.job, placement.assignments,
                                        placement.assignment_count);

    if (found && !holds && !budget.spent) {
        for (size_t i = 0; i < placement.assignment_count; i++) {
            size_t count = 0;
            struct pr_booking *const *others =
                pr_ledger_on_node(engine->ledger, placement.assignments[i].node, &count);

            for (size_t k = 0; k < count; k++)
                if (yields(pr_request_of(others[k]), request))
                    lift(engine, &lifted, others[k]);
        }
        holds = lifted.count > 1 && pr_fit_verify(engine->cluster, &task.job, placement.assignments,
                                                  placement.assignment_count);
    }
    for (size_t i = 0; i < lifted.size; i++)
        if (lifted.slots[i])
            pr_ledger_restore(engine->ledger, lifted.slots[i]);
    pr_table_free(&lifted);
    if (budget.spent)
        pr_searches_defer(engine, request);
    free(placement.assignments);
    pr_task_clear(&task);
    return holds && !budget.spent;
}

bool pr_room_holds_on(struct pr_engine *engine, struct pr_request *request, pr_node_id node)
{
    const struct pr_record *record = request->effective;
    struct pr_assignment assignments[PR_MAX_POD_SETS];
    struct pr_budget none = { .spent = true };
    size_t count = 0;
    struct pr_task task;

    for (uint32_t set = 0; record && !request->in_flight && set < record->set_count; set++) {
        int64_t places = pr_record_places_on(record, set, pr_node_name(engine->cluster, node));

        if (places)
            assignments[count++] = (struct pr_assignment){ set, node, places };
    }
    if (!count || !request->pod_infos)
        return false;
    pr_task_for_places_alone(engine->requests, request, record, &task);
    task.job.cache_budget = engine->io.searches_in_background ? &none : NULL;
    for (size_t i = 0; i < count; i++)
        pr_cluster_hold(engine->cluster, node, record->sets[assignments[i].set].footprint,
                        -assignments[i].count);
    bool holds = pr_fit_verify(engine->cluster, &task.job, assignments, count);
    for (size_t i = 0; i < count; i++)
        pr_cluster_hold(engine->cluster, node, record->sets[assignments[i].set].footprint,
                        assignments[i].count);
    pr_task_clear(&task);
    return holds && !none.resumable;
}
