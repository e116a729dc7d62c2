/* The stored record, and the holds that follow from it. */
#include "ledger/ledger.h"
#include "ledger/consume.h"
#include "objects.h"

/* Format version 1, as it was first stored. Never edit it: every release must read it. */
static const char FROZEN[] =
    "{'version':1,'since':'2027-01-15T08:00:00.250000Z','until':'2027-01-15T08:10:00.250000Z',"
    "'claim':'9e3779b97f4a7c15','open':true,'podSets':["
    "{'pod':{'namespace':'team-a','labels':{'app':'train'},"
    "'requests':{'cpu':'1500m','memory':'4Gi','nvidia.com/gpu':'8'},"
    "'ports':[{'hostPort':53,'protocol':'UDP','hostIP':'10.0.0.1'}],"
    "'antiAffinity':[{'topologyKey':'kubernetes.io/hostname','namespaces':['team-a'],"
    "'labelSelector':{'matchLabels':{'app':'train'}}}],"
    "'volumes':[{'persistentVolumeClaim':{'claimName':'data'}}]},"
    "'nodes':{'gpu-1':1,'gpu-2':3},'consumed':2},"
    "{'pod':{'namespace':'team-a','requests':{'cpu':'1'}},'nodes':{}}],"
    "'orders':[{'group':'gpus','id':'7f','from':2,'to':5,'placed':true}],"
    "'podVersion':'18446744073709551615','consumers':'00000000ffabcdef0123'}";

/* Takes over the record's JSON. */
static json_t *details_with(json_t *stored)
{
    char *text = pr_json_dump(stored);
    json_t *details = json_pack("{ss}", PR_RECORD_KEY, text);

    free(text);
    json_decref(stored);
    return details;
}

START_TEST(format_one_opens_for_ever)
{
    json_t *details = details_with(parse("%s", FROZEN));
    struct pr_record *record = NULL;

    ck_assert_int_eq(pr_record_read(details, &record, NULL), PR_RECORD_OK);
    const struct pr_footprint *pod = record->sets[0].footprint;

    ck_assert_int_eq(record->since, INT64_C(1800000000250));
    ck_assert_int_eq(record->until - record->since, 10 * PR_MINUTE);
    ck_assert(record->tentative == UINT64_C(0x9e3779b97f4a7c15) && record->open);
    ck_assert(record->pod_version == UINT64_MAX && record->sets[0].consumed == 2);
    ck_assert(pr_record_has_consumer(record, 0xff) && pr_record_has_consumer(record, 0xabcdef0123));
    ck_assert_int_eq(pr_record_places_on(record, 0, "gpu-2"), 3);
    ck_assert_int_eq(pr_record_places(record), 4);
    ck_assert_int_eq(pr_footprint_request(pod, "cpu"), 1500);
    ck_assert_int_eq(pr_footprint_request(pod, "memory"), INT64_C(4) << 30);
    ck_assert(pod->traits->port_count && pod->traits->anti_affinity_count &&
              pod->traits->mount_count);
    ck_assert(record->order_count == 1 && record->orders[0].to == 5 && record->orders[0].placed);

    struct pr_record *copy = pr_record_copy(record);
    ck_assert_int_eq(pr_record_write(copy, details, NULL), 0);
    expect_json("written again",
                json_loads(json_string_value(json_object_get(details, PR_RECORD_KEY)), 0, NULL),
                FROZEN);
    pr_record_destroy(copy);
    pr_record_destroy(record);
    json_decref(details);
}
END_TEST

/* Marks are stored, so the function is part of the format. */
START_TEST(any_node_name_and_count_is_stored_in_ascii)
{
    static const char *const names[] = { "a\"b", "a\\b", "a b\n", "n\xc3\xb6", "plain-1.x" };
    json_t *details = details_with(parse("%s", FROZEN));
    struct pr_record *record = NULL, *again = NULL;

    ck_assert_int_eq(pr_record_read(details, &record, NULL), PR_RECORD_OK);
    for (size_t i = 0; i < PR_COUNT(names); i++)
        pr_record_place(record, 0, names[i], 7 + (int64_t)i);
    ck_assert_int_eq(pr_record_write(record, details, NULL), 0);
    ck_assert_ptr_null(strchr(json_string_value(json_object_get(details, PR_RECORD_KEY)), '\xc3'));
    ck_assert_int_eq(pr_record_read(details, &again, NULL), PR_RECORD_OK);
    ck_assert(pr_record_same_booking(record, again));
    pr_record_place(record, 0, "\xff", 1);
    ck_assert_int_eq(pr_record_write(record, details, NULL), -1);
    pr_record_destroy(again);
    pr_record_destroy(record);
    json_decref(details);
}
END_TEST

