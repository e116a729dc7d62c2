/* Several instances around one simulated API server. Each has a real engine and a real election,
 * its own clocks, and a watch for each kind; all between them and the server can be slow or fail.
 * One seed decides everything. PROVREQ_TRACE=1 prints what happens. */
#ifndef PR_TESTS_FLEET_H
#define PR_TESTS_FLEET_H

#include "kube/election.h"
#include "objects.h"
#include "sim/store.h"

enum {
    FLEET_SIZE = 8,
    FLEET_LEASES = PR_KIND_COUNT, /* the watch that is not the engine's */
};

/* All zeroes is a network that is instant and never fails. */
struct weather {
    pr_millis delay;     /* of each message, at most */
    pr_millis stall;     /* the same, for those that stall */
    pr_millis write_lag; /* added to the way of each of an engine's writes */
    unsigned stalls;     /* of a thousand messages */
    unsigned faults;     /* of a thousand writes: refused, lost, or not answered */
    pr_millis skew;      /* of the wall clocks of instances started from now on, either way */
};

struct message;

struct stream {
    struct message *messages;
    pr_millis list_at;     /* when the server will take a list for it, or PR_NEVER */
    pr_millis stuck_until; /* it brings nothing, and nobody notices; a new list frees it */
};

struct instance {
    struct pr_engine *engine; /* NULL unless it runs */
    struct pr_election *election;
    struct pr_classes *classes;
    const char *prefix;
    bool reservations;
    unsigned serial; /* unlike that of any earlier one */
    struct pr_instant offset;
    struct pr_election_step step;
    pr_millis run_at, paused_until;
    struct stream streams[FLEET_LEASES + 1];
    uint64_t pods_seen; /* the version that its pod watch has reached */
    json_t *first_seen; /* the same, when it first wrote on each version of a request */
};

/* Who wrote an object. */
struct author {
    const char *prefix;
    bool reservations;
    uint64_t pods_seen;
};

struct fleet {
    struct weather weather;
    /* Hears of every change in the store. `author` is NULL unless an instance made it. */
    void (*stored)(enum pr_kind kind, const json_t *object, bool removed,
                   const struct author *author);
    pr_millis now; /* the true time */
    uint64_t random;
    struct pr_store *store;
    struct instance instances[FLEET_SIZE];
};

extern struct fleet fleet;

/* Stopping fails the test if an interned string is left. */
void fleet_start(int seed);
void fleet_stop(void);
void fleet_run(pr_millis time);
void fleet_rest(void); /* runs for a few seconds, until no engine writes */

/* It serves check-capacity, and "slow.", which holds its room for a while before it grants. */
struct instance *fleet_launch(const char *prefix, bool reservations);
void fleet_crash(struct instance *instance); /* what it has sent may still land */
void fleet_break_watch(struct instance *instance, size_t stream);

/* An engine that has listed the store, and only looks on. The caller destroys it. */
struct pr_engine *fleet_onlooker(const struct instance *like);

/* As rig_put() and rig_remove(). */
void fleet_put(enum pr_kind kind, json_t *object);
void fleet_remove(enum pr_kind kind, const char *name);

uint32_t roll(uint32_t below);
enum pr_kind roll_request_kind(void);
enum pr_kind roll_cluster_kind(void); /* one of those that the tests change */
void trace(const char *format, ...) PR_PRINTF(1, 2);

/* Runs the test for each seed. PROVREQ_SEEDS replaces `count`; PROVREQ_SEED is the first. */
void add_seeded_test(TCase *tests, const TTest *test, int count);

#endif
