/* The times that switches write into packets. */
#pragma once

#include "collector/net/layers.h"

enum switch_stamp {
    SWITCH_STAMP_NONE,
    SWITCH_STAMP_METAMAKO,
    SWITCH_STAMP_EXABLAZE,
    SWITCH_STAMP_ARISTA,
    SWITCH_STAMP_ERSPAN
};
#define SWITCH_STAMP_NAMES "source", "metamako", "exablaze", "arista", "erspan"

/* Whether the capture kept the new FCS after a trailer. */
enum trailer_fcs { TRAILER_FCS_AUTO, TRAILER_FCS_KEPT, TRAILER_FCS_STRIPPED };
#define TRAILER_FCS_NAMES "auto", "kept", "stripped"

struct stamp_reading {
    int64_t time_ns;       /* as written: a TAI clock stays TAI */
    uint16_t device, port; /* for ERSPAN its hardware and session IDs; for Arista 0 */
    bool fcs_kept;         /* trailers only */
    bool is_tai;           /* only an Arista header says so */
};

/* What earlier packets showed of the switches' clocks, by which later times are judged. */
struct stamp_reader;

struct stamp_reader *stamp_reader_create(void);
void stamp_reader_free(struct stamp_reader *reader);
void stamp_reader_carry(struct stamp_reader *reader, struct snapshot *snapshot);

struct stamp_format {
    enum switch_stamp kind;
    enum trailer_fcs trailer_fcs;
    int64_t erspan_tick_ps; /* 0: as the ERSPAN III header says */
};

/* False if the stamp is missing or implausible. Reading a packet twice gives the same answer. */
bool stamp_read(struct stamp_reader *reader, const struct stamp_format *format, const struct packet *packet,
                const struct layers *layers, struct stamp_reading *reading);

/* The same for the time alone, or TIME_NONE. */
int64_t stamp_read_time(struct stamp_reader *reader, const struct stamp_format *format, const struct packet *packet,
                        const struct layers *layers);

/*
 * The kind of stamp that the packet carries, judged from it alone: one within a day of its capture time. An ERSPAN III
 * header counts only if it holds a time of day. Fills `reading` unless it returns SWITCH_STAMP_NONE.
 */
enum switch_stamp stamp_detect(const struct packet *packet, const struct layers *layers, struct stamp_reading *reading);
