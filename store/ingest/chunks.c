#include "store/ingest/chunks.h"

#include "base/memory.h"
#include "store/ingest/rows.h"

enum { CHUNK_JOURNEYS = 1024, CHUNK_VARIANTS = 64, CHUNK_COLUMNS = 25, NO_ORIGIN = UINT16_MAX };
enum { NO_ERROR_BAR = -1, UNKEYED_BYTES = 3, UNKEYED_NUMBERS = 1000 };

struct variant {
    uint16_t status, reason, first_own_step;
    uint16_t origins[MAX_STEPS];
};

struct chunk {
    size_t path_index, width, id_width, count, variant_count, last_variant, key_count;
    const struct path_settings *path;
    const struct origin_table *origin_table;
    const struct group_table *group_table;
    int64_t second, second_ns, first_ns, last_ns;
    uint64_t salt;
    uint32_t hops;
    bool corrected;
    struct variant variant_list[CHUNK_VARIANTS];
    int64_t lowest[MAX_STEPS], highest[MAX_STEPS];
    uint64_t keyed_thousands[MAX_STEPS]; /* of the last number at each ID, plus one */
    int64_t variants[CHUNK_JOURNEYS], starts[CHUNK_JOURNEYS], groups[CHUNK_JOURNEYS];
    int64_t *offsets, *ids, *keys;
    int64_t *corrections; /* all zero unless `corrected` */
    struct buffer texts;
};

static struct chunk *chunk_create(const struct journey_batch *batch, size_t width)
{
    struct chunk *chunk = must_calloc(1, sizeof *chunk);
    chunk->path_index = batch->path_index;
    chunk->path = batch->path;
    chunk->width = width;
    chunk->id_width = batch->path->id_at_step[width - 1] + 1;
    chunk->offsets = must_calloc(CHUNK_JOURNEYS * width, sizeof(int64_t));
    chunk->corrections = must_calloc(CHUNK_JOURNEYS * width, sizeof(int64_t));
    chunk->ids = must_calloc(CHUNK_JOURNEYS * chunk->id_width, sizeof(int64_t));
    chunk->keys = must_calloc(CHUNK_JOURNEYS * chunk->id_width, sizeof(int64_t));
    return chunk;
}

static void chunk_begin(struct chunk *chunk, const struct journey_batch *batch, int64_t start_ns, uint64_t salt)
{
    chunk->origin_table = batch->origins;
    chunk->group_table = batch->groups;
    chunk->second = start_ns / NS_PER_S;
    chunk->second_ns = chunk->second * NS_PER_S;
    chunk->first_ns = start_ns;
    chunk->salt = salt;
    chunk->variant_count = chunk->last_variant = chunk->key_count = chunk->texts.length = chunk->hops = 0;
    if (chunk->corrected)
        memset(chunk->corrections, 0, CHUNK_JOURNEYS * chunk->width * sizeof *chunk->corrections);
    chunk->corrected = false;
    memset(chunk->keyed_thousands, 0, sizeof chunk->keyed_thousands);
    for (size_t hop = 0; hop < MAX_STEPS; hop++) {
        chunk->lowest[hop] = INT64_MAX;
        chunk->highest[hop] = INT64_MIN;
    }
}

/* As id_key() in sql/definitions/journeys.sql. */
static void add_key(struct chunk *chunk, const void *id, size_t length)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i + UNKEYED_BYTES < length; i++)
        hash = (hash ^ ((const uint8_t *)id)[i]) * 16777619U;
    chunk->keys[chunk->key_count++] = hash >> 1;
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
        same &= variant->origins[step] == (times[step] == TIME_NONE ? NO_ORIGIN : origins[step]);
    return same;
}

static size_t find_variant(struct chunk *chunk, struct journey journey, const int64_t *times, const uint16_t *origins)
{
    for (size_t i = 0; i < chunk->variant_count; i++)
        if (is_of_variant(&chunk->variant_list[i], journey, times, origins, chunk->width))
            return i;
    struct variant *variant = &chunk->variant_list[chunk->variant_count];
    *variant = (struct variant){journey.status, journey.reason, journey.first_own_step, {0}};
    for (size_t step = 0; step < chunk->width; step++)
        variant->origins[step] = times[step] == TIME_NONE ? NO_ORIGIN : origins[step];
    return chunk->variant_count++;
}

