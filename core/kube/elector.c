#include "kube/elector.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "kube/reflector.h"
#include "kube/writer.h"
#include "os/clock.h"

#define LEASE_GROUP "coordination.k8s.io"

enum role {
    UNKNOWN,
    STANDBY,
    WAITING,
    LEADING,
    SOLE_LEADER,
};

struct pr_elector {
    struct pr_client *client;
    struct pr_election *election;
    struct pr_reflector *watch;
    struct pr_exchange *exchange;
    struct event *timer;
    char *identity;
    pr_millis timeout, duration;
    pr_millis failing_since; /* of the writes, if our Lease has not changed since; else 0 */
    unsigned conflicts;      /* since our Lease last changed or was listed */
    bool current;
    struct pr_election_step step; /* holds until its `next`, unless it is dirty */
    bool dirty, direct_writes, creating, labelling, resigning, denied;
    enum role role;
    int logged_status;
};

static const struct pr_metric leader = {
    .name = "provreq_leader",
    .help = "1 while this instance decides for its shard.",
    .type = PR_GAUGE,
};

static const struct pr_metric sole_leader = {
    .name = "provreq_alone",
    .help = "1 while no other instance can decide, so that a grant takes one write.",
    .type = PR_GAUGE,
};

static struct pr_election *mark_dirty(void *context)
{
    struct pr_elector *elector = context;

    elector->dirty = true;
    return elector->election;
}

static void on_begin_list(void *context)
{
    pr_election_begin_list(mark_dirty(context));
}

static void on_end_list(void *context, const char *version PR_UNUSED)
{
    struct pr_elector *elector = context;

    elector->current = true;
    elector->denied = false;
    elector->conflicts = 0;
    pr_election_end_list(mark_dirty(context), pr_clock_steady());
}

static void on_put(void *context, json_t *lease)
{
    struct pr_elector *elector = context;

    if (pr_election_put(mark_dirty(elector), lease, pr_clock_steady()))
        elector->failing_since = elector->conflicts = 0;
}

static void on_remove(void *context, json_t *lease)
{
    pr_election_remove(mark_dirty(context), lease);
}

static void on_stale(void *context, bool stale)
{
    struct pr_elector *elector = context;

    elector->current = !stale;
    pr_election_set_stale(mark_dirty(elector), stale);
}

static bool on_failed(void *context, const struct pr_api_reply *reply)
{
    struct pr_elector *elector = context;
    bool denied = reply->status == PR_HTTP_FORBIDDEN;

    if (denied && !elector->denied)
        pr_log(PR_ERROR,
               "no permission to list and watch leases." LEASE_GROUP
               " in all namespaces: " PR_RBAC_REMEDY " (%s)",
               reply->message);
    elector->denied = denied;
    return denied;
}

static void send_lease(struct pr_elector *elector, const char *method, const json_t *body);

/* A Lease of our name that lacks the label would never show on the watch. */
static void label_lease(struct pr_elector *elector)
{
    json_t *patch = json_pack("{s:{s:{s:s}}}", "metadata", "labels", PR_LEASE_LABEL, "true");

    if (!patch)
        pr_out_of_memory();
    send_lease(elector, "PATCH", patch);
    json_decref(patch);
}

static void on_reply(void *context, const struct pr_api_reply *reply)
{
    struct pr_elector *elector = context;
    bool stored = pr_api_succeeded(reply);
    bool raced = reply->status == PR_HTTP_CONFLICT ||
                 (reply->status == PR_HTTP_NOT_FOUND && !elector->creating);

    elector->exchange = NULL;
    pr_count_write("leases", reply);
    if (!stored && !elector->failing_since)
        elector->failing_since = pr_clock_steady();
    /* The watch should have brought the winner of the first conflict by the time of the second. */
    if (raced && ++elector->conflicts == 2)
        pr_reflector_relist(elector->watch);
    if (elector->creating && raced) {
        label_lease(elector);
        return;
    }
    if (!stored && !raced && !pr_api_is_cut_off(reply) && reply->status != elector->logged_status)
        pr_log(PR_ERROR, "cannot write the Lease %s/%s: %s%s", pr_client_namespace(elector->client),
               pr_election_lease_name(elector->election), reply->message,
               reply->status == PR_HTTP_FORBIDDEN ? "; " PR_RBAC_REMEDY : "");
    elector->logged_status = reply->status;
    pr_election_written(mark_dirty(elector), stored && !elector->labelling);
}

static void send_lease(struct pr_elector *elector, const char *method, const json_t *body)
{
    elector->creating = strcmp(method, "POST") == 0;
    elector->labelling = strcmp(method, "PATCH") == 0;
    char *path = pr_api_path(LEASE_GROUP, "v1", pr_client_namespace(elector->client), "leases",
                             elector->creating ? NULL : pr_election_lease_name(elector->election));
    const struct pr_api_request request = {
        .method = method,
        .path = path,
        .body = body,
        .content_type = elector->labelling ? PR_MERGE_PATCH : NULL,
        .timeout = elector->timeout,
        .done = on_reply,
        .context = elector,
    };

    elector->exchange = pr_client_send(elector->client, &request);
    free(path);
}

