#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "fit/fit.h"
#include "fit/room.h"
#include "fit/volumes.h"

/* A cause reads "BEFORE SUBJECT AFTER on 3 nodes". */
static const struct {
    const char *before;
    const char *after;
} wording[] = {
    [PR_OBSTACLE_CLAIM] = { "volume claim ", " missing or not bound" },
    [PR_OBSTACLE_RESOURCES] = { "insufficient ", "" },
    [PR_OBSTACLE_PORT] = { "host port in use", "" },
    [PR_OBSTACLE_AFFINITY] = { "pod affinity by ", " not met" },
    [PR_OBSTACLE_ANTI_AFFINITY] = { "pod anti-affinity by ", "" },
    [PR_OBSTACLE_REPELLED] = { "another pod's anti-affinity by ", "" },
    [PR_OBSTACLE_SPREAD] = { "topology spread over ", " at its skew" },
    [PR_OBSTACLE_DISK] = { "disk in use", "" },
    [PR_OBSTACLE_CLAIM_IN_USE] = { "ReadWriteOncePod claim ", " in use" },
    [PR_OBSTACLE_ATTACH_LIMIT] = { "volume attach limit of ", " reached" },
    [PR_OBSTACLE_NO_DRIVER] = { "CSI driver ", " not installed" },
    [PR_OBSTACLE_NO_VOLUME] = { "no volume for claim ", "" },
    [PR_OBSTACLE_VOLUME_ELSEWHERE] = { "volume of claim ", " out of reach" },
    [PR_OBSTACLE_OTHER_VALUE] = { "another value of ", "" },
    [PR_OBSTACLE_NO_LABEL] = { "no label ", "" },
    [PR_OBSTACLE_NODE_NAME] = { "nodeName not matched", "" },
    [PR_OBSTACLE_SELECTOR] = { "node selector or affinity not matched", "" },
    [PR_OBSTACLE_FEATURE] = { "feature " PR_FEATURE_RESTART_ALL_NAME " not declared", "" },
    [PR_OBSTACLE_TAINT] = { "untolerated taint ", "" },
    [PR_OBSTACLE_CORDON] = { "cordon", "" },
    [PR_OBSTACLE_NOT_READY] = { "node not ready", "" },
    [PR_OBSTACLE_LEAVING] = { "node being removed", "" },
    [PR_OBSTACLE_NOT_OFFERED] = { "not offered to this request", "" },
};

enum {
    /* Keeps a message short when, say, each node has a taint of its own. */
    MOST_SUBJECTS = 8
};

struct finding {
    struct pr_block block;
    size_t nodes;
};

struct inquiry {
    struct pr_trial trial;
    uint32_t set;
    const char *key;   /* the job's topology key, interned if any node has it */
    const char *value; /* the one that pods must have, or NULL */
    struct finding *findings;
    size_t finding_count;
    size_t *short_nodes; /* by gauge */
};

static void note(struct inquiry *inquiry, struct pr_block block)
{
    for (size_t i = 0; i < inquiry->finding_count; i++) {
        struct finding *finding = &inquiry->findings[i];

        if (finding->block.obstacle == block.obstacle && finding->block.subject == block.subject) {
            finding->nodes++;
            return;
        }
    }
    PR_APPEND(inquiry->findings, inquiry->finding_count) = (struct finding){ block, 1 };
}

static struct pr_block state_block(const struct pr_shape *shape, const struct pr_node *node)
{
    /* A node that the pod would not select anyway should not make the text change. */
    struct pr_block block = pr_node_block(shape, node, PR_TAINTS_ALL);

    if (block.obstacle == PR_OBSTACLE_SELECTOR || block.obstacle == PR_OBSTACLE_NODE_NAME)
        return block;
    if (node->state == PR_NODE_LEAVING)
        return (struct pr_block){ PR_OBSTACLE_LEAVING, NULL };
    if (node->state != PR_NODE_READY)
        return (struct pr_block){ PR_OBSTACLE_NOT_READY, NULL };
    return block.obstacle ? block : (struct pr_block){ PR_OBSTACLE_NOT_OFFERED, NULL };
}

static struct pr_block block_of(struct inquiry *inquiry, pr_node_id id)
{
    struct pr_trial *trial = &inquiry->trial;
    const struct pr_node *node = &trial->cluster->nodes[id];
    const char *key = trial->job->topology_key, *value;
    struct pr_block block;

    if (!pr_bitmap_has(trial->job->candidates, id))
        return state_block(trial->sets[inquiry->set].shape, node);
    block = pr_room_block(trial, inquiry->set, id);
    if (block.obstacle || !key)
        return block;
    value = pr_labels_get(node->labels, inquiry->key);
    if (!value)
        return (struct pr_block){ PR_OBSTACLE_NO_LABEL, inquiry->key ? inquiry->key : key };
    if (inquiry->value && strcmp(value, inquiry->value) != 0)
        return (struct pr_block){ PR_OBSTACLE_OTHER_VALUE, inquiry->key };
    return block;
}

