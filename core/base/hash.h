/* uthash and utlist under the project's out-of-memory rule, and a hash that may be stored. */
#ifndef PR_BASE_HASH_H
#define PR_BASE_HASH_H

#include <stdint.h>

#include "base/alloc.h"

#define uthash_fatal(message) pr_out_of_memory()
#include <uthash.h>
#include <utlist.h>

/* 64-bit FNV-1a. Stored records hold its values, so it must never change. */
static inline uint64_t pr_stable_hash(const char *text)
{
    uint64_t hash = UINT64_C(14695981039346656037);

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
    return hash;
}

#endif
