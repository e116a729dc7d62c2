/* A Reservation's lifecycle and status, and the room that it holds. */
#include <stdio.h>

#include "requests/reservation/owners.h"
#include "rig.h"

#define REUSABLE "'spec':{'allocateOnce':false}"
#define TEMPLATE(spec) "'spec':{'template':{'spec':{" spec "}}}"
#define CONTAINER(fields) TEMPLATE("'containers':[{'name':'main'," fields "}]")

static void start(const char *patch)
{
    rig_start(NULL, 0);
    rig_put(PR_KIND_NODE, with(a_node("n1", 16), "'status':{'allocatable':{'memory':'64Gi'}}"));
    rig_put(PR_KIND_RESERVATION, with(a_reservation("r", 8), "%s", patch));
    rig_settle();
}

static json_t *an_owner(const char *name, int cpus)
{
    return with(a_pod(name, "n1", cpus), "'metadata':{'uid':'uid-%s','labels':{'owner':'r'}}",
                name);
}

static json_t *status_at(const char *path)
{
    return pr_json_at(pr_json_at(rig_request("r"), "status"), path);
}

/* "Ready=True Available 60/0" for each: the seconds of its probe and of its transition. */
static struct text conditions_of(const json_t *reservation)
{
    const json_t *conditions = pr_json_at(reservation, "status.conditions");
    struct text words = { "" };

    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *c = json_array_get(conditions, i);
        size_t used = strlen(words.text);

        (void)snprintf(
            words.text + used, sizeof words.text - used, "%s%s=%s %s %d/%d", i ? ", " : "",
            pr_json_text(c, "type"), pr_json_text(c, "status"), pr_json_text(c, "reason"),
            (int)((pr_time_parse_or(pr_json_text(c, "lastProbeTime"), 0) - RIG_EPOCH) / 1000),
            (int)((pr_time_parse_or(pr_json_text(c, "lastTransitionTime"), 0) - RIG_EPOCH) / 1000));
    }
    return words;
}

static const char *scheduled_message(void)
{
    return pr_json_text_or(pr_json_condition(pr_json_at(rig_request("r"), "status"), "Scheduled"),
                           "message", "");
}

START_TEST(placing_replaces_the_conditions)
{
    rig_start(NULL, 0);
    rig.shared = _i;
    rig_restart(0);
    rig_put(PR_KIND_NODE, a_node("n1", 4));
    rig_put(PR_KIND_RESERVATION, a_reservation("r", 8));
    EXPECT_VERDICT("r", "Pending");
    EXPECT_TEXT("r", conditions_of, "Scheduled=False Unschedulable 0/0");
    expect_within(scheduled_message(), "cpu");
    rig_advance(PR_MINUTE);
    EXPECT_TEXT("r", conditions_of, "Scheduled=False Unschedulable 60/0");
    rig_advance(2 * PR_MINUTE + 5 * PR_SECOND);
    EXPECT_TEXT("r", conditions_of, "Scheduled=False Unschedulable 180/0");
    ck_assert_int_eq(rig_held(NULL), 0);
    rig_put(PR_KIND_NODE, a_node("n2", 8));
    EXPECT_VERDICT("r", "Available");
    EXPECT_TEXT("r", conditions_of,
                "Scheduled=True Scheduled 185/185, Ready=True Available 185/185");
    expect_json("node", json_incref(status_at("nodeName")), "'n2'");
    ck_assert_int_eq(rig_held("n2"), 8);
    rig_stop();
}
END_TEST

static const struct {
    const char *template, *allocatable;
} amounts[] = {
    { CONTAINER(ASKS("'cpu':'1.5','memory':'2048Mi'")), "{'cpu':'1500m','memory':'2Gi'}" },
    { CONTAINER(ASKS("'cpu':'2000m','memory':'1.5Gi'")), "{'cpu':'2','memory':'1536Mi'}" },
    { CONTAINER(ASKS("'memory':'4G'")), "{'memory':'4G'}" },
    { CONTAINER(CAPPED("'cpu':'3'")), "{'cpu':'3'}" },
};

