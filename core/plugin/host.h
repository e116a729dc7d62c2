/* The host table and the functions in it. <provreq/plugin.h> says what each does. */
#ifndef PR_PLUGIN_HOST_H
#define PR_PLUGIN_HOST_H

#include <provreq/plugin.h>

#include "base/alloc.h"

extern const struct provreq_host pr_host;

/* options.c */
int pr_host_option_text(provreq_class *handle, const char *path, const char **value);
int pr_host_option_integer(provreq_class *handle, const char *path, int64_t least, int64_t most,
                           int64_t *value);
int pr_host_option_number(provreq_class *handle, const char *path, double *value);
int pr_host_option_flag(provreq_class *handle, const char *path, int *value);
int pr_host_option_duration(provreq_class *handle, const char *path, provreq_millis *value);
const char *pr_host_option_member(provreq_class *handle, const char *path, size_t index);
int pr_host_reject(provreq_class *handle, const char *path, const char *format, ...)
    PR_PRINTF(3, 4);

/* handles.c */
int pr_host_wake(provreq_class *handle, const char *uid);
void pr_host_log(provreq_class *handle, int level, const char *format, ...) PR_PRINTF(3, 4);

/* request.c */
provreq_class *pr_host_class_of(provreq_call *handle);
provreq_millis pr_host_now(provreq_call *handle);
provreq_millis pr_host_booking_time(provreq_call *handle);
const struct provreq_request *pr_host_request(provreq_call *handle);
const char *pr_host_parameter(provreq_call *handle, const char *key);
const char *pr_host_label(provreq_call *handle, const char *key);
const char *pr_host_annotation(provreq_call *handle, const char *key);
const char *pr_host_detail(provreq_call *handle, const char *key);
int pr_host_parameter_integer(provreq_call *handle, const char *key, int64_t least, int64_t most,
                              int64_t *value);
int pr_host_parameter_duration(provreq_call *handle, const char *key, provreq_millis *value);
const struct provreq_pod_set *pr_host_pod_set(provreq_call *handle, size_t set);
int64_t pr_host_pod_amount(provreq_call *handle, size_t set, const char *resource);

/* pods.c */
const char *pr_host_pod_label(provreq_call *handle, size_t set, const char *key);
const char *pr_host_pod_annotation(provreq_call *handle, size_t set, const char *key);
const char *pr_host_pod_node_selector(provreq_call *handle, size_t set, const char *key);
int pr_host_pod_selects(provreq_call *handle, size_t set, provreq_node node);
int64_t pr_host_namespace_amount(provreq_call *handle, const char *namespace_name,
                                 const char *resource);

/* waiting.c */
size_t pr_host_waiting_count(provreq_call *handle);
const struct provreq_waiting *pr_host_waiting(provreq_call *handle, size_t index);
int64_t pr_host_waiting_amount(provreq_call *handle, size_t index, const char *resource);

/* nodes.c */
provreq_node pr_host_next_node(provreq_call *handle, provreq_node node);
const char *pr_host_node_name(provreq_call *handle, provreq_node node);
const char *pr_host_node_label(provreq_call *handle, provreq_node node, const char *key);
const struct provreq_taint *pr_host_node_taint(provreq_call *handle, provreq_node node,
                                               size_t index);
size_t pr_host_tainted_count(provreq_call *handle, const char *key);
int64_t pr_host_node_room(provreq_call *handle, provreq_node node, const char *resource,
                          int measure);
int pr_host_narrow(provreq_call *handle, provreq_node_fn *judge, const void *data, size_t size);
int pr_host_rank(provreq_call *handle, provreq_node_fn *judge, const void *data, size_t size);

/* bookings.c */
size_t pr_host_booking_count(provreq_call *handle);
const struct provreq_booking *pr_host_booking(provreq_call *handle, size_t index);
int64_t pr_host_booking_amount(provreq_call *handle, size_t index, const char *resource);

/* place.c */
int64_t pr_host_placed(provreq_call *handle, size_t set, provreq_node node);
const struct provreq_delivery *pr_host_delivery(provreq_call *handle);
int pr_host_place(provreq_call *handle, unsigned flags);
int pr_host_grow(provreq_call *handle, unsigned flags);
int pr_host_release(provreq_call *handle);
int pr_host_set_unused_nodes(provreq_call *handle, int choice);

/* answer.c */
int pr_host_count(provreq_call *handle, const char *event, uint64_t amount);
int pr_host_set_booking_time(provreq_call *handle, provreq_millis duration);
int pr_host_set_detail(provreq_call *handle, const char *key, const char *value);
int pr_host_set_reason(provreq_call *handle, const char *reason);
int pr_host_set_message(provreq_call *handle, const char *format, ...) PR_PRINTF(2, 3);
int pr_host_call_again_at(provreq_call *handle, provreq_millis time);

#endif
