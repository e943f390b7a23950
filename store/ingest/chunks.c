#include "store/ingest/chunks.h"

#include "store/ingest/rows.h"
#include "store/values/value_table.h"

enum { CHUNK_JOURNEYS = 1024, CHUNK_VARIANTS = 64, CHUNK_COLUMNS = 28, NO_ORIGIN = -1 };
enum { NO_ERROR_BAR = -1, UNKEYED_BYTES = 3, UNKEYED_NUMBERS = 1000 };

_Static_assert(MAX_DIMENSIONS <= 4, "dimensions_at() in sql/definitions/values.sql reads four");

struct variant {
    uint16_t status, reason, first_own_step;
    bool checked;                /* since this batch began: its indexes still mean the same origins */
    int32_t indexes[MAX_STEPS];  /* in the engine's table, or NO_ORIGIN */
    uint16_t origins[MAX_STEPS]; /* in the chunk's own list */
};

struct chunk {
    size_t path_index, width, id_width, count, last_variant, key_count;
    const struct path_settings *path;
    int64_t second, second_ns, first_ns, last_ns;
    uint64_t salt;
    ARRAY_OF(struct variant) variant_list;
    ARRAY_OF(struct origin) origins; /* copies, since a chunk outlasts the sink's call */
    int64_t lowest[MAX_STEPS], highest[MAX_STEPS], hop_counts[MAX_STEPS];
    uint64_t keyed_thousands[MAX_STEPS]; /* of the last number at each ID, plus one */
    struct buffer texts;
    struct value_table values;
    int64_t *corrections; /* NULL while all are zero */
    /* These have room for CHUNK_JOURNEYS, in `columns`. The places are those of one dimension after another. */
    int64_t *variants, *starts, *offsets, *ids, *keys, *value_places;
    int64_t columns[];
};

static struct chunk *chunk_create(const struct journey_batch *batch, size_t width, int64_t start_ns, uint64_t salt)
{
    const size_t id_width = batch->path->id_at_step[width - 1] + 1;
    const size_t columns = 1 + width + 2 * id_width + batch->path->dimension_count;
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
    chunk->keys = chunk->ids + CHUNK_JOURNEYS * id_width;
    chunk->value_places = chunk->keys + CHUNK_JOURNEYS * id_width;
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
    free(chunk);
}

/* As id_key() in sql/definitions/journeys.sql. */
static void add_key(struct chunk *chunk, const void *id, size_t length)
{
    chunk->keys[chunk->key_count++] = text_key(id, length > UNKEYED_BYTES ? length - UNKEYED_BYTES : 0);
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
        chunk->keyed_thousands[which] = id->value / UNKEYED_NUMBERS + 1;
        add_key(chunk, text, length);
        return (int64_t)id->value;
    }
    size_t start = chunk->texts.length;
    text_append_utf8(&chunk->texts, text, length);
    length = chunk->texts.length - start;
    add_key(chunk, buffer_text(&chunk->texts) + start, length);
    return -(int64_t)((start + 1) << ID_LENGTH_BITS | length);
}

static bool is_of_variant(const struct variant *variant, struct journey journey, const int64_t *times,
                          const uint16_t *origins, size_t width)
{
    bool same = variant->status == journey.status && variant->reason == journey.reason &&
                variant->first_own_step == journey.first_own_step;
    for (size_t step = 0; step < width; step++)
        same &= variant->indexes[step] == (times[step] == TIME_NONE ? NO_ORIGIN : origins[step]);
    return same;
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
                           const int64_t *times, const uint16_t *origins)
{
    for (size_t i = 0; i < chunk->variant_list.count; i++) {
        struct variant *variant = &chunk->variant_list.items[i];
        if (is_of_variant(variant, journey, times, origins, chunk->width) &&
            (variant->checked || (variant->checked = has_same_origins(chunk, variant, table))))
            return i;
    }
    struct variant *variant = ARRAY_PUSH(chunk->variant_list);
    *variant = (struct variant){journey.status, journey.reason, journey.first_own_step, true};
    for (size_t step = 0; step < chunk->width; step++) {
        variant->indexes[step] = times[step] == TIME_NONE ? NO_ORIGIN : origins[step];
        if (times[step] != TIME_NONE)
            variant->origins[step] = copy_origin(chunk, origin_table_get(table, origins[step]));
    }
    return chunk->variant_list.count - 1;
}

static void count_hop(struct chunk *chunk, size_t hop, int64_t latency_ns)
{
    chunk->hop_counts[hop]++;
    chunk->lowest[hop] = min_ns(chunk->lowest[hop], latency_ns);
    chunk->highest[hop] = max_ns(chunk->highest[hop], latency_ns);
}

