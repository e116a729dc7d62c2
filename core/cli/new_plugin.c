/* provreq new-plugin */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "cli/commands.h"
#include "cli/skeleton.h"
#include "config/installation.h"

enum {
    MAX_NAME_LENGTH = 63
};

enum blank {
    NAME,
    CLASS,
    INCLUDE_DIR,
    PLUGIN_DIR,
    BLANK_COUNT,
};

static const char *const BLANKS[BLANK_COUNT] = {
    [NAME] = "@NAME@",
    [CLASS] = "@CLASS@",
    [INCLUDE_DIR] = "@INCLUDE_DIR@",
    [PLUGIN_DIR] = "@PLUGIN_DIR@",
};

static const struct {
    const char *name;
    const char *const *lines;
} FILES[] = {
    { "@NAME@.c", pr_skeleton_plugin_c },
    { "Makefile", pr_skeleton_plugin_mk },
    { "provreq.conf", pr_skeleton_provreq_conf },
    { "test.yaml", pr_skeleton_test_yaml },
};

/* The name stands in C, make, a configuration and a class name, so it is kept plain. */
static bool is_good_name(const char *name)
{
    size_t length = strlen(name);

    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)name[i]) &&
            (i == 0 || i + 1 == length || !strchr("-_", name[i])))
            return false;
    return length > 0 && length <= MAX_NAME_LENGTH;
}

static char *class_of(const char *name)
{
    char *class = pr_strdup(name);

    for (char *c = class; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    return class;
}

static void fill_in(struct pr_buffer *out, const char *text, char *const *values)
{
    while (*text) {
        size_t blank = 0;

        while (blank < BLANK_COUNT && !pr_starts_with(text, BLANKS[blank]))
            blank++;
        if (blank < BLANK_COUNT) {
            pr_buffer_puts(out, values[blank]);
            text += strlen(BLANKS[blank]);
        } else {
            pr_buffer_add(out, text++, 1);
        }
    }
}

static char *path_of(const char *folder, size_t file, char *const *values)
{
    struct pr_buffer path = { 0 };

    pr_buffer_printf(&path, "%s/", folder);
    fill_in(&path, FILES[file].name, values);
    return pr_buffer_take(&path);
}

static int write_file(const char *folder, size_t file, char *const *values, struct pr_error *err)
{
    struct pr_buffer text = { 0 };
    char *path = path_of(folder, file, values);

    for (const char *const *line = FILES[file].lines; *line; line++)
        fill_in(&text, *line, values);
    FILE *out = fopen(path, "wx");
    bool written = out && fputs(pr_buffer_text(&text), out) >= 0;
    int result = 0;
    if (!out || fclose(out) != 0 || !written)
        result = pr_fail(err, "cannot write %s: %s", path, strerror(errno));
    pr_buffer_free(&text);
    free(path);
    return result;
}

static void remove_folder(const char *folder, char *const *values)
{
    for (size_t i = 0; i < PR_COUNT(FILES); i++) {
        char *path = path_of(folder, i, values);

        (void)unlink(path); /* the failure that led here is the one to report */
        free(path);
    }
    (void)rmdir(folder);
}

static int write_folder(const char *folder, char *const *values, struct pr_error *err)
{
    if (mkdir(folder, 0777) != 0)
        return pr_fail(err, "cannot make the folder %s: %s", folder, strerror(errno));
    for (size_t i = 0; i < PR_COUNT(FILES); i++)
        if (write_file(folder, i, values, err) != 0) {
            remove_folder(folder, values);
            return -1;
        }
    return 0;
}

static int create(const char *folder, const char *name)
{
    char *values[BLANK_COUNT] = {
        [NAME] = pr_strdup(name),
        [CLASS] = class_of(name),
        [INCLUDE_DIR] = pr_installed_dir(pr_configured_include_dir),
        [PLUGIN_DIR] = pr_installed_dir(pr_configured_plugin_dir),
    };
    struct pr_error err;
    int status = PR_EXIT_OK;

    if (write_folder(folder, values, &err) != 0)
        status = pr_complain(PR_EXIT_BAD_INPUT, "%s", err.text);
    else /* main() checks the stream */
        (void)printf("Wrote %s.c, Makefile, provreq.conf and test.yaml.\n"
                     "In that folder, `make check` builds the plugin and tries it.\n",
                     name);
    for (size_t i = 0; i < BLANK_COUNT; i++)
        free(values[i]);
    return status;
}

static int run(const struct pr_arguments *arguments)
{
    char *folder = pr_strdup(arguments->operands[0]);

    for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
        folder[--length] = '\0';
    const char *slash = strrchr(folder, '/');
    const char *name = slash ? slash + 1 : folder;
    int status = is_good_name(name)
                     ? create(folder, name)
                     : pr_usage_error(arguments->command,
                                      "\"%s\" is not a good name: use up to %d letters and digits, "
                                      "with '-' or '_' between them",
                                      name, MAX_NAME_LENGTH);
    free(folder);
    return status;
}

const struct pr_command pr_new_plugin_command = {
    .name = "new-plugin",
    .operands = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "write a working plugin to start from",
    .description = "Makes the folder NAME, which must not exist, with a class in NAME.c, its\n"
                   "configuration, a test manifest and a Makefile that builds NAME.so.\n",
    .examples = "provreq new-plugin fair-share && make -C fair-share check\n",
    .run = run,
};
