/* How a ProvisioningRequest is read and written. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "requests/admission.h"
#include "requests/consumers.h"
#include "requests/kind.h"

static const pr_millis DEFAULT_VALIDITY = 7 * PR_DAY;
static const pr_millis KEEP_TIME = 7 * PR_DAY;
enum {
    MAX_VALIDITY_DIGITS = 12
};

/* The details are left out: they are kept decoded, and a record may take a megabyte. */
static void keep(const json_t *object, json_t *kept)
{
    const json_t *status = json_object_get(object, "status");

    pr_keep_field(kept, json_object_get(object, "spec"), "parameters");
    if (status)
        pr_keep_field(pr_json_ensure_object(kept, "status"), status, "conditions");
}

static void refuse_parameter(struct pr_spec *spec, const char *name, const char *value,
                             const char *wanted)
{
    pr_spec_refuse(spec, PR_REASON_UNCHECKED, "Parameter %s is \"%s\", but must be %s.", name,
                   value, wanted);
}

static bool read_flag(const json_t *parameters, const char *name, struct pr_spec *spec)
{
    const char *value = pr_json_text_or(parameters, name, "false");

    if (strcmp(value, "true") != 0 && strcmp(value, "false") != 0)
        refuse_parameter(spec, name, value, "\"true\" or \"false\"");
    return strcmp(value, "true") == 0;
}

static void read_parameters(const json_t *parameters, pr_millis created, struct pr_spec *spec)
{
    const char *valid = pr_json_text(parameters, "ValidUntilSeconds");
    const char *booking_time = pr_json_text(parameters, "bookingTime");
    const char *topology_key = pr_json_text(parameters, "topologyKey");

    spec->processor_instance = pr_intern(pr_json_text(parameters, "processorInstance"));
    spec->no_retry = read_flag(parameters, "noRetry", spec);
    spec->fail_if_never_fits = read_flag(parameters, "failIfNeverFits", spec);

    spec->deadline = created + DEFAULT_VALIDITY;
    if (valid && (!*valid || valid[strspn(valid, "0123456789")]))
        refuse_parameter(spec, "ValidUntilSeconds", valid, "a whole number of seconds");
    else if (valid && strlen(valid) > MAX_VALIDITY_DIGITS)
        spec->deadline = PR_NEVER;
    else if (valid)
        spec->deadline = created + strtoll(valid, NULL, 10) * PR_SECOND;

    if (booking_time &&
        (pr_duration_parse(booking_time, &spec->booking_time, NULL) < 0 || !spec->booking_time))
        refuse_parameter(spec, "bookingTime", booking_time,
                         "a duration above zero, such as 90s or 1h30m");
    if (topology_key && !pr_is_label_key(topology_key))
        refuse_parameter(spec, "topologyKey", topology_key, "the key of a node label");
    else
        spec->topology_key = pr_intern(topology_key);
}

static void read_spec(const json_t *object, pr_millis created, struct pr_spec *spec)
{
    const json_t *sets = pr_json_at(object, "spec.podSets");
    size_t count = json_array_size(sets);

    spec->class_name = pr_intern(pr_json_text_or(object, "spec.provisioningClassName", ""));
    read_parameters(pr_json_at(object, "spec.parameters"), created, spec);
    if (count < 1 || count > PR_MAX_POD_SETS) {
        pr_spec_refuse(spec, PR_REASON_NO_PODS, "spec.podSets must list 1 to %d pod sets.",
                       PR_MAX_POD_SETS);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = pr_json_text_or(json_array_get(sets, i), "podTemplateRef.name", "");
        int64_t pods = pr_json_integer_or(json_array_get(sets, i), "count", 0);

        if (!*name || pods < 1 || pods > INT32_MAX) {
            pr_spec_refuse(spec, PR_REASON_NO_PODS,
                           "spec.podSets[%zu] needs a template's name and a count from 1.", i);
            pods = 0;
        }
        PR_APPEND(spec->sets, spec->set_count) = (struct pr_set_spec){ pr_intern(name), pods };
    }
}

static const json_t *condition_if(const json_t *status, const char *type, const char *value)
{
    const json_t *condition = pr_json_condition(status, type);

    return pr_same_text(pr_json_text(condition, "status"), value) ? condition : NULL;
}

static enum pr_stage read_stage(const json_t *status, const json_t **why)
{
    static const struct {
        const char *type, *value;
        enum pr_stage stage;
    } first_match[] = {
        { "Failed", "True", PR_STAGE_FAILED },        { "CapacityRevoked", "True", PR_STAGE_ENDED },
        { "BookingExpired", "True", PR_STAGE_ENDED }, { "Provisioned", "True", PR_STAGE_GRANTED },
        { "Provisioned", "False", PR_STAGE_WAITING },
    };

    for (size_t i = 0; i < PR_COUNT(first_match); i++)
        if ((*why = condition_if(status, first_match[i].type, first_match[i].value)))
            return first_match[i].stage;
    return PR_STAGE_NEW;
}

static void read_status(const json_t *object, struct pr_reading *reading, struct pr_error *err)
{
    const json_t *status = json_object_get(object, "status"), *condition;
    const json_t *grant = condition_if(status, "Provisioned", "True");
    enum pr_stage stage = read_stage(status, &condition);

    if (condition)
        pr_state_say(&reading->state, stage, pr_json_text_or(condition, "reason", ""),
                     pr_json_text_or(condition, "message", ""));
    reading->kept = pr_json_at(object, "metadata.deletionTimestamp") != NULL;
    reading->accepted = condition_if(status, "Accepted", "True") != NULL;
    reading->settled = pr_time_parse_or(
        pr_json_text(grant ? grant : condition, "lastTransitionTime"), reading->settled);
    pr_reading_take_details(reading, json_object_get(status, "provisioningClassDetails"), err);
}

