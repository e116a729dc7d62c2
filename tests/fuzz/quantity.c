/* Any text is refused, or gives amounts that are written and read back unchanged. */
#include "model/quantity.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const resources[] = { "cpu", "memory", "example.com/device" };
    char *text = pr_strndup((const char *)data, size);
    pr_quantity quantity, again;
    struct pr_error err;
    bool parsed = pr_quantity_parse(text, &quantity, &err) == 0;

    for (size_t i = 0; parsed && i < PR_COUNT(resources); i++) {
        int64_t amount = pr_quantity_amount(resources[i], quantity);

        REQUIRE(amount >= 0 && (amount > 0) == (quantity > 0));
        REQUIRE(pr_quantity_parse(pr_amount_text(resources[i], amount).text, &again, NULL) == 0);
        REQUIRE(pr_quantity_amount(resources[i], again) == amount);
    }
    free(text);
    return 0;
}
