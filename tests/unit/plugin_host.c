/* What the host table does for a plugin that keeps the contract. */
#include <stdlib.h>

#include "plugin_bench.h"

static int64_t places_on(const char *node)
{
    const char *name = pr_intern(node);
    int64_t count = pr_record_places_on(bench.call.record, 0, name);

    pr_unintern(name);
    return count;
}

static int place_whole(TURN)
{
    return host->place(call, PROVREQ_WHOLE) == PROVREQ_OK ? PROVREQ_GRANTED : PROVREQ_REFUSED;
}

static int place_part(TURN)
{
    ck_assert_int_eq(host->place(call, PROVREQ_PARTIAL), PROVREQ_REFUSED);
    ck_assert_int_eq(host->placed(call, 0, PROVREQ_NO_NODE), 8);
    ck_assert_int_eq(host->placed(call, 0, host->next_node(call, PROVREQ_NO_NODE)), 4);
    return PROVREQ_GRANTED;
}

START_TEST(a_shortfall_is_explained_or_taken_in_part)
{
    bench.set.count = 9;
    ck_assert_int_eq(decide(NULL, place_whole), PR_ANSWER_REFUSED);
    ck_assert_str_eq(bench.call.reason, "CapacityIsNotFound");
    ASSERT_HAS(bench.call.message, "8 of 9");
    ck_assert(bench.call.no_room && !bench.call.may_grow);
    ck_assert_int_eq(bench.call.refusal.fit, 8);
    ck_assert_int_eq(pr_record_places(bench.call.record), 0);

    ck_assert_int_eq(decide(NULL, NULL), PR_ANSWER_REFUSED);
    ASSERT_HAS(bench.call.message, "No node_groups provider is configured.");
    ck_assert(bench.call.no_room && bench.call.may_grow);

    ck_assert_int_eq(decide(NULL, place_part), PR_ANSWER_GRANTED);
    ck_assert_str_eq(bench.call.reason, "CapacityIsFound");
    ck_assert_str_eq(bench.call.message, "Room is booked for 8 of 9 pods.");
    ck_assert(!bench.call.no_room);
}
END_TEST

static int32_t in_zone(const struct provreq_host *host, provreq_call *call, provreq_node node,
                       const void *zone)
{
    return pr_same_text(host->node_label(call, node, "zone"), zone);
}

static const char *chosen_zone;

static int only_zone(TURN)
{
    char *zone = pr_strdup(chosen_zone);
    int result = host->narrow(call, in_zone, zone, strlen(zone) + 1);

    free(zone); /* the host has its own copy */
    return result;
}

static int zone_last(TURN)
{
    return host->rank(call, in_zone, chosen_zone, strlen(chosen_zone) + 1);
}

static int refuse(TURN)
{
    return PROVREQ_REFUSED;
}

static const struct {
    int (*filter)(TURN);
    const char *zone, *want;
} choices[] = {
    { only_zone, "a", "n1" },
    { only_zone, "b", "n2" },
    { zone_last, "a", "n2" },
    { zone_last, "b", "n1" },
};

START_TEST(filter_chooses_nodes)
{
    chosen_zone = choices[_i].zone;
    ck_assert_int_eq(decide(choices[_i].filter, place_whole), PR_ANSWER_GRANTED);
    ck_assert_int_eq(places_on(choices[_i].want), 3);
}
END_TEST

START_TEST(filter_alone_narrows_a_move)
{
    struct pr_bitmap nodes = { 0 };

    pr_bitmap_copy(&nodes, bench.call.candidates);
    pr_call_narrow(&bench.call, &nodes);
    ck_assert_uint_eq(pr_bitmap_count(&nodes), 2);
    chosen_zone = "b";
    set_puppet((struct provreq_plugin){ .filter = only_zone });
    pr_call_narrow(&bench.call, &nodes);
    ck_assert_uint_eq(pr_bitmap_count(&nodes), 1);
    ck_assert_str_eq(pr_node_name(bench.cluster, pr_bitmap_next(&nodes, 0)), "n2");
    set_puppet((struct provreq_plugin){ .filter = refuse });
    pr_call_narrow(&bench.call, &nodes);
    ck_assert(pr_bitmap_is_empty(&nodes));
    pr_bitmap_free(&nodes);
}
END_TEST

