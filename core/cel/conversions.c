/* Conversions between the core types, and the parts of timestamps and durations. */
#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "cel/functions.h"

enum time_part {
    YEAR,
    MONTH,
    DATE,
    DAY_OF_MONTH,
    DAY_OF_WEEK,
    DAY_OF_YEAR,
    HOURS,
    MINUTES,
    SECONDS,
    MILLISECONDS
};

static struct pr_cel_value cannot_convert(const struct pr_cel_call *call)
{
    struct pr_cel_value from = call->args[0];

    return pr_cel_error(call->run, "cannot convert %s to %s",
                        from.type == PR_CEL_STRING ? pr_cel_printf(call->run, "\"%s\"", from.text)
                                                   : pr_cel_type_name(from.type),
                        pr_cel_type_name(call->variant));
}

static bool is_whole_text(struct pr_cel_value text, const char *end)
{
    return !errno && text.length && !isspace((unsigned char)*text.text) &&
           end == text.text + text.length;
}

static struct pr_cel_value to_integer(const struct pr_cel_call *call)
{
    struct pr_cel_value from = call->args[0];
    bool is_signed = call->variant == PR_CEL_INT;
    char *end = NULL;

    if (strchr("iu", from.type))
        return pr_cel_checked(call->run, call->variant, from.integer);
    if (from.type == PR_CEL_DOUBLE && fabs(from.real) < 1e20 && (is_signed || from.real >= 0))
        return pr_cel_checked(call->run, call->variant, (pr_quantity)from.real);
    if (from.type == PR_CEL_TIMESTAMP && is_signed)
        return pr_cel_whole(PR_CEL_INT, from.integer / PR_SECOND - (from.integer % PR_SECOND < 0));
    if (from.type != PR_CEL_STRING || !(is_signed || isdigit((unsigned char)*from.text)))
        return cannot_convert(call);
    errno = 0;
    pr_quantity whole = is_signed ? (pr_quantity)strtoll(from.text, &end, 10)
                                  : (pr_quantity)strtoull(from.text, &end, 10);

    return is_whole_text(from, end) ? pr_cel_whole(call->variant, whole) : cannot_convert(call);
}

static struct pr_cel_value to_double(const struct pr_cel_call *call)
{
    struct pr_cel_value from = call->args[0];
    char *end = NULL;

    if (strchr("iud", from.type))
        return from.type == PR_CEL_DOUBLE ? from : pr_cel_double((double)from.integer);
    if (from.type != PR_CEL_STRING)
        return cannot_convert(call);
    errno = 0;
    double real = strtod(from.text, &end);

    return is_whole_text(from, end) ? pr_cel_double(real) : cannot_convert(call);
}

static struct pr_cel_value to_bool(const struct pr_cel_call *call)
{
    static const char *const words[] = { "0",     "1",    "f",     "t",    "F",     "T",
                                         "false", "true", "False", "True", "FALSE", "TRUE" };

    for (size_t i = 0; i < PR_COUNT(words); i++)
        if (strcmp(call->args[0].text, words[i]) == 0)
            return pr_cel_bool(i % 2);
    return cannot_convert(call);
}

/* As Go writes it: the fewest digits that read back the same, and an exponent from 1e21 on. */
static const char *double_text(struct pr_cel_run *run, double real)
{
    int digits = 0;

    while (digits < 16 && strtod(pr_cel_printf(run, "%.*e", digits, real), NULL) != real)
        digits++;
    if (!isfinite(real) || (real != 0 && fabs(real) < 1e-4) || fabs(real) >= 1e21)
        return pr_cel_printf(run, "%.*e", digits, real);
    const char *exponent = strchr(pr_cel_printf(run, "%.*e", digits, real), 'e');
    long decimals = digits - (exponent ? strtol(exponent + 1, NULL, 10) : 0);

    return pr_cel_printf(run, "%.*f", (int)PR_MAX(decimals, 0), real);
}

static struct pr_cel_value to_string(const struct pr_cel_call *call)
{
    struct pr_cel_value from = call->args[0];
    struct pr_cel_run *run = call->run;
    const char *text = NULL;

    if (strchr("pc", from.type))
        return pr_cel_address_text(run, from);
    if (strchr("sy", from.type)) {
        json_t *valid = json_stringn(from.text, from.length);

        json_decref(valid);
        return valid ? pr_cel_text(run, PR_CEL_STRING, from.text, from.length)
                     : cannot_convert(call);
    }
    if (from.type == PR_CEL_BOOL)
        text = from.integer ? "true" : "false";
    else if (strchr("iu", from.type))
        text = pr_cel_printf(run, "%s%llu", from.integer < 0 ? "-" : "",
                             (unsigned long long)(from.integer < 0 ? -from.integer : from.integer));
    else if (from.type == PR_CEL_DOUBLE)
        text = double_text(run, from.real);
    else if (from.type == PR_CEL_DURATION)
        text = pr_cel_printf(run, "%ss", double_text(run, (double)from.integer / PR_SECOND));
    else if (from.type == PR_CEL_TIMESTAMP && from.integer % PR_SECOND == 0)
        text = pr_cel_printf(run, "%s", pr_time_text((pr_millis)from.integer).text);
    return text ? pr_cel_text(run, PR_CEL_STRING, text, strlen(text)) : cannot_convert(call);
}

