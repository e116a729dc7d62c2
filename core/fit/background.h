/* Searches that are too long for one turn of the loop. Such a search starts again in the
 * background, on a copy of the present state, and its caller is deferred. When the caller next
 * asks the same, the stored result is checked against the state of that time. */
#ifndef PR_FIT_BACKGROUND_H
#define PR_FIT_BACKGROUND_H

#include "fit/fit.h"

/* Runs on a copy of the process, and leaves nothing but `output`. */
typedef void pr_background_fn(void *data, struct pr_buffer *output);

struct pr_search_result {
    uint64_t key;
    char *bytes;
    uint64_t checked_for; /* 0, or the digest of the job for which an earlier turn resumed it */
};

/* The long searches of one decision. */
struct pr_background {
    struct pr_budget budget;
    /* Runs the function, or finds a later time to. Its output comes to pr_background_store().
     * With no function, it only has the caller ask again in a later turn. */
    void (*start)(struct pr_background *background, uint64_t key, pr_background_fn *function,
                  void *data);
    struct pr_search_result *results;
    size_t result_count;
    int64_t began; /* this turn of the decision, on the budget's clock */
    bool busy;     /* a search is running, or waits to */
    bool deferred; /* a search of this turn has no result yet, so the turn has no answer */
};

static inline bool pr_is_deferred(const struct pr_background *background)
{
    return background && background->deferred;
}

/* Whether this turn of the decision has taken as long as a search may. */
bool pr_is_turn_long(const struct pr_background *background);

void pr_background_store(struct pr_background *background, uint64_t key, const char *bytes,
                         size_t length);
void pr_background_clear(struct pr_background *background);

enum pr_search_kind {
    PR_SEARCH_PLACE,
    PR_SEARCH_KEPT_NODES,
    PR_SEARCH_BUY,
    PR_SEARCH_BUY_PART,
};

/* The functions get `data`, and the job with the budget that they must keep. */
struct pr_resumable {
    enum pr_search_kind kind;
    const struct pr_job *job;
    void *data;
    void (*run)(void *data, const struct pr_job *job);
    void (*save)(void *data, struct pr_buffer *output);
    /* Returns false if the state has changed too much for the saved result. */
    bool (*resume)(void *data, const struct pr_job *job, const char *saved);
    /* Or NULL. Where `resume` says whether the job fits. A refusal is yet to be explained, so after
     * a long check that is left to another turn. */
    const bool *whole;
};

/* Returns whether `run` or `resume` has left a result in `data`; if not, the caller is deferred. */
bool pr_background_search(struct pr_resumable *search);

/* The parts of a saved result. Loading moves *saved on, and a loaded text points into it. */
void pr_save_number(struct pr_buffer *output, int64_t number);
void pr_save_text(struct pr_buffer *output, const char *text);
int64_t pr_load_number(const char **saved);
const char *pr_load_text(const char **saved);

/* resume.c. Nodes are saved by name, since their ids may change. */
void pr_placement_save(const struct pr_cluster *cluster, const struct pr_placement *placement,
                       bool whole, struct pr_buffer *output);

/* Keeps what still fits of a saved placement, and places the rest anew. Sets *whole as
 * pr_fit_place() would. Returns false if only a new search can tell. */
bool pr_placement_resume(struct pr_cluster *cluster, const struct pr_job *job, const char *saved,
                         struct pr_placement *placement, bool *whole);

#endif
