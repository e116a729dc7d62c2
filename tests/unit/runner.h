/* What every unit test program shares: main(), and the one function that it asks for. */
#ifndef PR_TESTS_RUNNER_H
#define PR_TESTS_RUNNER_H

#include <check.h>

#include "base/alloc.h"

/* Defined by each test file: adds its tests to the case. */
void add_tests(TCase *tests);

#define ADD_TABLE_TEST(tests, test, table) tcase_add_loop_test(tests, test, 0, PR_COUNT(table))

#endif
