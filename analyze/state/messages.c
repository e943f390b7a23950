#include "analyze/state/messages.h"

#include <xxhash.h>

#include "analyze/state/packing.h"
#include "analyze/state/tap_losses.h"
#include "base/clock.h"
#include "base/slot_table.h"

enum { MAX_HELD_BYTES = 256 << 20, REMEMBERED_MESSAGES = 1 << 20 };

struct held {
    int64_t time_ns;
    uint64_t arrival;
    uint64_t identity; /* equal for copies; 0 on TCP, whose reassembly has dropped them */
    uint8_t *packed;
    size_t length;
};

struct messages {
    const struct stream_list *streams;
    int64_t lateness_ns;
    struct origin_table *origins;
    struct decoder *decoder;
    struct buffer packing;
    ARRAY_OF(struct held) heap; /* the earliest first */
    size_t held_bytes;
    uint64_t arrivals, late;
    struct tap_losses tap_losses;
    bool ended;
    int64_t settled_ns;
    uint8_t *taken;
    struct slot_table seen;
    int64_t *seen_ns;
};

static bool precedes(const struct held *a, const struct held *b)
{
    return a->time_ns < b->time_ns || (a->time_ns == b->time_ns && a->arrival < b->arrival);
}

static void push(struct messages *messages, struct held held)
{
    ARRAY_PUSH(messages->heap);
    struct held *heap = messages->heap.items;
    size_t at = messages->heap.count - 1;
    for (; at && precedes(&held, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = held;
    messages->held_bytes += sizeof held + held.length;
}

static struct held pop(struct messages *messages)
{
    size_t count = --messages->heap.count, at = 0;
    struct held *heap = messages->heap.items, top = heap[0], last = heap[count];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    messages->held_bytes -= sizeof top + top.length;
    return top;
}

/* By the rules of correlation: a sequence belongs to one destination, one set of lines, or one run of a tap. */
static uint64_t identity_of(const struct stream_settings *stream, const struct decoded *decoded, uint32_t index)
{
    const struct unit *unit = decoded->unit;
    const struct layers *layers = unit->layers;
    if (!layers)
        return 0;
    uint64_t words[] = {decoded->stream, 0, unit->session, unit->first, index};
    if (unit->numbering == NUMBERING_NONE) {
        words[1] = stream->has_lines ? 0 : decoded->flow + layers->ip_id;
        const uint8_t *start = stream->has_lines ? layers->payload : layers->transport;
        words[3] = XXH3_64bits(start, layers->payload + layers->payload_length - start);
    } else if (!stream->has_lines && !stream->is_tap) {
        words[1] = XXH3_64bits_withSeed(layers->addresses + layers->address_bytes, layers->address_bytes,
                                        layers->destination_port);
    }
    if (unit->numbering == NUMBERING_MESSAGES) {
        words[3] += index;
        words[4] = 0;
    }
    return XXH3_64bits(words, sizeof words) | 1;
}

static void add_field(void *packing, const char *name, const struct value *value)
{
    pack_field(packing, &(struct trace_field){name, *value});
}

static void hold_unit(void *context, const struct decoded *decoded)
{
    struct messages *messages = context;
    const struct stream_settings *stream = &messages->streams->items[decoded->stream];
    struct buffer *packing = &messages->packing;
    if (stream->is_tap)
        tap_losses_see(&messages->tap_losses, decoded->unit->first, tap_codec_findings(decoded->codec));
    for (uint32_t i = 0; i < decoded->unit->count; i++) {
        const struct message *message = &decoded->unit->messages[i];
        int64_t time_ns = stream->is_tap ? message->time_ns : decoded->unit->time_ns;
        if (time_ns == TIME_NONE || message->flags & MESSAGE_RESENT)
            continue;
        char type[TYPE_NAME_BYTES];
        decoded->codec->type_name(decoded->codec, message, type);
        packing->length = 0;
        pack_event(packing, &(struct trace_event){.type = type});
        decoded->codec->each_field(decoded->codec, message, add_field, packing);
        pack_field(packing, &(struct trace_field){"stream", value_text(stream->name, strlen(stream->name))});
        uint8_t *copy = memcpy(must_realloc(NULL, packing->length, 1), packing->data, packing->length);
        push(messages,
             (struct held){time_ns, messages->arrivals++, identity_of(stream, decoded, i), copy, packing->length});
    }
}

struct messages *messages_create(const struct stream_list *streams, int64_t lateness_ns, struct error *err)
{
    struct messages *messages = must_calloc(1, sizeof *messages);
    *messages = (struct messages){streams, lateness_ns, origin_table_create(), .settled_ns = TIME_NONE};
    tap_losses_init(&messages->tap_losses);
    slot_table_init(&messages->seen, REMEMBERED_MESSAGES);
    messages->seen_ns = must_calloc(REMEMBERED_MESSAGES, sizeof *messages->seen_ns);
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
    for (size_t i = 0; i < messages->heap.count; i++)
        free(messages->heap.items[i].packed);
    decoder_free(messages->decoder);
    origin_table_free(messages->origins);
    tap_losses_free(&messages->tap_losses);
    slot_table_free(&messages->seen);
    buffer_free(&messages->packing);
    free(messages->heap.items);
    free(messages->seen_ns);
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

static bool is_copy(struct messages *messages, const struct held *held)
{
    if (!held->identity)
        return false;
    int slot = slot_table_find(&messages->seen, held->identity);
    if (slot != NO_SLOT && held->time_ns - messages->seen_ns[slot] <= messages->lateness_ns)
        return true;
    bool reused;
    slot = slot != NO_SLOT ? slot : slot_table_claim(&messages->seen, held->identity, &reused);
    messages->seen_ns[slot] = held->time_ns;
    return false;
}

bool messages_take(struct messages *messages, struct series_entry *event)
{
    int64_t progress_ns = decoder_progress_ns(messages->decoder);
    int64_t due_ns = progress_ns == TIME_NONE ? TIME_NONE : progress_ns - messages->lateness_ns;
    while (messages->heap.count &&
           (messages->heap.items->time_ns < due_ns || messages->ended || messages->held_bytes > MAX_HELD_BYTES)) {
        struct held held = pop(messages);
        free(messages->taken);
        messages->taken = held.packed;
        if (is_copy(messages, &held))
            continue;
        if (held.time_ns < messages->settled_ns) {
            messages->late++;
            continue;
        }
        messages->settled_ns = held.time_ns;
        *event = (struct series_entry){held.time_ns, held.packed, held.length};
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
