#include "collector/protocols/fix/fix_sessions.h"

#include <string.h>

enum { NEIGHBOURS = 8 };

struct fix_session *fix_sessions_find(struct fix_sessions *sessions, uint64_t key, bool *evicted)
{
    struct fix_session *first = &sessions->items[(key >> 32) % (MAX_FIX_SESSIONS / NEIGHBOURS) * NEIGHBOURS];
    struct fix_session *chosen = first;
    for (struct fix_session *session = first; session < first + NEIGHBOURS && chosen->key != key; session++)
        if (session->key == key || session->last_used < chosen->last_used)
            chosen = session;
    *evicted = chosen->key && chosen->key != key;
    if (chosen->key != key)
        *chosen = (struct fix_session){.key = key};
    chosen->last_used = ++sessions->uses;
    return chosen;
}

static void remove_range(struct fix_session *session, size_t index)
{
    session->range_count--;
    memmove(&session->ranges[index], &session->ranges[index + 1],
            (session->range_count - index) * sizeof *session->ranges);
}

void fix_session_forget_from(struct fix_session *session, uint64_t seq)
{
    while (session->range_count && session->ranges[0].first >= seq)
        remove_range(session, 0);
    if (session->range_count && session->ranges[0].end > seq)
        session->ranges[0].end = seq;
    if (session->forgotten_end > seq)
        session->forgotten_end = seq;
}

static void forget_below(struct fix_session *session, uint64_t end)
{
    if (session->forgotten_end < end)
        session->forgotten_end = end;
}

/* `below` is the first range that starts below `seq`. */
static void add(struct fix_session *session, size_t below, uint64_t seq)
{
    struct seen_range *ranges = session->ranges;
    bool joins_above = below > 0 && ranges[below - 1].first == seq + 1;
    bool joins_below = below < session->range_count && ranges[below].end == seq;
    if (joins_above && joins_below) {
        ranges[below - 1].first = ranges[below].first;
        remove_range(session, below);
    } else if (joins_above) {
        ranges[below - 1].first = seq;
    } else if (joins_below) {
        ranges[below].end++;
    } else if (below < MAX_SEEN_RANGES) {
        if (session->range_count == MAX_SEEN_RANGES)
            forget_below(session, ranges[MAX_SEEN_RANGES - 1].end);
        else
            session->range_count++;
        memmove(&ranges[below + 1], &ranges[below], (session->range_count - 1 - below) * sizeof *ranges);
        ranges[below] = (struct seen_range){seq, seq + 1};
    } else {
        forget_below(session, seq + 1);
    }
}

bool fix_session_note(struct fix_session *session, uint64_t seq)
{
    size_t below = 0;
    while (below < session->range_count && session->ranges[below].first > seq)
        below++;
    if (below < session->range_count && seq < session->ranges[below].end)
        return true;
    add(session, below, seq);
    return false;
}
