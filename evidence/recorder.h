/* Copies one capture thread's packets into chunks, which the writing thread takes and gives back. */
#pragma once

#include "base/queue.h"
#include "evidence/evidence.h"
#include "evidence/format.h"

struct chunk {
    uint32_t packets;
    struct chunk_header header;
    uint8_t records[MAX_CHUNK_BYTES - sizeof(struct chunk_header)];
};

struct recorder {
    struct queue empty, filled;
    struct chunk *chunks;
    /* Each has one writer, and is read from anywhere. */
    _Atomic uint64_t offered, dropped_lagging, chunks_begun;
    char between_writers[64];
    _Atomic uint64_t chunks_stored;
    _Atomic int64_t stored_ns;
    uint64_t refused_since_chunk; /* the writing thread's own */
    char after_writer[64];

    /* The capture thread's own. */
    struct chunk *open;
    int64_t opened_ns, progress_ns;
    uint64_t dropped_since_chunk;
    uint32_t index, chunk_bytes;
    bool waits;
};

/* A chunk is handed over at `chunk_bytes`, or after a twentieth of a second. */
void recorder_init(struct recorder *recorder, size_t index, uint32_t chunk_bytes, bool waits);
void recorder_free(struct recorder *recorder);
