/* A stream, cut into slices that can be decoded apart: each starts at a PSB packet, which restates the CPU's state. */
#pragma once

#include "base/buffer.h"
#include "collector/traces/calls.h"
#include "collector/traces/perf/history.h"

/* A PSB packet and those that belong to it. */
struct sync_point {
    size_t start, end;
    uint64_t tsc;     /* 0: none */
    uint64_t address; /* 0: tracing was off */
};

/* What one task did without a break. Its events count instructions from its start. */
struct stretch {
    const struct task *task;
    int64_t start_ns;
    size_t first_event;
    uint64_t instructions;
};

struct decoding_counts {
    uint64_t instructions, overflows, errors;
    uint64_t missing_code, kernel_code, stray_returns; /* among the errors */
    int first_error;                                   /* libipt's code for the first of the others */
};

struct slice {
    const struct trace_stream *stream;
    struct buffer bytes;
    uint64_t reference_tsc;
    /* The next slice's first point, with which `bytes` ends. Without one, its `start` is their length. */
    struct sync_point boundary;
    bool loss_follows;
    uint64_t resuming_tsc; /* after that loss; 0 if the stream never goes on */

    ARRAY_OF(struct call_event) events;
    ARRAY_OF(struct stretch) stretches;
    struct decoding_counts counts;
};

struct slicer {
    const struct recording *recording;
    const struct trace_stream *stream;
    size_t piece, loss;
    uint64_t piece_done, reference_tsc;
    struct buffer ahead;
    bool at_break; /* nothing read later joins on to `ahead` */
    bool break_is_loss;
    uint64_t latest_tsc; /* of the points so far: snapshots may overlap */
    uint64_t breaks;     /* at which trace data was lost */
};

/* The first sound point at or after `from`. */
bool sync_point_find(const struct buffer *bytes, size_t from, struct sync_point *point);
/* Fills in the first half of `slice`. False at the end of the stream. */
bool slicer_next(struct slicer *slicer, struct slice *slice);
void slice_free(struct slice *slice);
