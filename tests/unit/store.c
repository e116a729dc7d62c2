#include <stdlib.h>
#include <string.h>

#include "../yaml_text.h"
#include "base/buffer.h"
#include "base/json.h"
#include "runner.h"
#include "sim/store.h"

static json_t *parse(const char *text)
{
    json_t *value = yaml_parse("test", text, strlen(text), NULL);

    ck_assert_ptr_nonnull(value);
    return value;
}

#define AT_1 "metadata: {resourceVersion: '1'}"

static const struct {
    const char *why;
    enum pr_write_verb verb;
    enum pr_write_result result;
    const char *body;
    const char *path, *value; /* in the stored object afterwards */
    const char *version;      /* NULL if it is gone */
} writes[] = {
    { "a status is replaced", PR_WRITE_STATUS, PR_WRITE_DONE, "{" AT_1 ", status: {b: x}}",
      "status.a", NULL, "2" },
    { "a status write leaves the spec", PR_WRITE_STATUS, PR_WRITE_DONE,
      "{" AT_1 ", spec: {a: x}, status: {}}", "spec.a", "old", "2" },
    { "no change, no new version", PR_WRITE_STATUS, PR_WRITE_DONE, "{" AT_1 ", status: {a: old}}",
      "status.a", "old", "1" },
    { "another version", PR_WRITE_STATUS, PR_WRITE_STALE, "{metadata: {resourceVersion: '7'}}",
      "status.a", "old", "1" },
    { "no version", PR_WRITE_STATUS, PR_WRITE_REJECTED, "{status: {}}", "status.a", "old", "1" },
    { "a condition lacks its reason", PR_WRITE_STATUS, PR_WRITE_REJECTED,
      "{" AT_1 ", status: {conditions: [{type: A, status: 'True'}]}}", "status.a", "old", "1" },
    { "a patch merges", PR_WRITE_PATCH, PR_WRITE_DONE, "{spec: {b: x}}", "spec.a", "old", "2" },
    { "null in a patch removes", PR_WRITE_PATCH, PR_WRITE_DONE, "{spec: {a: null}}", "spec.a", NULL,
      "2" },
    { "a patch leaves the status", PR_WRITE_PATCH, PR_WRITE_DONE, "{status: {a: x}}", "status.a",
      "old", "1" },
    { "a deletion", PR_WRITE_DELETE, PR_WRITE_DONE, "{preconditions: {uid: u}}", "spec.a", NULL,
      NULL },
    { "a deletion of another uid", PR_WRITE_DELETE, PR_WRITE_STALE, "{preconditions: {uid: v}}",
      "spec.a", "old", "1" },
};

START_TEST(applies_writes)
{
    struct pr_store *store = pr_store_create();
    json_t *object =
        parse("{metadata: {namespace: ns, name: r, uid: u}, spec: {a: old}, status: {a: old}}");
    json_t *before = json_incref(pr_store_put(store, PR_KIND_REQUEST, object));
    json_t *snapshot = json_deep_copy(before);
    struct pr_write write = { .verb = writes[_i].verb,
                              .kind = PR_KIND_REQUEST,
                              .namespace_name = "ns",
                              .name = "r",
                              .body = parse(writes[_i].body) };
    struct pr_store_event event;
    const char *why = writes[_i].why;

    ck_assert_msg(pr_store_apply(store, &write, &event, NULL) == writes[_i].result, "%s", why);
    json_t *after = pr_store_get(store, PR_KIND_REQUEST, "ns", "r");
    ck_assert_msg(pr_same_text(pr_json_text(after, writes[_i].path), writes[_i].value), "%s", why);
    ck_assert_pstr_eq(pr_json_text(after, "metadata.resourceVersion"), writes[_i].version);
    ck_assert_msg(event.changed == !pr_same_text(writes[_i].version, "1"), "%s", why);
    ck_assert_msg(event.removed == !after, "%s", why);
    ck_assert_msg(json_equal(before, snapshot), "%s: changed in place", why);
    json_decref(event.object);
    json_decref(write.body);
    json_decref(snapshot);
    json_decref(before);
    json_decref(object);
    pr_store_destroy(store);
}
END_TEST

START_TEST(a_uid_lasts_until_deletion)
{
    struct pr_store *store = pr_store_create();
    json_t *object = parse("{metadata: {name: node}}");
    char *uid = pr_strdup(pr_json_text(pr_store_put(store, PR_KIND_NODE, object), "metadata.uid"));

    ck_assert_str_eq(pr_json_text(pr_store_put(store, PR_KIND_NODE, object), "metadata.uid"), uid);
    json_decref(pr_store_remove(store, PR_KIND_NODE, "", "node"));
    ck_assert_str_ne(pr_json_text(pr_store_put(store, PR_KIND_NODE, object), "metadata.uid"), uid);
    ck_assert_uint_eq(pr_store_version(store), 4);
    free(uid);
    json_decref(object);
    pr_store_destroy(store);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, applies_writes, writes);
    tcase_add_test(tests, a_uid_lasts_until_deletion);
}
