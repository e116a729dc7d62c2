/* The bound pods that take over booked places, kept beside the request that they name. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "engine/internal.h"
#include "engine/owners.h"
#include "ledger/consume.h"

static struct pr_party *party_named(struct pr_engine *engine, const char *key)
{
    struct pr_party *party = NULL;

    HASH_FIND_STR(engine->parties, key, party);
    if (!party) {
        party = pr_alloc(sizeof *party);
        party->key = pr_strdup(key);
        HASH_ADD_KEYPTR(hh, engine->parties, party->key, strlen(key), party);
    }
    return party;
}

struct pr_request *pr_party_request(const struct pr_engine *engine, const char *key)
{
    struct pr_party *party = NULL;

    if (key)
        HASH_FIND_STR(engine->parties, key, party);
    return party ? party->request : NULL;
}

static void free_if_empty(struct pr_engine *engine, struct pr_party *party)
{
    if (party->request || party->consumers)
        return;
    HASH_DELETE(hh, engine->parties, party);
    free(party->key);
    free(party);
}

static void destroy_consumer(struct pr_consumer *consumer)
{
    DL_DELETE(consumer->party->consumers, consumer);
    pr_unintern(consumer->node);
    pr_footprint_unref(consumer->footprint);
    free(consumer->uid);
    free(consumer->name);
    free(consumer);
}

/* Pods name a ProvisioningRequest by its name, which recurs, and a Reservation by its uid. */
void pr_party_join(struct pr_engine *engine, struct pr_request *request)
{
    const struct pr_booking *booking = &request->booking;
    char *key = pr_is_reservation(request)
                    ? pr_strdup(booking->uid)
                    : pr_format("%s/%s", booking->namespace_name, booking->name);
    struct pr_request *former = party_named(engine, key)->request;

    if (former)
        pr_party_leave(engine, former);
    request->party = party_named(engine, key);
    request->party->request = request;
    free(key);
}

void pr_party_leave(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_party *party = request->party;
    struct pr_consumer *consumer = NULL, *next = NULL;

    if (!party)
        return;
    DL_FOREACH_SAFE (party->consumers, consumer, next)
        if (consumer->gone)
            destroy_consumer(consumer);
    party->request = NULL;
    request->party = NULL;
    free_if_empty(engine, party);
}

static void tell_request(struct pr_engine *engine, struct pr_request *request)
{
    if (!request || pr_stage_is_final(request->stored.state.stage))
        return;
    pr_holdings_touch(engine, request);
    if (request->stored.state.stage == PR_STAGE_GRANTED)
        pr_enqueue(engine, request);
    else
        pr_wake(engine, request);
}

static void forget(struct pr_engine *engine, struct pr_consumer *consumer)
{
    struct pr_party *party = consumer->party;
    struct pr_request *request = party->request;

    HASH_DELETE(hh, engine->consumers, consumer);
    consumer->gone = true;
    /* Its place stays consumed, so it is remembered for as long as that can matter. */
    if (!request || request->spec.reusable || pr_stage_is_final(request->stored.state.stage))
        destroy_consumer(consumer);
    tell_request(engine, request);
    free_if_empty(engine, party);
}

static struct pr_consumer *find_consumer(const struct pr_engine *engine, const json_t *pod)
{
    const char *uid = engine->consumers ? pr_json_text(pod, "metadata.uid") : NULL;
    struct pr_consumer *consumer = NULL;

    if (uid)
        HASH_FIND_STR(engine->consumers, uid, consumer);
    return consumer;
}

/* The caller frees the key of the party that a pod names. NULL if it names none. */
static char *named_party(const json_t *pod)
{
    char *key = pr_consumed_party(pod);

    return key ? key : pr_allocated_reservation_uid(pod);
}

static pr_millis bound_at(const json_t *pod)
{
    const json_t *scheduled = pr_json_condition(json_object_get(pod, "status"), "PodScheduled");
    pr_millis created = pr_time_parse_or(pr_json_text(pod, "metadata.creationTimestamp"), PR_NEVER);

    return pr_time_parse_or(pr_json_text(scheduled, "lastTransitionTime"), created);
}

static bool is_finished(const json_t *pod)
{
    const char *phase = pr_json_text(pod, "status.phase");

    return pr_same_text(phase, "Succeeded") || pr_same_text(phase, "Failed");
}

static struct pr_consumer *add_consumer(struct pr_engine *engine, const json_t *pod,
                                        const char *party_key)
{
    const char *uid = pr_json_text(pod, "metadata.uid");
    const struct pr_footprint *footprint = uid ? pr_footprint_of_pod(pod, NULL) : NULL;

    if (!footprint)
        return NULL;
    struct pr_consumer *consumer = pr_alloc(sizeof *consumer);
    consumer->party = party_named(engine, party_key);
    consumer->uid = pr_strdup(uid);
    consumer->name = pr_strdup(pr_json_text_or(pod, "metadata.name", ""));
    consumer->node = pr_intern(pr_json_text(pod, "spec.nodeName"));
    consumer->footprint = footprint;
    consumer->mark = pr_consumer_mark(uid);
    consumer->version = pr_version_number(pr_json_text(pod, "metadata.resourceVersion"));
    consumer->bound_at = bound_at(pod);
    DL_APPEND(consumer->party->consumers, consumer);
    HASH_ADD_KEYPTR(hh, engine->consumers, consumer->uid, strlen(uid), consumer);
    if (consumer->party->request)
        pr_holdings_touch(engine, consumer->party->request);
    tell_request(engine, consumer->party->request);
    return consumer;
}

