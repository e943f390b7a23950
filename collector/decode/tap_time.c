/*
 * Marks are timed by their hosts, any of which may be wrong. So they are checked against a reference, the time at which
 * their datagram came, wherever that is known in event time.
 */
#include "collector/decode/tap_time.h"

/* Any further from the future, and a mark would wait too long to be worth keeping. */
#define FAR_AHEAD_NS (10 * NS_PER_S)
/* How long the first marks wait for something to check them against. */
#define FIRST_WAIT_NS NS_PER_S
enum { MOST_HELD_DATAGRAMS = 1 << 16 };

static int64_t within_limits(int64_t time_ns)
{
    return max_ns(0, min_ns(time_ns, TIME_LIMIT - 1));
}

/* When a packet was captured, in event time; or TIME_NONE. */
static int64_t reference_ns(const struct event_time *time, struct tap_capture capture)
{
    if (capture.time_ns == TIME_NONE)
        return TIME_NONE;
    if (time->wire_captured_ns != TIME_NONE)
        return within_limits(time->wire_ns + capture.time_ns - within_limits(time->wire_captured_ns));
    /* With no wire, a host that agrees with the capture outvotes one that does not. A lone host is its own clock. */
    return capture.is_wire_time || (time->taps.has_many_hosts && time->taps.has_agreed) ? capture.time_ns : TIME_NONE;
}

static bool agrees_with_capture(const struct event_time *time, int64_t mark_ns, int64_t captured_ns)
{
    return mark_ns != TIME_NONE && captured_ns != TIME_NONE && mark_ns - captured_ns <= AHEAD_TOLERANCE_NS &&
           captured_ns - mark_ns <= time->lateness_ns;
}

static void learn(struct tap_time *taps, const struct tap_outline *outline, int64_t captured_ns, bool agrees)
{
    taps->has_many_hosts |= taps->first_host && taps->first_host != outline->host;
    taps->first_host = taps->first_host ?: outline->host;
    taps->has_agreed |= agrees;
    taps->agreed_ns = agrees ? outline->witness_ns : taps->agreed_ns;
    taps->highest_captured_ns = max_ns(taps->highest_captured_ns, min_ns(taps->last_captured_ns, captured_ns));
    taps->last_captured_ns = captured_ns;
}

/* A datagram that was slow to come is no witness against newer times. */
static int64_t witness(struct event_time *time, int64_t mark_ns)
{
    return mark_ns > time->progress_ns ? event_time_witness(time, mark_ns) : TIME_NONE;
}

/* How far its marks are beyond every time at which it can have come. A file may have been stamped by their own clock.
 */
static int64_t lead_ns(const struct tap_outline *outline, struct tap_capture capture, int64_t heard_ns)
{
    const int64_t allowed_ns = capture.is_live ? 0 : max_ns(outline->offset_ns, 0);
    const int64_t mark_ns = min_ns(outline->first_ns, outline->last_ns);
    return min_ns(mark_ns - heard_ns, mark_ns - capture.time_ns - allowed_ns);
}

static struct tap_timing check_marks(struct event_time *time, const struct tap_outline *outline,
                                     struct tap_capture capture, int64_t arrived_ns)
{
    const int64_t heard_ns = max_ns(arrived_ns, max_ns(time->wire_ns, time->progress_ns));
    struct tap_timing timing = {heard_ns, TIME_NONE};
    /* Old marks may be late, or their host's fault. It takes an old capture time to show that our clock was set back.
     */
    const bool is_old = capture.time_ns + time->lateness_ns < time->taps.highest_captured_ns ||
                        (outline->last_ns != TIME_NONE && outline->last_ns < time->watermark_ns);
    if (!event_time_is_timely(time, arrived_ns) && is_old)
        timing.has_stepped_back = event_time_has_stepped_back(time, arrived_ns, capture.time_ns);
    if (outline->last_ns == TIME_NONE || timing.has_stepped_back)
        return timing;
    const int64_t ahead_ns = lead_ns(outline, capture, heard_ns);
    timing.lead = ahead_ns > FAR_AHEAD_NS ? LEAD_FAR : ahead_ns > AHEAD_TOLERANCE_NS ? LEAD_NEAR : LEAD_NONE;
    int64_t mark_ns = min_ns(outline->witness_ns, max_ns(arrived_ns, time->wire_ns));
    /* The wire may be on another receiver, whose progress must not wait for a host that is behind. */
    if (capture.is_wire_time)
        mark_ns = max_ns(mark_ns, arrived_ns - time->lateness_ns);
    if (mark_ns + time->lateness_ns >= max_ns(time->wire_ns, time->taps.agreed_ns))
        timing.progress_ns = witness(time, mark_ns);
    return timing;
}

/* At the start, a packet of the wire or a better host may be about to come. */
static bool must_wait(struct event_time *time, int64_t captured_ns)
{
    struct tap_time *taps = &time->taps;
    if (captured_ns == TIME_NONE || time->progress_ns != TIME_NONE || (taps->has_agreed && !time->has_wire))
        return false;
    if (!taps->held_count)
        taps->first_captured_ns = captured_ns;
    return captured_ns - taps->first_captured_ns < FIRST_WAIT_NS && taps->held_count++ < MOST_HELD_DATAGRAMS;
}

static struct tap_timing follow_marks(struct event_time *time, const struct tap_outline *outline,
                                      struct tap_capture capture)
{
    struct tap_time *taps = &time->taps;
    struct tap_timing timing = {0, TIME_NONE};
    if (outline->last_ns != TIME_NONE) {
        timing.has_stepped_back = event_time_has_stepped_back(time, outline->witness_ns, capture.time_ns);
        if (timing.has_stepped_back)
            return timing;
        if (must_wait(time, capture.time_ns)) {
            taps->held_ns[1] = taps->held_ns[0];
            taps->held_ns[0] = outline->witness_ns;
        } else {
            timing.progress_ns = witness(time, outline->witness_ns);
        }
        if (outline->last_ns > time->progress_ns) {
            taps->followed_ns = outline->last_ns;
            taps->followed_captured_ns = capture.time_ns;
        }
        if (!time->has_wire && !taps->has_many_hosts && time->progress_ns != TIME_NONE &&
            capture.time_ns != TIME_NONE && lead_ns(outline, capture, 0) > NS_PER_S)
            timing.lead = LEAD_FOLLOWED;
    }
    const bool is_timed = capture.time_ns != TIME_NONE && taps->followed_captured_ns != TIME_NONE;
    timing.heard_ns =
        max_ns(within_limits(taps->followed_ns + (is_timed ? capture.time_ns - taps->followed_captured_ns : 0)),
               time->progress_ns);
    return timing;
}

struct tap_timing event_time_see_tap(struct event_time *time, const struct tap_outline *outline,
                                     struct tap_capture capture)
{
    const bool had_reference = reference_ns(time, capture) != TIME_NONE;
    learn(&time->taps, outline, capture.time_ns, agrees_with_capture(time, outline->witness_ns, capture.time_ns));
    const int64_t arrived_ns = reference_ns(time, capture);
    if (arrived_ns == TIME_NONE)
        return follow_marks(time, outline, capture);
    /* It has just turned out that event time has been following a host that is ahead. */
    if (!had_reference && arrived_ns < time->watermark_ns)
        return (struct tap_timing){arrived_ns, TIME_NONE, .has_stepped_back = true};
    return check_marks(time, outline, capture, arrived_ns);
}
