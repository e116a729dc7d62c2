#include "model/pod_info.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "model/admission.h"
#include "model/devices/private.h"
#include "model/job_labels.h"
#include "model/requests.h"

struct owned {
    struct pr_pod_info pod_info;
    struct pr_pool pool;
};

static const struct pr_admission NOT_ASKED = { 0 }, SEEN_IN_POD = { .is_known = true };

void pr_pod_info_destroy(struct pr_pod_info *pod_info)
{
    struct owned *owned = (struct owned *)pod_info;

    if (!owned)
        return;
    pr_footprint_unref(pod_info->footprint);
    pr_pool_free(&owned->pool);
    free(owned);
}

static void read_ephemeral_claims(const struct pr_field *spec, struct pr_pod_info *pod_info)
{
    struct pr_field volumes = pr_field_list(spec, "volumes");
    struct pr_claim *claims = NULL;

    PR_EACH_ITEM (volume, &volumes) {
        struct pr_field source = pr_field_map(&volume, "ephemeral");
        struct pr_field template = pr_field_map(&source, "volumeClaimTemplate");

        if (!source.value)
            continue;
        if (!template.value)
            pr_field_fail(&template, "is missing");
        if (!claims)
            claims = pr_array_for(&volumes, sizeof *claims);
        struct pr_claim *claim = &claims[pod_info->ephemeral_claim_count++];
        claim->meta = (struct pr_object){ pod_info->footprint->namespace_name,
                                          pr_read_string(&volume, "name") };
        pr_read_claim_spec(&template, claim);
    }
    pod_info->ephemeral_claims = claims;
}

/* The reader's pool belongs to the pod info. */
static void read_pod_info(const struct pr_field *pod, const char *namespace_name,
                          struct pr_pod_info *pod_info)
{
    struct pr_field spec = pr_field_map(pod, "spec"), labels = pr_field_map(pod, "metadata.labels");
    struct pr_owner owner = { .namespace_name = namespace_name, .labels = &labels };

    pod_info->footprint = pr_read_footprint(&spec, NULL, &owner);
    pod_info->node_name = pr_read_name(&spec, "nodeName");
    pod_info->node_selector = pr_read_label_map(&spec, "nodeSelector");
    pod_info->node_affinity = pr_read_node_selector(&spec, "affinity.nodeAffinity." PR_REQUIRED);
    pod_info->tolerations = pr_read_tolerations(&spec, &pod_info->toleration_count);
    pod_info->affinity = pr_read_pod_terms(&spec, "affinity.podAffinity." PR_REQUIRED, &owner,
                                           &pod_info->affinity_count);
    pod_info->spreads = pr_read_spreads(&spec, &owner, &pod_info->spread_count);
    pod_info->priority = pr_read_int32(&spec, "priority", 0);
    pod_info->never_preempts = pr_read_is(&spec, "preemptionPolicy", "Never");
    for (struct pr_containers walk = { .spec = &spec }; pr_next_container(&walk);)
        if (pr_any_item_is(&walk.container, "restartPolicyRules", "action", "RestartAllContainers"))
            pod_info->node_features = PR_FEATURE_RESTART_ALL;
    read_ephemeral_claims(&spec, pod_info);
}

void pr_check_pod(const struct pr_field *pod)
{
    struct pr_pool *readers_pool = pod->reader->pool;
    struct owned *scratch = pr_alloc(sizeof *scratch);

    pod->reader->pool = &scratch->pool;
    read_pod_info(pod, "default", &scratch->pod_info);
    (void)pr_read_text(pod, "spec.runtimeClassName");
    (void)pr_read_text(pod, "spec.priorityClassName");
    pr_check_pod_claims(pod);
    pod->reader->pool = readers_pool;
    pr_pod_info_destroy(&scratch->pod_info);
}

/* What the pod uses that decides its placement by rules that are not known here, or NULL. */
static const char *unjudged_feature(const struct pr_field *spec)
{
    if (pr_field_at(spec, "workloadRef").value)
        return "spec.workloadRef (gang scheduling)";
    if (pr_field_at(spec, "schedulingGroup").value)
        return "spec.schedulingGroup (gang scheduling)";
    if (pr_any_item_is(spec, "tolerations", "operator", "Gt") ||
        pr_any_item_is(spec, "tolerations", "operator", "Lt"))
        return "spec.tolerations with the operator Gt or Lt";
    return NULL;
}

/* Changes the pod's JSON, which has passed pr_check_pod(). */
static enum pr_pod_info_result admit_and_read(const struct pr_cluster *cluster,
                                              const char *namespace_name,
                                              const struct pr_field *pod,
                                              const struct pr_admission *admission,
                                              struct pr_pod_info *pod_info)
{
    struct pr_field spec = pr_field_map(pod, "spec");
    enum pr_pod_info_result result = pr_admit(cluster, namespace_name, admission, &spec);

    if (result != PR_POD_INFO_OK)
        return result;
    const char *feature = unjudged_feature(&spec);
    if (feature) {
        pr_fail(pod->reader->err, "provreq cannot judge %s", feature);
        return PR_POD_INFO_UNJUDGED;
    }
    read_pod_info(pod, namespace_name, pod_info);
    pr_read_quota_facts(&spec, &pod_info->quota);
    pod_info->may_gain_tolerations = !admission->is_known;
    return pod->reader->failed ? PR_POD_INFO_INVALID
                               : pr_pod_info_add_claims(cluster, &spec, pod_info);
}

