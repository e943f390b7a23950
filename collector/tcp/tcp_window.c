#include "collector/tcp/tcp_window.h"

#include <string.h>

#include "base/clock.h"

enum { KEPT_IDLE_BYTES = 16384 };

size_t tcp_window_find(const struct tcp_window *window, int64_t offset)
{
    size_t low = window->passed_pieces, high = window->pieces.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (window->pieces.items[middle].end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Makes a piece end at `offset`, if one spans it. */
static void cut_at(struct tcp_window *window, int64_t offset)
{
    size_t index = tcp_window_find(window, offset);
    if (index == window->pieces.count || window->pieces.items[index].start >= offset)
        return;
    struct piece head = window->pieces.items[index];
    head.end = window->pieces.items[index].start = offset;
    *ARRAY_INSERT(window->pieces, index) = head;
}

int64_t tcp_window_insert(struct tcp_window *window, struct piece piece, const uint8_t *data)
{
    if (piece.end > tcp_window_end(window))
        buffer_extend(&window->bytes, piece.end - tcp_window_end(window));
    cut_at(window, piece.start);
    cut_at(window, piece.end);
    int64_t fresh = 0;
    size_t index = tcp_window_find(window, piece.start);
    for (int64_t at = piece.start; at < piece.end; at = window->pieces.items[index++].end) {
        int64_t next = index < window->pieces.count ? window->pieces.items[index].start : piece.end;
        if (next > at) {
            int64_t end = next < piece.end ? next : piece.end;
            memcpy(window->bytes.data + window->passed_bytes + (at - window->start), data + (at - piece.start),
                   end - at);
            *ARRAY_INSERT(window->pieces, index) = (struct piece){at, end, piece.time_ns, piece.packet};
            fresh += end - at;
        } else if (piece.time_ns < window->pieces.items[index].time_ns) {
            window->pieces.items[index].time_ns = piece.time_ns;
            window->pieces.items[index].packet = piece.packet;
        }
    }
    return fresh;
}

int64_t tcp_window_run_end(const struct tcp_window *window, int64_t offset)
{
    const struct piece *pieces = window->pieces.items;
    for (size_t i = tcp_window_find(window, offset); i < window->pieces.count && pieces[i].start <= offset; i++)
        offset = pieces[i].end;
    return offset;
}

struct showing tcp_window_showing(const struct tcp_window *window, int64_t start, int64_t end)
{
    struct showing showing = {TIME_NONE, UINT64_MAX, 0};
    const struct piece *pieces = window->pieces.items;
    for (size_t i = tcp_window_find(window, start); i < window->pieces.count && pieces[i].start < end; i++) {
        showing.time_ns = max_ns(showing.time_ns, pieces[i].time_ns);
        showing.first_packet = pieces[i].packet < showing.first_packet ? pieces[i].packet : showing.first_packet;
        showing.last_packet = pieces[i].packet > showing.last_packet ? pieces[i].packet : showing.last_packet;
    }
    return showing;
}

static void drop_passed(struct tcp_window *window)
{
    ARRAY_REMOVE(window->pieces, 0, window->passed_pieces);
    window->bytes.length = window->pieces.count ? window->bytes.length - window->passed_bytes : 0;
    if (window->bytes.length)
        memmove(window->bytes.data, window->bytes.data + window->passed_bytes, window->bytes.length);
    window->passed_bytes = window->passed_pieces = 0;
    if (!window->pieces.count && tcp_window_memory(window) > KEPT_IDLE_BYTES)
        tcp_window_free(window);
}

void tcp_window_advance(struct tcp_window *window, int64_t offset)
{
    if (offset == window->start)
        return;
    size_t first = window->passed_pieces = tcp_window_find(window, offset);
    if (first < window->pieces.count)
        window->pieces.items[first].start = max_ns(window->pieces.items[first].start, offset);
    window->passed_bytes += offset - window->start;
    window->start = offset;
    if (2 * window->passed_bytes >= window->bytes.length || 2 * first >= window->pieces.count)
        drop_passed(window);
}

void tcp_window_free(struct tcp_window *window)
{
    buffer_free(&window->bytes);
    free(window->pieces.items);
    *window = (struct tcp_window){.start = window->start};
}

void tcp_window_carry(struct tcp_window *window, struct snapshot *snapshot, size_t most_bytes)
{
    snapshot_time(snapshot, &window->start);
    const size_t count = snapshot_count(snapshot, tcp_window_piece_count(window), most_bytes);
    int64_t end = window->start;
    for (size_t i = 0; i < count && !snapshot->failed; i++) {
        struct piece *piece = snapshot->is_loading ? memset(ARRAY_PUSH(window->pieces), 0, sizeof *piece)
                                                   : &window->pieces.items[window->passed_pieces + i];
        const size_t length = snapshot_count(snapshot, piece->end - piece->start, most_bytes);
        piece->start = end + snapshot_number(snapshot, piece->start - end) % (int64_t)(2 * most_bytes);
        if (piece->start < end || !length || piece->start + length - window->start > most_bytes) {
            snapshot->failed = true;
            return;
        }
        end = piece->end = piece->start + (int64_t)length;
        snapshot_time(snapshot, &piece->time_ns);
        SNAPSHOT(snapshot, piece->packet);
        if (snapshot->is_loading)
            buffer_extend(&window->bytes, end - tcp_window_end(window));
        snapshot_bytes(snapshot, (uint8_t *)tcp_window_at(window, piece->start), length);
    }
}
