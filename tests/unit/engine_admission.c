/* Dry runs: when they are made, what their answers do, and how long those are remembered. */
#include "rig.h"

#define GPU "example.com/gpu"
#define REJECTED "Provisioned=False FailedToCreatePods"
#define FINAL "Failed=True FailedToCreatePods"
#define UNCHECKED "Provisioned=False FailedToCheckCapacity"
#define PODS_RULE "{'apiGroups':[''],'operations':['CREATE'],'resources':['pods']}"
#define WEBHOOK(fields) "'webhooks':[{'rules':[" PODS_RULE "]" fields "}]"
#define DENIAL "HTTP 400: admission webhook \"w\" denied the request: no such image"
#define QUOTA "HTTP 403: pods \"p\" is forbidden: exceeded quota: q"
#define DOWN "HTTP 500: Internal error occurred: failed calling webhook \"w\""
#define NO_RIGHT "HTTP 403: pods is forbidden: User \"u\" cannot create resource \"pods\""

static struct server {
    const char *refusal;
    bool adds_sidecar, adds_tolerations;
} server;

static const char *admit(json_t *pod)
{
    json_t *containers = pr_json_at(pod, "spec.containers");
    json_t *limits = pr_json_at(json_array_get(containers, 0), "resources.limits");

    if (server.adds_sidecar)
        pr_json_append(containers, parse("{'name':'proxy'," ASKS("'cpu':'1'") "}"));
    if (server.adds_tolerations && limits)
        with(pod, "'spec':{'tolerations':[{'key':'%s','operator':'Exists'}]}",
             json_object_iter_key(json_object_iter(limits)));
    return server.refusal;
}

static void put_object(enum pr_kind kind, const char *fields)
{
    json_t *object = parse("{'metadata':{'name':'default'}}");

    if (pr_kind_info(kind)->namespaced)
        with(object, "'metadata':{'namespace':'default'}");
    rig_put(kind, with(object, "%s", fields));
}

static void begin(struct server behaviour, bool webhook)
{
    server = behaviour;
    rig_start(NULL, 0);
    rig.admit = admit;
    put_object(PR_KIND_NAMESPACE, "");
    if (webhook)
        put_object(PR_KIND_MUTATING_WEBHOOKS, WEBHOOK(""));
    rig_furnish(false);
}

static size_t dry_runs(void)
{
    rig_settle();
    return rig.writes[PR_KIND_POD];
}

static const struct {
    enum pr_kind kind;
    const char *fields;
    size_t dry_runs;
} scopes[] = {
    { PR_KIND_MUTATING_WEBHOOKS, WEBHOOK(""), 1 },
    { PR_KIND_VALIDATING_WEBHOOKS, WEBHOOK(",'objectSelector':{},'namespaceSelector':{}"), 1 },
    { PR_KIND_MUTATING_WEBHOOKS, WEBHOOK(",'objectSelector':{'matchLabels':{'a':'b'}}"), 0 },
    { PR_KIND_MUTATING_WEBHOOKS, WEBHOOK(",'namespaceSelector':{'matchLabels':{'a':'b'}}"), 0 },
    { PR_KIND_MUTATING_WEBHOOKS,
      WEBHOOK(",'namespaceSelector':{'matchLabels':{'kubernetes.io/metadata.name':'default'}}"),
      1 },
    { PR_KIND_MUTATING_WEBHOOKS,
      "'webhooks':[{'rules':[{'apiGroups':['*'],'operations':['*'],'resources':['*/*']}]}]", 1 },
    { PR_KIND_MUTATING_WEBHOOKS,
      "'webhooks':[{'rules':[{'apiGroups':['*'],'operations':['*'],'resources':['pods/exec']}]}]",
      0 },
    { PR_KIND_MUTATING_POLICY, "'spec':{'matchConstraints':{'resourceRules':[" PODS_RULE "]}}", 1 },
    { PR_KIND_VALIDATING_POLICY, "'spec':{'matchConstraints':{'resourceRules':[" PODS_RULE "]}}",
      1 },
    { PR_KIND_MUTATING_WEBHOOKS,
      "'metadata':{'labels':{'provreq.x-k8s.io/skip-dry-run':'true'}}," WEBHOOK(""), 0 },
    { PR_KIND_LIMIT_RANGE, "'spec':{'limits':[{'type':'Container','default':{'cpu':'1'}}]}", 0 },
    { PR_KIND_LIMIT_RANGE, "'spec':{'limits':[{'type':'Container','default':{'" GPU "':'0'}}]}",
      1 },
    { PR_KIND_RESOURCE_QUOTA, "", 1 },
    { PR_KIND_RESOURCE_QUOTA, "'metadata':{'namespace':'other'}", 0 },
    { PR_KIND_NAMESPACE, "'metadata':{'labels':{'pod-security.kubernetes.io/enforce':'baseline'}}",
      1 },
    { PR_KIND_NAMESPACE,
      "'metadata':{'labels':{'pod-security.kubernetes.io/enforce':'privileged'}}", 0 },
    /* No node has that label, but this server's PodNodeSelector is off. */
    { PR_KIND_NAMESPACE,
      "'metadata':{'annotations':{'scheduler.alpha.kubernetes.io/node-selector':'a=b'}}", 1 },
};

