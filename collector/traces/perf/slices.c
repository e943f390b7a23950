#include "collector/traces/perf/slices.h"

#include <intel-pt.h>
#include <unistd.h>

enum {
    SLICE_BYTES = 16 << 10,
    READ_BYTES = 16 << 10,
    LARGEST_SLICE = 128 << 20, /* twice the longest period that a CPU offers */
    LONGEST_POINT = 512,
    PSB_BYTES = 16,
    PIECE_ALIGNMENT = 8,
};

static const char psb[] = "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202";

static uint64_t whole_address(const struct pt_packet_ip *ip)
{
    return ip->ipc == pt_ipc_sext_48 && ip->ip >> 47 ? ip->ip | ~UINT64_C(0) << 48 : ip->ip;
}

static bool read_point(const struct buffer *bytes, size_t start, struct sync_point *point)
{
    size_t room = bytes->length - start < LONGEST_POINT ? bytes->length - start : LONGEST_POINT;
    struct pt_config config = {.size = sizeof config, .begin = bytes->data + start, .end = bytes->data + start + room};
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
    struct pt_packet packet = {0};
    *point = (struct sync_point){.start = start, .end = start};
    int status = pt_pkt_sync_set(decoder, 0);
    while (status >= 0 && packet.type != ppt_psbend && packet.type != ppt_ovf) {
        status = pt_pkt_next(decoder, &packet, sizeof packet);
        point->end += packet.size;
        if (packet.type == ppt_tsc)
            point->tsc = packet.payload.tsc.tsc;
        if (packet.type == ppt_fup)
            point->address = whole_address(&packet.payload.ip);
    }
    pt_pkt_free_decoder(decoder);
    return status >= 0 && packet.type == ppt_psbend;
}

bool sync_point_find(const struct buffer *bytes, size_t from, struct sync_point *point)
{
    while (from < bytes->length) {
        const uint8_t *found = memmem(bytes->data + from, bytes->length - from, psb, PSB_BYTES);
        if (!found)
            break;
        from = found - bytes->data;
        /* The packet before may happen to end in the same pattern. */
        while (from + PSB_BYTES + 2 <= bytes->length && memcmp(bytes->data + from + PSB_BYTES, psb, 2) == 0)
            from += 2;
        if (read_point(bytes, from, point))
            return true;
        from += PSB_BYTES;
    }
    return false;
}

/* perf pads a piece with zeros, which may fall inside a packet. The next piece's position gives them away. */
static bool joins_next(const struct slicer *slicer, uint64_t *size)
{
    const struct trace_piece *piece = &slicer->stream->pieces.items[slicer->piece];
    *size = piece->size;
    if (slicer->piece + 1 == slicer->stream->pieces.count || slicer->recording->setup.is_snapshot)
        return false;
    uint64_t distance = piece[1].position - piece->position;
    if (distance > piece->size || piece->size - distance >= PIECE_ALIGNMENT)
        return false;
    *size = distance;
    return true;
}

static bool has_more(const struct slicer *slicer)
{
    return slicer->piece < slicer->stream->pieces.count;
}

static void read_more(struct slicer *slicer)
{
    const struct trace_stream *stream = slicer->stream;
    const struct trace_piece *piece = &stream->pieces.items[slicer->piece];
    uint64_t size, position = piece->position + slicer->piece_done;
    bool joins = joins_next(slicer, &size);
    uint64_t wanted = size - slicer->piece_done < READ_BYTES ? size - slicer->piece_done : READ_BYTES;
    while (slicer->loss < stream->losses.count && stream->losses.items[slicer->loss] <= position)
        slicer->loss++;
    bool lost = slicer->loss < stream->losses.count && stream->losses.items[slicer->loss] - position <= wanted;
    wanted = lost ? stream->losses.items[slicer->loss] - position : wanted;

    ssize_t got = pread(fileno(slicer->recording->file), buffer_extend(&slicer->ahead, wanted), wanted,
                        (off_t)(piece->file_offset + slicer->piece_done));
    slicer->ahead.length -= wanted - (got > 0 ? got : 0);
    slicer->piece_done += wanted;
    slicer->reference_tsc = piece->reference;
    bool is_cut = got != (ssize_t)wanted, ends = is_cut || slicer->piece_done == size;
    if (ends) {
        slicer->piece++;
        slicer->piece_done = 0;
    }
    lost |= is_cut || slicer->ahead.length > LARGEST_SLICE ||
            (ends && !joins && has_more(slicer) && !slicer->recording->setup.is_snapshot);
    slicer->breaks += lost;
    slicer->break_is_loss = lost || slicer->recording->setup.is_snapshot;
    slicer->at_break = lost || (ends && !joins);
}

static bool read_to_point(struct slicer *slicer, size_t from, struct sync_point *point)
{
    while (!sync_point_find(&slicer->ahead, from, point)) {
        if (slicer->at_break || !has_more(slicer))
            return false;
        if (slicer->ahead.length > from + LONGEST_POINT)
            from = slicer->ahead.length - LONGEST_POINT;
        read_more(slicer);
    }
    return true;
}

static void drop(struct buffer *bytes, size_t count)
{
    if (count)
        memmove(bytes->data, bytes->data + count, bytes->length - count);
    bytes->length -= count;
}

/* Moves to the next point that has not been seen, past any breaks. */
static bool start_at_point(struct slicer *slicer, struct sync_point *point)
{
    for (;;) {
        if (!read_to_point(slicer, 0, point)) {
            slicer->ahead.length = 0;
            slicer->at_break = false;
            if (!has_more(slicer))
                return false;
        } else if (slicer->recording->setup.is_snapshot && point->tsc && point->tsc <= slicer->latest_tsc) {
            drop(&slicer->ahead, point->end);
        } else {
            drop(&slicer->ahead, point->start);
            return true;
        }
    }
}

bool slicer_next(struct slicer *slicer, struct slice *slice)
{
    struct sync_point point;
    if (!start_at_point(slicer, &point))
        return false;
    if (!read_to_point(slicer, SLICE_BYTES, &slice->boundary))
        slice->boundary = (struct sync_point){.start = slicer->ahead.length, .end = slicer->ahead.length};
    slice->stream = slicer->stream;
    slice->reference_tsc = slicer->reference_tsc;
    slice->bytes.length = 0;
    buffer_append(&slice->bytes, slicer->ahead.data, slice->boundary.end);
    drop(&slicer->ahead, slice->boundary.start);
    for (size_t at = 0; slicer->recording->setup.is_snapshot && sync_point_find(&slice->bytes, at, &point) &&
                        point.start < slice->boundary.start;
         at = point.end)
        slicer->latest_tsc = point.tsc;
    bool is_last = slice->boundary.start == slice->boundary.end;
    slice->loss_follows = is_last && slicer->break_is_loss;
    slice->resuming_tsc = is_last && start_at_point(slicer, &point) ? point.tsc : 0;
    return true;
}

void slice_free(struct slice *slice)
{
    buffer_free(&slice->bytes);
    free(slice->events.items);
    free(slice->stretches.items);
}
