#include "base/quantity.h"

#include <stdint.h>

#include "base/buffer.h"

#define DIGITS "0123456789"

/* Beyond any text's length, so that capping an exponent here changes no value. */
#define LARGEST_EXPONENT INT64_C(1000000000000)

struct number {
    const char *whole, *fraction;
    int64_t whole_length, fraction_length;
    int64_t exponent; /* of ten */
    unsigned shift;   /* the exponent of two */
};

static bool parse_exponent(const char *text, int64_t *exponent)
{
    bool negative = *text == '-';

    text += negative || *text == '+';
    if (!*text || text[strspn(text, DIGITS)])
        return false;
    for (; *text; text++)
        *exponent = PR_MIN(*exponent * 10 + (*text - '0'), LARGEST_EXPONENT);
    if (negative)
        *exponent = -*exponent;
    return true;
}

static bool parse_suffix(const char *text, struct number *number)
{
    static const char small[] = "mun", large[] = "kMGTPE", binary[] = "KMGTPE";
    const char *at;

    if (!text[0])
        return true;
    if (!text[1] && (at = strchr(small, text[0])))
        number->exponent = -3 * (at - small + 1);
    else if (!text[1] && (at = strchr(large, text[0])))
        number->exponent = 3 * (at - large + 1);
    else if (strcmp(text + 1, "i") == 0 && (at = strchr(binary, text[0])))
        number->shift = 10 * (unsigned)(at - binary + 1);
    else
        return (text[0] == 'e' || text[0] == 'E') && parse_exponent(text + 1, &number->exponent);
    return true;
}

/* Counted from the first digit written; there are zeros on both sides. */
static unsigned digit_at(const struct number *number, int64_t index)
{
    if (index < 0 || index >= number->whole_length + number->fraction_length)
        return 0;
    if (index < number->whole_length)
        return (unsigned)(number->whole[index] - '0');
    return (unsigned)(number->fraction[index - number->whole_length] - '0');
}

/* The digits from `point` on, times 2^shift, rounded up: long multiplication from the right. */
static uint64_t fraction_from(const struct number *number, int64_t point)
{
    uint64_t carry = 0;
    bool inexact = false;

    for (int64_t i = number->whole_length + number->fraction_length - 1;
         i >= point && (i >= 0 || carry); i--) {
        carry += (uint64_t)digit_at(number, i) << number->shift;
        inexact |= carry % 10 != 0;
        carry /= 10;
    }
    return carry + inexact;
}

static pr_quantity magnitude_of(const struct number *number, int decimals, pr_quantity largest)
{
    int64_t length = number->whole_length + number->fraction_length;
    int64_t point = number->whole_length + number->exponent + decimals;
    pr_quantity value = 0;

    for (int64_t i = 0; i < point && (i < length || value); i++) {
        value = value * 10 + digit_at(number, i);
        if (value > largest >> number->shift)
            return largest;
    }
    value = (value << number->shift) + fraction_from(number, point);
    return PR_MIN(value, largest);
}

int pr_quantity_scan(const char *text, int decimals, pr_quantity largest, pr_quantity *quantity,
                     struct pr_error *err)
{
    struct number number = { .whole = text + (*text == '-' || *text == '+') };

    number.whole_length = (int64_t)strspn(number.whole, DIGITS);
    number.fraction = number.whole + number.whole_length;
    if (*number.fraction == '.')
        number.fraction_length = (int64_t)strspn(++number.fraction, DIGITS);
    if (number.whole_length + number.fraction_length == 0 ||
        !parse_suffix(number.fraction + number.fraction_length, &number))
        return pr_fail(err, "\"%.*s\" is not a quantity such as 2, 500m or 4Gi",
                       (int)pr_utf8_prefix(text, 60), text);
    pr_quantity magnitude = magnitude_of(&number, decimals, largest);
    *quantity = *text == '-' ? -magnitude : magnitude;
    return 0;
}
