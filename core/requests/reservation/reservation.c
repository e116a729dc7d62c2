/* How a Koordinator Reservation is read and written. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "requests/reservation/owners.h"

/* A Reservation has no details, so until it is placed they stand in a condition of this type. */
#define BOOKING_CONDITION "Booking"
#define INVALID "InvalidSpec"

static const pr_millis DEFAULT_TTL = PR_DAY;

/* A Succeeded Reservation stores no pod version, so its room stays held until its owner is seen,
 * or for longer than a dead pod watch can go unnoticed. */
static const pr_millis OWNER_TIMEOUT = PR_MINUTE;

static void keep(const json_t *object, json_t *kept)
{
    pr_keep_field(kept, json_object_get(object, "metadata"), "deletionTimestamp");
    pr_keep_field(kept, object, "spec");
    pr_keep_field(kept, object, "status");
}

static void refuse_unserved(const json_t *object, struct pr_spec *spec)
{
    static const char *const annotations[] = {
        PR_KOORDINATOR "reservation-restricted-options",
        "node.koordinator.sh/reservation",
    };
    const char *policy = pr_json_text_or(object, "spec.allocatePolicy", "");

    if (json_is_true(pr_json_at(object, "spec.preAllocation")))
        pr_spec_refuse(spec, INVALID, "provreq does not serve spec.preAllocation.");
    if (json_array_size(pr_json_at(object, "spec.taints")))
        pr_spec_refuse(spec, INVALID, "provreq does not serve spec.taints.");
    if (*policy && strcmp(policy, "Aligned") != 0 && strcmp(policy, "Restricted") != 0)
        pr_spec_refuse(spec, INVALID, "spec.allocatePolicy must be Aligned or Restricted.");
    for (size_t i = 0; i < PR_COUNT(annotations); i++)
        if (pr_json_annotation(object, annotations[i]))
            pr_spec_refuse(spec, INVALID, "provreq does not serve the annotation %s.",
                           annotations[i]);
}

static void read_spec(const json_t *object, pr_millis created, struct pr_spec *spec)
{
    const char *ttl_text = pr_json_text(object, "spec.ttl");
    const char *expires_text = pr_json_text(object, "spec.expires");
    pr_millis ttl = DEFAULT_TTL, expires = PR_NEVER;
    struct pr_error err;

    spec->class_name = pr_intern("");
    PR_APPEND(spec->sets, spec->set_count) =
        (struct pr_set_spec){ pr_intern(pr_json_text(object, "metadata.name")), 1 };
    const char *priority_class =
        pr_json_text_or(object, "spec.template.spec.priorityClassName", "");

    spec->priority_class = *priority_class ? pr_intern(priority_class) : NULL;
    spec->reusable = json_is_false(pr_json_at(object, "spec.allocateOnce"));
    if (ttl_text && pr_duration_parse(ttl_text, &ttl, &err) < 0)
        pr_spec_refuse(spec, INVALID, "spec.ttl: %s", err.text);
    if (expires_text && pr_time_parse(expires_text, &expires, &err) < 0)
        pr_spec_refuse(spec, INVALID, "spec.expires: %s", err.text);
    spec->deadline = ttl ? PR_MIN(created + ttl, expires) : PR_NEVER;
    if (pr_owner_matchers_read(object, &spec->owner_matchers, &err) < 0)
        pr_spec_refuse(spec, INVALID, "%s", err.text);
    refuse_unserved(object, spec);
}

/* The pod that it stands for, with the Reservation's labels over the template's. A new reference.
 */
static json_t *stand_in(const json_t *template, json_t *labels)
{
    json_t *pod = json_is_object(template) ? json_deep_copy(template) : json_object();
    json_t *metadata = pr_json_ensure_object(pod, "metadata");

    if (!*pr_json_text_or(metadata, "namespace", ""))
        pr_json_set_text(metadata, "namespace", "default");
    if (json_is_object(labels))
        (void)json_object_update(pr_json_ensure_object(metadata, "labels"), labels);
    return pod;
}

