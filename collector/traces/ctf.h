/* CTF traces, such as LTTng's, read as one run of events in time order. */
#pragma once

#include "base/error.h"
#include "collector/traces/trace_event.h"

/* What the traces say that they lack, as far as they have been read. */
struct ctf_losses {
    uint64_t discarded_events, discarded_packets;
    uint64_t uncounted_gaps; /* places where the tracer discarded something without saying how much */
    uint64_t moved_events;   /* stamped before the event that precedes them in their stream, and given its time */
    uint64_t edges;          /* goes up before each event that starts or ends a time in which some may be missing */
};

struct ctf_reader;

/* Whether `path` is a folder with a trace in it or below it. */
bool ctf_is_trace(const char *path);
/* Opens every trace in and below the folders. */
struct ctf_reader *ctf_open(const char *const *paths, size_t count, struct error *err);
void ctf_close(struct ctf_reader *reader);

/*
 * 1 with an event that lasts until the next call, 0 at the end, or -1 when the rest cannot be read. Fields come payload
 * first, then the contexts (`vtid`, `procname`, `cpu_id`); a name appears once. Enumerations are their numbers.
 * The names of types and fields last until ctf_close.
 */
int ctf_next(struct ctf_reader *reader, struct trace_event *event, struct error *err);

size_t ctf_trace_count(const struct ctf_reader *reader);
struct ctf_losses ctf_losses(const struct ctf_reader *reader);
/* A line on standard error for each kind of loss that there was. */
void ctf_warn_of_losses(const struct ctf_reader *reader);
/* The host name in the last event's trace, or "". */
const char *ctf_host(const struct ctf_reader *reader);
/* An estimate from 0 to 1, for a progress bar. It stays 0 unless standard error is a terminal. */
double ctf_share_read(const struct ctf_reader *reader);
