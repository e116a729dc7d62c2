#include "model/quantity.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

int pr_quantity_parse(const char *text, pr_quantity *quantity, struct pr_error *err)
{
    return pr_quantity_scan(text, 3, (pr_quantity)INT64_MAX * 1000, quantity, err);
}

int64_t pr_quantity_amount(const char *resource, pr_quantity quantity)
{
    if (quantity <= 0)
        return 0;
    if (strcmp(resource, "cpu") != 0)
        quantity = (quantity + 999) / 1000;
    return quantity > INT64_MAX ? INT64_MAX : (int64_t)quantity;
}

static bool counts_bytes(const char *resource)
{
    return strcmp(resource, "memory") == 0 || strcmp(resource, "storage") == 0 ||
           strcmp(resource, "ephemeral-storage") == 0 || pr_starts_with(resource, "hugepages-");
}

static struct pr_quantity_text scaled(int64_t value, int64_t step, const char *const *suffixes)
{
    struct pr_quantity_text result;

    for (; value && value % step == 0 && suffixes[1]; suffixes++)
        value /= step;
    (void)snprintf(result.text, sizeof result.text, "%" PRId64 "%s", value, *suffixes);
    return result;
}

struct pr_quantity_text pr_amount_text(const char *resource, int64_t amount)
{
    static const char *const decimal[] = { "m", "", "k", "M", "G", "T", "P", "E", NULL };
    static const char *const binary[] = { "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", NULL };
    bool in_thousandths = amount && strcmp(resource, "cpu") == 0;
    struct pr_quantity_text by_ten = scaled(amount, 1000, decimal + !in_thousandths);

    if (!counts_bytes(resource) || amount % 1024)
        return by_ten;
    struct pr_quantity_text by_two = scaled(amount, 1024, binary);
    return strlen(by_two.text) <= strlen(by_ten.text) ? by_two : by_ten;
}

struct pr_quantity_text pr_quantity_shown(const char *resource, pr_quantity quantity)
{
    return pr_amount_text(resource, pr_quantity_amount(resource, quantity));
}
