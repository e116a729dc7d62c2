/* Booked room is kept by placeholder pods, and handed over to its consumers. */
#include <stdlib.h>

#include "base/metrics.h"
#include "engine/internal.h"
#include "holds/placeholders/placeholders.h"
#include "toy_scheduler.h"

#define HELD_BACK "Provisioned=False WaitingForPlaceholders"

static size_t sent[PR_WRITE_GET + 1];
static int crash_after; /* so many more writes of pods, if it is above 0 */

static json_t *access_review;

static struct pr_write_reply review_access(const struct pr_write *write)
{
    ck_assert_str_eq(pr_json_text(write->body, "spec.resourceAttributes.verb"), "delete");
    return (struct pr_write_reply){ PR_WRITE_DONE, 201, "", access_review };
}

static enum pr_write_result count_write(const struct pr_write *write)
{
    if (write->kind != PR_KIND_POD)
        return PR_WRITE_DONE;
    sent[write->verb]++;
    if (crash_after && rig.writes_wait)
        return PR_WRITE_UNSENT;
    rig.writes_wait = crash_after == 1;
    crash_after -= crash_after > 1;
    return PR_WRITE_DONE;
}

static void attach(void)
{
    pr_placeholders_start(rig.engine, "default");
}

static void begin(bool shared)
{
    rig_start(NULL, 0);
    memset(sent, 0, sizeof sent);
    crash_after = 0;
    rig.settings.hold_method = PR_HOLD_BY_PODS;
    rig.settings.placeholder_image = "pause";
    rig.settings.max_placeholders = 10;
    rig.started = attach;
    rig.run = toy_run;
    rig.intercept = count_write;
    rig.serve = review_access;
    rig_furnish(shared);
}

/* The pods whose names begin so: those on `node`, on any node for "*", or all for NULL. */
static int pods_named(const char *prefix, const char *node)
{
    rig_settle();
    json_t *pods = pr_store_list(rig.store, PR_KIND_POD);
    int count = 0;

    for (size_t i = 0; i < json_array_size(pods); i++) {
        const json_t *pod = json_array_get(pods, i);
        const char *on = pr_json_text(pod, "spec.nodeName");

        count += pr_starts_with(pr_json_text(pod, "metadata.name"), prefix) &&
                 (!node || (on && (*node == '*' || pr_same_text(on, node))));
    }
    json_decref(pods);
    return count;
}

/* `request` is NULL for pods that consume none. `patch` is as for with(). */
static void start_pods(const char *prefix, int count, int cpus, const char *request,
                       const char *patch)
{
    for (int i = 0; i < count; i++) {
        char *name = pr_format("%s%d", prefix, i);

        rig_put(PR_KIND_POD,
                with(request ? a_consumer(name, NULL, cpus, request) : a_pod(name, NULL, cpus),
                     "%s", patch));
        free(name);
    }
    rig_settle();
}

static void expect_none_left(void)
{
    rig_advance(2 * PR_SECOND);
    ck_assert_int_eq(pods_named("placeholder-", NULL) + pods_named("guard-", NULL), 0);
}

static bool has_metric(const char *line)
{
    struct pr_buffer text = { 0 };

    pr_engine_update_metrics(rig.engine);
    pr_metrics_render(&text);
    bool found = strstr(pr_buffer_text(&text), line) != NULL;
    pr_buffer_free(&text);
    return found;
}

START_TEST(one_pod_holds_a_nodes_places_and_counts_once)
{
    begin(_i);
    rig_ask("job", 3, "");
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_str_eq(pr_buffer_text(&rig.transitions), "job Provisioned CapacityIsFound\n");
    ck_assert_int_eq(pods_named("placeholder-", "n1"), 1);
    rig_restart(PR_SECOND);
    rig_ask("rest", 1, "");
    EXPECT_VERDICT("rest", GRANTED);
    ck_assert_uint_eq(sent[PR_WRITE_CREATE], 2);
    rig_remove(PR_KIND_REQUEST, "rest");
    rig_settle();
    start_pods("other", 2, 1, NULL, "");
    ck_assert_int_eq(pods_named("other", "*"), 1);
    rig_advance(10 * PR_MINUTE);
    EXPECT_VERDICT("job", TIMED_OUT);
    ck_assert_int_eq(pods_named("other", "*"), 2);
    expect_none_left();
    rig_stop();
}
END_TEST

START_TEST(consumers_get_in_ahead_of_older_pods)
{
    begin(_i);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("other", 2, 1, NULL, "");
    start_pods("own-first", 1, 1, "job", "");
    rig_advance(PR_SECOND);
    ck_assert_int_eq(pods_named("own", "n1"), 1);
    ck_assert_int_eq(pods_named("guard-", NULL), 0);
    start_pods("own-rest", 3, 1, "job", "");
    EXPECT_VERDICT("job", CONSUMED);
    ck_assert_int_eq(pods_named("other", "*"), 0);
    ck_assert_uint_eq(sent[PR_WRITE_CREATE], 4); /* two placeholders and two guards */
    ck_assert(has_metric("provreq_hand_overs_total{result=\"bound\"} 4"));
    expect_none_left();
    rig_stop();
}
END_TEST

