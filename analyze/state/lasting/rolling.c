#include "analyze/state/lasting/rolling.h"

#include <stdio.h>

#include "analyze/state/lasting/folder.h"
#include "analyze/state/packing.h"
#include "base/clock.h"
#include "base/log.h"

enum {
    SHARES = 8,            /* of the size, of which a generation has one */
    MAX_GENERATIONS = 256, /* each start makes one */
    SPARE_ATTRIBUTES = 100000,
    SAVING_COST_SHARE = 20, /* at most one part in this of the time goes to it */
};

#define SAVE_EVERY_NS NS_PER_S
#define SAVE_UNCHANGED_EVERY_NS (30 * NS_PER_S)
/* History that lies further ahead of a run's first event is of a wrong clock. */
#define LONGEST_OVERLAP_NS (60 * NS_PER_S)

static struct history *last_finished(const struct rolling_history *rolling)
{
    return rolling->finished.count ? rolling->finished.items[rolling->finished.count - 1].history : NULL;
}

static void forget(struct rolling_history *rolling, size_t index, bool has_aged)
{
    const struct generation generation = rolling->finished.items[index];
    ARRAY_REMOVE(rolling->finished, index, 1);
    histories_retire(rolling->shown_in, generation.history, has_aged);
    if (rolling->lasts)
        folder_remove(rolling->folder, generation.number);
}

/* The last stays, since it has the attributes to go on from. */
static void keep_to_size(struct rolling_history *rolling)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < rolling->finished.count; i++)
        bytes += rolling->finished.items[i].history->blocks.length;
    while (rolling->finished.count > MAX_GENERATIONS ||
           (rolling->finished.count > 1 && bytes > rolling->size - rolling->size / SHARES)) {
        bytes -= rolling->finished.items->history->blocks.length;
        forget(rolling, 0, true);
    }
}

static int load_generation(struct rolling_history *rolling, uint64_t number, struct error *err)
{
    bool is_newer;
    struct history *history = folder_open(rolling->folder, number, &is_newer, err);
    if (!history && is_newer)
        return -1;
    if (!history) {
        log_warning("%s; going on without it", err->text);
        missed_add(&rolling->shown_in->missed,
                   (struct missed_span){MISSED_DAMAGED_HISTORY, rolling_history_loaded_until_ns(rolling), INT64_MAX});
        return 0;
    }
    /* These are counted for a run. */
    history->footer.summary.traces = 0;
    history->footer.summary.losses = (struct loss_counters){0};
    if (number && !rolling->finished.count)
        histories_note_aged(rolling->shown_in, history);
    histories_add(rolling->shown_in, history);
    *ARRAY_PUSH(rolling->finished) = (struct generation){history, number};
    return 0;
}

int rolling_history_load(struct rolling_history *rolling, struct error *err)
{
    pthread_mutex_init(&rolling->saving, NULL);
    rolling->until_ns = TIME_NONE;
    struct generation_numbers numbers = {0};
    int status = rolling->lasts ? folder_list(rolling->folder, &numbers, err) : 0;
    for (size_t i = 0; status == 0 && i < numbers.all.count; i++) {
        status = load_generation(rolling, numbers.all.items[i], err);
        rolling->current.number = numbers.all.items[i] + 1;
    }
    free(numbers.all.items);
    if (status == 0)
        keep_to_size(rolling);
    return status;
}

static struct history *create_generation(const struct rolling_history *rolling, uint64_t number, struct error *err)
{
    static atomic_uint unnamed; /* some file systems need a passing name, which no two may share */
    return history_create(folder_path(rolling->folder, rolling->lasts ? number : unnamed++, "open").text, true, err);
}

int rolling_history_open(struct rolling_history *rolling, struct error *err)
{
    if (!(rolling->current.history = create_generation(rolling, rolling->current.number, err)))
        return -1;
    histories_add(rolling->shown_in, rolling->current.history);
    rolling_history_restore(rolling);
    return 0;
}

void rolling_history_free(struct rolling_history *rolling)
{
    free(rolling->finished.items);
    free(rolling->folder);
}

int64_t rolling_history_loaded_until_ns(const struct rolling_history *rolling)
{
    return last_finished(rolling) ? last_finished(rolling)->notes.until_ns : TIME_NONE;
}

struct restorer {
    struct series_visitor visitor;
    struct history *from, *to;
    const char *name;
    struct error err;
    int status;
};

static bool restore_value(struct series_visitor *visitor, const struct series_entry *entry)
{
    struct restorer *restorer = (struct restorer *)visitor;
    struct hopstitch_value value;
    if (unpack_value(entry->bytes, entry->length, &value) && value.kind != HOPSTITCH_NONE)
        restorer->status |= history_set(restorer->to, restorer->name, &value, &restorer->err);
    return false;
}

static bool restore_attribute(void *context, const char *name)
{
    struct restorer *restorer = context;
    restorer->name = name;
    const int status = history_walk(restorer->from, name, TIME_LIMIT, &restorer->visitor, &restorer->err);
    restorer->status |= status;
    return true;
}

void rolling_history_restore(struct rolling_history *rolling)
{
    struct restorer restorer = {{restore_value}, last_finished(rolling), rolling->current.history};
    if (!restorer.from)
        return;
    const struct history_notes *notes = &restorer.from->notes;
    for (const char *name = notes->valueless; name < notes->valueless + notes->valueless_bytes;
         name += strlen(name) + 1)
        history_set(restorer.to, name, &(struct hopstitch_value){HOPSTITCH_NONE}, &restorer.err);
    if (!history_list(restorer.from, "", "", restore_attribute, &restorer, &restorer.err) && !restorer.status)
        return;
    if (!rolling->has_warned)
        log_warning("not all attributes are as they were: %s", restorer.err.text);
    rolling->has_warned = true;
    missed_add(&rolling->shown_in->missed, (struct missed_span){MISSED_DAMAGED_HISTORY, notes->until_ns});
}

