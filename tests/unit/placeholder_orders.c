/* Nodes are bought through unbound placeholders. The tests play the autoscaler. */
#include <stdlib.h>

#include "holds/placeholders/placeholders.h"
#include "supply/autoscaler.h"
#include "toy_scheduler.h"

#define ATOMIC "atomic-scale-up.x"
#define WAITING "Provisioned=False WaitingForNodes"
#define PROVISIONED "Provisioned=True CapacityIsProvisioned"
#define NO_RETRY "'noRetry':'true'"
#define REQUIRED "'requiredDuringSchedulingIgnoredDuringExecution'"
#define PROVISION_TIME (15 * PR_MINUTE)

static json_t *lease, *events, *access_review;
static int created;
static bool refuses_pods;

static struct pr_write_reply serve(const struct pr_write *write)
{
    if (pr_same_text(write->resource->plural, "events"))
        return (struct pr_write_reply){ PR_WRITE_DONE, 200, "", events };
    if (pr_same_text(write->resource->plural, "selfsubjectaccessreviews"))
        return (struct pr_write_reply){ PR_WRITE_DONE, 201, "", access_review };
    if (write->verb == PR_WRITE_CREATE)
        lease = json_pack("{s:{s:{}}}", "metadata", "annotations");
    if (!lease)
        return (struct pr_write_reply){ PR_WRITE_STALE, 404, "not found", NULL };
    if (write->body)
        ck_assert_int_eq(json_object_update_recursive(lease, write->body), 0);
    return (struct pr_write_reply){ PR_WRITE_DONE, 200, "", lease };
}

static enum pr_write_result count_write(const struct pr_write *write)
{
    bool creates = write->kind == PR_KIND_POD && write->verb == PR_WRITE_CREATE;

    created += creates && pr_json_label(write->body, "provreq.x-k8s.io/pod-set");
    return creates && refuses_pods ? PR_WRITE_REJECTED : PR_WRITE_DONE;
}

static void attach(void)
{
    pr_placeholders_start(rig.engine, "default");
    pr_supply_use_autoscaler(pr_engine_supply(rig.engine), PROVISION_TIME);
}

/* There is one node, n1, of four CPUs. */
static void begin(bool shared)
{
    struct pr_class_settings classes[] = { a_class("check-capacity.", "check-capacity"),
                                           a_class("atomic-scale-up.", "atomic-scale-up"),
                                           a_class("best-effort", "best-effort") };

    rig_start(classes, PR_COUNT(classes));
    created = 0;
    refuses_pods = false;
    lease = access_review = NULL;
    events = with(json_object(),
                  "'items':[{'reason':'FailedScheduling','message':'exceed limits for nodepool',"
                  "'source':{'component':'karpenter'}},{'reason':'FailedScheduling',"
                  "'message':'0/1 nodes','reportingComponent':'default-scheduler'}]");
    rig.settings.hold_method = PR_HOLD_BY_PODS;
    rig.settings.placeholder_image = "pause";
    rig.settings.max_placeholders = 50;
    rig.started = attach;
    rig.run = toy_run;
    rig.intercept = count_write;
    rig.serve = serve;
    rig_furnish(shared);
}

static void end(void)
{
    json_decref(lease);
    json_decref(events);
    json_decref(access_review);
    rig_stop();
}

/* For pods of two CPUs. */
static void ask(const char *name, const char *class, int count, const char *parameters)
{
    rig_put(PR_KIND_REQUEST,
            with(a_request(name, "large", count),
                 "'spec':{'provisioningClassName':'%s','parameters':{%s}}", class, parameters));
    rig_advance(2 * PR_SECOND);
}

static void deliver(const char *name, int cpus)
{
    rig_put(PR_KIND_NODE, a_node(name, cpus));
    rig_advance(2 * PR_SECOND);
}

/* A new array of the placeholders that are bound, or of the others. */
static json_t *list_placeholders(bool bound)
{
    json_t *pods = pr_store_list(rig.store, PR_KIND_POD), *found = json_array();

    for (size_t i = 0; i < json_array_size(pods); i++) {
        json_t *pod = json_array_get(pods, i);

        if (pr_is_placeholder(pod) && (pr_json_at(pod, "spec.nodeName") != NULL) == bound)
            pr_json_append(found, json_incref(pod));
    }
    json_decref(pods);
    return found;
}

