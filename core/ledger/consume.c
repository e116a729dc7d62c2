#include "ledger/consume.h"

#include <string.h>

#include "base/hash.h"

/* A vertical autoscaler may shrink a pod, but one that is this many times smaller in every resource
 * is a helper, such as a launcher. */
enum {
    MAX_SHRINK_FACTOR = 10
};

uint64_t pr_consumer_mark(const char *pod_uid)
{
    uint64_t hash = pr_stable_hash(pod_uid);
    unsigned bits = 4 * PR_MARK_DIGITS;

    return (hash ^ hash >> bits) & ((UINT64_C(1) << bits) - 1);
}

/* The share of each of a's requests that b falls short of, summed. */
static double shortfall(const struct pr_footprint *a, const struct pr_footprint *b)
{
    double sum = 0;

    for (size_t i = 0; i < a->request_count; i++) {
        int64_t other = pr_footprint_request(b, a->requests[i].resource);

        if (other < a->requests[i].value)
            sum += 1 - (double)other / (double)a->requests[i].value;
    }
    return sum;
}

struct distance {
    double requests;
    size_t labels;
    int places; /* 0: one on the pod's node; 1: only elsewhere; 2: none left */
};

static struct distance distance_to(const struct pr_record *record, size_t set,
                                   const struct pr_footprint *pod, const char *node)
{
    const struct pr_footprint *booked = record->sets[set].footprint;
    int elsewhere = record->sets[set].place_count ? 1 : 2;

    return (struct distance){
        .requests = shortfall(booked, pod) + shortfall(pod, booked),
        .labels = pr_footprint_labels_missing(pod, booked),
        .places = pr_record_places_on(record, set, node) ? 0 : elsewhere,
    };
}

static bool is_nearer(struct distance a, struct distance b)
{
    if (a.requests != b.requests)
        return a.requests < b.requests;
    return a.labels != b.labels ? a.labels < b.labels : a.places < b.places;
}

/* Whether the pod could be one of those that the room was booked for. */
static bool needs_the_room(const struct pr_footprint *pod, const struct pr_footprint *booked)
{
    bool comparable = booked->request_count == 1; /* the `pods` resource */

    for (size_t i = 0; i < booked->request_count; i++) {
        const struct pr_amount *amount = &booked->requests[i];
        int64_t asked = pr_footprint_request(pod, amount->resource);
        bool extended = strchr(amount->resource, '/') != NULL;

        if (extended && !asked)
            return false;
        comparable |= asked && strcmp(amount->resource, "pods") != 0 &&
                      asked >= amount->value / MAX_SHRINK_FACTOR;
    }
    return comparable;
}

size_t pr_record_set_of(const struct pr_record *record, const struct pr_footprint *pod,
                        const char *node)
{
    struct distance least = { 0 };
    size_t nearest = PR_NO_SET;

    for (size_t i = 0; i < record->set_count; i++) {
        if (!needs_the_room(pod, record->sets[i].footprint))
            continue;
        struct distance distance = distance_to(record, i, pod, node);

        if (nearest == PR_NO_SET || is_nearer(distance, least)) {
            least = distance;
            nearest = i;
        }
    }
    return nearest;
}

void pr_record_consume(struct pr_record *record, size_t set, const char *node, uint64_t hash,
                       uint64_t pod_version)
{
    pr_record_place(record, set, node, -1);
    pr_record_add_consumer(record, hash);
    record->sets[set].consumed++;
    record->pod_version = PR_MAX(record->pod_version, pod_version);
}

void pr_record_unconsume(struct pr_record *record, size_t set, const char *node, uint64_t hash)
{
    pr_record_place(record, set, node, 1);
    pr_record_remove_consumer(record, hash);
    record->sets[set].consumed--;
}
