/* Part of one direction's byte stream, holes and all, with the time at which each byte first showed. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/snapshot.h"

/* Bytes that one packet brought. Offsets count from anywhere in the stream, and never wrap. */
struct piece {
    int64_t start, end;
    int64_t time_ns;
    uint64_t packet;
};

struct tcp_window {
    int64_t start;
    struct buffer bytes;
    ARRAY_OF(struct piece) pieces; /* ascending, and apart */
    /* The first of both arrays lie before `start`. They stay until they are half, so that a hole costs no copy. */
    size_t passed_bytes, passed_pieces;
};

/* When, and in which packets, a range of bytes was whole. */
struct showing {
    int64_t time_ns;
    uint64_t first_packet, last_packet;
};

/* `data` is at piece.start, which is not before the window's. Returns how many bytes were new. */
int64_t tcp_window_insert(struct tcp_window *window, struct piece piece, const uint8_t *data);
/* Where the bytes that follow `offset` without a hole end. */
int64_t tcp_window_run_end(const struct tcp_window *window, int64_t offset);
/* The first piece that ends after `offset`, or the number of pieces. */
size_t tcp_window_find(const struct tcp_window *window, int64_t offset);
struct showing tcp_window_showing(const struct tcp_window *window, int64_t start, int64_t end);
/* Forgets all before `offset`, where the window then starts. */
void tcp_window_advance(struct tcp_window *window, int64_t offset);
void tcp_window_free(struct tcp_window *window);
/* Loads into an empty window, which may come to span `most_bytes`. */
void tcp_window_carry(struct tcp_window *window, struct snapshot *snapshot, size_t most_bytes);

static inline const uint8_t *tcp_window_at(const struct tcp_window *window, int64_t offset)
{
    return window->bytes.data + window->passed_bytes + (offset - window->start);
}

static inline int64_t tcp_window_end(const struct tcp_window *window)
{
    return window->start + (int64_t)(window->bytes.length - window->passed_bytes);
}

static inline size_t tcp_window_piece_count(const struct tcp_window *window)
{
    return window->pieces.count - window->passed_pieces;
}

static inline size_t tcp_window_memory(const struct tcp_window *window)
{
    return window->bytes.capacity + window->pieces.capacity * sizeof(struct piece);
}
