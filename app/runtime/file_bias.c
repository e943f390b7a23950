#include "app/runtime/file_bias.h"

#include <string.h>
#include <sys/stat.h>

#include "collector/files/files.h"
#include "correlate/decoder.h"

enum { SAMPLES = 5, MOST_PACKETS = 100000 };

struct probe {
    const struct stream_list *streams;
    int64_t lateness_ns, captured_ns;
    size_t count;
    int64_t biases_ns[SAMPLES];
};

/* What is measured counts only beyond `lateness`, and is rounded so that the files of one rotation agree. */
static void take_sample(void *context, const struct decoded *decoded)
{
    struct probe *probe = context;
    const struct stream_settings *stream = &probe->streams->items[decoded->stream];
    const struct unit *unit = decoded->unit;
    int64_t time_ns = !stream->is_tap ? unit->time_ns : unit->count ? unit->messages[0].time_ns : TIME_NONE;
    if (probe->count == SAMPLES || time_ns == TIME_NONE || probe->captured_ns < 0)
        return;
    int64_t measured_ns = time_ns - stream->offset_ns - probe->captured_ns;
    int64_t grain_ns = probe->lateness_ns / 4 + 1;
    measured_ns =
        llabs(measured_ns) <= probe->lateness_ns ? 0 : measured_ns + (measured_ns < 0 ? -grain_ns : grain_ns) / 2;
    size_t place = probe->count++;
    int64_t bias_ns = stream->offset_ns + measured_ns / grain_ns * grain_ns;
    for (; place && probe->biases_ns[place - 1] > bias_ns; place--)
        probe->biases_ns[place] = probe->biases_ns[place - 1];
    probe->biases_ns[place] = bias_ns;
}

/* Any fault is left for the real reading to report. A pipe cannot be read twice. */
static int64_t probe_file(const struct config *config, const char *path, struct origin_table *origins)
{
    struct stat file;
    if (strcmp(path, "-") == 0 || stat(path, &file) || !S_ISREG(file.st_mode))
        return 0;
    struct error ignored;
    struct source *source = files_open(&path, 1, &(struct file_options){.quiet = true}, &ignored);
    struct decoder *decoder = source ? decoder_create(&config->streams, config->lateness_ns, origins, &ignored) : NULL;
    struct probe probe = {&config->streams, config->lateness_ns};
    if (decoder)
        decoder_set_visitor(decoder, take_sample, &probe);
    struct packet packets[SOURCE_BURST];
    for (int read = 0, count = 0; decoder && probe.count < SAMPLES && read < MOST_PACKETS &&
                                  (count = source->receive(source, packets, &ignored)) >= 0;
         read += count) {
        for (int i = 0; i < count; i++) {
            probe.captured_ns = packets[i].time_ns;
            decoder_feed(decoder, &packets[i], 1);
        }
    }
    decoder_free(decoder);
    if (source)
        source->close(source);
    return probe.count ? probe.biases_ns[probe.count / 2] : 0;
}

int64_t file_bias(const struct config *config, const char *path)
{
    struct origin_table *origins = origin_table_create();
    const int64_t bias_ns = probe_file(config, path, origins);
    origin_table_free(origins);
    return bias_ns;
}

int64_t *file_biases(const struct config *config, const char *const *paths, size_t count)
{
    if (count < 2)
        return NULL;
    int64_t *biases_ns = must_calloc(count, sizeof *biases_ns);
    struct origin_table *origins = origin_table_create();
    for (size_t i = 0; i < count; i++)
        biases_ns[i] = probe_file(config, paths[i], origins);
    origin_table_free(origins);
    return biases_ns;
}