static void examine(struct inquiry *inquiry, pr_node_id node)
{
    const struct pr_trial *trial = &inquiry->trial;
    struct pr_block block = block_of(inquiry, node);

    if (block.obstacle != PR_OBSTACLE_RESOURCES) {
        if (block.obstacle)
            note(inquiry, block);
        return;
    }
    for (size_t i = 0; i < trial->gauge_count; i++) {
        const struct pr_gauge *gauge = &trial->gauges[i];

        inquiry->short_nodes[i] +=
            pr_room_left(trial, gauge, inquiry->set, node) < gauge->asks[inquiry->set];
    }
}

static void examine_all(struct inquiry *inquiry)
{
    const struct pr_trial *trial = &inquiry->trial;
    struct pr_bitmap nodes = { 0 };

    inquiry->short_nodes = pr_alloc_array(trial->gauge_count, sizeof *inquiry->short_nodes);
    pr_bitmap_or(&nodes, trial->job->candidates);
    pr_bitmap_or(&nodes, &trial->cluster->existing);
    for (pr_node_id id = 0; id < trial->cluster->node_limit; id++)
        if (pr_bitmap_has(&nodes, id))
            examine(inquiry, id);
    for (size_t i = 0; i < trial->gauge_count; i++)
        if (inquiry->short_nodes[i])
            PR_APPEND(inquiry->findings, inquiry->finding_count) =
                (struct finding){ { PR_OBSTACLE_RESOURCES, trial->gauges[i].resource },
                                  inquiry->short_nodes[i] };
    pr_bitmap_free(&nodes);
    free(inquiry->short_nodes);
}

static bool has_needed_labels(const struct inquiry *inquiry, const struct pr_shape *shape,
                              const struct pr_node *node)
{
    const struct pr_job *job = inquiry->trial.job;
    const char *value = job->topology_key ? pr_labels_get(node->labels, inquiry->key) : NULL;

    for (size_t i = 0; i < shape->affinity_count; i++)
        if (!pr_labels_get(node->labels, shape->affinity[i].topology_key))
            return false;
    for (size_t i = 0; i < shape->spread_count; i++)
        if (!pr_labels_get(node->labels, shape->spreads[i].topology_key))
            return false;
    return !job->topology_key ||
           (value && (!job->topology_value || strcmp(value, job->topology_value) == 0));
}

static bool is_large_enough(const struct pr_cluster *cluster, const struct pr_footprint *pod,
                            pr_node_id node)
{
    for (size_t i = 0; i < pod->request_count; i++) {
        struct pr_room room = pr_node_room(cluster, node, pod->requests[i].resource);

        if (pr_less(room.allocatable, room.daemons) < pod->requests[i].value)
            return false;
    }
    return true;
}

/* Cordons, conditions and missing claims pass, so they do not make it never. */
static bool could_ever_take(const struct inquiry *inquiry, uint32_t set, pr_node_id id)
{
    const struct pr_trial *trial = &inquiry->trial;
    const struct pr_shape *shape = trial->sets[set].shape;
    const struct pr_node *node = &trial->cluster->nodes[id];

    if (!pr_bitmap_has(trial->job->candidates, id) && node->state != PR_NODE_NOT_READY &&
        !(node->state == PR_NODE_READY && node->unschedulable))
        return false;
    return is_large_enough(trial->cluster, shape->footprint, id) &&
           !pr_node_block(shape, node, PR_TAINTS_LASTING).obstacle &&
           has_needed_labels(inquiry, shape, node) &&
           !(trial->volumes && pr_volumes_fixed_block(trial->volumes, set, id).obstacle ==
                                   PR_OBSTACLE_VOLUME_ELSEWHERE);
}

static bool is_hopeless(const struct inquiry *inquiry, uint32_t set)
{
    if (!inquiry->trial.sets[set].wanted || inquiry->trial.sets[set].placed)
        return false;
    for (pr_node_id id = 0; id < inquiry->trial.cluster->node_limit; id++)
        if (could_ever_take(inquiry, set, id))
            return false;
    return true;
}

static bool is_relational(const struct pr_trial *trial)
{
    for (uint32_t set = 0; set < trial->set_count; set++) {
        if (trial->volumes && pr_volumes_are_shared_out(trial->volumes, set))
            return true;
        for (size_t i = 0; i < trial->sets[set].rule_count; i++)
            if (trial->sets[set].rules[i].kind != PR_OBSTACLE_PORT &&
                trial->sets[set].rules[i].kind != PR_OBSTACLE_DISK)
                return true;
    }
    return false;
}

static int compare_findings(const void *left, const void *right)
{
    const struct pr_block *a = &((const struct finding *)left)->block;
    const struct pr_block *b = &((const struct finding *)right)->block;

    if (a->obstacle != b->obstacle)
        return a->obstacle < b->obstacle ? -1 : 1;
    return strcmp(a->subject ? a->subject : "", b->subject ? b->subject : "");
}