static bool leads(enum role role)
{
    return role == LEADING || role == SOLE_LEADER;
}

static enum role role_now(const struct pr_elector *elector)
{
    const char *holder = pr_election_holder(elector->election);

    if (elector->step.lead_until)
        return elector->step.sole_leader ? SOLE_LEADER : LEADING;
    if (!*holder)
        return leads(elector->role) ? WAITING : elector->role;
    return strcmp(holder, elector->identity) == 0 ? WAITING : STANDBY;
}

static void report(struct pr_elector *elector)
{
    const char *name = pr_election_lease_name(elector->election);
    enum role before = elector->role, role = role_now(elector);

    elector->role = role;
    pr_metric_set(&leader, NULL, leads(role));
    pr_metric_set(&sole_leader, NULL, role == SOLE_LEADER);
    if (role == before || elector->resigning)
        return;
    if (leads(role))
        pr_log(PR_INFO, "leading with the Lease %s/%s, %s", pr_client_namespace(elector->client),
               name, role == SOLE_LEADER ? "as the sole leader" : "beside other instances");
    else if (role == STANDBY)
        pr_log(leads(before) ? PR_WARNING : PR_INFO, "standing by: %s holds the Lease %s",
               pr_election_holder(elector->election), name);
    else if (leads(before))
        pr_log(PR_WARNING,
               "no longer leading: the Lease %s was not renewed in time, was removed, or must "
               "wait for another instance",
               name);
    else
        pr_log(PR_INFO, "holding the Lease %s, and waiting for other instances to notice", name);
}

struct pr_election_step pr_elector_step(struct pr_elector *elector, bool direct_writes)
{
    struct pr_election_step *step = &elector->step;

    if (!elector->dirty && direct_writes == elector->direct_writes &&
        pr_clock_steady() < step->next)
        return *step;
    *step = pr_election_step(elector->election, pr_clock_now(), direct_writes);
    elector->dirty = false;
    elector->direct_writes = direct_writes;
    if (step->write)
        send_lease(elector, pr_json_at(step->write, "metadata.resourceVersion") ? "PUT" : "POST",
                   step->write);
    json_decref(step->write);
    step->write = NULL;
    pr_timer_at(elector->timer, step->next);
    report(elector);
    return *step;
}

static void on_timer(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_elector *elector = context;

    elector->dirty = true;
}

struct pr_elector *pr_elector_start(struct pr_client *client, const char *class_prefix,
                                    const struct pr_lease_timing *timing)
{
    struct pr_elector *elector = pr_alloc(sizeof(*elector));
    char host[HOST_NAME_MAX + 1] = "";
    const struct pr_reflector_spec spec = {
        .name = "leases",
        .path = "/apis/" LEASE_GROUP "/v1/leases",
        .label_selector = PR_LEASE_LABEL,
        .never_resumes = true, /* Leases change all the time, so their list shows any restore */
        .calls = { on_begin_list, on_end_list, on_put, on_remove, on_stale, on_failed },
        .context = elector,
    };

    elector->identity =
        pr_format("%s_%016" PRIx64, gethostname(host, sizeof(host) - 1) == 0 ? host : "provreq",
                  pr_random_below(UINT64_MAX));
    elector->client = client;
    elector->duration = timing->duration;
    /* Time for a second try, on a new connection, before the deadline. */
    elector->timeout = PR_MAX((timing->renew_deadline - timing->retry_period) / 2, 1);
    elector->election = pr_election_create(&(struct pr_election_settings){
        pr_client_namespace(client), class_prefix, elector->identity, *timing });
    elector->timer = pr_timer_create(pr_client_base(client), on_timer, elector);
    elector->watch = pr_reflector_start(client, &spec);
    return elector;
}

void pr_elector_stop(struct pr_elector *elector)
{
    if (!elector)
        return;
    pr_reflector_stop(elector->watch);
    pr_exchange_cancel(elector->exchange);
    pr_election_destroy(elector->election);
    event_free(elector->timer);
    free(elector->identity);
    free(elector);
}

void pr_elector_resign(struct pr_elector *elector)
{
    elector->resigning = true;
    pr_election_resign(mark_dirty(elector));
}

const char *pr_elector_trouble(const struct pr_elector *elector)
{
    if (elector->denied)
        return "no permission to list and watch leases." LEASE_GROUP ": " PR_RBAC_REMEDY;
    if (!elector->current)
        return "the Leases are being listed";
    if (elector->failing_since && pr_clock_steady() - elector->failing_since >= elector->duration)
        return "the Lease cannot be written, so nobody decides";
    return NULL;
}

const char *pr_elector_identity(const struct pr_elector *elector)
{
    return elector->identity;
}
