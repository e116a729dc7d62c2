/* The pods that count on some node. Of each, only enough is kept to take it off again. */
#include <string.h>

#include "base/json.h"
#include "base/slab.h"
#include "model/admission.h"
#include "model/devices/private.h"
#include "model/lifetimes.h"

/* 96 bits of hash stand for the uid, which would be larger than all the rest. */
struct uid {
    uint32_t words[3];
};

struct pr_bound_pod {
    const struct pr_footprint *footprint; /* its occupant or nominee holds the reference */
    struct uid uid;
    uint32_t node : 23;
    uint32_t nominated : 1;
    uint32_t expendable : 1;
    uint32_t terminating : 1;
    uint32_t daemon : 1;
    uint32_t mirror : 1;
    uint32_t listed : 1;
    uint32_t endless : 1;
    uint32_t unstarted : 1;
    uint32_t has_extras : 1; /* it begins a struct full_pod */
};

/* What many pods have none of. */
struct extras {
    int32_t priority; /* only if it is nominated or expendable */
    uint32_t end, job;
};

struct full_pod {
    struct pr_bound_pod pod;
    struct extras extras;
};

static struct uid uid_of(const char *text)
{
    uint64_t first = pr_hash_bytes(UINT64_C(0x243f6a8885a308d3), text, strlen(text));
    uint64_t second = pr_hash_bytes(UINT64_C(0x13198a2e03707344), text, strlen(text));

    return (struct uid){ { (uint32_t)first, (uint32_t)(first >> 32), (uint32_t)second } };
}

static uint32_t hash_of(const void *pod)
{
    return ((const struct pr_bound_pod *)pod)->uid.words[0];
}

static bool has_uid(const void *pod, const void *uid)
{
    return memcmp(&((const struct pr_bound_pod *)pod)->uid, uid, sizeof(struct uid)) == 0;
}

static struct pr_bound_pod *find(const struct pr_cluster *cluster, struct uid uid)
{
    return pr_table_find(&cluster->indexes->pods, uid.words[0], has_uid, &uid);
}

static struct extras extras_of(const struct pr_bound_pod *pod)
{
    return pod->has_extras ? ((const struct full_pod *)pod)->extras : (struct extras){ 0 };
}

static size_t size_of(const struct pr_bound_pod *pod)
{
    return pod->has_extras ? sizeof(struct full_pod) : sizeof *pod;
}

/* `change` is 1, or -1 for a pod that was counted. Returns whether the list has any pod left. */
static bool count_in(struct pr_ranked_pod **pods, uint32_t *count, struct pr_ranked_pod pod,
                     int change)
{
    struct pr_ranked_pod *found = *pods;

    if (change > 0) {
        pod.footprint = pr_footprint_ref(pod.footprint);
        PR_APPEND(*pods, *count) = pod;
        return true;
    }
    while (found->footprint != pod.footprint || found->priority != pod.priority)
        found++;
    *found = (*pods)[--*count];
    pr_footprint_unref(pod.footprint);
    return *count > 0;
}

static void count(struct pr_cluster *cluster, const struct pr_bound_pod *pod, int change)
{
    enum pr_role role = pod->daemon ? PR_ROLE_DAEMON : PR_ROLE_RUNNING;
    struct pr_node *node = &cluster->nodes[pod->node];
    struct pr_ranked_pod ranked = { pod->footprint, extras_of(pod).priority };

    if (pod->nominated) {
        pr_mark(&cluster->nominated, pod->node,
                count_in(&node->nominees, &node->nominee_count, ranked, change));
        return;
    }
    pr_occupy(cluster, pod->node, pod->footprint, pod->terminating ? PR_ROLE_TERMINATING : role,
              change);
    if (pod->expendable)
        pr_mark(&cluster->with_expendables, pod->node,
                count_in(&node->expendables, &node->expendable_count, ranked, change));
    if (pod->mirror)
        (void)count_in(&node->record->static_pods, &node->record->static_pod_count, ranked, change);
    if (!pod->daemon)
        node->record->facts.workload_pods += (size_t)change;
}

static bool asks_more(const struct pr_footprint *a, const struct pr_footprint *b)
{
    for (size_t i = 0; a->requests != b->requests && i < a->request_count; i++)
        if (a->requests[i].value > pr_footprint_request(b, a->requests[i].resource))
            return true;
    return false;
}

