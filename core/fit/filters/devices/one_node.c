#include "fit/filters/devices/one_node.h"

#include <stdlib.h>

#include "base/json.h"
#include "fit/filters/devices/state.h"
#include "model/quantity.h"

struct pr_device_trial {
    struct pr_device_state state;
};

static int64_t asked_by_spec(const struct pr_claim_spec *spec, const char *class_name)
{
    int64_t count = 0;

    for (size_t i = 0; spec && i < spec->request_count; i = spec->requests[i].end)
        if (!class_name || spec->requests[i].class_name == class_name)
            count += (int64_t)PR_MAX(spec->requests[i].count, 1);
    return count;
}

static const struct pr_resource_claim *claim_of(const struct pr_cluster *cluster,
                                                const struct pr_footprint *pod, size_t index)
{
    return pr_cluster_object(cluster, PR_KIND_RESOURCE_CLAIM, pod->namespace_name,
                             pod->traits->claims[index].claim_name);
}

int64_t pr_devices_asked(const struct pr_cluster *cluster, const struct pr_footprint *pod,
                         int64_t pods, const char *class_name)
{
    int64_t each = 0, once = 0;

    for (size_t i = 0; i < pod->traits->claim_count; i++) {
        const struct pr_resource_claim *shared = claim_of(cluster, pod, i);

        each += asked_by_spec(pod->traits->claims[i].spec, class_name);
        once += pods && shared && !shared->allocated ? asked_by_spec(shared->spec, class_name) : 0;
    }
    for (size_t i = 0; i < pod->request_count; i++) {
        const struct pr_device_class *class = pr_class_serving(cluster, pod->requests[i].resource);

        if (class && (!class_name || class->meta.name == class_name))
            each = pr_add_capped(each, pod->requests[i].value);
    }
    return pr_add_capped(pr_multiply_capped(each, pods), once);
}

struct pr_device_trial *pr_device_trial_within(const struct pr_cluster *cluster,
                                               struct pr_budget *budget)
{
    struct pr_device_trial *trial = pr_alloc(sizeof *trial);

    pr_device_state_start(&trial->state, cluster, false);
    trial->state.selector_budget = trial->state.callers_budget = budget;
    pr_allocate_late_claims(&trial->state);
    return trial;
}

void pr_device_trial_destroy(struct pr_device_trial *trial)
{
    if (trial)
        pr_device_state_free(&trial->state);
    free(trial);
}

void pr_device_trial_reset(struct pr_device_trial *trial)
{
    pr_device_state_undo(&trial->state, 0);
}

/* No claim in flight stands in for these pods, since it may be that of a pod without a place. */
int64_t pr_device_trial_add_booked(struct pr_device_trial *trial, const struct pr_footprint *pod,
                                   pr_node_id node, int64_t count)
{
    const struct pr_device_needs *needs = pr_device_needs_of(&trial->state, pod);
    struct pr_status status;

    if (needs->unusable.reason)
        return 0;
    return pr_allocate_pods(&trial->state, needs, node, count, false, &status);
}

int64_t pr_devices_suffice_for(const struct pr_cluster *cluster, const struct pr_footprint *pod,
                               pr_node_id node, int64_t most)
{
    if (most <= 0 || !pr_pod_uses_devices(cluster, pod))
        return most;
    struct pr_device_trial *trial = pr_device_trial_within(cluster, NULL);

    pr_allocate_bookings_on(&trial->state, node);
    most = pr_device_trial_add_booked(trial, pod, node, most);
    pr_device_trial_destroy(trial);
    return most;
}

