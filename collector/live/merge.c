#include "collector/live/merge.h"

#include <string.h>

#include "base/log.h"

enum {
    MOST_COPIED_BYTES = 64 << 20, /* for each queue */
    MOST_HELD_BYTES = 512 << 20,  /* likewise, after merge_hold */
    LARGEST_RING = 1 << 16,
};

/* A stamp this far before what its queue has already given is of another clock. */
#define WRONG_CLOCK_NS NS_PER_S
/* How long before its first poll a queue may have been opened. */
#define OLDEST_PACKET_NS (60 * NS_PER_S)
/* A queue that was not polled for this long has stalled. */
#define STALL_NS (50 * NS_PER_MS)

void merge_read_clocks(struct queue_merge *merge)
{
    do {
        merge->now_ns = clock_steady_ns();
        merge->utc_ahead_ns = clock_utc_ns() - merge->now_ns;
    } while (clock_steady_ns() - merge->now_ns > MERGE_SLACK_NS / 8);
}

void merge_add_queue(struct queue_merge *merge, const struct live_queue *queue)
{
    merge_read_clocks(merge);
    *ARRAY_PUSH(merge->queues) =
        (struct merged_queue){*queue, .taken_until_ns = merge->now_ns - OLDEST_PACKET_NS, .polled_ns = INT64_MAX};
}

void merge_free(struct queue_merge *merge)
{
    for (size_t i = 0; i < merge->queues.count; i++) {
        for (struct burst *burst = merge->queues.items[i].first_copy, *next; burst; burst = next) {
            next = burst->next;
            free(burst);
        }
    }
    free(merge->queues.items);
    *merge = (struct queue_merge){0};
}

static inline const struct burst *oldest_burst(const struct merged_queue *queue)
{
    return queue->first_copy ?: queue->in_hand.taken < queue->in_hand.count ? &queue->in_hand : NULL;
}

static inline int64_t arrival_ns(const struct merged_queue *queue, const struct burst *burst, size_t index)
{
    if (UNLIKELY(burst->waited_ns))
        return queue->taken_until_ns;
    if (UNLIKELY(!burst->is_timed))
        return burst->polled_ns;
    return min_ns(max_ns(burst->packets[index].time_ns, 0) - burst->utc_ahead_ns, burst->polled_ns);
}

static inline int64_t queue_position_ns(const struct merged_queue *queue)
{
    const struct burst *burst = oldest_burst(queue);
    return burst ? max_ns(queue->taken_until_ns, arrival_ns(queue, burst, burst->taken)) : queue->taken_until_ns;
}

static __attribute__((noinline)) void copy_burst(struct merged_queue *queue)
{
    struct burst *in_hand = &queue->in_hand;
    const struct packet *originals = in_hand->packets + in_hand->taken;
    const size_t count = in_hand->count - in_hand->taken;
    size_t size = sizeof(struct burst) + count * sizeof(struct packet);
    for (size_t i = 0; i < count; i++)
        size += originals[i].length;
    struct burst *copy = must_realloc(NULL, size, 1);
    struct packet *packets = (struct packet *)(copy + 1);
    uint8_t *bytes = (uint8_t *)(packets + count);
    for (size_t i = 0; i < count; bytes += originals[i++].length) {
        packets[i] = originals[i];
        packets[i].data = memcpy(bytes, originals[i].data, originals[i].length);
    }
    *copy = (struct burst){NULL,
                           packets,
                           count,
                           0,
                           size,
                           in_hand->polled_ns,
                           in_hand->utc_ahead_ns,
                           in_hand->is_timed,
                           in_hand->waited_ns};
    *(queue->first_copy ? &queue->last_copy->next : &queue->first_copy) = copy;
    queue->last_copy = copy;
    queue->copied_bytes += size;
    in_hand->taken = in_hand->count;
}

