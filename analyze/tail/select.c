#include "analyze/tail/select.h"

/* Moves the values below `limit` to the front, with no branch to mispredict, and returns how many there are. */
static size_t partition_below(int64_t *values, size_t count, int64_t limit)
{
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t value = values[i];
        values[i] = values[below];
        values[below] = value;
        below += value < limit;
    }
    return below;
}

enum { PROBES = 256, PROBE_MARGIN = 12, LEAST_PROBED = 8 * PROBES };

/* As in Floyd and Rivest's method: a value a little past `index` towards the middle, so that the smaller side has it.
 */
/* NOLINTNEXTLINE(misc-no-recursion): the probes are too few to be probed in turn. */
static int64_t choose_pivot(const int64_t *values, size_t count, size_t index, uint64_t *draws)
{
    if (count < LEAST_PROBED)
        return values[random_draw(++*draws) % count];
    int64_t probes[PROBES];
    for (size_t i = 0; i < PROBES; i++)
        probes[i] = values[random_draw(++*draws) % count];
    size_t place = index * PROBES / count;
    return select_in_order(probes, PROBES, place < PROBES / 2 ? place + PROBE_MARGIN : place - PROBE_MARGIN);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
int64_t select_in_order(int64_t *values, size_t count, size_t index)
{
    for (uint64_t draws = 0;;) {
        int64_t pivot = choose_pivot(values, count, index, &draws);
        size_t passed = partition_below(values, count, pivot);
        if (index < passed) {
            count = passed;
            continue;
        }
        /* Only the least value fails to move anything, so its equals are the only ones that need a pass. */
        if (!passed && index < (passed = partition_below(values, count, pivot + 1)))
            return pivot;
        values += passed;
        count -= passed;
        index -= passed;
    }
}
