#include "evidence/locate.h"

#include <fnmatch.h>
#include <xxhash.h>

#include "base/json.h"
#include "collector/lookups/lookups.h"
#include "correlate/decoder.h"

enum { MAX_COPIES = 16, MAX_SHOWN_FIELDS = 1024, MAX_UNCOUNTED_SIGHTINGS = 1 << 18 };

/* A step's matcher for one of its streams. */
struct watcher {
    size_t step, stream;
    struct step_matcher *matcher;
};

struct hunt {
    const struct evidence_options *options;
    const struct evidence_query *query;
    ARRAY_OF(struct watcher) watchers; /* none for a step that was not seen */
    struct event_list events;
    struct event_output output;
    ARRAY_OF(struct sighting) sightings;
    struct buffer scratch;
    struct located *located;
    bool is_unsure;        /* the event in hand fits only as far as its fields are known */
    uint32_t unsure_steps; /* those that only such events have been counted for */
};

/*
 * What a look-up learnt before these packets is not known, so such a part of an ID stands for any. The event's exact
 * time and the other parts still have to fit.
 */
static bool fits_known_parts(const struct evidence_id *id, const char *seen, size_t length, struct buffer *pattern)
{
    const size_t mark = strlen(LOOKUP_UNKNOWN);
    pattern->length = 0;
    for (size_t at = 0; at < length; at++) {
        const bool is_unknown = length - at >= mark && memcmp(seen + at, LOOKUP_UNKNOWN, mark) == 0;
        buffer_printf(pattern, is_unknown ? "*" : strchr("*?[\\", seen[at]) ? "\\%c" : "%c", seen[at]);
        at += is_unknown ? mark - 1 : 0;
    }
    char *wanted = strndup(id->bytes, id->length);
    const bool fits = wanted && fnmatch(buffer_text(pattern), wanted, 0) == 0;
    free(wanted);
    return fits;
}

static bool is_id(struct hunt *hunt, size_t which, const uint64_t *seen, enum word_kind kind)
{
    const struct evidence_id *id = &hunt->query->ids[which];
    char digits[DECIMAL_BYTES];
    size_t length;
    const char *bytes = id_text(seen, kind, hunt->output.text.data, digits, &length);
    if (memmem(bytes, length, LOOKUP_UNKNOWN, strlen(LOOKUP_UNKNOWN))) {
        hunt->is_unsure = true;
        return fits_known_parts(id, bytes, length, &hunt->scratch);
    }
    if (length >= id->length)
        return length == id->length && memcmp(bytes, id->bytes, length) == 0;
    hunt->scratch.length = 0;
    text_append_utf8(&hunt->scratch, bytes, length);
    return hunt->scratch.length == id->length && memcmp(hunt->scratch.data, id->bytes, id->length) == 0;
}

