#include "collector/tcp/reassembly.h"

#include <string.h>

#include "base/limits.h"

/* Of the stream before its next frame, and of a frame on either side of a copy. */
enum { PAST_BYTES = 16384, RETIMED_FRAME_BYTES = 4096 };

enum { BEFORE_JOINING_BYTES = 8192 };

static void give_frame(struct reassembly *reassembly, const struct tcp_frame *frame)
{
    reassembly->framed = true;
    reassembly->hooks->frame(reassembly->hooks->context, reassembly, frame);
}

static int frame_length(const struct reassembly *reassembly, const uint8_t *data, int64_t length, bool searching)
{
    int found = reassembly->hooks->codec->frame(reassembly->hooks->codec, data, length, searching);
    return found == FRAME_NEEDS_MORE && length > MAX_UNIT_BYTES ? FRAME_INVALID : found;
}

static void copy_range(struct tcp_window *to, const struct tcp_window *from, int64_t start, int64_t end)
{
    for (size_t i = tcp_window_find(from, start); i < from->pieces.count && from->pieces.items[i].start < end; i++) {
        struct piece piece = from->pieces.items[i];
        piece.start = max_ns(piece.start, start);
        piece.end = min_ns(piece.end, end);
        tcp_window_insert(to, piece, tcp_window_at(from, piece.start));
    }
}

static void keep_past(struct reassembly *reassembly, const struct tcp_window *from, int64_t start, int64_t end)
{
    struct tcp_window *past = &reassembly->past;
    if (end - past->start > 2 * PAST_BYTES)
        tcp_window_advance(past, end - PAST_BYTES);
    if (end > past->start)
        copy_range(past, from, max_ns(start, past->start), end);
    reassembly->may_have_resized = true;
}

static void remember_hole(struct reassembly *reassembly, int64_t start, int64_t end)
{
    reassembly->in_hole_shadow = end - start <= OLD_HOLE_BYTES;
    if (!reassembly->in_hole_shadow)
        return;
    if (!reassembly->holes)
        reassembly->holes = must_calloc(REMEMBERED_HOLES, sizeof *reassembly->holes);
    struct old_hole *holes = reassembly->holes;
    tcp_window_free(&holes[REMEMBERED_HOLES - 1].window);
    memmove(holes + 1, holes, (REMEMBERED_HOLES - 1) * sizeof *holes);
    int64_t broken_frame = max_ns(min_ns(reassembly->window.start, start), start - OLD_HOLE_BYTES);
    holes[0] = (struct old_hole){start, end, {.start = broken_frame}};
    copy_range(&holes[0].window, &reassembly->window, broken_frame, start);
}

void reassembly_begin(struct reassembly *reassembly, const struct reassembly_hooks *hooks, int64_t offset,
                      bool from_start)
{
    *reassembly = (struct reassembly){.hooks = hooks,
                                      .window = {.start = offset},
                                      .past = {.start = offset - BEFORE_JOINING_BYTES},
                                      .acked = INT64_MIN,
                                      .sent = INT64_MIN,
                                      .may_have_resized = true,
                                      .last_ns = TIME_NONE,
                                      .searching = !from_start};
    /* The first segment seen may have overtaken others. */
    if (!from_start)
        remember_hole(reassembly, offset - BEFORE_JOINING_BYTES, offset);
}

void reassembly_free(struct reassembly *reassembly)
{
    tcp_window_free(&reassembly->window);
    tcp_window_free(&reassembly->past);
    for (size_t i = 0; reassembly->holes && i < REMEMBERED_HOLES; i++)
        tcp_window_free(&reassembly->holes[i].window);
    free(reassembly->holes);
    reassembly->holes = NULL;
}

static void skip_bytes(struct reassembly *reassembly, int64_t start, int64_t end)
{
    reassembly->hooks->counters->tcp_skipped_bytes += end - start;
    if (reassembly->in_hole_shadow && end <= reassembly->holes[0].end + OLD_HOLE_BYTES)
        copy_range(&reassembly->holes[0].window, &reassembly->window, start, end);
}

static void lose_place(struct reassembly *reassembly)
{
    reassembly->searching = true;
    reassembly->state = (struct codec_flow){0};
}

