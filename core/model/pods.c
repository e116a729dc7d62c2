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

/* What many pods have none of. */
struct extras {
    int32_t priority; /* only if it is nominated or expendable */
    uint32_t end, job;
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
    uint32_t has_extras : 1;
    struct extras extras[];
};

/* How a pod counts. The footprint is NULL if it does not. */
struct standing {
    const struct pr_footprint *footprint;
    pr_node_id node;
    int32_t priority;
    struct pr_lifetime lifetime;
    bool nominated, expendable, terminating, daemon, mirror;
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
    return pr_table_find(&cluster->books->pods, uid.words[0], has_uid, &uid);
}

void pr_pods_init(struct pr_cluster *cluster)
{
    cluster->books->pods.hash = hash_of;
}

static struct standing standing_of(const struct pr_bound_pod *pod)
{
    if (!pod)
        return (struct standing){ 0 };
    struct extras extras = pod->has_extras ? pod->extras[0] : (struct extras){ 0 };

    return (struct standing){
        pod->footprint,   pod->node,
        extras.priority,  { extras.end, extras.job, pod->unstarted, pod->endless },
        pod->nominated,   pod->expendable,
        pod->terminating, pod->daemon,
        pod->mirror
    };
}

static void count(struct pr_cluster *cluster, const struct standing *pod, int change)
{
    enum pr_role role = pod->daemon ? PR_ROLE_DAEMON : PR_ROLE_RUNNING;

    if (pod->nominated) {
        (change > 0 ? pr_nominate : pr_unnominate)(
            cluster, pod->node, (struct pr_nominee){ pod->footprint, pod->priority });
        return;
    }
    pr_occupy(cluster, pod->node, pod->footprint, pod->terminating ? PR_ROLE_TERMINATING : role,
              change);
    if (pod->expendable)
        (change > 0 ? pr_expendable_add : pr_expendable_remove)(
            cluster, pod->node, (struct pr_expendable){ pod->footprint, pod->priority });
    if (pod->mirror)
        pr_node_count_static_pod(cluster->nodes[pod->node].record, pod->footprint, change);
    if (!pod->daemon)
        cluster->nodes[pod->node].record->tenants += (uint32_t)change;
}

static bool asks_more(const struct pr_footprint *a, const struct pr_footprint *b)
{
    for (size_t i = 0; a->requests != b->requests && i < a->request_count; i++)
        if (a->requests[i].value > pr_footprint_request(b, a->requests[i].resource))
            return true;
    return false;
}

/* Whether `a` keeps out some pod that `b` does not, or might. */
static bool weighs_more(const struct standing *a, const struct standing *b)
{
    const struct pr_footprint *own = a->footprint, *other = b->footprint;

    if (!own || !other || a->node != b->node)
        return own != NULL;
    if (a->daemon != b->daemon || a->expendable != b->expendable ||
        (!a->terminating && b->terminating) ||
        (b->nominated && (!a->nominated || a->priority > b->priority)))
        return true;
    return own != other &&
           (own->namespace_name != other->namespace_name || own->traits != other->traits ||
            asks_more(own, other) || pr_footprint_labels_missing(own, other) ||
            pr_footprint_labels_missing(other, own));
}

static size_t size_of(bool has_extras)
{
    return sizeof(struct pr_bound_pod) + (has_extras ? sizeof(struct extras) : 0);
}

static void free_pod(struct pr_bound_pod *pod)
{
    if (pod)
        pr_slab_free(pod, size_of(pod->has_extras));
}

static void remember(struct pr_cluster *cluster, struct uid uid, const struct standing *now)
{
    bool has_extras = now->priority || now->lifetime.end || now->lifetime.job;
    struct pr_bound_pod *pod = pr_slab_alloc(size_of(has_extras));

    *pod = (struct pr_bound_pod){
        now->footprint,          uid,         now->node,   now->nominated, now->expendable,
        now->terminating,        now->daemon, now->mirror, true,           now->lifetime.endless,
        now->lifetime.unstarted, has_extras
    };
    if (has_extras)
        pod->extras[0] = (struct extras){ now->priority, now->lifetime.end, now->lifetime.job };
    pr_table_add(&cluster->books->pods, pod);
}

