/* Verdicts against what kube-scheduler really bound. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "fit_snapshot.h"
#include "runner.h"

static void check_case(const json_t *recorded)
{
    const char *name = pr_json_text(recorded, "name");
    const json_t *objects = pr_json_at(recorded, "objects");
    int64_t fits = pr_json_integer_or(recorded, "fits", -1);
    struct snapshot snapshot;

    snapshot_start(&snapshot);
    for (size_t i = 0; i < json_array_size(objects); i++)
        snapshot_put_json(&snapshot, json_array_get(objects, i));
    snapshot_set_json(&snapshot, "shape", 0, pr_json_at(recorded, "template"));
    for (snapshot.sets[0].count = 0; snapshot.sets[0].count <= fits; snapshot.sets[0].count++)
        ck_assert_msg(snapshot_place(&snapshot), "%s: %s", name, snapshot_refusal(&snapshot));
    if (json_is_true(pr_json_at(recorded, "exact"))) {
        ck_assert_msg(!snapshot_place(&snapshot), "%s: granted %s", name,
                      snapshot_assignments(&snapshot));
        ck_assert_msg(strstr(snapshot_refusal(&snapshot), " node"), "%s: no cause", name);
        snapshot.sets[0].count = 2000000000;
        ck_assert(!snapshot_place(&snapshot));
        ck_assert_msg(snapshot.placement.placed[0] == fits, "%s: %s", name,
                      snapshot_refusal(&snapshot));
    }
    snapshot_end(&snapshot);
}

static const struct {
    const char *name;
    int least;
} files[] = { { "fit-cases", 193 }, { "device-cases", 156 } };

START_TEST(verdicts_agree_with_the_scheduler)
{
    char *path = pr_format("%.*s/../data/%s.jsonl", (int)(strrchr(__FILE__, '/') - __FILE__),
                           __FILE__, files[_i].name);
    FILE *lines = fopen(path, "r");
    json_t *recorded;
    int count = 0;

    ck_assert_msg(lines, "cannot open %s", path);
    free(path);
    for (; (recorded = json_loadf(lines, JSON_DISABLE_EOF_CHECK, NULL)); count++) {
        check_case(recorded);
        json_decref(recorded);
    }
    ck_assert(feof(lines));
    ck_assert_int_eq(fclose(lines), 0);
    ck_assert_int_ge(count, files[_i].least);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, verdicts_agree_with_the_scheduler, 0, PR_COUNT(files));
}
