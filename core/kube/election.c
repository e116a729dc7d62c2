#include "kube/election.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/json.h"

#define PREFIX_ANNOTATION "provreq.x-k8s.io/class-prefix"
#define LONG_AGO (INT64_MIN / 2)

enum {
    REMEMBERED_WRITES = 16,
    NAME_STEM_LIMIT = 30,
};

struct lease {
    struct lease *next;
    char *namespace_name, *name;
    json_t *object;
    pr_millis changed; /* when we saw it change */
    /* Its holder may not know yet, so a deleted Lease counts until it would have run out. */
    bool deleted;
    bool listed;
};

/* This instance recognises its own Lease writes by their renewTime. */
struct sent {
    uint64_t serial; /* from 1 */
    pr_millis wall, steady;
};

struct pr_election {
    char *namespace_name, *name, *class_prefix, *identity;
    struct pr_lease_timing timing;
    struct lease *own; /* this shard's, whoever holds it; or NULL */
    struct lease *others;
    bool listed, listing, stale;

    struct sent sent[REMEMBERED_WRITES];
    uint64_t serial;
    uint64_t last_plain; /* the last write without the annotation */
    uint64_t lapsed_at;  /* writes up to this one give no view any more */
    struct sent echo;    /* the last to come back */
    struct sent view;    /* the same, but never from a list that is not whole yet */

    bool writing, failed, unanswered; /* the last: own Lease unchanged since the last write */
    bool releasing, resigning, released;
    pr_millis last_write;
    pr_millis writes_end; /* no write of the engine's so far can be applied after this */
    bool direct_writes_void;
};

static const char *holder_of(const struct lease *lease)
{
    return lease ? pr_json_text_or(lease->object, "spec.holderIdentity", "") : "";
}

static bool says_sole_leader(const struct lease *lease)
{
    return pr_json_annotation(lease->object, PR_SOLE_LEADER_ANNOTATION) != NULL;
}

static pr_millis end_of(const struct pr_election *election, const struct lease *lease)
{
    if (!*holder_of(lease))
        return LONG_AGO;
    int64_t seconds = pr_json_integer_or(lease->object, "spec.leaseDurationSeconds", 0);
    return lease->changed +
           (seconds > 0 ? PR_MIN(seconds, INT32_MAX) * PR_SECOND : election->timing.duration);
}

static bool is_holder(const struct pr_election *election)
{
    return strcmp(holder_of(election->own), election->identity) == 0;
}

static bool holds(const struct pr_election *election)
{
    return is_holder(election) && !election->own->deleted;
}

/* When the last of the other Leases runs out, or the last that says it is the sole leader. */
static pr_millis others_end(const struct pr_election *election, bool only_sole_leader)
{
    pr_millis end = LONG_AGO;

    for (const struct lease *lease = election->others; lease; lease = lease->next)
        if (!only_sole_leader || says_sole_leader(lease))
            end = PR_MAX(end, end_of(election, lease));
    return end;
}

/* Another instance may have led meanwhile, so this one joins the election anew. */
static void start_over(struct pr_election *election)
{
    election->view = election->echo = (struct sent){ 0 };
    election->lapsed_at = election->serial;
}

static void check_deadline(struct pr_election *election, pr_millis now)
{
    if (election->view.serial && now >= election->view.steady + election->timing.renew_deadline)
        start_over(election);
}

static void free_lease(struct lease *lease)
{
    if (!lease)
        return;
    json_decref(lease->object);
    free(lease->namespace_name);
    free(lease->name);
    free(lease);
}

static struct lease *lease_for(struct pr_election *election, const json_t *object)
{
    const char *namespace_name = pr_json_text_or(object, "metadata.namespace", "");
    const char *name = pr_json_text_or(object, "metadata.name", "");
    bool own = !strcmp(namespace_name, election->namespace_name) && !strcmp(name, election->name);
    struct lease **place = own ? &election->own : &election->others;

    while (*place && (strcmp((*place)->name, name) != 0 ||
                      strcmp((*place)->namespace_name, namespace_name) != 0))
        place = &(*place)->next;
    if (!*place) {
        *place = pr_alloc(sizeof(**place));
        (*place)->namespace_name = pr_strdup(namespace_name);
        (*place)->name = pr_strdup(name);
    }
    return *place;
}

static void note_echo(struct pr_election *election)
{
    pr_millis stamp = pr_time_parse_or(pr_json_text(election->own->object, "spec.renewTime"), -1);

    if (!is_holder(election)) {
        election->view = election->echo = (struct sent){ 0 };
        return;
    }
    for (size_t i = 0; i < REMEMBERED_WRITES; i++)
        if (election->sent[i].serial > election->lapsed_at && election->sent[i].wall == stamp)
            election->echo = election->sent[i];
    if (!election->listing)
        election->view = election->echo;
}

