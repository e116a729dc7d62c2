#include "requests/unreadable.h"

#include "base/json.h"
#include "fit/filters/filter.h"
#include "requests/limits.h"

static bool is_unreadable(const struct pr_requests *requests, enum pr_kind kind,
                          enum pr_needed_by by)
{
    return requests->caches[kind].state != PR_KIND_READABLE && pr_kind_info(kind)->needed_by == by;
}

/* The spec alone does not show all: a DeviceClass may serve one of its resources. */
static bool filter_reads(const struct pr_cluster *cluster, const json_t *pod, enum pr_kind kind)
{
    const struct pr_pod_info bare = { .footprint = pr_footprint_of_pod(pod, NULL) };
    bool reads = bare.footprint && pr_filters_requeue_on(cluster, &bare) & PR_KIND_BIT(kind);

    pr_footprint_unref(bare.footprint);
    return reads;
}

static bool uses(const struct pr_requests *requests, struct pr_request *request, enum pr_kind kind)
{
    bool (*is_used_by)(const json_t *) = pr_kind_info(kind)->is_used_by;
    bool used = false;

    for (size_t i = 0; !used && i < request->spec.set_count; i++) {
        json_t *pod = pr_request_kind_of(request)->template(requests, request, i);

        /* A booking outlives its template, whose pods may have used anything. */
        used = pod ? is_used_by(json_object_get(pod, "spec")) ||
                         filter_reads(requests->cluster, pod, kind)
                   : request->stored.state.stage == PR_STAGE_GRANTED;
        json_decref(pod);
    }
    return used;
}

enum pr_kind pr_unreadable_for_pods(const struct pr_requests *requests, struct pr_request *request)
{
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        if (is_unreadable(requests, kind, PR_NEEDED_BY_USERS) &&
            !pr_check_template_sizes(requests, request, NULL) && uses(requests, request, kind))
            return kind;
    return PR_KIND_COUNT;
}

/* Drops each field of the pod's spec that by itself uses an unreadable kind. */
static void drop_unreadable_fields(const struct pr_requests *requests, json_t *spec)
{
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;

    json_object_foreach_safe (spec, next, key, value) {
        json_t *field = json_object();
        bool used = false;

        pr_json_set(field, key, json_incref(value));
        for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
            used |= is_unreadable(requests, kind, PR_NEEDED_BY_USERS) &&
                    pr_kind_info(kind)->is_used_by(field);
        json_decref(field);
        if (used)
            (void)json_object_del(spec, key);
    }
}

/* The fields that can make a pod PR_POD_INFO_UNJUDGED. */
static void drop_unjudged_fields(json_t *spec)
{
    (void)json_object_del(spec, "workloadRef");
    (void)json_object_del(spec, "schedulingGroup");
    (void)json_object_del(spec, "resourceClaims");
    if (json_object_get(spec, "tolerations"))
        pr_json_set(spec, "tolerations", json_pack("[{ss}]", "operator", "Exists"));
}

/* Changes `pod`. Returns NULL if no pod could be made from it. */
static struct pr_pod_info *reduce(const struct pr_requests *requests,
                                  const struct pr_request *request, json_t *pod)
{
    const char *namespace_name = request->booking.namespace_name;
    json_t *spec = json_object_get(pod, "spec");
    struct pr_pod_info *pod_info = NULL;

    drop_unreadable_fields(requests, spec);
    if (pr_pod_info_of_spec(requests->cluster, namespace_name, pod, &pod_info, NULL) ==
        PR_POD_INFO_UNJUDGED) {
        drop_unjudged_fields(spec);
        (void)pr_pod_info_of_spec(requests->cluster, namespace_name, pod, &pod_info, NULL);
    }
    if (pod_info && pr_drop_excess(spec, pod_info, request->spec.set_count)) {
        pr_pod_info_destroy(pod_info);
        pod_info = NULL;
        (void)pr_pod_info_of_spec(requests->cluster, namespace_name, pod, &pod_info, NULL);
    }
    return pod_info;
}

bool pr_load_reduced_pod_infos(const struct pr_requests *requests, struct pr_request *request)
{
    bool too_large = pr_check_template_sizes(requests, request, NULL) != 0, loaded = true;

    pr_request_drop_pod_infos(request);
    request->pod_infos = pr_alloc_array(request->spec.set_count, sizeof(struct pr_pod_info *));
    for (size_t i = 0; loaded && i < request->spec.set_count; i++) {
        json_t *template =
            too_large
                ? pr_cluster_abridged_template(requests->cluster, request->booking.namespace_name,
                                               request->spec.sets[i].template_name)
                : pr_request_kind_of(request)->template(requests, request, i);
        json_t *pod = json_deep_copy(template);

        request->pod_infos[i] = pod ? reduce(requests, request, pod) : NULL;
        loaded = request->pod_infos[i] != NULL;
        json_decref(pod);
        json_decref(template);
    }
    if (loaded)
        request->is_reduced = true;
    else
        pr_request_drop_pod_infos(request);
    return loaded;
}

enum pr_kind pr_unreadable_for_scale_up(const struct pr_requests *requests)
{
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        if (is_unreadable(requests, kind, PR_NEEDED_BY_SCALE_UP) &&
            pr_supply_is_connected(requests->supply))
            return kind;
    return PR_KIND_COUNT;
}

char *pr_unreadable_message(const struct pr_requests *requests, enum pr_kind kind)
{
    const struct pr_kind_info *info = pr_kind_info(kind);

    return pr_format("%s cannot be judged yet: provreq %s %s%s%s.",
                     info->needed_by == PR_NEEDED_BY_SCALE_UP ? "New nodes" : "Its pods",
                     requests->caches[kind].state == PR_KIND_FORBIDDEN
                         ? "has no permission to list and watch"
                         : "gets errors when it reads",
                     info->plural, *info->group ? "." : "", info->group);
}
