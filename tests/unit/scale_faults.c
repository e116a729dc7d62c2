/* Seeded runs of the real engine and plugins on a provider that misbehaves, with kills after any
 * write. Nodes settle late or never, and drain slowly. No node may be bought twice or leaked, no
 * atomic grant may be short of one, and a group that serves nobody is not bought from for ever. */
#include "cloud.h"

#include "supply/note.h"

enum {
    SEEDS = 64,
    REQUESTS = 10,
    STEPS = 150,
    MAX_TRIES = 3, /* orders in vain before a back-off */
};

#define GROUP "cpu=4; memory='64Gi'; labels=['driver=yes']; boot_time='0s'; provision_time='%dm';"

static uint64_t random_state;
static bool faulty;     /* until the last stretch, in which all comes to rest */
static bool all_atomic; /* best-effort keeps machines that never boot, so it gets none */
static bool dead;       /* killed: nothing that the engine does has any effect */
static json_t *bought;  /* the ids of the orders that the provider has carried out */
static int counts[REQUESTS];
static int asked;
static bool useless; /* no node ever settles */
static int started;  /* machines */
static void (*reconnect)(void);

static int below(int limit)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((random_state >> 33) % (uint64_t)limit);
}

static bool one_in(int many)
{
    return faulty && below(many) == 0;
}

static struct text name_of(int request)
{
    struct text name;

    (void)snprintf(name.text, sizeof(name.text), "job%d", request);
    return name;
}

static bool is_granted(const json_t *request)
{
    return pr_starts_with(verdict_of(request).text, "Provisioned=True");
}

static enum pr_write_result upon_write(const struct pr_write *write PR_UNUSED)
{
    if (dead || one_in(20))
        return PR_WRITE_UNSURE;
    dead = rig.writes_wait = one_in(8);
    return PR_WRITE_DONE;
}

static void upon_call(struct call_fate *fate)
{
    if (dead)
        *fate = (struct call_fate){ .answer = PR_RESIZE_UNSURE };
    else if (one_in(8))
        *fate = (struct call_fate){ .answer = PR_RESIZE_REFUSED };
    else if (one_in(5))
        *fate = (struct call_fate){ .applied = below(2), .answer = PR_RESIZE_UNSURE };
    if (one_in(3))
        fate->delay = below(40) * PR_SECOND;
    if (one_in(6))
        dead = rig.writes_wait = true;
}

static void upon_boot(struct boot_fate *fate)
{
    fate->time = (all_atomic && one_in(10) ? 400 : 10 + below(60)) * PR_SECOND;
    fate->fails = all_atomic && one_in(12);
    fate->drain_time = one_in(2) ? below(200) * PR_SECOND : 0;
    started++;
}

static struct start_up upon_join(void)
{
    static const char *const early[] = {
        "'metadata':{'labels':{'driver':null}}",
        "'spec':{'taints':[{'key':'example.com/preparing','effect':'NoSchedule'}]}",
    };
    bool never = faulty && (useless || (all_atomic && one_in(12)));

    if (!never && !one_in(2))
        return (struct start_up){ 0 };
    return (struct start_up){ early[below(2)], never ? PR_NEVER : below(60) * PR_SECOND };
}

/* A group grows by exactly the orders that have never been bought before. */
static void upon_resize(const struct pr_resize *resize)
{
    struct pr_note note;
    int64_t added = 0;

    ck_assert_int_eq(pr_note_read(resize->note, &note, NULL), 0);
    for (size_t i = 0; i < note.order_count; i++) {
        if (!json_object_get(bought, note.orders[i].id))
            added += (int64_t)note.orders[i].upcoming_count;
        pr_json_set(bought, note.orders[i].id, json_true());
    }
    ck_assert_int_eq(PR_MAX(resize->to - resize->from, 0), added);
    pr_note_free(&note);
}

static const char *deletable(void)
{
    static struct text name;
    json_t *request;

    name = name_of(below(REQUESTS));
    request = pr_store_get(rig.store, PR_KIND_REQUEST, "default", name.text);
    return request && !is_granted(request) &&
                   strcmp(pr_json_text(request, "spec.provisioningClassName"), ATOMIC) == 0
               ? name.text
               : NULL;
}

static void while_down(void)
{
    const char *name = deletable();

    if (name && one_in(3))
        json_decref(pr_store_remove(rig.store, PR_KIND_REQUEST, "default", name));
    reconnect();
}

/* Adds the CPUs that a granted request has on each node. */
static void add_up(const json_t *request, int count, json_t *cpus)
{
    bool atomic = strcmp(pr_json_text(request, "spec.provisioningClassName"), ATOMIC) == 0;
    struct pr_record *record;

    ck_assert_int_eq(
        pr_record_read(pr_json_at(request, "status.provisioningClassDetails"), &record, NULL),
        PR_RECORD_OK);
    ck_assert_int_eq(pr_record_places(record), count);
    for (size_t i = 0; i < record->sets[0].place_count; i++) {
        const struct pr_place *place = &record->sets[0].places[i];
        int64_t sum = json_integer_value(json_object_get(cpus, place->node)) +
                      place->count * pr_footprint_request(record->sets[0].footprint, "cpu") / 1000;
        const json_t *node = pr_store_get(rig.store, PR_KIND_NODE, "", place->node);

        ck_assert_msg(!atomic || node, "granted on %s, which is no node", place->node);
        ck_assert_msg(!atomic || (pr_json_label(node, "driver") &&
                                  !json_array_size(pr_json_at(node, "spec.taints"))),
                      "granted on %s, which has not settled", place->node);
        ck_assert_msg(sum <= 4, "%s is booked twice", place->node);
        pr_json_set(cpus, place->node, json_integer(sum));
    }
    pr_record_destroy(record);
}

