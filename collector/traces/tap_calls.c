#include "collector/traces/tap_calls.h"

#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "base/slot_table.h"
#include "base/text.h"
#include "collector/traces/address_space.h"
#include "tap/datagram.h"

enum { MAX_RUNS = 256, MAX_THREADS = 4096, MAX_POINTS = 1 << 16, EVENT_BATCH = 512, MAX_PATH_BYTES = 4096 };
enum { PREFETCH_BYTES = 2048 };

/* The whole headers of the two records that hoptapd makes of -finstrument-functions. */
enum {
    FUNCTION_ENTER_BYTES = TAP_RECORD_HEADER_BYTES + 24,
    FUNCTION_LEAVE_BYTES = TAP_RECORD_HEADER_BYTES + 16,
    FUNCTION_ENTER = TAP_RECORD_ENTER | TAP_SCOPE_ADDRESS << 8 | FUNCTION_ENTER_BYTES << 16,
    FUNCTION_LEAVE = TAP_RECORD_LEAVE | TAP_SCOPE_ADDRESS << 8 | FUNCTION_LEAVE_BYTES << 16,
};

struct known_thread {
    uint32_t tid;
    uint64_t dropped;
};

struct known_point {
    uint64_t declared_in; /* a datagram's serial */
    uint32_t number, function;
    const uint8_t *name; /* a length and the text, in that datagram */
};

struct tap_run {
    uint64_t id, next_sequence;
    struct address_space space;
    ARRAY_OF(struct known_thread) threads;
    struct buffer last_module; /* every datagram declares its modules again */
};

struct tap_calls {
    const struct trace_request *request;
    struct trace_facts *facts;
    struct tap_call_options options;
    struct binaries *binaries;
    struct slot_table run_slots;
    struct tap_run runs[MAX_RUNS];
    struct known_point *points; /* by the low bits of their numbers */
    uint64_t serial;
    /* Of the datagram in hand */
    struct tap_run *run;
    struct traced_thread thread;
    char thread_name[TAP_MAX_TEXT_BYTES + 1];
    bool ended, unwanted;
    size_t event_count;
    struct call_event events[EVENT_BATCH];
};

struct tap_calls *tap_calls_create(const struct trace_request *request, struct trace_facts *facts,
                                   struct tap_call_options options, struct error *err)
{
    struct binaries *binaries = binaries_create(request, facts, err);
    if (!binaries)
        return NULL;
    struct tap_calls *reader = must_calloc(1, sizeof *reader);
    reader->request = request;
    reader->facts = facts;
    reader->options = options;
    reader->binaries = binaries;
    reader->points = must_calloc(MAX_POINTS, sizeof *reader->points);
    slot_table_init(&reader->run_slots, MAX_RUNS);
    snprintf(facts->input, sizeof facts->input, "tap");
    return reader;
}

static uint64_t thread_key(const struct tap_run *run, uint32_t tid)
{
    return run->id * UINT64_C(0x9E3779B97F4A7C15) + tid;
}

static void flush(struct tap_calls *reader)
{
    const struct call_sink *sink = &reader->request->sink;
    if (reader->event_count)
        sink->events(sink->context, &reader->thread, reader->events, reader->event_count);
    reader->event_count = 0;
}

static void tell_thread(struct tap_calls *reader, const struct tap_run *run, uint32_t tid, enum call_event_kind kind)
{
    const struct call_sink *sink = &reader->request->sink;
    sink->events(sink->context, &(struct traced_thread){thread_key(run, tid), .tid = tid},
                 &(struct call_event){.kind = kind}, 1);
}

static void tell_threads(struct tap_calls *reader, const struct tap_run *run, enum call_event_kind kind)
{
    for (size_t i = 0; i < run->threads.count; i++)
        tell_thread(reader, run, run->threads.items[i].tid, kind);
}

