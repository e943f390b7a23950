/*
 * What learnt look-ups answered lately, by message. A message's fields are read after later messages have changed the
 * tables, and again for each of its copies, and have to be the same every time.
 */
#pragma once

#include "base/indexed_ring.h"
#include "base/snapshot.h"
#include "base/text_word.h"
#include "base/value.h"

enum { MAX_LOGGED_ANSWERS = 1 << 22 };

struct answer {
    struct ring_link link;
    uint32_t unused;
    int64_t time_ns;
    text_word value; /* TEXT_WORD_NONE for a miss */
};

static inline void answer_log_init(struct indexed_ring *log)
{
    ring_init(log, sizeof(struct answer));
}

/* `text` is NULL for a miss, and is not the log's own. */
void answer_log_add(struct indexed_ring *log, uint64_t question, const struct value *text, int64_t time_ns);
/* The latest answer from before the log's head was `end`. False if there is none; a miss has NULL for its bytes. */
bool answer_log_find(const struct indexed_ring *log, uint64_t question, uint32_t end, struct value *text);
void answer_log_forget(struct indexed_ring *log, int64_t before_ns);
void answer_log_carry(struct indexed_ring *log, struct snapshot *snapshot);
