/* One traced thread's stack, followed from event to event. */
#pragma once

#include "analyze/calls/clock_step.h"
#include "analyze/calls/profile.h"

/* One call, on the trace's own clock. */
struct finished_call {
    uint32_t pid, tid, function;
    uint32_t depth; /* among the calls that were open at its end */
    int64_t begin_ns, end_ns;
    int64_t total_ns; /* without the probes' cost */
    bool incomplete;
};

/* Sees every call as it ends; only those within the root, if the profile has one. Each may be NULL. */
struct call_watcher {
    void (*thread)(void *context, const struct traced_thread *thread, int64_t first_ns);
    void (*call)(void *context, const struct finished_call *call);
    void *context;
    void (*begin)(void *context, const struct finished_call *call); /* the same call, when it has only begun */
};

/* What the stacks of one trace share. */
struct stack_context {
    struct profile *profile;
    struct call_watcher watcher;
    struct clock_step step;
    ARRAY_OF(uint8_t) is_root; /* by function */
};

struct call_stack;

struct call_stack *call_stack_create(struct stack_context *context, const struct traced_thread *thread);
void call_stack_follow(struct call_stack *stack, const struct call_event *events, size_t count, int64_t probe_ps);
/* Adds what is left to the profile, and frees the stack. Takes NULL. */
void call_stack_finish(struct call_stack *stack);