START_TEST(only_what_admission_could_change_is_tried)
{
    begin((struct server){ 0 }, false);
    put_object(scopes[_i].kind, scopes[_i].fields);
    rig_ask("job", 1, "");
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_uint_eq(dry_runs(), scopes[_i].dry_runs);
    rig_stop();
}
END_TEST

START_TEST(a_pod_that_exists_is_not_admitted_twice)
{
    begin((struct server){ .refusal = QUOTA }, true);
    put_object(PR_KIND_NAMESPACE,
               "'metadata':{'annotations':{'scheduler.alpha.kubernetes.io/node-selector':'a=b'}}");
    rig_patch(PR_KIND_POD_TEMPLATE, "small",
              "'template':{'spec':{'schedulingGates':[{'name':'kueue.x-k8s.io/admission'}]}}");
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(equal_templates_share_an_answer_for_a_while)
{
    begin((struct server){ .adds_sidecar = true }, true);
    rig_put(PR_KIND_POD_TEMPLATE, a_template("twin", 1));
    rig_ask("first", 1, "'bookingTime':'1h'");
    rig_put(PR_KIND_REQUEST, a_request("second", "twin", 2));
    EXPECT_VERDICT("second", REFUSED);
    ck_assert_int_eq(rig_held(NULL), 2);
    ck_assert_uint_eq(dry_runs(), 1);

    server.adds_sidecar = false;
    rig_advance(4 * PR_MINUTE);
    ck_assert_uint_eq(dry_runs(), 1);
    rig_advance(6 * PR_MINUTE);
    EXPECT_VERDICT("second", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_change_outdates_the_answer)
{
    begin((struct server){ .adds_sidecar = true }, true);
    rig_ask("job", 4, "");
    EXPECT_VERDICT("job", REFUSED);
    server.adds_sidecar = false;
    if (_i == 0)
        put_object(PR_KIND_MUTATING_WEBHOOKS, WEBHOOK(",'name':'new'"));
    else if (_i == 1)
        rig_remove(PR_KIND_MUTATING_WEBHOOKS, "default");
    else if (_i == 2)
        put_object(PR_KIND_NAMESPACE, "'metadata':{'annotations':{'inject':'no'}}");
    else
        rig_patch(PR_KIND_POD_TEMPLATE, "small",
                  "'template':{'metadata':{'annotations':{'inject':'no'}}}");
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

static const struct {
    const char *refusal, *verdict, *with_no_retry;
} refusals[] = {
    { DENIAL, REJECTED, FINAL },
    { "HTTP 403: pods \"p\" is forbidden: violates PodSecurity", REJECTED, FINAL },
    { "HTTP 500: admission webhook \"w\" denied the request: no", REJECTED, FINAL },
    { QUOTA, REJECTED, FINAL },
    { DOWN, UNCHECKED, UNCHECKED },
    { "HTTP 429: too many requests", UNCHECKED, UNCHECKED },
};

START_TEST(a_refusal_is_quoted_and_may_pass)
{
    begin((struct server){ .refusal = refusals[_i].refusal }, true);
    rig_ask("job", 1, "");
    rig_ask("once", 1, "'noRetry':'true'");
    rig_advance(10 * PR_MINUTE);
    EXPECT_VERDICT("job", refusals[_i].verdict);
    EXPECT_VERDICT("once", refusals[_i].with_no_retry);
    ck_assert_ptr_nonnull(strstr(message_of(rig_request("job")), refusals[_i].refusal));
    ck_assert_uint_le(dry_runs(), 16);
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 2);
    server.refusal = NULL;
    rig_advance(5 * PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    rig_stop();
}
END_TEST

static void add_gpus(const char *node, const char *taint)
{
    rig_put(PR_KIND_NODE, with(a_node(node, 4),
                               "'status':{'allocatable':{'" GPU "':'8'}},"
                               "'spec':{'taints':[{'key':'%s','effect':'NoSchedule'}]}",
                               taint));
}

static void ask_for_gpus(const char *name, int gpus)
{
    rig_put(PR_KIND_POD_TEMPLATE, with(a_template(name, 1),
                                       "'template':{'spec':{'containers':[{'name':'c','resources':"
                                       "{'limits':{'" GPU "':'%d'}}}]}}",
                                       gpus));
    rig_put(PR_KIND_REQUEST, a_request(name, name, 1));
}

static const struct {
    struct server server;
    const char *verdict;
    bool hints;
} gpu_servers[] = {
    { { .adds_tolerations = true }, GRANTED, false },
    { { .adds_tolerations = false }, REFUSED, false },
    { { .refusal = NO_RIGHT }, REFUSED, true },
};

START_TEST(one_probe_tells_whether_gpu_pods_get_their_toleration)
{
    begin(gpu_servers[_i].server, false);
    add_gpus("n1", GPU);
    ask_for_gpus("one", 1);
    ask_for_gpus("two", 2);
    EXPECT_VERDICT("one", gpu_servers[_i].verdict);
    EXPECT_VERDICT("two", gpu_servers[_i].verdict);
    ck_assert_int_eq(strstr(message_of(rig_request("one")), "ExtendedResourceToleration") != NULL,
                     gpu_servers[_i].hints);
    ck_assert_uint_eq(dry_runs(), 1);
    rig_stop();
}
END_TEST

START_TEST(a_successor_can_move_a_booking_that_admission_made_possible)
{
    begin((struct server){ .adds_tolerations = true }, false);
    add_gpus("n1", GPU);
    ask_for_gpus("job", 1);
    EXPECT_PLACES("job", "n1:1");
    add_gpus("n2", GPU);
    rig_restart(PR_SECOND);
    pr_engine_lead_until(rig.engine, 0);
    rig_put(PR_KIND_POD, a_pod("neighbour", "n1", 1));
    rig_settle();
    rig_remove(PR_KIND_NODE, "n1");
    pr_engine_lead_until(rig.engine, PR_NEVER);
    EXPECT_PLACES("job", "n2:1");
    rig_stop();
}
END_TEST

START_TEST(the_older_keeps_its_turn_for_a_moment)
{
    begin((struct server){ 0 }, false);
    put_object(PR_KIND_MUTATING_WEBHOOKS, WEBHOOK(",'objectSelector':{'matchLabels':{'a':'b'}}"));
    rig_patch(PR_KIND_POD_TEMPLATE, "large", "'template':{'metadata':{'labels':{'a':'b'}}}");
    rig.writes_wait = true;
    rig_put(PR_KIND_REQUEST, a_request("older", "large", 2));
    rig_ask("younger", 4, "");
    rig_advance(_i ? 100 : 99);
    rig.writes_wait = false;
    EXPECT_VERDICT("older", _i ? REFUSED : GRANTED);
    EXPECT_VERDICT("younger", _i ? GRANTED : REFUSED);
    rig_stop();
}
END_TEST

START_TEST(few_dry_runs_are_under_way_at_once)
{
    begin((struct server){ 0 }, true);
    rig.writes_wait = true;
    for (int i = 0; i < 100; i++) {
        char *name = pr_format("t%d", i);

        rig_put(PR_KIND_POD_TEMPLATE,
                with(a_template(name, 0), "'template':{'metadata':{'labels':{'n':'%d'}}}", i));
        rig_put(PR_KIND_REQUEST, a_request(name, name, 1));
        free(name);
    }
    rig_advance(PR_SECOND);
    ck_assert_uint_eq(rig.writes[PR_KIND_POD_TEMPLATE], 8);
    rig_remove(PR_KIND_REQUEST, "t0");
    rig_remove(PR_KIND_POD_TEMPLATE, "t0");
    rig.writes_wait = false;
    EXPECT_VERDICT("t99", GRANTED);
    ck_assert_uint_eq(dry_runs(), 99);
    rig_stop();
}
END_TEST

START_TEST(templates_past_the_limit_get_no_dry_run)
{
    json_t *template = with(a_template("small", 1), "'template':{'spec':{'tolerations':[]}}");
    json_t *request = a_request("job", "small", 1), *sets = pr_json_at(request, "spec.podSets");

    for (int i = 0; i < 10000; i++)
        pr_json_append(pr_json_at(template, "template.spec.tolerations"),
                       with(json_object(), "'key':'k%060d','operator':'Exists'", i));
    for (int i = 0; i < 2; i++)
        pr_json_append(sets, json_deep_copy(json_array_get(sets, 0)));
    begin((struct server){ 0 }, true);
    rig_put(PR_KIND_POD_TEMPLATE, template);
    rig_put(PR_KIND_REQUEST, request);
    EXPECT_VERDICT("job", "Failed=True FailedToCheckCapacity");
    ck_assert_uint_eq(dry_runs(), 0);
    rig_stop();
}
END_TEST

START_TEST(a_webhook_selects_by_either_key_of_a_jobs_name)
{
    begin((struct server){ 0 }, false);
    put_object(PR_KIND_MUTATING_WEBHOOKS,
               WEBHOOK(",'objectSelector':{'matchLabels':{'job-name':'j'}}"));
    rig_patch(PR_KIND_POD_TEMPLATE, "small",
              "'template':{'metadata':{'labels':{'batch.kubernetes.io/job-name':'j'}}}");
    rig_ask("job", 1, "");
    ck_assert_uint_eq(dry_runs(), 1);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, only_what_admission_could_change_is_tried, scopes);
    tcase_add_test(tests, a_pod_that_exists_is_not_admitted_twice);
    tcase_add_test(tests, equal_templates_share_an_answer_for_a_while);
    tcase_add_loop_test(tests, a_change_outdates_the_answer, 0, 4);
    ADD_TABLE_TEST(tests, a_refusal_is_quoted_and_may_pass, refusals);
    ADD_TABLE_TEST(tests, one_probe_tells_whether_gpu_pods_get_their_toleration, gpu_servers);
    tcase_add_test(tests, a_successor_can_move_a_booking_that_admission_made_possible);
    tcase_add_loop_test(tests, the_older_keeps_its_turn_for_a_moment, 0, 2);
    tcase_add_test(tests, few_dry_runs_are_under_way_at_once);
    tcase_add_test(tests, templates_past_the_limit_get_no_dry_run);
    tcase_add_test(tests, a_webhook_selects_by_either_key_of_a_jobs_name);
}