static bool has_journeys_ids(struct hunt *hunt, size_t step, const struct event *event)
{
    const uint8_t *id_at_step = hunt->query->path->id_at_step;
    size_t before = step ? id_at_step[step - 1] : 0, after = id_at_step[step];
    return !(event->flags & EVENT_WITHOUT_ID) && is_id(hunt, before, &event->id, event_id_kind(event)) &&
           (after == before || !hunt->query->ids[after].length ||
            is_id(hunt, after, event->more, event_link_kind(event)));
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

/* Of two messages that may each be the step's, only what they agree on is shown. */
static void keep_common_fields(cJSON *kept, cJSON *other)
{
    cJSON *fields = cJSON_GetObjectItem(kept, "fields");
    for (cJSON *field = fields->child, *next; field; field = next) {
        next = field->next;
        if (!cJSON_Compare(field, cJSON_GetObjectItemCaseSensitive(cJSON_GetObjectItem(other, "fields"), field->string),
                           true))
            cJSON_Delete(cJSON_DetachItemViaPointer(fields, field));
    }
    cJSON_Delete(other);
}

/* The first sure event of a step counts, in place of any unsure ones. Until then, all of those do. */
static void count_message(struct hunt *hunt, size_t step, cJSON *message)
{
    cJSON **kept = &hunt->located->messages[step];
    if (*kept && hunt->is_unsure) {
        keep_common_fields(*kept, message);
        return;
    }
    for (size_t i = 0; *kept && i < hunt->sightings.count; i++)
        hunt->sightings.items[i].counted &= hunt->sightings.items[i].step != step;
    cJSON_Delete(*kept);
    *kept = message;
    hunt->located->steps |= 1U << step;
    hunt->unsure_steps = (hunt->unsure_steps & ~(1U << step)) | (uint32_t)hunt->is_unsure << step;
}

static void add_sighting(struct hunt *hunt, size_t step, const struct decoded *decoded, size_t index, int64_t event_ns)
{
    const struct message *message = &decoded->unit->messages[index];
    const struct copy_verdict verdict = decoded_verdict(decoded, index);
    const int64_t wanted_ns = uncorrected_time_ns(hunt->query, step);
    const struct sighting sighting = {
        .step = step,
        .first_packet = decoded->first_packet,
        .last_packet = decoded->last_packet,
        .flow = decoded->flow,
        .content =
            XXH3_64bits_withSeed(message->data, message->length, message->flags & MESSAGE_HAS_SEQ ? message->seq : 0),
        .packet_ns = decoded->unit->time_ns,
        .original_ns = verdict.kind == COPY_NONE ? TIME_NONE : verdict.original_ns,
        .over_tcp = decoded->unit->flow != NULL,
        .counted = (!hunt->located->messages[step] || hunt->unsure_steps >> step & 1) && event_ns == wanted_ns &&
                   verdict.kind != COPY_LATER};
    if (sighting.counted)
        count_message(hunt, step, describe(decoded->codec, message));
    /* The copies of TCP bytes are found by their packets' sequence numbers. */
    if (sighting.counted || (!sighting.over_tcp && llabs(event_ns - wanted_ns) <= hunt->options->lateness_ns &&
                             hunt->sightings.count < MAX_UNCOUNTED_SIGHTINGS))
        *ARRAY_PUSH(hunt->sightings) = sighting;
}

/* Makes the message's events as the engine did. */
static void consider(struct hunt *hunt, const struct watcher *watcher, const struct decoded *decoded, size_t index)
{
    struct event_list *events = &hunt->events;
    events->words.count = hunt->output.text.length = 0;
    step_matcher_run(watcher->matcher, &decoded->unit->messages[index], 1, &hunt->output);
    const size_t words = step_matcher_route(watcher->matcher)->layout.words;
    for (size_t at = 0; at < events->words.count;) {
        const size_t end = at + 1 + event_run_words(events->words.items[at]);
        for (at++; at < end; at += words) {
            const struct event *event = (const struct event *)(events->words.items + at);
            hunt->is_unsure = step_matcher_is_unsure(watcher->matcher, &decoded->unit->messages[index]);
            if (has_journeys_ids(hunt, watcher->step, event))
                add_sighting(hunt, watcher->step, decoded, index, event->time_ns);
        }
    }
}

static void visit(void *context, const struct decoded *decoded)
{
    struct hunt *hunt = context;
    if (decoded->unit->time_ns == TIME_NONE && !hunt->options->streams->items[decoded->stream].is_tap)
        return;
    for (size_t i = 0; i < hunt->watchers.count; i++)
        for (size_t index = 0; hunt->watchers.items[i].stream == decoded->stream && index < decoded->unit->count;
             index++)
            consider(hunt, &hunt->watchers.items[i], decoded, index);
}

/* Whether the decoder took either for a copy of the other. */
static bool are_copies(const struct sighting *a, const struct sighting *b)
{
    return a->step == b->step && a->content == b->content && !a->over_tcp &&
           ((a->original_ns != TIME_NONE && a->original_ns == b->packet_ns) ||
            (b->original_ns != TIME_NONE && b->original_ns == a->packet_ns));
}

static int by_packet(const void *left, const void *right)
{
    const struct sighting *a = left, *b = right;
    return (a->last_packet > b->last_packet) - (a->last_packet < b->last_packet) ?: (int)a->step - (int)b->step;
}

/* Moves them to the front: the counted ones, then the copies of any that is there. */
static void keep_counted_and_copies(struct hunt *hunt)
{
    struct sighting *all = hunt->located->sightings = hunt->sightings.items;
    size_t kept = 0, copies[MAX_STEPS] = {0};
    for (size_t source = 0; source <= kept; source++) {
        for (size_t i = kept; i < hunt->sightings.count; i++) {
            if (source ? !are_copies(&all[source - 1], &all[i]) || copies[all[i].step]++ >= MAX_COPIES
                       : !all[i].counted)
                continue;
            const struct sighting other = all[kept];
            all[kept++] = all[i];
            all[i] = i + 1 == kept ? all[i] : other;
        }
    }
    if (kept)
        qsort(all, kept, sizeof *all, by_packet);
    hunt->located->count = kept;
}

static int create_matchers(struct hunt *hunt, const struct decoder *decoder, struct origin_table *origins,
                           struct error *err)
{
    const struct path_settings *path = hunt->query->path;
    for (size_t step = 0; step < path->step_count; step++) {
        const struct step_match *match = &path->steps[step].match;
        if (hunt->query->times_ns[step] == TIME_NONE)
            continue;
        EACH_STREAM(stream, &match->streams) {
            if (decoder_codec(decoder, stream)->lookups)
                lookups_expect_excerpt(decoder_codec(decoder, stream)->lookups);
            struct step_matcher *matcher = step_matcher_create(match, &hunt->options->streams->items[stream],
                                                               decoder_codec(decoder, stream), origins, err);
            if (!matcher)
                return -1;
            *ARRAY_PUSH(hunt->watchers) = (struct watcher){step, stream, matcher};
        }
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
    hunt.output =
        (struct event_output){&hunt.events, .entries = must_calloc(MAX_UNIT_MESSAGES, sizeof(struct message))};
    struct origin_table *origins = origin_table_create();
    struct decoder *decoder = decoder_create(options->streams, options->lateness_ns, origins, err);
    int status = decoder ? create_matchers(&hunt, decoder, origins, err) : -1;
    if (status == 0) {
        decoder_set_visitor(decoder, visit, &hunt);
        decoder_feed(decoder, packets, count);
        decoder_finish(decoder);
        keep_counted_and_copies(&hunt);
    }
    for (size_t i = 0; i < hunt.watchers.count; i++)
        step_matcher_free(hunt.watchers.items[i].matcher);
    free(hunt.watchers.items);
    free(hunt.events.words.items);
    free(hunt.output.entries);
    buffer_free(&hunt.output.text);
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
