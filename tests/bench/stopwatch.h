/* The processor time that this thread has used. */
#ifndef PR_BENCH_STOPWATCH_H
#define PR_BENCH_STOPWATCH_H

#include <stdlib.h>
#include <time.h>

static inline double cpu_micros(void)
{
    struct timespec now;

    if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) != 0)
        abort();
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

#endif
