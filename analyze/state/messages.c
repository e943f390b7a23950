#include "analyze/state/messages.h"

#include <xxhash.h>

#include "analyze/state/packing.h"
#include "analyze/state/tap_losses.h"
#include "base/clock.h"
#include "base/heap.h"

enum { MAX_HELD_BYTES = 256 << 20 };

/* Hashes. Channels that the config does not name may share a number, and the lines of one may differ in their bytes. */
struct identity {
    uint64_t number, content;
};

/* A message that waits for `lateness`. With no length, it takes back the one that has its time and identity. */
struct held {
    struct identity identity;
    size_t length;
    uint8_t packed[];
};

struct messages {
    const struct stream_list *streams;
    int64_t lateness_ns;
    struct origin_table *origins;
    struct decoder *decoder;
    struct buffer packing;
    struct heap heap; /* by time, and then by arrival, with what takes back first */
    size_t held_bytes;
    uint64_t arrivals, late;
    struct tap_losses tap_losses;
    struct missed *missed;
    bool ended;
    int64_t settled_ns;  /* by the events' clock */
    int64_t history_ns;  /* the same, but it never goes back */
    int64_t progress_ns; /* the decoder's latest */
    struct held *taken;
    ARRAY_OF(struct heap_entry) of_one_time;
};

static size_t bytes_of(const struct held *held)
{
    return sizeof(struct heap_entry) + sizeof *held + held->length;
}

static void hold(struct messages *messages, int64_t time_ns, struct identity identity, const void *packed,
                 size_t length)
{
    struct held *held = must_realloc(NULL, 1, sizeof *held + length);
    *held = (struct held){identity, length};
    memcpy(held->packed, packed, length);
    heap_push(&messages->heap, (struct heap_entry){time_ns, length ? ++messages->arrivals : 0, held});
    messages->held_bytes += bytes_of(held);
}

/* The one field of a wire message's route that tells its session or channel from others. */
struct route_label {
    const char *name; /* NULL for none */
    struct value value;
};

struct packer {
    struct buffer *out;
    struct route_label label;
};

static struct route_label label_of(const struct unit *unit, char scratch[ROUTE_TEXT_BYTES])
{
    if (unit->flow)
        return (struct route_label){"connection", route_field_read(unit->route, ROUTE_CONNECTION, scratch)};
    return (struct route_label){"channel", route_field_read(unit->route, ROUTE_CHANNEL, scratch)};
}

static void add_field(void *context, const char *name, const struct value *value)
{
    struct packer *packer = context;
    pack_field(packer->out, &(struct trace_field){name, *value});
    if (packer->label.name && *name == *packer->label.name && strcmp(name, packer->label.name) == 0)
        packer->label.name = NULL; /* the protocol's own field wins */
}

static void pack_message(struct buffer *out, const struct decoded *decoded, const struct message *message,
                         struct route_label label)
{
    const char *stream = decoded->unit->route->stream;
    char type[TYPE_NAME_BYTES];
    decoded->codec->type_name(decoded->codec, message, type);
    out->length = 0;
    pack_event(out, &(struct trace_event){.type = type});
    struct packer packer = {out, label};
    decoded->codec->each_field(decoded->codec, message, add_field, &packer);
    pack_field(out, &(struct trace_field){"stream", value_text(stream, strlen(stream))});
    if (packer.label.name)
        pack_field(out, &(struct trace_field){label.name, label.value});
}

static struct identity identity_of(const struct stream_settings *stream, const struct decoded *decoded, uint32_t index)
{
    const struct unit *unit = decoded->unit;
    /* Any other channel's name changes when its lines are paired. */
    const char *channel = stream->channel_count && unit->route->channel ? unit->route->channel : "";
    const uint64_t seed = XXH3_64bits_withSeed(channel, strlen(channel), decoded->stream);
    const uint64_t content = XXH3_64bits_withSeed(unit->messages[index].data, unit->messages[index].length, seed);
    const bool is_whole = unit->numbering == NUMBERING_UNITS;
    const uint64_t place[] = {unit->session, unit->first + (is_whole ? 0 : index), is_whole ? index : 0};
    return (struct identity){unit->numbering ? XXH3_64bits_withSeed(place, sizeof place, seed) : content, content};
}

