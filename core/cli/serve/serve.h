/* The parts of a running `provreq serve`, for the files that make up the command. */
#ifndef PR_CLI_SERVE_SERVE_H
#define PR_CLI_SERVE_SERVE_H

#include <sys/stat.h>

#include "cli/logging.h"
#include "config/config.h"
#include "http/extender.h"
#include "http/health.h"
#include "kube/elector.h"
#include "kube/writer.h"

struct pr_serve {
    const struct pr_arguments *arguments;
    struct pr_config *config; /* as at the start; it rules whatever a reload cannot change */
    struct pr_classes *classes;
    struct event_base *base;
    struct pr_client *client;
    struct pr_engine *engine;
    struct pr_informers *informers;
    struct pr_elector *elector;
    struct pr_writer *writer;
    struct pr_provider *provider;
    struct pr_http_server *listener;
    struct pr_health health;
    struct pr_extender *extender; /* or NULL */

    struct event *timer; /* the engine's */
    struct event *plugin_wake;
    struct event *signals[3];
    pr_millis lead_until; /* these two as the engine was last told */
    bool sole_leader;
    bool ready;
    pr_millis stop_began; /* or 0 */
    bool resigned, done;

    struct event *config_poll;
    struct stat config_loaded, config_seen;
};

/* serve.c */
void pr_serve_follow_plugins(struct pr_serve *serve);

/* reload.c. The first notes the file's state, and so comes before the file is read. */
void pr_serve_note_config(struct pr_serve *serve);
void pr_serve_follow_config(struct pr_serve *serve);
void pr_serve_reload(struct pr_serve *serve);

#endif