/* Whether `a` keeps out some pod that `b` does not, or might. `b` may be NULL. */
static bool blocks_more(const struct pr_bound_pod *a, const struct pr_bound_pod *b)
{
    if (!b || a->node != b->node)
        return true;
    const struct pr_footprint *own = a->footprint, *other = b->footprint;

    if (a->daemon != b->daemon || a->expendable != b->expendable ||
        (!a->terminating && b->terminating) ||
        (b->nominated && (!a->nominated || extras_of(a).priority > extras_of(b).priority)))
        return true;
    return own != other &&
           (own->namespace_name != other->namespace_name || own->traits != other->traits ||
            asks_more(own, other) || pr_footprint_labels_missing(own, other) ||
            pr_footprint_labels_missing(other, own));
}

static void tell(const struct pr_cluster *cluster, const struct pr_bound_pod *pod,
                 enum pr_node_change change)
{
    const struct pr_cluster_observer *observer = &cluster->indexes->observer;

    pr_tell_node(cluster, pod->node, change);
    if (observer->pod)
        observer->pod(observer->context, pod->footprint);
}

/* `was` is in the table, and `now` is copied there. NULL stands for a pod that does not count. */
static void replace(struct pr_cluster *cluster, struct pr_bound_pod *was,
                    const struct pr_bound_pod *now)
{
    struct pr_cluster_indexes *indexes = cluster->indexes;

    if (was) {
        (void)pr_footprint_ref(was->footprint);
        indexes->timed_pods -= extras_of(was).end != 0;
        pr_table_remove(&indexes->pods, was);
    }
    if (now) {
        indexes->timed_pods += extras_of(now).end != 0;
        count(cluster, now, 1);
        indexes->pods.hash = hash_of;
        pr_table_add(&indexes->pods, memcpy(pr_slab_alloc(size_of(now)), now, size_of(now)));
    }
    if (was)
        count(cluster, was, -1);
    if (was && blocks_more(was, now))
        tell(cluster, was, was->nominated ? PR_NODE_NOMINEE_LEFT : PR_NODE_POD_LEFT);
    if (now && blocks_more(now, was))
        tell(cluster, now, PR_NODE_POD_CAME);
    if (was) {
        pr_node_release_if_unused(cluster, was->node);
        pr_footprint_unref(was->footprint);
        pr_slab_free(was, size_of(was));
    }
}

static int32_t read_priority(const struct pr_cluster *cluster, const struct pr_field *spec)
{
    /* A pod of a class that is not known here is taken to outrank every other. */
    int32_t priority = INT32_MAX;

    if (!pr_field_at(spec, "priority").value)
        (void)pr_class_priority(cluster, pr_read_text(spec, "priorityClassName"), &priority);
    return pr_read_int32(spec, "priority", priority);
}

/* The name of the node that it is bound or nominated to, or NULL if it does not count. */
static const char *read_node_name(const struct pr_field *spec, const struct pr_field *status,
                                  struct pr_bound_pod *pod)
{
    const char *phase = pr_read_text(status, "phase"), *name = pr_read_text(spec, "nodeName");

    if (phase && (strcmp(phase, "Succeeded") == 0 || strcmp(phase, "Failed") == 0))
        return NULL;
    pod->nominated = !name;
    return name ? name : pr_read_text(status, "nominatedNodeName");
}

static void read_pod(const struct pr_cluster *cluster, const struct pr_field *metadata,
                     const struct pr_field *spec, const struct pr_field *status,
                     struct full_pod *full)
{
    struct pr_bound_pod *pod = &full->pod;
    struct pr_lifetime lifetime = { 0 };

    pod->footprint = pr_read_pod_footprint(metadata, spec, status);
    struct pr_field annotations = pr_field_map(metadata, "annotations");
    pod->mirror = pr_field_entry(&annotations, "kubernetes.io/config.mirror").value != NULL;
    pod->daemon = pod->mirror || pr_any_item_is(metadata, "ownerReferences", "kind", "DaemonSet");
    int32_t priority = read_priority(cluster, spec);
    /* A pod that comes with its node is not expendable: evicted, it would be made again. */
    pod->expendable = !pod->nominated && !pod->daemon && priority < cluster->expendable_cutoff;
    pod->terminating = !pod->nominated && pr_read_text(metadata, "deletionTimestamp");
    if (!pod->nominated && !pod->daemon)
        lifetime = pr_read_lifetime(metadata, spec, status);
    pod->endless = lifetime.endless;
    pod->unstarted = lifetime.unstarted;
    full->extras = (struct extras){ pod->nominated || pod->expendable ? priority : 0, lifetime.end,
                                    lifetime.job };
    pod->has_extras = full->extras.priority || lifetime.end || lifetime.job;
}

/* Neither struct has padding. */
static bool is_same(const struct pr_bound_pod *pod, const struct full_pod *other)
{
    struct extras extras = extras_of(pod);

    return memcmp(pod, &other->pod, sizeof *pod) == 0 &&
           memcmp(&extras, &other->extras, sizeof extras) == 0;
}

