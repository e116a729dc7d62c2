/* Which request the operand of `explain` means. */
#include <stdlib.h>
#include <string.h>

#include "base/spelling.h"
#include "cli/explain/explain.h"

/* A score: higher is a surer match. */
enum match {
    NO_MATCH = 0,
    IN_OTHER_NAMESPACE = 1,
    BY_OWNER = 2,
    CLUSTER_SCOPED = 3,
    EXACT = 4,
};

struct request_query {
    const struct pr_owners *owners;
    const char *wanted; /* NAME, NAMESPACE/NAME, reservation/NAME or KIND/NAME */
    char *owner;        /* the last as owners are written; or NULL */
    const char *namespace_name;
};

static enum match match_of(const struct request_query *search,
                           const struct pr_request_summary *request)
{
    const struct pr_kind_info *kind = pr_kind_info(request->kind);
    char *label = pr_object_label(kind->name, request->namespace_name, request->name);
    bool by_label = strcmp(label, search->wanted) == 0;
    bool is_here = strcmp(request->namespace_name, search->namespace_name) == 0;

    free(label);
    if (by_label)
        return EXACT;
    if (strcmp(request->name, search->wanted) == 0)
        return !kind->namespaced ? CLUSTER_SCOPED : is_here ? EXACT : IN_OTHER_NAMESPACE;
    if (search->owner && kind->namespaced &&
        pr_owners_lead_to(search->owners, request->namespace_name, request->name, search->owner))
        return is_here ? BY_OWNER : IN_OTHER_NAMESPACE;
    return NO_MATCH;
}

/* An owner may have several requests. The one that waits is of most interest, then the latest. */
static bool is_more_telling(const struct pr_request_summary *a, const struct pr_request_summary *b)
{
    bool a_waits = pr_outcome_waits(pr_outcome_of(a->kind, a->status, false, false).state);
    bool b_waits = pr_outcome_waits(pr_outcome_of(b->kind, b->status, false, false).state);

    return a_waits != b_waits ? a_waits : !a_waits && a->created >= b->created;
}

static void fail_to_find(const struct request_query *search,
                         const struct pr_request_summary *elsewhere, const char *near,
                         struct pr_error *err)
{
    if (elsewhere)
        pr_fail(err, "the namespace %s has no request \"%s\"; did you mean -n %s?",
                search->namespace_name, search->wanted, elsewhere->namespace_name);
    else if (near)
        pr_fail(err, "there is no request \"%s\"; did you mean \"%s\"?", search->wanted, near);
    else if (search->owner)
        pr_fail(err,
                "there is no request \"%s\", and none with that owner; Kueue makes one only once "
                "the job has its quota, which `kubectl get workloads` shows",
                search->wanted);
    else
        pr_fail(err, "there is no request \"%s\"", search->wanted);
}

/* Files have no current namespace, so there a name that occurs in one namespace is enough. */
const struct pr_request_summary *pr_find_request(const struct pr_snapshot *snapshot,
                                                 const struct pr_arguments *arguments,
                                                 const struct pr_owners *owners,
                                                 const struct pr_request_summary *requests,
                                                 size_t count, struct pr_error *err)
{
    struct request_query search = { owners, arguments->operands[0],
                                    pr_owner_as_written(arguments->operands[0]),
                                    snapshot->namespace_name };
    bool anywhere = !snapshot->client && !pr_option_given(arguments, "namespace");
    struct pr_spelling spelling = { .word = search.wanted };
    const struct pr_request_summary *found = NULL;
    enum match best = NO_MATCH;

    for (const struct pr_request_summary *request = requests; request < requests + count;
         request++) {
        enum match match = match_of(&search, request);
        bool ties = found && match == best;

        pr_spelling_offer(&spelling, request->name);
        if (ties && strcmp(found->namespace_name, request->namespace_name) != 0)
            anywhere = false;
        else if (match > best || (ties && is_more_telling(request, found)))
            found = request;
        best = PR_MAX(best, match);
    }
    if (best <= IN_OTHER_NAMESPACE && !(found && anywhere)) {
        fail_to_find(&search, found, spelling.best, err);
        found = NULL;
    }
    free(search.owner);
    return found;
}
