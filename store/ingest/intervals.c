#include "store/ingest/intervals.h"

#include "base/memory.h"
#include "store/ingest/rows.h"

enum { HISTOGRAM_COLUMNS = 16, UNROLLED_COLUMNS = 3, FIRST_REASON_BUCKET = 16 };

void intervals_see_journeys(struct intervals *intervals, const struct journey_batch *batch)
{
    int64_t second = batch->times_ns[0] / NS_PER_S;
    struct fingerprint *fingerprint = &intervals->fingerprints[second % FINGERPRINT_SECONDS];
    uint64_t sum = fingerprint->second == second ? fingerprint->sum : 0;
    for (size_t i = 0; i < batch->count; i++)
        sum += (uint64_t)journey_times(batch, i)[0];
    *fingerprint = (struct fingerprint){second, sum};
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
    row_bigint(out, (int64_t)draft_group_id(draft, interval->path_index, interval->groups, hop->group));
    row_bigint(out, (int64_t)histogram->count);
    row_bigint(out, histogram->min_ns);
    row_bigint(out, histogram->max_ns);
    row_double(out, histogram->sum_ns);
    row_bigint_if(out, hop->error_ns != ERROR_UNKNOWN, hop->error_ns);
    row_smallint(out, stored_hop);
    row_boolean(out, hop->group != 0);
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

static void write_outcomes(struct draft *draft, const struct interval *interval, uint64_t part)
{
    int16_t buckets[STATUSES + REASONS];
    uint64_t counts[STATUSES + REASONS];
    struct sparse_histogram outcomes = {.buckets = buckets, .counts = counts};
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

static uint64_t take_salt(struct intervals *intervals, int64_t second)
{
    struct fingerprint *fingerprint = &intervals->fingerprints[second % FINGERPRINT_SECONDS];
    intervals->clock_steps += second < intervals->next_second;
    intervals->next_second = second + 1;
    return intervals->clock_steps + (fingerprint->second == second ? fingerprint->sum : 0);
}

static void write_rows(struct draft *draft, const struct interval *interval, uint64_t part, bool with_groups)
{
    for (const struct interval_hop *hop = interval->hops; hop < interval->hops + interval->hop_count; hop++)
        if (with_groups || !hop->group)
            write_row(draft, interval, part, (int16_t)(hop->hop + 1), hop);
    write_outcomes(draft, interval, part);
}

static uint64_t digest_of(struct draft *draft, const struct interval *interval, uint64_t salt, bool with_groups)
{
    draft_begin_record(draft);
    if (draft->run.from_capture)
        write_rows(draft, interval, 0, with_groups);
    uint64_t digest = draft_digest(draft, salt);
    draft_drop_record(draft);
    return digest;
}

struct interval_name intervals_name(struct intervals *intervals, struct draft *draft, const struct interval *interval)
{
    uint64_t salt = take_salt(intervals, interval->second);
    return (struct interval_name){digest_of(draft, interval, salt, true), digest_of(draft, interval, salt, false)};
}

static bool has_journeys(const struct interval *interval)
{
    uint64_t count = 0;
    for (int status = 0; status < STATUSES; status++)
        count += interval->statuses[status];
    return count > 0;
}

void intervals_add(struct draft *draft, struct interval_name name, const struct interval *interval)
{
    struct record record = {.table = TABLE_HISTOGRAMS, .second = interval->second, .digest = name.digest};
    draft_begin_record(draft);
    if (has_journeys(interval))
        write_rows(draft, interval, name.part, true);
    draft_end_record(draft, record);
    if (!has_journeys(interval))
        return;

    struct buffer *out = draft_begin_record(draft);
    row_begin(out, UNROLLED_COLUMNS);
    row_second(out, interval->second);
    row_bigint(out, (int64_t)draft_path_id(draft, interval->path_index, interval->second));
    row_bigint(out, (int64_t)name.part);
    record.table = TABLE_UNROLLED;
    draft_end_record(draft, record);
}
