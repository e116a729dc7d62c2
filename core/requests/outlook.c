#include "requests/outlook.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "requests/request.h"

static const pr_millis LEAST_MARGIN = 2 * PR_MINUTE;
static const pr_millis BLOCKER_PAUSE = 10 * PR_MINUTE;
enum {
    WAIT_PER_MARGIN = 10,
    BLOCKER_BITS = 24, /* the low ones of a refusal's digest */
};

void pr_outlook_set(struct pr_outlook *outlook, pr_millis start, char *blocker)
{
    free(outlook->blocker);
    outlook->start = start;
    outlook->blocker = blocker;
}

pr_millis pr_outlook_announced(const struct pr_request *request)
{
    const struct pr_state *stored = &request->stored.state;

    if (stored->stage != PR_STAGE_WAITING)
        return 0;
    return pr_request_kind_of(request)->names_node ? request->outlook.announced
                                                   : stored->estimated_start;
}

static pr_millis whole_seconds(pr_millis time)
{
    return (time + PR_SECOND - 1) / PR_SECOND * PR_SECOND;
}

pr_millis pr_outlook_start(const struct pr_request *request, pr_millis wall)
{
    pr_millis start = request->outlook.start, announced = pr_outlook_announced(request);

    if (start == PR_NEVER)
        return 0;
    if (start <= wall)
        return announced > wall ? announced : 0;
    pr_millis margin = PR_MAX(LEAST_MARGIN, (start - wall) / WAIT_PER_MARGIN);

    /* A start that has slipped once may slip again. */
    if (announced && announced < start)
        return whole_seconds(start + margin);
    return announced && announced <= start + 2 * margin ? announced : whole_seconds(start);
}

void pr_outlook_describe(const struct pr_request *request, pr_millis start, struct pr_buffer *text)
{
    if (start)
        pr_buffer_printf(text, " Estimated start: %s.", pr_time_text(start).text);
    else if (request->outlook.blocker)
        pr_buffer_printf(text, " It waits for %s, which has no known end.",
                         request->outlook.blocker);
}

uint64_t pr_outlook_digest(const struct pr_outlook *outlook, uint64_t cause, const char *message)
{
    uint64_t blocker = outlook->blocker ? pr_stable_hash(outlook->blocker) : 0;

    return pr_hash_mix(cause, pr_stable_hash(message)) << BLOCKER_BITS |
           (blocker & ((UINT64_C(1) << BLOCKER_BITS) - 1));
}

bool pr_outlook_still_holds(const struct pr_outlook *outlook, uint64_t stored, uint64_t digest,
                            pr_millis steady)
{
    bool renames_blocker =
        outlook->blocker && outlook->worded_at && steady >= outlook->worded_at + BLOCKER_PAUSE;

    return renames_blocker ? stored == digest : stored >> BLOCKER_BITS == digest >> BLOCKER_BITS;
}

char *pr_describe_pod(const struct pr_footprint *pod, const char *node)
{
    static const struct {
        const char *key, *what;
    } owners[] = {
        { "jobset.sigs.k8s.io/jobset-name", "JobSet" },
        { "batch.kubernetes.io/job-name", "Job" },
        { "job-name", "Job" },
        { "ray.io/cluster", "RayCluster" },
        { "app.kubernetes.io/name", "app" },
        { "app", "app" },
    };

    for (size_t i = 0; i < PR_COUNT(owners); i++)
        for (const struct pr_labels *label = pod->labels; label; label = label->next)
            if (strcmp(label->key, owners[i].key) == 0)
                return pr_format("a pod of %s %.63s/%.63s on node %.253s", owners[i].what,
                                 pod->namespace_name, label->value, node);
    return pr_format("a pod of namespace %.63s on node %.253s", pod->namespace_name, node);
}
