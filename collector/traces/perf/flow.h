/* Follows the instructions of one slice, and notes where control changed function. */
#pragma once

#include "collector/traces/perf/code.h"
#include "collector/traces/perf/slices.h"

/*
 * Fills in the second half of `slice`. A stretch that begins at a sync point begins with CALL_RESUME, though its task
 * may have been running all along. Threads may call this at once, each with its own `code`.
 */
void flow_decode_thoroughly(struct slice *slice, const struct pt_setup *setup, const struct perf_history *history,
                            struct code *code);
/* With the walker in place of libipt's block decoder. False at any error or unusual event: then the other is needed. */
bool flow_decode_quickly(struct slice *slice, const struct pt_setup *setup, const struct perf_history *history,
                         struct code *code);
