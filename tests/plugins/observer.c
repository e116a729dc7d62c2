/* Grants, and tells in its message all that ABI 1.1 shows of the request, or misuses one call. */
#include <inttypes.h>
#include <string.h>

#include <provreq/plugin.h>

static const char *shown(const char *text)
{
    return text ? text : "-";
}

static int misuse(const struct provreq_host *host, provreq_call *call, const char *how)
{
    if (strcmp(how, "pod_label") == 0)
        host->pod_label(call, 9, "app");
    else if (strcmp(how, "pod_annotation") == 0)
        host->pod_annotation(call, 0, NULL);
    else if (strcmp(how, "pod_selects") == 0)
        host->pod_selects(call, 0, 12345);
    else if (strcmp(how, "namespace_amount") == 0)
        host->namespace_amount(call, NULL, "cpu");
    else if (strcmp(how, "waiting") == 0)
        host->waiting(call, host->waiting_count(call));
    else if (strcmp(how, "node_taint") == 0)
        host->node_taint(call, 12345, 0);
    else
        host->set_unused_nodes(call, PROVREQ_NODES_KEEP);
    return PROVREQ_REFUSED;
}

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    const struct provreq_request *request = host->request(call);
    size_t ahead = host->waiting_count(call);
    int selected = 0;

    (void)state;
    if (host->parameter(call, "misuse"))
        return misuse(host, call, host->parameter(call, "misuse"));
    if (host->place(call, PROVREQ_WHOLE) != PROVREQ_OK)
        return PROVREQ_REFUSED;
    for (provreq_node node = PROVREQ_NO_NODE;
         (node = host->next_node(call, node)) != PROVREQ_NO_NODE;)
        selected += host->pod_selects(call, 0, node);
    host->set_message(
        call,
        "priority=%d/%d owner=%s/%s/%s app=%s note=%s pool=%s selects=%d running=%" PRId64
        " ahead=%zu",
        (int)request->priority, (int)host->pod_set(call, 0)->priority, shown(request->owner_kind),
        shown(request->owner_name), shown(request->owner_uid),
        shown(host->pod_label(call, 0, "app")), shown(host->pod_annotation(call, 0, "note")),
        shown(host->pod_node_selector(call, 0, "pool")), selected,
        host->namespace_amount(call, "team", "cpu"), ahead);
    if (ahead) {
        host->set_detail(call, "first", host->waiting(call, 0)->name);
        host->set_booking_time(call, host->waiting_amount(call, 0, "pods") * 60000);
    }
    return PROVREQ_GRANTED;
}

const struct provreq_plugin provreq_descriptor = { .abi = PROVREQ_ABI,
                                                   .name = "observer",
                                                   .book = book };
