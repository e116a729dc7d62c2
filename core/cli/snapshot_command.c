#include "cli/snapshot_command.h"

#include <stdlib.h>
#include <string.h>

#include "cli/progress.h"
#include "config/config.h"
#include "os/clock.h"

enum {
    MAX_ADDED_NODES = 5000
};

static void warn(const char *message)
{
    (void)pr_complain(PR_EXIT_OK, "warning: %s", message);
}

/* The caller frees it. A prefix that is no whole name gets the usual domain. */
static char *workload_class(const struct pr_config *config, const struct pr_arguments *arguments)
{
    const char *given = pr_option_value(arguments, "provisioning-class");
    const char *prefix = config->class_count ? config->classes[0].prefix : "";
    bool is_open = !*prefix || strchr(".-", prefix[strlen(prefix) - 1]);

    return given ? pr_strdup(given)
                 : pr_format("%s%s%s", config->class_prefix, prefix,
                             is_open ? "autoscaling.x-k8s.io" : "");
}

static int read_added_nodes(struct pr_what_if *what_if, const char *value, struct pr_error *err)
{
    size_t length = strcspn(value, "=");
    const char *digits = value[length] ? value + length + 1 : "1";
    long count = digits[strspn(digits, "0123456789")] ? 0 : strtol(digits, NULL, 10);

    if (count < 1 || count > MAX_ADDED_NODES)
        return pr_fail(err, "--add-node %s: the count must be from 1 to %d", value,
                       MAX_ADDED_NODES);
    char *node = pr_strndup(value, length);
    pr_what_if_copy(what_if, node, count);
    free(node);
    return 0;
}

static int read_arguments(const struct pr_arguments *arguments, struct pr_snapshot *snapshot,
                          struct pr_error *err)
{
    const char *time = pr_option_value(arguments, "now");
    pr_millis now = pr_clock_now().wall;

    for (size_t i = 0; i < arguments->given_count; i++) {
        const char *name = arguments->given[i].option->name, *value = arguments->given[i].value;

        if (strcmp(name, "filename") == 0)
            PR_APPEND(snapshot->paths, snapshot->path_count) = value;
        else if (strcmp(name, "drain") == 0)
            pr_what_if_drain(&snapshot->what_if, value);
        else if (strcmp(name, "add-node") == 0 &&
                 read_added_nodes(&snapshot->what_if, value, err) != 0)
            return -1;
    }
    for (size_t i = (size_t)arguments->command->min_operands; i < arguments->operand_count; i++)
        PR_APPEND(snapshot->paths, snapshot->path_count) = arguments->operands[i];
    if (time && pr_time_parse(time, &now, err) != 0)
        return pr_fail_at(err, "--now");
    /* As stored times are, so that ten minutes show as 10m. */
    snapshot->settings.now = now - now % PR_SECOND;
    snapshot->needs_all_namespaces =
        pr_option_given(arguments, "all-namespaces") || pr_option_given(arguments, "group-by");
    return 0;
}

static int open_snapshot(const struct pr_arguments *arguments, struct pr_snapshot *snapshot,
                         struct pr_error *err)
{
    if (!snapshot->path_count || pr_option_given(arguments, "live")) {
        snapshot->client = pr_client_for(arguments, err);
        if (!snapshot->client)
            return -1;
    } else if (pr_option_given(arguments, "kubeconfig") || pr_option_given(arguments, "context")) {
        warn("only the files are read, not the cluster; `plan --live` reads both");
    }
    snapshot->namespace_name = pr_namespace_for(arguments, snapshot->client);
    snapshot->warn = warn;
    snapshot->progress = pr_progress_show;
    pr_progress_start();
    int rc = pr_snapshot_open(snapshot, err);
    pr_progress_clear();
    return rc;
}

int pr_run_on_snapshot(const struct pr_arguments *arguments, struct pr_snapshot *snapshot,
                       bool takes_workloads, pr_snapshot_answer *answer)
{
    struct pr_error err;
    struct pr_config *config =
        read_arguments(arguments, snapshot, &err) == 0 ? pr_config_for(arguments, &err) : NULL;
    struct pr_classes *classes = config ? pr_config_load_classes(config, &err) : NULL;
    char *class_name = classes && takes_workloads ? workload_class(config, arguments) : NULL;
    int status = -1;

    if (classes) {
        snapshot->settings.engine = pr_config_engine_settings(config, classes);
        snapshot->settings.groups = &config->node_groups;
        snapshot->workload_class = class_name;
        if (open_snapshot(arguments, snapshot, &err) == 0)
            status = answer(snapshot, arguments, &err);
    }
    if (status < 0)
        status = pr_complain(PR_EXIT_BAD_INPUT, "%s", err.text);
    pr_snapshot_close(snapshot);
    pr_client_close(snapshot->client);
    pr_what_if_free(&snapshot->what_if);
    free((void *)snapshot->paths);
    free(class_name);
    pr_classes_destroy(classes);
    pr_config_destroy(config);
    return status;
}
