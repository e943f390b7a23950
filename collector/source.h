/* Where packets come from. A source is polled by one thread; a port with several queues is several sources. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/counters.h"
#include "base/origin.h"
#include "collector/packet.h"

/* A live source gives fewer at a time, since packets that are stamped when polled share one time. */
enum { SOURCE_BURST = 256, LIVE_BURST = 64, SOURCE_ENDED = -2 };

#define SOURCE_COUNTERS(X)                                                   \
    X(packets, "Packets received")                                           \
    X(bytes, "Bytes received")                                               \
    X(dropped, "Packets lost before they could be received, for any reason") \
    X(dropped_queue_full, "Packets dropped at a full receive queue")         \
    X(dropped_no_buffer, "Failures to get a receive buffer")                 \
    X(dropped_errors, "Packets that the interface found damaged")
DECLARE_COUNTERS(source, SOURCE_COUNTERS)

/* A time in which a source's interface was gone, down or without a link, by the system's clock. */
struct outage {
    int64_t begin_ns; /* 0 if there has been none */
    int64_t end_ns;   /* 0 while it lasts */
};

static inline bool outage_lasts(const struct outage *outage)
{
    return outage->begin_ns && !outage->end_ns;
}

struct source_status {
    char name[NAME_BYTES];
    char driver[NAME_BYTES]; /* a DPDK port's own, such as net_memif; or libpcap, udp, file */
    enum stamp_kind stamp;
    int64_t error_ns; /* of its clock against UTC, or ERROR_UNKNOWN */
    struct source_counters counters;
    int64_t calibration_error_ns; /* the part of the error that is a NIC's clock against the system's; may be unknown */
    struct outage outage;         /* the latest */
};

struct source {
    /*
     * Fills up to SOURCE_BURST packets, whose bytes stay valid until the next call. Returns how many: 0 when a live
     * source has none now, SOURCE_ENDED after the last packet of the files, -1 on failure.
     */
    int (*receive)(struct source *source, struct packet *packets, struct error *err);
    /* From the polling thread, a few times a second. May make system calls. */
    void (*read_status)(struct source *source, struct source_status *status);
    void (*close)(struct source *source);
    bool has_deep_buffer; /* the kernel's, where packets can wait for seconds. A NIC's ring holds milliseconds */
};

static inline void source_count_packets(struct source_counters *counters, const struct packet *packets, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += packets[i].length;
    counters->packets += count;
    counters->bytes += bytes;
}

/* Adds another queue of the same source. Only one of them keeps the outages. */
static inline void source_status_add(struct source_status *sum, const struct source_status *queue)
{
    counters_add(source_counter_set(), &sum->counters, &queue->counters);
    if (queue->outage.begin_ns)
        sum->outage = queue->outage;
}

/* With both errors unknown. */
static inline struct source_status source_status_of(const char *name, const char *driver, enum stamp_kind stamp,
                                                    const struct source_counters *counters)
{
    struct source_status status = {
        .stamp = stamp, .error_ns = ERROR_UNKNOWN, .counters = *counters, .calibration_error_ns = ERROR_UNKNOWN};
    snprintf(status.name, sizeof status.name, "%s", name);
    snprintf(status.driver, sizeof status.driver, "%s", driver);
    return status;
}
