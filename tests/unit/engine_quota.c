/* ResourceQuotas: what a booking is charged, when a refusal passes, and that nothing counts twice.
 */
#include "cloud.h"
#include "fleet.h"

#define OVER_QUOTA "Provisioned=False FailedToCreatePods"
#define GPU "example.com/gpu"
#define SERVER_SAYS "HTTP 403: pods \"p\" is forbidden: exceeded quota: team"
#define GATE "'schedulingGates':[{'name':'kueue.x-k8s.io/admission'}]"
#define IS_GATED "'status':{'conditions':[{'type':'PodScheduled','reason':'SchedulingGated'}]}"

static void put_quota(const char *hard, const char *used, const char *spec)
{
    rig_put(PR_KIND_RESOURCE_QUOTA,
            with(parse("{'metadata':{'name':'team','namespace':'default'}}"),
                 "'spec':{'hard':{%s}%s},'status':{'hard':{%s},'used':{%s}}", hard, spec, hard,
                 used));
}

static void use_cpus(int cpus)
{
    rig_patch(PR_KIND_RESOURCE_QUOTA, "team", "'status':{'used':{'cpu':'%d'}}", cpus);
}

static void furnish(bool shared)
{
    rig_furnish(shared);
    rig_put(PR_KIND_NODE, with(a_node("n1", 64), "'status':{'allocatable':{'memory':'64Gi',"
                                                 "'ephemeral-storage':'1Ti','hugepages-2Mi':'1Gi',"
                                                 "'" GPU "':'32'}}"));
}

static void begin(bool shared, int cpus)
{
    rig_start(NULL, 0);
    furnish(shared);
    put_quota("'cpu':'0'", "'cpu':'0'", "");
    rig_patch(PR_KIND_RESOURCE_QUOTA, "team", "'status':{'hard':{'cpu':'%d'}}", cpus);
}

#define EXPECT_SAYS(name, words)                                                                   \
    ck_assert_msg(strstr(message_of(rig_request(name)), words), "%s", message_of(rig_request(name)))

#define RESOURCES(members) "'containers':[{'name':'c','resources':{" members "}}]"
#define BURSTABLE RESOURCES("'requests':{'cpu':'1','memory':'1Gi'},'limits':{'cpu':'2'}")
#define SCOPE(name) ",'scopes':['" name "']"
#define CLASS(rest) ",'scopeSelector':{'matchExpressions':[{'scopeName':'PriorityClass'," rest "}]}"
#define HIGH "'priorityClassName':'high'"
#define TERM "{'topologyKey':'zone','labelSelector':{'matchLabels':{'a':'b'}},'namespaces':['x']}"

/* Two requests for two pods each, of which the quota allows `granted`. */
static const struct {
    const char *hard, *scopes, *pod;
    int granted;
} charges[] = {
    { "'cpu':'4'", "", BURSTABLE, 2 },
    { "'cpu':'3999m'", "", BURSTABLE, 1 },
    { "'requests.cpu':'1'", "", BURSTABLE, 0 },
    { "'limits.cpu':'7'", "", BURSTABLE, 1 },
    { "'memory':'3Gi'", "", BURSTABLE, 1 },
    { "'requests.memory':'3Gi'", "", BURSTABLE, 1 },
    { "'pods':'3'", "", BURSTABLE, 1 },
    { "'count/pods':'3'", "", BURSTABLE, 1 },
    { "'services':'0','count/secrets':'0','requests.storage':'0'", "", BURSTABLE, 2 },
    { "'requests." GPU "':'0'", "", BURSTABLE, 2 },
    { "'requests." GPU "':'3'", "", RESOURCES("'limits':{'" GPU "':'1'}"), 1 },
    { "'limits." GPU "':'0'", "", RESOURCES("'limits':{'" GPU "':'1'}"), 2 },
    { "'hugepages-2Mi':'6Mi'", "", RESOURCES("'limits':{'cpu':'1','hugepages-2Mi':'2Mi'}"), 1 },
    { "'limits.ephemeral-storage':'3G'", "", RESOURCES("'limits':{'ephemeral-storage':'1G'}"), 1 },
    { "'limits.cpu':'11'", "", BURSTABLE ",'overhead':{'cpu':'1'}", 1 },
    { "'limits.cpu':'11'", "", BURSTABLE ",'resources':{'limits':{'cpu':'3'}}", 1 },
    { "'pods':'3'", SCOPE("Terminating"), BURSTABLE, 2 },
    { "'pods':'3'", SCOPE("Terminating"), "'activeDeadlineSeconds':60", 1 },
    { "'pods':'3'", SCOPE("NotTerminating"), BURSTABLE, 1 },
    { "'pods':'3'", SCOPE("NotTerminating"), "'activeDeadlineSeconds':60", 2 },
    { "'pods':'3'", SCOPE("BestEffort"), BURSTABLE, 2 },
    { "'pods':'3'", SCOPE("BestEffort"), RESOURCES("'limits':{'" GPU "':'1'}"), 1 },
    { "'pods':'3'", SCOPE("NotBestEffort"), BURSTABLE, 1 },
    { "'pods':'3'", SCOPE("PriorityClass"), HIGH, 1 },
    { "'pods':'3'", SCOPE("VolumeAttributesClass"), BURSTABLE, 2 },
    { "'pods':'3'", SCOPE("CrossNamespacePodAffinity"), BURSTABLE, 2 },
    { "'pods':'3'", SCOPE("CrossNamespacePodAffinity"),
      "'affinity':{'podAffinity':{'preferredDuringSchedulingIgnoredDuringExecution':"
      "[{'weight':1,'podAffinityTerm':" TERM "}]}}",
      1 },
    { "'pods':'3'", CLASS("'operator':'In','values':['high']"), HIGH, 1 },
    { "'pods':'3'", CLASS("'operator':'In','values':['high']"), BURSTABLE, 2 },
    { "'pods':'3'", CLASS("'operator':'In','values':['usual']"), BURSTABLE, 1 },
    { "'pods':'3'", CLASS("'operator':'NotIn','values':['high']"), HIGH, 2 },
    { "'pods':'3'", CLASS("'operator':'DoesNotExist'"), HIGH, 2 },
    { "'pods':'3'", SCOPE("Terminating") CLASS("'operator':'Exists'"), HIGH, 2 },
};