START_TEST(allocatable_is_canonical_and_stays)
{
    start(amounts[_i].template);
    rig_patch(PR_KIND_RESERVATION, "r", CONTAINER(ASKS("'cpu':'100'")));
    rig_restart(PR_MINUTE);
    EXPECT_VERDICT("r", "Available");
    expect_json("allocatable", json_incref(status_at("allocatable")), amounts[_i].allocatable);
    ck_assert_int_le(rig_held("n1"), 3);
    rig_stop();
}
END_TEST

START_TEST(a_pinned_one_must_fit_its_node)
{
    start(TEMPLATE("'nodeName':'n2'"));
    rig_put(PR_KIND_NODE, a_node("n2", 8));
    rig_put(PR_KIND_POD, a_pod("tenant", "n2", 1));
    EXPECT_VERDICT("r", "Pending");
    rig_remove(PR_KIND_POD, "tenant");
    ck_assert_int_eq(rig_held("n2"), 8);
    rig_stop();
}
END_TEST

START_TEST(the_first_owner_uses_it_up)
{
    start("'spec':{'ttl':'1h'}");
    rig_advance(PR_MINUTE);
    rig_put(PR_KIND_POD, an_owner("a", 1));
    EXPECT_VERDICT("r", "Succeeded");
    ck_assert_int_eq(rig_held(NULL), 0);
    expect_within(pr_json_annotation(rig_get(PR_KIND_POD, "a"), PR_ALLOCATED_ANNOTATION),
                  pr_json_text(rig_request("r"), "metadata.uid"));
    rig_remove(PR_KIND_POD, "a");
    rig_remove(PR_KIND_NODE, "n1");
    if (_i)
        rig_restart(0);
    rig_advance(PR_DAY - 1);
    EXPECT_TEXT("r", conditions_of, "Scheduled=True Scheduled 0/0, Ready=False Succeeded 60/0");
    expect_json("owners", json_incref(status_at("currentOwners")),
                "[{'namespace':'default','name':'a','uid':'uid-a'}]");
    expect_json("allocated", json_incref(status_at("allocated")), "{'cpu':'1'}");
    rig_advance(1);
    EXPECT_VERDICT("r", "gone");
    rig_stop();
}
END_TEST

START_TEST(owners_of_a_reusable_one_come_and_go)
{
    start(REUSABLE);
    rig_advance(PR_MINUTE);
    rig_put(PR_KIND_POD, an_owner("b", 3));
    ck_assert_int_eq(rig_held("n1"), 5);
    rig_put(PR_KIND_POD, an_owner("a", 7));
    ck_assert_int_eq(rig_held("n1"), 0);
    expect_json("not capped", json_incref(status_at("allocated")), "{'cpu':'10'}");
    expect_json("by uid", json_incref(status_at("currentOwners")),
                "[{'namespace':'default','name':'a','uid':'uid-a'},"
                "{'namespace':'default','name':'b','uid':'uid-b'}]");
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    rig_put(PR_KIND_REQUEST, a_request("job", "small", 7));
    EXPECT_VERDICT("job", REFUSED);
    rig_remove(PR_KIND_REQUEST, "job");
    rig_patch(PR_KIND_POD, "a", "'status':{'phase':'Succeeded'}");
    ck_assert_int_eq(rig_held("n1"), 5);
    rig_remove(PR_KIND_POD, "b");
    ck_assert_int_eq(rig_held("n1"), 8);
    ck_assert(!status_at("allocated") && !status_at("currentOwners"));
    EXPECT_TEXT("r", conditions_of, "Scheduled=True Scheduled 0/0, Ready=True Available 0/0");
    rig_stop();
}
END_TEST

