/*
 * From one gap to the next, a thread's calls go into a tree of its own. A trace that begins mid-stack shows its outer
 * functions only as they are returned to, and that tree can then still be moved beneath them.
 */
#include "analyze/calls/stack.h"

#include "base/clock.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    MAX_FRAMES = 1 << 20,
    MAX_OWN_PATH = MAX_PATH_DEPTH / 2, /* deeper calls are listed side by side */
    MAX_RAISES = MAX_PATH_DEPTH / 2 - 1,
    MAX_SEARCH = 4096,  /* frames looked through for one event */
    LONGEST_CHAIN = 16, /* of tail calls. A shorter one may well pass the dynamic linker twice */
    LONGEST_INSTRUCTION = 15,
    CLOCK_STEP_NS = 50000, /* a time further back is of a clock that was set back */
    NO_FRAME = -1,
    NO_EXAMPLE_CALL = -1,
};

enum frame_flag {
    BEGAN_UNSEEN = 1,
    BY_JUMP = 2, /* counts as a tail call */
    JOINED = 4,  /* returns for the frame beneath it too */
};

struct frame {
    uint32_t node, function;
    unsigned flags;
    int example_call;
    uint64_t site;
    /* The children's sums are written alone. Beside their like, they would be read in pairs, which stalls. */
    int64_t begin_ns, clock_ns;
    uint64_t instructions;
    int64_t children_ns, untraced_ns;
    uint64_t children_instructions;
};

struct call_stack {
    struct stack_context *context;
    struct call_tree tree;
    ARRAY_OF(struct frame) frames;
    unsigned raises;
    bool started, paused;
    int64_t clock_ns; /* the trace's time */
    int64_t now_ns;   /* less the probes' cost so far */
    int64_t probes_ps;
    uint64_t instructions;
    ptrdiff_t root_frame;
    struct example invocation;
};

struct call_stack *call_stack_create(struct stack_context *context, const struct traced_thread *thread)
{
    struct call_stack *stack = must_calloc(1, sizeof *stack);
    stack->context = context;
    stack->root_frame = NO_FRAME;
    stack->invocation.pid = thread->pid;
    stack->invocation.tid = thread->tid;
    call_tree_init(&stack->tree);
    return stack;
}

static ptrdiff_t top_frame(const struct call_stack *stack)
{
    return (ptrdiff_t)stack->frames.count - 1;
}

static bool is_root(struct stack_context *context, uint32_t function)
{
    while (UNLIKELY(context->is_root.count <= function)) {
        const char *name = function_names_get(context->profile->names, (uint32_t)context->is_root.count);
        *ARRAY_PUSH(context->is_root) = function_matches(name, context->profile->root);
    }
    return context->is_root.items[function];
}

static void begin_example_call(struct call_stack *stack, struct frame *frame)
{
    struct example *invocation = &stack->invocation;
    if (stack->root_frame == NO_FRAME) {
        if (!is_root(stack->context, frame->function))
            return;
        stack->root_frame = top_frame(stack);
        invocation->calls.count = invocation->calls_left_out = 0;
    }
    if (invocation->calls.count == MAX_EXAMPLE_CALLS) {
        invocation->calls_left_out++;
        return;
    }
    frame->example_call = (int)invocation->calls.count;
    *ARRAY_PUSH(invocation->calls) =
        (struct example_call){frame->function, (uint32_t)(top_frame(stack) - stack->root_frame),
                              frame->begin_ns - stack->frames.items[stack->root_frame].begin_ns};
}

static void end_example_call(struct call_stack *stack, const struct frame *frame, int64_t total_ns, bool timed)
{
    if (frame->example_call != NO_EXAMPLE_CALL)
        stack->invocation.calls.items[frame->example_call].total_ns = total_ns;
    if (top_frame(stack) != stack->root_frame)
        return;
    stack->root_frame = NO_FRAME;
    stack->invocation.start_ns = frame->clock_ns;
    stack->invocation.total_ns = total_ns;
    if (timed)
        examples_offer(&stack->context->profile->examples, &stack->invocation);
}

static void show_call(const struct call_stack *stack, void (*watcher)(void *, const struct finished_call *),
                      bool incomplete)
{
    const struct frame *frame = &stack->frames.items[top_frame(stack)];
    if (stack->context->profile->root && stack->root_frame == NO_FRAME)
        return;
    struct finished_call call = {stack->invocation.pid,
                                 stack->invocation.tid,
                                 frame->function,
                                 (uint32_t)top_frame(stack),
                                 frame->clock_ns,
                                 stack->clock_ns,
                                 stack->now_ns - frame->begin_ns,
                                 incomplete};
    watcher(stack->context->watcher.context, &call);
}

