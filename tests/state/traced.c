/* Fills a buffer and drains it, with LTTng tracepoints. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/state/tracepoints.h"

int main(void)
{
    for (int size = 1; size <= 100; size++)
        lttng_ust_tracepoint(ring, enqueue, size);
    for (int size = 1; size <= 100; size++)
        lttng_ust_tracepoint(ring, dequeue, size);
    return 0;
}