static bool admission_may_tolerate(const struct inquiry *inquiry, struct pr_block block)
{
    const struct pr_shape *shape = inquiry->trial.sets[inquiry->set].shape;

    return block.obstacle == PR_OBSTACLE_TAINT && shape->may_gain_tolerations &&
           pr_is_extended_resource(block.subject) &&
           pr_footprint_request(shape->footprint, block.subject) > 0;
}

static void list_causes(struct inquiry *inquiry, struct pr_refusal *refusal)
{
    size_t alike = 0;

    if (inquiry->finding_count)
        qsort(inquiry->findings, inquiry->finding_count, sizeof *inquiry->findings,
              compare_findings);
    for (size_t i = 0; i < inquiry->finding_count; i++) {
        const struct finding *finding = &inquiry->findings[i];
        enum pr_obstacle obstacle = finding->block.obstacle;
        const char *subject = finding->block.subject ? finding->block.subject : "";
        char *text;

        alike = i && inquiry->findings[i - 1].block.obstacle == obstacle ? alike + 1 : 0;
        if (obstacle != PR_OBSTACLE_TAINT || alike < MOST_SUBJECTS) {
            text = pr_format("%s%s%s", wording[obstacle].before, subject,
                             admission_may_tolerate(inquiry, finding->block)
                                 ? " (admission may add a toleration, if the cluster has "
                                   "ExtendedResourceToleration on)"
                                 : wording[obstacle].after);
        } else if (alike == MOST_SUBJECTS) {
            text = pr_strdup("other untolerated taints");
        } else {
            refusal->causes[refusal->cause_count - 1].nodes += finding->nodes;
            continue;
        }
        PR_APPEND(refusal->causes, refusal->cause_count) =
            (struct pr_cause){ text, finding->nodes };
    }
}

static void inquire(struct inquiry *inquiry, pr_set_mask short_sets, struct pr_refusal *refusal)
{
    const struct pr_trial *trial = &inquiry->trial;

    inquiry->set = (uint32_t)__builtin_ctz(short_sets);
    for (uint32_t set = inquiry->set; set < trial->set_count && !refusal->never; set++) {
        refusal->never = is_hopeless(inquiry, set);
        if (refusal->never)
            inquiry->set = set;
    }
    refusal->set = inquiry->set;
    refusal->fit = trial->sets[inquiry->set].placed;
    refusal->wanted = trial->job->sets[inquiry->set].count;
    refusal->no_nodes =
        pr_bitmap_is_empty(&trial->cluster->existing) && pr_bitmap_is_empty(trial->job->candidates);
    refusal->relational = is_relational(trial);
    examine_all(inquiry);
    list_causes(inquiry, refusal);
}

void pr_fit_explain(struct pr_cluster *cluster, const struct pr_job *job,
                    const struct pr_placement *partial, struct pr_refusal *refusal)
{
    struct inquiry inquiry = { 0 };
    struct pr_trial *trial = &inquiry.trial;

    pr_refusal_free(refusal);
    inquiry.key = job->topology_key ? pr_interned(job->topology_key) : NULL;
    inquiry.value = job->topology_value ? job->topology_value : partial->topology_value;
    pr_trial_start(trial, cluster, job, false);
    for (size_t i = 0; i < partial->spot_count; i++) {
        const struct pr_spot *spot = &partial->spots[i];

        if (spot->set < trial->set_count && trial->sets[spot->set].shape &&
            spot->node < cluster->node_limit)
            pr_trial_put_vouched(trial, spot->set, spot->node, spot->count);
    }
    if (pr_trial_unfinished(trial))
        inquire(&inquiry, pr_trial_unfinished(trial), refusal);
    free(inquiry.findings);
    pr_trial_free(trial);
}

void pr_refusal_describe(const struct pr_refusal *refusal, const struct pr_job *job,
                         struct pr_buffer *text)
{
    const char *name = refusal->set < job->set_count ? job->sets[refusal->set].name : NULL;

    pr_buffer_printf(text, "%s%" PRId64 " of %" PRId64 " pods of pod set \"%s\" fit%s",
                     refusal->fit ? "Only " : "", refusal->fit, refusal->wanted, name ? name : "",
                     refusal->never ? "" : " now");
    if (job->topology_key)
        pr_buffer_printf(text, " within one value of %s", job->topology_key);
    if (refusal->never)
        pr_buffer_puts(text, ", and no node could ever take this pod");
    for (size_t i = 0; i < refusal->cause_count; i++)
        pr_buffer_printf(text, "%s %s on %zu node%s", i ? "," : ":", refusal->causes[i].text,
                         refusal->causes[i].nodes, refusal->causes[i].nodes == 1 ? "" : "s");
    if (!refusal->cause_count)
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
