/* Searches that outlast a turn. The clock leaps at each reading, so every search over many nodes
 * does, and the test says when its result arrives. */
#include <stdlib.h>

#include "cloud.h"
#include "engine/internal.h"
#include "queue/kept_nodes.h"

#define OVER(key)                                                                                  \
    "{'maxSkew':1,'topologyKey':'" key "','whenUnsatisfiable':'DoNotSchedule',"                    \
    "'labelSelector':{'matchLabels':{'app':'job'}}}"
#define GROUP(name) "{ name='" name "'; cpu=2; memory='16Gi'; max=200; labels=['zone=" name "']; }"

enum {
    NODES = 2000,
    CPUS = 4 * NODES,
    MAX_SEARCHES = 16,
};

static struct search {
    struct pr_long_search *owner; /* NULL once it is over */
    struct pr_buffer output;
} searches[MAX_SEARCHES];
static size_t started;

static int64_t leap(void *context PR_UNUSED)
{
    static int64_t micros;

    return micros += 21000;
}

static void *start_search(void *context PR_UNUSED, struct pr_long_search *owner,
                          pr_background_fn *function, void *data)
{
    ck_assert_uint_lt(started, MAX_SEARCHES);
    searches[started] = (struct search){ .owner = owner };
    function(data, &searches[started].output);
    return &searches[started++];
}

static void cancel_search(void *handle)
{
    struct search *search = handle;

    search->owner = NULL;
    pr_buffer_free(&search->output);
}

static size_t running(void)
{
    size_t count = 0;

    rig_settle();
    for (size_t i = 0; i < started; i++)
        count += searches[i].owner != NULL;
    return count;
}

static void finish(size_t index, const char *failure)
{
    struct search *search = &searches[index];

    rig_settle();
    ck_assert(index < started && search->owner);
    pr_engine_searched(search->owner, failure, search->output.data, search->output.length);
    cancel_search(search);
    rig_settle();
}

static void search_in_background(void)
{
    started = 0;
    rig.engine->io.micros = leap;
    rig.engine->io.start_search = start_search;
    rig.engine->io.searches_in_background = true;
    rig.engine->io.cancel_search = cancel_search;
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
}

static void add_nodes(int first, int end)
{
    for (int i = first; i < end; i++) {
        char name[16];

        (void)snprintf(name, sizeof name, "n%04d", i);
        rig_put(PR_KIND_NODE, a_node(name, 4));
    }
}

static void start(void)
{
    rig_start(NULL, 0);
    add_nodes(0, NODES);
    search_in_background();
}

START_TEST(a_long_search_holds_up_nobody_and_is_no_refusal)
{
    start();
    rig_ask("long", CPUS - 1, "'noRetry':'true'");
    rig_advance(PR_MINUTE);
    rig_ask("short", 1, "");
    EXPECT_VERDICT("short", GRANTED);
    EXPECT_VERDICT("long", "");
    finish(0, NULL);
    EXPECT_VERDICT("long", GRANTED);
    ck_assert_int_eq(rig_held(NULL), CPUS);
    ck_assert_int_eq(rig_held("n0000"), 4);
    ck_assert_uint_eq(started, 1);
    rig_stop();
}
END_TEST

START_TEST(pods_that_lost_their_room_meanwhile_are_placed_anew)
{
    start();
    rig_ask("long", CPUS - 8, "");
    ck_assert_uint_eq(running(), 1);
    rig_put(PR_KIND_POD, a_pod("intruder", "n0001", 3));
    rig_remove(PR_KIND_NODE, "n0002");
    finish(0, NULL);
    EXPECT_VERDICT("long", GRANTED);
    ck_assert_int_eq(rig_held(NULL), CPUS - 8);
    ck_assert_int_le(rig_held("n0001"), 1);
    ck_assert_uint_eq(started, 1);
    rig_stop();
}
END_TEST

START_TEST(an_outdated_yes_is_not_stored)
{
    start();
    rig_ask("long", CPUS, "");
    ck_assert_uint_eq(running(), 1);
    rig_put(PR_KIND_POD, a_pod("intruder", "n0001", 1));
    finish(0, NULL);
    EXPECT_VERDICT("long", "");
    finish(1, NULL);
    EXPECT_VERDICT("long", REFUSED);
    EXPECT_MESSAGE("long", "Only 7999 of 8000 pods");
    ck_assert_int_eq(rig_held(NULL), 0);
    rig_stop();
}
END_TEST

