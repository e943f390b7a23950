#include "collector/traces/ctf.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "collector/traces/ctf_fields.h"
#include "collector/traces/ctf_streams.h"

/* A stream's next event. */
struct head {
    int64_t time_ns;
    struct ctf_stream *stream;
    const bt_message *message;
    bool in_lossy_packet, follows_loss;
};

struct ctf_reader {
    struct ctf_streams streams;
    ARRAY_OF(struct head) heap; /* the earliest first; it is the event that the caller holds */
    struct ctf_fields fields;
    struct ctf_losses losses;
    uint64_t events;
};

static void count_loss(struct ctf_losses *losses, const bt_message *message, bt_message_type type)
{
    uint64_t count;
    if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS) {
        if (bt_message_discarded_events_get_count(message, &count) == BT_PROPERTY_AVAILABILITY_AVAILABLE)
            losses->discarded_events += count;
        else
            losses->uncounted_gaps++;
    } else if (type == BT_MESSAGE_TYPE_DISCARDED_PACKETS) {
        if (bt_message_discarded_packets_get_count(message, &count) == BT_PROPERTY_AVAILABILITY_AVAILABLE)
            losses->discarded_packets += count;
        else
            losses->uncounted_gaps++;
    }
}

/*
 * A loss is announced before the packet that counts it. But a tracer whose buffer is full keeps that packet open, so
 * the events are mostly missing at its end: after its last event, or before one that was small enough to fit.
 */
static void note_loss(struct ctf_losses *losses, struct head *head, bt_message_type type)
{
    bool announces = type == BT_MESSAGE_TYPE_DISCARDED_EVENTS || type == BT_MESSAGE_TYPE_DISCARDED_PACKETS;
    if (announces || (type == BT_MESSAGE_TYPE_PACKET_END && head->in_lossy_packet)) {
        losses->edges++;
        head->follows_loss = true;
    }
    if (type == BT_MESSAGE_TYPE_DISCARDED_EVENTS || type == BT_MESSAGE_TYPE_PACKET_END)
        head->in_lossy_packet = type == BT_MESSAGE_TYPE_DISCARDED_EVENTS;
    count_loss(losses, head->message, type);
}

static int doubt_if_last(struct ctf_reader *reader, struct head *head, struct error *err)
{
    const bt_message *next;
    int status = ctf_streams_peek(&reader->streams, head->stream, &next, err);
    head->follows_loss |= status > 0 && bt_message_get_type(next) == BT_MESSAGE_TYPE_PACKET_END;
    return status < 0 ? -1 : 0;
}

static int read_time(struct ctf_reader *reader, struct head *head, struct error *err)
{
    if (!head->time_ns && !bt_message_event_borrow_stream_class_default_clock_class_const(head->message))
        return error_set(err, "the trace has no clock, so its events have no times");
    int64_t time_ns;
    const bt_clock_snapshot *snapshot = bt_message_event_borrow_default_clock_snapshot_const(head->message);
    if (bt_clock_snapshot_get_ns_from_origin(snapshot, &time_ns) || time_ns < 0 || time_ns >= TIME_LIMIT) {
        bt_current_thread_clear_error();
        return error_set(err, "the trace has an event outside the years 1970 to 2116");
    }
    reader->losses.moved_events += time_ns < head->time_ns;
    head->time_ns = max_ns(head->time_ns, time_ns);
    return 1;
}

/* Moves on to the stream's next event: 1, or 0 when it has no more, or -1. */
static int advance(struct ctf_reader *reader, struct head *head, struct error *err)
{
    for (;;) {
        BT_MESSAGE_PUT_REF_AND_RESET(head->message);
        int status = ctf_streams_take(&reader->streams, head->stream, &head->message, err);
        if (status <= 0)
            return status;
        bt_message_type type = bt_message_get_type(head->message);
        if (type == BT_MESSAGE_TYPE_EVENT)
            return head->in_lossy_packet && doubt_if_last(reader, head, err) ? -1 : read_time(reader, head, err);
        note_loss(&reader->losses, head, type);
    }
}

