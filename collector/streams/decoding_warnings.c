#include "collector/streams/decoding_warnings.h"

#include <inttypes.h>

#include "base/log.h"

static void warn(const char *stream, uint64_t count, const char *what, const char *remedy)
{
    if (count)
        log_warning("stream %s: %s: %" PRIu64 "; %s", stream, what, count, remedy);
}

static void warn_of_stream(const char *name, const struct stream_counters *counters)
{
    static const char check_protocol[] = "check its protocol and filter against `hopstitch discover`";
    warn(name, counters->snapped, "packets cut short by the snap length", "capture whole packets (tcpdump -s 0)");
    warn(name, counters->encrypted_packets, "packets that look encrypted (TLS)",
         "capture where the traffic is in the clear, or time it with `protocol: raw`");
    warn(name, counters->bad_timestamps, "packets or marks with a missing or implausible time",
         "check that `timestamps` names the stamp that the switch writes");
    warn(name, counters->malformed_short + counters->malformed_header + counters->malformed_length,
         "malformed datagrams or frames", check_protocol);
    warn(name, counters->malformed_checksum, "messages dropped for a wrong checksum",
         "check whether the capture was edited");
    warn(name, counters->unknown_types, "messages of an unknown type",
         "a `layout` or a newer `schema` can describe them");
    warn(name, counters->tcp_holes, "holes in TCP streams", "check the mirror and the capture for drops");
    warn(name, counters->tcp_overflow_bytes, "TCP bytes dropped at a reassembly limit", "narrow its filter");
    if (counters->decoded || counters->encrypted_packets)
        return;
    warn(name, counters->wrong_transport, "packets of a transport that its protocol does not use", check_protocol);
    warn(name, counters->tcp_skipped_bytes, "TCP bytes with no message in them", check_protocol);
}

void decoding_warnings_print(const struct stream_list *streams, const struct decoding_totals *totals)
{
    if (totals->layers.unknown_link_type)
        log_warning("packets of an unknown link type: %" PRIu64
                    "; capture as Ethernet, Linux cooked, loopback or raw IP",
                    totals->layers.unknown_link_type);
    for (size_t i = 0; i < streams->count; i++) {
        if (!totals->streams[i].packets)
            log_warning("stream %s: its filter matched no packet; `hopstitch discover` shows what the capture has",
                        streams->items[i].name);
        warn_of_stream(streams->items[i].name, &totals->streams[i]);
    }
}
