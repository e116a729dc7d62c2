#include "config/installation.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

static const char *skip_separators(const char *path)
{
    while (path[0] == '/' || (path[0] == '.' && (path[1] == '/' || !path[1])))
        path++;
    return path;
}

static const char *next_part(const char *path)
{
    return skip_separators(path + strcspn(path, "/"));
}

static bool same_first_part(const char *a, const char *b)
{
    size_t length = strcspn(a, "/");

    return length && length == strcspn(b, "/") && strncmp(a, b, length) == 0;
}

char *pr_moved_dir(const char *bin_dir, const char *plugin_dir, const char *program_dir)
{
    struct pr_buffer path = { 0 };

    bin_dir = skip_separators(bin_dir);
    plugin_dir = skip_separators(plugin_dir);
    for (; same_first_part(bin_dir, plugin_dir); bin_dir = next_part(bin_dir))
        plugin_dir = next_part(plugin_dir);
    pr_buffer_puts(&path, program_dir);
    for (; *bin_dir; bin_dir = next_part(bin_dir))
        pr_buffer_puts(&path, "/..");
    pr_buffer_printf(&path, "/%s", plugin_dir);
    return pr_buffer_take(&path);
}

/* Takes over `path`. NULL if nothing is there. */
static char *existing(char *path)
{
    char *real = realpath(path, NULL);

    free(path);
    return real;
}

char *pr_installed_dir(const char *configured)
{
    char *program = realpath("/proc/self/exe", NULL), *found = NULL;

    if (program)
        found = existing(pr_moved_dir(pr_configured_bin_dir, configured, dirname(program)));
    free(program);
    return found ? found : pr_strdup(configured);
}

char *pr_default_plugin_dir(void)
{
    char *program = realpath("/proc/self/exe", NULL);
    char *built = program ? existing(pr_format("%s/plugins/.libs", dirname(program))) : NULL;

    free(program);
    return built ? built : pr_installed_dir(pr_configured_plugin_dir);
}