static json_t *template_of(const struct pr_requests *requests PR_UNUSED, struct pr_request *request,
                           size_t set PR_UNUSED)
{
    const json_t *kept = pr_request_object(request);

    return stand_in(pr_json_at(kept, "spec.template"), json_object_get(kept, "labels"));
}

static enum pr_pod_info_result pod_info_of(const struct pr_requests *requests,
                                           struct pr_request *request, size_t set,
                                           struct pr_pod_info **pod_info, struct pr_error *err)
{
    json_t *pod = template_of(requests, request, set);
    enum pr_pod_info_result result = pr_pod_info_of_spec(
        requests->cluster, pr_json_text(pod, "metadata.namespace"), pod, pod_info, err);

    /* Once it is Available its status is its record, and that has no room for claims. */
    if (result == PR_POD_INFO_OK && (*pod_info)->footprint->traits->claim_count) {
        pr_pod_info_destroy(*pod_info);
        *pod_info = NULL;
        pr_fail(err, "a Reservation cannot hold spec.resourceClaims");
        result = PR_POD_INFO_UNJUDGED;
    }
    if (result != PR_POD_INFO_OK)
        pr_fail_at(err, "spec.template");
    json_decref(pod);
    return result;
}

/* Once placed, nodeName and allocatable are its record, whoever wrote them. */
static struct pr_record *placed_record(const json_t *object, struct pr_error *err)
{
    const char *node = pr_json_text_or(object, "status.nodeName", "");
    json_t *pod =
        stand_in(pr_json_at(object, "spec.template"), pr_json_at(object, "metadata.labels"));
    json_t *allocatable = pr_json_at(object, "status.allocatable");
    const struct pr_footprint *written = pr_footprint_of_pod(pod, NULL);

    if (!written) {
        /* The template was edited into nonsense; the room is still reserved. */
        (void)json_object_clear(pod);
        written = pr_footprint_of_pod(pod, err);
    }
    const struct pr_footprint *footprint =
        written && allocatable ? pr_footprint_asking(written, allocatable, err) : NULL;
    struct pr_record *record = written && *node ? pr_record_create(1) : NULL;

    if (record) {
        record->sets[0].footprint = pr_footprint_ref(footprint ? footprint : written);
        pr_record_place(record, 0, node, 1);
    }
    pr_footprint_unref(footprint);
    pr_footprint_unref(written);
    json_decref(pod);
    return record;
}

static enum pr_stage read_stage(const json_t *status, const json_t **why)
{
    const char *phase = pr_json_text_or(status, "phase", "");
    const json_t *ready = pr_json_condition(status, "Ready");
    const json_t *scheduled = pr_json_condition(status, "Scheduled");

    *why = ready ? ready : scheduled;
    if (strcmp(phase, "Available") == 0)
        return PR_STAGE_GRANTED;
    if (strcmp(phase, "Succeeded") == 0)
        return PR_STAGE_ENDED;
    if (strcmp(phase, "Failed") == 0)
        return pr_json_text(status, "nodeName") ? PR_STAGE_ENDED : PR_STAGE_FAILED;
    *why = scheduled;
    return pr_same_text(pr_json_text(scheduled, "status"), "False") ? PR_STAGE_WAITING
                                                                    : PR_STAGE_NEW;
}

static void read_booking(const json_t *status, struct pr_reading *reading, struct pr_error *err)
{
    const char *text = pr_json_text(pr_json_condition(status, BOOKING_CONDITION), "message");
    json_t *details = text ? json_loads(text, 0, NULL) : NULL;

    pr_reading_take_details(reading, details, err);
    json_decref(details);
}

