/* Kubernetes' Quantity, exact to a billionth. */
#include "cel/functions.h"

#define BILLION INT64_C(1000000000)
/* 10^28 units: two of them still add up within the type. */
#define LARGEST ((pr_quantity)BILLION * BILLION * BILLION * BILLION * 10)

struct pr_cel_value pr_cel_quantity(struct pr_cel_run *run, struct pr_cel_value text)
{
    pr_quantity billionths = 0;
    struct pr_error err;

    (void)pr_cel_charge(run, text.length / 10);
    if (pr_quantity_scan(text.text, 9, LARGEST, &billionths, &err))
        return pr_cel_error(run, "%s", err.text);
    return pr_cel_whole(PR_CEL_QUANTITY, billionths);
}

static struct pr_cel_value quantity(const struct pr_cel_call *call)
{
    return pr_cel_parsed(call, pr_cel_quantity(call->run, call->args[0]));
}

static struct pr_cel_value sign(const struct pr_cel_call *call)
{
    return pr_cel_whole(PR_CEL_INT, (call->args[0].integer > 0) - (call->args[0].integer < 0));
}

/* The variant is the sign of the second operand. */
static struct pr_cel_value add(const struct pr_cel_call *call)
{
    struct pr_cel_value b = call->args[1];
    pr_quantity sum =
        call->args[0].integer + call->variant * b.integer * (b.type == PR_CEL_INT ? BILLION : 1);

    return pr_cel_whole(PR_CEL_QUANTITY, PR_MAX(PR_MIN(sum, LARGEST), -LARGEST));
}

static struct pr_cel_value as_integer(const struct pr_cel_call *call)
{
    pr_quantity billionths = call->args[0].integer;

    return pr_cel_parsed(call, billionths % BILLION
                                   ? pr_cel_error(call->run, "the quantity is no integer")
                                   : pr_cel_checked(call->run, PR_CEL_INT, billionths / BILLION));
}

static struct pr_cel_value as_double(const struct pr_cel_call *call)
{
    return pr_cel_double((double)call->args[0].integer / BILLION);
}

const struct pr_cel_function pr_cel_quantity_functions[] = {
    { "quantity", "s", quantity, PR_CEL_PARSE },
    { "isQuantity", "s", quantity, PR_CEL_TEST },
    { "sign", "q", sign, 0 },
    { ".add", "qq", add, 1 },
    { ".add", "qi", add, 1 },
    { ".sub", "qq", add, -1 },
    { ".sub", "qi", add, -1 },
    { ".asInteger", "q", as_integer, PR_CEL_PARSE },
    { ".isInteger", "q", as_integer, PR_CEL_TEST },
    { ".asApproximateFloat", "q", as_double, 0 },
    { 0 },
};
