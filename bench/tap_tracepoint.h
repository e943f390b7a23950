/* The LTTng-UST peer of a mark: a tracepoint with one u64. LTTng includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER hoptap_bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "bench/tap_tracepoint.h"

#if !defined(BENCH_TAP_TRACEPOINT_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_TAP_TRACEPOINT_H

#include <lttng/tracepoint.h>

/* NOLINTNEXTLINE */
LTTNG_UST_TRACEPOINT_EVENT(hoptap_bench, mark, LTTNG_UST_TP_ARGS(uint64_t, id),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, id, id)))

#endif

#include <lttng/tracepoint-event.h>
