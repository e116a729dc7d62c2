/* Any text is refused or gives one result, which attributes that it cannot read do not change. */
#include "cel/cel.h"
#include "fuzz.h"

static json_t *device_with(const char *uuid)
{
    json_t *device =
        json_pack("{s{s{ss}s{si}s{ss}s{ss}}s{s{ss}}}", "attributes", "type", "string", "gpü",
                  "other.example/index", "int", 3, "firmware", "version", "1.2.3-rc.1", "uuid",
                  "string", uuid, "capacity", "memory", "value", "80Gi");

    REQUIRE(device);
    return device;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = pr_strndup((const char *)data, size);
    struct pr_cel_program *program = NULL;
    struct pr_error err;

    if (pr_cel_compile(text, &program, &err) == PR_CEL_COMPILED) {
        json_t *one = device_with("a"), *other = device_with("b");
        enum pr_cel_match match = pr_cel_match(program, "x", one, NULL, &err);

        REQUIRE(pr_cel_may_read(program, "uuid") ||
                pr_cel_match(program, "x", other, NULL, &err) == match);
        json_decref(one);
        json_decref(other);
        pr_cel_destroy(program);
    }
    free(text);
    return 0;
}