static void widen_range(struct chunk *chunk, size_t hop, int64_t latency_ns)
{
    chunk->lowest[hop] = min_ns(chunk->lowest[hop], latency_ns);
    chunk->highest[hop] = max_ns(chunk->highest[hop], latency_ns);
}

static void add_corrections(struct chunk *chunk, size_t row, const int64_t *times, const int32_t *corrections_ns)
{
    for (size_t step = 0; step < chunk->width; step++) {
        if (times[step] == TIME_NONE || !corrections_ns[step])
            continue;
        chunk->corrections[row * chunk->width + step] = corrections_ns[step];
        chunk->corrected = true;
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
    chunk->groups[row] = journey.group;
    if (UNLIKELY(!row || !is_of_variant(&chunk->variant_list[chunk->last_variant], journey, times, origins, width)))
        chunk->last_variant = find_variant(chunk, journey, times, origins);
    chunk->variants[row] = (int64_t)chunk->last_variant;
    int64_t *offsets = chunk->offsets + row * (width - 1), previous_ns = start_ns;
    for (size_t step = 1; step < width; step++) {
        int64_t time_ns = times[step];
        offsets[step - 1] = time_ns == TIME_NONE ? TIME_NONE : time_ns - start_ns;
        if (time_ns != TIME_NONE && previous_ns != TIME_NONE && step >= journey.first_own_step) {
            chunk->hops++;
            widen_range(chunk, step - 1, time_ns - previous_ns);
        }
        previous_ns = time_ns;
    }
    if (width == step_count)
        widen_range(chunk, width - 1, previous_ns - start_ns);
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
        chunk->groups[row] = model->group;
        chunk->ids[row] = (int64_t)id->value;
        if (width == 2) {
            int64_t latency_ns = chunk->offsets[row] = times[1] - last_ns;
            lowest = min_ns(lowest, latency_ns);
            highest = max_ns(highest, latency_ns);
        }
    }
    chunk->count = row;
    chunk->last_ns = last_ns;
    chunk->hops += (width - 1) * (row - first_row);
    chunk->lowest[0] = lowest;
    chunk->highest[0] = highest;
    if (width == step_count)
        chunk->lowest[1] = lowest, chunk->highest[1] = highest;
    return row - first_row;
}

static size_t add_followers(struct chunk *chunk, const struct journey_batch *batch, size_t index)
{
    const struct journey_id *id = &batch->ids[index * batch->path->id_count];
    if (chunk->width > 2 || chunk->id_width > 1 || chunk->variant_count == CHUNK_VARIANTS || batch->corrections_ns ||
        batch->journeys[index].first_own_step || id->kind != ID_NUMBER || id->value > INT64_MAX - UNKEYED_NUMBERS)
        return 0;
    return chunk->width == 1 ? add_alike(chunk, batch, index, 1) : add_alike(chunk, batch, index, 2);
}

