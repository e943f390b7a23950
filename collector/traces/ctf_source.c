#include "collector/traces/ctf_source.h"

#include <netinet/in.h>

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/clock.h"
#include "base/memory.h"
#include "collector/traces/ctf.h"
#include "tap/datagram.h"

enum { CTF_PORT = 7701, MAX_FIELDS = 120 /* so that the longest still fit a datagram */ };

struct ctf_source {
    struct source source;
    struct ctf_reader *reader;
    struct trace_event event; /* the next, unless `ended` */
    bool ended;
    uint64_t sequence;
    struct source_counters counters;
    struct buffer datagrams[SOURCE_BURST];

    struct source *captures;
    int64_t bias_ns;
    struct packet captured[SOURCE_BURST];
    int captured_count, captured_taken; /* the count may be SOURCE_ENDED */
};

static void put_number(struct buffer *out, uint64_t number, size_t bytes)
{
    uint64_t little = htole64(number);
    buffer_append(out, &little, bytes);
}

static void put_spelling(struct buffer *out, const struct value *value)
{
    char scratch[VALUE_SCRATCH_BYTES];
    size_t length;
    const char *text = value_spell(value, scratch, &length);
    length = length < TAP_MAX_TEXT_BYTES ? length : TAP_MAX_TEXT_BYTES;
    put_number(out, length, 1);
    buffer_append(out, text, length);
}

static void put_text(struct buffer *out, const char *text)
{
    struct value value = value_text(text, strlen(text));
    put_spelling(out, &value);
}

/* A mark's own field cannot have the name of one that every mark has, so the event's stands in for that one. */
static void put_field_or(struct buffer *out, const struct trace_event *event, const char *name, const char *otherwise)
{
    const struct trace_field *field = trace_event_field(event, name);
    if (field)
        put_spelling(out, &field->value);
    else
        put_text(out, otherwise);
}

static size_t begin_record(struct buffer *out, enum tap_record_kind kind, uint8_t flags)
{
    put_number(out, kind | flags << 8, TAP_RECORD_HEADER_BYTES);
    return out->length - TAP_RECORD_HEADER_BYTES;
}

static void end_record(struct buffer *out, size_t start)
{
    store_le16(out->data + start + TAP_RECORD_LENGTH_AT, out->length - start);
}

static void put_sender(struct buffer *out, const struct trace_event *event, const char *host)
{
    uint64_t pid = 0, tid = 0;
    if (!trace_event_number(event, "pid", &pid))
        trace_event_number(event, "vpid", &pid);
    trace_event_number(event, "vtid", &tid);
    size_t start = begin_record(out, TAP_RECORD_SENDER, 0);
    put_number(out, pid, 4);
    put_number(out, TAP_CLOCK_ERROR_UNKNOWN, 4);
    put_field_or(out, event, "host", host);
    put_field_or(out, event, trace_event_field(event, "process") ? "process" : "procname", "");
    put_field_or(out, event, "build", "");
    end_record(out, start);
    start = begin_record(out, TAP_RECORD_THREAD, 0);
    put_number(out, tid, 4);
    put_number(out, 0, 8);
    put_field_or(out, event, "thread", "");
    end_record(out, start);
}

static void put_point(struct buffer *out, const struct trace_event *event, size_t field_count)
{
    static const uint8_t types[] = {[VALUE_UNSIGNED] = TAP_FIELD_U64,
                                    [VALUE_SIGNED] = TAP_FIELD_I64,
                                    [VALUE_REAL] = TAP_FIELD_F64,
                                    [VALUE_TEXT] = TAP_FIELD_TEXT};
    size_t start = begin_record(out, TAP_RECORD_POINT, 0);
    put_number(out, 0, 4);
    put_text(out, event->type);
    put_number(out, field_count, 1);
    for (size_t i = 0; i < field_count; i++) {
        put_number(out, types[event->fields[i].value.kind], 1);
        put_text(out, event->fields[i].name);
    }
    end_record(out, start);
}

/* An event with no field `id` takes its own number, which matches no other's. */
static void put_mark(struct buffer *out, const struct trace_event *event, size_t field_count, uint64_t number)
{
    const struct trace_field *id = trace_event_field(event, "id"), *link = trace_event_field(event, "link");
    size_t start = begin_record(out, TAP_RECORD_MARK,
                                (id ? TAP_MARK_TEXT_ID : 0) | (link ? TAP_MARK_HAS_LINK | TAP_MARK_TEXT_LINK : 0));
    put_number(out, 0, 4);
    put_number(out, event->time_ns, 8);
    if (id)
        put_spelling(out, &id->value);
    else
        put_number(out, number, 8);
    if (link)
        put_spelling(out, &link->value);
    for (size_t i = 0; i < field_count; i++) {
        if (event->fields[i].value.kind == VALUE_TEXT)
            put_spelling(out, &event->fields[i].value);
        else
            put_number(out, event->fields[i].value.number, 8);
    }
    end_record(out, start);
}

