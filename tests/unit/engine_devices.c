/* Bookings of devices: what they hold, when they let go, and who is requeued. */
#include <stdlib.h>
#include <string.h>

#include "engine/internal.h"
#include "holds/extender/holds.h"
#include "holds/placeholders/placeholders.h"
#include "model/placeholder.h"
#include "rig.h"
#include "runner.h"

#define GPUS "'requests':[{'name':'gpu','exactly':{'deviceClassName':'gpu'}}]"
#define API "'apiVersion':'resource.k8s.io/v1',"

static void put_class(const char *spec)
{
    rig_put(PR_KIND_DEVICE_CLASS,
            with(json_object(), API "'kind':'DeviceClass','metadata':{'name':'gpu'},'spec':{%s}",
                 spec));
}

static void put_claim_template(const char *devices)
{
    rig_put(PR_KIND_CLAIM_TEMPLATE,
            with(json_object(),
                 API
                 "'kind':'ResourceClaimTemplate','metadata':{'name':'one','namespace':'default'},"
                 "'spec':{'spec':{'devices':{%s}}}",
                 devices));
}

static void put_slice(const char *node, int count)
{
    json_t *slice =
        with(json_object(),
             API "'kind':'ResourceSlice','metadata':{'name':'%s'},'spec':{'driver':'x.io',"
                 "'nodeName':'%s','pool':{'name':'%s','resourceSliceCount':1},'devices':[]}",
             node, node, node);

    for (int i = 0; i < count; i++)
        pr_json_append(pr_json_at(slice, "spec.devices"),
                       with(json_object(), "'name':'gpu-%d'", i));
    rig_put(PR_KIND_RESOURCE_SLICE, slice);
}

/* The pod's own claim, allocated on n1 unless `device` is negative. */
static json_t *a_claim(const char *pod, int device)
{
    json_t *claim =
        with(json_object(),
             API "'kind':'ResourceClaim','spec':{'devices':{" GPUS "}},'metadata':{'name':'%s',"
                 "'namespace':'default','ownerReferences':[{'kind':'Pod','uid':'uid-%s'}]}",
             pod, pod);

    if (device >= 0)
        with(claim,
             "'status':{'allocation':{'devices':{'results':[{'request':'gpu','driver':'x.io','pool'"
             ":'n1',"
             "'device':'gpu-%d'}]},'nodeSelector':{'nodeSelectorTerms':[{'matchFields':[{'key':"
             "'metadata.name','operator':'In','values':['n1']}]}]}}}",
             device);
    return claim;
}

static void put_claim(const char *pod, int device)
{
    rig_put(PR_KIND_RESOURCE_CLAIM, a_claim(pod, device));
}

static void bind_pod(const char *name, const char *request)
{
    json_t *pod = request ? a_consumer(name, "n1", 1, request) : a_pod(name, "n1", 1);

    rig_put(PR_KIND_POD, with(pod, "'metadata':{'uid':'uid-%s'}", name));
}

static void ask(const char *name, int count)
{
    rig_put(PR_KIND_REQUEST, a_request(name, "gpu", count));
    rig_settle();
}

/* The node n1 with three devices, and the template "gpu", whose pods claim one each. */
static void start(bool shared)
{
    rig_start(NULL, 0);
    rig_put(PR_KIND_NODE, a_node("n1", 64));
    put_class("");
    put_claim_template(GPUS);
    put_slice("n1", 3);
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("gpu", 1), "'template':{'spec':{'resourceClaims':[{'name':'c',"
                                       "'resourceClaimTemplateName':'one'}]}}"));
    rig.shared = shared;
    rig_restart(0);
}

static void expect_refusal(const char *name, const char *part)
{
    EXPECT_VERDICT(name, REFUSED);
    ck_assert_msg(strstr(message_of(rig_request(name)), part), "%s", message_of(rig_request(name)));
}