START_TEST(a_mark_never_changes)
{
    ck_assert_uint_eq(pr_consumer_mark("6f1c2b9e-0d4a-4c57-9a3e-5b7d8e1f2a30"), 0xb8d1fe2531);
}
END_TEST

static const struct {
    const char *change;
    enum pr_record_result result;
    const char *why;
} damages[] = {
    { "'addedLater':1", PR_RECORD_OK, "" },
    { "'version':2", PR_RECORD_NEWER, "version 2" },
    { "'version':null", PR_RECORD_CORRUPT, "no format version" },
    { "'until':'soon'", PR_RECORD_CORRUPT, "until" },
    { "'podSets':[]", PR_RECORD_CORRUPT, "podSets" },
    { "'podSets':[{'pod':{'namespace':'a','requests':{}},'nodes':{'n':-1}}]", PR_RECORD_CORRUPT,
      "podSets[0]: nodes[\"n\"]" },
    { "'claim':'xyz'", PR_RECORD_CORRUPT, "claim" },
    { "'podVersion':'18446744073709551616'", PR_RECORD_CORRUPT, "podVersion" },
    { "'consumers':'123'", PR_RECORD_CORRUPT, "consumers" },
    { "'orders':[{'group':'g','id':'1','from':3,'to':2}]", PR_RECORD_CORRUPT, "orders[0]" },
};

START_TEST(damage_is_named)
{
    json_t *details = details_with(with(parse("%s", FROZEN), "%s", damages[_i].change));
    struct pr_record *record = NULL;
    struct pr_error err = { "" };

    ck_assert_int_eq(pr_record_read(details, &record, &err), damages[_i].result);
    ck_assert((record == NULL) == (damages[_i].result == PR_RECORD_CORRUPT));
    expect_within(err.text, damages[_i].why);
    pr_record_destroy(record);
    json_decref(details);
    ck_assert_uint_eq(pr_intern_count(), 0);
}
END_TEST

/* Takes over the pod. */
static const struct pr_footprint *footprint_of(json_t *pod)
{
    const struct pr_footprint *footprint = pr_footprint_of_pod(pod, NULL);

    json_decref(pod);
    return footprint;
}

/* One place of one CPU on each of n0, n1 and so on, the number having this many digits. */
static struct pr_record *record_over(int nodes, int digits)
{
    struct pr_record *record = pr_record_create(1);

    record->sets[0].footprint = footprint_of(a_pod("pod", NULL, 1));
    for (int i = 0; i < nodes; i++) {
        char *name = pr_format("n%0*d", digits, i);

        pr_record_place(record, 0, name, 1);
        free(name);
    }
    return record;
}

START_TEST(a_long_record_is_split_over_keys)
{
    struct pr_record *wide = record_over(2000, 40), *narrow = record_over(1, 1), *read = NULL;
    struct pr_record *vast = record_over(5000, 250);
    json_t *details = parse("{'topologyValue':'r1'}");
    struct pr_error err;

    ck_assert_int_eq(pr_record_write(wide, details, NULL), 0);
    ck_assert_uint_eq(json_object_size(details), 4);
    ck_assert_uint_eq(json_string_length(json_object_get(details, PR_RECORD_KEY ".1")), 32768);
    ck_assert_int_eq(pr_record_write(vast, details, &err), -1);
    expect_within(err.text, "at most 1048576");
    ck_assert_int_eq(pr_record_read(details, &read, NULL), PR_RECORD_OK);
    ck_assert(pr_record_same_booking(wide, read));
    pr_record_destroy(read);
    ck_assert_int_eq(json_object_del(details, PR_RECORD_KEY ".1"), 0);
    ck_assert_int_eq(pr_record_read(details, &read, NULL), PR_RECORD_CORRUPT);
    ck_assert_int_eq(pr_record_write(narrow, details, NULL), 0);
    ck_assert_uint_eq(json_object_size(details), 2);
    ck_assert_int_eq(pr_record_write(NULL, details, NULL), 0);
    ck_assert_int_eq(pr_record_read(details, &read, NULL), PR_RECORD_ABSENT);
    expect_json("other details stay", details, "{'topologyValue':'r1'}");
    pr_record_destroy(wide);
    pr_record_destroy(narrow);
    pr_record_destroy(vast);
}
END_TEST

