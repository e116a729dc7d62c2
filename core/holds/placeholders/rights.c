/* Keeps placeholders from locking out their own consumers when provreq lacks a right. */
#include "base/log.h"
#include "holds/placeholders/internal.h"

static const pr_millis REVIEW_PAUSE = 10 * PR_SECOND;
/* Enough for the scheduler to try a job's pods again. */
static const pr_millis SUSPENSION_TIME = PR_MINUTE;

static const struct pr_api_resource ACCESS_REVIEWS = { "authorization.k8s.io", "v1",
                                                       "selfsubjectaccessreviews" };

/* The access review fails open: only an explicit denial stops placeholders. */
static void on_reviewed(struct pr_engine *engine, uint64_t ticket PR_UNUSED,
                        const struct pr_write_reply *reply)
{
    struct pr_placeholders *all = pr_placeholders_written(engine);

    if (!json_is_false(pr_json_at(reply->object, "status.allowed"))) {
        all->right_to_delete = PR_RIGHT_GRANTED;
        all->reviews_at = 0;
        pr_bitmap_or(&all->changed_nodes, pr_ledger_booked_nodes(all->ledger));
    } else if (all->right_to_delete != PR_RIGHT_DENIED) {
        all->right_to_delete = PR_RIGHT_DENIED;
        pr_log(PR_ERROR, "no placeholder pods are created: " PR_NO_RIGHT_TO_DELETE);
    }
}

bool pr_placeholders_may_create(struct pr_placeholders *all)
{
    if (all->right_to_delete == PR_RIGHT_GRANTED || pr_placeholders_now(all) < all->reviews_at)
        return all->right_to_delete == PR_RIGHT_GRANTED;
    json_t *review =
        json_pack("{s:s, s:s, s:{s:{s:s, s:s, s:s}}}", "apiVersion", "authorization.k8s.io/v1",
                  "kind", "SelfSubjectAccessReview", "spec", "resourceAttributes", "verb", "delete",
                  "resource", "pods", "namespace", all->own_namespace);

    all->reviews_at = pr_placeholders_now(all) + REVIEW_PAUSE;
    /* An access review stores nothing. It is a dry run, since only those return their object. */
    pr_placeholders_write(all, (struct pr_write){ .done = on_reviewed,
                                                  .verb = PR_WRITE_CREATE,
                                                  .resource = &ACCESS_REVIEWS,
                                                  .namespace_name = "",
                                                  .body = review,
                                                  .dry_run = true });
    return false;
}

pr_millis pr_hold_resumes_at(const struct pr_placeholders *all, const struct pr_booking *booking)
{
    return json_integer_value(json_object_get(all->suspended, booking->uid));
}

void pr_suspend_hold(struct pr_placeholders *all, const struct pr_request *request)
{
    const struct pr_booking *booking = &request->booking;
    pr_millis now = pr_placeholders_now(all);
    const char *uid = NULL;
    json_t *until = NULL;
    void *next = NULL;

    if (pr_hold_resumes_at(all, booking) <= now) {
        pr_log(PR_ERROR,
               "%s: its room is not held, since provreq may not get or label its pods: see "
               "conf/deploy/access/placeholders.yaml",
               pr_request_title(request).text);
        for (size_t i = 0; i < booking->hold_count; i++)
            pr_held_node_due(
                all, pr_held_node_named(all, pr_node_name(all->cluster, booking->holds[i].node)),
                0);
        json_object_foreach_safe (all->suspended, next, uid, until)
            if (json_integer_value(until) <= now)
                (void)json_object_del(all->suspended, uid);
    }
    pr_json_set(all->suspended, booking->uid, json_integer(now + SUSPENSION_TIME));
}
