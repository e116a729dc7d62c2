#include "model/quantity.h"

#include "model_support.h"

static const struct {
    const char *text;
    int64_t as_cpu, as_memory;
} amounts[] = {
    { "0", 0, 0 },
    { "+2", 2000, 2 },
    { "5.", 5000, 5 },
    { ".5", 500, 1 },
    { "100m", 100, 1 },
    { "1n", 1, 1 },
    { "1001u", 2, 1 },
    { "1.0001", 1001, 2 },
    { "1k", 1000000, 1000 },
    { "1E3", 1000000, 1000 },
    { "15e-1", 1500, 2 },
    { "1.5Ki", 1536000, 1536 },
    { "0.1Ki", 102400, 103 },
    { "0.0001Ki", 103, 1 },
    { "0.000000000931322574615478515625Gi", 1000, 1 },
    { "0.000000000931322574615478515626Gi", 1001, 2 },
    { "1E", INT64_MAX, 1000000000000000000 },
    { "7Ei", INT64_MAX, INT64_C(7) << 60 },
    { "8Ei", INT64_MAX, INT64_MAX },
    { "9223372036854775806", INT64_MAX, INT64_MAX - 1 },
    { "9223372036854775806m", INT64_MAX - 1, 9223372036854776 },
    { "999999999999999999999999999999999999999999999Ei", INT64_MAX, INT64_MAX },
    { "1e99999999999999999999", INT64_MAX, INT64_MAX },
    { "1e-99999999999999999999", 1, 1 },
    { "0e99999999999999999999", 0, 0 },
    { "-3", 0, 0 },
};

START_TEST(quantity_is_exact_and_rounds_up)
{
    pr_quantity quantity;

    ck_assert_int_eq(pr_quantity_parse(amounts[_i].text, &quantity, NULL), 0);
    ck_assert_int_eq(pr_quantity_amount("cpu", quantity), amounts[_i].as_cpu);
    ck_assert_int_eq(pr_quantity_amount("memory", quantity), amounts[_i].as_memory);
}
END_TEST

static const char *const refused[] = { "",    ".",     "-",    "1K",    "1ki",  "1GB", "Gi", "1e",
                                       "1e+", "1e1.5", "1 Gi", "1.2.3", "0x10", "1mi", "--1" };

START_TEST(other_text_is_refused)
{
    struct pr_error err;
    pr_quantity quantity;

    ck_assert_int_eq(pr_quantity_parse(refused[_i], &quantity, &err), -1);
    expect_within(err.text, "is not a quantity");
}
END_TEST

static const struct {
    const char *resource;
    int64_t amount;
    const char *want;
} texts[] = {
    { "cpu", 0, "0" },
    { "cpu", 1500, "1500m" },
    { "cpu", 4000, "4" },
    { "memory", 0, "0" },
    { "memory", INT64_C(4) << 30, "4Gi" },
    { "memory", 1536 << 20, "1536Mi" },
    { "memory", 1000000000000, "1T" },
    { "memory", 1025, "1025" },
    { "hugepages-2Mi", 2 << 20, "2Mi" },
    { "a.io/b", 1024, "1024" },
    { "a.io/b", 2000, "2k" },
    { "cpu", INT64_MAX, "9223372036854775807m" },
};

START_TEST(amount_is_written_shortly)
{
    struct pr_quantity_text got = pr_amount_text(texts[_i].resource, texts[_i].amount);

    ck_assert_str_eq(got.text, texts[_i].want);
}
END_TEST

START_TEST(sums_stop_at_the_largest_value)
{
    ck_assert_int_eq(pr_add_capped(INT64_MAX - 1, 2), INT64_MAX);
    ck_assert_int_eq(pr_multiply_capped(INT64_C(1) << 40, 2000000000), INT64_MAX);
    ck_assert_int_eq(pr_multiply_capped(6, 7), 42);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, quantity_is_exact_and_rounds_up, amounts);
    ADD_TABLE_TEST(tests, other_text_is_refused, refused);
    ADD_TABLE_TEST(tests, amount_is_written_shortly, texts);
    tcase_add_test(tests, sums_stop_at_the_largest_value);
}
