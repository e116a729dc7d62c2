#include "traffic.h"

#include <stdio.h>

enum {
    FIRST_NODES = 6,
    JOB_NAMES = 24, /* few, so that they recur */
    MAX_PODS = 40,
};

static const char *const *prefixes;
static size_t prefix_count;
static unsigned serial;

struct name {
    char text[32];
};

static struct name name_of(const char *stem, unsigned number)
{
    struct name name;

    (void)snprintf(name.text, sizeof name.text, "%s%u", stem, number);
    return name;
}

static int some_size(void)
{
    return 1 << roll(3);
}

static void put_node(unsigned node, int cpus)
{
    fleet_put(PR_KIND_NODE, a_node(name_of("n", node).text, cpus));
}

/* A grant cannot be blamed for a node that shrank before its watch could tell. */
static void change_node(void)
{
    unsigned node = roll(JUDGE_NODES);
    int cpus = judge.current || !judge.cpus[node] ? 2 * (int)(1 + roll(4)) : judge.cpus[node];

    if (roll(4))
        put_node(node, cpus);
    else if (roll(2))
        fleet_remove(PR_KIND_NODE, name_of("n", node).text);
    else
        fleet_put(PR_KIND_NODE,
                  with(a_node(name_of("n", node).text, cpus),
                       "'status':{'conditions':[{'type':'Ready','status':'False'}]}"));
}

void traffic_ask(const char *shard, int cpus, int count)
{
    fleet_put(PR_KIND_REQUEST,
              with(a_request(name_of("job", JOB_NAMES + serial++).text,
                             name_of("cpu", (unsigned)cpus).text, count),
                   "'spec':{'provisioningClassName':'%s" CHECK_CAPACITY "'}", shard));
}

/* Pods tell which request of a name they are for only by their time, in whole seconds. */
static bool has_pods_about(const char *name)
{
    for (size_t i = 0; i < judge.pod_count; i++) {
        const json_t *pod = judge.pods[i].object;

        if (pr_same_text(pr_json_annotation(pod, CONSUMES), name) &&
            pr_time_parse_or(pr_json_text(pod, "metadata.creationTimestamp"), 0) + PR_SECOND >
                fleet.now)
            return true;
    }
    return false;
}

static void add_request(void)
{
    struct name name = name_of("job", roll(JOB_NAMES));
    int cpus = some_size();
    json_t *request = a_request(name.text, name_of("cpu", (unsigned)cpus).text, 1 + (int)roll(4));
    const char *shard = prefixes[roll((uint32_t)prefix_count)];

    with(request, "'spec':{'provisioningClassName':'%s%s'}", shard,
         roll(6) ? CHECK_CAPACITY : "slow.example.com");
    with(request, "'spec':{'parameters':{'bookingTime':'%us'}}", 20 + roll(200));
    if (!roll(8))
        with(request, "'spec':{'parameters':{'noRetry':'true'}}");
    if (!roll(8))
        with(request, "'spec':{'parameters':{'ValidUntilSeconds':'%u'}}", roll(60));
    if (cpus > 1 && !roll(3))
        pr_json_append(pr_json_at(request, "spec.podSets"),
                       parse("{'podTemplateRef':{'name':'cpu1'},'count':%u}", 1 + roll(3)));
    fleet_remove(PR_KIND_REQUEST, name.text);
    if (has_pods_about(name.text))
        json_decref(request);
    else
        fleet_put(PR_KIND_REQUEST, request);
}

static void add_reservation(void)
{
    json_t *reservation = a_reservation(name_of("seat", serial++).text, some_size());

    with(reservation, "'spec':{'ttl':'%us'}", 20 + roll(200));
    fleet_put(PR_KIND_RESERVATION,
              with(reservation, "'spec':{'allocateOnce':%s}", roll(2) ? "true" : "false"));
}

static const struct job *some_job(void)
{
    return judge.job_count ? &judge.jobs[roll((uint32_t)judge.job_count)] : NULL;
}

static void delete_job(void)
{
    const struct job *job = some_job();

    if (job)
        fleet_remove(job->kind, job->name);
}

/* It makes the write under way stale. */
static void label_job(void)
{
    const struct job *job = some_job();

    if (job)
        fleet_put(job->kind,
                  with(json_copy(job->object), "'metadata':{'labels':{'turn':'%u'}}", serial++));
}

static void add_non_owner_pod(void)
{
    unsigned node = roll(JUDGE_NODES);
    int cpus = some_size();

    if (judge_unused((int)node) >= cpus && judge.pod_count < MAX_PODS)
        fleet_put(PR_KIND_POD, a_pod(name_of("pod", serial++).text, name_of("n", node).text, cpus));
}

static bool bind_pod_of(const struct job *job)
{
    const struct job_set *set = &job->sets[job->sets[1].count && roll(2)];
    bool is_request = job->kind == PR_KIND_REQUEST;
    bool reusable = json_is_false(pr_json_at(job->object, "spec.allocateOnce"));
    unsigned node = roll(JUDGE_NODES);
    int cpus = reusable ? 1 : set->cpus;
    bool strays = is_request && !roll(4);

    for (int tries = 0; tries < JUDGE_NODES && !strays && !set->places[node]; tries++)
        node = (node + 1) % JUDGE_NODES;
    if (job->phase != HOLDING || (set->bound >= set->count && !reusable) ||
        judge_unused((int)node) < cpus)
        return false;
    struct name name = name_of("pod", serial++), place = name_of("n", node);
    fleet_put(PR_KIND_POD, is_request ? a_consumer(name.text, place.text, cpus, job->name)
                                      : with(a_pod(name.text, place.text, cpus),
                                             "'metadata':{'labels':{'owner':'%s'}}", job->name));
    return true;
}

static void add_consumer(void)
{
    for (int tries = 0; tries < 5 && judge.job_count && !bind_pod_of(some_job()); tries++)
        continue;
}

static void end_pod(void)
{
    json_t *pod = judge.pod_count ? judge.pods[roll((uint32_t)judge.pod_count)].object : NULL;

    if (pod && !roll(3))
        fleet_put(PR_KIND_POD, with(json_copy(pod), "'status':{'phase':'Succeeded'}"));
    else if (pod)
        fleet_remove(PR_KIND_POD, pr_json_text(pod, "metadata.name"));
}

void traffic_event(void)
{
    static const struct {
        void (*happen)(void);
        uint32_t share; /* of a hundred */
    } events[] = {
        { add_request, 22 },  { add_reservation, 6 },   { delete_job, 6 }, { label_job, 5 },
        { add_consumer, 26 }, { add_non_owner_pod, 7 }, { end_pod, 22 },   { change_node, 6 },
    };
    uint32_t draw = roll(100);
    size_t at = 0;

    for (; draw >= events[at].share; at++)
        draw -= events[at].share;
    events[at].happen();
}

void traffic_start(int seed, const char *const *shards, size_t shard_count)
{
    prefixes = shards;
    prefix_count = shard_count;
    serial = 0;
    fleet_start(seed);
    judge_start();
    for (unsigned node = 0; node < FIRST_NODES; node++)
        put_node(node, node % 2 ? 4 : 8);
    for (int cpus = 1; cpus <= 4; cpus *= 2)
        fleet_put(PR_KIND_POD_TEMPLATE, a_template(name_of("cpu", (unsigned)cpus).text, cpus));
}

void traffic_stop(void)
{
    judge_stop();
    fleet_stop();
}
