#include "evidence/rolling.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "evidence/skew.h"

enum { FILES = 64, LARGEST_FILE_BYTES = 256 << 20 };

#define CATCH_UP_NS (5 * NS_PER_S)
#define WARNING_INTERVAL_NS (60 * NS_PER_S)

static bool remove_oldest(struct rolling *rolling)
{
    struct archived oldest;
    if (!archive_oldest(rolling->archive, SHELF_ROLLING, &oldest))
        return false;
    if (rolling->waits && oldest.header.run == archive_run(rolling->archive))
        rolling->doomed_ns = oldest.header.extent.events.end_ns;
    while (rolling_is_held(rolling))
        clock_sleep_ns(NS_PER_MS);
    rolling->doomed_ns = TIME_NONE;
    if (oldest.number == rolling->writer.file.number)
        archive_end_file(&rolling->writer);
    archive_remove(rolling->archive, &oldest);
    return true;
}

static void make_room(struct rolling *rolling, uint32_t chunk_bytes)
{
    if (rolling->writer.file.header.length + chunk_bytes > rolling->file_bytes)
        archive_end_file(&rolling->writer);
    int64_t room = rolling->limit_bytes - archive_bytes_for(sizeof(struct file_header) + chunk_bytes);
    while (archive_shelf_bytes(rolling->archive, SHELF_ROLLING) > room && remove_oldest(rolling))
        continue;
    /* Two for one, so that the capture shrinks on a filling disk and does not vanish at once. */
    for (int i = 0; i < 2 && !rolling->writer.file.number && archive_disk_is_tight(rolling->archive); i++)
        remove_oldest(rolling);
}

static void note_failure(struct rolling *rolling, int cause)
{
    rolling->write_failures++;
    rolling->failing = true;
    int64_t now_ns = clock_steady_ns();
    if (now_ns < rolling->warned_ns + WARNING_INTERVAL_NS)
        return;
    rolling->warned_ns = now_ns;
    log_warning("the rolling capture cannot be written, so some journeys will have no packets: %s", strerror(cause));
}

static bool append(struct rolling *rolling, const struct chunk_header *chunk)
{
    make_room(rolling, chunk->length);
    while (archive_append(rolling->archive, &rolling->writer, chunk) < 0) {
        int cause = errno;
        archive_end_file(&rolling->writer);
        if ((cause != ENOSPC && cause != EDQUOT) || !remove_oldest(rolling)) {
            note_failure(rolling, cause);
            return false;
        }
    }
    rolling->failing = false;
    return true;
}

static void store_chunk(struct rolling *rolling, struct recorder *recorder, struct chunk *chunk)
{
    struct chunk_header *header = &chunk->header;
    if (window_is_empty(header->extent.events) && rolling->skew_is_zero)
        header->extent.events = header->extent.packets;
    header->serial = rolling->next_serial++;
    header->dropped += recorder->refused_since_chunk;
    chunk_sign(header);
    bool stored = append(rolling, header);
    *(stored ? &rolling->written : &rolling->dropped_disk) += chunk->packets;
    recorder->refused_since_chunk = stored ? 0 : header->dropped + chunk->packets;
    recorder->stored_ns = rolling->newest_ns = header->extent.events.end_ns;
    recorder->chunks_stored++;
    queue_push(&recorder->empty, chunk);
}

static void *write_chunks(void *context)
{
    struct rolling *rolling = context;
    for (;;) {
        bool stopping = rolling->stopping, worked = false;
        for (size_t i = 0; i < rolling->recorder_count; i++) {
            struct chunk *chunk = queue_pop(&rolling->recorders[i].filled);
            if (chunk)
                store_chunk(rolling, &rolling->recorders[i], chunk);
            worked |= chunk != NULL;
        }
        if (!worked && stopping)
            return NULL;
        if (!worked)
            clock_sleep_ns(2 * NS_PER_MS);
    }
}

int rolling_start(struct rolling *rolling, struct archive *archive, const struct evidence_options *options,
                  int64_t limit_bytes, struct error *err)
{
    *rolling = (struct rolling){.archive = archive,
                                .recorders = must_calloc(options->recorder_count, sizeof(struct recorder)),
                                .recorder_count = options->recorder_count,
                                .newest_ns = TIME_NONE,
                                .spared_ns = INT64_MAX,
                                .doomed_ns = TIME_NONE,
                                .writer.file = {SHELF_ROLLING, 0, file_header_new(archive_run(archive))},
                                .limit_bytes = limit_bytes,
                                .file_bytes = min_ns(limit_bytes / FILES, LARGEST_FILE_BYTES),
                                .warned_ns = TIME_NONE,
                                .next_serial = archive_run(archive),
                                .waits = options->wait_for_disk,
                                .skew_is_zero = skew_is_zero(options->streams)};
    for (size_t i = 0; i < rolling->recorder_count; i++)
        recorder_init(&rolling->recorders[i], i, min_ns(rolling->file_bytes / 2, MAX_RECORDED_BYTES), rolling->waits);
    make_room(rolling, 0);
    if ((errno = pthread_create(&rolling->thread, NULL, write_chunks, rolling))) {
        error_set(err, "cannot start the rolling capture: %m");
        rolling_free(rolling);
        return -1;
    }
    pthread_setname_np(rolling->thread, "evidence");
    return 0;
}

void rolling_stop(struct rolling *rolling)
{
    for (size_t i = 0; i < rolling->recorder_count; i++)
        recorder_finish(&rolling->recorders[i]);
    rolling->stopping = true;
    pthread_join(rolling->thread, NULL);
    archive_end_file(&rolling->writer);
}

void rolling_free(struct rolling *rolling)
{
    for (size_t i = 0; i < rolling->recorder_count; i++)
        recorder_free(&rolling->recorders[i]);
    free(rolling->recorders);
}

bool rolling_catch_up(struct rolling *rolling, int64_t until_ns, bool for_pin)
{
    int64_t deadline_ns = clock_steady_ns() + CATCH_UP_NS;
    for (size_t i = 0; i < rolling->recorder_count; i++) {
        struct recorder *recorder = &rolling->recorders[i];
        uint64_t begun = recorder->chunks_begun;
        while (recorder->chunks_stored < begun && recorder->stored_ns <= until_ns) {
            if ((for_pin && rolling_is_held(rolling)) || clock_steady_ns() > deadline_ns)
                return false;
            clock_sleep_ns(NS_PER_MS);
        }
    }
    return true;
}
