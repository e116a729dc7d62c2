/* Why a request's pods fit or do not, and which bookings are in their way. */
#include <stdlib.h>
#include <string.h>

#include "cli/explain/explain.h"
#include "model/quantity.h"

enum {
    MAX_AHEAD_NAMED = 5,
    MAX_TRIED_ALONE = 50, /* bookings for which a placement without just that one is tried */
};

struct explanation {
    const struct pr_snapshot *snapshot;
    const struct pr_owners *owners;
    const struct pr_booking *own;
    struct pr_cluster *cluster;
    struct pr_ledger *ledger;
    const struct pr_job *job;
    json_t *report;
    int64_t wanted;
};

struct bookings {
    const struct pr_booking **all;
    size_t count;
};

static int64_t count_placed(const struct pr_job *job, const struct pr_placement *placement)
{
    int64_t placed = 0;

    for (size_t i = 0; i < job->set_count; i++)
        placed += placement->placed[i];
    return placed;
}

static void lift(const struct explanation *explanation, const struct pr_booking *const *bookings,
                 size_t count)
{
    for (size_t i = 0; i < count; i++)
        pr_ledger_lift(explanation->ledger, bookings[i]);
}

static void restore(const struct explanation *explanation, const struct pr_booking *const *bookings,
                    size_t count)
{
    for (size_t i = 0; i < count; i++)
        pr_ledger_restore(explanation->ledger, bookings[i]);
}

static int64_t fit_without(const struct explanation *explanation,
                           const struct pr_booking *const *bookings, size_t count)
{
    struct pr_placement placement = { 0 };

    lift(explanation, bookings, count);
    (void)pr_fit_place(explanation->cluster, explanation->job, &placement);
    restore(explanation, bookings, count);
    int64_t placed = count_placed(explanation->job, &placement);
    pr_placement_free(&placement);
    return placed;
}

static int by_end(const void *a, const void *b)
{
    const struct pr_booking *x = *(const struct pr_booking *const *)a;
    const struct pr_booking *y = *(const struct pr_booking *const *)b;

    if (x->until != y->until)
        return x->until < y->until ? -1 : 1;
    int order = strcmp(x->namespace_name, y->namespace_name);
    return order ? order : strcmp(x->name, y->name);
}

/* The first to end comes first. */
static struct bookings other_bookings(const struct explanation *explanation)
{
    struct bookings others = { 0 };

    for (const struct pr_booking *b = pr_ledger_first(explanation->ledger); b; b = b->next)
        if (b != explanation->own)
            PR_APPEND(others.all, others.count) = b;
    if (others.all)
        qsort(others.all, others.count, sizeof *others.all, by_end);
    return others;
}

static int64_t most_on_node(const struct explanation *explanation, pr_node_id node)
{
    int64_t most = 0;

    for (size_t i = 0; i < explanation->job->set_count; i++)
        most = pr_add_capped(most, pr_fit_most_on_node(explanation->cluster,
                                                       explanation->job->sets[i].pod_info, node));
    return most;
}

/* Where the job could have more if nobody else had booked. */
static void find_contested_nodes(const struct explanation *explanation,
                                 const struct bookings *others, struct pr_bitmap *contested)
{
    const struct pr_bitmap *nodes = explanation->job->candidates;
    int64_t *before = pr_alloc_array(nodes->word_count * 64 + 1, sizeof *before);
    struct pr_placement placement = { 0 };

    PR_BITMAP_EACH (node, nodes)
        before[node] = most_on_node(explanation, node);
    lift(explanation, others->all, others->count);
    PR_BITMAP_EACH (node, nodes)
        if (most_on_node(explanation, node) > before[node])
            pr_bitmap_set(contested, node);
    (void)pr_fit_place(explanation->cluster, explanation->job, &placement);
    for (size_t i = 0; i < placement.assignment_count; i++)
        pr_bitmap_set(contested, placement.assignments[i].node);
    restore(explanation, others->all, others->count);
    pr_placement_free(&placement);
    free(before);
}

static bool touches(const struct pr_booking *booking, const struct pr_bitmap *nodes)
{
    for (size_t i = 0; i < booking->hold_count; i++)
        if (pr_bitmap_has(nodes, booking->holds[i].node))
            return true;
    return false;
}

/* Through anti-affinity or spread a booking can block from another node. So all bookings stay
 * candidates unless lifting those on contested nodes frees as much as lifting them all. */
static void keep_those_in_the_way(const struct explanation *explanation, struct bookings *others,
                                  int64_t at_best)
{
    struct pr_bitmap contested = { 0 };
    struct bookings near = { 0 };

    find_contested_nodes(explanation, others, &contested);
    for (size_t i = 0; i < others->count; i++)
        if (touches(others->all[i], &contested))
            PR_APPEND(near.all, near.count) = others->all[i];
    if (fit_without(explanation, near.all, near.count) >= at_best) {
        free(others->all);
        *others = near;
    } else {
        free(near.all);
    }
    pr_bitmap_free(&contested);
}

