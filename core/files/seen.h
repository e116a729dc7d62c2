/* Which objects were read already. Start from { 0 }. */
#ifndef PR_FILES_SEEN_H
#define PR_FILES_SEEN_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/table.h"

struct pr_seen {
    struct pr_table table;
    struct pr_arena entries;
};

/* The first time, it keeps a copy of *uid, which may be NULL. After that it sets *uid to this. */
bool pr_seen_before(struct pr_seen *seen, uint64_t identity, const char **uid);
void pr_seen_free(struct pr_seen *seen);

#endif
