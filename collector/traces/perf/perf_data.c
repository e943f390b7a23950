/* The calls in a perf.data file, and what the user should know of those that are missing. */
#include <intel-pt.h>
#include <inttypes.h>

#include "base/log.h"
#include "collector/traces/perf/merge.h"

static int check_attribution(const struct recording *recording, const struct perf_history *history, struct error *err)
{
    const struct pt_setup *setup = &recording->setup;
    if (recording->streams.items[0].cpu == NO_ID || (history->threads.count == 1 && recording->streams.count == 1))
        return 0;
    if (!setup->has_time)
        return error_set(err, "per-CPU traces without timestamps (tsc=0) are not supported, since nothing says which "
                              "thread ran; record with tsc=1 or --per-thread");
    if (setup->switches == SWITCHES_AS_TRACEPOINTS)
        return error_set(err, "context switches as sched_switch tracepoints (before Linux 4.3) are not supported; "
                              "record with --per-thread");
    if (setup->switches == SWITCHES_ABSENT && history->threads.count > 1)
        return error_set(err, "per-CPU traces without context switches are not supported, since nothing says which "
                              "thread ran; record with --switch-events or --per-thread");
    return 0;
}

/* Without CYC packets, time moves only with each MTC packet. */
static int64_t resolution_ns(const struct pt_setup *setup)
{
    if (!setup->has_time || setup->config & PT_CONFIG_CYC || !(setup->config & PT_CONFIG_MTC) ||
        !setup->tsc_per_ctc_denominator)
        return 0;
    uint64_t ticks = ((uint64_t)setup->tsc_per_ctc_numerator << (setup->config >> PT_CONFIG_MTC_PERIOD_SHIFT & 15)) /
                     setup->tsc_per_ctc_denominator;
    struct pt_setup from_zero = {.time_shift = setup->time_shift, .time_mult = setup->time_mult};
    return pt_setup_ticks_to_ns(&from_zero, ticks) & INT32_MAX;
}

static void warn(const struct recording *recording, const struct merge_totals *totals)
{
    const struct decoding_counts *counts = &totals->decoding;
    if (recording->is_cut_short)
        log_warning("the recording is cut short; what is there was read");
    if (!recording->setup.has_time)
        log_warning("the trace has no timestamps (tsc=0), so only its counts of calls and instructions mean anything");
    if (recording->lost_records)
        log_warning("perf lost %" PRIu64 " records of mappings and context switches, so calls may be given to the "
                    "wrong thread; record with a larger -m",
                    recording->lost_records);
    if (totals->breaks && !recording->is_cut_short)
        log_warning("perf lost trace data in %" PRIu64 " places; record with a larger buffer, such as -m,64M",
                    totals->breaks);
    if (counts->kernel_code)
        log_warning("kernel code is not decoded, and made %" PRIu64 " gaps; record user code alone, with "
                    "-e intel_pt/cyc/u",
                    counts->kernel_code);
    if (counts->missing_code)
        log_warning("code that is in no binary at hand made %" PRIu64 " gaps", counts->missing_code);
    if (counts->stray_returns)
        log_warning("returns that do not pair with calls, as with retpolines, made %" PRIu64 " gaps; record with "
                    "-e intel_pt/cyc,noretcomp/u",
                    counts->stray_returns);
    if (counts->first_error)
        log_warning("the trace did not fit the code in %" PRIu64 " places (the first: %s)",
                    counts->errors - counts->kernel_code - counts->missing_code - counts->stray_returns,
                    pt_errstr(counts->first_error));
}

static int decode(const struct recording *recording, const struct perf_history *history,
                  struct mapped_binaries *binaries, struct trace_facts *facts, struct error *err)
{
    if (check_attribution(recording, history, err))
        return -1;
    struct merge_totals totals = merge_streams(recording, history, binaries, binaries->request);
    mapped_binaries_warn(binaries, totals.decoding.missing_code || totals.decoding.kernel_code);
    warn(recording, &totals);
    snprintf(facts->input, sizeof facts->input, "Intel PT");
    facts->resolution_ns = resolution_ns(&recording->setup);
    facts->has_instructions = true;
    facts->lost_events = recording->lost_records;
    facts->overflows = totals.decoding.overflows + totals.breaks;
    facts->decode_errors = totals.decoding.errors;
    return totals.decoding.instructions ? 0 : error_set(err, "none of its trace could be decoded");
}

int perf_data_read_calls(const struct trace_request *request, struct trace_facts *facts, struct error *err)
{
    struct recording recording = {0};
    struct perf_history history = {0};
    struct mapped_binaries binaries;
    int result = mapped_binaries_init(&binaries, &recording, request, err);
    if (!result &&
        (recording_open(&recording, request->path, err) || perf_history_build(&history, &recording, &binaries, err) ||
         decode(&recording, &history, &binaries, facts, err)))
        result = error_prefix(err, "%s", request->path);
    perf_history_free(&history);
    mapped_binaries_free(&binaries);
    recording_close(&recording);
    return result;
}
