/* The fleet's instances, each run as `serve` runs its engine. */
#include <stdio.h>

#include "base/log.h"
#include "base/metrics.h"
#include "fleet_private.h"
#include "holds/scale_down.h"
#include "plugin_puppet.h"

static const pr_millis EPOCH = INT64_C(1800000000000);
static const pr_millis SLOW_CLASS_WAIT = 8 * PR_SECOND;
enum {
    MAX_ROUNDS = 20000 /* at one instant */
};

const struct pr_lease_timing fleet_lease_timing = { 15 * PR_SECOND, 10 * PR_SECOND, 2 * PR_SECOND };
struct fleet fleet;

static unsigned launches;
static pr_millis last_write;
static bool tracing;

uint32_t roll(uint32_t below)
{
    return pick(&fleet.random, below);
}

enum pr_kind roll_request_kind(void)
{
    return roll(2) ? PR_KIND_RESERVATION : PR_KIND_REQUEST;
}

enum pr_kind roll_cluster_kind(void)
{
    static const enum pr_kind kinds[] = { PR_KIND_NODE, PR_KIND_POD, PR_KIND_POD_TEMPLATE };

    return kinds[roll(PR_COUNT(kinds))];
}

void trace(const char *format, ...)
{
    va_list args;

    if (!tracing)
        return;
    va_start(args, format);
    char *text = pr_vformat(format, args);
    va_end(args);
    (void)fprintf(stderr, "%9.3f %s\n", (double)(fleet.now - EPOCH) / PR_SECOND, text);
    free(text);
}

static int number_from(const char *variable, int fallback)
{
    const char *text = getenv(variable);

    return text ? (int)strtol(text, NULL, 10) : fallback;
}

void add_seeded_test(TCase *tests, const TTest *test, int count)
{
    int first = number_from("PROVREQ_SEED", 0);

    tcase_add_loop_test(tests, test, first, first + number_from("PROVREQ_SEEDS", count));
}

static int book_slowly(const struct provreq_host *host, provreq_call *call, void *state PR_UNUSED)
{
    provreq_millis due = host->request(call)->created + SLOW_CLASS_WAIT;

    if (host->place(call, PROVREQ_WHOLE) != PROVREQ_OK)
        return PROVREQ_REFUSED;
    if (host->now(call) >= due)
        return PROVREQ_GRANTED;
    return host->call_again_at(call, due) == PROVREQ_OK ? PROVREQ_PENDING : PROVREQ_FAILED;
}

static void take_log(void *context PR_UNUSED, enum pr_log_level level PR_UNUSED,
                     const char *message)
{
    ck_abort_msg("nothing here deserves a warning: %s", message);
}

void fleet_start(int seed)
{
    fleet = (struct fleet){ .now = EPOCH,
                            .random = (uint64_t)seed * UINT64_C(0x9e3779b97f4a7c15),
                            .store = pr_store_create() };
    launches = 0;
    tracing = number_from("PROVREQ_TRACE", 0);
    set_puppet((struct provreq_plugin){ .book = book_slowly });
    pr_log_to(take_log, NULL, PR_WARNING);
    network_start();
}

void fleet_stop(void)
{
    for (size_t i = 0; i < FLEET_SIZE; i++)
        if (fleet.instances[i].engine)
            fleet_crash(&fleet.instances[i]);
    network_stop();
    pr_store_destroy(fleet.store);
    pr_metrics_free();
    ck_assert_uint_eq(pr_intern_count(), 0);
}

static struct pr_instant tell_time(void *context)
{
    const struct instance *instance = context;

    return (struct pr_instant){ fleet.now + instance->offset.wall,
                                fleet.now + instance->offset.steady };
}

static int64_t tell_micros(void *context PR_UNUSED)
{
    return 0;
}

static void ignore_transition(void *context PR_UNUSED,
                              const struct pr_transition *transition PR_UNUSED)
{
}

static void take_write(void *context, const struct pr_write *write)
{
    struct instance *instance = context;

    trace("#%u writes on %s@%s", instance->serial, write->name,
          pr_json_text_or(write->body, "metadata.resourceVersion", ""));
    last_write = fleet.now;
    network_send(instance, write);
}

static void relist(void *context, enum pr_kind kind)
{
    network_relist(context, kind);
}

static struct pr_engine_settings settings_of(const struct instance *instance)
{
    return (struct pr_engine_settings){
        .class_prefix = instance->prefix,
        .classes = instance->classes,
        .keep_nodes = true,
        .serve_reservations = instance->reservations,
        .reservation_class = CHECK_CAPACITY,
        .reservation_keep_time = 2 * PR_MINUTE,
    };
}

struct instance *fleet_launch(const char *prefix, bool reservations)
{
    const struct pr_class_settings classes[] = { a_class("check-capacity.", "check-capacity"),
                                                 a_class("slow.", PUPPET) };
    struct instance *instance = fleet.instances;
    char *identity = pr_format("instance-%u", ++launches);

