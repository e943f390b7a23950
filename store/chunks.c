#include "store/chunks.h"

#include "base/memory.h"
#include "store/rows.h"

enum { CHUNK_JOURNEYS = 1024, CHUNK_VARIANTS = 64, CHUNK_COLUMNS = 25, ID_LENGTH_BITS = 10, NO_ORIGIN = UINT16_MAX };
enum { STORED_ID_ABSENT = -1, NO_ERROR_BAR = -1, UNKEYED_BYTES = 3, UNKEYED_NUMBERS = 1000 };

struct variant {
    uint16_t status, reason, first_own_step;
    uint16_t origins[MAX_STEPS];
};

struct chunk {
    size_t path_index, width, id_width, count, variant_count, last_variant, key_count;
    const struct path_settings *path;
    const struct origin_table *origin_table;
    const struct group_table *group_table;
    int64_t second, first_ns, last_ns;
    uint64_t salt;
    uint32_t hops;
    bool corrected;
    struct variant variant_list[CHUNK_VARIANTS];
    int64_t lowest[MAX_STEPS], highest[MAX_STEPS];
    uint64_t keyed_thousands[MAX_STEPS + 1]; /* of the last number at each ID, plus one */
    int64_t variants[CHUNK_JOURNEYS], starts[CHUNK_JOURNEYS], groups[CHUNK_JOURNEYS];
    int64_t *offsets, *ids, *keys, *corrections;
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
    chunk->first_ns = start_ns;
    chunk->salt = salt;
    chunk->variant_count = chunk->last_variant = chunk->key_count = chunk->texts.length = chunk->hops = 0;
    chunk->corrected = false;
    memset(chunk->keyed_thousands, 0, sizeof chunk->keyed_thousands);
    for (size_t hop = 0; hop < MAX_STEPS; hop++) {
        chunk->lowest[hop] = INT64_MAX;
        chunk->highest[hop] = INT64_MIN;
    }
}

/* As id_key() in sql/0002_journeys.sql. */
static void add_key(struct chunk *chunk, const void *id, size_t length)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i + UNKEYED_BYTES < length; i++)
        hash = (hash ^ ((const uint8_t *)id)[i]) * 16777619U;
    chunk->keys[chunk->key_count++] = hash >> 1;
}

static int64_t pack_id(struct chunk *chunk, const struct journey_batch *batch, size_t index, size_t which)
{
    const struct journey_id *id = &batch->ids[index * batch->path->id_count + which];
    bool plain_number = id->kind == ID_NUMBER && id->value <= INT64_MAX;
    if (plain_number && id->value / UNKEYED_NUMBERS + 1 == chunk->keyed_thousands[which])
        return (int64_t)id->value;
    char scratch[DECIMAL_BYTES];
    size_t length;
    const char *text = journey_id_text(batch, index, which, scratch, &length);
    if (id->kind == ID_ABSENT)
        return STORED_ID_ABSENT;
    if (plain_number) {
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

static size_t find_variant(struct chunk *chunk, const struct journey_batch *batch, size_t index)
{
    const struct journey *journey = &batch->journeys[index];
    const int64_t *times = journey_times(batch, index);
    const uint16_t *origins = batch->step_origins + index * batch->path->step_count;
    for (size_t tried = 0, i = chunk->last_variant; tried < chunk->variant_count; tried++) {
        const struct variant *known = &chunk->variant_list[i];
        bool same = known->status == journey->status && known->reason == journey->reason &&
                    known->first_own_step == journey->first_own_step;
        for (size_t step = 0; same && step < chunk->width; step++)
            same = known->origins[step] == (times[step] == TIME_NONE ? NO_ORIGIN : origins[step]);
        if (same)
            return chunk->last_variant = i;
        i = i + 1 < chunk->variant_count ? i + 1 : 0;
    }
    struct variant *variant = &chunk->variant_list[chunk->variant_count];
    *variant = (struct variant){journey->status, journey->reason, journey->first_own_step, {0}};
    for (size_t step = 0; step < chunk->width; step++)
        variant->origins[step] = times[step] == TIME_NONE ? NO_ORIGIN : origins[step];
    return chunk->last_variant = chunk->variant_count++;
}

static void widen_range(struct chunk *chunk, size_t hop, int64_t latency_ns)
{
    chunk->lowest[hop] = min_ns(chunk->lowest[hop], latency_ns);
    chunk->highest[hop] = max_ns(chunk->highest[hop], latency_ns);
}

static void chunk_add(struct chunk *chunk, const struct journey_batch *batch, size_t index)
{
    const int64_t *times = journey_times(batch, index);
    size_t row = chunk->count++, width = chunk->width, step_count = batch->path->step_count;
    chunk->last_ns = times[0];
    chunk->starts[row] = times[0] - chunk->second * NS_PER_S;
    chunk->variants[row] = (int64_t)find_variant(chunk, batch, index);
    chunk->groups[row] = batch->journeys[index].group;
    for (size_t step = 1; step < width; step++) {
        bool seen = times[step] != TIME_NONE;
        chunk->offsets[row * (width - 1) + step - 1] = seen ? times[step] - times[0] : TIME_NONE;
        if (seen && times[step - 1] != TIME_NONE && step >= batch->journeys[index].first_own_step) {
            chunk->hops++;
            widen_range(chunk, step - 1, times[step] - times[step - 1]);
        }
    }
    if (width == step_count)
        widen_range(chunk, width - 1, times[width - 1] - times[0]);
    for (size_t which = 0; which < chunk->id_width; which++)
        chunk->ids[row * chunk->id_width + which] = pack_id(chunk, batch, index, which);
    for (size_t step = 0; step < width; step++) {
        bool has = batch->corrections_ns && times[step] != TIME_NONE;
        chunk->corrections[row * width + step] = has ? batch->corrections_ns[index * step_count + step] : 0;
        chunk->corrected |= chunk->corrections[row * width + step] != 0;
    }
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
        chunks->last_ns = times[0];
        size_t width = batch->path->step_count;
        while (width > 1 && times[width - 1] == TIME_NONE)
            width--;
        if (UNLIKELY(!chunks->by_width[width]))
            chunks->by_width[width] = chunk_create(batch, width);
        struct chunk *chunk = chunks->by_width[width];
        if (chunk->count && (chunk->count == CHUNK_JOURNEYS || chunk->variant_count == CHUNK_VARIANTS ||
                             times[0] - chunk->second * NS_PER_S >= NS_PER_S))
            chunk_close(chunk, draft);
        if (!chunk->count)
            chunk_begin(chunk, batch, times[0], chunks->clock_steps);
        chunk_add(chunk, batch, index);
        kept++;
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
