#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/intern.h"
#include "base/table.h"
#include "fit/filters/topology/fill.h"
#include "fit/fit.h"
#include "fit/room.h"

static const struct pr_wording wordings[] = {
    [PR_CAUSE_RESOURCES] = { "insufficient ", "" },
    [PR_CAUSE_PORT] = { "host port in use", "" },
    [PR_CAUSE_AFFINITY] = { "pod affinity by ", " not met" },
    [PR_CAUSE_ANTI_AFFINITY] = { "pod anti-affinity by ", "" },
    [PR_CAUSE_REPELLED] = { "another pod's anti-affinity by ", "" },
    [PR_CAUSE_SPREAD] = { "topology spread over ", " at its skew" },
    [PR_CAUSE_DISK] = { "disk in use", "" },
    [PR_CAUSE_CLAIM_IN_USE] = { "ReadWriteOncePod claim ", " in use" },
    [PR_CAUSE_OTHER_VALUE] = { "another value of ", "" },
    [PR_CAUSE_NO_LABEL] = { "no label ", "" },
    [PR_CAUSE_NODE_NAME] = { "nodeName not matched", "" },
    [PR_CAUSE_SELECTOR] = { "node selector or affinity not matched", "" },
    [PR_CAUSE_FEATURE] = { "feature " PR_FEATURE_RESTART_ALL_NAME " not declared", "" },
    [PR_CAUSE_TAINT] = { "untolerated taint ", "" },
    [PR_CAUSE_CORDON] = { "cordon", "" },
    [PR_CAUSE_NOT_READY] = { "node not ready", "" },
    [PR_CAUSE_LEAVING] = { "node being removed", "" },
    [PR_CAUSE_NOT_OFFERED] = { "not offered to this request", "" },
};

enum {
    /* Keeps a message short when, say, each node has a taint of its own. */
    MAX_SUBJECTS = 8
};

struct finding {
    struct pr_status status;
    size_t nodes;
};

struct inquiry {
    struct pr_cycle cycle;
    uint32_t set;
    const char *key;   /* the job's topology key, interned if any node has it */
    const char *value; /* the one that pods must have, or NULL */
    struct finding *findings;
    size_t finding_count;
};

static void note(struct inquiry *inquiry, struct pr_status status, size_t nodes)
{
    if (!status.reason || !nodes)
        return;
    for (size_t i = 0; i < inquiry->finding_count; i++) {
        struct finding *finding = &inquiry->findings[i];

        if (finding->status.reason == status.reason && finding->status.subject == status.subject &&
            finding->status.of_filter == status.of_filter) {
            finding->nodes += nodes;
            return;
        }
    }
    PR_APPEND(inquiry->findings, inquiry->finding_count) = (struct finding){ status, nodes };
}

static struct pr_status state_status(const struct pr_pod_info *pod_info, const struct pr_node *node)
{
    /* A node that the pod would not select anyway should not make the text change. */
    struct pr_status status = pr_node_status(pod_info, node, PR_TAINTS_ALL);

    if (status.reason == PR_CAUSE_SELECTOR || status.reason == PR_CAUSE_NODE_NAME)
        return status;
    if (node->state == PR_NODE_LEAVING)
        return (struct pr_status){ .reason = PR_CAUSE_LEAVING };
    if (node->state != PR_NODE_READY)
        return (struct pr_status){ .reason = PR_CAUSE_NOT_READY };
    return status.reason ? status : (struct pr_status){ .reason = PR_CAUSE_NOT_OFFERED };
}

static struct pr_status status_of(struct inquiry *inquiry, pr_node_id id)
{
    struct pr_cycle *cycle = &inquiry->cycle;
    const struct pr_node *node = &cycle->cluster->nodes[id];
    const char *key = cycle->job->topology_key;
    struct pr_status status;

    if (!pr_bitmap_has(cycle->job->candidates, id))
        return state_status(cycle->sets[inquiry->set].pod_info, node);
    status = pr_room_status(cycle, inquiry->set, id);
    if (status.reason || !key)
        return status;
    return (struct pr_status){ pr_label_reason(node, inquiry->key, inquiry->value),
                               .subject = inquiry->key ? inquiry->key : key };
}

/* Notes the nodes that no pod's leaving would open, and returns the others. Most nodes of a large
 * cluster end here or for want of resources, so neither loop branches on those outcomes. */
