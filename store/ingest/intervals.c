#include "store/ingest/intervals.h"

#include "base/memory.h"
#include "store/ingest/rows.h"

enum { HISTOGRAM_COLUMNS = 16, UNROLLED_COLUMNS = 3 };

void intervals_see_journeys(struct intervals *intervals, const struct journey_batch *batch)
{
    struct intervals seen = *intervals;
    for (size_t i = 0; i < batch->count; i++)
        intervals_see_start(&seen, journey_times(batch, i)[0]);
    *intervals = seen;
}

static void write_quantiles(struct buffer *out, const struct sparse_histogram *histogram)
{
    static const uint32_t parts_per_million[] = {500000, 900000, 990000, 999000, 999900};
    int64_t quantiles[COUNT_OF(parts_per_million)];
    for (size_t i = 0; i < COUNT_OF(quantiles); i++)
        quantiles[i] = sparse_histogram_quantile(histogram, parts_per_million[i]);
    row_array(out, ELEMENT_BIGINT, quantiles, COUNT_OF(quantiles));
}

static void write_row(struct draft *draft, const struct interval *interval, uint64_t part, int16_t stored_hop,
                      const struct interval_hop *hop)
{
    const struct sparse_histogram *histogram = &hop->histogram;
    struct buffer *out = &draft->bytes;
    row_begin(out, HISTOGRAM_COLUMNS);
    row_second(out, interval->second);
    row_bigint(out, (int64_t)draft_path_id(draft, interval->path_index, interval->second));
    row_bigint(out, (int64_t)part);
    row_bigint(out, 0); /* group_id */
    row_bigint(out, (int64_t)histogram->count);
    row_bigint(out, histogram->min_ns);
    row_bigint(out, histogram->max_ns);
    row_double(out, histogram->sum_ns);
    row_bigint_if(out, hop->error_ns != ERROR_UNKNOWN, hop->error_ns);
    row_smallint(out, stored_hop);
    row_boolean(out, false); /* grouped */
    row_boolean(out, hop->coarse);
    row_text(out, draft->run.appliance);
    write_quantiles(out, histogram);
    int64_t *buckets = must_calloc(histogram->length, sizeof *buckets);
    for (size_t i = 0; i < histogram->length; i++)
        buckets[i] = histogram->buckets[i];
    row_array(out, ELEMENT_SMALLINT, buckets, histogram->length);
    row_array(out, ELEMENT_BIGINT, (const int64_t *)histogram->counts, histogram->length);
    free(buckets);
}

static void write_outcomes(struct draft *draft, const struct interval *interval, uint64_t part, struct intervals starts)
{
    int16_t buckets[STATUSES + REASONS];
    uint64_t counts[STATUSES + REASONS];
    struct sparse_histogram outcomes = {
        .min_ns = starts.first_ns, .max_ns = starts.last_ns, .buckets = buckets, .counts = counts};
    for (int status = 0; status < STATUSES; status++) {
        buckets[outcomes.length] = (int16_t)status;
        counts[outcomes.length++] = interval->statuses[status];
        outcomes.count += interval->statuses[status];
    }
    for (int reason = REASON_NONE + 1; reason < REASONS; reason++) {
        buckets[outcomes.length] = (int16_t)(FIRST_REASON_BUCKET + reason);
        counts[outcomes.length] = interval->reasons[reason];
        outcomes.length += interval->reasons[reason] != 0;
    }
    write_row(draft, interval, part, 0, &(struct interval_hop){.histogram = outcomes});
}

static bool has_journeys(const struct interval *interval)
{
    uint64_t count = 0;
    for (int status = 0; status < STATUSES; status++)
        count += interval->statuses[status];
    return count > 0;
}

void intervals_add(struct intervals *intervals, struct draft *draft, const struct interval *interval,
                   struct second_values *values, const struct chunks *chunks)
{
    if (!has_journeys(interval))
        return;
    const uint64_t part = draft_new_part(draft);
    struct record record = {TABLE_HISTOGRAMS, interval->second};
    draft_begin_record(draft);
    for (size_t i = 0; i < interval->hop_count; i++)
        write_row(draft, interval, part, (int16_t)(interval->hops[i].hop + 1), &interval->hops[i]);
    write_outcomes(draft, interval, part, *intervals);
    draft_end_record(draft, record);
    *intervals = (struct intervals){0};

    const uint64_t path_id = draft_path_id(draft, interval->path_index, interval->second);
    if (values->journeys) {
        second_values_write(values, (struct value_rows){interval->second, path_id, part, draft->run.appliance},
                            chunks->parts.items, chunks->written == values->journeys ? chunks->parts.count : 0,
                            draft_begin_record(draft));
        record.table = TABLE_VALUES;
        draft_end_record(draft, record);
    }

    struct buffer *out = draft_begin_record(draft);
    row_begin(out, UNROLLED_COLUMNS);
    row_second(out, interval->second);
    row_bigint(out, (int64_t)path_id);
    row_bigint(out, (int64_t)part);
    record.table = TABLE_UNROLLED;
    draft_end_record(draft, record);
}
