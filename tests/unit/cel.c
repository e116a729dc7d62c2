/* Device selectors, against what Kubernetes made of the same expressions. */
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/json.h"
#include "cel/cel.h"
#include "runner.h"

/* "match", "no-match", "error", "invalid" or "unsupported". */
static const char *outcome_of(const char *expression, const char *driver, const json_t *device,
                              struct pr_error *err)
{
    struct pr_cel_program *program = NULL;
    enum pr_cel_compilation compiled = pr_cel_compile(expression, &program, err);

    if (compiled != PR_CEL_COMPILED)
        return compiled == PR_CEL_INVALID ? "invalid" : "unsupported";
    enum pr_cel_match match = pr_cel_match(program, driver, device, NULL, err);

    pr_cel_destroy(program);
    return match == PR_CEL_MATCH ? "match" : match == PR_CEL_NO_MATCH ? "no-match" : "error";
}

START_TEST(results_agree_with_kubernetes)
{
    char *path = pr_format("%.*s/../data/cel-cases.jsonl", (int)(strrchr(__FILE__, '/') - __FILE__),
                           __FILE__);
    FILE *lines = fopen(path, "r");
    int count = 0;

    ck_assert_msg(lines, "cannot open %s", path);
    free(path);
    for (json_t *recorded; (recorded = json_loadf(lines, JSON_DISABLE_EOF_CHECK, NULL)); count++) {
        const char *want = pr_json_text(recorded, "result");
        struct pr_error err = { "" };
        const char *got =
            outcome_of(pr_json_text(recorded, "expression"), pr_json_text(recorded, "driver"),
                       pr_json_at(recorded, "device"), &err);

        /* What the API server rejects is never stored, so no result is right or wrong. */
        ck_assert_msg(strcmp(want, got) == 0 || strcmp(want, "rejected") == 0,
                      "%s: want %s, got %s %s", pr_json_text(recorded, "name"), want, got,
                      err.text);
        json_decref(recorded);
    }
    ck_assert_int_eq(fclose(lines), 0);
    ck_assert_int_ge(count, 168);
}
END_TEST

static const struct {
    const char *expression, *outcome, *says;
} expressions[] = {
    { "'%s'.format(['a']) == 'a'", "unsupported", "format()" },
    { "math.greatest(1, 2) == 2", "unsupported", "math.greatest()" },
    { "node.name == 'n0'", "invalid", "node.name is not declared" },
    { "true and true", "invalid", "at byte 6" },
    { "'open", "invalid", "no end" },
    { "9223372036854775808 > 0", "invalid", "too large" },
    { "[1].all(x)", "invalid", "expected ," },
    { "device.attributes['x'].model == 'a'", "error", "no such key: model" },
    { "device.driver", "error", "expected bool, got string" },
    { "device.driver.major() == 1", "error", "major takes (string)" },
    { "18446744073709551615u * 18446744073709551615u > 0u", "error", "overflow" },
    { "lists.range(2000).all(a, lists.range(2000).all(b, true)) || true", "error", "cost limit" },
    { "size(lists.range(9223372036854775807)) > 0", "error", "cost limit" },
    { "'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab'.matches('^(a|aa)+$')", "error",
      "cost limit" },
    { "'ab'.replace('', '-') == '-a-b-' && 'aü'.split('') == ['a', 'ü'] && ''.split(',') == ['']",
      "match", "" },
    { "'baaac'.findAll('a*') == ['', 'aaa', ''] && 'abab'.lastIndexOf('ab', 1) == 0", "match", "" },
    { "string(0.1) + string(100.0) + string(-7) + string(1e21) == '0.1100-71e+21'", "match", "" },
    { "semver('1.0.0-2').isLessThan(semver('1.0.0-10')) && "
      "semver('1.0.0-a').isLessThan(semver('1.0.0-a.1'))",
      "match", "" },
    { "quantity('1n').add(quantity('1n')) == quantity('2n') && quantity('1n') != quantity('2n')",
      "match", "" },
    { "url('https://[::1]:80/').getHostname() == '::1' && isURL('/path') && !isURL('path')",
      "match", "" },
    { "[3, 1, 3].distinct() == [3, 1] && [1, 2, 3].slice(1, 2) == [2] && {?'a': optional.none()} "
      "== {}",
      "match", "" },
};

START_TEST(an_expression_gives_its_outcome)
{
    struct pr_error err = { "" };
    const char *got = outcome_of(expressions[_i].expression, "x", NULL, &err);

    ck_assert_msg(strcmp(got, expressions[_i].outcome) == 0 &&
                      strstr(err.text, expressions[_i].says),
                  "%s: %s %s", expressions[_i].expression, got, err.text);
}
END_TEST

static const struct {
    const char *before, *middle, *after;
    int times;
    const char *outcome;
} repeats[] = {
    { "(", "true", ")", 200, "match" },    { "(", "true", ")", 300, "invalid" },
    { "1+", "1 > 0", "", 300, "invalid" }, { "false||", "true", "", 1400, "match" },
    { " ", "true", "", 10236, "match" },   { " ", "true", "", 10237, "invalid" },
};

START_TEST(length_and_nesting_are_limited)
{
    struct pr_buffer text = { 0 };

    for (int i = 0; i < repeats[_i].times; i++)
        pr_buffer_puts(&text, repeats[_i].before);
    pr_buffer_puts(&text, repeats[_i].middle);
    for (int i = 0; i < repeats[_i].times; i++)
        pr_buffer_puts(&text, repeats[_i].after);
    ck_assert_str_eq(outcome_of(text.data, "x", NULL, NULL), repeats[_i].outcome);
    pr_buffer_free(&text);
}
END_TEST

static const struct {
    const char *expression;
    bool reads_uuid;
} reads[] = {
    { "device.driver == 'x' && device.attributes['x'].type.lowerAscii() == 'uuid'", false },
    { "['a'].exists(uuid, has(device.attributes['x'].type) && uuid == 'a')", false },
    { "device.attributes['x'].?uuid.hasValue()", true },
    { "device.attributes['x']['uu' + 'id'] == 'a'", true },
    { "size(device.attributes['x']) == 3", true },
    { "cel.bind(d, device, d.attributes['x'].type == 'a')", true },
    { "[1].all(i, v, device.capacity.x.uuid.isInteger())", true },
};

START_TEST(it_tells_which_attributes_may_be_read)
{
    struct pr_cel_program *program = NULL;

    ck_assert_int_eq(pr_cel_compile(reads[_i].expression, &program, NULL), PR_CEL_COMPILED);
    ck_assert_msg(pr_cel_may_read(program, "uuid") == reads[_i].reads_uuid, "%s",
                  reads[_i].expression);
    pr_cel_destroy(program);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, results_agree_with_kubernetes);
    ADD_TABLE_TEST(tests, an_expression_gives_its_outcome, expressions);
    ADD_TABLE_TEST(tests, length_and_nesting_are_limited, repeats);
    ADD_TABLE_TEST(tests, it_tells_which_attributes_may_be_read, reads);
}