/* Kueue reads the template, whatever admission makes of its pods. */
static int read_topology(const struct pr_template *template, struct owned *owned,
                         struct pr_error *err)
{
    if (!strstr(template->text, PR_PODSET_PREFIX))
        return 0;
    json_t *pod = pr_document_load(template->text);
    int result = pr_topology_request_read(pr_json_at(pod, "metadata.annotations"), &owned->pool,
                                          &owned->pod_info.topology, err);

    json_decref(pod);
    return result;
}

/* Takes over `pod`. `template` is the one that it was made from, or NULL. */
static enum pr_pod_info_result build(const struct pr_cluster *cluster, const char *namespace_name,
                                     json_t *pod, const struct pr_admission *admission,
                                     const struct pr_template *template,
                                     struct pr_pod_info **pod_info, struct pr_error *err)
{
    struct owned *owned = pr_alloc(sizeof *owned);
    struct pr_reader reader = { .pool = &owned->pool, .err = err };
    struct pr_field root = pr_field_root(&reader, pod, "");
    enum pr_pod_info_result result = PR_POD_INFO_INVALID;

    if (!namespace_name || !*namespace_name)
        namespace_name = "default";
    if (!template || !template->is_good_pod)
        pr_check_pod(&root);
    if (!reader.failed)
        result = admit_and_read(cluster, namespace_name, &root, admission, &owned->pod_info);
    if (result == PR_POD_INFO_OK && template && read_topology(template, owned, err) != 0)
        result = PR_POD_INFO_UNJUDGED;
    if (result == PR_POD_INFO_OK)
        *pod_info = &owned->pod_info;
    else
        pr_pod_info_destroy(&owned->pod_info);
    json_decref(pod);
    return result;
}

enum pr_pod_info_result pr_pod_info_as_admitted(const struct pr_cluster *cluster,
                                                const char *namespace_name, const char *name,
                                                const struct pr_admission *admission,
                                                struct pr_pod_info **pod_info, struct pr_error *err)
{
    const struct pr_template *template =
        pr_cluster_object(cluster, PR_KIND_POD_TEMPLATE, namespace_name, name);

    if (!template) {
        pr_fail(err, "PodTemplate \"%s\" does not exist", name ? name : "");
        return PR_POD_INFO_MISSING;
    }
    json_t *pod = pr_document_load(admission->pod ? admission->pod : template->text);

    if (template->is_good_pod && template->is_of_real_pod &&
        !json_object_size(pr_json_at(pod, "metadata.labels")))
        pr_infer_own_labels(pod, template->meta.namespace_name);
    else if (template->is_good_pod)
        pr_predict_job_labels(pod, name, admission->job ? admission->job : name);
    /* A real pod shows what the optional admission plugins have added. */
    if (template->is_of_real_pod)
        admission = &SEEN_IN_POD;
    enum pr_pod_info_result result =
        build(cluster, namespace_name, pod, admission, template, pod_info, err);
    if (result != PR_POD_INFO_OK)
        pr_fail_at(err, "PodTemplate \"%s\"", name);
    return result;
}

enum pr_pod_info_result pr_pod_info_of_spec(const struct pr_cluster *cluster,
                                            const char *namespace_name, const json_t *pod,
                                            struct pr_pod_info **pod_info, struct pr_error *err)
{
    return build(cluster, namespace_name, pr_prune_pod(pod), &NOT_ASKED, NULL, pod_info, err);
}

enum pr_pod_info_result pr_pod_info_of_pod(const struct pr_cluster *cluster, const json_t *pod,
                                           struct pr_pod_info **pod_info)
{
    static const struct pr_admission done = { .pod = "", .is_known = true };

    return build(cluster, pr_json_text(pod, "metadata.namespace"), pr_prune_pod(pod), &done, NULL,
                 pod_info, NULL);
}

void pr_admit_written_pod(const struct pr_cluster *cluster, json_t *pod)
{
    if (!cluster->objects[PR_KIND_LIMIT_RANGE].count && !pr_json_at(pod, "spec.runtimeClassName"))
        return;
    struct pr_pool pool = { 0 };
    struct pr_reader reader = { .pool = &pool };
    struct pr_field root = pr_field_root(&reader, pod, ""), spec = pr_field_map(&root, "spec");

    pr_check_pod(&root);
    if (!reader.failed)
        (void)pr_admit(cluster, pr_json_text_or(pod, "metadata.namespace", "default"), &NOT_ASKED,
                       &spec);
    pr_pool_free(&pool);
}

struct pr_pod_info *pr_pod_info_of_footprint(const struct pr_footprint *footprint)
{
    const struct pr_traits *traits = footprint->traits;
    struct owned *owned = pr_alloc(sizeof *owned);
    struct pr_toleration *all = pr_pool_array(&owned->pool, 1, sizeof *all);
    struct pr_claim *claims = pr_pool_array(&owned->pool, traits->mount_count, sizeof *claims);
    const char *empty = pr_pool_intern(&owned->pool, "");

    *all = (struct pr_toleration){ empty, empty, PR_EFFECT_ANY, true };
    owned->pod_info = (struct pr_pod_info){ .footprint = pr_footprint_ref(footprint),
                                            .tolerations = all,
                                            .toleration_count = 1,
                                            .ephemeral_claims = claims };
    for (size_t i = 0; i < traits->mount_count; i++)
        if (traits->mounts[i].kind == PR_MOUNT_EPHEMERAL)
            claims[owned->pod_info.ephemeral_claim_count++] = (struct pr_claim){
                .meta = { footprint->namespace_name, empty },
                .class_name = *traits->mounts[i].name ? traits->mounts[i].name : NULL,
            };
    return &owned->pod_info;
}
