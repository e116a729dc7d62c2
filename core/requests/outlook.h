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

/* Of a refusal's cause key, its message and the blocker. */
uint64_t pr_outlook_digest(const struct pr_outlook *outlook, uint64_t cause, const char *message);

/* Whether the message of the stored digest may stay. Another blocker replaces only an old one. */
bool pr_outlook_still_holds(const struct pr_outlook *outlook, uint64_t stored, uint64_t digest,
                            pr_millis steady);

/* Pods' names are not kept, so this goes by their labels. The caller frees it. */
char *pr_describe_pod(const struct pr_footprint *pod, const char *node);

#endif
