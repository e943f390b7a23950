/*
 * Arbitration of whole datagrams. Nearly every one goes on from its line's last, and is either the channel's next or a
 * copy of one that another line brought. What these functions decline, arbiter_judge takes number by number.
 * They are for a channel that has its `sequence`.
 */
#pragma once

#include <limits.h>

#include "correlate/feeds/pairing.h"

/* Whether another line has brought the numbers that this one will bring next. */
static inline bool in_order_is_behind(const struct sequence *sequence, size_t line)
{
    return sequence->current.lines[line].next != sequence->current.next;
}

static inline __attribute__((always_inline)) void in_order_advance(struct sequence *sequence, struct channel *channel,
                                                                   size_t index, const struct receipt receipt)
{
    struct run *run = &sequence->current;
    struct run_line *line = &run->lines[index];
    *sequence->used_lately = true;
    line->last_ns = receipt.time_ns;
    channel_hear(channel, receipt.time_ns);
    channel->lines[index].packets++;
    line->next = receipt_end(&receipt);
    line->begun = true;
    line->absent = false;
    if (UNLIKELY(receipt.time_ns <= channel->feed->context->head_until_ns))
        run->head_end = run->next;
    run_append_receipt(channel, &line->receipts, receipt);
}

/* For a line that is not behind, and a datagram that has been split. False, with nothing done, unless it is next. */
static inline __attribute__((always_inline)) bool in_order_take_next(struct sequence *sequence, struct channel *channel,
                                                                     size_t line, const struct unit *unit)
{
    struct run *run = &sequence->current;
    const uint64_t first = unit->first, end = first + (unit->numbering == NUMBERING_UNITS ? 1 : unit->count);
    if (UNLIKELY(first != run->next || unit->session != sequence->session || end < first || !unit->count ||
                 unit->numbering == NUMBERING_NONE || unit->malformed || unit->length > UINT16_MAX))
        return false;
    run->next = end;
    run->last_ns = unit->time_ns;
    CHANNEL_LINE_COUNT(channel, line, first, end - first);
    in_order_advance(sequence, channel, line,
                     (struct receipt){first, unit->time_ns, end - first, unit->length, unit->count,
                                      channel->feed->pairs ? pairing_hash(unit, 0) : 0});
    return true;
}

/* For a line that is behind. If the datagram is a whole copy, the verdict ends at its messages; else at 0. */
static inline __attribute__((always_inline)) struct copy_verdict
in_order_take_copy(struct sequence *sequence, struct channel *channel, size_t line, struct unit_number header,
                   uint32_t bytes, int64_t time_ns)
{
    struct run *run = &sequence->current;
    if (UNLIKELY(header.first != run->lines[line].next || header.session != sequence->session))
        return (struct copy_verdict){0};
    unsigned ahead = channel->expected_bits & ~(1U << line);
    for (unsigned rest = UNLIKELY(ahead & (ahead - 1)) ? ahead : 0; rest; rest &= rest - 1)
        ahead &= header.first < run->lines[__builtin_ctz(rest)].receipts.end ? UINT_MAX : ~(rest & -rest);
    if (UNLIKELY(!ahead || ahead & (ahead - 1)))
        return (struct copy_verdict){0};
    const size_t other = __builtin_ctz(ahead);
    if (UNLIKELY(header.first >= run->lines[other].receipts.end || header.first < run->lines[line].receipts.end))
        return (struct copy_verdict){0};
    struct receipt receipt = *receipts_find(&run->lines[other].receipts, header.first, line);
    const int64_t lag_ns = time_ns - receipt.time_ns;
    if (UNLIKELY(receipt.first != header.first || receipt.bytes != bytes || !lag_ns ||
                 lag_ns > channel->feed->context->lateness_ns))
        return (struct copy_verdict){0};
    /* Every lead is against the first line. */
    if (LIKELY(!line || !other))
        channel_measure_lead(channel, line + other, other ? lag_ns : -lag_ns);
    if (lag_ns < 0) {
        CHANNEL_LINE_COUNT(channel, other, first, -(uint64_t)receipt.count);
        CHANNEL_LINE_COUNT(channel, line, first, receipt.count);
    }
    receipt.time_ns = time_ns;
    in_order_advance(sequence, channel, line, receipt);
    return (struct copy_verdict){receipt.messages, lag_ns < 0 ? COPY_EARLIER : COPY_LATER, other, time_ns - lag_ns,
                                 channel};
}

/*
 * With many channels, what the functions above read has left the cache. It has three levels, each of which leads to the
 * next, so each is asked for a few datagrams after the one before.
 */

static inline void in_order_prefetch_channel(const struct channel *channel, size_t line)
{
    __builtin_prefetch(channel);
    __builtin_prefetch(&channel->counters.copies);
    __builtin_prefetch(&channel->lines[line]);
    __builtin_prefetch(&channel->lines[1].lead_sum_ns);
}

static inline void in_order_prefetch_sequence(const struct channel *channel)
{
    for (size_t at = 0; channel->sequence && at < offsetof(struct sequence, current.lines[2]); at += CACHE_LINE)
        __builtin_prefetch((const uint8_t *)channel->sequence + at);
}

static inline void in_order_prefetch_receipts(const struct channel *channel)
{
    for (size_t line = 0; channel->sequence && line < 2; line++) {
        const struct receipts *receipts = &channel->sequence->current.lines[line].receipts;
        if (receipts->all.count)
            __builtin_prefetch(&receipts->all.items[receipts->all.count - 1].fingerprint);
    }
}
