#include "collector/traces/tap_order.h"

#include <string.h>

#include "base/clock.h"
#include "base/heap.h"
#include "base/slot_table.h"

enum { MAX_ORDERED_RUNS = 4096, MAX_WAITING_BYTES = 64 << 20 };

struct ordered_run {
    uint64_t next_sequence;
    struct heap waiting; /* copies of datagrams, with the sequence as the tie */
};

struct tap_order {
    int64_t patience_ns;
    tap_datagram_taker *take;
    void *context;
    struct slot_table slots;
    struct ordered_run runs[MAX_ORDERED_RUNS];
    struct heap arrivals; /* the time, sequence and run of each that had to wait. It may have left since */
    size_t waiting_bytes;
};

struct tap_order *tap_order_create(int64_t patience_ns, tap_datagram_taker *take, void *context)
{
    struct tap_order *order = must_calloc(1, sizeof *order);
    order->patience_ns = patience_ns;
    order->take = take;
    order->context = context;
    slot_table_init(&order->slots, MAX_ORDERED_RUNS);
    return order;
}

static void hand_on(const struct tap_order *order, struct ordered_run *run, const struct tap_datagram *datagram)
{
    if (datagram->sequence >= run->next_sequence)
        run->next_sequence = datagram->sequence + 1;
    order->take(order->context, datagram);
}

/* Hands on those up to `sequence`, whatever holes they have, and then those that follow with none. */
static void release(struct tap_order *order, struct ordered_run *run, uint64_t sequence)
{
    while (run->waiting.entries.count &&
           (run->waiting.entries.items->tie <= sequence || run->waiting.entries.items->tie <= run->next_sequence)) {
        struct tap_datagram *datagram = heap_pop(&run->waiting).item;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a heap gives each item only once */
        order->waiting_bytes -= sizeof *datagram + datagram->length;
        hand_on(order, run, datagram);
        free(datagram);
    }
}

static void hold(struct tap_order *order, struct ordered_run *run, const struct tap_datagram *datagram)
{
    struct tap_datagram *copy = must_realloc(NULL, 1, sizeof *copy + datagram->length);
    *copy = *datagram;
    copy->data = memcpy(copy + 1, datagram->data, datagram->length);
    order->waiting_bytes += sizeof *copy + copy->length;
    heap_push(&run->waiting, (struct heap_entry){0, copy->sequence, copy});
    heap_push(&order->arrivals, (struct heap_entry){copy->time_ns, copy->sequence, run});
}

static void give_up_holes(struct tap_order *order, int64_t now_ns)
{
    const int64_t due_ns = now_ns == TIME_NONE ? TIME_NONE : now_ns - order->patience_ns;
    while (heap_least_key(&order->arrivals) < due_ns ||
           order->waiting_bytes + order->arrivals.entries.count * sizeof(struct heap_entry) > MAX_WAITING_BYTES) {
        const struct heap_entry oldest = heap_pop(&order->arrivals);
        release(order, oldest.item, oldest.tie);
    }
}

/* A run counts from 0, so one that is first seen further on begins with a hole. */
static struct ordered_run *find_run(struct tap_order *order, uint64_t id)
{
    int slot = slot_table_find(&order->slots, id);
    if (slot == NO_SLOT) {
        slot = slot_table_claim(&order->slots, id, &(bool){false});
        release(order, &order->runs[slot], UINT64_MAX);
        order->runs[slot].next_sequence = 0;
    }
    return &order->runs[slot];
}

void tap_order_add(struct tap_order *order, const struct tap_datagram *datagram)
{
    struct ordered_run *run = find_run(order, datagram->run);
    if (datagram->sequence > run->next_sequence) {
        hold(order, run, datagram);
    } else {
        hand_on(order, run, datagram);
        release(order, run, 0);
    }
    give_up_holes(order, datagram->time_ns);
}

void tap_order_free(struct tap_order *order)
{
    for (struct ordered_run *run = order->runs; run < order->runs + order->slots.count; run++) {
        release(order, run, UINT64_MAX);
        free(run->waiting.entries.items);
    }
    slot_table_free(&order->slots);
    free(order->arrivals.entries.items);
    free(order);
}
