/* The host calls that read the request. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "plugin/turn.h"

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static provreq_class *host_class_of(provreq_call *handle)
{
    const struct pr_turn *turn = pr_turn_enter(handle, "class_of", PR_IN_ANY);

    return turn ? turn->call->class->handle : NULL;
}

static provreq_millis host_now(provreq_call *handle)
{
    const struct pr_turn *turn = pr_turn_enter(handle, "now", PR_IN_ANY);

    return turn ? turn->call->now : 0;
}

static provreq_millis host_booking_time(provreq_call *handle)
{
    const struct pr_turn *turn = pr_turn_enter(handle, "booking_time", PR_IN_ANY);

    return turn ? turn->call->booking_time : 0;
}

static const struct provreq_request *host_request(provreq_call *handle)
{
    static const struct provreq_request EMPTY = {
        .uid = "", .namespace_name = "", .name = "", .class_name = ""
    };
    struct pr_turn *turn = pr_turn_enter(handle, "request", PR_IN_ANY);

    if (!turn)
        return &EMPTY;
    const struct pr_call_request *request = &turn->call->request;
    turn->request = (struct provreq_request){
        .uid = or_empty(request->uid),
        .namespace_name = or_empty(request->namespace_name),
        .name = or_empty(request->name),
        .class_name = or_empty(request->class_name),
        .topology_key = request->topology_key,
        .created = request->created,
        .pod_set_count = request->set_count,
        .no_retry = request->no_retry,
        .granted = request->granted,
        .priority = request->priority,
        .owner_kind = pr_json_text(request->owner, "kind"),
        .owner_name = pr_json_text(request->owner, "name"),
        .owner_uid = pr_json_text(request->owner, "uid"),
    };
    return &turn->request;
}

static struct pr_turn *enter_with_key(const provreq_call *handle, const char *function,
                                      const char *key)
{
    struct pr_turn *turn = pr_turn_enter(handle, function, PR_IN_ANY);

    return turn && pr_turn_check(turn, key, "with NULL") ? turn : NULL;
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static const char *parameter_at(struct pr_call *call, const char *key)
{
    const char *text = text_at(call->request.parameters, key), *given;
    char *noted = call->miscased_parameters;
    size_t length = strlen(noted);
    json_t *unused;

    json_object_foreach (text ? NULL : (json_t *)call->request.parameters, given, unused)
        if (strcasecmp(given, key) == 0 && !strstr(noted, key))
            (void)snprintf(noted + length, sizeof call->miscased_parameters - length, " %s", key);
    return text;
}

static const char *host_parameter(provreq_call *handle, const char *key)
{
    const struct pr_turn *turn = enter_with_key(handle, "parameter", key);

    return turn ? parameter_at(turn->call, key) : NULL;
}

static const char *host_label(provreq_call *handle, const char *key)
{
    const struct pr_turn *turn = enter_with_key(handle, "label", key);

    return turn ? text_at(turn->call->request.labels, key) : NULL;
}

static const char *host_annotation(provreq_call *handle, const char *key)
{
    const struct pr_turn *turn = enter_with_key(handle, "annotation", key);

    return turn ? text_at(turn->call->request.annotations, key) : NULL;
}

static const char *host_detail(provreq_call *handle, const char *key)
{
    struct pr_turn *turn = enter_with_key(handle, "detail", key);

    return turn ? pr_turn_keep(turn, json_object_get(turn->call->details, key)) : NULL;
}

static int host_parameter_integer(provreq_call *handle, const char *key, int64_t least,
                                  int64_t most, int64_t *value)
{
    struct pr_turn *turn = enter_with_key(handle, "parameter_integer", key);
    char *end;

    if (!turn || !pr_turn_check(turn, value, "with NULL"))
        return PROVREQ_FAILED;
    const char *text = parameter_at(turn->call, key);
    if (!text)
        return PROVREQ_OK;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    char first = text[*text == '-'];
    if (first < '0' || first > '9' || *end || errno || number < least || number > most)
        return pr_turn_fail(turn,
                            "Parameter %s must be a whole number from %" PRId64 " to %" PRId64
                            ", not \"%s\".",
                            key, least, most, text);
    *value = number;
    return PROVREQ_OK;
}

static int host_parameter_duration(provreq_call *handle, const char *key, provreq_millis *value)
{
    struct pr_turn *turn = enter_with_key(handle, "parameter_duration", key);
    struct pr_error err;

    if (!turn || !pr_turn_check(turn, value, "with NULL"))
        return PROVREQ_FAILED;
    const char *text = parameter_at(turn->call, key);
    if (text && pr_duration_parse(text, value, &err) != 0)
        return pr_turn_fail(turn, "Parameter %s: %s.", key, err.text);
    return PROVREQ_OK;
}

static const struct pr_booked_set *booked_set(const struct pr_call *call, size_t set)
{
    return call->record && set < call->record->set_count ? &call->record->sets[set] : NULL;
}

static const struct provreq_pod_set *host_pod_set(provreq_call *handle, size_t set)
{
    static const struct provreq_pod_set EMPTY = { .name = "" };
    struct pr_turn *turn = pr_turn_enter(handle, "pod_set", PR_IN_ANY);

    if (!turn || !pr_turn_check_set(turn, set))
        return &EMPTY;
    const struct pr_pod_set *asked = &turn->call->request.sets[set];
    const struct pr_booked_set *booked = booked_set(turn->call, set);
    turn->sets[set] = (struct provreq_pod_set){
        .name = or_empty(asked->name),
        .count = asked->count,
        .bound = booked ? booked->consumed : 0,
        .priority = asked->pod_info ? asked->pod_info->priority : 0,
    };
    return &turn->sets[set];
}

static int64_t host_pod_amount(provreq_call *handle, size_t set, const char *resource)
{
    struct pr_turn *turn = enter_with_key(handle, "pod_amount", resource);

    if (!turn || !pr_turn_check_set(turn, set))
        return 0;
    const struct pr_pod_info *pod_info = turn->call->request.sets[set].pod_info;
    const struct pr_booked_set *booked = booked_set(turn->call, set);
    if (pod_info)
        return pr_footprint_request(pod_info->footprint, resource);
    return booked && booked->footprint ? pr_footprint_request(booked->footprint, resource) : 0;
}

void pr_host_add_request(struct provreq_host *host)
{
    host->class_of = host_class_of;
    host->now = host_now;
    host->booking_time = host_booking_time;
    host->request = host_request;
    host->parameter = host_parameter;
    host->label = host_label;
    host->annotation = host_annotation;
    host->detail = host_detail;
    host->parameter_integer = host_parameter_integer;
    host->parameter_duration = host_parameter_duration;
    host->pod_set = host_pod_set;
    host->pod_amount = host_pod_amount;
}
