#include "requests/requests.h"

#include <stdlib.h>

struct pr_request *pr_request_find(const struct pr_requests *requests, const char *uid)
{
    struct pr_request *request = NULL;

    if (uid)
        HASH_FIND_STR(requests->by_uid, uid, request);
    return request;
}

pr_millis pr_due_at(const struct pr_requests *requests, struct pr_due *due, pr_millis wall)
{
    if (wall == PR_NEVER)
        return PR_NEVER;
    if (due->wall != wall || !due->steady)
        *due = (struct pr_due){ wall, requests->now->steady + (wall - requests->now->wall) };
    return due->steady;
}

uint64_t pr_version_number(const char *version)
{
    return version ? strtoull(version, NULL, 10) : 0;
}
