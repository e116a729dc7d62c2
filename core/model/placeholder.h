/* How provreq's own placeholder and guard pods are known. */
#ifndef PR_MODEL_PLACEHOLDER_H
#define PR_MODEL_PLACEHOLDER_H

#include <string.h>

#include "base/buffer.h"
#include "base/json.h"

#define PR_PLACEHOLDER_LABEL "provreq.x-k8s.io/placeholder"
#define PR_PLACEHOLDER_CLASS "provreq-placeholder"
/* The Lease that stores the back-offs of orders through placeholders. */
#define PR_BACK_OFF_LEASE "provreq-back-off"

/* Anybody may set the label, but the shipped policy leaves the class to provreq. */
static inline bool pr_is_placeholder(const json_t *pod)
{
    const json_t *class = json_object_get(json_object_get(pod, "spec"), "priorityClassName");

    return pr_same_text(json_string_value(class), PR_PLACEHOLDER_CLASS) &&
           pr_json_label(pod, PR_PLACEHOLDER_LABEL);
}

/* A claim's name begins with its pod's, which is "placeholder-" and 16 hexadecimal digits. The
 * scheduler's own claim for extended resources has no label to go by. */
static inline bool pr_is_placeholder_claim(const char *name)
{
    const char *digits = pr_starts_with(name, "placeholder-") ? strchr(name, '-') + 1 : "";

    return strspn(digits, "0123456789abcdef") == 16 && digits[16] == '-';
}

#endif
