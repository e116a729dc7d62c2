#include "kube/base64.h"

#include <stdint.h>
#include <string.h>

#include "base/buffer.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *pr_base64_encode(const char *text)
{
    struct pr_buffer out = { 0 };
    uint32_t bits = 0;
    unsigned held = 0;

    for (; *text; text++) {
        bits = bits << 8 | (unsigned char)*text;
        for (held += 8; held >= 6; held -= 6)
            pr_buffer_add(&out, &digits[bits >> (held - 6) & 63], 1);
    }
    if (held)
        pr_buffer_add(&out, &digits[bits << (6 - held) & 63], 1);
    while (out.length % 4)
        pr_buffer_puts(&out, "=");
    return pr_buffer_take(&out);
}

char *pr_base64_decode(const char *encoded)
{
    struct pr_buffer out = { 0 };
    uint32_t bits = 0;
    unsigned held = 0;

    for (; *encoded; encoded++) {
        const char *digit = strchr(digits, *encoded);

        if (!digit && !strchr(" \t\r\n", *encoded))
            break;
        if (!digit)
            continue;
        bits = bits << 6 | (uint32_t)(digit - digits);
        held += 6;
        if (held >= 8) {
            held -= 8;
            pr_buffer_add(&out, &(unsigned char){ (unsigned char)(bits >> held) }, 1);
        }
    }
    if (encoded[strspn(encoded, "= \t\r\n")] || held == 6 ||
        strlen(pr_buffer_text(&out)) != out.length) {
        pr_buffer_free(&out);
        return NULL;
    }
    return pr_buffer_take(&out);
}
