/* Writes packets as pcapng with nanosecond times. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "collector/packet.h"

/* Read back, a packet has its link type, interface number and kind of stamp again, and if it was live its source. */
struct pcapng_writer;

/* The path `-` is standard output. `comment` describes the file and may be NULL. */
struct pcapng_writer *pcapng_writer_open(const char *path, const char *comment, struct error *err);
/* Appends the file to `out` instead, and cannot fail. */
struct pcapng_writer *pcapng_writer_open_buffer(struct buffer *out, const char *comment);
/* `comment` is shown with the packet and may be NULL. */
int pcapng_writer_add(struct pcapng_writer *writer, const struct packet *packet, const char *comment,
                      struct error *err);
int pcapng_writer_flush(struct pcapng_writer *writer, struct error *err);
/* Flushes, and frees the writer even if that fails. */
int pcapng_writer_close(struct pcapng_writer *writer, struct error *err);
