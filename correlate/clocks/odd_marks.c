#include "correlate/clocks/odd_marks.h"

/* A late mark waits this long for a verdict on its clock before it counts as our loss. */
#define VERDICT_WAIT_NS (3 * NS_PER_S)
#define RECENT_NS (10 * NS_PER_S)
/* A lag that is this long is not the distance to the host, which the next hop may have to cover too. */
#define LONGER_THAN_TRAVEL_NS (250 * NS_PER_MS)
enum { MOST_COMPARED = 64 };

void odd_marks_init(struct odd_marks *marks, const struct path_settings *path, struct clocks *clocks,
                    int64_t lateness_ns)
{
    *marks = (struct odd_marks){path, clocks, lateness_ns};
    ring_init(&marks->later, sizeof(struct kept_event));
    ring_init(&marks->recent, sizeof(struct kept_event));
    marks->uncounted = marks->recent.head;
}

void odd_marks_free(struct odd_marks *marks)
{
    ring_free(&marks->later);
    ring_free(&marks->recent);
}

/* A hop is known by the step that ends it. */
static uint64_t hop_key(size_t step, uint64_t id, enum word_kind kind)
{
    return id_key(id, kind) + (step << EVENT_LINK_SHIFT | kind) * UINT64_C(0xBF58476D1CE4E5B9);
}

static uint64_t journey_key(const struct missing_step *missing)
{
    const struct path_settings *path = missing->batch->path;
    const struct journey_id *id =
        &missing->batch->ids[missing->row * path->id_count + path->id_at_step[missing->step - 1]];
    if (id->kind != ID_TEXT)
        return hop_key(missing->step, id->value, id->kind == ID_NUMBER ? WORD_NUMBER : WORD_ABSENT);
    const uint8_t *text = missing->batch->text.data + id->value;
    text_word word;
    return text_word_pack(text, id->length, &word)
               ? hop_key(missing->step, word, WORD_SHORT_TEXT)
               : hop_key(missing->step, XXH3_64bits(text, id->length) << 32, WORD_LONG_TEXT);
}

static struct wrong_clock *clock_of(const struct odd_marks *marks, const struct kept_event *mark)
{
    struct host_clock *host = clocks_host_of(marks->clocks, mark->origin, mark->heard_ns / NS_PER_S);
    return host ? &host->wrong : NULL;
}

/* NULL also if the other event was timed by the same clock, and so says nothing of it. */
static struct wrong_clock *clock_to_compare(const struct odd_marks *marks, const struct kept_event *mark,
                                            uint16_t other)
{
    const bool is_same =
        clocks_notes_of(marks->clocks, mark->origin)->host_key == clocks_notes_of(marks->clocks, other)->host_key;
    return is_same ? NULL : clock_of(marks, mark);
}

/* From a clock that is behind, the hop after a mark looks longer by the mark's lag. After a delay, it does not. */
static void compare_with_answer(struct odd_marks *marks, const struct kept_event *mark, const struct kept_event *answer)
{
    struct wrong_clock *clock = clock_to_compare(marks, mark, answer->origin);
    if (!clock)
        return;
    const int64_t timeout_ns = marks->path->timeout_ns;
    const int64_t lag_ns = mark->heard_ns - mark->time_ns, hop_ns = answer->time_ns - mark->time_ns;
    const int64_t after_arrival_ns = answer->time_ns - mark->heard_ns;
    const int64_t most_ns = hop_ns > timeout_ns && lag_ns > timeout_ns ? timeout_ns : lag_ns / 8;
    if (lag_ns < 0 && hop_ns < -timeout_ns && after_arrival_ns >= -marks->lateness_ns && after_arrival_ns <= timeout_ns)
        wrong_clock_accuse(clock, mark->heard_ns, lag_ns, -lag_ns, true);
    else if (lag_ns > 0 && hop_ns > min_ns(timeout_ns, LONGER_THAN_TRAVEL_NS) && after_arrival_ns >= -lag_ns / 8 &&
             after_arrival_ns <= most_ns)
        wrong_clock_accuse(clock, mark->heard_ns, lag_ns, -min_ns(lag_ns, hop_ns), false);
    else if (llabs(hop_ns) < lag_ns / 2)
        wrong_clock_excuse(clock, mark->heard_ns);
}

