/* provreq classes */
#include <provreq/plugin.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "cli/commands.h"
#include "cli/table.h"
#include "config/config.h"

static json_t *describe(const struct pr_class *class, const char *class_prefix)
{
    const struct pr_class_settings *settings = pr_class_settings(class);
    const struct provreq_plugin *plugin = pr_class_plugin(class);
    json_t *row = json_object();

    pr_json_set(row, "prefix", json_sprintf("%s%s", class_prefix, settings->prefix));
    pr_json_set_text(row, "plugin", plugin->name);
    pr_json_set(row, "abi", json_sprintf("%u.%u", plugin->abi.major, plugin->abi.minor));
    pr_json_set_text(row, "bookingTime", pr_duration_text(settings->booking_time).text);
    pr_json_set_text(row, "maxBookingTime", pr_duration_text(settings->max_booking_time).text);
    pr_json_set_text(row, "summary", plugin->summary ? plugin->summary : "");
    pr_json_set_text(row, "file", pr_class_path(class));
    pr_json_set(row, "hold", json_boolean(settings->hold));
    pr_json_set(row, "options", json_incref(settings->options));
    return row;
}

static void print_table(const json_t *rows)
{
    static const char *const keys[] = { "prefix",      "plugin",         "abi",
                                        "bookingTime", "maxBookingTime", "summary" };
    struct pr_columns table = { 0 };

    pr_columns_head(&table, "PREFIX\tPLUGIN\tABI\tBOOKING\tAT MOST\tSUMMARY");
    for (size_t row = 0; row < json_array_size(rows); row++)
        for (size_t i = 0; i < PR_COUNT(keys); i++)
            pr_columns_cell(&table, PR_PLAIN, "%s",
                            pr_json_text(json_array_get(rows, row), keys[i]));
    pr_columns_print(&table);
}

static void print(const struct pr_classes *classes, const char *class_prefix, bool as_json)
{
    json_t *rows = json_array();

    for (size_t i = 0; i < pr_classes_count(classes); i++)
        pr_json_append(rows, describe(pr_classes_at(classes, i), class_prefix));
    if (as_json) {
        char *text = pr_json_dump(rows);

        (void)puts(text); /* main() checks the stream */
        free(text);
    } else {
        print_table(rows);
    }
    json_decref(rows);
}

static int run(const struct pr_arguments *arguments)
{
    struct pr_error err;
    struct pr_config *config = pr_config_for(arguments, &err);
    struct pr_classes *classes = config ? pr_config_load_classes(config, &err) : NULL;
    int status = classes ? PR_EXIT_OK : pr_complain(PR_EXIT_BAD_INPUT, "%s", err.text);

    if (classes)
        print(classes, config->class_prefix,
              pr_same_text(pr_option_value(arguments, "output"), "json"));
    pr_classes_destroy(classes);
    pr_config_destroy(config);
    return status;
}

const struct pr_command pr_classes_command = {
    .name = "classes",
    .summary = "list the classes that a configuration serves",
    .description = "Loads the configured plugins and lists their classes. A request belongs to\n"
                   "the longest prefix that its class name begins with. Needs no cluster.\n",
    .examples = "provreq classes\n"
                "provreq classes -c provreq.conf -o json\n",
    .options =
        (const struct pr_option[]){
            PR_OPTION_CONFIG,
            PR_OPTION_CLASS_PREFIX,
            { "output", 'o', "table|json", "json adds each class's file and options" },
            { 0 },
        },
    .run = run,
};
