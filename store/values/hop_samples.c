#include "store/values/hop_samples.h"

#include "base/memory.h"

enum { PAIRS = 32 };

/* What follows from the origins at a hop's two ends. */
struct origin_pair {
    uint32_t origins;
    bool known, coarse;
    int64_t error_ns;
};

size_t hop_samples_take(const struct journey_batch *batch, size_t hop, size_t first, size_t count,
                        struct hop_sample *samples)
{
    const size_t steps = batch->path->step_count;
    const size_t from = hop + 1 < steps ? hop : 0, to = hop + 1 < steps ? hop + 1 : hop;
    const int64_t *times_ns = journey_times(batch, first);
    const uint16_t *origins = batch->step_origins + first * steps;
    struct origin_pair pairs[PAIRS] = {0};
    size_t found = 0;
    for (size_t row = 0; row < count; row++, times_ns += steps, origins += steps) {
        if (times_ns[to] == TIME_NONE || times_ns[from] == TIME_NONE ||
            to < batch->journeys[first + row].first_own_step)
            continue;
        struct origin_pair *pair = &pairs[(origins[from] * 7U + origins[to]) % PAIRS];
        const uint32_t both = (uint32_t)origins[from] << 16 | origins[to];
        if (UNLIKELY(!pair->known || pair->origins != both)) {
            const struct origin *a = origin_table_get(batch->origins, origins[from]);
            const struct origin *b = origin_table_get(batch->origins, origins[to]);
            *pair = (struct origin_pair){both, true, a->coarse || b->coarse, origin_hop_error_ns(a, b)};
        }
        samples[found++] = (struct hop_sample){row, pair->coarse, times_ns[to] - times_ns[from], pair->error_ns};
    }
    return found;
}
