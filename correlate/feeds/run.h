/* A stretch of one sequence in which numbers only go up: which were seen, which are missing, and on which line. */
#pragma once

#include "correlate/feeds/feed.h"
#include "correlate/feeds/gaps.h"
#include "correlate/feeds/receipts.h"
#include "correlate/feeds/verdict.h"

/* Numbers that one datagram brought; a heartbeat has `first == end`. */
struct numbers {
    uint64_t first, end;
    int64_t time_ns;                       /* of the packet: tells copies from resends */
    int64_t from_ns, until_ns;             /* of its events: bounds the gaps next to it */
    uint16_t bytes, messages, fingerprint; /* as in a receipt */
    uint8_t line;
};

struct run_line {
    uint64_t next;
    int64_t last_ns;
    bool begun, absent; /* absent: its gap is still growing */
    struct receipts receipts;
    uint64_t lowest; /* where it began, and when */
    int64_t began_ns;
    struct gaps gaps;
};

struct run {
    uint64_t lowest, next;
    uint64_t head_end; /* a faster line may have brought the numbers before this just before the capture began */
    int64_t last_ns, began_event_ns; /* by its events */
    int64_t began_ns;                /* by its first packet */
    bool may_have_gaps;              /* on any line */
    struct run_line lines[MAX_LINES];
    struct gaps gaps;
    uint64_t checkpoint; /* `next` as it was at `checkpoint_ns`: every line should have come this far */
    int64_t checkpoint_ns;
    uint64_t processes; /* a tap's process_bit, or all ones */
    uint64_t lost;      /* numbers that were given up */
};

/* What the lines have brought lately of one number, which holds for all up to `end`. */
struct seen_number {
    uint64_t end;
    uint8_t line_bits, winner; /* the lines that brought it, and the earliest of them */
    int64_t times_ns[MAX_LINES];
    const struct receipt *same_datagram; /* one that starts with that number and has as many bytes; or NULL */
};

void run_begin(struct run *run, const struct numbers *numbers);
void run_free(struct run *run);
/* Loads into one that has taken no numbers. */
void run_carry(struct run *run, struct snapshot *snapshot);
/* Whether the run has yet to get `number`. */
bool run_awaits(const struct run *run, uint64_t number);
/* Whether the run has had `number` from another line, and this one, which has begun, has yet to bring it. */
bool run_line_lags(const struct run *run, const struct channel *channel, uint8_t line, uint64_t number);
/*
 * Takes a datagram's numbers, and gives verdicts that end at numbers. Those that it has long passed are no copies,
 * unless their line lags.
 */
void run_take(struct run *run, struct channel *channel, const struct numbers *numbers, struct seen_number *seen,
              verdict_list *verdicts);
/* Announces gaps that were found before `announce_ns`, and gives up those found before `final_ns`. */
void run_sweep(struct run *run, struct channel *channel, int64_t announce_ns, int64_t final_ns);
/* When a gap will next have waited long enough to be announced or given up; or INT64_MAX. */
int64_t run_next_sweep_ns(const struct run *run, int64_t announce_after_ns, int64_t final_after_ns);
/* Counts what a line that has fallen silent did not bring since the last call. */
void run_check_lines(struct run *run, struct channel *channel, int64_t now_ns);
/* The same at the end of input, for numbers seen before `before_ns`. Later ones may still have been on their way. */
void run_end_lines(struct run *run, struct channel *channel, int64_t before_ns);
void run_forget_gaps(struct run *run);
/* Takes the numbers from `number` on out of the gaps that no line filled. */
void run_fill_from(struct run *run, uint64_t number);
void run_forget_receipts(struct run *run);

/* For numbers after all that the line has brought. */
static inline void run_append_receipt(const struct channel *channel, struct receipts *receipts,
                                      const struct receipt receipt)
{
    /* A copy may come `lateness` after its original, and then be as much out of order. */
    if (UNLIKELY(receipts->all.count >= receipts->all.capacity))
        receipts_make_room(receipts, receipt.time_ns, 2 * channel->feed->context->lateness_ns);
    struct receipt *last = &receipts->all.items[receipts->all.count++];
    __builtin_prefetch(last + 3, 1);
    *last = receipt;
    receipts->end = receipt_end(&receipt);
}

/* For `number`, as the datagram of `numbers` brings it. Only its time, line and bytes are read. */
static inline void run_look(struct run *run, const struct feed *feed, const struct numbers *numbers, uint64_t number,
                            struct seen_number *seen)
{
    uint64_t end = UINT64_MAX;
    unsigned line_bits = 0;
    int64_t earliest_ns = INT64_MAX;
    seen->same_datagram = NULL;
    for (size_t line = 0; number < run->next && line < feed->settings->line_count; line++) {
        struct receipts *receipts = &run->lines[line].receipts;
        if (number >= receipts->end)
            continue;
        const struct receipt *receipt = receipts_find(receipts, number, numbers->line);
        const uint64_t border = receipt->first > number ? receipt->first : receipt_end(receipt);
        end = border < end ? border : end;
        if (receipt->first > number || numbers->time_ns - receipt->time_ns > feed->context->lateness_ns)
            continue;
        line_bits |= 1U << line;
        seen->times_ns[line] = receipt->time_ns;
        /* A tie goes to the line that is listed first, so that the order of arrival does not matter. */
        if (receipt->time_ns < earliest_ns) {
            earliest_ns = receipt->time_ns;
            seen->winner = line;
        }
        if (receipt->first == number && receipt->bytes == numbers->bytes && receipt->bytes)
            seen->same_datagram = receipt;
    }
    seen->end = end;
    seen->line_bits = line_bits;
}