static size_t examine_unresolvable(struct inquiry *inquiry, pr_node_id *others)
{
    struct pr_cycle *cycle = &inquiry->cycle;
    size_t count = 0, unselected = 0;

    for (pr_node_id id = 0; id < cycle->cluster->node_limit; id++) {
        if (!pr_bitmap_has(cycle->job->candidates, id)) {
            if (pr_bitmap_has(&cycle->cluster->existing, id))
                note(inquiry, status_of(inquiry, id), 1);
            continue;
        }
        enum pr_reason reason = pr_node_classes_reason(&cycle->sets[inquiry->set].node_classes, id);

        if (((reason != PR_CAUSE_NONE) & (reason != PR_CAUSE_SELECTOR)) ||
            (cycle->filter_count && !reason &&
             pr_filters_unresolvable(cycle, inquiry->set, id).reason)) {
            note(inquiry, status_of(inquiry, id), 1);
            continue;
        }
        others[count] = id;
        count += reason == PR_CAUSE_NONE;
        unselected += reason == PR_CAUSE_SELECTOR;
    }
    note(inquiry, (struct pr_status){ .reason = PR_CAUSE_SELECTOR }, unselected);
    return count;
}

static void examine_all(struct inquiry *inquiry)
{
    const struct pr_cycle *cycle = &inquiry->cycle;
    pr_node_id *nodes = pr_resize_array(NULL, cycle->cluster->node_limit, sizeof *nodes);
    size_t count = examine_unresolvable(inquiry, nodes);
    bool *is_short = pr_alloc_array(count, sizeof *is_short);

    for (size_t k = 0; k < cycle->resource_view_count; k++) {
        const struct pr_resource_view *view = &cycle->resource_views[k];
        int64_t ask = view->asks[inquiry->set];
        size_t short_nodes = 0;

        for (size_t i = 0; ask && i < count; i++) {
            bool lacks = pr_room_left(cycle, view, inquiry->set, nodes[i]) < ask;

            short_nodes += lacks;
            is_short[i] |= lacks;
        }
        note(inquiry, (struct pr_status){ PR_CAUSE_RESOURCES, .subject = view->resource },
             short_nodes);
    }
    for (size_t i = 0; i < count; i++)
        if (!is_short[i])
            note(inquiry, status_of(inquiry, nodes[i]), 1);
    free(is_short);
    free(nodes);
}

static bool has_needed_labels(const struct inquiry *inquiry, const struct pr_pod_info *pod_info,
                              const struct pr_node *node)
{
    const struct pr_job *job = inquiry->cycle.job;

    for (size_t i = 0; i < pod_info->affinity_count; i++)
        if (!pr_labels_get(node->labels, pod_info->affinity[i].topology_key))
            return false;
    for (size_t i = 0; i < pod_info->spread_count; i++)
        if (!pr_labels_get(node->labels, pod_info->spreads[i].topology_key))
            return false;
    return !job->topology_key || !pr_label_reason(node, inquiry->key, job->topology_value);
}

/* Cordons, conditions and missing claims pass, so they do not make it never. */
static bool could_ever_take(const struct inquiry *inquiry, uint32_t set, pr_node_id id)
{
    const struct pr_cycle *cycle = &inquiry->cycle;
    const struct pr_pod_info *pod_info = cycle->sets[set].pod_info;
    const struct pr_node *node = &cycle->cluster->nodes[id];

    if (!pr_bitmap_has(cycle->job->candidates, id) && node->state != PR_NODE_NOT_READY &&
        !(node->state == PR_NODE_READY && node->unschedulable))
        return false;
    if (!pr_fit_most_when_empty(cycle->cluster, pod_info, id) ||
        !has_needed_labels(inquiry, pod_info, node))
        return false;
    struct pr_status status = pr_filters_unresolvable(cycle, set, id);

    return !status.reason || status.of_filter->cure != PR_CURE_NONE;
}

static bool is_hopeless(const struct inquiry *inquiry, uint32_t set)
{
    if (!inquiry->cycle.sets[set].wanted || inquiry->cycle.sets[set].placed)
        return false;
    for (pr_node_id id = 0; id < inquiry->cycle.cluster->node_limit; id++)
        if (could_ever_take(inquiry, set, id))
            return false;
    return true;
}

