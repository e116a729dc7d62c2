#include "requests/request.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "requests/reservation/owner_matchers.h"

struct pr_request_title pr_request_title(const struct pr_request *request)
{
    const struct pr_booking *booking = &request->booking;
    struct pr_request_title title;

    (void)snprintf(title.text, sizeof title.text, "%s %.63s%s%.253s",
                   pr_kind_info(booking->kind)->name, booking->namespace_name,
                   *booking->namespace_name ? "/" : "", booking->name);
    return title;
}

static void keep_field(json_t *kept, const char *key, json_t *value)
{
    if (value)
        pr_json_set(kept, key, json_incref(value));
}

void pr_request_keep_object(struct pr_request *request, const json_t *object)
{
    json_t *kept = json_object(), *metadata = json_object();

    keep_field(metadata, "labels", pr_json_at(object, "metadata.labels"));
    keep_field(metadata, "annotations", pr_json_at(object, "metadata.annotations"));
    keep_field(metadata, "ownerReferences", pr_json_at(object, "metadata.ownerReferences"));
    keep_field(metadata, "deletionTimestamp", pr_json_at(object, "metadata.deletionTimestamp"));
    pr_json_set(kept, "metadata", metadata);
    keep_field(kept, "spec", json_object_get(object, "spec"));
    keep_field(kept, "status", json_object_get(object, "status"));
    pr_request_drop_object(request);
    free(request->text);
    request->text = pr_json_dump(kept);
    request->object = kept;
}

const json_t *pr_request_object(struct pr_request *request)
{
    if (!request->object)
        request->object = pr_json_parse(request->text, strlen(request->text), JSON_ALLOW_NUL, NULL);
    return request->object;
}

void pr_request_drop_object(struct pr_request *request)
{
    json_decref(request->object);
    request->object = NULL;
}

void pr_request_drop_pod_infos(struct pr_request *request)
{
    for (size_t i = 0; request->pod_infos && i < request->spec.set_count; i++)
        pr_pod_info_destroy(request->pod_infos[i]);
    free(request->pod_infos);
    request->pod_infos = NULL;
}

void pr_spec_refuse(struct pr_spec *spec, const char *reason, const char *format, ...)
{
    va_list args;

    if (spec->bad_reason)
        return;
    spec->bad_reason = reason;
    va_start(args, format);
    spec->bad_message = pr_vformat(format, args);
    va_end(args);
}

void pr_spec_clear(struct pr_spec *spec)
{
    pr_unintern(spec->class_name);
    pr_unintern(spec->processor_instance);
    pr_unintern(spec->topology_key);
    pr_unintern(spec->workload);
    pr_unintern(spec->priority_class);
    for (size_t i = 0; i < spec->set_count; i++)
        pr_unintern(spec->sets[i].template_name);
    free(spec->sets);
    free(spec->bad_message);
    pr_owner_matchers_destroy(spec->owner_matchers);
    *spec = (struct pr_spec){ 0 };
}

void pr_state_say(struct pr_state *state, enum pr_stage stage, const char *reason,
                  const char *message)
{
    char *old_reason = state->reason, *old_message = state->message;

    state->stage = stage;
    state->reason = reason ? pr_strdup(reason) : NULL;
    state->message = message ? pr_strdup(message) : NULL;
    free(old_reason);
    free(old_message);
}

struct pr_state pr_state_copy(const struct pr_state *state)
{
    struct pr_state copy = {
        .details = json_incref(state->details),
        .record = pr_record_copy(state->record),
        .booking_time = state->booking_time,
        .refusal_digest = state->refusal_digest,
        .estimated_start = state->estimated_start,
    };

    pr_state_say(&copy, state->stage, state->reason, state->message);
    return copy;
}

void pr_state_clear(struct pr_state *state)
{
    free(state->reason);
    free(state->message);
    json_decref(state->details);
    pr_record_destroy(state->record);
    *state = (struct pr_state){ 0 };
}

void pr_reading_take_details(struct pr_reading *reading, const json_t *stored, struct pr_error *err)
{
    struct pr_state *state = &reading->state;
    json_t *details = json_is_object(stored) ? json_copy((json_t *)stored) : json_object();
    const char *cause = json_string_value(json_object_get(details, PR_CAUSE_DETAIL));

    state->refusal_digest = cause ? strtoull(cause, NULL, 16) : 0;
    (void)json_object_del(details, PR_CAUSE_DETAIL);
    state->estimated_start = pr_time_parse_or(pr_json_text(details, PR_ESTIMATE_DETAIL), 0);
    (void)json_object_del(details, PR_ESTIMATE_DETAIL);
    reading->record_result = pr_record_read(details, &state->record, err);
    /* The record of a grant that cannot be read stays among the details, and so is never lost. */
    if (reading->record_result == PR_RECORD_OK || state->stage < PR_STAGE_GRANTED)
        (void)pr_record_write(NULL, details, NULL);
    state->details = json_object_size(details) ? json_incref(details) : NULL;
    json_decref(details);
}

json_t *pr_state_details(const struct pr_state *state, struct pr_error *err)
{
    json_t *details = state->details ? json_copy(state->details) : json_object();

    if (state->record && pr_record_write(state->record, details, err) < 0) {
        json_decref(details);
        return NULL;
    }
    return details;
}

void pr_unconfirmed_drop(struct pr_request *request)
{
    if (request->unconfirmed)
        pr_state_clear(&request->unconfirmed->state);
    free(request->unconfirmed);
    request->unconfirmed = NULL;
}