/* Without the extender, nothing marks a pod that the scheduler puts beside its Reservation. */
static struct pr_consumer *adopt(struct pr_engine *engine, const json_t *pod, const char *node)
{
    pr_node_id id =
        pr_ledger_first(engine->ledger) ? pr_cluster_find_node(engine->cluster, node) : PR_NO_NODE;
    struct pr_request *reservation = id != PR_NO_NODE && !is_finished(pod)
                                         ? pr_reservation_for(engine, pod, id, bound_at(pod))
                                         : NULL;

    return reservation ? add_consumer(engine, pod, reservation->booking.uid) : NULL;
}

void pr_consumers_put_pod(struct pr_engine *engine, const json_t *pod)
{
    const char *node = pr_json_text(pod, "spec.nodeName");

    if (!node || !*node)
        return;
    struct pr_consumer *consumer = find_consumer(engine, pod);
    char *key = named_party(pod);

    if (!consumer)
        consumer = key ? add_consumer(engine, pod, key) : adopt(engine, pod, node);
    if (consumer) {
        consumer->listed = ++engine->sequence;
        if (key)
            consumer->annotate_at = PR_NEVER;
        if (!consumer->finished && is_finished(pod)) {
            consumer->finished = true;
            tell_request(engine, consumer->party->request);
        }
    }
    free(key);
}

void pr_consumers_remove_pod(struct pr_engine *engine, const json_t *pod)
{
    struct pr_consumer *consumer = find_consumer(engine, pod);

    if (consumer)
        forget(engine, consumer);
}

void pr_consumers_sweep(struct pr_engine *engine, uint64_t listed_before)
{
    struct pr_consumer *consumer = NULL, *next = NULL;

    HASH_ITER (hh, engine->consumers, consumer, next)
        if (consumer->listed < listed_before)
            forget(engine, consumer);
}

/* The place to give up for a pod bound elsewhere: one that has lost its room, if there is any. */
static const char *spare_place(const struct pr_engine *engine, const struct pr_booked_set *set)
{
    for (size_t i = 0; i < set->place_count; i++) {
        pr_node_id node = pr_cluster_find_node(engine->cluster, set->places[i].node);

        for (size_t k = 0; node != PR_NO_NODE && k < set->footprint->request_count; k++) {
            struct pr_room room =
                pr_node_room(engine->cluster, node, set->footprint->requests[k].resource);

            if (room.held > room.allocatable - room.used)
                return set->places[i].node;
        }
    }
    return set->places[set->place_count - 1].node;
}

static bool is_running(const struct pr_consumer *consumer)
{
    return !consumer->gone && !consumer->finished;
}

bool pr_has_running_pods(const struct pr_request *request)
{
    const struct pr_consumer *consumer = request->party ? request->party->consumers : NULL;

    while (consumer && !is_running(consumer))
        consumer = consumer->next;
    return consumer != NULL;
}

/* The pods of an earlier request of the same name are not this one's. */
static bool may_serve(const struct pr_consumer *consumer, const struct pr_request *request,
                      uint64_t identity)
{
    return consumer->served ? consumer->served == identity : consumer->bound_at >= request->created;
}

bool pr_consume_places(const struct pr_engine *engine, const struct pr_request *request,
                       struct pr_record *record, bool anywhere)
{
    /* A Reservation's owners share its one place, and only once it has it: see owners.c. */
    struct pr_consumer *first =
        request->party && !pr_is_reservation(request) ? request->party->consumers : NULL;
    uint64_t identity = first ? pr_stable_hash(request->booking.uid) : 0;
    bool strays = false;

    /* Pods that stand on a place take it before any other pod can. */
    for (int pass = 0; pass <= anywhere; pass++) {
        for (struct pr_consumer *consumer = first; consumer; consumer = consumer->next) {
            if (pr_record_has_consumer(record, consumer->mark))
                consumer->served = identity;
            if (pr_record_has_consumer(record, consumer->mark) ||
                !may_serve(consumer, request, identity))
                continue;
            size_t set = pr_record_set_of(record, consumer->footprint, consumer->node);
            const char *place = consumer->node;

            if (!record->sets[set].place_count)
                continue;
            if (!pr_record_places_on(record, set, place))
                place = pass ? spare_place(engine, &record->sets[set]) : NULL;
            /* A pod that has ended may never be seen by the owner, who then keeps the place. */
            if (!anywhere && !is_running(consumer))
                place = NULL;
            strays |= !place && !anywhere;
            if (place)
                pr_record_consume(record, set, place, consumer->mark, consumer->version);
            consumer->served = identity;
        }
    }
    return strays;
}