static struct pr_instant tell_time(void *context PR_UNUSED)
{
    return (struct pr_instant){ NOW, PR_DAY };
}

static void ignore(void *context PR_UNUSED)
{
}

static void forbid_resize(void *context PR_UNUSED, const struct pr_resize *resize PR_UNUSED)
{
    ck_abort_msg("a turn must not resize a group");
}

/* Empty groups "c" and "d", each in the zone of its name. */
static void add_groups(void)
{
    struct pr_group *groups = pr_alloc_array(2, sizeof *groups);

    for (size_t i = 0; i < 2; i++)
        groups[i] = (struct pr_group){
            .id = pr_strdup(i ? "d" : "c"),
            .version = pr_strdup("1"),
            .max = 5,
            .provision_time = PR_HOUR,
            .template = node_object("sample", i ? "d" : "c"),
        };
    bench.call.supply =
        pr_supply_create(bench.cluster, bench.ledger, "",
                         &(struct pr_supply_owner){ .now = tell_time, .changed = ignore });
    pr_supply_connect(bench.call.supply,
                      &(struct pr_provider_calls){ NULL, forbid_resize, ignore });
    pr_supply_set_groups(bench.call.supply, groups, 2);
    (void)pr_supply_update(bench.call.supply, true);
}

static const struct {
    int (*filter)(TURN);
    const char *zone, *group;
    int64_t nodes;
} purchases[] = {
    { only_zone, "c", "c", 3 },
    { only_zone, "d", "d", 3 },
    { zone_last, "c", "d", 1 },
    { zone_last, "d", "c", 1 },
};

START_TEST(filter_chooses_what_is_bought)
{
    add_groups();
    bench.set.count = 12;
    chosen_zone = purchases[_i].zone;
    ck_assert_int_eq(decide(purchases[_i].filter, NULL), PR_ANSWER_GRANTED);
    ck_assert_str_eq(bench.call.reason, "CapacityIsProvisioned");
    ck_assert_uint_eq(bench.call.record->order_count, 1);
    ck_assert_str_eq(bench.call.record->orders[0].group, purchases[_i].group);
    ck_assert_int_eq(bench.call.record->orders[0].to, purchases[_i].nodes);

    /* Asked again, it keeps what it has. */
    ck_assert_int_eq(decide(purchases[_i].filter, NULL), PR_ANSWER_GRANTED);
    ck_assert_uint_eq(bench.call.record->order_count, 1);
    ck_assert_int_eq(pr_record_places(bench.call.record), 12);
}
END_TEST

START_TEST(a_refusal_names_why_nothing_is_bought)
{
    add_groups();
    bench.set.count = 100;
    ck_assert_int_eq(decide(NULL, NULL), PR_ANSWER_REFUSED);
    ASSERT_HAS(bench.call.message, "8 of 100");
    ASSERT_HAS(bench.call.message, "maximum size of 5");
    bench.set.count = 12;
    bench.call.may_buy = false;
    ck_assert_int_eq(decide(NULL, NULL), PR_ANSWER_REFUSED);
    ASSERT_HAS(bench.call.message, "No nodes can be bought now");
    ck_assert_uint_eq(bench.call.record->order_count, 0);
}
END_TEST

static int release(TURN)
{
    host->release(call);
    return PROVREQ_PENDING;
}

START_TEST(the_topology_value_follows_the_places)
{
    bench.call.request.topology_key = "zone";
    chosen_zone = "b";
    ck_assert_int_eq(decide(only_zone, place_whole), PR_ANSWER_GRANTED);
    ck_assert_pstr_eq(pr_json_text(bench.call.details, "topologyValue"), "b");

    /* A pod is bound in zone b, so the rest must follow it. */
    pr_record_clear_places(bench.call.record);
    bench.call.record->sets[0].consumed = 1;
    ck_assert_int_eq(decide(zone_last, place_whole), PR_ANSWER_GRANTED);
    ck_assert_int_eq(places_on("n2"), 3);

    bench.call.record->sets[0].consumed = 0;
    ck_assert_int_eq(decide(NULL, release), PR_ANSWER_PENDING);
    ck_assert_str_eq(bench.call.reason, "Pending");
    ck_assert_uint_eq(json_object_size(bench.call.details), 0);
    ck_assert_int_eq(pr_record_places(bench.call.record), 0);
}
END_TEST

