#include "judge.h"

#include <inttypes.h>
#include <stdio.h>

#include "ledger/consume.h"

struct judge judge;

/* "n3", "cpu2" and "4" all end in their number. */
static int number_in(const char *text)
{
    return (int)strtol(text + strcspn(text, "0123456789"), NULL, 10);
}

static const char *uid_of(const json_t *object)
{
    return pr_json_text(object, "metadata.uid");
}

static int cpus_of(const json_t *pod)
{
    return number_in(pr_json_text(json_array_get(pr_json_at(pod, "spec.containers"), 0),
                                  "resources.requests.cpu"));
}

static bool has_taken_place(const json_t *record, const struct pod *pod)
{
    char mark[PR_MARK_DIGITS + 1];

    (void)snprintf(mark, sizeof mark, "%0*" PRIx64, PR_MARK_DIGITS,
                   pr_consumer_mark(uid_of(pod->object)));
    return strstr(pr_json_text_or(record, "consumers", ""), mark) != NULL;
}

static bool belongs(const struct pod *pod, const struct job *job)
{
    return pr_same_text(pod->job_uid, uid_of(job->object));
}

/* Nobody can answer for a pod that was bound just now, unless its room was booked until then. */
static bool counts(const struct pod *pod, int node, uint64_t pods_seen)
{
    return pod->runs && pod->node == node && (pod->version <= pods_seen || pod->handed_over);
}

static int booked_by(const struct job *job, int node, uint64_t pods_seen)
{
    int booked = 0;

    for (size_t i = 0; i < JUDGE_SETS && fleet.now < job->until; i++) {
        int cpus = job->sets[i].places[node] * job->sets[i].cpus;

        for (const struct pod *pod = judge.pods; cpus && pod < judge.pods + judge.pod_count; pod++)
            if (counts(pod, node, pods_seen) && belongs(pod, job) &&
                (job->kind == PR_KIND_RESERVATION ||
                 (pod->cpus == job->sets[i].cpus && !has_taken_place(job->record, pod))))
                cpus -= PR_MIN(cpus, pod->cpus);
        booked += cpus;
    }
    return booked;
}

static int room_on(int node, uint64_t pods_seen)
{
    int room = judge.cpus[node];

    for (size_t i = 0; i < judge.pod_count; i++)
        room -= counts(&judge.pods[i], node, pods_seen) ? judge.pods[i].cpus : 0;
    for (size_t i = 0; i < judge.job_count; i++)
        room -= booked_by(&judge.jobs[i], node, pods_seen);
    return room;
}

int judge_unused(int node)
{
    int room = judge.ready[node] ? judge.cpus[node] : 0;

    for (size_t i = 0; i < judge.pod_count; i++)
        room -= counts(&judge.pods[i], node, UINT64_MAX) ? judge.pods[i].cpus : 0;
    return room;
}

static void add_pod(const json_t *object)
{
    const char *consumes = pr_json_annotation(object, CONSUMES);
    struct pod pod = {
        .node = number_in(pr_json_text(object, "spec.nodeName")),
        .cpus = cpus_of(object),
        .version = pr_store_version(fleet.store),
    };

    for (struct job *job = judge.jobs; job < judge.jobs + judge.job_count; job++) {
        if (!pr_same_text(job->name, consumes ? consumes : pr_json_label(object, "owner")))
            continue;
        pod.job_uid = pr_strdup(uid_of(job->object));
        pod.on_place = booked_by(job, pod.node, UINT64_MAX) >= pod.cpus;
        job->sets[job->sets[1].cpus == pod.cpus].bound++;
    }
    PR_APPEND(judge.pods, judge.pod_count) = pod;
}

static void note_pod(const json_t *object, bool removed)
{
    size_t at = 0;

    while (at < judge.pod_count && strcmp(uid_of(judge.pods[at].object), uid_of(object)) != 0)
        at++;
    if (at == judge.pod_count)
        add_pod(object);
    struct pod *pod = &judge.pods[at];

    json_decref(pod->object);
    pod->object = removed ? NULL : json_incref((json_t *)object);
    pod->runs = !pr_json_text(object, "status.phase");
    trace("pod %s: %d on n%d, %s", pr_json_text(object, "metadata.name"), pod->cpus, pod->node,
          removed ? "deleted" : pr_json_text_or(object, "status.phase", "runs"));
    if (removed) {
        free(pod->job_uid);
        *pod = judge.pods[--judge.pod_count];
    }
}