static void check_grants(void)
{
    json_t *cpus = json_object();

    for (int i = 0; i < asked; i++) {
        const json_t *request =
            pr_store_get(rig.store, PR_KIND_REQUEST, "default", name_of(i).text);

        if (request && is_granted(request))
            add_up(request, counts[i], cpus);
        ck_assert_msg(!all_atomic || strcmp(verdict_of(request).text, LOST) != 0,
                      "job%d lost its room", i);
    }
    json_decref(cpus);
}

static void check_no_leak(void)
{
    size_t count;
    struct pr_group *groups = cloud_groups(&count);

    for (size_t g = 0; g < count; g++)
        for (size_t i = 0; i < groups[g].machine_count; i++)
            ck_assert_msg(rig_held(groups[g].machines[i].id) > 0, "%s was leaked; the note is %s",
                          groups[g].machines[i].id, groups[g].note ? groups[g].note : "empty");
    pr_groups_free(groups, count);
}

static void ask_next(void)
{
    static const char *const templates[] = { "small", "large", "whole" };
    const char *class_name = all_atomic || below(2) ? ATOMIC : BEST_EFFORT_ATOMIC;

    counts[asked] = 1 + below(5);
    rig_put(PR_KIND_REQUEST,
            with(a_request(name_of(asked).text, templates[below(3)], counts[asked]),
                 "'spec':{'provisioningClassName':'%s','parameters':{%s}}", class_name,
                 (const char *[]){ "'noRetry':'true'", "'ValidUntilSeconds':'200'", "",
                                   "" }[below(4)]));
    asked++;
}

static void pass_time(void)
{
    rig_advance(below(2) ? 100 + below(400) : below(30) * PR_SECOND);
    if (dead) {
        dead = rig.writes_wait = false;
        rig_restart(below(4) ? PR_SECOND : below(300) * PR_SECOND);
    }
}

static void step(void)
{
    const char *name = deletable();

    if (asked < REQUESTS && one_in(6))
        ask_next();
    if (name && one_in(20))
        rig_remove(PR_KIND_REQUEST, name);
    pass_time();
    check_grants();
}

static void put_template(const char *name, int cpus)
{
    rig_put(PR_KIND_POD_TEMPLATE,
            with(a_template(name, cpus), "'template':{'spec':{'nodeSelector':{'driver':'yes'}}}"));
}

static void start(int seed)
{
    char *groups;

    random_state = (uint64_t)seed;
    faulty = true;
    asked = started = 0;
    all_atomic = useless || seed % 4 != 0;
    int minutes = all_atomic ? 3 : 30;

    bought = json_object();
    groups = pr_format("{ name='scarce'; max=8; stock=%d; priority=1; " GROUP " },"
                       "{ name='ample'; max=60; " GROUP " }",
                       all_atomic ? below(8) : 8, minutes, minutes);
    cloud_start(groups);
    free(groups);
    cloud_start_up = upon_join;
    cloud_faults = (struct cloud_faults){ upon_call, upon_boot, upon_resize };
    reconnect = rig.started;
    rig.started = while_down;
    rig.intercept = upon_write;
    rig.shared = seed % 2;
    rig_restart(0);
    put_template("small", 1);
    put_template("large", 3);
    put_template("whole", 4);
}

static void stop(void)
{
    cloud_stop();
    json_decref(bought);
}

START_TEST(nothing_is_bought_twice_or_leaked)
{
    int pods = 0;

    useless = false;
    start(_i);
    for (int i = 0; i < STEPS; i++)
        step();
    faulty = false;
    rig_advance(3 * PR_HOUR);
    check_grants();
    for (int i = 0; i < asked; i++)
        ck_assert_msg(
            !pr_starts_with(verdict_of(rig_request(name_of(i).text)).text, "Provisioned=False"),
            "job%d still waits: %s", i, message_of(rig_request(name_of(i).text)));
    check_no_leak();
    for (int i = 0; i < asked; i++)
        pods += counts[i];
    ck_assert_int_le(started, MAX_TRIES * pods);
    rig_advance(PR_DAY);
    ck_assert(!cloud_has_notes());
    if (all_atomic)
        EXPECT_SIZES("scarce=0 ample=0");
    stop();
}
END_TEST

/* A client asks for one node, and in its own time deletes the request and asks anew. Each of the
 * two groups gets its first tries, and then one after each back-off: at 5, 15, 35, 65, 95 min. */
START_TEST(useless_nodes_are_bought_a_few_times)
{
    useless = true;
    start(_i);
    pr_millis end = rig.now.steady + 2 * PR_HOUR, patience = (20 + below(300)) * PR_SECOND;

    while (rig.now.steady < end) {
        ask("job", ATOMIC, "whole", 1);
        for (pr_millis until = rig.now.steady + patience; rig.now.steady < until;)
            pass_time();
        ck_assert(!is_granted(pr_store_get(rig.store, PR_KIND_REQUEST, "default", "job")));
        rig_remove(PR_KIND_REQUEST, "job");
    }
    ck_assert_int_gt(started, 0);
    ck_assert_int_le(started, 2 * (MAX_TRIES + 5));
    stop();
}
END_TEST

void add_tests(TCase *tests)
{
    const char *seeds = getenv("PROVREQ_SEEDS");
    int count = seeds ? (int)strtol(seeds, NULL, 10) : SEEDS;

    tcase_add_loop_test(tests, nothing_is_bought_twice_or_leaked, 0, count);
    tcase_add_loop_test(tests, useless_nodes_are_bought_a_few_times, 0, count / 4);
}