static void read_status(const json_t *object, struct pr_reading *reading, struct pr_error *err)
{
    const json_t *status = json_object_get(object, "status"), *why;
    const json_t *ready = pr_json_condition(status, "Ready");
    const char *phase = pr_json_text_or(status, "phase", ""), *stamp = "lastTransitionTime";
    const char *message = pr_json_text_or(ready, "message", "");
    enum pr_stage stage = read_stage(status, &why);

    reading->record_result = PR_RECORD_OK;
    if (stage == PR_STAGE_GRANTED) {
        pr_state_say(&reading->state, stage, PR_REASON_FOUND, "");
        reading->state.record = placed_record(object, err);
    } else if (strcmp(phase, "Succeeded") == 0) {
        pr_state_say(&reading->state, stage, PR_REASON_CONSUMED, message);
        reading->state.record = placed_record(object, err);
        stamp = "lastProbeTime";
    } else if (pr_stage_is_final(stage)) {
        pr_state_say(&reading->state, stage,
                     stage == PR_STAGE_ENDED ? PR_REASON_TIME : PR_REASON_EXPIRED, message);
    } else {
        if (stage == PR_STAGE_WAITING)
            pr_state_say(&reading->state, stage, pr_json_text_or(why, "reason", ""),
                         pr_json_text_or(why, "message", ""));
        read_booking(status, reading, err);
    }
    reading->settled = pr_time_parse_or(pr_json_text(ready, stamp), reading->settled);
    /* Somebody else failed it, for a reason that its user has yet to read. */
    if (strcmp(phase, "Failed") == 0 && !pr_same_text(pr_json_text(ready, "reason"), "Expired"))
        reading->kept = true;
}

static void describe(const struct pr_state *state, struct pr_transition *transition)
{
    bool invalid = pr_same_text(state->reason, INVALID) ||
                   pr_same_text(state->reason, PR_REASON_NO_PODS) ||
                   pr_same_text(state->reason, PR_REASON_UNCHECKED);

    transition->status = true;
    transition->message = state->message ? state->message : "";
    if (pr_awaits_grant(state->stage)) {
        transition->condition = "Pending";
        transition->reason = invalid ? INVALID : "Unschedulable";
    } else if (state->stage == PR_STAGE_GRANTED) {
        transition->condition = transition->reason = "Available";
    } else if (pr_same_text(state->reason, PR_REASON_CONSUMED)) {
        transition->condition = transition->reason = "Succeeded";
    } else {
        transition->condition = "Failed";
        transition->reason = "Expired";
        transition->warning = true;
    }
}

struct condition {
    const char *type, *status, *reason, *message;
};

static void set_condition(json_t *status, struct condition wanted, pr_millis now)
{
    json_t *condition = pr_ensure_condition(status, wanted.type);
    bool transits = strcmp(wanted.reason, "Succeeded") != 0;

    if (!pr_json_text(condition, "lastTransitionTime") ||
        (transits && !pr_same_text(pr_json_text(condition, "status"), wanted.status)))
        pr_json_set_text(condition, "lastTransitionTime", pr_time_text(now).text);
    pr_json_set_text(condition, "lastProbeTime", pr_time_text(now).text);
    pr_json_set_text(condition, "status", wanted.status);
    pr_json_set_text(condition, "reason", wanted.reason);
    if (*wanted.message)
        pr_json_set_text(condition, "message", wanted.message);
}

static void drop_condition(json_t *status, const char *type)
{
    json_t *conditions = json_object_get(status, "conditions");

    for (size_t i = json_array_size(conditions); i-- > 0;)
        if (pr_same_text(pr_json_text(json_array_get(conditions, i), "type"), type))
            (void)json_array_remove(conditions, i);
}

static int write_booking(json_t *status, const struct pr_state *state, pr_millis now,
                         struct pr_error *err)
{
    json_t *details = pr_state_details(state, err);

    if (!details)
        return -1;
    if (json_object_size(details)) {
        char *text = pr_json_dump(details);

        set_condition(status, (struct condition){ BOOKING_CONDITION, "True", "Held", text }, now);
        free(text);
    }
    json_decref(details);
    return 0;
}

static void write_placed(json_t *status, const struct pr_record *record, pr_millis now)
{
    json_t *pod = pr_footprint_to_json(record->sets[0].footprint);

    pr_json_set(status, "allocatable", json_incref(json_object_get(pod, "requests")));
    json_decref(pod);
    pr_json_set_text(status, "nodeName", record->sets[0].places[0].node);
    pr_json_set(status, "conditions", json_array());
    set_condition(status, (struct condition){ "Scheduled", "True", "Scheduled", "" }, now);
    set_condition(status, (struct condition){ "Ready", "True", "Available", "" }, now);
}