static int placeholders(bool bound)
{
    json_t *found = list_placeholders(bound);
    int count = (int)json_array_size(found);

    json_decref(found);
    return count;
}

#define EXPECT_PLACEHOLDERS(bound, unbound)                                                        \
    do {                                                                                           \
        ck_assert_int_eq(placeholders(true), bound);                                               \
        ck_assert_int_eq(placeholders(false), unbound);                                            \
    } while (0)

static void expect_message(const char *name, const char *part)
{
    const char *message = message_of(rig_request(name));

    ck_assert_msg(strstr(message, part), "%s: no \"%s\" in \"%s\"", name, part, message);
}

START_TEST(free_room_comes_first_and_a_restart_orders_nothing_twice)
{
    begin(_i);
    ask("job", ATOMIC, 5, "");
    EXPECT_VERDICT("job", WAITING);
    expect_message("job", "3 of 5 pods wait for the autoscaler's nodes");
    EXPECT_PLACEHOLDERS(1, 3);
    rig_restart(PR_SECOND);
    deliver("n2", 4);
    EXPECT_VERDICT("job", WAITING);
    EXPECT_PLACES("job", "n1:2 n2:2");
    rig_put(PR_KIND_NODE, a_node("n3", 4));
    rig_restart(PR_MINUTE);
    rig_advance(2 * PR_SECOND);
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_PLACES("job", "n1:2 n2:2 n3:1");
    EXPECT_PLACEHOLDERS(4, 0);
    ck_assert_int_eq(created, 3);
    rig_advance(11 * PR_MINUTE);
    EXPECT_PLACEHOLDERS(0, 0);
    end();
}
END_TEST

START_TEST(more_placeholders_than_writes_at_once)
{
    begin(_i);
    ask("job", ATOMIC, 51, "");
    EXPECT_PLACEHOLDERS(1, 49);
    rig_remove(PR_KIND_REQUEST, "job");
    rig_advance(3 * PR_SECOND);
    EXPECT_PLACEHOLDERS(0, 0);
    ask("more", ATOMIC, 52, "");
    EXPECT_VERDICT("more", REFUSED);
    expect_message("more", "51 placeholder pods, and holds.max_placeholders allows 50");
    ck_assert_int_eq(created, 49);
    end();
}
END_TEST

START_TEST(a_late_order_lets_all_go_and_backs_off_ever_longer)
{
    begin(_i);
    ask("job", ATOMIC, 5, "");
    deliver("n2", 4);
    rig_advance(PROVISION_TIME);
    EXPECT_VERDICT("job", REFUSED);
    expect_message("job", "1 of 5 pods got no node within 15m. The autoscaler said: exceed limits");
    EXPECT_PLACEHOLDERS(0, 0);
    rig_remove(PR_KIND_NODE, "n2");
    rig_remove(PR_KIND_REQUEST, "job");
    rig_restart(PR_SECOND);
    ask("anew", ATOMIC, 5, "");
    rig_advance(4 * PR_MINUTE);
    expect_message("anew", "backed off until");
    ck_assert_int_eq(created, 3);
    rig_advance(PR_MINUTE);
    EXPECT_PLACEHOLDERS(1, 3);
    rig_advance(PROVISION_TIME + 9 * PR_MINUTE);
    EXPECT_PLACEHOLDERS(0, 0);
    rig_advance(2 * PR_MINUTE);
    EXPECT_PLACEHOLDERS(1, 3);
    end();
}
END_TEST

START_TEST(a_back_off_spares_other_pods_and_jobs_that_would_have_fitted)
{
    begin(false);
    ask("job", ATOMIC, 5, NO_RETRY);
    deliver("n2", 4);
    rig_advance(PROVISION_TIME);
    EXPECT_VERDICT("job", "Failed=True CapacityIsNotFound");
    expect_message("job", "exceed limits");
    rig_remove(PR_KIND_NODE, "n2");
    ask("fewer", ATOMIC, 4, "");
    EXPECT_VERDICT("fewer", WAITING);
    rig_put(PR_KIND_REQUEST,
            with(a_request("other", "small", 9), "'spec':{'provisioningClassName':'" ATOMIC "'}"));
    rig_advance(2 * PR_SECOND);
    EXPECT_PLACEHOLDERS(1, 11);
    end();
}
END_TEST