START_TEST(a_restart_counts_the_owners_afresh)
{
    start(REUSABLE);
    rig_put(PR_KIND_POD, an_owner("stays", 1));
    rig_put(PR_KIND_POD, an_owner("leaves", 2));
    rig_advance(PR_MINUTE);
    rig_patch(PR_KIND_POD, "stays", "'metadata':{'labels':null}");
    json_t *late = with(an_owner("late", 4), "'metadata':{'creationTimestamp':'%s'}",
                        pr_time_text(rig.now.wall).text);

    (void)pr_store_put(rig.store, PR_KIND_POD, late);
    json_decref(late);
    json_decref(pr_store_remove(rig.store, PR_KIND_POD, "default", "leaves"));
    rig_restart(PR_MINUTE);
    expect_json("allocated", json_incref(status_at("allocated")), "{'cpu':'5'}");
    ck_assert_int_eq(rig_held("n1"), 3);
    size_t writes = rig.writes[PR_KIND_RESERVATION];

    rig_restart(PR_MINUTE);
    rig_settle();
    ck_assert_uint_eq(rig.writes[PR_KIND_RESERVATION], writes);
    rig_stop();
}
END_TEST

START_TEST(a_pod_that_was_there_first_is_no_owner)
{
    rig_start(NULL, 0);
    rig_put(PR_KIND_NODE, a_node("n1", 16));
    rig_put(PR_KIND_POD, an_owner("early", 1));
    rig_advance(_i * PR_MINUTE);
    rig_put(PR_KIND_RESERVATION, a_reservation("r", 8));
    rig_settle();
    rig_restart(0);
    EXPECT_VERDICT("r", "Available");
    rig_stop();
}
END_TEST

START_TEST(a_pod_that_names_a_pending_one_takes_nothing)
{
    start(TEMPLATE("'nodeName':'n2'"));
    json_t *pod = with(a_pod("early", "n1", 8), "'metadata':{'annotations':{}}");
    char *allocated = pr_format("{\"uid\":\"%s\"}", pr_json_text(rig_request("r"), "metadata.uid"));

    pr_json_set_text(pr_json_at(pod, "metadata.annotations"), PR_ALLOCATED_ANNOTATION, allocated);
    free(allocated);
    rig_put(PR_KIND_POD, pod);
    rig_put(PR_KIND_NODE, a_node("n2", 8));
    EXPECT_VERDICT("r", "Available");
    ck_assert_int_eq(rig_held("n2"), 8);
    rig_stop();
}
END_TEST

#define OWNERS(list) "'spec':{'owners':[" list "]}"
#define JOB "'apiVersion':'batch/v1','kind':'Job','name':'j','uid':'uj'"
#define OF_JOB(more) "'metadata':{'ownerReferences':[{" JOB more "}]}"

static const struct {
    const char *why, *reservation, *pod;
    bool owns;
} matches[] = {
    { "other labels", "", "'metadata':{'labels':{'owner':'s'}}", false },
    { "any namespace", "", "'metadata':{'namespace':'other'}", true },
    { "the empty selector", OWNERS("{'labelSelector':{}}"), "'metadata':{'labels':null}", true },
    { "an object, whatever its kind", OWNERS("{'object':{'name':'a','kind':'Cat','uid':''}}"), "",
      true },
    { "another object", OWNERS("{'object':{'name':'a','namespace':'other'}}"), "", false },
    { "a controller", OWNERS("{'controller':{" JOB ",'namespace':'default'}}"), OF_JOB(""), true },
    { "a controller elsewhere", OWNERS("{'controller':{" JOB ",'namespace':'x'}}"), OF_JOB(""),
      false },
    { "a mere owner", OWNERS("{'controller':{" JOB ",'controller':true}}"), OF_JOB(""), false },
    { "parts are ANDed", OWNERS("{'object':{'name':'b'},'labelSelector':{}}"), "", false },
    { "entries are ORed", OWNERS("{'object':{'name':'b'}},{'labelSelector':{}}"), "", true },
    { "one bad selector",
      OWNERS("{'labelSelector':{}},"
             "{'labelSelector':{'matchExpressions':[{'key':'a','operator':'Like'}]}}"),
      "", false },
    { "no resource in common", "", "'spec':{'containers':[{'name':'c'," ASKS("'memory':'1'") "}]}",
      false },
    { "unschedulable", "'spec':{'unschedulable':true}", "", false },
    { "being deleted", "'metadata':{'deletionTimestamp':'2027-01-01T00:00:00Z'}", "", false },
    { "Aligned takes a larger pod", "'spec':{'allocatePolicy':'Aligned'}", "", true },
    { "Restricted does not", "'spec':{'allocatePolicy':'Restricted'}", "", false },
    { "a pod that ignores them", "",
      "'metadata':{'labels':{'" PR_KOORDINATOR "reservation-ignored':'true'}}", false },
    { "on another node", "", "'spec':{'nodeName':'n2'}", false },
};

