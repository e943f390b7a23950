/* The finished journeys that have yet to be given, and the losses that may explain open ones, in a snapshot. */
#include "collector/decode/stream_map.h"
#include "correlate/results/finisher_state.h"
#include "correlate/results/narrowing.h"
#include "correlate/stitch/saved_values.h"

void finisher_carry_losses(struct finisher *finisher, struct snapshot *snapshot)
{
    SNAPSHOT(snapshot, finisher->watched_ns);
    SNAPSHOT(snapshot, finisher->is_blind);
    if (finisher->watched_ns < 0 || finisher->watched_ns >= TIME_LIMIT)
        finisher->watched_ns = TIME_NONE;
    finisher->is_blind |= snapshot->is_loading && snapshot->resumption == RESUME_RESTART;
    finisher->is_blind &= finisher->watched_ns != TIME_NONE;
    known_losses_carry(&finisher->losses, &finisher->findings, finisher->options.streams, snapshot);
}

/* Text is loaded to the end of the batch's own, and its place there is returned. */
static size_t carry_text(struct snapshot *snapshot, struct journey_batch *batch, size_t at, size_t length)
{
    if (snapshot->is_loading) {
        at = batch->text.length;
        buffer_extend(&batch->text, length);
    }
    snapshot_bytes(snapshot, batch->text.data + at, length);
    return at;
}

static void carry_row(struct snapshot *snapshot, const struct saved_values *values, struct journey_batch *batch,
                      size_t row)
{
    const struct path_settings *path = batch->path;
    struct journey *journey = &batch->journeys[row];
    journey->status = snapshot_bounded(snapshot, snapshot->is_loading ? 0 : journey->status, STATUSES - 1);
    journey->reason = snapshot_bounded(snapshot, snapshot->is_loading ? 0 : journey->reason, REASONS - 1);
    journey->first_own_step =
        snapshot_bounded(snapshot, snapshot->is_loading ? 0 : journey->first_own_step, path->step_count);
    journey->kept = path->keep != KEEP_NONE;
    batch->orders[row] = snapshot_number(snapshot, snapshot->is_loading ? 0 : batch->orders[row]);
    for (size_t at = row * path->step_count; at < (row + 1) * path->step_count; at++) {
        const bool is_seen = snapshot_number(snapshot, batch->times_ns[at] != TIME_NONE) || at % path->step_count == 0;
        if (is_seen)
            batch->times_ns[at] = (int64_t)snapshot_bounded(snapshot, batch->times_ns[at], TIME_LIMIT - 1);
        batch->step_origins[at] = snapshot_bounded(snapshot, batch->step_origins[at], MAX_ORIGINS - 1);
    }
    for (struct journey_id *id = batch->ids + row * path->id_count, *end = id + path->id_count; id < end; id++) {
        id->kind = snapshot_bounded(snapshot, id->kind, ID_TEXT);
        if (id->kind == ID_NUMBER)
            SNAPSHOT(snapshot, id->value);
        if (id->kind == ID_TEXT)
            id->value = carry_text(snapshot, batch, id->value, SNAPSHOT(snapshot, id->length));
    }
    for (const int *place = values->places; place < values->places + values->count; place++) {
        text_word dropped = TEXT_WORD_NONE;
        text_word *value = *place < 0 ? &dropped : &batch->values[row * path_value_count(path) + *place];
        char text[TEXT_WORD_MAX_BYTES];
        size_t length = 0;
        const char *saved = text_word_read(value, batch->text.data, &length);
        if (!snapshot_number(snapshot, saved != NULL))
            continue;
        length = snapshot_bounded(snapshot, length, sizeof text);
        snapshot_bytes(snapshot, snapshot->is_loading ? text : (char *)saved, length);
        if (snapshot->is_loading)
            *value = text_word_of(text, length, &batch->text);
    }
}

/* Each row follows a 1. */
static void save_rows(struct snapshot *snapshot, const struct saved_values *values, struct journey_batch *batch)
{
    for (size_t row = 0; row < batch->count; row++) {
        if (journey_times(batch, row)[0] != TIME_NONE) {
            snapshot_number(snapshot, 1);
            carry_row(snapshot, values, batch, row);
        }
    }
}

/* Up to a 0. */
static struct finished load_rows(struct snapshot *snapshot, const struct saved_values *values,
                                 const struct journey_batch *like)
{
    struct finished rows = {0};
    while (snapshot_number(snapshot, 0)) {
        struct journey_batch *batch = finished_add_rows(&rows, like, &(size_t){1});
        carry_row(snapshot, values, batch, batch->count - 1);
    }
    return rows;
}

static void save_journeys(struct path_finisher *path, const struct saved_values *values, struct snapshot *snapshot)
{
    snapshot_number(snapshot, (int64_t)path->held.count);
    for (size_t i = 0; i < path->held.count; i++) {
        snapshot_number(snapshot, path->held.items[i].since_ns);
        save_rows(snapshot, values, path->held.items[i].batch);
        snapshot_number(snapshot, 0);
    }
    /* Merging them takes them off the count, which the caller reads after this. */
    const size_t unmerged = path->merge.unmerged;
    journey_merge_run(&path->merge, INT64_MAX);
    path->held_journeys += unmerged;
    for (size_t i = 0; i < path->merge.merged.count; i++)
        save_rows(snapshot, values, path->merge.merged.items[i]);
    snapshot_number(snapshot, 0);
    for (size_t i = 0; i < path->late.batches.count; i++)
        save_rows(snapshot, values, path->late.batches.items[i].batch);
    snapshot_number(snapshot, 0);
}

