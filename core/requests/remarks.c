/* What a request's author is told beside the verdict: parameters that did not work as written. */
#include <stdlib.h>
#include <string.h>

#include "requests/request.h"

enum {
    MAX_MESSAGE_BYTES = 30000, /* leaves room for the remarks within the API server's limit */
    MAX_MISCASED = 8,
};

/* Where `key` is among `known` but for its case; or NULL. `known` is separated by spaces. */
static const char *find_but_for_case(const char *key, const char *known)
{
    size_t length = strlen(key);

    for (const char *at = known; *at; at += strcspn(at, " "), at += strspn(at, " "))
        if (strcspn(at, " ") == length && strncasecmp(at, key, length) == 0)
            return strncmp(at, key, length) == 0 ? NULL : at;
    return NULL;
}

void pr_add_remarks(const struct pr_request *request, struct pr_call *call, enum pr_answer answer)
{
    struct pr_buffer remarks = { 0 };
    size_t miscased = 0;
    const char *key;
    json_t *unused;

    json_object_foreach ((json_t *)call->request.parameters, key, unused) {
        const char *meant = find_but_for_case(key, PR_CORE_PARAMETERS);

        meant = meant ? meant : find_but_for_case(key, call->miscased_parameters);
        if (meant && miscased++ < MAX_MISCASED)
            pr_buffer_printf(&remarks, " Parameter %s is ignored; did you mean %.*s?", key,
                             (int)strlen(key), meant);
    }
    if (answer == PR_ANSWER_GRANTED && request->spec.booking_time > call->booking_time)
        pr_buffer_printf(&remarks, " Its bookingTime of %s was cut to %s by its class.",
                         pr_duration_text(request->spec.booking_time).text,
                         pr_duration_text(call->booking_time).text);
    if (!remarks.length)
        return;
    char *message = pr_format("%.*s%s", (int)pr_utf8_prefix(call->message, MAX_MESSAGE_BYTES),
                              call->message, remarks.data);

    free(call->message);
    call->message = message;
    pr_buffer_free(&remarks);
}
