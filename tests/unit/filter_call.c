/* The JSON of a filter call and of its answer. */
#include "http/filter_call.h"

#include "holds/extender/holds.h"
#include "model_support.h"

#define NO_FAILURES ",'FailedNodes':{},'Error':'','FailedAndUnresolvableNodes':"
#define NODE(name) "{'spec':{'name':'}]\\''},'metadata':{'labels':{'name':'x'},'name':'" name "'}}"

/* Nodes whose names begin with x fail, and those with s are steered away from. */
static const struct {
    const char *body, *answer;
} calls[] = {
    { "{'Pod':{},'Nodes':null,'NodeNames':['a','b','x1','c','s','x2']}",
      "{'NodeNames':['a','b','c']" NO_FAILURES "{'x1':'\\'no\\'','x2':'\\'no\\''}}" },
    { " { 'nodenames' : [ 'a' ,\n'\\u0078' ] , 'pod' : { } , 'more' : [1.5e3,true] }\n",
      "{'NodeNames':['a']" NO_FAILURES "{'x':'\\'no\\''}}" },
    { "{'Pod':{},'NodeNames':[]}", "{'NodeNames':[]" NO_FAILURES "{}}" },
    { "{'Pod':{},'NodeNames':null,'Nodes':{'metadata':{},'items':[" NODE("x") "," NODE("a") "]}}",
      "{'Nodes':{'items':[" NODE("a") "]}" NO_FAILURES "{'x':'\\'no\\''}}" },
    { "{'Pod':{},'Nodes':{'items':null}}", "{'Nodes':{'items':[]}" NO_FAILURES "{}}" },
};

static char *with_quotes(const char *text)
{
    char *body = pr_strdup(text);

    for (char *quote = body; (quote = strchr(quote, '\''));)
        *quote = '"';
    return body;
}

START_TEST(it_is_answered_in_its_own_form)
{
    char *body = with_quotes(calls[_i].body);
    struct pr_buffer answer = { 0 };
    struct pr_filter_call call;
    struct pr_error err = { "" };
    const char *why[8] = { 0 };

    ck_assert_msg(pr_filter_call_read(body, strlen(body), &call, &err) == 0, "%s", err.text);
    for (size_t i = 0; i < call.count; i++)
        if (strchr("xs", *call.names[i]))
            why[i] = *call.names[i] == 'x' ? "\"no\"" : pr_steered_elsewhere;
    (void)pr_filter_call_answer(&call, why, &answer);
    expect_json(answer.data, json_loads(answer.data, 0, NULL), calls[_i].answer);
    pr_filter_call_clear(&call);
    pr_buffer_free(&answer);
    free(body);
}
END_TEST

START_TEST(one_that_is_cut_short_is_refused)
{
    char *body = with_quotes(calls[_i].body);
    struct pr_filter_call call;

    for (size_t length = 0; length <= (size_t)(strrchr(body, '}') - body); length++) {
        ck_assert_int_eq(pr_filter_call_read(body, length, &call, NULL), -1);
        pr_filter_call_clear(&call);
    }
    free(body);
}
END_TEST

static const struct {
    const char *body, *cause;
} faults[] = {
    { "[]", "not one JSON object" },
    { "{'Pod':{},'NodeNames':[]}{}", "not one JSON object" },
    { "{'NodeNames':[]}", "Pod: must be an object" },
    { "{'Pod':{7},'NodeNames':[]}", "Pod: " },
    { "{'Pod':{}}", "either NodeNames or Nodes" },
    { "{'Pod':{},'NodeNames':['a',7]}", "NodeNames: must be a list of strings" },
    { "{'Pod':{},'NodeNames':['a',]}", "NodeNames: must be a list of strings" },
    { "{'Pod':{},'NodeNames':['\\q']}", "node 0" },
    { "{'Pod':{},'Nodes':{'items':[{}]}}", "metadata.name" },
};

START_TEST(a_fault_is_named)
{
    char *body = with_quotes(faults[_i].body);
    struct pr_filter_call call;
    struct pr_error err;

    ck_assert_int_eq(pr_filter_call_read(body, strlen(body), &call, &err), -1);
    expect_within(err.text, faults[_i].cause);
    pr_filter_call_clear(&call);
    free(body);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, it_is_answered_in_its_own_form, calls);
    ADD_TABLE_TEST(tests, one_that_is_cut_short_is_refused, calls);
    ADD_TABLE_TEST(tests, a_fault_is_named, faults);
}