static void hold_unit(void *context, const struct decoded *decoded)
{
    struct messages *messages = context;
    const struct stream_settings *stream = &messages->streams->items[decoded->stream];
    struct buffer *packing = &messages->packing;
    if (stream->is_tap && decoded->verdicts->kind == COPY_NONE)
        tap_losses_see(&messages->tap_losses, decoded->unit->first, tap_codec_findings(decoded->codec));
    char scratch[ROUTE_TEXT_BYTES];
    const struct route_label label = stream->is_tap ? (struct route_label){0} : label_of(decoded->unit, scratch);
    for (uint32_t i = 0; i < decoded->unit->count; i++) {
        const struct message *message = &decoded->unit->messages[i];
        int64_t time_ns = stream->is_tap ? message->time_ns : decoded->unit->time_ns;
        const struct copy_verdict verdict = decoded_verdict(decoded, i);
        if (time_ns == TIME_NONE || verdict.kind == COPY_LATER ||
            (verdict.kind == COPY_EARLIER && (time_ns < messages->settled_ns || message->flags & MESSAGE_RESENT)))
            continue;
        const struct identity identity = identity_of(stream, decoded, i);
        if (verdict.kind == COPY_EARLIER)
            hold(messages, verdict.original_ns, identity, "", 0);
        pack_message(packing, decoded, message, label);
        hold(messages, time_ns, identity, packing->data, packing->length);
    }
}

static void note_incident(void *context, const struct incident *incident)
{
    static const enum missed_cause causes[INCIDENT_KINDS] = {[INCIDENT_FEED_GAP] = MISSED_FEED_GAP,
                                                             [INCIDENT_MIRROR_LOSS] = MISSED_MIRROR_LOSS,
                                                             [INCIDENT_TAP_RING_FULL] = MISSED_TAP_RING_FULL,
                                                             [INCIDENT_TAP_DATAGRAM_LOST] = MISSED_TAP_DATAGRAM_LOST};
    const struct messages *messages = context;
    const enum missed_cause cause = causes[incident->kind];
    const bool is_gap = cause == MISSED_FEED_GAP || cause == MISSED_TAP_DATAGRAM_LOST;
    if (cause && (!is_gap || (incident->line == EVERY_LINE && incident->filled_ns == TIME_NONE)))
        missed_add(messages->missed, (struct missed_span){cause, incident->begin_ns, incident->end_ns});
}

struct messages *messages_create(const struct stream_list *streams, int64_t lateness_ns, struct missed *missed,
                                 struct error *err)
{
    struct messages *messages = must_calloc(1, sizeof *messages);
    *messages = (struct messages){streams,
                                  lateness_ns,
                                  origin_table_create(),
                                  .missed = missed,
                                  .settled_ns = TIME_NONE,
                                  .history_ns = TIME_NONE,
                                  .progress_ns = TIME_NONE};
    tap_losses_init(&messages->tap_losses);
    if ((messages->decoder = messages_prepare(messages, streams, lateness_ns, err)))
        return messages;
    messages_free(messages);
    return NULL;
}

struct decoder *messages_prepare(struct messages *messages, const struct stream_list *streams, int64_t lateness_ns,
                                 struct error *err)
{
    struct decoder *decoder = decoder_create(streams, lateness_ns, messages->origins, err);
    if (!decoder)
        return NULL;
    decoder_set_visitor(decoder, hold_unit, messages);
    decoder_set_incident_visitor(decoder, note_incident, messages);
    return decoder;
}

void messages_switch(struct messages *messages, struct decoder *decoder, const struct stream_list *streams,
                     int64_t lateness_ns)
{
    struct snapshot snapshot = {0};
    decoder_carry(messages->decoder, &snapshot);
    snapshot_rewind(&snapshot, RESUME_RELOAD);
    decoder_carry(decoder, &snapshot);
    snapshot_free(&snapshot);
    decoder_free(messages->decoder);
    messages->decoder = decoder;
    messages->streams = streams;
    messages->lateness_ns = lateness_ns;
}

void messages_free(struct messages *messages)
{
    if (!messages)
        return;
    for (size_t i = 0; i < messages->heap.entries.count; i++)
        free(messages->heap.entries.items[i].item);
    decoder_free(messages->decoder);
    origin_table_free(messages->origins);
    tap_losses_free(&messages->tap_losses);
    buffer_free(&messages->packing);
    free(messages->heap.entries.items);
    free(messages->of_one_time.items);
    free(messages->taken);
    free(messages);
}

