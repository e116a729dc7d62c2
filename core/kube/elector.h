/* Runs an election (election.h) against the API server, and says in the log how it goes. */
#ifndef PR_KUBE_ELECTOR_H
#define PR_KUBE_ELECTOR_H

#include "kube/client.h"
#include "kube/election.h"

struct pr_elector;

struct pr_elector *pr_elector_start(struct pr_client *client, const char *class_prefix,
                                    const struct pr_lease_timing *timing);
void pr_elector_stop(struct pr_elector *elector); /* and frees it; may be NULL */

/* Call it in every iteration of the event loop, which it wakes when it must. It sends the step's
 * write. */
struct pr_election_step pr_elector_step(struct pr_elector *elector, bool direct_writes);
void pr_elector_resign(struct pr_elector *elector);

/* Borrowed. Why this instance could not lead even if the Lease were free, or NULL. */
const char *pr_elector_trouble(const struct pr_elector *elector);

/* Borrowed. The host's name and a random part. */
const char *pr_elector_identity(const struct pr_elector *elector);

#endif
