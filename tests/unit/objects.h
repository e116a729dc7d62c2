/* Kubernetes objects for the engine's tests, and ways to read what the engine wrote in them. JSON
 * is written with ' for ". Namespaced objects are in "default". Each json_t is a new reference. */
#ifndef PR_TESTS_OBJECTS_H
#define PR_TESTS_OBJECTS_H

#include "base/json.h"
#include "model_support.h"
#include "plugin/class.h"

#define CHECK_CAPACITY "check-capacity.autoscaling.x-k8s.io"
#define CONSUMES "autoscaling.x-k8s.io/consume-provisioning-request"

/* Applies a merge patch, given without its outer braces, and returns `object`. */
json_t *with(json_t *object, const char *patch, ...) PR_PRINTF(2, 3);

/* Amounts are whole CPUs. `node` may be NULL. A Reservation is for pods labelled owner=NAME. */
json_t *a_node(const char *name, int cpus);
json_t *a_template(const char *name, int cpus);
json_t *a_pod(const char *name, const char *node, int cpus);
json_t *a_consumer(const char *name, const char *node, int cpus, const char *request);
json_t *a_request(const char *name, const char *template_name, int count);
json_t *a_reservation(const char *name, int cpus);

/* A bundled plugin by its name, or any by its path; with the default settings. */
struct pr_class_settings a_class(char *prefix, char *plugin);
struct pr_classes *load_classes(const struct pr_class_settings *settings, size_t count);

struct text {
    char text[1024];
};

/* The furthest condition, as "Provisioned=True CapacityIsFound"; a Reservation's phase; "" if there
 * is no status; "gone" for NULL. */
struct text verdict_of(const json_t *object);
const char *message_of(const json_t *request); /* of that condition; borrowed */

/* The places in a request's stored record, as "n1:2 n2:1", with " | " between pod sets. */
struct text places_of(const json_t *request);

#endif
