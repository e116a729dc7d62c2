#include "ledger/consume.h"

#include "base/hash.h"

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

size_t pr_record_set_of(const struct pr_record *record, const struct pr_footprint *pod,
                        const char *node)
{
    struct distance least = distance_to(record, 0, pod, node);
    size_t nearest = 0;

    for (size_t i = 1; i < record->set_count; i++) {
        struct distance distance = distance_to(record, i, pod, node);

        if (is_nearer(distance, least)) {
            least = distance;
            nearest = i;
        }
    }
    return nearest;
}

void pr_record_consume(struct pr_record *record, size_t set, const char *node, uint64_t mark,
                       uint64_t pod_version)
{
    pr_record_place(record, set, node, -1);
    pr_record_add_consumer(record, mark);
    record->sets[set].consumed++;
    record->pod_version = PR_MAX(record->pod_version, pod_version);
}
