#include <stdlib.h>
#include <string.h>

#include "../yaml_text.h"
#include "files/yaml.h"
#include "runner.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct {
    const char *why, *bytes;
    size_t length;
    const char *want;
} good[] = {
    { "nothing", BYTES(""), "null" },
    { "empty documents", BYTES("---\n# c\n---\na: 1\n---\n"), "{\"a\":1}" },
    { "a byte order mark", BYTES("\xef\xbb\xbf{\"a\": 1}"), "{\"a\":1}" },
    { "a mark left by cat",
      BYTES("a: 1\n\xef\xbb\xbf"
            "b: 2"),
      "{\"a\":1,\"b\":2}" },
    { "UTF-16LE",
      BYTES("\xff\xfe"
            "a\0:\0 \0\xe9\0\r\0\n\0"),
      "{\"a\":\"é\"}" },
    { "UTF-16BE",
      BYTES("\xfe\xff\0[\0"
            "1\0]"),
      "[1]" },
    { "CRLF and CR", BYTES("a: |\r\n  x\r\n  y\rb: 1"), "{\"a\":\"x\\ny\\n\",\"b\":1}" },
    { "booleans of YAML 1.1", BYTES("- y\n- No\n- ON\n- yEs\n- 'no'"),
      "[true,false,true,\"yEs\",\"no\"]" },
    { "nulls", BYTES("- ~\n- Null\n-\n- ''"), "[null,null,null,\"\"]" },
    { "integers", BYTES("[0x1F, 010, 0o10, 0b11, 1_000, -7, +7, 09]"), "[31,8,8,3,1000,-7,7,9]" },
    { "reals", BYTES("[1e3, .5, 2.0, 1.2.3, 1e999]"), "[1000,0.5,2,\"1.2.3\",\"1e999\"]" },
    { "no base 60", BYTES("a: 1:30"), "{\"a\":\"1:30\"}" },
    { "a timestamp", BYTES("a: 2030-01-01T00:00:00Z"), "{\"a\":\"2030-01-01T00:00:00Z\"}" },
    { "tags", BYTES("- !!str 5\n- !!int '5'\n- ! on"), "[\"5\",5,\"on\"]" },
    { "keys become strings", BYTES("0x10: a\non: b"), "{\"16\":\"a\",\"true\":\"b\"}" },
    { "a key repeated with its value", BYTES("a: {b: x, c: [1]}\na: {c: [1], b: 'x'}"),
      "{\"a\":{\"b\":\"x\",\"c\":[1]}}" },
    { "a key repeated in another spelling",
      BYTES("a: [true, 1, 0x10, 0.5]\na: [True, 1.0, 16, .50]"), "{\"a\":[true,1,16,0.5]}" },
    { "an alias", BYTES("a: &x [1]\nb: *x"), "{\"a\":[1],\"b\":[1]}" },
    { "an anchor given again", BYTES("[&x 1, &x 2, *x]"), "[1,2,2]" },
    { "own keys beat merged ones", BYTES("<<: {a: 1, b: 1}\na: 2"), "{\"a\":2,\"b\":1}" },
    { "the first merged map wins", BYTES("<<: [{a: 1}, {a: 2, b: 2}]"), "{\"a\":1,\"b\":2}" },
    { "a quoted << is a key", BYTES("'<<': 1"), "{\"<<\":1}" },
    { "JSON escapes", BYTES("[\"\\ud83d\\ude00\\/\\\"\"]"), "[\"😀/\\\"\"]" },
    { "JSON with tabs and a last comma", BYTES("{\n\t\"a\": 1,\n}"), "{\"a\":1}" },
    { "JSON with a comment", BYTES("{\"a\": 1, # c\n\"b\": 2}"), "{\"a\":1,\"b\":2}" },
    { "YAML in braces", BYTES("{a: b}"), "{\"a\":\"b\"}" },
};

START_TEST(reads)
{
    struct pr_error err = { 0 };
    struct pr_buffer dumped = { 0 };
    json_t *value = yaml_parse("f", good[_i].bytes, good[_i].length, &err);

    ck_assert_msg(value, "%s: %s", good[_i].why, err.text);
    char *got = pr_json_dump(value);
    ck_assert_msg(strcmp(got, good[_i].want) == 0, "%s: got %s", good[_i].why, got);
    pr_yaml_dump(value, &dumped);
    json_t *again = yaml_parse("f", dumped.data, dumped.length, &err);
    ck_assert_msg(json_equal(value, again), "%s: dumped as %s", good[_i].why, dumped.data);
    json_decref(again);
    json_decref(value);
    pr_buffer_free(&dumped);
    free(got);
}
END_TEST