START_TEST(a_booking_holds_its_devices_until_it_goes)
{
    start(_i);
    ask("first", 2);
    ask("second", 2);
    EXPECT_VERDICT("first", GRANTED);
    expect_refusal("second", "Only 1 of 2 pods of pod set \"gpu\" fit now: no free device of class "
                             "gpu matches request \"gpu\" on 1 node.");
    rig_remove(PR_KIND_REQUEST, "first");
    rig_advance(PR_SECOND);
    EXPECT_VERDICT("second", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(the_record_holds_them_after_a_restart_with_another_template)
{
    start(_i);
    ask("first", 3);
    put_claim_template("'requests':[]");
    rig_restart(PR_SECOND);
    rig_settle();
    rig_remove(PR_KIND_POD_TEMPLATE, "gpu");
    put_claim_template("'requests':[{'name':'other','exactly':{'deviceClassName':'gpu'}}]");
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("later", 1), "'template':{'spec':{'resourceClaims':[{'name':'c',"
                                         "'resourceClaimTemplateName':'one'}]}}"));
    rig_put(PR_KIND_REQUEST, a_request("second", "later", 1));
    expect_refusal("second", "no free device");
    EXPECT_VERDICT("first", GRANTED);
    rig_stop();
}
END_TEST

/* The claim and the binding come on separate watches, so either may be seen first. */
START_TEST(a_pod_that_starts_counts_once)
{
    start(false);
    ask("first", 2);
    put_claim("a", -1);
    for (int step = 0; step < 2; step++) {
        if (step == _i)
            put_claim("a", 0);
        else
            bind_pod("a", "first");
        ask("two", 2);
        expect_refusal("two", "Only 1 of 2");
        rig_advance(10 * PR_SECOND);
        EXPECT_VERDICT("first", GRANTED);
        rig_remove(PR_KIND_REQUEST, "two");
    }
    EXPECT_PLACES("first", "n1:1");
    rig_stop();
}
END_TEST

static void start_placeholders(void)
{
    pr_placeholders_start(rig.engine, "system");
}

