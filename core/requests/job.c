#include "requests/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "requests/consumers.h"
#include "requests/consumption.h"
#include "requests/holding.h"
#include "requests/limits.h"
#include "supply/autoscaler.h"

static int check_topology(const struct pr_request *request, struct pr_error *err)
{
    struct pr_topology_set sets[PR_MAX_POD_SETS];

    for (size_t i = 0; i < request->spec.set_count; i++)
        sets[i] = (struct pr_topology_set){ request->spec.sets[i].template_name,
                                            request->pod_infos[i]->topology,
                                            request->spec.sets[i].count };
    return pr_topology_check_sets(sets, request->spec.set_count, err);
}

enum pr_pod_info_result pr_request_load_pod_infos(const struct pr_requests *requests,
                                                  struct pr_request *request, struct pr_error *err)
{
    enum pr_pod_info_result worst = PR_POD_INFO_OK;

    pr_request_drop_pod_infos(request);
    if (!request->spec.set_count) {
        pr_fail(err, "it has no pod sets");
        return PR_POD_INFO_INVALID;
    }
    if (pr_check_template_sizes(requests, request, err))
        return PR_POD_INFO_UNJUDGED;
    request->pod_infos = pr_alloc_array(request->spec.set_count, sizeof(struct pr_pod_info *));
    for (size_t i = 0; i < request->spec.set_count; i++) {
        enum pr_pod_info_result result = pr_request_kind_of(request)->pod_info(
            requests, request, i, &request->pod_infos[i], err);

        if (result != PR_POD_INFO_OK)
            worst = result;
        /* The dry runs of all its sets are to be under way together. */
        if (result != PR_POD_INFO_OK && result != PR_POD_INFO_PENDING)
            break;
    }
    if (worst == PR_POD_INFO_OK && (check_topology(request, err) || pr_check_limits(request, err)))
        worst = PR_POD_INFO_UNJUDGED;
    if (worst != PR_POD_INFO_OK)
        pr_request_drop_pod_infos(request);
    else
        request->is_reduced = false;
    return worst;
}

struct pr_record *pr_request_blank_record(const struct pr_requests *requests,
                                          const struct pr_request *request)
{
    struct pr_record *record = pr_record_create(request->spec.set_count);

    for (size_t i = 0; i < record->set_count; i++)
        record->sets[i].footprint = pr_footprint_ref(request->pod_infos[i]->footprint);
    if (pr_request_kind_of(request)->shares_room || !pr_first_consumer(request))
        return record;
    for (size_t i = 0; i < record->set_count; i++)
        pr_record_place(record, i, "nowhere yet", request->spec.sets[i].count);
    (void)pr_consume_places(requests, request, record, true);
    pr_record_clear_places(record);
    return record;
}

static void start_task(const struct pr_requests *requests, const struct pr_request *request,
                       size_t set_count, struct pr_task *task)
{
    *task = (struct pr_task){ .exact = true };
    for (size_t i = 0; i < set_count; i++)
        task->sets[i].name = i < request->spec.set_count ? request->spec.sets[i].template_name : "";
    pr_bitmap_copy(&task->candidates, pr_cluster_ready_nodes(requests->cluster));
    pr_bitmap_or(&task->candidates, pr_supply_coming(requests->supply));
    /* An autoscaler's new nodes are withheld only as a courtesy, which must cost no booking. */
    if (!request->effective || !pr_supply_has_autoscaler(requests->supply))
        pr_bitmap_and_not(&task->candidates, pr_supply_withheld(requests->supply));
    if (pr_awaits_grant(request->stored.state.stage))
        pr_leave_out_withheld(requests, &task->candidates);
    task->job = (struct pr_job){
        .sets = task->sets,
        .set_count = set_count,
        .candidates = &task->candidates,
        .spares_expendables = pr_spares_expendables(requests, request),
        .topology_key = request->spec.topology_key,
    };
}

