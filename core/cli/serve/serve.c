/* provreq serve */
#include "cli/serve/serve.h"

#include <signal.h>

#include "base/metrics.h"
#include "holds/placeholders/placeholders.h"
#include "holds/scale_down.h"
#include "os/clock.h"
#include "os/process.h"

/* Counted from the signal to stop. */
enum {
    EVENT_TIME = 1000,
    DRAIN_TIME = 2000,
    STOP_TIME = 4000,
};

static void on_write(void *context, const struct pr_write *write)
{
    pr_writer_write(((struct pr_serve *)context)->writer, write);
}

static void on_transition(void *context, const struct pr_transition *transition)
{
    pr_writer_record(((struct pr_serve *)context)->writer, transition);
}

static void on_relist(void *context, enum pr_kind kind)
{
    pr_informers_relist(((struct pr_serve *)context)->informers, kind);
}

static void on_searched(void *context, const struct pr_process_result *result)
{
    pr_engine_searched(context, result->failure, result->output, result->output_length);
}

static void *start_search(void *context, struct pr_long_search *search, pr_background_fn *function,
                          void *data)
{
    const struct pr_process_spec spec = {
        .function = function,
        .data = data,
        .time_limit = PR_DAY,
        .output_limit = SIZE_MAX,
        .share_errors = true,
        .done = on_searched,
        .context = search,
    };

    return pr_process_start(((struct pr_serve *)context)->base, &spec);
}

static void cancel_search(void *handle)
{
    pr_process_cancel(handle);
}

/* The engine runs after every iteration of the event loop, so waking the loop is enough. */
static void on_wake(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context PR_UNUSED)
{
}

static void wake_soon(void *context)
{
    pr_timer_after(((struct pr_serve *)context)->timer, 0);
}

static const char *why_not_ready(void *context)
{
    struct pr_serve *serve = context;
    const char *trouble = pr_informers_trouble(serve->informers);

    if (serve->stop_began)
        return "stopping";
    if (pr_engine_is_ready(serve->engine))
        return pr_elector_trouble(serve->elector);
    return trouble ? trouble : "the node groups are not known yet";
}

static void update_metrics(void *context)
{
    pr_engine_update_metrics(((struct pr_serve *)context)->engine);
}

static void on_signal(evutil_socket_t number, short what PR_UNUSED, void *context)
{
    struct pr_serve *serve = context;

    if (serve->stop_began) {
        serve->done |= number != SIGHUP;
    } else if (number == SIGHUP) {
        pr_serve_reload(serve);
    } else {
        pr_log(PR_INFO, "stopping");
        serve->stop_began = pr_clock_steady();
    }
}

void pr_serve_follow_plugins(struct pr_serve *serve)
{
    if (serve->plugin_wake)
        event_free(serve->plugin_wake);
    /* Edge-triggered, so that wakes which the engine leaves for later do not spin the loop. */
    serve->plugin_wake = event_new(serve->base, pr_classes_wake_fd(serve->classes),
                                   EV_READ | EV_PERSIST | EV_ET, on_wake, NULL);
    if (!serve->plugin_wake || event_add(serve->plugin_wake, NULL) != 0)
        pr_out_of_memory();
}

static int catch_signals(struct pr_serve *serve, struct pr_error *err)
{
    static const int numbers[PR_COUNT(serve->signals)] = { SIGTERM, SIGINT, SIGHUP };

    for (size_t i = 0; i < PR_COUNT(numbers); i++) {
        serve->signals[i] = evsignal_new(serve->base, numbers[i], on_signal, serve);
        if (!serve->signals[i] || event_add(serve->signals[i], NULL) != 0)
            return pr_fail(err, "cannot catch signal %d", numbers[i]);
    }
    return 0;
}

static int start_listener(struct pr_serve *serve, struct pr_error *err)
{
    if (!serve->config->health.listen)
        return 0;
    serve->listener = pr_http_server_create(serve->base, &serve->config->health, NULL, err);
    if (serve->listener) {
        serve->health = (struct pr_health){ serve, why_not_ready, update_metrics };
        pr_health_serve(serve->listener, &serve->health);
    } else if (serve->config->health_is_default) {
        pr_log(PR_WARNING, "going on without /healthz, /readyz and /metrics: %s", err->text);
    }
    return serve->listener || serve->config->health_is_default ? 0 : -1;
}

