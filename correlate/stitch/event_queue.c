#include "correlate/stitch/event_queue.h"

enum { FIRST_RING = 256, MOST_SHIFTED = 16 };

void event_queue_init(struct event_queue *queue)
{
    *queue = (struct event_queue){must_calloc(FIRST_RING, sizeof *queue->ring), FIRST_RING - 1};
}

void event_queue_free(struct event_queue *queue)
{
    free(queue->ring);
    free(queue->heap.items);
}

static void grow(struct event_queue *queue)
{
    size_t size = queue->mask + 1, tail = queue->tail & queue->mask, count = queue->head - queue->tail;
    queue->ring = must_realloc(queue->ring, 2 * size, sizeof *queue->ring);
    memcpy(queue->ring + size, queue->ring, size * sizeof *queue->ring);
    queue->tail = tail;
    queue->head = tail + count;
    queue->mask = 2 * size - 1;
}

/* Puts `event` at `hole`, or as far above or below it as the heap's order needs. */
static void heap_place(struct event_queue *queue, size_t hole, struct event event)
{
    struct event *heap = queue->heap.items;
    for (; hole && heap[(hole - 1) / 2].time_ns > event.time_ns; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    for (size_t child; (child = 2 * hole + 1) < queue->heap.count; hole = child) {
        child += child + 1 < queue->heap.count && heap[child + 1].time_ns < heap[child].time_ns;
        if (heap[child].time_ns >= event.time_ns)
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = event;
}

static void heap_remove(struct event_queue *queue, size_t index)
{
    if (index < --queue->heap.count)
        heap_place(queue, index, queue->heap.items[queue->heap.count]);
}

int64_t event_queue_line_up(struct event_queue *queue, int64_t before_ns)
{
    int64_t first_ns = queue->head == queue->tail ? INT64_MAX : event_queue_at(queue, queue->tail)->time_ns;
    if (queue->heap.count && queue->heap.items->time_ns < min_ns(first_ns, before_ns)) {
        if (queue->head - queue->tail > queue->mask)
            grow(queue);
        first_ns = queue->heap.items->time_ns;
        *event_queue_at(queue, --queue->tail) = queue->heap.items[0];
        heap_remove(queue, 0);
    }
    if (first_ns >= before_ns)
        return TIME_NONE;
    return queue->heap.count ? min_ns(before_ns, queue->heap.items->time_ns + 1) : before_ns;
}

void event_queue_insert(struct event_queue *queue, const struct event *event)
{
    size_t count = queue->head - queue->tail;
    if (count > MOST_SHIFTED && event_queue_at(queue, queue->head - MOST_SHIFTED - 1)->time_ns > event->time_ns) {
        ARRAY_RESERVE(queue->heap, 1);
        heap_place(queue, queue->heap.count++, *event);
        return;
    }
    if (count >= queue->mask)
        grow(queue);
    size_t place = queue->head++;
    for (; place != queue->tail && event_queue_at(queue, place - 1)->time_ns > event->time_ns; place--)
        *event_queue_at(queue, place) = *event_queue_at(queue, place - 1);
    *event_queue_at(queue, place) = *event;
    queue->floor_ns = event_queue_at(queue, queue->head - 1)->time_ns;
}

bool event_queue_remove(struct event_queue *queue, int64_t time_ns, event_test *test, const void *context,
                        struct event *removed)
{
    size_t low = queue->tail;
    for (size_t high = queue->head; low != high;) {
        size_t middle = low + (high - low) / 2;
        if (event_queue_at(queue, middle)->time_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low != queue->head && event_queue_at(queue, low)->time_ns == time_ns; low++) {
        if (!test(event_queue_at(queue, low), context))
            continue;
        *removed = *event_queue_at(queue, low);
        for (queue->head--; low != queue->head; low++)
            *event_queue_at(queue, low) = *event_queue_at(queue, low + 1);
        return true;
    }
    for (size_t i = queue->heap.count; i-- > 0;) {
        if (queue->heap.items[i].time_ns == time_ns && test(&queue->heap.items[i], context)) {
            *removed = queue->heap.items[i];
            heap_remove(queue, i);
            return true;
        }
    }
    return false;
}
