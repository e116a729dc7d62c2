/* An inverted index from a label to the selectors that name it. A test then costs a lookup or two
 * for each of the pod's labels, however many selectors, requirements and values there are. */
#include "fit/selector_set.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "base/table.h"

enum {
    /* Up to this many requirements and values in all, trying each is quicker than the index. */
    MAX_UNINDEXED = 8,
    MAX_DIGITS = 32,
};

/* The bits whose selectors name a key, or one value of it. */
struct named_label {
    const char *key;
    const char *value; /* NULL in the key's own entry */
    uint64_t refused;  /* by DoesNotExist for a key, by NotIn for a value */
    uint64_t listed;   /* a key has an In; a value is in every In of its key */
    uint64_t required; /* a key has an In or an Exists */
    const struct pr_requirement *latest_in;
};

struct pr_selector_set {
    const struct pr_masked_selector *unindexed;
    size_t unindexed_count;
    struct pr_table entries;
    struct pr_arena arena;
    uint64_t always_failed;
    /* How many keys each bit requires, bit-sliced: word n holds binary digit n of all 64 counts. */
    uint64_t required_keys[MAX_DIGITS];
    size_t digit_count;
};

static uint32_t hash_entry(const void *item)
{
    const struct named_label *entry = item;

    return (uint32_t)pr_hash_mix((uintptr_t)entry->key << 1, (uintptr_t)entry->value);
}

static bool is_same_label(const void *left, const void *right)
{
    const struct named_label *a = left, *b = right;

    return a->key == b->key && a->value == b->value;
}

static struct named_label *find(const struct pr_selector_set *set, const char *key,
                                const char *value)
{
    const struct named_label wanted = { .key = key, .value = value };

    return pr_table_find(&set->entries, hash_entry(&wanted), is_same_label, &wanted);
}

static struct named_label *find_or_add(struct pr_selector_set *set, const char *key,
                                       const char *value)
{
    struct named_label *entry = find(set, key, value);

    if (!entry) {
        entry = pr_arena_take(&set->arena, sizeof *entry);
        *entry = (struct named_label){ .key = key, .value = value };
        pr_table_add(&set->entries, entry);
    }
    return entry;
}

/* Adds 1 to the bit-sliced count of each bit. Returns how many digits that changed. */
static size_t increment(uint64_t *digits, uint64_t bits)
{
    size_t digit = 0;

    for (; bits; digit++) {
        digits[digit] ^= bits;
        bits &= ~digits[digit];
    }
    return digit;
}

/* A bit's second In on a key keeps only the values that the first has too. */
static void index_in(struct pr_selector_set *set, struct named_label *key,
                     const struct pr_requirement *in, uint64_t bit)
{
    const struct pr_requirement *earlier = key->listed & bit ? key->latest_in : NULL;

    for (size_t i = 0; i < in->value_count; i++) {
        struct named_label *value = find_or_add(set, in->key, in->values[i]);

        value->listed |= earlier ? 0 : bit;
        value->latest_in = in;
    }
    for (size_t i = 0; earlier && i < earlier->value_count; i++) {
        struct named_label *value = find_or_add(set, in->key, earlier->values[i]);

        if (value->latest_in != in)
            value->listed &= ~bit;
    }
    key->listed |= bit;
    key->latest_in = in;
}

static void index_requirement(struct pr_selector_set *set, const struct pr_requirement *requirement,
                              uint64_t bit)
{
    struct named_label *key = find_or_add(set, requirement->key, NULL);

    if (requirement->op == PR_OP_IN)
        index_in(set, key, requirement, bit);
    if (requirement->op == PR_OP_DOES_NOT_EXIST)
        key->refused |= bit;
    for (size_t i = 0; requirement->op == PR_OP_NOT_IN && i < requirement->value_count; i++)
        find_or_add(set, requirement->key, requirement->values[i])->refused |= bit;
    if (!pr_requirement_holds(requirement, NULL) && !(key->required & bit)) {
        size_t digits = increment(set->required_keys, bit);

        set->digit_count = PR_MAX(set->digit_count, digits);
        key->required |= bit;
    }
}

struct pr_selector_set *pr_selector_set_create(const struct pr_masked_selector *selectors,
                                               size_t count)
{
    struct pr_selector_set *set = pr_alloc(sizeof *set);
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; selectors[i].selector && k < selectors[i].selector->count; k++)
            size += 1 + selectors[i].selector->requirements[k].value_count;
    if (size <= MAX_UNINDEXED && count <= MAX_UNINDEXED) {
        set->unindexed = selectors;
        set->unindexed_count = count;
        return set;
    }
    set->entries.hash = hash_entry;
    for (size_t i = 0; i < count; i++) {
        const struct pr_selector *selector = selectors[i].selector;

        set->always_failed |= selector ? 0 : selectors[i].bit;
        for (size_t k = 0; selector && k < selector->count; k++)
            index_requirement(set, &selector->requirements[k], selectors[i].bit);
    }
    return set;
}

void pr_selector_set_destroy(struct pr_selector_set *set)
{
    pr_table_free(&set->entries);
    pr_arena_free(&set->arena);
    free(set);
}

static uint64_t failed_by_index(const struct pr_selector_set *set, const struct pr_labels *labels)
{
    uint64_t found_keys[MAX_DIGITS] = { 0 }, failed = 0;

    for (; labels; labels = labels->next) {
        const struct named_label *key = find(set, labels->key, NULL);
        const struct named_label *value = key ? find(set, labels->key, labels->value) : NULL;

        if (!key)
            continue;
        failed |= key->refused;
        failed |= value ? value->refused | (key->listed & ~value->listed) : key->listed;
        (void)increment(found_keys, key->required);
    }
    for (size_t digit = 0; digit < set->digit_count; digit++)
        failed |= found_keys[digit] ^ set->required_keys[digit];
    return failed;
}

uint64_t pr_selector_set_failed(const struct pr_selector_set *set, const struct pr_labels *labels)
{
    uint64_t failed = set->always_failed;

    for (size_t i = 0; i < set->unindexed_count; i++)
        if (!pr_selector_matches(set->unindexed[i].selector, labels))
            failed |= set->unindexed[i].bit;
    return set->entries.count ? failed | failed_by_index(set, labels) : failed;
}
