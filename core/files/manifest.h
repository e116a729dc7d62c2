/* Kubernetes objects from files, one at a time, checked and completed as a server would. */
#ifndef PR_FILES_MANIFEST_H
#define PR_FILES_MANIFEST_H

#include "base/json.h"
#include "model/kind.h"
#include "os/text.h"

struct pr_manifests;

struct pr_manifest_sink {
    void *context;
    /* The object has a name, a namespace if its kind has, and a uid. It may be changed, and kept by
     * a new reference. A failure ends the reading, and gets the object's place put before it. */
    int (*object)(void *context, enum pr_kind kind, json_t *object, struct pr_error *err);
    void (*warn)(void *context, const char *message);
    void (*progress)(void *context, const struct pr_text *text, size_t objects); /* or NULL */
    /* The class of the requests that Jobs and the like become, or NULL to pass over them. */
    const char *workload_class;
};

/* Copies the sink. Its class and the namespace must outlive the result. */
struct pr_manifests *pr_manifests_create(const struct pr_manifest_sink *sink,
                                         const char *default_namespace);
void pr_manifests_destroy(struct pr_manifests *manifests); /* may be NULL */

/* A file, "-", or the .yaml, .yml and .json files below a directory in the order of their names. */
int pr_manifests_read_path(struct pr_manifests *manifests, const char *path, struct pr_error *err);
int pr_manifests_read(struct pr_manifests *manifests, struct pr_text *text, struct pr_error *err);

/* After the last file. If the input has no request, each workload in it becomes one. */
int pr_manifests_finish(struct pr_manifests *manifests, struct pr_error *err);

#endif
