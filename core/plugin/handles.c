/* The class handles that are live, and the two host calls that any thread may make with one. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "plugin/turn.h"

/* Past this, a class's wakes are coalesced into one for all its requests, to bound memory. */
enum {
    MAX_WOKEN = 4096
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pr_class *live;

static void must(int result)
{
    if (result != 0)
        abort();
}

void *pr_handle_new(void)
{
    static atomic_uintptr_t last;

    /* Odd, so that neither NULL nor the address of a plugin's own struct is ever a handle. */
    return (void *)(atomic_fetch_add(&last, 2) + 1); /* NOLINT(performance-no-int-to-ptr) */
}

void pr_handle_open(struct pr_class *class, int wake_fd)
{
    class->handle = pr_handle_new();
    class->wake_fd = wake_fd;
    must(pthread_mutex_lock(&lock));
    LL_PREPEND(live, class);
    must(pthread_mutex_unlock(&lock));
}

void pr_handle_close(struct pr_class *class)
{
    must(pthread_mutex_lock(&lock));
    LL_DELETE(live, class);
    must(pthread_mutex_unlock(&lock));
    json_decref(class->woken);
}

void pr_handle_take_wakes(struct pr_class *class, pr_woken *woken, void *context)
{
    must(pthread_mutex_lock(&lock));
    json_t *uids = class->woken;
    bool all = class->all_woken;
    class->woken = NULL;
    class->all_woken = false;
    must(pthread_mutex_unlock(&lock));

    if (all)
        woken(context, class, NULL);
    for (void *at = json_object_iter(uids); at && !all; at = json_object_iter_next(uids, at))
        woken(context, class, json_object_iter_key(at));
    json_decref(uids);
}

/* On success the lock is held, which keeps the class from being unloaded. */
static struct pr_class *lock_class(const provreq_class *handle, const char *function)
{
    struct pr_class *class;

    must(pthread_mutex_lock(&lock));
    LL_SEARCH_SCALAR(live, class, handle, handle);
    if (class)
        return class;
    must(pthread_mutex_unlock(&lock));
    pr_stray_fault(function, "with a stale or foreign class handle");
    return NULL;
}

static int host_wake(provreq_class *handle, const char *uid)
{
    struct pr_class *class = lock_class(handle, "wake");

    if (!class)
        return PROVREQ_FAILED;
    if (!class->woken)
        class->woken = json_object();
    if (uid && json_object_size(class->woken) < MAX_WOKEN)
        pr_json_set(class->woken, uid, json_null());
    else
        class->all_woken = true;
    bool signalled = eventfd_write(class->wake_fd, 1) == 0 || errno == EAGAIN;
    must(pthread_mutex_unlock(&lock));
    return signalled ? PROVREQ_OK : PROVREQ_FAILED;
}

static PR_PRINTF(3, 4) void host_log(provreq_class *handle, int level, const char *format, ...)
{
    static const enum pr_log_level LEVELS[] = {
        [PROVREQ_LOG_DEBUG] = PR_DEBUG,
        [PROVREQ_LOG_INFO] = PR_INFO,
        [PROVREQ_LOG_WARNING] = PR_WARNING,
        [PROVREQ_LOG_ERROR] = PR_ERROR,
    };
    va_list args;

    if (!format || level < PROVREQ_LOG_DEBUG || level > PROVREQ_LOG_ERROR) {
        pr_stray_fault("log", "with a bad level or no text");
        return;
    }
    struct pr_class *class = lock_class(handle, "log");
    if (!class)
        return;
    char *prefix = pr_strdup(class->settings.prefix);
    must(pthread_mutex_unlock(&lock));

    va_start(args, format);
    char *text = pr_vformat(format, args);
    va_end(args);
    pr_log(LEVELS[level], "class \"%s\": %s", prefix, text);
    free(text);
    free(prefix);
}

void pr_host_add_handles(struct provreq_host *host)
{
    host->wake = host_wake;
    host->log = host_log;
}
