#include "store/ingest/chunks.h"

#include "store/ingest/rows.h"
#include "store/values/value_sieve.h"

enum { CHUNK_JOURNEYS = 1024, CHUNK_VARIANTS = 64, CHUNK_COLUMNS = 33, NO_ORIGIN = -1, VARIANT_HINTS = 256 };
enum { NO_ERROR_BAR = -1, UNKEYED_BYTES = 3, UNKEYED_NUMBERS = 1000, KEYED_THOUSANDS = 256, RECENT_KEYS = 64 };

_Static_assert(MAX_DIMENSIONS <= 4, "dimensions_at() in sql/definitions/values.sql reads four");

struct variant {
    uint16_t status, reason, first_own_step;
    bool checked;                /* since this batch began: its indexes still mean the same origins */
    int32_t indexes[MAX_STEPS];  /* in the engine's table, or NO_ORIGIN */
    uint16_t origins[MAX_STEPS]; /* in the chunk's own list */
};

struct chunk {
    size_t path_index, width, id_width, count;
    const struct path_settings *path;
    int64_t second, second_ns, first_ns, last_ns;
    uint64_t salt;
    ARRAY_OF(struct variant) variant_list;
    uint8_t hints[VARIANT_HINTS];    /* by a hash of a variant: where in that list it was last found */
    ARRAY_OF(struct origin) origins; /* copies, since a chunk outlasts the sink's call */
    int64_t lowest[MAX_STEPS], highest[MAX_STEPS], hop_counts[MAX_STEPS];
    uint64_t keyed_thousands[KEYED_THOUSANDS]; /* of numbers that have their key, plus one */
    int64_t recent_keys[RECENT_KEYS];          /* plus one. They spare most repeats the sorting */
    ARRAY_OF(int64_t) keys;
    struct buffer texts;
    struct value_table values, fields; /* apart, so that reading by dimension passes over no field's text */
    int64_t *corrections;              /* NULL while all are zero */
    /* These have room for CHUNK_JOURNEYS, in `columns`. The places are those of one value after another. */
    int64_t *variants, *starts, *offsets, *ids, *value_places;
    int64_t columns[];
};

static struct chunk *chunk_create(const struct journey_batch *batch, size_t width, int64_t start_ns, uint64_t salt)
{
    const size_t id_width = batch->path->id_at_step[width - 1] + 1;
    const size_t columns = 1 + width + id_width + path_value_count(batch->path);
    struct chunk *chunk = must_realloc(NULL, 1, sizeof *chunk + columns * CHUNK_JOURNEYS * sizeof(int64_t));
    *chunk = (struct chunk){batch->path_index,
                            width,
                            id_width,
                            .path = batch->path,
                            .second = start_ns / NS_PER_S,
                            .second_ns = start_ns / NS_PER_S * NS_PER_S,
                            .first_ns = start_ns,
                            .salt = salt};
    chunk->variants = chunk->columns;
    chunk->starts = chunk->variants + CHUNK_JOURNEYS;
    chunk->offsets = chunk->starts + CHUNK_JOURNEYS;
    chunk->ids = chunk->offsets + CHUNK_JOURNEYS * (width - 1);
    chunk->value_places = chunk->ids + CHUNK_JOURNEYS * id_width;
    for (size_t hop = 0; hop < MAX_STEPS; hop++) {
        chunk->lowest[hop] = INT64_MAX;
        chunk->highest[hop] = INT64_MIN;
    }
    return chunk;
}

static void chunk_free(struct chunk *chunk)
{
    if (!chunk)
        return;
    free(chunk->variant_list.items);
    free(chunk->origins.items);
    free(chunk->corrections);
    buffer_free(&chunk->texts);
    value_table_free(&chunk->values);
    value_table_free(&chunk->fields);
    free(chunk->keys.items);
    free(chunk);
}