START_TEST(a_client_that_keeps_asking_anew_is_backed_off)
{
    begin(false);
    for (int round = 0; round < 6; round++) {
        ask("job", ATOMIC, 3 + round, "");
        EXPECT_VERDICT("job", round < 3 ? WAITING : REFUSED);
        rig_remove(PR_KIND_REQUEST, "job");
        rig_advance(3 * PR_SECOND);
        if (_i)
            rig_restart(PR_SECOND);
    }
    ck_assert_int_eq(created, 1 + 2 + 3);
    end();
}
END_TEST

/* Its orders are cancelled, or fail after a node has come, or fail with none. */
START_TEST(other_pods_escape_no_back_off_after_unused_nodes)
{
    bool cancels = _i == 0, gets_a_node = _i == 1;

    begin(false);
    for (int round = 0; round < 4; round++) {
        rig_patch(PR_KIND_POD_TEMPLATE, "large",
                  "'template':{'spec':{'tolerations':[{'key':'k%d','operator':'Exists'}]}}", round);
        ask("job", ATOMIC, 5, "");
        if (round == 3)
            break;
        EXPECT_VERDICT("job", WAITING);
        if (gets_a_node)
            deliver("n2", 4);
        rig_advance(cancels ? 0 : PROVISION_TIME);
        rig_remove(PR_KIND_REQUEST, "job");
        if (gets_a_node)
            rig_remove(PR_KIND_NODE, "n2");
        rig_advance(3 * PR_SECOND);
    }
    EXPECT_VERDICT("job", cancels || gets_a_node ? REFUSED : WAITING);
    ck_assert_int_eq(created, cancels || gets_a_node ? 9 : 12);
    end();
}
END_TEST

START_TEST(best_effort_takes_the_part_that_came)
{
    begin(_i);
    ask("job", "best-effort.x", 6, "'minCount':'3'");
    deliver("n2", 4);
    EXPECT_VERDICT("job", WAITING);
    rig_advance(PROVISION_TIME);
    EXPECT_VERDICT("job", GRANTED);
    EXPECT_PLACES("job", "n1:2 n2:2");
    EXPECT_PLACEHOLDERS(3, 0);
    end();
}
END_TEST

START_TEST(a_lost_node_costs_only_its_own_places)
{
    begin(_i);
    ask("job", ATOMIC, 5, "");
    deliver("n2", 4);
    rig_remove(PR_KIND_NODE, "n2");
    rig_advance(15 * PR_SECOND);
    EXPECT_PLACES("job", "n1:2");
    EXPECT_PLACEHOLDERS(1, 3);
    deliver("n3", 6);
    EXPECT_VERDICT("job", PROVISIONED);
    end();
}
END_TEST

static void put_new_node(const char *name, int cpus)
{
    rig_put(PR_KIND_NODE, with(a_node(name, cpus), "'metadata':{'creationTimestamp':'%s'}",
                               pr_time_text(rig.now.wall).text));
}

static pr_millis no_scheduler(void)
{
    return PR_NEVER;
}

START_TEST(a_waiting_request_does_not_take_a_node_that_came_for_another)
{
    begin(_i);
    ask("job", ATOMIC, 4, "");
    ask("other", CHECK_CAPACITY, 1, "");
    expect_message("other", "atomic-scale-up asks node_groups.provider");
    rig.run = no_scheduler;
    put_new_node("n2", 6);
    rig_advance(2 * PR_SECOND);
    ck_assert_int_eq(rig_held("n2"), 0);
    rig.run = toy_run;
    rig_advance(5 * PR_SECOND);
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_VERDICT("other", GRANTED);
    end();
}
END_TEST

START_TEST(a_waiting_request_does_not_take_a_node_while_its_order_is_being_written)
{
    begin(_i);
    ask("job", ATOMIC, 4, "");
    ask("other", CHECK_CAPACITY, 1, "");
    rig.writes_wait = true;
    put_new_node("n2", 2);
    rig_advance(PR_SECOND);
    put_new_node("n3", 2);
    rig_advance(PR_SECOND);
    rig.writes_wait = false;
    rig_advance(10 * PR_SECOND);
    EXPECT_VERDICT("job", PROVISIONED);
    EXPECT_VERDICT("other", REFUSED);
    ck_assert_int_eq(created, 2);
    end();
}
END_TEST

