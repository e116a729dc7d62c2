/* Who leads a shard, and whether that leader is the only one in the cluster. Pure: Leases and
 * times go in, and a Lease to write and what the engine may do come out.
 *
 * All that it knows comes from one watch on every instance's Leases. When its own write comes back
 * there, it has seen everything that was stored before that write was sent. It calls that moment
 * its view, and bases every permission on the view and not on the present. */
#ifndef PR_KUBE_ELECTION_H
#define PR_KUBE_ELECTION_H

#include <jansson.h>
#include <stdbool.h>

#include "base/times.h"

#define PR_LEASE_LABEL "provreq.x-k8s.io/lease"
#define PR_SOLE_LEADER_ANNOTATION "provreq.x-k8s.io/alone"

struct pr_election;

/* duration > renew_deadline > retry_period. The duration is rounded up to whole seconds. */
struct pr_lease_timing {
    pr_millis duration;
    pr_millis renew_deadline;
    pr_millis retry_period;
};

/* Copied. */
struct pr_election_settings {
    const char *namespace_name;
    const char *class_prefix;
    const char *identity; /* unlike that of any other process, past or present */
    struct pr_lease_timing timing;
};

struct pr_election *pr_election_create(const struct pr_election_settings *settings);
void pr_election_destroy(struct pr_election *election); /* may be NULL */

/* Borrowed. The name is valid for any prefix. The holder is that of this shard's Lease, or "". */
const char *pr_election_lease_name(const struct pr_election *election);
const char *pr_election_holder(const struct pr_election *election);

/* The watch on Leases that have PR_LEASE_LABEL, in all namespaces. `now` is steady. A put returns
 * whether this shard's Lease has changed. */
void pr_election_begin_list(struct pr_election *election);
void pr_election_end_list(struct pr_election *election, pr_millis now);
bool pr_election_put(struct pr_election *election, const json_t *object, pr_millis now);
void pr_election_remove(struct pr_election *election, const json_t *object);
void pr_election_set_stale(struct pr_election *election, bool stale);

struct pr_election_step {
    pr_millis lead_until; /* for pr_engine_lead_until() */
    bool sole_leader;     /* for pr_engine_set_sole_leader() */
    bool resigned;        /* nothing is left to release */
    /* Or NULL. The caller sends it, as a PUT if it has a resourceVersion and else as a POST,
     * releases it, and answers with one pr_election_written(). */
    json_t *write;
    pr_millis next; /* steady: step again by then, and after any other call */
};

/* Hand `lead_until` and `sole_leader` to the engine before it runs again. `direct_writes` is
 * pr_engine_has_direct_writes(), as of now. */
struct pr_election_step pr_election_step(struct pr_election *election, struct pr_instant now,
                                         bool direct_writes);
void pr_election_written(struct pr_election *election, bool stored);

/* Stops leading for good, and releases the Lease as soon as no lone write can be applied. */
void pr_election_resign(struct pr_election *election);

#endif
