#include "ledger/record.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/sort.h"

struct pr_record *pr_record_create(size_t set_count)
{
    struct pr_record *record = pr_alloc(sizeof *record);

    record->sets = pr_alloc_array(set_count, sizeof *record->sets);
    record->set_count = set_count;
    return record;
}

struct pr_record *pr_record_copy(const struct pr_record *record)
{
    if (!record)
        return NULL;
    struct pr_record *copy = pr_record_create(record->set_count);

    for (size_t i = 0; i < record->set_count; i++) {
        const struct pr_booked_set *from = &record->sets[i];
        struct pr_booked_set *to = &copy->sets[i];

        to->footprint = from->footprint ? pr_footprint_ref(from->footprint) : NULL;
        to->consumed = from->consumed;
        to->remaining = from->remaining;
        for (size_t k = 0; k < from->place_count; k++)
            PR_APPEND(to->places, to->place_count) =
                (struct pr_place){ pr_intern_again(from->places[k].node), from->places[k].count };
    }
    for (size_t i = 0; i < record->order_count; i++)
        pr_record_add_order(copy, &record->orders[i]);
    for (size_t i = 0; i < record->consumer_count; i++)
        PR_APPEND(copy->consumers, copy->consumer_count) = record->consumers[i];
    copy->tentative = record->tentative;
    copy->pod_version = record->pod_version;
    copy->since = record->since;
    copy->until = record->until;
    copy->open = record->open;
    copy->not_held = record->not_held;
    return copy;
}

void pr_record_destroy(struct pr_record *record)
{
    if (!record)
        return;
    pr_record_clear_places(record);
    pr_record_clear_orders(record);
    for (size_t i = 0; i < record->set_count; i++)
        pr_footprint_unref(record->sets[i].footprint);
    free(record->sets);
    free(record->consumers);
    free(record);
}

/* Where the node's place is, or would go. */
static size_t place_index(const struct pr_booked_set *set, const char *node, bool *found)
{
    size_t at = set->place_count;

    /* Places are mostly added in their order. */
    if (at && strcmp(set->places[at - 1].node, node) >= 0)
        PR_LOWER_BOUND(at, set->place_count, strcmp(set->places[at].node, node) < 0);
    *found = at < set->place_count && strcmp(set->places[at].node, node) == 0;
    return at;
}

void pr_record_place(struct pr_record *record, size_t set, const char *node, int64_t count)
{
    struct pr_booked_set *booked = &record->sets[set];
    bool found = false;
    size_t at = place_index(booked, node, &found);

    if (!found) {
        if (count <= 0)
            return;
        booked->places = pr_grow_array(booked->places, booked->place_count, sizeof *booked->places);
        memmove(&booked->places[at + 1], &booked->places[at],
                (booked->place_count++ - at) * sizeof *booked->places);
        booked->places[at] = (struct pr_place){ pr_intern(node), 0 };
    }
    booked->remaining += PR_MAX(count, -booked->places[at].count);
    booked->places[at].count += count;
    if (booked->places[at].count <= 0) {
        pr_unintern(booked->places[at].node);
        memmove(&booked->places[at], &booked->places[at + 1],
                (--booked->place_count - at) * sizeof *booked->places);
    }
}

void pr_record_clear_places(struct pr_record *record)
{
    for (size_t i = 0; i < record->set_count; i++) {
        struct pr_booked_set *set = &record->sets[i];

        for (size_t k = 0; k < set->place_count; k++)
            pr_unintern(set->places[k].node);
        free(set->places);
        set->places = NULL;
        set->place_count = 0;
        set->remaining = 0;
    }
}

int64_t pr_record_places_on(const struct pr_record *record, size_t set, const char *node)
{
    bool found = false;
    size_t at = place_index(&record->sets[set], node, &found);

    return found ? record->sets[set].places[at].count : 0;
}

int64_t pr_record_places_of(const struct pr_record *record, size_t set)
{
    return record->sets[set].remaining;
}

