/* Any bytes give an error with a place, or JSON that survives being written as YAML and as JSON. */
#include <string.h>

#include "../yaml_text.h"
#include "files/yaml.h"
#include "fuzz.h"

static void require_same(const json_t *value, const char *text)
{
    json_t *again = yaml_parse("again", text, strlen(text), NULL);

    REQUIRE(json_equal(value, again));
    json_decref(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pr_buffer yaml = { 0 };
    struct pr_error err;
    json_t *value = yaml_parse("input", data, size, &err);

    if (!value) {
        REQUIRE(pr_starts_with(err.text, "input:"));
        return 0;
    }
    char *json = pr_json_dump(value);
    if (json_is_object(value) || json_is_array(value))
        require_same(value, json);
    pr_yaml_dump(value, &yaml);
    require_same(value, yaml.data);
    pr_buffer_free(&yaml);
    free(json);
    json_decref(value);
    return 0;
}
