/* Placeholder and guard pods as they are sent. Both pass the Pod Security level `restricted`. */
#include <inttypes.h>

#include "holds/placeholders/internal.h"
#include "model/devices/devices.h"
#include "model/placeholder.h"
#include "model/quantity.h"
#include "model/selectors.h"
#include "model/topology_request.h"

enum {
    NOBODY = 65535
};

uint64_t pr_place_size(const struct pr_footprint *footprint)
{
    uint64_t size = 0;

    for (size_t i = 0; i < footprint->request_count; i++)
        size = (size ^ pr_stable_hash(footprint->requests[i].resource)) * UINT64_C(1099511628211) +
               (uint64_t)footprint->requests[i].value;
    for (size_t i = 0; i < footprint->traits->claim_count; i++)
        if (footprint->traits->claims[i].spec)
            size = size * UINT64_C(1099511628211) ^
                   pr_stable_hash(footprint->traits->claims[i].spec->text);
    return size;
}

static bool may_be_overcommitted(const char *resource)
{
    return pr_same_text(resource, "cpu") || pr_same_text(resource, "memory") ||
           pr_same_text(resource, "ephemeral-storage");
}

/* A request that is left out would get a LimitRange's default, or be refused under a quota. */
static json_t *resources_of(const struct pr_footprint *footprint, int64_t places)
{
    json_t *requests =
        json_pack("{s:s, s:s, s:s}", "cpu", "0", "memory", "0", "ephemeral-storage", "0");
    json_t *limits = json_object();

    for (size_t i = 0; footprint && i < footprint->request_count; i++) {
        const char *resource = footprint->requests[i].resource;
        struct pr_quantity_text sum =
            pr_amount_text(resource, pr_multiply_capped(footprint->requests[i].value, places));

        if (pr_same_text(resource, "pods"))
            continue;
        pr_json_set_text(requests, resource, sum.text);
        if (!may_be_overcommitted(resource))
            pr_json_set_text(limits, resource, sum.text);
    }
    return json_pack("{s:o, s:o}", "requests", requests, "limits", limits);
}

static json_t *common_pod(const struct pr_placeholders *all, const char *kind, const char *owner,
                          pr_millis lifetime, json_t *resources)
{
    json_t *pod =
        json_pack("{s:s, s:s, s:{s:s, s:{s:o, s:s, s:s}, s:{s:s, s:s, s:s}},"
                  " s:{s:s, s:i, s:b, s:b, s:{s:b, s:i, s:{s:s}},"
                  " s:[{s:s, s:o, s:o, s:{s:b, s:b, s:{s:[s]}}}]}}",
                  "apiVersion", "v1", "kind", "Pod", "metadata", "namespace", all->own_namespace,
                  "labels", PR_PLACEHOLDER_LABEL, pr_json_string(owner), PR_SHARD_LABEL, all->shard,
                  "sidecar.istio.io/inject", "false", "annotations", PR_KEEP_FROM_KARPENTER, "true",
                  "cluster-autoscaler.kubernetes.io/safe-to-evict", "false", "linkerd.io/inject",
                  "disabled", "spec", "priorityClassName", PR_PLACEHOLDER_CLASS,
                  "terminationGracePeriodSeconds", 0, "automountServiceAccountToken", false,
                  "enableServiceLinks", false, "securityContext", "runAsNonRoot", true, "runAsUser",
                  NOBODY, "seccompProfile", "type", "RuntimeDefault", "containers", "name", "pause",
                  "image", pr_json_string(all->requests->settings->placeholder_image), "resources",
                  resources, "securityContext", "allowPrivilegeEscalation", false,
                  "readOnlyRootFilesystem", true, "capabilities", "drop", "ALL");
    json_t *metadata = json_object_get(pod, "metadata");

    pr_json_set(metadata, "name",
                json_sprintf("%s-%016" PRIx64, kind, pr_engine_random(all->engine)));
    if (lifetime / PR_SECOND < INT32_MAX) {
        pr_json_set(json_object_get(pod, "spec"), "activeDeadlineSeconds",
                    json_integer(lifetime / PR_SECOND));
        pr_json_set_text(json_object_get(metadata, "annotations"), PR_UNTIL_ANNOTATION,
                         pr_time_text(pr_placeholders_wall(all) + lifetime).text);
    }
    return pod;
}

/* The verdict has judged the node's labels and taints already. */
static void pin(json_t *pod, const char *node)
{
    pr_json_set_text(pr_json_at(pod, "metadata.annotations"), PR_NODE_ANNOTATION, node);
    pr_json_set(json_object_get(pod, "spec"), "tolerations",
                json_pack("[{s:s}]", "operator", "Exists"));
}

