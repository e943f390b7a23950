#include "web/history/recent.h"

#include <pthread.h>
#include <string.h>

#include "base/memory.h"
#include "web/history/picks.h"

/* With traffic, event time has followed a step by then. */
#define FOLLOWING_NS (3 * NS_PER_S)

struct milestone {
    int64_t time_ns;
    uint64_t packets, *messages; /* for each stream */
};

/* Event time learns of a step of the system's clock only from traffic. */
struct system_clock {
    int64_t lead_ns;       /* over the steady clock, at the last report */
    int64_t unfollowed_ns; /* the sum of its steps since event time last made one */
    int64_t stepped_ns;    /* by the steady clock */
    uint64_t messages;     /* at the last report */
};

struct recent {
    const struct path_list *paths;
    struct shelf *shelves[SHELVES];
    pthread_mutex_t lock;
    struct record *glance;
    _Atomic int64_t newest_ns;

    /* The sink's thread alone uses the rest. */
    int64_t first_ns, last_ns, began_ns, stepped_ns;
    size_t clock_steps;
    struct system_clock system_clock;
    size_t reports, hop_count; /* the hops and totals of all paths */
    struct milestone milestones[LIVE_SECONDS];
    struct recent_path {
        struct picks picks;
        struct hop_totals *totals;
        int64_t added_ns; /* by a reload, or TIME_NONE. Any thread may read it */
    } * by_path;
};

static void *take_room(unsigned char **room, size_t bytes)
{
    *room += bytes;
    return *room - bytes;
}

static struct record *make_glance(const struct recent *recent, const struct health *health, int64_t settled_ns)
{
    size_t rates_bytes = health->stream_settings->count * sizeof(double);
    size_t list_bytes = recent->paths->count * sizeof(struct hop_totals *);
    struct record *record = record_create(sizeof(struct glance) + rates_bytes + list_bytes +
                                              recent->hop_count * sizeof(struct hop_totals) + health_copy_bytes(health),
                                          0, 0, 0);
    struct glance *glance = (struct glance *)record->payload;
    unsigned char *room = (unsigned char *)(glance + 1);
    glance->message_rates = take_room(&room, rates_bytes);
    glance->totals = take_room(&room, list_bytes);
    for (size_t i = 0; i < recent->paths->count; i++) {
        size_t bytes = recent->paths->items[i].step_count * sizeof(struct hop_totals);
        glance->totals[i] = memcpy(take_room(&room, bytes), recent->by_path[i].totals, bytes);
    }
    glance->health = health_copy(health, room);
    glance->settled_ns = settled_ns;
    glance->first_ns = recent->first_ns;
    glance->last_ns = recent->last_ns;
    glance->began_ns = recent->began_ns;
    glance->stepped_ns = recent->stepped_ns;
    glance->ahead_ns = max_ns(-recent->system_clock.unfollowed_ns, 0);
    glance->clock_steps = recent->clock_steps;
    glance->heard_ns = clock_steady_ns();
    return record;
}

static void start_paths(struct recent *recent, const struct path_list *paths, int64_t added_ns)
{
    recent->paths = paths;
    recent->by_path = must_calloc(paths->count + 1, sizeof *recent->by_path);
    recent->hop_count = 0;
    for (size_t i = 0; i < paths->count; i++) {
        recent->by_path[i].totals = must_calloc(paths->items[i].step_count, sizeof(struct hop_totals));
        recent->by_path[i].added_ns = added_ns;
        recent->hop_count += paths->items[i].step_count;
    }
}

struct recent *recent_create(const struct stream_list *streams, const struct path_list *paths, int64_t limit_bytes)
{
    static const int percent[SHELVES] = {70, 20, 5, 5};
    struct recent *recent = must_calloc(1, sizeof *recent);
    pthread_mutex_init(&recent->lock, NULL);
    for (size_t i = 0; i < SHELVES; i++)
        recent->shelves[i] = shelf_create(limit_bytes / 100 * percent[i], paths->count ?: 1);
    start_paths(recent, paths, TIME_NONE);
    for (size_t i = 0; i < LIVE_SECONDS; i++)
        recent->milestones[i].messages = must_calloc(streams->count, sizeof(uint64_t));
    recent->first_ns = recent->last_ns = recent->began_ns = recent->stepped_ns = TIME_NONE;
    struct health nothing;
    health_init(&nothing, streams, paths);
    recent->glance = make_glance(recent, &nothing, TIME_NONE);
    health_free(&nothing);
    return recent;
}

