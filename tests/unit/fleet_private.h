/* Between the fleet's instances (fleet.c) and its server and network (fleet_network.c). */
#ifndef PR_TESTS_FLEET_PRIVATE_H
#define PR_TESTS_FLEET_PRIVATE_H

#include "fleet.h"

extern const struct pr_lease_timing fleet_lease_timing;

void network_start(void);
void network_stop(void);

/* When the server or the network next has something to do; and doing what is due. */
pr_millis network_next(void);
void network_run(void);

/* Ends the watch, and lists after a delay. */
void network_relist(struct instance *instance, size_t stream);
void network_drop(struct stream *stream);

/* A Lease is the body of a write with no ticket. */
void network_send(struct instance *from, const struct pr_write *write);

#endif
