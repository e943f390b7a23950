/* Which sequence numbers each FIX session has shown. It outlives connections, since resends follow a reconnect. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_FIX_SESSIONS = 4096, MAX_SEEN_RANGES = 15 };

struct seen_range {
    uint64_t first, end;
};

/* One direction. Past MAX_SEEN_RANGES the oldest range is forgotten, and a resend from it counts as new. */
struct fix_session {
    uint64_t key; /* 0: free */
    uint32_t last_used, range_count;
    uint64_t forgotten_end;                    /* numbers below it may have been seen, though no range has them */
    struct seen_range ranges[MAX_SEEN_RANGES]; /* highest first */
};

struct fix_sessions {
    uint32_t uses;
    struct fix_session items[MAX_FIX_SESSIONS];
};

/* Makes the session if it is new, in place of the least recently found of its neighbours. `key` is not 0. */
struct fix_session *fix_sessions_find(struct fix_sessions *sessions, uint64_t key, bool *evicted);
/* Notes the number, and tells whether it had been seen. */
bool fix_session_note(struct fix_session *session, uint64_t seq);
/* For when the numbers start again. */
void fix_session_forget_from(struct fix_session *session, uint64_t seq);
