#include "collector/traces/perf/flow.h"

#include "base/clock.h"
#include "collector/traces/perf/walker.h"

enum {
    TSC_PACKET_BITS = 56,
    DIRECT_CALL_BYTES = 5,
    /* Given the wrong turn, a loop of direct jumps would be followed for ever without using any trace. */
    MOST_BLOCKS_WITHOUT_TRACE = 1 << 14,
    MOST_EVENTS_PER_BYTE = 256,
    REACHED_BOUNDARY = -1000,
};

struct flow {
    struct slice *slice;
    const struct pt_setup *setup;
    const struct perf_history *history;
    struct code *code;
    struct pt_block_decoder *decoder; /* NULL if there is a walker */
    struct walker *walker;

    const struct timeline *tasks;
    const struct space *space;
    struct function_extent current;
    bool running;
    uint64_t instructions; /* of this stretch */
    uint64_t tsc;
    int64_t time_ns;

    /* The last instruction followed. Where it went shows only afterwards. */
    enum pt_insn_class branch;
    uint64_t branch_address;
    struct returns returns;
    bool went_astray;

    uint64_t failed_address, offset_at_check;
    unsigned blocks;
};

static int64_t time_of(const struct flow *flow, uint64_t tsc)
{
    const int spare = 64 - TSC_PACKET_BITS;
    uint64_t reference = flow->slice->reference_tsc;
    int64_t distance = (int64_t)((tsc - reference) << spare) >> spare;
    return pt_setup_ticks_to_ns(flow->setup, reference ? reference + distance : tsc);
}

static inline void set_time(struct flow *flow, uint64_t tsc)
{
    if (tsc != flow->tsc && tsc && flow->setup->has_time) {
        flow->tsc = tsc;
        flow->time_ns = time_of(flow, tsc);
    }
}

/* A trace without a clock is read against the last state of its process. */
static int64_t history_time(const struct flow *flow)
{
    return flow->setup->has_time ? flow->time_ns : INT64_MAX;
}

static inline void emit(struct flow *flow, enum call_event_kind kind, uint32_t function, uint64_t address)
{
    *ARRAY_PUSH(flow->slice->events) = (struct call_event){.time_ns = flow->time_ns,
                                                           .instructions = flow->instructions,
                                                           .address = address,
                                                           .function = function,
                                                           .kind = kind};
}

static void end_stretch(struct flow *flow)
{
    struct slice *slice = flow->slice;
    if (slice->stretches.count)
        slice->stretches.items[slice->stretches.count - 1].instructions += flow->instructions;
    slice->counts.instructions += flow->instructions;
    flow->instructions = 0;
    flow->running = false;
    flow->branch = ptic_other;
}

static void begin_stretch(struct flow *flow, const struct task *task, int64_t start_ns)
{
    end_stretch(flow);
    *ARRAY_PUSH(flow->slice->stretches) = (struct stretch){task, start_ns, flow->slice->events.count};
}

static void use_space(struct flow *flow, const struct task *task)
{
    const struct space *space = perf_history_space(flow->history, task->pid, history_time(flow));
    if (space != flow->space && flow->walker)
        flow->walker->source = (struct block_source){code_image(flow->code, space), space->number};
    else if (space != flow->space)
        pt_blk_set_image(flow->decoder, code_image(flow->code, space));
    flow->space = space;
}

/* Threads change only in the kernel, so only while a trace of user code is off. */
static void resume(struct flow *flow, uint64_t address)
{
    const struct task *task = flow->tasks->changes.items[timeline_find(flow->tasks, history_time(flow))].value;
    begin_stretch(flow, task, flow->time_ns);
    use_space(flow, task);
    flow->running = true;
    returns_forget(&flow->returns);
    flow->current = code_function(flow->code, flow->space, address);
    emit(flow, CALL_RESUME, flow->current.function, address);
}

/* Every task that had the CPU from now until `until_tsc` has lost events. 0 is for ever. */
static void lose(struct flow *flow, uint64_t until_tsc)
{
    int64_t from_ns = history_time(flow),
            until_ns = until_tsc && flow->setup->has_time ? time_of(flow, until_tsc) : INT64_MAX;
    size_t first = timeline_find(flow->tasks, from_ns), last = timeline_find(flow->tasks, until_ns);
    if (flow->running)
        emit(flow, CALL_GAP, NO_FUNCTION, 0);
    for (size_t i = first; i <= last; i++) {
        const struct change *change = &flow->tasks->changes.items[i];
        begin_stretch(flow, change->value, max_ns(flow->time_ns, change->time_ns));
        emit(flow, CALL_GAP, NO_FUNCTION, 0);
    }
    end_stretch(flow);
}