static const struct {
    const char *bytes;
    size_t length;
    const char *want;
} bad[] = {
    { BYTES("a: 1\nb: caf\xe9\n"), "f:2: this is not UTF-8" },
    { BYTES("a: \xf4\x90\x80\x80"), "f:1: this is not UTF-8" },
    { BYTES("\xff\xfe"
            "a\0:"),
      "f:1: this is not UTF-16" },
    { BYTES("a\0:\0"), "f:1: found a NUL byte" },
    { BYTES("a: 1\nb: 2\nc: \x1b[0m"), "f:3: bad YAML: control characters" },
    { BYTES("a:\r\n\tb: 1"), "f:2: bad YAML: found a tab" },
    { BYTES("a: 1\nb: 2\na: 3"), "f:3: duplicate key \"a\", first given on line 1" },
    { BYTES("{\"a\": [1],\n\"a\": [\"1\"]}"), "f:2: duplicate key" },
    { BYTES("a: true\na: no"), "f:2: duplicate key" },
    { BYTES("a: 1\na: 1.5"), "f:2: duplicate key" },
    { BYTES("a: {b: 1}\na: {c: 1}"), "f:2: duplicate key" },
    { BYTES("a: 1\n<<: {a: 2}"), "f:2: this merge sets \"a\" again" },
    { BYTES("<<: 1"), "f:1: << takes a map" },
    { BYTES("a: &x 1\n---\nb: *x"), "f:3: no anchor &x" },
    { BYTES("a: &x [*x]"), "f:1: the anchor &x contains itself" },
    { BYTES("a: {{ .Values.a }}"), "f:1: a key cannot be a map" },
    { BYTES("{\"a\": [1,\n2"),
      "f:2: bad JSON at column 2: expected ',' or ']', but the input ends" },
    { BYTES("{\"a\": \"x\"\n \"b\": 2}"), "f:2: bad JSON at column 2: expected ',' or '}'" },
    { BYTES("{\"a\": 1}\n---\nb: 1\n c: 2"), "f:4: bad YAML" },
};

static void expect_refusal(const char *bytes, size_t length, const char *want)
{
    struct pr_error err = { 0 };

    ck_assert_msg(!yaml_parse("f", bytes, length, &err), "accepted: %s", want);
    ck_assert_msg(strstr(err.text, want), "want %s, got %s", want, err.text);
}

START_TEST(refuses)
{
    expect_refusal(bad[_i].bytes, bad[_i].length, bad[_i].want);
}
END_TEST

static const struct {
    const char *start, *piece;
    size_t times;
    const char *want;
} huge[] = {
    { "", "[", PR_MAX_DEPTH + 1, "nested deeper" },
    { "", "- ", 100000, "nested deeper" },
    { "[", "0,", PR_MAX_OBJECT_VALUES, "limit of 500000 values" },
    { "[\"", "0123456789abcdef", (PR_MAX_OBJECT_MIB + 1) << 16, "limit of 16 MiB" },
    { "a: ", "0123456789abcdef", (PR_MAX_OBJECT_MIB + 1) << 16, "limit of 16 MiB" },
    { "- &a [1]\n", "- &b [*a, *a, *a]\n- &a [*b, *b, *b]\n", 20, "with its aliases expanded" },
    { "- &a []\n", "- &b [*a]\n- &a [*b]\n", PR_MAX_DEPTH, "nested deeper" },
};

START_TEST(has_limits)
{
    struct pr_buffer text = { 0 };

    pr_buffer_puts(&text, huge[_i].start);
    for (size_t i = 0; i < huge[_i].times; i++)
        pr_buffer_puts(&text, huge[_i].piece);
    expect_refusal(text.data, text.length, huge[_i].want);
    pr_buffer_free(&text);
}
END_TEST

/* Input is read in pieces of 64 KiB. Each turn puts their border one byte further into the tail. */
START_TEST(tokens_may_span_pieces)
{
    static const char tail[] = "\"é😀\\n\",\r\n-12.5,true]";
    struct pr_buffer text = { 0 };

    pr_buffer_printf(&text, "[%*s%s", 65535 - _i, "", tail);
    json_t *value = yaml_parse("f", text.data, text.length, NULL);
    ck_assert_ptr_nonnull(value);
    char *got = pr_json_dump(value);
    ck_assert_str_eq(got, "[\"é😀\\n\",-12.5,true]");
    free(got);
    json_decref(value);
    pr_buffer_free(&text);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, reads, good);
    ADD_TABLE_TEST(tests, refuses, bad);
    ADD_TABLE_TEST(tests, has_limits, huge);
    tcase_add_loop_test(tests, tokens_may_span_pieces, 0, 26);
}