ALWAYS_INLINE void push_frame(struct call_stack *stack, uint32_t node, uint32_t function, uint64_t site, unsigned flags)
{
    struct frame *frame = ARRAY_PUSH(stack->frames);
    *frame = (struct frame){.node = node,
                            .function = function,
                            .flags = flags,
                            .example_call = NO_EXAMPLE_CALL,
                            .site = site,
                            .clock_ns = stack->clock_ns,
                            .begin_ns = stack->now_ns,
                            .instructions = stack->instructions};
    if (stack->context->profile->root)
        begin_example_call(stack, frame);
    if (UNLIKELY(stack->context->watcher.begin))
        show_call(stack, stack->context->watcher.begin, false);
}

ALWAYS_INLINE void open_call(struct call_stack *stack, uint32_t function, uint64_t site, unsigned flags)
{
    size_t depth = stack->frames.count;
    if (UNLIKELY(depth >= MAX_OWN_PATH)) {
        depth = MAX_OWN_PATH - 1;
        stack->context->profile->totals.folded_calls++;
    }
    uint32_t node =
        call_tree_child(&stack->tree, depth ? stack->frames.items[depth - 1].node : stack->tree.top, function);
    stack->tree.nodes.items[node].sums.calls++;
    stack->tree.nodes.items[node].sums.tail_calls += (flags & BY_JUMP) != 0;
    push_frame(stack, node, function, site, flags);
}

ALWAYS_INLINE void add_times(struct call_node *node, const struct frame *frame, int64_t total_ns)
{
    int64_t self_ns = total_ns - frame->children_ns;
    node->sums.total_ns += total_ns;
    node->sums.self_ns += self_ns;
    node->sums.untraced_ns += frame->untraced_ns;
    durations_add(&node->durations, total_ns);
    batches_add(&node->self, self_ns);
}

ALWAYS_INLINE void close_call(struct call_stack *stack, bool end_seen)
{
    struct frame *frame = &stack->frames.items[top_frame(stack)];
    struct call_node *node = &stack->tree.nodes.items[frame->node];
    int64_t total_ns = stack->now_ns - frame->begin_ns;
    uint64_t instructions = stack->instructions - frame->instructions;
    bool timed = end_seen && !(frame->flags & BEGAN_UNSEEN);
    if (LIKELY(timed)) {
        add_times(node, frame, total_ns);
        node->sums.instructions += (int64_t)instructions;
        node->sums.self_instructions += (int64_t)(instructions - frame->children_instructions);
    } else {
        node->sums.incomplete++;
    }
    if (UNLIKELY(stack->context->watcher.call))
        show_call(stack, stack->context->watcher.call, !timed);
    if (stack->root_frame != NO_FRAME)
        end_example_call(stack, frame, total_ns, timed);
    if (--stack->frames.count) {
        frame[-1].children_ns += total_ns;
        frame[-1].children_instructions += instructions;
    }
}

static void close_above(struct call_stack *stack, ptrdiff_t frame, bool end_seen)
{
    while (top_frame(stack) > frame)
        close_call(stack, end_seen);
}

static void hand_over_tree(struct call_stack *stack)
{
    struct call_tree *whole = &stack->context->profile->tree;
    close_above(stack, NO_FRAME, false);
    EACH_CHILD(child, &stack->tree, stack->tree.top)
        call_tree_graft(whole, whole->top, &stack->tree, child);
    call_tree_free(&stack->tree);
    call_tree_init(&stack->tree);
    stack->raises = 0;
}

/* With an empty stack: the thread turns out to have been in `function` all along. */
static void discover(struct call_stack *stack, uint32_t function)
{
    if (stack->raises++ == MAX_RAISES)
        hand_over_tree(stack);
    push_frame(stack, call_tree_raise(&stack->tree, function), function, 0, BEGAN_UNSEEN);
}

static ptrdiff_t search_limit(ptrdiff_t from)
{
    return from > MAX_SEARCH ? from - MAX_SEARCH : 0;
}

static inline ptrdiff_t find_function(const struct call_stack *stack, ptrdiff_t from, uint32_t function)
{
    for (ptrdiff_t at = from; at >= search_limit(from); at--)
        if (stack->frames.items[at].function == function)
            return at;
    return NO_FRAME;
}

/* The frame that a return instruction would end, with those joined to it. */
static ptrdiff_t returning_frame(const struct call_stack *stack)
{
    ptrdiff_t at = top_frame(stack);
    while (at > 0 && stack->frames.items[at].flags & JOINED)
        at--;
    return at;
}

/*
 * After a longjmp, instrumented code enters a function whose caller is not the innermost one. A function that was
 * inlined reports the call site of the one that holds it, so frames with equal sites are one real frame.
 */