/* With a `copy`, gives the frame only if that makes it whole sooner. */
static void give_found_frame(struct reassembly *reassembly, const struct tcp_window *window, int64_t start, int64_t end,
                             const struct piece *copy, struct codec_flow *state)
{
    struct tcp_frame frame = {tcp_window_at(window, start), end - start, tcp_window_showing(window, start, end), state,
                              TIME_NONE};
    if (copy) {
        int64_t head_ns = start < copy->start ? tcp_window_showing(window, start, copy->start).time_ns : TIME_NONE;
        int64_t tail_ns = end > copy->end ? tcp_window_showing(window, copy->end, end).time_ns : TIME_NONE;
        frame.copy_of_ns = frame.showing.time_ns;
        frame.showing.time_ns = max_ns(copy->time_ns, max_ns(head_ns, tail_ns));
        frame.showing.last_packet = copy->packet;
    }
    if (!copy || frame.showing.time_ns < frame.copy_of_ns)
        give_frame(reassembly, &frame);
    if (!copy && frame.showing.first_packet != frame.showing.last_packet)
        keep_past(reassembly, window, start, end);
}

/* Gives the frames at the window's start. With `no_more`, a search does not wait for a frame that cannot end. */
static void drain(struct reassembly *reassembly, bool no_more)
{
    struct tcp_window *window = &reassembly->window;
    int64_t at = window->start, skipped_from = at, end = tcp_window_run_end(window, at);
    if (end > at)
        reassembly->last_ns = window->pieces.items[tcp_window_find(window, end - 1)].time_ns;
    while (at < end) {
        int length = frame_length(reassembly, tcp_window_at(window, at), end - at, reassembly->searching);
        if (length == FRAME_NEEDS_MORE && !(no_more && reassembly->searching))
            break;
        if (length <= 0) {
            lose_place(reassembly);
            at++;
            continue;
        }
        skip_bytes(reassembly, skipped_from, at);
        reassembly->searching = reassembly->in_hole_shadow = false;
        give_found_frame(reassembly, window, at, at + length, NULL, &reassembly->state);
        skipped_from = at += length;
    }
    /* What a hopeless search passed over stays, as it may be the head of a frame that the hole cut. */
    if (no_more)
        at = skipped_from;
    skip_bytes(reassembly, skipped_from, at);
    tcp_window_advance(window, at);
}

/*
 * Searches the run of bytes around `start`, and gives its frames that hold any bytes of [start, end). Returns where the
 * last frame that it found ends, or else where the run starts.
 */
static int64_t scan(struct reassembly *reassembly, const struct tcp_window *window, int64_t start, int64_t end,
                    const struct piece *copy)
{
    size_t index = tcp_window_find(window, start);
    while (index > window->passed_pieces && window->pieces.items[index - 1].end == window->pieces.items[index].start)
        index--;
    int64_t at = window->pieces.items[index].start, run_end = tcp_window_run_end(window, at), framed_until = at;
    struct codec_flow state = {0};
    for (bool searching = true; at < min_ns(end, run_end);) {
        int length = frame_length(reassembly, tcp_window_at(window, at), run_end - at, searching);
        if (length == FRAME_NEEDS_MORE && !searching)
            break;
        searching = length <= 0;
        if (!searching && at + length > start)
            give_found_frame(reassembly, window, at, at + length, copy, &state);
        at += searching ? 1 : length;
        framed_until = searching ? framed_until : at;
    }
    return framed_until;
}

/* The hole has been filled up to its end, and nothing has come after it: its unfinished frame may yet be finished. */
static void resume_in_hole(struct reassembly *reassembly, const struct old_hole *hole, int64_t framed_until)
{
    reassembly->window.start = framed_until;
    copy_range(&reassembly->window, &hole->window, framed_until, hole->end);
}

static int64_t fill_old_hole(struct reassembly *reassembly, struct old_hole *hole, struct piece piece,
                             const uint8_t *data)
{
    struct tcp_window *window = &hole->window;
    int64_t fresh = 0, end = min_ns(piece.end, hole->end);
    /* One stretch of new bytes at a time, so that no frame is given twice. */
    for (int64_t at = max_ns(piece.start, hole->start); (at = tcp_window_run_end(window, at)) < end;) {
        size_t next = tcp_window_find(window, at);
        int64_t until = next < window->pieces.count ? min_ns(window->pieces.items[next].start, end) : end;
        fresh += tcp_window_insert(window, (struct piece){at, until, piece.time_ns, piece.packet},
                                   data + (at - piece.start));
        int64_t framed_until = scan(reassembly, window, at, until, NULL);
        if (until == hole->end && until == reassembly->window.start && !reassembly->window.pieces.count)
            resume_in_hole(reassembly, hole, framed_until);
    }
    return fresh;
}