static json_t *write_status(struct pr_request *request, const struct pr_state *state, pr_millis now,
                            struct pr_error *err)
{
    const json_t *old = pr_json_at(pr_request_object(request), "status");
    json_t *status = json_is_object(old) ? json_deep_copy(old) : json_object();
    const struct pr_state *stored = &request->stored.state;
    bool succeeds = pr_same_text(state->reason, PR_REASON_CONSUMED);
    struct pr_transition said;

    describe(state, &said);
    pr_json_set_text(status, "phase", said.condition);
    if (!json_is_array(json_object_get(status, "conditions")))
        pr_json_set(status, "conditions", json_array());
    drop_condition(status, BOOKING_CONDITION);
    if (state->stage == PR_STAGE_WAITING)
        set_condition(status, (struct condition){ "Scheduled", "False", said.reason, said.message },
                      now);
    else if (state->stage == PR_STAGE_GRANTED && stored->stage != PR_STAGE_GRANTED)
        write_placed(status, state->record, now);
    else if (pr_stage_is_final(state->stage))
        set_condition(
            status,
            (struct condition){ "Ready", "False", said.reason, succeeds ? "" : said.message }, now);
    if (stored->stage == PR_STAGE_GRANTED && stored->record)
        pr_owners_describe(request, stored->record, status);
    if (pr_awaits_grant(state->stage) && write_booking(status, state, now, err) < 0) {
        json_decref(status);
        return NULL;
    }
    if (!json_equal(status, old))
        return status;
    json_decref(status);
    return json_null();
}

static struct pr_request_route route(const struct pr_engine_settings *settings,
                                     const struct pr_spec *spec PR_UNUSED)
{
    const char *class_name = settings->reservation_class;

    return (struct pr_request_route){ class_name,
                                      settings->serve_reservations ? class_name : NULL };
}

static char *why_unserved(const struct pr_engine_settings *settings,
                          const char *class_name PR_UNUSED)
{
    return pr_strdup(settings->serve_reservations
                         ? "This Reservation belongs to another scheduler or instance."
                         : "Reservations are not enabled: give -c a configuration with "
                           "reservations = { enabled = true; };");
}

static char *consumer_key(const struct pr_booking *booking)
{
    return pr_strdup(booking->uid);
}

static char *key_of_pod(const struct pr_requests *requests PR_UNUSED, const json_t *pod)
{
    const char *text = pr_json_annotation(pod, PR_ALLOCATED_ANNOTATION);
    json_t *allocated = text ? json_loads(text, 0, NULL) : NULL;
    const char *uid = pr_json_text(allocated, "uid");
    /* With a slash it would be the key of a ProvisioningRequest's pods, in any namespace. */
    char *copy = uid && !strchr(uid, '/') ? pr_strdup(uid) : NULL;

    json_decref(allocated);
    return copy;
}

static pr_millis keep_time(const struct pr_engine_settings *settings)
{
    return settings->reservation_keep_time;
}

static pr_millis end_time(const struct pr_request *request)
{
    return request->stored.state.stage == PR_STAGE_GRANTED
               ? request->spec.deadline
               : request->stored.settled + OWNER_TIMEOUT;
}

const struct pr_request_kind pr_reservation_kind = {
    .kind = PR_KIND_RESERVATION,
    .editable = true,
    .inline_template = true,
    .names_node = true,
    .shares_room = true,
    .keep = keep,
    .read_spec = read_spec,
    .read_stage = read_stage,
    .read_status = read_status,
    .status = write_status,
    .describe = describe,
    .route = route,
    .why_unserved = why_unserved,
    .template = template_of,
    .pod_info = pod_info_of,
    .consumer_key = consumer_key,
    .key_of_pod = key_of_pod,
    .keep_time = keep_time,
    .match = pr_reservation_for,
    .annotate = pr_owners_annotate,
    .is_consumed = pr_reservation_is_consumed,
    .end_time = end_time,
    .remainder = pr_reservation_remainder,
};
