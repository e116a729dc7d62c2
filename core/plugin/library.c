/* Opening a plugin's file, and checking that this host can run it. */
#include <dlfcn.h>
#include <stddef.h>

#include "plugin/loaded.h"

/* Where ABI 1.0's descriptor ends. Test abi.minor before touching any later field. */
#define FIRST_DESCRIPTOR_SIZE (offsetof(struct provreq_plugin, expire) + sizeof(void (*)(void)))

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

int pr_library_open(struct pr_class *class, struct pr_error *err)
{
    /* RTLD_NOW: a missing symbol stops start-up instead of a booking. RTLD_NODELETE: the code stays
     * mapped for a thread or an exit handler that outlives fini. */
    class->library = dlopen(class->path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!class->library)
        return pr_fail(err, "%s", dlerror());

    const struct provreq_plugin *plugin = dlsym(class->library, "provreq_descriptor");
    if (!plugin)
        return pr_fail(err, "%s does not export the symbol provreq_descriptor", class->path);
    if (check_descriptor(plugin, err) != 0)
        return pr_fail_at(err, "%s", class->path);
    class->plugin = plugin;
    return 0;
}

void pr_library_close(struct pr_class *class)
{
    if (class->library)
        (void)dlclose(class->library);
    class->library = NULL;
}