static void read_reservation(struct job *job)
{
    const char *phase = pr_json_text_or(job->object, "status.phase", "Pending");

    job->sets[0].count = 1;
    job->sets[0].cpus = cpus_of(pr_json_at(job->object, "spec.template"));
    job->granted = pr_json_text(job->object, "status.nodeName") != NULL;
    job->tentative = pr_json_condition(json_object_get(job->object, "status"), "Booking") != NULL;
    job->until = pr_time_parse_or(pr_json_text(job->object, "metadata.creationTimestamp"), 0) +
                 number_in(pr_json_text(job->object, "spec.ttl")) * PR_SECOND;
    job->phase = strcmp(phase, "Pending") == 0 ? ASKING : OVER;
    if (strcmp(phase, "Available") == 0) {
        job->phase = HOLDING;
        job->sets[0].places[number_in(pr_json_text(job->object, "status.nodeName"))] = 1;
    }
}

static bool is_true(const json_t *request, const char *type)
{
    const json_t *condition = pr_json_condition(json_object_get(request, "status"), type);

    return pr_same_text(pr_json_text(condition, "status"), "True");
}

/* The places that it had there, less those that running pods take over with this write. */
static int places_left(const struct job *job, const struct job *before, size_t set, int node)
{
    int places = before->sets[set].places[node];

    for (const struct pod *pod = judge.pods; places && pod < judge.pods + judge.pod_count; pod++)
        places -= counts(pod, node, UINT64_MAX) && belongs(pod, job) && pod->on_place &&
                  pod->cpus == job->sets[set].cpus && has_taken_place(job->record, pod) &&
                  !has_taken_place(before->record, pod);
    return places;
}

static void read_request(struct job *job, const struct job *before)
{
    const json_t *details = pr_json_at(job->object, "status.provisioningClassDetails");
    const char *text = json_string_value(json_object_get(details, "provreq.record"));
    const json_t *sets = pr_json_at(job->object, "spec.podSets");

    job->record = text ? json_loads(text, 0, NULL) : NULL;
    job->tentative = json_object_get(job->record, "claim") != NULL;
    job->until = pr_time_parse_or(pr_json_text(job->record, "until"), 0);
    job->granted = is_true(job->object, "Provisioned");
    job->phase = job->granted ? HOLDING : ASKING;
    if (is_true(job->object, "Failed") || is_true(job->object, "BookingExpired"))
        job->phase = OVER;
    for (size_t i = 0; i < json_array_size(sets); i++) {
        json_t *stored = json_array_get(json_object_get(job->record, "podSets"), i), *count = NULL;
        struct job_set *set = &job->sets[i];
        int64_t pods = pr_json_integer_or(stored, "consumed", 0);
        const char *name = NULL;

        set->cpus = number_in(pr_json_text(json_array_get(sets, i), "podTemplateRef.name"));
        set->count = (int)pr_json_integer_or(json_array_get(sets, i), "count", 0);
        json_object_foreach (json_object_get(stored, "nodes"), name, count) {
            int node = number_in(name), places = (int)json_integer_value(count);
            /* While a grant moves, it keeps the places that it had and still names. */
            int kept = job->granted ? PR_MIN(places, places_left(job, before, i, node)) : 0;

            set->places[node] = job->tentative ? kept : places;
            pods += places;
        }
        if (job->phase == HOLDING && pods != set->count)
            ck_abort_msg("%s is granted %d pods of %d", job->name, (int)pods, set->count);
    }
}

static bool serves(const char *prefix, bool reservations, const struct job *job)
{
    const char *class_name = pr_json_text(job->object, "spec.provisioningClassName");

    return class_name ? pr_starts_with(class_name, prefix) : reservations;
}

static void hand_over(const struct job *job, const struct job *before)
{
    for (struct pod *pod = judge.pods; pod < judge.pods + judge.pod_count; pod++) {
        size_t set = job->sets[1].cpus == pod->cpus;

        if (!pod->on_place || !belongs(pod, job) || fleet.now >= before->until ||
            job->sets[set].places[pod->node] >= before->sets[set].places[pod->node])
            continue;
        pod->handed_over |=
            has_taken_place(job->record, pod) && !has_taken_place(before->record, pod);
        pod->handed_over |= strcmp(verdict_of(job->object).text, "Succeeded") == 0;
        pod->on_place = false;
    }
}

