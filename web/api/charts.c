/* One hop's latency over time, and its percentile curve. */
#include "base/memory.h"
#include "web/api/api.h"
#include "web/api/database.h"
#include "web/api/shapes.h"

struct columns {
    struct scope scope;
    size_t count;
    struct tally *tallies; /* one for each step */
};

static void add_to_column(void *context, const struct part *part)
{
    struct columns *columns = context;
    const struct period *period = &columns->scope.period;
    /* Once seconds have passed their retention, a part can begin before the period. */
    size_t index = (size_t)(max_ns(part->time_ns - period->from_ns, 0) / period->step_ns);
    if (index < columns->count)
        tally_add(&columns->tallies[index], part->histogram, part->coarse, part->error_ns);
}

static int read_columns(struct request *request, struct columns *columns)
{
    struct period *period = &columns->scope.period;
    if (scope_read(request, &columns->scope) ||
        period_read_points(request, period, finest_step_ns(request->web, period)))
        return -1;
    columns->count = (size_t)((period->to_ns - period->from_ns) / period->step_ns);
    columns->tallies = must_calloc(columns->count, sizeof(struct tally));
    struct part_reader reader = {.in_steps = true, .visit = add_to_column, .context = columns};
    if (parts_read(request, &columns->scope, &reader))
        return -1;
    period_describe(request->json, period);
    return 0;
}

static void free_columns(struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        tally_free(&columns->tallies[i]);
    free(columns->tallies);
}

static cJSON *add_column(cJSON *list, const struct columns *columns, size_t index)
{
    cJSON *json = json_add_object(list, NULL);
    json_add_instant(json, "time", columns->scope.period.from_ns + (int64_t)index * columns->scope.period.step_ns);
    return json;
}

static void describe_series(cJSON *answer, const struct columns *columns)
{
    bool coarse = false;
    int64_t error_ns = 0;
    cJSON *points = cJSON_AddArrayToObject(answer, "points");
    for (size_t i = 0; i < columns->count; i++) {
        struct latency_summary latency = tally_summary(&columns->tallies[i]);
        if (latency.count)
            add_latency(add_column(points, columns, i), "latency", &latency);
        coarse |= columns->tallies[i].coarse;
        error_ns = larger_error_ns(error_ns, columns->tallies[i].error_ns);
    }
    cJSON_AddBoolToObject(answer, "coarse", coarse);
    cJSON_AddBoolToObject(answer, "inferred", path_hop_is_inferred(columns->scope.path, columns->scope.hop));
    add_error_bar(answer, "error_ns", error_ns);
}

int api_series(struct request *request)
{
    struct columns columns = {0};
    int result = read_columns(request, &columns);
    if (!result)
        describe_series(request->json, &columns);
    free_columns(&columns);
    return result;
}

/* Each row is a run of whole buckets, so its count is exact. */
struct rows {
    int lowest_bucket, buckets_each, count;
};

static struct rows choose_rows(const struct columns *columns, int most)
{
    int lowest = HISTOGRAM_TOP_BUCKET, highest = -HISTOGRAM_TOP_BUCKET;
    for (size_t i = 0; i < columns->count; i++) {
        const struct sparse_histogram *histogram = &columns->tallies[i].histogram;
        if (histogram->length && histogram->buckets[0] < lowest)
            lowest = histogram->buckets[0];
        if (histogram->length && histogram->buckets[histogram->length - 1] > highest)
            highest = histogram->buckets[histogram->length - 1];
    }
    if (highest < lowest)
        return (struct rows){0};
    int each = (highest - lowest) / most + 1;
    return (struct rows){lowest, each, (highest - lowest) / each + 1};
}

static void add_row_counts(cJSON *column, const struct sparse_histogram *histogram, struct rows rows)
{
    struct buffer text = {0};
    size_t next = 0;
    for (int row = 0; row < rows.count; row++) {
        uint64_t count = 0;
        while (next < histogram->length &&
               histogram->buckets[next] < rows.lowest_bucket + (row + 1) * rows.buckets_each)
            count += histogram->counts[next++];
        char digits[DECIMAL_BYTES];
        buffer_append(&text, row ? "," : "[", 1);
        buffer_append(&text, digits, text_from_number(digits, count));
    }
    buffer_append(&text, "]", 1);
    cJSON_AddRawToObject(column, "counts", buffer_text(&text));
    buffer_free(&text);
}

static void describe_heatmap(cJSON *answer, const struct columns *columns, struct rows rows)
{
    cJSON *edges = cJSON_AddArrayToObject(answer, "edges_ns"), *list = cJSON_AddArrayToObject(answer, "columns");
    for (int row = 0; rows.count && row <= rows.count; row++)
        json_add_integer(edges, NULL, bucket_floor_ns(rows.lowest_bucket + row * rows.buckets_each));
    for (size_t i = 0; i < columns->count; i++)
        if (columns->tallies[i].histogram.count)
            add_row_counts(add_column(list, columns, i), &columns->tallies[i].histogram, rows);
}

int api_heatmap(struct request *request)
{
    struct columns columns = {0};
    int64_t rows = 48;
    int result = request_integer(request, "rows", 2, 200, &rows) || read_columns(request, &columns) ? -1 : 0;
    if (!result)
        describe_heatmap(request->json, &columns, choose_rows(&columns, (int)rows));
    free_columns(&columns);
    return result;
}

static void add_to_tally(void *tally, const struct part *part)
{
    tally_add(tally, part->histogram, part->coarse, part->error_ns);
}

static void add_curve_point(cJSON *points, const struct tally *tally, uint32_t parts_per_million)
{
    cJSON *point = json_add_object(points, NULL);
    cJSON_AddNumberToObject(point, "percentile", parts_per_million / 1e4);
    json_add_integer(point, "latency_ns", sparse_histogram_quantile(&tally->histogram, parts_per_million));
}

/* Twelve points for each further nine. */
static void add_curve_points(cJSON *points, const struct tally *tally)
{
    static const uint32_t percent_above[] = {100, 90, 80, 70, 60, 50, 40, 30, 25, 20, 15, 12};
    for (uint32_t scale = 10000; scale > 1; scale /= 10)
        for (size_t i = 0; i < COUNT_OF(percent_above); i++)
            add_curve_point(points, tally, 1000000 - percent_above[i] * scale);
    add_curve_point(points, tally, 999900);
    add_curve_point(points, tally, 1000000);
}

int api_curve(struct request *request)
{
    struct scope scope;
    struct tally tally = {0};
    struct part_reader reader = {.visit = add_to_tally, .context = &tally};
    int result = scope_read(request, &scope) || parts_read(request, &scope, &reader) ? -1 : 0;
    if (!result) {
        period_describe(request->json, &scope.period);
        json_add_count(request->json, "count", tally.histogram.count);
        cJSON *points = cJSON_AddArrayToObject(request->json, "points");
        if (tally.histogram.count)
            add_curve_points(points, &tally);
    }
    tally_free(&tally);
    return result;
}
