#include "store/reimport/stored_second.h"

#include <xxhash.h>

#include "store/ingest/chunks.h"
#include "store/ingest/rows.h"

#define OF_PATH " WHERE appliance = $1 AND path_id = $2 AND "
#define IN_SECOND "time = to_timestamp($3::bigint)"
#define IN_NEXT_HOUR "time >= to_timestamp($3::bigint) AND time < to_timestamp($3::bigint + 3600)"

static const char ever_sql[] =
    "SELECT id, extract(epoch FROM first_time)::bigint, extract(epoch FROM last_time)::bigint"
    " FROM hopstitch_private.paths WHERE appliance = $1 AND first_time IS NOT NULL";
static const char empty_sql[] =
    "SELECT $3::bigint, coalesce(extract(epoch FROM least("
    "  (SELECT min(time) FROM hopstitch_private.chunks" OF_PATH IN_NEXT_HOUR "),"
    "  (SELECT min(time) FROM hopstitch_private.second_histograms" OF_PATH "NOT grouped AND " IN_NEXT_HOUR ")"
    "))::bigint, $3::bigint + 3600) - 1";
static const char parts_sql[] =
    "SELECT part, count FROM hopstitch_private.second_histograms" OF_PATH "NOT grouped AND hop = 0 AND " IN_SECOND;
static const char chunks_sql[] =
    "SELECT count::bigint, width::bigint, id_width::bigint, starts, offsets, ids, id_texts,"
    "       first_own_steps, variants, variant_numbers FROM hopstitch_private.chunks" OF_PATH IN_SECOND;

enum { COUNT, WIDTH, ID_WIDTH, STARTS, OFFSETS, IDS, ID_TEXTS, FIRST_OWN_STEPS, VARIANTS, VARIANT_NUMBERS };

PGresult *stored_second_ask_paths(struct lookup *lookup)
{
    return lookup_ask(lookup, ever_sql, NULL, 0);
}

void stored_second_init(struct stored_second *stored, const PGresult *paths, uint64_t path_id)
{
    *stored = (struct stored_second){.second = -1, .path_id = path_id, .ever = {0, -1}, .empty = {0, -1}};
    for (int row = 0; row < PQntuples(paths); row++)
        if ((uint64_t)field_bigint(paths, row, 0) == path_id)
            stored->ever = (struct second_range){field_bigint(paths, row, 1), field_bigint(paths, row, 2)};
}

void stored_second_free(struct stored_second *stored)
{
    free(stored->journeys.items);
    free(stored->values.items);
    free(stored->parts.items);
    buffer_free(&stored->scratch);
}

/* Numbers are negative, texts are positive. */
static int64_t fingerprint_of_number(int64_t number)
{
    return -1 - number;
}

static int64_t fingerprint_of_text(const void *text, size_t length)
{
    return (int64_t)(XXH3_64bits(text, length) >> 1 | 1);
}

int64_t stored_second_fingerprint(struct stored_second *stored, const struct journey_batch *batch, size_t index,
                                  size_t which)
{
    const struct journey_id *id = &batch->ids[index * batch->path->id_count + which];
    if (id->kind == ID_ABSENT)
        return 0;
    if (chunks_store_as_number(id))
        return fingerprint_of_number((int64_t)id->value);
    char digits[DECIMAL_BYTES];
    size_t length;
    const char *text = journey_id_text(batch, index, which, digits, &length);
    stored->scratch.length = 0;
    text_append_utf8(&stored->scratch, text, length);
    return fingerprint_of_text(stored->scratch.data, stored->scratch.length);
}

static int64_t fingerprint_of_packed(int64_t id, const char *texts)
{
    if (id >= STORED_ID_ABSENT)
        return id == STORED_ID_ABSENT ? 0 : fingerprint_of_number(id);
    return fingerprint_of_text(texts + (-id >> ID_LENGTH_BITS) - 1, -id & ((1 << ID_LENGTH_BITS) - 1));
}

static void unpack_chunk(struct stored_second *stored, const struct path_settings *path, const PGresult *rows, int row)
{
    size_t count = field_bigint(rows, row, COUNT), width = field_bigint(rows, row, WIDTH);
    size_t id_width = field_bigint(rows, row, ID_WIDTH);
    const char *starts = PQgetvalue(rows, row, STARTS), *offsets = PQgetvalue(rows, row, OFFSETS);
    const char *ids = PQgetvalue(rows, row, IDS), *texts = PQgetvalue(rows, row, ID_TEXTS);
    const char *first_own_steps = PQgetvalue(rows, row, FIRST_OWN_STEPS);
    const char *variants = PQgetisnull(rows, row, VARIANTS) ? NULL : PQgetvalue(rows, row, VARIANTS);
    const char *numbers = PQgetisnull(rows, row, VARIANT_NUMBERS) ? NULL : PQgetvalue(rows, row, VARIANT_NUMBERS);
    for (size_t n = 0; n < count; n++) {
        size_t variant = numbers ? (uint8_t)numbers[n] : variants ? array_smallint_at(variants, n) : 0;
        int64_t start_ns = stored->second * NS_PER_S + packed_at(starts, n);
        int16_t first_own_step = array_smallint_at(first_own_steps, variant);
        struct stored_journey journey = {start_ns, stored->values.count, (uint8_t)first_own_step};
        *ARRAY_PUSH(stored->journeys) = journey;
        for (size_t step = 0; step < path->step_count; step++) {
            int64_t offset_ns = !step ? 0 : step < width ? packed_at(offsets, n * (width - 1) + step - 1) : TIME_NONE;
            *ARRAY_PUSH(stored->values) = offset_ns == TIME_NONE ? TIME_NONE : start_ns + offset_ns;
        }
        for (size_t which = 0; which < path->id_count; which++)
            *ARRAY_PUSH(stored->values) =
                which < id_width ? fingerprint_of_packed(packed_at(ids, n * id_width + which), texts) : 0;
    }
}

static int by_start(const void *left, const void *right)
{
    const struct stored_journey *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

void stored_second_read(struct stored_second *stored, struct lookup *lookup, const struct path_settings *path,
                        int64_t second)
{
    stored->second = second;
    stored->journeys.count = stored->values.count = stored->parts.count = stored->counted = 0;
    if (!second_range_has(stored->ever, second) || second_range_has(stored->empty, second))
        return;
    const int64_t numbers[] = {(int64_t)stored->path_id, second};
    PGresult *rows = lookup_ask(lookup, parts_sql, numbers, COUNT_OF(numbers));
    for (int row = 0; row < PQntuples(rows); row++) {
        *ARRAY_PUSH(stored->parts) = field_bigint(rows, row, 0);
        stored->counted += field_bigint(rows, row, 1);
    }
    PQclear(rows);
    rows = lookup_ask(lookup, chunks_sql, numbers, COUNT_OF(numbers));
    for (int row = 0; row < PQntuples(rows); row++)
        unpack_chunk(stored, path, rows, row);
    PQclear(rows);
    if (stored->journeys.count)
        qsort(stored->journeys.items, stored->journeys.count, sizeof *stored->journeys.items, by_start);
    else if (!stored->counted)
        stored->empty = lookup_range(lookup, empty_sql, numbers, COUNT_OF(numbers));
}