struct decoder *messages_decoder(struct messages *messages)
{
    return messages->decoder;
}

void messages_end(struct messages *messages)
{
    messages->ended = true;
}

static void discard(struct messages *messages, struct heap_entry *entry)
{
    messages->held_bytes -= bytes_of(entry->item);
    free(entry->item);
    entry->item = NULL;
}

/* Discards the retraction, and the first of the entries that it takes back, if there is one. */
static void retract(struct messages *messages, struct heap_entry *retraction, struct heap_entry *entry,
                    const struct heap_entry *end, bool needs_content)
{
    for (; retraction->item && entry < end; entry++) {
        const struct held *wanted = retraction->item, *held = entry->item;
        if (held && held->identity.number == wanted->identity.number &&
            (!needs_content || held->identity.content == wanted->identity.content)) {
            discard(messages, entry);
            discard(messages, retraction);
        }
    }
}

/* Takes out the messages of the heap's first time whose copies have come with an earlier one. */
static void apply_retractions(struct messages *messages)
{
    const int64_t time_ns = heap_least_key(&messages->heap);
    size_t retractions = 0;
    messages->of_one_time.count = 0;
    while (messages->heap.entries.count && heap_least_key(&messages->heap) == time_ns) {
        const struct heap_entry entry = heap_pop(&messages->heap);
        *ARRAY_PUSH(messages->of_one_time) = entry;
        retractions += !entry.tie;
    }
    struct heap_entry *all = messages->of_one_time.items, *end = all + messages->of_one_time.count;
    for (int needs_content = 1; needs_content >= 0; needs_content--)
        for (size_t i = 0; i < retractions; i++)
            retract(messages, &all[i], all + retractions, end, needs_content);
    for (struct heap_entry *entry = all; entry < end; entry++) {
        if (entry->item && entry->tie)
            heap_push(&messages->heap, *entry);
        else if (entry->item)
            discard(messages, entry);
    }
}

/* After the clock was set back, the history moves by the least that it can, so that each change still shows. */
static void settle(struct messages *messages, int64_t time_ns)
{
    messages->settled_ns = max_ns(messages->settled_ns, time_ns);
    messages->history_ns =
        messages->settled_ns < messages->history_ns ? messages->history_ns + 1 : messages->settled_ns;
}

bool messages_take(struct messages *messages, struct series_entry *event)
{
    const int64_t progress_ns = decoder_progress_ns(messages->decoder);
    const int64_t due_ns = progress_ns == TIME_NONE ? TIME_NONE : progress_ns - messages->lateness_ns;
    /* All that waits from before a step back is due. What came since is older still, and so is counted as late. */
    const bool has_stepped_back = progress_ns != TIME_NONE && progress_ns < messages->progress_ns;
    while (messages->heap.entries.count && (heap_least_key(&messages->heap) < due_ns || has_stepped_back ||
                                            messages->ended || messages->held_bytes > MAX_HELD_BYTES)) {
        if (!messages->heap.entries.items->tie) {
            apply_retractions(messages);
            continue;
        }
        const struct heap_entry next = heap_pop(&messages->heap);
        free(messages->taken);
        const struct held *held = messages->taken = next.item;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a heap gives each item only once */
        messages->held_bytes -= bytes_of(held);
        if (next.key < messages->settled_ns) {
            messages->late++;
            missed_add(messages->missed, (struct missed_span){MISSED_LATE_EVENTS, next.key, messages->settled_ns});
            continue;
        }
        settle(messages, next.key);
        *event = (struct series_entry){next.key, held->packed, held->length};
        return true;
    }
    if (has_stepped_back && due_ns < messages->settled_ns) {
        missed_add(messages->missed, (struct missed_span){MISSED_LATE_EVENTS, due_ns, messages->history_ns});
        messages->settled_ns = due_ns;
    }
    messages->progress_ns = progress_ns == TIME_NONE ? messages->progress_ns : progress_ns;
    settle(messages, due_ns);
    return false;
}

int64_t messages_settled_ns(const struct messages *messages)
{
    return messages->history_ns;
}

struct loss_counters messages_losses(const struct messages *messages)
{
    return (struct loss_counters){.discarded_events = messages->tap_losses.ring_drops,
                                  .discarded_packets = messages->tap_losses.lost_datagrams,
                                  .late_events = messages->late};
}