static void judge_taking(const struct job *job, const struct job *before, int node,
                         uint64_t pods_seen)
{
    const char *made_from = pr_json_text(before->object, "metadata.resourceVersion");

    /* A later booking may be confirmed first, by a shard that has seen fewer pods. */
    if (!judge.current && judge.taken[node].version > strtoull(made_from, NULL, 10))
        pods_seen = PR_MIN(pods_seen, judge.taken[node].pods_seen);
    judge.taken[node].version = pr_store_version(fleet.store);
    judge.taken[node].pods_seen = pods_seen;
    if (room_on(node, pods_seen) < 0 || (judge.current && !judge.ready[node]))
        ck_abort_msg("%s overbooks n%d", job->name, node);
}

static void judge_write(const struct job *job, const struct job *before,
                        const struct author *author)
{
    if (!serves(author->prefix, author->reservations, job))
        ck_abort_msg("%s is written by the shard \"%s\"", job->name, author->prefix);
    if (before->phase == OVER)
        ck_abort_msg("%s changes after its end", job->name);
    if (before->granted && (!job->granted || is_true(job->object, "Failed")))
        ck_abort_msg("the grant of %s is taken back", job->name);
    if (strstr(verdict_of(job->object).text, "TimeExpired") &&
        fleet.now + fleet.weather.skew < before->until)
        ck_abort_msg("%s ends before its time", job->name);
    judge.grants += job->granted && !before->granted;
    for (size_t i = 0; i < JUDGE_SETS; i++)
        for (int node = 0; node < JUDGE_NODES; node++)
            if (job->sets[i].places[node] > places_left(job, before, i, node))
                judge_taking(job, before, node, author->pods_seen);
    hand_over(job, before);
}

static void clear_job(struct job *job)
{
    json_decref(job->object);
    json_decref(job->record);
}

static void forget_job(struct job *job)
{
    for (size_t i = 0; i < judge.pod_count; i++)
        judge.pods[i].handed_over &= !belongs(&judge.pods[i], job);
    trace("%s is deleted", job->name);
    clear_job(job);
    *job = judge.jobs[--judge.job_count];
}

static void trace_job(const struct job *job, const struct author *author)
{
    trace("%s@%s (%dx%d %dx%d) by \"%s\": %s%s %s%s", job->name,
          pr_json_text(job->object, "metadata.resourceVersion"), job->sets[0].count,
          job->sets[0].cpus, job->sets[1].count, job->sets[1].cpus,
          author ? author->prefix : "user", verdict_of(job->object).text,
          job->tentative ? ", tentative" : "", places_of(job->object).text,
          pr_json_text_or(job->object, "status.nodeName", ""));
}

static void note_job(enum pr_kind kind, const json_t *object, bool removed,
                     const struct author *author)
{
    size_t at = 0;

    while (at < judge.job_count && strcmp(uid_of(judge.jobs[at].object), uid_of(object)) != 0)
        at++;
    if (at == judge.job_count)
        PR_APPEND(judge.jobs, judge.job_count) = (struct job){ 0 };
    struct job *job = &judge.jobs[at], before = *job;

    if (removed) {
        if (author && job->phase != OVER)
            ck_abort_msg("%s is collected before its end", job->name);
        forget_job(job);
        return;
    }
    *job = (struct job){ .object = json_incref((json_t *)object),
                         .name = pr_json_text(object, "metadata.name"),
                         .kind = kind,
                         .sets = { { .bound = before.sets[0].bound },
                                   { .bound = before.sets[1].bound } } };
    if (kind == PR_KIND_RESERVATION)
        read_reservation(job);
    else
        read_request(job, &before);
    trace_job(job, author);
    if (author)
        judge_write(job, &before, author);
    clear_job(&before);
}

static void note(enum pr_kind kind, const json_t *object, bool removed, const struct author *author)
{
    if (kind == PR_KIND_NODE && !author) {
        int node = number_in(pr_json_text(object, "metadata.name"));

        judge.cpus[node] = number_in(pr_json_text(object, "status.allocatable.cpu"));
        judge.exists[node] = !removed;
        judge.ready[node] = !removed && is_true(object, "Ready");
        trace("n%d has %d, %s", node, judge.cpus[node], judge.ready[node] ? "ready" : "away");
    } else if (kind == PR_KIND_POD) {
        note_pod(object, removed);
    } else if (kind == PR_KIND_REQUEST || kind == PR_KIND_RESERVATION) {
        note_job(kind, object, removed, author);
    }
}