static bool is_relational(const struct pr_cycle *cycle)
{
    for (uint32_t set = 0; set < cycle->set_count; set++) {
        const struct pr_layers *layers = pr_topology_layers(cycle, set);

        /* One pod that leaves may make room for a whole slice. */
        if (layers->count > layers->first_slices ||
            pr_filters_have_trait(cycle, set, PR_ORDER_MATTERS))
            return true;
        for (size_t i = 0; i < cycle->sets[set].rule_count; i++)
            if (cycle->sets[set].rules[i].kind != PR_CAUSE_PORT &&
                cycle->sets[set].rules[i].kind != PR_CAUSE_DISK)
                return true;
    }
    return false;
}

static int compare_findings(const void *left, const void *right)
{
    const struct pr_status *a = &((const struct finding *)left)->status;
    const struct pr_status *b = &((const struct finding *)right)->status;

    if (a->reason != b->reason)
        return a->reason < b->reason ? -1 : 1;
    if (a->of_filter != b->of_filter)
        return strcmp(a->of_filter->key, b->of_filter->key);
    return strcmp(a->subject ? a->subject : "", b->subject ? b->subject : "");
}

static bool admission_may_tolerate(const struct inquiry *inquiry, struct pr_status status)
{
    const struct pr_pod_info *pod_info = inquiry->cycle.sets[inquiry->set].pod_info;

    return status.reason == PR_CAUSE_TAINT && pod_info->may_gain_tolerations &&
           pr_is_extended_resource(status.subject) &&
           pr_footprint_request(pod_info->footprint, status.subject) > 0;
}

static void list_causes(struct inquiry *inquiry, struct pr_refusal *refusal)
{
    size_t alike = 0;

    if (inquiry->finding_count)
        qsort(inquiry->findings, inquiry->finding_count, sizeof *inquiry->findings,
              compare_findings);
    for (size_t i = 0; i < inquiry->finding_count; i++) {
        const struct finding *finding = &inquiry->findings[i];
        enum pr_reason reason = finding->status.reason;
        const char *subject = finding->status.subject ? finding->status.subject : "";
        const struct pr_wording *wording =
            reason == PR_CAUSE_FILTER ? &finding->status.of_filter->in_refusal : &wordings[reason];
        char *text;

        alike = i && inquiry->findings[i - 1].status.reason == reason ? alike + 1 : 0;
        if (reason != PR_CAUSE_TAINT || alike < MAX_SUBJECTS) {
            text = pr_format("%s%s%s", wording->before, subject,
                             admission_may_tolerate(inquiry, finding->status)
                                 ? " (admission may add a toleration, if the cluster has "
                                   "ExtendedResourceToleration on)"
                                 : wording->after);
        } else if (alike == MAX_SUBJECTS) {
            text = pr_strdup("other untolerated taints");
        } else {
            refusal->causes[refusal->cause_count - 1].nodes += finding->nodes;
            continue;
        }
        refusal->key = pr_hash_mix(refusal->key, pr_stable_hash(text));
        PR_APPEND(refusal->causes, refusal->cause_count) =
            (struct pr_cause){ text, finding->nodes };
    }
}

/* Blames the narrowest layer in which no domain has room for another slice, else the widest. */
static void measure_slices(struct inquiry *inquiry, struct pr_refusal *refusal)
{
    struct pr_cycle *cycle = &inquiry->cycle;
    const struct pr_layers *layers = pr_topology_layers(cycle, inquiry->set);

    for (size_t i = layers->count; i-- > layers->first_slices;) {
        const struct pr_layer *layer = layers->items[i];
        struct pr_scope scope = pr_cycle_scope(cycle);

        refusal->slice = (struct pr_slice_layer){ layer->level, layer->size };
        refusal->slice_room = pr_layer_best_room(cycle, inquiry->set, scope, i, layers->count - 1);
        refusal->key = pr_hash_mix(refusal->key, (uint64_t)refusal->slice_room);
        free(scope.nodes);
        if (refusal->slice_room < PR_MIN(layer->size, pr_cycle_missing(cycle, inquiry->set)))
            return;
    }
}

