/* What decoding counts for each stream. */
#pragma once

#include "base/counters.h"

#define STREAM_COUNTERS(X)                                                                                          \
    X(packets, "Packets that the stream's filter took")                                                             \
    X(bytes, "Their bytes on the wire")                                                                             \
    X(decoded, "Messages decoded, copies included")                                                                 \
    X(unknown_types, "Messages of a type that no layout describes")                                                 \
    X(snapped, "Packets cut short by the capture's snap length")                                                    \
    X(bad_timestamps, "Packets or marks dropped for a missing or implausible time")                                 \
    X(wrong_transport, "Packets of a transport that the protocol does not use")                                     \
    X(malformed_short, "Datagrams or frames that ended early")                                                      \
    X(malformed_header, "Datagrams or frames with a header of another protocol or version")                         \
    X(malformed_length, "Datagrams or frames with an impossible length")                                            \
    X(malformed_checksum, "Frames with a wrong checksum")                                                           \
    X(encrypted_packets, "TCP segments that look like TLS")                                                         \
    X(tcp_connections, "TCP directions followed")                                                                   \
    X(tcp_mirror_copies, "TCP segments that the mirror sent twice")                                                 \
    X(tcp_retransmissions, "TCP segments that the sender sent again")                                               \
    X(tcp_zero_windows, "Times that a TCP receiver closed its window")                                              \
    X(tcp_resets, "TCP resets")                                                                                     \
    X(tcp_holes, "Stretches of a TCP stream that the capture never showed")                                         \
    X(tcp_mirror_lost_bytes, "Bytes of those holes that the peer acknowledged, so that only the mirror lost them")  \
    X(tcp_missing_bytes, "Bytes of those holes with no acknowledgement seen")                                       \
    X(tcp_own_lost_bytes, "Bytes of those holes that fell while this appliance was dropping packets")               \
    X(tcp_skipped_bytes, "TCP bytes that were part of no whole message")                                            \
    X(tcp_overflow_bytes, "TCP bytes dropped at a reassembly limit")                                                \
    X(tcp_evicted_connections, "TCP directions forgotten because the flow table was full")                          \
    X(tcp_unretimed_copies, "TCP copies with an earlier time that came after the bytes around them were forgotten") \
    X(lookup_misses, "Derived fields that a message lacks because no look-up had its key")                          \
    X(lookup_evicted, "Learnt entries forgotten because their look-up was full")                                    \
    X(fix_evicted_sessions, "FIX session directions forgotten because their table was full")                        \
    X(fix_unjudged_resends, "FIX resends that count as new because their numbers had been forgotten")
DECLARE_COUNTERS(stream, STREAM_COUNTERS)
