/* The `classes` list of the configuration. */
#ifndef PR_CONFIG_CLASSES_H
#define PR_CONFIG_CLASSES_H

#include "config/config.h"

/* If the file has the list, it replaces the one in `config`. */
int pr_config_read_classes(const struct pr_section *root, struct pr_config *config);
void pr_config_free_classes(struct pr_config *config);

/* Whether some class name could begin with this text. */
int pr_config_check_prefix(const char *prefix, struct pr_error *err);

#endif
