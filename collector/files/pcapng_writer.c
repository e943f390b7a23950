#include "collector/files/pcapng_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/memory.h"
#include "collector/files/pcapng.h"

enum { FLUSH_BYTES = 256 << 10, NANOSECONDS = 9 };

struct written_interface {
    uint8_t source, stamp;
    uint16_t interface, link_type;
};

struct pcapng_writer {
    struct buffer *out, pending;
    char *path; /* NULL when writing to the caller's buffer */
    int descriptor;
    size_t interface_count;
    struct written_interface interfaces[PCAPNG_MAX_INTERFACES];
};

static void put32(struct buffer *out, uint32_t value)
{
    store_le32(buffer_extend(out, 4), value);
}

static void put_padded(struct buffer *out, const void *bytes, size_t length)
{
    buffer_append(out, bytes, length);
    buffer_append(out, "\0\0", -length % 4);
}

static void put_option(struct buffer *out, enum pcapng_option code, const void *value, size_t length)
{
    put32(out, code | length << 16);
    put_padded(out, value, length);
}

static void put_text_option(struct buffer *out, enum pcapng_option code, const char *text)
{
    put_option(out, code, text, strnlen(text, UINT16_MAX));
}

static size_t begin_block(struct buffer *out, enum pcapng_block type)
{
    size_t start = out->length;
    put32(out, type);
    put32(out, 0);
    return start;
}

static void end_block(struct buffer *out, size_t start, bool has_options)
{
    if (has_options)
        put32(out, PCAPNG_END_OF_OPTIONS);
    uint32_t length = out->length + 4 - start;
    put32(out, length);
    store_le32(out->data + start + 4, length);
}

static struct pcapng_writer *create(struct buffer *target, const char *comment)
{
    struct pcapng_writer *writer = must_calloc(1, sizeof *writer);
    struct buffer *out = writer->out = target ? target : &writer->pending;
    size_t start = begin_block(out, PCAPNG_SECTION);
    put32(out, PCAPNG_BYTE_ORDER_MARK);
    put32(out, 1);                                 /* version 1.0 */
    store_le64(buffer_extend(out, 8), UINT64_MAX); /* the section's length is not stated */
    if (comment)
        put_text_option(out, PCAPNG_COMMENT, comment);
    put_text_option(out, PCAPNG_SECTION_PROGRAM, PACKAGE_STRING);
    end_block(out, start, true);
    return writer;
}

struct pcapng_writer *pcapng_writer_open_buffer(struct buffer *out, const char *comment)
{
    return create(out, comment);
}

struct pcapng_writer *pcapng_writer_open(const char *path, const char *comment, struct error *err)
{
    int descriptor = strcmp(path, "-") == 0 ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        error_set(err, "cannot write %s: %m", path);
        return NULL;
    }
    struct pcapng_writer *writer = create(NULL, comment);
    writer->path = must_strdup(path);
    writer->descriptor = descriptor;
    return writer;
}

static void describe_interface(struct pcapng_writer *writer, struct written_interface interface)
{
    char source[8] = "any", origin[PCAPNG_ORIGIN_BYTES];
    if (interface.stamp != STAMP_FILE)
        snprintf(source, sizeof source, "%d", interface.source);
    snprintf(origin, sizeof origin, PCAPNG_ORIGIN_PREFIX "%s interface=%d stamps=%s", source, interface.interface,
             stamp_kind_name(interface.stamp));

    size_t start = begin_block(writer->out, PCAPNG_INTERFACE);
    put32(writer->out, interface.link_type);
    put32(writer->out, 0); /* no snap length */
    put_option(writer->out, PCAPNG_INTERFACE_RESOLUTION, &(uint8_t){NANOSECONDS}, 1);
    put_text_option(writer->out, PCAPNG_INTERFACE_DESCRIPTION, origin);
    end_block(writer->out, start, true);
    writer->interfaces[writer->interface_count++] = interface;
}

/* The file's number for the packet's interface, or -1 if there are too many. */
static int interface_of(struct pcapng_writer *writer, const struct packet *packet)
{
    struct written_interface wanted = {packet->source, packet->stamp, packet->interface, packet->link_type};
    for (size_t i = 0; i < writer->interface_count; i++) {
        if (memcmp(&writer->interfaces[i], &wanted, sizeof wanted) == 0)
            return (int)i;
    }
    if (writer->interface_count == PCAPNG_MAX_INTERFACES)
        return -1;
    describe_interface(writer, wanted);
    return (int)writer->interface_count - 1;
}

int pcapng_writer_add(struct pcapng_writer *writer, const struct packet *packet, const char *comment, struct error *err)
{
    int interface = interface_of(writer, packet);
    if (interface < 0)
        return error_set(err, "a pcapng file can have at most %d interfaces", PCAPNG_MAX_INTERFACES);
    /* No time is written as one beyond TIME_LIMIT, which reads back as none. */
    uint64_t ticks = packet->time_ns < 0 ? UINT64_MAX : (uint64_t)packet->time_ns;
    struct buffer *out = writer->out;
    size_t start = begin_block(out, PCAPNG_PACKET);
    put32(out, interface);
    put32(out, ticks >> 32);
    put32(out, ticks);
    put32(out, packet->length);
    put32(out, packet->wire_length > packet->length ? packet->wire_length : packet->length);
    put_padded(out, packet->data, packet->length);
    if (comment)
        put_text_option(out, PCAPNG_COMMENT, comment);
    end_block(out, start, comment != NULL);
    return out->length >= FLUSH_BYTES ? pcapng_writer_flush(writer, err) : 0;
}

int pcapng_writer_flush(struct pcapng_writer *writer, struct error *err)
{
    size_t length = writer->pending.length;
    writer->pending.length = 0;
    for (size_t done = 0; done < length;) {
        ssize_t written = write(writer->descriptor, writer->pending.data + done, length - done);
        if (written < 0 && errno != EINTR)
            return error_set(err, "cannot write %s: %m", writer->path);
        done += written > 0 ? written : 0;
    }
    return 0;
}

int pcapng_writer_close(struct pcapng_writer *writer, struct error *err)
{
    /* libpcap refuses a file that describes no interface. */
    if (!writer->interface_count)
        describe_interface(writer, (struct written_interface){.link_type = LINK_ETHERNET});
    int status = pcapng_writer_flush(writer, err);
    if (writer->path && close(writer->descriptor) < 0 && status == 0)
        status = error_set(err, "cannot write %s: %m", writer->path);
    buffer_free(&writer->pending);
    free(writer->path);
    free(writer);
    return status;
}
