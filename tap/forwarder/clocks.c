#include "tap/forwarder/clocks.h"

#include "tap/counter.h"
#include "tap/forwarder/report.h"

static int calibrate_afresh(struct clocks *clocks)
{
    struct clock_sample samples[RING_COUNTERS][CALIBRATION_FIRST_SAMPLES];
    for (int i = 0; i < CALIBRATION_FIRST_SAMPLES; i++) {
        if (i)
            nanosleep(&(struct timespec){0, 10 * TAP_NS_PER_MS}, NULL);
        for (int counter = 0; counter < RING_COUNTERS; counter++)
            if (reference_sample(&clocks->reference, counter, &samples[counter][i]))
                return report("cannot read the clock %s: %m", clocks->reference.options.device);
    }
    for (int counter = 0; counter < RING_COUNTERS; counter++)
        calibration_start(&clocks->calibrations[counter], samples[counter]);
    clocks->reference_error_ns = reference_error_ns(&clocks->reference);
    clocks->next_sample_ns = tap_clock_ns(CLOCK_MONOTONIC) + CALIBRATION_INTERVAL_NS;
    return 0;
}

int clocks_start(struct clocks *clocks, const struct reference_options *options)
{
    return reference_open(&clocks->reference, options) ? -1 : calibrate_afresh(clocks);
}

static void report_steps(struct clocks *clocks, int64_t offset_ns)
{
    double offset_ms = (double)offset_ns / TAP_NS_PER_MS;
    if (offset_ns > CALIBRATION_STEP_NS)
        report("the clock stepped forward by %.3f ms, and the marks' times with it", offset_ms);
    if (offset_ns < -CALIBRATION_STEP_NS && !clocks->far_ahead)
        report("the clock stepped back by %.3f ms; marks will run ahead of it for about %.0f s, or until hoptapd is "
               "restarted",
               -offset_ms, 8 - 2 * offset_ms);
    clocks->far_ahead = offset_ns < (clocks->far_ahead ? -CALIBRATION_STEP_NS / 2 : -CALIBRATION_STEP_NS);
}

static int take_samples(struct clocks *clocks)
{
    for (int counter = 0; counter < RING_COUNTERS; counter++) {
        struct calibration *calibration = &clocks->calibrations[counter];
        struct clock_sample sample;
        if (reference_sample(&clocks->reference, counter, &sample))
            return -1;
        if (sample.ticks < calibration->last.ticks) {
            report("the counter went back, as it may after a suspend; calibrating afresh");
            return calibrate_afresh(clocks);
        }
        calibration_update(calibration, sample);
        if (counter == RING_COUNTER_TSC && calibration->last.ticks == sample.ticks)
            report_steps(clocks, calibration->offset_ns);
    }
    return 0;
}

void clocks_poll(struct clocks *clocks, int64_t now_ns)
{
    if (now_ns < clocks->next_sample_ns)
        return;
    bool unreadable = take_samples(clocks) != 0;
    if (unreadable && !clocks->unreadable)
        report("cannot read the clock %s: %m; going on at the last rate, with an unknown error",
               clocks->reference.options.device);
    clocks->unreadable = unreadable;
    clocks->reference_error_ns = unreadable ? -1 : reference_error_ns(&clocks->reference);
    clocks->next_sample_ns = tap_clock_ns(CLOCK_MONOTONIC) + CALIBRATION_INTERVAL_NS;
}

uint32_t clocks_total_error_ns(const struct clocks *clocks, int64_t calibration_error_ns)
{
    int64_t total_ns = clocks->reference_error_ns + calibration_error_ns;
    return clocks->reference_error_ns < 0 || total_ns > TAP_CLOCK_ERROR_UNKNOWN ? TAP_CLOCK_ERROR_UNKNOWN : total_ns;
}