static void end_run(struct tap_calls *reader, struct tap_run *run)
{
    tell_threads(reader, run, CALL_END);
    address_space_free(&run->space);
    free(run->threads.items);
    buffer_free(&run->last_module);
    *run = (struct tap_run){run->id, run->next_sequence, {reader->binaries}};
}

void tap_calls_free(struct tap_calls *reader)
{
    for (size_t i = 0; i < reader->run_slots.count; i++)
        end_run(reader, &reader->runs[i]);
    slot_table_free(&reader->run_slots);
    binaries_free(reader->binaries);
    free(reader->points);
    free(reader);
}

/* NULL for a datagram that comes after its successors, whose calls have been told as a gap. */
static struct tap_run *follow_run(struct tap_calls *reader, uint64_t id, uint64_t sequence)
{
    int slot = slot_table_find(&reader->run_slots, id);
    if (slot == NO_SLOT) {
        bool reused;
        slot = slot_table_claim(&reader->run_slots, id, &reused);
        end_run(reader, &reader->runs[slot]);
        reader->runs[slot].id = id;
        reader->runs[slot].next_sequence = sequence;
    }
    struct tap_run *run = &reader->runs[slot];
    if (sequence < run->next_sequence)
        return NULL;
    if (sequence > run->next_sequence) {
        reader->facts->lost_datagrams += sequence - run->next_sequence;
        tell_threads(reader, run, CALL_GAP);
    }
    run->next_sequence = sequence + 1;
    return run;
}

/* The offset after the text at `at`; beyond `length` if it does not fit. */
static size_t skip_text(const uint8_t *body, size_t length, size_t at)
{
    return at + 1 + (at < length ? body[at] : 0);
}

static bool take_sender(struct tap_calls *reader, uint8_t flags, const uint8_t *body, size_t length)
{
    size_t build_at = skip_text(body, length, skip_text(body, length, 8));
    if (skip_text(body, length, build_at) > length)
        return false;
    reader->thread.pid = load_le32(body);
    reader->ended = flags & TAP_SENDER_ENDED;
    const char *wanted = reader->options.build;
    reader->unwanted =
        wanted && (strlen(wanted) != body[build_at] || memcmp(wanted, body + build_at + 1, body[build_at]) != 0);
    if (!reader->unwanted && !reader->facts->build[0] && body[build_at]) {
        struct buffer build = {0};
        text_append_printable(&build, body + build_at + 1, body[build_at]);
        snprintf(reader->facts->build, sizeof reader->facts->build, "%s", buffer_text(&build));
        buffer_free(&build);
    }
    return true;
}

static struct known_thread *know_thread(struct tap_calls *reader, uint32_t tid)
{
    struct tap_run *run = reader->run;
    for (size_t i = run->threads.count; i-- > 0;)
        if (run->threads.items[i].tid == tid)
            return &run->threads.items[i];
    if (run->threads.count == MAX_THREADS) {
        tell_thread(reader, run, run->threads.items[0].tid, CALL_END);
        ARRAY_REMOVE(run->threads, 0, 1);
    }
    struct known_thread *thread = ARRAY_PUSH(run->threads);
    *thread = (struct known_thread){tid};
    return thread;
}

static bool take_thread(struct tap_calls *reader, const uint8_t *body, size_t length)
{
    size_t probe_at = skip_text(body, length, 12);
    if (probe_at > length)
        return false;
    flush(reader);
    struct known_thread *known = know_thread(reader, load_le32(body));
    uint64_t dropped = load_le64(body + 4);
    if (dropped > known->dropped) {
        reader->facts->lost_events += dropped - known->dropped;
        tell_thread(reader, reader->run, known->tid, CALL_GAP);
    }
    known->dropped = dropped;
    *(char *)mempcpy(reader->thread_name, body + 13, body[12]) = '\0';
    reader->thread =
        (struct traced_thread){thread_key(reader->run, known->tid), reader->thread.pid, known->tid, reader->thread_name,
                               probe_at + 4 <= length ? load_le32(body + probe_at) : 0};
    return true;
}

