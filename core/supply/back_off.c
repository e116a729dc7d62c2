#include "supply/back_off.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/json.h"

static void set_cause(struct pr_back_off *back_off, const char *cause)
{
    (void)snprintf(back_off->cause, sizeof back_off->cause, "%.*s",
                   (int)pr_utf8_prefix(cause, PR_MAX_CAUSE_BYTES), cause);
}

static int64_t bounded(const json_t *stored, const char *key, int64_t most)
{
    int64_t value = pr_json_integer_or(stored, key, 0);

    return PR_MIN(PR_MAX(value, 0), most);
}

struct pr_back_off pr_back_off_from_json(const json_t *stored)
{
    struct pr_back_off back_off = {
        .time = bounded(stored, "time", PR_NEVER - PR_BACK_OFF_MEMORY),
        .duration = bounded(stored, "duration", PR_LONGEST_BACK_OFF),
        .unused = bounded(stored, "unused", PR_MAX_UNUSED_ORDERS),
    };

    back_off.until = bounded(stored, "until", back_off.time + PR_LONGEST_BACK_OFF);
    set_cause(&back_off, pr_json_text_or(stored, "cause", ""));
    return back_off;
}

json_t *pr_back_off_to_json(const struct pr_back_off *back_off)
{
    return json_pack("{sI sI sI sI so}", "time", (json_int_t)back_off->time, "until",
                     (json_int_t)back_off->until, "duration", (json_int_t)back_off->duration,
                     "unused", (json_int_t)back_off->unused, "cause",
                     pr_json_string(back_off->cause));
}

bool pr_back_off_is_remembered(const struct pr_back_off *back_off, pr_millis now)
{
    return back_off->time > 0 && back_off->time < now + PR_LONGEST_BACK_OFF &&
           now < back_off->time + PR_BACK_OFF_MEMORY;
}

static void begin_change(struct pr_back_off *back_off, pr_millis now)
{
    if (!pr_back_off_is_remembered(back_off, now))
        *back_off = (struct pr_back_off){ 0 };
    back_off->time = PR_MAX(now, back_off->time + 1);
}

void pr_back_off_double(struct pr_back_off *back_off, pr_millis now, const char *cause)
{
    begin_change(back_off, now);
    back_off->duration =
        PR_MIN(PR_MAX(2 * back_off->duration, PR_FIRST_BACK_OFF), PR_LONGEST_BACK_OFF);
    back_off->until = now + back_off->duration;
    set_cause(back_off, cause);
}

/* Only an order from after the last change is a new try, so a cancelled burst counts once. */
bool pr_back_off_count(struct pr_back_off *back_off, pr_millis now, pr_millis ordered, bool used)
{
    if (ordered <= back_off->time || (used ? !back_off->unused : ordered > now))
        return false;
    begin_change(back_off, now);
    back_off->unused = used ? 0 : PR_MIN(back_off->unused + 1, PR_MAX_UNUSED_ORDERS);
    return true;
}
