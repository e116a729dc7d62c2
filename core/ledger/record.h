/* A booking as its request stores it. docs/record.md gives the format. */
#ifndef PR_LEDGER_RECORD_H
#define PR_LEDGER_RECORD_H

#include <jansson.h>
#include <stdbool.h>

#include "base/times.h"
#include "model/footprint.h"

enum {
    PR_RECORD_VERSION = 1,
    PR_MARK_DIGITS = 10, /* hexadecimal, in a consumer's hash */
};

/* Detail keys that begin so belong to the record. */
#define PR_RECORD_KEY "provreq.record"

struct pr_place {
    const char *node; /* interned: a node, or an upcoming node */
    int64_t count;
};

struct pr_booked_set {
    const struct pr_footprint *footprint;
    struct pr_place *places; /* those not yet consumed, by name */
    size_t place_count;
    int64_t remaining; /* the sum of their counts */
    int64_t consumed;
};

/* The intent to grow a group, stored before the provider is asked. */
struct pr_order {
    const char *group; /* interned */
    const char *id;    /* interned */
    int64_t from;
    int64_t to;
    bool placed; /* the provider has accepted it, so it must never be sent again */
};

struct pr_record {
    struct pr_booked_set *sets;
    size_t set_count;
    struct pr_order *orders; /* grown with PR_APPEND, like places and consumers */
    size_t order_count;
    uint64_t *consumers; /* pr_consumer_mark() of each pod that took a place; rising */
    size_t consumer_count;
    uint64_t tentative;   /* not 0 until the writer has confirmed that the room holds */
    uint64_t pod_version; /* the newest resourceVersion among those pods */
    pr_millis since;      /* when it last took room */
    pr_millis until;      /* when it stops counting */
    bool open;            /* its class does not keep pods out of the room */
    bool not_held;        /* at the grant nothing did, for whatever reason; only reports read it */
};

struct pr_record *pr_record_create(size_t set_count);
struct pr_record *pr_record_copy(const struct pr_record *record); /* NULL gives NULL */
void pr_record_destroy(struct pr_record *record);                 /* may be NULL */

/* Adds places, or with a negative count takes them away. */
void pr_record_place(struct pr_record *record, size_t set, const char *node, int64_t count);
void pr_record_clear_places(struct pr_record *record);
int64_t pr_record_places_on(const struct pr_record *record, size_t set, const char *node);
int64_t pr_record_places_of(const struct pr_record *record, size_t set);
int64_t pr_record_places(const struct pr_record *record);

void pr_record_add_order(struct pr_record *record, const struct pr_order *order); /* copies it */
void pr_record_clear_orders(struct pr_record *record);

/* Adding keeps the consumers sorted and unique. */
void pr_record_add_consumer(struct pr_record *record, uint64_t hash);
void pr_record_remove_consumer(struct pr_record *record, uint64_t hash);
void pr_record_clear_consumers(struct pr_record *record);
bool pr_record_has_consumer(const struct pr_record *record, uint64_t hash);

/* Whether `record`, which may be NULL, is confirmed and has every order of `other`. */
bool pr_record_has_orders_of(const struct pr_record *record, const struct pr_record *other);

/* Whether both have the same orders, equally far along. */
bool pr_record_same_orders(const struct pr_record *a, const struct pr_record *b);

/* Whether both have the same places and orders, and as many consumers. Either may be NULL. */
bool pr_record_same_booking(const struct pr_record *a, const struct pr_record *b);

/* Whether `record` has a place that `before`, which may be NULL, has not. */
bool pr_record_takes_more(const struct pr_record *record, const struct pr_record *before);

enum pr_record_result {
    PR_RECORD_OK,
    PR_RECORD_ABSENT,
    PR_RECORD_CORRUPT,
    PR_RECORD_NEWER, /* *record is still set if the fields known here could be read */
};

/* `details` is a request's provisioningClassDetails. *record is the caller's, or NULL. */
enum pr_record_result pr_record_read(const json_t *details, struct pr_record **record,
                                     struct pr_error *err);

/* Replaces the record's keys in `details`; NULL removes them. Fails if it is too large. */
int pr_record_write(const struct pr_record *record, json_t *details, struct pr_error *err);

#endif
