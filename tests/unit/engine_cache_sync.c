/* Caches that are partial, of another cluster, or turned back hold up no more than they must. */
#include <stdlib.h>

#include "cloud.h"

#define UNREADABLE "Provisioned=False FailedToCheckCapacity"
#define MOUNTS "'volumes':[{'name':'v','persistentVolumeClaim':{'claimName':'data'}}]"

static void put_storage(void)
{
    rig_put(PR_KIND_VOLUME, with(json_object(), "'metadata':{'name':'disk'},'spec':{}"));
    rig_put(PR_KIND_VOLUME_CLAIM,
            with(json_object(), "'metadata':{'name':'data','namespace':'default','annotations':{"
                                "'pv.kubernetes.io/bind-completed':'yes'}},"
                                "'spec':{'volumeName':'disk'},'status':{'phase':'Bound'}"));
}

static void put_special_template(const char *spec)
{
    rig_put(PR_KIND_POD_TEMPLATE, with(a_template("special", 1), "'template':{'spec':{%s}}", spec));
}

/* As at a start without the right: the engine has none of the kind's objects. */
static void forbid(enum pr_kind kind)
{
    pr_engine_begin_list(rig.engine, kind);
    pr_engine_end_list(rig.engine, kind, NULL);
    pr_engine_set_stale(rig.engine, kind, true);
    pr_engine_set_kind_state(rig.engine, kind, PR_KIND_FORBIDDEN);
}

static void allow(enum pr_kind kind)
{
    rig_relist(kind);
    pr_engine_set_stale(rig.engine, kind, false);
    pr_engine_set_kind_state(rig.engine, kind, PR_KIND_READABLE);
}

static const struct {
    enum pr_kind kind;
    const char *spec, *resource;
} needs[] = {
    { PR_KIND_VOLUME_CLAIM, MOUNTS, "persistentvolumeclaims." },
    { PR_KIND_CSI_NODE, MOUNTS, "csinodes.storage.k8s.io." },
    { PR_KIND_RUNTIME_CLASS, "'runtimeClassName':'vm'", "runtimeclasses.node.k8s.io." },
};

START_TEST(a_forbidden_kind_holds_up_only_the_requests_that_need_it)
{
    rig_start(NULL, 0);
    rig_furnish(false);
    put_storage();
    rig_put(PR_KIND_RUNTIME_CLASS, with(json_object(), "'metadata':{'name':'vm'}"));
    put_special_template(needs[_i].spec);
    rig_patch(PR_KIND_POD_TEMPLATE, "small",
              "'template':{'spec':{'volumes':[{'name':'v','emptyDir':{}}]}}");
    forbid(needs[_i].kind);
    rig_put(PR_KIND_REQUEST,
            with(a_request("needy", "special", 1), "'spec':{'parameters':{'noRetry':'true'}}"));
    rig_ask("plain", 1, "");
    EXPECT_VERDICT("plain", GRANTED);
    ck_assert(pr_engine_is_ready(rig.engine));
    rig_advance(5 * PR_MINUTE);
    EXPECT_VERDICT("needy", UNREADABLE);
    EXPECT_MESSAGE("needy", "no permission to list and watch");
    EXPECT_MESSAGE("needy", needs[_i].resource);
    allow(needs[_i].kind);
    EXPECT_VERDICT("needy", GRANTED);
    rig_stop();
}
END_TEST

START_TEST(a_grant_without_a_record_counts_while_a_kind_is_forbidden)
{
    rig_start(NULL, 0);
    rig_furnish(false);
    put_storage();
    rig_put(PR_KIND_RUNTIME_CLASS, with(json_object(), "'metadata':{'name':'vm'}"));
    put_special_template(needs[_i].spec);
    forbid(needs[_i].kind);
    rig_put(PR_KIND_REQUEST,
            with(a_request("theirs", "special", 3),
                 "'spec':{'provisioningClassName':'other.example.com'},"
                 "'status':{'conditions':[{'type':'Provisioned','status':'True'}]}"));
    ck_assert_int_eq(rig_held(NULL), 3);
    rig_ask("ours", 2, "");
    EXPECT_VERDICT("ours", REFUSED);
    allow(needs[_i].kind);
    EXPECT_VERDICT("ours", REFUSED);
    ck_assert_int_eq(rig_held(NULL), 3);
    rig_stop();
}
END_TEST