START_TEST(a_granted_booking_may_move_to_a_node_that_has_just_come)
{
    begin(_i);
    ask("granted", CHECK_CAPACITY, 1, "");
    rig_put(PR_KIND_POD_TEMPLATE, a_template("huge", 8));
    rig_put(PR_KIND_REQUEST,
            with(a_request("job", "huge", 1), "'spec':{'provisioningClassName':'" ATOMIC "'}"));
    rig_advance(2 * PR_SECOND);
    put_new_node("n2", 4);
    rig_remove(PR_KIND_NODE, "n1");
    rig_advance(2 * PR_SECOND);
    EXPECT_PLACES("granted", "n2:1");
    end();
}
END_TEST

START_TEST(a_node_that_the_pod_cannot_use_is_no_place)
{
    begin(false);
    ask("job", ATOMIC, 3, "");
    /* The toy scheduler knows no taints. */
    rig_put(PR_KIND_NODE,
            with(a_node("n2", 4), "'spec':{'taints':[{'key':'k','effect':'NoSchedule'}]}"));
    rig_advance(4 * PR_MINUTE);
    EXPECT_PLACES("job", "n1:2");
    EXPECT_PLACEHOLDERS(2, 0); /* the node may still be settling */
    rig_advance(3 * PR_MINUTE);
    EXPECT_VERDICT("job", REFUSED);
    expect_message("job", "where the pods cannot run, as on n2");
    ck_assert_int_eq(created, 4);
    EXPECT_PLACEHOLDERS(0, 0);
    end();
}
END_TEST

/* The toy scheduler knows none of these rules. It binds one placeholder to n3, and three to n2. */
static const struct {
    const char *spec, *parameters, *n3, *places;
} misfits[] = {
    { "", "", "'spec':{'taints':[{'key':'k','effect':'NoSchedule'}]}", "n2:3" },
    { "", "'topologyKey':'zone'", "'metadata':{'labels':{'zone':'b'}}", "n2:3" },
    { "'topologySpreadConstraints':[{'topologyKey':'kubernetes.io/hostname','maxSkew':1,"
      "'whenUnsatisfiable':'DoNotSchedule','labelSelector':{'matchLabels':{'app':'job'}}}]",
      "", "", "n2:2 n3:1" },
};

START_TEST(a_misfit_costs_no_other_placeholder_its_place)
{
    begin(false);
    rig_remove(PR_KIND_NODE, "n1");
    rig_patch(PR_KIND_POD_TEMPLATE, "large",
              "'template':{'metadata':{'labels':{'app':'job'}},'spec':{%s}}", misfits[_i].spec);
    ask("job", ATOMIC, 4, misfits[_i].parameters);
    rig_put(PR_KIND_NODE, with(a_node("n2", 6), "'metadata':{'labels':{'zone':'a'}}"));
    rig_put(PR_KIND_NODE, with(a_node("n3", 2), "%s", misfits[_i].n3));
    rig_advance(10 * PR_SECOND);
    EXPECT_VERDICT("job", WAITING);
    EXPECT_PLACES("job", misfits[_i].places);
    end();
}
END_TEST

START_TEST(placeholders_that_are_refused_end_the_order)
{
    begin(false);
    rig_remove(PR_KIND_NODE, "n1");
    refuses_pods = true;
    ask("job", ATOMIC, 2, "'failIfNeverFits':'true'");
    EXPECT_VERDICT("job", WAITING);
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", REFUSED);
    expect_message("job", "cannot be created: intercepted");
    ck_assert_int_eq(created, 10);
    end();
}
END_TEST

START_TEST(an_order_whose_free_room_cannot_be_held_lets_it_go)
{
    begin(_i);
    refuses_pods = true;
    ask("job", ATOMIC, 5, "");
    EXPECT_PLACES("job", "n1:2");
    rig_advance(70 * PR_SECOND);
    EXPECT_VERDICT("job", REFUSED);
    expect_message("job", "cannot be created: intercepted");
    ck_assert_int_eq(rig_held(NULL), 0);
    end();
}
END_TEST

START_TEST(nothing_is_ordered_without_the_right_to_delete_pods)
{
    begin(false);
    access_review = parse("{'status':{'allowed':false}}");
    ask("job", ATOMIC, 5, "");
    EXPECT_VERDICT("job", REFUSED);
    expect_message("job", "may not delete pods");
    EXPECT_PLACEHOLDERS(0, 0);
    end();
}
END_TEST