void reassembly_retime(struct reassembly *reassembly, struct piece copy, const uint8_t *data,
                       const struct piece *originals, size_t original_count)
{
    copy.end = min_ns(copy.end, reassembly->window.start);
    if (copy.start >= copy.end)
        return;
    struct tcp_window around = {.start = copy.start - RETIMED_FRAME_BYTES};
    copy_range(&around, &reassembly->past, around.start, copy.end + RETIMED_FRAME_BYTES);
    for (const struct piece *original = originals; original < originals + original_count; original++) {
        struct piece part = {original->start, min_ns(original->end, copy.end), original->time_ns, copy.packet};
        if (part.start < part.end)
            tcp_window_insert(&around, part, data + (part.start - copy.start));
    }
    for (int64_t at = copy.start; at < copy.end; at = tcp_window_run_end(&around, at)) {
        size_t next = tcp_window_find(&around, at);
        if (next >= around.pieces.count)
            break;
        at = max_ns(at, around.pieces.items[next].start);
        scan(reassembly, &around, at, copy.end, &copy);
    }
    tcp_window_insert(&around, copy, data);
    keep_past(reassembly, &around, copy.start, copy.end);
    tcp_window_free(&around);
}

static void count_hole(struct reassembly *reassembly, int64_t start, int64_t end, int64_t seen_ns)
{
    const struct reassembly_hooks *hooks = reassembly->hooks;
    int64_t acked = reassembly->acked > start ? min_ns(reassembly->acked, end) - start : 0;
    hooks->counters->tcp_holes++;
    int64_t begin_ns = reassembly->last_ns == TIME_NONE ? seen_ns : min_ns(reassembly->last_ns, seen_ns);
    if (hooks->dropped_between(hooks->context, begin_ns, seen_ns)) {
        hooks->counters->tcp_own_lost_bytes += end - start;
        return;
    }
    hooks->counters->tcp_mirror_lost_bytes += acked;
    hooks->counters->tcp_missing_bytes += end - start - acked;
    if (seen_ns < TIME_LIMIT)
        hooks->incident(hooks->context, (struct incident){INCIDENT_MIRROR_LOSS, hooks->stream, EVERY_LINE, begin_ns,
                                                          seen_ns, TIME_NONE, 0, end - start});
}

/* Gives up the bytes from the end of the first run to the next that were seen, or else to `limit`. */
static void skip_hole(struct reassembly *reassembly, int64_t limit, int64_t limit_ns)
{
    struct tcp_window *window = &reassembly->window;
    drain(reassembly, true);
    int64_t start = tcp_window_run_end(window, window->start);
    size_t next = tcp_window_find(window, start);
    bool bytes_follow = next < window->pieces.count;
    int64_t end = bytes_follow ? window->pieces.items[next].start : limit;
    count_hole(reassembly, start, end, bytes_follow ? window->pieces.items[next].time_ns : limit_ns);
    skip_bytes(reassembly, window->start, start);
    remember_hole(reassembly, start, end);
    tcp_window_advance(window, end);
    lose_place(reassembly);
    drain(reassembly, false);
}

/* The usual case: a segment in order, with nothing held. Returns how many bytes were whole frames. */
static int64_t frame_in_place(struct reassembly *reassembly, const struct piece *piece, const uint8_t *data)
{
    int64_t used = 0, length = piece->end - piece->start;
    struct tcp_frame frame = {.showing = {piece->time_ns, piece->packet, piece->packet},
                              .state = &reassembly->state,
                              .copy_of_ns = TIME_NONE};
    for (int found; used < length && (found = frame_length(reassembly, data + used, length - used, false)) > 0;) {
        frame.data = data + used;
        frame.length = found;
        give_frame(reassembly, &frame);
        used += found;
    }
    reassembly->window.start += used;
    reassembly->last_ns = piece->time_ns;
    return used;
}

static void make_room(struct reassembly *reassembly, const struct piece *piece)
{
    struct tcp_window *window = &reassembly->window;
    while (piece->end - window->start > MAX_WINDOW_BYTES || tcp_window_piece_count(window) >= MAX_WINDOW_PIECES) {
        int64_t run_end = tcp_window_run_end(window, window->start);
        if (run_end < tcp_window_end(window) || run_end < piece->start) {
            skip_hole(reassembly, piece->start, piece->time_ns);
        } else {
            reassembly->hooks->counters->tcp_overflow_bytes += run_end - window->start;
            tcp_window_advance(window, run_end);
            lose_place(reassembly);
        }
    }
}