/* No placeholder fails to show that the device is gone, as on a node with binding conditions. */
START_TEST(only_a_consumers_claim_stands_in_for_a_booked_one)
{
    struct pr_class_settings class = a_class("check-capacity.", "check-capacity");

    start(false);
    class.hold = false;
    rig.settings.hold_method = PR_HOLD_BY_PODS;
    rig.started = start_placeholders;
    rig_reconfigure(&class, 1);
    rig_restart(0);
    ask("first", 2);
    rig_put(PR_KIND_POD, with(_i ? a_consumer("a", NULL, 1, "first") : a_pod("a", NULL, 1),
                              "'metadata':{'uid':'uid-a'}"));
    put_claim("a", 0);
    ask("second", 1);
    EXPECT_VERDICT("second", _i ? GRANTED : REFUSED);
    EXPECT_VERDICT("first", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_full_node_keeps_its_booking_while_claims_are_allocated)
{
    start(_i);
    ask("job", 3);
    for (int i = 0; i < 3; i++) {
        put_claim((const char *[]){ "a", "b", "c" }[i], i);
        rig_advance(PR_MINUTE);
        EXPECT_VERDICT("job", GRANTED);
        EXPECT_PLACES("job", "n1:3");
    }
    rig_stop();
}
END_TEST

/* The placeholder is another shard's. It is seen before the claims, or after them. */
START_TEST(only_a_placeholders_namespace_hides_claims)
{
    static const char *const namespaces[] = { "tenant", "system" };

    start(false);
    for (int step = 0; step < 2; step++) {
        if (step == _i) {
            rig_put(PR_KIND_POD,
                    with(a_pod("p", "n1", 1),
                         "'metadata':{'namespace':'system','labels':{'" PR_PLACEHOLDER_LABEL
                         "':'x'}},"
                         "'spec':{'priorityClassName':'" PR_PLACEHOLDER_CLASS "'}"));
            continue;
        }
        for (int i = 0; i < 2; i++)
            rig_put(PR_KIND_RESOURCE_CLAIM, with(a_claim("placeholder-0123456789abcdef-0", i),
                                                 "'metadata':{'namespace':'%s'}", namespaces[i]));
    }
    ask("job", 3);
    expect_refusal("job", "Only 2 of 3");
    rig_stop();
}
END_TEST

START_TEST(a_booking_moves_when_its_devices_go)
{
    start(false);
    ask("job", 3);
    rig_put(PR_KIND_NODE, a_node("n2", 64));
    put_slice("n2", 3);
    if (_i == 0) {
        rig_remove(PR_KIND_RESOURCE_SLICE, "n1");
    } else if (_i == 1) {
        rig_put(PR_KIND_DEVICE_TAINT_RULE,
                with(json_object(), API
                     "'kind':'DeviceTaintRule','metadata':{'name':'r'},'spec':{"
                     "'deviceSelector':{'pool':'n1'},'taint':{'key':'k','effect':'NoSchedule'}}"));
    } else {
        for (int i = 0; i < 3; i++) {
            put_claim((const char *[]){ "a", "b", "c" }[i], i);
            bind_pod((const char *[]){ "a", "b", "c" }[i], NULL);
        }
    }
    rig_advance(10 * PR_SECOND);
    EXPECT_PLACES("job", "n2:3");
    rig_stop();
}
END_TEST

START_TEST(a_freed_device_requeues)
{
    start(false);
    bind_pod("a", NULL);
    put_claim("a", 0);
    ask("job", 3);
    rig_remove(PR_KIND_POD, "a");
    rig_advance(PR_SECOND);
    expect_refusal("job", "Only 2 of 3");
    if (_i)
        rig_remove(PR_KIND_RESOURCE_CLAIM, "a");
    else
        put_claim("a", -1);
    rig_advance(PR_SECOND);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_refusal_names_the_object_and_follows_it)
{
    static const char *const causes[] = {
        "DeviceClass \"gpu\" does not exist",
        "ResourceClaimTemplate \"one\" does not exist",
        "DeviceClass \"gpu\": selector `device.attributes[device.driver].model == 1`",
        "no node could ever take this pod: no free device of class gpu",
    };

    start(false);
    if (_i == 0)
        rig_remove(PR_KIND_DEVICE_CLASS, "gpu");
    else if (_i == 1)
        rig_remove(PR_KIND_CLAIM_TEMPLATE, "one");
    else if (_i == 2)
        put_class(
            "'selectors':[{'cel':{'expression':'device.attributes[device.driver].model == 1'}}]");
    else
        rig_remove(PR_KIND_RESOURCE_SLICE, "n1");
    ask("job", 1);
    expect_refusal("job", causes[_i]);
    if (_i == 1)
        put_claim_template(GPUS);
    else if (_i == 3)
        put_slice("n1", 1);
    else
        put_class("");
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_field_that_is_not_judged_fails_the_request_by_name)
{
    start(false);
    put_claim_template(
        "'requests':[{'name':'gpu','exactly':{'deviceClassName':'gpu','derivedAttributes':[]}}]");
    ask("job", 1);
    EXPECT_VERDICT("job", "Failed=True FailedToCheckCapacity");
    ck_assert(strstr(message_of(rig_request("job")), "derivedAttributes"));
    rig_stop();
}
END_TEST

static int64_t leap(void *context PR_UNUSED)
{
    static int64_t micros;

    return micros += 21000;
}

/* Only the last two devices pass the slow selector. */
static void put_distinct_devices(const char *node)
{
    json_t *slice = with(json_object(),
                         API "'kind':'ResourceSlice','metadata':{'name':'%s'},"
                             "'spec':{'driver':'x.io','nodeName':'%s','devices':[],"
                             "'pool':{'name':'%s','resourceSliceCount':1}}",
                         node, node, node);

    for (int i = 0; i < 20; i++)
        pr_json_append(pr_json_at(slice, "spec.devices"),
                       with(json_object(), "'name':'gpu-%d','attributes':{'id':{'int':%d}}", i, i));
    rig_put(PR_KIND_RESOURCE_SLICE, slice);
}

static void put_slow_selector(void)
{
    put_claim_template(
        "'requests':[{'name':'gpu','exactly':{'deviceClassName':'gpu','selectors':"
        "[{'cel':{'expression':'cel.bind(l, [1,2,3,4,5,6,7,8,9], l.all(a, l.all(b, "
        "l.all(c, device.attributes[device.driver].id > 17))))  || "
        "cel.bind(l, [1,2,3,4,5,6,7,8,9], l.exists(a, l.exists(b, l.exists(c, c < 0))))'}}]}}]");
}

/* Each evaluation outlasts a turn. The rig cannot start a child process. */
static void slow_down(void)
{
    rig.engine->io.micros = leap;
    rig.engine->io.searches_in_background = true;
}

START_TEST(a_slow_selector_goes_on_in_later_turns)
{
    start(false);
    put_distinct_devices("n1");
    put_slow_selector();
    slow_down();
    rig_put(PR_KIND_REQUEST, a_request("job", "gpu", 2 + _i));
    (void)pr_engine_run(rig.engine);
    ck_assert_ptr_nonnull(rig.engine->searches);
    rig_settle();
    if (_i)
        expect_refusal("job", "Only 2 of 3");
    else
        EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

/* A restart, like devices that are published anew, leaves no cached verdicts. */
START_TEST(a_slow_selector_defers_the_verification_of_a_booking)
{
    start(false);
    put_distinct_devices("n1");
    put_slow_selector();
    ask("job", 2);
    slow_down();
    rig_remove(PR_KIND_RESOURCE_SLICE, "n1");
    put_distinct_devices("n1");
    (void)pr_engine_run(rig.engine);
    ck_assert_ptr_nonnull(rig.engine->searches);
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    EXPECT_PLACES("job", "n1:2");
    ck_assert_ptr_null(rig.engine->searches);
    rig_stop();
}
END_TEST

static void count_activation(void *count, const char *namespace_name PR_UNUSED,
                             const char *name PR_UNUSED, const char *uid PR_UNUSED)
{
    ++*(int *)count;
}

/* A booking has 19 of the 20 devices, and the pod wants one of two; or it has all 20. */
START_TEST(the_extender_keeps_a_pod_out_until_its_slow_selector_is_evaluated)
{
    json_t *pod =
        with(a_pod("other", NULL, 1),
             "'spec':{'resourceClaims':[{'name':'c','resourceClaimTemplateName':'one'}]}");
    const char *node = "n1", *why = NULL;
    int activations = 0;

    start(false);
    struct pr_holds *holds = pr_holds_create(rig.engine, "provreq-system");

    put_distinct_devices("n1");
    ask("job", 19 + _i);
    put_slow_selector();
    slow_down();
    ck_assert_int_eq(pr_holds_filter(holds, pod, &node, 1, &why, NULL), 0);
    ck_assert_pstr_eq(why, "provreq is still evaluating device selectors");
    for (int i = 0; i < 40; i++)
        (void)pr_holds_review(holds, 1, count_activation, &activations);
    ck_assert_int_eq(activations, !_i);
    ck_assert_int_eq(pr_holds_filter(holds, pod, &node, 1, &why, NULL), 0);
    ck_assert_pstr_eq(why, _i ? "provreq holds the remaining devices for a booking" : NULL);
    json_decref(pod);
    rig_stop();
}
END_TEST

/* A booking has 2 of the 3 devices. The first pod is deleted, or with _i never bound. */
START_TEST(the_extender_counts_devices_that_are_allocated_before_the_bind)
{
    json_t *pods[2];
    const char *node = "n1", *why = NULL;
    int activations = 0;

    start(false);
    struct pr_holds *holds = pr_holds_create(rig.engine, "provreq-system");

    ask("job", 2);
    EXPECT_VERDICT("job", GRANTED);
    for (int i = 0; i < 2; i++) {
        pods[i] = with(a_pod(i ? "second" : "first", NULL, 1),
                       "'metadata':{'uid':'u%d'},'spec':{'resourceClaims':[{'name':'c',"
                       "'resourceClaimTemplateName':'one'}]}",
                       i);
        ck_assert_int_eq(pr_holds_filter(holds, pods[i], &node, 1, &why, NULL), 0);
        ck_assert_pstr_eq(why, i ? "provreq holds the remaining devices for a booking" : NULL);
    }
    (void)pr_holds_review(holds, 1, count_activation, &activations);
    ck_assert_int_eq(activations, 0);
    if (_i)
        rig_advance(PR_MINUTE);
    else
        pr_engine_remove(rig.engine, PR_KIND_POD, pods[0]);
    (void)pr_holds_review(holds, 1, count_activation, &activations);
    ck_assert_int_eq(activations, 1);
    json_decref(pods[0]);
    json_decref(pods[1]);
    rig_stop();
}
END_TEST

START_TEST(an_extended_resource_and_a_claim_hold_the_same_devices)
{
    start(_i);
    put_class("'extendedResourceName':'x.io/gpu'");
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("limit", 1), "'template':{'spec':{'containers':[{'name':'c','resources'"
                                         ":{'limits':{'x.io/gpu':'2'}}}]}}"));
    rig_put(PR_KIND_REQUEST, a_request("by-limit", "limit", 1));
    EXPECT_VERDICT("by-limit", GRANTED);
    ask("by-claim", 2);
    expect_refusal("by-claim", "Only 1 of 2");
    rig_remove(PR_KIND_REQUEST, "by-limit");
    rig_advance(PR_SECOND);
    EXPECT_VERDICT("by-claim", GRANTED);
    rig_put(PR_KIND_REQUEST, a_request("again", "limit", 1));
    expect_refusal("again", "no free device of class gpu");
    rig_stop();
}
END_TEST