static void add_corrections(struct chunk *chunk, size_t row, const int64_t *times, const int32_t *corrections_ns)
{
    for (size_t step = 0; step < chunk->width; step++) {
        if (times[step] == TIME_NONE || !corrections_ns[step])
            continue;
        if (!chunk->corrections)
            chunk->corrections = must_calloc(CHUNK_JOURNEYS * chunk->width, sizeof *chunk->corrections);
        chunk->corrections[row * chunk->width + step] = corrections_ns[step];
    }
}

static void chunk_add(struct chunk *chunk, const struct journey_batch *batch, size_t index)
{
    const size_t row = chunk->count++, width = chunk->width, id_width = chunk->id_width;
    const size_t step_count = batch->path->step_count;
    const struct journey journey = batch->journeys[index];
    const int64_t *times = batch->times_ns + index * step_count, start_ns = times[0];
    const uint16_t *origins = batch->step_origins + index * step_count;
    const struct journey_id *ids = batch->ids + index * batch->path->id_count;
    chunk->last_ns = start_ns;
    chunk->starts[row] = start_ns - chunk->second_ns;
    const struct variant *last = row ? &chunk->variant_list.items[chunk->last_variant] : NULL;
    if (!last || !last->checked || !is_of_variant(last, journey, times, origins, width))
        chunk->last_variant = find_variant(chunk, batch->origins, journey, times, origins);
    chunk->variants[row] = (int64_t)chunk->last_variant;
    int64_t *offsets = chunk->offsets + row * (width - 1), previous_ns = start_ns;
    for (size_t step = 1; step < width; step++) {
        int64_t time_ns = times[step];
        offsets[step - 1] = time_ns == TIME_NONE ? TIME_NONE : time_ns - start_ns;
        if (time_ns != TIME_NONE && previous_ns != TIME_NONE && step >= journey.first_own_step)
            count_hop(chunk, step - 1, time_ns - previous_ns);
        previous_ns = time_ns;
    }
    if (width == step_count && journey.first_own_step < width)
        count_hop(chunk, width - 1, previous_ns - start_ns);
    for (size_t which = 0; which < id_width; which++) {
        const struct journey_id *id = &ids[which];
        bool has_key = chunks_store_as_number(id) && id->value / UNKEYED_NUMBERS + 1 == chunk->keyed_thousands[which];
        chunk->ids[row * id_width + which] = has_key ? (int64_t)id->value : pack_and_key_id(chunk, batch, index, which);
    }
    if (UNLIKELY(batch->corrections_ns))
        add_corrections(chunk, row, times, batch->corrections_ns + index * step_count);
}

static bool ends_at(const int64_t *times, size_t width, size_t step_count)
{
    int64_t later = TIME_NONE; /* the only negative time */
    for (size_t step = width; step < step_count; step++)
        later &= times[step];
    return later < 0;
}

/*
 * Most journeys end within a step or two, and differ from the one before only in their times and the last digits of
 * their ID. After the journey at `index` has been added, this adds those that follow it so, and returns how many.
 */
static inline __attribute__((always_inline)) size_t add_alike(struct chunk *chunk, const struct journey_batch *batch,
                                                              size_t index, size_t width)
{
    const size_t step_count = batch->path->step_count, id_count = batch->path->id_count, first_row = chunk->count;
    const size_t end_row = min_ns(CHUNK_JOURNEYS, (int64_t)(first_row + batch->count - index - 1));
    const struct journey *model = batch->journeys + index, *journey = model;
    const uint16_t *model_origins = batch->step_origins + index * step_count, *origins = model_origins;
    const struct journey_id *id = batch->ids + index * id_count;
    const int64_t *times = journey_times(batch, index), second_ns = chunk->second_ns;
    const uint64_t least_id = id->value - id->value % UNKEYED_NUMBERS;
    int64_t last_ns = times[0], lowest = chunk->lowest[0], highest = chunk->highest[0];
    size_t row = first_row;
    for (; row < end_row; row++) {
        journey++, id += id_count, times += step_count, origins += step_count;
        if (memcmp(journey, model, sizeof *model) != 0 ||
            memcmp(origins, model_origins, width * sizeof *origins) != 0 || id->kind != ID_NUMBER ||
            id->value - least_id >= UNKEYED_NUMBERS || times[0] < last_ns || times[width - 1] == TIME_NONE ||
            !ends_at(times, width, step_count))
            break;
        last_ns = times[0];
        chunk->starts[row] = last_ns - second_ns;
        chunk->variants[row] = (int64_t)chunk->last_variant;
        chunk->ids[row] = (int64_t)id->value;
        if (width == 2) {
            int64_t latency_ns = chunk->offsets[row] = times[1] - last_ns;
            lowest = min_ns(lowest, latency_ns);
            highest = max_ns(highest, latency_ns);
        }
    }
    chunk->count = row;
    chunk->last_ns = last_ns;
    chunk->hop_counts[0] += (int64_t)((width - 1) * (row - first_row));
    chunk->lowest[0] = lowest;
    chunk->highest[0] = highest;
    if (width == step_count)
        chunk->lowest[1] = lowest, chunk->highest[1] = highest, chunk->hop_counts[1] = chunk->hop_counts[0];
    return row - first_row;
}