START_TEST(pods_are_charged_as_the_server_charges_them)
{
    rig_start(NULL, 0);
    furnish(false);
    rig_put(PR_KIND_PRIORITY_CLASS, parse("{'metadata':{'name':'high'},'value':10}"));
    rig_put(PR_KIND_PRIORITY_CLASS, parse("{'metadata':{'name':'usual'},'globalDefault':true}"));
    rig_patch(PR_KIND_POD_TEMPLATE, "small", "'template':{'spec':{%s}}", charges[_i].pod);
    put_quota(charges[_i].hard, "", charges[_i].scopes);
    rig_ask("first", 2, "");
    EXPECT_VERDICT("first", charges[_i].granted > 0 ? GRANTED : OVER_QUOTA);
    rig_restart(PR_SECOND);
    rig_ask("second", 2, "");
    EXPECT_VERDICT("second", charges[_i].granted > 1 ? GRANTED : OVER_QUOTA);
    rig_stop();
}
END_TEST

START_TEST(a_refusal_names_the_quota_and_passes_with_each_kind_of_relief)
{
    begin(_i % 2, 6);
    use_cpus(2);
    rig_ask("first", 3, "");
    rig_ask("second", 2, "");
    rig_ask("once", 2, "'noRetry':'true'");
    rig_advance(10 * PR_SECOND);
    EXPECT_VERDICT("second", OVER_QUOTA);
    EXPECT_SAYS("second", "team limits cpu to 6, with 2 used, 3 booked and 2 requested.");
    EXPECT_VERDICT("once", "Failed=True FailedToCreatePods");
    if (_i / 2 == 0)
        use_cpus(1);
    else if (_i / 2 == 1)
        rig_patch(PR_KIND_RESOURCE_QUOTA, "team", "'status':{'hard':{'cpu':'7'}}");
    else if (_i / 2 == 2)
        rig_remove(PR_KIND_RESOURCE_QUOTA, "team");
    else
        rig_remove(PR_KIND_REQUEST, "first");
    EXPECT_VERDICT("second", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(changing_usage_costs_no_writes)
{
    begin(false, 6);
    rig_ask("job", 7, "");
    EXPECT_VERDICT("job", OVER_QUOTA);
    for (int i = 0; i < 100; i++) {
        use_cpus(i % 5);
        rig_advance(PR_SECOND);
    }
    ck_assert_uint_eq(rig.writes[PR_KIND_REQUEST], 1);
    rig_stop();
}
END_TEST

/* The pod is unbound, on its place, or on another node. */
START_TEST(a_pod_and_its_place_count_once)
{
    static const char *const nodes[] = { NULL, "n1", "n2" };

    begin(false, 20);
    rig_ask("first", 16, "");
    EXPECT_PLACES("first", "n1:16");
    rig_put(PR_KIND_NODE, a_node("n2", 1));
    use_cpus(1);
    rig_put(PR_KIND_POD, a_consumer("p", nodes[_i], 1, "first"));
    rig_ask("too-many", 5, "");
    rig_ask("second", 4, "");
    EXPECT_VERDICT("too-many", OVER_QUOTA);
    EXPECT_VERDICT("second", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_pod_that_is_seen_after_its_charge_frees_its_place)
{
    begin(false, 4);
    rig_ask("first", 2, "");
    use_cpus(1);
    rig_ask("second", 2, "");
    EXPECT_VERDICT("second", OVER_QUOTA);
    rig_put(PR_KIND_POD, a_consumer("p", NULL, 1, "first"));
    rig_advance(PR_SECOND);
    EXPECT_VERDICT("second", GRANTED);
    rig_stop();
}
END_TEST

static const char *quota_is_full(json_t *pod PR_UNUSED)
{
    return SERVER_SAYS;
}

static const struct {
    const char *request; /* that the pods name */
    int cpus;
    bool gated;
    const char *verdict;
} earlier_pods[] = {
    { "job", 2, false, GRANTED },      { NULL, 2, true, GRANTED },
    { "job", 1, false, OVER_QUOTA },   { NULL, 2, false, OVER_QUOTA },
    { "other", 2, false, OVER_QUOTA }, { "other", 2, true, OVER_QUOTA },
};

START_TEST(pods_that_were_made_first_are_in_the_usage_already)
{
    begin(false, 4);
    rig.admit = quota_is_full;
    use_cpus(4);
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "b" : "a", *request = earlier_pods[_i].request;
        int cpus = earlier_pods[_i].cpus;
        json_t *pod = request ? a_consumer(name, NULL, cpus, request) : a_pod(name, NULL, cpus);

        with(pod, "'status':{'phase':'Pending'}");
        rig_put(PR_KIND_POD, earlier_pods[_i].gated ? with(pod, IS_GATED) : pod);
    }
    if (earlier_pods[_i].gated)
        rig_patch(PR_KIND_POD_TEMPLATE, "large", "'template':{'spec':{" GATE "}}");
    rig_restart(PR_SECOND);
    rig_put(PR_KIND_REQUEST, a_request("job", "large", 2));
    EXPECT_VERDICT("job", earlier_pods[_i].verdict);
    rig_put(PR_KIND_REQUEST, a_request("same-pods", "large", 2));
    EXPECT_VERDICT("same-pods", OVER_QUOTA);
    EXPECT_SAYS("same-pods", "team limits cpu to 4, with 4 used, 0 booked");
    rig_stop();
}
END_TEST

START_TEST(another_shard_and_only_this_namespace_count)
{
    begin(false, 4);
    rig_put(PR_KIND_POD_TEMPLATE, with(a_template("small", 1), "'metadata':{'namespace':'x',"
                                                               "'uid':'template-of-x'}"));
    rig_put(PR_KIND_REQUEST, with(a_request("far", "small", 9), "'metadata':{'namespace':'x'}"));
    rig_ask("first", 3, "");
    ck_assert_int_eq(rig_held(NULL), 12);
    rig.settings.class_prefix = "b.";
    rig_restart(PR_SECOND);
    rig_put(PR_KIND_REQUEST, with(a_request("second", "small", 2),
                                  "'spec':{'provisioningClassName':'b." CHECK_CAPACITY "'}"));
    EXPECT_VERDICT("second", OVER_QUOTA);
    EXPECT_SAYS("second", "3 booked");
    rig_stop();
}
END_TEST

static bool fills_quota;

static enum pr_write_result fill_quota_once(const struct pr_write *write PR_UNUSED)
{
    fills_quota = true;
    rig.intercept = NULL;
    return PR_WRITE_DONE;
}

static pr_millis after_first_write(void)
{
    if (fills_quota)
        use_cpus(3);
    fills_quota = false;
    return PR_NEVER;
}

START_TEST(a_tentative_booking_is_checked_again)
{
    begin(true, 4);
    rig.intercept = fill_quota_once;
    rig.run = after_first_write;
    rig_ask("job", 2, "");
    EXPECT_VERDICT("job", OVER_QUOTA);
    ck_assert_int_eq(rig_held(NULL), 0);
    rig_stop();
}
END_TEST

START_TEST(best_effort_takes_what_the_quota_allows)
{
    struct pr_class_settings class = a_class(CHECK_CAPACITY, "best-effort");

    rig_start(&class, 1);
    furnish(false);
    put_quota("'cpu':'6'", "'cpu':'1'", "");
    rig_ask("demanding", 8, "'minCount':'6'");
    EXPECT_VERDICT("demanding", OVER_QUOTA);
    EXPECT_SAYS("demanding", "team limits cpu");
    rig_put(PR_KIND_REQUEST, with(a_request("part", "large", 1),
                                  "'spec':{'podSets':[{'podTemplateRef':{'name':'large'},'count':"
                                  "3},{'podTemplateRef':{'name':'small'},'count':3}]}"));
    EXPECT_PLACES("part", "n1:2 | n1:1");
    EXPECT_SAYS("part", "3 of 6 pods. Its pods would exceed quota: team");
    rig_ask("none", 1, "");
    EXPECT_VERDICT("none", OVER_QUOTA);
    rig_stop();
}
END_TEST

START_TEST(a_quota_without_status_counts_bound_pods)
{
    rig_start(NULL, 0);
    furnish(false);
    rig_put(PR_KIND_RESOURCE_QUOTA,
            parse("{'metadata':{'name':'team','namespace':'default'},'spec':{'hard':{'cpu':5}}}"));
    rig_put(PR_KIND_POD, a_pod("own", "n1", 2));
    rig_put(PR_KIND_POD, with(a_pod("other", "n1", 2), "'metadata':{'namespace':'x'}"));
    rig_ask("job", 4, "");
    EXPECT_SAYS("job", "to 5, with 2 used");
    rig_stop();
}
END_TEST

START_TEST(no_node_is_bought_past_the_quota)
{
    cloud_start("{ name='a'; max=9; cpu=4; memory='64Gi'; }");
    rig_put(PR_KIND_POD_TEMPLATE, a_template("whole", 4));
    put_quota("'cpu':'12'", "'cpu':'0'", "");
    ask("first", ATOMIC, "whole", 2);
    ask("second", ATOMIC, "whole", 2);
    ask("part", BEST_EFFORT, "whole", 5);
    rig_advance(PR_HOUR);
    EXPECT_VERDICT("second", OVER_QUOTA);
    EXPECT_VERDICT("part", PROVISIONED);
    EXPECT_SIZES("a=3");
    cloud_stop();
}
END_TEST

static int grants_in_fleet(void)
{
    json_t *requests = pr_store_list(fleet.store, PR_KIND_REQUEST);
    int grants = 0;

    for (size_t i = 0; i < json_array_size(requests); i++)
        grants += pr_same_text(verdict_of(json_array_get(requests, i)).text, GRANTED);
    json_decref(requests);
    return grants;
}

START_TEST(of_shards_that_race_for_the_quota_one_wins)
{
    static const char *const shards[] = { "a.", "b.", "c." };

    fleet_start(_i);
    fleet_put(PR_KIND_NODE, a_node("n1", 64));
    fleet_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    fleet_put(PR_KIND_RESOURCE_QUOTA, parse("{'metadata':{'name':'team','namespace':'default'},"
                                            "'spec':{'hard':{'cpu':'3'}}}"));
    for (size_t i = 0; i < PR_COUNT(shards); i++)
        (void)fleet_launch(shards[i], false);
    fleet_run(PR_MINUTE);
    fleet.weather = (struct weather){ .delay = 200 };
    for (size_t i = 0; i < PR_COUNT(shards); i++)
        fleet_put(PR_KIND_REQUEST,
                  with(a_request(shards[i], "small", 2),
                       "'spec':{'provisioningClassName':'%s" CHECK_CAPACITY "'}", shards[i]));
    fleet_run(20 * PR_SECOND);
    ck_assert_int_eq(grants_in_fleet(), 1);
    fleet_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, no_node_is_bought_past_the_quota);
    add_seeded_test(tests, of_shards_that_race_for_the_quota_one_wins, 20);
    ADD_TABLE_TEST(tests, pods_are_charged_as_the_server_charges_them, charges);
    tcase_add_loop_test(tests, a_refusal_names_the_quota_and_passes_with_each_kind_of_relief, 0, 8);
    tcase_add_test(tests, changing_usage_costs_no_writes);
    tcase_add_loop_test(tests, a_pod_and_its_place_count_once, 0, 3);
    tcase_add_test(tests, a_pod_that_is_seen_after_its_charge_frees_its_place);
    ADD_TABLE_TEST(tests, pods_that_were_made_first_are_in_the_usage_already, earlier_pods);
    tcase_add_test(tests, another_shard_and_only_this_namespace_count);
    tcase_add_test(tests, a_tentative_booking_is_checked_again);
    tcase_add_test(tests, best_effort_takes_what_the_quota_allows);
    tcase_add_test(tests, a_quota_without_status_counts_bound_pods);
}
