#include "app/forward/sender.h"

#include <errno.h>
#include <unistd.h>

#include "tap/datagram.h"

static void put_text(struct buffer *out, const void *bytes, size_t length)
{
    length = length < TAP_MAX_TEXT_BYTES ? length : TAP_MAX_TEXT_BYTES;
    *buffer_extend(out, 1) = length;
    buffer_append(out, bytes, length);
}

static void put_name(struct buffer *out, const char *name)
{
    put_text(out, name, strlen(name));
}

/* Returns where the record starts, for end_record. */
static size_t begin_record(struct buffer *out, enum tap_record_kind kind, uint8_t flags)
{
    buffer_append(out, (uint8_t[TAP_RECORD_HEADER_BYTES]){kind, flags}, TAP_RECORD_HEADER_BYTES);
    return out->length - TAP_RECORD_HEADER_BYTES;
}

static void end_record(struct buffer *out, size_t start)
{
    store_le16(out->data + start + TAP_RECORD_LENGTH_AT, out->length - start);
}

static void begin_datagram(struct forward_sender *sender, uint8_t sender_flags)
{
    struct buffer *out = &sender->datagram;
    const struct origin *from = &sender->origin;
    uint8_t *header = buffer_extend(out, TAP_HEADER_BYTES);
    store_le32(header, load_le32(TAP_MAGIC));
    store_le16(header + TAP_VERSION_AT, TAP_VERSION);
    store_le16(header + TAP_HEADER_LENGTH_AT, TAP_HEADER_BYTES);
    store_le64(header + TAP_RUN_AT, sender->run);
    store_le64(header + TAP_SEQUENCE_AT, sender->sequence++);

    sender_flags |= (from->coarse ? TAP_SENDER_COARSE : 0) | (from->software ? 0 : TAP_SENDER_CLOCK_THREADS);
    size_t record = begin_record(out, TAP_RECORD_SENDER, sender_flags);
    store_le32(buffer_extend(out, 4), from->software ? 0 : getpid());
    bool is_known = from->error_ns != ERROR_UNKNOWN && from->error_ns < TAP_CLOCK_ERROR_UNKNOWN;
    store_le32(buffer_extend(out, 4), is_known ? from->error_ns : TAP_CLOCK_ERROR_UNKNOWN);
    put_name(out, from->host);
    put_name(out, from->process);
    put_name(out, from->build);
    end_record(out, record);

    record = begin_record(out, TAP_RECORD_THREAD, 0);
    store_le32(buffer_extend(out, 4), 0);
    store_le64(buffer_extend(out, 8), sender->dropped);
    put_name(out, from->thread);
    if (sender->dropped_until_ns) {
        store_le32(buffer_extend(out, 4), 0); /* a probe's cost */
        store_le64(buffer_extend(out, 8), sender->dropped_from_ns);
        store_le64(buffer_extend(out, 8), sender->dropped_until_ns);
        sender->dropped_until_ns = 0;
    }
    end_record(out, record);

    const struct node *fields = sender->settings->match.dimensions;
    record = begin_record(out, TAP_RECORD_POINT, 0);
    store_le32(buffer_extend(out, 4), 0);
    put_name(out, sender->settings->name);
    *buffer_extend(out, 1) = node_item_count(fields);
    for (size_t i = 0; i < node_item_count(fields); i++) {
        *buffer_extend(out, 1) = TAP_FIELD_TEXT;
        put_name(out, node_item(fields, i)->text);
    }
    end_record(out, record);
}

static void put_id(struct buffer *out, const uint64_t *id, enum word_kind kind, const uint8_t *text)
{
    size_t length = 0;
    const char *bytes = kind == WORD_NUMBER ? NULL : id_text(id, kind, text, NULL, &length);
    if (bytes)
        put_text(out, bytes, length);
    else
        store_le64(buffer_extend(out, 8), *id);
}

static void write_mark(struct forward_sender *sender, const struct side_event *side)
{
    const struct event *event = side->event;
    const bool has_link = side->layout->has_link;
    struct buffer *out = &sender->mark;
    out->length = 0;
    begin_record(out, TAP_RECORD_MARK,
                 (event_id_kind(event) != WORD_NUMBER ? TAP_MARK_TEXT_ID : 0) | (has_link ? TAP_MARK_HAS_LINK : 0) |
                     (has_link && event_link_kind(event) != WORD_NUMBER ? TAP_MARK_TEXT_LINK : 0));
    store_le32(buffer_extend(out, 4), 0);
    store_le64(buffer_extend(out, 8), event->time_ns);
    put_id(out, &event->id, event_id_kind(event), side->text);
    if (has_link)
        put_id(out, event->more, event_link_kind(event), side->text);
    for (size_t i = 0; i < side->layout->value_count; i++) {
        size_t length;
        const char *value = text_word_read(&event->more[has_link + i], side->text, &length);
        put_text(out, value, length);
    }
    end_record(out, 0);
}

int forward_sender_add(struct forward_sender *sender, const struct side_event *event)
{
    write_mark(sender, event);
    bool is_full =
        sender->datagram.length && sender->datagram.length + sender->mark.length > TAP_DEFAULT_DATAGRAM_BYTES;
    int failure = is_full ? forward_sender_send(sender, 0) : 0;
    if (!sender->datagram.length)
        begin_datagram(sender, 0);
    buffer_append(&sender->datagram, sender->mark.data, sender->mark.length);
    return failure;
}

int forward_sender_send(struct forward_sender *sender, uint8_t sender_flags)
{
    if (!sender->datagram.length)
        begin_datagram(sender, sender_flags);
    const union socket_address *to = &sender->settings->address;
    ssize_t sent =
        sendto(sender->socket, sender->datagram.data, sender->datagram.length, MSG_DONTWAIT, &to->any, sizeof *to);
    int failure = sent < 0 ? errno : 0;
    sender->datagram.length = 0;
    sender->sent_ns = clock_steady_ns();
    return failure;
}

void forward_sender_free(struct forward_sender *sender)
{
    buffer_free(&sender->datagram);
    buffer_free(&sender->mark);
}
