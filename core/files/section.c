#include "files/section.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/spelling.h"

static const config_setting_t *member(const struct pr_section *section, const char *key)
{
    return section->group && key ? config_setting_get_member(section->group, key) : NULL;
}

static const config_setting_t *member_or_group(const struct pr_section *section, const char *key)
{
    const config_setting_t *setting = member(section, key);

    return setting ? setting : section->group;
}

char *pr_section_origin(const struct pr_section *section, const char *key)
{
    const config_setting_t *setting = member_or_group(section, key);
    unsigned line = setting ? config_setting_source_line(setting) : 0;

    return line ? pr_format("%s:%u", section->file, line) : pr_strdup(section->file);
}

int pr_section_fail(const struct pr_section *section, const char *key, const char *format, ...)
{
    const config_setting_t *named = member_or_group(section, key);
    va_list args;

    va_start(args, format);
    char *cause = pr_vformat(format, args);
    va_end(args);
    char *origin = pr_section_origin(section, key);

    while (named && !config_setting_name(named))
        named = config_setting_parent(named);
    if (named)
        pr_fail(section->err, "%s: %s: %s", origin, config_setting_name(named), cause);
    else
        pr_fail(section->err, "%s: %s", origin, cause);
    free(origin);
    free(cause);
    return -1;
}

