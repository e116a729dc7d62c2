/* Keeps booked nodes from being scaled down. A third annotation lists which of the two were put on
 * by provreq, so that one set by somebody else is never taken off. */
#include "holds/scale_down.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "engine/observer.h"

/* Before a failed patch is tried again, and before an annotation is taken off: another shard's
 * node may be seen annotated before its booking is seen. */
static const pr_millis PAUSE = 2 * PR_SECOND;
/* With keep_nodes off, the right to patch nodes may be gone too. */
static const pr_millis CLEANUP_RETRY = PR_MINUTE;
enum {
    MAX_WRITES = 16
};

struct protection {
    struct pr_engine *engine;
    const struct pr_requests *requests;
    struct pr_bitmap due; /* nodes whose annotations may be wrong */
    struct pr_bitmap later, waited, writing;
    pr_millis later_at;
    size_t writes;
};

static const struct pr_observer OBSERVER;

/* The annotations to change; empty if none. */
static json_t *changes(const struct pr_node_facts *facts, bool keep)
{
    const struct {
        const char *key, *word, *value;
    } marks[] = {
        { PR_KEEP_FROM_AUTOSCALER, "autoscaler", facts->keep_from_autoscaler },
        { PR_KEEP_FROM_KARPENTER, "karpenter", facts->keep_from_karpenter },
    };
    json_t *annotations = json_object();
    struct pr_buffer ours = { 0 };

    for (size_t i = 0; i < PR_COUNT(marks); i++) {
        bool is_ours = facts->kept_by_provreq && strstr(facts->kept_by_provreq, marks[i].word) &&
                       pr_same_text(marks[i].value, "true");

        if (keep && !marks[i].value)
            pr_json_set_text(annotations, marks[i].key, "true");
        if (keep && (is_ours || !marks[i].value))
            pr_buffer_printf(&ours, "%s%s", ours.length ? "," : "", marks[i].word);
        if (!keep && is_ours)
            pr_json_set(annotations, marks[i].key, json_null());
    }
    if (!pr_same_text(ours.data, facts->kept_by_provreq))
        pr_json_set(annotations, PR_KEPT_BY_PROVREQ,
                    ours.data ? json_string(ours.data) : json_null());
    pr_buffer_free(&ours);
    return annotations;
}

json_t *pr_scale_down_release_patch(const struct pr_node_facts *facts)
{
    return json_pack("{s:{s:o}}", "metadata", "annotations", changes(facts, false));
}

static void look_later(struct protection *self, pr_node_id node, pr_millis pause)
{
    if (pr_bitmap_is_empty(&self->later))
        self->later_at = self->requests->now->steady + pause;
    pr_bitmap_set(&self->later, node);
}

static void on_patched(struct pr_engine *engine, uint64_t ticket,
                       const struct pr_write_reply *reply)
{
    struct protection *self = pr_engine_observer_state(engine, &OBSERVER);
    pr_node_id node = (pr_node_id)ticket;

    if (!pr_bitmap_has(&self->writing, node))
        return;
    self->writes--;
    pr_bitmap_clear(&self->writing, node);
    if (reply->result == PR_WRITE_REJECTED)
        pr_log(PR_ERROR, "cannot keep a booked node from scale-down: %s", reply->message);
    else if (reply->result == PR_WRITE_UNSENT && !self->requests->settings->keep_nodes)
        look_later(self, node, CLEANUP_RETRY);
    else if (reply->result != PR_WRITE_DONE)
        look_later(self, node, PAUSE);
}

static void patch(struct protection *self, pr_node_id node, const struct pr_node_facts *facts,
                  bool keep)
{
    json_t *annotations = changes(facts, keep);

    if (json_object_size(annotations)) {
        struct pr_write write = {
            .done = on_patched,
            .ticket = node,
            .verb = PR_WRITE_PATCH,
            .kind = PR_KIND_NODE,
            .namespace_name = "",
            .name = pr_node_name(self->requests->cluster, node),
            .body = json_pack("{s:{s:s*, s:O}}", "metadata", "resourceVersion",
                              facts->resource_version, "annotations", annotations),
            .background = true,
        };

        self->writes++;
        pr_bitmap_set(&self->writing, node);
        pr_engine_write(self->engine, write);
        json_decref(write.body);
    }
    json_decref(annotations);
}

static void look_at(struct protection *self, pr_node_id node)
{
    bool waited = pr_bitmap_has(&self->waited, node);

    pr_bitmap_clear(&self->due, node);
    pr_bitmap_clear(&self->waited, node);
    if (!pr_bitmap_has(pr_cluster_nodes(self->requests->cluster), node))
        return;
    struct pr_node_facts facts = pr_node_facts(self->requests->cluster, node);
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(self->requests->ledger, node, &count);
    bool keeps = self->requests->settings->keep_nodes, needed = false, may_be_needed = false;

    /* A tentative booking may yet need it, and so may another shard, whose setting is not known. */
    for (size_t i = 0; i < count; i++) {
        needed |= keeps && bookings[i]->own && bookings[i]->standing != PR_STANDING_TENTATIVE;
        may_be_needed |= keeps || !bookings[i]->own;
    }
    if (needed)
        patch(self, node, &facts, true);
    else if (!facts.kept_by_provreq || may_be_needed)
        return;
    else if (waited || pr_engine_is_sole_leader(self->engine))
        patch(self, node, &facts, false);
    else
        look_later(self, node, PAUSE);
}

static pr_millis run(void *state)
{
    struct protection *self = state;

    if (self->requests->now->steady >= self->later_at) {
        pr_bitmap_or(&self->due, &self->later);
        pr_bitmap_or(&self->waited, &self->later);
        pr_bitmap_clear_all(&self->later);
    }
    PR_BITMAP_EACH (node, &self->due) {
        if (self->writes == MAX_WRITES)
            break;
        if (!pr_bitmap_has(&self->writing, node))
            look_at(self, node);
    }
    return pr_bitmap_is_empty(&self->later) ? PR_NEVER : self->later_at;
}

static void review_node(void *state, pr_node_id node)
{
    pr_bitmap_set(&((struct protection *)state)->due, node);
}

static void destroy(void *state)
{
    struct protection *self = state;

    pr_bitmap_free(&self->due);
    pr_bitmap_free(&self->later);
    pr_bitmap_free(&self->waited);
    pr_bitmap_free(&self->writing);
    free(self);
}

static const struct pr_observer OBSERVER = { .review_node = review_node,
                                             .run = run,
                                             .destroy = destroy };

void pr_scale_down_protect(struct pr_engine *engine)
{
    struct protection *self = pr_alloc(sizeof *self);

    self->engine = engine;
    self->requests = pr_requests_of(engine);
    pr_engine_observe(engine, &OBSERVER, self);
}
