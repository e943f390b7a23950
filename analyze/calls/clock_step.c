#include "analyze/calls/clock_step.h"

#include <stdbool.h>

/* Below this, a nanosecond of rounding either way would fit anything. */
enum { SMALLEST_STEP_NS = 5, FEWEST_INTERVALS = 200, FEWEST_MULTIPLES = 3 };

static bool fits(const struct clock_step *step, int step_ns)
{
    uint64_t all = 0, stray = 0;
    int multiples = 0, last_multiple = 0;
    for (int interval_ns = 2; interval_ns < SHORT_INTERVAL_NS; interval_ns++) {
        uint64_t count = step->short_intervals[interval_ns];
        int multiple = (interval_ns + 1) / step_ns;
        all += count;
        if ((interval_ns + 1) % step_ns > 2) {
            stray += count;
        } else if (count && multiple != last_multiple) {
            multiples++;
            last_multiple = multiple;
        }
    }
    return all >= FEWEST_INTERVALS && multiples >= FEWEST_MULTIPLES && stray <= all / 1000;
}

int64_t clock_step_ns(const struct clock_step *step)
{
    for (int step_ns = SHORT_INTERVAL_NS / FEWEST_MULTIPLES; step->divisor_ns == 1 && step_ns >= SMALLEST_STEP_NS;
         step_ns--)
        if (fits(step, step_ns))
            return step_ns;
    return step->divisor_ns;
}
