/* Regular expressions, and the URLs and named formats that are defined by one. Kubernetes uses
 * RE2, which takes linear time. PCRE2 agrees with it on what RE2 accepts, but backtracks, so its
 * steps count against the cost limit. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "cel/functions.h"

#define DNS_LABEL "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
#define SUBDOMAIN DNS_LABEL "(?:\\." DNS_LABEL ")*"
#define LABEL_VALUE "[A-Za-z0-9](?:[-\\w.]{0,61}[A-Za-z0-9])?"

static const struct {
    const char *name;
    const char *pattern;
} FORMATS[] = {
    { "dns1123Label", "^(?=.{0,63}$)" DNS_LABEL "$" },
    { "dns1123Subdomain", "^(?=.{0,253}$)" SUBDOMAIN "$" },
    { "dns1035Label", "^(?=[a-z].{0,62}$)" DNS_LABEL "$" },
    { "qualifiedName", "^(?:(?=.{0,253}/)" SUBDOMAIN "/)?" LABEL_VALUE "$" },
    { "labelValue", "^(?:" LABEL_VALUE ")?$" },
    { "uuid", "(?i)^[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$" },
};

/* An absolute URL or path. The groups are those of enum url_part. */
static const char URL[] = "^(?:([A-Za-z][-A-Za-z0-9+.]*):(?://(?:[^/?#]*@)?"
                          "((?|\\[([^]]*)]|([^/?#: ]*))(?::(\\d*))?)(?=[/?#]|$)|(?!//))|(?=/))"
                          "[^\\x00-\\x1f\\x7f]*$";

enum url_part {
    WHOLE,
    SCHEME,
    HOST,
    HOSTNAME,
    PORT
};

enum {
    CACHED = 16,
    FIRST_STEP_LIMIT = 64, /* from each starting point */
    STEPS_PER_COST = 32,
};

struct pr_cel_patterns {
    struct compiled {
        char *text;
        size_t length;
        pcre2_code *code;
    } cache[CACHED];
    size_t oldest;
    pcre2_match_context *context;
    pcre2_match_data *match;
};

struct pr_cel_patterns *pr_cel_patterns_create(void)
{
    return pr_alloc(sizeof(struct pr_cel_patterns));
}

void pr_cel_patterns_destroy(struct pr_cel_patterns *patterns)
{
    for (size_t i = 0; i < CACHED; i++) {
        free(patterns->cache[i].text);
        pcre2_code_free(patterns->cache[i].code);
    }
    pcre2_match_context_free(patterns->context);
    pcre2_match_data_free(patterns->match);
    free(patterns);
}

/* Borrowed until the next call. NULL if the pattern is malformed. */
static const pcre2_code *compile(struct pr_cel_run *run, const char *text, size_t length)
{
    struct pr_cel_patterns *patterns = run->patterns;
    size_t offset = 0;
    int error = 0;

    (void)pr_cel_charge(run, length / 4);
    for (const struct compiled *known = patterns->cache; known < patterns->cache + CACHED; known++)
        if (known->text && known->length == length && memcmp(known->text, text, length) == 0)
            return known->code;
    if (!patterns->context && (!(patterns->context = pcre2_match_context_create(NULL)) ||
                               !(patterns->match = pcre2_match_data_create(PORT + 1, NULL))))
        pr_out_of_memory();
    struct compiled *made = &patterns->cache[patterns->oldest++ % CACHED];

    free(made->text);
    pcre2_code_free(made->code);
    *made = (struct compiled){ pr_copy_array(text, length + 1, 1), length, NULL };
    made->code = pcre2_compile((PCRE2_SPTR)text, length,
                               PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C, &error,
                               &offset, NULL);
    return made->code;
}

/* A bool that tells whether the subject matches from that byte on, or an error. */
static struct pr_cel_value run_match(struct pr_cel_run *run, struct pr_cel_value pattern,
                                     struct pr_cel_value subject, size_t from)
{
    const pcre2_code *code = compile(run, pattern.text, pattern.length);
    int result = PCRE2_ERROR_MATCHLIMIT;

    if (!code)
        return pr_cel_error(run, "\"%s\" is not a regular expression", pattern.text);
    for (uint32_t limit = FIRST_STEP_LIMIT;
         result == PCRE2_ERROR_MATCHLIMIT &&
         pr_cel_charge(run, limit / STEPS_PER_COST * (subject.length - from + 1));
         limit *= 4) {
        (void)pcre2_set_match_limit(run->patterns->context, limit);
        result = pcre2_match(code, (PCRE2_SPTR)subject.text, subject.length, from, 0,
                             run->patterns->match, run->patterns->context);
    }
    if (result < PCRE2_ERROR_NOMATCH)
        return pr_cel_error(run, "cannot match \"%s\"", pattern.text);
    return pr_cel_bool(result >= 0);
}

/* Of the latest match. */
static struct pr_cel_value group_of(struct pr_cel_run *run, struct pr_cel_value subject,
                                    size_t group)
{
    const size_t *bounds = pcre2_get_ovector_pointer(run->patterns->match) + 2 * group;

    if (bounds[0] >= bounds[1])
        return pr_cel_text(run, PR_CEL_STRING, "", 0);
    return pr_cel_text(run, PR_CEL_STRING, subject.text + bounds[0], bounds[1] - bounds[0]);
}