static size_t add_followers(struct chunk *chunk, const struct journey_batch *batch, size_t index)
{
    const struct journey_id *id = &batch->ids[index * batch->path->id_count];
    if (chunk->width > 2 || chunk->id_width > 1 || chunk->variant_list.count == CHUNK_VARIANTS ||
        batch->corrections_ns || batch->journeys[index].first_own_step || id->kind != ID_NUMBER ||
        id->value > INT64_MAX - UNKEYED_NUMBERS)
        return 0;
    return chunk->width == 1 ? add_alike(chunk, batch, index, 1) : add_alike(chunk, batch, index, 2);
}

/* Of the chunk's last `count` journeys, which are the batch's from `index` on. */
static void add_values(struct chunk *chunk, const struct journey_batch *batch, size_t index, size_t count)
{
    const size_t dimensions = batch->path->dimension_count;
    for (size_t row = chunk->count - count; dimensions && row < chunk->count; row++, index++) {
        for (size_t i = 0; i < dimensions; i++) {
            uint32_t number =
                value_table_add_word(&chunk->values, batch->values[index * dimensions + i], batch->text.data);
            chunk->value_places[i * CHUNK_JOURNEYS + row] = value_table_place(&chunk->values, number);
        }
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
    size_t count = chunk->count, key_count = drop_repeats(chunk->keys, chunk->key_count);
    qsort(chunk->keys, key_count, sizeof *chunk->keys, compare_keys);
    row_array(out, ELEMENT_INTEGER, chunk->keys, drop_repeats(chunk->keys, key_count));
    row_array(out, ELEMENT_SMALLINT, chunk->variant_list.count > 1 ? chunk->variants : NULL, count);
    row_packed(out, chunk->starts, count);
    row_packed(out, chunk->offsets, count * (chunk->width - 1));
    row_packed(out, chunk->ids, count * chunk->id_width);
    row_bytes(out, chunk->texts.data, chunk->texts.length);
    row_null(out); /* groups */
    row_array(out, ELEMENT_INTEGER, chunk->corrections, count * chunk->width);
}

static void write_values(struct chunk *chunk, struct buffer *out)
{
    const size_t dimensions = chunk->path->dimension_count;
    if (!dimensions) {
        for (size_t column = 0; column < 3; column++)
            row_null(out);
        return;
    }
    for (size_t i = 1; i < dimensions; i++)
        memmove(chunk->value_places + i * chunk->count, chunk->value_places + i * CHUNK_JOURNEYS,
                chunk->count * sizeof *chunk->value_places);
    row_bytes(out, chunk->values.texts.data, chunk->values.texts.length);
    row_packed(out, chunk->value_places, dimensions * chunk->count);
    row_array(out, ELEMENT_INTEGER, chunk->hop_counts, chunk->path->step_count);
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
    struct record record = {TABLE_CHUNKS, chunk->second, draft_digest(draft, chunk->salt), chunk->count};
    for (size_t hop = 0; hop + 1 < chunk->width; hop++)
        record.hops += chunk->hop_counts[hop];
    store_be64(out->data + part_at, record.digest);
    draft_end_record(draft, record);
    *ARRAY_PUSH(chunks->parts) = (int64_t)record.digest;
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

size_t chunks_add(struct chunks *chunks, struct draft *draft, const struct journey_batch *batch)
{
    for (size_t width = 1; width <= batch->path->step_count; width++)
        for (size_t i = 0; chunks->by_width[width] && i < chunks->by_width[width]->variant_list.count; i++)
            chunks->by_width[width]->variant_list.items[i].checked = false;
    size_t kept = 0;
    for (size_t index = 0; index < batch->count; index++) {
        if (!batch->journeys[index].kept)
            continue;
        const int64_t *times = journey_times(batch, index);
        if (UNLIKELY(times[0] < chunks->last_ns)) {
            for (size_t width = 1; width <= MAX_STEPS; width++)
                close_chunk(chunks, draft, width);
            chunks->clock_steps++;
        }
        size_t width = batch->path->step_count;
        while (times[width - 1] == TIME_NONE)
            width--;
        struct chunk *chunk = chunks->by_width[width];
        if (UNLIKELY(!chunk || !has_room(chunk, times[0]))) {
            close_chunk(chunks, draft, width);
            chunk = chunks->by_width[width] = chunk_create(batch, width, times[0], chunks->clock_steps);
        }
        chunk_add(chunk, batch, index);
        size_t followers = add_followers(chunk, batch, index);
        add_values(chunk, batch, index, 1 + followers);
        chunks->last_ns = chunk->last_ns;
        index += followers;
        kept += 1 + followers;
    }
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