START_TEST(one_node_is_kept_for_a_request_that_starves_for_devices)
{
    struct pr_class_settings class = a_class("check-capacity.", "check-capacity");

    start(false);
    class.starvation_time = PR_MINUTE;
    rig_reconfigure(&class, 1);
    put_claim("old", 0);
    bind_pod("old", NULL);
    rig_put(PR_KIND_NODE, a_node("plain", 1));
    ask("big", 3);
    rig_advance(2 * PR_MINUTE);
    ask("young", 1);
    expect_within(message_of(rig_request("young")), "kept for the older");
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    rig_ask("other", 1, "");
    EXPECT_PLACES("other", "plain:1");
    rig_stop();
}
END_TEST

START_TEST(a_resource_that_a_class_serves_waits_while_claims_are_unreadable)
{
    start(false);
    put_class("'extendedResourceName':'x.io/gpu'");
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template("limit", 1), "'template':{'spec':{'containers':[{'name':'c','resources'"
                                         ":{'limits':{'x.io/gpu':'1'}}}]}}"));
    pr_engine_set_kind_state(rig.engine, PR_KIND_RESOURCE_CLAIM, PR_KIND_FORBIDDEN);
    rig_put(PR_KIND_REQUEST, a_request("job", "limit", 1));
    ck_assert(strstr(message_of(rig_request("job")), "resourceclaims.resource.k8s.io"));
    pr_engine_set_kind_state(rig.engine, PR_KIND_RESOURCE_CLAIM, PR_KIND_READABLE);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