static void tell(const struct pr_cluster *cluster, const struct standing *pod,
                 enum pr_node_change change)
{
    const struct pr_cluster_observer *observer = &cluster->books->observer;

    pr_tell_node(cluster, pod->node, change);
    if (observer->pod)
        observer->pod(observer->context, pod->footprint);
}

/* `pod` is NULL for one that did not count so far. */
static void change(struct pr_cluster *cluster, struct pr_bound_pod *pod, struct uid uid,
                   const struct standing *now)
{
    struct standing was = standing_of(pod);
    bool left = weighs_more(&was, now), came = weighs_more(now, &was);

    (void)pr_footprint_ref(was.footprint);
    cluster->books->timed_pods += now->lifetime.end != 0;
    cluster->books->timed_pods -= was.lifetime.end != 0;
    if (pod) {
        pr_table_remove(&cluster->books->pods, pod);
        free_pod(pod);
    }
    if (now->footprint) {
        count(cluster, now, 1);
        remember(cluster, uid, now);
    }
    if (was.footprint)
        count(cluster, &was, -1);
    if (left)
        tell(cluster, &was, was.nominated ? PR_NODE_NOMINEE_LEFT : PR_NODE_POD_LEFT);
    if (came)
        tell(cluster, now, PR_NODE_POD_CAME);
    if (was.footprint)
        pr_node_release_if_unused(cluster, was.node);
    pr_footprint_unref(was.footprint);
}

static void forget(struct pr_cluster *cluster, struct pr_bound_pod *pod)
{
    if (pod)
        change(cluster, pod, pod->uid, &(struct standing){ 0 });
}

static bool is_mirror(const struct pr_field *metadata)
{
    struct pr_field annotations = pr_field_map(metadata, "annotations");

    return pr_field_entry(&annotations, "kubernetes.io/config.mirror").value != NULL;
}

static bool is_of_daemon_set(const struct pr_field *metadata)
{
    struct pr_field owners = pr_field_list(metadata, "ownerReferences");

    PR_EACH_ITEM (owner, &owners)
        if (pr_read_is(&owner, "kind", "DaemonSet"))
            return true;
    return false;
}

static int32_t read_priority(const struct pr_cluster *cluster, const struct pr_field *spec)
{
    /* A pod of a class that is not known here is taken to outrank every other. */
    int32_t priority = INT32_MAX;

    if (!pr_field_at(spec, "priority").value)
        (void)pr_class_priority(cluster, pr_read_text(spec, "priorityClassName"), &priority);
    return pr_read_int32(spec, "priority", priority);
}

/* The name of the node that it counts on, or NULL. */
static const char *read_node_name(const struct pr_field *spec, const struct pr_field *status,
                                  bool *nominated)
{
    const char *phase = pr_read_text(status, "phase"), *name = pr_read_text(spec, "nodeName");

    if (phase && (strcmp(phase, "Succeeded") == 0 || strcmp(phase, "Failed") == 0))
        return NULL;
    *nominated = !name;
    return name ? name : pr_read_text(status, "nominatedNodeName");
}

static bool same_standing(const struct standing *a, const struct standing *b)
{
    return a->footprint == b->footprint && a->node == b->node && a->priority == b->priority &&
           a->nominated == b->nominated && a->expendable == b->expendable &&
           a->terminating == b->terminating && a->daemon == b->daemon && a->mirror == b->mirror &&
           a->lifetime.end == b->lifetime.end && a->lifetime.job == b->lifetime.job &&
           a->lifetime.endless == b->lifetime.endless &&
           a->lifetime.unstarted == b->lifetime.unstarted;
}