void recent_free(struct recent *recent)
{
    if (!recent)
        return;
    for (size_t i = 0; i < recent->paths->count; i++) {
        picks_shelve(&recent->by_path[i].picks, recent->shelves[SHELF_JOURNEYS]);
        free(recent->by_path[i].totals);
    }
    for (size_t i = 0; i < LIVE_SECONDS; i++)
        free(recent->milestones[i].messages);
    for (size_t i = 0; i < SHELVES; i++)
        shelf_free(recent->shelves[i]);
    record_release(recent->glance);
    pthread_mutex_destroy(&recent->lock);
    free(recent->by_path);
    free(recent);
}

static void on_journeys(void *context, const struct journey_batch *batch)
{
    struct recent *recent = context;
    picks_offer(&recent->by_path[batch->path_index].picks, batch, recent->shelves[SHELF_JOURNEYS]);
}

static void add_to_totals(struct hop_totals *totals, const struct sparse_histogram *histogram)
{
    totals->count += histogram->count;
    totals->sum_ns += histogram->sum_ns;
    for (size_t i = 0; i < histogram->length; i++)
        totals->octaves[octave_of(histogram->buckets[i])] += histogram->counts[i];
}

static struct record *copy_interval(const struct interval *interval)
{
    size_t length = 0;
    for (size_t i = 0; i < interval->hop_count; i++)
        length += interval->hops[i].histogram.length;
    size_t bytes = sizeof *interval + interval->hop_count * sizeof(struct interval_hop) +
                   length * (sizeof(uint64_t) + sizeof(int16_t));
    int64_t begin_ns = interval->second * NS_PER_S;
    struct record *record = record_create(bytes, interval->path_index, begin_ns, begin_ns + NS_PER_S - 1);
    struct interval *copy = (struct interval *)record->payload;
    struct interval_hop *hops = (struct interval_hop *)(copy + 1);
    uint64_t *counts = (uint64_t *)(hops + interval->hop_count);
    int16_t *buckets = (int16_t *)(counts + length);
    *copy = *interval;
    copy->hops = hops;
    for (size_t i = 0; i < interval->hop_count; i++) {
        const struct sparse_histogram *histogram = &interval->hops[i].histogram;
        hops[i] = interval->hops[i];
        hops[i].histogram.counts = memcpy(counts, histogram->counts, histogram->length * sizeof *counts);
        hops[i].histogram.buckets = memcpy(buckets, histogram->buckets, histogram->length * sizeof *buckets);
        counts += histogram->length;
        buckets += histogram->length;
    }
    return record;
}

/* For the sink's thread, which alone replaces it. */
static const struct glance *latest_glance(const struct recent *recent)
{
    return (const struct glance *)recent->glance->payload;
}

static void on_interval(void *context, const struct interval *interval)
{
    struct recent *recent = context;
    struct recent_path *path = &recent->by_path[interval->path_index];
    if (path->picks.second == interval->second)
        picks_shelve(&path->picks, recent->shelves[SHELF_JOURNEYS]);
    for (const struct interval_hop *hop = interval->hops; hop < interval->hops + interval->hop_count; hop++)
        add_to_totals(&path->totals[hop->hop], &hop->histogram);
    int64_t begin_ns = interval->second * NS_PER_S;
    recent->first_ns = recent->first_ns == TIME_NONE ? begin_ns : min_ns(recent->first_ns, begin_ns);
    recent->last_ns = max_ns(recent->last_ns, begin_ns);
    struct record *record = copy_interval(interval);
    const int64_t settled_ns = min_ns(latest_glance(recent)->settled_ns, TIME_LIMIT);
    if (settled_ns > record->end_ns)
        record->end_ns = (settled_ns / NS_PER_S + 1) * NS_PER_S - 1;
    record->clock_steps = recent->clock_steps;
    const int64_t end_ns = record->end_ns;
    shelf_add(recent->shelves[SHELF_INTERVALS], record);
    if (!interval->is_cut_short && end_ns > recent->newest_ns)
        recent->newest_ns = end_ns;
}

