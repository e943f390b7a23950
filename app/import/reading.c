#include "app/import/reading.h"

#include <sys/stat.h>

#include "collector/traces/ctf.h"

static void begin_file(struct file_sieve *sieve, size_t file, int64_t first_ns)
{
    ((struct reading *)sieve)->files[file].first_ns = first_ns > 0 && first_ns < TIME_LIMIT ? first_ns : TIME_NONE;
}

static void take(struct reading *reading, struct file_reading *file, const struct packet *packet)
{
    packet_tally_add(&file->taken, packet);
    samples_take(&file->samples, &file->taken);
    const int64_t time_ns = file->taken.latest.time_ns + file->bias_ns;
    if (reading->taken++)
        reading->silence_ns = max_ns(reading->silence_ns, time_ns - reading->latest_ns);
    reading->latest_ns = time_ns;
}

static bool is_done(const struct reading *reading)
{
    for (size_t i = 0; i < reading->count; i++)
        if (reading->files[i].seen < reading->files[i].end)
            return false;
    return true;
}

static size_t sift(struct file_sieve *sieve, size_t index, struct packet *packets, size_t count)
{
    struct reading *reading = (struct reading *)sieve;
    struct file_reading *file = &reading->files[index];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t number = file->seen++;
        if (number >= file->first && number < file->end) {
            take(reading, file, &packets[i]);
            packets[kept++] = packets[i];
        }
        if (UNLIKELY(file->seen == file->end || reading->taken == reading->most_packets))
            sieve->is_done = reading->taken >= reading->most_packets || is_done(reading);
    }
    return kept;
}

void reading_init(struct reading *reading, const char *const *paths, size_t count)
{
    *reading = (struct reading){
        {begin_file, sift}, .files = must_calloc(count, sizeof *reading->files), .most_packets = UINT64_MAX};
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        const bool is_regular = strcmp(paths[i], "-") != 0 && stat(paths[i], &status) == 0 && S_ISREG(status.st_mode);
        if (ctf_is_trace(paths[i]))
            reading->has_traces = true;
        else
            reading->files[reading->count++] = (struct file_reading){paths[i], is_regular, .end = UINT64_MAX};
    }
}

void reading_free(struct reading *reading)
{
    for (size_t i = 0; i < reading->count; i++)
        free(reading->files[i].samples.items);
    free(reading->files);
}