static int read_everything(TURN)
{
    ck_assert_int_eq(host->now(call), NOW);
    ck_assert_str_eq(host->request(call)->namespace_name, "team");
    ck_assert_pstr_eq(host->label(call, "a.io/b"), "label");
    ck_assert_pstr_eq(host->annotation(call, "a.io/b"), NULL);
    ck_assert_str_eq(host->pod_set(call, 0)->name, "workers");
    ck_assert_int_eq(host->pod_amount(call, 0, "cpu"), 1000);
    ck_assert_int_eq(host->pod_amount(call, 0, "example.com/none"), 0);

    provreq_node node = host->next_node(call, PROVREQ_NO_NODE);
    ck_assert_str_eq(host->node_name(call, node), "n1");
    ck_assert_int_eq(host->node_room(call, node, "cpu", PROVREQ_ROOM_ALLOCATABLE), 4000);
    ck_assert_int_eq(host->node_room(call, node, "cpu", PROVREQ_ROOM_BOOKED), 3000);
    ck_assert_int_eq(host->node_room(call, node, "cpu", PROVREQ_ROOM_FREE), 1000);
    ck_assert_uint_eq(host->next_node(call, host->next_node(call, node)), PROVREQ_NO_NODE);

    ck_assert_uint_eq(host->booking_count(call), 1);
    ck_assert_str_eq(host->booking(call, 0)->namespace_name, "other");
    ck_assert_int_eq(host->booking(call, 0)->standing, PROVREQ_STANDING_GRANTED);
    ck_assert_int_eq(host->booking_amount(call, 0, "cpu"), 3000);
    ck_assert_int_eq(host->booking_amount(call, 0, "pods"), 3);
    return PROVREQ_PENDING;
}

START_TEST(a_plugin_reads_the_request_nodes_and_other_bookings)
{
    struct pr_booking other = { .uid = "u2",
                                .namespace_name = "other",
                                .name = "early",
                                .class_name = "x",
                                .standing = PR_STANDING_GRANTED };
    struct pr_booking own = { .uid = "u1", .namespace_name = "team", .name = "job" };
    struct pr_record *record = new_record();
    json_t *labels = json_pack("{ss}", "a.io/b", "label");

    pr_record_place(record, 0, pr_interned("n1"), 3);
    pr_ledger_set(bench.ledger, &other, record, NULL, PR_UNVERIFIED);
    pr_ledger_set(bench.ledger, &own, record, NULL, PR_UNVERIFIED);
    pr_ledger_lift(bench.ledger, &own);
    bench.call.request.labels = labels;
    ck_assert_int_eq(decide(NULL, read_everything), PR_ANSWER_PENDING);
    pr_ledger_restore(bench.ledger, &own);
    pr_ledger_set(bench.ledger, &own, NULL, NULL, PR_UNVERIFIED);
    pr_ledger_set(bench.ledger, &other, NULL, NULL, PR_UNVERIFIED);
    pr_record_destroy(record);
    json_decref(labels);
}
END_TEST

static int pod_info_the_answer(TURN)
{
    host->set_detail(call, "ticket", "old");
    const char *old = host->detail(call, "ticket");
    host->set_detail(call, "ticket", "new");
    ck_assert_str_eq(old, "old");
    host->set_booking_time(call, PR_DAY);
    host->call_again_at(call, INT64_MAX);
    host->call_again_at(call, INT64_MIN);
    host->set_reason(call, "Thinking");
    host->set_message(call, "%32767s\xc3\xa9", "");
    host->count(call, "thoughts", 2);
    host->log(host->class_of(call), PROVREQ_LOG_INFO, "100%% %s", "%n");
    return PROVREQ_PENDING;
}