/* The time at which enough blocking bookings will have ended, given that all of them together
 * suffice. */
static pr_millis time_of_room(const struct explanation *explanation,
                              const struct bookings *bookings)
{
    size_t too_few = 0, enough = bookings->count;

    while (enough - too_few > 1) {
        size_t middle = too_few + (enough - too_few) / 2;

        if (fit_without(explanation, bookings->all, middle) == explanation->wanted)
            enough = middle;
        else
            too_few = middle;
    }
    return enough ? bookings->all[enough - 1]->until : PR_NEVER;
}

static json_t *report_blocker(const struct explanation *explanation,
                              const struct pr_booking *booking, bool try_alone)
{
    json_t *report = pr_report_name(booking->kind, booking->namespace_name, booking->name);

    pr_json_set_text(report, "uid", booking->uid);
    pr_json_set(report, "fitWithout",
                try_alone ? json_integer(fit_without(explanation, &booking, 1)) : json_null());
    pr_json_set(report, "booking", pr_report_booking(explanation->snapshot, booking));
    return report;
}

static void report_blockers(const struct explanation *explanation, int64_t fit, json_t *analysis)
{
    struct bookings others = other_bookings(explanation);
    int64_t at_best =
        fit < explanation->wanted ? fit_without(explanation, others.all, others.count) : fit;
    json_t *blockers = json_array();
    pr_millis time = PR_NEVER;

    if (at_best > fit) {
        keep_those_in_the_way(explanation, &others, at_best);
        for (size_t i = 0; i < others.count; i++)
            pr_json_append(blockers,
                           report_blocker(explanation, others.all[i], i < MAX_TRIED_ALONE));
        if (at_best == explanation->wanted)
            time = time_of_room(explanation, &others);
    }
    pr_json_set(analysis, "fitWithoutBookings", json_integer(PR_MAX(at_best, fit)));
    pr_json_set(analysis, "roomAt", pr_time_or_null(time));
    pr_json_set(analysis, "inTheWay", blockers);
    free(others.all);
}

static json_t *report_pod_sets(const struct pr_job *job, const struct pr_placement *placement)
{
    json_t *sets = json_array();

    for (size_t i = 0; i < job->set_count; i++) {
        json_t *requests = json_object();

        pr_count_requests(requests, job->sets[i].pod_info->footprint, 1);
        pr_json_append(sets, json_pack("{so sI sI so}", "name", pr_json_string(job->sets[i].name),
                                       "pods", (json_int_t)job->sets[i].count, "fit",
                                       (json_int_t)placement->placed[i], "requests", requests));
    }
    return sets;
}

static json_t *report_refusal(const struct explanation *explanation,
                              const struct pr_placement *placement)
{
    struct pr_refusal refusal = { 0 };
    struct pr_buffer message = { 0 };
    json_t *causes = json_array();

    pr_fit_explain(explanation->cluster, explanation->job, placement, &refusal);
    pr_refusal_describe(&refusal, explanation->job, &message);
    for (size_t i = 0; i < refusal.cause_count; i++)
        pr_json_append(causes, json_pack("{so sI}", "cause", pr_json_string(refusal.causes[i].text),
                                         "nodes", (json_int_t)refusal.causes[i].nodes));
    json_t *report =
        json_pack("{so sb so so}", "podSet",
                  pr_json_string(explanation->job->sets[refusal.set].name), "never", refusal.never,
                  "message", pr_json_string(pr_buffer_text(&message)), "causes", causes);
    pr_buffer_free(&message);
    pr_refusal_free(&refusal);
    return report;
}

/* Unlike pr_fit_node_admits(), this counts a cordon and the taints of a node's conditions. */
static bool is_open_to(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                       pr_node_id node)
{
    struct pr_footprint nothing = { .traits = pod_info->footprint->traits };
    struct pr_pod_info asks_nothing = *pod_info;

    asks_nothing.footprint = &nothing;
    return pr_fit_most_on_node(cluster, &asks_nothing, node) > 0;
}

/* The nodes for the pods that ask for the resource, and those of them that are open now. */
static void find_nodes_for(const struct explanation *explanation, const char *resource,
                           struct pr_bitmap *nodes, struct pr_bitmap *open)
{
    const struct pr_job *job = explanation->job;

    pr_bitmap_clear_all(nodes);
    pr_bitmap_clear_all(open);
    for (size_t i = 0; i < job->set_count; i++) {
        const struct pr_pod_info *pod_info = job->sets[i].pod_info;

        if (!pr_footprint_request(pod_info->footprint, resource))
            continue;
        PR_BITMAP_EACH (node, job->candidates) {
            if (pr_fit_node_admits(explanation->cluster, pod_info, node))
                pr_bitmap_set(nodes, node);
            if (is_open_to(explanation->cluster, pod_info, node))
                pr_bitmap_set(open, node);
        }
    }
}

