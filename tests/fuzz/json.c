/* The quick JSON reader gives just what jansson gives, and what is written reads back the same. */
#include "base/json.h"

#include <string.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *got = pr_json_parse((const char *)data, size, JSON_ALLOW_NUL, NULL);
    json_t *want = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);

    REQUIRE(want ? json_equal(got, want) : !got);
    if (got) {
        char *text = pr_json_dump(got);
        json_t *again = json_loadb(text, strlen(text), JSON_ALLOW_NUL, NULL);

        REQUIRE(json_equal(again, want));
        json_decref(again);
        free(text);
    }
    json_decref(got);
    json_decref(want);
    return 0;
}
