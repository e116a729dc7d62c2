/* When to leave replies unread for a moment. libcurl visits every open request whenever bytes
 * arrive, so waking for each reply of a burst alone takes far more CPU, which on a small control
 * plane is taken from the server. */
#ifndef PR_KUBE_PACE_H
#define PR_KUBE_PACE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/times.h"

/* Start from { 0 }. Times are steady. */
struct pr_pace {
    pr_millis latency; /* of recent writes */
    pr_millis awake_until;
    bool has_read; /* a reply, since the last rest */
};

void pr_pace_note_reply(struct pr_pace *pace, pr_millis latency);

/* How long to rest from now on, or 0. It is short enough for the server not to run out of work. */
pr_millis pr_pace_rest(struct pr_pace *pace, size_t in_flight, pr_millis now);

#endif