#define OWN_TERM "{'topologyKey':'zone','labelSelector':{'matchLabels':{'app':'a'}}}"
#define OWN_PLACEHOLDERS                                                                           \
    "'labelSelector':{'matchExpressions':[{'key':'provreq.x-k8s.io/pod-set','operator':'In',"      \
    "'values':['0']}],'matchLabels':{'provreq.x-k8s.io/placeholder':'id'}}"
#define NODE_TERM(expression)                                                                      \
    "'affinity':{'nodeAffinity':{" REQUIRED                                                        \
    ":{'nodeSelectorTerms':[{'matchExpressions':[" expression "]}]}}}"
#define IN(key, value) "{'key':'" key "','operator':'In','values':['" value "']}"
#define CLAIM(name) "'volumes':[{'name':'v','persistentVolumeClaim':{'claimName':'" name "'}}]"
#define EPHEMERAL(class)                                                                           \
    "'volumes':[{'name':'v','ephemeral':{'volumeClaimTemplate':{'spec':{"                          \
    "'storageClassName':'" class "'}}}}]"

static const struct {
    const char *spec, *annotations, *parameters;
    const char *carried; /* part of the placeholder's JSON, or else */
    const char *refusal;
} rules[] = {
    { "'nodeSelector':{'pool':'a'}", .carried = "'nodeSelector':{'pool':'a'}" },
    { "'tolerations':[{'key':'k','value':'v','effect':'NoSchedule'}]",
      .carried = "{'effect':'NoSchedule','key':'k','operator':'Equal','value':'v'}" },
    { NODE_TERM(IN("a", "b") ",{'key':'kubernetes.io/hostname','operator':'NotIn','values':['x']}"),
      .carried = NODE_TERM(IN("a", "b")) },
    { "'affinity':{'podAffinity':{" REQUIRED ":[" OWN_TERM "]}}",
      .carried = "'podAffinity':{" REQUIRED ":[{" OWN_PLACEHOLDERS ",'topologyKey':'zone'}]}" },
    { "'affinity':{'podAntiAffinity':{" REQUIRED ":[" OWN_TERM "]}}",
      .carried = "'podAntiAffinity':{" REQUIRED ":[{" OWN_PLACEHOLDERS ",'topologyKey':'zone'}]}" },
    { "'topologySpreadConstraints':[{'maxSkew':1,'topologyKey':'zone','whenUnsatisfiable':"
      "'DoNotSchedule','labelSelector':{'matchLabels':{'app':'a'}}}]",
      .carried = "'topologySpreadConstraints':[{" OWN_PLACEHOLDERS ",'maxSkew':1" },
    { "'containers':[{'name':'c','ports':[{'containerPort':80,'hostPort':80}]}]",
      .carried = OWN_PLACEHOLDERS ",'topologyKey':'kubernetes.io/hostname'" },
    { .parameters = "'topologyKey':'rack'", .carried = OWN_PLACEHOLDERS ",'topologyKey':'rack'" },
    { .annotations = "'kueue.x-k8s.io/podset-required-topology':'rack'",
      .carried = OWN_PLACEHOLDERS ",'topologyKey':'rack'" },
    { NODE_TERM(IN("a", "b")) "," CLAIM("zonal"),
      .carried = NODE_TERM(IN("a", "b") "," IN("zone", "z1")) },
    { EPHEMERAL("zonal"), .carried = NODE_TERM(IN("zone", "z2")) },
    { EPHEMERAL("none"), .refusal = "no volume for the claim v" },
    { CLAIM("missing"), .refusal = "claim missing is missing" },
    { "'nodeName':'n1'", .refusal = "tied to nodes by name" },
    { NODE_TERM(IN("kubernetes.io/hostname", "n1")), .refusal = "tied to nodes by name" },
    { .parameters = "'topologyKey':'kubernetes.io/hostname'", .refusal = "the topology key" },
    { .annotations = "'kueue.x-k8s.io/podset-slice-required-topology':'rack',"
                     "'kueue.x-k8s.io/podset-slice-size':'3'",
      .refusal = "podset-slice-required-topology" },
};

