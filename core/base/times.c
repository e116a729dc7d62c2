#include "base/times.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/buffer.h"

/* Go's limit, about 292 years, which keeps every sum of a time and a duration in range. */
static const double LONGEST_MILLIS = 9223372036854.0;

static const struct {
    const char *name;
    double millis;
} UNITS[] = {
    { "ns", 1e-6 }, { "us", 1e-3 }, { "µs", 1e-3 }, { "μs", 1e-3 },
    { "ms", 1 },    { "s", 1e3 },   { "m", 6e4 },   { "h", 3.6e6 },
};

static bool is_digit(char c)
{
    return isdigit((unsigned char)c);
}

/* Reads "." and digits, if they are there. */
static double read_fraction(const char **text)
{
    double value = 0, weight = 1;

    if (**text == '.')
        for (++*text; is_digit(**text); ++*text)
            value += (**text - '0') * (weight /= 10);
    return value;
}

static bool read_term(const char **text, double *millis)
{
    double number = 0;

    if (!is_digit(**text) && !(**text == '.' && is_digit((*text)[1])))
        return false;
    for (; is_digit(**text); ++*text)
        number = number * 10 + (**text - '0');
    number += read_fraction(text);
    for (size_t i = 0; i < PR_COUNT(UNITS); i++) {
        if (pr_starts_with(*text, UNITS[i].name)) {
            *text += strlen(UNITS[i].name);
            *millis += number * UNITS[i].millis;
            return true;
        }
    }
    return false;
}

int pr_duration_parse(const char *text, pr_millis *duration, struct pr_error *err)
{
    const char *rest = text + (*text == '+');
    double millis = 0;

    if (strcmp(rest, "0") != 0) {
        do {
            if (!read_term(&rest, &millis))
                return pr_fail(err, "\"%.64s\" is not a duration such as 90s or 1h30m", text);
        } while (*rest);
    }
    if (millis > LONGEST_MILLIS)
        return pr_fail(err, "the duration \"%.64s\" is too long", text);
    *duration = (pr_millis)(millis + 0.5);
    return 0;
}

struct pr_time_text pr_duration_text(pr_millis duration)
{
    static const struct {
        const char *name;
        pr_millis millis;
    } parts[] = { { "h", PR_HOUR }, { "m", PR_MINUTE }, { "s", PR_SECOND }, { "ms", 1 } };
    struct pr_time_text out = { "0s" };
    size_t length = 0;

    for (size_t i = 0; i < PR_COUNT(parts); i++) {
        if (duration >= parts[i].millis)
            length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%" PRId64 "%s",
                                       duration / parts[i].millis, parts[i].name);
        duration %= parts[i].millis;
    }
    return out;
}

/* Reads exactly `digits` digits, and then one of `separators` unless that is empty. */
static bool read_field(const char **text, int digits, int most, const char *separators, int *value)
{
    for (*value = 0; digits > 0; digits--, ++*text) {
        if (!is_digit(**text))
            return false;
        *value = *value * 10 + (**text - '0');
    }
    if (*separators && (!**text || !strchr(separators, *(*text)++)))
        return false;
    return *value <= most;
}

static bool read_zone(const char *text, pr_millis *offset)
{
    int hours = 0, minutes = 0;
    char sign = *text++;

    if (sign == '+' || sign == '-') {
        if (!read_field(&text, 2, 23, ":", &hours) || !read_field(&text, 2, 59, "", &minutes))
            return false;
    } else if (sign != 'Z' && sign != 'z') {
        return false;
    }
    *offset = (sign == '-' ? -1 : 1) * (hours * PR_HOUR + minutes * PR_MINUTE);
    return !*text;
}

static bool read_time(const char *text, pr_millis *time)
{
    struct tm tm = { 0 };
    int year = 0, month = 0, day = 0;
    pr_millis offset = 0;

    if (!read_field(&text, 4, 9999, "-", &year) || !read_field(&text, 2, 12, "-", &month) ||
        !read_field(&text, 2, 31, "Tt", &day) || !read_field(&text, 2, 23, ":", &tm.tm_hour) ||
        !read_field(&text, 2, 59, ":", &tm.tm_min) || !read_field(&text, 2, 59, "", &tm.tm_sec))
        return false;
    double fraction = read_fraction(&text);
    tm.tm_year = year - 1900;
    tm.tm_mon = month - 1;
    tm.tm_mday = day;
    pr_millis seconds = timegm(&tm);
    /* timegm() carries February 30 into March. */
    if (!read_zone(text, &offset) || tm.tm_mday != day || tm.tm_mon != month - 1)
        return false;
    *time = seconds * PR_SECOND + (pr_millis)(fraction * 1000 + 1e-6) - offset;
    return true;
}

int pr_time_parse(const char *text, pr_millis *time, struct pr_error *err)
{
    if (!read_time(text, time))
        return pr_fail(err, "\"%.64s\" is not a time such as 2026-01-02T15:04:05Z", text);
    return 0;
}

pr_millis pr_time_parse_or(const char *text, pr_millis fallback)
{
    pr_millis time = 0;

    return text && read_time(text, &time) ? time : fallback;
}

/* Clamps to a four-digit year, which a zone offset or PR_NEVER can exceed. */
static pr_millis clamp_time(pr_millis time)
{
    return PR_MAX(PR_MIN(time, INT64_C(253402300799999)), INT64_C(-62167219200000));
}

static int millis_into_second(pr_millis time)
{
    return (int)((clamp_time(time) % PR_SECOND + PR_SECOND) % PR_SECOND);
}

static void put_digits(char *end, int value)
{
    for (; value; value /= 10)
        *--end = (char)('0' + value % 10);
}

/* Without snprintf(), since every pod that is read brings times. */
struct pr_time_text pr_time_text(pr_millis time)
{
    struct pr_time_text out = { "0000-00-00T00:00:00Z" };
    time_t seconds = (time_t)((clamp_time(time) - millis_into_second(time)) / PR_SECOND);
    struct tm tm;

    if (!gmtime_r(&seconds, &tm))
        return (struct pr_time_text){ "9999-12-31T23:59:59Z" };
    const int fields[] = { tm.tm_year + 1900, tm.tm_mon + 1, tm.tm_mday,
                           tm.tm_hour,        tm.tm_min,     tm.tm_sec };

    for (size_t i = 0; i < PR_COUNT(fields); i++)
        put_digits(out.text + strlen("0000") + i * strlen("-00"), fields[i]);
    return out;
}

struct pr_time_text pr_micro_time_text(pr_millis time)
{
    struct pr_time_text out = pr_time_text(time);
    size_t zone = strlen(out.text) - 1;

    (void)snprintf(out.text + zone, sizeof out.text - zone, ".%03d000Z", millis_into_second(time));
    return out;
}