static void change_function(struct flow *flow, uint64_t target)
{
    struct function_extent next = code_function(flow->code, flow->space, target);
    bool is_entry = next.starts_with_entry && next.start == target;
    if (flow->branch == ptic_call) {
        /* Calling the next instruction is a way to learn one's own address. */
        if (is_entry || target != flow->branch_address + DIRECT_CALL_BYTES) {
            emit(flow, CALL_ENTER, next.function, flow->branch_address);
            returns_note_call(&flow->returns, flow->branch_address);
        }
    } else if (flow->branch == ptic_return) {
        flow->went_astray = !returns_check(&flow->returns, target) && !(flow->setup->config & PT_CONFIG_NORETCOMP);
        if (!flow->went_astray)
            emit(flow, CALL_RETURN, next.function, target);
    } else if (is_entry || next.function != flow->current.function) {
        emit(flow, is_entry || flow->current.is_stub ? CALL_TAIL : CALL_LAND, next.function, target);
    }
    flow->current = next;
}

static inline void arrive(struct flow *flow, uint64_t target)
{
    if (flow->branch == ptic_call || flow->branch == ptic_return || !is_within(&flow->current, target))
        change_function(flow, target);
    flow->branch = ptic_other;
}

static inline void follow_block(struct flow *flow, const struct pt_block *block)
{
    if (UNLIKELY(!flow->running))
        resume(flow, block->ip);
    arrive(flow, block->ip);
    /* Hand-written code may run on into the next function. */
    if (UNLIKELY(!is_within(&flow->current, block->end_ip)))
        change_function(flow, block->end_ip);
    flow->instructions += block->ninsn;
    flow->branch = block->iclass;
    flow->branch_address = block->end_ip;
}

static inline int follow_next_block(struct flow *flow)
{
    struct walker *walker = flow->walker;
    struct pt_block block;
    block.ninsn = 0;
    block.ip = 0;
    int status = walker ? walker_next(walker, &block) : pt_blk_next(flow->decoder, &block, sizeof block);
    flow->failed_address = block.ninsn ? 0 : block.ip;
    if (UNLIKELY(!block.ninsn))
        return status;
    follow_block(flow, &block);
    if (walker && !status && block.iclass == ptic_cond_jump)
        status = walker_stay_within(walker, &flow->current, &flow->instructions);
    uint64_t tsc;
    if ((walker ? pt_qry_time(walker->query, &tsc, NULL, NULL) : pt_blk_time(flow->decoder, &tsc, NULL, NULL)) == 0)
        set_time(flow, tsc);
    return status;
}

/* `address` is where the thread was about to go, or 0. */
static void pause_at(struct flow *flow, uint64_t address, uint64_t tsc)
{
    if (!flow->running)
        return;
    if (address)
        arrive(flow, address);
    else if (flow->branch == ptic_call)
        emit(flow, CALL_ENTER, NO_FUNCTION, flow->branch_address);
    set_time(flow, tsc);
    emit(flow, CALL_PAUSE, NO_FUNCTION, 0);
    end_stretch(flow);
}

static uint64_t offset_of(const struct flow *flow)
{
    uint64_t offset = 0;
    if (flow->walker)
        pt_qry_get_offset(flow->walker->query, &offset);
    else
        pt_blk_get_offset(flow->decoder, &offset);
    return offset;
}

/* A sync point restates the mode at the very instruction from which a decoder that starts there goes on. */
static bool passes_boundary(struct flow *flow, uint64_t address)
{
    const struct slice *slice = flow->slice;
    arrive(flow, address);
    returns_forget(&flow->returns);
    use_space(flow, slice->stretches.items[slice->stretches.count - 1].task);
    return !flow->went_astray && address == slice->boundary.address && offset_of(flow) > slice->boundary.start;
}

static bool follow_event(struct flow *flow, const struct pt_event *event)
{
    uint64_t tsc = event->has_tsc ? event->tsc : 0;
    switch (event->type) {
    case ptev_enabled:
        set_time(flow, tsc);
        resume(flow, event->variant.enabled.ip);
        break;
    case ptev_disabled:
        pause_at(flow, event->ip_suppressed ? 0 : event->variant.disabled.ip, tsc);
        break;
    case ptev_async_disabled:
        pause_at(flow, event->variant.async_disabled.at, tsc);
        break;
    case ptev_async_branch:
        if (flow->running)
            arrive(flow, event->variant.async_branch.from);
        break;
    case ptev_overflow:
        flow->slice->counts.overflows++;
        lose(flow, tsc);
        set_time(flow, tsc);
        if (!event->ip_suppressed)
            resume(flow, event->variant.overflow.ip);
        break;
    case ptev_exec_mode:
        return !(event->status_update && !event->ip_suppressed && flow->running &&
                 passes_boundary(flow, event->variant.exec_mode.ip));
    default:
        break;
    }
    return true;
}

