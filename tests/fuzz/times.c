/* A duration or time that is read is written so that it reads back the same. */
#include "base/times.h"
#include "base/buffer.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = pr_strndup((const char *)data, size);
    struct pr_error err;
    pr_millis first, again;

    if (pr_duration_parse(text, &first, &err) == 0) {
        REQUIRE(first >= 0);
        REQUIRE(pr_duration_parse(pr_duration_text(first).text, &again, &err) == 0);
        REQUIRE(again == first);
    }
    if (pr_time_parse(text, &first, &err) == 0) {
        REQUIRE(pr_time_parse(pr_micro_time_text(first).text, &again, &err) == 0);
        /* A zone can carry a time out of the years that four digits hold. */
        REQUIRE(again == first || pr_starts_with(text, "0000") || pr_starts_with(text, "9999"));
    }
    free(text);
    return 0;
}
