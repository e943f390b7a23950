/*
 * Working state as bytes, so that another process or another config can go on from it. One function both saves and
 * loads a structure: each call here writes its argument, or sets it, as `is_loading` says.
 *
 * A snapshot is a tree of named sections. Whoever loads looks its own up, and starts afresh without it; so a section
 * is named for all that its bytes depend on. Reading past a section's end gives zeroes and sets `failed`.
 */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/counters.h"
#include "base/error.h"

/* How the input of the one who loads follows that of the one who saved. */
enum resumption {
    RESUME_RELOAD,    /* without a break, and the totals go on */
    RESUME_NEXT_FILE, /* without a break, but the totals start from zero */
    RESUME_RESTART,   /* after a time in which nobody was watching */
};

/* For saving, it starts as `{0}`. */
struct snapshot {
    struct buffer bytes;
    bool is_loading, failed;
    enum resumption resumption; /* when loading */
    size_t at, end;             /* when loading: the next byte, and the end of the section in hand */
    size_t first;               /* when loading: where the section in hand begins */
};

/* What snapshot_end needs to go back to the section around. */
struct snapshot_section {
    size_t first, at, end;
};

void snapshot_free(struct snapshot *snapshot);
/* Turns one that has been saved into one to load, from its start. It may be loaded many times. */
void snapshot_rewind(struct snapshot *snapshot, enum resumption resumption);

/*
 * Saving: starts a section, and returns true. Loading: enters the one of that name, or returns false. A section holds
 * either sections or plain values. Looking them up in the order saved is quickest.
 */
bool snapshot_begin(struct snapshot *snapshot, struct snapshot_section *around, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same for one item of a list, which loading may then leave unread. Loading enters the next, if there is one. */
bool snapshot_begin_item(struct snapshot *snapshot, struct snapshot_section *around);
void snapshot_end(struct snapshot *snapshot, const struct snapshot_section *around);
/* Loading: whether the section in hand has unread bytes, for lists that are saved without their count. */
bool snapshot_has_more(const struct snapshot *snapshot);

int64_t snapshot_number(struct snapshot *snapshot, int64_t number);
/* For any integer, enum or bool. */
#define SNAPSHOT(snapshot, place) ((place) = (__typeof__(place))snapshot_number(snapshot, (int64_t)(place)))
/* For a count or an index: one above `most` fails, and loads as 0. */
size_t snapshot_bounded(struct snapshot *snapshot, size_t number, size_t most);
/* The same for the length of a list that follows, each of whose items takes at least a byte. */
size_t snapshot_count(struct snapshot *snapshot, size_t count, size_t most);
/* The same for an ARRAY_OF. Loading gives it that many items, zeroed, in place of any that it had. */
#define SNAPSHOT_LENGTH(snapshot, array, most)                                  \
    do {                                                                        \
        const size_t count_ = snapshot_count(snapshot, (array).count, most);    \
        if (!(snapshot)->is_loading)                                            \
            break;                                                              \
        free((array).items);                                                    \
        (array).items = count_ ? must_calloc(count_, ITEM_BYTES(array)) : NULL; \
        (array).count = (array).capacity = count_;                              \
    } while (0)
/* For a time, or an offset in a stream. One that sums could overflow with loads as the nearest that is safe. */
void snapshot_time(struct snapshot *snapshot, int64_t *time_ns);
/* The same where `none`, such as TIME_NONE, stands for no time. */
void snapshot_time_or(struct snapshot *snapshot, int64_t *time_ns, int64_t none);
/* Loading adds to it, and only where totals go on. */
void snapshot_total(struct snapshot *snapshot, uint64_t *total);
/* For plain bytes, never for a structure, whose layout may change. */
void snapshot_bytes(struct snapshot *snapshot, void *bytes, size_t length);
void snapshot_buffer(struct snapshot *snapshot, struct buffer *buffer);
/* A C string in `room` bytes. */
void snapshot_text(struct snapshot *snapshot, char *text, size_t room);
/* Loading adds to the counters, and only where totals go on. */
void snapshot_totals(struct snapshot *snapshot, struct counter_set set, void *counters);

/* Whether totals that are being loaded should be kept. */
static inline bool snapshot_keeps_totals(const struct snapshot *snapshot)
{
    return snapshot->resumption == RESUME_RELOAD;
}

/* Whether to carry what stays true over a break as great as `weakest`, and no greater. Saving carries all. */
static inline bool snapshot_holds(const struct snapshot *snapshot, enum resumption weakest)
{
    return !snapshot->is_loading || snapshot->resumption <= weakest;
}

/* The stored form: "HOPSNAP", a version, a checksum, and the sections, compressed. */
void snapshot_pack(const struct snapshot *snapshot, struct buffer *packed);
/* Into a snapshot that is `{0}`. It then has to be rewound. */
int snapshot_unpack(struct snapshot *snapshot, const void *packed, size_t length, struct error *err);
