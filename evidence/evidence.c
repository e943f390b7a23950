#include "evidence/evidence.h"

#include <errno.h>
#include <semaphore.h>

#include "base/json.h"
#include "evidence/answer.h"
#include "evidence/pinner.h"
#include "evidence/reading.h"
#include "evidence/skew.h"

/* A search can hold hundreds of megabytes. */
enum { SEARCHES_AT_ONCE = 2, SEARCH_PATIENCE_S = 5 };

struct evidence {
    struct evidence_options options;
    struct archive *archive;
    struct rolling rolling;
    struct pinner pinner;
    sem_t searches;
    struct outlier_picker *pickers[MAX_PATHS]; /* NULL until the path has had a journey */
};

static int start_threads(struct evidence *evidence, struct error *err)
{
    const struct evidence_settings *settings = evidence->options.settings;
    struct pin_shelves shelves = {evidence->archive, &evidence->options,
                                  settings->size * settings->pinned_percent / 100 / 2};
    if (rolling_start(&evidence->rolling, evidence->archive, &evidence->options,
                      settings->size - 2 * shelves.limit_bytes, err) < 0)
        return -1;
    if (pinner_start(&evidence->pinner, shelves, &evidence->rolling, err) < 0) {
        rolling_stop(&evidence->rolling);
        rolling_free(&evidence->rolling);
        return -1;
    }
    return 0;
}

struct evidence *evidence_open(const struct evidence_options *options, struct error *err)
{
    struct archive *archive = archive_open(options->data_directory, err);
    if (!archive)
        return NULL;
    struct evidence *evidence = must_calloc(1, sizeof *evidence);
    evidence->options = *options;
    evidence->archive = archive;
    if (start_threads(evidence, err) < 0) {
        archive_close(archive);
        free(evidence);
        return NULL;
    }
    sem_init(&evidence->searches, 0, SEARCHES_AT_ONCE);
    return evidence;
}

static void end_second(struct evidence *evidence, struct outlier_picker *picker)
{
    struct outlier outlier;
    if (outlier_picker_take(picker, &outlier))
        pinner_request(&evidence->pinner, search_window(&outlier.query), &outlier);
}

static void end_seconds_until(struct evidence *evidence, int64_t settled_ns)
{
    for (size_t i = 0; i < MAX_PATHS; i++)
        if (evidence->pickers[i] && evidence->pickers[i]->second_end_ns <= settled_ns)
            end_second(evidence, evidence->pickers[i]);
}

void evidence_close(struct evidence *evidence)
{
    if (!evidence)
        return;
    end_seconds_until(evidence, INT64_MAX);
    rolling_stop(&evidence->rolling);
    pinner_stop(&evidence->pinner);
    rolling_free(&evidence->rolling);
    archive_close(evidence->archive);
    sem_destroy(&evidence->searches);
    for (size_t i = 0; i < MAX_PATHS; i++)
        free(evidence->pickers[i]);
    free(evidence);
}

struct recorder *evidence_recorder(struct evidence *evidence, size_t index)
{
    return &evidence->rolling.recorders[index];
}

static bool is_instant(int64_t time_ns)
{
    return time_ns >= 0 && time_ns < TIME_LIMIT;
}

void evidence_pin(struct evidence *evidence, int64_t begin_ns, int64_t end_ns)
{
    if (evidence && is_instant(begin_ns) && is_instant(end_ns))
        pinner_request(&evidence->pinner, (struct window){min_ns(begin_ns, end_ns), max_ns(begin_ns, end_ns)}, NULL);
}

static void take_journeys(void *context, const struct journey_batch *batch)
{
    struct evidence *evidence = context;
    struct outlier_picker *picker = evidence->pickers[batch->path_index];
    if (!picker)
        picker = evidence->pickers[batch->path_index] = must_calloc(1, sizeof *picker);
    for (size_t at = 0; at < batch->count && (at = outlier_picker_add(picker, batch, at)) < batch->count;)
        end_second(evidence, picker);
}

static void take_health(void *context, const struct health *health, int64_t settled_ns)
{
    struct evidence *evidence = context;
    end_seconds_until(evidence, settled_ns);
    for (size_t i = 0; i < MAX_PATHS; i++) {
        struct outlier_picker *picker = evidence->pickers[i];
        if (picker && picker->second_end_ns > health->time_ns + 2 * NS_PER_S) { /* the clock was set back */
            end_second(evidence, picker);
            picker->second_end_ns = 0;
        }
    }
}

