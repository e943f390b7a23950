/*
 * Which steps each tapped process makes, and up to when all its marks have come. Runs with one host, name and stream
 * count as one process, so that a new run stands in for one whose end was never told.
 */
#pragma once

#include "base/slot_table.h"
#include "collector/decode/stream_set.h"
#include "correlate/clocks/clocks.h"

struct tap_process {
    uint64_t key, host_key; /* as in origin_notes */
    uint16_t stream;
    int64_t heard_ns;
    int64_t watched_ns;                /* its marks from before this have come, or are known to be lost */
    int64_t doubted_ns, doubt_ends_ns; /* but until the second, only those from before the first are sure to have */
    int64_t floor_ns, floor_heard_ns;  /* what that was a moment ago, and when */
    int64_t late_heard_ns, late_by_ns; /* of its latest datagram with marks, if that was late; or 0 */
    struct {
        uint64_t run;
        int64_t heard_ns; /* or 0 */
    } running[2];         /* the latest runs that have not ended */
    uint64_t ended_run;   /* the latest that has */
    bool has_ended;
    ARRAY_OF(uint32_t) routes; /* of the steps that it has made */
};

struct tap_processes {
    struct slot_table slots;
    ARRAY_OF(struct tap_process) all; /* by slot */
};

void tap_processes_init(struct tap_processes *processes);
void tap_processes_free(struct tap_processes *processes);
/* Adds it if it is new. Valid until the next call. */
struct tap_process *tap_processes_find(struct tap_processes *processes, const struct origin_notes *notes,
                                       uint16_t stream);
/* `is_mistimed`: its host's clock is wrong, so only the arrival says anything of time. */
void tap_process_hear(struct tap_process *process, const struct tap_receipt *receipt, bool is_mistimed,
                      int64_t lateness_ns);
bool tap_process_makes(const struct tap_process *process, uint32_t route);

/* The processes that could have made a mark. */
struct mark_makers {
    uint32_t route;
    const struct stream_set *streams; /* all of these streams' count, while none is known to make the step */
    uint64_t host_key;                /* or 0 for any host */
};

bool tap_processes_have_maker(const struct tap_processes *processes, const struct mark_makers *makers);
/* All their marks from before this have come. TIME_NONE if no such process has been heard. */
int64_t tap_processes_watched_ns(const struct tap_processes *processes, const struct mark_makers *makers,
                                 int64_t now_ns);
