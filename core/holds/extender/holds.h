/* The rule that keeps pods out of booked room and steers a booking's own pods into it, and the
 * count of pods that are on their way to a node. See docs/extender.md. */
#ifndef PR_HOLDS_EXTENDER_HOLDS_H
#define PR_HOLDS_EXTENDER_HOLDS_H

#include "engine/engine.h"

#define PR_BIND_INTENT_ANNOTATION "provreq.x-k8s.io/binding-to"

/* A pod must be bound well within this time of its admission: after it, it is not counted. */
#define PR_ASSUMED_POD_LAPSE (30 * PR_SECOND)

struct pr_holds;

/* One to an engine, made before its pods are listed and destroyed with it. provreq's own pods are
 * those of `own_namespace` that bear its name as a label. */
struct pr_holds *pr_holds_create(struct pr_engine *engine, const char *own_namespace);

/* Why a node is left out for a pod that has a place on another. */
extern const char pr_steered_elsewhere[];

/* Sets why[i] to NULL if the pod may go to names[i], else to a reason, borrowed until the next
 * call. Fails while the cluster is not known, except for a pod that is never blocked. */
int pr_holds_filter(struct pr_holds *holds, const json_t *pod, const char *const *names,
                    size_t count, const char **why, struct pr_error *err);

/* `candidates` is the scheduler's NodeNameToMetaVictims. Takes out the nodes on which the pod would
 * not pass the filter even without the victims. Fails like pr_holds_filter(). */
int pr_holds_preempt(struct pr_holds *holds, const json_t *pod, json_t *candidates,
                     struct pr_error *err);

/* Whether the latest pod, if it is not this one, may be going to a node with holds, and has not
 * been heard of since. */
bool pr_holds_expect_bind(const struct pr_holds *holds, const json_t *pod);

/* Both give the `pod` of a pass. The second is NULL unless the pod was filtered here lately. */
struct pr_pending_pod *pr_pending_pod_create(const struct pr_holds *holds, const json_t *pod);
struct pr_pending_pod *pr_holds_recall(struct pr_holds *holds, const char *uid);

enum pr_entry {
    PR_ENTRY_REFUSED, /* err says why */
    PR_ENTRY_INTENT,  /* the pod must first come back on the watch, with the pass's intent */
    PR_ENTRY_BIND,
};

/* One attempt to bind. The caller sets `pod`; the rest says what to write, and may stay NULL. */
struct pr_pass {
    struct pr_pending_pod *pod;
    char *intent;    /* the value of PR_BIND_INTENT_ANNOTATION */
    char *allocated; /* that of PR_ALLOCATED_ANNOTATION, for the Binding */
    char *version;   /* the Binding's precondition, so that taking the intent off shuts it out */
    uint64_t ticket;
};

/* The last check. Unless it is refused, the pod counts on the node from now on. */
enum pr_entry pr_holds_admit(struct pr_holds *holds, const char *node, struct pr_pass *pass,
                             struct pr_error *err);

/* After PR_ENTRY_INTENT: ask whenever pods have been put, until the answer is another. */
enum pr_entry pr_holds_confirm(struct pr_holds *holds, struct pr_pass *pass, struct pr_error *err);

/* The attempt has certainly not bound the pod, and never will. */
void pr_holds_release(struct pr_holds *holds, const struct pr_pass *pass);
void pr_pass_clear(struct pr_pass *pass);

typedef void pr_activate(void *context, const char *namespace_name, const char *name,
                         const char *uid);

/* Does a bounded share of the search for pods that were turned away and would now pass, and tells
 * of at most `most`, once each. Returns whether there is reason to call it again later. */
bool pr_holds_review(struct pr_holds *holds, size_t most, pr_activate *activate, void *context);

#endif
