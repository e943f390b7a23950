#include "tests/store/planted.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "tests/support/unit.h"

enum {
    STEPS = 5,
    IDS = 2,
    DECISION = 2,
    DIMENSIONS = 2,
    FIELDS = 4,
    ORIGINS = 40,
    ROWS = JOURNEY_BATCH,
    WILD_ROWS = 200
};

struct planted {
    struct planted_options options;
    uint64_t random, next_id;
    struct stream_list streams;
    struct path_list paths;
    struct origin_table *origins;
    uint16_t origin_list[ORIGINS];
    struct journey_batch batch;
    struct journey journeys[ROWS];
    int64_t times_ns[ROWS * STEPS];
    uint16_t step_origins[ROWS * STEPS];
    int32_t corrections_ns[ROWS * STEPS];
    struct journey_id ids[ROWS * IDS];
    text_word values[ROWS * (DIMENSIONS + FIELDS)];
    struct interval interval;
    struct histogram histograms[STEPS];
    struct interval_hop hops[STEPS];
    int16_t buckets[STEPS][HISTOGRAM_BUCKETS];
    uint64_t counts[STEPS][HISTOGRAM_BUCKETS];
    struct health health;
};

static void start_channel(struct channel_health *channel, size_t number, uint64_t serial)
{
    *channel = (struct channel_health){.serial = serial, .last_ns = TIME_NONE};
    snprintf(channel->name, NAME_BYTES, "c%u", (unsigned)number);
    for (size_t line = 0; line < (number == 1 ? 1 : 2); line++)
        snprintf(channel->lines[line].address, NAME_BYTES, "233.252.0.%u:%u", (unsigned)line, (unsigned)number);
}

struct planted *planted_create(const struct planted_options *options)
{
    struct planted *planted = must_calloc(1, sizeof *planted);
    planted->options = *options;
    planted->random = options->seed;
    planted->next_id = options->first_id;
    planted->streams.count = planted->paths.count = 1;
    planted->streams.items[0] = (struct stream_settings){.name = "feed", .line_count = 1};
    if (options->channels)
        planted->streams.items[0] = (struct stream_settings){
            .name = "feed", .has_lines = true, .line_count = 2, .lines = {{.name = "a"}, {.name = "b"}}};
    planted->paths.items[0] = (struct path_settings){
        .name = "trade",
        .step_count = STEPS,
        .steps = {{.name = "tick"}, {.name = "decoded"}, {.name = "decision"}, {.name = "sent"}, {.name = "order"}},
        .dimension_count = options->dimensions,
        .dimensions = {"Symbol", "build"},
        .field_count = options->fields ? FIELDS : 0,
        .fields = {"Account", "OrderQty", "Price", "Reference"},
        .id_count = IDS,
        .id_at_step = {0, 0, 1, 1, 1},
    };
    for (size_t step = 0; step < STEPS; step++)
        stream_set_add(&planted->paths.items[0].steps[step].match.streams, 0);
    if (options->wild) {
        planted->streams.items[planted->streams.count++] = (struct stream_settings){.name = "idle", .line_count = 1};
        stream_set_add(&planted->paths.items[0].steps[STEPS - 1].match.streams, 1);
    }
    planted->origins = origin_table_create();
    for (int i = 0; i < ORIGINS; i++) {
        struct origin origin;
        memset(&origin, 0, sizeof origin);
        snprintf(origin.clock, NAME_BYTES, "clock%d", i % 3);
        if ((origin.software = i > 0)) {
            snprintf(origin.host, NAME_BYTES, "host%d", i % 3);
            snprintf(origin.process, NAME_BYTES, "trader");
            snprintf(origin.thread, NAME_BYTES, "thread%d", i);
        }
        origin.coarse = i % 7 == 6;
        origin.error_ns = i % 5 == 4 ? ERROR_UNKNOWN : 10 + i;
        planted->origin_list[i] = origin_table_add(planted->origins, &origin, ORIGIN_FOR_EVER);
    }
    planted->batch = (struct journey_batch){.path = &planted->paths.items[0],
                                            .origins = planted->origins,
                                            .journeys = planted->journeys,
                                            .times_ns = planted->times_ns,
                                            .step_origins = planted->step_origins,
                                            .corrections_ns = options->wild ? planted->corrections_ns : NULL,
                                            .ids = planted->ids,
                                            .values = planted->values};
    health_init(&planted->health, &planted->streams, &planted->paths);
    planted->health.channel_count = options->channels;
    planted->health.channels =
        must_realloc(planted->health.channels, options->channels + 1, sizeof(struct channel_health));
    for (size_t i = 0; i < options->channels; i++)
        start_channel(&planted->health.channels[i], i, i);
    return planted;
}

