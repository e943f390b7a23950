#include "evidence/locate.h"

#include <xxhash.h>

#include "base/json.h"
#include "collector/decode/decoder.h"
#include "collector/source.h"

enum { MAX_COPIES = 16, MAX_SHOWN_FIELDS = 1024, MAX_UNCOUNTED_SIGHTINGS = 1 << 18 };

struct hunt {
    const struct evidence_options *options;
    const struct evidence_query *query;
    struct step_matcher *matchers[MAX_STEPS]; /* NULL for a step that was not seen */
    struct buffer sightings, scratch;
    uint64_t contents[MAX_STEPS]; /* of the counted messages */
    struct located *located;
};

static bool is_id(struct hunt *hunt, size_t which, const char *bytes, size_t length)
{
    const struct evidence_id *id = &hunt->query->ids[which];
    if (length >= id->length)
        return length == id->length && memcmp(bytes, id->bytes, length) == 0;
    hunt->scratch.length = 0;
    text_append_utf8(&hunt->scratch, bytes, length);
    return hunt->scratch.length == id->length && memcmp(hunt->scratch.data, id->bytes, id->length) == 0;
}

static bool has_journeys_ids(struct hunt *hunt, size_t step, const struct step_sighting *seen)
{
    const uint8_t *id_at_step = hunt->query->path->id_at_step;
    size_t before = step ? id_at_step[step - 1] : 0, after = id_at_step[step];
    return is_id(hunt, before, seen->id, seen->id_length) &&
           (after == before || !hunt->query->ids[after].length || is_id(hunt, after, seen->link, seen->link_length));
}

struct field_list {
    cJSON *object;
    size_t count;
};

/* A name that repeats, as in a FIX group, gets a number: JSON readers would keep only one of them. */
static void add_field(void *context, const char *name, const struct value *value)
{
    struct field_list *fields = context;
    if (fields->count++ >= MAX_SHOWN_FIELDS)
        return;
    struct buffer key = {0};
    text_append_utf8(&key, name, strlen(name));
    for (size_t repeat = 2, stem = key.length; cJSON_GetObjectItemCaseSensitive(fields->object, buffer_text(&key));) {
        key.length = stem;
        buffer_printf(&key, "#%zu", repeat++);
    }
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(value, scratch, &length);
    json_add_bytes(fields->object, buffer_text(&key), text, length);
    buffer_free(&key);
}

static cJSON *describe(struct codec *codec, const struct message *message)
{
    char type[TYPE_NAME_BYTES];
    codec->type_name(codec, message, type);
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "type", type);
    codec->each_field(codec, message, add_field, &(struct field_list){json_add_object(object, "fields"), 0});
    return object;
}

static void consider(struct hunt *hunt, size_t step, const struct decoded *decoded, const struct message *message)
{
    bool is_tap = hunt->options->streams->items[decoded->stream].is_tap;
    int64_t time_ns = is_tap ? message->time_ns : decoded->unit->time_ns;
    struct step_sighting seen;
    if (time_ns == TIME_NONE || !step_matcher_test(hunt->matchers[step], message, time_ns, &seen) ||
        !has_journeys_ids(hunt, step, &seen))
        return;
    uint64_t number = message->flags & MESSAGE_HAS_SEQ ? message->seq : 0;
    struct sighting sighting = {.step = step,
                                .first_packet = decoded->first_packet,
                                .last_packet = decoded->last_packet,
                                .flow = decoded->flow,
                                .content = XXH3_64bits_withSeed(message->data, message->length, number),
                                .over_tcp = decoded->unit->flow != NULL,
                                .counted = !hunt->located->messages[step] &&
                                           seen.time_ns == uncorrected_time_ns(hunt->query, step)};
    if (sighting.counted) {
        hunt->located->steps |= 1U << step;
        hunt->located->messages[step] = describe(decoded->codec, message);
        hunt->contents[step] = sighting.content;
    }
    /* Only numbered datagrams have copies: the same bytes elsewhere are another event. */
    bool may_be_copy = !sighting.over_tcp && decoded->unit->numbering != NUMBERING_NONE &&
                       llabs(seen.time_ns - uncorrected_time_ns(hunt->query, step)) <= hunt->options->lateness_ns;
    if (sighting.counted || (may_be_copy && hunt->sightings.length < MAX_UNCOUNTED_SIGHTINGS * sizeof sighting))
        buffer_append(&hunt->sightings, &sighting, sizeof sighting);
}

static void visit(void *context, const struct decoded *decoded)
{
    struct hunt *hunt = context;
    const struct path_settings *path = hunt->query->path;
    for (size_t step = 0; step < path->step_count; step++)
        if (hunt->matchers[step] && path->steps[step].match.stream == decoded->stream)
            for (size_t i = 0; i < decoded->unit->count; i++)
                consider(hunt, step, decoded, &decoded->unit->messages[i]);
}

static void keep_counted_and_copies(struct hunt *hunt)
{
    struct located *located = hunt->located;
    size_t copies[MAX_STEPS] = {0};
    located->sightings = (struct sighting *)hunt->sightings.data;
    for (size_t i = 0; i < hunt->sightings.length / sizeof(struct sighting); i++) {
        struct sighting sighting = located->sightings[i];
        if (sighting.counted ||
            (located->messages[sighting.step] && sighting.content == hunt->contents[sighting.step] &&
             copies[sighting.step]++ < MAX_COPIES))
            located->sightings[located->count++] = sighting;
    }
}

static int create_matchers(struct hunt *hunt, const struct decoder *decoder, struct error *err)
{
    const struct path_settings *path = hunt->query->path;
    for (size_t step = 0; step < path->step_count; step++) {
        const struct step_match *match = &path->steps[step].match;
        if (hunt->query->times_ns[step] != TIME_NONE &&
            !(hunt->matchers[step] = step_matcher_create(match, decoder_codec(decoder, match->stream), err)))
            return -1;
    }
    return 0;
}

int locate(struct located *located, const struct evidence_options *options, const struct evidence_query *query,
           const struct packet *packets, size_t count, struct error *err)
{
    *located = (struct located){0};
    if (!count)
        return 0;
    struct hunt hunt = {.options = options, .query = query, .located = located};
    struct origin_table *origins = origin_table_create();
    struct decoder *decoder = decoder_create(options->streams, options->lateness_ns, origins, err);
    int status = decoder ? create_matchers(&hunt, decoder, err) : -1;
    if (status == 0) {
        decoder_set_visitor(decoder, visit, &hunt);
        decoder_show_earlier_copies(decoder);
        for (size_t at = 0; at < count; at += SOURCE_BURST)
            decoder_feed(decoder, packets + at, count - at < SOURCE_BURST ? count - at : SOURCE_BURST);
        decoder_finish(decoder);
        keep_counted_and_copies(&hunt);
    }
    for (size_t step = 0; step < MAX_STEPS; step++)
        if (hunt.matchers[step])
            step_matcher_free(hunt.matchers[step]);
    decoder_free(decoder);
    origin_table_free(origins);
    buffer_free(&hunt.scratch);
    return status;
}

void located_free(struct located *located)
{
    free(located->sightings);
    for (size_t step = 0; step < MAX_STEPS; step++)
        cJSON_Delete(located->messages[step]);
    *located = (struct located){0};
}
