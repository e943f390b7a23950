#include "evidence/recorder.h"

#include <string.h>

enum { CHUNKS = 128 };
#define CHUNK_LIFETIME_NS (50 * NS_PER_MS)

void recorder_init(struct recorder *recorder, size_t index, uint32_t chunk_bytes, bool waits)
{
    *recorder = (struct recorder){.progress_ns = TIME_NONE, .index = index, .chunk_bytes = chunk_bytes, .waits = waits};
    queue_init(&recorder->empty, CHUNKS);
    queue_init(&recorder->filled, CHUNKS);
    recorder->chunks = must_calloc(CHUNKS, sizeof *recorder->chunks);
    for (size_t i = 0; i < CHUNKS; i++) {
        /* So that live capture meets no page fault. */
        if (!waits)
            explicit_bzero(recorder->chunks[i].records, chunk_bytes - sizeof(struct chunk_header));
        queue_push(&recorder->empty, &recorder->chunks[i]);
    }
}

void recorder_free(struct recorder *recorder)
{
    queue_free(&recorder->empty);
    queue_free(&recorder->filled);
    free(recorder->chunks);
}

static void count_up(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount, memory_order_relaxed);
}

static void hand_over(struct recorder *recorder)
{
    queue_push(&recorder->filled, recorder->open);
    recorder->open = NULL;
}

static bool begin_chunk(struct recorder *recorder)
{
    struct chunk *chunk;
    while (!(chunk = queue_pop(&recorder->empty)) && recorder->waits)
        clock_sleep_ns(100 * NS_PER_US);
    if (!chunk)
        return false;
    chunk->packets = 0;
    chunk->header = (struct chunk_header){.length = sizeof chunk->header,
                                          .recorder = recorder->index,
                                          .dropped = recorder->dropped_since_chunk,
                                          .extent = {NO_WINDOW, NO_WINDOW}};
    window_include(&chunk->header.extent.events, recorder->progress_ns);
    recorder->open = chunk;
    recorder->opened_ns = clock_read_ns(CLOCK_MONOTONIC_COARSE);
    recorder->dropped_since_chunk = 0;
    count_up(&recorder->chunks_begun, 1);
    return true;
}

/* Copies the packets that fit, and at least one into an empty chunk. */
static size_t fill(struct chunk *chunk, uint32_t chunk_bytes, const struct packet *packets, size_t count)
{
    size_t used = chunk->header.length, taken = 0;
    uint32_t index = chunk->packets;
    struct window times = chunk->header.extent.packets;
    for (; taken < count; taken++, index++) {
        const struct packet *packet = &packets[taken];
        uint32_t length = packet->length < MAX_RECORDED_BYTES ? packet->length : MAX_RECORDED_BYTES;
        size_t bytes = record_bytes(length);
        if (UNLIKELY(used + bytes > chunk_bytes) && index)
            break;
        uint8_t *record = chunk->records + used - sizeof chunk->header;
        memset(record + bytes - 8, 0, 8); /* the padding */
        *(struct record_header *)record =
            (struct record_header){packet->time_ns,   length,         packet->wire_length, packet->link_type,
                                   packet->interface, packet->source, packet->stamp,       index};
        memcpy(record + sizeof(struct record_header), packet->data, length);
        window_include(&times, packet->time_ns);
        used += bytes;
    }
    chunk->header.length = used;
    chunk->header.extent.packets = times;
    chunk->packets = index;
    return taken;
}

void recorder_add(struct recorder *recorder, const struct packet *packets, size_t count, int64_t progress_ns)
{
    count_up(&recorder->offered, count);
    while (count && (recorder->open || begin_chunk(recorder))) {
        size_t taken = fill(recorder->open, recorder->chunk_bytes, packets, count);
        window_include(&recorder->open->header.extent.events, progress_ns);
        packets += taken;
        count -= taken;
        if (count)
            hand_over(recorder);
    }
    recorder->progress_ns = progress_ns;
    recorder->dropped_since_chunk += count;
    count_up(&recorder->dropped_lagging, count);
    if (recorder->open && clock_read_ns(CLOCK_MONOTONIC_COARSE) - recorder->opened_ns >= CHUNK_LIFETIME_NS)
        hand_over(recorder);
}

void recorder_finish(struct recorder *recorder)
{
    if (recorder->open)
        hand_over(recorder);
}
