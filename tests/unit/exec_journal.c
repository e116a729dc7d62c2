/* What the journal makes of a change, at every point where a crash may leave it. */
#include "objects.h"

#include "providers/exec/format.h"
#include "providers/exec/journal.h"

#define UNTIL PR_DAY
#define UP(id) "{'id':'" id "','state':'running'}"
#define GOING(id) "{'id':'" id "','state':'deleting'}"

static struct pr_group listed(const json_t *journal, int size, const char *machines)
{
    json_t *json = parse("{'id':'g','size':%d,'max':9,'machines':[%s]}", size, machines);
    struct pr_group group;

    ck_assert_int_eq(pr_exec_read_group(json, &group, NULL), 0);
    pr_journal_annotate(journal, &group);
    json_decref(json);
    return group;
}

/* The supply saw size 3 with machines a and b; `machines` is what a fresh list shows. */
static bool begin(json_t *journal, int to, const char *remove, int size, const char *machines)
{
    struct pr_group seen = listed(journal, 3, UP("a") "," UP("b"));
    struct pr_group fresh = listed(journal, size, machines);
    json_t *change = pr_exec_resize_json(&(struct pr_resize){ .group = "g",
                                                              .version = seen.version,
                                                              .from = 3,
                                                              .to = to,
                                                              .note = "new",
                                                              .remove = &remove,
                                                              .remove_count = remove != NULL });
    bool begun = pr_journal_begin(journal, &fresh, change, UNTIL);

    json_decref(change);
    pr_group_clear(&seen);
    pr_group_clear(&fresh);
    return begun;
}

static const struct {
    const char *why;
    int to;
    const char *remove;
    enum pr_resize_result answer;
    int size;
    const char *machines;
    bool late, open;
    const char *note;
} outcomes[] = {
    { "grown, and no answer", 5, NULL, PR_RESIZE_UNSURE, 5, "", false, false, "new" },
    { "the call may still run", 5, NULL, PR_RESIZE_UNSURE, 3, "", false, true, "old" },
    { "it was never made", 5, NULL, PR_RESIZE_UNSURE, 3, "", true, false, "old" },
    { "the list lags", 5, NULL, PR_RESIZE_DONE, 3, "", false, true, "old" },
    { "refused, and grown by another", 5, NULL, PR_RESIZE_REFUSED, 4, "", false, false, "old" },
    { "shrunk", 1, "b", PR_RESIZE_UNSURE, 1, UP("a") "," GOING("b"), false, false, "new" },
    { "half shrunk", 1, "b", PR_RESIZE_UNSURE, 2, UP("a") "," UP("b"), true, false, "old" },
    { "another one went", 2, "b", PR_RESIZE_UNSURE, 2, UP("b"), true, false, "old" },
    { "shrunk, and grown by another", 2, "b", PR_RESIZE_DONE, 4, UP("a"), true, false, "new" },
    { "only the note", 3, NULL, PR_RESIZE_UNSURE, 3, "", false, false, "new" },
};

START_TEST(a_list_tells_which_note_holds)
{
    json_t *journal = parse("{'g':{'note':'old'}}");
    struct pr_group group;

    ck_assert(begin(journal, outcomes[_i].to, outcomes[_i].remove, 3, UP("a") "," UP("b")));
    pr_journal_answer(journal, "g", outcomes[_i].answer);
    group = listed(journal, outcomes[_i].size, outcomes[_i].machines);
    (void)pr_journal_settle(journal, &group, UNTIL + outcomes[_i].late);
    pr_journal_annotate(journal, &group);
    ck_assert_msg(strcmp(group.note, outcomes[_i].note) == 0, "%s", outcomes[_i].why);
    ck_assert_msg(begin(journal, 4, NULL, 3, "") == !outcomes[_i].open, "%s", outcomes[_i].why);
    pr_group_clear(&group);
    json_decref(journal);
}
END_TEST

static const struct {
    const char *why;
    int to;
    const char *remove;
    int size;
    const char *machines;
} outdated[] = {
    { "somebody else has resized it", 5, NULL, 4, UP("a") "," UP("b") },
    { "the machine to cancel has come", 2, NULL, 3, UP("a") "," UP("b") "," UP("c") },
    { "the machine to remove is going", 2, "b", 3, UP("a") "," GOING("b") },
};

START_TEST(a_change_needs_the_group_as_it_was_seen)
{
    json_t *journal = json_object();

    ck_assert_msg(!begin(journal, outdated[_i].to, outdated[_i].remove, outdated[_i].size,
                         outdated[_i].machines),
                  "%s", outdated[_i].why);
    ck_assert_uint_eq(json_object_size(journal), 0);
    json_decref(journal);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_list_tells_which_note_holds, outcomes);
    ADD_TABLE_TEST(tests, a_change_needs_the_group_as_it_was_seen, outdated);
}
