#include "analyze/alerts/cohorts.h"

/* Where that second's is, or belongs. */
static size_t place_of(const struct cohorts *cohorts, int64_t second)
{
    size_t low = cohorts->first, high = cohorts->list.count;
    if (low < high && cohorts->list.items[high - 1].second <= second)
        low = high - 1;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (cohorts->list.items[middle].second < second)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void cohorts_add(struct cohorts *cohorts, int64_t second, uint64_t samples, uint64_t lost,
                 const struct worst_journeys *worst)
{
    if (second < cohorts->from_second || !samples)
        return;
    const size_t place = place_of(cohorts, second);
    if (place == cohorts->list.count || cohorts->list.items[place].second != second)
        *ARRAY_INSERT(cohorts->list, place) = (struct cohort){second};
    struct cohort *cohort = &cohorts->list.items[place];
    cohort->samples += samples;
    cohort->lost += lost;
    worst_journeys_gather(&cohort->worst, worst);
}

bool cohorts_have(const struct cohorts *cohorts, int64_t second)
{
    const size_t place = place_of(cohorts, second);
    return place < cohorts->list.count && cohorts->list.items[place].second == second;
}

const struct cohort *cohorts_oldest(const struct cohorts *cohorts)
{
    return cohorts->first < cohorts->list.count ? &cohorts->list.items[cohorts->first] : NULL;
}

void cohorts_remove_oldest(struct cohorts *cohorts)
{
    free(cohorts->list.items[cohorts->first++].worst);
    if (2 * cohorts->first < cohorts->list.count)
        return;
    ARRAY_REMOVE(cohorts->list, 0, cohorts->first);
    cohorts->first = 0;
}

void cohorts_begin_at(struct cohorts *cohorts, int64_t second)
{
    while (cohorts_oldest(cohorts) && cohorts_oldest(cohorts)->second < second)
        cohorts_remove_oldest(cohorts);
    cohorts->from_second = second;
}

void cohorts_snapshot(struct cohorts *cohorts, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, cohorts->from_second);
    SNAPSHOT(snapshot, cohorts->refused_second);
    const size_t count = snapshot_bounded(snapshot, cohorts_count(cohorts), UINT32_MAX);
    for (size_t i = 0; i < count && !snapshot->failed; i++) {
        struct cohort cohort = snapshot->is_loading ? (struct cohort){0} : cohorts->list.items[cohorts->first + i];
        SNAPSHOT(snapshot, cohort.second);
        SNAPSHOT(snapshot, cohort.samples);
        SNAPSHOT(snapshot, cohort.lost);
        worst_journeys_snapshot_if_any(&cohort.worst, snapshot);
        if (!snapshot->is_loading)
            continue;
        cohorts_add(cohorts, cohort.second, cohort.samples, cohort.lost, cohort.worst);
        free(cohort.worst);
    }
}

void cohorts_free(struct cohorts *cohorts)
{
    cohorts_begin_at(cohorts, INT64_MAX);
    free(cohorts->list.items);
    *cohorts = (struct cohorts){0};
}
