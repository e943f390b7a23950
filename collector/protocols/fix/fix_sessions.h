/*
 * Which sequence numbers each FIX sender has shown. That outlives connections, since resends follow a reconnect.
 *
 * SubIDs may tell sessions apart, or only the traders within one, and nothing on the wire says which. So each
 * combination is a sender of its own, and is credited with the whole unbroken run of numbers on its connection, whoever
 * sent them. A resend has the SubIDs of its original, and so is judged rightly in both cases.
 *
 * A session is known by its opener: the sender of its logon, or else the first that was seen on its connection. Where
 * two sessions have a sender in common, as when only their logons have SubIDs, each keeps its own.
 */
#pragma once

#include "base/memory.h"
#include "base/slot_table.h"
#include "collector/protocols/codec.h"
#include "collector/protocols/fix/fix_numbers.h"

enum { MAX_FIX_SENDERS = 1 << 18 };

/* The words of a `codec_flow`. */
enum {
    FIX_FLOW_SENDER,    /* of the last message: its key's high half, and its slot */
    FIX_FLOW_OPENER,    /* its key, which is even, plus 1 if it sent a logon */
    FIX_FLOW_RUN_FIRST, /* the unbroken run of numbers that ends with the last message */
    FIX_FLOW_RUN_END,
};

struct fix_sender {
    uint64_t key, comp_ids, sub_ids;
    uint64_t opener;    /* as in a flow; 0 at first */
    bool is_shared;     /* another session has such a sender too */
    bool was_unwatched; /* since its last new message, so a logon that restarted its numbers may have been missed */
    /* By the table's clock: when it was last checked, when its numbers started again, and, for a sender with no
     * SubIDs, when those of any with its CompIDs did. */
    uint64_t checked, restarted, any_restarted;
    struct fix_numbers numbers;
};

/* Starts as `{0}`, and takes memory as senders come. */
struct fix_sessions {
    struct slot_table slots;
    struct fix_sender *senders;
    uint64_t clock;
};

/* What a message's header says. */
struct fix_heading {
    uint64_t comp_ids; /* a hash of both, and of the hosts */
    uint64_t sub_ids;  /* a hash of the SubIDs and LocationIDs; 0 if it has none */
    uint64_t seq;
    bool is_logon, is_resend;
};

/* Notes the number, and returns message flags. `flow` may be NULL. */
uint8_t fix_sessions_note(struct fix_sessions *sessions, struct codec_flow *flow, const struct fix_heading *heading);
void fix_sessions_free(struct fix_sessions *sessions);
/* Loads into an empty table, where each sender gets the slot that its connections know it by. */
void fix_sessions_carry(struct fix_sessions *sessions, struct snapshot *snapshot);

/* Notes the number and returns true if it is simply the next, from the same sender as the last on its connection. */
static inline bool fix_sessions_note_next(struct fix_sessions *sessions, struct codec_flow *flow, uint64_t sub_ids,
                                          uint64_t seq)
{
    uint64_t last = flow->words[FIX_FLOW_SENDER];
    if (UNLIKELY(flow->words[FIX_FLOW_RUN_END] != seq || (uint32_t)last >= sessions->slots.count || !seq))
        return false;
    struct fix_sender *sender = &sessions->senders[(uint32_t)last];
    if (UNLIKELY((sender->key ^ last) >> 32 || sender->sub_ids != sub_ids || sender->numbers.runs[0].end != seq))
        return false;
    sessions->slots.slots[(uint32_t)last].used_lately = true;
    flow->words[FIX_FLOW_RUN_END] = sender->numbers.runs[0].end = seq + 1;
    return true;
}
