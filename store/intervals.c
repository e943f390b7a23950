#include "store/intervals.h"

#include "base/memory.h"
#include "store/rows.h"

enum { HISTOGRAM_COLUMNS = 16, UNROLLED_COLUMNS = 3, FIRST_REASON_BUCKET = 16 };

void intervals_see_journeys(struct intervals *intervals, const struct journey_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        int64_t start_ns = journey_times(batch, i)[0], second = start_ns / NS_PER_S;
        struct fingerprint *fingerprint = &intervals->fingerprints[second % FINGERPRINT_SECONDS];
        if (fingerprint->second != second)
            *fingerprint = (struct fingerprint){second, 0};
        fingerprint->sum += (uint64_t)start_ns;
    }
}

/* As histogram_quantile() would give them. */
static void write_quantiles(struct buffer *out, const struct sparse_histogram *histogram)
{
    static const uint64_t per_ten_thousand[] = {5000, 9000, 9900, 9990, 9999};
    int64_t quantiles[COUNT_OF(per_ten_thousand)];
    uint64_t below = 0;
    for (size_t i = 0, at = 0; i < COUNT_OF(quantiles); i++) {
        uint64_t rank = (histogram->count * per_ten_thousand[i] + 9999) / 10000;
        while (at + 1 < histogram->length && below + histogram->counts[at] < rank)
            below += histogram->counts[at++];
        int64_t middle_ns = histogram_bucket_middle(histogram->buckets[at]);
        quantiles[i] = rank <= 1                  ? histogram->min_ns
                       : rank >= histogram->count ? histogram->max_ns
                                                  : max_ns(histogram->min_ns, min_ns(histogram->max_ns, middle_ns));
    }
    row_array(out, ELEMENT_BIGINT, quantiles, COUNT_OF(quantiles));
}

/* Returns where the row's part is, which is known only once all the rows are. */
static size_t write_row(struct draft *draft, const struct interval *interval, int16_t stored_hop,
                        const struct interval_hop *hop)
{
    const struct sparse_histogram *histogram = &hop->histogram;
    struct buffer *out = &draft->bytes;
    row_begin(out, HISTOGRAM_COLUMNS);
    row_second(out, interval->second);
    row_bigint(out, (int64_t)draft_path_id(draft, interval->path_index, interval->second));
    row_bigint(out, 0);
    size_t part_at = out->length - sizeof(int64_t);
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
    return part_at;
}

static size_t write_outcomes(struct draft *draft, const struct interval *interval)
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
    return write_row(draft, interval, 0, &(struct interval_hop){.histogram = outcomes});
}

static uint64_t take_salt(struct intervals *intervals, int64_t second)
{
    struct fingerprint *fingerprint = &intervals->fingerprints[second % FINGERPRINT_SECONDS];
    intervals->clock_steps += second < intervals->next_second;
    intervals->next_second = second + 1;
    return intervals->clock_steps + (fingerprint->second == second ? fingerprint->sum : 0);
}

void intervals_add(struct intervals *intervals, struct draft *draft, const struct interval *interval)
{
    struct buffer *out = draft_begin_record(draft);
    size_t *parts_at = must_calloc(interval->hop_count + 1, sizeof *parts_at);
    for (size_t i = 0; i < interval->hop_count; i++)
        parts_at[i] = write_row(draft, interval, (int16_t)(interval->hops[i].hop + 1), &interval->hops[i]);
    parts_at[interval->hop_count] = write_outcomes(draft, interval);
    struct record record = {.table = TABLE_HISTOGRAMS,
                            .second = interval->second,
                            .digest = draft_digest(draft, take_salt(intervals, interval->second))};
    for (size_t i = 0; i <= interval->hop_count; i++)
        store_be64(out->data + parts_at[i], record.digest);
    free(parts_at);
    draft_end_record(draft, record);

    out = draft_begin_record(draft);
    row_begin(out, UNROLLED_COLUMNS);
    row_second(out, interval->second);
    row_bigint(out, (int64_t)draft_path_id(draft, interval->path_index, interval->second));
    row_bigint(out, (int64_t)record.digest);
    record.table = TABLE_UNROLLED;
    draft_end_record(draft, record);
}