static void load_journeys(struct path_finisher *path, const struct saved_values *values,
                          const struct journey_batch *like, struct snapshot *snapshot)
{
    for (int64_t count = snapshot_number(snapshot, 0); count > 0 && !snapshot->failed; count--) {
        const int64_t since_ns = (int64_t)snapshot_bounded(snapshot, 0, TIME_LIMIT);
        struct finished rows = load_rows(snapshot, values, like);
        for (size_t i = 0; i < rows.used; i++) {
            *ARRAY_PUSH(path->held) = (struct held_batch){rows.batches.items[i], since_ns};
            path->held_journeys += rows.batches.items[i]->count;
        }
        free(rows.batches.items);
    }
    struct finished rows = load_rows(snapshot, values, like);
    journey_merge_take(&path->merge, path->merge.shard_count - 1, &rows);
    finished_free(&rows);
    rows = load_rows(snapshot, values, like);
    late_journeys_add(&path->late, &rows);
    finished_free(&rows);
}

/* What `keep: notable` has learnt. */
static void carry_spans(struct path_finisher *path, struct snapshot *snapshot)
{
    struct snapshot_section around;
    if (!path->spans || !snapshot_begin(snapshot, &around, "spans"))
        return;
    SNAPSHOT(snapshot, path->slow_ns);
    SNAPSHOT(snapshot, path->figures->interval.second);
    histogram_carry(path->spans, snapshot);
    snapshot_end(snapshot, &around);
}

static void carry_narrowing(struct finisher *finisher, size_t index, struct snapshot *snapshot)
{
    struct path_finisher *path = &finisher->paths[index];
    struct snapshot_section around;
    if (snapshot_begin(snapshot, &around, "narrowed")) {
        snapshot_time(snapshot, &path->narrowed_ns);
        snapshot_end(snapshot, &around);
    }
    if (!finisher->stream_hashes)
        finisher->stream_hashes = narrowing_hash_streams(finisher->options.streams);
    if (narrowing_carry(&finisher->options.paths->items[index], finisher->stream_hashes, snapshot))
        path->narrowed_ns = max_ns(finisher->watched_ns, 0);
}

void finisher_carry_path(struct finisher *finisher, size_t index, struct snapshot *snapshot)
{
    struct path_finisher *path = &finisher->paths[index];
    struct snapshot_section around;
    if (snapshot_begin(snapshot, &around, "journeys")) {
        const struct path_settings *settings = &finisher->options.paths->items[index];
        const struct saved_values values = saved_values_carry(settings, snapshot);
        const int64_t settled_ns = snapshot_number(snapshot, path->settled_ns);
        const uint64_t kept = snapshot_number(snapshot, (int64_t)path->kept);
        const uint64_t doubtful_reasons = snapshot_number(snapshot, (int64_t)path->doubtful_reasons);
        SNAPSHOT(snapshot, path->late_second);
        if (snapshot->resumption != RESUME_RESTART)
            path->settled_ns = settled_ns;
        if (snapshot_keeps_totals(snapshot)) {
            path->kept = kept;
            path->doubtful_reasons = doubtful_reasons;
        }
        if (snapshot->is_loading)
            load_journeys(path, &values, &(struct journey_batch){index, settings, finisher->options.origins}, snapshot);
        else
            save_journeys(path, &values, snapshot);
        snapshot_end(snapshot, &around);
    }
    carry_narrowing(finisher, index, snapshot);
    carry_spans(path, snapshot);
    path_figures_carry(path->figures, snapshot);
    tap_watch_carry_path(&finisher->taps, index, snapshot);
}

/* A stream that starts afresh has lost what was half received, and will not notice the gaps and holes that were open.
 */
static void note_fresh_streams(struct finisher *finisher, struct snapshot *snapshot)
{
    const struct stream_list *streams = finisher->options.streams;
    const int64_t now_ns = finisher->watched_ns, lateness_ns = finisher->options.lateness_ns;
    struct snapshot_section all, one;
    if (!snapshot_begin(snapshot, &all, "streams"))
        return;
    for (size_t i = 0; i < streams->count; i++) {
        if (stream_section_begin(snapshot, &one, &streams->items[i]))
            snapshot_end(snapshot, &one);
        else if (now_ns != TIME_NONE)
            known_losses_add(&finisher->losses,
                             &(struct loss){now_ns - lateness_ns, now_ns + lateness_ns, UINT64_MAX, REASON_OWN_DROP, i},
                             1);
    }
    snapshot_end(snapshot, &all);
}

void finisher_carry_figures(struct finisher *finisher, struct snapshot *snapshot)
{
    note_fresh_streams(finisher, snapshot);
    stream_figures_carry(&finisher->streams, finisher->options.streams, snapshot);
    clocks_carry(&finisher->clocks, snapshot);
    tap_watch_carry(&finisher->taps, snapshot);
}