/* As id_key() in sql/definitions/journeys.sql. */
static void add_key(struct chunk *chunk, const void *id, size_t length)
{
    const int64_t key = text_key(id, length > UNKEYED_BYTES ? length - UNKEYED_BYTES : 0);
    int64_t *recent = &chunk->recent_keys[key % RECENT_KEYS];
    if (*recent != key + 1)
        *ARRAY_PUSH(chunk->keys) = key;
    *recent = key + 1;
}

static void add_keys_of_parts(struct chunk *chunk, const char *id, const char *end)
{
    for (const char *bar; (bar = memchr(id, '|', end - id)); id = bar + 1)
        add_key(chunk, id, bar - id);
    add_key(chunk, id, end - id);
}

static uint64_t *keyed_like(struct chunk *chunk, uint64_t number)
{
    return &chunk->keyed_thousands[number / UNKEYED_NUMBERS * UINT64_C(0x9E3779B97F4A7C15) /
                                   (UINT64_MAX / KEYED_THOUSANDS + 1)];
}

static int64_t pack_and_key_id(struct chunk *chunk, const struct journey_batch *batch, size_t index, size_t which)
{
    const struct journey_id *id = &batch->ids[index * batch->path->id_count + which];
    if (id->kind == ID_ABSENT)
        return STORED_ID_ABSENT;
    char scratch[DECIMAL_BYTES];
    size_t length;
    const char *text = journey_id_text(batch, index, which, scratch, &length);
    if (chunks_store_as_number(id)) {
        *keyed_like(chunk, id->value) = id->value / UNKEYED_NUMBERS + 1;
        add_key(chunk, text, length);
        return (int64_t)id->value;
    }
    size_t start = chunk->texts.length;
    text_append_utf8(&chunk->texts, text, length);
    length = chunk->texts.length - start;
    const char *stored = buffer_text(&chunk->texts) + start;
    add_keys_of_parts(chunk, stored, stored + length);
    return -(int64_t)((start + 1) << ID_LENGTH_BITS | length);
}

static inline bool is_of_variant(const struct variant *variant, struct journey journey, const int32_t *indexes,
                                 size_t width)
{
    int32_t differences = (variant->status ^ journey.status) | (variant->reason ^ journey.reason) |
                          (variant->first_own_step ^ journey.first_own_step);
    for (size_t step = 0; step < width; step++)
        differences |= variant->indexes[step] ^ indexes[step];
    return !differences;
}

static bool has_same_origins(const struct chunk *chunk, const struct variant *variant, const struct origin_table *table)
{
    for (size_t step = 0; step < chunk->width; step++)
        if (variant->indexes[step] != NO_ORIGIN && origin_table_get(table, variant->indexes[step])->serial !=
                                                       chunk->origins.items[variant->origins[step]].serial)
            return false;
    return true;
}

static size_t copy_origin(struct chunk *chunk, const struct origin *origin)
{
    for (size_t i = 0; i < chunk->origins.count; i++)
        if (chunk->origins.items[i].serial == origin->serial)
            return i;
    *ARRAY_PUSH(chunk->origins) = *origin;
    return chunk->origins.count - 1;
}

static size_t find_variant(struct chunk *chunk, const struct origin_table *table, struct journey journey,
                           const int32_t *indexes)
{
    for (size_t i = 0; i < chunk->variant_list.count; i++) {
        struct variant *variant = &chunk->variant_list.items[i];
        if (is_of_variant(variant, journey, indexes, chunk->width) &&
            (variant->checked || (variant->checked = has_same_origins(chunk, variant, table))))
            return i;
    }
    struct variant *variant = ARRAY_PUSH(chunk->variant_list);
    *variant = (struct variant){journey.status, journey.reason, journey.first_own_step, true};
    for (size_t step = 0; step < chunk->width; step++) {
        variant->indexes[step] = indexes[step];
        if (indexes[step] != NO_ORIGIN)
            variant->origins[step] = copy_origin(chunk, origin_table_get(table, indexes[step]));
    }
    return chunk->variant_list.count - 1;
}

/*
 * Each of the next functions fills some columns for `count` journeys, which are the batch's at `rows`, and are to
 * follow those that the chunk has.
 */

