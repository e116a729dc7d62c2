/* Which of a booking's places a bound pod takes over. */
#ifndef PR_LEDGER_CONSUME_H
#define PR_LEDGER_CONSUME_H

#include "ledger/record.h"

/* A short hash that stands for a pod's uid in a record. If two pods of a job collide, the second
 * takes no place, so that too much is held and never too little. */
uint64_t pr_consumer_mark(const char *pod_uid);

#define PR_NO_SET SIZE_MAX

/* The pod set that a pod on `node` belongs to: the nearest in requests, then in labels. A pod
 * names no set, and webhooks may have changed it, so an exact match cannot be asked for.
 * PR_NO_SET if it asks for too little to be a pod of any. */
size_t pr_record_set_of(const struct pr_record *record, const struct pr_footprint *pod,
                        const char *node);

/* Gives the pod the set's place on `node`, which must exist. */
void pr_record_consume(struct pr_record *record, size_t set, const char *node, uint64_t hash,
                       uint64_t pod_version);

/* Undoes pr_record_consume(). */
void pr_record_unconsume(struct pr_record *record, size_t set, const char *node, uint64_t hash);

#endif
