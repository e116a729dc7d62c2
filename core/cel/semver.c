/* Semantic versions, and the comparisons that quantities share with them. */
#include <stdlib.h>

#include "cel/functions.h"

#define NUMBER "(?:0|[1-9]\\d{0,17})"
#define IDENTIFIER "(?:" NUMBER "|\\d*+[-A-Za-z][-A-Za-z\\d]*+)"

/* Its group leaves out the build, which plays no part in any comparison. */
static const char VERSION_PATTERN[] =
    "^(" NUMBER "\\." NUMBER "\\." NUMBER "(?:-" IDENTIFIER "(?:\\." IDENTIFIER ")*)?)"
    "(?:\\+[-A-Za-z\\d]+(?:\\.[-A-Za-z\\d]+)*)?$";

struct pr_cel_value pr_cel_semver(struct pr_cel_run *run, struct pr_cel_value text)
{
    struct pr_cel_value version = pr_cel_capture(run, VERSION_PATTERN, text, 1);

    if (version.type != PR_CEL_STRING)
        return pr_cel_error(run, "\"%s\" is not a version such as 1.2.3", text.text);
    version.type = PR_CEL_SEMVER;
    return version;
}

/* Drops a leading v and leading zeros, and fills in a missing minor or patch number. */
static struct pr_cel_value normalize(struct pr_cel_run *run, const char *at)
{
    struct pr_buffer text = { 0 };

    at += *at == 'v';
    for (int part = 0; part < 3; part++) {
        while (*at == '0' && at[1] >= '0' && at[1] <= '9')
            at++;
        size_t length = part < 2 ? strcspn(at, ".") : strlen(at);

        pr_buffer_puts(&text, part ? "." : "");
        pr_buffer_add(&text, at, length);
        at = at[length] ? at + length + 1 : "0";
    }
    return pr_cel_take_text(run, PR_CEL_STRING, &text);
}

static struct pr_cel_value semver(const struct pr_cel_call *call)
{
    bool loose = call->count > 1 && call->args[1].integer;

    return pr_cel_parsed(
        call,
        pr_cel_semver(call->run, loose ? normalize(call->run, call->args[0].text) : call->args[0]));
}

static struct pr_cel_value number(const struct pr_cel_call *call)
{
    char *end = NULL;
    long long value = strtoll(call->args[0].text, &end, 10);

    for (int i = 0; i < call->variant; i++)
        value = strtoll(end + 1, &end, 10);
    return pr_cel_whole(PR_CEL_INT, value);
}

/* Numbers have no leading zeros, so the longer is the greater. They come before words. */
static int compare_identifiers(const char *a, size_t a_length, const char *b, size_t b_length)
{
    bool a_number = strspn(a, "0123456789") >= a_length,
         b_number = strspn(b, "0123456789") >= b_length;
    int by_length = (a_length > b_length) - (a_length < b_length);
    int by_text = memcmp(a, b, PR_MIN(a_length, b_length));

    if (a_number != b_number)
        return a_number ? -1 : 1;
    return (a_number && by_length) || !by_text ? by_length : by_text;
}

static int compare_versions(const char *a, const char *b)
{
    for (int part = 0;; part++, a++, b++) {
        const char *ends = part < 3 ? ".-" : ".";
        size_t a_length = strcspn(a, ends), b_length = strcspn(b, ends);
        int order = compare_identifiers(a, a_length, b, b_length);

        a += a_length;
        b += b_length;
        /* A release follows its pre-releases, and of those the longer is the later. */
        if (order || !*a || !*b)
            return order ? order : (!*b - !*a) * (part == 2 ? -1 : 1);
    }
}

/* The variant is the order to test for, or 0 to return it. */
static struct pr_cel_value compare(const struct pr_cel_call *call)
{
    struct pr_cel_value a = call->args[0], b = call->args[1];
    pr_quantity difference =
        a.type == PR_CEL_SEMVER ? compare_versions(a.text, b.text) : a.integer - b.integer;
    int order = (difference > 0) - (difference < 0);

    (void)pr_cel_charge(call->run, a.type == PR_CEL_SEMVER ? a.length / 10 : 0);
    return call->variant ? pr_cel_bool(order == call->variant) : pr_cel_whole(PR_CEL_INT, order);
}

const struct pr_cel_function pr_cel_semver_functions[] = {
    { "semver", "s|b", semver, PR_CEL_PARSE },
    { "isSemver", "s|b", semver, PR_CEL_TEST },
    { ".major", "v", number, 0 },
    { ".minor", "v", number, 1 },
    { ".patch", "v", number, 2 },
    { ".compareTo", "vv", compare, 0 },
    { ".compareTo", "qq", compare, 0 },
    { ".isGreaterThan", "vv", compare, 1 },
    { ".isGreaterThan", "qq", compare, 1 },
    { ".isLessThan", "vv", compare, -1 },
    { ".isLessThan", "qq", compare, -1 },
    { 0 },
};