/* Packets that are stamped when polled may have waited since the poll before. */
static int64_t note_stall(struct merged_queue *queue, int64_t polled_ns, size_t count)
{
    if (UNLIKELY(polled_ns - STALL_NS > queue->polled_ns)) {
        queue->stall_ns += polled_ns - queue->polled_ns;
        queue->stalled_packets_left = LARGEST_RING;
        return queue->stall_ns; /* however short the burst: the stall may have come just after it */
    }
    const int64_t waited_ns = queue->stall_ns;
    if (UNLIKELY(waited_ns) && (count < LIVE_BURST || (queue->stalled_packets_left -= LIVE_BURST) == 0))
        queue->stall_ns = 0;
    return waited_ns;
}

/* Sources open one after the other. An order that the first saw alone would seem to have had no answer. */
static void skip_unwatched(struct merged_queue *queue)
{
    struct burst *burst = &queue->in_hand;
    while (burst->taken < burst->count && arrival_ns(queue, burst, burst->taken) < queue->queue.watched_from_ns)
        burst->taken++;
}

static void cut_at_end(const struct queue_merge *merge, struct merged_queue *queue)
{
    struct burst *burst = &queue->in_hand;
    const int64_t last_ns = arrival_ns(queue, burst, burst->count - 1);
    while (burst->count && arrival_ns(queue, burst, burst->count - 1) > merge->ends_ns)
        burst->count--;
    if (!burst->count && !queue->first_copy)
        queue->taken_until_ns = max_ns(queue->taken_until_ns, last_ns);
}

static void hold_burst(struct queue_merge *merge, struct merged_queue *queue, size_t count)
{
    const struct packet *last = &queue->packets[count - 1];
    const int64_t stamp_ns = max_ns(last->time_ns, 0);
    /* This is what shows a stall, and it reads the clock only once in many bursts. */
    if (UNLIKELY(stamp_ns - merge->utc_ahead_ns > merge->now_ns + MERGE_SLACK_NS / 2))
        merge_read_clocks(merge);
    const int64_t polled_ns = merge->now_ns + MERGE_SLACK_NS / 2;
    const bool is_timed =
        last->stamp != STAMP_FILE && stamp_ns - merge->utc_ahead_ns >= queue->taken_until_ns - WRONG_CLOCK_NS;
    const int64_t waited_ns = last->stamp == STAMP_POLL ? note_stall(queue, merge->now_ns, count) : 0;
    queue->in_hand =
        (struct burst){NULL, queue->packets, count, 0, 0, polled_ns, merge->utc_ahead_ns, is_timed, waited_ns};
    if (UNLIKELY(merge->ends_ns))
        cut_at_end(merge, queue);
    merge->stalled_bursts += waited_ns && queue->in_hand.count;
    if (UNLIKELY(queue->taken_until_ns < queue->queue.watched_from_ns + STALL_NS) && !waited_ns)
        skip_unwatched(queue);
}

static size_t poll_queue(struct queue_merge *merge, struct merged_queue *queue)
{
    struct error err;
    const int count = queue->queue.source->receive(queue->queue.source, queue->packets, &err);
    if (UNLIKELY(count == -1 && !queue->failing))
        log_warning("%s", err.text);
    queue->failing = count == -1 || (queue->failing && count <= 0);
    if (count > 0) {
        hold_burst(merge, queue, count);
    } else {
        /* Once is no proof: libpcap gives nothing for a block whose last packets it has left out. */
        if (queue->was_empty && !queue->first_copy)
            queue->taken_until_ns = max_ns(queue->taken_until_ns, merge->now_ns);
        queue->stall_ns = 0;
    }
    queue->was_empty = count <= 0;
    queue->polled_ns = merge->now_ns;
    return count > 0 ? count : 0;
}

static inline bool is_full(const struct merged_queue *queue)
{
    return queue->copied_bytes >= (queue->is_held ? MOST_HELD_BYTES : MOST_COPIED_BYTES);
}

