/* `tap_cost PROBE METHOD SAMPLES` prints what one probe costs the calling thread, in ns. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "tap/counter.h"
#include "tap/hoptap.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "bench/tap_tracepoint.h"

enum { BURST = 4096, MAX_SAMPLES = 1000000, SPACING_NS = 1000, EVICTING_BYTES = 128 << 20 };

static uint64_t samples[MAX_SAMPLES];

static inline uint64_t fenced_ticks(void)
{
#ifdef __x86_64__
    __builtin_ia32_lfence();
    uint64_t ticks = __builtin_ia32_rdtsc();
    __builtin_ia32_lfence();
    return ticks;
#else
    return counter_read(RING_COUNTER_MONOTONIC);
#endif
}

/* Defines a function that returns the ticks taken by `count` probes in a row. */
#define PROBE(name, statement)                    \
    static uint64_t time_##name(uint64_t count)   \
    {                                             \
        uint64_t start = fenced_ticks();          \
        for (uint64_t id = 0; id < count; id++) { \
            statement;                            \
        }                                         \
        return fenced_ticks() - start;            \
    }

PROBE(counter, __asm__ volatile("" : : "r"(counter_read(RING_COUNTER_TSC))))
PROBE(mark, HOPTAP_MARK("bench.mark", id))
PROBE(link, HOPTAP_LINK("bench.link", id, id + 1))
PROBE(fields, HOPTAP_MARK("bench.fields", "ORDER-0001", HOPTAP_FIELD("size", id), HOPTAP_FIELD("symbol", "ABCD")))
PROBE(lttng, lttng_ust_tracepoint(hoptap_bench, mark, id))

static void wait_busily(int64_t duration_ns)
{
    for (int64_t end_ns = clock_steady_ns() + duration_ns; clock_steady_ns() < end_ns;)
        continue;
}

/* A thread can mark faster than any network carries, so bursts are spaced for the forwarder to keep up. */
static void between_bursts(void)
{
    wait_busily(NS_PER_MS);
}

static void between_marks(void)
{
    wait_busily(SPACING_NS);
}

static void evict_caches(void)
{
    static volatile char memory[EVICTING_BYTES];
    for (size_t at = 0; at < sizeof memory; at += 64)
        memory[at]++;
}

static const struct {
    const char *name;
    uint64_t (*time)(uint64_t count);
} probes[] = {
    {"counter", time_counter}, {"mark", time_mark}, {"link", time_link}, {"fields", time_fields}, {"lttng", time_lttng},
};

static const struct method {
    const char *name;
    void (*before)(void);
    uint64_t count;
    double rank;
} methods[] = {
    {"burst", between_bursts, BURST, 0.5},
    {"tail", between_marks, 1, 0.999},
    {"cold", evict_caches, 1, 0.5},
};

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static double measure(uint64_t (*time)(uint64_t), const struct method *method, size_t count)
{
    time(1);
    memset(samples, 0, count * sizeof *samples);
    clock_sleep_ns(30 * NS_PER_MS); /* the forwarder finds the ring */
    int64_t start_ns = clock_steady_ns();
    uint64_t start_ticks = fenced_ticks();
    for (size_t i = 0; i < count; i++) {
        method->before();
        samples[i] = time(method->count);
    }
    double ns_per_tick = (double)(clock_steady_ns() - start_ns) / (double)(fenced_ticks() - start_ticks);
    qsort(samples, count, sizeof *samples, compare);
    return (double)samples[(size_t)(method->rank * (double)count)] * ns_per_tick / (double)method->count;
}

int main(int argc, char **argv)
{
    size_t probe = 0, method = 0, count = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
    while (count && probe < COUNT_OF(probes) && strcmp(argv[1], probes[probe].name) != 0)
        probe++;
    while (count && method < COUNT_OF(methods) && strcmp(argv[2], methods[method].name) != 0)
        method++;
    if (!count || count > MAX_SAMPLES || probe == COUNT_OF(probes) || method == COUNT_OF(methods)) {
        fputs("Usage: tap_cost counter|mark|link|fields|lttng burst|tail|cold SAMPLES\n", stderr);
        return 2;
    }
    if (probes[probe].time == time_lttng && !lttng_ust_tracepoint_enabled(hoptap_bench, mark)) {
        fputs("no LTTng session is recording the tracepoint\n", stderr);
        return 2;
    }
    double cost_ns = measure(probes[probe].time, &methods[method], count);
    printf("%.3f %llu\n", cost_ns, (unsigned long long)hoptap_dropped());
    return 0;
}