START_TEST(a_booking_outlasts_a_forbidden_kind)
{
    rig_start(NULL, 0);
    rig_furnish(false);
    put_storage();
    put_special_template(MOUNTS);
    rig_put(PR_KIND_REQUEST, a_request("job", "special", 3));
    EXPECT_VERDICT("job", GRANTED);
    forbid(PR_KIND_VOLUME_CLAIM);
    rig_advance(5 * PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_int_eq(rig_held("n1"), 3);
    rig_stop();
}
END_TEST

START_TEST(without_daemon_sets_only_new_nodes_wait)
{
    cloud_start("{ name='a'; cpu=4; memory='16Gi'; max=9; size=1; }");
    rig_put(PR_KIND_POD_TEMPLATE, a_template("pod", 1));
    forbid(PR_KIND_DAEMON_SET);
    ask("fits", ATOMIC, "pod", 2);
    ask("grows", _i ? BEST_EFFORT : ATOMIC, "pod", 6);
    rig_advance(2 * PR_MINUTE);
    EXPECT_VERDICT("fits", GRANTED);
    EXPECT_VERDICT("grows", UNREADABLE);
    EXPECT_MESSAGE("grows", "daemonsets.apps");
    EXPECT_SIZES("a=1");
    allow(PR_KIND_DAEMON_SET);
    rig_advance(2 * PR_MINUTE);
    EXPECT_VERDICT("grows", PROVISIONED);
    EXPECT_SIZES("a=2");
    cloud_stop();
}
END_TEST

static bool wanted[PR_KIND_COUNT];
static int pod_lists;

static void note_relist(void *context PR_UNUSED, enum pr_kind kind)
{
    wanted[kind] = true;
}

static pr_millis serve_relists(void)
{
    pr_millis again = PR_NEVER;

    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++) {
        if (!wanted[kind])
            continue;
        wanted[kind] = false;
        pod_lists += kind == PR_KIND_POD;
        rig_relist(kind);
        again = rig.now.steady;
    }
    return again;
}

static json_t *record_of(const char *name)
{
    const json_t *details = pr_json_at(rig_request(name), "status.provisioningClassDetails");

    return json_loads(json_string_value(json_object_get(details, "provreq.record")), 0, NULL);
}

START_TEST(a_pod_version_of_another_cluster_stalls_once)
{
    rig_start(NULL, 0);
    rig.relist = note_relist;
    rig.run = serve_relists;
    rig_furnish(false);
    rig_put(PR_KIND_NODE, a_node("n1", 64));
    rig_ask("job", 8, "");
    json_t *record = with(record_of("job"), "'podVersion':'987654321'");
    char *text = pr_json_dump(record);
    json_t *copied = json_deep_copy(rig_request("job"));

    pr_json_set_text(pr_json_at(copied, "status.provisioningClassDetails"), "provreq.record", text);
    rig_put(PR_KIND_REQUEST, copied);
    free(text);
    json_decref(record);
    pod_lists = 0;
    rig_ask("first", 1, "");
    EXPECT_VERDICT("first", "");
    rig_advance(5 * PR_SECOND);
    EXPECT_VERDICT("first", GRANTED);

    rig_patch(PR_KIND_REQUEST, "job", "'metadata':{'labels':{'touched':'yes'}}");
    rig_put(PR_KIND_POD, a_consumer("p0", "n1", 1, "job"));
    rig_ask("second", 1, "");
    EXPECT_VERDICT("second", GRANTED);
    rig_advance(PR_MINUTE);
    ck_assert_int_eq(pod_lists, 1);
    rig_remove(PR_KIND_POD, "p0");
    rig_advance(PR_MINUTE);
    record = record_of("job");
    ck_assert_str_ne(pr_json_text_or(record, "podVersion", "987654321"), "987654321");
    json_decref(record);
    rig_stop();
}
END_TEST

START_TEST(a_pod_that_a_restore_undid_takes_no_place)
{
    rig_start(NULL, 0);
    rig_furnish(false);
    rig_ask("job", 1, "");
    EXPECT_VERDICT("job", GRANTED);
    json_t *pod = with(a_consumer("p0", "n1", 1, "job"),
                       "'metadata':{'uid':'undone','resourceVersion':'1000000'}");

    /* The store is the restored server, which has never heard of the pod. */
    ck_assert_int_eq(pr_engine_put(rig.engine, PR_KIND_POD, pod, NULL), 0);
    json_decref(pod);
    rig_relist(PR_KIND_POD);
    rig_advance(PR_MINUTE);
    EXPECT_VERDICT("job", GRANTED);
    ck_assert_int_eq(rig_held("n1"), 1);
    rig_stop();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, a_forbidden_kind_holds_up_only_the_requests_that_need_it, needs);
    tcase_add_loop_test(tests, a_grant_without_a_record_counts_while_a_kind_is_forbidden, 0,
                        PR_COUNT(needs));
    tcase_add_test(tests, a_booking_outlasts_a_forbidden_kind);
    tcase_add_loop_test(tests, without_daemon_sets_only_new_nodes_wait, 0, 2);
    tcase_add_test(tests, a_pod_version_of_another_cluster_stalls_once);
    tcase_add_test(tests, a_pod_that_a_restore_undid_takes_no_place);
}
