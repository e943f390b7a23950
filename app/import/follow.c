#include "app/import/follow.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "app/import/followed.h"
#include "app/runtime/file_bias.h"
#include "app/runtime/serving.h"
#include "base/log.h"
#include "base/stopping.h"
#include "correlate/results/warnings.h"

/* Files that belong together are seldom closed or moved in at quite the same moment. */
#define SETTLING_NS (500 * NS_PER_MS)
#define RETRY_NS (5 * NS_PER_S)
#define LEAST_PATIENCE_NS (10 * NS_PER_S)

/* Files of like names that have been seen to rotate beside others. */
struct rotation {
    char name[NAME_MAX + 1];
    int64_t known_ns; /* none of its packets before this is still to come */
    int64_t span_ns;  /* of its longest file */
};

struct follower {
    struct import_request request;
    struct config_hashes hashes;
    struct warnings warnings;
    struct store *store; /* it stores nothing, but keeps the private server up and applies retention */
    struct followed folder;
    ARRAY_OF(struct rotation) series;
    ino_t awaited; /* the open file that was last said to hold the others up */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `file` is declared */
#define EACH_FILE(file, follower)                                     \
    for (struct followed_file *file = (follower)->folder.files.items; \
         file && file < (follower)->folder.files.items + (follower)->folder.files.count; file++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* TIME_NONE if it has no packet, or on failure, when `err` is set. */
static int64_t first_time_of(const char *path, struct error *err)
{
    struct reading reading;
    reading_init(&reading, &path, 1);
    *err = (struct error){""};
    struct source *source =
        reading.count ? files_open(&path, 1, &(struct file_options){.quiet = true, .sieve = &reading.sieve}, err)
                      : NULL;
    const int64_t first_ns = source ? reading.files[0].first_ns : TIME_NONE;
    if (source)
        source->close(source);
    reading_free(&reading);
    return first_ns;
}

static struct rotation *find_series(struct follower *follower, const char *name)
{
    for (size_t i = 0; i < follower->series.count; i++)
        if (strcmp(follower->series.items[i].name, name) == 0)
            return &follower->series.items[i];
    return NULL;
}

static void note_progress(struct follower *follower, const struct followed_file *file, int64_t known_ns)
{
    struct rotation *series = find_series(follower, file->series);
    if (!series)
        return;
    series->known_ns = max_ns(series->known_ns, known_ns);
    series->span_ns = max_ns(series->span_ns, file->last_ns - file->first_ns);
}

/* Learns a closed file's period, and whether it has anything new. Fails if the database does, or the file has gone. */
static int look_at(struct follower *follower, struct followed_file *file, struct error *err)
{
    const int64_t first_ns = first_time_of(file->path, err);
    if (first_ns == TIME_NONE) {
        if (err->text[0] && file->size && access(file->path, F_OK) == 0)
            log_note("passing over %s", err->text);
        file->state = access(file->path, F_OK) == 0 ? FILE_FINISHED : FILE_OPEN;
        return 0;
    }
    const int64_t bias_ns = file_bias(follower->request.config, file->path);
    struct catalog *catalog = store_catalog(follower->store);
    struct stored_captures stored = {0};
    struct comparison comparison = {0};
    const int failed = catalog_list(catalog, &follower->hashes, first_ns + bias_ns, &stored, err) ||
                       comparison_make(&comparison, file->path, first_ns, INT64_MAX, catalog, &stored, err);
    if (!failed) {
        file->state = comparison.fresh.count ? FILE_WAITING : FILE_FINISHED;
        file->first_ns = first_ns + bias_ns;
        file->last_ns = max_ns(first_ns, comparison.all.last_ns) + bias_ns;
        file->first_hash = comparison.first_hash;
        file->ready_ns = clock_steady_ns();
        note_progress(follower, file, file->last_ns);
    }
    comparison_free(&comparison);
    stored_captures_free(&stored);
    return failed ? -1 : 0;
}

/* Only the first packet of an open file is looked at. One that has none yet goes by its name and age. */
static bool holds_up(struct follower *follower, const struct followed_file *open, const struct followed_file *next)
{
    struct error ignored;
    const int64_t first_ns = first_time_of(open->path, &ignored);
    if (first_ns == TIME_NONE)
        return open->modified_ns < next->modified_ns && (strstr(open->series, ".pcap") || strstr(open->series, ".cap"));
    const int64_t known_ns = first_ns + file_bias(follower->request.config, open->path);
    note_progress(follower, open, known_ns);
    /* The next file of a rotation may begin a little before this one's end. */
    return known_ns < next->last_ns - follower->request.config->lateness_ns;
}

/* Whether packets from before the end of `next` may still come, in another file. */
static bool must_wait(struct follower *follower, const struct followed_file *next)
{
    const int64_t waited_ns = clock_steady_ns() - next->ready_ns;
    if (waited_ns < SETTLING_NS)
        return true;
    EACH_FILE(file, follower) {
        if (file->state != FILE_OPEN || !holds_up(follower, file, next))
            continue;
        if (follower->awaited != file->inode)
            log_note("%s waits for %s, which is still being written", next->path, file->path);
        follower->awaited = file->inode;
        return true;
    }
    for (size_t i = follower->series.count; i--;) {
        const struct rotation *series = &follower->series.items[i];
        if (series->known_ns >= next->last_ns - follower->request.config->lateness_ns)
            continue;
        if (waited_ns < max_ns(LEAST_PATIENCE_NS, 2 * series->span_ns))
            return true;
        log_note("no further file like %s has come, so the others go on without it", series->name);
        ARRAY_REMOVE(follower->series, i, 1);
    }
    return false;
}

static void note_series(struct follower *follower, const struct followed_file *file)
{
    if (find_series(follower, file->series))
        return;
    struct rotation *series = ARRAY_PUSH(follower->series);
    *series = (struct rotation){0};
    memcpy(series->name, file->series, sizeof series->name);
    EACH_FILE(other, follower)
        note_progress(follower, other, other->last_ns);
}

/* A copy of a file, as while it is being compressed, is left until the file is stored, and then proves to be known. */
static bool goes_with(const struct follower *follower, struct followed_file *file, const struct followed_file *next)
{
    if (file == next || file->state != FILE_WAITING || file->first_ns > next->last_ns)
        return false;
    EACH_FILE(other, follower)
        if (other->state == FILE_WAITING && other->first_hash == file->first_hash && (other == next || other < file))
            return false;
    return true;
}

/* Up to the end of `next`, with all that the other files have until then. */
static int import_next(struct follower *follower, struct followed_file *next, struct error *err)
{
    ARRAY_OF(const char *) paths = {0};
    *ARRAY_PUSH(paths) = next->path;
    EACH_FILE(file, follower) {
        if (!goes_with(follower, file, next))
            continue;
        *ARRAY_PUSH(paths) = file->path;
        if (file->first_ns < next->last_ns - follower->request.config->lateness_ns) {
            note_series(follower, file);
            note_series(follower, next);
        }
    }
    struct import_request request = follower->request;
    request.paths = paths.items;
    request.path_count = paths.count;
    request.choices.until_ns = paths.count > 1 ? next->last_ns : 0;
    int failed = import_once(&request, err);
    EACH_FILE(file, follower) {
        if (failed ? file->path == request.refused_path : file->state == FILE_WAITING && file->last_ns <= next->last_ns)
            file->state = FILE_FINISHED;
    }
    if (failed && request.refused_path)
        log_warning("passing over a file: %s", err->text);
    free(paths.items);
    return failed && !request.refused_path ? -1 : 0;
}

/* Returns how long nothing is to be done, unless a file changes. */
static int64_t work(struct follower *follower)
{
    struct error err;
    struct followed_file *next = NULL;
    int failed = 0;
    EACH_FILE(file, follower) {
        if (file->state == FILE_CLOSED && !failed && !stop_is_pending())
            failed = look_at(follower, file, &err);
        if (file->state == FILE_WAITING && (!next || file->last_ns < next->last_ns))
            next = file;
    }
    if (!failed && (!next || stop_is_pending() || must_wait(follower, next)))
        return next ? SETTLING_NS : RETRY_NS;
    if (!failed && import_next(follower, next, &err) == 0)
        return 0;
    if (!stop_is_pending())
        log_warning("trying again soon: %s", err.text);
    return RETRY_NS;
}

static int follow(struct follower *follower, int signals, struct error *err)
{
    serving_begin(NULL);
    int failed = 0;
    while (!stop_is_pending() && !(failed = followed_scan(&follower->folder, err))) {
        const int64_t rest_ns = work(follower);
        struct pollfd events[] = {{signals, POLLIN}, {follower->folder.watch, POLLIN}};
        poll(events, COUNT_OF(events), (int)(rest_ns / NS_PER_MS));
    }
    serving_end();
    return failed;
}

int follow_directory(const char *directory, const struct import_request *request, struct error *err)
{
    const struct config *config = request->config;
    sigset_t stopping;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGINT);
    sigaddset(&stopping, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stopping, NULL);
    const int signals = signalfd(-1, &stopping, SFD_CLOEXEC);
    struct follower *follower = must_calloc(1, sizeof *follower);
    follower->request = *request;
    follower->request.names_its_file = follower->request.choices.only_new = true;
    follower->request.warnings = &follower->warnings;
    follower->hashes = plan_hash_config(config);
    const struct store_options options = {&config->store,   config->name,   STORE_IMPORT,
                                          &config->streams, &config->paths, .applies_retention = true};
    int failed = followed_open(&follower->folder, directory, err) || config_check_streams(config, err) ||
                 !(follower->store = store_open(&options, err)) || store_flush(follower->store, err) ||
                 follow(follower, signals, err);
    struct error ignored;
    store_close(follower->store, &ignored);
    followed_close(&follower->folder);
    free((char *)follower->hashes.paths);
    free((char *)follower->hashes.streams);
    free(follower->series.items);
    free(follower);
    close(signals);
    return failed ? -1 : 0;
}
