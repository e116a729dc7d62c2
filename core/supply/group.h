/* Node groups as a provider reports them, and the one change that it is asked to make. */
#ifndef PR_SUPPLY_GROUP_H
#define PR_SUPPLY_GROUP_H

#include <jansson.h>
#include <stdbool.h>

#include "base/times.h"

enum pr_machine_state {
    PR_MACHINE_PENDING,
    PR_MACHINE_RUNNING,
    PR_MACHINE_FAILED,
    PR_MACHINE_DELETING, /* or marked for it */
};

struct pr_machine {
    char *id;
    char *node_name;   /* or NULL */
    char *provider_id; /* or NULL */
    pr_millis created; /* 0 if the provider does not say */
    enum pr_machine_state state;
    bool unremovable; /* the provider cannot make it the one to go */
};

struct pr_group {
    char *id;
    char *version; /* changes whenever the size or the note does */
    char *note;    /* or NULL: text that the provider keeps with the size; it lists the orders */
    int64_t size;
    int64_t min;
    int64_t max;
    int64_t priority; /* higher is bought first */
    double price;     /* of one node; 0 if unknown */
    pr_millis provision_time;
    bool paused;      /* it is left alone, and its orders fail */
    bool can_shrink;  /* false during a rollout */
    bool shrinking;   /* it has surplus machines, which growing now would keep */
    json_t *template; /* a Node; or NULL, if it must be copied from a member */
    struct pr_machine *machines;
    size_t machine_count;
};

#define PR_DEFAULT_PROVISION_TIME (15 * PR_MINUTE)

/* Removes from a Node the taints that are known to tell its state, such as start-up taints. */
void pr_drop_passing_taints(json_t *node);

/* For the optional texts above, where empty is absent. */
static inline char *pr_copy_text(const char *text)
{
    return text && *text ? pr_strdup(text) : NULL;
}

/* The copy shares the template, and its machines may grow with PR_APPEND. */
struct pr_group pr_group_copy(const struct pr_group *group);

/* These free what the struct owns. The second also zeroes it. */
void pr_machine_free(const struct pr_machine *machine);
void pr_group_clear(struct pr_group *group);
void pr_groups_free(struct pr_group *groups, size_t count);

/* Sets size and note in one step, and only if the group is still at `version`. */
struct pr_resize {
    uint64_t ticket;
    const char *group;
    const char *version;
    int64_t from;
    int64_t to;
    const char *note;          /* NULL removes it */
    const char *const *remove; /* ids of the machines that must be the ones to go */
    size_t remove_count;
};

enum pr_resize_result {
    PR_RESIZE_DONE,
    PR_RESIZE_STALE,   /* the group had changed */
    PR_RESIZE_REFUSED, /* certainly not made */
    PR_RESIZE_UNSURE,  /* may have been made: the note will tell */
};

#endif
