/* Events, as a decode agent hands them to the shards. They point at no packet, so they may cross to another thread. */
#pragma once

#include "base/array.h"
#include "base/limits.h"
#include "collector/protocols/column.h"

/* Below these, two bits each, are the word_kinds of the ID and of the link. */
enum event_flag {
    EVENT_HAS_TEXT = 1 << 4, /* its ID, its link or one of its values is long text */
    EVENT_WITHOUT_ID = 1 << 5,
    EVENT_LATE = 1 << 6,
    /* A copy with an earlier time gives each event twice: to take back the one first given, and in its place. */
    EVENT_RETRACTED = 1 << 7,
    EVENT_REPLACING = 1 << 8,
    /* A mark from a clock that is ahead. It waits only while there is room to spare; or, from far ahead, not at all. */
    EVENT_AHEAD = 1 << 9,
    EVENT_FAR_AHEAD = 1 << 10,
    EVENT_OVERDUE = 1 << 11, /* on a shard: it is late, but may still join a journey that is open */
};

enum { EVENT_KIND_MASK = 3, EVENT_LINK_SHIFT = 2, EVENT_ORIGIN_SHIFT = 16, EVENT_ORDER_SHIFT = 32 };

/*
 * A message, or one entry of it, as one step sees it. An ID or a link is a number, a short text_word, or else a hash of
 * its text above the text's place in the buffer that goes with the event.
 */
struct event {
    int64_t time_ns;
    union {
        struct {
            uint16_t flags, origin;
            uint32_t order; /* of arrival, whichever agent decoded it: this settles ties of time. It wraps */
        };
        uint64_t details; /* all of those at once */
    };
    uint64_t id;
    uint64_t more[]; /* the link, if its step has `becomes`; then its values, as text_words */
};

/* Only the events of a path with `fields` can be longer than EVENT_SLACK_WORDS. */
enum { EVENT_WORDS = 3, EVENT_SLACK_WORDS = 8, MAX_EVENT_WORDS = EVENT_WORDS + 1 + MAX_PATH_VALUES };

/* What all the events of one step hold. */
struct event_layout {
    uint8_t words, value_count;
    bool has_link;
    uint32_t held; /* a bit for each of the path's values that they have, in that order */
};

static inline struct event_layout event_layout_of(bool has_link, uint32_t held)
{
    const uint8_t value_count = __builtin_popcount(held);
    return (struct event_layout){EVENT_WORDS + has_link + value_count, value_count, has_link, held};
}

static inline enum word_kind event_id_kind(const struct event *event)
{
    return event->flags & EVENT_KIND_MASK;
}

static inline enum word_kind event_link_kind(const struct event *event)
{
    return event->flags >> EVENT_LINK_SHIFT & EVENT_KIND_MASK;
}

/* The same for equal IDs, and seldom for others. */
static inline uint64_t id_key(uint64_t id, enum word_kind kind)
{
    return kind == WORD_LONG_TEXT ? id >> 32 : id;
}

/* Which of `count` shards an ID belongs to. */
static inline size_t id_shard(uint64_t key, size_t count)
{
    return (key * UINT64_C(0xD6E8FEB86659FD93) >> 32) * count >> 32;
}

/* Two texts behind their lengths. */
static inline bool same_stored_text(const uint8_t *a, const uint8_t *b)
{
    return *a == *b && memcmp(a + 1, b + 1, *a) == 0;
}

/* Two IDs of one kind, each with its buffer. */
static inline bool same_id(enum word_kind kind, uint64_t a, const uint8_t *a_text, uint64_t b, const uint8_t *b_text)
{
    return id_key(a, kind) == id_key(b, kind) &&
           (kind != WORD_LONG_TEXT || same_stored_text(a_text + (uint32_t)a, b_text + (uint32_t)b));
}

/* An ID's bytes. Those of a number are spelled into `scratch`. */
const char *id_text(const uint64_t *id, enum word_kind kind, const uint8_t *text, char scratch[DECIMAL_BYTES],
                    size_t *length);

/* An ID or a value that is long text, to go with another buffer. */
static inline uint64_t event_move_word(uint64_t word, const uint8_t *from, struct buffer *to)
{
    return word >> 32 << 32 | text_word_store_again(to, from + (uint32_t)word);
}

/* Makes the copy of an event with EVENT_HAS_TEXT, which went with `from`, go with `to`. */
static inline void event_move_text(struct event *copy, const struct event *event, const struct event_layout *layout,
                                   const uint8_t *from, struct buffer *to)
{
    if (event_id_kind(event) == WORD_LONG_TEXT)
        copy->id = event_move_word(event->id, from, to);
    if (event_link_kind(event) == WORD_LONG_TEXT)
        copy->more[0] = event_move_word(event->more[0], from, to);
    for (size_t i = layout->has_link; i < (size_t)layout->has_link + layout->value_count; i++)
        if (text_word_is_long(event->more[i]))
            copy->more[i] = event_move_word(event->more[i], from, to);
}

/*
 * Runs of records of one size, each run behind a word that says what they are and how many words they
 * take. EVENT_SLACK_WORDS can be read from any record. Starts as `{0}`.
 */
struct event_list {
    ARRAY_OF(uint64_t) words;
};

/* `route` tells apart the steps of all paths, and whatever else travels with them. */
static inline uint64_t event_run_head(uint32_t route, uint32_t words)
{
    return (uint64_t)route << 32 | words;
}

static inline uint32_t event_run_route(uint64_t head)
{
    return head >> 32;
}

static inline uint32_t event_run_words(uint64_t head)
{
    return (uint32_t)head;
}

/* All that one agent gives for one round of packets. */
struct event_output {
    struct event_list *lists; /* one for each shard, and one more for the events that are of no path */
    struct buffer text;
    struct message *entries; /* room for MAX_UNIT_MESSAGES, which the agent lends to its matchers */
};