struct results_sink evidence_sink(struct evidence *evidence)
{
    return (struct results_sink){.context = evidence, .journeys = take_journeys, .health = take_health};
}

void evidence_hold_pins(struct evidence *evidence)
{
    pinner_hold(&evidence->pinner);
}

void evidence_release_pins(struct evidence *evidence)
{
    pinner_release(&evidence->pinner);
}

void evidence_follow(struct evidence *evidence, const struct config_change *change)
{
    end_seconds_until(evidence, INT64_MAX);
    struct outlier_picker *pickers[MAX_PATHS] = {0};
    for (size_t i = 0; i < change->old_paths->count; i++) {
        if (change->path_index[i] == NOT_KEPT)
            free(evidence->pickers[i]);
        else
            pickers[change->path_index[i]] = evidence->pickers[i];
    }
    memcpy(evidence->pickers, pickers, sizeof pickers);
    evidence->options.streams = change->streams;
    evidence->options.lateness_ns = change->lateness_ns;
    evidence->rolling.skew_is_zero = skew_is_zero(change->streams);
    pinner_follow(&evidence->pinner, change);
}

/* That of the latest chunk, even if the clock has been further ahead. */
static int64_t newest_ns(const struct rolling *rolling, const struct archive_summary *kept)
{
    const int64_t latest_ns = rolling->newest_ns;
    return latest_ns == TIME_NONE ? kept->events.end_ns : min_ns(latest_ns, kept->events.end_ns);
}

void evidence_read_status(struct evidence *evidence, struct evidence_status *status)
{
    struct archive_summary kept = archive_summarize(evidence->archive);
    const struct rolling *rolling = &evidence->rolling;
    const struct pinner *pinner = &evidence->pinner;
    int64_t pinned_bytes = kept.bytes[SHELF_ALERTS] + kept.bytes[SHELF_OUTLIERS];
    *status = (struct evidence_status){.size = evidence->options.settings->size,
                                       .bytes = kept.bytes[SHELF_ROLLING] + pinned_bytes,
                                       .pinned_bytes = pinned_bytes,
                                       .oldest_ns = window_is_empty(kept.events) ? TIME_NONE : kept.events.begin_ns,
                                       .newest_ns = newest_ns(rolling, &kept),
                                       .failing = rolling->failing,
                                       .counters = {.written = rolling->written,
                                                    .dropped_disk = rolling->dropped_disk,
                                                    .write_failures = rolling->write_failures,
                                                    .pinned_alerts = pinner->alerts,
                                                    .pinned_outliers = pinner->outliers,
                                                    .pins_cut = pinner->cut,
                                                    .pins_missed = pinner->missed}};
    for (size_t i = 0; i < rolling->recorder_count; i++) {
        status->counters.dropped_lagging += rolling->recorders[i].dropped_lagging;
        status->counters.offered += rolling->recorders[i].offered;
    }
}

cJSON *evidence_status_json(struct evidence *evidence)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddBoolToObject(object, "enabled", evidence != NULL);
    if (!evidence)
        return object;
    struct evidence_status status;
    evidence_read_status(evidence, &status);
    json_add_integer(object, "size", status.size);
    json_add_integer(object, "bytes", status.bytes);
    json_add_integer(object, "pinned_bytes", status.pinned_bytes);
    json_add_instant(object, "oldest", status.oldest_ns);
    json_add_instant(object, "newest", status.newest_ns);
    cJSON_AddBoolToObject(object, "failing", status.failing);
    for (size_t i = 0; i < evidence_counter_set().count; i++)
        json_add_count(object, evidence_counter_set().names[i].name, counter_value(&status.counters, i));
    return object;
}

