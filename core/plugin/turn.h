/* The turn that is running, and the checks that every host call begins with. */
#ifndef PR_PLUGIN_TURN_H
#define PR_PLUGIN_TURN_H

#include "plugin/call.h"
#include "plugin/loaded.h"
#include "supply/autoscaler.h"

/* Bits, so that a host call can name all the phases that it is allowed in. */
enum pr_phase {
    PR_IN_FILTER = 1,
    PR_IN_BOOK = 2,
    PR_IN_EXPIRE = 4,
    PR_IN_JUDGE = 8,
    PR_IN_ANSWER = PR_IN_FILTER | PR_IN_BOOK | PR_IN_EXPIRE,
    PR_IN_ANY = PR_IN_ANSWER | PR_IN_JUDGE,
};

struct pr_judge {
    provreq_node_fn *function;
    void *data;
};

struct pr_seen_booking {
    struct provreq_booking shown;
    const struct pr_booking *booking;
};

struct pr_turn {
    struct pr_call *call;
    provreq_call *handle;
    enum pr_phase phase;
    const char *function; /* the host call under way, for faults */
    char *failure;        /* once set, the request fails and host calls do nothing */
    int64_t host_micros;  /* spent placing, which is not the plugin's time */

    /* Lent to the plugin until the turn ends. */
    struct provreq_request request;
    struct provreq_pod_set sets[PR_MAX_POD_SETS];
    struct provreq_delivery delivery;
    struct provreq_taint taint;
    struct pr_seen_booking *bookings;
    size_t booking_count;
    bool bookings_listed;
    struct provreq_waiting *waiting; /* NULL until they are listed */
    size_t waiting_count;
    json_t *templates[PR_MAX_POD_SETS]; /* likewise */
    json_t *kept;                       /* an array of references that keep lent strings alive */

    const struct pr_bitmap *candidates; /* the call's, until they are narrowed */
    struct pr_bitmap narrowed;
    struct pr_judge *narrowers;
    size_t narrower_count;
    struct pr_judge ranker;
    int32_t *ranks;

    /* The latest placement. A shortfall is explained lazily, after the answer: that is costly. */
    struct pr_job job;
    struct pr_bitmap ready;
    struct pr_placement placement;
    uint64_t purchases;
    bool fell_short;
    bool bought;            /* so `placement` is not of this job */
    struct pr_buffer limit; /* why no more could be bought */
};

void pr_turn_begin(struct pr_turn *turn, struct pr_call *call);
void pr_turn_end(struct pr_turn *turn);

/* The running turn, if the handle is its own, the phase is one of `phases` and it has not failed.
 * Otherwise NULL, and the fault is recorded. */
struct pr_turn *pr_turn_enter(const provreq_call *handle, const char *function, unsigned phases);

/* The first failure is the one reported. A fault blames the plugin. Both return PROVREQ_FAILED. */
int pr_turn_fail(struct pr_turn *turn, const char *format, ...) PR_PRINTF(2, 3);
int pr_turn_fault(struct pr_turn *turn, const char *format, ...) PR_PRINTF(2, 3);

/* A fault of whichever turn or `init` runs on this thread; with neither, it is logged. */
void pr_stray_fault(const char *function, const char *how);

/* Each records a fault unless the argument is good. */
bool pr_turn_check(struct pr_turn *turn, bool good, const char *how);
bool pr_turn_check_set(struct pr_turn *turn, size_t set);
bool pr_turn_check_node(struct pr_turn *turn, provreq_node node);

/* Takes a reference to a JSON string until the turn ends, and returns its text. NULL gives NULL. */
const char *pr_turn_keep(struct pr_turn *turn, json_t *string);
const char *pr_turn_keep_text(struct pr_turn *turn, const char *text);

int64_t pr_turn_micros(const struct pr_turn *turn);

/* The candidates, as a set that may be changed. */
struct pr_bitmap *pr_turn_own_candidates(struct pr_turn *turn);

/* A pr_buy_filter's function, whose context is the turn. */
bool pr_turn_allows(void *context, pr_node_id sample, int32_t *rank);

/* Whether the record has a place on an upcoming node. */
bool pr_turn_waits_for_nodes(const struct pr_turn *turn);

/* Whether pods of the record wait for an autoscaler's nodes. */
bool pr_turn_awaits_autoscaler(const struct pr_turn *turn, struct pr_pod_order *order);
/* Before `book`: gives those of them a place whose nodes have come. */
void pr_turn_follow_autoscaler(struct pr_turn *turn);

/* Adds text as one more sentence, with a capital and a full stop. "" adds nothing. */
void pr_add_sentence(struct pr_buffer *text, const char *sentence);

/* Sets the call's no_room and refusal from the placement that fell short, and describes it. */
void pr_turn_explain(struct pr_turn *turn, struct pr_buffer *text);

#endif