bool pr_election_put(struct pr_election *election, const json_t *object, pr_millis now)
{
    struct lease *lease = lease_for(election, object);

    check_deadline(election, now);
    lease->listed = true;
    if (lease->object && !lease->deleted &&
        pr_same_text(pr_json_text(object, "metadata.resourceVersion"),
                     pr_json_text(lease->object, "metadata.resourceVersion")))
        return false;
    json_decref(lease->object);
    lease->object = json_deep_copy(object);
    lease->changed = now;
    lease->deleted = false;
    if (lease == election->own) {
        election->unanswered = false;
        note_echo(election);
    }
    return lease == election->own;
}

static void mark_deleted(struct pr_election *election, struct lease *lease)
{
    lease->deleted = true;
    if (lease == election->own) {
        election->unanswered = false;
        start_over(election);
    }
}

void pr_election_remove(struct pr_election *election, const json_t *object)
{
    mark_deleted(election, lease_for(election, object));
}

void pr_election_begin_list(struct pr_election *election)
{
    election->listing = true;
    if (election->own)
        election->own->listed = false;
    for (struct lease *lease = election->others; lease; lease = lease->next)
        lease->listed = false;
}

static void note_if_missing(struct pr_election *election, struct lease *lease, pr_millis now)
{
    if (!lease || lease->listed || lease->deleted)
        return;
    lease->changed = now; /* it may have been renewed until just now */
    mark_deleted(election, lease);
}

void pr_election_end_list(struct pr_election *election, pr_millis now)
{
    check_deadline(election, now);
    note_if_missing(election, election->own, now);
    for (struct lease *lease = election->others; lease; lease = lease->next)
        note_if_missing(election, lease, now);
    election->view = election->echo;
    election->listed = true;
    election->listing = election->stale = false;
}

void pr_election_set_stale(struct pr_election *election, bool stale)
{
    election->stale = stale;
}

static void forget_deleted(struct pr_election *election, pr_millis now)
{
    for (struct lease **place = &election->others; *place;) {
        struct lease *lease = *place;

        if (lease->deleted && end_of(election, lease) <= now) {
            *place = lease->next;
            free_lease(lease);
        } else {
            place = &lease->next;
        }
    }
}

static pr_millis unused_stamp(const struct pr_election *election, pr_millis wall)
{
    for (size_t i = 0; i < REMEMBERED_WRITES;) {
        bool used = election->sent[i].serial && election->sent[i].wall == wall;

        wall += used;
        i = used ? 0 : i + 1;
    }
    return wall;
}

static void fill_spec(const struct pr_election *election, json_t *spec, pr_millis wall)
{
    int64_t seconds = (election->timing.duration + PR_SECOND - 1) / PR_SECOND;

    if (!holds(election)) {
        int64_t before = pr_json_integer_or(spec, "leaseTransitions", -1);

        pr_json_set_text(spec, "acquireTime", pr_micro_time_text(wall).text);
        pr_json_set(spec, "leaseTransitions", json_integer(before < INT32_MAX ? before + 1 : 0));
    }
    pr_json_set_text(spec, "holderIdentity", election->releasing ? "" : election->identity);
    pr_json_set(spec, "leaseDurationSeconds", json_integer(election->releasing ? 1 : seconds));
    pr_json_set_text(spec, "renewTime", pr_micro_time_text(wall).text);
}

static json_t *make_write(struct pr_election *election, struct pr_instant now, bool annotated)
{
    bool exists = election->own && !election->own->deleted;
    json_t *lease = exists ? json_deep_copy(election->own->object) : json_object();
    json_t *metadata = pr_json_ensure_object(lease, "metadata");
    json_t *annotations = pr_json_ensure_object(metadata, "annotations");
    const struct sent sent = { ++election->serial, unused_stamp(election, now.wall), now.steady };

    election->sent[sent.serial % REMEMBERED_WRITES] = sent;
    election->releasing = election->resigning && !annotated;
    election->writing = election->unanswered = true;
    election->last_write = now.steady;
    pr_json_set_text(lease, "apiVersion", "coordination.k8s.io/v1");
    pr_json_set_text(lease, "kind", "Lease");
    pr_json_set_text(metadata, "namespace", election->namespace_name);
    pr_json_set_text(metadata, "name", election->name);
    pr_json_set_text(pr_json_ensure_object(metadata, "labels"), PR_LEASE_LABEL, "true");
    pr_json_set_text(annotations, PREFIX_ANNOTATION, election->class_prefix);
    if (annotated) {
        pr_json_set_text(annotations, PR_SOLE_LEADER_ANNOTATION, "true");
    } else {
        (void)json_object_del(annotations, PR_SOLE_LEADER_ANNOTATION);
        election->last_plain = sent.serial;
    }
    fill_spec(election, pr_json_ensure_object(lease, "spec"), sent.wall);
    return lease;
}

void pr_election_written(struct pr_election *election, bool stored)
{
    election->writing = false;
    election->failed = !stored;
    election->released |= stored && election->releasing;
}

