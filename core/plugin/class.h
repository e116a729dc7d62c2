/* The configured classes, each a loaded plugin with its settings, and the routing among them. */
#ifndef PR_PLUGIN_CLASS_H
#define PR_PLUGIN_CLASS_H

#include <jansson.h>
#include <stdbool.h>

#include "base/times.h"

/* One entry of `classes` in the configuration. */
struct pr_class_settings {
    char *prefix;
    char *plugin; /* a name in the plugin folder, or a path if it has a slash */
    char *origin; /* "file:line", for messages */
    pr_millis booking_time;
    pr_millis max_booking_time;
    pr_millis starvation_time; /* 0 is off */
    bool hold;
    json_t *options;        /* an object */
    json_t *option_origins; /* "file:line" by key */
};

struct pr_class;
struct pr_classes;
struct provreq_plugin;

/* Loads and initialises every class, or none. Copies the settings. */
struct pr_classes *pr_classes_load(const struct pr_class_settings *settings, size_t count,
                                   const char *plugin_dir, struct pr_error *err);
void pr_classes_destroy(struct pr_classes *classes); /* may be NULL */

size_t pr_classes_count(const struct pr_classes *classes);
struct pr_class *pr_classes_at(const struct pr_classes *classes, size_t index);

/* The class with the longest prefix of the name, or NULL. `name` may be NULL. */
struct pr_class *pr_classes_match(const struct pr_classes *classes, const char *name);

/* The part of class_name that a class matches on the instance with this class_prefix, or NULL if
 * the request is somebody else's. processor_instance is the parameter of that name, or NULL. */
const char *pr_classes_route(const struct pr_classes *classes, const char *class_prefix,
                             const char *class_name, const char *processor_instance);

/* Readable once a plugin has called `wake`. Taking the wakes drains it; uid NULL means all of
 * that class's requests. */
typedef void pr_woken(void *context, struct pr_class *class, const char *uid);
int pr_classes_wake_fd(const struct pr_classes *classes);
void pr_classes_take_wakes(struct pr_classes *classes, pr_woken *woken, void *context);

const struct pr_class_settings *pr_class_settings(const struct pr_class *class);

/* Borrowed. The file that was loaded, and what it exports. */
const char *pr_class_path(const struct pr_class *class);
const struct provreq_plugin *pr_class_plugin(const struct pr_class *class);

/* For checking a plugin. Later calls go to `proxy`, which must outlive the class; and `told` hears
 * of every broken contract, on whichever thread. Set it before any class is loaded. */
void pr_class_interpose(struct pr_class *class, const struct provreq_plugin *proxy);
void pr_plugin_on_fault(void (*told)(const char *fault));

#endif
