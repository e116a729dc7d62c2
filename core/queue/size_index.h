/* The request size index. Thousands of waiting requests ask for a few hundred different amounts,
 * so a node's new room is weighed once for each amount, not once for each request. */
#ifndef PR_QUEUE_SIZE_INDEX_H
#define PR_QUEUE_SIZE_INDEX_H

#include "model/cluster.h"

struct pr_request_size {
    /* On the node that was last weighed: how many such pods fit, and how many more than before. */
    int64_t fit;
    int64_t gained;

    size_t references;
    size_t count;
    struct pr_need {
        size_t column;
        int64_t amount;
    } needs[];
};

/* Start from { 0 }. */
struct pr_size_index {
    struct pr_request_size **items;
    size_t count;
    struct pr_size_column *columns;
    size_t column_count;
};

void pr_size_index_free(struct pr_size_index *size_index); /* all must have been released */

/* A reference to the size of a pod that asks for these amounts, each above 0. The room of
 * expendable pods counts as in pr_node_free(). */
struct pr_request_size *pr_request_size_take(struct pr_size_index *size_index,
                                             const struct pr_cluster *cluster,
                                             const struct pr_amount *amounts, size_t count,
                                             int32_t preempts_below);
void pr_request_size_release(struct pr_size_index *size_index,
                             struct pr_request_size *request_size); /* may be NULL */

/* Must follow every change of a node's free room. Returns whether any of it has risen. */
bool pr_size_index_note(struct pr_size_index *size_index, const struct pr_cluster *cluster,
                        pr_node_id node);

/* Sets `fit` and `gained` of every size by the node last noted. Returns whether any gained. */
bool pr_size_index_weigh(struct pr_size_index *size_index);

#endif