START_TEST(who_is_an_owner)
{
    start("");
    rig_patch(PR_KIND_RESERVATION, "r", "%s", matches[_i].reservation);
    rig_put(PR_KIND_POD, with(an_owner("a", 9), "%s", matches[_i].pod));
    ck_assert_msg(rig_held("n1") == (matches[_i].owns ? 0 : 8), "%s", matches[_i].why);
    EXPECT_VERDICT("r", matches[_i].owns ? "Succeeded" : "Available");
    rig_stop();
}
END_TEST

START_TEST(the_lowest_order_is_used_first)
{
    start("");
    rig_put(PR_KIND_RESERVATION, with(a_reservation("s", 8), OWNERS("{'labelSelector':{}}")));
    rig_settle();
    rig_patch(PR_KIND_RESERVATION, "s",
              "'metadata':{'labels':{'" PR_KOORDINATOR "reservation-order':'7'}}");
    rig_put(PR_KIND_POD, an_owner("a", 1));
    EXPECT_VERDICT("s", "Succeeded");
    EXPECT_VERDICT("r", "Available");
    rig_stop();
}
END_TEST

#define SOON "'expires':'2027-01-15T08:10:00Z'" /* ten minutes after the rig's start */

static const struct {
    const char *spec;
    pr_millis ttl;
} lifetimes[] = {
    { "", PR_DAY },
    { "'spec':{'ttl':'90s'}", 90 * PR_SECOND },
    { "'spec':{" SOON "}", 10 * PR_MINUTE },
    { "'spec':{'ttl':'5m'," SOON "}", 5 * PR_MINUTE },
    { "'spec':{'ttl':'0s'," SOON "}", PR_NEVER },
    { "'spec':{'ttl':'90s','template':{'spec':{'nodeName':'nowhere'}}}", 90 * PR_SECOND },
};

START_TEST(it_expires_placed_or_not_and_is_collected)
{
    start(lifetimes[_i].spec);
    struct text before = verdict_of(rig_request("r"));

    rig_advance(PR_MIN(lifetimes[_i].ttl, 30 * PR_DAY) - 1);
    EXPECT_VERDICT("r", before.text);
    if (lifetimes[_i].ttl != PR_NEVER) {
        int seconds = (int)(lifetimes[_i].ttl / PR_SECOND);
        char *expired = pr_format("Ready=False Expired %d/%d", seconds, seconds);

        rig_advance(1);
        expect_within(conditions_of(rig_request("r")).text, expired);
        free(expired);
        rig_advance(PR_DAY - 1);
        EXPECT_VERDICT("r", "Failed");
        rig_advance(1);
        EXPECT_VERDICT("r", "gone");
    }
    ck_assert_int_eq(rig_held(NULL), lifetimes[_i].ttl == PR_NEVER ? 8 : 0);
    rig_stop();
}
END_TEST

START_TEST(only_the_loss_of_its_node_ends_it)
{
    start("");
    rig_put(PR_KIND_NODE, a_node("n2", 16));
    rig_patch(PR_KIND_NODE, "n1", "'spec':{'unschedulable':true},'status':{'conditions':[]}");
    rig_advance(PR_MINUTE);
    ck_assert_int_eq(rig_held("n1"), 8);
    rig_remove(PR_KIND_NODE, "n1");
    EXPECT_VERDICT("r", "Failed");
    EXPECT_TEXT("r", conditions_of, "Scheduled=True Scheduled 0/0, Ready=False Expired 60/60");
    ck_assert_int_eq(rig_held(NULL), 0);
    rig_stop();
}
END_TEST

