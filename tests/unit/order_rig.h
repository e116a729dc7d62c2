/* What the tests of the queue's order share. Times are in minutes since the rig's start. */
#ifndef PR_TESTS_ORDER_RIG_H
#define PR_TESTS_ORDER_RIG_H

#include "rig.h"

static inline void order_start(pr_millis starvation_time)
{
    struct pr_class_settings class = a_class("check-capacity.", "check-capacity");

    class.starvation_time = starvation_time;
    rig_start(&class, 1);
}

static inline int minutes_now(void)
{
    return (int)((rig.now.wall - RIG_EPOCH) / PR_MINUTE);
}

/* A pod that starts now. With 0 minutes, here and below, there is no deadline. */
static inline json_t *started(json_t *pod, int minutes)
{
    return minutes ? with(pod, "'spec':{'activeDeadlineSeconds':%d},'status':{'startTime':'%s'}",
                          60 * minutes, pr_time_text(rig.now.wall).text)
                   : pod;
}

/* Puts a template of that name, and returns a request for it. */
static inline json_t *a_job(const char *name, int count, int cpus, int minutes)
{
    json_t *template = a_template(name, cpus);

    if (minutes)
        with(template, "'template':{'spec':{'activeDeadlineSeconds':%d}}", 60 * minutes);
    rig_put(PR_KIND_POD_TEMPLATE, template);
    return a_request(name, name, count);
}

/* 0 if it has none. */
static inline pr_millis estimate_of(const char *name)
{
    return pr_time_parse_or(
        pr_json_text(rig_request(name), "status.provisioningClassDetails.estimatedStart"), 0);
}

#endif