START_TEST(a_plugin_pod_infos_its_answer_within_limits)
{
    ck_assert_int_eq(decide(NULL, pod_info_the_answer), PR_ANSWER_PENDING);
    ck_assert_pstr_eq(pr_json_text(bench.call.details, "ticket"), "new");
    ck_assert_int_eq(bench.call.booking_time, PR_HOUR);
    ck_assert_int_eq(bench.call.again_at, NOW + 100);
    ck_assert_str_eq(bench.call.reason, "Thinking");
    ck_assert_uint_eq(strlen(bench.call.message), 32767);
    assert_metric("provreq_plugin_events_total{class=\"test.\",event=\"thoughts\"} 2\n");
    ASSERT_HAS(pr_buffer_text(&bench.log), "class \"test.\": 100% %n");
}
END_TEST

static int read_parameters(TURN)
{
    int64_t size = 5;
    provreq_millis wait = 1;

    host->parameter_integer(call, "size", -3, 9, &size);
    host->parameter_duration(call, "wait", &wait);
    host->set_message(call, "got %d %d", (int)size, (int)wait);
    return PROVREQ_PENDING;
}

static const struct {
    const char *key, *value, *want;
} parameters[] = {
    { "other", "1", "got 5 1" },
    { "size", "-3", "got -3 1" },
    { "wait", "1m30s", "got 5 90000" },
    { "size", "10", "Parameter size must be a whole number from -3 to 9, not \"10\"." },
    { "size", "", "Parameter size" },
    { "size", " 1", "Parameter size" },
    { "size", "1.5", "Parameter size" },
    { "size", "99999999999999999999", "Parameter size" },
    { "wait", "90", "Parameter wait" },
};

START_TEST(a_bad_parameter_fails_the_request_by_name)
{
    pr_json_set_text(bench.parameters, parameters[_i].key, parameters[_i].value);
    ck_assert_int_eq(decide(NULL, read_parameters), pr_starts_with(parameters[_i].want, "got")
                                                        ? PR_ANSWER_PENDING
                                                        : PR_ANSWER_FAILED);
    ASSERT_HAS(bench.call.message, parameters[_i].want);
    ck_assert_str_eq(pr_buffer_text(&bench.log), "");
}
END_TEST

static int expire_later(TURN, int ending)
{
    ck_assert_int_eq(ending, PROVREQ_END_DELETED);
    ck_assert_int_eq(host->pod_amount(call, 0, "cpu"), 0);
    ck_assert_int_eq(host->placed(call, 0, PROVREQ_NO_NODE), 0);
    ck_assert_uint_eq(host->delivery(call)->nodes, 0);
    ck_assert_uint_eq(host->next_node(call, PROVREQ_NO_NODE), PROVREQ_NO_NODE);
    host->call_again_at(call, NOW + PR_MINUTE);
    return PROVREQ_PENDING;
}

START_TEST(expire_works_with_little_known)
{
    pr_record_destroy(bench.call.record);
    bench.call.record = NULL;
    bench.call.candidates = NULL;
    bench.set.pod_info = NULL;
    set_puppet((struct provreq_plugin){ .expire = expire_later });
    ck_assert(!pr_call_expire(&bench.call, PR_ENDING_DELETED));
    ck_assert_int_eq(bench.call.again_at, NOW + PR_MINUTE);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_shortfall_is_explained_or_taken_in_part);
    ADD_TABLE_TEST(tests, filter_chooses_nodes, choices);
    tcase_add_test(tests, filter_alone_narrows_a_move);
    ADD_TABLE_TEST(tests, filter_chooses_what_is_bought, purchases);
    tcase_add_test(tests, a_refusal_names_why_nothing_is_bought);
    tcase_add_test(tests, the_topology_value_follows_the_places);
    tcase_add_test(tests, a_plugin_reads_the_request_nodes_and_other_bookings);
    tcase_add_test(tests, a_plugin_pod_infos_its_answer_within_limits);
    ADD_TABLE_TEST(tests, a_bad_parameter_fails_the_request_by_name, parameters);
    tcase_add_test(tests, expire_works_with_little_known);
}