static int start_extender(struct pr_serve *serve, struct pr_error *err)
{
    if (!serve->config->extender.listen)
        return 0;
    serve->extender =
        pr_extender_start(serve->client, serve->engine, &serve->config->extender, err);
    return serve->extender ? 0 : -1;
}

static void start_engine(struct pr_serve *serve)
{
    const struct pr_config *config = serve->config;
    const struct pr_engine_settings settings = pr_config_engine_settings(config, serve->classes);
    const struct pr_engine_io io = {
        .context = serve,
        .now = pr_system_now,
        .micros = pr_system_micros,
        .write = on_write,
        .transition = on_transition,
        .relist = on_relist,
        .has_admission = true,
        .watches_lag = true,
        .searches_in_background = true,
        .start_search = start_search,
        .cancel_search = cancel_search,
    };

    serve->engine = pr_engine_create(&settings, &io);
    pr_scale_down_protect(serve->engine);
    pr_placeholders_start(serve->engine, pr_client_namespace(serve->client));
    serve->elector = pr_elector_start(serve->client, config->class_prefix, &config->timings.lease);
    serve->informers = pr_informers_start(serve->client, serve->engine);
    pr_informers_want(serve->informers,
                      config->reservations.enabled ? PR_KIND_BIT(PR_KIND_RESERVATION) : 0);
    serve->writer = pr_writer_create(serve->client, serve->informers,
                                     pr_elector_identity(serve->elector), serve->engine);
}

static const struct pr_cluster *synced_cluster(void *context)
{
    const struct pr_serve *serve = context;

    return pr_engine_is_ready(serve->engine) ? pr_engine_cluster(serve->engine) : NULL;
}

static int start_provider(struct pr_serve *serve, struct pr_error *err)
{
    const struct pr_provider_host host = {
        .supply = pr_engine_supply(serve->engine),
        .context = serve,
        .now = pr_system_now,
        .base = serve->base,
        .client = serve->client,
        .wake = wake_soon,
        .cluster = synced_cluster,
    };

    return pr_provider_start(&serve->config->node_groups, &host, &serve->provider, err);
}

static int start(struct pr_serve *serve, struct pr_error *err)
{
    const struct pr_arguments *arguments = serve->arguments;

    serve->timer = pr_timer_create(serve->base, on_wake, NULL);
    if (catch_signals(serve, err) != 0)
        return -1;
    pr_serve_note_config(serve);
    serve->config = pr_config_for(arguments, err);
    if (!serve->config)
        return -1;
    pr_logging_configure(arguments, &serve->config->log);
    serve->classes = pr_config_load_classes(serve->config, err);
    if (!serve->classes)
        return -1;
    serve->client = pr_client_open(serve->base, pr_option_value(arguments, "kubeconfig"),
                                   pr_option_value(arguments, "context"), err);
    if (!serve->client)
        return -1;
    pr_client_set_silence_limit(serve->client, serve->config->timings.silence_limit);
    start_engine(serve);
    pr_serve_follow_plugins(serve);
    pr_serve_follow_config(serve);
    if (start_provider(serve, err) != 0 || start_extender(serve, err) != 0)
        return -1;
    return start_listener(serve, err);
}

static void take_apart(struct pr_serve *serve)
{
    struct event *events[] = { serve->timer,      serve->plugin_wake, serve->config_poll,
                               serve->signals[0], serve->signals[1],  serve->signals[2] };

    pr_extender_stop(serve->extender);
    pr_http_server_destroy(serve->listener);
    pr_provider_stop(serve->provider);
    pr_writer_destroy(serve->writer);
    pr_informers_stop(serve->informers);
    pr_elector_stop(serve->elector);
    if (serve->engine)
        pr_engine_destroy(serve->engine);
    pr_client_destroy(serve->client);
    for (size_t i = 0; i < PR_COUNT(events); i++)
        if (events[i])
            event_free(events[i]);
    event_base_free(serve->base);
    pr_classes_destroy(serve->classes);
    pr_config_destroy(serve->config);
    pr_metrics_free();
    libevent_global_shutdown();
}