int64_t pr_record_places(const struct pr_record *record)
{
    int64_t count = 0;

    for (size_t i = 0; i < record->set_count; i++)
        count += pr_record_places_of(record, i);
    return count;
}

void pr_record_add_order(struct pr_record *record, const struct pr_order *order)
{
    struct pr_order copy = *order;

    copy.group = pr_intern(order->group);
    copy.id = pr_intern(order->id);
    PR_APPEND(record->orders, record->order_count) = copy;
}

void pr_record_clear_orders(struct pr_record *record)
{
    for (size_t i = 0; i < record->order_count; i++) {
        pr_unintern(record->orders[i].group);
        pr_unintern(record->orders[i].id);
    }
    free(record->orders);
    record->orders = NULL;
    record->order_count = 0;
}

static size_t consumer_index(const struct pr_record *record, uint64_t hash)
{
    size_t at;

    PR_LOWER_BOUND(at, record->consumer_count, record->consumers[at] < hash);
    return at;
}

bool pr_record_has_consumer(const struct pr_record *record, uint64_t hash)
{
    size_t at = consumer_index(record, hash);

    return at < record->consumer_count && record->consumers[at] == hash;
}

void pr_record_add_consumer(struct pr_record *record, uint64_t hash)
{
    if (pr_record_has_consumer(record, hash))
        return;
    size_t at = consumer_index(record, hash);

    record->consumers = pr_grow_array(record->consumers, record->consumer_count, sizeof hash);
    memmove(&record->consumers[at + 1], &record->consumers[at],
            (record->consumer_count++ - at) * sizeof hash);
    record->consumers[at] = hash;
}

void pr_record_remove_consumer(struct pr_record *record, uint64_t hash)
{
    if (!pr_record_has_consumer(record, hash))
        return;
    size_t at = consumer_index(record, hash);

    memmove(&record->consumers[at], &record->consumers[at + 1],
            (--record->consumer_count - at) * sizeof hash);
}

void pr_record_clear_consumers(struct pr_record *record)
{
    free(record->consumers);
    record->consumers = NULL;
    record->consumer_count = 0;
}

bool pr_record_takes_more(const struct pr_record *record, const struct pr_record *before)
{
    for (size_t i = 0; i < record->set_count; i++) {
        const struct pr_booked_set *set = &record->sets[i];
        bool alike = before && i < before->set_count && before->sets[i].footprint == set->footprint;
        const struct pr_booked_set *had = alike ? &before->sets[i] : &(struct pr_booked_set){ 0 };

        /* Both lists are in one order, and their names are interned. */
        for (size_t k = 0, at = 0; k < set->place_count; k++) {
            while (at < had->place_count && had->places[at].node != set->places[k].node)
                at++;
            if (at == had->place_count || had->places[at].count < set->places[k].count)
                return true;
        }
    }
    return false;
}

bool pr_record_same_orders(const struct pr_record *a, const struct pr_record *b)
{
    if (a->order_count != b->order_count)
        return false;
    for (size_t i = 0; i < a->order_count; i++)
        if (a->orders[i].id != b->orders[i].id || a->orders[i].placed != b->orders[i].placed)
            return false;
    return true;
}

bool pr_record_same_booking(const struct pr_record *a, const struct pr_record *b)
{
    if (!a || !b)
        return a == b;
    return a->consumer_count == b->consumer_count && pr_record_same_orders(a, b) &&
           !pr_record_takes_more(a, b) && !pr_record_takes_more(b, a);
}

bool pr_record_has_orders_of(const struct pr_record *record, const struct pr_record *other)
{
    size_t found = 0;

    if (!record || record->tentative)
        return false;
    for (size_t i = 0; i < other->order_count; i++)
        for (size_t k = 0; k < record->order_count; k++)
            found += record->orders[k].id == other->orders[i].id &&
                     record->orders[k].group == other->orders[i].group;
    return found >= other->order_count;
}
