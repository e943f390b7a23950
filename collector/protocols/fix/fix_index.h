/* Finds a chosen few fields of a FIX message at speed. */
#pragma once

#include "collector/protocols/fix/fix_cursor.h"

/* Slot 0 takes the tags that only leave a mark. */
enum { FIX_FIRST_SLOT = 1, MAX_FIX_SLOTS = 68 };

/* What else reading a message notices, as bits. Groups and slots share theirs, so these only rule things out. */
enum { FIX_MARK_DATA = 1, FIX_MARK_SUB_ID = 2, FIX_FIRST_GROUP_MARK = 2, FIX_FIRST_REPEAT_MARK = 40 };

/* Of the first value of a tag. `start` is 0 if the message has none. */
struct fix_span {
    uint32_t start, end;
};

/* One message's wanted fields. */
struct fix_record {
    const uint8_t *data;
    struct fix_span *spans; /* by slot; fix_index_span_count of them */
    uint64_t marks;
};

struct fix_index;

/* Takes a whole frame, which ends in a trailer. Returns the checksum that the trailer should hold. */
typedef uint8_t fix_index_reader(const struct fix_index *index, const uint8_t *data, size_t length,
                                 struct fix_record *record);

/* Starts as `{0}`. */
struct fix_index {
    fix_index_reader *read;  /* NULL until fix_index_prepare, and again once another tag is wanted */
    struct fix_rules *rules; /* likewise */
    size_t wanted_count;
    uint32_t tags[MAX_FIX_SLOTS];
    uint64_t entry_marks[MAX_FIX_SLOTS]; /* with none of them, the slot's field is not in one of several entries */
};

/* The tag's slot, or -1 if there are too many. */
int fix_index_want(struct fix_index *index, uint32_t tag);
void fix_index_prepare(struct fix_index *index);
/* Once prepared: the slot of the field that starts here, before the trailer, or 0. */
size_t fix_index_slot_at(const struct fix_index *index, const uint8_t *field);
void fix_index_free(struct fix_index *index);
/* What `read` is on a processor with nothing faster. */
fix_index_reader fix_index_read_portable;

/* Rounded up, to be cleared four at a time. */
static inline size_t fix_index_span_count(const struct fix_index *index)
{
    return (FIX_FIRST_SLOT + index->wanted_count + 3) & ~(size_t)3;
}

static inline size_t fix_span_length(struct fix_span span)
{
    return span.end - span.start;
}
