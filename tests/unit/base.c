#include <stdio.h>

#include "base/buffer.h"
#include "base/metrics.h"
#include "base/slab.h"
#include "base/sort.h"
#include "base/table.h"
#include "base/times.h"
#include "model_support.h"

static const struct {
    const char *text;
    pr_millis want; /* -1 if it is refused */
    const char *written;
} durations[] = {
    { "0", 0, "0s" },
    { "90s", 90000, "1m30s" },
    { "1h30m", 5400000, "1h30m" },
    { "1.5h", 5400000, "1h30m" },
    { ".5s", 500, "500ms" },
    { "+2m", 120000, "2m" },
    { "3000us", 3, "3ms" },
    { "168h", 7 * PR_DAY, "168h" },
    { "", -1, NULL },
    { "10", -1, NULL },
    { "-1s", -1, NULL },
    { "1d", -1, NULL },
    { "s", -1, NULL },
    { "1s ", -1, NULL },
    { "9999999h", -1, NULL },
};

START_TEST(duration_is_read_as_go_reads_it)
{
    pr_millis got = -1;

    ck_assert_int_eq(pr_duration_parse(durations[_i].text, &got, NULL),
                     durations[_i].want < 0 ? -1 : 0);
    ck_assert_int_eq(got, durations[_i].want);
    if (got >= 0) {
        struct pr_time_text written = pr_duration_text(got);

        ck_assert_str_eq(written.text, durations[_i].written);
    }
}
END_TEST

static const struct {
    const char *text;
    pr_millis want; /* -1 if it is refused */
} times[] = {
    { "1970-01-01T00:00:00Z", 0 },
    { "2026-01-01T00:00:00Z", 1767225600000 },
    { "2026-01-01T02:30:00+02:30", 1767225600000 },
    { "2025-12-31T23:00:00-01:00", 1767225600000 },
    { "2026-01-01T00:00:00.123456Z", 1767225600123 },
    { "2024-02-29T00:00:00Z", 1709164800000 },
    { "2026-02-29T00:00:00Z", -1 },
    { "2026-00-01T00:00:00Z", -1 },
    { "2026-01-01T24:00:00Z", -1 },
    { "2026-01-01T00:00:00", -1 },
    { "2026-01-01T00:00:00Zx", -1 },
    { "2026-01-01", -1 },
    { "", -1 },
    { NULL, -1 },
};

START_TEST(time_is_read_as_rfc_3339)
{
    ck_assert_int_eq(pr_time_parse_or(times[_i].text, -1), times[_i].want);
}
END_TEST

START_TEST(time_is_written_in_utc)
{
    struct pr_time_text whole = pr_time_text(1767225600999),
                        micro = pr_micro_time_text(1767225600042);

    ck_assert_str_eq(whole.text, "2026-01-01T00:00:00Z");
    ck_assert_str_eq(micro.text, "2026-01-01T00:00:00.042000Z");
}
END_TEST

START_TEST(buffer_grows_and_is_consumed)
{
    struct pr_buffer buffer = { 0 };

    ck_assert_str_eq(pr_buffer_text(&buffer), "");
    for (int i = 0; i < 1000; i++)
        pr_buffer_printf(&buffer, "%03d", i);
    pr_buffer_consume(&buffer, 2994);
    ck_assert_str_eq(pr_buffer_text(&buffer), "998999");
    pr_buffer_consume(&buffer, 100);
    pr_buffer_put_printable(&buffer, "a\n\x1b[\xc2\x9bé");
    char *text = pr_buffer_take(&buffer);
    ck_assert_str_eq(text, "a\\x0a\\x1b[\\u009bé");
    ck_assert_uint_eq(buffer.length, 0);
    free(text);
}
END_TEST

START_TEST(long_error_is_cut_between_characters)
{
    struct pr_buffer text = { 0 };
    struct pr_error err;

    for (size_t i = 0; i < sizeof err.text; i++)
        pr_buffer_puts(&text, "é");
    ck_assert_int_eq(pr_fail(&err, "%s", text.data), -1);
    ck_assert_uint_eq(strlen(err.text), sizeof err.text - 2);
    pr_fail(&err, "cause");
    pr_fail_at(&err, "line %d", 3);
    ck_assert_str_eq(err.text, "line 3: cause");
    pr_buffer_free(&text);
}
END_TEST

