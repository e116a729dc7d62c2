/* kubeconfig files, merged and read as kubectl does. No message quotes a credential. */
#ifndef PR_KUBE_KUBECONFIG_H
#define PR_KUBE_KUBECONFIG_H

#include "base/buffer.h"
#include "kube/access.h"

/* Start from { 0 }. */
struct pr_kubeconfig {
    char *current_context; /* or NULL */
    struct pr_kubeconfig_entry *entries;
    size_t entry_count;
    struct pr_buffer files; /* their names, for messages */
};

/* What earlier files have set stays. */
int pr_kubeconfig_add(struct pr_kubeconfig *merged, const char *path, struct pr_error *err);
int pr_kubeconfig_select(const struct pr_kubeconfig *merged, const char *context,
                         struct pr_access *access, struct pr_error *err);
void pr_kubeconfig_free(struct pr_kubeconfig *merged);

#endif