/* When the holder should write next, given that its last write has come back. */
static pr_millis renewal_time(const struct pr_election *election, pr_millis now, bool annotated)
{
    pr_millis due = election->last_write + election->timing.retry_period;

    if (!election->view.serial || annotated != says_sole_leader(election->own) ||
        (election->resigning && !annotated))
        return now;
    /* It takes a newer view to be sure that another Lease has run out. */
    const pr_millis ends[] = { others_end(election, true), others_end(election, false) };
    for (size_t i = 0; i < PR_COUNT(ends); i++)
        if (ends[i] > election->view.steady)
            due = PR_MIN(due, ends[i]);
    return due;
}

static pr_millis write_time(const struct pr_election *election, pr_millis now, bool annotated)
{
    pr_millis period = election->timing.retry_period;

    if (!election->listed || election->listing || election->writing || election->released)
        return PR_NEVER;
    if (!holds(election) && (election->resigning || election->stale))
        return PR_NEVER;
    pr_millis earliest = LONG_AGO;
    if (election->unanswered)
        earliest = election->last_write + (election->failed ? period / 4 : period);
    if (holds(election))
        return election->unanswered ? earliest : renewal_time(election, now, annotated);
    return is_holder(election) ? earliest : PR_MAX(earliest, end_of(election, election->own));
}

static void permit(const struct pr_election *election, struct pr_election_step *step)
{
    const struct sent *view = &election->view;

    if (!view->serial || election->resigning || others_end(election, true) > view->steady)
        return;
    step->lead_until = view->steady + election->timing.renew_deadline;
    /* A later write without the annotation could still be stored, and let others start. */
    step->sole_leader = says_sole_leader(election->own) && view->serial > election->last_plain &&
                        others_end(election, false) <= view->steady;
}

/* An engine that may not write cannot settle its direct writes, so two instances could deadlock on
 * each other's. But such writes are harmless from the time at which a successor could start. */
static bool direct_writes_count(struct pr_election *election, const struct pr_election_step *step,
                                pr_millis now)
{
    election->direct_writes_void =
        !step->sole_leader && (election->direct_writes_void || now >= election->writes_end);
    if (step->lead_until)
        election->writes_end = election->view.steady + election->timing.duration;
    return !election->direct_writes_void;
}

struct pr_election_step pr_election_step(struct pr_election *election, struct pr_instant now,
                                         bool direct_writes)
{
    struct pr_election_step step = { 0 };

    check_deadline(election, now.steady);
    forget_deleted(election, now.steady);
    permit(election, &step);
    direct_writes = direct_writes_count(election, &step, now.steady) && direct_writes;

    bool annotated =
        direct_writes || (!election->resigning && others_end(election, false) <= now.steady);
    step.next = write_time(election, now.steady, annotated);
    if (step.next <= now.steady) {
        step.write = make_write(election, now, annotated);
        step.next = PR_NEVER;
    }
    if (step.lead_until)
        step.next = PR_MIN(step.next, step.lead_until);
    bool may_hold =
        holds(election) || election->writing || (election->unanswered && !election->failed);
    step.resigned = election->resigning && (election->released || !may_hold);
    return step;
}

void pr_election_resign(struct pr_election *election)
{
    election->resigning = true;
}

/* The hash keeps apart prefixes that differ only in what a name cannot hold. */
static char *lease_name(const char *prefix)
{
    struct pr_buffer name = { 0 };

    if (!*prefix)
        return pr_strdup("provreq");
    pr_buffer_puts(&name, "provreq-");
    for (size_t i = 0; prefix[i] && i < NAME_STEM_LIMIT; i++) {
        if ((prefix[i] >= 'a' && prefix[i] <= 'z') || (prefix[i] >= '0' && prefix[i] <= '9'))
            pr_buffer_add(&name, &prefix[i], 1);
        else if (name.data[name.length - 1] != '-')
            pr_buffer_puts(&name, "-");
    }
    pr_buffer_printf(&name, "%s%016" PRIx64, name.data[name.length - 1] == '-' ? "" : "-",
                     pr_stable_hash(prefix));
    return pr_buffer_take(&name);
}

struct pr_election *pr_election_create(const struct pr_election_settings *settings)
{
    struct pr_election *election = pr_alloc(sizeof(*election));

    election->namespace_name = pr_strdup(settings->namespace_name);
    election->name = lease_name(settings->class_prefix);
    election->class_prefix = pr_strdup(settings->class_prefix);
    election->identity = pr_strdup(settings->identity);
    election->timing = settings->timing;
    return election;
}

void pr_election_destroy(struct pr_election *election)
{
    if (!election)
        return;
    for (struct lease *lease = election->others, *next; lease; lease = next) {
        next = lease->next;
        free_lease(lease);
    }
    free_lease(election->own);
    free(election->namespace_name);
    free(election->name);
    free(election->class_prefix);
    free(election->identity);
    free(election);
}

const char *pr_election_lease_name(const struct pr_election *election)
{
    return election->name;
}

const char *pr_election_holder(const struct pr_election *election)
{
    return holder_of(election->own);
}
