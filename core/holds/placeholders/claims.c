/* A placeholder holds devices by ResourceClaims of its own, which the scheduler allocates. The pod
 * owns them, so they go with it. Their specs are in its annotation, so a restart can make them. */
#include <stdlib.h>

#include "holds/placeholders/internal.h"
#include "model/devices/devices.h"
#include "model/selectors.h"

/* Such a device takes minutes to attach, and would be detached again at the hand-over. */
static bool has_binding_conditions(const struct pr_cluster *cluster, pr_node_id node)
{
    struct pr_device_list list = { 0 };
    bool found = false;

    pr_node_list_devices(cluster, node, &list);
    for (size_t i = 0; i < list.count; i++)
        found |= list.items[i]->type->has_binding_conditions;
    free((void *)list.items);
    return found;
}

/* A shared claim has no spec here. */
static bool can_be_held(const struct pr_claim_spec *spec)
{
    for (size_t i = 0; spec && i < spec->request_count; i++)
        if (spec->requests[i].admin_access)
            return false;
    return spec != NULL;
}

bool pr_placeholder_can_claim(const struct pr_footprint *pod)
{
    for (size_t i = 0; i < pod->traits->claim_count; i++)
        if (!can_be_held(pod->traits->claims[i].spec))
            return false;
    return true;
}

static json_t *claim_name(const char *pod_name, size_t index)
{
    return json_sprintf("%s-%zu", pod_name, index);
}

void pr_placeholder_add_claims(const struct pr_placeholders *all,
                               const struct pr_placeholder_spec *spec, json_t *pod)
{
    const struct pr_traits *traits = spec->footprint->traits;

    if (!traits->claim_count ||
        (spec->node && has_binding_conditions(all->cluster, spec->node->id)))
        return;
    struct pr_buffer specs = { 0 };

    for (size_t i = 0, index = 0; i < traits->claim_count; i++) {
        if (!can_be_held(traits->claims[i].spec))
            continue;
        pr_buffer_printf(&specs, "%c%s", index ? ',' : '[', traits->claims[i].spec->text);
        pr_append_to(json_object_get(pod, "spec"), "resourceClaims",
                     json_pack("{so so}", "name", json_sprintf("claim-%zu", index),
                               "resourceClaimName",
                               claim_name(pr_json_text(pod, "metadata.name"), index)));
        index++;
    }
    if (specs.length) {
        pr_buffer_puts(&specs, "]");
        pr_json_set_text(pr_json_at(pod, "metadata.annotations"), PR_CLAIMS_ANNOTATION,
                         pr_buffer_text(&specs));
    }
    pr_buffer_free(&specs);
}

/* A conflict means that the claim is there already. After a failure the pod is made anew. */
static void on_created(struct pr_engine *engine, uint64_t key, const struct pr_write_reply *reply)
{
    struct pr_placeholders *all = pr_placeholders_written(engine);
    struct pr_placeholder *placeholder = pr_placeholder_find(all, key);

    if (!placeholder || placeholder->state == PR_PLACEHOLDER_BOUND ||
        reply->result == PR_WRITE_DONE || reply->result == PR_WRITE_STALE)
        return;
    pr_held_node_note_reply(placeholder->node, reply);
    pr_held_node_back_off(all, placeholder->node, "refused");
    pr_placeholder_delete(all, placeholder);
}

static void create_claims(struct pr_placeholders *all, const struct pr_placeholder *placeholder)
{
    json_t *specs = json_loads(placeholder->claims, JSON_ALLOW_NUL, NULL), *devices;
    size_t i;

    json_array_foreach (specs, i, devices)
        pr_placeholders_write(
            all,
            (struct pr_write){
                .done = on_created,
                .ticket = placeholder->key,
                .verb = PR_WRITE_CREATE,
                .kind = PR_KIND_RESOURCE_CLAIM,
                .name = placeholder->name,
                .body = json_pack("{ss ss s{so s[{ss ss ss ss sb}]} s{sO}}", "apiVersion",
                                  "resource.k8s.io/v1", "kind", "ResourceClaim", "metadata", "name",
                                  claim_name(placeholder->name, i), "ownerReferences", "apiVersion",
                                  "v1", "kind", "Pod", "name", placeholder->name, "uid",
                                  placeholder->uid, "controller", true, "spec", "devices", devices),
            });
    json_decref(specs);
}

void pr_placeholders_create_claims(struct pr_placeholders *all, struct pr_held_node *node)
{
    for (struct pr_placeholder *p = node->placeholders; p; p = p->next) {
        if (!p->claims || !p->uid)
            continue;
        if (!pr_held_node_may_write(all, node))
            return;
        if (pr_placeholder_is_unbound(p) && !p->deleting)
            create_claims(all, p);
        free(p->claims);
        p->claims = NULL;
    }
}
