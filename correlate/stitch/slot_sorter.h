/* Puts the records of one time slot in order, in linear time. */
#pragma once

#include <stdint.h>

#include "base/array.h"

/* A slot is about a millisecond. */
enum { SLOT_BITS = 20 };

/* Room that the queues of one thread share. Starts as `{0}`. */
struct slot_sorter {
    ARRAY_OF(uint64_t) keys, words;
};

void slot_sorter_free(struct slot_sorter *sorter);
/*
 * Each record is `stride` words, of which the first is its time. Of equal times, events go by their `order`, and
 * otherwise stay as they were. EVENT_SLACK_WORDS can be read from any record.
 */
void slot_sort(struct slot_sorter *sorter, uint64_t *words, size_t word_count, size_t stride);