static bool take_point(struct tap_calls *reader, const uint8_t *body, size_t length)
{
    if (skip_text(body, length, 4) > length)
        return false;
    uint32_t number = load_le32(body);
    reader->points[number % MAX_POINTS] = (struct known_point){reader->serial, number, NO_FUNCTION, body + 4};
    return true;
}

static int hex_digit(uint8_t character)
{
    return (character & 15) + (character > '9' ? 9 : 0);
}

static bool take_module(struct tap_calls *reader, const uint8_t *body, size_t length)
{
    size_t path_at = skip_text(body, length, 24) + 2;
    size_t path_length = path_at <= length ? load_le16(body + path_at - 2) : 0;
    if (path_at + path_length > length || path_length >= MAX_PATH_BYTES)
        return false;
    struct buffer *last = &reader->run->last_module;
    if (last->length == length && memcmp(last->data, body, length) == 0)
        return true;
    last->length = 0;
    buffer_append(last, body, length);
    char path[MAX_PATH_BYTES];
    *(char *)mempcpy(path, body + path_at, path_length) = '\0';
    struct loaded_file file = {load_le64(body), load_le64(body + 8), load_le64(body + 16), .path = path};
    for (const uint8_t *digits = body + 25; file.id.length < body[24] / 2U && file.id.length < BUILD_ID_BYTES;
         digits += 2)
        file.id.bytes[file.id.length++] = hex_digit(digits[0]) << 4 | hex_digit(digits[1]);
    address_space_load(&reader->run->space, &file);
    return true;
}

static bool name_block(struct tap_calls *reader, uint32_t number, struct call_event *event)
{
    struct known_point *point = &reader->points[number % MAX_POINTS];
    if (point->declared_in != reader->serial || point->number != number)
        return false;
    if (point->function == NO_FUNCTION)
        point->function = function_names_add(reader->request->names, (const char *)point->name + 1, point->name[0]);
    event->function = point->function;
    return true;
}

static inline bool take_scope(struct tap_calls *reader, bool enters, uint8_t flags, const uint8_t *body, size_t length)
{
    size_t time_at = flags & TAP_SCOPE_ADDRESS ? 8 : 4;
    if (UNLIKELY(length < time_at + 8))
        return false;
    struct call_event *event = &reader->events[reader->event_count];
    *event = (struct call_event){(int64_t)load_le64(body + time_at), .kind = enters ? CALL_ENTER : CALL_LEAVE};
    if (UNLIKELY(flags & TAP_SCOPE_OVERHEAD)) {
        event->kind = enters ? CALL_PAUSE : CALL_OVERHEAD;
    } else if (flags & TAP_SCOPE_ADDRESS) {
        event->function = address_space_function(&reader->run->space, load_le64(body), false);
        if (enters && length >= 24) {
            event->address = load_le64(body + 16);
            event->caller = address_space_function(&reader->run->space, event->address, true);
        }
    } else if (!name_block(reader, load_le32(body), event)) {
        return false;
    }
    if (UNLIKELY(++reader->event_count == EVENT_BATCH))
        flush(reader);
    return true;
}

