#include "plugin/class.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "plugin/loaded.h"

/* Where ABI 1.0's descriptor ends. Test abi.minor before touching any later field. */
#define FIRST_DESCRIPTOR_SIZE (offsetof(struct provreq_plugin, expire) + sizeof(void (*)(void)))

struct pr_classes {
    struct pr_class *items;
    size_t count;
    int wake_fd;
};

struct provreq_host pr_host = { PROVREQ_ABI_MAJOR, PROVREQ_ABI_MINOR, .size = sizeof pr_host };

static void fill_host(void)
{
    pr_host_add_answer(&pr_host);
    pr_host_add_handles(&pr_host);
    pr_host_add_nodes(&pr_host);
    pr_host_add_options(&pr_host);
    pr_host_add_others(&pr_host);
    pr_host_add_place(&pr_host);
    pr_host_add_pods(&pr_host);
    pr_host_add_request(&pr_host);
}

static int check_descriptor(const struct provreq_plugin *plugin, struct pr_error *err)
{
    const struct provreq_abi *abi = &plugin->abi;

    if (abi->major != PROVREQ_ABI_MAJOR || abi->minor > PROVREQ_ABI_MINOR)
        return pr_fail(err,
                       "it was built for plugin ABI %u.%u, and this provreq has %d.%d; rebuild it "
                       "against this provreq's header",
                       abi->major, abi->minor, PROVREQ_ABI_MAJOR, PROVREQ_ABI_MINOR);
    if (abi->size < FIRST_DESCRIPTOR_SIZE)
        return pr_fail(err, "its descriptor has %u bytes, not %zu; set .abi = PROVREQ_ABI",
                       abi->size, FIRST_DESCRIPTOR_SIZE);
    if (!plugin->name || !*plugin->name)
        return pr_fail(err, "its descriptor has no name");
    if (!plugin->book)
        return pr_fail(err, "its descriptor has no book function");
    return 0;
}

static int open_library(struct pr_class *class, struct pr_error *err)
{
    /* RTLD_NOW: a missing symbol stops start-up instead of a booking. RTLD_NODELETE: the code stays
     * mapped for a thread or an exit handler that outlives fini, so there is nothing to close. */
    void *library = dlopen(class->path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return pr_fail(err, "%s", dlerror());

    const struct provreq_plugin *plugin = dlsym(library, "provreq_descriptor");
    if (!plugin)
        return pr_fail(err, "%s does not export the symbol provreq_descriptor", class->path);
    if (check_descriptor(plugin, err) != 0)
        return pr_fail_at(err, "%s", class->path);
    class->plugin = plugin;
    return 0;
}

static json_t *copy_object(const json_t *object)
{
    return json_is_object(object) ? json_deep_copy(object) : json_object();
}

static int load_class(struct pr_class *class, const struct pr_class_settings *settings,
                      const char *plugin_dir, int wake_fd, struct pr_error *err)
{
    class->settings = *settings;
    class->settings.prefix = pr_strdup(settings->prefix);
    class->settings.plugin = pr_strdup(settings->plugin);
    class->settings.origin = pr_strdup(settings->origin ? settings->origin : "configuration");
    class->settings.options = copy_object(settings->options);
    class->settings.option_origins = copy_object(settings->option_origins);
    class->option_paths = json_object();
    class->path = strchr(settings->plugin, '/')
                      ? pr_strdup(settings->plugin)
                      : pr_format("%s/%s.so", plugin_dir ? plugin_dir : ".", settings->plugin);
    pr_handle_open(class, wake_fd);

    if (open_library(class, err) != 0)
        return pr_fail_at(err, "%s: cannot load plugin \"%s\"", class->settings.origin,
                          settings->plugin);
    return pr_class_start(class, err);
}

static void unload_class(struct pr_class *class)
{
    if (class->started && class->plugin->fini)
        class->plugin->fini(class->state);
    pr_handle_close(class);
    free(class->path);
    json_decref(class->option_paths);
    free(class->settings.prefix);
    free(class->settings.plugin);
    free(class->settings.origin);
    json_decref(class->settings.options);
    json_decref(class->settings.option_origins);
}

struct pr_classes *pr_classes_load(const struct pr_class_settings *settings, size_t count,
                                   const char *plugin_dir, struct pr_error *err)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (wake_fd < 0) {
        pr_fail(err, "cannot make the plugins' wake descriptor: %s", strerror(errno));
        return NULL;
    }
    /* The host's table is filled only once, since threads of loaded plugins read it. */
    if (!pr_host.log)
        fill_host();
    struct pr_classes *classes = pr_alloc(sizeof *classes);
    classes->items = pr_alloc_array(count, sizeof *classes->items);
    classes->wake_fd = wake_fd;
    for (size_t i = 0; i < count; i++) {
        classes->count++;
        if (load_class(&classes->items[i], &settings[i], plugin_dir, wake_fd, err) != 0) {
            pr_classes_destroy(classes);
            return NULL;
        }
    }
    return classes;
}

void pr_classes_destroy(struct pr_classes *classes)
{
    if (!classes)
        return;
    while (classes->count > 0)
        unload_class(&classes->items[--classes->count]);
    (void)close(classes->wake_fd);
    free(classes->items);
    free(classes);
}

size_t pr_classes_count(const struct pr_classes *classes)
{
    return classes->count;
}

struct pr_class *pr_classes_at(const struct pr_classes *classes, size_t index)
{
    return &classes->items[index];
}

struct pr_class *pr_classes_match(const struct pr_classes *classes, const char *name)
{
    struct pr_class *best = NULL;

    for (size_t i = 0; name && i < classes->count; i++) {
        const char *prefix = classes->items[i].settings.prefix;

        if (pr_starts_with(name, prefix) &&
            (!best || strlen(prefix) > strlen(best->settings.prefix)))
            best = &classes->items[i];
    }
    return best;
}

const char *pr_classes_route(const struct pr_classes *classes, const char *class_prefix,
                             const char *class_name, const char *processor_instance)
{
    /* As in Cluster Autoscaler, an empty processorInstance is an absent one, and a request that
     * names its instance need not repeat it in the class name. */
    bool addressed = processor_instance && *processor_instance;

    if (addressed && strcmp(processor_instance, class_prefix) != 0)
        return NULL;
    if (pr_starts_with(class_name, class_prefix) &&
        pr_classes_match(classes, class_name + strlen(class_prefix)))
        return class_name + strlen(class_prefix);
    return addressed && pr_classes_match(classes, class_name) ? class_name : NULL;
}

int pr_classes_wake_fd(const struct pr_classes *classes)
{
    return classes->wake_fd;
}

void pr_classes_take_wakes(struct pr_classes *classes, pr_woken *woken, void *context)
{
    eventfd_t signals;

    /* Drained first: a wake that comes during the walk signals again. */
    if (eventfd_read(classes->wake_fd, &signals) != 0)
        return;
    for (size_t i = 0; i < classes->count; i++)
        pr_handle_take_wakes(&classes->items[i], woken, context);
}

const struct pr_class_settings *pr_class_settings(const struct pr_class *class)
{
    return &class->settings;
}

const char *pr_class_path(const struct pr_class *class)
{
    return class->path;
}

const struct provreq_plugin *pr_class_plugin(const struct pr_class *class)
{
    return class->plugin;
}

void pr_class_interpose(struct pr_class *class, const struct provreq_plugin *proxy)
{
    class->plugin = proxy;
}