void pr_pods_put(struct pr_cluster *cluster, const struct pr_field *root)
{
    struct pr_field metadata = pr_field_map(root, "metadata");
    struct pr_field spec = pr_field_map(root, "spec");
    struct pr_field status = pr_field_map(root, "status");
    const char *uid_text = pr_read_text(&metadata, "uid");
    struct standing now = { 0 };

    if (!uid_text) {
        pr_field_fail_at(&metadata, "uid", "is missing");
        return;
    }
    struct uid uid = uid_of(uid_text);
    const char *node_name = read_node_name(&spec, &status, &now.nominated);
    if (!node_name) {
        forget(cluster, find(cluster, uid));
        return;
    }
    /* A large cluster does not fit in the cache, so its parts are fetched while the pod is read. */
    pr_table_prefetch(&cluster->books->pods, uid.words[0]);
    now.node = pr_cluster_pin_node(cluster, node_name);
    pr_occupants_prefetch(&cluster->nodes[now.node]);
    now.footprint = pr_read_pod_footprint(&metadata, &spec, &status);
    now.mirror = is_mirror(&metadata);
    now.daemon = now.mirror || is_of_daemon_set(&metadata);
    int32_t priority = read_priority(cluster, &spec);
    /* A pod that comes with its node is not expendable: evicted, it would be made again. */
    now.expendable = !now.nominated && !now.daemon && priority < cluster->expendable_cutoff;
    if (now.nominated || now.expendable)
        now.priority = priority;
    if (!now.nominated)
        now.terminating = pr_read_text(&metadata, "deletionTimestamp") != NULL;
    if (!now.nominated && !now.daemon)
        now.lifetime = pr_read_lifetime(&metadata, &spec, &status);

    struct pr_bound_pod *pod = find(cluster, uid);
    struct standing was = standing_of(pod);
    if (pod && same_standing(&was, &now))
        pod->listed = true;
    else
        change(cluster, pod, uid, &now);
    if (cluster->devices && !now.nominated)
        pr_claims_note_bound_pod(cluster, uid_text);
    pr_cluster_unpin_node(cluster, now.node);
    pr_footprint_unref(now.footprint);
}

void pr_pods_remove(struct pr_cluster *cluster, const json_t *object)
{
    forget(cluster, find(cluster, uid_of(pr_json_text_or(object, "metadata.uid", ""))));
}

const struct pr_footprint *pr_cluster_find_pod(const struct pr_cluster *cluster, const char *uid)
{
    const struct pr_bound_pod *pod = find(cluster, uid_of(uid));

    return pod && !pod->nominated ? pod->footprint : NULL;
}

size_t pr_cluster_each_pod(const struct pr_cluster *cluster, pr_pod_visitor *visit, void *context)
{
    const struct pr_table *pods = &cluster->books->pods;

    for (size_t i = 0; i < pods->size; i++) {
        const struct pr_bound_pod *pod = pods->slots[i];

        if (pod && !pod->nominated && !pod->daemon)
            visit(context, pod, pod->node, standing_of(pod).lifetime);
    }
    return pods->count;
}

size_t pr_cluster_timed_pods(const struct pr_cluster *cluster)
{
    return cluster->books->timed_pods;
}

void pr_cluster_lift_pod(struct pr_cluster *cluster, const struct pr_bound_pod *pod)
{
    struct standing standing = standing_of(pod);

    (void)pr_footprint_ref(pod->footprint);
    count(cluster, &standing, -1);
}

void pr_cluster_restore_pod(struct pr_cluster *cluster, const struct pr_bound_pod *pod)
{
    struct standing standing = standing_of(pod);

    count(cluster, &standing, 1);
    pr_footprint_unref(pod->footprint);
}

pr_node_id pr_cluster_node_of_pod(const struct pr_cluster *cluster, const char *uid)
{
    const struct pr_bound_pod *pod = find(cluster, uid_of(uid));

    return pod && !pod->nominated ? pod->node : PR_NO_NODE;
}

void pr_pods_unmark(struct pr_cluster *cluster)
{
    const struct pr_table *pods = &cluster->books->pods;

    for (size_t i = 0; i < pods->size; i++)
        if (pods->slots[i])
            ((struct pr_bound_pod *)pods->slots[i])->listed = false;
}

void pr_pods_sweep(struct pr_cluster *cluster)
{
    const struct pr_table *pods = &cluster->books->pods;

    /* Backward-shift deletion may move a later pod into this slot, but never into an earlier
     * one. */
    for (size_t i = 0; i < pods->size;) {
        struct pr_bound_pod *pod = pods->slots[i];

        if (pod && !pod->listed)
            forget(cluster, pod);
        else
            i++;
    }
}

void pr_pods_free(struct pr_cluster *cluster)
{
    struct pr_table *pods = &cluster->books->pods;

    for (size_t i = 0; i < pods->size; i++)
        free_pod(pods->slots[i]);
    pr_table_free(pods);
}
