/* The input is the body of a filter call. If it is JSON, so is its answer. */
#include "http/filter_call.h"
#include "fuzz.h"

static bool is_json(const char *text, size_t length)
{
    json_t *value = json_loadb(text, length, 0, NULL);
    bool valid = value != NULL;

    json_decref(value);
    return valid;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pr_buffer answer = { 0 };
    struct pr_filter_call call;

    if (pr_filter_call_read((const char *)data, size, &call, NULL) == 0) {
        const char **why = pr_alloc_array(call.count, sizeof *why);

        for (size_t i = 1; i < call.count; i += 3)
            why[i] = call.names[i];
        REQUIRE(pr_filter_call_answer(&call, why, &answer) == call.count - (call.count + 1) / 3);
        REQUIRE(!is_json((const char *)data, size) || is_json(answer.data, answer.length));
        free(why);
    }
    pr_filter_call_clear(&call);
    pr_buffer_free(&answer);
    return 0;
}