void pr_pods_put(struct pr_cluster *cluster, const struct pr_field *root)
{
    struct pr_field metadata = pr_field_map(root, "metadata");
    struct pr_field spec = pr_field_map(root, "spec");
    struct pr_field status = pr_field_map(root, "status");
    const char *uid_text = pr_read_needed_text(&metadata, "uid");

    if (!uid_text)
        return;
    struct full_pod now = { .pod = { .uid = uid_of(uid_text), .listed = true } };
    const char *node_name = read_node_name(&spec, &status, &now.pod);
    if (!node_name) {
        replace(cluster, find(cluster, now.pod.uid), NULL);
        return;
    }
    /* A large cluster does not fit in the cache, so its parts are fetched while the pod is read. */
    pr_table_prefetch(&cluster->indexes->pods, hash_of(&now.pod));
    now.pod.node = pr_cluster_pin_node(cluster, node_name);
    pr_occupants_prefetch(&cluster->nodes[now.pod.node]);
    read_pod(cluster, &metadata, &spec, &status, &now);

    struct pr_bound_pod *was = find(cluster, now.pod.uid);
    if (was)
        was->listed = true;
    if (!was || !is_same(was, &now))
        replace(cluster, was, &now.pod);
    if (cluster->devices && !now.pod.nominated)
        pr_claims_note_bound_pod(cluster, uid_text);
    pr_cluster_unpin_node(cluster, now.pod.node);
    pr_footprint_unref(now.pod.footprint);
}

void pr_pods_remove(struct pr_cluster *cluster, const json_t *object)
{
    replace(cluster, find(cluster, uid_of(pr_json_text_or(object, "metadata.uid", ""))), NULL);
}

const struct pr_footprint *pr_cluster_find_pod(const struct pr_cluster *cluster, const char *uid)
{
    const struct pr_bound_pod *pod = find(cluster, uid_of(uid));

    return pod && !pod->nominated ? pod->footprint : NULL;
}

pr_node_id pr_cluster_node_of_pod(const struct pr_cluster *cluster, const char *uid)
{
    const struct pr_bound_pod *pod = find(cluster, uid_of(uid));

    return pod && !pod->nominated ? pod->node : PR_NO_NODE;
}

size_t pr_cluster_each_pod(const struct pr_cluster *cluster, pr_pod_visitor *visit, void *context)
{
    const struct pr_table *pods = &cluster->indexes->pods;

    for (size_t i = 0; i < pods->size; i++) {
        const struct pr_bound_pod *pod = pods->slots[i];

        /* Nearly every pod misses the processor's cache. */
        __builtin_prefetch(pods->slots[(i + 32) & (pods->size - 1)]);
        if (pod && !pod->nominated && !pod->daemon)
            visit(context, pod, pod->node,
                  (struct pr_lifetime){ extras_of(pod).end, extras_of(pod).job, pod->unstarted,
                                        pod->endless });
    }
    return pods->count;
}

size_t pr_cluster_timed_pods(const struct pr_cluster *cluster)
{
    return cluster->indexes->timed_pods;
}

void pr_cluster_lift_pod(struct pr_cluster *cluster, const struct pr_bound_pod *pod)
{
    (void)pr_footprint_ref(pod->footprint);
    count(cluster, pod, -1);
}

void pr_cluster_restore_pod(struct pr_cluster *cluster, const struct pr_bound_pod *pod)
{
    count(cluster, pod, 1);
    pr_footprint_unref(pod->footprint);
}

void pr_pods_unmark(struct pr_cluster *cluster)
{
    const struct pr_table *pods = &cluster->indexes->pods;

    for (size_t i = 0; i < pods->size; i++)
        if (pods->slots[i])
            ((struct pr_bound_pod *)pods->slots[i])->listed = false;
}

void pr_pods_sweep(struct pr_cluster *cluster)
{
    const struct pr_table *pods = &cluster->indexes->pods;

    /* Backward-shift deletion may move a later pod into this slot, but never into an earlier
     * one. */
    for (size_t i = 0; i < pods->size;) {
        struct pr_bound_pod *pod = pods->slots[i];

        if (pod && !pod->listed)
            replace(cluster, pod, NULL);
        else
            i++;
    }
}

void pr_pods_free(struct pr_cluster *cluster)
{
    struct pr_table *pods = &cluster->indexes->pods;

    for (size_t i = 0; i < pods->size; i++)
        if (pods->slots[i])
            pr_slab_free(pods->slots[i], size_of(pods->slots[i]));
    pr_table_free(pods);
}
