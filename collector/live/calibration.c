#include "collector/live/calibration.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define SLEW_NS NS_PER_S  /* the least time over which an error is worked off */
#define MAX_SLEW 50e-6    /* so slewing changes a 10 us hop by at most half a nanosecond */
#define STEP_NS NS_PER_MS /* a larger error means that one of the clocks was set */
#define MAX_RATE_ERROR 50e-6
#define WANDER 2e-6 /* the allowance for a change of rate that no sample has shown yet */

static int64_t middle_ns(const struct tick_sample *sample)
{
    return sample->earliest_ns + (sample->latest_ns - sample->earliest_ns) / 2;
}

static int64_t half_width_ns(const struct tick_sample *sample)
{
    return (sample->latest_ns - sample->earliest_ns + 1) / 2;
}

static const struct tick_sample *newest(const struct calibration *calibration)
{
    return &calibration->samples[calibration->count - 1];
}

int64_t calibration_error_ns(const struct calibration *calibration, int64_t now_ns)
{
    const struct tick_sample *sample = newest(calibration);
    double age_ns = (double)llabs(now_ns - middle_ns(sample));
    return half_width_ns(sample) + llabs(calibration->residual_ns) + 1 +
           (int64_t)ceil(age_ns * (calibration->rate_error + WANDER));
}

static bool has_jumped(const struct calibration *calibration, const struct tick_sample *sample)
{
    const struct tick_sample *last = newest(calibration);
    if ((int64_t)(sample->ticks - last->ticks) <= 0 || middle_ns(sample) <= middle_ns(last))
        return true;
    return calibration->map.is_valid &&
           llabs(middle_ns(sample) - tick_map_time(&calibration->map, sample->ticks)) > STEP_NS + half_width_ns(sample);
}

/* Against whichever earlier sample gives the smallest error. False if none is good enough. */
static bool measure_rate(struct calibration *calibration, const struct tick_sample *sample, double *ns_per_tick)
{
    double best_error = MAX_RATE_ERROR;
    for (const struct tick_sample *it = calibration->samples; it < calibration->samples + calibration->count; it++) {
        double span_ns = (double)(middle_ns(sample) - middle_ns(it));
        double error = (double)(half_width_ns(sample) + half_width_ns(it) + 1) / span_ns;
        if (error < best_error) {
            best_error = error;
            *ns_per_tick = span_ns / (double)(sample->ticks - it->ticks);
        }
    }
    if (best_error < MAX_RATE_ERROR)
        calibration->rate_error = best_error;
    return best_error < MAX_RATE_ERROR;
}

static void remember(struct calibration *calibration, const struct tick_sample *sample)
{
    if (calibration->count == CALIBRATION_SAMPLES)
        memmove(calibration->samples, calibration->samples + 1, --calibration->count * sizeof *sample);
    calibration->samples[calibration->count++] = *sample;
}

static void steer(struct calibration *calibration, const struct tick_sample *sample, double ns_per_tick)
{
    struct tick_map *map = &calibration->map;
    int64_t mapped_ns = tick_map_time(map, sample->ticks);
    calibration->residual_ns = middle_ns(sample) - mapped_ns;
    double residual_ns = (double)calibration->residual_ns;
    double slew_ticks = fmax(SLEW_NS, fabs(residual_ns) / MAX_SLEW) / ns_per_tick;
    uint64_t slew_end = sample->ticks + (uint64_t)slew_ticks;

    map->before = *tick_map_line(map, sample->ticks);
    map->slewing = (struct tick_line){sample->ticks, mapped_ns, ns_per_tick + residual_ns / slew_ticks};
    map->steady = (struct tick_line){slew_end, tick_line_time(&map->slewing, slew_end), ns_per_tick};
}

void calibration_add(struct calibration *calibration, struct tick_sample sample)
{
    if (sample.latest_ns < sample.earliest_ns)
        return;
    /* One taken across a pause says less than the map already knows. */
    if (calibration->map.is_valid && half_width_ns(&sample) > 2 * calibration_error_ns(calibration, sample.latest_ns))
        return;
    if (calibration->count && has_jumped(calibration, &sample))
        *calibration = (struct calibration){.steps = calibration->steps + calibration->map.is_valid};

    double ns_per_tick = calibration->map.steady.ns_per_tick;
    bool has_rate = measure_rate(calibration, &sample, &ns_per_tick);
    remember(calibration, &sample);
    if (calibration->map.is_valid) {
        steer(calibration, &sample, ns_per_tick);
    } else if (has_rate) {
        struct tick_line line = {sample.ticks, middle_ns(&sample), ns_per_tick};
        calibration->map = (struct tick_map){true, line, line, line};
    }
}