static void permit(struct pr_serve *serve, pr_millis lead_until, bool sole_leader)
{
    const struct pr_lease_timing *timing = &serve->config->timings.lease;

    if (sole_leader != serve->sole_leader)
        pr_engine_set_sole_leader(serve->engine, sole_leader);
    if (lead_until != serve->lead_until) {
        pr_engine_lead_until(serve->engine, lead_until);
        pr_writer_set_term(serve->writer, lead_until,
                           lead_until + timing->duration - timing->renew_deadline);
    }
    serve->sole_leader = sole_leader;
    serve->lead_until = lead_until;
}

/* Writes drain, then the Lease is released. Returns when to look again. */
static pr_millis wind_down(struct pr_serve *serve, bool released)
{
    pr_millis now = pr_clock_steady(), spent = now - serve->stop_began;

    if (!serve->resigned && (!pr_writer_has_writes(serve->writer) || spent >= DRAIN_TIME)) {
        pr_elector_resign(serve->elector);
        serve->resigned = true;
        return now;
    }
    if (spent >= STOP_TIME && !released)
        pr_log(PR_WARNING, "the Lease could not be released, so it has to run out");
    serve->done |=
        spent >= STOP_TIME || (released && !pr_extender_is_busy(serve->extender) &&
                               (!pr_writer_has_events(serve->writer) || spent >= EVENT_TIME));
    return now + EVENT_TIME / 10;
}

static void turn(struct pr_serve *serve)
{
    bool direct_writes = pr_engine_has_direct_writes(serve->engine);
    struct pr_election_step step = pr_elector_step(serve->elector, direct_writes);

    permit(serve, serve->stop_began ? 0 : step.lead_until, step.sole_leader && !serve->stop_began);
    pr_millis next = pr_engine_run(serve->engine);
    if (direct_writes && !pr_engine_has_direct_writes(serve->engine))
        next = 0; /* the election may be waiting for this */
    if (serve->extender) {
        pr_millis again = pr_extender_run(serve->extender);

        next = PR_MIN(next, again);
    }
    if (!serve->ready && pr_engine_is_ready(serve->engine)) {
        pr_log(PR_INFO, "the cluster has been read");
        serve->ready = true;
    }
    if (serve->stop_began) {
        pr_millis again = wind_down(serve, step.resigned);

        next = PR_MIN(next, again);
    }
    pr_timer_at(serve->timer, next);
}

static int loop(struct pr_serve *serve)
{
    pr_log(PR_INFO, PACKAGE_STRING " serves %s as %s, with class prefix \"%s\"",
           pr_client_server(serve->client), pr_elector_identity(serve->elector),
           serve->config->class_prefix);
    while (!serve->done) {
        if (event_base_loop(serve->base, EVLOOP_ONCE) < 0)
            return pr_complain(PR_EXIT_FAILED, "the event loop failed");
        turn(serve);
    }
    return PR_EXIT_OK;
}

static int run(const struct pr_arguments *arguments)
{
    struct pr_serve serve = { .arguments = arguments, .base = event_base_new() };
    struct pr_error err;

    if (!serve.base)
        return pr_complain(PR_EXIT_FAILED, "cannot make an event loop");
    int status =
        start(&serve, &err) == 0 ? loop(&serve) : pr_complain(PR_EXIT_BAD_INPUT, "%s", err.text);
    take_apart(&serve);
    return status;
}

const struct pr_command pr_serve_command = {
    .name = "serve",
    .summary = "run the controller on a cluster",
    .description =
        "Decides and books the ProvisioningRequests of its classes. Finds its cluster as\n"
        "kubectl does, or from inside a pod. Replicas with one class prefix elect a leader.\n"
        "SIGHUP, or a change to the file, reloads the configuration; SIGTERM hands over.\n"
        "Exit status: 0 after a signal to stop, 2 if it cannot start.\n",
    .examples = "provreq serve\n"
                "provreq serve -c provreq.conf --context staging\n"
                "provreq serve --class-prefix team-a- --listen :8085\n",
    .options =
        (const struct pr_option[]){
            PR_OPTION_CONFIG,
            PR_OPTION_KUBECONFIG,
            PR_OPTION_CONTEXT,
            PR_OPTION_CLASS_PREFIX,
            { "listen", 0, "HOST:PORT", "where to serve /healthz, /readyz and /metrics" },
            { 0 },
        },
    .logs_progress = true,
    .run = run,
};
