#include "store/reimport/overlap.h"

#include <string.h>

#include "base/log.h"
#include "base/units.h"

void overlap_init(struct overlap *overlap, struct lookup *lookup, uint64_t path_id)
{
    stored_second_init(&overlap->stored, lookup, path_id);
}

void overlap_free(struct overlap *overlap)
{
    stored_second_free(&overlap->stored);
    free(overlap->held.journeys);
    free(overlap->held.times_ns);
    free(overlap->held.step_origins);
    free(overlap->held.corrections_ns);
    free(overlap->held.ids);
    buffer_free(&overlap->held.text);
    group_histograms_free(&overlap->histograms);
    free(overlap->hops.list.items);
}

static void warn_once(bool *told, const struct path_settings *path, int64_t time_ns, const char *trouble)
{
    if (!*told)
        log_warning("path %s, first at %s: %s", path->name, format_instant(time_ns).text, trouble);
    *told = true;
}

static void grow(struct journey_batch *held)
{
    size_t rows = held->capacity = 2 * held->capacity + JOURNEY_BATCH, steps = held->path->step_count;
    held->journeys = must_realloc(held->journeys, rows, sizeof *held->journeys);
    held->times_ns = must_realloc(held->times_ns, rows * steps, sizeof *held->times_ns);
    held->step_origins = must_realloc(held->step_origins, rows * steps, sizeof *held->step_origins);
    held->corrections_ns = must_realloc(held->corrections_ns, rows * steps, sizeof *held->corrections_ns);
    held->ids = must_realloc(held->ids, rows * held->path->id_count, sizeof *held->ids);
}

static void hold_journey(struct journey_batch *held, const struct journey_batch *batch, size_t index,
                         size_t first_own_step)
{
    size_t row = held->count++, steps = batch->path->step_count, id_count = batch->path->id_count;
    if (row == held->capacity)
        grow(held);
    held->journeys[row] = batch->journeys[index];
    held->journeys[row].first_own_step = first_own_step;
    for (size_t to = row * steps, from = index * steps; to < held->count * steps; to++, from++) {
        held->times_ns[to] = batch->times_ns[from];
        held->step_origins[to] = batch->step_origins[from];
        held->corrections_ns[to] = batch->corrections_ns ? batch->corrections_ns[from] : 0;
    }
    for (size_t which = 0; which < id_count; which++) {
        struct journey_id id = batch->ids[index * id_count + which];
        if (id.kind == ID_TEXT) {
            buffer_append(&held->text, batch->text.data + id.value, id.length);
            id.value = held->text.length - id.length;
        }
        held->ids[row * id_count + which] = id;
    }
}

struct likeness {
    size_t common_steps; /* from the first, alike in time and ID */
    bool has_all;        /* the stored journey has every step that ours has */
};

static struct likeness compare(const struct path_settings *path, const int64_t *times_ns, const int64_t *ids,
                               const int64_t *stored_values)
{
    const int64_t *stored_ids = stored_values + path->step_count;
    struct likeness likeness = {0, true};
    for (size_t step = 0; step < path->step_count; step++) {
        size_t which = path->id_at_step[step];
        bool seen = times_ns[step] != TIME_NONE;
        bool alike = times_ns[step] == stored_values[step] && (!seen || ids[which] == stored_ids[which]);
        likeness.common_steps += alike && likeness.common_steps == step;
        likeness.has_all &= alike || !seen;
    }
    return likeness;
}

