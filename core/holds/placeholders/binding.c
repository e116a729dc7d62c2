/* Gets a node's consumers past its guard: by a Binding, or by a label and the scheduler. */
#include <stdlib.h>

#include "holds/placeholders/internal.h"
#include "requests/reservation/owners.h"

static const pr_millis RESEND_PAUSE = 500;

static void on_written(struct pr_engine *engine, uint64_t key, const struct pr_write_reply *reply)
{
    struct pr_placeholders *all = pr_placeholders_written(engine);
    struct pr_pending_consumer *consumer = pr_pending_consumer_find(all, key);
    bool labels = consumer && consumer->step == PR_HAND_OVER_LABELLING;

    if (!labels && (!consumer || consumer->step != PR_HAND_OVER_BINDING))
        return;
    pr_held_node_due(all, consumer->node, 0);
    if (reply->result == PR_WRITE_DONE && labels) {
        consumer->step = PR_HAND_OVER_LABELLED;
    } else if (reply->result == PR_WRITE_UNSURE) {
        /* The room stays open for it until it is known whether the write has landed. */
        consumer->step = PR_HAND_OVER_ASSIGNED;
        consumer->not_before = pr_placeholders_now(all) + RESEND_PAUSE;
    } else if (reply->result == PR_WRITE_DONE || (reply->result == PR_WRITE_STALE && !labels)) {
        return;
    } else if (labels) {
        consumer->label_refused = pr_is_refused(reply);
        pr_hand_over_end(all, consumer, "failed");
    } else {
        consumer->step = PR_HAND_OVER_ASSIGNED;
        consumer->by_scheduler = true;
    }
}

static bool is_ready_to_send(struct pr_placeholders *all, struct pr_pending_consumer *consumer)
{
    return consumer->step == PR_HAND_OVER_ASSIGNED &&
           pr_held_node_has_come(all, consumer->node, consumer->not_before) &&
           pr_held_node_may_write(all, consumer->node);
}

static void send_for(struct pr_placeholders *all, const struct pr_pending_consumer *consumer,
                     enum pr_write_verb verb, json_t *body)
{
    pr_placeholders_write(all,
                          (struct pr_write){ .done = on_written,
                                             .ticket = consumer->key,
                                             .verb = verb,
                                             .kind = PR_KIND_POD,
                                             .namespace_name = consumer->footprint->namespace_name,
                                             .name = consumer->name,
                                             .body = body });
}

bool pr_hand_over_admit(struct pr_placeholders *all, struct pr_held_node *node)
{
    bool done = true;

    for (struct pr_pending_consumer *c = node->consumers; c; c = c->next) {
        if (c->by_scheduler && is_ready_to_send(all, c)) {
            c->step = PR_HAND_OVER_LABELLING;
            send_for(all, c, PR_WRITE_PATCH,
                     json_pack("{s:{s:o, s:{s:s}}}", "metadata", "uid", pr_json_string(c->uid),
                               "labels", PR_ADMIT_LABEL, node->guard->name));
        }
        done &= !c->by_scheduler || c->step == PR_HAND_OVER_LABELLED;
    }
    return done;
}

/* Whether the room of all the node's consumers was freed behind a guard that still works. */
static bool is_safe_to_bind(const struct pr_placeholders *all, const struct pr_held_node *node,
                            const struct pr_footprint *pod)
{
    const struct pr_cluster *cluster = all->cluster;

    for (size_t i = 0; i < pod->request_count; i++) {
        const char *resource = pod->requests[i].resource;
        int64_t left = pr_credit_of(node, resource);

        for (const struct pr_pending_consumer *c = node->consumers; c; c = c->next)
            left -= pr_footprint_request(c->footprint, resource);
        if (left < 0 && !pr_same_text(resource, "pods"))
            return false;
    }
    return node->guard->state == PR_PLACEHOLDER_BOUND &&
           pr_node_label(cluster, node->id, PR_HOSTNAME_LABEL);
}

static json_t *binding_of(const struct pr_placeholders *all,
                          const struct pr_pending_consumer *consumer)
{
    const struct pr_request *request = pr_request_find(all->requests, consumer->request_uid);
    json_t *metadata = json_pack("{s:s, s:s}", "name", consumer->name, "uid", consumer->uid);

    if (!consumer->consumer_set) {
        char *allocated = pr_allocated_annotation(request);

        pr_json_set(metadata, "annotations",
                    json_pack("{s:s}", PR_ALLOCATED_ANNOTATION, allocated));
        free(allocated);
    }
    return json_pack("{s:s, s:s, s:o, s:{s:s, s:o}}", "apiVersion", "v1", "kind", "Binding",
                     "metadata", metadata, "target", "kind", "Node", "name",
                     pr_json_string(pr_node_name(all->cluster, consumer->node->id)));
}

bool pr_hand_over_bind(struct pr_placeholders *all, struct pr_held_node *node)
{
    struct pr_pending_consumer *consumer = NULL, *next = NULL;
    int64_t began = pr_work_micros(all->engine);

    DL_FOREACH_SAFE (node->consumers, consumer, next) {
        if (consumer->by_scheduler || !is_ready_to_send(all, consumer))
            continue;
        if (!pr_consumer_still_fits(all, consumer)) {
            pr_hand_over_end(all, consumer, "failed");
        } else if (consumer->too_slow || !is_safe_to_bind(all, node, consumer->footprint)) {
            consumer->by_scheduler = true;
            pr_held_node_due(all, node, 0);
        } else {
            consumer->step = PR_HAND_OVER_BINDING;
            send_for(all, consumer, PR_WRITE_BIND, binding_of(all, consumer));
        }
        if (pr_slice_is_over(all, began)) {
            pr_held_node_due(all, node, 0);
            break;
        }
    }
    return !node->consumers;
}
