/* Finds the manifests that a path names. */
#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "files/manifest.h"

static int read_file(struct pr_manifests *manifests, const char *path, struct pr_error *err)
{
    struct pr_text *text = pr_text_open(path, err);
    int rc = text ? pr_manifests_read(manifests, text, err) : -1;

    pr_text_close(text);
    return rc;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* A kustomization need not say its kind, and is no object. */
static bool is_manifest(const char *name)
{
    const char *dot = strrchr(name, '.');

    return dot && !pr_starts_with(name, "kustomization.") &&
           (!strcasecmp(dot, ".yaml") || !strcasecmp(dot, ".yml") || !strcasecmp(dot, ".json"));
}

/* Returns how many files it read. */
static int visit(struct pr_manifests *manifests, FTS *tree, FTSENT *entry, struct pr_error *err)
{
    if (entry->fts_level > 0 && entry->fts_name[0] == '.')
        return fts_set(tree, entry, FTS_SKIP) == 0 ? 0 : pr_fail(err, "%s", strerror(errno));
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
        return pr_fail(err, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
    if ((entry->fts_info != FTS_F && entry->fts_info != FTS_SLNONE) ||
        !is_manifest(entry->fts_name))
        return 0;
    return read_file(manifests, entry->fts_path, err) == 0 ? 1 : -1;
}

static int read_directory(struct pr_manifests *manifests, const char *path, struct pr_error *err)
{
    char *roots[] = { pr_strdup(path), NULL };
    FTS *tree = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    int result = tree ? 0 : pr_fail(err, "%s: %s", path, strerror(errno));
    bool found = false;

    for (FTSENT *entry; result >= 0 && (entry = fts_read(tree));) {
        result = visit(manifests, tree, entry, err);
        found |= result > 0;
    }
    if (tree)
        (void)fts_close(tree);
    free(roots[0]);
    if (result < 0)
        return -1;
    return found ? 0 : pr_fail(err, "%s: no .yaml, .yml or .json file is in this directory", path);
}

int pr_manifests_read_path(struct pr_manifests *manifests, const char *path, struct pr_error *err)
{
    struct stat facts;

    if (strcmp(path, "-") != 0 && stat(path, &facts) == 0 && S_ISDIR(facts.st_mode))
        return read_directory(manifests, path, err);
    return read_file(manifests, path, err);
}