/* Returns for how many the chunk has room. */
static size_t add_variants(struct chunk *chunk, const struct journey_batch *batch, const uint32_t *rows, size_t count)
{
    const size_t width = chunk->width, step_count = batch->path->step_count;
    int64_t *variants = chunk->variants + chunk->count;
    count = min_ns((int64_t)count, CHUNK_JOURNEYS - (int64_t)chunk->count);
    for (size_t i = 0; i < count; i++) {
        const struct journey journey = batch->journeys[rows[i]];
        int32_t indexes[MAX_STEPS];
        uint32_t hash = journey.status + STATUSES * (journey.reason + REASONS * (uint32_t)journey.first_own_step);
        for (size_t step = 0, at = rows[i] * step_count; step < width; step++, at++) {
            indexes[step] = batch->times_ns[at] == TIME_NONE ? NO_ORIGIN : batch->step_origins[at];
            hash = hash * 37 + indexes[step];
        }
        uint8_t *hint = &chunk->hints[hash % VARIANT_HINTS];
        if (UNLIKELY(*hint >= chunk->variant_list.count || !chunk->variant_list.items[*hint].checked ||
                     !is_of_variant(&chunk->variant_list.items[*hint], journey, indexes, width))) {
            *hint = find_variant(chunk, batch->origins, journey, indexes);
            count = chunk->variant_list.count == CHUNK_VARIANTS ? i + 1 : count;
        }
        variants[i] = *hint;
    }
    return count;
}

static void count_hop(struct chunk *chunk, const struct journey_batch *batch, const uint32_t *rows, size_t count,
                      size_t hop)
{
    const size_t step_count = batch->path->step_count;
    const size_t from = hop + 1 < step_count ? hop : 0, to = hop + 1 < step_count ? hop + 1 : hop;
    int64_t lowest = chunk->lowest[hop], highest = chunk->highest[hop], found = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t *times = batch->times_ns + rows[i] * step_count;
        if (times[from] == TIME_NONE || times[to] == TIME_NONE || to < batch->journeys[rows[i]].first_own_step)
            continue;
        lowest = min_ns(lowest, times[to] - times[from]);
        highest = max_ns(highest, times[to] - times[from]);
        found++;
    }
    chunk->lowest[hop] = lowest;
    chunk->highest[hop] = highest;
    chunk->hop_counts[hop] += found;
}

static void add_times(struct chunk *chunk, const struct journey_batch *batch, const uint32_t *rows, size_t count)
{
    const size_t width = chunk->width, step_count = batch->path->step_count;
    const int64_t *const times = batch->times_ns, second_ns = chunk->second_ns;
    int64_t *starts = chunk->starts + chunk->count;
    for (size_t i = 0; i < count; i++)
        starts[i] = times[rows[i] * step_count] - second_ns;
    for (size_t step = 1; step < width; step++) {
        int64_t *offset = chunk->offsets + chunk->count * (width - 1) + step - 1;
        for (size_t i = 0; i < count; i++, offset += width - 1) {
            const int64_t *row = times + rows[i] * step_count;
            *offset = row[step] == TIME_NONE ? TIME_NONE : row[step] - row[0];
        }
    }
    for (size_t hop = 0; hop < (width == step_count ? width : width - 1); hop++)
        count_hop(chunk, batch, rows, count, hop);
    chunk->last_ns = second_ns + starts[count - 1];
}

static void add_ids(struct chunk *chunk, const struct journey_batch *batch, const uint32_t *rows, size_t count)
{
    const size_t id_width = chunk->id_width, id_count = batch->path->id_count;
    for (size_t which = 0; which < id_width; which++) {
        int64_t *packed = chunk->ids + chunk->count * id_width + which;
        for (size_t i = 0; i < count; i++, packed += id_width) {
            const struct journey_id *id = &batch->ids[rows[i] * id_count + which];
            bool has_key =
                chunks_store_as_number(id) && *keyed_like(chunk, id->value) == id->value / UNKEYED_NUMBERS + 1;
            *packed = LIKELY(has_key) ? (int64_t)id->value : pack_and_key_id(chunk, batch, rows[i], which);
        }
    }
}