static struct stored_journey *first_from(const struct stored_second *stored, int64_t start_ns)
{
    size_t low = 0, high = stored->journeys.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (stored->journeys.items[middle].start_ns < start_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return stored->journeys.items + low;
}

/* Each stored journey stands for one of ours. `common_steps` are those whose hops some stored journey has given. */
static struct likeness find_stored(struct stored_second *stored, const struct journey_batch *batch, size_t index)
{
    const int64_t *times_ns = journey_times(batch, index);
    int64_t ids[MAX_STEPS];
    for (size_t which = 0; which < batch->path->id_count; which++)
        ids[which] = stored_second_fingerprint(stored, batch, index, which);
    struct likeness best = {0};
    struct stored_journey *end = stored->journeys.items + stored->journeys.count;
    for (struct stored_journey *other = first_from(stored, times_ns[0]); other < end && other->start_ns == times_ns[0];
         other++) {
        struct likeness likeness = compare(batch->path, times_ns, ids, stored->values.items + other->values_at);
        if (likeness.has_all && !other->matched) {
            other->matched = true;
            return likeness;
        }
        if (!likeness.has_all && !other->first_own_step && likeness.common_steps > best.common_steps)
            best.common_steps = likeness.common_steps;
    }
    return best;
}

static bool is_amid(const struct stored_second *stored, int64_t start_ns)
{
    return start_ns > stored->journeys.items[0].start_ns &&
           start_ns < stored->journeys.items[stored->journeys.count - 1].start_ns;
}

static void sift(struct overlap *overlap, const struct journey_batch *batch, size_t index)
{
    struct stored_second *stored = &overlap->stored;
    const struct journey *journey = &batch->journeys[index];
    int64_t start_ns = journey_times(batch, index)[0];
    struct likeness likeness = find_stored(stored, batch, index);
    if (likeness.has_all) {
        overlap->shared++;
        overlap->shared_kept += journey->kept;
        return;
    }
    if (likeness.common_steps > journey->first_own_step) {
        overlap->differing++;
        warn_once(&overlap->told_of_differing, batch->path, start_ns,
                  "a stored journey was cut short, or went otherwise than in this capture. Both forms are stored, and "
                  "the hops that they share count once");
    } else if (!likeness.common_steps && stored->counted <= stored->journeys.count && is_amid(stored, start_ns)) {
        warn_once(&overlap->told_of_strangers, batch->path, start_ns,
                  "this period now has journeys from more than one capture or config. Any that differ only in their "
                  "timestamps count twice; to keep them apart, give each config its own 'name'");
    }
    hold_journey(&overlap->held, batch, index, max_ns((int64_t)likeness.common_steps, journey->first_own_step));
}

bool overlap_hold(struct overlap *overlap, struct lookup *lookup, const struct journey_batch *batch)
{
    struct journey_batch *held = &overlap->held;
    if (!overlap->in_second) {
        stored_second_read(&overlap->stored, lookup, batch->path, journey_times(batch, 0)[0] / NS_PER_S);
        overlap->in_second = true;
        overlap->shared = overlap->shared_kept = overlap->differing = held->count = held->text.length = 0;
        held->path_index = batch->path_index;
        held->path = batch->path;
        held->origins = batch->origins;
        held->groups = batch->groups;
    }
    if (!overlap->stored.journeys.count)
        return false;
    for (size_t index = 0; index < batch->count; index++)
        sift(overlap, batch, index);
    overlap->shares |= overlap->shared > 0;
    return true;
}

static void count_hops(struct group_histograms *histograms, const struct journey_batch *batch, size_t index)
{
    const size_t steps = batch->path->step_count;
    const struct journey *journey = &batch->journeys[index];
    const int64_t *times_ns = journey_times(batch, index);
    for (size_t hop = 0; hop < steps; hop++) {
        size_t from = hop + 1 < steps ? hop : 0, to = hop + 1 < steps ? hop + 1 : hop;
        if (times_ns[from] == TIME_NONE || times_ns[to] == TIME_NONE || to < journey->first_own_step)
            continue;
        const struct origin *a = origin_table_get(batch->origins, batch->step_origins[index * steps + from]);
        const struct origin *b = origin_table_get(batch->origins, batch->step_origins[index * steps + to]);
        int64_t latency_ns = times_ns[to] - times_ns[from], error_ns = origin_hop_error_ns(a, b);
        group_histograms_add(histograms, 0, hop, latency_ns, a->coarse || b->coarse, error_ns);
        if (journey->group)
            group_histograms_add(histograms, journey->group, hop, latency_ns, a->coarse || b->coarse, error_ns);
    }
}

static struct interval *start_rest(struct overlap *overlap, const struct interval *whole)
{
    overlap->rest = (struct interval){whole->path_index, whole->path, whole->groups, whole->second};
    return &overlap->rest;
}

static const struct interval *count_held(struct overlap *overlap, const struct interval *whole)
{
    const struct journey_batch *held = &overlap->held;
    struct interval *rest = start_rest(overlap, whole);
    for (size_t index = 0; index < held->count; index++) {
        rest->statuses[held->journeys[index].status]++;
        rest->reasons[held->journeys[index].reason] += held->journeys[index].reason != REASON_NONE;
        count_hops(&overlap->histograms, held, index);
    }
    overlap->hops.list.count = 0;
    group_histograms_take(&overlap->histograms, &overlap->hops);
    rest->hops = overlap->hops.list.items;
    rest->hop_count = overlap->hops.list.count;
    return rest;
}

static bool has_part(const struct stored_second *stored, uint64_t part)
{
    for (size_t i = 0; i < stored->parts.count; i++)
        if (stored->parts.items[i] == part)
            return true;
    return false;
}

static const struct interval *uncounted_of(struct overlap *overlap, const struct interval *whole,
                                           struct interval_name name)
{
    const struct stored_second *stored = &overlap->stored;
    if (has_part(stored, name.part) || has_part(stored, name.digest)) {
        overlap->shares = true;
        return start_rest(overlap, whole);
    }
    if (stored->counted > stored->journeys.count) {
        warn_once(&overlap->told_of_unkept, whole->path, whole->second * NS_PER_S,
                  "another capture or config has counted journeys in this second that are not stored, and so cannot be "
                  "compared. Any that this capture has too count twice in that second's histograms");
        return whole;
    }
    /* A run that was cut short leaves journeys that no histogram counts, and those may be all that we found. */
    size_t uncounted = stored->journeys.count - stored->counted;
    return stored->counted && overlap->shared + overlap->differing > uncounted ? count_held(overlap, whole) : whole;
}

struct remainder overlap_end_second(struct overlap *overlap, const struct interval *interval, struct interval_name name)
{
    overlap->in_second = false;
    return (struct remainder){overlap->held.count ? &overlap->held : NULL, uncounted_of(overlap, interval, name),
                              overlap->shared_kept};
}