START_TEST(a_crash_at_any_write_loses_no_room)
{
    begin(false);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("other", 2, 1, NULL, "");
    crash_after = _i;
    start_pods("own-first", 1, 1, "job", "");
    rig_advance(PR_SECOND);
    ck_assert(rig.writes_wait);
    crash_after = 0;
    rig.writes_wait = false;
    rig_restart(15 * PR_SECOND);
    rig_advance(5 * PR_SECOND);
    ck_assert_int_eq(pods_named("own", "n1"), 1);
    start_pods("own-rest", 3, 1, "job", "");
    EXPECT_VERDICT("job", CONSUMED);
    ck_assert_int_eq(pods_named("other", "*"), 0);
    expect_none_left();
    rig_stop();
}
END_TEST

/* Rules that the pods have and their template lacks, as when a webhook adds them. */
static const char *const exclusions[] = {
    "'spec':{'containers':[{'name':'c','resources':{'requests':{'cpu':'1'}},"
    "'ports':[{'containerPort':80,'hostPort':80}]}]}",
    "'metadata':{'labels':{'job':'j'}},'spec':{'affinity':{'podAntiAffinity':{"
    "'requiredDuringSchedulingIgnoredDuringExecution':[{'topologyKey':'kubernetes.io/hostname',"
    "'labelSelector':{'matchLabels':{'job':'j'}}}]}}}",
};

START_TEST(consumers_that_exclude_each_other_are_not_bound_together)
{
    begin(false);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("own", 2, 1, "job", exclusions[_i]);
    rig_advance(PR_MINUTE);
    ck_assert_uint_eq(sent[PR_WRITE_BIND], 1);
    ck_assert_int_eq(pods_named("own", "n1"), 1);
    rig_stop();
}
END_TEST

static const struct {
    int cpus;
    const char *patch;
    int bound;
    size_t labelled;
} consumers[] = {
    { 2, "", 0, 0 },
    { 1, "'spec':{'nodeSelector':{'kubernetes.io/hostname':'n9'}}", 0, 0 },
    { 1, "'spec':{'schedulerName':'other'}", 1, 1 },
    { 1, "'spec':{'resourceClaims':[{'name':'gpu','resourceClaimName':'gpu'}]}", 1, 1 },
    { 1, "'spec':{'volumes':[{'name':'v','ephemeral':{'volumeClaimTemplate':{}}}]}", 1, 1 },
};

START_TEST(only_a_plain_consumer_is_bound_directly)
{
    begin(false);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("other", 1, 1, NULL, "");
    start_pods("own", 1, consumers[_i].cpus, "job", consumers[_i].patch);
    rig_advance(PR_MINUTE);
    ck_assert_int_eq(pods_named("own", "n1"), consumers[_i].bound);
    ck_assert_uint_eq(sent[PR_WRITE_PATCH], consumers[_i].labelled);
    ck_assert_uint_eq(sent[PR_WRITE_BIND], 0);
    ck_assert_int_eq(pods_named("other", "*") + pods_named("guard-", NULL), 0);
    rig_stop();
}
END_TEST

START_TEST(a_consumer_elsewhere_frees_one_place)
{
    begin(_i);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    rig_put(PR_KIND_NODE, a_node("n2", 1));
    start_pods("own", 1, 1, "job", "");
    start_pods("other", 3, 1, NULL, "");
    rig_advance(5 * PR_SECOND);
    ck_assert_int_eq(pods_named("own", "n2"), 1);
    ck_assert_int_eq(pods_named("other", "n1"), 1);
    EXPECT_PLACES("job", "n1:3");
    rig_stop();
}
END_TEST

START_TEST(a_guard_stays_when_another_booking_ends_behind_it)
{
    begin(false);
    rig_ask("job", 3, "");
    rig_ask("brief", 1, "");
    EXPECT_VERDICT("brief", GRANTED);
    start_pods("other", 3, 1, NULL, "");
    crash_after = 3; /* the guard, the deletion and the binding */
    start_pods("own", 1, 1, "job", "");
    rig_advance(PR_SECOND);
    rig_remove(PR_KIND_REQUEST, "brief");
    crash_after = 0;
    rig.writes_wait = false;
    rig_restart(15 * PR_SECOND);
    rig_advance(5 * PR_SECOND);
    ck_assert_int_eq(pods_named("other", "*"), 1);
    EXPECT_PLACES("job", "n1:2");
    rig_stop();
}
END_TEST