static void inquire(struct inquiry *inquiry, pr_set_mask short_sets, struct pr_refusal *refusal)
{
    const struct pr_cycle *cycle = &inquiry->cycle;

    inquiry->set = (uint32_t)__builtin_ctz(short_sets);
    for (uint32_t set = inquiry->set; set < cycle->set_count && !refusal->never; set++) {
        refusal->never = is_hopeless(inquiry, set);
        if (refusal->never)
            inquiry->set = set;
    }
    refusal->set = inquiry->set;
    refusal->fit = cycle->sets[inquiry->set].placed;
    refusal->wanted = cycle->job->sets[inquiry->set].count;
    refusal->no_nodes =
        pr_bitmap_is_empty(&cycle->cluster->existing) && pr_bitmap_is_empty(cycle->job->candidates);
    refusal->relational = is_relational(cycle);
    for (size_t i = 0; i < cycle->filter_count; i++)
        refusal->requeue_on |= cycle->filters[i].filter->requeue_on;
    refusal->key = pr_hash_mix(refusal->set << 2 | (size_t)refusal->never << 1 | refusal->no_nodes,
                               (uint64_t)refusal->fit);
    refusal->key = pr_hash_mix(refusal->key, (uint64_t)refusal->wanted);
    measure_slices(inquiry, refusal);
    examine_all(inquiry);
    list_causes(inquiry, refusal);
}

void pr_fit_explain(struct pr_cluster *cluster, const struct pr_job *job,
                    const struct pr_placement *partial, struct pr_refusal *refusal)
{
    struct inquiry inquiry = { 0 };
    struct pr_cycle *cycle = &inquiry.cycle;

    pr_refusal_free(refusal);
    inquiry.key = job->topology_key ? pr_interned(job->topology_key) : NULL;
    inquiry.value = job->topology_value ? job->topology_value : partial->topology_value;
    pr_cycle_start(cycle, cluster, job, false);
    for (size_t i = 0; i < partial->assignment_count; i++) {
        const struct pr_assignment *assignment = &partial->assignments[i];

        if (assignment->set < cycle->set_count && cycle->sets[assignment->set].pod_info &&
            assignment->node < cluster->node_limit)
            pr_cycle_put_vouched(cycle, assignment->set, assignment->node, assignment->count);
    }
    if (pr_cycle_unfinished(cycle))
        inquire(&inquiry, pr_cycle_unfinished(cycle), refusal);
    free(inquiry.findings);
    pr_cycle_free(cycle);
}

static void describe_topology(const struct pr_refusal *refusal, const struct pr_job *job,
                              struct pr_buffer *text)
{
    const struct pr_pod_info *pod_info =
        refusal->set < job->set_count ? job->sets[refusal->set].pod_info : NULL;
    const struct pr_topology_request *request = pod_info ? pod_info->topology : NULL;
    const char *key = job->topology_key;

    if (key)
        pr_buffer_printf(text, " within one value of %s", key);
    if (request && request->required && !pr_same_text(key, request->required))
        pr_buffer_printf(text, " %s one value of %s", key ? "and" : "within", request->required);
    if (request && request->required && request->group)
        pr_buffer_printf(text, " with their group \"%s\"", request->group);
    if (refusal->slice.level)
        pr_buffer_printf(
            text, " in slices of %" PRId64 " by %s, whose best value has room for %" PRId64 "%s",
            refusal->slice.size, refusal->slice.level, refusal->slice_room,
            refusal->fit ? " more" : "");
}

void pr_refusal_describe(const struct pr_refusal *refusal, const struct pr_job *job,
                         struct pr_buffer *text)
{
    const char *name = refusal->set < job->set_count ? job->sets[refusal->set].name : NULL;

    pr_buffer_printf(text, "%s%" PRId64 " of %" PRId64 " pods of pod set \"%s\" fit%s",
                     refusal->fit ? "Only " : "", refusal->fit, refusal->wanted, name ? name : "",
                     refusal->never ? "" : " now");
    describe_topology(refusal, job, text);
    if (refusal->never)
        pr_buffer_puts(text, ", and no node could ever take this pod");
    for (size_t i = 0; i < refusal->cause_count; i++)
        pr_buffer_printf(text, "%s %s on %zu node%s", i ? "," : ":", refusal->causes[i].text,
                         refusal->causes[i].nodes, refusal->causes[i].nodes == 1 ? "" : "s");
    if (!refusal->cause_count && (refusal->no_nodes || !refusal->slice.level))
        pr_buffer_puts(text, refusal->no_nodes ? ": the cluster has no nodes"
                                               : ": no way was found to place the rest");
    pr_buffer_puts(text, ".");
}

void pr_refusal_free(struct pr_refusal *refusal)
{
    for (size_t i = 0; i < refusal->cause_count; i++)
        free(refusal->causes[i].text);
    free(refusal->causes);
    memset(refusal, 0, sizeof *refusal);
}