bool pr_has_wider_device_choice(const struct pr_cluster *cluster, pr_node_id node,
                                const struct pr_footprint *a, const struct pr_footprint *b)
{
    struct pr_device_state state;
    int64_t surplus = 0;
    bool overlaps = false;

    pr_device_state_start(&state, cluster, true);
    const struct pr_device_needs *of_a = pr_device_needs_of(&state, a);
    const struct pr_device_needs *of_b = pr_device_needs_of(&state, b);

    pr_device_state_visit(&state, node);
    for (size_t i = 0; i < state.reachable.count; i++) {
        bool serves_a = pr_device_could_serve(&state, of_a, state.reachable.items[i]);
        bool serves_b = pr_device_could_serve(&state, of_b, state.reachable.items[i]);

        surplus += serves_a - serves_b;
        overlaps |= serves_a && serves_b;
    }
    pr_device_state_free(&state);
    return overlaps && surplus > 0;
}

/* The watch of claims may be behind the scheduler's, and the template then tells. */
static bool add_open_claims(struct pr_device_state *state, struct pr_device_needs *needs)
{
    const struct pr_footprint *pod = needs->footprint;

    for (size_t i = 0; i < pod->traits->claim_count; i++) {
        const struct pr_resource_claim *claim = claim_of(state->cluster, pod, i);
        const struct pr_claim_template *template =
            pr_cluster_object(state->cluster, PR_KIND_CLAIM_TEMPLATE, pod->namespace_name,
                              pod->traits->claims[i].template_name);

        if (!claim && !template)
            return false;
        if (!claim || !claim->allocated)
            PR_APPEND(needs->claims, needs->count) = (struct pr_needed_claim){
                .match = pr_match_claim(state, claim ? claim->spec : template->spec)
            };
    }
    return true;
}

static void add_extended_resources(struct pr_device_state *state, struct pr_device_needs *needs,
                                   const char *uid)
{
    const struct pr_footprint *pod = needs->footprint;

    for (size_t i = 0; i < state->devices->in_flight_count; i++) {
        const struct pr_resource_claim *claim = state->devices->in_flight[i];

        if (claim->allocated && claim->for_extended_resource && pr_same_text(claim->owner, uid))
            return;
    }
    const struct pr_device_needs *all = pr_device_needs_of(state, pod);

    for (size_t i = 0; i < all->count; i++)
        if (all->claims[i].resource)
            PR_APPEND(needs->claims, needs->count) = all->claims[i];
}

bool pr_device_trial_add_pending(struct pr_device_trial *trial, const struct pr_footprint *pod,
                                 const char *uid, pr_node_id node)
{
    struct pr_device_needs needs = { .footprint = pod };
    struct pr_status status;
    bool fits = add_open_claims(&trial->state, &needs);

    add_extended_resources(&trial->state, &needs, uid);
    fits = fits && pr_allocate_pods(&trial->state, &needs, node, 1, false, &status) == 1;
    free(needs.claims);
    return fits;
}

static json_t *name_of_claim(const json_t *pod, const json_t *entry)
{
    const json_t *status = pr_json_find(pr_json_at(pod, "status.resourceClaimStatuses"), "name",
                                        pr_json_text(entry, "name"));

    return pr_json_at(status ? status : entry, "resourceClaimName");
}

const struct pr_footprint *pr_footprint_of_pending_pod(const json_t *pod)
{
    const struct pr_footprint *plain = pr_footprint_of_pod(pod, NULL);
    json_t *entries = pr_json_at(pod, "spec.resourceClaims"), *entry;
    size_t i;

    if (!plain || !json_array_size(entries))
        return plain;
    json_t *stored = pr_footprint_to_json(plain), *claims = json_array();

    json_array_foreach (entries, i, entry)
        pr_json_append(claims, json_pack("{sO* sO*}", "resourceClaimName",
                                         name_of_claim(pod, entry), "resourceClaimTemplateName",
                                         pr_json_at(entry, "resourceClaimTemplateName")));
    pr_json_set(stored, "resourceClaims", claims);
    const struct pr_footprint *footprint = pr_footprint_from_json(stored, NULL);

    pr_footprint_unref(plain);
    json_decref(stored);
    return footprint;
}