void rolling_history_begin(struct rolling_history *rolling, int64_t first_ns)
{
    const bool goes_on = last_finished(rolling);
    while (rolling_history_loaded_until_ns(rolling) > first_ns + LONGEST_OVERLAP_NS) {
        log_warning("forgetting state history in %s that is ahead of the present, as from a wrong clock",
                    rolling->folder);
        forget(rolling, rolling->finished.count - 1, false);
    }
    /* What was restored gets an instant of its own, so that the first event's removals show. */
    if (goes_on)
        history_move_to(rolling->current.history, last_finished(rolling) ? rolling_history_loaded_until_ns(rolling) - 1
                                                                         : max_ns(first_ns - 1, 0));
    history_move_to(rolling->current.history, first_ns);
}

static int name_file(struct rolling_history *rolling, struct error *err)
{
    if (!rolling->lasts || rolling->is_named)
        return 0;
    rolling->is_named = !blocks_name(&rolling->current.history->blocks, err);
    return rolling->is_named ? 0 : -1;
}

/* Completes the current generation's file, and opens that for reading. */
static struct history *finish_generation(struct rolling_history *rolling, struct error *err)
{
    struct history *history = rolling->current.history, *finished = NULL;
    struct history_end end = {0};
    if (!history_make_end(history, rolling->until_ns, &rolling->shown_in->missed, &end, err) &&
        !name_file(rolling, err))
        finished = rolling->lasts ? folder_finish(rolling->folder, rolling->current.number, &end, err)
                                  : folder_finish_unnamed(&history->blocks, &end, err);
    buffer_free(&end.bytes);
    return finished;
}

/* With `saving` locked. */
static int roll(struct rolling_history *rolling, struct error *err)
{
    const struct generation old = rolling->current;
    struct history *next = create_generation(rolling, old.number + 1, err);
    history_record_writes(old.history);
    struct history *finished = next ? finish_generation(rolling, err) : NULL;
    if (!finished) {
        history_free(next);
        return -1;
    }
    history_continue(next, old.history);
    finished->now_ns = old.history->now_ns;
    histories_hand_over(rolling->shown_in, old.history, finished, next);
    *ARRAY_PUSH(rolling->finished) = (struct generation){finished, old.number};
    rolling->current = (struct generation){next, old.number + 1};
    rolling->end_bytes = rolling->first_end_bytes = rolling->saved_changes = 0;
    rolling->is_named = false;
    keep_to_size(rolling);
    return 0;
}

static bool is_full(const struct rolling_history *rolling)
{
    const struct history *current = rolling->current.history;
    /* A new generation would need about as large an end as this one did at first. */
    const uint64_t share = rolling->size / SHARES, bytes = current->blocks.length + rolling->end_bytes;
    /* Attributes that were removed take memory until their generation is finished. */
    return current->blocks.length >= share || (bytes >= share && bytes >= 2 * rolling->first_end_bytes) ||
           current->attributes.all.count > 2 * current->present_count + SPARE_ATTRIBUTES;
}

int rolling_history_check(struct rolling_history *rolling, int64_t until_ns, struct error *err)
{
    if (rolling->current.history->now_ns == TIME_NONE)
        return 0;
    rolling->until_ns = until_ns;
    if (blocks_check(&rolling->current.history->blocks, err))
        return -1;
    if (!is_full(rolling) || pthread_mutex_trylock(&rolling->saving))
        return 0;
    const int status = roll(rolling, err);
    pthread_mutex_unlock(&rolling->saving);
    return status;
}

void rolling_history_close(struct rolling_history *rolling)
{
    struct error err;
    pthread_mutex_lock(&rolling->saving);
    if (rolling->lasts && !rolling->is_closed && rolling->current.history->now_ns != TIME_NONE && roll(rolling, &err))
        log_warning("the latest state is not saved: %s", err.text);
    rolling->is_closed = true;
    pthread_mutex_unlock(&rolling->saving);
}

static void save_if_changed(struct rolling_history *rolling, int64_t steady_ns)
{
    struct history *history = rolling->current.history;
    const uint64_t changes = 1 + history_changes(history) + rolling->shown_in->missed.changes;
    if (changes == rolling->saved_changes && steady_ns - rolling->saved_steady_ns < SAVE_UNCHANGED_EVERY_NS)
        return;
    struct history_end end = {0};
    struct error err;
    const bool failed = history_make_end(history, rolling->until_ns, &rolling->shown_in->missed, &end, &err) ||
                        name_file(rolling, &err) ||
                        folder_save(rolling->folder, rolling->current.number, &history->blocks, &end, &err);
    if (failed && rolling->saved_changes != UINT64_MAX)
        log_warning("a crash would lose the latest state: %s", err.text);
    rolling->first_end_bytes = rolling->first_end_bytes ?: end.bytes.length;
    rolling->end_bytes = end.bytes.length;
    rolling->saved_changes = failed ? UINT64_MAX : changes;
    rolling->saved_steady_ns = steady_ns;
    rolling->due_steady_ns = steady_ns + max_ns(SAVE_EVERY_NS, SAVING_COST_SHARE * end.locked_ns);
    buffer_free(&end.bytes);
}

void rolling_history_save(struct rolling_history *rolling)
{
    const int64_t steady_ns = clock_steady_ns();
    pthread_mutex_lock(&rolling->saving);
    if (!rolling->is_closed && rolling->until_ns != TIME_NONE && steady_ns >= rolling->due_steady_ns)
        save_if_changed(rolling, steady_ns);
    pthread_mutex_unlock(&rolling->saving);
}
