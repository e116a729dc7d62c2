/* Random numbers for property tests. */
#ifndef PR_TESTS_DICE_H
#define PR_TESTS_DICE_H

#include <stdint.h>

/* Seeded, and the same on every machine. */
static inline uint32_t pick(uint64_t *state, uint32_t below)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 33) % below;
}

#endif
