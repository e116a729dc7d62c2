/* What `plan`, `explain` and `status` share: their options, and the snapshot that those describe.
 */
#ifndef PR_CLI_SNAPSHOT_COMMAND_H
#define PR_CLI_SNAPSHOT_COMMAND_H

#include "cli/commands.h"
#include "sim/snapshot.h"

/* clang-format off */
#define PR_SNAPSHOT_OPTIONS \
    { "output", 'o', "table|json|yaml", "the form of the answer" }, \
    { "filename", 'f', "FILE", "a manifest, a directory of them, or - for standard input" }, \
    { "now", 0, "TIME", "the time to assume, as in 2030-01-31T12:00:00Z" }, \
    PR_OPTION_CONFIG, PR_OPTION_CLASS_PREFIX, PR_OPTION_KUBECONFIG, PR_OPTION_CONTEXT
#define PR_WHAT_IF_OPTIONS \
    { "live", 0, NULL, "read the cluster, and the files on top of it" }, \
    { "add-node", 0, "NODE[=COUNT]", "assume more nodes like this one; may be repeated" }, \
    { "drain", 0, "NODE", "assume that this node is drained; may be repeated" }, \
    { "provisioning-class", 0, "NAME", "the class for Jobs and the like" }
/* clang-format on */

/* Returns the exit status, or -1 for bad input. */
typedef int pr_snapshot_answer(const struct pr_snapshot *snapshot,
                               const struct pr_arguments *arguments, struct pr_error *err);

/* Fills in the snapshot, of which the command has set only its callbacks and `late_arrivals`, opens
 * it for `answer`, and closes it. Operands past the required ones are files. Returns the exit
 * status. */
int pr_run_on_snapshot(const struct pr_arguments *arguments, struct pr_snapshot *snapshot,
                       bool takes_workloads, pr_snapshot_answer *answer);

#endif