struct pr_cel_value pr_cel_capture(struct pr_cel_run *run, const char *pattern,
                                   struct pr_cel_value subject, size_t group)
{
    struct pr_cel_value found = run_match(
        run, (struct pr_cel_value){ .text = pattern, .length = strlen(pattern) }, subject, 0);

    if (found.type == PR_CEL_ERROR)
        return found;
    return found.integer ? group_of(run, subject, group) : pr_cel_whole(PR_CEL_NULL, 0);
}

static struct pr_cel_value matches(const struct pr_cel_call *call)
{
    return run_match(call->run, call->args[1], call->args[0], 0);
}

static struct pr_cel_value find(const struct pr_cel_call *call)
{
    struct pr_cel_value found = matches(call);

    if (found.type == PR_CEL_ERROR)
        return found;
    return found.integer ? group_of(call->run, call->args[0], 0)
                         : pr_cel_text(call->run, PR_CEL_STRING, "", 0);
}

/* As in Go, an empty match does not count where another has just ended. */
static struct pr_cel_value find_all(const struct pr_cel_call *call)
{
    struct pr_cel_value subject = call->args[0];
    struct pr_cel_value list = pr_cel_collection(call->run, PR_CEL_LIST, subject.length + 1);
    pr_quantity limit = call->count > 2 ? call->args[2].integer : -1;

    for (size_t from = 0, ended = SIZE_MAX; from <= subject.length && list.count != limit;) {
        struct pr_cel_value found = run_match(call->run, call->args[1], subject, from);

        if (found.type == PR_CEL_ERROR || !found.integer)
            return found.type == PR_CEL_ERROR ? found : list;
        size_t end = pcre2_get_ovector_pointer(call->run->patterns->match)[1];

        if (end != ended)
            pr_cel_append(&list, group_of(call->run, subject, 0));
        ended = end;
        for (from = PR_MAX(end, from + 1);
             from < subject.length && (subject.text[from] & 0xc0) == 0x80;)
            from++;
    }
    return list;
}

static struct pr_cel_value url(const struct pr_cel_call *call)
{
    struct pr_cel_value made = pr_cel_capture(call->run, URL, call->args[0], WHOLE);

    if (made.type == PR_CEL_STRING)
        made.type = PR_CEL_URL;
    else
        made = pr_cel_error(call->run, "\"%s\" is not a URL", call->args[0].text);
    return pr_cel_parsed(call, made);
}

static struct pr_cel_value url_part(const struct pr_cel_call *call)
{
    return pr_cel_capture(call->run, URL, call->args[0], (size_t)call->variant);
}

static struct pr_cel_value format(const struct pr_cel_call *call)
{
    const char *pattern = FORMATS[call->variant].pattern;

    return pr_cel_text(call->run, PR_CEL_FORMAT, pattern, strlen(pattern));
}

static struct pr_cel_value named_format(const struct pr_cel_call *call)
{
    for (int i = 0; i < (int)PR_COUNT(FORMATS); i++) {
        if (strcmp(FORMATS[i].name, call->args[0].text) == 0) {
            struct pr_cel_value found =
                format(&(struct pr_cel_call){ .run = call->run, .variant = i });

            return pr_cel_optional(call->run, &found);
        }
    }
    return pr_cel_error(call->run, "the format \"%s\" is not supported", call->args[0].text);
}

/* None for a valid string, else a list of what is wrong. */
static struct pr_cel_value validate(const struct pr_cel_call *call)
{
    static const char fault[] = "does not have the format";
    struct pr_cel_value valid = run_match(call->run, call->args[0], call->args[1], 0);
    struct pr_cel_value faults = pr_cel_collection(call->run, PR_CEL_LIST, 1);

    if (valid.type == PR_CEL_ERROR)
        return valid;
    pr_cel_append(&faults, pr_cel_text(call->run, PR_CEL_STRING, fault, strlen(fault)));
    return pr_cel_optional(call->run, valid.integer ? NULL : &faults);
}

const struct pr_cel_function pr_cel_pattern_functions[] = {
    { "matches", "ss", matches, 0 },
    { ".matches", "ss", matches, 0 },
    { ".find", "ss", find, 0 },
    { ".findAll", "ss|i", find_all, 0 },
    { "url", "s", url, PR_CEL_PARSE },
    { "isURL", "s", url, PR_CEL_TEST },
    { ".getScheme", "w", url_part, SCHEME },
    { ".getHost", "w", url_part, HOST },
    { ".getHostname", "w", url_part, HOSTNAME },
    { ".getPort", "w", url_part, PORT },
    { "format.dns1123Label", "", format, 0 },
    { "format.dns1123Subdomain", "", format, 1 },
    { "format.dns1035Label", "", format, 2 },
    { "format.qualifiedName", "", format, 3 },
    { "format.labelValue", "", format, 4 },
    { "format.uuid", "", format, 5 },
    { "format.named", "s", named_format, 0 },
    { ".validate", "fs", validate, 0 },
    { 0 },
};