static void write_variants(const struct chunk *chunk, struct draft *draft, struct buffer *out)
{
    int64_t statuses[CHUNK_VARIANTS], reasons[CHUNK_VARIANTS], first_own_steps[CHUNK_VARIANTS];
    int64_t origins[CHUNK_VARIANTS * MAX_STEPS], errors[CHUNK_VARIANTS * MAX_STEPS], coarse[CHUNK_VARIANTS * MAX_STEPS];
    size_t width = chunk->width, entries = 0;
    for (size_t i = 0; i < chunk->variant_count; i++) {
        const struct variant *variant = &chunk->variant_list[i];
        statuses[i] = variant->status;
        reasons[i] = variant->reason;
        first_own_steps[i] = variant->first_own_step;
        for (size_t step = 0; step < width; step++, entries++) {
            uint16_t here = variant->origins[step], other = variant->origins[step + 1 < width ? step + 1 : 0];
            origins[entries] = here == NO_ORIGIN ? 0 : (int64_t)draft_origin_id(draft, chunk->origin_table, here);
            errors[entries] = NO_ERROR_BAR;
            coarse[entries] = false;
            if (here == NO_ORIGIN || other == NO_ORIGIN || (step + 1 == width && width < chunk->path->step_count))
                continue;
            const struct origin *a = origin_table_get(chunk->origin_table, here);
            const struct origin *b = origin_table_get(chunk->origin_table, other);
            errors[entries] = origin_hop_error_ns(a, b);
            coarse[entries] = a->coarse || b->coarse;
        }
    }
    row_array(out, ELEMENT_SMALLINT, statuses, chunk->variant_count);
    row_array(out, ELEMENT_SMALLINT, reasons, chunk->variant_count);
    row_array(out, ELEMENT_SMALLINT, first_own_steps, chunk->variant_count);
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

static void write_journeys(struct chunk *chunk, struct draft *draft, struct buffer *out)
{
    size_t count = chunk->count, key_count = drop_repeats(chunk->keys, chunk->key_count);
    qsort(chunk->keys, key_count, sizeof *chunk->keys, compare_keys);
    row_array(out, ELEMENT_INTEGER, chunk->keys, drop_repeats(chunk->keys, key_count));
    row_array(out, ELEMENT_SMALLINT, chunk->variant_count > 1 ? chunk->variants : NULL, count);
    row_packed(out, chunk->starts, count);
    row_packed(out, chunk->offsets, count * (chunk->width - 1));
    row_packed(out, chunk->ids, count * chunk->id_width);
    row_bytes(out, chunk->texts.data, chunk->texts.length);
    for (size_t row = 0; chunk->path->dimension_count && row < count; row++)
        chunk->groups[row] = (int64_t)draft_group_id(draft, chunk->path_index, chunk->group_table, chunk->groups[row]);
    row_array(out, ELEMENT_BIGINT, chunk->path->dimension_count ? chunk->groups : NULL, count);
    row_array(out, ELEMENT_INTEGER, chunk->corrected ? chunk->corrections : NULL, count * chunk->width);
}

static void chunk_close(struct chunk *chunk, struct draft *draft)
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
    write_journeys(chunk, draft, out);
    uint64_t digest = draft_digest(draft, chunk->salt);
    store_be64(out->data + part_at, digest);
    draft_end_record(draft, (struct record){.table = TABLE_CHUNKS,
                                            .second = chunk->second,
                                            .digest = digest,
                                            .journeys = chunk->count,
                                            .hops = chunk->hops});
    chunk->count = 0;
}

static bool has_room(const struct chunk *chunk, int64_t start_ns)
{
    return chunk->count < CHUNK_JOURNEYS && chunk->variant_count < CHUNK_VARIANTS &&
           start_ns - chunk->second_ns < NS_PER_S;
}

static struct chunk *next_chunk(struct chunks *chunks, struct draft *draft, const struct journey_batch *batch,
                                size_t width, int64_t start_ns)
{
    if (!chunks->by_width[width])
        chunks->by_width[width] = chunk_create(batch, width);
    struct chunk *chunk = chunks->by_width[width];
    if (chunk->count)
        chunk_close(chunk, draft);
    chunk_begin(chunk, batch, start_ns, chunks->clock_steps);
    return chunk;
}

size_t chunks_add(struct chunks *chunks, struct draft *draft, const struct journey_batch *batch)
{
    size_t kept = 0;
    for (size_t index = 0; index < batch->count; index++) {
        if (!batch->journeys[index].kept)
            continue;
        const int64_t *times = journey_times(batch, index);
        if (UNLIKELY(times[0] < chunks->last_ns)) {
            chunks_close(chunks, draft, INT64_MAX);
            chunks->clock_steps++;
        }
        size_t width = batch->path->step_count;
        while (times[width - 1] == TIME_NONE)
            width--;
        struct chunk *chunk = chunks->by_width[width];
        if (UNLIKELY(!chunk || !chunk->count || !has_room(chunk, times[0])))
            chunk = next_chunk(chunks, draft, batch, width, times[0]);
        chunk_add(chunk, batch, index);
        size_t followers = add_followers(chunk, batch, index);
        chunks->last_ns = chunk->last_ns;
        index += followers;
        kept += 1 + followers;
    }
    return kept;
}

void chunks_close(struct chunks *chunks, struct draft *draft, int64_t second)
{
    for (size_t width = 1; width <= MAX_STEPS; width++) {
        struct chunk *chunk = chunks->by_width[width];
        if (chunk && chunk->count && chunk->second <= second)
            chunk_close(chunk, draft);
    }
}

void chunks_free(struct chunks *chunks)
{
    for (size_t width = 1; width <= MAX_STEPS; width++) {
        struct chunk *chunk = chunks->by_width[width];
        if (!chunk)
            continue;
        free(chunk->offsets);
        free(chunk->ids);
        free(chunk->keys);
        free(chunk->corrections);
        buffer_free(&chunk->texts);
        free(chunk);
    }
}