static const struct {
    int cpus;
    const char *role, *node;
    size_t set;
} members[] = {
    { 8, "worker", "n0", 0 }, /* requests come before labels... */
    { 7, "none", "n0", 0 },   /* ...and need only be near */
    { 1, "leader", "n2", 1 }, /* labels come before the node */
    { 1, "worker", "n3", 3 }, /* among equals, the set with a place there */
};

static const struct pr_footprint *member(int cpus, const char *role)
{
    return footprint_of(
        with(a_pod("pod", NULL, cpus), "'metadata':{'labels':{'role':'%s'}}", role));
}

START_TEST(a_pod_belongs_to_the_nearest_set)
{
    static const char *const nodes[] = { "n0", "n1", "n2", "n3" };
    const struct pr_footprint *pod = member(members[_i].cpus, members[_i].role);
    struct pr_record *record = pr_record_create(PR_COUNT(nodes));

    for (size_t set = 0; set < record->set_count; set++) {
        record->sets[set].footprint = member(set ? 1 : 8, set < 2 ? "leader" : "worker");
        pr_record_place(record, set, nodes[set], 1);
    }
    ck_assert_uint_eq(pr_record_set_of(record, pod, members[_i].node), members[_i].set);
    pr_footprint_unref(pod);
    pr_record_destroy(record);
}
END_TEST

static int64_t held_on(const struct pr_cluster *cluster, const char *name)
{
    pr_node_id node = pr_cluster_find_node(cluster, name);

    return node == PR_NO_NODE ? 0 : pr_node_room(cluster, node, "cpu").held / 1000;
}

START_TEST(a_booking_holds_the_larger_of_two_records)
{
    struct pr_cluster *cluster = pr_cluster_create(NULL);
    struct pr_ledger *ledger = pr_ledger_create(cluster, NULL);
    struct pr_record *stored = record_over(2, 1), *sent = record_over(1, 1);
    struct pr_booking first = { 0 }, second = { 0 };
    size_t count = 0;

    pr_record_place(sent, 0, "n0", 2);
    ck_assert(pr_record_takes_more(sent, stored) && !pr_record_takes_more(sent, sent));
    pr_ledger_set(ledger, &first, stored, sent, PR_UNVERIFIED);
    pr_ledger_set(ledger, &second, stored, NULL, PR_UNVERIFIED);
    ck_assert(held_on(cluster, "n0") == 4 && held_on(cluster, "n1") == 2);
    pr_ledger_lift(ledger, &first);
    ck_assert(held_on(cluster, "n0") == 1 && held_on(cluster, "n1") == 1);
    pr_ledger_restore(ledger, &first);
    pr_ledger_set(ledger, &first, sent, NULL, PR_UNVERIFIED);
    ck_assert_ptr_eq(*pr_ledger_on_node(ledger, pr_cluster_find_node(cluster, "n1"), &count),
                     &second);
    ck_assert_uint_eq(count, 1);
    pr_ledger_set(ledger, &second, NULL, NULL, PR_UNVERIFIED);
    ck_assert(held_on(cluster, "n0") == 3 && held_on(cluster, "n1") == 0);
    ck_assert(pr_ledger_first(ledger) == &first && !first.next);
    ck_assert_uint_eq(pr_bitmap_count(pr_ledger_booked_nodes(ledger)), 1);
    pr_record_destroy(stored);
    pr_record_destroy(sent);
    pr_ledger_destroy(ledger);
    destroy_leaving_nothing(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, format_one_opens_for_ever);
    tcase_add_test(tests, a_mark_never_changes);
    ADD_TABLE_TEST(tests, damage_is_named, damages);
    tcase_add_test(tests, a_long_record_is_split_over_keys);
    ADD_TABLE_TEST(tests, a_pod_belongs_to_the_nearest_set, members);
    tcase_add_test(tests, a_booking_holds_the_larger_of_two_records);
    tcase_add_test(tests, any_node_name_and_count_is_stored_in_ascii);
}
