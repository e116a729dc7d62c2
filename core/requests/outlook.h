/* What a waiting request's status says of its start. Each change costs a write, and one of Kueue's
 * too, so the announced time follows the estimate with hysteresis, and is never the earlier one. */
#ifndef PR_REQUESTS_OUTLOOK_H
#define PR_REQUESTS_OUTLOOK_H

#include "base/buffer.h"
#include "base/times.h"
#include "model/footprint.h"

#define PR_ESTIMATE_DETAIL "estimatedStart"

struct pr_request;

struct pr_outlook {
    pr_millis start;         /* wall; PR_NEVER if it cannot be known; 0 if it was not worked out */
    char *blocker;           /* what is in the way without a known end, or NULL */
    pr_millis announced;     /* in the latest message that was sent; or 0 */
    pr_millis worded_at;     /* steady, of that message or of the first refusal since a restart */
    uint64_t refusal_digest; /* the latest, for a kind whose status has no room for it */
};

void pr_outlook_set(struct pr_outlook *outlook, pr_millis start, char *blocker); /* takes it over */

/* The time that its status gives, and the one that it should give. Each is 0 for none. */
pr_millis pr_outlook_announced(const struct pr_request *request);
pr_millis pr_outlook_start(const struct pr_request *request, pr_millis wall);

/* Adds the sentence, if there is anything to say. */
void pr_outlook_describe(const struct pr_request *request, pr_millis start, struct pr_buffer *text);

/* Whether the stored message fails to name the blocker, and is old enough to be replaced for it. */
bool pr_outlook_is_outdated(const struct pr_request *request, pr_millis steady);

/* Pods' names are not kept, so this goes by their labels. The caller frees it. */
char *pr_describe_pod(const struct pr_footprint *pod, const char *node);

#endif