static bool await_turn(struct evidence *evidence)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += SEARCH_PATIENCE_S;
    while (sem_clockwait(&evidence->searches, CLOCK_MONOTONIC, &deadline) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

static void answer(struct evidence *evidence, const struct evidence_query *query, struct evidence_result *result)
{
    int64_t lateness_ns = evidence->options.lateness_ns, end_ns = search_window(query).end_ns;
    if (!rolling_catch_up(&evidence->rolling, end_ns + query->margin_ns + lateness_ns, false)) {
        answer_refusal(result, EVIDENCE_BUSY, "The packets of that time are not on disk yet: try again shortly");
        return;
    }
    struct finding finding;
    search(&finding, evidence->archive, &evidence->options, query);
    struct archive_summary kept = archive_summarize(evidence->archive);
    answer_from_finding(result, query, &finding, &kept, &evidence->options);
    finding_free(&finding);
}

void evidence_find(struct evidence *evidence, const struct evidence_query *query, struct evidence_result *result)
{
    if (!evidence) {
        answer_refusal(result, EVIDENCE_DISABLED, "No packets are kept: evidence.enabled is false");
        return;
    }
    struct window window = search_window(query);
    if (window_is_empty(window) || !is_instant(window.begin_ns) || !is_instant(window.end_ns)) {
        answer_refusal(result, EVIDENCE_NOT_FOUND, "This journey has no times by which to find its packets");
        return;
    }
    if (query->margin_ns > EVIDENCE_MAX_MARGIN_NS) {
        answer_refusal(result, EVIDENCE_TOO_LARGE, "A margin can be at most 10s");
        return;
    }
    if (!await_turn(evidence)) {
        answer_refusal(result, EVIDENCE_BUSY, "Other searches for packets are running: try again shortly");
        return;
    }
    answer(evidence, query, result);
    sem_post(&evidence->searches);
}

void evidence_result_free(struct evidence_result *result)
{
    cJSON_Delete(result->report);
    buffer_free(&result->pcapng);
}

const struct evidence_options *evidence_options(const struct evidence *evidence)
{
    return &evidence->options;
}

int evidence_begin_reading(struct evidence *evidence, int64_t until_ns, struct error *err)
{
    if (!evidence)
        return error_set(err, "No packets are kept: evidence.enabled is false");
    if (!await_turn(evidence))
        return error_set(err, "Other searches for packets are running: try again shortly");
    if (rolling_catch_up(&evidence->rolling, until_ns + evidence->options.lateness_ns, false))
        return 0;
    evidence_end_reading(evidence);
    return error_set(err, "The packets of that time are not on disk yet: try again shortly");
}

void evidence_end_reading(struct evidence *evidence)
{
    sem_post(&evidence->searches);
}

static struct wanted wanted_for(const struct evidence *evidence, struct window window)
{
    int64_t margin_ns = evidence->options.lateness_ns;
    return (struct wanted){
        1, {{{window.begin_ns - margin_ns, window.end_ns + margin_ns}, NO_WINDOW}}, evidence->options.streams};
}

int evidence_load(struct evidence *evidence, struct window window, struct excerpt *excerpt, struct error *err)
{
    struct wanted wanted = wanted_for(evidence, window);
    if (excerpt_load(excerpt, evidence->archive, &wanted, excerpt_find_run(evidence->archive, &wanted, UINT64_MAX)))
        return 0;
    return error_set(err, "That time holds more traffic than a search may read");
}

int64_t evidence_whole_from_ns(struct evidence *evidence, struct window window)
{
    struct wanted wanted = wanted_for(evidence, window);
    uint64_t run = excerpt_find_run(evidence->archive, &wanted, UINT64_MAX);
    struct archived_list list = archive_list(evidence->archive, SHELF_ROLLING);
    struct file_header oldest = file_header_new(run);
    int64_t others_from_ns = INT64_MAX;
    for (size_t i = list.count; i--;) {
        const struct file_header *header = &list.items[i].header;
        if (header->run == run && !window_is_empty(header->extent.events))
            oldest = *header;
        else if (windows_overlap(window, header->extent.events))
            others_from_ns = min_ns(others_from_ns, header->extent.events.begin_ns);
    }
    free(list.items);
    bool has_rolled = oldest.first_serial != run;
    struct window first = oldest.extent.events;
    if (first.begin_ns >= window.end_ns || (!has_rolled && others_from_ns >= first.begin_ns))
        return window.begin_ns;
    /* The decoder's time trails, so a file that has been rolled up to begins somewhat later than it says. */
    return max_ns(window.begin_ns, has_rolled && first.end_ns < window.end_ns ? first.end_ns : first.begin_ns);
}
