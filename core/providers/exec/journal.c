#include "providers/exec/journal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "providers/provider_type.h"

static json_t *change_of(const json_t *journal, const char *group)
{
    return json_object_get(json_object_get(journal, group), "change");
}

void pr_journal_annotate(const json_t *journal, struct pr_group *group)
{
    const char *note = pr_json_text_or(json_object_get(journal, group->id), "note", "");

    free(group->note);
    free(group->version);
    group->note = pr_copy_text(note);
    group->version = pr_format("%" PRId64 "-%" PRIx64 "%s", group->size, pr_stable_hash(note),
                               change_of(journal, group->id) ? "-changing" : "");
}

/* How many machines are not on their way out: all of them, or those among `ids`. */
static int64_t count_live(const struct pr_group *group, const json_t *ids)
{
    int64_t live = 0;

    for (size_t i = 0; i < group->machine_count; i++) {
        bool among = !ids;

        for (size_t k = 0; !among && k < json_array_size(ids); k++)
            among = pr_same_text(json_string_value(json_array_get(ids, k)), group->machines[i].id);
        live += among && group->machines[i].state != PR_MACHINE_DELETING;
    }
    return live;
}

int64_t pr_journal_size_to_set(const json_t *change)
{
    return pr_json_integer_or(change, "to", 0) +
           (int64_t)json_array_size(pr_json_at(change, "remove"));
}

static void set_note(json_t *journal, const char *group, const char *note)
{
    if (*note)
        pr_json_set(journal, group, json_pack("{so}", "note", pr_json_string(note)));
    else
        (void)json_object_del(journal, group);
}

bool pr_journal_begin(json_t *journal, const struct pr_group *group, json_t *change,
                      pr_millis until)
{
    const json_t *remove = pr_json_at(change, "remove");
    int64_t size = pr_journal_size_to_set(change);

    if (change_of(journal, group->id) ||
        !pr_same_text(pr_json_text(change, "version"), group->version) ||
        count_live(group, remove) != (int64_t)json_array_size(remove))
        return false;
    /* A size below the machines that exist would let the cloud choose which of them goes. */
    if (size < group->size && size < count_live(group, NULL))
        return false;
    if (pr_json_integer_or(change, "to", 0) == group->size) {
        set_note(journal, group->id, pr_json_text_or(change, "note", ""));
        return true;
    }
    pr_json_set_text(change, "until", pr_micro_time_text(until).text);
    pr_json_set(journal, group->id,
                json_pack("{so sO}", "note", pr_json_string(group->note ? group->note : ""),
                          "change", change));
    return true;
}

void pr_journal_answer(json_t *journal, const char *group, enum pr_resize_result answer)
{
    json_t *change = change_of(journal, group);

    if (json_is_object(change) && answer != PR_RESIZE_UNSURE)
        pr_json_set(change, "made", json_boolean(answer == PR_RESIZE_DONE));
}

bool pr_journal_settle(json_t *journal, const struct pr_group *group, pr_millis listed)
{
    const json_t *entry = json_object_get(journal, group->id);
    const json_t *change = json_object_get(entry, "change"), *answer = pr_json_at(change, "made");
    int64_t from = pr_json_integer_or(change, "from", 0), to = pr_json_integer_or(change, "to", 0);
    bool expired = listed > pr_time_parse_or(pr_json_text(change, "until"), 0), made;

    if (!change)
        return false;
    /* A cloud's list may lag behind its answer, so "done" alone ends nothing. A shrink that was
     * done stays so even if somebody else's growth hides it. */
    if (json_is_false(answer))
        made = false;
    else if (to > from)
        made = group->size > from;
    else
        made = (group->size <= to && count_live(group, pr_json_at(change, "remove")) == 0) ||
               (expired && json_is_true(answer));
    if (!made && !expired && !json_is_false(answer))
        return false;
    set_note(journal, group->id, pr_json_text_or(made ? change : entry, "note", ""));
    return true;
}