static void put_storage(void)
{
    rig_put(PR_KIND_STORAGE_CLASS,
            with(json_object(), "'metadata':{'name':'zonal'},'provisioner':'csi',"
                                "'volumeBindingMode':'WaitForFirstConsumer','allowedTopologies':"
                                "[{'matchLabelExpressions':[{'key':'zone','values':['z2']}]}]"));
    rig_put(PR_KIND_VOLUME,
            with(json_object(),
                 "'metadata':{'name':'pv'},'spec':{'nodeAffinity':{'required':{"
                 "'nodeSelectorTerms':[{'matchExpressions':[" IN("zone", "z1") "]}]}}}"));
    rig_put(PR_KIND_VOLUME_CLAIM,
            with(json_object(), "'metadata':{'name':'zonal','namespace':'default','annotations':{"
                                "'pv.kubernetes.io/bind-completed':'yes'}},"
                                "'spec':{'volumeName':'pv'}"));
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

START_TEST(a_rule_is_carried_or_refused_by_name)
{
    begin(false);
    rig_remove(PR_KIND_NODE, "n1");
    put_storage();
    rig_patch(PR_KIND_POD_TEMPLATE, "large",
              "'template':{'metadata':{'labels':{'app':'a'},'annotations':{%s}},'spec':{%s}}",
              or_empty(rules[_i].annotations), or_empty(rules[_i].spec));
    rig_put(PR_KIND_REQUEST, with(a_request("job", "large", 3),
                                  "'metadata':{'uid':'id'},'spec':{'provisioningClassName':'" ATOMIC
                                  "','parameters':{%s}}",
                                  or_empty(rules[_i].parameters)));
    rig_advance(2 * PR_SECOND);
    EXPECT_VERDICT("job", rules[_i].refusal ? REFUSED : WAITING);
    json_t *pods = list_placeholders(false);
    char *text = pr_json_dump(pods);

    for (char *quote = strchr(text, '"'); quote; quote = strchr(quote, '"'))
        *quote = '\'';
    if (rules[_i].refusal)
        expect_message("job", rules[_i].refusal);
    else
        ck_assert_msg(strstr(text, rules[_i].carried), "%.1500s", text);
    ck_assert_uint_eq(json_array_size(pods), rules[_i].refusal ? 0 : 3);
    free(text);
    json_decref(pods);
    end();
}
END_TEST

START_TEST(nothing_is_ordered_past_a_quota)
{
    begin(_i);
    rig_remove(PR_KIND_NODE, "n1");
    rig_put(PR_KIND_RESOURCE_QUOTA, parse("{'metadata':{'name':'team','namespace':'default'},"
                                          "'spec':{'hard':{'cpu':'10'}}}"));
    ask("first", ATOMIC, 3, "");
    ask("second", ATOMIC, 3, "");
    expect_message("second", "team limits cpu to 10, with 0 used, 6 booked and 6 requested");
    ask("part", "best-effort.x", 9, "");
    EXPECT_PLACEHOLDERS(0, 5);
    rig_remove(PR_KIND_REQUEST, "first");
    rig_advance(5 * PR_SECOND);
    EXPECT_VERDICT("second", WAITING);
    EXPECT_PLACEHOLDERS(0, 5);
    deliver("n2", 32);
    EXPECT_PLACES("part", "n2:2");
    EXPECT_VERDICT("part", PROVISIONED);
    EXPECT_VERDICT("second", PROVISIONED);
    end();
}
END_TEST

static const char *const clashes[] = {
    "'containers':[{'name':'c','ports':[{'containerPort':80,'hostPort':80}]}]",
    ("'affinity':{'podAntiAffinity':{" REQUIRED ":[{'topologyKey':'kubernetes.io/hostname',"
     "'labelSelector':{}}]}}"),
};

START_TEST(a_placeholder_repels_the_pods_that_keep_its_pod_away)
{
    begin(false);
    rig_put(PR_KIND_POD, with(a_pod("there", "n1", 1),
                              "'metadata':{'labels':{'app':'b'}},'spec':{%s}", clashes[_i]));
    rig_patch(PR_KIND_POD_TEMPLATE, "large", "'template':{'spec':{%s}}", clashes[0]);
    rig.run = no_scheduler;
    ask("job", ATOMIC, 1, "");
    json_t *pods = list_placeholders(false);
    json_t *terms =
        pr_json_at(json_array_get(pods, 0), "spec.affinity.podAntiAffinity."
                                            "requiredDuringSchedulingIgnoredDuringExecution");
    json_t *want = with(json_object(), "'topologyKey':'kubernetes.io/hostname','namespaces':"
                                       "['default'],'labelSelector':{'matchLabels':{'app':'b'}}");

    ck_assert_uint_eq(json_array_size(terms), 2);
    ck_assert(json_equal(json_array_get(terms, 1), want));
    json_decref(want);
    json_decref(pods);
    end();
}
END_TEST

enum {
    MANY = 400
};

static int created_at_binding, pinned;

static enum pr_write_result note_binding(const struct pr_write *write)
{
    if (write->verb == PR_WRITE_BIND)
        created_at_binding = created;
    return count_write(write);
}

/* No scheduler runs, since the toy one is slow with so many pods. */
START_TEST(a_large_order_holds_up_no_hand_over)
{
    begin(false);
    rig.settings.max_placeholders = MANY;
    rig_reconfigure(NULL, 0);
    ask("first", CHECK_CAPACITY, 2, "");
    rig.run = NULL;
    rig.intercept = note_binding;
    created_at_binding = MANY;
    rig_put(PR_KIND_POD, with(a_consumer("own", NULL, 2, "first"),
                              "'status':{'conditions':[{'type':'PodScheduled','status':'False',"
                              "'reason':'Unschedulable'}]}"));
    ask("large", ATOMIC, MANY, "");
    ck_assert_int_eq(created, MANY);
    ck_assert_int_lt(created_at_binding, MANY / 2);
    end();
}
END_TEST

static enum pr_write_result count_pinned_before_order(const struct pr_write *write)
{
    pinned += !created && pr_json_annotation(write->body, "provreq.x-k8s.io/node");
    return count_write(write);
}

START_TEST(a_large_hold_holds_up_no_order)
{
    begin(false);
    rig.settings.max_placeholders = 2 * MANY;
    rig_reconfigure(NULL, 0);
    rig.run = NULL;
    rig.intercept = count_pinned_before_order;
    pinned = 0;
    for (int i = 2; i <= 2 * MANY; i++) {
        char *name = pr_format("n%d", i);

        rig_put(PR_KIND_NODE, a_node(name, 4));
        free(name);
    }
    rig_put(PR_KIND_REQUEST, a_request("first", "large", 4 * MANY));
    ask("second", ATOMIC, 1, "");
    ck_assert_int_eq(created, 1);
    ck_assert_int_lt(pinned, MANY);
    end();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_large_order_holds_up_no_hand_over);
    tcase_add_test(tests, a_large_hold_holds_up_no_order);
    ADD_TEST_BOTH_WAYS(tests, nothing_is_ordered_past_a_quota);
    ADD_TEST_BOTH_WAYS(tests, free_room_comes_first_and_a_restart_orders_nothing_twice);
    ADD_TEST_BOTH_WAYS(tests, more_placeholders_than_writes_at_once);
    ADD_TEST_BOTH_WAYS(tests, a_late_order_lets_all_go_and_backs_off_ever_longer);
    tcase_add_test(tests, a_back_off_spares_other_pods_and_jobs_that_would_have_fitted);
    tcase_add_loop_test(tests, a_client_that_keeps_asking_anew_is_backed_off, 0, 2);
    tcase_add_loop_test(tests, other_pods_escape_no_back_off_after_unused_nodes, 0, 3);
    ADD_TEST_BOTH_WAYS(tests, best_effort_takes_the_part_that_came);
    ADD_TEST_BOTH_WAYS(tests, a_lost_node_costs_only_its_own_places);
    ADD_TEST_BOTH_WAYS(tests, a_waiting_request_does_not_take_a_node_that_came_for_another);
    ADD_TEST_BOTH_WAYS(tests,
                       a_waiting_request_does_not_take_a_node_while_its_order_is_being_written);
    ADD_TEST_BOTH_WAYS(tests, a_granted_booking_may_move_to_a_node_that_has_just_come);
    tcase_add_test(tests, a_node_that_the_pod_cannot_use_is_no_place);
    ADD_TEST_BOTH_WAYS(tests, an_order_whose_free_room_cannot_be_held_lets_it_go);
    tcase_add_test(tests, nothing_is_ordered_without_the_right_to_delete_pods);
    tcase_add_loop_test(tests, a_misfit_costs_no_other_placeholder_its_place, 0, PR_COUNT(misfits));
    tcase_add_test(tests, placeholders_that_are_refused_end_the_order);
    tcase_add_loop_test(tests, a_rule_is_carried_or_refused_by_name, 0, PR_COUNT(rules));
    tcase_add_loop_test(tests, a_placeholder_repels_the_pods_that_keep_its_pod_away, 0,
                        PR_COUNT(clashes));
}
