#include "store/values/value_rows.h"

#include "store/ingest/rows.h"
#include "store/values/outcomes.h"

enum { SHARED_COLUMNS = 7, OWN_COLUMNS = 13, VALUES_IN_A_SLICE = 256 };
enum { SUMS, COUNTS, MINS, MAXES, ERRORS, COARSE, ENDS, VALUE_COLUMNS };

static void begin_row(const struct value_rows *rows, int16_t stored_hop, struct buffer *out)
{
    row_begin(out, SHARED_COLUMNS + OWN_COLUMNS);
    row_second(out, rows->second);
    row_bigint(out, (int64_t)rows->path_id);
    row_bigint(out, (int64_t)rows->part);
    row_smallint(out, stored_hop);
    row_boolean(out, true);
    row_text(out, rows->appliance);
    row_smallint(out, (int16_t)(rows->dimension + 1));
}

void value_rows_refer(const struct value_rows *rows, const int64_t *chunk_parts, size_t count, struct buffer *out)
{
    begin_row(rows, 0, out);
    row_array(out, ELEMENT_BIGINT, chunk_parts, count);
    for (size_t i = 1; i < OWN_COLUMNS; i++)
        row_null(out);
}

static void write_texts(const struct value_table *table, const uint32_t *values, size_t count, struct buffer *out)
{
    size_t start = row_array_begin(out, ELEMENT_TEXT, count);
    for (size_t i = 0; i < count; i++) {
        size_t length;
        const char *text = value_table_text(table, values[i], &length);
        if (text)
            row_bytes(out, text, length);
        else
            row_null(out);
    }
    row_array_end(out, start);
}

static void write_figures(const struct value_histograms *histograms, const uint32_t *values, size_t count,
                          struct buffer *out)
{
    size_t room = 0, length = 0;
    for (size_t i = 0; i < count; i++)
        room += histograms->totals.items[values[i]].entries;
    int64_t *columns = must_realloc(NULL, VALUE_COLUMNS * count + 2 * room + 1, sizeof *columns);
    int64_t *buckets = columns + VALUE_COLUMNS * count, *counts = buckets + room;
    for (size_t i = 0; i < count; i++) {
        const struct value_totals *totals = &histograms->totals.items[values[i]];
        length += value_histograms_read(histograms, values[i], buckets + length, counts + length);
        memcpy(&columns[SUMS * count + i], &totals->sum_ns, sizeof(double));
        columns[COUNTS * count + i] = (int64_t)totals->count;
        columns[MINS * count + i] = totals->min_ns;
        columns[MAXES * count + i] = totals->max_ns;
        columns[ERRORS * count + i] = totals->error_ns;
        columns[COARSE * count + i] = totals->coarse;
        columns[ENDS * count + i] = (int64_t)length;
    }
    row_array(out, ELEMENT_DOUBLE, columns, count);
    for (size_t column = COUNTS; column < VALUE_COLUMNS; column++)
        row_packed(out, columns + column * count, count);
    row_packed(out, buckets, length);
    row_packed(out, counts, length);
    free(columns);
}

/* The values that have a histogram, in order of their slices. */
struct slices {
    size_t count;
    uint32_t *values;
    uint32_t *ends;
};

static struct slices cut_into_slices(const struct value_table *table, const struct value_histograms *histograms)
{
    const struct value_totals *totals = histograms->totals.items;
    size_t used = 0;
    for (size_t value = 0; value < histograms->totals.count; value++)
        used += totals[value].count != 0;
    struct slices slices = {used / VALUES_IN_A_SLICE + 1, must_calloc(used + 1, sizeof(uint32_t))};
    slices.ends = must_calloc(slices.count + 1, sizeof(uint32_t));
    uint32_t *slice_of = must_calloc(histograms->totals.count + 1, sizeof *slice_of);
    for (size_t value = 0; value < histograms->totals.count; value++) {
        if (!totals[value].count)
            continue;
        size_t length;
        const char *text = value_table_text(table, value, &length);
        slice_of[value] = text_key(text, length) % (uint32_t)slices.count;
        slices.ends[slice_of[value] + 1]++;
    }
    for (size_t slice = 1; slice < slices.count; slice++)
        slices.ends[slice] += slices.ends[slice - 1];
    for (size_t value = 0; value < histograms->totals.count; value++)
        if (totals[value].count)
            slices.values[slices.ends[slice_of[value]]++] = value;
    free(slice_of);
    return slices;
}

void value_rows_write(const struct value_rows *rows, size_t hop, const struct value_table *table,
                      struct value_histograms *histograms, struct buffer *out)
{
    if (!histograms->entries.count)
        return;
    value_histograms_merge(histograms);
    struct slices slices = cut_into_slices(table, histograms);
    for (size_t slice = 0, first = 0; slice < slices.count; first = slices.ends[slice++]) {
        if (slices.ends[slice] == first)
            continue;
        begin_row(rows, (int16_t)(hop == OUTCOMES_HOP ? STORED_OUTCOMES_HOP : (int)hop + 1), out);
        row_null(out);
        row_integer(out, (int32_t)slice);
        row_integer(out, (int32_t)slices.count);
        write_texts(table, slices.values + first, slices.ends[slice] - first, out);
        write_figures(histograms, slices.values + first, slices.ends[slice] - first, out);
    }
    free(slices.values);
    free(slices.ends);
}