/* The event before a mark, and the start of its journey. */
struct cause {
    int64_t time_ns, start_ns;
    uint16_t origin;
};

/* Whether it would have joined, had it come at once. */
static bool is_in_place(const struct odd_marks *marks, const struct kept_event *mark, struct cause cause)
{
    return mark->time_ns >= cause.time_ns - late_tolerance_ns(marks->path) &&
           mark->time_ns - cause.start_ns <= marks->path->timeout_ns;
}

static bool came_while_open(const struct odd_marks *marks, const struct kept_event *mark, struct cause cause)
{
    return mark->heard_ns >= cause.time_ns - marks->lateness_ns &&
           mark->heard_ns - cause.start_ns <= marks->path->timeout_ns + marks->lateness_ns;
}

static void compare_with_cause(struct odd_marks *marks, const struct kept_event *mark, struct cause cause)
{
    struct wrong_clock *clock = clock_to_compare(marks, mark, cause.origin);
    if (!clock)
        return;
    const int64_t lag_ns = mark->heard_ns - mark->time_ns, hop_ns = mark->time_ns - cause.time_ns;
    if (is_in_place(marks, mark, cause)) {
        if (llabs(hop_ns) < lag_ns / 2)
            wrong_clock_excuse(clock, mark->heard_ns);
    } else if (came_while_open(marks, mark, cause) && (hop_ns < 0 ? lag_ns > -hop_ns / 2 : lag_ns < -hop_ns / 2)) {
        wrong_clock_accuse(clock, mark->heard_ns, lag_ns, hop_ns < 0 ? max_ns(-lag_ns, hop_ns) : -lag_ns, true);
    }
}

/* The recent event at the other end of the hop. NULL if there is none, or if the ID recurs and so tells nothing. */
static const struct kept_event *find_other_end(const struct odd_marks *marks, const struct kept_event *end)
{
    const struct kept_event *other = NULL, *kept;
    struct ring_walk walk = ring_walk(&marks->recent, end->link.key);
    for (size_t i = 0; i < MOST_COMPARED && (kept = ring_walk_on(&marks->recent, &walk)); i++) {
        if (kept->link.key != end->link.key || (kept->is_cause == end->is_cause && !kept->is_cause))
            continue;
        if (kept->is_cause == end->is_cause || (other && kept->is_cause))
            return NULL;
        other = kept;
    }
    return other;
}

static void add_end(struct odd_marks *marks, struct kept_event end)
{
    const struct kept_event *other = find_other_end(marks, &end);
    const struct kept_event *cause = end.is_cause ? &end : other, *effect = end.is_cause ? other : &end;
    if (other && cause->is_odd && !effect->is_odd)
        compare_with_answer(marks, cause, effect);
    else if (other && effect->is_odd && !cause->is_odd)
        compare_with_cause(marks, effect, (struct cause){cause->time_ns, cause->time_ns, cause->origin});
    kept_events_add(end.is_odd && !end.is_cause ? &marks->later : &marks->recent, end);
}

static bool has_been_odd(const struct odd_marks *marks, size_t step, int64_t now_ns)
{
    return step < marks->path->step_count && marks->heard_ns[step] && now_ns < marks->heard_ns[step] + RECENT_NS;
}

bool odd_marks_want(const struct odd_marks *marks, size_t step, int64_t now_ns)
{
    return has_been_odd(marks, step + 1, now_ns) || (step == 1 && has_been_odd(marks, 0, now_ns));
}

void odd_marks_add(struct odd_marks *marks, size_t step, const struct event *event, struct kept_event kept)
{
    if (kept.is_odd ? step > 0 : step == 1 && has_been_odd(marks, 0, kept.heard_ns)) {
        kept.link.key = hop_key(step, event->id, event_id_kind(event));
        add_end(marks, kept);
    }
    if (kept.is_odd ? step == 0 : has_been_odd(marks, step + 1, kept.heard_ns)) {
        kept.link.key = step_becomes(&marks->path->steps[step])
                            ? hop_key(step + 1, event->more[0], event_link_kind(event))
                            : hop_key(step + 1, event->id, event_id_kind(event));
        kept.is_cause = true;
        add_end(marks, kept);
    }
}

