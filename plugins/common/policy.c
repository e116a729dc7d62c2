#include "policy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPTION "node_selector"
#define VALUE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_."

/* Cluster Autoscaler removes such a node unless it gets work, so booking it costs money. */
static const char UNNEEDED_TAINT[] = "DeletionCandidateOfClusterAutoscaler";

/* Kubernetes' limits: a key is a prefix, a slash and a name. */
enum {
    MAX_VALUE_BYTES = 63,
    MAX_KEY_BYTES = 253 + 1 + 63,
};

struct label {
    char key[MAX_KEY_BYTES + 1];
    const char *value; /* the host's, valid until fini */
};

struct selector {
    size_t count;
    struct label labels[];
};

static int read_label(const struct provreq_host *host, provreq_class *cls, const char *path,
                      struct selector *selector)
{
    struct label *label = &selector->labels[selector->count];
    const char *text = "";

    if (host->option_text(cls, path, &text) != PROVREQ_OK)
        return PROVREQ_FAILED;
    size_t length = strspn(text, VALUE_CHARACTERS "/");
    if (length == 0 || length > MAX_KEY_BYTES || text[length] != '=')
        return host->reject(cls, path, "must be a label as \"key=value\", not \"%s\"", text);
    (void)snprintf(label->key, sizeof label->key, "%.*s", (int)length, text);
    label->value = text + length + 1;
    length = strspn(label->value, VALUE_CHARACTERS);
    if (length > MAX_VALUE_BYTES || label->value[length])
        return host->reject(cls, path, "\"%s\" is not a label's value", label->value);
    for (size_t i = 0; i < selector->count; i++)
        if (strcmp(selector->labels[i].key, label->key) == 0)
            return host->reject(cls, path, "repeats the key \"%s\"", label->key);
    selector->count++;
    return PROVREQ_OK;
}

int policy_init(const struct provreq_host *host, provreq_class *cls, void **state)
{
    size_t count = 0;

    while (host->option_member(cls, OPTION, count))
        count++;
    struct selector *selector = calloc(1, sizeof *selector + count * sizeof(struct label));
    if (!selector)
        return host->reject(cls, NULL, "out of memory");
    for (size_t i = 0; i < count; i++) {
        if (read_label(host, cls, host->option_member(cls, OPTION, i), selector) != PROVREQ_OK) {
            free(selector);
            return PROVREQ_FAILED;
        }
    }
    *state = selector;
    return PROVREQ_OK;
}

void policy_fini(void *state)
{
    free(state);
}

static int32_t has_label(const struct provreq_host *host, provreq_call *call, provreq_node node,
                         const void *data)
{
    const struct label *label = data;
    const char *value = host->node_label(call, node, label->key);

    return value && strcmp(value, label->value) == 0;
}

static int32_t is_unneeded(const struct provreq_host *host, provreq_call *call, provreq_node node,
                           const void *data)
{
    const struct provreq_taint *taint;

    (void)data;
    for (size_t i = 0; (taint = host->node_taint(call, node, i)); i++)
        if (strcmp(taint->key, UNNEEDED_TAINT) == 0)
            return 1;
    return 0;
}

int policy_choose_nodes(const struct provreq_host *host, provreq_call *call, void *state)
{
    const struct selector *selector = state;

    for (size_t i = 0; i < selector->count; i++)
        if (host->narrow(call, has_label, &selector->labels[i], sizeof(struct label)) != PROVREQ_OK)
            return PROVREQ_FAILED;
    if (host->tainted_count(call, UNNEEDED_TAINT) == 0)
        return PROVREQ_OK;
    return host->rank(call, is_unneeded, NULL, 0);
}

int policy_refuse(const struct provreq_host *host, provreq_call *call, const void *state)
{
    return policy_refuse_with(host, call, state, "");
}

int policy_refuse_with(const struct provreq_host *host, provreq_call *call, const void *state,
                       const char *advice)
{
    const struct selector *selector = state;
    char text[1024];
    size_t length = 0;

    for (size_t i = 0; i < selector->count && length < sizeof text; i++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%s=%s", i ? "," : "",
                                   selector->labels[i].key, selector->labels[i].value);
    if (length > 0)
        host->set_message(call, "The class's " OPTION " allows only nodes with %s.%s%s", text,
                          *advice ? " " : "", advice);
    else if (*advice)
        host->set_message(call, "%s", advice);
    return PROVREQ_REFUSED;
}

int policy_report_unused(const struct provreq_host *host, provreq_call *call)
{
    const struct provreq_request *request = host->request(call);
    int64_t unused = 0;
    int64_t used = 0;

    /* A Reservation's owners share its one place, so the place does not show whether it was used.
     */
    if (!request->granted || !*request->namespace_name)
        return PROVREQ_OK;
    for (size_t i = 0; i < request->pod_set_count; i++) {
        unused += host->placed(call, i, PROVREQ_NO_NODE);
        used += host->pod_set(call, i)->bound;
    }
    if (unused == 0)
        return PROVREQ_OK;
    host->count(call, "unused_places", (uint64_t)unused);
    return host->set_message(call, "%" PRId64 " of %" PRId64 " places went unused.", unused,
                             unused + used);
}
