#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/origin.h"
#include "base/units.h"
#include "store/ingest/rows.h"
#include "store/query/query.h"
#include "store/values/packed_values.h"

/* Sorting here would carry every array through the server's sort, so the rows are put in order afterwards. */
static const char sql[] =
    "SELECT extract(epoch FROM time)::bigint, from_step, to_step, total, coarse, error_ns, value, count, min_ns,"
    "       max_ns, sum_ns, buckets, counts, (packed).*"
    " FROM hopstitch_private.stored_parts($1, CASE WHEN $11::boolean THEN '(outcomes)' WHEN $2::boolean THEN NULL"
    "                                              ELSE coalesce($3::text || '->' || $4::text, 'total') END,"
    "                                     to_timestamp($5::bigint), to_timestamp($6::bigint), $7, $8, $9, $10)";

enum {
    SECOND,
    FROM_STEP,
    TO_STEP,
    TOTAL,
    COARSE,
    ERROR_BAR,
    VALUE,
    COUNT,
    MINIMUM,
    MAXIMUM,
    SUM,
    BUCKETS,
    COUNTS,
    PACKED
};

struct arrays {
    int16_t buckets[HISTOGRAM_BUCKETS];
    uint64_t counts[HISTOGRAM_BUCKETS];
    struct buffer value;
};

static bool read_histogram(const PGresult *rows, int row, struct arrays *arrays, struct sparse_histogram *histogram)
{
    size_t length = (PQgetlength(rows, row, BUCKETS) - ARRAY_HEADER_BYTES) / (ELEMENT_LENGTH_BYTES + sizeof(int16_t));
    if (length > HISTOGRAM_BUCKETS || (size_t)PQgetlength(rows, row, COUNTS) !=
                                          ARRAY_HEADER_BYTES + length * (ELEMENT_LENGTH_BYTES + sizeof(uint64_t)))
        return false;
    const char *buckets = PQgetvalue(rows, row, BUCKETS), *counts = PQgetvalue(rows, row, COUNTS);
    for (size_t i = 0; i < length; i++) {
        arrays->buckets[i] = array_smallint_at(buckets, i);
        arrays->counts[i] = load_be64(array_element(counts, sizeof(uint64_t), i));
        if (abs(arrays->buckets[i]) > HISTOGRAM_TOP_BUCKET)
            return false;
    }
    *histogram = (struct sparse_histogram){.count = field_bigint(rows, row, COUNT),
                                           .min_ns = field_bigint(rows, row, MINIMUM),
                                           .max_ns = field_bigint(rows, row, MAXIMUM),
                                           .length = length,
                                           .buckets = arrays->buckets,
                                           .counts = arrays->counts};
    int64_t sum_bits = field_bigint(rows, row, SUM);
    memcpy(&histogram->sum_ns, &sum_bits, sizeof sum_bits);
    return true;
}

static bool read_packed(const struct packed_values *values, struct arrays *arrays, struct histogram_part *part)
{
    const struct value_totals *totals = &values->totals;
    if (totals->entries > HISTOGRAM_BUCKETS)
        return false;
    for (size_t i = 0; i < totals->entries; i++) {
        arrays->buckets[i] = (int16_t)packed_at(values->buckets, totals->first + i);
        arrays->counts[i] = packed_at(values->counts, totals->first + i);
        if (abs(arrays->buckets[i]) > HISTOGRAM_TOP_BUCKET)
            return false;
    }
    arrays->value.length = 0;
    if (values->length)
        buffer_append(&arrays->value, values->text, values->length);
    part->value = values->text ? buffer_text(&arrays->value) : NULL;
    part->coarse = totals->coarse;
    part->error_ns = totals->error_ns;
    part->histogram = (struct sparse_histogram){totals->count,   totals->min_ns,  totals->max_ns, totals->sum_ns,
                                                totals->entries, arrays->buckets, arrays->counts};
    return true;
}

static int compare_times(const void *a, const void *b, void *rows)
{
    int64_t first = field_bigint(rows, *(const int *)a, SECOND), second = field_bigint(rows, *(const int *)b, SECOND);
    return first != second ? (first > second) - (first < second) : *(const int *)a - *(const int *)b;
}

static bool visit_rows(PGresult *rows, void (*visit)(void *context, const struct histogram_part *part), void *context)
{
    int count = PQntuples(rows), *order = must_calloc(count + 1, sizeof *order);
    for (int i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_times, rows);
    struct arrays *arrays = must_calloc(1, sizeof *arrays);
    bool sound = true;
    for (int i = 0; i < count && sound; i++) {
        int row = order[i];
        struct histogram_part part = {
            .time_ns = field_bigint(rows, row, SECOND) * NS_PER_S,
            .from_step = PQgetvalue(rows, row, FROM_STEP),
            .to_step = PQgetvalue(rows, row, TO_STEP),
            .total = PQgetvalue(rows, row, TOTAL)[0],
            .coarse = PQgetvalue(rows, row, COARSE)[0],
            .error_ns = PQgetisnull(rows, row, ERROR_BAR) ? ERROR_UNKNOWN : field_bigint(rows, row, ERROR_BAR),
            .value = PQgetisnull(rows, row, VALUE) ? NULL : PQgetvalue(rows, row, VALUE),
        };
        if (PQgetisnull(rows, row, PACKED)) {
            if ((sound = read_histogram(rows, row, arrays, &part.histogram)))
                visit(context, &part);
            continue;
        }
        struct packed_values values = packed_values_open(rows, row, PACKED);
        while (packed_values_next(&values) && (sound = read_packed(&values, arrays, &part)))
            visit(context, &part);
    }
    buffer_free(&arrays->value);
    free(arrays);
    free(order);
    return sound;
}

static struct short_text seconds_text(int64_t time_ns, int64_t round_up_ns)
{
    struct short_text text;
    snprintf(text.text, sizeof text.text, "%" PRId64,
             (max_ns(0, min_ns(time_ns, TIME_LIMIT)) + round_up_ns) / NS_PER_S);
    return text;
}

enum query_outcome store_read_histograms(struct store *store, const struct histogram_query *query,
                                         void (*visit)(void *context, const struct histogram_part *part), void *context,
                                         struct error *err)
{
    struct short_text since = seconds_text(query->from_ns, 0), until = seconds_text(query->to_ns, NS_PER_S - 1);
    struct short_text step = seconds_text(query->step_ns, NS_PER_S - 1);
    const char *parameters[] = {query->path,
                                query->every_hop ? "t" : "f",
                                query->from_step,
                                query->to_step,
                                since.text,
                                until.text,
                                step.text,
                                query->dimensions,
                                query->by,
                                query->appliance,
                                query->outcomes ? "t" : "f"};
    PGresult *rows;
    enum query_outcome outcome =
        store_query(store, &(struct query){sql, COUNT_OF(parameters), parameters, query->limit_ns, true}, &rows, err);
    if (outcome != QUERY_DONE)
        return outcome;
    if (!visit_rows(rows, visit, context)) {
        error_set(err, "a stored histogram is malformed");
        outcome = QUERY_FAILED;
    }
    PQclear(rows);
    return outcome;
}
