/* What the counters say is wrong with the input, with the cause and the remedy. Each warning is printed once. */
#pragma once

#include "collector/decode/stream_settings.h"
#include "collector/stream_counters.h"

/* Which warnings about one subject have been printed. Starts as 0. */
typedef uint32_t warned_set;

/* True the first time that `holds` is, for the warning with that number. */
static inline bool warn_once(warned_set *warned, unsigned number, bool holds)
{
    bool is_new = holds && !(*warned >> number & 1);
    *warned |= (warned_set)is_new << number;
    return is_new;
}

void warn_of_layers(warned_set *warned, const struct layer_counters *layers);
/* `is_final`: what has not happened by now counts as missing. */
void warn_of_stream(warned_set *warned, const struct stream_settings *stream, const struct stream_counters *counters,
                    bool is_final);
/* All of them, once the input has ended. There are counters for each stream. */
void decoding_warnings_print(const struct stream_list *streams, const struct layer_counters *layers,
                             const struct stream_counters *counters);