void planted_free(struct planted *planted)
{
    origin_table_free(planted->origins);
    health_free(&planted->health);
    buffer_free(&planted->batch.text);
    free(planted);
}

const struct stream_list *planted_streams(const struct planted *planted)
{
    return &planted->streams;
}

const struct path_list *planted_paths(const struct planted *planted)
{
    return &planted->paths;
}

static uint64_t below(struct planted *planted, uint64_t limit)
{
    return random_below(&planted->random, limit);
}

/* tests/support/planting.py has the same formula: a long tail, and no state. */
static void plant_plain(struct planted *planted, size_t row, int64_t start_ns)
{
    uint64_t id = planted->next_id++;
    size_t width = id % 20 ? DECISION : STEPS;
    int64_t *times = planted->times_ns + row * STEPS;
    planted->journeys[row] = (struct journey){.status = id % 20 ? STATUS_FILTERED : STATUS_COMPLETE, .kept = true};
    for (size_t step = 0; step < STEPS; step++) {
        int64_t latency_ns = 800 * step + 200000000000 / ((id * 2654435761 + step * 777777773) % 1000000007 + 1000);
        times[step] = step == 0 ? start_ns : step < width ? times[step - 1] + latency_ns : TIME_NONE;
        planted->step_origins[row * STEPS + step] = planted->origin_list[step > 0 && step < STEPS - 1];
    }
    planted->ids[row * IDS] = (struct journey_id){.value = id, .kind = ID_NUMBER};
    planted->ids[row * IDS + 1] =
        (struct journey_id){.value = 7000000000 + id, .kind = id % 20 ? ID_ABSENT : ID_NUMBER};
}

static struct journey_id wild_id(struct planted *planted)
{
    uint64_t number = planted->next_id++, kind = below(planted, 8);
    if (kind < 4)
        return (struct journey_id){.value = kind ? number : UINT64_MAX - number, .kind = ID_NUMBER};
    struct buffer *text = &planted->batch.text;
    size_t start = text->length;
    buffer_printf(text, kind == 4 ? "0%llu" : kind == 5 ? "é'{\"%llu|x" : "A%llu", (unsigned long long)number);
    size_t binary = kind == 7 ? below(planted, MAX_ID_BYTES - (text->length - start) + 1) : 0;
    memset(buffer_extend(text, binary), below(planted, 2) ? 0xFF : 0, binary);
    return (struct journey_id){.value = start, .length = text->length - start, .kind = ID_TEXT};
}

static void plant_wild(struct planted *planted, size_t row, int64_t start_ns)
{
    int64_t *times = planted->times_ns + row * STEPS, time_ns = start_ns;
    bool sibling = row && times[DECISION - STEPS] != TIME_NONE && below(planted, 4) == 0;
    size_t width = sibling ? DECISION + 1 + below(planted, 3) : 1 + below(planted, STEPS), seen = 0;
    for (size_t step = 0; step < STEPS; step++) {
        size_t at = row * STEPS + step;
        bool shared = sibling && step < DECISION, skipped = step % 2 && step + 1 < width && below(planted, 8) == 0;
        int64_t magnitude = (int64_t)below(planted, UINT64_C(1) << below(planted, 38));
        time_ns += step == 0 ? 0 : below(planted, 10) ? magnitude : -magnitude;
        times[step] = shared ? planted->times_ns[at - STEPS] : step < width && !skipped ? time_ns : TIME_NONE;
        planted->step_origins[at] =
            shared ? planted->step_origins[at - STEPS] : planted->origin_list[below(planted, ORIGINS)];
        planted->corrections_ns[at] = shared ? planted->corrections_ns[at - STEPS] : (int32_t)below(planted, 9) - 4;
        seen += times[step] != TIME_NONE;
    }
    enum journey_status status = seen == STEPS       ? STATUS_COMPLETE
                                 : width == STEPS    ? STATUS_PARTIAL
                                 : width == DECISION ? STATUS_FILTERED
                                                     : STATUS_LOST;
    bool has_reason = status == STATUS_PARTIAL || status == STATUS_LOST;
    planted->journeys[row] = (struct journey){status, has_reason ? 1 + below(planted, REASONS - 1) : REASON_NONE,
                                              sibling ? DECISION : 0, true};
    planted->ids[row * IDS] = sibling ? planted->ids[(row - 1) * IDS] : wild_id(planted);
    planted->ids[row * IDS + 1] = width > DECISION ? wild_id(planted) : (struct journey_id){0};
}

