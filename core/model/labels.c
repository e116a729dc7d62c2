#include "model/labels.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

bool pr_label_number(const char *text, int64_t *number)
{
    const char *digits = text + (*text == '+' || *text == '-');

    if (!*digits || digits[strspn(digits, "0123456789")])
        return false;
    errno = 0;
    *number = strtoll(text, NULL, 10);
    return errno == 0;
}

static bool lists(const struct pr_requirement *requirement, const char *value)
{
    if (requirement->value_count <= PR_MAX_SCANNED || !value)
        return pr_is_listed(value, requirement->values, value ? requirement->value_count : 0);
    return bsearch(&value, requirement->values, requirement->value_count, sizeof value,
                   pr_compare_texts) != NULL;
}

bool pr_requirement_holds(const struct pr_requirement *requirement, const char *value)
{
    int64_t number;

    switch (requirement->op) {
    case PR_OP_IN:
        return lists(requirement, value);
    case PR_OP_NOT_IN:
        return !lists(requirement, value);
    case PR_OP_EXISTS:
        return value != NULL;
    case PR_OP_DOES_NOT_EXIST:
        return value == NULL;
    case PR_OP_GREATER:
        return value && pr_label_number(value, &number) && number > requirement->bound;
    case PR_OP_LESS:
        return value && pr_label_number(value, &number) && number < requirement->bound;
    case PR_OP_MALFORMED:
        break;
    }
    return false;
}

bool pr_selector_matches(const struct pr_selector *selector, const struct pr_labels *labels)
{
    if (!selector)
        return false;
    for (size_t i = 0; i < selector->count; i++) {
        const struct pr_requirement *requirement = &selector->requirements[i];

        if (!pr_requirement_holds(requirement, pr_labels_get(labels, requirement->key)))
            return false;
    }
    return true;
}
