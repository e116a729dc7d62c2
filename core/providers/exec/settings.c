/* The exec provider's keys in `node_groups`. */
#include "providers/exec/provider.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIME_LIMIT PR_MINUTE
#define DEFAULT_POLL_INTERVAL (10 * PR_SECOND)

static int read_command(const struct pr_section *section, char ***command)
{
    json_t *words;

    if (pr_section_require(section, "command") < 0 ||
        pr_section_strings(section, "command", "\"./groups\", \"--region=north\"", &words) < 0)
        return -1;
    *command = pr_alloc_array(json_array_size(words) + 1, sizeof(**command));
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));

        (*command)[i] =
            i == 0 && strchr(word, '/') ? pr_section_resolve(section, word) : pr_strdup(word);
    }
    json_decref(words);
    return **command && ***command ? 0 : pr_section_fail(section, "command", "names no program");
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
    size_t i = 0;

    if (a->time_limit != b->time_limit || a->poll_interval != b->poll_interval ||
        !pr_same_text(a->namespace_name, b->namespace_name))
        return false;
    while (a->command[i] && pr_same_text(a->command[i], b->command[i]))
        i++;
    return !a->command[i] && !b->command[i];
}

void pr_exec_clear_settings(void *own)
{
    struct pr_exec_settings *settings = own;

    for (char **word = settings->command; word && *word; word++)
        free(*word);
    free(settings->command);
    free(settings->namespace_name);
}