START_TEST(scarce_pod_slots_are_held_too)
{
    begin(false);
    rig_patch(PR_KIND_NODE, "n1", "'status':{'allocatable':{'pods':'5'}}");
    rig_ask("job", 3, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("other", 5, 0, NULL, "");
    ck_assert_int_eq(pods_named("other", "*"), 2);
    start_pods("own", 3, 1, "job", "");
    EXPECT_VERDICT("job", CONSUMED);
    rig_stop();
}
END_TEST

START_TEST(too_many_placeholders_are_refused_by_name)
{
    begin(false);
    rig_put(PR_KIND_NODE, with(a_node("n1", 20), "'status':{'allocatable':{'pods':'20'}}"));
    rig_ask("job", 11, "");
    EXPECT_VERDICT("job", "Failed=True TooManyPlaceholders");
    ck_assert(strstr(message_of(rig_request("job")), "holds.max_placeholders allows 10"));
    ck_assert_uint_eq(sent[PR_WRITE_CREATE], 0);
    rig_stop();
}
END_TEST

static enum pr_write_result forbid_pods(const struct pr_write *write)
{
    sent[write->verb] += write->kind == PR_KIND_POD;
    return write->kind == PR_KIND_POD ? PR_WRITE_UNSENT : PR_WRITE_DONE;
}

START_TEST(nothing_is_granted_that_cannot_be_held)
{
    begin(_i);
    rig.intercept = forbid_pods;
    rig_ask("job", 4, "");
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", HELD_BACK);
    ck_assert(strstr(message_of(rig_request("job")), "cannot be created: intercepted"));
    ck_assert_uint_lt(sent[PR_WRITE_CREATE], 10);
    rig.intercept = NULL;
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    rig_advance(10 * PR_MINUTE - PR_MINUTE);
    ck_assert_int_eq(pods_named("placeholder-", "n1"), 1);
    rig_stop();
}
END_TEST

static enum pr_write_result lose_pods(const struct pr_write *write)
{
    return forbid_pods(write) == PR_WRITE_DONE ? PR_WRITE_DONE : PR_WRITE_UNSURE;
}

/* As when a webhook is down, or the pods are stored and the watch stands still. */
START_TEST(placeholders_that_never_show_are_sent_ever_more_slowly)
{
    begin(false);
    rig.intercept = lose_pods;
    rig_ask("job", 4, "");
    rig_advance(2 * PR_MINUTE);
    EXPECT_VERDICT("job", HELD_BACK);
    ck_assert_uint_lt(sent[PR_WRITE_CREATE], 15);
    rig.intercept = NULL;
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

static enum pr_write_result answer_to_job;

static enum pr_write_result fail_pods_of_job(const struct pr_write *write)
{
    const char *title = pr_json_annotation(write->body, "provreq.x-k8s.io/for");

    return title && strstr(title, "/job") ? answer_to_job : PR_WRITE_DONE;
}

static const struct {
    enum pr_write_result answer; /* PR_WRITE_DONE: they are created, and no scheduler runs */
    pr_millis timeout;
    const char *cause;
} endless_waits[] = {
    { PR_WRITE_REJECTED, PR_MINUTE, "cannot be created: intercepted" },
    { PR_WRITE_UNSURE, 5 * PR_MINUTE, "cannot be created: intercepted" },
    { PR_WRITE_DONE, 5 * PR_MINUTE, "waits for the scheduler" },
};

START_TEST(room_that_cannot_be_held_goes_to_other_requests)
{
    begin(_i % 2);
    answer_to_job = endless_waits[_i / 2].answer;
    rig.intercept = fail_pods_of_job;
    rig.run = answer_to_job == PR_WRITE_DONE ? NULL : toy_run;
    rig_ask("job", 4, "");
    rig_advance(endless_waits[_i / 2].timeout - 10 * PR_SECOND);
    rig_ask("next", 4, "");
    EXPECT_VERDICT("next", REFUSED);
    rig_advance(20 * PR_SECOND);
    rig.run = toy_run;
    rig_advance(40 * PR_SECOND);
    EXPECT_VERDICT("next", GRANTED);
    EXPECT_VERDICT("job", HELD_BACK);
    ck_assert(strstr(message_of(rig_request("job")), "gave up its room"));
    ck_assert(strstr(message_of(rig_request("job")), endless_waits[_i / 2].cause));
    rig.intercept = NULL;
    rig_remove(PR_KIND_REQUEST, "next");
    rig_advance(5 * PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(the_wait_times_out_for_a_short_booking_too)
{
    begin(_i);
    rig.run = NULL;
    rig_ask("job", 4, "'bookingTime':'2m'");
    rig_advance(5 * PR_MINUTE - 10 * PR_SECOND);
    ck_assert_int_eq(rig_held(NULL), 4);
    rig_advance(PR_MINUTE);
    ck_assert(strstr(message_of(rig_request("job")), "gave up its room"));
    ck_assert_int_eq(rig_held(NULL), 0);
    rig_stop();
}
END_TEST

START_TEST(a_placeholder_that_is_bound_late_lasts_for_the_booking)
{
    begin(_i);
    rig.run = NULL;
    rig_ask("job", 4, "'bookingTime':'2m'");
    rig_advance(2 * PR_MINUTE + 20 * PR_SECOND);
    rig.run = toy_run;
    rig_advance(PR_SECOND);
    start_pods("other", 1, 1, NULL, "");
    rig_advance(110 * PR_SECOND);
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_int_eq(pods_named("other", "*"), 0);
    rig_stop();
}
END_TEST

static enum pr_write_result refuse_pods(const struct pr_write *write)
{
    return write->kind == PR_KIND_POD ? PR_WRITE_REJECTED : PR_WRITE_DONE;
}

START_TEST(a_reservation_gives_up_room_that_cannot_be_held)
{
    begin(_i);
    rig.intercept = refuse_pods;
    rig_put(PR_KIND_RESERVATION, a_reservation("r", 4));
    rig_advance(30 * PR_SECOND);
    ck_assert_int_eq(rig_held(NULL), 4);
    rig_advance(40 * PR_SECOND);
    ck_assert_int_eq(rig_held(NULL), 0);
    rig.intercept = NULL;
    rig_advance(5 * PR_MINUTE);
    EXPECT_VERDICT("r", "Available");
    rig_stop();
}
END_TEST

static enum pr_write_result refuse_guards(const struct pr_write *write)
{
    return write->verb == PR_WRITE_CREATE && toy_is_guard(write->body) ? PR_WRITE_REJECTED
                                                                       : PR_WRITE_DONE;
}

START_TEST(a_refused_guard_locks_no_consumer_out)
{
    begin(_i);
    rig.intercept = refuse_guards;
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("own-first", 1, 1, "job", "");
    rig_advance(10 * PR_SECOND);
    ck_assert_int_eq(pods_named("own", "n1"), 1);
    start_pods("other", 1, 1, NULL, "");
    ck_assert_int_eq(pods_named("other", "*"), 0);
    rig_remove(PR_KIND_POD, "other0");
    start_pods("own-rest", 3, 1, "job", "");
    rig_advance(10 * PR_SECOND);
    EXPECT_VERDICT("job", CONSUMED);
    expect_none_left();
    rig_stop();
}
END_TEST

START_TEST(no_placeholder_is_made_that_could_not_be_deleted)
{
    begin(_i);
    access_review = parse("{'status':{'allowed':false}}");
    rig_ask("job", 4, "");
    rig_advance(30 * PR_SECOND);
    EXPECT_VERDICT("job", HELD_BACK);
    ck_assert(strstr(message_of(rig_request("job")), "may not delete pods"));
    ck_assert(strstr(pr_buffer_text(&rig.log), "may not delete pods"));
    ck_assert_uint_eq(sent[PR_WRITE_CREATE], 0);
    json_decref(access_review);
    access_review = NULL;
    rig_advance(15 * PR_SECOND);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

static enum pr_write_result refuse_labels(const struct pr_write *write)
{
    return write->kind == PR_KIND_POD && write->verb == PR_WRITE_PATCH ? PR_WRITE_REJECTED
                                                                       : PR_WRITE_DONE;
}

START_TEST(a_consumer_that_cannot_be_labelled_is_not_locked_out)
{
    begin(_i);
    rig.intercept = refuse_labels;
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("own", 1, 1, "job", "'spec':{'schedulerName':'other'}");
    rig_advance(5 * PR_SECOND);
    ck_assert_int_eq(pods_named("own", "n1"), 1);
    ck_assert(strstr(pr_buffer_text(&rig.log), "may not get or label its pods"));
    ck_assert(has_metric("provreq_unheld_bookings 1"));
    rig_advance(PR_MINUTE);
    start_pods("other", 1, 1, NULL, "");
    ck_assert_int_eq(pods_named("other", "*"), 0);
    rig_stop();
}
END_TEST

/* The pod has been made again, and the watch has not shown that yet. */
static enum pr_write_result replace_labelled_pod(const struct pr_write *write)
{
    if (refuse_labels(write) == PR_WRITE_DONE)
        return PR_WRITE_DONE;
    json_t *pod = pr_store_remove(rig.store, PR_KIND_POD, "default", write->name);

    pr_json_set_text(json_object_get(pod, "metadata"), "uid", "successor");
    ck_assert_ptr_nonnull(pr_store_put(rig.store, PR_KIND_POD, pod));
    json_decref(pod);
    rig.intercept = NULL;
    return PR_WRITE_REJECTED;
}

START_TEST(a_consumer_that_is_made_again_suspends_no_hold)
{
    begin(false);
    rig.intercept = replace_labelled_pod;
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("own", 1, 1, "job", "'spec':{'schedulerName':'other'}");
    rig_advance(5 * PR_SECOND);
    ck_assert(!rig.intercept);
    ck_assert(has_metric("provreq_unheld_bookings 0"));
    rig_relist(PR_KIND_POD);
    rig_advance(5 * PR_SECOND);
    ck_assert_int_eq(pods_named("own", "n1"), 1);
    rig_stop();
}
END_TEST

/* As a quota of requests.cpu and requests.memory in provreq's namespace does. */
static enum pr_write_result demand_requests(const struct pr_write *write)
{
    if (write->kind != PR_KIND_POD || write->verb != PR_WRITE_CREATE)
        return PR_WRITE_DONE;
    const json_t *container = json_array_get(pr_json_at(write->body, "spec.containers"), 0);

    return pr_json_at(container, "resources.requests.cpu") &&
                   pr_json_at(container, "resources.requests.memory")
               ? PR_WRITE_DONE
               : PR_WRITE_REJECTED;
}

START_TEST(own_pods_state_the_requests_that_they_do_not_make)
{
    begin(false);
    rig.intercept = demand_requests;
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("other", 1, 1, NULL, "");
    start_pods("own", 4, 1, "job", "");
    EXPECT_VERDICT("job", CONSUMED);
    rig_stop();
}
END_TEST

START_TEST(a_gated_placeholder_is_named_as_the_cause)
{
    begin(false);
    rig.run = NULL;
    rig_ask("job", 4, "");
    ck_assert_int_eq(pods_named("placeholder-", NULL), 1);
    json_t *pods = pr_store_list(rig.store, PR_KIND_POD);

    rig_patch(PR_KIND_POD, pr_json_text(json_array_get(pods, 0), "metadata.name"),
              "'status':{'conditions':[{'type':'PodScheduled','status':'False',"
              "'reason':'SchedulingGated'}]}");
    json_decref(pods);
    rig_advance(10 * PR_SECOND);
    EXPECT_VERDICT("job", HELD_BACK);
    ck_assert(strstr(message_of(rig_request("job")), "have a scheduling gate"));
    rig_advance(PR_MINUTE);
    ck_assert_int_eq(rig_held(NULL), 0);
    expect_none_left();
    rig_stop();
}
END_TEST

START_TEST(a_hand_over_waits_for_another_shards_guard)
{
    begin(true);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("other", 1, 1, NULL, "");
    rig_put(PR_KIND_POD, with(a_pod("theirs", "n1", 0),
                              "'metadata':{'labels':{'" PR_PLACEHOLDER_LABEL "':'guard'},"
                              "'annotations':{'provreq.x-k8s.io/node':'n1'}},"
                              "'spec':{'priorityClassName':'" PR_PLACEHOLDER_CLASS "'}"));
    start_pods("own", 1, 1, "job", "");
    rig_advance(PR_SECOND);
    rig_remove(PR_KIND_POD, "theirs");
    rig_advance(PR_SECOND);
    ck_assert_int_eq(pods_named("own", "n1"), 1);
    ck_assert_int_eq(pods_named("other", "*"), 0);
    ck_assert_uint_eq(sent[PR_WRITE_CREATE], 3);
    rig_stop();
}
END_TEST

START_TEST(pods_that_came_before_the_grant_get_in)
{
    begin(_i % 2);
    rig_put(PR_KIND_POD, a_pod("busy", "n1", 4));
    if (_i < 2) {
        rig_ask("job", 4, "");
        start_pods("own", 4, 1, "job", "");
    } else {
        rig_put(PR_KIND_RESERVATION, a_reservation("r", 4));
        start_pods("own", 1, 4, NULL, "'metadata':{'labels':{'owner':'r'}}");
    }
    rig.run = NULL; /* the scheduler lets the pods sleep until the placeholder is there */
    rig_remove(PR_KIND_POD, "busy");
    rig_advance(3 * PR_SECOND);
    ck_assert_int_eq(pods_named("placeholder-", NULL), 1);
    rig.run = toy_run;
    rig_advance(PR_SECOND);
    ck_assert_int_eq(pods_named("own", "n1"), _i < 2 ? 4 : 1);
    rig_stop();
}
END_TEST

START_TEST(a_namesake_in_another_namespace_gets_no_room)
{
    begin(false);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    rig_put(
        PR_KIND_POD,
        with(a_consumer("namesake", NULL, 1, "job"),
             "'metadata':{'namespace':'elsewhere'},"
             "'status':{'phase':'Pending','conditions':[{'type':'PodScheduled','status':'False',"
             "'reason':'Unschedulable'}]}"));
    rig_advance(10 * PR_SECOND);
    ck_assert_uint_eq(sent[PR_WRITE_GET] + sent[PR_WRITE_DELETE], 0);
    rig_stop();
}
END_TEST

START_TEST(a_node_that_goes_in_a_hand_over_leaves_nothing)
{
    begin(false);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    crash_after = _i;
    start_pods("own", 1, 1, "job", "");
    ck_assert(rig.writes_wait);
    rig_remove(PR_KIND_NODE, "n1");
    crash_after = 0;
    rig.writes_wait = false;
    rig_advance(PR_MINUTE);
    expect_none_left();
    rig_stop();
}
END_TEST

/* As one that a dead shard has left: it is in no ledger. */
static void leave_a_placeholder(void)
{
    rig_put(PR_KIND_POD, with(a_pod("left-over", "n1", 4),
                              "'metadata':{'labels':{'" PR_PLACEHOLDER_LABEL "':'x'}},"
                              "'spec':{'priorityClassName':'" PR_PLACEHOLDER_CLASS "'}"));
}

START_TEST(a_refusal_tells_of_nodes_that_are_avoided)
{
    begin(_i);
    leave_a_placeholder();
    rig_ask("job", 4, "");
    rig_advance(10 * PR_SECOND);
    EXPECT_VERDICT("job", REFUSED);
    ck_assert(strstr(message_of(rig_request("job")), "1 node is left out for a minute"));
    rig_remove(PR_KIND_POD, "left-over");
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_node_that_the_scheduler_refuses_is_avoided)
{
    begin(_i);
    leave_a_placeholder();
    rig_put(PR_KIND_NODE, a_node("n2", 8));
    rig_ask("job", 4, "");
    EXPECT_PLACES("job", "n1:4");
    rig_advance(10 * PR_SECOND);
    EXPECT_VERDICT("job", GRANTED);
    EXPECT_PLACES("job", "n2:4");
    ck_assert_int_eq(pods_named("left-over", NULL), 1);
    rig_stop();
}
END_TEST

static int64_t longest_lifetime(void)
{
    json_t *pods = pr_store_list(rig.store, PR_KIND_POD);
    int64_t most = 0;

    for (size_t i = 0; i < json_array_size(pods); i++)
        most = PR_MAX(most,
                      pr_json_integer_or(json_array_get(pods, i), "spec.activeDeadlineSeconds", 0));
    json_decref(pods);
    return most;
}

START_TEST(a_job_that_bypasses_the_scheduler_gets_no_placeholder)
{
    begin(false);
    rig_patch(PR_KIND_POD_TEMPLATE, "small", "'template':{'spec':{'nodeName':'n1'}}");
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    ck_assert(strstr(message_of(rig_request("job")), "its pods have a nodeName"));
    ck_assert_uint_eq(sent[PR_WRITE_CREATE], 0);
    rig_stop();
}
END_TEST

START_TEST(a_consumer_is_not_admitted_a_second_time)
{
    begin(false);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    start_pods("own", 4, 1, "job", "'spec':{'priorityClassName':'deleted-since','priority':5}");
    EXPECT_VERDICT("job", CONSUMED);
    rig_stop();
}
END_TEST

START_TEST(a_placeholder_is_renewed_before_its_deadline)
{
    begin(false);
    rig_put(PR_KIND_RESERVATION, with(a_reservation("r", 4), "'spec':{'ttl':'1m'}"));
    EXPECT_VERDICT("r", "Available");
    ck_assert_int_eq(longest_lifetime(), 85);
    rig_patch(PR_KIND_RESERVATION, "r", "'spec':{'ttl':'1h'}");
    start_pods("other", 1, 1, NULL, "");
    rig_advance(59 * PR_MINUTE);
    ck_assert_int_eq(pods_named("other", "*"), 0);
    rig_advance(PR_MINUTE);
    ck_assert_int_eq(pods_named("other", "*"), 1);
    expect_none_left();
    rig_stop();
}
END_TEST

START_TEST(a_reservation_goes_to_its_owners)
{
    begin(false);
    rig_put(PR_KIND_RESERVATION,
            with(a_reservation("r", 4), "'spec':{'allocateOnce':%s}", _i ? "false" : "true"));
    EXPECT_VERDICT("r", "Available");
    start_pods("other", 1, 1, NULL, "");
    start_pods("owner", 1 + _i, 1, NULL, "'metadata':{'labels':{'owner':'r'}}");
    rig_advance(5 * PR_SECOND);
    ck_assert_int_eq(pods_named("owner", "n1"), 1 + _i);
    ck_assert_ptr_nonnull(pr_json_annotation(rig_get(PR_KIND_POD, "owner0"),
                                             "scheduling.koordinator.sh/reservation-allocated"));
    EXPECT_VERDICT("r", _i ? "Available" : "Succeeded");
    ck_assert_int_eq(pods_named("other", "*"), !_i);
    rig_stop();
}
END_TEST

START_TEST(no_room_of_an_expendable_pod_is_promised)
{
    begin(false);
    rig_put(PR_KIND_POD, with(a_pod("spare", "n1", 4), "'spec':{'priority':-100}"));
    rig_ask("job", 1, "");
    EXPECT_VERDICT("job", REFUSED);
    rig_stop();
}
END_TEST

START_TEST(a_grant_says_when_nothing_holds_it)
{
    begin(false);
    rig.settings.hold_method = PR_HOLD_IF_INSTALLED;
    rig_reconfigure(NULL, 0);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    ck_assert(strstr(message_of(rig_request("job")), "not kept out of this room"));
    json_t *details = pr_json_at(rig_request("job"), "status.provisioningClassDetails");

    ck_assert(
        strstr(json_string_value(json_object_get(details, "provreq.record")), "\"notHeld\":true"));
    ck_assert(has_metric("provreq_unheld_bookings 1"));
    rig_put(PR_KIND_PRIORITY_CLASS,
            parse("{'metadata':{'name':'" PR_PLACEHOLDER_CLASS "'},'value':1000000000}"));
    ck_assert_int_eq(pods_named("placeholder-", "n1"), 1);
    ck_assert(has_metric("provreq_unheld_bookings 0"));
    rig_remove(PR_KIND_PRIORITY_CLASS, PR_PLACEHOLDER_CLASS);
    expect_none_left();
    rig_stop();
}
END_TEST

static void submit(const char *name, int count, bool picks_nodes)
{
    rig_put(PR_KIND_WORKLOAD,
            parse("{'metadata':{'name':'%s','namespace':'default'},'status':{'admission':{"
                  "'podSetAssignments':[{%s}]}}}",
                  name, picks_nodes ? "'delayedTopologyRequest':'Pending'" : ""));
    rig_put(PR_KIND_REQUEST, with(a_request(name, "large", count),
                                  "'metadata':{'ownerReferences':[{'kind':'Workload','name':'%s',"
                                  "'apiVersion':'kueue.x-k8s.io/v1beta2'}]}",
                                  name));
    EXPECT_VERDICT(name, GRANTED);
}

static void start_pinned(const char *prefix, const char *request, const char *node)
{
    char *patch = pr_format("'metadata':{'annotations':{"
                            "'kueue.x-k8s.io/podset-unconstrained-topology':'true'}},"
                            "'spec':{'nodeSelector':{'kubernetes.io/hostname':'%s'}}",
                            node);

    start_pods(prefix, 1, 2, request, patch);
    free(patch);
    rig_advance(5 * PR_SECOND);
}

START_TEST(kueue_may_send_two_jobs_to_each_others_room)
{
    begin(_i);
    submit("a", 2, true);
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    submit("b", 2, true);
    rig_ask("third", 1, "");
    start_pods("other", 1, 1, NULL, "");
    start_pinned("a-first", "a", "n2");
    start_pinned("a-second", "a", "n2");
    EXPECT_VERDICT("a", CONSUMED);
    EXPECT_PLACES("b", "n1:2");
    start_pinned("b-first", "b", "n1");
    start_pinned("b-second", "b", "n1");
    EXPECT_VERDICT("b", CONSUMED);
    EXPECT_VERDICT("third", REFUSED);
    ck_assert_int_eq(pods_named("other", "*"), 0);
    expect_none_left();
    rig_stop();
}
END_TEST

START_TEST(two_such_jobs_may_start_together)
{
    begin(_i);
    submit("a", 2, true);
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    submit("b", 2, true);
    start_pods("other", 1, 1, NULL, "");
    start_pinned("a-first", "a", "n2");
    start_pinned("b-first", "b", "n1");
    start_pinned("a-second", "a", "n2");
    start_pinned("b-second", "b", "n1");
    EXPECT_VERDICT("a", CONSUMED);
    EXPECT_VERDICT("b", CONSUMED);
    expect_none_left();
    rig_stop();
}
END_TEST

START_TEST(a_job_that_kueue_does_not_place_never_gives_way)
{
    begin(false);
    submit("a", 2, true);
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    submit("b", 2, false);
    start_pinned("a-first", "a", "n2");
    ck_assert_int_eq(pods_named("a-first", "*"), 0);
    EXPECT_PLACES("b", "n2:2");
    rig_stop();
}
END_TEST

START_TEST(a_pinned_pod_elsewhere_frees_no_place_of_the_next)
{
    begin(false);
    rig_put(PR_KIND_NODE, a_node("n1", 2));
    rig_put(PR_KIND_NODE, a_node("n2", 2));
    submit("a", 2, true);
    rig_put(PR_KIND_NODE, a_node("n3", 2));
    start_pinned("a-first", "a", "n3");
    start_pods("other", 1, 2, NULL, "");
    start_pinned("a-second", "a", "n2");
    EXPECT_VERDICT("a", CONSUMED);
    ck_assert_int_eq(pods_named("other", "n1"), 1);
    rig_stop();
}
END_TEST

/* Any work uses up its time slice. */
static int64_t slow_micros(void *context PR_UNUSED)
{
    static int64_t micros;

    return micros += 1000000;
}

static void slow_down(void)
{
    rig.engine->io.micros = slow_micros;
    rig.engine->io.searches_in_background = true;
}

/* The booking "job" fills n1, n2 and n3, with four places on each. */
static void book_three_nodes(void)
{
    begin(false);
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    rig_put(PR_KIND_NODE, a_node("n3", 4));
    rig_ask("job", 12, "");
    EXPECT_VERDICT("job", GRANTED);
}

#define ON(node) "'spec':{'nodeSelector':{'kubernetes.io/hostname':'" node "'}}"

static size_t writes_seen, most_writes;

static pr_millis count_writes_of_a_turn(void)
{
    most_writes = PR_MAX(most_writes, rig.writes[PR_KIND_POD] - writes_seen);
    writes_seen = rig.writes[PR_KIND_POD];
    return toy_run();
}

START_TEST(a_slow_turn_tries_one_consumer_and_steps_one_node)
{
    book_three_nodes();
    slow_down();
    writes_seen = rig.writes[PR_KIND_POD];
    most_writes = 0;
    rig.run = count_writes_of_a_turn;
    start_pods("own", 12, 1, "job", "");
    rig_advance(PR_SECOND);
    EXPECT_VERDICT("job", CONSUMED);
    ck_assert_uint_eq(sent[PR_WRITE_BIND], 12);
    ck_assert_uint_le(most_writes, 2);
    rig_stop();
}
END_TEST

#define SPREAD                                                                                     \
    "{'topologyKey':'kubernetes.io/hostname','maxSkew':1,'whenUnsatisfiable':'DoNotSchedule',"     \
    "'labelSelector':{'matchLabels':{'job':'j'}}}"
#define SPREADING(list)                                                                            \
    "'metadata':{'labels':{'job':'j'}},'spec':{'topologySpreadConstraints':[" list "]}"

START_TEST(rules_that_take_too_long_are_left_to_the_scheduler)
{
    book_three_nodes();
    for (int i = 0; i < 1500; i++) {
        char *name = pr_format("far%d", i);
        json_t *node = a_node(name, 1);

        /* Only the engine hears of them, since the toy scheduler is slow. */
        ck_assert_int_eq(pr_engine_put(rig.engine, PR_KIND_NODE, node, NULL), 0);
        json_decref(node);
        free(name);
    }
    rig_settle();
    slow_down();
    start_pods("own", 1, 1, "job", SPREADING(SPREAD "," SPREAD "," SPREAD "," SPREAD));
    rig_advance(PR_SECOND);
    ck_assert_int_eq(pods_named("own", "*"), 1);
    ck_assert_uint_eq(sent[PR_WRITE_BIND], 0);
    rig_stop();
}
END_TEST

/* A pod on n1 comes to count for the spread after the grant. */
START_TEST(a_spread_is_verified_before_the_binding)
{
    begin(false);
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    rig_put(PR_KIND_POD, a_pod("a", "n1", 1));
    rig_patch(PR_KIND_POD_TEMPLATE, "small",
              "'template':{'spec':{'topologySpreadConstraints':[" SPREAD "]}}");
    rig_ask("job", 7, "");
    EXPECT_VERDICT("job", GRANTED);
    rig_patch(PR_KIND_POD, "a", "'metadata':{'labels':{'job':'j'}}");
    start_pods("own", 1, 1, "job", SPREADING(SPREAD));
    rig_advance(5 * PR_SECOND);
    ck_assert_int_eq(pods_named("own", "n2"), 1);
    rig_stop();
}
END_TEST

START_TEST(a_slow_scan_pauses_for_others_and_goes_on)
{
    book_three_nodes();
    slow_down();
    start_pods("nowhere", 3, 1, "job", ON("n9"));
    start_pods("last", 1, 1, "job", ON("n3"));
    start_pods("any", 1, 1, "job", "");
    ck_assert_int_eq(pods_named("any", "n1"), 1);
    ck_assert_int_eq(pods_named("last", "*"), 0);
    rig_advance(200);
    ck_assert_int_eq(pods_named("last", "n3"), 1);
    ck_assert_int_eq(pods_named("nowhere", "*"), 0);
    rig_stop();
}
END_TEST

START_TEST(a_scan_goes_round_from_the_latest_node)
{
    book_three_nodes();
    if (_i)
        slow_down();
    start_pods("first", 4, 1, "job", ON("n2"));
    rig_advance(PR_SECOND);
    start_pods("second", 4, 1, "job", "");
    rig_advance(PR_SECOND);
    ck_assert_int_eq(pods_named("second", "n3"), 4);
    start_pods("third", 4, 1, "job", "");
    rig_advance(PR_SECOND);
    ck_assert_int_eq(pods_named("third", "n1"), 4);
    rig_stop();
}
END_TEST

START_TEST(a_slow_scan_goes_on_among_other_bookings)
{
    begin(false);
    submit("a", 2, true);
    rig_put(PR_KIND_NODE, a_node("n2", 4));
    submit("b", 2, true);
    slow_down();
    start_pinned("a-first", "a", "n2");
    ck_assert_int_eq(pods_named("a-first", "n2"), 1);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_slow_turn_tries_one_consumer_and_steps_one_node);
    tcase_add_test(tests, rules_that_take_too_long_are_left_to_the_scheduler);
    tcase_add_test(tests, a_spread_is_verified_before_the_binding);
    tcase_add_test(tests, a_slow_scan_pauses_for_others_and_goes_on);
    tcase_add_loop_test(tests, a_scan_goes_round_from_the_latest_node, 0, 2);
    tcase_add_test(tests, a_slow_scan_goes_on_among_other_bookings);
    tcase_add_test(tests, a_guard_stays_when_another_booking_ends_behind_it);
    ADD_TEST_BOTH_WAYS(tests, one_pod_holds_a_nodes_places_and_counts_once);
    ADD_TEST_BOTH_WAYS(tests, consumers_get_in_ahead_of_older_pods);
    tcase_add_loop_test(tests, a_crash_at_any_write_loses_no_room, 1, 6);
    tcase_add_loop_test(tests, only_a_plain_consumer_is_bound_directly, 0, PR_COUNT(consumers));
    ADD_TEST_BOTH_WAYS(tests, a_consumer_elsewhere_frees_one_place);
    tcase_add_loop_test(tests, consumers_that_exclude_each_other_are_not_bound_together, 0,
                        PR_COUNT(exclusions));
    tcase_add_test(tests, scarce_pod_slots_are_held_too);
    tcase_add_test(tests, too_many_placeholders_are_refused_by_name);
    ADD_TEST_BOTH_WAYS(tests, nothing_is_granted_that_cannot_be_held);
    tcase_add_test(tests, placeholders_that_never_show_are_sent_ever_more_slowly);
    tcase_add_loop_test(tests, room_that_cannot_be_held_goes_to_other_requests, 0,
                        2 * PR_COUNT(endless_waits));
    ADD_TEST_BOTH_WAYS(tests, a_reservation_gives_up_room_that_cannot_be_held);
    ADD_TEST_BOTH_WAYS(tests, a_refused_guard_locks_no_consumer_out);
    ADD_TEST_BOTH_WAYS(tests, no_placeholder_is_made_that_could_not_be_deleted);
    ADD_TEST_BOTH_WAYS(tests, a_consumer_that_cannot_be_labelled_is_not_locked_out);
    ADD_TEST_BOTH_WAYS(tests, the_wait_times_out_for_a_short_booking_too);
    ADD_TEST_BOTH_WAYS(tests, a_placeholder_that_is_bound_late_lasts_for_the_booking);
    tcase_add_test(tests, a_consumer_that_is_made_again_suspends_no_hold);
    tcase_add_test(tests, own_pods_state_the_requests_that_they_do_not_make);
    tcase_add_test(tests, a_gated_placeholder_is_named_as_the_cause);
    tcase_add_test(tests, a_hand_over_waits_for_another_shards_guard);
    tcase_add_loop_test(tests, pods_that_came_before_the_grant_get_in, 0, 4);
    tcase_add_test(tests, a_namesake_in_another_namespace_gets_no_room);
    tcase_add_loop_test(tests, a_node_that_goes_in_a_hand_over_leaves_nothing, 1, 4);
    ADD_TEST_BOTH_WAYS(tests, a_refusal_tells_of_nodes_that_are_avoided);
    ADD_TEST_BOTH_WAYS(tests, a_node_that_the_scheduler_refuses_is_avoided);
    tcase_add_test(tests, a_job_that_bypasses_the_scheduler_gets_no_placeholder);
    tcase_add_test(tests, a_consumer_is_not_admitted_a_second_time);
    tcase_add_test(tests, a_placeholder_is_renewed_before_its_deadline);
    tcase_add_loop_test(tests, a_reservation_goes_to_its_owners, 0, 2);
    tcase_add_test(tests, no_room_of_an_expendable_pod_is_promised);
    tcase_add_test(tests, a_grant_says_when_nothing_holds_it);
    ADD_TEST_BOTH_WAYS(tests, kueue_may_send_two_jobs_to_each_others_room);
    ADD_TEST_BOTH_WAYS(tests, two_such_jobs_may_start_together);
    tcase_add_test(tests, a_job_that_kueue_does_not_place_never_gives_way);
    tcase_add_test(tests, a_pinned_pod_elsewhere_frees_no_place_of_the_next);
}