    while (instance->engine)
        ck_assert(++instance < fleet.instances + FLEET_SIZE);
    *instance = (struct instance){
        .election = pr_election_create(
            &(struct pr_election_settings){ "provreq", prefix, identity, fleet_lease_timing }),
        .classes = load_classes(classes, PR_COUNT(classes)),
        .prefix = prefix,
        .reservations = reservations,
        .serial = launches,
        .run_at = fleet.now,
        .first_seen = json_object(),
    };
    instance->offset.wall = roll(2 * (uint32_t)fleet.weather.skew + 1) - fleet.weather.skew;
    instance->offset.steady = PR_SECOND + roll(PR_HOUR) - EPOCH;
    struct pr_engine_settings settings = settings_of(instance);
    instance->engine = pr_engine_create(&settings, &(struct pr_engine_io){
                                                       .context = instance,
                                                       .now = tell_time,
                                                       .micros = tell_micros,
                                                       .write = take_write,
                                                       .transition = ignore_transition,
                                                       .relist = relist,
                                                       .watches_lag = true,
                                                   });
    pr_scale_down_protect(instance->engine);
    for (size_t stream = 0; stream <= FLEET_LEASES; stream++)
        network_relist(instance, stream);
    trace("#%u starts, for \"%s\"", instance->serial, prefix);
    free(identity);
    return instance;
}

void fleet_crash(struct instance *instance)
{
    trace("#%u is gone", instance->serial);
    pr_engine_destroy(instance->engine);
    pr_election_destroy(instance->election);
    pr_classes_destroy(instance->classes);
    json_decref(instance->first_seen);
    for (size_t stream = 0; stream <= FLEET_LEASES; stream++)
        network_drop(&instance->streams[stream]);
    *instance = (struct instance){ 0 };
}

void fleet_break_watch(struct instance *instance, size_t stream)
{
    trace("#%u loses watch %zu", instance->serial, stream);
    if (stream == FLEET_LEASES)
        pr_election_set_stale(instance->election, true);
    else
        pr_engine_set_stale(instance->engine, (enum pr_kind)stream, true);
    network_relist(instance, stream);
}

static void list_into(struct pr_engine *engine, enum pr_kind kind)
{
    json_t *objects = pr_store_list(fleet.store, kind);

    pr_engine_begin_list(engine, kind);
    for (size_t i = 0; i < json_array_size(objects); i++)
        if (pr_engine_put(engine, kind, json_array_get(objects, i), NULL) != 0)
            ck_abort_msg("a stored object cannot be read");
    pr_engine_end_list(engine, kind, NULL);
    json_decref(objects);
}

struct pr_engine *fleet_onlooker(const struct instance *like)
{
    struct pr_engine_settings settings = settings_of(like);
    struct pr_engine *engine = pr_engine_create(
        &settings,
        &(struct pr_engine_io){ .context = (void *)like, .now = tell_time, .micros = tell_micros });

    /* Pods come last, since one may be matched with a Reservation as it arrives. */
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        if (kind != PR_KIND_POD)
            list_into(engine, kind);
    list_into(engine, PR_KIND_POD);
    while (pr_engine_run(engine) <= tell_time((void *)like).steady)
        continue;
    return engine;
}

static void turn(struct instance *instance)
{
    bool direct_writes = pr_engine_has_direct_writes(instance->engine);
    struct pr_election_step step =
        pr_election_step(instance->election, tell_time(instance), direct_writes);

    if (!step.lead_until != !instance->step.lead_until ||
        step.sole_leader != instance->step.sole_leader)
        trace("#%u %s%s", instance->serial, step.lead_until ? "leads" : "stands by",
              step.sole_leader ? " alone" : "");
    instance->step = step;
    if (step.write)
        network_send(instance,
                     &(struct pr_write){ .namespace_name = "provreq",
                                         .name = pr_election_lease_name(instance->election),
                                         .body = step.write });
    json_decref(step.write);
    pr_engine_set_sole_leader(instance->engine, step.sole_leader);
    pr_engine_lead_until(instance->engine, step.lead_until);
    pr_millis next = pr_engine_run(instance->engine);

    next = PR_MIN(next, step.next);
    instance->run_at = next == PR_NEVER ? PR_NEVER : next - instance->offset.steady;
    if (direct_writes && !pr_engine_has_direct_writes(instance->engine))
        instance->run_at = fleet.now;
    if (step.resigned)
        fleet_crash(instance);
}

static pr_millis next_turn(const struct instance *instance)
{
    return instance->engine ? PR_MAX(instance->run_at, instance->paused_until) : PR_NEVER;
}

void fleet_run(pr_millis time)
{
    pr_millis end = fleet.now + time;

    for (int rounds = 0; rounds < MAX_ROUNDS; rounds++) {
        network_run();
        for (size_t i = 0; i < FLEET_SIZE; i++)
            if (next_turn(&fleet.instances[i]) <= fleet.now)
                turn(&fleet.instances[i]);
        pr_millis next = network_next();
        for (size_t i = 0; i < FLEET_SIZE; i++)
            next = PR_MIN(next, next_turn(&fleet.instances[i]));
        if (next > fleet.now) {
            fleet.now = PR_MIN(next, end);
            rounds = 0;
        }
        if (next > end)
            return;
    }
    ck_abort_msg("the fleet does not come to rest");
}

void fleet_rest(void)
{
    pr_millis limit = fleet.now + PR_MINUTE;

    /* Longer than a final "no" waits to settle, plus any pause after a lost tentative booking. */
    fleet_run(6 * PR_SECOND);
    while (fleet.now < last_write + 2 * PR_SECOND) {
        ck_assert_msg(fleet.now < limit, "the writes never end");
        fleet_run(PR_SECOND);
    }
}
