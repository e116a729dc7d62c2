/* The rig with the scale-up classes, and simulated node groups that outlive its restarts. */
#ifndef PR_TESTS_CLOUD_H
#define PR_TESTS_CLOUD_H

#include "providers/simulated/provider.h"
#include "rig.h"

#define ATOMIC "atomic-scale-up.autoscaling.x-k8s.io"
#define BEST_EFFORT_ATOMIC "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
#define BEST_EFFORT "best-effort.autoscaling.x-k8s.io"
#define PROVISIONED "Provisioned=True CapacityIsProvisioned"

/* Fault injection: each struct comes in filled with what a good provider would do. */
struct call_fate {
    pr_millis delay;
    bool applied; /* provided that the version still holds by then */
    enum pr_resize_result answer;
};

struct boot_fate {
    pr_millis time; /* beyond the group's boot_time */
    bool fails;
    pr_millis drain_time; /* how long it and its node stay once it is removed */
};

/* Any may be NULL. A test may set them after cloud_start(). */
extern struct cloud_faults {
    void (*call)(struct call_fate *fate);
    void (*boot)(struct boot_fate *fate);
    void (*applied)(const struct pr_resize *resize);
} cloud_faults;

/* A node joins with the patch `early` applied, which goes after `time`, or with PR_NEVER stays. */
struct start_up {
    const char *early;
    pr_millis time;
};

/* Asked for each node that joins; a test may set it after cloud_start(). */
extern struct start_up (*cloud_start_up)(void);
extern int cloud_joined; /* nodes so far, the first `size` included */

/* Bookings last a day. */
void start_scale_up_rig(void);

/* `groups` is the inside of the configuration's list, with ' for ". */
void cloud_start(const char *groups);
void cloud_stop(void);

/* As they are reported. The caller frees them with pr_groups_free(). */
struct pr_group *cloud_groups(size_t *count);

/* Every group's size, as "a=1 b=0"; and whether any has a note. */
struct text cloud_sizes(void);
bool cloud_has_notes(void);

void ask(const char *name, const char *class_name, const char *template_name, int count);

#define EXPECT_SIZES(want)                                                                         \
    do {                                                                                           \
        struct text sizes_ = cloud_sizes();                                                        \
        ck_assert_str_eq(sizes_.text, want);                                                       \
    } while (0)

#define EXPECT_MESSAGE(name, part)                                                                 \
    ck_assert_msg(strstr(message_of(rig_request(name)), part), "the message is: %s",               \
                  message_of(rig_request(name)))

#endif