static void add_corrections(struct chunk *chunk, const struct journey_batch *batch, const uint32_t *rows, size_t count)
{
    for (size_t i = 0; batch->corrections_ns && i < count; i++) {
        for (size_t step = 0, at = rows[i] * batch->path->step_count; step < chunk->width; step++, at++) {
            if (batch->times_ns[at] == TIME_NONE || !batch->corrections_ns[at])
                continue;
            if (!chunk->corrections)
                chunk->corrections = must_calloc(CHUNK_JOURNEYS * chunk->width, sizeof *chunk->corrections);
            chunk->corrections[(chunk->count + i) * chunk->width + step] = batch->corrections_ns[at];
        }
    }
}

static void add_values(struct chunk *chunk, const struct journey_batch *batch, const uint32_t *rows, size_t count)
{
    const size_t value_count = path_value_count(batch->path);
    for (size_t which = 0; which < value_count; which++) {
        struct value_table *table = which < batch->path->dimension_count ? &chunk->values : &chunk->fields;
        text_word words[CHUNK_JOURNEYS];
        uint32_t numbers[CHUNK_JOURNEYS];
        for (size_t i = 0; i < count; i++)
            words[i] = batch->values[rows[i] * value_count + which];
        value_table_add_words(table, words, count, batch->text.data, numbers);
        for (size_t i = 0; i < count; i++)
            chunk->value_places[which * CHUNK_JOURNEYS + chunk->count + i] = value_table_place(table, numbers[i]);
    }
}

static void write_variants(const struct chunk *chunk, struct draft *draft, struct buffer *out)
{
    int64_t statuses[CHUNK_VARIANTS], reasons[CHUNK_VARIANTS], first_own_steps[CHUNK_VARIANTS];
    int64_t origins[CHUNK_VARIANTS * MAX_STEPS], errors[CHUNK_VARIANTS * MAX_STEPS], coarse[CHUNK_VARIANTS * MAX_STEPS];
    size_t width = chunk->width, entries = 0;
    for (size_t i = 0; i < chunk->variant_list.count; i++) {
        const struct variant *variant = &chunk->variant_list.items[i];
        statuses[i] = variant->status;
        reasons[i] = variant->reason;
        first_own_steps[i] = variant->first_own_step;
        for (size_t step = 0; step < width; step++, entries++) {
            const size_t other = step + 1 < width ? step + 1 : 0;
            const struct origin *a = &chunk->origins.items[variant->origins[step]];
            const struct origin *b = &chunk->origins.items[variant->origins[other]];
            origins[entries] = variant->indexes[step] == NO_ORIGIN ? 0 : (int64_t)draft_origin_id(draft, a);
            errors[entries] = NO_ERROR_BAR;
            coarse[entries] = false;
            if (variant->indexes[step] == NO_ORIGIN || variant->indexes[other] == NO_ORIGIN ||
                (step + 1 == width && width < chunk->path->step_count))
                continue;
            errors[entries] = origin_hop_error_ns(a, b);
            coarse[entries] = a->coarse || b->coarse;
        }
    }
    row_array(out, ELEMENT_SMALLINT, statuses, chunk->variant_list.count);
    row_array(out, ELEMENT_SMALLINT, reasons, chunk->variant_list.count);
    row_array(out, ELEMENT_SMALLINT, first_own_steps, chunk->variant_list.count);
    row_array(out, ELEMENT_BIGINT, origins, entries);
    row_array(out, ELEMENT_BIGINT, errors, entries);
    row_array(out, ELEMENT_BOOLEAN, coarse, entries);
}

static int compare_keys(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static size_t drop_repeats(int64_t *keys, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || keys[i] != keys[kept - 1])
            keys[kept++] = keys[i];
    return kept;
}