static void drop_abandoned(struct call_stack *stack, const struct call_event *event)
{
    const struct frame *frames = stack->frames.items;
    ptrdiff_t top = top_frame(stack);
    if (top == NO_FRAME || LIKELY(frames[top].function == event->caller) || frames[top].site == event->address)
        return;
    ptrdiff_t kept = find_function(stack, top, event->caller);
    if (kept == NO_FRAME)
        return;
    while (kept < top && frames[kept + 1].site == frames[kept].site)
        kept++;
    bool inlined =
        kept < top && frames[kept + 1].site == event->address && frames[kept + 1].function != event->function;
    while (inlined && kept < top && frames[kept + 1].site == event->address)
        kept++;
    close_above(stack, kept, false);
}

static inline void enter(struct call_stack *stack, const struct call_event *event)
{
    if (event->caller)
        drop_abandoned(stack, event);
    /* A block of code lies in the real frame of its function. */
    bool inherits = !event->address && stack->frames.count;
    open_call(stack, event->function, inherits ? stack->frames.items[top_frame(stack)].site : event->address, 0);
}

static inline void leave(struct call_stack *stack, uint32_t function)
{
    ptrdiff_t frame = function == NO_FUNCTION ? top_frame(stack) : find_function(stack, top_frame(stack), function);
    if (UNLIKELY(frame != top_frame(stack)))
        close_above(stack, frame, false);
    if (UNLIKELY(frame == NO_FRAME))
        discover(stack, function);
    close_call(stack, true);
}

static void tail_call(struct call_stack *stack, uint32_t function)
{
    ptrdiff_t first = returning_frame(stack), again = top_frame(stack);
    while (again > NO_FRAME && again >= first && stack->frames.items[again].function != function)
        again--;
    if (again == NO_FRAME || again < first || top_frame(stack) - first < LONGEST_CHAIN) {
        open_call(stack, function, 0, first == NO_FRAME ? BY_JUMP : BY_JUMP | JOINED);
        return;
    }
    /* Functions that jump to each other in a ring take turns, or the path would grow for ever. */
    struct frame former = stack->frames.items[again];
    close_above(stack, again - 1, true);
    open_call(stack, function, former.site, BY_JUMP | (former.flags & JOINED));
}

static bool unwind_to(struct call_stack *stack, ptrdiff_t from, uint32_t function)
{
    ptrdiff_t frame = find_function(stack, from, function);
    if (frame != NO_FRAME)
        close_above(stack, frame, true);
    return frame != NO_FRAME;
}

static void return_to(struct call_stack *stack, const struct call_event *event)
{
    ptrdiff_t returning = returning_frame(stack);
    for (ptrdiff_t at = returning; at >= search_limit(returning); at--) {
        uint64_t site = stack->frames.items[at].site;
        if (site && event->address - site - 1 < LONGEST_INSTRUCTION) {
            close_above(stack, at - 1, true);
            if (!stack->frames.count)
                discover(stack, event->function);
            return;
        }
    }
    if (unwind_to(stack, returning - 1, event->function))
        return;
    close_above(stack, returning > 0 ? returning - 1 : NO_FRAME, true);
    if (stack->frames.count) /* a retpoline, or the end of a signal handler */
        tail_call(stack, event->function);
    else
        discover(stack, event->function);
}

static void resume(struct call_stack *stack, uint32_t function)
{
    if (function == NO_FUNCTION || unwind_to(stack, top_frame(stack), function))
        return;
    if (stack->frames.count) /* a signal handler */
        open_call(stack, function, 0, BY_JUMP);
    else
        discover(stack, function);
}

static inline int64_t less_probes(int64_t time_ns, int64_t probes_ps)
{
    return time_ns - (int64_t)((uint64_t)probes_ps / 1000);
}

static inline void advance(struct call_stack *stack, const struct call_event *event, int64_t probe_ps)
{
    int64_t time_ns = min_ns(max_ns(event->time_ns, stack->clock_ns), TIME_LIMIT);
    int64_t interval_ns = time_ns - stack->clock_ns;
    if (LIKELY(stack->started)) {
        clock_step_add(&stack->context->step, interval_ns);
    } else {
        struct profile_totals *totals = &stack->context->profile->totals;
        totals->first_ns = min_ns(totals->first_ns, time_ns);
        stack->started = true;
    }
    if (UNLIKELY(stack->paused) && event->kind == CALL_OVERHEAD)
        probe_ps = 1000 * min_ns(interval_ns, 3600 * NS_PER_S);
    else if (UNLIKELY(stack->paused) && stack->frames.count)
        stack->frames.items[top_frame(stack)].untraced_ns += interval_ns;
    stack->paused = event->kind == CALL_PAUSE;
    stack->clock_ns = time_ns;
    stack->probes_ps += probe_ps;
    stack->now_ns = less_probes(time_ns, stack->probes_ps);
    if (event->instructions > stack->instructions)
        stack->instructions = event->instructions;
}

