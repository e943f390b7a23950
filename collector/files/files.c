#include "collector/files/files.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "collector/files/capture.h"
#include "collector/files/progress.h"

enum { BURSTS_PER_PROGRESS = 64 };

/* What only an open file needs. */
struct reader {
    struct capture capture;
    bool ended;
    uint64_t packets_read;
    size_t next, count;
    struct packet packets[SOURCE_BURST];
};

struct file {
    char *path;
    size_t number; /* among the paths */
    int64_t bias_ns;
    int64_t key_ns; /* where its next packet belongs in the merge */
    struct reader *reader;
};

struct files {
    struct source source;
    struct file *items; /* by the time of their first packets */
    size_t count, started;
    struct file **heap; /* those started and not finished, earliest key first */
    size_t heap_count;
    bool quiet;
    struct file_sieve *sieve;
    struct source_counters counters; /* `dropped` only of finished files */
    uint64_t total_bytes, finished_bytes, bursts;
    struct progress progress;
};

static const char *name_of(const struct file *file)
{
    return strcmp(file->path, "-") == 0 ? "standard input" : file->path;
}

/*
 * A packet stamped later than the one after it takes that one's place in the merge: otherwise one wild time would hold
 * back the rest of its file.
 */
static void update_key(struct file *file)
{
    struct reader *reader = file->reader;
    int64_t time_ns = reader->packets[reader->next].time_ns;
    if (time_ns == TIME_NONE)
        return;
    int64_t following_ns = reader->next + 1 < reader->count ? reader->packets[reader->next + 1].time_ns
                                                            : capture_peek_time(&reader->capture);
    if (UNLIKELY(following_ns < time_ns) && following_ns != TIME_NONE && following_ns + file->bias_ns >= file->key_ns)
        time_ns = following_ns;
    file->key_ns = time_ns + file->bias_ns;
}

/* Returns how many packets, or 0 once the file has given all that it can. */
static size_t read_burst(struct files *files, struct file *file, struct packet *packets, bool warn)
{
    struct reader *reader = file->reader;
    struct error cause;
    int count = reader->ended ? 0 : capture_read(&reader->capture, packets, SOURCE_BURST, &cause);
    if (count > 0) {
        reader->packets_read += count;
        return count;
    }
    reader->ended = true;
    if (count < 0 && warn && !files->quiet) {
        progress_erase(&files->progress);
        log_warning("%s is cut short after %" PRIu64 " packet%s: %s", name_of(file), reader->packets_read,
                    reader->packets_read == 1 ? "" : "s", cause.text);
    }
    return 0;
}

static bool refill(struct files *files, struct file *file, bool warn)
{
    struct reader *reader = file->reader;
    reader->next = 0;
    reader->count = read_burst(files, file, reader->packets, warn);
    if (reader->count > 1 && capture_hold_back(&reader->capture)) {
        reader->count--;
        reader->packets_read--;
    }
    if (reader->count)
        update_key(file);
    return reader->count > 0;
}

static void close_reader(struct file *file)
{
    if (file->reader)
        capture_close(&file->reader->capture);
    free(file->reader);
    file->reader = NULL;
}

static int open_reader(struct file *file, struct error *err)
{
    file->key_ns = TIME_NONE;
    file->reader = must_calloc(1, sizeof *file->reader);
    if (capture_open(&file->reader->capture, file->path, err) == 0)
        return 0;
    close_reader(file);
    error_prefix(err, "%s", name_of(file));
    return -1;
}

static void finish(struct files *files, struct file *file)
{
    files->counters.dropped += file->reader->capture.dropped;
    files->finished_bytes += file->reader->capture.input.file_bytes;
    close_reader(file);
}

/* Of equal times, that of the file that began first comes first, which keeps rotated files in order. */
static bool comes_before(const struct file *a, const struct file *b)
{
    return a->key_ns < b->key_ns || (a->key_ns == b->key_ns && a < b);
}