static void write_journeys(struct chunk *chunk, struct buffer *out)
{
    const size_t count = chunk->count;
    qsort(chunk->keys.items, chunk->keys.count, sizeof *chunk->keys.items, compare_keys);
    row_array(out, ELEMENT_INTEGER, chunk->keys.items, drop_repeats(chunk->keys.items, chunk->keys.count));
    row_null(out); /* variants */
    row_packed(out, chunk->starts, count);
    row_packed(out, chunk->offsets, count * (chunk->width - 1));
    row_packed(out, chunk->ids, count * chunk->id_width);
    row_bytes(out, chunk->texts.data, chunk->texts.length);
    row_null(out); /* groups */
    row_array(out, ELEMENT_INTEGER, chunk->corrections, count * chunk->width);
    uint8_t numbers[CHUNK_JOURNEYS];
    for (size_t row = 0; row < count; row++)
        numbers[row] = chunk->variants[row];
    if (chunk->variant_list.count > 1)
        row_bytes(out, numbers, count);
    else
        row_null(out);
}

/* The texts and the places of `count` of the path's values, from `first` on. */
static void write_table(struct chunk *chunk, const struct value_table *table, size_t first, size_t count,
                        struct buffer *out)
{
    if (!count) {
        row_null(out);
        row_null(out);
        return;
    }
    int64_t *places = chunk->value_places + first * CHUNK_JOURNEYS;
    for (size_t i = 1; i < count; i++)
        memmove(places + i * chunk->count, places + i * CHUNK_JOURNEYS, chunk->count * sizeof *places);
    row_bytes(out, table->texts.data, table->texts.length);
    row_packed(out, places, count * chunk->count);
}

static void write_values(struct chunk *chunk, struct buffer *out)
{
    const struct path_settings *path = chunk->path;
    write_table(chunk, &chunk->values, 0, path->dimension_count, out);
    row_array(out, ELEMENT_INTEGER, path->dimension_count ? chunk->hop_counts : NULL, path->step_count);
    write_table(chunk, &chunk->fields, path->dimension_count, path->field_count, out);
    value_sieve_write(&chunk->fields, out);
}

static void write_chunk(struct chunks *chunks, struct chunk *chunk, struct draft *draft)
{
    struct buffer *out = draft_begin_record(draft);
    row_begin(out, CHUNK_COLUMNS);
    row_second(out, chunk->second);
    row_bigint(out, (int64_t)draft_path_id(draft, chunk->path_index, chunk->second));
    row_bigint(out, 0);
    size_t part_at = out->length - sizeof(int64_t);
    row_bigint(out, chunk->first_ns);
    row_bigint(out, chunk->last_ns);
    row_integer(out, (int32_t)chunk->count);
    row_integer(out, (int32_t)chunk->width);
    row_integer(out, (int32_t)chunk->id_width);
    row_text(out, draft->run.appliance);
    row_array(out, ELEMENT_BIGINT, chunk->lowest, chunk->path->step_count);
    row_array(out, ELEMENT_BIGINT, chunk->highest, chunk->path->step_count);
    write_variants(chunk, draft, out);
    write_journeys(chunk, out);
    write_values(chunk, out);
    row_boolean(out, true); /* keyed_by_parts */
    const uint64_t part = draft_digest(draft, chunk->salt);
    struct record record = {TABLE_CHUNKS, chunk->second, chunk->count};
    for (size_t hop = 0; hop + 1 < chunk->width; hop++)
        record.hops += chunk->hop_counts[hop];
    store_be64(out->data + part_at, part);
    draft_end_record(draft, record);
    *ARRAY_PUSH(chunks->parts) = (int64_t)part;
    chunks->written += chunk->count;
    chunk_free(chunk);
}

static void close_chunk(struct chunks *chunks, struct draft *draft, size_t width)
{
    if (chunks->by_width[width] && draft)
        write_chunk(chunks, chunks->by_width[width], draft);
    else if (chunks->by_width[width])
        *ARRAY_PUSH(chunks->waiting) = chunks->by_width[width];
    chunks->by_width[width] = NULL;
}

