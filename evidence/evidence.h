/* The rolling capture on disk, and the packets of one journey out of it. */
#pragma once

#include "correlate/results/results.h"
#include "evidence/settings.h"

/* offered = written + dropped_lagging + dropped_disk + those still in memory. */
#define EVIDENCE_COUNTERS(X)                                                  \
    X(offered, "Packets handed to the rolling capture")                       \
    X(written, "Packets written to it")                                       \
    X(dropped_lagging, "Packets left out because the disk could not keep up") \
    X(dropped_disk, "Packets left out because the disk was full or failed")   \
    X(write_failures, "Writes that the disk refused")                         \
    X(pinned_alerts, "Alert windows pinned")                                  \
    X(pinned_outliers, "Outliers pinned")                                     \
    X(pins_cut, "Alert windows of which only the end fitted")                 \
    X(pins_missed, "Pins not made: the packets were gone, or too many pins waited")
DECLARE_COUNTERS(evidence, EVIDENCE_COUNTERS)

struct evidence_status {
    int64_t size, bytes, pinned_bytes; /* the limit; what is on disk; the pinned part of that */
    int64_t oldest_ns, newest_ns;      /* event time that the rolling part spans, or TIME_NONE */
    bool failing;                      /* the latest write was refused */
    struct evidence_counters counters; /* since the start */
};

/* What it points to must outlive the evidence. */
struct evidence_options {
    const struct evidence_settings *settings;
    const char *data_directory; /* exists; the files go in its folder `evidence` */
    const struct stream_list *streams;
    int64_t lateness_ns;
    size_t recorder_count; /* one for each capture thread */
    bool wait_for_disk;    /* for replays: recorders wait instead of dropping */
};

struct config_change;
struct evidence;
struct recorder;

/* Starts its two threads, which inherit the caller's cores. Not to be called when `enabled` is false. */
struct evidence *evidence_open(const struct evidence_options *options, struct error *err);
/* After the last call from every other thread. Writes what is in memory and makes the pins that wait. Takes NULL. */
void evidence_close(struct evidence *evidence);

struct recorder *evidence_recorder(struct evidence *evidence, size_t index);
/*
 * From the recorder's one thread, with every burst once it has been decoded, and with a count of 0 when idle. It only
 * copies. `progress_ns` is how far the decoder's event time has come, or TIME_NONE.
 */
void recorder_add(struct recorder *recorder, const struct packet *packets, size_t count, int64_t progress_ns);
/* From the same thread, when its input has ended. */
void recorder_finish(struct recorder *recorder);

/* Before a reload: waits for the pin that is being made. The others wait until they are released. */
void evidence_hold_pins(struct evidence *evidence);
void evidence_release_pins(struct evidence *evidence);
/* Between calls of the sink, while pins are held and nothing is being searched for. */
void evidence_follow(struct evidence *evidence, const struct config_change *change);

/* The rest may be called from any thread. */

/* Keeps an alert's window of event time, which has passed, beyond the rolling. Does not wait. Takes NULL. */
void evidence_pin(struct evidence *evidence, int64_t begin_ns, int64_t end_ns);
/* Pins each path's worst outliers. */
struct results_sink evidence_sink(struct evidence *evidence);

void evidence_read_status(struct evidence *evidence, struct evidence_status *status);
/* {enabled, size, bytes, pinned_bytes, oldest, newest, failing, and each counter}. NULL gives {enabled: false}. */
cJSON *evidence_status_json(struct evidence *evidence);

#define EVIDENCE_MAX_MARGIN_NS (10 * NS_PER_S)

struct evidence_id {
    size_t length;            /* 0 if the journey never got this ID */
    char bytes[MAX_ID_BYTES]; /* as on the wire, or as JSON and SQL show it (see text_append_utf8) */
};

struct evidence_query {
    const struct path_settings *path;
    struct evidence_id ids[MAX_STEPS]; /* the path's id_count of them */
    int64_t times_ns[MAX_STEPS];       /* as the journey shows them; TIME_NONE where a step was not seen */
    int64_t corrections_ns[MAX_STEPS]; /* what clock correction added to them */
    int64_t margin_ns;                 /* 0: only the journey's own packets */
    bool want_pcapng;
};

enum evidence_outcome {
    EVIDENCE_FOUND,     /* the packets of every step that was seen */
    EVIDENCE_PARTIAL,   /* those of some steps */
    EVIDENCE_AGED_OUT,  /* none: the capture has rolled past them */
    EVIDENCE_NOT_FOUND, /* none, for another reason */
    EVIDENCE_TOO_LARGE, /* the margin holds more traffic than an export may */
    EVIDENCE_BUSY,      /* other searches, or the disk, kept this one waiting too long */
    EVIDENCE_DISABLED,
    EVIDENCE_OUTCOMES
};

struct evidence_result {
    enum evidence_outcome outcome;
    /*
     * {outcome, message, warnings: [text], packets, dropped_packets, steps: [{name, found, type, fields, frames}]}.
     * `message` is one line for the user, and `frames` are a step's packets, numbered as in the pcapng.
     */
    cJSON *report;
    struct buffer pcapng; /* empty unless wanted, and found or partial */
};

/* Blocks, for a bounded time. A NULL `evidence` gives EVIDENCE_DISABLED. */
void evidence_find(struct evidence *evidence, const struct evidence_query *query, struct evidence_result *result);
void evidence_result_free(struct evidence_result *result);
