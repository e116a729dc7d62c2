/* From a pod's footprint to the claims that it needs, and the devices that could serve each. */
#include "base/intern.h"
#include "fit/filters/devices/state.h"

#define ADMIN_LABEL "resource.kubernetes.io/admin-access"

static const struct pr_filter_reason MISSING = {
    "DeviceObjectMissing",
    PR_CURE_OBJECT,
    { "", "" },
    .of_new_node = { "cannot take the pods: ", "" },
};
const struct pr_filter_reason pr_device_error = {
    "DeviceAllocationError",
    PR_CURE_OBJECT,
    { "device allocation fails (", ")" },
    .of_new_node = { "fails the allocation of devices (", ")" },
};

static struct pr_status missing(struct pr_device_state *state, const char *kind, const char *name,
                                const char *what)
{
    return pr_filter_status(&MISSING,
                            pr_pool_format(&state->pool, "%s \"%s\" %s", kind, name, what));
}

static bool spend_on_selector(void *budget, int64_t cost)
{
    return pr_budget_spend(budget, (uint64_t)cost);
}

static void select_devices(struct pr_device_state *state, struct pr_device_selectors selectors,
                           struct pr_request_match *match)
{
    const struct pr_selector_limit limit = { spend_on_selector, state->selector_budget };

    if (!pr_devices_select_within(selectors, &match->candidates, &match->failing, &limit))
        state->callers_budget->spent = state->callers_budget->resumable = true;
}

static struct pr_status match_request(struct pr_device_state *state, struct pr_request_match *match)
{
    const struct pr_device_request *request = match->request;
    struct pr_error err;

    match->class = pr_cluster_object(state->cluster, PR_KIND_DEVICE_CLASS, "", request->class_name);
    match->subject = pr_pool_format(&state->pool, "%s matches request \"%s\"", request->class_name,
                                    request->name);
    if (!match->class || match->class->faulty)
        return missing(state, "DeviceClass", request->class_name,
                       match->class ? "cannot be read" : "does not exist");
    pr_bitmap_copy(&match->candidates, &state->devices->offered);
    select_devices(state, match->class->selectors, match);
    select_devices(state, request->selectors, match);
    if (pr_device_selectors_compile(match->class->selectors, &err) != PR_CEL_COMPILED ||
        pr_device_selectors_compile(request->selectors, &err) != PR_CEL_COMPILED)
        return pr_filter_status(&pr_device_error, pr_pool_format(&state->pool, "%s", err.text));
    return PR_STATUS_OK;
}

static size_t fewest_devices(const struct pr_claim_spec *spec)
{
    size_t sum = 0;

    for (size_t first = 0; first < spec->request_count; first = spec->requests[first].end) {
        size_t least = SIZE_MAX;

        for (size_t i = first; i < spec->requests[first].end; i++)
            least = PR_MIN(least, PR_MAX(spec->requests[i].count, 1));
        sum += least;
    }
    return sum;
}

const struct pr_claim_match *pr_match_claim(struct pr_device_state *state,
                                            const struct pr_claim_spec *spec)
{
    for (size_t i = 0; i < state->match_count; i++)
        if (state->matches[i]->spec == spec)
            return state->matches[i];
    struct pr_claim_match *match = pr_pool_array(&state->pool, 1, sizeof *match);

    match->spec = spec;
    match->requests = pr_pool_array(&state->pool, spec->request_count, sizeof *match->requests);
    PR_APPEND(state->matches, state->match_count) = match;
    if (spec->unjudged)
        match->unusable = missing(state, "claim field", spec->unjudged, "cannot be judged");
    else if (fewest_devices(spec) > PR_MAX_CLAIM_DEVICES)
        match->unusable = pr_filter_status(
            &pr_device_error, pr_pool_format(&state->pool, "a claim may have at most %d devices",
                                             PR_MAX_CLAIM_DEVICES));
    for (size_t i = 0; i < spec->request_count && !match->unusable.reason; i++) {
        match->requests[i].request = &spec->requests[i];
        match->unusable = match_request(state, &match->requests[i]);
        match->may_fail |=
            !spec->requests[i].count || !pr_bitmap_is_empty(&match->requests[i].failing);
    }
    return match;
}

