/* A pod's spec.resourceClaims, as a part of its footprint. Each template is replaced by its spec,
 * so that a booking record says which devices it holds even after the template has changed. */
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/devices/private.h"

#define CLASS_PREFIX "deviceclass.resource.kubernetes.io/"

const struct pr_pod_claim *pr_read_pod_claims(const struct pr_field *stored, size_t *count)
{
    struct pr_field list = pr_field_list(stored, "resourceClaims");

    *count = json_array_size(list.value);
    if (!*count)
        return NULL;
    struct pr_pod_claim *claims = pr_pool_array(stored->reader->pool, *count, sizeof *claims);

    PR_EACH_ITEM (item, &list) {
        struct pr_field devices = pr_field_map(&item, "devices");

        claims[item.index] = (struct pr_pod_claim){
            pr_read_name(&item, "resourceClaimName"),
            pr_read_name(&item, "resourceClaimTemplateName"),
            devices.value ? pr_read_device_claim_spec(&devices) : NULL,
        };
    }
    return claims;
}

json_t *pr_pod_claim_to_json(const struct pr_pod_claim *claim)
{
    return json_pack("{ss* ss* so*}", "resourceClaimName", claim->claim_name,
                     "resourceClaimTemplateName", claim->template_name, "devices",
                     claim->spec ? json_loads(claim->spec->text, JSON_ALLOW_NUL, NULL) : NULL);
}

void pr_check_pod_claims(const struct pr_field *pod)
{
    struct pr_field list = pr_field_list(pod, "spec.resourceClaims");

    PR_EACH_ITEM (item, &list)
        if (!pr_read_text(&item, "resourceClaimName") ==
            !pr_read_text(&item, "resourceClaimTemplateName"))
            pr_field_fail(&item, "needs either resourceClaimName or resourceClaimTemplateName");
}

static int check_selectors(struct pr_device_selectors selectors, struct pr_error *err)
{
    struct pr_error why;

    if (pr_device_selectors_compile(selectors, &why) == PR_CEL_UNSUPPORTED)
        return pr_fail(err, "provreq cannot judge the %s", why.text);
    return 0;
}

static int check_class(const struct pr_device_class *class, struct pr_error *err)
{
    if (class && check_selectors(class->selectors, err) != 0)
        return pr_fail_at(err, "DeviceClass \"%s\"", class->meta.name);
    return 0;
}

static int check_spec(const struct pr_cluster *cluster, const struct pr_claim_spec *spec,
                      struct pr_error *err)
{
    if (spec && spec->unjudged)
        return pr_fail(err, "provreq cannot judge the field %s", spec->unjudged);
    for (size_t i = 0; spec && i < spec->request_count; i++) {
        const struct pr_device_request *request = &spec->requests[i];

        if (check_class(pr_cluster_object(cluster, PR_KIND_DEVICE_CLASS, "", request->class_name),
                        err) != 0 ||
            check_selectors(request->selectors, err) != 0)
            return -1;
    }
    return 0;
}

static int check_claims(const struct pr_cluster *cluster, const struct pr_footprint *pod,
                        struct pr_error *err)
{
    for (size_t i = 0; i < pod->traits->claim_count; i++) {
        const struct pr_pod_claim *claim = &pod->traits->claims[i];
        const struct pr_resource_claim *shared = pr_cluster_object(
            cluster, PR_KIND_RESOURCE_CLAIM, pod->namespace_name, claim->claim_name);

        if (shared && !shared->allocated && check_spec(cluster, shared->spec, err) != 0)
            return pr_fail_at(err, "ResourceClaim \"%s\"", claim->claim_name);
        if (check_spec(cluster, claim->spec, err) != 0)
            return claim->template_name
                       ? pr_fail_at(err, "ResourceClaimTemplate \"%s\"", claim->template_name)
                       : -1;
    }
    for (size_t i = 0; i < pod->request_count; i++)
        if (check_class(pr_class_serving(cluster, pod->requests[i].resource), err) != 0)
            return -1;
    return 0;
}

static bool names_a_class(const struct pr_footprint *pod)
{
    for (size_t i = 0; i < pod->request_count; i++)
        if (pr_starts_with(pod->requests[i].resource, CLASS_PREFIX))
            return true;
    return false;
}

static const struct pr_footprint *with_claims(const struct pr_cluster *cluster,
                                              const struct pr_field *list,
                                              const struct pr_footprint *pod)
{
    json_t *stored = pr_footprint_to_json(pod), *claims = json_array();

    PR_EACH_ITEM (item, list) {
        struct pr_pod_claim claim = { pr_read_text(&item, "resourceClaimName"),
                                      pr_read_text(&item, "resourceClaimTemplateName"), NULL };
        const struct pr_claim_template *template = pr_cluster_object(
            cluster, PR_KIND_CLAIM_TEMPLATE, pod->namespace_name, claim.template_name);

        claim.spec = template ? template->spec : NULL;
        pr_json_append(claims, pr_pod_claim_to_json(&claim));
    }
    /* No node has a resource of this form, so it is a claim on every node. */
    for (size_t i = 0; i < pod->request_count; i++) {
        const struct pr_amount *request = &pod->requests[i];

        if (!pr_starts_with(request->resource, CLASS_PREFIX))
            continue;
        (void)json_object_del(json_object_get(stored, "requests"), request->resource);
        pr_json_append(claims,
                       json_pack("{so}", "devices",
                                 pr_devices_of_class(request->resource + strlen(CLASS_PREFIX),
                                                     request->value)));
    }
    pr_json_set(stored, "resourceClaims", claims);
    const struct pr_footprint *footprint = pr_footprint_from_json(stored, list->reader->err);

    json_decref(stored);
    return footprint;
}

enum pr_pod_info_result pr_pod_info_add_claims(const struct pr_cluster *cluster,
                                               const struct pr_field *spec,
                                               struct pr_pod_info *pod_info)
{
    struct pr_field list = pr_field_list(spec, "resourceClaims");

    if (json_array_size(list.value) || names_a_class(pod_info->footprint)) {
        const struct pr_footprint *footprint = with_claims(cluster, &list, pod_info->footprint);

        if (!footprint)
            return PR_POD_INFO_INVALID;
        pr_footprint_unref(pod_info->footprint);
        pod_info->footprint = footprint;
    }
    return check_claims(cluster, pod_info->footprint, spec->reader->err) == 0
               ? PR_POD_INFO_OK
               : PR_POD_INFO_UNJUDGED;
}
