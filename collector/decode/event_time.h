/* How far event time has come on one decoder. One wild timestamp must not move it, and one silent stream not stop it.
 */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

enum { TIME_WITNESSES = 4 };

/* A jump beyond this needs all the witnesses, since mirror copies repeat a wild time. Any other needs two. */
#define LONG_JUMP_NS (10 * NS_PER_S)

/* What tap_time.c remembers. Times are TIME_NONE until they are known. */
struct tap_time {
    uint64_t first_host; /* a hash of its name, or 0 */
    bool has_many_hosts;
    bool has_agreed; /* some host's marks have agreed with their capture time */
    uint32_t held_count;
    int64_t agreed_ns;                             /* the latest such mark */
    int64_t first_captured_ns, held_ns[2];         /* of the first marks, which are no witnesses yet; newest first */
    int64_t last_captured_ns, highest_captured_ns; /* the highest needs two datagrams */
    int64_t followed_ns, followed_captured_ns;     /* the last mark that went unchecked; 0 before that */
};

struct event_time {
    int64_t progress_ns;  /* or TIME_NONE */
    int64_t watermark_ns; /* events before this are late */
    int64_t lateness_ns;
    bool has_wire;                     /* some stream is not a tap */
    int64_t witnesses[TIME_WITNESSES]; /* the latest times seen, newest first */
    int64_t wire_ns, wire_captured_ns; /* the last wire packet's event time and capture time, or TIME_NONE */
    int64_t behind_since_ns;           /* since when, by their own clock, all times have been late; or TIME_NONE */
    int64_t behind_captured_ns;
    uint64_t behind_count;
    struct tap_time taps;
};

static inline void event_time_init(struct event_time *time, int64_t lateness_ns, bool has_wire)
{
    *time =
        (struct event_time){TIME_NONE, TIME_NONE, lateness_ns, has_wire, {TIME_NONE, TIME_NONE, TIME_NONE, TIME_NONE},
                            TIME_NONE, TIME_NONE, TIME_NONE};
    time->taps = (struct tap_time){
        .agreed_ns = TIME_NONE, TIME_NONE, {TIME_NONE, TIME_NONE}, TIME_NONE, TIME_NONE, 0, TIME_NONE};
}

/* Returns the progress that the witnesses now support. */
static inline int64_t event_time_witness(struct event_time *time, int64_t time_ns)
{
    int64_t *seen = time->witnesses;
    seen[3] = seen[2];
    seen[2] = seen[1];
    seen[1] = seen[0];
    seen[0] = time_ns;
    int64_t agreed_ns = min_ns(seen[0], seen[1]);
    if (UNLIKELY(agreed_ns > time->progress_ns + LONG_JUMP_NS) && time->progress_ns != TIME_NONE)
        agreed_ns = min_ns(agreed_ns, min_ns(seen[2], seen[3]));
    return agreed_ns;
}

static inline int64_t event_time_see_wire(struct event_time *time, int64_t time_ns, int64_t captured_ns)
{
    time->wire_ns = time_ns;
    time->wire_captured_ns = captured_ns;
    return event_time_witness(time, time_ns);
}

/* A time that is not late shows that the clock has not stepped back. */
static inline bool event_time_is_timely(struct event_time *time, int64_t time_ns)
{
    if (UNLIKELY(time_ns < time->watermark_ns))
        return false;
    time->behind_since_ns = TIME_NONE;
    return true;
}

/* True once nothing but late times have come for a second, by their own clock and the capture's: one was set back. */
static inline bool event_time_has_stepped_back(struct event_time *time, int64_t time_ns, int64_t captured_ns)
{
    if (event_time_is_timely(time, time_ns))
        return false;
    if (time->behind_since_ns == TIME_NONE || time_ns < time->behind_since_ns - NS_PER_S ||
        time_ns > time->behind_since_ns + LONG_JUMP_NS) {
        time->behind_since_ns = time_ns;
        time->behind_captured_ns = captured_ns;
        time->behind_count = 0;
    }
    return ++time->behind_count >= TIME_WITNESSES && time_ns - time->behind_since_ns >= NS_PER_S &&
           (uint64_t)captured_ns - (uint64_t)time->behind_captured_ns >= NS_PER_S;
}

/* The latest two times seen. If nothing came to check the first marks against, they are all that there is. */
static inline const int64_t *event_time_latest(const struct event_time *time)
{
    return time->witnesses[0] == TIME_NONE ? time->taps.held_ns : time->witnesses;
}

/* Live: where idle time starts from. With traffic this sparse, two witnesses are enough, or the only one. */
static inline int64_t event_time_when_idle(const struct event_time *time)
{
    const int64_t *seen = event_time_latest(time);
    return max_ns(time->progress_ns, seen[1] == TIME_NONE ? seen[0] : min_ns(seen[0], seen[1]));
}