size_t merge_receive(struct queue_merge *merge)
{
    size_t count = 0;
    for (struct merged_queue *queue = merge->queues.items; queue < merge->queues.items + merge->queues.count; queue++) {
        if (UNLIKELY(queue->in_hand.taken < queue->in_hand.count)) {
            if ((queue->queue.source->has_deep_buffer && !queue->is_held) || is_full(queue))
                continue;
            copy_burst(queue);
        }
        count += poll_queue(merge, queue);
    }
    return count;
}

size_t merge_hold(struct queue_merge *merge)
{
    merge->now_ns = clock_steady_ns();
    for (size_t i = 0; i < merge->queues.count; i++)
        merge->queues.items[i].is_held = true;
    return merge_receive(merge);
}

bool merge_next(struct queue_merge *merge, int64_t until_ns, struct packet_run *run)
{
    struct merged_queue *oldest = NULL;
    int64_t oldest_ns = INT64_MAX, others_ns = INT64_MAX;
    for (struct merged_queue *queue = merge->queues.items; queue < merge->queues.items + merge->queues.count; queue++) {
        const int64_t position_ns = queue_position_ns(queue);
        const bool has_packets = oldest_burst(queue);
        if (has_packets && position_ns < oldest_ns) {
            others_ns = min_ns(others_ns, oldest_ns);
            oldest_ns = position_ns;
            oldest = queue;
        } else if (has_packets || !merge->is_ending) {
            others_ns = min_ns(others_ns, position_ns);
        }
    }
    until_ns = others_ns == INT64_MAX ? until_ns : min_ns(until_ns, others_ns + MERGE_SLACK_NS);
    if (!oldest || oldest_ns > until_ns)
        return false;
    const struct burst *burst = oldest_burst(oldest);
    size_t end = burst->count;
    if (UNLIKELY(burst->waited_ns)) /* only what is in a packet can show when it came */
        end = burst->taken + 1;
    else if (UNLIKELY(arrival_ns(oldest, burst, end - 1) > until_ns))
        for (end = burst->taken + 1; arrival_ns(oldest, burst, end) <= until_ns;)
            end++;
    *run = (struct packet_run){oldest, burst->packets + burst->taken, end - burst->taken, burst->waited_ns};
    return true;
}

void merge_take(struct queue_merge *merge, const struct packet_run *run, size_t count)
{
    struct merged_queue *queue = run->from;
    struct burst *burst = queue->first_copy ?: &queue->in_hand;
    if (!count)
        return;
    burst->taken += count;
    queue->taken_until_ns = max_ns(queue->taken_until_ns, arrival_ns(queue, burst, burst->taken - 1));
    if (burst->taken < burst->count)
        return;
    merge->stalled_bursts -= burst->waited_ns != 0;
    if (UNLIKELY(burst->copied_bytes)) {
        queue->first_copy = burst->next;
        queue->copied_bytes -= burst->copied_bytes;
        free(burst);
    } else {
        queue->is_held = false;
    }
}

void merge_place(struct queue_merge *merge, struct merged_queue *queue, int64_t event_ns)
{
    const struct burst *next = oldest_burst(queue);
    queue->taken_until_ns = max_ns(queue->taken_until_ns, min_ns(max_ns(event_ns, 0) - merge->utc_ahead_ns,
                                                                 next ? next->polled_ns : queue->polled_ns));
}

int64_t merge_position_ns(const struct queue_merge *merge)
{
    int64_t position_ns = merge->now_ns + MERGE_SLACK_NS;
    for (size_t i = 0; i < merge->queues.count; i++)
        position_ns = min_ns(position_ns, queue_position_ns(&merge->queues.items[i]));
    return position_ns;
}

bool merge_has_packets(const struct queue_merge *merge)
{
    for (size_t i = 0; i < merge->queues.count; i++)
        if (oldest_burst(&merge->queues.items[i]))
            return true;
    return false;
}

bool merge_is_full(const struct queue_merge *merge)
{
    for (size_t i = 0; i < merge->queues.count; i++)
        if (!merge->queues.items[i].queue.source->has_deep_buffer && is_full(&merge->queues.items[i]))
            return true;
    return false;
}