static void plant_values(struct planted *planted, size_t row)
{
    /* The last two are stored as the same text. */
    static const char *const symbols[] = {"AAPL", "MSFT", "'\"\\é", "", "MSFT.LONGER.THAN.A.WORD",
                                          NULL,   "\xFF", "\\xff"};
    static const char *const builds[] = {"1", "2", NULL};
    char numbered[NAME_BYTES];
    const char *texts[DIMENSIONS] = {symbols[below(planted, COUNT_OF(symbols))],
                                     builds[below(planted, COUNT_OF(builds))]};
    if (planted->options.symbols) {
        snprintf(numbered, sizeof numbered, "S%u", (unsigned)below(planted, planted->options.symbols));
        texts[0] = numbered;
    }
    for (size_t i = 0; i < planted->options.dimensions && i < DIMENSIONS; i++)
        planted->values[row * path_value_count(planted->batch.path) + i] =
            texts[i] ? text_word_of(texts[i], strlen(texts[i]), &planted->batch.text) : TEXT_WORD_NONE;
}

static void plant_fields(struct planted *planted, size_t row)
{
    const struct path_settings *path = planted->batch.path;
    const uint64_t numbers[FIELDS] = {below(planted, 400), 100 + 100 * below(planted, 20), below(planted, 100000),
                                      planted->next_id - 1};
    for (size_t i = 0; i < FIELDS; i++) {
        char text[DECIMAL_BYTES];
        planted->values[row * path_value_count(path) + path->dimension_count + i] =
            text_word_of(text, text_from_number(text, numbers[i]), &planted->batch.text);
    }
}

static void measure(struct planted *planted, size_t row)
{
    const struct journey *journey = &planted->journeys[row];
    const int64_t *times = planted->times_ns + row * STEPS;
    planted->interval.statuses[journey->status]++;
    planted->interval.reasons[journey->reason]++;
    for (size_t hop = 0; hop < STEPS; hop++) {
        size_t from = hop + 1 < STEPS ? hop : 0, to = hop + 1 < STEPS ? hop + 1 : hop;
        if (times[from] == TIME_NONE || times[to] == TIME_NONE || to < journey->first_own_step)
            continue;
        histogram_add(&planted->histograms[hop], times[to] - times[from]);
        const struct origin *a = origin_table_get(planted->origins, planted->step_origins[row * STEPS + from]);
        const struct origin *b = origin_table_get(planted->origins, planted->step_origins[row * STEPS + to]);
        struct interval_hop *sum = &planted->hops[hop];
        int64_t error_ns = origin_hop_error_ns(a, b);
        sum->coarse |= a->coarse || b->coarse;
        sum->error_ns = larger_error_ns(sum->error_ns, error_ns);
    }
}

static void tell_truth(struct planted *planted, size_t row)
{
    const struct journey *journey = &planted->journeys[row];
    cJSON *json = cJSON_CreateObject(), *steps = cJSON_AddArrayToObject(json, "steps");
    json_add_text(json, "status", journey_status_name(journey->status));
    json_add_text(json, "reason", journey->reason ? journey_reason_name(journey->reason) : NULL);
    json_add_integer(json, "first_own_step", journey->first_own_step);
    cJSON *dimensions = json_add_object(json, "dimensions");
    for (size_t i = 0; i < planted->batch.path->dimension_count; i++) {
        size_t length;
        const char *value = journey_value_text(&planted->batch, row, i, &length);
        if (value)
            json_add_bytes(dimensions, planted->batch.path->dimensions[i], value, length);
        else
            json_add_text(dimensions, planted->batch.path->dimensions[i], NULL);
    }
    for (size_t step = 0, at = row * STEPS; step < STEPS; step++, at++) {
        if (planted->times_ns[at] == TIME_NONE) {
            cJSON_AddItemToArray(steps, cJSON_CreateNull());
            continue;
        }
        const struct origin *origin = origin_table_get(planted->origins, planted->step_origins[at]);
        char scratch[DECIMAL_BYTES];
        size_t length;
        const char *id = journey_id_text(&planted->batch, row, step >= DECISION, scratch, &length);
        cJSON *entry = json_add_object(steps, NULL);
        json_add_bytes(entry, "id", id, length);
        json_add_integer(entry, "time_ns", planted->times_ns[at]);
        json_add_integer(entry, "correction_ns", planted->corrections_ns[at]);
        json_add_text(entry, "clock", origin->clock);
        json_add_text(entry, "thread", origin->software ? origin->thread : NULL);
        json_add_integer(entry, "error_ns", origin->error_ns);
        cJSON_AddBoolToObject(entry, "coarse", origin->coarse);
    }
    char *line = cJSON_PrintUnformatted(json);
    fprintf(planted->options.truth, "%s\n", line);
    free(line);
    cJSON_Delete(json);
}

