/* Prints what one call of an empty function costs, in nanoseconds. It is built with -finstrument-functions. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BURSTS = 41, CALLS = 2000 };

#define UNTRACED __attribute__((no_instrument_function))

__attribute__((noinline)) static void traced(void)
{
    __asm__ volatile("");
}

UNTRACED static double now_ns(void)
{
    static time_t first_second;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    first_second = first_second ? first_second : now.tv_sec;
    return (double)(now.tv_sec - first_second) * 1e9 + (double)now.tv_nsec;
}

UNTRACED static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

UNTRACED int main(void)
{
    double costs_ns[BURSTS];
    for (int burst = 0; burst < BURSTS; burst++) {
        double start_ns = now_ns();
        for (int call = 0; call < CALLS; call++)
            traced();
        costs_ns[burst] = (now_ns() - start_ns) / CALLS;
    }
    qsort(costs_ns, BURSTS, sizeof *costs_ns, ascending);
    printf("%.2f\n", costs_ns[BURSTS / 2]);
    return 0;
}
