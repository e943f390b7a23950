#include "collector/decode/decoding_warnings.h"

#include <inttypes.h>

#include "base/log.h"

void warn_of_layers(warned_set *warned, const struct layer_counters *layers)
{
    if (warn_once(warned, 0, layers->unknown_link_type))
        log_warning("%" PRIu64
                    " packets have an unknown link type and were skipped; capture as Ethernet, Linux cooked, "
                    "raw IP or BSD loopback",
                    layers->unknown_link_type);
    if (warn_once(warned, 1, layers->short_header))
        log_warning("%" PRIu64 " packets end inside a header and were skipped; if they were snapped, capture with a "
                    "larger snap length (-s 0)",
                    layers->short_header);
    if (warn_once(warned, 2, layers->tunnel_too_deep))
        log_warning("%" PRIu64 " packets lie inside more than %d tunnels and were skipped; capture nearer the source",
                    layers->tunnel_too_deep, MAX_TUNNEL_DEPTH);
}

static void warn_of_nothing_found(warned_set *warned, const struct stream_settings *stream,
                                  const struct stream_counters *counters)
{
    const char *filter = stream->has_lines ? NULL : stream->lines[0].selector.filter;
    if (warn_once(warned, 0, !counters->packets))
        log_warning(
            "stream %s: its filter%s%s%s matched no packet; check its addresses, ports and narrowing keys against "
            "'hopstitch discover'. A filter sees the innermost IP packet, so it needs no 'vlan'",
            stream->name, filter ? " '" : "", filter ? filter : "", filter ? "'" : "");
    bool has_other_cause = counters->encrypted_packets || counters->bad_timestamps || counters->snapped;
    bool has_payload = counters->tcp_skipped_bytes || counters->wrong_transport || counters->malformed_header;
    if (warn_once(warned, 1, !counters->decoded && has_payload && !has_other_cause))
        log_warning("stream %s: none of its %" PRIu64 " packets held a message of its protocol; check 'protocol' and "
                    "'filter' against 'hopstitch discover'",
                    stream->name, counters->packets);
}

void warn_of_stream(warned_set *warned, const struct stream_settings *stream, const struct stream_counters *counters,
                    bool is_final)
{
    if (is_final)
        warn_of_nothing_found(warned, stream, counters);
    if (warn_once(warned, 2, counters->snapped))
        log_warning("stream %s: %" PRIu64 " packets were snapped (truncated by the snap length), and the messages "
                    "that were cut are lost; capture whole packets (-s 0)",
                    stream->name, counters->snapped);
    if (warn_once(warned, 3, counters->encrypted_packets))
        log_warning("stream %s: %" PRIu64 " packets are encrypted (TLS) and cannot be decoded; mirror the plain side "
                    "of the tunnel, or mark the messages with the tap",
                    stream->name, counters->encrypted_packets);
    if (warn_once(warned, 4, counters->bad_timestamps))
        log_warning("stream %s: %" PRIu64 " %s a missing or implausible timestamp, and gave no events; check %s",
                    stream->name, counters->bad_timestamps, stream->is_tap ? "marks had" : "packets had",
                    stream->is_tap ? "the host's clock and 'offset'" : "'timestamps', 'trailer_fcs' and 'offset'");
    uint64_t malformed = counters->malformed_short + counters->malformed_header + counters->malformed_length +
                         counters->malformed_checksum;
    if (warn_once(warned, 5, malformed > counters->snapped && counters->decoded))
        log_warning("stream %s: %" PRIu64 " datagrams or frames were malformed (%" PRIu64 " short, %" PRIu64
                    " of another protocol, %" PRIu64 " with a bad length, %" PRIu64 " with a bad checksum); "
                    "a narrower 'filter' keeps other traffic out",
                    stream->name, malformed, counters->malformed_short, counters->malformed_header,
                    counters->malformed_length, counters->malformed_checksum);
    if (warn_once(warned, 6, counters->tcp_overflow_bytes || counters->tcp_evicted_connections))
        log_warning("stream %s: TCP reassembly reached its limits, and dropped %" PRIu64 " bytes and %" PRIu64
                    " connections; narrow the 'filter'",
                    stream->name, counters->tcp_overflow_bytes, counters->tcp_evicted_connections);
    if (warn_once(warned, 7, counters->tcp_unretimed_copies))
        log_warning("stream %s: %" PRIu64 " TCP copies with an earlier time came after the bytes around them were "
                    "forgotten, so their messages may keep a later time; narrow the 'filter'",
                    stream->name, counters->tcp_unretimed_copies);
    if (warn_once(warned, 8, counters->fix_evicted_sessions))
        log_warning("stream %s: %" PRIu64 " FIX sessions were forgotten, so their resends count as new messages; "
                    "share the sessions among several streams",
                    stream->name, counters->fix_evicted_sessions);
    if (warn_once(warned, 9, counters->lookup_misses))
        log_warning("stream %s: %" PRIu64 " times a look-up did not have a message's key, so the message lacks that "
                    "field; its table lacks the row, or what would have taught it was not captured. 'hopstitch decode' "
                    "shows which, and 'default' gives them a value",
                    stream->name, counters->lookup_misses);
    if (warn_once(warned, 10, counters->lookup_evicted))
        log_warning("stream %s: a look-up was full, and forgot its %" PRIu64 " oldest entries; give it 'forget' or "
                    "'keep', or raise its 'limit'",
                    stream->name, counters->lookup_evicted);
}

void decoding_warnings_print(const struct stream_list *streams, const struct layer_counters *layers,
                             const struct stream_counters *counters)
{
    warn_of_layers(&(warned_set){0}, layers);
    for (size_t i = 0; i < streams->count; i++)
        warn_of_stream(&(warned_set){0}, &streams->items[i], &counters[i], true);
}
