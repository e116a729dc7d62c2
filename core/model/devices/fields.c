/* Readers for the fields that several device kinds have. */
#include "model/devices/private.h"

int64_t pr_read_thousandths(const struct pr_field *field)
{
    /* Low enough that the shares of a device cannot overflow when they are added up. */
    const pr_quantity most = INT64_MAX / 4;
    pr_quantity value = pr_field_quantity(field, 0);

    return (int64_t)PR_MIN(value, most);
}

const struct pr_device_amount *pr_read_device_amounts(const struct pr_field *map, size_t *count)
{
    struct pr_pool *pool = map->reader->pool;

    *count = 0;
    if (!json_object_size(map->value))
        return NULL;
    struct pr_device_amount *amounts = pr_array_for(map, sizeof *amounts);

    PR_EACH_ENTRY (entry, map)
        amounts[(*count)++] = (struct pr_device_amount){ NULL, pr_pool_intern(pool, entry.key),
                                                         pr_read_thousandths(&entry) };
    return amounts;
}

const struct pr_device_amount *pr_read_counters(const struct pr_field *sets, const char *name_key,
                                                size_t *count)
{
    struct pr_pool *pool = sets->reader->pool;
    size_t total = 0;

    *count = 0;
    PR_EACH_ITEM (set, sets)
        total += json_object_size(pr_field_map(&set, "counters").value);
    if (!total)
        return NULL;
    struct pr_device_amount *amounts = pr_pool_array(pool, total, sizeof *amounts);

    PR_EACH_ITEM (set, sets) {
        struct pr_field counters = pr_field_map(&set, "counters");
        const char *name = pr_read_string(&set, name_key);

        PR_EACH_ENTRY (entry, &counters) {
            struct pr_field value = pr_field_at(&entry, "value");

            amounts[(*count)++] = (struct pr_device_amount){ name, pr_pool_intern(pool, entry.key),
                                                             pr_read_thousandths(&value) };
        }
    }
    return amounts;
}

bool pr_read_device_taint(const struct pr_field *field, struct pr_taint *taint)
{
    bool evicts = pr_read_is(field, "effect", "NoExecute");

    if (!evicts && !pr_read_is(field, "effect", "NoSchedule"))
        return false;
    *taint = (struct pr_taint){ pr_read_string(field, "key"), pr_read_string(field, "value"),
                                evicts ? PR_EFFECT_NO_EXECUTE : PR_EFFECT_NO_SCHEDULE };
    return true;
}

const char *pr_unknown_key(const struct pr_field *map, const char *const *known)
{
    PR_EACH_ENTRY (entry, map)
        if (entry.value && pr_name_index(known, entry.key) < 0)
            return pr_pool_intern(map->reader->pool, entry.key);
    return NULL;
}
