/* Loading tests/plugins/puppet.so, whose functions a test supplies. */
#ifndef PR_TESTS_PLUGIN_PUPPET_H
#define PR_TESTS_PLUGIN_PUPPET_H

#include <dlfcn.h>
#include <provreq/plugin.h>
#include <string.h>

#include "plugin/class.h"
#include "runner.h"

#define PUPPET "tests/plugins/.libs/puppet.so"

#define ASSERT_HAS(text, part)                                                                     \
    ck_assert_msg(strstr((text), (part)), "\"%s\" lacks \"%s\"", (text), (part))

static inline void set_puppet(struct provreq_plugin functions)
{
    void *library = dlopen(PUPPET, RTLD_NOW | RTLD_NODELETE);

    ck_assert_msg(library, "%s", dlerror());
    *(struct provreq_plugin *)dlsym(library, "puppet") = functions;
    ck_assert_int_eq(dlclose(library), 0);
}

static inline struct pr_class_settings puppet_class(char *prefix, json_t *options)
{
    return (struct pr_class_settings){
        .prefix = prefix,
        .plugin = PUPPET,
        .origin = "my.conf:3",
        .booking_time = 10 * PR_MINUTE,
        .max_booking_time = PR_HOUR,
        .options = options,
    };
}

#endif
