#include "tap/forwarder/clocks.h"

#include <stdlib.h>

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
        /* A clock that is slewed very fast is followed in many small steps, which would flood the log. */
        const int64_t step_ns = calibration_update(calibration, sample);
        if (counter == RING_COUNTER_TSC && llabs(step_ns) > TAP_NS_PER_MS)
            report("the clock stepped %s by %.3f ms, and the marks' times with it", step_ns > 0 ? "forward" : "back",
                   (double)llabs(step_ns) / TAP_NS_PER_MS);
    }
    return 0;
}

/* The system clock is cheap enough to read at every poll, so few marks fall between its step and ours. */
static bool may_have_stepped(const struct clocks *clocks)
{
    if (clocks->reference.device >= 0)
        return false;
    const struct clock_sample sample = {counter_read(RING_COUNTER_TSC), tap_clock_ns(CLOCK_REALTIME)};
    return calibration_step_ns(&clocks->calibrations[RING_COUNTER_TSC], sample);
}

void clocks_poll(struct clocks *clocks, int64_t now_ns)
{
    if (now_ns < clocks->next_sample_ns && !may_have_stepped(clocks))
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
