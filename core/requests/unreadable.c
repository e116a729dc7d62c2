#include "requests/unreadable.h"

#include "base/json.h"
#include "requests/requests.h"

static bool is_unreadable(const struct pr_requests *requests, enum pr_kind kind,
                          enum pr_needed_by by)
{
    return requests->caches[kind].state != PR_KIND_READABLE && pr_kind_info(kind)->needed_by == by;
}

static bool uses(const struct pr_requests *requests, struct pr_request *request, enum pr_kind kind)
{
    bool (*is_used_by)(const json_t *) = pr_kind_info(kind)->is_used_by;
    bool used = false;

    for (size_t i = 0; !used && i < request->spec.set_count; i++) {
        json_t *pod = pr_request_kind_of(request)->template(requests, request, i);

        /* A booking outlives its template, whose pods may have used anything. */
        used = pod ? is_used_by(json_object_get(pod, "spec"))
                   : request->stored.state.stage == PR_STAGE_GRANTED;
        json_decref(pod);
    }
    return used;
}

enum pr_kind pr_unreadable_for_pods(const struct pr_requests *requests, struct pr_request *request)
{
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        if (is_unreadable(requests, kind, PR_NEEDED_BY_USERS) && uses(requests, request, kind))
            return kind;
    return PR_KIND_COUNT;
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