static bool precedes(const struct head *a, const struct head *b)
{
    return a->time_ns < b->time_ns || (a->time_ns == b->time_ns && a->stream < b->stream);
}

static void sift_down(struct head *heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &heap[at]))
            return;
        struct head sunk = heap[at];
        heap[at] = heap[child];
        heap[child] = sunk;
    }
}

struct ctf_reader *ctf_open(const char *const *paths, size_t count, struct error *err)
{
    struct ctf_reader *reader = must_calloc(1, sizeof *reader);
    int status = ctf_streams_open(&reader->streams, paths, count, err);
    for (size_t i = 0; i < reader->streams.all.count && status >= 0; i++) {
        struct head *head = ARRAY_PUSH(reader->heap);
        *head = (struct head){.stream = &reader->streams.all.items[i]};
        status = advance(reader, head, err);
        reader->heap.count -= status == 0;
    }
    if (status < 0) {
        ctf_close(reader);
        return NULL;
    }
    for (size_t i = reader->heap.count / 2; i-- > 0;)
        sift_down(reader->heap.items, reader->heap.count, i);
    if (reader->heap.count)
        reader->streams.begin_ns = reader->heap.items->time_ns;
    return reader;
}

void ctf_close(struct ctf_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->heap.count; i++)
        bt_message_put_ref(reader->heap.items[i].message);
    ctf_fields_free(&reader->fields);
    ctf_streams_close(&reader->streams);
    free(reader->heap.items);
    free(reader);
}

int ctf_next(struct ctf_reader *reader, struct trace_event *event, struct error *err)
{
    struct head *heap = reader->heap.items;
    if (reader->events && reader->heap.count) {
        int status = advance(reader, heap, err);
        if (status < 0)
            return error_prefix(err, "read only %" PRIu64 " events", reader->events);
        if (status == 0)
            heap[0] = heap[--reader->heap.count];
        sift_down(heap, reader->heap.count, 0);
    }
    if (!reader->heap.count)
        return 0;
    ctf_fields_read(&reader->fields, bt_message_event_borrow_event_const(heap->message), event);
    event->time_ns = heap->time_ns;
    reader->losses.edges += heap->follows_loss;
    heap->follows_loss = false;
    reader->events++;
    return 1;
}

size_t ctf_trace_count(const struct ctf_reader *reader)
{
    return reader->streams.trace_count;
}

struct ctf_losses ctf_losses(const struct ctf_reader *reader)
{
    return reader->losses;
}

void ctf_warn_of_losses(const struct ctf_reader *reader)
{
    const struct ctf_losses *losses = &reader->losses;
    if (losses->discarded_events)
        log_warning("the tracer discarded %" PRIu64 " events", losses->discarded_events);
    if (losses->discarded_packets)
        log_warning("the tracer discarded %" PRIu64 " whole packets of events", losses->discarded_packets);
    if (losses->uncounted_gaps)
        log_warning("the tracer discarded events without counting them, in %" PRIu64 " places", losses->uncounted_gaps);
    if (losses->moved_events)
        log_warning("%" PRIu64 " events were stamped before the one ahead of them, and have been given its time",
                    losses->moved_events);
}

const char *ctf_host(const struct ctf_reader *reader)
{
    if (!reader->heap.count)
        return "";
    const bt_event *event = bt_message_event_borrow_event_const(reader->heap.items->message);
    const bt_trace *trace = bt_stream_borrow_trace_const(bt_event_borrow_stream_const(event));
    const bt_value *host = bt_trace_borrow_environment_entry_value_by_name_const(trace, "hostname");
    return host && bt_value_is_string(host) ? bt_value_string_get(host) : "";
}

double ctf_share_read(const struct ctf_reader *reader)
{
    const struct ctf_streams *streams = &reader->streams;
    if (!reader->heap.count)
        return 1;
    if (streams->end_ns <= streams->begin_ns)
        return 0;
    int64_t now_ns = max_ns(streams->begin_ns, min_ns(reader->heap.items->time_ns, streams->end_ns));
    return ((double)now_ns - (double)streams->begin_ns) / ((double)streams->end_ns - (double)streams->begin_ns);
}
