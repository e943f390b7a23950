#include "correlate/feeds/sightings.h"

void sightings_trim(struct sightings *sightings, int64_t before_ns)
{
    const struct sighting *all = sightings->all.items;
    size_t count = sightings->all.count, oldest = 0;
    /* Two in a row must be recent, so that one wild time does not keep all that follow it. */
    while (oldest < count &&
           (all[oldest].time_ns < before_ns || (oldest + 1 < count && all[oldest + 1].time_ns < before_ns &&
                                                all[oldest].time_ns > all[count - 1].time_ns)))
        oldest++;
    if (count - oldest > MAX_SIGHTINGS / 2)
        oldest = count - MAX_SIGHTINGS / 2;
    ARRAY_REMOVE(sightings->all, 0, oldest);

    if (sightings->all.capacity < 2 * sightings->all.count + 16) {
        sightings->all.capacity = 3 * sightings->all.count + 16;
        sightings->all.items = must_realloc(sightings->all.items, sightings->all.capacity, sizeof *all);
    }
}

void sightings_free(struct sightings *sightings)
{
    free(sightings->all.items);
    *sightings = (struct sightings){0};
}

size_t sightings_find(const struct sightings *sightings, uint64_t number)
{
    const struct sighting *all = sightings->all.items;
    size_t high = sightings->all.count, reach = 1;
    /* A copy is usually of the newest, so the search widens from there. */
    for (; reach <= high && all[high - reach].first + all[high - reach].count > number; reach *= 2)
        high -= reach;
    size_t low = reach <= high ? high - reach + 1 : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (all[middle].first + all[middle].count > number)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void cut(struct sightings *sightings, size_t index, uint64_t number)
{
    struct sighting tail = sightings->all.items[index];
    sightings->all.items[index].count = number - tail.first;
    tail.count -= number - tail.first;
    tail.first = number;
    *ARRAY_INSERT(sightings->all, index + 1) = tail;
}

size_t sightings_isolate(struct sightings *sightings, size_t index, uint64_t first, uint64_t end)
{
    if (sightings->all.items[index].first < first)
        cut(sightings, index++, first);
    if (first + sightings->all.items[index].count > end)
        cut(sightings, index, end);
    return index;
}
