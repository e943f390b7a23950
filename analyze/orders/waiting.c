#include "analyze/orders/waiting.h"

#include <string.h>

void waiting_add(struct waiting *waiting, const void *messages, size_t bytes, const uint16_t *streams)
{
    if (!bytes)
        return;
    if (waiting->first > waiting->in_order.count / 2) {
        ARRAY_REMOVE(waiting->in_order, 0, waiting->first);
        waiting->first = 0;
    }
    struct waiting_block *block = must_realloc(NULL, sizeof *block + bytes, 1);
    char *at = memcpy(block->messages, messages, bytes), *end = at + bytes;
    for (block->waiting = 0; at < end; block->waiting++) {
        struct order_message *message = (struct order_message *)at;
        at += message->bytes;
        message->stream = streams ? streams[message->stream] : message->stream;
        /* A retraction goes before its twin, which has the same time. */
        const bool is_retracted = message->flags & ORDER_RETRACTED;
        const struct waiting_message added = {message, block, is_retracted ? 0 : ++waiting->arrivals};
        const size_t count = waiting->in_order.count;
        if (!is_retracted &&
            (count == waiting->first || waiting->in_order.items[count - 1].message->time_ns <= message->time_ns)) {
            *ARRAY_PUSH(waiting->in_order) = added;
            continue;
        }
        struct waiting_message *other = must_realloc(NULL, 1, sizeof *other);
        *other = added;
        heap_push(&waiting->others, (struct heap_entry){message->time_ns, added.arrival, other});
    }
}

size_t waiting_count(const struct waiting *waiting)
{
    return waiting->in_order.count - waiting->first + waiting->others.entries.count;
}

static struct order_message *take_earliest(struct waiting *waiting, int64_t before_ns)
{
    if (UNLIKELY(waiting->spent)) {
        free(waiting->spent);
        waiting->spent = NULL;
    }
    struct waiting_message taken = {0};
    struct heap_entry next = {INT64_MAX, UINT64_MAX};
    if (waiting->first < waiting->in_order.count) {
        taken = waiting->in_order.items[waiting->first];
        next = (struct heap_entry){taken.message->time_ns, taken.arrival};
    }
    if (heap_least_key(&waiting->others) < before_ns && heap_precedes(waiting->others.entries.items, &next)) {
        struct waiting_message *other = heap_pop(&waiting->others).item;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the heap gives each once. */
        taken = *other;
        free(other);
    } else if (taken.message && next.key < before_ns) {
        waiting->first++;
    } else {
        return NULL;
    }
    if (!--taken.block->waiting)
        waiting->spent = taken.block;
    return taken.message;
}

static bool are_twins(const struct order_message *a, const struct order_message *b)
{
    return a->stream == b->stream && a->role == b->role && a->seq == b->seq && a->content == b->content &&
           memcmp(a->lengths, b->lengths, sizeof a->lengths) == 0 &&
           memcmp(order_message_text(a, ORDER_ID), order_message_text(b, ORDER_ID), a->lengths[ORDER_ID]) == 0 &&
           memcmp(order_message_text(a, ORDER_SENDER), order_message_text(b, ORDER_SENDER), a->lengths[ORDER_SENDER]) ==
               0;
}

static void forget_retracted(struct waiting *waiting)
{
    while (waiting->retracted.count)
        free(waiting->retracted.items[--waiting->retracted.count]);
}

static bool cancel_against_retracted(struct waiting *waiting, const struct order_message *message)
{
    if (waiting->retracted.count && waiting->retracted.items[0]->time_ns != message->time_ns)
        forget_retracted(waiting);
    if (message->flags & ORDER_RETRACTED) {
        *ARRAY_PUSH(waiting->retracted) =
            memcpy(must_realloc(NULL, message->bytes + sizeof *message, 1), message, message->bytes);
        return true;
    }
    for (size_t i = 0; i < waiting->retracted.count; i++) {
        if (are_twins(waiting->retracted.items[i], message)) {
            free(waiting->retracted.items[i]);
            ARRAY_REMOVE(waiting->retracted, i, 1);
            return true;
        }
    }
    return false;
}

const struct order_message *waiting_take(struct waiting *waiting, int64_t before_ns)
{
    const struct order_message *message;
    do
        message = take_earliest(waiting, before_ns);
    while (message && UNLIKELY(waiting->retracted.count || message->flags & ORDER_RETRACTED) &&
           cancel_against_retracted(waiting, message));
    return message;
}

void waiting_free(struct waiting *waiting)
{
    while (take_earliest(waiting, INT64_MAX))
        continue;
    forget_retracted(waiting);
    free(waiting->retracted.items);
    free(waiting->in_order.items);
    free(waiting->others.entries.items);
    *waiting = (struct waiting){0};
}
