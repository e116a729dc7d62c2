/* The policy that the bundled classes share. Each links its own copy, and exports none of it. */
#ifndef PLUGINS_COMMON_POLICY_H
#define PLUGINS_COMMON_POLICY_H

#include <provreq/plugin.h>

#pragma GCC visibility push(hidden)

/* A class's `init` and `fini`. The state is the option node_selector. */
int policy_init(const struct provreq_host *host, provreq_class *cls, void **state);
void policy_fini(void *state);

/* For `filter`: keeps to the nodes of node_selector, and ranks last those that Cluster Autoscaler
 * has marked as unneeded. With no selector and no such node, it visits no node. */
int policy_choose_nodes(const struct provreq_host *host, provreq_call *call, void *state);

/* For `book`, when the pods do not fit: names node_selector if it is set. Returns refused. */
int policy_refuse(const struct provreq_host *host, provreq_call *call, const void *state);
/* The same, with one more sentence or "". */
int policy_refuse_with(const struct provreq_host *host, provreq_call *call, const void *state,
                       const char *advice);

/* For `expire`: says in the message, and counts, how many of a grant's places no pod took. */
int policy_report_unused(const struct provreq_host *host, provreq_call *call);

#pragma GCC visibility pop

#endif