static void hold_room(void *state PR_UNUSED, struct pr_permit *permit)
{
    permit->result = PR_PERMIT_WAIT;
    permit->reason = "WaitingForPlaceholders";
    permit->message = pr_strdup("It waits.");
}

/* The room is that of a tentative booking, or of one that waits for its permit. */
START_TEST(a_slow_selector_costs_no_room_that_awaits_its_grant)
{
    static const struct pr_observer observer = { .permit = hold_room };

    start(!_i);
    put_distinct_devices("n1");
    put_slow_selector();
    if (_i)
        pr_engine_observe(rig.engine, &observer, NULL);
    rig.writes_wait = !_i;
    ask("job", 2);
    /* A new placement would prefer the fuller node. */
    rig_put(PR_KIND_NODE, a_node("n0", 2));
    slow_down();
    rig_remove(PR_KIND_RESOURCE_SLICE, "n1");
    put_distinct_devices("n0");
    put_distinct_devices("n1");
    rig.writes_wait = false;
    rig_advance(10 * PR_SECOND);
    EXPECT_PLACES("job", "n1:2");
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 2);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_resource_that_a_class_serves_waits_while_claims_are_unreadable);
    tcase_add_test(tests, one_node_is_kept_for_a_request_that_starves_for_devices);
    ADD_TEST_BOTH_WAYS(tests, a_booking_holds_its_devices_until_it_goes);
    ADD_TEST_BOTH_WAYS(tests, the_record_holds_them_after_a_restart_with_another_template);
    ADD_TEST_BOTH_WAYS(tests, a_pod_that_starts_counts_once);
    ADD_TEST_BOTH_WAYS(tests, only_a_consumers_claim_stands_in_for_a_booked_one);
    ADD_TEST_BOTH_WAYS(tests, a_full_node_keeps_its_booking_while_claims_are_allocated);
    ADD_TEST_BOTH_WAYS(tests, only_a_placeholders_namespace_hides_claims);
    tcase_add_loop_test(tests, a_booking_moves_when_its_devices_go, 0, 3);
    ADD_TEST_BOTH_WAYS(tests, a_freed_device_requeues);
    tcase_add_loop_test(tests, a_refusal_names_the_object_and_follows_it, 0, 4);
    tcase_add_loop_test(tests, a_slow_selector_goes_on_in_later_turns, 0, 2);
    tcase_add_test(tests, a_slow_selector_defers_the_verification_of_a_booking);
    tcase_add_loop_test(tests, the_extender_keeps_a_pod_out_until_its_slow_selector_is_evaluated, 0,
                        2);
    tcase_add_test(tests, a_field_that_is_not_judged_fails_the_request_by_name);
    tcase_add_loop_test(tests, the_extender_counts_devices_that_are_allocated_before_the_bind, 0,
                        2);
    ADD_TEST_BOTH_WAYS(tests, an_extended_resource_and_a_claim_hold_the_same_devices);
    tcase_add_loop_test(tests, a_slow_selector_costs_no_room_that_awaits_its_grant, 0, 2);
}
