#include "evidence/outliers.h"

#include <math.h>
#include <string.h>

double outlier_rank(int64_t latency_ns, int64_t time_ns)
{
    return log2((double)max_ns(latency_ns, 1)) + (double)min_ns(time_ns, clock_utc_ns()) / (86400.0 * NS_PER_S);
}

static void query_for(struct evidence_query *query, const struct journey_batch *batch, size_t index)
{
    size_t steps = batch->path->step_count;
    query->path = batch->path;
    for (size_t step = 0; step < steps; step++) {
        query->times_ns[step] = journey_times(batch, index)[step];
        query->corrections_ns[step] = batch->corrections_ns ? batch->corrections_ns[index * steps + step] : 0;
    }
    for (size_t which = 0; which < batch->path->id_count; which++) {
        char scratch[DECIMAL_BYTES];
        struct evidence_id *id = &query->ids[which];
        const char *text = journey_id_text(batch, index, which, scratch, &id->length);
        if (text)
            memcpy(id->bytes, text, id->length);
        else
            id->length = 0;
    }
}

size_t outlier_picker_add(struct outlier_picker *picker, const struct journey_batch *batch, size_t first)
{
    size_t last = batch->path->step_count - 1, slowest = SIZE_MAX, i = first;
    int64_t highest_ns = picker->slowest.latency_ns;
    if (!picker->slowest.query.path) {
        highest_ns = INT64_MIN;
        const int64_t end_ns = (journey_times(batch, first)[0] / NS_PER_S + 1) * NS_PER_S;
        picker->second_end_ns = max_ns(picker->second_end_ns, end_ns);
    }
    for (; i < batch->count; i++) {
        if (batch->journeys[i].status > STATUS_PARTIAL || !batch->journeys[i].kept)
            continue;
        const int64_t *times_ns = journey_times(batch, i);
        if (times_ns[0] >= picker->second_end_ns)
            break;
        if (times_ns[last] - times_ns[0] > highest_ns) {
            highest_ns = times_ns[last] - times_ns[0];
            slowest = i;
        }
    }
    if (slowest != SIZE_MAX) {
        query_for(&picker->slowest.query, batch, slowest);
        picker->slowest.latency_ns = highest_ns;
    }
    return i;
}

static bool is_among_worst(struct outlier_picker *picker, double rank)
{
    if (picker->count < OUTLIERS_PER_PATH) {
        picker->ranks[picker->count++] = rank;
        return true;
    }
    double *mildest = picker->ranks;
    for (size_t i = 1; i < OUTLIERS_PER_PATH; i++)
        mildest = picker->ranks[i] < *mildest ? &picker->ranks[i] : mildest;
    if (rank <= *mildest)
        return false;
    *mildest = rank;
    return true;
}

bool outlier_picker_take(struct outlier_picker *picker, struct outlier *outlier)
{
    if (!picker->slowest.query.path)
        return false;
    *outlier = picker->slowest;
    picker->slowest.query.path = NULL;
    return is_among_worst(picker, outlier_rank(outlier->latency_ns, outlier->query.times_ns[0]));
}
