/* Which pods take a booking's places, when they do, and how often that is stored. */
#include <stdlib.h>

#include "ledger/consume.h"
#include "rig.h"

#define NOMINATED(node) "'spec':{'priority':0},'status':{'nominatedNodeName':'" node "'}"
#define GPU "example.com/gpu"

enum {
    WIDE = 200
};

static void begin(bool shared)
{
    rig_start(NULL, 0);
    rig_furnish(shared);
}

START_TEST(a_nominee_stands_on_its_own_place)
{
    begin(_i);
    rig_ask("job", 3, "");
    EXPECT_PLACES("job", "n1:3");
    for (int i = 0; i < 3; i++)
        rig_put(PR_KIND_POD, with(a_consumer((char[]){ 'p', (char)('0' + i), 0 }, NULL, 1, "job"),
                                  NOMINATED("n1")));
    rig_ask("two", 2, "");
    EXPECT_VERDICT("two", REFUSED);
    rig_ask("one", 1, "");
    EXPECT_VERDICT("one", GRANTED);
    rig_relist(PR_KIND_POD);
    rig_restart(0);
    rig_advance(2 * PR_MINUTE);
    EXPECT_PLACES("job", "n1:3");
    EXPECT_PLACES("one", "n1:1");
    rig_patch(PR_KIND_POD, "p0", "'spec':{'nodeName':'n1'}");
    EXPECT_PLACES("job", "n1:2");
    /* Without their places, they count as any other nominees. */
    rig_remove(PR_KIND_REQUEST, "job");
    EXPECT_VERDICT("two", REFUSED);
    rig_remove(PR_KIND_POD, "p1");
    EXPECT_VERDICT("two", REFUSED);
    rig_remove(PR_KIND_POD, "p2");
    EXPECT_VERDICT("two", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_place_stands_for_one_nominee_on_its_node)
{
    begin(_i);
    rig_ask("job", 1, "");
    EXPECT_PLACES("job", "n1:1");
    rig_put(PR_KIND_NODE, a_node("n2", 1));
    rig_put(PR_KIND_POD, with(a_consumer("first", NULL, 1, "job"), NOMINATED("n1")));
    rig_put(PR_KIND_POD, with(a_consumer("second", NULL, 1, "job"), NOMINATED("n1")));
    rig_put(PR_KIND_POD, with(a_consumer("away", NULL, 1, "job"), NOMINATED("n2")));
    rig_ask("three", 3, "");
    EXPECT_VERDICT("three", REFUSED);
    rig_remove(PR_KIND_POD, "first");
    EXPECT_PLACES("three", "n1:3");
    rig_stop();
}
END_TEST

START_TEST(a_nominated_owner_stands_on_its_reservation)
{
    begin(_i);
    rig_put(PR_KIND_RESERVATION, a_reservation("r", 2));
    EXPECT_VERDICT("r", "Available");
    rig_put(PR_KIND_POD,
            with(a_pod("owner", NULL, 2), "'metadata':{'labels':{'owner':'r'}}," NOMINATED("n1")));
    rig_ask("rest", 2, "");
    EXPECT_VERDICT("rest", GRANTED);
    rig_stop();
}
END_TEST

static const struct {
    const char *why, *booked, *asked;
    bool takes_place;
} sizes[] = {
    { "nothing", "'cpu':'2'", "", false },
    { "next to nothing", "'cpu':'2'", "'cpu':'100m'", false },
    { "something else", "'cpu':'2'", "'memory':'1Gi'", false },
    { "no device", "'cpu':'1','" GPU "':'1'", "'cpu':'1'", false },
    { "the device alone", "'cpu':'1','" GPU "':'1'", "'" GPU "':'1'", true },
    { "shrunk", "'cpu':'2'", "'cpu':'500m'", true },
    { "grown", "'cpu':'2'", "'cpu':'3'", true },
    { "nothing, as booked", "", "", true },
};

#define CONTAINER "'spec':{'containers':[{'name':'main','resources':{'requests':{%s}}}]}"

START_TEST(only_a_pod_that_needs_the_room_takes_a_place)
{
    begin(false);
    rig_patch(PR_KIND_NODE, "n1", "'status':{'allocatable':{'" GPU "':'1'}}");
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("job", 0), "'template':{" CONTAINER "}", sizes[_i].booked));
    rig_put(PR_KIND_REQUEST, a_request("job", "job", 1));
    EXPECT_VERDICT("job", GRANTED);
    rig_put(PR_KIND_POD, with(a_consumer("p", "n1", 0, "job"), CONTAINER, sizes[_i].asked));
    struct text got = verdict_of(rig_request("job"));

    ck_assert_msg(strcmp(got.text, sizes[_i].takes_place ? CONSUMED : GRANTED) == 0, "%s: %s",
                  sizes[_i].why, got.text);
    rig_stop();
}
END_TEST

static json_t *of_workload(const char *name, int cpus, const char *workload)
{
    return with(a_pod(name, "n1", cpus),
                "'metadata':{'annotations':{'kueue.x-k8s.io/workload':'%s'}}", workload);
}

/* As after a restore of etcd. */
static void go_back_in_pod_versions(void)
{
    json_t *pod =
        with(a_pod("undone", "n1", 0), "'metadata':{'uid':'undone','resourceVersion':'1000000'}");

    ck_assert_int_eq(pr_engine_put(rig.engine, PR_KIND_POD, pod, NULL), 0);
    json_decref(pod);
    rig_relist(PR_KIND_POD);
}