static struct cause cause_of(const struct missing_step *missing)
{
    const size_t first = missing->row * missing->batch->path->step_count;
    return (struct cause){missing->batch->times_ns[first + missing->before], missing->batch->times_ns[first],
                          missing->batch->step_origins[first + missing->before]};
}

/* One that is in its place, or else that came while the journey was open. Sets `recurs` if others have its ID. */
static const struct kept_event *find_mark(const struct odd_marks *marks, const struct missing_step *missing,
                                          bool *recurs)
{
    if (!ring_count(&marks->later))
        return NULL;
    const struct cause cause = cause_of(missing);
    const uint64_t key = journey_key(missing);
    struct ring_walk walk = ring_walk(&marks->later, key);
    const struct kept_event *mark, *newest = NULL, *found = NULL;
    for (size_t i = 0; i < MOST_COMPARED && (mark = ring_walk_on(&marks->later, &walk)); i++) {
        if (mark->link.key != key)
            continue;
        if (is_in_place(marks, mark, cause))
            return mark;
        newest = newest ?: mark;
        *recurs |= llabs(newest->time_ns - mark->time_ns) > marks->path->timeout_ns;
        found = came_while_open(marks, mark, cause) ? mark : found;
    }
    return found;
}

void odd_marks_compare(struct odd_marks *marks, const struct missing_step *missing)
{
    bool recurs = false;
    const struct kept_event *mark = find_mark(marks, missing, &recurs);
    if (mark && !recurs)
        compare_with_cause(marks, mark, cause_of(missing));
}

enum journey_reason odd_marks_explain(struct odd_marks *marks, const struct missing_step *missing, bool may_wait)
{
    const struct kept_event *mark = find_mark(marks, missing, &(bool){false});
    if (!mark)
        return REASON_NONE;
    if (mark->is_late && is_in_place(marks, mark, cause_of(missing)))
        return REASON_OWN_DROP;
    const struct wrong_clock *clock = clock_of(marks, mark);
    if (mark->is_ahead || (clock && wrong_clock_since(clock, mark->heard_ns)))
        return REASON_CLOCK_FAULT;
    /* Late or not, one from after the timeout answered nothing. */
    return mark->is_late && !may_wait && mark->time_ns < cause_of(missing).time_ns ? REASON_OWN_DROP : REASON_NONE;
}

static bool is_missed(const struct odd_marks *marks, const struct kept_event *mark)
{
    const struct wrong_clock *clock = mark->is_uncounted ? clock_of(marks, mark) : NULL;
    return mark->is_uncounted && !(clock && wrong_clock_since(clock, mark->heard_ns));
}

static const struct kept_event *kept_at(const struct indexed_ring *ring, uint32_t number)
{
    return ring_at(ring, number);
}

uint64_t odd_marks_expire(struct odd_marks *marks, int64_t start_ns, int64_t now_ns)
{
    struct indexed_ring *recent = &marks->recent, *later = &marks->later;
    uint64_t missed = 0;
    while (marks->uncounted != recent->head && kept_at(recent, marks->uncounted)->heard_ns < now_ns - VERDICT_WAIT_NS)
        missed += is_missed(marks, kept_at(recent, marks->uncounted++));
    while (recent->tail != marks->uncounted && kept_at(recent, recent->tail)->heard_ns < now_ns - RECENT_NS)
        ring_remove_oldest(recent, 1);
    const int64_t before_ns = min_ns(start_ns - marks->lateness_ns, now_ns - VERDICT_WAIT_NS);
    for (; ring_count(later) && kept_at(later, later->tail)->heard_ns < before_ns; ring_remove_oldest(later, 1))
        missed += is_missed(marks, kept_at(later, later->tail));
    return missed;
}
