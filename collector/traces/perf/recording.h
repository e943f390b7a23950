/* What a perf.data file says about its Intel PT trace. The trace itself stays in the file. */
#pragma once

#include <stdio.h>

#include "base/array.h"
#include "collector/traces/symbols.h"

#define NO_ID UINT32_MAX /* of a CPU, process or thread */

enum { MAX_STREAMS = 8192, COUNTED_RECORD_TYPES = 128 };

/* Bits of the PT event's `config`. */
enum { PT_CONFIG_PT = 1 << 0, PT_CONFIG_CYC = 1 << 1, PT_CONFIG_MTC = 1 << 9, PT_CONFIG_TSC = 1 << 10 };
enum { PT_CONFIG_NORETCOMP = 1 << 11, PT_CONFIG_BRANCH = 1 << 13, PT_CONFIG_MTC_PERIOD_SHIFT = 14 };

enum { SWITCHES_ABSENT, SWITCHES_AS_TRACEPOINTS };

struct pt_setup {
    uint64_t config;
    uint64_t time_shift, time_mult, time_zero;
    uint32_t tsc_per_ctc_numerator, tsc_per_ctc_denominator, nominal_ratio;
    unsigned family, model, stepping; /* family 0: unknown */
    uint64_t switches;                /* how context switches were recorded */
    bool has_time, is_snapshot;
};

struct trace_piece {
    uint64_t file_offset, size;
    uint64_t position;  /* in its stream */
    uint64_t reference; /* the whole TSC at about that time; packets have only 56 bits */
};

/* One CPU's trace, or one thread's. */
struct trace_stream {
    uint32_t index, cpu, tid;
    ARRAY_OF(struct trace_piece) pieces;
    ARRAY_OF(uint64_t) losses; /* positions at which the kernel's buffer was full, ascending */
};

enum happening_kind { MAPPED, NAMED, EXECUTED, FORKED, SWITCHED_IN, SWITCHED_OUT, BUFFER_FILLED };

struct mapped_file {
    uint64_t start, size, offset;
    struct build_id id;
    char *path;
};

struct happening {
    int64_t time_ns;
    uint64_t order;
    enum happening_kind kind;
    uint32_t cpu, pid, tid;
    union {
        struct mapped_file *file;
        char *name;
        struct {
            uint32_t pid, tid;
        } parent;
        uint64_t position;
    };
};

struct listed_build {
    char *path;
    struct build_id id;
};

struct recording {
    FILE *file;
    struct pt_setup setup;
    ARRAY_OF(struct trace_stream) streams;
    ARRAY_OF(struct happening) happenings; /* in time order */
    ARRAY_OF(struct listed_build) builds;
    uint64_t records[COUNTED_RECORD_TYPES];
    uint64_t lost_records;
    bool is_cut_short;
};

/* Refuses a file without Intel PT, and any variant that cannot be decoded. Close it even after a failure. */
int recording_open(struct recording *recording, const char *path, struct error *err);
void recording_close(struct recording *recording);

static inline int64_t pt_setup_ticks_to_ns(const struct pt_setup *setup, uint64_t ticks)
{
    uint64_t low = ticks & ((UINT64_C(1) << setup->time_shift) - 1);
    return (int64_t)(setup->time_zero + (ticks >> setup->time_shift) * setup->time_mult +
                     (low * setup->time_mult >> setup->time_shift));
}