START_TEST(bitmaps_of_unequal_size_agree_with_arrays)
{
    static void (*const operations[])(struct pr_bitmap *, const struct pr_bitmap *) = {
        pr_bitmap_copy, pr_bitmap_or, pr_bitmap_and, pr_bitmap_and_not
    };
    uint64_t seed = (uint64_t)_i;
    struct pr_bitmap maps[2] = { { 0 }, { 0 } };
    bool has[2][300] = { { 0 } };
    size_t count = 0, visited = 0;

    for (size_t side = 0; side < 2; side++) {
        for (uint32_t limit = 1 + pick(&seed, 300), i = 0; i < limit; i++) {
            uint32_t bit = pick(&seed, limit);

            has[side][bit] = pick(&seed, 4);
            (has[side][bit] ? pr_bitmap_set : pr_bitmap_clear)(&maps[side], bit);
        }
    }
    operations[_i % 4](&maps[0], &maps[1]);
    for (uint32_t bit = 0; bit < 300; bit++) {
        bool a = has[0][bit], b = has[1][bit], want[] = { b, a || b, a && b, a && !b };

        ck_assert(pr_bitmap_has(&maps[0], bit) == want[_i % 4]);
        count += want[_i % 4];
    }
    PR_BITMAP_EACH (bit, &maps[0])
        visited += pr_bitmap_has(&maps[0], bit);
    ck_assert_uint_eq(visited, count);
    ck_assert_uint_eq(pr_bitmap_count(&maps[0]), count);
    pr_bitmap_clear_all(&maps[0]);
    ck_assert(pr_bitmap_is_empty(&maps[0]));
    pr_bitmap_free(&maps[0]);
    pr_bitmap_free(&maps[1]);
}
END_TEST

/* Few values, at the very end of the slots, so that runs are long and wrap around. */
static uint32_t crowded_hash(const void *item)
{
    return UINT32_MAX - (uint32_t)(*(const int *)item % 5);
}

static bool same_int(const void *item, const void *key)
{
    return *(const int *)item == *(const int *)key;
}

START_TEST(table_finds_what_it_holds_despite_collisions)
{
    struct pr_table table = { .hash = crowded_hash };
    int items[100];
    bool held[100] = { 0 };
    uint64_t seed = 1;

    for (int i = 0; i < 100; i++)
        items[i] = i;
    for (int step = 0; step < 5000; step++) {
        uint32_t i = pick(&seed, 100);

        ck_assert(pr_table_find(&table, crowded_hash(&items[i]), same_int, &items[i]) ==
                  (held[i] ? &items[i] : NULL));
        if (held[i])
            pr_table_remove(&table, &items[i]);
        else
            pr_table_add(&table, &items[i]);
        held[i] = !held[i];
    }
    pr_table_free(&table);
}
END_TEST

START_TEST(slab_objects_are_zeroed_and_apart)
{
    struct {
        unsigned char *bytes;
        size_t size;
    } objects[250] = { { 0 } };
    uint64_t seed = 2;
    size_t wrong = 0;

    for (int step = 0; step < 20000; step++) {
        uint32_t i = pick(&seed, PR_COUNT(objects));

        for (size_t at = 0; at < objects[i].size; at++)
            wrong += objects[i].bytes[at] != i + 1;
        if (objects[i].size)
            pr_slab_free(objects[i].bytes, objects[i].size);
        objects[i].size = 1 + pick(&seed, 160);
        objects[i].bytes = pr_slab_alloc(objects[i].size);
        for (size_t at = 0; at < objects[i].size; at++)
            wrong += objects[i].bytes[at] != 0;
        memset(objects[i].bytes, (int)i + 1, objects[i].size);
    }
    ck_assert_uint_eq(wrong, 0);
    for (size_t i = 0; i < PR_COUNT(objects); i++)
        pr_slab_free(objects[i].bytes, objects[i].size);
}
END_TEST

