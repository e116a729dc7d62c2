/* What users, the scheduler and the machines do to the fleet's cluster, at random. */
#ifndef PR_TESTS_TRAFFIC_H
#define PR_TESTS_TRAFFIC_H

#include "judge.h"

/* Starts the fleet and the judge on a few nodes, with no instance yet. Requests will be made for
 * these class prefixes, which are borrowed. */
void traffic_start(int seed, const char *const *shards, size_t shard_count);
void traffic_stop(void);

void traffic_event(void);

/* One request for the shard, with this template. */
void traffic_ask(const char *shard, int cpus, int count);

#endif
