/* The host calls that set an answer's details, reason, message and times. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/metrics.h"
#include "plugin/turn.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define WORD LETTERS "0123456789_"

enum {
    MAX_REASON_BYTES = 1024, /* the API server's limit */
    SHORTEST_WAIT = 100,     /* so that a plugin cannot spin the loop */
};

/* Later than any request lives, and far from overflowing when the engine adds to it. */
#define LONGEST_WAIT (3650 * PR_DAY)

static const struct pr_metric EVENTS = {
    "provreq_plugin_events_total",
    "Events that plugins count.",
    PR_COUNTER,
    { "class", "event" },
};

static bool is_made_of(const char *text, const char *characters, size_t most)
{
    return text && *text && strnlen(text, most + 1) <= most && !text[strspn(text, characters)];
}

static bool is_name(const char *text)
{
    return is_made_of(text, WORD "./-", PROVREQ_MOST_NAME_BYTES);
}

/* The pattern that the API server demands of a condition's reason. */
static bool is_reason(const char *text)
{
    return is_made_of(text, WORD ",:", MAX_REASON_BYTES) && strchr(LETTERS, *text) &&
           strchr(WORD, text[strlen(text) - 1]);
}

static bool is_utf8(const char *text)
{
    json_t *string = json_string(text);
    bool valid = string != NULL;

    json_decref(string);
    return valid;
}

static int host_count(provreq_call *handle, const char *event, uint64_t amount)
{
    struct pr_turn *turn = pr_turn_enter(handle, "count", PR_IN_ANY);

    if (!turn || !pr_turn_check(turn, is_name(event), "with a bad name"))
        return PROVREQ_FAILED;
    if (!pr_is_deferred(turn->call->background))
        pr_metric_add(&EVENTS, PR_LABELS(turn->call->class->settings.prefix, event),
                      (double)amount);
    return PROVREQ_OK;
}

static int host_set_booking_time(provreq_call *handle, provreq_millis duration)
{
    struct pr_turn *turn = pr_turn_enter(handle, "set_booking_time", PR_IN_BOOK);

    if (!turn || !pr_turn_check(turn, duration > 0, "with a time that is not above 0"))
        return PROVREQ_FAILED;
    const struct pr_class_settings *settings = &turn->call->class->settings;
    pr_millis most = PR_MAX(settings->max_booking_time, settings->booking_time);
    turn->call->booking_time = PR_MIN(duration, most);
    return PROVREQ_OK;
}

static bool has_room_for(const json_t *details, const char *key)
{
    size_t count = json_object_size(details) - !!json_object_get(details, PR_TOPOLOGY_DETAIL);

    return count < PROVREQ_MOST_DETAILS || json_object_get(details, key);
}

static int host_set_detail(provreq_call *handle, const char *key, const char *value)
{
    struct pr_turn *turn = pr_turn_enter(handle, "set_detail", PR_IN_BOOK);

    if (!turn || !pr_turn_check(turn, is_name(key), "with a bad key"))
        return PROVREQ_FAILED;
    json_t *details = turn->call->details;
    if (pr_starts_with(key, "provreq.") || strcmp(key, PR_TOPOLOGY_DETAIL) == 0)
        return pr_turn_fault(turn, "set the detail \"%s\", which is reserved", key);
    if (!value) {
        (void)json_object_del(details, key);
        return PROVREQ_OK;
    }
    if (strnlen(value, PROVREQ_MOST_DETAIL_BYTES + 1) > PROVREQ_MOST_DETAIL_BYTES)
        return pr_turn_fault(turn, "set the detail \"%s\" to more than %d bytes", key,
                             PROVREQ_MOST_DETAIL_BYTES);
    if (!is_utf8(value))
        return pr_turn_fault(turn, "set the detail \"%s\" to text that is not UTF-8", key);
    if (!has_room_for(details, key))
        return pr_turn_fault(turn, "set more than %d details", PROVREQ_MOST_DETAILS);
    pr_json_set_text(details, key, value);
    return PROVREQ_OK;
}

static int host_set_reason(provreq_call *handle, const char *reason)
{
    struct pr_turn *turn = pr_turn_enter(handle, "set_reason", PR_IN_ANSWER);

    if (!turn || !pr_turn_check(turn, is_reason(reason), "with text that is not a CamelCase word"))
        return PROVREQ_FAILED;
    free(turn->call->reason);
    turn->call->reason = pr_strdup(reason);
    return PROVREQ_OK;
}

static PR_PRINTF(2, 3) int host_set_message(provreq_call *handle, const char *format, ...)
{
    struct pr_turn *turn = pr_turn_enter(handle, "set_message", PR_IN_ANSWER);
    va_list args;

    if (!turn || !pr_turn_check(turn, format, "with NULL"))
        return PROVREQ_FAILED;
    va_start(args, format);
    char *message = pr_vformat(format, args);
    va_end(args);
    free(turn->call->message);
    turn->call->message = message;
    return pr_turn_check(turn, is_utf8(message), "with text that is not UTF-8") ? PROVREQ_OK
                                                                                : PROVREQ_FAILED;
}

static int host_call_again_at(provreq_call *handle, provreq_millis time)
{
    struct pr_turn *turn = pr_turn_enter(handle, "call_again_at", PR_IN_ANSWER);

    if (!turn)
        return PROVREQ_FAILED;
    struct pr_call *call = turn->call;
    time = PR_MIN(PR_MAX(time, call->now + SHORTEST_WAIT), call->now + LONGEST_WAIT);
    call->again_at = call->again_at ? PR_MIN(call->again_at, time) : time;
    return PROVREQ_OK;
}

void pr_add_sentence(struct pr_buffer *text, const char *sentence)
{
    if (!*sentence)
        return;
    pr_buffer_puts(text, text->length > 0 ? " " : "");
    size_t start = text->length;
    pr_buffer_puts(text, sentence);
    if (*sentence >= 'a' && *sentence <= 'z')
        text->data[start] = (char)(*sentence - 'a' + 'A');
    pr_buffer_puts(text, text->data[text->length - 1] == '.' ? "" : ".");
}

void pr_host_add_answer(struct provreq_host *host)
{
    host->count = host_count;
    host->set_booking_time = host_set_booking_time;
    host->set_detail = host_set_detail;
    host->set_reason = host_set_reason;
    host->set_message = host_set_message;
    host->call_again_at = host_call_again_at;
}