START_TEST(interned_string_lasts_until_its_last_reference)
{
    const char *first = pr_intern("zone"), *other = pr_intern("");

    ck_assert_ptr_eq(pr_intern_bytes("zones", 4), first);
    ck_assert_ptr_eq(pr_intern_again(first), first);
    ck_assert_uint_eq(pr_intern_count(), 2);
    ck_assert_ptr_null(pr_intern(NULL));
    for (size_t left = 3; left; left--) {
        ck_assert_ptr_eq(pr_interned("zone"), first);
        ck_assert_uint_eq(pr_intern_references(first), left);
        pr_unintern(first);
    }
    ck_assert_ptr_null(pr_interned("zone"));
    pr_unintern(other);
    ck_assert_uint_eq(pr_intern_count(), 0);
}
END_TEST

START_TEST(metrics_are_exposed_as_text)
{
    static const struct pr_metric counter = { "t_total", "Things.", PR_COUNTER, { "class" } };
    static const struct pr_metric gauge = { "t_now", "Now.", PR_GAUGE, { NULL } };
    static const struct pr_metric histogram = { "t_seconds", "Waits.", PR_HISTOGRAM, { NULL } };
    struct pr_buffer out = { 0 };

    pr_metric_add(&counter, PR_LABELS("a\"\n\\"), 1);
    pr_metric_add(&counter, PR_LABELS("a\"\n\\"), 2);
    pr_metric_set(&gauge, NULL, 7);
    pr_metric_clear(&gauge);
    pr_metric_add(&histogram, NULL, 0.25);
    pr_metric_add(&histogram, NULL, 20);
    pr_metrics_render(&out);
    expect_within(
        out.data,
        "# HELP t_total Things.\n# TYPE t_total counter\nt_total{class=\"a\\\"\\n\\\\\"} 3\n");
    expect_within(out.data, "# TYPE t_now gauge\n# HELP");
    expect_within(out.data, "t_seconds_bucket{le=\"0.1\"} 0\nt_seconds_bucket{le=\"0.25\"} 1\n");
    expect_within(out.data,
                  "t_seconds_bucket{le=\"+Inf\"} 2\nt_seconds_sum 20.25\nt_seconds_count 2\n");
    pr_buffer_free(&out);
    pr_metrics_free();
}
END_TEST

START_TEST(label_values_cannot_grow_a_metric_without_end)
{
    static const struct pr_metric counter = { "t_total", "Things.", PR_COUNTER, { "class" } };
    struct pr_buffer out = { 0 };
    char value[16];

    for (int i = 0; i < 1500; i++) {
        (void)snprintf(value, sizeof value, "%d", i);
        pr_metric_add(&counter, PR_LABELS(value), 1);
    }
    pr_metrics_render(&out);
    expect_within(out.data, "t_total{class=\"\"} 500\n");
    pr_buffer_free(&out);
    pr_metrics_free();
}
END_TEST

static const char *const documents[] = {
    "{\"b\":[1,-2.5,true,false,null,[],{}],\"a\":{\"z\":\"\",\"\":0}}",
    "[\"quote \\\" slash \\\\ / line\\n tab\\t bell\\u0007 nul\\u0000 é \\ud83d\\ude00\"]",
    "{\"key \\\"\\n\":9223372036854775807}",
    "\"alone\"",
};

