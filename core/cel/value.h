/* The values of an evaluation, and what it may still spend. Values never change once made. */
#ifndef PR_CEL_VALUE_H
#define PR_CEL_VALUE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/quantity.h"
#include "base/times.h"

/* Each is the letter that stands for it in a function's signature. */
enum pr_cel_type {
    PR_CEL_ERROR = '!',
    PR_CEL_NULL = 'n',
    PR_CEL_BOOL = 'b',
    PR_CEL_INT = 'i',
    PR_CEL_UINT = 'u',
    PR_CEL_DOUBLE = 'd',
    PR_CEL_STRING = 's',
    PR_CEL_BYTES = 'y',
    PR_CEL_LIST = 'l',
    PR_CEL_MAP = 'm',
    PR_CEL_OPTIONAL = 'o',
    PR_CEL_TIMESTAMP = 't',
    PR_CEL_DURATION = 'r',
    PR_CEL_QUANTITY = 'q',
    PR_CEL_SEMVER = 'v',
    PR_CEL_IP = 'p',
    PR_CEL_CIDR = 'c',
    PR_CEL_URL = 'w',
    PR_CEL_FORMAT = 'f',
};

/* Wide enough for an int, a uint and their sums. The arena aligns no further than for pointers. */
typedef pr_quantity pr_cel_integer __attribute__((aligned(sizeof(void *))));

struct pr_cel_value {
    enum pr_cel_type type;
    bool by_domain; /* a map in which every other string is the key of an empty map */
    union {
        /* Also a bool, milliseconds, and the billionths of a quantity. */
        pr_cel_integer integer;
        double real;
        /* Also an error's message, a version without its build, a URL, a format's pattern, and an
         * address followed by its prefix length. A NUL follows `length` bytes. */
        struct {
            const char *text;
            size_t length;
        };
        /* A map has `count` keys, each followed by its value. An optional has at most one item. */
        struct {
            struct pr_cel_value *items;
            size_t count;
        };
    };
};

struct pr_cel_run {
    struct pr_arena arena;
    int64_t budget; /* below 0 once the cost limit is passed */
    struct pr_cel_patterns *patterns;
};

/* Returns whether the evaluation may go on. If not, its result is an error whatever follows. */
static inline bool pr_cel_charge(struct pr_cel_run *run, size_t cost)
{
    run->budget -= (int64_t)cost;
    return run->budget >= 0;
}

static inline struct pr_cel_value pr_cel_whole(enum pr_cel_type type, pr_quantity integer)
{
    return (struct pr_cel_value){ .type = type, .integer = integer };
}

static inline struct pr_cel_value pr_cel_bool(bool value)
{
    return pr_cel_whole(PR_CEL_BOOL, value);
}

static inline struct pr_cel_value pr_cel_double(double real)
{
    return (struct pr_cel_value){ .type = PR_CEL_DOUBLE, .real = real };
}

/* An error, or its text alone: that is short, and lasts as long as the run. */
struct pr_cel_value pr_cel_error(struct pr_cel_run *run, const char *format, ...) PR_PRINTF(2, 3);
#define pr_cel_printf(run, ...) (pr_cel_error(run, __VA_ARGS__).text)

/* An error if the number is outside the type's range. */
struct pr_cel_value pr_cel_checked(struct pr_cel_run *run, enum pr_cel_type type,
                                   pr_quantity integer);

/* Both copy the text; the second frees the buffer. */
struct pr_cel_value pr_cel_text(struct pr_cel_run *run, enum pr_cel_type type, const char *text,
                                size_t length);
struct pr_cel_value pr_cel_take_text(struct pr_cel_run *run, enum pr_cel_type type,
                                     struct pr_buffer *buffer);

/* An empty list or map with room for so many entries, which the caller then adds. */
struct pr_cel_value pr_cel_collection(struct pr_cel_run *run, enum pr_cel_type type, size_t room);
void pr_cel_append(struct pr_cel_value *list, struct pr_cel_value item);
/* Returns the map, or an error if it has the key already. */
struct pr_cel_value pr_cel_insert(struct pr_cel_run *run, struct pr_cel_value map,
                                  struct pr_cel_value key, struct pr_cel_value value);

/* `item` is copied, or NULL for none. */
struct pr_cel_value pr_cel_optional(struct pr_cel_run *run, const struct pr_cel_value *item);

/* The value under a map's key, or NULL. */
struct pr_cel_value *pr_cel_find(struct pr_cel_run *run, struct pr_cel_value map,
                                 struct pr_cel_value key);
bool pr_cel_equal(struct pr_cel_run *run, struct pr_cel_value a, struct pr_cel_value b);

/* An int below, at or above 0, or an error if the two have no order. */
struct pr_cel_value pr_cel_compare(struct pr_cel_run *run, struct pr_cel_value a,
                                   struct pr_cel_value b);

const char *pr_cel_type_name(enum pr_cel_type type);

#endif
