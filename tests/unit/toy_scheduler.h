/* A scheduler and kubelets for the rig: set `rig.run = toy_run`. It knows CPUs, pod slots, pins to
 * a node and guard pods. It spreads, and tries every pending pod between any two rounds of writes.
 */
#ifndef PR_TESTS_TOY_SCHEDULER_H
#define PR_TESTS_TOY_SCHEDULER_H

#include "model/placeholder.h"
#include "model/quantity.h"
#include "rig.h"

static inline int64_t toy_amount(const json_t *map, const char *resource)
{
    pr_quantity quantity = 0;

    ck_assert_int_eq(pr_quantity_parse(pr_json_text_or(map, resource, "0"), &quantity, NULL), 0);
    return pr_quantity_amount(resource, quantity);
}

static inline int64_t toy_request(const json_t *pod, const char *resource)
{
    const json_t *container = json_array_get(pr_json_at(pod, "spec.containers"), 0);

    return pr_same_text(resource, "pods")
               ? 1
               : toy_amount(pr_json_at(container, "resources.requests"), resource);
}

static inline bool toy_runs_on(const json_t *pod, const json_t *node)
{
    return pr_same_text(pr_json_text(pod, "spec.nodeName"), pr_json_text(node, "metadata.name")) &&
           !pr_same_text(pr_json_text(pod, "status.phase"), "Failed");
}

static inline bool toy_is_guard(const json_t *pod)
{
    return pr_same_text(pr_json_label(pod, PR_PLACEHOLDER_LABEL), "guard");
}

static inline int64_t toy_free(const json_t *pods, const json_t *node, const char *resource)
{
    int64_t left = toy_amount(pr_json_at(node, "status.allocatable"), resource);

    for (size_t i = 0; i < json_array_size(pods); i++)
        if (toy_runs_on(json_array_get(pods, i), node))
            left -= toy_request(json_array_get(pods, i), resource);
    return left;
}

static inline bool toy_admits(const json_t *pods, const json_t *node, const json_t *pod)
{
    const char *pin = pr_json_annotation(pod, "provreq.x-k8s.io/node");

    if (!pin)
        pin = json_string_value(
            json_object_get(pr_json_at(pod, "spec.nodeSelector"), "kubernetes.io/hostname"));
    for (size_t i = 0; i < json_array_size(pods); i++) {
        const json_t *other = json_array_get(pods, i);

        if (toy_is_guard(other) && toy_runs_on(other, node) &&
            !pr_same_text(pr_json_label(pod, "provreq.x-k8s.io/admit"),
                          pr_json_text(other, "metadata.name")))
            return false;
    }
    return (!pin || pr_same_text(pin, pr_json_text(node, "metadata.name"))) &&
           toy_free(pods, node, "cpu") >= toy_request(pod, "cpu") &&
           toy_free(pods, node, "pods") > 0;
}

/* Returns whether it changed the pod. */
static inline bool toy_schedule(const json_t *pods, const json_t *nodes, const json_t *pod)
{
    const char *name = pr_json_text(pod, "metadata.name");
    const json_t *best = NULL;

    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);

        if (toy_admits(pods, node, pod) &&
            (!best || toy_free(pods, node, "cpu") > toy_free(pods, best, "cpu")))
            best = node;
    }
    if (best)
        rig_patch(PR_KIND_POD, name, "'spec':{'nodeName':'%s'}",
                  pr_json_text(best, "metadata.name"));
    else if (!pr_json_at(pod, "status.conditions"))
        rig_patch(PR_KIND_POD, name,
                  "'status':{'conditions':[{'type':'PodScheduled','status':'False',"
                  "'reason':'Unschedulable'}]}");
    return best || !pr_json_at(pod, "status.conditions");
}

/* Changes one pod, if any is due. Lowers *next to the wall time of the next deadline. */
static inline bool toy_step(const json_t *pods, const json_t *nodes, pr_millis *next)
{
    for (int placeholders = 1; placeholders >= 0; placeholders--) {
        for (size_t i = 0; i < json_array_size(pods); i++) {
            const json_t *pod = json_array_get(pods, i);
            pr_millis until =
                pr_time_parse_or(pr_json_annotation(pod, "provreq.x-k8s.io/until"), PR_NEVER);

            if (pr_is_placeholder(pod) != placeholders || pr_json_at(pod, "status.phase"))
                continue;
            if (!pr_json_at(pod, "spec.nodeName")) {
                if (toy_schedule(pods, nodes, pod))
                    return true;
            } else if (until <= rig.now.wall) {
                rig_patch(PR_KIND_POD, pr_json_text(pod, "metadata.name"),
                          "'status':{'phase':'Failed'}");
                return true;
            }
            *next = PR_MIN(*next, until > rig.now.wall ? until : PR_NEVER);
        }
    }
    return false;
}

/* It also fails the test if a node has more on it than fits. */
static inline pr_millis toy_run(void)
{
    json_t *nodes = pr_store_list(rig.store, PR_KIND_NODE);
    pr_millis next = PR_NEVER;

    for (bool changed = true; changed;) {
        json_t *pods = pr_store_list(rig.store, PR_KIND_POD);

        for (size_t i = 0; i < json_array_size(nodes); i++)
            ck_assert_msg(toy_free(pods, json_array_get(nodes, i), "cpu") >= 0,
                          "a pod was bound to a full node");
        changed = toy_step(pods, nodes, &next);
        json_decref(pods);
        if (changed)
            next = rig.now.wall;
    }
    json_decref(nodes);
    return next == PR_NEVER ? PR_NEVER : rig.now.steady + (next - rig.now.wall);
}

#endif