static struct packet packet_of(struct ctf_source *ctf, struct buffer *out)
{
    static const uint8_t headers[IPV4_BYTES + UDP_BYTES] = {0x45, [8] = 1, IPPROTO_UDP, [22] = CTF_PORT >> 8,
                                                            CTF_PORT & 0xFF};
    size_t field_count = ctf->event.field_count < MAX_FIELDS ? ctf->event.field_count : MAX_FIELDS;
    out->length = 0;
    buffer_append(out, headers, sizeof headers);
    buffer_append(out, TAP_MAGIC, TAP_MAGIC_BYTES);
    put_number(out, TAP_VERSION, 2);
    put_number(out, TAP_HEADER_BYTES, 2);
    put_number(out, CTF_PORT, 8); /* any number will do for the run */
    put_number(out, ctf->sequence, 8);
    put_sender(out, &ctf->event, ctf_host(ctf->reader));
    put_point(out, &ctf->event, field_count);
    put_mark(out, &ctf->event, field_count, ctf->sequence++);
    store_be16(out->data + 2, out->length);
    store_be16(out->data + IPV4_BYTES + 4, out->length - IPV4_BYTES);
    return (struct packet){out->data, ctf->event.time_ns, out->length, out->length, LINK_RAW, .any_source = true};
}

static int read_event(struct ctf_source *ctf, struct error *err)
{
    int status = ctf_next(ctf->reader, &ctf->event, err);
    ctf->ended = status <= 0;
    if (status == 0)
        ctf_warn_of_losses(ctf->reader);
    return status < 0 ? -1 : 0;
}

/* A burst ends where that of the captures does, since reading on would end the life of its packets. */
static int receive(struct source *source, struct packet *packets, struct error *err)
{
    struct ctf_source *ctf = (struct ctf_source *)source;
    if (ctf->captured_taken == ctf->captured_count) {
        ctf->captured_taken = 0;
        if ((ctf->captured_count = ctf->captures->receive(ctf->captures, ctf->captured, err)) == -1)
            return -1;
    }
    int count = 0;
    for (; count < SOURCE_BURST && ctf->captured_taken != ctf->captured_count; count++) {
        const struct packet *captured = ctf->captured_count > 0 ? &ctf->captured[ctf->captured_taken] : NULL;
        if (captured && (ctf->ended || captured->time_ns <= ctf->event.time_ns - ctf->bias_ns)) {
            packets[count] = ctf->captured[ctf->captured_taken++];
            continue;
        }
        if (ctf->ended)
            return count ?: SOURCE_ENDED;
        packets[count] = packet_of(ctf, &ctf->datagrams[count]);
        source_count_packets(&ctf->counters, &packets[count], 1);
        if (read_event(ctf, err))
            return -1;
    }
    return count;
}

static void read_status(struct source *source, struct source_status *status)
{
    struct ctf_source *ctf = (struct ctf_source *)source;
    *status = source_status_of("files", "file", STAMP_FILE, &(struct source_counters){0});
    if (ctf->captures)
        ctf->captures->read_status(ctf->captures, status);
    ctf->counters.dropped = ctf_losses(ctf->reader).discarded_events;
    counters_add(source_counter_set(), &status->counters, &ctf->counters);
}

static void close_source(struct source *source)
{
    struct ctf_source *ctf = (struct ctf_source *)source;
    if (ctf->captures)
        ctf->captures->close(ctf->captures);
    ctf_close(ctf->reader);
    for (size_t i = 0; i < SOURCE_BURST; i++)
        buffer_free(&ctf->datagrams[i]);
    free(ctf);
}

struct source *ctf_source_open(const char *const *paths, size_t count, struct source *captures, int64_t bias_ns,
                               struct error *err)
{
    struct ctf_source *ctf = must_calloc(1, sizeof *ctf);
    ctf->source = (struct source){receive, read_status, close_source};
    ctf->captures = captures;
    ctf->bias_ns = bias_ns;
    ctf->captured_count = captures ? 0 : SOURCE_ENDED;
    if ((ctf->reader = ctf_open(paths, count, err)) && read_event(ctf, err) == 0)
        return &ctf->source;
    close_source(&ctf->source);
    return NULL;
}
