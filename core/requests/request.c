#include "requests/request.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "base/table.h"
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

void pr_keep_field(json_t *kept, const json_t *from, const char *key)
{
    json_t *value = json_object_get(from, key);

    if (value)
        pr_json_set(kept, key, json_incref(value));
}

static bool has_same_terms(const json_t *kept, const json_t *before)
{
    static const char *const keys[] = { "spec", "labels", "annotations", "deletionTimestamp" };

    for (size_t i = 0; i < PR_COUNT(keys); i++) {
        const json_t *was = json_object_get(before, keys[i]), *now = json_object_get(kept, keys[i]);

        if (was != now && !json_equal(was, now))
            return false;
    }
    return true;
}

bool pr_request_keep_object(struct pr_request *request, const json_t *object)
{
    const struct pr_request_kind *kind = pr_request_kind_of(request);
    const json_t *metadata = json_object_get(object, "metadata");
    json_t *kept = json_object();

    pr_keep_field(kept, metadata, "labels");
    pr_keep_field(kept, metadata, "annotations");
    pr_keep_field(kept, metadata, "ownerReferences");
    kind->keep(object, kept);
    bool is_new =
        !request->text || (kind->editable && !has_same_terms(kept, pr_request_object(request)));

    pr_request_drop_object(request);
    free(request->text);
    request->text = pr_json_dump(kept);
    request->object = kept;
    return is_new;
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

const char *pr_stage_name(enum pr_stage stage)
{
    static const char *const names[] = {
        [PR_STAGE_NEW] = "accepted", [PR_STAGE_WAITING] = "waiting", [PR_STAGE_GRANTED] = "granted",
        [PR_STAGE_ENDED] = "ended",  [PR_STAGE_FAILED] = "failed",
    };

    return names[stage];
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

void pr_state_set_flag(struct pr_state *state, const char *detail)
{
    json_t *details = state->details ? json_copy(state->details) : json_object();

    pr_json_set_text(details, detail, "true");
    json_decref(state->details);
    state->details = details;
}

bool pr_state_says_the_same(const struct pr_state *a, const struct pr_state *b)
{
    return a->stage == b->stage && pr_same_text(a->reason, b->reason) &&
           pr_same_text(a->message, b->message);
}

struct pr_state pr_state_copy(const struct pr_state *state)
{
    struct pr_state copy = *state;

    copy.reason = state->reason ? pr_strdup(state->reason) : NULL;
    copy.message = state->message ? pr_strdup(state->message) : NULL;
    copy.details = json_incref(state->details);
    copy.record = pr_record_copy(state->record);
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

uint64_t pr_details_digest(const json_t *details)
{
    uint64_t digest = 0;
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach ((json_t *)details, key, value)
        digest += pr_hash_bytes(pr_stable_hash(key),
                                json_is_string(value) ? json_string_value(value) : "",
                                json_string_length(value));
    return digest;
}

void pr_reading_take_details(struct pr_reading *reading, const json_t *stored, struct pr_error *err)
{
    struct pr_state *state = &reading->state;
    json_t *details = json_is_object(stored) ? json_copy((json_t *)stored) : json_object();
    const char *cause = json_string_value(json_object_get(details, PR_CAUSE_DETAIL));

    reading->details_digest = pr_details_digest(stored);
    state->refusal_digest = cause ? strtoull(cause, NULL, 16) : 0;
    (void)json_object_del(details, PR_CAUSE_DETAIL);
    state->estimated_start = pr_time_parse_or(pr_json_text(details, PR_ESTIMATE_DETAIL), 0);
    (void)json_object_del(details, PR_ESTIMATE_DETAIL);
    reading->record_result = pr_record_read(details, &state->record, err);
    /* The record of a grant that cannot be read stays among the details, and so is never lost. */
    if (reading->record_result == PR_RECORD_OK || pr_awaits_grant(state->stage))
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

json_t *pr_ensure_condition(json_t *status, const char *type)
{
    json_t *condition = pr_json_condition(status, type);

    if (condition)
        return condition;
    condition = json_pack("{s:s}", "type", type);
    pr_json_append(json_object_get(status, "conditions"), condition);
    return condition;
}

void pr_unconfirmed_drop(struct pr_request *request)
{
    if (request->unconfirmed)
        pr_state_clear(&request->unconfirmed->state);
    free(request->unconfirmed);
    request->unconfirmed = NULL;
}
