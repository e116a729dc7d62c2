/* Runs libconfig's parser on text, after ruling out what it would mishandle. */
#ifndef PR_CONFIG_SYNTAX_H
#define PR_CONFIG_SYNTAX_H

#include <libconfig.h>

#include "base/error.h"

int pr_config_read_syntax(config_t *tree, const char *path, const char *text, struct pr_error *err);

#endif
