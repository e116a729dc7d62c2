/* The exec provider's keys in `node_groups`. */
#include "providers/exec/provider.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIME_LIMIT PR_MINUTE
#define DEFAULT_POLL_INTERVAL (10 * PR_SECOND)

static int read_command(const struct pr_section *section, json_t **words)
{
    if (pr_section_require(section, "command") < 0 ||
        pr_section_strings(section, "command", "\"./groups\", \"--region=north\"", words) < 0)
        return -1;
    const char *program = json_string_value(json_array_get(*words, 0));

    if (!program || !*program)
        return pr_section_fail(section, "command", "names no program");
    if (strchr(program, '/')) {
        char *path = pr_section_resolve(section, program);

        /* A folder's name need not be UTF-8. */
        (void)json_string_set_nocheck(json_array_get(*words, 0), path);
        free(path);
    }
    return 0;
}

int pr_exec_read_config(const struct pr_section *section, void *own)
{
    struct pr_exec_settings *settings = own;

    settings->time_limit = DEFAULT_TIME_LIMIT;
    settings->poll_interval = DEFAULT_POLL_INTERVAL;
    if (pr_section_allow(section, PR_WORDS("provider", "command", "time_limit", "poll_interval",
                                           "namespace")) < 0 ||
        read_command(section, &settings->command) < 0 ||
        pr_section_name(section, "namespace", &settings->namespace_name) < 0 ||
        pr_section_positive_duration(section, "time_limit", &settings->time_limit) < 0)
        return -1;
    return pr_section_positive_duration(section, "poll_interval", &settings->poll_interval);
}

bool pr_exec_same_settings(const void *left, const void *right)
{
    const struct pr_exec_settings *a = left, *b = right;

    return a->time_limit == b->time_limit && a->poll_interval == b->poll_interval &&
           pr_same_text(a->namespace_name, b->namespace_name) && json_equal(a->command, b->command);
}

void pr_exec_clear_settings(void *own)
{
    struct pr_exec_settings *settings = own;

    json_decref(settings->command);
    free(settings->namespace_name);
}
