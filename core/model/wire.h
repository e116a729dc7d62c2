/* Kubernetes protobuf, read into the JSON that the decoders take, less the fields they skip. */
#ifndef PR_MODEL_WIRE_H
#define PR_MODEL_WIRE_H

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "model/kind.h"

bool pr_wire_knows(enum pr_kind kind);

/* `bytes` is one bare message of that kind, with no envelope. A new reference, or NULL. */
json_t *pr_wire_decode(enum pr_kind kind, const uint8_t *bytes, size_t length,
                       struct pr_error *err);

#endif