static void sink_top(struct files *files)
{
    struct file **heap = files->heap, *file = heap[0];
    size_t at = 0;
    for (size_t child = 1; child < files->heap_count; child = 2 * at + 1) {
        if (child + 1 < files->heap_count && comes_before(heap[child + 1], heap[child]))
            child++;
        if (!comes_before(heap[child], file))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = file;
}

static void push(struct files *files, struct file *file)
{
    size_t at = files->heap_count++;
    for (; at && comes_before(file, files->heap[(at - 1) / 2]); at = (at - 1) / 2)
        files->heap[at] = files->heap[(at - 1) / 2];
    files->heap[at] = file;
}

static bool is_next_file_due(const struct files *files)
{
    return files->started < files->count &&
           (!files->heap_count || comes_before(&files->items[files->started], files->heap[0]));
}

static int start_due_files(struct files *files, struct error *err)
{
    while (is_next_file_due(files)) {
        struct file *file = &files->items[files->started++];
        if (!file->reader) {
            if (open_reader(file, err) < 0)
                return -1;
            refill(files, file, true);
        }
        if (file->reader->count)
            push(files, file);
        else
            finish(files, file);
    }
    return 0;
}

static size_t sift(const struct files *files, const struct file *file, struct packet *packets, size_t count)
{
    return files->sieve ? files->sieve->sift(files->sieve, file->number, packets, count) : count;
}

/* Stops where a file's burst runs out, since reading on would end the life of the packets already taken. */
static size_t merge(struct files *files, struct packet *packets)
{
    size_t count = 0;
    while (count < SOURCE_BURST && !is_next_file_due(files)) {
        struct file *file = files->heap[0];
        struct reader *reader = file->reader;
        packets[count] = reader->packets[reader->next++];
        count += sift(files, file, packets + count, 1);
        if (reader->next == reader->count)
            break;
        update_key(file);
        sink_top(files);
    }
    return count;
}

static int next_burst(struct files *files, struct packet *packets, struct error *err)
{
    if (files->heap_count && files->heap[0]->reader->next == files->heap[0]->reader->count) {
        struct file *file = files->heap[0];
        bool is_last = files->heap_count == 1 && files->started == files->count;
        size_t count = is_last ? read_burst(files, file, packets, true) : 0;
        if (count)
            return (int)sift(files, file, packets, count);
        if (!refill(files, file, true)) {
            finish(files, file);
            files->heap[0] = files->heap[--files->heap_count];
        }
        sink_top(files);
    }
    if (start_due_files(files, err) < 0)
        return -1;
    return files->heap_count ? (int)merge(files, packets) : SOURCE_ENDED;
}

static void show_progress(struct files *files)
{
    uint64_t done_bytes = files->finished_bytes;
    for (size_t i = 0; i < files->heap_count; i++)
        done_bytes += input_position(&files->heap[i]->reader->capture.input);
    progress_show(&files->progress, done_bytes, files->total_bytes);
}

static int files_receive(struct source *source, struct packet *packets, struct error *err)
{
    struct files *files = (struct files *)source;
    int count = files->sieve && files->sieve->is_done ? SOURCE_ENDED : next_burst(files, packets, err);
    if (count < 0) {
        progress_erase(&files->progress);
        return count;
    }
    source_count_packets(&files->counters, packets, count);
    if (files->progress.enabled && ++files->bursts % BURSTS_PER_PROGRESS == 0)
        show_progress(files);
    return count;
}

static void files_read_status(struct source *source, struct source_status *status)
{
    const struct files *files = (const struct files *)source;
    *status = source_status_of("files", "file", STAMP_FILE, &files->counters);
    for (size_t i = 0; i < files->heap_count; i++)
        status->counters.dropped += files->heap[i]->reader->capture.dropped;
}

static void files_close(struct source *source)
{
    struct files *files = (struct files *)source;
    progress_erase(&files->progress);
    for (size_t i = 0; i < files->count; i++) {
        close_reader(&files->items[i]);
        free(files->items[i].path);
    }
    free(files->items);
    free(files->heap);
    free(files);
}

/* Learns where the file begins. It stays open only if it is alone or could not be opened again. */
static int probe(struct files *files, struct file *file, bool is_alone, struct error *err)
{
    if (open_reader(file, err) < 0)
        return -1;
    const struct input *input = &file->reader->capture.input;
    bool stays_open = is_alone || !input->can_reopen;
    files->total_bytes += input->file_bytes;
    refill(files, file, stays_open);
    if (files->sieve)
        files->sieve->begin(files->sieve, file->number,
                            file->reader->count ? file->reader->packets[0].time_ns : TIME_NONE);
    if (!stays_open)
        close_reader(file);
    return 0;
}

static int compare_beginnings(const void *left, const void *right)
{
    const struct file *a = left, *b = right;
    if (a->key_ns != b->key_ns)
        return a->key_ns < b->key_ns ? -1 : 1;
    return strverscmp(a->path, b->path);
}

struct source *files_open(const char *const *paths, size_t count, const struct file_options *options, struct error *err)
{
    /* All that overlap in time are open together. */
    struct rlimit limit;
    if (count > 1 && !getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    size_t stdin_count = 0;
    for (size_t i = 0; i < count; i++)
        stdin_count += strcmp(paths[i], "-") == 0;
    if (stdin_count > 1) {
        error_set(err, "standard input (`-`) can be named only once");
        return NULL;
    }

    struct files *files = must_calloc(1, sizeof *files);
    files->source = (struct source){.receive = files_receive, .read_status = files_read_status, .close = files_close};
    files->items = must_calloc(count, sizeof *files->items);
    files->heap = must_calloc(count, sizeof(struct file *));
    files->quiet = options && options->quiet;
    files->sieve = options ? options->sieve : NULL;
    progress_start(&files->progress, options && options->progress);
    for (size_t i = 0; i < count; i++) {
        struct file *file = &files->items[files->count++];
        file->path = must_strdup(paths[i]);
        file->number = i;
        file->bias_ns = options && options->bias_ns ? options->bias_ns[i] : 0;
        if (probe(files, file, count == 1, err) < 0) {
            files_close(&files->source);
            return NULL;
        }
    }
    qsort(files->items, count, sizeof *files->items, compare_beginnings);
    return &files->source;
}