static bool is_stuck(struct flow *flow)
{
    uint64_t before = flow->offset_at_check;
    flow->offset_at_check = offset_of(flow);
    return flow->offset_at_check == before ||
           flow->slice->events.count > MOST_EVENTS_PER_BYTE * flow->slice->bytes.length;
}

/* Returns what stopped it. */
static int follow_from(struct flow *flow, const struct sync_point *point)
{
    struct walker *walker = flow->walker;
    int status = walker ? walker_start(walker, point->start) : pt_blk_sync_set(flow->decoder, point->start);
    flow->went_astray = false;
    set_time(flow, point->tsc);
    if (status >= 0 && point->address)
        resume(flow, point->address);
    while (status >= 0 && !flow->went_astray) {
        if (UNLIKELY(status & pts_event_pending)) {
            struct pt_event event;
            status = walker ? walker_event(walker, &event) : pt_blk_event(flow->decoder, &event, sizeof event);
            if (status >= 0 && !follow_event(flow, &event))
                return REACHED_BOUNDARY;
            continue;
        }
        status = follow_next_block(flow);
        if (UNLIKELY(++flow->blocks % MOST_BLOCKS_WITHOUT_TRACE == 0) && is_stuck(flow))
            return -pte_bad_query;
    }
    return flow->went_astray ? -pte_bad_retcomp : status;
}

static void count_error(struct flow *flow, int status)
{
    struct decoding_counts *counts = &flow->slice->counts;
    counts->errors++;
    if (flow->went_astray) {
        counts->stray_returns++;
    } else if (status != -pte_nomap) {
        counts->first_error = counts->first_error ? counts->first_error : -status;
    } else if ((int64_t)flow->failed_address < 0) {
        counts->kernel_code++;
    } else {
        counts->missing_code++;
        /* The call into it is known, at least. */
        if (flow->running && flow->failed_address && space_find(flow->space, flow->failed_address))
            arrive(flow, flow->failed_address);
    }
}

static struct pt_config configure(const struct pt_setup *setup, const struct buffer *bytes)
{
    struct pt_config config = {.size = sizeof config, .begin = bytes->data, .end = bytes->data + bytes->length};
    if (setup->family) {
        config.cpu = (struct pt_cpu){pcv_intel, setup->family, setup->model, setup->stepping};
        pt_cpu_errata(&config.errata, &config.cpu);
    }
    config.mtc_freq = setup->config >> PT_CONFIG_MTC_PERIOD_SHIFT & 15;
    config.cpuid_0x15_ebx = setup->tsc_per_ctc_numerator;
    config.cpuid_0x15_eax = setup->tsc_per_ctc_denominator;
    config.nom_freq = setup->nominal_ratio;
    return config;
}

/* False if the walker gave up. */
static bool follow_slice(struct flow *flow)
{
    struct slice *slice = flow->slice;
    const struct sync_point *boundary = &slice->boundary;
    bool is_last = boundary->start == boundary->end;
    flow->tasks = perf_history_of_stream(flow->history, slice->stream);
    slice->events.count = slice->stretches.count = 0;
    slice->counts = (struct decoding_counts){0};
    struct sync_point point;
    for (bool more = sync_point_find(&slice->bytes, 0, &point); more;) {
        int status = follow_from(flow, &point);
        /* Where tracing is off at the boundary, the trace simply ends. */
        if (status == REACHED_BOUNDARY || (status == -pte_eos && (is_last || !flow->running)))
            break;
        if (flow->walker)
            return false;
        count_error(flow, status);
        size_t offset = offset_of(flow);
        more = sync_point_find(&slice->bytes, offset > point.end ? offset : point.end, &point) &&
               point.start < boundary->start;
        lose(flow, more ? point.tsc : is_last ? slice->resuming_tsc : boundary->tsc);
    }
    if (is_last && (flow->running || slice->loss_follows))
        lose(flow, slice->resuming_tsc);
    end_stretch(flow);
    return true;
}

void flow_decode_thoroughly(struct slice *slice, const struct pt_setup *setup, const struct perf_history *history,
                            struct code *code)
{
    struct pt_config config = configure(setup, &slice->bytes);
    config.flags.variant.block.end_on_call = 1;
    config.flags.variant.block.end_on_jump = 1;
    struct flow flow = {slice, setup, history, code, .decoder = pt_blk_alloc_decoder(&config)};
    follow_slice(&flow);
    pt_blk_free_decoder(flow.decoder);
}

bool flow_decode_quickly(struct slice *slice, const struct pt_setup *setup, const struct perf_history *history,
                         struct code *code)
{
    struct pt_config config = configure(setup, &slice->bytes);
    struct walker walker = {pt_qry_alloc_decoder(&config), &code->blocks};
    bool followed = follow_slice(&(struct flow){slice, setup, history, code, .walker = &walker});
    pt_qry_free_decoder(walker.query);
    return followed;
}
