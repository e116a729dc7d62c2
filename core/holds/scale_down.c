/* Keeps booked nodes from being scaled down. A third annotation lists which of the two were put on
 * by provreq, so that one set by somebody else is never taken off. */
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "engine/internal.h"

/* Before a failed patch is tried again, and before an annotation is taken off: another shard's
 * node may be seen annotated before its booking is seen. */
static const pr_millis PAUSE = 2 * PR_SECOND;
/* With keep_nodes off, the right to patch nodes may be gone too. */
static const pr_millis CLEANUP_RETRY = PR_MINUTE;
enum {
    MAX_KEEP_WRITES = 16
};

static bool needs_protection(const struct pr_engine *engine, pr_node_id node)
{
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(engine->ledger, node, &count);

    for (size_t i = 0; i < count && engine->settings.keep_nodes; i++)
        if (bookings[i]->own && bookings[i]->standing != PR_STANDING_TENTATIVE)
            return true;
    return false;
}

/* By another shard, whose setting is not known here, or by a claim. */
static bool may_need_protection(const struct pr_engine *engine, pr_node_id node)
{
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(engine->ledger, node, &count);

    for (size_t i = 0; i < count; i++)
        if (engine->settings.keep_nodes || !bookings[i]->own)
            return true;
    return false;
}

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

static void look_later(struct pr_engine *engine, pr_node_id node, pr_millis pause)
{
    if (pr_bitmap_is_empty(&engine->protect_later))
        engine->protect_later_at = engine->now.steady + pause;
    pr_bitmap_set(&engine->protect_later, node);
}

static void on_patched(struct pr_engine *engine, uint64_t ticket,
                       const struct pr_write_reply *reply)
{
    pr_node_id node = (pr_node_id)ticket;

    if (!pr_bitmap_has(&engine->protect_writing, node))
        return;
    engine->protect_writes--;
    pr_bitmap_clear(&engine->protect_writing, node);
    if (reply->result == PR_WRITE_REJECTED)
        pr_log(PR_ERROR, "cannot keep a booked node from scale-down: %s", reply->message);
    else if (reply->result == PR_WRITE_UNSENT && !engine->settings.keep_nodes)
        look_later(engine, node, CLEANUP_RETRY);
    else if (reply->result != PR_WRITE_DONE)
        look_later(engine, node, PAUSE);
}

static void patch(struct pr_engine *engine, pr_node_id node, const struct pr_node_facts *facts,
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
            .name = pr_node_name(engine->cluster, node),
            .body = json_pack("{s:{s:s*, s:O}}", "metadata", "resourceVersion",
                              facts->resource_version, "annotations", annotations),
            .not_after = engine->lead_until,
            .background = true,
        };

        engine->protect_writes++;
        pr_bitmap_set(&engine->protect_writing, node);
        engine->io.write(engine->io.context, &write);
        json_decref(write.body);
    }
    json_decref(annotations);
}

static void look_at(struct pr_engine *engine, pr_node_id node)
{
    bool waited = pr_bitmap_has(&engine->protect_waited, node);

    pr_bitmap_clear(&engine->protect_due, node);
    pr_bitmap_clear(&engine->protect_waited, node);
    if (!pr_bitmap_has(pr_cluster_nodes(engine->cluster), node))
        return;
    struct pr_node_facts facts = pr_node_facts(engine->cluster, node);

    if (needs_protection(engine, node))
        patch(engine, node, &facts, true);
    else if (!facts.kept_by_provreq || may_need_protection(engine, node))
        return;
    else if (waited || engine->sole_leader_since)
        patch(engine, node, &facts, false);
    else
        look_later(engine, node, PAUSE);
}

pr_millis pr_scale_down_run(struct pr_engine *engine)
{
    if (engine->now.steady >= engine->protect_later_at) {
        pr_bitmap_or(&engine->protect_due, &engine->protect_later);
        pr_bitmap_or(&engine->protect_waited, &engine->protect_later);
        pr_bitmap_clear_all(&engine->protect_later);
    }
    PR_BITMAP_EACH (node, &engine->protect_due) {
        if (engine->protect_writes == MAX_KEEP_WRITES)
            break;
        if (!pr_bitmap_has(&engine->protect_writing, node))
            look_at(engine, node);
    }
    return pr_bitmap_is_empty(&engine->protect_later) ? PR_NEVER : engine->protect_later_at;
}