static void shelve_copy(struct shelf *shelf, const void *payload, size_t bytes, int64_t begin_ns, int64_t end_ns)
{
    struct record *record = record_create(bytes, 0, begin_ns, end_ns);
    memcpy(record->payload, payload, bytes);
    shelf_add(shelf, record);
}

static void on_incident(void *context, const struct incident *incident)
{
    struct recent *recent = context;
    shelve_copy(recent->shelves[SHELF_INCIDENTS], incident, sizeof *incident, incident->begin_ns, incident->end_ns);
}

static void measure_rates(struct recent *recent, struct glance *glance)
{
    const struct health *health = &glance->health;
    const size_t stream_count = health->stream_settings->count;
    struct milestone *slot = &recent->milestones[recent->reports % LIVE_SECONDS];
    const struct milestone *then = recent->reports < LIVE_SECONDS ? recent->milestones : slot;
    if (recent->reports && health->time_ns > then->time_ns) {
        double seconds = (double)(health->time_ns - then->time_ns) / NS_PER_S;
        glance->packet_rate = (double)(health->packets.received - then->packets) / seconds;
        for (size_t i = 0; i < stream_count; i++)
            glance->message_rates[i] = (double)(health->streams[i].feed.messages - then->messages[i]) / seconds;
    }
    slot->time_ns = health->time_ns;
    slot->packets = health->packets.received;
    for (size_t i = 0; i < stream_count; i++)
        slot->messages[i] = health->streams[i].feed.messages;
    recent->reports++;
}

static void watch_system_clock(struct system_clock *clock, const struct health *health)
{
    const int64_t steady_ns = clock_steady_ns(), lead_ns = clock_utc_ns() - steady_ns;
    uint64_t messages = 0;
    for (size_t i = 0; i < health->stream_settings->count; i++)
        messages += health->streams[i].feed.messages;
    /* Before the first message, event time is the system's. */
    if (messages && clock->lead_ns && llabs(lead_ns - clock->lead_ns) > LIVE_SECONDS * NS_PER_S) {
        clock->unfollowed_ns += lead_ns - clock->lead_ns;
        clock->stepped_ns = steady_ns;
    } else if (messages != clock->messages && steady_ns > clock->stepped_ns + FOLLOWING_NS) {
        clock->unfollowed_ns = 0; /* the traffic has a clock of its own */
    }
    clock->lead_ns = lead_ns;
    clock->messages = messages;
}

/* Figures of the last few seconds start afresh. A capture's long silence looks like a step forward, and may. */
static void notice_step(struct recent *recent, int64_t time_ns)
{
    const int64_t before_ns = latest_glance(recent)->health.time_ns;
    if (before_ns < 0 || time_ns < 0 || (time_ns >= before_ns && time_ns - before_ns <= LIVE_SECONDS * NS_PER_S))
        return;
    recent->stepped_ns = time_ns;
    recent->clock_steps++;
    recent->reports = 0;
    recent->newest_ns = recent->system_clock.unfollowed_ns = 0;
}

static void on_health(void *context, const struct health *health, int64_t settled_ns)
{
    struct recent *recent = context;
    if (recent->began_ns == TIME_NONE)
        recent->began_ns = health->time_ns;
    watch_system_clock(&recent->system_clock, health);
    notice_step(recent, health->time_ns);
    struct record *record = make_glance(recent, health, settled_ns);
    struct glance *glance = (struct glance *)record->payload;
    if (health->time_ns != TIME_NONE)
        measure_rates(recent, glance);
    for (const struct clock_health *clock = health->clocks; clock < health->clocks + health->clock_count; clock++)
        if (clock->has_low || clock->has_high)
            shelve_copy(recent->shelves[SHELF_CLOCKS], clock, sizeof *clock, health->time_ns, health->time_ns);

    pthread_mutex_lock(&recent->lock);
    struct record *old = recent->glance;
    recent->glance = record;
    pthread_mutex_unlock(&recent->lock);
    record_release(old);
}

struct results_sink recent_sink(struct recent *recent)
{
    return (struct results_sink){
        .context = recent,
        .journeys = on_journeys,
        .interval = on_interval,
        .incident = on_incident,
        .health = on_health,
    };
}