static void report_resources(const struct explanation *explanation, json_t *analysis)
{
    const struct pr_job *job = explanation->job;
    json_t *rooms = json_array(), *needs = json_object(), *need;
    struct pr_bitmap nodes = { 0 }, open = { 0 };
    const char *resource;

    for (size_t i = 0; i < job->set_count; i++)
        pr_count_requests(needs, job->sets[i].pod_info->footprint, job->sets[i].count);
    json_object_foreach (needs, resource, need) {
        find_nodes_for(explanation, resource, &nodes, &open);
        json_t *room = pr_report_room(explanation->cluster, &nodes, &open, resource);

        pr_json_set(room, "needed", json_incref(need));
        pr_json_append(rooms, room);
    }
    find_nodes_for(explanation, "pods", &nodes, &open);
    pr_json_set(analysis, "eligibleNodes", json_integer((json_int_t)pr_bitmap_count(&open)));
    pr_json_set(analysis, "resources", rooms);
    pr_json_set(analysis, "deviceClasses",
                pr_report_device_classes(explanation->cluster, &nodes, &open, explanation->job));
    pr_bitmap_free(&nodes);
    pr_bitmap_free(&open);
    json_decref(needs);
}

static void analyse(void *context, const struct pr_job *job)
{
    struct explanation *explanation = context;
    struct pr_placement placement = { 0 };
    bool fits = pr_fit_place(explanation->cluster, job, &placement);
    int64_t fit = count_placed(job, &placement);
    json_t *analysis = json_object();

    explanation->job = job;
    for (size_t i = 0; i < job->set_count; i++)
        explanation->wanted += job->sets[i].count;
    pr_json_set(analysis, "fits", json_boolean(fits));
    pr_json_set(analysis, "pods", json_integer(explanation->wanted));
    pr_json_set(analysis, "fit", json_integer(fit));
    pr_json_set(analysis, "podSets", report_pod_sets(job, &placement));
    pr_json_set(analysis, "refusal", fits ? json_null() : report_refusal(explanation, &placement));
    char *own = pr_format("%s/%s", explanation->own->namespace_name, explanation->own->name);
    pr_json_set(
        analysis, "podsInTheWay",
        pr_report_pods_in_the_way(explanation->cluster, explanation->owners, own, job, &placement));
    free(own);
    pr_placement_free(&placement);
    report_resources(explanation, analysis);
    report_blockers(explanation, fit, analysis);
    pr_json_set(explanation->report, "analysis", analysis);
}

static json_t *report_queue(struct pr_engine *engine, const struct pr_request_summary *request)
{
    size_t length, before = 0;
    struct pr_request_summary *queue = pr_engine_queue(engine, &length);
    json_t *ahead = json_array(), *report = json_null();

    for (; before < length && queue[before].booking != request->booking; before++)
        if (before < MAX_AHEAD_NAMED)
            pr_json_append(ahead, pr_report_name(queue[before].kind, queue[before].namespace_name,
                                                 queue[before].name));
    if (before < length)
        report = json_pack("{sI sI si sO}", "position", (json_int_t)before + 1, "length",
                           (json_int_t)length, "priority", request->priority, "ahead", ahead);
    json_decref(ahead);
    free(queue);
    return report;
}

json_t *pr_explain_request(const struct pr_snapshot *snapshot, const struct pr_owners *owners,
                           const struct pr_request_summary *request)
{
    struct pr_engine *engine = snapshot->engine;
    struct explanation explanation = {
        .snapshot = snapshot,
        .owners = owners,
        .own = request->booking,
        .cluster = pr_engine_cluster(engine),
        .ledger = pr_engine_ledger(engine),
        .report = pr_report_begin(snapshot, "Explanation"),
    };
    struct pr_error err;

    pr_json_set(explanation.report, "request", pr_report_request(snapshot, request));
    pr_json_set(explanation.report, "queue",
                snapshot->one_namespace ? json_null() : report_queue(engine, request));
    pr_json_set(explanation.report, "whatIf", pr_report_what_if(snapshot));
    pr_json_set(explanation.report, "problem", json_null());
    pr_json_set(explanation.report, "analysis", json_null());
    if (snapshot->one_namespace)
        pr_json_set_text(explanation.report, "problem",
                         "that takes the right to list nodes, and pods and requests in all "
                         "namespaces");
    else if (pr_engine_with_job(engine, request->uid, analyse, &explanation, &err) != 0)
        pr_json_set_text(explanation.report, "problem", err.text);
    return explanation.report;
}