json_t *pr_placeholder_manifest(const struct pr_placeholders *all,
                                const struct pr_placeholder_spec *spec)
{
    const struct pr_booking *booking = &spec->request->booking;
    json_t *pod = common_pod(all, "placeholder", booking->uid, spec->lifetime,
                             resources_of(spec->footprint, spec->places));
    json_t *labels = pr_json_at(pod, "metadata.labels");
    json_t *annotations = pr_json_at(pod, "metadata.annotations");

    pr_placeholder_add_claims(all, spec, pod);
    pr_json_set_text(annotations, "provreq.x-k8s.io/for", pr_request_title(spec->request).text);
    pr_json_set(annotations, PR_PLACES_ANNOTATION, json_sprintf("%" PRId64, spec->places));
    pr_json_set(annotations, PR_SIZE_ANNOTATION,
                json_sprintf("%016" PRIx64, pr_place_size(spec->footprint)));
    /* Kueue takes a pod with this annotation for one that it has counted already. */
    if (pr_kueue_picks_nodes(all->requests, spec->request))
        pr_json_set_text(annotations, PR_PODSET_PREFIX "unconstrained-topology", "true");
    if (!spec->node) {
        pr_json_set(labels, PR_POD_SET_LABEL, json_sprintf("%zu", spec->pod_set));
        return pod;
    }
    const char *node = pr_node_name(all->cluster, spec->node->id);

    if (spec->node->guard)
        pr_json_set_text(labels, PR_ADMIT_LABEL, spec->node->guard->name);
    /* With nodeName it could come between the scheduler's choice of another pod and its Binding,
     * and the kubelet would fail that pod. */
    pin(pod, node);
    pr_json_set(json_object_get(pod, "spec"), "affinity",
                json_pack("{s:{s:{s:[{s:[{s:s, s:s, s:[o]}]}]}}}", "nodeAffinity", PR_REQUIRED,
                          "nodeSelectorTerms", "matchFields", "key", "metadata.name", "operator",
                          "In", "values", pr_json_string(node)));
    return pod;
}

static json_t *not_in(const char *key, const char *value)
{
    return json_pack("{s:o, s:s, s:[o]}", "key", pr_json_string(key), "operator", "NotIn", "values",
                     pr_json_string(value));
}

/* Repels the pods of those namespaces that lack the guard's label, and meet `also` if it is set. */
static json_t *repelling_term(const char *guard, json_t *namespaces, json_t *also)
{
    return json_pack("{s:s, s:o, s:{s:[o, o*]}}", "topologyKey", PR_HOSTNAME_LABEL,
                     "namespaceSelector", namespaces, "labelSelector", "matchExpressions",
                     not_in(PR_ADMIT_LABEL, guard), also);
}

/* Labels that job controllers give to all pods of one job, and to no other. */
static const struct pr_labels *job_label(const struct pr_footprint *pod)
{
    static const char *const keys[] = {
        "jobset.sigs.k8s.io/jobset-name", "training.kubeflow.org/job-name",     "ray.io/cluster",
        "kueue.x-k8s.io/pod-group-name",  "batch.kubernetes.io/controller-uid",
    };

    for (size_t i = 0; i < PR_COUNT(keys); i++)
        for (const struct pr_labels *label = pod->labels; label; label = label->next)
            if (pr_same_text(label->key, keys[i]))
                return label;
    return NULL;
}

/* A guard's anti-affinity exempts pods whose admit label is the guard's name, which as a nonce
 * voids older labels. It also exempts the job of a consumer with devices: see is_gathering(). */
static json_t *guard_terms(const char *guard, const struct pr_pending_consumer *consumer)
{
    const struct pr_labels *job =
        consumer && consumer->has_devices ? job_label(consumer->footprint) : NULL;

    if (!job)
        return json_pack("[o]", repelling_term(guard, json_object(), NULL));
    json_t *elsewhere =
        json_pack("{s:[o]}", "matchExpressions",
                  not_in("kubernetes.io/metadata.name", consumer->footprint->namespace_name));

    return json_pack("[o, o]", repelling_term(guard, json_object(), not_in(job->key, job->value)),
                     repelling_term(guard, elsewhere, NULL));
}

json_t *pr_guard_manifest(const struct pr_placeholders *all, const struct pr_held_node *node)
{
    const char *name = pr_node_name(all->cluster, node->id);
    json_t *pod = common_pod(all, PR_GUARD, PR_GUARD, PR_GUARD_LIFETIME, resources_of(NULL, 0));
    json_t *spec = json_object_get(pod, "spec");

    pin(pod, name);
    pr_json_set_text(spec, "nodeName", name);
    pr_json_set(spec, "affinity",
                json_pack("{s:{s:o}}", "podAntiAffinity", PR_REQUIRED,
                          guard_terms(pr_json_text(pod, "metadata.name"), node->consumers)));
    return pod;
}