static int index_of(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

static int fail_unknown(const struct pr_section *section, const char *key, const char *what,
                        const char *word, const char *const *known)
{
    struct pr_spelling spelling = { .word = word };
    struct pr_buffer all = { 0 };

    for (size_t i = 0; known[i]; i++) {
        pr_spelling_offer(&spelling, known[i]);
        pr_buffer_printf(&all, "%s%s", i ? ", " : "", known[i]);
    }
    if (spelling.best)
        pr_section_fail(section, key, "%s; did you mean \"%s\"?", what, spelling.best);
    else
        pr_section_fail(section, key, "%s; expected one of %s", what, pr_buffer_text(&all));
    pr_buffer_free(&all);
    return -1;
}

int pr_section_allow(const struct pr_section *section, const char *const *keys)
{
    for (int i = 0; section->group && i < config_setting_length(section->group); i++) {
        const char *key = config_setting_name(config_setting_get_elem(section->group, i));

        if (index_of(keys, key) < 0)
            return fail_unknown(section, key, "unknown key", key, keys);
    }
    return 0;
}

bool pr_section_has(const struct pr_section *section, const char *key)
{
    return member(section, key) != NULL;
}

int pr_section_require(const struct pr_section *section, const char *key)
{
    return member(section, key) ? 0 : pr_section_fail(section, NULL, "\"%s\" is missing", key);
}

static const char *type_name(const config_setting_t *setting)
{
    switch (config_setting_type(setting)) {
    case CONFIG_TYPE_GROUP:
        return "a group { ... }";
    case CONFIG_TYPE_LIST:
        return "a list ( ... )";
    case CONFIG_TYPE_ARRAY:
        return "an array [ ... ]";
    case CONFIG_TYPE_STRING:
        return "a string";
    case CONFIG_TYPE_BOOL:
        return "a boolean";
    case CONFIG_TYPE_FLOAT:
        return "a decimal number";
    default:
        return "a whole number";
    }
}

static int fail_type(const struct pr_section *section, const char *key, const char *wanted)
{
    return pr_section_fail(section, key, "must be %s, not %s", wanted,
                           type_name(member_or_group(section, key)));
}

/* Borrowed; NULL if the key is absent. */
static int string_of(const struct pr_section *section, const char *key, const char *wanted,
                     const char **text)
{
    const config_setting_t *setting = member(section, key);

    *text = setting ? config_setting_get_string(setting) : NULL;
    return setting && !*text ? fail_type(section, key, wanted) : 0;
}

int pr_section_text(const struct pr_section *section, const char *key, char **value)
{
    const char *text;

    if (string_of(section, key, "a string in double quotes", &text) < 0)
        return -1;
    if (text) {
        free(*value);
        *value = pr_strdup(text);
    }
    return 0;
}

int pr_section_name(const struct pr_section *section, const char *key, char **value)
{
    if (pr_section_text(section, key, value) < 0)
        return -1;
    return *value && !**value ? pr_section_fail(section, key, "must not be empty") : 0;
}

char *pr_section_resolve(const struct pr_section *section, const char *path)
{
    return path[0] == '/' ? pr_strdup(path) : pr_format("%s/%s", section->folder, path);
}

int pr_section_path(const struct pr_section *section, const char *key, char **value)
{
    const char *text;

    if (string_of(section, key, "a path in double quotes", &text) < 0)
        return -1;
    if (!text)
        return 0;
    if (!*text)
        return pr_section_fail(section, key, "must not be empty");
    free(*value);
    *value = pr_section_resolve(section, text);
    return 0;
}

int pr_section_bool(const struct pr_section *section, const char *key, bool *value)
{
    const config_setting_t *setting = member(section, key);

    if (!setting)
        return 0;
    if (config_setting_type(setting) != CONFIG_TYPE_BOOL)
        return fail_type(section, key, "true or false");
    *value = config_setting_get_bool(setting);
    return 0;
}

static bool is_integer(const config_setting_t *setting)
{
    return config_setting_type(setting) == CONFIG_TYPE_INT ||
           config_setting_type(setting) == CONFIG_TYPE_INT64;
}

int pr_section_integer(const struct pr_section *section, const char *key, int64_t min, int64_t max,
                       int64_t *value)
{
    const config_setting_t *setting = member(section, key);

    if (!setting)
        return 0;
    if (!is_integer(setting))
        return fail_type(section, key, "a whole number");

    int64_t number = config_setting_get_int64(setting);

    if (number < min || number > max)
        return pr_section_fail(section, key, "must be from %" PRId64 " to %" PRId64, min, max);
    *value = number;
    return 0;
}

int pr_section_number(const struct pr_section *section, const char *key, double *value)
{
    const config_setting_t *setting = member(section, key);

    if (!setting)
        return 0;
    if (!config_setting_is_number(setting))
        return fail_type(section, key, "a number");

    double number = is_integer(setting) ? (double)config_setting_get_int64(setting)
                                        : config_setting_get_float(setting);

    if (!isfinite(number))
        return pr_section_fail(section, key, "the number is too large");
    *value = number;
    return 0;
}

int pr_section_duration(const struct pr_section *section, const char *key, pr_millis *value)
{
    struct pr_error cause;
    const char *text;

    if (string_of(section, key, "a duration such as \"90s\" or \"1h30m\"", &text) < 0)
        return -1;
    if (text && pr_duration_parse(text, value, &cause) < 0)
        return pr_section_fail(section, key, "%s", cause.text);
    return 0;
}

int pr_section_positive_duration(const struct pr_section *section, const char *key,
                                 pr_millis *value)
{
    if (pr_section_duration(section, key, value) < 0)
        return -1;
    if (member(section, key) && *value < PR_SECOND)
        return pr_section_fail(section, key, "must be at least 1s");
    return 0;
}

int pr_section_choice(const struct pr_section *section, const char *key, const char *const *words,
                      int *index)
{
    const char *text;

    if (string_of(section, key, "a string in double quotes", &text) < 0)
        return -1;
    if (!text)
        return 0;
    if (index_of(words, text) < 0)
        return fail_unknown(section, key, "unknown value", text, words);
    *index = index_of(words, text);
    return 0;
}

/* NULL for what JSON cannot hold. The file's nesting was limited before it was parsed. */
static json_t *to_json(const config_setting_t *setting)
{
    switch (config_setting_type(setting)) {
    case CONFIG_TYPE_STRING:
        return json_string(config_setting_get_string(setting));
    case CONFIG_TYPE_BOOL:
        return json_boolean(config_setting_get_bool(setting));
    case CONFIG_TYPE_FLOAT:
        return json_real(config_setting_get_float(setting));
    case CONFIG_TYPE_INT:
    case CONFIG_TYPE_INT64:
        return json_integer(config_setting_get_int64(setting));
    default:
        break;
    }

    json_t *all = config_setting_is_group(setting) ? json_object() : json_array();

    for (int i = 0; i < config_setting_length(setting); i++) {
        const config_setting_t *element = config_setting_get_elem(setting, i);
        json_t *value = to_json(element);

        if (!value) {
            json_decref(all);
            return NULL;
        }
        if (json_is_object(all))
            pr_json_set(all, config_setting_name(element), value);
        else
            pr_json_append(all, value);
    }
    return all;
}

int pr_section_json(const struct pr_section *section, const char *key, json_t **value)
{
    const config_setting_t *setting = member(section, key);

    if (!setting)
        return 0;

    json_t *json = to_json(setting);

    if (!json)
        return pr_section_fail(section, key,
                               "has a number that is too large or a string that is not UTF-8");
    json_decref(*value);
    *value = json;
    return 0;
}

int pr_section_child(const struct pr_section *section, const char *key, struct pr_section *child)
{
    *child = *section;
    child->group = member(section, key);
    if (child->group && !config_setting_is_group(child->group))
        return fail_type(section, key, "a group { ... }");
    return 0;
}

int pr_section_each(const struct pr_section *section, const char *key,
                    int (*read)(const struct pr_section *item, void *context), void *context)
{
    const config_setting_t *list = member(section, key);
    struct pr_section item = *section;

    if (list && !config_setting_is_list(list))
        return fail_type(section, key, "a list of groups ( { ... }, { ... } )");
    for (int i = 0; list && i < config_setting_length(list); i++) {
        item.group = config_setting_get_elem(list, i);
        if (!config_setting_is_group(item.group))
            return pr_section_fail(&item, NULL, "each entry must be a group { ... }, not %s",
                                   type_name(item.group));
        if (read(&item, context) < 0)
            return -1;
    }
    return 0;
}

int pr_section_strings(const struct pr_section *section, const char *key, const char *example,
                       json_t **list)
{
    bool valid;

    *list = NULL;
    if (pr_section_json(section, key, list) < 0)
        return -1;
    valid = !*list || json_is_array(*list);
    for (size_t i = 0; i < json_array_size(*list); i++)
        valid &= json_is_string(json_array_get(*list, i));
    if (valid)
        return 0;
    json_decref(*list);
    *list = NULL;
    return pr_section_fail(section, key, "must be a list of strings, such as [ %s ]", example);
}
