#include "runner.h"

#include <stdlib.h>

/* Only there to end a hang: no test depends on how fast the machine is. */
enum {
    TIMEOUT_SECONDS = 300
};

int main(int argc, char **argv)
{
    Suite *suite = suite_create(argc > 0 ? argv[0] : "unit");
    TCase *tests = tcase_create("tests");

    pr_alloc_init();
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    add_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