/* With a variant, it takes that type; both then keep their data alike. */
static struct pr_cel_value retype(const struct pr_cel_call *call)
{
    struct pr_cel_value value = call->args[0];

    value.type = call->variant ? (enum pr_cel_type)call->variant : value.type;
    return value;
}

static struct pr_cel_value to_time(const struct pr_cel_call *call)
{
    struct pr_cel_value from = call->args[0];
    pr_millis millis = 0;

    if (from.type == PR_CEL_INT)
        return pr_cel_checked(call->run, PR_CEL_TIMESTAMP, from.integer * PR_SECOND);
    bool negative = call->variant == PR_CEL_DURATION && *from.text == '-';

    if (call->variant == PR_CEL_DURATION ? pr_duration_parse(from.text + negative, &millis, NULL)
                                         : pr_time_parse(from.text, &millis, NULL))
        return cannot_convert(call);
    return pr_cel_whole(call->variant, negative ? -millis : millis);
}

static struct pr_cel_value time_part(const struct pr_cel_call *call)
{
    static const pr_millis units[] = { [HOURS] = PR_HOUR, PR_MINUTE, PR_SECOND, 1 };
    pr_quantity millis = call->args[0].integer;
    int fraction = (int)((millis % PR_SECOND + PR_SECOND) % PR_SECOND);
    time_t seconds = (time_t)((millis - fraction) / PR_SECOND);
    struct tm at;

    if (call->args[0].type == PR_CEL_DURATION)
        return pr_cel_whole(PR_CEL_INT, millis / units[call->variant]);
    if (call->count > 1 && strcmp(call->args[1].text, "UTC") != 0)
        return pr_cel_error(call->run, "time zones other than UTC are not supported");
    if (!gmtime_r(&seconds, &at))
        return pr_cel_error(call->run, "timestamp overflow");
    const int parts[] = {
        [YEAR] = at.tm_year + 1900, [MONTH] = at.tm_mon,
        [DATE] = at.tm_mday,        [DAY_OF_MONTH] = at.tm_mday - 1,
        [DAY_OF_WEEK] = at.tm_wday, [DAY_OF_YEAR] = at.tm_yday,
        [HOURS] = at.tm_hour,       [MINUTES] = at.tm_min,
        [SECONDS] = at.tm_sec,      [MILLISECONDS] = fraction,
    };

    return pr_cel_whole(PR_CEL_INT, parts[call->variant]);
}

const struct pr_cel_function pr_cel_conversions[] = {
    { "dyn", "*", retype, 0 },
    { "int", "*", to_integer, PR_CEL_INT },
    { "uint", "*", to_integer, PR_CEL_UINT },
    { "double", "*", to_double, PR_CEL_DOUBLE },
    { "bool", "b", retype, 0 },
    { "bool", "s", to_bool, PR_CEL_BOOL },
    { "string", "*", to_string, PR_CEL_STRING },
    { "bytes", "y", retype, 0 },
    { "bytes", "s", retype, PR_CEL_BYTES },
    { "timestamp", "t", retype, 0 },
    { "timestamp", "i", to_time, PR_CEL_TIMESTAMP },
    { "timestamp", "s", to_time, PR_CEL_TIMESTAMP },
    { "duration", "r", retype, 0 },
    { "duration", "s", to_time, PR_CEL_DURATION },
    { ".getFullYear", "t|s", time_part, YEAR },
    { ".getMonth", "t|s", time_part, MONTH },
    { ".getDate", "t|s", time_part, DATE },
    { ".getDayOfMonth", "t|s", time_part, DAY_OF_MONTH },
    { ".getDayOfWeek", "t|s", time_part, DAY_OF_WEEK },
    { ".getDayOfYear", "t|s", time_part, DAY_OF_YEAR },
    { ".getHours", "t|s", time_part, HOURS },
    { ".getHours", "r", time_part, HOURS },
    { ".getMinutes", "t|s", time_part, MINUTES },
    { ".getMinutes", "r", time_part, MINUTES },
    { ".getSeconds", "t|s", time_part, SECONDS },
    { ".getSeconds", "r", time_part, SECONDS },
    { ".getMilliseconds", "t|s", time_part, MILLISECONDS },
    { ".getMilliseconds", "r", time_part, MILLISECONDS },
    { 0 },
};