static void follow_branch(struct call_stack *stack, const struct call_event *event)
{
    if (event->kind == CALL_RETURN)
        return_to(stack, event);
    else if (event->kind == CALL_RESUME)
        resume(stack, event->function);
    else if (event->kind == CALL_TAIL ||
             (event->kind == CALL_LAND && !unwind_to(stack, top_frame(stack), event->function)))
        tail_call(stack, event->function);
}

static bool needs_only_sums(const struct call_stack *stack)
{
    const struct stack_context *context = stack->context;
    return !context->profile->root && !context->watcher.call && context->step.divisor_ns == 1 && !stack->paused &&
           !stack->instructions && stack->frames.count && stack->frames.count < MAX_OWN_PATH;
}

/* A shortcut through entries and exits that nest as they should. Returns the first event that is any other. */
static __attribute__((noinline)) const struct call_event *follow_nested_calls(struct call_stack *stack,
                                                                              const struct call_event *event,
                                                                              const struct call_event *end,
                                                                              int64_t probe_ps)
{
    struct frame *const bottom = stack->frames.items, *top = bottom + top_frame(stack);
    const struct frame *const highest =
        bottom + (stack->frames.capacity < MAX_OWN_PATH ? stack->frames.capacity : MAX_OWN_PATH) - 1;
    struct clock_step *step = &stack->context->step;
    int64_t clock_ns = stack->clock_ns, probes_ps = stack->probes_ps;
    for (; event < end && event->time_ns >= clock_ns && event->time_ns <= TIME_LIMIT; event++) {
        int64_t time_ns = event->time_ns, now_ns = less_probes(time_ns, probes_ps + probe_ps);
        if (event->kind == CALL_ENTER && top < highest && !event->instructions &&
            (event->caller == top->function || !event->caller || event->address == top->site)) {
            uint32_t node = call_tree_child(&stack->tree, top->node, event->function);
            stack->tree.nodes.items[node].sums.calls++;
            top[1] = (struct frame){.node = node,
                                    .function = event->function,
                                    .example_call = NO_EXAMPLE_CALL,
                                    .site = event->address ? event->address : top->site,
                                    .clock_ns = time_ns,
                                    .begin_ns = now_ns};
            top++;
        } else if (event->kind == CALL_LEAVE && event->function == top->function && top > bottom && !top->flags) {
            add_times(&stack->tree.nodes.items[top->node], top, now_ns - top->begin_ns);
            top[-1].children_ns += now_ns - top->begin_ns;
            top--;
        } else {
            break;
        }
        clock_step_count(step, time_ns - clock_ns);
        clock_ns = time_ns;
        probes_ps += probe_ps;
    }
    stack->frames.count = top + 1 - bottom;
    stack->clock_ns = clock_ns;
    stack->probes_ps = probes_ps;
    stack->now_ns = less_probes(clock_ns, probes_ps);
    return event;
}

void call_stack_follow(struct call_stack *stack, const struct call_event *events, size_t count, int64_t probe_ps)
{
    struct profile_totals *totals = &stack->context->profile->totals;
    int64_t followed = (int64_t)count;
    for (const struct call_event *event = events, *end = events + count; event < end; event++) {
        if (needs_only_sums(stack) && (event = follow_nested_calls(stack, event, end, probe_ps)) == end)
            break;
        bool interrupts = event->kind == CALL_GAP || event->kind == CALL_END;
        const bool steps_back = !interrupts && event->time_ns < stack->clock_ns - CLOCK_STEP_NS && event->time_ns > 0;
        if (UNLIKELY(interrupts || steps_back || stack->frames.count == MAX_FRAMES)) {
            totals->gaps += event->kind != CALL_END;
            followed -= interrupts;
            hand_over_tree(stack);
            if (interrupts)
                continue;
            if (steps_back) {
                totals->last_ns = max_ns(totals->last_ns, stack->clock_ns);
                totals->first_ns = min_ns(totals->first_ns, stack->clock_ns = event->time_ns);
            }
        }
        advance(stack, event, probe_ps);
        if (event->kind == CALL_ENTER)
            enter(stack, event);
        else if (event->kind == CALL_LEAVE)
            leave(stack, event->function);
        else
            follow_branch(stack, event);
    }
    totals->events += followed;
    totals->probed_events += probe_ps > 0 ? followed : 0;
    totals->probe_ps += followed * probe_ps;
}

void call_stack_finish(struct call_stack *stack)
{
    if (!stack)
        return;
    struct profile_totals *totals = &stack->context->profile->totals;
    hand_over_tree(stack);
    totals->threads += stack->started;
    totals->last_ns = max_ns(totals->last_ns, stack->clock_ns);
    call_tree_free(&stack->tree);
    free(stack->frames.items);
    free(stack->invocation.calls.items);
    free(stack);
}
