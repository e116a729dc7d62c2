/* Why a kind of node that does not exist yet would not take a job's pods. */
#ifndef PR_FIT_MISFIT_H
#define PR_FIT_MISFIT_H

#include "fit/fit.h"

struct pr_misfit {
    char *cause;  /* "has no ephemeral-storage"; NULL if only other pods could be in the way */
    bool lasting; /* false for a claim that may yet be made or bound */
};

/* `nodes` are planned. Returns job->set_count entries for each of them, node by node. */
struct pr_misfit *pr_fit_misfits(const struct pr_cluster *cluster, const struct pr_job *job,
                                 const pr_node_id *nodes, size_t count);
void pr_misfits_free(struct pr_misfit *misfits, size_t count);

#endif