START_TEST(another_failure_is_never_collected)
{
    start("'status':{'phase':'Failed','conditions':[{'type':'Ready','reason':'Evicted'}]}");
    rig_advance(30 * PR_DAY);
    EXPECT_VERDICT("r", "Failed");
    rig_stop();
}
END_TEST

static const struct {
    const char *fault, *named, *mend;
} faults[] = {
    { "'spec':{'preAllocation':true}", "preAllocation", "'spec':{'preAllocation':null}" },
    { "'spec':{'taints':[{'key':'a'}]}", "spec.taints", "'spec':{'taints':null}" },
    { "'spec':{'allocatePolicy':'Odd'}", "allocatePolicy", "'spec':{'allocatePolicy':null}" },
    { "'spec':{'ttl':'soon'}", "spec.ttl", "'spec':{'ttl':'1h'}" },
    { OWNERS(""), "spec.owners", OWNERS("{'labelSelector':{}}") },
    { OWNERS("{}"), "spec.owners[0]", OWNERS("{'labelSelector':{}}") },
    { CONTAINER(ASKS("'cpu':'lots'")), "spec.template", CONTAINER(ASKS("'cpu':'1'")) },
    { "'metadata':{'annotations':{'node.koordinator.sh/reservation':'{}'}}",
      "node.koordinator.sh/reservation", "'metadata':{'annotations':null}" },
};

START_TEST(a_fault_is_named_and_can_be_mended)
{
    start(faults[_i].fault);
    EXPECT_TEXT("r", conditions_of, "Scheduled=False InvalidSpec 0/0");
    expect_within(scheduled_message(), faults[_i].named);
    rig_patch(PR_KIND_RESERVATION, "r", "%s", faults[_i].mend);
    EXPECT_VERDICT("r", "Available");
    rig_stop();
}
END_TEST

START_TEST(one_that_is_not_served_here_is_only_counted)
{
    start("");
    rig.settings.serve_reservations = false;
    rig_restart(0);
    rig_put(PR_KIND_RESERVATION, a_reservation("s", 1));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    rig_put(PR_KIND_REQUEST, a_request("job", "small", 9));
    EXPECT_VERDICT("job", REFUSED);
    EXPECT_VERDICT("s", "");
    rig_put(PR_KIND_POD, an_owner("a", 1));
    EXPECT_VERDICT("job", GRANTED);
    EXPECT_VERDICT("r", "Available");
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, placing_replaces_the_conditions, 0, 2);
    ADD_TABLE_TEST(tests, allocatable_is_canonical_and_stays, amounts);
    tcase_add_test(tests, a_pinned_one_must_fit_its_node);
    tcase_add_loop_test(tests, the_first_owner_uses_it_up, 0, 2);
    tcase_add_test(tests, owners_of_a_reusable_one_come_and_go);
    tcase_add_test(tests, a_restart_counts_the_owners_afresh);
    tcase_add_loop_test(tests, a_pod_that_was_there_first_is_no_owner, 0, 2);
    tcase_add_test(tests, a_pod_that_names_a_pending_one_takes_nothing);
    ADD_TABLE_TEST(tests, who_is_an_owner, matches);
    tcase_add_test(tests, the_lowest_order_is_used_first);
    ADD_TABLE_TEST(tests, it_expires_placed_or_not_and_is_collected, lifetimes);
    tcase_add_test(tests, only_the_loss_of_its_node_ends_it);
    tcase_add_test(tests, another_failure_is_never_collected);
    ADD_TABLE_TEST(tests, a_fault_is_named_and_can_be_mended, faults);
    tcase_add_test(tests, one_that_is_not_served_here_is_only_counted);
}
