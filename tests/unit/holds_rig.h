/* The hold rule on the rig's engine. There are three nodes of 4 CPUs: n1, n2 and n3. */
#ifndef PR_TESTS_HOLDS_RIG_H
#define PR_TESTS_HOLDS_RIG_H

#include <stdio.h>

#include "holds/extender/holds.h"
#include "requests/reservation/owners.h"
#include "rig.h"

#define ON_N1 "'spec':{'nodeName':'n1'}"

static struct pr_holds *holds;
static char last_reason[256];

static inline void attach_holds(void)
{
    holds = pr_holds_create(rig.engine, "provreq-system");
}

static inline void holds_start(const struct pr_class_settings *class)
{
    rig_start(class, class != NULL);
    attach_holds();
    rig_put(PR_KIND_NODE, a_node("n1", 4));
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    rig_put(PR_KIND_NODE, a_node("n3", 4));
}

static inline void holds_stop(void)
{
    rig_stop();
}

/* These two book room on n1. */
static inline void book(const char *name, int count, int cpus)
{
    rig_put(PR_KIND_POD_TEMPLATE, with(a_template(name, cpus), "'template':{" ON_N1 "}"));
    rig_put(PR_KIND_REQUEST, a_request(name, name, count));
    EXPECT_VERDICT(name, GRANTED);
}

static inline void reserve(const char *name, int cpus, const char *patch)
{
    rig_put(PR_KIND_RESERVATION,
            with(with(a_reservation(name, cpus), "'spec':{'template':{" ON_N1 "}}"), "%s", patch));
    EXPECT_VERDICT(name, "Available");
}

/* A pending pod whose uid is its name. */
static inline json_t *non_owner(const char *name, int cpus)
{
    return with(a_pod(name, NULL, cpus), "'metadata':{'uid':'%s'}", name);
}

static inline json_t *consumer(const char *name, int cpus, const char *request)
{
    return with(non_owner(name, cpus), "'metadata':{'annotations':{'" CONSUMES "':'%s'}}", request);
}

static inline json_t *owner(const char *name, int cpus, const char *reservation)
{
    return with(non_owner(name, cpus), "'metadata':{'labels':{'owner':'%s'}}", reservation);
}

/* Offers the nodes from the one at `first` on, and takes over the pod. Gives "n2 n3", or "error".
 */
static inline struct text filter_from(size_t first, json_t *pod)
{
    static const char *const nodes[] = { "n1", "n2", "n3" };
    const char *why[PR_COUNT(nodes)];
    struct text passing = { "" };

    if (pr_holds_filter(holds, pod, nodes + first, PR_COUNT(nodes) - first, why, NULL) < 0) {
        json_decref(pod);
        return (struct text){ "error" };
    }
    for (size_t i = first, used = 0; i < PR_COUNT(nodes); i++)
        if (!why[i - first])
            used += (size_t)snprintf(passing.text + used, sizeof passing.text - used, "%s%s",
                                     used ? " " : "", nodes[i]);
    (void)snprintf(last_reason, sizeof last_reason, "%s", why[0] ? why[0] : "");
    json_decref(pod);
    return passing;
}

#define EXPECT_NODES(pod, want)                                                                    \
    do {                                                                                           \
        struct text got_ = filter_from(0, pod);                                                    \
        ck_assert_str_eq(got_.text, want);                                                         \
    } while (0)

#endif
