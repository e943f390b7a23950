/*
 * What shards tell each other. A journey stays on the shard of its first ID, its home. When it gets another ID, the
 * home sends a stub to that ID's shard, which sends home the events that match it. Shards work in passes: what one
 * writes in a pass, all read in the next.
 */
#pragma once

#include "collector/decode/event.h"

/* How far a step has come on one shard. Every event before these times has been ... */
struct step_progress {
    int64_t matched_ns; /* ... matched with a journey or a stub, and sent home */
    int64_t applied_ns; /* ... put in its journey at home, and its stub sent */
};

/* Each event in a list follows a word with its step's route above the number of its branch at home. */
struct mail {
    struct event_list *stubs, *matches; /* for each shard */
    struct buffer text;
    struct step_progress *progress; /* by route */
    bool is_empty;
};

/* A stub is an event whose ID is the new one, followed by these. STUB_HOME is the branch's steps, shard and number. */
enum { STUB_START, STUB_HOME, STUB_MORE_WORDS, STUB_SHARD_SHIFT = 32, STUB_SEEN_SHIFT = 48 };

/* One shard's view in one pass. */
struct post {
    size_t shard, shard_count;
    struct mail *outgoing;
    const struct mail *incoming[MAX_SHARDS]; /* from each shard, itself included */
};

/* Returns the copy, whose text has yet to be moved to the mail's. */
static inline struct event *mail_add(struct mail *mail, struct event_list *list, uint32_t route, uint32_t number,
                                     const struct event *event, size_t words)
{
    ARRAY_RESERVE(list->words, 1 + words + EVENT_SLACK_WORDS);
    uint64_t *head = list->words.items + list->words.count;
    list->words.count += 1 + words;
    mail->is_empty = false;
    *head = event_run_head(route, number);
    return memcpy(head + 1, event, words * sizeof *head);
}

/* The slowest shard's, as of the pass before. */
static inline struct step_progress post_progress(const struct post *post, size_t route)
{
    struct step_progress least = post->incoming[0]->progress[route];
    for (size_t i = 1; i < post->shard_count; i++) {
        const struct step_progress *other = &post->incoming[i]->progress[route];
        least.matched_ns = other->matched_ns < least.matched_ns ? other->matched_ns : least.matched_ns;
        least.applied_ns = other->applied_ns < least.applied_ns ? other->applied_ns : least.applied_ns;
    }
    return least;
}
