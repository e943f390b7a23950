/* The tap datagram as a protocol. A message is a mark. */
#pragma once

#include "base/origin.h"
#include "collector/decode/event_batch.h"
#include "collector/decode/stream_settings.h"

/* Marks get the stream's and their host's `offset`. All three arguments must outlive the codec. */
struct codec *tap_codec_open(const struct stream_list *streams, const struct stream_settings *stream,
                             struct origin_table *origins);

/* What the latest `split` found besides its messages. */
struct tap_findings {
    const struct tap_report *reports;
    size_t report_count; /* 0 if it was no tap datagram */
    uint32_t bad_times;  /* marks left out because their time cannot be */
};

struct tap_findings tap_codec_findings(const struct codec *codec);
