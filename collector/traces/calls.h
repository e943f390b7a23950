/*
 * What a trace reader gives the call-tree engine: for each thread, the moments at which control moved between
 * functions. A reader keeps no stack. It says what it saw, and the engine (analyze/calls/stack.h) works out the rest.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "collector/traces/function_names.h"

enum call_event_kind {
    /* `function` was called. `address` is the calling instruction's, or 0 if that is unknown. */
    CALL_ENTER,
    /* Instrumented code says that `function` has ended. So has anything above it. NO_FUNCTION: the innermost. */
    CALL_LEAVE,
    /* A return instruction went to `address`, in `function`. It ends the call that was made just before `address`. */
    CALL_RETURN,
    /* A jump to the first instruction of another function, PLT stubs included. It ends with the call that jumped. */
    CALL_TAIL,
    /* A jump into the middle of another `function`: longjmp, an exception's landing pad, or shared code. */
    CALL_LAND,
    /* The thread goes on unseen, as in the kernel or off the CPU. Its stack stays; the time counts as untraced. */
    CALL_PAUSE,
    /* Tracing starts or goes on, at `address` in `function`, which may be NO_FUNCTION. */
    CALL_RESUME,
    /* Events are missing here: overflow, loss, a decode error, exec. The stack is unknown from now on. */
    CALL_GAP,
    /* The thread has no more events. Optional: it only frees memory early. */
    CALL_END,
    /* Since the event before, a CALL_PAUSE, the tracer was at its own work. That time is taken out. */
    CALL_OVERHEAD,
};

struct call_event {
    int64_t time_ns;       /* on the trace's clock. One that goes back counts as the thread's previous time */
    uint64_t instructions; /* how many the thread has run so far, this branch included; 0 if unknown */
    uint64_t address;
    uint32_t function; /* from function_names_add. A `.cold` part takes the number of its function */
    enum call_event_kind kind;
    /* Only from instrumented code, where nothing else shows a longjmp: the function that holds an entry's `address`. */
    uint32_t caller;
};

struct traced_thread {
    uint64_t key; /* equal keys are one thread */
    uint32_t pid, tid;
    const char *name;   /* may be NULL */
    int64_t probe_ps;   /* what recording one event cost the thread; the engine takes it out */
    bool from_branches; /* many of its events have the time of the one before */
};

/* Called from one thread at a time, with each traced thread's events in order. Threads may interleave in any way. */
struct call_sink {
    void (*events)(void *context, const struct traced_thread *thread, const struct call_event *events, size_t count);
    void *context;
};

enum { TRACE_FACT_BYTES = 96 };

/* What a reader learnt of the whole trace. It starts zeroed. */
struct trace_facts {
    char input[TRACE_FACT_BYTES]; /* "tap", "Intel PT", "perf script", "LTTng" */
    char build[TRACE_FACT_BYTES]; /* a label, if the trace has one */
    int64_t resolution_ns;        /* the usual step of the trace's clock; 0 leaves the engine to measure it */
    bool has_instructions;
    uint64_t lost_events, overflows, decode_errors, skipped_lines, lost_datagrams;
    struct error missing_binary; /* the last, if there was any */
};

struct trace_request {
    const char *path;
    const char *sysroot; /* may be NULL */
    const char *symbols; /* an nm listing; may be NULL */
    size_t cores;        /* 0: as many as help */
    struct function_names *names;
    struct call_sink sink;
    bool from_other_hosts; /* only a build ID can vouch for a binary, and a missing one is no news */
};

/* Each reads the whole input. Warnings, such as a missing binary with its build ID, go to log_warning. */
typedef int trace_reader(const struct trace_request *request, struct trace_facts *facts, struct error *err);

trace_reader perf_data_read_calls;   /* starts with PERFILE2, or is a folder with a file `data` */
trace_reader perf_script_read_calls; /* whatever is nothing else */
trace_reader ctf_read_calls;         /* any other folder */