START_TEST(dumped_json_reads_back_the_same)
{
    json_t *value = json_loads(documents[_i], JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    char *text = pr_json_dump(value);
    json_t *again = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

    ck_assert_msg(json_equal(value, again), "got %s", text);
    if (_i == 0)
        ck_assert_str_eq(text, "{\"a\":{\"\":0,\"z\":\"\"},\"b\":[1,-2.5,true,false,null,[],{}]}");
    json_decref(value);
    json_decref(again);
    free(text);
}
END_TEST

static void expect_read_as_by_jansson(const char *text, size_t length)
{
    json_error_t got_error, wanted_error;
    json_t *got = pr_json_parse(text, length, 0, &got_error);
    json_t *wanted = json_loadb(text, length, 0, &wanted_error);

    ck_assert_msg(wanted ? json_equal(got, wanted)
                         : !got && strcmp(got_error.text, wanted_error.text) == 0,
                  "%.*s", (int)length, text);
    json_decref(got);
    json_decref(wanted);
}

START_TEST(json_is_read_as_jansson_reads_it)
{
    static const char sample[] =
        "{\"a\":[1,-20,0,true,false,null,[],{}],\"b\":{\"c\":\"\\\"d\\\\\\n\","
        "\"\":999999999999999999},\"a\":\"again\",\"e\":[[-0,\"f\"]]}";
    static const char strays[] = "{}[],:\"\\ 09-.enu/\n\x7f\x80\0";
    char text[sizeof sample];

    for (size_t at = 0; at < strlen(sample); at++) {
        expect_read_as_by_jansson(sample, at + 1);
        for (size_t i = 0; i < sizeof strays; i++) {
            memcpy(text, sample, sizeof sample);
            text[at] = strays[i];
            expect_read_as_by_jansson(text, strlen(sample));
        }
    }
}
END_TEST

START_TEST(deep_json_is_left_to_jansson)
{
    struct pr_buffer text = { 0 };
    int depth = _i ? 100000 : 100;

    for (int i = 0; i < depth; i++)
        pr_buffer_puts(&text, "{\"a\":");
    pr_buffer_puts(&text, "1");
    for (int i = 0; i < depth; i++)
        pr_buffer_puts(&text, "}");
    json_t *value = pr_json_parse(text.data, text.length, 0, NULL);
    ck_assert_int_eq(value == NULL, _i);
    json_decref(value);
    pr_buffer_free(&text);
}
END_TEST

START_TEST(keys_are_sorted_and_ties_keep_their_order)
{
    static const uint64_t masks[] = { 0, 7, UINT64_MAX, UINT64_C(0xc000000100000300) };
    uint64_t state = (uint64_t)_i, keys[1000];
    uint32_t count = pick(&state, _i % 8 < 4 ? PR_COUNT(keys) : 60);
    struct pr_keyed items[PR_COUNT(keys)];

    for (uint32_t i = 0; i < count; i++) {
        keys[i] = pr_hash_mix(state, i) & masks[_i % 4];
        items[i] = (struct pr_keyed){ keys[i], i };
    }
    pr_sort_keyed(items, count);
    for (uint32_t i = 0; i < count; i++) {
        const struct pr_keyed *item = &items[i];

        ck_assert_uint_eq(item->key, keys[item->item]);
        ck_assert(!i || item[-1].key < item->key ||
                  (item[-1].key == item->key && item[-1].item < item->item));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, json_is_read_as_jansson_reads_it);
    tcase_add_loop_test(tests, deep_json_is_left_to_jansson, 0, 2);
    tcase_add_loop_test(tests, keys_are_sorted_and_ties_keep_their_order, 0, 32);
    ADD_TABLE_TEST(tests, dumped_json_reads_back_the_same, documents);
    ADD_TABLE_TEST(tests, duration_is_read_as_go_reads_it, durations);
    ADD_TABLE_TEST(tests, time_is_read_as_rfc_3339, times);
    tcase_add_test(tests, time_is_written_in_utc);
    tcase_add_test(tests, buffer_grows_and_is_consumed);
    tcase_add_test(tests, long_error_is_cut_between_characters);
    tcase_add_loop_test(tests, bitmaps_of_unequal_size_agree_with_arrays, 0, 16);
    tcase_add_test(tests, table_finds_what_it_holds_despite_collisions);
    tcase_add_test(tests, slab_objects_are_zeroed_and_apart);
    tcase_add_test(tests, interned_string_lasts_until_its_last_reference);
    tcase_add_test(tests, metrics_are_exposed_as_text);
    tcase_add_test(tests, label_values_cannot_grow_a_metric_without_end);
}
