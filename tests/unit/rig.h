/* One engine with real plugins, a simulated API server and a clock that the test moves. Its watches
 * are always current; fleet.h has several engines whose watches are not.
 *
 *     rig_start(NULL, 0);
 *     rig_put(PR_KIND_NODE, a_node("n1", 4));
 *     rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
 *     rig_put(PR_KIND_REQUEST, a_request("job", "small", 3));
 *     EXPECT_VERDICT("job", GRANTED);
 *     rig_stop();
 */
#ifndef PR_TESTS_RIG_H
#define PR_TESTS_RIG_H

#include "base/buffer.h"
#include "objects.h"
#include "sim/store.h"

#define RIG_EPOCH INT64_C(1800000000000) /* the wall time at the start */

#define ACCEPTED "Accepted=True Accepted"
#define GRANTED "Provisioned=True CapacityIsFound"
#define REFUSED "Provisioned=False CapacityIsNotFound"
#define TIMED_OUT "BookingExpired=True CapacityReservationTimeExpired"
#define CONSUMED "BookingExpired=True CapacityBookingConsumed"
#define LOST "BookingExpired=True CapacityLost"

struct rig {
    /* A test may set these. The first three take effect at a restart. */
    struct pr_engine_settings settings; /* or at rig_reconfigure(); serves Reservations */
    bool shared;                        /* it books tentatively, then confirms */
    void (*started)(void);              /* the engine is new, and has listed nothing yet */
    void (*relist)(void *context, enum pr_kind kind); /* the engine's; also at a restart */
    pr_millis (*run)(void); /* before each run of the engine; returns when to call it again */
    bool writes_wait;       /* they stay under way until this is cleared; a restart loses them */
    /* Any answer but PR_WRITE_DONE is given in the server's stead. */
    enum pr_write_result (*intercept)(const struct pr_write *write);
    /* The server's admission, from the next restart on. It changes the pod and returns NULL, or
     * returns a refusal such as "HTTP 403: no". */
    const char *(*admit)(json_t *pod);
    /* Answers for a resource that is not watched. The reply's object is borrowed. */
    struct pr_write_reply (*serve)(const struct pr_write *write);
    struct pr_instant now;

    struct pr_engine *engine;
    struct pr_store *store;
    size_t writes[PR_KIND_COUNT]; /* sent by the engine */
    struct pr_buffer log;         /* warnings and errors, a line each */
    struct pr_buffer transitions; /* "job Provisioned CapacityIsFound", a line each */
};

extern struct rig rig;

/* With no classes: check-capacity. Stopping fails the test if an interned string is left. */
void rig_start(const struct pr_class_settings *classes, size_t count);
void rig_stop(void);

/* Adds the node n1, of four CPUs, and the templates "small" and "large", of one and two. It then
 * restarts, so that a loop test can run once alone and once not. */
void rig_furnish(bool shared);

/* A request for small pods. `parameters` are the members of that object, or "". */
void rig_ask(const char *name, int count, const char *parameters);

/* Kills the engine and starts another, which lists the store `down_time` later. */
void rig_restart(pr_millis down_time);

/* Takes up rig.settings, and these classes unless there are none. */
void rig_reconfigure(const struct pr_class_settings *classes, size_t count);

/* These change the store and tell the engine, but do not run it. rig_put() takes over the object
 * and gives it a creationTimestamp; rig_patch() is with() on a stored one, status included. */
void rig_put(enum pr_kind kind, json_t *object);
void rig_patch(enum pr_kind kind, const char *name, const char *patch, ...) PR_PRINTF(3, 4);
void rig_remove(enum pr_kind kind, const char *name);
void rig_relist(enum pr_kind kind);

/* pr_store_apply(), and the creations and bindings that only a real cluster is sent. */
enum pr_write_result rig_apply(const struct pr_write *write, struct pr_store_event *event,
                               struct pr_error *err);

/* Runs the engine until nothing is due now; and through every timer in that much time. */
void rig_settle(void);
void rig_advance(pr_millis time);

/* These settle first. The object is borrowed, or NULL; the name is a request's or Reservation's. */
json_t *rig_get(enum pr_kind kind, const char *name);
json_t *rig_request(const char *name);
int64_t rig_held(const char *node); /* whole CPUs that bookings hold there; NULL for all nodes */

#define EXPECT_TEXT(name, read, want)                                                              \
    do {                                                                                           \
        struct text got_ = read(rig_request(name));                                                \
        ck_assert_msg(strcmp(got_.text, want) == 0, "%s: got \"%s\", not \"%s\" (%s)", name,       \
                      got_.text, want, message_of(rig_request(name)));                             \
    } while (0)
#define EXPECT_VERDICT(name, want) EXPECT_TEXT(name, verdict_of, want)
#define EXPECT_PLACES(name, want) EXPECT_TEXT(name, places_of, want)

#define ADD_TEST_BOTH_WAYS(tests, test) tcase_add_loop_test(tests, test, 0, 2)

#endif
