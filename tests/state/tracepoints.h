/* LTTng includes this file several times over. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER ring
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/state/tracepoints.h"

#if !defined(STATE_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define STATE_TRACEPOINTS_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(ring, enqueue, LTTNG_UST_TP_ARGS(int, size),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, size, size)))
LTTNG_UST_TRACEPOINT_EVENT(ring, dequeue, LTTNG_UST_TP_ARGS(int, size),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, size, size)))

#endif

#include <lttng/tracepoint-event.h>
