/* Odd and broken input. tests/live/test_model.py has what a real API server sends. */
#include "model/wire.h"

#include "model_support.h"

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

#define CPU(digit) "\012\003cpu\022\003\012\001" digit
#define RESIZED "\032\034\232\001\012" CPU("3") "\242\001\014\022\012" CPU("2")

/* Bytes are in octal. A tag is the field's number times 8, plus 2 where a length follows. */
static const struct {
    const char *why;
    const uint8_t *bytes;
    size_t length;
    const char *want; /* JSON, or else the message */
} pods[] = {
    { "nothing", BYTES(""), "{}" },
    { "empty values", BYTES("\012\004\012\000\102\000\032\000"), "{}" },
    { "unknown fields of every wire type", BYTES("\170\001\171ABCDEFGH\172\001A\175ABCD"), "{}" },
    { "a label with no value", BYTES("\012\005\132\003\012\001k"),
      "{'metadata':{'labels':{'k':''}}}" },
    { "another's annotation", BYTES("\012\005\142\003\012\001k"), "{}" },
    { "bytes that are not text", BYTES("\012\004\012\002a\377"), "{'metadata':{'name':'a?'}}" },
    { "a time", BYTES("\012\004\112\002\010\074"),
      "{'metadata':{'deletionTimestamp':'1970-01-01T00:01:00Z'}}" },
    { "a time out of range", BYTES("\012\014\112\012\010\377\377\377\377\377\377\377\377\177"),
      "{'metadata':{'deletionTimestamp':'9999-12-31T23:59:59Z'}}" },
    { "priority 0", BYTES("\022\003\310\001\000"), "{'spec':{'priority':0}}" },
    { "priority -1", BYTES("\022\014\310\001\377\377\377\377\377\377\377\377\377\001"),
      "{'spec':{'priority':-1}}" },
    { "a pod-level resize", BYTES("\022\017\302\002\014\022\012" CPU("1") RESIZED),
      "{'spec':{'resources':{'requests':{'cpu':'1'}}},"
      "'status':{'allocatedResources':{'cpu':'3'},'resources':{'requests':{'cpu':'2'}}}}" },
    { "the sums of a pod without its own requests", BYTES(RESIZED), "{}" },
    { "cut short", BYTES("\012\005\012"), "the protobuf is cut short or malformed" },
    { "a length beyond its parent", BYTES("\012\002\012\002\170\001"),
      "metadata: the protobuf is cut short" },
    { "a huge length", BYTES("\012\377\377\377\377\377\377\377\377\377\001"), "malformed" },
    { "an endless varint", BYTES("\170\377\377\377\377\377\377\377\377\377\377\001"), "malformed" },
    { "a group", BYTES("\173\174"), "malformed" },
    { "field 0", BYTES("\000\000"), "malformed" },
    { "a number for a string", BYTES("\012\002\010\001"),
      "metadata: name: the protobuf has the wrong wire type" },
};

START_TEST(pod_is_projected_or_refused)
{
    struct pr_error err;
    json_t *pod = pr_wire_decode(PR_KIND_POD, pods[_i].bytes, pods[_i].length, &err);

    ck_assert_msg((pod != NULL) == (pods[_i].want[0] == '{'), "%s", pods[_i].why);
    if (pod)
        expect_json(pods[_i].why, pod, pods[_i].want);
    else
        expect_within(err.text, pods[_i].want);
}
END_TEST

START_TEST(node_shows_its_declared_features)
{
    expect_json("two", pr_wire_decode(PR_KIND_NODE, BYTES("\032\006\162\001A\162\001B"), NULL),
                "{'status':{'declaredFeatures':['A','B']}}");
}
END_TEST

START_TEST(other_kinds_are_refused)
{
    ck_assert(pr_wire_knows(PR_KIND_NODE) && !pr_wire_knows(PR_KIND_REQUEST));
    ck_assert_ptr_null(pr_wire_decode(PR_KIND_REQUEST, BYTES(""), NULL));
    ck_assert_int_eq(pr_kind_named("autoscaling.x-k8s.io/v1beta1", "ProvisioningRequest"),
                     PR_KIND_REQUEST);
    ck_assert_int_eq(pr_kind_named("v1", "Node"), PR_KIND_NODE);
    ck_assert_int_eq(pr_kind_named("longhorn.io/v1", "Node"), PR_KIND_COUNT);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, pod_is_projected_or_refused, pods);
    tcase_add_test(tests, node_shows_its_declared_features);
    tcase_add_test(tests, other_kinds_are_refused);
}
