#include "tap/forwarder/calibration.h"

#include <stdlib.h>

/* Slewing stretches every duration by as much, so it is slow: 1 ns in 10 us. */
static const double fastest_slew = 100e-6;
/* How wrong the rate may have been before the oldest sample. */
static const double unseen_drift = 10e-6;
static const double one_ns = (double)(INT64_C(1) << CALIBRATION_SHIFT);

static struct segment *newest(struct calibration *calibration)
{
    return &calibration->segments[(calibration->segment_count - 1) % CALIBRATION_SEGMENTS];
}

static void add_segment(struct calibration *calibration, uint64_t from, __int128 origin, double rate, int64_t error_ns)
{
    if (calibration->segment_count)
        newest(calibration)->until = from;
    calibration->segment_count++;
    *newest(calibration) =
        (struct segment){from, UINT64_MAX, origin, (int64_t)(rate * one_ns), error_ns, calibration->steps};
}

static __int128 scaled(int64_t time_ns)
{
    return (__int128)time_ns * (INT64_C(1) << CALIBRATION_SHIFT);
}

/* No clock is steered by more than a tenth, so a rate that is further out had a step in it. */
static void note_rate(struct calibration *calibration, struct clock_sample sample)
{
    const struct clock_sample *last = &calibration->last;
    const double rate = (double)(sample.time_ns - last->time_ns) / (double)(sample.ticks - last->ticks);
    const double usual = calibration->segment_count ? (double)newest(calibration)->slope / one_ns : rate;
    if (!calibration->segment_count || (rate > 0.8 * usual && rate < 1.25 * usual))
        calibration->rates[calibration->rate_count++ % CALIBRATION_RATES] = rate;
    calibration->last = sample;
}

/* The median, so that a step of the reference is not taken for a change of rate. */
static double current_rate(const struct calibration *calibration)
{
    size_t count = calibration->rate_count < CALIBRATION_RATES ? calibration->rate_count : CALIBRATION_RATES;
    double sorted[CALIBRATION_RATES] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at && sorted[at - 1] > calibration->rates[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = calibration->rates[i];
    }
    return sorted[count / 2] > 0 ? sorted[count / 2] : (double)calibration->segments[0].slope / one_ns;
}

void calibration_start(struct calibration *calibration, const struct clock_sample samples[CALIBRATION_FIRST_SAMPLES])
{
    calibration->rate_count = calibration->segment_count = 0;
    calibration->last = samples[0];
    for (size_t i = 1; i < CALIBRATION_FIRST_SAMPLES; i++)
        note_rate(calibration, samples[i]);
    const struct clock_sample *last = &calibration->last;
    add_segment(calibration, last->ticks, scaled(last->time_ns), current_rate(calibration), last->uncertainty_ns);
}

static double slew_towards(int64_t offset_ns)
{
    double slew = (double)offset_ns / CALIBRATION_INTERVAL_NS;
    return slew > fastest_slew ? fastest_slew : slew < -fastest_slew ? -fastest_slew : slew;
}

/* The line has turned out to be this far off, so the times since the last sample may have been too. */
static void admit_error(struct calibration *calibration, int64_t error_ns)
{
    for (uint64_t back = 1; back <= 2 && back <= calibration->segment_count; back++) {
        struct segment *segment = &calibration->segments[(calibration->segment_count - back) % CALIBRATION_SEGMENTS];
        if (segment->error_ns < error_ns)
            segment->error_ns = error_ns;
    }
}

static int64_t offset_at(const struct calibration *calibration, struct clock_sample sample)
{
    const struct segment segment = calibration_find(calibration, sample.ticks);
    return sample.time_ns - segment_time_ns(&segment, sample.ticks);
}

int64_t calibration_step_ns(const struct calibration *calibration, struct clock_sample sample)
{
    const int64_t offset_ns = offset_at(calibration, sample);
    return llabs(offset_ns) > CALIBRATION_STEP_NS + sample.uncertainty_ns ? offset_ns : 0;
}

/* The newest segment has not begun yet, so it can begin sooner. */
static void end_slew_at(struct calibration *calibration, uint64_t ticks)
{
    struct segment *slew = &calibration->segments[(calibration->segment_count - 2) % CALIBRATION_SEGMENTS];
    slew->until = newest(calibration)->from = ticks;
    newest(calibration)->origin = segment_at(slew, ticks);
}

int64_t calibration_update(struct calibration *calibration, struct clock_sample sample)
{
    const int64_t step_ns = calibration_step_ns(calibration, sample);
    if (sample.ticks <= (step_ns ? calibration->last.ticks : newest(calibration)->from))
        return 0;
    if (sample.ticks < newest(calibration)->from)
        end_slew_at(calibration, sample.ticks);
    __int128 origin = segment_at(newest(calibration), sample.ticks);
    int64_t offset_ns = offset_at(calibration, sample);
    admit_error(calibration, llabs(offset_ns) + sample.uncertainty_ns);
    note_rate(calibration, sample);
    if (step_ns) {
        origin = scaled(sample.time_ns);
        offset_ns = 0;
        calibration->steps++;
    }
    /* The slew ends by itself, so that a forwarder that is held up does not overshoot. */
    double rate = current_rate(calibration);
    int64_t error_ns = llabs(offset_ns) + sample.uncertainty_ns;
    uint64_t slew_end = sample.ticks + (uint64_t)(0.99 * CALIBRATION_INTERVAL_NS / rate);
    add_segment(calibration, sample.ticks, origin, rate * (1 + slew_towards(offset_ns)), error_ns);
    add_segment(calibration, slew_end, segment_at(newest(calibration), slew_end), rate, error_ns);
    return step_ns;
}

struct segment calibration_find(const struct calibration *calibration, uint64_t ticks)
{
    uint64_t count = calibration->segment_count;
    uint64_t oldest = count > CALIBRATION_SEGMENTS ? count - CALIBRATION_SEGMENTS : 0;
    for (uint64_t i = count; i-- > oldest;)
        if (calibration->segments[i % CALIBRATION_SEGMENTS].from <= ticks)
            return calibration->segments[i % CALIBRATION_SEGMENTS];

    /* Before the history: the oldest time, carried back at a rate that has no slew in it. */
    struct segment first = calibration->segments[oldest % CALIBRATION_SEGMENTS];
    if (oldest % 2)
        first = calibration->segments[(oldest + 1) % CALIBRATION_SEGMENTS];
    double age_ns = (double)(first.from - ticks) * (double)first.slope / one_ns;
    return (struct segment){ticks,
                            first.from,
                            segment_at(&first, ticks),
                            first.slope,
                            first.error_ns + (int64_t)(age_ns * unseen_drift),
                            first.steps};
}
