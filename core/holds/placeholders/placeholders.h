/* Keeps booked room with pods that stand in it, and hands it over to the booking's consumers. The
 * ledger says what should exist, and this makes it so. docs/holds.md has the behaviour.
 *
 * Booked room is freed only behind a guard pod, whose anti-affinity repels even a pod that
 * pre-empts. Each step waits until the pod watch shows the one before, so a new leader goes on from
 * what it finds. No shard counts a placeholder, since each counts its booking. */
#ifndef PR_HOLDS_PLACEHOLDERS_PLACEHOLDERS_H
#define PR_HOLDS_PLACEHOLDERS_PLACEHOLDERS_H

#include "engine/engine.h"

/* Call it before the engine's pods are listed; it lasts as long as the engine. Under another
 * method of holding it only clears away what its shard has left. */
void pr_placeholders_start(struct pr_engine *engine, const char *own_namespace);

#endif
