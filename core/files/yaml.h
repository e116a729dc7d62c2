/* One YAML or JSON document as a JSON tree, read as kubectl reads it: YAML 1.1 scalars, anchors
 * and merge keys. Bytes become text as os/text.h says. Error messages begin with "NAME:LINE: ". */
#ifndef PR_FILES_YAML_H
#define PR_FILES_YAML_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"

/* A new reference to the first document that is not empty, or JSON null. NULL on failure. */
json_t *pr_yaml_load(const char *path, struct pr_error *err);

/* Appends the value as one YAML document that reads back the same. */
void pr_yaml_dump(const json_t *value, struct pr_buffer *out);

#endif
