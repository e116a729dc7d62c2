/* What every fuzz target shares. */
#ifndef PR_TESTS_FUZZ_H
#define PR_TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : ((void)fprintf(stderr, "not true: %s\n", #condition), abort()))

#endif
