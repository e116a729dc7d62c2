/* The sections of the configuration that have a file of their own. */
#ifndef PR_CONFIG_SECTIONS_H
#define PR_CONFIG_SECTIONS_H

#include "config/config.h"

/* If the file has the list `classes`, it replaces the one in `config`. */
int pr_config_read_classes(const struct pr_section *root, struct pr_config *config);
void pr_config_free_classes(struct pr_config *config);

/* A prefix is text that some class name could begin with. */
int pr_config_check_prefix(const char *prefix, struct pr_error *err);
int pr_config_read_prefix(const struct pr_section *section, const char *key, char **prefix);

/* Sets the defaults, and then what the file says. */
int pr_config_read_timings(const struct pr_section *root, struct pr_timings *timings);

#endif
