#include "app/runtime/inputs.h"

#include "app/runtime/file_bias.h"
#include "collector/files/files.h"
#include "collector/traces/ctf.h"
#include "collector/traces/ctf_source.h"

static int64_t trace_offset_ns(const struct stream_list *streams)
{
    for (size_t i = 0; i < streams->count; i++)
        if (streams->items[i].is_ctf)
            return streams->items[i].offset_ns;
    return 0;
}

struct source *inputs_open(const struct config *config, const char *const *paths, size_t count,
                           struct file_sieve *sieve, struct error *err)
{
    /* The captures first, and the traces from the end. */
    const char **sorted = must_calloc(count, sizeof *sorted);
    size_t captures = 0, first_trace = count;
    for (size_t i = 0; i < count; i++)
        sorted[ctf_is_trace(paths[i]) ? --first_trace : captures++] = paths[i];
    int64_t *biases_ns = file_biases(config, sorted, count);
    struct file_options options = {.bias_ns = biases_ns, .progress = true, .sieve = sieve};
    struct source *source = captures ? files_open(sorted, captures, &options, err) : NULL;
    if (first_trace < count && (source || !captures))
        source = ctf_source_open(sorted + first_trace, count - first_trace, source,
                                 (biases_ns ? biases_ns[0] : 0) - trace_offset_ns(&config->streams), err);
    free(biases_ns);
    free(sorted);
    return source;
}