/* A shortcut through the records of functions whose names are at hand. Returns the first record that is any other. */
static const uint8_t *take_named_functions(struct tap_calls *reader, const uint8_t *record, const uint8_t *end)
{
    const struct named_address *entries = reader->run->space.named[false], *sites = reader->run->space.named[true];
    struct call_event *event = reader->events + reader->event_count;
    if (!entries || !sites)
        return record;
    for (; end - record >= FUNCTION_LEAVE_BYTES && event < reader->events + EVENT_BATCH - 1; event++) {
        __builtin_prefetch(record + PREFETCH_BYTES); /* in a file, the next datagrams follow */
        const uint8_t *body = record + TAP_RECORD_HEADER_BYTES;
        const struct named_address *entry = named_address_find(entries, load_le64(body)), *site;
        int64_t time_ns = (int64_t)load_le64(body + 8);
        if (entry && load_le32(record) == FUNCTION_LEAVE) {
            *event = (struct call_event){time_ns, .function = entry->function, .kind = CALL_LEAVE};
            record += FUNCTION_LEAVE_BYTES;
        } else if (entry && load_le32(record) == FUNCTION_ENTER && end - record >= FUNCTION_ENTER_BYTES &&
                   (site = named_address_find(sites, load_le64(body + 16)))) {
            *event = (struct call_event){time_ns, 0, site->address, entry->function, CALL_ENTER, site->function};
            record += FUNCTION_ENTER_BYTES;
        } else {
            break;
        }
    }
    reader->event_count = event - reader->events;
    return record;
}

static bool take_other(struct tap_calls *reader, uint8_t kind, uint8_t flags, const uint8_t *body, size_t length)
{
    switch (kind) {
    case TAP_RECORD_SENDER:
        return take_sender(reader, flags, body, length);
    case TAP_RECORD_THREAD:
        return take_thread(reader, body, length);
    case TAP_RECORD_POINT:
        return take_point(reader, body, length);
    case TAP_RECORD_MODULE:
        return take_module(reader, body, length);
    case TAP_RECORD_MARK:
        if (reader->options.mark && length >= 12) {
            flush(reader);
            reader->options.mark(reader->options.context, &reader->thread, (int64_t)load_le64(body + 4));
        }
        return true;
    default:
        return true;
    }
}

static bool take_records(struct tap_calls *reader, const uint8_t *record, const uint8_t *end)
{
    for (size_t length; !reader->unwanted && (record = take_named_functions(reader, record, end)) < end;
         record += length) {
        length = end - record < TAP_RECORD_HEADER_BYTES ? 0 : load_le16(record + TAP_RECORD_LENGTH_AT);
        if (UNLIKELY(length < TAP_RECORD_HEADER_BYTES || length > (size_t)(end - record)))
            return false;
        __builtin_prefetch(record + PREFETCH_BYTES);
        uint8_t kind = record[TAP_RECORD_KIND_AT], flags = record[TAP_RECORD_FLAGS_AT];
        const uint8_t *body = record + TAP_RECORD_HEADER_BYTES;
        bool is_scope = kind == TAP_RECORD_ENTER || kind == TAP_RECORD_LEAVE;
        if (!(is_scope ? take_scope(reader, kind == TAP_RECORD_ENTER, flags, body, length - TAP_RECORD_HEADER_BYTES)
                       : take_other(reader, kind, flags, body, length - TAP_RECORD_HEADER_BYTES)))
            return false;
    }
    return true;
}

void tap_calls_take(struct tap_calls *reader, const uint8_t *datagram, size_t length)
{
    if (length < TAP_HEADER_BYTES || memcmp(datagram, TAP_MAGIC, TAP_MAGIC_BYTES) != 0)
        return;
    size_t header_bytes = load_le16(datagram + TAP_HEADER_LENGTH_AT);
    if (load_le16(datagram + TAP_VERSION_AT) != TAP_VERSION || header_bytes < TAP_HEADER_BYTES ||
        header_bytes > length) {
        reader->facts->decode_errors++;
        return;
    }
    if (!(reader->run = follow_run(reader, load_le64(datagram + TAP_RUN_AT), load_le64(datagram + TAP_SEQUENCE_AT))))
        return;
    reader->serial++;
    reader->ended = reader->unwanted = false;
    reader->thread = (struct traced_thread){thread_key(reader->run, 0)};
    bool whole = take_records(reader, datagram + header_bytes, datagram + length);
    flush(reader);
    if (!whole) {
        reader->facts->decode_errors++;
        tell_threads(reader, reader->run, CALL_GAP);
    }
    if (reader->ended)
        end_run(reader, reader->run);
}
