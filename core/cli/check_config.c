/* provreq check-config */
#include <stdio.h>

#include "base/buffer.h"
#include "cli/commands.h"
#include "config/config.h"
#include "http/tls.h"

static void report(const struct pr_config *config)
{
    struct pr_buffer text = { 0 };

    pr_buffer_put_printable(&text, config->path ? config->path : "built-in defaults");
    pr_buffer_printf(&text, ": ok, %zu class%s", config->class_count,
                     config->class_count == 1 ? "" : "es");
    if (config->class_prefix[0])
        pr_buffer_printf(&text, ", shard %s", config->class_prefix);
    if (config->node_groups.type)
        pr_buffer_printf(&text, ", node groups from %s", config->node_groups.type->name);
    if (config->reservations.enabled)
        pr_buffer_puts(&text, ", reservations");
    if (config->extender.listen)
        pr_buffer_printf(&text, ", extender on %s", config->extender.listen);
    (void)puts(text.data); /* main() checks the stream */
    pr_buffer_free(&text);
}

static int check(const struct pr_config *config, struct pr_error *err)
{
    struct pr_classes *classes = pr_config_load_classes(config, err);

    if (!classes)
        return -1;
    pr_classes_destroy(classes);
    if (!config->extender.tls_cert)
        return 0;

    struct pr_tls *tls = pr_tls_create(&config->extender, err);

    if (!tls)
        return pr_fail_at(err, "%s: extender", config->path);
    pr_tls_destroy(tls);
    return 0;
}

static int run(const struct pr_arguments *arguments)
{
    const char *path = pr_option_value(arguments, "config");
    struct pr_error err;
    int status = PR_EXIT_OK;

    if (path && arguments->operand_count)
        return pr_usage_error(arguments->command, "give either FILE or --config");

    struct pr_config *config =
        pr_config_load(arguments->operand_count ? arguments->operands[0] : path, &err);

    if (config && check(config, &err) == 0)
        report(config);
    else
        status = pr_complain(PR_EXIT_BAD_INPUT, "%s", err.text);
    pr_config_destroy(config);
    return status;
}

const struct pr_command pr_check_config_command = {
    .name = "check-config",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "check a configuration file and load its plugins",
    .description = "Reads a configuration as `provreq serve` would, loads and initialises its\n"
                   "plugins, and reads its certificates. Needs no cluster.\n"
                   "Exit status: 0 if it is valid, 2 if not.\n",
    .examples = "provreq check-config provreq.conf\n"
                "provreq check-config -c provreq.conf && systemctl reload provreq\n",
    .options = (const struct pr_option[]){ PR_OPTION_CONFIG, { 0 } },
    .run = run,
};