static void give_interval(struct planted *planted, const struct results_sink *sink)
{
    struct interval_hop hops[STEPS];
    size_t count = 0;
    for (size_t i = 0; i < STEPS; i++) {
        struct histogram *histogram = &planted->histograms[i];
        if (!histogram->count)
            continue;
        hops[count] = planted->hops[i];
        hops[count].hop = i;
        hops[count++].histogram = histogram_pack(histogram, planted->buckets[i], planted->counts[i]);
        planted->hops[i] = (struct interval_hop){0};
        histogram_clear(histogram);
    }
    planted->interval.hops = hops;
    planted->interval.hop_count = count;
    sink->interval(sink->context, &planted->interval);
    planted->interval.hops = NULL;
}

/* As when every thread has ended, and the engine has given its index to a new one. */
static void reuse_origins(struct planted *planted)
{
    for (size_t i = 1; i < ORIGINS; i++) {
        struct origin *origin = (struct origin *)origin_table_get(planted->origins, planted->origin_list[i]);
        origin->serial += UINT64_C(1) << 32;
        snprintf(origin->thread, NAME_BYTES, "thread%zu.%u", i, (unsigned)(origin->serial >> 32));
    }
}

void planted_journeys(struct planted *planted, const struct results_sink *sink, int64_t second, size_t count)
{
    struct journey_batch *batch = &planted->batch;
    int64_t spacing_ns = NS_PER_S / (int64_t)count;
    planted->interval = (struct interval){.path = batch->path, .second = second};
    for (size_t i = 0; i < count; i++) {
        size_t row = batch->count++;
        int64_t start_ns = second * NS_PER_S + (int64_t)i * spacing_ns + (int64_t)below(planted, spacing_ns);
        (planted->options.wild ? plant_wild : plant_plain)(planted, row, start_ns);
        if (planted->options.dimensions)
            plant_values(planted, row);
        if (planted->options.fields)
            plant_fields(planted, row);
        planted->journeys[row].kept =
            planted->options.keep == KEEP_ALL ||
            (planted->options.keep == KEEP_NOTABLE && planted->journeys[row].status != STATUS_FILTERED);
        measure(planted, row);
        if (planted->options.truth)
            tell_truth(planted, row);
        if (batch->count == (planted->options.wild ? WILD_ROWS : ROWS) || i + 1 == count) {
            sink->journeys(sink->context, batch);
            if (planted->options.wild && i + 1 < count)
                reuse_origins(planted);
            batch->count = batch->text.length = 0;
        }
    }
}

/* tests/store/test_channels.py has the same formulas. */
static void count_channel(struct channel_health *channel, size_t number, int64_t second, size_t packets)
{
    if (number == 0 && second % 50 == 0)
        start_channel(channel, number, second); /* forgotten, and back */
    if ((second + number) % 3 == 0)
        return;
    channel->last_ns = second * NS_PER_S + (int64_t)number;
    channel->counters.packets += packets;
    for (size_t i = 1; i < channel_counter_set().count; i++)
        ((uint64_t *)&channel->counters)[i] += (second + number) % (i + 1);
    for (size_t i = 0; i < 2 && channel->lines[i].address[0]; i++) {
        struct channel_line_health *line = &channel->lines[i];
        line->packets += packets + i;
        line->counters.first += second % 7 - 1;
        line->counters.gaps += (second + i) % 2;
        line->counters.missing += number + i;
        if (i == 0)
            continue;
        int64_t lead_ns = second % 11 * 100 - 300;
        line->lead_min_ns = line->lead_count ? min_ns(line->lead_min_ns, lead_ns) : lead_ns;
        line->lead_max_ns = line->lead_count ? max_ns(line->lead_max_ns, lead_ns) : lead_ns;
        line->lead_sum_ns += lead_ns;
        line->lead_count++;
    }
}

void planted_late(struct planted *planted, const struct results_sink *sink, int64_t second, size_t count)
{
    planted_journeys(planted, sink, second, count);
    give_interval(planted, sink);
}

void planted_second(struct planted *planted, const struct results_sink *sink, int64_t second, size_t count)
{
    planted_late(planted, sink, second, count);
    planted->health.time_ns = (second + 1) * NS_PER_S;
    planted->health.streams[0].last_ns = planted->health.time_ns - 1;
    planted->health.streams[0].feed.messages += count;
    planted->health.streams[0].decoding.packets += count;
    for (size_t i = 0; i < planted->health.channel_count; i++)
        count_channel(&planted->health.channels[i], i, second, count);
    sink->health(sink->context, &planted->health, planted->health.time_ns);
}

void planted_idle(struct planted *planted, const struct results_sink *sink, int64_t second)
{
    planted->health.time_ns = second * NS_PER_S;
    sink->health(sink->context, &planted->health, planted->health.time_ns);
}