static struct pr_shared_claim *share(struct pr_device_state *state,
                                     const struct pr_resource_claim *claim)
{
    for (size_t i = 0; i < state->shared_count; i++)
        if (state->shared[i]->claim == claim)
            return state->shared[i];
    struct pr_shared_claim *shared = pr_pool_array(&state->pool, 1, sizeof *shared);

    shared->claim = claim;
    PR_APPEND(state->shared, state->shared_count) = shared;
    return shared;
}

/* The API server makes no claim with admin access in a namespace without the label. */
static bool lacks_admin_label(const struct pr_cluster *cluster, const char *namespace_name,
                              const struct pr_claim_spec *spec)
{
    const struct pr_labels *labels = pr_cluster_namespace_labels(cluster, namespace_name);

    for (size_t i = 0; labels && i < spec->request_count; i++)
        if (spec->requests[i].admin_access)
            return !pr_same_text(pr_labels_get(labels, pr_interned(ADMIN_LABEL)), "true");
    return false;
}

static struct pr_status add_claim(struct pr_device_state *state, struct pr_device_needs *needs,
                                  const struct pr_pod_claim *entry)
{
    const char *namespace_name = needs->footprint->namespace_name;
    const struct pr_resource_claim *claim = pr_cluster_object(
        state->cluster, PR_KIND_RESOURCE_CLAIM, namespace_name, entry->claim_name);
    struct pr_needed_claim needed = { 0 };

    if (entry->claim_name && (!claim || claim->deleting))
        return missing(state, "ResourceClaim", entry->claim_name,
                       claim ? "is being deleted" : "does not exist");
    if (!claim && !entry->spec)
        return missing(state, "ResourceClaimTemplate",
                       entry->template_name ? entry->template_name : "", "does not exist");
    if (!claim && lacks_admin_label(state->cluster, namespace_name, entry->spec))
        return missing(state, "Namespace", namespace_name, "lacks the label " ADMIN_LABEL);
    needed.shared = claim ? share(state, claim) : NULL;
    for (size_t i = 0; claim && i < needs->count; i++)
        if (needs->claims[i].shared == needed.shared)
            return PR_STATUS_OK;
    if (!claim || !claim->allocated)
        needed.match = pr_match_claim(state, claim ? claim->spec : entry->spec);
    needs->claims[needs->count++] = needed;
    return needed.match ? needed.match->unusable : PR_STATUS_OK;
}

const struct pr_device_needs *pr_device_needs_of(struct pr_device_state *state,
                                                 const struct pr_footprint *footprint)
{
    struct pr_device_needs *needs = pr_find_by_pointer(&state->needs, footprint);

    if (needs)
        return needs;
    needs = pr_pool_array(&state->pool, 1, sizeof *needs);
    needs->claims =
        pr_pool_array(&state->pool, footprint->traits->claim_count + footprint->request_count,
                      sizeof *needs->claims);
    needs->footprint = footprint;
    for (size_t i = 0; i < footprint->traits->claim_count && !needs->unusable.reason; i++)
        needs->unusable = add_claim(state, needs, &footprint->traits->claims[i]);
    for (size_t i = 0; i < footprint->request_count; i++) {
        const struct pr_amount *request = &footprint->requests[i];
        const struct pr_device_class *class = pr_class_serving(state->cluster, request->resource);

        if (!class)
            continue;
        const struct pr_claim_spec *spec =
            pr_claim_spec_for_class(&state->pool, class->meta.name, request->value);

        needs->claims[needs->count++] =
            (struct pr_needed_claim){ pr_match_claim(state, spec), NULL, request->resource };
    }
    pr_add_by_pointer(&state->needs, needs);
    return needs;
}

bool pr_device_could_serve(const struct pr_device_state *state, const struct pr_device_needs *needs,
                           const struct pr_device *device)
{
    for (size_t i = 0; i < needs->count; i++) {
        const struct pr_claim_match *match = needs->claims[i].match;

        if (!match || !pr_claim_is_needed_on(state, &needs->claims[i], state->node))
            continue;
        for (size_t k = 0; k < match->spec->request_count; k++)
            if (!match->spec->requests[k].admin_access &&
                pr_bitmap_has(&match->requests[k].candidates, device->id))
                return true;
    }
    return false;
}