static void describe(const struct pr_state *state, struct pr_transition *transition)
{
    static const char *const types[] = {
        [PR_STAGE_NEW] = "Accepted",        [PR_STAGE_WAITING] = "Provisioned",
        [PR_STAGE_GRANTED] = "Provisioned", [PR_STAGE_ENDED] = "BookingExpired",
        [PR_STAGE_FAILED] = "Failed",
    };

    transition->condition = types[state->stage];
    transition->status = state->stage != PR_STAGE_WAITING;
    transition->reason = state->reason ? state->reason : "Accepted";
    transition->message = state->message ? state->message : "";
}

static void set_condition(json_t *status, const struct pr_state *state, pr_millis now)
{
    struct pr_transition said;

    describe(state, &said);
    const char *value = said.status ? "True" : "False";
    json_t *condition = pr_ensure_condition(status, said.condition);

    if (!pr_same_text(pr_json_text(condition, "status"), value))
        pr_json_set_text(condition, "lastTransitionTime", pr_time_text(now).text);
    pr_json_set_text(condition, "status", value);
    pr_json_set_text(condition, "reason", said.reason);
    pr_json_set_text(condition, "message", said.message);
}

static json_t *write_status(struct pr_request *request, const struct pr_state *state, pr_millis now,
                            struct pr_error *err)
{
    const json_t *conditions = pr_json_at(pr_request_object(request), "status.conditions");
    json_t *details = pr_state_details(state, err);

    if (!details)
        return NULL;
    json_t *status = json_object();
    pr_json_set(status, "conditions",
                json_is_array(conditions) ? json_deep_copy(conditions) : json_array());
    if (!request->stored.accepted)
        set_condition(status, &(struct pr_state){ .stage = PR_STAGE_NEW }, now);
    if (state->stage != PR_STAGE_NEW)
        set_condition(status, state, now);
    /* Provisioned stays True, which Kueue needs, but its message is the one that kubectl shows. */
    if (state->stage == PR_STAGE_ENDED && pr_json_condition(status, "Provisioned"))
        pr_json_set(pr_json_condition(status, "Provisioned"), "message",
                    json_sprintf("The booking has ended. %s", state->message));
    if (state->stage == PR_STAGE_WAITING && state->refusal_digest)
        pr_json_set(details, PR_CAUSE_DETAIL, json_sprintf("%" PRIx64, state->refusal_digest));
    if (state->stage == PR_STAGE_WAITING && state->estimated_start)
        pr_json_set_text(details, PR_ESTIMATE_DETAIL, pr_time_text(state->estimated_start).text);
    if (json_equal(json_object_get(status, "conditions"), conditions) &&
        pr_details_digest(details) == request->stored.details_digest) {
        json_decref(status);
        status = json_null();
    } else if (json_object_size(details)) {
        pr_json_set(status, "provisioningClassDetails", json_incref(details));
    }
    json_decref(details);
    return status;
}

static json_t *template_of(const struct pr_requests *requests, struct pr_request *request,
                           size_t set)
{
    return pr_cluster_template(requests->cluster, request->booking.namespace_name,
                               request->spec.sets[set].template_name);
}

static struct pr_request_route route(const struct pr_engine_settings *settings,
                                     const struct pr_spec *spec)
{
    return (struct pr_request_route){
        spec->class_name, pr_classes_route(settings->classes, settings->class_prefix,
                                           spec->class_name, spec->processor_instance)
    };
}

static char *why_unserved(const struct pr_engine_settings *settings, const char *class_name)
{
    size_t count = pr_classes_count(settings->classes);
    struct pr_buffer text = { 0 };

    if (pr_classes_route(settings->classes, settings->class_prefix, class_name, NULL))
        return pr_strdup("Its processorInstance parameter names another instance.");
    pr_buffer_printf(&text, "The class \"%s\" is not enabled. Enabled:", class_name);
    for (size_t i = 0; i < count; i++)
        pr_buffer_printf(&text, "%s %s%s*", i ? "," : "", settings->class_prefix,
                         pr_class_settings(pr_classes_at(settings->classes, i))->prefix);
    pr_buffer_puts(&text, count ? " (see -c)." : " none (see -c).");
    return pr_buffer_take(&text);
}

/* Pods name it by its name, which may recur. */
static char *consumer_key(const struct pr_booking *booking)
{
    return pr_format("%s/%s", booking->namespace_name, booking->name);
}

static pr_millis keep_time(const struct pr_engine_settings *settings PR_UNUSED)
{
    return KEEP_TIME;
}

const struct pr_request_kind pr_provisioning_request_kind = {
    .kind = PR_KIND_REQUEST,
    .accepts = true,
    .follows_workload = true,
    .keep = keep,
    .read_spec = read_spec,
    .read_stage = read_stage,
    .read_status = read_status,
    .status = write_status,
    .describe = describe,
    .route = route,
    .why_unserved = why_unserved,
    .template = template_of,
    .pod_info = pr_admitted_pod_info,
    .consumer_key = consumer_key,
    .key_of_pod = pr_consumer_set_of_pod,
    .keep_time = keep_time,
};