static bool move_to_new_path(const struct config_change *change, struct record *record, size_t *index,
                             const struct path_settings **path)
{
    if (change->path_index[record->tag] == NOT_KEPT)
        return false;
    *index = record->tag = (size_t)change->path_index[record->tag];
    *path = &change->paths->items[*index];
    return true;
}

static bool move_interval(const void *change, struct record *record)
{
    struct interval *interval = (struct interval *)record->payload;
    return move_to_new_path(change, record, &interval->path_index, &interval->path);
}

static bool move_journey(const void *change, struct record *record)
{
    struct picked_journey *picked = (struct picked_journey *)record->payload;
    const struct path_settings *old = picked->one.path;
    if (!move_to_new_path(change, record, &picked->one.path_index, &picked->one.path))
        return false;
    picked_follow_fields(picked, old);
    return true;
}

static bool move_incident(const void *change, struct record *record)
{
    return config_change_move_incident(change, (struct incident *)record->payload);
}

static void follow_paths(struct recent *recent, const struct config_change *change)
{
    struct recent_path *old = recent->by_path;
    struct shelf **shelves = recent->shelves;
    start_paths(recent, change->paths, change->health->time_ns);
    for (size_t i = 0; i < change->old_paths->count; i++) {
        const int index = change->path_index[i];
        picks_shelve(&old[i].picks, shelves[SHELF_JOURNEYS]);
        if (index != NOT_KEPT)
            recent->by_path[index].added_ns = old[i].added_ns;
        /* These totals go on where the engine's do. */
        if (index != NOT_KEPT && change->health->paths[index].counters.events)
            memcpy(recent->by_path[index].totals, old[i].totals,
                   change->paths->items[index].step_count * sizeof(struct hop_totals));
        free(old[i].totals);
    }
    free(old);
    const size_t tag_count = change->paths->count ?: 1;
    shelves[SHELF_INTERVALS] = shelf_revise(shelves[SHELF_INTERVALS], tag_count, move_interval, change);
    shelves[SHELF_JOURNEYS] = shelf_revise(shelves[SHELF_JOURNEYS], tag_count, move_journey, change);
}

/* A rate goes on even if its stream's total starts again: the earlier totals move by as much, and may wrap. */
static void follow_rates(struct recent *recent, const struct config_change *change, const struct glance *old,
                         struct glance *glance)
{
    for (struct milestone *then = recent->milestones; then < recent->milestones + LIVE_SECONDS; then++) {
        uint64_t *messages = must_calloc(change->streams->count, sizeof *messages);
        for (size_t i = 0; i < change->old_streams->count; i++) {
            const int index = change->stream_index[i];
            if (index == NOT_KEPT)
                continue;
            messages[index] =
                then->messages[i] + change->health->streams[index].feed.messages - old->health.streams[i].feed.messages;
            glance->message_rates[index] = old->message_rates[i];
        }
        free(then->messages);
        then->messages = messages;
    }
    glance->packet_rate = old->packet_rate;
}

void recent_follow(struct recent *recent, const struct config_change *change)
{
    follow_paths(recent, change);
    recent->shelves[SHELF_INCIDENTS] = shelf_revise(recent->shelves[SHELF_INCIDENTS], 1, move_incident, change);
    struct record *record = recent->glance;
    const struct glance *old = (const struct glance *)record->payload;
    recent->glance = make_glance(recent, change->health, old->settled_ns);
    follow_rates(recent, change, old, (struct glance *)recent->glance->payload);
    record_release(record);
}

struct record *recent_glance(struct recent *recent)
{
    pthread_mutex_lock(&recent->lock);
    struct record *glance = record_share(recent->glance);
    pthread_mutex_unlock(&recent->lock);
    return glance;
}

int64_t recent_newest_ns(struct recent *recent)
{
    return recent->newest_ns;
}

struct shelf *recent_shelf(struct recent *recent, enum shelf_kind kind)
{
    return recent->shelves[kind];
}

int64_t recent_dropped_until(struct recent *recent, size_t path_index)
{
    return max_ns(shelf_dropped_until(recent->shelves[SHELF_INTERVALS]), recent->by_path[path_index].added_ns);
}