void pr_task_for_request(const struct pr_requests *requests, struct pr_request *request,
                         const struct pr_record *record, struct pr_task *task)
{
    start_task(requests, request, request->spec.set_count, task);
    for (size_t i = 0; i < request->spec.set_count; i++) {
        task->sets[i].pod_info = request->pod_infos ? request->pod_infos[i] : NULL;
        task->sets[i].count = request->spec.sets[i].count - (record ? record->sets[i].consumed : 0);
    }
    pr_task_add_bound_pods(requests, request, record, task);
}

void pr_task_for_places_alone(const struct pr_requests *requests, struct pr_request *request,
                              const struct pr_record *record, struct pr_task *task)
{
    start_task(requests, request, record->set_count, task);
    if (!request->pod_infos)
        (void)pr_request_load_pod_infos(requests, request, NULL);
    for (size_t i = 0; i < record->set_count; i++) {
        const struct pr_footprint *booked = record->sets[i].footprint;

        task->sets[i].count = pr_record_places_of(record, i);
        if (request->pod_infos && i < request->spec.set_count &&
            request->pod_infos[i]->footprint == booked) {
            task->sets[i].pod_info = request->pod_infos[i];
        } else {
            task->sets[i].pod_info = task->stand_ins[i] = pr_pod_info_of_footprint(booked);
            task->exact = false;
        }
    }
    /* The client may have made it a node selector already. */
    if (request->spec.topology_key && request->stored.state.stage == PR_STAGE_GRANTED)
        task->job.topology_value = pr_json_text(request->stored.state.details, PR_TOPOLOGY_DETAIL);
}

void pr_task_for_places(const struct pr_requests *requests, struct pr_request *request,
                        const struct pr_record *record, struct pr_task *task)
{
    pr_task_for_places_alone(requests, request, record, task);
    pr_task_add_bound_pods(requests, request, record, task);
}

int64_t pr_booked_or_ordered(const struct pr_request *request, const struct pr_record *record,
                             size_t set)
{
    int64_t places = pr_record_places_of(record, set);
    struct pr_pod_order order;

    if (!pr_awaits_grant(request->stored.state.stage) || set >= request->spec.set_count ||
        !pr_pod_order_of(record, &order))
        return places;
    for (size_t i = 0; i < set; i++)
        order.pods = pr_less(order.pods, request->spec.sets[i].count);
    return PR_MAX(places,
                  PR_MIN(order.pods, request->spec.sets[set].count) - record->sets[set].consumed);
}

void pr_task_clear(struct pr_task *task)
{
    for (size_t i = 0; task->bound && i < PR_MAX_POD_SETS; i++)
        free(task->bound[i].nodes);
    free(task->bound);
    for (size_t i = 0; i < task->job.set_count; i++)
        pr_pod_info_destroy(task->stand_ins[i]);
    pr_bitmap_free(&task->candidates);
}

void pr_record_take_placement(const struct pr_requests *requests, struct pr_record *record,
                              const struct pr_placement *placement)
{
    pr_record_clear_places(record);
    for (size_t i = 0; i < placement->assignment_count; i++) {
        const struct pr_assignment *assignment = &placement->assignments[i];

        pr_record_place(record, assignment->set, pr_node_name(requests->cluster, assignment->node),
                        assignment->count);
    }
}

bool pr_record_has_upcoming_nodes(const struct pr_record *record)
{
    for (size_t i = 0; i < record->set_count; i++)
        for (size_t k = 0; k < record->sets[i].place_count; k++)
            if (pr_is_upcoming_node(record->sets[i].places[k].node))
                return true;
    return false;
}

bool pr_record_follow_supply(const struct pr_requests *requests, struct pr_record *record)
{
    bool coming = false;

    for (size_t i = 0; i < record->order_count; i++)
        record->orders[i].placed |= pr_supply_order_is_placed(requests->supply, &record->orders[i]);
    for (size_t i = 0; i < record->set_count; i++) {
        for (size_t k = 0; k < record->sets[i].place_count;) {
            struct pr_place place = record->sets[i].places[k++];
            const char *node = pr_supply_resolve(requests->supply, place.node);

            coming |= pr_is_upcoming_node(node);
            if (strcmp(node, place.node) != 0) {
                pr_record_place(record, i, node, place.count);
                pr_record_place(record, i, place.node, -place.count);
                k--;
            }
        }
    }
    return coming;
}