int64_t reassembly_add(struct reassembly *reassembly, struct piece piece, const uint8_t *data)
{
    struct tcp_window *window = &reassembly->window;
    const int64_t data_start = piece.start;
    int64_t fresh = 0;
    if (LIKELY(piece.start == window->start && !window->pieces.count && !reassembly->searching)) {
        fresh = frame_in_place(reassembly, &piece, data);
        if ((piece.start += fresh) == piece.end)
            return fresh;
    }
    reassembly->may_have_resized = true;
    make_room(reassembly, &piece);
    for (size_t i = REMEMBERED_HOLES; piece.start < window->start && reassembly->holes && i-- > 0;)
        fresh += fill_old_hole(reassembly, &reassembly->holes[i], piece, data + (piece.start - data_start));
    piece.start = max_ns(piece.start, window->start);
    if (piece.start < piece.end) {
        fresh += tcp_window_insert(window, piece, data + (piece.start - data_start));
        if (window->pieces.items[window->passed_pieces].start == window->start)
            drain(reassembly, false);
    }
    return fresh;
}

int64_t reassembly_waiting_since(const struct reassembly *reassembly)
{
    const struct tcp_window *window = &reassembly->window;
    int64_t since_ns = reassembly->sent > tcp_window_end(window) ? reassembly->sent_ns : INT64_MAX;
    if (LIKELY(!window->pieces.count))
        return since_ns;
    for (size_t i = tcp_window_find(window, tcp_window_run_end(window, window->start)); i < window->pieces.count; i++)
        since_ns = min_ns(since_ns, window->pieces.items[i].time_ns);
    return since_ns;
}

void reassembly_release(struct reassembly *reassembly, int64_t before_ns)
{
    const struct tcp_window *window = &reassembly->window;
    size_t old = window->pieces.count;
    while (old > window->passed_pieces && window->pieces.items[old - 1].time_ns >= before_ns)
        old--;
    const int64_t last_old = old > window->passed_pieces ? window->pieces.items[old - 1].start : INT64_MIN;
    while (tcp_window_run_end(window, window->start) < last_old ||
           (reassembly->sent > tcp_window_end(window) && reassembly->sent_ns < before_ns))
        skip_hole(reassembly, reassembly->sent, reassembly->sent_ns);
}

void reassembly_finish(struct reassembly *reassembly)
{
    struct tcp_window *window = &reassembly->window;
    reassembly_release(reassembly, INT64_MAX);
    drain(reassembly, true);
    reassembly->hooks->counters->tcp_skipped_bytes += tcp_window_end(window) - window->start;
    tcp_window_advance(window, tcp_window_end(window));
    lose_place(reassembly);
}

size_t reassembly_memory(const struct reassembly *reassembly)
{
    size_t bytes = tcp_window_memory(&reassembly->window);
    for (size_t i = 0; reassembly->holes && i < REMEMBERED_HOLES; i++)
        bytes += tcp_window_memory(&reassembly->holes[i].window);
    return bytes;
}

static void carry_hole(struct old_hole *hole, struct snapshot *snapshot)
{
    snapshot_time(snapshot, &hole->start);
    snapshot_time(snapshot, &hole->end);
    tcp_window_carry(&hole->window, snapshot, MAX_WINDOW_BYTES);
    snapshot->failed |= hole->start < hole->window.start || hole->end < hole->start ||
                        hole->end - hole->window.start > MAX_WINDOW_BYTES;
}

void reassembly_carry(struct reassembly *reassembly, struct snapshot *snapshot)
{
    tcp_window_carry(&reassembly->window, snapshot, MAX_WINDOW_BYTES);
    tcp_window_carry(&reassembly->past, snapshot, MAX_WINDOW_BYTES);
    snapshot_time_or(snapshot, &reassembly->acked, INT64_MIN);
    snapshot_time_or(snapshot, &reassembly->sent, INT64_MIN);
    snapshot_time(snapshot, &reassembly->sent_ns);
    snapshot_time_or(snapshot, &reassembly->last_ns, TIME_NONE);
    SNAPSHOT(snapshot, reassembly->searching);
    SNAPSHOT(snapshot, reassembly->framed);
    SNAPSHOT(snapshot, reassembly->in_hole_shadow);
    codec_flow_carry(&reassembly->state, snapshot);
    reassembly->origin = snapshot_bounded(snapshot, reassembly->origin, MAX_ORIGINS - 1);
    reassembly->line = snapshot_bounded(snapshot, reassembly->line, MAX_LINES - 1);
    const size_t count = snapshot_count(snapshot, reassembly->holes ? REMEMBERED_HOLES : 0, REMEMBERED_HOLES);
    if (count && !reassembly->holes)
        reassembly->holes = must_calloc(REMEMBERED_HOLES, sizeof *reassembly->holes);
    for (size_t i = 0; i < count; i++)
        carry_hole(&reassembly->holes[i], snapshot);
    reassembly->in_hole_shadow &= count && reassembly->window.start >= reassembly->holes->window.start;
}