static bool has_room(const struct chunk *chunk, int64_t start_ns)
{
    return chunk->count < CHUNK_JOURNEYS && chunk->variant_list.count < CHUNK_VARIANTS &&
           start_ns - chunk->second_ns < NS_PER_S;
}

static void add_rows(struct chunks *chunks, struct draft *draft, const struct journey_batch *batch, size_t width,
                     const uint32_t *rows, size_t count)
{
    for (size_t added; count; rows += added, count -= added) {
        const int64_t start_ns = journey_times(batch, rows[0])[0];
        if (!chunks->by_width[width] || !has_room(chunks->by_width[width], start_ns)) {
            close_chunk(chunks, draft, width);
            chunks->by_width[width] = chunk_create(batch, width, start_ns, chunks->clock_steps);
        }
        struct chunk *chunk = chunks->by_width[width];
        added = add_variants(chunk, batch, rows, count);
        add_times(chunk, batch, rows, added);
        add_ids(chunk, batch, rows, added);
        add_corrections(chunk, batch, rows, added);
        add_values(chunk, batch, rows, added);
        chunk->count += added;
    }
}

/* Up to JOURNEY_BATCH journeys from `first` on. Returns how many were kept. */
static size_t add_piece(struct chunks *chunks, struct draft *draft, const struct journey_batch *batch, size_t first)
{
    const size_t count = min_ns(JOURNEY_BATCH, (int64_t)(batch->count - first)), step_count = batch->path->step_count;
    uint8_t widths[JOURNEY_BATCH]; /* 0 if not kept */
    bool present[MAX_STEPS + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        const int64_t *times = batch->times_ns + (first + i) * step_count;
        size_t width = step_count;
        while (times[width - 1] == TIME_NONE)
            width--;
        widths[i] = batch->journeys[first + i].kept ? width : 0;
        present[widths[i]] = true;
    }
    size_t kept = 0;
    for (size_t width = 1; width <= step_count; width++) {
        uint32_t rows[JOURNEY_BATCH];
        size_t found = 0;
        for (size_t i = 0; present[width] && i < count; i++) {
            rows[found] = first + i;
            found += widths[i] == width;
        }
        add_rows(chunks, draft, batch, width, rows, found);
        kept += found;
    }
    return kept;
}

size_t chunks_add(struct chunks *chunks, struct draft *draft, const struct journey_batch *batch)
{
    const bool set_back = batch->times_ns[0] < chunks->last_ns;
    for (size_t width = 1; width <= batch->path->step_count; width++) {
        if (set_back)
            close_chunk(chunks, draft, width);
        for (size_t i = 0; chunks->by_width[width] && i < chunks->by_width[width]->variant_list.count; i++)
            chunks->by_width[width]->variant_list.items[i].checked = false;
    }
    chunks->clock_steps += set_back;
    chunks->last_ns = journey_times(batch, batch->count - 1)[0];
    size_t kept = 0;
    for (size_t first = 0; first < batch->count; first += JOURNEY_BATCH)
        kept += add_piece(chunks, draft, batch, first);
    return kept;
}

void chunks_close(struct chunks *chunks, struct draft *draft, int64_t second)
{
    for (size_t i = 0; i < chunks->waiting.count; i++)
        write_chunk(chunks, chunks->waiting.items[i], draft);
    chunks->waiting.count = 0;
    for (size_t width = 1; width <= MAX_STEPS; width++)
        if (chunks->by_width[width] && chunks->by_width[width]->second <= second)
            close_chunk(chunks, draft, width);
}

void chunks_forget_parts(struct chunks *chunks)
{
    chunks->parts.count = chunks->written = 0;
}

void chunks_free(struct chunks *chunks)
{
    for (size_t width = 1; width <= MAX_STEPS; width++)
        chunk_free(chunks->by_width[width]);
    for (size_t i = 0; i < chunks->waiting.count; i++)
        chunk_free(chunks->waiting.items[i]);
    free(chunks->waiting.items);
    free(chunks->parts.items);
}
