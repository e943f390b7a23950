/* Finished journeys, in batches of one path. */
#pragma once

#include "base/clock.h"
#include "base/origin.h"
#include "base/text.h"
#include "base/text_word.h"
#include "correlate/stitch/path_settings.h"

/* The numbers of both enums are stored: add only at the end. */
enum journey_status { STATUS_COMPLETE, STATUS_PARTIAL, STATUS_FILTERED, STATUS_LOST, STATUSES };

/* The likeliest reason for a lost or partial journey. */
enum journey_reason {
    REASON_NONE,
    REASON_TAP_RING_FULL,
    REASON_TAP_DATAGRAM_LOST,
    REASON_FEED_GAP,
    REASON_MIRROR_LOSS,
    REASON_OWN_DROP,
    REASON_NO_REPLY,
    REASON_CAPTURE_ENDED,
    REASON_CLOCK_FAULT,
    REASONS
};

static inline const char *journey_status_name(enum journey_status status)
{
    static const char *const names[STATUSES] = {"complete", "partial", "filtered", "lost"};
    return names[status];
}

static inline const char *journey_reason_name(enum journey_reason reason)
{
    static const char *const names[REASONS] = {"none",     "tap_ring_full", "tap_datagram_lost",
                                               "feed_gap", "mirror_loss",   "own_drop",
                                               "no_reply", "capture_ended", "clock_fault"};
    return names[reason];
}

enum id_kind { ID_ABSENT, ID_NUMBER, ID_TEXT };

/* Text that spells a 64-bit number is always held as that number. Other text is raw bytes from the wire. */
struct journey_id {
    uint64_t value; /* the number, or the text's offset in the batch's `text` */
    uint8_t length, kind;
};

struct journey {
    uint8_t status, reason;
    /*
     * Fan-out siblings follow each other and share their early steps. Hops that end at a step before this one have
     * been given with an earlier sibling, and must not be counted again. 0 for the first sibling.
     */
    uint8_t first_own_step;
    bool kept; /* by the path's `keep` */
};

static inline bool journey_lacks_reason(const struct journey *journey)
{
    return (journey->status == STATUS_LOST || journey->status == STATUS_PARTIAL) && !journey->reason;
}

enum { JOURNEY_BATCH = 1024 };

/* In order of their first step's time. Arrays have a row for each journey. */
struct journey_batch {
    size_t path_index;
    const struct path_settings *path;
    const struct origin_table *origins;
    size_t count;
    struct journey *journeys;
    int64_t *times_ns;       /* step_count a row; TIME_NONE where a step was not seen. The first always was */
    uint16_t *step_origins;  /* step_count a row */
    int32_t *corrections_ns; /* step_count a row: what clock correction added to times_ns. NULL if none is set up */
    struct journey_id *ids;  /* id_count a row */
    text_word *values;       /* path_value_count() a row: the dimensions, and then the fields */
    struct buffer text;      /* of the IDs and the values */
    /* Of no concern to a sink. */
    uint32_t *orders; /* of each row's first event */
    size_t capacity;  /* in rows */
};

static inline const int64_t *journey_times(const struct journey_batch *batch, size_t index)
{
    return batch->times_ns + index * batch->path->step_count;
}

/* An ID's raw bytes; a number is spelled into `scratch`. `which` is below the path's id_count. NULL if absent. */
static inline const char *journey_id_text(const struct journey_batch *batch, size_t index, size_t which,
                                          char scratch[DECIMAL_BYTES], size_t *length)
{
    const struct journey_id *id = &batch->ids[index * batch->path->id_count + which];
    *length = id->kind == ID_NUMBER ? text_from_number(scratch, id->value) : id->length;
    return id->kind == ID_NUMBER ? scratch : id->kind == ID_TEXT ? (const char *)batch->text.data + id->value : NULL;
}

static inline const text_word *journey_values(const struct journey_batch *batch, size_t index)
{
    return batch->values + index * path_value_count(batch->path);
}

/* A value's raw bytes, which need not be UTF-8. NULL where the journey had no such field. */
static inline const char *journey_value_text(const struct journey_batch *batch, size_t index, size_t which,
                                             size_t *length)
{
    return text_word_read(journey_values(batch, index) + which, batch->text.data, length);
}