void judge_start(void)
{
    judge = (struct judge){ 0 };
    fleet.stored = note;
}

void judge_stop(void)
{
    fleet.stored = NULL;
    for (size_t i = 0; i < judge.job_count; i++)
        clear_job(&judge.jobs[i]);
    for (size_t i = 0; i < judge.pod_count; i++) {
        json_decref(judge.pods[i].object);
        free(judge.pods[i].job_uid);
    }
    free(judge.jobs);
    free(judge.pods);
}

static bool is_served(const struct job *job)
{
    for (const struct instance *one = fleet.instances; one < fleet.instances + FLEET_SIZE; one++)
        if (one->engine && serves(one->prefix, one->reservations, job))
            return true;
    return false;
}

/* The larger pods come first, and their size is a multiple of the others', so first fit is exact.
 */
static bool fits(const struct job *job, const int *room)
{
    int left[JUDGE_SETS] = { job->sets[0].count, job->sets[1].count };

    for (int node = 0; node < JUDGE_NODES; node++) {
        int cpus = judge.ready[node] ? PR_MAX(room[node], 0) : 0;

        for (size_t i = 0; i < JUDGE_SETS; i++)
            for (; left[i] && cpus >= job->sets[i].cpus; left[i]--)
                cpus -= job->sets[i].cpus;
    }
    return !left[0] && !left[1];
}

static void judge_job_at_rest(const struct job *job, const int *room, const int *sure_room)
{
    bool is_request = job->kind == PR_KIND_REQUEST;

    if (job->tentative && job->phase != OVER)
        ck_abort_msg("%s is left with a tentative booking", job->name);
    if (job->phase == ASKING && !job->record && fits(job, sure_room))
        ck_abort_msg("%s waits though it fits", job->name);
    if (job->phase == HOLDING && job->until + fleet.weather.skew < fleet.now)
        ck_abort_msg("%s outlives its time", job->name);
    for (int node = 0; is_request && node < JUDGE_NODES; node++)
        if (booked_by(job, node, UINT64_MAX) && (room[node] < 0 || !judge.ready[node]))
            ck_abort_msg("%s keeps a place on n%d, which has no room", job->name, node);
}

bool judge_may_linger(const char *name)
{
    const struct job *job = judge.jobs;

    while (job < judge.jobs + judge.job_count && strcmp(job->name, name) != 0)
        job++;
    if (job == judge.jobs + judge.job_count ||
        strcmp(verdict_of(job->object).text, "Succeeded") != 0)
        return false;
    for (size_t i = 0; i < judge.pod_count; i++)
        if (belongs(&judge.pods[i], job) &&
            pr_json_at(judge.pods[i].object, "metadata.annotations"))
            return false;
    const json_t *ready = pr_json_condition(json_object_get(job->object, "status"), "Ready");
    return fleet.now < pr_time_parse_or(pr_json_text(ready, "lastProbeTime"), 0) + 70 * PR_SECOND;
}

static void take_doubtful_room(const struct job *job, int *room)
{
    if (judge_may_linger(job->name))
        room[number_in(pr_json_text(job->object, "status.nodeName"))] -= job->sets[0].cpus;
    /* Its owner's clock may be behind. */
    for (size_t i = 0; i < JUDGE_SETS && job->phase == HOLDING && job->until <= fleet.now; i++)
        for (int node = 0; node < JUDGE_NODES; node++)
            room[node] -= job->sets[i].places[node] * job->sets[i].cpus;
}

bool judge_has_unready_places(void)
{
    for (const struct job *job = judge.jobs; job < judge.jobs + judge.job_count; job++)
        for (int node = 0; node < JUDGE_NODES && job->kind == PR_KIND_REQUEST; node++)
            if (judge.exists[node] && !judge.ready[node] && booked_by(job, node, UINT64_MAX))
                return true;
    return false;
}

void judge_rest(void)
{
    int room[JUDGE_NODES], sure_room[JUDGE_NODES];

    trace("at rest");
    for (int node = 0; node < JUDGE_NODES; node++)
        room[node] = room_on(node, UINT64_MAX);
    memcpy(sure_room, room, sizeof room);
    for (const struct job *job = judge.jobs; job < judge.jobs + judge.job_count; job++)
        take_doubtful_room(job, sure_room);
    for (size_t i = 0; i < judge.job_count; i++)
        if (is_served(&judge.jobs[i]))
            judge_job_at_rest(&judge.jobs[i], room, sure_room);
}