START_TEST(an_outdated_no_is_not_stored)
{
    start();
    rig_ask("long", CPUS + 1, "'noRetry':'true'");
    ck_assert_uint_eq(running(), 1);
    add_nodes(NODES, NODES + 1);
    finish(0, NULL);
    EXPECT_VERDICT("long", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(room_that_came_during_a_search_is_found_however_long_that_takes)
{
    start();
    if (_i)
        rig_patch(PR_KIND_POD_TEMPLATE, "small",
                  "'template':{'spec':{'topologySpreadConstraints':[" OVER(
                      "kubernetes.io/hostname") "]}}");
    rig_ask("long", 2 * CPUS, "'noRetry':'true'");
    ck_assert_uint_eq(running(), 1);
    add_nodes(NODES, 2 * NODES);
    finish(0, NULL);
    EXPECT_VERDICT("long", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(searches_take_turns_and_end_with_their_requests)
{
    start();
    rig_ask("a", CPUS + 1, "");
    rig_advance(PR_SECOND);
    rig_ask("b", CPUS + 1, "");
    rig_advance(PR_SECOND);
    rig_ask("c", CPUS, "");
    ck_assert_uint_eq(running(), 2);
    rig_remove(PR_KIND_REQUEST, "a");
    ck_assert_uint_eq(running(), 2);
    ck_assert_ptr_null(searches[0].owner);
    finish(2, NULL);
    EXPECT_VERDICT("c", GRANTED);
    rig_stop();
    ck_assert_ptr_null(searches[1].owner);
}
END_TEST

START_TEST(a_search_that_fails_is_tried_again)
{
    start();
    rig_ask("long", CPUS, "'noRetry':'true'");
    finish(0, "was killed by signal 9");
    ck_assert_uint_eq(running(), 0);
    ck_assert(strstr(pr_buffer_text(&rig.log), "was killed by signal 9"));
    rig_advance(6 * PR_SECOND);
    finish(1, NULL);
    EXPECT_VERDICT("long", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_long_purchase_buys_the_same)
{
    cloud_start(GROUP("a") "," GROUP("b") "," GROUP("c"));
    search_in_background();
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("spread", 1), "'template':{'metadata':{'labels':{'app':'job'}},'spec':{"
                                          "'topologySpreadConstraints':[" OVER("zone") "," OVER(
                                              "kubernetes.io/hostname") "]}}"));
    ask("long", _i ? BEST_EFFORT : ATOMIC, "spread", 600);
    rig_advance(PR_MINUTE);
    EXPECT_SIZES("a=0 b=0 c=0");
    finish(0, NULL);
    rig_advance(5 * PR_MINUTE);
    EXPECT_SIZES("a=100 b=100 c=100");
    EXPECT_VERDICT("long", PROVISIONED);
    cloud_stop();
}
END_TEST

START_TEST(a_booking_outlasts_the_search_for_its_new_room)
{
    start();
    rig_ask("long", CPUS - 4, "");
    finish(0, NULL);
    rig_put(PR_KIND_POD, a_pod("intruder", "n0001", 4));
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("long", GRANTED);
    finish(1, NULL);
    EXPECT_VERDICT("long", GRANTED);
    ck_assert_int_eq(rig_held("n0001"), 0);
    ck_assert_int_eq(rig_held(NULL), CPUS - 4);
    rig_stop();
}
END_TEST

static json_t *a_grant(const char *class_name, int count)
{
    return with(a_request("grant", "small", count),
                "'spec':{'provisioningClassName':'%s'},'status':{'conditions':[{'type':"
                "'Provisioned','status':'True','reason':'CapacityIsFound','message':'',"
                "'lastTransitionTime':'%s'}]}",
                class_name, pr_time_text(rig.now.wall).text);
}

static void put_grant(const char *class_name, int count)
{
    rig_put(PR_KIND_REQUEST, a_grant(class_name, count));
}

START_TEST(a_grant_without_a_record_is_placed_in_the_background_and_first)
{
    start();
    put_grant(_i ? CHECK_CAPACITY : "other.example.com", CPUS);
    rig_ask("short", 1, "");
    rig_advance(PR_SECOND);
    ck_assert_uint_eq(running(), 1);
    EXPECT_VERDICT("short", "");
    finish(0, NULL);
    ck_assert_int_eq(rig_held(NULL), CPUS);
    EXPECT_VERDICT("grant", GRANTED);
    if (running())
        finish(1, NULL);
    EXPECT_VERDICT("short", REFUSED);
    rig_stop();
}
END_TEST

START_TEST(a_grant_that_is_never_placed_blocks_the_queue_only_for_a_time)
{
    start();
    put_grant("other.example.com", CPUS);
    rig_ask("short", 1, "");
    rig_advance(9 * PR_SECOND);
    EXPECT_VERDICT("short", "");
    rig_advance(2 * PR_SECOND);
    EXPECT_VERDICT("short", GRANTED);
    rig_stop();
}
END_TEST

static void search_at_once(struct pr_background *background, uint64_t key,
                           pr_background_fn *function, void *data)
{
    struct pr_buffer output = { 0 };

    if (!function)
        return;
    function(data, &output);
    pr_background_store(background, key, output.data, output.length);
    pr_buffer_free(&output);
}

static bool place_in_a_new_turn(const struct pr_job *job, struct pr_placement *placement)
{
    job->background->deferred = false;
    job->background->budget = (struct pr_budget){ .micros = leap, .spent = true };
    return pr_fit_place(rig.engine->cluster, job, placement);
}

/* The job lacks one node. With _i, it has that node in the last turn. */
START_TEST(a_refusal_that_was_long_to_check_is_answered_in_the_next_turn)
{
    struct pr_background background = { .start = search_at_once };
    json_t *template = a_template("whole", 4);
    struct pr_pod_info *pod = NULL;
    struct pr_placement placement = { 0 };
    struct pr_bitmap nodes = { 0 };

    start();
    ck_assert_int_eq(pr_pod_info_of_spec(rig.engine->cluster, NULL,
                                         json_object_get(template, "template"), &pod, NULL),
                     PR_POD_INFO_OK);
    struct pr_job job = { &(struct pr_pod_set){ .pod_info = pod, .count = NODES }, 1, &nodes,
                          .background = &background };

    pr_bitmap_copy(&nodes, pr_cluster_ready_nodes(rig.engine->cluster));
    pr_bitmap_clear(&nodes, pr_cluster_find_node(rig.engine->cluster, "n0001"));
    for (int turn = 0; turn < 2; turn++)
        ck_assert(!place_in_a_new_turn(&job, &placement) && background.deferred);
    if (_i)
        job.candidates = pr_cluster_ready_nodes(rig.engine->cluster);
    ck_assert_int_eq(place_in_a_new_turn(&job, &placement), _i);
    ck_assert(!background.deferred);
    ck_assert_int_eq(placement.placed[0], NODES - 1 + _i);
    pr_placement_free(&placement);
    pr_bitmap_free(&nodes);
    pr_background_clear(&background);
    pr_pod_info_destroy(pod);
    json_decref(template);
    rig_stop();
}
END_TEST

/* Its placement takes one search, and the nodes to keep another. */
START_TEST(nodes_are_kept_for_a_starving_request_after_a_long_search)
{
    struct pr_class_settings class = a_class("check-capacity.", "check-capacity");

    class.starvation_time = PR_MINUTE;
    start();
    rig_reconfigure(&class, 1);
    rig_put(PR_KIND_POD, a_pod("leaver", "n0001", 1));
    rig_put(PR_KIND_REQUEST,
            with(a_request("long", "small", CPUS), "'metadata':{'creationTimestamp':'%s'}",
                 pr_time_text(rig.now.wall - PR_HOUR).text));
    finish(0, NULL);
    EXPECT_VERDICT("long", REFUSED);
    finish(1, NULL);
    ck_assert_uint_eq(running(), 0);
    ck_assert_uint_eq(pr_bitmap_count(&pr_queue_starving(rig.engine->queue)->kept.nodes), NODES);
    rig_stop();
}
END_TEST

START_TEST(few_more_nodes_are_kept_than_a_job_needs)
{
    json_t *template = a_template("whole", 4);
    struct pr_pod_info *pod = NULL;
    struct pr_kept_nodes kept = { 0 };

    start();
    ck_assert_int_eq(pr_pod_info_of_spec(rig.engine->cluster, NULL,
                                         json_object_get(template, "template"), &pod, NULL),
                     PR_POD_INFO_OK);
    struct pr_job job = { .sets = &(struct pr_pod_set){ .pod_info = pod, .count = 600 },
                          .set_count = 1,
                          .candidates = pr_cluster_ready_nodes(rig.engine->cluster) };

    ck_assert(pr_keep_nodes_blindly(rig.engine->cluster, &job, &kept));
    ck_assert_uint_eq(pr_bitmap_count(&kept.nodes), 640);
    pr_bitmap_free(&kept.nodes);
    pr_pod_info_destroy(pod);
    json_decref(template);
    rig_stop();
}
END_TEST

START_TEST(rules_past_the_limit_fail_the_request_by_name)
{
    json_t *template =
        with(a_template("small", 1), "'template':{'spec':{'affinity':{'podAntiAffinity':"
                                     "{'requiredDuringSchedulingIgnoredDuringExecution':[]}}}}");

    for (int i = 0; i < 128 + _i; i++)
        pr_json_append(pr_json_at(template, "template.spec.affinity.podAntiAffinity."
                                            "requiredDuringSchedulingIgnoredDuringExecution"),
                       with(json_object(), "'topologyKey':'k%d','labelSelector':{}", i));
    rig_start(NULL, 0);
    add_nodes(0, 1);
    rig_put(PR_KIND_POD_TEMPLATE, template);
    rig_ask("job", 2, "");
    EXPECT_VERDICT("job", _i ? "Failed=True FailedToCheckCapacity" : GRANTED);
    ck_assert(!_i || strstr(message_of(rig_request("job")), "judges at most 128"));
    rig_stop();
}
END_TEST

#define NODE_TERMS                                                                                 \
    "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
#define TERM(fields) "{'matchExpressions':[{" fields "}]}"

/* `most` items are judged, and one more is not unless there is no message. # is their number. */
static const struct {
    const char *list, *item;
    int most;
    const char *message;
} limits[] = {
    { NODE_TERMS, TERM("'key':'k#','operator':'DoesNotExist'"), 512, "513 node affinity expr" },
    { NODE_TERMS, TERM("'key':'k#','operator':'In','values':['v']"), 512, "513 node affinity" },
    { NODE_TERMS, TERM("'key':'k0','operator':'In','values':['v#']"), 2000, NULL },
    { "volumes", "{'name':'v#','gcePersistentDisk':{'pdName':'d','readOnly':true}}", 256,
      "257 volume claims and disks" },
    { "volumes",
      "{'name':'v#','ephemeral':{'volumeClaimTemplate':{'spec':{'resources':{'requests':{'storage'"
      ":'1'}}}}}}",
      32, "33 generic ephemeral volumes" },
    { "volumes", "{'name':'v#','emptyDir':{}}", 2000, NULL },
};

START_TEST(what_costs_work_on_every_node_is_limited_by_name)
{
    const char *message = _i % 2 ? limits[_i / 2].message : NULL;
    json_t *template =
        with(a_template("small", 1), "'template':{'spec':{'volumes':[],'affinity':{'nodeAffinity':{"
                                     "'requiredDuringSchedulingIgnoredDuringExecution':"
                                     "{'nodeSelectorTerms':[]}}}}}");
    json_t *list = pr_json_at(pr_json_at(template, "template.spec"), limits[_i / 2].list);
    const char *item = limits[_i / 2].item, *number = strchr(item, '#');

    for (int i = 0; i < limits[_i / 2].most + _i % 2; i++)
        pr_json_append(list, parse("%.*s%d%s", (int)(number - item), item, i, number + 1));
    if (strcmp(limits[_i / 2].list, NODE_TERMS) != 0)
        json_object_del(pr_json_at(template, "template.spec"), "affinity");
    rig_start(NULL, 0);
    rig_put(PR_KIND_POD_TEMPLATE, template);
    rig_ask("job", 1, "");
    EXPECT_VERDICT("job", message ? "Failed=True FailedToCheckCapacity" : REFUSED);
    ck_assert(!message || strstr(message_of(rig_request("job")), message));
    rig_stop();
}
END_TEST

/* Each set's template has a little under 1 MiB. */
START_TEST(templates_past_the_limit_fail_the_request_by_name)
{
    json_t *template = with(a_template("small", 1), "'template':{'spec':{'tolerations':[]}}");
    json_t *request = a_request("job", "small", 1), *sets = pr_json_at(request, "spec.podSets");

    for (int i = 0; i < 10000; i++)
        pr_json_append(pr_json_at(template, "template.spec.tolerations"),
                       with(json_object(), "'key':'k%060d','operator':'Exists'", i));
    for (int i = 0; i < 1 + _i; i++)
        pr_json_append(sets, json_deep_copy(json_array_get(sets, 0)));
    rig_start(NULL, 0);
    add_nodes(0, 1);
    rig_put(PR_KIND_POD_TEMPLATE, template);
    rig_put(PR_KIND_REQUEST, request);
    EXPECT_VERDICT("job", _i ? "Failed=True FailedToCheckCapacity" : GRANTED);
    ck_assert(!_i || strstr(message_of(rig_request("job")), "judges at most 2 MiB"));
    rig_stop();
}
END_TEST

static json_t *with_rules(json_t *template, int count)
{
    with(template, "'template':{'spec':{'topologySpreadConstraints':[]}}");
    for (int i = 0; i < count; i++)
        pr_json_append(pr_json_at(template, "template.spec.topologySpreadConstraints"),
                       with(parse(OVER("pool")), "'maxSkew':%d", 100 + i));
    return template;
}

/* Each makes a template of one CPU that cannot be judged, as one of four sets or at all. */
static const struct {
    const char *list, *item;
    int count;
} excesses[] = {
    { "tolerations", "{'key':'k','operator':'Exists'}", 20000 },
    { "initContainers", "{'name':'i','resources':{'requests':{'cpu':'1m'}}}", 20000 },
    { "topologySpreadConstraints", OVER("pool"), 33 },
    { "tolerations", "{'key':'k','operator':'Gt','value':'1'}", 1 },
    { "volumes", "{'name':'v','persistentVolumeClaim':{'claimName':'c'}}", 65 },
};

START_TEST(a_grant_that_cannot_be_judged_is_counted_by_its_resources)
{
    json_t *template = with(a_template("small", 1),
                            "'template':{'spec':{'%s':[],'nodeSelector':{"
                            "'pool':'b'}}}",
                            excesses[_i / 2].list);
    json_t *list = json_object_get(pr_json_at(template, "template.spec"), excesses[_i / 2].list);

    for (int i = 0; i < excesses[_i / 2].count; i++)
        pr_json_append(list, parse("%s", excesses[_i / 2].item));
    rig_start(NULL, 0);
    rig_put(PR_KIND_NODE, a_node("a", 4));
    rig_put(PR_KIND_NODE, with(a_node("b", 4), "'metadata':{'labels':{'pool':'b'}}"));
    rig_put(PR_KIND_POD_TEMPLATE, template);
    json_t *grant = a_grant(_i % 2 ? CHECK_CAPACITY : "other.example.com", 1);
    json_t *sets = pr_json_at(grant, "spec.podSets");

    for (int i = 0; i < 3; i++)
        pr_json_append(sets, json_deep_copy(json_array_get(sets, 0)));
    rig_put(PR_KIND_REQUEST, grant);
    ck_assert_int_eq(rig_held("b"), 4);
    /* Its places are a guess, so they are not stored, and their loss does not end it. */
    rig_put(PR_KIND_POD, a_pod("intruder", "b", 1));
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("grant", GRANTED);
    EXPECT_PLACES("grant", "");
    ck_assert_int_eq(rig_held("b"), 3);
    rig_stop();
}
END_TEST

/* Spread constraints are no part of a record, so this is what an older version stored. */
START_TEST(a_stored_grant_with_rules_past_the_limit_stays_booked)
{
    rig_start(NULL, 0);
    rig_put(PR_KIND_NODE, with(a_node("n1", 4), "'metadata':{'labels':{'pool':'b'}}"));
    rig_put(PR_KIND_POD_TEMPLATE, with_rules(a_template("small", 1), 128));
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    rig_put(PR_KIND_POD_TEMPLATE, with_rules(a_template("small", 1), 129));
    rig_restart(PR_SECOND);
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_int_eq(rig_held("n1"), 4);
    rig_stop();
}
END_TEST

START_TEST(a_grant_without_a_record_gets_room_that_was_freed_during_its_search)
{
    start();
    rig_put(PR_KIND_POD, a_pod("leaver", "n0001", 4));
    put_grant(_i ? CHECK_CAPACITY : "other.example.com", CPUS);
    ck_assert_uint_eq(running(), 1);
    rig_remove(PR_KIND_POD, "leaver");
    finish(0, NULL);
    EXPECT_VERDICT("grant", GRANTED);
    ck_assert_int_eq(rig_held(NULL), CPUS);
    rig_stop();
}
END_TEST

START_TEST(a_grant_that_fell_short_on_an_outdated_state_is_placed_again)
{
    start();
    put_grant("other.example.com", 2 * CPUS);
    ck_assert_uint_eq(running(), 1);
    add_nodes(NODES, NODES + 1);
    finish(0, NULL);
    rig_advance(2 * PR_SECOND);
    finish(1, NULL);
    rig_advance(PR_MINUTE);
    ck_assert_uint_eq(started, 2);
    rig_stop();
}
END_TEST

START_TEST(a_grant_that_needs_no_search_any_more_blocks_nobody)
{
    start();
    rig_ask("model", 1, "");
    json_t *details = pr_json_at(rig_request("model"), "status.provisioningClassDetails");
    json_t *grant = a_grant("other.example.com", CPUS - 8);

    rig_put(PR_KIND_REQUEST, json_deep_copy(grant));
    rig_ask("short", 1, "");
    EXPECT_VERDICT("short", "");
    pr_json_set(json_object_get(grant, "status"), "provisioningClassDetails",
                json_deep_copy(details));
    char *status = pr_json_dump(json_object_get(grant, "status"));

    if (_i)
        rig_remove(PR_KIND_REQUEST, "grant");
    else
        rig_patch(PR_KIND_REQUEST, "grant", "'status':%s", status);
    EXPECT_VERDICT("short", GRANTED);
    ck_assert_uint_eq(running(), 0);
    free(status);
    json_decref(grant);
    rig_stop();
}
END_TEST

START_TEST(a_grant_blocks_the_queue_while_its_search_waits_for_others)
{
    start();
    rig_ask("a", CPUS + 1, "");
    rig_ask("b", CPUS + 1, "");
    ck_assert_uint_eq(running(), 2);
    put_grant("other.example.com", CPUS);
    rig_ask("short", 1, "");
    rig_advance(15 * PR_SECOND);
    finish(0, NULL);
    rig_advance(9 * PR_SECOND);
    EXPECT_VERDICT("short", "");
    rig_advance(2 * PR_SECOND);
    EXPECT_VERDICT("short", GRANTED);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_long_search_holds_up_nobody_and_is_no_refusal);
    tcase_add_test(tests, pods_that_lost_their_room_meanwhile_are_placed_anew);
    tcase_add_test(tests, an_outdated_yes_is_not_stored);
    tcase_add_test(tests, an_outdated_no_is_not_stored);
    tcase_add_loop_test(tests, room_that_came_during_a_search_is_found_however_long_that_takes, 0,
                        2);
    tcase_add_test(tests, searches_take_turns_and_end_with_their_requests);
    tcase_add_loop_test(tests, rules_past_the_limit_fail_the_request_by_name, 0, 2);
    tcase_add_loop_test(tests, what_costs_work_on_every_node_is_limited_by_name, 0,
                        2 * PR_COUNT(limits));
    tcase_add_loop_test(tests, templates_past_the_limit_fail_the_request_by_name, 0, 2);
    tcase_add_test(tests, a_search_that_fails_is_tried_again);
    tcase_add_loop_test(tests, a_long_purchase_buys_the_same, 0, 2);
    tcase_add_test(tests, a_booking_outlasts_the_search_for_its_new_room);
    tcase_add_loop_test(tests, a_grant_without_a_record_is_placed_in_the_background_and_first, 0,
                        2);
    tcase_add_test(tests, a_grant_that_is_never_placed_blocks_the_queue_only_for_a_time);
    tcase_add_test(tests, nodes_are_kept_for_a_starving_request_after_a_long_search);
    tcase_add_loop_test(tests, a_refusal_that_was_long_to_check_is_answered_in_the_next_turn, 0, 2);
    tcase_add_test(tests, few_more_nodes_are_kept_than_a_job_needs);
    tcase_add_loop_test(tests, a_grant_that_cannot_be_judged_is_counted_by_its_resources, 0,
                        2 * PR_COUNT(excesses));
    tcase_add_test(tests, a_stored_grant_with_rules_past_the_limit_stays_booked);
    tcase_add_loop_test(tests, a_grant_without_a_record_gets_room_that_was_freed_during_its_search,
                        0, 2);
    tcase_add_test(tests, a_grant_that_fell_short_on_an_outdated_state_is_placed_again);
    tcase_add_loop_test(tests, a_grant_that_needs_no_search_any_more_blocks_nobody, 0, 2);
    tcase_add_test(tests, a_grant_blocks_the_queue_while_its_search_waits_for_others);
}