START_TEST(merged_pod_sets_reach_their_booking)
{
    begin(_i % 2);
    rig_put(PR_KIND_REQUEST,
            with(a_request("job", "small", 3),
                 "'metadata':{'ownerReferences':[{'apiVersion':'kueue.x-k8s.io/v1beta2',"
                 "'kind':'Workload','name':'train'}]}"));
    EXPECT_PLACES("job", "n1:3");
    rig_put(PR_KIND_POD, of_workload("other-pod", 1, "other"));
    rig_put(PR_KIND_POD, of_workload("launcher", 0, "train"));
    rig_put(PR_KIND_POD, of_workload("worker0", 1, "train"));
    if (_i / 2 == 1)
        rig_restart(PR_SECOND);
    EXPECT_PLACES("job", "n1:2");
    if (_i / 2 == 2)
        go_back_in_pod_versions();
    rig_put(PR_KIND_POD, a_consumer("master", "n1", 1, "job"));
    rig_put(PR_KIND_POD, of_workload("worker1", 1, "train"));
    EXPECT_VERDICT("job", CONSUMED);
    rig_stop();
}
END_TEST

/* All of n1 is booked, and n2 is as large and empty. */
static void begin_wide(bool shared, int pods)
{
    begin(shared);
    rig_put(PR_KIND_NODE, with(a_node("n1", pods), "'status':{'allocatable':{'pods':'%d'}}", pods));
    rig_ask("job", pods, "");
    EXPECT_VERDICT("job", GRANTED);
    rig_put(PR_KIND_NODE, with(a_node("n2", pods), "'status':{'allocatable':{'pods':'%d'}}", pods));
    rig.writes[PR_KIND_REQUEST] = 0;
}

static void bind_consumer(int number, const char *node)
{
    char *name = pr_format("p%d", number);

    rig_put(PR_KIND_POD, a_consumer(name, node, 1, "job"));
    free(name);
}

START_TEST(pods_are_stored_in_batches)
{
    bool on_place = _i / 2;

    begin_wide(_i % 2, WIDE);
    for (int i = 1; i <= WIDE; i++) {
        bind_consumer(i, on_place ? "n1" : "n2");
        rig_advance(20);
        if (on_place)
            ck_assert_int_eq(rig_held(NULL), WIDE - i);
        else
            ck_assert_int_ge(rig_held(NULL), WIDE - i);
    }
    EXPECT_VERDICT("job", CONSUMED);
    ck_assert_uint_le(rig.writes[PR_KIND_REQUEST], 8);
    rig_stop();
}
END_TEST

START_TEST(no_room_is_freed_before_it_is_stored)
{
    begin_wide(_i, WIDE);
    bind_consumer(0, "n1");
    bind_consumer(1, "n2");
    ck_assert_int_eq(rig_held("n1"), WIDE - 1);
    rig_restart(0);
    ck_assert_int_eq(rig_held("n1"), WIDE - 1);
    rig_remove(PR_KIND_POD, "p0");
    ck_assert_int_eq(rig_held("n1"), WIDE);
    EXPECT_PLACES("job", "n1:200");
    rig_advance(2 * PR_SECOND);
    EXPECT_PLACES("job", "n1:198");
    ck_assert_int_eq(rig_held("n1"), WIDE - 2);
    rig_stop();
}
END_TEST

START_TEST(a_final_answer_does_not_wait_for_a_batch)
{
    begin_wide(_i, WIDE);
    bind_consumer(0, "n2");
    rig_settle();
    rig_ask("rest", WIDE, "'noRetry':'true'");
    rig_advance(200);
    EXPECT_PLACES("rest", "n1:1 n2:199");
    rig_stop();
}
END_TEST

/* As if so many pods had come that the marks of one or two more fit into the record. */
static void fill_record(const char *name)
{
    json_t *request = json_deep_copy(rig_request(name));
    json_t *details = pr_json_at(request, "status.provisioningClassDetails");
    size_t free_bytes = (1 << 20) - json_string_length(json_object_get(details, PR_RECORD_KEY));
    struct pr_record *record = NULL;

    ck_assert_int_eq(pr_record_read(details, &record, NULL), PR_RECORD_OK);
    for (uint64_t mark = 0; mark < free_bytes / PR_MARK_DIGITS - 2; mark++)
        pr_record_add_consumer(record, mark);
    ck_assert_int_eq(pr_record_write(record, details, NULL), 0);
    char *text = pr_json_dump(details);

    rig_patch(PR_KIND_REQUEST, name, "'status':{'provisioningClassDetails':%s}", text);
    free(text);
    pr_record_destroy(record);
    json_decref(request);
}

START_TEST(a_booking_outlasts_the_limit_on_its_record)
{
    begin_wide(false, 3);
    fill_record("job");
    bind_consumer(0, "n1");
    rig_advance(3 * PR_MINUTE);
    expect_within(pr_buffer_text(&rig.log), "its further pods are not stored");
    bind_consumer(1, "n1");
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_int_eq(rig_held(NULL), 1);
    bind_consumer(2, "n2");
    EXPECT_VERDICT("job", CONSUMED);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TEST_BOTH_WAYS(tests, a_nominee_stands_on_its_own_place);
    ADD_TEST_BOTH_WAYS(tests, a_place_stands_for_one_nominee_on_its_node);
    ADD_TEST_BOTH_WAYS(tests, a_nominated_owner_stands_on_its_reservation);
    ADD_TABLE_TEST(tests, only_a_pod_that_needs_the_room_takes_a_place, sizes);
    tcase_add_loop_test(tests, merged_pod_sets_reach_their_booking, 0, 6);
    tcase_add_loop_test(tests, pods_are_stored_in_batches, 0, 4);
    ADD_TEST_BOTH_WAYS(tests, no_room_is_freed_before_it_is_stored);
    ADD_TEST_BOTH_WAYS(tests, a_final_answer_does_not_wait_for_a_batch);
    tcase_add_test(tests, a_booking_outlasts_the_limit_on_its_record);
}
