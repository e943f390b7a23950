#include "analyze/state/messages.h"

#include <xxhash.h>

#include "analyze/state/packing.h"
#include "analyze/state/tap_losses.h"
#include "base/clock.h"
#include "base/heap.h"

enum { MAX_HELD_BYTES = 256 << 20 };

/* A message that waits for `lateness`. With no length, it takes back the one that has its time and identity. */
struct held {
    uint64_t identity;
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
    bool ended;
    int64_t settled_ns;
    struct held *taken;
    int64_t retracted_ns;
    ARRAY_OF(uint64_t) retracted; /* identities, of that time */
};

static size_t bytes_of(const struct held *held)
{
    return sizeof(struct heap_entry) + sizeof *held + held->length;
}

static void hold(struct messages *messages, int64_t time_ns, uint64_t identity, const void *packed, size_t length)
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
        const uint64_t identity = XXH3_64bits_withSeed(message->data, message->length, decoded->stream);
        if (verdict.kind == COPY_EARLIER)
            hold(messages, verdict.original_ns, identity, "", 0);
        pack_message(packing, decoded, message, label);
        hold(messages, time_ns, identity, packing->data, packing->length);
    }
}

struct messages *messages_create(const struct stream_list *streams, int64_t lateness_ns, struct error *err)
{
    struct messages *messages = must_calloc(1, sizeof *messages);
    *messages = (struct messages){streams, lateness_ns, origin_table_create(), .settled_ns = TIME_NONE};
    tap_losses_init(&messages->tap_losses);
    if (!(messages->decoder = decoder_create(streams, lateness_ns, messages->origins, err))) {
        messages_free(messages);
        return NULL;
    }
    decoder_set_visitor(messages->decoder, hold_unit, messages);
    return messages;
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
    free(messages->retracted.items);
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

/* True for what takes a message back, and for that message: a copy of it has come with an earlier time. */
static bool is_retracted(struct messages *messages, int64_t time_ns, const struct held *held)
{
    messages->retracted.count = time_ns == messages->retracted_ns ? messages->retracted.count : 0;
    messages->retracted_ns = time_ns;
    if (!held->length) {
        *ARRAY_PUSH(messages->retracted) = held->identity;
        return true;
    }
    for (size_t i = 0; i < messages->retracted.count; i++) {
        if (messages->retracted.items[i] == held->identity) {
            messages->retracted.items[i] = messages->retracted.items[--messages->retracted.count];
            return true;
        }
    }
    return false;
}

bool messages_take(struct messages *messages, struct series_entry *event)
{
    int64_t progress_ns = decoder_progress_ns(messages->decoder);
    int64_t due_ns = progress_ns == TIME_NONE ? TIME_NONE : progress_ns - messages->lateness_ns;
    while (messages->heap.entries.count &&
           (heap_least_key(&messages->heap) < due_ns || messages->ended || messages->held_bytes > MAX_HELD_BYTES)) {
        const struct heap_entry next = heap_pop(&messages->heap);
        free(messages->taken);
        const struct held *held = messages->taken = next.item;
        messages->held_bytes -= bytes_of(held);
        if (is_retracted(messages, next.key, held))
            continue;
        if (next.key < messages->settled_ns) {
            messages->late++;
            continue;
        }
        messages->settled_ns = next.key;
        *event = (struct series_entry){next.key, held->packed, held->length};
        return true;
    }
    messages->settled_ns = max_ns(messages->settled_ns, due_ns);
    return false;
}

int64_t messages_settled_ns(const struct messages *messages)
{
    return messages->settled_ns;
}

struct loss_counters messages_losses(const struct messages *messages)
{
    return (struct loss_counters){.discarded_events = messages->tap_losses.ring_drops,
                                  .discarded_packets = messages->tap_losses.lost_datagrams,
                                  .late_events = messages->late};
}
