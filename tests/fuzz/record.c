/* The input is the text of a stored record. One that is read is written so that it reads back the
 * same. */
#include "ledger/record.h"
#include "base/json.h"
#include "fuzz.h"

static void require_round_trip(const struct pr_record *record)
{
    json_t *first = json_object(), *second = json_object();
    struct pr_record *again = NULL;

    if (pr_record_write(record, first, NULL) == 0) {
        REQUIRE(pr_record_read(first, &again, NULL) == PR_RECORD_OK);
        REQUIRE(pr_record_places(again) == pr_record_places(record));
        REQUIRE(pr_record_write(again, second, NULL) == 0 && json_equal(first, second));
    }
    pr_record_destroy(again);
    json_decref(first);
    json_decref(second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = pr_strndup((const char *)data, size);
    json_t *details = json_object();
    struct pr_record *record = NULL;
    struct pr_error err;

    pr_json_set_text(details, PR_RECORD_KEY, text);
    if (pr_record_read(details, &record, &err) == PR_RECORD_OK)
        require_round_trip(record);
    pr_record_destroy(record);
    json_decref(details);
    free(text);
    return 0;
}
